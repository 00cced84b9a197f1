#include "base/bits.h"
#include "base/clock.h"
#include "support/test.h"

static uint64_t time_nap(uint64_t duration)
{
    const uint64_t start = stw_now_ns();
    stw_sleep_ns(duration);
    return stw_now_ns() - start;
}

static void no_nap_ends_early(void **state)
{
    (void)state;
    for (uint64_t duration = 1; duration < 40 * STW_NS_PER_MS; duration *= 3)
        assert_true(time_nap(duration) >= duration);
    assert_true(time_nap(17 * STW_NS_PER_MS) >= 17 * STW_NS_PER_MS);
}

/* A busy machine delays some naps, but not the best of many. */
static void a_short_nap_is_not_rounded_up_to_milliseconds(void **state)
{
    (void)state;
    uint64_t shortest = UINT64_MAX;
    for (int nap = 0; nap < 1000 && shortest >= STW_NS_PER_MS; nap++)
        shortest = stw_min(shortest, time_nap(50000));
    assert_in_range(shortest, 50000, STW_NS_PER_MS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_nap_ends_early),
        cmocka_unit_test(a_short_nap_is_not_rounded_up_to_milliseconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
