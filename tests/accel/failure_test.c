/* Acceleration structures under strain: threads, failures, a lost device, leaks and bad input. */
#include "accel/scene.h"
#include "base/clock.h"

static stow_accel_geometry shared_geometry;

static stow_result create_and_destroy(uint32_t thread)
{
    stow_result result = STOW_OK;
    for (uint32_t at = 0; result == STOW_OK && at < 200; at++) {
        model *subject = &models[thread * 16 + at % 16];
        subject->sum = models[MOST_MODELS - 1].sum;
        result = stow_accel_destroy(context, subject->accel);
        if (result == STOW_OK)
            result = stow_accel_create(context,
                                       &(stow_accel_desc){&shared_geometry, .geometry_count = 1},
                                       &subject->accel);
        if (result == STOW_OK && !thread)
            result = stow_submit(context, NULL, VK_NULL_HANDLE, NULL);
    }
    return result;
}

static void threads_create_while_another_submits(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = ACCELS, .tuning.accel_batch_size = STOW_KIB(200)),
                BY_OWN_SEMAPHORE);
    lend_queue_locks();
    start_scene();
    models[MOST_MODELS - 1].triangles = 100;
    shared_geometry = upload_vertices(&models[MOST_MODELS - 1], 0);
    run_on_threads(4, create_and_destroy);
    assert_ok(stow_buffer_destroy(context, shared_geometry.vertices.buffer));
    assert_ok(stow_compact(context));
    assert_true(info_of(models[63].accel).compacted);
    show(64);
    trace_frames(1, 64);
    close_scene();
}

/* A level with one structure, which is unloaded while Stowage gets that its memory. */
static struct {
    stow_pool pool;
    stow_accel accel;
    stw_thread thread;
    stw_atomic_u32 is_going;
    stow_result result;
} level;

static void load_level(uint32_t triangles)
{
    memset(&level, 0, sizeof level);
    assert_ok(
        stow_pool_create(context, &(stow_pool_desc){.domain = STOW_DOMAIN_GEOMETRY}, &level.pool));
    const stow_accel_geometry geometry = upload_vertices(&(model){.triangles = triangles}, 0);
    const stow_accel_desc desc = {&geometry, 1, .memory = {.pool = level.pool, .category = 1}};
    assert_ok(stow_accel_create(context, &desc, &level.accel));
    assert_ok(stow_buffer_destroy(context, geometry.vertices.buffer));
}

static void unload_level(void *unused)
{
    (void)unused;
    stow_accel_destroy(context, level.accel);
    stw_store(&level.is_going, 1);
    level.result = stow_pool_destroy(context, level.pool);
}

static void unload_on_a_thread(void *user, const VkBufferCreateInfo *buffer,
                               const VkImageCreateInfo *image, stow_sim_requirements *requirements)
{
    (void)user;
    (void)image;
    (void)requirements;
    if (!buffer || !(buffer->usage & VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR) ||
        stw_load(&level.is_going))
        return;
    assert_true(stw_thread_start(&level.thread, unload_level, NULL));
    while (!stw_load(&level.is_going))
        stw_sleep_ns(STW_NS_PER_MS);
    stw_sleep_ns(5 * STW_NS_PER_MS);
}

static void a_thread_may_unload_a_pool_during_its_structures_build_or_compaction(void **state)
{
    (void)state;
    for (int waits = 0; waits < 2; waits++) {
        open_scene((stow_tuning){.accel_batch_size = 1}, BY_SEMAPHORE);
        if (waits)
            create_model(&models[0], 100, 0);
        load_level(100);
        destroy_model(&models[0]);
        stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.requirements = unload_on_a_thread});
        run_frames(8);
        assert_true(stw_load(&level.is_going));
        stw_thread_join(&level.thread);
        assert_ok(level.result);
        assert_int_equal(stw_load(&rig.host.errors), 0);
        run_frames(2);
        assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), 1);
        close_scene();
    }
}

/* Another thread's request, which stays in the evict callback until it is let go. */
static stw_atomic_u32 bystander_is_evicting;

static bool evict_slowly(void *user, const stow_shortage *shortage)
{
    (void)user;
    (void)shortage;
    stw_store(&bystander_is_evicting, 1);
    while (stw_load(&bystander_is_evicting))
        stw_sleep_ns(STW_NS_PER_MS);
    return stow_set_category_cap(context, 2, 0) == STOW_OK;
}

static void exceed_a_cap(void *buffer)
{
    stow_buffer_create(context, &(stow_buffer_desc){STOW_MIB(8), .memory.category = 2}, buffer);
}

static void an_unrelated_eviction_keeps_no_pool_from_being_unloaded(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = ACCELS), BY_SEMAPHORE);
    rig.desc.evict = evict_slowly;
    start_scene();
    stow_buffer buffers[2];
    assert_ok(stow_set_category_cap(context, 2, STOW_MIB(12)));
    exceed_a_cap(&buffers[0]);
    stw_thread bystander;
    assert_true(stw_thread_start(&bystander, exceed_a_cap, &buffers[1]));
    while (!stw_load(&bystander_is_evicting))
        stw_sleep_ns(STW_NS_PER_MS);

    load_level(100);
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.requirements = unload_on_a_thread});
    run_frames(8);
    assert_true(stw_load(&level.is_going));
    stw_thread_join(&level.thread);
    stw_store(&bystander_is_evicting, 0);
    stw_thread_join(&bystander);
    assert_ok(level.result);
    assert_ok(stow_buffer_destroy(context, buffers[0]));
    assert_ok(stow_buffer_destroy(context, buffers[1]));
    close_scene();
}

static bool unload_to_make_room(void *user, const stow_shortage *shortage)
{
    (void)user;
    (void)shortage;
    if (stw_load(&level.is_going))
        return false;
    unload_level(NULL);
    return stow_set_category_cap(context, 1, 0) == STOW_OK;
}

static void the_evict_callback_cannot_take_a_pool_from_under_a_build(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = ACCELS, .tuning.accel_batch_size = 1), BY_SEMAPHORE);
    rig.desc.evict = unload_to_make_room;
    start_scene();
    create_model(&models[0], 100, 0);
    load_level(MOST_TRIANGLES);
    stow_buffer ballast;
    assert_ok(stow_buffer_create(context, &(stow_buffer_desc){STOW_MIB(8), .memory.category = 1},
                                 &ballast));
    assert_ok(stow_set_category_cap(context, 1, STOW_MIB(9)));
    run_frames(12);
    assert_true(stw_load(&level.is_going));
    assert_ok(stow_buffer_destroy(context, ballast));
    assert_result(level.result, STOW_ERROR_INVALID_STATE);
    assert_ok(stow_pool_destroy(context, level.pool));
    close_scene();
}

/* One of each call, any of which may fail. Whatever succeeds must then be traced rightly. */
static void use_everything_despite_failure(void)
{
    stow_accel_instance instance = {0};
    stow_accel other_top;
    const stow_accel_desc desc = {&shared_geometry, 1, NAMED("cloth"),
                                  .flags = BUILD(ALLOW_UPDATE) | BUILD(ALLOW_COMPACTION)};
    stow_accel_create(context, &desc, &instance.accel);
    stow_accel_create(context, &(stow_accel_desc){.max_instances = 1}, &other_top);
    if (instance.accel.id)
        stow_accel_update(context, instance.accel, &shared_geometry, 1);
    if (stow_accel_set_instances(context, top, &instance, 1) == STOW_OK)
        models[0].accel = instance.accel;
    else
        assert_ok(stow_accel_destroy(context, instance.accel));
    assert_ok(stow_accel_destroy(context, other_top));
    for (int round = 0; round < 3; round++)
        stow_submit(context, NULL, VK_NULL_HANDLE, NULL);
}

static void each_failure_of_the_host_or_driver_loses_nothing(void **state)
{
    (void)state;
    for (int of_host = 0; of_host < 2; of_host++) {
        bool failed = true;
        for (uint64_t nth = 1; failed; nth++) {
            open_scene((stow_tuning){0}, BY_OWN_SEMAPHORE);
            models[0].triangles = 10;
            shared_geometry = upload_vertices(&models[0], 0);
            if (of_host)
                test_host_fail_after(&rig.host, nth);
            else
                assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.nth = nth}));
            use_everything_despite_failure();
            failed = of_host ? test_host_has_failed(&rig.host) : stow_sim_get_faults_fired(rig.sim);
            stw_store(&rig.host.failing_allocation, 0);
            assert_ok(stow_sim_fail(rig.sim, NULL));
            trace_frames(4, 1);
            assert_int_equal(activity().accel_batch_bytes, 0);
            assert_ok(stow_buffer_destroy(context, shared_geometry.vertices.buffer));
            close_scene();
            assert_true(failed || nth > 10);
        }
    }
}

static void a_lost_device_fails_what_waits_and_frees_the_rest(void **state)
{
    (void)state;
    open_scene((stow_tuning){.accel_batch_size = STOW_KIB(64)}, BY_OWN_SEMAPHORE);
    for (uint32_t at = 0; at < 16; at++)
        create_model(&models[at], 200, 0);
    show(16);
    run_frames(3);
    stow_sim_lose_device(rig.sim);
    stow_report_device_lost(context);
    stow_collect(context);
    stow_accel_info info;
    assert_refused(stow_accel_get_info(context, models[15].accel, &info), DEVICE_LOST,
                   "not be built");
    assert_result(stow_accel_set_instances(context, top, NULL, 0), STOW_ERROR_DEVICE_LOST);
    for (uint32_t at = 0; at < 16; at++)
        destroy_model(&models[at]);
    assert_ok(stow_accel_destroy(context, top));
    assert_int_equal(stow_collect_idle(context), 0);
    assert_int_equal(LIVE(ACCELERATION_STRUCTURE_KHR), 0);
    stow_destroy(context);
    context = NULL;
    vk.DestroyCommandPool(device, graphics.pool, NULL);
    close_sim();
}

static void leaks_are_named_and_freed(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = ACCELS, .tuning.accel_batch_size = 1), BY_OWN_SEMAPHORE);
    rig.desc.checks = STOW_CHECK_ALL;
    start_scene();
    for (uint32_t at = 0; at < 4; at++)
        create_model(&models[at], 200, 0);
    show(4);
    run_frames(2);
    for (uint32_t at = 0; at < 4; at++)
        destroy_model(&models[at]);
    queue_close(&graphics);
    stow_destroy(context);
    context = NULL;
    assert_logged(&rig.host, "leaked acceleration structure \"scene\"");
    stw_store(&rig.host.warnings, 0);
    close_sim();
}

#define assert_geometry_refused(error, text, ...)                                                  \
    assert_refused(stow_accel_create(                                                              \
                       context,                                                                    \
                       &(stow_accel_desc){&(stow_accel_geometry){__VA_ARGS__}, 1, NAMED("tree")},  \
                       &made),                                                                     \
                   error, "\"tree\", geometry 0: " text)

static void bad_geometry_is_refused_by_name(void **state)
{
    (void)state;
    open_scene((stow_tuning){0}, BY_SEMAPHORE);
    stow_accel made;
    stow_buffer in;
    const stow_buffer plain = make_buffer(256);
    assert_ok(stow_buffer_create(context, &(stow_buffer_desc){256, .usage = STOW_ACCEL_INPUT_USAGE},
                                 &in));
    assert_geometry_refused(INVALID_ARGUMENT, "it has neither", .vertices.buffer = in);
    assert_geometry_refused(INVALID_ARGUMENT, "`vertices` needs either", .vertex_count = 3);
    assert_geometry_refused(INVALID_ARGUMENT, "`indices` needs either", .vertices.buffer = in,
                            .vertex_count = 3, .index_count = 3);
    assert_geometry_refused(INVALID_ARGUMENT, "4 vertices are no whole", .vertices.buffer = in,
                            .vertex_count = 4);
    assert_geometry_refused(INVALID_ARGUMENT, "`vertices` has 36 bytes from offset 224",
                            .vertices = {in, .offset = 224}, 3);
    assert_geometry_refused(INVALID_ARGUMENT, "`vertices` has 36",
                            .vertices = {in, .offset = UINT64_MAX - 3}, 3);
    assert_geometry_refused(INVALID_ARGUMENT, "`vertices` is not aligned",
                            .vertices = {in, .offset = 2}, 3);
    assert_geometry_refused(INVALID_ARGUMENT, "the stride of 14", .vertices.buffer = in,
                            .vertex_count = 3, .stride = 14);
    assert_geometry_refused(INVALID_ARGUMENT, "index_size", .vertices.buffer = in,
                            .vertex_count = 3, .indices.buffer = in, .index_count = 3, 1);
    assert_geometry_refused(INVALID_ARGUMENT, "`transform` is not", .vertices.buffer = in,
                            .vertex_count = 3, .transform = {in, .offset = 8});
    assert_geometry_refused(INVALID_ARGUMENT, "boxes have no", .vertices.buffer = in,
                            .boxes.buffer = in, .box_count = 1);
    assert_geometry_refused(INVALID_ARGUMENT, "the flags 0x80", .vertices.buffer = in,
                            .vertex_count = 3, .flags = 0x80);
    assert_geometry_refused(INVALID_ARGUMENT, "the buffer of `vertices` lacks",
                            .vertices.buffer = plain, .vertex_count = 3);
    assert_geometry_refused(UNSUPPORTED, "the device cannot build", .vertices.buffer = in,
                            .vertex_count = 3, VK_FORMAT_D32_SFLOAT);
    const stow_accel_geometry mixed[] = {{.vertices.buffer = in, .vertex_count = 3},
                                         {.boxes.buffer = in, .box_count = 1}};
    assert_refused(
        stow_accel_create(context, &(stow_accel_desc){mixed, .geometry_count = 2}, &made),
        INVALID_ARGUMENT, "geometry 1: one structure cannot");
    const stow_accel_geometry vast = {.boxes.address = 256, .box_count = UINT32_MAX};
    assert_refused(
        stow_accel_create(context, &(stow_accel_desc){&vast, .geometry_count = 1}, &made),
        OVER_LIMIT, "maxPrimitiveCount");
    assert_ok(stow_buffer_destroy(context, in));
    assert_ok(stow_buffer_destroy(context, plain));
    assert_geometry_refused(STALE_ID, "the buffer of `vertices` is not live", .vertices.buffer = in,
                            .vertex_count = 3);
    assert_int_equal(made.id, 0);
    /* No refusal has kept hold of an input. */
    run_frames(3);
    assert_int_equal(activity().pending_destructions, 0);
    close_scene();
}

static void a_transient_is_no_input(void **state)
{
    (void)state;
    open_scene((stow_tuning){0}, BY_SEMAPHORE);
    const stow_transient_desc skinned = {.buffer = {256, .usage = STOW_ACCEL_INPUT_USAGE}};
    const stow_frame frame = begin_frame();
    stow_transients graph;
    const stow_transient_plan *plan;
    stow_accel made;
    assert_ok(stow_transients_create(context, "graph", &graph));
    assert_ok(stow_transients_plan(context, graph, frame,
                                   &(stow_transient_plan_desc){&skinned, 1, false}, &plan));
    assert_geometry_refused(INVALID_ARGUMENT, "the buffer of `vertices` is a transient",
                            .vertices.buffer = plan->transients[0].buffer, .vertex_count = 3);
    assert_ok(stow_transients_destroy(context, graph));
    assert_ok(stow_frame_abandon(context, frame));
    close_scene();
}

static void misuse_is_refused_by_name(void **state)
{
    (void)state;
    stow_accel made;
    open_sim(SIM(.features = STOW_FEATURE_BUFFER_DEVICE_ADDRESS), BY_SEMAPHORE);
    assert_refused(
        stow_accel_create(context, &(stow_accel_desc){.max_instances = 1, NAMED("sky")}, &made),
        UNSUPPORTED, "\"sky\" needs STOW_FEATURE_ACCELERATION_STRUCTURE");
    assert_refused(stow_accel_destroy(context, (stow_accel){1}), STALE_ID, "not live");
    close_sim();

    open_scene((stow_tuning){0}, BY_SEMAPHORE);
    assert_refused(stow_accel_create(context, &(stow_accel_desc){NAMED("void")}, &made),
                   INVALID_ARGUMENT, "\"void\" needs either");
    assert_refused(stow_accel_create(context, &(stow_accel_desc){.max_instances = 1U << 25}, &made),
                   OVER_LIMIT, "maxInstanceCount");
    create_model(&models[0], 10, 0);
    create_model(&models[1], 10, BUILD(ALLOW_UPDATE));
    show(2);
    model other = {.triangles = 11};
    const stow_accel_geometry longer = upload_vertices(&other, 0);
    assert_refused(stow_accel_update(context, models[0].accel, &longer, 1), INVALID_ARGUMENT,
                   "not created with ALLOW_UPDATE");
    assert_refused(stow_accel_update(context, models[1].accel, &longer, 1), INVALID_ARGUMENT,
                   "cannot change counts");
    assert_ok(stow_buffer_destroy(context, longer.vertices.buffer));

    stow_accel_instance given[2] = {{.accel = models[0].accel}, {.accel = top}};
    assert_refused(stow_accel_set_instances(context, top, given, 2), INVALID_ARGUMENT,
                   "\"scene\", instance 1: \"scene\" is no bottom level");
    given[1] = (stow_accel_instance){.mask = 256};
    assert_refused(stow_accel_set_instances(context, top, given, 2), INVALID_ARGUMENT, "mask");
    given[1] = (stow_accel_instance){.flags = VK_GEOMETRY_INSTANCE_FORCE_OPAQUE_BIT_KHR |
                                              VK_GEOMETRY_INSTANCE_FORCE_NO_OPAQUE_BIT_KHR};
    assert_refused(stow_accel_set_instances(context, top, given, 2), INVALID_ARGUMENT,
                   "instance 1: it cannot be forced");
    given[1] = (stow_accel_instance){.accel.id = 12345};
    assert_refused(stow_accel_set_instances(context, top, given, 2), STALE_ID, "instance 1");
    assert_refused(stow_accel_set_instances(context, top, given, MOST_MODELS + 1), OVER_LIMIT,
                   "max_instances is 2000");
    assert_refused(stow_accel_set_instances(context, models[0].accel, given, 1), INVALID_ARGUMENT,
                   "is no top level");
    trace_frames(1, 2);
    close_scene();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_create_while_another_submits),
        cmocka_unit_test(a_thread_may_unload_a_pool_during_its_structures_build_or_compaction),
        cmocka_unit_test(an_unrelated_eviction_keeps_no_pool_from_being_unloaded),
        cmocka_unit_test(the_evict_callback_cannot_take_a_pool_from_under_a_build),
        cmocka_unit_test(each_failure_of_the_host_or_driver_loses_nothing),
        cmocka_unit_test(a_lost_device_fails_what_waits_and_frees_the_rest),
        cmocka_unit_test(leaks_are_named_and_freed),
        cmocka_unit_test(bad_geometry_is_refused_by_name),
        cmocka_unit_test(a_transient_is_no_input),
        cmocka_unit_test(misuse_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
