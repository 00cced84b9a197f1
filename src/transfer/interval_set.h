/* Sets of disjoint intervals, as treaps whose nodes share one array. A set is the index of its
 * root, and zero is the empty set. */
#ifndef STW_TRANSFER_INTERVAL_SET_H
#define STW_TRANSFER_INTERVAL_SET_H

#include "base/array.h"

typedef struct stw_interval {
    uint64_t start;
    uint64_t end;
    uint32_t children[2];
    uint32_t priority;
} stw_interval;

/* Setting `count` to zero empties every set. */
typedef STW_ARRAY(stw_interval) stw_intervals;

bool stw_intervals_overlap(const stw_intervals *nodes, uint32_t set, uint64_t start, uint64_t end);

/* Adds an interval that overlaps none in the set. False when out of host memory. */
bool stw_intervals_add(stw_intervals *nodes, const stow_host *host, uint32_t *set, uint64_t start,
                       uint64_t end);

#endif
