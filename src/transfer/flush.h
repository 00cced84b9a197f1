/* Flushes: a batch recorded for one submit, and taken back if that never happens. The stream's
 * flush lock is held for these. */
#ifndef STW_TRANSFER_FLUSH_H
#define STW_TRANSFER_FLUSH_H

#include "transfer/state.h"

/* `gather` may be NULL. */
stow_result stw_flush_stream(stow_context *context, stw_stream *stream, stow_point point,
                             const stw_flush_target *target, stw_gather_mapped gather,
                             stw_flush_result *flushed);
/* Waits, with the lock let go, until no flush is unsubmitted but those for `queue`, which may be
 * zero. Another could yet be taken back, from under a flush that waits on it. */
stow_result stw_await_turn(stow_context *context, stow_queues queue);
/* NULL if there is none. */
const stw_open_flush *stw_latest_unsubmitted(stow_context *context, stw_stream *stream);
void stw_take_back_latest(stow_context *context, stw_stream *stream);

#endif
