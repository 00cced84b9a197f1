/* What an upload does when staging is full: submit, wait, grow or give up. No lock is held. */
#ifndef STW_TRANSFER_BACKPRESSURE_H
#define STW_TRANSFER_BACKPRESSURE_H

#include "transfer/state.h"

/* A loose claim on staging memory, or STOW_TRY_AGAIN, or an error. */
stow_result stw_claim_staging(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                              stow_upload_flags flags, stw_claim *claim);

/* Whether an upload with these flags could outlast a full staging cap within one call. */
bool stw_can_wait_for_staging(stow_context *context, stow_upload_flags flags);

/* After a commit: starts the GPU on what has piled up, where Stowage may. */
void stw_keep_streams_moving(stow_context *context);

#endif
