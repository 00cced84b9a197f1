/* What an upload does when staging is full: submit, wait, grow or give up. No lock is held.
 *
 * An upload that may wait ends in success, or in an error with a message. STOW_TRY_AGAIN is for one
 * that asked not to wait or that has met a cap of the caller's, and only while something under way
 * can change the answer. */
#ifndef STW_TRANSFER_BACKPRESSURE_H
#define STW_TRANSFER_BACKPRESSURE_H

#include "transfer/state.h"

/* One call's demand on staging. */
typedef struct stw_staging_demand {
    stow_upload_flags flags;
    bool background;
    /* The bytes that the call must stage in all, or else start over. Zero if it can go on from
     * where it stopped. */
    VkDeviceSize indivisible;
} stw_staging_demand;

/* The most that an upload stages as one piece, unless the piece cannot be cut. */
static inline VkDeviceSize stw_piece_limit(const stow_context *context)
{
    /* Enough for many threads to be copying while the GPU works on earlier pieces. */
    const VkDeviceSize pieces_per_ring = 32;
    return context->tuning.staging_size / pieces_per_ring;
}

/* True if taking `size` for a call of `whole` bytes would keep a larger upload starving. An id may
 * be locked for this. */
bool stw_must_make_way(stow_context *context, VkDeviceSize size, VkDeviceSize whole);

/* These two go around an upload in pieces. If that cannot wait and would have to start over, the
 * first makes room for all of it or refuses it, so that nothing is staged in vain. */
stow_result stw_admit_upload(stow_context *context, const stw_staging_demand *demand);
void stw_finish_upload(stow_context *context, const stw_staging_demand *demand);

/* An uncommitted range of staging, or STOW_TRY_AGAIN, or an error. */
stow_result stw_take_staging(stow_context *context, const stw_staging_demand *demand,
                             VkDeviceSize size, VkDeviceSize alignment, stw_staging_range *range);

#endif
