#include "transfer/shadow.h"

static stow_format_block block_of(const shadow *copy, VkImageAspectFlagBits aspect)
{
    stow_format_block block;
    assert_true(stow_format_get_copy_block(copy->format, aspect, &block));
    return block;
}

/* In blocks. */
static VkExtent3D blocks_in(VkExtent3D extent, stow_format_block block)
{
    return (VkExtent3D){(extent.width + block.width - 1) / block.width,
                        (extent.height + block.height - 1) / block.height, extent.depth};
}

shadow_region shadow_whole(const shadow *copy, VkImageAspectFlagBits aspect)
{
    return (shadow_region){aspect, 0, copy->mip_count, 0, copy->layer_count, {0}, copy->extent};
}

void shadow_create(shadow *copy)
{
    stow_format_info format;
    assert_true(stow_format_get_info(copy->format, &format));
    memset(copy->bytes, 0, sizeof copy->bytes);
    for (uint32_t aspect = 1; aspect <= VK_IMAGE_ASPECT_STENCIL_BIT; aspect *= 2) {
        if (!(format.aspects & aspect))
            continue;
        const shadow_region whole = shadow_whole(copy, (VkImageAspectFlagBits)aspect);
        for (uint32_t mip = 0; mip < copy->mip_count; mip++)
            copy->bytes[aspect == VK_IMAGE_ASPECT_STENCIL_BIT][mip] =
                calloc(shadow_size(copy, &whole) + 1, sizeof(shadow_byte));
        shadow_fill(copy, &whole, UNKNOWN_BYTE);
    }
}

void shadow_destroy(shadow *copy)
{
    for (uint32_t mip = 0; mip < SHADOW_MOST_MIPS; mip++) {
        free(copy->bytes[0][mip]);
        free(copy->bytes[1][mip]);
    }
}

typedef struct visit {
    const uint8_t *source;
    shadow_byte *target;
    const shadow_byte *fill;
} visit;

static void visit_row(const visit *how, shadow_byte *row, size_t size, size_t packed)
{
    for (size_t at = 0; how->source && at < size; at++)
        row[at] = how->source[packed + at];
    for (size_t at = 0; how->fill && at < size; at++)
        row[at] = *how->fill;
    if (how->target)
        memcpy(how->target + packed, row, size * sizeof *row);
}

/* Returns the packed size. `how` may be NULL. */
static size_t walk(const shadow *copy, const shadow_region *region, const visit *how)
{
    const stow_format_block block = block_of(copy, region->aspect);
    size_t packed = 0;
    for (uint32_t mip = region->first_mip; mip < region->first_mip + region->mip_count; mip++) {
        const VkExtent3D whole = blocks_in(stow_mip_extent(copy->extent, mip), block);
        const VkExtent3D box = region->mip_count > 1 ? whole : blocks_in(region->extent, block);
        const size_t row_size = (size_t)box.width * block.size;
        for (size_t row = 0; row < (size_t)region->layer_count * box.depth * box.height; row++) {
            const size_t layer = region->first_layer + row / box.height / box.depth;
            const size_t z = (size_t)region->offset.z + row / box.height % box.depth;
            const size_t y = (size_t)region->offset.y / block.height + row % box.height;
            const size_t x = (size_t)region->offset.x / block.width;
            const size_t start = ((layer * whole.depth + z) * whole.height + y) * whole.width + x;
            if (how)
                visit_row(how,
                          copy->bytes[region->aspect == VK_IMAGE_ASPECT_STENCIL_BIT][mip] +
                              start * block.size,
                          row_size, packed);
            packed += row_size;
        }
    }
    return packed;
}

size_t shadow_size(const shadow *copy, const shadow_region *region)
{
    return walk(copy, region, NULL);
}

size_t shadow_row_size(const shadow *copy, const shadow_region *region)
{
    const stow_format_block block = block_of(copy, region->aspect);
    return (size_t)blocks_in(region->extent, block).width * block.size;
}

void shadow_write(shadow *copy, const shadow_region *region, const uint8_t *packed)
{
    walk(copy, region, &(visit){.source = packed});
}

void shadow_fill(shadow *copy, const shadow_region *region, shadow_byte value)
{
    walk(copy, region, &(visit){.fill = &value});
}

shadow_byte *shadow_read(shadow *copy, const shadow_region *region)
{
    shadow_byte *packed = calloc(shadow_size(copy, region) + 1, sizeof *packed);
    assert_non_null(packed);
    walk(copy, region, &(visit){.target = packed});
    return packed;
}
