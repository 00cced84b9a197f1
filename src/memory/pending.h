/* Allocations that wait in the deletion queue, as their accounts count them. The shard is locked
 * for these. */
#ifndef STW_MEMORY_PENDING_H
#define STW_MEMORY_PENDING_H

#include "memory/registry.h"

/* What an allocation's free will give to each of its accounts. */
typedef struct stw_dues {
    stw_charge items[STW_LIST_ACCOUNTS + 1];
    size_t count;
} stw_dues;

stw_dues stw_dues_of(const stow_context *context, const stw_shard *shard, const stw_record *record);

/* Counts the dues of a pending allocation as freed. Call it once its memory is available. */
void stw_dues_paid(const stw_dues *dues);

/* Swaps the places of two live records of one size, for a move. */
void stw_record_trade_places(stow_context *context, stw_shard *shard, stw_record *a, stw_record *b);

#endif
