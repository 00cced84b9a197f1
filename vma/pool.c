#include "pool.h"

/* The bytes in so many of the pool's blocks, or more than any heap has. */
static VkDeviceSize bytes_in(VmaPool pool, size_t blocks)
{
    return stw_min(blocks, INT64_MAX / stw_max(pool->block_size, 1)) * pool->block_size;
}

static VkResult open_pool(VmaAllocator allocator, VmaPool pool, const VmaPoolCreateInfo *info)
{
    const uint32_t type = info->memoryTypeIndex;
    pool->block_size = info->blockSize;
    if (!info->blockSize && (info->minBlockCount || info->maxBlockCount))
        pool->block_size = stw_vma_usual_block_size(allocator, type);
    /* Handle types go in the chain, since stow_pool_desc's own would rule out defragmentation. */
    pool->exported =
        (VkExportMemoryAllocateInfo){VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                     info->pMemoryAllocateNext, allocator->export_types[type]};
    pool->memory_next = pool->exported.handleTypes ? &pool->exported : info->pMemoryAllocateNext;

    stow_pool_desc desc = {.memory_type_bits = 1U << type,
                           .priority = stw_vma_priority(info->priority),
                           .unmapped = !allocator->checks,
                           .memory_next = pool->memory_next};
    stow_result result = STOW_OK;
    if (!info->blockSize)
        result = stow_pool_create(allocator->context, &desc, &pool->dedicated);
    if (result != STOW_OK)
        return stw_vma_result_of(allocator, result);
    if (stw_vma_pool_is_linear(pool)) {
        /* Block callbacks run with this pool locked, where stow_vma_get_context must find no names
         * left to share: that would lock the catalogue after the pool. */
        if (allocator->callbacks.pfnAllocate || allocator->callbacks.pfnFree)
            stw_vma_share_names(allocator);
        return stw_vma_take_minimum(allocator, pool);
    }
    if (!pool->block_size) {
        pool->shared = pool->dedicated;
        return VK_SUCCESS;
    }
    /* A maxBlockCount alone is only a cap, under which blocks grow with the pool. */
    desc.fixed_blocks = info->blockSize || info->minBlockCount;
    desc.block_size = desc.fixed_blocks ? pool->block_size : 0;
    desc.min_size = bytes_in(pool, info->minBlockCount);
    desc.max_size = bytes_in(pool, info->maxBlockCount);
    result = stow_pool_create(allocator->context, &desc, &pool->shared);
    return stw_vma_result_with_chain(allocator, result, pool->memory_next);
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
    stw_list_init(&made->blocks);
    stw_list_init(&made->link);

    const VkResult result = open_pool(allocator, made, info);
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
    if (pool->shared.id != pool->dedicated.id)
        stow_pool_destroy(allocator->context, pool->shared);
    stow_pool_destroy(allocator->context, pool->dedicated);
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
    const bool guarded = pool->shared.id && !pool->block_size;
    return vmaCheckCorruption(allocator, guarded ? 1U << pool->info.memoryTypeIndex : 0);
}
