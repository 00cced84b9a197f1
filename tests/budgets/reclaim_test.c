/* Compaction and eviction make room for a refused request before the callback is asked. */
#include "base/clock.h"
#include "compaction/world.h"

static struct {
    uint64_t seed;
    bool gives;
    VkDeviceSize given;
} cache;

/* Drops random items for as many bytes as it is asked. */
static bool on_shortage(void *user, const stow_shortage *shortage)
{
    (void)user;
    for (const VkDeviceSize until = cache.given + shortage->bytes;
         cache.gives && cache.given < until;) {
        item *it = &items[random_below(&cache.seed, item_count)];
        cache.given += it->place.size;
        if (it->place.size)
            drop(it);
    }
    return cache.gives;
}

static void open_with_cache(void)
{
    memset(&cache, 0, sizeof cache);
    prepare_world(NULL);
    rig.desc.evict = on_shortage;
    start_sim();
}

static void fill_cap(VkDeviceSize cap, uint32_t size_bits)
{
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_TEXTURE, cap));
    while (try_add(STOW_KIB(64) * random_size(&cache.seed, size_bits), MOVABLE()) == STOW_OK) {
    }
    run_world_frames(2);
}

/* Repeats the request once a frame for as long as it is told to. */
static stow_result add_patiently(VkDeviceSize size, stow_allocation_desc desc, uint32_t most_frames)
{
    stow_result result;
    for (uint32_t frames = 0; (result = try_add(size, desc)) == STOW_TRY_AGAIN; frames++) {
        assert_true(frames < most_frames);
        run_world_frames(1);
    }
    return result;
}

static void a_request_at_a_cap_costs_little_more_than_its_size(void **state)
{
    (void)state;
    for (VkDeviceSize cap = STOW_MIB(128); cap <= STOW_GIB(2); cap *= 4) {
        for (uint32_t size_bits = 2; size_bits <= 5; size_bits += 3) {
            open_with_cache();
            fill_cap(cap, size_bits);
            cache.gives = true;
            for (uint32_t requests = 0; requests < 4; requests++)
                assert_ok(add_patiently(STOW_MIB(8), MOVABLE(), 60));
            assert_in_range(cache.given, 1, 2 * STOW_MIB(32));
            assert_in_range(books().total.peak_held, 1, cap);
            close_world();
        }
    }
}

static void holes_at_a_cap_are_closed_for_a_request(void **state)
{
    (void)state;
    open_with_cache();
    fill_cap(STOW_MIB(256), 1);
    thin_out(4, 1);
    assert_int_equal(run_world_frames(50), 0);
    assert_ok(add_patiently(STOW_MIB(6), MOVABLE(), 30));
    close_world();
}

static void a_crowd_may_wait_for_compaction_as_long_as_one_request(void **state)
{
    (void)state;
    open_with_cache();
    fill_cap(STOW_MIB(256), 1);
    thin_out(50, 1);
    const VkMemoryRequirements needs = {STOW_MIB(2), 256, UINT32_MAX};
    static char tiles[500];
    stow_allocation_info info = {0};
    stow_result result = STOW_TRY_AGAIN;
    for (uint32_t frames = 0; result == STOW_TRY_AGAIN; frames++) {
        assert_true(frames < 30);
        run_world_frames(frames > 0);
        for (size_t at = 0; at < sizeof tiles && result == STOW_TRY_AGAIN; at++)
            result = stow_allocate(context, &needs, &MOVABLE(.user_data = &tiles[at]), &info);
    }
    assert_ok(result);
    assert_ok(stow_free(context, info.allocation));
    close_world();
}

static void slack_that_cannot_be_closed_is_not_promised_for_long(void **state)
{
    (void)state;
    for (uint32_t pinned = 0; pinned < 2; pinned++) {
        open_with_cache();
        fill_cap(STOW_MIB(32), 1);
        thin_out(50, 2);
        FOR_EACH_ITEM(it)
        {
            it->stubborn = true;
            if (pinned)
                assert_ok(stow_allocation_pin(context, it->place.allocation));
        }
        assert_result(add_patiently(STOW_MIB(8), MOVABLE(), 30), STOW_ERROR_OVER_CAP);
        close_world();
    }
}

static void nothing_is_promised_once_planning_has_stopped(void **state)
{
    (void)state;
    open_with_cache();
    fill_cap(STOW_MIB(32), 1);
    thin_out(50, 2);
    assert_result(try_add(STOW_MIB(8), MOVABLE()), STOW_TRY_AGAIN);
    assert_ok(stow_plan_moves(context, &(stow_moves_desc){.stop = true}, NULL, 0, &(uint32_t){0}));
    assert_result(try_add(STOW_MIB(8), MOVABLE()), STOW_ERROR_OVER_CAP);
    close_world();
}

static void what_is_cold_moves_out_before_the_callback_is_asked(void **state)
{
    (void)state;
    for (uint32_t capped = 0; capped < 2; capped++) {
        open_with_cache();
        if (capped)
            assert_ok(stow_set_heap_cap(context, LOCAL_HEAP, STOW_MIB(256)));
        else
            set_budget(LOCAL_HEAP, STOW_MIB(256));
        for (uint32_t at = 0; at < 240; at++)
            add(1, STOW_MIB(1))->hot = at % 2;
        run_world_frames(150);
        cache.gives = true;
        for (uint32_t requests = 0; requests < 6; requests++) {
            const stow_allocation_desc desc = MOVABLE();
            assert_ok(
                add_patiently(STOW_MIB(10), requests % 2 ? desc : (stow_allocation_desc){0}, 40));
            items[item_count - 1].hot = true;
            run_world_frames(10);
        }
        run_world_frames(50);
        assert_int_equal(cache.given, 0);
        assert_in_range(held_in(LOCAL_HEAP), STOW_MIB(220), STOW_MIB(256));
        FOR_EACH_ITEM(it)
        {
            assert_true(is_local(it) || !it->hot);
        }
        close_world();
    }
}

static uint64_t pending_destructions(void)
{
    stow_activity activity;
    stow_get_activity(context, &activity);
    return activity.pending_destructions;
}

/* Time is for benchmarks, so this counts what is left after each call. */
static void no_one_call_frees_a_whole_unload_for_a_budget(void **state)
{
    (void)state;
    open_world(
        SIM(.features = STOW_FEATURE_MEMORY_BUDGET, .tuning = {.frame_budget_microseconds = 1}));
    add(10000, STOW_KIB(16));
    set_budget(LOCAL_HEAP, STOW_MIB(20));
    const stow_frame unloading = begin_frame();
    FOR_EACH_ITEM(it)
    {
        stow_sim_release(rig.sim, it->claim);
        assert_ok(stow_defer_free(context, it->place.allocation));
        *it = (item){0};
    }
    assert_ok(stow_frame_abandon(context, unloading));
    assert_ok(stow_frame_abandon(context, begin_frame()));
    assert_true(is_local(add(1, STOW_MIB(8))));
    assert_in_range(pending_destructions(), 5000, 9999);
    for (uint32_t frames = 0; pending_destructions(); frames++) {
        assert_true(frames < 1000);
        assert_ok(stow_frame_abandon(context, begin_frame()));
    }
    assert_in_range(held_in(LOCAL_HEAP), 1, STOW_MIB(20));
    close_world();
}

/* Stands for another thread, whose free comes just after the request has been refused. */
static bool free_unasked(void *user, const stow_shortage *shortage)
{
    (void)user;
    (void)shortage;
    if (items[0].place.size)
        drop(&items[0]);
    return false;
}

static void room_that_appears_at_a_domains_cap_is_taken_in_video_memory(void **state)
{
    (void)state;
    prepare_world(NULL);
    rig.desc.evict = free_unasked;
    start_sim();
    const stow_allocation_desc desc = {.domain = STOW_DOMAIN_TEXTURE,
                                       .flags = STOW_ALLOCATION_REQUIRE_DEDICATED};
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_TEXTURE, STOW_MIB(8)));
    add_as(STOW_MIB(8), desc);
    assert_true(is_local(add_as(STOW_MIB(8), desc)));
    assert_int_equal(stats().spills, 0);
    close_world();
}

enum {
    MOST_REPEATS = 80,
    CROWD = 40
};

static char tags[4 * MOST_REPEATS];

/* Asks for the whole of category 1's cap, less `short_by`. What it gets goes with the frame. */
static stow_result take_the_cap(void *tag, VkDeviceSize short_by)
{
    const VkMemoryRequirements needs = {STOW_MIB(1) - short_by, 256, UINT32_MAX};
    stow_allocation_info info;
    const stow_result result = stow_allocate(
        context, &needs, &(stow_allocation_desc){.category = 1, .user_data = tag}, &info);
    if (result == STOW_OK)
        assert_ok(stow_defer_free(context, info.allocation));
    return result;
}

/* In each frame a rival takes the room, and then `repeat` makes the waiting requests. It returns
 * true once they have all ended. */
static void check_that_waiting_ends(void *rivals_tag, bool (*repeat)(uint32_t turn))
{
    open_world(NULL);
    assert_ok(stow_set_category_cap(context, 1, STOW_MIB(1)));
    bool ended = false;
    for (uint32_t turn = 0; !ended; turn++) {
        assert_true(turn <= MOST_REPEATS);
        const stow_frame frame = begin_frame();
        assert_ok(take_the_cap(rivals_tag, 0));
        ended = repeat(turn);
        assert_true(!ended || turn == MOST_REPEATS);
        assert_ok(stow_frame_abandon(context, frame));
    }
    close_world();
}

static bool repeat_one(uint32_t turn)
{
    (void)turn;
    return take_the_cap(&tags[0], 0) == STOW_ERROR_OVER_CAP;
}

static bool repeat_after_a_newcomer(uint32_t turn)
{
    assert_result(take_the_cap(&tags[1 + turn], 0), STOW_TRY_AGAIN);
    return repeat_one(turn);
}

static struct {
    stw_thread thread;
    stw_atomic_u32 turns_begun;
    stw_atomic_u32 turns_done;
    stow_result result;
} loader;

static void run_loader(void *user)
{
    (void)user;
    for (uint32_t turn = 0; turn <= MOST_REPEATS; turn++) {
        while (stw_load(&loader.turns_begun) == turn)
            stw_sleep_ns(1000);
        loader.result = take_the_cap(NULL, 0);
        stw_fetch_add(&loader.turns_done, 1);
    }
}

static bool repeat_on_a_loader(uint32_t turn)
{
    stw_fetch_add(&loader.turns_begun, 1);
    while (stw_load(&loader.turns_done) == turn)
        stw_sleep_ns(1000);
    return loader.result == STOW_ERROR_OVER_CAP;
}

static void a_request_does_not_wait_for_ever_behind_like_ones(void **state)
{
    (void)state;
    check_that_waiting_ends(NULL, repeat_one);
    check_that_waiting_ends(NULL, repeat_after_a_newcomer);
}

static void an_unnamed_request_does_not_wait_for_ever_behind_another_threads(void **state)
{
    (void)state;
    assert_true(stw_thread_start(&loader.thread, run_loader, NULL));
    check_that_waiting_ends(NULL, repeat_on_a_loader);
    stw_thread_join(&loader.thread);
}

static bool repeat_identical_ones(uint32_t turn)
{
    (void)turn;
    uint32_t ended = 0;
    for (uint32_t at = 0; at < CROWD; at++)
        ended += take_the_cap(NULL, 0) == STOW_ERROR_OVER_CAP;
    return ended == CROWD;
}

static bool repeat_many_sizes(uint32_t turn)
{
    (void)turn;
    uint32_t ended = 0;
    for (uint32_t at = 1; at <= CROWD; at++)
        ended += take_the_cap(NULL, at) == STOW_ERROR_OVER_CAP;
    return ended == CROWD;
}

static bool repeat_under_a_new_name(uint32_t turn)
{
    return take_the_cap(&tags[1 + turn], 1) == STOW_ERROR_OVER_CAP;
}

static void requests_that_wait_together_end_together(void **state)
{
    (void)state;
    check_that_waiting_ends(&tags[0], repeat_identical_ones);
    check_that_waiting_ends(&tags[0], repeat_many_sizes);
}

static void a_new_name_does_not_prolong_a_wait(void **state)
{
    (void)state;
    check_that_waiting_ends(&tags[0], repeat_under_a_new_name);
}

/* There are no frames, so only frees count as turns, and the domain has seen many more of those. */
static void a_wait_ends_as_soon_after_another_cap_has_refused_first(void **state)
{
    (void)state;
    open_world(NULL);
    assert_ok(stow_set_category_cap(context, 1, STOW_MIB(1)));
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_GENERAL, STOW_MIB(256)));
    stow_allocation_info filler;
    assert_ok(stow_allocate(context, &(VkMemoryRequirements){STOW_MIB(256), 256, UINT32_MAX}, NULL,
                            &filler));
    assert_ok(stow_defer_free(context, filler.allocation));
    stow_result result = take_the_cap(&tags[0], 0);
    assert_result(result, STOW_TRY_AGAIN);
    for (uint32_t turn = 1; result == STOW_TRY_AGAIN; turn++) {
        assert_true(turn <= MOST_REPEATS);
        stow_collect(context);
        assert_ok(take_the_cap(&tags[1], 0));
        result = take_the_cap(&tags[0], 0);
    }
    assert_result(result, STOW_ERROR_OVER_CAP);
    close_world();
}

/* One request is served in each frame, and all the others are repeated. */
static void nobody_expires_in_a_line_that_moves(void **state)
{
    (void)state;
    open_world(NULL);
    assert_ok(stow_set_category_cap(context, 1, STOW_MIB(1)));
    const uint32_t count = MOST_REPEATS + 10;
    for (uint32_t first = 0; first < count; first++) {
        const stow_frame frame = begin_frame();
        for (uint32_t at = first; at < count; at++)
            assert_result(take_the_cap(&tags[at], at), at == first ? STOW_OK : STOW_TRY_AGAIN);
        assert_ok(stow_frame_abandon(context, frame));
    }
    close_world();
}

static void requests_that_are_served_under_new_names_never_expire(void **state)
{
    (void)state;
    open_world(NULL);
    assert_ok(stow_set_category_cap(context, 1, STOW_MIB(1)));
    const VkMemoryRequirements needs = {STOW_MIB(1), 256, UINT32_MAX};
    static char tries[400];
    for (size_t at = 0; at < sizeof tries; at += 2) {
        const stow_frame frame = begin_frame();
        stow_allocation_info info;
        stow_allocation_desc desc = {.category = 1, .user_data = &tries[at]};
        assert_ok(stow_allocate(context, &needs, &desc, &info));
        assert_ok(stow_defer_free(context, info.allocation));
        desc.user_data = &tries[at + 1];
        assert_result(stow_allocate(context, &needs, &desc, &info), STOW_TRY_AGAIN);
        assert_ok(stow_frame_abandon(context, frame));
    }
    close_world();
}

static struct {
    stow_allocation_desc desc;
    stw_thread thread;
    stow_allocation_info info;
    stow_result result;
    stw_atomic_u32 returns;
} rival;

static void allocate_as_rival(void *user)
{
    (void)user;
    const VkMemoryRequirements needs = {STOW_MIB(8), 256, UINT32_MAX};
    rival.result = stow_allocate(context, &needs, &rival.desc, &rival.info);
}

/* Gives another thread time to allocate while the driver still has the block. */
static void linger_once(void *user, VkDeviceMemory memory, uint32_t type, VkDeviceSize size)
{
    (void)user, (void)memory, (void)type, (void)size;
    if (stw_fetch_add(&rival.returns, 1))
        return;
    assert_true(stw_thread_start(&rival.thread, allocate_as_rival, NULL));
    stw_sleep_ns(100 * STW_NS_PER_MS);
}

static void a_block_counts_in_its_pool_until_the_driver_has_it_back(void **state)
{
    (void)state;
    prepare_world(NULL);
    rig.desc.block_returned = linger_once;
    start_sim();
    rival.desc.flags = STOW_ALLOCATION_REQUIRE_DEDICATED;
    assert_ok(
        stow_pool_create(context, &(stow_pool_desc){.max_size = STOW_MIB(8)}, &rival.desc.pool));
    allocate_as_rival(NULL);
    assert_ok(stow_free(context, rival.info.allocation));
    stw_thread_join(&rival.thread);
    assert_ok(rival.result);
    assert_int_equal(stow_sim_get_books(rig.sim).total.peak_held, STOW_MIB(8));
    assert_ok(stow_free(context, rival.info.allocation));
    assert_ok(stow_pool_destroy(context, rival.desc.pool));
    close_world();
}

static void cap_category(void *user)
{
    (void)user;
    assert_ok(stow_set_category_cap(context, 1, STOW_MIB(12)));
}

/* Another thread sets the cap while the driver is at work for the first request. */
static void cap_meanwhile(void *user, VkDeviceMemory memory, uint32_t type, VkDeviceSize size)
{
    (void)user, (void)memory, (void)type, (void)size;
    assert_true(stw_thread_start(&rival.thread, cap_category, NULL));
    stw_thread_join(&rival.thread);
}

static void a_new_cap_counts_a_request_that_is_under_way(void **state)
{
    (void)state;
    for (uint32_t guarded = 0; guarded < 2; guarded++) {
        prepare_world(NULL);
        rig.desc.block_taken = cap_meanwhile;
        rig.desc.checks = guarded ? STOW_CHECK_GUARDS : 0;
        start_sim();
        const stow_allocation_desc desc = {.category = 1};
        assert_ok(try_add(STOW_MIB(8), desc));
        assert_result(try_add(STOW_MIB(8), desc), STOW_ERROR_OVER_CAP);
        assert_ok(try_add(STOW_MIB(4), desc));
        close_world();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_at_a_cap_costs_little_more_than_its_size),
        cmocka_unit_test(holes_at_a_cap_are_closed_for_a_request),
        cmocka_unit_test(a_crowd_may_wait_for_compaction_as_long_as_one_request),
        cmocka_unit_test(slack_that_cannot_be_closed_is_not_promised_for_long),
        cmocka_unit_test(nothing_is_promised_once_planning_has_stopped),
        cmocka_unit_test(what_is_cold_moves_out_before_the_callback_is_asked),
        cmocka_unit_test(no_one_call_frees_a_whole_unload_for_a_budget),
        cmocka_unit_test(room_that_appears_at_a_domains_cap_is_taken_in_video_memory),
        cmocka_unit_test(a_request_does_not_wait_for_ever_behind_like_ones),
        cmocka_unit_test(an_unnamed_request_does_not_wait_for_ever_behind_another_threads),
        cmocka_unit_test(requests_that_wait_together_end_together),
        cmocka_unit_test(a_new_name_does_not_prolong_a_wait),
        cmocka_unit_test(a_wait_ends_as_soon_after_another_cap_has_refused_first),
        cmocka_unit_test(nobody_expires_in_a_line_that_moves),
        cmocka_unit_test(requests_that_are_served_under_new_names_never_expire),
        cmocka_unit_test(a_block_counts_in_its_pool_until_the_driver_has_it_back),
        cmocka_unit_test(a_new_cap_counts_a_request_that_is_under_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
