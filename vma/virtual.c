/* Virtual blocks. A VmaVirtualAllocation is an index in the block's table. */
#include "base/table.h"
#include "dump.h"
#include "space.h"

typedef struct virtual_allocation {
    /* Its size is zero while it is unused. */
    stw_vma_span span;
    void *user_data;
    uint32_t index;
} virtual_allocation;

struct VmaVirtualBlock_T {
    stw_vma_host heap;
    stw_vma_space space;
    stw_table allocations;
    VmaStatistics statistics;
};

static virtual_allocation *allocation_of(stw_vma_span *span)
{
    return STW_OWNER_OF(span, virtual_allocation, span);
}

/* NULL for a null block, or a handle that is null or not live. */
static virtual_allocation *find(VmaVirtualBlock block, VmaVirtualAllocation handle)
{
    const uint64_t index = (uint64_t)handle;
    if (!block || !index || index >= stw_table_end(&block->allocations))
        return NULL;
    virtual_allocation *found = stw_table_at(&block->allocations, (uint32_t)index, sizeof *found);
    return found->span.size ? found : NULL;
}

VkResult VMA_CALL_POST vmaCreateVirtualBlock(const VmaVirtualBlockCreateInfo *info,
                                             VmaVirtualBlock *block)
{
    STW_VMA_CLEAR(block);
    if (!info || !block || !info->size)
        return STW_VMA_MISUSE;
    VmaVirtualBlock made =
        stw_vma_object_create(info->pAllocationCallbacks, &(stow_host){0}, sizeof *made);
    if (!made || !stw_vma_space_init(&made->space, &made->heap.host, info->size,
                                     info->flags & VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT)) {
        vmaDestroyVirtualBlock(made);
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    made->statistics = (VmaStatistics){.blockCount = 1, .blockBytes = info->size};
    *block = made;
    return VK_SUCCESS;
}

void VMA_CALL_POST vmaDestroyVirtualBlock(VmaVirtualBlock block)
{
    if (!block)
        return;
    stw_vma_space_release(&block->space);
    stw_table_release(&block->allocations, &block->heap.host, sizeof(virtual_allocation));
    stw_vma_object_destroy(&block->heap, sizeof *block);
}

VkBool32 VMA_CALL_POST vmaIsVirtualBlockEmpty(VmaVirtualBlock block)
{
    return !block || stw_vma_space_is_empty(&block->space);
}

VkResult VMA_CALL_POST vmaVirtualAllocate(VmaVirtualBlock block,
                                          const VmaVirtualAllocationCreateInfo *info,
                                          VmaVirtualAllocation *allocation, VkDeviceSize *offset)
{
    STW_VMA_CLEAR(allocation);
    if (offset)
        *offset = UINT64_MAX;
    if (!block || !info || !allocation)
        return STW_VMA_MISUSE;
    const stw_vma_fit fit = {.size = info->size,
                             .alignment = stw_max(info->alignment, 1),
                             .upper = info->flags & VMA_VIRTUAL_ALLOCATION_CREATE_UPPER_ADDRESS_BIT,
                             .may_wrap = true};
    const bool linear = !block->space.ranges;
    if (!fit.size || !stw_is_power_of_two(fit.alignment) || (fit.upper && !linear))
        return STW_VMA_MISUSE;
    if (!stw_table_reserve(&block->allocations, &block->heap.host, 1, sizeof(virtual_allocation)))
        return VK_ERROR_OUT_OF_HOST_MEMORY;

    const uint32_t index = stw_table_take(&block->allocations, sizeof(virtual_allocation));
    virtual_allocation *made = stw_table_at(&block->allocations, index, sizeof *made);
    const VkResult result = stw_vma_space_take(&block->space, &fit, &made->span);
    if (result != VK_SUCCESS) {
        stw_table_put_back(&block->allocations, index, sizeof *made);
        return result;
    }
    made->user_data = info->pUserData;
    made->index = index;
    block->statistics.allocationCount++;
    block->statistics.allocationBytes += info->size;
    *allocation = (VmaVirtualAllocation)(uintptr_t)index;
    if (offset)
        *offset = made->span.offset;
    return VK_SUCCESS;
}

static void release(VmaVirtualBlock block, virtual_allocation *allocation)
{
    block->statistics.allocationCount--;
    block->statistics.allocationBytes -= allocation->span.size;
    stw_vma_space_give_back(&block->space, &allocation->span);
    allocation->span.size = 0;
    stw_table_put_back(&block->allocations, allocation->index, sizeof *allocation);
}

void VMA_CALL_POST vmaVirtualFree(VmaVirtualBlock block, VmaVirtualAllocation allocation)
{
    virtual_allocation *found = find(block, allocation);
    if (found)
        release(block, found);
}

void VMA_CALL_POST vmaClearVirtualBlock(VmaVirtualBlock block)
{
    if (!block)
        return;
    for (stw_vma_span *span; (span = stw_vma_space_next(&block->space, NULL));)
        release(block, allocation_of(span));
}

void VMA_CALL_POST vmaGetVirtualAllocationInfo(VmaVirtualBlock block,
                                               VmaVirtualAllocation allocation,
                                               VmaVirtualAllocationInfo *info)
{
    const virtual_allocation *found = find(block, allocation);
    STW_VMA_CLEAR(info);
    if (found && info)
        *info = (VmaVirtualAllocationInfo){found->span.offset, found->span.size, found->user_data};
}

void VMA_CALL_POST vmaSetVirtualAllocationUserData(VmaVirtualBlock block,
                                                   VmaVirtualAllocation allocation, void *user_data)
{
    virtual_allocation *found = find(block, allocation);
    if (found)
        found->user_data = user_data;
}

void VMA_CALL_POST vmaGetVirtualBlockStatistics(VmaVirtualBlock block, VmaStatistics *statistics)
{
    STW_VMA_CLEAR(statistics);
    if (block && statistics)
        *statistics = block->statistics;
}

/* False when out of host memory. The layout lasts until `entries` is released. */
static bool lay_out(VmaVirtualBlock block, stw_vma_entries *entries, stw_vma_layout *layout)
{
    if (!stw_array_reserve(&block->heap.host, entries, block->statistics.allocationCount))
        return false;
    for (stw_vma_span *span = NULL;
         entries->count < entries->capacity && (span = stw_vma_space_next(&block->space, span));)
        entries->items[entries->count++] =
            (stw_vma_entry){.offset = span->offset,
                            .size = span->size,
                            .user_data = allocation_of(span)->user_data};
    stw_vma_sort_entries(entries);
    *layout = (stw_vma_layout){block->space.size, entries->items, entries->count, NULL};
    return true;
}

void VMA_CALL_POST vmaCalculateVirtualBlockStatistics(VmaVirtualBlock block,
                                                      VmaDetailedStatistics *statistics)
{
    STW_VMA_CLEAR(statistics);
    if (!block || !statistics)
        return;
    stw_vma_entries entries = {0};
    stw_vma_layout layout;
    *statistics = lay_out(block, &entries, &layout) ? stw_vma_statistics_of(&layout)
                                                    : stw_vma_no_statistics();
    statistics->statistics = block->statistics;
    stw_array_release(&block->heap.host, &entries);
}

#if VMA_STATS_STRING_ENABLED
void VMA_CALL_POST vmaBuildVirtualBlockStatsString(VmaVirtualBlock block, char **text,
                                                   VkBool32 detailed)
{
    STW_VMA_CLEAR(text);
    if (!block || !text)
        return;
    stw_vma_entries entries = {0};
    stw_vma_layout layout;
    *text = lay_out(block, &entries, &layout)
                ? stw_vma_dump_virtual_block(&block->heap.host, &layout, detailed)
                : NULL;
    stw_array_release(&block->heap.host, &entries);
}

void VMA_CALL_POST vmaFreeVirtualBlockStatsString(VmaVirtualBlock block, char *text)
{
    if (block)
        stw_release_string(&block->heap.host, text);
}
#endif
