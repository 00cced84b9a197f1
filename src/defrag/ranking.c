#include "defrag/ranking.h"

#include "defrag/census.h"
#include "defrag/step.h"
#include "memory/movement.h"
#include "memory/record.h"

enum {
    /* A need has the rank in its highest bits, then the priority, then the recency of use. */
    RANK_SHIFT = 40,
    PRIORITY_SHIFT = 32
};

static bool is_local(const stw_device *device, uint32_t type)
{
    return stw_type_flags(device, type) & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
}

uint32_t stw_host_types_for(const stow_context *context, const stw_source *source)
{
    const stw_device *device = &context->device;
    uint32_t host_types = 0;
    for (uint32_t left = source->allowed_types; left; left &= left - 1) {
        const uint32_t type = stw_lowest_bit(left);
        if (!is_local(device, type) && stw_type_heap(device, type) != source->heap)
            host_types |= 1U << type;
    }
    return host_types;
}

/* Frames since it was made or touched. Beside kinds that the program touches, one of a kind that it
 * never touches counts as used just now. */
static uint32_t age_of(stow_context *context, const stw_source *source)
{
    const uint32_t touched = stw_load(&context->memory->touched_kinds);
    if (touched && !(touched & source->kind))
        return 0;
    return stw_load(&context->frame) - source->movement.last_used;
}

uint32_t stw_rank_of(stow_context *context, const stw_source *source)
{
    if (stw_load(&context->memory->touched_kinds) &&
        age_of(context, source) >= context->tuning.cold_frames)
        return 0;
    return 1 + (uint32_t)source->movement.priority * (STW_RANKS - 1) / (UINT8_MAX + 1);
}

uint32_t stw_rank_in(stw_candidate candidate)
{
    return (uint32_t)(candidate.key >> RANK_SHIFT);
}

static uint64_t need_of(stow_context *context, const stw_source *source)
{
    return (uint64_t)stw_rank_of(context, source) << RANK_SHIFT |
           (uint64_t)source->movement.priority << PRIORITY_SHIFT |
           (UINT32_MAX - age_of(context, source));
}

/* Whether the place will be given up by a move. Of an open move's two places, the source counts. */
static bool is_left_behind(const stw_movement *movement)
{
    if (movement->flags & STW_MOVEMENT_TRANSIENT)
        return !movement->owner || movement->owner == STW_OWNER_CHECKS;
    return movement->flags & STW_MOVEMENT_MOVING;
}

/* An allocation whose moves are declined time and again keeps its block as surely as a pinned one.
 */
static bool pins_its_block(const stw_planner *planner, const stw_movement *movement,
                           const stw_block *block)
{
    if (stw_is_leaving(movement))
        return false;
    return stw_is_pinned(movement, planner->mover) ||
           (movement->flags & STW_MOVEMENT_DECLINED && block->times_stuck > 1);
}

static void count_pinned_block(stow_context *context, stw_planner *planner, stw_list_plan *plan,
                               const stw_block *block)
{
    stw_map *counted = &planner->eviction.pinned_blocks;
    if (!stw_map_find(counted, block->serial) &&
        stw_map_put(counted, &context->host, block->serial, 1))
        plan->residency.pinned_blocks += block->size;
}

/* Queues a movable allocation in the heap where it belongs: as evicted, or as local. */
static void queue_candidate(stow_context *context, stw_planner *planner, stw_list_plan *plan,
                            const stw_source *source)
{
    if (!is_local(&context->device, source->home_type))
        return;
    const uint32_t home_heap = stw_type_heap(&context->device, source->home_type);
    stw_heap_plan *home = &planner->eviction.heaps[home_heap];
    const stw_candidate candidate = {need_of(context, source), source->info.allocation.id};
    if (home_heap != source->heap) {
        stw_candidates_push(&home->evicted, &context->host,
                            (stw_candidate){~candidate.key, candidate.id});
        return;
    }
    if (!stw_host_types_for(context, source) ||
        !stw_candidates_push(&home->local, &context->host, candidate))
        return;
    home->bytes_of_rank[stw_rank_in(candidate)] += source->footprint;
    if (!stw_rank_in(candidate) && !(source->movement.flags & STW_MOVEMENT_DECLINED))
        plan->residency.cold += source->footprint;
}

static void rank_allocation(stow_context *context, stw_planner *planner, stw_shard *shard,
                            uint32_t index)
{
    const stw_record *record = stw_record_at(shard, index);
    const stw_movement *movement = stw_movement_of(shard, index);
    stw_list_plan *plan = stw_plan_at(planner, record->block_list);
    if ((!plan && !movement) || record->pending)
        return;
    const stw_place place = stw_record_place(shard, record);
    if (movement && is_left_behind(movement)) {
        const uint32_t heap = stw_type_heap(&context->device, place.block->traits.type);
        planner->eviction.heaps[heap].leaving += place.size;
        return;
    }
    if (!plan || !stw_is_being_planned(context, plan))
        return;

    plan->residency.surplus += (int64_t)place.size;
    if (pins_its_block(planner, movement, place.block))
        count_pinned_block(context, planner, plan, place.block);
    if (stw_can_move(movement, planner->mover)) {
        stw_source source = {.info.allocation = stw_allocation_at(shard, index)};
        stw_describe_source(context, &place, movement, &source);
        queue_candidate(context, planner, plan, &source);
    }
}

void stw_ranking_begin(stow_context *context, stw_planner *planner)
{
    stw_eviction *round = &planner->eviction;
    round->scan = (stw_scan){0};
    stw_map_release(&round->pinned_blocks, &context->host);
    for (stw_heap_plan *heap = round->heaps; heap < round->heaps + VK_MAX_MEMORY_HEAPS; heap++) {
        heap->local.count = heap->evicted.count = 0;
        *heap = (stw_heap_plan){.local = heap->local, .evicted = heap->evicted};
    }
    for (size_t number = 0; number < planner->plans.count; number++)
        if (planner->plans.items[number])
            planner->plans.items[number]->residency = (stw_list_residency){0};
}

/* Until now a list's `surplus` has been the sum of its allocations. This adds the slack that lasts,
 * and takes off the blocks that stay in any case: the pinned ones, or the pool's minimum. */
static void settle_surplus(stw_list_plan *plan)
{
    stw_list_residency *found = &plan->residency;
    const VkDeviceSize kept = stw_max(found->pinned_blocks, plan->usage.reserved);
    if (!kept)
        return;
    const VkDeviceSize live = (VkDeviceSize)found->surplus;
    const VkDeviceSize compacted = live + live / 100 * STW_LASTING_SLACK_PERCENT;
    found->surplus = (int64_t)stw_min(compacted, plan->usage.held) - (int64_t)kept;
}

bool stw_ranking_continue(stow_context *context, stw_planner *planner)
{
    if (!stw_step_scan(context, planner, &planner->eviction.scan, rank_allocation))
        return false;
    for (size_t number = 0; number < planner->plans.count; number++)
        if (planner->plans.items[number])
            settle_surplus(planner->plans.items[number]);
    return true;
}
