/* Flushes for the caller's queues other than the main one.
 *
 * There is still one stream of ops, and one order of batches. Such a flush takes the ops of the
 * resources that name its queue, and leaves the rest open, unless one that names no queue is being
 * moved. Every flush then waits for the batches in flight on other queues that concern it. The main
 * stream's flush lock is held for these. */
#ifndef STW_TRANSFER_SIDE_QUEUES_H
#define STW_TRANSFER_SIDE_QUEUES_H

#include "transfer/state.h"

/* How the caller's flush on this timeline is to be done, or why it cannot be. */
stow_result stw_find_flush_target(stow_context *context, stow_timeline timeline,
                                  stw_flush_target *target);

/* As stw_hold_back_ops, or SIZE_MAX when out of host memory. The transfer lock is held too. */
size_t stw_hold_back_for_main(stow_context *context, const stw_queue_facts *queue);

/* Adds the batches in flight on queues other than `queue` that touch what it uses, or what
 * `absent_users` do, whose resources it is about to write. */
void stw_add_waits_for_batches(stow_context *context, stw_wait_set *set, stow_queues queue,
                               stow_queues absent_users);

#endif
