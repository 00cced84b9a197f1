/* The lives of plans, tenants and heaps. Each ends in the deletion queue. */
#include "transient/state.h"

static bool needs_only_its_frame(stow_context *context, stw_deferred *entry, bool regardless)
{
    (void)context;
    (void)entry;
    (void)regardless;
    return true;
}

static void destroy_plan(stow_context *context, stw_deferred *entry)
{
    const stow_host *host = &context->host;
    stw_plan *plan = STW_OWNER_OF(entry, stw_plan, deferred);
    stw_array_release(host, &plan->ids);
    stw_array_release(host, &plan->stays);
    stw_array_release(host, &plan->by_first_pass);
    stw_array_release(host, &plan->openings);
    stw_array_release(host, &plan->image_barriers);
    stw_array_release(host, &plan->heaps);
    stw_release(host, plan, sizeof *plan);
}

void stw_tenant_destroy(stow_context *context, stw_tenant *tenant)
{
    stw_destroy_draft(context, &tenant->draft);
    stw_release_string(&context->host, tenant->lease.name);
    stw_release(&context->host, tenant, sizeof *tenant);
}

static void destroy_tenant(stow_context *context, stw_deferred *entry)
{
    stw_tenant_destroy(context, STW_OWNER_OF(entry, stw_tenant, deferred));
}

static void destroy_heap(stow_context *context, stw_deferred *entry)
{
    stw_alias_heap *heap = STW_OWNER_OF(entry, stw_alias_heap, deferred);
    stw_release(&context->host, heap, sizeof *heap);
}

static const stw_deferred_kind plan_kind = {needs_only_its_frame, destroy_plan, NULL};
static const stw_deferred_kind tenant_kind = {needs_only_its_frame, destroy_tenant, NULL};
static const stw_deferred_kind heap_kind = {needs_only_its_frame, destroy_heap, NULL};

stw_plan *stw_plan_create(stow_context *context, uint32_t count)
{
    const stow_host *host = &context->host;
    stw_plan *plan = stw_alloc(host, sizeof *plan);
    if (!plan)
        return NULL;
    plan->deferred.kind = &plan_kind;
    if (stw_array_reserve(host, &plan->ids, count) &&
        stw_array_reserve(host, &plan->stays, count) &&
        stw_array_reserve(host, &plan->by_first_pass, count) &&
        stw_array_reserve(host, &plan->openings, count) &&
        stw_array_reserve(host, &plan->heaps, count))
        return plan;
    destroy_plan(context, &plan->deferred);
    return NULL;
}

stw_tenant *stw_tenant_create(stow_context *context, const char *name)
{
    stw_tenant *tenant = stw_alloc(&context->host, sizeof *tenant);
    if (!tenant)
        return NULL;
    tenant->deferred.kind = &tenant_kind;
    tenant->lease.name = name ? stw_copy_string(&context->host, name) : NULL;
    if (!name || tenant->lease.name)
        return tenant;
    stw_tenant_destroy(context, tenant);
    return NULL;
}

void stw_plan_use_heap(stw_plan *plan, stw_alias_heap *heap)
{
    if (heap->used_by == plan->shown.serial)
        return;
    /* Each heap has at least one of the plan's transients. */
    STW_ASSERT(plan->heaps.count < plan->stays.count);
    plan->heaps.items[plan->heaps.count++] = heap;
    plan->shown.held += heap->size;
    heap->used_by = plan->shown.serial;
    heap->plan_count++;
}

stw_alias_heap *stw_plan_add_heap(stow_context *context, stw_plan *plan, VkDeviceSize size,
                                  const stw_tenant *first_tenant)
{
    stw_alias_heap *heap = stw_alloc(&context->host, sizeof *heap);
    if (!heap)
        return NULL;
    heap->deferred.kind = &heap_kind;
    heap->size = size;
    heap->key = first_tenant->heap_key;
    heap->exclusive = first_tenant->exclusive;
    stw_plan_use_heap(plan, heap);
    return heap;
}

static void prepend(stw_deferred **list, stw_deferred *entry)
{
    entry->next = *list;
    *list = entry;
}

/* The tenants end up first in the list, and so go before the heaps that they lie in. */
void stw_plan_retire(stow_context *context, stw_plan *plan, uint64_t frame)
{
    stw_deferred *ending = NULL;
    prepend(&ending, &plan->deferred);
    for (size_t at = 0; at < plan->heaps.count; at++) {
        stw_alias_heap *heap = plan->heaps.items[at];
        if (--heap->plan_count == 0)
            prepend(&ending, &heap->deferred);
    }
    for (size_t at = 0; at < plan->stays.count; at++) {
        stw_tenant *tenant = plan->stays.items[at].tenant;
        if (tenant && --tenant->plan_count == 0)
            prepend(&ending, &tenant->deferred);
    }
    stw_defer_until(context, ending, frame);
}

void stw_drop_plan(stow_context *context, stw_transient_set *set, uint32_t place)
{
    stw_plan *plan = set->plans[place];
    stw_spinlock_lock(&context->transients_lock);
    if (set->latest == plan)
        set->latest = NULL;
    stw_spinlock_unlock(&context->transients_lock);
    set->plan_count--;
    for (uint32_t at = place; at < set->plan_count; at++)
        set->plans[at] = set->plans[at + 1];
    set->past[set->past_count++ % STW_PAST_PLANS] = (stw_past_plan){plan->hash, plan->frame};
    stw_plan_retire(context, plan, set->last_frame);
}
