/* Arenas: a block list's blocks, in one TLSF for each shard. Some shard is locked for all of these.
 */
#ifndef STW_MEMORY_ARENA_H
#define STW_MEMORY_ARENA_H

#include "memory/request.h"

/* Finds or makes an arena; only the shard of the same number may make it. NULL when out of host
 * memory. */
stw_arena *stw_arena_get(stow_context *context, stw_block_list *block_list, uint32_t number);
void stw_arena_destroy(stow_context *context, stw_arena *arena);

static inline stw_arena *stw_arena_lock(stw_block_list *block_list, uint32_t number)
{
    stw_arena *arena = stw_load(&block_list->arenas[number]);
    if (arena)
        stw_spinlock_lock(&arena->lock);
    return arena;
}

/* Also tells borrowers how much room is left. */
void stw_arena_unlock(stw_block_list *block_list, uint32_t number, stw_arena *arena);

/* Whether the arena could have a hole of this size. It need not be locked, or exist. */
static inline bool stw_arena_may_fit(stw_block_list *block_list, uint32_t number, VkDeviceSize size)
{
    return size >> stw_load(&block_list->hole_bounds[number]) == 0;
}

bool stw_arena_has_anchor(stw_block_list *block_list, uint32_t number);

/* The next three take a locked arena. The first returns the block's one hole, or zero when out of
 * host memory. */
uint32_t stw_arena_add_block(stow_context *context, stw_arena *arena, uint32_t number,
                             stw_block *block);
void stw_arena_remove_block(stw_arena *arena, stw_block *block);
/* False when out of host memory. */
bool stw_arena_carve(stow_context *context, stw_arena *arena, uint32_t hole,
                     const stw_tlsf_query *query, stw_place *place);

/* True if that emptied a block, which has then left the arena: see stw_block_emptied. */
bool stw_arena_free(stow_context *context, stw_block_list *block_list, uint32_t number,
                    uint32_t node);

static inline stw_block **stw_arena_block_entry(stw_arena *arena, uint32_t region)
{
    return stw_table_peek(&arena->blocks, region, sizeof(stw_block *));
}

/* Where an allocated node lies. The arena need not be locked: none of this changes meanwhile. */
static inline stw_place stw_arena_describe(stw_arena *arena, uint32_t index)
{
    const stw_tlsf_node *node =
        stw_table_item_in(stw_load(&arena->node_pages), index, sizeof *node);
    stw_block *block = *stw_arena_block_entry(arena, stw_tlsf_region_of(node));
    return (stw_place){.block = block,
                       .offset = stw_tlsf_offset_of(node),
                       .size = node->size,
                       .index = index,
                       .position = block->arena};
}

/* Closes the sparse blocks whose contents the others have room for, and opens the rest. With
 * many blocks, each call takes the next few. */
void stw_arena_close_sparse_blocks(stow_context *context, stw_block_list *block_list,
                                   uint32_t number);

#endif
