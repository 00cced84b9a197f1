#include "transfer/overlaps.h"

/* Each buffer and image has a stretch of the boxes' line. One that outgrows its stretch is merely
 * taken to overlap its neighbour. */
enum {
    STRETCH_BITS = 40,
    MOST_STRETCHES = 1 << 22,
    LAYER_BITS = 32,
    /* Fewer writes than this are sorted about as fast as they are sifted. */
    LEAST_SIFTED = 64,
    /* Patches that touch more cells than this each, on average, are not sifted. */
    MOST_CELLS_PER_PATCH = 16
};

typedef struct finder {
    stw_overlaps *overlaps;
    const stow_host *host;
    const stw_op *ops;
    size_t sides;
    /* The handle that was looked up last, and where its stretch starts. */
    uint64_t handle;
    uint64_t stretch;
    /* Of the listed runs; and the sizes of those and of the listed ranges, added up. */
    size_t run_pieces;
    uint64_t listed_bytes;
    bool boxes_a_read;
    bool failed;
} finder;

static STW_NOINLINE uint64_t look_up_stretch(finder *f, uint64_t handle)
{
    stw_overlaps *overlaps = f->overlaps;
    const uint64_t *known = stw_map_find(&overlaps->handle_numbers, handle);
    const uint64_t number = known ? *known : overlaps->handles.count;
    if (!known)
        f->failed |= !stw_array_push(f->host, &overlaps->handles, handle) ||
                     !stw_map_put(&overlaps->handle_numbers, f->host, handle, number);
    f->handle = handle;
    f->stretch = number % MOST_STRETCHES << STRETCH_BITS;
    return f->stretch;
}

static uint64_t stretch_of(finder *f, uint64_t handle)
{
    return handle == f->handle ? f->stretch : look_up_stretch(f, handle);
}

/* An op has two sides: what it writes, which is even, and what it reads. */
static const stw_buffer_range *range_at(const finder *f, size_t side)
{
    const stw_op *op = &f->ops[side / 2];
    return side % 2 ? &op->with.other_buffer : &op->buffer;
}

static void list_range(finder *f, size_t side)
{
    const stw_buffer_range *range = range_at(f, side);
    const uint64_t start = stretch_of(f, STW_HANDLE_BITS(range->handle)) + range->offset;
    const stw_keyed keyed = stw_keyed_range(start, range->size, side);
    f->listed_bytes += keyed.size;
    f->failed |= !stw_array_push(f->host, &f->overlaps->ranges, keyed);
}

/* Visits the cells of a range. True if any of them answers so. */
static STW_ALWAYS_INLINE bool visit_range(const stw_sieve *sieve, uint32_t cell_bits,
                                          stw_keyed range, stw_sieve_visit visit)
{
    const uint64_t origin = stw_sieve_origin(range.key >> STRETCH_BITS);
    const uint64_t last = origin + ((range.key + range.size - 1) >> cell_bits);
    uint64_t cell = origin + (range.key >> cell_bits);
    bool any = false;
    do
        any |= stw_sieve_visit_cell(sieve, cell, visit);
    while (cell++ < last);
    return any;
}

static STW_ALWAYS_INLINE stw_keyed range_of_piece(finder *f, const stw_run *run, size_t nth)
{
    const stw_run_piece piece = run->pieces.items[nth];
    const uint64_t handle = STW_HANDLE_BITS(run->targets.items[piece.target].handle);
    return stw_keyed_range(stretch_of(f, handle) + piece.at.offset, piece.size,
                           2 * (run->first_item + nth));
}

/* Marks the listed ranges and the pieces of runs that rewrite. The first contents of new buffers
 * cannot overlap each other, so of those it lists and marks only the ones that meet a mark. True if
 * any cell was marked twice. The list has room for all pieces. */
static bool mark_ranges(finder *f, uint32_t cell_bits)
{
    stw_overlaps *overlaps = f->overlaps;
    const stw_sieve sieve = overlaps->sieve;
    stw_keyed *ranges = overlaps->ranges.items;
    bool shared = false;
    for (size_t at = 0; at < overlaps->ranges.count; at++)
        shared |= visit_range(&sieve, cell_bits, ranges[at], STW_MARK);
    for (size_t at = 0; at < overlaps->runs.count; at++) {
        const stw_run *run = overlaps->runs.items[at];
        for (size_t nth = 0, count = run->rewrites ? run->pieces.count : 0; nth < count; nth++)
            shared |= visit_range(&sieve, cell_bits, range_of_piece(f, run, nth), STW_MARK);
    }
    size_t listed = overlaps->ranges.count;
    for (size_t at = 0; at < overlaps->runs.count; at++) {
        const stw_run *run = overlaps->runs.items[at];
        for (size_t nth = 0; !run->rewrites && nth < run->pieces.count; nth++) {
            const stw_keyed range = range_of_piece(f, run, nth);
            if (visit_range(&sieve, cell_bits, range, STW_ASK_IF_MARKED))
                ranges[listed++] = range;
        }
    }
    for (; overlaps->ranges.count < listed; overlaps->ranges.count++)
        shared |= visit_range(&sieve, cell_bits, ranges[overlaps->ranges.count], STW_MARK);
    return shared;
}

/* Leaves listed the ranges and pieces that may overlap another. A cell is between half of their
 * mean size and all of it, so they make at most four marks each on average. */
static void sift_ranges(finder *f)
{
    stw_overlaps *overlaps = f->overlaps;
    const size_t count = overlaps->ranges.count + f->run_pieces;
    f->failed |= !stw_array_reserve(f->host, &overlaps->ranges, f->run_pieces);
    if (f->failed)
        return;
    /* Beyond that sum, some range may be endless. */
    const bool sifts = count >= LEAST_SIFTED && f->listed_bytes < UINT32_MAX &&
                       stw_sieve_reset(&overlaps->sieve, f->host, count);
    const uint32_t cell_bits = sifts ? stw_highest_bit(f->listed_bytes / count) : 0;
    if (sifts && !mark_ranges(f, cell_bits)) {
        overlaps->ranges.count = 0;
        return;
    }

    const stw_sieve sieve = overlaps->sieve;
    stw_keyed *ranges = overlaps->ranges.items;
    size_t kept = 0;
    for (size_t at = 0; at < overlaps->ranges.count; at++)
        if (!sifts || visit_range(&sieve, cell_bits, ranges[at], STW_ASK_IF_SHARED))
            ranges[kept++] = ranges[at];
    for (size_t at = 0; at < overlaps->runs.count; at++) {
        const stw_run *run = overlaps->runs.items[at];
        for (size_t nth = 0; (run->rewrites || !sifts) && nth < run->pieces.count; nth++) {
            const stw_keyed range = range_of_piece(f, run, nth);
            if (!sifts || visit_range(&sieve, cell_bits, range, STW_ASK_IF_SHARED))
                ranges[kept++] = range;
        }
    }
    overlaps->ranges.count = kept;
}

static void list_run(finder *f, const stw_run *run)
{
    f->failed |= !stw_array_push(f->host, &f->overlaps->runs, run);
    f->run_pieces += run->pieces.count;
    f->listed_bytes += run->used;
}

static void list_patch(finder *f, const stw_op *op, size_t at)
{
    stw_overlaps *overlaps = f->overlaps;
    const uint64_t start = stretch_of(f, stw_op_handle(op)) +
                           ((uint64_t)op->range.baseMipLevel << LAYER_BITS) +
                           op->range.baseArrayLayer;
    const uint64_t end = start + op->range.layerCount;
    const stw_run *run = op->run;
    f->failed |=
        !stw_array_push(f->host, &overlaps->patches, (stw_keyed){start, (uint32_t)at, 0}) ||
        !stw_array_reserve(f->host, &overlaps->patch_boxes, run ? run->pieces.count : 1);
    if (f->failed)
        return;
    if (!run) {
        const uint32_t x = (uint32_t)op->offset.x;
        const uint32_t y = (uint32_t)op->offset.y;
        const uint32_t z = (uint32_t)op->offset.z;
        const stw_box box = {start,
                             end,
                             {x, y, z},
                             {x + op->extent.width, y + op->extent.height, z + op->extent.depth}};
        overlaps->patch_boxes.items[overlaps->patch_boxes.count++] =
            (stw_boxed_side){box, (uint32_t)(2 * at)};
    }
    for (uint32_t nth = 0; run && nth < run->pieces.count; nth++) {
        const stw_patch_box in = run->pieces.items[nth].at.box;
        const stw_box box = {start,
                             end,
                             {in.x, in.y, 0},
                             {(uint32_t)in.x + in.width, (uint32_t)in.y + in.height, 1}};
        overlaps->patch_boxes.items[overlaps->patch_boxes.count++] =
            (stw_boxed_side){box, 2 * (run->first_item + nth)};
    }
}

/* Cuts each layer into cells of about the mean patch's size. It ignores depth. */
typedef struct patch_grid {
    uint32_t cell_bits[2];
    /* Cells from one row to the next. */
    uint64_t pitch;
} patch_grid;

static uint64_t count_cells(const patch_grid *grid, const stw_box *box)
{
    uint64_t cells = box->end - box->start;
    for (int axis = 0; axis < 2; axis++)
        cells *= ((box->high[axis] - 1) >> grid->cell_bits[axis]) -
                 (box->low[axis] >> grid->cell_bits[axis]) + 1;
    return cells;
}

/* As visit_range. */
static STW_ALWAYS_INLINE bool visit_cells(const stw_sieve *sieve, const patch_grid *grid,
                                          const stw_box *box, stw_sieve_visit visit)
{
    const uint32_t *bits = grid->cell_bits;
    bool shared = false;
    for (uint64_t layer = box->start; layer < box->end; layer++) {
        for (uint32_t y = box->low[1] >> bits[1]; y <= (box->high[1] - 1) >> bits[1]; y++) {
            const uint64_t row = stw_sieve_origin(layer) + y * grid->pitch;
            for (uint32_t x = box->low[0] >> bits[0]; x <= (box->high[0] - 1) >> bits[0]; x++) {
                shared |= stw_sieve_visit_cell(sieve, row + x, visit);
            }
        }
    }
    return shared;
}

/* Keeps only the patches that may overlap another. */
static void sift_patches(finder *f)
{
    stw_overlaps *overlaps = f->overlaps;
    stw_boxed_side *patches = overlaps->patch_boxes.items;
    const size_t count = overlaps->patch_boxes.count;
    if (count < LEAST_SIFTED)
        return;
    uint64_t sides[2] = {0};
    uint64_t widest = 0;
    for (size_t at = 0; at < count; at++) {
        const stw_box *box = &patches[at].box;
        sides[0] += box->high[0] - box->low[0];
        sides[1] += box->high[1] - box->low[1];
        widest = stw_max(widest, box->high[0]);
    }
    patch_grid grid = {
        .cell_bits = {stw_highest_bit(sides[0] / count), stw_highest_bit(sides[1] / count)}};
    grid.pitch = (widest >> grid.cell_bits[0]) + 1;
    const uint64_t most_cells = (uint64_t)MOST_CELLS_PER_PATCH * count;
    uint64_t cells = 0;
    for (size_t at = 0; at < count && cells <= most_cells; at++)
        cells += count_cells(&grid, &patches[at].box);
    if (cells > most_cells || !stw_sieve_reset(&overlaps->sieve, f->host, (size_t)cells))
        return;

    bool shared = false;
    for (size_t at = 0; at < count; at++)
        shared |= visit_cells(&overlaps->sieve, &grid, &patches[at].box, STW_MARK);
    size_t kept = 0;
    for (size_t at = 0; shared && at < count; at++)
        if (visit_cells(&overlaps->sieve, &grid, &patches[at].box, STW_ASK_IF_SHARED))
            patches[kept++] = patches[at];
    overlaps->patch_boxes.count = kept;
}

/* Puts two zeros after each of a coordinate's bits. */
static uint64_t spread_bits(uint64_t bits)
{
    bits = (bits | bits << 32) & UINT64_C(0x001f00000000ffff);
    bits = (bits | bits << 16) & UINT64_C(0x001f0000ff0000ff);
    bits = (bits | bits << 8) & UINT64_C(0x100f00f00f00f00f);
    bits = (bits | bits << 4) & UINT64_C(0x10c30c30c30c30c3);
    return (bits | bits << 2) & UINT64_C(0x1249249249249249);
}

/* The Morton code of a patch's centre, by which patches that lie close are sorted close. */
static uint64_t morton_code(const stw_box *box)
{
    uint64_t code = 0;
    for (int axis = 0; axis < 3; axis++)
        code |= spread_bits((box->low[axis] + box->high[axis]) / 2) << axis;
    return code;
}

static void add_box(finder *f, size_t side, stw_box box)
{
    stw_overlaps *overlaps = f->overlaps;
    if (!overlaps->boxes.count)
        memset(overlaps->box_numbers.items, 0, f->sides * sizeof(uint32_t));
    f->failed |= !stw_array_push(f->host, &overlaps->boxes, box);
    overlaps->box_numbers.items[side] = (uint32_t)overlaps->boxes.count;
    f->boxes_a_read |= side % 2;
}

/* Most ranges overlap nothing, and sorting tells which, so those need no box. */
static void box_ranges(finder *f)
{
    const size_t count = f->overlaps->ranges.count;
    f->failed |= !stw_array_reserve(f->host, &f->overlaps->ranges, count);
    if (f->failed || !count)
        return;
    stw_keyed *ranges = f->overlaps->ranges.items;
    stw_sort_keyed(ranges, ranges + count, count);
    uint64_t furthest = 0;
    for (size_t at = 0; at < count; at++) {
        if (!stw_overlaps_another(ranges, count, at, &furthest))
            continue;
        const bool is_endless = ranges[at].size == UINT32_MAX;
        const uint64_t end =
            ranges[at].key + (is_endless ? range_at(f, ranges[at].index)->size : ranges[at].size);
        add_box(f, ranges[at].index,
                (stw_box){.start = ranges[at].key, .end = end, .high = {1, 1, 1}});
    }
}

/* The list of ranges has served, and is the scratch for sorting. */
static void box_patches(finder *f)
{
    stw_overlaps *overlaps = f->overlaps;
    const stw_boxed_side *patches = overlaps->patch_boxes.items;
    const size_t count = overlaps->patch_boxes.count;
    overlaps->ranges.count = 0;
    f->failed |= !stw_array_reserve(f->host, &overlaps->ranges,
                                    (size_t)stw_max(2 * count, overlaps->patches.count));
    if (f->failed || !overlaps->patches.count)
        return;
    stw_keyed *order = overlaps->ranges.items;
    stw_sort_keyed(overlaps->patches.items, order, overlaps->patches.count);
    for (size_t at = 0; at < count; at++)
        order[at] = (stw_keyed){.key = morton_code(&patches[at].box), .index = (uint32_t)at};
    stw_sort_keyed(order, order + count, count);
    for (size_t at = 0; at < count; at++)
        order[at].key = patches[order[at].index].box.start;
    stw_sort_keyed(order, order + count, count);
    for (size_t at = 0; at < count; at++)
        add_box(f, patches[order[at].index].side, patches[order[at].index].box);
}

/* Gives each run its `first_item`, and returns the number of items. */
static size_t number_items(const stw_op_list *ops)
{
    size_t items = ops->count;
    for (size_t at = 0; at < ops->count; at++) {
        stw_run *run = ops->items[at].run;
        if (!run)
            continue;
        run->first_item = (uint32_t)items;
        items += run->pieces.count;
    }
    return items;
}

/* Lists every write and every copy's read, sifts out most of those that overlap nothing, and gives
 * the rest boxes in the maps. */
bool stw_find_overlaps(stw_overlaps *overlaps, const stow_host *host, const stw_op_list *ops)
{
    overlaps->handles.count = overlaps->ranges.count = overlaps->patches.count = 0;
    overlaps->boxes.count = overlaps->patch_boxes.count = overlaps->runs.count = 0;
    const size_t sides = 2 * number_items(ops);
    if (!stw_array_reserve(host, &overlaps->box_numbers, sides))
        return false;

    finder f = {.sides = sides, .overlaps = overlaps, .host = host, .ops = ops->items};
    for (size_t at = 0; at < ops->count && !f.failed; at++) {
        const stw_op *op = &ops->items[at];
        if (stw_op_is_patch(op))
            list_patch(&f, op, at);
        else if (op->kind == STW_OP_UPLOAD_PIECES)
            list_run(&f, op->run);
        else if (!stw_op_has_image(op) && !stw_op_is_read(op))
            list_range(&f, 2 * at);
        if (op->kind == STW_OP_MOVE_BUFFER || op->kind == STW_OP_COPY_BUFFER)
            list_range(&f, 2 * at + 1);
    }
    sift_ranges(&f);
    box_ranges(&f);
    sift_patches(&f);
    box_patches(&f);
    /* Key by key, since clearing would cost the whole capacity that one huge batch left behind. */
    for (size_t at = 0; at < overlaps->handles.count; at++)
        stw_map_remove(&overlaps->handle_numbers, overlaps->handles.items[at]);
    const stw_box *boxes = overlaps->boxes.items;
    const size_t count = overlaps->boxes.count;
    return !f.failed && stw_group_map_build(&overlaps->writes, host, boxes, count) &&
           stw_group_map_build(&overlaps->reads, host, boxes, f.boxes_a_read ? count : 0);
}

uint32_t stw_first_clear_group(const stw_overlaps *overlaps, size_t item, uint32_t group)
{
    if (!overlaps->boxes.count)
        return group;
    const uint32_t written = overlaps->box_numbers.items[2 * item];
    const uint32_t read = overlaps->box_numbers.items[2 * item + 1];
    if (written)
        group = stw_group_map_find(&overlaps->writes, written - 1, group);
    if (written && overlaps->reads.count)
        group = stw_group_map_find(&overlaps->reads, written - 1, group);
    if (read)
        group = stw_group_map_find(&overlaps->writes, read - 1, group);
    return group;
}

void stw_give_group(stw_overlaps *overlaps, size_t item, uint32_t group)
{
    if (!overlaps->boxes.count)
        return;
    const uint32_t written = overlaps->box_numbers.items[2 * item];
    const uint32_t read = overlaps->box_numbers.items[2 * item + 1];
    if (written)
        stw_group_map_set(&overlaps->writes, written - 1, group);
    if (read)
        stw_group_map_set(&overlaps->reads, read - 1, group);
}

void stw_overlaps_release(stw_overlaps *overlaps, const stow_host *host)
{
    stw_array_release(host, &overlaps->box_numbers);
    stw_array_release(host, &overlaps->boxes);
    stw_array_release(host, &overlaps->writes);
    stw_array_release(host, &overlaps->reads);
    stw_map_release(&overlaps->handle_numbers, host);
    stw_array_release(host, &overlaps->handles);
    stw_array_release(host, &overlaps->ranges);
    stw_array_release(host, &overlaps->patches);
    stw_array_release(host, &overlaps->patch_boxes);
    stw_array_release(host, &overlaps->sieve);
    stw_array_release(host, &overlaps->runs);
}
