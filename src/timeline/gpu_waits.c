/* Points as the semaphores that a submit waits on. */
#include "timeline/state.h"

void stw_add_wait(stw_wait_set *set, stow_point point, bool for_everything)
{
    const uint64_t index = (point.timeline.id & ((1U << STW_TIMELINE_INDEX_BITS) - 1)) - 1;
    if (index >= STW_QUEUE_TIMELINES)
        return;
    /* Of two timelines that have had one index, the later has the higher id. */
    stow_point *known = &set->points[index];
    if (point.timeline.id > known->timeline.id ||
        (point.timeline.id == known->timeline.id && point.value > known->value))
        *known = point;
    set->for_everything |= (uint32_t)for_everything << index;
}

void stw_add_waits_for_queues(stow_context *context, stw_wait_set *set, const stw_queue_facts *own,
                              stow_queues users)
{
    stw_timelines *timelines = context->timelines;
    stw_mutex_lock(&timelines->lock);
    for (stw_timeline_index index = 0; index < STW_QUEUE_TIMELINES; index++) {
        const stw_queue_timeline *queue = &timelines->queues[index];
        /* A barrier orders the submit against its own queue's work, on whichever timeline. */
        const stow_queues may_be = stw_or_default32(queue->name, STOW_QUEUE_ALL) & ~own->name;
        if (index != own->index && stw_is_of_frames(timelines, index) && may_be & users &&
            queue->submitted > stw_completed(context, index))
            stw_add_wait(set, (stow_point){{queue->id}, queue->submitted}, false);
    }
    stw_mutex_unlock(&timelines->lock);
}

void stw_list_waits(stow_context *context, const stw_wait_set *set, stow_waits *waits)
{
    stw_timelines *timelines = context->timelines;
    waits->count = 0;
    stw_mutex_lock(&timelines->lock);
    for (uint32_t index = 0; index < STW_QUEUE_TIMELINES; index++) {
        const stw_queue_timeline *queue = &timelines->queues[index];
        const stow_point point = set->points[index];
        if (!point.value || queue->id != point.timeline.id || !queue->semaphore)
            continue;
        const uint32_t at = waits->count++;
        waits->semaphores[at] = queue->semaphore;
        waits->values[at] = point.value;
        waits->stages[at] = set->for_everything >> index & 1 ? VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
                                                             : VK_PIPELINE_STAGE_TRANSFER_BIT;
        waits->infos[at] = (VkSemaphoreSubmitInfo){.sType = VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO,
                                                   .semaphore = queue->semaphore,
                                                   .value = point.value,
                                                   .stageMask = waits->stages[at]};
    }
    stw_mutex_unlock(&timelines->lock);
}

/* Raises `needs` to all that a value on a derived timeline stands for. False if that is not known
 * yet. */
static bool expand(stow_context *context, stw_timeline_index index, uint64_t *needs)
{
    if (needs[index] <= stw_completed(context, index))
        return true;
    const stw_dependency_queue *pending = stw_dependencies_of(context->timelines, index);
    for (size_t at = pending->first; at < pending->count && !pending->items[at].open; at++) {
        const stw_dependency *dependency = &pending->items[at];
        for (size_t earlier = 0; earlier < (size_t)index; earlier++)
            needs[earlier] = stw_max(needs[earlier], dependency->needs[earlier]);
        if (dependency->value >= needs[index])
            return true;
    }
    return false;
}

/* Goes from the latest timeline to the first, since each needs only earlier ones. Gives
 * STOW_ERROR_UNSUPPORTED without logging it. */
static stow_result resolve(stow_context *context, uint64_t *needs, stw_wait_set *set)
{
    for (stw_timeline_index index = STW_TIMELINES; index-- > STW_QUEUE_TIMELINES;)
        if (!expand(context, index, needs))
            return STOW_TRY_AGAIN;
    for (stw_timeline_index index = 0; index < STW_QUEUE_TIMELINES; index++) {
        const stw_queue_timeline *queue = &context->timelines->queues[index];
        if (needs[index] <= stw_completed(context, index))
            continue;
        if (!queue->semaphore)
            return STOW_ERROR_UNSUPPORTED;
        /* A flush may yet be cancelled, and its value then signalled without it, or never. */
        if (needs[index] > queue->submitted)
            return STOW_TRY_AGAIN;
        stw_add_wait(set, (stow_point){{queue->id}, needs[index]}, true);
    }
    return STOW_OK;
}

static stow_result find_waits(stow_context *context, const stow_point *points, uint32_t count,
                              stw_wait_set *set)
{
    /* Points on no live timeline gather in the last. */
    uint64_t needs[STW_TIMELINES + 1] = {0};
    *set = (stw_wait_set){0};
    stw_mutex_lock(&context->timelines->lock);
    stw_refresh_locked(context);
    for (uint32_t at = 0; at < count; at++) {
        const stw_timeline_index index = stw_index_of(context->timelines, points[at].timeline);
        needs[index] = stw_max(needs[index], points[at].value);
    }
    const stow_result result = resolve(context, needs, set);
    stw_mutex_unlock(&context->timelines->lock);
    return result;
}

stow_result stow_get_waits(stow_context *context, const stow_point *points, uint32_t point_count,
                           stow_waits *waits)
{
    waits->count = 0;
    if (point_count && !points)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "point_count is %u, and points is NULL", point_count);
    bool has_tickets = false;
    for (uint32_t at = 0; at < point_count; at++)
        has_tickets |= stw_is_ticket(points[at]);
    stw_wait_set set;
    stow_result result = find_waits(context, points, point_count, &set);
    if (result == STOW_TRY_AGAIN && has_tickets) {
        context->push_transfers(context);
        result = find_waits(context, points, point_count, &set);
    }
    if (result == STOW_ERROR_UNSUPPORTED)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "the GPU cannot wait for work that is tracked by a counter or by fences");
    if (result == STOW_TRY_AGAIN && stw_is_device_lost(context))
        return stw_fail(&context->host, STOW_ERROR_DEVICE_LOST, "the device is lost");
    if (result == STOW_OK)
        stw_list_waits(context, &set, waits);
    return result;
}
