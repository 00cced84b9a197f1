/* An ordered set of ranges that may overlap: a treap in which each node knows how far its subtrees
 * reach. Inserting, removing and finding each overlap take O(log n). All zero is empty. */
#ifndef STW_SIM_SPANS_H
#define STW_SIM_SPANS_H

#include <stdint.h>

/* [begin, end), embedded in its owner. Set those two before inserting. */
typedef struct sim_span {
    uint64_t begin;
    uint64_t end;
    /* The greatest end under each child, or zero. Kept here, so that a search loads only the nodes
     * on its path: with many spans, each load misses the cache. */
    uint64_t reach[2];
    struct sim_span *parent;
    struct sim_span *children[2];
    uint32_t rank;
} sim_span;

typedef struct sim_spans {
    sim_span *root;
    uint64_t insertions;
} sim_spans;

void stw_sim_spans_insert(sim_spans *spans, sim_span *span);
void stw_sim_spans_remove(sim_spans *spans, sim_span *span);

/* The spans that overlap [begin, end), in order, then NULL. */
sim_span *stw_sim_spans_first(const sim_spans *spans, uint64_t begin, uint64_t end);
sim_span *stw_sim_spans_next(sim_span *span, uint64_t begin, uint64_t end);

#endif
