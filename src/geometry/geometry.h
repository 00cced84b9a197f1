/* Geometry arenas, as the modules above see them. */
#ifndef STW_GEOMETRY_GEOMETRY_H
#define STW_GEOMETRY_GEOMETRY_H

#include "context.h"

stow_result stw_geometry_create(stow_context *context);
/* Names the arenas that the caller has leaked. Their buffers go with the resources. */
void stw_geometry_destroy(stow_context *context);

/* One frame's work on the arenas, for which other moves have left `allowance` bytes. `frame` is
 * open. */
void stw_tend_geometry(stow_context *context, uint64_t frame, VkDeviceSize allowance,
                       uint64_t deadline_ns);

/* All the packing and shrinking that can be done now; with `begins`, also in arenas where none is
 * under way, and with `can_wait` as well, from the start in those where one is. `frame` is open.
 * True if there is more to do once this is complete. */
bool stw_compact_geometry(stow_context *context, uint64_t frame, bool begins, bool can_wait);

#endif
