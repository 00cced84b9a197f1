/* Tells cheaply which of many writes may overlap another. Each write marks the cells of a grid that
 * it touches, and one whose cells were marked only once overlaps nothing. Cells are folded into a
 * table in proportion to the writes, so unrelated ones may share, which only costs time. */
#ifndef STW_TRANSFER_SIEVE_H
#define STW_TRANSFER_SIEVE_H

#include "base/array.h"
#include "base/bits.h"
#include "base/compiler.h"

/* A word has 32 cells: in its low half whether each was marked, and in its high half whether again.
 * The number of words is a power of two. */
typedef STW_ARRAY(uint64_t) stw_sieve;

/* Starts over for about so many marks. False when out of host memory. */
static inline bool stw_sieve_reset(stw_sieve *sieve, const stow_host *host, size_t marks)
{
    const size_t words = (size_t)1 << stw_highest_bit(marks | 1);
    sieve->count = 0;
    if (!stw_array_reserve(host, sieve, words))
        return false;
    STW_ASSERT(sieve->items);
    sieve->count = words;
    memset(sieve->items, 0, words * sizeof *sieve->items);
    return true;
}

/* Where the cells of one buffer, or of one layer of a mip, begin. */
static inline uint64_t stw_sieve_origin(uint64_t plane)
{
    return plane * UINT64_C(0x9e3779b97f4a7c15) >> 24;
}

/* True if the cell had been marked before. */
static inline bool stw_sieve_mark(const stw_sieve *sieve, uint64_t cell)
{
    uint64_t *word = &sieve->items[cell / 32 & (sieve->count - 1)];
    const uint64_t bit = UINT64_C(1) << cell % 32;
    const uint64_t again = *word & bit;
    *word |= again << 32 | bit;
    return again;
}

static inline bool stw_sieve_is_marked(const stw_sieve *sieve, uint64_t cell)
{
    return sieve->items[cell / 32 & (sieve->count - 1)] >> cell % 32 & 1;
}

static inline bool stw_sieve_is_shared(const stw_sieve *sieve, uint64_t cell)
{
    return sieve->items[cell / 32 & (sieve->count - 1)] >> (32 + cell % 32) & 1;
}

typedef enum stw_sieve_visit {
    STW_MARK,
    STW_ASK_IF_MARKED,
    STW_ASK_IF_SHARED
} stw_sieve_visit;

/* One of the three above, for loops over cells that are compiled once for each. */
static STW_ALWAYS_INLINE bool stw_sieve_visit_cell(const stw_sieve *sieve, uint64_t cell,
                                                   stw_sieve_visit visit)
{
    if (visit == STW_MARK)
        return stw_sieve_mark(sieve, cell);
    return visit == STW_ASK_IF_MARKED ? stw_sieve_is_marked(sieve, cell)
                                      : stw_sieve_is_shared(sieve, cell);
}

#endif
