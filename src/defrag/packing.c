#include "defrag/packing.h"

#include "defrag/census.h"
#include "defrag/step.h"
#include "memory/evacuation.h"
#include "memory/movement.h"
#include "memory/placement.h"
#include "memory/record.h"

enum {
    /* Ends a run in a pool that keeps changing. */
    MOST_ROUNDS = 16
};

void stw_tend_packing(stow_context *context, stw_planner *planner, stw_list_plan *plan)
{
    stw_block_list *list = stw_list_of(context, plan);
    stw_compaction_round *round = &plan->round;
    stw_thorough_run *run = &plan->thorough;
    if (round->phase == STW_PHASE_WAITING) {
        run->packing_rounds++;
        run->packed = !round->bytes_chosen;
        *round = (stw_compaction_round){0};
        stw_candidates_release(&plan->evacuees, &context->host);
    }
    if (!round->packing) {
        if (!planner->options.thorough || !list->pool->fixed_blocks || run->packed ||
            run->packing_rounds >= MOST_ROUNDS)
            return;
        planner->compaction.scans_wanted = planner->compaction.scans_begun + 1;
        *round = (stw_compaction_round){.phase = STW_PHASE_SCANNING,
                                        .effort = STW_EFFORT_THOROUGH,
                                        .scan = planner->compaction.scans_wanted,
                                        .packing = true};
    }
    /* Measuring turns cached ranges into holes. */
    stw_measure_blocks(context, list);
    stw_sort_holes(list);
}

void stw_queue_for_packing(stow_context *context, const stw_planner *planner, stw_list_plan *plan,
                           stw_shard *shard, uint32_t index)
{
    const stw_movement *movement = stw_movement_of(shard, index);
    /* What the caller has declined is offered only in a run's first round. */
    if (!stw_can_move(movement, planner->mover) ||
        (movement->flags & STW_MOVEMENT_DECLINED && plan->thorough.packing_rounds))
        return;
    const stw_place place = stw_record_place(shard, stw_record_at(shard, index));
    const stw_candidate candidate = {UINT64_MAX - stw_position_of(&place).address,
                                     stw_allocation_at(shard, index).id};
    stw_candidates_push(&plan->evacuees, &context->host, candidate);
}

bool stw_packing_next(stow_context *context, stw_planner *planner, stw_list_plan *plan,
                      stw_planned *planned)
{
    while (plan->evacuees.count) {
        const stow_allocation allocation = {stw_candidates_first(&plan->evacuees).id};
        stw_source source;
        const bool wanted = stw_read_source(context, planner->mover, allocation, &source) &&
                            source.info.size <= planner->options.max_bytes;
        if (!stw_step_may_look(planner) || (wanted && !stw_step_affords(planner, source.info.size)))
            return false;
        stw_candidates_pop(&plan->evacuees);
        if (!wanted)
            continue;
        const stw_destination_desc destination = {.reason = STOW_MOVE_COMPACTION,
                                                  .types = 1U << source.info.memory_type,
                                                  .packing = true};
        if (stw_open_move(context, &source, &destination, planned)) {
            plan->round.bytes_chosen += source.info.size;
            return true;
        }
    }
    plan->round.phase = STW_PHASE_WAITING;
    return false;
}
