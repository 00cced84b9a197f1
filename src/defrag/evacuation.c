#include "defrag/evacuation.h"

#include "memory/arena.h"
#include "memory/cache.h"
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

static bool set_access(stow_context *context, stw_block *block, stw_tlsf_access access)
{
    stw_arena *arena = stw_arena_lock(block->block_list, block->arena);
    const bool set = stw_tlsf_set_access(&arena->tlsf, &context->host, block->region, access);
    if (set)
        stw_store(&block->access, (uint8_t)access);
    stw_arena_unlock(block->block_list, block->arena, arena);
    return set;
}

void stw_count_free_slots(stow_context *context)
{
    stw_shard *shard;
    stw_mutex_unlock(&context->memory->registry.lock);
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++)
        stw_cache_drop(context, shard);
    stw_mutex_lock(&context->memory->registry.lock);

    FOR_EACH_USED_BLOCK(link, context)
    {
        block_at(link)->free_slot_bytes = 0;
    }
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        for (uint32_t index = 1; index < stw_table_end(&shard->slabs); index++) {
            const stw_slab *slab = stw_slab_at(&shard->slabs, index);
            if (slab->slot_count)
                ((stw_block *)slab->owner)->free_slot_bytes +=
                    (VkDeviceSize)stw_count_bits(slab->free_slots) * slab->slot_size;
        }
    }
}

static VkDeviceSize bytes_in_use(const stw_block *block)
{
    const stw_arena *arena = stw_load(&block->block_list->arenas[block->arena]);
    return stw_tlsf_region_at(&arena->tlsf, block->region)->used - block->free_slot_bytes;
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
                                (stw_candidate){bytes_in_use(block) * OCCUPANCY_SCALE / block->size,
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
        const VkDeviceSize used = bytes_in_use(block);
        if (used * 100 > block->size * (eager ? FULLEST_WHEN_EAGER : FULLEST))
            break;
        /* A large block that is mostly empty is worth trading for a smaller new one. */
        const bool replaceable = !block_list->pool->block_size && used * 2 < block->size &&
                                 block->size > 2 * context->tuning.min_block_size &&
                                 block->size / 2 <= room;
        if ((block->size > room && !replaceable) || block->size > removable ||
            !set_access(context, block, STW_TLSF_SEALED))
            continue;
        stw_store(&block->blocked, 0);
        block->listing_index = rank++;
        room = stw_excess(room, block->size);
        removable -= block->size;
        to_move += used;
    }
    blocks->count = 0;
    if (to_move)
        stw_fetch_or(&context->memory->sealers, 1U << planner->mover);
    return to_move;
}

static void reopen_slabs(stow_context *context)
{
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        while (!stw_list_is_empty(&shard->evacuating_slabs)) {
            stw_slab *slab = STW_OWNER_OF(shard->evacuating_slabs.next, stw_slab, link);
            stw_list_remove(&slab->link);
            stw_list_push_back(&slab->bin->open, &slab->link);
        }
    }
}

uint32_t stw_unseal(stow_context *context, stw_mover mover, uint64_t step, bool all)
{
    uint32_t sealed = 0;
    bool opened = false;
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
        /* The block came from the open index, so this needs no memory. */
        opened |= set_access(context, block, STW_TLSF_OPEN);
        block->stuck_until = step + ((uint64_t)FIRST_BACKOFF << block->times_stuck);
        block->times_stuck = (uint8_t)stw_min(block->times_stuck + 1U, MOST_DOUBLINGS);
        block->block_list->history.met_stuck_block = true;
    }
    if (opened)
        reopen_slabs(context);
    if (!sealed)
        stw_fetch_and(&context->memory->sealers, ~(1U << mover));
    return sealed;
}

void stw_abandon_evacuation(stow_context *context, stw_mover mover)
{
    if (!(stw_load(&context->memory->sealers) >> mover & 1))
        return;
    stw_freeze(context);
    stw_mutex_lock(&context->memory->registry.lock);
    stw_unseal(context, mover, 0, true);
    stw_mutex_unlock(&context->memory->registry.lock);
    stw_thaw(context);
}
