/* Allocations that wait in the deletion queue, as their accounts count them. The shard is locked
 * for these. */
#ifndef STW_MEMORY_PENDING_H
#define STW_MEMORY_PENDING_H

#include "memory/record.h"

/* What an allocation's free will give to its accounts. */
typedef struct stw_dues {
    const stw_shard_bins *bins;
    /* To its heap, its domain and a custom pool. */
    VkDeviceSize place_size;
    /* To its category, unless that is zero. */
    VkDeviceSize size;
    uint32_t category;
} stw_dues;

static inline stw_dues stw_dues_of(const stw_shard *shard, const stw_record *record,
                                   VkDeviceSize place_size)
{
    STW_ASSERT_HELD(&shard->lock);
    return (stw_dues){.bins = shard->bins_by_list.items[record->block_list],
                      .place_size = place_size,
                      .size = place_size - record->rounding,
                      .category = record->category};
}

/* Which total of a tally grows. Count dues as freed only once their memory is available. */
typedef enum stw_tally_side {
    STW_QUEUED,
    STW_FREED
} stw_tally_side;

static inline stw_atomic_u64 *stw_total_of(stw_tally *tally, stw_tally_side side)
{
    return side == STW_QUEUED ? &tally->queued : &tally->freed;
}

/* The shard's lock keeps other writers from its ledger. */
static inline void stw_add_to_ledger(stw_tally *row, stw_tally_side side, VkDeviceSize bytes)
{
    stw_atomic_u64 *total = stw_total_of(row, side);
    stw_store(total, stw_load(total) + bytes);
}

static STW_ALWAYS_INLINE void stw_count_dues(stw_shard *shard, const stw_dues *dues,
                                             stw_tally_side side)
{
    stw_add_to_ledger(dues->bins->heap_tally, side, dues->place_size);
    stw_add_to_ledger(dues->bins->domain_tally, side, dues->place_size);
    if (dues->category)
        stw_add_to_ledger(&shard->ledger.rows[STW_FIRST_CATEGORY_ROW + dues->category], side,
                          dues->size);
    /* A domain's own pools have no cap, so their counts would only cost time. */
    stw_pool *pool = dues->bins->block_list->pool;
    if (stw_is_custom(pool))
        stw_fetch_add(stw_total_of(&pool->account.tally, side), dues->place_size);
}

/* Swaps the places of two live records of one size, for a move. */
void stw_record_trade_places(stw_shard *shard, stw_record *a, stw_record *b);

#endif
