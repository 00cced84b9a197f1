#include "transfer/sort.h"

#include <string.h>

enum {
    WIDEST_DIGIT = 11
};

/* A counting sort by the `width` bits from `shift` up. */
static void sort_by_digit(const stw_keyed *from, stw_keyed *to, size_t count, uint32_t shift,
                          uint32_t width)
{
    const uint32_t mask = (1U << width) - 1;
    uint32_t places[1 << WIDEST_DIGIT];
    memset(places, 0, sizeof *places << width);
    for (size_t at = 0; at < count; at++)
        places[from[at].key >> shift & mask]++;
    uint32_t next = 0;
    for (uint32_t digit = 0; digit <= mask; digit++) {
        const uint32_t with_digit = places[digit];
        places[digit] = next;
        next += with_digit;
    }
    for (size_t at = 0; at < count; at++)
        to[places[from[at].key >> shift & mask]++] = from[at];
}

/* A radix sort, lowest digit first, that skips the bits in which all keys agree. */
void stw_sort_keyed(stw_keyed *items, stw_keyed *scratch, size_t count)
{
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t at = 1; at < count; at++) {
        differing |= items[at].key ^ items[0].key;
        sorted &= items[at - 1].key <= items[at].key;
    }
    if (sorted)
        return;

    const uint32_t width = (uint32_t)stw_min(stw_highest_bit(count) + 2, WIDEST_DIGIT);
    stw_keyed *from = items;
    stw_keyed *to = scratch;
    while (differing) {
        const uint32_t shift = stw_lowest_bit(differing);
        sort_by_digit(from, to, count, shift, width);
        differing &= ~(((UINT64_C(1) << width) - 1) << shift);
        stw_keyed *const emptied = from;
        from = to;
        to = emptied;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}
