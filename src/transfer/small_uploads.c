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
    FETCH_DISTANCE = 2048,
    MOST_FETCHED = 2048,
    LINE = 64
};

/* Data may lie in a mapped file. It is paged in before a run is locked, since a flush needs that.
 */
static void page_in(const void *data, size_t size)
{
    const volatile char *bytes = data;
    (void)bytes[0];
    for (size_t at = SMALLEST_PAGE - (uintptr_t)data % SMALLEST_PAGE; at < size;
         at += SMALLEST_PAGE)
        (void)bytes[at];
}

/* Starts fetching the lines of a range, so that their misses overlap. */
static void fetch(const char *bytes, size_t size)
{
    for (size_t at = 0; at < stw_min(size, MOST_FETCHED); at += LINE)
        STW_PREFETCH(bytes + at);
}

/* Fetches as much of a locked run's chunk as a piece has just taken, some way beyond that. */
static void fetch_ahead(const stw_run *run, size_t used, size_t size)
{
    const size_t start = used + FETCH_DISTANCE;
    if (start < run->capacity)
        fetch(run->chunk + start, (size_t)stw_min(size, run->capacity - start));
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
static STW_ALWAYS_INLINE void note_piece(const stow_context *context, stw_run *run,
                                         stw_backing *backing)
{
    run->fresh = run->fresh && !backing->exposed && !stw_is_filled_without_flush(backing) &&
                 !(run->missed_flush && stw_predates_latest_flush(context->transfers, backing));
    run->rewrites |= backing->last_transfer.main != 0;
    stw_set_last_transfer(backing, (stw_transfer_point){.main = run->ticket});
    backing->run = run;
    backing->place = run->place;
}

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

/* ---- Buffers ---- */

/* Another queue's flush may take such a buffer's ops and leave others', so it shares no run. */
static bool names_side_queue(const stw_backing *backing)
{
    return backing->queues > STOW_QUEUE_MAIN;
}

/* The lane's run, locked, if it comes after all of the backing's ops and can take it; or NULL. */
static stw_run *lock_lanes_run(const stw_lane *lane, const stw_backing *backing)
{
    stw_run *run = stw_lock_run_of(stw_load(&lane->run), lane);
    if (!run ||
        (run->place >= backing->place && !(names_side_queue(backing) && run->targets.count)))
        return run;
    stw_spinlock_unlock(&run->lock);
    return NULL;
}

/* Makes the buffer a locked run's last target. False when out of host memory. */
static STW_ALWAYS_INLINE bool aim_run(const stow_host *host, stw_run *run,
                                      stw_buffer_backing *buffer)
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
            memcpy(run->chunk + used, piece.data, piece.size);
            fetch_ahead(run, used, piece.size);
            used += (uint32_t)piece.size;
        }
        stw_add_to_tally(tally, taken, used - run->used);
        run->pieces.count += taken;
        run->used = used;
        run->rewrites |= taken > 1;
        note_piece(context, run, &buffer->base);
    }
    stw_spinlock_unlock(&run->lock);
    return taken;
}

typedef enum joining {
    JOINED,
    LACKS_A_RUN,
    NEEDS_AN_OP
} joining;

/* Tries the run that the buffer is in already, whichever thread's that is, and then this thread's.
 * So threads that write one buffer share its run, and others share nothing. `*chosen` becomes the
 * lane that suits the buffer. */
static STW_ALWAYS_INLINE joining try_joining(stow_context *context, stw_lane **chosen,
                                             const stw_small_uploads *uploads, VkDeviceSize end,
                                             size_t *taken, stw_transfer_point *point)
{
    stw_buffer_backing *buffer = uploads->new_backing;
    stw_slot *id = buffer ? NULL : stw_slots_lock(context->transfers->buffers, uploads->buffer.id);
    if (id)
        buffer = stw_buffer_backing_of((stw_resource_slot *)id);
    joining outcome = NEEDS_AN_OP;
    if (buffer && stw_range_fits(uploads->origin, end, buffer->range.size) &&
        stw_may_join_runs(&buffer->base) && !stw_may_write_directly(buffer)) {
        for (size_t at = 0; at < uploads->count; at++)
            page_in(uploads->pieces[at].data, uploads->pieces[at].size);
        if (STW_UNLIKELY(names_side_queue(&buffer->base)))
            *chosen = &stw_own_lanes(&context->transfers->runs)->side_uploads;
        stw_lane *lane = *chosen;
        stw_run *run = lock_latest_run(&buffer->base);
        *taken = run ? fill_run(context, run, buffer, uploads, &lane->tally) : 0;
        if (!*taken && (run = lock_lanes_run(lane, &buffer->base)))
            *taken = fill_run(context, run, buffer, uploads, &lane->tally);
        outcome = *taken ? JOINED : LACKS_A_RUN;
        if (*taken)
            *point = (stw_transfer_point){.main = buffer->base.last_transfer.main};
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
    const size_t longest = longest_piece(context);
    const size_t most = (size_t)stw_min(uploads->count, PIECES_AT_ONCE);
    stw_small_uploads some = *uploads;
    VkDeviceSize end = 0;
    for (some.count = 0; some.count < most; some.count++) {
        const stow_buffer_piece *piece = &some.pieces[some.count];
        if (!piece->size || piece->size > longest)
            break;
        end = stw_max(end, piece->offset + piece->size);
    }
    if (!some.count || stw_is_device_lost(context))
        return 0;

    stw_lane *lane = &stw_own_lanes(&context->transfers->runs)->uploads;
    size_t taken = 0;
    for (bool opened = false;; opened = true) {
        if (try_joining(context, &lane, &some, end, &taken, point) != LACKS_A_RUN)
            return taken;
        if (opened || !open_lanes_run(context, lane, uploads))
            break;
    }
    stw_add_to_tally(&lane->tally, 1, some.pieces->size);
    return 0;
}

/* The usual case is compiled apart, for its one piece. */
bool stw_join_upload(stow_context *context, stow_buffer buffer, stw_buffer_backing *new_backing,
                     const stow_buffer_piece *given, stw_transfer_point *point)
{
    const stow_buffer_piece piece = {given->offset, given->data, given->size};
    if (!piece.size || piece.size > longest_piece(context) || stw_is_device_lost(context))
        return false;
    const stow_buffer_piece alone = {0, piece.data, piece.size};
    const stw_small_uploads upload = {buffer, new_backing, piece.offset, &alone, 1};
    stw_lane *lane = &stw_own_lanes(&context->transfers->runs)->uploads;
    size_t taken = 0;
    if (try_joining(context, &lane, &upload, piece.size, &taken, point) != LACKS_A_RUN)
        return taken;
    const stow_buffer_piece again = alone;
    return stw_join_uploads(
        context, &(stw_small_uploads){buffer, new_backing, piece.offset, &again, 1}, point);
}

/* ---- Images ---- */

/* True if the upload names only an id, one mip and layer, and a box; and leaves the state alone. */
static bool is_plain_patch(const stow_image_region *region, const stow_upload_desc *desc)
{
    return !region->foreign.handle && region->aspect <= VK_IMAGE_ASPECT_COLOR_BIT &&
           region->mip_count <= 1 && region->layer_count <= 1 && !region->offset.z &&
           region->extent.depth <= 1 && !region->before.layout && !region->before.other_owner &&
           !region->after.layout && !region->after.other_owner && stw_is_plain_upload(desc) &&
           region->extent.width && region->extent.height &&
           (uint64_t)region->extent.width * region->extent.height <= STW_MOST_PATCH_TEXELS;
}

/* True if one side of a box is of whole blocks within the mip. */
static bool side_suits(int32_t offset, uint32_t size, uint32_t whole, uint32_t block)
{
    return offset >= 0 && stw_range_fits((uint32_t)offset, size, whole) &&
           (block == 1 || ((uint32_t)offset % block == 0 && size % block == 0));
}

/* How a patch's data lies. */
typedef struct patch_rows {
    size_t size;
    size_t count;
    size_t pitch;
} patch_rows;

/* False unless the patch is a valid one of the mip and layer that the image's runs are for. */
static bool measure_patch(const stw_image_backing *image, const stow_image_region *region,
                          const stow_upload_desc *desc, patch_rows *rows)
{
    const stw_patched_mip *mip = &image->patched;
    const stw_block_shape block = mip->block;
    if (!block.size || region->first_mip != mip->number || region->first_layer != mip->layer ||
        (!region->layer_count && mip->layer + 1 != image->facts.layer_count) ||
        !side_suits(region->offset.x, region->extent.width, mip->width, block.width) ||
        !side_suits(region->offset.y, region->extent.height, mip->height, block.height))
        return false;
    rows->size = (size_t)(region->extent.width / block.width) * block.size;
    rows->count = region->extent.height / block.height;
    rows->pitch = desc->row_pitch;
    if (!rows->pitch)
        return desc->size == rows->size * rows->count;
    return rows->pitch >= rows->size && desc->size >= rows->size &&
           (desc->size - rows->size) / rows->pitch >= rows->count - 1;
}

/* The image's id is locked. */
static bool add_patch(stow_context *context, stw_image_backing *image,
                      const stow_image_region *region, const char *data, patch_rows rows)
{
    const size_t size = rows.size * rows.count;
    if (!rows.pitch)
        page_in(data, size);
    for (size_t row = 0; rows.pitch && row < rows.count; row++)
        page_in(data + row * rows.pitch, rows.size);
    /* A copy starts at a multiple of its block's size, and of 4. */
    size_t padded_size = size;
    while (padded_size % 4)
        padded_size += image->patched.block.size;

    stw_run *run = lock_latest_run(&image->base);
    if (!run)
        return false;
    stw_run_piece *piece = stw_add_piece(&context->host, run, size, padded_size);
    if (piece) {
        piece->at.box =
            (stw_patch_box){(uint16_t)region->offset.x, (uint16_t)region->offset.y,
                            (uint16_t)region->extent.width, (uint16_t)region->extent.height};
        if (rows.pitch)
            stw_pack_rows(run->chunk + piece->in_chunk, data, size, rows.size, rows.pitch);
        else
            memcpy(run->chunk + piece->in_chunk, data, size);
        fetch_ahead(run, piece->in_chunk, size);
        note_piece(context, run, &image->base);
        stw_add_to_tally(&image->patches, 1, padded_size);
    }
    stw_spinlock_unlock(&run->lock);
    return piece != NULL;
}

bool stw_join_patch(stow_context *context, const stow_image_region *region,
                    const stow_upload_desc *desc, stw_transfer_point *point)
{
    if (!is_plain_patch(region, desc) || stw_is_device_lost(context))
        return false;
    stw_slot *id = stw_slots_lock(context->transfers->images, region->image.id);
    if (!id)
        return false;
    stw_image_backing *image = stw_image_backing_of((stw_resource_slot *)id);
    patch_rows rows;
    const bool joined = image->base.run && measure_patch(image, region, desc, &rows) &&
                        rows.size * rows.count <= longest_piece(context) &&
                        add_patch(context, image, region, desc->data, rows);
    if (joined)
        *point = image->base.last_transfer;
    stw_slot_unlock(id);
    return joined;
}

/* True if the op was resolved against this backing, and so needs no retargeting. */
static bool is_aimed_at(const stw_op *op, const stw_image_backing *image)
{
    return op->image.handle == image->facts.handle && op->image.resizes == image->facts.resizes &&
           op->image.first_mip == image->facts.first_mip;
}

/* For a plain patch. A box's coordinates have 16 bits. */
static bool may_start_run(const stw_op *op)
{
    const VkExtent3D *whole = &op->image.extent;
    return op->range.layerCount == 1 && op->image.aspects == VK_IMAGE_ASPECT_COLOR_BIT &&
           whole->depth == 1 && (whole->width | whole->height) <= UINT16_MAX && stw_op_is_patch(op);
}

void stw_expect_patches(stow_context *context, const stow_image_region *region,
                        const stow_upload_desc *desc, const stw_op *patch)
{
    if (!is_plain_patch(region, desc) || !may_start_run(patch) ||
        !stw_copies_any_box(&context->transfers->main))
        return;
    const VkDeviceSize size = stw_op_size(patch);
    stw_slot *id = size <= longest_piece(context)
                       ? stw_slots_lock(context->transfers->images, region->image.id)
                       : NULL;
    if (!id)
        return;
    stw_image_backing *image = stw_image_backing_of((stw_resource_slot *)id);
    const VkImageSubresourceRange *range = &patch->range;
    if (range->baseMipLevel != image->patched.number ||
        range->baseArrayLayer != image->patched.layer) {
        stw_clear_tally(&image->patches);
        image->patched =
            (stw_patched_mip){.number = range->baseMipLevel, .layer = range->baseArrayLayer};
    }
    stw_add_to_tally(&image->patches, 1, (size_t)size);
    const VkDeviceSize chunk_size =
        stw_chunk_size_for(context, &image->patches, stw_chunk_limit(stw_piece_limit(context)));
    stw_op op = *patch;
    op.backing.backing = &image->base;
    if (is_aimed_at(patch, image) && stw_may_join_runs(&image->base) &&
        give_run(context, &op, image, NULL, chunk_size, size)) {
        const VkExtent3D extent = stow_mip_extent(op.image.extent, op.range.baseMipLevel);
        if (open_run(context, &op, &image->patches))
            image->patched = (stw_patched_mip){op.range.baseMipLevel, op.range.baseArrayLayer,
                                               extent.width, extent.height, op.block};
    }
    stw_slot_unlock(id);
}
