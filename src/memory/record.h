/* Turning a place into an allocation, and back. The shard is locked for all of these. */
#ifndef STW_MEMORY_RECORD_H
#define STW_MEMORY_RECORD_H

#include "memory/arena.h"
#include "memory/cache.h"
#include "memory/label.h"
#include "memory/placement.h"
#include "memory/shard.h"

/* Prepares the shard's next record, with its label, so that nothing can fail once a request has a
 * place. Follow it with stw_record_commit or stw_record_abandon. False when out of host memory. */
static inline bool stw_record_prepare(stow_context *context, stw_shard *shard,
                                      const stow_allocation_desc *desc)
{
    if (STW_UNLIKELY(!shard->records.free_count) &&
        (stw_table_end(&shard->records) >> STW_RECORD_INDEX_BITS ||
         !stw_table_add_page(&shard->records, &context->host, sizeof(stw_record))))
        return false;
    return !(desc->name || desc->user_data) ||
           stw_label_set(context, shard, shard->records.first_free, desc->name, desc->user_data);
}

static inline void stw_record_abandon(stow_context *context, stw_shard *shard)
{
    if (stw_record_at(shard, shard->records.first_free)->labelled)
        stw_label_clear(context, shard, shard->records.first_free);
}

static inline void stw_describe_place(const stw_place *place, stow_allocation allocation,
                                      VkDeviceSize size, stow_allocation_info *info)
{
    const stw_block *block = place->block;
    *info = (stow_allocation_info){.allocation = allocation,
                                   .memory = block->memory,
                                   .offset = place->offset,
                                   .size = size,
                                   .mapped = block->mapped ? block->mapped + place->offset : NULL,
                                   .memory_type = block->traits.type,
                                   .memory_flags = block->flags,
                                   .buffer = block->buffer};
}

/* Makes a record that names `place` live. */
static STW_ALWAYS_INLINE void stw_record_open(stw_shard *shard, stw_shard_bins *bins,
                                              stw_record *record, uint32_t index,
                                              const stw_place *place, VkDeviceSize size,
                                              uint32_t category, stow_allocation_info *info)
{
    const VkDeviceSize rounding = place->size - size;
    STW_ASSERT_HELD(&shard->lock);
    STW_ASSERT(!stw_record_is_live(record) && !record->pending && !record->charged);
    STW_ASSERT(place->size >= size && rounding <= STW_ROUNDING_MASK);
    const stow_allocation allocation =
        stw_allocation_of(shard, index, stw_record_advance(record, 1));
    record->rounding = rounding & STW_ROUNDING_MASK;
    record->category = (uint8_t)category;
    stw_count_allocation(&bins->stats, size, rounding);
    if (category)
        stw_count_allocation(&shard->categories[category], size, rounding);
    stw_describe_place(place, allocation, size, info);
}

/* Ends an allocation's life. Its record still names the place, of `place_size` bytes. */
static inline void stw_record_close(stw_shard *shard, stw_shard_bins *bins, stw_record *record,
                                    VkDeviceSize place_size)
{
    const VkDeviceSize rounding = record->rounding;
    STW_ASSERT_HELD(&shard->lock);
    STW_ASSERT(stw_record_is_live(record) && bins->stats.allocations);
    stw_uncount_allocation(&bins->stats, place_size - rounding, rounding);
    if (record->category)
        stw_uncount_allocation(&shard->categories[record->category], place_size - rounding,
                               rounding);
    record->labelled = false;
    stw_record_advance(record, 1);
}

static STW_ALWAYS_INLINE void stw_record_commit(stw_shard *shard, stw_shard_bins *bins,
                                                const stw_place *place, VkDeviceSize size,
                                                uint32_t category, stow_allocation_info *info)
{
    const uint32_t index = stw_table_take(&shard->records, sizeof(stw_record));
    STW_PREFETCH(stw_record_at(shard, shard->records.first_free));
    stw_record *record = stw_record_at(shard, index);
    record->place = place->index;
    record->in_slab = place->in_slab;
    record->block_list = bins->block_list_number;
    record->position = place->position & (unsigned)STW_POSITION_MASK;
    record->bulky =
        place->size > STW_LARGEST_CACHED || (!place->in_slab && place->block->dedicated);
    stw_record_open(shard, bins, record, index, place, size, category, info);
    stw_cache_missed(bins);
}

/* Frees a closed record and its place. True if that emptied a block. */
static inline bool stw_record_release(stow_context *context, stw_shard *shard,
                                      const stw_shard_bins *bins, uint32_t index)
{
    const stw_record *record = stw_record_at(shard, index);
    /* The table chains free records through this field. */
    const uint32_t place = record->place;
    stw_table_put_back(&shard->records, index, sizeof(stw_record));
    if (!record->in_slab)
        return stw_arena_free(context, bins->block_list, record->position, place);
    stw_slab *slab = stw_slab_at(&shard->slabs, place);
    stw_slab_free_slot(slab, record->position);
    return stw_slab_is_empty(slab) && stw_slab_emptied(context, shard, slab);
}

static inline stw_place stw_record_place(const stw_shard *shard, const stw_record *record)
{
    if (record->in_slab)
        return stw_place_of_slot(stw_slab_at(&shard->slabs, record->place), record->position);
    stw_block_list *block_list = shard->bins_by_list.items[record->block_list]->block_list;
    return stw_arena_describe(stw_load(&block_list->arenas[record->position]), record->place);
}

/* The size that was asked for. */
static inline VkDeviceSize stw_record_size(const stw_shard *shard, const stw_record *record)
{
    return stw_record_place(shard, record).size - record->rounding;
}

#endif
