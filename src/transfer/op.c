/* The geometry of an op. */
#include "transfer/op.h"

stw_op stw_first_op(stw_op_kind kind, const stw_image_facts *image)
{
    return (stw_op){.kind = kind,
                    .rests_after = true,
                    .image = *image,
                    .range = stw_whole_image(image),
                    .extent = image->extent};
}

VkExtent3D stw_plane_extent(const stw_image_facts *image, VkImageAspectFlags aspect, uint32_t mip)
{
    VkExtent3D extent = stow_mip_extent(image->extent, mip);
    stow_format_block block;
    if (aspect > VK_IMAGE_ASPECT_PLANE_0_BIT &&
        stow_format_get_copy_block(image->format, (VkImageAspectFlagBits)aspect, &block)) {
        extent.width /= block.x_divisor;
        extent.height /= block.y_divisor;
    }
    return extent;
}

VkDeviceSize stw_op_size(const stw_op *op)
{
    VkDeviceSize size = 0;
    for (uint32_t nth = 0; nth < op->range.levelCount; nth++)
        size += stw_op_mip_size(op, nth);
    return size;
}

stw_mip_shape stw_op_mip_shape(const stw_op *op, uint32_t nth)
{
    const stw_block_shape block = op->block;
    const VkExtent3D extent = stw_op_mip_extent(op, nth);
    stw_mip_shape shape;
    shape.row = (VkDeviceSize)((extent.width + block.width - 1) / block.width) * block.size;
    shape.slice = shape.row * ((extent.height + block.height - 1) / block.height);
    shape.layer = shape.slice * extent.depth;
    shape.all = shape.layer * op->range.layerCount;
    return shape;
}

/* How many of the `left` rows or slices to take, if only `fitting` fit. */
static VkDeviceSize count_in_steps(VkDeviceSize left, VkDeviceSize fitting, uint32_t step)
{
    if (left <= fitting || !step)
        return left;
    return stw_min(stw_max(fitting / step, 1) * step, left);
}

VkDeviceSize stw_op_cut_mip(stw_op *piece, VkDeviceSize skip, VkDeviceSize limit, VkExtent3D steps)
{
    const bool whole_layers = !steps.height || !steps.depth;
    const bool whole_slices = steps.depth > 1 && piece->extent.depth > 1;
    const stw_mip_shape shape = stw_op_mip_shape(piece, 0);
    piece->range.baseArrayLayer += (uint32_t)(skip / shape.layer);
    if (skip % shape.layer == 0 && (shape.layer <= limit || whole_layers)) {
        piece->range.layerCount =
            (uint32_t)stw_max(stw_min(limit, shape.all - skip) / shape.layer, 1);
        return piece->range.layerCount * shape.layer;
    }
    piece->range.layerCount = 1;
    skip %= shape.layer;
    piece->offset.z += (int32_t)(skip / shape.slice);
    if (skip % shape.slice == 0 && (shape.slice <= limit || whole_slices)) {
        piece->extent.depth = (uint32_t)count_in_steps((shape.layer - skip) / shape.slice,
                                                       limit / shape.slice, steps.depth);
        return piece->extent.depth * shape.slice;
    }
    piece->extent.depth = 1;
    skip %= shape.slice;
    const uint32_t block_height = piece->block.height;
    const uint32_t above = (uint32_t)(skip / shape.row) * block_height;
    const VkDeviceSize rows =
        count_in_steps((shape.slice - skip) / shape.row, limit / shape.row, steps.height);
    piece->offset.y += (int32_t)above;
    piece->extent.height = (uint32_t)stw_min(rows * block_height, piece->extent.height - above);
    return rows * shape.row;
}

bool stw_op_has_whole_mips(const stw_op *op)
{
    const VkExtent3D whole =
        stw_plane_extent(&op->image, op->range.aspectMask, op->range.baseMipLevel);
    return op->extent.width == whole.width && op->extent.height == whole.height &&
           op->extent.depth == whole.depth;
}

bool stw_op_copies_within_mip(const stw_op *op)
{
    if (op->kind != STW_OP_COPY_IMAGE || op->image.handle != op->with.other_image.facts.handle)
        return false;
    const VkImageSubresourceRange from = stw_op_source_range(op);
    const VkImageSubresourceRange *to = &op->range;
    return stw_runs_overlap(from.baseMipLevel, to->baseMipLevel, to->levelCount) &&
           stw_runs_overlap(from.baseArrayLayer, to->baseArrayLayer, to->layerCount);
}

/* One side of a copy in its source's texels: as many blocks as in the target, up to the edge. */
static uint32_t source_side(uint32_t side, uint32_t block, uint32_t source_block, uint32_t rest)
{
    const uint64_t blocks = (side + block - 1) / block;
    return (uint32_t)stw_min(blocks * source_block, rest);
}

VkImageCopy stw_op_image_copy(const stw_op *op, uint32_t nth)
{
    const VkImageSubresourceRange from = stw_op_source_range(op);
    const uint32_t source_mip = from.baseMipLevel + nth;
    VkImageCopy copy = {
        .srcSubresource = {from.aspectMask, source_mip, from.baseArrayLayer, from.layerCount},
        .srcOffset = op->with.other_image.offset,
        .dstSubresource = stw_op_layers(op, op->range.baseMipLevel + nth),
        .dstOffset = op->offset};
    if (op->kind == STW_OP_MOVE_IMAGE) {
        copy.extent = stow_mip_extent(op->image.extent, op->range.baseMipLevel + nth);
        return copy;
    }
    const stw_image_facts *source = &op->with.other_image.facts;
    const VkExtent3D whole = stw_plane_extent(source, from.aspectMask, source_mip);
    stow_format_block block;
    const VkImageAspectFlags first_aspect = 1U << stw_lowest_bit(from.aspectMask);
    stow_format_get_copy_block(source->format, (VkImageAspectFlagBits)first_aspect, &block);
    copy.extent = stw_op_mip_extent(op, nth);
    copy.extent.width = source_side(copy.extent.width, op->block.width, block.width,
                                    whole.width - (uint32_t)copy.srcOffset.x);
    copy.extent.height = source_side(copy.extent.height, op->block.height, block.height,
                                     whole.height - (uint32_t)copy.srcOffset.y);
    return copy;
}

/* True if one side of a box starts at a step, and ends at one or at the mip's edge. */
static bool side_fits(int32_t offset, uint32_t size, uint32_t whole, uint32_t step)
{
    const uint64_t end = (uint64_t)offset + size;
    if (!step)
        return !offset && size == whole;
    return (uint32_t)offset % step == 0 && (end == whole || (end < whole && size % step == 0));
}

bool stw_op_box_fits(const stw_op *op, VkExtent3D whole, VkExtent3D steps)
{
    return side_fits(op->offset.x, op->extent.width, whole.width, steps.width * op->block.width) &&
           side_fits(op->offset.y, op->extent.height, whole.height,
                     steps.height * op->block.height) &&
           side_fits(op->offset.z, op->extent.depth, whole.depth, steps.depth);
}

static bool fits_resized(const stw_op *op, const stw_image_facts *image, VkExtent3D steps)
{
    if (op->range.baseMipLevel + op->range.levelCount > image->mip_count)
        return false;
    if (op->kind != STW_OP_UPLOAD_IMAGE && op->kind != STW_OP_READ_IMAGE && !stw_op_is_copy(op))
        return true;
    if (op->range.levelCount > 1)
        return op->image.extent.width == image->extent.width &&
               op->image.extent.height == image->extent.height;
    const VkExtent3D whole = stw_plane_extent(image, op->range.aspectMask, op->range.baseMipLevel);
    return stw_op_box_fits(op, whole, steps);
}

/* False if nothing of the op would be left. */
static bool drop_first_mip(stw_op *op)
{
    /* The first mip is what a blit makes the others from. */
    if (op->range.levelCount == 1 || op->kind == STW_OP_GENERATE_MIPS)
        return false;
    if (op->kind == STW_OP_UPLOAD_IMAGE) {
        op->with.upload.skipped +=
            stw_round_up(stw_op_mip_size(op, 0), op->with.upload.mip_alignment);
        op->extent = stw_op_mip_extent(op, 1);
    } else if (op->kind == STW_OP_COPY_IMAGE) {
        op->with.other_image.first_mip++;
        op->extent = stw_op_mip_extent(op, 1);
    }
    op->range.baseMipLevel++;
    op->range.levelCount--;
    return true;
}

/* Makes an op that was meant for one of an id's images name the same texels of another. */
static stw_retargeting aim_at_image(stw_op *op, const stw_image_facts *image, VkExtent3D steps)
{
    if (op->sets_rest) {
        op->range = stw_whole_image(image);
    } else if (op->image.resizes != image->resizes) {
        if (!fits_resized(op, image, steps))
            return STW_REGION_IS_GONE;
    } else {
        while (op->image.first_mip + op->range.baseMipLevel < image->first_mip)
            if (!drop_first_mip(op))
                return STW_MIPS_ARE_GONE;
        op->range.baseMipLevel = op->image.first_mip + op->range.baseMipLevel - image->first_mip;
    }
    op->image = *image;
    return STW_RETARGETED;
}

static stw_retargeting aim_at_buffer(stw_op *op, const stw_buffer_backing *buffer)
{
    if (!stw_range_fits(op->buffer.offset, op->buffer.size, buffer->range.size))
        return STW_REGION_IS_GONE;
    op->buffer.handle = buffer->range.handle;
    op->buffer.shader_reach = buffer->range.shader_reach;
    op->buffer.offset += buffer->range.offset;
    op->host_reads |= buffer->mapped != NULL;
    return STW_RETARGETED;
}

stw_retargeting stw_op_aim_at(stw_op *op, stw_backing *backing, VkExtent3D steps)
{
    op->backing.backing = backing;
    if (stw_op_has_image(op))
        return aim_at_image(op, &((stw_image_backing *)backing)->facts, steps);
    return aim_at_buffer(op, (stw_buffer_backing *)backing);
}

bool stw_op_redirect(stw_op *op, stw_buffer_backing *version)
{
    op->buffer.offset -= ((const stw_buffer_backing *)op->backing.backing)->range.offset;
    VkDeviceSize size =
        stw_min(op->buffer.size, stw_excess(version->range.size, op->buffer.offset));
    if (op->kind == STW_OP_FILL_BUFFER)
        size = stw_align_down(size, 4);
    else if (stw_op_reads_other(op))
        op->with.other_buffer.size = size;
    op->buffer.size = size;
    op->backing.backing = &version->base;
    return size && aim_at_buffer(op, version) == STW_RETARGETED;
}
