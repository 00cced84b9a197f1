/* Follows every allocation from its making to its free. */
#include "debug/debugging.h"

#include "base/checks_variable.h"
#include "debug/completion.h"
#include "debug/margins.h"
#include "debug/quarantine.h"
#include "debug/trace.h"
#include "memory/free.h"
#include "memory/guard.h"
#include "memory/request.h"

static stw_watch *find_watch(const stw_checks *checks, stow_allocation allocation)
{
    const uint64_t *found = allocation.id ? stw_map_find(&checks->watches, allocation.id) : NULL;
    return found ? (stw_watch *)(uintptr_t)*found : NULL;
}

static stow_result on_allocated(stow_context *context, const stw_observed *what,
                                const stow_allocation_info *info)
{
    stw_checks *checks = context->checks;
    if (stw_is_checks_own_request())
        return STOW_OK;
    stw_watch *watch = stw_alloc(&context->host, sizeof *watch);
    if (!watch)
        return stw_fail_host_memory(&context->host, "the checks");
    watch->info = *info;
    watch->in_custom_pool = what->in_custom_pool;
    stw_mutex_lock(&checks->lock);
    const bool entered =
        stw_map_put(&checks->watches, &context->host, info->allocation.id, (uintptr_t)watch);
    if (entered && what->desc)
        stw_trace_allocation(checks, watch, what);
    stw_mutex_unlock(&checks->lock);
    if (!entered) {
        stw_release(&context->host, watch, sizeof *watch);
        return stw_fail_host_memory(&context->host, "the checks");
    }
    if (checks->chosen & STOW_CHECK_PATTERNS && !what->external)
        stw_fill_pattern(context, info, STOW_FRESH_BYTE);
    watch->keeps_contents = what->external;
    if (what->margin)
        stw_guards_create(context, watch, what);
    return STOW_OK;
}

static stow_result on_free(stow_context *context, stow_allocation allocation)
{
    stw_checks *checks = context->checks;
    stw_mutex_lock(&checks->lock);
    stw_watch *watch = find_watch(checks, allocation);
    if (watch) {
        stw_map_remove(&checks->watches, allocation.id);
        stw_trace_free(checks, watch);
    }
    stw_mutex_unlock(&checks->lock);
    if (!watch)
        return stw_free_unobserved(context, allocation);

    bool sound = stw_are_uses_complete(context, watch);
    sound &= stw_verify_mapped_guards(context, watch, true);
    stw_quarantine(context, watch);
    return sound ? STOW_OK : STOW_ERROR_CHECK_FAILED;
}

static void on_traded(stow_context *context, stow_allocation source, stow_allocation destination)
{
    stw_checks *checks = context->checks;
    stw_mutex_lock(&checks->lock);
    stw_watch *old = find_watch(checks, source);
    stw_watch *new_place = find_watch(checks, destination);
    if (old && new_place) {
        *stw_map_find(&checks->watches, source.id) = (uintptr_t)new_place;
        *stw_map_find(&checks->watches, destination.id) = (uintptr_t)old;
        old->info.allocation = destination;
        new_place->info.allocation = source;
        new_place->origin = old->origin;
        old->origin = (stw_origin){0};
        stw_trace_move(checks, new_place, old);
        /* So that damage found in the old place has a name. */
        const char *name;
        if (stow_allocation_get_name(context, source, &name) == STOW_OK && name)
            stow_allocation_set_name(context, destination, name);
    }
    stw_mutex_unlock(&checks->lock);
}

static void on_frame(stow_context *context)
{
    stw_checks *checks = context->checks;
    stw_mutex_lock(&checks->lock);
    stw_trace_frame(checks);
    stw_mutex_unlock(&checks->lock);
    if (checks->chosen & STOW_CHECK_STRUCTURES)
        stow_check_structures(context);
}

void stow_check_use(stow_context *context, stow_allocation allocation, stow_point point)
{
    stw_checks *checks = context->checks;
    if (!checks || !(checks->chosen & STOW_CHECK_COMPLETION))
        return;
    stw_mutex_lock(&checks->lock);
    stw_watch *watch = find_watch(checks, allocation);
    if (watch)
        stw_note_use(context, watch, point);
    stw_mutex_unlock(&checks->lock);
}

static stw_reclaimed release_held_back(stow_context *context, const stw_account *account,
                                       VkDeviceSize lacking)
{
    (void)account;
    (void)lacking;
    return (stw_reclaimed){.freed = stw_release_held_back(context)};
}

static const stw_observer observer = {.margin_for = stw_margin_for,
                                      .allocated = on_allocated,
                                      .free = on_free,
                                      .traded = on_traded,
                                      .destroying = stw_check_destruction,
                                      .frame = on_frame,
                                      .poll = stw_pump_readbacks};

static uint32_t checks_of(const stow_desc *desc)
{
    if (!stw_environment_adds_checks(&desc->host))
        return desc->checks;
    /* Without a queue the program may never flush. */
    return desc->checks | (STOW_CHECK_ALL & ~(desc->queue ? 0U : STOW_CHECK_DEVICE_GUARDS));
}

stow_result stw_checks_create(stow_context *context, const stow_desc *desc)
{
    const uint32_t chosen = checks_of(desc);
    if (chosen & ~(uint32_t)STOW_CHECK_ALL)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "there are no checks %#x",
                        chosen);
    context->poisons_transients = chosen & STOW_CHECK_TRANSIENTS;
    if (!(chosen & ~(uint32_t)STOW_CHECK_TRANSIENTS) && !desc->trace && !desc->allocation_event)
        return STOW_OK;
    stw_checks *checks = stw_alloc(&context->host, sizeof *checks);
    if (!checks)
        return stw_fail_host_memory(&context->host, "the checks");
    checks->chosen = chosen;
    checks->trace = desc->trace;
    checks->trace_user = desc->trace_user;
    checks->allocation_event = desc->allocation_event;
    checks->allocation_event_user = desc->allocation_event_user;
    stw_mutex_init_ranked(&checks->lock, STW_LOCK_CHECKS);
    stw_list_init(&checks->held_back);
    stw_list_init(&checks->reading);
    stw_trace_start(checks);
    context->checks = checks;
    context->observer = &observer;
    context->reclaimers[STW_RECLAIM_QUARANTINE] = release_held_back;
    return STOW_OK;
}

void stw_checks_finish(stow_context *context)
{
    if (context->checks)
        stw_quarantine_finish(context);
}

void stw_checks_destroy(stow_context *context)
{
    stw_checks *checks = context->checks;
    if (!checks)
        return;
    /* What is left is leaked, which the allocator will say. */
    for (size_t at = 0; at < checks->watches.capacity; at++) {
        stw_watch *watch = (stw_watch *)(uintptr_t)checks->watches.entries[at].value;
        if (!watch)
            continue;
        stw_trace_leak(checks, watch);
        stw_verify_mapped_guards(context, watch, true);
        stw_guards_destroy(context, watch);
        stw_release(&context->host, watch, sizeof *watch);
    }
    stw_map_release(&checks->watches, &context->host);
    stw_mutex_destroy(&checks->lock);
    stw_release(&context->host, checks, sizeof *checks);
    context->checks = NULL;
    context->observer = NULL;
    context->reclaimers[STW_RECLAIM_QUARANTINE] = NULL;
}
