#include "load.h"

#include "source.h"
#include "vulkan/names.h"

#include <stdarg.h>
#include <stdio.h>

/* What headers, metadata and unlucky compression may add to a file. */
#define FILE_OVERHEAD STOW_MIB(16)

#define SIGNATURE(text) text, sizeof(text) - 1

/* Kinds without a reader are here so that the message can say what the file is. */
static const struct {
    const char *name;
    const char *signature;
    size_t signature_size;
    stow_result (*read)(stw_texture_load *load);
} kinds[] = {
    {"PNG", SIGNATURE("\x89PNG"), stw_read_png},
    {"JPEG", SIGNATURE("\xFF\xD8\xFF"), stw_read_jpeg},
    {"HDR", SIGNATURE("#?"), stw_read_hdr},
    {"DDS", SIGNATURE("DDS "), stw_read_dds},
    {"KTX2", SIGNATURE("\xABKTX 20"), stw_read_ktx2},
    {"KTX 1", SIGNATURE("\xABKTX 11"), NULL},
    {".basis", SIGNATURE("sB\x13\0"), NULL},
    {".astc", SIGNATURE("\x13\xAB\xA1\x5C"), NULL},
    {"BMP", SIGNATURE("BM"), NULL},
    {"GIF", SIGNATURE("GIF8"), NULL},
    {"WebP or other RIFF", SIGNATURE("RIFF"), NULL},
    {"OpenEXR", SIGNATURE("v/1\x01"), NULL},
    {"TIFF", SIGNATURE("II*\0"), NULL},
    {"TIFF", SIGNATURE("MM\0*"), NULL},
    {"Photoshop", SIGNATURE("8BPS"), NULL},
    {"Git LFS pointer", SIGNATURE("version https://git-lfs"), NULL},
};

void stw_texture_report(const stw_texture_load *load, stow_result result, const char *format, ...)
{
    enum {
        LONGEST_NAME = 700
    };
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    /* A long path loses its start, so that the message keeps the file's name and the cause. */
    const char *name = load->desc.path ? load->desc.path : "(in memory)";
    name += stw_excess(strlen(name), LONGEST_NAME);
    stw_report(&load->desc.host, result == STOW_OK ? STOW_LOG_WARNING : STOW_LOG_ERROR, result,
               "%s file \"%s\": %s", load->kind, name, cause);
}

stow_result stw_texture_check_shape(stw_texture_load *load)
{
    stow_texture_file *file = load->file;
    const VkExtent3D extent = {file->width, file->height, file->depth};
    if (!extent.width || !extent.height || !extent.depth)
        return stw_texture_corrupt(load, "its extent is %u x %u x %u", extent.width, extent.height,
                                   extent.depth);
    if (stw_max(extent.width, stw_max(extent.height, extent.depth)) > load->desc.max_side)
        return stw_texture_fail(load, STOW_ERROR_OVER_LIMIT,
                                "too large: %u x %u x %u texels, and max_side is %u", extent.width,
                                extent.height, extent.depth, load->desc.max_side);
    if (file->layer_count > STOW_TEXTURE_FILE_MAX_LAYERS)
        return stw_texture_fail(load, STOW_ERROR_OVER_LIMIT,
                                "too large: %u layers, and the limit is %u", file->layer_count,
                                STOW_TEXTURE_FILE_MAX_LAYERS);
    if (file->cube && (extent.width != extent.height || extent.depth > 1))
        return stw_texture_corrupt(load, "a cube's faces are %u x %u x %u", extent.width,
                                   extent.height, extent.depth);
    if (extent.depth > 1 && file->layer_count > 1)
        return stw_texture_unsupported(load, "Vulkan has no arrays of 3D images");
    if (file->mip_count > stow_mip_count(extent))
        return stw_texture_corrupt(load, "%u mips, where a full chain has %u", file->mip_count,
                                   stow_mip_count(extent));

    uint64_t total = 0;
    for (uint32_t mip = 0; mip < file->mip_count; mip++) {
        const uint64_t size = stow_format_region_size(
            file->format, 0, stw_texture_extent(file, mip), file->layer_count);
        if (!size || !stw_range_fits(total, size, load->desc.max_size))
            return stw_texture_fail(
                load, STOW_ERROR_OVER_LIMIT,
                "too large: %u x %u x %u texels in %u layers take more than max_size, %llu bytes",
                extent.width, extent.height, extent.depth, file->layer_count,
                (unsigned long long)load->desc.max_size);
        total += size;
    }
    file->size = (size_t)total;

    stow_context *context = load->desc.context;
    if (context && !stw_device_can(context, file->format, VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT))
        return stw_texture_unsupported(load, "the device cannot sample %s",
                                       stw_format_name(file->format));
    return STOW_OK;
}

stow_result stw_texture_allocate(stw_texture_load *load)
{
    load->file->data = stw_alloc(&load->desc.host, load->file->size);
    return load->file->data ? STOW_OK : stw_texture_out_of_memory(load);
}

/* Holds a block's size, and keeps what follows aligned. */
enum {
    SIZE_PREFIX = 16
};

void *stw_sized_alloc(const stow_host *host, size_t size)
{
    const size_t total = size + SIZE_PREFIX;
    uint8_t *block = stw_alloc(host, total);
    if (!block)
        return NULL;
    memcpy(block, &total, sizeof total);
    return block + SIZE_PREFIX;
}

void stw_sized_release(const stow_host *host, void *memory)
{
    if (!memory)
        return;
    uint8_t *block = (uint8_t *)memory - SIZE_PREFIX;
    size_t total;
    memcpy(&total, block, sizeof total);
    stw_release(host, block, total);
}

bool stw_texture_is_srgb(const stw_texture_load *load, stw_color_space stated)
{
    if (stated == STW_COLOR_SPACE_UNSTATED || load->desc.ignore_file_color_space)
        return !load->desc.linear;
    return stated == STW_COLOR_SPACE_SRGB;
}

VkFormat stw_format_in_color_space(VkFormat format, bool srgb)
{
    const VkFormat twin = srgb ? stow_format_to_srgb(format) : stow_format_to_unorm(format);
    return twin ? twin : format;
}

bool stw_parse_swizzle(const char *letters, VkComponentMapping *components)
{
    /* In the order of VkComponentSwizzle. */
    static const char known[] = "01rgba";
    VkComponentSwizzle swizzles[4];
    for (int i = 0; i < 4; i++) {
        const char *found = memchr(known, letters[i], sizeof known - 1);
        if (!found)
            return false;
        swizzles[i] = letters[i] == "rgba"[i]
                          ? VK_COMPONENT_SWIZZLE_IDENTITY
                          : (VkComponentSwizzle)(VK_COMPONENT_SWIZZLE_ZERO + (found - known));
    }
    *components = (VkComponentMapping){swizzles[0], swizzles[1], swizzles[2], swizzles[3]};
    return true;
}

static stow_result read_by_content(stw_texture_load *load)
{
    if (!load->size)
        return stw_texture_fail(load, STOW_ERROR_BAD_DATA, "it is empty");
    for (size_t i = 0; i < STW_COUNT_OF(kinds); i++) {
        if (load->size < kinds[i].signature_size ||
            memcmp(load->bytes, kinds[i].signature, kinds[i].signature_size) != 0)
            continue;
        load->kind = kinds[i].name;
        if (!kinds[i].read)
            return stw_texture_unsupported(load, "use PNG, JPEG, TGA, HDR, DDS or KTX2");
        const bool starts_from_head =
            kinds[i].read == stw_read_dds || kinds[i].read == stw_read_ktx2;
        const stow_result result = starts_from_head ? STOW_OK : stw_read_past_head(load);
        return result == STOW_OK ? kinds[i].read(load) : result;
    }
    const stow_result result = stw_read_past_head(load);
    if (result != STOW_OK)
        return result;
    if (!stw_looks_like_tga(load))
        return stw_texture_fail(load, STOW_ERROR_BAD_DATA,
                                "its %llu bytes are not PNG, JPEG, TGA, HDR, DDS or KTX2",
                                (unsigned long long)load->size);
    load->kind = "TGA";
    return stw_read_tga(load);
}

static stow_result read_source(stw_texture_load *load)
{
    if (load->bytes)
        return read_by_content(load);
    const uint64_t max_size = load->desc.max_size + FILE_OVERHEAD;
    if (load->source) {
        const stow_result result = stw_source_open(load, max_size);
        return result == STOW_OK ? read_by_content(load) : result;
    }
    const stow_host *host = &load->desc.host;
    stw_file_contents contents;
    stw_file_error error;
    if (!stw_file_read(host, load->desc.path, max_size, &contents, &error))
        return stw_file_fail(host, &error);
    load->bytes = contents.bytes;
    load->size = contents.size;
    const stow_result result = read_by_content(load);
    stw_file_release(host, &contents);
    return result;
}

static bool samples_unorm16(stow_context *context)
{
    return stw_device_can(context, VK_FORMAT_R16_UNORM, STW_FILTERED_SAMPLING) &&
           stw_device_can(context, VK_FORMAT_R16G16_UNORM, STW_FILTERED_SAMPLING) &&
           stw_device_can(context, VK_FORMAT_R16G16B16A16_UNORM, STW_FILTERED_SAMPLING);
}

stow_result stw_texture_file_load(uint32_t header_version, const stow_texture_file_desc *desc,
                                  stw_texture_source *source, stow_texture_file **file)
{
    if (file)
        *file = NULL;
    if (!desc)
        return stw_refuse_unlogged("stow_texture_file_load was given no descriptor");
    stow_result result = stw_host_check(&desc->host, header_version);
    if (result != STOW_OK)
        return result;
    if (!file || (!desc->bytes && (!desc->path || desc->size)))
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT,
                        "loading a texture file takes either a path or bytes with their size, and "
                        "a place for the result");

    stw_texture_load load = {.desc = *desc,
                             .bytes = desc->bytes,
                             .size = desc->size,
                             .source = source,
                             .kind = "texture"};
    load.desc.max_side =
        (uint32_t)stw_or_default(desc->max_side, STOW_TEXTURE_FILE_DEFAULT_MAX_SIDE);
    /* The ceiling keeps a small multiple of any size within 64 bits. */
    load.desc.max_size = stw_min(stw_or_default(desc->max_size, STOW_TEXTURE_FILE_DEFAULT_MAX_SIZE),
                                 stw_min(SIZE_MAX / 2, STOW_GIB(1024)));
    if (desc->context)
        load.desc.allow_unorm16 = samples_unorm16(desc->context);

    load.file = stw_alloc(&desc->host, sizeof *load.file);
    if (!load.file)
        return stw_texture_out_of_memory(&load);
    *load.file = (stow_texture_file){
        .width = 1, .height = 1, .depth = 1, .layer_count = 1, .mip_count = 1, .host = desc->host};
    result = read_source(&load);
    if (result == STOW_OK)
        *file = load.file;
    else
        stow_texture_file_destroy(load.file);
    return result;
}

stow_result stow_texture_file_load_versioned(uint32_t header_version,
                                             const stow_texture_file_desc *desc,
                                             stow_texture_file **file)
{
    return stw_texture_file_load(header_version, desc, NULL, file);
}

void stow_texture_file_destroy(stow_texture_file *file)
{
    if (!file)
        return;
    const stow_host host = file->host;
    stw_release(&host, file->data, file->size);
    stw_release(&host, file, sizeof *file);
}
