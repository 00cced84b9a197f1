#include "memory/block.h"
#include "memory/lane.h"
#include "memory/pool.h"

#include <stowage/moves.h>

static void stop_everything(stow_context *context)
{
    stw_freeze(context);
    stw_mutex_lock(&context->ledger.lock);
}

static void resume(stow_context *context)
{
    stw_mutex_unlock(&context->ledger.lock);
    stw_thaw(context);
}

static void add_tally(stow_usage *usage, const stw_tally *tally)
{
    usage->allocations += tally->allocations;
    usage->live += tally->live;
    usage->rounding += tally->rounding;
}

static void add_usage(stow_usage *sum, const stow_usage *part)
{
    sum->allocations += part->allocations;
    sum->live += part->live;
    sum->rounding += part->rounding;
    sum->blocks += part->blocks;
    sum->slack += part->slack;
    sum->held += part->held;
    sum->padding += part->padding;
}

static stow_usage usage_of_store(stow_context *context, const stw_store *store)
{
    stow_usage usage = {.blocks = store->holding.blocks,
                        .held = store->holding.held,
                        .padding = store->holding.padding};
    const stw_lane *lane;
    for (uint32_t number = 0; (lane = stw_lane_at(context, number)); number++) {
        const stw_shelf *shelf = stw_lane_find_shelf(lane, store->number);
        if (shelf)
            add_tally(&usage, &shelf->tally);
    }
    usage.slack = usage.held - usage.live - usage.rounding;
    return usage;
}

static void read_categories(stow_context *context, stow_stats *stats)
{
    const stw_lane *lane;
    for (uint32_t number = 0; (lane = stw_lane_at(context, number)); number++) {
        stats->fallbacks += lane->fallbacks;
        for (uint32_t category = 0; category < STOW_MAX_CATEGORIES; category++)
            add_tally(&stats->categories[category], &lane->categories[category]);
    }
    stow_usage rest = {.allocations = stats->total.allocations,
                       .live = stats->total.live,
                       .rounding = stats->total.rounding};
    for (uint32_t category = 1; category < STOW_MAX_CATEGORIES; category++) {
        rest.allocations -= stats->categories[category].allocations;
        rest.live -= stats->categories[category].live;
        rest.rounding -= stats->categories[category].rounding;
    }
    stats->categories[0] = rest;
    for (uint32_t category = 0; category < STOW_MAX_CATEGORIES; category++) {
        stow_usage *usage = &stats->categories[category];
        usage->held = usage->live + usage->rounding;
        usage->blocks = context->ledger.dedicated_by_category[category].blocks;
        usage->padding = context->ledger.dedicated_by_category[category].padding;
    }
}

void stow_get_stats(stow_context *context, stow_stats *stats)
{
    const stw_device *device = &context->device;
    const stw_ledger *ledger = &context->ledger;
    memset(stats, 0, sizeof *stats);
    stats->heap_count = device->memory.memoryHeapCount;
    stats->type_count = device->memory.memoryTypeCount;
    stats->rounding_unit = context->tuning.rounding_unit;
    stats->block_limit = device->limits.maxMemoryAllocationCount;
    stats->moves = stw_load(&context->moves);
    stats->compacted_bytes = stw_load(&context->moved_bytes[STOW_MOVE_COMPACTION]);
    stats->evicted_bytes = stw_load(&context->moved_bytes[STOW_MOVE_EVICTION]);
    stats->promoted_bytes = stw_load(&context->moved_bytes[STOW_MOVE_PROMOTION]);
    stw_mutex_lock(&context->category_caps.lock);
    memcpy(stats->category_caps, context->category_caps.caps, sizeof stats->category_caps);
    stw_mutex_unlock(&context->category_caps.lock);

    stop_everything(context);
    for (size_t number = 0; number < context->stores.count; number++) {
        const stw_store *store = context->stores.items[number];
        if (!store)
            continue;
        const stow_usage usage = usage_of_store(context, store);
        add_usage(&stats->total, &usage);
        add_usage(&stats->types[store->traits.type], &usage);
        add_usage(&stats->heaps[stw_type_heap(device, store->traits.type)], &usage);
        add_usage(&stats->domains[store->pool->ranking.domain], &usage);
    }
    read_categories(context, stats);
    for (uint32_t at = 0; at < stats->heap_count; at++) {
        const stw_heap *heap = &ledger->heaps[at];
        stats->budgets[at] = (stow_heap_budget){
            .budget = stw_min(heap->budget, stw_or_default(heap->cap, UINT64_MAX)),
            .usage = heap->charged + heap->foreign,
            .cap = heap->cap,
            .high_pressure = heap->high_pressure};
    }
    memcpy(stats->domain_caps, ledger->domain_caps, sizeof stats->domain_caps);
    stats->empty_block_bytes = ledger->empty;
    stats->peak_held = ledger->peak_held;
    stats->blocks_taken = ledger->blocks_taken;
    stats->blocks_returned = ledger->blocks_returned;
    resume(context);
}

stow_result stow_pool_get_usage(stow_context *context, stow_pool pool, stow_usage *usage)
{
    *usage = (stow_usage){0};
    stop_everything(context);
    stw_pool *found = stw_pool_find(context, pool);
    for (uint32_t type = 0; found && type < VK_MAX_MEMORY_TYPES; type++) {
        if (found->stores[type][0]) {
            const stow_usage part =
                usage_of_store(context, context->stores.items[found->stores[type][0]]);
            add_usage(usage, &part);
        }
    }
    /* What the checks still hold is no longer the caller's, and counts as its margins do. */
    if (found) {
        usage->allocations -= stw_load(&found->reissued);
        usage->live -= stw_load(&found->reissued_bytes);
        usage->rounding += stw_load(&found->reissued_bytes);
    }
    resume(context);
    return found ? STOW_OK : stw_fail_stale_pool(context, pool);
}

/* Counts each of the block's ranges as one allocation, slabs too. */
static stow_block_info describe_block(stw_block *block)
{
    stow_block_info info = {.memory = block->memory,
                            .size = block->size,
                            .memory_type = block->traits.type,
                            .domain = block->store->pool->ranking.domain,
                            .pool = block->store->pool->handle,
                            .dedicated = block->dedicated};
    if (!block->region)
        return info;
    const stw_tlsf *tlsf = &stw_load(&block->store->arenas[block->arena])->tlsf;
    const stw_tlsf_region *region = stw_tlsf_region_at(tlsf, block->region);
    info.used = region->used;
    info.draining = region->access != STW_TLSF_OPEN && !block->dedicated;
    for (uint32_t at = region->first_node; at; at = stw_tlsf_node_at(tlsf, at)->after)
        info.allocations += stw_tlsf_node_at(tlsf, at)->previous_hole == STW_TLSF_IN_USE;
    return info;
}

static void count_slots(const stw_lane *lane, stow_block_info *blocks, uint32_t capacity)
{
    for (uint32_t index = 1; index < stw_table_end(&lane->slabs); index++) {
        const stw_slab *slab = stw_slab_at(&lane->slabs, index);
        const stw_block *block = slab->owner;
        if (!slab->slot_count || block->census_index >= capacity)
            continue;
        const uint32_t free_slots = stw_count_bits(slab->free_slots);
        blocks[block->census_index].allocations += slab->slot_count - free_slots - 1;
        blocks[block->census_index].used -= (uint64_t)free_slots * slab->slot_size;
    }
}

static void discount_cached(const stw_shelf *shelf, stow_block_info *blocks, uint32_t capacity)
{
    for (size_t size_class = 0; shelf && size_class < STW_CACHE_CLASSES; size_class++) {
        for (const stw_cached *range = shelf->cached[size_class]; range; range = range->next) {
            if (range->block->census_index < capacity) {
                blocks[range->block->census_index].allocations--;
                blocks[range->block->census_index].used -= range->size;
            }
        }
    }
}

uint32_t stow_get_blocks(stow_context *context, stow_block_info *blocks, uint32_t capacity)
{
    uint32_t count = 0;
    stop_everything(context);
    const stw_link *lists[] = {&context->ledger.used_blocks, &context->ledger.empty_blocks};
    for (size_t list = 0; list < STW_COUNT_OF(lists); list++) {
        for (stw_link *link = lists[list]->next; link != lists[list]; link = link->next) {
            stw_block *block = STW_OWNER_OF(link, stw_block, link);
            block->census_index = count++;
            if (block->census_index < capacity)
                blocks[block->census_index] = describe_block(block);
        }
    }
    const stw_lane *lane;
    for (uint32_t number = 0; capacity && (lane = stw_lane_at(context, number)); number++) {
        count_slots(lane, blocks, capacity);
        for (size_t store = 0; store < lane->shelves.count; store++)
            discount_cached(lane->shelves.items[store], blocks, capacity);
    }
    resume(context);
    return count;
}
