/* When deferred things go. */
#include "base/clock.h"
#include "support/program.h"

static void count(void *counter)
{
    ++*(uint32_t *)counter;
}

static void defer_call(void (*callback)(void *user), void *user)
{
    assert_ok(stow_defer(context, &(stow_defer_desc){.callback = callback, .user = user}));
}

static void nothing_goes_before_its_last_use_and_then_at_once(void **state)
{
    (void)state;
    for (tracking how = 0; how < TRACKINGS; how++) {
        open_sim(NULL, how);
        stow_sim_hold(rig.sim, true);
        stow_buffer slice;
        const stow_buffer_desc desc = {.size = 4096};
        assert_ok(stow_slice_create(context, &desc, &slice));
        const stow_buffer buffer = make_buffer(4096);
        const stow_sim_use uses[] = {use_of_buffer(buffer), use_of_buffer(slice)};
        for (int value = 1; value <= 5; value++)
            queue_submit(&graphics, record_use(&graphics, uses[value % 2]));
        assert_ok(stow_buffer_destroy(context, buffer));
        assert_ok(stow_buffer_destroy(context, slice));
        /* After a collection, later work does not hold them back. */
        assert_int_equal(stow_collect(context), 2);
        queue_submit(&graphics, NULL);

        stow_buffer others[5];
        for (size_t at = 0; at < STW_COUNT_OF(others); at++) {
            assert_int_equal(stow_collect(context), 2);
            assert_true(IS_LIVE(BUFFER, uses[0].buffer));
            assert_ok(stow_slice_create(context, &desc, &others[at]));
            const stow_sim_use other = use_of_buffer(others[at]);
            assert_true(other.buffer != uses[1].buffer || other.offset != uses[1].offset);
            advance(&graphics, 1);
        }
        assert_int_equal(stow_collect(context), 0);
        assert_false(IS_LIVE(BUFFER, uses[0].buffer));
        assert_int_equal(live_allocations(), STW_COUNT_OF(others));
        for (size_t at = 0; at < STW_COUNT_OF(others); at++)
            assert_ok(stow_buffer_destroy(context, others[at]));
        close_sim();
    }
}

static void destroy_pool(void *pool)
{
    assert_ok(stow_pool_destroy(context, *(stow_pool *)pool));
    *(stow_pool *)pool = (stow_pool){0};
}

/* `data` may be NULL. Otherwise it is read back. */
static void destroy_a_buffer_and_then_its_pool(stow_pool *pool, const uint32_t *data,
                                               stow_readback *readback)
{
    assert_ok(stow_pool_create(context, &(stow_pool_desc){0}, pool));
    stow_buffer buffer;
    assert_ok(stow_buffer_create(
        context, &(stow_buffer_desc){.size = sizeof *data, .data = data, .memory.pool = *pool},
        &buffer));
    /* A readback is what keeps a buffer beyond its frame. */
    if (data)
        assert_ok(stow_readback_buffer(context, &(stow_buffer_region){.buffer = buffer}, readback));
    assert_ok(stow_buffer_destroy(context, buffer));
    defer_call(destroy_pool, pool);
}

static void do_so_inside_a_collection(void *pool)
{
    destroy_a_buffer_and_then_its_pool(pool, NULL, NULL);
}

static void a_callback_can_destroy_the_pool_of_what_was_destroyed_before_it(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    stow_pool pool;
    stow_readback readback;
    destroy_a_buffer_and_then_its_pool(&pool, &(uint32_t){7}, &readback);
    assert_int_equal(stow_collect(context), 1);
    assert_int_equal(pool.id, 0);
    assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));
    assert_int_equal(stow_collect(context), 0);
    assert_read_back(readback, &(uint32_t){7}, sizeof(uint32_t));

    defer_call(do_so_inside_a_collection, &pool);
    assert_int_equal(stow_collect(context), 1);
    assert_int_equal(stow_collect(context), 0);
    assert_int_equal(pool.id, 0);
    close_sim();
}

static void any_number_of_frames_may_be_in_flight(void **state)
{
    (void)state;
    for (tracking how = 0; how < TRACKINGS; how++) {
        for (uint32_t lag = 1; lag <= 64; lag *= 4) {
            open_sim(NULL, how);
            stow_sim_hold(rig.sim, true);
            uint32_t gone = 0;
            for (uint32_t number = 0; number < lag + 10; number++) {
                advance(&graphics, number >= lag);
                const stow_frame frame = begin_frame();
                assert_int_equal(gone, number >= lag ? number - lag + 1 : 0);
                assert_int_equal(activity().frames_in_flight, number + 1 - gone);
                defer_call(count, &gone);
                queue_submit(&graphics, NULL);
                assert_ok(stow_frame_end(context, frame));
            }
            close_sim();
            assert_int_equal(gone, lag + 10);
        }
    }
}

static void every_busy_queue_is_waited_for_and_no_idle_one(void **state)
{
    (void)state;
    for (tracking how = BY_SEMAPHORE; how <= BY_COUNTER; how++) {
        open_sim(NULL, BY_SEMAPHORE);
        static engine_queue compute;
        queue_open(&compute, stow_sim_get_queue(rig.sim, COMPUTE_FAMILY, 0), COMPUTE_FAMILY, how);
        stow_sim_hold(rig.sim, true);
        uint32_t gone = 0;
        for (uint32_t number = 0; number < 4; number++) {
            const bool busy = number == 1;
            const stow_frame frame = begin_frame();
            defer_call(count, &gone);
            queue_submit(&graphics, NULL);
            if (busy)
                queue_submit_beside(&compute, NULL, NO_POINT);
            assert_ok(stow_frame_end(context, frame));
            advance(&graphics, 1);
            assert_int_equal(stow_collect(context), busy);
            advance(&compute, 1);
            assert_int_equal(stow_collect(context), 0);
            assert_int_equal(gone, number + 1);
        }
        queue_close(&compute);
        close_sim();
    }
}

static void every_open_frame_is_waited_for(void **state)
{
    (void)state;
    for (size_t first = 0; first < 2; first++) {
        open_sim(NULL, BY_SEMAPHORE);
        stow_sim_hold(rig.sim, true);
        stow_frame frames[2];
        frames[0] = begin_frame();
        frames[1] = begin_frame();
        const stow_buffer buffer = make_buffer(64);
        const VkCommandBuffer commands = record_use(&graphics, use_of_buffer(buffer));
        assert_ok(stow_buffer_destroy(context, buffer));
        assert_ok(stow_frame_end(context, frames[first]));
        assert_int_equal(stow_collect_idle(context), 1);
        queue_submit(&graphics, commands);
        assert_ok(stow_frame_abandon(context, frames[!first]));
        /* One that opens later cannot use it. */
        begin_frame();
        assert_int_equal(stow_collect(context), 1);
        advance(&graphics, 1);
        assert_int_equal(stow_collect(context), 0);
        close_sim();
    }
}

static void pending_transfers_are_waited_for(void **state)
{
    (void)state;
    open_sim(NULL, BY_SEMAPHORE);
    stow_sim_hold(rig.sim, true);
    const stow_buffer buffer = make_buffer(64);
    VkBuffer own;
    stow_allocation_info memory;
    assert_vk(vk.CreateBuffer(device,
                              INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = 64,
                                   .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT),
                              NULL, &own));
    assert_ok(stow_allocate_for_buffer(context, own, NULL, &memory));
    assert_ok(stow_clear_buffer(context, &(stow_buffer_region){.buffer = buffer}, 1, NULL));
    assert_ok(
        stow_clear_buffer(context, &(stow_buffer_region){.handle = own, .size = 64}, 1, NULL));
    assert_ok(stow_buffer_destroy(context, buffer));
    assert_ok(stow_buffer_destroy(context, make_buffer(64)));
    assert_ok(stow_defer_destroy(context, VK_OBJECT_TYPE_BUFFER, STOW_HANDLE(own)));
    assert_ok(stow_defer_free(context, memory.allocation));
    /* Nothing could see what the first clear writes, so its buffer has gone. */
    assert_int_equal(stow_collect_idle(context), 2);
    queue_submit(&graphics, NULL);
    assert_int_equal(stow_collect(context), 2);
    advance(&graphics, 1);
    assert_int_equal(stow_collect(context), 0);
    assert_int_equal(live_allocations(), 0);
    close_sim();
}

static void explicit_points_replace_frames_and_queues(void **state)
{
    (void)state;
    open_sim(NULL, BY_COUNTER);
    stow_point points[STOW_MAX_DEFER_POINTS + 1] = {{.value = 5}, {.value = 2}};
    assert_ok(stow_timeline_create(context, NULL, &points[0].timeline));
    assert_ok(stow_timeline_create(context, NULL, &points[1].timeline));
    begin_frame();
    queue_submit(&graphics, NULL);
    uint32_t both = 0;
    uint32_t one = 0;
    stow_defer_desc desc = {.callback = count, .user = &both, .points = points, .point_count = 2};
    assert_ok(stow_defer(context, NULL));
    assert_ok(stow_defer(context, &desc));
    desc.user = &one;
    desc.point_count = 1;
    assert_ok(stow_defer(context, &desc));
    assert_int_equal(stow_collect(context), 2);
    assert_ok(stow_timeline_completed(context, points[0]));
    assert_int_equal(stow_collect(context), 1);
    assert_true(one == 1 && both == 0);
    assert_ok(stow_timeline_completed(context, points[1]));
    assert_int_equal(stow_collect(context), 0);

    assert_ok(stow_timeline_destroy(context, points[0].timeline));
    assert_refused(stow_defer(context, &desc), STALE_ID, "point 0");
    desc.point_count = STW_COUNT_OF(points);
    assert_refused(stow_defer(context, &desc), INVALID_ARGUMENT, "at most 4");
    assert_refused(stow_defer(context, &(stow_defer_desc){.point_count = 1}), INVALID_ARGUMENT,
                   "NULL");
    close_sim();
    assert_true(one == 1 && both == 1);
}

static void require_no_allocation(void *runs)
{
    assert_int_equal(live_allocations(), 0);
    count(runs);
}

static void the_parts_of_one_call_keep_their_order_without_host_memory(void **state)
{
    (void)state;
    for (int at_shutdown = 0; at_shutdown < 2; at_shutdown++) {
        open_sim(NULL, BY_SEMAPHORE);
        stow_allocation_info memory;
        assert_ok(stow_allocate_slice(context, 256, 0, NULL, &memory));
        uint32_t runs = 0;
        assert_ok(stow_defer(context, &(stow_defer_desc){.allocation = memory.allocation,
                                                         .callback = require_no_allocation,
                                                         .user = &runs,
                                                         .points = &NO_POINT,
                                                         .point_count = 1}));
        test_host_fail_after(&rig.host, 1);
        for (int call = 0; call < 2 && !at_shutdown; call++)
            stow_collect(context);
        assert_int_equal(runs, !at_shutdown);
        close_sim();
        assert_int_equal(runs, 1);
    }
}

static void call_back_in(void *gone)
{
    assert_ok(stow_buffer_destroy(context, make_buffer(64)));
    defer_call(count, gone);
    assert_ok(stow_frame_submit(context, begin_frame(), NULL, VK_NULL_HANDLE));
    assert_true(stow_collect(context) >= 1);
    assert_true(stow_collect_idle(context) >= 1);
}

static void callbacks_may_call_back_in(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    uint32_t gone = 0;
    defer_call(call_back_in, &gone);
    assert_int_equal(stow_collect_idle(context), 0);
    assert_int_equal(gone, 1);
    assert_int_equal(live_allocations(), 0);
    close_sim();
}

static void defer_again(void *runs)
{
    count(runs);
    stow_defer(context, &(stow_defer_desc){.callback = defer_again, .user = runs});
}

static void a_callback_that_defers_itself_hangs_nothing(void **state)
{
    (void)state;
    open_sim(NULL, BY_COUNTER);
    uint32_t runs = 0;
    defer_call(defer_again, &runs);
    assert_int_equal(stow_collect(context), 1);
    assert_int_equal(runs, 1);
    assert_int_equal(stow_collect_idle(context), 1);
    close_sim();
    assert_logged(&rig.host, "during shutdown");
}

static void defer_again_and_collect(void *runs)
{
    count(runs);
    assert_true(*(uint32_t *)runs < 1000);
    stow_defer(context, &(stow_defer_desc){.callback = defer_again_and_collect, .user = runs});
    stow_collect(context);
}

static void a_callback_that_defers_itself_and_collects_runs_once_in_a_collection(void **state)
{
    (void)state;
    open_sim(NULL, BY_COUNTER);
    uint32_t runs = 0;
    uint32_t others = 0;
    defer_call(defer_again_and_collect, &runs);
    defer_call(count, &others);
    for (uint32_t collections = 1; collections <= 3; collections++) {
        assert_int_equal(stow_collect(context), 1);
        assert_int_equal(runs, collections);
        assert_int_equal(others, 1);
    }
    close_sim();
    assert_logged(&rig.host, "during shutdown");
}

static void dawdle(void *gone)
{
    count(gone);
    for (const uint64_t start = stw_now_ns(); stw_now_ns() - start < 2000;) {
    }
}

static void the_budget_spreads_ten_thousand_releases_and_a_backlog_drains(void **state)
{
    (void)state;
    enum {
        RELEASES = 10000,
        EACH_FRAME = 100
    };
    open_sim(SIM(.tuning.frame_budget_microseconds = 1), BY_OWN_SEMAPHORE);
    stow_sim_hold(rig.sim, true);
    stow_frame frame = begin_frame();
    for (int at = 0; at < RELEASES; at++) {
        const stow_buffer buffer = make_buffer(64);
        buffer_info(buffer);
        assert_ok(stow_buffer_destroy(context, buffer));
    }
    assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
    assert_int_equal(stow_collect(context), RELEASES);
    assert_int_equal(LIVE(BUFFER), RELEASES);
    stow_sim_hold(rig.sim, false);
    frame = begin_frame();
    assert_in_range(LIVE(BUFFER), RELEASES * 9 / 10, RELEASES - 1);

    /* More keeps coming than the budget has time for. */
    uint32_t gone = 0;
    for (int number = 0; number < 300; number++) {
        for (int at = 0; at < EACH_FRAME; at++)
            defer_call(dawdle, &gone);
        assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
        frame = begin_frame();
        assert_true(activity().pending_destructions < RELEASES);
    }
    assert_int_equal(LIVE(BUFFER), 0);
    for (int number = 0; activity().pending_destructions; number++) {
        assert_true(number < 300);
        assert_ok(stow_frame_abandon(context, begin_frame()));
    }
    assert_int_equal(gone, 300 * EACH_FRAME);
    close_sim();
}

static void an_idle_device_needs_no_counter_advanced(void **state)
{
    (void)state;
    open_sim(NULL, BY_COUNTER);
    const stow_buffer buffer = make_buffer(64);
    queue_submit(&graphics, record_use(&graphics, use_of_buffer(buffer)));
    assert_ok(stow_buffer_destroy(context, buffer));
    assert_vk(vk.QueueWaitIdle(rig.queue));
    assert_int_equal(stow_collect(context), 1);
    assert_int_equal(stow_collect_idle(context), 0);
    assert_int_equal(LIVE(BUFFER), 0);
    close_sim();
}

static void let_go_later(void *unused)
{
    (void)unused;
    stw_sleep_ns(10 * STW_NS_PER_MS);
    stow_sim_hold(rig.sim, false);
}

static void destroy_buffer(void *buffer)
{
    assert_ok(stow_buffer_destroy(context, *(stow_buffer *)buffer));
}

static void shutdown_waits_for_its_own_submits_and_drains_everything(void **state)
{
    (void)state;
    for (tracking how = BY_OWN_SEMAPHORE; how < TRACKINGS; how++) {
        open_sim(NULL, how);
        queue_close(&graphics);
        stow_sim_hold(rig.sim, true);
        stow_buffer buffer = make_buffer(64);
        assert_ok(stow_clear_buffer(context, &(stow_buffer_region){.buffer = buffer}, 1, NULL));
        assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));
        assert_ok(stow_clear_buffer(context, &(stow_buffer_region){.buffer = buffer}, 2, NULL));
        const stow_frame frame = begin_frame();
        assert_ok(stow_defer(context, &(stow_defer_desc){.callback = destroy_buffer,
                                                         .user = &buffer,
                                                         .points = &frame.done,
                                                         .point_count = 1}));
        stw_thread gpu;
        assert_true(stw_thread_start(&gpu, let_go_later, NULL));
        stow_destroy(context);
        stw_thread_join(&gpu);
        assert_string_equal(rig.host.message, "");
        context = NULL;
        close_sim();
    }
}

static void shutdown_names_and_frees_leaks(void **state)
{
    (void)state;
    static const char *const expected[] = {"leaked buffer \"hull\"", "leaked buffer \"mast\"",
                                           "leaked image \"sail\""};
    for (size_t kind = 0; kind < STW_COUNT_OF(expected); kind++) {
        open_sim(NULL, BY_COUNTER);
        queue_close(&graphics);
        stow_buffer buffer;
        stow_image image;
        if (kind == 0)
            assert_ok(stow_buffer_create(
                context, &(stow_buffer_desc){.size = 64, .memory.name = "hull"}, &buffer));
        else if (kind == 1)
            assert_ok(stow_slice_create(
                context, &(stow_buffer_desc){.size = 64, .memory.name = "mast"}, &buffer));
        else
            assert_ok(stow_image_create(
                context, &(stow_image_desc){.format = RGBA, .width = 4, .memory.name = "sail"},
                &image));
        stow_destroy(context);
        assert_int_equal(stw_load(&rig.host.warnings), 1);
        assert_logged(&rig.host, expected[kind]);
        context = NULL;
        close_sim();
    }
}

static void a_program_that_only_submits_gets_its_memory_back(void **state)
{
    (void)state;
    for (int variant = 0; variant < 2 * TRACKINGS; variant++) {
        open_sim(NULL, (tracking)(variant / 2));
        /* As a loading screen does, between frames. */
        if (variant % 2)
            assert_ok(stow_frame_abandon(context, begin_frame()));
        for (int round = 0; round < 20; round++) {
            const stow_buffer buffer = make_buffer(STOW_MIB(1));
            const VkCommandBuffer commands = record_use(&graphics, use_of_buffer(buffer));
            /* Even a submit too soon. */
            assert_ok(stow_buffer_destroy(context, buffer));
            stow_sim_hold(rig.sim, true);
            queue_submit(&graphics, commands);
            queue_submit(&graphics, VK_NULL_HANDLE);
            advance(&graphics, UINT64_MAX);
            assert_in_range(LIVE(BUFFER), 1, 2);
        }
        close_sim();
    }
}

static void outside_pools_an_unflushed_transfer_holds_up_no_callback(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    stow_buffer buffer;
    assert_ok(stow_buffer_create(context, &(stow_buffer_desc){.size = 4, .data = "abc"}, &buffer));
    stow_readback readback;
    assert_ok(stow_readback_buffer(context, &(stow_buffer_region){.buffer = buffer}, &readback));
    assert_ok(stow_buffer_destroy(context, buffer));
    uint32_t counted = 0;
    defer_call(count, &counted);
    assert_int_equal(stow_collect_idle(context), 1);
    assert_int_equal(counted, 1);
    assert_ok(stow_readback_release(context, readback));
    assert_int_equal(stow_collect_idle(context), 0);
    close_sim();
}

static void empty_blocks_age_while_a_program_only_collects_or_submits(void **state)
{
    (void)state;
    for (int submits = 0; submits < 2; submits++) {
        open_sim(SIM(.tuning.empty_block_milliseconds = 40), BY_OWN_SEMAPHORE);
        assert_ok(stow_frame_submit(context, begin_frame(), NULL, VK_NULL_HANDLE));
        assert_ok(stow_buffer_destroy(context, make_buffer(STOW_MIB(1))));
        for (int look = 0; LIVE(DEVICE_MEMORY); look++) {
            assert_true(look < 2000);
            stw_sleep_ns(STW_NS_PER_MS);
            if (submits)
                finish_transfers();
            else
                stow_collect(context);
        }
        close_sim();
    }
}

static void destroy_transients(void *set)
{
    assert_ok(stow_transients_destroy(context, *(stow_transients *)set));
}

static void what_a_last_callback_destroys_is_no_leak(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    stow_transients set;
    assert_ok(stow_transients_create(context, "graph", &set));
    assert_ok(
        stow_defer(context, &(stow_defer_desc){.callback = destroy_transients, .user = &set}));
    close_sim();
}

static void submit_a_clear(void *unused)
{
    (void)unused;
    const stow_buffer_region region = {.buffer = make_buffer(256)};
    work_only_when_awaited();
    assert_ok(stow_clear_buffer(context, &region, 0, NULL));
    assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));
    assert_ok(stow_buffer_destroy(context, region.buffer));
}

static void shutdown_waits_for_what_a_last_callback_submits(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    assert_ok(stow_defer(context, &(stow_defer_desc){.callback = submit_a_clear}));
    close_sim();
}

static void try_submitting(void *result)
{
    stow_collect(context);
    stow_collect(context);
    *(stow_result *)result = stow_submit(context, NULL, VK_NULL_HANDLE, NULL);
}

static void submit_from_a_last_callback_and_be_refused(void)
{
    stow_result result = STOW_TRY_AGAIN;
    defer_call(try_submitting, &result);
    close_sim();
    assert_result(result, STOW_ERROR_INVALID_STATE);
    assert_logged(&rig.host, "submit before stow_destroy");
}

static void a_last_callback_submits_no_transfer_of_what_shutdown_has_destroyed(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    const own_image image = make_own_image((VkExtent3D){4, 4, 1}, 1);
    assert_ok(stow_transition_image(context, &(stow_image_region){.foreign = image.foreign}, NULL));
    assert_ok(stow_defer(context, &(stow_defer_desc){.type = VK_OBJECT_TYPE_IMAGE,
                                                     .handle = STOW_HANDLE(image.foreign.handle),
                                                     .allocation = image.memory}));
    submit_from_a_last_callback_and_be_refused();

    open_sim(NULL, BY_OWN_SEMAPHORE);
    const stow_buffer_region from = {.buffer = make_buffer(64)};
    stow_buffer_region to = {.buffer = make_buffer(64)};
    assert_ok(stow_copy_buffer(context, &from, &to, NULL));
    assert_ok(stow_buffer_destroy(context, from.buffer));
    defer_call(destroy_buffer, &to.buffer);
    submit_from_a_last_callback_and_be_refused();
}

static void submit_and_read_seven(void *readback)
{
    assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));
    assert_read_back(*(stow_readback *)readback, &(uint32_t){7}, sizeof(uint32_t));
}

static void a_last_callback_submits_the_transfers_of_what_is_live(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    stow_buffer buffer = make_buffer(sizeof(uint32_t));
    const stow_buffer_region region = {.buffer = buffer};
    stow_readback readback;
    assert_ok(stow_clear_buffer(context, &region, 7, NULL));
    assert_ok(stow_readback_buffer(context, &region, &readback));
    /* This one waits, but not for a transfer. */
    const stow_buffer held = make_buffer(64);
    stow_point job = {.value = 1};
    assert_ok(
        stow_timeline_create(context, &(stow_timeline_desc){.long_jobs = true}, &job.timeline));
    assert_ok(
        stow_hold(context, &(stow_hold_desc){.point = job, .buffers = &held, .buffer_count = 1}));
    assert_ok(stow_timeline_completed(context, job));
    assert_ok(stow_buffer_destroy(context, held));
    stow_defer_desc desc = {.callback = submit_and_read_seven,
                            .user = &readback,
                            .points = &readback.ticket,
                            .point_count = 1};
    assert_ok(stow_defer(context, &desc));
    desc.callback = destroy_buffer;
    desc.user = &buffer;
    assert_ok(stow_defer(context, &desc));
    close_sim();
}

static void cancel_and_try_submitting(void *result)
{
    assert_ok(stow_flush_cancel(context));
    try_submitting(result);
}

static void a_flush_that_a_last_callback_cancels_counts_as_unflushed(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    const own_image image = make_own_image((VkExtent3D){4, 4, 1}, 1);
    assert_ok(stow_transition_image(context, &(stow_image_region){.foreign = image.foreign}, NULL));
    stow_point never = {.value = 1};
    assert_ok(stow_timeline_create(context, NULL, &never.timeline));
    assert_ok(stow_flush(context, never, &(stow_flushed){0}));
    assert_ok(stow_defer(context, &(stow_defer_desc){.type = VK_OBJECT_TYPE_IMAGE,
                                                     .handle = STOW_HANDLE(image.foreign.handle),
                                                     .allocation = image.memory}));
    stow_result result = STOW_TRY_AGAIN;
    defer_call(cancel_and_try_submitting, &result);
    close_sim();
    assert_result(result, STOW_ERROR_INVALID_STATE);
}

static void run_a_long_job(void *unused)
{
    (void)unused;
    const stow_buffer buffer = make_buffer(64);
    stow_point job = {.value = 1};
    assert_ok(
        stow_timeline_create(context, &(stow_timeline_desc){.long_jobs = true}, &job.timeline));
    assert_ok(
        stow_hold(context, &(stow_hold_desc){.point = job, .buffers = &buffer, .buffer_count = 1}));
    assert_ok(stow_timeline_completed(context, job));
    assert_ok(stow_buffer_destroy(context, buffer));
}

static void shutdown_ends_the_holds_of_a_last_callback(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    defer_call(run_a_long_job, NULL);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_that_only_submits_gets_its_memory_back),
        cmocka_unit_test(nothing_goes_before_its_last_use_and_then_at_once),
        cmocka_unit_test(a_callback_can_destroy_the_pool_of_what_was_destroyed_before_it),
        cmocka_unit_test(any_number_of_frames_may_be_in_flight),
        cmocka_unit_test(every_busy_queue_is_waited_for_and_no_idle_one),
        cmocka_unit_test(every_open_frame_is_waited_for),
        cmocka_unit_test(pending_transfers_are_waited_for),
        cmocka_unit_test(explicit_points_replace_frames_and_queues),
        cmocka_unit_test(the_parts_of_one_call_keep_their_order_without_host_memory),
        cmocka_unit_test(callbacks_may_call_back_in),
        cmocka_unit_test(a_callback_that_defers_itself_hangs_nothing),
        cmocka_unit_test(a_callback_that_defers_itself_and_collects_runs_once_in_a_collection),
        cmocka_unit_test(the_budget_spreads_ten_thousand_releases_and_a_backlog_drains),
        cmocka_unit_test(an_idle_device_needs_no_counter_advanced),
        cmocka_unit_test(shutdown_waits_for_its_own_submits_and_drains_everything),
        cmocka_unit_test(shutdown_names_and_frees_leaks),
        cmocka_unit_test(outside_pools_an_unflushed_transfer_holds_up_no_callback),
        cmocka_unit_test(empty_blocks_age_while_a_program_only_collects_or_submits),
        cmocka_unit_test(what_a_last_callback_destroys_is_no_leak),
        cmocka_unit_test(shutdown_waits_for_what_a_last_callback_submits),
        cmocka_unit_test(a_last_callback_submits_the_transfers_of_what_is_live),
        cmocka_unit_test(a_last_callback_submits_no_transfer_of_what_shutdown_has_destroyed),
        cmocka_unit_test(a_flush_that_a_last_callback_cancels_counts_as_unflushed),
        cmocka_unit_test(shutdown_ends_the_holds_of_a_last_callback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
