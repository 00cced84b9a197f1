/* Staging memory: one ring, and temporary buffers up to a cap. Nothing here waits. These lock the
 * room themselves, unless their name says `locked`. */
#ifndef STW_TRANSFER_STAGING_H
#define STW_TRANSFER_STAGING_H

#include "transfer/state.h"

/* A loose claim on memory that exists already. `alignment` is any number.
 * Errors, which are not logged: NO_SPACE, OUT_OF_HOST_MEMORY. */
stow_result stw_staging_try_claim(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                                  stw_claim *claim);

/* Makes the ring if there is none. STOW_TRY_AGAIN while another thread is making it. */
stow_result stw_staging_ensure_ring(stow_context *context);

/* Adds a temporary buffer with room for `size`. STOW_ERROR_NO_SPACE, not logged, at the cap, and
 * where the memory has yet to be freed. Without `may_evict`, a lack of memory is not logged either.
 */
stow_result stw_staging_grow(stow_context *context, VkDeviceSize size, bool may_evict);

VkDeviceSize stw_ring_size(const stow_context *context);
/* The most that one claim can be. */
VkDeviceSize stw_staging_largest_claim(const stow_context *context);

void stw_staging_release_locked(stow_context *context, const stw_claim *claim);
/* Gives back a claim that was never committed. Accepts no claim. */
void stw_staging_abandon(stow_context *context, const stw_claim *claim);

/* Destroys temporary buffers that have been idle for this long. */
void stw_staging_shrink(stow_context *context, uint64_t idle_ms);
/* Destroys the idle ones that add to a shortage. True if there were any. */
bool stw_staging_relieve(stow_context *context, const stw_account *account);
/* What all temporary buffers, busy or not, add to a shortage. */
VkDeviceSize stw_staging_temporary_bytes(stow_context *context, const stw_account *account);
void stw_staging_destroy(stow_context *context);

static inline char *stw_claim_data(const stw_claim *claim)
{
    return (char *)claim->buffer->memory.mapped + claim->offset;
}

static inline bool stw_needs_flush(const stow_allocation_info *memory)
{
    return !(memory->memory_flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
}

#endif
