/* Uploads: cutting them into pieces, and staging and committing those. */
#include "transfer/backpressure.h"
#include "transfer/commit.h"
#include "transfer/region.h"
#include "transfer/small_uploads.h"
#include "transfer/staging.h"
#include "transfer/submit.h"

#include <inttypes.h>

enum {
    /* Keeps memcpy on its aligned path. */
    BUFFER_ALIGNMENT = 16
};

static stow_result fail_progress(stow_context *context, const stow_upload_desc *desc)
{
    return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                    "an upload's progress of %" PRIu64 " is not zero or from an earlier try",
                    *desc->progress);
}

stow_result stw_check_upload_flags(stow_context *context, stow_upload_flags flags)
{
    const stow_upload_flags unknown = flags & ~(stow_upload_flags)STW_UPLOAD_FLAGS;
    if (unknown)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "there are no upload flags %#x", unknown);
    return STOW_OK;
}

static stow_result check_data(stow_context *context, const stow_upload_desc *desc,
                              const stw_reader *reader, VkDeviceSize total, bool size_is_right)
{
    if (desc->progress && *desc->progress > total)
        return fail_progress(context, desc);
    if (!desc->data && !reader)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "the upload's data is NULL");
    if (!size_is_right)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "the region takes %" PRIu64 " bytes when packed, and the upload has %zu%s",
                        total, desc->size,
                        desc->row_pitch ? " with a row pitch, which suits only one mip" : "");
    const stow_result result = stw_check_upload_flags(context, desc->flags);
    return result == STOW_OK ? stw_require_live_device(context) : result;
}

static stw_staging_demand demand_of(const stw_transfer *whole, const stow_upload_desc *desc,
                                    VkDeviceSize total)
{
    return (stw_staging_demand){.flags = desc->flags,
                                .background = whole->background,
                                .indivisible = desc->progress ? 0 : total};
}

/* Gives STOW_ERROR_NO_SPACE where it has to be staged after all. */
static stow_result write_directly(stow_context *context, const stw_buffer_backing *buffer,
                                  const stw_buffer_range *range, const void *data)
{
    const stw_backing *backing = &buffer->base;
    if (!stw_may_write_directly(buffer) ||
        !stw_range_fits(range->offset, range->size, buffer->range.size))
        return STOW_ERROR_NO_SPACE;
    memcpy(buffer->mapped + range->offset, data, (size_t)range->size);
    stw_count_direct_bytes(context, range->size);
    if (backing->memory_flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
        return STOW_OK;
    return stow_flush_mapped(
        context, &(stow_mapped_range){backing->deferred.allocation, range->offset, range->size}, 1);
}

static stow_result write_directly_by_id(stow_context *context, const stw_transfer *whole,
                                        const void *data)
{
    stw_resource_slot *buffer = stw_lock_buffer(context, whole->buffer);
    if (!buffer)
        return STOW_ERROR_STALE_ID;
    const stow_result result =
        write_directly(context, stw_buffer_backing_of(buffer), &whole->op.buffer, data);
    stw_slot_unlock(&buffer->slot);
    return result;
}

static bool wants_background(const stow_context *context, stow_upload_flags flags)
{
    return flags & STOW_UPLOAD_BACKGROUND && context->transfers->background.queue;
}

/* Stages the bytes from `*done` on, in ops of their own. */
static stow_result stage_range(stow_context *context, const stw_transfer *whole, const char *data,
                               const stw_staging_demand *demand, uint64_t *done,
                               stw_transfer_point *point)
{
    const VkDeviceSize total = whole->op.buffer.size;
    stow_result result = STOW_OK;
    while (result == STOW_OK && *done < total) {
        stw_transfer piece = *whole;
        stw_buffer_range *range = &piece.op.buffer;
        range->offset += *done;
        range->size = stw_min(total - *done, stw_piece_limit(context));
        result =
            stw_take_staging(context, demand, range->size, BUFFER_ALIGNMENT, &piece.op.staging);
        if (result != STOW_OK)
            break;
        memcpy(stw_staging_data(&piece.op.staging), data + *done, (size_t)range->size);
        result = stw_commit(context, &piece, point);
        if (result == STOW_OK)
            *done += range->size;
        stw_keep_streams_moving(context);
    }
    return result;
}

static stow_result stage_buffer(stow_context *context, const stw_transfer *whole,
                                const stow_upload_desc *desc, uint64_t *done,
                                stw_transfer_point *point)
{
    const stw_staging_demand demand = demand_of(whole, desc, whole->op.buffer.size);
    stow_result result = stw_admit_upload(context, &demand);
    if (result == STOW_OK)
        result = stage_range(context, whole, desc->data, &demand, done, point);
    if (result == STOW_OK)
        stw_finish_upload(context, &demand);
    return result;
}

stow_result stw_fill_buffer(stow_context *context, stw_buffer_backing *buffer,
                            const stow_upload_desc *desc)
{
    const stw_buffer_range all = {.size = buffer->range.size};
    if (stw_may_write_directly(buffer))
        return write_directly(context, buffer, &all, desc->data);
    const bool background = wants_background(context, desc->flags);
    const stow_buffer_piece piece = {0, desc->data, (size_t)all.size};
    if (!background &&
        stw_join_upload(context, (stow_buffer){0}, buffer, &piece, &(stw_transfer_point){0}))
        return STOW_OK;
    const stw_transfer whole = {.op = {.kind = STW_OP_UPLOAD_BUFFER, .buffer = all},
                                .new_backing = &buffer->base,
                                .background = background};
    return stage_buffer(context, &whole, desc, &(uint64_t){0}, NULL);
}

static STW_NOINLINE stow_result upload_buffer(stow_context *context,
                                              const stow_buffer_region *region,
                                              const stow_upload_desc *desc, stow_ticket *ticket)
{
    stw_transfer_point point = {0};
    stw_set_ticket(ticket, point);
    /* Taking this for the whole buffer would read far past an empty array. */
    if (!desc->size && !region->size)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "neither the upload nor its region has a size");
    if (desc->row_pitch)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "an upload to a buffer takes no row pitch");
    stw_transfer whole;
    stow_result result =
        stw_resolve_buffer_region(context, region, STW_OP_UPLOAD_BUFFER, desc->size, &whole);
    if (result != STOW_OK)
        return result;
    const VkDeviceSize total = whole.op.buffer.size;
    result = check_data(context, desc, NULL, total, !desc->size || desc->size == total);
    if (result != STOW_OK)
        return result;

    uint64_t done = desc->progress ? *desc->progress : 0;
    result = whole.may_write_directly ? write_directly_by_id(context, &whole, desc->data)
                                      : STOW_ERROR_NO_SPACE;
    if (result == STOW_ERROR_NO_SPACE) {
        whole.background = region->handle && wants_background(context, desc->flags);
        result = stage_buffer(context, &whole, desc, &done, &point);
    }
    if (desc->progress)
        *desc->progress = result == STOW_OK ? total : done;
    stw_set_ticket(ticket, point);
    return result;
}

stow_result stow_upload_buffer(stow_context *context, const stow_buffer_region *region,
                               const stow_upload_desc *desc, stow_ticket *ticket)
{
    const VkDeviceSize size = stw_or_default(region->size, desc->size);
    const stow_buffer_piece piece = {region->offset, desc->data, (size_t)stw_min(size, SIZE_MAX)};
    const bool is_plain = stw_is_plain_upload(desc) && !region->handle && !desc->row_pitch &&
                          (!desc->size || desc->size == size);
    stw_transfer_point point;
    if (!is_plain || !stw_join_upload(context, region->buffer, NULL, &piece, &point))
        return upload_buffer(context, region, desc, ticket);
    stw_set_ticket(ticket, point);
    return STOW_OK;
}

/* Checks that each piece lies within `room`, and adds up the staging that they need at most. */
static stow_result check_pieces(stow_context *context, const stow_buffer_piece *pieces,
                                uint32_t count, VkDeviceSize room, VkDeviceSize *staged)
{
    if (!pieces)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "the %u pieces are NULL",
                        count);
    VkDeviceSize total = 0;
    for (uint32_t at = 0; at < count; at++) {
        const stow_buffer_piece *piece = &pieces[at];
        if (!piece->size)
            continue;
        if (!piece->data)
            return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "piece %u has no data",
                            at);
        if (!stw_range_fits(piece->offset, piece->size, room))
            return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                            "piece %u, of %zu bytes at %" PRIu64 ", lies outside its region of "
                            "%" PRIu64 " bytes",
                            at, piece->size, piece->offset, room);
        total += stw_align_up(piece->size, BUFFER_ALIGNMENT);
    }
    *staged = total;
    return STOW_OK;
}

/* For a piece that no run takes. `whole` is the region of all the pieces. */
static stow_result upload_piece(stow_context *context, const stw_transfer *whole,
                                const stow_buffer_piece *piece, const stw_staging_demand *demand,
                                stw_transfer_point *point)
{
    stw_transfer alone = *whole;
    alone.op.buffer.offset += piece->offset;
    alone.op.buffer.size = piece->size;
    const stow_result result = whole->may_write_directly
                                   ? write_directly_by_id(context, &alone, piece->data)
                                   : STOW_ERROR_NO_SPACE;
    if (result != STOW_ERROR_NO_SPACE)
        return result;
    return stage_range(context, &alone, piece->data, demand, &(uint64_t){0}, point);
}

stow_result stow_upload_pieces(stow_context *context, const stow_buffer_region *region,
                               const stow_buffer_piece *pieces, uint32_t count,
                               stow_upload_flags flags, stow_ticket *ticket)
{
    stw_transfer_point point = {0};
    stw_set_ticket(ticket, point);
    stw_transfer whole;
    stow_result result =
        stw_resolve_buffer_region(context, region, STW_OP_UPLOAD_BUFFER, 0, &whole);
    if (result == STOW_OK)
        result = stw_check_upload_flags(context, flags);
    if (result == STOW_OK)
        result = stw_require_live_device(context);
    if (result != STOW_OK || !count)
        return result;
    stw_staging_demand demand = {.flags = flags & STOW_UPLOAD_NO_WAIT};
    result = check_pieces(context, pieces, count, whole.op.buffer.size, &demand.indivisible);
    if (result == STOW_OK)
        result = stw_admit_upload(context, &demand);

    for (size_t done = 0; result == STOW_OK && done < count;) {
        const stw_small_uploads rest = {.buffer = region->buffer,
                                        .origin = region->offset,
                                        .pieces = pieces + done,
                                        .count = count - done};
        const size_t joined = region->handle ? 0 : stw_join_uploads(context, &rest, &point);
        if (!joined && pieces[done].size)
            result = upload_piece(context, &whole, &pieces[done], &demand, &point);
        done += (size_t)stw_max(joined, 1);
    }
    if (result == STOW_OK)
        stw_finish_upload(context, &demand);
    stw_set_ticket(ticket, point);
    return result;
}

/* True if these whole mips can go in the background. */
static bool suits_background(const stow_context *context, const stw_op *op, stow_upload_flags flags)
{
    if (!wants_background(context, flags) || op->range.aspectMask != VK_IMAGE_ASPECT_COLOR_BIT ||
        op->after.other_owner)
        return false;
    return stw_op_has_whole_mips(op) && (stw_copies_any_box(&context->transfers->background) ||
                                         stw_op_mip_shape(op, 0).layer <= stw_ring_size(context));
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
        const VkDeviceSize size =
            stw_round_up(stw_op_mip_size(op, mips), op->with.upload.mip_alignment);
        if (staged + size > limit)
            break;
        staged += size;
    }
    op->range.levelCount = mips ? mips : 1;
    if (mips)
        return staged;
    const stw_transfers *transfers = context->transfers;
    const stw_stream *stream = piece->background ? &transfers->background : &transfers->main;
    return stw_op_cut_mip(op, done, limit, stw_copy_steps(stream));
}

/* Fills a piece's staging, and returns the packed bytes that it covers. */
static VkDeviceSize fill_piece(const stw_op *piece, const stow_upload_desc *desc, VkDeviceSize done)
{
    const char *data = desc->data;
    char *staging = stw_staging_data(&piece->staging);
    VkDeviceSize packed = 0;
    for (uint32_t nth = 0; nth < piece->range.levelCount; nth++) {
        const stw_mip_shape shape = stw_op_mip_shape(piece, nth);
        if (desc->row_pitch)
            stw_pack_rows(staging, data + done / shape.row * desc->row_pitch, (size_t)shape.all,
                          (size_t)shape.row, desc->row_pitch);
        else
            memcpy(staging, data + done + packed, (size_t)shape.all);
        packed += shape.all;
        staging += stw_round_up(shape.all, piece->with.upload.mip_alignment);
    }
    return packed;
}

/* Has the piece's reader fill its staging, which is given back on failure. */
static stow_result read_piece(stow_context *context, const stw_transfer *piece, VkDeviceSize done)
{
    const stw_op *op = &piece->op;
    char *staging = stw_staging_data(&op->staging);
    for (uint32_t nth = 0; nth < op->range.levelCount; nth++) {
        const VkDeviceSize size = stw_op_mip_size(op, nth);
        const stow_result result =
            piece->reader->read(piece->reader->user, done, staging, (size_t)size);
        if (result != STOW_OK) {
            stw_staging_abandon(context, &op->staging);
            return result;
        }
        done += size;
        staging += stw_round_up(size, op->with.upload.mip_alignment);
    }
    return STOW_OK;
}

/* Every piece starts with a row. */
static bool starts_row(const stw_op *op, VkDeviceSize done)
{
    uint32_t nth = 0;
    for (; nth + 1 < op->range.levelCount && done >= stw_op_mip_size(op, nth); nth++)
        done -= stw_op_mip_size(op, nth);
    return done % stw_op_mip_shape(op, nth).row == 0;
}

static stow_result check_image_data(stow_context *context, const stw_transfer *whole,
                                    const stow_upload_desc *desc, VkDeviceSize *total)
{
    const stw_op *op = &whole->op;
    *total = stw_op_size(op);
    const VkDeviceSize row = stw_op_mip_shape(op, 0).row;
    const bool size_is_right = desc->row_pitch
                                   ? op->range.levelCount == 1 && desc->row_pitch >= row &&
                                         desc->size >= row &&
                                         (desc->size - row) / desc->row_pitch >= *total / row - 1
                                   : desc->size == *total;
    if (desc->progress && !starts_row(op, *desc->progress))
        return fail_progress(context, desc);
    return check_data(context, desc, whole->reader, *total, size_is_right);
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
                                      const stw_transfer *piece, stw_transfer_point *point)
{
    const stw_transfer change = change_of_state(whole, piece);
    return stw_commit_after(
        context, stw_have_same_start(&whole->op, &piece->op) ? NULL : &change.op, piece, point);
}

static stow_result stage_image(stow_context *context, const stw_transfer *whole,
                               const stow_upload_desc *desc, VkDeviceSize total, uint64_t *done,
                               stw_transfer_point *point)
{
    stw_transfer middle = *whole;
    middle.op.with.upload.mip_alignment = stw_copy_alignment(context, &whole->op);
    keep_between_pieces(&middle);
    /* An image can be acquired only once, so such an upload must not have to start over. */
    const bool at_once = whole->op.before.other_owner && !desc->progress;
    const stw_staging_demand demand = demand_of(whole, desc, total);
    stow_result result = stw_admit_upload(context, &demand);
    while (result == STOW_OK && *done < total) {
        stw_transfer piece = middle;
        const VkDeviceSize size =
            cut_piece(context, &piece, *done, at_once ? UINT64_MAX : stw_piece_limit(context));
        result = stw_take_staging(context, &demand, size, piece.op.with.upload.mip_alignment,
                                  &piece.op.staging);
        if (result == STOW_OK && piece.reader)
            result = read_piece(context, &piece, *done);
        if (result != STOW_OK)
            return result;
        const VkDeviceSize packed =
            piece.reader ? stw_op_size(&piece.op) : fill_piece(&piece.op, desc, *done);
        if (packed == total && !whole->background) {
            piece.op.before = whole->op.before;
            piece.op.after = whole->op.after;
            piece.op.rests_before = whole->op.rests_before;
            piece.op.rests_after = whole->op.rests_after;
        }
        result = *done ? stw_commit(context, &piece, point)
                       : commit_first_piece(context, whole, &piece, point);
        if (result == STOW_OK && *done + packed == total && !whole->background &&
            !stw_have_same_end(&whole->op, &piece.op)) {
            const stw_transfer change = change_of_state(&middle, whole);
            result = stw_commit(context, &change, point);
        }
        *done += result == STOW_OK ? packed : 0;
        if (*done < total)
            stw_keep_streams_moving(context);
    }
    if (result == STOW_OK)
        stw_finish_upload(context, &demand);
    return result;
}

static stow_result upload_image(stow_context *context, const stw_transfer *whole,
                                const stow_upload_desc *desc, bool concurrent, stow_ticket *ticket)
{
    stw_transfer_point point = {0};
    uint64_t done = desc->progress ? *desc->progress : 0;
    VkDeviceSize total;
    stow_result result = check_image_data(context, whole, desc, &total);
    if (result == STOW_OK)
        result = stage_image(context, whole, desc, total, &done, &point);
    if (result == STOW_OK && whole->background)
        result = stw_commit_handover(context, whole, concurrent, &point);
    stw_keep_streams_moving(context);
    if (desc->progress)
        *desc->progress = done;
    stw_set_ticket(ticket, point);
    return result;
}

stow_result stow_upload_image(stow_context *context, const stow_image_region *region,
                              const stow_upload_desc *desc, stow_ticket *ticket)
{
    stw_transfer_point point = {0};
    const bool joined = stw_join_patch(context, region, desc, &point);
    stw_set_ticket(ticket, point);
    if (joined)
        return STOW_OK;
    stw_transfer whole;
    stow_result result =
        stw_resolve_image_region(context, region, STW_OP_UPLOAD_IMAGE, false, &whole);
    if (result != STOW_OK)
        return result;
    whole.background = region->foreign.handle && !region->before.layout &&
                       suits_background(context, &whole.op, desc->flags);
    result = upload_image(context, &whole, desc, false, ticket);
    if (result == STOW_OK)
        stw_expect_patches(context, region, desc, &whole.op);
    return result;
}

/* Takes all mips but the first from undefined to `after`, or with no layout there, to rest. */
static stw_transfer transition_of_later_mips(stw_image_backing *image, VkImageLayout after)
{
    stw_transfer later = {.op = stw_first_op(STW_OP_TRANSITION, &image->facts),
                          .new_backing = &image->base};
    later.op.range.baseMipLevel = 1;
    later.op.range.levelCount--;
    later.op.rests_after = !after;
    later.op.after.layout = after;
    return later;
}

stow_result stw_fill_image(stow_context *context, stw_image_backing *image, uint32_t mip_count,
                           const stow_upload_desc *desc, const stw_reader *reader, bool mips_follow)
{
    stw_transfer upload;
    stow_result result = stw_resolve_first_mips(context, image, mip_count, &upload);
    if (result != STOW_OK)
        return result;
    upload.reader = reader;
    upload.background = suits_background(context, &upload.op, desc->flags);
    /* The transfer queue hands over the whole image, in one layout. */
    if (upload.background && mips_follow) {
        stw_transfer later = transition_of_later_mips(image, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
        later.background = true;
        result = stw_commit(context, &later, NULL);
    }
    return result == STOW_OK ? upload_image(context, &upload, desc, image->concurrent, NULL)
                             : result;
}

stow_result stw_fill_later_mips(stow_context *context, stw_image_backing *image, VkFilter filter)
{
    const stw_transfer later = transition_of_later_mips(image, VK_IMAGE_LAYOUT_UNDEFINED);
    stw_transfer blits = {.op = stw_first_op(STW_OP_GENERATE_MIPS, &image->facts),
                          .new_backing = &image->base};
    blits.op.rests_before = true;
    blits.op.with.filter = filter;
    return stw_commit_after(context, &later.op, &blits, NULL);
}
