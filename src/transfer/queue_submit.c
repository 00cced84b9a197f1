#include "transfer/queue_submit.h"

enum {
    /* Stowage's waits, the work in up to three parts, and Stowage's signal. */
    MOST_BATCHES = 5
};

/* Copies of the structs in a work's chain that speak of its semaphores or command buffers. */
typedef struct work_chain {
    VkTimelineSemaphoreSubmitInfo values;
    VkDeviceGroupSubmitInfo group;
    VkProtectedSubmitInfo protection;
    bool has_others;
} work_chain;

static work_chain read_chain(const VkSubmitInfo *work)
{
    work_chain chain = {0};
    for (const VkBaseInStructure *link = work->pNext; link; link = link->pNext) {
        if (link->sType == VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO)
            chain.values = *(const VkTimelineSemaphoreSubmitInfo *)link;
        else if (link->sType == VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO)
            chain.group = *(const VkDeviceGroupSubmitInfo *)link;
        else if (link->sType == VK_STRUCTURE_TYPE_PROTECTED_SUBMIT_INFO)
            chain.protection = *(const VkProtectedSubmitInfo *)link;
        else
            chain.has_others = true;
    }
    return chain;
}

/* Links the structs that are there, and returns the first. */
static const void *link_chain(work_chain *chain)
{
    chain->protection.pNext = NULL;
    chain->group.pNext = chain->protection.sType ? &chain->protection : NULL;
    chain->values.pNext = chain->group.sType ? &chain->group : chain->group.pNext;
    return chain->values.sType ? &chain->values : chain->values.pNext;
}

/* A device mask for each command buffer, or protection, leaves no place for Stowage's among them.
 */
static bool is_exclusive(const work_chain *chain)
{
    return chain->group.sType || chain->protection.protectedSubmit;
}

static bool has_semaphores(const VkSubmitInfo *work)
{
    return work && (work->waitSemaphoreCount || work->signalSemaphoreCount);
}

stow_result stw_prepare_queue_submit(stow_context *context, stw_stream *stream,
                                     const VkSubmitInfo *work)
{
    if (!has_semaphores(work))
        return STOW_OK;
    const work_chain chain = read_chain(work);
    if (is_exclusive(&chain) && chain.has_others)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "the semaphores of a protected or device group submit with further structs "
                        "in its chain cannot cover Stowage's commands; use stow_flush");
    if (!stw_array_reserve(&context->host, &stream->submitted_commands,
                           (size_t)work->commandBufferCount + 2))
        return stw_fail_host_memory(&context->host, "a submit");
    return STOW_OK;
}

/* The work with Stowage's command buffers around its own, and its chain as it is. */
static VkSubmitInfo wrap_work(stw_stream *stream, const stow_flushed *flushed,
                              const VkSubmitInfo *work)
{
    VkCommandBuffer *commands = stream->submitted_commands.items;
    VkSubmitInfo wrapped = *work;
    wrapped.pCommandBuffers = commands;
    if (flushed->before)
        *commands++ = flushed->before;
    for (uint32_t at = 0; at < work->commandBufferCount; at++)
        *commands++ = work->pCommandBuffers[at];
    if (flushed->after)
        *commands++ = flushed->after;
    wrapped.commandBufferCount = (uint32_t)(commands - wrapped.pCommandBuffers);
    return wrapped;
}

/* Cuts exclusive work in three: its waits with `before`, its commands, and `after` with its
 * signals. `chains` receives the three chains. */
static void split_work(const stow_flushed *flushed, const VkSubmitInfo *work, work_chain *chains,
                       VkSubmitInfo *parts)
{
    const VkCommandBuffer *ours[] = {&flushed->before, NULL, &flushed->after};
    static const uint32_t first_device_mask = 1;
    for (size_t at = 0; at < STW_COUNT_OF(ours); at++) {
        VkSubmitInfo *part = &parts[at];
        work_chain *chain = &chains[at];
        *part = *work;
        *chain = read_chain(work);
        if (at != 0)
            part->waitSemaphoreCount = chain->values.waitSemaphoreValueCount =
                chain->group.waitSemaphoreCount = 0;
        if (at != 2)
            part->signalSemaphoreCount = chain->values.signalSemaphoreValueCount =
                chain->group.signalSemaphoreCount = 0;
        if (ours[at]) {
            part->commandBufferCount = chain->group.commandBufferCount = *ours[at] != NULL;
            part->pCommandBuffers = ours[at];
            chain->group.pCommandBufferDeviceMasks = &first_device_mask;
            chain->protection.protectedSubmit = VK_FALSE;
        }
        part->pNext = link_chain(chain);
    }
}

/* A wait covers the later batches of a submit, and a signal the earlier ones. So Stowage's own
 * semaphores get batches at the two ends, which also carry its commands if the work has none. */
VkResult stw_queue_submit(stow_context *context, stw_stream *stream, const stow_flushed *flushed,
                          const VkSubmitInfo *work, const stw_signal *signal, VkFence fence)
{
    const VkTimelineSemaphoreSubmitInfo waits = {
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .waitSemaphoreValueCount = flushed->wait_count,
        .pWaitSemaphoreValues = flushed->wait_values};
    const VkTimelineSemaphoreSubmitInfo signals = {
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .signalSemaphoreValueCount = 1,
        .pSignalSemaphoreValues = &signal->point.value};
    const bool inside = has_semaphores(work) && (flushed->before || flushed->after);
    const bool opens = flushed->before && !inside;
    const bool closes = flushed->after && !inside;

    VkSubmitInfo batches[MOST_BATCHES];
    work_chain chains[3];
    uint32_t count = 0;
    if (opens || flushed->wait_count)
        batches[count++] = (VkSubmitInfo){.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                          .pNext = flushed->wait_count ? &waits : NULL,
                                          .waitSemaphoreCount = flushed->wait_count,
                                          .pWaitSemaphores = flushed->wait_semaphores,
                                          .pWaitDstStageMask = flushed->wait_stages,
                                          .commandBufferCount = opens,
                                          .pCommandBuffers = &flushed->before};
    if (inside) {
        chains[0] = read_chain(work);
        if (is_exclusive(&chains[0])) {
            split_work(flushed, work, chains, &batches[count]);
            count += 3;
        } else {
            batches[count++] = wrap_work(stream, flushed, work);
        }
    } else if (work) {
        batches[count++] = *work;
    }
    if (closes || signal->semaphore)
        batches[count++] =
            (VkSubmitInfo){.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .pNext = signal->semaphore ? &signals : NULL,
                           .commandBufferCount = closes,
                           .pCommandBuffers = &flushed->after,
                           .signalSemaphoreCount = signal->semaphore != VK_NULL_HANDLE,
                           .pSignalSemaphores = &signal->semaphore};
    return stw_vk(context)->QueueSubmit(stream->queue, count, batches, fence);
}
