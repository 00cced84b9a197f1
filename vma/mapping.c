/* Mapping, flushing and invalidating. blocks.c keeps the mappings themselves. */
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

static bool needs_flushes(VmaAllocator allocator, stw_vma_record *record)
{
    return (flags_of(allocator, record) & (STW_VMA_VISIBLE | STW_VMA_COHERENT)) == STW_VMA_VISIBLE;
}

static VkResult refuse_range(VmaAllocator allocator, VkResult result, stw_vma_record *record,
                             VkDeviceSize offset, VkDeviceSize size)
{
    return stw_vma_refuse(allocator, result,
                          "%" PRIu64 " bytes at %" PRIu64 " lie outside an allocation of %" PRIu64,
                          size, offset, stw_load(&record->size));
}

VkResult VMA_CALL_POST vmaMapMemory(VmaAllocator allocator, VmaAllocation allocation, void **data)
{
    STW_VMA_CLEAR(data);
    if (STW_VMA_LACKS(allocator, allocation && data))
        return STW_VMA_MISUSE;
    stw_vma_record *record = stw_vma_record_of(allocator, allocation);
    if (!(flags_of(allocator, record) & STW_VMA_VISIBLE))
        return stw_vma_refuse(allocator, VK_ERROR_MEMORY_MAP_FAILED,
                              "memory type %u is not host-visible",
                              (unsigned)stw_load(&record->type));
    if (stw_load(&record->traits) & STW_VMA_NO_HOST_ACCESS)
        return stw_vma_refuse(
            allocator, VK_ERROR_MEMORY_MAP_FAILED,
            "memory of an automatic usage is mapped only with a HOST_ACCESS flag");
    const VkResult result = stw_vma_update_mapping(allocator, record, 1);
    if (result != VK_SUCCESS)
        return stw_vma_refuse(allocator, result, "a block could not be mapped: VkResult %d",
                              (int)result);
    *data = stw_load(&record->address);
    return VK_SUCCESS;
}

void VMA_CALL_POST vmaUnmapMemory(VmaAllocator allocator, VmaAllocation allocation)
{
    if (STW_VMA_LACKS(allocator, allocation))
        return;
    stw_vma_record *record = stw_vma_record_of(allocator, allocation);
    if (stw_load(&record->map_count))
        stw_vma_update_mapping(allocator, record, -1);
    else
        stw_vma_complain(allocator, "vmaUnmapMemory was called more often than vmaMapMemory");
}

/* The whole atoms around some bytes of an allocation. */
static VkMappedMemoryRange widen(VmaAllocator allocator, stw_vma_record *record,
                                 VkDeviceSize offset, VkDeviceSize size)
{
    const VkDeviceSize atom = stw_max(allocator->properties.limits.nonCoherentAtomSize, 1);
    const VkDeviceSize start = stw_load(&record->offset) + offset;
    const VkDeviceSize end = stw_round_up(start + size, atom);
    VkMappedMemoryRange range = {.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                 .memory = stw_load(&record->memory),
                                 .offset = start - start % atom};
    const bool inside = end <= stw_load(&record->offset) + stw_load(&record->size) ||
                        end <= stw_vma_block_size(allocator, range.memory);
    range.size = inside ? end - range.offset : VK_WHOLE_SIZE;
    return range;
}

/* Ranges on their way to the driver. Vulkan takes only mapped ones, so each record counts as mapped
 * once more while it is here. */
typedef struct range_batch {
    PFN_vkFlushMappedMemoryRanges call;
    VkMappedMemoryRange ranges[RANGES_ON_STACK];
    stw_vma_record *records[RANGES_ON_STACK];
    uint32_t count;
    /* The first failure. */
    VkResult result;
} range_batch;

static void note_result(range_batch *batch, VkResult result)
{
    if (batch->result == VK_SUCCESS)
        batch->result = result;
}

static void send_ranges(VmaAllocator allocator, range_batch *batch)
{
    if (batch->count)
        note_result(batch, batch->call(allocator->handles.device, batch->count, batch->ranges));
    while (batch->count)
        stw_vma_update_mapping(allocator, batch->records[--batch->count], -1);
}

/* A range that passes the allocation's end is an error, but the part within still goes to the
 * driver: few programs look at the result of a flush, and their writes must not be lost. */
static void add_range(VmaAllocator allocator, range_batch *batch, stw_vma_record *record,
                      VkDeviceSize offset, VkDeviceSize size)
{
    if (!size || !needs_flushes(allocator, record))
        return;
    const VkDeviceSize whole = stw_load(&record->size);
    if (!stw_range_fits(offset, size == VK_WHOLE_SIZE ? 0 : size, whole))
        note_result(batch, refuse_range(allocator, STW_VMA_MISUSE, record, offset, size));
    size = stw_min(size, stw_excess(whole, offset));
    if (!size)
        return;
    const VkResult mapped = stw_vma_update_mapping(allocator, record, 1);
    note_result(batch, mapped);
    if (mapped != VK_SUCCESS)
        return;
    batch->records[batch->count] = record;
    batch->ranges[batch->count] = widen(allocator, record, offset, size);
    batch->count++;
    if (batch->count == RANGES_ON_STACK)
        send_ranges(allocator, batch);
}

static VkResult synchronise(VmaAllocator allocator, uint32_t count,
                            const VmaAllocation *allocations, const VkDeviceSize *offsets,
                            const VkDeviceSize *sizes, PFN_vkFlushMappedMemoryRanges call)
{
    /* The arrays are left as they are, since coherent memory never uses them. */
    range_batch batch;
    batch.call = call;
    batch.count = 0;
    batch.result = VK_SUCCESS;
    for (uint32_t at = 0; at < count; at++) {
        if (!allocations[at]) {
            note_result(&batch,
                        stw_vma_refuse(allocator, STW_VMA_MISUSE,
                                       "a null allocation cannot be flushed or invalidated"));
            continue;
        }
        add_range(allocator, &batch, stw_vma_record_of(allocator, allocations[at]),
                  offsets ? offsets[at] : 0, sizes ? sizes[at] : VK_WHOLE_SIZE);
    }
    send_ranges(allocator, &batch);
    return batch.result;
}

VkResult VMA_CALL_POST vmaFlushAllocations(VmaAllocator allocator, uint32_t count,
                                           const VmaAllocation *allocations,
                                           const VkDeviceSize *offsets, const VkDeviceSize *sizes)
{
    if (STW_VMA_LACKS(allocator, allocations || !count))
        return STW_VMA_MISUSE;
    return synchronise(allocator, count, allocations, offsets, sizes,
                       allocator->vk.FlushMappedMemoryRanges);
}

VkResult VMA_CALL_POST vmaInvalidateAllocations(VmaAllocator allocator, uint32_t count,
                                                const VmaAllocation *allocations,
                                                const VkDeviceSize *offsets,
                                                const VkDeviceSize *sizes)
{
    if (STW_VMA_LACKS(allocator, allocations || !count))
        return STW_VMA_MISUSE;
    return synchronise(allocator, count, allocations, offsets, sizes,
                       allocator->vk.InvalidateMappedMemoryRanges);
}

/* True if a flush or invalidation is sound and has nothing to do, as on most devices. */
static inline bool is_exempt(VmaAllocator allocator, VmaAllocation allocation)
{
    return allocator && allocation &&
           !needs_flushes(allocator, stw_vma_record_of(allocator, allocation));
}

VkResult VMA_CALL_POST vmaFlushAllocation(VmaAllocator allocator, VmaAllocation allocation,
                                          VkDeviceSize offset, VkDeviceSize size)
{
    if (is_exempt(allocator, allocation))
        return VK_SUCCESS;
    return vmaFlushAllocations(allocator, 1, &allocation, &offset, &size);
}

VkResult VMA_CALL_POST vmaInvalidateAllocation(VmaAllocator allocator, VmaAllocation allocation,
                                               VkDeviceSize offset, VkDeviceSize size)
{
    if (is_exempt(allocator, allocation))
        return VK_SUCCESS;
    return vmaInvalidateAllocations(allocator, 1, &allocation, &offset, &size);
}

#ifdef STW_VMA_HAS_COPIES
/* vmaMapMemory, for a range that must lie within the allocation. */
static VkResult map_range(VmaAllocator allocator, VmaAllocation allocation, VkDeviceSize offset,
                          VkDeviceSize size, void **data)
{
    stw_vma_record *record = stw_vma_record_of(allocator, allocation);
    if (!stw_range_fits(offset, size, stw_load(&record->size)))
        return refuse_range(allocator, VK_ERROR_MEMORY_MAP_FAILED, record, offset, size);
    return vmaMapMemory(allocator, allocation, data);
}

VkResult VMA_CALL_POST vmaCopyMemoryToAllocation(VmaAllocator allocator, const void *source,
                                                 VmaAllocation allocation, VkDeviceSize offset,
                                                 VkDeviceSize size)
{
    if (STW_VMA_LACKS(allocator, allocation && (source || !size)))
        return STW_VMA_MISUSE;
    if (!size)
        return VK_SUCCESS;
    void *data;
    VkResult result = map_range(allocator, allocation, offset, size, &data);
    if (result != VK_SUCCESS)
        return result;
    memcpy((char *)data + offset, source, (size_t)size);
    result = vmaFlushAllocation(allocator, allocation, offset, size);
    vmaUnmapMemory(allocator, allocation);
    return result;
}

VkResult VMA_CALL_POST vmaCopyAllocationToMemory(VmaAllocator allocator, VmaAllocation allocation,
                                                 VkDeviceSize offset, void *destination,
                                                 VkDeviceSize size)
{
    if (STW_VMA_LACKS(allocator, allocation && (destination || !size)))
        return STW_VMA_MISUSE;
    if (!size)
        return VK_SUCCESS;
    void *data;
    VkResult result = map_range(allocator, allocation, offset, size, &data);
    if (result != VK_SUCCESS)
        return result;
    result = vmaInvalidateAllocation(allocator, allocation, offset, size);
    if (result == VK_SUCCESS)
        memcpy(destination, (char *)data + offset, (size_t)size);
    vmaUnmapMemory(allocator, allocation);
    return result;
}
#endif
