#include "transfer/batch.h"

#include "transfer/backlog.h"
#include "transfer/held_back.h"
#include "transfer/holds.h"
#include "transfer/side_queues.h"
#include "transfer/staging.h"

enum {
    /* A longer list is kept only while a quarter of it is used. */
    OPS_ALWAYS_KEPT = 512
};

static stw_batch *batch_at(const stw_link *head, stw_link *link)
{
    return link == head ? NULL : STW_OWNER_OF(link, stw_batch, link);
}

static stw_batch *first_of(const stw_link *head)
{
    return batch_at(head, head->next);
}

static void swap_lists(stw_op_list *a, stw_op_list *b)
{
    const stw_op_list held = *a;
    *a = *b;
    *b = held;
}

/* Lists pass from batch to batch, so in time each would have the size of the largest burst. */
static void empty_list(const stow_host *host, stw_op_list *ops)
{
    if (ops->capacity > OPS_ALWAYS_KEPT && ops->count < ops->capacity / 4)
        stw_array_release(host, ops);
    ops->count = 0;
}

static void make_spare(const stow_host *host, stw_stream *stream, stw_batch *batch)
{
    empty_list(host, &batch->ops.writes);
    empty_list(host, &batch->ops.later);
    stw_list_remove(&batch->link);
    stw_list_push_front(&stream->spare_batches, &batch->link);
}

void stw_note_reader_locked(const stw_op *op)
{
    stw_backing *source = stw_live_backing(stw_op_source(op));
    stw_backing *written = stw_live_backing(stw_op_written(op));
    if (stw_source_kept_by(op))
        source->readers++;
    if (stw_op_is_copy(op) || !source || !written)
        return;
    STW_ASSERT(!written->source.backing);
    source->readers++;
    written->source = stw_op_source(op);
}

/* A resting state is true at every flush, so this is when an op learns it. */
static void resolve_states(stw_op *op)
{
    stw_image_backing *image = (stw_image_backing *)op->backing.backing;
    if (op->rests_before)
        op->before = image->state;
    if (op->rests_after)
        op->after = image->state;
    op->fresh &= !image->declarations;
    if (!op->sets_rest)
        return;
    op->with.transition.displaced = image->state;
    op->with.transition.declarations = image->declarations;
    image->state = op->after;
    image->flushed_transition = op->with.transition.number;
    stw_derive_layout(image);
}

/* `backing` may be NULL. */
static bool was_flushed_before(const stw_backing *backing, uint64_t number)
{
    return backing && backing->flushed_batch && backing->flushed_batch != number;
}

/* The caller may have got a handle since the op's commit, and used it in the submit of an earlier
 * flush that had the backing. Only this flush can tell, since any op before may have been dropped.
 */
static bool is_still_fresh(const stw_op *op, uint64_t number)
{
    const stw_run *run = stw_op_is_read(op) ? NULL : op->run;
    bool fresh = (run ? run->fresh : op->fresh) && !was_flushed_before(op->backing.backing, number);
    for (size_t at = 0; fresh && run && at < run->targets.count; at++)
        fresh = !was_flushed_before(run->targets.items[at].backing, number);
    return fresh;
}

/* Brings the backings of ops that are being flushed up to date. None of them has been released. */
static void note_flushed(stw_op_list *ops, uint64_t number)
{
    for (size_t at = 0; at < ops->count; at++) {
        stw_op *op = &ops->items[at];
        stw_backing *written = stw_op_written(op).backing;
        stw_backing *source = stw_op_source(op).backing;
        op->fresh = is_still_fresh(op, number);
        if (op->run && !stw_op_is_read(op))
            stw_unweigh_targets(op->run, number);
        if (written) {
            written->flushed_batch = number;
            written->queued_weight = 0;
        }
        if (source)
            source->flushed_batch = number;
        if (source && stw_op_is_copy(op)) {
            source->readers -= stw_source_kept_by(op) != NULL;
        } else if (source) {
            STW_ASSERT(written);
            source->readers--;
            written->source = (stw_backing_ref){0};
        }
        if (source && stw_op_has_image(op) && !stw_op_is_read(op) && op->with.other_image.rests)
            op->with.other_image.state = ((stw_image_backing *)source)->state;
        if (op->backing.backing && stw_op_has_image(op))
            resolve_states(op);
    }
}

static uint64_t latest_sent(const stw_stream *stream)
{
    const stw_batch *latest = batch_at(&stream->in_flight, stream->in_flight.previous);
    return latest ? latest->number : stream->retired;
}

/* Notes that no batch after `flushed` has the backing. Returns it, or NULL if it is not live. */
static stw_backing *unflush(stw_backing_ref ref, uint64_t flushed)
{
    stw_backing *backing = stw_live_backing(ref);
    if (backing)
        backing->flushed_batch = stw_min(backing->flushed_batch, flushed);
    return backing;
}

/* Undoes note_flushed. A state that the caller has declared since stays. */
static void note_unflushed(stow_context *context, const stw_op_list *ops)
{
    stw_transfers *transfers = context->transfers;
    const uint64_t flushed = latest_sent(&transfers->main);
    for (size_t at = ops->count; at-- > 0;) {
        const stw_op *op = &ops->items[at];
        stw_backing *backing = unflush(op->backing, flushed);
        unflush(op->other, flushed);
        for (size_t nth = 0; op->run && nth < op->run->targets.count; nth++)
            unflush(stw_target_backing(&op->run->targets.items[nth]), flushed);
        if (op->run)
            stw_weigh_targets(context, op->run);
        stw_note_reader_locked(op);
        stw_add_to_backlog(transfers, op);
        if (!op->sets_rest || !backing)
            continue;
        stw_image_backing *image = (stw_image_backing *)backing;
        if (image->declarations == op->with.transition.declarations)
            image->state = op->with.transition.displaced;
        image->flushed_transition = op->with.transition.number - 1;
        stw_derive_layout(image);
    }
}

/* Moves the ops of `earlier`, which has room for both, to the front of `list`. */
static void prepend(stw_op_list *list, stw_op_list *earlier)
{
    for (size_t at = 0; at < list->count; at++)
        earlier->items[earlier->count++] = list->items[at];
    swap_lists(list, earlier);
}

/* A flush is one plan, so that an image changes owner once in it. False when out of host memory. */
static bool reopen_returned(const stow_host *host, stw_stream *stream)
{
    stw_op_lists *open = &stream->open;
    for (stw_batch *last; (last = batch_at(&stream->returned, stream->returned.previous));) {
        if (!stw_array_reserve(host, &last->ops.writes, open->writes.count) ||
            !stw_array_reserve(host, &last->ops.later, open->later.count))
            return false;
        prepend(&open->writes, &last->ops.writes);
        prepend(&open->later, &last->ops.later);
        open->awaits_background = stw_max(open->awaits_background, last->ops.awaits_background);
        open->owes_tickets |= last->ops.owes_tickets;
        make_spare(host, stream, last);
    }
    return true;
}

static bool takes_all(const stow_context *context, const stw_stream *stream,
                      const stw_flush_target *target)
{
    return target->kind == STW_FLUSH_FOR_CALLER || stream != &context->transfers->main;
}

/* How many of the open ops this kind of flush takes. Readbacks follow the caller's commands.
 * SIZE_MAX when out of host memory. */
static size_t count_going(stow_context *context, stw_stream *stream, const stw_flush_target *target)
{
    stw_drop_dead_ops(context, stream);
    if (takes_all(context, stream, target))
        return stream->open.writes.count + stream->open.later.count;
    if (target->kind == STW_FLUSH_BESIDE)
        return stw_hold_back_for_main(context, &target->queue);
    return stw_hold_back_ops(context, target->kind);
}

/* True if an op whose ticket is `number` or an earlier one is still open. */
static bool is_ticket_open(const stw_stream *stream, uint64_t number)
{
    const stw_op_list *lists[] = {&stream->open.writes, &stream->open.later};
    for (size_t list = 0; list < STW_COUNT_OF(lists); list++)
        for (size_t at = 0; at < lists[list]->count; at++)
            if (lists[list]->items[at].ticket <= number)
                return true;
    return false;
}

/* Moves the ops that are held back from `going` to `staying`, which has room for them. */
static void part_ops(stw_op_list *going, stw_op_list *staying)
{
    size_t kept = 0;
    for (size_t at = 0; at < going->count; at++) {
        if (going->items[at].held_back)
            staying->items[staying->count++] = going->items[at];
        else
            going->items[kept++] = going->items[at];
    }
    going->count = kept;
}

/* The caller's handles in the ops that a batch has left are in use until a later one. */
static void extend_foreign_uses(stw_transfers *transfers, const stw_op_list *staying)
{
    for (size_t at = 0; transfers->foreign_in_main.count && at < staying->count; at++) {
        const stw_op *op = &staying->items[at];
        const uint64_t ends[] = {stw_op_handle(op), stw_op_source_handle(op)};
        for (size_t end = 0; end < STW_COUNT_OF(ends); end++) {
            uint64_t *last =
                ends[end] ? stw_map_find(&transfers->foreign_in_main, ends[end]) : NULL;
            if (last)
                *last = stw_max(*last, transfers->main.number);
        }
    }
}

/* NULL when out of host memory. */
static stw_batch *close_open_ops(stow_context *context, stw_stream *stream,
                                 const stw_flush_target *target, size_t going)
{
    stw_op_lists *open = &stream->open;
    const bool all = takes_all(context, stream, target);
    const bool is_beside = target->kind == STW_FLUSH_BESIDE;
    if (stw_list_is_empty(&stream->spare_batches)) {
        stw_batch *made = stw_alloc(&context->host, sizeof *made);
        if (!made)
            return NULL;
        stw_list_push_front(&stream->spare_batches, &made->link);
    }
    stw_batch *batch = first_of(&stream->spare_batches);
    const size_t staying = all ? 0 : open->writes.count - going;
    if (!stw_array_reserve(&context->host, &batch->ops.writes, staying))
        return NULL;
    batch->ops.awaits_background = open->awaits_background;
    batch->ops.owes_tickets = open->owes_tickets;
    open->owes_tickets &= is_beside;
    swap_lists(&batch->ops.writes, &open->writes);
    if (staying)
        part_ops(&batch->ops.writes, &open->writes);
    else if (!is_beside)
        open->awaits_background = 0;
    if (all)
        swap_lists(&batch->ops.later, &open->later);
    batch->number = batch->first_number = stream->number;
    const uint64_t later_tickets[] = {stream->doubtful_ticket, stream->highest_ticket};
    for (size_t at = 0; at < STW_COUNT_OF(later_tickets); at++)
        if (!is_ticket_open(stream, later_tickets[at]))
            batch->number = stw_max(batch->number, later_tickets[at]);
    stream->number = batch->number + 1;
    stw_list_remove(&batch->link);
    stw_list_push_back(&stream->returned, &batch->link);
    return batch;
}

stow_result stw_close_batch(stow_context *context, stw_stream *stream,
                            const stw_flush_target *target, stw_batch **closed, bool *ops_left)
{
    stw_transfers *transfers = context->transfers;
    STW_ASSERT_HELD(&stream->flush_lock);
    stw_mutex_lock(&transfers->lock);
    stw_store(&stream->newly_staged, 0);
    const size_t going =
        reopen_returned(&context->host, stream) ? count_going(context, stream, target) : SIZE_MAX;
    const bool counted = going != SIZE_MAX;
    const bool is_beside = target->kind == STW_FLUSH_BESIDE;
    const bool is_wanted = counted && (going || (!is_beside && stream->open.owes_tickets));
    stw_batch *batch = is_wanted ? close_open_ops(context, stream, target, going) : NULL;
    if (batch && stream == &transfers->main) {
        note_flushed(&batch->ops.writes, batch->number);
        note_flushed(&batch->ops.later, batch->number);
        extend_foreign_uses(transfers, &stream->open.writes);
        extend_foreign_uses(transfers, &stream->open.later);
        stw_weigh_backlog(transfers);
        stw_fetch_add(&transfers->runs.flushes, 1);
    }
    const bool leaves_jobs =
        is_beside && stw_load(&transfers->latest_job) > stw_flushed_batch(stream);
    *ops_left = batch && (leaves_jobs || is_ticket_open(stream, batch->number));
    if (batch) {
        batch->queue = target->queue.name;
        batch->users = STOW_QUEUE_ALL;
        const bool leaves_for_main =
            is_beside && (*ops_left || is_ticket_open(stream, stream->doubtful_ticket));
        batch->flushed_through = leaves_for_main ? stw_flushed_batch(stream) : batch->number;
    }
    stw_mutex_unlock(&transfers->lock);
    *closed = batch;
    return counted && (batch || !is_wanted) ? STOW_OK
                                            : stw_fail_host_memory(&context->host, "a flush");
}

bool stw_has_unflushed(stow_context *context, stw_stream *stream)
{
    stw_mutex_lock(&context->transfers->lock);
    stw_store(&stream->newly_staged, 0);
    const stw_op_lists *open = &stream->open;
    const bool any = open->writes.count || open->later.count || open->owes_tickets ||
                     !stw_list_is_empty(&stream->returned);
    stw_mutex_unlock(&context->transfers->lock);
    return any;
}

void stw_send_batch(stow_context *context, stw_stream *stream, stw_batch *batch, stow_point point)
{
    stw_mutex_lock(&context->transfers->lock);
    batch->point = point;
    if (batch->queue != STOW_QUEUE_MAIN)
        stream->latest_beside = stw_max(stream->latest_beside, batch->number);
    batch->covered_by = (stow_point){{0}, 0};
    stw_list_remove(&batch->link);
    stw_list_push_back(&stream->in_flight, &batch->link);
    stw_mutex_unlock(&context->transfers->lock);
}

/* A transition that is open again comes after any state that was declared since its flush. */
static void refresh_descriptors(stow_context *context, const stw_op_list *ops)
{
    for (size_t at = 0; at < ops->count; at++) {
        if (!ops->items[at].sets_rest)
            continue;
        stw_slot *image =
            stw_slots_lock(context->transfers->images, ops->items[at].with.transition.id.id);
        if (!image)
            continue;
        context->image_layout_changed(context, (stw_resource_slot *)image);
        stw_slot_unlock(image);
    }
}

void stw_give_back_batch(stow_context *context, stw_stream *stream, stw_batch *batch)
{
    stw_transfers *transfers = context->transfers;
    STW_ASSERT_HELD(&stream->flush_lock);
    stw_mutex_lock(&transfers->lock);
    stw_list_remove(&batch->link);
    stw_list_push_front(&stream->returned, &batch->link);
    if (stream == &transfers->main) {
        note_unflushed(context, &batch->ops.later);
        note_unflushed(context, &batch->ops.writes);
        /* Unless a later number has been given out, Stowage's own submits get theirs back. */
        if (stream->number == batch->number + 1 && stream->highest_ticket <= batch->number)
            stream->number = batch->first_number;
        stw_reconsider_deletions(context);
        stw_mutex_unlock(&transfers->lock);
        refresh_descriptors(context, &batch->ops.writes);
        stw_mutex_lock(&transfers->lock);
    }
    reopen_returned(&context->host, stream);
    stw_mutex_unlock(&transfers->lock);
}

stw_op_lists *stw_ops_of_batch_locked(stw_stream *stream, uint64_t *number)
{
    if (*number == stream->number)
        return &stream->open;
    const stw_link *const lists[] = {&stream->in_flight, &stream->returned};
    for (size_t at = 0; at < STW_COUNT_OF(lists); at++)
        for (stw_batch *batch = first_of(lists[at]); batch;
             batch = batch_at(lists[at], batch->link.next))
            if (batch->number >= *number) {
                *number = batch->number;
                return &batch->ops;
            }
    *number = stream->number;
    return &stream->open;
}

void stw_cover_batches(stow_context *context, stw_stream *stream, stow_point point)
{
    const stw_link *head = &stream->in_flight;
    stw_mutex_lock(&context->transfers->lock);
    for (stw_batch *batch = batch_at(head, head->previous); batch && !batch->covered_by.value;
         batch = batch_at(head, batch->link.previous))
        if (batch->queue == STOW_QUEUE_MAIN)
            batch->covered_by = point;
    stw_mutex_unlock(&context->transfers->lock);
}

uint64_t stw_open_batch_number(stow_context *context)
{
    stw_mutex_lock(&context->transfers->lock);
    const uint64_t number = context->transfers->main.number;
    stw_mutex_unlock(&context->transfers->lock);
    return number;
}

bool stw_is_batch_flushed(stow_context *context, uint64_t number)
{
    stw_mutex_lock(&context->transfers->lock);
    const bool flushed = number <= stw_flushed_batch(&context->transfers->main);
    stw_mutex_unlock(&context->transfers->lock);
    return flushed;
}

/* Removes the handles of a retired batch from a map of them, unless a later op has them too. */
static void forget_foreign(stw_map *handles, const stw_batch *batch)
{
    const stw_op_list *lists[] = {&batch->ops.writes, &batch->ops.later};
    for (size_t list = 0; list < STW_COUNT_OF(lists); list++) {
        for (size_t at = 0; handles->count && at < lists[list]->count; at++) {
            const stw_op *op = &lists[list]->items[at];
            const uint64_t ends[] = {stw_op_handle(op), stw_op_source_handle(op)};
            for (size_t end = 0; end < STW_COUNT_OF(ends); end++) {
                const uint64_t *last = ends[end] ? stw_map_find(handles, ends[end]) : NULL;
                if (last && *last <= batch->number)
                    stw_map_remove(handles, ends[end]);
            }
        }
    }
}

static uint64_t ticket_on_arrival(const stow_context *context, const stw_op *op)
{
    const stw_stream *stream = &context->transfers->main;
    if (op->needs_caller)
        return stw_callers_batch(stream);
    const bool may_be_held =
        stw_op_has_image(op) &&
        (stw_may_be_in_callers_use(context, (stw_image_backing *)stw_live_backing(op->backing)) ||
         stw_may_be_in_callers_use(context, (stw_image_backing *)stw_live_backing(op->other)));
    return may_be_held ? stw_doubtful_batch(stream) : stream->number;
}

/* Tells the timelines which main batch completes a background one: `ticket`, and `last_ticket` with
 * the ops that need the caller. False when out of host memory, and nothing has changed. */
static bool note_arrival(stow_context *context, const stw_batch *batch, uint64_t ticket,
                         uint64_t last_ticket)
{
    const stow_point written = stw_point_on(STW_TIMELINE_TRANSFERS, ticket);
    if (!stw_add_dependency(context, STW_TIMELINE_BACKGROUND, batch->number, written))
        return false;
    if (stw_add_dependency(context, STW_TIMELINE_BACKGROUND_ALL, batch->number,
                           stw_point_on(STW_TIMELINE_TRANSFERS, last_ticket)))
        return true;
    stw_remove_dependency(context, STW_TIMELINE_BACKGROUND, written);
    return false;
}

/* Hands a completed background batch's follow-ups to the main stream. False when out of host
 * memory, and it is then tried again later. */
static bool arrive(stow_context *context, const stw_batch *batch)
{
    stw_transfers *transfers = context->transfers;
    stw_op_lists *open = &transfers->main.open;
    const stw_op_list *follow_ups = &batch->ops.later;
    /* Some wait for the caller's flush, and the main stream's other tickets must not. */
    uint64_t ticket = transfers->main.number;
    uint64_t last_ticket = ticket;
    for (size_t at = 0; at < follow_ups->count; at++) {
        const stw_op *op = &follow_ups->items[at];
        const uint64_t own = ticket_on_arrival(context, op);
        last_ticket = stw_max(last_ticket, own);
        if (!op->needs_caller)
            ticket = stw_max(ticket, own);
    }
    if (!stw_array_reserve(&context->host, &open->writes, follow_ups->count) ||
        !stw_array_reserve(&context->host, &open->later, follow_ups->count) ||
        !note_arrival(context, batch, ticket, last_ticket))
        return false;
    open->owes_tickets = true;
    stw_note_ticket(&transfers->main, ticket);
    stw_note_ticket(&transfers->main, last_ticket);
    for (size_t at = 0; at < follow_ups->count; at++) {
        const stw_op *op = &follow_ups->items[at];
        stw_op_list *list = stw_op_is_read(op) ? &open->later : &open->writes;
        list->items[list->count] = *op;
        /* Another thread may have reported a submit since `ticket` was chosen. */
        list->items[list->count++].ticket =
            op->needs_caller ? last_ticket : stw_min(ticket_on_arrival(context, op), ticket);
        stw_add_to_backlog(transfers, op);
    }
    open->awaits_background = batch->point.value;
    return true;
}

static bool is_complete(stow_context *context, const stw_batch *batch)
{
    const bool covered_later =
        batch->covered_by.value && batch->covered_by.timeline.id != batch->point.timeline.id;
    return stow_point_reached(context, batch->point) ||
           (covered_later && stow_point_reached(context, batch->covered_by));
}

/* The GPU can finish before vkQueueSubmit has returned. A layer learns of a release only then, and
 * would find an acquire that another thread submits meanwhile to be without one. */
static bool is_being_submitted(const stw_batch *batch)
{
    return batch->point.value && !batch->covered_by.value;
}

static void release_runs(stow_context *context, const stw_op_list *ops)
{
    for (size_t at = 0; at < ops->count; at++)
        if (ops->items[at].run)
            stw_release_run(context, ops->items[at].run);
}

static void retire_stream(stow_context *context, stw_stream *stream, stw_map *foreign)
{
    const bool is_main = stream == &context->transfers->main;
    for (stw_batch *batch; (batch = first_of(&stream->in_flight)) && is_complete(context, batch);) {
        if (!is_main && (is_being_submitted(batch) || !arrive(context, batch)))
            break;
        for (size_t at = 0; at < batch->ops.writes.count; at++) {
            const stw_staging_range *staged = &batch->ops.writes.items[at].staging;
            stream->retired_staging += staged->size;
            if (staged->buffer)
                stw_staging_release_locked(context, staged);
        }
        release_runs(context, &batch->ops.writes);
        release_runs(context, &batch->ops.later);
        stw_reuse_kernel_sets(context, &batch->sets);
        forget_foreign(foreign, batch);
        stream->retired = batch->number;
        stream->retired_through = batch->flushed_through;
        make_spare(&context->host, stream, batch);
        stw_reconsider_deletions(context);
    }
}

void stw_retire_batches(stow_context *context)
{
    stw_transfers *transfers = context->transfers;
    stw_mutex_lock(&transfers->lock);
    stw_end_holds(context);
    retire_stream(context, &transfers->main, &transfers->foreign_in_main);
    retire_stream(context, &transfers->background, &transfers->foreign_in_background);
    /* The handles of readbacks that were dropped are in no batch. */
    if (transfers->foreign_in_main.count && !transfers->backlog.weight &&
        stw_list_is_empty(&transfers->main.in_flight) &&
        stw_list_is_empty(&transfers->main.returned))
        stw_map_release(&transfers->foreign_in_main, &context->host);
    stw_mutex_unlock(&transfers->lock);
}

static void forget_lists(stw_op_lists *ops)
{
    ops->owes_tickets |= ops->writes.count || ops->later.count;
    ops->writes.count = ops->later.count = 0;
}

static void forget_ops(stw_link *batches)
{
    for (stw_batch *batch = first_of(batches); batch; batch = batch_at(batches, batch->link.next))
        forget_lists(&batch->ops);
}

void stw_forget_unflushed(stow_context *context)
{
    stw_transfers *transfers = context->transfers;
    stw_stream *streams[] = {&transfers->main, &transfers->background};
    for (size_t at = 0; at < STW_COUNT_OF(streams); at++) {
        forget_lists(&streams[at]->open);
        forget_ops(&streams[at]->returned);
    }
    forget_ops(&transfers->background.in_flight);
    context->record_jobs = NULL;
    transfers->refuses_flushes = false;
}

static void release_ops(const stow_host *host, stw_op_lists *ops)
{
    stw_array_release(host, &ops->writes);
    stw_array_release(host, &ops->later);
}

void stw_stream_destroy(stow_context *context, stw_stream *stream)
{
    const stow_host *host = &context->host;
    stw_link *lists[] = {&stream->in_flight, &stream->returned, &stream->spare_batches};
    for (size_t at = 0; at < STW_COUNT_OF(lists); at++) {
        for (stw_link *link = lists[at]->next; link != lists[at];) {
            stw_batch *batch = STW_OWNER_OF(link, stw_batch, link);
            link = link->next;
            for (size_t family = 0; family < STW_COUNT_OF(batch->commands); family++)
                if (batch->commands[family].pool)
                    stw_vk(context)->DestroyCommandPool(context->device.handle,
                                                        batch->commands[family].pool,
                                                        context->device.allocator);
            stw_kernel_sets_destroy(context, &batch->sets);
            release_ops(host, &batch->ops);
            stw_release(host, batch, sizeof *batch);
        }
    }
    release_ops(host, &stream->open);
    stw_array_release(host, &stream->open_flushes);
    stw_array_release(host, &stream->mapped_ranges);
    stw_submit_room_release(&stream->own_room, host);
    for (size_t at = 0; at < STW_COUNT_OF(stream->rooms); at++) {
        if (stream->rooms[at])
            stw_submit_room_release(stream->rooms[at], host);
        stw_release(host, stream->rooms[at], sizeof *stream->rooms[at]);
    }
    stw_plan_release(&stream->plan, host);
    stw_mutex_destroy(&stream->flush_lock);
}
