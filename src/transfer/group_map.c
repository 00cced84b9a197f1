#include "transfer/group_map.h"

#include "base/bits.h"

enum {
    /* A search keeps one node for each level of the tree, and one more. */
    DEEPEST_SEARCH = 65
};

static const stw_box empty_box = {.start = UINT64_MAX, .low = {UINT32_MAX, UINT32_MAX, UINT32_MAX}};

static stw_box bounds_of(const stw_box *a, const stw_box *b)
{
    stw_box bounds = {.start = stw_min(a->start, b->start), .end = stw_max(a->end, b->end)};
    for (int axis = 0; axis < 3; axis++) {
        bounds.low[axis] = (uint32_t)stw_min(a->low[axis], b->low[axis]);
        bounds.high[axis] = (uint32_t)stw_max(a->high[axis], b->high[axis]);
    }
    return bounds;
}

/* Without branches, since which axis parts two boxes cannot be predicted. */
static bool boxes_overlap(const stw_box *a, const stw_box *b)
{
    bool overlap = a->start < b->end;
    overlap &= b->start < a->end;
    for (int axis = 0; axis < 3; axis++) {
        overlap &= a->low[axis] < b->high[axis];
        overlap &= b->low[axis] < a->high[axis];
    }
    return overlap;
}

bool stw_group_map_build(stw_group_map *map, const stow_host *host, const stw_box *boxes,
                         size_t count)
{
    map->count = 0;
    if (!count)
        return true;
    const size_t leaves = (size_t)1 << stw_highest_bit(2 * count - 1);
    if (!stw_array_reserve(host, map, 2 * leaves))
        return false;
    map->count = 2 * leaves;
    stw_group_node *nodes = map->items;
    for (size_t at = 0; at < leaves; at++)
        nodes[leaves + at] = (stw_group_node){.bounds = at < count ? boxes[at] : empty_box};
    for (size_t at = leaves - 1; at > 0; at--)
        nodes[at] =
            (stw_group_node){.bounds = bounds_of(&nodes[2 * at].bounds, &nodes[2 * at + 1].bounds)};
    return true;
}

/* Searches the subtree at `root`. The child with the later groups comes first, which lets the
 * search skip most of a pile of boxes that all overlap. */
static uint32_t search(const stw_group_map *map, size_t root, const stw_box *sought, uint32_t group)
{
    const stw_group_node *nodes = map->items;
    const size_t leaves = map->count / 2;
    size_t waiting[DEEPEST_SEARCH];
    size_t count = 0;
    waiting[count++] = root;
    while (count) {
        const size_t at = waiting[--count];
        if (nodes[at].group_end <= group || !boxes_overlap(&nodes[at].bounds, sought))
            continue;
        if (at >= leaves) {
            group = nodes[at].group_end;
            continue;
        }
        const size_t later = 2 * at + (nodes[2 * at + 1].group_end > nodes[2 * at].group_end);
        waiting[count++] = later ^ 1;
        waiting[count++] = later;
    }
    return group;
}

/* Every other box lies under a sibling of one of this box's ancestors, and most of those are far
 * away. */
uint32_t stw_group_map_find(const stw_group_map *map, size_t box, uint32_t group)
{
    const size_t leaf = map->count / 2 + box;
    const stw_box sought = map->items[leaf].bounds;
    for (size_t at = leaf; at > 1; at /= 2)
        if (boxes_overlap(&map->items[at ^ 1].bounds, &sought))
            group = search(map, at ^ 1, &sought, group);
    return group;
}

void stw_group_map_set(stw_group_map *map, size_t box, uint32_t group)
{
    for (size_t at = map->count / 2 + box; at && map->items[at].group_end <= group; at /= 2)
        map->items[at].group_end = group + 1;
}
