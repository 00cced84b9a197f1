#include "defrag/selection.h"

#include "defrag/census.h"
#include "memory/evacuation.h"

enum {
    /* A stuck block is left for this many steps, and twice as long each further time. */
    FIRST_BACKOFF = 32,
    MOST_DOUBLINGS = 6,
    /* A block is traded for a smaller one if at least this part of it is free. */
    TRADE_DIVISOR = 4,
    OCCUPANCY_SCALE = 1 << 16
};

typedef struct effort_rule {
    /* The slack to leave, in percent of what is live, since the last holes take the most moves. */
    uint32_t spare_percent;
    /* A block that is fuller than this costs too much to move for what it gives back. */
    uint32_t fullest_percent;
} effort_rule;

static const effort_rule effort_rules[STW_EFFORT_COUNT] = {
    [STW_EFFORT_ROUTINE] = {.spare_percent = 2, .fullest_percent = 88},
    [STW_EFFORT_URGENT] = {.spare_percent = 2, .fullest_percent = 100},
    [STW_EFFORT_DEMANDED] = {.spare_percent = 0, .fullest_percent = 100},
    [STW_EFFORT_THOROUGH] = {.spare_percent = 0, .fullest_percent = 96},
};

/* Where only room was lacking, more slack in the list ends the wait early. */
static void back_off(const stow_context *context, const stw_list_plan *plan, stw_block *block,
                     uint8_t blockers)
{
    block->stuck_until = plan->steps + ((uint64_t)FIRST_BACKOFF << block->times_stuck);
    block->times_stuck = (uint8_t)stw_min(block->times_stuck + 1U, MOST_DOUBLINGS);
    block->stuck_below_slack = UINT64_MAX;
    if (blockers == STW_BLOCKER_NO_ROOM)
        block->stuck_below_slack = plan->usage.slack + stw_notable_change(context, plan->usage);
}

static bool is_stuck(const stw_planner *planner, const stw_list_plan *plan, const stw_block *block)
{
    /* A thorough run tries each block only once, so that it ends. */
    if (planner->options.thorough)
        return block->stuck_until != 0;
    return plan->steps < block->stuck_until && plan->usage.slack < block->stuck_below_slack;
}

/* Queues the blocks that are not stuck, sparsest first, and returns the free space in all blocks.
 */
static VkDeviceSize sort_blocks(stow_context *context, stw_planner *planner,
                                const stw_list_plan *plan, uint64_t *next_retry)
{
    stw_block_list *list = stw_list_of(context, plan);
    VkDeviceSize free_space = 0;
    stw_block_cursor cursor = {0};
    stw_measure_blocks(context, list);
    for (stw_block *block; (block = stw_next_shared_block(list, &cursor));) {
        free_space += block->size - block->live_bytes;
        const uint8_t blockers = stw_exchange(&block->blockers, 0);
        if (blockers && !is_stuck(planner, plan, block))
            back_off(context, plan, block, blockers);
        const uint64_t occupancy = block->live_bytes * OCCUPANCY_SCALE / block->size;
        if (is_stuck(planner, plan, block))
            *next_retry = stw_min(*next_retry, block->stuck_until);
        else
            stw_candidates_push(&planner->compaction.blocks, &context->host,
                                (stw_candidate){occupancy, (uintptr_t)block});
    }
    return free_space;
}

/* Whether the block's contents have somewhere to go, given `room` of free space in all blocks. */
static bool can_be_emptied(const stow_context *context, const stw_block *block, VkDeviceSize room)
{
    if (block->size <= room)
        return true;
    /* A block with enough free space is worth trading for a smaller new one. */
    const VkDeviceSize free_space = block->size - block->live_bytes;
    return !block->block_list->pool->block_size && free_space >= block->size / TRADE_DIVISOR &&
           free_space > context->tuning.min_block_size && free_space / 2 <= room;
}

stw_selection stw_select_blocks(stow_context *context, stw_planner *planner, stw_list_plan *plan,
                                stw_effort effort, VkDeviceSize batch)
{
    const effort_rule *rule = &effort_rules[effort];
    stw_candidates *blocks = &planner->compaction.blocks;
    stw_selection chosen = {.next_retry = UINT64_MAX};
    const VkDeviceSize free_space = sort_blocks(context, planner, plan, &chosen.next_retry);
    const VkDeviceSize room = stw_excess(free_space, plan->usage.live / 100 * rule->spare_percent);
    const VkDeviceSize enough = effort == STW_EFFORT_DEMANDED ? plan->demand : UINT64_MAX;

    VkDeviceSize gain = 0;
    for (uint32_t place = 0; blocks->count && gain < enough; stw_candidates_pop(blocks)) {
        stw_block *block = (stw_block *)(uintptr_t)stw_candidates_first(blocks).id;
        if (block->live_bytes * 100 > block->size * rule->fullest_percent)
            break;
        if (!can_be_emptied(context, block, stw_excess(room, gain)) ||
            gain + block->size > plan->usage.returnable)
            continue;
        chosen.cut_short = chosen.bytes >= batch;
        if (chosen.cut_short || !stw_begin_evacuation(context, block))
            break;
        block->listing_index = place++;
        gain += block->size;
        chosen.bytes += block->live_bytes;
    }
    blocks->count = 0;
    return chosen;
}

bool stw_reopen_stuck_blocks(stow_context *context, const stw_list_plan *plan, bool all)
{
    stw_block_list *list = stw_list_of(context, plan);
    bool any = false;
    stw_block_cursor cursor = {0};
    for (stw_block *block; (block = stw_next_shared_block(list, &cursor));) {
        if (!stw_is_evacuating(block) || !(all || stw_load(&block->blockers)))
            continue;
        stw_reopen(context, block);
        back_off(context, plan, block, stw_exchange(&block->blockers, 0));
        any = true;
    }
    return any;
}

void stw_reopen_blocks(stow_context *context, stw_block_list *list)
{
    stw_block_cursor cursor = {0};
    for (stw_block *block; (block = stw_next_shared_block(list, &cursor));)
        if (stw_is_evacuating(block))
            stw_reopen(context, block);
}

void stw_forget_stuck_blocks(stw_block_list *list)
{
    stw_block_cursor cursor = {0};
    for (stw_block *block; (block = stw_next_shared_block(list, &cursor));) {
        block->stuck_until = 0;
        if (!stw_is_evacuating(block))
            stw_store(&block->blockers, 0);
    }
}
