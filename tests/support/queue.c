#include "support/fixture.h"

stow_features features_for(tracking how)
{
    return how == BY_SEMAPHORE || how == BY_OWN_SEMAPHORE ? STOW_FEATURE_TIMELINE_SEMAPHORE : 0;
}

static bool has_timeline(const engine_queue *queue)
{
    return queue->how != BY_OWN_SEMAPHORE && queue->how != BY_OWN_FENCES;
}

void queue_open(engine_queue *queue, VkQueue handle, uint32_t family, tracking how)
{
    *queue = (engine_queue){.how = how, .handle = handle, .family = family};
    assert_vk(vk.CreateCommandPool(
        device, INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = family),
        NULL, &queue->pool));
    const void *type = INFO(VkSemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO,
                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE);
    if (how == BY_SEMAPHORE)
        assert_vk(vk.CreateSemaphore(
            device, INFO(VkSemaphoreCreateInfo, SEMAPHORE_CREATE_INFO, .pNext = type), NULL,
            &queue->semaphore));
    if (has_timeline(queue))
        assert_ok(stow_timeline_create(
            context, &(stow_timeline_desc){.semaphore = queue->semaphore}, &queue->last.timeline));
}

void queue_close(engine_queue *queue)
{
    const VkResult idle = vk.QueueWaitIdle(queue->handle);
    assert_true(idle == VK_SUCCESS || idle == VK_ERROR_DEVICE_LOST);
    queue_poll(queue);
    if (has_timeline(queue))
        assert_ok(stow_timeline_destroy(context, queue->last.timeline));
    for (uint64_t value = 1; queue->how == BY_COUNTER && value <= queue->last.value; value++)
        vk.DestroyFence(device, queue->fences[value], NULL);
    vk.DestroySemaphore(device, queue->semaphore, NULL);
    vk.DestroyCommandPool(device, queue->pool, NULL);
    queue->pool = VK_NULL_HANDLE;
}

VkCommandBuffer queue_record(engine_queue *queue)
{
    VkCommandBuffer commands;
    assert_vk(
        vk.AllocateCommandBuffers(device,
                                  INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                       .commandPool = queue->pool, .commandBufferCount = 1),
                                  &commands));
    assert_vk(vk.BeginCommandBuffer(
        commands, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO, .flags = 0)));
    return commands;
}

static void submit_directly(engine_queue *queue, VkCommandBuffer commands,
                            const stow_flushed *flushed)
{
    const VkCommandBuffer parts[] = {flushed->before, commands, flushed->after};
    VkCommandBuffer present[STW_COUNT_OF(parts)];
    uint32_t count = 0;
    for (size_t at = 0; at < STW_COUNT_OF(parts); at++)
        if (parts[at])
            present[count++] = parts[at];
    const uint32_t signals = queue->how == BY_SEMAPHORE;
    const void *values =
        INFO(VkTimelineSemaphoreSubmitInfo, TIMELINE_SEMAPHORE_SUBMIT_INFO,
             .waitSemaphoreValueCount = flushed->wait_count,
             .pWaitSemaphoreValues = flushed->wait_values, .signalSemaphoreValueCount = signals,
             .pSignalSemaphoreValues = &queue->last.value);
    VkFence fence = VK_NULL_HANDLE;
    if (queue->how == BY_COUNTER) {
        assert_true(queue->last.value < MOST_SUBMITS);
        assert_vk(vk.CreateFence(device, INFO(VkFenceCreateInfo, FENCE_CREATE_INFO, .flags = 0),
                                 NULL, &fence));
        queue->fences[queue->last.value] = fence;
    }
    assert_vk(vk.QueueSubmit(
        queue->handle, 1,
        INFO(VkSubmitInfo, SUBMIT_INFO, .pNext = signals || flushed->wait_count ? values : NULL,
             .waitSemaphoreCount = flushed->wait_count, .pWaitSemaphores = flushed->wait_semaphores,
             .pWaitDstStageMask = flushed->wait_stages, .commandBufferCount = count,
             .pCommandBuffers = present, .signalSemaphoreCount = signals,
             .pSignalSemaphores = &queue->semaphore),
        fence));
}

static stow_point submit(engine_queue *queue, VkCommandBuffer commands, bool flush,
                         stow_point after)
{
    if (commands)
        assert_vk(vk.EndCommandBuffer(commands));
    if (!has_timeline(queue)) {
        const VkSubmitInfo *work =
            INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands);
        assert_ok(stow_submit(context, commands ? work : NULL, VK_NULL_HANDLE, &queue->last));
        return queue->last;
    }
    stow_flushed flushed = {
        .wait_semaphores = {stow_timeline_get_semaphore(context, after.timeline)},
        .wait_values = {after.value},
        .wait_stages = {VK_PIPELINE_STAGE_ALL_COMMANDS_BIT}};
    flushed.wait_count = flushed.wait_semaphores[0] != VK_NULL_HANDLE;
    queue->last.value++;
    if (queue->lock)
        stw_mutex_lock(queue->lock);
    if (flush)
        assert_ok(stow_flush(context, queue->last, &flushed));
    submit_directly(queue, commands, &flushed);
    if (queue->lock)
        stw_mutex_unlock(queue->lock);
    assert_ok(stow_timeline_submitted(context, queue->last));
    return queue->last;
}

stow_point queue_submit(engine_queue *queue, VkCommandBuffer commands)
{
    return submit(queue, commands, true, NO_POINT);
}

stow_point queue_submit_beside(engine_queue *queue, VkCommandBuffer commands, stow_point after)
{
    return submit(queue, commands, false, after);
}

void queue_submit_flushed(engine_queue *queue, const stow_flushed *flushed,
                          VkCommandBuffer commands)
{
    static const stow_flushed nothing;
    if (commands)
        assert_vk(vk.EndCommandBuffer(commands));
    queue->last.value++;
    submit_directly(queue, commands, flushed ? flushed : &nothing);
    assert_ok(stow_timeline_submitted(context, queue->last));
}

void queue_poll(engine_queue *queue)
{
    if (queue->how != BY_COUNTER)
        return;
    while (queue->seen < queue->last.value &&
           vk.GetFenceStatus(device, queue->fences[queue->seen + 1]) == VK_SUCCESS)
        queue->seen++;
    assert_ok(stow_timeline_completed(context, (stow_point){queue->last.timeline, queue->seen}));
}

void queue_wait(engine_queue *queue, stow_point point)
{
    if (queue->how == BY_COUNTER)
        assert_vk(vk.WaitForFences(device, 1, &queue->fences[point.value], VK_TRUE, UINT64_MAX));
    queue_poll(queue);
    assert_ok(stow_point_wait(context, point, UINT64_MAX));
}

void advance(engine_queue *queue, uint64_t submits)
{
    stow_sim_advance(rig.sim, queue->handle, submits);
    queue_poll(queue);
}

VkCommandBuffer record_use(engine_queue *queue, stow_sim_use use)
{
    const VkCommandBuffer commands = queue_record(queue);
    stow_sim_cmd_use(commands, &use);
    return commands;
}

void record_barrier(VkCommandBuffer commands)
{
    vk.CmdPipelineBarrier(
        commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 1,
        INFO(VkMemoryBarrier, MEMORY_BARRIER, .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
             .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT),
        0, NULL, 0, NULL);
}
