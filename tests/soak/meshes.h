/* Each worker's geometry arena. */
#ifndef TESTS_SOAK_MESHES_H
#define TESTS_SOAK_MESHES_H

#include "soak/episode.h"

enum {
    MOST_MESHES = 96
};

typedef struct soak_mesh {
    /* As last looked up. The moved callback sets the flag, from another thread. */
    stow_mesh_info info;
    stw_atomic_u32 moved;
    /* What it holds, or NULL if that is unknown. */
    const uint8_t *bytes;
    uint64_t read_by_frame;
} soak_mesh;

typedef struct soak_arena {
    stow_geometry_arena id;
    stow_buffer buffer;
    soak_mesh meshes[MOST_MESHES];
    uint32_t live;
    /* Swings, so that it grows and is then packed. */
    bool thinning;
    bool gpu_writes;
} soak_arena;

#endif
