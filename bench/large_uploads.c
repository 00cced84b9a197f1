/* Filling one large buffer, beside the two things that bound it: memcpy and the GPU's copy. */
#include "large_uploads.h"

#include "base/bits.h"
#include "base/clock.h"
#include "loader.h"

#include <stdlib.h>

enum {
    RUNS = 5,
    MOST_THREADS = 8,
    /* Each thread's share starts with a checked range, and so the one before ends with one. */
    CHECKS = 4 * MOST_THREADS,
    CHECK_SIZE = 65536,
    /* Each fill starts this much further into the source, so that none finds its work done. */
    SHIFT = 64
};

#define FULL_SIZE STOW_MIB(512)

typedef enum side {
    STOWAGE,
    VMA,
    MEMCPY,
    GPU_COPY,
    SIDES
} side;

typedef struct job {
    bench_device *device;
    size_t size;
    const char *source;
    uint32_t threads;
    stow_context *context;
    stow_buffer ours;
    VmaAllocator vma;
    VkBuffer theirs;
    bench_buffer ring;
    bench_commands commands[MOST_THREADS];
} job;

static size_t share_of(const job *work)
{
    return work->size / work->threads;
}

static size_t piece_of(const job *work)
{
    return (size_t)stw_min(BENCH_RING_SIZE, work->size) / work->threads;
}

static void upload_by_stowage(void *user, uint32_t thread)
{
    const job *work = user;
    const size_t start = thread * share_of(work);
    bench_stow(stow_upload_buffer(
        work->context, &(stow_buffer_region){.buffer = work->ours, .offset = start},
        &(stow_upload_desc){.data = work->source + start, .size = share_of(work)}, NULL));
}

static void upload_by_vma(void *user, uint32_t thread)
{
    job *work = user;
    bench_commands *commands = &work->commands[thread];
    const size_t piece = piece_of(work);
    for (size_t at = thread * share_of(work); at < (thread + 1) * share_of(work); at += piece) {
        memcpy(work->ring.data + thread * piece, work->source + at, piece);
        vkCmdCopyBuffer(bench_commands_begin(work->device, commands), work->ring.handle,
                        work->theirs, 1, &(VkBufferCopy){thread * piece, at, piece});
        bench_commands_submit(work->device, commands);
        bench_commands_wait(work->device, commands);
    }
}

static void copy_to_staging(void *user, uint32_t thread)
{
    const job *work = user;
    const size_t piece = piece_of(work);
    for (size_t at = thread * share_of(work); at < (thread + 1) * share_of(work); at += piece)
        memcpy(work->ring.data + thread * piece, work->source + at, piece);
}

static void copy_on_gpu(void *user, uint32_t thread)
{
    job *work = user;
    const size_t piece = piece_of(work) * work->threads;
    VkCommandBuffer commands = bench_commands_begin(work->device, &work->commands[thread]);
    for (size_t at = 0; at < work->size; at += piece)
        vkCmdCopyBuffer(commands, work->ring.handle, work->theirs, 1,
                        &(VkBufferCopy){0, at, piece});
    bench_commands_submit(work->device, &work->commands[thread]);
    bench_commands_wait(work->device, &work->commands[thread]);
}

static void check_range(const job *work, VkBuffer buffer, size_t offset, const char *expected)
{
    if (memcmp(bench_read_buffer(work->device, buffer, offset, CHECK_SIZE), expected, CHECK_SIZE) !=
        0)
        bench_fail("a large upload left wrong bytes at %zu", offset);
}

static void check(const job *work, side who)
{
    stow_buffer_info ours;
    bench_stow(stow_buffer_get_info(work->context, work->ours, &ours));
    VkBuffer buffer = who == STOWAGE ? ours.descriptor.buffer : work->theirs;
    for (size_t at = 0; who <= VMA && at < work->size; at += work->size / CHECKS) {
        const size_t last = at + work->size / CHECKS - CHECK_SIZE;
        check_range(work, buffer, at, work->source + at);
        check_range(work, buffer, last, work->source + last);
    }
    /* The GPU's copy ends with what memcpy wrote last, so this checks both. */
    if (who == GPU_COPY)
        check_range(work, buffer, work->size - CHECK_SIZE, work->source + work->size - CHECK_SIZE);
}

/* In GB/s. */
static double measure(job *work, side who)
{
    static void (*const fills[SIDES])(void *, uint32_t) = {upload_by_stowage, upload_by_vma,
                                                           copy_to_staging, copy_on_gpu};
    const uint64_t start = bench_in_parallel(who == GPU_COPY ? 1 : work->threads, fills[who], work);
    if (who == STOWAGE)
        bench_context_finish(work->context);
    const double speed = (double)work->size / (double)(stw_now_ns() - start);
    check(work, who);
    return speed;
}

static double measure_row(bench_device *device, const char *source, uint32_t threads)
{
    job work = {.device = device,
                .size = (size_t)FULL_SIZE / device->divisor,
                .threads = threads,
                .context = bench_context_create(device, NULL, NULL),
                .vma = bench_vma_create(device),
                .ring = bench_staging_create(device->own_vma, BENCH_RING_SIZE)};
    const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                     .size = work.size,
                                     .usage = STOW_SLICE_USAGE};
    VmaAllocation allocation;
    bench_vk(vmaCreateBuffer(work.vma, &info,
                             &(VmaAllocationCreateInfo){.usage = VMA_MEMORY_USAGE_AUTO},
                             &work.theirs, &allocation, NULL));
    bench_stow(
        stow_buffer_create(work.context, &(stow_buffer_desc){.size = work.size}, &work.ours));
    for (size_t at = 0; at < threads; at++)
        work.commands[at] = bench_commands_create(device);

    double speeds[SIDES][1 + RUNS];
    for (size_t run = 0; run <= RUNS; run++) {
        for (side who = 0; who < SIDES; who++) {
            work.source = source += who == GPU_COPY ? 0 : SHIFT;
            speeds[who][run] = measure(&work, who);
        }
    }
    double medians[SIDES];
    printf("%7u", threads);
    for (side who = 0; who < SIDES; who++) {
        medians[who] = bench_median(speeds[who] + 1, RUNS);
        printf(" %9.2f", medians[who]);
    }
    stow_activity activity;
    stow_get_activity(work.context, &activity);
    printf(" %12.2f x %13.0f MiB\n", medians[STOWAGE] / medians[VMA],
           bench_mib(activity.staging_peak));

    for (size_t at = 0; at < threads; at++)
        bench_commands_destroy(device, &work.commands[at]);
    bench_buffer_destroy(device->own_vma, work.ring);
    vmaDestroyBuffer(work.vma, work.theirs, allocation);
    vmaDestroyAllocator(work.vma);
    bench_stow(stow_buffer_destroy(work.context, work.ours));
    stow_destroy(work.context);
    return medians[STOWAGE] /
           (medians[MEMCPY] < medians[GPU_COPY] ? medians[MEMCPY] : medians[GPU_COPY]);
}

void bench_large_uploads(bench_device *device)
{
    const size_t size = (size_t)FULL_SIZE / device->divisor;
    printf("A buffer of %.0f MiB, a share for each thread, in GB/s: the median of %d fills after "
           "one of warm-up.\nEvery side has %.0f MiB of staging; VMA submits and waits whenever a "
           "thread's part of it is full.\n\n",
           bench_mib(size), RUNS, bench_mib(BENCH_RING_SIZE));
    printf("%7s %9s %9s %9s %9s %14s %17s\n", "threads", "Stowage", "VMA", "memcpy", "GPU copy",
           "Stowage / VMA", "our staging peak");
    char *source = bench_noise(size + (size_t)(1 + RUNS) * SIDES * SHIFT);
    const uint32_t threads[] = {1, MOST_THREADS};
    double shares[STW_COUNT_OF(threads)];
    for (size_t row = 0; row < STW_COUNT_OF(threads); row++)
        shares[row] = measure_row(device, source, threads[row]);
    free(source);
    putchar('\n');
    for (size_t row = 0; row < STW_COUNT_OF(threads); row++)
        bench_target(shares[row] >= 0.8,
                     "%u thread%s: %.0f%% of the slower of memcpy and the GPU's copy, at least 80",
                     threads[row], row ? "s" : "", 100 * shares[row]);
}
