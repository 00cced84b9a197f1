#include "transfer/coverage.h"

#include <stdlib.h>
#include <string.h>

/* ---- Buffers ---- */

/* The start or the end of a write. */
typedef struct write_edge {
    /* The handle, the reader and the offset. */
    uint64_t key[3];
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
static void rank_edges(stw_listed_write *writes, write_edge *edges, size_t edge_count)
{
    for (size_t at = 0; at < edge_count; at++) {
        stw_listed_write *owner = &writes[at / 2];
        const uint64_t offset = owner->of.bytes.start + at % 2 * owner->of.bytes.size;
        edges[at] =
            (write_edge){{owner->handle, owner->reader, offset}, &owner->of.bytes.ranks[at % 2]};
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

/* The edges cut buffers into stretches. Each write takes those of its stretches that no
 * later write has, and is covered if there are none. A taken stretch points to a later one. */
void stw_mark_covered_ranges(const stow_host *host, stw_listed_write *writes, size_t count)
{
    STW_ARRAY(write_edge) edges = {0};
    STW_ARRAY(size_t) next = {0};
    const size_t edge_count = 2 * count;
    if (edge_count && stw_array_reserve(host, &edges, edge_count) &&
        stw_array_reserve(host, &next, edge_count)) {
        rank_edges(writes, edges.items, edge_count);
        for (size_t at = 0; at < edge_count; at++)
            next.items[at] = at;
        for (stw_listed_write *each = writes; each < writes + count; each++) {
            const size_t *ranks = each->of.bytes.ranks;
            size_t stretch = find_untaken(next.items, ranks[0]);
            each->is_covered = stretch >= ranks[1];
            for (; stretch < ranks[1]; stretch = find_untaken(next.items, stretch))
                next.items[stretch] = stretch + 1;
        }
    }
    stw_array_release(host, &edges);
    stw_array_release(host, &next);
}

/* ---- Images ---- */

enum {
    AXES = 3,
    WORD_BITS = 64,
    /* A bitmap may take a byte for each texel that is written, and this many for each box. */
    BITMAP_BYTES_PER_BOX = 1024
};

/* Boxes can cover each other only if they agree in all of `key`. */
typedef struct keyed_box {
    /* The handle, the reader, the aspect with the mip, and the due batch. */
    uint64_t key[4];
    stw_listed_write *write;
} keyed_box;

/* Those with one key stay in the order of the list. */
static int compare_boxes(const void *first, const void *second)
{
    const keyed_box *a = first;
    const keyed_box *b = second;
    const int by_key = memcmp(a->key, b->key, sizeof a->key);
    return by_key ? by_key : (a->write > b->write) - (a->write < b->write);
}

static uint64_t side_of(const stw_texel_box *box, int axis)
{
    return box->high[axis] - box->low[axis];
}

static uint64_t count_texels(const stw_texel_box *box)
{
    return side_of(box, 0) * side_of(box, 1) * side_of(box, 2);
}

/* Sets the bits from `start` up to `end`. True if they were all set already. */
static bool set_bits(uint64_t *bitmap, uint64_t start, uint64_t end)
{
    uint64_t missing = 0;
    while (start < end) {
        const uint64_t skipped = start % WORD_BITS;
        const uint64_t count = stw_min(end - start, WORD_BITS - skipped);
        const uint64_t mask = UINT64_MAX >> (WORD_BITS - count) << skipped;
        missing |= mask & ~bitmap[start / WORD_BITS];
        bitmap[start / WORD_BITS] |= mask;
        start += count;
    }
    return !missing;
}

/* The same for a box, in a bitmap of the texels of `bounds`. */
static bool set_box(uint64_t *bitmap, const stw_texel_box *bounds, const stw_texel_box *box)
{
    bool was_set = true;
    for (uint32_t z = box->low[2]; z < box->high[2]; z++) {
        for (uint32_t y = box->low[1]; y < box->high[1]; y++) {
            const uint64_t row = (z - bounds->low[2]) * side_of(bounds, 1) + (y - bounds->low[1]);
            const uint64_t start = row * side_of(bounds, 0) + (box->low[0] - bounds->low[0]);
            was_set &= set_bits(bitmap, start, start + side_of(box, 0));
        }
    }
    return was_set;
}

/* Each of the boxes with one key sets its texels in a bitmap of their bounds, and is covered if
 * later ones have set them all. That takes about as long as staging the box did. */
static void mark_boxes_of_mip(const stow_host *host, const keyed_box *boxes, size_t count)
{
    stw_texel_box bounds = boxes->write->of.texels.box;
    uint64_t most_bytes = 0;
    for (size_t at = 0; at < count; at++) {
        const stw_texel_box *box = &boxes[at].write->of.texels.box;
        most_bytes += count_texels(box) + BITMAP_BYTES_PER_BOX;
        for (int axis = 0; axis < AXES; axis++) {
            bounds.low[axis] = (uint32_t)stw_min(bounds.low[axis], box->low[axis]);
            bounds.high[axis] = (uint32_t)stw_max(bounds.high[axis], box->high[axis]);
        }
    }
    const uint64_t bytes = (count_texels(&bounds) / WORD_BITS + 1) * sizeof(uint64_t);
    if (count == 1 || bytes > stw_min(most_bytes, SIZE_MAX))
        return;
    uint64_t *bitmap = stw_alloc(host, (size_t)bytes);
    for (size_t at = 0; bitmap && at < count; at++)
        boxes[at].write->is_covered = set_box(bitmap, &bounds, &boxes[at].write->of.texels.box);
    stw_release(host, bitmap, (size_t)bytes);
}

void stw_mark_covered_boxes(const stow_host *host, stw_listed_write *writes, size_t count)
{
    STW_ARRAY(keyed_box) sorted = {0};
    if (!count || !stw_array_reserve(host, &sorted, count))
        return;
    keyed_box *boxes = sorted.items;
    for (size_t at = 0; at < count; at++) {
        stw_listed_write *write = &writes[at];
        const uint64_t plane = (uint64_t)write->of.texels.aspect << 32 | write->of.texels.mip;
        boxes[at] =
            (keyed_box){{write->handle, write->reader, plane, write->of.texels.due_batch}, write};
    }
    qsort(boxes, count, sizeof *boxes, compare_boxes);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && memcmp(boxes[end].key, boxes[first].key, sizeof boxes->key) == 0)
            end++;
        mark_boxes_of_mip(host, &boxes[first], end - first);
    }
    stw_array_release(host, &sorted);
}
