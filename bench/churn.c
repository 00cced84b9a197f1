/* A slice's destroy and create, beside what an engine writes by hand: ranges of one large buffer,
 * from a VMA virtual block under a lock. */
#include "device.h"

#include "base/clock.h"

#include <stdlib.h>
#include <stowage/resource.h>

enum {
    MANY_THREADS = 8,
    /* These two are for each thread. */
    LIVE = 1000,
    STEPS_PER_FRAME = 8000,
    FRAMES = 15,
    SMALLEST = 96,
    LARGEST = 2048
};

typedef enum side {
    BY_HAND,
    /* The slice is never looked up, so its destruction waits for nothing. */
    UNUSED,
    /* It is looked up as for a draw, so its destruction waits for the frame. */
    DRAWN,
    SIDES
} side;

typedef struct replacing {
    side side;
    uint32_t steps;
    uint32_t frame;
    stow_context *context;
    stow_buffer ours[MANY_THREADS][LIVE];
    stw_mutex lock;
    VmaVirtualBlock block;
    VmaVirtualAllocation theirs[MANY_THREADS][LIVE];
} replacing;

static void replace_by_hand(replacing *work, VmaVirtualAllocation *range, VkDeviceSize size)
{
    const VmaVirtualAllocationCreateInfo info = {.size = size, .alignment = 16};
    VkDeviceSize offset;
    stw_mutex_lock(&work->lock);
    vmaVirtualFree(work->block, *range);
    stw_mutex_unlock(&work->lock);
    stw_mutex_lock(&work->lock);
    bench_vk(vmaVirtualAllocate(work->block, &info, range, &offset));
    stw_mutex_unlock(&work->lock);
}

static void replace_slice(const replacing *work, stow_buffer *slice, VkDeviceSize size)
{
    const stow_buffer_desc desc = {.size = size, .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT};
    stow_buffer_info info;
    bench_stow(stow_buffer_destroy(work->context, *slice));
    bench_stow(stow_slice_create(work->context, &desc, slice));
    if (work->side == DRAWN)
        bench_stow(stow_buffer_get_info(work->context, *slice, &info));
}

static void replace_many(void *user, uint32_t thread)
{
    replacing *work = user;
    uint64_t seed = (uint64_t)work->frame * MANY_THREADS + thread;
    for (uint32_t step = 0; step < work->steps; step++) {
        const uint32_t victim = bench_random_below(&seed, LIVE);
        const VkDeviceSize size = SMALLEST + bench_random_below(&seed, LARGEST - SMALLEST);
        if (work->side == BY_HAND)
            replace_by_hand(work, &work->theirs[thread][victim], size);
        else
            replace_slice(work, &work->ours[thread][victim], size);
    }
}

/* The wait for the GPU is left out, and the collection of what was deferred is not. */
static double time_frame(replacing *work, uint32_t threads)
{
    stow_frame frame;
    bench_stow(stow_frame_begin(work->context, &frame));
    uint64_t start = bench_in_parallel(threads, replace_many, work);
    const uint64_t spent = stw_now_ns() - start;
    bench_stow(stow_frame_submit(work->context, frame, NULL, VK_NULL_HANDLE));
    bench_stow(stow_point_wait(work->context, frame.done, UINT64_MAX));
    start = stw_now_ns();
    if (stow_collect(work->context))
        bench_fail("some slices were never retired");
    return (double)(spent + stw_now_ns() - start);
}

static double ns_per_step(bench_device *device, side which, uint32_t threads)
{
    replacing *work = bench_calloc(1, sizeof *work);
    work->side = which;
    work->steps = STEPS_PER_FRAME / device->divisor;
    work->context = bench_context_create(device, NULL, NULL);
    stw_mutex_init(&work->lock);
    bench_vk(
        vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){.size = STOW_MIB(64)}, &work->block));
    double samples[FRAMES];
    for (; work->frame < FRAMES; work->frame++)
        samples[work->frame] = time_frame(work, threads) / work->steps / threads;

    for (size_t thread = 0; thread < threads; thread++)
        for (size_t at = 0; at < LIVE; at++)
            bench_stow(stow_buffer_destroy(work->context, work->ours[thread][at]));
    vmaClearVirtualBlock(work->block);
    vmaDestroyVirtualBlock(work->block);
    stw_mutex_destroy(&work->lock);
    stow_destroy(work->context);
    free(work);
    return bench_median(samples, FRAMES);
}

void bench_slice_churn(const bench_input *input)
{
    (void)input;
    bench_device *device = bench_device_open();
    printf(
        "Each step replaces a random one of the thread's %d slices with one of 96 bytes to 2 KiB. "
        "Nanoseconds of\nwall time a step over all threads; the median of %d frames. A drawn "
        "slice is also looked up, and is\ndestroyed after its frame. By hand, nothing is "
        "deferred.\n\n%7s %9s %9s %9s\n",
        LIVE, FRAMES, "threads", "by hand", "unused", "drawn");
    const uint32_t threads[] = {1, MANY_THREADS};
    const double targets[] = {1.2, 15};
    double ns[STW_COUNT_OF(threads)][SIDES];
    for (size_t row = 0; row < STW_COUNT_OF(threads); row++) {
        for (side which = 0; which < SIDES; which++)
            ns[row][which] = ns_per_step(device, which, threads[row]);
        printf("%7u %9.1f %9.1f %9.1f\n", threads[row], ns[row][BY_HAND], ns[row][UNUSED],
               ns[row][DRAWN]);
    }
    putchar('\n');
    for (size_t row = 0; row < STW_COUNT_OF(threads); row++) {
        for (side which = UNUSED; which < SIDES; which++) {
            const double ratio = ns[row][BY_HAND] / ns[row][which];
            bench_target(ratio >= targets[row],
                         "%s, %u threads: %.2f x as fast as by hand, at least %g",
                         which == DRAWN ? "drawn" : "unused", threads[row], ratio, targets[row]);
        }
    }
    bench_device_close(device);
}
