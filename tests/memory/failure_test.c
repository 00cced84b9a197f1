/* One workload, with each host allocation and each driver call failing in turn. */
#include "memory/claims.h"

enum {
    ITEMS = 64
};

typedef struct workload {
    VkBuffer buffer;
    VkImage image;
    stow_pool pool;
    claimed items[ITEMS];
    size_t count;
    /* The error that the injected failure may cause; with STOW_OK, none. */
    stow_result allowed;
    uint32_t failures;
} workload;

static _Alignas(4096) char pages[4096];
static stow_host counting_host;
static bool host_failure_persists;

static void *allocate(void *user, size_t size, size_t alignment)
{
    if (host_failure_persists && test_host_has_failed(user))
        return NULL;
    return counting_host.allocate(user, size, alignment);
}

/* Each failure is the expected error, and has logged exactly one message. */
static bool check(workload *work, stow_result result)
{
    if (result != STOW_OK) {
        assert_result(result, work->allowed);
        work->failures++;
    }
    assert_int_equal(stw_load(&rig.host.errors), work->failures);
    return result == STOW_OK;
}

static claimed *next_item(workload *work)
{
    assert_true(work->count < ITEMS);
    return &work->items[work->count];
}

static void keep(workload *work, stow_result result)
{
    if (check(work, result))
        work->count++;
    else
        assert_true(!next_item(work)->info.allocation.id && !next_item(work)->info.memory);
    assert_int_equal(stats().total.allocations, work->count);
    assert_books_agree();
}

static void allocate_a_mixture(workload *work)
{
    const stow_allocation_desc descs[] = {
        {.domain = STOW_DOMAIN_TEXTURE},
        {.domain = STOW_DOMAIN_STAGING, .name = "named"},
        {.flags = STOW_ALLOCATION_PREFER_DEDICATED, .name = "own"},
        {.pool = work->pool}};
    for (size_t kind = 0; kind < STW_COUNT_OF(descs); kind++)
        for (VkDeviceSize size = 100; size < STOW_MIB(20); size *= 50)
            keep(work, try_take(NEEDS(size, 256), &descs[kind], next_item(work)));
    keep(work, stow_allocate_for_buffer(context, work->buffer, NULL, &next_item(work)->info));
    keep(work, stow_allocate_for_image(context, work->image, NULL, &next_item(work)->info));
    keep(work, stow_allocate_slice(context, 100, 0, NULL, &next_item(work)->info));
    const stow_import_desc source = {.handle_type =
                                         VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT,
                                     .host_pointer = pages,
                                     .size = sizeof pages};
    keep(work, stow_import(context, &source, NULL, &next_item(work)->info));
}

static void label_and_flush(workload *work)
{
    const claimed *item = next_item(work);
    keep(work, try_take(NEEDS(4096, 256), DESC(.domain = STOW_DOMAIN_READBACK), next_item(work)));
    if (!item->claim)
        return;
    const stow_allocation id = item->info.allocation;
    const bool first = check(work, stow_allocation_set_name(context, id, "first"));
    const bool second = check(work, stow_allocation_set_name(context, id, "second"));
    const char *name;
    assert_ok(stow_allocation_get_name(context, id, &name));
    assert_string_equal(name ? name : "", second ? "second" : first ? "first" : "");

    stow_mapped_range ranges[100];
    for (size_t at = 0; at < STW_COUNT_OF(ranges); at++)
        ranges[at] = (stow_mapped_range){id, at, 1};
    check(work, stow_flush_mapped(context, ranges, STW_COUNT_OF(ranges)));
    check(work, stow_invalidate_mapped(context, ranges, 1));
}

static void create_resources(workload *work)
{
    work->buffer = create_buffer(1000, 0, NULL);
    work->image = create_image(square_image(64, VK_IMAGE_USAGE_SAMPLED_BIT));
}

/* Freeing never fails. */
static void run(workload *work)
{
    if (context || check(work, stow_create(&rig.desc, &context))) {
        const stow_pool_desc pool = {
            .block_size = STOW_MIB(1), .min_size = STOW_MIB(2), .name = "pool"};
        check(work, stow_pool_create(context, &pool, &work->pool));
        allocate_a_mixture(work);
        label_and_flush(work);
    }
    destroy_buffer(work->buffer);
    destroy_image(work->image);
    if (!context)
        return;
    for (; work->count; work->count--) {
        give(&work->items[work->count - 1]);
        tick(1);
    }
    assert_ok(stow_pool_destroy(context, work->pool));
    stow_memory_trim(context);
    assert_int_equal(books().total.objects, 0);
    assert_books_agree();
}

/* With no `fault`, the nth host allocation fails. False once the workload has fewer than that. */
static bool run_with_failure(uint64_t nth, bool persistent, VkResult fault, stow_result error,
                             uint32_t *failures)
{
    prepare_sim(SIM(.profile_name = "mobile",
                    .features = STOW_FEATURE_MEMORY_BUDGET | STOW_FEATURE_EXTERNAL_MEMORY_HOST,
                    .tuning = {.probe_rounding_unit = true}),
                UNTRACKED);
    counting_host = rig.desc.host;
    rig.desc.host.allocate = allocate;
    workload work = {.allowed = error};
    create_resources(&work);
    host_failure_persists = persistent && !fault;
    if (fault)
        assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){NULL, nth, fault, persistent}));
    else
        test_host_fail_after(&rig.host, nth);
    run(&work);
    const bool fired = fault ? stow_sim_get_faults_fired(rig.sim) : test_host_has_failed(&rig.host);
    *failures += work.failures;

    host_failure_persists = false;
    test_host_fail_after(&rig.host, 0);
    assert_ok(stow_sim_fail(rig.sim, NULL));
    work.allowed = STOW_OK;
    create_resources(&work);
    run(&work);
    close_sim();
    return fired;
}

static void fail_each_in_turn(VkResult fault, stow_result error)
{
    for (int persistent = 0; persistent < 2; persistent++) {
        uint32_t failures = 0;
        uint64_t nth = 1;
        while (run_with_failure(nth, persistent, fault, error, &failures))
            nth++;
        assert_true(nth > 20 && failures > 0);
    }
}

static void the_host_runs_out(void **state)
{
    (void)state;
    fail_each_in_turn(VK_SUCCESS, STOW_ERROR_OUT_OF_HOST_MEMORY);
}

static void the_driver_runs_out(void **state)
{
    (void)state;
    fail_each_in_turn(VK_ERROR_OUT_OF_DEVICE_MEMORY, STOW_ERROR_OUT_OF_DEVICE_MEMORY);
    fail_each_in_turn(VK_ERROR_OUT_OF_HOST_MEMORY, STOW_ERROR_OUT_OF_HOST_MEMORY);
}

static void the_driver_fails_in_other_ways(void **state)
{
    (void)state;
    fail_each_in_turn(VK_ERROR_UNKNOWN, STOW_ERROR_DRIVER);
    OPEN(0);
    claimed item;
    stow_sim_fault fault = {"vkAllocateMemory", 1, VK_ERROR_TOO_MANY_OBJECTS, true};
    assert_ok(stow_sim_fail(rig.sim, &fault));
    assert_refused(try_take(NEEDS(256, 256), NULL, &item), OVER_LIMIT, "VK_ERROR_TOO_MANY_OBJECTS");
    fault.result = VK_ERROR_DEVICE_LOST;
    assert_ok(stow_sim_fail(rig.sim, &fault));
    assert_refused(try_take(NEEDS(256, 256), NULL, &item), DEVICE_LOST, "VK_ERROR_DEVICE_LOST");
    close_sim();
}

static void any_refusal_goes_on_to_the_next_type(void **state)
{
    (void)state;
    const stow_sim_fault faults[] = {{"vkAllocateMemory", 1, VK_ERROR_OUT_OF_HOST_MEMORY, false},
                                     {"vkAllocateMemory", 1, VK_ERROR_TOO_MANY_OBJECTS, false},
                                     {"vkAllocateMemory", 1, VK_ERROR_UNKNOWN, false},
                                     {"vkMapMemory", 1, VK_ERROR_MEMORY_MAP_FAILED, false}};
    for (size_t at = 0; at < STW_COUNT_OF(faults); at++) {
        OPEN(0);
        assert_ok(stow_sim_fail(rig.sim, &faults[at]));
        claimed item = take(
            1000, DESC(.domain = STOW_DOMAIN_UNIFORM, .flags = STOW_ALLOCATION_REQUIRE_DEDICATED));
        assert_int_equal(item.info.memory_type, HOST_TYPE);
        give(&item);
        close_sim();
    }
}

static bool mend_the_driver(void *user, const stow_shortage *shortage)
{
    (void)user;
    return shortage->heap == LOCAL_HEAP && stow_sim_fail(rig.sim, NULL) == STOW_OK;
}

static void any_refusal_goes_on_to_reclaiming(void **state)
{
    (void)state;
    prepare_sim(NULL, UNTRACKED);
    rig.desc.evict = mend_the_driver;
    start_sim();
    assert_ok(
        stow_sim_fail(rig.sim, &(stow_sim_fault){"vkAllocateMemory", 1, VK_ERROR_UNKNOWN, true}));
    claimed item = take(1000, GEOMETRY);
    assert_int_equal(item.info.memory_type, LOCAL_TYPE);
    give(&item);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_host_runs_out),
        cmocka_unit_test(the_driver_runs_out),
        cmocka_unit_test(the_driver_fails_in_other_ways),
        cmocka_unit_test(any_refusal_goes_on_to_the_next_type),
        cmocka_unit_test(any_refusal_goes_on_to_reclaiming),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
