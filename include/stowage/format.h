/* Facts about formats and mip chains: every core format of Vulkan 1.0 to 1.4, and PVRTC. These
 * calls need no context, take constant time, log nothing, and may be made from any thread. */
#ifndef STOWAGE_FORMAT_H
#define STOWAGE_FORMAT_H

#include <stowage/base.h>
#include <vulkan/vulkan_core.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a shader reads, and so which member of VkClearColorValue applies. */
typedef enum stow_format_numeric {
    /* Floating-point, normalised, scaled and sRGB formats, and all that have depth. */
    STOW_FORMAT_NUMERIC_FLOAT,
    STOW_FORMAT_NUMERIC_UINT,
    STOW_FORMAT_NUMERIC_SINT
} stow_format_numeric;

typedef struct stow_format_info {
    /* In texels. 1 x 1, except for compressed formats and single-plane 4:2:2 ones. */
    uint32_t block_width;
    uint32_t block_height;
    /* In bytes, as the specification's table of compatible formats has it. Depth, stencil and
     * planes lie otherwise in a buffer: see stow_format_get_copy_block. */
    uint32_t block_size;
    /* Colour, or depth, stencil or both: what a barrier or a view of the whole image names. */
    VkImageAspectFlags aspects;
    /* 1 to 3. */
    uint32_t plane_count;
    stow_format_numeric numeric;
    bool compressed;
    bool srgb;
    /* Sampled only through a YCbCr conversion. Such an image is 2D with one mip and one sample, its
     * subsampled sides are even, and it cannot be cleared or blitted. */
    bool ycbcr;
} stow_format_info;

/* One aspect or plane, as a copy between a buffer and an image sees it. */
typedef struct stow_format_block {
    /* In texels. */
    uint32_t width;
    uint32_t height;
    /* In bytes. 24-bit depth takes 4, and stencil 1. */
    uint32_t size;
    /* The image's extent divided by these is the plane's. 2 for subsampled chroma, else 1. */
    uint32_t x_divisor;
    uint32_t y_divisor;
} stow_format_block;

/* False, with `*info` zeroed, for VK_FORMAT_UNDEFINED and unknown formats. */
STOW_API bool stow_format_get_info(VkFormat format, stow_format_info *info);

/* The sRGB or UNORM member of the pair that `format` belongs to, which may be `format` itself.
 * VK_FORMAT_UNDEFINED where there is no pair, as for VK_FORMAT_R16_UNORM. */
STOW_API VkFormat stow_format_to_srgb(VkFormat format);
STOW_API VkFormat stow_format_to_unorm(VkFormat format);

/* `aspect` is one bit that a copy may name: a plane for a multi-planar format. Zero stands for the
 * only one, where there is no choice. False, with `*block` zeroed, if the format lacks it. */
STOW_API bool stow_format_get_copy_block(VkFormat format, VkImageAspectFlagBits aspect,
                                         stow_format_block *block);

/* The bytes of a tightly packed copy region; partial blocks count whole. `extent` is the copy's
 * imageExtent, so a plane's is already divided. Zero for an empty region, on overflow, and where
 * stow_format_get_copy_block fails. */
STOW_API VkDeviceSize stow_format_region_size(VkFormat format, VkImageAspectFlagBits aspect,
                                              VkExtent3D extent, uint32_t layers);

/* The length of a full mip chain, down to 1 x 1 x 1. A side of zero counts as 1. */
STOW_API uint32_t stow_mip_count(VkExtent3D extent);

/* Each side halved `mip` times, rounding down, and at least 1. */
STOW_API VkExtent3D stow_mip_extent(VkExtent3D extent, uint32_t mip);

#ifdef __cplusplus
}
#endif
#endif
