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

/* The same for one piece, of a buffer or else of `new_backing`. */
bool stw_join_upload(stow_context *context, stow_buffer buffer, stw_buffer_backing *new_backing,
                     const stow_buffer_piece *given, stw_transfer_point *point);

/* The same for a patch, where its image has an open run for that mip and layer. */
bool stw_join_patch(stow_context *context, const stow_image_region *region,
                    const stow_upload_desc *desc, stw_transfer_point *point);
/* Follows an upload to an image that took an op of its own, which `patch` was resolved to. Opens a
 * run for the next ones, if there have been enough like it. */
void stw_expect_patches(stow_context *context, const stow_image_region *region,
                        const stow_upload_desc *desc, const stw_op *patch);

enum {
    STW_UPLOAD_FLAGS = STOW_UPLOAD_NO_WAIT | STOW_UPLOAD_BACKGROUND
};

/* True if an upload has nothing to check but its sizes. Runs take only such a one. */
static inline bool stw_is_plain_upload(const stow_upload_desc *desc)
{
    return desc->data && !desc->progress && !(desc->flags & ~(stow_upload_flags)STW_UPLOAD_FLAGS);
}

#endif
