/* How staging of the default size grows and shrinks, by the simulated driver's books. */
#include "transfer/shorthand.h"

#include "base/clock.h"

enum {
    MIB = 1 << 20,
    FIRST_RING = 256 << 10,
    TOTAL = 12 * MIB,
    IDLE_MS = 20
};

static const uint8_t *data;
static stow_buffer target;

static void open_with_idle_time(uint32_t milliseconds)
{
    open_transfers((transfers_desc){.device.tuning.empty_block_milliseconds = milliseconds});
    data = noise(TOTAL, 1);
    target = keep_buffer(make_buffer(TOTAL));
}

static void upload(size_t offset, size_t size, stow_upload_flags flags)
{
    assert_ok(stow_upload_buffer(context, BUFFER(target, .offset = offset),
                                 UPLOAD(data + offset, size, .flags = flags), NULL));
}

/* Uploads a little again and again, until staging is down to `held`. */
static void trickle_until(VkDeviceSize held, size_t size)
{
    const uint64_t deadline = stw_now_ns() + 20000 * STW_NS_PER_MS;
    while (activity().staging_held > held) {
        assert_true(stw_now_ns() < deadline);
        upload(0, size, 0);
        stow_collect(context);
        finish(NO_TICKET);
        stw_sleep_ns(STW_NS_PER_MS);
    }
}

static void a_burst_takes_small_steps_and_its_repeat_none(void **state)
{
    (void)state;
    open_with_idle_time(1000000);
    upload(0, 4, 0);
    assert_int_equal(activity().staging_held, FIRST_RING);
    hold(true);
    for (size_t offset = 0; offset < TOTAL; offset += MIB / 2) {
        const VkDeviceSize before = books().total.held;
        upload(offset, MIB / 2, 0);
        assert_in_range(books().total.held - before, 0, MIB);
    }
    assert_range_holds(BUFFER(target), data, TOTAL);

    const uint64_t allocations = CALLS(AllocateMemory);
    for (int repeat = 0; repeat < 3; repeat++) {
        upload(0, TOTAL, 0);
        finish(NO_TICKET);
        stow_collect_idle(context);
    }
    assert_int_equal(CALLS(AllocateMemory), allocations);
    hold(false);
    assert_ok(stow_compact(context));
    assert_int_equal(activity().staging_held, FIRST_RING);
    close_transfers();
}

static void a_frame_takes_smaller_steps(void **state)
{
    (void)state;
    open_with_idle_time(1000000);
    upload(0, 4, 0);
    stow_frame frame;
    assert_ok(stow_frame_begin(context, &frame));
    for (size_t offset = 0; offset < TOTAL; offset += MIB / 8) {
        const VkDeviceSize before = activity().staging_held;
        upload(offset, MIB / 8, 0);
        assert_in_range(activity().staging_held - before, 0, MIB / 2);
    }
    assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
    assert_range_holds(BUFFER(target), data, TOTAL);
    close_transfers();
}

static void idle_steps_go_back_and_stay_longer_once_bought_back(void **state)
{
    (void)state;
    open_with_idle_time(IDLE_MS);
    const uint64_t start = stw_now_ns();
    upload(0, MIB, 0);
    trickle_until(FIRST_RING, 64);
    stw_sleep_ns(STW_NS_PER_MS * 2 * IDLE_MS);
    upload(0, MIB, 0);
    const uint64_t bought_back = stw_now_ns();
    trickle_until(FIRST_RING, 64);
    /* A machine that held this test up for long has made the second upload no repeat. */
    if (bought_back - start < STW_NS_PER_MS * 32 * IDLE_MS)
        assert_true(stw_now_ns() - bought_back >= STW_NS_PER_MS * 3 * IDLE_MS);
    close_transfers();
}

static void small_uploads_do_not_keep_a_large_buffer(void **state)
{
    (void)state;
    open_with_idle_time(IDLE_MS);
    upload(0, TOTAL, STOW_UPLOAD_NO_WAIT);
    assert_true(activity().staging_held > TOTAL);
    trickle_until(FIRST_RING + MIB, MIB / 2);
    assert_range_holds(BUFFER(target), data, TOTAL);
    close_transfers();
}

static void preparing_after_an_upload_still_takes_the_whole_ring(void **state)
{
    (void)state;
    open_with_idle_time(IDLE_MS);
    upload(0, 64, 0);
    assert_ok(stow_prepare(context, 0));
    const uint64_t allocations = CALLS(AllocateMemory);
    upload(64, TOTAL - 64, STOW_UPLOAD_NO_WAIT);
    assert_int_equal(CALLS(AllocateMemory), allocations);
    assert_range_holds(BUFFER(target), data, TOTAL);
    assert_ok(stow_compact(context));
    assert_int_equal(activity().staging_held, 32 * MIB);
    close_transfers();
}

static void an_upload_that_cannot_fit_under_a_domain_cap_ends_in_an_error(void **state)
{
    (void)state;
    for (VkDeviceSize cap = STOW_MIB(6); cap < TOTAL; cap += STOW_MIB(5)) {
        open_with_idle_time(1000000);
        assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_STAGING, cap));
        stow_result result = STOW_TRY_AGAIN;
        for (int tries = 0; tries < 100 && result == STOW_TRY_AGAIN; tries++) {
            upload(0, TOTAL / 3, 0);
            result = stow_upload_buffer(context, BUFFER(target),
                                        UPLOAD(data, TOTAL, .flags = STOW_UPLOAD_NO_WAIT), NULL);
            finish(NO_TICKET);
        }
        assert_result(result, STOW_ERROR_OVER_CAP);
        close_transfers();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_takes_small_steps_and_its_repeat_none),
        cmocka_unit_test(a_frame_takes_smaller_steps),
        cmocka_unit_test(idle_steps_go_back_and_stay_longer_once_bought_back),
        cmocka_unit_test(small_uploads_do_not_keep_a_large_buffer),
        cmocka_unit_test(an_upload_that_cannot_fit_under_a_domain_cap_ends_in_an_error),
        cmocka_unit_test(preparing_after_an_upload_still_takes_the_whole_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
