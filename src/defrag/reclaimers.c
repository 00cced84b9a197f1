#include "defrag/reclaimers.h"

#include "defrag/census.h"
#include "memory/registry.h"
#include "memory/shard.h"

/* The lists are measured afresh, since the evict callback may have freed something just now. */
static VkDeviceSize promise_slack(stow_context *context, stw_planner *planner,
                                  const stw_account *account, VkDeviceSize lacking)
{
    VkDeviceSize promised = 0;
    stw_freeze(context);
    stw_mutex_lock(&context->memory->registry.lock);
    for (size_t number = 0; number < planner->plans.count && promised < lacking; number++) {
        stw_list_plan *plan = planner->plans.items[number];
        stw_block_list *list = plan ? stw_list_of(context, plan) : NULL;
        if (!list || !stw_is_being_planned(context, plan) ||
            !stw_block_list_is_in(context, list, account))
            continue;
        const stw_list_usage usage = stw_measure_list(context, list);
        if (stw_is_resting(context, plan, STW_EFFORT_DEMANDED, usage))
            continue;
        /* Moves that are under way take up slack until their old places are freed. */
        const VkDeviceSize slack = stw_max(usage.slack, stw_load(&list->evacuating_bytes));
        const VkDeviceSize share = stw_min(slack, lacking - promised);
        plan->demand = stw_max(plan->demand, share);
        promised += share;
    }
    stw_mutex_unlock(&context->memory->registry.lock);
    stw_thaw(context);
    return promised;
}

stw_reclaimed stw_promise_compaction(stow_context *context, const stw_account *account,
                                     VkDeviceSize lacking)
{
    stw_reclaimed answer = {0};
    /* Categories count the sizes asked for, which compaction does not change. */
    if (account->kind == STW_ACCOUNT_CATEGORY || account->kind == STW_ACCOUNT_OBJECTS)
        return answer;
    for (size_t mover = 0; mover < STW_MOVER_KINDS && answer.promised < lacking; mover++) {
        stw_planner *planner = stw_load(&context->defrag->planners[mover]);
        if (planner)
            answer.promised += promise_slack(context, planner, account, lacking - answer.promised);
    }
    return answer;
}

static VkDeviceSize promise_cold(stow_context *context, stw_planner *planner, size_t heap,
                                 VkDeviceSize lacking)
{
    if (stw_load(&context->frame) - stw_load(&planner->census_frame) > STW_FORGOTTEN_FRAMES)
        return 0;
    stw_eviction *round = &planner->eviction;
    const VkDeviceSize promised = stw_min(stw_load(&round->cold[heap]), lacking);
    uint64_t demand = stw_load(&round->demand[heap]);
    while (demand < promised && !stw_compare_exchange(&round->demand[heap], &demand, promised)) {
    }
    return promised;
}

stw_reclaimed stw_promise_eviction(stow_context *context, const stw_account *account,
                                   VkDeviceSize lacking)
{
    stw_reclaimed answer = {0};
    /* The other accounts count an allocation in whichever heap it is. */
    if (account->kind != STW_ACCOUNT_HEAP)
        return answer;
    for (size_t mover = 0; mover < STW_MOVER_KINDS; mover++) {
        stw_planner *planner = stw_load(&context->defrag->planners[mover]);
        if (planner)
            answer.promised +=
                promise_cold(context, planner, (size_t)account->number, lacking - answer.promised);
    }
    return answer;
}
