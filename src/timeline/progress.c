#include "timeline/progress.h"

#include "base/clock.h"
#include "timeline/own_queue.h"

#include <inttypes.h>
#include <stowage/frame.h>

enum {
    LINE_BITS = 8
};

stow_result stw_timelines_create(stow_context *context)
{
    stw_timelines *room = stw_alloc(&context->host, sizeof *room);
    if (!room)
        return stw_fail_host_memory(&context->host, "the context");
    stw_mutex_init_ranked(&room->lock, STW_LOCK_TIMELINES);
    stw_store(&room->flusher, stw_thread_identity());
    context->timelines = room;
    return STOW_OK;
}

void stw_timelines_destroy(stow_context *context)
{
    stw_timelines *room = context->timelines;
    if (!room)
        return;
    const stow_host *host = &context->host;
    stw_own_queue_destroy(context, STW_LINE_MAIN_QUEUE);
    stw_own_queue_destroy(context, STW_LINE_TRANSFER_QUEUE);
    for (size_t at = 0; at < STW_COUNT_OF(room->steps); at++)
        stw_array_release(host, &room->steps[at]);
    for (size_t at = 0; at < STW_DOOM_QUEUES; at++)
        stw_array_release(host, &room->doomed[at]);
    stw_array_release(host, &room->doomed_at_points);
    stw_array_release(host, &room->due_in_pools);
    stw_mutex_destroy(&room->lock);
    stw_release(host, room, sizeof *room);
}

stow_result stw_require_functions(stow_context *context)
{
    const char *missing = stw_vk(context)->missing;
    if (STW_UNLIKELY(missing))
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "Vulkan has no %s; check api_version and features", missing);
    return STOW_OK;
}

void stow_report_device_lost(stow_context *context)
{
    stw_store(&context->timelines->lost, 1);
}

stow_result stw_check_gpu(stow_context *context, VkResult result, const char *call)
{
    if (result == VK_ERROR_DEVICE_LOST)
        stow_report_device_lost(context);
    return stw_check_vulkan(&context->host, result, call);
}

static void raise_completed(stw_timelines *room, size_t line, uint64_t value)
{
    if (value > stw_load(&room->completed[line]))
        stw_store(&room->completed[line], value);
}

static void read_queue(stow_context *context, size_t line)
{
    stw_timelines *room = context->timelines;
    const stw_queue_line *queue = &room->queues[line];
    uint64_t value = stw_load(&room->completed[line]);
    VkResult result = VK_SUCCESS;
    if (queue->semaphore && !stw_load(&room->lost))
        result = stw_vk(context)->GetSemaphoreCounterValue(context->device.handle, queue->semaphore,
                                                           &value);
    if (result == VK_SUCCESS)
        raise_completed(room, line, value);
    for (size_t at = queue->fences.first; result == VK_SUCCESS && at < queue->fences.count; at++) {
        const stw_pending_fence *pending = &queue->fences.items[at];
        if (pending->value > value && pending->value <= queue->submitted)
            result = stw_vk(context)->GetFenceStatus(context->device.handle, pending->fence);
        if (result == VK_SUCCESS && pending->value <= queue->submitted)
            raise_completed(room, line, pending->value);
    }
    if (result == VK_ERROR_DEVICE_LOST)
        stow_report_device_lost(context);
}

static bool is_met(const stw_timelines *room, const stw_step *step)
{
    for (size_t line = 0; line < STW_COUNT_OF(step->needs); line++)
        if (step->needs[line] > stw_load(&room->completed[line]))
            return false;
    return !step->open;
}

void stw_refresh_locked(stow_context *context)
{
    stw_timelines *room = context->timelines;
    for (size_t line = 0; line < STW_QUEUE_LINES; line++)
        if (room->queues[line].id)
            read_queue(context, line);
    for (size_t line = 0; stw_load(&room->lost) && line < STW_QUEUE_LINES; line++)
        raise_completed(room, line, room->queues[line].submitted);

    for (size_t at = 0; at < STW_COUNT_OF(room->steps); at++) {
        const stw_step *step;
        while ((step = stw_queue_front(&room->steps[at])) && is_met(room, step)) {
            raise_completed(room, STW_QUEUE_LINES + at, step->value);
            stw_queue_pop(&room->steps[at]);
        }
    }
}

stw_line stw_line_of_locked(const stw_timelines *room, stow_timeline timeline)
{
    const uint64_t line = (timeline.id & ((1U << LINE_BITS) - 1)) - 1;
    if (line < STW_QUEUE_LINES)
        return room->queues[line].id == timeline.id ? (stw_line)line : STW_LINES;
    return timeline.id - 1 < STW_LINES ? (stw_line)line : STW_LINES;
}

bool stw_is_reached_locked(const stow_context *context, stow_point point)
{
    const stw_line line = stw_line_of_locked(context->timelines, point.timeline);
    return line == STW_LINES || stw_completed(context, line) >= point.value;
}

bool stow_point_reached(stow_context *context, stow_point point)
{
    stw_mutex_lock(&context->timelines->lock);
    if (!stw_is_reached_locked(context, point))
        stw_refresh_locked(context);
    const bool reached = stw_is_reached_locked(context, point);
    stw_mutex_unlock(&context->timelines->lock);
    return reached;
}

/* Locks the room and finds a queue below `end`; or reports a stale id and leaves it unlocked. */
static stw_queue_line *lock_queue(stow_context *context, stow_timeline timeline, size_t end)
{
    stw_timelines *room = context->timelines;
    stw_mutex_lock(&room->lock);
    const size_t line = stw_line_of_locked(room, timeline);
    if (line < end)
        return &room->queues[line];
    stw_mutex_unlock(&room->lock);
    stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_STALE_ID,
               "timeline %#" PRIx64 " is not a live one of the caller's", timeline.id);
    return NULL;
}

static stow_result unlock_with(stow_context *context, stow_result result)
{
    stw_mutex_unlock(&context->timelines->lock);
    return result;
}

stow_result stow_timeline_create(stow_context *context, const stow_timeline_desc *desc,
                                 stow_timeline *timeline)
{
    stw_timelines *room = context->timelines;
    const VkSemaphore semaphore = desc ? desc->semaphore : VK_NULL_HANDLE;
    *timeline = (stow_timeline){0};
    if (semaphore && !stw_vk(context)->GetSemaphoreCounterValue)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "a timeline with a semaphore needs STOW_FEATURE_TIMELINE_SEMAPHORE");
    stw_mutex_lock(&room->lock);
    for (uint32_t line = 0; line < STOW_MAX_TIMELINES; line++) {
        stw_queue_line *queue = &room->queues[line];
        if (queue->id || queue->waiters)
            continue;
        *queue = (stw_queue_line){.generation = queue->generation + 1, .semaphore = semaphore};
        timeline->id = queue->id = (uint64_t)queue->generation << LINE_BITS | (line + 1);
        stw_store(&room->completed[line], 0);
        return unlock_with(context, STOW_OK);
    }
    return unlock_with(context, stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                                         "a context has at most %u timelines", STOW_MAX_TIMELINES));
}

stow_result stow_timeline_destroy(stow_context *context, stow_timeline timeline)
{
    stw_timelines *room = context->timelines;
    if (!timeline.id)
        return STOW_OK;
    stw_queue_line *queue = lock_queue(context, timeline, STOW_MAX_TIMELINES);
    if (!queue)
        return STOW_ERROR_STALE_ID;
    const size_t line = (size_t)(queue - room->queues);
    stw_refresh_locked(context);
    const uint64_t last = stw_max(queue->promised, queue->submitted);
    if (stw_load(&room->completed[line]) < last)
        return unlock_with(
            context, stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                              "the timeline has yet to reach its last value, %" PRIu64, last));
    for (size_t list = 0; list < STW_COUNT_OF(room->steps); list++)
        for (size_t at = 0; at < room->steps[list].count; at++)
            room->steps[list].items[at].needs[line] = 0;
    queue->id = queue->promised = queue->submitted = 0;
    /* The caller may destroy the semaphore next. */
    while (queue->waiters) {
        stw_mutex_unlock(&room->lock);
        stw_sleep_ns(STW_NS_PER_MS);
        stw_mutex_lock(&room->lock);
    }
    return unlock_with(context, STOW_OK);
}

stow_result stow_timeline_submitted(stow_context *context, stow_point point)
{
    stw_queue_line *queue = lock_queue(context, point.timeline, STW_QUEUE_LINES);
    if (!queue)
        return STOW_ERROR_STALE_ID;
    queue->submitted = stw_max(queue->submitted, point.value);
    queue->submitter = stw_thread_identity();
    stw_note_report(context->timelines);
    return unlock_with(context, STOW_OK);
}

stow_result stow_timeline_completed(stow_context *context, stow_point point)
{
    stw_timelines *room = context->timelines;
    stw_queue_line *queue = lock_queue(context, point.timeline, STOW_MAX_TIMELINES);
    if (!queue)
        return STOW_ERROR_STALE_ID;
    if (queue->semaphore)
        return unlock_with(context, stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                                             "a timeline with a semaphore advances by itself"));
    queue->submitted = stw_max(queue->submitted, point.value);
    queue->advancer = stw_thread_identity();
    raise_completed(room, (size_t)(queue - room->queues), point.value);
    return unlock_with(context, STOW_OK);
}

VkSemaphore stow_timeline_get_semaphore(stow_context *context, stow_timeline timeline)
{
    stw_timelines *room = context->timelines;
    stw_mutex_lock(&room->lock);
    const stw_line line = stw_line_of_locked(room, timeline);
    const VkSemaphore semaphore =
        line < STW_QUEUE_LINES ? room->queues[line].semaphore : VK_NULL_HANDLE;
    stw_mutex_unlock(&room->lock);
    return semaphore;
}

bool stw_add_step(stow_context *context, stw_line line, uint64_t value, stow_point point)
{
    stw_timelines *room = context->timelines;
    stw_step step = {.value = value};
    stw_mutex_lock(&room->lock);
    const stw_line needed = stw_line_of_locked(room, point.timeline);
    if (needed < STW_LINE_FRAMES)
        step.needs[needed] = point.value;
    const bool added = stw_array_push(&context->host, &room->steps[line - STW_QUEUE_LINES], step);
    stw_mutex_unlock(&room->lock);
    return added;
}

void stw_remove_step(stow_context *context, stw_line line, uint64_t value)
{
    stw_timelines *room = context->timelines;
    stw_mutex_lock(&room->lock);
    const stw_step *newest = stw_queue_back(&room->steps[line - STW_QUEUE_LINES]);
    if (newest && newest->value == value)
        room->steps[line - STW_QUEUE_LINES].count--;
    stw_mutex_unlock(&room->lock);
}

stow_result stw_promise(stow_context *context, stow_point point, uint64_t *earlier)
{
    stw_timelines *room = context->timelines;
    stw_queue_line *queue = lock_queue(context, point.timeline, STW_QUEUE_LINES);
    if (!queue)
        return STOW_ERROR_STALE_ID;
    /* A point that is already reached would free the flush's staging before its submit. */
    read_queue(context, (size_t)(queue - room->queues));
    const uint64_t past =
        stw_max(queue->submitted, stw_load(&room->completed[queue - room->queues]));
    if (point.value <= past || point.value < queue->promised)
        return unlock_with(context, stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                                             "a flush needs the value of a coming submit, and the "
                                             "timeline is past %" PRIu64 " already",
                                             point.value));
    *earlier = queue->promised;
    queue->promised = point.value;
    queue->submitter = stw_thread_identity();
    stw_note_report(room);
    return unlock_with(context, STOW_OK);
}

void stw_withdraw_promise(stow_context *context, stow_point point, uint64_t earlier)
{
    stw_timelines *room = context->timelines;
    stw_mutex_lock(&room->lock);
    const stw_line line = stw_line_of_locked(room, point.timeline);
    if (line < STW_QUEUE_LINES) {
        stw_queue_line *queue = &room->queues[line];
        queue->promised = earlier;
        /* Frames that ended meanwhile must not wait for a submit that may never come. */
        const uint64_t last = stw_max(earlier, queue->submitted);
        for (size_t at = 0; at < room->steps[STW_LINE_FRAMES - STW_QUEUE_LINES].count; at++) {
            uint64_t *need = &room->steps[STW_LINE_FRAMES - STW_QUEUE_LINES].items[at].needs[line];
            *need = stw_min(*need, last);
        }
    }
    stw_mutex_unlock(&room->lock);
}

bool stw_is_submitted(stow_context *context, stow_point point)
{
    stw_timelines *room = context->timelines;
    stw_mutex_lock(&room->lock);
    const stw_line line = stw_line_of_locked(room, point.timeline);
    const bool submitted = stw_is_reached_locked(context, point) ||
                           (line < STW_QUEUE_LINES && room->queues[line].submitted >= point.value);
    stw_mutex_unlock(&room->lock);
    return submitted;
}

bool stw_are_transfers_submitted(stow_context *context, uint64_t mark)
{
    stw_timelines *room = context->timelines;
    stw_mutex_lock(&room->lock);
    bool submitted = mark <= stw_completed(context, STW_LINE_TRANSFERS);
    const size_t derived = STW_LINE_TRANSFERS - STW_QUEUE_LINES;
    for (size_t at = room->steps[derived].first; !submitted && at < room->steps[derived].count;
         at++) {
        const stw_step *step = &room->steps[derived].items[at];
        submitted = step->value >= mark;
        for (size_t line = 0; line < STW_QUEUE_LINES; line++)
            submitted = submitted && step->needs[line] <= room->queues[line].submitted;
    }
    stw_mutex_unlock(&room->lock);
    return submitted;
}

uint32_t stw_other_queues_work(stow_context *context, stow_timeline own, VkSemaphore *semaphores,
                               uint64_t *values)
{
    stw_timelines *room = context->timelines;
    uint32_t count = 0;
    stw_mutex_lock(&room->lock);
    for (size_t line = 0; line < STOW_MAX_TIMELINES; line++) {
        const stw_queue_line *queue = &room->queues[line];
        if (queue->id && queue->id != own.id && queue->semaphore &&
            queue->submitted > stw_load(&room->completed[line])) {
            semaphores[count] = queue->semaphore;
            values[count++] = queue->submitted;
        }
    }
    stw_mutex_unlock(&room->lock);
    return count;
}

void stw_assume_idle(stow_context *context)
{
    stw_timelines *room = context->timelines;
    stw_mutex_lock(&room->lock);
    for (size_t line = 0; line < STOW_MAX_TIMELINES; line++)
        raise_completed(room, line, room->queues[line].submitted);
    stw_mutex_unlock(&room->lock);
}
