/* Custom pools. */
#include "memory/claims.h"

static claimed items[4096];

static void close_with(stow_pool pool)
{
    give_many(items, STW_COUNT_OF(items));
    assert_ok(stow_pool_destroy(context, pool));
    assert_int_equal(books().total.objects, 0);
    close_sim();
}

static void a_pool_has_its_own_blocks_and_traits(void **state)
{
    (void)state;
    OPEN(.features = STOW_FEATURE_MEMORY_PRIORITY);
    const stow_pool pool = create_pool((stow_pool_desc){.domain = STOW_DOMAIN_STAGING,
                                                        .preferred_flags = CACHED,
                                                        .block_size = STOW_MIB(3),
                                                        .min_alignment = 8192,
                                                        .priority = 0.125F});
    for (size_t at = 0; at < 3; at++) {
        /* The pool's traits win over the request's. */
        items[at] = take(100, DESC(.pool = pool, .domain = STOW_DOMAIN_TEXTURE, .priority = 1,
                                   .required_flags = LOCAL, .tiling = (stow_tiling)at));
        assert_int_equal(items[at].info.offset % 8192, 0);
        assert_non_null(items[at].info.mapped);
    }
    const stow_sim_memory_info memory = memory_of(&items[0].info);
    assert_int_equal(memory.type, CACHED_TYPE);
    assert_int_equal(memory.size, STOW_MIB(3));
    assert_true(memory.priority == 0.125F);
    assert_int_equal(block_of(&items[0].info).pool.id, pool.id);
    items[3] = take(STOW_MIB(5), IN_POOL(pool));
    assert_int_equal(memory_of(&items[3].info).size, STOW_MIB(5));

    const stow_usage usage = pool_usage(pool);
    assert_int_equal(usage.live, 300 + STOW_MIB(5));
    assert_int_equal(usage.held, STOW_MIB(8));
    const stow_stats all = stats();
    assert_memory_equal(&usage, &all.domains[STOW_DOMAIN_STAGING], sizeof usage);
    close_with(pool);
}

static void the_cap_spans_memory_types(void **state)
{
    (void)state;
    OPEN(0);
    const stow_pool pool =
        create_pool((stow_pool_desc){.memory_type_bits = 1 << LOCAL_TYPE | 1 << CACHED_TYPE,
                                     .max_size = STOW_MIB(9),
                                     .name = "streamed"});
    take_many(items, 4, STOW_MIB(1), IN_POOL(pool));
    set_heap(LOCAL_HEAP, (stow_sim_heap_state){.refuse_all = true});
    take_many(items + 4, 5, STOW_MIB(1), IN_POOL(pool));
    assert_int_equal(items[8].info.memory_type, CACHED_TYPE);
    assert_refused(try_take(NEEDS(256, 256), IN_POOL(pool), &items[9]), OVER_CAP,
                   "pool \"streamed\" holds 9437184 of its cap of 9437184");
    assert_refused(try_take(NEEDS(256, 256),
                            DESC(.pool = pool, .flags = STOW_ALLOCATION_REQUIRE_DEDICATED),
                            &items[9]),
                   OVER_CAP, "streamed");

    /* Its empty blocks make way for one of another size and type. */
    give_many(items, 9);
    items[0] = take(STOW_MIB(9), IN_POOL(pool));
    assert_int_equal(books().total.peak_requested, STOW_MIB(9));
    close_with(pool);
}

static void a_small_pool_is_not_used_up_by_size_classes(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        OPEN(0);
        const VkDeviceSize cap = STOW_KIB(256) << seed % 4;
        const stow_pool pool = create_pool((stow_pool_desc){.max_size = cap});
        uint64_t random = seed;
        for (size_t at = 0; pool_usage(pool).live < cap / 2; at++)
            items[at] = take(256 * random_size(&random, 7), IN_POOL(pool));
        close_with(pool);
    }
}

static void the_minimum_is_taken_at_once_and_kept(void **state)
{
    (void)state;
    OPEN(0);
    const stow_pool pool =
        create_pool((stow_pool_desc){.block_size = STOW_MIB(4), .min_size = STOW_MIB(8)});
    assert_int_equal(books().total.held, STOW_MIB(8));
    take_many(items, 8, STOW_MIB(1), IN_POOL(pool));
    assert_int_equal(books().allocate_calls, 2);
    take_many(items + 8, 8, STOW_MIB(1), IN_POOL(pool));
    give_many(items, 16);
    tick(40);
    assert_int_equal(books().total.held, STOW_MIB(8));

    /* Neither other pools nor its own dedicated memory take its place. */
    items[0] = take(STOW_MIB(4), NULL);
    items[1] = take(STOW_MIB(16), DESC(.pool = pool, .flags = STOW_ALLOCATION_REQUIRE_DEDICATED));
    stow_memory_trim(context);
    give_many(items, 2);
    stow_memory_trim(context);
    assert_int_equal(pool_usage(pool).held, STOW_MIB(8));
    close_with(pool);
}

static void the_cap_does_not_eat_the_minimum(void **state)
{
    (void)state;
    OPEN(0);
    const stow_pool pool = create_pool((stow_pool_desc){
        .block_size = STOW_MIB(4), .min_size = STOW_MIB(6), .max_size = STOW_MIB(7)});
    assert_in_range(books().total.held, STOW_MIB(6), STOW_MIB(7));
    assert_refused(try_take(NEEDS(STOW_MIB(8), 256), IN_POOL(pool), items), OVER_CAP, "");
    items[0] = take(STOW_MIB(3), IN_POOL(pool));
    assert_refused(try_take(NEEDS(STOW_MIB(5), 256), IN_POOL(pool), &items[1]), OVER_CAP, "");
    assert_int_equal(books().free_calls, 0);

    /* A request that fits under the cap is still met. */
    give(items);
    items[0] = take(STOW_MIB(7), IN_POOL(pool));
    close_with(pool);
}

static void a_minimum_that_cannot_be_had_leaves_nothing(void **state)
{
    (void)state;
    OPEN(0);
    stow_pool pool;
    const stow_pool_desc desc = {
        .memory_type_bits = 1 << BAR_TYPE, .block_size = STOW_MIB(100), .min_size = STOW_MIB(300)};
    assert_refused(stow_pool_create(context, &desc, &pool), OUT_OF_DEVICE_MEMORY, "");
    assert_int_equal(pool.id, 0);
    close_with(pool);
}

static void buffers_and_images_share_no_page(void **state)
{
    (void)state;
    for (uint64_t granularity = 1024; granularity <= STOW_KIB(128); granularity *= 128) {
        stow_sim_profile profile = builtin("discrete");
        profile.limits.buffer_image_granularity = granularity;
        OPEN(.profile = &profile);
        const stow_pool pool = create_pool((stow_pool_desc){0});
        const stow_pool places[] = {pool, {0}};
        for (size_t place = 0; place < 2; place++) {
            take_many(items, 2048, 256, IN_POOL(places[place]));
            for (size_t at = 0; at < 2000; at += 100)
                give_many(items + at + 1, 1 + at / 25);
            for (size_t at = 2048; at < 2400; at++)
                items[at] = take(
                    256, DESC(.pool = places[place], .tiling = at % 2 ? STOW_TILING_OPTIMAL : 0));
            take_many(items + 2400, 1000, 256, IN_POOL(places[place]));
            assert_books_agree();
            give_many(items, STW_COUNT_OF(items));
        }
        stow_memory_trim(context);
        close_with(pool);
    }
}

static void a_pool_outlives_its_allocations_and_its_id_does_not(void **state)
{
    (void)state;
    OPEN(0);
    const stow_pool pool = create_pool((stow_pool_desc){.name = "level"});
    take_many(items, 2, 256, IN_POOL(pool));
    assert_refused(stow_pool_destroy(context, pool), INVALID_STATE, "\"level\" still has 2");
    items[2] = take(256, IN_POOL(pool));
    give_many(items, 3);
    assert_ok(stow_pool_destroy(context, pool));

    stow_pool next;
    assert_ok(stow_pool_create(context, NULL, &next));
    stow_usage usage;
    assert_refused(try_take(NEEDS(256, 256), IN_POOL(pool), items), STALE_ID, "pool");
    assert_refused(stow_pool_get_usage(context, pool, &usage), STALE_ID, "pool");
    assert_refused(stow_pool_get_usage(context, (stow_pool){0}, &usage), STALE_ID, "pool");
    assert_refused(stow_pool_destroy(context, pool), STALE_ID, "pool");
    assert_refused(stow_pool_destroy(context, (stow_pool){UINT64_MAX}), STALE_ID, "pool");
    close_with(next);
}

#define assert_pool_refused(error, text, ...)                                                      \
    assert_refused(stow_pool_create(context, &(stow_pool_desc){__VA_ARGS__}, pools), error, text)

static void bad_pools_are_refused(void **state)
{
    (void)state;
    static stow_pool pools[4001];
    OPEN(0);
    assert_pool_refused(INVALID_ARGUMENT, "domain", .domain = STOW_DOMAIN_COUNT);
    assert_pool_refused(INVALID_ARGUMENT, "min_alignment", .min_alignment = 48);
    assert_pool_refused(INVALID_ARGUMENT, "max_size", .min_size = 2, .max_size = 1);
    assert_pool_refused(INVALID_ARGUMENT, "max_size", .block_size = 2, .max_size = 1);
    assert_pool_refused(INVALID_ARGUMENT, "fixed_blocks", .fixed_blocks = true);
    assert_pool_refused(INVALID_ARGUMENT, "priority", .priority = 2);
    assert_pool_refused(OVER_LIMIT, "maxMemoryAllocationSize", .block_size = STOW_GIB(5));
    assert_pool_refused(NO_MEMORY_TYPE, "", .required_flags = LOCAL | CACHED);
    assert_pool_refused(OUT_OF_DEVICE_MEMORY, "", .min_size = UINT64_MAX);

    for (size_t at = 0; at < 4000; at++)
        pools[at] = create_pool((stow_pool_desc){0});
    assert_refused(stow_pool_create(context, &(stow_pool_desc){0}, &pools[4000]), OVER_LIMIT,
                   "4000 pools");
    for (size_t at = 1; at < 4000; at++)
        assert_ok(stow_pool_destroy(context, pools[at]));
    close_with(pools[0]);
}

static void groups_that_have_gone_keep_little_host_memory(void **state)
{
    (void)state;
    for (int trims = 0; trims < 2; trims++) {
        OPEN(.tuning.group_size = 1);
        const uint64_t before = stw_load(&rig.host.bytes);
        for (uint32_t at = 0; at < 48; at++)
            items[at] = take(100, DESC(.group = 1 + at / 3, .domain = (stow_domain)(at % 3)));
        const uint64_t in_use = stw_load(&rig.host.bytes) - before;
        give_many(items, STW_COUNT_OF(items));
        if (trims)
            stow_memory_trim(context);
        for (int frame = 0; !trims && frame < 300; frame++)
            stow_memory_tick(context);
        assert_in_range(stw_load(&rig.host.bytes) - before, 0, in_use / 4);
        items[0] = take(100, DESC(.group = 1));
        give_many(items, 1);
        close_sim();
    }
}

static void every_byte_of_a_chosen_block_can_be_had(void **state)
{
    (void)state;
    OPEN(0);
    const stow_pool_desc descs[] = {{.block_size = STOW_MIB(64)}, {.min_size = STOW_MIB(64)}};
    for (size_t at = 0; at < STW_COUNT_OF(descs); at++) {
        const stow_pool pool = create_pool(descs[at]);
        claimed both[] = {take(STOW_MIB(63), IN_POOL(pool)), take(STOW_MIB(1), IN_POOL(pool))};
        assert_int_equal(pool_usage(pool).held, STOW_MIB(64));
        give_many(both, STW_COUNT_OF(both));
        assert_ok(stow_pool_destroy(context, pool));
    }
    close_sim();
}

/* Each subset of three things in a pool is given up while the GPU lags, with and without the
 * checks, which hold freed memory back themselves. */
static void a_pool_can_be_destroyed_right_after_its_resources(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < 16; round++) {
        prepare_sim(NULL, UNTRACKED);
        rig.desc.checks = round & 8 ? STOW_CHECK_ALL : 0;
        start_sim();
        const stow_pool pool = create_pool((stow_pool_desc){.min_size = STOW_MIB(1)});
        stow_buffer buffer;
        stow_image image;
        stow_allocation_info info;
        assert_ok(stow_buffer_create(
            context, &(stow_buffer_desc){.size = 4, .data = "abc", .memory.pool = pool}, &buffer));
        const stow_image_desc shape = {
            VK_FORMAT_R8G8B8A8_UNORM, 8, 8,
            .memory = {.flags = STOW_ALLOCATION_REQUIRE_DEDICATED, .pool = pool}};
        assert_ok(stow_image_create(context, &shape, &image));
        assert_ok(stow_allocate(context, NEEDS(256, 256), IN_POOL(pool), &info));
        stow_sim_hold(rig.sim, true);
        stow_point done;
        assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, &done));

        for (uint32_t pass = 0; pass < 2; pass++) {
            const uint32_t going = pass ? ~round : round;
            if (going & 1)
                assert_ok(stow_buffer_destroy(context, buffer));
            if (going & 2)
                assert_ok(stow_image_destroy(context, image));
            if (going & 4)
                assert_ok(stow_defer_free(context, info.allocation));
            if (!pass && round % 8 != 7)
                assert_refused(stow_pool_destroy(context, pool), INVALID_STATE, "still has");
        }
        assert_ok(stow_pool_destroy(context, pool));
        assert_refused(stow_pool_destroy(context, pool), STALE_ID, "pool");
        stow_collect(context);
        const uint64_t memory = STOW_HANDLE(info.memory);
        assert_true(stow_sim_is_live(rig.sim, VK_OBJECT_TYPE_DEVICE_MEMORY, memory));

        stow_sim_hold(rig.sim, false);
        assert_ok(stow_point_wait(context, done, UINT64_MAX));
        assert_int_equal(stow_collect(context), 0);
        if (!rig.desc.checks)
            assert_false(stow_sim_is_live(rig.sim, VK_OBJECT_TYPE_DEVICE_MEMORY, memory));
        close_sim();
    }
}

static void fixed_blocks_have_one_size_and_are_counted(void **state)
{
    (void)state;
    /* No alignment divides it. */
    const VkDeviceSize size = STOW_MIB(1) + 100;
    const stow_allocation_flags wish = STOW_ALLOCATION_PREFER_DEDICATED;
    for (uint32_t guarded = 0; guarded < 2; guarded++) {
        prepare_sim(NULL, UNTRACKED);
        rig.desc.checks = guarded ? STOW_CHECK_GUARDS : 0;
        start_sim();
        const stow_pool pool = create_pool((stow_pool_desc){.memory_type_bits = 1 << HOST_TYPE,
                                                            .fixed_blocks = true,
                                                            .block_size = size,
                                                            .min_size = size,
                                                            .max_size = 3 * size + size / 2});
        assert_int_equal(books().total.objects, 1);
        assert_refused(try_take(NEEDS(size + 1, 1), IN_POOL(pool), items), OVER_LIMIT,
                       "blocks have");
        assert_refused(try_take(NEEDS(1, 1),
                                DESC(.pool = pool, .flags = STOW_ALLOCATION_REQUIRE_DEDICATED),
                                items),
                       INVALID_ARGUMENT, "fixed blocks");
        items[0] = take(size, IN_POOL(pool));
        assert_refused(try_take(NEEDS(1, 1), DESC(.pool = pool, .flags = STOW_ALLOCATION_NO_GROWTH),
                                items + 1),
                       OUT_OF_DEVICE_MEMORY, "forbids growth");
        take_many(items + 1, 2, STOW_MIB(1), DESC(.pool = pool, .flags = wish));
        for (size_t at = 0; at < 3; at++)
            assert_int_equal(memory_of(&items[at].info).size, size);
        /* Half a block would still fit under the cap. */
        assert_refused(try_take(NEEDS(4096, 256), IN_POOL(pool), items + 3), OVER_CAP, "");
        assert_int_equal(books().total.objects, 3);
        if (!guarded) {
            give_many(items, 2);
            assert_int_equal(books().total.objects, 2);
            give(items + 2);
            assert_int_equal(books().total.objects, 1);
        }
        close_with(pool);
    }
}

static void fixed_blocks_pad_only_the_later_tiling(void **state)
{
    (void)state;
    stow_sim_profile profile = builtin("discrete");
    profile.limits.buffer_image_granularity = STOW_KIB(64);
    const stow_tiling tilings[] = {STOW_TILING_LINEAR, STOW_TILING_OPTIMAL};
    for (size_t first = 0; first < 2; first++) {
        OPEN(.profile = &profile);
        const stow_pool pool =
            create_pool((stow_pool_desc){.fixed_blocks = true, .block_size = STOW_KIB(256)});
        take_many(items, 100, 1024, DESC(.pool = pool, .tiling = tilings[first]));
        take_many(items + 100, 2, 1024, DESC(.pool = pool, .tiling = tilings[!first]));
        take_many(items + 102, 28, 1024, DESC(.pool = pool, .tiling = tilings[first]));
        assert_int_equal(books().total.objects, 1);
        assert_books_agree();
        close_with(pool);
    }
}

static void an_emptied_fixed_pool_takes_a_new_main_tiling(void **state)
{
    (void)state;
    stow_sim_profile profile = builtin("discrete");
    profile.limits.buffer_image_granularity = STOW_KIB(64);
    OPEN(.profile = &profile);
    const stow_pool pool = create_pool((stow_pool_desc){
        .fixed_blocks = true, .block_size = STOW_KIB(256), .max_size = STOW_KIB(256)});
    const stow_tiling tilings[] = {STOW_TILING_LINEAR, STOW_TILING_OPTIMAL};
    for (size_t turn = 0; turn < 4; turn++) {
        take_many(items, 100, 1024, DESC(.pool = pool, .tiling = tilings[turn % 2]));
        items[100] = take(1024, DESC(.pool = pool, .tiling = tilings[1 - turn % 2]));
        for (size_t at = 0; at < 100; at++)
            assert_int_not_equal(items[at].info.offset / STOW_KIB(64),
                                 items[100].info.offset / STOW_KIB(64));
        give_many(items, 101);
    }
    close_with(pool);
}

static void a_pools_chain_reaches_every_block(void **state)
{
    (void)state;
    OPEN(.features = STOW_FEATURE_EXTERNAL_MEMORY_FD | STOW_FEATURE_MEMORY_PRIORITY);
    const VkMemoryPriorityAllocateInfoEXT priority = {
        VK_STRUCTURE_TYPE_MEMORY_PRIORITY_ALLOCATE_INFO_EXT, NULL, 0.125F};
    const VkExportMemoryAllocateInfo chain = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                              &priority,
                                              VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    const stow_pool pool = create_pool((stow_pool_desc){.memory_next = &chain});
    take_many(items, 2, 4096, IN_POOL(pool));
    items[2] = take(4096, DESC(.pool = pool, .flags = STOW_ALLOCATION_REQUIRE_DEDICATED));
    assert_int_equal(books().total.objects, 2);
    for (size_t at = 0; at < 3; at++) {
        assert_int_equal(memory_of(&items[at].info).export_types, chain.handleTypes);
        assert_true(memory_of(&items[at].info).priority == 0.125F);
    }
    close_with(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pool_has_its_own_blocks_and_traits),
        cmocka_unit_test(the_cap_spans_memory_types),
        cmocka_unit_test(a_small_pool_is_not_used_up_by_size_classes),
        cmocka_unit_test(the_minimum_is_taken_at_once_and_kept),
        cmocka_unit_test(the_cap_does_not_eat_the_minimum),
        cmocka_unit_test(a_minimum_that_cannot_be_had_leaves_nothing),
        cmocka_unit_test(buffers_and_images_share_no_page),
        cmocka_unit_test(a_pool_can_be_destroyed_right_after_its_resources),
        cmocka_unit_test(a_pool_outlives_its_allocations_and_its_id_does_not),
        cmocka_unit_test(bad_pools_are_refused),
        cmocka_unit_test(groups_that_have_gone_keep_little_host_memory),
        cmocka_unit_test(every_byte_of_a_chosen_block_can_be_had),
        cmocka_unit_test(fixed_blocks_have_one_size_and_are_counted),
        cmocka_unit_test(fixed_blocks_pad_only_the_later_tiling),
        cmocka_unit_test(an_emptied_fixed_pool_takes_a_new_main_tiling),
        cmocka_unit_test(a_pools_chain_reaches_every_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
