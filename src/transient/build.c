/* Makes a plan: finds or drafts its tenants, lays them out, and gives the new ones memory. */
#include "base/hash.h"
#include "base/map.h"
#include "transient/state.h"

enum {
    NS_PER_MILLISECOND = 1000 * 1000
};

static uint64_t hash_of_key(const stw_tenant_key *key)
{
    return stw_hash(key, sizeof *key) | 1;
}

/* Maps the hash of each earlier tenant's key to a chain of those alike. The latest plan's come
 * first, in the order of its description. False when out of host memory. */
static bool list_tenants(const stw_planning *job, stw_map *chains)
{
    STW_ARRAY(stw_tenant *) listed = {0};
    const stow_host *host = &job->context->host;
    bool whole = true;
    for (uint32_t place = 0; place < job->set->plan_count; place++) {
        const stw_plan *plan = job->set->plans[place];
        for (size_t at = 0; whole && at < plan->stays.count; at++) {
            stw_tenant *tenant = plan->stays.items[at].tenant;
            if (tenant->listed_for != job->plan->shown.serial)
                whole = stw_array_push(host, &listed, tenant);
            tenant->listed_for = job->plan->shown.serial;
        }
    }
    for (size_t at = listed.count; whole && at > 0; at--) {
        stw_tenant *tenant = listed.items[at - 1];
        const uint64_t hash = hash_of_key(&tenant->key);
        const uint64_t *chain = stw_map_find(chains, hash);
        tenant->next_alike = chain ? (stw_tenant *)(uintptr_t)*chain : NULL;
        whole = stw_map_put(chains, host, hash, (uintptr_t)tenant);
    }
    stw_array_release(host, &listed);
    return whole;
}

/* Takes an earlier tenant with this key out of its chain, or gives NULL. */
static stw_tenant *take_alike(stw_map *chains, const stw_tenant_key *key)
{
    uint64_t *chain = stw_map_find(chains, hash_of_key(key));
    stw_tenant *tenant = chain ? (stw_tenant *)(uintptr_t)*chain : NULL;
    if (!tenant || memcmp(&tenant->key, key, sizeof *key) != 0)
        return NULL;
    *chain = (uintptr_t)tenant->next_alike;
    return tenant;
}

static void add_stays(const stw_planning *job)
{
    stw_plan *plan = job->plan;
    for (uint32_t at = 0; at < job->desc->count; at++) {
        const stw_wish *wish = &job->set->wishes.items[at];
        plan->stays.items[plan->stays.count++] = (stw_stay){.first_pass = wish->first_pass,
                                                            .last_pass = wish->last_pass,
                                                            .queues = wish->queues,
                                                            .index = at,
                                                            .stages = wish->stages};
    }
}

static stow_result find_tenants(const stw_planning *job)
{
    const stow_host *host = &job->context->host;
    stw_map chains = {0};
    stow_result result = STOW_OK;
    if (!list_tenants(job, &chains))
        result = stw_fail_host_memory(host, "a plan of transients");
    for (uint32_t at = 0; result == STOW_OK && at < job->desc->count; at++) {
        stw_stay *stay = &job->plan->stays.items[at];
        stay->tenant = take_alike(&chains, &job->set->wishes.items[at].key);
        if (!stay->tenant)
            result = stw_draft_tenant(job, at, &stay->tenant);
        if (result == STOW_OK)
            stay->tenant->plan_count++;
    }
    stw_map_release(&chains, host);
    return result;
}

/* Gives a new tenant to each stay whose tenant is bound somewhere else. */
static stow_result replace_displaced(const stw_planning *job)
{
    for (uint32_t at = 0; at < job->desc->count; at++) {
        stw_stay *stay = &job->plan->stays.items[at];
        stw_tenant *old = stay->tenant;
        if (!old->heap || (old->heap == stay->heap && old->offset == stay->offset))
            continue;
        const stow_result result = stw_draft_tenant(job, at, &stay->tenant);
        if (result != STOW_OK)
            return result;
        stay->tenant->plan_count++;
        old->plan_count--;
        STW_ASSERT(old->plan_count > 0);
    }
    return STOW_OK;
}

/* True if an earlier plan would keep memory that is not worth keeping beside the new one's. */
static bool is_obsolete(const stw_planning *job, const stw_plan *earlier)
{
    const uint64_t serial = job->plan->shown.serial;
    for (size_t at = 0; at < earlier->heaps.count; at++) {
        const stw_alias_heap *heap = earlier->heaps.items[at];
        if (heap->outgrown_by == serial || (!job->alternating && heap->used_by != serial))
            return true;
    }
    return false;
}

/* Returns whether there was any. */
static bool drop_obsolete_plans(const stw_planning *job)
{
    const uint32_t before = job->set->plan_count;
    for (uint32_t place = before; place > 0; place--)
        if (is_obsolete(job, job->set->plans[place - 1]))
            stw_drop_plan(job->context, job->set, place - 1);
    return job->set->plan_count < before;
}

/* What a heap asks of the allocator. */
typedef struct heap_request {
    VkMemoryRequirements requirements;
    stow_allocation_desc desc;
    stw_resource_info resource;
} heap_request;

/* `tenant` is any one of the heap's. */
static heap_request request_for(const stw_planning *job, const stw_alias_heap *heap,
                                const stw_tenant *tenant)
{
    heap_request request = {.requirements = tenant->draft.requirements,
                            .desc = tenant->draft.memory};
    if (heap->exclusive) {
        request.resource = tenant->draft.resource;
        request.desc.flags |= STOW_ALLOCATION_NO_BIND;
        request.desc.name = tenant->lease.name;
        return request;
    }
    request.requirements.size = heap->size;
    request.desc.flags |= STOW_ALLOCATION_ALIASED;
    request.desc.name = job->set->name;
    /* Later plans may put any kind of resource into it. */
    request.desc.preferred_flags &= ~(VkMemoryPropertyFlags)VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT;
    request.requirements.alignment = STOW_KIB(64);
    for (size_t at = 0; at < job->plan->stays.count; at++) {
        const stw_stay *stay = &job->plan->stays.items[at];
        if (stay->heap != heap)
            continue;
        request.requirements.alignment = stw_max(request.requirements.alignment, stay->alignment);
        request.requirements.memoryTypeBits &= stay->tenant->draft.requirements.memoryTypeBits;
    }
    return request;
}

static stow_result ask_for(stow_context *context, const heap_request *request, stw_alias_heap *heap)
{
    const stow_result result = stw_allocate_and_bind(
        context, &request->requirements, &request->desc, &request->resource, &heap->place);
    if (result == STOW_OK)
        heap->deferred.allocation = heap->place.allocation;
    return result;
}

static void await_dropped_memory(const stw_planning *job)
{
    stow_context *context = job->context;
    const stow_point done = stw_point_on(STW_TIMELINE_FRAMES, job->set->last_frame);
    /* A counter advances only when the caller says so, perhaps after this call. */
    if (stw_has_frame_ended(context, done.value) && !stw_has_counters(context))
        stw_wait(context, done,
                 (uint64_t)context->tuning.staging_wait_milliseconds * NS_PER_MILLISECOND);
    stw_collect(context, (stw_collection){0});
}

/* Asks in the best kind of memory alone. A refusal is STOW_ERROR_NO_SPACE, and is not logged. */
static stow_result ask_at_home(stow_context *context, heap_request request, const stw_stay *stay,
                               stw_intent intent)
{
    request.requirements.memoryTypeBits &=
        stw_types_beside(&context->device, stay->tenant->best_type);
    request.resource.purpose.intent = intent;
    return ask_for(context, &request, stay->heap);
}

/* A heap that replaces others may find no room beside them. It then waits for them to go, which
 * costs one frame some time, whereas host memory would slow every later one. A heap that is only
 * tighter is worth neither. */
static stow_result allocate_heap(const stw_planning *job, const stw_stay *stay, bool *may_wait)
{
    stow_context *context = job->context;
    const heap_request request = request_for(job, stay->heap, stay->tenant);
    if (job->tightening)
        return ask_at_home(context, request, stay, STW_INTENT_OPTIONAL);
    if (*may_wait) {
        const stow_result result = ask_at_home(context, request, stay, STW_INTENT_TENTATIVE);
        if (result != STOW_ERROR_NO_SPACE)
            return result;
        await_dropped_memory(job);
        *may_wait = false;
    }
    return ask_for(context, &request, stay->heap);
}

static stow_result bind_tenant(const stw_planning *job, const stw_stay *stay)
{
    stw_tenant *tenant = stay->tenant;
    tenant->heap = stay->heap;
    tenant->offset = stay->offset;
    tenant->lease.allocation = stay->heap->place.allocation;
    const stw_transient_label label = stw_label_transient(job->desc, stay->index);
    stw_set_error_subject(label.text);
    const stow_result result =
        stw_bind_draft(job->context, &tenant->draft, &stay->heap->place, stay->offset);
    stw_set_error_subject(NULL);
    return result;
}

/* The plans that this one replaces go first, so that their memory counts as about to be freed.
 * But a plan that is being tightened still serves, and stays until its successor is whole. */
static stow_result house_tenants(const stw_planning *job)
{
    bool may_wait = !job->tightening && drop_obsolete_plans(job);
    stow_result result = STOW_OK;
    for (size_t at = 0; result == STOW_OK && at < job->plan->stays.count; at++) {
        const stw_stay *stay = &job->plan->stays.items[at];
        if (!stay->heap->deferred.allocation.id)
            result = allocate_heap(job, stay, &may_wait);
        if (result == STOW_OK && !stay->tenant->heap)
            result = bind_tenant(job, stay);
    }
    if (result == STOW_OK && job->tightening)
        drop_obsolete_plans(job);
    return result;
}

static void show_plan(stw_plan *plan)
{
    for (size_t at = 0; at < plan->stays.count; at++) {
        const stw_draft *draft = &plan->stays.items[at].tenant->draft;
        plan->ids.items[plan->ids.count++] = (stow_transient){draft->image, draft->buffer};
        plan->shown.unaliased += draft->requirements.size;
    }
    plan->shown.transients = plan->ids.items;
    plan->shown.count = (uint32_t)plan->ids.count;
}

static stow_result fill_plan(const stw_planning *job)
{
    add_stays(job);
    stow_result result = stw_find_openings(job);
    if (result == STOW_OK)
        result = find_tenants(job);
    if (result == STOW_OK)
        result = stw_lay_out(job);
    if (result == STOW_OK)
        result = replace_displaced(job);
    if (result == STOW_OK)
        result = stw_derive_barriers(job);
    if (result == STOW_OK)
        result = house_tenants(job);
    if (result == STOW_OK)
        show_plan(job->plan);
    return result;
}

stow_result stw_build_plan(stw_planning *job)
{
    stow_context *context = job->context;
    job->plan = stw_plan_create(context, job->desc->count);
    if (!job->plan)
        return stw_fail_host_memory(&context->host, "a plan of transients");
    job->plan->shown.serial = ++job->set->last_serial;
    if (!job->desc->count)
        return STOW_OK;
    const stow_result result = fill_plan(job);
    if (result != STOW_OK)
        stw_plan_retire(context, job->plan, job->set->last_frame);
    return result;
}
