/* Moves in custom pools. */
#include "base/bits.h"
#include "defrag/planner.h"

/* After the core's headers, whose parameters would shadow the fixture's globals. */
#include "compaction/scene.h"

/* Two sparse pools, with the even and the odd items. */
static void open_two_pools(stow_pool pools[2])
{
    open_world(NULL);
    for (uint32_t at = 0; at < 2; at++)
        assert_ok(stow_pool_create(context, &(stow_pool_desc){0}, &pools[at]));
    for (uint32_t at = 0; at < 6000; at++)
        add_as(STOW_KIB(128),
               (stow_allocation_desc){.flags = STOW_ALLOCATION_MOVABLE, .pool = pools[at % 2]});
    thin_out(75, 17);
}

static void close_two_pools(const stow_pool pools[2])
{
    thin_out(100, 0);
    run_world_frames(2);
    for (uint32_t at = 0; at < 2; at++)
        assert_ok(stow_pool_destroy(context, pools[at]));
    close_world();
}

static stow_result step_in_pool(const stow_pool pools[2], uint32_t which, bool is_thorough)
{
    const stow_moves_desc only = {
        .max_bytes = STOW_MIB(8), .thorough = is_thorough, .only_pool = pools[which]};
    VkDeviceSize moved = 0;
    const stow_result result = step(&only, &moved);
    FOR_EACH_ITEM(it)
    {
        assert_true(!it->moves || (it - items) % 2 == which);
        it->moves = 0;
    }
    return result;
}

static void assert_pool_is_tight(stow_pool pool)
{
    stow_usage usage;
    stow_memory_trim(context);
    assert_ok(stow_pool_get_usage(context, pool, &usage));
    assert_in_range(usage.held, usage.live, usage.live + usage.live / 10 + STOW_MIB(8));
}

static void pools_that_are_planned_in_turn_get_their_own_moves(void **state)
{
    (void)state;
    for (uint32_t thorough_pools = 0; thorough_pools < 4; thorough_pools++) {
        stow_pool pools[2];
        open_two_pools(pools);
        for (uint32_t frame = 0; frame < 100; frame++) {
            for (uint32_t which = 0; which < 2; which++)
                step_in_pool(pools, which, thorough_pools >> which & 1);
            stow_memory_tick(context);
        }
        assert_pool_is_tight(pools[0]);
        assert_pool_is_tight(pools[1]);
        close_two_pools(pools);
    }
}

static void a_pool_does_not_wait_for_one_that_is_no_longer_planned(void **state)
{
    (void)state;
    stow_pool pools[2];
    open_two_pools(pools);
    for (uint32_t which = 0; which < 2; which++)
        assert_result(step_in_pool(pools, which, true), STOW_TRY_AGAIN);
    for (uint32_t which = 2; which--;) {
        for (uint32_t calls = 0; step_in_pool(pools, which, true) == STOW_TRY_AGAIN; calls++)
            assert_true(calls < 100);
        assert_pool_is_tight(pools[which]);
    }
    close_two_pools(pools);
}

static void a_pools_plan_evicts_nothing_of_the_domains(void **state)
{
    (void)state;
    open_world(NULL);
    stow_pool pool;
    assert_ok(stow_pool_create(context, &(stow_pool_desc){0}, &pool));
    add(20, STOW_MIB(1));
    set_budget(LOCAL_HEAP, 1);
    VkDeviceSize moved = 0;
    for (uint32_t frame = 0; frame < 30; frame++) {
        stow_memory_tick(context);
        assert_ok(step(&(stow_moves_desc){.only_pool = pool}, &moved));
    }
    assert_int_equal(moved, 0);
    assert_true(run_world_frames(30) > 0);
    assert_ok(stow_pool_destroy(context, pool));
    close_world();
}

/* The even items are in a pool and the odd ones in a domain. A third of each are in use. */
static void a_pool_is_evicted_and_promoted_like_a_domain(void **state)
{
    (void)state;
    for (uint32_t apart = 0; apart < 2; apart++) {
        open_world(NULL);
        stow_pool pool;
        assert_ok(
            stow_pool_create(context, &(stow_pool_desc){.domain = STOW_DOMAIN_TEXTURE}, &pool));
        for (uint32_t at = 0; at < 300; at++)
            add_as(STOW_MIB(1), MOVABLE(.pool = {at % 2 ? 0 : pool.id}))->hot = at % 3 == 0;
        const stow_moves_desc plans[] = {{.only_domains = apart}, {.only_pool = pool}};
        const VkDeviceSize budgets[] = {0, STOW_MIB(120), 0};
        for (size_t phase = 0; phase < STW_COUNT_OF(budgets); phase++) {
            set_budget(LOCAL_HEAP, budgets[phase]);
            for (uint32_t frame = 0; frame < 200; frame++) {
                begin_world_frame();
                for (uint32_t which = 0; which <= apart; which++)
                    assert_true(step(&plans[which], &(VkDeviceSize){0}) >= STOW_OK);
            }
            assert_true(!budgets[phase] || held_in(LOCAL_HEAP) <= budgets[phase]);
            FOR_EACH_ITEM(it)
            {
                assert_true(is_local(it) || (budgets[phase] && !it->hot));
            }
        }
        thin_out(100, 0);
        run_world_frames(2);
        assert_ok(stow_pool_destroy(context, pool));
        close_world();
    }
}

static void a_pool_keeps_to_its_memory_types_and_fills_its_minimum(void **state)
{
    (void)state;
    const stow_pool_desc descs[] = {{.required_flags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT},
                                    {.memory_type_bits = 1},
                                    {.min_size = STOW_MIB(64)}};
    for (size_t at = 0; at < STW_COUNT_OF(descs); at++) {
        open_world(NULL);
        stow_pool pool;
        assert_ok(stow_pool_create(context, &descs[at], &pool));
        for (uint32_t count = 0; count < 50; count++)
            assert_true(is_local(add_as(STOW_MIB(1), MOVABLE(.pool = pool))));
        set_budget(LOCAL_HEAP, STOW_MIB(10));
        assert_int_equal(run_world_frames(100), 0);
        thin_out(100, 0);
        assert_ok(stow_pool_destroy(context, pool));
        close_world();
    }
}

static void a_pool_may_go_in_the_middle_of_its_round(void **state)
{
    (void)state;
    stow_pool pools[2];
    open_two_pools(pools);
    for (uint32_t generation = 0; generation < 3; generation++) {
        uint32_t count;
        assert_result(stow_plan_moves(context, NULL, NULL, 0, &count), STOW_TRY_AGAIN);
        thin_out(100, 0);
        for (uint32_t at = 0; at < 2; at++) {
            assert_ok(stow_pool_destroy(context, pools[at]));
            assert_ok(stow_pool_create(context, &(stow_pool_desc){0}, &pools[at]));
        }
        for (uint32_t at = 0; at < 2000; at++)
            add_as(STOW_KIB(128), MOVABLE(.pool = pools[at % 2]));
        thin_out(75, generation);
    }
    run_world_frames(50);
    assert_pool_is_tight(pools[0]);
    assert_pool_is_tight(pools[1]);
    close_two_pools(pools);
}

enum {
    POOLED_BUFFERS = 48
};

/* A pool with a buffer in every fourth place. The other ids are null. */
static stow_pool make_sparse_pool(stow_buffer buffers[POOLED_BUFFERS])
{
    stow_buffer_desc desc = {.size = STOW_KIB(16), .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT};
    assert_ok(stow_pool_create(context, NULL, &desc.memory.pool));
    for (uint32_t at = 0; at < POOLED_BUFFERS; at++)
        assert_ok(stow_buffer_create(context, &desc, &buffers[at]));
    for (uint32_t at = 0; at < POOLED_BUFFERS; at++) {
        if (at % 4) {
            assert_ok(stow_buffer_destroy(context, buffers[at]));
            buffers[at] = (stow_buffer){0};
        }
    }
    return desc.memory.pool;
}

static void destroy_pool_and_buffers(stow_pool pool, const stow_buffer buffers[POOLED_BUFFERS])
{
    for (uint32_t at = 0; at < POOLED_BUFFERS; at++)
        assert_ok(stow_buffer_destroy(context, buffers[at]));
    assert_ok(stow_pool_destroy(context, pool));
}

/* The planner is driven as a frame on another thread would, up to the point of the destruction. */
static void a_pool_may_go_while_stowage_has_a_move_open_in_it(void **state)
{
    (void)state;
    open_scene(NULL, BY_SEMAPHORE);
    stow_buffer buffers[POOLED_BUFFERS];
    const stow_pool pool = make_sparse_pool(buffers);
    stw_planner *planner = stw_planner_begin(context, STW_MOVER_LIBRARY,
                                             &(stow_moves_desc){.thorough = true}, &(bool){false});
    stw_planned planned;
    assert_true(stw_planner_next(context, planner, &planned));
    destroy_pool_and_buffers(pool, buffers);
    stw_move_withdraw(context, &planned.move);
    stw_planner_end(planner);
    draw_frames(3, 0);
    assert_int_equal(stats().total.held, 0);
    close_scene();
}

/* Its last free, on any thread, would end the pool under the destination. */
static void no_destination_is_made_in_a_pool_that_is_destroyed(void **state)
{
    (void)state;
    open_scene(NULL, BY_SEMAPHORE);
    stow_allocation_desc desc = MOVABLE();
    assert_ok(stow_pool_create(context, NULL, &desc.pool));
    stow_allocation_info info;
    assert_ok(stow_allocate(context, &(VkMemoryRequirements){STOW_MIB(1), 256, UINT32_MAX}, &desc,
                            &info));
    stw_source source;
    assert_true(stw_read_source(context, STW_MOVER_CALLER, info.allocation, &source));
    assert_ok(stow_defer_free(context, info.allocation));
    assert_ok(stow_pool_destroy(context, desc.pool));
    const stw_destination_desc destination = {.types = 1U << info.memory_type};
    assert_false(stw_open_move(context, &source, &destination, &(stw_planned){0}));
    assert_int_equal(stats().blocks_taken, 1);
    close_scene();
}

static void check_resources_are_external_and_stay(const stow_pool_desc *exporting)
{
    open_scene(SIM(.features = STOW_FEATURE_EXTERNAL_MEMORY_FD), BY_OWN_SEMAPHORE);
    stow_allocation_desc memory = {.flags = STOW_ALLOCATION_MOVABLE};
    assert_ok(stow_pool_create(context, exporting, &memory.pool));
    const stow_buffer_desc buffer = {
        .size = STOW_KIB(16), .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, .memory = memory};
    const stow_image_desc image = {.format = RGBA, .width = 64, .height = 64, .memory = memory};
    stow_buffer buffers[64];
    stow_image images[64];
    for (uint32_t at = 0; at < 64; at++) {
        assert_ok(stow_buffer_create(context, &buffer, &buffers[at]));
        assert_ok(stow_image_create(context, &image, &images[at]));
    }
    for (uint32_t kept = 0; kept < 2; kept++) {
        for (uint32_t at = 0; at < 64; at++) {
            if ((at % 4 == 0) != kept)
                continue;
            assert_ok(stow_buffer_destroy(context, buffers[at]));
            assert_ok(stow_image_destroy(context, images[at]));
        }
        finish_work();
        assert_ok(stow_compact(context));
    }
    assert_int_equal(stats().moves, 0);
    assert_ok(stow_pool_destroy(context, memory.pool));
    close_scene();
}

static void resources_in_a_pool_that_exports_are_external_and_stay(void **state)
{
    (void)state;
    const VkExportMemoryAllocateInfo chain = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, NULL,
                                              VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    check_resources_are_external_and_stay(
        &(stow_pool_desc){.export_handle_types = chain.handleTypes});
    check_resources_are_external_and_stay(&(stow_pool_desc){.memory_next = &chain});
}

/* Returns the bytes moved. The last steps only free the old places. */
static VkDeviceSize plan_thoroughly(stow_pool pool)
{
    const stow_moves_desc only = {.max_bytes = STOW_MIB(1), .thorough = true, .only_pool = pool};
    VkDeviceSize moved = 0;
    for (uint32_t steps = 0; step(&only, &moved) == STOW_TRY_AGAIN; steps++)
        assert_true(steps < 1000);
    for (uint32_t steps = 0; steps < 2; steps++)
        step(&(stow_moves_desc){.only_pool = pool, .stop = true}, &moved);
    return moved;
}

static void a_thorough_plan_packs_fixed_blocks(void **state)
{
    (void)state;
    const VkDeviceSize size = STOW_MIB(32);
    for (uint32_t blocks = 1; blocks <= 4; blocks *= 2) {
        open_world(NULL);
        const stow_pool_desc desc = {
            .fixed_blocks = true, .block_size = size / blocks, .min_size = size, .max_size = size};
        stow_pool pool;
        assert_ok(stow_pool_create(context, &desc, &pool));
        for (uint32_t at = 0; at < 1500; at++)
            add_as(STOW_KIB(4) * (1 + at * 7 % 9), MOVABLE(.pool = pool));
        thin_out(60, blocks);
        /* One that will not move holds up none of its neighbours. */
        FOR_EACH_ITEM(it)
        {
            it->stubborn = it - items < 100 && (it - items) % 2;
        }
        const VkDeviceSize large = stw_min(desc.block_size, size / 2);
        assert_refused(try_add(large, MOVABLE(.pool = pool)), OVER_CAP, "");

        stow_usage usage;
        assert_ok(stow_pool_get_usage(context, pool, &usage));
        assert_in_range(plan_thoroughly(pool), 1, 2 * usage.live);
        for (VkDeviceSize added = 0; added < size / 2; added += large)
            add_as(large, MOVABLE(.pool = pool));
        assert_int_equal(held(), size);
        thin_out(100, 0);
        assert_ok(stow_pool_destroy(context, pool));
        close_world();
    }
}

/* The device judges every place, with its pages. */
static void packing_amid_changes_breaks_no_rule(void **state)
{
    (void)state;
    open_world(NULL);
    stow_pool pool;
    assert_ok(stow_pool_create(
        context, &(stow_pool_desc){.fixed_blocks = true, .block_size = 1000000}, &pool));
    uint64_t seed = 5;
    VkDeviceSize moved = 0;
    for (uint32_t round = 0; round < 100; round++) {
        for (uint32_t at = 0; at < 30; at++) {
            stow_allocation_desc desc = MOVABLE(.pool = pool);
            desc.tiling = random_below(&seed, 2) ? STOW_TILING_LINEAR : STOW_TILING_OPTIMAL;
            desc.flags = random_below(&seed, 20) ? desc.flags : 0;
            add_as(1 + random_below(&seed, UINT64_C(2) << random_below(&seed, 18)), desc);
        }
        thin_out(10, round);
        const stow_moves_desc plan = {
            .max_bytes = STOW_KIB(512), .thorough = round % 4 != 0, .stop = round % 25 == 24};
        step(&plan, &moved);
        stow_memory_tick(context);
    }
    assert_true(moved > 0);
    plan_thoroughly(pool);
    thin_out(100, 0);
    assert_ok(stow_pool_destroy(context, pool));
    assert_int_equal(held(), 0);
    close_world();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pools_that_are_planned_in_turn_get_their_own_moves),
        cmocka_unit_test(a_pool_does_not_wait_for_one_that_is_no_longer_planned),
        cmocka_unit_test(a_pools_plan_evicts_nothing_of_the_domains),
        cmocka_unit_test(a_pool_is_evicted_and_promoted_like_a_domain),
        cmocka_unit_test(a_pool_keeps_to_its_memory_types_and_fills_its_minimum),
        cmocka_unit_test(a_pool_may_go_in_the_middle_of_its_round),
        cmocka_unit_test(a_pool_may_go_while_stowage_has_a_move_open_in_it),
        cmocka_unit_test(no_destination_is_made_in_a_pool_that_is_destroyed),
        cmocka_unit_test(resources_in_a_pool_that_exports_are_external_and_stay),
        cmocka_unit_test(a_thorough_plan_packs_fixed_blocks),
        cmocka_unit_test(packing_amid_changes_breaks_no_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
