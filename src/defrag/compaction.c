#include "defrag/compaction.h"

#include "budget/budget.h"
#include "defrag/census.h"
#include "defrag/packing.h"
#include "defrag/selection.h"
#include "defrag/step.h"
#include "memory/evacuation.h"
#include "memory/movement.h"
#include "memory/record.h"
#include "memory/registry.h"

#include <stowage/range.h>

enum {
    /* A batch is this many steps' worth of moves, or more where scans take long. */
    STEPS_PER_BATCH = 8,
    BATCH_STEPS_PER_SCAN_STEP = 4,
    /* The most lists whose blocks an ordinary step sorts. */
    SELECTIONS_PER_STEP = 32,
    /* Blocks that are still there after this many steps of waiting count as stuck. */
    LONGEST_WAIT = 60,
    /* Ordinary steps may come between those of a thorough run, but this many end it. */
    LONGEST_THOROUGH_PAUSE = 600,
    /* Whatever else changes meanwhile, a thorough run ends: a list that has not come to hold less
     * in this many rounds is done. */
    MOST_FRUITLESS_ROUNDS = 16,
    /* A round that gains less than this part of what it moved is not worth repeating. */
    WORTHWHILE_DIVISOR = 16
};

/* ---- Rounds. The allocator is frozen for these. ---- */

static VkDeviceSize bytes_migrated(stow_context *context)
{
    return stw_load(&context->memory->moved_bytes[STOW_MOVE_EVICTION]) +
           stw_load(&context->memory->moved_bytes[STOW_MOVE_PROMOTION]);
}

static bool is_evacuated_by(stw_block_list *list, stw_mover mover)
{
    return list->evacuator == mover && stw_load(&list->evacuating_bytes);
}

static void clear_round(stow_context *context, stw_list_plan *plan)
{
    plan->round = (stw_compaction_round){0};
    stw_candidates_release(&plan->evacuees, &context->host);
}

/* Decides from what the round gained whether the list should rest. */
static void end_round(stow_context *context, stw_list_plan *plan)
{
    const stw_compaction_round *round = &plan->round;
    const stw_list_usage before = round->usage_at_start;
    const stw_list_usage now = plan->usage;
    const bool gained =
        stw_excess(before.slack, now.slack) > round->bytes_chosen / WORTHWHILE_DIVISOR;
    /* What came and went meanwhile may hide the gain. */
    const VkDeviceSize change = stw_max(before.live, now.live) - stw_min(before.live, now.live);
    const VkDeviceSize migrated = bytes_migrated(context) - round->migrated_at_start;
    const bool disturbed = change + migrated > stw_notable_change(context, now);
    /* A round that was cut short shows nothing. Where a block was stuck others may do better, and
     * the next selection will say if there are none. */
    const bool complete =
        round->phase != STW_PHASE_SCANNING && !plan->evacuees.count && !round->met_stuck_block;
    if (complete && !gained && !disturbed)
        plan->rests[round->effort] = (stw_rest){now.slack, UINT64_MAX};

    stw_thorough_run *run = &plan->thorough;
    if (!run->least_held || now.held < run->least_held) {
        run->least_held = now.held;
        run->fruitless_rounds = 0;
    } else {
        run->fruitless_rounds++;
    }
    clear_round(context, plan);
}

static void advance_round(stow_context *context, const stw_planner *planner, stw_list_plan *plan)
{
    stw_compaction_round *round = &plan->round;
    stw_block_list *list = stw_list_of(context, plan);
    if (round->phase == STW_PHASE_WAITING)
        round->steps_waited++;
    if (is_evacuated_by(list, planner->mover) &&
        stw_reopen_stuck_blocks(context, plan, round->steps_waited > LONGEST_WAIT))
        round->met_stuck_block = true;
    if (!is_evacuated_by(list, planner->mover))
        end_round(context, plan);
}

static void stop_round(stow_context *context, const stw_planner *planner, stw_list_plan *plan)
{
    stw_block_list *list = stw_list_of(context, plan);
    if (is_evacuated_by(list, planner->mover))
        stw_reopen_blocks(context, list);
    clear_round(context, plan);
    plan->thorough.latest_step = 0;
}

/* A thorough run gives the whole list another chance, once, at its start. */
static void join_thorough_run(stow_context *context, stw_list_plan *plan)
{
    stw_thorough_run *run = &plan->thorough;
    if (!run->latest_step || plan->steps - run->latest_step > LONGEST_THOROUGH_PAUSE) {
        *run = (stw_thorough_run){0};
        plan->rests[STW_EFFORT_THOROUGH] = (stw_rest){0};
        stw_forget_stuck_blocks(stw_list_of(context, plan));
    }
    run->latest_step = plan->steps;
}

static bool has_too_much_slack(const stow_context *context, const stw_census *census)
{
    const stow_tuning *tuning = &context->tuning;
    return census->slack >
           census->live / 100 * tuning->compaction_percent + 2 * tuning->min_block_size;
}

static bool is_short_of_memory(const stow_context *context, const stw_planner *planner,
                               const stw_list_plan *plan)
{
    const stow_domain domain = stw_domain_of(stw_list_of(context, plan));
    return stw_account_is_over(stw_heap_account(context, plan->heap)) ||
           stw_account_is_over(stw_domain_account(context, domain)) ||
           planner->eviction.crowded_heaps >> plan->heap & 1;
}

/* Says with what effort the list should have a round now. False if it should have none. */
static bool choose_effort(const stow_context *context, const stw_planner *planner,
                          const stw_list_plan *plan, bool scene_is_due, stw_effort *effort)
{
    if (planner->options.thorough) {
        *effort = STW_EFFORT_THOROUGH;
        if (plan->thorough.fruitless_rounds >= MOST_FRUITLESS_ROUNDS)
            return false;
    } else if (stw_compactable_in(context, plan) > plan->demand &&
               (plan->demand || is_short_of_memory(context, planner, plan))) {
        *effort = STW_EFFORT_URGENT;
    } else if (plan->demand) {
        *effort = STW_EFFORT_DEMANDED;
    } else if (scene_is_due || plan->unfinished) {
        *effort = STW_EFFORT_ROUTINE;
    } else {
        return false;
    }
    return plan->usage.slack && !stw_is_resting(context, plan, *effort, plan->usage);
}

static void start_round(stow_context *context, stw_planner *planner, stw_list_plan *plan,
                        stw_effort effort, VkDeviceSize batch)
{
    const stw_selection chosen = stw_select_blocks(context, planner, plan, effort, batch);
    plan->unfinished = chosen.cut_short;
    if (!chosen.bytes) {
        plan->rests[effort] = (stw_rest){plan->usage.slack, chosen.next_retry};
        return;
    }
    stw_list_of(context, plan)->evacuator = planner->mover;
    planner->compaction.scans_wanted = planner->compaction.scans_begun + 1;
    plan->rests[effort] = (stw_rest){0};
    plan->round = (stw_compaction_round){.phase = STW_PHASE_SCANNING,
                                         .effort = effort,
                                         .scan = planner->compaction.scans_wanted,
                                         .bytes_chosen = chosen.bytes,
                                         .bytes_left = chosen.bytes,
                                         .usage_at_start = plan->usage,
                                         .migrated_at_start = bytes_migrated(context)};
}

static VkDeviceSize batch_size(const stw_planner *planner)
{
    const uint64_t steps = stw_max(STEPS_PER_BATCH, (uint64_t)planner->compaction.scan_steps *
                                                        BATCH_STEPS_PER_SCAN_STEP);
    if (planner->options.thorough || planner->options.max_bytes > UINT64_MAX / steps)
        return UINT64_MAX;
    return planner->options.max_bytes * steps;
}

/* Offers the idle lists a round, beginning where the last step left off. Routine rounds start only
 * while less than one batch is waiting to move. */
static void start_due_rounds(stow_context *context, stw_planner *planner, bool scene_is_due)
{
    const VkDeviceSize batch = batch_size(planner);
    const size_t count = planner->scope.count;
    const size_t first = planner->compaction.first_offered;
    VkDeviceSize backlog = 0;
    for (size_t at = 0; at < count; at++)
        backlog += planner->scope.items[at]->round.bytes_left;

    size_t selections_left = planner->options.thorough ? count : SELECTIONS_PER_STEP;
    for (size_t at = 0; at < count && selections_left; at++) {
        stw_list_plan *plan = planner->scope.items[(first + at) % count];
        stw_effort effort;
        /* In a custom pool, the other mover may be at work. */
        if (plan->round.packing || stw_load(&stw_list_of(context, plan)->evacuating_bytes) ||
            !choose_effort(context, planner, plan, scene_is_due, &effort) ||
            (effort == STW_EFFORT_ROUTINE && backlog >= batch))
            continue;
        start_round(context, planner, plan, effort, batch);
        backlog += plan->round.bytes_left;
        selections_left--;
        planner->compaction.first_offered = (first + at + 1) % count;
    }
}

static void tend_rounds(stow_context *context, stw_planner *planner)
{
    const stw_census scope = stw_take_census(context, planner);
    for (size_t at = 0; at < planner->scope.count; at++) {
        stw_list_plan *plan = planner->scope.items[at];
        if (planner->options.stop) {
            stop_round(context, planner, plan);
            continue;
        }
        if (planner->options.thorough)
            join_thorough_run(context, plan);
        if (plan->round.phase != STW_PHASE_IDLE && !plan->round.packing)
            advance_round(context, planner, plan);
    }
    if (!planner->options.stop)
        start_due_rounds(context, planner,
                         has_too_much_slack(context, &scope) ||
                             has_too_much_slack(context, &planner->census));
    for (size_t at = 0; at < planner->scope.count; at++) {
        stw_list_plan *plan = planner->scope.items[at];
        if (!planner->options.stop && (plan->round.phase == STW_PHASE_IDLE || plan->round.packing))
            stw_tend_packing(context, planner, plan);
    }

    const bool run_is_over = planner->options.thorough && !stw_is_compacting(planner);
    for (size_t at = 0; at < planner->scope.count; at++) {
        /* A request that still lacks room will ask again. */
        planner->scope.items[at]->demand = 0;
        if (run_is_over)
            planner->scope.items[at]->thorough.latest_step = 0;
    }
}

/* ---- Scanning ---- */

/* Evacuees go in this order. What was declined before is first, since its neighbours would
 * otherwise move for nothing. Large allocations follow, while there are holes for them, and then
 * small ones block by block. Within a turn, the largest is first. */
enum {
    TURN_OF_DECLINED,
    TURN_OF_LARGE,
    TURN_OF_FIRST_BLOCK
};

static uint64_t key_of(const stow_context *context, const stw_movement *movement,
                       const stw_block *block, VkDeviceSize size)
{
    uint64_t turn = TURN_OF_FIRST_BLOCK + (uint64_t)block->listing_index;
    if (movement->flags & STW_MOVEMENT_DECLINED)
        turn = TURN_OF_DECLINED;
    else if (size > context->tuning.slab_limit)
        turn = TURN_OF_LARGE;
    return turn << STW_TLSF_OFFSET_BITS | (STOW_MAX_REGION_SIZE - size);
}

static uint64_t turn_in(uint64_t key)
{
    return key >> STW_TLSF_OFFSET_BITS;
}

static VkDeviceSize size_in(uint64_t key)
{
    return STOW_MAX_REGION_SIZE - (key & STOW_MAX_REGION_SIZE);
}

/* A thorough step's `max_bytes` is a hard limit. */
static bool is_too_large(const stw_planner *planner, VkDeviceSize size)
{
    return planner->options.thorough && size > planner->options.max_bytes;
}

/* Queues an allocation that lies in an evacuating block. One that is pinned marks its block, even
 * if that was not chosen, so that the next round need not find it out again. */
static void find_evacuee(stow_context *context, stw_planner *planner, stw_shard *shard,
                         uint32_t index)
{
    const stw_record *record = stw_record_at(shard, index);
    stw_list_plan *plan = stw_plan_at(planner, record->block_list);
    if (!plan || plan->round.scan != planner->compaction.scans_begun)
        return;
    const stw_movement *movement = stw_movement_of(shard, index);
    if (record->pending || stw_is_leaving(movement))
        return;
    if (plan->round.packing) {
        stw_queue_for_packing(context, planner, plan, shard, index);
        return;
    }
    const stw_place place = stw_record_place(shard, record);
    const VkDeviceSize size = place.size - record->rounding;
    bool blocks = stw_is_pinned(movement, planner->mover);
    if (!blocks && stw_is_evacuating(place.block)) {
        const stw_candidate evacuee = {key_of(context, movement, place.block, size),
                                       stw_allocation_at(shard, index).id};
        blocks = (stw_is_in_scope(planner, plan) && is_too_large(planner, size)) ||
                 !stw_candidates_push(&plan->evacuees, &context->host, evacuee);
    }
    if (blocks)
        stw_fetch_or(&place.block->blockers, STW_BLOCKER_STAYS);
}

static void scan_for_evacuees(stow_context *context, stw_planner *planner)
{
    stw_compaction *shared = &planner->compaction;
    while (shared->scans_done < shared->scans_wanted) {
        if (shared->scans_begun == shared->scans_done) {
            shared->scans_begun++;
            shared->scan = (stw_scan){0};
            shared->scan_steps = 0;
        }
        shared->scan_steps++;
        if (stw_step_scan(context, planner, &shared->scan, find_evacuee))
            shared->scans_done++;
        if (!planner->options.thorough)
            return;
    }
}

void stw_compaction_step(stow_context *context, stw_planner *planner)
{
    stw_freeze(context);
    tend_rounds(context, planner);
    stw_thaw(context);
    /* Measuring a list drops its cached ranges, which may have emptied blocks. */
    stw_return_dismissed_blocks(context);
    if (stw_is_compacting(planner))
        scan_for_evacuees(context, planner);
    planner->compaction.moving = 0;
    planner->compaction.probing = false;
}

/* ---- Moving ---- */

/* Plans the move of the list's next evacuee. False if the list has none for this step. */
static bool next_in_list(stow_context *context, stw_planner *planner, stw_list_plan *plan,
                         stw_planned *planned)
{
    stw_compaction_round *round = &plan->round;
    if (round->packing)
        return stw_packing_next(context, planner, plan, planned);
    while (plan->evacuees.count) {
        const stw_candidate next = stw_candidates_first(&plan->evacuees);
        const stow_allocation allocation = {next.id};
        const VkDeviceSize size = size_in(next.key);
        const bool was_declined = turn_in(next.key) == TURN_OF_DECLINED;
        if ((planner->compaction.probing && !was_declined) || !stw_step_may_look(planner))
            return false;
        stw_source source;
        const bool wanted =
            stw_read_source(context, planner->mover, allocation, &source) && source.evacuating;
        if (wanted && !stw_step_affords(planner, size))
            return false;

        const VkDeviceSize still_to_move = stw_max(round->bytes_left, size);
        stw_candidates_pop(&plan->evacuees);
        round->bytes_left = still_to_move - size;
        if (!wanted)
            continue;
        const stw_destination_desc destination = {.reason = STOW_MOVE_COMPACTION,
                                                  .types = 1U << source.info.memory_type,
                                                  .growth_hint = still_to_move};
        if (is_too_large(planner, size)) {
            stw_note_blocker(context, allocation, STW_BLOCKER_STAYS);
        } else if (stw_open_move(context, &source, &destination, planned)) {
            planner->compaction.probing = was_declined;
            return true;
        } else {
            stw_note_blocker(context, allocation, STW_BLOCKER_NO_ROOM);
        }
    }
    round->bytes_left = 0;
    round->phase = STW_PHASE_WAITING;
    return false;
}

bool stw_compaction_next(stow_context *context, stw_planner *planner, stw_planned *planned)
{
    stw_compaction *shared = &planner->compaction;
    for (; shared->moving < planner->scope.count; shared->moving++) {
        stw_list_plan *plan = planner->scope.items[shared->moving];
        if (plan->round.phase == STW_PHASE_SCANNING && plan->round.scan <= shared->scans_done)
            plan->round.phase = STW_PHASE_MOVING;
        if (plan->round.phase == STW_PHASE_MOVING && next_in_list(context, planner, plan, planned))
            return true;
        shared->probing = false;
    }
    return false;
}

bool stw_is_compacting(const stw_planner *planner)
{
    for (size_t at = 0; at < planner->scope.count; at++)
        if (planner->scope.items[at]->round.phase != STW_PHASE_IDLE)
            return true;
    return false;
}

void stw_end_forgotten_rounds(stow_context *context, stw_planner *planner)
{
    const uint32_t frame = stw_load(&context->frame);
    stw_freeze(context);
    for (size_t number = 0; number < planner->plans.count; number++) {
        const stw_list_plan *plan = planner->plans.items[number];
        stw_block_list *list = plan ? stw_list_of(context, plan) : NULL;
        if (list && is_evacuated_by(list, planner->mover) &&
            (int32_t)(frame - plan->planned_at) > STW_FORGOTTEN_FRAMES)
            stw_reopen_blocks(context, list);
    }
    stw_thaw(context);
}
