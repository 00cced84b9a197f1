/* The model that `held` compares with: exact best fit, with ties to the lowest address. */
#include "script.h"

#include "base/bits.h"

#include <stdlib.h>

typedef struct pair {
    uint64_t first;
    uint64_t second;
} pair;

typedef STW_ARRAY(pair) sorted_pairs;

/* Each hole is in both, as its size and start, and as its start and size. */
typedef struct hole_index {
    sorted_pairs by_size;
    sorted_pairs by_start;
} hole_index;

/* How many pairs sort before `key`. */
static size_t rank_of(const sorted_pairs *pairs, pair key)
{
    size_t low = 0;
    for (size_t high = pairs->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const pair item = pairs->items[middle];
        if (item.first == key.first ? item.second < key.second : item.first < key.first)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert(sorted_pairs *pairs, pair item)
{
    const size_t at = rank_of(pairs, item);
    if (!stw_array_reserve(&bench_host, pairs, 1))
        bench_fail("out of host memory");
    memmove(&pairs->items[at + 1], &pairs->items[at], (pairs->count++ - at) * sizeof item);
    pairs->items[at] = item;
}

static void erase(sorted_pairs *pairs, pair item)
{
    const size_t at = rank_of(pairs, item);
    memmove(&pairs->items[at], &pairs->items[at + 1], (--pairs->count - at) * sizeof item);
}

static void add_hole(hole_index *holes, uint64_t start, uint64_t end)
{
    if (start < end) {
        insert(&holes->by_size, (pair){end - start, start});
        insert(&holes->by_start, (pair){start, end - start});
    }
}

static void remove_hole(hole_index *holes, uint64_t start, uint64_t size)
{
    erase(&holes->by_size, (pair){size, start});
    erase(&holes->by_start, (pair){start, size});
}

/* Returns the range's start and end. */
static pair take(hole_index *holes, const bench_request *request)
{
    const uint64_t size = stw_align_up(request->size, request->alignment);
    for (size_t at = rank_of(&holes->by_size, (pair){size, 0});; at++) {
        const uint64_t hole = holes->by_size.items[at].second;
        const uint64_t end = hole + holes->by_size.items[at].first;
        const uint64_t start = stw_align_up(hole, request->alignment);
        if (start + size <= end) {
            remove_hole(holes, hole, end - hole);
            add_hole(holes, hole, start);
            add_hole(holes, start + size, end);
            return (pair){start, start + size};
        }
    }
}

static void give_back(hole_index *holes, uint64_t start, uint64_t end)
{
    /* The unbounded hole lies after every range. */
    const size_t at = rank_of(&holes->by_start, (pair){start, 0});
    const pair after = holes->by_start.items[at];
    const pair before = at ? holes->by_start.items[at - 1] : (pair){0};
    if (after.first == end) {
        remove_hole(holes, after.first, after.second);
        end += after.second;
    }
    if (at && before.first + before.second == start) {
        remove_hole(holes, before.first, before.second);
        start = before.first;
    }
    add_hole(holes, start, end);
}

uint64_t bench_script_best_fit(const bench_script *script)
{
    pair *ranges = bench_calloc(script->slots + 1, sizeof *ranges);
    hole_index holes = {0};
    add_hole(&holes, 0, INT64_MAX);
    uint64_t highest = 0;
    for (size_t at = 0; at < script->steps.count; at++) {
        const bench_step *step = &script->steps.items[at];
        pair *range = &ranges[step->slot];
        if (step->type == TRACE_ALLOC) {
            *range = take(&holes, &step->request);
            highest = stw_max(highest, range->second);
        } else if (step->type == TRACE_FREE) {
            give_back(&holes, range->first, range->second);
        }
    }
    stw_array_release(&bench_host, &holes.by_size);
    stw_array_release(&bench_host, &holes.by_start);
    free(ranges);
    return highest;
}
