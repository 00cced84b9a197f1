/* Uploads that join a run; see run.h. No lock is held. Nothing here waits or fails: whatever is not
 * taken, bad arguments included, is left to an op of its own. */
#ifndef STW_TRANSFER_SMALL_UPLOADS_H
#define STW_TRANSFER_SMALL_UPLOADS_H

#include "transfer/state.h"

/* Pieces of one buffer, on their way to runs. */
typedef struct stw_small_uploads {
    /* One of these two. */
    stow_buffer buffer;
    stw_buffer_backing *new_backing;
    /* Where the pieces' offsets count from. */
    VkDeviceSize origin;
    const stow_buffer_piece *pieces;
    size_t count;
} stw_small_uploads;

/* Takes some pieces from the front, and returns how many. With any, it sets `*point`. */
size_t stw_join_uploads(stow_context *context, const stw_small_uploads *uploads,
                        stw_transfer_point *point);

/* The same for a whole upload to an image, which has been checked and is `size` bytes packed. */
bool stw_join_patches(stow_context *context, const stw_transfer *patch,
                      const stow_upload_desc *desc, VkDeviceSize size, stw_transfer_point *point);

#endif
