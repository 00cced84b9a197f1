#include "resource/room.h"

#include "memory/memory.h"
#include "resource/bindless.h"
#include "resource/host_copy.h"
#include "resource/mobility.h"
#include "timeline/retirees.h"

#include <inttypes.h>

enum {
    LEAKS_NAMED = 32
};

/* An integrated GPU with a large private heap is not unified, and a resizable BAR is not either. */
static bool is_unified(const stw_device *device)
{
    const VkPhysicalDeviceMemoryProperties *memory = &device->memory;
    VkDeviceSize largest = 0;
    VkDeviceSize largest_visible = 0;
    for (uint32_t type = 0; type < memory->memoryTypeCount; type++) {
        const VkMemoryPropertyFlags flags = stw_type_flags(device, type);
        const VkDeviceSize size = memory->memoryHeaps[stw_type_heap(device, type)].size;
        if (flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)
            largest = stw_max(largest, size);
        if (flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT &&
            flags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT)
            largest_visible = stw_max(largest_visible, size);
    }
    return !device->discrete && largest_visible == largest;
}

/* A move would put it back to rest, ahead of the caller's commands that expect that state. */
static void pin_image(stow_context *context, stw_target *image)
{
    stw_resource_pin(context, (stw_resource *)image);
}

stow_result stw_resources_create(stow_context *context, const stow_desc *desc)
{
    stw_resources *room = stw_alloc(&context->host, sizeof *room);
    if (!room)
        return stw_fail_host_memory(&context->host, "the context");
    room->buffers.item_size = sizeof(stw_buffer);
    room->images.item_size = sizeof(stw_image);
    room->buffers.rank = room->images.rank = STW_LOCK_SLOT;
    room->unified = is_unified(&context->device);
    room->moved = desc->moved;
    stw_mutex_init_ranked(&room->bindless_lock, STW_LOCK_BINDLESS);
    stw_mutex_init_ranked(&room->sampler_lock, STW_LOCK_SAMPLERS);
    context->transfers->buffers = &room->buffers;
    context->transfers->images = &room->images;
    context->transfers->layout_changed = stw_bindless_update;
    context->transfers->leaves_rest = pin_image;
    context->resources = room;
    return stw_host_copy_init(context);
}

static void free_leaks(stow_context *context, stw_slots *slots, const char *what,
                       stw_retire_function retire)
{
    uint64_t leaks = 0;
    for (uint32_t index = 1; index < stw_load(&slots->end); index++) {
        stw_resource *resource = (void *)stw_slots_at(slots, index);
        if (!stw_slot_is_live(&resource->target.slot))
            continue;
        const char *name = NULL;
        stow_allocation_info info;
        stow_allocation_get_name(context, resource->target.allocation, &name);
        stow_allocation_get_info(context, resource->target.allocation, &info);
        if (leaks++ < LEAKS_NAMED)
            stw_warn(&context->host, "leaked %s \"%s\" of %" PRIu64 " bytes", what,
                     stw_name_or_unnamed(name), info.size);
        retire(context, &resource->retiree);
    }
    if (leaks > LEAKS_NAMED)
        stw_warn(&context->host, "leaked %" PRIu64 " %ss in all", leaks, what);
}

void stw_resources_destroy(stow_context *context)
{
    stw_resources *room = context->resources;
    if (!room)
        return;
    free_leaks(context, &room->buffers, "buffer", stw_buffer_retire);
    free_leaks(context, &room->images, "image", stw_image_retire);
    stw_bindless_destroy(context);
    stw_mutex_destroy(&room->bindless_lock);
    for (size_t at = 0; at < room->samplers.count; at++)
        stw_vk(context)->DestroySampler(context->device.handle, room->samplers.items[at].handle,
                                        context->device.allocator);
    stw_array_release(&context->host, &room->samplers);
    stw_slots_release(&room->buffers, &context->host);
    stw_slots_release(&room->images, &context->host);
    stw_mutex_destroy(&room->sampler_lock);
    stw_release(&context->host, room, sizeof *room);
}

void stw_resource_doom(stow_context *context, stw_resource *resource, stw_retire_function retire)
{
    resource->target.slot.generation++;
    stw_target_unlock(&resource->target);
    stw_retire_later(context, &resource->retiree, resource->target.marks,
                     resource->target.allocation, retire);
}

void stw_resource_discard(stow_context *context, stw_resource *resource, stw_retire_function retire)
{
    stw_target *target = &resource->target;
    if (stw_ticket_of(target->marks).value) {
        stw_resource_doom(context, resource, retire);
        return;
    }
    target->slot.generation++;
    stw_target_unlock(target);
    retire(context, &resource->retiree);
}
