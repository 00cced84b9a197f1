#include "resource/image_body.h"

#include "resource/bindless.h"
#include "resource/host_copy.h"
#include "resource/view.h"

static void destroy_view(stow_context *context, VkImageView view)
{
    if (view)
        stw_vk(context)->DestroyImageView(context->device.handle, view, context->device.allocator);
}

static void destroy_image(stow_context *context, stw_image_body *body)
{
    if (body->backing.facts.handle)
        stw_vk(context)->DestroyImage(context->device.handle, body->backing.facts.handle,
                                      context->device.allocator);
    body->backing.facts.handle = VK_NULL_HANDLE;
}

static void destroy_body(stow_context *context, stw_deferred *entry)
{
    stw_image_body *body = STW_OWNER_OF(entry, stw_image_body, backing.base.deferred);
    stw_bindless_leave(context, body);
    for (size_t at = 0; at < body->views.count; at++)
        destroy_view(context, body->views.items[at].handle);
    destroy_view(context, body->depth_view);
    destroy_view(context, body->view);
    destroy_image(context, body);
    stw_array_release(&context->host, &body->views);
    stw_map_release(&body->view_places, &context->host);
    stw_slots_put_back(&context->resources->image_bodies, &body->backing.base.slot);
}

static const stw_deferred_kind body_kind = {stw_backing_try_release, destroy_body, NULL};

/* A body with no Vulkan objects yet, or NULL when out of host memory. */
static stw_image_body *take_body(stow_context *context, const stw_image_recipe *recipe,
                                 stow_image_state state)
{
    const stow_image_desc *desc = &recipe->desc;
    stw_image_body *body =
        (stw_image_body *)stw_backing_take(context, &context->resources->image_bodies, &body_kind);
    if (!body)
        return NULL;
    stw_image_backing *backing = &body->backing;
    backing->base.is_image = true;
    backing->base.queues = (uint8_t)desc->queues;
    backing->base.shares_memory = stw_shares_memory(&desc->memory);
    backing->facts = stw_facts_of(desc);
    backing->facts.first_mip = recipe->first_mip;
    backing->facts.resizes = recipe->resizes;
    backing->usage = desc->usage;
    backing->type = stw_image_type_of(desc);
    backing->samples = desc->samples;
    backing->concurrent = desc->concurrent;
    stw_image_start_in(backing, state);
    return body;
}

stow_result stw_body_finish(stow_context *context, const stow_image_desc *desc, const char *name,
                            stw_image_body *body)
{
    const stw_device *device = &context->device;
    const stow_result result = stw_create_default_views(context, desc, body);
    stw_name_object(device, VK_OBJECT_TYPE_IMAGE, STW_HANDLE_BITS(body->backing.facts.handle),
                    name);
    stw_name_object(device, VK_OBJECT_TYPE_IMAGE_VIEW, STW_HANDLE_BITS(body->view), name);
    stw_name_object(device, VK_OBJECT_TYPE_IMAGE_VIEW, STW_HANDLE_BITS(body->depth_view), name);
    return result;
}

/* Gives STOW_ERROR_NO_SPACE, which is not logged, if the place does not suit the image. */
static stow_result create_image_at(stow_context *context, const stow_image_desc *desc,
                                   const stow_allocation_info *place, stw_image_body *body)
{
    VkImage *handle = &body->backing.facts.handle;
    body->backing.base.memory_flags = place->memory_flags;
    body->host_writable = body->suits_host_copy &&
                          context->resources->host_copy.writable_types >> place->memory_type & 1;
    const stow_result result = stw_create_vulkan_image(context, desc, body->host_writable, handle);
    if (result != STOW_OK)
        return result;
    VkMemoryRequirements needed;
    stw_vk(context)->GetImageMemoryRequirements(context->device.handle, *handle, &needed);
    if (!stw_suits_place(&needed, place))
        return STOW_ERROR_NO_SPACE;
    return stw_bind_memory(context, &(stw_resource_info){.image = *handle}, place->memory,
                           place->offset);
}

/* Gives STOW_ERROR_NO_SPACE where the image has to do without the usage and its types. */
static stow_result create_for_host(stow_context *context, const stow_image_desc *desc,
                                   stw_purpose purpose, stw_image_body *body)
{
    const stw_host_copy *copy = &context->resources->host_copy;
    body->suits_host_copy = body->host_writable = true;
    stow_result result = stw_create_vulkan_image(context, desc, true, &body->backing.facts.handle);
    if (result != STOW_OK)
        return result;
    stw_resource_info image = {.image = body->backing.facts.handle};
    VkMemoryRequirements needed = stw_requirements_of(&context->device, &image);
    if (image.flags || copy->writable_types & ~needed.memoryTypeBits)
        return STOW_ERROR_NO_SPACE;
    needed.memoryTypeBits = copy->types;
    stow_allocation_info place;
    result = stw_allocate(context, &needed, &desc->memory, purpose, &place);
    if (result != STOW_OK)
        return result;
    body->backing.base.deferred.allocation = place.allocation;
    body->backing.base.memory_flags = place.memory_flags;
    if (copy->writable_types >> place.memory_type & 1)
        return stw_bind_memory(context, &image, place.memory, place.offset);
    destroy_image(context, body);
    return create_image_at(context, desc, &place, body);
}

static stow_result create_plain(stow_context *context, const stow_image_desc *desc,
                                stw_purpose purpose, stw_image_body *body)
{
    VkImage *handle = &body->backing.facts.handle;
    stow_allocation_info place = {0};
    body->suits_host_copy = body->host_writable = false;
    stow_result result = stw_create_vulkan_image(context, desc, false, handle);
    if (result == STOW_OK)
        result = stw_allocate_for_image(context, *handle, &desc->memory, purpose, &place);
    body->backing.base.deferred.allocation = place.allocation;
    body->backing.base.memory_flags = place.memory_flags;
    return result;
}

stow_result stw_body_create(stow_context *context, const stw_image_recipe *recipe,
                            stow_image_state state, stw_image_body **made)
{
    stw_image_body *body = take_body(context, recipe, state);
    if (!body)
        return stw_fail_host_memory(&context->host, "an image");
    /* The user data is the id's, and not the allocation's. */
    stow_image_desc desc = recipe->desc;
    desc.memory.user_data = NULL;
    stow_result result = stw_suits_host_copy(context, &desc)
                             ? create_for_host(context, &desc, recipe->purpose, body)
                             : STOW_ERROR_NO_SPACE;
    if (result == STOW_ERROR_NO_SPACE) {
        destroy_image(context, body);
        stow_free(context, body->backing.base.deferred.allocation);
        result = create_plain(context, &desc, recipe->purpose, body);
    }
    if (result == STOW_OK)
        result = stw_body_finish(context, &desc, desc.memory.name, body);
    if (result == STOW_OK)
        *made = body;
    else
        stw_backing_destroy(context, &body->backing.base);
    return result;
}

stow_result stw_body_create_unbound(stow_context *context, const stw_image_recipe *recipe,
                                    const stw_lease *lease, stw_image_body **made)
{
    const stow_image_desc *desc = &recipe->desc;
    stw_image_body *body = take_body(context, recipe, (stow_image_state){.layout = desc->layout});
    if (!body)
        return stw_fail_host_memory(&context->host, "an image");
    body->backing.base.lease = lease;
    body->backing.base.shares_memory = false;
    const stow_result result =
        stw_create_vulkan_image(context, desc, false, &body->backing.facts.handle);
    if (result == STOW_OK)
        *made = body;
    else
        stw_backing_destroy(context, &body->backing.base);
    return result;
}

stw_image_body *stw_body_create_at(stow_context *context, const stw_image *image,
                                   const stow_allocation_info *place)
{
    const stw_image_body *present = stw_body_of(image);
    const stow_image_desc *desc = &image->recipe.desc;
    stw_image_body *body =
        take_body(context, &image->recipe, stw_coming_state(context, &present->backing));
    if (!body)
        return NULL;
    const char *name;
    stow_allocation_get_name(context, stw_allocation_of_resource(&image->base), &name);
    body->suits_host_copy = present->suits_host_copy;
    if (create_image_at(context, desc, place, body) == STOW_OK &&
        stw_body_finish(context, desc, name, body) == STOW_OK)
        return body;
    stw_backing_destroy(context, &body->backing.base);
    return NULL;
}
