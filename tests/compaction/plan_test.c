/* Which moves compaction chooses, and when it rests. */
#include "base/bits.h"
#include "compaction/world.h"

static const stow_moves_desc thorough = {.thorough = true};

static void load_mixed(VkDeviceSize bytes, uint32_t size_bits, uint64_t seed)
{
    for (VkDeviceSize loaded = 0; loaded < bytes;)
        loaded += add(1, 1024 * random_size(&seed, size_bits - 10))->place.size;
}

static void assert_tight(void)
{
    const VkDeviceSize live = stats().total.live;
    assert_in_range(held(), live, live + live / 10 + STOW_MIB(8));
}

/* Returns the bytes moved, after checking that it ended within so many calls. */
static VkDeviceSize plan_to_the_end(const stow_moves_desc *desc, uint32_t most_calls)
{
    VkDeviceSize moved = 0;
    for (uint32_t calls = 1; step(desc, &moved) == STOW_TRY_AGAIN; calls++)
        assert_true(calls < most_calls);
    stow_memory_trim(context);
    return moved;
}

static void memory_returns_after_most_is_freed(void **state)
{
    (void)state;
    stow_sim_profile profile;
    assert_true(stow_sim_profile_builtin("discrete", &profile));
    profile.memory.memoryHeaps[LOCAL_HEAP].size = STOW_GIB(4);
    open_world(SIM(.profile = &profile));
    load_mixed(STOW_GIB(3), 23, 1);
    thin_out(70, 2);
    const VkDeviceSize live = stats().total.live;
    assert_in_range(run_world_frames(200), live / 4, live);
    assert_in_range(held(), live, live + live / 8);
    assert_int_equal(run_world_frames(300), 0);
    assert_int_equal(held_in(HOST_HEAP), 0);
    close_world();
}

static void a_scene_settles_around_what_cannot_move(void **state)
{
    (void)state;
    for (uint32_t pinned = 0; pinned < 2; pinned++) {
        open_world(NULL);
        load_mixed(STOW_MIB(200), 20, 3);
        thin_out(60, 4);
        FOR_EACH_ITEM(it)
        {
            it->stubborn = (it - items) % 23 == 0 && !pinned;
            if ((it - items) % 23 == 0 && pinned)
                assert_ok(stow_allocation_pin(context, it->place.allocation));
        }
        const VkDeviceSize before = held();
        assert_in_range(run_world_frames(600), 1, 2 * stats().total.live);
        assert_true(held() < before);
        /* Long enough for every stuck block to be tried again. */
        assert_int_equal(run_world_frames(2200), 0);
        for (uint32_t at = 0; at < item_count; at += 23)
            assert_int_equal(items[at].moves, 0);
        close_world();
    }
}

static void a_block_is_emptied_once_its_moves_are_accepted(void **state)
{
    (void)state;
    open_world(NULL);
    add(1000, STOW_KIB(200));
    thin_out(70, 5);
    const VkDeviceSize live = stats().total.live;
    for (uint32_t stubborn = 2; stubborn--;) {
        FOR_EACH_ITEM(it)
        {
            it->stubborn = stubborn;
        }
        run_world_frames(400);
        assert_int_equal(stats().total.live, live);
        assert_int_equal(stats().moves == 0, stubborn);
    }
    assert_tight();
    close_world();
}

static void steady_streaming_moves_a_small_part_of_what_it_loads(void **state)
{
    (void)state;
    const VkDeviceSize budgets[] = {0, STOW_MIB(200), STOW_MIB(150)};
    for (size_t at = 0; at < STW_COUNT_OF(budgets); at++) {
        open_world(NULL);
        set_budget(LOCAL_HEAP, budgets[at]);
        load_mixed(STOW_MIB(200), 20, 6);
        uint64_t seed = 7;
        VkDeviceSize loaded = 0;
        VkDeviceSize moved = 0;
        for (uint32_t frame = 0; frame < 600; frame++) {
            for (uint32_t swaps = 0; swaps < 8;) {
                item *it = &items[random_below(&seed, item_count)];
                if (!it->place.size)
                    continue;
                drop(it);
                loaded += add(1, 1024 * random_size(&seed, 10))->place.size;
                swaps++;
            }
            moved += run_world_frames(1);
        }
        assert_in_range(moved, 0, budgets[at] ? loaded / 4 * 3 : loaded / 3);
        assert_in_range(books().heaps[LOCAL_HEAP].peak_held, 1,
                        stw_or_default(budgets[at], UINT64_MAX));
        run_world_frames(200);
        assert_tight();
        assert_int_equal(run_world_frames(300), 0);
        close_world();
    }
}

static void a_thorough_plan_saves_all_that_it_can_and_ends(void **state)
{
    (void)state;
    open_world(NULL);
    assert_int_equal(plan_to_the_end(&thorough, 1), 0);
    load_mixed(STOW_MIB(300), 20, 8);
    add(4, STOW_MIB(20));
    thin_out(50, 9);
    plan_to_the_end(&thorough, 40);
    const stow_usage total = stats().total;
    assert_in_range(held(), total.live, total.live + total.rounding + total.live / 25);
    assert_in_range(plan_to_the_end(&thorough, 40), 0, total.live / 10);
    close_world();
}

static void a_thorough_plan_ends_when_everything_is_declined(void **state)
{
    (void)state;
    open_world(SIM(.tuning = {.min_block_size = STOW_KIB(256),
                              .max_block_size = STOW_KIB(256),
                              .slab_limit = 1}));
    add(8000, STOW_KIB(128));
    for (uint32_t at = 0; at < item_count; at += 2)
        drop(&items[at]);
    stow_move move;
    for (uint32_t calls = 0, count;
         stow_plan_moves(context, &thorough, &move, 1, &count) == STOW_TRY_AGAIN; calls++) {
        assert_true(calls < 5000);
        if (count)
            assert_ok(stow_move_decline(context, &move));
    }
    assert_int_equal(stats().total.allocations, 4000);
    close_world();
}

static void a_thorough_plan_ends_with_frames_between_its_calls(void **state)
{
    (void)state;
    open_world(NULL);
    add(500, STOW_KIB(300));
    thin_out(60, 10);
    FOR_EACH_ITEM(it)
    {
        it->stubborn = true;
    }
    VkDeviceSize moved = 0;
    for (uint32_t calls = 0; step(&thorough, &moved) == STOW_TRY_AGAIN; calls++) {
        assert_true(calls < 40);
        run_world_frames(5);
    }
    close_world();
}

static void a_plan_keeps_to_its_pool_and_its_bytes(void **state)
{
    (void)state;
    open_world(NULL);
    stow_pool pool;
    assert_ok(stow_pool_create(context, &(stow_pool_desc){.block_size = STOW_MIB(4)}, &pool));
    for (uint32_t at = 0; at < 200; at++)
        add_as(STOW_KIB(512), MOVABLE(.pool = {at % 2 ? pool.id : 0}));
    thin_out(60, 11);
    for (uint32_t pooled = 0; pooled < 2; pooled++) {
        const stow_moves_desc only = {STOW_MIB(1), true, {pooled ? pool.id : 0}, !pooled, false};
        VkDeviceSize total = 0;
        for (stow_result result = STOW_TRY_AGAIN; result == STOW_TRY_AGAIN;) {
            VkDeviceSize moved = 0;
            result = step(&only, &moved);
            assert_in_range(moved, 0, STOW_MIB(1));
            total += moved;
        }
        assert_true(total > 0);
        FOR_EACH_ITEM(it)
        {
            assert_true(!it->moves || (it - items) % 2 == pooled);
            it->moves = 0;
        }
    }
    thin_out(100, 0);
    run_world_frames(2);
    assert_ok(stow_pool_destroy(context, pool));
    close_world();
}

static void only_what_is_movable_is_planned(void **state)
{
    (void)state;
    const stow_allocation_flags fixed[] = {0, STOW_ALLOCATION_MOVABLE | STOW_ALLOCATION_ALIASED,
                                           STOW_ALLOCATION_MOVABLE | STOW_ALLOCATION_PINNED,
                                           STOW_ALLOCATION_MOVABLE |
                                               STOW_ALLOCATION_REQUIRE_DEDICATED};
    open_world(NULL);
    for (uint32_t at = 0; at < 400; at++)
        add_as(STOW_KIB(300), (stow_allocation_desc){.flags = fixed[at % STW_COUNT_OF(fixed)]});
    const item *movable = add(1, STOW_KIB(300));
    set_budget(LOCAL_HEAP, 1);
    assert_int_equal(run_world_frames(100), movable->place.size);
    assert_false(is_local(movable));
    close_world();
}

static void an_open_move_survives_what_happens_to_its_source(void **state)
{
    (void)state;
    open_world(NULL);
    for (uint32_t at = 0; at < 200; at++)
        add_as(STOW_KIB(300), MOVABLE(.name = "rock", .category = 3));
    thin_out(70, 12);
    stow_move moves[4];
    uint32_t count;
    assert_result(stow_plan_moves(context, &thorough, moves, 4, &count), STOW_TRY_AGAIN);
    assert_int_equal(count, 4);
    for (uint32_t at = 0; at < 3; at++) {
        stow_sim_release(rig.sim, ((item *)moves[at].user_data)->claim);
        *(item *)moves[at].user_data = (item){0};
    }
    assert_ok(stow_free(context, moves[0].source.allocation));
    assert_ok(stow_defer_free(context, moves[1].source.allocation));
    for (uint32_t at = 0; at < 3; at++) {
        const stow_move *move = &moves[at];
        const stow_allocation_info *expected = at < 2 ? &move->destination : &move->source;
        stow_allocation_info info;
        assert_ok(stow_move_commit(context, move));
        assert_refused(stow_move_commit(context, move), INVALID_ARGUMENT, "committed already");
        assert_ok(stow_allocation_get_info(context, move->destination.allocation, &info));
        assert_true(info.memory == expected->memory && info.offset == expected->offset);
        assert_ok(stow_free(context, move->destination.allocation));
    }
    const char *name;
    assert_ok(stow_allocation_get_name(context, moves[2].source.allocation, &name));
    assert_string_equal(name, "rock");
    assert_ok(stow_free(context, moves[2].source.allocation));
    assert_ok(stow_move_decline(context, &moves[3]));
    assert_result(stow_move_decline(context, &moves[3]), STOW_ERROR_STALE_ID);
    assert_int_equal(stow_collect(context), 0);
    assert_int_equal(stats().moves, 1);
    assert_int_equal(stats().categories[3].live, stats().total.live);
    close_world();
}

static void a_pin_leaves_an_open_move_to_the_caller_and_holds_after_it(void **state)
{
    (void)state;
    open_world(NULL);
    add(200, STOW_KIB(300));
    thin_out(70, 12);
    stow_move moves[2];
    uint32_t count;
    assert_result(stow_plan_moves(context, &thorough, moves, 2, &count), STOW_TRY_AGAIN);
    assert_int_equal(count, 2);
    for (uint32_t at = 0; at < 2; at++) {
        stow_sim_release(rig.sim, ((item *)moves[at].user_data)->claim);
        *(item *)moves[at].user_data = (item){0};
        assert_ok(stow_allocation_pin(context, moves[at].source.allocation));
    }
    assert_ok(stow_move_decline(context, &moves[0]));
    assert_ok(stow_move_commit(context, &moves[1]));
    assert_ok(stow_free(context, moves[1].destination.allocation));
    set_budget(LOCAL_HEAP, 1);
    run_world_frames(100);
    assert_in_range(stats().heaps[LOCAL_HEAP].blocks, 1, 2);
    for (uint32_t at = 0; at < 2; at++) {
        const stow_allocation_info *expected = at ? &moves[at].destination : &moves[at].source;
        stow_allocation_info info;
        assert_ok(stow_allocation_get_info(context, moves[at].source.allocation, &info));
        assert_true(info.memory == expected->memory && info.offset == expected->offset);
        assert_ok(stow_free(context, info.allocation));
    }
    close_world();
}

static void evacuating_blocks_open_for_a_request_that_needs_them(void **state)
{
    (void)state;
    open_world(NULL);
    add(100, STOW_KIB(512));
    thin_out(70, 13);
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_TEXTURE, held()));
    stow_memory_trim(context);
    uint32_t count;
    assert_result(stow_plan_moves(context, &thorough, NULL, 0, &count), STOW_TRY_AGAIN);
    add((uint32_t)(stats().total.slack / STOW_KIB(512)), STOW_KIB(512));
    close_world();
}

static void open_with_evacuating_blocks(void)
{
    open_world(NULL);
    add(100, STOW_KIB(512));
    thin_out(70, 13);
    uint32_t count;
    assert_result(stow_plan_moves(context, &thorough, NULL, 0, &count), STOW_TRY_AGAIN);
}

static void assert_slack_serves_requests(void)
{
    const VkDeviceSize before = held();
    add((uint32_t)(stats().total.slack / STOW_KIB(512)), STOW_KIB(512));
    assert_int_equal(held(), before);
}

static void evacuating_blocks_open_when_the_caller_stops_planning(void **state)
{
    (void)state;
    open_with_evacuating_blocks();
    for (uint32_t frame = 0; frame < 200; frame++)
        stow_memory_tick(context);
    assert_slack_serves_requests();
    close_world();
}

static void compaction_resumes_after_a_pause_in_planning(void **state)
{
    (void)state;
    open_world(NULL);
    add(100, STOW_KIB(512));
    thin_out(70, 13);
    assert_result(stow_plan_moves(context, NULL, NULL, 0, &(uint32_t){0}), STOW_TRY_AGAIN);
    for (uint32_t frame = 0; frame < 200; frame++)
        stow_memory_tick(context);
    run_world_frames(50);
    assert_tight();
    close_world();
}

static void evacuating_blocks_open_when_the_caller_says_stop(void **state)
{
    (void)state;
    open_with_evacuating_blocks();
    assert_ok(stow_plan_moves(context, &(stow_moves_desc){.stop = true}, NULL, 0, &(uint32_t){0}));
    assert_slack_serves_requests();
    close_world();
}

static void little_slack_is_left_alone(void **state)
{
    (void)state;
    for (uint32_t percent = 0; percent <= 30; percent += 30) {
        open_world(SIM(.tuning = {.compaction_percent = percent}));
        add(600, STOW_KIB(512));
        thin_out(2, 14);
        assert_int_equal(run_world_frames(100), 0);
        thin_out(15, 15);
        assert_int_equal(run_world_frames(100) > 0, !percent);
        close_world();
    }
}

static void any_size_is_compacted_within_the_allowance_on_average(void **state)
{
    (void)state;
    const VkDeviceSize allowance = STOW_MIB(2);
    for (VkDeviceSize size = STOW_MIB(3); size <= STOW_MIB(27); size *= 3) {
        open_world(SIM(.tuning = {.move_bytes_per_frame = allowance, .block_growth_divisor = 8}));
        add(200, size);
        thin_out(70, 18);
        VkDeviceSize moved = 0;
        for (uint32_t frames = 0; frames < 1500; frames++) {
            moved += run_world_frames(1);
            assert_in_range(moved, 0, frames * allowance + size);
        }
        assert_tight();
        close_world();
    }
}

static void a_thorough_plan_leaves_what_is_larger_than_its_bytes(void **state)
{
    (void)state;
    open_world(SIM(.tuning = {.block_growth_divisor = 8}));
    add(200, STOW_MIB(3));
    thin_out(70, 18);
    const stow_moves_desc small = {.max_bytes = STOW_MIB(2), .thorough = true};
    assert_int_equal(plan_to_the_end(&small, 40), 0);
    assert_true(plan_to_the_end(&thorough, 40) > 0);
    close_world();
}

static void compaction_keeps_up_while_a_scene_unloads(void **state)
{
    (void)state;
    open_world(NULL);
    load_mixed(STOW_MIB(300), 21, 19);
    for (uint32_t frame = 0; frame < 100; frame++) {
        thin_out(2, frame);
        run_world_frames(1);
        const VkDeviceSize live = stats().total.live;
        assert_in_range(held(), live, live + live / 4 + STOW_MIB(16));
    }
    close_world();
}

static void groups_are_compacted_and_evicted_apart(void **state)
{
    (void)state;
    open_world(SIM(.features = STOW_FEATURE_MEMORY_BUDGET, .tuning = {.group_size = 1}));
    for (uint32_t at = 0; at < 900; at++)
        add_as(STOW_KIB(200), MOVABLE(.group = 1 + at % 3));
    thin_out(60, 16);
    run_world_frames(100);
    assert_tight();
    set_budget(LOCAL_HEAP, STOW_MIB(40));
    run_world_frames(100);
    assert_in_range(held_in(LOCAL_HEAP), STOW_MIB(30), STOW_MIB(40));
    FOR_EACH_ITEM(a)
    {
        FOR_EACH_ITEM(b)
        {
            assert_true(a->place.memory != b->place.memory || (a - b) % 3 == 0);
        }
    }
    close_world();
}

static void a_thorough_run_ends_although_the_scene_never_settles(void **state)
{
    (void)state;
    open_world(NULL);
    VkDeviceSize moved = 0;
    uint64_t steps = 0;
    do {
        assert_in_range(++steps, 1, 50);
        item *added = add(64, STOW_KIB(512));
        for (uint32_t at = 0; at < 64; at++)
            if (at % 8)
                drop(&added[at]);
    } while (step(&(stow_moves_desc){.thorough = true}, &moved) == STOW_TRY_AGAIN);
    assert_true(moved > 0 && steps > 10);
    close_world();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_returns_after_most_is_freed),
        cmocka_unit_test(a_scene_settles_around_what_cannot_move),
        cmocka_unit_test(a_block_is_emptied_once_its_moves_are_accepted),
        cmocka_unit_test(steady_streaming_moves_a_small_part_of_what_it_loads),
        cmocka_unit_test(a_thorough_plan_saves_all_that_it_can_and_ends),
        cmocka_unit_test(a_thorough_plan_ends_when_everything_is_declined),
        cmocka_unit_test(a_thorough_plan_ends_with_frames_between_its_calls),
        cmocka_unit_test(a_plan_keeps_to_its_pool_and_its_bytes),
        cmocka_unit_test(only_what_is_movable_is_planned),
        cmocka_unit_test(an_open_move_survives_what_happens_to_its_source),
        cmocka_unit_test(a_pin_leaves_an_open_move_to_the_caller_and_holds_after_it),
        cmocka_unit_test(evacuating_blocks_open_for_a_request_that_needs_them),
        cmocka_unit_test(evacuating_blocks_open_when_the_caller_stops_planning),
        cmocka_unit_test(compaction_resumes_after_a_pause_in_planning),
        cmocka_unit_test(evacuating_blocks_open_when_the_caller_says_stop),
        cmocka_unit_test(little_slack_is_left_alone),
        cmocka_unit_test(any_size_is_compacted_within_the_allowance_on_average),
        cmocka_unit_test(a_thorough_plan_leaves_what_is_larger_than_its_bytes),
        cmocka_unit_test(compaction_keeps_up_while_a_scene_unloads),
        cmocka_unit_test(groups_are_compacted_and_evicted_apart),
        cmocka_unit_test(a_thorough_run_ends_although_the_scene_never_settles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
