/* Mapping, flushing and invalidating. Blocks stay mapped, so a map only counts. */
#include "allocator.h"

#include <inttypes.h>
#include <string.h>

enum {
    RANGES_ON_STACK = 32
};

static VkMemoryPropertyFlags flags_of(VmaAllocator allocator, stw_vma_record *record)
{
    return stw_vma_type_flags(&allocator->types, stw_load(&record->type));
}

/* Stowage never maps a block of optimal images, but VMA lets a program map whatever is
 * host-visible. The mapping ends when the block is freed. */
static VkResult map_block(VmaAllocator allocator, stw_vma_record *record)
{
    stw_vma_blocks *blocks = &allocator->blocks;
    const VkDeviceMemory memory = stw_load(&record->memory);
    VkResult result = VK_SUCCESS;
    stw_mutex_lock(&blocks->lock);
    uint64_t *address = stw_map_find(&blocks->addresses, STW_VMA_KEY(memory));
    if (!address &&
        stw_map_put(&blocks->addresses, stw_vma_host_of(allocator), STW_VMA_KEY(memory), 0))
        address = stw_map_find(&blocks->addresses, STW_VMA_KEY(memory));
    if (!address) {
        result = VK_ERROR_OUT_OF_HOST_MEMORY;
    } else if (!*address) {
        void *mapped = NULL;
        result = allocator->vk.MapMemory(allocator->handles.device, memory, 0, VK_WHOLE_SIZE, 0,
                                         &mapped);
        *address = result == VK_SUCCESS ? (uintptr_t)mapped : 0;
    }
    if (result == VK_SUCCESS)
        stw_store(&record->address, (char *)(uintptr_t)*address + stw_load(&record->offset));
    stw_mutex_unlock(&blocks->lock);
    return result;
}

VkResult stw_vma_ensure_address(VmaAllocator allocator, stw_vma_record *record)
{
    if (stw_load(&record->address))
        return VK_SUCCESS;
    if (!(flags_of(allocator, record) & STW_VMA_VISIBLE))
        return stw_vma_refuse(allocator, VK_ERROR_MEMORY_MAP_FAILED,
                              "memory type %u is not host-visible",
                              (unsigned)stw_load(&record->type));
    return map_block(allocator, record);
}

/* A count that has reached its limit stays there, for programs that map and never unmap. */
static void count_mapping(stw_vma_record *record, int change)
{
    uint16_t count = stw_load(&record->map_count);
    while (count != UINT16_MAX && count + change >= 0 &&
           !stw_compare_exchange(&record->map_count, &count, (uint16_t)(count + change))) {
    }
}

VkResult VMA_CALL_POST vmaMapMemory(VmaAllocator allocator, VmaAllocation allocation, void **data)
{
    stw_vma_record *record = stw_vma_record_of(allocator, allocation);
    const VkResult result = stw_vma_ensure_address(allocator, record);
    if (result == VK_SUCCESS)
        count_mapping(record, 1);
    *data = stw_load(&record->address);
    return result;
}

void VMA_CALL_POST vmaUnmapMemory(VmaAllocator allocator, VmaAllocation allocation)
{
    count_mapping(stw_vma_record_of(allocator, allocation), -1);
}

/* False if the driver has nothing to do. What lies beyond the allocation is left out. */
static bool widen(VmaAllocator allocator, stw_vma_record *record, VkDeviceSize offset,
                  VkDeviceSize size, VkMappedMemoryRange *range)
{
    size = stw_min(size, stw_excess(stw_load(&record->size), offset));
    if (!size || flags_of(allocator, record) & STW_VMA_COHERENT || !stw_load(&record->address))
        return false;
    const VkDeviceSize atom = stw_max(allocator->properties.limits.nonCoherentAtomSize, 1);
    const VkDeviceSize start = stw_load(&record->offset) + offset;
    const VkDeviceSize end = stw_round_up(start + size, atom);
    *range = (VkMappedMemoryRange){.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                   .memory = stw_load(&record->memory),
                                   .offset = start - start % atom};
    const bool inside = end <= stw_load(&record->offset) + stw_load(&record->size) ||
                        end <= stw_vma_block_size(allocator, range->memory);
    range->size = inside ? end - range->offset : VK_WHOLE_SIZE;
    return true;
}

static VkResult synchronise(VmaAllocator allocator, uint32_t count,
                            const VmaAllocation *allocations, const VkDeviceSize *offsets,
                            const VkDeviceSize *sizes, PFN_vkFlushMappedMemoryRanges call)
{
    VkMappedMemoryRange ranges[RANGES_ON_STACK];
    VkResult result = VK_SUCCESS;
    for (uint32_t at = 0; at < count && result == VK_SUCCESS;) {
        uint32_t filled = 0;
        for (; at < count && filled < RANGES_ON_STACK; at++)
            filled += widen(allocator, stw_vma_record_of(allocator, allocations[at]),
                            offsets ? offsets[at] : 0, sizes ? sizes[at] : VK_WHOLE_SIZE,
                            &ranges[filled]);
        if (filled)
            result = call(allocator->handles.device, filled, ranges);
    }
    return result;
}

VkResult VMA_CALL_POST vmaFlushAllocations(VmaAllocator allocator, uint32_t count,
                                           const VmaAllocation *allocations,
                                           const VkDeviceSize *offsets, const VkDeviceSize *sizes)
{
    return synchronise(allocator, count, allocations, offsets, sizes,
                       allocator->vk.FlushMappedMemoryRanges);
}

VkResult VMA_CALL_POST vmaInvalidateAllocations(VmaAllocator allocator, uint32_t count,
                                                const VmaAllocation *allocations,
                                                const VkDeviceSize *offsets,
                                                const VkDeviceSize *sizes)
{
    return synchronise(allocator, count, allocations, offsets, sizes,
                       allocator->vk.InvalidateMappedMemoryRanges);
}

VkResult VMA_CALL_POST vmaFlushAllocation(VmaAllocator allocator, VmaAllocation allocation,
                                          VkDeviceSize offset, VkDeviceSize size)
{
    return vmaFlushAllocations(allocator, 1, &allocation, &offset, &size);
}

VkResult VMA_CALL_POST vmaInvalidateAllocation(VmaAllocator allocator, VmaAllocation allocation,
                                               VkDeviceSize offset, VkDeviceSize size)
{
    return vmaInvalidateAllocations(allocator, 1, &allocation, &offset, &size);
}

#ifdef STW_VMA_HAS_COPIES
static VkResult prepare_copy(VmaAllocator allocator, stw_vma_record *record, VkDeviceSize offset,
                             VkDeviceSize size)
{
    if (!stw_range_fits(offset, size, stw_load(&record->size)))
        return stw_vma_refuse(allocator, VK_ERROR_MEMORY_MAP_FAILED,
                              "%" PRIu64 " bytes at %" PRIu64
                              " lie outside an allocation of %" PRIu64,
                              size, offset, stw_load(&record->size));
    return stw_vma_ensure_address(allocator, record);
}

VkResult VMA_CALL_POST vmaCopyMemoryToAllocation(VmaAllocator allocator, const void *source,
                                                 VmaAllocation allocation, VkDeviceSize offset,
                                                 VkDeviceSize size)
{
    stw_vma_record *record = stw_vma_record_of(allocator, allocation);
    const VkResult result = size ? prepare_copy(allocator, record, offset, size) : VK_SUCCESS;
    if (result != VK_SUCCESS || !size)
        return result;
    memcpy(stw_load(&record->address) + offset, source, (size_t)size);
    return vmaFlushAllocation(allocator, allocation, offset, size);
}

VkResult VMA_CALL_POST vmaCopyAllocationToMemory(VmaAllocator allocator, VmaAllocation allocation,
                                                 VkDeviceSize offset, void *destination,
                                                 VkDeviceSize size)
{
    stw_vma_record *record = stw_vma_record_of(allocator, allocation);
    VkResult result = size ? prepare_copy(allocator, record, offset, size) : VK_SUCCESS;
    if (result == VK_SUCCESS)
        result = vmaInvalidateAllocation(allocator, allocation, offset, size);
    if (result == VK_SUCCESS && size)
        memcpy(destination, stw_load(&record->address) + offset, (size_t)size);
    return result;
}
#endif
