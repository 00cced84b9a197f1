#include "transfer/side_queues.h"

#include "transfer/staging.h"

stow_result stw_find_flush_target(stow_context *context, stow_timeline timeline,
                                  stw_flush_target *target)
{
    const stow_host *host = &context->host;
    const stw_queue_facts *queue = &target->queue;
    const stow_result result = stw_describe_queue(context, timeline, &target->queue);
    if (result != STOW_OK)
        return result;
    if ((uint32_t)queue->index >= STOW_MAX_TIMELINES)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "only stow_submit flushes on its timeline; create one for submits of your "
                        "own");
    if (queue->long_jobs)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "a timeline for long jobs does not flush, since later transfers would wait "
                        "behind the job; give its tickets to stow_get_waits");
    target->kind = queue->name == STOW_QUEUE_MAIN ? STW_FLUSH_FOR_CALLER : STW_FLUSH_BESIDE;
    if (target->kind == STW_FLUSH_FOR_CALLER)
        return STOW_OK;
    if (!(stw_family_flags(context, queue->family) &
          (VK_QUEUE_COMPUTE_BIT | VK_QUEUE_GRAPHICS_BIT)))
        return stw_fail(host, STOW_ERROR_UNSUPPORTED,
                        "queue family %u cannot flush, since it has neither compute nor graphics",
                        queue->family);
    if (stw_has_counters(context))
        return stw_fail(host, STOW_ERROR_UNSUPPORTED,
                        "only the main queue can flush while a timeline is a counter, which the "
                        "GPU cannot wait on");
    return STOW_OK;
}

/* One end of an op: its backing, or else the handle that the caller gave as its own. */
typedef struct op_end {
    const stw_backing *backing;
    uint64_t handle;
    /* Otherwise the op leaves its contents and its state as they are. */
    bool is_changed;
} op_end;

/* The patch of an address counts as a write to the backing there, so that it goes with that
 * backing's copy. */
static op_end target_of(const stw_op *op)
{
    if (op->kind == STW_OP_FILL_BUFFER && op->with.fill.addressed.backing)
        return (op_end){stw_live_backing(op->with.fill.addressed), 0, true};
    const bool is_changed = op->kind != STW_OP_TRANSITION || !stw_op_keeps_state(op);
    return (op_end){op->backing.backing, stw_op_handle(op), is_changed};
}

static size_t count_ends(const stw_op *op)
{
    if (op->kind == STW_OP_UPLOAD_PIECES)
        return op->run->targets.count;
    return stw_op_reads_other(op) ? 2 : 1;
}

/* A run's target that has been released has neither backing nor handle. */
static op_end nth_end(const stw_op *op, size_t nth)
{
    if (op->kind != STW_OP_UPLOAD_PIECES)
        return nth ? (op_end){op->other.backing, stw_op_source_handle(op), false} : target_of(op);
    const stw_run_target *target = &op->run->targets.items[nth];
    return (op_end){target->backing, target->backing ? STW_HANDLE_BITS(target->handle) : 0, true};
}

/* One flush's choice among the open ops. */
typedef struct choice {
    stow_context *context;
    const stw_queue_facts *queue;
    /* It takes the ops of resources that name no queue too, and of all buffers, which share runs.
     */
    bool is_wide;
    /* What the ops that stay have touched so far, and whether they change it. Slices share handles,
     * so a backing goes by its address; but a handle of the caller's may be that of any backing. */
    stw_map staying_backings;
    stw_map staying_handles;
    /* By start_of: the targets of copies within a buffer that no earlier copy out of it reads. */
    stw_map unread_targets;
} choice;

static bool copies_within_buffer(const stw_op *op)
{
    return op->kind == STW_OP_COPY_BUFFER && op->backing.backing &&
           op->other.backing == op->backing.backing;
}

/* Puts all buffers on one line, where two seldom meet. It is never zero. */
static uint64_t start_of(stw_buffer_range range)
{
    const uint32_t offset_bits = 40;
    return (stw_sieve_origin(STW_HANDLE_BITS(range.handle)) << offset_bits) + range.offset + 1;
}

typedef STW_ARRAY(stw_keyed) range_list;

/* Lists the targets of the copies within buffers, and what is copied out of each such buffer before
 * its last. False when out of host memory. */
static bool list_copied_ranges(const stow_host *host, const stw_op_list *ops, range_list *ranges)
{
    stw_map written_later = {0};
    bool listed = true;
    for (size_t at = ops->count; listed && at-- > 0;) {
        const stw_op *op = &ops->items[at];
        if (stw_op_has_image(op) || !stw_op_reads_other(op))
            continue;
        stw_buffer_range range = op->with.other_buffer;
        if (copies_within_buffer(op)) {
            range = op->buffer;
            listed = stw_map_put(&written_later, host, stw_op_handle(op), 0);
        }
        if (listed && stw_map_find(&written_later, STW_HANDLE_BITS(range.handle)))
            listed = stw_array_push(host, ranges, stw_keyed_range(start_of(range), range.size, at));
    }
    stw_map_release(&written_later, host);
    return listed;
}

/* Packing an arena writes its buffer, but only in holes, so it can go ahead of a copy of some mesh
 * that stays. False when out of host memory. */
static bool find_unread_targets(choice *c, const stw_op_list *ops)
{
    const stow_host *host = &c->context->host;
    range_list ranges = {0};
    bool listed =
        list_copied_ranges(host, ops, &ranges) && stw_array_reserve(host, &ranges, ranges.count);
    if (listed && ranges.count)
        stw_sort_keyed(ranges.items, ranges.items + ranges.count, ranges.count);
    uint64_t furthest = 0;
    for (size_t at = 0; listed && at < ranges.count; at++)
        if (!stw_overlaps_another(ranges.items, ranges.count, at, &furthest) &&
            copies_within_buffer(&ops->items[ranges.items[at].index]))
            listed = stw_map_put(&c->unread_targets, host, ranges.items[at].key, 0);
    stw_array_release(host, &ranges);
    return listed;
}

static bool is_chosen(const choice *c, const stw_backing *backing)
{
    if (backing->queues & c->queue->name)
        return true;
    if (!c->is_wide || !backing->is_image)
        return c->is_wide;
    const bool is_shared = ((const stw_image_backing *)backing)->concurrent ||
                           c->queue->family == c->context->transfers->main.family;
    return !backing->queues && is_shared;
}

/* Two reads need no order. So a move, for which the caller has no ticket, can go ahead of a copy
 * out of the same resource. */
static bool must_follow(const stw_map *staying, uint64_t key, op_end end)
{
    const uint64_t *is_changed = stw_map_find(staying, key);
    return is_changed && (*is_changed || end.is_changed);
}

static bool can_take_end(const choice *c, op_end end)
{
    const stw_backing *backing = end.backing;
    if (!backing || !is_chosen(c, backing))
        return false;
    if (backing->is_image && ((const stw_image_backing *)backing)->state.other_owner)
        return false;
    return !must_follow(&c->staying_backings, (uintptr_t)backing, end) &&
           !must_follow(&c->staying_handles, end.handle, end);
}

/* Any queue can change a depth or stencil image's layout, and move it. */
static bool needs_graphics(const stw_op *op)
{
    const VkImageAspectFlags depth_stencil =
        VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT;
    if (op->kind == STW_OP_TRANSITION || stw_op_is_move(op))
        return false;
    return op->kind == STW_OP_GENERATE_MIPS ||
           (stw_op_has_image(op) && op->image.aspects & depth_stencil);
}

/* An op also stays if it must follow an earlier one that does. */
static bool can_take(const choice *c, const stw_op *op)
{
    if (stw_op_names_owner(op) ||
        (needs_graphics(op) &&
         !(stw_family_flags(c->context, c->queue->family) & VK_QUEUE_GRAPHICS_BIT)))
        return false;
    const bool disturbs_no_reader =
        copies_within_buffer(op) && stw_map_find(&c->unread_targets, start_of(op->buffer));
    for (size_t nth = 0; nth < count_ends(op); nth++) {
        op_end end = nth_end(op, nth);
        end.is_changed &= !disturbs_no_reader;
        const bool is_gone = op->kind == STW_OP_UPLOAD_PIECES && !end.backing;
        if (!is_gone && !can_take_end(c, end))
            return false;
    }
    return true;
}

/* These two are false when out of host memory. */
static bool note_end(const stow_host *host, stw_map *staying, uint64_t key, op_end end)
{
    const bool adds_nothing = !end.is_changed && stw_map_find(staying, key);
    return adds_nothing || stw_map_put(staying, host, key, end.is_changed);
}

static bool note_staying(choice *c, const stw_op *op)
{
    const stow_host *host = &c->context->host;
    bool noted = true;
    for (size_t nth = 0; noted && nth < count_ends(op); nth++) {
        const op_end end = nth_end(op, nth);
        if (end.backing && is_chosen(c, end.backing))
            noted = note_end(host, &c->staying_backings, (uintptr_t)end.backing, end);
        else if (!end.backing && end.handle)
            noted = note_end(host, &c->staying_handles, end.handle, end);
    }
    return noted;
}

static bool has_target_to_take(const choice *c, const stw_op *op)
{
    for (size_t nth = 0; op->kind == STW_OP_UPLOAD_PIECES && nth < count_ends(op); nth++)
        if (can_take_end(c, nth_end(op, nth)))
            return true;
    return false;
}

/* Gives the targets of a run that must stay an op of their own, right after it, so that they do not
 * hold back the others and their moves. False when out of host memory. */
static bool split_run(const choice *c, stw_op_list *ops, size_t at)
{
    stow_context *context = c->context;
    if (!stw_array_reserve(&context->host, ops, 1))
        return false;
    stw_op *op = &ops->items[at];
    stw_run *going = op->run;
    stw_run *staying = stw_copy_run(context, going);
    if (!staying)
        return false;
    for (size_t nth = 0; nth < going->targets.count; nth++) {
        stw_run *loser = can_take_end(c, nth_end(op, nth)) ? staying : going;
        loser->targets.items[nth].backing = NULL;
    }
    stw_drop_dead_pieces(&context->transfers->runs, going, true);
    stw_drop_dead_pieces(&context->transfers->runs, staying, true);
    stw_staging_share_locked(context, &op->staging);
    memmove(op + 1, op, (ops->count++ - at) * sizeof *op);
    op[1].run = staying;
    return true;
}

/* True if a resource that any queue may use is being moved, or packed as an arena is. The queue's
 * commands have its new place already, and the caller has no ticket to make them wait on. */
static bool has_unnamed_copy(stow_context *context, const stw_queue_facts *queue,
                             const stw_op_list *ops)
{
    const choice wide = {.context = context, .queue = queue, .is_wide = true};
    for (size_t at = 0; at < ops->count; at++) {
        const stw_op *op = &ops->items[at];
        if (stw_op_reads_other(op) && can_take(&wide, op) && !op->backing.backing->queues)
            return true;
    }
    return false;
}

size_t stw_hold_back_for_main(stow_context *context, const stw_queue_facts *queue)
{
    STW_ASSERT_HELD(&context->transfers->lock);
    stw_op_list *ops = &context->transfers->main.open.writes;
    choice c = {
        .context = context, .queue = queue, .is_wide = has_unnamed_copy(context, queue, ops)};
    bool noted = find_unread_targets(&c, ops);
    size_t going = 0;
    for (size_t at = 0; noted && at < ops->count; at++) {
        if (!can_take(&c, &ops->items[at]) && has_target_to_take(&c, &ops->items[at]))
            noted = split_run(&c, ops, at);
        stw_op *op = &ops->items[at];
        op->held_back = !can_take(&c, op);
        if (noted && op->held_back)
            noted = note_staying(&c, op);
        going += !op->held_back;
    }
    stw_map_release(&c.staying_backings, &context->host);
    stw_map_release(&c.staying_handles, &context->host);
    stw_map_release(&c.unread_targets, &context->host);
    return noted ? going : SIZE_MAX;
}

void stw_add_waits_for_batches(stow_context *context, stw_wait_set *set, stow_queues queue,
                               stow_queues absent_users)
{
    stw_transfers *transfers = context->transfers;
    const stw_link *head = &transfers->main.in_flight;
    stw_mutex_lock(&transfers->lock);
    const bool any_elsewhere =
        queue != STOW_QUEUE_MAIN || transfers->main.latest_beside > transfers->main.retired;
    for (stw_link *link = head->next; any_elsewhere && link != head; link = link->next) {
        const stw_batch *batch = STW_OWNER_OF(link, stw_batch, link);
        if (batch->queue != queue && batch->users & (queue | absent_users))
            stw_add_wait(set, batch->point, (batch->users & queue) != 0);
    }
    stw_mutex_unlock(&transfers->lock);
}
