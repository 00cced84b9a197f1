/* The allocator's creation and end. */
#include "memory/block.h"
#include "memory/group.h"
#include "memory/growth.h"
#include "memory/pool.h"
#include "memory/record.h"
#include "memory/registry.h"

#include <inttypes.h>

enum {
    LEAKS_NAMED = 32,
    FIRST_BLOCK_SIZE = 256 << 10
};

stow_result stw_memory_create(stow_context *context, const stow_desc *desc)
{
    stw_memory *memory = stw_alloc_aligned(&context->host, sizeof *memory, STW_CACHE_LINE);
    if (!memory)
        return stw_fail_host_memory(&context->host, "the context");
    context->memory = memory;
    memory->block_taken = desc->block_taken;
    memory->block_returned = desc->block_returned;
    memory->block_user = desc->block_user;
    /* A minimum that the caller has chosen holds from the first block on. */
    memory->first_block_size = FIRST_BLOCK_SIZE;
    if (desc->tuning && desc->tuning->min_block_size)
        memory->first_block_size = desc->tuning->min_block_size;
    stw_mutex_init_ranked(&memory->registry.lock, STW_LOCK_REGISTRY);
    stw_condition_init(&memory->registry.changed);
    stw_list_init(&memory->registry.used_blocks);
    stw_list_init(&memory->registry.empty_blocks);
    stw_list_init(&memory->registry.domains_empty_blocks);
    stw_list_init(&memory->registry.dismissed_blocks);
    context->reclaimers[STW_RECLAIM_EMPTY_BLOCKS] = stw_reclaim_empty_blocks;
    context->reclaimers[STW_RECLAIM_THREAD_CACHES] = stw_reclaim_thread_caches;
    if (!stw_shard_create(context, 0))
        return stw_fail_host_memory(&context->host, "the context");

    stow_tuning *tuning = &context->tuning;
    stw_domains_init(context);
    if (tuning->probe_rounding_unit)
        tuning->rounding_unit =
            stw_or_default(stw_probe_rounding_unit(context), tuning->rounding_unit);
    tuning->slab_limit = stw_or_default(
        tuning->slab_limit, stw_min(stw_max(tuning->rounding_unit, STOW_KIB(64)), STW_SLAB_LIMIT));
    stw_sample_budgets(context);
    return STOW_OK;
}

static void free_leaks(stow_context *context)
{
    uint64_t leaks = 0;
    VkDeviceSize bytes = 0;
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        for (uint32_t index = 1; index < stw_table_end(&shard->records); index++) {
            const stw_record *record = stw_record_at(shard, index);
            if (!stw_record_is_live(record))
                continue;
            const stw_place place = stw_record_place(shard, record);
            const VkDeviceSize size = place.size - record->rounding;
            bytes += size;
            if (leaks++ < LEAKS_NAMED)
                stw_warn(&context->host, "leaked %s allocation \"%.200s\" of %" PRIu64 " bytes",
                         stow_domain_name(place.block->block_list->pool->ranking.domain),
                         stw_name_or_unnamed(stw_label_of(shard, index).name), size);
            stow_free(context, stw_allocation_at(shard, index));
        }
    }
    if (leaks > LEAKS_NAMED)
        stw_warn(&context->host, "leaked %" PRIu64 " allocations of %" PRIu64 " bytes in all",
                 leaks, bytes);
    for (size_t index = 0; index < context->memory->pools.count; index++) {
        const stw_pool *pool = context->memory->pools.items[index].pool;
        if (pool)
            stw_warn(&context->host, "leaked pool \"%.200s\"", stw_name_or_unnamed(pool->name));
    }
}

void stw_memory_destroy(stow_context *context)
{
    if (!context->memory)
        return;
    /* What waits in a mailbox is no leak. */
    stw_drop_thread_caches(context);
    free_leaks(context);
    stw_drop_thread_caches(context);
    stw_mutex_lock(&context->memory->registry.lock);
    STW_FOR_EACH_EMPTY_BLOCK(context, block)
    {
        stw_block_dismiss(context, block);
    }
    stw_mutex_unlock(&context->memory->registry.lock);
    stw_return_dismissed_blocks(context);
    STW_ASSERT(!context->memory->registry.held);

    stw_pools_release(context);
    stw_groups_release(context);
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++)
        stw_shard_destroy(context, shard);
    stw_condition_destroy(&context->memory->registry.changed);
    stw_mutex_destroy(&context->memory->registry.lock);
    stw_release(&context->host, context->memory, sizeof(stw_memory));
}
