/* What the GPU has completed, on the queues' timelines and on those derived from them. */
#include "timeline/state.h"

enum {
    /* A timeline's id is its index plus one in these bits, under its generation. */
    INDEX_MASK = (1 << STW_TIMELINE_INDEX_BITS) - 1
};

stow_result stw_require_functions(stow_context *context)
{
    const char *missing = context->device.vk.missing;
    if (STW_UNLIKELY(missing))
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "Vulkan has no %s; check api_version and features", missing);
    return STOW_OK;
}

stow_result stw_require_live_device(stow_context *context)
{
    if (STW_UNLIKELY(stw_is_device_lost(context)))
        return stw_fail(&context->host, STOW_ERROR_DEVICE_LOST, "the device is lost");
    return stw_require_functions(context);
}

bool stw_is_device_lost(const stow_context *context)
{
    return stw_load(&context->timelines->lost);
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

uint64_t stw_completed(const stow_context *context, stw_timeline_index index)
{
    return stw_load(&context->timelines->completed[index]);
}

void stw_raise_completed(stw_timelines *timelines, size_t index, uint64_t value)
{
    STW_ASSERT_HELD(&timelines->lock);
    if (value > stw_load(&timelines->completed[index]))
        stw_store(&timelines->completed[index], value);
}

static VkResult read_semaphore(stow_context *context, size_t index)
{
    uint64_t value;
    const VkResult result = stw_vk(context)->GetSemaphoreCounterValue(
        context->device.handle, context->timelines->queues[index].semaphore, &value);
    if (result == VK_SUCCESS)
        stw_raise_completed(context->timelines, index, value);
    return result;
}

static VkResult read_fences(stow_context *context, stw_timeline_index index)
{
    const stw_queue_timeline *queue = &context->timelines->queues[index];
    VkResult result = VK_SUCCESS;
    for (size_t at = queue->fences.first; result == VK_SUCCESS && at < queue->fences.count; at++) {
        const stw_pending_fence *pending = &queue->fences.items[at];
        if (pending->value <= stw_completed(context, index) || pending->value > queue->submitted)
            continue;
        result = stw_vk(context)->GetFenceStatus(context->device.handle, pending->fence);
        if (result == VK_SUCCESS)
            stw_raise_completed(context->timelines, index, pending->value);
    }
    return result;
}

static bool is_met(const stow_context *context, const stw_dependency *dependency)
{
    for (uint32_t index = 0; index < STW_COUNT_OF(dependency->needs); index++)
        if (dependency->needs[index] > stw_completed(context, index))
            return false;
    return !dependency->open;
}

void stw_refresh_locked(stow_context *context)
{
    stw_timelines *timelines = context->timelines;
    for (stw_timeline_index index = 0; index < STW_QUEUE_TIMELINES && !stw_is_device_lost(context);
         index++) {
        const stw_queue_timeline *queue = &timelines->queues[index];
        if (!queue->id)
            continue;
        const VkResult result =
            queue->semaphore ? read_semaphore(context, index) : read_fences(context, index);
        if (result == VK_ERROR_DEVICE_LOST)
            stow_report_device_lost(context);
    }
    for (size_t index = 0; stw_is_device_lost(context) && index < STW_QUEUE_TIMELINES; index++)
        stw_raise_completed(timelines, index, timelines->queues[index].submitted);

    for (stw_timeline_index index = STW_QUEUE_TIMELINES; index < STW_TIMELINES; index++) {
        stw_dependency_queue *pending = stw_dependencies_of(timelines, index);
        const stw_dependency *oldest;
        while ((oldest = stw_queue_front(pending)) && is_met(context, oldest)) {
            stw_raise_completed(timelines, index, oldest->value);
            stw_queue_pop(pending);
        }
    }
}

void stw_refresh(stow_context *context)
{
    stw_mutex_lock(&context->timelines->lock);
    stw_refresh_locked(context);
    stw_mutex_unlock(&context->timelines->lock);
}

stw_timeline_index stw_index_of(const stw_timelines *timelines, stow_timeline timeline)
{
    const uint64_t index = (timeline.id & INDEX_MASK) - 1;
    const bool live = index < STW_QUEUE_TIMELINES ? timelines->queues[index].id == timeline.id
                                                  : timeline.id - 1 < STW_TIMELINES;
    return live ? (stw_timeline_index)index : STW_TIMELINES;
}

bool stw_is_reached_locked(const stow_context *context, stow_point point)
{
    const stw_timeline_index index = stw_index_of(context->timelines, point.timeline);
    return index == STW_TIMELINES || stw_completed(context, index) >= point.value;
}

bool stw_is_reached(stow_context *context, stow_point point)
{
    stw_mutex_lock(&context->timelines->lock);
    const bool reached = stw_is_reached_locked(context, point);
    stw_mutex_unlock(&context->timelines->lock);
    return reached;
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

bool stw_add_dependency(stow_context *context, stw_timeline_index index, uint64_t value,
                        stow_point point)
{
    stw_timelines *timelines = context->timelines;
    stw_dependency dependency = {.value = value};
    stw_mutex_lock(&timelines->lock);
    const stw_timeline_index needed = stw_index_of(timelines, point.timeline);
    if (needed < STW_TIMELINE_FRAMES)
        dependency.needs[needed] = point.value;
    stw_dependency_queue *pending = stw_dependencies_of(timelines, index);
    if (stw_queue_length(pending))
        dependency.value = stw_max(value, pending->items[pending->count - 1].value);
    const bool added = stw_array_push(&context->host, pending, dependency);
    stw_mutex_unlock(&timelines->lock);
    return added;
}

void stw_remove_dependency(stow_context *context, stw_timeline_index index, stow_point point)
{
    stw_mutex_lock(&context->timelines->lock);
    stw_dependency_queue *pending = stw_dependencies_of(context->timelines, index);
    const stw_dependency *newest = stw_queue_back(pending);
    const stw_timeline_index needed = stw_index_of(context->timelines, point.timeline);
    if (newest && needed < STW_TIMELINE_FRAMES && newest->needs[needed] == point.value)
        pending->count--;
    stw_mutex_unlock(&context->timelines->lock);
}

void stw_assume_idle(stow_context *context)
{
    stw_timelines *timelines = context->timelines;
    stw_mutex_lock(&timelines->lock);
    for (size_t index = 0; index < STOW_MAX_TIMELINES; index++)
        stw_raise_completed(timelines, index, timelines->queues[index].submitted);
    stw_mutex_unlock(&timelines->lock);
}

/* What the driver says of a queue's semaphore, or else what Stowage believes. */
static uint64_t true_value(stow_context *context, stw_timeline_index index)
{
    const stw_queue_timeline *queue = &context->timelines->queues[index];
    uint64_t value = stw_completed(context, index);
    if (!queue->id || !queue->semaphore)
        return value;
    if (stw_is_device_lost(context) ||
        stw_vk(context)->GetSemaphoreCounterValue(context->device.handle, queue->semaphore,
                                                  &value) != VK_SUCCESS)
        return UINT64_MAX;
    return value;
}

bool stw_is_progress_true(stow_context *context, uint64_t *reached, uint64_t *believed)
{
    *reached = *believed = 0;
    stw_mutex_lock(&context->timelines->lock);
    for (stw_timeline_index index = 0; index < STW_QUEUE_TIMELINES && *reached >= *believed;
         index++) {
        *believed = stw_completed(context, index);
        *reached = true_value(context, index);
    }
    stw_mutex_unlock(&context->timelines->lock);
    return *reached >= *believed;
}

bool stw_is_truly_reached(stow_context *context, stow_point point)
{
    stw_mutex_lock(&context->timelines->lock);
    stw_refresh_locked(context);
    const stw_timeline_index index = stw_index_of(context->timelines, point.timeline);
    const bool reached = index < STW_QUEUE_TIMELINES ? true_value(context, index) >= point.value
                                                     : stw_is_reached_locked(context, point);
    stw_mutex_unlock(&context->timelines->lock);
    return reached;
}
