#include "transfer/side_queues.h"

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

/* Any target stands for a run of uploads: it is the only one, or none names a side queue. The patch
 * of an address counts as a write to the backing there, so that it goes with that backing's copy.
 */
static op_end target_of(const stw_op *op)
{
    if (op->kind == STW_OP_FILL_BUFFER && op->with.fill.addressed.backing)
        return (op_end){stw_live_backing(op->with.fill.addressed), 0};
    if (op->kind != STW_OP_UPLOAD_PIECES)
        return (op_end){op->backing.backing, stw_op_handle(op)};
    const stw_run_target *first = op->run->targets.items;
    if (!op->run->targets.count || !first->backing)
        return (op_end){0};
    return (op_end){first->backing, STW_HANDLE_BITS(first->handle)};
}

static bool is_for(const stw_backing *backing, const stw_queue_facts *queue)
{
    if (!backing || !(backing->queues & queue->name))
        return false;
    return !backing->is_image || !((const stw_image_backing *)backing)->state.other_owner;
}

static bool needs_graphics(const stw_op *op)
{
    const VkImageAspectFlags depth_stencil =
        VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT;
    return op->kind == STW_OP_GENERATE_MIPS ||
           (stw_op_has_image(op) && op->image.aspects & depth_stencil);
}

static bool can_take(const stow_context *context, const stw_op *op, const stw_queue_facts *queue)
{
    if (!is_for(target_of(op).backing, queue) || stw_op_names_owner(op) ||
        (stw_op_reads_other(op) && !is_for(op->other.backing, queue)))
        return false;
    return !needs_graphics(op) || stw_family_flags(context, queue->family) & VK_QUEUE_GRAPHICS_BIT;
}

/* What the ops that stay have touched so far. Slices share handles, so a backing goes by its
 * address; but a handle of the caller's may be that of any backing. */
typedef struct staying {
    stw_map backings;
    stw_map handles;
} staying;

static bool stays(const staying *earlier, op_end end)
{
    return end.backing && (stw_map_find(&earlier->backings, (uintptr_t)end.backing) ||
                           stw_map_find(&earlier->handles, end.handle));
}

/* False when out of host memory. */
static bool note_staying(const stow_host *host, staying *earlier, op_end end, stow_queues queue)
{
    if (end.backing)
        return !(end.backing->queues & queue) ||
               stw_map_put(&earlier->backings, host, (uintptr_t)end.backing, 0);
    return !end.handle || stw_map_put(&earlier->handles, host, end.handle, 0);
}

/* An op also stays if an earlier one on either of its ends does. */
size_t stw_hold_back_for_main(stow_context *context, const stw_queue_facts *queue)
{
    STW_ASSERT_HELD(&context->transfers->lock);
    const stow_host *host = &context->host;
    stw_op_list *ops = &context->transfers->main.open.writes;
    staying earlier = {0};
    bool noted = true;
    size_t going = 0;
    for (size_t at = 0; noted && at < ops->count; at++) {
        stw_op *op = &ops->items[at];
        const op_end target = target_of(op);
        const op_end source = {op->other.backing, stw_op_source_handle(op)};
        op->held_back =
            !can_take(context, op, queue) || stays(&earlier, target) || stays(&earlier, source);
        if (op->held_back)
            noted = note_staying(host, &earlier, target, queue->name) &&
                    note_staying(host, &earlier, source, queue->name);
        going += !op->held_back;
    }
    stw_map_release(&earlier.backings, host);
    stw_map_release(&earlier.handles, host);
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
