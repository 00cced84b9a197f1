#include "resource/image.h"

#include "memory/memory.h"
#include "resource/bindless.h"
#include "resource/image_body.h"
#include "resource/mobility.h"
#include "resource/room.h"
#include "timeline/deferred.h"
#include "transfer/commit.h"
#include "transfer/room.h"

#include <stowage/moves.h>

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
                                  uint32_t asked_mips, VkSampler sampler, stow_allocation replaces,
                                  stow_image *id)
{
    stw_slots *slots = &context->resources->images;
    stw_image *image = (stw_image *)stw_slots_take(slots, &context->host);
    if (!image)
        return stw_fail_host_memory(&context->host, "an image");
    stw_target *target = &image->base.target;
    stow_image_desc own = *desc;
    own.memory.user_data = NULL;
    stw_image_body body;
    const stow_result result = stw_body_create(context, &own, desc->memory.name, replaces, &body);
    if (result != STOW_OK) {
        stw_slots_put_back(slots, &target->slot);
        return result;
    }
    install_body(image, desc, &body);
    stw_resource_init(&image->base, &desc->memory, desc->memory.user_data);
    target->as.image.resting = (stow_image_state){.layout = desc->layout};
    target->as.image.coming = target->as.image.resting;
    target->as.image.unflushed_transitions = target->as.image.replacements = 0;
    image->whole_extent = target->as.image.facts.extent;
    image->first_mip = image->bindless_index = 0;
    image->shares_memory = desc->memory.flags & STOW_ALLOCATION_ALIASED ||
                           desc->memory.export_handle_types || desc->memory.memory_next;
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
    stow_result result =
        stw_image_create_bare(context, desc, asked_mips, sampler, (stow_allocation){0}, image);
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

stow_result stw_image_finish(stow_context *context, const stow_image_desc *desc,
                             const stow_texture_desc *texture, stow_image *id)
{
    const bool plain = !texture || !(texture->first_mip || texture->bindless);
    if (plain && !(desc->memory.flags & STOW_ALLOCATION_MOVABLE))
        return STOW_OK;
    stw_image *image = lock_image(context, *id);
    stow_result result = STOW_OK;
    if (!plain) {
        const stow_image_desc *whole = &texture->image;
        image->first_mip = texture->first_mip;
        image->whole_extent =
            stow_mip_extent((VkExtent3D){whole->width, whole->height, whole->depth}, 0);
        result = texture->bindless ? stw_bindless_enter(context, image) : STOW_OK;
    }
    if (result == STOW_OK)
        stw_resource_let_move(context, &image->base, true);
    stw_target_unlock(&image->base.target);
    if (result != STOW_OK)
        stw_image_discard(context, id);
    return result;
}

stow_result stow_image_create(stow_context *context, const stow_image_desc *desc, stow_image *image)
{
    *image = (stow_image){0};
    stow_image_desc resolved = *desc;
    stow_result result = stw_check_allocation_flags(context, desc->memory.flags);
    if (result == STOW_OK)
        result = stw_resolve_image_desc(context, &resolved);
    if (result == STOW_OK)
        result = stw_image_create_empty(context, &resolved, desc->mip_count, VK_NULL_HANDLE, image);
    return result == STOW_OK ? stw_image_finish(context, &resolved, NULL, image) : result;
}

void stw_image_retire(stow_context *context, stw_retiree *retiree)
{
    stw_image *image = STW_OWNER_OF(retiree, stw_image, base.retiree);
    stw_slot_await_unlock(&image->base.target.slot);
    stw_bindless_leave(context, image->bindless_index);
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

/* `remains` has no live id, and carries the old body until it can go. */
static bool hand_over(stow_context *context, stw_image *image, stw_image *remains,
                      const stow_image_desc *desc, const stw_image_body *body, stw_op *op)
{
    stw_target *target = &image->base.target;
    const stow_allocation was = target->allocation;
    remains->body = image->body;
    remains->bindless_index = 0;
    remains->shares_memory = image->shares_memory;
    stw_bindless_begin_change(context, image);
    const bool committed = stw_commit_and_defer(context, target, op, image->body.allocation,
                                                stw_image_retire, &remains->base.retiree);
    if (committed) {
        const stw_image_facts *old = &target->as.image.facts;
        target->shape += old->extent.width != desc->width || old->extent.height != desc->height ||
                         old->extent.depth != desc->depth || old->mip_count != desc->mip_count;
        install_body(image, desc, body);
    }
    stw_bindless_end_change(context, image);
    if (!committed || was.id == body->allocation.id)
        return committed;
    stw_pass_on_priority(context, was, body->allocation);
    if (image->base.movable)
        stw_resource_let_move(context, &image->base, true);
    else
        stow_allocation_pin(context, body->allocation);
    return true;
}

stow_result stw_image_replace_body(stow_context *context, stw_image *image,
                                   const stow_image_desc *desc, const stw_image_body *body,
                                   stw_op *op)
{
    stw_slots *slots = &context->resources->images;
    stw_image *remains = (void *)stw_slots_take(slots, &context->host);
    if (remains && hand_over(context, image, remains, desc, body, op))
        return STOW_OK;
    if (remains)
        stw_slots_put_back(slots, &remains->base.target.slot);
    return stw_fail_host_memory(&context->host, "replacing an image");
}

stow_result stw_image_swap_bodies(stow_context *context, stw_image *image, stw_image *other,
                                  const stow_image_desc *desc, stw_op *op)
{
    const stw_image_body body = other->body;
    if (!hand_over(context, image, other, desc, &body, op)) {
        other->body = body;
        return stw_fail_host_memory(&context->host, "replacing an image");
    }
    other->base.target.slot.generation++;
    return STOW_OK;
}

stw_op stw_move_op(const stw_image_facts *from, const stw_image_facts *to)
{
    stw_op op = stw_first_op(STW_OP_MOVE_IMAGE, to);
    op.range.levelCount = (uint32_t)stw_min(from->mip_count, to->mip_count);
    op.range.baseMipLevel = to->mip_count - op.range.levelCount;
    op.with.other_image.facts = *from;
    op.with.other_image.first_mip = from->mip_count - op.range.levelCount;
    return op;
}

void stw_image_expose(stow_context *context, stw_image *image)
{
    image->base.target.exposed = true;
    if (!context->resources->moved)
        stw_resource_pin(context, &image->base);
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
    if (!found->base.movable)
        recipe->desc.memory.flags =
            (recipe->desc.memory.flags & ~(stow_allocation_flags)STOW_ALLOCATION_MOVABLE) |
            STOW_ALLOCATION_PINNED;
    recipe->asked_mips = found->asked_mips;
    recipe->whole_extent = found->whole_extent;
    recipe->first_mip = found->first_mip;
    recipe->allocation = found->body.allocation;
    recipe->shape = found->base.target.shape;
    recipe->layout = found->base.target.as.image.coming.layout;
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
    stow_allocation replaces = {0};
    if ((uint64_t)width * stw_max(height, 1) < (uint64_t)desc->width * desc->height)
        replaces = recipe->allocation;
    desc->width = width;
    desc->height = height;

    stw_image_body body;
    stow_result result = stw_resolve_image_desc(context, desc);
    if (result == STOW_OK)
        result = stw_body_create(context, desc, recipe->name, replaces, &body);
    if (result != STOW_OK)
        return result;
    const stw_image_facts facts = stw_facts_of(desc, body.handle);
    stw_op op = stw_first_op(STW_OP_TRANSITION, &facts);
    stw_image *image = lock_image(context, id);
    result = image ? stw_image_replace_body(context, image, desc, &body, &op) : STOW_ERROR_STALE_ID;
    if (image && result == STOW_OK) {
        image->whole_extent = facts.extent;
        image->first_mip = 0;
    }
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
    VkImageLayout layout = image->base.target.as.image.coming.layout;
    if (layout != VK_IMAGE_LAYOUT_GENERAL &&
        layout != VK_IMAGE_LAYOUT_DEPTH_STENCIL_READ_ONLY_OPTIMAL &&
        layout != VK_IMAGE_LAYOUT_DEPTH_READ_ONLY_OPTIMAL &&
        layout != VK_IMAGE_LAYOUT_READ_ONLY_OPTIMAL)
        layout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;
    return (VkDescriptorImageInfo){
        image->sampler, image->body.depth_view ? image->body.depth_view : image->body.view, layout};
}

static stow_result describe(stow_context *context, stow_image image, bool with_handles,
                            stow_image_info *info)
{
    stw_image *found = lock_image(context, image);
    if (!found) {
        *info = (stow_image_info){0};
        return STOW_ERROR_STALE_ID;
    }
    stw_target *target = &found->base.target;
    const stw_image_facts *facts = &target->as.image.facts;
    *info = (stow_image_info){.format = facts->format,
                              .extent = facts->extent,
                              .first_mip = found->first_mip,
                              .mip_count = facts->mip_count,
                              .layer_count = facts->layer_count,
                              .usage = found->desc.usage,
                              .memory_flags = target->memory_flags,
                              .allocation = target->allocation,
                              .user_data = found->base.user_data,
                              .ticket = stw_ticket_of(target->marks)};
    if (with_handles) {
        stw_image_expose(context, found);
        info->handle = facts->handle;
        info->view = found->body.view;
        info->descriptor = stw_image_descriptor(found);
    }
    stw_target_unlock(target);
    return STOW_OK;
}

stow_result stow_image_get_info(stow_context *context, stow_image image, stow_image_info *info)
{
    return describe(context, image, true, info);
}

stow_result stow_image_peek_info(stow_context *context, stow_image image, stow_image_info *info)
{
    return describe(context, image, false, info);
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
        if (!target->as.image.unflushed_transitions)
            target->as.image.coming = state;
        stw_mutex_unlock(&context->transfers->lock);
        stw_bindless_update(context, target);
    }
    stw_target_unlock(target);
    return valid ? STOW_OK
                 : stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                            "the image cannot rest in layout %d, or is concurrent and has no owner",
                            (int)state.layout);
}
