#include "transfer/region.h"

#include "vulkan/names.h"

#include <inttypes.h>

enum {
    DEPTH_OR_STENCIL = VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT,
    /* No device comes near these, and they keep offsets and tables within bounds. */
    LONGEST_SIDE = (1 << STW_SIDE_BITS) - 1,
    MOST_LAYERS = 1 << 16
};

/* What is assumed of a foreign image. */
#define ANY_USAGE UINT32_MAX

stow_result stw_resolve_buffer_region(stow_context *context, const stow_buffer_region *region,
                                      stw_op_kind kind, VkDeviceSize default_size,
                                      stw_transfer *transfer)
{
    const stow_result result = stw_require_functions(context);
    if (result != STOW_OK)
        return result;
    if (region->buffer.id && region->handle)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a region has a buffer or a handle, not both");
    VkDeviceSize size = stw_or_default(region->size, default_size);
    VkDeviceSize total = UINT64_MAX / 2;
    bool untouched_mapping = false;
    if (!region->handle) {
        stw_resource_slot *buffer = stw_lock_buffer(context, region->buffer);
        if (!buffer)
            return STOW_ERROR_STALE_ID;
        if (stw_refuses_as_transient(context, buffer, "part of a transfer"))
            return STOW_ERROR_INVALID_ARGUMENT;
        total = stw_buffer_backing_of(buffer)->range.size;
        untouched_mapping = stw_buffer_backing_of(buffer)->mapped && !buffer->backing->exposed;
        stw_slot_unlock(&buffer->slot);
        if (!size || size == VK_WHOLE_SIZE)
            size = stw_excess(total, region->offset);
    }
    if (!stw_range_fits(region->offset, size, total))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a region of %" PRIu64 " bytes at %" PRIu64 " lies outside its buffer",
                        size, region->offset);
    if (!size)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "the region at %" PRIu64 " is empty", region->offset);
    *transfer =
        (stw_transfer){.op = {.kind = kind, .buffer = {region->handle, region->offset, size, 0}},
                       .buffer = region->buffer,
                       .may_write_directly = untouched_mapping};
    return STOW_OK;
}

const char *stw_find_ycbcr_flaw(VkFormat format, VkExtent3D extent, uint32_t mip_count,
                                bool plain_2d)
{
    stow_format_info info;
    if (!stow_format_get_info(format, &info) || !info.ycbcr)
        return NULL;
    if (mip_count > 1 || !plain_2d)
        return "a YCbCr image is 2D, with one mip and one sample";
    stow_format_block chroma;
    if (!stow_format_get_copy_block(format, VK_IMAGE_ASPECT_PLANE_1_BIT, &chroma))
        chroma = (stow_format_block){.x_divisor = info.block_width, .y_divisor = 1};
    if (extent.width % chroma.x_divisor || extent.height % chroma.y_divisor)
        return "a 4:2:2 image needs an even width, and a 4:2:0 one an even height too";
    return NULL;
}

/* Checks the states that a region names. A foreign image may still be preinitialized. */
static const char *check_states(const stow_context *context, const stw_op *op,
                                VkImageUsageFlags usage, bool concurrent)
{
    const bool starts_unset =
        !op->before.layout ||
        (op->before.layout == VK_IMAGE_LAYOUT_PREINITIALIZED && usage == ANY_USAGE);
    const char *flaw = NULL;
    if (!starts_unset)
        flaw = stw_find_state_flaw(context, op->before, usage, op->image.aspects, concurrent);
    if (!flaw && op->after.layout)
        flaw = stw_find_state_flaw(context, op->after, usage, op->image.aspects, concurrent);
    if (!flaw && ((op->rests_before && op->before.other_owner) ||
                  (op->rests_after && op->after.other_owner)))
        flaw = "a state that names an owner needs a layout too";
    return flaw;
}

static const char *describe_foreign(const stow_context *context, const stow_image_region *region,
                                    stw_op *op)
{
    const stow_foreign_image *image = &region->foreign;
    stow_format_info format;
    if (region->image.id)
        return "it has both an image and a foreign one";
    if (!stow_format_get_info(image->format, &format))
        return "the foreign image's format is unknown";
    op->image = (stw_image_facts){.handle = image->handle,
                                  .format = image->format,
                                  .aspects = format.aspects,
                                  .extent = {stw_or_default32(image->extent.width, 1),
                                             stw_or_default32(image->extent.height, 1),
                                             stw_or_default32(image->extent.depth, 1)},
                                  .mip_count = stw_or_default32(image->mip_count, 1),
                                  .layer_count = stw_or_default32(image->layer_count, 1)};
    if (stw_max(stw_max(image->extent.width, image->extent.height), image->extent.depth) >
            LONGEST_SIDE ||
        image->layer_count > MOST_LAYERS)
        return "no image is as large as the foreign one";
    if (op->image.mip_count > stow_mip_count(op->image.extent))
        return "no image of the foreign one's extent has that many mips";
    if (image->extent.depth > 1 && image->layer_count > 1)
        return "no image has both depth and layers";
    if (!op->after.layout)
        op->after = op->before;
    if (!op->after.layout)
        op->after.layout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;
    const char *flaw = check_states(context, op, ANY_USAGE, false);
    if (flaw)
        return flaw;
    return stw_find_ycbcr_flaw(image->format, op->image.extent, op->image.mip_count,
                               op->image.extent.depth == 1);
}

static VkImageUsageFlags usage_for(stw_op_kind kind)
{
    switch (kind) {
    case STW_OP_TRANSITION: return 0;
    case STW_OP_READ_IMAGE: return VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
    case STW_OP_GENERATE_MIPS:
        return VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    default: return VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    }
}

static const char *describe_own(const stow_context *context, const stw_image_backing *image,
                                stw_op *op)
{
    op->image = image->facts;
    op->rests_before = !op->before.layout;
    op->rests_after = !op->after.layout;
    if (usage_for(op->kind) & ~image->usage)
        return image->usage & VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT
                   ? "the image's transient usage rules out transfers"
                   : "the image's format rules out transfers";
    if (image->samples != VK_SAMPLE_COUNT_1_BIT && op->kind != STW_OP_TRANSITION &&
        op->kind != STW_OP_CLEAR_IMAGE)
        return "a multisampled image cannot be copied";
    return check_states(context, op, image->usage, image->concurrent);
}

static bool is_partial(const stow_image_region *region)
{
    return region->offset.x || region->offset.y || region->offset.z || region->extent.width ||
           region->extent.height || region->extent.depth;
}

static const char *resolve_range(const stow_image_region *region, bool one_mip, stw_op *op)
{
    const stw_image_facts *image = &op->image;
    const uint32_t other_mips = (uint32_t)stw_excess(image->mip_count, region->first_mip);
    const uint32_t other_layers = (uint32_t)stw_excess(image->layer_count, region->first_layer);
    one_mip |= is_partial(region);
    op->range = (VkImageSubresourceRange){
        stw_or_default32(region->aspect, image->aspects), region->first_mip,
        stw_or_default32(region->mip_count, one_mip ? 1 : other_mips), region->first_layer,
        stw_or_default32(region->layer_count, other_layers)};
    if (!other_mips || op->range.levelCount > other_mips)
        return "its mips lie outside the image";
    if (!other_layers || op->range.layerCount > other_layers)
        return "its layers lie outside the image";
    if (one_mip && op->range.levelCount != 1)
        return "it must be of one mip";
    return NULL;
}

/* Resolves one side of a box, of which only the mip's edge may cut a block short. */
static const char *resolve_side(int32_t offset, uint32_t *size, uint32_t whole, uint32_t block)
{
    const uint32_t rest = offset < 0 ? 0 : (uint32_t)stw_excess(whole, (uint32_t)offset);
    *size = stw_or_default32(*size, rest);
    if (!rest || *size > rest)
        return "its box lies outside the mip or plane";
    if ((uint32_t)offset % block || (*size % block && *size != rest))
        return "its box cuts through one of the format's blocks";
    return NULL;
}

static const char *resolve_copy(const stow_image_region *region, VkExtent3D steps, stw_op *op)
{
    stow_format_block block;
    if (!stow_format_get_copy_block(op->image.format, (VkImageAspectFlagBits)region->aspect,
                                    &block))
        return "a copy needs exactly one of the format's aspects";
    const VkExtent3D whole = stw_plane_extent(&op->image, op->range.aspectMask, region->first_mip);
    op->offset = region->offset;
    op->extent = region->extent;
    const char *flaw = resolve_side(op->offset.x, &op->extent.width, whole.width, block.width);
    if (!flaw)
        flaw = resolve_side(op->offset.y, &op->extent.height, whole.height, block.height);
    if (!flaw)
        flaw = resolve_side(op->offset.z, &op->extent.depth, whole.depth, 1);
    if (flaw)
        return flaw;
    op->block = (stw_block_shape){(uint8_t)block.width, (uint8_t)block.height, (uint8_t)block.size};
    if (!stw_op_box_fits(op, whole, steps))
        return "its box does not keep to the main queue's minImageTransferGranularity";
    const VkDeviceSize size =
        stow_format_region_size(op->image.format, (VkImageAspectFlagBits)op->range.aspectMask,
                                op->extent, op->range.layerCount);
    return size - 1 < UINT64_MAX / 4 ? NULL : "it is too large";
}

static const char *resolve_rest(const stow_context *context, const stow_image_region *region,
                                bool one_mip, stw_op *op)
{
    const char *fault = resolve_range(region, one_mip, op);
    if (fault)
        return fault;
    if (op->image.aspects & DEPTH_OR_STENCIL && op->kind != STW_OP_TRANSITION &&
        !(context->transfers->main.properties.queueFlags & VK_QUEUE_GRAPHICS_BIT))
        return "a transfer of depth or stencil needs a main queue with graphics";
    if (op->kind == STW_OP_UPLOAD_IMAGE || op->kind == STW_OP_READ_IMAGE)
        return resolve_copy(region, stw_copy_steps(&context->transfers->main), op);
    if (is_partial(region))
        return "only copies can take part of a mip";
    return op->range.aspectMask & ~op->image.aspects ? "the format lacks that aspect" : NULL;
}

/* An undefined layout discards whole mips and layers, in all their aspects. */
static bool needs_contents(const stw_op *op)
{
    if (op->kind == STW_OP_TRANSITION)
        return false;
    return op->kind == STW_OP_READ_IMAGE || op->kind == STW_OP_GENERATE_MIPS ||
           op->range.aspectMask != op->image.aspects ||
           (op->kind == STW_OP_UPLOAD_IMAGE && !stw_op_has_whole_mips(op));
}

/* Ends the resolving of an image's region. `flaw` is what has been found so far, or NULL. */
static stow_result finish_region(stow_context *context, const stow_image_region *region,
                                 bool one_mip, const char *flaw, stw_op *op)
{
    if (!flaw)
        flaw = resolve_rest(context, region, one_mip, op);
    if (!flaw && region->foreign.handle && !op->before.layout && needs_contents(op))
        flaw = "an undefined `before` would discard contents that this reads or keeps; name the "
               "layout, after stow_transition_image if the image is new";
    if (!flaw)
        return STOW_OK;
    return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                    "bad region of a %u x %u x %u image with %u mips, %u layers and %s, from %s to "
                    "%s: %s",
                    op->image.extent.width, op->image.extent.height, op->image.extent.depth,
                    op->image.mip_count, op->image.layer_count, stw_format_name(op->image.format),
                    op->rests_before ? "rest" : stw_layout_name(op->before.layout),
                    op->rests_after ? "rest" : stw_layout_name(op->after.layout), flaw);
}

stow_result stw_resolve_image_region(stow_context *context, const stow_image_region *region,
                                     stw_op_kind kind, bool one_mip, stw_transfer *transfer)
{
    stow_result result = stw_require_functions(context);
    if (result == STOW_OK)
        result = stw_check_layout(&context->device, &context->host, region->before.layout);
    if (result == STOW_OK)
        result = stw_check_layout(&context->device, &context->host, region->after.layout);
    if (result != STOW_OK)
        return result;
    *transfer =
        (stw_transfer){.op = {.kind = kind, .before = region->before, .after = region->after},
                       .image = region->image};
    stw_op *op = &transfer->op;
    if (region->foreign.handle)
        return finish_region(context, region, one_mip, describe_foreign(context, region, op), op);
    stw_resource_slot *image = stw_lock_image(context, region->image);
    if (!image)
        return STOW_ERROR_STALE_ID;
    if (stw_refuses_as_transient(context, image, "part of a transfer"))
        return STOW_ERROR_INVALID_ARGUMENT;
    const char *flaw = describe_own(context, stw_image_backing_of(image), op);
    stw_slot_unlock(&image->slot);
    return finish_region(context, region, one_mip, flaw, op);
}

stow_result stw_resolve_first_mips(stow_context *context, stw_image_backing *image,
                                   uint32_t mip_count, stw_transfer *upload)
{
    *upload = (stw_transfer){.op.kind = STW_OP_UPLOAD_IMAGE, .new_backing = &image->base};
    const char *flaw = describe_own(context, image, &upload->op);
    upload->op.rests_before = false;
    return finish_region(context, &(stow_image_region){.mip_count = mip_count}, false, flaw,
                         &upload->op);
}
