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

/* For the submit after `skipped` others, which have been asked for. If it does not happen, the same
 * signal is simply given out again. */
stow_result stw_own_queue_next(stow_context *context, stw_line line, uint32_t skipped,
                               stw_signal *signal);

void stw_own_queue_destroy(stow_context *context, stw_line line);

#endif
