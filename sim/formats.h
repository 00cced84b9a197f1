/* Format facts. The library has its own; a judge must not share the code that it judges. */
#ifndef STW_SIM_FORMATS_H
#define STW_SIM_FORMATS_H

#include <stdbool.h>
#include <vulkan/vulkan_core.h>

typedef enum sim_number {
    SIM_UNORM,
    SIM_SNORM,
    SIM_USCALED,
    SIM_SSCALED,
    SIM_UINT,
    SIM_SINT,
    SIM_SRGB,
    SIM_SFLOAT
} sim_number;

/* All zero for a format that the device does not know, such as a multi-planar one. */
typedef struct sim_format {
    VkImageAspectFlags aspects;
    /* Of a block of the colour or depth aspect. Stencil takes one byte. */
    uint8_t bytes;
    uint8_t block_width;
    uint8_t block_height;
    /* Of equal width, in whole bytes; zero for packed and compressed formats. */
    uint8_t channels;
    bool blue_first;
    sim_number number;
} sim_format;

/* The channels of formats from `first` to `last` that share one word, from its highest bits. */
typedef struct sim_packing {
    VkFormat first, last;
    char order[5];
    uint8_t widths[4];
} sim_packing;

sim_format stw_sim_format(VkFormat format);
/* NULL for other formats, and for the one with a shared exponent. */
const sim_packing *stw_sim_packing(VkFormat format);
VkFormatProperties stw_sim_format_support(VkFormat format);
bool stw_sim_supports_usage(VkFormatFeatureFlags features, VkImageUsageFlags usage);

static inline uint32_t stw_sim_block_bytes(const sim_format *format, VkImageAspectFlags aspect)
{
    return aspect == VK_IMAGE_ASPECT_STENCIL_BIT ? 1 : format->bytes;
}

static inline bool stw_sim_is_compressed(const sim_format *format)
{
    return format->block_width > 1;
}

#endif
