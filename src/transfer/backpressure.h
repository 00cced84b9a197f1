/* What an upload does when staging is full: submit, wait, grow or give up. No lock is held. */
#ifndef STW_TRANSFER_BACKPRESSURE_H
#define STW_TRANSFER_BACKPRESSURE_H

#include "transfer/state.h"

/* A flag of Stowage's own: the ring alone will not get this upload through. */
#define STW_UPLOAD_OUTGROWS_RING (1U << 31)

/* A loose claim on staging memory, or STOW_TRY_AGAIN, or an error. */
stow_result stw_claim_staging(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                              stow_upload_flags flags, stw_claim *claim);

/* These two go around an upload of `total` bytes that has no `progress`, and so starts over if it
 * is cut short. The first refuses one that could never finish, and gives STOW_TRY_AGAIN where its
 * pieces would only take the staging that its next try needs. It may add to the flags. */
stow_result stw_admit_upload(stow_context *context, VkDeviceSize total, stow_upload_flags *flags,
                             bool background);
void stw_note_cut_short(stow_context *context, VkDeviceSize total);

/* Whether about this much could be staged with no wait and no temporary buffer. */
bool stw_ring_has_room(stow_context *context, VkDeviceSize size);

/* After a commit: starts the GPU on what has piled up, where Stowage may. */
void stw_keep_streams_moving(stow_context *context);

#endif
