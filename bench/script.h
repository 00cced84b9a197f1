/* Workloads for `held` and `repeats`, kept in memory so that they can be altered and run many
 * times. */
#ifndef BENCH_SCRIPT_H
#define BENCH_SCRIPT_H

#include "bench.h"

typedef struct bench_step {
    /* TRACE_ALLOC, TRACE_FREE or TRACE_FRAME. */
    trace_event_type type;
    uint32_t slot;
    bench_request request;
} bench_step;

typedef struct bench_script {
    STW_ARRAY(bench_step) steps;
    /* Every step's slot is below this. */
    uint32_t slots;
} bench_script;

/* `live` allocations are made, and then a random one is replaced `replacements` times. Each
 * doubling of size between the two limits is equally likely. */
typedef struct bench_churn {
    const char *name;
    uint64_t smallest;
    uint64_t largest;
    uint32_t live;
    uint32_t replacements;
    /* Half are textures, not geometry. */
    bool two_domains;
} bench_churn;

void bench_script_add(bench_script *script, bench_step step);
bench_script bench_script_of_trace(const bench_trace *trace);
bench_script bench_script_of_churn(const bench_churn *churn, uint64_t seed);
/* At one point in time, frees come before allocations. */
bench_script bench_script_of_lifetimes(const bench_trace *file, uint64_t alignment);
/* A copy with every size scaled, and then changed at random by up to the part `jitter`. */
bench_script bench_script_altered(const bench_script *script, double scale, double jitter,
                                  uint64_t seed);
void bench_script_release(bench_script *script);

/* Runs the steps. `allocations` has an item for each slot, which is zero while that is free. */
void bench_script_play(const bench_script *script, const bench_rig *rig, uint64_t *allocations);

uint64_t bench_script_peak_live(const bench_script *script);

/* The highest address that exact best fit reaches in one unbounded region for all domains: what
 * placement costs with no blocks, slabs or caches. It is no lower bound, since an allocator can
 * also give blocks back. */
uint64_t bench_script_best_fit(const bench_script *script);

#endif
