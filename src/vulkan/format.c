#include <stowage/format.h>

#include "base/bits.h"
#include "base/compiler.h"

typedef struct format_facts {
    uint8_t size;
    uint8_t width;
    uint8_t height;
    uint8_t numeric;
    /* From the UNORM member of a pair to the sRGB one, which always comes later; negative on the
     * way back, and zero without a pair. */
    int8_t to_partner;
    /* Bytes in a copy. */
    uint8_t depth_size;
    uint8_t stencil_size;
    /* Zero unless multi-planar. */
    uint8_t planes;
    uint8_t chroma_x_divisor;
    uint8_t chroma_y_divisor;
    bool ycbcr;
} format_facts;

/* Vulkan numbers formats in regular families, so the tables list families in numeric order. */
/* clang-format off */
#define BLOCK(bytes, w, h, step) {.size = (bytes), .width = (w), .height = (h), .to_partner = (step)}
#define TEXEL(bytes) BLOCK(bytes, 1, 1, 0)
#define INTEGER(bytes, kind) {.size = (bytes), .width = 1, .height = 1, .numeric = (kind)}
#define INTEGERS(bytes) \
    INTEGER(bytes, STOW_FORMAT_NUMERIC_UINT), INTEGER(bytes, STOW_FORMAT_NUMERIC_SINT)
/* SNORM, USCALED, SSCALED, UINT and SINT, which follow a UNORM format. */
#define AFTER_UNORM(bytes) TEXEL(bytes), TEXEL(bytes), TEXEL(bytes), INTEGERS(bytes)
#define FAMILY_8(bytes) BLOCK(bytes, 1, 1, 6), AFTER_UNORM(bytes), BLOCK(bytes, 1, 1, -6)
#define FAMILY_10(bytes) TEXEL(bytes), AFTER_UNORM(bytes)
#define FAMILY_16(bytes) TEXEL(bytes), AFTER_UNORM(bytes), TEXEL(bytes)
#define FAMILY_WIDE(bytes) INTEGERS(bytes), TEXEL(bytes)
#define DEPTH(bytes, depth, stencil) \
    {.size = (bytes), .width = 1, .height = 1, .depth_size = (depth), .stencil_size = (stencil), \
     .numeric = (depth) ? STOW_FORMAT_NUMERIC_FLOAT : STOW_FORMAT_NUMERIC_UINT}
#define SRGB_PAIR(bytes, w, h) BLOCK(bytes, w, h, 1), BLOCK(bytes, w, h, -1)
#define SIGNED_PAIR(bytes) BLOCK(bytes, 4, 4, 0), BLOCK(bytes, 4, 4, 0)
#define ASTC(each) \
    each(4, 4), each(5, 4), each(5, 5), each(6, 5), each(6, 6), each(8, 5), each(8, 6), \
    each(8, 8), each(10, 5), each(10, 6), each(10, 8), each(10, 10), each(12, 10), each(12, 12)
#define ASTC_LDR(w, h) SRGB_PAIR(16, w, h)
#define ASTC_HDR(w, h) BLOCK(16, w, h, 0)
#define PVRTC(step) BLOCK(8, 8, 4, step), BLOCK(8, 4, 4, step)
/* `bytes` is the size of one component. */
#define PLANAR(bytes, count, x, y) \
    {.size = 3 * (bytes), .width = 1, .height = 1, .planes = (count), \
     .chroma_x_divisor = (x), .chroma_y_divisor = (y), .ycbcr = true}
#define PACKED(bytes, w) {.size = 4 * (bytes), .width = (w), .height = 1, .ycbcr = true}
#define FAMILY_YCBCR(bytes) \
    PACKED(bytes, 2), PACKED(bytes, 2), PLANAR(bytes, 3, 2, 2), \
    PLANAR(bytes, 2, 2, 2), PLANAR(bytes, 3, 2, 1), PLANAR(bytes, 2, 2, 1), PLANAR(bytes, 3, 1, 1)

static const format_facts vulkan_1_0[] = {
    TEXEL(1),                                                   /* R4G4 */
    TEXEL(2), TEXEL(2), TEXEL(2), TEXEL(2),                     /* 4444 and 565 */
    TEXEL(2), TEXEL(2), TEXEL(2),                               /* 5551 and 1555 */
    FAMILY_8(1), FAMILY_8(2), FAMILY_8(3), FAMILY_8(3),         /* R, RG, RGB, BGR */
    FAMILY_8(4), FAMILY_8(4), FAMILY_8(4),                      /* RGBA, BGRA, ABGR */
    FAMILY_10(4), FAMILY_10(4),
    FAMILY_16(2), FAMILY_16(4), FAMILY_16(6), FAMILY_16(8),
    FAMILY_WIDE(4), FAMILY_WIDE(8), FAMILY_WIDE(12), FAMILY_WIDE(16),
    FAMILY_WIDE(8), FAMILY_WIDE(16), FAMILY_WIDE(24), FAMILY_WIDE(32),
    TEXEL(4), TEXEL(4),                                         /* B10G11R11, E5B9G9R9 */
    DEPTH(2, 2, 0), DEPTH(4, 4, 0), DEPTH(4, 4, 0), DEPTH(1, 0, 1),
    DEPTH(3, 2, 1), DEPTH(4, 4, 1), DEPTH(5, 4, 1),
    SRGB_PAIR(8, 4, 4), SRGB_PAIR(8, 4, 4),                     /* BC1 */
    SRGB_PAIR(16, 4, 4), SRGB_PAIR(16, 4, 4),                   /* BC2, BC3 */
    SIGNED_PAIR(8), SIGNED_PAIR(16), SIGNED_PAIR(16),           /* BC4, BC5, BC6H */
    SRGB_PAIR(16, 4, 4),                                        /* BC7 */
    SRGB_PAIR(8, 4, 4), SRGB_PAIR(8, 4, 4), SRGB_PAIR(16, 4, 4),/* ETC2 */
    SIGNED_PAIR(8), SIGNED_PAIR(16),                            /* EAC */
    ASTC(ASTC_LDR)};
static const format_facts ycbcr[] = {
    FAMILY_YCBCR(1),
    TEXEL(2), TEXEL(4), PACKED(2, 1), FAMILY_YCBCR(2),          /* 10 bits */
    TEXEL(2), TEXEL(4), PACKED(2, 1), FAMILY_YCBCR(2),          /* 12 bits */
    FAMILY_YCBCR(2)};
static const format_facts ycbcr_2plane_444[] = {
    PLANAR(1, 2, 1, 1), PLANAR(2, 2, 1, 1), PLANAR(2, 2, 1, 1), PLANAR(2, 2, 1, 1)};
static const format_facts alpha_first_4444[] = {TEXEL(2), TEXEL(2)};
static const format_facts astc_hdr[] = {ASTC(ASTC_HDR)};
static const format_facts pvrtc[] = {PVRTC(4), PVRTC(4), PVRTC(-4), PVRTC(-4)};
static const format_facts vulkan_1_4[] = {TEXEL(2), TEXEL(1)};  /* A1B5G5R5, A8 */
/* clang-format on */

_Static_assert(STW_COUNT_OF(vulkan_1_0) == VK_FORMAT_ASTC_12x12_SRGB_BLOCK, "one entry a format");

/* By number where older headers lack the name. */
static const struct {
    uint32_t first;
    uint32_t count;
    const format_facts *facts;
} runs[] = {
    {VK_FORMAT_R4G4_UNORM_PACK8, STW_COUNT_OF(vulkan_1_0), vulkan_1_0},
    {VK_FORMAT_G8B8G8R8_422_UNORM, STW_COUNT_OF(ycbcr), ycbcr},
    {1000330000, STW_COUNT_OF(ycbcr_2plane_444), ycbcr_2plane_444},
    {1000340000, STW_COUNT_OF(alpha_first_4444), alpha_first_4444},
    {1000066000, STW_COUNT_OF(astc_hdr), astc_hdr},
    {VK_FORMAT_PVRTC1_2BPP_UNORM_BLOCK_IMG, STW_COUNT_OF(pvrtc), pvrtc},
    {1000470000, STW_COUNT_OF(vulkan_1_4), vulkan_1_4},
};

static const format_facts *find_facts(VkFormat format)
{
    for (size_t i = 0; i < STW_COUNT_OF(runs); i++) {
        const uint32_t index = (uint32_t)format - runs[i].first;
        if (index < runs[i].count)
            return &runs[i].facts[index];
    }
    return NULL;
}

static VkImageAspectFlags aspects_of(const format_facts *facts)
{
    VkImageAspectFlags aspects = 0;
    if (facts->depth_size)
        aspects |= VK_IMAGE_ASPECT_DEPTH_BIT;
    if (facts->stencil_size)
        aspects |= VK_IMAGE_ASPECT_STENCIL_BIT;
    return aspects ? aspects : VK_IMAGE_ASPECT_COLOR_BIT;
}

bool stow_format_get_info(VkFormat format, stow_format_info *info)
{
    const format_facts *facts = find_facts(format);
    if (!facts) {
        *info = (stow_format_info){0};
        return false;
    }
    *info = (stow_format_info){.block_width = facts->width,
                               .block_height = facts->height,
                               .block_size = facts->size,
                               .aspects = aspects_of(facts),
                               .plane_count = facts->planes ? facts->planes : 1U,
                               .numeric = (stow_format_numeric)facts->numeric,
                               .compressed = facts->height > 1,
                               .srgb = facts->to_partner < 0,
                               .ycbcr = facts->ycbcr};
    return true;
}

static VkFormat pair_member(VkFormat format, bool srgb)
{
    const format_facts *facts = find_facts(format);
    if (!facts || !facts->to_partner)
        return VK_FORMAT_UNDEFINED;
    return (facts->to_partner < 0) == srgb ? format : (VkFormat)((int)format + facts->to_partner);
}

VkFormat stow_format_to_srgb(VkFormat format)
{
    return pair_member(format, true);
}

VkFormat stow_format_to_unorm(VkFormat format)
{
    return pair_member(format, false);
}

/* Zero if the format lacks the aspect. */
static uint32_t copy_size(const format_facts *facts, VkImageAspectFlags aspect)
{
    const uint32_t component = facts->planes ? facts->size / 3U : 0;
    switch (aspect) {
    case VK_IMAGE_ASPECT_COLOR_BIT:
        return !facts->planes && aspects_of(facts) == aspect ? facts->size : 0;
    case VK_IMAGE_ASPECT_DEPTH_BIT: return facts->depth_size;
    case VK_IMAGE_ASPECT_STENCIL_BIT: return facts->stencil_size;
    case VK_IMAGE_ASPECT_PLANE_0_BIT: return component;
    case VK_IMAGE_ASPECT_PLANE_1_BIT: return facts->planes == 2 ? 2 * component : component;
    case VK_IMAGE_ASPECT_PLANE_2_BIT: return facts->planes == 3 ? component : 0;
    default: return 0;
    }
}

bool stow_format_get_copy_block(VkFormat format, VkImageAspectFlagBits aspect,
                                stow_format_block *block)
{
    *block = (stow_format_block){0};
    const format_facts *facts = find_facts(format);
    if (!facts)
        return false;
    const uint32_t size = copy_size(facts, aspect ? (VkImageAspectFlags)aspect : aspects_of(facts));
    if (!size)
        return false;
    const bool chroma =
        aspect == VK_IMAGE_ASPECT_PLANE_1_BIT || aspect == VK_IMAGE_ASPECT_PLANE_2_BIT;
    *block = (stow_format_block){.width = facts->width,
                                 .height = facts->height,
                                 .size = size,
                                 .x_divisor = chroma ? facts->chroma_x_divisor : 1U,
                                 .y_divisor = chroma ? facts->chroma_y_divisor : 1U};
    return true;
}

/* Zero on overflow. */
static uint64_t multiply(uint64_t a, uint64_t b)
{
    return (a | b) >> 32 && b && a > UINT64_MAX / b ? 0 : a * b;
}

VkDeviceSize stow_format_region_size(VkFormat format, VkImageAspectFlagBits aspect,
                                     VkExtent3D extent, uint32_t layers)
{
    stow_format_block block;
    if (!stow_format_get_copy_block(format, aspect, &block))
        return 0;
    const uint64_t columns = ((uint64_t)extent.width + block.width - 1) / block.width;
    const uint64_t rows = ((uint64_t)extent.height + block.height - 1) / block.height;
    return multiply(multiply(columns * rows, block.size), (uint64_t)extent.depth * layers);
}

uint32_t stow_mip_count(VkExtent3D extent)
{
    return stw_highest_bit(extent.width | extent.height | extent.depth | 1U) + 1;
}

static uint32_t mip_side(uint32_t side, uint32_t mip)
{
    return mip < 32 && side >> mip ? side >> mip : 1;
}

VkExtent3D stow_mip_extent(VkExtent3D extent, uint32_t mip)
{
    return (VkExtent3D){mip_side(extent.width, mip), mip_side(extent.height, mip),
                        mip_side(extent.depth, mip)};
}
