/* Maps from disjoint intervals to the group that last touches each, as treaps whose nodes share one
 * array. A map is the index of its root, and zero is the empty one. */
#ifndef STW_TRANSFER_GROUP_MAP_H
#define STW_TRANSFER_GROUP_MAP_H

#include "base/array.h"

typedef struct stw_interval {
    uint64_t start;
    uint64_t end;
    uint32_t children[2];
    uint32_t priority;
    uint32_t group;
} stw_interval;

/* Setting `count` to zero empties every map. */
typedef STW_ARRAY(stw_interval) stw_intervals;

/* Takes an interval out of the map, and raises `*group` past every group that touched it. Both of
 * these give false when out of host memory. */
bool stw_group_map_cut(stw_intervals *nodes, const stow_host *host, uint32_t *map, uint64_t start,
                       uint64_t end, uint32_t *group);
/* Adds an interval that overlaps none in the map. */
bool stw_group_map_add(stw_intervals *nodes, const stow_host *host, uint32_t *map, uint64_t start,
                       uint64_t end, uint32_t group);

#endif
