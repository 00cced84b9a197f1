/* Groups: what is hinted to leave together gives its memory back together. */
#include "memory/claims.h"

enum {
    REGIONS = 8,
    PER_REGION = 160,
    COUNT = REGIONS * PER_REGION,
    SIZE = 100 << 10
};

static claimed items[COUNT];

static claimed take_in(uint64_t group, VkDeviceSize size)
{
    return take(size,
                DESC(.domain = STOW_DOMAIN_TEXTURE, .tiling = STOW_TILING_OPTIMAL, .group = group));
}

/* Regions load side by side, and all but the first leave. Returns what is then held. */
static VkDeviceSize held_for_one_region(bool grouped, uint64_t first_group)
{
    for (size_t at = 0; at < COUNT; at++)
        items[at] = take_in(grouped ? first_group + at % REGIONS : 0, SIZE);
    for (size_t at = 0; at < COUNT; at++)
        if (at % REGIONS)
            give(&items[at]);
    stow_memory_trim(context);
    assert_books_agree();
    const stow_stats now = stats();
    assert_int_equal(now.domains[STOW_DOMAIN_TEXTURE].live, PER_REGION * SIZE);
    give_many(items, COUNT);
    stow_memory_trim(context);
    return now.total.held;
}

static void a_region_that_leaves_takes_its_blocks_with_it(void **state)
{
    (void)state;
    OPEN(.skip_contents = true);
    assert_true(held_for_one_region(false, 0) >= (VkDeviceSize)COUNT * SIZE * 9 / 10);
    /* More groups come and go than can have blocks at once. */
    for (uint64_t round = 0; round < 40; round++)
        assert_in_range(held_for_one_region(true, UINT64_MAX - REGIONS * (round + 1)),
                        PER_REGION * SIZE, 2 * PER_REGION * SIZE);
    close_sim();
}

static void many_groups_waste_little_whatever_their_size(void **state)
{
    (void)state;
    for (VkDeviceSize size = STOW_KIB(16); size <= STOW_MIB(1); size *= 4) {
        OPEN(.skip_contents = true);
        for (size_t at = 0; at < COUNT; at++)
            items[at] = take_in(1 + at / 2, size + 256);
        assert_true(books().total.held <= stats().total.live * 12 / 10 + STOW_MIB(32));
        give_many(items, COUNT);
        close_sim();
    }
}

static void a_domain_cap_covers_its_groups(void **state)
{
    (void)state;
    OPEN(.skip_contents = true);
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_TEXTURE, STOW_MIB(32)));
    size_t count = 0;
    while (try_take(NEEDS(SIZE, 256),
                    DESC(.domain = STOW_DOMAIN_TEXTURE, .tiling = STOW_TILING_OPTIMAL,
                         .group = 1 + count % REGIONS),
                    &items[count]) == STOW_OK)
        assert_in_range(++count, 1, COUNT - 1);
    assert_true(books().total.held <= STOW_MIB(32));
    /* Each group strands only the end of its last block. */
    assert_true(count * SIZE >= STOW_MIB(32 - 2 * REGIONS));
    give_many(items, count);
    close_sim();
}

static void without_host_memory_a_group_is_only_a_hint_lost(void **state)
{
    (void)state;
    for (uint64_t nth = 1, failed = true; failed; nth++) {
        OPEN(.skip_contents = true);
        test_host_fail_after(&rig.host, nth);
        for (size_t at = 0; at < 3; at++)
            try_take(NEEDS(STOW_MIB(1), 256), DESC(.domain = STOW_DOMAIN_GEOMETRY, .group = 5),
                     &items[at]);
        failed = test_host_has_failed(&rig.host);
        assert_books_agree();
        give_many(items, 3);
        close_sim();
    }
}

static void groups_share_their_holes_at_a_cap(void **state)
{
    (void)state;
    static claimed many[512];
    OPEN(.skip_contents = true, .tuning.min_block_size = STOW_MIB(8));
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_GEOMETRY, STOW_MIB(64)));
    /* Eight groups take the whole cap with their first blocks. Newcomers get what those leave. */
    for (size_t at = 0; at < 64; at++)
        many[at] = take(STOW_MIB(1), DESC(.domain = STOW_DOMAIN_GEOMETRY, .group = at % 13));
    assert_int_equal(stats().total.live, STOW_MIB(64));
    give_many(many, 64);
    close_sim();
}

typedef enum limit {
    DOMAIN_CAP,
    HEAP_CAP,
    HEAP_SIZE,
    LIMITS
} limit;

/* Returns the bytes that fit in 256 MiB, where runs of requests take turns among the groups. */
static VkDeviceSize fill(limit kind, uint64_t groups, size_t run)
{
    stow_sim_profile profile = builtin("discrete");
    if (kind == HEAP_SIZE)
        profile.memory.memoryHeaps[LOCAL_HEAP].size = STOW_MIB(256);
    OPEN(.profile = &profile, .skip_contents = true);
    if (kind == DOMAIN_CAP)
        assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_GEOMETRY, STOW_MIB(256)));
    if (kind == HEAP_CAP)
        assert_ok(stow_set_heap_cap(context, LOCAL_HEAP, STOW_MIB(256)));
    uint64_t seed = 7;
    size_t count = 0;
    for (;; count++) {
        assert_in_range(count, 0, COUNT - 1);
        const VkDeviceSize size = STOW_KIB(4) * (1 + random_below(&seed, 400));
        const stow_allocation_desc desc = {
            .domain = kind != DOMAIN_CAP && count % 2 ? STOW_DOMAIN_TEXTURE : STOW_DOMAIN_GEOMETRY,
            .tiling = STOW_TILING_LINEAR,
            .group = groups ? 1 + count / run % groups : 0};
        if (try_take(&(VkMemoryRequirements){size, 256, 1U << LOCAL_TYPE}, &desc, &items[count]) !=
            STOW_OK)
            break;
    }
    const VkDeviceSize live = stats().total.live;
    give_many(items, count);
    close_sim();
    return live;
}

static void groups_cost_little_of_any_limit(void **state)
{
    (void)state;
    for (limit kind = DOMAIN_CAP; kind < LIMITS; kind++) {
        const VkDeviceSize least = fill(kind, 0, 1) - STOW_MIB(256) / 24;
        assert_in_range(fill(kind, 15, 1), least, STOW_MIB(256));
        assert_in_range(fill(kind, 101, 1), least, STOW_MIB(256));
        assert_in_range(fill(kind, 101, 6), least, STOW_MIB(256));
    }
}

static void small_groups_and_pools_do_not_use_up_the_drivers_objects(void **state)
{
    (void)state;
    enum {
        OWNERS = 200,
        EACH = 32
    };
    static claimed many[OWNERS][EACH];
    static stow_pool pools[OWNERS];
    for (int pooled = 0; pooled < 2; pooled++) {
        OPEN(.profile_name = "limit-4096", .skip_contents = true);
        for (uint32_t owner = 0; owner < OWNERS; owner++) {
            pools[owner] = pooled ? create_pool((stow_pool_desc){0}) : (stow_pool){0};
            take_many(many[owner], EACH, STOW_KIB(1100),
                      DESC(.group = owner + 1, .pool = pools[owner]));
        }
        assert_in_range(books().total.peak_objects, 1, 3072);
        assert_int_equal(stats().fallbacks, 0);
        for (uint32_t owner = 0; owner < OWNERS; owner++) {
            give_many(many[owner], EACH);
            assert_ok(stow_pool_destroy(context, pools[owner]));
        }
        close_sim();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_region_that_leaves_takes_its_blocks_with_it),
        cmocka_unit_test(many_groups_waste_little_whatever_their_size),
        cmocka_unit_test(a_domain_cap_covers_its_groups),
        cmocka_unit_test(without_host_memory_a_group_is_only_a_hint_lost),
        cmocka_unit_test(groups_share_their_holes_at_a_cap),
        cmocka_unit_test(groups_cost_little_of_any_limit),
        cmocka_unit_test(small_groups_and_pools_do_not_use_up_the_drivers_objects),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
