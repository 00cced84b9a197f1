/* Backings that the caller's long jobs use. A hold is one of each backing's `holders`. */
#ifndef STW_TRANSFER_HOLDS_H
#define STW_TRANSFER_HOLDS_H

#include "transfer/state.h"

/* Adds the submitted jobs that this batch, now being flushed, would disturb. One that is not
 * submitted yet may be about to wait for the batch. */
void stw_add_waits_for_holds(stow_context *context, stw_wait_set *set, const stw_batch *batch);

/* A job that is not submitted yet may get the handle of either backing when an id changes from one
 * to the other, so it holds both. The first step is false when out of host memory. The id's lock
 * and the transfer lock are held across the two. */
bool stw_make_room_in_holds(stow_context *context, const stw_backing *old);
void stw_extend_holds(stow_context *context, const stw_backing *old, stw_backing *successor);

/* Ends those whose points are reached. The transfer lock is held. */
void stw_end_holds(stow_context *context);

#endif
