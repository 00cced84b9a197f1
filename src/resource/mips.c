/* Changing which of a texture's mips are in memory. */
#include "resource/host_copy.h"
#include "resource/image.h"
#include "resource/image_body.h"
#include "resource/room.h"
#include "transfer/region.h"
#include "transfer/room.h"
#include "transfer/upload.h"

#include <stowage/residency.h>

static stow_result upload_top(stow_context *context, stow_image image, uint32_t mips,
                              const stow_upload_desc *top)
{
    stw_transfer upload;
    stow_result result =
        stw_resolve_image_region(context, &(stow_image_region){.image = image, .mip_count = mips},
                                 STW_OP_UPLOAD_IMAGE, false, &upload);
    if (result != STOW_OK)
        return result;
    result = stw_write_on_host(context, &upload, top);
    if (result != STOW_ERROR_NO_SPACE)
        return result;
    upload.op.rests_before = false;
    stow_upload_desc desc = *top;
    desc.progress = NULL;
    return stw_upload_image(context, &upload, &desc, false, NULL);
}

/* Gives the texture the body of `fresh`, which ends. */
static stow_result adopt(stow_context *context, stow_image id, const stw_image_recipe *was,
                         stow_image fresh_id, uint32_t first_mip)
{
    stw_image *image = (stw_image *)stw_lock_image(context, id);
    if (!image)
        return STOW_ERROR_STALE_ID;
    stw_image *fresh = (stw_image *)stw_lock_image(context, fresh_id);
    stw_target *target = &image->base.target;
    stow_result result;
    if (target->shape != was->shape || target->as.image.coming.layout != was->layout ||
        target->as.image.coming.other_owner) {
        result = stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                          "the texture is another queue family's, or was changed meanwhile");
    } else {
        stw_op op = stw_move_op(&target->as.image.facts, &fresh->base.target.as.image.facts);
        stow_image_desc desc = fresh->desc;
        result = stw_image_swap_bodies(context, image, fresh, &desc, &op);
    }
    if (result == STOW_OK)
        image->first_mip = first_mip;
    stw_target_unlock(&fresh->base.target);
    stw_target_unlock(target);
    return result;
}

static stow_result change_mips(stow_context *context, stow_image texture, stw_image_recipe *recipe,
                               uint32_t first_mip, const stow_upload_desc *top)
{
    stow_image_desc *desc = &recipe->desc;
    const uint32_t chain = recipe->first_mip + desc->mip_count;
    const uint32_t added = (uint32_t)stw_excess(recipe->first_mip, first_mip);
    if (first_mip >= chain || (added && !top) || !stw_can_copy_image(desc))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a texture that has mips %u to %u cannot start at %u%s", recipe->first_mip,
                        chain - 1, first_mip, added && !top ? " without their data" : "");
    if (first_mip == recipe->first_mip)
        return STOW_OK;
    const VkExtent3D extent = stow_mip_extent(recipe->whole_extent, first_mip);
    desc->width = extent.width;
    desc->height = extent.height;
    desc->depth = extent.depth;
    desc->mip_count = chain - first_mip;
    desc->layout = recipe->layout;
    const stow_allocation replaces = added ? (stow_allocation){0} : recipe->allocation;

    stow_image fresh = {0};
    stow_result result = stw_image_create_bare(context, desc, 0, VK_NULL_HANDLE, replaces, &fresh);
    if (result == STOW_OK && added)
        result = upload_top(context, fresh, added, top);
    if (result == STOW_OK)
        result = adopt(context, texture, recipe, fresh, first_mip);
    if (result != STOW_OK)
        stw_image_discard(context, &fresh);
    return result;
}

stow_result stow_texture_set_first_mip(stow_context *context, stow_image texture,
                                       uint32_t first_mip, const stow_upload_desc *top)
{
    stow_result result = top ? stw_check_upload_flags(context, top->flags) : STOW_OK;
    if (result != STOW_OK)
        return result;
    stw_image_recipe recipe;
    result = stw_image_read_recipe(context, texture, &recipe);
    if (result == STOW_OK)
        result = change_mips(context, texture, &recipe, first_mip, top);
    stw_release_string(&context->host, recipe.name);
    return result;
}
