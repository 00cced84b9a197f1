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

bool stw_op_has_whole_mips(const stw_op *op)
{
    const VkExtent3D whole =
        stw_plane_extent(&op->image, op->range.aspectMask, op->range.baseMipLevel);
    return op->extent.width == whole.width && op->extent.height == whole.height &&
           op->extent.depth == whole.depth;
}

/* Only the edge of a mip may cut a block short. */
static bool side_fits(int32_t offset, uint32_t size, uint32_t whole, uint32_t block)
{
    const uint64_t end = (uint64_t)offset + size;
    return end == whole || (end < whole && size % block == 0);
}

static bool fits_resized(const stw_op *op, const stw_image_facts *image)
{
    if (op->range.baseMipLevel + op->range.levelCount > image->mip_count)
        return false;
    if (op->kind != STW_OP_UPLOAD_IMAGE && op->kind != STW_OP_READ_IMAGE)
        return true;
    if (op->range.levelCount > 1)
        return op->image.extent.width == image->extent.width &&
               op->image.extent.height == image->extent.height;
    const VkExtent3D whole = stw_plane_extent(image, op->range.aspectMask, op->range.baseMipLevel);
    return side_fits(op->offset.x, op->extent.width, whole.width, op->block.width) &&
           side_fits(op->offset.y, op->extent.height, whole.height, op->block.height) &&
           side_fits(op->offset.z, op->extent.depth, whole.depth, 1);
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
    }
    op->range.baseMipLevel++;
    op->range.levelCount--;
    return true;
}

stw_retargeting stw_op_retarget(stw_op *op, const stw_image_facts *image)
{
    if (op->sets_rest) {
        op->range = stw_whole_image(image);
    } else if (op->image.resizes != image->resizes) {
        if (!fits_resized(op, image))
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
