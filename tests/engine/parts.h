/* What an engine has around Stowage, on any device: functions, queues and command buffers. */
#ifndef TESTS_ENGINE_PARTS_H
#define TESTS_ENGINE_PARTS_H

#include "base/thread.h"
#include "support/shorthand.h"

#include <stowage/stowage.h>

#define NO_POINT ((stow_point){{0}, 0})
#define NO_BINDING ((stow_binding){0})

/* clang-format off */
#define ENGINE_FUNCTIONS(X)                                                                        \
    X(QueueSubmit) X(QueueWaitIdle) X(CreateSemaphore) X(DestroySemaphore) X(CreateFence)          \
    X(DestroyFence) X(GetFenceStatus) X(WaitForFences) X(CreateCommandPool) X(DestroyCommandPool)  \
    X(AllocateCommandBuffers) X(BeginCommandBuffer) X(EndCommandBuffer) X(CmdPipelineBarrier)      \
    X(CmdCopyBuffer) X(CmdCopyImageToBuffer) X(CreateBuffer) X(CreateImage)
/* clang-format on */

#define ENGINE_FUNCTION_MEMBER(name) PFN_vk##name name;
typedef struct engine_functions {
    ENGINE_FUNCTIONS(ENGINE_FUNCTION_MEMBER)
} engine_functions;

extern engine_functions vk;
extern VkDevice device;
extern stow_context *context;

/* Sets the three above. */
void engine_start(const stow_desc *desc);

/* How a queue's progress reaches Stowage. */
typedef enum tracking {
    BY_SEMAPHORE,
    BY_COUNTER,
    /* Through stow_submit, on a device with and without timeline semaphores. */
    BY_OWN_SEMAPHORE,
    BY_OWN_FENCES,
    TRACKINGS
} tracking;

stow_features features_for(tracking how);

enum {
    MOST_SUBMITS = 2048
};

typedef struct engine_queue {
    tracking how;
    VkQueue handle;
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
/* Advances a counter as far as its fences are signalled. */
void queue_poll(engine_queue *queue);
void queue_wait(engine_queue *queue, stow_point point);

/* Orders everything before against everything after. */
void record_barrier(VkCommandBuffer commands);

stow_frame begin_frame(void);
stow_activity activity(void);
uint64_t live_allocations(void);
stow_buffer_info buffer_info(stow_buffer buffer);
stow_image_info image_info(stow_image image);

void fill_randomly(void *bytes, size_t size, uint64_t seed);
/* Compares a completed readback, and releases it. */
void assert_read_back(stow_readback readback, const void *expected, size_t size);
/* These submit through stow_submit, and wait. */
void finish_transfers(void);
void assert_buffer_holds(stow_buffer buffer, const void *expected, size_t size);

#endif
