#include "debug/completion.h"

#include "timeline/progress.h"

#include <inttypes.h>

/* What the driver says of a queue's semaphore. Stowage may believe otherwise, on the caller's word
 * that the device is idle. The timelines are locked. */
static uint64_t true_value(stow_context *context, size_t line)
{
    stw_timelines *room = context->timelines;
    const VkSemaphore semaphore =
        room->queues[line].id ? room->queues[line].semaphore : VK_NULL_HANDLE;
    uint64_t value = stw_completed(context, (stw_line)line);
    if (semaphore &&
        (stw_load(&room->lost) || stw_vk(context)->GetSemaphoreCounterValue(
                                      context->device.handle, semaphore, &value) != VK_SUCCESS))
        return UINT64_MAX;
    return value;
}

void stw_note_use(stow_context *context, stw_watch *watch, stow_point point)
{
    stow_point *uses = watch->used_until;
    for (size_t at = 0; at < STW_MOST_USES; at++) {
        if (uses[at].timeline.id == point.timeline.id) {
            uses[at].value = stw_max(uses[at].value, point.value);
            return;
        }
    }
    size_t at = 0;
    while (at < STW_MOST_USES - 1 && !stow_point_reached(context, uses[at]))
        at++;
    uses[at] = point;
}

static bool is_use_complete(stow_context *context, const stw_watch *watch, stow_point point)
{
    if (!point.value)
        return true;
    stw_timelines *room = context->timelines;
    stw_mutex_lock(&room->lock);
    stw_refresh_locked(context);
    const stw_line line = stw_line_of_locked(room, point.timeline);
    const bool complete = line < STW_QUEUE_LINES ? true_value(context, line) >= point.value
                                                 : stw_is_reached_locked(context, point);
    stw_mutex_unlock(&room->lock);
    if (!complete)
        stw_fire(context, &watch->info, "was freed while the GPU uses it until value %" PRIu64,
                 point.value);
    return complete;
}

bool stw_are_uses_complete(stow_context *context, const stw_watch *watch)
{
    for (size_t at = 0; at < STW_MOST_USES; at++)
        if (!is_use_complete(context, watch, watch->used_until[at]))
            return false;
    return true;
}

void stw_check_destruction(stow_context *context, stow_allocation allocation, VkObjectType type,
                           uint64_t handle)
{
    if (!(context->checks->chosen & STOW_CHECK_COMPLETION))
        return;
    stw_timelines *room = context->timelines;
    uint64_t reached = 0;
    uint64_t believed = 0;
    stw_mutex_lock(&room->lock);
    for (size_t line = 0; line < STW_QUEUE_LINES && reached >= believed; line++) {
        believed = stw_completed(context, (stw_line)line);
        reached = true_value(context, line);
    }
    stw_mutex_unlock(&room->lock);
    if (reached >= believed)
        return;

    stow_allocation_info info;
    if (allocation.id && stow_allocation_get_info(context, allocation, &info) == STOW_OK) {
        stw_fire(context, &info,
                 "was destroyed with a queue at value %" PRIu64 " of %" PRIu64
                 ": the device was not idle",
                 reached, believed);
        return;
    }
    stw_fetch_add(&context->checks_fired, 1);
    stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_CHECK_FAILED,
               "object %#" PRIx64 " of VkObjectType %d was destroyed with a queue at value %" PRIu64
               " of %" PRIu64 ": the device was not idle",
               handle, (int)type, reached, believed);
}
