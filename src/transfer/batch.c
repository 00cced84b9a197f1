#include "transfer/batch.h"

#include "timeline/progress.h"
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

static stw_target *target_of(const stw_op *op)
{
    return STW_OWNER_OF(op->resting, stw_target, as.image.resting);
}

static void count_unflushed(const stw_op *op, int change)
{
    if (op->sets_rest && !op->rests_after)
        target_of(op)->as.image.unflushed_transitions += (uint32_t)change;
}

/* A resting state is true at every flush, so this is when ops learn it. */
static void resolve_states(stw_op_list *ops)
{
    for (size_t at = 0; at < ops->count; at++) {
        stw_op *op = &ops->items[at];
        if (op->rests_before)
            op->before = *op->resting;
        if (op->rests_after)
            op->after = *op->resting;
        if (op->sets_rest) {
            op->with.rest_change.displaced = *op->resting;
            *op->resting = op->after;
        }
        count_unflushed(op, -1);
    }
}

/* Gives each image that is read a list of its own changes of resting state, oldest first. */
static void link_rest_changes(stw_op_lists *ops)
{
    for (size_t at = 0; at < ops->later.count; at++)
        if (ops->later.items[at].resting)
            target_of(&ops->later.items[at])->as.image.first_change = NULL;
    for (size_t at = ops->later.count ? ops->writes.count : 0; at-- > 0;) {
        stw_op *op = &ops->writes.items[at];
        if (op->sets_rest) {
            op->with.rest_change.next = target_of(op)->as.image.first_change;
            target_of(op)->as.image.first_change = op;
        }
    }
}

/* Readbacks follow all the writes. But one of a VkImage that has been replaced finds it as it was
 * before its successors' transitions. */
static void resolve_reads(stw_op_lists *ops)
{
    resolve_states(&ops->later);
    link_rest_changes(ops);
    for (size_t at = 0; at < ops->later.count; at++) {
        stw_op *read = &ops->later.items[at];
        if (!read->resting || read->replacements == target_of(read)->as.image.replacements)
            continue;
        const stw_op *change = target_of(read)->as.image.first_change;
        while (change && change->replacements <= read->replacements)
            change = change->with.rest_change.next;
        if (change && read->rests_before)
            read->before = change->with.rest_change.displaced;
        if (change && read->rests_after)
            read->after = change->with.rest_change.displaced;
    }
}

/* Undoes resolve_states, except where the caller has declared another state since. */
static void restore_resting_states(const stw_op_list *ops)
{
    for (size_t at = ops->count; at-- > 0;) {
        const stw_op *op = &ops->items[at];
        if (op->sets_rest && stw_is_same_state(*op->resting, op->after))
            *op->resting = op->with.rest_change.displaced;
        count_unflushed(op, 1);
    }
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

static bool close_open_ops(const stow_host *host, stw_stream *stream, bool with_later)
{
    stw_op_lists *open = &stream->open;
    stw_batch *batch = first_of(&stream->spare_batches);
    if (batch)
        stw_list_remove(&batch->link);
    else
        batch = stw_alloc(host, sizeof *batch);
    if (!batch)
        return false;
    batch->number = stream->number++;
    batch->ops.awaits_background = open->awaits_background;
    batch->ops.awaits_caller = open->awaits_caller;
    open->awaits_background = 0;
    stw_store(&stream->open_staged, 0);
    open->awaits_caller = false;
    swap_lists(&batch->ops.writes, &open->writes);
    if (with_later)
        swap_lists(&batch->ops.later, &open->later);
    stw_list_push_back(&stream->returned, &batch->link);
    return true;
}

static void append(stw_op_list *list, const stw_op_list *more)
{
    for (size_t at = 0; at < more->count; at++)
        list->items[list->count++] = more->items[at];
}

/* A flush is one plan, so that an image changes owner once in it. */
static bool merge_returned(const stow_host *host, stw_stream *stream)
{
    stw_batch *first = first_of(&stream->returned);
    for (stw_batch *next; first && (next = batch_at(&stream->returned, first->link.next));) {
        stw_op_lists *ops = &first->ops;
        if (!stw_array_reserve(host, &ops->writes, next->ops.writes.count) ||
            !stw_array_reserve(host, &ops->later, next->ops.later.count))
            return false;
        append(&ops->writes, &next->ops.writes);
        append(&ops->later, &next->ops.later);
        ops->awaits_background = stw_max(ops->awaits_background, next->ops.awaits_background);
        ops->awaits_caller |= next->ops.awaits_caller;
        first->number = next->number;
        make_spare(host, stream, next);
    }
    return true;
}

stow_result stw_close_batch(stow_context *context, stw_stream *stream, bool alone,
                            stw_batch **closed, bool *reads_left)
{
    stw_transfers *room = context->transfers;
    const stw_op_lists *open = &stream->open;
    const bool is_main = stream == &room->main;
    const bool with_later = !alone || !is_main;
    stw_mutex_lock(&room->lock);
    *reads_left = !with_later && open->later.count;
    const bool wanted = with_later ? open->writes.count || open->later.count
                                   : open->writes.count && !open->awaits_caller;
    const bool gathered = (!wanted || close_open_ops(&context->host, stream, with_later)) &&
                          merge_returned(&context->host, stream);
    stw_batch *batch = gathered ? first_of(&stream->returned) : NULL;
    if (batch && is_main) {
        resolve_states(&batch->ops.writes);
        resolve_reads(&batch->ops);
    }
    stw_mutex_unlock(&room->lock);
    *closed = batch;
    return gathered ? STOW_OK : stw_fail_host_memory(&context->host, "a flush");
}

void stw_send_batch(stow_context *context, stw_stream *stream, stw_batch *batch, stow_point point)
{
    stw_mutex_lock(&context->transfers->lock);
    batch->point = point;
    batch->covered_by = (stow_point){{0}, 0};
    stw_list_remove(&batch->link);
    stw_list_push_back(&stream->in_flight, &batch->link);
    context->transfers->staging.changes++;
    stw_mutex_unlock(&context->transfers->lock);
}

void stw_give_back_batch(stow_context *context, stw_stream *stream, stw_batch *batch)
{
    stw_mutex_lock(&context->transfers->lock);
    restore_resting_states(&batch->ops.writes);
    stw_list_remove(&batch->link);
    stw_list_push_front(&stream->returned, &batch->link);
    stw_mutex_unlock(&context->transfers->lock);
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

bool stw_can_go_alone(stow_context *context, stw_stream *stream)
{
    stw_transfers *room = context->transfers;
    const bool is_main = stream == &room->main;
    stw_mutex_lock(&room->lock);
    bool has_ops = stream->open.writes.count || (!is_main && stream->open.later.count);
    bool awaits_caller = stream->open.awaits_caller;
    for (const stw_batch *batch = first_of(&stream->returned); batch;
         batch = batch_at(&stream->returned, batch->link.next)) {
        has_ops = true;
        awaits_caller |= batch->ops.awaits_caller || batch->ops.later.count;
    }
    stw_mutex_unlock(&room->lock);
    return has_ops && !(is_main && awaits_caller);
}

void stw_cover_batches(stow_context *context, stw_stream *stream, stow_point point)
{
    const stw_link *head = &stream->in_flight;
    stw_mutex_lock(&context->transfers->lock);
    for (stw_batch *batch = batch_at(head, head->previous); batch && !batch->covered_by.value;
         batch = batch_at(head, batch->link.previous))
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
    const stw_link *head = &context->transfers->main.in_flight;
    stw_mutex_lock(&context->transfers->lock);
    const stw_batch *newest = batch_at(head, head->previous);
    const bool flushed =
        number <= (newest ? newest->number : stw_completed(context, STW_LINE_TRANSFERS));
    stw_mutex_unlock(&context->transfers->lock);
    return flushed;
}

static void forget_foreign(stw_map *images, const stw_op_list *ops, uint64_t arrived)
{
    for (size_t at = 0; images->count && at < ops->count; at++) {
        const uint64_t handle = STW_HANDLE_BITS(ops->items[at].image.handle);
        const uint64_t *last = handle ? stw_map_find(images, handle) : NULL;
        if (last && *last <= arrived)
            stw_map_remove(images, handle);
    }
}

/* Hands a completed background batch's follow-ups to the main stream. False when out of host
 * memory, and it is then tried again later. */
static bool arrive(stow_context *context, stw_batch *batch)
{
    stw_transfers *room = context->transfers;
    stw_op_lists *open = &room->main.open;
    const stw_op_list *follow_ups = &batch->ops.later;
    if (!stw_array_reserve(&context->host, &open->writes, follow_ups->count + 1) ||
        !stw_array_reserve(&context->host, &open->later, follow_ups->count) ||
        !stw_add_step(context, STW_LINE_BACKGROUND, batch->number,
                      stw_point_on(STW_LINE_TRANSFERS, room->main.number)))
        return false;
    open->writes.items[open->writes.count++] = (stw_op){.kind = STW_OP_NOTHING, .fresh = true};
    for (size_t at = 0; at < follow_ups->count; at++) {
        stw_op_list *list = stw_op_is_read(&follow_ups->items[at]) ? &open->later : &open->writes;
        list->items[list->count++] = follow_ups->items[at];
    }
    open->awaits_background = batch->point.value;
    open->awaits_caller |= batch->ops.awaits_caller;
    room->arrived = batch->number;
    forget_foreign(&room->foreign_in_background, &batch->ops.writes, room->arrived);
    forget_foreign(&room->foreign_in_background, follow_ups, room->arrived);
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

static void retire_stream(stow_context *context, stw_stream *stream)
{
    stw_batch *batch;
    while ((batch = first_of(&stream->in_flight)) && is_complete(context, batch) &&
           (stream == &context->transfers->main ||
            (!is_being_submitted(batch) && arrive(context, batch)))) {
        for (size_t at = 0; at < batch->ops.writes.count; at++)
            if (batch->ops.writes.items[at].staging.buffer)
                stw_staging_release_locked(context, &batch->ops.writes.items[at].staging);
        make_spare(&context->host, stream, batch);
    }
}

void stw_retire_batches(stow_context *context)
{
    stw_transfers *room = context->transfers;
    stw_mutex_lock(&room->lock);
    retire_stream(context, &room->main);
    retire_stream(context, &room->background);
    stw_mutex_unlock(&room->lock);
}

static void forget_ops(stw_link *batches)
{
    for (stw_batch *batch = first_of(batches); batch; batch = batch_at(batches, batch->link.next))
        batch->ops.writes.count = batch->ops.later.count = 0;
}

void stw_forget_unflushed(stow_context *context)
{
    stw_transfers *room = context->transfers;
    stw_stream *streams[] = {&room->main, &room->background};
    for (size_t at = 0; at < STW_COUNT_OF(streams); at++) {
        streams[at]->open.writes.count = streams[at]->open.later.count = 0;
        forget_ops(&streams[at]->returned);
    }
    forget_ops(&room->background.in_flight);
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
            if (batch->pool)
                stw_vk(context)->DestroyCommandPool(context->device.handle, batch->pool,
                                                    context->device.allocator);
            release_ops(host, &batch->ops);
            stw_release(host, batch, sizeof *batch);
        }
    }
    release_ops(host, &stream->open);
    stw_array_release(host, &stream->open_flushes);
    stw_array_release(host, &stream->mapped_ranges);
    stw_plan_release(&stream->plan, host);
    stw_mutex_destroy(&stream->flush_lock);
}
