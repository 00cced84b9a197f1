#include "scene.h"

#include "base/clock.h"

#include <stdlib.h>

enum {
    /* Twice what an empty block is kept for. */
    IDLE_FRAMES = 60,
    MOST_FRAMES = 20000
};

static void look_up_again(void *user, const stow_moved *moved)
{
    const bench_scene *scene = user;
    stow_image_info info;
    bench_stow(stow_image_get_info(scene->context, moved->image, &info));
}

bench_scene *bench_scene_load(const bench_world *world, bool moves, uint32_t groups)
{
    bench_scene *scene = bench_calloc(1, sizeof *scene);
    scene->world = world;
    scene->context = bench_context_create(world->device, moves ? look_up_again : NULL, scene);
    scene->images = bench_calloc(world->count, sizeof *scene->images);
    for (uint32_t at = 0; at < world->count; at++)
        scene->images[at] =
            bench_world_create_texture(world, scene->context, at, groups ? 1 + at % groups : 0);
    bench_context_finish(scene->context);
    /* This takes every handle, as a program that draws would. */
    bench_world_check_ours(world, scene->context, scene->images, 0);
    bench_scene_settle(scene);
    scene->frame_ms.count = 0;
    return scene;
}

void bench_scene_destroy(bench_scene *scene)
{
    for (uint32_t at = 0; at < scene->world->count; at++)
        bench_stow(stow_image_destroy(scene->context, scene->images[at]));
    stow_destroy(scene->context);
    stw_array_release(&bench_host, &scene->frame_ms);
    free(scene->images);
    free(scene);
}

void bench_scene_begin_frame(bench_scene *scene)
{
    bench_stow(stow_point_wait(scene->context, scene->in_flight[0], UINT64_MAX));
    scene->frame_start = stw_now_ns();
    bench_stow(stow_frame_begin(scene->context, &scene->frame));
}

void bench_scene_end_frame(bench_scene *scene)
{
    bench_stow(stow_frame_submit(scene->context, scene->frame, NULL, VK_NULL_HANDLE));
    const double ms = bench_ms_since(scene->frame_start);
    if (!stw_array_push(&bench_host, &scene->frame_ms, ms))
        bench_fail("out of host memory");
    memmove(scene->in_flight, scene->in_flight + 1, sizeof scene->in_flight - sizeof(stow_point));
    scene->in_flight[BENCH_FRAMES_IN_FLIGHT - 1] = scene->frame.done;
}

stow_stats bench_scene_stats(const bench_scene *scene)
{
    stow_stats stats;
    stow_get_stats(scene->context, &stats);
    return stats;
}

void bench_scene_settle(bench_scene *scene)
{
    stow_stats before = bench_scene_stats(scene);
    for (uint32_t idle = 0; idle < IDLE_FRAMES;) {
        if (scene->frame_ms.count > MOST_FRAMES)
            bench_fail("the scene has not settled in %d frames", MOST_FRAMES);
        bench_scene_begin_frame(scene);
        bench_scene_end_frame(scene);
        const stow_stats now = bench_scene_stats(scene);
        const bool same = now.moves == before.moves && now.total.held == before.total.held &&
                          now.total.allocations == before.total.allocations;
        idle = same ? idle + 1 : 0;
        before = now;
    }
    scene->frame_ms.count -= IDLE_FRAMES;
    bench_context_finish(scene->context);
}

void bench_scene_unload(bench_scene *scene, const uint32_t *textures, uint32_t count)
{
    bench_scene_begin_frame(scene);
    for (uint32_t at = 0; at < count; at++) {
        bench_stow(stow_image_destroy(scene->context, scene->images[textures[at]]));
        scene->images[textures[at]] = (stow_image){0};
    }
    bench_scene_end_frame(scene);
    bench_scene_settle(scene);
    bench_world_check_ours(scene->world, scene->context, scene->images, 0);
}

double bench_scene_total_ms(const bench_scene *scene)
{
    double total = 0;
    for (size_t at = 0; at < scene->frame_ms.count; at++)
        total += scene->frame_ms.items[at];
    return total;
}
