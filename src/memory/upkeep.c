#include "memory/upkeep.h"

#include "base/clock.h"
#include "memory/arena.h"
#include "memory/block.h"
#include "memory/budget.h"
#include "memory/cache.h"
#include "memory/pool.h"
#include "memory/pressure.h"
#include "memory/shard.h"

enum {
    /* A free has a fixed cost, worth about this many bytes, that counts against a frame's share. */
    SMALLEST_RELEASE = 4 << 20,
    /* A frame returns at least this part of what is empty, so that a large unload ends soon too. */
    BACKLOG_DIVISOR = 16,
    UPKEEPS_PER_AGE = 4,
    FRAMES_PER_SHRINK = 256
};

void stw_schedule_ageing(stow_context *context)
{
    if (!stw_load(&context->memory->upkeep_due_ms))
        stw_store(&context->memory->upkeep_due_ms,
                  stw_coarse_now_ms() + context->tuning.empty_block_milliseconds / UPKEEPS_PER_AGE);
}

void stw_schedule_upkeep(stow_context *context)
{
    if (!stw_load(&context->memory->reports_frames))
        stw_schedule_ageing(context);
}

bool stw_drop_thread_caches(stow_context *context)
{
    bool any = false;
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        stw_spinlock_lock(&shard->lock);
        any |= shard->cache.bytes != 0;
        stw_cache_drop(context, shard);
        stw_shard_unlock(shard);
    }
    return any;
}

/* What a pool's own sizes call for is outside the cap on empty blocks. */
static bool counts_against_cap(const stw_block *block)
{
    return !stw_block_is_reserved(block) && block != block->block_list->pool->spare_block;
}

static bool is_over_cap(const stow_context *context)
{
    const stw_link *head = &context->memory->registry.empty_blocks;
    const VkDeviceSize cap = context->tuning.empty_block_cap;
    if (context->memory->registry.frame || context->memory->registry.empty <= cap)
        return false;
    VkDeviceSize counted = 0;
    for (stw_link *link = head->next; link != head && counted <= cap; link = link->next) {
        const stw_block *block = STW_OWNER_OF(link, stw_block, link);
        counted += counts_against_cap(block) ? block->size : 0;
    }
    return counted > cap;
}

typedef struct surplus_search {
    uint64_t now_ms;
    /* Returning blocks cannot undo this, so the sum need not be taken again. */
    bool within_cap;
} surplus_search;

static bool is_surplus(stow_context *context, const stw_block *block, void *user)
{
    surplus_search *search = user;
    const stw_block_registry *registry = &context->memory->registry;
    const uint64_t waiting_since = stw_max(block->empty_since_ms, registry->frame_ms);
    if (stw_block_is_reserved(block))
        return false;
    search->within_cap = search->within_cap || !is_over_cap(context);
    return stw_heap_is_overdrawn(stw_heap_of(context, block->traits.type)) ||
           stw_domain_is_overdrawn(registry, stw_domain_of(block->block_list)) ||
           (!search->within_cap && counts_against_cap(block)) ||
           search->now_ms >= waiting_since + context->tuning.empty_block_milliseconds;
}

static bool is_unreserved(stow_context *context, const stw_block *block, void *user)
{
    (void)context;
    (void)user;
    return !stw_block_is_reserved(block);
}

static bool any_block_is_ageing(stow_context *context)
{
    const stw_link *head = &context->memory->registry.empty_blocks;
    for (stw_link *link = head->next; link != head; link = link->next)
        if (!stw_block_is_reserved(STW_OWNER_OF(link, stw_block, link)))
            return true;
    return false;
}

void stw_return_surplus_blocks(stow_context *context)
{
    surplus_search search = {.now_ms = stw_coarse_now_ms()};
    stw_mutex_lock(&context->memory->registry.lock);
    stw_blocks_return_while(context, is_surplus, &search);
    if (any_block_is_ageing(context))
        stw_schedule_ageing(context);
    stw_mutex_unlock(&context->memory->registry.lock);
}

void stw_run_upkeep_if_due(stow_context *context)
{
    uint64_t due_ms = stw_load(&context->memory->upkeep_due_ms);
    if (!due_ms || stw_coarse_now_ms() < due_ms ||
        !stw_compare_exchange(&context->memory->upkeep_due_ms, &due_ms, 0))
        return;
    stw_drop_thread_caches(context);
    stw_sample_budgets(context);
    stw_return_surplus_blocks(context);
}

/* What one frame may still return. */
typedef struct release_share {
    VkDeviceSize bytes;
    uint64_t deadline_ns;
    bool started;
} release_share;

static bool has_aged(stow_context *context, const stw_block *block, void *user)
{
    release_share *share = user;
    if (!share->bytes || stw_block_is_reserved(block) ||
        context->memory->registry.frame - block->empty_since_frame <
            context->tuning.empty_block_frames)
        return false;
    if (share->started && share->deadline_ns && stw_now_ns() > share->deadline_ns) {
        share->bytes = 0;
        return false;
    }
    share->started = true;
    share->bytes = stw_excess(share->bytes, stw_max(block->size, SMALLEST_RELEASE));
    return true;
}

static void tend_shard(stow_context *context, stw_shard *shard)
{
    stw_spinlock_lock(&shard->lock);
    stw_cache_drop(context, shard);
    for (size_t number = 0; number < shard->bins_by_list.count; number++)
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
    release_share share = {
        stw_max(context->tuning.release_per_frame, registry->empty / BACKLOG_DIVISOR), deadline_ns,
        false};
    stw_blocks_return_while(context, has_aged, &share);
    stw_demote_empty_blocks(context);
    stw_mutex_unlock(&registry->lock);
    stw_return_surplus_blocks(context);
    context->defrag_tick(context);
    if (stw_load(&context->frame) % FRAMES_PER_SHRINK == 0)
        stw_shrink_idle_block_lists(context);
    stw_review_pressure(context);
    if (context->observer)
        context->observer->frame(context);
}

void stow_memory_tick(stow_context *context)
{
    stw_memory_tick(context, 0);
}

VkDeviceSize stow_memory_trim(stow_context *context)
{
    if (context->observer)
        context->observer->relieve(context);
    stw_drop_thread_caches(context);
    stw_mutex_lock(&context->memory->registry.lock);
    const VkDeviceSize returned = stw_blocks_return_while(context, is_unreserved, NULL);
    stw_mutex_unlock(&context->memory->registry.lock);
    stw_shrink_idle_block_lists(context);
    return returned;
}
