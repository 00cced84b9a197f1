/* The batches of one submit, of either kind: a flush around the caller's work. */
#ifndef STW_TRANSFER_QUEUE_SUBMIT_H
#define STW_TRANSFER_QUEUE_SUBMIT_H

#include "base/array.h"
#include "transfer/transfer.h"

enum {
    /* Stowage's waits, the work in up to three parts, and Stowage's signal. */
    STW_MOST_BATCHES = 5
};

/* As stow_flushed. */
typedef struct stw_flush_result {
    VkCommandBuffer before;
    VkCommandBuffer after;
    stow_waits waits;
} stw_flush_result;

/* Copies of the structs in a work's chain that speak of its semaphores or command buffers. */
typedef struct stw_work_chain {
    VkTimelineSemaphoreSubmitInfo values;
    VkDeviceGroupSubmitInfo group;
    VkProtectedSubmitInfo protection;
    bool has_others;
} stw_work_chain;

/* All that the batches of a submit point to, but for the work's own arrays. All zero is empty. */
typedef struct stw_submit_room {
    stw_flush_result flush;
    VkSemaphoreSubmitInfo signal;

    VkSubmitInfo batches[STW_MOST_BATCHES];
    VkTimelineSemaphoreSubmitInfo wait_values;
    VkTimelineSemaphoreSubmitInfo signal_value;
    stw_work_chain chains[3];
    STW_ARRAY(VkCommandBuffer) commands;

    VkSubmitInfo2 batches2[STW_MOST_BATCHES];
    STW_ARRAY(VkCommandBufferSubmitInfo) commands2;
    STW_ARRAY(VkSemaphoreSubmitInfo) signals2;
} stw_submit_room;

/* Checks the work, and takes the host memory that stw_arrange_batches will need for it. */
stow_result stw_prepare_submit_room(stow_context *context, stw_submit_room *room, stw_work work);
void stw_submit_room_release(stw_submit_room *room, const stow_host *host);

/* The work's wait semaphores come before the commands of `room->flush`, and its signals after them.
 * Last of all `semaphore`, which may be null, gets `value`, unless the work signals it itself. */
stw_batches stw_arrange_batches(stw_submit_room *room, stw_work work, VkSemaphore semaphore,
                                uint64_t value);

#endif
