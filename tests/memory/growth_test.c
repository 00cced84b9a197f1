/* How blocks are sized and taken, and what happens when the driver has no more. */
#include "memory/claims.h"

#include "base/clock.h"

#define MOVABLE DESC(.domain = STOW_DOMAIN_GEOMETRY, .flags = STOW_ALLOCATION_MOVABLE)

static claimed items[5000];

static VkDeviceSize block_size(const claimed *item)
{
    return memory_of(&item->info).size;
}

/* The size of the first and of the largest block behind 1 GiB of quarter-MiB requests. */
static void assert_block_sizes(stow_tuning tuning, VkDeviceSize first, VkDeviceSize least,
                               VkDeviceSize most)
{
    OPEN(.tuning = tuning);
    assert_int_equal(books().allocate_calls, 0);
    take_many(items, 4096, STOW_KIB(256), GEOMETRY);
    VkDeviceSize largest = 0;
    for (size_t at = 0; at < 4096; at++)
        largest = stw_max(largest, block_size(&items[at]));
    assert_int_equal(block_size(&items[0]), first);
    assert_in_range(largest, least, most);
    assert_in_range(books().total.held, STOW_GIB(1), STOW_GIB(1) + largest);
    give_many(items, 4096);
    close_sim();
}

static void blocks_grow_with_their_pool(void **state)
{
    (void)state;
    assert_block_sizes((stow_tuning){0}, STOW_KIB(256), STOW_MIB(16), STOW_MIB(33));
    assert_block_sizes((stow_tuning){.min_block_size = STOW_MIB(64)}, STOW_MIB(64), STOW_MIB(64),
                       STOW_MIB(64));
    assert_block_sizes((stow_tuning){.max_block_size = STOW_MIB(1)}, STOW_KIB(256), STOW_MIB(1),
                       STOW_MIB(1));
    assert_block_sizes((stow_tuning){.block_growth_divisor = 1}, STOW_KIB(256), STOW_MIB(128),
                       STOW_MIB(128));
    assert_block_sizes((stow_tuning){.heap_block_divisor = 2048}, STOW_KIB(256), STOW_MIB(4),
                       STOW_MIB(4));
}

static void a_large_request_gets_a_block_of_its_own_size(void **state)
{
    (void)state;
    OPEN(0);
    claimed large = take(STOW_MIB(37), GEOMETRY);
    assert_int_equal(books().total.held, STOW_MIB(37));
    give(&large);
    claimed small = take(100, GEOMETRY);
    assert_true(block_size(&small) <= STOW_MIB(4));
    give(&small);
    close_sim();
}

static void domains_and_tilings_keep_to_their_own_blocks(void **state)
{
    (void)state;
    OPEN(.profile_name = "unified");
    for (size_t at = 0; at < (size_t)2 * STOW_DOMAIN_COUNT; at++)
        items[at] = take(1000, DESC(.domain = (stow_domain)(at / 2),
                                    .tiling = at % 2 ? STOW_TILING_OPTIMAL : STOW_TILING_LINEAR));
    assert_int_equal(books().total.objects, 2 * STOW_DOMAIN_COUNT);
    give_many(items, (size_t)2 * STOW_DOMAIN_COUNT);
    close_sim();
}

/* What size classes add to an awkward size. */
static VkDeviceSize rounding_of(stow_tuning tuning, VkDeviceSize size)
{
    OPEN(.tuning = tuning);
    claimed item = take(size, GEOMETRY);
    const VkDeviceSize rounding = stats().total.rounding;
    give(&item);
    close_sim();
    return rounding;
}

static void slabs_serve_requests_up_to_their_limit(void **state)
{
    (void)state;
    const VkDeviceSize small = STOW_KIB(32) + 256;
    const VkDeviceSize medium = STOW_KIB(64) + 256;
    assert_in_range(rounding_of((stow_tuning){0}, small), 1, small / 8);
    assert_int_equal(rounding_of((stow_tuning){.slab_limit = 1}, small), 0);
    assert_int_equal(rounding_of((stow_tuning){0}, medium), 0);
    assert_in_range(rounding_of((stow_tuning){.slab_limit = STOW_KIB(256)}, medium), 1, medium / 8);
    assert_in_range(rounding_of((stow_tuning){.rounding_unit = STOW_MIB(2)}, medium), 1,
                    medium / 8);
}

/* The longest run of 4 KiB slots. Slabs are cut from the top down, and filled from the bottom up.
 */
static VkDeviceSize largest_slab(VkDeviceSize slab_size)
{
    OPEN(.tuning = {.slab_size = slab_size, .min_block_size = STOW_MIB(64)});
    take_many(items, 2000, 4096, GEOMETRY);
    VkDeviceSize largest = 0;
    for (size_t first = 0, at = 0; at < 2000; at++) {
        if (items[at].info.offset < items[first].info.offset)
            first = at;
        largest = stw_max(largest, items[at].info.offset + 4096 - items[first].info.offset);
    }
    give_many(items, 2000);
    close_sim();
    return largest;
}

static void slab_size_bounds_a_slab(void **state)
{
    (void)state;
    assert_int_equal(largest_slab(0), STOW_KIB(256));
    assert_int_equal(largest_slab(STOW_KIB(16)), STOW_KIB(16));
}

static void slabs_do_not_part_the_ranges_between_them(void **state)
{
    (void)state;
    OPEN(.tuning = {.min_block_size = STOW_MIB(16)});
    for (size_t at = 0; at < 100; at++) {
        items[at] = take(STOW_KIB(128), GEOMETRY);
        items[100 + at] = take(256 * (at + 1), GEOMETRY);
    }
    give_many(items, 100);
    items[0] = take(100 * STOW_KIB(128), GEOMETRY);
    assert_int_equal(books().total.objects, 1);
    give_many(items, 200);
    close_sim();
}

/* Frees every other one of many 34 KiB slots, and gives the rounding of one more request. */
static VkDeviceSize rounding_beside_spare_slots(VkDeviceSize size, VkDeviceSize alignment)
{
    OPEN(0);
    take_many(items, 20, STOW_KIB(34), GEOMETRY);
    for (size_t at = 0; at < 20; at += 2)
        give(&items[at]);
    assert_ok(try_take(NEEDS(size, alignment), GEOMETRY, &items[0]));
    const VkDeviceSize rounding = stats().total.rounding;
    give_many(items, 20);
    close_sim();
    return rounding;
}

static void a_class_lends_its_spare_slots_to_the_next_two_below(void **state)
{
    (void)state;
    assert_int_equal(rounding_beside_spare_slots(STOW_KIB(32), 256), STOW_KIB(2));
    assert_int_equal(rounding_beside_spare_slots(STOW_KIB(31), 256), STOW_KIB(3));
    assert_int_equal(rounding_beside_spare_slots(STOW_KIB(30), 256), 0);
    assert_int_equal(rounding_beside_spare_slots(STOW_KIB(32), STOW_KIB(4)), 0);
}

/* Whether a hole of 1 MiB is whole again after `size` has come and gone, and 24 KiB has stayed. */
static bool hole_survives(VkDeviceSize size, VkDeviceSize cap)
{
    OPEN(.tuning.min_block_size = STOW_MIB(8));
    const stow_pool pool =
        create_pool((stow_pool_desc){.domain = STOW_DOMAIN_GEOMETRY, .max_size = cap});
    take_many(items, 3, STOW_MIB(1), IN_POOL(pool));
    const VkDeviceSize offset = items[1].info.offset;
    give(&items[1]);
    items[1] = take(size, IN_POOL(pool));
    items[3] = take(STOW_KIB(24), IN_POOL(pool));
    assert_books_agree();
    give(&items[1]);
    items[1] = take(STOW_MIB(1), IN_POOL(pool));
    const bool survived = items[1].info.offset == offset;
    give_many(items, 4);
    assert_ok(stow_pool_destroy(context, pool));
    close_sim();
    return survived;
}

static void a_large_range_takes_the_sliver_that_it_would_leave(void **state)
{
    (void)state;
    assert_true(hole_survives(STOW_KIB(996), 0));
    assert_false(hole_survives(STOW_KIB(900), 0));
    assert_false(hole_survives(STOW_KIB(996), STOW_MIB(64)));
}

static void size_classes_share_a_block(void **state)
{
    (void)state;
    OPEN(.tuning.min_block_size = STOW_MIB(2));
    for (size_t at = 0; at < 40; at++)
        items[at] = take(256 * (at + 1), GEOMETRY);
    assert_int_equal(books().total.objects, 1);
    give_many(items, 40);
    close_sim();
}

static void a_refused_block_is_halved(void **state)
{
    (void)state;
    OPEN(.tuning = {.min_block_size = STOW_MIB(64)});
    set_heap(LOCAL_HEAP, (stow_sim_heap_state){.refuse_above = STOW_MIB(10)});
    take_many(items, 64, STOW_MIB(1), GEOMETRY);
    assert_int_equal(block_size(&items[0]), STOW_MIB(8));
    assert_int_equal(books().heaps[LOCAL_HEAP].held, STOW_MIB(64));
    assert_int_equal(stats().fallbacks, 0);
    assert_int_equal(stw_load(&rig.host.errors), 0);
    assert_books_agree();
    give_many(items, 64);
    close_sim();
}

static void uniforms_leave_a_bar_that_refuses_and_come_back(void **state)
{
    (void)state;
    OPEN(0);
    set_heap(BAR_HEAP, (stow_sim_heap_state){.refuse_all = true});
    take_many(items, 1000, 256, DESC(.domain = STOW_DOMAIN_UNIFORM));
    assert_int_equal(items[999].info.memory_type, HOST_TYPE);
    assert_non_null(items[999].info.mapped);
    assert_int_equal(stats().fallbacks, 1000);
    /* A refusal is remembered, so not every request asks again. */
    assert_true(books().allocate_calls < 500);

    set_heap(BAR_HEAP, (stow_sim_heap_state){0});
    tick(1);
    items[1000] = take(256, DESC(.domain = STOW_DOMAIN_UNIFORM));
    assert_int_equal(items[1000].info.memory_type, BAR_TYPE);
    assert_int_equal(stats().fallbacks, 1000);
    give_many(items, 1001);
    close_sim();
}

static void every_byte_of_a_heap_can_be_had(void **state)
{
    (void)state;
    OPEN(0);
    const VkMemoryRequirements needs = {STOW_MIB(1), 256, 1 << BAR_TYPE};
    for (size_t at = 0; at < 256; at++)
        assert_ok(try_take(&needs, GEOMETRY, &items[at]));
    assert_refused(try_take(&needs, DESC(.name = "one too many"), &items[256]),
                   OUT_OF_DEVICE_MEMORY, "\"one too many\" (1048576 bytes)");
    assert_memory_equal(&items[256].info.allocation, &(stow_allocation){0}, 8);
    give(&items[100]);
    assert_ok(try_take(&needs, GEOMETRY, &items[100]));

    /* Other domains' empty blocks make way. */
    give_many(items, 256);
    assert_ok(try_take(&(VkMemoryRequirements){STOW_MIB(256), 256, 1 << BAR_TYPE}, TEXTURE, items));
    give(items);
    assert_refused(
        try_take(&(VkMemoryRequirements){STOW_MIB(257), 256, 1 << BAR_TYPE}, NULL, items),
        OUT_OF_DEVICE_MEMORY, "heap 2 has only");
    close_sim();
}

static void for_what_can_move_a_heap_over_budget_is_the_last_resort(void **state)
{
    (void)state;
    OPEN(.features = STOW_FEATURE_MEMORY_BUDGET);
    set_heap(LOCAL_HEAP, (stow_sim_heap_state){.budget = STOW_MIB(20)});
    VkDeviceMemory foreign;
    const VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                       .allocationSize = STOW_MIB(4)};
    assert_int_equal(vk.AllocateMemory(device, &info, NULL, &foreign), VK_SUCCESS);
    tick(1);
    take_many(items, 20, STOW_MIB(1), MOVABLE);
    assert_int_equal(stats().budgets[LOCAL_HEAP].budget, STOW_MIB(20));
    assert_int_equal(stats().budgets[LOCAL_HEAP].usage, STOW_MIB(20));
    assert_int_equal(stats().fallbacks, 4);

    const VkMemoryRequirements only_local = {STOW_MIB(1), 256, 1 << LOCAL_TYPE};
    assert_refused(try_take(&only_local, DESC(.flags = STOW_ALLOCATION_WITHIN_BUDGET), &items[20]),
                   OUT_OF_DEVICE_MEMORY, "budget of 20971520");
    assert_ok(try_take(&only_local, NULL, &items[20]));
    give_many(items, 21);
    vk.FreeMemory(device, foreign, NULL);
    close_sim();
}

static void without_frames_growth_still_sees_the_budget_fall(void **state)
{
    (void)state;
    OPEN(.features = STOW_FEATURE_MEMORY_BUDGET);
    set_heap(LOCAL_HEAP, (stow_sim_heap_state){.budget = STOW_MIB(1)});
    stw_sleep_ns(150 * STW_NS_PER_MS);
    claimed item = take(STOW_MIB(8), MOVABLE);
    assert_int_equal(item.info.memory_type, HOST_TYPE);
    give(&item);
    close_sim();
}

static void blocks_stay_within_the_drivers_largest_size(void **state)
{
    (void)state;
    OPEN(.profile_name = "mobile",
         .tuning = {.min_block_size = STOW_GIB(2), .heap_block_divisor = 1});
    claimed item = take(256, TEXTURE);
    assert_int_equal(block_size(&item), STOW_GIB(1));
    give(&item);
    close_sim();
}

static void a_guessed_budget_reports_pressure_and_places_nothing(void **state)
{
    (void)state;
    for (uint32_t percent = 0; percent <= 50; percent += 50) {
        OPEN(.tuning = {.budget_percent = percent});
        const VkDeviceSize share = STOW_MIB(256) * (percent ? percent : 80) / 100;
        assert_in_range(stats().budgets[BAR_HEAP].budget, share - 100, share);
        take_many(items, 256, STOW_MIB(1), DESC(.domain = STOW_DOMAIN_UNIFORM));
        assert_int_equal(books().heaps[BAR_HEAP].held, STOW_MIB(256));
        tick(1);
        assert_true(stats().budgets[BAR_HEAP].high_pressure);
        give_many(items, 256);
        close_sim();
    }
}

static void a_heap_cap_is_hard(void **state)
{
    (void)state;
    OPEN(0);
    assert_ok(stow_set_heap_cap(context, LOCAL_HEAP, STOW_MIB(9)));
    take_many(items, 12, STOW_MIB(1), GEOMETRY);
    assert_int_equal(books().heaps[LOCAL_HEAP].peak_held, STOW_MIB(9));
    assert_int_equal(stats().budgets[LOCAL_HEAP].cap, STOW_MIB(9));
    assert_int_equal(stats().budgets[LOCAL_HEAP].budget, STOW_MIB(9));
    const VkMemoryRequirements only_local = {STOW_MIB(1), 256, 1 << LOCAL_TYPE};
    assert_refused(try_take(&only_local, NULL, &items[12]), OVER_CAP, "cap of 9437184");
    assert_ok(stow_set_heap_cap(context, LOCAL_HEAP, 0));
    assert_ok(try_take(&only_local, NULL, &items[12]));

    give_many(items, 13);
    assert_ok(stow_set_heap_cap(context, LOCAL_HEAP, STOW_MIB(3)));
    assert_true(books().heaps[LOCAL_HEAP].held <= STOW_MIB(3));
    assert_refused(stow_set_heap_cap(context, 3, 1), INVALID_ARGUMENT, "no heap 3");
    close_sim();
}

static void no_growth_never_calls_the_driver(void **state)
{
    (void)state;
    OPEN(0);
    const stow_allocation_desc *still = DESC(.flags = STOW_ALLOCATION_NO_GROWTH);
    assert_refused(try_take(NEEDS(256, 256), still, items), OUT_OF_DEVICE_MEMORY, "forbids growth");
    items[0] = take(STOW_MIB(32), NULL);
    give(items);
    take_many(items, 32, STOW_MIB(1), still);
    assert_refused(try_take(NEEDS(256, 256), still, &items[32]), OUT_OF_DEVICE_MEMORY, "");
    assert_int_equal(books().allocate_calls, 1);
    give_many(items, 32);
    close_sim();
}

static uint64_t objects_for_images_that_prefer_their_own(const char *profile, uint32_t percent)
{
    static VkImage images[STW_COUNT_OF(items)];
    OPEN(.profile_name = profile, .tuning = {.dedicated_count_percent = percent});
    prefer_dedicated();
    for (size_t at = 0; at < STW_COUNT_OF(items); at++) {
        images[at] = create_image(square_image(16, VK_IMAGE_USAGE_SAMPLED_BIT));
        assert_ok(stow_allocate_for_image(context, images[at], TEXTURE, &items[at].info));
    }
    const uint64_t objects = books().total.peak_objects;
    for (size_t at = 0; at < STW_COUNT_OF(items); at++)
        destroy_image(images[at]);
    give_many(items, STW_COUNT_OF(items));
    close_sim();
    return objects;
}

static void preferences_give_way_to_the_allocation_count(void **state)
{
    (void)state;
    assert_int_equal(objects_for_images_that_prefer_their_own("discrete", 0), 5000);
    assert_in_range(objects_for_images_that_prefer_their_own("limit-4096", 0), 2048, 2060);
    assert_in_range(objects_for_images_that_prefer_their_own("limit-4096", 10), 410, 420);
    assert_in_range(objects_for_images_that_prefer_their_own("limit-4096", 100), 3686, 3700);
}

static void the_driver_never_sees_one_object_too_many(void **state)
{
    (void)state;
    OPEN(.profile_name = "limit-4096");
    assert_int_equal(stats().block_limit, 4096);
    items[0] = take(STOW_MIB(1), DESC(.domain = STOW_DOMAIN_STAGING));
    give(items);
    const stow_allocation_desc *own = DESC(.flags = STOW_ALLOCATION_REQUIRE_DEDICATED);
    take_many(items, 4096, 256, own);
    assert_refused(try_take(NEEDS(256, 256), own, &items[4096]), OVER_LIMIT,
                   "maxMemoryAllocationCount of 4096");
    give_many(items, 4096);
    close_sim();
}

static void sizes_over_4_gib_are_exact(void **state)
{
    (void)state;
    stow_sim_profile profile = builtin("discrete");
    profile.memory.memoryHeaps[LOCAL_HEAP].size = STOW_GIB(24);
    OPEN(.profile = &profile);
    assert_refused(try_take(NEEDS(STOW_GIB(5), 256), GEOMETRY, items), OVER_LIMIT,
                   "maxMemoryAllocationSize is 4294967296");
    assert_refused(try_take(NEEDS(UINT64_MAX, 256), GEOMETRY, items), OVER_LIMIT, "");
    assert_int_equal(books().allocate_calls, 0);
    close_sim();

    profile.limits.max_memory_allocation_size = STOW_GIB(6) - 4;
    profile.limits.max_buffer_size = STOW_GIB(6);
    OPEN(.profile = &profile);
    VkBuffer buffer = create_buffer(1024, 0, NULL);
    assert_ok(stow_allocate(context, NEEDS(STOW_GIB(5) + 1, 256), GEOMETRY, &items[0].info));
    assert_ok(stow_bind_buffer(context, items[0].info.allocation, STOW_MIB(4608), buffer));
    VkDeviceMemory memory;
    VkDeviceSize offset;
    assert_true(
        stow_sim_get_binding(rig.sim, VK_OBJECT_TYPE_BUFFER, (uint64_t)buffer, &memory, &offset));
    assert_int_equal(offset, items[0].info.offset + STOW_MIB(4608));
    assert_int_equal(stats().total.live, STOW_GIB(5) + 1);
    /* Rounded up, this would be over the limit that it meets. */
    items[1] = take(STOW_GIB(6) - 4, GEOMETRY);
    assert_books_agree();
    destroy_buffer(buffer);
    give_many(items, 2);
    close_sim();
}

static VkDeviceSize rounding_unit_with(stow_features features, VkDeviceSize step,
                                       stow_tuning tuning)
{
    OPEN(.features = features, .charge_step = step, .tuning = tuning);
    assert_int_equal(books().total.objects, 0);
    assert_true(tuning.probe_rounding_unit || !books().allocate_calls);
    const VkDeviceSize unit = stats().rounding_unit;
    claimed item = take(1000, DESC(.flags = STOW_ALLOCATION_REQUIRE_DEDICATED));
    assert_int_equal(stats().total.padding, unit - 1000);
    give(&item);
    close_sim();
    return unit;
}

static void the_rounding_unit_is_given_probed_or_assumed(void **state)
{
    (void)state;
    const stow_features budget = STOW_FEATURE_MEMORY_BUDGET;
    const stow_tuning probe = {.probe_rounding_unit = true};
    assert_int_equal(rounding_unit_with(budget, STOW_MIB(2), (stow_tuning){0}), STOW_KIB(64));
    assert_int_equal(rounding_unit_with(0, 0, (stow_tuning){.rounding_unit = 4096}), 4096);
    assert_int_equal(rounding_unit_with(budget, STOW_MIB(2), probe), STOW_MIB(2));
    assert_int_equal(rounding_unit_with(budget, 4096, probe), 4096);
    assert_int_equal(rounding_unit_with(0, 4096, probe), STOW_KIB(64));
}

static void an_allocation_costs_at_most_64_host_bytes(void **state)
{
    (void)state;
    enum {
        COUNT = 50000
    };
    static stow_allocation ids[COUNT];
    OPEN(0);
    uint64_t seed = 1;
    for (size_t at = 0; at < COUNT; at++) {
        stow_allocation_info info;
        assert_ok(stow_allocate(context, NEEDS(random_size(&seed, 18), 256), TEXTURE, &info));
        ids[at] = info.allocation;
    }
    assert_true(stw_load(&rig.host.bytes) <= UINT64_C(64) * COUNT);
    for (size_t at = 0; at < COUNT; at++)
        assert_ok(stow_free(context, ids[at]));
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_grow_with_their_pool),
        cmocka_unit_test(a_large_request_gets_a_block_of_its_own_size),
        cmocka_unit_test(domains_and_tilings_keep_to_their_own_blocks),
        cmocka_unit_test(slabs_serve_requests_up_to_their_limit),
        cmocka_unit_test(slab_size_bounds_a_slab),
        cmocka_unit_test(slabs_do_not_part_the_ranges_between_them),
        cmocka_unit_test(a_class_lends_its_spare_slots_to_the_next_two_below),
        cmocka_unit_test(a_large_range_takes_the_sliver_that_it_would_leave),
        cmocka_unit_test(size_classes_share_a_block),
        cmocka_unit_test(a_refused_block_is_halved),
        cmocka_unit_test(uniforms_leave_a_bar_that_refuses_and_come_back),
        cmocka_unit_test(every_byte_of_a_heap_can_be_had),
        cmocka_unit_test(for_what_can_move_a_heap_over_budget_is_the_last_resort),
        cmocka_unit_test(without_frames_growth_still_sees_the_budget_fall),
        cmocka_unit_test(blocks_stay_within_the_drivers_largest_size),
        cmocka_unit_test(a_guessed_budget_reports_pressure_and_places_nothing),
        cmocka_unit_test(a_heap_cap_is_hard),
        cmocka_unit_test(no_growth_never_calls_the_driver),
        cmocka_unit_test(preferences_give_way_to_the_allocation_count),
        cmocka_unit_test(the_driver_never_sees_one_object_too_many),
        cmocka_unit_test(sizes_over_4_gib_are_exact),
        cmocka_unit_test(the_rounding_unit_is_given_probed_or_assumed),
        cmocka_unit_test(an_allocation_costs_at_most_64_host_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
