/* Records the copies between buffers of one barrier group: neighbours as one region, many small
 * pieces as a dispatch of the kernel, and the rest as copy commands. */
#ifndef STW_TRANSFER_BUFFER_COPIES_H
#define STW_TRANSFER_BUFFER_COPIES_H

#include "transfer/dispatch.h"
#include "transfer/run.h"

/* The pieces for one dispatch, which lie in the kernel's scratch. All zero while there are none. */
typedef struct stw_gathered_pieces {
    stw_kernel_window source;
    stw_kernel_window target;
    VkDeviceSize window_size;
    size_t piece_count;
    /* The table has room for at least so many more. */
    size_t spare_entries;
    /* Some piece takes several entries. */
    bool has_long_piece;
} stw_gathered_pieces;

typedef struct stw_copier {
    stw_dispatcher *dispatcher;
    /* The rest describes the copies that are waiting, which are all between these two. */
    VkBuffer source;
    VkBuffer target;
    stw_gathered_pieces gathered;
    uint32_t region_count;
    VkBufferCopy regions[STW_MOST_REGIONS];
} stw_copier;

/* Takes an upload, move, copy or readback of a buffer; or, of a run, these pieces. */
void stw_copy_buffer(stw_copier *copier, const stw_op *op, stw_piece_span pieces);
/* Records whatever is waiting. */
void stw_finish_copies(stw_copier *copier);

#endif
