#include "support/test.h"
#include "support/test_host.h"

#include <stowage/range.h>
#include <string.h>

enum {
    REGIONS = 3,
    REGION_SIZE = 40000,
    SLOTS = 400
};

/* One flag per byte. */
typedef struct model {
    bool taken[REGIONS + 1][REGION_SIZE];
    stow_range live[SLOTS];
    uint64_t bytes;
} model;

static stow_ranges_usage usage_of(const stow_ranges *ranges)
{
    stow_ranges_usage usage;
    stow_ranges_get_usage(ranges, &usage);
    return usage;
}

static bool model_has_room(const model *m, uint64_t size, uint64_t alignment)
{
    for (uint32_t region = 1; region <= REGIONS; region++) {
        for (uint64_t offset = 0; offset + size <= REGION_SIZE;) {
            const bool *taken = memchr(m->taken[region] + offset, true, (size_t)size);
            if (!taken)
                return true;
            offset = ((uint64_t)(taken - m->taken[region]) / alignment + 1) * alignment;
        }
    }
    return false;
}

static void release(stow_ranges *ranges, model *m, stow_range *range)
{
    stow_range found;
    assert_ok(stow_ranges_get_info(ranges, range->id, &found));
    assert_true(found.offset == range->offset && found.size == range->size &&
                found.region == range->region);
    assert_ok(stow_ranges_free(ranges, range->id));
    assert_result(stow_ranges_free(ranges, range->id), STOW_ERROR_STALE_ID);
    memset(m->taken[range->region] + range->offset, false, (size_t)range->size);
    m->bytes -= range->size;
    *range = (stow_range){0};
}

static void run_model(uint64_t seed, uint64_t slab_limit)
{
    test_host host;
    test_host_init(&host);
    stow_ranges *ranges;
    assert_ok(stow_ranges_create(&(stow_ranges_desc){host.host, 0, slab_limit}, &ranges));
    for (uint32_t expected = 1, region; expected <= REGIONS; expected++) {
        assert_ok(stow_ranges_add_region(ranges, REGION_SIZE, &region));
        assert_int_equal(region, expected);
    }
    model *m = calloc(1, sizeof *m);
    assert_non_null(m);
    uint64_t refusals = 0;
    for (int step = 0; step < 5000; step++) {
        stow_range *range = &m->live[random_below(&seed, SLOTS)];
        if (range->id.id)
            release(ranges, m, range);
        const uint64_t size = random_size(&seed, 13);
        const uint64_t alignment = UINT64_C(1) << random_below(&seed, 12);
        const stow_result result = stow_ranges_allocate(ranges, size, alignment, range);
        if (result == STOW_OK) {
            assert_true(range->offset % alignment == 0 && range->offset + size <= REGION_SIZE);
            assert_null(memchr(m->taken[range->region] + range->offset, true, (size_t)size));
            memset(m->taken[range->region] + range->offset, true, (size_t)size);
            m->bytes += size;
        } else {
            assert_result(result, STOW_ERROR_NO_SPACE);
            assert_true(slab_limit || !model_has_room(m, size, alignment));
            refusals++;
        }
        assert_int_equal(usage_of(ranges).live, m->bytes);
    }
    assert_in_range(refusals, 10, 2500);

    for (size_t at = 0; at < SLOTS; at++)
        if (m->live[at].id.id)
            release(ranges, m, &m->live[at]);
    assert_int_equal(usage_of(ranges).free, REGIONS * REGION_SIZE);
    for (uint32_t region = 1; region <= REGIONS; region++)
        assert_ok(stow_ranges_allocate(ranges, REGION_SIZE, 1, &m->live[region]));
    free(m);
    stow_ranges_destroy(ranges);
    assert_int_equal(host.bytes, 0);
}

static void tlsf_agrees_with_a_byte_map(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 3; seed++)
        run_model(seed, 0);
}

static void slabs_agree_with_a_byte_map(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 3; seed++)
        run_model(seed, 1024);
}

static void offsets_go_beyond_32_bits(void **state)
{
    (void)state;
    stow_ranges *ranges;
    assert_ok(stow_ranges_create(&(stow_ranges_desc){.size = STOW_MAX_REGION_SIZE}, &ranges));
    stow_range range;
    assert_ok(stow_ranges_allocate(ranges, STOW_GIB(5000) + 1, 0, &range));
    assert_ok(stow_ranges_allocate(ranges, 7, STOW_GIB(8), &range));
    assert_int_equal(range.offset, STOW_GIB(5008));
    assert_result(stow_ranges_allocate(ranges, UINT64_MAX, 1, &range), STOW_ERROR_NO_SPACE);
    assert_result(stow_ranges_allocate(ranges, 1, UINT64_C(1) << 63, &range), STOW_ERROR_NO_SPACE);
    stow_ranges_destroy(ranges);
}

static void misuse_is_an_error(void **state)
{
    (void)state;
    stow_ranges *ranges;
    assert_result(stow_ranges_create(&(stow_ranges_desc){.size = UINT64_MAX}, &ranges),
                  STOW_ERROR_OVER_LIMIT);
    assert_result(stow_ranges_create_versioned(STOW_HEADER_VERSION + 1,
                                               &(stow_ranges_desc){.size = 1}, &ranges),
                  STOW_ERROR_UNSUPPORTED);
    stow_range range;
    assert_ok(stow_ranges_create(NULL, &ranges));
    assert_result(stow_ranges_allocate(ranges, 1, 0, &range), STOW_ERROR_NO_SPACE);
    stow_ranges_destroy(ranges);
    assert_ok(stow_ranges_create(&(stow_ranges_desc){.size = 100}, &ranges));
    assert_result(stow_ranges_allocate(ranges, 0, 1, &range), STOW_ERROR_INVALID_ARGUMENT);
    assert_result(stow_ranges_allocate(ranges, 1, 12, &range), STOW_ERROR_INVALID_ARGUMENT);
    assert_result(stow_ranges_free(ranges, (stow_range_id){5}), STOW_ERROR_STALE_ID);
    assert_ok(stow_ranges_allocate(ranges, 1, 0, &range));
    assert_result(stow_ranges_remove_region(ranges, 1), STOW_ERROR_INVALID_STATE);
    assert_ok(stow_ranges_free(ranges, range.id));
    assert_ok(stow_ranges_remove_region(ranges, 1));
    assert_result(stow_ranges_remove_region(ranges, 1), STOW_ERROR_STALE_ID);
    assert_result(stow_ranges_allocate(ranges, 1, 0, &range), STOW_ERROR_NO_SPACE);
    stow_ranges_destroy(ranges);
}

static void each_host_failure_is_survived(void **state)
{
    (void)state;
    for (uint64_t nth = 1;; nth++) {
        test_host host;
        test_host_init(&host);
        test_host_fail_after(&host, nth);
        stow_ranges *ranges;
        const stow_ranges_desc desc = {host.host, STOW_MIB(64), 1024};
        if (stow_ranges_create(&desc, &ranges) != STOW_OK)
            assert_ok(stow_ranges_create(&desc, &ranges));
        stow_range range;
        for (uint64_t size = 1; size <= 300; size++)
            if (stow_ranges_allocate(ranges, size * 10, 8, &range) != STOW_OK)
                assert_ok(stow_ranges_allocate(ranges, size * 10, 8, &range));
        assert_int_equal(usage_of(ranges).allocations, 300);
        stow_ranges_destroy(ranges);
        assert_int_equal(host.bytes, 0);
        assert_int_equal(host.errors, test_host_has_failed(&host));
        if (!test_host_has_failed(&host))
            return;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tlsf_agrees_with_a_byte_map),
        cmocka_unit_test(slabs_agree_with_a_byte_map),
        cmocka_unit_test(offsets_go_beyond_32_bits),
        cmocka_unit_test(misuse_is_an_error),
        cmocka_unit_test(each_host_failure_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
