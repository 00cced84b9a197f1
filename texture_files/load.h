/* One file being loaded, and what the readers of each kind share. */
#ifndef STW_TEXTURE_FILES_LOAD_H
#define STW_TEXTURE_FILES_LOAD_H

#include "base/bits.h"
#include "base/host.h"

#include <stowage/format.h>
#include <stowage/texture_file.h>
#include <string.h>

typedef struct stw_texture_load {
    /* With its defaults resolved. */
    stow_texture_file_desc desc;
    const uint8_t *bytes;
    size_t size;
    /* NULL unless `bytes` may be only the file's head; see source.h. */
    struct stw_texture_source *source;
    /* Such as "PNG", once known. */
    const char *kind;
    /* Starts as one texel, one layer and one mip. */
    stow_texture_file *file;
} stw_texture_load;

/* Each is called once the file's signature has matched. */
stow_result stw_read_dds(stw_texture_load *load);
stow_result stw_read_hdr(stw_texture_load *load);
stow_result stw_read_jpeg(stw_texture_load *load);
stow_result stw_read_ktx2(stw_texture_load *load);
stow_result stw_read_png(stw_texture_load *load);
stow_result stw_read_tga(stw_texture_load *load);
/* TGA has no signature: whether the header makes sense as one. */
bool stw_looks_like_tga(const stw_texture_load *load);

/* Logs the cause after the file's name: as a warning if `result` is STOW_OK. */
STW_PRINTF(3, 4)
void stw_texture_report(const stw_texture_load *load, stow_result result, const char *format, ...);

#define stw_texture_fail(load, result, ...) (stw_texture_report(load, result, __VA_ARGS__), result)
/* The first of the arguments after `load` is a string literal. */
#define stw_texture_corrupt(load, ...)                                                             \
    stw_texture_fail(load, STOW_ERROR_BAD_DATA, "corrupt: " __VA_ARGS__)
#define stw_texture_unsupported(load, ...)                                                         \
    stw_texture_fail(load, STOW_ERROR_UNSUPPORTED, "not supported: " __VA_ARGS__)
#define stw_texture_truncated(load, part)                                                          \
    stw_texture_fail(load, STOW_ERROR_BAD_DATA, "truncated: it ends after %llu bytes, within %s",  \
                     (unsigned long long)(load)->size, part)
#define stw_texture_out_of_memory(load)                                                            \
    stw_texture_fail(load, STOW_ERROR_OUT_OF_HOST_MEMORY, "out of host memory")

/* Checks the file's format, extent, layers and mips against Vulkan's rules, the limits and the
 * device, and sets its size. Sizes derived from them cannot overflow after this. */
stow_result stw_texture_check_shape(stw_texture_load *load);
/* Allocates the data of a checked shape. */
stow_result stw_texture_allocate(stw_texture_load *load);

/* Host memory that remembers its size, for decoders that free without it. Release accepts NULL. */
void *stw_sized_alloc(const stow_host *host, size_t size);
void stw_sized_release(const stow_host *host, void *memory);

#define STW_FILTERED_SAMPLING                                                                      \
    (VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT | VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT)

static inline bool stw_device_can(stow_context *context, VkFormat format,
                                  VkFormatFeatureFlags features)
{
    return (stow_get_format_features(context, format) & features) == features;
}

static inline VkExtent3D stw_texture_extent(const stow_texture_file *file, uint32_t mip)
{
    return stow_mip_extent((VkExtent3D){file->width, file->height, file->depth}, mip);
}

typedef enum stw_color_space {
    STW_COLOR_SPACE_UNSTATED,
    STW_COLOR_SPACE_LINEAR,
    STW_COLOR_SPACE_SRGB
} stw_color_space;

/* Weighs what the file states against what the caller asked for. */
bool stw_texture_is_srgb(const stw_texture_load *load, stw_color_space stated);
/* The sRGB or UNORM twin of `format`, or itself if it has none. */
VkFormat stw_format_in_color_space(VkFormat format, bool srgb);
/* From four of the letters r, g, b, a, 0 and 1. False if there is another. */
bool stw_parse_swizzle(const char *letters, VkComponentMapping *components);

/* Whether the file has these bytes. */
static inline bool stw_texture_has(const stw_texture_load *load, uint64_t offset, uint64_t size)
{
    return stw_range_fits(offset, size, load->size);
}

static inline uint32_t stw_le16(const uint8_t *at)
{
    return at[0] | (uint32_t)at[1] << 8;
}

static inline uint32_t stw_le32(const uint8_t *at)
{
    return stw_le16(at) | stw_le16(at + 2) << 16;
}

static inline uint64_t stw_le64(const uint8_t *at)
{
    return stw_le32(at) | (uint64_t)stw_le32(at + 4) << 32;
}

static inline uint32_t stw_be16(const uint8_t *at)
{
    return (uint32_t)at[0] << 8 | at[1];
}

static inline uint32_t stw_be32(const uint8_t *at)
{
    return stw_be16(at) << 16 | stw_be16(at + 2);
}

/* A four-character code, fit for a message. */
static inline const char *stw_printable_code(const uint8_t *code, char text[5])
{
    for (int i = 0; i < 4; i++)
        text[i] = (char)(code[i] >= ' ' && code[i] <= '~' ? code[i] : '?');
    text[4] = '\0';
    return text;
}

#endif
