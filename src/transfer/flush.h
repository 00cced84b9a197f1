/* Flushes: a batch recorded for one submit, and taken back if that never happens. */
#ifndef STW_TRANSFER_FLUSH_H
#define STW_TRANSFER_FLUSH_H

#include "transfer/state.h"

#include <stowage/frame.h>

/* Adds the caller's own non-coherent ranges to a flush's one driver call, with stw_add_mapped.
 * False when out of host memory. */
typedef bool (*stw_gather_mapped)(stow_context *context, stw_stream *stream);

/* `offset` and `size` are whole atoms, or `size` reaches the allocation's end. */
bool stw_add_mapped(stow_context *context, stw_stream *stream, const stow_allocation_info *memory,
                    VkDeviceSize offset, VkDeviceSize size);

/* stow_flush. */
stow_result stw_flush(stow_context *context, stow_point point, stw_gather_mapped gather,
                      stow_flushed *flushed);

/* Takes back the latest unsubmitted flush, if there is one and, with `own_only`, it is this
 * thread's. */
bool stw_cancel_flush(stow_context *context, bool own_only);

/* On a lost device no submit will carry the unflushed transfers, so this counts them as complete,
 * and what they hold back can be destroyed. */
void stw_drop_transfers_if_lost(stow_context *context);

/* For these three, the stream's flush lock is held. `alone` is as for stw_close_batch. */
stow_result stw_flush_stream(stow_context *context, stw_stream *stream, stow_point point,
                             bool alone, stw_gather_mapped gather, stow_flushed *flushed);
/* NULL if there is none. */
const stw_open_flush *stw_latest_unsubmitted(stow_context *context, stw_stream *stream);
void stw_take_back_latest(stow_context *context, stw_stream *stream);

#endif
