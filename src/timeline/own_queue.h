/* The lines of the queues that Stowage submits to: a semaphore of its own, or else fences. Calls
 * for one line come from one thread at a time. */
#ifndef STW_TIMELINE_OWN_QUEUE_H
#define STW_TIMELINE_OWN_QUEUE_H

#include "timeline/state.h"

/* How the line's next submit tells of its end. Exactly one of the handles is set. */
typedef struct stw_signal {
    stow_point point;
    VkSemaphore semaphore;
    VkFence fence;
} stw_signal;

/* If the submit does not happen, the same signal is simply given out again. */
stow_result stw_own_queue_next(stow_context *context, stw_line line, stw_signal *signal);

/* A submit has one fence. After one that took the caller's, this sends the signal's behind it or,
 * while the driver refuses that, waits for the caller's. VK_SUCCESS or VK_ERROR_DEVICE_LOST. */
VkResult stw_own_queue_follow(stow_context *context, stw_line line, VkQueue queue,
                              const stw_signal *signal, VkFence callers);

void stw_own_queue_destroy(stow_context *context, stw_line line);

#endif
