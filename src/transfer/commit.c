#include "transfer/commit.h"

#include "transfer/backlog.h"
#include "transfer/batch.h"
#include "transfer/holds.h"
#include "transfer/pushes.h"
#include "transfer/staging.h"

/* A backlog is not pruned as it is committed until it has grown by this much. */
#define COMMIT_SLACK STOW_MIB(256)

typedef enum queue_choice {
    /* The main stream, behind the target's background upload if it has one on the way. */
    ON_MAIN,
    ON_BACKGROUND,
    /* The op is the main queue's half of a handover, and brings the other half with it. */
    ON_BOTH
} queue_choice;

/* An op with what is committed together with it, or not at all. */
typedef struct commitment {
    /* Its references have only their pointers. */
    stw_op *op;
    /* A transition to go before it: of a copy's source, or else of the same image. May be NULL. */
    stw_op *opening;
    queue_choice queue;
    /* The op fills a successor, which from then on is one of its source's versions. */
    bool links_versions;
    /* The backing whose id the op's own is about to take, or NULL. */
    const stw_backing *replaced;
    /* To follow it on the main stream. May be NULL. */
    stw_address_patches *patches;
} commitment;

/* Where a commitment goes. */
typedef struct destination {
    stw_stream *stream;
    stw_op_lists *batch;
    stw_op_list *list;
    stw_transfer_point point;
} destination;

/* The latest background batch that has one end of an op: a backing, or else a foreign handle. */
static uint64_t background_use_of(const stw_transfers *transfers, const stw_backing *backing,
                                  uint64_t handle)
{
    if (backing)
        return backing->last_transfer.background;
    const uint64_t *batch = handle ? stw_map_find(&transfers->foreign_in_background, handle) : NULL;
    return batch ? *batch : 0;
}

static uint64_t background_use(const stw_transfers *transfers, const stw_op *op)
{
    return stw_max(background_use_of(transfers, op->backing.backing, stw_op_handle(op)),
                   background_use_of(transfers, op->other.backing, stw_op_source_handle(op)));
}

/* True for an image that rests with another queue family, or is about to. `backing` may be NULL. */
static bool is_given_away(const stw_backing *backing)
{
    const stw_image_backing *image = (const stw_image_backing *)backing;
    return backing && backing->is_image &&
           (image->state.other_owner || stw_coming_state_locked(image).other_owner);
}

/* True if stw_hold_back_ops may keep an op for one of its images, which is a backing or else a
 * foreign handle: the caller may have a layout to declare, or an earlier op may be kept. */
static bool may_be_held_for(const stow_context *context, const stw_backing *backing,
                            uint64_t handle)
{
    const stw_transfers *transfers = context->transfers;
    if (backing)
        return stw_may_be_in_callers_use(context, (const stw_image_backing *)backing) ||
               backing->last_transfer.main == stw_doubtful_batch(&transfers->main);
    const uint64_t *ticket = handle ? stw_map_find(&transfers->foreign_in_main, handle) : NULL;
    return ticket && *ticket > transfers->main.number;
}

static uint64_t choose_main_ticket(const stow_context *context, const stw_op *op, bool needs_caller)
{
    const stw_stream *stream = &context->transfers->main;
    if (needs_caller)
        return stw_callers_batch(stream);
    if (stw_op_has_image(op) &&
        (may_be_held_for(context, op->backing.backing, stw_op_handle(op)) ||
         may_be_held_for(context, op->other.backing, stw_op_source_handle(op))))
        return stw_doubtful_batch(stream);
    return stream->number;
}

static destination find_destination(stow_context *context, const commitment *c)
{
    stw_transfers *transfers = context->transfers;
    const uint64_t awaited = background_use(transfers, c->op);
    const bool needs_caller =
        stw_op_is_read(c->op) || c->op->is_first_layout || stw_op_is_guarded_by_caller(c->op) ||
        (stw_op_is_copy(c->op) && c->opening && stw_op_is_guarded_by_caller(c->opening)) ||
        is_given_away(c->op->backing.backing) || is_given_away(c->op->other.backing);
    if (c->queue == ON_MAIN && awaited <= transfers->background.retired) {
        stw_op_lists *open = &transfers->main.open;
        const uint64_t ticket = choose_main_ticket(context, c->op, needs_caller);
        return (destination){&transfers->main,
                             open,
                             stw_op_is_read(c->op) ? &open->later : &open->writes,
                             {.main = ticket, .needs_caller = needs_caller}};
    }
    /* A follow-up joins the batch that it waits for. In the open one it would make the next wait
     * too, and a target that changes every frame would never arrive. */
    uint64_t number = c->queue == ON_MAIN ? awaited : transfers->background.number;
    stw_op_lists *batch = stw_ops_of_batch_locked(&transfers->background, &number);
    return (destination){&transfers->background,
                         batch,
                         c->queue == ON_BACKGROUND ? &batch->writes : &batch->later,
                         {.background = number, .needs_caller = needs_caller}};
}

/* True between a flush of the caller's and its submit. That submit comes before an op that is
 * committed now, and its commands may yet get the handle of any backing that predates the flush. */
static bool has_missed_flush(stow_context *context)
{
    stow_point *point = &context->transfers->unreported_flush;
    if (point->value && stw_is_submitted(context, *point))
        point->value = 0;
    return point->value != 0;
}

/* The caller cannot use a backing before what is in the background has arrived. */
static bool is_fresh(stow_context *context, const stw_op *op, stw_transfer_point point)
{
    const stw_backing *backing = op->backing.backing;
    if (!backing || op->other.backing || stw_op_is_copy(op) || backing->exposed ||
        backing->shares_memory)
        return false;
    if (point.background)
        return true;
    return !stw_is_filled_without_flush(backing) &&
           !(stw_predates_latest_flush(context->transfers, backing) && has_missed_flush(context));
}

static void note_transfer(stw_transfers *transfers, const stw_op *op, stw_backing_ref *ref,
                          stw_transfer_point point)
{
    stw_backing *backing = ref->backing;
    if (!backing)
        return;
    STW_ASSERT(!backing->lease);
    ref->generation = backing->slot.generation;
    stw_set_last_transfer(backing, point);
    /* A readback follows all the writes of its flush, so it keeps none of them out of a run. */
    const bool is_read_back = stw_op_is_read(op) && ref == &op->backing;
    if (point.background || !stw_list_is_empty(&backing->versions)) {
        backing->place = STW_AFTER_ALL_RUNS;
    } else if (!is_read_back || backing->place == STW_AFTER_ALL_RUNS) {
        backing->place = transfers->runs.places;
        backing->run = is_read_back ? NULL : op->run;
    }
}

/* The list has room for it. */
static void append(stw_transfers *transfers, const destination *to, const stw_op *original)
{
    stw_op *op = &to->list->items[to->list->count++];
    *op = *original;
    op->ticket = to->point.main;
    op->needs_caller = to->point.needs_caller;
    stw_note_ticket(to->stream, op->ticket);
    transfers->runs.places++;
    note_transfer(transfers, op, &op->backing, to->point);
    note_transfer(transfers, op, &op->other, to->point);
    stw_note_reader_locked(op);
    if (to->stream == &transfers->main)
        stw_add_to_backlog(transfers, op);
    if (op->backing.backing && stw_op_is_read(op))
        op->backing.backing->last_readback = to->point;
    if (op->backing.backing && stw_op_is_copy(op))
        op->backing.backing->last_copy = to->point;
    if (op->other.backing && stw_op_is_copy(op))
        op->other.backing->last_copy = to->point;
    if (!op->backing.backing || !stw_op_has_image(op))
        return;
    stw_image_backing *image = (stw_image_backing *)op->backing.backing;
    image->has_contents |= !op->is_first_layout && !stw_op_is_read(op);
    if (!stw_op_is_read(op))
        image->mips_as_moved = stw_op_is_move(op) ? op->range.levelCount : 0;
    if (op->sets_rest) {
        op->with.transition.number = ++image->queued_transition;
        image->queued_state = op->after;
        stw_derive_layout(image);
    }
}

static stw_backing *older_version(const stw_backing *backing)
{
    return STW_OWNER_OF(backing->versions.next, stw_backing, versions);
}

/* True if commands that are not submitted yet, or a readback, may look at a replaced backing. */
static bool is_visible(const stow_context *context, const stw_backing *old)
{
    return !stw_has_frame_ended(context, stw_load(&old->visible_until)) ||
           !stw_is_within_point(old->last_readback, stw_completed_transfers(context));
}

/* The copy of the mips that `blits` makes, onto themselves. */
static stw_op copy_of_made_mips(const stw_op *blits)
{
    stw_op copy = *blits;
    copy.kind = STW_OP_COPY_IMAGE;
    copy.range.baseMipLevel++;
    copy.range.levelCount--;
    copy.extent = stow_mip_extent(copy.image.extent, copy.range.baseMipLevel);
    stow_format_info format;
    stow_format_get_info(copy.image.format, &format);
    copy.block = (stw_block_shape){1, 1, (uint8_t)format.block_size};
    copy.other = blits->backing;
    memset(&copy.with, 0, sizeof copy.with);
    copy.with.other_image.facts = blits->image;
    copy.with.other_image.first_mip = copy.range.baseMipLevel;
    copy.with.other_image.first_layer = copy.range.baseArrayLayer;
    copy.with.other_image.aspect = copy.range.aspectMask;
    copy.with.other_image.state = blits->after;
    copy.with.other_image.rests = blits->rests_after;
    return copy;
}

/* True if the op makes mips from one that this image does not have. */
static bool lacks_source_mip(const stw_op *op, const stw_image_backing *image)
{
    return op->kind == STW_OP_GENERATE_MIPS && op->range.levelCount > 1 &&
           op->image.first_mip + op->range.baseMipLevel < image->facts.first_mip;
}

/* Repeats a write on an older version of its backing. The caller's half of a change of owner is for
 * one image only, so that is not repeated. */
static void mirror(stow_context *context, const destination *to, const stw_op *original,
                   stw_backing *old)
{
    stw_op op = *original;
    if (lacks_source_mip(original, (const stw_image_backing *)old))
        op = copy_of_made_mips(original);
    op.fresh = false;
    const VkExtent3D steps = stw_copy_steps(&context->transfers->main);
    const bool applies =
        stw_op_has_image(&op)
            ? !stw_op_names_owner(&op) && stw_op_aim_at(&op, old, steps) == STW_RETARGETED
            : stw_op_redirect(&op, (stw_buffer_backing *)old);
    if (!applies)
        return;
    if (op.staging.buffer)
        stw_staging_share_locked(context, &op.staging);
    append(context->transfers, to, &op);
}

static void append_with_mirrors(stow_context *context, const destination *to, const stw_op *op)
{
    append(context->transfers, to, op);
    stw_backing *backing = op->backing.backing;
    if (!backing || stw_op_is_read(op))
        return;
    for (stw_backing *old = older_version(backing); old != backing; old = older_version(old))
        if (is_visible(context, old))
            mirror(context, to, op, old);
}

/* How many ops an op becomes at most, with its mirrors. `op` may be NULL. */
static size_t count_with_mirrors(const stw_op *op)
{
    if (!op)
        return 0;
    const stw_backing *backing = op->backing.backing;
    size_t versions = 1;
    for (const stw_backing *at = backing; at && older_version(at) != backing;
         at = older_version(at))
        versions++;
    return versions;
}

/* Notes the latest batch that has one of the caller's handles. False when out of host memory. */
static bool note_foreign(stow_context *context, uint64_t handle, stw_transfer_point point)
{
    stw_transfers *transfers = context->transfers;
    if (!point.main)
        return stw_map_put(&transfers->foreign_in_background, &context->host, handle,
                           point.background);
    const uint64_t *earlier = stw_map_find(&transfers->foreign_in_main, handle);
    return stw_map_put(&transfers->foreign_in_main, &context->host, handle,
                       stw_max(earlier ? *earlier : 0, point.main));
}

static bool has_foreign_source(const stw_op *op)
{
    return stw_op_is_copy(op) && !op->other.backing;
}

static bool has_foreign_target(const stw_op *op)
{
    return !op->backing.backing && op->kind != STW_OP_UPLOAD_PIECES;
}

/* Takes all the host memory that the commitment needs. */
static bool make_room(stow_context *context, const commitment *c, const destination *to)
{
    const stow_host *host = &context->host;
    const stw_op *op = c->op;
    const size_t count = count_with_mirrors(op) + count_with_mirrors(c->opening);
    if (!stw_array_reserve(host, to->list, count) ||
        (c->queue == ON_BOTH && !stw_array_reserve(host, &to->batch->writes, 1)))
        return false;
    if (c->replaced && !stw_make_room_in_holds(context, c->replaced))
        return false;
    if (has_foreign_source(op) && !note_foreign(context, stw_op_source_handle(op), to->point))
        return false;
    /* Nothing waits for a background upload to a foreign buffer, whose other regions are in use. */
    if (!has_foreign_target(op) || (c->queue != ON_MAIN && !stw_op_has_image(op)))
        return true;
    return note_foreign(context, stw_op_handle(op), to->point);
}

static stw_op release_for(const stw_transfers *transfers, const stw_op *acquire)
{
    stw_op release = *acquire;
    release.rests_after = false;
    release.before = release.after = (stow_image_state){.layout = acquire->before.layout};
    release.after.other_owner = acquire->before.other_owner;
    release.after.family = transfers->main.family;
    return release;
}

/* The GPU's work for an op, in bytes of a large upload. Patches that go by copy commands keep it
 * busy for long however small they are, and it should start on them while more are being staged. */
static VkDeviceSize bytes_worth_of(const stw_op *op)
{
    const VkDeviceSize least_patch = STOW_KIB(4);
    const stw_image_backing *image = (const stw_image_backing *)op->backing.backing;
    if (!op->run || !stw_op_has_image(op) || image->usage & VK_IMAGE_USAGE_STORAGE_BIT)
        return op->staging.size;
    return stw_max(op->staging.size, op->staging.size / stw_op_size(op) * least_patch);
}

static void count_committed(stow_context *context, const stw_op *op, const destination *to)
{
    stw_transfers *transfers = context->transfers;
    transfers->staging.uncommitted_ranges -= op->staging.buffer != NULL;
    /* A run's bytes are counted when it is closed. */
    if (!op->run)
        transfers->staged_bytes += op->staging.size;
    if (!op->run && stw_op_is_read(op))
        transfers->read_back_bytes += op->with.other_buffer.size;
    /* Anything at all in the background is a reason to submit it. */
    if (to->batch == &to->stream->open)
        stw_store(&to->stream->newly_staged,
                  stw_load(&to->stream->newly_staged) +
                      stw_max(bytes_worth_of(op), to->point.background != 0));
    if (has_foreign_target(op) || has_foreign_source(op)) {
        stw_note_foreign_transfer(context, to->point);
        if (!stw_op_is_read(op))
            stw_close_runs(context);
    }
}

/* A patch is one fill for each word of the address, which needs no staging. */
enum {
    ADDRESS_WORDS = sizeof(VkDeviceAddress) / sizeof(uint32_t)
};

static destination patches_destination(stw_transfers *transfers)
{
    stw_op_lists *open = &transfers->main.open;
    return (destination){&transfers->main, open, &open->writes, {.main = transfers->main.number}};
}

/* The commitment's own ops may go to the same list, so they are counted too. */
static bool make_room_for_patches(stow_context *context, const commitment *c)
{
    const destination to = patches_destination(context->transfers);
    const size_t count = ADDRESS_WORDS * c->patches->count + count_with_mirrors(c->op);
    bool has_room = stw_array_reserve(&context->host, to.list, count);
    for (size_t at = 0; has_room && at < c->patches->count; at++)
        has_room = note_foreign(context, STW_HANDLE_BITS(c->patches->places[at].handle), to.point);
    return has_room;
}

static void append_patches(stow_context *context, stw_address_patches *patches,
                           stw_backing *addressed)
{
    const destination to = patches_destination(context->transfers);
    uint32_t words[ADDRESS_WORDS];
    memcpy(words, &patches->address, sizeof words);
    for (size_t at = 0; at < patches->count; at++) {
        stw_op fill = {
            .kind = STW_OP_FILL_BUFFER, .host_reads = true, .buffer = patches->places[at]};
        fill.buffer.size = sizeof *words;
        fill.with.fill.addressed = (stw_backing_ref){addressed, addressed->slot.generation};
        for (size_t word = 0; word < ADDRESS_WORDS; word++) {
            fill.with.fill.word = words[word];
            append(context->transfers, &to, &fill);
            count_committed(context, &fill, &to);
            fill.buffer.offset += sizeof *words;
        }
    }
    patches->batch = to.point.main;
}

/* Makes the move of an image read the earliest version that has the same texels and still awaits a
 * flush's copy. Those between then need not be kept, however often the mips change meanwhile. */
static void skip_unchanged_versions(stw_op *move)
{
    const stw_image_backing *from = (const stw_image_backing *)move->other.backing;
    while (from->mips_as_moved >= move->range.levelCount && stw_live_backing(from->base.source)) {
        move->other.backing = from->base.source.backing;
        from = (const stw_image_backing *)move->other.backing;
    }
    move->with.other_image.facts = from->facts;
    move->with.other_image.first_mip = from->facts.mip_count - move->range.levelCount;
}

/* False when out of host memory. `point` may be NULL. */
static bool enqueue(stow_context *context, commitment c, stw_transfer_point *point)
{
    stw_transfers *transfers = context->transfers;
    stw_op *op = c.op;
    stw_backing *predecessor = op->other.backing;
    stw_mutex_lock(&transfers->lock);
    if (op->kind == STW_OP_MOVE_IMAGE)
        skip_unchanged_versions(op);
    const bool aimed = stw_aim_at_pushes(context, op);
    const destination to = find_destination(context, &c);
    if (!aimed || !make_room(context, &c, &to) ||
        (c.patches && !make_room_for_patches(context, &c))) {
        stw_mutex_unlock(&transfers->lock);
        return false;
    }
    op->fresh = is_fresh(context, op, to.point);
    /* The transfer queue hands over only the mips that it has written. */
    op->own_image = op->backing.backing && c.queue == ON_MAIN;
    if (c.opening) {
        c.opening->fresh = op->fresh;
        c.opening->own_image = c.opening->backing.backing && c.queue == ON_MAIN;
        append_with_mirrors(context, &to, c.opening);
    }
    if (c.links_versions)
        append(transfers, &to, op);
    else
        append_with_mirrors(context, &to, op);
    if (c.queue == ON_BOTH) {
        const stw_op release = release_for(transfers, op);
        append(transfers, &(destination){to.stream, to.batch, &to.batch->writes, to.point},
               &release);
    }
    if (c.links_versions && stw_list_is_empty(&op->backing.backing->versions)) {
        stw_list_push_back(&predecessor->versions, &op->backing.backing->versions);
        op->backing.backing->place = predecessor->place = STW_AFTER_ALL_RUNS;
    }
    if (c.replaced)
        stw_extend_holds(context, c.replaced, op->backing.backing);
    if (op->run) {
        STW_ASSERT(to.point.main);
        op->run->missed_flush = has_missed_flush(context);
        stw_open_run(context, op, to.point.main);
    }
    count_committed(context, op, &to);
    if (c.patches)
        append_patches(context, c.patches, op->backing.backing);
    stw_prune_backlog(context, COMMIT_SLACK);
    stw_mutex_unlock(&transfers->lock);
    if (point)
        *point = to.point;
    return true;
}

/* Tells the resource module what an op has done to the states of an image whose id is locked. */
static void report_states(stow_context *context, stw_resource_slot *image, const stw_op *op)
{
    if (op->sets_rest)
        context->image_layout_changed(context, image);
    else if (!op->rests_after &&
             !stw_is_same_state(op->after, stw_coming_state(context, stw_image_backing_of(image))))
        context->image_leaves_rest(context, image);
}

stow_result stw_commit_locked(stow_context *context, stw_resource_slot *image, stw_op *op)
{
    STW_ASSERT_HELD(&image->slot.lock);
    op->backing.backing = image->backing;
    if (op->sets_rest)
        op->with.transition.id.id = stw_slot_id(&image->slot);
    if (!enqueue(context, (commitment){.op = op}, NULL))
        return stw_fail_host_memory(&context->host, "a transfer");
    report_states(context, image, op);
    return STOW_OK;
}

bool stw_commit_run(stow_context *context, stw_op *op)
{
    STW_ASSERT(!op->backing.backing || stw_may_join_runs(op->backing.backing));
    return enqueue(context, (commitment){.op = op}, NULL);
}

stow_result stw_fail_region_is_gone(stow_context *context, const stw_op *op)
{
    return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                    "the %s during a transfer, and no longer has the transfer's region",
                    stw_op_has_image(op) ? "image changed its size or mips"
                                         : "buffer changed its size");
}

/* `resource` is locked, or NULL where the transfer has no id. */
static stow_result commit_to(stow_context *context, stw_resource_slot *resource,
                             const stw_transfer *transfer, commitment c, stw_transfer_point *point)
{
    stw_backing *backing = resource ? resource->backing : transfer->new_backing;
    const VkExtent3D steps = stw_copy_steps(&context->transfers->main);
    const stw_retargeting aimed = backing ? stw_op_aim_at(c.op, backing, steps) : STW_RETARGETED;
    if (backing && c.opening && stw_op_aim_at(c.opening, backing, steps) != STW_RETARGETED)
        c.opening = NULL;
    if (aimed == STW_MIPS_ARE_GONE && !stw_op_is_read(c.op)) {
        /* It is as if the write had come just before its mips were dropped. */
        stw_staging_abandon(context, &c.op->staging);
        return STOW_OK;
    }
    if (aimed != STW_RETARGETED)
        return stw_fail_region_is_gone(context, c.op);
    c.op->host_reads |= !backing;
    if (c.op->sets_rest)
        c.op->with.transition.id = transfer->image;
    if (!enqueue(context, c, point))
        return stw_fail_host_memory(&context->host, "a transfer");
    if (resource && stw_op_has_image(c.op))
        report_states(context, resource, c.op);
    return STOW_OK;
}

static stow_result commit_on(stow_context *context, const stw_transfer *transfer,
                             queue_choice queue, stw_op *opening, stw_transfer_point *point)
{
    stw_resource_slot *resource = NULL;
    if (transfer->buffer.id || transfer->image.id) {
        resource = transfer->buffer.id ? stw_lock_buffer(context, transfer->buffer)
                                       : stw_lock_image(context, transfer->image);
        if (!resource)
            return STOW_ERROR_STALE_ID;
    }
    stw_op op = transfer->op;
    const stow_result result =
        commit_to(context, resource, transfer,
                  (commitment){.op = &op, .opening = opening, .queue = queue}, point);
    if (resource)
        stw_slot_unlock(&resource->slot);
    return result;
}

stow_result stw_commit_after(stow_context *context, const stw_op *opening,
                             const stw_transfer *transfer, stw_transfer_point *point)
{
    stw_op copy;
    if (opening)
        copy = *opening;
    const stow_result result =
        commit_on(context, transfer, transfer->background ? ON_BACKGROUND : ON_MAIN,
                  opening ? &copy : NULL, point);
    if (result != STOW_OK)
        stw_staging_abandon(context, &transfer->op.staging);
    return result;
}

stow_result stw_commit(stow_context *context, const stw_transfer *transfer,
                       stw_transfer_point *point)
{
    return stw_commit_after(context, NULL, transfer, point);
}

stow_result stw_commit_for_ticket(stow_context *context, const stw_transfer *transfer,
                                  stow_ticket *ticket)
{
    stw_transfer_point point = {0};
    const stow_result result = stw_commit(context, transfer, &point);
    stw_set_ticket(ticket, point);
    return result;
}

stow_result stw_commit_copy_locked(stow_context *context, stw_resource_slot *source,
                                   stw_op *transition, stw_resource_slot *target, stw_op *copy,
                                   stw_transfer_point *point)
{
    copy->host_reads |= !target;
    if (!enqueue(context, (commitment){.op = copy, .opening = transition}, point))
        return stw_fail_host_memory(&context->host, "a copy");
    if (source && transition)
        report_states(context, source, transition);
    if (target && transition)
        report_states(context, target, copy);
    return STOW_OK;
}

stow_result stw_commit_handover(stow_context *context, const stw_transfer *whole, bool concurrent,
                                stw_transfer_point *point)
{
    const stw_transfers *transfers = context->transfers;
    const bool changes_family = transfers->background.family != transfers->main.family;
    stw_transfer acquire = *whole;
    acquire.op.kind = STW_OP_TRANSITION;
    acquire.op.is_handover = true;
    acquire.op.rests_before = false;
    acquire.op.before = (stow_image_state){.layout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
                                           .other_owner = changes_family && !concurrent,
                                           .family = transfers->background.family};
    return commit_on(context, &acquire, ON_BOTH, NULL, point);
}

static stw_op first_layout_op(stw_image_backing *image)
{
    stw_op op = stw_first_op(STW_OP_TRANSITION, &image->facts);
    op.backing.backing = &image->base;
    op.is_first_layout = true;
    return op;
}

stow_result stw_give_first_layout(stow_context *context, stw_image_backing *image)
{
    stw_op op = first_layout_op(image);
    return enqueue(context, (commitment){.op = &op}, NULL)
               ? STOW_OK
               : stw_fail_host_memory(&context->host, "an image");
}

/* Copies the mips that two images have in common, which are their last. */
static stw_op image_move_op(const stw_image_facts *from, const stw_image_facts *to)
{
    stw_op op = stw_first_op(STW_OP_MOVE_IMAGE, to);
    op.range.levelCount = (uint32_t)stw_min(from->mip_count, to->mip_count);
    op.range.baseMipLevel = to->mip_count - op.range.levelCount;
    op.with.other_image.facts = *from;
    op.with.other_image.aspect = from->aspects;
    op.with.other_image.rests = true;
    op.with.other_image.first_mip = from->mip_count - op.range.levelCount;
    return op;
}

/* Copies up to `most` of the bytes that two buffers have in common, after those that `to` has. */
static stw_op buffer_move_op(const stw_buffer_backing *from, const stw_buffer_backing *to,
                             VkDeviceSize most)
{
    stw_op op = {.kind = STW_OP_MOVE_BUFFER,
                 .host_reads = to->mapped != NULL,
                 .buffer = to->range,
                 .with.other_buffer = from->range};
    const VkDeviceSize common = stw_min(from->range.size, to->range.size);
    STW_ASSERT(to->copied_ahead < common);
    op.buffer.offset += to->copied_ahead;
    op.with.other_buffer.offset += to->copied_ahead;
    op.buffer.size = op.with.other_buffer.size = stw_min(common - to->copied_ahead, most);
    return op;
}

static stw_op move_op(stw_backing *from, stw_backing *to, VkDeviceSize most)
{
    stw_op op;
    if (to->is_image)
        op = image_move_op(&((stw_image_backing *)from)->facts, &((stw_image_backing *)to)->facts);
    else
        op = buffer_move_op((stw_buffer_backing *)from, (stw_buffer_backing *)to, most);
    op.backing.backing = to;
    op.other.backing = from;
    return op;
}

bool stw_copy_ahead(stow_context *context, stw_resource_slot *buffer, stw_buffer_backing *successor,
                    VkDeviceSize size)
{
    STW_ASSERT_HELD(&buffer->slot.lock);
    stw_op op = move_op(buffer->backing, &successor->base, size);
    /* Several of these may wait for one flush, which only copies can. */
    op.kind = STW_OP_COPY_BUFFER;
    stw_store(&successor->base.visible_until, UINT64_MAX);
    if (!enqueue(context, (commitment){.op = &op, .links_versions = true}, NULL))
        return false;
    successor->copied_ahead += op.buffer.size;
    buffer->backing->inherited = true;
    return true;
}

static bool replace_backing(stow_context *context, stw_resource_slot *resource,
                            stw_backing *successor, stw_succession how,
                            stw_address_patches *patches)
{
    STW_ASSERT_HELD(&resource->slot.lock);
    stw_backing *old = resource->backing;

    const bool copies = how == STW_KEEP_CONTENTS;
    stw_op op = copies ? move_op(old, successor, UINT64_MAX)
                       : first_layout_op((stw_image_backing *)successor);
    /* Which frame that is becomes known when it is retired. */
    stw_store(&old->visible_until, old->exposed ? UINT64_MAX : 0);
    const commitment c = {.op = &op, .links_versions = copies, .replaced = old, .patches = patches};
    if (!enqueue(context, c, NULL))
        return false;
    successor->inherited = copies;
    resource->backing = successor;
    return true;
}

bool stw_replace_backing(stow_context *context, stw_resource_slot *resource, stw_backing *successor,
                         stw_succession how)
{
    return replace_backing(context, resource, successor, how, NULL);
}

bool stw_replace_and_patch(stow_context *context, stw_resource_slot *buffer, stw_backing *successor,
                           stw_address_patches *patches)
{
    return replace_backing(context, buffer, successor, STW_KEEP_CONTENTS, patches);
}
