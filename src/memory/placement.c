#include "memory/placement.h"

#include "memory/arena.h"
#include "memory/upkeep.h"

typedef struct search {
    stow_context *context;
    stw_lane *lane;
    stw_shelf *shelf;
    stw_tlsf_query query;
    /* NULL for a request too large for slabs, or too strictly aligned for its class's. */
    stw_slab_bin *bin;
    stw_place *place;
} search;

static size_t class_of_bin(const stw_shelf *shelf, const stw_slab_bin *bin)
{
    return (size_t)(bin - shelf->bins);
}

static stw_slab_bin *bin_for(const stow_context *context, stw_shelf *shelf, VkDeviceSize size)
{
    return size <= context->tuning.slab_limit ? &shelf->bins[stw_slab_class_of(size)] : NULL;
}

static bool take_slot(const search *s, stw_slab *slab)
{
    if (slab->offset & (s->query.alignment - 1))
        return false;
    *s->place = stw_place_of_slot(slab, stw_slab_take_slot(slab));
    return true;
}

static void move_to_front(stw_link *list, stw_slab *slab)
{
    stw_list_remove(&slab->link);
    stw_list_push_front(list, &slab->link);
}

static void reopen_spare(stw_lane *lane, stw_shelf *shelf, stw_slab *slab)
{
    shelf->spares[class_of_bin(shelf, slab->bin)] = 0;
    lane->spare_bytes -= stw_slab_size(slab);
    move_to_front(&slab->bin->open, slab);
}

static bool take_open_slot(search *s)
{
    const size_t size_class = class_of_bin(s->shelf, s->bin);
    stw_slab *slab;
    while ((slab = stw_slab_first_open(s->bin)) && stw_access_of(slab) != STW_TLSF_OPEN)
        move_to_front(&s->shelf->parked[size_class], slab);
    const bool spare = !slab && s->shelf->spares[size_class];
    if (spare)
        slab = stw_slab_at(&s->lane->slabs, s->shelf->spares[size_class]);
    if (!slab)
        return false;
    if (slab->offset & (s->query.alignment - 1)) {
        s->bin = NULL;
        return false;
    }
    if (spare)
        reopen_spare(s->lane, s->shelf, slab);
    return take_slot(s, slab);
}

/* With `reopened_only`, takes a slot only if its block has stopped draining. */
static bool take_parked_slot(const search *s, bool reopened_only)
{
    stw_link *parked = &s->shelf->parked[class_of_bin(s->shelf, s->bin)];
    if (stw_list_is_empty(parked))
        return false;
    stw_slab *slab = STW_OWNER_OF(parked->next, stw_slab, link);
    if (stw_access_of(slab) == STW_TLSF_OPEN)
        move_to_front(&s->bin->open, slab);
    else if (reopened_only)
        return false;
    return take_slot(s, slab);
}

static stow_result carve_range(const search *s, stw_arena *arena, uint32_t hole)
{
    return stw_arena_carve(s->context, arena, hole, &s->query, s->place)
               ? STOW_OK
               : STOW_ERROR_OUT_OF_HOST_MEMORY;
}

/* A small request makes a slab of as many slots as the hole has room for. Since the hole is the
 * best fit for one slot, small requests fill the gaps and leave large holes whole. */
static stow_result carve_in_hole(const search *s, stw_arena *arena, uint32_t hole)
{
    if (!s->bin)
        return carve_range(s, arena, hole);
    const stw_tlsf_query query = stw_slab_query(s->bin, stw_tlsf_node_at(&arena->tlsf, hole),
                                                s->query.alignment, s->context->tuning.slab_size);
    if (!query.size)
        return carve_range(s, arena, hole);
    stw_place span;
    if (!stw_table_reserve(&s->lane->slabs, &s->context->host, 1, sizeof(stw_slab)) ||
        !stw_arena_carve(s->context, arena, hole, &query, &span))
        return STOW_ERROR_OUT_OF_HOST_MEMORY;
    take_slot(
        s, stw_slab_add(&s->lane->slabs, s->bin, span.size, span.offset, span.block, span.index));
    return STOW_OK;
}

static stow_result carve(const search *s, stw_arena *arena)
{
    const uint32_t hole = stw_tlsf_find(&arena->tlsf, &s->query);
    return hole ? carve_in_hole(s, arena, hole) : STOW_ERROR_NO_SPACE;
}

static stow_result place_in_arena(search *s, uint32_t number)
{
    stw_arena *arena = stw_arena_lock(s->shelf->store, number);
    if (!arena)
        return STOW_ERROR_NO_SPACE;
    s->query.access = STW_TLSF_OPEN;
    stow_result result = carve(s, arena);
    if (result == STOW_ERROR_NO_SPACE) {
        s->query.access = STW_TLSF_CLOSED;
        result = s->bin && take_parked_slot(s, false) ? STOW_OK : carve(s, arena);
    }
    stw_arena_unlock(s->shelf->store, number, arena);
    return result;
}

stow_result stw_place_in_store(stow_context *context, stw_lane *lane, stw_shelf *shelf,
                               const stw_tlsf_query *query, stw_place *place)
{
    search s = {context, lane, shelf, *query, bin_for(context, shelf, query->size), place};
    if (s.bin && take_open_slot(&s))
        return STOW_OK;
    if (s.bin && take_parked_slot(&s, true))
        return STOW_OK;

    stow_result result = place_in_arena(&s, lane->number);
    for (uint32_t step = 1; result == STOW_ERROR_NO_SPACE && step < STW_MAX_LANES; step++) {
        const uint32_t other = (lane->number + step) % STW_MAX_LANES;
        if (stw_arena_may_fit(shelf->store, other, query->size))
            result = place_in_arena(&s, other);
    }
    if (result == STOW_ERROR_NO_SPACE && s.bin && take_parked_slot(&s, false))
        return STOW_OK;
    return result;
}

stow_result stw_place_in_new_block(stow_context *context, stw_lane *lane, stw_shelf *shelf,
                                   const stw_tlsf_query *query, stw_block *block, stw_place *place)
{
    if (!stw_arena_get(context, shelf->store, lane->number))
        return STOW_ERROR_OUT_OF_HOST_MEMORY;
    const search s = {context, lane, shelf, *query, bin_for(context, shelf, query->size), place};
    stw_arena *arena = stw_arena_lock(shelf->store, lane->number);
    stow_result result = STOW_ERROR_OUT_OF_HOST_MEMORY;
    const uint32_t hole = stw_arena_add_block(context, arena, lane->number, block);
    if (hole) {
        result = block->dedicated ? carve_range(&s, arena, hole) : carve_in_hole(&s, arena, hole);
        if (result != STOW_OK)
            stw_arena_remove_block(arena, block);
    }
    stw_arena_unlock(shelf->store, lane->number, arena);
    return result;
}

static bool free_slab(stow_context *context, stw_lane *lane, stw_slab *slab)
{
    const stw_block *block = slab->owner;
    const uint32_t node = slab->node;
    stw_slab_retire(&lane->slabs, slab);
    return stw_arena_free(context, block->store, block->arena, node).emptied_block;
}

bool stw_slab_emptied(stow_context *context, stw_lane *lane, stw_shelf *shelf, stw_slab *slab)
{
    uint32_t *spare = &shelf->spares[class_of_bin(shelf, slab->bin)];
    /* A busy shelf has free slots enough, and need not pay for ageing a spare. */
    if (*spare || stw_shelf_is_busy(shelf) || !((const stw_block *)slab->owner)->anchor ||
        stw_access_of(slab) != STW_TLSF_OPEN ||
        lane->spare_bytes + stw_slab_size(slab) > context->tuning.thread_cache_size)
        return free_slab(context, lane, slab);
    *spare = slab->index;
    lane->spare_bytes += stw_slab_size(slab);
    move_to_front(&lane->spares, slab);
    stw_schedule_upkeep(context);
    return false;
}

void stw_drop_spare_slabs(stow_context *context, stw_lane *lane)
{
    while (!stw_list_is_empty(&lane->spares)) {
        stw_slab *slab = STW_OWNER_OF(lane->spares.next, stw_slab, link);
        const stw_block *block = slab->owner;
        reopen_spare(lane, lane->shelves.items[block->store->number], slab);
        free_slab(context, lane, slab);
    }
}
