/* The frames that follow a large unload, while the heap is over its budget. */
#include "bench.h"

#include "base/clock.h"

#include <stdlib.h>
#include <stowage/stowage.h>

enum {
    TEXTURE_SIDE = 64,
    FRAMES_IN_FLIGHT = 2,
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

static stow_context *open_context(stow_sim **sim)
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
                     .queue = stow_sim_get_queue(*sim, 0, 0)},
        &context));
    return context;
}

/* Milliseconds from the frame's begin through its submit. */
static double run_frame(stow_context *context)
{
    const uint64_t start = stw_now_ns();
    stow_frame frame;
    need(stow_frame_begin(context, &frame));
    need(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
    return bench_ms_since(start);
}

static uint64_t pending_destructions(stow_context *context)
{
    stow_activity activity;
    stow_get_activity(context, &activity);
    return activity.pending_destructions;
}

static unload measure(uint32_t count)
{
    stow_sim *sim;
    stow_context *context = open_context(&sim);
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
        run_frame(context);

    stow_frame frame;
    need(stow_frame_begin(context, &frame));
    const uint64_t start = stw_now_ns();
    for (uint32_t at = 0; at < count; at++)
        need(stow_image_destroy(context, textures[at]));
    unload result = {.destroy_ms = bench_ms_since(start)};
    need(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
    for (; pending_destructions(context); result.frames++) {
        const double ms = run_frame(context);
        if (ms > result.slowest_frame_ms)
            result.slowest_frame_ms = ms;
        if (result.frames == MOST_FRAMES)
            bench_fail("the textures have not gone in %d frames", MOST_FRAMES);
    }
    free(textures);
    stow_destroy(context);
    if (stow_sim_destroy(sim))
        bench_fail("Stowage broke a rule of Vulkan");
    return result;
}

void bench_overdraft(const bench_input *input)
{
    (void)input;
    printf("On the simulated device, whose own time is included. The budget is an eighth of what "
           "is held.\n%9s %18s %18s %16s\n",
           "textures", "destroy calls, ms", "slowest frame, ms", "frames to free");
    unload largest = {0};
    for (uint32_t count = 1000; count <= 100000; count *= 10) {
        largest = measure(count);
        printf("%9u %18.1f %18.2f %16u\n", count, largest.destroy_ms, largest.slowest_frame_ms,
               largest.frames);
    }
    bench_target(largest.slowest_frame_ms <= TARGET_MS,
                 "100,000 textures: the slowest frame takes %.1f ms, at most %d",
                 largest.slowest_frame_ms, TARGET_MS);
}
