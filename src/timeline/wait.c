#include "timeline/wait.h"

#include "base/clock.h"
#include "timeline/progress.h"

enum {
    /* Between looks at what another thread has to do. */
    NAP_NS = 100000,
    /* A driver wait is cut this short, to notice a device loss that the caller reports. */
    LONGEST_DRIVER_WAIT_NS = 20000000
};

/* Any thread may end a frame, whichever began it. */
#define SOME_THREAD UINTPTR_MAX

/* The first thing that a point is waiting for: a thread, or else a queue's value. */
typedef struct blocker {
    uintptr_t thread;
    stw_line line;
    uint64_t value;
} blocker;

/* The point is not reached, and the lines are freshly read. */
static blocker find_blocker(const stow_context *context, stow_point point)
{
    stw_timelines *room = context->timelines;
    stw_line line = stw_line_of_locked(room, point.timeline);
    uint64_t value = point.value;
    while (line >= STW_QUEUE_LINES) {
        const stw_step *step = stw_queue_front(&room->steps[line - STW_QUEUE_LINES]);
        const stw_step *newest = stw_queue_back(&room->steps[line - STW_QUEUE_LINES]);
        if (!step || !newest || newest->value < value)
            return (blocker){.thread = stw_load(&room->flusher)};
        if (step->open)
            return (blocker){.thread = SOME_THREAD};
        for (line = 0; step->needs[line] <= stw_completed(context, line);)
            line++;
        value = step->needs[line];
    }
    const stw_queue_line *queue = &room->queues[line];
    const uintptr_t submitter = queue->submitter ? queue->submitter : stw_load(&room->flusher);
    if (value > queue->submitted)
        return (blocker){.thread = submitter};
    if (!queue->semaphore && line < STW_LINE_MAIN_QUEUE)
        return (blocker){.thread = queue->advancer ? queue->advancer : submitter};
    return (blocker){.line = line, .value = value};
}

/* Called with the module locked, which it unlocks meanwhile. */
static void wait_in_driver(stow_context *context, blocker what, uint64_t timeout_ns)
{
    stw_timelines *room = context->timelines;
    stw_queue_line *queue = &room->queues[what.line];
    const VkSemaphore semaphore = queue->semaphore;
    VkFence fence = VK_NULL_HANDLE;
    for (size_t at = queue->fences.first; !fence && at < queue->fences.count; at++)
        if (queue->fences.items[at].value >= what.value)
            fence = queue->fences.items[at].fence;
    const VkSemaphoreWaitInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                      .semaphoreCount = 1,
                                      .pSemaphores = &semaphore,
                                      .pValues = &what.value};
    queue->waiters++;
    stw_mutex_unlock(&room->lock);
    const VkDevice device = context->device.handle;
    const VkResult result =
        semaphore ? stw_vk(context)->WaitSemaphores(device, &info, timeout_ns)
                  : stw_vk(context)->WaitForFences(device, 1, &fence, VK_TRUE, timeout_ns);
    if (result == VK_ERROR_DEVICE_LOST)
        stow_report_device_lost(context);
    else if (result < 0)
        stw_sleep_ns(NAP_NS);
    stw_mutex_lock(&room->lock);
    queue->waiters--;
}

bool stw_wait(stow_context *context, stow_point point, uint64_t timeout_ns)
{
    stw_timelines *room = context->timelines;
    const uint64_t start = stw_now_ns();
    stw_mutex_lock(&room->lock);
    for (;;) {
        const bool lost = stw_load(&room->lost);
        stw_refresh_locked(context);
        if (stw_is_reached_locked(context, point))
            break;
        const uint64_t left = stw_excess(timeout_ns, stw_now_ns() - start);
        const blocker what = find_blocker(context, point);
        /* On a lost device, what has not been submitted yet may never be. */
        if (!left || what.thread == stw_thread_identity() || lost)
            break;
        if (what.thread) {
            stw_mutex_unlock(&room->lock);
            stw_sleep_ns(stw_min(left, NAP_NS));
            stw_mutex_lock(&room->lock);
        } else {
            wait_in_driver(context, what, stw_min(left, LONGEST_DRIVER_WAIT_NS));
        }
    }
    const bool reached = stw_is_reached_locked(context, point);
    stw_mutex_unlock(&room->lock);
    return reached;
}

bool stw_is_up_to_this_thread(stow_context *context, stow_point point)
{
    stw_mutex_lock(&context->timelines->lock);
    stw_refresh_locked(context);
    const bool mine = !stw_is_reached_locked(context, point) &&
                      (stw_load(&context->timelines->lost) ||
                       find_blocker(context, point).thread == stw_thread_identity());
    stw_mutex_unlock(&context->timelines->lock);
    return mine;
}

stow_result stow_point_wait(stow_context *context, stow_point point, uint64_t timeout_ns)
{
    const bool reached = stw_wait(context, point, timeout_ns);
    if (stw_load(&context->timelines->lost))
        return stw_fail(&context->host, STOW_ERROR_DEVICE_LOST, "the device is lost");
    return reached ? STOW_OK : STOW_TRY_AGAIN;
}

void stw_wait_for_own_queues(stow_context *context)
{
    for (stw_line line = STW_LINE_MAIN_QUEUE; line < STW_QUEUE_LINES; line++)
        if (context->timelines->queues[line].submitted)
            stw_wait(context, stw_point_on(line, context->timelines->queues[line].submitted),
                     UINT64_MAX);
}
