/* Giving an image's id a body of another size, or with other mips. */
#include "resource/host_copy.h"
#include "resource/image.h"
#include "resource/image_body.h"
#include "resource/mobility.h"

/* An image as it was when its successor was planned. The id is not locked while that is made. */
typedef struct reshaping {
    stow_image id;
    /* To be changed into the successor's. Its name is a copy. */
    stw_image_recipe recipe;
    char *name;
    uint32_t first_mip;
    stow_image_state state;
    stow_allocation allocation;
    /* No flush has come since it last got another body. */
    bool awaits_move;
    /* The caller has said STOW_UPLOAD_NO_WAIT. */
    bool must_not_wait;
} reshaping;

static stow_result begin_reshaping(stow_context *context, stow_image id, reshaping *r)
{
    *r = (reshaping){.id = id};
    stw_image *image = (stw_image *)stw_lock_image(context, id);
    if (!image)
        return STOW_ERROR_STALE_ID;
    if (stw_refuses_as_transient(context, &image->base.head, "resized"))
        return STOW_ERROR_INVALID_ARGUMENT;
    r->recipe = image->recipe;
    r->first_mip = image->recipe.first_mip;
    r->state = stw_coming_state(context, &stw_body_of(image)->backing);
    r->allocation = stw_allocation_of_resource(&image->base);
    r->awaits_move = stw_awaits_move(context, image->base.head.backing);
    if (!image->base.movable) {
        r->recipe.desc.memory.flags &= ~(stow_allocation_flags)STOW_ALLOCATION_MOVABLE;
        r->recipe.desc.memory.flags |= STOW_ALLOCATION_PINNED;
        r->recipe.purpose = (stw_purpose){0};
    }
    const char *name;
    stow_allocation_get_name(context, r->allocation, &name);
    r->name = name ? stw_copy_string(&context->host, name) : NULL;
    r->recipe.desc.memory.name = r->name;
    const char *unrepeatable = image->unrepeatable;
    stw_resource_unlock(&image->base);

    if (name && !r->name)
        return stw_fail_host_memory(&context->host, "an image's name");
    if (unrepeatable)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "image \"%.200s\" was made with %s, which Stowage cannot repeat; "
                        "create another image with it",
                        stw_name_or_unnamed(r->name), unrepeatable);
    return stw_require_live_device(context);
}

static stow_result create_successor(stow_context *context, const reshaping *r, bool smaller,
                                    stw_image_body **body)
{
    stw_image_recipe recipe = r->recipe;
    if (smaller) {
        recipe.purpose.intent = STW_INTENT_SHRINK;
        recipe.purpose.replaces = r->allocation;
    }
    return stw_body_create(context, &recipe, r->state, body);
}

/* The image is locked. */
static stow_result replace(stow_context *context, stw_image *image, const reshaping *r,
                           stw_image_body *body, stw_succession how)
{
    const stw_image_body *old = stw_body_of(image);
    const stow_image_state state = stw_coming_state(context, &old->backing);
    if (how == STW_DISCARD_CONTENTS) {
        stw_image_start_in(&body->backing, state);
        body->backing.facts.resizes = image->recipe.resizes + 1;
    } else if (image->recipe.first_mip != r->first_mip ||
               image->recipe.resizes != r->recipe.resizes || state.layout != r->state.layout) {
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "the texture was changed meanwhile");
    } else if (state.other_owner) {
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "the texture is another queue family's");
    } else if (image->base.gpu_writes &&
               stw_get_job_stage(context, &old->backing.base) >= STW_JOB_ON_COUNTER) {
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "a texture that commands may write cannot change its mips while a long job "
                        "holds it that is unsubmitted, or on a counter: its writes would be lost");
    }
    const stow_result result = stw_image_replace_body(context, image, body, how);
    if (result != STOW_OK)
        return result;
    image->recipe = r->recipe;
    image->recipe.desc.memory.name = NULL;
    image->recipe.resizes = body->backing.facts.resizes;

    stw_resource_pass_on(context, &image->base, &old->backing.base);
    return STOW_OK;
}

/* Locks the image, once its contents can be copied for the next submit. While a copy from or to it
 * awaits a background upload, commands may use the rest, and would find a new body still empty. */
static stow_result lock_for_copy(stow_context *context, const reshaping *r, stw_image **image)
{
    for (;;) {
        stw_resource_slot *found = stw_lock_image(context, r->id);
        if (!found)
            return STOW_ERROR_STALE_ID;
        if (!stw_has_copy_in_background(context, found->backing)) {
            *image = (stw_image *)found;
            return STOW_OK;
        }
        if (r->must_not_wait) {
            stw_slot_unlock(&found->slot);
            return STOW_TRY_AGAIN;
        }
        const stow_result result = stw_await_arrival(context, found);
        if (result != STOW_OK)
            return result;
    }
}

/* Gives the id its new body, and retires the old one; or on failure, the new one. */
static stow_result install(stow_context *context, const reshaping *r, stw_image_body *body,
                           stw_succession how)
{
    stw_backing *unwanted = &body->backing.base;
    stw_image *image = NULL;
    stow_result result = STOW_ERROR_STALE_ID;
    if (how == STW_KEEP_CONTENTS)
        result = lock_for_copy(context, r, &image);
    else
        image = (stw_image *)stw_lock_image(context, r->id);
    if (image) {
        stw_backing *old = image->base.head.backing;
        result = replace(context, image, r, body, how);
        stw_resource_unlock(&image->base);
        if (result == STOW_OK)
            unwanted = old;
    }
    stw_backing_retire(context, unwanted);
    return result;
}

static stow_result resize(stow_context *context, reshaping *r, uint32_t width, uint32_t height)
{
    stow_image_desc *desc = &r->recipe.desc;
    const VkExtent3D extent = {width, stw_or_default32(height, 1), r->recipe.whole_extent.depth};
    const bool smaller = (double)extent.width * extent.height * extent.depth <
                         (double)desc->width * desc->height * desc->depth;
    desc->width = extent.width;
    desc->height = extent.height;
    desc->depth = extent.depth;
    desc->mip_count =
        stw_or_default32((uint32_t)stw_min(r->recipe.asked_mips, stow_mip_count(extent)), 1);
    r->recipe.whole_extent = extent;
    r->recipe.first_mip = 0;

    stw_image_body *body = NULL;
    stow_result result = stw_check_image_desc(context, desc);
    if (result == STOW_OK)
        result = create_successor(context, r, smaller, &body);
    return result == STOW_OK ? install(context, r, body, STW_DISCARD_CONTENTS) : result;
}

stow_result stow_image_resize(stow_context *context, stow_image image, uint32_t width,
                              uint32_t height)
{
    reshaping r;
    stow_result result = begin_reshaping(context, image, &r);
    if (result == STOW_OK)
        result = resize(context, &r, width, height);
    stw_release_string(&context->host, r.name);
    return result;
}

static stow_result change_mips(stow_context *context, reshaping *r, uint32_t first_mip,
                               const stow_upload_desc *top)
{
    stow_image_desc *desc = &r->recipe.desc;
    const uint32_t chain = r->first_mip + desc->mip_count;
    const uint32_t added = (uint32_t)stw_excess(r->first_mip, first_mip);
    if (!stw_can_copy_image(desc))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "an image that cannot be copied cannot start at another mip");
    if (first_mip >= chain || (added && !top))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a texture that has mips %u to %u cannot start at %u%s", r->first_mip,
                        chain - 1, first_mip, added ? " without their data" : "");
    if (first_mip == r->first_mip)
        return STOW_OK;
    stw_start_at_mip(&r->recipe, first_mip);
    r->must_not_wait = top && top->flags & STOW_UPLOAD_NO_WAIT;

    stw_image_body *body;
    stow_result result = create_successor(context, r, !added, &body);
    if (result != STOW_OK)
        return result;
    if (added) {
        /* The mips that stay arrive on the main queue, and a repeated call has another body. */
        stow_upload_desc data = *top;
        data.flags &= ~(stow_upload_flags)STOW_UPLOAD_BACKGROUND;
        data.progress = NULL;
        /* While changes pile up, a body that the host has not written can yet be done without. */
        result = r->awaits_move ? stw_fill_image(context, &body->backing, added, &data, NULL, false)
                                : stw_write_new_mips(context, body, added, &data, false);
    }
    if (result == STOW_OK)
        return install(context, r, body, STW_KEEP_CONTENTS);
    stw_backing_retire(context, &body->backing.base);
    return result;
}

stow_result stow_texture_set_first_mip(stow_context *context, stow_image texture,
                                       uint32_t first_mip, const stow_upload_desc *top)
{
    stow_result result = top ? stw_check_upload_flags(context, top->flags) : STOW_OK;
    if (result != STOW_OK)
        return result;
    reshaping r;
    result = begin_reshaping(context, texture, &r);
    if (result == STOW_OK)
        result = change_mips(context, &r, first_mip, top);
    stw_release_string(&context->host, r.name);
    return result;
}
