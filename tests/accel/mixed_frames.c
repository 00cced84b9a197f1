/* Random frames that create, refit, instance, outgrow and destroy structures before, between and
 * behind flushes. Some frames overlap, and for long stretches all are abandoned. Every submitted
 * trace must see what had been asked for by its flush, and nothing may pile up. ACCEL_SEED in the
 * environment gives the one run to make. */
#include "accel/mixed_frames.h"

#include "accel/scene.h"

#include <stdlib.h>

enum {
    RUNS = 16,
    FRAMES = 240,
    /* Of each STRETCH frames, all from SUBMITTING on are abandoned. */
    STRETCH = 200,
    SUBMITTING = 40,
    BOTTOMS = 6,
    TOPS = 2,
    MOST_INSTANCES = 8,
    MOST_TRACES = 8 * FRAMES,
    MOST_ALLOCATIONS = 100
};

/* The instances behind one handle of a top level. */
typedef struct room {
    const model *instances[MOST_INSTANCES];
    uint32_t count;
} room;

typedef struct recorded_trace {
    const room *room;
    uint64_t seen;
    uint64_t expected;
    bool submitted;
} recorded_trace;

/* An open frame, with the traces that it has yet to submit. */
typedef struct open_frame {
    stow_frame frame;
    VkCommandBuffer commands;
    uint32_t first_trace;
    uint32_t trace_count;
} open_frame;

/* Models and rooms are never reused, since traces may see them after their destruction. */
static struct {
    uint32_t model_count;
    model *bottoms[BOTTOMS];
    room rooms[MOST_TRACES];
    uint32_t room_count;
    stow_accel tops[TOPS];
    room *top_rooms[TOPS];
    recorded_trace traces[MOST_TRACES];
    uint32_t trace_count;
    /* Calls also come between a flush and its submit, as another thread's may. */
    bool works_behind_flushes;
} world;

static bool one_in(uint64_t count)
{
    return !random_below(&seed, count);
}

static room *new_room(void)
{
    assert_true(world.room_count < MOST_TRACES);
    return &world.rooms[world.room_count++];
}

static void note_growth(void *user, const stow_moved *moved)
{
    (void)user;
    for (uint32_t at = 0; at < TOPS; at++)
        if (moved->accel.id == world.tops[at].id)
            world.top_rooms[at] = new_room();
}

static void change_bottom_level(void)
{
    static const VkFlags kinds[BOTTOMS] = {0,
                                           0,
                                           BUILD(PREFER_FAST_BUILD),
                                           BUILD(ALLOW_UPDATE),
                                           BUILD(ALLOW_UPDATE),
                                           BUILD(ALLOW_UPDATE) | BUILD(ALLOW_COMPACTION)};
    const uint64_t at = random_below(&seed, BOTTOMS);
    model *subject = world.bottoms[at];
    if (!subject) {
        assert_true(world.model_count < MOST_MODELS);
        world.bottoms[at] = &models[world.model_count++];
        create_model(world.bottoms[at], (uint32_t)random_size(&seed, 8), kinds[at]);
    } else if (kinds[at] & BUILD(ALLOW_UPDATE) && !one_in(4)) {
        refit_model(subject);
    } else if (one_in(6)) {
        assert_true(stow_accel_get_handle(context, subject->accel, NULL, NULL) >= STOW_OK);
    } else {
        const uint64_t sum = info_of(subject->accel).ready ? subject->sum : 0;
        destroy_model(subject);
        subject->sum = sum;
        world.bottoms[at] = NULL;
    }
}

static void change_top_level(void)
{
    const uint64_t at = random_below(&seed, TOPS);
    if (one_in(5)) {
        assert_ok(stow_accel_destroy(context, world.tops[at]));
        world.tops[at] = (stow_accel){0};
        return;
    }
    if (!world.tops[at].id) {
        const stow_accel_desc desc = {.max_instances = rig.desc.moved ? 1 : MOST_INSTANCES};
        assert_ok(stow_accel_create(context, &desc, &world.tops[at]));
        world.top_rooms[at] = new_room();
    }
    room asked = {.count = (uint32_t)random_below(&seed, MOST_INSTANCES + 1)};
    stow_accel_instance instances[MOST_INSTANCES];
    for (uint32_t index = 0; index < asked.count; index++) {
        const model *shown = world.bottoms[random_below(&seed, BOTTOMS)];
        asked.instances[index] = shown;
        instances[index] =
            (stow_accel_instance){.accel.id = shown ? shown->accel.id : 0, .custom_index = index};
    }
    assert_ok(stow_accel_set_instances(context, world.tops[at], instances, asked.count));
    *world.top_rooms[at] = asked;
}

static void change_some(uint64_t most)
{
    for (uint64_t count = random_below(&seed, most + 1); count; count--) {
        if (one_in(3))
            change_top_level();
        else
            change_bottom_level();
    }
}

static void add_trace(const open_frame *open, stow_accel accel, const room *contents)
{
    VkAccelerationStructureKHR handle;
    assert_ok(stow_accel_get_handle(context, accel, &handle, NULL));
    recorded_trace *added = &world.traces[world.trace_count++];
    added->room = contents;
    stow_sim_cmd_use(open->commands,
                     &(stow_sim_use){.object_type = VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR,
                                     .object = STOW_HANDLE(handle),
                                     .seen = &added->seen});
}

/* Makes some changes, and among them records a trace of most top levels. */
static void record_frame(open_frame *open)
{
    open->commands = queue_record(&graphics);
    if (one_in(32))
        assert_true(stow_compact(context) >= STOW_OK);
    open->first_trace = world.trace_count;
    for (uint32_t at = 0; at < TOPS; at++) {
        change_some(3);
        if (world.tops[at].id && !one_in(4))
            add_trace(open, world.tops[at], world.top_rooms[at]);
    }
    /* As in a top level of the caller's. The first model is never refitted. */
    const model *first = world.bottoms[0];
    if (first && info_of(first->accel).ready && one_in(4)) {
        room *alone = new_room();
        *alone = (room){{first}, 1};
        add_trace(open, first->accel, alone);
    }
    open->trace_count = world.trace_count - open->first_trace;
    change_some(3);
}

static uint64_t sum_in(const room *traced)
{
    uint64_t sum = 0;
    for (uint32_t at = 0; at < traced->count; at++) {
        const model *shown = traced->instances[at];
        if (shown && (!shown->accel.id || info_of(shown->accel).ready))
            sum += (at + 1) * shown->sum;
    }
    return sum;
}

static void work_behind_flush(void)
{
    if (world.works_behind_flushes)
        change_some(3);
    if (one_in(4))
        stow_collect(context);
}

static void submit_frame(const open_frame *open)
{
    const stow_flushed flushed = flush_for_next_submit();
    for (uint32_t at = 0; at < open->trace_count; at++) {
        recorded_trace *sent = &world.traces[open->first_trace + at];
        sent->expected = sum_in(sent->room);
        sent->submitted = true;
    }
    work_behind_flush();
    queue_submit_flushed(&graphics, &flushed, open->commands);
    assert_ok(stow_frame_end(context, open->frame));
    while (stow_sim_get_pending(rig.sim, rig.queue) > IN_FLIGHT)
        advance(&graphics, 1);
}

static void finish_frame(const open_frame *open, bool abandons)
{
    while (one_in(3)) {
        flush_for_next_submit();
        work_behind_flush();
        if (abandons && one_in(2))
            break;
        assert_ok(stow_flush_cancel(context));
        change_some(2);
    }
    if (!abandons) {
        submit_frame(open);
        return;
    }
    assert_ok(stow_frame_abandon(context, open->frame));
    advance(&graphics, 1);
}

static void pass_time_between_frames(void)
{
    change_some(1);
    if (one_in(8))
        stow_collect(context);
    if (!one_in(8))
        return;
    flush_for_next_submit();
    work_behind_flush();
    assert_ok(stow_flush_cancel(context));
    change_some(3);
    if (!rig.desc.queue || !one_in(3))
        return;
    load_until_submitted();
    advance(&graphics, UINT64_MAX);
    stow_collect(context);
}

/* The bits of the run's number choose its kind of program. */
static void open_world(uint64_t run)
{
    const stow_tuning tight = {SMALL_BLOCKS, .accel_batch_size = STOW_KIB(8),
                               .empty_block_frames = 3};
    prepare_sim(SIM(.features = ACCELS, .tuning = run & 1 ? tight : (stow_tuning){0}),
                run & 16 ? BY_COUNTER : BY_SEMAPHORE);
    /* Or a loaded machine would put destructions off. */
    rig.tuning.frame_budget_microseconds = 1000 * 1000;
    if (run & 2)
        rig.desc.queue = VK_NULL_HANDLE;
    if (run & 4)
        rig.desc.moved = note_growth;
    memset(&world, 0, sizeof world);
    world.works_behind_flushes = run & 8;
    start_scene();
    seed = run;
    stow_sim_hold(rig.sim, true);
}

static void close_world(void)
{
    for (uint32_t at = 0; at < TOPS; at++)
        assert_ok(stow_accel_destroy(context, world.tops[at]));
    for (uint32_t at = 0; at < world.model_count; at++)
        destroy_model(&models[at]);
    run_frames(4);
    assert_int_equal(stow_collect_idle(context), 0);
    /* The scene's own top level is left. */
    assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), 1);
    assert_int_equal(activity().accel_batch_bytes, 0);
    close_scene();
}

static void run_mixed_frames(uint64_t run)
{
    uint64_t peak = 0;
    open_world(run);
    for (uint32_t at = 0; at < FRAMES;) {
        open_frame frames[2];
        const uint32_t count = one_in(4) ? 2 : 1;
        for (uint32_t index = 0; index < count; index++) {
            frames[index].frame = begin_frame();
            record_frame(&frames[index]);
        }
        for (uint32_t index = 0; index < count; index++, at++)
            finish_frame(&frames[index], at % STRETCH >= SUBMITTING || one_in(3));
        pass_time_between_frames();
        peak = stw_max(peak, live_allocations());
    }
    assert_in_range(peak, 0, MOST_ALLOCATIONS);
    stow_sim_hold(rig.sim, false);
    for (const recorded_trace *sent = world.traces; sent < world.traces + world.trace_count; sent++)
        if (sent->submitted)
            assert_int_equal(sent->seen, sent->expected);
    close_world();
}

void mixed_frames_trace_what_was_asked_in_bounded_memory(void **state)
{
    (void)state;
    const char *chosen = getenv("ACCEL_SEED");
    if (chosen)
        run_mixed_frames(strtoull(chosen, NULL, 10));
    for (uint64_t run = 1; !chosen && run <= RUNS; run++)
        run_mixed_frames(run);
}
