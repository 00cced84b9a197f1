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
} op_end;

/* The patch of an address counts as a write to the backing there, so that it goes with that
 * backing's copy. */
static op_end target_of(const stw_op *op)
{
    if (op->kind == STW_OP_FILL_BUFFER && op->with.fill.addressed.backing)
        return (op_end){stw_live_backing(op->with.fill.addressed), 0};
    return (op_end){op->backing.backing, stw_op_handle(op)};
}

static size_t count_ends(const stw_op *op)
{
    if (op->kind == STW_OP_UPLOAD_PIECES)
        return op->run->targets.count;
    return stw_op_reads_other(op) ? 2 : 1;
}

/* A run's target that has been released is all zero. */
static op_end nth_end(const stw_op *op, size_t nth)
{
    if (op->kind != STW_OP_UPLOAD_PIECES)
        return nth ? (op_end){op->other.backing, stw_op_source_handle(op)} : target_of(op);
    const stw_run_target *target = &op->run->targets.items[nth];
    return (op_end){target->backing, target->backing ? STW_HANDLE_BITS(target->handle) : 0};
}

/* One flush's choice among the open ops. */
typedef struct choice {
    stow_context *context;
    const stw_queue_facts *queue;
    /* It takes the ops of resources that name no queue too, and of all buffers, which share runs.
     */
    bool is_wide;
    /* What the ops that stay have touched so far. Slices share handles, so a backing goes by its
     * address; but a handle of the caller's may be that of any backing. */
    stw_map staying_backings;
    stw_map staying_handles;
} choice;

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

static bool can_take_end(const choice *c, op_end end)
{
    const stw_backing *backing = end.backing;
    if (!backing || !is_chosen(c, backing))
        return false;
    if (backing->is_image && ((const stw_image_backing *)backing)->state.other_owner)
        return false;
    return !stw_map_find(&c->staying_backings, (uintptr_t)backing) &&
           !stw_map_find(&c->staying_handles, end.handle);
}

/* Any queue can copy depth and stencil from one image to its like. */
static bool needs_graphics(const stw_op *op)
{
    const VkImageAspectFlags depth_stencil =
        VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT;
    return op->kind == STW_OP_GENERATE_MIPS ||
           (stw_op_has_image(op) && !stw_op_is_move(op) && op->image.aspects & depth_stencil);
}

/* An op also stays if an earlier one on any of its ends does. */
static bool can_take(const choice *c, const stw_op *op)
{
    if (stw_op_names_owner(op) ||
        (needs_graphics(op) &&
         !(stw_family_flags(c->context, c->queue->family) & VK_QUEUE_GRAPHICS_BIT)))
        return false;
    for (size_t nth = 0; nth < count_ends(op); nth++) {
        const op_end end = nth_end(op, nth);
        const bool is_gone = op->kind == STW_OP_UPLOAD_PIECES && !end.backing;
        if (!is_gone && !can_take_end(c, end))
            return false;
    }
    return true;
}

/* False when out of host memory. */
static bool note_staying(choice *c, const stw_op *op)
{
    const stow_host *host = &c->context->host;
    bool noted = true;
    for (size_t nth = 0; noted && nth < count_ends(op); nth++) {
        const op_end end = nth_end(op, nth);
        if (end.backing && is_chosen(c, end.backing))
            noted = stw_map_put(&c->staying_backings, host, (uintptr_t)end.backing, 0);
        else if (!end.backing && end.handle)
            noted = stw_map_put(&c->staying_handles, host, end.handle, 0);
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
    bool noted = true;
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
