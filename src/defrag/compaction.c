#include "defrag/compaction.h"

#include "defrag/evacuation.h"
#include "memory/destination.h"
#include "memory/evacuation.h"
#include "memory/movement.h"
#include "memory/record.h"

#include <stowage/range.h>

enum {
    /* In percent of what is live: the slack that a round leaves, since closing the last holes takes
     * the most moves; and the slack at which one starts when memory is short. */
    SPARE_PERCENT = 2,
    URGENT_PERCENT = 3,
    /* While the scene changes by more than 1/128 a step, a round would chase a moving target. */
    CHANGE_DIVISOR = 128,
    LONGEST_HOLD_BACK = 30,
    LONGEST_WAIT = 60,
    /* A pool that is planned this often, while the one whose round it is is not, takes over. */
    MOST_TURNS_MISSED = 32,
    /* Ordinary steps may come between those of a thorough run, but this many end it. */
    LONGEST_THOROUGH_PAUSE = 600,
    /* Whatever else changes meanwhile, a thorough run ends: a block list that has not come to hold
     * less in this many rounds is done. */
    MOST_FRUITLESS_ROUNDS = 16,
    /* A round that gains less than this part of what it moved was not worth repeating. */
    WORTHWHILE_DIVISOR = 16
};

typedef struct block_list_use {
    VkDeviceSize held;
    VkDeviceSize live;
    VkDeviceSize slack;
} block_list_use;

/* The context is frozen and the registry locked from here to stw_compaction_step. */

static block_list_use use_of(stow_context *context, const stw_block_list *block_list)
{
    block_list_use use = {.held = block_list->shared_in_use + block_list->dedicated_held};
    const stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        const stw_shard_bins *bins = stw_shard_find_bins(shard, block_list->number);
        use.live += bins ? bins->stats.live + bins->stats.rounding : 0;
    }
    use.slack = stw_excess(use.held, use.live);
    return use;
}

/* The mover's block list of this number, or NULL. */
static stw_block_list *block_list_at(const stow_context *context, const stw_planner *planner,
                                     size_t number)
{
    stw_block_list *block_list = context->memory->block_lists.items[number];
    return block_list && stw_load(&block_list->movers) >> planner->mover & 1 ? block_list : NULL;
}

/* A change of so many bytes makes the block list a different one. */
static VkDeviceSize notable_for(const stow_context *context, block_list_use use)
{
    return stw_max(use.live / 64, context->tuning.min_block_size / 2);
}

static VkDeviceSize distance(VkDeviceSize a, VkDeviceSize b)
{
    return a > b ? a - b : b - a;
}

static VkDeviceSize bytes_migrated(stow_context *context)
{
    return stw_load(&context->memory->moved_bytes[STOW_MOVE_EVICTION]) +
           stw_load(&context->memory->moved_bytes[STOW_MOVE_PROMOTION]);
}

static bool is_resting(const stow_context *context, const stw_planner *planner,
                       stw_block_list *block_list, block_list_use use)
{
    stw_list_history *history = &block_list->history;
    history->resting_slack = stw_min(history->resting_slack, use.slack);
    if (planner->steps >= history->rests_until ||
        use.slack > history->resting_slack + notable_for(context, use))
        history->rests_until = 0;
    return history->rests_until != 0;
}

static VkDeviceSize spare_for(const stw_planner *planner, block_list_use use)
{
    return planner->options.thorough ? 0 : use.live / 100 * SPARE_PERCENT;
}

static VkDeviceSize reclaimable_of(block_list_use use)
{
    return stw_excess(use.slack, use.live / 100 * URGENT_PERCENT);
}

static void take_census(stow_context *context, stw_planner *planner)
{
    const stw_device *device = &context->device;
    stw_census *census = &planner->census;
    *census = (stw_census){0};
    for (size_t number = 0; number < context->memory->block_lists.count; number++) {
        stw_block_list *block_list = block_list_at(context, planner, number);
        if (!block_list)
            continue;
        const block_list_use use = use_of(context, block_list);
        const uint32_t heap = stw_type_heap(device, block_list->traits.type);
        census->live += use.live;
        if (block_list->history.evacuator || !is_resting(context, planner, block_list, use)) {
            census->slack += use.slack;
            census->reclaimable[heap] += reclaimable_of(use);
        }
        census->has_exiles |= use.live && !stw_is_custom(block_list->pool) &&
                              heap != stw_type_heap(device, block_list->pool->ranking.order[0]);
    }
}

static bool is_chosen(const stow_moves_desc *options, const stw_pool *pool)
{
    if (options->only_pool.id)
        return pool->handle.id == options->only_pool.id;
    return !options->only_domains || !stw_is_custom(pool);
}

/* Whether the scene as a whole has enough slack for a round. */
static bool is_round_due(const stow_context *context, stw_planner *planner)
{
    stw_compaction *round = &planner->compaction;
    const stw_census *census = &planner->census;
    if (planner->options.thorough)
        return census->slack > 0;
    const VkDeviceSize tolerated = census->live / 100 * context->tuning.compaction_percent +
                                   2 * context->tuning.min_block_size;
    const VkDeviceSize change = distance(census->live, round->last_live);
    if (census->slack <= tolerated) {
        round->delay = 0;
        return false;
    }
    return change <= census->live / CHANGE_DIVISOR || ++round->delay > LONGEST_HOLD_BACK;
}

/* Whether the block list has slack that something is short of. Eviction counts on getting all of
 * it. */
static bool is_urgent(const stow_context *context, const stw_planner *planner,
                      const stw_block_list *block_list, block_list_use use)
{
    const uint32_t heap = stw_type_heap(&context->device, block_list->traits.type);
    return reclaimable_of(use) &&
           (stw_account_is_over(stw_heap_account(context, heap)) ||
            stw_account_is_over(stw_domain_account(context, stw_domain_of(block_list))) ||
            planner->residency.crowded_heaps >> heap & 1);
}

static void start_round_if_due(stow_context *context, stw_planner *planner)
{
    stw_compaction *round = &planner->compaction;
    const bool due = is_round_due(context, planner);
    bool counted = false;
    for (size_t number = 0; number < context->memory->block_lists.count; number++) {
        stw_block_list *block_list = block_list_at(context, planner, number);
        if (!block_list || block_list->history.evacuator || block_list->history.rests_until ||
            !is_chosen(&planner->options, block_list->pool) ||
            (planner->options.thorough &&
             block_list->history.fruitless_rounds >= MOST_FRUITLESS_ROUNDS))
            continue;
        const bool urgent = is_urgent(context, planner, block_list, use_of(context, block_list));
        if (!due && !urgent)
            continue;
        stw_mutex_unlock(&context->memory->registry.lock);
        stw_measure_blocks(context, block_list);
        stw_mutex_lock(&context->memory->registry.lock);
        counted = true;
        const block_list_use use = use_of(context, block_list);
        stw_list_history *history = &block_list->history;
        history->resting_slack = history->slack_at_start = use.slack;
        history->live_at_start = use.live;
        history->bytes_to_move =
            stw_seal_sparsest(context, planner, block_list, use.slack, spare_for(planner, use),
                              urgent || planner->options.thorough);
        if (history->bytes_to_move) {
            history->evacuator = planner->mover;
            round->phase = STW_PHASE_SCANNING;
        }
    }
    if (counted)
        round->delay = 0;
    round->scan = (stw_scan){0};
    round->queued_bytes = 0;
    round->migrated_at_start = bytes_migrated(context);
}

static void end_round(stow_context *context, stw_planner *planner)
{
    stw_unseal(context, planner->mover, planner->steps, true);
    const VkDeviceSize migrated = bytes_migrated(context) - planner->compaction.migrated_at_start;
    for (size_t number = 0; number < context->memory->block_lists.count; number++) {
        stw_block_list *block_list = block_list_at(context, planner, number);
        if (!block_list || block_list->history.evacuator != planner->mover)
            continue;
        stw_list_history *history = &block_list->history;
        const block_list_use use = use_of(context, block_list);
        const bool gained = stw_excess(history->slack_at_start, use.slack) >
                            history->bytes_to_move / WORTHWHILE_DIVISOR;
        /* What came and went meanwhile may hide the gain. */
        const bool disturbed =
            distance(history->live_at_start, use.live) + migrated > notable_for(context, use);
        /* Where a block was stuck, others may do better; choosing them ends in a rest if not. */
        const bool again = gained || disturbed || history->met_stuck_block;
        const bool fruitful = !history->least_held || use.held < history->least_held;
        *history =
            (stw_list_history){.resting_slack = use.slack,
                               .rests_until = again ? 0 : UINT64_MAX,
                               .least_held = fruitful ? use.held : history->least_held,
                               .fruitless_rounds = fruitful ? 0 : history->fruitless_rounds + 1};
    }
    planner->compaction.queue.count = 0;
    planner->compaction.phase = STW_PHASE_IDLE;
    planner->compaction.delay = 0;
}

/* A thorough run gives everything another chance, once. */
static void forget_history(stow_context *context, stw_planner *planner)
{
    for (size_t number = 0; number < context->memory->block_lists.count; number++) {
        stw_block_list *block_list = block_list_at(context, planner, number);
        if (block_list)
            block_list->history.rests_until = block_list->history.least_held =
                block_list->history.fruitless_rounds = 0;
    }
    const stw_link *head = &context->memory->registry.used_blocks;
    for (stw_link *link = head->next; link != head; link = link->next)
        STW_OWNER_OF(link, stw_block, link)->stuck_until = 0;
}

/* Whether a round is under way in a pool that this step may not touch. */
static bool is_round_foreign(const stow_context *context, const stw_planner *planner)
{
    for (size_t number = 0; number < context->memory->block_lists.count; number++) {
        const stw_block_list *block_list = block_list_at(context, planner, number);
        if (block_list && block_list->history.evacuator == planner->mover &&
            !is_chosen(&planner->options, block_list->pool))
            return true;
    }
    return false;
}

/* Counts a missed turn for each of the step's block lists that has slack, and returns the most. */
static uint32_t miss_turn(stow_context *context, const stw_planner *planner)
{
    uint32_t most = 0;
    for (size_t number = 0; number < context->memory->block_lists.count; number++) {
        stw_block_list *block_list = block_list_at(context, planner, number);
        if (!block_list || !is_chosen(&planner->options, block_list->pool))
            continue;
        const block_list_use use = use_of(context, block_list);
        if (use.slack > spare_for(planner, use) &&
            (planner->options.thorough || block_list->history.evacuator ||
             !is_resting(context, planner, block_list, use)))
            most = (uint32_t)stw_max(most, ++block_list->history.turns_missed);
    }
    return most;
}

static void break_off(stow_context *context, stw_planner *planner)
{
    if (planner->compaction.phase != STW_PHASE_IDLE)
        end_round(context, planner);
    planner->compaction.thorough_at = 0;
    planner->compaction.awaited = false;
}

static stw_turn claim_turn(stow_context *context, stw_planner *planner)
{
    const bool foreign = is_round_foreign(context, planner);
    if (planner->options.stop) {
        if (!foreign)
            break_off(context, planner);
        return STW_TURN_UNWANTED;
    }
    if (foreign) {
        const uint32_t missed = miss_turn(context, planner);
        planner->compaction.awaited |= missed > 0;
        if (missed <= MOST_TURNS_MISSED)
            return missed ? STW_TURN_AWAITED : STW_TURN_UNWANTED;
        break_off(context, planner);
    }
    for (size_t number = 0; number < context->memory->block_lists.count; number++)
        if (block_list_at(context, planner, number))
            context->memory->block_lists.items[number]->history.turns_missed = 0;
    return STW_TURN_OWN;
}

static void continue_round(stow_context *context, stw_planner *planner)
{
    stw_compaction *round = &planner->compaction;
    if (planner->options.thorough &&
        (!round->thorough_at || planner->steps - round->thorough_at > LONGEST_THOROUGH_PAUSE))
        forget_history(context, planner);
    if (round->phase == STW_PHASE_IDLE)
        return;
    const uint32_t sealed = stw_unseal(context, planner->mover, planner->steps, false);
    if (round->phase == STW_PHASE_MOVING && !round->queue.count)
        round->phase = STW_PHASE_WAITING;
    if (sealed && (round->phase != STW_PHASE_WAITING || ++round->delay <= LONGEST_WAIT))
        return;
    end_round(context, planner);
    /* A thorough run keeps its turn, since another would make it forget what it has tried. */
    if (round->awaited && !planner->options.thorough)
        round->turn = STW_TURN_AWAITED;
    round->awaited = false;
}

static void advance(stow_context *context, stw_planner *planner)
{
    stw_compaction *round = &planner->compaction;
    round->turn = claim_turn(context, planner);
    if (round->turn == STW_TURN_OWN)
        continue_round(context, planner);
    take_census(context, planner);
    if (round->turn == STW_TURN_OWN && round->phase == STW_PHASE_IDLE)
        start_round_if_due(context, planner);
    round->last_live = planner->census.live;
}

/* What was declined before goes first, since its neighbours would otherwise move for nothing. Then
 * large allocations, while there are holes for them; then small ones, block by block. */
static uint64_t turn_of(const stow_context *context, const stw_movement *movement,
                        const stw_block *block, VkDeviceSize size)
{
    if (movement->flags & STW_MOVEMENT_DECLINED)
        return 0;
    return size > context->tuning.slab_limit ? 1 : 2 + (uint64_t)block->listing_index;
}

static void queue_if_sealed(stow_context *context, stw_planner *planner, stw_shard *shard,
                            uint32_t index)
{
    const stw_record *record = stw_record_at(shard, index);
    if (shard->bins_by_list.items[record->block_list]->block_list->history.evacuator !=
        planner->mover)
        return;
    const stw_place place = stw_record_place(shard, record);
    if (place.block->dedicated || stw_load(&place.block->access) != STW_TLSF_SEALED)
        return;
    const stw_movement *movement = stw_movement_of(shard, index);
    if (stw_is_leaving(movement))
        return;
    const VkDeviceSize size = place.size - record->rounding;
    if (stw_can_move(movement, planner->mover) && size <= planner->options.max_bytes &&
        stw_candidates_push(
            &planner->compaction.queue, &context->host,
            (stw_candidate){turn_of(context, movement, place.block, size) << STW_TLSF_OFFSET_BITS |
                                (STOW_MAX_REGION_SIZE - size),
                            stw_allocation_at(shard, index).id}))
        planner->compaction.queued_bytes += size;
    else
        stw_store(&place.block->blocked, 1);
}

void stw_compaction_step(stow_context *context, stw_planner *planner)
{
    stw_compaction *round = &planner->compaction;
    stw_freeze(context);
    stw_mutex_lock(&context->memory->registry.lock);
    advance(context, planner);
    stw_mutex_unlock(&context->memory->registry.lock);
    stw_thaw(context);
    round->probing = false;
    if (round->turn == STW_TURN_OWN && round->phase == STW_PHASE_SCANNING &&
        stw_scan_records(context, planner, &round->scan, queue_if_sealed))
        round->phase = STW_PHASE_MOVING;
}

bool stw_compaction_next(stow_context *context, stw_planner *planner, stw_planned *planned)
{
    stw_compaction *round = &planner->compaction;
    if (round->turn != STW_TURN_OWN)
        return false;
    while (round->phase == STW_PHASE_MOVING && round->queue.count && stw_may_look(planner)) {
        const stw_candidate next = stw_candidates_first(&round->queue);
        const stow_allocation allocation = {next.id};
        const bool was_declined = !(next.key >> STW_TLSF_OFFSET_BITS);
        if (round->probing && !was_declined)
            return false;
        const VkDeviceSize size = STOW_MAX_REGION_SIZE - (next.key & STOW_MAX_REGION_SIZE);
        stw_source source;
        const bool wanted =
            stw_read_source(context, planner->mover, allocation, &source) && source.evacuating;
        const bool too_large = size > planner->options.max_bytes;
        if (wanted && !too_large && size > planner->allowance)
            return false;
        stw_candidates_pop(&round->queue);
        const VkDeviceSize still_queued = round->queued_bytes;
        round->queued_bytes -= size;
        if (!wanted)
            continue;
        const stw_destination_desc twin = {.reason = STOW_MOVE_COMPACTION,
                                           .types = 1U << source.info.memory_type,
                                           .growth_hint = still_queued};
        if (!too_large && stw_open_move(context, &source, &twin, planned)) {
            round->probing = was_declined;
            return true;
        }
        stw_block_is_blocked_by(context, allocation);
    }
    return false;
}
