/* Changing the size of a geometry arena's buffer: at once for a mesh that does not fit, and
 * otherwise by filling a successor over several frames.
 *
 * Each of these is given a locked arena. */
#ifndef STW_GEOMETRY_CAPACITY_H
#define STW_GEOMETRY_CAPACITY_H

#include "geometry/state.h"

/* The size that suits places that end at `extent`, with a little room beyond. */
VkDeviceSize stw_snug_size(const stow_context *context, const stw_geometry_arena *arena,
                           VkDeviceSize extent);
/* The size to grow to. */
VkDeviceSize stw_grown_size(const stow_context *context, const stw_geometry_arena *arena,
                            VkDeviceSize extent);

/* The rest unlock the arena, since they allocate or free memory.
 *
 * Takes one step toward a limit of at least `extent`. The caller repeats it until that is so. */
stow_result stw_grow_toward(stow_context *context, stw_geometry_arena *arena, VkDeviceSize extent);

/* Gives an arena that has no successor one of this size, if there is memory for it. */
void stw_begin_resize(stow_context *context, stw_geometry_arena *arena, VkDeviceSize size);
/* Fills the successor as far as the turn allows, and once it is full makes it the buffer. */
void stw_continue_resize(stow_context *context, stw_geometry_arena *arena, stw_turn *turn);
/* Gives up the successor, if there is one. */
void stw_cancel_resize(stow_context *context, stw_geometry_arena *arena);

#endif
