#include "transfer/upload.h"

#include "transfer/backpressure.h"
#include "transfer/commit.h"
#include "transfer/region.h"
#include "transfer/room.h"
#include "transfer/staging.h"

#include <inttypes.h>

enum {
    /* Enough for many threads to be copying while the GPU works on earlier pieces. */
    PIECES_PER_RING = 32,
    /* Keeps memcpy on its aligned path. */
    BUFFER_ALIGNMENT = 16
};

static VkDeviceSize piece_limit(const stow_context *context)
{
    return context->tuning.staging_size / PIECES_PER_RING;
}

static stow_result fail_progress(stow_context *context, const stow_upload_desc *desc)
{
    return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                    "an upload's progress of %" PRIu64 " is not zero or from an earlier try",
                    *desc->progress);
}

stow_result stw_check_upload_flags(stow_context *context, stow_upload_flags flags)
{
    const stow_upload_flags unknown =
        flags & ~(stow_upload_flags)(STOW_UPLOAD_NO_WAIT | STOW_UPLOAD_BACKGROUND);
    if (unknown)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "there are no upload flags %#x", unknown);
    return STOW_OK;
}

static stow_result check_data(stow_context *context, const stow_upload_desc *desc,
                              VkDeviceSize total, bool size_is_right)
{
    if (desc->progress && *desc->progress > total)
        return fail_progress(context, desc);
    if (!desc->data || !size_is_right)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "the region takes %" PRIu64 " bytes when packed, and the upload has %zu%s",
                        total, desc->data ? desc->size : 0,
                        desc->row_pitch ? " with a row pitch, which suits only one mip" : "");
    return stw_check_upload_flags(context, desc->flags);
}

/* `*flags` are those for its claims. */
static stow_result admit(stow_context *context, const stw_transfer *whole,
                         const stow_upload_desc *desc, VkDeviceSize total, stow_upload_flags *flags)
{
    *flags = desc->flags;
    return desc->progress ? STOW_OK : stw_admit_upload(context, total, flags, whole->background);
}

static void note_end(stow_context *context, const stow_upload_desc *desc, stow_result result,
                     VkDeviceSize done, VkDeviceSize total)
{
    if (result == STOW_TRY_AGAIN && done && !desc->progress)
        stw_note_cut_short(context, total);
}

/* With no handle given out and no transfer on the way, nothing can be using the buffer. Gives
 * STOW_ERROR_NO_SPACE where it has to be staged after all. */
static stow_result write_directly(stow_context *context, const stw_transfer *transfer,
                                  const void *data)
{
    stw_target *target = stw_lock_buffer(context, transfer->buffer);
    if (!target)
        return STOW_ERROR_STALE_ID;
    const stw_buffer_range *range = &transfer->op.buffer;
    stow_result result = STOW_ERROR_NO_SPACE;
    if (target->as.buffer.mapped && !target->exposed && !stw_ticket_of(target->marks).value) {
        memcpy(target->as.buffer.mapped + range->offset, data, (size_t)range->size);
        stw_fetch_add(&context->transfers->direct_bytes, range->size);
        result = STOW_OK;
        if (!(target->memory_flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
            result = stow_flush_mapped(
                context, &(stow_mapped_range){target->allocation, range->offset, range->size}, 1);
    }
    stw_target_unlock(target);
    return result;
}

static stow_result stage_buffer(stow_context *context, const stw_transfer *whole,
                                const stow_upload_desc *desc, uint64_t *done, stw_marks *marks)
{
    const VkDeviceSize total = whole->op.buffer.size;
    stow_upload_flags flags;
    stow_result result = admit(context, whole, desc, total, &flags);
    while (result == STOW_OK && *done < total) {
        stw_transfer piece = *whole;
        piece.op.buffer.offset += *done;
        piece.op.buffer.size = stw_min(total - *done, piece_limit(context));
        result = stw_claim_staging(context, piece.op.buffer.size, BUFFER_ALIGNMENT, flags,
                                   &piece.op.staging);
        if (result != STOW_OK)
            break;
        memcpy(stw_claim_data(&piece.op.staging), (const char *)desc->data + *done,
               (size_t)piece.op.buffer.size);
        result = stw_commit(context, &piece, marks);
        *done += result == STOW_OK ? piece.op.buffer.size : 0;
        stw_keep_streams_moving(context);
    }
    note_end(context, desc, result, *done, total);
    return result;
}

stow_result stw_upload_buffer(stow_context *context, const stow_buffer_region *region,
                              const stow_upload_desc *desc, bool is_new, stow_ticket *ticket)
{
    stw_marks marks = {0};
    stw_set_ticket(ticket, marks);
    /* Taking this for the whole buffer would read far past an empty array. */
    if (!is_new && !desc->size && !region->size)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "neither the upload nor its region has a size");
    stw_transfer whole;
    stow_result result =
        stw_resolve_buffer_region(context, region, STW_OP_UPLOAD_BUFFER, desc->size, &whole);
    if (result != STOW_OK)
        return result;
    const VkDeviceSize total = whole.op.buffer.size;
    result =
        check_data(context, desc, total, (!desc->size || desc->size == total) && !desc->row_pitch);
    if (result != STOW_OK)
        return result;

    uint64_t done = desc->progress ? *desc->progress : 0;
    result = region->handle ? STOW_ERROR_NO_SPACE : write_directly(context, &whole, desc->data);
    if (result == STOW_ERROR_NO_SPACE) {
        whole.background = desc->flags & STOW_UPLOAD_BACKGROUND &&
                           context->transfers->background.queue && (is_new || region->handle);
        result = stage_buffer(context, &whole, desc, &done, &marks);
    }
    if (desc->progress)
        *desc->progress = result == STOW_OK ? total : done;
    stw_set_ticket(ticket, marks);
    return result;
}

stow_result stow_upload_buffer(stow_context *context, const stow_buffer_region *region,
                               const stow_upload_desc *desc, stow_ticket *ticket)
{
    return stw_upload_buffer(context, region, desc, false, ticket);
}

/* The packed bytes of a mip, by the units into which it can be cut. */
typedef struct mip_shape {
    VkDeviceSize row;
    VkDeviceSize slice;
    VkDeviceSize layer;
    VkDeviceSize all;
} mip_shape;

static mip_shape shape_of(const stw_op *op, uint32_t nth)
{
    const stw_block_shape block = op->block;
    const VkExtent3D extent = stw_op_mip_extent(op, nth);
    mip_shape shape;
    shape.row = (VkDeviceSize)((extent.width + block.width - 1) / block.width) * block.size;
    shape.slice = shape.row * ((extent.height + block.height - 1) / block.height);
    shape.layer = shape.slice * extent.depth;
    shape.all = shape.layer * op->range.layerCount;
    return shape;
}

/* A transfer queue may be unable to copy part of a mip at just any row. */
static bool copies_whole_layers(const stow_context *context)
{
    const VkExtent3D grain = context->transfers->background.properties.minImageTransferGranularity;
    return grain.width != 1 || grain.height != 1 || grain.depth != 1;
}

bool stw_suits_background(const stow_context *context, const stw_op *op, stow_upload_flags flags)
{
    if (!(flags & STOW_UPLOAD_BACKGROUND) || !context->transfers->background.queue ||
        op->range.aspectMask != VK_IMAGE_ASPECT_COLOR_BIT || op->after.other_owner)
        return false;
    return stw_op_has_whole_mips(op) &&
           (!copies_whole_layers(context) || shape_of(op, 0).layer <= stw_ring_size(context));
}

/* Narrows a piece that starts `skip` bytes into one mip to as many whole layers, slices or rows as
 * fit, and returns its bytes. */
static VkDeviceSize cut_mip(stw_op *piece, VkDeviceSize skip, VkDeviceSize limit, bool whole_layers)
{
    const mip_shape shape = shape_of(piece, 0);
    piece->range.baseArrayLayer += (uint32_t)(skip / shape.layer);
    if (skip % shape.layer == 0 && (shape.layer <= limit || whole_layers)) {
        piece->range.layerCount =
            (uint32_t)stw_max(stw_min(limit, shape.all - skip) / shape.layer, 1);
        return piece->range.layerCount * shape.layer;
    }
    piece->range.layerCount = 1;
    skip %= shape.layer;
    piece->offset.z += (int32_t)(skip / shape.slice);
    if (skip % shape.slice == 0 && shape.slice <= limit) {
        piece->extent.depth = (uint32_t)(stw_min(limit, shape.layer - skip) / shape.slice);
        return piece->extent.depth * shape.slice;
    }
    piece->extent.depth = 1;
    skip %= shape.slice;
    const uint32_t block_height = piece->block.height;
    const uint32_t above = (uint32_t)(skip / shape.row) * block_height;
    const VkDeviceSize rows = stw_max(stw_min(limit, shape.slice - skip) / shape.row, 1);
    piece->offset.y += (int32_t)above;
    piece->extent.height = (uint32_t)stw_min(rows * block_height, piece->extent.height - above);
    return rows * shape.row;
}

/* Narrows a copy of the whole upload to the piece that starts `done` packed bytes in, and returns
 * the staging that it needs. */
static VkDeviceSize cut_piece(const stow_context *context, stw_transfer *piece, VkDeviceSize done,
                              VkDeviceSize limit)
{
    stw_op *op = &piece->op;
    for (VkDeviceSize size; done >= (size = stw_op_mip_size(op, 0)); done -= size) {
        op->extent = stw_op_mip_extent(op, 1);
        op->range.baseMipLevel++;
        op->range.levelCount--;
    }
    VkDeviceSize staged = 0;
    uint32_t mips = 0;
    for (; !done && mips < op->range.levelCount; mips++) {
        const VkDeviceSize size = stw_round_up(stw_op_mip_size(op, mips), op->with.mip_alignment);
        if (staged + size > limit)
            break;
        staged += size;
    }
    op->range.levelCount = mips ? mips : 1;
    return mips ? staged
                : cut_mip(op, done, limit, piece->background && copies_whole_layers(context));
}

/* Fills a piece's staging, and returns the packed bytes that it covers. */
static VkDeviceSize fill_piece(const stw_op *piece, const stow_upload_desc *desc, VkDeviceSize done)
{
    const char *data = desc->data;
    char *staging = stw_claim_data(&piece->staging);
    VkDeviceSize packed = 0;
    for (uint32_t nth = 0; nth < piece->range.levelCount; nth++) {
        const mip_shape shape = shape_of(piece, nth);
        if (!desc->row_pitch)
            memcpy(staging, data + done + packed, (size_t)shape.all);
        for (VkDeviceSize at = 0; desc->row_pitch && at < shape.all; at += shape.row)
            memcpy(staging + at, data + (done + at) / shape.row * desc->row_pitch,
                   (size_t)shape.row);
        packed += shape.all;
        staging += stw_round_up(shape.all, piece->with.mip_alignment);
    }
    return packed;
}

/* Every piece starts with a row. */
static bool starts_row(const stw_op *op, VkDeviceSize done)
{
    uint32_t nth = 0;
    for (; nth + 1 < op->range.levelCount && done >= stw_op_mip_size(op, nth); nth++)
        done -= stw_op_mip_size(op, nth);
    return done % shape_of(op, nth).row == 0;
}

static stow_result check_image_data(stow_context *context, const stw_op *op,
                                    const stow_upload_desc *desc, VkDeviceSize *total)
{
    *total = stw_op_size(op);
    const VkDeviceSize row = shape_of(op, 0).row;
    const bool size_is_right = desc->row_pitch
                                   ? op->range.levelCount == 1 && desc->row_pitch >= row &&
                                         desc->size >= row &&
                                         (desc->size - row) / desc->row_pitch >= *total / row - 1
                                   : desc->size == *total;
    if (desc->progress && !starts_row(op, *desc->progress))
        return fail_progress(context, desc);
    return check_data(context, desc, *total, size_is_right);
}

/* Pieces may land in different flushes, so between the first and the last the region stays in one
 * state, which this gives to both ends of `piece`. Where it can, that is the state before, so that
 * an upload that is cut short and starts over finds what it declares. */
static void keep_between_pieces(stw_transfer *piece)
{
    stw_op *op = &piece->op;
    if (piece->background) {
        op->after.layout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
        op->rests_after = false;
    } else if (op->rests_before || (op->before.layout && !op->before.other_owner &&
                                    op->before.layout != VK_IMAGE_LAYOUT_PREINITIALIZED)) {
        op->after = op->before;
        op->rests_after = op->rests_before;
    }
    op->after.other_owner = false;
    op->before = op->after;
    op->rests_before = op->rests_after;
}

static bool have_same_start(const stw_op *a, const stw_op *b)
{
    return a->rests_before == b->rests_before &&
           (a->rests_before || stw_is_same_state(a->before, b->before));
}

static bool have_same_end(const stw_op *a, const stw_op *b)
{
    return a->rests_after == b->rests_after &&
           (a->rests_after || stw_is_same_state(a->after, b->after));
}

/* From the start of one to the end of the other. */
static stw_transfer change_of_state(const stw_transfer *from, const stw_transfer *to)
{
    stw_transfer change = *from;
    change.op.kind = STW_OP_TRANSITION;
    change.op.after = to->op.after;
    change.op.rests_after = to->op.rests_after;
    return change;
}

static stow_result commit_first_piece(stow_context *context, const stw_transfer *whole,
                                      const stw_transfer *piece, stw_marks *marks)
{
    const stw_transfer change = change_of_state(whole, piece);
    return stw_commit_after(context, have_same_start(&whole->op, &piece->op) ? NULL : &change.op,
                            piece, marks);
}

static stow_result stage_image(stow_context *context, const stw_transfer *whole,
                               const stow_upload_desc *desc, VkDeviceSize total, uint64_t *done,
                               stw_marks *marks)
{
    stw_transfer middle = *whole;
    middle.op.with.mip_alignment = stw_copy_alignment(context, &whole->op);
    keep_between_pieces(&middle);
    /* An image can be acquired only once, so such an upload must not have to start over. */
    const bool at_once = whole->op.before.other_owner && !desc->progress;
    stow_upload_flags flags;
    stow_result result = admit(context, whole, desc, total, &flags);
    while (result == STOW_OK && *done < total) {
        stw_transfer piece = middle;
        const VkDeviceSize size =
            cut_piece(context, &piece, *done, at_once ? UINT64_MAX : piece_limit(context));
        result =
            stw_claim_staging(context, size, piece.op.with.mip_alignment, flags, &piece.op.staging);
        if (result != STOW_OK)
            return result;
        const VkDeviceSize packed = fill_piece(&piece.op, desc, *done);
        if (packed == total && !whole->background) {
            piece.op.before = whole->op.before;
            piece.op.after = whole->op.after;
            piece.op.rests_before = whole->op.rests_before;
            piece.op.rests_after = whole->op.rests_after;
        }
        result = *done ? stw_commit(context, &piece, marks)
                       : commit_first_piece(context, whole, &piece, marks);
        if (result == STOW_OK && *done + packed == total && !whole->background &&
            !have_same_end(&whole->op, &piece.op)) {
            const stw_transfer change = change_of_state(&middle, whole);
            result = stw_commit(context, &change, marks);
        }
        *done += result == STOW_OK ? packed : 0;
        if (*done < total)
            stw_keep_streams_moving(context);
    }
    return result;
}

stow_result stw_upload_image(stow_context *context, const stw_transfer *whole,
                             const stow_upload_desc *desc, bool concurrent, stow_ticket *ticket)
{
    stw_marks marks = {0};
    uint64_t done = desc->progress ? *desc->progress : 0;
    VkDeviceSize total;
    stow_result result = check_image_data(context, &whole->op, desc, &total);
    if (result == STOW_OK)
        result = stage_image(context, whole, desc, total, &done, &marks);
    note_end(context, desc, result, done, total);
    if (result == STOW_OK && whole->background)
        result = stw_commit_handover(context, whole, concurrent, &marks);
    stw_keep_streams_moving(context);
    if (desc->progress)
        *desc->progress = done;
    stw_set_ticket(ticket, marks);
    return result;
}

stow_result stow_upload_image(stow_context *context, const stow_image_region *region,
                              const stow_upload_desc *desc, stow_ticket *ticket)
{
    stw_set_ticket(ticket, (stw_marks){0});
    stw_transfer whole;
    const stow_result result =
        stw_resolve_image_region(context, region, STW_OP_UPLOAD_IMAGE, false, &whole);
    if (result != STOW_OK)
        return result;
    whole.background = region->foreign.handle && !region->before.layout &&
                       stw_suits_background(context, &whole.op, desc->flags);
    return stw_upload_image(context, &whole, desc, false, ticket);
}
