#include "transfer/range_reads.h"

#include <stdlib.h>

static int compare_read_edges(const void *first, const void *second)
{
    const stw_read_edge *a = first;
    const stw_read_edge *b = second;
    if (a->handle != b->handle)
        return a->handle < b->handle ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

bool stw_range_reads_init(stw_range_reads *reads, const stow_host *host, const stw_op_list *ops)
{
    for (size_t at = 0; at < ops->count; at++) {
        const stw_op *op = &ops->items[at];
        if (!stw_op_reads_other(op) || stw_op_has_image(op))
            continue;
        const stw_buffer_range *range = &op->with.other_buffer;
        const uint64_t handle = STW_HANDLE_BITS(range->handle);
        if (!stw_array_push(host, &reads->edges, (stw_read_edge){handle, range->offset}) ||
            !stw_array_push(host, &reads->edges,
                            (stw_read_edge){handle, range->offset + range->size}))
            return false;
    }
    if (!reads->edges.count)
        return true;
    qsort(reads->edges.items, reads->edges.count, sizeof *reads->edges.items, compare_read_edges);
    for (reads->first_leaf = 1; reads->first_leaf <= reads->edges.count;)
        reads->first_leaf *= 2;
    if (!stw_array_reserve(host, &reads->tree, 2 * reads->first_leaf))
        return false;
    for (size_t node = 0; node < 2 * reads->first_leaf; node++)
        reads->tree.items[node] = (stw_read_node){UINT64_MAX, UINT64_MAX};
    return true;
}

void stw_range_reads_release(stw_range_reads *reads, const stow_host *host)
{
    stw_array_release(host, &reads->edges);
    stw_array_release(host, &reads->tree);
}

/* The leaf of the stretch that holds a byte. Its number is that of the edges up to the byte. */
static size_t leaf_of_byte(const stw_range_reads *reads, VkBuffer buffer, VkDeviceSize offset)
{
    const stw_read_edge byte = {STW_HANDLE_BITS(buffer), offset};
    size_t low = 0;
    size_t high = reads->edges.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (compare_read_edges(&reads->edges.items[middle], &byte) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return reads->first_leaf + low;
}

/* Both of these climb from the range's first and last leaf. The nodes on the two paths have some of
 * the range, and those that hang between the paths lie wholly within it. */
void stw_note_range_read(stw_range_reads *reads, stw_buffer_range range, uint64_t reader)
{
    stw_read_node *tree = reads->tree.items;
    const stw_read_node wholly_read = {reader, reader};
    size_t left = leaf_of_byte(reads, range.handle, range.offset);
    size_t right = leaf_of_byte(reads, range.handle, range.offset + range.size - 1);
    tree[left] = tree[right] = wholly_read;
    for (; left; left /= 2, right /= 2) {
        tree[left].of_any = tree[right].of_any = reader;
        if (left / 2 != right / 2 && left % 2 == 0)
            tree[left + 1] = wholly_read;
        if (left / 2 != right / 2 && right % 2 == 1)
            tree[right - 1] = wholly_read;
    }
}

uint64_t stw_next_range_reader(const stw_range_reads *reads, stw_buffer_range range)
{
    uint64_t reader = UINT64_MAX;
    if (!reads->edges.count)
        return reader;
    const stw_read_node *tree = reads->tree.items;
    size_t left = leaf_of_byte(reads, range.handle, range.offset);
    size_t right = leaf_of_byte(reads, range.handle, range.offset + range.size - 1);
    for (; left; left /= 2, right /= 2) {
        reader = stw_min(reader, stw_min(tree[left].of_all, tree[right].of_all));
        if (left / 2 != right / 2 && left % 2 == 0)
            reader = stw_min(reader, tree[left + 1].of_any);
        if (left / 2 != right / 2 && right % 2 == 1)
            reader = stw_min(reader, tree[right - 1].of_any);
    }
    return reader;
}
