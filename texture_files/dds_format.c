#include "dds_format.h"

/* Offsets in DDS_PIXELFORMAT, and in DDS_HEADER_DXT10. */
enum {
    FLAGS = 4,
    FOURCC = 8,
    BIT_COUNT = 12,
    MASKS = 16,
    ALPHA_MODE = 16
};

enum {
    FLAG_ALPHA_PIXELS = 0x1,
    FLAG_ALPHA_ONLY = 0x2,
    FLAG_FOURCC = 0x4,
    FLAG_PALETTED = 0x28,
    FLAG_RGB = 0x40,
    FLAG_YUV = 0x200,
    FLAG_LUMINANCE = 0x20000,
    FLAG_SIGNED = 0xC0000
};

/* NVIDIA's tools add these. */
#define FLAG_SRGB 0x40000000U
#define FLAG_NORMAL_MAP 0x80000000U

enum {
    ALPHA_MODE_BITS = 7,
    ALPHA_MODE_PREMULTIPLIED = 2
};

typedef struct known_format {
    VkFormat format;
    const char *swizzle;
    /* DXGI's typeless formats, which leave the colour space open. */
    bool typeless;
    /* The format has an sRGB twin, but these texels are never colour. */
    bool data;
    bool premultiplied;
    stw_masks masks;
} known_format;

/* clang-format off */
#define AS(name) {.format = VK_FORMAT_##name}
#define DATA(name, letters) {.format = VK_FORMAT_##name, .swizzle = (letters), .data = true}
#define SWIZZLED(name, letters) {.format = VK_FORMAT_##name, .swizzle = (letters)}
#define TYPELESS(name) {.format = VK_FORMAT_##name, .typeless = true}
#define WIDENED(r, g, b, a) \
    {.format = VK_FORMAT_R8G8B8A8_UNORM, .typeless = true, .masks = {2, {r, g, b, a}}}
#define WIDE(name) AS(name##_SFLOAT), AS(name##_UINT), AS(name##_SINT)
#define NARROW(name) AS(name##_UNORM), AS(name##_UINT), AS(name##_SNORM), AS(name##_SINT)
#define COLOR_BLOCKS(name) \
    TYPELESS(name##_UNORM_BLOCK), AS(name##_UNORM_BLOCK), AS(name##_SRGB_BLOCK)
#define DATA_BLOCKS(name) AS(name##_UNORM_BLOCK), AS(name##_UNORM_BLOCK), AS(name##_SNORM_BLOCK)
#define ASTC(sides, block) {"AS" sides, AS(ASTC_##block##_UNORM_BLOCK)}

/* By DXGI_FORMAT. Depth formats load as the colour format that Direct3D samples them through. */
static const known_format dxgi_formats[] = {
    [2] = WIDE(R32G32B32A32),
    [6] = WIDE(R32G32B32),
    [10] = AS(R16G16B16A16_SFLOAT), NARROW(R16G16B16A16),
    [16] = WIDE(R32G32),
    [23] = TYPELESS(A2B10G10R10_UNORM_PACK32),
    [24] = AS(A2B10G10R10_UNORM_PACK32), AS(A2B10G10R10_UINT_PACK32), AS(B10G11R11_UFLOAT_PACK32),
    [27] = TYPELESS(R8G8B8A8_UNORM), AS(R8G8B8A8_UNORM), AS(R8G8B8A8_SRGB),
    [30] = AS(R8G8B8A8_UINT), AS(R8G8B8A8_SNORM), AS(R8G8B8A8_SINT),
    [34] = AS(R16G16_SFLOAT), NARROW(R16G16),
    [40] = AS(R32_SFLOAT), WIDE(R32),
    [49] = DATA(R8G8_UNORM, NULL), AS(R8G8_UINT), AS(R8G8_SNORM), AS(R8G8_SINT),
    [54] = AS(R16_SFLOAT), AS(R16_UNORM), NARROW(R16),
    [61] = DATA(R8_UNORM, NULL), AS(R8_UINT), AS(R8_SNORM), AS(R8_SINT), DATA(R8_UNORM, "000r"),
    [67] = AS(E5B9G9R9_UFLOAT_PACK32),
    [70] = COLOR_BLOCKS(BC1_RGBA), COLOR_BLOCKS(BC2), COLOR_BLOCKS(BC3),
    [79] = DATA_BLOCKS(BC4), DATA_BLOCKS(BC5),
    [85] = WIDENED(0xF800, 0x07E0, 0x001F, 0), WIDENED(0x7C00, 0x03E0, 0x001F, 0x8000),
    [87] = AS(B8G8R8A8_UNORM), SWIZZLED(B8G8R8A8_UNORM, "rgb1"),
    [90] = TYPELESS(B8G8R8A8_UNORM), AS(B8G8R8A8_SRGB),
    [92] = {.format = VK_FORMAT_B8G8R8A8_UNORM, .swizzle = "rgb1", .typeless = true},
    [93] = SWIZZLED(B8G8R8A8_SRGB, "rgb1"),
    [94] = AS(BC6H_UFLOAT_BLOCK), AS(BC6H_UFLOAT_BLOCK), AS(BC6H_SFLOAT_BLOCK), COLOR_BLOCKS(BC7),
    [115] = WIDENED(0x0F00, 0x00F0, 0x000F, 0xF000),
    /* Windows has withdrawn these numbers, but NVIDIA's tools and others write them. */
    [133] = COLOR_BLOCKS(ASTC_4x4), [137] = COLOR_BLOCKS(ASTC_5x4),
    [141] = COLOR_BLOCKS(ASTC_5x5), [145] = COLOR_BLOCKS(ASTC_6x5),
    [149] = COLOR_BLOCKS(ASTC_6x6), [153] = COLOR_BLOCKS(ASTC_8x5),
    [157] = COLOR_BLOCKS(ASTC_8x6), [161] = COLOR_BLOCKS(ASTC_8x8),
    [165] = COLOR_BLOCKS(ASTC_10x5), [169] = COLOR_BLOCKS(ASTC_10x6),
    [173] = COLOR_BLOCKS(ASTC_10x8), [177] = COLOR_BLOCKS(ASTC_10x10),
    [181] = COLOR_BLOCKS(ASTC_12x10), [185] = COLOR_BLOCKS(ASTC_12x12)};

/* A code of one character is a D3DFORMAT number. */
static const struct {
    uint8_t code[5];
    known_format known;
} fourcc_formats[] = {
    {"DXT1", AS(BC1_RGBA_UNORM_BLOCK)},
    {"DXT2", {.format = VK_FORMAT_BC2_UNORM_BLOCK, .premultiplied = true}},
    {"DXT3", AS(BC2_UNORM_BLOCK)},
    {"DXT4", {.format = VK_FORMAT_BC3_UNORM_BLOCK, .premultiplied = true}},
    {"DXT5", AS(BC3_UNORM_BLOCK)},
    {"RXGB", DATA(BC3_UNORM_BLOCK, "agb1")},
    {"ATI1", AS(BC4_UNORM_BLOCK)}, {"BC4U", AS(BC4_UNORM_BLOCK)}, {"BC4S", AS(BC4_SNORM_BLOCK)},
    {"ATI2", AS(BC5_UNORM_BLOCK)}, {"BC5U", AS(BC5_UNORM_BLOCK)}, {"BC5S", AS(BC5_SNORM_BLOCK)},
    /* ASTC's sides of 10 and 12 are hexadecimal digits, or the characters that follow '9'. */
    ASTC("44", 4x4), ASTC("54", 5x4), ASTC("55", 5x5), ASTC("65", 6x5), ASTC("66", 6x6),
    ASTC("85", 8x5), ASTC("86", 8x6), ASTC("88", 8x8),
    ASTC("A5", 10x5), ASTC("A6", 10x6), ASTC("A8", 10x8), ASTC("AA", 10x10), ASTC("CA", 12x10),
    ASTC(":5", 10x5), ASTC(":6", 10x6), ASTC(":8", 10x8), ASTC("::", 10x10), ASTC("<:", 12x10),
    ASTC("CC", 12x12), ASTC("<<", 12x12),
    {{31}, AS(A2B10G10R10_UNORM_PACK32)}, {{35}, SWIZZLED(A2B10G10R10_UNORM_PACK32, "bgra")},
    {{36}, AS(R16G16B16A16_UNORM)}, {{110}, AS(R16G16B16A16_SNORM)},
    {{111}, AS(R16_SFLOAT)}, {{112}, AS(R16G16_SFLOAT)}, {{113}, AS(R16G16B16A16_SFLOAT)},
    {{114}, AS(R32_SFLOAT)}, {{115}, AS(R32G32_SFLOAT)}, {{116}, AS(R32G32B32A32_SFLOAT)}};

/* The masks that need no widening. Grey has its mask in all three colours. */
static const struct {
    stw_masks masks;
    bool is_signed;
    known_format known;
} mask_formats[] = {
    {{4, {0xFF, 0xFF00, 0xFF0000, 0xFF000000}}, false, AS(R8G8B8A8_UNORM)},
    {{4, {0xFF0000, 0xFF00, 0xFF, 0xFF000000}}, false, AS(B8G8R8A8_UNORM)},
    /* D3DX exchanges the red and blue masks of 10:10:10:2, and other tools have followed it: the
     * channel under the mask called red is blue. */
    {{4, {0x3FF00000, 0xFFC00, 0x3FF, 0xC0000000}}, false, AS(A2B10G10R10_UNORM_PACK32)},
    {{4, {0x3FF00000, 0xFFC00, 0x3FF, 0}}, false, SWIZZLED(A2B10G10R10_UNORM_PACK32, "rgb1")},
    {{4, {0x3FF, 0xFFC00, 0x3FF00000, 0xC0000000}}, false,
     SWIZZLED(A2B10G10R10_UNORM_PACK32, "bgra")},
    {{4, {0x3FF, 0xFFC00, 0x3FF00000, 0}}, false, SWIZZLED(A2B10G10R10_UNORM_PACK32, "bgr1")},
    {{4, {0xFFFF, 0xFFFF0000, 0, 0}}, false, AS(R16G16_UNORM)},
    {{2, {0xFFFF, 0xFFFF, 0xFFFF, 0}}, false, SWIZZLED(R16_UNORM, "rrr1")},
    {{2, {0xFF, 0xFF00, 0, 0}}, false, DATA(R8G8_UNORM, NULL)},
    {{1, {0, 0, 0, 0xFF}}, false, DATA(R8_UNORM, "000r")},
    {{2, {0xFF, 0xFF, 0xFF, 0xFF00}}, false, SWIZZLED(R8G8_UNORM, "rrrg")},
    {{1, {0xFF, 0xFF, 0xFF, 0}}, false, SWIZZLED(R8_UNORM, "rrr1")},
    {{2, {0xFF, 0xFF00, 0, 0}}, true, AS(R8G8_SNORM)},
    {{4, {0xFF, 0xFF00, 0xFF0000, 0xFF000000}}, true, AS(R8G8B8A8_SNORM)},
    {{4, {0xFFFF, 0xFFFF0000, 0, 0}}, true, AS(R16G16_SNORM)}};
/* clang-format on */

static void adopt(stow_texture_file *file, const known_format *known, bool srgb)
{
    file->format = stw_format_in_color_space(known->format, srgb && !known->data);
    file->premultiplied = known->premultiplied;
    if (known->swizzle)
        stw_parse_swizzle(known->swizzle, &file->components);
}

stow_result stw_dds_read_dxgi_format(stw_texture_load *load, const uint8_t *extension,
                                     stw_masks *masks)
{
    const uint32_t number = stw_le32(extension);
    if (number >= STW_COUNT_OF(dxgi_formats) || !dxgi_formats[number].format)
        return stw_texture_unsupported(load, "DXGI format %u", number);
    const known_format *known = &dxgi_formats[number];
    const stw_color_space stated = known->typeless ? STW_COLOR_SPACE_UNSTATED
                                   : stow_format_to_srgb(known->format) == known->format
                                       ? STW_COLOR_SPACE_SRGB
                                       : STW_COLOR_SPACE_LINEAR;
    adopt(load->file, known, stw_texture_is_srgb(load, stated));
    load->file->premultiplied =
        (stw_le32(extension + ALPHA_MODE) & ALPHA_MODE_BITS) == ALPHA_MODE_PREMULTIPLIED;
    if (known->masks.size)
        *masks = known->masks;
    return STOW_OK;
}

static stw_masks read_masks(const stw_texture_load *load, const uint8_t *pixel_format)
{
    const uint32_t flags = stw_le32(pixel_format + FLAGS);
    const uint32_t bits = stw_le32(pixel_format + BIT_COUNT);
    stw_masks masks = {.size = bits / 8 + (bits % 8 != 0)};
    uint32_t *channel = masks.channel;
    for (size_t c = 0; c < 4; c++)
        channel[c] = stw_le32(pixel_format + MASKS + 4 * c);
    /* Some exporters count only the bits of the grey in grey and alpha. */
    if (bits == 8 && channel[0] == 0xFF && channel[3] == 0xFF00 && flags & FLAG_ALPHA_PIXELS)
        masks.size = 2;
    /* The flags say which masks count; the others may hold anything. */
    if (!(flags & (FLAG_ALPHA_PIXELS | FLAG_ALPHA_ONLY | FLAG_SIGNED)))
        channel[3] = 0;
    if ((flags & (FLAG_ALPHA_ONLY | FLAG_RGB | FLAG_LUMINANCE)) == FLAG_ALPHA_ONLY)
        channel[0] = channel[1] = channel[2] = 0;
    /* Pillow describes grey with the masks of colour, and in old versions with its bit count. */
    const uint64_t texels = (uint64_t)load->file->width * load->file->height;
    if (flags & FLAG_LUMINANCE && masks.size > 2 &&
        (load->size - STW_DDS_HEADER_SIZE) / masks.size < texels && channel[1] != channel[0] &&
        channel[1])
        masks.size = channel[3] ? 2 : 1;
    if (flags & FLAG_LUMINANCE && masks.size <= 2 && (channel[0] | channel[3]) >> 8 * masks.size) {
        channel[0] = channel[3] || masks.size == 1 ? 0xFF : 0xFFFF;
        channel[3] = channel[3] ? 0xFF00 : 0;
    }
    if (flags & FLAG_LUMINANCE || (!channel[1] && !channel[2]))
        channel[1] = channel[2] = channel[0];
    return masks;
}

static stow_result read_mask_format(stw_texture_load *load, const uint8_t *pixel_format, bool srgb,
                                    stw_masks *widen)
{
    const uint32_t flags = stw_le32(pixel_format + FLAGS);
    if (flags & (FLAG_PALETTED | FLAG_YUV))
        return stw_texture_unsupported(load, "paletted or YUV texels");
    const stw_masks masks = read_masks(load, pixel_format);
    const bool is_signed = flags & FLAG_SIGNED;
    for (size_t i = 0; i < STW_COUNT_OF(mask_formats); i++) {
        const known_format *known = &mask_formats[i].known;
        /* Vulkan promises no sRGB format with under four channels. */
        const bool narrow_srgb =
            srgb && !known->data && masks.size < 4 && stow_format_to_srgb(known->format);
        if (!narrow_srgb && mask_formats[i].is_signed == is_signed &&
            !memcmp(&mask_formats[i].masks, &masks, sizeof masks)) {
            adopt(load->file, known, srgb);
            return STOW_OK;
        }
    }
    if (is_signed || !stw_masks_are_valid(&masks))
        return stw_texture_unsupported(load, "%u-bit texels with the masks %X, %X, %X and %X",
                                       stw_le32(pixel_format + BIT_COUNT), masks.channel[0],
                                       masks.channel[1], masks.channel[2], masks.channel[3]);
    load->file->format = srgb ? VK_FORMAT_R8G8B8A8_SRGB : VK_FORMAT_R8G8B8A8_UNORM;
    *widen = masks;
    return STOW_OK;
}

stow_result stw_dds_read_legacy_format(stw_texture_load *load, const uint8_t *pixel_format,
                                       stw_masks *masks)
{
    const uint32_t flags = stw_le32(pixel_format + FLAGS);
    const stw_color_space stated = flags & FLAG_NORMAL_MAP ? STW_COLOR_SPACE_LINEAR
                                   : flags & FLAG_SRGB     ? STW_COLOR_SPACE_SRGB
                                                           : STW_COLOR_SPACE_UNSTATED;
    const bool srgb = stw_texture_is_srgb(load, stated);
    const bool names_masks = flags & (FLAG_RGB | FLAG_LUMINANCE | FLAG_ALPHA_ONLY | FLAG_SIGNED);
    if (!stw_le32(pixel_format + FOURCC) || (names_masks && !(flags & FLAG_FOURCC)))
        return read_mask_format(load, pixel_format, srgb, masks);

    for (size_t i = 0; i < STW_COUNT_OF(fourcc_formats); i++) {
        if (!memcmp(fourcc_formats[i].code, pixel_format + FOURCC, 4)) {
            adopt(load->file, &fourcc_formats[i].known, srgb);
            return STOW_OK;
        }
    }
    char code[5];
    return stw_texture_unsupported(load, "the FourCC %s (%u)",
                                   stw_printable_code(pixel_format + FOURCC, code),
                                   stw_le32(pixel_format + FOURCC));
}
