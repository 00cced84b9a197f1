/* Which of the main stream's open ops must wait for the caller's own flush. The transfer lock is
 * held. */
#ifndef STW_TRANSFER_HELD_BACK_H
#define STW_TRANSFER_HELD_BACK_H

#include "transfer/state.h"

/* For a submit without the caller's commands: sets `held_back` in each open write that must stay
 * behind, and returns how many may go. */
size_t stw_hold_back_ops(stow_context *context, stw_flush_kind kind);

#endif
