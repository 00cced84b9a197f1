/* Things to move, as a binary heap that gives the smallest key first. All zero is empty. */
#ifndef STW_MEMORY_CANDIDATES_H
#define STW_MEMORY_CANDIDATES_H

#include "base/array.h"

typedef struct stw_candidate {
    uint64_t key;
    uint64_t id;
} stw_candidate;

typedef STW_ARRAY(stw_candidate) stw_candidates;

/* False when out of host memory. */
bool stw_candidates_push(stw_candidates *heap, const stow_host *host, stw_candidate candidate);
/* Removes `items[0]`. */
void stw_candidates_pop(stw_candidates *heap);

#endif
