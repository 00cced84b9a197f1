#include "defrag/planner.h"

#include "defrag/compaction.h"
#include "defrag/defrag.h"
#include "defrag/evacuation.h"
#include "defrag/eviction.h"
#include "memory/shard.h"

enum {
    /* A record that is queued and not in the cache costs 0.1 microseconds. A scan is spread over so
     * many steps, within these bounds. */
    STEPS_PER_SCAN = 16,
    FEWEST_RECORDS_PER_STEP = 4096,
    MOST_RECORDS_PER_STEP = 8192,
    RECORDS_PER_LOCK = 512,
    /* Beyond the moves themselves. */
    LOOKS_PER_STEP = 4096,
    /* A mover that has not planned for this long has its evacuating blocks reopened. */
    FORGOTTEN_FRAMES = 120
};

bool stw_scan_records(stow_context *context, stw_planner *planner, stw_scan *scan,
                      stw_visitor visit)
{
    uint64_t quota = FEWEST_RECORDS_PER_STEP;
    for (uint32_t seen = 0;
         seen < stw_min(quota, MOST_RECORDS_PER_STEP) || planner->options.thorough;) {
        stw_shard *shard = stw_shard_at(context, scan->shard);
        if (!shard)
            return true;
        stw_spinlock_lock(&shard->lock);
        const uint32_t end = stw_table_end(&shard->records);
        quota = stw_max(quota, end / STEPS_PER_SCAN);
        const uint32_t stop = (uint32_t)stw_min(end, scan->record + RECORDS_PER_LOCK);
        for (; scan->record < stop; scan->record++, seen++)
            if (stw_record_at(shard, scan->record)->generation % 2)
                visit(context, planner, shard, scan->record);
        stw_shard_unlock(shard);
        if (stop == end)
            *scan = (stw_scan){.shard = scan->shard + 1};
    }
    return false;
}

static stw_planner *get_planner(stow_context *context, stw_mover mover)
{
    stw_planner *planner = stw_load(&context->defrag->planners[mover]);
    if (planner || !(stw_load(&context->memory->movers) >> mover & 1))
        return planner;
    stw_mutex_lock(&context->memory->registry.lock);
    planner = stw_load(&context->defrag->planners[mover]);
    if (!planner && (planner = stw_alloc(&context->host, sizeof *planner))) {
        planner->mover = mover;
        stw_store(&context->defrag->planners[mover], planner);
    }
    stw_mutex_unlock(&context->memory->registry.lock);
    return planner;
}

/* Only the domains' allocations change their heap. */
static bool plans_residency(const stw_planner *planner)
{
    return !planner->options.only_pool.id && !planner->options.stop;
}

stw_planner *stw_planner_begin(stow_context *context, stw_mover mover,
                               const stow_moves_desc *options, bool *busy)
{
    stw_planner *planner = get_planner(context, mover);
    *busy = planner && stw_exchange(&planner->busy, 1);
    if (!planner || *busy)
        return NULL;
    planner->steps++;
    stw_store(&planner->frame, stw_load(&context->frame));
    planner->options = *options;
    const VkDeviceSize usual =
        options->thorough ? UINT64_MAX : context->tuning.move_bytes_per_frame;
    planner->options.max_bytes = stw_or_default(options->max_bytes, usual);
    planner->allowance = stw_excess(planner->options.max_bytes, planner->debt);
    planner->debt = stw_excess(planner->debt, planner->options.max_bytes);
    planner->looks = LOOKS_PER_STEP;

    stw_compaction_step(context, planner);
    if (plans_residency(planner))
        stw_eviction_step(context, planner);
    return planner;
}

bool stw_planner_next(stow_context *context, stw_planner *planner, stw_planned *planned)
{
    if (!planner->allowance ||
        !((plans_residency(planner) && stw_eviction_next(context, planner, planned)) ||
          stw_compaction_next(context, planner, planned)))
        return false;
    const VkDeviceSize size = planned->move.source.size;
    planner->looks++;
    planner->debt += stw_excess(size, planner->allowance);
    planner->allowance = stw_excess(planner->allowance, size);
    return true;
}

bool stw_planner_end(stw_planner *planner)
{
    stw_compaction *round = &planner->compaction;
    const bool own = round->turn == STW_TURN_OWN;
    const bool more = (own ? round->phase != STW_PHASE_IDLE : round->turn == STW_TURN_AWAITED) ||
                      (plans_residency(planner) && planner->residency.phase != STW_PHASE_IDLE);
    if (own && planner->options.thorough)
        round->thorough_at = more ? planner->steps : 0;
    stw_store(&planner->busy, 0);
    return more;
}

static void abandon_forgotten_rounds(stow_context *context)
{
    for (uint32_t mover = STW_MOVER_CALLER; mover < STW_MOVER_KINDS; mover++) {
        stw_planner *planner = stw_load(&context->defrag->planners[mover]);
        if (planner && stw_load(&context->frame) - stw_load(&planner->frame) > FORGOTTEN_FRAMES)
            stw_abandon_evacuation(context, (stw_mover)mover);
    }
}

stow_result stw_defrag_create(stow_context *context)
{
    context->defrag = stw_alloc(&context->host, sizeof *context->defrag);
    if (!context->defrag)
        return stw_fail_host_memory(&context->host, "the context");
    context->defrag_tick = abandon_forgotten_rounds;
    return STOW_OK;
}

void stw_defrag_destroy(stow_context *context)
{
    if (!context->defrag)
        return;
    for (size_t mover = 0; mover < STW_MOVER_KINDS; mover++) {
        stw_planner *planner = stw_load(&context->defrag->planners[mover]);
        if (!planner)
            continue;
        stw_candidates_release(&planner->compaction.queue, &context->host);
        for (size_t heap = 0; heap < VK_MAX_MEMORY_HEAPS; heap++) {
            stw_candidates_release(&planner->residency.heaps[heap].residents, &context->host);
            stw_candidates_release(&planner->residency.heaps[heap].exiles, &context->host);
        }
        stw_release(&context->host, planner, sizeof *planner);
    }
    stw_release(&context->host, context->defrag, sizeof *context->defrag);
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
    return stw_planner_end(planner) || *count ? STOW_TRY_AGAIN : STOW_OK;
}
