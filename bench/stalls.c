/* The slowest single call on a rendering thread, from a new context through a burst to calm. */
#include "device.h"

#include "base/clock.h"

#include <stdlib.h>
#include <stowage/resource.h>
#include <stowage/stats.h>

enum {
    RUNS = 3,
    /* The burst is 96 MiB in textures of 256 KiB, whose memcpy is too short to matter. */
    SIDE = 256,
    TEXTURE_SIZE = SIDE * SIDE * 4,
    BURST_TEXTURES = 384,
    /* A spike of 8 MiB of per-frame data. */
    PUSH_SIZE = 4096,
    SPIKE_PUSHES = 2048,
    /* Enough frames and time for all that the burst took to go back. */
    CALM_FRAMES = 800,
    CALM_FRAME_NS = 2000000
};

typedef enum phase {
    FIRST_TEXTURE,
    FIRST_PUSH,
    FIRST_FRAMES,
    BURST,
    SPIKE,
    BURST_SUBMIT,
    CALM_BEGIN,
    CALM_PUSH,
    CALM_SUBMIT,
    PHASES
} phase;

static const char *const phase_names[PHASES] = {
    "the first texture",           "the first push",           "the first frames' begin and submit",
    "a texture in a 96 MiB burst", "a push in an 8 MiB spike", "that frame's begin and submit",
    "a begin in 800 calm frames",  "a push in those",          "a submit in those"};

typedef struct stall_run {
    stow_context *context;
    const char *bytes;
    stow_frame frame;
    double slowest_ms[PHASES];
    double floor_mib;
    double calm_mib;
} stall_run;

static void note_call(stall_run *run, phase now, uint64_t start, stow_result result)
{
    const double ms = bench_ms_since(start);
    if (ms > run->slowest_ms[now])
        run->slowest_ms[now] = ms;
    bench_stow(result);
}

static void begin(stall_run *run, phase now)
{
    const uint64_t start = stw_now_ns();
    note_call(run, now, start, stow_frame_begin(run->context, &run->frame));
}

static void submit_and_wait(stall_run *run, phase now)
{
    const uint64_t start = stw_now_ns();
    note_call(run, now, start, stow_frame_submit(run->context, run->frame, NULL, VK_NULL_HANDLE));
    bench_stow(stow_point_wait(run->context, run->frame.done, UINT64_MAX));
}

static void push(stall_run *run, phase now, size_t size)
{
    stow_push pushed;
    const uint64_t start = stw_now_ns();
    note_call(
        run, now, start,
        stow_frame_push(run->context, run->frame, (stow_binding){0}, run->bytes, size, &pushed));
}

static stow_image create_texture(stall_run *run, phase now, uint32_t side)
{
    const stow_texture_desc desc = {
        .image = {.format = VK_FORMAT_R8G8B8A8_UNORM, .width = side, .height = side},
        .data = run->bytes,
        .size = (size_t)side * side * 4};
    stow_image texture;
    const uint64_t start = stw_now_ns();
    note_call(run, now, start, stow_texture_create(run->context, &desc, &texture));
    return texture;
}

static stall_run run_once(bench_device *device, const char *bytes)
{
    /* Without host image copies, so that the one texel needs staging. */
    stow_desc desc = bench_context_desc(device);
    desc.features &= ~(stow_features)STOW_FEATURE_HOST_IMAGE_COPY;
    stall_run run = {.bytes = bytes};
    bench_stow(stow_create(&desc, &run.context));
    const stow_image texel = create_texture(&run, FIRST_TEXTURE, 1);
    for (int frame = 0; frame < 3; frame++) {
        begin(&run, FIRST_FRAMES);
        push(&run, FIRST_PUSH, 64);
        submit_and_wait(&run, FIRST_FRAMES);
    }
    stow_stats stats;
    stow_get_stats(run.context, &stats);
    run.floor_mib = bench_mib(stats.total.held);

    stow_image textures[BURST_TEXTURES] = {0};
    begin(&run, BURST_SUBMIT);
    for (uint32_t at = 0; at < BURST_TEXTURES / device->divisor; at++)
        textures[at] = create_texture(&run, BURST, SIDE);
    for (uint32_t at = 0; at < SPIKE_PUSHES; at++)
        push(&run, SPIKE, PUSH_SIZE);
    submit_and_wait(&run, BURST_SUBMIT);

    for (uint32_t frame = 0; frame < CALM_FRAMES; frame++) {
        begin(&run, CALM_BEGIN);
        push(&run, CALM_PUSH, 64);
        submit_and_wait(&run, CALM_SUBMIT);
        stw_sleep_ns(CALM_FRAME_NS);
    }
    stow_activity activity;
    stow_get_activity(run.context, &activity);
    run.calm_mib = bench_mib(activity.staging_held + activity.frame_heap_held);

    for (size_t at = 0; at < BURST_TEXTURES; at++)
        bench_stow(stow_image_destroy(run.context, textures[at]));
    bench_stow(stow_image_destroy(run.context, texel));
    stow_destroy(run.context);
    return run;
}

static double ms_for_lasting_staging(const bench_device *device)
{
    VmaAllocator vma = bench_vma_create(device);
    const uint64_t start = stw_now_ns();
    const bench_buffer staging = bench_staging_create(vma, STOW_MIB(32));
    const double ms = bench_ms_since(start);
    bench_buffer_destroy(vma, staging);
    vmaDestroyAllocator(vma);
    return ms;
}

void bench_stalls(const bench_input *input)
{
    (void)input;
    bench_device *device = bench_device_open();
    char *bytes = bench_noise(TEXTURE_SIZE);
    stall_run runs[RUNS];
    for (size_t at = 0; at < RUNS; at++)
        runs[at] = run_once(device, bytes);
    printf(
        "The slowest call of each kind, memcpy included; the median of %d new contexts.\nBy hand, "
        "a lasting staging buffer of 32 MiB takes VMA %.2f ms.\nAfter the calm frames, staging "
        "and frame heaps hold %.2f MiB.\n\n",
        RUNS, ms_for_lasting_staging(device), runs[0].calm_mib);
    for (phase now = 0; now < PHASES; now++) {
        double samples[RUNS];
        for (size_t at = 0; at < RUNS; at++)
            samples[at] = runs[at].slowest_ms[now];
        const double ms = bench_median(samples, RUNS);
        bench_target(ms <= 1.5, "%s: %.2f ms (%.2f to %.2f), at most 1.5", phase_names[now], ms,
                     samples[0], samples[RUNS - 1]);
    }
    bench_target(runs[0].floor_mib <= 4, "held for one texel and one push: %.2f MiB, at most 4",
                 runs[0].floor_mib);
    free(bytes);
    bench_device_close(device);
}
