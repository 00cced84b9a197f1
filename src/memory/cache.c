#include "memory/cache.h"

#include "memory/record.h"

void stw_cache_init(stw_lane *lane)
{
    for (size_t at = 0; at < STW_CACHED_RANGES; at++) {
        lane->cache_ranges[at].next = lane->cache.unused;
        lane->cache.unused = &lane->cache_ranges[at];
    }
}

bool stw_cache_drop_shelf(stow_context *context, stw_lane *lane, stw_shelf *shelf)
{
    bool emptied_block = false;
    for (size_t size_class = 0; size_class < STW_CACHE_CLASSES && lane->cache.bytes; size_class++) {
        const stw_cached *range;
        while ((range = shelf->cached[size_class])) {
            emptied_block |= stw_record_release(context, lane, shelf, range->index).emptied_block;
            stw_cache_remove(&lane->cache, &shelf->cached[size_class]);
        }
    }
    return emptied_block;
}

void stw_cache_drop(stow_context *context, stw_lane *lane)
{
    for (size_t number = 0; number < lane->shelves.count && lane->cache.bytes; number++)
        if (lane->shelves.items[number])
            stw_cache_drop_shelf(context, lane, lane->shelves.items[number]);
    lane->cache.limit = 0;
    lane->cache.refusals = 0;
}
