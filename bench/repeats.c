/* Workloads that repeat: the driver's allocations once warm, and the peak that is held. */
#include "script.h"

#include "base/bits.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    ALIGNMENT = 256,
    /* The target: at most one driver allocation in this many steps. */
    STEPS_PER_ALLOCATION = 50,
    STAGING_IN_FLIGHT = 3,
    BATCH_SIZE = 250 << 20,
    /* Slots for the smallest pieces that a batch can have. */
    MOST_SLOTS = 1 << 20
};

typedef struct run {
    bench_rig rig;
    uint64_t *slots;
    uint64_t seed;
} run;

typedef struct workload {
    const char *name;
    void (*step)(run *r, const struct workload *load, uint32_t number);
    uint32_t warm_up;
    uint32_t steps;
    /* The sizes to draw from, or else the script of one step. */
    uint64_t smallest;
    uint64_t largest;
    const bench_script *script;
} workload;

typedef struct outcome {
    uint64_t allocations;
    uint64_t peak_held;
} outcome;

static uint64_t allocate_some(run *r, const workload *load, stow_domain domain, uint64_t *size)
{
    *size = load->smallest + bench_random_below(&r->seed, load->largest - load->smallest + 1);
    return bench_allocate(&r->rig, &(bench_request){*size, ALIGNMENT, domain, STOW_TILING_LINEAR});
}

static void staging_frame(run *r, const workload *load, uint32_t number)
{
    uint64_t *slot = &r->slots[number % STAGING_IN_FLIGHT];
    bench_release(&r->rig, *slot);
    *slot = allocate_some(r, load, STOW_DOMAIN_STAGING, &(uint64_t){0});
}

static void batch(run *r, const workload *load, uint32_t number)
{
    (void)number;
    size_t count = 0;
    for (uint64_t total = 0, size; total < BATCH_SIZE; total += size)
        r->slots[count++] = allocate_some(r, load, STOW_DOMAIN_GEOMETRY, &size);
    for (size_t at = 0; at < count; at++) {
        bench_release(&r->rig, r->slots[at]);
        r->slots[at] = 0;
    }
}

static void scripted_step(run *r, const workload *load, uint32_t number)
{
    (void)number;
    bench_script_play(load->script, &r->rig, r->slots);
}

static outcome measure(const bench_allocator *calls, const workload *load, bool frames)
{
    run r = {bench_rig_open(calls, &bench_host), bench_calloc(MOST_SLOTS, sizeof *r.slots), 1};
    uint64_t while_warming = 0;
    for (uint32_t number = 0; number < load->warm_up + load->steps; number++) {
        if (number == load->warm_up)
            while_warming = stow_sim_get_books(r.rig.sim).allocate_calls;
        load->step(&r, load, number);
        if (frames)
            calls->end_frame(r.rig.allocator);
    }
    for (size_t slot = 0; slot < STAGING_IN_FLIGHT; slot++)
        bench_release(&r.rig, r.slots[slot]);
    free(r.slots);
    const stow_sim_books books = bench_rig_close(&r.rig);
    return (outcome){books.allocate_calls - while_warming, books.total.peak_held};
}

static void report(const workload *load)
{
    for (int frames = 1; frames >= 0; frames--) {
        const outcome ours = measure(&bench_stowage, load, frames);
        const outcome vma = measure(&bench_vma, load, frames);
        printf("%s, %s frames; %u steps after %u\n", load->name, frames ? "with" : "without",
               load->steps, load->warm_up);
        const uint32_t allowed = load->steps / STEPS_PER_ALLOCATION;
        bench_target(ours.allocations <= allowed,
                     "%" PRIu64 " driver allocations, at most %u (VMA: %" PRIu64 ")",
                     ours.allocations, allowed, vma.allocations);
        bench_target(ours.peak_held <= vma.peak_held, "%.0f MiB held, at most VMA's %.0f",
                     bench_mib(ours.peak_held), bench_mib(vma.peak_held));
    }
}

void bench_repeats(const bench_input *input)
{
    static const workload generated[] = {
        {"A staging buffer of 1 to 8 MiB a frame", staging_frame, 1000, 2000, STOW_MIB(1),
         STOW_MIB(8), NULL},
        {"Batches of 250 MiB, in pieces of 1 MiB", batch, 10, 100, STOW_MIB(1), STOW_MIB(1), NULL},
        {"Batches of 250 MiB, in pieces of 64 KiB to 4 MiB", batch, 10, 100, STOW_KIB(64),
         STOW_MIB(4), NULL}};
    puts("On a simulated NVIDIA H200. A step of a .csv file makes and frees all of its lifetimes.");
    for (size_t at = 0; at < STW_COUNT_OF(generated); at++)
        report(&generated[at]);
    for (size_t at = 0; at < input->lifetimes.count; at++) {
        bench_script script = bench_script_of_lifetimes(&input->lifetimes.items[at], ALIGNMENT);
        /* Smaller files are puzzles for packing, and fit in a block or two. */
        if (script.slots <= MOST_SLOTS && bench_script_peak_live(&script) >= BATCH_SIZE)
            report(&(workload){input->lifetimes.items[at].name, scripted_step, 10, 50,
                               .script = &script});
        bench_script_release(&script);
    }
}
