/* From a file to one of the context's textures. */
#include "color.h"

/* What generating mips takes. */
#define FILTERED_BLITS                                                                             \
    (VK_FORMAT_FEATURE_BLIT_SRC_BIT | VK_FORMAT_FEATURE_BLIT_DST_BIT |                             \
     VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT)

static bool device_can(stow_context *context, VkFormat format, VkFormatFeatureFlags features)
{
    return (stow_get_format_features(context, format) & features) == features;
}

static size_t size_of_mips_before(const stow_texture_file *file, uint32_t first_mip)
{
    uint64_t size = 0;
    for (uint32_t mip = 0; mip < first_mip && mip < file->mip_count; mip++)
        size += stow_format_region_size(file->format, 0, stw_texture_extent(file, mip),
                                        file->layer_count);
    return (size_t)stw_min(size, file->size);
}

static stow_result create(stow_context *context, const stow_texture_file *file,
                          stow_texture_desc whole, stow_image *texture)
{
    const bool asked =
        whole.mips == STOW_MIPS_GENERATE && device_can(context, file->format, FILTERED_BLITS);
    /* Generating starts from a mip in memory, so a later `first_mip` is left to be refused. */
    const bool generates = file->mip_count == 1 && (file->wants_mips || asked) && !whole.first_mip;
    whole.mips = generates ? STOW_MIPS_GENERATE : STOW_MIPS_SUPPLIED;
    const size_t skipped = size_of_mips_before(file, whole.first_mip);
    whole.data = (const char *)file->data + skipped;
    whole.size = file->size - skipped;

    stow_image_desc *image = &whole.image;
    image->format = file->format;
    image->components = file->components;
    image->width = file->width;
    image->height = file->height;
    image->depth = file->depth;
    image->layer_count = file->layer_count;
    image->mip_count = generates ? STOW_ALL_MIPS : file->mip_count;
    if (file->cube && image->kind == STOW_IMAGE_AUTO)
        image->kind = STOW_IMAGE_CUBE;
    return stow_texture_create(context, &whole, texture);
}

stow_result stow_texture_create_from_file(stow_context *context, const stow_texture_file *file,
                                          const stow_texture_desc *desc, stow_image *texture)
{
    *texture = (stow_image){0};
    stow_texture_desc whole = desc ? *desc : (stow_texture_desc){0};
    stow_texture_file shown = *file;
    stow_result result = stw_texture_recolor(&shown, &whole.color_space);
    if (result == STOW_OK)
        result = create(context, &shown, whole, texture);
    if (shown.data != file->data)
        stw_release(&shown.host, shown.data, shown.size);
    return result;
}

static bool samples_unorm16(stow_context *context)
{
    const VkFormatFeatureFlags needed =
        VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT | VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT;
    return device_can(context, VK_FORMAT_R16_UNORM, needed) &&
           device_can(context, VK_FORMAT_R16G16_UNORM, needed) &&
           device_can(context, VK_FORMAT_R16G16B16A16_UNORM, needed);
}

stow_result stow_texture_load_versioned(uint32_t header_version, stow_context *context,
                                        const stow_texture_file_desc *source,
                                        const stow_texture_desc *desc, stow_image *texture)
{
    *texture = (stow_image){0};
    if (!source)
        return STOW_ERROR_INVALID_ARGUMENT;
    /* Under another version the structs are not of the sizes that are copied here. */
    stow_result result = stw_host_check(&source->host, header_version);
    if (result != STOW_OK)
        return result;
    stw_texture_load load = {.desc = *source, .kind = "texture"};
    load.desc.allow_unorm16 = samples_unorm16(context);
    if (desc && desc->color_space) {
        load.desc.linear = desc->color_space == STOW_COLOR_SPACE_LINEAR;
        load.desc.ignore_file_color_space = true;
    }
    stow_texture_file *file;
    result = stow_texture_file_load_versioned(header_version, &load.desc, &file);
    if (result != STOW_OK)
        return result;

    stow_texture_desc named = desc ? *desc : (stow_texture_desc){0};
    if (!named.image.memory.name)
        named.image.memory.name = source->path;
    if (device_can(context, file->format, VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT))
        result = stow_texture_create_from_file(context, file, &named, texture);
    else
        result = stw_texture_unsupported(&load, "the device cannot sample VkFormat %d",
                                         (int)file->format);
    stow_texture_file_destroy(file);
    return result;
}
