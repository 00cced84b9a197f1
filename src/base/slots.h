/* Objects behind ids with generations, each with a lock of its own, so that threads looking up
 * different objects share nothing. Every function may be called from any thread.
 *
 * An item may keep a summary of itself, which is read with no lock and no write. Locking the item
 * to change it withdraws the summary, and whoever next needs one writes it again. */
#ifndef STW_BASE_SLOTS_H
#define STW_BASE_SLOTS_H

#include "base/array.h"
#include "base/table.h"
#include "base/thread.h"

#include <string.h>

/* The first member of every item. */
typedef struct stw_slot {
    stw_spinlock lock;
    /* Odd while the id is live. */
    stw_atomic_u32 generation;
    /* Odd while the summary is valid. Changes only under the lock. */
    stw_atomic_u32 summary_version;
    uint32_t index;
    uint32_t next_free;
} stw_slot;

enum {
    STW_MOST_SLOTS = 1 << 24,
    STW_SLOT_PAGE_ITEMS = STW_TABLE_PAGE_ITEMS
};

/* Up to a page's worth of free items, linked by `next_free`. */
typedef struct stw_slot_chain {
    uint32_t first;
    uint32_t count;
} stw_slot_chain;

/* A seat's free items. Only whole chains pass between it and the table. */
typedef struct stw_slot_cache {
    /* Taken only where threads share the cache. */
    _Alignas(STW_CACHE_LINE) stw_spinlock lock;
    stw_slot_chain chain;
    /* Full or empty. */
    stw_slot_chain spare;
} stw_slot_cache;

/* Start with the item size and rank, and otherwise zero. Holds up to 16 million items. */
typedef struct stw_slots {
    size_t item_size;
    /* Of the items' locks. */
    uint8_t rank;
    /* Indices below this can be looked up. */
    stw_atomic_u32 end;
    /* One for each seat, made for the first item. */
    STW_ATOMIC(stw_slot_cache *) caches;
    /* Only its pages are used, and not its chain of free items. */
    stw_table table;
    /* Keeps what lookups read off the line that the lock is on. */
    char gap[STW_CACHE_LINE];
    stw_spinlock lock;
    STW_ARRAY(stw_slot_chain) full_chains;
    char padding[STW_CACHE_LINE];
} stw_slots;

/* An item with no live id yet, and otherwise as it was left. NULL when out of host memory. */
stw_slot *stw_slots_take(stw_slots *slots, const stow_host *host);
/* Its id must not be live. */
void stw_slots_put_back(stw_slots *slots, stw_slot *slot);
void stw_slots_release(stw_slots *slots, const stow_host *host);

static inline stw_slot *stw_slots_at(const stw_slots *slots, uint32_t index)
{
    return stw_table_item_in(stw_load(&slots->table.published_pages), index, slots->item_size);
}

static inline bool stw_slot_is_live(const stw_slot *slot)
{
    return stw_load(&slot->generation) % 2;
}

static inline uint64_t stw_slot_id(const stw_slot *slot)
{
    return (uint64_t)stw_load(&slot->generation) << 32 | slot->index;
}

static inline void stw_slot_unlock(stw_slot *slot)
{
    stw_spinlock_unlock(&slot->lock);
}

/* An item spans several cache lines, whose misses then overlap. */
static inline void stw_slot_prefetch(const stw_slot *slot, size_t item_size)
{
    enum {
        LINE = 64,
        MOST_LINES = 5
    };
    STW_UNROLLED
    for (size_t line = 0; line < MOST_LINES; line++)
        if (line * LINE < item_size)
            STW_PREFETCH((const char *)slot + line * LINE);
}

/* Only one thread at a time may change an item's generation. */
static inline void stw_slot_next_generation(stw_slot *slot)
{
    stw_store(&slot->generation, stw_load(&slot->generation) + 1);
}

/* Gives a taken item its id. */
static inline uint64_t stw_slot_publish(stw_slot *slot)
{
    const uint32_t generation = stw_load(&slot->generation) + 1;
    stw_store(&slot->generation, generation);
    return (uint64_t)generation << 32 | slot->index;
}

/* Ends a locked item's id, unlocks it and puts it back. */
static inline void stw_slots_end(stw_slots *slots, stw_slot *slot)
{
    stw_slot_next_generation(slot);
    stw_slot_unlock(slot);
    stw_slots_put_back(slots, slot);
}

/* The item that an id has or had, which may be another's by now; or NULL. It is not locked. */
static inline stw_slot *stw_slots_peek(const stw_slots *slots, uint64_t id)
{
    return (uint32_t)id < stw_load(&slots->end) ? stw_slots_at(slots, (uint32_t)id) : NULL;
}

/* True if the id is live and this item's. What was read from its atomics before is then the id's.
 */
static inline bool stw_slot_has_id(const stw_slot *slot, uint64_t id)
{
    const uint32_t generation = stw_load(&slot->generation);
    return generation == id >> 32 && generation % 2;
}

/* As stw_slots_lock, for one who changes nothing that is in the summary. */
static inline stw_slot *stw_slots_lock_to_read(stw_slots *slots, uint64_t id)
{
    stw_slot *slot = stw_slots_peek(slots, id);
    if (!slot)
        return NULL;
    stw_slot_prefetch(slot, slots->item_size);
    stw_spinlock_lock(&slot->lock);
    if (stw_slot_has_id(slot, id))
        return slot;
    stw_slot_unlock(slot);
    return NULL;
}

/* A live id's item, locked; or NULL. */
static inline stw_slot *stw_slots_lock(stw_slots *slots, uint64_t id)
{
    stw_slot *slot = stw_slots_lock_to_read(slots, id);
    if (!slot)
        return NULL;
    const uint32_t version = stw_load(&slot->summary_version);
    stw_store(&slot->summary_version, version + version % 2);
    return slot;
}

/* A summary is a struct that is stored as an array of these, so that a read may overlap a write. */
typedef STW_ATOMIC(uintptr_t) stw_summary_word;
#define STW_SUMMARY_WORDS(type) (sizeof(type) / sizeof(uintptr_t))

/* The item is locked by stw_slots_lock. `size` is of whole words. */
static inline void stw_slot_write_summary(stw_slot *slot, stw_summary_word *words,
                                          const void *summary, size_t size)
{
    const uint32_t version = stw_load(&slot->summary_version);
    STW_ASSERT(version % 2 == 0);
    for (size_t at = 0; at < size / sizeof(uintptr_t); at++) {
        uintptr_t word;
        memcpy(&word, (const char *)summary + at * sizeof word, sizeof word);
        stw_store(&words[at], word);
    }
    stw_store(&slot->summary_version, version + 1);
}

/* False if the id is stale or has no valid summary, and `summary` may then hold anything. */
static STW_ALWAYS_INLINE bool stw_slot_read_summary(const stw_slot *slot, uint64_t id,
                                                    const stw_summary_word *words, void *summary,
                                                    size_t size)
{
    const uint32_t version = stw_load(&slot->summary_version);
    if (STW_UNLIKELY(version % 2 == 0 || stw_load(&slot->generation) != id >> 32))
        return false;
    STW_UNROLLED
    for (size_t at = 0; at < size / sizeof(uintptr_t); at++) {
        const uintptr_t word = stw_load(&words[at]);
        memcpy((char *)summary + at * sizeof word, &word, sizeof word);
    }
    return stw_load(&slot->summary_version) == version;
}

#endif
