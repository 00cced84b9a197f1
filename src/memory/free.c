/* Freeing: into the thread's cache where that takes the range, and otherwise for good. */
#include "memory/free.h"

#include "memory/pending.h"
#include "memory/pool.h"
#include "memory/record.h"
#include "memory/registry.h"
#include "memory/upkeep.h"

/* Frees a closed record's place for good. True if that emptied a block. */
static bool release(stow_context *context, stw_shard *shard, stw_shard_bins *bins, uint32_t index)
{
    bool emptied_block = stw_record_release(context, shard, bins, index);
    stw_cache_refused(context, &shard->cache, bins);
    if (stw_bins_are_at_floor(bins))
        emptied_block |= stw_cache_drop_bins(context, shard, bins);
    return emptied_block;
}

static STW_ALWAYS_INLINE void add_to_cache(stow_context *context, stw_shard *shard,
                                           stw_cached **first, const stw_place *place,
                                           stw_record *record, uint32_t index)
{
    const bool was_empty = !shard->cache.bytes;
    stw_cache_add(&shard->cache, first, place, record, index);
    if (STW_UNLIKELY(was_empty))
        stw_schedule_upkeep(context);
}

/* Frees a live record that counts in no account. True if that emptied a block. */
static STW_ALWAYS_INLINE bool free_plain_record(stow_context *context, stw_shard *shard,
                                                stw_record *record, uint32_t index)
{
    stw_shard_bins *bins = shard->bins_by_list.items[record->block_list];
    if (record->named)
        stw_label_clear(context, shard, index);
    const stw_place place = stw_record_place(shard, record);
    stw_record_close(shard, bins, record, place.size);
    if (!stw_cache_accepts(&shard->cache, bins, &place))
        return release(context, shard, bins, index);
    add_to_cache(context, shard, &bins->cached[stw_slab_class_of(place.size)], &place, record,
                 index);
    return false;
}

/* Frees any live record, and leaves the shard locked. True if that emptied a block. If the record
 * was the last of an abandoned pool, that goes in `*finished`, for stw_pool_end_abandoned. */
static bool free_record(stow_context *context, stw_shard *shard, stw_record *record, uint32_t index,
                        stw_pool **finished)
{
    STW_ASSERT_HELD(&shard->lock);
    stw_dues dues = {0};
    if (record->pending) {
        stw_pool *pool = stw_record_block_list(shard, record)->pool;
        dues = stw_dues_of(shard, record);
        if (stw_pool_remove_departing(pool))
            *finished = pool;
    }
    if (record->charged)
        stw_account_release(stw_category_account(context, record->category),
                            stw_record_size(shard, record));
    record->pending = record->charged = false;
    const bool emptied_block = free_plain_record(context, shard, record, index);
    if (dues.bins)
        stw_count_dues(shard, &dues, STW_FREED);
    return emptied_block;
}

static STW_ALWAYS_INLINE stow_result finish_free(stow_context *context, stw_shard *shard,
                                                 const stw_shard_bins *bins, bool emptied_block)
{
    if (!emptied_block)
        return stw_unlock_and_poll(context, shard, bins);
    stw_shard_unlock(shard);
    stw_return_dismissed_blocks(context);
    return stw_succeed_with_upkeep(context);
}

static STW_NOINLINE stow_result free_any(stow_context *context, stw_shard *shard,
                                         stw_record *record, uint32_t index)
{
    const stw_shard_bins *bins = shard->bins_by_list.items[record->block_list];
    stw_pool *finished = NULL;
    const bool emptied_block = free_record(context, shard, record, index, &finished);
    const stow_result result = finish_free(context, shard, bins, emptied_block);
    if (finished)
        stw_pool_end_abandoned(context, finished);
    return result;
}

static STW_NOINLINE stow_result free_plain(stow_context *context, stw_shard *shard,
                                           stw_record *record, uint32_t index)
{
    const stw_shard_bins *bins = shard->bins_by_list.items[record->block_list];
    return finish_free(context, shard, bins, free_plain_record(context, shard, record, index));
}

static STW_NOINLINE stow_result release_and_unlock(stow_context *context, stw_shard *shard,
                                                   stw_shard_bins *bins, uint32_t index)
{
    return finish_free(context, shard, bins, release(context, shard, bins, index));
}

/* The fast path is for a slot of a slab that has no name and counts in no account. */
static STW_ALWAYS_INLINE stow_result free_now(stow_context *context, stow_allocation allocation)
{
    stw_shard *shard;
    stw_record *record = stw_record_lock(context, allocation, &shard);
    if (STW_UNLIKELY(!record))
        return allocation.id ? stw_fail_stale(context, allocation) : STOW_OK;
    const uint32_t index = stw_record_index_of(allocation);
    if (STW_UNLIKELY(record->named || record->pending || record->charged || !record->in_slab)) {
        if (record->pending || record->charged)
            return free_any(context, shard, record, index);
        return free_plain(context, shard, record, index);
    }

    const stw_slab *slab = stw_slab_at(&shard->slabs, record->place);
    const stw_place slot = stw_place_of_slot(slab, record->position);
    stw_shard_bins *bins = shard->bins_by_list.items[record->block_list];
    stw_record_close(shard, bins, record, slot.size);
    if (STW_UNLIKELY(!stw_cache_accepts(&shard->cache, bins, &slot)))
        return release_and_unlock(context, shard, bins, index);
    add_to_cache(context, shard, &bins->cached[slab->size_class], &slot, record, index);
    return stw_unlock_and_poll(context, shard, bins);
}

stow_result stow_free(stow_context *context, stow_allocation allocation)
{
    if (STW_UNLIKELY(context->observer))
        return context->observer->free(context, allocation);
    return free_now(context, allocation);
}

stow_result stw_free_unobserved(stow_context *context, stow_allocation allocation)
{
    return free_now(context, allocation);
}

void stw_free_and_unlock(stow_context *context, stw_shard *shard, stw_record *record,
                         uint32_t index)
{
    free_any(context, shard, record, index);
}

/* Frees the first allocation, and those after it that are live in the same shard. Returns how many
 * it has dealt with. */
static size_t free_in_one_shard(stow_context *context, const stow_allocation *allocations,
                                size_t count, bool *emptied_block)
{
    stw_shard *shard;
    if (!stw_record_lock(context, allocations[0], &shard)) {
        if (allocations[0].id)
            stw_report_stale(context, allocations[0]);
        return 1;
    }
    size_t done = 0;
    stw_pool *finished = NULL;
    for (; done < count && !finished; done++) {
        if (!allocations[done].id)
            continue;
        stw_record *record = stw_record_in(shard, allocations[done]);
        if (!record)
            break;
        *emptied_block |=
            free_record(context, shard, record, stw_record_index_of(allocations[done]), &finished);
    }
    stw_shard_unlock(shard);
    if (finished)
        stw_pool_end_abandoned(context, finished);
    return done;
}

void stw_free_run(stow_context *context, const stow_allocation *allocations, size_t count)
{
    if (context->observer) {
        for (size_t at = 0; at < count; at++)
            stow_free(context, allocations[at]);
        return;
    }
    for (size_t at = 0; at < count; at++)
        stw_record_prefetch(context, allocations[at]);
    bool emptied_block = false;
    for (size_t at = 0; at < count;)
        at += free_in_one_shard(context, allocations + at, count - at, &emptied_block);
    if (emptied_block)
        stw_return_dismissed_blocks(context);
}
