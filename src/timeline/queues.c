/* The timelines of queues: making them, and what is promised and submitted on them. */
#include "base/clock.h"
#include "timeline/state.h"

#include <inttypes.h>
#include <stowage/frame.h>

/* Locks the timelines and finds a queue below `end`; or reports a stale id and locks nothing. */
static stw_queue_timeline *lock_queue(stow_context *context, stow_timeline timeline, size_t end)
{
    stw_timelines *timelines = context->timelines;
    stw_mutex_lock(&timelines->lock);
    const size_t index = stw_index_of(timelines, timeline);
    if (index < end)
        return &timelines->queues[index];
    stw_mutex_unlock(&timelines->lock);
    stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_STALE_ID,
               "timeline %#" PRIx64 " is not a live one of the caller's", timeline.id);
    return NULL;
}

static stw_timeline_index index_of_queue(const stow_context *context,
                                         const stw_queue_timeline *queue)
{
    return (stw_timeline_index)(queue - context->timelines->queues);
}

static stow_result unlock_with(stow_context *context, stow_result result)
{
    stw_mutex_unlock(&context->timelines->lock);
    return result;
}

static const char *find_flaw(const stw_device *device, const stow_timeline_desc *desc)
{
    if (desc->queue && (desc->queue > STOW_QUEUE_ALL || !stw_is_power_of_two(desc->queue)))
        return "its queue is not one bit of STOW_QUEUE_ALL";
    if (desc->queue == STOW_QUEUE_MAIN && desc->long_jobs)
        return "frames would wait behind long jobs on the main queue";
    if (desc->queue == STOW_QUEUE_MAIN && desc->family && desc->family != device->families[0])
        return "the main queue's family is stow_desc::queue_family";
    if (!desc->queue && desc->family)
        return "it has a family, and names no queue";
    if (desc->queue > STOW_QUEUE_MAIN &&
        stw_family_place(device, desc->family) == device->family_count)
        return "its family is in neither other_queue_families nor device_info";
    return NULL;
}

stow_result stow_timeline_create(stow_context *context, const stow_timeline_desc *desc,
                                 stow_timeline *timeline)
{
    stw_timelines *timelines = context->timelines;
    const stow_timeline_desc given = desc ? *desc : (stow_timeline_desc){0};
    *timeline = (stow_timeline){0};
    const char *flaw = find_flaw(&context->device, &given);
    if (flaw)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "cannot create the timeline: %s", flaw);
    if (given.semaphore && !stw_vk(context)->GetSemaphoreCounterValue)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "a timeline with a semaphore needs STOW_FEATURE_TIMELINE_SEMAPHORE");
    stw_mutex_lock(&timelines->lock);
    for (uint32_t index = 0; index < STOW_MAX_TIMELINES; index++) {
        stw_queue_timeline *queue = &timelines->queues[index];
        if (queue->id || queue->waiters)
            continue;
        *queue = (stw_queue_timeline){.generation = queue->generation + 1,
                                      .semaphore = given.semaphore,
                                      .name = given.queue,
                                      .family = given.family,
                                      .long_jobs = given.long_jobs};
        queue->id = (uint64_t)queue->generation << STW_TIMELINE_INDEX_BITS | (index + 1);
        timeline->id = queue->id;
        stw_store(&timelines->completed[index], 0);
        return unlock_with(context, STOW_OK);
    }
    return unlock_with(context, stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                                         "a context has at most %u timelines", STOW_MAX_TIMELINES));
}

/* Makes one derived timeline need no more than `value` of a queue. */
static void lower_needs(stw_dependency_queue *pending, stw_timeline_index queue, uint64_t value)
{
    for (size_t at = pending->first; at < pending->count; at++)
        pending->items[at].needs[queue] = stw_min(pending->items[at].needs[queue], value);
}

stow_result stow_timeline_destroy(stow_context *context, stow_timeline timeline)
{
    stw_timelines *timelines = context->timelines;
    if (!timeline.id)
        return STOW_OK;
    stw_queue_timeline *queue = lock_queue(context, timeline, STOW_MAX_TIMELINES);
    if (!queue)
        return STOW_ERROR_STALE_ID;
    const stw_timeline_index index = index_of_queue(context, queue);
    stw_refresh_locked(context);
    const uint64_t last = stw_max(queue->promised, queue->submitted);
    if (stw_completed(context, index) < last)
        return unlock_with(
            context, stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                              "the timeline has yet to reach its last value, %" PRIu64, last));
    for (size_t at = 0; at < STW_COUNT_OF(timelines->dependencies); at++)
        lower_needs(&timelines->dependencies[at], index, 0);
    queue->id = queue->promised = queue->submitted = 0;
    /* The caller may destroy the semaphore next. */
    while (queue->waiters) {
        stw_mutex_unlock(&timelines->lock);
        stw_sleep_ns(STW_NS_PER_MS);
        stw_mutex_lock(&timelines->lock);
    }
    return unlock_with(context, STOW_OK);
}

static void note_submit(stw_queue_timeline *queue, uint64_t value)
{
    queue->submitted = stw_max(queue->submitted, value);
    queue->submitter = stw_thread_identity();
}

stow_result stow_timeline_submitted(stow_context *context, stow_point point)
{
    stw_queue_timeline *queue = lock_queue(context, point.timeline, STW_QUEUE_TIMELINES);
    if (!queue)
        return STOW_ERROR_STALE_ID;
    if ((uint32_t)index_of_queue(context, queue) >= STOW_MAX_TIMELINES &&
        point.value > queue->submitted)
        return unlock_with(context, stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                                             "only stow_submit advances its timeline; create one "
                                             "for submits of your own"));
    note_submit(queue, point.value);
    stw_fetch_add(&context->timelines->callers_submits, 1);
    if (!queue->long_jobs)
        stw_close_implicit_frame_locked(context);
    return unlock_with(context, STOW_OK);
}

void stw_report_own_submit(stow_context *context, stow_point point)
{
    stw_timelines *timelines = context->timelines;
    stw_mutex_lock(&timelines->lock);
    const stw_timeline_index index = stw_index_of(timelines, point.timeline);
    STW_ASSERT(index == STW_TIMELINE_MAIN_QUEUE || index == STW_TIMELINE_TRANSFER_QUEUE);
    note_submit(&timelines->queues[index], point.value);
    stw_mutex_unlock(&timelines->lock);
}

uint64_t stw_count_callers_submits(const stow_context *context)
{
    return stw_load(&context->timelines->callers_submits);
}

stow_result stow_timeline_completed(stow_context *context, stow_point point)
{
    stw_queue_timeline *queue = lock_queue(context, point.timeline, STOW_MAX_TIMELINES);
    if (!queue)
        return STOW_ERROR_STALE_ID;
    if (queue->semaphore)
        return unlock_with(context, stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                                             "a timeline with a semaphore advances by itself"));
    queue->submitted = stw_max(queue->submitted, point.value);
    queue->advancer = stw_thread_identity();
    stw_raise_completed(context->timelines, index_of_queue(context, queue), point.value);
    return unlock_with(context, STOW_OK);
}

VkSemaphore stow_timeline_get_semaphore(stow_context *context, stow_timeline timeline)
{
    stw_timelines *timelines = context->timelines;
    stw_mutex_lock(&timelines->lock);
    const stw_timeline_index index = stw_index_of(timelines, timeline);
    const VkSemaphore semaphore =
        index < STW_QUEUE_TIMELINES ? timelines->queues[index].semaphore : VK_NULL_HANDLE;
    stw_mutex_unlock(&timelines->lock);
    return semaphore;
}

stow_result stw_promise(stow_context *context, stow_point point, uint64_t *earlier)
{
    stw_queue_timeline *queue = lock_queue(context, point.timeline, STW_QUEUE_TIMELINES);
    if (!queue)
        return STOW_ERROR_STALE_ID;
    /* A point that is already reached would free the flush's staging before its submit. */
    stw_refresh_locked(context);
    const uint64_t past =
        stw_max(queue->submitted, stw_completed(context, index_of_queue(context, queue)));
    if (point.value <= past || point.value < queue->promised)
        return unlock_with(context, stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                                             "a flush needs the value of a coming submit, and the "
                                             "timeline is past %" PRIu64 " already",
                                             point.value));
    *earlier = queue->promised;
    queue->promised = point.value;
    queue->submitter = stw_thread_identity();
    return unlock_with(context, STOW_OK);
}

void stw_withdraw_promise(stow_context *context, stow_point point, uint64_t earlier)
{
    stw_timelines *timelines = context->timelines;
    stw_mutex_lock(&timelines->lock);
    const stw_timeline_index index = stw_index_of(timelines, point.timeline);
    if (index < STW_QUEUE_TIMELINES) {
        stw_queue_timeline *queue = &timelines->queues[index];
        queue->promised = earlier;
        /* Frames that ended meanwhile must not wait for a submit that may never come. */
        lower_needs(stw_dependencies_of(timelines, STW_TIMELINE_FRAMES), index,
                    stw_max(earlier, queue->submitted));
    }
    stw_mutex_unlock(&timelines->lock);
}

bool stw_is_reported(stow_context *context, stow_point point)
{
    stw_timelines *timelines = context->timelines;
    stw_mutex_lock(&timelines->lock);
    const stw_timeline_index index = stw_index_of(timelines, point.timeline);
    const bool reported =
        index >= STW_QUEUE_TIMELINES || timelines->queues[index].submitted >= point.value;
    stw_mutex_unlock(&timelines->lock);
    return reported;
}

bool stw_is_submitted(stow_context *context, stow_point point)
{
    return stw_is_reported(context, point) || stw_is_reached(context, point);
}

void stw_become_flusher(stow_context *context)
{
    stw_store(&context->timelines->flusher, stw_thread_identity());
}

bool stw_is_flusher(const stow_context *context)
{
    return stw_load(&context->timelines->flusher) == stw_thread_identity();
}

stow_result stw_describe_queue(stow_context *context, stow_timeline timeline,
                               stw_queue_facts *facts)
{
    const stw_queue_timeline *queue = lock_queue(context, timeline, STW_QUEUE_TIMELINES);
    if (!queue)
        return STOW_ERROR_STALE_ID;
    *facts = (stw_queue_facts){.index = index_of_queue(context, queue),
                               .name = stw_or_default32(queue->name, STOW_QUEUE_MAIN),
                               .family = queue->family,
                               .semaphore = queue->semaphore,
                               .long_jobs = queue->long_jobs};
    if (facts->name == STOW_QUEUE_MAIN)
        facts->family = context->device.families[0];
    return unlock_with(context, STOW_OK);
}

bool stw_has_counters(stow_context *context)
{
    stw_timelines *timelines = context->timelines;
    bool any = false;
    stw_mutex_lock(&timelines->lock);
    for (size_t index = 0; index < STOW_MAX_TIMELINES; index++)
        any |= stw_is_of_frames(timelines, index) && !timelines->queues[index].semaphore;
    stw_mutex_unlock(&timelines->lock);
    return any;
}
