#include "memory/cache.h"

#include "memory/record.h"
#include "memory/registry.h"

bool stw_cache_drop_bins(stow_context *context, stw_shard *shard, stw_shard_bins *bins)
{
    STW_ASSERT_HELD(&shard->lock);
    bool emptied_block = false;
    for (size_t size_class = 0; size_class < STW_CACHE_CLASSES && shard->cache.bytes;
         size_class++) {
        const stw_cached *range;
        while ((range = bins->cached[size_class])) {
            emptied_block |= stw_record_release(context, shard, bins, range->index);
            stw_cache_remove(&shard->cache, &bins->cached[size_class]);
        }
    }
    return emptied_block;
}

/* Mail that is taken at a floor may reach another, but by then the mailbox is shut and empty. */
/* NOLINTBEGIN(misc-no-recursion) */
bool stw_cache_pass_over(stow_context *context, stw_shard *shard, stw_shard_bins *bins,
                         uint32_t index)
{
    bool emptied_block = stw_record_release(context, shard, bins, index);
    stw_cache_refused(context, &shard->cache, bins);
    if (stw_bins_are_at_floor(bins)) {
        emptied_block |= stw_cache_take_mail(context, shard, STW_MAILBOX_SHUT);
        emptied_block |= stw_cache_drop_bins(context, shard, bins);
    }
    return emptied_block;
}

bool stw_cache_take_mail(stow_context *context, stw_shard *shard, stw_mailbox_state then)
{
    if (!stw_may_have_mail(shard))
        return false;
    stw_mail mail;
    stw_mailbox_take(shard, then, &mail);
    bool emptied_block = false;
    for (uint32_t at = 0; at < mail.count; at++) {
        const uint32_t index = stw_record_index_of(mail.allocations[at]);
        stw_record *record = stw_record_at(shard, index);
        stw_place place;
        if (at < mail.closed)
            place = stw_record_place(shard, record);
        else if (!stw_mail_close(context, shard, mail.allocations[at], &place))
            continue;
        emptied_block |= stw_cache_offer(context, shard, record, index, &place);
    }
    return emptied_block;
}
/* NOLINTEND(misc-no-recursion) */

void stw_cache_drop(stow_context *context, stw_shard *shard)
{
    stw_cache_take_mail(context, shard, STW_MAILBOX_SHUT);
    for (size_t number = 0; number < shard->bins_by_list.count && shard->cache.bytes; number++)
        if (shard->bins_by_list.items[number])
            stw_cache_drop_bins(context, shard, shard->bins_by_list.items[number]);
    shard->cache.limit = 0;
    shard->cache.refusals = 0;
}

void stw_take_mail(stow_context *context, stw_shard *shard, stw_mailbox_state then)
{
    stw_spinlock_lock(&shard->lock);
    const bool emptied_block = stw_cache_take_mail(context, shard, then);
    stw_shard_unlock(shard);
    if (emptied_block)
        stw_return_dismissed_blocks(context);
}

bool stw_drop_thread_caches(stow_context *context)
{
    bool any = false;
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        stw_spinlock_lock(&shard->lock);
        any |= shard->cache.bytes || stw_may_have_mail(shard);
        stw_cache_drop(context, shard);
        stw_shard_unlock(shard);
    }
    if (any)
        stw_return_dismissed_blocks(context);
    return any;
}

stw_reclaimed stw_reclaim_thread_caches(stow_context *context, const stw_account *account,
                                        VkDeviceSize lacking)
{
    (void)lacking;
    /* A cached range has left its category already. */
    return (stw_reclaimed){.freed = account->kind != STW_ACCOUNT_CATEGORY &&
                                    stw_drop_thread_caches(context)};
}
