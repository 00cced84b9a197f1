#include "defrag/eviction.h"

#include "budget/budget.h"
#include "defrag/census.h"
#include "defrag/levels.h"
#include "defrag/ranking.h"
#include "defrag/step.h"

enum {
    /* The frames between rounds. With work to do, just long enough for old places to be freed. */
    PAUSE_WHEN_BUSY = 4,
    PAUSE_WHEN_WAITING = 16,
    /* In a heap that is nearly full, rounds keep the figure of its cold bytes up to date. */
    PAUSE_WHEN_WATCHING = 60,
    NEARLY_FULL_PERCENT = 85,
    /* Each is a search of every block, so a round gives a list up after this many. */
    MOST_REFUSALS = 16
};

/* ---- Starting a round ---- */

static bool is_under_pressure(stow_context *context, uint32_t heap)
{
    return stw_load(&stw_heap_account(context, heap)->frames_over) >= STW_LASTING_FRAMES;
}

/* How long after the last round the heap wants another, or UINT32_MAX for never. */
static uint32_t pause_for(stow_context *context, stw_eviction *round, uint32_t heap)
{
    const stw_account *account = stw_heap_account(context, heap);
    if (!(context->device.memory.memoryHeaps[heap].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT))
        return UINT32_MAX;
    if (stw_load(&round->demand[heap]))
        return PAUSE_WHEN_BUSY;
    if (is_under_pressure(context, heap)) {
        const bool last_was_in_vain = round->heaps[heap].under_pressure && !round->moved;
        return last_was_in_vain ? PAUSE_WHEN_WAITING : PAUSE_WHEN_BUSY;
    }
    if (stw_load(&context->memory->touched_kinds) &&
        stw_account_used(account) > stw_account_limit(account) / 100 * NEARLY_FULL_PERCENT)
        return PAUSE_WHEN_WATCHING;
    stw_store(&round->cold[heap], 0);
    return UINT32_MAX;
}

static bool is_round_due(stow_context *context, stw_planner *planner)
{
    stw_eviction *round = &planner->eviction;
    const uint32_t heaps = context->device.memory.memoryHeapCount;
    uint32_t pause = UINT32_MAX;
    if (planner->census.any_evicted)
        pause = round->moved ? PAUSE_WHEN_BUSY : PAUSE_WHEN_WAITING;
    for (uint32_t heap = 0; heap < heaps; heap++)
        pause = (uint32_t)stw_min(pause, pause_for(context, round, heap));
    if (pause == UINT32_MAX || heaps == 1) {
        round->crowded_heaps = 0;
        return false;
    }
    return stw_load(&context->frame) - round->ended_at >= pause;
}

static VkDeviceSize positive_part(int64_t bytes)
{
    return bytes > 0 ? (VkDeviceSize)bytes : 0;
}

/* What the heap will hold once pending frees and compaction are done. */
static VkDeviceSize bytes_staying(stow_context *context, const stw_planner *planner, uint32_t heap)
{
    const stw_account *account = stw_heap_account(context, heap);
    VkDeviceSize going = stw_account_pending(account) + planner->census.compactable[heap];
    /* A heap that is over its limit has returned every empty block that it can. */
    if (!stw_account_is_over(account))
        going += stw_load(&account->empty);
    return stw_excess(stw_account_used(account) + planner->eviction.heaps[heap].stranded, going);
}

/* A round may last for seconds, so it follows the budget and what the program frees meanwhile. */
static void follow_heap(stow_context *context, stw_planner *planner, uint32_t heap)
{
    stw_heap_plan *plan = &planner->eviction.heaps[heap];
    plan->staying = stw_min(plan->staying, bytes_staying(context, planner, heap));
    plan->under_pressure |= is_under_pressure(context, heap);
    plan->levels = stw_levels_of(context, heap);
}

static void claim_room(stw_planner *planner, uint32_t heap, VkDeviceSize bytes, uint32_t rank,
                       VkDeviceSize level)
{
    stw_heap_plan *plan = &planner->eviction.heaps[heap];
    plan->claimed += bytes;
    plan->claimant_rank = rank;
    plan->claimant_level = level;
    planner->eviction.crowded_heaps |= 1U << heap;
}

/* Turns what the scan found into each heap's figures. */
static void begin_moving(stow_context *context, stw_planner *planner)
{
    stw_eviction *round = &planner->eviction;
    VkDeviceSize evictable[VK_MAX_MEMORY_HEAPS] = {0};
    VkDeviceSize cold[VK_MAX_MEMORY_HEAPS] = {0};
    for (size_t number = 0; number < planner->plans.count; number++) {
        const stw_list_plan *list = planner->plans.items[number];
        if (!list || !stw_is_being_planned(context, list))
            continue;
        const int64_t surplus = list->residency.surplus;
        evictable[list->heap] += positive_part(surplus);
        cold[list->heap] += stw_min(positive_part(surplus), list->residency.cold);
        round->heaps[list->heap].stranded +=
            stw_min(positive_part(-surplus), stw_compactable_in(context, list));
    }

    round->phase = STW_PHASE_MOVING;
    round->crowded_heaps = 0;
    for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++) {
        stw_heap_plan *plan = &round->heaps[heap];
        plan->staying = stw_excess(bytes_staying(context, planner, heap), plan->leaving);
        plan->floor = stw_excess(plan->staying, evictable[heap]);
        follow_heap(context, planner, heap);
        stw_store(&round->cold[heap], cold[heap]);

        /* A refused request displaces only what is cold. */
        const VkDeviceSize demand = stw_exchange(&round->demand[heap], 0);
        const VkDeviceSize used = stw_account_used(stw_heap_account(context, heap));
        if (demand)
            claim_room(planner, heap, demand, 1, stw_min(used, plan->levels.limit));
    }
}

void stw_eviction_step(stow_context *context, stw_planner *planner)
{
    stw_eviction *round = &planner->eviction;
    if (round->phase == STW_PHASE_IDLE && is_round_due(context, planner)) {
        stw_ranking_begin(context, planner);
        round->phase = STW_PHASE_SCANNING;
        round->moved = false;
    }
    if (round->phase == STW_PHASE_MOVING) {
        for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++)
            follow_heap(context, planner, heap);
    } else if (round->phase == STW_PHASE_SCANNING && stw_ranking_continue(context, planner)) {
        begin_moving(context, planner);
    }
}

/* ---- Making a move that has been decided ---- */

typedef enum outcome {
    PLANNED,
    /* It is outside the step's scope, and was left for a step of its own pool. */
    ASSIGNED,
    PASSED_OVER,
    /* No destination was found. */
    REFUSED,
    /* It is the next to go, in a later step. */
    POSTPONED,
    /* The heap needs nothing more in this round. */
    FINISHED
} outcome;

/* The level up to which something of this rank comes back. While something more needed is left out,
 * it stays clear of any room that could be claimed from it again. */
static VkDeviceSize level_for(const stw_heap_plan *plan, uint32_t rank)
{
    const VkDeviceSize usual = rank ? plan->levels.for_in_use : plan->levels.for_cold;
    const VkDeviceSize level = stw_max(usual, plan->floor);
    if (rank >= plan->rank_left_out)
        return level;
    return rank ? level - level / 100 * 2 * STW_LASTING_SLACK_PERCENT : 0;
}

static bool open_move(stow_context *context, stw_planner *planner, const stw_source *source,
                      stow_move_reason reason, stw_planned *planned)
{
    const uint32_t home_heap = stw_type_heap(&context->device, source->home_type);
    const stw_heap_plan *home = &planner->eviction.heaps[home_heap];
    stw_destination_desc destination = {.reason = reason};
    if (reason == STOW_MOVE_EVICTION) {
        destination.types = source->heap == home_heap ? stw_host_types_for(context, source) : 0;
    } else {
        destination.types = source->heap != home_heap ? 1U << source->home_type : 0;
        destination.keep_free =
            stw_excess(home->levels.limit, level_for(home, stw_rank_of(context, source)));
    }
    return destination.types && stw_open_move(context, source, &destination, planned);
}

/* Plans the move if its list is in the step's scope, and otherwise assigns it to that list. */
static outcome dispatch(stow_context *context, stw_planner *planner, const stw_source *source,
                        stow_move_reason reason, stw_planned *planned)
{
    stw_list_plan *list = stw_plan_at(planner, source->list);
    if (!list || !stw_is_being_planned(context, list) || list->residency.refusals >= MOST_REFUSALS)
        return PASSED_OVER;
    if (!stw_is_in_scope(planner, list)) {
        if (list->assigned_bytes >= planner->options.max_bytes)
            return POSTPONED;
        if (!stw_candidates_push(&list->assigned, &context->host,
                                 (stw_candidate){reason, source->info.allocation.id}))
            return PASSED_OVER;
        list->assigned_bytes += source->info.size;
        return ASSIGNED;
    }
    if (!stw_step_affords(planner, source->info.size))
        return POSTPONED;
    return open_move(context, planner, source, reason, planned) ? PLANNED : REFUSED;
}

/* Plans the next move that other steps have assigned to the list. */
static bool next_assigned(stow_context *context, stw_planner *planner, stw_list_plan *list,
                          stw_planned *planned)
{
    while (list->assigned.count && stw_step_may_look(planner)) {
        const stw_candidate next = stw_candidates_first(&list->assigned);
        stw_source source;
        outcome result = PASSED_OVER;
        if (stw_read_source(context, planner->mover, (stow_allocation){next.id}, &source))
            result = dispatch(context, planner, &source, (stow_move_reason)next.key, planned);
        if (result == POSTPONED)
            return false;
        stw_candidates_pop(&list->assigned);
        if (!list->assigned.count)
            list->assigned_bytes = 0;
        if (result == PLANNED)
            return true;
    }
    return false;
}

/* ---- Deciding ---- */

/* How much more a list will hold if it gains `bytes`, or how much less if that is negative. */
static VkDeviceSize effect_on(const stw_list_plan *list, int64_t bytes)
{
    const VkDeviceSize before = list ? positive_part(list->residency.surplus) : 0;
    const VkDeviceSize after = positive_part((list ? list->residency.surplus : 0) + bytes);
    return stw_max(before, after) - stw_min(before, after);
}

static bool is_too_full(const stw_heap_plan *plan)
{
    return plan->under_pressure &&
           plan->staying > stw_max(plan->levels.after_eviction, plan->floor);
}

static bool is_eviction_wanted(const stw_heap_plan *plan)
{
    if (!plan->local.count)
        return false;
    return is_too_full(plan) ||
           (stw_rank_in(stw_candidates_first(&plan->local)) < plan->claimant_rank &&
            plan->staying + plan->claimed > plan->claimant_level);
}

/* Evicts the heap's least needed allocation, unless that would free nothing, or it has come into
 * use since the scan. */
static outcome evict(stow_context *context, stw_planner *planner, uint32_t heap,
                     stw_planned *planned)
{
    stw_heap_plan *plan = &planner->eviction.heaps[heap];
    const stw_candidate candidate = stw_candidates_first(&plan->local);
    const uint32_t rank = stw_rank_in(candidate);
    stw_source source;
    if (!stw_read_source(context, planner->mover, (stow_allocation){candidate.id}, &source)) {
        stw_candidates_pop(&plan->local);
        return PASSED_OVER;
    }
    stw_list_plan *list = stw_plan_at(planner, source.list);
    const VkDeviceSize freed = effect_on(list, -(int64_t)source.footprint);
    outcome result = PASSED_OVER;
    if (freed && stw_rank_of(context, &source) <= rank)
        result = dispatch(context, planner, &source, STOW_MOVE_EVICTION, planned);
    if (result == POSTPONED)
        return result;

    stw_candidates_pop(&plan->local);
    plan->bytes_of_rank[rank] = stw_excess(plan->bytes_of_rank[rank], source.footprint);
    stw_atomic_u64 *cold = &planner->eviction.cold[heap];
    stw_store(cold, stw_min(stw_load(cold), plan->bytes_of_rank[0]));
    if (result == REFUSED)
        list->residency.refusals++;
    if (result != PLANNED && result != ASSIGNED)
        return result;
    if (is_too_full(plan)) {
        stw_note_eviction_under_pressure(context, heap);
        plan->levels.closed = true;
    }
    list->residency.surplus -= (int64_t)source.footprint;
    plan->staying = stw_excess(plan->staying, freed);
    return result;
}

/* The room that something of this rank can count on getting from what is less needed. Some of what
 * leaves becomes slack that lasts, and what is in use must not be displaced in vain. */
static VkDeviceSize room_from_lower_ranks(const stw_heap_plan *plan, uint32_t rank)
{
    VkDeviceSize in_use = 0;
    for (uint32_t lower = 1; lower < rank; lower++)
        in_use += plan->bytes_of_rank[lower];
    return plan->bytes_of_rank[0] +
           stw_excess(in_use, plan->staying / 100 * STW_LASTING_SLACK_PERCENT);
}

/* Brings back the heap's most needed evicted allocation. If that has no room but could displace
 * enough, the room is claimed, and it comes back in a later round. */
static outcome promote(stow_context *context, stw_planner *planner, uint32_t heap,
                       stw_planned *planned)
{
    stw_heap_plan *plan = &planner->eviction.heaps[heap];
    const stow_allocation allocation = {stw_candidates_first(&plan->evicted).id};
    stw_source source;
    if (!stw_read_source(context, planner->mover, allocation, &source)) {
        stw_candidates_pop(&plan->evicted);
        return PASSED_OVER;
    }
    stw_list_plan *home = stw_plan_at(planner, source.home_list);
    const uint32_t rank = stw_rank_of(context, &source);
    const VkDeviceSize level = level_for(plan, rank);
    const VkDeviceSize cost = effect_on(home, (int64_t)source.footprint);
    const VkDeviceSize lacking = stw_excess(plan->staying + plan->claimed + cost, level);
    /* Holes that compaction cannot close are not counted as room, but what is in use may take them.
     * Not so where the heap is too full already, since they may be the ones that eviction made. */
    const bool tries_a_hole =
        lacking && rank && !plan->claimed && plan->staying <= level && plan->misses < MOST_REFUSALS;
    outcome result = PASSED_OVER;
    if (tries_a_hole || !lacking)
        result = dispatch(context, planner, &source, STOW_MOVE_PROMOTION, planned);
    if (result == POSTPONED)
        return result;

    stw_candidates_pop(&plan->evicted);
    if (result == PLANNED || result == ASSIGNED) {
        plan->staying += stw_excess(cost, lacking);
        stw_note_promotion(context, heap);
    } else {
        if (tries_a_hole)
            plan->misses++;
        else if (result == REFUSED)
            stw_plan_at(planner, source.list)->residency.refusals++;
        plan->rank_left_out = (uint32_t)stw_max(plan->rank_left_out, rank);
        /* An integrated GPU's heaps are the same memory, so trading places gains nothing there. */
        const bool may_displace = rank && context->device.discrete && !plan->levels.rising;
        if (!may_displace || lacking > room_from_lower_ranks(plan, rank))
            return result;
        claim_room(planner, heap, cost, rank, level);
    }
    if (home)
        home->residency.surplus += (int64_t)source.footprint;
    return result;
}

/* Returns PLANNED, POSTPONED or FINISHED. */
static outcome next_in_heap(stow_context *context, stw_planner *planner, uint32_t heap,
                            stw_planned *planned)
{
    stw_heap_plan *plan = &planner->eviction.heaps[heap];
    for (;;) {
        const bool evicts = is_eviction_wanted(plan);
        if (!evicts && (!plan->evicted.count || plan->levels.closed)) {
            plan->local.count = plan->evicted.count = 0;
            return FINISHED;
        }
        if (!stw_step_may_look(planner))
            return POSTPONED;
        const outcome result = evicts ? evict(context, planner, heap, planned)
                                      : promote(context, planner, heap, planned);
        planner->eviction.moved |= result == PLANNED || result == ASSIGNED;
        if (result == PLANNED || result == POSTPONED)
            return result;
    }
}

bool stw_eviction_next(stow_context *context, stw_planner *planner, stw_planned *planned)
{
    for (; planner->next_assigned < planner->scope.count; planner->next_assigned++)
        if (next_assigned(context, planner, planner->scope.items[planner->next_assigned], planned))
            return true;

    stw_eviction *round = &planner->eviction;
    if (round->phase != STW_PHASE_MOVING)
        return false;
    for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++) {
        const outcome result = next_in_heap(context, planner, heap, planned);
        if (result != FINISHED)
            return result == PLANNED;
    }
    round->phase = STW_PHASE_IDLE;
    round->ended_at = stw_load(&context->frame);
    return false;
}

bool stw_is_migrating(const stw_planner *planner)
{
    for (size_t at = 0; at < planner->scope.count; at++)
        if (planner->eviction.phase != STW_PHASE_IDLE || planner->scope.items[at]->assigned.count)
            return true;
    return false;
}
