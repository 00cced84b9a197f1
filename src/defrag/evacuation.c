#include "defrag/evacuation.h"

#include "memory/evacuation.h"
#include "memory/shard.h"

enum {
    /* Above these, in percent, a block costs too much to move for what it gives back. */
    FULLEST = 88,
    FULLEST_WHEN_EAGER = 96,
    /* A stuck block is left for this many steps, and twice as long each further time. */
    FIRST_BACKOFF = 32,
    MOST_DOUBLINGS = 6,
    OCCUPANCY_SCALE = 1 << 16
};

#define FOR_EACH_USED_BLOCK(link, context)                                                         \
    for (stw_link * (link) = (context)->memory->registry.used_blocks.next;                         \
         (link) != &(context)->memory->registry.used_blocks; (link) = (link)->next)

static stw_block *block_at(stw_link *link)
{
    return STW_OWNER_OF(link, stw_block, link);
}

static bool is_shared_and_placed(const stw_block *block)
{
    return !block->dedicated && block->region;
}

/* Queues the block list's blocks, sparsest first. */
static void list_blocks(stow_context *context, stw_planner *planner, stw_block_list *block_list,
                        stw_candidates *blocks)
{
    block_list->history.rests_until = UINT64_MAX;
    FOR_EACH_USED_BLOCK(link, context)
    {
        const stw_block *block = block_at(link);
        if (block->block_list != block_list || !is_shared_and_placed(block))
            continue;
        /* A thorough run tries each block once, so that it ends. */
        if (block->stuck_until > (planner->options.thorough ? 0 : planner->steps))
            block_list->history.rests_until =
                stw_min(block_list->history.rests_until, block->stuck_until);
        else
            stw_candidates_push(blocks, &context->host,
                                (stw_candidate){block->live_bytes * OCCUPANCY_SCALE / block->size,
                                                (uintptr_t)block});
    }
}

VkDeviceSize stw_seal_sparsest(stow_context *context, stw_planner *planner,
                               stw_block_list *block_list, VkDeviceSize slack, VkDeviceSize spare,
                               bool eager)
{
    /* The round's own queue is empty until the scan. */
    stw_candidates *blocks = &planner->compaction.queue;
    list_blocks(context, planner, block_list, blocks);
    VkDeviceSize room = stw_excess(slack, spare);
    VkDeviceSize removable = stw_excess(block_list->pool->shared_held, block_list->pool->min_size);
    VkDeviceSize to_move = 0;
    for (uint32_t rank = 0; blocks->count; stw_candidates_pop(blocks)) {
        stw_block *block = (stw_block *)(uintptr_t)stw_candidates_first(blocks).id;
        const VkDeviceSize used = block->live_bytes;
        if (used * 100 > block->size * (eager ? FULLEST_WHEN_EAGER : FULLEST))
            break;
        /* A large block that is mostly empty is worth trading for a smaller new one. */
        const bool replaceable = !block_list->pool->block_size && used * 2 < block->size &&
                                 block->size > 2 * context->tuning.min_block_size &&
                                 block->size / 2 <= room;
        if ((block->size > room && !replaceable) || block->size > removable ||
            !stw_begin_evacuation(context, block))
            continue;
        stw_store(&block->blocked, 0);
        block->listing_index = rank++;
        room = stw_excess(room, block->size);
        removable -= block->size;
        to_move += used;
    }
    blocks->count = 0;
    if (to_move)
        stw_fetch_or(&context->defrag->evacuators, 1U << planner->mover);
    return to_move;
}

uint32_t stw_unseal(stow_context *context, stw_mover mover, uint64_t step, bool all)
{
    uint32_t sealed = 0;
    FOR_EACH_USED_BLOCK(link, context)
    {
        stw_block *block = block_at(link);
        if (!is_shared_and_placed(block) || block->block_list->history.evacuator != mover ||
            stw_load(&block->access) != STW_TLSF_SEALED)
            continue;
        if (!all && !stw_load(&block->blocked)) {
            sealed++;
            continue;
        }
        stw_reopen(context, block);
        block->stuck_until = step + ((uint64_t)FIRST_BACKOFF << block->times_stuck);
        block->times_stuck = (uint8_t)stw_min(block->times_stuck + 1U, MOST_DOUBLINGS);
        block->block_list->history.met_stuck_block = true;
    }
    if (!sealed)
        stw_fetch_and(&context->defrag->evacuators, ~(1U << mover));
    return sealed;
}

void stw_abandon_evacuation(stow_context *context, stw_mover mover)
{
    if (!(stw_load(&context->defrag->evacuators) >> mover & 1))
        return;
    stw_freeze(context);
    stw_mutex_lock(&context->memory->registry.lock);
    stw_unseal(context, mover, 0, true);
    stw_mutex_unlock(&context->memory->registry.lock);
    stw_thaw(context);
}
