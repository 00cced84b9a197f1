#include "transfer/subject.h"

#include "base/bits.h"

#define INSTANCE_VK(name) ((PFN_##name)rig.desc.get_instance_proc_addr(rig.desc.instance, #name))

static uint32_t below(uint64_t *seed, uint32_t bound)
{
    return (uint32_t)random_below(seed, bound);
}

static bool is_supported(subject *made)
{
    const shadow *shape = &made->copy;
    VkFormatProperties format;
    INSTANCE_VK(vkGetPhysicalDeviceFormatProperties)
    (rig.desc.physical_device, shape->format, &format);
    const VkFormatFeatureFlags blits =
        VK_FORMAT_FEATURE_BLIT_SRC_BIT | VK_FORMAT_FEATURE_BLIT_DST_BIT;
    made->can_blit = !(blits & ~format.optimalTilingFeatures);
    VkImageFormatProperties limits;
    return format.optimalTilingFeatures & VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT &&
           INSTANCE_VK(vkGetPhysicalDeviceImageFormatProperties)(
               rig.desc.physical_device, shape->format,
               shape->extent.depth > 1 ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D,
               VK_IMAGE_TILING_OPTIMAL,
               VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                   VK_IMAGE_USAGE_TRANSFER_DST_BIT,
               made->is_cube ? VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT : 0, &limits) == VK_SUCCESS &&
           shape->mip_count <= limits.maxMipLevels && shape->layer_count <= limits.maxArrayLayers;
}

static subject random_image(uint64_t *seed)
{
    static const VkFormat formats[] = {VK_FORMAT_R8_UNORM,
                                       VK_FORMAT_R16_UINT,
                                       VK_FORMAT_R8G8B8_UNORM,
                                       VK_FORMAT_R8G8B8A8_UNORM,
                                       VK_FORMAT_R32G32B32_UINT,
                                       VK_FORMAT_R32G32B32A32_UINT,
                                       VK_FORMAT_BC1_RGB_UNORM_BLOCK,
                                       VK_FORMAT_BC7_UNORM_BLOCK,
                                       VK_FORMAT_D16_UNORM,
                                       VK_FORMAT_D32_SFLOAT_S8_UINT};
    subject made = {.copy = {.format = formats[below(seed, STW_COUNT_OF(formats))],
                             .extent.depth = 1,
                             .layer_count = 1}};
    shadow *shape = &made.copy;
    shape->extent.width = 1 + below(seed, below(seed, 8) ? 40 : 120);
    shape->extent.height = 1 + below(seed, 30);
    stow_format_get_info(shape->format, &made.format);
    const uint32_t kind = below(seed, 5);
    made.is_cube = kind == 0;
    if (made.is_cube) {
        shape->extent.width = shape->extent.height;
        shape->layer_count = 6;
    } else if (kind == 1) {
        shape->layer_count = 2 + below(seed, 3);
    } else if (kind == 2 && made.format.aspects == VK_IMAGE_ASPECT_COLOR_BIT) {
        shape->extent.depth = 2 + below(seed, 5);
    }
    const uint32_t chain = stow_mip_count(shape->extent);
    shape->mip_count = below(seed, 2) ? chain : 1 + below(seed, chain);
    return made;
}

subject random_subject(uint64_t *seed, bool compressed)
{
    subject made = {.is_buffer = true,
                    .format.aspects = VK_IMAGE_ASPECT_COLOR_BIT,
                    .copy = {.format = VK_FORMAT_R8_UNORM,
                             .extent = {(uint32_t)random_size(seed, 17), 1, 1},
                             .mip_count = 1,
                             .layer_count = 1}};
    if (below(seed, 3)) {
        do
            made = random_image(seed);
        while ((made.format.compressed && !compressed) || !is_supported(&made));
    }
    shadow_create(&made.copy);
    return made;
}

VkImageAspectFlagBits random_aspect(uint64_t *seed, const subject *of)
{
    if (of->format.aspects & VK_IMAGE_ASPECT_STENCIL_BIT)
        return below(seed, 2) ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_STENCIL_BIT;
    return (VkImageAspectFlagBits)of->format.aspects;
}

static void narrow_side(uint64_t *seed, int32_t *offset, uint32_t *size, uint32_t block)
{
    if (!below(seed, 4))
        return;
    const uint32_t blocks = (*size + block - 1) / block;
    const uint32_t first = below(seed, blocks);
    *offset = (int32_t)(first * block);
    *size = (uint32_t)stw_min((uint64_t)(1 + below(seed, blocks - first)) * block,
                              *size - first * block);
}

shadow_region random_region(uint64_t *seed, const subject *of, bool box)
{
    const shadow *shape = &of->copy;
    shadow_region region = {.aspect = random_aspect(seed, of)};
    region.first_mip = below(seed, 2) ? 0 : below(seed, shape->mip_count);
    region.mip_count = box ? 1 : 1 + below(seed, shape->mip_count - region.first_mip);
    region.first_layer = below(seed, shape->layer_count);
    region.layer_count = 1 + below(seed, shape->layer_count - region.first_layer);
    region.extent = stow_mip_extent(shape->extent, region.first_mip);
    if (box) {
        const uint32_t block = of->format.compressed ? 4 : 1;
        narrow_side(seed, &region.offset.x, &region.extent.width, block);
        narrow_side(seed, &region.offset.y, &region.extent.height, block);
        narrow_side(seed, &region.offset.z, &region.extent.depth, 1);
    }
    return region;
}

uint8_t *random_texels(uint64_t *seed, VkImageAspectFlagBits aspect, size_t size)
{
    uint8_t *bytes = malloc(size + sizeof *seed);
    assert_non_null(bytes);
    for (size_t at = 0; at < size; at += sizeof *seed) {
        /* Every 32-bit depth is then from 0 to 1, wherever it starts. */
        const uint64_t word =
            aspect == VK_IMAGE_ASPECT_DEPTH_BIT
                ? (random_next(seed) & UINT64_C(0x1F1F1F1F1F1F1F1F)) | UINT64_C(0x1010101010101010)
                : random_next(seed);
        memcpy(bytes + at, &word, sizeof word);
    }
    return bytes;
}

VkClearValue clear_to(const subject *of, uint8_t byte)
{
    VkClearValue value;
    memset(&value, byte, sizeof value);
    const VkFormat format = of->copy.format;
    if (of->format.aspects & VK_IMAGE_ASPECT_DEPTH_BIT)
        value.depthStencil.stencil = byte;
    if (format == VK_FORMAT_D16_UNORM)
        value.depthStencil.depth = (float)byte / 255;
    for (int at = 0; at < 4 && of->format.aspects == VK_IMAGE_ASPECT_COLOR_BIT; at++) {
        if (format == VK_FORMAT_R16_UINT)
            value.color.uint32[at] &= 0xFFFF;
        else if (of->format.numeric == STOW_FORMAT_NUMERIC_FLOAT)
            value.color.float32[at] = (float)byte / 255;
    }
    return value;
}

stow_buffer_region buffer_region(const subject *of, const shadow_region *region)
{
    return (stow_buffer_region){of->buffer, of->foreign_buffer, (VkDeviceSize)region->offset.x,
                                region->extent.width};
}

stow_image_region image_region(const subject *of, const shadow_region *region)
{
    const VkExtent3D whole = stow_mip_extent(of->copy.extent, region->first_mip);
    const bool partial = memcmp(&whole, &region->extent, sizeof whole) != 0;
    return (stow_image_region){.image = of->image,
                               .foreign = of->foreign_image,
                               .aspect = region->aspect,
                               .first_mip = region->first_mip,
                               .mip_count = region->mip_count,
                               .first_layer = region->first_layer,
                               .layer_count = region->layer_count,
                               .offset = region->offset,
                               .extent = partial ? region->extent : (VkExtent3D){0},
                               .before.layout = of->image.id ? LAYOUT(UNDEFINED) : of->layout};
}
