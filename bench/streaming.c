/* Memory held in every frame of a world that never stops streaming, with compaction. */
#include "script.h"

#include "base/bits.h"

#include <stdlib.h>
#include <stowage/moves.h>
#include <string.h>

enum {
    FRAMES = 6000,
    /* From one high tide to the next. */
    TIDE_FRAMES = 1500,
    SEEDS = 3,
    FRAMES_IN_FLIGHT = 2,
    MOVES_PER_FRAME = 1024,
    MOVE_BYTES_PER_FRAME = 16 << 20,
    /* Square textures with sides of 256 to 4096. */
    SIDES = 5,
    SMALLEST_SIDE = 256,
    MOST_TEXTURES = 1 << 16
};

/* In each frame some random textures go, and new ones bring the world to the size that is due. */
typedef struct stream {
    const char *name;
    /* The world's size swings between these. */
    uint64_t low_tide;
    uint64_t high_tide;
    /* Bytes that are replaced in a frame, on top of the tide. */
    uint64_t turnover;
    /* How often each side comes up. */
    uint32_t weights[SIDES];
} stream;

static const stream streams[] = {
    {"2 GiB, steady", STOW_GIB(2), STOW_GIB(2), STOW_MIB(8), {25, 25, 25, 18, 7}},
    {"512 MiB, steady", STOW_MIB(512), STOW_MIB(512), STOW_MIB(4), {25, 25, 25, 18, 7}},
    {"1 to 3 GiB", STOW_GIB(1), STOW_GIB(3), STOW_MIB(4), {25, 25, 25, 18, 7}},
    {"1 to 3 GiB, all 4K", STOW_GIB(1), STOW_GIB(3), STOW_MIB(4), {0, 0, 0, 0, 1}},
    {"256 to 768 MiB", STOW_MIB(256), STOW_MIB(768), STOW_MIB(2), {40, 30, 20, 8, 2}},
};

/* A script while it is being written. */
typedef struct world {
    bench_script script;
    uint64_t seed;
    uint64_t live;
    /* The steps that made the live textures, and after them those whose slots are free. */
    bench_step *textures;
    uint32_t count;
} world;

/* With all mips, at half a byte a texel as BC1 or one as BC7. */
static uint64_t random_texture_size(const stream *kind, uint64_t *seed)
{
    uint32_t total = 0;
    for (size_t at = 0; at < SIDES; at++)
        total += kind->weights[at];
    uint64_t side = SMALLEST_SIDE;
    for (uint32_t left = bench_random_below(seed, total), at = 0; left >= kind->weights[at]; at++) {
        left -= kind->weights[at];
        side *= 2;
    }
    return stw_align_up(side * side * 4 / 3 >> bench_random_below(seed, 2), STOW_KIB(4));
}

static void load_texture(world *it, const stream *kind)
{
    if (it->count == MOST_TEXTURES)
        bench_fail("the stream has too many textures");
    bench_step *step = &it->textures[it->count++];
    step->request = (bench_request){random_texture_size(kind, &it->seed), STOW_KIB(4),
                                    STOW_DOMAIN_TEXTURE, STOW_TILING_OPTIMAL};
    it->live += step->request.size;
    bench_script_add(&it->script, *step);
}

static uint64_t drop_texture(world *it)
{
    bench_step *chosen = &it->textures[bench_random_below(&it->seed, it->count)];
    const bench_step dropped = *chosen;
    *chosen = it->textures[--it->count];
    it->textures[it->count] = dropped;
    it->live -= dropped.request.size;
    bench_script_add(&it->script, (bench_step){.type = TRACE_FREE, .slot = dropped.slot});
    return dropped.request.size;
}

static uint64_t size_due(const stream *kind, uint32_t frame)
{
    const uint32_t half = TIDE_FRAMES / 2;
    const uint32_t phase = frame % TIDE_FRAMES;
    const uint64_t ebb = stw_min(phase, TIDE_FRAMES - phase);
    return kind->high_tide - (kind->high_tide - kind->low_tide) * ebb / half;
}

static bench_script script_of_stream(const stream *kind, uint64_t seed)
{
    world it = {.seed = seed, .textures = bench_calloc(MOST_TEXTURES, sizeof *it.textures)};
    for (uint32_t slot = 0; slot < MOST_TEXTURES; slot++)
        it.textures[slot] = (bench_step){.type = TRACE_ALLOC, .slot = slot};
    uint64_t dropped = 0;
    uint64_t to_drop = 0;
    for (uint32_t frame = 0; frame < FRAMES; frame++) {
        while (dropped < to_drop && it.count)
            dropped += drop_texture(&it);
        while (it.live < size_due(kind, frame))
            load_texture(&it, kind);
        bench_script_add(&it.script, (bench_step){.type = TRACE_FRAME});
        to_drop += kind->turnover + stw_excess(size_due(kind, frame), size_due(kind, frame + 1));
    }
    free(it.textures);
    return it.script;
}

/* Sums over the runs of one allocator. */
typedef struct outcome {
    /* Held over live, for each frame. */
    STW_ARRAY(double) ratios;
    uint64_t tight_frames;
    uint64_t moved;
    uint64_t driver_calls;
} outcome;

/* The moves of one frame, whose old places are freed when the frame is over. */
typedef struct frame_moves {
    stow_move moves[MOVES_PER_FRAME];
    uint32_t count;
} frame_moves;

static void free_old_places(stow_context *context, frame_moves *frame)
{
    while (frame->count)
        stow_free(context, frame->moves[--frame->count].destination.allocation);
}

static uint64_t compact_ours(stow_context *context, frame_moves *frame)
{
    uint64_t moved = 0;
    free_old_places(context, frame);
    stow_plan_moves(context, NULL, frame->moves, MOVES_PER_FRAME, &frame->count);
    for (uint32_t at = 0; at < frame->count; at++) {
        stow_move_commit(context, &frame->moves[at]);
        moved += frame->moves[at].source.size;
    }
    return moved;
}

static uint64_t allocate_movable(const bench_rig *rig, const bench_request *request)
{
    if (rig->calls != &bench_stowage)
        return bench_allocate(rig, request);
    const VkMemoryRequirements needs = {request->size, request->alignment, BENCH_ALL_TYPES};
    const stow_allocation_desc desc = {request->domain, request->tiling,
                                       .flags = STOW_ALLOCATION_MOVABLE};
    stow_allocation_info info;
    if (stow_allocate(rig->allocator, &needs, &desc, &info) != STOW_OK)
        bench_fail("Stowage refused an allocation");
    return info.allocation.id;
}

static void note_frame(outcome *result, uint64_t held, uint64_t live)
{
    result->tight_frames += held <= live + live / 100 * 15 + STOW_MIB(16);
    if (!stw_array_push(&bench_host, &result->ratios, (double)held / (double)stw_max(live, 1)))
        bench_fail("out of host memory");
}

static void run(const bench_allocator *calls, bool compacts, const bench_script *script,
                outcome *result)
{
    bench_rig rig = bench_rig_open(calls, &bench_host);
    uint64_t *allocations = bench_calloc(script->slots + 1, sizeof *allocations);
    frame_moves *in_flight = bench_calloc(FRAMES_IN_FLIGHT, sizeof *in_flight);
    uint64_t live = 0;
    for (size_t at = 0; at < script->steps.count; at++) {
        const bench_step *step = &script->steps.items[at];
        if (step->type == TRACE_ALLOC) {
            allocations[step->slot] = allocate_movable(&rig, &step->request);
            live += calls->size_of(rig.allocator, allocations[step->slot]);
        } else if (step->type == TRACE_FREE) {
            live -= calls->size_of(rig.allocator, allocations[step->slot]);
            bench_release(&rig, allocations[step->slot]);
            allocations[step->slot] = 0;
        } else {
            calls->end_frame(rig.allocator);
            if (calls == &bench_stowage)
                result->moved += compact_ours(rig.allocator,
                                              &in_flight[result->ratios.count % FRAMES_IN_FLIGHT]);
            else if (compacts)
                result->moved += calls->defragment(rig.allocator, MOVE_BYTES_PER_FRAME);
            note_frame(result, stow_sim_get_books(rig.sim).total.held, live);
        }
    }
    for (size_t at = 0; at < FRAMES_IN_FLIGHT; at++)
        free_old_places(rig.allocator, &in_flight[at]);
    for (size_t slot = 0; slot < script->slots; slot++)
        bench_release(&rig, allocations[slot]);
    free(in_flight);
    free(allocations);
    const stow_sim_books books = bench_rig_close(&rig);
    result->driver_calls += books.allocate_calls + books.free_calls;
}

static const struct {
    const char *name;
    const bench_allocator *calls;
    bool compacts;
} sides[] = {{"Stowage", &bench_stowage, true},
             {"VMA", &bench_vma, false},
             {"VMA, defragmenting", &bench_vma, true}};

/* Prints a row for each of the first sides, and returns Stowage's tight frames in 100. */
static double compare(const char *name, const bench_script *scripts, size_t count,
                      size_t side_count)
{
    double tight[STW_COUNT_OF(sides)] = {0};
    for (size_t side = 0; side < side_count; side++) {
        outcome result = {0};
        for (size_t at = 0; at < count; at++)
            run(sides[side].calls, sides[side].compacts, &scripts[at], &result);
        const size_t frames = result.ratios.count;
        if (!frames)
            bench_fail("%s has no frames", name);
        const double median = bench_median(result.ratios.items, frames);
        tight[side] = 100 * (double)result.tight_frames / (double)frames;
        printf("%-20s %-20s %7.1f %7.2f %7.2f %7.2f %7.1f\n", side ? "" : name, sides[side].name,
               tight[side], median, result.ratios.items[frames - 1 - frames / 20],
               bench_mib(result.moved) / (double)frames,
               100 * (double)result.driver_calls / (double)frames);
        stw_array_release(&bench_host, &result.ratios);
    }
    return tight[0];
}

void bench_streaming(const bench_input *input)
{
    printf("%d seeds of %d frames each, on a simulated H200. Both sides may move 16 MiB a frame.\n"
           "Stowage's old places stay taken for %d frames, and VMA's are free at once. A frame is\n"
           "tight if at most 1.15 x live + 16 MiB is held.\n\n",
           SEEDS, FRAMES, FRAMES_IN_FLIGHT);
    printf("%-41s %7s %15s %7s %7s\n", "", "tight", "held over live", "MiB", "calls");
    printf("%-41s %7s %7s %7s %7s %7s\n", "", "in 100", "median", "95th", "a frame", "in 100");
    double tight[STW_COUNT_OF(streams)];
    for (size_t kind = 0; kind < STW_COUNT_OF(streams); kind++) {
        bench_script scripts[SEEDS];
        for (size_t at = 0; at < SEEDS; at++)
            scripts[at] = script_of_stream(&streams[kind], at + 1);
        tight[kind] = compare(streams[kind].name, scripts, SEEDS, STW_COUNT_OF(sides));
        for (size_t at = 0; at < SEEDS; at++)
            bench_script_release(&scripts[at]);
    }
    for (size_t at = 0; at < input->traces.count; at++) {
        if (strcmp(input->traces.items[at].name, "busy-region") != 0)
            continue;
        bench_script script = bench_script_of_trace(&input->traces.items[at]);
        /* With 14,000 allocations, a pass of VMA's in every frame would take minutes. */
        compare("busy-region", &script, 1, STW_COUNT_OF(sides) - 1);
        bench_script_release(&script);
    }
    putchar('\n');
    for (size_t kind = 0; kind < STW_COUNT_OF(streams); kind++)
        bench_target(tight[kind] >= 95, "%s: %.1f frames in 100 are tight, at least 95",
                     streams[kind].name, tight[kind]);
}
