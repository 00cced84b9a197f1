/* Flushes: a batch recorded for one submit, and taken back if that never happens. The stream's
 * flush lock is held for these. */
#ifndef STW_TRANSFER_FLUSH_H
#define STW_TRANSFER_FLUSH_H

#include "transfer/state.h"

/* `gather` may be NULL. */
stow_result stw_flush_stream(stow_context *context, stw_stream *stream, stow_point point,
                             stw_flush_kind kind, stw_gather_mapped gather, stow_flushed *flushed);
/* NULL if there is none. */
const stw_open_flush *stw_latest_unsubmitted(stow_context *context, stw_stream *stream);
void stw_take_back_latest(stow_context *context, stw_stream *stream);

#endif
