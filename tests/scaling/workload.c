/* The workloads of scripts/scaling, which counts the instructions in the library's calls between
 * begin_counting and end_counting. Prints the operations counted and the peak of host memory.
 *
 * The count covers allocating, freeing, the frame's tick and moves, but not the simulated device.
 * - busy-region is that trace, or copies of it interleaved within the same frames.
 * - Steady draws its sizes from that trace and replaces allocations at random. It counts 2,000
 *   frames, after as many replacements as there are allocations.
 * - Thinned starts with half as many again and frees a third, so that compaction has work.
 * - Spilled fills video memory while frees are pending, and counts allocations that then go to host
 *   memory. Each first tries every way to stay. */
#include "base/array.h"
#include "base/bits.h"
#include "base/compiler.h"
#include "base/hash.h"
#include "support/descs.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <stowage/sim.h>
#include <stowage/stowage.h>
#include <string.h>

enum {
    FRAMES_IN_FLIGHT = 2,
    MOVES_PER_FRAME = 1024,
    /* Of the steady mix. A frame does the same work however much is live. */
    REPLACEMENTS_PER_FRAME = 50,
    COUNTED_FRAMES = 2000,
    SPILLED_SIZE = 64 << 10
};

static const stow_host heap = {0};

typedef struct old_place {
    stow_allocation allocation;
    uint64_t free_at_frame;
} old_place;

typedef struct workload {
    stow_context *context;
    bool movable;
    STW_ARRAY(trace_event) events;
    STW_ARRAY(stow_allocation) slots;
    STW_QUEUE(old_place) old_places;
    stow_move moves[MOVES_PER_FRAME];
    uint64_t frame;
    uint64_t operations;
    uint64_t move_count;
    uint64_t host_bytes;
    uint64_t peak_host_bytes;
} workload;

static void need(bool held, const char *what)
{
    if (held)
        return;
    fprintf(stderr, "scaling_workload: %s\n", what);
    exit(1);
}

static void *counting_allocate(void *user, size_t size, size_t alignment)
{
    workload *work = user;
    work->host_bytes += size;
    work->peak_host_bytes = stw_max(work->peak_host_bytes, work->host_bytes);
    return stw_alloc_aligned(&heap, size, alignment);
}

static void counting_release(void *user, void *memory, size_t size)
{
    ((workload *)user)->host_bytes -= size;
    stw_release(&heap, memory, size);
}

static void begin_counting(workload *work)
{
    work->operations = work->move_count = 0;
}

static void end_counting(workload *work)
{
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", work->operations, work->move_count,
           work->peak_host_bytes);
}

/* Callgrind has to see the call, so it must not be inlined. */
static void announce(void (*volatile landmark)(workload *), workload *work)
{
    landmark(work);
}

static void allocate(workload *work, size_t slot, const trace_event *event)
{
    while (work->slots.count <= slot)
        need(stw_array_push(&heap, &work->slots, (stow_allocation){0}), "out of host memory");
    const VkMemoryRequirements needs = {event->size, event->alignment, UINT32_MAX};
    const stow_allocation_desc desc = {.domain = event->domain,
                                       .tiling = event->tiling,
                                       .flags = work->movable ? STOW_ALLOCATION_MOVABLE : 0};
    stow_allocation_info info;
    need(stow_allocate(work->context, &needs, &desc, &info) == STOW_OK, "an allocation failed");
    work->slots.items[slot] = info.allocation;
    work->operations++;
}

static void release(workload *work, size_t slot)
{
    need(slot < work->slots.count && stow_free(work->context, work->slots.items[slot]) == STOW_OK,
         "a free failed");
    work->operations++;
}

/* Moves are not operations: their cost falls on those that the program asked for. */
static void end_frame(workload *work)
{
    work->frame++;
    const old_place *oldest;
    while ((oldest = stw_queue_front(&work->old_places)) && oldest->free_at_frame <= work->frame) {
        need(stow_free(work->context, oldest->allocation) == STOW_OK, "a free failed");
        stw_queue_pop(&work->old_places);
    }
    stow_memory_tick(work->context);
    uint32_t count;
    stow_plan_moves(work->context, NULL, work->moves, MOVES_PER_FRAME, &count);
    for (const stow_move *move = work->moves; move < work->moves + count; move++) {
        const old_place left = {move->destination.allocation, work->frame + FRAMES_IN_FLIGHT};
        need(stw_array_push(&heap, &work->old_places, left), "out of host memory");
        need(stow_move_commit(work->context, move) == STOW_OK, "a move failed");
    }
    work->move_count += count;
}

static void run_copies(workload *work, size_t copies)
{
    announce(begin_counting, work);
    for (size_t at = 0; at < work->events.count; at++) {
        const trace_event *event = &work->events.items[at];
        for (size_t copy = 0; copy < copies; copy++) {
            if (event->type == TRACE_ALLOC)
                allocate(work, event->slot * copies + copy, event);
            else if (event->type == TRACE_FREE)
                release(work, event->slot * copies + copy);
        }
        if (event->type == TRACE_FRAME)
            end_frame(work);
    }
    announce(end_counting, work);
}

static size_t random_below(uint64_t *seed, size_t bound)
{
    *seed = stw_hash(seed, sizeof *seed);
    return (size_t)(*seed % bound);
}

static const trace_event *random_request(const workload *work, uint64_t *seed)
{
    for (;;) {
        const trace_event *event = &work->events.items[random_below(seed, work->events.count)];
        if (event->type == TRACE_ALLOC)
            return event;
    }
}

static void replace_at_random(workload *work, size_t frames, uint64_t *seed)
{
    for (size_t frame = 0; frame < frames; frame++) {
        for (size_t step = 0; step < REPLACEMENTS_PER_FRAME; step++) {
            const size_t slot = random_below(seed, work->slots.count);
            release(work, slot);
            allocate(work, slot, random_request(work, seed));
        }
        end_frame(work);
    }
}

static void run_steady(workload *work, size_t live)
{
    uint64_t seed = 1;
    for (size_t slot = 0; slot < live; slot++)
        allocate(work, slot, random_request(work, &seed));
    /* A heap that has only been filled has no holes. */
    replace_at_random(work, live / REPLACEMENTS_PER_FRAME, &seed);
    announce(begin_counting, work);
    replace_at_random(work, COUNTED_FRAMES, &seed);
    announce(end_counting, work);
}

/* A third is freed at random, so that compaction has work in proportion to what stays. */
static void run_thinned(workload *work, size_t live)
{
    uint64_t seed = 1;
    for (size_t slot = 0; slot < live + live / 2; slot++)
        allocate(work, slot, random_request(work, &seed));
    while (work->slots.count > live) {
        const size_t slot = random_below(&seed, work->slots.count);
        release(work, slot);
        work->slots.items[slot] = work->slots.items[--work->slots.count];
    }
    announce(begin_counting, work);
    replace_at_random(work, live / REPLACEMENTS_PER_FRAME, &seed);
    announce(end_counting, work);
}

static stow_allocation_info allocate_size(workload *work, VkDeviceSize size)
{
    allocate(work, work->slots.count,
             &(trace_event){.size = size, .alignment = 256, .domain = STOW_DOMAIN_TEXTURE});
    stow_allocation_info info;
    stow_allocation_get_info(work->context, work->slots.items[work->slots.count - 1], &info);
    return info;
}

/* Each request that the budget turns away asks how much the pending frees come to. */
static void run_spilled(workload *work, size_t pending)
{
    stow_frame frame;
    need(stow_frame_begin(work->context, &frame) == STOW_OK, "cannot begin a frame");
    for (size_t at = 0; at < pending; at++)
        need(stow_defer_free(work->context, allocate_size(work, 256).allocation) == STOW_OK,
             "a deferral failed");
    for (VkDeviceSize size = STOW_GIB(1); size >= SPILLED_SIZE; size /= 2)
        while (allocate_size(work, size).memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) {
        }
    announce(begin_counting, work);
    for (size_t at = 0; at < pending; at++)
        allocate_size(work, SPILLED_SIZE);
    announce(end_counting, work);
}

static void read_events(workload *work, const char *path)
{
    FILE *file = fopen(path, "rb");
    need(file != NULL, "cannot open the trace");
    trace_reader *reader = trace_reader_create(file);
    need(reader != NULL, "out of host memory");
    trace_event event;
    bool allocates = false;
    do {
        need(trace_read(reader, &event) == STOW_OK, trace_error(reader));
        need(stw_array_push(&heap, &work->events, event), "out of host memory");
        allocates |= event.type == TRACE_ALLOC;
    } while (event.type != TRACE_END);
    need(allocates, "the trace allocates nothing");
    trace_reader_destroy(reader);
    fclose(file);
}

static stow_sim *open_roomy_device(workload *work)
{
    stow_sim_profile profile;
    stow_sim_profile_builtin("discrete", &profile);
    profile.memory.memoryHeaps[0].size = STOW_GIB(1024);
    stow_sim *sim;
    need(stow_sim_create(&(stow_sim_desc){.profile = &profile, .skip_contents = true}, &sim) ==
             STOW_OK,
         "cannot create the device");
    const stow_desc desc =
        desc_for_sim(sim, (stow_host){counting_allocate, counting_release, NULL, work});
    need(stow_create(&desc, &work->context) == STOW_OK, "cannot create the context");
    return sim;
}

int main(int count, char **arguments)
{
    static workload work;
    const size_t scale = count == 5 ? strtoul(arguments[4], NULL, 10) : 0;
    need(scale != 0,
         "usage: scaling_workload TRACE copies|steady|thinned|spilled plain|movable SCALE");
    work.movable = strcmp(arguments[3], "movable") == 0;
    read_events(&work, arguments[1]);
    stow_sim *sim = open_roomy_device(&work);
    if (strcmp(arguments[2], "copies") == 0)
        run_copies(&work, scale);
    else if (strcmp(arguments[2], "thinned") == 0)
        run_thinned(&work, scale);
    else if (strcmp(arguments[2], "spilled") == 0)
        run_spilled(&work, scale);
    else
        run_steady(&work, scale);
    need(!stow_sim_get_violations(sim, STOW_SIM_RULE_ANY), "a rule of Vulkan was broken");
    stow_destroy(work.context);
    stow_sim_destroy(sim);
    return 0;
}
