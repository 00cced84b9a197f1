#include "transfer/holds.h"

#include <stowage/resource.h>

/* A backing of the `nth` resource of a hold, whose buffers come first. */
typedef struct held_backing {
    stw_backing *backing;
    uint32_t nth;
} held_backing;

/* It is in the list from the start, so that it can follow a resource that it has taken. */
typedef struct hold {
    stw_link link;
    stow_point point;
    bool is_on_counter;
    STW_ARRAY(held_backing) backings;
    /* Until stow_hold returns, only that call may end it or look at `parts`. */
    bool is_being_made;
    /* Those of the first resources. Any after these is used whole. */
    STW_ARRAY(stw_used_part) parts;
} hold;

static hold *hold_at(stw_link *link)
{
    return STW_OWNER_OF(link, hold, link);
}

static void let_go(stow_context *context, hold *held)
{
    const stow_host *host = &context->host;
    STW_ASSERT_HELD(&context->transfers->lock);
    for (size_t at = 0; at < held->backings.count; at++) {
        stw_fetch_sub(&held->backings.items[at].backing->long_jobs, 1);
        stw_backing_let_go(context, held->backings.items[at].backing);
    }
    stw_list_remove(&held->link);
    for (size_t at = 0; at < held->parts.count; at++)
        stw_array_release(host, &held->parts.items[at].spans);
    stw_array_release(host, &held->parts);
    stw_array_release(host, &held->backings);
    stw_release(host, held, sizeof *held);
}

/* False when out of host memory. The id of the backing is locked. */
static bool add_backing(stow_context *context, hold *held, held_backing added)
{
    STW_ASSERT_HELD(&context->transfers->lock);
    if (!stw_array_push(&context->host, &held->backings, added))
        return false;
    stw_fetch_add(&added.backing->holders, 1);
    stw_fetch_add(&added.backing->long_jobs, 1);
    return true;
}

/* Takes a resource's backing, and unlocks it. `resource` is NULL for a stale id. */
static stow_result take(stow_context *context, hold *held, uint32_t nth,
                        stw_resource_slot *resource)
{
    if (!resource)
        return STOW_ERROR_STALE_ID;
    if (stw_refuses_as_transient(context, resource, "held for a job"))
        return STOW_ERROR_INVALID_ARGUMENT;
    stw_mutex_lock(&context->transfers->lock);
    const bool added = add_backing(context, held, (held_backing){resource->backing, nth});
    stw_mutex_unlock(&context->transfers->lock);
    stw_slot_unlock(&resource->slot);
    return added ? STOW_OK : stw_fail_host_memory(&context->host, "a hold");
}

static stow_result take_all(stow_context *context, const stow_hold_desc *desc, hold *held)
{
    if ((uint64_t)desc->buffer_count + desc->image_count > UINT32_MAX ||
        !stw_array_reserve(&context->host, &held->parts, desc->buffer_count))
        return stw_fail_host_memory(&context->host, "a hold");
    stow_result result = STOW_OK;
    for (uint32_t at = 0; result == STOW_OK && at < desc->buffer_count; at++)
        result = take(context, held, at, stw_lock_buffer(context, desc->buffers[at]));
    for (uint32_t at = 0; result == STOW_OK && at < desc->image_count; at++)
        result =
            take(context, held, desc->buffer_count + at, stw_lock_image(context, desc->images[at]));
    for (uint32_t at = 0; result == STOW_OK && at < desc->buffer_count; at++)
        held->parts.items[held->parts.count++] =
            context->hold_meshes(context, desc->buffers[at].id, desc->point);
    return result;
}

stow_result stow_hold(stow_context *context, const stow_hold_desc *desc)
{
    stw_transfers *transfers = context->transfers;
    if (!desc || (desc->buffer_count && !desc->buffers) || (desc->image_count && !desc->images))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a hold's desc is NULL, or it counts buffers or images whose array is");
    stw_queue_facts queue;
    stow_result result = stw_describe_queue(context, desc->point.timeline, &queue);
    if (result != STOW_OK)
        return result;
    if (stow_point_reached(context, desc->point))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a hold needs the point of a coming submit, and this one is reached");
    hold *held = stw_alloc(&context->host, sizeof *held);
    if (!held)
        return stw_fail_host_memory(&context->host, "a hold");
    held->point = desc->point;
    held->is_on_counter = !queue.semaphore;
    held->is_being_made = true;
    stw_mutex_lock(&transfers->lock);
    stw_list_push_back(&transfers->holds, &held->link);
    stw_mutex_unlock(&transfers->lock);

    result = take_all(context, desc, held);
    stw_mutex_lock(&transfers->lock);
    held->is_being_made = false;
    if (result != STOW_OK)
        let_go(context, held);
    stw_mutex_unlock(&transfers->lock);
    return result;
}

/* NULL if the hold does not have the backing. */
static const held_backing *find_backing(const hold *held, const stw_backing *backing)
{
    for (size_t at = 0; at < held->backings.count; at++)
        if (held->backings.items[at].backing == backing)
            return &held->backings.items[at];
    return NULL;
}

static stw_job_stage stage_of(stow_context *context, const hold *held)
{
    if (!stw_is_submitted(context, held->point))
        return STW_JOB_UNSUBMITTED;
    if (held->is_on_counter && !stw_is_reached(context, held->point))
        return STW_JOB_ON_COUNTER;
    return STW_JOB_RUNNING;
}

stw_job_stage stw_get_job_stage(stow_context *context, const stw_backing *backing)
{
    if (!stw_load(&backing->long_jobs))
        return STW_JOB_NONE;
    stw_transfers *transfers = context->transfers;
    stw_job_stage highest = STW_JOB_RUNNING;
    stw_mutex_lock(&transfers->lock);
    for (stw_link *link = transfers->holds.next; link != &transfers->holds; link = link->next) {
        const stw_job_stage stage = stage_of(context, hold_at(link));
        if (stage > highest && find_backing(hold_at(link), backing))
            highest = stage;
    }
    stw_mutex_unlock(&transfers->lock);
    return highest;
}

/* The hold's entry for a backing, if its job may yet look up the handles; or NULL. */
static const held_backing *find_follower(stow_context *context, const hold *held,
                                         const stw_backing *backing)
{
    if (!stw_load(&backing->long_jobs) || stw_is_submitted(context, held->point))
        return NULL;
    return find_backing(held, backing);
}

bool stw_make_room_in_holds(stow_context *context, const stw_backing *old)
{
    stw_link *head = &context->transfers->holds;
    for (stw_link *link = head->next; link != head; link = link->next)
        if (find_follower(context, hold_at(link), old) &&
            !stw_array_reserve(&context->host, &hold_at(link)->backings, 1))
            return false;
    return true;
}

void stw_extend_holds(stow_context *context, const stw_backing *old, stw_backing *successor)
{
    stw_link *head = &context->transfers->holds;
    for (stw_link *link = head->next; link != head; link = link->next) {
        const held_backing *found = find_follower(context, hold_at(link), old);
        if (found)
            add_backing(context, hold_at(link), (held_backing){successor, found->nth});
    }
}

static bool overlaps(const stw_used_part *part, VkDeviceSize offset, VkDeviceSize size)
{
    /* Finds the first span that ends after the offset. */
    size_t low = 0;
    for (size_t high = part->spans.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (part->spans.items[middle].end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low < part->spans.count && part->spans.items[low].start < offset + size;
}

/* True if the op writes bytes of the buffer that the job uses, or reads some that it may write. */
static bool collides(const stw_op *op, const stw_backing *buffer, const stw_used_part *part)
{
    const bool touches_target =
        op->backing.backing == buffer && (part->is_written || !stw_op_is_read(op));
    if (!op->run) {
        const stw_buffer_range *source = &op->with.other_buffer;
        /* A job that has the handle of a move's target has waited for the move. */
        return (touches_target && !stw_op_is_move(op) &&
                overlaps(part, op->buffer.offset, op->buffer.size)) ||
               (op->other.backing == buffer && part->is_written &&
                overlaps(part, source->offset, source->size));
    }
    for (size_t at = 0; at < op->run->pieces.count; at++) {
        const stw_run_piece *piece = &op->run->pieces.items[at];
        const bool is_in_buffer = op->kind == STW_OP_UPLOAD_PIECES
                                      ? op->run->targets.items[piece->target].backing == buffer
                                      : touches_target;
        if (is_in_buffer && overlaps(part, piece->at.offset, piece->size))
            return true;
    }
    return false;
}

static bool is_in_the_way(const hold *held, held_backing used, const stw_batch *batch)
{
    if (used.backing->flushed_batch != batch->number)
        return false;
    if (used.nth >= held->parts.count || !held->parts.items[used.nth].is_known)
        return true;
    const stw_op_list *lists[] = {&batch->ops.writes, &batch->ops.later};
    for (size_t list = 0; list < STW_COUNT_OF(lists); list++)
        for (size_t at = 0; at < lists[list]->count; at++)
            if (collides(&lists[list]->items[at], used.backing, &held->parts.items[used.nth]))
                return true;
    return false;
}

void stw_add_waits_for_holds(stow_context *context, stw_wait_set *set, const stw_batch *batch)
{
    stw_transfers *transfers = context->transfers;
    stw_mutex_lock(&transfers->lock);
    for (stw_link *link = transfers->holds.next; link != &transfers->holds; link = link->next) {
        const hold *held = hold_at(link);
        if (held->is_being_made || !stw_is_submitted(context, held->point))
            continue;
        bool must_wait = false;
        for (size_t at = 0; !must_wait && at < held->backings.count; at++)
            must_wait = is_in_the_way(held, held->backings.items[at], batch);
        if (must_wait)
            stw_add_wait(set, held->point, false);
    }
    stw_mutex_unlock(&transfers->lock);
}

void stw_end_holds(stow_context *context)
{
    stw_link *head = &context->transfers->holds;
    STW_ASSERT_HELD(&context->transfers->lock);
    if (stw_list_is_empty(head))
        return;
    stw_refresh(context);
    /* No job that has yet to be submitted will run on a lost device. */
    const bool lost = stw_is_device_lost(context);
    for (stw_link *link = head->next; link != head;) {
        hold *held = hold_at(link);
        link = link->next;
        if (!held->is_being_made && (lost || stw_is_reached(context, held->point)))
            let_go(context, held);
    }
}

void stw_forget_holds(stow_context *context)
{
    stw_link *head = &context->transfers->holds;
    stw_mutex_lock(&context->transfers->lock);
    while (!stw_list_is_empty(head))
        let_go(context, hold_at(head->next));
    stw_mutex_unlock(&context->transfers->lock);
}
