/* Opening and closing the module. */
#include "resource/addresses.h"
#include "resource/bindless.h"
#include "resource/bindless_table.h"
#include "resource/chains.h"
#include "resource/host_copy.h"
#include "resource/mobility.h"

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
static void pin_image(stow_context *context, stw_resource_slot *image)
{
    stw_resource_pin(context, (stw_resource *)image);
}

static void update_descriptor(stow_context *context, stw_resource_slot *image)
{
    stw_bindless_update(context, (stw_image *)image);
}

stow_result stw_resources_create(stow_context *context, const stow_desc *desc)
{
    const stow_bindless_arrays textures = STOW_BINDLESS_COMBINED | STOW_BINDLESS_SEPARATE;
    const stow_bindless_arrays unknown =
        desc->bindless_arrays & ~(textures | STOW_BINDLESS_STORAGE);
    if (unknown)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "there are no bindless_arrays %#x", unknown);
    stw_resources *resources = stw_alloc(&context->host, sizeof *resources);
    if (!resources)
        return stw_fail_host_memory(&context->host, "the context");
    resources->buffers.item_size = sizeof(stw_buffer);
    resources->images.item_size = sizeof(stw_image);
    resources->buffers.rank = resources->images.rank = STW_LOCK_SLOT;
    resources->image_bodies.item_size = sizeof(stw_image_body);
    resources->unified = is_unified(&context->device);
    resources->moved = desc->moved;
    resources->bindless_arrays = desc->bindless_arrays;
    if (!(desc->bindless_arrays & textures))
        resources->bindless_arrays |= STOW_BINDLESS_COMBINED;
    stw_mutex_init_ranked(&resources->bindless_lock, STW_LOCK_BINDLESS);
    stw_mutex_init_ranked(&resources->address_lock, STW_LOCK_BINDLESS);
    stw_mutex_init_ranked(&resources->sampler_lock, STW_LOCK_SAMPLERS);
    stw_mutex_init_ranked(&resources->chain_lock, STW_LOCK_SAMPLERS);
    stw_set_resource_tables(context, &resources->buffers, &resources->images);
    context->image_layout_changed = update_descriptor;
    context->image_leaves_rest = pin_image;
    context->resources = resources;
    return stw_host_copy_init(context);
}

static void free_leaks(stow_context *context, stw_slots *slots, const char *what)
{
    uint64_t leaks = 0;
    for (uint32_t index = 1; index < stw_load(&slots->end); index++) {
        stw_resource *resource = (void *)stw_slots_at(slots, index);
        if (!stw_slot_is_live(&resource->head.slot))
            continue;
        const char *name = NULL;
        stow_allocation_info info;
        stow_allocation_get_name(context, stw_allocation_of_resource(resource), &name);
        stow_allocation_get_info(context, stw_allocation_of_resource(resource), &info);
        if (leaks++ < LEAKS_NAMED)
            stw_warn(&context->host, "leaked %s \"%s\" of %" PRIu64 " bytes", what,
                     stw_name_or_unnamed(name), info.size);
        stw_backing_destroy(context, resource->head.backing);
    }
    if (leaks > LEAKS_NAMED)
        stw_warn(&context->host, "leaked %" PRIu64 " %ss in all", leaks, what);
}

void stw_resources_destroy(stow_context *context)
{
    stw_resources *resources = context->resources;
    if (!resources)
        return;
    free_leaks(context, &resources->buffers, "buffer");
    free_leaks(context, &resources->images, "image");
    stw_table_destroy(context);
    stw_mutex_destroy(&resources->bindless_lock);
    stw_addresses_destroy(context);
    stw_mutex_destroy(&resources->address_lock);
    for (size_t at = 0; at < resources->samplers.count; at++)
        stw_vk(context)->DestroySampler(context->device.handle,
                                        resources->samplers.items[at].handle,
                                        context->device.allocator);
    stw_array_release(&context->host, &resources->samplers);
    stw_map_release(&resources->sampler_places, &context->host);
    stw_slots_release(&resources->buffers, &context->host);
    stw_slots_release(&resources->images, &context->host);
    stw_slots_release(&resources->image_bodies, &context->host);
    stw_mutex_destroy(&resources->sampler_lock);
    stw_release_chains(context);
    stw_mutex_destroy(&resources->chain_lock);
    stw_release(&context->host, resources, sizeof *resources);
}
