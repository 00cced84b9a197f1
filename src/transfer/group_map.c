#include "transfer/group_map.h"

#include "base/bits.h"
#include "base/hash.h"

static stw_interval *node_at(const stw_intervals *nodes, uint32_t index)
{
    return &nodes->items[index - 1];
}

/* Replaces the node at `place` by its two subtrees, merged. */
static void remove_node(const stw_intervals *nodes, uint32_t *place)
{
    uint32_t sides[2] = {node_at(nodes, *place)->children[0], node_at(nodes, *place)->children[1]};
    while (sides[0] && sides[1]) {
        const bool above = node_at(nodes, sides[1])->priority > node_at(nodes, sides[0])->priority;
        *place = sides[above];
        place = &node_at(nodes, *place)->children[!above];
        sides[above] = *place;
    }
    *place = sides[0] | sides[1];
}

bool stw_group_map_cut(stw_intervals *nodes, const stow_host *host, uint32_t *map, uint64_t start,
                       uint64_t end, uint32_t *group)
{
    for (uint32_t *place = map; *place;) {
        stw_interval *node = node_at(nodes, *place);
        if (end <= node->start || node->end <= start) {
            place = &node->children[start > node->start];
            continue;
        }
        *group = (uint32_t)stw_max(*group, node->group + 1);
        const uint64_t old_end = node->end;
        if (node->start < start) {
            node->end = start;
            if (old_end > end)
                return stw_group_map_add(nodes, host, map, end, old_end, node->group);
        } else if (old_end > end) {
            node->start = end;
        } else {
            remove_node(nodes, place);
        }
    }
    return true;
}

bool stw_group_map_add(stw_intervals *nodes, const stow_host *host, uint32_t *map, uint64_t start,
                       uint64_t end, uint32_t group)
{
    const uint32_t priority = (uint32_t)stw_hash(&nodes->count, sizeof nodes->count);
    if (nodes->count == UINT32_MAX ||
        !stw_array_push(host, nodes, (stw_interval){start, end, {0, 0}, priority, group}))
        return false;
    uint32_t *place = map;
    while (*place && node_at(nodes, *place)->priority > priority)
        place = &node_at(nodes, *place)->children[start > node_at(nodes, *place)->start];

    /* The new node takes this subtree's place, and the subtree is split between its two sides. */
    uint32_t rest = *place;
    *place = (uint32_t)nodes->count;
    uint32_t *sides[2] = {&node_at(nodes, *place)->children[0],
                          &node_at(nodes, *place)->children[1]};
    while (rest) {
        stw_interval *node = node_at(nodes, rest);
        const bool above = node->start > start;
        *sides[above] = rest;
        sides[above] = &node->children[!above];
        rest = *sides[above];
    }
    *sides[0] = *sides[1] = 0;
    return true;
}
