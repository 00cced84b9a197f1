/* Moving Stowage's own resources. */
#ifndef STW_DEFRAG_RESIDENCY_H
#define STW_DEFRAG_RESIDENCY_H

#include <stowage/residency.h>

/* Lets the allocator reach deferred destruction and staging when memory is short. */
void stw_residency_init(stow_context *context);

/* One frame's moves, of which a few are made even after the deadline; or none, while earlier
 * ones wait for a flush. A frame is open. */
void stw_move_resources(stow_context *context, uint64_t deadline_ns);

/* All the moves that compaction can make now. A frame is open. STOW_TRY_AGAIN if it has more to do
 * once these are complete. */
stow_result stw_move_resources_thoroughly(stow_context *context);

#endif
