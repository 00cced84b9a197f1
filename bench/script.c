#include "script.h"

#include "base/bits.h"

#include <math.h>
#include <stdlib.h>

enum {
    RANDOM_STEPS = 1 << 30,
    CHURN_ALIGNMENT = 256,
    ALLOCATIONS_PER_FRAME = 50
};

/* From 0 up to 1. */
static double random_part(uint64_t *seed)
{
    return (double)bench_random_below(seed, RANDOM_STEPS) / RANDOM_STEPS;
}

void bench_script_add(bench_script *script, bench_step step)
{
    if (!stw_array_push(&bench_host, &script->steps, step))
        bench_fail("out of host memory");
    script->slots = (uint32_t)stw_max(script->slots, step.slot + 1);
}

static void add_event(void *script, const trace_event *event)
{
    if (event->type == TRACE_FRAME)
        bench_script_add(script, (bench_step){.type = TRACE_FRAME});
    else if (event->type == TRACE_ALLOC || event->type == TRACE_FREE)
        bench_script_add(
            script, (bench_step){event->type,
                                 event->slot,
                                 {event->size, event->alignment, event->domain, event->tiling}});
}

bench_script bench_script_of_trace(const bench_trace *trace)
{
    bench_script script = {0};
    bench_read_trace(trace, add_event, &script);
    return script;
}

bench_script bench_script_of_churn(const bench_churn *churn, uint64_t seed)
{
    bench_script script = {0};
    const double ratio = (double)churn->largest / (double)churn->smallest;
    for (uint32_t at = 0; at < churn->live + churn->replacements; at++) {
        const uint32_t slot = at < churn->live ? at : bench_random_below(&seed, churn->live);
        if (at >= churn->live)
            bench_script_add(&script, (bench_step){.type = TRACE_FREE, .slot = slot});
        const double size = (double)churn->smallest * pow(ratio, random_part(&seed));
        const bool texture = churn->two_domains && bench_random_below(&seed, 2);
        const bench_request request = {(uint64_t)size, CHURN_ALIGNMENT,
                                       texture ? STOW_DOMAIN_TEXTURE : STOW_DOMAIN_GEOMETRY,
                                       texture ? STOW_TILING_OPTIMAL : STOW_TILING_LINEAR};
        bench_script_add(&script, (bench_step){TRACE_ALLOC, slot, request});
        if (at % ALLOCATIONS_PER_FRAME == 0)
            bench_script_add(&script, (bench_step){.type = TRACE_FRAME});
    }
    return script;
}

static int compare_keys(const void *a, const void *b)
{
    const uint64_t first = *(const uint64_t *)a;
    const uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

bench_script bench_script_of_lifetimes(const bench_trace *file, uint64_t alignment)
{
    /* A key is the time, then a bit that is set for an allocation, then the item. */
    const uint64_t allocates = UINT64_C(1) << 31;
    bench_lifetimes list = bench_read_lifetimes(file->path);
    uint64_t *keys = bench_calloc(2 * list.count + 1, sizeof *keys);
    for (size_t at = 0; at < list.count; at++) {
        keys[2 * at] = (uint64_t)list.items[at].first_use << 32 | allocates | at;
        keys[2 * at + 1] = (list.items[at].last_use + UINT64_C(1)) << 32 | at;
    }
    qsort(keys, 2 * list.count, sizeof *keys, compare_keys);
    bench_script script = {0};
    for (size_t at = 0; at < 2 * list.count; at++) {
        const uint32_t slot = (uint32_t)(keys[at] % allocates);
        const bench_request request = {list.items[slot].size, alignment, STOW_DOMAIN_GEOMETRY,
                                       STOW_TILING_LINEAR};
        bench_script_add(
            &script, (bench_step){keys[at] & allocates ? TRACE_ALLOC : TRACE_FREE, slot, request});
    }
    free(keys);
    stw_array_release(&bench_host, &list);
    return script;
}

bench_script bench_script_altered(const bench_script *script, double scale, double jitter,
                                  uint64_t seed)
{
    bench_script copy = {0};
    for (size_t at = 0; at < script->steps.count; at++) {
        bench_step step = script->steps.items[at];
        const uint64_t size = step.request.size;
        const double factor = scale * (1 + jitter * (2 * random_part(&seed) - 1));
        /* None grows past what every driver allows. */
        step.request.size =
            stw_min(stw_max((uint64_t)((double)size * factor), 1), stw_max(size, STOW_GIB(1)));
        bench_script_add(&copy, step);
    }
    return copy;
}

void bench_script_release(bench_script *script)
{
    stw_array_release(&bench_host, &script->steps);
}

void bench_script_play(const bench_script *script, const bench_rig *rig, uint64_t *allocations)
{
    for (size_t at = 0; at < script->steps.count; at++) {
        const bench_step *step = &script->steps.items[at];
        if (step->type == TRACE_ALLOC) {
            allocations[step->slot] = bench_allocate(rig, &step->request);
        } else if (step->type == TRACE_FREE) {
            bench_release(rig, allocations[step->slot]);
            allocations[step->slot] = 0;
        } else {
            rig->calls->end_frame(rig->allocator);
        }
    }
}

uint64_t bench_script_peak_live(const bench_script *script)
{
    uint64_t *sizes = bench_calloc(script->slots + 1, sizeof *sizes);
    uint64_t live = 0;
    uint64_t peak = 0;
    for (size_t at = 0; at < script->steps.count; at++) {
        const bench_step *step = &script->steps.items[at];
        if (step->type == TRACE_ALLOC) {
            sizes[step->slot] = step->request.size;
            live += sizes[step->slot];
        } else if (step->type == TRACE_FREE) {
            live -= sizes[step->slot];
        }
        peak = stw_max(peak, live);
    }
    free(sizes);
    return peak;
}
