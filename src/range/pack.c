/* stow_pack. Items become boxes, which skyline.c stacks by priority. Boxes that end up too high
 * gain priority, and all are stacked again: the "squeaky wheel" search of Joslin and Clements
 * (1999). Only integers are used and no clock, so the result is the same everywhere. */
#include "base/bits.h"
#include "range/skyline.h"

#include <inttypes.h>
#include <stdlib.h>
#include <stowage/range.h>

enum {
    /* A sort key has an index in this many low bits. */
    INDEX_BITS = 20,
    /* Priorities are logarithms, and this much more is twice as urgent. */
    DOUBLING = 1 << 10,
    /* The search is as long as it has something to gain: one more attempt for each such share of
     * the bound that the best one wastes, which makes 40 at 2%. */
    WASTE_SHARE = 2048,
    /* It also ends at either of these, the second of which counts boxes over all attempts. */
    MOST_ATTEMPTS = 512,
    MOST_STACKED = 1 << 17
};

_Static_assert(STOW_MAX_PACK_ITEMS <= 1 << INDEX_BITS, "a sort key holds any item's index");

/* The bytes that are live in a column. */
typedef struct peak {
    uint64_t load;
    uint32_t column;
} peak;

/* An item's columns. */
typedef struct lifetime {
    uint32_t first;
    uint32_t last;
    /* The most that is live in any of its columns. */
    uint64_t heaviest_load;
} lifetime;

typedef struct packing {
    const stow_host *host;
    stow_pack_item *items;
    uint32_t item_count;
    /* Items of size zero have no box. */
    uint32_t box_count;
    uint32_t column_count;
    /* The most that is live at once, which no packing can be lower than. */
    uint64_t bound;
    /* By item. */
    lifetime *lifetimes;
    /* Two for each box. */
    uint64_t *keys;
    /* The columns so far that are heavier than every later one, in order of time. */
    peak *peaks;
    uint32_t peak_count;
    stw_box *boxes;
    uint64_t random;
} packing;

static stow_result check_items(packing *job)
{
    if (job->item_count > STOW_MAX_PACK_ITEMS)
        return stw_fail(job->host, STOW_ERROR_OVER_LIMIT,
                        "%" PRIu32 " items are over STOW_MAX_PACK_ITEMS", job->item_count);
    for (uint32_t at = 0; at < job->item_count; at++) {
        const stow_pack_item *item = &job->items[at];
        if (item->last_use < item->first_use)
            return stw_fail(job->host, STOW_ERROR_INVALID_ARGUMENT,
                            "item %" PRIu32 " ends before it begins: its first_use is %" PRIu32
                            " and its last_use %" PRIu32,
                            at, item->first_use, item->last_use);
        if (item->alignment && !stw_is_power_of_two(item->alignment))
            return stw_fail(job->host, STOW_ERROR_INVALID_ARGUMENT,
                            "item %" PRIu32 " has the alignment %" PRIu64
                            ", which is not a power of two",
                            at, item->alignment);
        job->box_count += item->size != 0;
    }
    return STOW_OK;
}

static stow_result refuse_overflow(const packing *job, uint32_t item)
{
    return stw_fail(job->host, STOW_ERROR_OVER_LIMIT,
                    "item %" PRIu32 ", of %" PRIu64 " bytes, makes the total overflow 64 bits",
                    item, job->items[item].size);
}

static int compare_keys(const void *a, const void *b)
{
    const uint64_t first = *(const uint64_t *)a;
    const uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static uint32_t index_in(uint64_t key)
{
    return (uint32_t)key & ((1U << INDEX_BITS) - 1);
}

static void note_load(packing *job, uint32_t column, uint64_t load)
{
    while (job->peak_count && job->peaks[job->peak_count - 1].load <= load)
        job->peak_count--;
    job->peaks[job->peak_count++] = (peak){load, column};
}

static uint64_t heaviest_load_since(const packing *job, uint32_t column)
{
    uint32_t low = 0;
    for (uint32_t high = job->peak_count - 1; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (job->peaks[middle].column < column)
            low = middle + 1;
        else
            high = middle;
    }
    return job->peaks[low].load;
}

/* Goes through the beginnings and ends in order of time, to find the lifetimes and the bound. A new
 * column starts only where a beginning follows an end. So two items share a column exactly if they
 * share a use, and there are no more columns than boxes. */
static stow_result find_columns(packing *job)
{
    const uint64_t is_end = UINT64_C(1) << INDEX_BITS;
    size_t key_count = 0;
    for (uint32_t at = 0; at < job->item_count; at++) {
        const stow_pack_item *item = &job->items[at];
        if (!item->size)
            continue;
        job->keys[key_count++] = (uint64_t)item->first_use << (INDEX_BITS + 1) | at;
        job->keys[key_count++] = (uint64_t)item->last_use << (INDEX_BITS + 1) | is_end | at;
    }
    qsort(job->keys, key_count, sizeof *job->keys, compare_keys);

    uint64_t load = 0;
    for (size_t at = 0; at < key_count; at++) {
        const uint32_t item = index_in(job->keys[at]);
        const uint64_t size = job->items[item].size;
        lifetime *life = &job->lifetimes[item];
        if (job->keys[at] & is_end) {
            life->last = job->column_count - 1;
            life->heaviest_load = heaviest_load_since(job, life->first);
            load -= size;
            continue;
        }
        if (size >= UINT64_MAX - load)
            return refuse_overflow(job, item);
        if (!at || job->keys[at - 1] & is_end)
            job->column_count++;
        life->first = job->column_count - 1;
        load += size;
        note_load(job, life->first, load);
        job->bound = stw_max(job->bound, load);
    }
    return STOW_OK;
}

/* DOUBLING times the base-2 logarithm, in straight lines between powers of two. */
static uint32_t logarithm(uint64_t value)
{
    const uint32_t whole = stw_highest_bit(value);
    const uint64_t fraction = value << (63 - whole) << 1;
    return whole * DOUBLING + (uint32_t)(fraction / (UINT64_MAX / DOUBLING + 1));
}

/* What is hard to fit later goes first: a box that is long, large, or live when much else is. The
 * priority is the logarithm of length × √size × load¹⁶. */
static uint32_t first_priority(const stw_box *box, uint64_t heaviest_load)
{
    return 1 + logarithm(box->last - box->first + 1) +
           logarithm(stw_max(box->size, box->alignment)) / 2 + 16 * logarithm(heaviest_load);
}

static stw_box box_of(const packing *job, uint32_t item)
{
    return (stw_box){.size = job->items[item].size,
                     .alignment = stw_max(job->items[item].alignment, 1),
                     .first = job->lifetimes[item].first,
                     .last = job->lifetimes[item].last,
                     .item = item};
}

static void make_boxes(packing *job)
{
    size_t key_count = 0;
    for (uint32_t at = 0; at < job->item_count; at++) {
        const stw_box box = box_of(job, at);
        if (box.size)
            job->keys[key_count++] = stw_skyline_order(&box) << INDEX_BITS | at;
    }
    qsort(job->keys, key_count, sizeof *job->keys, compare_keys);
    for (size_t at = 0; at < key_count; at++) {
        stw_box *box = &job->boxes[at];
        *box = box_of(job, index_in(job->keys[at]));
        box->priority = first_priority(box, job->lifetimes[box->item].heaviest_load);
    }
}

static uint64_t attempts_allowed(const packing *job, uint64_t height)
{
    const uint64_t most = stw_min(MOST_ATTEMPTS, MOST_STACKED / job->box_count);
    const uint64_t waste = height - job->bound;
    if (waste > UINT64_MAX / WASTE_SHARE)
        return most;
    return stw_min(waste * WASTE_SHARE / job->bound, most);
}

/* Raises the priority of each box that ends above `limit`, by up to two doublings. The steps come
 * from Knuth's linear congruential generator: with equal ones the search would go round in circles.
 */
static void promote_boxes_above(packing *job, uint64_t limit)
{
    for (uint32_t at = 0; at < job->box_count; at++) {
        stw_box *box = &job->boxes[at];
        if (box->offset + box->size <= limit)
            continue;
        job->random = job->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        box->priority += (uint32_t)(job->random >> 40) % (2 * DOUBLING);
    }
}

/* Stacks the boxes again and again, and writes each attempt that is the lowest so far to the items.
 * Only the first attempt can fail. */
static stow_result search(packing *job, stw_skyline *skyline, uint64_t *total)
{
    uint64_t best = UINT64_MAX;
    for (uint32_t attempt = 0; !attempt || attempt < attempts_allowed(job, best); attempt++) {
        uint64_t height;
        const stw_box *overflowing = stw_skyline_stack(skyline, &height);
        if (overflowing && !attempt)
            return refuse_overflow(job, overflowing->item);
        if (overflowing)
            break;
        if (height < best) {
            best = height;
            for (uint32_t at = 0; at < job->box_count; at++)
                job->items[job->boxes[at].item].offset = job->boxes[at].offset;
        }
        /* The next attempt aims well below the best so far. */
        promote_boxes_above(job, job->bound + (best - job->bound) / 8);
    }
    *total = best;
    return STOW_OK;
}

static stow_result stack_boxes(packing *job, uint64_t *total)
{
    stw_skyline skyline;
    stow_result result;
    make_boxes(job);
    if (stw_skyline_init(&skyline, job->host, job->boxes, job->box_count, job->column_count))
        result = search(job, &skyline, total);
    else
        result = stw_fail_host_memory(job->host, "packing");
    stw_skyline_release(&skyline, job->host);
    return result;
}

/* Packs the items that have a size, of which there is at least one. */
static stow_result pack_boxes(packing *job, uint64_t *total)
{
    const stow_host *host = job->host;
    job->lifetimes = stw_alloc(host, sizeof *job->lifetimes * job->item_count);
    job->keys = stw_alloc(host, 2 * sizeof *job->keys * job->box_count);
    job->peaks = stw_alloc(host, sizeof *job->peaks * job->box_count);
    job->boxes = stw_alloc(host, sizeof *job->boxes * job->box_count);
    stow_result result;
    if (job->lifetimes && job->keys && job->peaks && job->boxes)
        result = find_columns(job);
    else
        result = stw_fail_host_memory(host, "packing");
    if (result == STOW_OK)
        result = stack_boxes(job, total);
    stw_release(host, job->lifetimes, sizeof *job->lifetimes * job->item_count);
    stw_release(host, job->keys, 2 * sizeof *job->keys * job->box_count);
    stw_release(host, job->peaks, sizeof *job->peaks * job->box_count);
    stw_release(host, job->boxes, sizeof *job->boxes * job->box_count);
    return result;
}

stow_result stow_pack(const stow_host *host, stow_pack_item *items, uint32_t count, uint64_t *total)
{
    static const stow_host default_host = {0};
    packing job = {.host = host ? host : &default_host, .items = items, .item_count = count};
    if (!total || (count && !items))
        return stw_fail(job.host, STOW_ERROR_INVALID_ARGUMENT, "stow_pack needs items and a total");
    uint64_t height = 0;
    stow_result result = stw_host_check(job.host, STOW_HEADER_VERSION);
    if (result == STOW_OK)
        result = check_items(&job);
    if (result == STOW_OK && job.box_count)
        result = pack_boxes(&job, &height);
    if (result != STOW_OK)
        return result;
    for (uint32_t at = 0; at < count; at++)
        if (!items[at].size)
            items[at].offset = 0;
    *total = height;
    return STOW_OK;
}
