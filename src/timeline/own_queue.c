/* The timelines of the queues that Stowage submits to: a semaphore of its own, or else fences. */
#include "timeline/state.h"

static VkResult create_semaphore(stow_context *context, stw_queue_timeline *queue)
{
    const VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                        .pNext = &type};
    VkSemaphore semaphore;
    const VkResult result = stw_vk(context)->CreateSemaphore(context->device.handle, &info,
                                                             context->device.allocator, &semaphore);
    if (result == VK_SUCCESS)
        queue->semaphore = semaphore;
    return result;
}

/* Puts an unsignalled fence for `value` at the back: the oldest if that is done, or a new one. */
static VkResult prepare_fence(stow_context *context, stw_timeline_index index, uint64_t value,
                              VkFence *fence)
{
    const stw_functions *vk = stw_vk(context);
    const stw_device *device = &context->device;
    stw_queue_timeline *queue = &context->timelines->queues[index];
    for (size_t at = queue->fences.count;
         at-- > queue->fences.first && queue->fences.items[at].value >= value;)
        *fence = queue->fences.items[at].fence;
    if (*fence)
        return VK_SUCCESS;
    if (!stw_array_reserve(&context->host, &queue->fences, 1))
        return VK_ERROR_OUT_OF_HOST_MEMORY;

    const stw_pending_fence *oldest = &queue->fences.items[queue->fences.first];
    stw_pending_fence pending = {.value = value};
    VkResult result;
    if (stw_queue_length(&queue->fences) && oldest->value <= stw_completed(context, index) &&
        !oldest->waiters && !stw_is_device_lost(context)) {
        pending.fence = oldest->fence;
        result = vk->ResetFences(device->handle, 1, &pending.fence);
        if (result == VK_SUCCESS)
            stw_queue_pop(&queue->fences);
    } else {
        const VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
        result = vk->CreateFence(device->handle, &info, device->allocator, &pending.fence);
    }
    if (result == VK_SUCCESS)
        queue->fences.items[queue->fences.count++] = pending;
    *fence = pending.fence;
    return result;
}

stow_result stw_own_queue_next(stow_context *context, stw_timeline_index index, uint32_t skipped,
                               stw_signal *signal)
{
    stw_timelines *timelines = context->timelines;
    stw_queue_timeline *queue = &timelines->queues[index];
    stw_mutex_lock(&timelines->lock);
    stw_refresh_locked(context);
    *signal = (stw_signal){.point = stw_point_on(index, queue->submitted + 1 + skipped)};
    VkResult result = VK_SUCCESS;
    if (!stw_vk(context)->WaitSemaphores)
        result = prepare_fence(context, index, signal->point.value, &signal->fence);
    else if (!queue->semaphore)
        result = create_semaphore(context, queue);
    if (result == VK_SUCCESS) {
        queue->id = signal->point.timeline.id;
        queue->name = index == STW_TIMELINE_MAIN_QUEUE ? STOW_QUEUE_MAIN : 0;
        signal->semaphore = queue->semaphore;
    }
    stw_mutex_unlock(&timelines->lock);
    return stw_check_gpu(context, result, "making a semaphore or fence");
}

void stw_own_queue_destroy(stow_context *context, stw_timeline_index index)
{
    const stw_device *device = &context->device;
    stw_queue_timeline *queue = &context->timelines->queues[index];
    if (queue->semaphore)
        stw_vk(context)->DestroySemaphore(device->handle, queue->semaphore, device->allocator);
    for (size_t at = queue->fences.first; at < queue->fences.count; at++)
        stw_vk(context)->DestroyFence(device->handle, queue->fences.items[at].fence,
                                      device->allocator);
    stw_array_release(&context->host, &queue->fences);
}
