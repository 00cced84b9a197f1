/* Where the memory is. Any thread; nothing here allocates. Results are copies, and the handles in
 * them stay Stowage's. */
#ifndef STOWAGE_STATS_H
#define STOWAGE_STATS_H

#include <stowage/budget.h>

#ifdef __cplusplus
extern "C" {
#endif

/* held = live + rounding + slack, and the driver charges about held + padding. */
typedef struct stow_usage {
    uint64_t allocations;
    /* VkDeviceMemory objects. */
    uint64_t blocks;
    /* The sizes asked for. */
    VkDeviceSize live;
    /* What alignment and size classes added to them. */
    VkDeviceSize rounding;
    /* The rest of the blocks: holes, free slots and empty blocks. */
    VkDeviceSize slack;
    /* The sizes passed to the driver. */
    VkDeviceSize held;
    /* What the driver adds by rounding those up to its unit. */
    VkDeviceSize padding;
} stow_usage;

typedef struct stow_heap_budget {
    /* The driver's estimate at the last sample, or a share of the heap; never above `cap`. */
    VkDeviceSize budget;
    /* The whole process's use at the last sample, plus Stowage's changes since. */
    VkDeviceSize usage;
    /* As set by stow_set_heap_cap, or zero. */
    VkDeviceSize cap;
    /* As last told to stow_desc::pressure. */
    bool high_pressure;
} stow_heap_budget;

typedef struct stow_stats {
    stow_usage total;
    uint32_t heap_count;
    uint32_t type_count;
    stow_usage heaps[VK_MAX_MEMORY_HEAPS];
    stow_heap_budget budgets[VK_MAX_MEMORY_HEAPS];
    stow_usage types[VK_MAX_MEMORY_TYPES];
    /* Custom pools count under their domain. */
    stow_usage domains[STOW_DOMAIN_COUNT];
    /* Categories share blocks, so they have no slack, and only dedicated memory adds blocks and
     * padding to them. */
    stow_usage categories[STOW_MAX_CATEGORIES];
    /* The part of total.slack that is in empty blocks. */
    VkDeviceSize empty_block_bytes;
    VkDeviceSize peak_held;
    /* Given, probed or assumed. */
    VkDeviceSize rounding_unit;
    /* The driver's maxMemoryAllocationCount, which total.blocks counts against. */
    uint32_t block_limit;
    /* Counts since creation. */
    uint64_t blocks_taken;
    uint64_t blocks_returned;
    /* Allocations that did not get their first choice of memory type. */
    uint64_t fallbacks;
    /* Committed moves, and their bytes by reason. */
    uint64_t moves;
    uint64_t compacted_bytes;
    uint64_t evicted_bytes;
    uint64_t promoted_bytes;
    /* As set, or zero. */
    VkDeviceSize domain_caps[STOW_DOMAIN_COUNT];
    VkDeviceSize category_caps[STOW_MAX_CATEGORIES];
    /* The fallbacks that a cap, the driver or STOW_ALLOCATION_WITHIN_BUDGET forced out of video
     * memory. The first from each heap is logged as a warning. */
    uint64_t spills;
} stow_stats;

/* Exact figures of one instant. The time does not depend on the number of allocations or blocks. */
STOW_API void stow_get_stats(stow_context *context, stow_stats *stats);

typedef struct stow_heap_stats {
    stow_usage usage;
    stow_heap_budget budget;
} stow_heap_stats;

/* The heaps' part of stow_get_stats, for a program that asks often. It does not stop all threads at
 * once, so calls that run meanwhile may be counted in part. Returns the number of heaps. */
STOW_API uint32_t stow_get_heap_stats(stow_context *context,
                                      stow_heap_stats heaps[VK_MAX_MEMORY_HEAPS]);

/* Errors: STALE_ID. */
STOW_API stow_result stow_pool_get_usage(stow_context *context, stow_pool pool, stow_usage *usage);

typedef struct stow_block_info {
    VkDeviceMemory memory;
    VkDeviceSize size;
    /* Bytes of live allocations, with their rounding. */
    VkDeviceSize used;
    uint32_t allocations;
    uint32_t memory_type;
    stow_domain domain;
    /* Null in a domain's own blocks. */
    stow_pool pool;
    bool dedicated;
    /* Closed to new requests, being sparse. */
    bool draining;
} stow_block_info;

/* Writes the occupancy of up to `capacity` blocks, and returns how many blocks there are. It takes
 * time in proportion to blocks and slabs, during which other threads' calls wait. */
STOW_API uint32_t stow_get_blocks(stow_context *context, stow_block_info *blocks,
                                  uint32_t capacity);

#ifdef __cplusplus
}
#endif
#endif
