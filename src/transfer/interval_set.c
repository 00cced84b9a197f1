#include "transfer/interval_set.h"

#include "base/hash.h"

static stw_interval *node_at(const stw_intervals *nodes, uint32_t index)
{
    return &nodes->items[index - 1];
}

bool stw_intervals_overlap(const stw_intervals *nodes, uint32_t set, uint64_t start, uint64_t end)
{
    while (set) {
        const stw_interval *node = node_at(nodes, set);
        if (start < node->end && node->start < end)
            return true;
        set = node->children[start > node->start];
    }
    return false;
}

bool stw_intervals_add(stw_intervals *nodes, const stow_host *host, uint32_t *set, uint64_t start,
                       uint64_t end)
{
    const uint32_t priority = (uint32_t)stw_hash(&nodes->count, sizeof nodes->count);
    if (!stw_array_push(host, nodes, (stw_interval){start, end, {0, 0}, priority}))
        return false;
    uint32_t *place = set;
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
