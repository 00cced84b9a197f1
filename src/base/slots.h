/* Objects behind ids with generations, each with a lock of its own, so that threads looking up
 * different objects share nothing. Every function may be called from any thread. */
#ifndef STW_BASE_SLOTS_H
#define STW_BASE_SLOTS_H

#include "base/host.h"
#include "base/thread.h"

/* The first member of every item. */
typedef struct stw_slot {
    stw_spinlock lock;
    /* Odd while the id is live. */
    uint32_t generation;
    uint32_t index;
    uint32_t next_free;
} stw_slot;

enum {
    STW_SLOT_GROUPS = 256,
    STW_SLOT_PAGE_ITEMS = 64,
    STW_SLOT_PAGES_PER_GROUP = 1024
};

/* Start with the item size and rank, and otherwise zero. Holds up to 16 million items. */
typedef struct stw_slots {
    size_t item_size;
    /* Of the items' locks. */
    uint8_t rank;
    /* Indices below this can be looked up. */
    stw_atomic_u32 end;
    char **groups[STW_SLOT_GROUPS];
    stw_spinlock lock;
    uint32_t first_free;
} stw_slots;

/* An item with no live id yet, and otherwise as it was left. NULL when out of host memory. */
stw_slot *stw_slots_take(stw_slots *slots, const stow_host *host);
/* Its id must not be live. */
void stw_slots_put_back(stw_slots *slots, stw_slot *slot);
void stw_slots_release(stw_slots *slots, const stow_host *host);

static inline stw_slot *stw_slots_at(const stw_slots *slots, uint32_t index)
{
    const uint32_t page = index / STW_SLOT_PAGE_ITEMS;
    char *items = slots->groups[page / STW_SLOT_PAGES_PER_GROUP][page % STW_SLOT_PAGES_PER_GROUP];
    return (stw_slot *)(void *)(items + index % STW_SLOT_PAGE_ITEMS * slots->item_size);
}

static inline bool stw_slot_is_live(const stw_slot *slot)
{
    return slot->generation % 2;
}

static inline uint64_t stw_slot_id(const stw_slot *slot)
{
    return (uint64_t)slot->generation << 32 | slot->index;
}

static inline void stw_slot_unlock(stw_slot *slot)
{
    stw_spinlock_unlock(&slot->lock);
}

/* An item spans several cache lines, whose misses then overlap. */
static inline void stw_slot_prefetch(const stw_slots *slots, const stw_slot *slot)
{
    enum {
        LINE = 64,
        MOST_LINES = 4
    };
    for (size_t line = 0; line < MOST_LINES && line * LINE < slots->item_size; line++)
        STW_PREFETCH((const char *)slot + line * LINE);
}

/* Gives a taken item its id. */
static inline uint64_t stw_slot_publish(stw_slot *slot)
{
    stw_spinlock_lock(&slot->lock);
    slot->generation++;
    const uint64_t id = stw_slot_id(slot);
    stw_slot_unlock(slot);
    return id;
}

/* Ends a locked item's id, unlocks it and puts it back. */
static inline void stw_slots_end(stw_slots *slots, stw_slot *slot)
{
    slot->generation++;
    stw_slot_unlock(slot);
    stw_slots_put_back(slots, slot);
}

/* A live id's item, locked; or NULL. */
static inline stw_slot *stw_slots_lock(stw_slots *slots, uint64_t id)
{
    if ((uint32_t)id >= stw_load(&slots->end))
        return NULL;
    stw_slot *slot = stw_slots_at(slots, (uint32_t)id);
    stw_slot_prefetch(slots, slot);
    stw_spinlock_lock(&slot->lock);
    if (slot->generation == id >> 32 && stw_slot_is_live(slot))
        return slot;
    stw_slot_unlock(slot);
    return NULL;
}

#endif
