/* Acceleration structures on the simulated device, whose traces give the sum of what each instance
 * was built from, and which objects to a trace of anything that is stale, unordered or gone. */
#include "base/bits.h"
#include "support/program.h"

#define ACCELS (STOW_FEATURE_ACCELERATION_STRUCTURE | STOW_FEATURE_BUFFER_DEVICE_ADDRESS)
#define BUILD(name) VK_BUILD_ACCELERATION_STRUCTURE_##name##_BIT_KHR
#define NAMED(text) .memory.name = (text)

enum {
    TRIANGLE = 36,
    MOST_TRIANGLES = 8192,
    MOST_MODELS = 2000,
    IN_FLIGHT = 2
};

/* A bottom level, with what a trace of it must give. */
typedef struct model {
    stow_accel accel;
    uint32_t triangles;
    uint64_t sum;
} model;

static uint32_t noise[MOST_TRIANGLES * TRIANGLE / 4 + 1024];
static model models[MOST_MODELS];
static stow_accel top;
static uint64_t seed;

static void start_scene(void)
{
    start_sim();
    memset(models, 0, sizeof models);
    seed = 1;
    assert_ok(stow_accel_create(
        context, &(stow_accel_desc){.max_instances = MOST_MODELS, NAMED("scene")}, &top));
}

static void open_scene(stow_tuning tuning, tracking how)
{
    prepare_sim(SIM(.features = ACCELS, .tuning = tuning), how);
    start_scene();
}

static void destroy_model(model *subject)
{
    assert_ok(stow_accel_destroy(context, subject->accel));
    *subject = (model){0};
}

static void close_scene(void)
{
    for (model *subject = models; subject < models + MOST_MODELS; subject++)
        destroy_model(subject);
    assert_ok(stow_accel_destroy(context, top));
    close_sim();
}

static uint64_t sum_of(const uint32_t *words, size_t size)
{
    uint64_t sum = 0;
    for (size_t at = 0; at < size / sizeof *words; at++)
        sum += words[at];
    return sum;
}

/* New vertices for a model, in a buffer that is the caller's. */
static stow_accel_geometry upload_vertices(model *subject, stow_upload_flags flags)
{
    const uint32_t *words = noise + random_below(&seed, 1024);
    const stow_buffer_desc desc = {.size = (size_t)subject->triangles * TRIANGLE,
                                   .usage = STOW_ACCEL_INPUT_USAGE,
                                   .data = words,
                                   .upload_flags = flags};
    stow_accel_geometry geometry = {.vertex_count = 3 * subject->triangles};
    assert_ok(stow_buffer_create(context, &desc, &geometry.vertices.buffer));
    subject->sum = sum_of(words, (size_t)desc.size);
    return geometry;
}

/* Its input is destroyed at once, as a loader's would be. */
static void create_model(model *empty, uint32_t triangles, VkFlags flags)
{
    empty->triangles = triangles;
    const stow_accel_geometry geometry = upload_vertices(empty, 0);
    const stow_accel_desc desc = {&geometry, 1, .flags = flags, .memory.user_data = empty};
    assert_ok(stow_accel_create(context, &desc, &empty->accel));
    assert_ok(stow_buffer_destroy(context, geometry.vertices.buffer));
}

/* Under a scratch cap, the model may have to stay as it is. */
static stow_result refit_model(model *subject)
{
    model refitted = *subject;
    const stow_accel_geometry geometry = upload_vertices(&refitted, 0);
    const stow_result result = stow_accel_update(context, subject->accel, &geometry, 1);
    assert_true(result == STOW_OK || result == STOW_TRY_AGAIN);
    if (result == STOW_OK)
        *subject = refitted;
    assert_ok(stow_buffer_destroy(context, geometry.vertices.buffer));
    return result;
}

static stow_accel_info info_of(stow_accel accel)
{
    stow_accel_info info;
    assert_ok(stow_accel_get_info(context, accel, &info));
    return info;
}

/* Gives the top level the first `count` models, of which some may be null. */
static void show(uint32_t count)
{
    static stow_accel_instance instances[MOST_MODELS];
    for (uint32_t at = 0; at < count; at++)
        instances[at] = (stow_accel_instance){.accel = models[at].accel, .custom_index = at};
    assert_ok(stow_accel_set_instances(context, top, instances, count));
}

/* What a trace in the next submit must give, if those models are shown. */
static uint64_t expected_sum(uint32_t count)
{
    uint64_t sum = 0;
    for (uint32_t at = 0; at < count; at++)
        if (models[at].accel.id && info_of(models[at].accel).ready)
            sum += (at + 1) * models[at].sum;
    return sum;
}

static VkCommandBuffer record_trace(stow_accel accel, uint64_t *seen)
{
    VkAccelerationStructureKHR handle;
    assert_ok(stow_accel_get_handle(context, accel, &handle, NULL));
    *seen = UINT64_MAX;
    return record_use(&graphics,
                      (stow_sim_use){.object_type = VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR,
                                     .object = STOW_HANDLE(handle),
                                     .seen = seen});
}

/* Ends the frame with a trace, and waits for what that gives. */
static uint64_t trace(stow_frame frame, stow_accel accel)
{
    uint64_t seen;
    end_frame_with(frame, record_trace(accel, &seen));
    queue_wait(&graphics, graphics.last);
    return seen;
}

static void trace_frames(uint32_t frames, uint32_t shown)
{
    for (uint32_t at = 0; at < frames; at++) {
        const stow_frame frame = begin_frame();
        const uint64_t expected = expected_sum(shown);
        assert_int_equal(trace(frame, top), expected);
    }
}

static uint64_t waits_so_far(void)
{
    return CALLS(WaitSemaphores) + CALLS(WaitForFences) + CALLS(QueueWaitIdle) +
           CALLS(DeviceWaitIdle);
}

/* Ends a frame on a held device, which stays IN_FLIGHT frames behind. */
static void end_lagging_frame(stow_frame frame, VkCommandBuffer commands)
{
    end_frame_with(frame, commands);
    while (stow_sim_get_pending(rig.sim, rig.queue) > IN_FLIGHT)
        advance(&graphics, 1);
}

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
        assert_true(activity().frame_heap_buffers <= 3);
        show(2);
        trace_frames(2, 2);
        close_scene();
    }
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

static void abandoned_frames_pile_nothing_up(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = ACCELS), BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    start_scene();
    create_model(&models[0], 100, BUILD(ALLOW_UPDATE));
    run_frames(1);
    for (uint32_t at = 0; at < 200; at++) {
        const stow_frame frame = begin_frame();
        assert_ok(refit_model(&models[0]));
        create_model(&models[1], 100, 0);
        destroy_model(&models[1]);
        show(1);
        stow_flushed flushed;
        const stow_point next = {graphics.last.timeline, graphics.last.value + 1};
        if (at % 2)
            assert_ok(stow_flush(context, next, &flushed));
        assert_ok(stow_frame_abandon(context, frame));
        assert_true(live_allocations() < 20);
    }
    const uint64_t builds = CALLS(CmdBuildAccelerationStructuresKHR);
    trace_frames(1, 1);
    assert_int_equal(CALLS(CmdBuildAccelerationStructuresKHR) - builds, 2);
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
            const stow_point next = {graphics.last.timeline, graphics.last.value + 1};
            for (uint64_t steps = random_below(&seed, 5); steps; steps--) {
                stow_flushed flushed;
                const bool cancels = !random_below(&seed, 8);
                if (cancels)
                    assert_ok(stow_flush(context, next, &flushed));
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
    fill_randomly(noise, sizeof noise, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_compute_queues_flush_leaves_builds_to_the_main_one),
        cmocka_unit_test(builds_share_one_command_and_follow_their_uploads),
        cmocka_unit_test(boxes_indices_transforms_and_addresses_are_read),
        cmocka_unit_test(the_callers_own_input_outlasts_abandoned_frames),
        cmocka_unit_test(a_pushed_input_outlasts_abandoned_frames),
        cmocka_unit_test(a_waiting_build_keeps_an_input_that_moves_or_is_in_the_background),
        cmocka_unit_test(a_build_waits_only_for_its_own_background_uploads),
        cmocka_unit_test(a_build_follows_small_uploads_copies_and_resizes_of_its_input),
        cmocka_unit_test(a_waiting_build_keeps_the_place_of_a_mesh_that_has_gone),
        cmocka_unit_test(a_build_that_waits_for_its_own_inputs_memory_fails),
        cmocka_unit_test(an_address_changes_only_if_the_caller_hears_of_it),
        cmocka_unit_test(scratch_keeps_to_its_cap_and_goes_when_idle),
        cmocka_unit_test(a_callers_scratch_cap_holds_for_builds_that_do_not_take_turns),
        cmocka_unit_test(a_top_level_grows_if_the_caller_hears_of_it),
        cmocka_unit_test(a_burst_outside_frames_starts_early_and_in_few_blocks),
        cmocka_unit_test(compaction_keeps_to_the_frames_allowance),
        cmocka_unit_test(a_program_without_frames_gets_its_structures),
        cmocka_unit_test(a_top_level_keeps_what_it_instances),
        cmocka_unit_test(a_destroyed_structure_lets_its_pool_be_destroyed),
        cmocka_unit_test(abandoned_frames_pile_nothing_up),
        cmocka_unit_test(a_cap_holds_what_fits_once_it_is_compacted),
        cmocka_unit_test(streaming_stays_tight_and_never_waits),
        cmocka_unit_test(random_frames_trace_what_a_model_says),
        cmocka_unit_test(threads_create_while_another_submits),
        cmocka_unit_test(each_failure_of_the_host_or_driver_loses_nothing),
        cmocka_unit_test(a_lost_device_fails_what_waits_and_frees_the_rest),
        cmocka_unit_test(leaks_are_named_and_freed),
        cmocka_unit_test(bad_geometry_is_refused_by_name),
        cmocka_unit_test(a_transient_is_no_input),
        cmocka_unit_test(misuse_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
