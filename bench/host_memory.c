/* Everything that an allocator asks of the host's callbacks, over the allocations live. */
#include "bench.h"

#include <stdlib.h>

enum {
    TURNOVERS = 4,
    SMALL_LIMIT = 64 << 10,
    MOST_BYTES = 64
};

typedef struct size_mix {
    const char *name;
    uint64_t above;
    uint64_t at_most;
} size_mix;

static const size_mix mixes[] = {
    {"busy-region's mix", 0, UINT64_MAX},
    {"up to 64 KiB", 0, SMALL_LIMIT},
    {"above 64 KiB", SMALL_LIMIT, UINT64_MAX},
};

static void *counting_allocate(void *user, size_t size, size_t alignment)
{
    *(uint64_t *)user += size;
    return stw_alloc_aligned(&bench_host, size, alignment);
}

static void counting_release(void *user, void *memory, size_t size)
{
    *(uint64_t *)user -= size;
    stw_release(&bench_host, memory, size);
}

static const bench_request *draw(const bench_request *requests, const size_mix *mix, uint64_t *seed)
{
    for (;;) {
        const bench_request *request = &requests[bench_random_below(seed, BENCH_LIVE)];
        if (request->size > mix->above && request->size <= mix->at_most)
            return request;
    }
}

static double measure(const bench_allocator *calls, const bench_request *requests,
                      const size_mix *mix)
{
    uint64_t bytes = 0;
    const stow_host host = {counting_allocate, counting_release, bench_host.log, &bytes};
    bench_rig rig = bench_rig_open(calls, &host);
    uint64_t *allocations = bench_calloc(BENCH_LIVE, sizeof *allocations);
    uint64_t seed = 1;
    for (uint32_t step = 0; step < (1 + TURNOVERS) * BENCH_LIVE; step++) {
        const uint32_t slot = step < BENCH_LIVE ? step : bench_random_below(&seed, BENCH_LIVE);
        bench_release(&rig, allocations[slot]);
        allocations[slot] = bench_allocate(&rig, draw(requests, mix, &seed));
    }
    const double each = (double)bytes / BENCH_LIVE;
    for (uint32_t slot = 0; slot < BENCH_LIVE; slot++)
        bench_release(&rig, allocations[slot]);
    free(allocations);
    bench_rig_close(&rig);
    return each;
}

void bench_host_memory(const bench_input *input)
{
    printf("Bytes per unnamed allocation, fixed costs included, with %u live and each replaced\n"
           "%d times on average.\n\n%-20s",
           BENCH_LIVE, TURNOVERS, "");
    for (size_t who = 0; who < BENCH_ALLOCATORS; who++)
        printf(" %11s", bench_allocators[who]->name);
    bench_request *requests = bench_busy_region(input);
    double bytes[STW_COUNT_OF(mixes)][BENCH_ALLOCATORS];
    for (size_t mix = 0; mix < STW_COUNT_OF(mixes); mix++) {
        printf("\n%-20s", mixes[mix].name);
        for (size_t who = 0; who < BENCH_ALLOCATORS; who++) {
            bytes[mix][who] = measure(bench_allocators[who], requests, &mixes[mix]);
            printf(" %11.1f", bytes[mix][who]);
        }
    }
    puts("\n");
    for (size_t mix = 0; mix < STW_COUNT_OF(mixes); mix++)
        bench_target(bytes[mix][BENCH_STOWAGE] <= MOST_BYTES, "%s: %.1f bytes, at most %d",
                     mixes[mix].name, bytes[mix][BENCH_STOWAGE], MOST_BYTES);
    free(requests);
}
