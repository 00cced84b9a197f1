/* An engine that had its own frame loop before it took Stowage in: two flushes and three submits a
 * frame, async compute, a streaming thread, its own vkQueueSubmit and layout tracking, and a buffer
 * and an image of its own. Copies stand in for draws, and every frame's result is compared. */
#ifndef TESTS_FRAME_LOOP_H
#define TESTS_FRAME_LOOP_H

#include "support/fixture.h"

typedef struct loop_desc {
    stow_desc stow;
    /* BY_SEMAPHORE or BY_COUNTER. */
    tracking how;
    /* May be the main queue or the transfer queue. */
    VkQueue compute;
    uint32_t compute_family;
} loop_desc;

/* Creates the context, and leaves it for the caller to destroy. */
void run_engine(const loop_desc *desc);

#endif
