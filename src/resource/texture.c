/* Textures and render targets: images with their usual trimmings. */
#include "resource/bindless.h"
#include "resource/host_copy.h"
#include "resource/image.h"
#include "resource/image_body.h"
#include "resource/sampler.h"
#include "vulkan/names.h"

VkFormatFeatureFlags stow_get_format_features(stow_context *context, VkFormat format)
{
    return stw_require_functions(context) == STOW_OK ? stw_format_features(context, format) : 0;
}

static bool has_data(const stow_texture_desc *texture)
{
    return texture->data || texture->read;
}

static stow_result resolve_texture(stow_context *context, const stow_texture_desc *texture,
                                   stw_image_recipe *recipe)
{
    if ((uint32_t)texture->color_space > STOW_COLOR_SPACE_LINEAR)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a texture's color_space is unknown");
    if ((uint32_t)texture->mips > STOW_MIPS_GENERATE)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a texture's `mips` is unknown");
    if (texture->data && texture->read)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a texture has `data` or `read`, not both");
    stow_image_desc desc = texture->image;
    desc.usage |= VK_IMAGE_USAGE_SAMPLED_BIT;
    if (texture->mips == STOW_MIPS_GENERATE && !desc.mip_count)
        desc.mip_count = STOW_ALL_MIPS;
    if (texture->color_space == STOW_COLOR_SPACE_LINEAR && stow_format_to_unorm(desc.format))
        desc.format = stow_format_to_unorm(desc.format);
    if (texture->color_space == STOW_COLOR_SPACE_SRGB) {
        desc.format = stow_format_to_srgb(desc.format);
        if (!desc.format)
            return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                            "%s has no sRGB counterpart", stw_format_name(texture->image.format));
    }
    const stow_result result = stw_resolve_image_desc(context, &desc, texture->bindless, recipe);
    if (result != STOW_OK)
        return result;
    if (texture->first_mip >= recipe->desc.mip_count)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "texture \"%.200s\" cannot start at mip %u: its last %smip is %u",
                        stw_name_or_unnamed(desc.memory.name), texture->first_mip,
                        has_data(texture) && texture->mips == STOW_MIPS_SUPPLIED ? "supplied " : "",
                        recipe->desc.mip_count - 1);
    stw_start_at_mip(recipe, texture->first_mip);
    return STOW_OK;
}

/* On failure nothing is left. */
static stow_result create_filled_body(stow_context *context, const stow_texture_desc *texture,
                                      const stw_image_recipe *recipe, stw_image_body **body)
{
    const stow_image_desc *desc = &recipe->desc;
    const bool generates = texture->mips == STOW_MIPS_GENERATE && desc->mip_count > 1;
    VkFilter filter = VK_FILTER_LINEAR;
    stow_result result =
        generates ? stw_choose_mip_filter(context, desc->format, &filter) : STOW_OK;
    if (result == STOW_OK)
        result = stw_body_create(context, recipe, (stow_image_state){.layout = desc->layout}, body);
    if (result != STOW_OK)
        return result;
    const stow_upload_desc data = {
        .data = texture->data, .size = texture->size, .flags = texture->upload_flags};
    const uint32_t mip_count = generates ? 1 : desc->mip_count;
    const stw_reader reader = {texture->read, texture->read_user};
    if (texture->read)
        result = stw_fill_image(context, &(*body)->backing, mip_count, &data, &reader, generates);
    else
        result = stw_write_new_mips(context, *body, mip_count, &data, generates);
    if (result == STOW_OK && generates)
        result = stw_fill_later_mips(context, &(*body)->backing, filter);
    if (result != STOW_OK)
        stw_backing_retire(context, &(*body)->backing.base);
    return result;
}

static stow_result create_texture(stow_context *context, const stow_texture_desc *desc,
                                  stow_image *texture)
{
    *texture = (stow_image){0};
    stw_image_recipe recipe;
    VkSampler sampler = VK_NULL_HANDLE;
    stow_result result = stw_check_upload_flags(context, desc->upload_flags);
    if (result == STOW_OK)
        result = resolve_texture(context, desc, &recipe);
    if (result == STOW_OK)
        result = stw_sampler_for(context, recipe.desc.format, desc->sampler, &sampler);
    if (result != STOW_OK)
        return result;
    if (!has_data(desc))
        return stw_image_create_empty(context, &recipe, sampler, desc->bindless, texture);
    stw_image_body *body = NULL;
    result = create_filled_body(context, desc, &recipe, &body);
    if (result != STOW_OK)
        return result;
    return stw_image_publish(context, &recipe, body, sampler, desc->bindless, texture);
}

stow_result stow_texture_create(stow_context *context, const stow_texture_desc *desc,
                                stow_image *texture)
{
    if (!desc->placeholder.id)
        return create_texture(context, desc, texture);
    stow_texture_desc entered = *desc;
    entered.bindless = true;
    stow_result result = create_texture(context, &entered, texture);
    if (result == STOW_OK)
        result =
            stw_bindless_show_placeholder(context, *texture, desc->placeholder, has_data(desc));
    if (result != STOW_OK) {
        stow_image_destroy(context, *texture);
        *texture = (stow_image){0};
    }
    return result;
}

stow_result stw_resolve_target(stow_context *context, const stow_image_desc *desc, bool attaches,
                               stw_image_recipe *recipe, VkSampler *sampler)
{
    stow_format_info format;
    stow_format_get_info(desc->format, &format);
    stow_image_desc image = *desc;
    image.usage = stw_or_default32(image.usage, VK_IMAGE_USAGE_SAMPLED_BIT);
    if (attaches)
        image.usage |= format.aspects & VK_IMAGE_ASPECT_COLOR_BIT
                           ? VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT
                           : VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT;
    stow_result result = stw_require_functions(context);
    /* Some depth formats can be rendered to and not sampled. */
    if (result == STOW_OK && !desc->usage && format.aspects &&
        !(stw_format_features(context, image.format) & VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT))
        image.usage &= ~(VkImageUsageFlags)VK_IMAGE_USAGE_SAMPLED_BIT;
    if (result == STOW_OK)
        result = stw_resolve_image_desc(context, &image, false, recipe);

    const VkSamplerAddressMode clamp = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE;
    *sampler = VK_NULL_HANDLE;
    if (result == STOW_OK && image.usage & VK_IMAGE_USAGE_SAMPLED_BIT)
        result = stw_sampler_for(
            context, image.format,
            (stow_sampler_desc){.address_u = clamp, .address_v = clamp, .address_w = clamp},
            sampler);
    return result;
}

stow_result stow_target_create(stow_context *context, const stow_image_desc *desc,
                               stow_image *target)
{
    *target = (stow_image){0};
    stw_image_recipe recipe;
    VkSampler sampler;
    const stow_result result = stw_resolve_target(context, desc, true, &recipe, &sampler);
    if (result != STOW_OK)
        return result;
    return stw_image_create_empty(context, &recipe, sampler, false, target);
}
