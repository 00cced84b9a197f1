/* Compaction, eviction and promotion: planning moves, and making those of Stowage's own resources.
 */
#ifndef STW_DEFRAG_DEFRAG_H
#define STW_DEFRAG_DEFRAG_H

#include <stowage/residency.h>

/* Needs only the allocator, in which it sets its hooks. Errors: OUT_OF_HOST_MEMORY. */
stow_result stw_defrag_create(stow_context *context);
/* Accepts a context in which the above has failed or was never called. */
void stw_defrag_destroy(stow_context *context);

/* One frame's moves, of which a few are made even after the deadline; or none, while earlier
 * ones wait for a flush. A frame is open. Returns what is left of the frame's allowance. */
VkDeviceSize stw_move_resources(stow_context *context, uint64_t deadline_ns);

/* All the moves that compaction can make now. A frame is open. STOW_TRY_AGAIN if it has more to do
 * once these are complete. */
stow_result stw_move_resources_thoroughly(stow_context *context);

#endif
