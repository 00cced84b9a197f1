#include "memory/pool.h"
#include "memory/record.h"

#include <stowage/moves.h>

static void stop_everything(stow_context *context)
{
    stw_freeze(context);
    stw_mutex_lock(&context->memory->registry.lock);
}

static void resume(stow_context *context)
{
    stw_mutex_unlock(&context->memory->registry.lock);
    stw_thaw(context);
}

/* What the checks still hold is no longer the caller's, and counts as its margins do. */
static void add_counts(stow_usage *usage, const stw_allocation_stats *counts,
                       const stw_allocation_stats *reissued)
{
    usage->allocations += counts->allocations - reissued->allocations;
    usage->live += counts->live - reissued->live;
    usage->rounding += counts->rounding + reissued->live;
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

static stow_usage usage_of_block_list(stow_context *context, const stw_block_list *block_list)
{
    stow_usage usage = {.blocks = block_list->block_stats.blocks,
                        .held = block_list->block_stats.held,
                        .padding = block_list->block_stats.padding};
    const stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        const stw_shard_bins *bins = stw_shard_find_bins(shard, block_list->number);
        if (bins)
            add_counts(&usage, &bins->stats, &bins->reissued);
    }
    usage.slack = usage.held - usage.live - usage.rounding;
    return usage;
}

static void read_categories(stow_context *context, stow_stats *stats)
{
    const stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        for (uint32_t category = 1; category < STOW_MAX_CATEGORIES; category++)
            add_counts(&stats->categories[category], &shard->categories[category],
                       &shard->reissued_by_category[category]);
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
        usage->blocks = context->memory->registry.dedicated_by_category[category].blocks;
        usage->padding = context->memory->registry.dedicated_by_category[category].padding;
    }
}

void stow_get_stats(stow_context *context, stow_stats *stats)
{
    const stw_device *device = &context->device;
    const stw_block_registry *registry = &context->memory->registry;
    memset(stats, 0, sizeof *stats);
    stats->heap_count = device->memory.memoryHeapCount;
    stats->type_count = device->memory.memoryTypeCount;
    stats->rounding_unit = context->tuning.rounding_unit;
    stats->block_limit = device->limits.maxMemoryAllocationCount;
    stats->moves = stw_load(&context->memory->moves);
    stats->compacted_bytes = stw_load(&context->memory->moved_bytes[STOW_MOVE_COMPACTION]);
    stats->evicted_bytes = stw_load(&context->memory->moved_bytes[STOW_MOVE_EVICTION]);
    stats->promoted_bytes = stw_load(&context->memory->moved_bytes[STOW_MOVE_PROMOTION]);
    stats->fallbacks = stw_load(&context->memory->fallbacks);
    stats->spills = stw_load(&context->memory->spills);
    for (uint32_t domain = 0; domain < STOW_DOMAIN_COUNT; domain++)
        stats->domain_caps[domain] =
            stw_account_cap(stw_domain_account(context, (stow_domain)domain));
    for (uint32_t category = 0; category < STOW_MAX_CATEGORIES; category++)
        stats->category_caps[category] = stw_account_cap(stw_category_account(context, category));

    stop_everything(context);
    for (size_t number = 0; number < context->memory->block_lists.count; number++) {
        const stw_block_list *block_list = context->memory->block_lists.items[number];
        if (!block_list)
            continue;
        const stow_usage usage = usage_of_block_list(context, block_list);
        add_usage(&stats->total, &usage);
        add_usage(&stats->types[block_list->traits.type], &usage);
        add_usage(&stats->heaps[stw_type_heap(device, block_list->traits.type)], &usage);
        add_usage(&stats->domains[block_list->pool->ranking.domain], &usage);
    }
    read_categories(context, stats);
    for (uint32_t heap = 0; heap < stats->heap_count; heap++)
        stats->budgets[heap] = stw_heap_budget(context, heap);
    stats->empty_block_bytes = registry->empty;
    stats->peak_held = registry->peak_held;
    stats->blocks_taken = registry->blocks_taken;
    stats->blocks_returned = registry->blocks_returned;
    resume(context);
}

static void add_shard_to_heaps(stow_context *context, stw_shard *shard, stow_heap_stats *heaps)
{
    stw_spinlock_lock(&shard->lock);
    stw_mailbox_settle(context, shard);
    for (size_t number = 0; number < shard->bins_by_list.count; number++) {
        const stw_shard_bins *bins = shard->bins_by_list.items[number];
        if (!bins)
            continue;
        const uint32_t heap = stw_type_heap(&context->device, bins->block_list->traits.type);
        add_counts(&heaps[heap].usage, &bins->stats, &bins->reissued);
    }
    stw_shard_unlock(shard);
}

uint32_t stow_get_heap_stats(stow_context *context, stow_heap_stats heaps[VK_MAX_MEMORY_HEAPS])
{
    const uint32_t count = context->device.memory.memoryHeapCount;
    for (uint32_t heap = 0; heap < count; heap++) {
        const stw_heap_blocks *sum = &context->memory->registry.heaps[heap];
        heaps[heap].usage = (stow_usage){.blocks = stw_load(&sum->blocks),
                                         .held = stw_load(&sum->held),
                                         .padding = stw_load(&sum->padding)};
        heaps[heap].budget = stw_heap_budget(context, heap);
    }
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++)
        add_shard_to_heaps(context, shard, heaps);
    /* A block may have come since the blocks were read, and the parts must still add up. */
    for (uint32_t heap = 0; heap < count; heap++) {
        stow_usage *usage = &heaps[heap].usage;
        usage->held = stw_max(usage->held, usage->live + usage->rounding);
        usage->slack = usage->held - usage->live - usage->rounding;
    }
    return count;
}

stow_result stow_pool_get_usage(stow_context *context, stow_pool pool, stow_usage *usage)
{
    *usage = (stow_usage){0};
    stop_everything(context);
    stw_pool *found = stw_pool_find(context, pool);
    for (const stw_block_list *list = found ? found->block_lists : NULL; list;
         list = list->next_in_pool) {
        const stow_usage part = usage_of_block_list(context, list);
        add_usage(usage, &part);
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
                            .domain = block->block_list->pool->ranking.domain,
                            .pool = block->block_list->pool->handle,
                            .dedicated = block->dedicated};
    if (!block->region)
        return info;
    const stw_tlsf *tlsf = &stw_load(&block->block_list->arenas[block->arena])->tlsf;
    const stw_tlsf_region *region = stw_tlsf_region_at(tlsf, block->region);
    info.used = region->used;
    info.draining = region->access != STW_TLSF_OPEN && !block->dedicated;
    for (uint32_t at = region->first_node; at; at = stw_tlsf_node_at(tlsf, at)->after)
        info.allocations += stw_tlsf_node_at(tlsf, at)->previous_hole == STW_TLSF_IN_USE;
    return info;
}

static void count_slots(const stw_shard *shard, stow_block_info *blocks, uint32_t capacity)
{
    for (uint32_t index = 1; index < stw_table_end(&shard->slabs); index++) {
        const stw_slab *slab = stw_slab_at(&shard->slabs, index);
        const stw_block *block = slab->owner;
        if (!slab->slot_count || block->listing_index >= capacity)
            continue;
        const uint32_t free_slots = stw_count_bits(slab->free_slots);
        blocks[block->listing_index].allocations += slab->slot_count - free_slots - 1;
        blocks[block->listing_index].used -= (uint64_t)free_slots * slab->slot_size;
    }
}

/* Takes a range that has been freed, but is still taken in its block, out of the listing. */
static void discount(const stw_block *block, VkDeviceSize size, stow_block_info *blocks,
                     uint32_t capacity)
{
    if (block->listing_index < capacity) {
        blocks[block->listing_index].allocations--;
        blocks[block->listing_index].used -= size;
    }
}

static void discount_cached(const stw_shard_bins *bins, stow_block_info *blocks, uint32_t capacity)
{
    for (size_t size_class = 0; bins && size_class < STW_CACHE_CLASSES; size_class++)
        for (const stw_cached *range = bins->cached[size_class]; range; range = range->next)
            discount(range->block, range->size, blocks, capacity);
}

/* The freeze has closed the records of all the mail. */
static void discount_mail(const stw_shard *shard, stow_block_info *blocks, uint32_t capacity)
{
    for (uint32_t at = 0; at < shard->mailbox.closed; at++) {
        const uint32_t index = stw_record_index_of(shard->mailbox.allocations[at]);
        const stw_place place = stw_record_place(shard, stw_record_at(shard, index));
        discount(place.block, place.size, blocks, capacity);
    }
}

uint32_t stow_get_blocks(stow_context *context, stow_block_info *blocks, uint32_t capacity)
{
    uint32_t count = 0;
    stop_everything(context);
    const stw_link *lists[] = {&context->memory->registry.used_blocks,
                               &context->memory->registry.empty_blocks};
    for (size_t list = 0; list < STW_COUNT_OF(lists); list++) {
        for (stw_link *link = lists[list]->next; link != lists[list]; link = link->next) {
            stw_block *block = STW_OWNER_OF(link, stw_block, link);
            block->listing_index = count++;
            if (block->listing_index < capacity)
                blocks[block->listing_index] = describe_block(block);
        }
    }
    const stw_shard *shard;
    for (uint32_t number = 0; capacity && (shard = stw_shard_at(context, number)); number++) {
        count_slots(shard, blocks, capacity);
        discount_mail(shard, blocks, capacity);
        for (size_t block_list = 0; block_list < shard->bins_by_list.count; block_list++)
            discount_cached(shard->bins_by_list.items[block_list], blocks, capacity);
    }
    resume(context);
    return count;
}
