/* Finds the writes that later ones, taken together, overwrite in full. */
#ifndef STW_TRANSFER_COVERAGE_H
#define STW_TRANSFER_COVERAGE_H

#include "transfer/op.h"

/* Half open on each axis. The third is of layers or of depth, since no image has both. */
typedef struct stw_texel_box {
    uint32_t low[3];
    uint32_t high[3];
} stw_texel_box;

/* Bytes of a buffer, or a box of an image. */
typedef struct stw_listed_write {
    stw_op *op;
    uint64_t handle;
    /* Names the next op that may read it. Writes cover only those that have the same. */
    uint64_t reader;
    union {
        struct {
            uint64_t start;
            uint64_t size;
            /* Scratch: the ranks of its start and its end among all such edges. */
            size_t ranks[2];
        } bytes;
        struct {
            stw_texel_box box;
            VkImageAspectFlags aspect;
            uint32_t mip;
            /* Boxes cover only those whose tickets the same batch completes. */
            uint64_t due_batch;
        } texels;
    } of;
    bool is_covered;
} stw_listed_write;

/* For buffers, and for images. `writes` has the latest first. Without host memory, some stay
 * unmarked. So do boxes that are few and far apart: they hold far less than their image does. */
void stw_mark_covered_ranges(const stow_host *host, stw_listed_write *writes, size_t count);
void stw_mark_covered_boxes(const stow_host *host, stw_listed_write *writes, size_t count);

#endif
