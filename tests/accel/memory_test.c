/* The memory of acceleration structures: scratch, compaction, moves and caps. */
#include "accel/scene.h"

static VkDeviceAddress heard_addresses[MOST_MODELS];
static uint32_t addresses_heard;

static void hear_of_move(void *user, const stow_moved *moved)
{
    (void)user;
    if (!moved->accel.id)
        return;
    const model *subject = moved->user_data;
    VkDeviceAddress *known = &heard_addresses[subject - models];
    const VkDeviceAddress earlier = *known;
    assert_int_equal(moved->accel.id, subject->accel.id);
    assert_ok(stow_accel_get_handle(context, moved->accel, NULL, known));
    assert_true(*known != earlier);
    addresses_heard++;
}

static void an_address_changes_only_if_the_caller_hears_of_it(void **state)
{
    (void)state;
    for (int hears = 0; hears < 2; hears++) {
        prepare_sim(SIM(.features = ACCELS, .tuning = {SMALL_BLOCKS}), BY_SEMAPHORE);
        rig.desc.moved = hears ? hear_of_move : NULL;
        start_scene();
        addresses_heard = 0;
        for (uint32_t at = 0; at < 64; at++) {
            create_model(&models[at], 400, 0);
            assert_ok(stow_accel_get_handle(context, models[at].accel, NULL, &heard_addresses[at]));
        }
        /* Outside frames no handle changes. */
        for (int round = 0; round < 4; round++) {
            flush_and_wait();
            stow_collect(context);
        }
        assert_int_equal(addresses_heard, 0);
        run_frames(10);
        const uint32_t heard_of_compaction = addresses_heard;
        assert_int_equal(heard_of_compaction >= 64, hears);
        for (uint32_t at = 0; at < 64; at++)
            if (at % 4)
                destroy_model(&models[at]);
        run_frames(30);
        assert_int_equal(addresses_heard > heard_of_compaction, hears);
        for (uint32_t at = 0; at < 64; at += 4) {
            VkDeviceAddress address;
            assert_ok(stow_accel_get_handle(context, models[at].accel, NULL, &address));
            assert_int_equal(address, heard_addresses[at]);
            assert_int_equal(info_of(models[at].accel).compacted, hears);
            assert_int_equal(trace(begin_frame(), models[at].accel), models[at].sum);
        }
        assert_int_equal(activity().accel_batch_bytes, 0);
        close_scene();
    }
}

static void scratch_keeps_to_its_cap_and_goes_when_idle(void **state)
{
    (void)state;
    const VkDeviceSize cap = STOW_KIB(400);
    open_scene((stow_tuning){.accel_scratch_cap = cap}, BY_SEMAPHORE);
    for (uint32_t at = 0; at < 60; at++)
        create_model(&models[at], 1000, 0);
    show(60);
    trace_frames(3, 60);
    /* This one fits none of the pool's buffers. */
    create_model(&models[60], 6000, 0);
    show(61);
    trace_frames(3, 61);
    assert_in_range(activity().accel_scratch_peak, cap / 2, cap);

    model large = {.triangles = MOST_TRIANGLES};
    const stow_accel_geometry geometry = upload_vertices(&large, 0);
    assert_refused(
        stow_accel_create(context, &(stow_accel_desc){&geometry, 1, NAMED("cliff")}, &large.accel),
        OVER_CAP, "\"cliff\" needs 524671 bytes of scratch");
    assert_ok(stow_buffer_destroy(context, geometry.vertices.buffer));

    /* A refit in every frame keeps only what it needs. */
    create_model(&models[61], 100, BUILD(ALLOW_UPDATE));
    for (int frame = 0; frame < 100; frame++) {
        assert_ok(refit_model(&models[61]));
        run_frames(1);
    }
    assert_in_range(activity().accel_scratch_held, 1, STOW_KIB(256));
    run_frames(64);
    assert_int_equal(activity().accel_scratch_held, 0);
    close_scene();
}

/* The GPU is behind, so the pool's buffers are in use when a build comes that fits none of them. */
static void a_callers_scratch_cap_holds_for_builds_that_do_not_take_turns(void **state)
{
    (void)state;
    const VkDeviceSize cap = STOW_KIB(600);
    for (uint32_t triangles = 5000; triangles <= 8000; triangles += 3000) {
        open_scene((stow_tuning){.accel_scratch_cap = cap}, BY_SEMAPHORE);
        stow_sim_hold(rig.sim, true);
        for (uint32_t at = 0; at < 8; at++)
            create_model(&models[at], 1000, BUILD(PREFER_FAST_BUILD));
        create_model(&models[9], 100, BUILD(ALLOW_UPDATE));
        create_model(&models[8], triangles, BUILD(PREFER_FAST_BUILD));
        const stow_accel_instance instance = {.accel = models[0].accel};
        for (int frames = 0; !info_of(models[8].accel).ready; frames++) {
            assert_true(frames < 8);
            const stow_frame frame = begin_frame();
            assert_ok(stow_accel_set_instances(context, top, &instance, 1));
            /* A refit gives way only to a build that leaves no room for its buffer. */
            assert_true(refit_model(&models[9]) == STOW_OK || triangles == 8000);
            end_lagging_frame(frame, VK_NULL_HANDLE);
        }
        stow_sim_hold(rig.sim, false);
        show(10);
        trace_frames(2, 10);
        assert_in_range(activity().accel_scratch_peak, cap / 2, cap);
        close_scene();
    }
}

/* None of them can wait, and each is too large for the scratch of the one before. */
static void builds_of_rising_sizes_do_not_each_add_their_own_scratch(void **state)
{
    (void)state;
    enum {
        COUNT = 12,
        TRIANGLES = 280000
    };
    prepare_sim(SIM(.features = ACCELS, .skip_contents = true), BY_SEMAPHORE);
    start_scene();
    stow_accel_geometry geometry = {0};
    const stow_buffer_desc input = {STOW_MIB(16), .usage = STOW_ACCEL_INPUT_USAGE};
    assert_ok(stow_buffer_create(context, &input, &geometry.vertices.buffer));
    const stow_frame frame = begin_frame();
    for (uint32_t at = 0; at < COUNT; at++) {
        geometry.vertex_count = 3 * (TRIANGLES + 1000 * at);
        assert_ok(stow_accel_create(context, &(stow_accel_desc){&geometry, 1, .urgent = true},
                                    &models[at].accel));
    }
    assert_int_equal(activity().accels_waiting, 0);
    assert_in_range(activity().accel_scratch_peak, STOW_MIB(16), STOW_MIB(2 * 32));
    end_frame_with(frame, VK_NULL_HANDLE);
    run_frames(2);
    assert_in_range(activity().accel_scratch_held, 0, STOW_MIB(32));

    /* A small refit in every frame does not keep all that, even if it is always in use. */
    create_model(&models[COUNT], 100, BUILD(ALLOW_UPDATE));
    stow_sim_hold(rig.sim, true);
    for (int frames = 0; frames < 200; frames++) {
        const stow_frame next = begin_frame();
        assert_ok(refit_model(&models[COUNT]));
        end_lagging_frame(next, VK_NULL_HANDLE);
    }
    stow_sim_hold(rig.sim, false);
    assert_in_range(activity().accel_scratch_held, 1, STOW_MIB(1));
    assert_ok(stow_buffer_destroy(context, geometry.vertices.buffer));
    close_scene();
}

static void compaction_keeps_to_the_frames_allowance(void **state)
{
    (void)state;
    const VkDeviceSize allowance = STOW_KIB(256);
    open_scene((stow_tuning){.move_bytes_per_frame = allowance}, BY_SEMAPHORE);
    for (uint32_t at = 0; at < 40; at++)
        create_model(&models[at], 1000, 0);
    flush_and_wait();
    for (int frame = 0; frame < 16; frame++) {
        const uint64_t before = books().copied_bytes;
        run_frames(1);
        assert_in_range(books().copied_bytes - before, frame < 10, allowance);
    }
    assert_int_equal(activity().accel_batch_bytes, 0);
    close_scene();
}

static void a_cap_holds_what_fits_once_it_is_compacted(void **state)
{
    (void)state;
    open_scene((stow_tuning){0}, BY_SEMAPHORE);
    stow_buffer input;
    const stow_buffer_desc desc = {sizeof noise, STOW_ACCEL_INPUT_USAGE, .data = noise,
                                   .memory.domain = STOW_DOMAIN_UNIFORM};
    assert_ok(stow_buffer_create(context, &desc, &input));
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_GEOMETRY, STOW_MIB(32)));
    const stow_accel_geometry geometry = {.vertices.buffer = input, .vertex_count = 3 * 2000};
    /* 220 are 54 MiB as built, and 24 compacted. 320 do not fit either way. */
    for (uint32_t at = 0; at < 320; at++) {
        models[at].sum = sum_of(noise, (size_t)2000 * TRIANGLE);
        assert_ok(stow_accel_create(context, &(stow_accel_desc){&geometry, 1, NAMED("rock")},
                                    &models[at].accel));
    }
    for (int frame = 0; frame < 1000 && activity().accels_waiting; frame++)
        run_frames(1);
    assert_int_equal(activity().accels_waiting, 0);
    stow_accel_info info;
    assert_refused(stow_accel_get_info(context, models[319].accel, &info), OVER_CAP,
                   "\"rock\" could not be built");
    show(220);
    trace_frames(1, 220);
    assert_true(info_of(models[219].accel).compacted);
    assert_ok(stow_buffer_destroy(context, input));
    close_scene();
}

/* The device's memory, less the staging and frame heaps, which are in host memory. */
static VkDeviceSize video_memory_held(void)
{
    return books().heaps[0].held;
}

static VkDeviceSize tight_bound(VkDeviceSize compacted_bytes)
{
    return compacted_bytes + compacted_bytes / 10 + STOW_MIB(8);
}

static uint64_t waits_so_far(void)
{
    return CALLS(WaitSemaphores) + CALLS(WaitForFences) + CALLS(QueueWaitIdle) +
           CALLS(DeviceWaitIdle);
}

static void streaming_stays_tight_and_never_waits(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = ACCELS, .skip_contents = true), BY_SEMAPHORE);
    start_scene();
    stow_buffer input;
    assert_ok(stow_buffer_create(
        context, &(stow_buffer_desc){sizeof noise, .usage = STOW_ACCEL_INPUT_USAGE}, &input));
    stow_sim_hold(rig.sim, true);
    for (uint32_t at = 0; at < MOST_MODELS; at++) {
        const stow_accel_geometry geometry = {
            .vertices.buffer = input, .vertex_count = 3 * (uint32_t)(200 + random_size(&seed, 12))};
        assert_ok(stow_accel_create(context, &(stow_accel_desc){&geometry, .geometry_count = 1},
                                    &models[at].accel));
    }
    show(MOST_MODELS);
    for (int frames = 0; activity().accels_waiting || activity().accel_batch_bytes; frames++) {
        assert_true(frames < 600);
        end_lagging_frame(begin_frame(), VK_NULL_HANDLE);
        VkDeviceSize compacted = 0;
        for (uint32_t at = 0; at < MOST_MODELS; at++) {
            const stow_accel_info info = info_of(models[at].accel);
            compacted += info.compacted ? info.size : 0;
        }
        assert_in_range(video_memory_held(), 0, tight_bound(compacted) + STOW_MIB(32 + 64));
    }
    assert_true(activity().accel_bytes + activity().accel_bytes_saved > 2 * STOW_MIB(64));

    for (uint32_t at = 0; at < MOST_MODELS; at++)
        if (random_below(&seed, 4))
            destroy_model(&models[at]);
    show(MOST_MODELS);
    static uint64_t seen;
    int frames = 0;
    for (; video_memory_held() > tight_bound(activity().accel_bytes); frames++) {
        assert_true(frames < 600);
        const stow_frame frame = begin_frame();
        end_lagging_frame(frame, record_trace(top, &seen));
    }
    assert_true(frames && CALLS(CmdCopyAccelerationStructureKHR) > MOST_MODELS);
    assert_int_equal(CALLS(CmdCopyBuffer) + waits_so_far(), 0);
    assert_ok(stow_buffer_destroy(context, input));
    close_scene();
}

/* A frame that another thread begins, and records, just before it hears of a new handle. */
static struct {
    VkAccelerationStructureKHR known;
    stow_frame frame;
    VkCommandBuffer commands;
    uint64_t seen;
} overtaking;

static void overtake_the_news(void *user, const stow_moved *moved)
{
    (void)user;
    if (overtaking.commands || !moved->accel.id)
        return;
    overtaking.frame = begin_frame();
    overtaking.commands = record_use(
        &graphics, (stow_sim_use){.object_type = VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR,
                                  .object = STOW_HANDLE(overtaking.known),
                                  .seen = &overtaking.seen});
}

static void open_overtaken_scene(void)
{
    overtaking.commands = VK_NULL_HANDLE;
    prepare_sim(SIM(.features = ACCELS), BY_SEMAPHORE);
    rig.desc.moved = overtake_the_news;
    start_scene();
    create_model(&models[0], 400, 0);
}

/* Lets all else complete, and only then submits the overtaking frame. */
static void close_overtaken_scene(stow_frame earlier)
{
    assert_ok(stow_frame_abandon(context, earlier));
    assert_non_null(overtaking.commands);
    flush_and_wait();
    stow_collect(context);
    end_frame_with(overtaking.frame, overtaking.commands);
    queue_wait(&graphics, graphics.last);
    assert_int_equal(overtaking.seen, models[0].sum);
    run_frames(3);
    assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), 2);
    close_scene();
}

static void an_old_handle_lasts_for_a_frame_that_begins_before_the_callback(void **state)
{
    (void)state;
    for (uint32_t instances = 0; instances < 2; instances++) {
        open_overtaken_scene();
        show(instances);
        assert_ok(stow_accel_get_handle(context, models[0].accel, &overtaking.known, NULL));
        const stow_frame earlier = begin_frame();
        flush_and_wait();
        assert_result(stow_compact(context), STOW_TRY_AGAIN);
        close_overtaken_scene(earlier);
    }
}

static void an_outgrown_top_level_lasts_for_a_frame_that_begins_before_the_callback(void **state)
{
    (void)state;
    open_overtaken_scene();
    assert_ok(stow_accel_destroy(context, top));
    assert_ok(stow_accel_create(context, &(stow_accel_desc){.max_instances = 1}, &top));
    show(1);
    assert_ok(stow_accel_get_handle(context, top, &overtaking.known, NULL));
    const stow_frame earlier = begin_frame();
    show(2);
    close_overtaken_scene(earlier);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_changes_only_if_the_caller_hears_of_it),
        cmocka_unit_test(an_old_handle_lasts_for_a_frame_that_begins_before_the_callback),
        cmocka_unit_test(an_outgrown_top_level_lasts_for_a_frame_that_begins_before_the_callback),
        cmocka_unit_test(scratch_keeps_to_its_cap_and_goes_when_idle),
        cmocka_unit_test(a_callers_scratch_cap_holds_for_builds_that_do_not_take_turns),
        cmocka_unit_test(builds_of_rising_sizes_do_not_each_add_their_own_scratch),
        cmocka_unit_test(compaction_keeps_to_the_frames_allowance),
        cmocka_unit_test(a_cap_holds_what_fits_once_it_is_compacted),
        cmocka_unit_test(streaming_stays_tight_and_never_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
