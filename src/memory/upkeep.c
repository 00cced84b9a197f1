#include "memory/upkeep.h"

#include "base/clock.h"
#include "memory/arena.h"
#include "memory/cache.h"
#include "memory/pool.h"
#include "memory/registry.h"
#include "memory/retention.h"

enum {
    /* A free has a fixed cost, worth about this many bytes, that counts against a frame's share. */
    SMALLEST_RELEASE = 4 << 20,
    /* A frame returns at least this part of what is empty, so that a large unload ends soon too. */
    BACKLOG_DIVISOR = 16,
    /* Where there are more block lists than this, they take turns to have sparse blocks closed. */
    LISTS_PER_TICK = 256,
    FRAMES_PER_SHRINK = 256
};

void stw_return_blocks_over_limits(stow_context *context)
{
    /* Blocks that are leaving one account are allowed for in all, so a pass may stop short. */
    while (stw_is_overdrawn(context)) {
        stw_mutex_lock(&context->memory->registry.lock);
        STW_FOR_EACH_EMPTY_BLOCK(context, block)
        {
            if (!stw_block_is_reserved(block) && stw_block_is_over_limit(context, block))
                stw_block_dismiss(context, block);
        }
        stw_mutex_unlock(&context->memory->registry.lock);
        if (!stw_return_dismissed_blocks(context))
            break;
    }
}

/* Returns the oldest aged blocks, until they come to `share` bytes. */
static VkDeviceSize return_aged_blocks(stow_context *context, VkDeviceSize share)
{
    VkDeviceSize counted = 0;
    stw_mutex_lock(&context->memory->registry.lock);
    STW_FOR_EACH_EMPTY_BLOCK(context, block)
    {
        if (stw_block_stays(block))
            continue;
        if (counted < share && stw_block_has_aged(context, block)) {
            counted += stw_max(block->size, SMALLEST_RELEASE);
            stw_note_return(context, block);
            stw_block_dismiss(context, block);
        } else {
            stw_schedule_ageing(context);
        }
    }
    stw_mutex_unlock(&context->memory->registry.lock);
    stw_return_dismissed_blocks(context);
    return counted;
}

/* Returns a frame's share of the aged blocks, in a few parts with a look at the clock between. */
static void return_frames_share(stow_context *context, VkDeviceSize empty, uint64_t deadline_ns)
{
    const VkDeviceSize share = stw_max(context->tuning.release_per_frame, empty / BACKLOG_DIVISOR);
    VkDeviceSize counted = 0;
    while (counted < share) {
        /* The first part is one block, and each later one as large as all before it. */
        const VkDeviceSize part = stw_min(stw_max(counted, 1), share - counted);
        const VkDeviceSize returned = return_aged_blocks(context, part);
        counted += returned;
        if (!returned || (deadline_ns && stw_now_ns() > deadline_ns))
            break;
    }
}

void stw_run_upkeep_if_due(stow_context *context)
{
    uint64_t due_ms = stw_load(&context->memory->upkeep_due_ms);
    if (!due_ms || stw_coarse_now_ms() < due_ms ||
        !stw_compare_exchange(&context->memory->upkeep_due_ms, &due_ms, 0))
        return;
    stw_drop_thread_caches(context);
    stw_sample_budgets(context);
    stw_mutex_lock(&context->memory->registry.lock);
    stw_forget_refusals(&context->memory->registry);
    stw_mutex_unlock(&context->memory->registry.lock);
    stw_return_blocks_over_limits(context);
    return_aged_blocks(context, UINT64_MAX);
}

stow_result stw_succeed_with_upkeep(stow_context *context)
{
    stw_run_upkeep_if_due(context);
    return STOW_OK;
}

static void tend_shard(stow_context *context, stw_shard *shard)
{
    stw_spinlock_lock(&shard->lock);
    stw_cache_drop(context, shard);
    const size_t turns = shard->bins_by_list.count / LISTS_PER_TICK + 1;
    const size_t first = stw_load(&context->frame) % turns;
    for (size_t number = first; number < shard->bins_by_list.count; number += turns)
        if (shard->bins_by_list.items[number])
            stw_arena_close_sparse_blocks(context, shard->bins_by_list.items[number]->block_list,
                                          shard->number);
    stw_shard_unlock(shard);
}

void stw_memory_tick(stow_context *context, uint64_t deadline_ns)
{
    stw_block_registry *registry = &context->memory->registry;
    if (context->frame_ended)
        context->frame_ended(context);
    if (!stw_load(&context->memory->reports_frames))
        stw_store(&context->memory->reports_frames, 1);
    /* Each frame puts the clock's turn off, so it comes only when frames stop. */
    if (stw_load(&context->memory->upkeep_due_ms))
        stw_store(&context->memory->upkeep_due_ms, 0);
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++)
        tend_shard(context, shard);
    stw_sample_budgets(context);

    stw_mutex_lock(&registry->lock);
    registry->frame++;
    registry->frame_ms = stw_coarse_now_ms();
    stw_store(&context->frame, (uint32_t)registry->frame);
    stw_forget_refusals(registry);
    const VkDeviceSize empty = registry->empty;
    stw_mutex_unlock(&registry->lock);
    return_frames_share(context, empty, deadline_ns);
    stw_return_blocks_over_limits(context);
    stw_demote_empty_blocks(context);
    if (stw_load(&context->frame) % FRAMES_PER_SHRINK == 0)
        stw_shrink_idle_block_lists(context);
    stw_review_pressure(context, stow_get_stats);
    context->defrag_tick(context);
    if (context->observer)
        context->observer->frame(context);
}

void stow_memory_tick(stow_context *context)
{
    stw_memory_tick(context, 0);
}

/* `only` is NULL for every pool. */
static VkDeviceSize trim(stow_context *context, const stow_pool *only)
{
    if (context->reclaimers[STW_RECLAIM_QUARANTINE])
        context->reclaimers[STW_RECLAIM_QUARANTINE](context, stw_objects_account(context), 0);
    stw_drop_thread_caches(context);
    stw_mutex_lock(&context->memory->registry.lock);
    STW_FOR_EACH_EMPTY_BLOCK(context, block)
    {
        if (!stw_block_stays(block) && (!only || block->block_list->pool->handle.id == only->id))
            stw_block_dismiss(context, block);
    }
    stw_mutex_unlock(&context->memory->registry.lock);
    const VkDeviceSize returned = stw_return_dismissed_blocks(context);
    stw_shrink_idle_block_lists(context);
    return returned;
}

VkDeviceSize stow_memory_trim(stow_context *context)
{
    return trim(context, NULL);
}

void stow_pool_trim(stow_context *context, stow_pool pool)
{
    trim(context, &pool);
}
