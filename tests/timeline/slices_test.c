/* Drawn slices, of which only the memory waits in the deletion queue. */
#include "support/fixture.h"

enum {
    BYTES = 256,
    THREADS = 4,
    SLICES = 200
};

static stow_buffer drawn_slice(const void *data)
{
    stow_buffer slice;
    assert_ok(stow_slice_create(context, &(stow_buffer_desc){.size = BYTES, .data = data}, &slice));
    buffer_info(slice);
    return slice;
}

static void each_slice_is_counted_and_waits_for_its_own_frame(void **state)
{
    (void)state;
    open_sim(NULL, BY_SEMAPHORE);
    stow_sim_hold(rig.sim, true);
    static const uint32_t per_frame[] = {1, 31, 32, 33, 70};
    uint64_t waiting = 0;
    for (size_t frame = 0; frame < STW_COUNT_OF(per_frame); frame++) {
        const stow_frame open = begin_frame();
        for (uint32_t at = 0; at < per_frame[frame]; at++)
            assert_ok(stow_buffer_destroy(context, drawn_slice(NULL)));
        queue_submit(&graphics, NULL);
        assert_ok(stow_frame_end(context, open));
        waiting += per_frame[frame];
    }
    for (size_t frame = 0; frame < STW_COUNT_OF(per_frame); frame++) {
        assert_int_equal(stow_collect(context), waiting);
        assert_int_equal(live_allocations(), waiting);
        advance(&graphics, 1);
        waiting -= per_frame[frame];
    }
    assert_int_equal(stow_collect(context), 0);
    assert_int_equal(live_allocations(), 0);
    close_sim();
}

static void a_destroy_needs_no_host_memory(void **state)
{
    (void)state;
    for (uint64_t nth = 1; nth <= 4; nth++) {
        open_sim(NULL, BY_SEMAPHORE);
        const stow_buffer slice = drawn_slice(NULL);
        test_host_fail_after(&rig.host, nth);
        assert_ok(stow_buffer_destroy(context, slice));
        assert_true(test_host_has_failed(&rig.host));
        assert_int_equal(activity().pending_destructions, 1);
        assert_int_equal(stow_collect_idle(context), 0);
        assert_int_equal(live_allocations(), 0);
        close_sim();
    }
}

/* The readback's ticket is later than that of the upload after it. */
static void a_readback_keeps_a_slice_whose_last_upload_is_complete(void **state)
{
    (void)state;
    static const uint8_t zeros[STOW_MIB(1)];
    open_sim(SIM(.tuning.staging_size = STOW_KIB(256)), BY_OWN_SEMAPHORE);
    uint8_t bytes[BYTES];
    fill_randomly(bytes, BYTES, 1);
    const stow_buffer slice = drawn_slice(NULL);
    const stow_buffer_region whole = {.buffer = slice};
    stow_readback readback;
    stow_ticket uploaded;
    assert_ok(stow_readback_buffer(context, &whole, &readback));
    assert_ok(stow_upload_buffer(context, &whole, &(stow_upload_desc){.data = bytes, .size = BYTES},
                                 &uploaded));
    /* More than staging holds, so that Stowage submits by itself, and leaves the readback. */
    stow_buffer large;
    const stow_buffer_desc desc = {.size = sizeof zeros, .data = zeros};
    assert_ok(stow_buffer_create(context, &desc, &large));
    assert_true(stow_point_reached(context, uploaded));
    assert_false(stow_point_reached(context, readback.ticket));
    assert_ok(stow_buffer_destroy(context, slice));
    assert_ok(stow_buffer_destroy(context, large));
    stow_collect(context);
    const stow_buffer next = drawn_slice(zeros);
    finish_transfers();
    assert_read_back(readback, bytes, BYTES);
    assert_ok(stow_buffer_destroy(context, next));
    close_sim();
}

static void a_transfer_on_its_handle_after_the_destroy_is_waited_for(void **state)
{
    (void)state;
    open_sim(NULL, BY_SEMAPHORE);
    const stow_buffer slice = drawn_slice(NULL);
    const VkDescriptorBufferInfo place = buffer_info(slice).descriptor;
    const stow_frame frame = begin_frame();
    assert_ok(stow_buffer_destroy(context, slice));
    const stow_buffer_region own = {.handle = place.buffer, .offset = place.offset, .size = BYTES};
    assert_ok(stow_clear_buffer(context, &own, 0, NULL));
    queue_wait(&graphics, queue_submit_beside(&graphics, NULL, NO_POINT));
    assert_ok(stow_frame_end(context, frame));
    assert_int_equal(stow_collect(context), 1);
    queue_wait(&graphics, queue_submit(&graphics, NULL));
    assert_int_equal(stow_collect(context), 0);
    close_sim();
}

typedef struct streamer {
    stw_thread thread;
    uint64_t random;
    stow_buffer slices[SLICES];
    uint8_t first_bytes[SLICES];
    uint32_t destroyed;
    uint32_t faults;
} streamer;

static void replace_some(void *argument)
{
    streamer *self = argument;
    for (uint32_t step = 0; step < SLICES / 2; step++) {
        const size_t at = (size_t)random_below(&self->random, SLICES);
        uint8_t bytes[BYTES];
        self->first_bytes[at] = (uint8_t)random_next(&self->random);
        memset(bytes, self->first_bytes[at], BYTES);
        const stow_buffer_desc desc = {.size = BYTES, .data = bytes, .memory.category = 1};
        const stow_buffer old = self->slices[at];
        stow_buffer_info info;
        self->destroyed += old.id != 0;
        self->faults += stow_buffer_destroy(context, old) != STOW_OK;
        self->faults += stow_slice_create(context, &desc, &self->slices[at]) != STOW_OK;
        self->faults += stow_buffer_get_info(context, self->slices[at], &info) != STOW_OK;
        self->faults += old.id && stow_buffer_get_info(context, old, &info) != STOW_ERROR_STALE_ID;
    }
}

/* Each frame has new threads, so that the later ones share their caches of ids. */
static void threads_replace_slices_while_another_collects(void **state)
{
    (void)state;
    static streamer streamers[THREADS];
    open_sim(NULL, BY_OWN_SEMAPHORE);
    for (size_t at = 0; at < THREADS; at++)
        streamers[at].random = at + 1;
    for (uint32_t round = 0; round < 20; round++) {
        const stow_frame frame = begin_frame();
        for (streamer *each = streamers; each < streamers + THREADS; each++) {
            each->destroyed = 0;
            assert_true(stw_thread_start(&each->thread, replace_some, each));
        }
        stow_collect(context);
        uint64_t destroyed = 0;
        for (streamer *each = streamers; each < streamers + THREADS; each++) {
            stw_thread_join(&each->thread);
            assert_int_equal(each->faults, 0);
            destroyed += each->destroyed;
        }
        assert_int_equal(stow_collect(context), destroyed);
        assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
        assert_ok(stow_point_wait(context, frame.done, UINT64_MAX));
    }
    for (streamer *each = streamers; each < streamers + THREADS; each++) {
        for (size_t at = 0; at < SLICES; at++) {
            uint8_t expected[BYTES];
            memset(expected, each->first_bytes[at], BYTES);
            if (each->slices[at].id)
                assert_buffer_holds(each->slices[at], expected, BYTES);
            assert_ok(stow_buffer_destroy(context, each->slices[at]));
        }
    }
    assert_int_equal(stow_collect_idle(context), 0);
    stow_stats stats;
    stow_get_stats(context, &stats);
    assert_int_equal(stats.categories[1].live, 0);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_slice_is_counted_and_waits_for_its_own_frame),
        cmocka_unit_test(a_destroy_needs_no_host_memory),
        cmocka_unit_test(a_readback_keeps_a_slice_whose_last_upload_is_complete),
        cmocka_unit_test(a_transfer_on_its_handle_after_the_destroy_is_waited_for),
        cmocka_unit_test(threads_replace_slices_while_another_collects),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
