#include "base/map.h"
#include "base/table.h"
#include "support/test.h"
#include "support/test_host.h"

static void map_agrees_with_a_plain_array(void **state)
{
    (void)state;
    enum {
        KEYS = 300
    };
    test_host host;
    test_host_init(&host);
    stw_map map = {0};
    uint64_t model[KEYS + 1] = {0};
    uint64_t seed = 1;
    for (uint64_t step = 1; step < 20000; step++) {
        const uint64_t key = 1 + random_below(&seed, KEYS);
        const uint64_t *found = stw_map_find(&map, key);
        assert_int_equal(found ? *found : 0, model[key]);
        if (random_below(&seed, 2)) {
            assert_true(stw_map_put(&map, &host.host, key, step));
            model[key] = step;
        } else {
            assert_int_equal(stw_map_remove(&map, key), model[key] != 0);
            model[key] = 0;
        }
    }
    stw_map_release(&map, &host.host);
    assert_int_equal(host.bytes, 0);
}

static void a_search_meets_all_that_have_its_hash(void **state)
{
    (void)state;
    const stow_host heap = {0};
    const uint64_t hashes[] = {0, 7, UINT64_MAX - 2, UINT64_MAX};
    for (size_t at = 0; at < STW_COUNT_OF(hashes); at++) {
        stw_map map = {0};
        for (uint64_t added = 0; added < 20; added++) {
            stw_map_search search = {.key = hashes[at]};
            uint64_t met = 0;
            while (stw_map_next_candidate(&map, &search))
                assert_int_equal(search.value, met++);
            assert_int_equal(met, added);
            assert_true(stw_map_put(&map, &heap, search.key, added));
        }
        stw_map_release(&map, &heap);
    }
}

static void keys_chosen_to_collide_are_spread_by_a_salt(void **state)
{
    (void)state;
    enum {
        KEYS = 1000,
        CAPACITY = 2048
    };
    const stow_host heap = {0};
    stw_map maps[] = {{0}, stw_map_salted()};
    size_t in_upper_half[2] = {0};
    for (size_t at = 0; at < 2; at++) {
        /* Keys are hashed in runs of four. */
        for (uint64_t run = 1; maps[at].count < KEYS; run++)
            if (stw_hash(&run, sizeof run) % CAPACITY < 16)
                assert_true(stw_map_put(&maps[at], &heap, 4 * run, run));
        assert_int_equal(maps[at].capacity, CAPACITY);
        for (size_t entry = CAPACITY / 2; entry < CAPACITY; entry++)
            in_upper_half[at] += maps[at].entries[entry].key != 0;
        stw_map_release(&maps[at], &heap);
    }
    assert_int_equal(in_upper_half[0], 0);
    assert_in_range(in_upper_half[1], KEYS / 4, KEYS * 3 / 4);
}

static void table_items_stay_in_place_and_indices_are_reused(void **state)
{
    (void)state;
    test_host host;
    test_host_init(&host);
    stw_table table = {0};
    uint64_t *items[1000];
    for (uint32_t index = 1; index < STW_COUNT_OF(items); index++) {
        assert_true(stw_table_reserve(&table, &host.host, 1, sizeof(uint64_t)));
        assert_int_equal(stw_table_take(&table, sizeof(uint64_t)), index);
        items[index] = stw_table_at(&table, index, sizeof(uint64_t));
    }
    for (uint32_t index = 1; index < STW_COUNT_OF(items); index++)
        assert_ptr_equal(items[index], stw_table_at(&table, index, sizeof(uint64_t)));
    stw_table_put_back(&table, 77, sizeof(uint64_t));
    assert_int_equal(stw_table_take(&table, sizeof(uint64_t)), 77);
    stw_table_release(&table, &host.host, sizeof(uint64_t));
    assert_int_equal(host.bytes, 0);
}

static void array_keeps_its_items_when_growth_fails(void **state)
{
    (void)state;
    test_host host;
    test_host_init(&host);
    STW_ARRAY(size_t) array = {0};
    test_host_fail_after(&host, 3);
    while (stw_array_push(&host.host, &array, 7)) {
    }
    assert_int_equal(array.count, 8);
    assert_true(stw_array_push(&host.host, &array, 7));
    for (size_t at = 0; at < 9; at++)
        assert_int_equal(array.items[at], 7);
    stw_array_release(&host.host, &array);
    assert_int_equal(host.bytes, 0);
}

static void a_message_is_one_line_whatever_its_arguments(void **state)
{
    (void)state;
    test_host host;
    test_host_init(&host);
    stw_warn(&host.host, "leaked %s", "a\nb\x1b[0m");
    assert_string_equal(host.message, "leaked a b [0m");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_a_plain_array),
        cmocka_unit_test(a_search_meets_all_that_have_its_hash),
        cmocka_unit_test(keys_chosen_to_collide_are_spread_by_a_salt),
        cmocka_unit_test(table_items_stay_in_place_and_indices_are_reused),
        cmocka_unit_test(array_keeps_its_items_when_growth_fails),
        cmocka_unit_test(a_message_is_one_line_whatever_its_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
