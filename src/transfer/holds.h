/* Backings that the caller's long jobs use. A hold is one of each backing's `holders`. */
#ifndef STW_TRANSFER_HOLDS_H
#define STW_TRANSFER_HOLDS_H

#include "transfer/state.h"

/* Adds the submitted jobs that hold something which this batch, now being flushed, touches. One
 * that is not submitted yet may be about to wait for the batch. */
void stw_add_waits_for_holds(stow_context *context, stw_wait_set *set, uint64_t batch);

/* Ends those whose points are reached. The transfer lock is held. */
void stw_end_holds(stow_context *context);

#endif
