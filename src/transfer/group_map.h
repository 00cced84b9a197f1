/* Finds the earliest barrier group for a write: the one after every earlier write that it overlaps.
 *
 * All of a batch's boxes are known beforehand, so the map is a bounding-volume hierarchy over them,
 * stored as a complete binary tree. A box costs the same whatever its size. */
#ifndef STW_TRANSFER_GROUP_MAP_H
#define STW_TRANSFER_GROUP_MAP_H

#include "base/array.h"

/* Half open on each axis. */
typedef struct stw_box {
    /* Bytes of buffers, or layers of mips, all numbered along one line. */
    uint64_t start;
    uint64_t end;
    /* Texels. */
    uint32_t low[3];
    uint32_t high[3];
} stw_box;

typedef struct stw_group_node {
    stw_box bounds;
    /* One more than the latest group of any box below it; zero while none has a group. */
    uint32_t group_end;
} stw_group_node;

/* Node 1 is the root, node n has the children 2n and 2n + 1, and the second half are the leaves. */
typedef STW_ARRAY(stw_group_node) stw_group_map;

/* Starts over with boxes that have no group yet. Boxes that lie close should stand close in the
 * array. False when out of host memory. */
bool stw_group_map_build(stw_group_map *map, const stow_host *host, const stw_box *boxes,
                         size_t count);
/* The first group from `group` on that follows those of all boxes that this one overlaps. */
uint32_t stw_group_map_find(const stw_group_map *map, size_t box, uint32_t group);
void stw_group_map_set(stw_group_map *map, size_t box, uint32_t group);

#endif
