/* What the benchmark's sections share. Whatever cannot go on ends the program with a message. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "allocator.h"
#include "base/array.h"
#include "trace/trace.h"

#include <stowage/range.h>
#include <stowage/sim.h>

enum {
    BENCH_STOWAGE,
    BENCH_VMA,
    BENCH_VMA_16_MIB,
    BENCH_ALLOCATORS
};
extern const bench_allocator *const bench_allocators[BENCH_ALLOCATORS];

/* Textures in busy-region's world, and live allocations in the sections that follow it. */
#define BENCH_LIVE 14000U

typedef struct bench_trace {
    /* The file's name without its extension. */
    char *name;
    char *path;
} bench_trace;

typedef STW_ARRAY(bench_trace) bench_files;

typedef struct bench_input {
    bench_files traces;
    /* Sizes with lifetimes, in .csv files. */
    bench_files lifetimes;
    /* How this program was invoked. */
    char *program;
} bench_input;

/* The sections; main.c lists them. */
void bench_held(const bench_input *input);
void bench_repeats(const bench_input *input);
void bench_overdraft(const bench_input *input);
void bench_speed(const bench_input *input);
void bench_textures(const bench_input *input);
void bench_uploads(const bench_input *input);
void bench_small_transfers(const bench_input *input);
void bench_slices(const bench_input *input);
void bench_slice_churn(const bench_input *input);
void bench_geometry(const bench_input *input);
void bench_lookups(const bench_input *input);
void bench_each_call(const bench_input *input);
void bench_stalls(const bench_input *input);
void bench_texture_files(const bench_input *input);
void bench_push(const bench_input *input);
void bench_unload(const bench_input *input);
void bench_addresses(const bench_input *input);
void bench_rays(const bench_input *input);
void bench_streaming(const bench_input *input);
void bench_groups(const bench_input *input);
void bench_drop_in(const bench_input *input);
void bench_packing(const bench_input *input);
void bench_transients(const bench_input *input);

/* For `drop-in`: the targets of `held`, and a cell of the first table of `speed`. */
void bench_judge_held(const bench_allocator *calls, const bench_trace *trace);
double bench_ns_per_pair(const bench_allocator *calls, const bench_request *requests,
                         uint32_t threads);
void bench_host_memory(const bench_input *input);
void bench_pipelines(const bench_input *input);

/* The pipelines section starts this program again with this argument. */
#define BENCH_PIPELINES_CHILD "--pipelines-child"
void bench_pipelines_child(void);

/* The files in data/, as text. */
extern const char bench_h200_profile[];
extern const char bench_h200_images[];

/* The C heap, with errors printed. */
extern const stow_host bench_host;

STW_PRINTF(1, 2) _Noreturn void bench_fail(const char *format, ...);
/* Zeroed; release it with free. */
void *bench_calloc(size_t count, size_t size);

/* Prints a target and whether it was met, and counts it for the last line. */
STW_PRINTF(2, 3) void bench_target(bool met, const char *format, ...);
void bench_print_tally(void);

/* `*state` is any seed, and advances. */
uint32_t bench_random_below(uint64_t *state, size_t bound);
/* Sorts the values. */
double bench_median(double *values, size_t count);
double bench_mib(uint64_t bytes);
/* `start` is from stw_now_ns. */
double bench_ms_since(uint64_t start);
/* Bytes in which no stretch repeats; release them with free. */
char *bench_noise(size_t size);

/* Runs `work` on so many threads at once, the calling one among them, and waits for them all.
 * Returns the time at which they began, which leaves out their creation. */
uint64_t bench_in_parallel(uint32_t threads, void (*work)(void *user, uint32_t thread), void *user);

/* Calls `visit` with each event of a trace. */
void bench_read_trace(const bench_trace *trace, void (*visit)(void *user, const trace_event *event),
                      void *user);
typedef STW_ARRAY(stow_pack_item) bench_lifetimes;
/* Reads a .csv file of id,lower,upper,size. */
bench_lifetimes bench_read_lifetimes(const char *path);
/* The first BENCH_LIVE allocations of busy-region.trace; release them with free. */
bench_request *bench_busy_region(const bench_input *input);

/* An allocator on a simulated H200, whose driver costs next to nothing. */
typedef struct bench_rig {
    stow_sim *sim;
    const bench_allocator *calls;
    void *allocator;
} bench_rig;

bench_rig bench_rig_open(const bench_allocator *calls, const stow_host *host);
/* The final books. Fails on any violation of Vulkan's rules. */
stow_sim_books bench_rig_close(bench_rig *rig);

static inline uint64_t bench_allocate(const bench_rig *rig, const bench_request *request)
{
    const uint64_t allocation = rig->calls->allocate(rig->allocator, request);
    if (STW_UNLIKELY(!allocation))
        bench_fail("%s refused an allocation", rig->calls->name);
    return allocation;
}

static inline void bench_release(const bench_rig *rig, uint64_t allocation)
{
    rig->calls->release(rig->allocator, allocation);
}

#endif
