#include "transfer/small_uploads.h"

#include "transfer/backpressure.h"
#include "transfer/commit.h"
#include "transfer/region.h"
#include "transfer/staging.h"
#include "transfer/submit.h"

enum {
    /* The most pieces that are copied under one taking of the locks. */
    PIECES_AT_ONCE = 64,
    SMALLEST_PAGE = 4096,
    CHUNK_ALIGNMENT = 16,
    /* Staging is fetched this far ahead, since taking a lock waits for all earlier stores. */
    FETCH_DISTANCE = 512
};

/* Data may lie in a mapped file. It is paged in before a lock is taken that a flush needs. */
static void page_in(const void *data, size_t size)
{
    const volatile char *bytes = data;
    for (size_t at = 0; at < size; at += SMALLEST_PAGE)
        (void)bytes[at];
    (void)bytes[size - 1];
}

static size_t longest_piece(const stow_context *context)
{
    return (size_t)stw_min(STW_LONGEST_RUN_PIECE, stw_piece_limit(context) / 4);
}

/* Gives an op an empty run, with a chunk of staging that exists already: of `size` bytes, or where
 * staging is short of as few as `least`. False if there is none to be had. */
static bool give_run(stow_context *context, stw_op *op, const void *owner, stw_run *outgrown,
                     VkDeviceSize size, VkDeviceSize least)
{
    const VkDeviceSize alignment =
        stw_op_has_image(op) ? stw_copy_alignment(context, op) : CHUNK_ALIGNMENT;
    if (size < least || stw_must_make_way(context, size, size))
        return false;
    while (stw_staging_take_if_free(context, size, alignment, &op->staging) != STOW_OK) {
        size = stw_align_down(size / 2, CHUNK_ALIGNMENT);
        if (size < least)
            return false;
    }
    op->run = stw_take_run(context, owner, outgrown);
    if (!op->run) {
        stw_staging_abandon(context, &op->staging);
        return false;
    }
    op->run->chunk = stw_staging_data(&op->staging);
    op->run->capacity = (uint32_t)size;
    return true;
}

/* Commits an op that has been given a run. On failure it gives that back. */
static bool open_run(stow_context *context, stw_op *op, stw_piece_tally *tally)
{
    if (!stw_commit_run(context, op)) {
        stw_abandon_run(context, op->run);
        stw_staging_abandon(context, &op->staging);
        return false;
    }
    stw_clear_tally(tally);
    return true;
}

/* Notes that a locked run has a piece for a backing whose id is locked, as a commit would. */
static void note_piece(stw_run *run, stw_backing *backing)
{
    const uint64_t earlier = backing->last_transfer.main;
    run->fresh &= !backing->exposed && (!earlier || earlier >= run->ticket);
    run->rewrites |= earlier != 0;
    stw_set_last_transfer(backing, (stw_transfer_point){.main = run->ticket});
    backing->run = run;
    backing->place = run->place;
}

/* ---- Buffers ---- */

/* The run of the backing's latest op, locked, if that is a run and still open; or NULL. */
static stw_run *lock_latest_run(const stw_backing *backing)
{
    stw_run *run = backing->run;
    if (!run)
        return NULL;
    stw_spinlock_lock(&run->lock);
    if (run->place == backing->place)
        return run;
    stw_spinlock_unlock(&run->lock);
    return NULL;
}

/* The lane's run, locked, if it comes after all of the backing's ops; or NULL. */
static stw_run *lock_lanes_run(const stw_lane *lane, const stw_backing *backing)
{
    stw_run *run = stw_lock_run_of(stw_load(&lane->run), lane);
    if (!run || run->place >= backing->place)
        return run;
    stw_spinlock_unlock(&run->lock);
    return NULL;
}

/* Makes the buffer a locked run's last target. False when out of host memory. */
static bool aim_run(const stow_host *host, stw_run *run, stw_buffer_backing *buffer)
{
    const uint32_t generation = stw_load(&buffer->base.slot.generation);
    if (run->targets.count) {
        const stw_run_target *last = &run->targets.items[run->targets.count - 1];
        if (last->backing == &buffer->base && last->generation == generation)
            return true;
    }
    return stw_array_push(host, &run->targets,
                          (stw_run_target){.backing = &buffer->base,
                                           .handle = buffer->range.handle,
                                           .shader_reach = buffer->range.shader_reach,
                                           .generation = generation,
                                           .host_reads = buffer->mapped != NULL});
}

/* Copies as many of the pieces as fit into a run, and unlocks that. Returns their number. */
static STW_ALWAYS_INLINE size_t fill_run(stow_context *context, stw_run *run,
                                         stw_buffer_backing *buffer,
                                         const stw_small_uploads *uploads, stw_piece_tally *tally)
{
    const stow_buffer_piece *pieces = uploads->pieces;
    const size_t most = (size_t)stw_min(uploads->count, STW_MOST_RUN_PIECES - run->pieces.count);
    size_t taken = 0;
    if (most && pieces->size <= run->capacity - run->used &&
        stw_array_reserve(&context->host, &run->pieces, most) &&
        aim_run(&context->host, run, buffer)) {
        const VkDeviceSize origin = buffer->range.offset + uploads->origin;
        const uint16_t target = (uint16_t)(run->targets.count - 1);
        stw_run_piece *listed = &run->pieces.items[run->pieces.count];
        uint32_t used = run->used;
        for (; taken < most && pieces[taken].size <= run->capacity - used; taken++) {
            const stow_buffer_piece piece = pieces[taken];
            listed[taken] =
                (stw_run_piece){{origin + piece.offset}, used, (uint16_t)piece.size, target};
            if (run->capacity - used > FETCH_DISTANCE)
                STW_PREFETCH(run->chunk + used + FETCH_DISTANCE);
            memcpy(run->chunk + used, piece.data, piece.size);
            used += (uint32_t)piece.size;
        }
        stw_add_to_tally(tally, taken, used - run->used);
        run->pieces.count += taken;
        run->used = used;
        note_piece(run, &buffer->base);
    }
    stw_spinlock_unlock(&run->lock);
    return taken;
}

/* Narrows the uploads to those at the front that are small. Returns how far they reach. */
static STW_ALWAYS_INLINE VkDeviceSize keep_small(const stow_context *context,
                                                 stw_small_uploads *uploads)
{
    const size_t longest = longest_piece(context);
    const size_t most = (size_t)stw_min(uploads->count, PIECES_AT_ONCE);
    VkDeviceSize end = 0;
    for (uploads->count = 0; uploads->count < most; uploads->count++) {
        const stow_buffer_piece *piece = &uploads->pieces[uploads->count];
        if (!piece->size || piece->size > longest)
            break;
        end = stw_max(end, piece->offset + piece->size);
    }
    return end;
}

typedef enum joining {
    JOINED,
    LACKS_A_RUN,
    NEEDS_AN_OP
} joining;

/* Tries the run that the buffer is in already, whichever thread's that is, and then this thread's.
 * So threads that write one buffer share its run, and others share nothing. */
static STW_ALWAYS_INLINE joining try_joining(stow_context *context, stw_lane *lane,
                                             stw_small_uploads *uploads, VkDeviceSize end,
                                             stw_transfer_point *point)
{
    stw_buffer_backing *buffer = uploads->new_backing;
    stw_slot *id = buffer ? NULL : stw_slots_lock(context->transfers->buffers, uploads->buffer.id);
    if (id)
        buffer = stw_buffer_backing_of((stw_resource_slot *)id);
    joining outcome = NEEDS_AN_OP;
    if (buffer && stw_range_fits(uploads->origin, end, buffer->range.size) &&
        stw_may_join_runs(&buffer->base) && !stw_may_write_directly(buffer)) {
        stw_run *run = lock_latest_run(&buffer->base);
        size_t taken = run ? fill_run(context, run, buffer, uploads, &lane->tally) : 0;
        if (!taken && (run = lock_lanes_run(lane, &buffer->base)))
            taken = fill_run(context, run, buffer, uploads, &lane->tally);
        outcome = taken ? JOINED : LACKS_A_RUN;
        if (taken) {
            uploads->count = taken;
            *point = buffer->base.last_transfer;
        }
    }
    if (id)
        stw_slot_unlock(id);
    return outcome;
}

/* Opens a run for this thread if what it has uploaded since its last, or has yet to in this call,
 * is worth one. */
static STW_NOINLINE bool open_lanes_run(stow_context *context, stw_lane *lane,
                                        const stw_small_uploads *uploads)
{
    const size_t longest = longest_piece(context);
    const VkDeviceSize limit = stw_chunk_limit(stw_piece_limit(context));
    VkDeviceSize coming = 0;
    size_t count = 0;
    for (; count < stw_min(uploads->count, STW_MOST_RUN_PIECES); count++) {
        const size_t size = uploads->pieces[count].size;
        if (size > longest || coming + size > limit)
            break;
        coming += size;
    }
    const VkDeviceSize size = count >= STW_LEAST_RUN_PIECES
                                  ? stw_align_up(coming, CHUNK_ALIGNMENT)
                                  : stw_chunk_size_for(context, &lane->tally, limit);
    if (size)
        stw_keep_streams_moving(context);
    stw_op op = {.kind = STW_OP_UPLOAD_PIECES};
    if (!give_run(context, &op, lane, stw_load(&lane->run), size, uploads->pieces->size) ||
        !open_run(context, &op, &lane->tally))
        return false;
    stw_store(&lane->run, op.run);
    return true;
}

size_t stw_join_uploads(stow_context *context, const stw_small_uploads *uploads,
                        stw_transfer_point *point)
{
    stw_lane *lane = &stw_own_lanes(&context->transfers->runs)->uploads;
    stw_small_uploads some = *uploads;
    const VkDeviceSize end = keep_small(context, &some);
    if (!some.count || stw_is_device_lost(context))
        return 0;
    for (size_t at = 0; at < some.count; at++)
        page_in(some.pieces[at].data, some.pieces[at].size);

    for (bool opened = false;; opened = true) {
        const joining outcome = try_joining(context, lane, &some, end, point);
        if (outcome == JOINED)
            return some.count;
        if (outcome == NEEDS_AN_OP)
            return 0;
        if (opened || !open_lanes_run(context, lane, uploads))
            break;
    }
    stw_add_to_tally(&lane->tally, 1, some.pieces->size);
    return 0;
}

/* ---- Images ---- */

/* A run's patches leave the image's state alone, and differ only in their boxes. */
static bool suits_a_run(const stw_op *op)
{
    const VkExtent3D *whole = &op->image.extent;
    return op->rests_before && op->rests_after && op->range.levelCount == 1 &&
           op->range.layerCount == 1 && op->image.aspects == VK_IMAGE_ASPECT_COLOR_BIT &&
           whole->depth == 1 && (whole->width | whole->height) <= UINT16_MAX &&
           (uint64_t)op->extent.width * op->extent.height <= STW_MOST_PATCH_TEXELS &&
           stw_op_is_patch(op);
}

/* True if the op was resolved against this backing, and so needs no retargeting. */
static bool is_aimed_at(const stw_op *op, const stw_image_backing *image)
{
    return op->image.handle == image->facts.handle && op->image.resizes == image->facts.resizes &&
           op->image.first_mip == image->facts.first_mip;
}

/* A patch with its data. */
typedef struct patch_upload {
    const stw_op *op;
    const stow_upload_desc *desc;
    /* Packed, and what it takes of a chunk so that the next is aligned. */
    size_t size;
    size_t padded_size;
} patch_upload;

/* The image's id is locked. */
static bool add_patch(stow_context *context, stw_image_backing *image, const patch_upload *patch)
{
    const stw_op *op = patch->op;
    stw_run *run = lock_latest_run(&image->base);
    if (!run)
        return false;
    stw_run_piece *piece = NULL;
    if (run->mip == op->range.baseMipLevel && run->layer == op->range.baseArrayLayer)
        piece = stw_add_piece(&context->host, run, patch->size, patch->padded_size);
    if (piece) {
        piece->at.box = (stw_patch_box){(uint16_t)op->offset.x, (uint16_t)op->offset.y,
                                        (uint16_t)op->extent.width, (uint16_t)op->extent.height};
        if (patch->desc->row_pitch)
            stw_pack_rows(run->chunk + piece->in_chunk, patch->desc->data, patch->size,
                          (size_t)stw_op_row_size(op, 0), patch->desc->row_pitch);
        else
            memcpy(run->chunk + piece->in_chunk, patch->desc->data, patch->size);
        note_piece(run, &image->base);
    }
    stw_spinlock_unlock(&run->lock);
    return piece != NULL;
}

/* The image's id is locked. */
static bool open_images_run(stow_context *context, stw_image_backing *image,
                            const patch_upload *patch)
{
    const VkDeviceSize size =
        stw_chunk_size_for(context, &image->patches, stw_chunk_limit(stw_piece_limit(context)));
    stw_op op = *patch->op;
    op.backing.backing = &image->base;
    if (!give_run(context, &op, image, image->base.run, size, patch->padded_size))
        return false;
    op.run->mip = op.range.baseMipLevel;
    op.run->layer = op.range.baseArrayLayer;
    return open_run(context, &op, &image->patches);
}

bool stw_join_patches(stow_context *context, const stw_transfer *patch,
                      const stow_upload_desc *desc, VkDeviceSize size, stw_transfer_point *point)
{
    const stw_op *op = &patch->op;
    if (!patch->image.id || size > longest_piece(context) || !suits_a_run(op))
        return false;
    /* A copy starts at a multiple of its block's size, and of 4. */
    size_t padded_size = (size_t)size;
    while (padded_size % 4)
        padded_size += op->block.size;
    const patch_upload upload = {op, desc, (size_t)size, padded_size};
    if (!desc->row_pitch)
        page_in(desc->data, upload.size);
    for (size_t row = 0, done = 0; desc->row_pitch && done < size; row++) {
        page_in((const char *)desc->data + row * desc->row_pitch, (size_t)stw_op_row_size(op, 0));
        done += (size_t)stw_op_row_size(op, 0);
    }

    stw_resource_slot *id = (void *)stw_slots_lock(context->transfers->images, patch->image.id);
    if (!id)
        return false;
    stw_image_backing *image = stw_image_backing_of(id);
    bool joined = false;
    bool opened = false;
    if (is_aimed_at(op, image) && stw_may_join_runs(&image->base)) {
        joined = add_patch(context, image, &upload);
        opened = !joined && open_images_run(context, image, &upload);
        if (opened)
            joined = add_patch(context, image, &upload);
        stw_add_to_tally(&image->patches, 1, padded_size);
    }
    if (joined)
        *point = image->base.last_transfer;
    stw_slot_unlock(&id->slot);
    if (opened)
        stw_keep_streams_moving(context);
    return joined;
}
