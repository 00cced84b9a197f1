#include "tuning.h"

#include "base/bits.h"
#include "base/host.h"
#include "range/slab.h"

#include <stowage/range.h>

static const char *find_fault(const stow_tuning *t)
{
#define PERCENTAGE(field)                                                                          \
    if (t->field > 100)                                                                            \
    return #field " is over 100"
    PERCENTAGE(dedicated_count_percent);
    PERCENTAGE(sparse_block_percent);
    PERCENTAGE(budget_percent);
    PERCENTAGE(compaction_percent);
    PERCENTAGE(pressure_percent);
    if (!stw_is_power_of_two(t->rounding_unit) || t->rounding_unit > STOW_GIB(1))
        return "rounding_unit is not a power of two up to 1 GiB";
    if (t->slab_limit > STW_SLAB_LIMIT)
        return "slab_limit is over 256 KiB";
    if (t->min_block_size > STOW_MAX_REGION_SIZE)
        return "min_block_size is over 16 TiB";
    if (t->max_block_size > STOW_MAX_REGION_SIZE)
        return "max_block_size is over 16 TiB";
    if (t->min_block_size > t->max_block_size)
        return "min_block_size is over max_block_size";
    if (t->staging_cap < STOW_KIB(4) && t->staging_cap == t->staging_size)
        return "staging_cap is under 4 KiB";
    if (t->staging_size < STOW_KIB(4) || t->staging_size > STOW_GIB(1))
        return "staging_size is not from 4 KiB to 1 GiB";
    if (t->staging_size > t->staging_cap)
        return "staging_size is over staging_cap";
    if (t->frame_heap_size > STOW_GIB(1))
        return "frame_heap_size is over 1 GiB";
    return NULL;
}

stow_result stw_resolve_tuning(const stow_host *host, stow_tuning *t)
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
    t->kernel_pieces = stw_or_default32(t->kernel_pieces, 12);
    t->bindless_capacity = stw_or_default32(t->bindless_capacity, 32768);

    const char *fault = find_fault(t);
    return fault ? stw_fail(host, STOW_ERROR_INVALID_ARGUMENT, "tuning: %s", fault) : STOW_OK;
}
