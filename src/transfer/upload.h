/* Uploads, for the resources that are created with data. No lock is held. */
#ifndef STW_TRANSFER_UPLOAD_H
#define STW_TRANSFER_UPLOAD_H

#include "transfer/state.h"

/* stow_upload_buffer, where a new buffer may use the background. */
stow_result stw_upload_buffer(stow_context *context, const stow_buffer_region *region,
                              const stow_upload_desc *desc, bool is_new, stow_ticket *ticket);

/* Whether these whole mips can go in the background. */
bool stw_suits_background(const stow_context *context, const stw_op *op, stow_upload_flags flags);

/* Stages and commits a resolved upload, in as many pieces as it takes. */
stow_result stw_upload_image(stow_context *context, const stw_transfer *whole,
                             const stow_upload_desc *desc, bool concurrent, stow_ticket *ticket);

/* Refuses unknown flags. */
stow_result stw_check_upload_flags(stow_context *context, stow_upload_flags flags);

#endif
