/* A slice's create and destroy beside a VMA buffer's. */
#include "device.h"

#include "base/clock.h"

#include <stdlib.h>
#include <stowage/resource.h>

enum {
    PAIRS_PER_FRAME = 1000,
    FRAMES = 64,
    RUNS = 5,
    /* Sizes are spread evenly over the octaves from this up. */
    SMALLEST = 64,
    OCTAVES = 10,
    USAGE = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_INDEX_BUFFER_BIT |
            VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT
};

typedef struct step {
    uint32_t size;
    uint32_t victim;
} step;

typedef struct vma_buffer {
    VkBuffer handle;
    VmaAllocation allocation;
} vma_buffer;

typedef struct churn {
    bench_device *device;
    uint32_t live;
    uint32_t frames;
    step *steps;
    stow_context *context;
    stow_buffer *ours;
    stow_context *range_context;
    stow_allocation *ranges;
    VmaAllocator vma;
    vma_buffer *theirs;
    uint32_t *sizes;
} churn;

static uint32_t draw_size(uint64_t *seed)
{
    const uint32_t least = (uint32_t)SMALLEST << bench_random_below(seed, OCTAVES);
    return (least + bench_random_below(seed, least)) & ~3U;
}

static void replace_ours(const churn *work, step next)
{
    stow_buffer *slice = &work->ours[next.victim];
    const stow_buffer_desc desc = {.size = next.size, .usage = USAGE};
    if (stow_buffer_destroy(work->context, *slice) != STOW_OK ||
        stow_slice_create(work->context, &desc, slice) != STOW_OK)
        bench_fail("Stowage refused a slice");
}

static void replace_theirs(const churn *work, step next)
{
    vma_buffer *buffer = &work->theirs[next.victim];
    vmaDestroyBuffer(work->vma, buffer->handle, buffer->allocation);
    const VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = next.size, .usage = USAGE};
    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO};
    bench_vk(
        vmaCreateBuffer(work->vma, &info, &memory, &buffer->handle, &buffer->allocation, NULL));
}

/* In nanoseconds a pair. The submit is left out, as a program makes it whatever it allocates. */
static double run_ours(const churn *work)
{
    uint64_t spent = 0;
    const step *next = work->steps;
    for (uint32_t number = 0; number < work->frames; number++) {
        const uint64_t start = stw_now_ns();
        stow_frame frame;
        bench_stow(stow_frame_begin(work->context, &frame));
        for (uint32_t pair = 0; pair < PAIRS_PER_FRAME; pair++)
            replace_ours(work, *next++);
        spent += stw_now_ns() - start;
        bench_stow(stow_frame_submit(work->context, frame, NULL, VK_NULL_HANDLE));
        bench_stow(stow_point_wait(work->context, frame.done, UINT64_MAX));
    }
    const uint64_t start = stw_now_ns();
    if (stow_collect(work->context))
        bench_fail("some slices were never retired");
    return (double)(spent + stw_now_ns() - start) / (double)(next - work->steps);
}

/* The allocator's share of that: ranges with no id of a buffer, freed at once. */
static double run_ranges(const churn *work)
{
    const uint32_t pairs = work->frames * PAIRS_PER_FRAME;
    const stow_allocation_desc desc = {.domain = STOW_DOMAIN_GEOMETRY};
    const uint64_t start = stw_now_ns();
    for (const step *next = work->steps; next < work->steps + pairs; next++) {
        stow_allocation_info info;
        if (stow_free(work->range_context, work->ranges[next->victim]) != STOW_OK ||
            stow_allocate_slice(work->range_context, next->size, 16, &desc, &info) != STOW_OK)
            bench_fail("Stowage refused a range");
        work->ranges[next->victim] = info.allocation;
    }
    return (double)(stw_now_ns() - start) / pairs;
}

static double run_theirs(const churn *work)
{
    const uint32_t pairs = work->frames * PAIRS_PER_FRAME;
    const uint64_t start = stw_now_ns();
    for (uint32_t pair = 0; pair < pairs; pair++)
        replace_theirs(work, work->steps[pair]);
    return (double)(stw_now_ns() - start) / pairs;
}

static VkDescriptorBufferInfo range_of(const churn *work, bool ours, uint32_t at)
{
    stow_buffer_info info = {.descriptor = {work->theirs[at].handle, 0, 0}};
    if (ours)
        bench_stow(stow_buffer_get_info(work->context, work->ours[at], &info));
    info.descriptor.range = work->sizes[at];
    return info.descriptor;
}

/* Fills each buffer with its number, and reads back both its ends: no two may overlap. */
static void check(const churn *work, bool ours)
{
    bench_device *device = work->device;
    VkCommandBuffer commands = bench_commands_begin(device, &device->commands);
    for (uint32_t at = 0; at < work->live; at++) {
        const VkDescriptorBufferInfo range = range_of(work, ours, at);
        vkCmdFillBuffer(commands, range.buffer, range.offset, range.range, at + ours);
    }
    bench_full_barrier(commands);
    for (uint32_t at = 0; at < work->live; at++) {
        const VkDescriptorBufferInfo range = range_of(work, ours, at);
        const VkBufferCopy ends[] = {{range.offset, 8ULL * at, 4},
                                     {range.offset + range.range - 4, 8ULL * at + 4, 4}};
        vkCmdCopyBuffer(commands, range.buffer, device->readback.handle, 2, ends);
    }
    const uint32_t *words = (const void *)bench_finish_reading(device);
    for (uint32_t word = 0; word < 2 * work->live; word++)
        if (words[word] != word / 2 + ours)
            bench_fail("buffer %u does not hold what was written to it", word / 2);
}

static double measure(bench_device *device, uint32_t live)
{
    const churn work = {.device = device,
                        .live = live,
                        .frames = FRAMES / device->divisor,
                        .steps = bench_calloc((size_t)FRAMES * PAIRS_PER_FRAME, sizeof(step)),
                        .context = bench_context_create(device, NULL, NULL),
                        .ours = bench_calloc(live, sizeof(stow_buffer)),
                        .range_context = bench_context_create(device, NULL, NULL),
                        .ranges = bench_calloc(live, sizeof(stow_allocation)),
                        .vma = bench_vma_create(device),
                        .theirs = bench_calloc(live, sizeof(vma_buffer)),
                        .sizes = bench_calloc(live, sizeof(uint32_t))};
    uint64_t seed = 1;
    for (uint32_t at = 0; at < live; at++) {
        work.sizes[at] = draw_size(&seed);
        replace_ours(&work, (step){work.sizes[at], at});
        replace_theirs(&work, (step){work.sizes[at], at});
    }
    double ours[1 + RUNS];
    double ranges[1 + RUNS];
    double theirs[1 + RUNS];
    for (size_t run = 0; run <= RUNS; run++) {
        for (uint32_t at = 0; at < work.frames * PAIRS_PER_FRAME; at++) {
            work.steps[at].victim = bench_random_below(&seed, live);
            work.steps[at].size = work.sizes[work.steps[at].victim] = draw_size(&seed);
        }
        ours[run] = run_ours(&work);
        ranges[run] = run_ranges(&work);
        theirs[run] = run_theirs(&work);
    }
    check(&work, true);
    check(&work, false);
    const double our_ns = bench_median(ours + 1, RUNS);
    const double their_ns = bench_median(theirs + 1, RUNS);
    printf("%7u %9.1f %9.1f %12.1f\n", live, our_ns, their_ns, bench_median(ranges + 1, RUNS));

    for (uint32_t at = 0; at < live; at++) {
        bench_stow(stow_buffer_destroy(work.context, work.ours[at]));
        bench_stow(stow_free(work.range_context, work.ranges[at]));
        vmaDestroyBuffer(work.vma, work.theirs[at].handle, work.theirs[at].allocation);
    }
    stow_destroy(work.context);
    stow_destroy(work.range_context);
    free(work.ranges);
    vmaDestroyAllocator(work.vma);
    free(work.sizes);
    free(work.theirs);
    free(work.ours);
    free(work.steps);
    return their_ns / our_ns;
}

void bench_slices(const bench_input *input)
{
    (void)input;
    bench_device *device = bench_device_open();
    printf("Each step destroys a random buffer and creates one of 64 bytes to 64 KiB, without "
           "data or staging.\nStowage flushes every %d steps, and pays for stow_frame_begin and "
           "deferred retirement; VMA destroys\nat once. Nanoseconds a step: the median of %d runs "
           "of %u steps, after one of warm-up.\nBare ranges are stow_allocate_slice and stow_free, "
           "with nothing deferred.\n\n",
           PAIRS_PER_FRAME, RUNS, FRAMES / device->divisor * PAIRS_PER_FRAME);
    printf("%7s %9s %9s %12s\n", "live", "Stowage", "VMA", "bare ranges");
    const uint32_t counts[] = {100, BENCH_LIVE / device->divisor};
    double ratios[STW_COUNT_OF(counts)];
    for (size_t row = 0; row < STW_COUNT_OF(counts); row++)
        ratios[row] = measure(device, counts[row]);
    putchar('\n');
    for (size_t row = 0; row < STW_COUNT_OF(counts); row++)
        bench_target(ratios[row] >= 10, "%u live: %.1f x as fast as a VMA buffer, at least 10",
                     counts[row], ratios[row]);
    bench_device_close(device);
}
