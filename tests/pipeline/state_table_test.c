#include "pipeline/state_table.h"
#include "support/test.h"
#include "support/test_host.h"

#include <string.h>

static stow_result number_in_turn(void *count, stw_state_entry *entry, uint64_t *handle)
{
    (void)entry;
    *handle = ++*(uint64_t *)count;
    return STOW_OK;
}

static void keys_with_one_hash_stay_apart(void **state)
{
    (void)state;
    test_host host;
    test_host_init(&host);
    static stw_state_table table;
    stw_state_table_init(&table);
    uint64_t built = 0;
    for (uint32_t i = 0; i < 400; i++) {
        /* Half differ only in their last byte, and half only in length. */
        const uint32_t number = i % 200;
        uint8_t bytes[200] = {[199] = (uint8_t)number};
        const stw_state_key key = {bytes, number % 2 ? number : sizeof bytes, UINT64_MAX};
        stw_state_object object;
        assert_ok(stw_state_table_get(&table, &host.host, &key, number_in_turn, &built, &object));
        assert_int_equal(object.handle, number + 1);
    }
    stw_state_table_release(&table, &host.host);
    assert_int_equal(stw_load(&host.bytes), 0);
}

enum {
    /* The keys from zero up to this are never dropped. */
    KEPT = 24,
    DROPPED = 40
};

static stw_state_table shared;
static test_host shared_host;

static stow_result number_by_key(void *user, stw_state_entry *entry, uint64_t *handle)
{
    (void)user;
    *handle = entry->key[0] + 1;
    return STOW_OK;
}

/* All keys fall into one run of slots, which passes the end of the index. */
static const stw_state_entry *get_numbered(uint64_t number)
{
    const stw_state_key key = {&number, sizeof number, UINT64_MAX - number % 7};
    stw_state_object object;
    assert_ok(stw_state_table_get(&shared, &shared_host.host, &key, number_by_key, NULL, &object));
    assert_int_equal(object.handle, number + 1);
    return object.entry;
}

static bool is_dropped(void *user, const stw_state_entry *entry)
{
    (void)user;
    return entry->key[0] >= KEPT;
}

static bool destroy(void *user, uint64_t handle)
{
    (void)user;
    return handle != 0;
}

static void get_and_drop(void *user)
{
    (void)user;
    const stw_state_entry *kept[KEPT] = {0};
    for (uint32_t round = 0; round < 100; round++) {
        for (uint64_t i = 0; i < DROPPED; i++) {
            get_numbered(KEPT + i);
            const stw_state_entry *entry = get_numbered(i % KEPT);
            assert_true(!kept[i % KEPT] || kept[i % KEPT] == entry);
            kept[i % KEPT] = entry;
        }
        stw_state_table_drop(&shared, &shared_host.host,
                             &(stw_state_dropper){is_dropped, destroy, NULL});
    }
}

static void drops_free_their_entries_and_lose_no_other(void **state)
{
    (void)state;
    test_host_init(&shared_host);
    stw_state_table_init(&shared);
    stw_thread threads[3];
    for (size_t i = 0; i < STW_COUNT_OF(threads); i++)
        assert_true(stw_thread_start(&threads[i], get_and_drop, NULL));
    for (size_t i = 0; i < STW_COUNT_OF(threads); i++)
        stw_thread_join(&threads[i]);
    /* The threads' last drops may have met a search. */
    stw_state_table_drop(&shared, &shared_host.host,
                         &(stw_state_dropper){is_dropped, destroy, NULL});
    assert_int_equal(shared.entry_count, KEPT);
    stw_state_table_release(&shared, &shared_host.host);
    assert_int_equal(stw_load(&shared_host.bytes), 0);
}

static void a_drop_does_not_wait_for_a_stalled_search(void **state)
{
    (void)state;
    const stw_state_dropper dropper = {is_dropped, destroy, NULL};
    memset(&shared, 0, sizeof shared);
    test_host_init(&shared_host);
    stw_state_table_init(&shared);
    get_numbered(0);
    const uint64_t bytes = stw_load(&shared_host.bytes);
    const stw_state_entry *entry = get_numbered(KEPT);

    /* As if a thread had been preempted while it looked at the entry. */
    stw_atomic_u64 *searches = &shared.seats[STW_SEATS - 1].searches;
    stw_store(searches, 1);
    assert_int_equal(stw_state_table_drop(&shared, &shared_host.host, &dropper), 1);
    assert_true(stw_load(&shared_host.bytes) > bytes);
    assert_int_equal(entry->key[0], KEPT);
    stw_store(searches, 0);
    /* A search that began after the drop cannot have met the entry. */
    stw_store(&shared.seats[0].searches, 1);
    assert_int_equal(stw_state_table_drop(&shared, &shared_host.host, &dropper), 0);
    assert_int_equal(stw_load(&shared_host.bytes), bytes);
    stw_state_table_release(&shared, &shared_host.host);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_with_one_hash_stay_apart),
        cmocka_unit_test(drops_free_their_entries_and_lose_no_other),
        cmocka_unit_test(a_drop_does_not_wait_for_a_stalled_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
