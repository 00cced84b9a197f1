/* The regions around the camera, which workers load and unload. What is in memory at a frame is a
 * function of the frame's number alone. */
#ifndef TOOLS_DEMO_WORLD_H
#define TOOLS_DEMO_WORLD_H

#include "demo/folder.h"
#include "demo/layout.h"

/* One slice: vertices, and then indices. */
typedef struct demo_mesh {
    stow_buffer slice;
    VkDeviceSize index_offset;
    uint32_t level_ends[SHAPE_LEVELS];
    uint32_t level_count;
} demo_mesh;

/* What a prop has on the GPU. */
typedef struct prop_assets {
    /* Its own, or the world's. */
    const demo_mesh *mesh;
    demo_texture *texture;
    demo_mesh own_mesh;
    demo_texture own_texture;
} prop_assets;

typedef struct demo_region {
    const struct demo_world *world;
    int32_t column;
    int32_t row;
    /* In mips to do without, when its load began. */
    uint32_t first_distance;
    /* Until then, what follows is a worker's. */
    bool loaded;
    prop_list props;
    prop_assets *assets;
} demo_region;

/* Wider than the regions in memory reach. */
#define WORLD_GRID 32

/* Must stay in place while open. */
typedef struct demo_world {
    demo_jobs jobs;
    demo_folder *folder;
    demo_result *result;
    demo_mesh models[MODEL_COUNT];
    /* By place, wrapped round. */
    demo_region *regions[WORLD_GRID * WORLD_GRID];
} demo_world;

/* Loads the folder, which may be empty, and all that the first frame shows. False, with a message,
 * if none of the folder's files is of use. Close the world either way. */
bool world_open(demo_world *world, demo_engine *engine, demo_folder *folder, demo_result *result);
/* Brings the world to this frame. Call it for each in turn, between frames. */
void world_advance(demo_world *world, uint32_t frame);
void world_close(demo_world *world);

#endif
