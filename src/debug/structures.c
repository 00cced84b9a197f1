/* The consistency walk. The context is frozen and the registry locked throughout. */
#include "memory/record.h"

#include <stdio.h>
#include <stowage/checks.h>

typedef struct finding {
    const char *fault;
    /* A copy of the name of the allocation concerned, or empty. */
    char name[201];
} finding;

static bool is_node_in_use(const stw_block_list *block_list, uint32_t arena_number, uint32_t node)
{
    const stw_arena *arena =
        arena_number < STW_MAX_SHARDS ? stw_load(&block_list->arenas[arena_number]) : NULL;
    return arena && node < stw_table_end(&arena->tlsf.nodes) &&
           stw_tlsf_node_at(&arena->tlsf, node)->previous_hole == STW_TLSF_IN_USE;
}

static const char *check_record(const stw_shard *shard, const stw_record *record)
{
    const stw_shard_bins *bins = stw_shard_find_bins(shard, record->block_list);
    if (!bins || record->category >= STOW_MAX_CATEGORIES)
        return "an allocation is in no block list or category";
    if (record->in_slab) {
        const stw_slab *slab = record->place < stw_table_end(&shard->slabs)
                                   ? stw_slab_at(&shard->slabs, record->place)
                                   : NULL;
        if (!slab || record->position >= slab->slot_count ||
            slab->free_slots >> record->position & 1)
            return "an allocation's slot is free, or in no slab";
    } else if (!is_node_in_use(bins->block_list, record->position, record->place)) {
        return "an allocation's range is free, or in no arena";
    }
    const stw_place place = stw_record_place(shard, record);
    if (place.block->block_list != bins->block_list || record->rounding >= place.size ||
        !stw_range_fits(place.offset, place.size, place.block->size))
        return "an allocation lies outside its block list's blocks";
    return NULL;
}

static bool are_equal(const stw_allocation_stats *a, const stw_allocation_stats *b)
{
    return a->allocations == b->allocations && a->live == b->live && a->rounding == b->rounding;
}

static void add_counts(stw_allocation_stats *sum, const stw_allocation_stats *part)
{
    sum->allocations += part->allocations;
    sum->live += part->live;
    sum->rounding += part->rounding;
}

/* Returns the slots in use, or UINT64_MAX if a slab is unsound. */
static uint64_t count_used_slots(const stw_shard *shard)
{
    uint64_t used = 0;
    for (uint32_t index = 1; index < stw_table_end(&shard->slabs); index++) {
        const stw_slab *slab = stw_slab_at(&shard->slabs, index);
        if (!slab->slot_count)
            continue;
        const stw_block *block = slab->owner;
        if (!is_node_in_use(block->block_list, block->arena, slab->node) ||
            stw_slab_is_empty(slab) ||
            stw_arena_describe(stw_load(&block->block_list->arenas[block->arena]), slab->node)
                    .size != stw_slab_size(slab))
            return UINT64_MAX;
        used += slab->slot_count - stw_count_bits(slab->free_slots);
    }
    return used;
}

static uint64_t count_cached_slots(const stw_shard_bins *bins)
{
    uint64_t slots = 0;
    for (size_t size_class = 0; size_class < STW_CACHE_CLASSES; size_class++)
        for (const stw_cached *range = bins->cached[size_class]; range; range = range->next)
            slots += range->record->in_slab;
    return slots;
}

static void check_shard(const stw_shard *shard, finding *found)
{
    stw_allocation_stats counted = {0};
    stw_allocation_stats categories[STOW_MAX_CATEGORIES] = {0};
    uint64_t slots = 0;
    for (uint32_t index = 1; index < stw_table_end(&shard->records); index++) {
        const stw_record *record = stw_record_at(shard, index);
        if (!stw_record_is_live(record))
            continue;
        found->fault = check_record(shard, record);
        if (found->fault) {
            snprintf(found->name, sizeof found->name, "%s",
                     stw_name_or_unnamed(stw_label_of(shard, index).name));
            return;
        }
        const VkDeviceSize live = stw_record_place(shard, record).size - record->rounding;
        stw_count_allocation(&counted, live, record->rounding);
        stw_count_allocation(&categories[record->category], live, record->rounding);
        slots += record->in_slab;
    }
    stw_allocation_stats booked = {0};
    for (size_t number = 0; number < shard->bins_by_list.count; number++) {
        if (shard->bins_by_list.items[number]) {
            add_counts(&booked, &shard->bins_by_list.items[number]->stats);
            slots += count_cached_slots(shard->bins_by_list.items[number]);
        }
    }
    for (uint32_t at = 0; at < shard->mailbox.closed; at++)
        slots += stw_record_at(shard, stw_record_index_of(shard->mailbox.allocations[at]))->in_slab;
    bool agree = are_equal(&counted, &booked);
    for (uint32_t category = 1; category < STOW_MAX_CATEGORIES; category++)
        agree &= are_equal(&categories[category], &shard->categories[category]);
    if (!agree)
        found->fault = "the statistics disagree with the allocations";
    else if (count_used_slots(shard) != slots)
        found->fault = "the slabs disagree with the allocations";
}

static const char *check_arenas(const stow_context *context)
{
    const char *fault = NULL;
    for (size_t number = 0; number < context->memory->block_lists.count; number++) {
        stw_block_list *block_list = context->memory->block_lists.items[number];
        for (uint32_t shard = 0; block_list && !fault && shard < STW_MAX_SHARDS; shard++)
            if (stw_load(&block_list->arenas[shard]))
                fault = stw_tlsf_check(&stw_load(&block_list->arenas[shard])->tlsf);
    }
    return fault;
}

static const char *check_registry(const stow_context *context)
{
    const stw_block_registry *registry = &context->memory->registry;
    VkDeviceSize used = 0;
    VkDeviceSize empty = 0;
    for (stw_link *link = registry->used_blocks.next; link != &registry->used_blocks;
         link = link->next) {
        const stw_block *block = STW_OWNER_OF(link, stw_block, link);
        stw_arena *arena = stw_load(&block->block_list->arenas[block->arena]);
        const stw_tlsf_region *region =
            block->region ? stw_tlsf_region_at(&arena->tlsf, block->region) : NULL;
        if (region && (region->owner != block || !region->used ||
                       region->access != (stw_tlsf_access)stw_load(&block->access)))
            return "a block disagrees with its arena";
        used += block->size;
    }
    for (stw_link *link = registry->empty_blocks.next; link != &registry->empty_blocks;
         link = link->next)
        empty += STW_OWNER_OF(link, stw_block, link)->size;
    VkDeviceSize booked = 0;
    for (size_t number = 0; number < context->memory->block_lists.count; number++)
        booked += context->memory->block_lists.items[number]
                      ? context->memory->block_lists.items[number]->block_stats.held
                      : 0;
    return empty == registry->empty && used + empty == registry->held && booked == registry->held
               ? NULL
               : "the books disagree with the blocks";
}

stow_result stow_check_structures(stow_context *context)
{
    stw_freeze(context);
    stw_mutex_lock(&context->memory->registry.lock);
    finding found = {.fault = check_arenas(context)};
    if (!found.fault)
        found.fault = check_registry(context);
    const stw_shard *shard;
    for (uint32_t number = 0; !found.fault && (shard = stw_shard_at(context, number)); number++)
        check_shard(shard, &found);
    stw_mutex_unlock(&context->memory->registry.lock);
    stw_thaw(context);
    if (!found.fault)
        return STOW_OK;
    stw_fetch_add(&context->checks_fired, 1);
    return stw_fail(&context->host, STOW_ERROR_CHECK_FAILED,
                    "Stowage's host memory has been overwritten: %s%s%s%s", found.fault,
                    found.name[0] ? " (\"" : "", found.name, found.name[0] ? "\")" : "");
}
