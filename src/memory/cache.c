#include "memory/cache.h"

#include "memory/record.h"

void stw_cache_init(stw_shard *shard)
{
    for (size_t at = 0; at < STW_CACHED_RANGES; at++) {
        shard->cache_ranges[at].next = shard->cache.unused;
        shard->cache.unused = &shard->cache_ranges[at];
    }
}

bool stw_cache_drop_bins(stow_context *context, stw_shard *shard, stw_shard_bins *bins)
{
    bool emptied_block = false;
    for (size_t size_class = 0; size_class < STW_CACHE_CLASSES && shard->cache.bytes;
         size_class++) {
        const stw_cached *range;
        while ((range = bins->cached[size_class])) {
            emptied_block |= stw_record_release(context, shard, bins, range->index).emptied_block;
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
