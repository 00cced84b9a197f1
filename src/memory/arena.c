#include "memory/arena.h"

#include "memory/evacuation.h"
#include "memory/registry.h"
#include "memory/slice.h"

enum {
    /* So that a tick costs the same however large the heap, more are reviewed in turns. */
    REGIONS_PER_TICK = 128
};

stw_arena *stw_arena_get(stow_context *context, stw_block_list *block_list, uint32_t number)
{
    stw_arena *arena = stw_load(&block_list->arenas[number]);
    if (!arena) {
        arena = stw_alloc_aligned(&context->host, sizeof *arena, STW_CACHE_LINE);
        if (arena)
            arena->lock.rank = STW_LOCK_ARENA;
        stw_store(&block_list->arenas[number], arena);
    }
    return arena;
}

void stw_arena_destroy(stow_context *context, stw_arena *arena)
{
    stw_tlsf_release(&arena->tlsf, &context->host);
    stw_table_release(&arena->blocks, &context->host, sizeof(stw_block *));
    stw_release(&context->host, arena, sizeof *arena);
}

void stw_arena_unlock(stw_block_list *block_list, uint32_t number, stw_arena *arena)
{
    STW_ASSERT_HELD(&arena->lock);
    const uint8_t bound = (uint8_t)stw_tlsf_hole_bound(&arena->tlsf);
    /* The line is shared by all shards, so it is touched only for a change. */
    if (bound != arena->published_bound) {
        arena->published_bound = bound;
        stw_store(&block_list->hole_bounds[number], bound);
    }
    stw_store(&arena->free, arena->tlsf.free);
    stw_spinlock_unlock(&arena->lock);
}

bool stw_arena_has_anchor(stw_block_list *block_list, uint32_t number)
{
    stw_arena *arena = stw_arena_lock(block_list, number);
    if (!arena)
        return false;
    const bool has_anchor = arena->anchor_bytes != 0;
    stw_spinlock_unlock(&arena->lock);
    return has_anchor;
}

uint32_t stw_arena_add_block(stow_context *context, stw_arena *arena, uint32_t number,
                             stw_block *block)
{
    STW_ASSERT_HELD(&arena->lock);
    const stw_tlsf_access access = block->dedicated ? STW_TLSF_SEALED : STW_TLSF_OPEN;
    const uint32_t region = stw_tlsf_add_region(&arena->tlsf, &context->host,
                                                stw_block_capacity(context, block), access, block);
    if (!region)
        return 0;
    if (region >= stw_table_end(&arena->blocks) &&
        !stw_table_add_page(&arena->blocks, &context->host, sizeof(stw_block *))) {
        stw_tlsf_remove_region(&arena->tlsf, region);
        return 0;
    }
    *stw_arena_block_entry(arena, region) = block;
    block->region = region;
    block->arena = (uint8_t)number;
    block->stuck_until = block->times_stuck = 0;
    stw_store(&block->blockers, 0);
    stw_store(&block->access, (uint8_t)access);
    /* Cached ranges keep their block alive, so only a few small blocks may have them for long. */
    const VkDeviceSize most_anchor_bytes =
        stw_max(2 * context->tuning.min_block_size, block->block_list->pool->min_size);
    block->anchor = !block->dedicated && arena->anchor_bytes + block->size <= most_anchor_bytes;
    if (block->anchor)
        arena->anchor_bytes += block->size;
    return stw_tlsf_region_at(&arena->tlsf, block->region)->first_node;
}

void stw_arena_remove_block(stw_arena *arena, stw_block *block)
{
    stw_tlsf_remove_region(&arena->tlsf, block->region);
    block->region = 0;
    if (stw_is_evacuating(block))
        stw_fetch_sub(&block->block_list->evacuating_bytes, block->size);
    if (block->anchor)
        arena->anchor_bytes -= block->size;
}

bool stw_arena_carve(stow_context *context, stw_arena *arena, uint32_t hole,
                     const stw_tlsf_query *query, stw_place *place)
{
    STW_ASSERT_HELD(&arena->lock);
    const uint32_t node = stw_tlsf_carve(&arena->tlsf, &context->host, hole, query);
    if (!node)
        return false;
    if (stw_load(&arena->node_pages) != arena->tlsf.nodes.pages.items)
        stw_store(&arena->node_pages, arena->tlsf.nodes.pages.items);
    *place = stw_arena_describe(arena, node);
    return true;
}

bool stw_arena_free(stow_context *context, stw_block_list *block_list, uint32_t number,
                    uint32_t node)
{
    stw_arena *arena = stw_arena_lock(block_list, number);
    const stw_tlsf_region *region =
        stw_tlsf_region_at(&arena->tlsf, stw_tlsf_free(&arena->tlsf, node));
    const bool emptied = !region->used;
    if (emptied) {
        stw_block *block = region->owner;
        stw_arena_remove_block(arena, block);
        stw_block_emptied(context, block);
    }
    stw_arena_unlock(block_list, number, arena);
    return emptied;
}

/* Decides for the next regions that now have the given access. True when it has seen the last. */
static bool review_regions(stow_context *context, stw_arena *arena, stw_tlsf_access reviewed)
{
    stw_tlsf *tlsf = &arena->tlsf;
    uint64_t *room = &arena->review.room;
    const uint32_t first = arena->review.regions_seen + 1;
    const bool to_last = stw_table_end(&tlsf->regions) <= first + REGIONS_PER_TICK;
    const uint32_t end = to_last ? stw_table_end(&tlsf->regions) : first + REGIONS_PER_TICK;
    /* A closed block has to fill a little further before it opens, so that it does not flap. */
    const uint64_t percent =
        context->tuning.sparse_block_percent + (reviewed == STW_TLSF_CLOSED ? 10U : 0U);
    for (uint32_t number = first; number < end; number++) {
        const stw_tlsf_region *region = stw_tlsf_region_at(tlsf, number);
        if (!region->size || region->access != reviewed)
            continue;
        const bool close = region->used * 100 < region->size * percent && region->size <= *room;
        const stw_tlsf_access access = close ? STW_TLSF_CLOSED : STW_TLSF_OPEN;
        *room -= close ? region->size : 0;
        if (access != reviewed && stw_tlsf_set_access(tlsf, &context->host, number, access))
            stw_store(&((stw_block *)region->owner)->access, (uint8_t)access);
    }
    arena->review.regions_seen = to_last ? 0 : end - 1;
    return to_last;
}

void stw_arena_close_sparse_blocks(stow_context *context, stw_block_list *block_list,
                                   uint32_t number)
{
    stw_arena *arena = stw_arena_lock(block_list, number);
    if (!arena)
        return;
    stw_review *review = &arena->review;
    const bool under_way = review->at_open || review->regions_seen;
    review->room = under_way ? stw_min(review->room, arena->tlsf.free) : arena->tlsf.free;
    if (review->at_open || review_regions(context, arena, STW_TLSF_CLOSED))
        review->at_open = !review_regions(context, arena, STW_TLSF_OPEN);
    stw_arena_unlock(block_list, number, arena);
}
