/* The submits that Stowage makes itself. No lock is held. */
#ifndef STW_TRANSFER_SUBMIT_H
#define STW_TRANSFER_SUBMIT_H

#include "transfer/flush.h"

/* stow_submit. */
stow_result stw_submit(stow_context *context, const VkSubmitInfo *work, VkFence fence,
                       stw_gather_mapped gather, stow_point *point);

/* Submits a stream's writes on Stowage's own account, if there are any and their turn has come.
 * Readbacks stay, to follow the caller's commands. True if it submitted. */
bool stw_submit_transfers(stow_context *context, stw_stream *stream);

#endif
