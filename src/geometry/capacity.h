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

/* True if commands that write the buffer may be unsubmitted, or are a job's that nothing can wait
 * for, so that a copy would miss them. `own_frames` is one in stow_frame_begin and stow_compact,
 * whose frame has none yet. */
bool stw_may_have_late_writes(stow_context *context, const stw_geometry_arena *arena,
                              uint32_t own_frames);

/* The rest unlock the arena, since they allocate or free memory.
 *
 * Takes one step toward a limit of at least `extent`. The caller has seen that nothing is in the
 * way, neither late writes nor a background upload, and repeats both until the limit is so. */
stow_result stw_grow_toward(stow_context *context, stw_geometry_arena *arena, VkDeviceSize extent,
                            uint32_t own_frames);

/* Gives an arena that has no successor one of this size, if there is memory for it. */
void stw_begin_resize(stow_context *context, stw_geometry_arena *arena, VkDeviceSize size);
/* Fills the successor as far as the turn allows, and once it is full makes it the buffer. */
void stw_continue_resize(stow_context *context, stw_geometry_arena *arena, stw_turn *turn);
/* Gives up the successor, if there is one. */
void stw_cancel_resize(stow_context *context, stw_geometry_arena *arena);

#endif
