/* One program, with each host allocation and each driver call failing in turn. It repeats the call
 * that failed, and must come to the same end as if nothing had. */
#include "support/fixture.h"

/* A failure is the injected one, logs one message, and leaves the call repeatable. */
#define PERSIST(call)                                                                              \
    for (bool again = true; again;)                                                                \
    again = has_failed(call)

static struct {
    stow_result injected;
    uint32_t failures;
    /* Errors logged so far. */
    uint32_t errors;
} run;

static uint8_t data[16 * 16 * 4];

static bool has_failed(stow_result result)
{
    const uint32_t errors = stw_load(&rig.host.errors);
    if (result != STOW_OK) {
        assert_result(result, run.injected);
        assert_int_equal(errors, run.errors + 1);
        assert_int_equal(++run.failures, 1);
    }
    run.errors = errors;
    return result != STOW_OK;
}

static void count(void *counter)
{
    ++*(uint32_t *)counter;
}

static void push_through_a_spill(stow_frame frame, stow_push *pushes, size_t count)
{
    stow_binding binding;
    VkDescriptorSetLayout layout;
    PERSIST(stow_binding_get(context, &(stow_binding_desc){.range = 1024}, &binding, &layout));
    stow_writer writer = stow_frame_writer(context, frame, binding);
    for (size_t at = 0; at < count; at++)
        PERSIST(stow_writer_push(&writer, data, sizeof data, &pushes[at]));
}

static void run_frame(uint32_t *callbacks)
{
    stow_frame frame;
    stow_buffer buffer;
    stow_buffer slice;
    stow_image texture;
    stow_image target;
    VkImageView view;
    PERSIST(stow_frame_begin(context, &frame));
    const stow_buffer_desc filled = {.size = sizeof data, .data = data, .memory.name = "mesh"};
    PERSIST(stow_buffer_create(context, &filled, &buffer));
    PERSIST(stow_slice_create(context, &filled, &slice));
    const stow_texture_desc picture = {
        .image = {.format = RGBA, .width = 16, .height = 16, .memory.name = "grass"},
        .mips = STOW_MIPS_GENERATE,
        .data = data,
        .size = sizeof data};
    PERSIST(stow_texture_create(context, &picture, &texture));
    PERSIST(stow_target_create(
        context,
        &(stow_image_desc){.format = VK_FORMAT_D32_SFLOAT_S8_UINT, .width = 8, .memory.name = "z"},
        &target));
    PERSIST(stow_image_get_view(context, target, NULL, &view));
    PERSIST(stow_image_resize(context, target, 32, 32));
    stow_push pushes[8];
    push_through_a_spill(frame, pushes, STW_COUNT_OF(pushes));

    stow_readback readbacks[3];
    PERSIST(stow_readback_buffer(context, &(stow_buffer_region){.buffer = buffer}, &readbacks[0]));
    PERSIST(stow_readback_buffer(context, &(stow_buffer_region){.buffer = slice}, &readbacks[1]));
    PERSIST(stow_readback_image(context, &(stow_image_region){.image = texture}, &readbacks[2]));
    PERSIST(stow_buffer_destroy(context, buffer));
    PERSIST(stow_image_destroy(context, texture));
    stow_defer_desc later = {.callback = count, .user = callbacks};
    PERSIST(stow_defer(context, &later));
    later.points = &frame.done;
    later.point_count = 1;
    PERSIST(stow_defer(context, &later));
    PERSIST(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));
    PERSIST(stow_frame_end(context, frame));
    PERSIST(stow_buffer_destroy(context, slice));
    PERSIST(stow_image_destroy(context, target));
    PERSIST(stow_point_wait(context, frame.done, UINT64_MAX));

    uint8_t seen[sizeof data];
    for (size_t at = 0; at < STW_COUNT_OF(pushes); at++) {
        assert_true(
            stow_sim_read_buffer(rig.sim, pushes[at].buffer, pushes[at].offset, seen, sizeof seen));
        assert_memory_equal(seen, data, sizeof data);
    }
    for (size_t at = 0; at < STW_COUNT_OF(readbacks); at++) {
        const void *bytes;
        size_t size;
        PERSIST(stow_readback_get_data(context, readbacks[at], &bytes, &size));
        assert_memory_equal(bytes, data, sizeof data);
        PERSIST(stow_readback_release(context, readbacks[at]));
    }
}

/* Returns whether the failure came about. */
static bool run_failing(bool on_host, uint64_t nth, tracking how)
{
    open_sim(SIM(.profile = how == BY_OWN_FENCES ? incoherent_profile() : NULL,
                 .features = STOW_FEATURE_DEBUG_UTILS,
                 .tuning = {.frame_heap_size = 4096,
                            .staging_size = STOW_KIB(64),
                            .min_block_size = STOW_KIB(512)}),
             how);
    run.injected = on_host ? STOW_ERROR_OUT_OF_HOST_MEMORY : STOW_ERROR_OUT_OF_DEVICE_MEMORY;
    run.failures = run.errors = 0;
    if (on_host)
        test_host_fail_after(&rig.host, nth);
    else
        assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.nth = nth}));
    uint32_t callbacks = 0;
    PERSIST(stow_prepare(context, 1));
    run_frame(&callbacks);
    run_frame(&callbacks);
    stow_collect(context);
    assert_int_equal(stow_collect(context), 0);
    assert_int_equal(callbacks, 4);
    assert_int_equal(LIVE(IMAGE) + LIVE(IMAGE_VIEW), 0);

    const bool fired =
        on_host ? test_host_has_failed(&rig.host) : stow_sim_get_faults_fired(rig.sim) > 0;
    assert_ok(stow_sim_fail(rig.sim, NULL));
    close_sim();
    return fired;
}

static void fail_each(bool on_host)
{
    fill_randomly(data, sizeof data, 1);
    for (tracking how = BY_OWN_SEMAPHORE; how < TRACKINGS; how++) {
        uint64_t nth = 1;
        while (run_failing(on_host, nth, how))
            nth++;
        assert_true(nth > 40);
    }
}

static void each_host_allocation_may_fail(void **state)
{
    (void)state;
    fail_each(true);
}

static void each_driver_call_may_fail(void **state)
{
    (void)state;
    fail_each(false);
}

static void destroying_a_resource_needs_no_host_memory(void **state)
{
    (void)state;
    open_sim(NULL, BY_COUNTER);
    stow_sim_hold(rig.sim, true);
    /* Only the list of frames can have to grow, which it does as a collection ends the one that the
     * destruction waits for. */
    uint32_t count = 0;
    for (bool failed = false; !failed; count++) {
        assert_true(count < 100);
        const stow_buffer buffer = make_buffer(64);
        queue_submit(&graphics, record_use(&graphics, use_of_buffer(buffer)));
        test_host_fail_after(&rig.host, count < 3 ? UINT32_MAX : 1);
        assert_ok(stow_buffer_destroy(context, buffer));
        assert_false(test_host_has_failed(&rig.host));
        assert_int_equal(stow_collect(context), count + 1);
        failed = test_host_has_failed(&rig.host);
        test_host_fail_after(&rig.host, UINT32_MAX);
    }
    advance(&graphics, count - 1);
    assert_int_equal(stow_collect(context), 1);
    advance(&graphics, 1);
    assert_int_equal(stow_collect(context), 0);
    assert_int_equal(LIVE(BUFFER), 0);
    close_sim();
}

static void after_a_loss_unflushed_transfers_hold_nothing_back(void **state)
{
    (void)state;
    for (tracking how = 0; how < TRACKINGS; how++) {
        open_sim(NULL, how);
        stow_buffer_desc desc = {.size = sizeof data, .data = data};
        desc.memory.flags = STOW_ALLOCATION_ALIASED;
        stow_buffer buffer;
        assert_ok(stow_pool_create(context, &(stow_pool_desc){0}, &desc.memory.pool));
        assert_ok(stow_buffer_create(context, &desc, &buffer));
        assert_ok(stow_buffer_destroy(context, buffer));
        assert_int_equal(stow_collect(context), 1);
        stow_sim_lose_device(rig.sim);
        stow_report_device_lost(context);
        assert_int_equal(how % 2 ? stow_collect_idle(context) : stow_collect(context), 0);
        assert_ok(stow_pool_destroy(context, desc.memory.pool));
        close_sim();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_host_allocation_may_fail),
        cmocka_unit_test(each_driver_call_may_fail),
        cmocka_unit_test(destroying_a_resource_needs_no_host_memory),
        cmocka_unit_test(after_a_loss_unflushed_transfers_hold_nothing_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
