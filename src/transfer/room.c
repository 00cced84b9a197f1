#include "transfer/room.h"

#include "memory/memory.h"
#include "timeline/progress.h"
#include "transfer/batch.h"
#include "transfer/staging.h"

#include <inttypes.h>

enum {
    MOST_FAMILIES = 32
};

static void init_stream(stw_stream *stream, VkQueue queue, uint32_t family, stw_line line)
{
    stream->queue = queue;
    stream->family = family;
    stream->line = line;
    stream->number = 1;
    stw_mutex_init_ranked(&stream->flush_lock, STW_LOCK_FLUSH);
    stw_list_init(&stream->in_flight);
    stw_list_init(&stream->spare_batches);
    stw_list_init(&stream->returned);
}

static stow_result read_families(stow_context *context)
{
    const stw_device *device = &context->device;
    stw_transfers *room = context->transfers;
    VkQueueFamilyProperties families[MOST_FAMILIES];
    uint32_t count = MOST_FAMILIES;
    stw_vk(context)->GetPhysicalDeviceQueueFamilyProperties(device->physical, &count, families);
    for (uint32_t at = 0; at < device->family_count; at++)
        if (device->families[at] >= count)
            return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                            "there is no queue family %u; the device has %u", device->families[at],
                            count);
    room->main.properties = families[room->main.family];
    if (room->background.queue)
        room->background.properties = families[room->background.family];
    return STOW_OK;
}

stow_result stw_transfers_create(stow_context *context, const stow_desc *desc)
{
    if (!desc->lock_queue != !desc->unlock_queue)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "set both of lock_queue and unlock_queue, or neither");
    stw_transfers *room = stw_alloc(&context->host, sizeof *room);
    if (!room)
        return stw_fail_host_memory(&context->host, "the context");
    context->transfers = room;
    room->lock_queue = desc->lock_queue;
    room->unlock_queue = desc->unlock_queue;
    room->queue_user = desc->queue_user;
    room->reservations.item_size = sizeof(stw_reservation_slot);
    room->readbacks.item_size = sizeof(stw_readback_slot);
    stw_mutex_init_ranked(&room->lock, STW_LOCK_TRANSFERS);
    stw_list_init(&room->staging.temporaries);
    init_stream(&room->main, desc->queue, desc->queue_family, STW_LINE_MAIN_QUEUE);
    init_stream(&room->background,
                desc->transfer_queue != desc->queue ? desc->transfer_queue : VK_NULL_HANDLE,
                desc->transfer_queue_family, STW_LINE_TRANSFER_QUEUE);
    return stw_vk(context)->missing ? STOW_OK : read_families(context);
}

void stw_transfers_destroy(stow_context *context)
{
    stw_transfers *room = context->transfers;
    if (!room)
        return;
    for (uint32_t index = 1; index < stw_load(&room->reservations.end); index++)
        if (stw_slot_is_live(stw_slots_at(&room->reservations, index)))
            stw_warn(&context->host, "leaked a reservation that was never committed or cancelled");
    for (uint32_t index = 1; index < stw_load(&room->readbacks.end); index++) {
        const stw_readback_slot *readback = (void *)stw_slots_at(&room->readbacks, index);
        if (!stw_slot_is_live(&readback->slot))
            continue;
        stw_warn(&context->host, "leaked a readback of %" PRIu64 " bytes", readback->size);
        stw_destroy_mapped_buffer(context, readback->own_buffer, readback->memory.allocation);
    }
    stw_stream_destroy(context, &room->main);
    stw_stream_destroy(context, &room->background);
    stw_map_release(&room->foreign_in_background, &context->host);
    stw_staging_destroy(context);
    stw_slots_release(&room->reservations, &context->host);
    stw_slots_release(&room->readbacks, &context->host);
    stw_mutex_destroy(&room->lock);
    stw_release(&context->host, room, sizeof *room);
}

static stw_target *lock_target(stow_context *context, stw_slots *slots, uint64_t id,
                               const char *what)
{
    stw_target *target = (stw_target *)stw_slots_lock(slots, id);
    if (STW_UNLIKELY(!target))
        stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_STALE_ID,
                   "%s %#" PRIx64 " is not live: it was destroyed, or is not of this context", what,
                   id);
    return target;
}

stw_target *stw_lock_buffer(stow_context *context, stow_buffer buffer)
{
    return lock_target(context, context->transfers->buffers, buffer.id, "buffer");
}

stw_target *stw_lock_image(stow_context *context, stow_image image)
{
    return lock_target(context, context->transfers->images, image.id, "image");
}

void stw_name_object(stow_context *context, VkObjectType type, uint64_t handle, const char *name)
{
    const VkDebugUtilsObjectNameInfoEXT info = {
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
        .objectType = type,
        .objectHandle = handle,
        .pObjectName = name};
    if (name && handle && stw_vk(context)->SetDebugUtilsObjectNameEXT)
        stw_vk(context)->SetDebugUtilsObjectNameEXT(context->device.handle, &info);
}

stow_result stw_create_mapped_buffer(stow_context *context, VkDeviceSize size,
                                     VkBufferUsageFlags usage, const stow_allocation_desc *desc,
                                     stw_intent intent, VkBuffer *buffer,
                                     stow_allocation_info *memory)
{
    const stw_device *device = &context->device;
    stow_result result = stw_check_gpu(
        context, stw_create_shared_buffer(device, size, usage, NULL, buffer), "vkCreateBuffer");
    if (result != STOW_OK)
        return result;
    result =
        stw_allocate_for_buffer(context, *buffer, desc, (stw_purpose){.intent = intent}, memory);
    if (result == STOW_OK)
        stw_name_object(context, VK_OBJECT_TYPE_BUFFER, STW_HANDLE_BITS(*buffer), desc->name);
    else
        stw_vk(context)->DestroyBuffer(device->handle, *buffer, device->allocator);
    return result;
}

void stw_destroy_mapped_buffer(stow_context *context, VkBuffer buffer, stow_allocation allocation)
{
    if (buffer)
        stw_vk(context)->DestroyBuffer(context->device.handle, buffer, context->device.allocator);
    stow_free(context, allocation);
}

void stw_destroy_written_buffer(stow_context *context, VkBuffer buffer,
                                const stow_allocation_info *memory)
{
    const VkMappedMemoryRange range = {.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                       .memory = memory->memory,
                                       .offset = memory->offset,
                                       .size =
                                           stw_align_down(memory->size, context->device.atom_size)};
    if (stw_needs_flush(memory) && range.size)
        stw_vk(context)->FlushMappedMemoryRanges(context->device.handle, 1, &range);
    stw_destroy_mapped_buffer(context, buffer, memory->allocation);
}
