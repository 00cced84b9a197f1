#include "resource/image.h"

#include "resource/bindless.h"
#include "resource/bindless_table.h"
#include "resource/image_body.h"
#include "resource/mobility.h"
#include "resource/view.h"

static stw_image *lock_image(stow_context *context, stow_image id)
{
    return (stw_image *)stw_lock_image(context, id);
}

stow_result stw_image_publish(stow_context *context, const stw_image_recipe *recipe,
                              stw_image_body *body, VkSampler sampler, bool bindless,
                              stow_image *id)
{
    stw_slots *images = &context->resources->images;
    stw_image *image = (stw_image *)stw_slots_take(images, &context->host);
    if (!image) {
        stw_backing_retire(context, &body->backing.base);
        return stw_fail_host_memory(&context->host, "an image");
    }
    stw_resource_init(&image->base, &body->backing.base, recipe->purpose,
                      recipe->desc.memory.user_data);
    image->recipe = *recipe;
    image->unrepeatable = NULL;
    if (recipe->desc.memory.memory_next)
        image->unrepeatable = "memory_next";
    else if (recipe->desc.next != recipe->kept_next)
        image->unrepeatable = "an unknown struct in `next`";
    image->recipe.desc.next = recipe->kept_next;
    image->recipe.desc.memory.name = NULL;
    image->recipe.desc.memory.memory_next = NULL;
    image->sampler = sampler;
    id->id = stw_slot_publish(&image->base.head.slot);
    if (!bindless && !image->base.movable)
        return STOW_OK;

    if (bindless)
        stw_table_make_room(context, STW_INDEX_SAMPLED);
    lock_image(context, *id);
    const stow_result result = bindless ? stw_bindless_enter(context, image) : STOW_OK;
    if (result == STOW_OK) {
        stw_resource_let_move(context, &image->base);
        stw_resource_unlock(&image->base);
    } else {
        stw_resource_end(context, images, &image->base);
        *id = (stow_image){0};
    }
    return result;
}

stow_result stw_image_create_empty(stow_context *context, const stw_image_recipe *recipe,
                                   VkSampler sampler, bool bindless, stow_image *id)
{
    stw_image_body *body;
    stow_result result =
        stw_body_create(context, recipe, (stow_image_state){.layout = recipe->desc.layout}, &body);
    if (result != STOW_OK)
        return result;
    result = stw_give_first_layout(context, &body->backing);
    if (result == STOW_OK)
        return stw_image_publish(context, recipe, body, sampler, bindless, id);
    stw_backing_retire(context, &body->backing.base);
    return result;
}

stow_result stow_image_create(stow_context *context, const stow_image_desc *desc, stow_image *image)
{
    *image = (stow_image){0};
    stw_image_recipe recipe;
    const stow_result result = stw_resolve_image_desc(context, desc, false, &recipe);
    if (result != STOW_OK)
        return result;
    return stw_image_create_empty(context, &recipe, VK_NULL_HANDLE, false, image);
}

stow_result stow_image_destroy(stow_context *context, stow_image image)
{
    if (!image.id)
        return STOW_OK;
    stw_image *found = lock_image(context, image);
    if (!found)
        return STOW_ERROR_STALE_ID;
    if (stw_refuses_as_transient(context, &found->base.head, "destroyed"))
        return STOW_ERROR_INVALID_ARGUMENT;
    stw_bindless_end_image(context, found);
    return STOW_OK;
}

/* The table changes before the old body is retired, so every frame that can have got the old view
 * is one that the old body waits for. */
stow_result stw_image_replace_body(stow_context *context, stw_image *image, stw_image_body *body,
                                   stw_succession how)
{
    stw_image_body *old = stw_body_of(image);
    const stow_result result = stw_bindless_prepare(context, image, body);
    if (result != STOW_OK)
        return result;
    if (!stw_replace_backing(context, &image->base.head, &body->backing.base, how))
        return stw_fail_host_memory(&context->host, "replacing an image");
    stw_bindless_follow(context, image, old);
    return STOW_OK;
}

/* Notes that the caller has the handles of a locked image. */
static void hand_out(stow_context *context, stw_image *image)
{
    stw_image_hand_out(context, &stw_body_of(image)->backing);
    if (!context->resources->moved)
        stw_resource_pin(context, &image->base);
}

static STW_NOINLINE stow_result describe(stow_context *context, stow_image image, bool with_handles,
                                         stow_image_info *info)
{
    stw_image *found = lock_image(context, image);
    if (!found) {
        *info = (stow_image_info){0};
        return STOW_ERROR_STALE_ID;
    }
    const stw_image_body *body = stw_body_of(found);
    const stw_image_facts *facts = &body->backing.facts;
    *info = (stow_image_info){.format = facts->format,
                              .extent = facts->extent,
                              .first_mip = facts->first_mip,
                              .mip_count = facts->mip_count,
                              .layer_count = facts->layer_count,
                              .usage = body->backing.usage,
                              .memory_flags = body->backing.base.memory_flags,
                              .allocation = stw_allocation_of_resource(&found->base),
                              .user_data = found->base.user_data,
                              .ticket = stw_ticket_of(body->backing.base.last_transfer)};
    if (with_handles) {
        hand_out(context, found);
        info->handle = facts->handle;
        info->view = body->view;
        info->descriptor = stw_image_descriptor(found);
        stw_slot_write_summary(&found->base.head.slot, found->info, info, sizeof *info);
    }
    stw_resource_unlock(&found->base);
    return STOW_OK;
}

static STW_ALWAYS_INLINE bool read_summary(const stow_context *context, stow_image id,
                                           stow_image_info *info)
{
    const stw_image *image = (const stw_image *)stw_slots_peek(&context->resources->images, id.id);
    return image &&
           stw_slot_read_summary(&image->base.head.slot, id.id, image->info, info, sizeof *info);
}

stow_result stow_image_get_info(stow_context *context, stow_image image, stow_image_info *info)
{
    return read_summary(context, image, info) ? STOW_OK : describe(context, image, true, info);
}

stow_result stow_image_peek_info(stow_context *context, stow_image image, stow_image_info *info)
{
    if (!read_summary(context, image, info))
        return describe(context, image, false, info);
    info->handle = VK_NULL_HANDLE;
    info->view = VK_NULL_HANDLE;
    info->descriptor = (VkDescriptorImageInfo){0};
    return STOW_OK;
}

stow_result stow_image_get_view(stow_context *context, stow_image image, const stow_view_desc *desc,
                                VkImageView *view)
{
    *view = VK_NULL_HANDLE;
    stw_image *found = lock_image(context, image);
    if (!found)
        return STOW_ERROR_STALE_ID;
    const stow_result result = stw_find_or_add_view(context, found, stw_body_of(found),
                                                    desc ? *desc : (stow_view_desc){0}, view);
    if (result == STOW_OK)
        hand_out(context, found);
    stw_resource_unlock(&found->base);
    return result;
}
