#include "transfer/image_uploads.h"

#include "transfer/state.h"

enum {
    /* A patch is one workgroup's, so a larger one would keep the others waiting. */
    MOST_PATCH_TEXELS = 64 * 64,
    COORDINATE_BITS = 16
};

/* Of an op that is being flushed: the view through which a shader can write its image, or null. */
static VkImageView storage_view_of(const stw_op *op)
{
    const stw_image_backing *image = (const stw_image_backing *)op->backing.backing;
    return image ? image->storage_view : VK_NULL_HANDLE;
}

static bool suits_kernel(const stw_device *device, const stw_op *patch)
{
    if (patch->kind != STW_OP_UPLOAD_IMAGE)
        return false;
    const VkDeviceSize reach =
        stw_min(stw_align_down(patch->staging.buffer->size, 4), stw_kernel_window_size(device));
    return storage_view_of(patch) &&
           stw_kernel_variant_of(patch->image.format) != STW_KERNEL_VARIANTS &&
           (uint64_t)patch->extent.width * patch->extent.height <= MOST_PATCH_TEXELS &&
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
        for (; end < count && ops[patches[end].index].image.handle == image->handle; end++)
            suits = suits && suits_kernel(&context->device, &ops[patches[end].index]);
        suits &= end - first >= context->tuning.kernel_pieces;
        if (suits && !has_kernel)
            missed += end - first;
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

static uint32_t pack_pair(uint32_t x, uint32_t y)
{
    return x | y << COORDINATE_BITS;
}

static void finish_patches(stw_uploader *u)
{
    if (!u->patch_count)
        return;
    stw_kernel_scratch *scratch = u->dispatcher->context->transfers->kernel.scratch;
    const stw_op *first = scratch->patches[0];
    stw_dispatch dispatch = {.variant = stw_kernel_variant_of(first->image.format),
                             .source = stw_empty_window(u->staging, 0),
                             .image = storage_view_of(first)};
    dispatch.set = stw_take_kernel_set(u->dispatcher, dispatch.variant);
    for (size_t at = 0; at < u->patch_count; at++) {
        const stw_op *op = scratch->patches[at];
        if (!dispatch.set) {
            add_regions(u, op);
            continue;
        }
        stw_cover(&dispatch.source, op->staging.offset, op->staging.size);
        scratch->entries[at] = (stw_piece){
            (uint32_t)op->staging.offset, pack_pair((uint32_t)op->offset.x, (uint32_t)op->offset.y),
            pack_pair(op->extent.width, op->extent.height)};
    }
    if (dispatch.set) {
        dispatch.table = stw_record_table(u->dispatcher, u->patch_count);
        stw_record_dispatch(u->dispatcher, &dispatch);
    }
    u->patch_count = 0;
}

void stw_finish_uploads(stw_uploader *uploader)
{
    finish_patches(uploader);
    finish_regions(uploader);
}

void stw_upload_to_image(stw_uploader *uploader, const stw_op *op)
{
    stw_dispatcher *dispatcher = uploader->dispatcher;
    const VkImageLayout layout = stw_op_writing_layout(op);
    if (uploader->staging != op->staging.buffer->handle || uploader->image != op->image.handle ||
        uploader->layout != layout)
        stw_finish_uploads(uploader);
    uploader->staging = op->staging.buffer->handle;
    uploader->image = op->image.handle;
    uploader->layout = layout;

    if (!op->by_kernel) {
        add_regions(uploader, op);
        return;
    }
    if (uploader->patch_count == STW_TABLE_ENTRIES)
        finish_patches(uploader);
    dispatcher->context->transfers->kernel.scratch->patches[uploader->patch_count++] = op;
}
