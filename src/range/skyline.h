/* One attempt at packing boxes by lifetime. Time runs across, in columns, and offsets run upward.
 * The skyline is the top of all that has been stacked, and each level run of it is a ledge.
 *
 * The lowest ledge takes the box of highest priority that lies within its columns. If there is
 * none, it is raised to its lower neighbour, and the space under it is lost. This is the best-fit
 * rule of Sekiyama, Imamichi, Imai and Raymond, "Profile-guided memory optimization for deep
 * neural networks" (2018), with the priorities left to the caller. */
#ifndef STW_RANGE_SKYLINE_H
#define STW_RANGE_SKYLINE_H

#include "base/host.h"

typedef struct stw_box {
    /* Neither is zero. */
    uint64_t size;
    uint64_t alignment;
    /* Columns, both inclusive. */
    uint32_t first;
    uint32_t last;
    /* Not zero. */
    uint32_t priority;
    /* The caller's own number for the box. */
    uint32_t item;
    uint64_t offset;
} stw_box;

/* Both trees are complete and binary: node 1 is the root, node n has the children 2n and 2n + 1,
 * and the second half of the nodes are the leaves. */
typedef struct stw_skyline {
    stw_box *boxes;
    uint32_t box_count;
    uint32_t column_count;
    /* A tree with a leaf for each box, which sums up those that are not yet stacked. */
    struct stw_waiting *waiting;
    /* A tree of least heights, with a leaf for each column. Only a ledge's first column has one. */
    uint64_t *heights;
    /* For the first and the last column of each ledge, the column at its other end. */
    uint32_t *other_end;
} stw_skyline;

/* Boxes that are sorted by this number are stacked fastest. It is below 2^42 for 2^21 columns. */
uint64_t stw_skyline_order(const stw_box *box);

/* The boxes stay the caller's, and there is at least one. False when out of host memory; the
 * skyline must be released either way. */
bool stw_skyline_init(stw_skyline *skyline, const stow_host *host, stw_box *boxes,
                      uint32_t box_count, uint32_t column_count);
void stw_skyline_release(stw_skyline *skyline, const stow_host *host);

/* Sets every box's offset, and `*height` to the end of the highest. Returns NULL, or else gives up
 * and returns the box that would end at UINT64_MAX or beyond. */
const stw_box *stw_skyline_stack(stw_skyline *skyline, uint64_t *height);

#endif
