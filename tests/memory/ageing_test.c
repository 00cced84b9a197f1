/* When memory goes back to the driver. */
#include "memory/claims.h"

#include "base/clock.h"

/* Keeps the clock out of a test, however slow the machine. */
#define NEVER UINT32_MAX

static claimed items[2048];

static void use_and_free(size_t mebibytes, const stow_allocation_desc *desc)
{
    take_many(items, mebibytes, STOW_MIB(1), desc);
    give_many(items, mebibytes);
}

static void a_repeated_load_stops_calling_the_driver(void **state)
{
    (void)state;
    OPEN(.features = STOW_FEATURE_MEMORY_BUDGET, .tuning = {.empty_block_milliseconds = NEVER});
    tick(1);
    use_and_free(600, GEOMETRY);
    const stow_sim_books warm = books();
    for (int cycle = 0; cycle < 40; cycle++) {
        tick(1);
        use_and_free(600, GEOMETRY);
    }
    assert_int_equal(books().allocate_calls, warm.allocate_calls);
    assert_int_equal(books().free_calls, 0);
    assert_int_equal(stats().empty_block_bytes, books().total.requested);

    set_heap(LOCAL_HEAP, (stow_sim_heap_state){.budget = STOW_MIB(100)});
    tick(1);
    assert_in_range(books().total.held, 1, STOW_MIB(100));
    tick(60);
    assert_int_equal(books().total.held, 0);
    assert_int_equal(stats().peak_held, books().total.peak_requested);
    close_sim();
}

static void empty_blocks_age_by_frames(void **state)
{
    (void)state;
    for (uint32_t frames = 0; frames <= 3; frames += 3) {
        OPEN(.tuning = {.empty_block_frames = frames, .empty_block_milliseconds = NEVER});
        tick(5);
        use_and_free(1, GEOMETRY);
        tick((frames ? frames : 30) - 1);
        assert_int_equal(books().total.objects, 1);
        tick(1);
        assert_int_equal(books().total.objects, 0);
        close_sim();
    }
}

/* The most bytes that one frame returns of 128 MiB. */
static VkDeviceSize busiest_frame(VkDeviceSize release_per_frame)
{
    OPEN(.tuning = {.release_per_frame = release_per_frame,
                    .min_block_size = STOW_MIB(4),
                    .empty_block_milliseconds = NEVER});
    tick(1);
    use_and_free(128, GEOMETRY);
    VkDeviceSize most = 0;
    for (int frame = 0; frame < 60; frame++) {
        const VkDeviceSize before = books().total.held;
        tick(1);
        most = stw_max(most, before - books().total.held);
    }
    assert_int_equal(books().total.held, 0);
    close_sim();
    return most;
}

static void frees_are_spread_over_frames(void **state)
{
    (void)state;
    assert_int_equal(busiest_frame(0), STOW_MIB(16));
    assert_int_equal(busiest_frame(STOW_MIB(64)), STOW_MIB(64));
}

/* Makes calls that need no new block until the device holds only the one that they use. */
static void assert_calls_age_blocks_out(void)
{
    const uint64_t deadline = stw_now_ns() + 10 * STW_NS_PER_SECOND;
    while (books().heaps[LOCAL_HEAP].objects && stw_now_ns() < deadline) {
        claimed other = take(256, DESC(.domain = STOW_DOMAIN_STAGING));
        give(&other);
        stw_sleep_ns(STW_NS_PER_MS);
    }
    assert_int_equal(books().heaps[LOCAL_HEAP].objects, 0);
}

static void without_frames_empty_blocks_age_by_the_clock(void **state)
{
    (void)state;
    /* Frames may also stop, as behind a loading screen. */
    for (uint32_t frames = 0; frames < 2; frames++) {
        OPEN(.tuning = {.empty_block_milliseconds = 80});
        claimed keeper = take(256, DESC(.domain = STOW_DOMAIN_STAGING));
        const uint64_t start = stw_now_ns();
        use_and_free(4, GEOMETRY);
        tick(frames);
        assert_calls_age_blocks_out();
        assert_true(stw_now_ns() - start >= 50 * STW_NS_PER_MS);
        give(&keeper);
        close_sim();
    }
}

static void without_frames_empty_blocks_are_capped(void **state)
{
    (void)state;
    for (VkDeviceSize cap = 0; cap <= STOW_MIB(20); cap += STOW_MIB(20)) {
        OPEN(.tuning = {.empty_block_cap = cap, .empty_block_milliseconds = NEVER});
        use_and_free(200, GEOMETRY);
        const VkDeviceSize most = cap ? cap : STOW_MIB(64);
        assert_in_range(books().total.held, most - STOW_MIB(8), most);
        close_sim();
    }
}

static void a_pools_minimum_does_not_count_against_the_cap(void **state)
{
    (void)state;
    OPEN(.tuning = {.empty_block_milliseconds = NEVER});
    const stow_pool idle = create_pool((stow_pool_desc){.min_size = STOW_MIB(128)});
    const uint64_t calls = books().allocate_calls;
    for (int pair = 0; pair < 100; pair++)
        use_and_free(1, GEOMETRY);
    assert_int_equal(books().allocate_calls, calls + 1);
    use_and_free(200, GEOMETRY);
    assert_in_range(books().total.held, STOW_MIB(128 + 56), STOW_MIB(128 + 64));
    assert_ok(stow_pool_destroy(context, idle));
    close_sim();
}

static void a_pool_of_large_blocks_keeps_one_until_it_ages(void **state)
{
    (void)state;
    OPEN(.tuning = {.empty_block_milliseconds = NEVER});
    const stow_pool pool = create_pool((stow_pool_desc){.block_size = STOW_MIB(128)});
    for (int pair = 0; pair < 100; pair++)
        use_and_free(1, IN_POOL(pool));
    assert_int_equal(books().allocate_calls, 1);
    use_and_free(400, IN_POOL(pool));
    assert_int_equal(books().total.held, STOW_MIB(128));
    tick(30);
    assert_int_equal(books().total.held, 0);
    assert_ok(stow_pool_destroy(context, pool));
    close_sim();
}

static void empty_blocks_go_before_another_pool_grows(void **state)
{
    (void)state;
    for (VkDeviceSize allowance = 0; allowance <= STOW_MIB(20); allowance += STOW_MIB(20)) {
        OPEN(.tuning = {.empty_block_allowance = allowance, .empty_block_milliseconds = NEVER});
        tick(1);
        use_and_free(400, GEOMETRY);
        const VkDeviceSize most = stats().peak_held + (allowance ? allowance : STOW_MIB(4));
        use_and_free(390, TEXTURE);
        assert_in_range(books().total.peak_held, most - STOW_MIB(4), most);
        close_sim();
    }
}

static void domains_reuse_each_others_empty_blocks(void **state)
{
    (void)state;
    OPEN(.tuning = {.min_block_size = STOW_MIB(2), .empty_block_milliseconds = NEVER});
    use_and_free(8, GEOMETRY);
    const uint64_t calls = books().allocate_calls;
    take_many(items, 8, STOW_MIB(1), NULL);
    assert_int_equal(books().allocate_calls, calls);
    assert_int_equal(stats().domains[STOW_DOMAIN_GENERAL].held, STOW_MIB(8));
    assert_int_equal(stats().domains[STOW_DOMAIN_GEOMETRY].held, 0);
    give_many(items, 8);
    close_sim();
}

static void trimming_returns_everything_at_once(void **state)
{
    (void)state;
    OPEN(.tuning = {.empty_block_milliseconds = NEVER});
    claimed keeper = take(STOW_MIB(8), TEXTURE);
    take_many(items, 100, 1000, GEOMETRY);
    take_many(items + 100, 20, STOW_MIB(1), GEOMETRY);
    give_many(items, 120);
    const VkDeviceSize held = books().total.requested;
    assert_int_equal(stow_memory_trim(context), held - STOW_MIB(8));
    assert_int_equal(books().total.held, STOW_MIB(8));
    assert_int_equal(stow_memory_trim(context), 0);
    give(&keeper);
    close_sim();
}

static void fill_the_cache(void *result)
{
    for (int round = 0; round < 2000; round++) {
        claimed item;
        *(stow_result *)result = try_take(NEEDS(256, 256), GEOMETRY, &item);
        try_give(&item);
    }
}

static void a_finished_thread_keeps_no_block_alive(void **state)
{
    (void)state;
    for (int by_frames = 0; by_frames < 2; by_frames++) {
        OPEN(.tuning = {.empty_block_milliseconds = by_frames ? NEVER : 20});
        stw_thread thread;
        stow_result result;
        assert_true(stw_thread_start(&thread, fill_the_cache, &result));
        stw_thread_join(&thread);
        assert_ok(result);
        if (by_frames)
            tick(31);
        else
            assert_calls_age_blocks_out();
        assert_int_equal(books().heaps[LOCAL_HEAP].objects, 0);
        close_sim();
    }
}

static void the_thread_cache_is_bounded(void **state)
{
    (void)state;
    for (VkDeviceSize size = 0; size < 2; size++) {
        OPEN(.tuning = {.thread_cache_size = size, .empty_block_milliseconds = NEVER});
        stow_result result;
        fill_the_cache(&result);
        assert_ok(result);
        /* A kept range is all that stands between the block and the list of empty ones. */
        assert_int_equal(stats().empty_block_bytes, size ? books().total.requested : 0);
        close_sim();
    }
}

/* Leaves the first of four blocks an eighth full and the others half full, and says whether the
 * first is then closed. */
static bool thin_out(VkDeviceSize size, size_t per_block)
{
    take_many(items, 4 * per_block, size, GEOMETRY);
    assert_int_equal(books().total.objects, 4);
    give_many(items + per_block / 8, per_block - per_block / 8);
    for (size_t block = 1; block < 4; block++)
        give_many(items + block * per_block, per_block / 2);
    tick(1);
    assert_false(block_of(&items[4 * per_block - 1].info).draining);
    return block_of(&items[0].info).draining;
}

static void a_sparse_block_drains(void **state)
{
    (void)state;
    for (VkDeviceSize size = STOW_KIB(16); size <= STOW_KIB(128); size *= 8) {
        const size_t per_block = (size_t)(STOW_MIB(4) / size);
        OPEN(.tuning = {.min_block_size = STOW_MIB(4), .empty_block_milliseconds = NEVER});
        assert_true(thin_out(size, per_block));
        VkDeviceMemory sparse = items[0].info.memory;
        for (size_t at = 0; at < per_block / 8; at++) {
            give(&items[at]);
            items[at] = take(size, GEOMETRY);
            assert_true(items[at].info.memory != sparse);
        }
        tick(31);
        assert_false(stow_sim_is_live(rig.sim, VK_OBJECT_TYPE_DEVICE_MEMORY, (uint64_t)sparse));
        give_many(items, 4 * per_block);
        close_sim();
    }
}

static void a_sparse_block_is_used_before_a_new_one(void **state)
{
    (void)state;
    OPEN(.tuning = {.min_block_size = STOW_MIB(4)});
    assert_true(thin_out(STOW_KIB(128), 32));
    for (size_t at = 0; at < 128; at++)
        if (!items[at].claim)
            items[at] = take(STOW_KIB(128), GEOMETRY);
    assert_int_equal(books().allocate_calls, 4);
    tick(1);
    assert_false(block_of(&items[0].info).draining);
    give_many(items, 128);
    close_sim();

    OPEN(.tuning = {.min_block_size = STOW_MIB(4), .sparse_block_percent = 5});
    assert_false(thin_out(STOW_KIB(128), 32));
    give_many(items, 128);
    close_sim();
}

static void sparse_blocks_are_found_among_hundreds(void **state)
{
    (void)state;
    enum {
        BLOCKS = 300,
        PER_BLOCK = 8,
        SPARSE_EVERY = 13
    };
    static claimed many[BLOCKS][PER_BLOCK];
    OPEN(.skip_contents = true,
         .tuning = {.min_block_size = STOW_MIB(8), .max_block_size = STOW_MIB(8)});
    for (size_t block = 0; block < BLOCKS; block++)
        take_many(many[block], PER_BLOCK, STOW_MIB(1), GEOMETRY);
    assert_int_equal(books().allocate_calls, BLOCKS);
    for (size_t block = 0; block < BLOCKS; block++)
        give_many(many[block] + 1, block % SPARSE_EVERY ? 1 : PER_BLOCK - 1);
    tick(5);
    for (size_t block = 0; block < BLOCKS; block++)
        assert_int_equal(block_of(&many[block][0].info).draining, block % SPARSE_EVERY == 0);
    for (size_t block = 0; block < BLOCKS; block++)
        give_many(many[block], PER_BLOCK);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repeated_load_stops_calling_the_driver),
        cmocka_unit_test(empty_blocks_age_by_frames),
        cmocka_unit_test(frees_are_spread_over_frames),
        cmocka_unit_test(without_frames_empty_blocks_age_by_the_clock),
        cmocka_unit_test(without_frames_empty_blocks_are_capped),
        cmocka_unit_test(a_pools_minimum_does_not_count_against_the_cap),
        cmocka_unit_test(a_pool_of_large_blocks_keeps_one_until_it_ages),
        cmocka_unit_test(empty_blocks_go_before_another_pool_grows),
        cmocka_unit_test(domains_reuse_each_others_empty_blocks),
        cmocka_unit_test(trimming_returns_everything_at_once),
        cmocka_unit_test(a_finished_thread_keeps_no_block_alive),
        cmocka_unit_test(the_thread_cache_is_bounded),
        cmocka_unit_test(a_sparse_block_drains),
        cmocka_unit_test(a_sparse_block_is_used_before_a_new_one),
        cmocka_unit_test(sparse_blocks_are_found_among_hundreds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
