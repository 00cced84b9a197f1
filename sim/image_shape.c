/* How an image lies in memory: by aspect, then level, then layer. */
#include "memory.h"

/* Real drivers pad each subresource about this much, which dominates small mip chains. */
#define SUBRESOURCE_STEP 512

static bool is_second_aspect(const sim_image_shape *shape, VkImageAspectFlags aspect)
{
    return aspect == VK_IMAGE_ASPECT_STENCIL_BIT && shape->facts.aspects != aspect;
}

VkExtent3D stw_sim_level_extent(const sim_image_shape *shape, uint32_t level)
{
    return (VkExtent3D){(uint32_t)stw_max(shape->extent.width >> level, 1),
                        (uint32_t)stw_max(shape->extent.height >> level, 1),
                        (uint32_t)stw_max(shape->extent.depth >> level, 1)};
}

static VkSubresourceLayout level_layout(const sim_image_shape *shape, VkImageAspectFlags aspect,
                                        uint32_t level)
{
    const sim_format *format = &shape->facts;
    const VkExtent3D extent = stw_sim_level_extent(shape, level);
    VkSubresourceLayout layout = {0};
    layout.rowPitch = stw_round_up(extent.width, format->block_width) / format->block_width *
                      stw_sim_block_bytes(format, aspect) * shape->samples;
    layout.depthPitch =
        stw_round_up(extent.height, format->block_height) / format->block_height * layout.rowPitch;
    layout.size = layout.depthPitch * extent.depth;
    layout.arrayPitch = stw_align_up(layout.size, SUBRESOURCE_STEP);
    return layout;
}

static VkDeviceSize size_of_levels(const sim_image_shape *shape, VkImageAspectFlags aspect,
                                   uint32_t levels)
{
    VkDeviceSize size = 0;
    for (uint32_t level = 0; level < levels; level++)
        size += level_layout(shape, aspect, level).arrayPitch * shape->layers;
    return size;
}

VkSubresourceLayout stw_sim_subresource_layout(const sim_image_shape *shape,
                                               VkImageSubresource subresource)
{
    VkSubresourceLayout layout = level_layout(shape, subresource.aspectMask, subresource.mipLevel);
    layout.offset = size_of_levels(shape, subresource.aspectMask, subresource.mipLevel) +
                    layout.arrayPitch * subresource.arrayLayer;
    if (is_second_aspect(shape, subresource.aspectMask))
        layout.offset += size_of_levels(shape, VK_IMAGE_ASPECT_DEPTH_BIT, shape->levels);
    return layout;
}

VkDeviceSize stw_sim_image_size(const sim_image_shape *shape)
{
    VkDeviceSize size = 0;
    for (VkImageAspectFlags aspect = 1; aspect <= shape->facts.aspects; aspect <<= 1)
        if (shape->facts.aspects & aspect)
            size += size_of_levels(shape, aspect, shape->levels);
    return size;
}

uint32_t stw_sim_subresource_count(const sim_image_shape *shape)
{
    return stw_count_bits(shape->facts.aspects) * shape->levels * shape->layers;
}

uint32_t stw_sim_subresource_index(const sim_image_shape *shape, VkImageSubresource subresource)
{
    const uint32_t first = is_second_aspect(shape, subresource.aspectMask) ? shape->levels : 0;
    return (first + subresource.mipLevel) * shape->layers + subresource.arrayLayer;
}

bool stw_sim_has_subresource(const sim_image_shape *shape, VkImageSubresource subresource)
{
    return stw_is_power_of_two(subresource.aspectMask) &&
           shape->facts.aspects & subresource.aspectMask && subresource.mipLevel < shape->levels &&
           subresource.arrayLayer < shape->layers;
}
