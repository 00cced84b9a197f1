/* Budgets, pressure, caps, and the steps that a request takes when it does not fit. */
#include "compaction/world.h"

#define TEXTURE(...) ((stow_allocation_desc){.domain = STOW_DOMAIN_TEXTURE, __VA_ARGS__})
#define LOCAL_ONLY .required_flags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT

static struct {
    stow_pressure pressures[8];
    uint32_t pressure_count;
    stow_shortage shortage;
    uint32_t shortages;
    /* What the evict callback does; NULL gives nothing. */
    bool (*relieve)(void);
    void (*on_pressure)(void);
} heard;

static bool on_shortage(void *user, const stow_shortage *shortage)
{
    assert_ptr_equal(user, &heard);
    heard.shortage = *shortage;
    heard.shortages++;
    return heard.relieve && heard.relieve();
}

static void on_pressure(void *user, const stow_pressure *pressure)
{
    assert_ptr_equal(user, &heard);
    assert_true(heard.pressure_count < STW_COUNT_OF(heard.pressures));
    heard.pressures[heard.pressure_count++] = *pressure;
    if (heard.on_pressure)
        heard.on_pressure();
}

static void open_listening(const sim_rig_desc *desc)
{
    memset(&heard, 0, sizeof heard);
    prepare_world(desc);
    rig.desc.evict = on_shortage;
    rig.desc.pressure = on_pressure;
    rig.desc.residency_user = &heard;
    start_sim();
}

static bool drop_oldest(void)
{
    FOR_EACH_ITEM(it)
    {
        drop(it);
        return true;
    }
    return false;
}

static void defer(item *it)
{
    stow_sim_release(rig.sim, it->claim);
    assert_ok(stow_defer_free(context, it->place.allocation));
    *it = (item){0};
}

static struct {
    PFN_vkGetInstanceProcAddr find;
    VkDeviceSize budget;
    VkDeviceSize usage;
} claimed;

static VKAPI_ATTR void VKAPI_CALL report_claimed(VkPhysicalDevice physical,
                                                 VkPhysicalDeviceMemoryProperties2 *properties)
{
    ((PFN_vkGetPhysicalDeviceMemoryProperties2)claimed.find(
        rig.desc.instance, "vkGetPhysicalDeviceMemoryProperties2"))(physical, properties);
    VkPhysicalDeviceMemoryBudgetPropertiesEXT *budgets = properties->pNext;
    if (!budgets)
        return;
    budgets->heapBudget[LOCAL_HEAP] = claimed.budget;
    budgets->heapUsage[LOCAL_HEAP] += claimed.usage;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_claiming(VkInstance instance, const char *name)
{
    return strstr(name, "MemoryProperties2") ? (PFN_vkVoidFunction)report_claimed
                                             : claimed.find(instance, name);
}

/* The driver reports this budget, and this much usage beyond ours. */
static void open_claiming(VkDeviceSize budget, VkDeviceSize usage)
{
    memset(&heard, 0, sizeof heard);
    prepare_world(NULL);
    claimed.find = rig.desc.get_instance_proc_addr;
    claimed.budget = budget;
    claimed.usage = usage;
    rig.desc.get_instance_proc_addr = find_claiming;
    rig.desc.evict = on_shortage;
    rig.desc.pressure = on_pressure;
    rig.desc.residency_user = &heard;
    start_sim();
}

static void absurd_budgets_lose_nothing(void **state)
{
    (void)state;
    const struct {
        VkDeviceSize budget, usage, believed;
        bool roomy;
    } reports[] = {{0, 0, STOW_GIB(8) / 100 * 80, true},
                   {UINT64_MAX, 0, STOW_GIB(8), true},
                   {STOW_GIB(1), UINT64_MAX / 2, STOW_GIB(1), true},
                   {1, 0, 1, false},
                   {STOW_GIB(1), STOW_GIB(2), STOW_GIB(1), false}};
    for (size_t at = 0; at < STW_COUNT_OF(reports); at++) {
        open_claiming(reports[at].budget, reports[at].usage);
        const item *movable = add(20, STOW_MIB(1));
        add_as(STOW_MIB(1), TEXTURE(LOCAL_ONLY));
        assert_int_equal(run_world_frames(100), 0);
        assert_int_equal(is_local(movable), reports[at].roomy);
        assert_int_equal(stats().budgets[LOCAL_HEAP].budget, reports[at].believed);
        close_world();
    }
}

static void a_shrinking_budget_is_followed(void **state)
{
    (void)state;
    open_world(NULL);
    add(2000, STOW_KIB(200));
    for (VkDeviceSize budget = STOW_MIB(384); budget >= STOW_MIB(3); budget /= 2) {
        set_budget(LOCAL_HEAP, budget);
        run_world_frames(60);
        assert_in_range(held_in(LOCAL_HEAP), budget / 3, budget);
    }
    assert_int_equal(stats().promoted_bytes, 0);
    close_world();
}

static void pressure_is_told_once_each_way(void **state)
{
    (void)state;
    for (uint32_t percent = 0; percent <= 50; percent += 50) {
        open_listening(
            SIM(.features = STOW_FEATURE_MEMORY_BUDGET, .tuning = {.pressure_percent = percent}));
        const uint32_t threshold = percent ? percent : 90;
        set_budget(LOCAL_HEAP, STOW_MIB(100));
        for (uint32_t count = 1; count <= 97; count++) {
            add_as(STOW_MIB(1), TEXTURE(.flags = STOW_ALLOCATION_REQUIRE_DEDICATED));
            run_world_frames(2);
            assert_int_equal(heard.pressure_count, count > threshold);
        }
        assert_true(heard.pressures[0].high && stats().budgets[LOCAL_HEAP].high_pressure);
        assert_int_equal(heard.pressures[0].heap, LOCAL_HEAP);
        assert_int_equal(heard.pressures[0].usage, STOW_MIB(threshold + 1));
        assert_int_equal(heard.pressures[0].budget, STOW_MIB(100));
        for (uint32_t count = 97; count--;) {
            drop_oldest();
            run_world_frames(2);
            assert_int_equal(heard.pressure_count, count > threshold - 5 ? 1 : 2);
        }
        assert_false(heard.pressures[1].high || stats().budgets[LOCAL_HEAP].high_pressure);
        assert_int_equal(heard.shortages, 0);
        close_world();
    }
}

static void a_heap_cap_counts_only_our_own_memory(void **state)
{
    (void)state;
    open_claiming(STOW_GIB(6), STOW_GIB(1));
    assert_ok(stow_set_heap_cap(context, LOCAL_HEAP, STOW_MIB(200)));
    for (uint32_t at = 0; at < 10; at++)
        add_as(STOW_MIB(10), TEXTURE(LOCAL_ONLY));
    run_world_frames(10);
    assert_int_equal(heard.pressure_count, 0);
    assert_ok(stow_set_heap_cap(context, LOCAL_HEAP, STOW_MIB(80)));
    run_world_frames(10);
    assert_int_equal(heard.pressure_count, 1);
    assert_int_equal(heard.pressures[0].usage, STOW_MIB(100));
    assert_int_equal(heard.pressures[0].budget, STOW_MIB(80));
    assert_int_equal(heard.shortage.bytes, STOW_MIB(20));
    close_world();
}

static void blocks_are_reused_and_go_when_the_budget_drops(void **state)
{
    (void)state;
    open_world(NULL);
    uint64_t warm_calls = 0;
    for (uint32_t cycle = 0; cycle < 10; cycle++) {
        add(150, STOW_MIB(4));
        run_world_frames(1);
        thin_out(100, 0);
        run_world_frames(1);
        const stow_sim_books books = stow_sim_get_books(rig.sim);
        warm_calls = cycle < 2 ? books.allocate_calls + books.free_calls : warm_calls;
        assert_int_equal(books.allocate_calls + books.free_calls, warm_calls);
    }
    set_budget(LOCAL_HEAP, STOW_MIB(100));
    assert_in_range(held(), 1, STOW_MIB(100));
    run_world_frames(60);
    assert_int_equal(held(), 0);
    close_world();
}

static void a_request_takes_the_steps_in_order(void **state)
{
    (void)state;
    const VkDeviceSize size = STOW_MIB(16);
    open_listening(NULL);
    set_budget(LOCAL_HEAP, 4 * size);
    set_budget(HOST_HEAP, size);
    add(3, size);
    drop(add_as(size, (stow_allocation_desc){.domain = STOW_DOMAIN_GEOMETRY}));
    const stow_allocation_desc own = TEXTURE(.flags = STOW_ALLOCATION_REQUIRE_DEDICATED);
    /* An empty block goes. */
    assert_true(is_local(add_as(size, own)));
    /* Destruction that is due. */
    defer(&items[0]);
    assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));
    assert_true(is_local(add_as(size, own)));
    assert_int_equal(heard.shortages, 0);
    /* The callback. */
    heard.relieve = drop_oldest;
    assert_true(is_local(add_as(size, own)));
    assert_int_equal(heard.shortages, 1);
    assert_true(heard.shortage.kind == STOW_SHORTAGE_HEAP && heard.shortage.heap == LOCAL_HEAP);
    assert_int_equal(heard.shortage.bytes, size);
    /* Host memory, for what can come back. */
    heard.relieve = NULL;
    assert_false(is_local(add(1, size)));
    assert_int_equal(heard.shortages, 2);
    assert_int_equal(stow_sim_get_books(rig.sim).heaps[LOCAL_HEAP].peak_held, 4 * size);
    /* Beyond the budget, unless that is forbidden. */
    set_budget(2, 1);
    assert_refused(
        try_add(size, TEXTURE(.flags = STOW_ALLOCATION_WITHIN_BUDGET, .name = "sky")),
        OUT_OF_DEVICE_MEMORY,
        "\"sky\" (16777216 bytes): heap 0 has 67108864 in use of its budget of 67108864");
    assert_true(is_local(add_as(size, own)));
    /* Failure. */
    for (uint32_t heap = 0; heap < 3; heap++)
        assert_ok(stow_sim_set_heap(
            rig.sim, heap, &(stow_sim_heap_state){.budget = 4 * size, .refuse_all = true}));
    assert_refused(try_add(size, own), OUT_OF_DEVICE_MEMORY,
                   "heap 0 holds 83886080 with a budget of 67108864");
    close_world();
}

typedef struct cap_kind {
    stow_shortage_kind kind;
    const char *figures;
} cap_kind;

static const cap_kind cap_kinds[] = {
    {STOW_SHORTAGE_HEAP, "heap 0 holds 50331648 of its cap of 67108864"},
    {STOW_SHORTAGE_DOMAIN_CAP, "the domain holds 50331648 of its cap of 67108864"},
    {STOW_SHORTAGE_CATEGORY_CAP, "category 5 has 50331648 of its cap of 67108864"}};

#define FOR_EACH_CAP(cap)                                                                          \
    for (const cap_kind *(cap) = cap_kinds; (cap) < cap_kinds + STW_COUNT_OF(cap_kinds); (cap)++)

static void set_cap(const cap_kind *cap, VkDeviceSize bytes)
{
    assert_ok(cap->kind == STOW_SHORTAGE_HEAP ? stow_set_heap_cap(context, LOCAL_HEAP, bytes)
              : cap->kind == STOW_SHORTAGE_DOMAIN_CAP
                  ? stow_set_domain_cap(context, STOW_DOMAIN_TEXTURE, bytes)
                  : stow_set_category_cap(context, 5, bytes));
}

/* Only a heap's cap can be escaped by going elsewhere. */
static stow_allocation_desc under(const cap_kind *cap)
{
    return cap->kind == STOW_SHORTAGE_HEAP ? TEXTURE(LOCAL_ONLY) : TEXTURE(.category = 5);
}

static void open_capped(const cap_kind *cap, bool listening)
{
    const sim_rig_desc *desc = SIM(.profile_name = "rebar", .features = STOW_FEATURE_MEMORY_BUDGET);
    (listening ? open_listening : open_world)(desc);
    set_cap(cap, STOW_MIB(64));
}

static void caps_hold_through_fallbacks_and_name_their_figures(void **state)
{
    (void)state;
    FOR_EACH_CAP(cap)
    {
        open_capped(cap, true);
        set_budget(LOCAL_HEAP, STOW_MIB(16));
        set_budget(HOST_HEAP, STOW_MIB(16));
        for (uint32_t at = 0; at < 3; at++)
            add_as(STOW_MIB(16), under(cap));
        assert_refused(try_add(STOW_MIB(32), under(cap)), OVER_CAP, cap->figures);
        assert_int_equal(heard.shortage.kind, cap->kind);
        stow_allocation_desc movable = under(cap);
        movable.flags = STOW_ALLOCATION_MOVABLE;
        assert_refused(try_add(STOW_MIB(16), movable), OVER_CAP,
                       "of which 2097152 are kept for moves");
        add_as(STOW_MIB(16), under(cap));
        assert_int_equal(held(), STOW_MIB(64));
        assert_result(try_add(1, under(cap)), STOW_ERROR_OVER_CAP);
        add_as(STOW_MIB(16), (stow_allocation_desc){.domain = STOW_DOMAIN_STAGING});
        set_cap(cap, 0);
        add_as(STOW_MIB(32), under(cap));
        close_world();
    }
}

static void pending_frees_make_the_answer_try_again(void **state)
{
    (void)state;
    FOR_EACH_CAP(cap)
    {
        open_capped(cap, false);
        for (uint32_t at = 0; at < 3; at++)
            add_as(STOW_MIB(16), under(cap));
        const stow_frame frame = begin_frame();
        defer(&items[0]);
        assert_result(try_add(STOW_MIB(48), under(cap)), STOW_ERROR_OVER_CAP);
        assert_result(try_add(STOW_MIB(32), under(cap)), STOW_TRY_AGAIN);
        assert_int_equal(stw_load(&rig.host.errors), 1);
        assert_ok(stow_frame_end(context, frame));
        add_as(STOW_MIB(32), under(cap));
        close_world();
    }
}

static void lowering_a_cap_asks_the_caller_for_the_excess(void **state)
{
    (void)state;
    FOR_EACH_CAP(cap)
    {
        open_capped(cap, true);
        for (uint32_t at = 0; at < 8; at++)
            add_as(STOW_MIB(8), under(cap));
        set_cap(cap, STOW_MIB(40));
        run_world_frames(20);
        /* Having given nothing, it is left in peace until the cap changes. */
        assert_int_equal(heard.shortages, 1);
        assert_int_equal(heard.shortage.kind, cap->kind);
        assert_int_equal(heard.shortage.bytes, STOW_MIB(24));
        heard.relieve = drop_oldest;
        set_cap(cap, STOW_MIB(32));
        run_world_frames(8);
        assert_int_equal(stats().total.live, STOW_MIB(32));
        close_world();
    }
}

static void a_full_cap_leaves_room_to_compact(void **state)
{
    (void)state;
    FOR_EACH_CAP(cap)
    {
        open_capped(cap, false);
        stow_allocation_desc desc = under(cap);
        desc.flags = STOW_ALLOCATION_MOVABLE;
        while (try_add(STOW_KIB(256), desc) == STOW_OK) {
        }
        assert_int_equal(stats().total.live, STOW_MIB(62));
        thin_out(50, 1);
        run_world_frames(100);
        assert_in_range(held(), 0, stats().total.live + STOW_MIB(6));
        assert_in_range(stow_sim_get_books(rig.sim).total.peak_held, 0, STOW_MIB(64));
        close_world();
    }
}

static void press_against(void *argument)
{
    const stow_allocation_desc desc = under(argument);
    uint64_t seed = stw_thread_identity();
    stow_allocation_info kept[64] = {0};
    for (uint32_t turn = 0; turn < 1500; turn++) {
        stow_allocation_info *info = &kept[random_below(&seed, STW_COUNT_OF(kept))];
        assert_ok(stow_free(context, info->allocation));
        const stow_result result = stow_allocate(
            context, &(VkMemoryRequirements){1 + random_below(&seed, STOW_MIB(2)), 256, UINT32_MAX},
            &desc, info);
        assert_true(result == STOW_OK || result == STOW_ERROR_OVER_CAP);
        if (turn % 16 == 0) {
            set_cap(argument, STOW_MIB(32 + random_below(&seed, 33)));
            assert_in_range(stats().total.live, 0, STOW_MIB(64));
        }
    }
    for (size_t at = 0; at < STW_COUNT_OF(kept); at++)
        assert_ok(stow_free(context, kept[at].allocation));
}

static void caps_hold_under_threads_while_they_change(void **state)
{
    (void)state;
    FOR_EACH_CAP(cap)
    {
        open_capped(cap, false);
        stw_thread threads[4];
        for (size_t at = 0; at < STW_COUNT_OF(threads); at++)
            assert_true(stw_thread_start(&threads[at], press_against, (void *)cap));
        for (size_t at = 0; at < STW_COUNT_OF(threads); at++)
            stw_thread_join(&threads[at]);
        assert_true(stw_load(&rig.host.errors) > 0);
        /* Only a heap's cap counts the padding that the driver adds to a block. */
        const stow_sim_usage total = stow_sim_get_books(rig.sim).total;
        if (cap->kind != STOW_SHORTAGE_CATEGORY_CAP)
            assert_in_range(cap->kind == STOW_SHORTAGE_HEAP ? total.peak_held
                                                            : total.peak_requested,
                            0, STOW_MIB(64));
        close_world();
    }
}

static void caps_refuse_what_does_not_exist(void **state)
{
    (void)state;
    open_world(NULL);
    assert_refused(stow_set_heap_cap(context, 3, 1), INVALID_ARGUMENT, "no heap 3");
    assert_refused(stow_set_domain_cap(context, STOW_DOMAIN_COUNT, 1), INVALID_ARGUMENT, "domain");
    assert_refused(stow_set_category_cap(context, 0, 1), INVALID_ARGUMENT, "not 0");
    assert_refused(stow_set_category_cap(context, 64, 1), INVALID_ARGUMENT, "not 64");
    close_world();
}

static float priority_of(VkDeviceMemory memory)
{
    stow_sim_memory_info info;
    assert_true(stow_sim_get_memory(rig.sim, memory, &info));
    return info.priority;
}

static void pageable_memory_is_left_to_the_system(void **state)
{
    (void)state;
    open_world(SIM(.features = STOW_FEATURE_MEMORY_BUDGET | STOW_FEATURE_MEMORY_PRIORITY |
                               STOW_FEATURE_PAGEABLE_MEMORY));
    item *shared = add_as(STOW_MIB(1), TEXTURE(.priority = 1));
    const VkDeviceMemory block = shared->place.memory;
    drop(shared);
    run_world_frames(3);
    assert_true(priority_of(block) == 0);
    assert_true(add_as(STOW_MIB(1), TEXTURE(.priority = 1))->place.memory == block);
    assert_true(priority_of(block) == 1);

    set_budget(LOCAL_HEAP, 1);
    const item *own = add_as(STOW_MIB(8), TEXTURE(.flags = STOW_ALLOCATION_REQUIRE_DEDICATED));
    assert_true(is_local(own));
    assert_false(is_local(add(1, STOW_MIB(8))));
    assert_ok(stow_allocation_set_priority(context, own->place.allocation, 0.125F));
    assert_true(priority_of(own->place.memory) == 0.125F);
    close_world();
}

static stow_frame outer_frame;
static uint32_t nested_calls;

static void call_everything(void)
{
    static const uint32_t word = 7;
    nested_calls++;
    const stow_frame frame = begin_frame();
    stow_push push;
    assert_ok(stow_frame_push(context, frame, NO_BINDING, &word, sizeof word, &push));
    if (outer_frame.done.value)
        assert_ok(stow_frame_push(context, outer_frame, NO_BINDING, &word, sizeof word, &push));
    stow_buffer buffer;
    assert_true(stow_buffer_create(context, &(stow_buffer_desc){.size = sizeof word, .data = &word},
                                   &buffer) >= STOW_OK);
    assert_ok(stow_buffer_destroy(context, buffer));
    drop(add(1, STOW_MIB(1)));
    run_world_frames(1);
    queue_submit(&graphics, VK_NULL_HANDLE);
    assert_ok(stow_frame_end(context, frame));
    assert_true(stow_compact(context) >= STOW_OK);
}

static bool call_everything_in_vain(void)
{
    call_everything();
    return false;
}

/* With every heap over its budget, the frame heap and the staging ring are what asks. */
static void callbacks_may_call_back(void **state)
{
    (void)state;
    for (uint32_t first = 0; first < 3; first++) {
        open_listening(SIM(.features = STOW_FEATURE_MEMORY_BUDGET,
                           .tuning = {.staging_wait_milliseconds = 3600000}));
        for (uint32_t heap = 0; heap < 3; heap++)
            set_budget(heap, 1);
        outer_frame = first < 2 ? begin_frame() : (stow_frame){0};
        nested_calls = 0;
        heard.relieve = first < 2 ? call_everything_in_vain : NULL;
        heard.on_pressure = first < 2 ? NULL : call_everything;
        stow_push push;
        stow_buffer buffer = {0};
        if (first == 0)
            assert_ok(stow_frame_push(context, outer_frame, NO_BINDING, &first, 4, &push));
        else
            assert_ok(stow_buffer_create(context, &(stow_buffer_desc){4, .data = &first}, &buffer));
        if (first == 2)
            stow_memory_tick(context);
        assert_true(nested_calls > 0);
        assert_ok(stow_buffer_destroy(context, buffer));
        queue_submit(&graphics, VK_NULL_HANDLE);
        if (outer_frame.done.value)
            assert_ok(stow_frame_end(context, outer_frame));
        close_world();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(absurd_budgets_lose_nothing),
        cmocka_unit_test(a_shrinking_budget_is_followed),
        cmocka_unit_test(pressure_is_told_once_each_way),
        cmocka_unit_test(a_heap_cap_counts_only_our_own_memory),
        cmocka_unit_test(blocks_are_reused_and_go_when_the_budget_drops),
        cmocka_unit_test(a_request_takes_the_steps_in_order),
        cmocka_unit_test(caps_hold_through_fallbacks_and_name_their_figures),
        cmocka_unit_test(pending_frees_make_the_answer_try_again),
        cmocka_unit_test(lowering_a_cap_asks_the_caller_for_the_excess),
        cmocka_unit_test(a_full_cap_leaves_room_to_compact),
        cmocka_unit_test(caps_hold_under_threads_while_they_change),
        cmocka_unit_test(caps_refuse_what_does_not_exist),
        cmocka_unit_test(pageable_memory_is_left_to_the_system),
        cmocka_unit_test(callbacks_may_call_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
