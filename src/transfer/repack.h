/* A ring frees its ranges in order, so each upload that stays in the backlog would keep all the
 * staging behind it that dropped ones have left. */
#ifndef STW_TRANSFER_REPACK_H
#define STW_TRANSFER_REPACK_H

#include "transfer/state.h"

/* Slides the bytes of the main stream's open writes to the start of each staging buffer that only
 * they use, if that frees half of what they keep there. Reading staging is slow, so this is for a
 * backlog that no flush is about to take. The transfer lock is held, and all runs are closed.
 * Without host memory, nothing changes. */
void stw_repack_staging(stow_context *context);

#endif
