/* Buffers that Stowage itself writes through a mapping: staging and frame heaps. */
#include "transfer/staging.h"
#include "vulkan/usage.h"

#include <inttypes.h>

stow_result stw_create_mapped_buffer(stow_context *context, VkDeviceSize size, VkFlags64 usage,
                                     const stow_allocation_desc *desc, stw_intent intent,
                                     VkBuffer *buffer, stow_allocation_info *memory)
{
    const stw_device *device = &context->device;
    if (size > device->max_buffer_size)
        return stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                        "a mapped buffer of %" PRIu64
                        " bytes is over the driver's limit of %" PRIu64,
                        size, device->max_buffer_size);
    stow_result result = stw_check_gpu(
        context, stw_create_shared_buffer(device, size, usage, NULL, buffer), "vkCreateBuffer");
    if (result != STOW_OK)
        return result;
    stw_purpose purpose = {.intent = intent};
    /* An offset that suits the usage then gives an address that does. */
    if (usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT)
        purpose.alignment = stw_usage_alignment(device, usage);
    result = stw_allocate_for_buffer(context, *buffer, desc, purpose, memory);
    if (result == STOW_OK) {
        stw_name_object(device, VK_OBJECT_TYPE_BUFFER, STW_HANDLE_BITS(*buffer), desc->name);
        return STOW_OK;
    }
    stw_vk(context)->DestroyBuffer(device->handle, *buffer, device->allocator);
    *buffer = VK_NULL_HANDLE;
    return result;
}

void stw_destroy_written_buffer(stow_context *context, VkBuffer buffer,
                                const stow_allocation_info *memory)
{
    const stw_device *device = &context->device;
    const VkMappedMemoryRange range = {.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                       .memory = memory->memory,
                                       .offset = memory->offset,
                                       .size = stw_align_down(memory->size, device->atom_size)};
    if (stw_needs_flush(memory) && range.size)
        stw_vk(context)->FlushMappedMemoryRanges(device->handle, 1, &range);
    stw_vk(context)->DestroyBuffer(device->handle, buffer, device->allocator);
    stow_free(context, memory->allocation);
}
