/* A program's own queues and command buffers, on the fixture's device. */
#ifndef TESTS_SUPPORT_QUEUE_H
#define TESTS_SUPPORT_QUEUE_H

#include "base/thread.h"

#include <stowage/sim.h>
#include <stowage/stowage.h>

#define NO_POINT ((stow_point){{0}, 0})

/* How a queue's progress reaches Stowage. */
typedef enum tracking {
    BY_SEMAPHORE,
    BY_COUNTER,
    /* Through stow_submit, on a device with and without timeline semaphores. */
    BY_OWN_SEMAPHORE,
    BY_OWN_FENCES,
    TRACKINGS,
    /* A counter with no fences, which the test advances once it knows the queue to be idle. */
    BY_HAND,
    /* The test submits nothing of its own, and the queue is not opened. */
    UNTRACKED
} tracking;

stow_features features_for(tracking how);

enum {
    MOST_SUBMITS = 2048
};

typedef struct engine_queue {
    tracking how;
    VkQueue handle;
    uint32_t family;
    /* Held around each flush and submit, if set. */
    stw_mutex *lock;
    VkCommandPool pool;
    VkSemaphore semaphore;
    /* Of the latest submit. */
    stow_point last;
    /* For a counter: the fence of each value, and the last value seen signalled. */
    VkFence fences[MOST_SUBMITS];
    uint64_t seen;
} engine_queue;

void queue_open(engine_queue *queue, VkQueue handle, uint32_t family, tracking how);
/* Waits for the queue. */
void queue_close(engine_queue *queue);
/* A new command buffer, already begun. */
VkCommandBuffer queue_record(engine_queue *queue);
/* Ends `commands`, which may be null, and submits them with a flush. */
stow_point queue_submit(engine_queue *queue, VkCommandBuffer commands);
/* The same with no flush, as on a queue other than the main one, after a semaphore's point. */
stow_point queue_submit_beside(engine_queue *queue, VkCommandBuffer commands, stow_point after);
/* The same around a flush that the test has made, or with NULL around none. */
void queue_submit_flushed(engine_queue *queue, const stow_flushed *flushed,
                          VkCommandBuffer commands);
/* Advances a counter as far as its fences are signalled. */
void queue_poll(engine_queue *queue);
void queue_wait(engine_queue *queue, stow_point point);
/* Lets a held simulated queue execute some submits, and polls it. */
void advance(engine_queue *queue, uint64_t submits);

/* A command buffer with one stand-in for a draw. */
VkCommandBuffer record_use(engine_queue *queue, stow_sim_use use);
/* Orders everything before against everything after. */
void record_barrier(VkCommandBuffer commands);

#endif
