/* Three levels of a heap's limit keep things from bouncing. Eviction starts only above the limit,
 * and stops at the comfortable level, up to which what is in use may come back. What is cold, or
 * was squeezed out while in use, comes back only up to the roomy level. */
#include "memory/eviction.h"

#include "memory/budget.h"
#include "memory/movement.h"
#include "memory/pressure.h"
#include "memory/record.h"
#include "memory/twin.h"

enum {
    COMFORT_DIVISOR = 32,
    ROOMY_PERCENT = 85,
    STEPS_BETWEEN_ROUNDS = 16,
    /* Under pressure, just long enough for a round's old places to be freed. */
    STEPS_BETWEEN_URGENT_ROUNDS = 4,
    CLOSED_FRAMES = 60,
    /* Each is a search of every block, so a round gives up after this many. */
    MOST_REFUSALS = 16
};

static bool is_local(const stw_device *device, uint32_t type)
{
    return stw_type_flags(device, type) & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
}

static uint32_t home_heap(const stow_context *context, const stw_source *source)
{
    return stw_type_heap(&context->device, source->home_type);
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

static bool is_hot(stow_context *context, const stw_movement *movement)
{
    return !stw_load(&context->touches) || age_of(context, movement) < context->tuning.cold_frames;
}

/* Larger for what is more needed: by use, then priority, then age. */
static uint64_t need_of(stow_context *context, const stw_movement *movement)
{
    return (uint64_t)is_hot(context, movement) << 40 | (uint64_t)movement->priority << 32 |
           (UINT32_MAX - age_of(context, movement));
}

static void sort_allocation(stow_context *context, stw_planner *planner, stw_lane *lane,
                            uint32_t index)
{
    const stw_movement *movement = stw_movement_of(lane, index);
    if (!movement)
        return;
    stw_residency *round = &planner->residency;
    const stw_record *record = stw_record_at(lane, index);
    const stw_store *store = lane->shelves.items[record->store]->store;
    if (stw_is_leaving(movement))
        round->heaps[stw_type_heap(&context->device, store->traits.type)].leaving +=
            stw_record_place(lane, record).size;
    if (!stw_can_move(movement, planner->mover))
        return;

    stw_source source;
    stw_describe_source(context, store, movement, &source);
    const stw_candidate candidate = {need_of(context, movement), stw_allocation_at(lane, index).id};
    if (!is_local(&context->device, source.home_type))
        return;
    if (home_heap(context, &source) == source.heap) {
        if (refuges_of(context, &source))
            stw_candidates_push(&round->residents, &context->host, candidate);
        return;
    }
    stw_candidates_push(&round->exiles, &context->host,
                        (stw_candidate){~candidate.key, candidate.id});
    stw_heap_plan *home = &round->heaps[home_heap(context, &source)];
    if (is_hot(context, movement)) {
        home->hot_exiles += stw_record_place(lane, record).size;
        home->exile_priority = (uint8_t)stw_max(home->exile_priority, movement->priority);
    }
}

static VkDeviceSize comfort_margin(const stw_heap *heap)
{
    return stw_heap_limit(heap) / COMFORT_DIVISOR;
}

/* Decides how much must leave each heap, beyond what is leaving and what compaction will free. */
static void set_amounts(stow_context *context, stw_planner *planner)
{
    stw_residency *round = &planner->residency;
    round->crowded = false;
    stw_mutex_lock(&context->ledger.lock);
    for (uint32_t number = 0; number < context->device.memory.memoryHeapCount; number++) {
        const stw_heap *heap = &context->ledger.heaps[number];
        stw_heap_plan *plan = &round->heaps[number];
        const VkDeviceSize comfortable = stw_heap_limit(heap) - comfort_margin(heap);
        const VkDeviceSize staying =
            stw_excess(heap->charged, plan->leaving + planner->census.reclaimable[number] +
                                          stw_empty_bytes_in_heap(context, number));
        const bool lasting = heap->overdrawn_frames >= STW_LASTING_FRAMES;
        plan->to_evict = lasting ? stw_excess(staying, comfortable) : 0;
        plan->to_swap =
            stw_min(plan->hot_exiles, stw_excess(staying + plan->hot_exiles, comfortable));
        plan->closed =
            heap->overdrawn_at && context->ledger.frame - heap->overdrawn_at < CLOSED_FRAMES;
        plan->made_room = stw_min(plan->made_room, plan->hot_exiles);
        plan->to_swap = plan->closed ? 0 : stw_excess(plan->to_swap, plan->made_room);
        round->crowded |= plan->hot_exiles && heap->charged + plan->hot_exiles > comfortable;
    }
    stw_mutex_unlock(&context->ledger.lock);
}

static bool is_pressure_lasting(stow_context *context)
{
    bool lasting = false;
    stw_mutex_lock(&context->ledger.lock);
    for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++)
        lasting |= context->ledger.heaps[heap].overdrawn_frames >= STW_LASTING_FRAMES;
    stw_mutex_unlock(&context->ledger.lock);
    return lasting && context->device.memory.memoryHeapCount > 1;
}

void stw_eviction_step(stow_context *context, stw_planner *planner)
{
    stw_residency *round = &planner->residency;
    /* A thorough run is about compaction, and must come to an end. */
    if (planner->options.thorough) {
        round->phase = STW_PHASE_IDLE;
        return;
    }
    if (round->phase == STW_PHASE_IDLE) {
        const bool lasting = is_pressure_lasting(context);
        round->crowded &= planner->census.has_exiles;
        if ((!lasting && !planner->census.has_exiles) ||
            planner->steps - round->ended_at <
                (lasting ? STEPS_BETWEEN_URGENT_ROUNDS : STEPS_BETWEEN_ROUNDS))
            return;
        round->phase = STW_PHASE_SCANNING;
        round->scan = (stw_scan){0};
        round->residents.count = round->exiles.count = round->refusals = 0;
        for (size_t heap = 0; heap < STW_COUNT_OF(round->heaps); heap++)
            round->heaps[heap] = (stw_heap_plan){.made_room = round->heaps[heap].made_room};
    }
    if (round->phase == STW_PHASE_SCANNING &&
        stw_scan_records(context, planner, &round->scan, sort_allocation)) {
        set_amounts(context, planner);
        round->phase = STW_PHASE_MOVING;
    }
}

typedef enum outcome {
    PLANNED,
    PASSED_OVER,
    /* It is the next to go, in a later step. */
    POSTPONED,
    /* Nothing after it in the queue will go either. */
    EXHAUSTED
} outcome;

static outcome try_move(stow_context *context, stw_planner *planner, const stw_source *source,
                        const stw_twin_desc *twin, stw_planned *planned)
{
    /* One that is larger than a whole step goes alone, and later steps pay for it. */
    if (source->info.size > planner->allowance && planner->allowance < planner->options.max_bytes)
        return POSTPONED;
    if (stw_make_twin(context, source, twin, planned))
        return PLANNED;
    return ++planner->residency.refusals < MOST_REFUSALS ? PASSED_OVER : EXHAUSTED;
}

static bool is_any_eviction_wanted(const stw_residency *round)
{
    for (size_t heap = 0; heap < STW_COUNT_OF(round->heaps); heap++)
        if (round->heaps[heap].to_evict || round->heaps[heap].to_swap)
            return true;
    return false;
}

static outcome evict(stow_context *context, stw_planner *planner, stw_candidate candidate,
                     const stw_source *source, stw_planned *planned)
{
    stw_heap_plan *plan = &planner->residency.heaps[source->heap];
    const bool hot = is_hot(context, &source->movement);
    if (!is_any_eviction_wanted(&planner->residency))
        return EXHAUSTED;
    const bool was_cold = !(candidate.key >> 40);
    if ((hot && was_cold) || (!plan->to_evict && !plan->to_swap))
        return PASSED_OVER;
    if (!plan->to_evict && hot && source->movement.priority >= plan->exile_priority) {
        plan->to_swap = 0;
        return PASSED_OVER;
    }
    const stw_twin_desc twin = {.reason = STOW_MOVE_EVICTION,
                                .types = refuges_of(context, source),
                                .flags = hot ? STW_MOVEMENT_SQUEEZED : 0};
    const outcome result = try_move(context, planner, source, &twin, planned);
    if (result == PLANNED) {
        VkDeviceSize *wanted = plan->to_evict ? &plan->to_evict : &plan->to_swap;
        plan->made_room += plan->to_evict ? 0 : source->info.size;
        *wanted = stw_excess(*wanted, source->info.size);
    }
    return result;
}

static outcome promote(stow_context *context, stw_planner *planner, stw_candidate candidate,
                       const stw_source *source, stw_planned *planned)
{
    (void)candidate;
    const uint32_t number = home_heap(context, source);
    stw_heap_plan *plan = &planner->residency.heaps[number];
    const bool hot = is_hot(context, &source->movement);
    const bool entitled =
        hot && (!(source->movement.flags & STW_MOVEMENT_SQUEEZED) || plan->made_room);

    stw_mutex_lock(&context->ledger.lock);
    const stw_heap *heap = &context->ledger.heaps[number];
    const VkDeviceSize margin =
        entitled ? comfort_margin(heap) : stw_heap_limit(heap) / 100 * (100 - ROOMY_PERCENT);
    const bool roomy = stw_heap_room(heap, false) >= margin + source->info.size;
    const bool overdrawn = stw_heap_is_overdrawn(heap);
    stw_mutex_unlock(&context->ledger.lock);
    if (plan->closed || overdrawn || (!entitled && !roomy))
        return ++planner->residency.refusals < MOST_REFUSALS * MOST_REFUSALS ? PASSED_OVER
                                                                             : EXHAUSTED;

    const stw_twin_desc twin = {
        .reason = STOW_MOVE_PROMOTION, .types = 1U << source->home_type, .keep_free = margin};
    const outcome result = try_move(context, planner, source, &twin, planned);
    if (result == PLANNED)
        plan->made_room = stw_excess(plan->made_room, source->info.size);
    return result;
}

static outcome next_of(stow_context *context, stw_planner *planner, stw_candidates *queue,
                       outcome (*consider)(stow_context *, stw_planner *, stw_candidate,
                                           const stw_source *, stw_planned *),
                       stw_planned *planned)
{
    while (queue->count) {
        const stw_candidate candidate = queue->items[0];
        stw_source source;
        const outcome result =
            stw_read_source(context, planner->mover, (stow_allocation){candidate.id}, &source)
                ? consider(context, planner, candidate, &source, planned)
                : PASSED_OVER;
        if (result == POSTPONED)
            return result;
        stw_candidates_pop(queue);
        if (result == PLANNED)
            return result;
        if (result == EXHAUSTED)
            queue->count = 0;
    }
    return EXHAUSTED;
}

bool stw_eviction_next(stow_context *context, stw_planner *planner, stw_planned *planned)
{
    stw_residency *round = &planner->residency;
    if (round->phase != STW_PHASE_MOVING)
        return false;
    outcome result = next_of(context, planner, &round->residents, evict, planned);
    if (result == EXHAUSTED)
        result = next_of(context, planner, &round->exiles, promote, planned);
    if (result == EXHAUSTED) {
        round->phase = STW_PHASE_IDLE;
        round->ended_at = planner->steps;
    }
    return result == PLANNED;
}
