/* Tells a backward walk over ops which copy or move is the next to read some bytes of a buffer.
 * A VkBuffer's handle alone would not do, since unrelated slices share one. */
#ifndef STW_TRANSFER_RANGE_READS_H
#define STW_TRANSFER_RANGE_READS_H

#include "transfer/op.h"

/* Where a range that some op reads starts or ends. */
typedef struct stw_read_edge {
    uint64_t handle;
    VkDeviceSize offset;
} stw_read_edge;

/* Of some successive stretches: the earliest reader of all of them, and of any. */
typedef struct stw_read_node {
    uint64_t of_all;
    uint64_t of_any;
} stw_read_node;

/* The sorted edges cut buffers into stretches, which are the leaves of a binary tree. Its root is
 * node 1, and the children of node n are 2n and 2n + 1. All zero is empty. */
typedef struct stw_range_reads {
    STW_ARRAY(stw_read_edge) edges;
    STW_ARRAY(stw_read_node) tree;
    size_t first_leaf;
} stw_range_reads;

/* Prepares for a walk over these ops, with no read noted yet. False when out of host memory. */
bool stw_range_reads_init(stw_range_reads *reads, const stow_host *host, const stw_op_list *ops);
void stw_range_reads_release(stw_range_reads *reads, const stow_host *host);

/* `range` is the source of one of the ops, and `reader` is lower than all that were noted before.
 */
void stw_note_range_read(stw_range_reads *reads, stw_buffer_range range, uint64_t reader);
/* The lowest reader that was noted for any byte of the range, or UINT64_MAX. */
uint64_t stw_next_range_reader(const stw_range_reads *reads, stw_buffer_range range);

#endif
