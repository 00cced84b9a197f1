#include "soak/patch.h"

#include "base/bits.h"
#include "soak/layouts.h"

uint32_t side_at(uint32_t side, uint32_t mip)
{
    return side >> mip ? side >> mip : 1;
}

static uint32_t blocks_in(uint32_t texels, uint32_t block_side)
{
    return (texels + block_side - 1) / block_side;
}

static uint32_t row_size(const item *subject, uint32_t width)
{
    return blocks_in(width, subject->format->block_width) * subject->format->block_size;
}

static uint32_t layer_size(const item *subject, uint32_t mip)
{
    return row_size(subject, side_at(subject->width, mip)) *
           blocks_in(side_at(subject->height, mip), subject->format->block_height);
}

static uint32_t layers_at(const item *subject, uint32_t mip)
{
    return subject->volume ? side_at(subject->layers, mip) : subject->layers;
}

uint32_t mip_offset(const item *subject, uint32_t mip)
{
    uint32_t offset = 0;
    while (mip--)
        offset += layer_size(subject, mip) * layers_at(subject, mip);
    return offset;
}

patch whole_patch(const item *subject)
{
    const uint32_t offset = mip_offset(subject, subject->first_mip);
    return (patch){.whole = true, .offset = offset, .size = subject->size - offset};
}

patch some_layer(const item *subject)
{
    patch part = {.mip = subject->first_mip + below(subject->mips - subject->first_mip)};
    part.layer = below(layers_at(subject, part.mip));
    part.is_subresource = !subject->volume;
    part.width = side_at(subject->width, part.mip);
    part.height = side_at(subject->height, part.mip);
    part.pitch = row_size(subject, part.width);
    part.size = layer_size(subject, part.mip);
    part.rows = part.size / part.pitch;
    part.offset = mip_offset(subject, part.mip) + part.layer * part.size;
    return part;
}

/* Narrows a side to whole blocks, of which the mip's edge may cut the last short. */
static uint32_t narrow(uint32_t *length, uint32_t block_side)
{
    const uint32_t blocks = blocks_in(*length, block_side);
    const uint32_t first = below(blocks);
    const uint32_t start = first * block_side;
    const uint32_t wanted = (1 + below(blocks - first)) * block_side;
    *length = (uint32_t)stw_min(wanted, *length - start);
    return start;
}

static patch some_box(const item *subject)
{
    const texel_format *format = subject->format;
    patch part = some_layer(subject);
    /* The validation layer misplaces compressed blocks: see docs/uploads.md. */
    if (one_in(3) || (options.validation && format->kind == COMPRESSED))
        return part;
    part.is_subresource = false;
    part.x = narrow(&part.width, format->block_width);
    part.y = narrow(&part.height, format->block_height);
    part.offset += part.y / format->block_height * part.pitch + row_size(subject, part.x);
    part.rows = blocks_in(part.height, format->block_height);
    part.size = part.rows * row_size(subject, part.width);
    return part;
}

patch some_patch(const item *subject, uint32_t unit)
{
    if (is_image(subject))
        return some_box(subject);
    const uint32_t units = subject->size / unit;
    const uint32_t first = one_in(4) ? 0 : below(units);
    const uint32_t length = one_in(4) || !units ? units - first : 1 + below(units - first);
    return (patch){.offset = first * unit, .size = length * unit};
}

stow_buffer_region buffer_region(const item *subject, const patch *part)
{
    if (is_resource(subject))
        return (stow_buffer_region){
            .buffer = subject->buffer, .offset = part->offset, .size = part->size};
    return (stow_buffer_region){.handle = subject->place.buffer,
                                .offset = subject->place.offset + part->offset,
                                .size = part->size};
}

stow_image_region image_region(const item *subject, const patch *part)
{
    stow_image_region region = {.image = subject->image};
    if (subject->kind == OWN_IMAGE) {
        region.foreign = (stow_foreign_image){
            .handle = subject->image_handle,
            .format = subject->format->format,
            .extent = {subject->width, subject->height, subject->volume ? subject->layers : 1},
            .mip_count = subject->mips,
            .layer_count = subject->volume ? 1 : subject->layers};
        region.before.layout = layout_of(subject, part);
    }
    if (part->whole)
        return region;
    region.first_mip = part->mip - subject->first_mip;
    region.first_layer = subject->volume ? 0 : part->layer;
    region.mip_count = region.layer_count = 1;
    if (!part->is_subresource) {
        region.offset = (VkOffset3D){(int32_t)part->x, (int32_t)part->y,
                                     subject->volume ? (int32_t)part->layer : 0};
        region.extent = (VkExtent3D){part->width, part->height, 1};
    }
    return region;
}

VkImageAspectFlags aspect_of(const item *subject)
{
    return subject->format->kind == DEPTH ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
}

void write_shadow(item *subject, const patch *part, const uint8_t *packed)
{
    const size_t rows = part->rows ? part->rows : 1;
    const size_t length = part->size / rows;
    for (size_t row = 0; row < rows; row++)
        memcpy(subject->shadow + part->offset + row * part->pitch, packed + row * length, length);
    subject->known |= part->whole;
}

void read_shadow(const item *subject, const patch *part, uint8_t *packed)
{
    const size_t rows = part->rows ? part->rows : 1;
    const size_t length = part->size / rows;
    for (size_t row = 0; row < rows; row++)
        memcpy(packed + row * length, subject->shadow + part->offset + row * part->pitch, length);
}

void fill_shadow(item *subject, const patch *part, const uint8_t *pattern, uint32_t period)
{
    uint8_t *bytes = subject->shadow + part->offset;
    memcpy(bytes, pattern, period);
    for (uint32_t filled = period; filled < part->size; filled *= 2)
        memcpy(bytes + filled, bytes, (size_t)stw_min(filled, part->size - filled));
    subject->known |= part->whole;
}

VkClearValue clear_value(const item *subject, const uint8_t *texel)
{
    VkClearValue value = {0};
    uint16_t depth;
    switch (subject->format->kind) {
    case DEPTH:
        memcpy(&depth, texel, sizeof depth);
        value.depthStencil.depth = (float)depth / UINT16_MAX;
        break;
    case WORD_CHANNELS: memcpy(value.color.uint32, texel, subject->format->block_size); break;
    default:
        for (uint32_t channel = 0; channel < subject->format->block_size; channel++)
            value.color.float32[channel] = (float)texel[channel] / UINT8_MAX;
    }
    return value;
}
