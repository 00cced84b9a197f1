/* Each call that a program may make for every draw or resource, in a small scene and a large one.
 * What it finds is a call that is slow, or that gets slower as the scene grows. */
#include "calls.h"

#include "base/clock.h"
#include "device.h"

#include <stdlib.h>

enum {
    SCENES = 2,
    SMALL = 400,
    LARGE = 10000,
    /* Even, so that a call which takes turns ends as it began. */
    SMALL_FRAMES = 12,
    LARGE_FRAMES = 4,
    /* The large scene no longer fits the nearest caches. */
    MOST_GROWTH = 5,
    /* Below this, a ratio tells of those caches alone. */
    NEGLIGIBLE_NS = 100
};

typedef struct stage {
    bench_call_scene scene;
    bench_things *things;
    uint32_t count;
    uint32_t frames;
} stage;

/* With a callback the resources may move, so that touches count. */
static void ignore_move(void *user, const stow_moved *moved)
{
    (void)user;
    (void)moved;
}

static stage open_stage(bench_device *device, uint32_t count, uint32_t frames)
{
    stage made = {
        .things = bench_calloc(count, sizeof *made.things), .count = count, .frames = frames};
    bench_call_scene *scene = &made.scene;
    scene->context = bench_context_create(device, ignore_move, NULL);
    bench_stow(stow_prepare(scene->context, 2));
    bench_stow(
        stow_geometry_arena_create(scene->context, &(stow_geometry_arena_desc){0}, &scene->arena));
    bench_stow(stow_ranges_create(&(stow_ranges_desc){.size = STOW_MIB(64)}, &scene->ranges));
    bench_things_create(scene, &scene->spare);
    for (uint32_t at = 0; at < count; at++)
        bench_things_create(scene, &made.things[at]);
    bench_context_finish(scene->context);
    return made;
}

static void close_stage(stage *closing)
{
    bench_call_scene *scene = &closing->scene;
    bench_things_destroy(scene, &scene->spare);
    for (uint32_t at = 0; at < closing->count; at++)
        bench_things_destroy(scene, &closing->things[at]);
    stow_ranges_destroy(scene->ranges);
    bench_stow(stow_geometry_arena_destroy(scene->context, scene->arena));
    stow_destroy(scene->context);
    free(closing->things);
}

/* The calls, and what they leave for the submit and the collection. Waiting is left out. */
static double ns_per_call_in_a_frame(stage *on, const bench_call *call)
{
    bench_call_scene *scene = &on->scene;
    scene->round++;
    bench_stow(stow_frame_begin(scene->context, &scene->frame));
    uint64_t start = stw_now_ns();
    for (uint32_t at = 0; at < on->count; at++)
        call->make(scene, &on->things[at]);
    bench_stow(stow_frame_submit(scene->context, scene->frame, NULL, VK_NULL_HANDLE));
    const uint64_t spent = stw_now_ns() - start;
    bench_stow(stow_point_wait(scene->context, scene->frame.done, UINT64_MAX));
    start = stw_now_ns();
    stow_collect(scene->context);
    return (double)(spent + stw_now_ns() - start) / on->count;
}

static double ns_per_call(stage *on, const bench_call *call)
{
    double samples[SMALL_FRAMES];
    for (uint32_t frame = 0; frame < on->frames; frame++)
        samples[frame] = ns_per_call_in_a_frame(on, call);
    return bench_median(samples, on->frames);
}

static void make_no_call(bench_call_scene *scene, bench_things *things)
{
    (void)scene;
    (void)things;
}

static void time_own_calls(bench_device *device, const uint32_t counts[SCENES])
{
    stage stages[SCENES] = {open_stage(device, counts[0], SMALL_FRAMES),
                            open_stage(device, counts[1], LARGE_FRAMES)};
    const stow_features features = bench_context_desc(device).features;
    const bench_call nothing = {.name = "A frame with no calls", .make = make_no_call};
    printf("%-42s %9u %9u\n", "", counts[0], counts[1]);
    printf("%-42s %9.0f %9.0f\n", nothing.name, ns_per_call(&stages[0], &nothing),
           ns_per_call(&stages[1], &nothing));
    const char *worst = nothing.name;
    double worst_growth = 0;
    for (const bench_call *call = bench_calls; call->name; call++) {
        if (call->needs & ~features)
            continue;
        const double small = ns_per_call(&stages[0], call);
        const double large = ns_per_call(&stages[1], call);
        printf("%-42s %9.0f %9.0f\n", call->name, small, large);
        fflush(stdout);
        if (large > NEGLIGIBLE_NS && large / small > worst_growth) {
            worst = call->name;
            worst_growth = large / small;
        }
    }
    putchar('\n');
    bench_target(worst_growth <= MOST_GROWTH, "%s grows most: %.1f x, at most %d", worst,
                 worst_growth, MOST_GROWTH);
    for (size_t at = 0; at < SCENES; at++)
        close_stage(&stages[at]);
}

static void time_vma_calls(bench_device *device, const uint32_t counts[SCENES])
{
    const stow_desc desc = bench_context_desc(device);
    bench_vma_timing ours[SCENES][BENCH_VMA_CALLS];
    bench_vma_timing theirs[SCENES][BENCH_VMA_CALLS];
    for (size_t at = 0; at < SCENES; at++) {
        bench_time_drop_in(&desc, counts[at], ours[at]);
        bench_time_vma(&desc, counts[at], theirs[at]);
    }
    printf("\n%-42s %19s %19s\n%-42s %9u %9u %9u %9u\n", "", "Drop-in", "VMA", "", counts[0],
           counts[1], counts[0], counts[1]);
    for (size_t at = 0; at < BENCH_VMA_CALLS; at++)
        printf("%-42s %9.0f %9.0f %9.0f %9.0f\n", ours[0][at].name, ours[0][at].ns, ours[1][at].ns,
               theirs[0][at].ns, theirs[1][at].ns);
}

void bench_each_call(const bench_input *input)
{
    (void)input;
    bench_device *device = bench_device_open_with(GPU_DEVICE_ADDRESS);
    const uint32_t counts[SCENES] = {SMALL / device->divisor, LARGE / device->divisor};
    puts("A scene has so many of each kind of thing, of 256 bytes each, and a frame makes the call "
         "on every one.\nNanoseconds a call, with its share of the frame's submit and collection; "
         "the median frame.\n");
    time_own_calls(device, counts);
    time_vma_calls(device, counts);
    bench_device_close(device);
}
