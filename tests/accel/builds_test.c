/* The builds of bottom levels: when they run, and how they keep their inputs. */
#include "accel/scene.h"

static void a_compute_queues_flush_leaves_builds_to_the_main_one(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = ACCELS), BY_OWN_SEMAPHORE);
    rig.desc.other_queue_families = &(uint32_t){COMPUTE_FAMILY};
    rig.desc.other_queue_family_count = 1;
    start_scene();
    static engine_queue compute;
    queue_open(&compute, stow_sim_get_queue(rig.sim, COMPUTE_FAMILY, 0), COMPUTE_FAMILY,
               BY_SEMAPHORE);
    assert_ok(stow_timeline_destroy(context, compute.last.timeline));
    const stow_timeline_desc named = {compute.semaphore, STOW_QUEUE_COMPUTE,
                                      .family = COMPUTE_FAMILY};
    assert_ok(stow_timeline_create(context, &named, &compute.last.timeline));
    create_model(&models[0], 10, 0);
    for (uint32_t shown = 0; shown < 2; shown++) {
        const stow_frame frame = begin_frame();
        show(shown);
        stow_buffer particles;
        const stow_buffer_desc desc = {.size = 64, .data = noise, .queues = STOW_QUEUE_COMPUTE};
        assert_ok(stow_buffer_create(context, &desc, &particles));
        const uint64_t builds = CALLS(CmdBuildAccelerationStructuresKHR);
        queue_submit(&compute, NULL);
        assert_int_equal(CALLS(CmdBuildAccelerationStructuresKHR), builds);
        assert_device_has(buffer_info(particles).descriptor, noise);
        assert_ok(stow_buffer_destroy(context, particles));
        assert_int_equal(trace(frame, top), shown * models[0].sum);
    }

    /* The upload of an input that names only the compute queue goes there, and the build waits. */
    stow_accel_geometry skin = {.vertex_count = 3};
    const stow_buffer_desc desc = {TRIANGLE, STOW_ACCEL_INPUT_USAGE, .data = noise,
                                   .queues = STOW_QUEUE_COMPUTE};
    const stow_frame frame = begin_frame();
    assert_ok(stow_buffer_create(context, &desc, &skin.vertices.buffer));
    assert_ok(stow_accel_create(context, &(stow_accel_desc){&skin, .geometry_count = 1},
                                &models[1].accel));
    assert_ok(stow_buffer_destroy(context, skin.vertices.buffer));
    queue_submit(&compute, NULL);
    assert_int_equal(trace(frame, models[1].accel), sum_of(noise, TRIANGLE));
    queue_close(&compute);
    close_scene();
}

static void builds_share_one_command_and_follow_their_uploads(void **state)
{
    (void)state;
    for (tracking how = 0; how < TRACKINGS; how++) {
        open_scene((stow_tuning){0}, how);
        const stow_frame frame = begin_frame();
        for (uint32_t at = 0; at < 100; at++)
            create_model(&models[at], 10 + at, 0);
        show(100);
        assert_true(info_of(models[99].accel).ready);
        const uint64_t expected = expected_sum(100);
        assert_int_equal(trace(frame, top), expected);
        /* One for each level. */
        assert_int_equal(CALLS(CmdBuildAccelerationStructuresKHR), 2);
        assert_int_equal(CALLS(CmdWriteAccelerationStructuresPropertiesKHR), 1);

        /* The instances are not given again, so Stowage has to follow the new addresses itself. */
        trace_frames(12, 100);
        assert_int_equal(expected_sum(100), expected);
        const stow_accel_info info = info_of(models[99].accel);
        assert_true(info.compacted && info.size < info.built_size);
        assert_ptr_equal(info.user_data, &models[99]);
        assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), 101);
        assert_int_equal(LIVE(QUERY_POOL), 0);
        assert_int_equal(activity().accel_batch_bytes, 0);
        assert_true(activity().accel_bytes_saved > 100 * (info.built_size - info.size) / 4);
        close_scene();
    }
}

static void boxes_indices_transforms_and_addresses_are_read(void **state)
{
    (void)state;
    open_scene((stow_tuning){.accel_batch_size = 1}, BY_SEMAPHORE);
    create_model(&models[2], 10, 0);
    stow_buffer buffer;
    VkDeviceAddress address;
    assert_ok(stow_slice_create(
        context, &(stow_buffer_desc){4096, STOW_ACCEL_INPUT_USAGE, .data = noise}, &buffer));
    assert_ok(stow_buffer_get_address(context, buffer, &address));
    const stow_accel_geometry parts[] = {
        {.vertices = {buffer, .offset = 4},
         4,
         .indices = {buffer, .offset = 512},
         6,
         2,
         .transform = {buffer, .offset = 1024}},
        {.vertices = {.address = address, .offset = 2048}, 3, .stride = 16}};
    const stow_accel_geometry boxes = {.boxes = {buffer, .offset = 3072}, .box_count = 5};
    models[0].sum = sum_of(noise + 1, 48) + sum_of(noise + 128, 12) + sum_of(noise + 256, 48) +
                    sum_of(noise + 512, 44);
    models[1].sum = sum_of(noise + 768, 120);
    /* The batch is full, which neither an address nor an urgent one waits for. */
    assert_ok(stow_accel_create(context, &(stow_accel_desc){parts, .geometry_count = 2},
                                &models[0].accel));
    assert_ok(stow_accel_create(context, &(stow_accel_desc){&boxes, 1, .urgent = true},
                                &models[1].accel));
    assert_int_equal(activity().accels_waiting, 0);
    assert_ok(stow_buffer_destroy(context, buffer));
    show(3);
    trace_frames(6, 3);
    close_scene();
}

static void the_callers_own_input_outlasts_abandoned_frames(void **state)
{
    (void)state;
    open_scene((stow_tuning){0}, BY_SEMAPHORE);
    VkBuffer own;
    stow_allocation_info memory;
    assert_vk(vk.CreateBuffer(device,
                              INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = TRIANGLE,
                                   .usage = STOW_ACCEL_INPUT_USAGE),
                              NULL, &own));
    assert_ok(stow_allocate_for_buffer(
        context, own, &(stow_allocation_desc){.domain = STOW_DOMAIN_UNIFORM}, &memory));
    memcpy(memory.mapped, noise, TRIANGLE);
    models[0].sum = sum_of(noise, TRIANGLE);
    const stow_accel_geometry geometry = {
        .vertices.address = vk.GetBufferDeviceAddress(
            device, INFO(VkBufferDeviceAddressInfo, BUFFER_DEVICE_ADDRESS_INFO, .buffer = own)),
        .vertex_count = 3};
    const stow_frame frame = begin_frame();
    assert_ok(stow_accel_create(context, &(stow_accel_desc){&geometry, .geometry_count = 1},
                                &models[0].accel));
    assert_ok(stow_defer(context, &(stow_defer_desc){VK_OBJECT_TYPE_BUFFER, STOW_HANDLE(own),
                                                     .allocation = memory.allocation}));
    assert_ok(stow_frame_abandon(context, frame));
    assert_ok(stow_frame_abandon(context, begin_frame()));
    show(1);
    trace_frames(4, 1);
    assert_false(IS_LIVE(BUFFER, own));
    close_scene();
}

/* One triangle of new vertices for a model, in the frame's heap. */
static stow_accel_geometry push_vertices(stow_frame frame, model *subject)
{
    const uint32_t *words = noise + random_below(&seed, 1024);
    stow_push push;
    assert_ok(stow_frame_push(context, frame, (stow_binding){0}, words, TRIANGLE, &push));
    subject->sum = sum_of(words, TRIANGLE);
    return (stow_accel_geometry){.vertices.address = push.address, .vertex_count = 3};
}

static void a_pushed_input_outlasts_abandoned_frames(void **state)
{
    (void)state;
    const char *const profiles[] = {"discrete", "mobile"};
    for (size_t at = 0; at < STW_COUNT_OF(profiles); at++) {
        prepare_sim(SIM(.profile_name = profiles[at], .features = ACCELS), BY_SEMAPHORE);
        rig.desc.push_usage = STOW_ACCEL_INPUT_USAGE;
        rig.desc.queue = VK_NULL_HANDLE;
        start_scene();
        stow_frame frame = begin_frame();
        for (model *subject = models; subject < models + 2; subject++) {
            const stow_accel_geometry geometry = push_vertices(frame, subject);
            const stow_accel_desc desc = {&geometry, 1, .flags = BUILD(ALLOW_UPDATE)};
            assert_ok(stow_accel_create(context, &desc, &subject->accel));
        }
        assert_ok(stow_frame_abandon(context, frame));

        /* A refit that the next one replaces gives its heap back. */
        for (uint32_t turn = 0; turn < 20; turn++) {
            frame = begin_frame();
            const stow_accel_geometry geometry = push_vertices(frame, &models[1]);
            assert_ok(stow_accel_update(context, models[1].accel, &geometry, 1));
            assert_ok(stow_frame_abandon(context, frame));
        }
        assert_in_range(stats().domains[STOW_DOMAIN_UNIFORM].allocations, 1, 4);
        show(2);
        trace_frames(2, 2);
        close_scene();
    }
}

static void under_a_cap_a_push_gets_the_heap_that_a_finished_build_has_read(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = ACCELS), BY_SEMAPHORE);
    rig.desc.push_usage = STOW_ACCEL_INPUT_USAGE;
    start_scene();
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_UNIFORM, STOW_KIB(300)));
    work_only_when_awaited();
    for (model *subject = models; subject < models + 4; subject++) {
        const stow_frame frame = begin_frame();
        stow_push large;
        assert_ok(stow_frame_reserve(context, frame, NO_BINDING, STOW_KIB(200), 0, &large));
        const stow_accel_geometry geometry = push_vertices(frame, subject);
        const stow_accel_desc desc = {&geometry, 1, .flags = BUILD(ALLOW_UPDATE)};
        assert_ok(stow_accel_create(context, &desc, &subject->accel));
        queue_submit(&graphics, VK_NULL_HANDLE);
        assert_ok(stow_frame_end(context, frame));
    }
    close_scene();
}

static void a_waiting_build_keeps_an_input_that_moves_or_is_in_the_background(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = ACCELS, .tuning = {SMALL_BLOCKS, .accel_batch_size = 1}),
                BY_SEMAPHORE);
    rig.desc.transfer_queue_family = TRANSFER_FAMILY;
    rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
    allow_moves();
    start_scene();
    enum {
        COUNT = 24
    };
    stow_accel_geometry inputs[COUNT];
    for (uint32_t at = 0; at < COUNT; at++) {
        add_ballast(false, false);
        models[at].triangles = 20;
        inputs[at] = upload_vertices(&models[at], at % 2 ? 0 : STOW_UPLOAD_BACKGROUND);
        assert_ok(stow_accel_create(context, &(stow_accel_desc){&inputs[at], .geometry_count = 1},
                                    &models[at].accel));
    }
    remove_ballast();
    show(COUNT);
    trace_frames(12, COUNT);
    assert_true(moves_heard && activity().accels_waiting);
    assert_result(stow_accel_get_handle(context, models[COUNT - 1].accel, NULL, NULL),
                  STOW_TRY_AGAIN);
    for (uint32_t at = 0; at < COUNT; at++)
        assert_ok(stow_buffer_destroy(context, inputs[at].vertices.buffer));
    trace_frames(4 * COUNT, COUNT);
    assert_int_equal(activity().accels_waiting, 0);
    close_scene();
}

/* The transfer queue is always two batches behind, so some upload is on its way at all times. */
static void a_build_waits_only_for_its_own_background_uploads(void **state)
{
    (void)state;
    enum {
        COUNT = 24,
        MOST_LAG = 8
    };
    prepare_sim(SIM(.features = ACCELS), BY_SEMAPHORE);
    rig.desc.transfer_queue_family = TRANSFER_FAMILY;
    rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
    start_scene();
    stow_sim_hold(rig.sim, true);
    for (uint32_t at = 0; at < COUNT; at++) {
        const stow_frame frame = begin_frame();
        models[at].triangles = 10;
        const stow_accel_geometry geometry = upload_vertices(&models[at], STOW_UPLOAD_BACKGROUND);
        const stow_accel_desc desc = {&geometry, 1, .urgent = at % 4};
        assert_ok(stow_accel_create(context, &desc, &models[at].accel));
        assert_ok(stow_buffer_destroy(context, geometry.vertices.buffer));
        assert_in_range(activity().accels_waiting, 1, MOST_LAG);

        create_model(&models[COUNT], 10, 0);
        assert_true(info_of(models[COUNT].accel).ready);
        destroy_model(&models[COUNT]);
        end_lagging_frame(frame, VK_NULL_HANDLE);
        while (stow_sim_get_pending(rig.sim, rig.desc.transfer_queue) > IN_FLIGHT)
            stow_sim_advance(rig.sim, rig.desc.transfer_queue, 1);
    }
    stow_sim_hold(rig.sim, false);
    show(COUNT);
    trace_frames(MOST_LAG, COUNT);
    assert_int_equal(activity().accels_waiting, 0);
    close_scene();
}

static void a_build_follows_small_uploads_copies_and_resizes_of_its_input(void **state)
{
    (void)state;
    open_scene((stow_tuning){.accel_batch_size = 1}, BY_SEMAPHORE);
    enum {
        COUNT = 4,
        TRIANGLES = 10,
        BYTES = TRIANGLES * TRIANGLE
    };
    const stow_buffer_desc desc = {BYTES, .usage = STOW_ACCEL_INPUT_USAGE};
    for (uint32_t at = 0; at < COUNT; at++) {
        stow_buffer pieces;
        stow_accel_geometry geometry = {.vertex_count = 3 * TRIANGLES};
        stow_buffer *input = &geometry.vertices.buffer;
        assert_ok(stow_slice_create(context, &desc, &pieces));
        assert_ok(stow_slice_create(context, &desc, input));
        for (size_t offset = 0; offset < BYTES; offset += TRIANGLE)
            assert_ok(stow_upload_buffer(
                context, &(stow_buffer_region){pieces, .offset = offset, .size = TRIANGLE},
                &(stow_upload_desc){.data = (char *)(noise + at) + offset, .size = TRIANGLE},
                NULL));
        assert_ok(stow_copy_buffer(context, &(stow_buffer_region){.buffer = pieces},
                                   &(stow_buffer_region){.buffer = *input}, NULL));
        assert_ok(stow_buffer_resize(context, *input, 2 * desc.size));
        models[at].sum = sum_of(noise + at, BYTES);
        assert_ok(stow_accel_create(context, &(stow_accel_desc){&geometry, .geometry_count = 1},
                                    &models[at].accel));
        assert_ok(stow_buffer_resize(context, *input, sizeof *noise));
        assert_ok(stow_buffer_destroy(context, *input));
        assert_ok(stow_buffer_destroy(context, pieces));
    }
    assert_int_equal(activity().accels_waiting, COUNT - 1);
    show(COUNT);
    trace_frames(6 * COUNT, COUNT);
    assert_int_equal(activity().accels_waiting, 0);
    close_scene();
}

static void a_waiting_build_keeps_the_place_of_a_mesh_that_has_gone(void **state)
{
    (void)state;
    open_scene((stow_tuning){.accel_batch_size = 1}, BY_SEMAPHORE);
    const stow_geometry_arena_desc desc = {
        .buffer = {STOW_MIB(1), .usage = STOW_ACCEL_INPUT_USAGE}};
    stow_geometry_arena arena;
    stow_geometry_arena_info info;
    assert_ok(stow_geometry_arena_create(context, &desc, &arena));
    assert_ok(stow_geometry_arena_get_info(context, arena, &info));
    for (uint32_t at = 0; at < 16; at++) {
        const stow_frame frame = begin_frame();
        stow_mesh_info mesh;
        assert_ok(stow_mesh_create(context, arena,
                                   &(stow_mesh_desc){.count = 30, .stride = 12, .data = noise + at},
                                   &mesh));
        const stow_accel_geometry geometry = {
            .vertices = {info.buffer, .offset = (VkDeviceSize)mesh.first * 12}, .vertex_count = 30};
        models[at].sum = sum_of(noise + at, (size_t)10 * TRIANGLE);
        assert_ok(stow_accel_create(context, &(stow_accel_desc){&geometry, .geometry_count = 1},
                                    &models[at].accel));
        assert_ok(stow_mesh_destroy(context, mesh.mesh));
        end_frame_with(frame, VK_NULL_HANDLE);
    }
    assert_true(activity().accels_waiting > 4);
    show(16);
    trace_frames(48, 16);
    assert_int_equal(activity().accels_waiting, 0);
    assert_ok(stow_geometry_arena_destroy(context, arena));
    close_scene();
}

static void a_build_that_waits_for_its_own_inputs_memory_fails(void **state)
{
    (void)state;
    open_scene((stow_tuning){0}, BY_OWN_SEMAPHORE);
    stow_stats stats;
    stow_accel_info info;
    stow_accel_geometry geometry = {.vertex_count = 3 * MOST_TRIANGLES};
    const stow_buffer_desc desc = {STOW_MIB(8), STOW_ACCEL_INPUT_USAGE, .memory.category = 1};
    assert_ok(stow_buffer_create(context, &desc, &geometry.vertices.buffer));
    assert_ok(stow_set_category_cap(context, 1, STOW_MIB(9)));
    create_model(&models[0], MOST_TRIANGLES, 0);
    assert_ok(stow_accel_create(context, &(stow_accel_desc){&geometry, 1, .memory.category = 1},
                                &models[1].accel));
    assert_ok(stow_buffer_destroy(context, geometry.vertices.buffer));
    assert_ok(stow_compact(context));
    assert_true(stow_accel_get_info(context, models[1].accel, &info) < STOW_OK);
    stow_get_stats(context, &stats);
    assert_int_equal(stats.categories[1].live, 0);
    close_scene();
}

/* Each time, the caller gives up on a build that has no room, shortly before Stowage would. */
static void a_build_is_not_charged_with_an_earlier_ones_wait(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = ACCELS), BY_SEMAPHORE);
    rig.desc.transfer_queue_family = TRANSFER_FAMILY;
    rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
    start_scene();
    assert_ok(stow_set_category_cap(context, 1, 1));
    for (int turn = 0; turn < 2; turn++) {
        stow_sim_hold(rig.sim, true);
        models[0].triangles = 10;
        const stow_accel_geometry geometry = upload_vertices(&models[0], STOW_UPLOAD_BACKGROUND);
        assert_ok(stow_accel_create(context, &(stow_accel_desc){&geometry, 1, .memory.category = 1},
                                    &models[0].accel));
        assert_ok(stow_buffer_destroy(context, geometry.vertices.buffer));
        stow_sim_hold(rig.sim, false);
        for (int flush = 0; flush < 90; flush++)
            flush_and_wait();
        assert_false(info_of(models[0].accel).ready);
        destroy_model(&models[0]);
        flush_and_wait();
    }
    close_scene();
}

static void a_burst_outside_frames_starts_early_and_in_few_blocks(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = ACCELS, .skip_contents = true), BY_OWN_SEMAPHORE);
    start_scene();
    stow_accel_geometry geometry = {.vertex_count = 3 * 2000};
    const stow_buffer_desc desc = {sizeof noise, .usage = STOW_ACCEL_INPUT_USAGE};
    assert_ok(stow_buffer_create(context, &desc, &geometry.vertices.buffer));
    for (uint32_t at = 0; at < MOST_MODELS; at++)
        assert_ok(stow_accel_create(context, &(stow_accel_desc){&geometry, 1, .urgent = true},
                                    &models[at].accel));
    assert_in_range(CALLS(QueueSubmit), MOST_MODELS / 500, MOST_MODELS / 50);
    /* In the usual steps of 4 MiB, these 490 MiB would take over 120. */
    assert_in_range(CALLS(AllocateMemory), 1, 80);
    assert_ok(stow_buffer_destroy(context, geometry.vertices.buffer));
    close_scene();
}

static void a_program_without_frames_gets_its_structures(void **state)
{
    (void)state;
    for (int compacts = 0; compacts < 2; compacts++) {
        open_scene((stow_tuning){.accel_batch_size = STOW_KIB(256)}, BY_OWN_FENCES);
        for (uint32_t at = 0; at < 40; at++)
            create_model(&models[at], 500, 0);
        show(40);
        assert_true(activity().accels_waiting > 30);
        if (compacts)
            assert_ok(stow_compact(context));
        for (int round = 0; !compacts && round < 50; round++)
            finish_transfers();
        assert_int_equal(activity().accels_waiting + activity().accel_batch_bytes, 0);
        uint64_t seen;
        queue_wait(&graphics, queue_submit(&graphics, record_trace(top, &seen)));
        assert_int_equal(seen, expected_sum(40));
        close_scene();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_compute_queues_flush_leaves_builds_to_the_main_one),
        cmocka_unit_test(builds_share_one_command_and_follow_their_uploads),
        cmocka_unit_test(boxes_indices_transforms_and_addresses_are_read),
        cmocka_unit_test(the_callers_own_input_outlasts_abandoned_frames),
        cmocka_unit_test(a_pushed_input_outlasts_abandoned_frames),
        cmocka_unit_test(under_a_cap_a_push_gets_the_heap_that_a_finished_build_has_read),
        cmocka_unit_test(a_waiting_build_keeps_an_input_that_moves_or_is_in_the_background),
        cmocka_unit_test(a_build_waits_only_for_its_own_background_uploads),
        cmocka_unit_test(a_build_follows_small_uploads_copies_and_resizes_of_its_input),
        cmocka_unit_test(a_waiting_build_keeps_the_place_of_a_mesh_that_has_gone),
        cmocka_unit_test(a_build_that_waits_for_its_own_inputs_memory_fails),
        cmocka_unit_test(a_build_is_not_charged_with_an_earlier_ones_wait),
        cmocka_unit_test(a_burst_outside_frames_starts_early_and_in_few_blocks),
        cmocka_unit_test(a_program_without_frames_gets_its_structures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
