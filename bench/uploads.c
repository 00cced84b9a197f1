/* Creating and uploading textures until the GPU has finished. */
#include "large_uploads.h"
#include "loader.h"

enum {
    RUNS = 3,
    MANY_THREADS = 8,
    WARM_UP = 1000,
    WAYS = BENCH_BY_BARE_CALLS + 1
};

static double measure(const bench_world *world, bench_way way, uint32_t threads, double *gpu_ms)
{
    bench_loader *loader = bench_loader_create(world, way, threads);
    const uint32_t warm_up = WARM_UP / world->device->divisor;
    bench_load(loader, warm_up);
    for (uint32_t at = 0; at < warm_up; at++)
        bench_loader_drop(loader, at);
    const double ms = bench_load(loader, world->count);
    *gpu_ms = bench_loader_gpu_ms(loader);
    bench_loader_check(loader);
    bench_loader_destroy(loader);
    return ms;
}

static void measure_ways(const bench_world *world, uint32_t threads, double *medians)
{
    const size_t runs = world->device->divisor > 1 ? 1 : RUNS;
    double times[WAYS][RUNS];
    double gpu_times[WAYS][RUNS];
    for (size_t run = 0; run < runs; run++)
        for (bench_way way = 0; way < (bench_way)WAYS; way++)
            times[way][run] = measure(world, way, threads, &gpu_times[way][run]);
    for (size_t way = 0; way < WAYS; way++) {
        medians[way] = bench_median(times[way], runs);
        printf("%-11s %7u %9.1f %9.1f %9.1f %5zu", bench_way_names[way], threads, medians[way],
               times[way][0], times[way][runs - 1], runs);
        if (way >= BENCH_BY_VMA)
            printf(" %9.1f", bench_median(gpu_times[way], runs));
        putchar('\n');
    }
    fflush(stdout);
}

static void judge(const double *one, const double *many, bench_way way)
{
    const char *name = bench_way_names[way];
    const double alone = one[BENCH_BY_VMA] / one[way];
    const double together = one[BENCH_BY_VMA] / many[way];
    const double over_floor = one[way] / one[BENCH_BY_BARE_CALLS];
    bench_target(alone >= 3, "%s, 1 thread: %.2f x as fast as VMA, at least 3", name, alone);
    bench_target(together >= 8, "%s, %d threads: %.2f x as fast as VMA on one, at least 8", name,
                 MANY_THREADS, together);
    bench_target(over_floor <= 1.3, "%s, 1 thread: %.2f x the time of the bare calls, at most 1.3",
                 name, over_floor);
}

void bench_uploads(const bench_input *input)
{
    bench_world world = bench_world_open(input);
    printf(
        "Each gets a view. Warm-up, for all: a new allocator loads and frees the first %u.\n"
        "Stowage: up to %.0f MiB of staging, submitted a quarter at a time; one flush at "
        "the end.\nIt has host image copies where the device does (%s); \"All staged\" never has.\n"
        "VMA: a staging buffer and two barriers each; a submit and wait per %u.\n"
        "Bare calls: the driver's calls and one memcpy, with such a ring for each thread.\n"
        "GPU busy is by timestamps around each submit; it is what these copies cost the GPU.\n\n",
        WARM_UP / world.device->divisor, bench_mib(BENCH_RING_SIZE),
        world.device->gpu->features & GPU_HOST_IMAGE_COPY ? "yes" : "no", BENCH_VMA_BATCH);
    printf("%-11s %7s %9s %9s %9s %5s %9s\n", "", "threads", "median ms", "fastest", "slowest",
           "runs", "GPU busy");
    double one[WAYS];
    double many[WAYS];
    measure_ways(&world, 1, one);
    measure_ways(&world, MANY_THREADS, many);

    putchar('\n');
    judge(one, many, BENCH_BY_STOWAGE);
    judge(one, many, BENCH_BY_STOWAGE_STAGED);
    putchar('\n');
    bench_large_uploads(world.device);
    bench_world_close(&world);
}
