/* A long job that holds an arena's buffer uses only the meshes that were in it by then. Their
 * places are not reused while it runs, so no upload of a later mesh has to wait for it. */
#ifndef STW_GEOMETRY_HELD_H
#define STW_GEOMETRY_HELD_H

#include "geometry/state.h"

/* This is stow_context::hold_meshes. Without host memory, the job is taken to use all. */
stw_used_part stw_hold_meshes(stow_context *context, uint64_t buffer_id, stow_point job);

#endif
