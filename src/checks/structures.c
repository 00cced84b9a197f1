/* The consistency walk. The context is frozen and the ledger locked throughout. */
#include "memory/record.h"

#include <stdio.h>
#include <stowage/checks.h>

typedef struct finding {
    const char *fault;
    /* A copy of the name of the allocation concerned, or empty. */
    char name[201];
} finding;

static bool is_node_in_use(const stw_store *store, uint32_t arena_number, uint32_t node)
{
    const stw_arena *arena =
        arena_number < STW_MAX_LANES ? stw_load(&store->arenas[arena_number]) : NULL;
    return arena && node < stw_table_end(&arena->tlsf.nodes) &&
           stw_tlsf_node_at(&arena->tlsf, node)->previous_hole == STW_TLSF_IN_USE;
}

static const char *check_record(const stw_lane *lane, const stw_record *record)
{
    const stw_shelf *shelf = stw_lane_find_shelf(lane, record->store);
    if (!shelf || record->category >= STOW_MAX_CATEGORIES)
        return "an allocation is in no store or category";
    if (record->in_slab) {
        const stw_slab *slab = record->place < stw_table_end(&lane->slabs)
                                   ? stw_slab_at(&lane->slabs, record->place)
                                   : NULL;
        if (!slab || record->position >= slab->slot_count ||
            slab->free_slots >> record->position & 1)
            return "an allocation's slot is free, or in no slab";
    } else if (!is_node_in_use(shelf->store, record->position, record->place)) {
        return "an allocation's range is free, or in no arena";
    }
    const stw_place place = stw_record_place(lane, record);
    if (place.block->store != shelf->store || record->rounding >= place.size ||
        !stw_range_fits(place.offset, place.size, place.block->size))
        return "an allocation lies outside its store's blocks";
    return NULL;
}

static bool are_equal(const stw_tally *a, const stw_tally *b)
{
    return a->allocations == b->allocations && a->live == b->live && a->rounding == b->rounding;
}

static void add_tally(stw_tally *sum, const stw_tally *part)
{
    sum->allocations += part->allocations;
    sum->live += part->live;
    sum->rounding += part->rounding;
}

/* Returns the slots in use, or UINT64_MAX if a slab is unsound. */
static uint64_t count_used_slots(const stw_lane *lane)
{
    uint64_t used = 0;
    for (uint32_t index = 1; index < stw_table_end(&lane->slabs); index++) {
        const stw_slab *slab = stw_slab_at(&lane->slabs, index);
        if (!slab->slot_count)
            continue;
        const stw_block *block = slab->owner;
        if (!is_node_in_use(block->store, block->arena, slab->node) || stw_slab_is_empty(slab) ||
            stw_arena_describe(stw_load(&block->store->arenas[block->arena]), slab->node).size !=
                stw_slab_size(slab))
            return UINT64_MAX;
        used += slab->slot_count - stw_count_bits(slab->free_slots);
    }
    return used;
}

static uint64_t count_cached_slots(const stw_shelf *shelf)
{
    uint64_t slots = 0;
    for (size_t size_class = 0; size_class < STW_CACHE_CLASSES; size_class++)
        for (const stw_cached *range = shelf->cached[size_class]; range; range = range->next)
            slots += range->record->in_slab;
    return slots;
}

static void check_lane(const stw_lane *lane, finding *found)
{
    stw_tally counted = {0};
    stw_tally categories[STOW_MAX_CATEGORIES] = {0};
    uint64_t slots = 0;
    for (uint32_t index = 1; index < stw_table_end(&lane->records); index++) {
        const stw_record *record = stw_record_at(lane, index);
        if (record->generation % 2 == 0)
            continue;
        found->fault = check_record(lane, record);
        if (found->fault) {
            snprintf(found->name, sizeof found->name, "%s",
                     stw_name_or_unnamed(stw_label_of(lane, index).name));
            return;
        }
        const VkDeviceSize live = stw_record_place(lane, record).size - record->rounding;
        stw_tally_add(&counted, live, record->rounding);
        stw_tally_add(&categories[record->category], live, record->rounding);
        slots += record->in_slab;
    }
    stw_tally booked = {0};
    for (size_t number = 0; number < lane->shelves.count; number++) {
        if (lane->shelves.items[number]) {
            add_tally(&booked, &lane->shelves.items[number]->tally);
            slots += count_cached_slots(lane->shelves.items[number]);
        }
    }
    bool agree = are_equal(&counted, &booked);
    for (uint32_t category = 1; category < STOW_MAX_CATEGORIES; category++)
        agree &= are_equal(&categories[category], &lane->categories[category]);
    if (!agree)
        found->fault = "the statistics disagree with the allocations";
    else if (count_used_slots(lane) != slots)
        found->fault = "the slabs disagree with the allocations";
}

static const char *check_arenas(const stow_context *context)
{
    const char *fault = NULL;
    for (size_t number = 0; number < context->stores.count; number++) {
        stw_store *store = context->stores.items[number];
        for (uint32_t lane = 0; store && !fault && lane < STW_MAX_LANES; lane++)
            if (stw_load(&store->arenas[lane]))
                fault = stw_tlsf_check(&stw_load(&store->arenas[lane])->tlsf);
    }
    return fault;
}

static const char *check_ledger(const stow_context *context)
{
    const stw_ledger *ledger = &context->ledger;
    VkDeviceSize used = 0;
    VkDeviceSize empty = 0;
    for (stw_link *link = ledger->used_blocks.next; link != &ledger->used_blocks;
         link = link->next) {
        const stw_block *block = STW_OWNER_OF(link, stw_block, link);
        stw_arena *arena = stw_load(&block->store->arenas[block->arena]);
        const stw_tlsf_region *region =
            block->region ? stw_tlsf_region_at(&arena->tlsf, block->region) : NULL;
        if (region && (region->owner != block || !region->used ||
                       region->access != (stw_tlsf_access)stw_load(&block->access)))
            return "a block disagrees with its arena";
        used += block->size;
    }
    for (stw_link *link = ledger->empty_blocks.next; link != &ledger->empty_blocks;
         link = link->next)
        empty += STW_OWNER_OF(link, stw_block, link)->size;
    VkDeviceSize booked = 0;
    for (size_t number = 0; number < context->stores.count; number++)
        booked += context->stores.items[number] ? context->stores.items[number]->holding.held : 0;
    return empty == ledger->empty && used + empty == ledger->held && booked == ledger->held
               ? NULL
               : "the books disagree with the blocks";
}

stow_result stow_check_structures(stow_context *context)
{
    stw_freeze(context);
    stw_mutex_lock(&context->ledger.lock);
    finding found = {.fault = check_arenas(context)};
    if (!found.fault)
        found.fault = check_ledger(context);
    const stw_lane *lane;
    for (uint32_t number = 0; !found.fault && (lane = stw_lane_at(context, number)); number++)
        check_lane(lane, &found);
    stw_mutex_unlock(&context->ledger.lock);
    stw_thaw(context);
    if (!found.fault)
        return STOW_OK;
    stw_fetch_add(&context->checks_fired, 1);
    return stw_fail(&context->host, STOW_ERROR_CHECK_FAILED,
                    "Stowage's host memory has been overwritten: %s%s%s%s", found.fault,
                    found.name[0] ? " (\"" : "", found.name, found.name[0] ? "\")" : "");
}
