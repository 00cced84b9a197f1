/* The calls that a program makes for every draw, beside vmaGetAllocationInfo. */
#include "device.h"

#include "base/clock.h"

#include <stowage/residency.h>

enum {
    /* All threads share these, as they would a scene's commonest meshes and textures. */
    RESOURCES = 64,
    CALLS = 2000000,
    RUNS = 5,
    MANY_THREADS = 8
};

typedef enum lookup {
    VMA_INFO,
    BUFFER_INFO,
    IMAGE_INFO,
    BINDLESS_INDEX,
    TOUCH,
    LOOKUPS
} lookup;

static const char *const lookup_names[LOOKUPS] = {"vmaGetAllocationInfo", "stow_buffer_get_info",
                                                  "stow_image_get_info", "stow_bindless_get_index",
                                                  "stow_touch_images"};

typedef struct drawing {
    stow_context *context;
    stow_buffer buffers[RESOURCES];
    stow_image images[RESOURCES];
    VmaAllocator vma;
    bench_buffer theirs[RESOURCES];
    lookup kind;
    uint32_t calls;
} drawing;

/* True if the call gave something. */
static STW_ALWAYS_INLINE bool look_up(const drawing *work, lookup kind, uint32_t at)
{
    VmaAllocationInfo allocation;
    stow_buffer_info buffer;
    stow_image_info image;
    uint32_t index;
    switch (kind) {
    case VMA_INFO:
        vmaGetAllocationInfo(work->vma, work->theirs[at].allocation, &allocation);
        return allocation.size;
    case BUFFER_INFO:
        stow_buffer_get_info(work->context, work->buffers[at], &buffer);
        return buffer.descriptor.range;
    case IMAGE_INFO:
        stow_image_get_info(work->context, work->images[at], &image);
        return image.view;
    case BINDLESS_INDEX:
        stow_bindless_get_index(work->context, work->images[at], &index);
        return index;
    default: stow_touch_images(work->context, &work->images[at], 1); return true;
    }
}

static void draw(void *user, uint32_t thread)
{
    const drawing *work = user;
    const lookup kind = work->kind;
    for (uint32_t call = thread, end = work->calls + thread; call < end; call++)
        if (!look_up(work, kind, call % RESOURCES))
            bench_fail("%s gave nothing", lookup_names[kind]);
}

/* The time that each thread takes for a call. */
static double ns_per_call(drawing *work, lookup kind, uint32_t threads)
{
    double samples[RUNS];
    work->kind = kind;
    for (size_t run = 0; run < RUNS; run++) {
        const uint64_t start = bench_in_parallel(threads, draw, work);
        samples[run] = (double)(stw_now_ns() - start) / work->calls;
    }
    return bench_median(samples, RUNS);
}

/* With a callback the resources may move, so that touches count. */
static void ignore_move(void *user, const stow_moved *moved)
{
    (void)user;
    (void)moved;
}

void bench_lookups(const bench_input *input)
{
    (void)input;
    bench_device *device = bench_device_open();
    drawing work = {.context = bench_context_create(device, ignore_move, NULL),
                    .vma = bench_vma_create(device),
                    .calls = CALLS / device->divisor};
    const stow_texture_desc texture = {
        .image = {.format = VK_FORMAT_R8G8B8A8_UNORM, .width = 4, .height = 4}};
    for (uint32_t at = 0; at < RESOURCES; at++) {
        bench_stow(
            stow_slice_create(work.context, &(stow_buffer_desc){.size = 256}, &work.buffers[at]));
        bench_stow(stow_texture_create(work.context, &texture, &work.images[at]));
        work.theirs[at] = bench_staging_create(work.vma, 256);
    }
    bench_context_finish(work.context);

    printf("Nanoseconds a call on each thread, with %d shared resources and within one frame; the "
           "median of %d runs.\n\n%-26s %9s %9s\n",
           RESOURCES, RUNS, "", "1 thread", "8 threads");
    const bool has_table = device->gpu->features & GPU_DESCRIPTOR_INDEXING;
    double alone[LOOKUPS] = {0};
    double together[LOOKUPS] = {0};
    for (lookup kind = 0; kind < LOOKUPS; kind++) {
        if (kind == BINDLESS_INDEX && !has_table)
            continue;
        alone[kind] = ns_per_call(&work, kind, 1);
        together[kind] = ns_per_call(&work, kind, MANY_THREADS);
        printf("%-26s %9.1f %9.1f\n", lookup_names[kind], alone[kind], together[kind]);
    }
    putchar('\n');
    for (lookup kind = BUFFER_INFO; kind < LOOKUPS; kind++) {
        const double one = alone[kind] / alone[VMA_INFO];
        const double many = together[kind] / together[VMA_INFO];
        if (one > 0)
            bench_target(one <= 2 && many <= 2, "%s: %.1f and %.1f x VMA's time, at most 2",
                         lookup_names[kind], one, many);
    }

    for (uint32_t at = 0; at < RESOURCES; at++) {
        bench_stow(stow_buffer_destroy(work.context, work.buffers[at]));
        bench_stow(stow_image_destroy(work.context, work.images[at]));
        bench_buffer_destroy(work.vma, work.theirs[at]);
    }
    stow_destroy(work.context);
    vmaDestroyAllocator(work.vma);
    bench_device_close(device);
}
