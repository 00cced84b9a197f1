#include "defrag/step.h"

#include "memory/shard.h"

enum {
    /* A record that is queued and not in the cache costs 0.1 microseconds. A scan is spread over so
     * many steps, within these bounds. */
    STEPS_PER_SCAN = 16,
    FEWEST_RECORDS_PER_STEP = 4096,
    MOST_RECORDS_PER_STEP = 8192,
    RECORDS_PER_LOCK = 512,
    /* Candidates that a step may pass over, beyond those that it moves. */
    LOOKS_PER_STEP = 4096
};

void stw_step_reset(const stow_context *context, stw_planner *planner,
                    const stow_moves_desc *options)
{
    planner->options = *options;
    if (!options->max_bytes)
        planner->options.max_bytes =
            options->thorough ? UINT64_MAX : context->tuning.move_bytes_per_frame;
    planner->allowance = stw_excess(planner->options.max_bytes, planner->debt);
    planner->debt = stw_excess(planner->debt, planner->options.max_bytes);
    planner->looks = LOOKS_PER_STEP;
    planner->next_assigned = 0;
}

void stw_step_pay(stw_planner *planner, VkDeviceSize size)
{
    STW_ASSERT(stw_step_affords(planner, size));
    planner->debt += stw_excess(size, planner->allowance);
    planner->allowance = stw_excess(planner->allowance, size);
    planner->looks++;
}

bool stw_step_may_look(stw_planner *planner)
{
    if (!planner->looks)
        return planner->options.thorough;
    planner->looks--;
    return true;
}

bool stw_step_scan(stow_context *context, stw_planner *planner, stw_scan *scan, stw_visitor visit)
{
    uint64_t share = FEWEST_RECORDS_PER_STEP;
    for (uint64_t seen = 0; seen < share || planner->options.thorough;) {
        stw_shard *shard = stw_shard_at(context, scan->shard);
        if (!shard)
            return true;
        stw_spinlock_lock(&shard->lock);
        const uint32_t end = stw_table_end(&shard->records);
        share = stw_min(stw_max(share, end / STEPS_PER_SCAN), MOST_RECORDS_PER_STEP);
        const uint32_t stop = (uint32_t)stw_min(end, scan->record + RECORDS_PER_LOCK);
        for (; scan->record < stop; scan->record++, seen++)
            if (stw_record_is_live(stw_record_at(shard, scan->record)))
                visit(context, planner, shard, scan->record);
        stw_shard_unlock(shard);
        if (stop == end)
            *scan = (stw_scan){.shard = scan->shard + 1};
    }
    return false;
}
