#include "memory/placement.h"

#include "memory/arena.h"
#include "memory/shard.h"

enum {
    LARGE_HOLE = 512 << 10,
    LENDERS_ASKED = 4,
    /* A request may be given up to this part more than it needs, as a slot or with a sliver. */
    SPARE_SLOT_DIVISOR = 8,
    SLIVER_DIVISOR = 32,
    /* With the largest alignment's rounding, this fits a record. */
    LARGEST_SLIVER = 32 << 20
};

typedef struct search {
    stow_context *context;
    stw_shard *shard;
    stw_shard_bins *bins;
    stw_tlsf_query query;
    /* NULL for a request too large for slabs, or too strictly aligned for its class's. */
    stw_slab_bin *bin;
    stw_place *place;
} search;

static size_t class_of_bin(const stw_shard_bins *bins, const stw_slab_bin *bin)
{
    return (size_t)(bin - bins->slab_bins);
}

static stw_slab_bin *bin_for(const stow_context *context, stw_shard_bins *bins, VkDeviceSize size)
{
    /* Under a cap, the free slots of other classes and threads would be room that is refused. And
     * fixed blocks are packed, which takes holes. */
    const stw_pool *pool = bins->block_list->pool;
    if (size > context->tuning.slab_limit || pool->max_size || pool->fixed_blocks)
        return NULL;
    return &bins->slab_bins[stw_slab_class_of(size)];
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

static bool take_open_slot(search *s)
{
    stw_slab *slab;
    while ((slab = stw_slab_first_open(s->bin)) && stw_access_of(slab) != STW_TLSF_OPEN)
        move_to_front(&s->bins->parked[class_of_bin(s->bins, s->bin)], slab);
    if (!slab)
        return false;
    if (take_slot(s, slab))
        return true;
    s->bin = NULL;
    return false;
}

/* With `reopened_only`, takes a slot only if its block has stopped draining. */
static bool take_parked_slot(const search *s, bool reopened_only)
{
    stw_link *parked = &s->bins->parked[class_of_bin(s->bins, s->bin)];
    stw_slab *slab;
    for (;; move_to_front(&s->shard->evacuating_slabs, slab)) {
        if (stw_list_is_empty(parked))
            return false;
        slab = STW_OWNER_OF(parked->next, stw_slab, link);
        if (stw_access_of(slab) != STW_TLSF_SEALED)
            break;
    }
    if (stw_access_of(slab) == STW_TLSF_OPEN)
        move_to_front(&s->bin->open, slab);
    else if (reopened_only)
        return false;
    return take_slot(s, slab);
}

/* Under churn a class keeps the slots of its busiest moment, since few slabs ever drain. So one
 * with room in more than one slab lends to the two below it. */
static bool take_spare_slot(const search *s)
{
    const size_t own = class_of_bin(s->bins, s->bin);
    for (size_t other = own + 1; other <= own + 2 && other < STW_SLAB_CLASSES; other++) {
        const stw_slab_bin *bin = &s->bins->slab_bins[other];
        stw_slab *slab = stw_slab_first_open(bin);
        if (slab && slab->link.next != &bin->open &&
            slab->slot_size - s->query.size <= s->query.size / SPARE_SLOT_DIVISOR &&
            !(slab->slot_size & (s->query.alignment - 1)) && stw_access_of(slab) == STW_TLSF_OPEN &&
            take_slot(s, slab))
            return true;
    }
    return false;
}

/* What a request should take of a hole beyond its size. Something small would settle in the sliver
 * that a large range leaves, and the hole would come back shorter each time. A range that may be
 * cached keeps to its class, and where the caller has chosen sizes, it counts on every byte. */
static VkDeviceSize sliver_of(const search *s, const stw_tlsf_node *hole)
{
    const stw_tlsf_query *query = &s->query;
    const stw_pool *pool = s->bins->block_list->pool;
    if (query->size <= STW_LARGEST_CACHED || pool->max_size || pool->min_size || pool->block_size)
        return 0;
    const VkDeviceSize start = stw_tlsf_offset_of(hole);
    const VkDeviceSize left =
        start + hole->size - stw_align_up(start, query->alignment) - query->size;
    if (left >= stw_min(query->size / SLIVER_DIVISOR, LARGEST_SLIVER))
        return 0;
    return stw_align_down(left, query->alignment);
}

static stow_result carve_range(const search *s, stw_arena *arena, uint32_t hole)
{
    stw_tlsf_query query = s->query;
    query.size += sliver_of(s, stw_tlsf_node_at(&arena->tlsf, hole));
    if (!stw_arena_carve(s->context, arena, hole, &query, s->place))
        return STOW_ERROR_OUT_OF_HOST_MEMORY;
    return STOW_OK;
}

/* A small request makes a slab of as many slots as the hole has room for. Since the hole is the
 * best fit for one slot, small requests fill the gaps and leave large holes whole. */
static stow_result carve_in_hole(const search *s, stw_arena *arena, uint32_t hole)
{
    if (!s->bin)
        return carve_range(s, arena, hole);
    stw_tlsf_query query = stw_slab_query(s->bin, stw_tlsf_node_at(&arena->tlsf, hole),
                                          s->query.alignment, s->context->tuning.slab_size);
    if (!query.size)
        return carve_range(s, arena, hole);
    /* Slabs last, so they keep to one end, and the ranges at the other can merge when freed. */
    query.at_end = true;
    stw_place span;
    if (!stw_table_reserve(&s->shard->slabs, &s->context->host, 1, sizeof(stw_slab)) ||
        !stw_arena_carve(s->context, arena, hole, &query, &span))
        return STOW_ERROR_OUT_OF_HOST_MEMORY;
    take_slot(
        s, stw_slab_add(&s->shard->slabs, s->bin, span.size, span.offset, span.block, span.index));
    return STOW_OK;
}

static stow_result carve(const search *s, stw_arena *arena)
{
    const uint32_t hole = stw_tlsf_find(&arena->tlsf, &s->query);
    return hole ? carve_in_hole(s, arena, hole) : STOW_ERROR_NO_SPACE;
}

static stow_result place_in_arena(search *s, uint32_t number)
{
    stw_arena *arena = stw_load(&s->bins->block_list->arenas[number]);
    if (!arena)
        return STOW_ERROR_NO_SPACE;
    if (stw_spinlock_try(&arena->lock, 1)) {
        if (number != s->shard->number && !stw_bins_are_contended(s->bins))
            s->bins->collisions++;
        stw_spinlock_lock(&arena->lock);
    }
    s->query.access = STW_TLSF_OPEN;
    stow_result result = carve(s, arena);
    if (result == STOW_ERROR_NO_SPACE) {
        s->query.access = STW_TLSF_CLOSED;
        result = s->bin && take_parked_slot(s, false) ? STOW_OK : carve(s, arena);
    }
    stw_arena_unlock(s->bins->block_list, number, arena);
    return result;
}

static stow_result place_snugly_in(const search *s, uint32_t number)
{
    stw_block_list *block_list = s->bins->block_list;
    const bool own = number == s->shard->number;
    /* Any shard may have just written the line of the bounds, so the own arena is simply tried. */
    if (!own && !stw_arena_may_fit(block_list, number, s->query.size))
        return STOW_ERROR_NO_SPACE;
    stw_arena *arena = stw_load(&block_list->arenas[number]);
    if (!arena)
        return STOW_ERROR_NO_SPACE;
    if (own)
        stw_spinlock_lock(&arena->lock);
    else if (stw_spinlock_try(&arena->lock, 1))
        return STOW_ERROR_NO_SPACE;
    const uint32_t hole = stw_tlsf_find(&arena->tlsf, &s->query);
    const bool snug =
        hole && stw_tlsf_node_at(&arena->tlsf, hole)->size < stw_max(LARGE_HOLE, 2 * s->query.size);
    const stow_result result = snug ? carve_in_hole(s, arena, hole) : STOW_ERROR_NO_SPACE;
    stw_arena_unlock(block_list, number, arena);
    return result;
}

/* A shard that cut up its own large holes while others had small ones to spare would have to grow
 * for every large request. So it first asks a few others, starting with the last that helped. */
static stow_result place_snugly(const search *s)
{
    stw_shard_bins *bins = s->bins;
    stow_result result = place_snugly_in(s, s->shard->number);
    for (uint32_t asked = 0; asked < LENDERS_ASKED && result == STOW_ERROR_NO_SPACE; asked++) {
        if (bins->lender != s->shard->number)
            result = place_snugly_in(s, bins->lender);
        if (result == STOW_ERROR_NO_SPACE && !stw_shard_at(s->context, ++bins->lender))
            bins->lender = 0;
    }
    return result;
}

stow_result stw_place_in_block_list(stow_context *context, stw_shard *shard, stw_shard_bins *bins,
                                    const stw_tlsf_query *query, stw_place *place)
{
    STW_ASSERT_HELD(&shard->lock);
    search s = {context, shard, bins, *query, bin_for(context, bins, query->size), place};
    if (s.bin && take_open_slot(&s))
        return STOW_OK;
    if (s.bin && (take_parked_slot(&s, true) || take_spare_slot(&s)))
        return STOW_OK;

    stow_result result = STOW_ERROR_NO_SPACE;
    if (stw_bins_are_busy(bins) && stw_shard_at(context, 1))
        result = place_snugly(&s);
    if (result == STOW_ERROR_NO_SPACE)
        result = place_in_arena(&s, shard->number);
    for (uint32_t step = 1; result == STOW_ERROR_NO_SPACE && step < STW_MAX_SHARDS; step++) {
        const uint32_t other = (shard->number + step) % STW_MAX_SHARDS;
        if (stw_arena_may_fit(bins->block_list, other, query->size))
            result = place_in_arena(&s, other);
    }
    if (result == STOW_ERROR_NO_SPACE && s.bin && take_parked_slot(&s, false))
        return STOW_OK;
    return result;
}

stow_result stw_place_before(stow_context *context, stw_block_list *block_list,
                             const stw_tlsf_query *query, stw_position limit, stw_place *place)
{
    for (uint32_t number = 0; number <= limit.arena; number++) {
        stw_arena *arena = stw_arena_lock(block_list, number);
        if (!arena)
            continue;
        const uint32_t hole = stw_tlsf_find_lowest(
            &arena->tlsf, query, number < limit.arena ? UINT64_MAX : limit.address);
        const bool placed = hole && stw_arena_carve(context, arena, hole, query, place);
        stw_arena_unlock(block_list, number, arena);
        if (placed)
            return STOW_OK;
    }
    return STOW_ERROR_NO_SPACE;
}

stow_result stw_place_at_block_end(stow_context *context, stw_block_list *block_list,
                                   stw_tlsf_query query, VkDeviceSize size, stw_place *place)
{
    const VkDeviceSize block_size = block_list->pool->block_size;
    const VkDeviceSize overhang = stw_align_up(block_size, query.alignment) - block_size;
    if (!overhang || query.size < size + overhang)
        return STOW_ERROR_NO_SPACE;
    query.size -= overhang;
    for (uint32_t number = 0; number < STW_MAX_SHARDS; number++) {
        stw_arena *arena = stw_arena_lock(block_list, number);
        if (!arena)
            continue;
        const uint32_t hole = stw_tlsf_find_tail(&arena->tlsf, &query);
        const bool placed = hole && stw_arena_carve(context, arena, hole, &query, place);
        stw_arena_unlock(block_list, number, arena);
        if (hole)
            return placed ? STOW_OK : STOW_ERROR_OUT_OF_HOST_MEMORY;
    }
    return STOW_ERROR_NO_SPACE;
}

void stw_sort_holes(stw_block_list *block_list)
{
    for (uint32_t number = 0; number < STW_MAX_SHARDS; number++) {
        stw_arena *arena = stw_arena_lock(block_list, number);
        if (!arena)
            continue;
        stw_tlsf_sort_holes(&arena->tlsf);
        stw_arena_unlock(block_list, number, arena);
    }
}

stow_result stw_place_in_new_block(stow_context *context, stw_shard *shard, stw_shard_bins *bins,
                                   const stw_tlsf_query *query, stw_block *block, stw_place *place)
{
    STW_ASSERT_HELD(&shard->lock);
    STW_ASSERT(block->block_list == bins->block_list && !block->region);
    if (!stw_arena_get(context, bins->block_list, shard->number))
        return STOW_ERROR_OUT_OF_HOST_MEMORY;
    const search s = {context, shard, bins, *query, bin_for(context, bins, query->size), place};
    stw_arena *arena = stw_arena_lock(bins->block_list, shard->number);
    stow_result result = STOW_ERROR_OUT_OF_HOST_MEMORY;
    const uint32_t hole = stw_arena_add_block(context, arena, shard->number, block);
    if (hole) {
        result = block->dedicated ? carve_range(&s, arena, hole) : carve_in_hole(&s, arena, hole);
        if (result != STOW_OK)
            stw_arena_remove_block(arena, block);
    }
    stw_arena_unlock(bins->block_list, shard->number, arena);
    return result;
}

bool stw_slab_emptied(stow_context *context, stw_shard *shard, stw_slab *slab)
{
    STW_ASSERT(stw_slab_is_empty(slab));
    const stw_block *block = slab->owner;
    const uint32_t node = slab->node;
    stw_slab_retire(&shard->slabs, slab);
    return stw_arena_free(context, block->block_list, block->arena, node);
}
