/* Freeing: into the thread's cache where that takes the range, and otherwise for good. */
#include "memory/free.h"

#include "memory/pending.h"
#include "memory/pool.h"
#include "memory/record.h"
#include "memory/registry.h"
#include "memory/upkeep.h"

/* Frees a live record that counts in no account. True if that emptied a block. */
static STW_ALWAYS_INLINE bool free_plain_record(stow_context *context, stw_shard *shard,
                                                stw_record *record, uint32_t index,
                                                const stw_place *place)
{
    if (record->named)
        stw_label_clear(context, shard, index);
    stw_record_close(shard, shard->bins_by_list.items[record->block_list], record, place->size);
    return stw_cache_offer(context, shard, record, index, place);
}

/* Frees any live record, and leaves the shard locked. True if that emptied a block. If the record
 * was the last of an abandoned pool, that goes in `*finished`, for stw_pool_end_abandoned. */
static STW_ALWAYS_INLINE bool free_record(stow_context *context, stw_shard *shard,
                                          stw_record *record, uint32_t index, stw_pool **finished)
{
    STW_ASSERT_HELD(&shard->lock);
    const stw_place place = stw_record_place(shard, record);
    const stw_dues dues = stw_dues_of(shard, record, place.size);
    const bool pending = record->pending;
    if (pending && stw_pool_remove_departing(dues.bins->block_list->pool))
        *finished = dues.bins->block_list->pool;
    if (record->charged)
        stw_account_release(stw_category_account(context, record->category), dues.size);
    record->pending = record->charged = false;
    const bool emptied_block = free_plain_record(context, shard, record, index, &place);
    if (pending)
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
    const stw_place place = stw_record_place(shard, record);
    return finish_free(context, shard, bins,
                       free_plain_record(context, shard, record, index, &place));
}

static STW_NOINLINE stow_result release_and_unlock(stow_context *context, stw_shard *shard,
                                                   stw_shard_bins *bins, uint32_t index)
{
    return finish_free(context, shard, bins, stw_cache_pass_over(context, shard, bins, index));
}

/* The fast path is for a slot of a slab that has no name and counts in no account. */
static STW_ALWAYS_INLINE stow_result free_locked(stow_context *context, stw_shard *shard,
                                                 stw_record *record, uint32_t index)
{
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
    stw_cache_add(context, &shard->cache, &bins->cached[slab->size_class], &slot, record, index);
    return stw_unlock_and_poll(context, shard, bins);
}

static stow_result refuse(stow_context *context, stow_allocation allocation)
{
    return allocation.id ? stw_fail_stale(context, allocation) : STOW_OK;
}

stow_result stw_free_unobserved(stow_context *context, stow_allocation allocation)
{
    stw_shard *shard;
    stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return refuse(context, allocation);
    return free_any(context, shard, record, stw_record_index_of(allocation));
}

/* Frees a record whose shard is locked, and which another thread could yet claim. */
static STW_NOINLINE stow_result claim_and_free(stow_context *context, stw_shard *shard,
                                               stw_record *record, stow_allocation allocation)
{
    if (stw_record_claim(record, allocation))
        return free_locked(context, shard, record, stw_record_index_of(allocation));
    stw_shard_unlock(shard);
    return refuse(context, allocation);
}

/* Frees into a shard whose mailbox is open: by mail, or else under the shard's lock. The shard's
 * own thread first takes the mail that is due, and so does another that finds the mailbox full. */
static STW_NOINLINE stow_result free_beside_mail(stow_context *context, stw_shard *shard,
                                                 stow_allocation allocation)
{
    const bool own = shard->number == stw_shard_hint;
    const stw_posting posting = own ? STW_NOT_POSTED : stw_mailbox_post(context, shard, allocation);
    if (posting == STW_POSTED)
        return STOW_OK;
    if (posting == STW_MAILBOX_FULL)
        stw_take_mail(context, shard, STW_MAILBOX_SHUT);
    else if (own && stw_mailbox_state_of(shard) == STW_MAILBOX_DUE)
        stw_take_mail(context, shard, STW_MAILBOX_OPEN);
    stw_record *record = stw_record_lock(context, allocation, &shard);
    return record ? claim_and_free(context, shard, record, allocation)
                  : refuse(context, allocation);
}

/* Frees after having found the shard locked, with this tag. */
static STW_NOINLINE stow_result free_in_turn(stow_context *context, stow_allocation allocation,
                                             uint32_t holder)
{
    stw_shard *shard;
    stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return refuse(context, allocation);
    if (holder == STW_SHARD_ALLOCATING &&
        stw_bins_are_busy(shard->bins_by_list.items[record->block_list])) {
        stw_mailbox_open(shard);
        /* The shard is evidently another thread's. If there is no next one, this thread's next
         * allocation goes to the first. */
        if (stw_shard_hint == shard->number)
            stw_shard_hint = (shard->number + 1) % STW_MAX_SHARDS;
    }
    return claim_and_free(context, shard, record, allocation);
}

stow_result stow_free(stow_context *context, stow_allocation allocation)
{
    if (STW_UNLIKELY(context->observer))
        return context->observer->free(context, allocation);
    stw_shard *shard = stw_shard_of(context, allocation);
    if (STW_UNLIKELY(shard && stw_mailbox_state_of(shard) != STW_MAILBOX_SHUT))
        return free_beside_mail(context, shard, allocation);
    stw_record *record = stw_record_prefetch(shard, allocation);
    if (STW_UNLIKELY(!record))
        return refuse(context, allocation);
    const uint32_t holder = stw_spinlock_try(&shard->lock, 1);
    if (STW_UNLIKELY(holder))
        return free_in_turn(context, allocation, holder);
    /* The id may be stale, or the mailbox may have opened since the look above. */
    if (STW_UNLIKELY(!stw_record_has_id(record, allocation) ||
                     stw_mailbox_state_of(shard) != STW_MAILBOX_SHUT))
        return claim_and_free(context, shard, record, allocation);
    return free_locked(context, shard, record, stw_record_index_of(allocation));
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
        stw_record_prefetch(stw_shard_of(context, allocations[at]), allocations[at]);
    bool emptied_block = false;
    for (size_t at = 0; at < count;)
        at += free_in_one_shard(context, allocations + at, count - at, &emptied_block);
    if (emptied_block)
        stw_return_dismissed_blocks(context);
}
