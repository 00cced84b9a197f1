#include "support/test.h"
#include "support/test_host.h"

#include "base/bits.h"

#include <stowage/range.h>
#include <string.h>

enum {
    /* The model is a grid of so many uses by so many bytes. */
    USES = 24,
    BYTES = 8192,
    MOST_ITEMS = 60,
    UNWRITTEN = 0xBAD
};

/* Paints each item onto the grid, where none may meet another. */
static void assert_sound(const stow_pack_item *items, uint32_t count, uint64_t total)
{
    static bool taken[USES][BYTES];
    memset(taken, false, sizeof taken);
    uint64_t top = 0;
    assert_true(total <= BYTES);
    for (const stow_pack_item *item = items; item < items + count; item++) {
        assert_true(item->offset + item->size <= total);
        assert_int_equal(item->offset % stw_max(item->alignment, 1), 0);
        assert_true(item->size || !item->offset);
        top = stw_max(top, item->offset + item->size);
        for (uint32_t use = item->first_use; use <= item->last_use; use++) {
            assert_null(memchr(&taken[use][item->offset], true, (size_t)item->size));
            memset(&taken[use][item->offset], true, (size_t)item->size);
        }
    }
    assert_int_equal(total, top);
}

static uint64_t most_live(const stow_pack_item *items, uint32_t count)
{
    uint64_t live[USES] = {0};
    uint64_t most = 0;
    for (const stow_pack_item *item = items; item < items + count; item++) {
        for (uint32_t use = item->first_use; use <= item->last_use; use++) {
            live[use] += item->size;
            most = stw_max(most, live[use]);
        }
    }
    return most;
}

static uint32_t make_items(uint64_t *seed, stow_pack_item items[MOST_ITEMS], bool aligned)
{
    const uint32_t count = (uint32_t)random_below(seed, MOST_ITEMS + 1);
    const uint64_t uses = 1 + random_below(seed, USES);
    for (uint32_t at = 0; at < count; at++) {
        stow_pack_item *item = &items[at];
        *item = (stow_pack_item){.size = random_below(seed, 65), .offset = UNWRITTEN};
        item->alignment = aligned ? (UINT64_C(1) << random_below(seed, 8)) / 2 : 0;
        item->first_use = (uint32_t)random_below(seed, uses);
        item->last_use = (uint32_t)stw_min(item->first_use + random_size(seed, 5) - 1, uses - 1);
    }
    return count;
}

static void items_that_live_together_never_share_a_byte(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        stow_pack_item items[MOST_ITEMS];
        const uint32_t count = make_items(&seed, items, round % 2);
        uint64_t total;
        assert_ok(stow_pack(NULL, items, count, &total));
        assert_sound(items, count, total);
    }
}

static void the_total_is_close_to_the_most_that_is_live(void **state)
{
    (void)state;
    uint64_t seed = 2;
    uint64_t totals = 0;
    uint64_t bounds = 0;
    for (int round = 0; round < 300; round++) {
        stow_pack_item items[MOST_ITEMS];
        const uint32_t count = make_items(&seed, items, false);
        uint64_t total;
        assert_ok(stow_pack(NULL, items, count, &total));
        const uint64_t bound = most_live(items, count);
        assert_in_range(total, bound, bound + bound / 20);
        totals += total;
        bounds += bound;
    }
    assert_in_range(totals, bounds, bounds + bounds / 500);
}

static void both_ends_of_a_lifetime_count(void **state)
{
    (void)state;
    stow_pack_item items[] = {{100, 0, 0, 5, 0}, {100, 0, 6, UINT32_MAX, 0}};
    uint64_t total;
    assert_ok(stow_pack(NULL, items, 2, &total));
    assert_int_equal(total, 100);
    items[1].first_use = 5;
    assert_ok(stow_pack(NULL, items, 2, &total));
    assert_int_equal(total, 200);
    assert_ok(stow_pack(NULL, NULL, 0, &total));
    assert_int_equal(total, 0);
}

/* The checksum holds every platform to the same offsets. It changes whenever the search does. */
static void offsets_depend_only_on_sizes_and_the_order_of_uses(void **state)
{
    (void)state;
    uint64_t seed = 3;
    uint64_t checksum = 0;
    for (int round = 0; round < 50; round++) {
        stow_pack_item items[MOST_ITEMS];
        stow_pack_item stretched[MOST_ITEMS];
        const uint32_t count = make_items(&seed, items, true);
        for (uint32_t at = 0; at < count; at++) {
            stretched[at] = items[at];
            stretched[at].first_use *= UINT32_MAX / USES;
            stretched[at].last_use *= UINT32_MAX / USES;
            stretched[at].offset = at;
        }
        uint64_t total;
        assert_ok(stow_pack(NULL, items, count, &total));
        assert_ok(stow_pack(NULL, stretched, count, &total));
        for (uint32_t at = 0; at < count; at++) {
            assert_int_equal(items[at].offset, stretched[at].offset);
            checksum = checksum * 31 + items[at].offset;
        }
    }
    assert_int_equal(checksum, UINT64_C(0xBE25AC7B545CCC0D));
}

/* Packs two good items and two others, which must be refused with nothing written. */
static void assert_refused(stow_pack_item second, stow_pack_item third, stow_result expected,
                           const char *message)
{
    test_host host;
    test_host_init(&host);
    const stow_pack_item given[] = {
        {0, 0, 0, 0, UNWRITTEN}, {64, 0, 9, 9, UNWRITTEN}, second, third};
    stow_pack_item items[STW_COUNT_OF(given)];
    memcpy(items, given, sizeof given);
    uint64_t total = UNWRITTEN;
    assert_result(stow_pack(&host.host, items, STW_COUNT_OF(items), &total), expected);
    assert_logged(&host, message);
    assert_memory_equal(items, given, sizeof given);
    assert_int_equal(total, UNWRITTEN);
    assert_int_equal(stw_load(&host.bytes), 0);
}

static void a_bad_item_is_named_and_nothing_is_written(void **state)
{
    (void)state;
    const uint64_t half = UINT64_C(1) << 63;
    const stow_pack_item good = {1, 0, 0, 0, UNWRITTEN};
    assert_refused(good, (stow_pack_item){1, 0, 5, 4, 0}, STOW_ERROR_INVALID_ARGUMENT,
                   "item 3 ends before it begins");
    assert_refused((stow_pack_item){1, 12, 0, 0, 0}, good, STOW_ERROR_INVALID_ARGUMENT,
                   "item 2 has the alignment 12");
    assert_refused((stow_pack_item){half, 0, 0, 1, 0}, (stow_pack_item){half, 0, 1, 2, 0},
                   STOW_ERROR_OVER_LIMIT, "item 3, of");
    /* These sizes add up to less than 2^64, but not once they are aligned. */
    assert_refused((stow_pack_item){half + 1, half, 0, 0, 0}, (stow_pack_item){1, half, 0, 0, 0},
                   STOW_ERROR_OVER_LIMIT, "makes the total overflow");

    stow_pack_item apart[] = {{UINT64_MAX - 1, half, 0, 0, 0}, {half, 0, 1, 1, 0}};
    uint64_t total;
    assert_ok(stow_pack(NULL, apart, 2, &total));
    assert_int_equal(total, UINT64_MAX - 1);
    assert_result(stow_pack(NULL, apart, STOW_MAX_PACK_ITEMS + 1, &total), STOW_ERROR_OVER_LIMIT);
    assert_result(stow_pack(NULL, NULL, 1, &total), STOW_ERROR_INVALID_ARGUMENT);
    assert_result(stow_pack(NULL, apart, 2, NULL), STOW_ERROR_INVALID_ARGUMENT);
}

static void running_out_of_host_memory_loses_nothing(void **state)
{
    (void)state;
    for (uint64_t nth = 1;; nth++) {
        test_host host;
        test_host_init(&host);
        test_host_fail_after(&host, nth);
        stow_pack_item items[] = {{8, 0, 0, 1, UNWRITTEN}, {8, 0, 1, 2, UNWRITTEN}};
        uint64_t total = UNWRITTEN;
        const stow_result result = stow_pack(&host.host, items, 2, &total);
        assert_int_equal(stw_load(&host.bytes), 0);
        if (!test_host_has_failed(&host)) {
            assert_ok(result);
            assert_true(nth > 1);
            return;
        }
        assert_result(result, STOW_ERROR_OUT_OF_HOST_MEMORY);
        assert_true(total == UNWRITTEN && items[0].offset == total && items[1].offset == total);
    }
}

/* Each item meets tens of thousands of others, which no list of pairs would survive. */
static void many_items_that_are_live_together_are_packed(void **state)
{
    (void)state;
    enum {
        COUNT = 60000,
        WINDOW = COUNT / 3
    };
    static stow_pack_item items[COUNT];
    for (uint32_t at = 0; at < COUNT; at++)
        items[at] = (stow_pack_item){256, 256, at, at + WINDOW - 1, 0};
    uint64_t total;
    assert_ok(stow_pack(NULL, items, COUNT, &total));
    assert_int_equal(total, 256 * WINDOW);
    static uint32_t free_from[WINDOW];
    for (const stow_pack_item *item = items; item < items + COUNT; item++) {
        assert_true(item->offset < total && free_from[item->offset / 256] <= item->first_use);
        free_from[item->offset / 256] = item->last_use + 1;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_that_live_together_never_share_a_byte),
        cmocka_unit_test(the_total_is_close_to_the_most_that_is_live),
        cmocka_unit_test(both_ends_of_a_lifetime_count),
        cmocka_unit_test(offsets_depend_only_on_sizes_and_the_order_of_uses),
        cmocka_unit_test(a_bad_item_is_named_and_nothing_is_written),
        cmocka_unit_test(running_out_of_host_memory_loses_nothing),
        cmocka_unit_test(many_items_that_are_live_together_are_packed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
