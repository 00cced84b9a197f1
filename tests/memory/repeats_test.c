/* A workload that repeats stops calling the driver, and its memory goes back once it has ended. */
#include "memory/claims.h"

#include "base/clock.h"

/* Keeps the clock out of a test, however slow the machine. */
#define NEVER UINT32_MAX

static claimed items[1024];

static void assert_all_goes_back_within(uint32_t frames)
{
    tick(frames);
    assert_int_equal(books().total.held, 0);
    assert_books_agree();
}

static void buffers_of_changing_size_reuse_their_blocks(void **state)
{
    (void)state;
    enum {
        IN_FLIGHT = 3,
        WARM = 500,
        FRAMES = 2500
    };
    for (uint32_t variant = 0; variant < 6; variant++) {
        const uint32_t reported = variant % 2;
        const VkDeviceSize largest = STOW_MIB(3) << variant / 2 * 2;
        OPEN(.skip_contents = true, .tuning.empty_block_milliseconds = NEVER);
        uint64_t seed = variant;
        uint64_t warm_calls = 0;
        for (uint32_t frame = 0; frame < FRAMES; frame++) {
            if (frame == WARM)
                warm_calls = books().allocate_calls;
            tick(reported);
            give(&items[frame % IN_FLIGHT]);
            items[frame % IN_FLIGHT] = take(largest - random_below(&seed, largest / 8 * 7),
                                            DESC(.domain = STOW_DOMAIN_STAGING));
        }
        assert_in_range(books().allocate_calls - warm_calls, 0, (FRAMES - WARM) / 50);
        assert_in_range(books().total.peak_held, 0, (IN_FLIGHT + 1) * largest);
        give_many(items, IN_FLIGHT);
        assert_all_goes_back_within(500);
        close_sim();
    }
}

/* Returns the driver allocations that it took. */
static uint64_t run_batch(size_t mebibytes, uint32_t frames_after)
{
    const uint64_t before = books().allocate_calls;
    take_many(items, mebibytes, STOW_MIB(1), GEOMETRY);
    give_many(items, mebibytes);
    tick(frames_after);
    return books().allocate_calls - before;
}

static void batches_keep_their_blocks_for_as_long_as_they_pause(void **state)
{
    (void)state;
    const uint32_t pauses[] = {0, 1, 50, 200};
    for (size_t at = 0; at < STW_COUNT_OF(pauses); at++) {
        OPEN(.skip_contents = true, .tuning.empty_block_milliseconds = NEVER);
        for (int batch = 0; batch < 3; batch++)
            run_batch(300, pauses[at]);
        for (int batch = 0; batch < 10; batch++)
            assert_int_equal(run_batch(300, pauses[at]), 0);
        assert_in_range(books().total.peak_held, 0, STOW_MIB(315));
        assert_all_goes_back_within(3 * pauses[at] + 60);
        close_sim();
    }
}

static void batches_that_take_turns_do_not_buy_each_others_memory(void **state)
{
    (void)state;
    const stow_allocation_desc *others[] = {TEXTURE, DESC(.domain = STOW_DOMAIN_STAGING)};
    for (uint32_t variant = 0; variant < 4; variant++) {
        OPEN(.skip_contents = true, .tuning.empty_block_milliseconds = NEVER);
        uint64_t warm_calls = 0;
        for (int step = 0; step < 25; step++) {
            if (step == 15)
                warm_calls = books().allocate_calls;
            run_batch(100, variant % 2);
            take_many(items, 100, STOW_MIB(1), others[variant / 2]);
            give_many(items, 100);
        }
        assert_int_equal(books().allocate_calls, warm_calls);
        assert_in_range(books().total.peak_held, 0, STOW_MIB(210));
        assert_all_goes_back_within(120);
        close_sim();
    }
}

static void lists_whose_shares_vary_stop_trading_blocks(void **state)
{
    (void)state;
    OPEN(.skip_contents = true, .tuning.empty_block_milliseconds = NEVER);
    uint64_t seed = 1;
    uint64_t warm_calls = 0;
    for (int step = 0; step < 300; step++) {
        if (step == 200)
            warm_calls = books().allocate_calls;
        const size_t share = 40 + random_below(&seed, 20);
        take_many(items, share, STOW_MIB(1), GEOMETRY);
        take_many(items + share, 100 - share, STOW_MIB(1), DESC(.domain = STOW_DOMAIN_STAGING));
        give_many(items, 100);
    }
    assert_in_range(books().allocate_calls - warm_calls, 0, 2);
    assert_in_range(books().total.peak_held, 0, STOW_MIB(125));
    close_sim();
}

static void batches_of_random_pieces_trade_small_blocks_for_large(void **state)
{
    (void)state;
    enum {
        RUNS = 8,
        WARM = 10,
        STEPS = 110
    };
    uint64_t calls = 0;
    for (uint64_t run = 0; run < RUNS; run++) {
        OPEN(.skip_contents = true, .tuning.empty_block_milliseconds = NEVER);
        uint64_t seed = run;
        uint64_t warm_calls = 0;
        for (int step = 0; step < STEPS; step++) {
            if (step == WARM)
                warm_calls = books().allocate_calls;
            size_t count = 0;
            for (VkDeviceSize total = 0, size; total < STOW_MIB(300); total += size) {
                size = STOW_KIB(256) + random_below(&seed, STOW_MIB(10));
                items[count++] = take(size, GEOMETRY);
            }
            give_many(items, count);
            tick(1);
        }
        calls += books().allocate_calls - warm_calls;
        assert_in_range(books().total.peak_held, 0, STOW_MIB(390));
        assert_all_goes_back_within(500);
        close_sim();
    }
    assert_in_range(calls, 0, RUNS * (STEPS - WARM) / 50);
}

/* Makes and frees one allocation a frame. Returns the driver allocations that it took. */
static uint64_t run_frames(uint32_t frames, const stow_allocation_desc *desc)
{
    const uint64_t before = books().allocate_calls;
    for (uint32_t frame = 0; frame < frames; frame++) {
        items[0] = take(STOW_MIB(8), desc);
        tick(1);
        give(&items[0]);
    }
    return books().allocate_calls - before;
}

static void a_target_for_each_frame_goes_to_blocks_while_that_lasts(void **state)
{
    (void)state;
    OPEN(.skip_contents = true, .tuning.empty_block_milliseconds = NEVER);
    stow_allocation_desc desc = {.domain = STOW_DOMAIN_TARGET, .tiling = STOW_TILING_OPTIMAL};
    assert_in_range(run_frames(20, &desc), 1, 10);
    assert_int_equal(run_frames(1000, &desc), 0);
    assert_in_range(books().total.peak_held, 0, STOW_MIB(8));
    desc.flags = STOW_ALLOCATION_PREFER_DEDICATED;
    assert_int_equal(run_frames(20, &desc), 20);
    desc.flags = STOW_ALLOCATION_REQUIRE_DEDICATED;
    assert_int_equal(run_frames(20, &desc), 20);
    assert_all_goes_back_within(120);

    /* A few resizes of many targets are no cycle. */
    desc.flags = 0;
    for (int resize = 0; resize < 4; resize++) {
        take_many(items, 20, STOW_MIB(8), &desc);
        give_many(items, 20);
        assert_int_equal(books().total.held, 0);
    }
    close_sim();
}

static void the_drivers_preference_for_dedication_yields_to_a_cycle(void **state)
{
    (void)state;
    OPEN(.skip_contents = true, .tuning.empty_block_milliseconds = NEVER);
    prefer_dedicated();
    for (int step = 0; step < 100; step++) {
        VkBuffer buffer = create_buffer(STOW_MIB(1), VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, NULL);
        stow_allocation_info info;
        assert_ok(stow_allocate_for_buffer(context, buffer, GEOMETRY, &info));
        destroy_buffer(buffer);
        assert_ok(stow_free(context, info.allocation));
    }
    assert_in_range(books().allocate_calls, 2, 15);
    close_sim();
}

static void one_reload_is_no_reason_to_keep_memory_longer(void **state)
{
    (void)state;
    OPEN(.skip_contents = true, .tuning.empty_block_milliseconds = NEVER);
    run_batch(300, 100);
    run_batch(300, 0);
    assert_all_goes_back_within(60);
    close_sim();
}

static void only_as_much_is_kept_as_was_missed(void **state)
{
    (void)state;
    OPEN(.skip_contents = true, .tuning.empty_block_milliseconds = NEVER);
    for (int batch = 0; batch < 4; batch++)
        run_batch(20, 200);
    run_batch(1000, 80);
    assert_in_range(books().total.held, 0, STOW_MIB(100));
    close_sim();
}

static void what_is_kept_goes_under_pressure_and_on_request(void **state)
{
    (void)state;
    OPEN(.skip_contents = true, .tuning.empty_block_milliseconds = NEVER);
    for (int batch = 0; batch < 4; batch++)
        run_batch(300, 0);
    assert_true(books().total.held >= STOW_MIB(300));
    assert_ok(stow_set_heap_cap(context, LOCAL_HEAP, STOW_MIB(100)));
    assert_in_range(books().total.held, 1, STOW_MIB(100));
    stow_memory_trim(context);
    assert_int_equal(books().total.held, 0);
    close_sim();
}

static void without_frames_what_is_kept_goes_by_the_clock(void **state)
{
    (void)state;
    OPEN(.skip_contents = true, .tuning.empty_block_milliseconds = 20);
    for (int batch = 0; batch < 4; batch++)
        run_batch(300, 0);
    const uint64_t deadline = stw_now_ns() + 10 * STW_NS_PER_SECOND;
    while (books().total.held && stw_now_ns() < deadline) {
        stow_collect(context);
        stw_sleep_ns(STW_NS_PER_MS);
    }
    assert_int_equal(books().total.held, 0);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffers_of_changing_size_reuse_their_blocks),
        cmocka_unit_test(batches_keep_their_blocks_for_as_long_as_they_pause),
        cmocka_unit_test(batches_that_take_turns_do_not_buy_each_others_memory),
        cmocka_unit_test(lists_whose_shares_vary_stop_trading_blocks),
        cmocka_unit_test(batches_of_random_pieces_trade_small_blocks_for_large),
        cmocka_unit_test(a_target_for_each_frame_goes_to_blocks_while_that_lasts),
        cmocka_unit_test(the_drivers_preference_for_dedication_yields_to_a_cycle),
        cmocka_unit_test(one_reload_is_no_reason_to_keep_memory_longer),
        cmocka_unit_test(only_as_much_is_kept_as_was_missed),
        cmocka_unit_test(what_is_kept_goes_under_pressure_and_on_request),
        cmocka_unit_test(without_frames_what_is_kept_goes_by_the_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
