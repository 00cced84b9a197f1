/* Staging memory: one lasting ring, and temporary ones that are added in small steps and given up
 * when idle. Nothing here waits for the GPU. These take the transfer lock themselves, unless their
 * name says `locked`. */
#ifndef STW_TRANSFER_STAGING_H
#define STW_TRANSFER_STAGING_H

#include "transfer/state.h"

/* `asked` is the caller's tuning, and may be NULL. */
void stw_staging_init(stow_context *context, const stow_tuning *asked);

/* An uncommitted range of memory that exists already. `alignment` is any number.
 * Errors: NO_SPACE, which is not logged, and OUT_OF_HOST_MEMORY. */
stow_result stw_staging_try_take(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                                 stw_staging_range *range);
/* The same, with no error logged. */
stow_result stw_staging_take_if_free(stow_context *context, VkDeviceSize size,
                                     VkDeviceSize alignment, stw_staging_range *range);
/* One more op uses a committed range, and will release it. */
void stw_staging_share_locked(stow_context *context, const stw_staging_range *range);
void stw_staging_release_locked(stow_context *context, const stw_staging_range *range);
/* How many ops and uncommitted ranges use a buffer. The transfer lock is held. */
size_t stw_count_users(const stw_staging_buffer *buffer);
/* A committed range in place of one of this buffer's that was just released. It is sure to fit. */
stw_staging_range stw_staging_retake_locked(stow_context *context, stw_staging_buffer *buffer,
                                            VkDeviceSize size, VkDeviceSize alignment);
/* Gives back a range that was never committed. Accepts none. */
void stw_staging_abandon(stow_context *context, const stw_staging_range *range);

/* Makes the lasting ring if there is none, or waits for the thread that is making it. */
stow_result stw_staging_ensure_ring(stow_context *context);

typedef enum stw_growth {
    STW_GROWN,
    STW_AT_STAGING_CAP,
    STW_OUT_OF_MEMORY
} stw_growth;

/* Tries to add a temporary buffer with room for `size`, with an intent that reports no refusal. */
stow_result stw_staging_grow(stow_context *context, VkDeviceSize size, stw_intent intent,
                             stw_growth *growth);
/* Adds one as a normal request, and beyond the cap unless that is the caller's. At the caller's it
 * gives STOW_ERROR_NO_SPACE, which is not logged. */
stow_result stw_staging_insist(stow_context *context, VkDeviceSize size);

/* The size of a prepared ring, and up to which staging grows rather than wait. */
VkDeviceSize stw_ring_size(const stow_context *context);
VkDeviceSize stw_staging_held(stow_context *context);
/* How much staging a load should keep reusing, since buying a MiB takes as long as copying several.
 * It is what is held, but no less than `wanted` or the least, and no more than stw_ring_size. */
VkDeviceSize stw_working_size(stow_context *context, VkDeviceSize wanted);
/* This one takes no lock. */
VkDeviceSize stw_least_working_size(const stow_context *context);
/* The bytes that could be taken now in pieces of up to `piece`. */
VkDeviceSize stw_staging_room(stow_context *context, VkDeviceSize piece);
/* The most that one range can ever be. */
VkDeviceSize stw_staging_largest_range(const stow_context *context);

/* Destroys the idle temporary buffers that count in an account, or else promises the busy ones. */
stw_reclaimed stw_staging_reclaim(stow_context *context, const stw_account *account);
void stw_staging_destroy(stow_context *context);

static inline char *stw_staging_data(const stw_staging_range *range)
{
    return (char *)range->buffer->memory.mapped + range->offset;
}

/* Copies `size` bytes of rows that lie `pitch` apart, and leaves no gaps between them. */
static inline void stw_pack_rows(char *packed, const char *rows, size_t size, size_t row_size,
                                 size_t pitch)
{
    for (size_t row = 0; row * row_size < size; row++)
        memcpy(packed + row * row_size, rows + row * pitch, row_size);
}

static inline bool stw_needs_flush(const stow_allocation_info *memory)
{
    return !(memory->memory_flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
}

#endif
