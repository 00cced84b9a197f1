#include "pipeline/state_table.h"
#include "support/test.h"
#include "support/test_host.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(keys_with_one_hash_stay_apart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
