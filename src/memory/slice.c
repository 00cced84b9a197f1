#include "memory/slice.h"

#include "memory/request.h"
#include "vulkan/usage.h"

#include <inttypes.h>

/* Buffers of one usage share their alignment and memory types, so one sample tells of all. */
static STW_NOINLINE stow_result learn_facts(stow_context *context)
{
    const VkDeviceSize sample_size = STOW_MIB(2);
    const stw_device *device = &context->device;
    VkBuffer sample;
    const stow_result result = stw_check_vulkan(
        &context->host,
        stw_create_shared_buffer(device, sample_size, device->slice_usage, NULL, &sample),
        "vkCreateBuffer");
    if (result != STOW_OK)
        return result;
    VkMemoryRequirements needed;
    stw_vk(context)->GetBufferMemoryRequirements(device->handle, sample, &needed);
    stw_vk(context)->DestroyBuffer(device->handle, sample, device->allocator);

    stw_slice_facts *facts = &context->memory->slices;
    stw_mutex_lock(&context->memory->registry.lock);
    if (!stw_load(&facts->type_bits)) {
        facts->size_multiple = stw_max(needed.alignment, STOW_KIB(4));
        facts->overhead = stw_excess(needed.size, sample_size);
        facts->default_alignment = stw_usage_alignment(device, device->slice_usage);
        stw_store(&facts->type_bits, needed.memoryTypeBits);
    }
    stw_mutex_unlock(&context->memory->registry.lock);
    return STOW_OK;
}

static const char *find_flaw(const stow_allocation_desc *desc)
{
    if (desc->flags & (STOW_ALLOCATION_PREFER_DEDICATED | STOW_ALLOCATION_REQUIRE_DEDICATED))
        return "be dedicated";
    if (desc->flags & STOW_ALLOCATION_UNMAPPED)
        return "be unmapped";
    if (desc->export_handle_types)
        return "be exported";
    if (desc->memory_next)
        return "have a memory_next";
    if (desc->pool.id)
        return "be in a custom pool";
    return NULL;
}

stow_result stw_allocate_slice(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                               const stow_allocation_desc *desc, const stw_purpose *purpose,
                               stow_allocation_info *info)
{
    stow_result result = STOW_OK;
    const char *flaw = desc ? find_flaw(desc) : NULL;
    if (flaw)
        result = stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                          "a slice cannot %s, since it shares a buffer", flaw);
    else if (size > STOW_MAX_SLICE_SIZE)
        result = stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                          "a slice is at most 512 MiB, not %" PRIu64 " bytes", size);
    else if (alignment > STW_LARGEST_SHARED_ALIGNMENT)
        result = stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                          "a slice's alignment is at most 64 MiB, not %" PRIu64, alignment);
    else if (!stw_load(&context->memory->slices.type_bits))
        result = learn_facts(context);
    if (result != STOW_OK) {
        *info = (stow_allocation_info){0};
        return result;
    }
    const VkMemoryRequirements requirements = {
        .size = size,
        .alignment = stw_or_default(alignment, context->memory->slices.default_alignment),
        .memoryTypeBits = stw_load(&context->memory->slices.type_bits)};
    /* Compilers clear a struct of this size with a string instruction, which is slow to start. */
    static const stw_resource_info plain_slice = {.tiling = STW_TILING_SLICE};
    stw_resource_info slice;
    memcpy(&slice, &plain_slice, sizeof slice);
    slice.purpose = *purpose;
    return stw_allocate_for_resource(context, &requirements, desc, &slice, info);
}

stow_result stow_allocate_slice(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                                const stow_allocation_desc *desc, stow_allocation_info *info)
{
    if (STW_UNLIKELY(stw_has_unknown_flags(desc)))
        return stw_refuse_flags(context, desc, info);
    return stw_allocate_slice(context, size, alignment, desc, &(stw_purpose){0}, info);
}
