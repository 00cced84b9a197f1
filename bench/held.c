/* Peak held over peak live, and calls to the driver, from the simulated device's books. */
#include "script.h"

#include "base/bits.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    MOST_DRIVER_CALLS = 600,
    /* Workloads in each row of the second table. */
    COPIES = 4,
    /* Three times a larger trace might not fit the device. */
    LARGEST_ALTERED_GIB = 16,
    BEST_FIT = BENCH_ALLOCATORS,
    COLUMNS
};

typedef struct alteration {
    const char *name;
    double scales[COPIES];
    double jitters[COPIES];
} alteration;

static const alteration alterations[] = {
    {"scaled", {0.6, 1.3, 1.7, 3}, {0}},
    {"jittered", {1, 1, 1, 1}, {0.1, 0.2, 0.3, 0.3}},
};

static const bench_churn churns[] = {
    {"256 B to 64 KiB", 256, STOW_KIB(64), 20000, 40000, false},
    {"1 to 512 KiB", STOW_KIB(1), STOW_KIB(512), 3000, 30000, false},
    {"1 KiB to 4 MiB", STOW_KIB(1), STOW_MIB(4), 5000, 30000, true},
    {"1 to 32 MiB", STOW_MIB(1), STOW_MIB(32), 400, 2000, false},
};

typedef struct outcome {
    uint64_t peak_live;
    uint64_t peak_held;
    uint64_t driver_calls;
} outcome;

/* Several workloads of one kind. */
typedef struct family {
    double least[COLUMNS];
    double most[COLUMNS];
    uint64_t most_calls;
    uint32_t count;
    uint32_t met;
} family;

static outcome measure(const bench_allocator *calls, const bench_script *script)
{
    bench_rig rig = bench_rig_open(calls, &bench_host);
    uint64_t *allocations = bench_calloc(script->slots + 1, sizeof *allocations);
    bench_script_play(script, &rig, allocations);
    for (size_t slot = 0; slot < script->slots; slot++)
        bench_release(&rig, allocations[slot]);
    free(allocations);
    const stow_sim_books books = bench_rig_close(&rig);
    return (outcome){bench_script_peak_live(script), books.total.peak_held,
                     books.allocate_calls + books.free_calls};
}

static void measure_all(const bench_script *script, outcome row[COLUMNS])
{
    for (size_t who = 0; who < BENCH_ALLOCATORS; who++)
        row[who] = measure(bench_allocators[who], script);
    row[BEST_FIT] = (outcome){row[BENCH_STOWAGE].peak_live, bench_script_best_fit(script), 0};
}

static double ratio_of(const outcome *result)
{
    return (double)result->peak_held / (double)stw_max(result->peak_live, 1);
}

typedef struct bound {
    double factor;
    double more_mib;
} bound;

static bound bound_for(const outcome *result)
{
    if (result->peak_live > STOW_GIB(1))
        return (bound){1.04, 0};
    return (bound){1.08, result->peak_live > STOW_MIB(100) ? 8 : 3};
}

static double bound_in_mib(const outcome *result)
{
    return bound_for(result).factor * bench_mib(result->peak_live) + bound_for(result).more_mib;
}

static bool holds_little(const outcome *result)
{
    return bench_mib(result->peak_held) <= bound_in_mib(result);
}

static void judge(const char *trace, const outcome *ours)
{
    bench_target(holds_little(ours), "%s: %.1f MiB held, at most %.1f (%.2f x live + %.0f MiB)",
                 trace, bench_mib(ours->peak_held), bound_in_mib(ours), bound_for(ours).factor,
                 bound_for(ours).more_mib);
    bench_target(ours->driver_calls <= MOST_DRIVER_CALLS,
                 "%s: %" PRIu64 " driver calls, at most %d", trace, ours->driver_calls,
                 MOST_DRIVER_CALLS);
}

void bench_judge_held(const bench_allocator *calls, const bench_trace *trace)
{
    bench_script script = bench_script_of_trace(trace);
    const outcome ours = measure(calls, &script);
    bench_script_release(&script);
    judge(trace->name, &ours);
}

static void print_columns(void)
{
    for (size_t who = 0; who < COLUMNS; who++)
        printf(" %14s", who == BEST_FIT ? "best fit" : bench_allocators[who]->name);
}

static outcome report_trace(const bench_trace *trace)
{
    bench_script script = bench_script_of_trace(trace);
    outcome row[COLUMNS];
    measure_all(&script, row);
    bench_script_release(&script);
    printf("%-20s %8.1f MiB", trace->name, bench_mib(row[BENCH_STOWAGE].peak_live));
    for (size_t who = 0; who < BENCH_ALLOCATORS; who++)
        printf(" %7.3f (%4" PRIu64 ")", ratio_of(&row[who]), row[who].driver_calls);
    printf(" %14.3f\n", ratio_of(&row[BEST_FIT]));
    return row[BENCH_STOWAGE];
}

/* Releases the script. */
static void add_to_family(family *kind, bench_script script)
{
    outcome row[COLUMNS];
    measure_all(&script, row);
    bench_script_release(&script);
    for (size_t who = 0; who < COLUMNS; who++) {
        kind->least[who] = fmin(kind->count ? kind->least[who] : INFINITY, ratio_of(&row[who]));
        kind->most[who] = fmax(kind->most[who], ratio_of(&row[who]));
    }
    const outcome *ours = &row[BENCH_STOWAGE];
    kind->most_calls = stw_max(kind->most_calls, ours->driver_calls);
    kind->met += holds_little(ours) && ours->driver_calls <= MOST_DRIVER_CALLS;
    kind->count++;
}

static void report_family(const char *name, const char *variety, const family *kind, family *total)
{
    char title[256];
    snprintf(title, sizeof title, "%s, %s", name, variety);
    printf("%-33s", title);
    for (size_t who = 0; who < COLUMNS; who++)
        printf(" %8.3f-%.3f", kind->least[who], kind->most[who]);
    printf(" %6" PRIu64 " %2u of %u\n", kind->most_calls, kind->met, kind->count);
    fflush(stdout);
    total->met += kind->met;
    total->count += kind->count;
}

static void report_altered(const bench_trace *trace, family *total)
{
    bench_script script = bench_script_of_trace(trace);
    for (size_t at = 0; at < STW_COUNT_OF(alterations); at++) {
        const alteration *how = &alterations[at];
        family kind = {0};
        for (uint32_t copy = 0; copy < COPIES; copy++)
            add_to_family(
                &kind, bench_script_altered(&script, how->scales[copy], how->jitters[copy], copy));
        report_family(trace->name, how->name, &kind, total);
    }
    bench_script_release(&script);
}

static void report_churn(const bench_churn *churn, family *total)
{
    family kind = {0};
    for (uint32_t seed = 0; seed < COPIES; seed++)
        add_to_family(&kind, bench_script_of_churn(churn, seed));
    report_family("churn", churn->name, &kind, total);
}

void bench_held(const bench_input *input)
{
    puts("Peak held / peak live (driver calls) on a simulated NVIDIA H200, with nothing moved.\n"
         "\"best fit\" is exact best fit in one unbounded region, which never shrinks.\n");
    printf("%-20s %12s", "", "peak live");
    print_columns();
    putchar('\n');
    outcome *ours = bench_calloc(input->traces.count, sizeof *ours);
    for (size_t at = 0; at < input->traces.count; at++)
        ours[at] = report_trace(&input->traces.items[at]);

    printf("\nThe range over %d seeded workloads of each kind, Stowage's most calls, and how many\n"
           "meet both targets. Sizes are scaled by 0.6 to 3, or each changed by up to 10 to 30%%.\n"
           "Churn replaces allocations at random.\n\n%-33s",
           COPIES, "");
    print_columns();
    printf(" %6s %7s\n", "calls", "met");
    family altered = {0};
    family churned = {0};
    for (size_t at = 0; at < input->traces.count; at++)
        if (ours[at].peak_live <= STOW_GIB(LARGEST_ALTERED_GIB))
            report_altered(&input->traces.items[at], &altered);
    for (size_t at = 0; at < STW_COUNT_OF(churns); at++)
        report_churn(&churns[at], &churned);

    putchar('\n');
    for (size_t at = 0; at < input->traces.count; at++)
        judge(input->traces.items[at].name, &ours[at]);
    bench_target(altered.met == altered.count, "altered copies: %u of %u meet both targets",
                 altered.met, altered.count);
    bench_target(churned.met == churned.count, "random churn: %u of %u meet both targets",
                 churned.met, churned.count);
    free(ours);
}
