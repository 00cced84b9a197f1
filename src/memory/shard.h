/* Shards: which one a thread uses, and the allocation records that live in them. */
#ifndef STW_MEMORY_SHARD_H
#define STW_MEMORY_SHARD_H

#include "memory/state.h"

/* The lock's tag while a thread allocates. Threads part ways only when two of them allocate at
 * once, so a program that never does keeps all its memory in one shard. */
enum {
    STW_SHARD_ALLOCATING = 2
};

/* Where the thread last found a shard to itself. Only a hint: it holds no state of any context. */
extern STW_THREAD_LOCAL uint32_t stw_shard_hint;

stw_shard *stw_shard_create(stow_context *context, uint32_t number);
void stw_shard_destroy(stow_context *context, stw_shard *shard);

stw_shard *stw_shard_acquire_contended(stow_context *context);

/* Locks a shard for the calling thread to allocate in. */
static inline stw_shard *stw_shard_acquire(stow_context *context)
{
    stw_shard *shard = stw_load(&context->memory->shards[stw_shard_hint]);
    if (STW_UNLIKELY(!shard || stw_spinlock_try(&shard->lock, STW_SHARD_ALLOCATING)))
        return stw_shard_acquire_contended(context);
    return shard;
}

static inline void stw_shard_unlock(stw_shard *shard)
{
    stw_spinlock_unlock(&shard->lock);
}

/* For `for (uint32_t n = 0; (shard = stw_shard_at(context, n)); n++)`. */
static inline stw_shard *stw_shard_at(stow_context *context, uint32_t number)
{
    return number < STW_MAX_SHARDS ? stw_load(&context->memory->shards[number]) : NULL;
}

/* For assertions. */
static inline bool stw_is_frozen(stow_context *context)
{
    for (uint32_t number = 0; stw_shard_at(context, number); number++)
        if (!stw_is_held(&stw_shard_at(context, number)->lock))
            return false;
    return true;
}

/* Locks every shard, and counts the frees that wait in their mailboxes. The registry may be locked
 * afterwards. */
void stw_freeze(stow_context *context);
void stw_thaw(stow_context *context);

static inline stw_shard_bins *stw_shard_find_bins(const stw_shard *shard, uint32_t block_list)
{
    return block_list < shard->bins_by_list.count ? shard->bins_by_list.items[block_list] : NULL;
}

/* Finds or makes the shard's bins of a block list. NULL when out of host memory. */
stw_shard_bins *stw_shard_get_bins(stow_context *context, stw_shard *shard,
                                   stw_block_list *block_list);

static inline stw_record *stw_record_at(const stw_shard *shard, uint32_t index)
{
    return stw_table_at(&shard->records, index, sizeof(stw_record));
}

/* A record's generation as the holder of its shard sees it. Another thread may claim the record at
 * any time, but it stays live until the holder closes it. */
static inline uint32_t stw_record_generation(const stw_record *record)
{
    return stw_load(&record->generation) & ~STW_CLAIMED;
}

/* Returns the new generation, which is not claimed. */
static inline uint32_t stw_record_advance(stw_record *record, uint32_t steps)
{
    const uint32_t generation = (stw_load(&record->generation) + steps) & ~STW_CLAIMED;
    stw_store(&record->generation, generation);
    return generation;
}

static inline bool stw_record_is_live(const stw_record *record)
{
    return stw_record_generation(record) % 2;
}

static inline stw_block_list *stw_record_block_list(const stw_shard *shard,
                                                    const stw_record *record)
{
    return shard->bins_by_list.items[record->block_list]->block_list;
}

static inline uint32_t stw_record_index_of(stow_allocation allocation)
{
    return (uint32_t)allocation.id & ((1U << STW_RECORD_INDEX_BITS) - 1);
}

static inline uint32_t stw_generation_of(stow_allocation allocation)
{
    return (uint32_t)(allocation.id >> 32);
}

/* False if no live record could have this id. */
static inline bool stw_is_well_formed(stow_allocation allocation)
{
    return (stw_generation_of(allocation) & (STW_CLAIMED | 1)) == 1;
}

/* NULL if the id names a shard that does not exist. */
static inline stw_shard *stw_shard_of(stow_context *context, stow_allocation allocation)
{
    return stw_load(&context->memory->shards[(uint32_t)allocation.id >> STW_RECORD_INDEX_BITS]);
}

/* Whether the record has this well-formed id, and no free has claimed it. */
static inline bool stw_record_has_id(const stw_record *record, stow_allocation allocation)
{
    return stw_load(&record->generation) == stw_generation_of(allocation);
}

static inline stow_allocation stw_allocation_of(const stw_shard *shard, uint32_t index,
                                                uint32_t generation)
{
    return (stow_allocation){(uint64_t)generation << 32 | shard->number << STW_RECORD_INDEX_BITS |
                             index};
}

static inline stow_allocation stw_allocation_at(const stw_shard *shard, uint32_t index)
{
    return stw_allocation_of(shard, index, stw_record_generation(stw_record_at(shard, index)));
}

/* An allocation's record, if it is live and in this shard, which is locked; else NULL. */
static inline stw_record *stw_record_in(const stw_shard *shard, stow_allocation allocation)
{
    const uint32_t index = stw_record_index_of(allocation);
    STW_ASSERT_HELD(&shard->lock);
    if ((uint32_t)allocation.id >> STW_RECORD_INDEX_BITS != shard->number ||
        !stw_is_well_formed(allocation) || index >= stw_table_end(&shard->records))
        return NULL;
    stw_record *record = stw_record_at(shard, index);
    return stw_record_has_id(record, allocation) ? record : NULL;
}

/* The record that an id has or had, or NULL. `shard` is from stw_shard_of, and is not locked. The
 * record is seldom in the nearest cache, and can be on its way while the lock is taken. */
static STW_ALWAYS_INLINE stw_record *stw_record_prefetch(stw_shard *shard,
                                                         stow_allocation allocation)
{
    const uint32_t index = stw_record_index_of(allocation);
    if (STW_UNLIKELY(!shard || !stw_is_well_formed(allocation) ||
                     index >= stw_table_peek_end(&shard->records)))
        return NULL;
    stw_record *record = stw_table_peek(&shard->records, index, sizeof *record);
    STW_PREFETCH(record);
    return record;
}

/* Returns a live allocation's record with its shard locked, or NULL with nothing locked. */
static STW_ALWAYS_INLINE stw_record *stw_record_lock(stow_context *context,
                                                     stow_allocation allocation, stw_shard **locked)
{
    stw_shard *shard = stw_shard_of(context, allocation);
    stw_record *record = stw_record_prefetch(shard, allocation);
    if (STW_UNLIKELY(!record))
        return NULL;
    stw_spinlock_lock(&shard->lock);
    if (STW_UNLIKELY(!stw_record_has_id(record, allocation))) {
        stw_shard_unlock(shard);
        return NULL;
    }
    *locked = shard;
    return record;
}

void stw_report_stale(stow_context *context, stow_allocation allocation);

static inline stow_result stw_fail_stale(stow_context *context, stow_allocation allocation)
{
    stw_report_stale(context, allocation);
    return STOW_ERROR_STALE_ID;
}

#endif
