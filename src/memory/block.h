/* A block as the driver sees it: its memory, its mapping and its buffer. No lock is held. */
#ifndef STW_MEMORY_BLOCK_H
#define STW_MEMORY_BLOCK_H

#include "memory/request.h"

/* `dedicated_for` is NULL for a shared block. Without `spare_address_space`, the block is mapped
 * only if its list needs a pointer. */
VkResult stw_block_create(stow_context *context, stw_block_list *block_list, VkDeviceSize size,
                          const stw_request *dedicated_for, bool spare_address_space,
                          stw_block **created);
void stw_block_destroy(stow_context *context, stw_block *block);

/* The step in which the driver charges, or zero if its figures do not show one. */
VkDeviceSize stw_probe_rounding_unit(stow_context *context);

#endif
