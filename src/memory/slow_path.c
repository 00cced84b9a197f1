#include "memory/slow_path.h"

#include "memory/attempt.h"
#include "memory/movement.h"
#include "memory/registry.h"

#include <inttypes.h>

/* A request's "home" is the memory types that are as good for it as its best. Usually those are the
 * ones in the same heap. */
static uint32_t home_types(const stw_device *device, const stw_request *request)
{
    const uint32_t best = request->best_type;
    if (stw_is_one_shot(request))
        return 1U << best;
    /* An integrated GPU's heaps are all the same memory. And what belongs in host memory, or in the
     * small BAR, is about as well off in the next heap. */
    if (!device->discrete || !stw_is_local(device, best) || stw_is_in_small_heap(device, best))
        return request->allowed_types;
    return request->allowed_types & stw_types_beside(device, best);
}

/* True if the request could be moved back from host memory later. */
static bool can_come_back(const stw_request *request)
{
    return request->terms.movable && stw_may_change_type(request);
}

/* True if the driver has seen something of the caller's that must not be shown to it twice. */
static bool is_spent(const stw_attempt *attempt)
{
    return stw_is_one_shot(attempt->request) && attempt->refusal.obstacle == STW_OBSTACLE_DRIVER;
}

static stow_result try_once(stow_context *context, void *user, stw_shortfall *shortfall)
{
    stw_attempt *attempt = user;
    const stow_result result = stw_try_types(context, attempt);
    if (!is_spent(attempt))
        *shortfall = attempt->refusal.shortfall;
    return result;
}

/* Tries the types, with the reclaimers up to `last` or as far as the intent allows. */
static stow_result try_reclaiming(stow_context *context, stw_attempt *attempt, uint32_t types,
                                  stw_reclaim_step last)
{
    const stw_reclaim_step allowed =
        stw_intent_rules[attempt->request->terms.intent].last_reclaimer;
    stw_shortfall shortfall;
    attempt->types = types;
    const stow_result result = stw_try_reclaiming(context, (stw_reclaim_step)stw_min(last, allowed),
                                                  try_once, attempt, &shortfall);
    attempt->refusal.shortfall = shortfall;
    return result;
}

static bool is_shrinking_at_home(const stow_context *context, const stw_request *request)
{
    return request->terms.shrinking_heap == stw_account_of_type(context, request->best_type);
}

/* What a request that is refused at home can expect of waiting there rather than spilling. It waits
 * only in a program that makes room on purpose, since other frees may never leave any. */
static stw_outlook outlook_at_home(stow_context *context, const stw_request *request,
                                   const stw_refusal *refusal)
{
    const bool at_cap = refusal->obstacle == STW_OBSTACLE_CAP;
    if (!at_cap && refusal->obstacle != STW_OBSTACLE_DRIVER)
        return STW_OUTLOOK_NONE;
    const bool making_room = at_cap && stw_is_making_room(refusal->shortfall.account);
    if (!context->reclaim.evict && !making_room)
        return STW_OUTLOOK_NONE;
    const stw_outlook outlook =
        stw_assess_wait(context, &refusal->shortfall, stw_waiter_of(request->desc, request->size));
    return outlook == STW_OUTLOOK_POOR && making_room ? STW_OUTLOOK_GOOD : outlook;
}

/* Counts a request that missed its best type. It has spilled if it also had to leave video memory,
 * unless a budget sent it there and it can come back. The first spill from each heap is logged. */
static void count_fallback(stow_context *context, const stw_request *request, uint32_t home,
                           const stw_refusal *at_home, uint32_t type)
{
    stw_memory *memory = context->memory;
    if (type == request->best_type)
        return;
    stw_fetch_add(&memory->fallbacks, 1);
    if (home >> type & 1 || stw_is_local(&context->device, type) ||
        (at_home->obstacle == STW_OBSTACLE_BUDGET && can_come_back(request)))
        return;
    stw_fetch_add(&memory->spills, 1);
    const uint32_t heap_bit = 1U << stw_type_heap(&context->device, request->best_type);
    if (!(stw_fetch_or(&memory->spilled_heaps, heap_bit) & heap_bit))
        stw_warn(&context->host,
                 "\"%.200s\" (%" PRIu64 " bytes) went to host memory: %s. stow_stats::spills "
                 "counts this and any more",
                 stw_name_or_unnamed(request->desc->name), request->size,
                 stw_explain_refusal(context, at_home).text);
}

/* Each step runs only while the result is STOW_ERROR_NO_SPACE:
 * 1. At home and within the budget, with the reclaimers.
 * 2. At home beyond the budget, for what could not come back or where room is promised.
 * 3. Wait, if the program makes room at home and enough is promised.
 * 4. In the other types, within their budgets, unless the cap that refused counts those too.
 * 5. In any type, with no regard for budgets.
 * 6. Wait if enough is promised, and otherwise fail. */
stow_result stw_allocate_anywhere(stow_context *context, const stw_request *request,
                                  stow_allocation_info *info)
{
    const stw_intent_rule *rule = &stw_intent_rules[request->terms.intent];
    const bool may_exceed_budget =
        rule->may_overflow && !(request->flags & STOW_ALLOCATION_WITHIN_BUDGET);
    const uint32_t home = home_types(&context->device, request);
    const bool may_leave_home = rule->may_overflow && !stw_is_one_shot(request);
    const uint32_t elsewhere = may_leave_home ? request->allowed_types & ~home : 0;
    stw_attempt attempt = {.request = request, .info = info};
    const stw_refusal *refusal = &attempt.refusal;

    /* A shrink lowers the heap's use in the end, so nothing need make way for it at a budget. And
     * nothing is moved for a request that can wait in host memory, unless it saves an eviction. */
    attempt.beyond_budget = may_exceed_budget && is_shrinking_at_home(context, request);
    attempt.insist = stw_is_one_shot(request);
    stw_reclaim_step last = STW_RECLAIM_CALLBACK;
    if (can_come_back(request) && !context->reclaim.evict)
        last = STW_RECLAIM_LAST_FREE_STEP;
    stow_result result = try_reclaiming(context, &attempt, home, last);

    if (result == STOW_ERROR_NO_SPACE && refusal->obstacle == STW_OBSTACLE_BUDGET &&
        may_exceed_budget && (!can_come_back(request) || stw_is_covered(&refusal->shortfall))) {
        attempt.beyond_budget = true;
        result = try_reclaiming(context, &attempt, home, last);
    }
    const stw_refusal at_home = *refusal;

    stw_outlook outlook = STW_OUTLOOK_NONE;
    if (result == STOW_ERROR_NO_SPACE && elsewhere && rule->reports_refusal)
        outlook = outlook_at_home(context, request, refusal);
    if (outlook == STW_OUTLOOK_GOOD)
        return STOW_TRY_AGAIN;

    if (result == STOW_ERROR_NO_SPACE && elsewhere && !stw_refuses_all_types(&at_home)) {
        attempt.beyond_budget = false;
        result = try_reclaiming(context, &attempt, elsewhere, STW_RECLAIM_LAST_FREE_STEP);
    }

    if (result == STOW_ERROR_NO_SPACE && !is_spent(&attempt)) {
        attempt.beyond_budget = may_exceed_budget;
        attempt.insist = true;
        result = try_reclaiming(context, &attempt, home | elsewhere, STW_RECLAIM_EVICTION);
    }

    if (result == STOW_OK) {
        if (outlook != STW_OUTLOOK_NONE)
            stw_abandon_wait(context, stw_waiter_of(request->desc, request->size));
        count_fallback(context, request, home, &at_home, info->memory_type);
        return STOW_OK;
    }
    if (result == STOW_ERROR_OUT_OF_HOST_MEMORY)
        return stw_fail_host_memory(&context->host, "an allocation's records");
    if (result == STOW_ERROR_NO_SPACE && !rule->reports_refusal)
        return STOW_ERROR_NO_SPACE;
    if (result == STOW_ERROR_NO_SPACE && outlook != STW_OUTLOOK_EXPIRED &&
        stw_should_wait(context, &refusal->shortfall, stw_waiter_of(request->desc, request->size)))
        return STOW_TRY_AGAIN;
    return stw_fail_refused(context, refusal, request->pool->ranking.domain, request->size,
                            request->desc->name);
}

bool stw_allocate_destination(stow_context *context, const stw_request *request,
                              stow_allocation_info *info)
{
    STW_ASSERT(request->terms.intent == STW_INTENT_MOVE);
    stw_attempt attempt = {.request = request, .types = request->allowed_types, .info = info};
    return stw_try_types(context, &attempt) == STOW_OK;
}
