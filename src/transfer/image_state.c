/* The layouts and owners of images: which are valid, and which one an image is in. */
#include "transfer/commit.h"
#include "vulkan/names.h"

#include <stowage/resource.h>

enum {
    COLOR = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
    DEPTH = VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT,
    READS = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT,
    DEPTH_OR_STENCIL = VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT
};

/* A layout needs one of the usages and one of the aspects, and none of the barred aspects. Stowage
 * moves all of an image's aspects together, so a layout for one alone does not suit both. */
static const struct {
    VkImageLayout layout;
    VkImageUsageFlags usages;
    VkImageAspectFlags aspects;
    VkImageAspectFlags barred_aspects;
} needs_of_layouts[] = {
    {VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL, COLOR, ~0U, DEPTH_OR_STENCIL},
    {VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL, DEPTH, DEPTH_OR_STENCIL, 0},
    {VK_IMAGE_LAYOUT_DEPTH_STENCIL_READ_ONLY_OPTIMAL, DEPTH, DEPTH_OR_STENCIL, 0},
    {VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL, READS, ~0U, 0},
    {VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, VK_IMAGE_USAGE_TRANSFER_SRC_BIT, ~0U, 0},
    {VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, VK_IMAGE_USAGE_TRANSFER_DST_BIT, ~0U, 0},
    {VK_IMAGE_LAYOUT_DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL, DEPTH, DEPTH_OR_STENCIL, 0},
    {VK_IMAGE_LAYOUT_DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL, DEPTH, DEPTH_OR_STENCIL, 0},
    {VK_IMAGE_LAYOUT_DEPTH_ATTACHMENT_OPTIMAL, DEPTH, VK_IMAGE_ASPECT_DEPTH_BIT,
     VK_IMAGE_ASPECT_STENCIL_BIT},
    {VK_IMAGE_LAYOUT_DEPTH_READ_ONLY_OPTIMAL, DEPTH | READS, VK_IMAGE_ASPECT_DEPTH_BIT,
     VK_IMAGE_ASPECT_STENCIL_BIT},
    {VK_IMAGE_LAYOUT_STENCIL_ATTACHMENT_OPTIMAL, DEPTH, VK_IMAGE_ASPECT_STENCIL_BIT,
     VK_IMAGE_ASPECT_DEPTH_BIT},
    {VK_IMAGE_LAYOUT_STENCIL_READ_ONLY_OPTIMAL, DEPTH | READS, VK_IMAGE_ASPECT_STENCIL_BIT,
     VK_IMAGE_ASPECT_DEPTH_BIT},
    {VK_IMAGE_LAYOUT_READ_ONLY_OPTIMAL, DEPTH | READS, ~0U, 0},
    {VK_IMAGE_LAYOUT_ATTACHMENT_OPTIMAL, COLOR | DEPTH, ~0U, 0},
    {VK_IMAGE_LAYOUT_FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL_KHR,
     VK_IMAGE_USAGE_FRAGMENT_SHADING_RATE_ATTACHMENT_BIT_KHR, ~0U, 0},
    {VK_IMAGE_LAYOUT_FRAGMENT_DENSITY_MAP_OPTIMAL_EXT, VK_IMAGE_USAGE_FRAGMENT_DENSITY_MAP_BIT_EXT,
     ~0U, 0}};

/* With a device_info, the device's families are all that have a queue. */
static bool can_own(const stow_context *context, uint32_t family)
{
    const stw_device *device = &context->device;
    if (family == VK_QUEUE_FAMILY_EXTERNAL || family == VK_QUEUE_FAMILY_FOREIGN_EXT)
        return true;
    if (device->capabilities.certain)
        return stw_family_place(device, family) < device->family_count;
    return family < context->transfers->physical_family_count;
}

const char *stw_find_state_flaw(const stow_context *context, stow_image_state state,
                                VkImageUsageFlags usage, VkImageAspectFlags aspects,
                                bool concurrent)
{
    if (state.layout == VK_IMAGE_LAYOUT_UNDEFINED || state.layout == VK_IMAGE_LAYOUT_PREINITIALIZED)
        return "no image can go back to an undefined or preinitialized layout";
    if ((uint32_t)state.layout > VK_IMAGE_LAYOUT_PREINITIALIZED &&
        state.layout < STW_FIRST_EXTENSION_ENUMERANT)
        return "there is no such layout";
    if (state.other_owner && !can_own(context, state.family))
        return "the device has no queue of the owner's family";
    for (size_t at = 0; at < STW_COUNT_OF(needs_of_layouts); at++) {
        if (needs_of_layouts[at].layout != state.layout)
            continue;
        if (!(needs_of_layouts[at].usages & usage))
            return "an image cannot rest in that layout with this usage";
        if (!(needs_of_layouts[at].aspects & aspects) ||
            needs_of_layouts[at].barred_aspects & aspects)
            return "an image cannot rest in that layout with this format's aspects";
    }
    return state.other_owner && concurrent ? "a concurrent image has no owner" : NULL;
}

void stw_image_start_in(stw_image_backing *image, stow_image_state state)
{
    image->state = state;
    stw_derive_layout(image);
}

stow_image_state stw_coming_state(stow_context *context, const stw_image_backing *image)
{
    stw_mutex_lock(&context->transfers->lock);
    const stow_image_state state = stw_coming_state_locked(image);
    stw_mutex_unlock(&context->transfers->lock);
    return state;
}

void stw_image_hand_out(stow_context *context, stw_image_backing *image)
{
    if (stw_load(&image->handed_out_at))
        return;
    image->base.exposed = true;
    stw_store(&image->handed_out_at, stw_count_callers_submits(context) + 1);
}

/* False if no submitted command of the caller's can have changed its layout: the caller has no
 * handle of it, or its contents have yet to arrive from its predecessor. */
static bool can_have_been_used(const stw_image_backing *image)
{
    return stw_load(&image->handed_out_at) && !stw_live_backing(image->base.source);
}

/* The newest of an id's images that the caller's submitted commands can have used, or NULL. */
static stw_image_backing *find_used_version(stw_image_backing *current)
{
    stw_image_backing *image = current;
    while (!can_have_been_used(image)) {
        image = STW_OWNER_OF(image->base.versions.next, stw_image_backing, base.versions);
        if (image == current)
            return NULL;
    }
    return image;
}

/* The declaration is true of the image that the caller's commands used. If the id has had another
 * since, that one is taken to the same state, which is the one that later commands will expect. */
static stow_result declare(stow_context *context, stw_resource_slot *resource,
                           stow_image_state state)
{
    stw_image_backing *current = stw_image_backing_of(resource);
    stw_mutex_lock(&context->transfers->lock);
    stw_image_backing *used = find_used_version(current);
    if (used) {
        used->state = state;
        used->declarations++;
        stw_derive_layout(used);
    }
    const bool lags = current->queued_transition == current->flushed_transition &&
                      !stw_is_same_state(current->state, state);
    stw_mutex_unlock(&context->transfers->lock);
    if (!lags) {
        context->image_layout_changed(context, resource);
        return STOW_OK;
    }
    stw_op change = stw_first_op(STW_OP_TRANSITION, &current->facts);
    change.rests_before = change.sets_rest = true;
    change.rests_after = false;
    change.after = state;
    return stw_commit_locked(context, resource, &change);
}

stow_result stow_image_set_state(stow_context *context, stow_image image, stow_image_state state)
{
    const stow_result enabled = stw_check_layout(&context->device, &context->host, state.layout);
    if (enabled != STOW_OK)
        return enabled;
    stw_resource_slot *resource = stw_lock_image(context, image);
    if (!resource)
        return STOW_ERROR_STALE_ID;
    if (stw_refuses_as_transient(context, resource, "given a resting state"))
        return STOW_ERROR_INVALID_ARGUMENT;
    const stw_image_backing *current = stw_image_backing_of(resource);
    const char *flaw = stw_find_state_flaw(context, state, current->usage, current->facts.aspects,
                                           current->concurrent);
    const stow_result result =
        flaw ? stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "cannot declare %s: %s",
                        stw_layout_name(state.layout), flaw)
             : declare(context, resource, state);
    stw_slot_unlock(&resource->slot);
    return result;
}
