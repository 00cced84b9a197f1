/* The caller's own buffers and images: their memory, and their end. */
#include "soak/worker.h"

#include <stdlib.h>

void make_own_buffer(item *made, VkBufferUsageFlags usage, VkExternalMemoryHandleTypeFlags external)
{
    const void *types = INFO(VkExternalMemoryBufferCreateInfo, EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
                             .handleTypes = external);
    made->place = (VkDescriptorBufferInfo){
        make_buffer(made->size, usage, made->shared, external ? types : NULL), 0, 0};
    made->gpu_writes = true;
}

static void destroy_handle(const item *subject)
{
    if (is_image(subject))
        vk.DestroyImage(device.handle, subject->image_handle, NULL);
    else
        vk.DestroyBuffer(device.handle, subject->place.buffer, NULL);
}

bool bind_own(item *made)
{
    const stow_allocation allocation = made->memory.allocation;
    if (is_image(made) ? TRY(bind_image, allocation, made->inset, made->image_handle)
                       : TRY(bind_buffer, allocation, made->inset, made->place.buffer))
        return true;
    destroy_handle(made);
    MUST(free, allocation);
    return false;
}

/* Somewhere inside a larger allocation, which knows nothing of it. */
static bool allocate_around(item *made, stow_allocation_desc *memory)
{
    VkMemoryRequirements needed;
    if (is_image(made))
        vk.GetImageMemoryRequirements(device.handle, made->image_handle, &needed);
    else
        vk.GetBufferMemoryRequirements(device.handle, made->place.buffer, &needed);
    made->inset = needed.alignment * below(3);
    needed.size += made->inset;
    if (one_in(2))
        memory->tiling = is_image(made) ? STOW_TILING_OPTIMAL : STOW_TILING_LINEAR;
    return TRY(allocate, &needed, memory, &made->memory);
}

static bool give_memory(item *made, stow_allocation_desc memory)
{
    const bool binds_later = one_in(3);
    memory.flags |= binds_later ? STOW_ALLOCATION_NO_BIND : 0;
    const bool allocated =
        binds_later && !made->exportable && one_in(2) ? allocate_around(made, &memory)
        : is_image(made) ? TRY(allocate_for_image, made->image_handle, &memory, &made->memory)
                         : TRY(allocate_for_buffer, made->place.buffer, &memory, &made->memory);
    if (!allocated)
        destroy_handle(made);
    return allocated && (!binds_later || bind_own(made));
}

bool create_own_buffer(item *made, const stow_allocation_desc *memory)
{
    made->shared = one_in(2);
    if (episode.imports_host_memory && one_in(16))
        return import_host_memory(made, memory);
    make_own_buffer(made, STOW_SLICE_USAGE, made->exportable ? SHARED_HANDLE_TYPE : 0);
    return give_memory(made, *memory);
}

bool create_own_image(item *made, const stow_allocation_desc *memory)
{
    check_vk(
        vk.CreateImage(device.handle,
                       INFO(VkImageCreateInfo, IMAGE_CREATE_INFO,
                            .imageType = made->volume ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D,
                            .format = made->format->format,
                            .extent = {made->width, made->height, made->volume ? made->layers : 1},
                            .mipLevels = made->mips, .arrayLayers = made->volume ? 1 : made->layers,
                            .samples = VK_SAMPLE_COUNT_1_BIT,
                            .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                                     VK_IMAGE_USAGE_TRANSFER_DST_BIT),
                       NULL, &made->image_handle));
    return give_memory(made, *memory);
}

void free_when_done(stow_allocation allocation)
{
    while (!TRY(defer_free, allocation)) {
    }
}

void destroy_when_done(VkObjectType type, uint64_t handle)
{
    while (!TRY(defer_destroy, type, handle)) {
    }
}

static void on_destroyed(void *host_memory)
{
    free(host_memory);
    stw_fetch_sub(&episode.callbacks_owed, 1);
}

void destroy_own(const item *subject)
{
    stow_defer_desc desc = {.type = VK_OBJECT_TYPE_BUFFER,
                            .handle = STOW_HANDLE(subject->place.buffer),
                            .allocation = subject->memory.allocation,
                            .callback = on_destroyed,
                            .user = subject->host_memory};
    if (is_image(subject)) {
        desc.type = VK_OBJECT_TYPE_IMAGE;
        desc.handle = STOW_HANDLE(subject->image_handle);
    }
    if (!subject->host_memory && one_in(4)) {
        destroy_when_done(desc.type, desc.handle);
        free_when_done(desc.allocation);
    } else {
        /* Ahead of the frames that did not use it, and so in no order with other calls. An
         * exporter's memory is freed by another. */
        desc.points = &subject->last_use;
        desc.point_count = !episode.plan.frameless && !subject->in_export_pool &&
                           !subject->exporter.id && one_in(2);
        stw_fetch_add(&episode.callbacks_owed, 1);
        while (!TRY(defer, &desc)) {
        }
    }
    if (subject->exporter.id)
        free_when_done(subject->exporter);
}
