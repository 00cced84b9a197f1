/* Packing a geometry arena's meshes toward the start of its buffer. */
#ifndef STW_GEOMETRY_SWEEP_H
#define STW_GEOMETRY_SWEEP_H

#include "geometry/state.h"

enum {
    STW_MOVES_PER_STRETCH = 64,
    /* A sweep leaves at most this part of the meshes' bytes in gaps. */
    STW_GAP_DIVISOR = 32
};

typedef enum stw_sweep_outcome {
    /* The next stretch may follow at once. */
    STW_SWEEP_GOES_ON,
    /* For a later frame. */
    STW_SWEEP_WAITS,
    /* A mesh is in the way, and fits nowhere else in the buffer. */
    STW_SWEEP_NEEDS_ROOM,
    /* It has reached the end, or run out of host memory. */
    STW_SWEEP_IS_OVER
} stw_sweep_outcome;

/* As much of a sweep as is done without letting go of the arena's lock. */
typedef struct stw_stretch {
    stw_sweep_outcome outcome;
    /* With STW_SWEEP_NEEDS_ROOM: how far the buffer would have to reach. */
    VkDeviceSize needed_extent;
    /* The meshes that have moved, of which the caller has to be told. */
    uint32_t count;
    stow_mesh_info moved[STW_MOVES_PER_STRETCH];
} stw_stretch;

/* The bytes of the gaps behind the cursor, less stw_sweep::skipped. The arena is locked. */
VkDeviceSize stw_bytes_missed_by_sweep(const stw_geometry_arena *arena);

/* The arena is locked, and stays so. */
void stw_sweep_stretch(stow_context *context, stw_geometry_arena *arena, stw_turn *turn,
                       stw_stretch *stretch);

#endif
