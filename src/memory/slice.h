/* Blocks that are covered by one shared VkBuffer. */
#ifndef STW_MEMORY_SLICE_H
#define STW_MEMORY_SLICE_H

#include "memory/state.h"

/* The smallest block with room for `bytes`. */
static inline VkDeviceSize stw_block_size_for(const stow_context *context, const stw_traits *traits,
                                              VkDeviceSize bytes)
{
    if (traits->content != STW_CONTENT_SLICES)
        return bytes;
    return stw_align_up(bytes, context->memory->slices.size_multiple) +
           context->memory->slices.overhead;
}

/* The bytes of a block that can be given out. */
static inline VkDeviceSize stw_block_capacity(const stow_context *context, const stw_block *block)
{
    if (block->traits.content != STW_CONTENT_SLICES)
        return block->size;
    return stw_align_down(block->size - context->memory->slices.overhead,
                          context->memory->slices.size_multiple);
}

#endif
