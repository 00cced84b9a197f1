/* Size-class slabs: runs of up to 64 equal slots, each run carved from a TLSF by the caller. Not
 * thread-safe. */
#ifndef STW_RANGE_SLAB_H
#define STW_RANGE_SLAB_H

#include "base/bits.h"
#include "base/list.h"
#include "range/tlsf.h"

enum {
    /* Sixteen classes to a doubling waste 2% of a slot on average; eight would waste 4%. */
    STW_SLAB_CLASS_BITS = 4,
    STW_SLAB_GRAIN_BITS = 4,
    STW_SLAB_LIMIT_BITS = 18,
    STW_SLAB_LIMIT = 1 << STW_SLAB_LIMIT_BITS,
    STW_SLAB_CLASSES = (STW_SLAB_LIMIT_BITS - STW_SLAB_GRAIN_BITS - STW_SLAB_CLASS_BITS + 1)
                       << STW_SLAB_CLASS_BITS,
    STW_SLAB_DEFAULT_SIZE = 256 << 10
};

typedef struct stw_slab_bin {
    /* Slabs with a free slot; the first is filled before the next is touched. */
    stw_link open;
    /* In all of the class's slabs. */
    uint32_t slots;
    uint32_t slot_size;
} stw_slab_bin;

typedef struct stw_slab {
    /* The slab's own place in its table. */
    uint32_t index;
    uint32_t slot_size;
    uint64_t free_slots;
    uint64_t offset;
    stw_link link;
    stw_slab_bin *bin;
    /* What it was carved from, for the caller. */
    void *owner;
    uint32_t node;
    /* Zero once retired. */
    uint16_t slot_count;
    uint16_t size_class;
} stw_slab;

/* `size` is not zero; up to STW_SLAB_LIMIT the class is a bin. Where it is a multiple of a power of
 * two, so is the size of its class. */
static inline uint32_t stw_slab_class_of(uint64_t size)
{
    const uint64_t last_grain = (size - 1) >> STW_SLAB_GRAIN_BITS;
    const uint32_t shift =
        stw_highest_bit(last_grain | 1U << STW_SLAB_CLASS_BITS) - STW_SLAB_CLASS_BITS;
    return (shift << STW_SLAB_CLASS_BITS) + (uint32_t)(last_grain >> shift);
}

void stw_slab_bins_init(stw_slab_bin bins[STW_SLAB_CLASSES]);

/* What to carve from a hole for the class's next slab, for a request with this alignment. The size
 * is zero if the hole has no room for two slots. Slabs grow with their class, so that a rare size
 * strands little. */
stw_tlsf_query stw_slab_query(const stw_slab_bin *bin, const stw_tlsf_node *hole,
                              uint64_t alignment, uint64_t largest_slab);

/* Adds an empty slab to the front of its bin. An item of `slabs` must have been reserved. */
stw_slab *stw_slab_add(stw_table *slabs, stw_slab_bin *bin, uint64_t size, uint64_t offset,
                       void *owner, uint32_t node);
/* Forgets an empty slab. The caller frees its node. */
void stw_slab_retire(stw_table *slabs, stw_slab *slab);

static inline stw_slab *stw_slab_at(const stw_table *slabs, uint32_t index)
{
    return stw_table_at(slabs, index, sizeof(stw_slab));
}

/* The slab to take a slot from, or NULL. */
static inline stw_slab *stw_slab_first_open(const stw_slab_bin *bin)
{
    return stw_list_is_empty(&bin->open) ? NULL : STW_OWNER_OF(bin->open.next, stw_slab, link);
}

static inline uint32_t stw_slab_take_slot(stw_slab *slab)
{
    const uint32_t slot = stw_lowest_bit(slab->free_slots);
    slab->free_slots &= slab->free_slots - 1;
    if (!slab->free_slots)
        stw_list_remove(&slab->link);
    return slot;
}

static inline void stw_slab_free_slot(stw_slab *slab, uint32_t slot)
{
    if (!slab->free_slots)
        stw_list_push_front(&slab->bin->open, &slab->link);
    slab->free_slots |= UINT64_C(1) << slot;
}

static inline bool stw_slab_is_empty(const stw_slab *slab)
{
    return slab->free_slots == UINT64_MAX >> (64 - slab->slot_count);
}

static inline uint64_t stw_slab_slot_offset(const stw_slab *slab, uint32_t slot)
{
    return slab->offset + (uint64_t)slot * slab->slot_size;
}

static inline uint64_t stw_slab_size(const stw_slab *slab)
{
    return (uint64_t)slab->slot_count * slab->slot_size;
}

#endif
