#include "memory/memory.h"
#include "resource/mobility.h"
#include "resource/room.h"
#include "timeline/progress.h"
#include "transfer/room.h"
#include "transfer/upload.h"
#include "vulkan/chain.h"

#include <inttypes.h>

enum {
    READ_ONLY_USAGES = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
                       VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_INDEX_BUFFER_BIT |
                       VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                       VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
};

static VkDeviceSize slice_alignment(const VkPhysicalDeviceLimits *limits, VkBufferUsageFlags usage)
{
    VkDeviceSize alignment = 16;
    if (usage & VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT)
        alignment = stw_max(alignment, limits->minUniformBufferOffsetAlignment);
    if (usage & VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)
        alignment = stw_max(alignment, limits->minStorageBufferOffsetAlignment);
    if (usage &
        (VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT))
        alignment = stw_max(alignment, limits->minTexelBufferOffsetAlignment);
    return alignment;
}

static stow_result allocate_slice(stow_context *context, const stow_buffer_desc *desc,
                                  VkBufferUsageFlags usage, const stow_allocation_desc *memory,
                                  stow_allocation_info *info)
{
    if (usage & ~stw_slice_usage(&context->device) || desc->alignment & (desc->alignment - 1))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a slice cannot have usage %#x or alignment %" PRIu64, usage,
                        desc->alignment);
    const VkDeviceSize alignment =
        stw_max(desc->alignment, slice_alignment(&context->device.limits, usage));
    stow_allocation_desc plain = *memory;
    const stw_purpose purpose = stw_take_purpose(&plain, (stow_allocation){0});
    return stw_allocate_slice(context, desc->size, alignment, &plain, purpose, info);
}

static stow_result allocate_buffer(stow_context *context, VkDeviceSize size,
                                   VkBufferUsageFlags usage, const stow_allocation_desc *memory,
                                   stow_allocation_info *info)
{
    const stw_device *device = &context->device;
    if (!size)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "a buffer's size is zero");
    if (size > device->max_buffer_size)
        return stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                        "a buffer of %" PRIu64 " bytes is over the driver's maxBufferSize or "
                        "maxMemoryAllocationSize of %" PRIu64,
                        size, device->max_buffer_size);
    if (usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT &&
        !stw_vk(context)->GetBufferDeviceAddress)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "device addresses need STOW_FEATURE_BUFFER_DEVICE_ADDRESS");
    const VkExternalMemoryBufferCreateInfo external = {
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
        .handleTypes = stw_external_handle_types(memory)};
    VkBuffer handle;
    stow_result result =
        stw_check_gpu(context,
                      stw_create_shared_buffer(device, size, usage,
                                               external.handleTypes ? &external : NULL, &handle),
                      "vkCreateBuffer");
    if (result != STOW_OK)
        return result;
    stow_allocation_desc plain = *memory;
    const stw_purpose purpose = stw_take_purpose(&plain, (stow_allocation){0});
    result = stw_allocate_for_buffer(context, handle, &plain, purpose, info);
    if (result != STOW_OK) {
        stw_vk(context)->DestroyBuffer(device->handle, handle, device->allocator);
        return result;
    }
    stw_name_object(context, VK_OBJECT_TYPE_BUFFER, STW_HANDLE_BITS(handle), memory->name);
    info->buffer = handle;
    info->offset = 0;
    return STOW_OK;
}

static stow_allocation_desc memory_for(stow_context *context, const stow_buffer_desc *desc)
{
    stow_allocation_desc memory = desc->memory;
    memory.user_data = NULL;
    memory.flags &= ~(stow_allocation_flags)STOW_ALLOCATION_NO_BIND;
    if (stw_is_unplaced(&memory))
        memory.domain = STOW_DOMAIN_GEOMETRY;
    stw_decide_mobility(context, &memory,
                        !desc->usage || desc->usage & ~(VkBufferUsageFlags)READ_ONLY_USAGES);
    if (context->resources->unified && memory.domain == STOW_DOMAIN_GEOMETRY)
        memory.preferred_flags |=
            VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    return memory;
}

static stow_result fill(stow_context *context, const stow_buffer_desc *desc, stow_buffer *buffer)
{
    const stow_result result = stw_upload_buffer(
        context, &(stow_buffer_region){.buffer = *buffer},
        &(stow_upload_desc){.data = desc->data, .flags = desc->upload_flags}, true, NULL);
    if (result != STOW_OK) {
        stw_resource_discard(context, (stw_resource *)stw_lock_buffer(context, *buffer),
                             stw_buffer_retire);
        *buffer = (stow_buffer){0};
    }
    return result;
}

static stow_result create(stow_context *context, const stow_buffer_desc *desc, bool is_slice,
                          stow_buffer *id)
{
    *id = (stow_buffer){0};
    stow_result result = stw_require_functions(context);
    if (result == STOW_OK)
        result = stw_check_allocation_flags(context, desc->memory.flags);
    if (result == STOW_OK)
        result = stw_check_upload_flags(context, desc->upload_flags);
    if (result != STOW_OK)
        return result;
    stw_slots *slots = &context->resources->buffers;
    stw_buffer *buffer = (stw_buffer *)stw_slots_take(slots, &context->host);
    if (!buffer)
        return stw_fail_host_memory(&context->host, "a buffer");

    const VkBufferUsageFlags usage =
        stw_or_default32(desc->usage, stw_slice_usage(&context->device)) |
        VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    const stow_allocation_desc memory = memory_for(context, desc);
    stow_allocation_info info;
    result = is_slice ? allocate_slice(context, desc, usage, &memory, &info)
                      : allocate_buffer(context, desc->size, usage, &memory, &info);
    stw_target *target = &buffer->base.target;
    if (result != STOW_OK) {
        stw_slots_put_back(slots, &target->slot);
        return result;
    }
    stw_resource_init(&buffer->base, &memory, desc->memory.user_data);
    target->allocation = info.allocation;
    target->memory_flags = info.memory_flags;
    target->as.buffer.range = (stw_buffer_range){info.buffer, info.offset, desc->size};
    target->as.buffer.mapped = info.mapped;
    buffer->last_move = (stow_ticket){{0}, 0};
    buffer->usage = usage;
    buffer->is_slice = is_slice;
    id->id = stw_slot_publish(&target->slot);
    result = desc->data ? fill(context, desc, id) : STOW_OK;
    if (result == STOW_OK && memory.flags & STOW_ALLOCATION_MOVABLE)
        stw_set_owner(context, info.allocation, id->id, false);
    return result;
}

stow_result stow_buffer_create(stow_context *context, const stow_buffer_desc *desc,
                               stow_buffer *buffer)
{
    return create(context, desc, false, buffer);
}

stow_result stow_slice_create(stow_context *context, const stow_buffer_desc *desc,
                              stow_buffer *slice)
{
    return create(context, desc, true, slice);
}

void stw_buffer_retire(stow_context *context, stw_retiree *retiree)
{
    stw_buffer *buffer = STW_OWNER_OF(retiree, stw_buffer, base.retiree);
    stw_target *target = &buffer->base.target;
    stw_slot_await_unlock(&target->slot);
    stw_destroy_mapped_buffer(context,
                              buffer->is_slice ? VK_NULL_HANDLE : target->as.buffer.range.handle,
                              target->allocation);
    stw_slots_put_back(&context->resources->buffers, &target->slot);
}

static stw_buffer *lock_buffer(stow_context *context, stow_buffer id)
{
    return (stw_buffer *)stw_lock_buffer(context, id);
}

stow_result stow_buffer_destroy(stow_context *context, stow_buffer buffer)
{
    if (!buffer.id)
        return STOW_OK;
    stw_buffer *found = lock_buffer(context, buffer);
    if (!found)
        return STOW_ERROR_STALE_ID;
    stw_resource_doom(context, &found->base, stw_buffer_retire);
    return STOW_OK;
}

stow_result stow_buffer_get_info(stow_context *context, stow_buffer buffer, stow_buffer_info *info)
{
    stw_buffer *found = lock_buffer(context, buffer);
    if (!found) {
        *info = (stow_buffer_info){0};
        return STOW_ERROR_STALE_ID;
    }
    stw_target *target = &found->base.target;
    const stw_buffer_range *range = &target->as.buffer.range;
    target->exposed = true;
    *info = (stow_buffer_info){.descriptor = {range->handle, range->offset, range->size},
                               .usage = found->usage,
                               .memory_flags = target->memory_flags,
                               .allocation = target->allocation,
                               .user_data = found->base.user_data,
                               .ticket = stw_ticket_of(target->marks)};
    stw_target_unlock(target);
    return STOW_OK;
}

stow_result stow_buffer_get_address(stow_context *context, stow_buffer buffer,
                                    VkDeviceAddress *address)
{
    *address = 0;
    stw_buffer *found = lock_buffer(context, buffer);
    if (!found)
        return STOW_ERROR_STALE_ID;
    stw_target *target = &found->base.target;
    const VkBufferDeviceAddressInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                            .buffer = target->as.buffer.range.handle};
    const bool addressable = found->is_slice
                                 ? stw_vk(context)->GetBufferDeviceAddress != NULL
                                 : found->usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    if (addressable) {
        target->exposed = true;
        stw_resource_pin(context, &found->base);
        *address = stw_vk(context)->GetBufferDeviceAddress(context->device.handle, &info) +
                   target->as.buffer.range.offset;
    }
    stw_target_unlock(target);
    return addressable ? STOW_OK
                       : stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                                  "the buffer lacks VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT");
}

/* On success the buffer stays locked, so that no other thread can destroy it under the span. */
static stow_result lock_span(stow_context *context, stow_buffer buffer, VkDeviceSize offset,
                             VkDeviceSize size, stw_target **locked, stow_span *span)
{
    *span = (stow_span){0};
    stw_target *target = *locked = stw_lock_buffer(context, buffer);
    if (!target)
        return STOW_ERROR_STALE_ID;
    const VkDeviceSize total = target->as.buffer.range.size;
    if (size == VK_WHOLE_SIZE)
        size = stw_excess(total, offset);
    const bool fits = stw_range_fits(offset, size, total);
    if (fits && target->as.buffer.mapped) {
        stw_buffer *found = (stw_buffer *)target;
        stw_resource_pin(context, &found->base);
        if (found->last_move.value && !stow_point_reached(context, found->last_move)) {
            stw_target_unlock(target);
            return STOW_TRY_AGAIN;
        }
        *span = (stow_span){
            target->as.buffer.mapped + offset, (size_t)size, {target->allocation, offset, size}};
        return STOW_OK;
    }
    stw_target_unlock(target);
    if (!fits)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "%" PRIu64 " bytes at %" PRIu64 " lie outside a buffer of %" PRIu64, size,
                        offset, total);
    return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                    "the buffer is not host-visible; upload to it, or give it a mapped domain");
}

stow_result stow_buffer_map(stow_context *context, stow_buffer buffer, VkDeviceSize offset,
                            VkDeviceSize size, stow_span *span)
{
    stw_target *target;
    const stow_result result =
        lock_span(context, buffer, offset, stw_or_default(size, VK_WHOLE_SIZE), &target, span);
    if (result == STOW_OK)
        stw_target_unlock(target);
    return result;
}

/* A flush writes whole atoms, so those that a write covers only in part must first be brought up to
 * date with what the GPU has put there. */
static stow_result refresh_edges(stow_context *context, const stw_target *target,
                                 const stow_mapped_range *range)
{
    if (target->memory_flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
        return STOW_OK;
    const VkDeviceSize atom = context->device.atom_size;
    const VkDeviceSize end = range->offset + range->size;
    stow_mapped_range edges[2];
    uint32_t count = 0;
    if (range->offset % atom)
        edges[count++] = (stow_mapped_range){range->allocation, range->offset, 1};
    if (end % atom && end < target->as.buffer.range.size)
        edges[count++] = (stow_mapped_range){range->allocation, end, 1};
    return stow_invalidate_mapped(context, edges, count);
}

stow_result stow_buffer_write(stow_context *context, stow_buffer buffer, VkDeviceSize offset,
                              const void *data, size_t size)
{
    stw_target *target;
    stow_span span;
    stow_result result = lock_span(context, buffer, offset, size, &target, &span);
    if (result != STOW_OK)
        return result;
    if (span.size)
        result = refresh_edges(context, target, &span.range);
    if (span.size && result == STOW_OK) {
        memcpy(span.data, data, span.size);
        result = stow_flush_mapped(context, &span.range, 1);
    }
    stw_target_unlock(target);
    return result;
}

stow_result stow_buffer_read(stow_context *context, stow_buffer buffer, VkDeviceSize offset,
                             void *data, size_t size)
{
    stw_target *target;
    stow_span span;
    stow_result result = lock_span(context, buffer, offset, size, &target, &span);
    if (result != STOW_OK)
        return result;
    result = stow_invalidate_mapped(context, &span.range, 1);
    if (span.size && result == STOW_OK)
        memcpy(data, span.data, span.size);
    stw_target_unlock(target);
    return result;
}
