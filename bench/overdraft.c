/* The frames that follow a large unload, while the heap is over its budget. */
#include "bench.h"

#include <stdlib.h>
#include <stowage/stowage.h>
#include <time.h>

enum {
    TEXTURE_SIDE = 64,
    LARGE_SIDE = 4096,
    RUNS = 3,
    FRAMES_IN_FLIGHT = 2,
    MOST_TEXTURES = 100000,
    MOST_FRAMES = 10000,
    TARGET_MS = 5
};

typedef struct unload {
    double destroy_ms;
    double slowest_frame_ms;
    uint32_t frames;
} unload;

static void need(stow_result result)
{
    if (result != STOW_OK)
        bench_fail("%s", stow_result_message(result));
}

/* One frame among hundreds is judged, which any other process could slow by the wall clock. */
static double cpu_ms_since(clock_t start)
{
    return (double)(clock() - start) * 1000 / CLOCKS_PER_SEC;
}

static void ignore_move(void *user, const stow_moved *moved)
{
    (void)user;
    (void)moved;
}

static stow_context *open_context(stow_sim **sim, bool movable)
{
    need(stow_sim_create(&(stow_sim_desc){.features = STOW_SIM_FEATURE_ALL,
                                          .skip_contents = true,
                                          .host = bench_host},
                         sim));
    const stow_sim_handles *handles = stow_sim_get_handles(*sim);
    stow_context *context;
    need(stow_create(
        &(stow_desc){.instance = handles->instance,
                     .physical_device = handles->physical_device,
                     .device = handles->device,
                     .get_instance_proc_addr = handles->get_instance_proc_addr,
                     .api_version = handles->api_version,
                     .features = STOW_FEATURE_MEMORY_BUDGET | STOW_FEATURE_TIMELINE_SEMAPHORE,
                     .host = bench_host,
                     .queue = stow_sim_get_queue(*sim, 0, 0),
                     .moved = movable ? ignore_move : NULL},
        &context));
    return context;
}

/* Milliseconds from the frame's begin through its submit. With `loaded`, the frame also creates a
 * texture that needs a block of its own. */
static double run_frame(stow_context *context, stow_image *loaded)
{
    const stow_texture_desc large = {
        .image = {.format = VK_FORMAT_R8_UNORM, .width = LARGE_SIDE, .height = LARGE_SIDE}};
    const clock_t start = clock();
    stow_frame frame;
    need(stow_frame_begin(context, &frame));
    if (loaded)
        need(stow_texture_create(context, &large, loaded));
    need(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
    return cpu_ms_since(start);
}

static uint64_t pending_destructions(stow_context *context)
{
    stow_activity activity;
    stow_get_activity(context, &activity);
    return activity.pending_destructions;
}

static unload measure(uint32_t count, bool movable)
{
    stow_sim *sim;
    stow_context *context = open_context(&sim, movable);
    stow_image *textures = bench_calloc(count, sizeof *textures);
    const stow_texture_desc desc = {
        .image = {.format = VK_FORMAT_R8_UNORM, .width = TEXTURE_SIDE, .height = TEXTURE_SIDE}};
    for (uint32_t at = 0; at < count; at++) {
        need(stow_texture_create(context, &desc, &textures[at]));
        /* A program that draws has taken the handles, so their destruction waits for a frame. */
        need(stow_image_get_info(context, textures[at], &(stow_image_info){0}));
    }
    const VkDeviceSize held = stow_sim_get_books(sim).heaps[0].held;
    need(stow_sim_set_heap(sim, 0, &(stow_sim_heap_state){.budget = held / 8}));
    for (uint32_t frame = 0; frame <= FRAMES_IN_FLIGHT; frame++)
        run_frame(context, NULL);

    stow_frame frame;
    need(stow_frame_begin(context, &frame));
    const clock_t start = clock();
    for (uint32_t at = 0; at < count; at++)
        need(stow_image_destroy(context, textures[at]));
    unload result = {.destroy_ms = cpu_ms_since(start)};
    need(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
    stow_image loaded = {0};
    for (; pending_destructions(context); result.frames++) {
        const double ms = run_frame(context, result.frames ? NULL : &loaded);
        if (ms > result.slowest_frame_ms)
            result.slowest_frame_ms = ms;
        if (result.frames == MOST_FRAMES)
            bench_fail("the textures have not gone in %d frames", MOST_FRAMES);
    }
    need(stow_image_destroy(context, loaded));
    free(textures);
    stow_destroy(context);
    if (stow_sim_destroy(sim))
        bench_fail("Stowage broke a rule of Vulkan");
    return result;
}

/* Prints the run with the median slowest frame, and returns that frame's time. */
static double measure_median(uint32_t count, bool movable)
{
    unload runs[RUNS];
    double slowest[RUNS];
    for (size_t at = 0; at < RUNS; at++) {
        runs[at] = measure(count, movable);
        slowest[at] = runs[at].slowest_frame_ms;
    }
    const double median = bench_median(slowest, RUNS);
    const unload *run = runs;
    while (run->slowest_frame_ms != median)
        run++;
    printf("%9u %8s %18.1f %18.2f %16u\n", count, movable ? "yes" : "no", run->destroy_ms, median,
           run->frames);
    return median;
}

void bench_overdraft(const bench_input *input)
{
    (void)input;
    printf("CPU time, with that of the simulated device. The budget is an eighth of what "
           "is held,\nand the first frame after the unload creates a texture; the median of %d "
           "runs.\n%9s %8s %18s %18s %16s\n",
           RUNS, "textures", "movable", "destroy calls, ms", "slowest frame, ms", "frames to free");
    for (uint32_t count = 1000; count < MOST_TEXTURES; count *= 10)
        measure_median(count, false);
    const double pinned_ms = measure_median(MOST_TEXTURES, false);
    const double movable_ms = measure_median(MOST_TEXTURES, true);
    bench_target(pinned_ms <= TARGET_MS && movable_ms <= TARGET_MS,
                 "100,000 textures: the slowest frame takes %.1f ms, or %.1f if they can move; at "
                 "most %d",
                 pinned_ms, movable_ms, TARGET_MS);
}
