#include "transfer/holds.h"

#include <stowage/resource.h>

/* The `part` of a claim on an image. */
#define NO_PART UINT32_MAX

/* It is in the list from the start, so that it can follow a resource that it has taken. */
typedef struct hold {
    stw_link link;
    stow_point point;
    bool is_on_counter;
    uint32_t first_claim;
    /* Until stow_hold returns, only that call may end it or look at `parts`. */
    bool is_being_made;
    /* One for each buffer. */
    STW_ARRAY(stw_used_part) parts;
} hold;

/* One hold's use of one backing. It is in a chain of the hold's and in one of the backing's, so
 * that neither has to search for the other. The links are indices in stw_transfers::claims, or
 * zero. */
typedef struct claim {
    hold *held;
    stw_backing *backing;
    /* An index in the hold's `parts`, or NO_PART. */
    uint32_t part;
    uint32_t next_of_hold;
    uint32_t next_on_backing;
    uint32_t previous_on_backing;
} claim;

static hold *hold_at(stw_link *link)
{
    return STW_OWNER_OF(link, hold, link);
}

static claim *claim_at(const stow_context *context, uint32_t index)
{
    if (!index)
        return NULL;
    return stw_table_at(&context->transfers->claims, index, sizeof(claim));
}

static claim *first_claim_on(const stow_context *context, const stw_backing *backing)
{
    STW_ASSERT_HELD(&context->transfers->lock);
    return claim_at(context, stw_load(&backing->first_claim));
}

/* False when out of host memory. */
static bool reserve_claims(stow_context *context, uint32_t count)
{
    stw_table *claims = &context->transfers->claims;
    while (claims->free_count < count)
        if (!stw_table_add_page(claims, &context->host, sizeof(claim)))
            return false;
    return true;
}

/* The claim has been reserved, and the id of the backing is locked. */
static void add_claim(stow_context *context, hold *held, stw_backing *backing, uint32_t part)
{
    const uint32_t index = stw_table_take(&context->transfers->claims, sizeof(claim));
    claim *next = first_claim_on(context, backing);
    if (next)
        next->previous_on_backing = index;
    *claim_at(context, index) = (claim){.held = held,
                                        .backing = backing,
                                        .part = part,
                                        .next_of_hold = held->first_claim,
                                        .next_on_backing = stw_load(&backing->first_claim)};
    held->first_claim = index;
    stw_fetch_add(&backing->holders, 1);
    stw_store(&backing->first_claim, index);
}

/* Removes the hold's first claim, and returns its backing. */
static stw_backing *pop_claim(stow_context *context, hold *held)
{
    const claim popped = *claim_at(context, held->first_claim);
    stw_table_put_back(&context->transfers->claims, held->first_claim, sizeof(claim));
    held->first_claim = popped.next_of_hold;
    if (popped.next_on_backing)
        claim_at(context, popped.next_on_backing)->previous_on_backing = popped.previous_on_backing;
    if (popped.previous_on_backing)
        claim_at(context, popped.previous_on_backing)->next_on_backing = popped.next_on_backing;
    else
        stw_store(&popped.backing->first_claim, popped.next_on_backing);
    return popped.backing;
}

static void let_go(stow_context *context, hold *held)
{
    const stow_host *host = &context->host;
    stw_transfers *transfers = context->transfers;
    STW_ASSERT_HELD(&transfers->lock);
    while (held->first_claim)
        stw_backing_let_go(context, pop_claim(context, held));
    stw_list_remove(&held->link);
    for (size_t at = 0; at < held->parts.count; at++)
        stw_array_release(host, &held->parts.items[at].spans);
    stw_array_release(host, &held->parts);
    stw_release(host, held, sizeof *held);
    if (stw_list_is_empty(&transfers->holds))
        stw_table_release(&transfers->claims, host, sizeof(claim));
}

/* Takes a resource's backing, and unlocks it. `resource` is NULL for a stale id. */
static stow_result take(stow_context *context, hold *held, uint32_t part,
                        stw_resource_slot *resource)
{
    if (!resource)
        return STOW_ERROR_STALE_ID;
    if (stw_refuses_as_transient(context, resource, "held for a job"))
        return STOW_ERROR_INVALID_ARGUMENT;
    stw_mutex_lock(&context->transfers->lock);
    const bool added = reserve_claims(context, 1);
    if (added)
        add_claim(context, held, resource->backing, part);
    stw_mutex_unlock(&context->transfers->lock);
    stw_slot_unlock(&resource->slot);
    return added ? STOW_OK : stw_fail_host_memory(&context->host, "a hold");
}

static stow_result take_all(stow_context *context, const stow_hold_desc *desc, hold *held)
{
    if (!stw_array_reserve(&context->host, &held->parts, desc->buffer_count))
        return stw_fail_host_memory(&context->host, "a hold");
    stow_result result = STOW_OK;
    for (uint32_t at = 0; result == STOW_OK && at < desc->buffer_count; at++)
        result = take(context, held, at, stw_lock_buffer(context, desc->buffers[at]));
    for (uint32_t at = 0; result == STOW_OK && at < desc->image_count; at++)
        result = take(context, held, NO_PART, stw_lock_image(context, desc->images[at]));
    for (uint32_t at = 0; result == STOW_OK && at < desc->buffer_count; at++)
        held->parts.items[held->parts.count++] =
            context->hold_meshes(context, desc->buffers[at].id, desc->point);
    return result;
}

/* A complete hold for the same point that was begun earlier, or NULL. A timeline's points mostly
 * come in rising order, so the search ends at a lower one. */
static hold *find_same_job(const stw_link *head, const hold *held)
{
    for (stw_link *link = held->link.previous; link != head; link = link->previous) {
        hold *other = hold_at(link);
        if (other->is_being_made || other->point.timeline.id != held->point.timeline.id)
            continue;
        if (other->point.value == held->point.value)
            return other;
        if (other->point.value < held->point.value)
            break;
    }
    return NULL;
}

/* Every flush and collection visits each hold, so a job has one however many calls made it. A hold
 * that cannot be joined to another is as good on its own. */
static void join_same_job(stow_context *context, hold *held)
{
    hold *kept = find_same_job(&context->transfers->holds, held);
    if (!kept || !stw_array_reserve(&context->host, &kept->parts, held->parts.count))
        return;
    while (held->first_claim) {
        const uint32_t index = held->first_claim;
        claim *moved = claim_at(context, index);
        held->first_claim = moved->next_of_hold;
        moved->held = kept;
        moved->next_of_hold = kept->first_claim;
        kept->first_claim = index;
        if (moved->part != NO_PART)
            moved->part += (uint32_t)kept->parts.count;
    }
    for (size_t at = 0; at < held->parts.count; at++)
        kept->parts.items[kept->parts.count++] = held->parts.items[at];
    held->parts.count = 0;
    let_go(context, held);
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
    if (result == STOW_OK)
        join_same_job(context, held);
    else
        let_go(context, held);
    stw_mutex_unlock(&transfers->lock);
    return result;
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
    stw_job_stage highest = STW_JOB_NONE;
    if (!stw_load(&backing->first_claim))
        return highest;
    stw_mutex_lock(&context->transfers->lock);
    for (const claim *at = first_claim_on(context, backing); at;
         at = claim_at(context, at->next_on_backing)) {
        const stw_job_stage stage = stage_of(context, at->held);
        if (stage > highest)
            highest = stage;
    }
    stw_mutex_unlock(&context->transfers->lock);
    return highest;
}

bool stw_make_room_in_holds(stow_context *context, const stw_backing *old)
{
    uint32_t count = 0;
    for (const claim *at = first_claim_on(context, old); at;
         at = claim_at(context, at->next_on_backing))
        count++;
    return reserve_claims(context, count);
}

void stw_extend_holds(stow_context *context, const stw_backing *old, stw_backing *successor)
{
    for (const claim *at = first_claim_on(context, old); at;
         at = claim_at(context, at->next_on_backing))
        if (!stw_is_submitted(context, at->held->point))
            add_claim(context, at->held, successor, at->part);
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

static bool is_in_the_way(const claim *used, const stw_batch *batch)
{
    const hold *held = used->held;
    if (used->backing->flushed_batch != batch->number)
        return false;
    if (used->part == NO_PART || !held->parts.items[used->part].is_known)
        return true;
    const stw_op_list *lists[] = {&batch->ops.writes, &batch->ops.later};
    for (size_t list = 0; list < STW_COUNT_OF(lists); list++)
        for (size_t at = 0; at < lists[list]->count; at++)
            if (collides(&lists[list]->items[at], used->backing, &held->parts.items[used->part]))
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
        const claim *at = claim_at(context, held->first_claim);
        while (at && !is_in_the_way(at, batch))
            at = claim_at(context, at->next_of_hold);
        if (at)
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
