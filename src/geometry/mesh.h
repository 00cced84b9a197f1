#ifndef STW_GEOMETRY_MESH_H
#define STW_GEOMETRY_MESH_H

#include "geometry/state.h"

/* No lock is held, and nothing is reported. */
bool stw_is_mesh_live(stow_context *context, stow_mesh mesh);

#endif
