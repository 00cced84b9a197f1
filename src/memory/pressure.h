/* Shortages, and who is asked to relieve them. No lock is held for these. */
#ifndef STW_MEMORY_PRESSURE_H
#define STW_MEMORY_PRESSURE_H

#include "memory/state.h"

/* A heap overdrawn for this many frames in a row is under lasting pressure. */
enum {
    STW_LASTING_FRAMES = 3
};

/* One try at making room: destruction that is due, or else the caller's callback. True if the
 * request is worth repeating. `round` counts the request's earlier tries. */
bool stw_relieve(stow_context *context, const stow_shortage *shortage, uint32_t round);

/* Whether this thread is inside the evict callback. It must then not wait for memory that is being
 * fetched, since the request that it interrupts may be the one fetching. */
bool stw_is_evicting(void);

/* The bytes of a shortage that deferred destruction will not free. */
VkDeviceSize stw_lasting_shortage(stow_context *context, const stow_shortage *shortage);

/* Whether deferred destruction and temporary staging will free at least the shortage. */
bool stw_is_relief_pending(stow_context *context, const stow_shortage *shortage);

/* What freeing the allocation would do for the shortage. Zero for a stale id. */
VkDeviceSize stw_relief_from(stow_context *context, stow_allocation allocation,
                             const stow_shortage *shortage);

/* Once a frame: reports changes of pressure, and asks the caller to undo lasting excess. */
void stw_review_pressure(stow_context *context);

/* Whether any heap or domain is over its budget or cap. */
bool stw_is_overdrawn(stow_context *context);

#endif
