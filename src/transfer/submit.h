/* The submits that Stowage makes on its own account. No lock is held. */
#ifndef STW_TRANSFER_SUBMIT_H
#define STW_TRANSFER_SUBMIT_H

#include "transfer/state.h"

/* True if this thread may submit to stow_desc::queue. */
bool stw_may_use_main_queue(const stow_context *context);

void stw_submit_background(stow_context *context);
/* Submits the background uploads, and what this thread and `kind` allow of the others. */
void stw_submit_what_is_allowed(stow_context *context, stw_flush_kind kind);

/* After a commit: starts the GPU on what has piled up, where Stowage may. */
void stw_keep_streams_moving(stow_context *context);

#endif
