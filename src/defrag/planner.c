#include "defrag/planner.h"

#include "defrag/census.h"
#include "defrag/compaction.h"
#include "defrag/defrag.h"
#include "defrag/eviction.h"
#include "defrag/levels.h"
#include "defrag/reclaimers.h"
#include "defrag/step.h"

enum {
    FRAMES_PER_SWEEP = 32
};

static void tick(stow_context *context)
{
    stw_levels_tick(context);
    if (stw_load(&context->frame) % FRAMES_PER_SWEEP)
        return;
    for (size_t mover = 0; mover < STW_MOVER_KINDS; mover++) {
        stw_planner *planner = stw_load(&context->defrag->planners[mover]);
        if (planner)
            stw_end_forgotten_rounds(context, planner);
    }
}

stow_result stw_defrag_create(stow_context *context)
{
    context->defrag = stw_alloc(&context->host, sizeof *context->defrag);
    if (!context->defrag)
        return stw_fail_host_memory(&context->host, "the context");
    stw_levels_init(context->defrag);
    context->defrag_tick = tick;
    context->reclaimers[STW_RECLAIM_COMPACTION] = stw_promise_compaction;
    context->reclaimers[STW_RECLAIM_EVICTION] = stw_promise_eviction;
    return STOW_OK;
}

static void destroy_planner(stow_context *context, stw_planner *planner)
{
    const stow_host *host = &context->host;
    stw_release_plans(context, planner);
    stw_candidates_release(&planner->compaction.blocks, host);
    stw_map_release(&planner->eviction.pinned_blocks, host);
    for (size_t heap = 0; heap < VK_MAX_MEMORY_HEAPS; heap++) {
        stw_candidates_release(&planner->eviction.heaps[heap].local, host);
        stw_candidates_release(&planner->eviction.heaps[heap].evicted, host);
    }
    stw_release(host, planner, sizeof *planner);
}

void stw_defrag_destroy(stow_context *context)
{
    if (!context->defrag)
        return;
    for (size_t mover = 0; mover < STW_MOVER_KINDS; mover++) {
        stw_planner *planner = stw_load(&context->defrag->planners[mover]);
        if (planner)
            destroy_planner(context, planner);
    }
    stw_release(&context->host, context->defrag, sizeof *context->defrag);
}

/* NULL if the mover has never had an allocation, or when out of host memory. */
static stw_planner *get_planner(stow_context *context, stw_mover mover)
{
    stw_planner *planner = stw_load(&context->defrag->planners[mover]);
    if (planner || !(stw_load(&context->memory->movers) >> mover & 1))
        return planner;
    stw_planner *made = stw_alloc(&context->host, sizeof *made);
    if (!made)
        return NULL;
    made->mover = mover;
    if (stw_compare_exchange(&context->defrag->planners[mover], &planner, made))
        return made;
    destroy_planner(context, made);
    return planner;
}

/* A thorough run is about compaction alone, since it must come to an end. */
static bool plans_eviction(const stw_planner *planner)
{
    return !planner->options.thorough && !planner->options.stop;
}

stw_planner *stw_planner_begin(stow_context *context, stw_mover mover,
                               const stow_moves_desc *options, bool *busy)
{
    STW_ASSERT(stw_highest_rank_held() < STW_LOCK_ALLOCATOR);
    stw_planner *planner = get_planner(context, mover);
    *busy = planner && stw_exchange(&planner->busy, 1);
    if (!planner || *busy)
        return NULL;
    stw_step_reset(context, planner, options);
    stw_compaction_step(context, planner);
    if (plans_eviction(planner))
        stw_eviction_step(context, planner);
    return planner;
}

bool stw_planner_next(stow_context *context, stw_planner *planner, stw_planned *planned)
{
    STW_ASSERT(stw_load(&planner->busy));
    if (!planner->allowance)
        return false;
    const bool found = (plans_eviction(planner) && stw_eviction_next(context, planner, planned)) ||
                       stw_compaction_next(context, planner, planned);
    if (found)
        stw_step_pay(planner, planned->move.source.size);
    return found;
}

bool stw_planner_end(stw_planner *planner)
{
    const bool more =
        stw_is_compacting(planner) || (plans_eviction(planner) && stw_is_migrating(planner));
    stw_store(&planner->busy, 0);
    return more;
}

stow_result stow_plan_moves(stow_context *context, const stow_moves_desc *desc, stow_move *moves,
                            uint32_t capacity, uint32_t *count)
{
    const stow_moves_desc options = desc ? *desc : (stow_moves_desc){0};
    bool busy;
    stw_planner *planner = stw_planner_begin(context, STW_MOVER_CALLER, &options, &busy);
    *count = 0;
    if (!planner)
        return busy ? STOW_TRY_AGAIN : STOW_OK;
    stw_planned planned;
    while (*count < capacity && stw_planner_next(context, planner, &planned))
        moves[(*count)++] = planned.move;
    const bool more = stw_planner_end(planner);
    return more || *count ? STOW_TRY_AGAIN : STOW_OK;
}
