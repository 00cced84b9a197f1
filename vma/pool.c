#include "pool.h"

static bool leaves_blocks_to_us(const VmaPoolCreateInfo *info)
{
    return !info->pMemoryAllocateNext && !info->blockSize && !info->minBlockCount &&
           !info->maxBlockCount && !(info->flags & VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT);
}

VkResult VMA_CALL_POST vmaCreatePool(VmaAllocator allocator, const VmaPoolCreateInfo *info,
                                     VmaPool *pool)
{
    STW_VMA_CLEAR(pool);
    if (STW_VMA_LACKS(allocator, info && pool))
        return STW_VMA_MISUSE;
    const uint32_t type = info->memoryTypeIndex;
    const VkBaseInStructure *next = info->pMemoryAllocateNext;
    if (next && !next->sType)
        return stw_vma_refuse(allocator, STW_VMA_MISUSE,
                              "a pool's pMemoryAllocateNext has no sType: is it still in scope?");
    if (stw_vma_check_priority(allocator, info->priority) != VK_SUCCESS)
        return STW_VMA_MISUSE;
    if ((info->maxBlockCount && info->minBlockCount > info->maxBlockCount) ||
        info->minAllocationAlignment & (info->minAllocationAlignment - 1))
        return stw_vma_refuse(allocator, VK_ERROR_INITIALIZATION_FAILED,
                              "a pool's minBlockCount is over its maxBlockCount, or its alignment "
                              "is not a power of two");
    if (type >= VK_MAX_MEMORY_TYPES || !(allocator->types.usable >> type & 1))
        return stw_vma_refuse(allocator, VK_ERROR_FEATURE_NOT_PRESENT,
                              "memory type %u does not exist, or is not enabled", type);
    VmaPool made = stw_alloc(stw_vma_host_of(allocator), sizeof *made);
    if (!made)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    made->info = *info;
    made->info.maxBlockCount = info->maxBlockCount ? info->maxBlockCount : SIZE_MAX;
    stw_mutex_init(&made->lock);
    stw_list_init(&made->shared_blocks);
    stw_list_init(&made->dedicated_blocks);
    stw_list_init(&made->link);

    const stow_pool_desc desc = {.memory_type_bits = 1U << type,
                                 .priority = stw_vma_priority(info->priority),
                                 .export_handle_types = allocator->export_types[type],
                                 .unmapped = !allocator->checks};
    const VkResult result =
        leaves_blocks_to_us(info)
            ? stw_vma_result_of(allocator,
                                stow_pool_create(allocator->context, &desc, &made->native))
            : stw_vma_take_minimum(allocator, made);
    if (result != VK_SUCCESS) {
        stw_vma_destroy_pool(allocator, made);
        return result;
    }
    stw_mutex_lock(&allocator->catalogue);
    made->number = allocator->pools_made++;
    stw_list_push_back(&allocator->pools, &made->link);
    stw_mutex_unlock(&allocator->catalogue);
    *pool = made;
    return VK_SUCCESS;
}

void stw_vma_destroy_pool(VmaAllocator allocator, VmaPool pool)
{
    stw_mutex_lock(&allocator->catalogue);
    stw_list_remove(&pool->link);
    stw_mutex_unlock(&allocator->catalogue);
    stow_pool_destroy(allocator->context, pool->native);
    stw_vma_clear_pool(allocator, pool);
    stw_mutex_destroy(&pool->lock);
    stw_release_string(stw_vma_host_of(allocator), stw_load(&pool->name));
    stw_release(stw_vma_host_of(allocator), pool, sizeof *pool);
}

void VMA_CALL_POST vmaDestroyPool(VmaAllocator allocator, VmaPool pool)
{
    if (!allocator || !pool)
        return;
    VmaStatistics statistics;
    vmaGetPoolStatistics(allocator, pool, &statistics);
    /* The program may yet use or free them, so the pool stays until its allocator goes. */
    if (statistics.allocationCount)
        stw_vma_complain(allocator, "a pool with %u allocations cannot be destroyed",
                         statistics.allocationCount);
    else
        stw_vma_destroy_pool(allocator, pool);
}

void VMA_CALL_POST vmaGetPoolName(VmaAllocator allocator, VmaPool pool, const char **name)
{
    STW_VMA_CLEAR(name);
    if (STW_VMA_LACKS(allocator, pool && name))
        return;
    *name = stw_load(&pool->name);
}

void VMA_CALL_POST vmaSetPoolName(VmaAllocator allocator, VmaPool pool, const char *name)
{
    if (STW_VMA_LACKS(allocator, pool))
        return;
    stw_vma_rename(allocator, &pool->name, name);
}

VkResult VMA_CALL_POST vmaCheckPoolCorruption(VmaAllocator allocator, VmaPool pool)
{
    if (STW_VMA_LACKS(allocator, pool))
        return STW_VMA_MISUSE;
    return vmaCheckCorruption(allocator, pool->native.id ? 1U << pool->info.memoryTypeIndex : 0);
}
