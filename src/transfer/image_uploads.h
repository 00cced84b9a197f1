/* Records the uploads to images of one barrier group. Successive ones from one buffer to one image
 * share a copy command, or a dispatch of the kernel where they are many small patches. */
#ifndef STW_TRANSFER_IMAGE_UPLOADS_H
#define STW_TRANSFER_IMAGE_UPLOADS_H

#include "transfer/dispatch.h"
#include "transfer/run.h"
#include "transfer/sort.h"

typedef struct stw_uploader {
    stw_dispatcher *dispatcher;
    /* The rest describes the uploads that are waiting, which are all between these two. */
    VkBuffer staging;
    VkImage image;
    VkImageLayout layout;
    /* The kernel's: one of their ops, their entries in its scratch, and where their bytes lie. */
    const stw_op *patched;
    stw_piece *patches;
    size_t patch_count;
    stw_kernel_window window;
    uint32_t region_count;
    VkBufferImageCopy regions[STW_MOST_REGIONS];
} stw_uploader;

/* Sets `by_kernel` in the patches of each layer of a mip that has enough, if they all suit the
 * kernel; mixing the two ways would take a change of layout each time. `patches` is as in
 * stw_overlaps. Without a kernel it sets none, and returns how many it would have. */
size_t stw_choose_kernel_patches(stow_context *context, stw_op *ops, const stw_keyed *patches,
                                 size_t count, bool has_kernel);

static inline VkImageLayout stw_op_writing_layout(const stw_op *op)
{
    if (op->by_kernel || (stw_op_is_copy(op) && stw_op_copies_within_mip(op)))
        return VK_IMAGE_LAYOUT_GENERAL;
    return VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
}

/* Of the source of a move or copy. */
static inline VkImageLayout stw_op_reading_layout(const stw_op *op)
{
    return stw_op_copies_within_mip(op) ? VK_IMAGE_LAYOUT_GENERAL
                                        : VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
}

/* Of a run it takes these pieces, which are otherwise none. The op must last until
 * stw_finish_uploads. */
void stw_upload_to_image(stw_uploader *uploader, const stw_op *op, stw_piece_span pieces);
/* Records whatever is waiting. */
void stw_finish_uploads(stw_uploader *uploader);

#endif
