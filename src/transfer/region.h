/* Checks the caller's regions, and turns them into transfers. No lock is held. */
#ifndef STW_TRANSFER_REGION_H
#define STW_TRANSFER_REGION_H

#include "transfer/state.h"

/* `default_size` serves a region without a size; zero is the rest of the buffer. */
stow_result stw_resolve_buffer_region(stow_context *context, const stow_buffer_region *region,
                                      stw_op_kind kind, VkDeviceSize default_size,
                                      stw_transfer *transfer);

/* With `one_mip`, the region must be of a single mip, and defaults to that. */
stow_result stw_resolve_image_region(stow_context *context, const stow_image_region *region,
                                     stw_op_kind kind, bool one_mip, stw_transfer *transfer);

/* An upload that takes the first mips of a new image from undefined to rest. */
stow_result stw_resolve_first_mips(stow_context *context, stw_image_backing *image,
                                   uint32_t mip_count, stw_transfer *upload);

#endif
