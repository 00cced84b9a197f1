/* Finds the writes that later ones, taken together, overwrite in full. */
#ifndef STW_TRANSFER_COVERAGE_H
#define STW_TRANSFER_COVERAGE_H

#include "transfer/op.h"

/* Bytes of a buffer, or texels that follow each other in one slice of an image. */
typedef struct stw_linear_write {
    stw_op *op;
    uint64_t handle;
    /* Zero for a buffer. For an image, it names an aspect, a mip, and a layer or a depth. */
    uint64_t slice;
    uint64_t start;
    uint64_t size;
    /* Names the next op that reads the handle. Writes cover only those that have the same. */
    uint64_t reader;
    bool is_covered;
    /* Scratch: the ranks of its start and its end among all such edges. */
    size_t ranks[2];
} stw_linear_write;

/* `writes` has the latest first. Without host memory, none is marked. */
void stw_mark_covered_writes(const stow_host *host, stw_linear_write *writes, size_t count);

#endif
