#include "transfer/submit.h"

#include "base/clock.h"
#include "timeline/own_queue.h"
#include "timeline/progress.h"
#include "transfer/batch.h"

enum {
    FENCE_TRIES = 100
};

/* A wait covers the later parts of a submit, and a signal the earlier ones, so the caller's part
 * goes in the middle as it is. */
static VkResult call_queue_submit(stow_context *context, const stw_stream *stream,
                                  const stow_flushed *flushed, const VkSubmitInfo *work,
                                  const stw_signal *signal, VkFence fence)
{
    const VkTimelineSemaphoreSubmitInfo waits = {
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .waitSemaphoreValueCount = flushed->wait_count,
        .pWaitSemaphoreValues = flushed->wait_values};
    const VkTimelineSemaphoreSubmitInfo signals = {
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .signalSemaphoreValueCount = 1,
        .pSignalSemaphoreValues = &signal->point.value};
    VkSubmitInfo parts[3];
    uint32_t count = 0;
    if (flushed->before || flushed->wait_count)
        parts[count++] = (VkSubmitInfo){.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                        .pNext = flushed->wait_count ? &waits : NULL,
                                        .waitSemaphoreCount = flushed->wait_count,
                                        .pWaitSemaphores = flushed->wait_semaphores,
                                        .pWaitDstStageMask = flushed->wait_stages,
                                        .commandBufferCount = flushed->before != NULL,
                                        .pCommandBuffers = &flushed->before};
    if (work)
        parts[count++] = *work;
    if (flushed->after || signal->semaphore)
        parts[count++] = (VkSubmitInfo){.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                        .pNext = signal->semaphore ? &signals : NULL,
                                        .commandBufferCount = flushed->after != NULL,
                                        .pCommandBuffers = &flushed->after,
                                        .signalSemaphoreCount = signal->semaphore != VK_NULL_HANDLE,
                                        .pSignalSemaphores = &signal->semaphore};
    return stw_vk(context)->QueueSubmit(stream->queue, count, parts, fence);
}

/* The work has gone by now, which no error but a lost device allows for. */
static stow_result submit_fence(stow_context *context, const stw_stream *stream, VkFence fence)
{
    VkResult result = VK_SUCCESS;
    for (int tries = 0; tries < FENCE_TRIES; tries++) {
        result = stw_vk(context)->QueueSubmit(stream->queue, 0, NULL, fence);
        if (result == VK_SUCCESS || result == VK_ERROR_DEVICE_LOST)
            return stw_check_gpu(context, result, "vkQueueSubmit");
        stw_sleep_ns(STW_NS_PER_MS);
    }
    return stw_fail(&context->host, STOW_ERROR_DEVICE_LOST,
                    "the driver took the work, but keeps refusing a fence with VkResult %d",
                    (int)result);
}

/* A submit has one fence, so the caller's goes between two of Stowage's. Whoever sees it signalled
 * finds the work's transfers done, and whoever finds the frame done can reset or destroy it. */
static stow_result submit_callers_fence(stow_context *context, const stw_stream *stream,
                                        VkFence fence, const stw_signal *closing)
{
    stow_result result = submit_fence(context, stream, fence);
    if (result == STOW_OK)
        result = submit_fence(context, stream, closing->fence);
    return result == STOW_OK ? stow_timeline_submitted(context, closing->point) : result;
}

static stow_result flush_and_submit(stow_context *context, stw_stream *stream,
                                    const VkSubmitInfo *work, VkFence fence, bool alone,
                                    stw_gather_mapped gather, stow_point *point)
{
    stw_signal signal;
    stow_flushed flushed = {0};
    stw_signal closing = {0};
    stow_result result = stw_own_queue_next(context, stream->line, 0, &signal);
    if (result == STOW_OK && fence && signal.fence)
        result = stw_own_queue_next(context, stream->line, 1, &closing);
    if (result == STOW_OK)
        result = stw_flush_stream(context, stream, signal.point, alone, gather, &flushed);
    if (result != STOW_OK)
        return result;

    const VkResult submitted = call_queue_submit(context, stream, &flushed, work, &signal,
                                                 signal.fence ? signal.fence : fence);
    if (submitted != VK_SUCCESS && submitted != VK_ERROR_DEVICE_LOST) {
        stw_take_back_latest(context, stream);
        return stw_check_gpu(context, submitted, "vkQueueSubmit");
    }
    stow_timeline_submitted(context, signal.point);
    stw_cover_batches(context, stream, signal.point);
    *point = signal.point;
    if (submitted == VK_SUCCESS && closing.fence)
        return submit_callers_fence(context, stream, fence, &closing);
    return stw_check_gpu(context, submitted, "vkQueueSubmit");
}

static void lock_for_submit(const stw_transfers *room, stw_stream *stream)
{
    if (room->lock_queue)
        room->lock_queue(room->queue_user, stream->queue);
    stw_mutex_lock(&stream->flush_lock);
}

static void unlock_after_submit(const stw_transfers *room, stw_stream *stream)
{
    stw_mutex_unlock(&stream->flush_lock);
    if (room->unlock_queue)
        room->unlock_queue(room->queue_user, stream->queue);
}

stow_result stw_submit(stow_context *context, const VkSubmitInfo *work, VkFence fence,
                       stw_gather_mapped gather, stow_point *point)
{
    stw_stream *stream = &context->transfers->main;
    if (!stream->queue)
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "stow_submit needs stow_desc::queue");
    lock_for_submit(context->transfers, stream);
    const stow_result result =
        stw_latest_unsubmitted(context, stream)
            ? stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                       "an earlier flush has not been reported as submitted, or cancelled")
            : flush_and_submit(context, stream, work, fence, false, gather, point);
    unlock_after_submit(context->transfers, stream);
    return result;
}

bool stw_submit_transfers(stow_context *context, stw_stream *stream)
{
    stw_transfers *room = context->transfers;
    if (!stream->queue)
        return false;
    stow_point point;
    lock_for_submit(room, stream);
    const bool submitted =
        !stw_latest_unsubmitted(context, stream) && stw_can_go_alone(context, stream) &&
        flush_and_submit(context, stream, NULL, VK_NULL_HANDLE, true, NULL, &point) == STOW_OK;
    unlock_after_submit(room, stream);
    return submitted;
}

static bool has_arrived(stw_transfers *room, stow_ticket ticket, bool *idle)
{
    stw_mutex_lock(&room->lock);
    const bool arrived = ticket.value <= room->arrived;
    *idle = stw_list_is_empty(&room->background.in_flight);
    stw_mutex_unlock(&room->lock);
    return arrived;
}

bool stow_upload_ready(stow_context *context, stow_ticket ticket)
{
    stw_transfers *room = context->transfers;
    bool idle;
    if (ticket.timeline.id != stw_point_on(STW_LINE_BACKGROUND, 1).timeline.id ||
        has_arrived(room, ticket, &idle))
        return true;
    stw_retire_batches(context);
    if (has_arrived(room, ticket, &idle))
        return true;
    if (idle)
        stw_submit_transfers(context, &room->background);
    return false;
}
