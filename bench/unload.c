/* Three quarters of a world go in one frame: the hitch, and the memory that comes back. */
#include "loader.h"
#include "scene.h"

#include "base/bits.h"
#include "base/clock.h"

#include <stdlib.h>

enum {
    RUNS = 3,
    DROPS_PER_FRAME = 32
};

typedef struct unloading {
    bench_world world;
    /* The textures that go, in the order of their creation. */
    uint32_t *victims;
    uint32_t victim_count;
    /* Of all runs. */
    STW_ARRAY(double) frame_ms;
    /* The worst run's. */
    double charged_over_allowed;
} unloading;

/* The driver's figure and ours, over what they were before the load. */
typedef struct reading {
    uint64_t charged;
    uint64_t live;
} reading;

static void choose_victims(unloading *work)
{
    const uint32_t count = work->world.count;
    const uint32_t wanted = count - count / 4;
    work->victims = bench_calloc(wanted, sizeof *work->victims);
    uint64_t seed = 1;
    for (uint32_t at = 0; at < count; at++)
        if (bench_random_below(&seed, count - at) < wanted - work->victim_count)
            work->victims[work->victim_count++] = at;
}

static uint64_t charged_since(const unloading *work, uint64_t before)
{
    return stw_excess(bench_driver_usage(work->world.device->gpu), before);
}

static reading read_scene(const unloading *work, const bench_scene *scene, uint64_t before)
{
    const stow_usage textures = bench_scene_stats(scene).domains[STOW_DOMAIN_TEXTURE];
    return (reading){bench_reports_usage(work->world.device->gpu) ? charged_since(work, before)
                                                                  : textures.held,
                     textures.live};
}

static void note_reading(unloading *work, reading now)
{
    const double share = (double)now.charged / (1.1 * (double)now.live + (double)STOW_MIB(8));
    if (share > work->charged_over_allowed)
        work->charged_over_allowed = share;
}

static void drop_top_mips(bench_scene *scene)
{
    const bench_world *world = scene->world;
    for (uint32_t at = 0; at < world->count;) {
        bench_scene_begin_frame(scene);
        for (uint32_t drops = 0; drops < DROPS_PER_FRAME && at < world->count; at++) {
            if (!scene->images[at].id || world->textures[at].mips == 1)
                continue;
            bench_stow(stow_texture_set_first_mip(scene->context, scene->images[at], 1, NULL));
            drops++;
        }
        bench_scene_end_frame(scene);
    }
    bench_scene_settle(scene);
    bench_world_check_ours(world, scene->context, scene->images, 1);
}

/* Returns the slowest frame's milliseconds. */
static double run_ours(unloading *work)
{
    const uint64_t before = bench_driver_usage(work->world.device->gpu);
    bench_scene *scene = bench_scene_load(&work->world, true, 0);
    const reading loaded = read_scene(work, scene, before);
    bench_scene_unload(scene, work->victims, work->victim_count);
    const reading unloaded = read_scene(work, scene, before);
    double hitch = 0;
    for (size_t at = 0; at < scene->frame_ms.count; at++) {
        const double ms = scene->frame_ms.items[at];
        hitch = ms > hitch ? ms : hitch;
        if (!stw_array_push(&bench_host, &work->frame_ms, ms))
            bench_fail("out of host memory");
    }
    printf("%-20s %8.2f %8.2f %8.1f %6zu %8.1f %8.1f %8.1f %8.1f", "Stowage", hitch,
           scene->frame_ms.items[0], bench_scene_total_ms(scene), scene->frame_ms.count,
           bench_mib(loaded.charged), bench_mib(unloaded.charged), bench_mib(unloaded.live),
           bench_mib(bench_scene_stats(scene).compacted_bytes));

    drop_top_mips(scene);
    const reading dropped = read_scene(work, scene, before);
    printf(" %8.1f %8.1f\n", bench_mib(dropped.charged), bench_mib(dropped.live));
    note_reading(work, unloaded);
    note_reading(work, dropped);
    bench_scene_destroy(scene);
    return hitch;
}

static double run_peer(const unloading *work, bench_way way)
{
    const gpu_device *gpu = work->world.device->gpu;
    if (way == BENCH_BY_ALLOCATION_EACH &&
        gpu->properties.limits.maxMemoryAllocationCount < 2 * work->world.count) {
        printf("%-20s is beyond the driver's count of allocations\n", bench_way_names[way]);
        return 0;
    }
    const uint64_t before = bench_driver_usage(gpu);
    bench_loader *loader = bench_loader_create(&work->world, way, 1);
    bench_load(loader, work->world.count);
    const uint64_t loaded = charged_since(work, before);
    const uint64_t start = stw_now_ns();
    for (uint32_t at = 0; at < work->victim_count; at++)
        bench_loader_drop(loader, work->victims[at]);
    const double hitch = bench_ms_since(start);
    printf("%-20s %8.2f %8.2f %8.1f %6d", bench_way_names[way], hitch, hitch, hitch, 1);
    if (bench_reports_usage(gpu))
        printf(" %8.1f %8.1f", bench_mib(loaded), bench_mib(charged_since(work, before)));
    putchar('\n');
    bench_loader_check(loader);
    bench_loader_destroy(loader);
    return hitch;
}

static void judge(unloading *work)
{
    const size_t frames = work->frame_ms.count;
    if (!frames)
        bench_fail("no frame was timed");
    const double median = bench_median(work->frame_ms.items, frames);
    const double usual = work->frame_ms.items[frames - 1 - frames / 100];
    const double worst = work->frame_ms.items[frames - 1];
    bench_target(usual < 1, "99 in 100 of %zu frames take at most %.2f ms (median %.2f), under 1",
                 frames, usual, median);
    bench_target(worst < 3, "the slowest frame takes %.2f ms, under 3", worst);
    bench_target(work->charged_over_allowed <= 1,
                 "after the unload and the mip drop, at worst %.0f%% of 1.10 x live + 8 MiB is "
                 "charged, at most 100",
                 100 * work->charged_over_allowed);
}

void bench_unload(const bench_input *input)
{
    unloading work = {.world = bench_world_open(input)};
    choose_victims(&work);
    printf(
        "A random %u go in one frame. Warm-up, for all: the load, through %.0f MiB of staging "
        "or VMA's buffers.\nStowage has a moved callback, %u frames in flight and one flush a "
        "frame. A frame's time is from\nstow_frame_begin through vkQueueSubmit, and frames count "
        "until the last in which anything is freed or\nmoved. Then the rest drop their top mip, "
        "%d a frame. The peers destroy at once and move nothing.\nCharged is %s, in MiB.\n\n",
        work.victim_count, bench_mib(BENCH_RING_SIZE), BENCH_FRAMES_IN_FLIGHT, DROPS_PER_FRAME,
        bench_reports_usage(work.world.device->gpu)
            ? "the rise in the driver's usage of device-local heaps"
            : "what Stowage holds for textures, as the driver has no figure");
    printf("%-20s %26s %6s %8s %26s %17s\n", "", "---------- ms ----------", "", "loaded",
           "------- unloaded -------", "- mips dropped -");
    printf("%-20s %8s %8s %8s %6s %8s %8s %8s %8s %8s %8s\n", "", "slowest", "first", "all",
           "frames", "charged", "charged", "live", "moved", "charged", "live");
    double ours[RUNS];
    double vma[RUNS];
    for (size_t run = 0; run < RUNS; run++) {
        ours[run] = run_ours(&work);
        vma[run] = run_peer(&work, BENCH_BY_VMA);
        fflush(stdout);
    }
    const double each = run_peer(&work, BENCH_BY_ALLOCATION_EACH);
    const double hitch = bench_median(ours, RUNS);
    printf("\nVMA's hitch is %.1f x our median one", bench_median(vma, RUNS) / hitch);
    if (each > 0)
        printf(", and that of one allocation each %.1f x", each / hitch);
    puts(".");
    judge(&work);
    stw_array_release(&bench_host, &work.frame_ms);
    free(work.victims);
    bench_world_close(&work.world);
}
