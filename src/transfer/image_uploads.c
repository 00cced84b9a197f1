#include "transfer/image_uploads.h"

#include "transfer/state.h"

enum {

    COORDINATE_BITS = 16
};

/* Of an op that is being flushed: true if a shader can write its one layer as a 2D image. */
static bool is_storable(const stw_op *op)
{
    const stw_image_backing *image = (const stw_image_backing *)op->backing.backing;
    return image && image->usage & VK_IMAGE_USAGE_STORAGE_BIT && image->type == VK_IMAGE_TYPE_2D &&
           op->range.layerCount == 1;
}

static bool suits_kernel(const stw_device *device, const stw_op *patch)
{
    if (patch->kind != STW_OP_UPLOAD_IMAGE)
        return false;
    const VkDeviceSize reach =
        stw_min(stw_align_down(patch->staging.buffer->size, 4), stw_kernel_window_size(device));
    return is_storable(patch) &&
           stw_kernel_variant_of(patch->image.format) != STW_KERNEL_VARIANTS &&
           (uint64_t)patch->extent.width * patch->extent.height <= STW_MOST_PATCH_TEXELS &&
           !((patch->offset.x | patch->offset.y) >> COORDINATE_BITS) &&
           !patch->with.upload.skipped && patch->staging.offset + patch->staging.size <= reach;
}

size_t stw_choose_kernel_patches(stow_context *context, stw_op *ops, const stw_keyed *patches,
                                 size_t count, bool has_kernel)
{
    const stw_kernel_pipeline *pipelines = context->transfers->kernel.pipelines;
    size_t missed = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        const stw_image_facts *image = &ops[patches[first].index].image;
        bool suits = true;
        size_t pieces = 0;
        for (; end < count && patches[end].key == patches[first].key; end++) {
            const stw_op *op = &ops[patches[end].index];
            suits =
                suits && op->image.handle == image->handle && suits_kernel(&context->device, op);
            pieces += op->run ? op->run->pieces.count : 1;
        }
        suits &= pieces >= context->tuning.kernel_pieces;
        if (suits && !has_kernel)
            missed += pieces;
        const bool chosen =
            suits && has_kernel && pipelines[stw_kernel_variant_of(image->format)].handle;
        for (size_t at = first; at < end; at++)
            ops[patches[at].index].by_kernel = chosen;
    }
    return missed;
}

static void finish_regions(stw_uploader *u)
{
    if (u->region_count)
        stw_vk(u->dispatcher->context)
            ->CmdCopyBufferToImage(u->dispatcher->commands, u->staging, u->image, u->layout,
                                   u->region_count, u->regions);
    u->region_count = 0;
}

static void add_regions(stw_uploader *u, const stw_op *op)
{
    if (u->region_count + op->range.levelCount > STW_MOST_REGIONS)
        finish_regions(u);
    VkDeviceSize offset = op->staging.offset + op->with.upload.skipped;
    for (uint32_t nth = 0; nth < op->range.levelCount; nth++) {
        u->regions[u->region_count++] = stw_op_mip_copy(op, nth, offset);
        offset += stw_round_up(stw_op_mip_size(op, nth), op->with.upload.mip_alignment);
    }
}

/* The box is of the op's mip and layer. */
static void add_patch_region(stw_uploader *u, const stw_op *op, VkDeviceSize source,
                             stw_patch_box box)
{
    if (u->region_count == STW_MOST_REGIONS)
        finish_regions(u);
    u->regions[u->region_count++] =
        (VkBufferImageCopy){.bufferOffset = source,
                            .imageSubresource = stw_op_layers(op, op->range.baseMipLevel),
                            .imageOffset = {box.x, box.y, 0},
                            .imageExtent = {box.width, box.height, 1}};
}

static uint32_t pack_pair(uint32_t x, uint32_t y)
{
    return x | y << COORDINATE_BITS;
}

static stw_patch_box box_of(stw_piece entry)
{
    return (stw_patch_box){(uint16_t)entry.target, (uint16_t)(entry.target >> COORDINATE_BITS),
                           (uint16_t)entry.size, (uint16_t)(entry.size >> COORDINATE_BITS)};
}

static void finish_patches(stw_uploader *u)
{
    if (!u->patch_count)
        return;
    stw_dispatch dispatch = {.variant = stw_kernel_variant_of(u->patched->image.format),
                             .source = u->window,
                             .image = stw_take_kernel_view(u->dispatcher, u->patched)};
    if (dispatch.image)
        dispatch.set = stw_take_kernel_set(u->dispatcher, dispatch.variant);
    if (dispatch.set) {
        dispatch.table = stw_record_table(u->dispatcher, u->patches, u->patch_count);
        stw_record_dispatch(u->dispatcher, &dispatch);
    }
    for (size_t at = 0; !dispatch.set && at < u->patch_count; at++)
        add_patch_region(u, u->patched, u->patches[at].source, box_of(u->patches[at]));
    u->patch_count = 0;
}

void stw_finish_uploads(stw_uploader *uploader)
{
    finish_patches(uploader);
    finish_regions(uploader);
}

static bool is_same_subresource(const stw_op *a, const stw_op *b)
{
    return a->range.baseMipLevel == b->range.baseMipLevel &&
           a->range.baseArrayLayer == b->range.baseArrayLayer;
}

/* Gathers a patch for the kernel. Its bytes are the `size` from `source` on in the op's staging. */
static void add_patch(stw_uploader *u, const stw_op *op, VkDeviceSize source, VkDeviceSize size,
                      stw_patch_box box)
{
    if (u->patch_count == STW_TABLE_ENTRIES ||
        (u->patch_count && !is_same_subresource(u->patched, op)))
        finish_patches(u);
    if (!u->patch_count) {
        u->patched = op;
        u->patches = u->dispatcher->context->transfers->kernel.scratch->patches;
        u->window = stw_empty_window(u->staging, 0);
    }
    stw_cover(&u->window, source, size);
    u->patches[u->patch_count++] =
        (stw_piece){(uint32_t)source, pack_pair(box.x, box.y), pack_pair(box.width, box.height)};
}

void stw_upload_to_image(stw_uploader *uploader, const stw_op *op, stw_piece_span pieces)
{
    const VkImageLayout layout = stw_op_writing_layout(op);
    if (uploader->staging != op->staging.buffer->handle || uploader->image != op->image.handle ||
        uploader->layout != layout)
        stw_finish_uploads(uploader);
    uploader->staging = op->staging.buffer->handle;
    uploader->image = op->image.handle;
    uploader->layout = layout;

    for (uint32_t nth = pieces.first; nth < pieces.end; nth++) {
        const stw_run_piece piece = op->run->pieces.items[nth];
        const VkDeviceSize source = op->staging.offset + piece.in_chunk;
        if (op->by_kernel)
            add_patch(uploader, op, source, piece.size, piece.at.box);
        else
            add_patch_region(uploader, op, source, piece.at.box);
    }
    if (op->run)
        return;
    if (op->by_kernel)
        add_patch(uploader, op, op->staging.offset, op->staging.size,
                  (stw_patch_box){(uint16_t)op->offset.x, (uint16_t)op->offset.y,
                                  (uint16_t)op->extent.width, (uint16_t)op->extent.height});
    else
        add_regions(uploader, op);
}
