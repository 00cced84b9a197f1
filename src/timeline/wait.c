/* Waiting for a point, without waiting for what only the waiting thread could do. */
#include "base/clock.h"
#include "timeline/state.h"

enum {
    /* Between looks at what another thread has to do. */
    NAP_NS = 100000,
    /* A driver wait is cut this short, to notice a device loss that the caller reports. */
    LONGEST_DRIVER_WAIT_NS = 20000000,
    /* While frames run, a flush comes sooner than this. */
    PATIENCE_NS = 100000000,
    /* No frame takes this long to record, unless something has gone wrong. */
    OVERDUE_NS = 2000000000
};

/* The first thing that a point is waiting for. One of the three is set. */
typedef struct blocker {
    /* A frame that has yet to end, which any thread may bring about. */
    stw_dependency *open_frame;
    /* A thread that has yet to flush, submit or advance a counter. */
    uintptr_t thread;
    /* Submitted work. */
    stw_timeline_index queue;
    uint64_t value;
} blocker;

/* The point is not reached, and the timelines are freshly read. */
static blocker find_blocker(const stow_context *context, stow_point point)
{
    stw_timelines *timelines = context->timelines;
    const uintptr_t flusher = stw_load(&timelines->flusher);
    stw_timeline_index index = stw_index_of(timelines, point.timeline);
    uint64_t value = point.value;
    while (index >= STW_QUEUE_TIMELINES) {
        stw_dependency *oldest = stw_queue_front(stw_dependencies_of(timelines, index));
        const stw_dependency *newest = stw_queue_back(stw_dependencies_of(timelines, index));
        if (!oldest || !newest || newest->value < value)
            return (blocker){.thread = flusher};
        if (oldest->open)
            return (blocker){.open_frame = oldest};
        for (index = 0; oldest->needs[index] <= stw_completed(context, index);)
            index++;
        value = oldest->needs[index];
    }
    const stw_queue_timeline *queue = &timelines->queues[index];
    const uintptr_t submitter = queue->submitter ? queue->submitter : flusher;
    if (value > queue->submitted)
        return (blocker){.thread = submitter};
    if (!queue->semaphore && index < STW_TIMELINE_MAIN_QUEUE)
        return (blocker){.thread = queue->advancer ? queue->advancer : submitter};
    return (blocker){.queue = index, .value = value};
}

/* For a queue without a semaphore, and a value that has been submitted. */
static stw_pending_fence *fence_for(const stw_queue_timeline *queue, uint64_t value)
{
    size_t at = queue->fences.first;
    while (queue->fences.items[at].value < value)
        at++;
    STW_ASSERT(at < queue->fences.count);
    return &queue->fences.items[at];
}

static uint32_t *waiters_for(stw_queue_timeline *queue, uint64_t value)
{
    return queue->semaphore ? &queue->waiters : &fence_for(queue, value)->waiters;
}

/* Called with the timelines locked, which it unlocks meanwhile. */
static void wait_in_driver(stow_context *context, blocker work, uint64_t timeout_ns)
{
    stw_timelines *timelines = context->timelines;
    stw_queue_timeline *queue = &timelines->queues[work.queue];
    const VkSemaphore semaphore = queue->semaphore;
    const VkFence fence = semaphore ? VK_NULL_HANDLE : fence_for(queue, work.value)->fence;
    const VkSemaphoreWaitInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                      .semaphoreCount = 1,
                                      .pSemaphores = &semaphore,
                                      .pValues = &work.value};
    ++*waiters_for(queue, work.value);
    stw_mutex_unlock(&timelines->lock);
    const stw_functions *vk = stw_vk(context);
    const VkDevice device = context->device.handle;
    const VkResult result = semaphore ? vk->WaitSemaphores(device, &info, timeout_ns)
                                      : vk->WaitForFences(device, 1, &fence, VK_TRUE, timeout_ns);
    if (result == VK_ERROR_DEVICE_LOST)
        stow_report_device_lost(context);
    else if (result < 0)
        stw_sleep_ns(NAP_NS);
    stw_mutex_lock(&timelines->lock);
    --*waiters_for(queue, work.value);
}

stw_wait_outcome stw_wait_for(stow_context *context, stow_point point, uint64_t timeout_ns)
{
    stw_timelines *timelines = context->timelines;
    const uint64_t start = stw_now_ns();
    stw_wait_outcome outcome = STW_REACHED;
    stw_mutex_lock(&timelines->lock);
    for (;;) {
        const bool lost = stw_is_device_lost(context);
        stw_refresh_locked(context);
        if (stw_is_reached_locked(context, point))
            break;
        const uint64_t left = stw_excess(timeout_ns, stw_now_ns() - start);
        const blocker first = find_blocker(context, point);
        const bool futile = lost || first.thread == stw_thread_identity();
        if (futile || !left) {
            outcome = futile ? STW_FUTILE : STW_TIMED_OUT;
            break;
        }
        if (first.open_frame || first.thread) {
            stw_mutex_unlock(&timelines->lock);
            stw_sleep_ns(stw_min(left, NAP_NS));
            stw_mutex_lock(&timelines->lock);
        } else {
            wait_in_driver(context, first, stw_min(left, LONGEST_DRIVER_WAIT_NS));
        }
    }
    stw_mutex_unlock(&timelines->lock);
    return outcome;
}

/* The frame stays open: nothing tells it from one that another thread is slow to record. */
static void name_awaited_frame(stow_context *context, stow_point point)
{
    stw_mutex_lock(&context->timelines->lock);
    stw_refresh_locked(context);
    stw_dependency *frame =
        stw_is_reached_locked(context, point) ? NULL : find_blocker(context, point).open_frame;
    if (frame)
        stw_name_forgotten_frame(context, frame, "a thread is waiting for it");
    stw_mutex_unlock(&context->timelines->lock);
}

/* A long wait looks up now and then, in case what it waits for is never going to be done. */
stow_result stow_point_wait(stow_context *context, stow_point point, uint64_t timeout_ns)
{
    const uint64_t start = stw_now_ns();
    stw_wait_outcome outcome = stw_wait_for(context, point, stw_min(timeout_ns, PATIENCE_NS));
    for (uint64_t waited;
         outcome == STW_TIMED_OUT && (waited = stw_now_ns() - start) < timeout_ns;) {
        if (stw_is_ticket(point))
            context->push_transfers(context);
        if (waited > OVERDUE_NS)
            name_awaited_frame(context, point);
        outcome = stw_wait_for(context, point, stw_min(timeout_ns - waited, PATIENCE_NS));
    }
    if (stw_is_device_lost(context))
        return stw_fail(&context->host, STOW_ERROR_DEVICE_LOST, "the device is lost");
    return outcome == STW_REACHED ? STOW_OK : STOW_TRY_AGAIN;
}

void stw_wait_for_own_queues(stow_context *context)
{
    for (stw_timeline_index index = STW_TIMELINE_MAIN_QUEUE; index < STW_QUEUE_TIMELINES; index++)
        stw_wait(context, stw_point_on(index, context->timelines->queues[index].submitted),
                 UINT64_MAX);
}
