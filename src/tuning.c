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
    if (t->address_capacity > 1U << 24)
        return "address_capacity is over 16,777,216";
    return NULL;
}

stow_result stw_resolve_tuning(const stow_host *host, stow_tuning *t)
{
    /* Blocks are sized in the steps that the driver charges in. slab_limit follows this: most
     * requests are smaller, and above it size classes and unused slots cost more than an exact fit.
     * */
    t->rounding_unit = stw_or_default(t->rounding_unit, STOW_KIB(64));
    /* One live slot pins its slab. Slabs start at 8 KiB and grow to 1/16 of their class, so a rare
     * size strands little. */
    t->slab_size = stw_or_default(t->slab_size, STW_SLAB_DEFAULT_SIZE);
    /* Room for a few ranges of each common size. */
    t->thread_cache_size = stw_or_default(t->thread_cache_size, STOW_MIB(4));
    /* The driver's time grows with the size, so this bounds the longest call. */
    t->max_block_size =
        stw_or_default(t->max_block_size, stw_max(STOW_MIB(128), t->min_block_size));
    /* Below this, a driver call's fixed cost dominates. */
    t->min_block_size = stw_or_default(t->min_block_size, stw_min(STOW_MIB(2), t->max_block_size));
    /* The newest block, on average half empty, is most of a growing pool's waste. Doubling this
     * saves up to 1.5%, and nearly doubles a large pool's driver calls. */
    t->block_growth_divisor = stw_or_default32(t->block_growth_divisor, 32);
    /* Keeps one block from taking much of a small heap, such as a 256 MiB BAR. */
    t->heap_block_divisor = stw_or_default32(t->heap_block_divisor, 16);
    /* Large targets come and go with the window's size, and would leave large holes. */
    t->dedicated_target_size = stw_or_default(t->dedicated_target_size, STOW_MIB(4));
    /* Leaves half of maxMemoryAllocationCount for blocks and for required dedication. */
    t->dedicated_count_percent = stw_or_default32(t->dedicated_count_percent, 50);
    /* A block this empty is likely to drain if left alone. */
    t->sparse_block_percent = stw_or_default32(t->sparse_block_percent, 25);
    /* These two span freeing one level and loading the next, and still give other programs the
     * memory soon. */
    t->empty_block_frames = stw_or_default32(t->empty_block_frames, 30);
    t->empty_block_milliseconds = stw_or_default32(t->empty_block_milliseconds, 1000);
    /* A program that reports no frames may never call again, so what it keeps is bounded at once.
     * */
    t->empty_block_cap = stw_or_default(t->empty_block_cap, STOW_MIB(64));
    /* Sparing two small blocks keeps pools that take turns from calling the driver each time. */
    t->empty_block_allowance =
        stw_min(stw_or_default(t->empty_block_allowance, STOW_MIB(4)), STOW_MAX_REGION_SIZE);
    /* Freeing takes the driver nearly as long as allocating, so it is spread over frames. */
    t->release_per_frame = stw_or_default(t->release_per_frame, STOW_MIB(16));
    /* Pressure is reported while there may still be room for the driver and other programs. */
    t->budget_percent = stw_or_default32(t->budget_percent, 80);
    t->staging_size = stw_or_default(
        t->staging_size, stw_min(STOW_MIB(32), stw_or_default(t->staging_cap, UINT64_MAX)));
    t->staging_cap = stw_or_default(t->staging_cap, 8 * t->staging_size);
    t->staging_wait_milliseconds = stw_or_default32(t->staging_wait_milliseconds, 5000);
    t->host_copy_size = stw_or_default(t->host_copy_size, STOW_KIB(32));
    t->frame_heap_size = stw_or_default(t->frame_heap_size, STOW_MIB(4));
    t->frame_budget_microseconds = stw_or_default32(t->frame_budget_microseconds, 500);
    /* Moves are copies in the frame's own submit, and each holds both places until the GPU is done.
     * This bounds the GPU time and the memory that they add. */
    t->move_bytes_per_frame = stw_or_default(t->move_bytes_per_frame, STOW_MIB(16));
    /* However small, each move costs the CPU new handles and a recorded copy. */
    t->moves_per_frame = stw_or_default32(t->moves_per_frame, 1024);
    /* Some slack always remains, if only in each pool's newest block. Tolerating this much lets a
     * settled scene move nothing. Lower holds less and copies more. */
    t->compaction_percent = stw_or_default32(t->compaction_percent, 5);
    /* Tells the program while it can still lower quality, before anything is evicted. */
    t->pressure_percent = stw_or_default32(t->pressure_percent, 90);
    /* What is cold leaves first whatever its priority, so this outlasts a glance away. */
    t->cold_frames = stw_or_default32(t->cold_frames, 60);
    t->group_size = stw_or_default(t->group_size, STOW_MIB(1));
    t->kernel_pieces = stw_or_default32(t->kernel_pieces, 12);
    t->address_capacity = stw_or_default32(t->address_capacity, 65536);
    t->bindless_capacity = stw_or_default32(t->bindless_capacity, 32768);

    /* Room for about a hundred meshes' builds at once, which is enough to fill a GPU. */
    t->accel_scratch_cap = stw_or_default(t->accel_scratch_cap, STOW_MIB(32));
    /* An original lives for about four frames, so this keeps the allowance for moves busy. */
    t->accel_batch_size = stw_or_default(t->accel_batch_size, STOW_MIB(64));

    const char *fault = find_fault(t);
    return fault ? stw_fail(host, STOW_ERROR_INVALID_ARGUMENT, "tuning: %s", fault) : STOW_OK;
}
