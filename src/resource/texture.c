/* Textures and render targets: images with their usual trimmings. */
#include "memory/memory.h"
#include "resource/host_copy.h"
#include "resource/image.h"
#include "resource/image_body.h"
#include "timeline/progress.h"
#include "transfer/commands.h"
#include "transfer/commit.h"
#include "transfer/region.h"
#include "transfer/upload.h"

VkFormatFeatureFlags stow_get_format_features(stow_context *context, VkFormat format)
{
    return stw_require_functions(context) == STOW_OK ? stw_format_features(context, format) : 0;
}

static stow_result sampler_for(stow_context *context, VkFormat format, stow_sampler_desc desc,
                               VkSampler *sampler)
{
    /* Comparing samplers may filter depth whatever the format's features say. */
    if (!desc.compare &&
        !(stw_format_features(context, format) & VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT))
        desc.filter = STOW_FILTER_NEAREST;
    return stow_sampler_get(context, &desc, sampler);
}

static uint32_t asked_mips(const stow_texture_desc *texture)
{
    const bool all = texture->mips == STOW_MIPS_GENERATE && !texture->image.mip_count;
    return all ? STOW_ALL_MIPS : texture->image.mip_count;
}

static stow_result resolve_texture(stow_context *context, const stow_texture_desc *texture,
                                   stow_image_desc *desc)
{
    *desc = texture->image;
    desc->usage |= VK_IMAGE_USAGE_SAMPLED_BIT;
    desc->mip_count = asked_mips(texture);
    if (texture->color_space == STOW_COLOR_SPACE_LINEAR && stow_format_to_unorm(desc->format))
        desc->format = stow_format_to_unorm(desc->format);
    if (texture->color_space == STOW_COLOR_SPACE_SRGB) {
        desc->format = stow_format_to_srgb(desc->format);
        if (!desc->format)
            return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                            "VkFormat %d has no sRGB counterpart", (int)texture->image.format);
    }
    if ((uint32_t)texture->color_space > STOW_COLOR_SPACE_LINEAR ||
        (uint32_t)texture->mips > STOW_MIPS_GENERATE)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a texture's color_space or mips is unknown");
    desc->memory.flags |= texture->bindless ? STW_ALLOCATION_OWNED : 0;
    const stow_result result = stw_resolve_image_desc(context, desc);
    if (result != STOW_OK)
        return result;
    if (texture->first_mip >= desc->mip_count)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "texture \"%.200s\" cannot start at mip %u: its last %smip is %u",
                        stw_name_or_unnamed(desc->memory.name), texture->first_mip,
                        texture->data && texture->mips == STOW_MIPS_SUPPLIED ? "supplied " : "",
                        desc->mip_count - 1);
    const VkExtent3D extent =
        stow_mip_extent((VkExtent3D){desc->width, desc->height, desc->depth}, texture->first_mip);
    desc->width = extent.width;
    desc->height = extent.height;
    desc->depth = extent.depth;
    desc->mip_count -= texture->first_mip;
    return STOW_OK;
}

/* Gives a layout to the mips that an upload of the first does not speak for. */
static stow_result settle_later_mips(stow_context *context, const stw_transfer *upload,
                                     bool background)
{
    stw_transfer later = {.op = stw_first_op(STW_OP_TRANSITION, &upload->op.image),
                          .image = upload->image,
                          .background = background};
    later.op.range.baseMipLevel = 1;
    later.op.range.levelCount--;
    if (background) {
        later.op.rests_after = false;
        later.op.after.layout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    }
    return stw_commit(context, &later, NULL);
}

static stow_result stage(stow_context *context, stw_transfer upload, const stow_upload_desc *data,
                         bool concurrent, bool has_later_mips)
{
    upload.op.rests_before = false;
    upload.background = stw_suits_background(context, &upload.op, data->flags);
    /* The transfer queue hands over the whole image, in one layout. */
    const stow_result result =
        upload.background && has_later_mips ? settle_later_mips(context, &upload, true) : STOW_OK;
    return result == STOW_OK ? stw_upload_image(context, &upload, data, concurrent, NULL) : result;
}

static stow_result fill(stow_context *context, const stow_texture_desc *texture,
                        const stow_image_desc *desc, const VkFilter *mip_filter, stow_image image)
{
    stw_transfer upload;
    stow_result result = stw_resolve_image_region(
        context, &(stow_image_region){.image = image, .mip_count = mip_filter ? 1 : 0},
        STW_OP_UPLOAD_IMAGE, false, &upload);
    if (result != STOW_OK)
        return result;
    const stow_upload_desc data = {
        .data = texture->data, .size = texture->size, .flags = texture->upload_flags};
    result = stw_write_on_host(context, &upload, &data);
    if (result == STOW_ERROR_NO_SPACE)
        result = stage(context, upload, &data, desc->concurrent, mip_filter);
    if (result != STOW_OK || !mip_filter)
        return result;

    stw_transfer blits = {.op = stw_first_op(STW_OP_GENERATE_MIPS, &upload.op.image),
                          .image = image};
    blits.op.rests_before = true;
    blits.op.with.filter = *mip_filter;
    result = settle_later_mips(context, &upload, false);
    return result == STOW_OK ? stw_commit(context, &blits, NULL) : result;
}

stow_result stow_texture_create(stow_context *context, const stow_texture_desc *desc,
                                stow_image *texture)
{
    *texture = (stow_image){0};
    stow_image_desc image;
    VkSampler sampler = VK_NULL_HANDLE;
    stow_result result = stw_check_allocation_flags(context, desc->image.memory.flags);
    if (result == STOW_OK)
        result = stw_check_upload_flags(context, desc->upload_flags);
    if (result == STOW_OK)
        result = resolve_texture(context, desc, &image);
    if (result == STOW_OK)
        result = sampler_for(context, image.format, desc->sampler, &sampler);
    if (result != STOW_OK)
        return result;
    if (!desc->data) {
        result = stw_image_create_empty(context, &image, asked_mips(desc), sampler, texture);
        return result == STOW_OK ? stw_image_finish(context, &image, desc, texture) : result;
    }

    const bool generates = desc->mips == STOW_MIPS_GENERATE && image.mip_count > 1;
    VkFilter filter = VK_FILTER_LINEAR;
    if (generates)
        result = stw_choose_mip_filter(context, image.format, &filter);
    if (result == STOW_OK)
        result = stw_image_create_bare(context, &image, asked_mips(desc), sampler,
                                       (stow_allocation){0}, texture);
    if (result == STOW_OK)
        result = fill(context, desc, &image, generates ? &filter : NULL, *texture);
    if (result == STOW_OK)
        return stw_image_finish(context, &image, desc, texture);
    stw_image_discard(context, texture);
    return result;
}

stow_result stow_target_create(stow_context *context, const stow_image_desc *desc,
                               stow_image *target)
{
    *target = (stow_image){0};
    stow_format_info format;
    stow_format_get_info(desc->format, &format);
    stow_image_desc image = *desc;
    image.usage =
        stw_or_default32(image.usage, VK_IMAGE_USAGE_SAMPLED_BIT) |
        (format.aspects & VK_IMAGE_ASPECT_COLOR_BIT ? VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT
                                                    : VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT);
    stow_result result = stw_require_functions(context);
    if (result == STOW_OK)
        result = stw_check_allocation_flags(context, desc->memory.flags);
    /* Some depth formats can be rendered to and not sampled. */
    if (result == STOW_OK && !desc->usage && format.aspects &&
        !(stw_format_features(context, image.format) & VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT))
        image.usage &= ~(VkImageUsageFlags)VK_IMAGE_USAGE_SAMPLED_BIT;
    if (result == STOW_OK)
        result = stw_resolve_image_desc(context, &image);

    const VkSamplerAddressMode clamp = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE;
    VkSampler sampler = VK_NULL_HANDLE;
    if (result == STOW_OK && image.usage & VK_IMAGE_USAGE_SAMPLED_BIT)
        result = sampler_for(
            context, image.format,
            (stow_sampler_desc){.address_u = clamp, .address_v = clamp, .address_w = clamp},
            &sampler);
    if (result == STOW_OK)
        result = stw_image_create_empty(context, &image, desc->mip_count, sampler, target);
    return result == STOW_OK ? stw_image_finish(context, &image, NULL, target) : result;
}
