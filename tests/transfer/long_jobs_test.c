/* Jobs that last many frames, and the resources that they hold. */
#include "transfer/two_queues.h"

static void hold_for_next_job(stow_buffer buffer)
{
    const stow_point job = {compute.last.timeline, compute.last.value + 1};
    assert_ok(
        stow_hold(context, &(stow_hold_desc){.point = job, .buffers = &buffer, .buffer_count = 1}));
}

static void start_job(stow_buffer buffer)
{
    stow_waits waits;
    const stow_ticket ticket = buffer_info(buffer).ticket;
    assert_ok(stow_get_waits(context, &ticket, 1, &waits));
    submit_after(&waits, read_into(&compute, buffer, seen));
}

static void run_busy_frames(stow_buffer changing)
{
    for (int at = 0; at < 40; at++) {
        const stow_frame frame = begin_frame();
        assert_ok(stow_frame_push(context, frame, NO_BINDING, bytes, SIZE, &(stow_push){0}));
        upload_bytes(changing, 0, bytes, SIZE);
        const stow_buffer passing = buffer_for(0, bytes);
        const VkCommandBuffer commands = read_into(&graphics, passing, NULL);
        assert_ok(stow_buffer_destroy(context, passing));
        end_frame_with(frame, commands);
        assert_true(runs_alone(&graphics) && stow_point_reached(context, frame.done));
    }
    assert_int_equal(activity().frame_heap_buffers, 1);
}

static void a_long_job_holds_only_what_it_uses(void **state)
{
    (void)state;
    for (int is_slice = 0; is_slice < 2; is_slice++) {
        prepare_two(BY_OWN_SEMAPHORE, STOW_FEATURE_SYNCHRONIZATION_2);
        allow_moves();
        start_two(JOBS);
        add_ballast(false, is_slice);
        const stow_buffer_desc desc = {
            .size = SIZE, .usage = VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, .data = bytes};
        stow_buffer mesh;
        assert_ok((is_slice ? stow_slice_create : stow_buffer_create)(context, &desc, &mesh));
        add_ballast(false, is_slice);
        const stow_buffer changing = buffer_for(0, NULL);
        hold_for_next_job(mesh);
        const VkDescriptorBufferInfo place = buffer_info(mesh).descriptor;
        remove_ballast();
        stow_sim_hold(rig.sim, false);
        assert_ok(stow_compact(context));
        stow_sim_hold(rig.sim, true);
        start_job(mesh);
        run_busy_frames(changing);
        assert_memory_equal(&place, (VkDescriptorBufferInfo[]){buffer_info(mesh).descriptor},
                            sizeof place);
        assert_ok(stow_buffer_destroy(context, mesh));
        run_busy_frames(changing);
        assert_int_equal(stow_collect(context), 1);
        assert_true(runs_alone(&compute));
        assert_memory_equal(seen, bytes, SIZE);
        assert_int_equal(stow_collect(context), 0);
        assert_ok(stow_buffer_destroy(context, changing));
        close_two();
    }
}

static void a_transfer_waits_for_the_job_that_holds_its_resource(void **state)
{
    (void)state;
    open_two(JOBS);
    const stow_buffer inputs[] = {buffer_for(0, bytes), buffer_for(0, NULL)};
    hold_for_next_job(inputs[0]);
    start_job(inputs[0]);
    /* The next job's input is filled while the first runs. */
    hold_for_next_job(inputs[1]);
    buffer_info(inputs[1]);
    upload_bytes(inputs[1], 0, bytes, SIZE);
    queue_submit(&graphics, NULL);
    assert_true(runs_alone(&graphics));
    upload_bytes(inputs[0], 0, (uint8_t[SIZE]){0}, SIZE);
    queue_submit(&graphics, NULL);
    assert_false(runs_alone(&graphics));
    assert_true(runs_alone(&compute) && runs_alone(&graphics));
    assert_memory_equal(seen, bytes, SIZE);
    /* That job never comes. */
    for (int at = 0; at < 2; at++)
        assert_ok(stow_buffer_destroy(context, inputs[at]));
    assert_int_equal(stow_collect(context), 1);
    close_two();
}

/* A loader thread's mesh can make an arena grow at any moment. */
static void a_hold_covers_a_handle_that_changes_before_the_lookup(void **state)
{
    (void)state;
    open_two(JOBS);
    const stow_buffer input = buffer_for(0, bytes);
    hold_for_next_job(input);
    assert_ok(stow_buffer_resize(context, input, SIZE / 2));
    start_job(input);
    assert_ok(stow_buffer_destroy(context, input));
    const stow_buffer changing = buffer_for(0, NULL);
    run_busy_frames(changing);
    assert_int_equal(stow_collect(context), 2);
    assert_true(runs_alone(&compute));
    assert_memory_equal(seen, bytes, SIZE / 2);
    assert_ok(stow_buffer_destroy(context, changing));
    close_two();
}

/* The holds are made in another order than they end in. */
static void a_resource_stays_until_the_last_of_its_jobs_ends(void **state)
{
    (void)state;
    enum {
        JOB_COUNT = 100,
        STRIDE = 37
    };
    open_two(JOBS);
    stow_sim_hold(rig.sim, false);
    const stow_buffer shared = buffer_for(0, bytes);
    for (uint64_t at = 0; at < JOB_COUNT; at++) {
        const stow_buffer used[] = {shared, buffer_for(0, NULL), shared};
        const stow_point job = {compute.last.timeline, 1 + (at + 1) * STRIDE % JOB_COUNT};
        assert_ok(stow_hold(context,
                            &(stow_hold_desc){.point = job, .buffers = used, .buffer_count = 3}));
        assert_ok(stow_buffer_destroy(context, used[1]));
    }
    assert_ok(stow_buffer_resize(context, shared, SIZE / 2));
    queue_submit(&graphics, NULL);
    assert_ok(stow_buffer_destroy(context, shared));
    for (size_t left = JOB_COUNT; left > 0; left--) {
        /* Each job's own buffer, and the shared one in both its sizes. */
        assert_int_equal(stow_collect(context), left + 2);
        submit_after(&(stow_waits){0}, queue_record(&compute));
    }
    assert_int_equal(stow_collect(context), 0);
    close_two();
}

static void ignore_move(void *user, const stow_mesh_info *mesh)
{
    (void)user;
    (void)mesh;
}

static stow_geometry_arena_info arena_info(stow_geometry_arena arena)
{
    stow_geometry_arena_info info;
    assert_ok(stow_geometry_arena_get_info(context, arena, &info));
    return info;
}

static stow_mesh_info add_mesh(stow_geometry_arena arena, const void *data)
{
    stow_mesh_info mesh;
    assert_ok(stow_mesh_create(context, arena, &(stow_mesh_desc){SIZE, 1, .data = data}, &mesh));
    return mesh;
}

/* Starts a job that uses the second of three meshes, of which the first has left a hole. */
static stow_mesh_info bake_in_arena(bool gpu_writes)
{
    open_two(JOBS);
    const stow_geometry_arena_desc desc = {
        .buffer.size = (VkDeviceSize)64 * SIZE, .gpu_writes = gpu_writes, .moved = ignore_move};
    stow_geometry_arena arena;
    assert_ok(stow_geometry_arena_create(context, &desc, &arena));
    const stow_mesh_info gone = add_mesh(arena, bytes);
    const stow_mesh_info baked = add_mesh(arena, bytes);
    add_mesh(arena, bytes);
    assert_ok(stow_mesh_destroy(context, gone.mesh));
    queue_submit(&graphics, NULL);
    assert_true(runs_alone(&graphics));

    const stow_buffer buffer = arena_info(arena).buffer;
    hold_for_next_job(buffer);
    stow_waits waits;
    const stow_buffer_info info = buffer_info(buffer);
    assert_ok(stow_get_waits(context, &info.ticket, 1, &waits));
    submit_after(&waits, record_use(&compute, (stow_sim_use){.buffer = info.descriptor.buffer,
                                                             .offset = baked.first,
                                                             .size = SIZE,
                                                             .seen = seen}));
    return baked;
}

static void meshes_stream_through_an_arena_that_a_long_job_holds(void **state)
{
    (void)state;
    static const uint8_t zeros[SIZE];
    const stow_mesh_info baked = bake_in_arena(false);
    const stow_geometry_arena arena = baked.mesh.arena;
    const VkDeviceSize first_size = arena_info(arena).size;
    assert_ok(stow_mesh_destroy(context, baked.mesh));
    while (arena_info(arena).size < 2 * first_size) {
        const stow_frame frame = begin_frame();
        buffer_info(arena_info(arena).buffer);
        /* Enough for a run. */
        for (int at = 0; at < 20; at++)
            assert_int_not_equal(add_mesh(arena, zeros).first, baked.first);
        end_frame_with(frame, NULL);
        assert_true(runs_alone(&graphics));
    }
    assert_true(runs_alone(&compute));
    assert_memory_equal(seen, bytes, SIZE);
    stow_sim_hold(rig.sim, false);
    run_frames(1);
    assert_int_equal(add_mesh(arena, zeros).first, baked.first);
    assert_ok(stow_geometry_arena_destroy(context, arena));
    close_two();
}

static void a_transfer_of_a_held_mesh_waits_if_either_side_writes(void **state)
{
    (void)state;
    enum {
        UPLOAD,
        PIECES,
        READBACK,
        COPY,
        DEEDS
    };
    for (int variant = 0; variant < 2 * DEEDS; variant++) {
        const bool gpu_writes = variant % 2;
        const int deed = variant / 2;
        const stow_mesh_info baked = bake_in_arena(gpu_writes);
        const stow_geometry_arena arena = baked.mesh.arena;
        const stow_buffer_region region = {
            .buffer = arena_info(arena).buffer, .offset = baked.first, .size = SIZE};
        const stow_buffer_region beside = {.buffer = region.buffer,
                                           .offset = add_mesh(arena, bytes).first};
        queue_submit(&graphics, NULL);
        assert_true(runs_alone(&graphics));

        stow_readback readback = {0};
        for (size_t at = 0; deed == PIECES && at < 40; at++)
            upload_bytes(region.buffer, beside.offset + at, bytes, 1);
        if (deed == READBACK)
            assert_ok(stow_readback_buffer(context, &region, &readback));
        else if (deed == COPY)
            assert_ok(stow_copy_buffer(context, &region, &beside, NULL));
        else
            upload_bytes(region.buffer, region.offset + SIZE - 1, bytes, 1);
        queue_submit(&graphics, NULL);
        assert_int_equal(runs_alone(&graphics), deed >= READBACK && !gpu_writes);
        assert_true(runs_alone(&compute) && runs_alone(&graphics));
        assert_memory_equal(seen, bytes, SIZE);
        if (deed == READBACK)
            assert_read_back(readback, bytes, SIZE);
        assert_ok(stow_geometry_arena_destroy(context, arena));
        close_two();
    }
}

/* The arena is held between two other calls, and one more fails. */
static void several_holds_for_one_job_add_up(void **state)
{
    (void)state;
    for (size_t written = 0; written < 3; written++) {
        open_two(JOBS);
        stow_geometry_arena arena;
        assert_ok(stow_geometry_arena_create(context, NULL, &arena));
        const stow_mesh_info baked = add_mesh(arena, bytes);
        const stow_buffer held[] = {buffer_for(0, bytes), arena_info(arena).buffer,
                                    buffer_for(0, bytes)};
        const stow_buffer refused[2] = {buffer_for(0, bytes)};
        queue_submit(&graphics, NULL);
        for (size_t at = 0; at < 3; at++)
            hold_for_next_job(held[at]);
        const stow_hold_desc bad = {
            .point = {compute.last.timeline, 1}, .buffers = refused, .buffer_count = 2};
        assert_refused(stow_hold(context, &bad), STALE_ID, "buffer");
        start_job(held[0]);

        add_mesh(arena, bytes);
        upload_bytes(refused[0], 0, bytes, SIZE);
        queue_submit(&graphics, NULL);
        assert_true(runs_alone(&graphics));
        upload_bytes(held[written], written == 1 ? baked.first : 0, bytes, SIZE);
        queue_submit(&graphics, NULL);
        assert_false(runs_alone(&graphics));
        assert_true(runs_alone(&compute) && runs_alone(&graphics));
        assert_ok(stow_buffer_destroy(context, held[0]));
        assert_ok(stow_buffer_destroy(context, held[2]));
        assert_ok(stow_buffer_destroy(context, refused[0]));
        assert_ok(stow_geometry_arena_destroy(context, arena));
        close_two();
    }
}

/* Starts a job that reads one mesh. */
static void start_job_on_mesh(stow_mesh mesh, void *into)
{
    const stow_buffer buffer = arena_info(mesh.arena).buffer;
    hold_for_next_job(buffer);
    stow_mesh_info place;
    assert_ok(stow_mesh_get_info(context, mesh, &place));
    const stow_buffer_info info = buffer_info(buffer);
    stow_waits waits;
    assert_ok(stow_get_waits(context, &info.ticket, 1, &waits));
    const stow_sim_use use = {
        .buffer = info.descriptor.buffer, .offset = place.first, .size = SIZE, .seen = into};
    submit_after(&waits, record_use(&compute, use));
}

/* Each job starts before the one before it ends, and no frame waits for any. */
static void an_arena_shrinks_under_jobs_that_overlap(void **state)
{
    (void)state;
    enum {
        PAIRS = 32,
        FRAMES_PER_JOB = 3
    };
    open_two(JOBS);
    stow_geometry_arena arena;
    const stow_geometry_arena_desc desc = {.buffer.size = SIZE, .moved = ignore_move};
    assert_ok(stow_geometry_arena_create(context, &desc, &arena));
    stow_mesh_info gone[PAIRS];
    stow_mesh_info kept[PAIRS];
    for (size_t at = 0; at < PAIRS; at++) {
        assert_ok(stow_mesh_create(context, arena, &(stow_mesh_desc){1024, 256, .data = NULL},
                                   &gone[at]));
        kept[at] = add_mesh(arena, bytes);
    }
    queue_submit(&graphics, NULL);
    start_job_on_mesh(kept[0].mesh, seen);
    for (size_t at = 0; at < PAIRS; at++)
        assert_ok(stow_mesh_destroy(context, gone[at].mesh));

    for (size_t job = 1; job < PAIRS; job++) {
        for (int frame = 0; frame < FRAMES_PER_JOB; frame++) {
            end_frame_with(begin_frame(), NULL);
            assert_true(runs_alone(&graphics));
        }
        start_job_on_mesh(kept[job].mesh, seen);
        memset(seen, 0, SIZE);
        advance(&compute, 1);
        assert_memory_equal(seen, bytes, SIZE);
    }
    assert_in_range(arena_info(arena).size, 0, STOW_MIB(1));
    assert_ok(stow_geometry_arena_destroy(context, arena));
    close_two();
}

/* The job may have recorded its writes, which would follow the copy. */
static void an_arena_that_a_job_writes_grows_only_once_that_is_submitted(void **state)
{
    (void)state;
    open_two(JOBS);
    stow_geometry_arena arena;
    const stow_geometry_arena_desc desc = {.buffer.size = SIZE, .gpu_writes = true};
    assert_ok(stow_geometry_arena_create(context, &desc, &arena));
    add_mesh(arena, bytes);
    hold_for_next_job(arena_info(arena).buffer);
    buffer_info(arena_info(arena).buffer);
    stow_mesh_info mesh;
    assert_refused(
        stow_mesh_create(context, arena, &(stow_mesh_desc){SIZE, 1, .data = NULL}, &mesh), NO_SPACE,
        "long job");
    submit_after(&(stow_waits){0}, queue_record(&compute));
    add_mesh(arena, bytes);
    assert_ok(stow_geometry_arena_destroy(context, arena));
    close_two();
}

static void refused_meshes_get_room_under_jobs_that_overlap(void **state)
{
    (void)state;
    open_two(JOBS);
    stow_geometry_arena arena;
    const stow_geometry_arena_desc desc = {.buffer.size = SIZE, .gpu_writes = true};
    assert_ok(stow_geometry_arena_create(context, &desc, &arena));
    const stow_mesh_info baked = add_mesh(arena, bytes);
    queue_submit(&graphics, NULL);
    start_job_on_mesh(baked.mesh, seen);
    const stow_frame frame = begin_frame();
    stow_mesh_info mesh;
    assert_refused(
        stow_mesh_create(context, arena, &(stow_mesh_desc){SIZE, 1, .data = NULL}, &mesh), NO_SPACE,
        "frame is open");
    end_frame_with(frame, NULL);
    end_frame_with(begin_frame(), NULL);
    assert_true(runs_alone(&graphics));
    assert_int_equal(arena_info(arena).size, SIZE);

    start_job_on_mesh(baked.mesh, seen);
    advance(&compute, 1);
    end_frame_with(begin_frame(), NULL);
    assert_true(arena_info(arena).size > SIZE);
    assert_false(runs_alone(&graphics));
    assert_true(runs_alone(&compute) && runs_alone(&graphics));
    assert_ok(stow_geometry_arena_destroy(context, arena));
    close_two();
}

static void an_arena_forgets_its_jobs_without_frames(void **state)
{
    (void)state;
    open_two(JOBS);
    stow_sim_hold(rig.sim, false);
    stow_geometry_arena arena;
    assert_ok(stow_geometry_arena_create(context, NULL, &arena));
    const stow_mesh_info baked = add_mesh(arena, bytes);
    queue_submit(&graphics, NULL);
    uint64_t held = 0;
    for (int job = 0; job < 200; job++) {
        start_job_on_mesh(baked.mesh, seen);
        stow_collect(context);
        if (job == 20)
            held = bytes_held();
    }
    assert_in_range(bytes_held(), 0, held);
    assert_ok(stow_geometry_arena_destroy(context, arena));
    close_two();
}

/* It could not be filled until the job is submitted, and so would only add to what is held. */
static void a_held_arena_takes_no_smaller_buffer(void **state)
{
    (void)state;
    const stow_mesh_desc large = {.count = 16 * 1024, .stride = 1024};
    open_two(JOBS);
    stow_sim_hold(rig.sim, false);
    stow_geometry_arena arena;
    stow_mesh_info gone;
    assert_ok(stow_geometry_arena_create(context, NULL, &arena));
    add_mesh(arena, bytes);
    assert_ok(stow_mesh_create(context, arena, &large, &gone));
    assert_ok(stow_mesh_destroy(context, gone.mesh));
    run_frames(4);
    hold_for_next_job(arena_info(arena).buffer);

    const VkDeviceSize held = stats().domains[STOW_DOMAIN_GEOMETRY].live;
    run_frames(40);
    assert_int_equal(stats().domains[STOW_DOMAIN_GEOMETRY].live, held);
    assert_ok(stow_compact(context));
    assert_int_equal(stats().domains[STOW_DOMAIN_GEOMETRY].live, held);

    submit_after(&(stow_waits){0}, queue_record(&compute));
    run_frames(40);
    assert_int_equal(arena_info(arena).size, STOW_MIB(1));
    assert_ok(stow_geometry_arena_destroy(context, arena));
    close_two();
}

/* The job is submitted only after the call, so waiting for it would be for ever. */
static void compaction_passes_over_a_held_arena(void **state)
{
    (void)state;
    open_two(JOBS);
    stow_sim_hold(rig.sim, false);
    stow_geometry_arena arena;
    assert_ok(stow_geometry_arena_create(
        context, &(stow_geometry_arena_desc){.buffer.size = SIZE, .moved = ignore_move}, &arena));
    const stow_mesh_info gone = add_mesh(arena, bytes);
    const stow_mesh_info baked = add_mesh(arena, bytes);
    assert_ok(stow_mesh_destroy(context, gone.mesh));
    hold_for_next_job(arena_info(arena).buffer);
    assert_ok(stow_compact(context));
    stow_mesh_info now;
    assert_ok(stow_mesh_get_info(context, baked.mesh, &now));
    assert_int_equal(now.first, baked.first);

    submit_after(&(stow_waits){0}, queue_record(&compute));
    assert_ok(stow_compact(context));
    assert_ok(stow_mesh_get_info(context, baked.mesh, &now));
    assert_int_equal(now.first, 0);
    assert_ok(stow_geometry_arena_destroy(context, arena));
    close_two();
}

/* stow_flushed has room for a wait on each timeline but the flush's own. */
static void a_barrier_orders_a_flush_after_a_hold_on_its_own_timeline(void **state)
{
    (void)state;
    open_two(ASYNC);
    const stow_buffer input = buffer_for(STOW_QUEUE_COMPUTE, bytes);
    hold_for_next_job(input);
    queue_submit(&compute, read_into(&compute, input, seen));
    upload_bytes(input, 0, (uint8_t[SIZE]){0}, SIZE);
    stow_flushed flushed;
    assert_ok(
        stow_flush(context, (stow_point){compute.last.timeline, compute.last.value + 1}, &flushed));
    assert_int_equal(flushed.wait_count, 0);
    queue_submit_flushed(&compute, &flushed, NULL);
    assert_true(runs_alone(&compute));
    assert_memory_equal(seen, bytes, SIZE);
    assert_ok(stow_buffer_destroy(context, input));
    close_two();
}

static void bad_holds_are_refused(void **state)
{
    (void)state;
    open_two(JOBS);
    const stow_buffer buffers[2] = {buffer_for(0, NULL)};
    stow_hold_desc hold = {.point = {compute.last.timeline, 1}, .buffer_count = 2};
    assert_refused(stow_flush(context, hold.point, &(stow_flushed){0}), INVALID_ARGUMENT,
                   "long jobs");
    assert_refused(stow_hold(context, &hold), INVALID_ARGUMENT, "array");
    hold.buffers = buffers;
    assert_refused(stow_hold(context, &hold), STALE_ID, "buffer");
    hold.point.value = 0;
    assert_refused(stow_hold(context, &hold), INVALID_ARGUMENT, "reached");
    assert_ok(stow_buffer_destroy(context, buffers[0]));
    assert_int_equal(stow_collect(context), 0);
    close_two();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_job_holds_only_what_it_uses),
        cmocka_unit_test(a_transfer_waits_for_the_job_that_holds_its_resource),
        cmocka_unit_test(a_hold_covers_a_handle_that_changes_before_the_lookup),
        cmocka_unit_test(a_resource_stays_until_the_last_of_its_jobs_ends),
        cmocka_unit_test(meshes_stream_through_an_arena_that_a_long_job_holds),
        cmocka_unit_test(a_transfer_of_a_held_mesh_waits_if_either_side_writes),
        cmocka_unit_test(several_holds_for_one_job_add_up),
        cmocka_unit_test(a_held_arena_takes_no_smaller_buffer),
        cmocka_unit_test(an_arena_shrinks_under_jobs_that_overlap),
        cmocka_unit_test(an_arena_that_a_job_writes_grows_only_once_that_is_submitted),
        cmocka_unit_test(refused_meshes_get_room_under_jobs_that_overlap),
        cmocka_unit_test(an_arena_forgets_its_jobs_without_frames),
        cmocka_unit_test(a_barrier_orders_a_flush_after_a_hold_on_its_own_timeline),
        cmocka_unit_test(compaction_passes_over_a_held_arena),
        cmocka_unit_test(bad_holds_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
