/* Peak held over peak live, and calls to the driver, from the simulated device's books. */
#include "bench.h"

#include "base/bits.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_DRIVER_CALLS = 600
};

typedef struct replay {
    bench_rig rig;
    STW_ARRAY(uint64_t) allocations;
    uint64_t live;
    uint64_t peak_live;
} replay;

typedef struct outcome {
    uint64_t peak_live;
    uint64_t peak_held;
    uint64_t driver_calls;
} outcome;

static void on_event(void *user, const trace_event *event)
{
    replay *run = user;
    if (event->type == TRACE_ALLOC) {
        if (event->slot == run->allocations.count &&
            !stw_array_push(&bench_host, &run->allocations, 0))
            bench_fail("out of host memory");
        const bench_request request = {event->size, event->alignment, event->domain, event->tiling};
        run->allocations.items[event->slot] = bench_allocate(&run->rig, &request);
        run->live += event->size;
        run->peak_live = stw_max(run->peak_live, run->live);
    } else if (event->type == TRACE_FREE) {
        bench_release(&run->rig, run->allocations.items[event->slot]);
        run->allocations.items[event->slot] = 0;
        run->live -= event->size;
    } else if (event->type == TRACE_FRAME) {
        run->rig.calls->end_frame(run->rig.allocator);
    }
}

static outcome measure(const bench_allocator *calls, const bench_trace *trace)
{
    replay run = {.rig = bench_rig_open(calls, &bench_host)};
    bench_read_trace(trace, on_event, &run);
    for (size_t slot = 0; slot < run.allocations.count; slot++)
        bench_release(&run.rig, run.allocations.items[slot]);
    stw_array_release(&bench_host, &run.allocations);
    const stow_sim_books books = bench_rig_close(&run.rig);
    return (outcome){run.peak_live, books.total.peak_held, books.allocate_calls + books.free_calls};
}

static void judge(const char *trace, const outcome *ours)
{
    const bool large = ours->peak_live > STOW_GIB(1);
    const double live = bench_mib(ours->peak_live);
    const double bound = large ? 1.04 * live : 1.08 * live + 8;
    bench_target(bench_mib(ours->peak_held) <= bound, "%s: %.1f MiB held, at most %.1f (%s)", trace,
                 bench_mib(ours->peak_held), bound, large ? "1.04 x live" : "1.08 x live + 8 MiB");
    bench_target(ours->driver_calls <= MOST_DRIVER_CALLS,
                 "%s: %" PRIu64 " driver calls, at most %d", trace, ours->driver_calls,
                 MOST_DRIVER_CALLS);
}

void bench_judge_held(const bench_allocator *calls, const bench_trace *trace)
{
    const outcome ours = measure(calls, trace);
    judge(trace->name, &ours);
}

void bench_held(const bench_input *input)
{
    puts("Peak held / peak live (driver calls) on a simulated NVIDIA H200, with nothing moved.\n");
    printf("%-22s %12s", "", "peak live");
    for (size_t who = 0; who < BENCH_ALLOCATORS; who++)
        printf(" %14s", bench_allocators[who]->name);
    putchar('\n');

    outcome *ours = bench_calloc(input->traces.count, sizeof *ours);
    for (size_t at = 0; at < input->traces.count; at++) {
        const bench_trace *trace = &input->traces.items[at];
        outcome row[BENCH_ALLOCATORS];
        for (size_t who = 0; who < BENCH_ALLOCATORS; who++)
            row[who] = measure(bench_allocators[who], trace);
        ours[at] = row[BENCH_STOWAGE];
        printf("%-22s %8.1f MiB", trace->name, bench_mib(ours[at].peak_live));
        for (size_t who = 0; who < BENCH_ALLOCATORS; who++)
            printf(" %7.3f (%4" PRIu64 ")",
                   (double)row[who].peak_held / (double)stw_max(row[who].peak_live, 1),
                   row[who].driver_calls);
        putchar('\n');
    }
    putchar('\n');
    for (size_t at = 0; at < input->traces.count; at++)
        judge(input->traces.items[at].name, &ours[at]);
    free(ours);
}
