#include "color.h"

typedef enum sample_type {
    UNORM16,
    FLOAT32,
    HALF,
    SAMPLE_TYPES
} sample_type;

/* What a 16-bit picture of 1, 2 or 4 channels is decoded to. */
static const VkFormat deep_formats[SAMPLE_TYPES][3] = {
    {VK_FORMAT_R16_UNORM, VK_FORMAT_R16G16_UNORM, VK_FORMAT_R16G16B16A16_UNORM},
    {VK_FORMAT_R32_SFLOAT, VK_FORMAT_R32G32_SFLOAT, VK_FORMAT_R32G32B32A32_SFLOAT},
    {VK_FORMAT_R16_SFLOAT, VK_FORMAT_R16G16_SFLOAT, VK_FORMAT_R16G16B16A16_SFLOAT}};

/* The caller may have changed the texels to anything, NaN included. */
static float saturate(float value)
{
    return fminf(fmaxf(value, 0), 1);
}

static float value_of(uint16_t code, sample_type type)
{
    if (type != HALF)
        return (float)code / UINT16_MAX;
    const int exponent = code >> 10 & 0x1F;
    const float size = exponent ? ldexpf((float)((code & 0x3FF) | 0x400), exponent - 25)
                                : ldexpf((float)(code & 0x3FF), -24);
    return code & 0x8000 ? 0 : saturate(size);
}

static float linear_to_srgb(float value)
{
    return value <= 0.0031308F ? value * 12.92F : 1.055F * powf(value, 1 / 2.4F) - 0.055F;
}

static stow_result fail_to_convert(const stow_texture_file *file)
{
    return stw_fail_host_memory(&file->host, "changing a texture file's colour space");
}

static stow_result convert_deep(stow_texture_file *file, sample_type type, uint32_t channels,
                                bool srgb)
{
    const size_t samples = file->size / (type == FLOAT32 ? sizeof(float) : sizeof(uint16_t));
    /* The result for each code met so far, or zero. */
    uint16_t *halves = stw_alloc(&file->host, STW_HALVES_SIZE);
    uint16_t *to = halves ? stw_alloc(&file->host, samples * sizeof *to) : NULL;
    const size_t last = channels - 1;
    for (size_t i = 0; to && i < samples; i++) {
        const uint16_t code =
            type == FLOAT32
                ? (uint16_t)lrintf(saturate(((const float *)file->data)[i]) * UINT16_MAX)
                : ((const uint16_t *)file->data)[i];
        const bool is_alpha = last && (i & last) == last;
        if (!is_alpha && !halves[code]) {
            const float value = value_of(code, type);
            halves[code] = stw_to_half(srgb ? stw_srgb_to_linear(value) : linear_to_srgb(value));
        }
        to[i] = is_alpha ? stw_to_half(value_of(code, type)) : halves[code];
    }
    stw_release(&file->host, halves, STW_HALVES_SIZE);
    if (!to)
        return fail_to_convert(file);
    file->format = deep_formats[HALF][channels / 2];
    file->data = to;
    file->size = samples * sizeof *to;
    return STOW_OK;
}

/* 1 for 8-bit grey, 2 for that with alpha, and otherwise zero. */
static uint32_t grey_channels(const stow_texture_file *file)
{
    const bool has_alpha = file->format == VK_FORMAT_R8G8_UNORM;
    VkComponentMapping grey;
    stw_parse_swizzle(has_alpha ? "rrrg" : "rrr1", &grey);
    if ((!has_alpha && file->format != VK_FORMAT_R8_UNORM) ||
        memcmp(&file->components, &grey, sizeof grey) != 0)
        return 0;
    return has_alpha ? 2 : 1;
}

/* Vulkan does not promise R8_SRGB, and R8G8_SRGB would apply the curve to alpha. */
static stow_result widen_grey(stow_texture_file *file, uint32_t channels)
{
    const size_t texels = file->size / channels;
    uint8_t *to = texels <= SIZE_MAX / 4 ? stw_alloc(&file->host, texels * 4) : NULL;
    if (!to)
        return fail_to_convert(file);
    const uint8_t *from = file->data;
    for (size_t i = 0; i < texels; i++, from += channels) {
        memset(to + i * 4, from[0], 3);
        to[i * 4 + 3] = channels == 2 ? from[1] : UINT8_MAX;
    }
    file->format = VK_FORMAT_R8G8B8A8_SRGB;
    file->components = (VkComponentMapping){0};
    file->data = to;
    file->size = texels * 4;
    return STOW_OK;
}

bool stw_may_recolor_texels(const stow_texture_file *file)
{
    return grey_channels(file) || file->decoded_as;
}

stow_result stw_texture_recolor(stow_texture_file *file, stow_color_space *space)
{
    const bool srgb = *space == STOW_COLOR_SPACE_SRGB;
    const uint32_t grey = srgb ? grey_channels(file) : 0;
    if (grey)
        return widen_grey(file, grey);
    if (!file->decoded_as || (!srgb && *space != STOW_COLOR_SPACE_LINEAR))
        return STOW_OK;
    const bool differs = file->decoded_as != *space;
    *space = STOW_COLOR_SPACE_OF_FORMAT;
    for (uint32_t type = 0; differs && type < SAMPLE_TYPES; type++)
        for (uint32_t width = 0; width < STW_COUNT_OF(deep_formats[0]); width++)
            if (deep_formats[type][width] == file->format)
                return convert_deep(file, (sample_type)type, 1U << width, srgb);
    return STOW_OK;
}
