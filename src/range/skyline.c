#include "range/skyline.h"

#include "base/assert.h"
#include "base/bits.h"

/* The height of a column at which no ledge begins, and of the walls on either side. */
#define NO_HEIGHT UINT64_MAX

/* The boxes under a node that are not yet stacked. */
typedef struct stw_waiting {
    /* The highest priority among them in the upper half, and that box's index in the lower. Zero if
     * there are none. */
    uint64_t best;
    uint32_t latest_first;
    uint32_t earliest_last;
} stw_waiting;

typedef struct ledge {
    uint32_t first;
    uint32_t last;
    uint64_t height;
} ledge;

/* The Morton code of the first and last column. It puts boxes that are alike in both under the same
 * nodes, so that a search can rule out most of them together. */
uint64_t stw_skyline_order(const stw_box *box)
{
    uint64_t code = 0;
    for (uint32_t left = box->first; left; left &= left - 1)
        code |= UINT64_C(2) << 2 * stw_lowest_bit(left);
    for (uint32_t left = box->last; left; left &= left - 1)
        code |= UINT64_C(1) << 2 * stw_lowest_bit(left);
    return code;
}

bool stw_skyline_init(stw_skyline *skyline, const stow_host *host, stw_box *boxes,
                      uint32_t box_count, uint32_t column_count)
{
    *skyline = (stw_skyline){.boxes = boxes, .box_count = box_count, .column_count = column_count};
    skyline->waiting = stw_alloc(host, 2 * sizeof *skyline->waiting * box_count);
    skyline->heights = stw_alloc(host, 2 * sizeof *skyline->heights * column_count);
    skyline->other_end = stw_alloc(host, sizeof *skyline->other_end * column_count);
    return skyline->waiting && skyline->heights && skyline->other_end;
}

void stw_skyline_release(stw_skyline *skyline, const stow_host *host)
{
    stw_release(host, skyline->waiting, 2 * sizeof *skyline->waiting * skyline->box_count);
    stw_release(host, skyline->heights, 2 * sizeof *skyline->heights * skyline->column_count);
    stw_release(host, skyline->other_end, sizeof *skyline->other_end * skyline->column_count);
}

static inline void sum_up(stw_waiting *tree, size_t node)
{
    const stw_waiting *left = &tree[2 * node];
    const stw_waiting *right = left + 1;
    tree[node] = (stw_waiting){stw_max(left->best, right->best),
                               (uint32_t)stw_max(left->latest_first, right->latest_first),
                               (uint32_t)stw_min(left->earliest_last, right->earliest_last)};
}

static void stop_waiting(stw_skyline *skyline, const stw_box *box)
{
    size_t node = skyline->box_count + (size_t)(box - skyline->boxes);
    skyline->waiting[node] = (stw_waiting){.earliest_last = UINT32_MAX};
    while ((node /= 2))
        sum_up(skyline->waiting, node);
}

/* The waiting box of highest priority that lies within a ledge's columns, or NULL. The search goes
 * depth first, better child first, and ends at any node whose own best box fits. */
static stw_box *best_box_for(const stw_skyline *skyline, ledge on)
{
    const stw_waiting *tree = skyline->waiting;
    /* At most one node for each level of the tree, and one more. */
    uint32_t pending[33];
    uint32_t pending_count = 1;
    pending[0] = 1;
    uint64_t found = 0;
    while (pending_count) {
        const uint32_t node = pending[--pending_count];
        const stw_waiting under = tree[node];
        if (under.best <= found || under.latest_first < on.first || under.earliest_last > on.last)
            continue;
        const stw_box *box = &skyline->boxes[(uint32_t)under.best];
        if (box->first >= on.first && box->last <= on.last) {
            found = under.best;
            continue;
        }
        /* A leaf is ruled out above, or else its box fits. */
        STW_ASSERT(node < skyline->box_count);
        const uint32_t left = 2 * node;
        const uint32_t better = left + (tree[left].best != under.best);
        pending[pending_count++] = better ^ 1;
        pending[pending_count++] = better;
    }
    return found ? &skyline->boxes[(uint32_t)found] : NULL;
}

static void set_height(stw_skyline *skyline, uint32_t column, uint64_t height)
{
    uint64_t *tree = skyline->heights;
    for (uint32_t node = skyline->column_count + column; node && tree[node] != height; node /= 2) {
        tree[node] = height;
        height = stw_min(height, tree[node ^ 1]);
    }
}

static ledge ledge_from(const stw_skyline *skyline, uint32_t first)
{
    return (ledge){first, skyline->other_end[first],
                   skyline->heights[skyline->column_count + first]};
}

static ledge lowest_ledge(const stw_skyline *skyline)
{
    const uint64_t *tree = skyline->heights;
    uint32_t node = 1;
    while (node < skyline->column_count) {
        node *= 2;
        node += tree[node] != tree[1];
    }
    return ledge_from(skyline, node - skyline->column_count);
}

static ledge ledge_before(const stw_skyline *skyline, ledge of)
{
    if (!of.first)
        return (ledge){.height = NO_HEIGHT};
    return ledge_from(skyline, skyline->other_end[of.first - 1]);
}

static ledge ledge_after(const stw_skyline *skyline, ledge of)
{
    if (of.last + 1 == skyline->column_count)
        return (ledge){.height = NO_HEIGHT};
    return ledge_from(skyline, of.last + 1);
}

static void write_ledge(stw_skyline *skyline, ledge written)
{
    skyline->other_end[written.first] = written.last;
    skyline->other_end[written.last] = written.first;
    set_height(skyline, written.first, written.height);
}

/* Writes a ledge, as one with either neighbour that is of its height. */
static void join_ledge(stw_skyline *skyline, ledge joined)
{
    const ledge before = ledge_before(skyline, joined);
    const ledge after = ledge_after(skyline, joined);
    if (before.height == joined.height) {
        set_height(skyline, joined.first, NO_HEIGHT);
        joined.first = before.first;
    }
    if (after.height == joined.height) {
        set_height(skyline, after.first, NO_HEIGHT);
        joined.last = after.last;
    }
    write_ledge(skyline, joined);
}

/* Makes every box wait, above one ledge at height zero. */
static void start_over(stw_skyline *skyline)
{
    for (uint32_t at = 0; at < skyline->box_count; at++) {
        const stw_box *box = &skyline->boxes[at];
        skyline->waiting[skyline->box_count + at] =
            (stw_waiting){(uint64_t)box->priority << 32 | at, box->first, box->last};
    }
    for (uint32_t node = skyline->box_count - 1; node; node--)
        sum_up(skyline->waiting, node);
    for (uint32_t node = 0; node < 2 * skyline->column_count; node++)
        skyline->heights[node] = NO_HEIGHT;
    write_ledge(skyline, (ledge){0, skyline->column_count - 1, 0});
}

/* Each box adds at most two ledges, and each raise joins two, so there are at most three steps for
 * each box. */
const stw_box *stw_skyline_stack(stw_skyline *skyline, uint64_t *height)
{
    start_over(skyline);
    *height = 0;
    while (skyline->waiting[1].best) {
        ledge lowest = lowest_ledge(skyline);
        stw_box *box = best_box_for(skyline, lowest);
        if (!box) {
            lowest.height =
                stw_min(ledge_before(skyline, lowest).height, ledge_after(skyline, lowest).height);
            /* Every box fits a ledge that reaches from wall to wall. */
            STW_ASSERT(lowest.height != NO_HEIGHT);
            join_ledge(skyline, lowest);
            continue;
        }
        box->offset = stw_align_up(lowest.height, box->alignment);
        if (box->offset < lowest.height || !stw_range_fits(box->offset, box->size, NO_HEIGHT - 1))
            return box;
        stop_waiting(skyline, box);
        if (box->first > lowest.first)
            write_ledge(skyline, (ledge){lowest.first, box->first - 1, lowest.height});
        if (box->last < lowest.last)
            write_ledge(skyline, (ledge){box->last + 1, lowest.last, lowest.height});
        join_ledge(skyline, (ledge){box->first, box->last, box->offset + box->size});
        *height = stw_max(*height, box->offset + box->size);
    }
    return NULL;
}
