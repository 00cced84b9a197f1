#include "memory/hardware_buffer.h"
#include "memory/request.h"
#include "vulkan/chain.h"

#include <inttypes.h>

VkMemoryRequirements stw_requirements_of(const stw_device *device, stw_resource_info *resource)
{
    VkMemoryDedicatedRequirements dedicated = {.sType =
                                                   VK_STRUCTURE_TYPE_MEMORY_DEDICATED_REQUIREMENTS};
    VkMemoryRequirements2 answer = {.sType = VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2,
                                    .pNext = &dedicated};
    const VkBufferMemoryRequirementsInfo2 buffer = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_REQUIREMENTS_INFO_2, .buffer = resource->buffer};
    const VkImageMemoryRequirementsInfo2 image = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_REQUIREMENTS_INFO_2, .image = resource->image};

    if (stw_device_vk(device)->GetImageMemoryRequirements2 && resource->buffer)
        stw_device_vk(device)->GetBufferMemoryRequirements2(device->handle, &buffer, &answer);
    else if (stw_device_vk(device)->GetImageMemoryRequirements2)
        stw_device_vk(device)->GetImageMemoryRequirements2(device->handle, &image, &answer);
    else if (resource->buffer)
        stw_device_vk(device)->GetBufferMemoryRequirements(device->handle, resource->buffer,
                                                           &answer.memoryRequirements);
    else
        stw_device_vk(device)->GetImageMemoryRequirements(device->handle, resource->image,
                                                          &answer.memoryRequirements);

    if (dedicated.requiresDedicatedAllocation)
        resource->flags |= STOW_ALLOCATION_REQUIRE_DEDICATED;
    if (dedicated.prefersDedicatedAllocation)
        resource->flags |= STOW_ALLOCATION_PREFER_DEDICATED;
    VkMemoryRequirements needed = answer.memoryRequirements;
    needed.alignment = stw_max(needed.alignment, resource->purpose.alignment);
    return needed;
}

stow_result stw_bind_memory(stow_context *context, const stw_resource_info *resource,
                            VkDeviceMemory memory, VkDeviceSize offset)
{
    const stw_device *device = &context->device;
    if (resource->buffer)
        return stw_check_vulkan(
            &context->host,
            stw_vk(context)->BindBufferMemory(device->handle, resource->buffer, memory, offset),
            "vkBindBufferMemory");
    stw_spinlock_lock(&context->driver_turn);
    const VkResult result =
        stw_vk(context)->BindImageMemory(device->handle, resource->image, memory, offset);
    stw_spinlock_unlock(&context->driver_turn);
    return stw_check_vulkan(&context->host, result, "vkBindImageMemory");
}

bool stw_suits_place(const VkMemoryRequirements *needed, const stow_allocation_info *place)
{
    return needed->size <= place->size && place->offset % needed->alignment == 0 &&
           needed->memoryTypeBits >> place->memory_type & 1;
}

stow_result stw_allocate_and_bind(stow_context *context, const VkMemoryRequirements *requirements,
                                  const stow_allocation_desc *desc,
                                  const stw_resource_info *resource, stow_allocation_info *info)
{
    const stow_allocation_flags flags = desc ? desc->flags : 0;
    if (flags & STOW_ALLOCATION_ALIASED && resource->flags & STOW_ALLOCATION_REQUIRE_DEDICATED)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "\"%.200s\" cannot be aliased: it must have dedicated memory",
                        stw_name_or_unnamed(desc->name));
    stow_result result = stw_allocate_for_resource(context, requirements, desc, resource, info);
    if (result != STOW_OK || flags & STOW_ALLOCATION_NO_BIND ||
        !(resource->buffer || resource->image))
        return result;
    result = stw_bind_memory(context, resource, info->memory, info->offset);
    if (result != STOW_OK) {
        stow_free(context, info->allocation);
        *info = (stow_allocation_info){0};
    }
    return result;
}

static stow_result fail_null_handle(stow_context *context)
{
    return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "the buffer or image is null");
}

/* allocate_for, where the memory may be shared with other APIs. */
static stow_result allocate_external(stow_context *context, stw_resource_info *resource,
                                     const stow_allocation_desc *desc, stow_allocation_info *info)
{
    const stw_chain_facts chain = stw_read_memory_chain(desc->memory_next);
    VkExternalMemoryHandleTypeFlags export_types = desc->export_handle_types | chain.export_types;
    if (desc->pool.id && resource->image)
        export_types |= stw_pool_export_types(context, desc->pool);

    VkMemoryRequirements requirements;
    if (chain.hardware_buffer) {
        if (resource->image)
            resource->flags |= STOW_ALLOCATION_REQUIRE_DEDICATED;
        const stow_result result =
            stw_hardware_buffer_requirements(context, chain.hardware_buffer, &requirements);
        if (result != STOW_OK)
            return result;
    } else if (resource->image && export_types & STW_HARDWARE_BUFFER) {
        return stw_export_hardware_buffer(context, resource, desc, info);
    } else {
        requirements = stw_requirements_of(&context->device, resource);
    }
    return stw_allocate_and_bind(context, &requirements, desc, resource, info);
}

static stow_result allocate_for(stow_context *context, stw_resource_info *resource,
                                const stow_allocation_desc *desc, stow_allocation_info *info)
{
    *info = (stow_allocation_info){0};
    if (!resource->buffer && !resource->image)
        return fail_null_handle(context);
    if (desc && (desc->memory_next || desc->export_handle_types || desc->pool.id))
        return allocate_external(context, resource, desc, info);
    const VkMemoryRequirements requirements = stw_requirements_of(&context->device, resource);
    return stw_allocate_and_bind(context, &requirements, desc, resource, info);
}

stow_result stw_allocate_for_buffer(stow_context *context, VkBuffer buffer,
                                    const stow_allocation_desc *desc, stw_purpose purpose,
                                    stow_allocation_info *info)
{
    stw_resource_info resource = {
        .buffer = buffer, .tiling = STOW_TILING_LINEAR, .purpose = purpose};
    return allocate_for(context, &resource, desc, info);
}

stow_result stw_allocate_for_image(stow_context *context, VkImage image,
                                   const stow_allocation_desc *desc, stw_purpose purpose,
                                   stow_allocation_info *info)
{
    const bool stated = desc && desc->tiling;
    stw_resource_info resource = {.image = image,
                                  .tiling = stated ? STOW_TILING_UNKNOWN : STW_TILING_IMAGE,
                                  .purpose = purpose};
    return allocate_for(context, &resource, desc, info);
}

stow_result stow_allocate_for_buffer(stow_context *context, VkBuffer buffer,
                                     const stow_allocation_desc *desc, stow_allocation_info *info)
{
    if (STW_UNLIKELY(stw_has_unknown_flags(desc)))
        return stw_refuse_flags(context, desc, info);
    return stw_allocate_for_buffer(context, buffer, desc, (stw_purpose){0}, info);
}

stow_result stow_allocate_for_image(stow_context *context, VkImage image,
                                    const stow_allocation_desc *desc, stow_allocation_info *info)
{
    if (STW_UNLIKELY(stw_has_unknown_flags(desc)))
        return stw_refuse_flags(context, desc, info);
    const stow_result result = stw_allocate_for_image(context, image, desc, (stw_purpose){0}, info);
    /* Such an image has been bound in order to learn its size, and cannot be bound again. */
    if (result == STOW_TRY_AGAIN && desc &&
        (desc->export_handle_types | stw_read_memory_chain(desc->memory_next).export_types) &
            STW_HARDWARE_BUFFER)
        return stw_fail(
            &context->host, STOW_ERROR_OUT_OF_DEVICE_MEMORY,
            "no room yet for the hardware buffer \"%.200s\"; try later with another image",
            stw_name_or_unnamed(desc->name));
    return result;
}

/* Why the resource cannot be bound there, or NULL. */
static const char *objection(const stw_resource_info *resource, const VkMemoryRequirements *needed,
                             const stow_allocation_info *info, const stw_block *block,
                             VkDeviceSize offset)
{
    const uint64_t handle = STW_HANDLE_BITS(resource->buffer) | STW_HANDLE_BITS(resource->image);
    if (!stw_range_fits(offset, needed->size, info->size))
        return "it does not fit";
    if ((info->offset + offset) & (needed->alignment - 1))
        return "the offset is not aligned for it";
    if (!(needed->memoryTypeBits >> info->memory_type & 1))
        return "it does not allow the allocation's memory type";
    if (block->dedicated_to && block->dedicated_to != handle)
        return "the memory is dedicated to another resource; use STOW_ALLOCATION_ALIASED";
    if (resource->flags & STOW_ALLOCATION_REQUIRE_DEDICATED && !block->dedicated_to)
        return "it must have dedicated memory, allocated for it by name";
    if (resource->buffer && block->traits.content == STW_CONTENT_IMAGES)
        return "the memory was allocated for optimal images; use STOW_ALLOCATION_ALIASED";
    return NULL;
}

static stow_result bind_checked(stow_context *context, stow_allocation allocation,
                                VkDeviceSize offset, stw_resource_info *resource)
{
    if (!resource->buffer && !resource->image)
        return fail_null_handle(context);
    stow_allocation_info info;
    const stw_block *block = NULL;
    const stow_result result = stw_locate(context, allocation, &info, &block);
    if (result != STOW_OK)
        return result;
    /* An image for an Android hardware buffer may not be asked. It has the whole of its memory. */
    VkMemoryRequirements needed = {info.size, 1, UINT32_MAX};
    if (resource->image &&
        (block->imports_hardware_buffer || block->traits.export_handle_types & STW_HARDWARE_BUFFER))
        resource->flags |= STOW_ALLOCATION_REQUIRE_DEDICATED;
    else
        needed = stw_requirements_of(&context->device, resource);
    const char *why_not = objection(resource, &needed, &info, block, offset);
    if (why_not)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "cannot bind a resource of %" PRIu64 " bytes, aligned to %" PRIu64
                        ", at offset %" PRIu64 " of an allocation of %" PRIu64 ": %s",
                        needed.size, needed.alignment, offset, info.size, why_not);
    return stw_bind_memory(context, resource, info.memory, info.offset + offset);
}

stow_result stow_bind_buffer(stow_context *context, stow_allocation allocation, VkDeviceSize offset,
                             VkBuffer buffer)
{
    return bind_checked(context, allocation, offset, &(stw_resource_info){.buffer = buffer});
}

stow_result stow_bind_image(stow_context *context, stow_allocation allocation, VkDeviceSize offset,
                            VkImage image)
{
    return bind_checked(context, allocation, offset, &(stw_resource_info){.image = image});
}

VkMemoryRequirements stow_merge_requirements(VkMemoryRequirements a, VkMemoryRequirements b)
{
    return (VkMemoryRequirements){.size = stw_max(a.size, b.size),
                                  .alignment = stw_max(a.alignment, b.alignment),
                                  .memoryTypeBits = a.memoryTypeBits & b.memoryTypeBits};
}
