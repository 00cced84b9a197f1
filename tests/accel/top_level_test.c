/* Top levels: they grow, keep what they instance, and follow it through any frames. */
#include "accel/mixed_frames.h"
#include "accel/scene.h"

static uint32_t growths_heard;

static void hear_of_growth(void *user, const stow_moved *moved)
{
    (void)user;
    growths_heard += moved->accel.id == top.id && moved->reason == STOW_MOVE_GROWTH;
}

static void a_top_level_grows_if_the_caller_hears_of_it(void **state)
{
    (void)state;
    enum {
        COUNT = 40
    };
    static uint64_t seen[COUNT][2];
    static uint64_t expected[COUNT][2];
    prepare_sim(SIM(.features = ACCELS), BY_SEMAPHORE);
    rig.desc.moved = hear_of_growth;
    start_scene();
    assert_ok(stow_accel_destroy(context, top));
    assert_ok(stow_accel_create(context, &(stow_accel_desc){.max_instances = 1}, &top));
    stow_sim_hold(rig.sim, true);
    for (uint32_t at = 0; at < COUNT; at++) {
        const stow_frame frame = begin_frame();
        const uint32_t heard = growths_heard;
        show(at);
        /* What was recorded with the old handle sees the old instances. */
        const VkCommandBuffer earlier = record_trace(top, &seen[at][0]);
        create_model(&models[at], 10 + at, 0);
        show(at + 1);
        expected[at][0] = expected_sum(growths_heard > heard ? at : at + 1);
        expected[at][1] = expected_sum(at + 1);
        queue_submit(&graphics, earlier);
        end_lagging_frame(frame, record_trace(top, &seen[at][1]));
    }
    stow_sim_hold(rig.sim, false);
    assert_memory_equal(seen, expected, sizeof seen);
    /* It has doubled from 1 to 64. */
    assert_int_equal(growths_heard, 6);
    trace_frames(8, COUNT);
    assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), COUNT + 1);
    close_scene();
}

static void a_top_level_keeps_what_it_instances(void **state)
{
    (void)state;
    open_scene((stow_tuning){0}, BY_SEMAPHORE);
    create_model(&models[0], 100, 0);
    show(1);
    const model gone = models[0];
    destroy_model(&models[0]);
    assert_refused(stow_accel_get_handle(context, gone.accel, NULL, NULL), STALE_ID, "not live");
    for (int frame = 0; frame < 6; frame++)
        assert_int_equal(trace(begin_frame(), top), gone.sum);
    show(0);
    trace_frames(3, 0);
    assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), 1);
    close_scene();
}

/* A level is unloaded at each step of its structure's way, before the top level hears of that. */
static void a_destroyed_structure_lets_its_pool_be_destroyed(void **state)
{
    (void)state;
    open_scene((stow_tuning){0}, BY_SEMAPHORE);
    for (uint32_t frames = 0; frames < 5; frames++) {
        stow_pool pool;
        assert_ok(
            stow_pool_create(context, &(stow_pool_desc){.domain = STOW_DOMAIN_GEOMETRY}, &pool));
        models[0].triangles = 100;
        const stow_accel_geometry geometry = upload_vertices(&models[0], 0);
        const stow_accel_desc desc = {&geometry, 1, .memory.pool = pool};
        assert_ok(stow_accel_create(context, &desc, &models[0].accel));
        assert_ok(stow_buffer_destroy(context, geometry.vertices.buffer));
        show(1);
        trace_frames(frames, 1);

        const uint64_t sum = models[0].sum;
        destroy_model(&models[0]);
        assert_ok(stow_pool_destroy(context, pool));
        assert_ok(stow_compact(context));
        for (int frame = 0; frame < 4; frame++)
            assert_int_equal(trace(begin_frame(), top), sum);
        show(0);
        trace_frames(3, 0);
        assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), 1);
    }
    assert_int_equal(stw_load(&rig.host.errors), 0);
    close_scene();
}

static void a_structure_that_is_destroyed_while_it_waits_is_never_built(void **state)
{
    (void)state;
    open_scene((stow_tuning){.accel_batch_size = 1}, BY_SEMAPHORE);
    stow_pool pool;
    assert_ok(stow_pool_create(context, &(stow_pool_desc){.domain = STOW_DOMAIN_GEOMETRY}, &pool));
    create_model(&models[0], 100, 0);
    create_model(&models[1], 100, 0);
    models[2].triangles = 100;
    const stow_accel_geometry geometry = upload_vertices(&models[2], 0);
    const stow_accel_desc desc = {&geometry, 1, .memory.pool = pool};
    assert_ok(stow_accel_create(context, &desc, &models[2].accel));
    assert_ok(stow_buffer_destroy(context, geometry.vertices.buffer));
    show(3);
    assert_int_equal(activity().accels_waiting, 2);

    destroy_model(&models[1]);
    destroy_model(&models[2]);
    assert_ok(stow_pool_destroy(context, pool));
    trace_frames(12, 3);
    assert_int_equal(activity().accels_waiting, 0);
    assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), 2);
    assert_int_equal(stw_load(&rig.host.errors), 0);
    close_scene();
}

static void open_scene_without_queue(void)
{
    prepare_sim(SIM(.features = ACCELS), BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    start_scene();
}

static void abandoned_frames_pile_nothing_up(void **state)
{
    (void)state;
    open_scene_without_queue();
    create_model(&models[0], 100, BUILD(ALLOW_UPDATE));
    run_frames(1);
    for (uint32_t at = 0; at < 200; at++) {
        const stow_frame frame = begin_frame();
        assert_ok(refit_model(&models[0]));
        create_model(&models[1], 100, 0);
        destroy_model(&models[1]);
        show(1);
        if (at % 2)
            flush_for_next_submit();
        assert_ok(stow_frame_abandon(context, frame));
        assert_true(live_allocations() < 20);
    }
    const uint64_t builds = CALLS(CmdBuildAccelerationStructuresKHR);
    trace_frames(1, 1);
    assert_int_equal(CALLS(CmdBuildAccelerationStructuresKHR) - builds, 2);
    close_scene();
}

/* As for particles: each frame shows a new structure, and destroys the one before. */
static void abandoned_frames_keep_no_structure_that_only_they_showed(void **state)
{
    (void)state;
    open_scene_without_queue();
    for (uint32_t at = 0; at < 200; at++) {
        const stow_frame frame = begin_frame();
        model earlier = models[0];
        create_model(&models[0], 100, BUILD(PREFER_FAST_BUILD) | at / 100 * BUILD(ALLOW_UPDATE));
        if (at >= 100)
            assert_ok(refit_model(&models[0]));
        if (at % 2)
            destroy_model(&earlier);
        show(1);
        destroy_model(&earlier);
        if (at % 50)
            assert_ok(stow_frame_abandon(context, frame));
        else
            assert_int_equal(trace(frame, top), models[0].sum);
        assert_in_range(LIVE(ACCELERATION_STRUCTURE_KHR), 2, 6);
    }
    trace_frames(1, 1);
    close_scene();
}

/* Each frame's work comes after its flush, as another thread's may, and so replaces none yet. */
static void work_behind_cancelled_flushes_does_not_pile_up(void **state)
{
    (void)state;
    open_scene_without_queue();
    create_model(&models[0], 100, BUILD(ALLOW_UPDATE));
    run_frames(1);
    for (uint32_t at = 0; at < 200; at++) {
        const stow_frame frame = begin_frame();
        assert_in_range(live_allocations(), 0, 30);
        flush_for_next_submit();
        assert_ok(refit_model(&models[0]));
        destroy_model(&models[1]);
        create_model(&models[1], 100, BUILD(PREFER_FAST_BUILD));
        show(2);
        assert_ok(stow_frame_abandon(context, frame));
        if (at % 70 == 69)
            trace_frames(1, 2);
    }
    trace_frames(1, 2);
    close_scene();
}

/* Scratch that an unflushed build has cannot go, so giving it up would only add another buffer. */
static void rare_refits_in_abandoned_frames_share_their_scratch(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = ACCELS, .tuning.empty_block_frames = 2), BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    start_scene();
    create_model(&models[0], 100, BUILD(ALLOW_UPDATE));
    show(1);
    const VkDeviceSize held = activity().accel_scratch_held;
    for (uint32_t at = 0; at < 100; at++) {
        const stow_frame frame = begin_frame();
        if (at % 10 == 0)
            assert_ok(refit_model(&models[0]));
        assert_ok(stow_frame_abandon(context, frame));
    }
    assert_int_equal(activity().accel_scratch_held, held);
    trace_frames(10, 1);
    assert_int_equal(activity().accel_scratch_held, 0);
    close_scene();
}

/* The cancelled flush's build of the top level may run after all, and read the structure. */
static void a_top_levels_earlier_build_keeps_its_structures(void **state)
{
    (void)state;
    open_scene((stow_tuning){0}, BY_SEMAPHORE);
    const stow_frame frame = begin_frame();
    create_model(&models[0], 100, 0);
    show(1);
    flush_for_next_submit();
    show(0);
    assert_ok(stow_flush_cancel(context));
    destroy_model(&models[0]);
    assert_ok(stow_frame_abandon(context, frame));
    trace_frames(4, 0);
    assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), 1);
    close_scene();
}

/* Its flush is taken back only after the top level's last frame has ended. */
static void a_top_level_that_ends_behind_a_flush_keeps_no_later_structure(void **state)
{
    (void)state;
    open_scene_without_queue();
    assert_ok(stow_accel_get_handle(context, top, NULL, NULL));
    assert_ok(stow_accel_destroy(context, top));
    top = (stow_accel){0};
    flush_for_next_submit();
    assert_ok(stow_frame_abandon(context, begin_frame()));
    for (uint32_t at = 0; at < 50; at++) {
        const stow_frame frame = begin_frame();
        create_model(&models[0], 100, 0);
        destroy_model(&models[0]);
        assert_ok(stow_frame_abandon(context, frame));
    }
    stow_collect(context);
    assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), 0);
    close_scene();
}

/* Stowage's own submit comes next, and must not have the build that reads the structure. */
static void a_destroyed_top_levels_cancelled_build_goes_with_its_structures(void **state)
{
    (void)state;
    open_scene((stow_tuning){0}, BY_SEMAPHORE);
    create_model(&models[0], 100, 0);
    show(1);
    flush_for_next_submit();
    show(0);
    assert_ok(stow_accel_destroy(context, top));
    top = (stow_accel){0};
    assert_ok(stow_flush_cancel(context));
    destroy_model(&models[0]);
    load_until_submitted();
    close_scene();
}

/* Each frame makes all of its structures anew, takes their handles, and destroys them. */
static void abandoned_frames_keep_no_structure_whose_handle_they_took(void **state)
{
    (void)state;
    open_scene_without_queue();
    for (uint32_t at = 0; at < 200; at++) {
        const stow_frame frame = begin_frame();
        assert_in_range(live_allocations(), 0, 30);
        create_model(&models[0], 100, at % 3 ? 0 : BUILD(ALLOW_UPDATE));
        const model shown = models[0];
        const stow_accel_instance instance = {.accel = shown.accel};
        stow_accel own_top;
        assert_ok(stow_accel_create(context, &(stow_accel_desc){.max_instances = 1}, &own_top));
        assert_ok(stow_accel_set_instances(context, own_top, &instance, 1));
        assert_ok(stow_accel_get_handle(context, shown.accel, NULL, NULL));
        assert_ok(stow_accel_get_handle(context, own_top, NULL, NULL));
        uint64_t seen;
        const VkCommandBuffer commands = at % 50 ? VK_NULL_HANDLE : record_trace(own_top, &seen);
        if (at % 2)
            flush_for_next_submit();
        destroy_model(&models[0]);
        assert_ok(stow_accel_destroy(context, own_top));
        if (!commands) {
            assert_ok(stow_frame_abandon(context, frame));
            continue;
        }
        end_frame_with(frame, commands);
        queue_wait(&graphics, graphics.last);
        assert_int_equal(seen, shown.sum);
    }
    close_scene();
}

/* It stands for another thread, whose refit comes while a submit waits for the queue. */
static void refit_before_lock(void *user, VkQueue queue)
{
    (void)user;
    (void)queue;
    if (models[0].accel.id)
        assert_ok(refit_model(&models[0]));
}

static void unlock_nothing(void *user, VkQueue queue)
{
    (void)user;
    (void)queue;
}

static void a_refit_that_joins_a_flush_late_still_reaches_its_top_level(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = ACCELS), BY_OWN_SEMAPHORE);
    rig.desc.lock_queue = refit_before_lock;
    rig.desc.unlock_queue = unlock_nothing;
    start_scene();
    const stow_frame frame = begin_frame();
    create_model(&models[0], 100, BUILD(ALLOW_UPDATE));
    show(1);
    uint64_t seen;
    const VkCommandBuffer commands = record_trace(top, &seen);
    assert_vk(vk.EndCommandBuffer(commands));
    const VkSubmitInfo work = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .commandBufferCount = 1,
                               .pCommandBuffers = &commands};
    assert_ok(stow_frame_submit(context, frame, &work, VK_NULL_HANDLE));
    assert_ok(stow_point_wait(context, frame.done, UINT64_MAX));
    assert_int_equal(seen, models[0].sum);
    close_scene();
}

/* A frame records a trace, and then outgrows or destroys the top level, after a refit or before. */
static void a_top_levels_last_frame_shows_its_refits(void **state)
{
    (void)state;
    for (uint32_t way = 0; way < 4; way++) {
        prepare_sim(SIM(.features = ACCELS), BY_SEMAPHORE);
        rig.desc.moved = hear_of_growth;
        start_scene();
        assert_ok(stow_accel_destroy(context, top));
        assert_ok(stow_accel_create(context, &(stow_accel_desc){.max_instances = 1}, &top));
        create_model(&models[0], 100, BUILD(ALLOW_UPDATE));
        show(1);
        trace_frames(2, 1);

        const stow_frame frame = begin_frame();
        uint64_t seen;
        const VkCommandBuffer commands = record_trace(top, &seen);
        if (way % 2)
            assert_ok(refit_model(&models[0]));
        if (way / 2) {
            show(2);
        } else {
            assert_ok(stow_accel_destroy(context, top));
            top = (stow_accel){0};
        }
        if (way % 2 == 0)
            assert_ok(refit_model(&models[0]));
        end_frame_with(frame, commands);
        queue_wait(&graphics, graphics.last);
        assert_int_equal(seen, models[0].sum);
        run_frames(2);
        assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), 1 + way / 2);
        destroy_model(&models[0]);
        assert_ok(stow_accel_destroy(context, top));
        top = (stow_accel){0};
        assert_int_equal(stow_collect_idle(context), 0);
        assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), 0);
        close_scene();
    }
}

static void a_top_levels_last_frame_shows_what_has_become_ready(void **state)
{
    (void)state;
    open_scene((stow_tuning){.accel_batch_size = 1}, BY_SEMAPHORE);
    create_model(&models[0], 100, 0);
    create_model(&models[1], 100, 0);
    show(2);
    stow_frame frame = begin_frame();
    for (; !info_of(models[1].accel).ready; frame = begin_frame())
        assert_int_equal(trace(frame, top), models[0].sum);
    uint64_t seen;
    const VkCommandBuffer commands = record_trace(top, &seen);
    assert_ok(stow_accel_destroy(context, top));
    top = (stow_accel){0};
    end_frame_with(frame, commands);
    queue_wait(&graphics, graphics.last);
    assert_int_equal(seen, expected_sum(2));
    close_scene();
}

enum {
    RANDOM_MODELS = 48
};

static void take_random_step(bool is_shrinking)
{
    static const VkFlags kinds[] = {0, 0, BUILD(PREFER_FAST_BUILD), BUILD(ALLOW_UPDATE),
                                    BUILD(ALLOW_UPDATE) | BUILD(ALLOW_COMPACTION)};
    const size_t at = (size_t)random_below(&seed, RANDOM_MODELS);
    const VkFlags flags = kinds[at % STW_COUNT_OF(kinds)];
    if (!models[at].accel.id) {
        if (is_shrinking)
            return;
        create_model(&models[at], (uint32_t)random_size(&seed, 10), flags);
        show(RANDOM_MODELS);
    } else if (flags & BUILD(ALLOW_UPDATE) && random_below(&seed, 3)) {
        refit_model(&models[at]);
    } else {
        destroy_model(&models[at]);
        show(RANDOM_MODELS);
    }
}

static void random_frames_trace_what_a_model_says(void **state)
{
    (void)state;
    enum {
        FRAMES = 300
    };
    static uint64_t seen[FRAMES];
    static uint64_t expected[FRAMES];
    for (uint64_t run = 1; run <= 4; run++) {
        const stow_tuning tuning = {.slab_limit = 1,
                                    .thread_cache_size = 1,
                                    .min_block_size = STOW_KIB(32),
                                    .max_block_size = STOW_KIB(64),
                                    .accel_batch_size = STOW_KIB(32),
                                    .accel_scratch_cap = STOW_KIB(160),
                                    .empty_block_frames = 3};
        prepare_sim(SIM(.features = ACCELS, .tuning = tuning,
                        .profile = run % 2 ? NULL : incoherent_profile()),
                    run < 3 ? BY_SEMAPHORE : BY_COUNTER);
        start_scene();
        seed = run;
        stow_sim_hold(rig.sim, true);
        for (uint32_t at = 0; at < FRAMES; at++) {
            const stow_frame frame = begin_frame();
            for (uint64_t steps = random_below(&seed, 5); steps; steps--) {
                const bool cancels = !random_below(&seed, 8);
                if (cancels)
                    flush_for_next_submit();
                take_random_step(at % 100 >= 60);
                if (cancels)
                    assert_ok(stow_flush_cancel(context));
            }
            seen[at] = expected[at] = expected_sum(RANDOM_MODELS);
            if (random_below(&seed, 6))
                end_lagging_frame(frame, record_trace(top, &seen[at]));
            else
                assert_ok(stow_frame_abandon(context, frame));
        }
        stow_sim_hold(rig.sim, false);
        assert_memory_equal(seen, expected, sizeof seen);
        stow_stats stats;
        stow_get_stats(context, &stats);
        assert_true(stats.moves > 0);
        close_scene();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_top_level_grows_if_the_caller_hears_of_it),
        cmocka_unit_test(a_top_level_keeps_what_it_instances),
        cmocka_unit_test(a_destroyed_structure_lets_its_pool_be_destroyed),
        cmocka_unit_test(a_structure_that_is_destroyed_while_it_waits_is_never_built),
        cmocka_unit_test(abandoned_frames_pile_nothing_up),
        cmocka_unit_test(abandoned_frames_keep_no_structure_that_only_they_showed),
        cmocka_unit_test(work_behind_cancelled_flushes_does_not_pile_up),
        cmocka_unit_test(rare_refits_in_abandoned_frames_share_their_scratch),
        cmocka_unit_test(a_top_levels_earlier_build_keeps_its_structures),
        cmocka_unit_test(a_top_level_that_ends_behind_a_flush_keeps_no_later_structure),
        cmocka_unit_test(a_destroyed_top_levels_cancelled_build_goes_with_its_structures),
        cmocka_unit_test(abandoned_frames_keep_no_structure_whose_handle_they_took),
        cmocka_unit_test(a_refit_that_joins_a_flush_late_still_reaches_its_top_level),
        cmocka_unit_test(a_top_levels_last_frame_shows_its_refits),
        cmocka_unit_test(a_top_levels_last_frame_shows_what_has_become_ready),
        cmocka_unit_test(random_frames_trace_what_a_model_says),
        cmocka_unit_test(mixed_frames_trace_what_was_asked_in_bounded_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
