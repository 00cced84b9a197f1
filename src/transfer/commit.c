#include "transfer/commit.h"

#include "timeline/deferred.h"
#include "timeline/retirees.h"
#include "transfer/batch.h"
#include "transfer/room.h"
#include "transfer/staging.h"

typedef enum route {
    /* The main stream, behind the target's background upload if it has one on the way. */
    ROUTE_MAIN,
    ROUTE_BACKGROUND,
    /* The op is the main queue's half of a handover, and brings the other half with it. */
    ROUTE_HANDOVER
} route;

static stw_op release_for(const stw_transfers *room, const stw_op *acquire)
{
    stw_op release = *acquire;
    release.rests_after = false;
    release.before = release.after = (stow_image_state){.layout = acquire->before.layout};
    release.after.other_owner = acquire->before.other_owner;
    release.after.family = room->main.family;
    return release;
}

/* The module is locked. */
static bool changes_owner(const stw_op *op)
{
    return op->before.other_owner || op->after.other_owner ||
           (op->resting && (op->rests_before || op->rests_after) && op->resting->other_owner);
}

/* What is committed together with an op, or not at all. */
typedef struct company {
    /* A transition of the same image, to go before it. */
    const stw_op *opening;
    /* Something to defer behind it, with the two below. */
    stw_retiree *remains;
    stow_allocation allocation;
    stw_retire_function retire;
} company;

static stw_op opening_for(const stw_op *op, const stw_op *transition)
{
    stw_op opening = *transition;
    opening.fresh = op->fresh;
    opening.own_image = op->own_image;
    opening.resting = op->resting;
    opening.replacements = op->replacements;
    opening.image.handle = op->image.handle;
    return opening;
}

static bool push(stow_context *context, stw_target *target, stw_op *op, route how, company with,
                 stw_marks *marks)
{
    stw_transfers *room = context->transfers;
    const stow_host *host = &context->host;
    /* The transfer queue hands over only the mips that it has written. */
    op->own_image = target && how == ROUTE_MAIN;
    op->resting = target && stw_op_has_image(op) ? &target->as.image.resting : NULL;

    stw_mutex_lock(&room->lock);
    /* The caller may yet get a handle and use it ahead of a readback, or of any op that follows
     * the flush that first takes the target. */
    op->fresh = target && !target->exposed && !stw_op_is_read(op) &&
                (!target->marks.transfers || target->marks.transfers == room->main.number);
    const uint64_t foreign_image =
        !target && stw_op_has_image(op) ? STW_HANDLE_BITS(op->image.handle) : 0;
    const uint64_t *foreign_batch =
        foreign_image ? stw_map_find(&room->foreign_in_background, foreign_image) : NULL;
    const uint64_t awaited = target ? target->marks.background : foreign_batch ? *foreign_batch : 0;
    const bool follows = how == ROUTE_MAIN && awaited > room->arrived;
    const bool background = how != ROUTE_MAIN || follows;
    stw_stream *stream = background ? &room->background : &room->main;
    /* A follow-up joins the batch that it waits for. In the open one it would make the next wait
     * too, and a target that changes every frame would never arrive. */
    uint64_t number = follows ? awaited : stream->number;
    stw_op_lists *ops = stw_ops_of_batch_locked(stream, &number);
    const bool later = background ? how != ROUTE_BACKGROUND : stw_op_is_read(op);
    stw_op_list *list = later ? &ops->later : &ops->writes;
    const stw_marks made = {background ? 0 : number, background ? number : 0};
    const bool pushed =
        stw_array_reserve(host, list, with.opening ? 2 : 1) &&
        (how != ROUTE_HANDOVER || stw_array_reserve(host, &stream->open.writes, 1)) &&
        (!background || !foreign_image ||
         stw_map_put(&room->foreign_in_background, host, foreign_image, number));
    if (pushed) {
        if (with.remains)
            stw_retire_later(context, with.remains, made, with.allocation, with.retire);
        if (op->resting)
            op->replacements = target->as.image.replacements += with.remains != NULL;
        if (with.opening) {
            list->items[list->count++] = opening_for(op, with.opening);
            ops->awaits_caller |= how == ROUTE_MAIN && changes_owner(&list->items[list->count - 1]);
        }
        list->items[list->count++] = *op;
        if (how == ROUTE_HANDOVER)
            stream->open.writes.items[stream->open.writes.count++] = release_for(room, op);
        ops->awaits_caller |= how == ROUTE_MAIN && !stw_op_is_read(op) && changes_owner(op);
        room->staging.loose_claims -= op->staging.buffer != NULL;
        room->staged_bytes += op->staging.size;
        room->read_back_bytes += stw_op_is_read(op) ? op->with.other_buffer.size : 0;
        /* Anything at all in the background is a reason to submit it. */
        if (ops == &stream->open)
            stw_store(&stream->open_staged,
                      stw_load(&stream->open_staged) + stw_max(op->staging.size, background));
        if (target)
            target->marks = made;
        else
            stw_mark_foreign(context, made);
        if (target && stw_op_is_read(op))
            target->last_read = made;
        if (target && op->sets_rest && !op->rests_after) {
            target->as.image.coming = op->after;
            target->as.image.unflushed_transitions++;
        }
        if (marks)
            *marks = made;
    }
    stw_mutex_unlock(&room->lock);
    return pushed;
}

bool stw_commit_and_defer(stow_context *context, stw_target *target, stw_op *op,
                          stow_allocation allocation, stw_retire_function retire,
                          stw_retiree *remains)
{
    return push(context, target, op, ROUTE_MAIN, (company){NULL, remains, allocation, retire},
                NULL);
}

static stow_result commit_by(stow_context *context, const stw_transfer *transfer, route how,
                             const stw_op *opening, stw_marks *marks)
{
    stw_op op = transfer->op;
    stw_target *target = NULL;
    if (transfer->buffer.id || transfer->image.id) {
        target = transfer->buffer.id ? stw_lock_buffer(context, transfer->buffer)
                                     : stw_lock_image(context, transfer->image);
        if (!target)
            return STOW_ERROR_STALE_ID;
    }
    const bool reshaped = target && target->shape != transfer->shape;
    if (target && transfer->buffer.id) {
        op.buffer.handle = target->as.buffer.range.handle;
        op.buffer.offset += target->as.buffer.range.offset;
    } else if (target) {
        op.image.handle = target->as.image.facts.handle;
    }
    const bool pushed =
        !reshaped && push(context, target, &op, how, (company){.opening = opening}, marks);
    if (pushed && target && op.sets_rest)
        context->transfers->layout_changed(context, target);
    else if (pushed && target && transfer->image.id && how == ROUTE_MAIN && !op.rests_after &&
             !stw_is_same_state(op.after, target->as.image.coming))
        context->transfers->leaves_rest(context, target);
    if (target)
        stw_target_unlock(target);
    if (reshaped)
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "the image changed its size or mips during a transfer");
    return pushed ? STOW_OK : stw_fail_host_memory(&context->host, "a transfer");
}

stow_result stw_commit_after(stow_context *context, const stw_op *opening,
                             const stw_transfer *transfer, stw_marks *marks)
{
    const stow_result result = commit_by(
        context, transfer, transfer->background ? ROUTE_BACKGROUND : ROUTE_MAIN, opening, marks);
    if (result != STOW_OK)
        stw_staging_abandon(context, &transfer->op.staging);
    return result;
}

stow_result stw_commit(stow_context *context, const stw_transfer *transfer, stw_marks *marks)
{
    return stw_commit_after(context, NULL, transfer, marks);
}

stow_result stw_commit_for_ticket(stow_context *context, const stw_transfer *transfer,
                                  stow_ticket *ticket)
{
    stw_marks marks = {0};
    const stow_result result = stw_commit(context, transfer, &marks);
    stw_set_ticket(ticket, marks);
    return result;
}

stow_result stw_commit_handover(stow_context *context, const stw_transfer *whole, bool concurrent,
                                stw_marks *marks)
{
    const stw_transfers *room = context->transfers;
    stw_transfer acquire = *whole;
    acquire.op.kind = STW_OP_TRANSITION;
    acquire.op.rests_before = false;
    acquire.op.before = (stow_image_state){.layout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
                                           .other_owner = !concurrent && room->background.family !=
                                                                             room->main.family,
                                           .family = room->background.family};
    return commit_by(context, &acquire, ROUTE_HANDOVER, NULL, marks);
}
