/* A batch's life: closed, sent, perhaps given back, and retired. These lock the module themselves.
 */
#ifndef STW_TRANSFER_BATCH_H
#define STW_TRANSFER_BATCH_H

#include "transfer/state.h"

/* For these four, the stream's flush lock is held.
 *
 * Makes one batch of those given back and the open ops, or NULL if there are none. It must then be
 * sent or given back. With `alone`, none of the caller's commands go with it, so readbacks stay
 * open, as `*reads_left` tells. */
stow_result stw_close_batch(stow_context *context, stw_stream *stream, bool alone,
                            stw_batch **closed, bool *reads_left);
void stw_send_batch(stow_context *context, stw_stream *stream, stw_batch *batch, stow_point point);
/* `batch` is the newest that is closed or sent. */
void stw_give_back_batch(stow_context *context, stw_stream *stream, stw_batch *batch);
/* Whether there is something to submit that need not wait for the caller's commands. */
bool stw_can_go_alone(stow_context *context, stw_stream *stream);

/* Notes that every batch sent so far is complete by `point`, of Stowage's own submit. */
void stw_cover_batches(stow_context *context, stw_stream *stream, stow_point point);

/* The ops of a batch that has yet to retire, which may be the open one. If it was merged into a
 * later one, `*number` becomes that one's. The module is locked. */
stw_op_lists *stw_ops_of_batch_locked(stw_stream *stream, uint64_t *number);

/* These two are of the main stream. A batch whose flush was taken back is not flushed. */
uint64_t stw_open_batch_number(stow_context *context);
bool stw_is_batch_flushed(stow_context *context, uint64_t number);

/* Frees the staging of completed batches, and brings background ones to the main stream. */
void stw_retire_batches(stow_context *context);

void stw_stream_destroy(stow_context *context, stw_stream *stream);

/* For a last flush at the context's end, when what the waiting ops name may be gone. Their staging
 * is not returned. */
void stw_forget_unflushed(stow_context *context);

#endif
