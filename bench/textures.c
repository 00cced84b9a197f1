/* Creating textures on a real driver. Each run opens the device anew, so that every allocator
 * meets the driver's first-use costs alike. */
#include "device.h"
#include "texture_list.h"

#include "base/bits.h"
#include "base/clock.h"

#include <stdlib.h>

enum {
    RUNS = 3,
    WORST_SHOWN = 3
};

typedef struct timed_call {
    double ms;
    uint32_t texture;
} timed_call;

typedef struct outcome {
    double total_ms;
    double first_call_ms;
    /* Slowest first, of the calls after the first. */
    timed_call worst[WORST_SHOWN];
    uint64_t live;
    uint64_t charged;
} outcome;

typedef struct made_texture {
    VkImage image;
    uint64_t allocation;
} made_texture;

static uint64_t charged(const gpu_device *gpu, const bench_allocator *calls, void *allocator)
{
    return bench_reports_usage(gpu) ? bench_driver_usage(gpu) : calls->held(allocator);
}

static void note_call(outcome *result, timed_call call)
{
    if (call.texture == 0) {
        result->first_call_ms = call.ms;
        return;
    }
    for (timed_call *rank = result->worst; rank < result->worst + WORST_SHOWN; rank++) {
        if (call.ms > rank->ms) {
            const timed_call displaced = *rank;
            *rank = call;
            call = displaced;
        }
    }
}

static outcome measure(const bench_allocator *calls, const bench_texture *textures)
{
    gpu_device *gpu = bench_open_gpu(0);
    const stow_desc desc = gpu_stow_desc(gpu);
    void *allocator = calls->create(&desc);
    if (!allocator)
        bench_fail("%s did not start", calls->name);
    made_texture *made = bench_calloc(BENCH_LIVE, sizeof *made);
    const uint64_t charged_before = charged(gpu, calls, allocator);

    outcome result = {0};
    const uint64_t start = stw_now_ns();
    for (uint32_t at = 0; at < BENCH_LIVE; at++) {
        const VkImageCreateInfo info = bench_texture_image_info(&textures[at]);
        if (vkCreateImage(gpu->device, &info, NULL, &made[at].image) != VK_SUCCESS)
            bench_fail("the driver refused an image");
        const uint64_t call_start = stw_now_ns();
        made[at].allocation = calls->allocate_for_image(allocator, made[at].image);
        note_call(&result, (timed_call){bench_ms_since(call_start), at});
        if (!made[at].allocation)
            bench_fail("%s refused a texture", calls->name);
    }
    result.total_ms = bench_ms_since(start);
    result.charged = stw_excess(charged(gpu, calls, allocator), charged_before);

    for (uint32_t at = 0; at < BENCH_LIVE; at++) {
        result.live += calls->size_of(allocator, made[at].allocation);
        vkDestroyImage(gpu->device, made[at].image, NULL);
        calls->release(allocator, made[at].allocation);
    }
    free(made);
    calls->destroy(allocator);
    gpu_close(gpu);
    return result;
}

static void print_run(const char *name, const outcome *run)
{
    printf("%-11s %9.1f %9.1f %10.1f %10.3f ", name, bench_mib(run->live), bench_mib(run->charged),
           run->total_ms, run->first_call_ms);
    for (const timed_call *call = run->worst; call < run->worst + WORST_SHOWN; call++)
        printf(" %6.3f (%5u)", call->ms, call->texture);
    putchar('\n');
    fflush(stdout);
}

static double median_total(const outcome *runs)
{
    double totals[RUNS];
    for (size_t run = 0; run < RUNS; run++)
        totals[run] = runs[run].total_ms;
    return bench_median(totals, RUNS);
}

static void judge(const outcome *runs)
{
    double first = 0;
    double later = 0;
    for (const outcome *run = runs; run < runs + RUNS; run++) {
        first = run->first_call_ms > first ? run->first_call_ms : first;
        later = run->worst[0].ms > later ? run->worst[0].ms : later;
    }
    bench_target(first <= 1 && later <= 1,
                 "slowest call of all runs: %.3f ms for the first texture and %.3f ms after it, "
                 "at most 1 (on a real GPU)",
                 first, later);
}

void bench_textures(const bench_input *input)
{
    gpu_device *gpu = bench_open_gpu(0);
    const bool compressed = gpu->features & GPU_BC_FORMATS;
    printf("%s; %s with full mip chains. A call allocates and binds; the total\n"
           "includes vkCreateImage. Charged is %s.\n\n",
           gpu->properties.deviceName, compressed ? "BC7, BC1 and RGBA8" : "RGBA8",
           bench_reports_usage(gpu)
               ? "the rise in the driver's usage figure"
               : "what was asked of the driver, which has no figure of its own");
    gpu_close(gpu);

    bench_texture *textures = bench_texture_list(input, compressed);
    printf("%-11s %9s %9s %10s %10s  %s\n", "", "live MiB", "charged", "total ms", "first call",
           "slowest later calls in ms (texture)");
    outcome runs[BENCH_ALLOCATORS][RUNS];
    for (size_t run = 0; run < RUNS; run++) {
        for (size_t who = 0; who < BENCH_ALLOCATORS; who++) {
            runs[who][run] = measure(bench_allocators[who], textures);
            print_run(bench_allocators[who]->name, &runs[who][run]);
        }
    }
    free(textures);

    putchar('\n');
    for (size_t who = BENCH_VMA; who < BENCH_ALLOCATORS; who++)
        printf("%s takes %.2f x our median time, and is charged %.2f x our memory.\n",
               bench_allocators[who]->name,
               median_total(runs[who]) / median_total(runs[BENCH_STOWAGE]),
               (double)runs[who][0].charged / (double)runs[BENCH_STOWAGE][0].charged);
    judge(runs[BENCH_STOWAGE]);
}
