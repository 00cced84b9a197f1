/* What goes to host memory under a budget, and what comes back. */
#include "compaction/world.h"

static void heat(item *first, uint32_t count, bool hot)
{
    while (count--)
        first[count].hot = hot;
}

static uint32_t count_local(const item *first, uint32_t count)
{
    uint32_t local = 0;
    while (count--)
        local += is_local(&first[count]);
    return local;
}

static void a_falling_budget_evicts_the_cold_and_nothing_bounces(void **state)
{
    (void)state;
    open_world(NULL);
    set_budget(LOCAL_HEAP, STOW_GIB(6));
    const item *pinned = add_as(STOW_MIB(256), (stow_allocation_desc){0});
    for (uint32_t at = 0; at < 1280; at++)
        add(1, STOW_MIB(4))->hot = at % 5 < 2;
    assert_int_equal(run_world_frames(70), 0);
    set_budget(LOCAL_HEAP, STOW_GIB(3));
    run_world_frames(500);
    assert_in_range(held_in(LOCAL_HEAP), STOW_GIB(3) / 10 * 9, STOW_GIB(3));
    assert_true(is_local(pinned));
    FOR_EACH_ITEM(it)
    {
        assert_true(is_local(it) || !it->hot);
    }
    assert_int_equal(run_world_frames(300), 0);
    assert_int_equal(stats().promoted_bytes, 0);

    set_budget(LOCAL_HEAP, STOW_GIB(8));
    run_world_frames(300);
    assert_int_equal(held_in(HOST_HEAP), 0);
    assert_int_equal(stats().promoted_bytes, stats().evicted_bytes);
    close_world();
}

static void hot_data_does_not_slide_into_host_memory(void **state)
{
    (void)state;
    open_world(NULL);
    set_budget(LOCAL_HEAP, STOW_GIB(1));
    heat(add(243, STOW_MIB(4)), 243, true);
    for (uint32_t round = 0; round < 24; round++) {
        for (uint32_t at = 0; at < 8; at++)
            drop(&items[at * 30 + round]);
        add(1, STOW_MIB(32))->hot = true;
        run_world_frames(20);
        assert_in_range(stats().heaps[HOST_HEAP].live, 0, STOW_MIB(96));
    }
    set_budget(LOCAL_HEAP, STOW_MIB(1200));
    run_world_frames(100);
    assert_int_equal(stats().heaps[HOST_HEAP].live, 0);
    close_world();
}

static void without_touches_priority_and_then_age_decide(void **state)
{
    (void)state;
    open_world(NULL);
    item *important = add(10, STOW_MIB(4));
    for (uint32_t at = 0; at < 10; at++)
        assert_ok(stow_allocation_set_priority(context, important[at].place.allocation, 0.9F));
    run_world_frames(2);
    const item *old = add(10, STOW_MIB(4));
    run_world_frames(2);
    const item *young = add(10, STOW_MIB(4));
    const item *slight = add_as(STOW_MIB(4), MOVABLE(.priority = 0.1F));
    set_budget(LOCAL_HEAP, STOW_MIB(100));
    run_world_frames(100);
    assert_false(is_local(slight));
    assert_in_range(count_local(old, 10), 3, 4);
    assert_int_equal(count_local(young, 10) + count_local(important, 10), 20);
    assert_refused(stow_allocation_set_priority(context, old->place.allocation, 2),
                   INVALID_ARGUMENT, "0 to 1");
    close_world();
}

static void what_is_in_use_trades_places_with_what_is_not(void **state)
{
    (void)state;
    open_world(NULL);
    set_budget(LOCAL_HEAP, STOW_MIB(256));
    item *halves[] = {add(200, STOW_MIB(1)), add(200, STOW_MIB(1))};
    for (uint32_t turn = 1; turn < 4; turn++) {
        heat(halves[turn % 2], 200, true);
        heat(halves[1 - turn % 2], 200, false);
        assert_in_range(run_world_frames(200), STOW_MIB(256), STOW_MIB(500));
        assert_int_equal(count_local(halves[turn % 2], 200), 200);
        assert_int_equal(run_world_frames(100), 0);
    }
    assert_in_range(books().heaps[LOCAL_HEAP].peak_held, 0, STOW_MIB(256));
    close_world();
}

static void what_cannot_fit_displaces_nothing(void **state)
{
    (void)state;
    for (uint32_t hot = 0; hot < 2; hot++) {
        open_world(NULL);
        set_budget(LOCAL_HEAP, STOW_MIB(256));
        add_as(STOW_MIB(150), (stow_allocation_desc){0});
        heat(add(60, STOW_MIB(1)), 60, hot);
        add_as(STOW_MIB(120), MOVABLE(.priority = 1))->hot = true;
        assert_int_equal(run_world_frames(400), 0);
        close_world();
    }
}

static void something_important_displaces_only_its_own_size(void **state)
{
    (void)state;
    open_world(NULL);
    set_budget(LOCAL_HEAP, STOW_MIB(256));
    heat(add(400, STOW_MIB(1)), 400, true);
    item *important = add_as(STOW_MIB(40), MOVABLE(.priority = 1));
    important->hot = true;
    assert_false(is_local(important));
    run_world_frames(200);
    assert_true(is_local(important));
    assert_in_range(stats().evicted_bytes, STOW_MIB(32), STOW_MIB(64));
    assert_int_equal(run_world_frames(300), 0);
    close_world();
}

static void a_wavering_budget_moves_things_once(void **state)
{
    (void)state;
    open_world(NULL);
    heat(add(300, STOW_MIB(1)), 300, true);
    for (uint32_t swing = 0; swing < 8; swing++) {
        set_budget(LOCAL_HEAP, STOW_MIB(swing % 2 ? 275 : 250));
        run_world_frames(150);
    }
    assert_in_range(stats().evicted_bytes, STOW_MIB(50), STOW_MIB(75));
    assert_int_equal(stats().promoted_bytes, 0);
    close_world();
}

static void eviction_waits_for_lasting_pressure_and_ends_with_it(void **state)
{
    (void)state;
    open_world(NULL);
    add(250, STOW_MIB(4));
    run_world_frames(10);
    for (uint32_t frames = 1; frames <= 6; frames += 5) {
        set_budget(LOCAL_HEAP, STOW_MIB(100));
        run_world_frames(frames);
        set_budget(LOCAL_HEAP, 0);
        const VkDeviceSize evicted = stats().evicted_bytes;
        assert_int_equal(evicted > 0, frames > 1);
        run_world_frames(150);
        assert_int_equal(stats().evicted_bytes, evicted);
    }
    assert_int_equal(held_in(HOST_HEAP), 0);
    close_world();
}

/* Time is for benchmarks, so this counts the steps over which the work is spread. */
static void a_step_looks_at_a_bounded_number_of_allocations(void **state)
{
    (void)state;
    open_world(NULL);
    add_as(1024, (stow_allocation_desc){0});
    add(39000, 1024);
    set_budget(LOCAL_HEAP, 1);
    uint32_t scanning = 0;
    while (!run_world_frames(1))
        assert_true(++scanning < 100);
    assert_true(scanning >= 6);
    for (uint32_t at = 1; at < item_count; at++)
        drop(&items[at]);
    uint32_t passing_over = 0;
    for (VkDeviceSize moved = 0; step(NULL, &moved) == STOW_TRY_AGAIN;)
        assert_true(++passing_over < 100);
    assert_true(passing_over >= 6);
    close_world();
}

static void all_that_fitted_before_a_dip_comes_back(void **state)
{
    (void)state;
    open_world(NULL);
    set_budget(LOCAL_HEAP, STOW_GIB(2));
    heat(add(250, STOW_MIB(8)), 250, true);
    assert_int_equal(count_local(items, 250), 250);
    set_budget(LOCAL_HEAP, STOW_GIB(1));
    run_world_frames(100);
    assert_in_range(held_in(LOCAL_HEAP), 1, STOW_GIB(1));
    set_budget(LOCAL_HEAP, STOW_GIB(2));
    run_world_frames(600);
    assert_int_equal(count_local(items, 250), 250);
    assert_int_equal(stats().promoted_bytes, stats().evicted_bytes);
    close_world();
}

static void a_budget_that_keeps_swinging_is_soon_not_followed(void **state)
{
    (void)state;
    open_world(NULL);
    heat(add(75, STOW_MIB(4)), 75, true);
    for (uint32_t swing = 0; swing < 24; swing++) {
        set_budget(LOCAL_HEAP, STOW_MIB(swing % 2 ? 600 : 150));
        run_world_frames(150);
    }
    /* Of twelve recoveries, no more than three are followed. */
    assert_in_range(stats().promoted_bytes, STOW_MIB(150), 3 * STOW_MIB(160));
    close_world();
}

static void a_kind_that_is_never_touched_is_never_cold(void **state)
{
    (void)state;
    const stow_allocation_desc untouched[] = {
        {STOW_DOMAIN_GEOMETRY, STOW_TILING_LINEAR, .flags = STOW_ALLOCATION_MOVABLE},
        {STOW_DOMAIN_TEXTURE, STOW_TILING_LINEAR, .flags = STOW_ALLOCATION_MOVABLE},
        {STOW_DOMAIN_TARGET, STOW_TILING_OPTIMAL, .flags = STOW_ALLOCATION_MOVABLE}};
    for (size_t kind = 0; kind < STW_COUNT_OF(untouched); kind++) {
        open_world(NULL);
        for (uint32_t at = 0; at < 50; at++)
            add_as(STOW_MIB(1), untouched[kind]);
        run_world_frames(1);
        item *textures = add(200, STOW_MIB(1));
        heat(textures, 100, true);
        run_world_frames(100);
        set_budget(LOCAL_HEAP, STOW_MIB(180));
        run_world_frames(100);
        assert_int_equal(count_local(items, 150), 150);
        assert_in_range(held_in(LOCAL_HEAP), 1, STOW_MIB(180));
        close_world();
    }
}

static void what_can_move_makes_way_for_what_cannot(void **state)
{
    (void)state;
    open_world(NULL);
    set_budget(LOCAL_HEAP, STOW_MIB(256));
    heat(add(240, STOW_MIB(1)), 240, true);
    const item *target =
        add_as(STOW_MIB(100), (stow_allocation_desc){.domain = STOW_DOMAIN_TARGET});
    run_world_frames(50);
    assert_true(is_local(target));
    assert_in_range(held_in(LOCAL_HEAP), STOW_MIB(230), STOW_MIB(256));
    close_world();
}

static void eviction_leaves_blocks_that_late_pins_keep(void **state)
{
    (void)state;
    open_world(SIM(.features = STOW_FEATURE_MEMORY_BUDGET,
                   .tuning = {.min_block_size = STOW_MIB(8), .max_block_size = STOW_MIB(8)}));
    add(320, STOW_MIB(1));
    /* Thirty of the forty blocks are pinned, and half of every block is in use. */
    for (uint32_t at = 0; at < 240; at += 8)
        assert_ok(stow_allocation_pin(context, items[at].place.allocation));
    for (uint32_t in_use = 0; in_use < 2; in_use++) {
        for (uint32_t at = 0; at < 320; at++)
            items[at].hot = at % 2 == in_use;
        run_world_frames(70);
        set_budget(LOCAL_HEAP, STOW_MIB(100));
        run_world_frames(400);
        assert_in_range(held_in(LOCAL_HEAP), STOW_MIB(240), STOW_MIB(248));
        assert_in_range(count_local(items, 320), 220, 248);
        FOR_EACH_ITEM(it)
        {
            assert_true(is_local(it) || !it->hot);
        }
        assert_int_equal(run_world_frames(200), 0);
    }
    close_world();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_falling_budget_evicts_the_cold_and_nothing_bounces),
        cmocka_unit_test(hot_data_does_not_slide_into_host_memory),
        cmocka_unit_test(without_touches_priority_and_then_age_decide),
        cmocka_unit_test(what_is_in_use_trades_places_with_what_is_not),
        cmocka_unit_test(what_cannot_fit_displaces_nothing),
        cmocka_unit_test(something_important_displaces_only_its_own_size),
        cmocka_unit_test(a_wavering_budget_moves_things_once),
        cmocka_unit_test(eviction_waits_for_lasting_pressure_and_ends_with_it),
        cmocka_unit_test(a_step_looks_at_a_bounded_number_of_allocations),
        cmocka_unit_test(all_that_fitted_before_a_dip_comes_back),
        cmocka_unit_test(a_budget_that_keeps_swinging_is_soon_not_followed),
        cmocka_unit_test(a_kind_that_is_never_touched_is_never_cold),
        cmocka_unit_test(what_can_move_makes_way_for_what_cannot),
        cmocka_unit_test(eviction_leaves_blocks_that_late_pins_keep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
