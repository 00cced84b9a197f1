/* Two rules keep things from bouncing.
 *
 * Eviction under pressure starts only above a heap's limit, and stops at the comfortable level, up
 * to which what is in use may come back. What is cold, or was squeezed out while in use, comes back
 * only up to the roomy level.
 *
 * An exile displaces only residents of a lower rank, and only if that makes room for all of it. */
#include "defrag/eviction.h"

#include "memory/destination.h"
#include "memory/movement.h"
#include "memory/record.h"

enum {
    COMFORT_DIVISOR = 32,
    ROOMY_PERCENT = 85,
    STEPS_BETWEEN_ROUNDS = 16,
    /* With work left over, just long enough for a round's old places to be freed. */
    STEPS_BETWEEN_URGENT_ROUNDS = 4,
    CLOSED_FRAMES = 60,
    /* Each is a search of every block, so a round stops trying after this many. */
    MOST_REFUSALS = 16,
    NEED_RANK_SHIFT = 40
};

static bool is_local(const stw_device *device, uint32_t type)
{
    return stw_type_flags(device, type) & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
}

/* The host memory types that it could be evicted to. */
static uint32_t refuges_of(const stow_context *context, const stw_source *source)
{
    const stw_device *device = &context->device;
    uint32_t refuges = 0;
    for (uint32_t left = source->allowed_types; left; left &= left - 1) {
        const uint32_t type = stw_lowest_bit(left);
        if (!is_local(device, type) && stw_type_heap(device, type) != source->heap)
            refuges |= 1U << type;
    }
    return refuges;
}

static uint32_t age_of(stow_context *context, const stw_movement *movement)
{
    return stw_load(&context->frame) - movement->last_used;
}

/* Zero for what is cold; above that, by priority. */
static uint32_t rank_of(stow_context *context, const stw_movement *movement)
{
    if (stw_load(&context->memory->touches) &&
        age_of(context, movement) >= context->tuning.cold_frames)
        return 0;
    return 1 + (uint32_t)movement->priority * (STW_RANKS - 1) / (UINT8_MAX + 1);
}

/* Larger for what is more needed: by use, then priority, then age. */
static uint64_t need_of(stow_context *context, const stw_movement *movement)
{
    return (uint64_t)rank_of(context, movement) << NEED_RANK_SHIFT |
           (uint64_t)movement->priority << 32 | (UINT32_MAX - age_of(context, movement));
}

static void sort_allocation(stow_context *context, stw_planner *planner, stw_shard *shard,
                            uint32_t index)
{
    const stw_movement *movement = stw_movement_of(shard, index);
    if (!movement)
        return;
    const stw_record *record = stw_record_at(shard, index);
    stw_source source;
    stw_describe_source(context, shard->bins_by_list.items[record->block_list]->block_list,
                        movement, &source);
    stw_heap_plan *plans = planner->residency.heaps;
    const VkDeviceSize size = stw_record_place(shard, record).size;
    /* Of an open move's two places, one stays. */
    if (movement->flags & (STW_MOVEMENT_DEFERRED | STW_MOVEMENT_MOVING) ||
        (movement->flags & STW_MOVEMENT_TRANSIENT && !movement->owner))
        plans[source.heap].leaving += size;
    if (!stw_can_move(movement, planner->mover) || !is_local(&context->device, source.home_type))
        return;

    stw_heap_plan *home = &plans[stw_type_heap(&context->device, source.home_type)];
    const uint64_t need = need_of(context, movement);
    const uint64_t id = stw_allocation_at(shard, index).id;
    if (home != &plans[source.heap])
        stw_candidates_push(&home->exiles, &context->host, (stw_candidate){~need, id});
    else if (refuges_of(context, &source) &&
             stw_candidates_push(&home->residents, &context->host, (stw_candidate){need, id}))
        home->bytes_of_rank[need >> NEED_RANK_SHIFT] += size;
}

/* A round may last for seconds, so it follows the budgets and what the caller frees meanwhile. */
static void read_heaps(stow_context *context, stw_planner *planner, bool first)
{
    stw_mutex_lock(&context->memory->registry.lock);
    for (uint32_t number = 0; number < context->device.memory.memoryHeapCount; number++) {
        const stw_account *heap = stw_heap_account(context, number);
        stw_heap_plan *plan = &planner->residency.heaps[number];
        const VkDeviceSize going = planner->census.reclaimable[number] + stw_load(&heap->empty) +
                                   (first ? plan->leaving : 0);
        plan->staying =
            stw_min(stw_excess(stw_account_used(heap), going), first ? UINT64_MAX : plan->staying);
        plan->limit = stw_account_limit(heap);
        plan->squeezing |= stw_load(&heap->frames_over) >= STW_LASTING_FRAMES;
        plan->closed =
            stw_account_is_over(heap) ||
            (stw_load(&heap->last_frame_over) &&
             context->memory->registry.frame - stw_load(&heap->last_frame_over) < CLOSED_FRAMES);
    }
    stw_mutex_unlock(&context->memory->registry.lock);
}

static bool is_pressure_lasting(stow_context *context)
{
    bool lasting = false;
    stw_mutex_lock(&context->memory->registry.lock);
    for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++)
        lasting |= stw_load(&stw_heap_account(context, heap)->frames_over) >= STW_LASTING_FRAMES;
    stw_mutex_unlock(&context->memory->registry.lock);
    return lasting && context->device.memory.memoryHeapCount > 1;
}

static void start_round_if_due(stow_context *context, stw_planner *planner)
{
    stw_residency *round = &planner->residency;
    const bool lasting = is_pressure_lasting(context);
    if (!planner->census.has_exiles)
        round->crowded_heaps = 0;
    const uint64_t pause =
        lasting || round->moved ? STEPS_BETWEEN_URGENT_ROUNDS : STEPS_BETWEEN_ROUNDS;
    if ((!lasting && !planner->census.has_exiles) || planner->steps - round->ended_at < pause)
        return;
    round->phase = STW_PHASE_SCANNING;
    round->scan = (stw_scan){0};
    round->moved = false;
    for (stw_heap_plan *plan = round->heaps; plan < round->heaps + VK_MAX_MEMORY_HEAPS; plan++) {
        plan->residents.count = plan->exiles.count = 0;
        *plan = (stw_heap_plan){.residents = plan->residents, .exiles = plan->exiles};
    }
}

void stw_eviction_step(stow_context *context, stw_planner *planner)
{
    stw_residency *round = &planner->residency;
    /* A thorough run is about compaction, and must come to an end. */
    if (planner->options.thorough)
        round->phase = STW_PHASE_IDLE;
    else if (round->phase == STW_PHASE_IDLE)
        start_round_if_due(context, planner);

    if (round->phase == STW_PHASE_MOVING) {
        read_heaps(context, planner, false);
    } else if (round->phase == STW_PHASE_SCANNING &&
               stw_scan_records(context, planner, &round->scan, sort_allocation)) {
        read_heaps(context, planner, true);
        round->crowded_heaps = 0;
        round->phase = STW_PHASE_MOVING;
    }
}

typedef enum outcome {
    PLANNED,
    PASSED_OVER,
    /* It is the next to go, in a later step. */
    POSTPONED,
    /* The heap needs nothing more in this round. */
    FINISHED
} outcome;

static VkDeviceSize comfortable_level(const stw_heap_plan *plan)
{
    return plan->limit - plan->limit / COMFORT_DIVISOR;
}

static VkDeviceSize roomy_level(const stw_heap_plan *plan)
{
    return plan->limit / 100 * ROOMY_PERCENT;
}

/* One that is larger than a whole step goes alone, and later steps pay for it. */
static bool must_wait(const stw_planner *planner, const stw_source *source)
{
    return source->info.size > planner->allowance &&
           planner->allowance < planner->options.max_bytes;
}

/* Evicts the least needed resident. */
static outcome evict(stow_context *context, stw_planner *planner, stw_heap_plan *plan,
                     stw_planned *planned)
{
    const stw_candidate candidate = stw_candidates_first(&plan->residents);
    const uint32_t rank = (uint32_t)(candidate.key >> NEED_RANK_SHIFT);
    stw_source source;
    /* What has come into use since the scan stays. */
    const bool wanted =
        stw_read_source(context, planner->mover, (stow_allocation){candidate.id}, &source) &&
        rank_of(context, &source.movement) <= rank;
    if (wanted && must_wait(planner, &source))
        return POSTPONED;
    stw_candidates_pop(&plan->residents);
    if (!wanted)
        return PASSED_OVER;
    plan->bytes_of_rank[rank] = stw_excess(plan->bytes_of_rank[rank], source.info.size);
    const bool squeezed = rank && plan->squeezing;
    const stw_destination_desc twin = {.reason = STOW_MOVE_EVICTION,
                                       .types = refuges_of(context, &source),
                                       .flags = squeezed ? STW_MOVEMENT_SQUEEZED : 0};
    if (!stw_open_move(context, &source, &twin, planned))
        return ++plan->refusals < MOST_REFUSALS ? PASSED_OVER : FINISHED;
    plan->staying = stw_excess(plan->staying, source.info.size);
    return PLANNED;
}

static VkDeviceSize bytes_below(const stw_heap_plan *plan, uint32_t rank)
{
    VkDeviceSize bytes = 0;
    while (rank--)
        bytes += plan->bytes_of_rank[rank];
    return bytes;
}

/* Brings back the most needed exile, or sets room aside for it to take in a later round. */
static outcome promote(stow_context *context, stw_planner *planner, stw_heap_plan *plan,
                       stw_planned *planned)
{
    stw_source source;
    if (!stw_read_source(context, planner->mover,
                         (stow_allocation){stw_candidates_first(&plan->exiles).id}, &source)) {
        stw_candidates_pop(&plan->exiles);
        return PASSED_OVER;
    }
    const uint32_t rank = rank_of(context, &source.movement);
    const bool entitled = rank && !(source.movement.flags & STW_MOVEMENT_SQUEEZED);
    const VkDeviceSize level = entitled ? comfortable_level(plan) : roomy_level(plan);
    const VkDeviceSize size = source.info.size;
    const VkDeviceSize lacking = stw_excess(plan->staying + plan->set_aside + size, level);
    /* Holes that compaction cannot close are not counted as room, but are there to be taken. */
    const bool worth_trying =
        (!lacking || (entitled && !plan->set_aside)) && plan->misses < MOST_REFUSALS;
    if (worth_trying && must_wait(planner, &source))
        return POSTPONED;
    stw_candidates_pop(&plan->exiles);

    const stw_destination_desc twin = {.reason = STOW_MOVE_PROMOTION,
                                       .types = 1U << source.home_type,
                                       .keep_free = plan->limit - level};
    if (worth_trying && stw_open_move(context, &source, &twin, planned)) {
        plan->staying += size;
        return PLANNED;
    }
    plan->misses += worth_trying;
    if (lacking > bytes_below(plan, rank))
        return PASSED_OVER;
    plan->set_aside += size;
    plan->claimant_rank = rank;
    plan->claimant_level = level;
    planner->residency.crowded_heaps |= (uint32_t)(rank > 0) << (plan - planner->residency.heaps);
    return PASSED_OVER;
}

static bool is_eviction_wanted(const stw_heap_plan *plan)
{
    if (!plan->residents.count)
        return false;
    if (plan->squeezing)
        return plan->staying > comfortable_level(plan);
    return stw_candidates_first(&plan->residents).key >> NEED_RANK_SHIFT < plan->claimant_rank &&
           plan->staying + plan->set_aside > plan->claimant_level;
}

static outcome next_in_heap(stow_context *context, stw_planner *planner, stw_heap_plan *plan,
                            stw_planned *planned)
{
    outcome result = PASSED_OVER;
    while (result == PASSED_OVER) {
        if (is_eviction_wanted(plan))
            result = stw_may_look(planner) ? evict(context, planner, plan, planned) : POSTPONED;
        else if (plan->exiles.count && !plan->closed && !plan->squeezing)
            result = stw_may_look(planner) ? promote(context, planner, plan, planned) : POSTPONED;
        else
            result = FINISHED;
    }
    if (result == FINISHED)
        plan->residents.count = plan->exiles.count = 0;
    return result;
}

bool stw_eviction_next(stow_context *context, stw_planner *planner, stw_planned *planned)
{
    stw_residency *round = &planner->residency;
    if (round->phase != STW_PHASE_MOVING)
        return false;
    for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++) {
        const outcome result = next_in_heap(context, planner, &round->heaps[heap], planned);
        round->moved |= result == PLANNED;
        if (result != FINISHED)
            return result == PLANNED;
    }
    round->phase = STW_PHASE_IDLE;
    round->ended_at = planner->steps;
    return false;
}
