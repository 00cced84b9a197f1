/* Batches: closed, recorded, submitted and retired. No lock is held for any of these. */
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

/* stow_flush and stow_submit. */
stow_result stw_flush(stow_context *context, stow_point point, stw_gather_mapped gather,
                      stow_flushed *flushed);
stow_result stw_submit(stow_context *context, const VkSubmitInfo *work, VkFence fence,
                       stw_gather_mapped gather, stow_point *point);

/* Takes back the latest unsubmitted flush, if there is one and, with `own_only`, it is this
 * thread's. */
bool stw_cancel_flush(stow_context *context, bool own_only);

/* Submits a stream's writes on Stowage's own account, if there are any and their turn has come.
 * Readbacks stay, to follow the caller's commands. True if it submitted. */
bool stw_submit_transfers(stow_context *context, stw_stream *stream);

/* Frees the staging of completed batches, and brings background ones to the main stream. */
void stw_retire_batches(stow_context *context);

void stw_stream_destroy(stow_context *context, stw_stream *stream);

#endif
