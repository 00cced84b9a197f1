/* Flushes, cancels and Stowage's own submit. */
#include "transfer/engine.h"

static stow_point ahead(uint64_t submits)
{
    return (stow_point){main_queue.point.timeline, main_queue.point.value + submits};
}

static void an_empty_flush_adds_nothing_and_a_past_point_is_refused(void **state)
{
    (void)state;
    engine_open((engine_desc){0});
    assert_result(stow_flush_cancel(context), STOW_ERROR_INVALID_STATE);
    stow_flushed flushed = flush();
    assert_true(!flushed.before && !flushed.after && !flushed.wait_count);
    submit_on(&main_queue, &flushed, NULL);
    assert_result(stow_flush_cancel(context), STOW_ERROR_INVALID_STATE);
    assert_int_equal(activity().ring_size, 0);

    const stow_buffer buffer = make_buffer(4);
    assert_ok(stow_upload_buffer(context, BUFFER(buffer), UPLOAD("kept", 4), NULL));
    assert_result(stow_flush(context, ahead(0), &flushed), STOW_ERROR_INVALID_ARGUMENT);
    assert_result(stow_flush(context, (stow_point){{0}, 9}, &flushed), STOW_ERROR_STALE_ID);
    assert_null(flushed.before);
    assert_buffer_holds(BUFFER(buffer), "kept", 4);
    engine_close();
}

static void flushes_can_be_open_together_and_are_cancelled_latest_first(void **state)
{
    (void)state;
    engine_open((engine_desc){0});
    const stow_buffer buffer = make_buffer(4);
    const char *words[] = {"1111", "222", "33"};
    stow_flushed flushed[3];
    stow_ticket tickets[3];
    for (size_t at = 0; at < 3; at++) {
        assert_ok(
            stow_upload_buffer(context, BUFFER(buffer), UPLOAD(words[at], 4 - at), &tickets[at]));
        assert_true(stow_upload_ready(context, tickets[at]));
        assert_ok(stow_flush(context, ahead(at + 1), &flushed[at]));
    }
    assert_result(stow_submit(context, NULL, VK_NULL_HANDLE, NULL), STOW_ERROR_INVALID_STATE);
    assert_ok(stow_flush_cancel(context));
    assert_ok(stow_flush_cancel(context));
    submit_on(&main_queue, &flushed[0], NULL);
    submit_on(&main_queue, NULL, NULL);
    submit_on(&main_queue, NULL, NULL);
    wait_idle();
    assert_true(stow_point_reached(context, tickets[0]));
    assert_false(stow_point_reached(context, tickets[1]));
    assert_buffer_holds(BUFFER(buffer), "3321", 4);
    assert_true(stow_point_reached(context, tickets[1]));
    engine_close();
}

static void cancelled_transfers_learn_resting_states_again(void **state)
{
    (void)state;
    engine_open((engine_desc){0});
    const uint8_t *data = noise(64, 1);
    const stow_image image = make_texture(4, data, 0);
    stow_readback readback;
    assert_ok(stow_readback_image(context, IMAGE(image), &readback));
    flush();
    assert_ok(stow_flush_cancel(context));
    assert_ok(stow_transition_image(context, IMAGE(image, .after.layout = LAYOUT(GENERAL)), NULL));
    assert_read_back(readback, data, 64);

    assert_ok(stow_transition_image(context, IMAGE(image, .after.layout = SAMPLED), NULL));
    flush();
    assert_ok(stow_flush_cancel(context));
    assert_image_holds(IMAGE(image), data, 64);
    engine_close();
}

static void an_upload_after_a_flush_waits_for_that_submit(void **state)
{
    (void)state;
    engine_open((engine_desc){0});
    const uint8_t *data = noise(128, 1);
    const stow_image image = make_texture(4, data, 0);
    const stow_flushed flushed = flush();
    assert_ok(stow_upload_image(context, IMAGE(image), UPLOAD(data + 64, 64), NULL));
    VkCommandBuffer work = begin_commands(&main_queue);
    stow_sim_cmd_use(work, &(stow_sim_use){.image = info_of(image).handle});
    hold(true);
    submit_on(&main_queue, &flushed, work);
    assert_image_holds(IMAGE(image), data + 64, 64);
    engine_close();
}

static void a_submit_wraps_the_callers_work_and_signals_its_fence(void **state)
{
    (void)state;
    for (int fences = 0; fences < 2; fences++) {
        engine_open((engine_desc){.fences = fences, .queue_locks = true});
        stow_defer_desc remains;
        const VkBuffer buffer = create_foreign_buffer(8, &remains);
        const stow_buffer_region *all = BUFFER({0}, .handle = buffer, .size = 8);
        stow_readback readback;
        assert_ok(stow_upload_buffer(context, all, UPLOAD("uploaded", 8), NULL));
        assert_ok(stow_readback_buffer(context, all, &readback));
        assert_ok(stow_defer(context, &remains));
        stow_collect(context);

        VkCommandBuffer work = begin_commands(&main_queue);
        VK(vkCmdFillBuffer)(work, buffer, 4, 4, 0x21212121);
        assert_vk(VK(vkEndCommandBuffer)(work));
        VkFence fence;
        assert_vk(VK(vkCreateFence)(
            rig.device, INFO(VkFenceCreateInfo, FENCE_CREATE_INFO, .flags = 0), NULL, &fence));
        stow_point point;
        hold(true);
        assert_ok(stow_submit(
            context,
            INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &work),
            fence, &point));
        assert_false(stow_point_reached(context, point));
        assert_int_equal(VK(vkGetFenceStatus)(rig.device, fence), VK_NOT_READY);
        hold(false);
        assert_vk(VK(vkGetFenceStatus)(rig.device, fence));
        assert_true(stow_point_reached(context, readback.ticket));
        assert_read_back(readback, "uplo!!!!", 8);
        VK(vkDestroyFence)(rig.device, fence, NULL);
        engine_close();
    }
    engine_open((engine_desc){.no_queue = true});
    assert_result(stow_submit(context, NULL, VK_NULL_HANDLE, NULL), STOW_ERROR_INVALID_STATE);
    engine_close();
}

static void a_readback_stays_behind_when_uploads_submit_themselves(void **state)
{
    (void)state;
    engine_open((engine_desc){.device.tuning.staging_size = STOW_KIB(16)});
    const stow_buffer small = make_buffer(4);
    const stow_buffer large = make_buffer(STOW_KIB(512));
    const uint8_t *data = noise(STOW_KIB(512), 1);
    stow_readback readback;
    assert_ok(stow_readback_buffer(context, BUFFER(small), &readback));
    assert_ok(stow_upload_buffer(context, BUFFER(large), UPLOAD(data, STOW_KIB(512)), NULL));
    assert_true(calls("vkQueueSubmit") > 0);
    assert_false(stow_point_reached(context, readback.ticket));
    assert_ok(stow_upload_buffer(context, BUFFER(small), UPLOAD("last", 4), NULL));
    assert_read_back(readback, "last", 4);
    assert_buffer_holds(BUFFER(large), data, STOW_KIB(512));
    engine_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_flush_adds_nothing_and_a_past_point_is_refused),
        cmocka_unit_test(flushes_can_be_open_together_and_are_cancelled_latest_first),
        cmocka_unit_test(cancelled_transfers_learn_resting_states_again),
        cmocka_unit_test(an_upload_after_a_flush_waits_for_that_submit),
        cmocka_unit_test(a_submit_wraps_the_callers_work_and_signals_its_fence),
        cmocka_unit_test(a_readback_stays_behind_when_uploads_submit_themselves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
