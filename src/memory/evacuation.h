/* Blocks that compaction is emptying. An evacuating block takes no new allocations, and its TLSF
 * region is sealed. The allocator is frozen for these, except where said. */
#ifndef STW_MEMORY_EVACUATION_H
#define STW_MEMORY_EVACUATION_H

#include "memory/state.h"

/* A position in a block list. All zero is its start. */
typedef struct stw_block_cursor {
    uint32_t arena;
    uint32_t region;
} stw_block_cursor;

/* The list's next block that is in use and not dedicated, or NULL after the last. */
stw_block *stw_next_shared_block(stw_block_list *list, stw_block_cursor *cursor);

/* Needs only some shard's lock. */
static inline bool stw_is_evacuating(stw_block *block)
{
    return !block->dedicated && stw_load(&block->access) == STW_TLSF_SEALED;
}

/* Drops the list's cached ranges, and sets `live_bytes` in each of its blocks that is not
 * evacuating. */
void stw_measure_blocks(stow_context *context, stw_block_list *list);

/* False when out of host memory. */
bool stw_begin_evacuation(stow_context *context, stw_block *block);
/* Lets an evacuating block take allocations again. */
void stw_reopen(stow_context *context, stw_block *block);

/* Reopens one of the list's evacuating blocks that has room for `size` bytes, for a request that
 * has found none elsewhere. False if there is no such block. No lock is held. */
bool stw_reopen_for(stow_context *context, stw_block_list *list, VkDeviceSize size);

#endif
