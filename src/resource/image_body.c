#include "resource/image_body.h"

#include "memory/memory.h"
#include "resource/host_copy.h"
#include "resource/mobility.h"
#include "resource/view.h"
#include "timeline/progress.h"
#include "transfer/commands.h"
#include "transfer/region.h"
#include "transfer/room.h"
#include "vulkan/chain.h"

stow_result stw_create_vulkan_image(stow_context *context, const stow_image_desc *desc,
                                    bool for_host, VkImage *image)
{
    const stw_device *device = &context->device;
    const VkExternalMemoryImageCreateInfo external = {
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO,
        .handleTypes = stw_external_handle_types(&desc->memory)};
    const VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .pNext = external.handleTypes ? &external : NULL,
        .flags = stw_image_flags_of(context, desc),
        .imageType = stw_image_type_of(desc),
        .format = desc->format,
        .extent = {desc->width, desc->height, desc->depth},
        .mipLevels = desc->mip_count,
        .arrayLayers = desc->layer_count,
        .samples = desc->samples,
        .tiling = VK_IMAGE_TILING_OPTIMAL,
        .usage = desc->usage | (for_host ? VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT : 0),
        .sharingMode = desc->concurrent ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
        .queueFamilyIndexCount = desc->concurrent ? device->family_count : 0,
        .pQueueFamilyIndices = device->families};
    const VkResult result =
        stw_vk(context)->CreateImage(device->handle, &info, device->allocator, image);
    if (result != VK_SUCCESS)
        *image = VK_NULL_HANDLE;
    return stw_check_gpu(context, result, "vkCreateImage");
}

stow_result stw_body_finish(stow_context *context, const stow_image_desc *desc, const char *name,
                            stw_image_body *body)
{
    const stow_result result = stw_create_default_views(context, desc, body);
    stw_name_object(context, VK_OBJECT_TYPE_IMAGE, STW_HANDLE_BITS(body->handle), name);
    stw_name_object(context, VK_OBJECT_TYPE_IMAGE_VIEW, STW_HANDLE_BITS(body->view), name);
    stw_name_object(context, VK_OBJECT_TYPE_IMAGE_VIEW, STW_HANDLE_BITS(body->depth_view), name);
    return result;
}

stow_result stw_body_create_at(stow_context *context, const stow_image_desc *desc,
                               const stow_allocation_info *place, stw_image_body *body)
{
    const stw_device *device = &context->device;
    body->memory_flags = place->memory_flags;
    body->host_writable = body->suits_host_copy &&
                          context->resources->host_copy.writable_types >> place->memory_type & 1;
    const stow_result result =
        stw_create_vulkan_image(context, desc, body->host_writable, &body->handle);
    if (result != STOW_OK)
        return result;
    VkMemoryRequirements needed;
    stw_vk(context)->GetImageMemoryRequirements(device->handle, body->handle, &needed);
    return stw_suits_place(&needed, place)
               ? stw_bind_memory(context, &(stw_resource_info){.image = body->handle},
                                 place->memory, place->offset)
               : STOW_ERROR_NO_SPACE;
}

/* Gives STOW_ERROR_NO_SPACE where the image has to do without the usage and its types. */
static stow_result create_for_host(stow_context *context, const stow_image_desc *desc,
                                   const stow_allocation_desc *memory, stw_purpose purpose,
                                   stw_image_body *body)
{
    const stw_host_copy *copy = &context->resources->host_copy;
    body->suits_host_copy = body->host_writable = true;
    stow_result result = stw_create_vulkan_image(context, desc, true, &body->handle);
    if (result != STOW_OK)
        return result;
    stw_resource_info subject = {.image = body->handle};
    VkMemoryRequirements needed = stw_requirements_of(&context->device, &subject);
    if (subject.flags || copy->writable_types & ~needed.memoryTypeBits)
        return STOW_ERROR_NO_SPACE;
    needed.memoryTypeBits = copy->types;
    stow_allocation_info place;
    result = stw_allocate(context, &needed, memory, purpose, &place);
    body->allocation = place.allocation;
    body->memory_flags = place.memory_flags;
    if (result != STOW_OK)
        return result;
    if (copy->writable_types >> place.memory_type & 1)
        return stw_bind_memory(context, &subject, place.memory, place.offset);
    stw_vk(context)->DestroyImage(context->device.handle, body->handle, context->device.allocator);
    return stw_body_create_at(context, desc, &place, body);
}

static stow_result create_plain(stow_context *context, const stow_image_desc *desc,
                                const stow_allocation_desc *memory, stw_purpose purpose,
                                stw_image_body *body)
{
    stow_allocation_info info = {0};
    stow_result result = stw_create_vulkan_image(context, desc, false, &body->handle);
    if (result == STOW_OK)
        result = stw_allocate_for_image(context, body->handle, memory, purpose, &info);
    body->allocation = info.allocation;
    body->memory_flags = info.memory_flags;
    return result;
}

stow_result stw_body_create(stow_context *context, const stow_image_desc *desc, const char *name,
                            stow_allocation replaces, stw_image_body *body)
{
    *body = (stw_image_body){0};
    stow_allocation_desc memory = desc->memory;
    memory.name = name;
    const stw_purpose purpose = stw_take_purpose(&memory, replaces);
    stow_result result = stw_suits_host_copy(context, desc)
                             ? create_for_host(context, desc, &memory, purpose, body)
                             : STOW_ERROR_NO_SPACE;
    if (result == STOW_ERROR_NO_SPACE) {
        stw_body_destroy(context, body);
        result = create_plain(context, desc, &memory, purpose, body);
    }
    if (result == STOW_OK)
        result = stw_body_finish(context, desc, name, body);
    if (result != STOW_OK)
        stw_body_destroy(context, body);
    return result;
}

static void destroy_view(stow_context *context, VkImageView view)
{
    if (view)
        stw_vk(context)->DestroyImageView(context->device.handle, view, context->device.allocator);
}

void stw_body_destroy(stow_context *context, stw_image_body *body)
{
    for (size_t at = 0; at < body->views.count; at++)
        destroy_view(context, body->views.items[at].handle);
    destroy_view(context, body->depth_view);
    destroy_view(context, body->view);
    if (body->handle)
        stw_vk(context)->DestroyImage(context->device.handle, body->handle,
                                      context->device.allocator);
    stow_free(context, body->allocation);
    stw_array_release(&context->host, &body->views);
    *body = (stw_image_body){0};
}
