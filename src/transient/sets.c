/* The sets behind their ids. The context knows of this module only once one has been created. */
#include "transient/state.h"

#include <inttypes.h>

static void destroy_set(stow_context *context, stw_transient_set *set)
{
    while (set->plan_count)
        stw_drop_plan(context, set, 0);
    stw_array_release(&context->host, &set->wishes);
    stw_release_string(&context->host, set->name);
    stw_release(&context->host, set, sizeof *set);
}

static void destroy_leaked_sets(stow_context *context)
{
    while (context->transient_sets) {
        stw_transient_set *set = context->transient_sets;
        context->transient_sets = set->next;
        stw_warn(&context->host, "leaked the set of transients \"%.200s\"", set->name);
        destroy_set(context, set);
    }
}

stow_result stow_transients_create(stow_context *context, const char *name,
                                   stow_transients *transients)
{
    *transients = (stow_transients){0};
    stw_transient_set *set = stw_alloc(&context->host, sizeof *set);
    if (set)
        set->name = stw_copy_string(&context->host, name ? name : "transients");
    if (!set || !set->name) {
        stw_release(&context->host, set, sizeof *set);
        return stw_fail_host_memory(&context->host, "a set of transients");
    }
    stw_spinlock_lock(&context->transients_lock);
    set->id = ++context->transient_sets_made;
    set->next = context->transient_sets;
    context->transient_sets = set;
    context->destroy_leaked_transients = destroy_leaked_sets;
    transients->id = set->id;
    stw_spinlock_unlock(&context->transients_lock);
    return STOW_OK;
}

/* The link that points to the set, or the null one at the list's end. */
static stw_transient_set **find_link(stow_context *context, stow_transients id)
{
    STW_ASSERT_HELD(&context->transients_lock);
    stw_transient_set **link = &context->transient_sets;
    while (*link && (*link)->id != id.id)
        link = &(*link)->next;
    return link;
}

/* Makes a set busy, and so this thread's. */
static stow_result claim_set(stow_context *context, stow_transients id, stw_transient_set **set)
{
    stw_spinlock_lock(&context->transients_lock);
    *set = *find_link(context, id);
    const bool was_busy = *set && (*set)->busy;
    if (*set)
        (*set)->busy = true;
    stw_spinlock_unlock(&context->transients_lock);
    if (!*set)
        return stw_fail(&context->host, STOW_ERROR_STALE_ID,
                        "the set of transients %#" PRIx64 " is not live", id.id);
    if (was_busy)
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "another call is using the set of transients %#" PRIx64, id.id);
    return STOW_OK;
}

stow_result stow_transients_destroy(stow_context *context, stow_transients transients)
{
    if (!transients.id)
        return STOW_OK;
    stw_transient_set *set;
    const stow_result result = claim_set(context, transients, &set);
    if (result != STOW_OK)
        return result;
    stw_spinlock_lock(&context->transients_lock);
    *find_link(context, transients) = set->next;
    stw_spinlock_unlock(&context->transients_lock);
    destroy_set(context, set);
    return STOW_OK;
}

stow_result stow_transients_plan(stow_context *context, stow_transients transients,
                                 stow_frame frame, const stow_transient_plan_desc *desc,
                                 const stow_transient_plan **plan)
{
    *plan = NULL;
    if (!stw_frame_is_open(context, frame.done))
        return stw_fail(&context->host, STOW_ERROR_STALE_ID, "frame %" PRIu64 " is not open",
                        frame.done.value);
    stw_transient_set *set;
    stow_result result = claim_set(context, transients, &set);
    if (result != STOW_OK)
        return result;
    result =
        stw_get_plan(context, set, frame.done.value, desc ? desc : &(stow_transient_plan_desc){0});
    stw_spinlock_lock(&context->transients_lock);
    if (result == STOW_OK) {
        set->latest = set->plans[0];
        *plan = &set->latest->shown;
    }
    set->busy = false;
    stw_spinlock_unlock(&context->transients_lock);
    return result;
}

void stw_visit_transients(stow_context *context,
                          void (*visit)(void *user, const stw_tenancy *tenancy), void *user)
{
    stw_spinlock_lock(&context->transients_lock);
    for (const stw_transient_set *set = context->transient_sets; set; set = set->next) {
        for (size_t at = 0; set->latest && at < set->latest->stays.count; at++) {
            const stw_stay *stay = &set->latest->stays.items[at];
            const stw_tenant *tenant = stay->tenant;
            visit(user, &(stw_tenancy){.name = tenant->lease.name,
                                       .allocation = tenant->lease.allocation,
                                       .offset = stay->offset,
                                       .size = tenant->draft.requirements.size,
                                       .first_pass = stay->first_pass,
                                       .last_pass = stay->last_pass,
                                       .queues = stay->queues});
        }
    }
    stw_spinlock_unlock(&context->transients_lock);
}
