#include "defrag/census.h"

#include "memory/pool.h"
#include "memory/shard.h"

stw_list_usage stw_measure_list(stow_context *context, const stw_block_list *list)
{
    STW_ASSERT_HELD(&context->memory->registry.lock);
    stw_list_usage usage = {
        .held = list->shared_in_use + list->dedicated_held,
        .reserved = stw_min(list->shared_in_use + list->empty, list->pool->min_size),
        .returnable = stw_excess(list->pool->shared_held, list->pool->min_size)};
    const stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        const stw_shard_bins *bins = stw_shard_find_bins(shard, list->number);
        if (bins)
            usage.live += bins->stats.live + bins->stats.rounding;
    }
    usage.slack = stw_min(stw_excess(usage.held, usage.live), usage.returnable);
    return usage;
}

stw_block_list *stw_list_of(const stow_context *context, const stw_list_plan *plan)
{
    stw_block_list *list = context->memory->block_lists.items[plan->number];
    return list && list->pool->handle.id == plan->pool.id ? list : NULL;
}

bool stw_is_in_scope(const stw_planner *planner, const stw_list_plan *plan)
{
    if (planner->options.only_pool.id)
        return plan->pool.id == planner->options.only_pool.id;
    return !planner->options.only_domains || !plan->pool.id;
}

bool stw_is_being_planned(stow_context *context, const stw_list_plan *plan)
{
    return plan->ongoing && stw_load(&context->frame) - plan->planned_at <= STW_FORGOTTEN_FRAMES;
}

VkDeviceSize stw_notable_change(const stow_context *context, stw_list_usage usage)
{
    return stw_max(usage.live / 64, context->tuning.min_block_size / 2);
}

bool stw_is_resting(const stow_context *context, const stw_list_plan *plan, stw_effort effort,
                    stw_list_usage usage)
{
    /* While a request waits, each byte of new slack has cost the program something that it had. */
    const VkDeviceSize growth = effort == STW_EFFORT_DEMANDED ? context->tuning.min_block_size / 2
                                                              : stw_notable_change(context, usage);
    const stw_rest *rest = &plan->rests[effort];
    return plan->steps < rest->until && usage.slack <= rest->slack + growth;
}

VkDeviceSize stw_compactable_in(const stow_context *context, const stw_list_plan *plan)
{
    if (stw_is_resting(context, plan, STW_EFFORT_URGENT, plan->usage))
        return 0;
    return stw_excess(plan->usage.slack, plan->usage.live / 100 * STW_LASTING_SLACK_PERCENT);
}

static void release_plan(stow_context *context, stw_planner *planner, size_t number)
{
    stw_list_plan *plan = planner->plans.items[number];
    if (!plan)
        return;
    stw_candidates_release(&plan->evacuees, &context->host);
    stw_candidates_release(&plan->assigned, &context->host);
    stw_release(&context->host, plan, sizeof *plan);
    planner->plans.items[number] = NULL;
}

void stw_release_plans(stow_context *context, stw_planner *planner)
{
    for (size_t number = 0; number < planner->plans.count; number++)
        release_plan(context, planner, number);
    stw_array_release(&context->host, &planner->plans);
    stw_array_release(&context->host, &planner->scope);
}

/* Finds or makes the plan of the list with this number, and measures the list. NULL if there is no
 * such list, if it is not the mover's, or when out of host memory. */
static stw_list_plan *refresh_plan(stow_context *context, stw_planner *planner, size_t number)
{
    stw_block_list *list = context->memory->block_lists.items[number];
    stw_list_plan **slot = &planner->plans.items[number];
    if (*slot && !stw_list_of(context, *slot))
        release_plan(context, planner, number);
    if (!list || !(stw_load(&list->movers) >> planner->mover & 1))
        return NULL;
    if (!*slot) {
        *slot = stw_alloc(&context->host, sizeof **slot);
        if (!*slot)
            return NULL;
        (*slot)->number = list->number;
        (*slot)->pool = list->pool->handle;
        (*slot)->heap = stw_type_heap(&context->device, list->traits.type);
    }

    stw_list_plan *plan = *slot;
    plan->usage = stw_measure_list(context, list);
    for (size_t effort = 0; effort < STW_EFFORT_COUNT; effort++)
        plan->rests[effort].slack = stw_min(plan->rests[effort].slack, plan->usage.slack);
    return plan;
}

static uint32_t home_heap_of(const stow_context *context, const stw_pool *pool)
{
    const uint32_t allowed = stw_allowed_types(&pool->ranking, pool->type_bits);
    return stw_type_heap(&context->device,
                         allowed ? stw_best_type(&pool->ranking, allowed) : pool->ranking.order[0]);
}

static void count_plan(stow_context *context, const stw_list_plan *plan, stw_census *census)
{
    if (!stw_is_being_planned(context, plan))
        return;
    census->live += plan->usage.live;
    if (!stw_is_resting(context, plan, STW_EFFORT_ROUTINE, plan->usage))
        census->slack += plan->usage.slack;
    census->compactable[plan->heap] += stw_compactable_in(context, plan);
    if (plan->usage.live && plan->heap != home_heap_of(context, stw_list_of(context, plan)->pool))
        census->any_evicted = true;
}

static void enter_scope(stow_context *context, stw_planner *planner, stw_list_plan *plan,
                        stw_census *sums)
{
    if (!stw_array_push(&context->host, &planner->scope, plan))
        return;
    plan->steps++;
    plan->planned_at = stw_load(&context->frame);
    if (!planner->options.thorough)
        plan->ongoing = !planner->options.stop;
    count_plan(context, plan, sums);
}

static void survey_all_lists(stow_context *context, stw_planner *planner, stw_census *sums)
{
    planner->census = (stw_census){0};
    stw_store(&planner->census_frame, stw_load(&context->frame));
    for (size_t number = 0; number < planner->plans.count; number++) {
        stw_list_plan *plan = refresh_plan(context, planner, number);
        if (!plan)
            continue;
        if (stw_is_in_scope(planner, plan))
            enter_scope(context, planner, plan, sums);
        count_plan(context, plan, &planner->census);
    }
}

static void survey_chosen_pool(stow_context *context, stw_planner *planner, stw_census *sums)
{
    const stw_pool *pool = stw_pool_find(context, planner->options.only_pool);
    for (uint32_t type = 0; pool && type < context->device.memory.memoryTypeCount; type++) {
        /* A custom pool has one list for each type. */
        stw_list_plan *plan = refresh_plan(context, planner, stw_block_list_number(pool, type, 0));
        if (plan)
            enter_scope(context, planner, plan, sums);
    }
}

stw_census stw_take_census(stow_context *context, stw_planner *planner)
{
    stw_census sums = {0};
    const size_t lists = context->memory->block_lists.count;
    planner->scope.count = 0;
    if (!lists || !stw_array_reserve(&context->host, &planner->plans, lists - planner->plans.count))
        return sums;
    planner->plans.count = lists;

    /* Of a frame's steps for single pools, only the first looks at the others. */
    stw_mutex_lock(&context->memory->registry.lock);
    if (planner->options.only_pool.id &&
        stw_load(&planner->census_frame) == stw_load(&context->frame))
        survey_chosen_pool(context, planner, &sums);
    else
        survey_all_lists(context, planner, &sums);
    stw_mutex_unlock(&context->memory->registry.lock);
    return sums;
}
