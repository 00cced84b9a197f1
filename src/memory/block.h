/* A block's life: taken from the driver, used, empty, returned. */
#ifndef STW_MEMORY_BLOCK_H
#define STW_MEMORY_BLOCK_H

#include "memory/request.h"

static inline stw_heap *stw_heap_of(stow_context *context, uint32_t type)
{
    return &context->memory->registry.heaps[stw_type_heap(&context->device, type)];
}

/* What the driver charges for a block of this size. */
static inline VkDeviceSize stw_charge_for(const stow_context *context, VkDeviceSize size)
{
    return stw_align_up(size, context->tuning.rounding_unit);
}

/* The next three are called with the registry locked. They unlock it around the driver's call. */

/* Asks the driver for a block, on the books from before the call, so that caps hold under threads.
 * `dedicated_for` is NULL for a shared block. The block is then arriving. */
VkResult stw_block_take(stow_context *context, stw_block_list *block_list, VkDeviceSize size,
                        const stw_request *dedicated_for, stw_block **taken);
/* Gives an empty block back to the driver. */
void stw_block_return_empty(stow_context *context, stw_block *block);
/* Gives back the oldest empty blocks that pass a test, until none does. Returns their bytes. */
VkDeviceSize stw_blocks_return_while(stow_context *context,
                                     bool (*should_go)(stow_context *context,
                                                       const stw_block *block, void *user),
                                     void *user);

/* Takes a block off the empty list for a block list. It is then arriving. The registry is locked.
 */
void stw_block_adopt(stow_context *context, stw_block_list *block_list, stw_block *block);

/* Tells a driver that pages that empty blocks do not matter. The registry is locked. */
void stw_demote_empty_blocks(stow_context *context);

/* Whether returning the block would leave its pool with less than its minimum. */
static inline bool stw_block_is_reserved(const stw_block *block)
{
    return block->block_list->pool->shared_held - block->size < block->block_list->pool->min_size;
}

/* The rest lock the registry themselves. */

/* Ends a block's arrival, in an arena or not. */
void stw_block_arrived(stow_context *context, stw_block *block);
/* The block has left its arena. A shared one joins the empty list. */
void stw_block_emptied(stow_context *context, stw_block *block);
/* Gives back a block that is in no arena and not on the empty list. No lock is held. */
void stw_block_return(stow_context *context, stw_block *block);

#endif
