/* Counts come from the allocator's books, and only the details from a census. */
#include "census.h"
#include "pool.h"

VmaDetailedStatistics stw_vma_no_statistics(void)
{
    return (VmaDetailedStatistics){.allocationSizeMin = VK_WHOLE_SIZE,
                                   .unusedRangeSizeMin = VK_WHOLE_SIZE};
}

static void add_counts(VmaStatistics *sum, VmaStatistics part)
{
    sum->blockCount += part.blockCount;
    sum->allocationCount += part.allocationCount;
    sum->blockBytes += part.blockBytes;
    sum->allocationBytes += part.allocationBytes;
}

static void add_details(VmaDetailedStatistics *sum, VmaDetailedStatistics part)
{
    add_counts(&sum->statistics, part.statistics);
    sum->unusedRangeCount += part.unusedRangeCount;
    sum->allocationSizeMin = stw_min(sum->allocationSizeMin, part.allocationSizeMin);
    sum->allocationSizeMax = stw_max(sum->allocationSizeMax, part.allocationSizeMax);
    sum->unusedRangeSizeMin = stw_min(sum->unusedRangeSizeMin, part.unusedRangeSizeMin);
    sum->unusedRangeSizeMax = stw_max(sum->unusedRangeSizeMax, part.unusedRangeSizeMax);
}

static void add_gap(VmaDetailedStatistics *sum, VkDeviceSize size)
{
    if (size)
        add_details(sum, (VmaDetailedStatistics){{0}, 1, VK_WHOLE_SIZE, 0, size, size});
}

VmaDetailedStatistics stw_vma_statistics_of(const stw_vma_layout *layout)
{
    VmaDetailedStatistics sum = stw_vma_no_statistics();
    sum.statistics = (VmaStatistics){.blockCount = 1, .blockBytes = layout->size};
    VkDeviceSize end = 0;
    for (size_t at = 0; at < layout->count; at++) {
        const VkDeviceSize size = layout->entries[at].size;
        add_gap(&sum, layout->entries[at].offset - end);
        add_details(&sum,
                    (VmaDetailedStatistics){{0, 1, 0, size}, 0, size, size, VK_WHOLE_SIZE, 0});
        end = layout->entries[at].offset + size;
    }
    add_gap(&sum, layout->size - end);
    return sum;
}

static VmaStatistics counts_of(const stow_usage *usage)
{
    return (VmaStatistics){(uint32_t)usage->blocks, (uint32_t)usage->allocations, usage->held,
                           usage->live};
}

/* Makes Stowage's usage count the pieces of one type's carved blocks. */
static void correct(VmaAllocator allocator, stow_usage *usage, uint32_t type)
{
    usage->allocations += stw_load(&allocator->corrections[type].allocations);
    usage->live += stw_load(&allocator->corrections[type].bytes);
}

/* A block may come or go before the correction is read, so the sums are kept within reason. */
static VmaStatistics counts_of_corrected(const stow_usage *usage)
{
    VmaStatistics counts = counts_of(usage);
    if (usage->allocations > INT64_MAX)
        counts.allocationCount = 0;
    counts.allocationBytes = usage->live > INT64_MAX ? 0 : stw_min(usage->live, usage->held);
    return counts;
}

void VMA_CALL_POST vmaGetHeapBudgets(VmaAllocator allocator, VmaBudget *budgets)
{
    if (STW_VMA_LACKS(allocator, budgets))
        return;
    stow_heap_stats heaps[VK_MAX_MEMORY_HEAPS];
    const uint32_t heap_count = stow_get_heap_stats(allocator->context, heaps);
    const VkPhysicalDeviceMemoryProperties *memory = &allocator->types.memory;
    for (uint32_t type = 0; type < memory->memoryTypeCount; type++)
        correct(allocator, &heaps[memory->memoryTypes[type].heapIndex].usage, type);
    const bool measured = allocator->flags & VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
    for (uint32_t number = 0; number < heap_count; number++) {
        const stow_heap_stats *heap = &heaps[number];
        budgets[number] = (VmaBudget){.statistics = counts_of_corrected(&heap->usage),
                                      .usage = measured ? heap->budget.usage : heap->usage.held,
                                      .budget = heap->budget.budget};
    }
}

void stw_vma_total_statistics(const stw_vma_census *census, VmaTotalStatistics *total)
{
    VmaAllocator allocator = census->allocator;
    total->total = stw_vma_no_statistics();
    for (uint32_t type = 0; type < VK_MAX_MEMORY_TYPES; type++)
        total->memoryType[type] = total->total;
    for (uint32_t heap = 0; heap < VK_MAX_MEMORY_HEAPS; heap++)
        total->memoryHeap[heap] = total->total;
    for (size_t at = 0; at < census->layouts.count; at++)
        add_details(&total->memoryType[census->blocks.all.items[at].memory_type],
                    stw_vma_statistics_of(&census->layouts.items[at]));

    stow_stats stats;
    stow_get_stats(allocator->context, &stats);
    for (uint32_t type = 0; type < stats.type_count; type++) {
        VmaDetailedStatistics *part = &total->memoryType[type];
        correct(allocator, &stats.types[type], type);
        part->statistics = counts_of_corrected(&stats.types[type]);
        add_details(&total->memoryHeap[allocator->types.memory.memoryTypes[type].heapIndex], *part);
        add_details(&total->total, *part);
    }
}

void VMA_CALL_POST vmaCalculateStatistics(VmaAllocator allocator, VmaTotalStatistics *statistics)
{
    STW_VMA_CLEAR(statistics);
    if (STW_VMA_LACKS(allocator, statistics))
        return;
    stw_vma_census census;
    stw_vma_census_begin(allocator, &census);
    stw_vma_total_statistics(&census, statistics);
    stw_vma_census_end(&census);
}

void VMA_CALL_POST vmaGetPoolStatistics(VmaAllocator allocator, VmaPool pool,
                                        VmaStatistics *statistics)
{
    STW_VMA_CLEAR(statistics);
    if (STW_VMA_LACKS(allocator, pool && statistics))
        return;
    stw_mutex_lock(&pool->lock);
    *statistics = pool->statistics;
    stw_mutex_unlock(&pool->lock);
    stow_usage usage;
    if (pool->shared.id && stow_pool_get_usage(allocator->context, pool->shared, &usage) == STOW_OK)
        add_counts(statistics, counts_of(&usage));
    if (pool->dedicated.id && pool->dedicated.id != pool->shared.id &&
        stow_pool_get_usage(allocator->context, pool->dedicated, &usage) == STOW_OK)
        add_counts(statistics, counts_of(&usage));
}

void VMA_CALL_POST vmaCalculatePoolStatistics(VmaAllocator allocator, VmaPool pool,
                                              VmaDetailedStatistics *statistics)
{
    STW_VMA_CLEAR(statistics);
    if (STW_VMA_LACKS(allocator, pool && statistics))
        return;
    stw_vma_census census;
    stw_vma_census_begin(allocator, &census);
    *statistics = stw_vma_no_statistics();
    for (size_t at = 0; at < census.layouts.count; at++)
        if (census.layouts.items[at].pool == pool)
            add_details(statistics, stw_vma_statistics_of(&census.layouts.items[at]));
    stw_vma_census_end(&census);
    vmaGetPoolStatistics(allocator, pool, &statistics->statistics);
}
