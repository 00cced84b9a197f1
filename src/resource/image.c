#include "resource/image.h"

#include "resource/image_body.h"
#include "resource/room.h"
#include "timeline/deferred.h"
#include "transfer/commit.h"
#include "transfer/room.h"

static stw_image *lock_image(stow_context *context, stow_image id)
{
    return (stw_image *)stw_lock_image(context, id);
}

static void install_body(stw_image *image, const stow_image_desc *desc, const stw_image_body *body)
{
    stw_target *target = &image->base.target;
    image->desc = *desc;
    image->desc.memory.name = NULL;
    image->desc.memory.user_data = NULL;
    image->desc.memory.memory_next = NULL;
    image->body = *body;
    target->allocation = body->allocation;
    target->memory_flags = body->memory_flags;
    target->as.image.facts = stw_facts_of(desc, body->handle);
    target->as.image.usage = desc->usage;
    target->as.image.samples = desc->samples;
    target->as.image.concurrent = desc->concurrent;
}

stow_result stw_image_create_bare(stow_context *context, const stow_image_desc *desc,
                                  uint32_t asked_mips, VkSampler sampler, stow_image *id)
{
    stw_slots *slots = &context->resources->images;
    stw_image *image = (void *)stw_slots_take(slots, &context->host);
    if (!image)
        return stw_fail_host_memory(&context->host, "an image");
    stw_target *target = &image->base.target;
    stow_image_desc own = *desc;
    own.memory.user_data = NULL;
    stw_image_body body;
    const stow_result result = stw_body_create(context, &own, desc->memory.name, &body);
    if (result != STOW_OK) {
        stw_slots_put_back(slots, &target->slot);
        return result;
    }
    install_body(image, desc, &body);
    target->exposed = false;
    target->shape = 0;
    target->marks = (stw_marks){0};
    target->as.image.resting = (stow_image_state){.layout = desc->layout};
    target->as.image.coming_layout = desc->layout;
    image->base.user_data = desc->memory.user_data;
    image->sampler = sampler;
    image->asked_mips = asked_mips;
    id->id = stw_slot_publish(&target->slot);
    return STOW_OK;
}

void stw_image_discard(stow_context *context, stow_image *image)
{
    if (image->id)
        stw_resource_discard(context, (stw_resource *)lock_image(context, *image),
                             stw_image_retire);
    *image = (stow_image){0};
}

stw_op stw_first_op(stw_op_kind kind, const stw_image_facts *image)
{
    return (stw_op){.kind = kind,
                    .rests_after = true,
                    .image = *image,
                    .range = stw_whole_image(image),
                    .extent = image->extent};
}

stow_result stw_image_create_empty(stow_context *context, const stow_image_desc *desc,
                                   uint32_t asked_mips, VkSampler sampler, stow_image *image)
{
    stow_result result = stw_image_create_bare(context, desc, asked_mips, sampler, image);
    if (result != STOW_OK)
        return result;
    const stw_image_facts facts = stw_facts_of(desc, VK_NULL_HANDLE);
    result = stw_commit(
        context, &(stw_transfer){.op = stw_first_op(STW_OP_TRANSITION, &facts), .image = *image},
        NULL);
    if (result != STOW_OK)
        stw_image_discard(context, image);
    return result;
}

stow_result stow_image_create(stow_context *context, const stow_image_desc *desc, stow_image *image)
{
    *image = (stow_image){0};
    stow_image_desc resolved = *desc;
    const stow_result result = stw_resolve_image_desc(context, &resolved);
    return result == STOW_OK
               ? stw_image_create_empty(context, &resolved, desc->mip_count, VK_NULL_HANDLE, image)
               : result;
}

void stw_image_retire(stow_context *context, void *resource)
{
    stw_image *image = resource;
    stw_slot_await_unlock(&image->base.target.slot);
    stw_body_destroy(context, &image->body);
    stw_slots_put_back(&context->resources->images, &image->base.target.slot);
}

stow_result stow_image_destroy(stow_context *context, stow_image image)
{
    if (!image.id)
        return STOW_OK;
    stw_image *found = lock_image(context, image);
    if (!found)
        return STOW_ERROR_STALE_ID;
    stw_resource_doom(context, &found->base, stw_image_retire);
    return STOW_OK;
}

stow_result stw_image_replace_body(stow_context *context, stw_image *image,
                                   const stow_image_desc *desc, const stw_image_body *body,
                                   stw_op *op)
{
    /* A slot without an id carries the old body until it can go. */
    stw_slots *slots = &context->resources->images;
    stw_image *remains = (void *)stw_slots_take(slots, &context->host);
    stw_target *target = &image->base.target;
    if (remains)
        remains->body = image->body;
    if (!remains || !stw_commit_and_defer(context, target, op, stw_image_retire, remains)) {
        if (remains)
            stw_slots_put_back(slots, &remains->base.target.slot);
        return stw_fail_host_memory(&context->host, "replacing an image");
    }
    const stw_image_facts *old = &target->as.image.facts;
    target->shape += old->extent.width != desc->width || old->extent.height != desc->height ||
                     old->extent.depth != desc->depth || old->mip_count != desc->mip_count;
    install_body(image, desc, body);
    return STOW_OK;
}

stow_result stw_image_read_recipe(stow_context *context, stow_image image, stw_image_recipe *recipe)
{
    *recipe = (stw_image_recipe){0};
    stw_image *found = lock_image(context, image);
    if (!found)
        return STOW_ERROR_STALE_ID;
    const char *name;
    stow_allocation_get_name(context, found->body.allocation, &name);
    recipe->desc = found->desc;
    recipe->asked_mips = found->asked_mips;
    recipe->name = name ? stw_copy_string(&context->host, name) : NULL;
    stw_target_unlock(&found->base.target);
    recipe->desc.memory.name = recipe->name;
    return name && !recipe->name ? stw_fail_host_memory(&context->host, "an image's name")
                                 : STOW_OK;
}

static stow_result resize(stow_context *context, stow_image id, stw_image_recipe *recipe,
                          uint32_t width, uint32_t height)
{
    stow_image_desc *desc = &recipe->desc;
    const uint32_t chain = stow_mip_count((VkExtent3D){width, height, desc->depth});
    desc->mip_count = (uint32_t)stw_min(recipe->asked_mips, chain);
    desc->width = width;
    desc->height = height;

    stw_image_body body;
    stow_result result = stw_resolve_image_desc(context, desc);
    if (result == STOW_OK)
        result = stw_body_create(context, desc, recipe->name, &body);
    if (result != STOW_OK)
        return result;
    const stw_image_facts facts = stw_facts_of(desc, body.handle);
    stw_op op = stw_first_op(STW_OP_TRANSITION, &facts);
    stw_image *image = lock_image(context, id);
    result = image ? stw_image_replace_body(context, image, desc, &body, &op) : STOW_ERROR_STALE_ID;
    if (image)
        stw_target_unlock(&image->base.target);
    if (result != STOW_OK)
        stw_body_destroy(context, &body);
    return result;
}

stow_result stow_image_resize(stow_context *context, stow_image image, uint32_t width,
                              uint32_t height)
{
    stw_image_recipe recipe;
    stow_result result = stw_image_read_recipe(context, image, &recipe);
    if (result == STOW_OK)
        result = resize(context, image, &recipe, width, height);
    stw_release_string(&context->host, recipe.name);
    return result;
}

VkDescriptorImageInfo stw_image_descriptor(const stw_image *image)
{
    VkImageLayout layout = image->base.target.as.image.coming_layout;
    if (layout != VK_IMAGE_LAYOUT_GENERAL &&
        layout != VK_IMAGE_LAYOUT_DEPTH_STENCIL_READ_ONLY_OPTIMAL &&
        layout != VK_IMAGE_LAYOUT_DEPTH_READ_ONLY_OPTIMAL &&
        layout != VK_IMAGE_LAYOUT_READ_ONLY_OPTIMAL)
        layout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;
    return (VkDescriptorImageInfo){
        image->sampler, image->body.depth_view ? image->body.depth_view : image->body.view, layout};
}

stow_result stow_image_get_info(stow_context *context, stow_image image, stow_image_info *info)
{
    stw_image *found = lock_image(context, image);
    if (!found) {
        *info = (stow_image_info){0};
        return STOW_ERROR_STALE_ID;
    }
    stw_target *target = &found->base.target;
    const stw_image_facts *facts = &target->as.image.facts;
    target->exposed = true;
    *info = (stow_image_info){.handle = facts->handle,
                              .view = found->body.view,
                              .descriptor = stw_image_descriptor(found),
                              .format = facts->format,
                              .extent = facts->extent,
                              .mip_count = facts->mip_count,
                              .layer_count = facts->layer_count,
                              .usage = found->desc.usage,
                              .memory_flags = target->memory_flags,
                              .allocation = target->allocation,
                              .user_data = found->base.user_data,
                              .ticket = stw_ticket_of(target->marks)};
    stw_target_unlock(target);
    return STOW_OK;
}

stow_result stow_image_set_state(stow_context *context, stow_image image, stow_image_state state)
{
    stw_target *target = stw_lock_image(context, image);
    if (!target)
        return STOW_ERROR_STALE_ID;
    const bool valid = stw_can_rest_in(target->as.image.usage, state.layout) &&
                       !(state.other_owner && target->as.image.concurrent);
    if (valid) {
        stw_mutex_lock(&context->transfers->lock);
        target->as.image.resting = state;
        stw_mutex_unlock(&context->transfers->lock);
        target->as.image.coming_layout = state.layout;
    }
    stw_target_unlock(target);
    return valid ? STOW_OK
                 : stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                            "the image cannot rest in layout %d, or is concurrent and has no owner",
                            (int)state.layout);
}
