/* Timelines, points, flushes and frames. */
#include "base/clock.h"
#include "support/fixture.h"

#define FOREVER UINT64_MAX

static stow_point next_point(void)
{
    return (stow_point){graphics.last.timeline, graphics.last.value + 1};
}

static stow_ticket clear(stow_buffer buffer, uint32_t word)
{
    stow_ticket ticket;
    assert_ok(stow_clear_buffer(context, &(stow_buffer_region){.buffer = buffer}, word, &ticket));
    return ticket;
}

static void a_point_is_reached_when_its_submit_completes(void **state)
{
    (void)state;
    for (tracking how = 0; how < TRACKINGS; how++) {
        open_sim(NULL, how);
        stow_sim_hold(rig.sim, true);
        const stow_point first = queue_submit(&graphics, NULL);
        const stow_point second = queue_submit(&graphics, NULL);
        assert_true(stow_point_reached(context, NO_POINT));
        assert_false(stow_point_reached(context, first));
        assert_int_equal(CALLS(WaitSemaphores) + CALLS(WaitForFences), 0);
        assert_result(stow_point_wait(context, first, STW_NS_PER_MS), STOW_TRY_AGAIN);
        advance(&graphics, 1);
        assert_true(stow_point_reached(context, first));
        assert_ok(stow_point_wait(context, first, 0));
        assert_false(stow_point_reached(context, second));
        assert_int_equal(!!stow_timeline_get_semaphore(context, first.timeline),
                         !!features_for(how));
        close_sim();
    }
}

static void a_wait_that_only_this_thread_could_end_returns_at_once(void **state)
{
    (void)state;
    open_sim(NULL, BY_COUNTER);
    const stow_buffer buffer = make_buffer(64);
    begin_frame();
    assert_result(stow_point_wait(context, clear(buffer, 1), FOREVER), STOW_TRY_AGAIN);
    assert_result(stow_point_wait(context, next_point(), FOREVER), STOW_TRY_AGAIN);
    assert_result(stow_point_wait(context, queue_submit(&graphics, NULL), FOREVER), STOW_TRY_AGAIN);
    assert_ok(stow_buffer_destroy(context, buffer));
    close_sim();
}

typedef struct waiter {
    stw_thread thread;
    stow_point point;
    stow_result result;
} waiter;

static void await_point(void *argument)
{
    waiter *w = argument;
    w->result = stow_point_wait(context, w->point, FOREVER);
}

static void start_waiting(waiter *w, stow_point point)
{
    w->point = point;
    assert_true(stw_thread_start(&w->thread, await_point, w));
    stw_sleep_ns(2 * STW_NS_PER_MS);
}

static void another_thread_waits_through_the_flush_and_the_frame(void **state)
{
    (void)state;
    for (tracking how = 0; how < TRACKINGS; how++) {
        open_sim(NULL, how);
        stow_sim_hold(rig.sim, true);
        const stow_buffer buffer = make_buffer(64);
        const stow_frame frame = begin_frame();
        waiter waiters[2];
        start_waiting(&waiters[0], clear(buffer, 1));
        start_waiting(&waiters[1], frame.done);
        queue_submit(&graphics, NULL);
        assert_ok(stow_frame_end(context, frame));
        stw_sleep_ns(2 * STW_NS_PER_MS);
        advance(&graphics, 1);
        for (size_t at = 0; at < STW_COUNT_OF(waiters); at++) {
            stw_thread_join(&waiters[at].thread);
            assert_ok(waiters[at].result);
        }
        assert_ok(stow_buffer_destroy(context, buffer));
        close_sim();
    }
}

static void device_loss_completes_submits_and_ends_every_wait(void **state)
{
    (void)state;
    for (tracking how = 0; how < TRACKINGS; how++) {
        open_sim(NULL, how);
        stow_sim_hold(rig.sim, true);
        const stow_buffer used = make_buffer(64);
        const stow_buffer unflushed = make_buffer(64);
        const stow_frame frame = begin_frame();
        queue_submit(&graphics, record_use(&graphics, use_of_buffer(used)));
        assert_ok(stow_buffer_destroy(context, used));
        assert_ok(stow_frame_end(context, frame));
        waiter waiters[2];
        start_waiting(&waiters[0], frame.done);
        start_waiting(&waiters[1], clear(unflushed, 1));

        stow_sim_lose_device(rig.sim);
        if (how == BY_COUNTER)
            stow_report_device_lost(context);
        for (size_t at = 0; at < STW_COUNT_OF(waiters); at++) {
            stw_thread_join(&waiters[at].thread);
            assert_result(waiters[at].result, STOW_ERROR_DEVICE_LOST);
        }
        assert_true(stow_point_reached(context, frame.done));
        assert_int_equal(stow_collect(context), 0);

        assert_ok(stow_buffer_destroy(context, unflushed));
        assert_result(stow_frame_submit(context, begin_frame(), NULL, VK_NULL_HANDLE),
                      STOW_ERROR_DEVICE_LOST);
        assert_int_equal(stow_collect(context), 0);
        close_sim();
    }
}

static void timelines_are_limited_and_their_ids_go_stale(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_FENCES);
    stow_timeline timelines[STOW_MAX_TIMELINES];
    stow_timeline extra;
    VkSemaphore binary;
    assert_vk(vk.CreateSemaphore(
        device, INFO(VkSemaphoreCreateInfo, SEMAPHORE_CREATE_INFO, .flags = 0), NULL, &binary));
    assert_refused(
        stow_timeline_create(context, &(stow_timeline_desc){.semaphore = binary}, &extra),
        UNSUPPORTED, "TIMELINE_SEMAPHORE");
    vk.DestroySemaphore(device, binary, NULL);
    for (size_t at = 0; at < STOW_MAX_TIMELINES; at++)
        assert_ok(stow_timeline_create(context, NULL, &timelines[at]));
    assert_refused(stow_timeline_create(context, NULL, &extra), OVER_LIMIT, "12");

    const stow_point point = {timelines[3], 7};
    const stow_frame frame = begin_frame();
    assert_ok(stow_timeline_submitted(context, point));
    assert_ok(stow_timeline_submitted(context, (stow_point){timelines[4], 1}));
    assert_ok(stow_frame_end(context, frame));
    assert_refused(stow_timeline_destroy(context, point.timeline), INVALID_STATE, "7");
    assert_ok(stow_timeline_completed(context, point));
    assert_ok(stow_timeline_destroy(context, point.timeline));

    /* Its successor starts from zero, and owes the frame nothing. */
    assert_ok(stow_timeline_create(context, NULL, &extra));
    assert_false(stow_point_reached(context, (stow_point){extra, 1}));
    assert_true(stow_point_reached(context, (stow_point){point.timeline, 100}));
    assert_ok(stow_timeline_completed(context, (stow_point){timelines[4], 1}));
    assert_true(stow_point_reached(context, frame.done));

    stow_flushed flushed;
    assert_refused(stow_timeline_submitted(context, point), STALE_ID, "timeline");
    assert_refused(stow_timeline_completed(context, point), STALE_ID, "timeline");
    assert_refused(stow_timeline_destroy(context, point.timeline), STALE_ID, "timeline");
    assert_refused(stow_flush(context, point, &flushed), STALE_ID, "timeline");
    assert_refused(stow_timeline_destroy(context, frame.done.timeline), STALE_ID, "timeline");
    assert_ok(stow_timeline_destroy(context, (stow_timeline){0}));
    close_sim();
}

static void calls_out_of_order_are_refused(void **state)
{
    (void)state;
    open_sim(NULL, BY_SEMAPHORE);
    stow_flushed flushed;
    assert_refused(stow_timeline_completed(context, next_point()), INVALID_ARGUMENT, "by itself");
    assert_refused(stow_flush(context, queue_submit(&graphics, NULL), &flushed), INVALID_ARGUMENT,
                   "past 1");
    assert_refused(stow_flush_cancel(context), INVALID_STATE, "no unsubmitted");
    assert_ok(stow_flush(context, next_point(), &flushed));
    assert_refused(stow_submit(context, NULL, VK_NULL_HANDLE, NULL), INVALID_STATE,
                   "earlier flush");
    assert_ok(stow_flush_cancel(context));

    const stow_frame frame = begin_frame();
    assert_ok(stow_frame_end(context, frame));
    const uint64_t submits = CALLS(QueueSubmit);
    assert_refused(stow_frame_end(context, frame), STALE_ID, "not open");
    assert_refused(stow_frame_abandon(context, frame), STALE_ID, "not open");
    assert_refused(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE), STALE_ID, "not open");
    assert_refused(stow_frame_end(context, (stow_frame){0}), STALE_ID, "not open");
    assert_int_equal(CALLS(QueueSubmit), submits);
    close_sim();
}

static void a_frame_that_nothing_can_track_stays_open(void **state)
{
    (void)state;
    prepare_sim(NULL, BY_OWN_FENCES);
    rig.desc.queue = NULL;
    start_sim();
    const stow_frame frame = begin_frame();
    assert_refused(stow_frame_end(context, frame), INVALID_STATE, "create a timeline");
    assert_false(stow_point_reached(context, frame.done));
    /* This ends it although the submit fails. */
    assert_refused(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE), INVALID_STATE,
                   "stow_desc::queue");
    assert_true(stow_point_reached(context, frame.done));
    close_sim();
}

static void a_frame_waits_for_a_flush_that_was_never_reported(void **state)
{
    (void)state;
    open_sim(NULL, BY_COUNTER);
    stow_flushed flushed;
    const stow_frame frame = begin_frame();
    assert_ok(stow_flush(context, next_point(), &flushed));
    assert_true(!flushed.before && !flushed.after && !flushed.wait_count);
    assert_ok(stow_frame_end(context, frame));
    assert_false(stow_point_reached(context, frame.done));
    assert_ok(stow_flush_cancel(context));
    assert_true(stow_point_reached(context, frame.done));
    close_sim();
}

static void an_abandoned_frame_hands_its_transfers_to_the_next(void **state)
{
    (void)state;
    open_sim(NULL, BY_SEMAPHORE);
    const stow_buffer buffer = make_buffer(4);
    const stow_frame frame = begin_frame();
    const stow_ticket ticket = clear(buffer, 77);
    stow_flushed flushed;
    assert_ok(stow_flush(context, next_point(), &flushed));
    assert_non_null(flushed.before);
    assert_ok(stow_flush(context, (stow_point){graphics.last.timeline, 2}, &flushed));
    assert_ok(stow_frame_abandon(context, frame));
    assert_true(stow_point_reached(context, frame.done));
    assert_false(stow_point_reached(context, ticket));

    uint32_t seen = 0;
    stow_sim_use use = use_of_buffer(buffer);
    use.seen = &seen;
    queue_submit(&graphics, record_use(&graphics, use));
    assert_true(stow_point_reached(context, ticket));
    assert_int_equal(seen, 77);
    assert_ok(stow_buffer_destroy(context, buffer));
    close_sim();
}

static void stow_submit_signals_the_callers_fence_and_reuses_its_own(void **state)
{
    (void)state;
    for (tracking how = BY_OWN_SEMAPHORE; how < TRACKINGS; how++) {
        open_sim(NULL, how);
        for (int frame = 0; frame < 50; frame++)
            assert_ok(stow_frame_submit(context, begin_frame(), NULL, VK_NULL_HANDLE));
        assert_int_equal(CALLS(QueueSubmit), 50);
        assert_int_equal(CALLS(CreateFence) + CALLS(CreateSemaphore), 1);

        VkFence fence;
        assert_vk(vk.CreateFence(device, INFO(VkFenceCreateInfo, FENCE_CREATE_INFO, .flags = 0),
                                 NULL, &fence));
        stow_sim_hold(rig.sim, true);
        const stow_frame frame = begin_frame();
        assert_ok(stow_frame_submit(context, frame, NULL, fence));
        assert_int_equal(vk.GetFenceStatus(device, fence), VK_NOT_READY);
        stow_sim_hold(rig.sim, false);
        assert_vk(vk.GetFenceStatus(device, fence));
        assert_true(stow_point_reached(context, frame.done));
        vk.DestroyFence(device, fence, NULL);
        close_sim();
    }
}

static void fences_are_reused_while_another_thread_waits_for_a_later_one(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_FENCES);
    stow_sim_hold(rig.sim, true);
    for (int frame = 0; frame < 30; frame++) {
        waiter game;
        start_waiting(&game, queue_submit(&graphics, NULL));
        queue_submit(&graphics, NULL);
        advance(&graphics, 2);
        stw_thread_join(&game.thread);
        assert_ok(game.result);
    }
    assert_int_equal(LIVE(FENCE), 2);
    close_sim();
}

static void a_background_upload_holds_back_its_target_and_no_frame(void **state)
{
    (void)state;
    prepare_sim(NULL, BY_SEMAPHORE);
    rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
    rig.desc.transfer_queue_family = TRANSFER_FAMILY;
    start_sim();
    stow_sim_hold(rig.sim, true);
    const stow_frame frame = begin_frame();
    stow_buffer buffer;
    const stow_buffer_desc desc = {
        .size = 4, .data = "abc", .upload_flags = STOW_UPLOAD_BACKGROUND};
    assert_ok(stow_buffer_create(context, &desc, &buffer));
    assert_ok(stow_buffer_destroy(context, buffer));
    assert_ok(stow_buffer_destroy(context, make_buffer(4)));
    queue_submit(&graphics, NULL);
    assert_ok(stow_frame_end(context, frame));
    advance(&graphics, 1);
    assert_int_equal(stow_sim_get_pending(rig.sim, rig.desc.transfer_queue), 1);
    assert_true(stow_point_reached(context, frame.done));
    assert_int_equal(stow_collect(context), 1);
    stow_sim_hold(rig.sim, false);
    queue_submit(&graphics, NULL);
    assert_int_equal(stow_collect(context), 0);
    close_sim();
}

static void submit_frame_soon(void *frame)
{
    stw_sleep_ns(5 * STW_NS_PER_MS);
    stow_frame_submit(context, *(stow_frame *)frame, NULL, VK_NULL_HANDLE);
}

static void a_frame_may_be_ended_by_another_thread_than_its_opener(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    assert_ok(stow_frame_submit(context, begin_frame(), NULL, VK_NULL_HANDLE));
    stow_frame frame = begin_frame();
    assert_result(stow_point_wait(context, frame.done, 1000), STOW_TRY_AGAIN);
    stw_thread renderer;
    assert_true(stw_thread_start(&renderer, submit_frame_soon, &frame));
    const stow_result result = stow_point_wait(context, frame.done, UINT64_MAX);
    stw_thread_join(&renderer);
    assert_ok(result);
    close_sim();
}

static void flush_once(void *unused)
{
    (void)unused;
    stow_submit(context, NULL, VK_NULL_HANDLE, NULL);
}

static void fill_half_the_ring(void *buffer)
{
    static const char zeros[STOW_KIB(32)];
    stow_upload_buffer(context, &(stow_buffer_region){.buffer = *(stow_buffer *)buffer},
                       &(stow_upload_desc){.data = zeros, .size = sizeof zeros}, NULL);
}

/* Systems give a new thread the handle of the last one joined. */
static void no_thread_inherits_the_queue_from_one_that_has_ended(void **state)
{
    (void)state;
    open_sim(SIM(.tuning.staging_size = STOW_KIB(64)), BY_OWN_SEMAPHORE);
    stow_buffer buffer = make_buffer(STOW_KIB(32));
    void (*const jobs[])(void *) = {flush_once, fill_half_the_ring};
    for (size_t at = 0; at < STW_COUNT_OF(jobs); at++) {
        stw_thread thread;
        assert_true(stw_thread_start(&thread, jobs[at], &buffer));
        stw_thread_join(&thread);
    }
    assert_int_equal(activity().staged_bytes, STOW_KIB(32));
    assert_int_equal(CALLS(QueueSubmit), 1);
    assert_ok(stow_buffer_destroy(context, buffer));
    close_sim();
}

static void only_stow_submit_advances_its_timeline(void **state)
{
    (void)state;
    const tracking ways[] = {BY_OWN_SEMAPHORE, BY_OWN_FENCES};
    for (size_t at = 0; at < STW_COUNT_OF(ways); at++) {
        open_sim(NULL, ways[at]);
        const stow_point submitted = queue_submit(&graphics, NULL);
        const stow_point next = {submitted.timeline, submitted.value + 1};
        assert_ok(stow_timeline_submitted(context, submitted));
        assert_refused(stow_timeline_submitted(context, next), INVALID_ARGUMENT, "stow_submit");
        assert_refused(stow_flush(context, next, &(stow_flushed){0}), INVALID_ARGUMENT,
                       "stow_submit");
        assert_int_equal(queue_submit(&graphics, NULL).value, next.value);
        close_sim();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_point_is_reached_when_its_submit_completes),
        cmocka_unit_test(a_wait_that_only_this_thread_could_end_returns_at_once),
        cmocka_unit_test(another_thread_waits_through_the_flush_and_the_frame),
        cmocka_unit_test(device_loss_completes_submits_and_ends_every_wait),
        cmocka_unit_test(timelines_are_limited_and_their_ids_go_stale),
        cmocka_unit_test(calls_out_of_order_are_refused),
        cmocka_unit_test(a_frame_that_nothing_can_track_stays_open),
        cmocka_unit_test(a_frame_waits_for_a_flush_that_was_never_reported),
        cmocka_unit_test(an_abandoned_frame_hands_its_transfers_to_the_next),
        cmocka_unit_test(stow_submit_signals_the_callers_fence_and_reuses_its_own),
        cmocka_unit_test(fences_are_reused_while_another_thread_waits_for_a_later_one),
        cmocka_unit_test(only_stow_submit_advances_its_timeline),
        cmocka_unit_test(a_background_upload_holds_back_its_target_and_no_frame),
        cmocka_unit_test(a_frame_may_be_ended_by_another_thread_than_its_opener),
        cmocka_unit_test(no_thread_inherits_the_queue_from_one_that_has_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
