/* A shard's cache of freed ranges. A cached range stays allocated in its slab or arena and keeps
 * its record, so that the next request of its class needs neither. The shard is locked for all of
 * these.
 *
 * A cached range keeps its block alive. So when the count of allocations in a shard's bins falls to
 * their floor, the program is taken to be unloading, and the ranges of those bins are dropped.
 * Below the floor, ranges are cached only in an arena's anchor blocks. Those go too with the last
 * allocation, unless the bins have only ever had a few allocations at a time. */
#ifndef STW_MEMORY_CACHE_H
#define STW_MEMORY_CACHE_H

#include "memory/mailbox.h"
#include "memory/request.h"
#include "memory/upkeep.h"

/* Whether the first range of a class, which may be NULL, can serve a request of that class. */
static inline bool stw_cached_fits(const stw_cached *range, VkDeviceSize size,
                                   VkDeviceSize alignment)
{
    return range && range->size >= size && !((range->offset | range->size) & (alignment - 1)) &&
           stw_load(&range->block->access) == STW_TLSF_OPEN;
}

/* Takes out the first range of a class. It stays readable until the next is added. */
static inline void stw_cache_remove(stw_cache *cache, stw_cached **first)
{
    stw_cached *range = *first;
    *first = range->next;
    range->next = cache->unused;
    cache->unused = range;
    cache->bytes -= range->size;
}

/* Called for each allocation that the cache did not serve. */
static inline void stw_cache_missed(stw_shard_bins *bins)
{
    bins->stocked = bins->stats.allocations > STW_FEW_ALLOCATIONS;
    bins->cache_floor =
        stw_max(stw_excess(bins->stats.allocations, STW_BUSY_ALLOCATIONS), STW_BUSY_ALLOCATIONS);
}

/* Called for each free that the cache did not take. A cached range is not the best fit, so a
 * shard that frees little between two ticks, and has no time to gain, does without. */
static inline void stw_cache_refused(const stow_context *context, stw_cache *cache,
                                     const stw_shard_bins *bins)
{
    const VkDeviceSize most = context->tuning.thread_cache_size;
    VkDeviceSize share = most / 4 + bins->stats.live / 32;
    if (stw_bins_are_contended(bins))
        share = most;
    if (++cache->refusals >= STW_CACHE_WARM_UP)
        cache->limit = stw_max(cache->limit, stw_min(share, most));
}

/* After a free: true if the ranges that are cached in these bins must be dropped. */
static inline bool stw_bins_are_at_floor(const stw_shard_bins *bins)
{
    return bins->stats.allocations == bins->cache_floor ||
           (!bins->stats.allocations && bins->stocked);
}

static inline bool stw_cache_accepts(const stw_cache *cache, const stw_shard_bins *bins,
                                     const stw_place *place)
{
    return cache->unused && place->size <= STW_LARGEST_CACHED &&
           cache->bytes + place->size <= cache->limit &&
           stw_load(&place->block->access) == STW_TLSF_OPEN &&
           (bins->stats.allocations > bins->cache_floor ||
            (place->block->anchor && !stw_bins_are_at_floor(bins)));
}

static STW_ALWAYS_INLINE void stw_cache_add(stow_context *context, stw_cache *cache,
                                            stw_cached **first, const stw_place *place,
                                            stw_record *record, uint32_t index)
{
    const bool was_empty = !cache->bytes;
    stw_cached *range = cache->unused;
    cache->unused = range->next;
    *range =
        (stw_cached){*first, place->block, place->offset, record, index, (uint32_t)place->size};
    *first = range;
    cache->bytes += place->size;
    if (STW_UNLIKELY(was_empty))
        stw_schedule_upkeep(context);
}

/* From here on, true means that a block was emptied. */

/* Frees the place of a closed record that the cache does not accept. */
bool stw_cache_pass_over(stow_context *context, stw_shard *shard, stw_shard_bins *bins,
                         uint32_t index);

/* Caches a closed record's place, or else frees it. */
/* NOLINTNEXTLINE(misc-no-recursion): see stw_cache_pass_over. */
static STW_ALWAYS_INLINE bool stw_cache_offer(stow_context *context, stw_shard *shard,
                                              stw_record *record, uint32_t index,
                                              const stw_place *place)
{
    stw_shard_bins *bins = shard->bins_by_list.items[record->block_list];
    if (!stw_cache_accepts(&shard->cache, bins, place))
        return stw_cache_pass_over(context, shard, bins, index);
    stw_cache_add(context, &shard->cache, &bins->cached[stw_slab_class_of(place->size)], place,
                  record, index);
    return false;
}

/* Carries out the frees in the shard's mailbox; see stw_mailbox_take. */
bool stw_cache_take_mail(stow_context *context, stw_shard *shard, stw_mailbox_state then);

/* Frees the ranges of these bins for good. */
bool stw_cache_drop_bins(stow_context *context, stw_shard *shard, stw_shard_bins *bins);
/* The same for all of the shard's, and its mail. */
void stw_cache_drop(stow_context *context, stw_shard *shard);

/* No lock is held for the rest. */

/* stw_cache_take_mail, which also returns the blocks that it has emptied. */
void stw_take_mail(stow_context *context, stw_shard *shard, stw_mailbox_state then);

/* Frees the cached ranges of every shard. True if there may have been any. */
bool stw_drop_thread_caches(stow_context *context);
stw_reclaimed stw_reclaim_thread_caches(stow_context *context, const stw_account *account,
                                        VkDeviceSize lacking);

#endif
