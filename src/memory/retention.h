/* Which empty blocks to keep, and for how long.
 *
 * An empty block goes back to the driver when it has aged, when a new block would otherwise raise
 * the peak, or at once in a program without frames that has too many. Each of those is a guess that
 * the block will not be wanted soon. A block list that has to buy back what it returned learns from
 * that, and keeps as much for as long as it was missing. It unlearns as kept blocks age unused.
 *
 * The registry is locked for all of these. */
#ifndef STW_MEMORY_RETENTION_H
#define STW_MEMORY_RETENTION_H

#include "memory/state.h"

stw_moment stw_moment_now(const stow_context *context);

/* The list has taken a shared block from the driver. */
void stw_note_purchase(stow_context *context, stw_block_list *block_list, VkDeviceSize size);
/* The list has adopted an empty block. */
void stw_note_reuse(stw_block_list *block_list, VkDeviceSize size);
/* An empty block is about to go back although memory is not short. */
void stw_note_return(stow_context *context, const stw_block *block);
/* The list has freed dedicated memory. */
void stw_note_dedicated_return(stow_context *context, stw_block_list *block_list);
/* Counts a request that would like dedicated memory. True if the list keeps buying such memory
 * back, so that the request should go to blocks, which can be kept. */
bool stw_dedication_churns(stow_context *context, stw_block_list *block_list);
/* Call after the list's empty bytes have changed. */
void stw_recount_surplus(stow_context *context, stw_block_list *block_list);

/* True if this is the one empty block that a pool with fixed blocks keeps, and that only memory
 * pressure takes. A block that compaction has emptied is kept only as the pool's last. */
static inline bool stw_block_is_spare(const stw_block *block)
{
    const stw_pool *pool = block->block_list->pool;
    return pool->fixed_blocks && block->block_list->empty == block->size &&
           (!block->evacuated || pool->shared_held == block->size);
}

/* True if returning the block would leave its pool with less than its minimum, or would have a
 * pool's chain, which may import memory, used again. */
static inline bool stw_block_is_reserved(const stw_block *block)
{
    const stw_pool *pool = block->block_list->pool;
    return pool->shared_held - block->size < pool->min_size ||
           (pool->memory_next && stw_block_is_spare(block));
}

/* True if the empty block stays however long it is idle. */
static inline bool stw_block_stays(const stw_block *block)
{
    return stw_block_is_reserved(block) || stw_block_is_spare(block);
}

/* True if the list has emptied and refilled more than it has ever held at once. Its blocks are then
 * likely to empty again, so a large one is at little risk of being pinned. */
bool stw_block_list_churns(const stw_block_list *block_list);

/* True if the block's list runs in a cycle, and keeps the block for its next turn. */
bool stw_block_is_awaited(const stw_block *block);

bool stw_block_has_aged(const stow_context *context, const stw_block *block);
/* True if the program has no frames, and this block takes it past stow_tuning::empty_block_cap. */
bool stw_block_is_over_idle_cap(const stow_context *context, const stw_block *block);

/* Makes a later call age the empty blocks by the clock. This one needs no lock. */
void stw_schedule_ageing(stow_context *context);

#endif
