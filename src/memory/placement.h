/* Finding room in the blocks that a block list already has. The shard is locked for all of these.
 * They return STOW_OK, STOW_ERROR_NO_SPACE or STOW_ERROR_OUT_OF_HOST_MEMORY, and log nothing. */
#ifndef STW_MEMORY_PLACEMENT_H
#define STW_MEMORY_PLACEMENT_H

#include "memory/request.h"

/* The request as a block list sees it. Rounding the size up to the alignment leaves no slivers. */
static inline stw_tlsf_query stw_query_for(const stw_shard_bins *bins, VkDeviceSize size,
                                           VkDeviceSize alignment)
{
    const VkDeviceSize strictest = stw_max(alignment, bins->min_alignment);
    return (stw_tlsf_query){.size = stw_align_up(size, strictest), .alignment = strictest};
}

static inline stw_place stw_place_of_slot(const stw_slab *slab, uint32_t slot)
{
    return (stw_place){.block = slab->owner,
                       .offset = stw_slab_slot_offset(slab, slot),
                       .size = slab->slot_size,
                       .index = slab->index,
                       .position = (uint8_t)slot,
                       .in_slab = true};
}

static inline stw_tlsf_access stw_access_of(const stw_slab *slab)
{
    return (stw_tlsf_access)stw_load(&((stw_block *)slab->owner)->access);
}

/* The slab that can serve a query of this size and alignment at once, or NULL. */
static inline stw_slab *stw_ready_slab(const stow_context *context, const stw_shard_bins *bins,
                                       VkDeviceSize size, VkDeviceSize alignment)
{
    if (size > context->tuning.slab_limit)
        return NULL;
    stw_slab *slab = stw_slab_first_open(&bins->slab_bins[stw_slab_class_of(size)]);
    if (!slab || slab->offset & (alignment - 1) || stw_access_of(slab) != STW_TLSF_OPEN)
        return NULL;
    return slab;
}

/* A shard with few allocations may neither cache what it borrows nor have a block to draw on. If it
 * keeps queueing for other shards' arenas, it should get an anchor. */
static inline bool stw_bins_are_crowded(const stw_shard_bins *bins)
{
    return stw_bins_are_contended(bins) && !stw_bins_are_busy(bins);
}

/* Tries the shard's slabs, then snug holes, then its own arena, then the other shards'. */
stow_result stw_place_in_block_list(stow_context *context, stw_shard *shard, stw_shard_bins *bins,
                                    const stw_tlsf_query *query, stw_place *place);

/* Adds a block that fits the query to the shard's arena and places the query in it. On failure the
 * block is in no arena. */
stow_result stw_place_in_new_block(stow_context *context, stw_shard *shard, stw_shard_bins *bins,
                                   const stw_tlsf_query *query, stw_block *block, stw_place *place);

/* Frees a slab whose last slot was just freed. True if that emptied a block. */
bool stw_slab_emptied(stow_context *context, stw_shard *shard, stw_slab *slab);

/* Places a range in the first hole that lies before `limit`. It may miss holes that were made since
 * the latest stw_sort_holes. Some shard is locked for both. */
stow_result stw_place_before(stow_context *context, stw_block_list *block_list,
                             const stw_tlsf_query *query, stw_position limit, stw_place *place);
void stw_sort_holes(stw_block_list *block_list);

/* Places `size` bytes at the end of a fixed block, where the query's rounding alone does not fit.
 */
stow_result stw_place_at_block_end(stow_context *context, stw_block_list *block_list,
                                   stw_tlsf_query query, VkDeviceSize size, stw_place *place);

#endif
