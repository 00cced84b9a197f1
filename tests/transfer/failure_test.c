/* One job, with each host allocation and driver call failing in turn. A failed call is repeated,
 * as a caller would, and every byte must still arrive. */
#include "transfer/shorthand.h"

#include "base/clock.h"

enum {
    RING = 16 << 10,
    LARGE = 3 * RING,
    TEXELS = 32 * 32 * 4
};

static bool lost;

/* Whether to repeat a call. With one fault armed, nothing fails twice. */
static bool failed(stow_result result, int *failures)
{
    if (result == STOW_OK)
        return false;
    if (lost && (result == STOW_ERROR_DEVICE_LOST || result == STOW_TRY_AGAIN))
        return false;
    assert_true(result < 0);
    assert_true(stw_load(&rig.host.errors) > 0);
    assert_int_equal(++*failures, 1);
    return true;
}

#define REPEAT(call)                                                                               \
    for (int failures = 0; failed(call, &failures);) {                                             \
    }

typedef struct job {
    const uint8_t *data;
    stow_buffer buffer;
    stow_image image;
    stow_readback readbacks[2];
} job;

static stow_result patch_in_place(const job *work)
{
    stow_reservation patch;
    const stow_result result =
        stow_reserve_image(context, IMAGE(work->image, .offset.y = 16), 0, &patch);
    if (result != STOW_OK)
        return result;
    memcpy(patch.data, work->data + TEXELS / 2, patch.size);
    return stow_reservation_commit(context, &patch, NULL);
}

static stow_result flush_and_cancel(void)
{
    stow_flushed flushed;
    const stow_result result =
        stow_flush(context, (stow_point){graphics.last.timeline, 1}, &flushed);
    return result == STOW_OK ? stow_flush_cancel(context) : result;
}

static void run_job(job *work)
{
    uint8_t *half_right = noise(TEXELS, 2);
    memcpy(half_right, work->data, TEXELS / 2);
    const stow_texture_desc texture = {.image = {.format = RGBA, 32, .height = 32},
                                       .mips = STOW_MIPS_GENERATE,
                                       .data = half_right,
                                       .size = TEXELS,
                                       .upload_flags = STOW_UPLOAD_BACKGROUND};
    const stow_buffer_region *all = BUFFER(work->buffer);
    uint64_t progress = 0;
    REPEAT(stow_texture_create(context, &texture, &work->image))
    /* A loss among the texture's own pieces leaves none. */
    if (lost && !work->image.id)
        return;
    REPEAT(patch_in_place(work))
    REPEAT(stow_clear_buffer(context, all, 0, NULL))
    REPEAT(
        stow_transition_image(context, IMAGE(work->image, .after.layout = LAYOUT(GENERAL)), NULL))
    REPEAT(flush_and_cancel())
    REPEAT(stow_upload_buffer(context, all, UPLOAD(work->data, LARGE, .progress = &progress), NULL))
    REPEAT(stow_readback_buffer(context, all, &work->readbacks[0]))
    REPEAT(flush_and_cancel())
    REPEAT(stow_readback_image(context, IMAGE(work->image), &work->readbacks[1]))
    for (int round = 0; round < 3; round++)
        REPEAT(stow_submit(context, NULL, VK_NULL_HANDLE, NULL))
    for (int at = 0; at < 2; at++) {
        const void *bytes;
        size_t size;
        if (stow_point_reached(context, work->readbacks[at].ticket))
            REPEAT(stow_readback_get_data(context, work->readbacks[at], &bytes, &size))
    }
    keep_image(work->image);
}

static job open_job(int variant)
{
    open_transfers((transfers_desc){
        .device = {.profile_name = variant ? "mobile" : "discrete", .tuning.staging_size = RING},
        .fences = variant,
        .transfer_queue = true});
    return (job){.data = noise(LARGE, 1), .buffer = keep_buffer(make_buffer(LARGE))};
}

static void check_and_close(const job *work)
{
    await_read_back(work->readbacks[0], work->data, LARGE);
    await_read_back(work->readbacks[1], work->data, TEXELS);
    finish(NO_TICKET);
    assert_int_equal(activity().ring_used, 0);
    close_transfers();
}

static void fail_each_in_turn(bool of_host)
{
    lost = false;
    for (int variant = 0; variant < 2; variant++) {
        uint64_t nth = 0;
        for (bool fired = true; fired;) {
            job work = open_job(variant);
            if (of_host)
                test_host_fail_after(&rig.host, ++nth);
            else
                assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.nth = ++nth}));
            run_job(&work);
            fired = of_host ? test_host_has_failed(&rig.host) : stow_sim_get_faults_fired(rig.sim);
            stw_store(&rig.host.failing_allocation, 0);
            assert_ok(stow_sim_fail(rig.sim, NULL));
            check_and_close(&work);
        }
        assert_true(nth > 30);
    }
}

static void each_host_allocation_fails(void **state)
{
    (void)state;
    fail_each_in_turn(true);
}

static void each_driver_call_fails(void **state)
{
    (void)state;
    fail_each_in_turn(false);
}

static void the_device_is_lost_at_each_submit(void **state)
{
    (void)state;
    lost = true;
    for (int variant = 0; variant < 2; variant++) {
        for (uint64_t nth = 1;; nth++) {
            job work = open_job(variant);
            assert_ok(stow_sim_fail(
                rig.sim, &(stow_sim_fault){"vkQueueSubmit", nth, VK_ERROR_DEVICE_LOST, false}));
            run_job(&work);
            if (!stow_sim_get_faults_fired(rig.sim)) {
                assert_true(nth > 5);
                assert_ok(stow_sim_fail(rig.sim, NULL));
                check_and_close(&work);
                break;
            }
            for (int at = 0; work.image.id && at < 2; at++) {
                const void *bytes;
                assert_result(
                    stow_readback_get_data(context, work.readbacks[at], &bytes, &(size_t){0}),
                    STOW_ERROR_DEVICE_LOST);
                assert_ok(stow_readback_release(context, work.readbacks[at]));
            }
            close_transfers();
        }
    }
}

/* Without timeline semaphores, the caller's fence and Stowage's two need a vkQueueSubmit each. */
static void submit_with_a_fence(const stow_sim_fault *fault)
{
    open_transfers((transfers_desc){.fences = true});
    const uint8_t *data = noise(256, 1);
    stow_buffer buffer;
    stow_buffer_info info;
    assert_ok(stow_buffer_create(context, &(stow_buffer_desc){.size = 256, .data = data}, &buffer));
    assert_ok(stow_buffer_get_info(context, buffer, &info));
    stow_frame frame;
    assert_ok(stow_frame_begin(context, &frame));
    uint8_t seen[256] = {0};
    VkCommandBuffer work = queue_record(&graphics);
    stow_sim_cmd_use(work,
                     &(stow_sim_use){.buffer = info.descriptor.buffer, .size = 256, .seen = seen});
    assert_vk(vk.EndCommandBuffer(work));
    assert_ok(stow_buffer_destroy(context, buffer));
    VkFence fence;
    assert_vk(vk.CreateFence(device, INFO(VkFenceCreateInfo, FENCE_CREATE_INFO, .flags = 0), NULL,
                             &fence));

    hold(true);
    assert_ok(stow_sim_fail(rig.sim, fault));
    const stow_result result = stow_frame_submit(
        context, frame,
        INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &work), fence);
    assert_true(stow_sim_get_faults_fired(rig.sim));
    const stow_result second_refused = fault->persistent ? STOW_ERROR_DEVICE_LOST : STOW_OK;
    assert_result(result, fault->nth == 1 ? STOW_ERROR_OUT_OF_DEVICE_MEMORY : second_refused);
    assert_int_equal(stw_load(&rig.host.errors), result != STOW_OK);
    if (result == STOW_OK) {
        while (vk.GetFenceStatus(device, fence) != VK_SUCCESS) {
            assert_false(stow_point_reached(context, frame.done));
            stow_sim_advance(rig.sim, NULL, 1);
        }
        assert_true(stow_point_reached(context, info.ticket));
    }
    stow_collect(context);
    hold(false);
    assert_ok(stow_point_wait(context, frame.done, UINT64_MAX));
    assert_int_equal(memcmp(seen, data, sizeof seen) == 0, fault->nth > 1);
    assert_int_equal(vk.GetFenceStatus(device, fence) == VK_SUCCESS,
                     result == STOW_OK || fault->nth == 3);
    vk.DestroyFence(device, fence, NULL);

    assert_ok(stow_sim_fail(rig.sim, NULL));
    stow_point next;
    assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, &next));
    assert_ok(stow_point_wait(context, next, UINT64_MAX));
    assert_int_equal(stow_collect(context), 0);
    close_transfers();
}

static void a_submits_result_tells_whether_the_work_went(void **state)
{
    (void)state;
    for (uint64_t nth = 1; nth <= 3; nth++)
        for (int persistent = 0; persistent < 2; persistent++)
            submit_with_a_fence(
                &(stow_sim_fault){.function = "vkQueueSubmit", nth, .persistent = persistent});
}

static void lose_device_soon(void *unused)
{
    (void)unused;
    while (!stow_sim_get_pending(rig.sim, NULL))
        stw_sleep_ns(STW_NS_PER_MS);
    stow_sim_lose_device(rig.sim);
}

static void a_loss_ends_the_wait_for_staging(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.device.tuning = {.staging_size = RING,
                                                      .staging_cap = RING,
                                                      .staging_wait_milliseconds = 20000}});
    const stow_buffer buffer = keep_buffer(make_buffer(LARGE));
    hold(true);
    stw_thread thread;
    assert_true(stw_thread_start(&thread, lose_device_soon, NULL));
    const stow_result result =
        stow_upload_buffer(context, BUFFER(buffer), UPLOAD(noise(LARGE, 1), LARGE), NULL);
    stw_thread_join(&thread);
    assert_result(result, STOW_ERROR_DEVICE_LOST);
    close_transfers();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_host_allocation_fails),
        cmocka_unit_test(each_driver_call_fails),
        cmocka_unit_test(the_device_is_lost_at_each_submit),
        cmocka_unit_test(a_submits_result_tells_whether_the_work_went),
        cmocka_unit_test(a_loss_ends_the_wait_for_staging),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
