/* Things to move, as a binary heap that gives the smallest key first. All zero is empty. */
#ifndef STW_DEFRAG_CANDIDATES_H
#define STW_DEFRAG_CANDIDATES_H

#include "base/table.h"

typedef struct stw_candidate {
    uint64_t key;
    uint64_t id;
} stw_candidate;

typedef struct stw_candidates {
    /* Only its pages are used: growing an array of a million would cost a frame milliseconds. */
    stw_table items;
    uint32_t count;
} stw_candidates;

/* False when out of host memory. */
bool stw_candidates_push(stw_candidates *heap, const stow_host *host, stw_candidate candidate);
/* The heap is not empty for these two. */
stw_candidate stw_candidates_first(const stw_candidates *heap);
void stw_candidates_pop(stw_candidates *heap);

/* Leaves it empty, and fit for use. */
void stw_candidates_release(stw_candidates *heap, const stow_host *host);

#endif
