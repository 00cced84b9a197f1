/* Allocate + free under churn. The threads run without pause while the main thread samples their
 * progress, so neither starting them nor waiting for the slowest is timed. */
#include "bench.h"

#include "base/clock.h"
#include "base/thread.h"

#include <stdlib.h>

enum {
    /* Each thread cycles through this many steps, drawn beforehand. */
    STEPS = 1 << 16,
    /* Progress is published after this many. */
    BATCH = 64,
    /* Before timing, each live allocation is replaced this often on average. */
    WARM_UP_TURNOVERS = 4,
    SAMPLES = 5,
    SAMPLE_MS = 100
};

static const uint32_t thread_counts[] = {1, 2, 8, 16};
#define ROWS STW_COUNT_OF(thread_counts)

typedef enum pattern {
    FREE_OWN,
    FREE_ANYONES,
    FREE_AT_ONCE
} pattern;

typedef struct step {
    uint32_t size;
    uint32_t victim;
} step;

typedef struct workload {
    bench_rig rig;
    pattern pattern;
    const bench_request *requests;
    stw_atomic_u64 *slots;
    stw_atomic_u32 threads_filling;
    stw_atomic_u32 stopping;
} workload;

typedef struct worker {
    workload *load;
    step *steps;
    uint32_t first_slot;
    uint32_t slot_count;
    stw_thread thread;
    stw_atomic_u64 pairs;
    char gap[STW_CACHE_LINE];
} worker;

typedef struct outcome {
    double ns_per_pair;
    double held_over_live;
} outcome;

static void run_batch(const workload *load, const step *steps)
{
    const bench_rig rig = load->rig;
    stw_atomic_u64 *slots = load->slots;
    /* Busy-region's requests differ only in size. */
    bench_request request = load->requests[0];
    for (const step *at = steps; at < steps + BATCH; at++) {
        request.size = at->size;
        stw_atomic_u64 *slot = &slots[at->victim];
        switch (load->pattern) {
        case FREE_OWN:
            bench_release(&rig, stw_load(slot));
            stw_store(slot, bench_allocate(&rig, &request));
            break;
        case FREE_ANYONES:
            bench_release(&rig, stw_exchange(slot, bench_allocate(&rig, &request)));
            break;
        case FREE_AT_ONCE: bench_release(&rig, bench_allocate(&rig, &request)); break;
        }
    }
}

static void work(void *argument)
{
    worker *self = argument;
    workload *load = self->load;
    for (uint32_t slot = self->first_slot; slot < self->first_slot + self->slot_count; slot++)
        stw_store(&load->slots[slot], bench_allocate(&load->rig, &load->requests[slot]));
    stw_fetch_sub(&load->threads_filling, 1);
    while (stw_load(&load->threads_filling))
        stw_sleep_ns(STW_NS_PER_MS);
    for (uint64_t pairs = 0; !stw_load(&load->stopping); pairs += BATCH) {
        run_batch(load, &self->steps[pairs % STEPS]);
        stw_store(&self->pairs, pairs + BATCH);
    }
}

static void draw_steps(worker *self, uint64_t seed)
{
    const workload *load = self->load;
    self->steps = bench_calloc(STEPS, sizeof *self->steps);
    for (step *at = self->steps; at < self->steps + STEPS; at++) {
        at->size = (uint32_t)load->requests[bench_random_below(&seed, BENCH_LIVE)].size;
        at->victim = load->pattern == FREE_ANYONES
                         ? bench_random_below(&seed, BENCH_LIVE)
                         : self->first_slot + bench_random_below(&seed, self->slot_count);
    }
}

static uint64_t count_pairs(worker *workers, uint32_t threads)
{
    uint64_t pairs = 0;
    for (uint32_t at = 0; at < threads; at++)
        pairs += stw_load(&workers[at].pairs);
    return pairs;
}

static double sample_ns_per_pair(worker *workers, uint32_t threads)
{
    do
        stw_sleep_ns(SAMPLE_MS * STW_NS_PER_MS / 2);
    while (count_pairs(workers, threads) < (uint64_t)WARM_UP_TURNOVERS * BENCH_LIVE);
    double samples[SAMPLES];
    for (size_t at = 0; at < SAMPLES; at++) {
        const uint64_t start = stw_now_ns();
        const uint64_t before = count_pairs(workers, threads);
        stw_sleep_ns(SAMPLE_MS * STW_NS_PER_MS);
        const uint64_t pairs = count_pairs(workers, threads) - before;
        samples[at] = (double)(stw_now_ns() - start) / (double)pairs;
    }
    return bench_median(samples, SAMPLES);
}

static outcome measure(const bench_allocator *calls, const bench_request *requests, pattern how,
                       uint32_t threads)
{
    workload load = {bench_rig_open(calls, &bench_host),           how,     requests,
                     bench_calloc(BENCH_LIVE, sizeof *load.slots), threads, 0};
    worker *workers = bench_calloc(threads, sizeof *workers);
    for (uint32_t at = 0; at < threads; at++) {
        workers[at].load = &load;
        workers[at].slot_count = BENCH_LIVE / threads;
        workers[at].first_slot = at * workers[at].slot_count;
        draw_steps(&workers[at], at + 1);
    }
    for (uint32_t at = 0; at < threads; at++)
        if (!stw_thread_start(&workers[at].thread, work, &workers[at]))
            bench_fail("a thread could not be started");
    const double ns_per_pair = sample_ns_per_pair(workers, threads);
    stw_store(&load.stopping, 1);
    for (uint32_t at = 0; at < threads; at++) {
        stw_thread_join(&workers[at].thread);
        free(workers[at].steps);
    }

    const uint64_t held = stow_sim_get_books(load.rig.sim).total.held;
    uint64_t live = 0;
    for (uint32_t slot = 0; slot < BENCH_LIVE; slot++) {
        live += calls->size_of(load.rig.allocator, stw_load(&load.slots[slot]));
        bench_release(&load.rig, stw_load(&load.slots[slot]));
    }
    bench_rig_close(&load.rig);
    free(load.slots);
    free(workers);
    return (outcome){ns_per_pair, (double)held / (double)live};
}

double bench_ns_per_pair(const bench_allocator *calls, const bench_request *requests,
                         uint32_t threads)
{
    return measure(calls, requests, FREE_OWN, threads).ns_per_pair;
}

static void run_table(const char *title, const bench_request *requests, pattern how,
                      outcome table[ROWS][BENCH_ALLOCATORS])
{
    printf("\n%s\n%7s", title, "threads");
    for (size_t who = 0; who < BENCH_ALLOCATORS; who++)
        printf(" %17s", bench_allocators[who]->name);
    printf(" %9s %9s\n", "x VMA", "x 16 MiB");
    for (size_t row = 0; row < ROWS; row++) {
        outcome *cells = table[row];
        printf("%7u", thread_counts[row]);
        for (size_t who = 0; who < BENCH_ALLOCATORS; who++) {
            cells[who] = measure(bench_allocators[who], requests, how, thread_counts[row]);
            printf(" %10.1f (%.2f)", cells[who].ns_per_pair, cells[who].held_over_live);
        }
        printf(" %9.1f %9.1f\n", cells[BENCH_VMA].ns_per_pair / cells[BENCH_STOWAGE].ns_per_pair,
               cells[BENCH_VMA_16_MIB].ns_per_pair / cells[BENCH_STOWAGE].ns_per_pair);
        fflush(stdout);
    }
}

static void judge(const outcome *one_thread, const outcome *sixteen, const outcome *two_crossing)
{
    const double alone = one_thread[BENCH_VMA].ns_per_pair / one_thread[BENCH_STOWAGE].ns_per_pair;
    const double crowded = sixteen[BENCH_VMA].ns_per_pair / sixteen[BENCH_STOWAGE].ns_per_pair;
    const double scaling =
        one_thread[BENCH_STOWAGE].ns_per_pair / sixteen[BENCH_STOWAGE].ns_per_pair;
    puts("\nTargets are for the first table, but for the last; those for 16 threads assume 16 "
         "cores.");
    bench_target(alone >= 10, "1 thread: %.1f x VMA, at least 10", alone);
    bench_target(crowded >= 100, "16 threads: %.1f x VMA, at least 100", crowded);
    bench_target(scaling >= 4, "16 threads: %.1f x our single thread, at least 4", scaling);
    const double held = sixteen[BENCH_STOWAGE].held_over_live;
    bench_target(held <= 1.3, "16 threads: %.2f x live held, at most 1.3", held);
    const double crossing =
        two_crossing[BENCH_VMA].ns_per_pair / two_crossing[BENCH_STOWAGE].ns_per_pair;
    bench_target(crossing >= 12, "2 threads that free any thread's: %.1f x VMA, at least 12",
                 crossing);
}

void bench_speed(const bench_input *input)
{
    printf(
        "Nanoseconds of wall time per pair over all threads, the median of %d samples of %d ms,\n"
        "and (held / live) at the end. %u allocations with busy-region's sizes stay live.\n",
        SAMPLES, SAMPLE_MS, BENCH_LIVE);
    bench_request *requests = bench_busy_region(input);
    outcome own[ROWS][BENCH_ALLOCATORS];
    outcome anyones[ROWS][BENCH_ALLOCATORS];
    outcome at_once[ROWS][BENCH_ALLOCATORS];
    run_table("Each step frees a random one of the thread's own, and allocates another", requests,
              FREE_OWN, own);
    run_table("Each step allocates one, and frees a random one of any thread's", requests,
              FREE_ANYONES, anyones);
    run_table("Each step allocates one, and frees it at once", requests, FREE_AT_ONCE, at_once);
    judge(own[0], own[ROWS - 1], anyones[1]);
    free(requests);
}
