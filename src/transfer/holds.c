#include "transfer/holds.h"

#include <stowage/resource.h>

typedef struct hold {
    stw_link link;
    stow_point point;
    STW_ARRAY(stw_backing *) backings;
} hold;

static hold *hold_at(stw_link *link)
{
    return STW_OWNER_OF(link, hold, link);
}

static void release_hold(const stow_host *host, hold *held)
{
    stw_array_release(host, &held->backings);
    stw_release(host, held, sizeof *held);
}

static void let_go(stow_context *context, hold *held)
{
    for (size_t at = 0; at < held->backings.count; at++) {
        stw_fetch_sub(&held->backings.items[at]->long_jobs, 1);
        stw_backing_let_go(context, held->backings.items[at]);
    }
    release_hold(&context->host, held);
}

/* Takes a resource's backing, and unlocks it. `resource` is NULL for a stale id. */
static stow_result take(stow_context *context, hold *held, stw_resource_slot *resource)
{
    if (!resource)
        return STOW_ERROR_STALE_ID;
    if (stw_refuses_as_transient(context, resource, "held for a job"))
        return STOW_ERROR_INVALID_ARGUMENT;
    stw_fetch_add(&resource->backing->holders, 1);
    stw_fetch_add(&resource->backing->long_jobs, 1);
    held->backings.items[held->backings.count++] = resource->backing;
    stw_slot_unlock(&resource->slot);
    return STOW_OK;
}

static stow_result take_all(stow_context *context, const stow_hold_desc *desc, hold *held)
{
    const uint64_t count = (uint64_t)desc->buffer_count + desc->image_count;
    if (count > UINT32_MAX || !stw_array_reserve(&context->host, &held->backings, (size_t)count))
        return stw_fail_host_memory(&context->host, "a hold");
    stow_result result = STOW_OK;
    for (uint32_t at = 0; result == STOW_OK && at < desc->buffer_count; at++)
        result = take(context, held, stw_lock_buffer(context, desc->buffers[at]));
    for (uint32_t at = 0; result == STOW_OK && at < desc->image_count; at++)
        result = take(context, held, stw_lock_image(context, desc->images[at]));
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
    result = take_all(context, desc, held);
    if (result != STOW_OK) {
        let_go(context, held);
        return result;
    }
    stw_mutex_lock(&transfers->lock);
    stw_list_push_back(&transfers->holds, &held->link);
    stw_mutex_unlock(&transfers->lock);
    return STOW_OK;
}

static bool is_touched(const hold *held, uint64_t batch)
{
    for (size_t at = 0; at < held->backings.count; at++)
        if (held->backings.items[at]->flushed_batch == batch)
            return true;
    return false;
}

void stw_add_waits_for_holds(stow_context *context, stw_wait_set *set, uint64_t batch)
{
    stw_transfers *transfers = context->transfers;
    stw_mutex_lock(&transfers->lock);
    for (stw_link *link = transfers->holds.next; link != &transfers->holds; link = link->next) {
        const hold *held = hold_at(link);
        if (stw_is_submitted(context, held->point) && is_touched(held, batch))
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
        if (!lost && !stw_is_reached(context, held->point))
            continue;
        stw_list_remove(&held->link);
        let_go(context, held);
    }
}

void stw_forget_holds(stow_context *context)
{
    stw_link *head = &context->transfers->holds;
    while (!stw_list_is_empty(head)) {
        hold *held = hold_at(head->next);
        stw_list_remove(&held->link);
        release_hold(&context->host, held);
    }
}
