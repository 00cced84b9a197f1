/* Lanes: which one a thread uses, and the allocation records that live in them. */
#ifndef STW_MEMORY_LANE_H
#define STW_MEMORY_LANE_H

#include "memory/state.h"

/* The lock's tag while a thread allocates. Threads part ways only when two of them allocate at
 * once, so a program that never does keeps all its memory in one lane. */
enum {
    STW_LANE_ALLOCATING = 2
};

/* Where the thread last found a lane to itself. Only a hint: it holds no state of any context. */
extern STW_THREAD_LOCAL uint32_t stw_lane_hint;

stw_lane *stw_lane_create(stow_context *context, uint32_t number);
void stw_lane_destroy(stow_context *context, stw_lane *lane);

stw_lane *stw_lane_acquire_contended(stow_context *context);

/* Locks a lane for the calling thread to allocate in. */
static inline stw_lane *stw_lane_acquire(stow_context *context)
{
    stw_lane *lane = stw_load(&context->lanes[stw_lane_hint]);
    if (STW_UNLIKELY(!lane || stw_spinlock_try(&lane->lock, STW_LANE_ALLOCATING)))
        return stw_lane_acquire_contended(context);
    return lane;
}

static inline void stw_lane_unlock(stw_lane *lane)
{
    stw_spinlock_unlock(&lane->lock);
}

/* For `for (uint32_t n = 0; (lane = stw_lane_at(context, n)); n++)`. */
static inline stw_lane *stw_lane_at(stow_context *context, uint32_t number)
{
    return number < STW_MAX_LANES ? stw_load(&context->lanes[number]) : NULL;
}

/* Locks every lane. The ledger may be locked afterwards. */
void stw_freeze(stow_context *context);
void stw_thaw(stow_context *context);

static inline stw_shelf *stw_lane_find_shelf(const stw_lane *lane, uint32_t store)
{
    return store < lane->shelves.count ? lane->shelves.items[store] : NULL;
}

/* Finds or makes the lane's shelf of a store. NULL when out of host memory. */
stw_shelf *stw_lane_get_shelf(stow_context *context, stw_lane *lane, stw_store *store);

static inline stw_record *stw_record_at(const stw_lane *lane, uint32_t index)
{
    return stw_table_at(&lane->records, index, sizeof(stw_record));
}

static inline uint32_t stw_record_index_of(stow_allocation allocation)
{
    return (uint32_t)allocation.id & ((1U << STW_RECORD_INDEX_BITS) - 1);
}

static inline stow_allocation stw_allocation_of(const stw_lane *lane, uint32_t index,
                                                uint32_t generation)
{
    return (stow_allocation){(uint64_t)generation << 32 | lane->number << STW_RECORD_INDEX_BITS |
                             index};
}

static inline stow_allocation stw_allocation_at(const stw_lane *lane, uint32_t index)
{
    return stw_allocation_of(lane, index, stw_record_at(lane, index)->generation);
}

/* For an allocation that is about to be freed. It need not be live. */
static inline void stw_record_prefetch(stow_context *context, stow_allocation allocation)
{
    stw_lane *lane = stw_load(&context->lanes[(uint32_t)allocation.id >> STW_RECORD_INDEX_BITS]);
    const uint32_t index = stw_record_index_of(allocation);
    if (lane && index < stw_table_peek_end(&lane->records))
        STW_PREFETCH(stw_table_peek(&lane->records, index, sizeof(stw_record)));
}

/* Returns a live allocation's record with its lane locked, or NULL with nothing locked. */
static STW_ALWAYS_INLINE stw_record *stw_record_lock(stow_context *context,
                                                     stow_allocation allocation, stw_lane **locked)
{
    stw_lane *lane = stw_load(&context->lanes[(uint32_t)allocation.id >> STW_RECORD_INDEX_BITS]);
    const uint32_t index = stw_record_index_of(allocation);
    const uint32_t generation = (uint32_t)(allocation.id >> 32);
    if (STW_UNLIKELY(!lane || generation % 2 == 0 || index >= stw_table_peek_end(&lane->records)))
        return NULL;
    /* The record is seldom in the nearest cache, and can be on its way while the lock is taken. */
    stw_record *record = stw_table_peek(&lane->records, index, sizeof *record);
    STW_PREFETCH(record);
    stw_spinlock_lock(&lane->lock);
    if (STW_UNLIKELY(record->generation != generation)) {
        stw_lane_unlock(lane);
        return NULL;
    }
    *locked = lane;
    return record;
}

void stw_report_stale(stow_context *context, stow_allocation allocation);

static inline stow_result stw_fail_stale(stow_context *context, stow_allocation allocation)
{
    stw_report_stale(context, allocation);
    return STOW_ERROR_STALE_ID;
}

#endif
