/* From a file to one of the context's textures. */
#include "color.h"
#include "source.h"

#define BLITS (VK_FORMAT_FEATURE_BLIT_SRC_BIT | VK_FORMAT_FEATURE_BLIT_DST_BIT)

static stow_image_kind kind_of(const stow_texture_file *file)
{
    if (file->cube)
        return file->array ? STOW_IMAGE_CUBE_ARRAY : STOW_IMAGE_CUBE;
    if (file->volume)
        return STOW_IMAGE_3D;
    return file->array ? STOW_IMAGE_ARRAY : STOW_IMAGE_AUTO;
}

static size_t size_of_mips_before(const stow_texture_file *file, uint32_t first_mip)
{
    uint64_t size = 0;
    for (uint32_t mip = 0; mip < first_mip && mip < file->mip_count; mip++)
        size += stow_format_region_size(file->format, 0, stw_texture_extent(file, mip),
                                        file->layer_count);
    return (size_t)stw_min(size, file->size);
}

/* `source` is NULL unless the texels are still there. */
static stow_result create(stow_context *context, const stow_texture_file *file,
                          stw_texture_source *source, stow_texture_desc whole, stow_image *texture)
{
    const bool wanted = file->wants_mips && stw_device_can(context, file->format, BLITS);
    const bool asked = whole.mips == STOW_MIPS_GENERATE &&
                       stw_device_can(context, file->format, BLITS | STW_FILTERED_SAMPLING);
    /* Generating starts from a mip in memory, so a later `first_mip` is left to be refused. */
    const bool generates = file->mip_count == 1 && (wanted || asked) && !whole.first_mip;
    whole.mips = generates ? STOW_MIPS_GENERATE : STOW_MIPS_SUPPLIED;
    const size_t skipped = size_of_mips_before(file, whole.first_mip);
    whole.data = source ? NULL : (const char *)file->data + skipped;
    whole.read = source ? stw_source_read : NULL;
    whole.read_user = source;
    if (source)
        source->first_mip = whole.first_mip;
    whole.size = file->size - skipped;

    stow_image_desc *image = &whole.image;
    image->format = file->format;
    image->components = file->components;
    image->width = file->width;
    image->height = file->height;
    image->depth = file->depth;
    image->layer_count = file->layer_count;
    image->mip_count = generates ? STOW_ALL_MIPS : file->mip_count;
    if (image->kind == STOW_IMAGE_AUTO)
        image->kind = kind_of(file);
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
        result = create(context, &shown, NULL, whole, texture);
    if (shown.data != file->data)
        stw_release(&shown.host, shown.data, shown.size);
    return result;
}

stow_result stow_texture_load_versioned(uint32_t header_version, stow_context *context,
                                        const stow_texture_file_desc *source,
                                        const stow_texture_desc *desc, stow_image *texture)
{
    *texture = (stow_image){0};
    if (!source)
        return stw_refuse_unlogged("stow_texture_load was given no source");
    /* Under another version the structs are not of the sizes that are copied here. */
    stow_result result = stw_host_check(&source->host, header_version);
    if (result != STOW_OK)
        return result;
    stow_texture_file_desc for_device = *source;
    for_device.context = context;
    if (desc && desc->color_space) {
        for_device.linear = desc->color_space == STOW_COLOR_SPACE_LINEAR;
        for_device.ignore_file_color_space = true;
    }
    stow_texture_file *file;
    stw_texture_source on_disk = {0};
    result = stw_texture_file_load(header_version, &for_device, &on_disk, &file);
    /* What was decoded no longer needs the bytes that it came from. */
    stw_file_release(&on_disk.host, &on_disk.all);

    stow_texture_desc named = desc ? *desc : (stow_texture_desc){0};
    if (!named.image.memory.name)
        named.image.memory.name = source->path;
    if (result == STOW_OK && file->data)
        result = stow_texture_create_from_file(context, file, &named, texture);
    else if (result == STOW_OK)
        result = create(context, file, &on_disk, named, texture);
    stw_source_close(&on_disk);
    stow_texture_file_destroy(file);
    return result;
}
