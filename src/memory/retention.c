#include "memory/retention.h"

#include "base/clock.h"

enum {
    /* A purchase within this many lifetimes of a return buys it back. Also the longest that a block
     * is ever kept. */
    LONGEST_MEMORY = 16,
    /* The next demand may be a little larger or later than the last, so both are doubled. */
    MARGIN = 2,
    /* Loading a few levels takes fewer turns than this, and is no reason to raise the peak. */
    TURNS_TO_RAISE_PEAK = 12,
    /* Dedicated memory that is bought back less often than this costs too little to give up. */
    LIFETIMES_PER_DEDICATED_TURN = 2,
    /* Resizing a window a few times takes fewer turns than this. */
    TURNS_TO_STOP_DEDICATING = 8,
    UPKEEPS_PER_LIFETIME = 4
};

stw_moment stw_moment_now(const stow_context *context)
{
    return (stw_moment){context->memory->registry.frame, stw_coarse_now_ms()};
}

/* The time since a moment, in the usual lifetimes of an empty block. The clock counts only from the
 * latest frame. */
static double lifetimes_since(const stow_context *context, stw_moment moment)
{
    const stw_block_registry *registry = &context->memory->registry;
    const uint64_t frames = registry->frame - moment.frame;
    const uint64_t ms = stw_excess(stw_coarse_now_ms(), stw_max(moment.ms, registry->frame_ms));
    const double by_frames = (double)frames / context->tuning.empty_block_frames;
    const double by_clock = (double)ms / context->tuning.empty_block_milliseconds;
    return by_frames > by_clock ? by_frames : by_clock;
}

void stw_recount_surplus(stow_context *context, stw_block_list *block_list)
{
    stw_block_registry *registry = &context->memory->registry;
    const stw_pool *pool = block_list->pool;
    STW_ASSERT_HELD(&registry->lock);
    /* Without one block of a fixed size, each free would cost a driver call. */
    const VkDeviceSize for_pool =
        stw_max(pool->block_size, stw_excess(pool->min_size, block_list->shared_in_use));
    registry->surplus -= block_list->surplus;
    block_list->surplus = stw_excess(block_list->empty, block_list->demand.kept + for_pool);
    registry->surplus += block_list->surplus;
}

static void forget_history(stw_demand *demand)
{
    demand->returned = demand->bought_back = 0;
    demand->turns = 0;
}

static void add_turnover(stw_demand *demand, VkDeviceSize bytes)
{
    demand->turnover = stw_min(demand->turnover + bytes, MARGIN * demand->peak);
}

void stw_note_purchase(stow_context *context, stw_block_list *block_list, VkDeviceSize size)
{
    stw_demand *demand = &block_list->demand;
    const double missing = lifetimes_since(context, demand->idle_since);
    if (missing > LONGEST_MEMORY)
        forget_history(demand);
    const VkDeviceSize again = stw_min(size, demand->returned);
    demand->returned -= again;
    demand->bought_back += again;
    demand->peak = stw_max(demand->peak, block_list->shared_in_use);
    if (!again)
        return;
    add_turnover(demand, again);
    demand->turns += demand->returning;
    demand->returning = false;
    demand->kept = stw_min(demand->kept + MARGIN * again, MARGIN * demand->peak);
    const uint64_t lifetimes = stw_min((uint64_t)(MARGIN * missing) + 1, LONGEST_MEMORY);
    /* Buying everything back once may be just the next level. More than that is a cycle. */
    if (demand->bought_back > demand->peak + demand->peak / 2)
        demand->lifetimes = (uint32_t)stw_max(demand->lifetimes, lifetimes);
    stw_recount_surplus(context, block_list);
}

void stw_note_reuse(stw_block_list *block_list, VkDeviceSize size)
{
    stw_demand *demand = &block_list->demand;
    demand->peak = stw_max(demand->peak, block_list->shared_in_use);
    add_turnover(demand, size);
}

static bool is_kept(const stw_block *block)
{
    return block->block_list->empty <= block->block_list->demand.kept;
}

void stw_note_return(stow_context *context, const stw_block *block)
{
    stw_demand *demand = &block->block_list->demand;
    /* Compaction has paid to be rid of this block, so what was learned is outdated. */
    if (block->evacuated) {
        *demand = (stw_demand){0};
        return;
    }
    if (stw_block_has_aged(context, block)) {
        demand->turnover = stw_excess(demand->turnover, MARGIN * block->size);
        if (is_kept(block))
            demand->kept = stw_excess(demand->kept, MARGIN * block->size);
    }
    if (lifetimes_since(context, demand->idle_since) > LONGEST_MEMORY)
        forget_history(demand);
    if (!demand->kept)
        demand->lifetimes = 0;
    demand->returned += block->size;
    demand->returning = true;
    demand->idle_since = block->empty_since;
}

static stw_dedicated_demand *recent_dedicated_demand(const stow_context *context,
                                                     stw_block_list *block_list)
{
    stw_dedicated_demand *demand = &block_list->dedicated_demand;
    if (lifetimes_since(context, demand->latest) > LIFETIMES_PER_DEDICATED_TURN)
        *demand = (stw_dedicated_demand){0};
    return demand;
}

void stw_note_dedicated_return(stow_context *context, stw_block_list *block_list)
{
    stw_dedicated_demand *demand = recent_dedicated_demand(context, block_list);
    demand->returning = true;
    demand->latest = stw_moment_now(context);
}

bool stw_dedication_churns(stow_context *context, stw_block_list *block_list)
{
    stw_dedicated_demand *demand = recent_dedicated_demand(context, block_list);
    demand->turns += demand->returning;
    demand->returning = false;
    if (demand->turns < TURNS_TO_STOP_DEDICATING)
        return false;
    demand->latest = stw_moment_now(context);
    return true;
}

bool stw_block_list_churns(const stw_block_list *block_list)
{
    return block_list->demand.turnover > block_list->demand.peak;
}

bool stw_block_is_awaited(const stw_block *block)
{
    return block->block_list->demand.turns >= TURNS_TO_RAISE_PEAK && is_kept(block);
}

bool stw_block_has_aged(const stow_context *context, const stw_block *block)
{
    if (block->evacuated)
        return true;
    const uint32_t lifetimes = is_kept(block) ? block->block_list->demand.lifetimes : 0;
    return lifetimes_since(context, block->empty_since) >= stw_or_default32(lifetimes, 1);
}

bool stw_block_is_over_idle_cap(const stow_context *context, const stw_block *block)
{
    const stw_block_registry *registry = &context->memory->registry;
    return !registry->frame && block->block_list->surplus &&
           registry->surplus > context->tuning.empty_block_cap;
}

void stw_schedule_ageing(stow_context *context)
{
    const uint64_t pause_ms = context->tuning.empty_block_milliseconds / UPKEEPS_PER_LIFETIME;
    if (!stw_load(&context->memory->upkeep_due_ms))
        stw_store(&context->memory->upkeep_due_ms, stw_coarse_now_ms() + pause_ms);
}
