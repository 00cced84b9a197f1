/* Finds the writes to buffers that later ones, taken together, overwrite in full. */
#ifndef STW_TRANSFER_COVERAGE_H
#define STW_TRANSFER_COVERAGE_H

#include "transfer/op.h"

typedef struct stw_buffer_write {
    stw_op *op;
    /* All that the op writes, or one piece of its run. */
    stw_buffer_range range;
    /* Names the next op that reads the buffer. Writes cover only those that have the same. */
    uint64_t reader;
    bool is_covered;
    /* Scratch: the ranks of its start and its end among all such edges. */
    size_t ranks[2];
} stw_buffer_write;

/* `writes` has the latest first. Without host memory, none is marked. */
void stw_mark_covered_writes(const stow_host *host, stw_buffer_write *writes, size_t count);

#endif
