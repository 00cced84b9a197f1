#include "base/slots.h"

static const size_t caches_size = STW_SEATS * sizeof(stw_slot_cache);

/* Gives the chain a new page's items. The table is locked. */
static bool add_page(stw_slots *slots, const stow_host *host, stw_slot_chain *chain)
{
    const uint32_t first = stw_load(&slots->end);
    const uint32_t page = first / STW_SLOT_PAGE_ITEMS;
    /* No more full chains can exist than pages, so putting an item back never allocates. */
    if (first == STW_MOST_SLOTS || !stw_array_reserve(host, &slots->full_chains, page + 1) ||
        !stw_table_add_page(&slots->table, host, slots->item_size))
        return false;
    /* Index 0 is never taken. */
    for (uint32_t index = first + STW_SLOT_PAGE_ITEMS; index-- > first && index > 0;) {
        stw_slot *slot = stw_slots_at(slots, index);
        *slot = (stw_slot){.lock.rank = slots->rank, .index = index, .next_free = chain->first};
        *chain = (stw_slot_chain){index, chain->count + 1};
    }
    stw_store(&slots->end, first + STW_SLOT_PAGE_ITEMS);
    return true;
}

static STW_NOINLINE bool make_caches(stw_slots *slots, const stow_host *host)
{
    stw_spinlock_lock(&slots->lock);
    if (!stw_load(&slots->caches))
        stw_store(&slots->caches, stw_alloc_aligned(host, caches_size, STW_CACHE_LINE));
    stw_spinlock_unlock(&slots->lock);
    return stw_load(&slots->caches) != NULL;
}

/* The calling thread's cache, which no other thread uses until leave_cache. An owned one is not
 * locked. Its lock is only read and written, which orders a seat's next thread after its last. */
static STW_ALWAYS_INLINE stw_slot_cache *enter_cache(stw_slots *slots, uint32_t seat)
{
    stw_slot_cache *cache = &stw_load(&slots->caches)[seat];
    if (seat < STW_OWNED_SEATS)
        (void)stw_load(&cache->lock.holder);
    else
        stw_spinlock_lock(&cache->lock);
    return cache;
}

static STW_ALWAYS_INLINE void leave_cache(stw_slot_cache *cache, uint32_t seat)
{
    if (seat < STW_OWNED_SEATS)
        stw_store(&cache->lock.holder, 0);
    else
        stw_spinlock_unlock(&cache->lock);
}

/* The cache has been entered, and its chain is empty. */
static STW_NOINLINE bool refill(stw_slots *slots, const stow_host *host, stw_slot_cache *cache)
{
    if (cache->spare.count) {
        cache->chain = cache->spare;
        cache->spare = (stw_slot_chain){0};
        return true;
    }
    bool filled = true;
    stw_spinlock_lock(&slots->lock);
    if (slots->full_chains.count)
        cache->chain = slots->full_chains.items[--slots->full_chains.count];
    else
        filled = add_page(slots, host, &cache->chain);
    stw_spinlock_unlock(&slots->lock);
    return filled;
}

/* The cache has been entered, and its chain is full. That becomes the spare, so that a thread which
 * takes and puts back by turns does not come to the table each time. */
static STW_NOINLINE void set_chain_aside(stw_slots *slots, stw_slot_cache *cache)
{
    if (cache->spare.count) {
        stw_spinlock_lock(&slots->lock);
        STW_ASSERT(slots->full_chains.count < slots->full_chains.capacity);
        slots->full_chains.items[slots->full_chains.count++] = cache->spare;
        stw_spinlock_unlock(&slots->lock);
    }
    cache->spare = cache->chain;
    cache->chain = (stw_slot_chain){0};
}

stw_slot *stw_slots_take(stw_slots *slots, const stow_host *host)
{
    if (STW_UNLIKELY(!stw_load(&slots->caches)) && !make_caches(slots, host))
        return NULL;
    stw_slot *slot = NULL;
    const uint32_t seat = stw_thread_seat();
    stw_slot_cache *cache = enter_cache(slots, seat);
    if (cache->chain.count || refill(slots, host, cache)) {
        slot = stw_slots_at(slots, cache->chain.first);
        cache->chain = (stw_slot_chain){slot->next_free, cache->chain.count - 1};
        if (cache->chain.count)
            stw_slot_prefetch(stw_slots_at(slots, slot->next_free), slots->item_size);
    }
    leave_cache(cache, seat);
    return slot;
}

void stw_slots_put_back(stw_slots *slots, stw_slot *slot)
{
    const uint32_t seat = stw_thread_seat();
    stw_slot_cache *cache = enter_cache(slots, seat);
    if (cache->chain.count == STW_SLOT_PAGE_ITEMS)
        set_chain_aside(slots, cache);
    slot->next_free = cache->chain.first;
    cache->chain = (stw_slot_chain){slot->index, cache->chain.count + 1};
    leave_cache(cache, seat);
}

void stw_slots_release(stw_slots *slots, const stow_host *host)
{
    stw_table_release(&slots->table, host, slots->item_size);
    stw_array_release(host, &slots->full_chains);
    stw_release(host, stw_load(&slots->caches), caches_size);
}
