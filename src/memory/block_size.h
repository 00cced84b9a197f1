/* How large a block list's next block should be. The registry is locked for these. */
#ifndef STW_MEMORY_BLOCK_SIZE_H
#define STW_MEMORY_BLOCK_SIZE_H

#include "memory/growth.h"

/* The size that the block would have for small requests. */
VkDeviceSize stw_usual_block_size(const stow_context *context, const stw_growth *growth);
/* The size to ask the driver for first. */
VkDeviceSize stw_planned_block_size(const stow_context *context, const stw_growth *growth);
/* The size to try after `size` was refused, or zero after the need itself. */
VkDeviceSize stw_halved_block_size(const stow_context *context, VkDeviceSize size,
                                   VkDeviceSize need);

#endif
