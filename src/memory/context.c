#include "memory/context.h"

#include "memory/block.h"
#include "memory/budget.h"
#include "memory/group.h"
#include "memory/planner.h"
#include "memory/pool.h"
#include "memory/record.h"

#include <inttypes.h>
#include <stowage/range.h>

enum {
    LEAKS_NAMED = 32
};

static stow_result resolve_tuning(const stow_host *host, stow_tuning *t)
{
    t->rounding_unit = stw_or_default(t->rounding_unit, STOW_KIB(64));
    t->slab_size = stw_or_default(t->slab_size, STW_SLAB_DEFAULT_SIZE);
    t->thread_cache_size = stw_or_default(t->thread_cache_size, STOW_MIB(4));
    t->max_block_size =
        stw_or_default(t->max_block_size, stw_max(STOW_MIB(128), t->min_block_size));
    t->min_block_size = stw_or_default(t->min_block_size, stw_min(STOW_MIB(2), t->max_block_size));
    t->block_growth_divisor = stw_or_default32(t->block_growth_divisor, 32);
    t->heap_block_divisor = stw_or_default32(t->heap_block_divisor, 16);
    t->dedicated_target_size = stw_or_default(t->dedicated_target_size, STOW_MIB(4));
    t->dedicated_count_percent = stw_or_default32(t->dedicated_count_percent, 50);
    t->sparse_block_percent = stw_or_default32(t->sparse_block_percent, 25);
    t->empty_block_frames = stw_or_default32(t->empty_block_frames, 30);
    t->empty_block_milliseconds = stw_or_default32(t->empty_block_milliseconds, 1000);
    t->empty_block_cap = stw_or_default(t->empty_block_cap, STOW_MIB(64));
    t->empty_block_allowance =
        stw_min(stw_or_default(t->empty_block_allowance, STOW_MIB(4)), STOW_MAX_REGION_SIZE);
    t->release_per_frame = stw_or_default(t->release_per_frame, STOW_MIB(16));
    t->budget_percent = stw_or_default32(t->budget_percent, 80);
    t->staging_size = stw_or_default(
        t->staging_size, stw_min(STOW_MIB(32), stw_or_default(t->staging_cap, UINT64_MAX)));
    t->staging_cap = stw_or_default(t->staging_cap, 8 * t->staging_size);
    t->staging_wait_milliseconds = stw_or_default32(t->staging_wait_milliseconds, 5000);
    t->host_copy_size = stw_or_default(t->host_copy_size, STOW_KIB(32));
    t->frame_heap_size = stw_or_default(t->frame_heap_size, STOW_MIB(4));
    t->frame_budget_microseconds = stw_or_default32(t->frame_budget_microseconds, 500);
    t->move_bytes_per_frame = stw_or_default(t->move_bytes_per_frame, STOW_MIB(16));
    t->moves_per_frame = stw_or_default32(t->moves_per_frame, 1024);
    t->compaction_percent = stw_or_default32(t->compaction_percent, 5);
    t->pressure_percent = stw_or_default32(t->pressure_percent, 90);
    t->cold_frames = stw_or_default32(t->cold_frames, 60);
    t->group_size = stw_or_default(t->group_size, STOW_MIB(1));
    t->bindless_capacity = stw_or_default32(t->bindless_capacity, 32768);

    const char *fault = NULL;
    if (!stw_is_power_of_two(t->rounding_unit) || t->rounding_unit > STOW_GIB(1))
        fault = "rounding_unit is not a power of two up to 1 GiB";
    else if (t->slab_limit > STW_SLAB_LIMIT)
        fault = "slab_limit is over 256 KiB";
    else if (t->min_block_size > t->max_block_size || t->max_block_size > STOW_MAX_REGION_SIZE)
        fault = "min_block_size is over max_block_size, or that is over 16 TiB";
    else if (t->dedicated_count_percent > 100 || t->sparse_block_percent > 100 ||
             t->budget_percent > 100 || t->compaction_percent > 100 || t->pressure_percent > 100)
        fault = "a percentage is over 100";
    else if (t->staging_size < STOW_KIB(4) || t->staging_size > STOW_GIB(1) ||
             t->staging_size > t->staging_cap)
        fault = "staging_size is not from 4 KiB to 1 GiB, or is over staging_cap";
    else if (t->frame_heap_size > STOW_GIB(1))
        fault = "frame_heap_size is over 1 GiB";
    return fault ? stw_fail(host, STOW_ERROR_INVALID_ARGUMENT, "tuning: %s", fault) : STOW_OK;
}

static stow_result initialise(stow_context *context, const stow_desc *desc)
{
    stow_tuning *tuning = &context->tuning;
    if (desc->tuning)
        *tuning = *desc->tuning;
    stow_result result = resolve_tuning(&context->host, tuning);
    if (result == STOW_OK)
        result = stw_device_init(&context->device, desc);
    if (result != STOW_OK)
        return result;
    if (!stw_lane_create(context, 0))
        return stw_fail_host_memory(&context->host, "the context");

    stw_domains_init(context);
    if (tuning->probe_rounding_unit)
        tuning->rounding_unit =
            stw_or_default(stw_probe_rounding_unit(context), tuning->rounding_unit);
    tuning->slab_limit = stw_or_default(
        tuning->slab_limit, stw_min(stw_max(tuning->rounding_unit, STOW_KIB(64)), STW_SLAB_LIMIT));
    stw_sample_budgets(context);
    return STOW_OK;
}

stow_result stw_memory_create(uint32_t header_version, const stow_desc *desc,
                              stow_context **context)
{
    *context = NULL;
    stow_result result = stw_host_check(&desc->host, header_version);
    if (result != STOW_OK)
        return result;
    stow_context *made = stw_alloc_aligned(&desc->host, sizeof *made, STW_CACHE_LINE);
    if (!made)
        return stw_fail_host_memory(&desc->host, "the context");
    made->host = desc->host;
    made->block_taken = desc->block_taken;
    made->block_returned = desc->block_returned;
    made->block_user = desc->block_user;
    made->relief = (stw_relief){
        .evict = desc->evict, .pressure = desc->pressure, .user = desc->residency_user};
    stw_mutex_init(&made->category_caps.lock);
    stw_mutex_init(&made->ledger.lock);
    stw_condition_init(&made->ledger.changed);
    stw_list_init(&made->ledger.used_blocks);
    stw_list_init(&made->ledger.empty_blocks);

    result = initialise(made, desc);
    if (result == STOW_OK)
        *context = made;
    else
        stw_memory_destroy(made);
    return result;
}

static void free_leaks(stow_context *context)
{
    uint64_t leaks = 0;
    VkDeviceSize bytes = 0;
    stw_lane *lane;
    for (uint32_t number = 0; (lane = stw_lane_at(context, number)); number++) {
        for (uint32_t index = 1; index < stw_table_end(&lane->records); index++) {
            const stw_record *record = stw_record_at(lane, index);
            if (record->generation % 2 == 0)
                continue;
            const stw_place place = stw_record_place(lane, record);
            const VkDeviceSize size = place.size - record->rounding;
            bytes += size;
            if (leaks++ < LEAKS_NAMED)
                stw_warn(&context->host, "leaked %s allocation \"%.200s\" of %" PRIu64 " bytes",
                         stow_domain_name(place.block->store->pool->ranking.domain),
                         stw_name_or_unnamed(stw_label_of(lane, index).name), size);
            stow_free(context, stw_allocation_at(lane, index));
        }
    }
    if (leaks > LEAKS_NAMED)
        stw_warn(&context->host, "leaked %" PRIu64 " allocations of %" PRIu64 " bytes in all",
                 leaks, bytes);
    for (size_t index = 0; index < context->pools.count; index++) {
        const stw_pool *pool = context->pools.items[index].pool;
        if (pool)
            stw_warn(&context->host, "leaked pool \"%.200s\"", stw_name_or_unnamed(pool->name));
    }
}

static bool always(stow_context *context, const stw_block *block, void *user)
{
    (void)context;
    (void)block;
    (void)user;
    return true;
}

void stw_memory_destroy(stow_context *context)
{
    free_leaks(context);
    stow_memory_trim(context);
    stw_mutex_lock(&context->ledger.lock);
    stw_blocks_return_while(context, always, NULL);
    stw_mutex_unlock(&context->ledger.lock);

    stw_pools_release(context);
    stw_groups_release(context);
    stw_planners_release(context);
    stw_mutex_destroy(&context->category_caps.lock);
    stw_lane *lane;
    for (uint32_t number = 0; (lane = stw_lane_at(context, number)); number++)
        stw_lane_destroy(context, lane);
    stw_condition_destroy(&context->ledger.changed);
    stw_mutex_destroy(&context->ledger.lock);
    const stow_host host = context->host;
    stw_release(&host, context, sizeof *context);
}
