/* Sorting by 64-bit keys in linear time, and finding the ranges that overlap. */
#ifndef STW_TRANSFER_SORT_H
#define STW_TRANSFER_SORT_H

#include "base/bits.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct stw_keyed {
    uint64_t key;
    uint32_t index;
    /* Of the range that starts at `key`, if the item is one. UINT32_MAX is endless. */
    uint32_t size;
} stw_keyed;

/* Equal keys keep their order. `scratch` has room for `count` items. */
void stw_sort_keyed(stw_keyed *items, stw_keyed *scratch, size_t count);

static inline stw_keyed stw_keyed_range(uint64_t start, uint64_t size, size_t index)
{
    return (stw_keyed){start, (uint32_t)index, (uint32_t)stw_min(size, UINT32_MAX)};
}

/* True if one of the sorted ranges overlaps any other. Ask for each in turn: `*furthest` starts at
 * zero, and keeps the furthest end so far. */
static inline bool stw_overlaps_another(const stw_keyed *ranges, size_t count, size_t at,
                                        uint64_t *furthest)
{
    const stw_keyed *range = &ranges[at];
    const uint64_t end = range->size == UINT32_MAX ? UINT64_MAX : range->key + range->size;
    const bool overlaps = range->key < *furthest || (at + 1 < count && ranges[at + 1].key < end);
    *furthest = stw_max(*furthest, end);
    return overlaps;
}

#endif
