/* What the public interface does not show: structure, access levels and size classes. */
#include "range/slab.h"
#include "range/tlsf.h"
#include "support/test.h"

static const stow_host host;

static uint32_t allocate(stw_tlsf *tlsf, stw_tlsf_query query)
{
    const uint32_t hole = stw_tlsf_find(tlsf, &query);
    return hole ? stw_tlsf_carve(tlsf, &host, hole, &query) : 0;
}

static void structure_holds_and_access_is_respected(void **state)
{
    (void)state;
    enum {
        REGIONS = 4
    };
    uint64_t seed = 3;
    stw_tlsf tlsf = {0};
    uint32_t live[200] = {0};
    for (int at = 0; at < REGIONS; at++)
        assert_true(stw_tlsf_add_region(&tlsf, &host, 1 << 20, STW_TLSF_OPEN, NULL));
    for (int step = 0; step < 3000; step++) {
        if (step % 20 == 0)
            assert_true(stw_tlsf_set_access(&tlsf, &host,
                                            1 + (uint32_t)random_below(&seed, REGIONS),
                                            (stw_tlsf_access)random_below(&seed, 3)));
        uint32_t *node = &live[random_below(&seed, STW_COUNT_OF(live))];
        if (*node)
            stw_tlsf_free(&tlsf, *node);
        const stw_tlsf_query query = {.size = random_size(&seed, 17),
                                      .alignment = UINT64_C(1) << random_below(&seed, 14),
                                      .access = (stw_tlsf_access)random_below(&seed, 2),
                                      .at_end = random_below(&seed, 2)};
        *node = allocate(&tlsf, query);
        if (*node) {
            const uint32_t region = stw_tlsf_region_of(stw_tlsf_node_at(&tlsf, *node));
            assert_int_equal(stw_tlsf_region_at(&tlsf, region)->access, query.access);
            assert_int_equal(stw_tlsf_offset_of(stw_tlsf_node_at(&tlsf, *node)) % query.alignment,
                             0);
            assert_int_equal(stw_tlsf_node_at(&tlsf, *node)->size, query.size);
        }
        assert_null(stw_tlsf_check(&tlsf));
    }
    stw_tlsf_region_at(&tlsf, 1)->used++;
    assert_non_null(stw_tlsf_check(&tlsf));
    stw_tlsf_release(&tlsf, &host);
}

static void an_equal_hole_in_the_fuller_region_wins(void **state)
{
    (void)state;
    for (uint32_t fuller = 1; fuller <= 2; fuller++) {
        stw_tlsf tlsf = {0};
        uint32_t nodes[3][4];
        const stw_tlsf_query query = {.size = 1001, .alignment = 1};
        for (uint32_t region = 1; region <= 2; region++) {
            stw_tlsf_add_region(&tlsf, &host, 4 * query.size, STW_TLSF_OPEN, NULL);
            for (int at = 0; at < 4; at++)
                nodes[region][at] = allocate(&tlsf, query);
        }
        stw_tlsf_free(&tlsf, nodes[3 - fuller][2]);
        stw_tlsf_free(&tlsf, nodes[3 - fuller][3]);
        stw_tlsf_free(&tlsf, nodes[1][0]);
        stw_tlsf_free(&tlsf, nodes[2][0]);
        assert_int_equal(allocate(&tlsf, query), nodes[fuller][0]);
        stw_tlsf_release(&tlsf, &host);
    }
}

static void every_size_has_the_smallest_class_that_holds_it(void **state)
{
    (void)state;
    stw_slab_bin bins[STW_SLAB_CLASSES];
    stw_slab_bins_init(bins);
    assert_int_equal(bins[STW_SLAB_CLASSES - 1].slot_size, STW_SLAB_LIMIT);
    for (uint32_t size = 1; size <= STW_SLAB_LIMIT; size++) {
        const uint32_t size_class = stw_slab_class_of(size);
        const uint32_t slot_size = bins[size_class].slot_size;
        assert_true(slot_size >= size && (!size_class || bins[size_class - 1].slot_size < size));
        assert_true(slot_size - size < 16 || slot_size - size <= size / 16);
        assert_true(stw_lowest_bit(slot_size) >= stw_lowest_bit(size));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(structure_holds_and_access_is_respected),
        cmocka_unit_test(an_equal_hole_in_the_fuller_region_wins),
        cmocka_unit_test(every_size_has_the_smallest_class_that_holds_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
