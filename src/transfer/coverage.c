#include "transfer/coverage.h"

#include <stdlib.h>

/* The start or the end of a write. */
typedef struct write_edge {
    /* The handle, the slice, the reader and the offset. */
    uint64_t key[4];
    size_t *rank;
} write_edge;

static int compare_edges(const void *first, const void *second)
{
    const write_edge *a = first;
    const write_edge *b = second;
    for (size_t at = 0; at < STW_COUNT_OF(a->key); at++)
        if (a->key[at] != b->key[at])
            return a->key[at] < b->key[at] ? -1 : 1;
    return 0;
}

/* Numbers the edges in order, with one number for those that are equal. */
static void rank_edges(stw_linear_write *writes, write_edge *edges, size_t edge_count)
{
    for (size_t at = 0; at < edge_count; at++) {
        stw_linear_write *owner = &writes[at / 2];
        const uint64_t offset = owner->start + at % 2 * owner->size;
        edges[at] = (write_edge){{owner->handle, owner->slice, owner->reader, offset},
                                 &owner->ranks[at % 2]};
    }
    qsort(edges, edge_count, sizeof *edges, compare_edges);
    size_t rank = 0;
    for (size_t at = 0; at < edge_count; at++) {
        rank += at && compare_edges(&edges[at - 1], &edges[at]) != 0;
        *edges[at].rank = rank;
    }
}

/* The first stretch from this one on that no write has taken. It halves the path that it walks. */
static size_t find_untaken(size_t *next, size_t stretch)
{
    while (next[stretch] != stretch) {
        next[stretch] = next[next[stretch]];
        stretch = next[stretch];
    }
    return stretch;
}

/* The edges cut buffers and slices into stretches. Each write takes those of its stretches that no
 * later write has, and is covered if there are none. A stretch that is taken points to a later one.
 */
void stw_mark_covered_writes(const stow_host *host, stw_linear_write *writes, size_t count)
{
    STW_ARRAY(write_edge) edges = {0};
    STW_ARRAY(size_t) next = {0};
    const size_t edge_count = 2 * count;
    if (edge_count && stw_array_reserve(host, &edges, edge_count) &&
        stw_array_reserve(host, &next, edge_count)) {
        rank_edges(writes, edges.items, edge_count);
        for (size_t at = 0; at < edge_count; at++)
            next.items[at] = at;
        for (stw_linear_write *each = writes; each < writes + count; each++) {
            size_t stretch = find_untaken(next.items, each->ranks[0]);
            each->is_covered = stretch >= each->ranks[1];
            for (; stretch < each->ranks[1]; stretch = find_untaken(next.items, stretch))
                next.items[stretch] = stretch + 1;
        }
    }
    stw_array_release(host, &edges);
    stw_array_release(host, &next);
}
