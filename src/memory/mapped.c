/* Flushing and invalidating non-coherent memory. */
#include "memory/request.h"

#include <inttypes.h>

enum {
    RANGES_ON_STACK = 32
};

/* Leaves `atoms->size` zero where the driver has nothing to do. */
static stow_result widen(stow_context *context, const stow_mapped_range *range,
                         VkMappedMemoryRange *atoms)
{
    stow_allocation_info info;
    const stw_block *block = NULL;
    const stow_result result = stw_locate(context, range->allocation, &info, &block);
    if (result != STOW_OK)
        return result;
    const VkDeviceSize size =
        range->size == VK_WHOLE_SIZE ? stw_excess(info.size, range->offset) : range->size;
    if (!info.mapped)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "cannot flush or invalidate an allocation that is not mapped");
    if (!stw_range_fits(range->offset, size, info.size))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "%" PRIu64 " bytes at %" PRIu64 " lie outside an allocation of %" PRIu64,
                        size, range->offset, info.size);

    const VkDeviceSize atom = context->device.atom_size;
    const VkDeviceSize start = info.offset + range->offset;
    const VkDeviceSize end = stw_min(stw_align_up(start + size, atom), block->size);
    *atoms = (VkMappedMemoryRange){.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                   .memory = info.memory,
                                   .offset = stw_align_down(start, atom)};
    if (size && !(info.memory_flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        atoms->size = end - atoms->offset;
    return STOW_OK;
}

static stow_result synchronise(stow_context *context, const stow_mapped_range *ranges,
                               uint32_t count, PFN_vkFlushMappedMemoryRanges call, const char *name)
{
    VkMappedMemoryRange on_stack[RANGES_ON_STACK];
    const size_t heap_size = count > RANGES_ON_STACK ? count * sizeof on_stack[0] : 0;
    VkMappedMemoryRange *atoms = heap_size ? stw_alloc(&context->host, heap_size) : on_stack;
    if (!atoms)
        return stw_fail_host_memory(&context->host, "mapped ranges");

    stow_result result = STOW_OK;
    uint32_t needed = 0;
    for (uint32_t at = 0; at < count && result == STOW_OK; at++) {
        result = widen(context, &ranges[at], &atoms[needed]);
        needed += result == STOW_OK && atoms[needed].size;
    }
    if (result == STOW_OK && needed)
        result =
            stw_check_vulkan(&context->host, call(context->device.handle, needed, atoms), name);
    if (heap_size)
        stw_release(&context->host, atoms, heap_size);
    return result;
}

stow_result stow_flush_mapped(stow_context *context, const stow_mapped_range *ranges,
                              uint32_t count)
{
    return synchronise(context, ranges, count, stw_vk(context)->FlushMappedMemoryRanges,
                       "vkFlushMappedMemoryRanges");
}

stow_result stow_invalidate_mapped(stow_context *context, const stow_mapped_range *ranges,
                                   uint32_t count)
{
    return synchronise(context, ranges, count, stw_vk(context)->InvalidateMappedMemoryRanges,
                       "vkInvalidateMappedMemoryRanges");
}
