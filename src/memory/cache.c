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

void stw_cache_drop(stow_context *context, stw_shard *shard)
{
    for (size_t number = 0; number < shard->bins_by_list.count && shard->cache.bytes; number++)
        if (shard->bins_by_list.items[number])
            stw_cache_drop_bins(context, shard, shard->bins_by_list.items[number]);
    shard->cache.limit = 0;
    shard->cache.refusals = 0;
}

bool stw_drop_thread_caches(stow_context *context)
{
    bool any = false;
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        stw_spinlock_lock(&shard->lock);
        any |= shard->cache.bytes != 0;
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
