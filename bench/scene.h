/* A world's textures in Stowage, under a loop of timed frames. */
#ifndef BENCH_SCENE_H
#define BENCH_SCENE_H

#include "world.h"

#include <stowage/residency.h>
#include <stowage/stats.h>

#define BENCH_FRAMES_IN_FLIGHT 2U

typedef struct bench_scene {
    const bench_world *world;
    stow_context *context;
    /* Null for a texture that is gone. */
    stow_image *images;
    /* The library's milliseconds in each frame since the load. */
    STW_ARRAY(double) frame_ms;
    stow_point in_flight[BENCH_FRAMES_IN_FLIGHT];
    uint64_t frame_start;
    stow_frame frame;
} bench_scene;

/* Loads every texture and lets the scene settle. With `moves`, a moved callback looks the new
 * handles up. With `groups`, texture i is in group 1 + i % groups. */
bench_scene *bench_scene_load(const bench_world *world, bool moves, uint32_t groups);
void bench_scene_destroy(bench_scene *scene);

/* All from stow_frame_begin to the end of stow_frame_submit is timed; waiting for the GPU is not.
 */
void bench_scene_begin_frame(bench_scene *scene);
void bench_scene_end_frame(bench_scene *scene);

/* Runs frames until nothing more is destroyed, moved or returned. The idle frames that show this
 * are left out of `frame_ms`. */
void bench_scene_settle(bench_scene *scene);
/* Destroys the listed textures in one frame, and settles. */
void bench_scene_unload(bench_scene *scene, const uint32_t *textures, uint32_t count);

stow_stats bench_scene_stats(const bench_scene *scene);
double bench_scene_total_ms(const bench_scene *scene);

#endif
