#include "transfer/overlaps.h"

/* Each buffer and image has a stretch of the boxes' line. One that outgrows its stretch is merely
 * taken to overlap its neighbour. */
enum {
    STRETCH_BITS = 40,
    MOST_STRETCHES = 1 << 22,
    LAYER_BITS = 32
};

typedef struct finder {
    stw_overlaps *overlaps;
    const stow_host *host;
    const stw_op *ops;
    /* The handle that was looked up last, and where its stretch starts. */
    uint64_t handle;
    uint64_t stretch;
    bool boxes_a_read;
    bool failed;
} finder;

static uint64_t stretch_of(finder *f, uint64_t handle)
{
    stw_overlaps *overlaps = f->overlaps;
    if (handle == f->handle)
        return f->stretch;
    const uint64_t *known = stw_map_find(&overlaps->handle_numbers, handle);
    const uint64_t number = known ? *known : overlaps->handles.count;
    if (!known)
        f->failed |= !stw_array_push(f->host, &overlaps->handles, handle) ||
                     !stw_map_put(&overlaps->handle_numbers, f->host, handle, number);
    f->handle = handle;
    f->stretch = number % MOST_STRETCHES << STRETCH_BITS;
    return f->stretch;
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
    f->failed |=
        !stw_array_push(f->host, &f->overlaps->ranges, stw_keyed_range(start, range->size, side));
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
static uint64_t morton_code(const stw_op *op)
{
    return spread_bits((uint32_t)op->offset.x + op->extent.width / 2) |
           spread_bits((uint32_t)op->offset.y + op->extent.height / 2) << 1 |
           spread_bits((uint32_t)op->offset.z + op->extent.depth / 2) << 2;
}

static void add_box(finder *f, size_t side, stw_box box)
{
    stw_overlaps *overlaps = f->overlaps;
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
        const uint64_t end = ranges[at].key + range_at(f, ranges[at].index)->size;
        add_box(f, ranges[at].index,
                (stw_box){.start = ranges[at].key, .end = end, .high = {1, 1, 1}});
    }
}

static void box_patches(finder *f)
{
    const size_t count = f->overlaps->patches.count;
    f->failed |= !stw_array_reserve(f->host, &f->overlaps->patches, count);
    if (f->failed || !count)
        return;
    stw_keyed *patches = f->overlaps->patches.items;
    stw_sort_keyed(patches, patches + count, count);
    for (size_t at = 0; at < count; at++) {
        const stw_op *op = &f->ops[patches[at].index];
        patches[at].key = stretch_of(f, stw_op_handle(op)) +
                          ((uint64_t)op->range.baseMipLevel << LAYER_BITS) +
                          op->range.baseArrayLayer;
    }
    stw_sort_keyed(patches, patches + count, count);
    for (size_t at = 0; at < count; at++) {
        const stw_op *op = &f->ops[patches[at].index];
        const uint32_t x = (uint32_t)op->offset.x;
        const uint32_t y = (uint32_t)op->offset.y;
        const uint32_t z = (uint32_t)op->offset.z;
        add_box(f, 2 * (size_t)patches[at].index,
                (stw_box){patches[at].key,
                          patches[at].key + op->range.layerCount,
                          {x, y, z},
                          {x + op->extent.width, y + op->extent.height, z + op->extent.depth}});
    }
}

bool stw_find_overlaps(stw_overlaps *overlaps, const stow_host *host, const stw_op_list *ops)
{
    overlaps->handles.count = overlaps->ranges.count = overlaps->patches.count = 0;
    overlaps->boxes.count = 0;
    if (!stw_array_reserve(host, &overlaps->box_numbers, 2 * ops->count))
        return false;
    memset(overlaps->box_numbers.items, 0, 2 * ops->count * sizeof(uint32_t));

    finder f = {.overlaps = overlaps, .host = host, .ops = ops->items};
    for (size_t at = 0; at < ops->count && !f.failed; at++) {
        const stw_op *op = &ops->items[at];
        if (stw_op_is_patch(op))
            f.failed |= !stw_array_push(host, &overlaps->patches,
                                        (stw_keyed){.key = morton_code(op), .index = (uint32_t)at});
        else if (op->kind != STW_OP_NOTHING && !stw_op_has_image(op) && !stw_op_is_read(op))
            list_range(&f, 2 * at);
        if (op->kind == STW_OP_MOVE_BUFFER || op->kind == STW_OP_COPY_BUFFER)
            list_range(&f, 2 * at + 1);
    }
    box_ranges(&f);
    box_patches(&f);
    /* Key by key, since clearing would cost the whole capacity that one huge batch left behind. */
    for (size_t at = 0; at < overlaps->handles.count; at++)
        stw_map_remove(&overlaps->handle_numbers, overlaps->handles.items[at]);
    const stw_box *boxes = overlaps->boxes.items;
    const size_t count = overlaps->boxes.count;
    return !f.failed && stw_group_map_build(&overlaps->writes, host, boxes, count) &&
           stw_group_map_build(&overlaps->reads, host, boxes, f.boxes_a_read ? count : 0);
}

uint32_t stw_first_clear_group(const stw_overlaps *overlaps, size_t op, uint32_t group)
{
    const uint32_t written = overlaps->box_numbers.items[2 * op];
    const uint32_t read = overlaps->box_numbers.items[2 * op + 1];
    if (written)
        group = stw_group_map_find(&overlaps->writes, written - 1, group);
    if (written && overlaps->reads.count)
        group = stw_group_map_find(&overlaps->reads, written - 1, group);
    if (read)
        group = stw_group_map_find(&overlaps->writes, read - 1, group);
    return group;
}

void stw_give_group(stw_overlaps *overlaps, size_t op, uint32_t group)
{
    const uint32_t written = overlaps->box_numbers.items[2 * op];
    const uint32_t read = overlaps->box_numbers.items[2 * op + 1];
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
}
