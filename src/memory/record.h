/* Turning a place into an allocation, and back. The lane is locked for all of these. */
#ifndef STW_MEMORY_RECORD_H
#define STW_MEMORY_RECORD_H

#include "memory/arena.h"
#include "memory/cache.h"
#include "memory/label.h"
#include "memory/lane.h"
#include "memory/placement.h"

/* Prepares the lane's next record, with its label, so that nothing can fail once a request has a
 * place. Follow it with stw_record_commit or stw_record_abandon. False when out of host memory. */
static inline bool stw_record_prepare(stow_context *context, stw_lane *lane,
                                      const stow_allocation_desc *desc)
{
    if (STW_UNLIKELY(!lane->records.free_count) &&
        (stw_table_end(&lane->records) >> STW_RECORD_INDEX_BITS ||
         !stw_table_add_page(&lane->records, &context->host, sizeof(stw_record))))
        return false;
    return !(desc->name || desc->user_data) ||
           stw_label_set(context, lane, lane->records.first_free, desc->name, desc->user_data);
}

static inline void stw_record_abandon(stow_context *context, stw_lane *lane)
{
    if (stw_record_at(lane, lane->records.first_free)->labelled)
        stw_label_clear(context, lane, lane->records.first_free);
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
static STW_ALWAYS_INLINE void stw_record_open(stw_lane *lane, stw_shelf *shelf, stw_record *record,
                                              uint32_t index, const stw_place *place,
                                              VkDeviceSize size, uint32_t category,
                                              stow_allocation_info *info)
{
    const VkDeviceSize rounding = place->size - size;
    const stow_allocation allocation = stw_allocation_of(lane, index, ++record->generation);
    record->rounding = rounding & STW_ROUNDING_MASK;
    record->category = (uint8_t)category;
    stw_tally_add(&shelf->tally, size, rounding);
    if (category)
        stw_tally_add(&lane->categories[category], size, rounding);
    stw_describe_place(place, allocation, size, info);
}

/* Ends an allocation's life. Its record still names the place, of `place_size` bytes. */
static inline void stw_record_close(stw_lane *lane, stw_shelf *shelf, stw_record *record,
                                    VkDeviceSize place_size)
{
    const VkDeviceSize rounding = record->rounding;
    stw_tally_remove(&shelf->tally, place_size - rounding, rounding);
    if (record->category)
        stw_tally_remove(&lane->categories[record->category], place_size - rounding, rounding);
    record->labelled = false;
    record->generation++;
}

static STW_ALWAYS_INLINE void stw_record_commit(stw_lane *lane, stw_shelf *shelf,
                                                const stw_place *place, VkDeviceSize size,
                                                uint32_t category, stow_allocation_info *info)
{
    const uint32_t index = stw_table_take(&lane->records, sizeof(stw_record));
    stw_record *record = stw_record_at(lane, index);
    record->place = place->index;
    record->in_slab = place->in_slab;
    record->store = shelf->store_number;
    record->position = place->position;
    stw_record_open(lane, shelf, record, index, place, size, category, info);
    stw_cache_missed(shelf);
}

/* Frees a closed record and its place. */
static inline stw_freed stw_record_release(stow_context *context, stw_lane *lane,
                                           const stw_shelf *shelf, uint32_t index)
{
    const stw_record record = *stw_record_at(lane, index);
    stw_table_put_back(&lane->records, index, sizeof(stw_record));
    if (!record.in_slab)
        return stw_arena_free(context, shelf->store, record.position, record.place);
    stw_slab *slab = stw_slab_at(&lane->slabs, record.place);
    stw_slab_free_slot(slab, record.position);
    return (stw_freed){.emptied_block =
                           stw_slab_is_empty(slab) && stw_slab_emptied(context, lane, slab)};
}

static inline stw_place stw_record_place(const stw_lane *lane, const stw_record *record)
{
    if (record->in_slab)
        return stw_place_of_slot(stw_slab_at(&lane->slabs, record->place), record->position);
    stw_store *store = lane->shelves.items[record->store]->store;
    return stw_arena_describe(stw_load(&store->arenas[record->position]), record->place);
}

#endif
