/* A batch's life: closed, sent, perhaps given back, and retired. These take the transfer lock
 * themselves, unless their name says `locked`. */
#ifndef STW_TRANSFER_BATCH_H
#define STW_TRANSFER_BATCH_H

#include "transfer/state.h"

/* For these four, the stream's flush lock is held.
 *
 * Makes a batch of the open ops that this kind of flush may take, or NULL if there are none. It
 * must then be sent or given back. `*ops_left` tells whether others with its ticket stayed. */
stow_result stw_close_batch(stow_context *context, stw_stream *stream,
                            const stw_flush_target *target, stw_batch **closed, bool *ops_left);
void stw_send_batch(stow_context *context, stw_stream *stream, stw_batch *batch, stow_point point);
/* `batch` is the newest that is closed or sent. Its ops become open again. */
void stw_give_back_batch(stow_context *context, stw_stream *stream, stw_batch *batch);
/* For a try at a submit. False if no kind of flush would make a batch. It takes constant time. */
bool stw_has_unflushed(stow_context *context, stw_stream *stream);

/* Notes that every batch sent so far to the same queue is complete by `point`, of Stowage's own
 * submit. */
void stw_cover_batches(stow_context *context, stw_stream *stream, stow_point point);

/* The ops of a batch that has yet to retire, which may be the open one. If it was merged into a
 * later one, `*number` becomes that one's. */
stw_op_lists *stw_ops_of_batch_locked(stw_stream *stream, uint64_t *number);

/* Notes that an op which copies from one backing into another is waiting for a flush. */
void stw_note_reader_locked(const stw_op *op);

void stw_stream_destroy(stow_context *context, stw_stream *stream);

#endif
