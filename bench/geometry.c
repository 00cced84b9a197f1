/* A geometry arena: allocating and freeing beside a VMA virtual block, and what it holds once four
 * fifths of its meshes have left. */
#include "device.h"

#include "base/bits.h"
#include "base/clock.h"

#include <stdlib.h>
#include <stowage/stowage.h>

enum {
    STEPS_PER_FRAME = 1000,
    FRAMES = 400,
    /* Vertices in a mesh whose place is timed. */
    MOST_VERTICES = 64,
    LOADED_MESHES = 20000,
    LARGEST_LOADED = 48 * 1024,
    KEPT_ONE_IN = 5,
    FRAMES_IN_FLIGHT = 2,
    MOST_FRAMES_TO_SETTLE = 1000
};

static const uint32_t strides[] = {12, 20, 32, 44};

/* One replacement of a mesh, which is drawn beforehand so that neither side pays for the dice. */
typedef struct step {
    uint32_t victim;
    uint32_t count;
    uint32_t stride;
} step;

typedef struct virtual_block {
    VmaVirtualBlock block;
    VmaVirtualAllocation *ranges;
} virtual_block;

typedef struct replacing {
    stow_context *context;
    stow_geometry_arena arena;
    stow_mesh *ours;
    virtual_block bare;
    virtual_block safe;
    stw_mutex lock;
    /* What the last frame has taken out of the safe one. */
    VmaVirtualAllocation deferred[STEPS_PER_FRAME];
    step steps[STEPS_PER_FRAME];
} replacing;

/* VMA aligns only to powers of two, and is spared the rounding that its user would add. */
static void allocate_virtually(virtual_block *in, const step *it)
{
    const VmaVirtualAllocationCreateInfo info = {.size = (VkDeviceSize)it->count * it->stride};
    VkDeviceSize offset;
    bench_vk(vmaVirtualAllocate(in->block, &info, &in->ranges[it->victim], &offset));
}

static void replace_in_bare_block(replacing *work)
{
    for (const step *it = work->steps; it < work->steps + STEPS_PER_FRAME; it++) {
        vmaVirtualFree(work->bare.block, work->bare.ranges[it->victim]);
        allocate_virtually(&work->bare, it);
    }
}

/* As an engine has to: each call takes a lock, and a range is freed after its frame. */
static void replace_in_safe_block(replacing *work)
{
    for (size_t at = 0; at < STEPS_PER_FRAME; at++)
        vmaVirtualFree(work->safe.block, work->deferred[at]);
    for (size_t at = 0; at < STEPS_PER_FRAME; at++) {
        stw_mutex_lock(&work->lock);
        work->deferred[at] = work->safe.ranges[work->steps[at].victim];
        stw_mutex_unlock(&work->lock);
        stw_mutex_lock(&work->lock);
        allocate_virtually(&work->safe, &work->steps[at]);
        stw_mutex_unlock(&work->lock);
    }
}

static virtual_block open_block(VkDeviceSize size, uint32_t live)
{
    virtual_block made = {.ranges = bench_calloc(live, sizeof(VmaVirtualAllocation))};
    bench_vk(vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){.size = size}, &made.block));
    return made;
}

static void close_block(virtual_block done)
{
    vmaClearVirtualBlock(done.block);
    vmaDestroyVirtualBlock(done.block);
    free((void *)done.ranges);
}

static void replace_in_arena(replacing *work)
{
    for (const step *it = work->steps; it < work->steps + STEPS_PER_FRAME; it++) {
        const stow_mesh_desc desc = {.count = it->count, .stride = it->stride};
        stow_mesh_info info;
        bench_stow(stow_mesh_destroy(work->context, work->ours[it->victim]));
        bench_stow(stow_mesh_create(work->context, work->arena, &desc, &info));
        work->ours[it->victim] = info.mesh;
    }
}

/* The frame's begin counts, since that is where an arena frees the last frame's places. For the
 * virtual block it is the begin of a context with no arena. */
static double time_frame(stow_context *context, void (*replace)(replacing *work), replacing *work)
{
    stow_frame frame;
    const uint64_t start = stw_now_ns();
    bench_stow(stow_frame_begin(context, &frame));
    replace(work);
    const uint64_t spent = stw_now_ns() - start;
    bench_stow(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
    bench_stow(stow_point_wait(context, frame.done, UINT64_MAX));
    return (double)spent / STEPS_PER_FRAME;
}

/* Returns how many times as fast as the bare virtual block the arena is. */
static double compare_speed(bench_device *device, uint32_t live)
{
    replacing *work = bench_calloc(1, sizeof *work);
    work->ours = bench_calloc(live, sizeof *work->ours);
    stw_mutex_init(&work->lock);
    work->context = bench_context_create(device, NULL, NULL);
    stow_context *plain = bench_context_create(device, NULL, NULL);
    const VkDeviceSize size = (VkDeviceSize)(live + STEPS_PER_FRAME) * MOST_VERTICES * 44;
    bench_stow(stow_geometry_arena_create(
        work->context, &(stow_geometry_arena_desc){.buffer.size = size}, &work->arena));
    work->bare = open_block(size, live);
    work->safe = open_block(size, live);

    double bare[FRAMES];
    double safe[FRAMES];
    double ours[FRAMES];
    uint64_t seed = live;
    /* The first frames fill both, and are not counted. */
    const uint32_t filling = live / STEPS_PER_FRAME;
    for (uint32_t frame = 0; frame < filling + FRAMES; frame++) {
        for (uint32_t at = 0; at < STEPS_PER_FRAME; at++) {
            step *it = &work->steps[at];
            it->victim =
                frame < filling ? frame * STEPS_PER_FRAME + at : bench_random_below(&seed, live);
            it->count = 1 + bench_random_below(&seed, MOST_VERTICES);
            it->stride = strides[bench_random_below(&seed, STW_COUNT_OF(strides))];
        }
        bare[stw_excess(frame, filling)] = time_frame(plain, replace_in_bare_block, work);
        safe[stw_excess(frame, filling)] = time_frame(plain, replace_in_safe_block, work);
        ours[stw_excess(frame, filling)] = time_frame(work->context, replace_in_arena, work);
    }
    const double their_ns = bench_median(bare, FRAMES);
    const double our_ns = bench_median(ours, FRAMES);
    printf("%11u %10.1f %10.1f %9.1f\n", live, their_ns, bench_median(safe, FRAMES), our_ns);

    close_block(work->bare);
    close_block(work->safe);
    stw_mutex_destroy(&work->lock);
    bench_stow(stow_geometry_arena_destroy(work->context, work->arena));
    stow_destroy(work->context);
    stow_destroy(plain);
    free(work->ours);
    free(work);
    return their_ns / our_ns;
}

static void follow_mesh(void *user, const stow_mesh_info *moved)
{
    (void)user;
    *(stow_mesh_info *)moved->user_data = *moved;
}

typedef struct thinning {
    stow_context *context;
    stow_geometry_arena arena;
    stow_geometry_arena_info info;
    /* Mesh number n holds the bytes of `noise` from n on. */
    stow_mesh_info *meshes;
    uint32_t count;
    char *noise;
} thinning;

static VkDeviceSize geometry_held(const thinning *work)
{
    stow_stats stats;
    stow_get_stats(work->context, &stats);
    return stats.domains[STOW_DOMAIN_GEOMETRY].held;
}

/* Returns the bytes of the meshes that stay. */
static VkDeviceSize load_and_thin_out(thinning *work)
{
    uint64_t seed = 1;
    for (uint32_t at = 0; at < work->count; at++) {
        const uint32_t stride = strides[bench_random_below(&seed, STW_COUNT_OF(strides))];
        const stow_mesh_desc desc = {.count =
                                         1 + bench_random_below(&seed, LARGEST_LOADED / stride),
                                     .stride = stride,
                                     .data = work->noise + at,
                                     .user_data = &work->meshes[at]};
        bench_stow(stow_mesh_create(work->context, work->arena, &desc, &work->meshes[at]));
    }
    bench_context_finish(work->context);
    stow_collect(work->context);
    VkDeviceSize live = 0;
    for (stow_mesh_info *mesh = work->meshes; mesh < work->meshes + work->count; mesh++) {
        if (bench_random_below(&seed, KEPT_ONE_IN)) {
            bench_stow(stow_mesh_destroy(work->context, mesh->mesh));
            *mesh = (stow_mesh_info){0};
        }
        live += (VkDeviceSize)mesh->count * mesh->stride;
    }
    return live;
}

static void check_meshes(bench_device *device, const thinning *work)
{
    stow_buffer_info buffer;
    bench_context_finish(work->context);
    bench_stow(stow_buffer_get_info(work->context, work->info.buffer, &buffer));
    for (uint32_t at = 0; at < work->count; at++) {
        const stow_mesh_info *mesh = &work->meshes[at];
        const size_t size = (size_t)mesh->count * mesh->stride;
        if (size && memcmp(bench_read_buffer(device, buffer.descriptor.buffer,
                                             mesh->first * mesh->stride, size),
                           work->noise + at, size) != 0)
            bench_fail("mesh %u has wrong bytes", at);
    }
}

static void measure_held(bench_device *device)
{
    thinning work = {.context = bench_context_create(device, NULL, NULL),
                     .count = LOADED_MESHES / (uint32_t)stw_min(device->divisor, 2),
                     .noise = bench_noise(LARGEST_LOADED + LOADED_MESHES)};
    work.meshes = bench_calloc(work.count, sizeof *work.meshes);
    const stow_geometry_arena_desc desc = {.buffer.usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT,
                                           .moved = follow_mesh};
    bench_stow(stow_geometry_arena_create(work.context, &desc, &work.arena));
    const VkDeviceSize live = load_and_thin_out(&work);
    const VkDeviceSize bound = live + live / 10 + STOW_MIB(8);
    const VkDeviceSize held_before = geometry_held(&work);
    bench_stow(stow_geometry_arena_get_info(work.context, work.arena, &work.info));

    stow_frame frames[FRAMES_IN_FLIGHT] = {0};
    VkDeviceSize most_copied = 0;
    double slowest_ms = 0;
    uint32_t number = 0;
    for (; number < MOST_FRAMES_TO_SETTLE && geometry_held(&work) > bound; number++) {
        stow_frame *frame = &frames[number % FRAMES_IN_FLIGHT];
        bench_stow(stow_point_wait(work.context, frame->done, UINT64_MAX));
        const uint64_t start = stw_now_ns();
        bench_stow(stow_frame_begin(work.context, frame));
        const double ms = bench_ms_since(start);
        slowest_ms = ms > slowest_ms ? ms : slowest_ms;
        bench_stow(stow_frame_submit(work.context, *frame, NULL, VK_NULL_HANDLE));
        const VkDeviceSize copied = work.info.copied;
        bench_stow(stow_geometry_arena_get_info(work.context, work.arena, &work.info));
        most_copied = stw_max(most_copied, work.info.copied - copied);
    }
    const VkDeviceSize held = geometry_held(&work);
    check_meshes(device, &work);
    printf("Of %u meshes of up to 48 KiB, four fifths leave at random. %.1f MiB were held; after "
           "%u frames, "
           "%.1f.\nThe slowest stow_frame_begin took %.2f ms.\n\n",
           work.count, bench_mib(held_before), number, bench_mib(held), slowest_ms);
    bench_target(held <= bound, "held: %.1f MiB for %.1f live, at most %.1f", bench_mib(held),
                 bench_mib(live), bench_mib(bound));
    bench_target(most_copied <= STOW_MIB(16), "copied in one frame: %.1f MiB, at most 16",
                 bench_mib(most_copied));
    bench_stow(stow_geometry_arena_destroy(work.context, work.arena));
    stow_destroy(work.context);
    free(work.meshes);
    free(work.noise);
}

void bench_geometry(const bench_input *input)
{
    (void)input;
    bench_device *device = bench_device_open();
    printf(
        "Each step replaces a random mesh with one of 1 to %d vertices of 12, 20, 32 or 44 bytes. "
        "Nanoseconds a step; the\nmedian of %d frames of %d. The bare virtual block takes no lock "
        "and "
        "defers nothing. The safe one does both,\nas the arena does.\n\n%11s %10s %10s %9s\n",
        MOST_VERTICES, FRAMES, STEPS_PER_FRAME, "live meshes", "bare block", "safe block", "arena");
    const uint32_t lives[] = {1000, 10000, 100000};
    double ratios[STW_COUNT_OF(lives)];
    for (size_t row = 0; row < STW_COUNT_OF(lives); row++)
        ratios[row] = compare_speed(device, lives[row]);
    putchar('\n');
    measure_held(device);
    for (size_t row = 0; row < STW_COUNT_OF(lives); row++)
        bench_target(ratios[row] >= 1,
                     "%u meshes: %.2f x as fast as a bare virtual block, at least 1", lives[row],
                     ratios[row]);
    bench_device_close(device);
}
