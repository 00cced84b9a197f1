/* Flushes, cancels and Stowage's own submit. */
#include "transfer/shorthand.h"

static stow_point ahead(uint64_t submits)
{
    return (stow_point){graphics.last.timeline, graphics.last.value + submits};
}

static void an_empty_flush_adds_nothing_and_a_past_point_is_refused(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    assert_result(stow_flush_cancel(context), STOW_ERROR_INVALID_STATE);
    stow_flushed flushed = flush();
    assert_true(!flushed.before && !flushed.after && !flushed.wait_count);
    queue_submit_flushed(&graphics, &flushed, NULL);
    assert_result(stow_flush_cancel(context), STOW_ERROR_INVALID_STATE);
    assert_int_equal(activity().ring_size, 0);

    const stow_buffer buffer = keep_buffer(make_buffer(4));
    assert_ok(stow_upload_buffer(context, BUFFER(buffer), UPLOAD("kept", 4), NULL));
    assert_result(stow_flush(context, ahead(0), &flushed), STOW_ERROR_INVALID_ARGUMENT);
    assert_result(stow_flush(context, (stow_point){{0}, 9}, &flushed), STOW_ERROR_STALE_ID);
    assert_null(flushed.before);
    assert_range_holds(BUFFER(buffer), "kept", 4);
    close_transfers();
}

static void flushes_can_be_open_together_and_are_cancelled_latest_first(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    const stow_buffer buffer = keep_buffer(make_buffer(4));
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
    queue_submit_flushed(&graphics, &flushed[0], NULL);
    queue_submit_flushed(&graphics, NULL, NULL);
    queue_submit_flushed(&graphics, NULL, NULL);
    wait_idle();
    assert_true(stow_point_reached(context, tickets[0]));
    assert_false(stow_point_reached(context, tickets[1]));
    assert_range_holds(BUFFER(buffer), "3321", 4);
    assert_true(stow_point_reached(context, tickets[1]));
    close_transfers();
}

static void cancelled_transfers_learn_resting_states_again(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    const uint8_t *data = noise(64, 1);
    const stow_image image = upload_texture(4, data, 0);
    stow_readback readback;
    assert_ok(stow_readback_image(context, IMAGE(image), &readback));
    flush();
    assert_ok(stow_flush_cancel(context));
    assert_ok(stow_transition_image(context, IMAGE(image, .after.layout = LAYOUT(GENERAL)), NULL));
    await_read_back(readback, data, 64);

    assert_ok(stow_transition_image(context, IMAGE(image, .after.layout = SAMPLED), NULL));
    flush();
    assert_ok(stow_flush_cancel(context));
    assert_image_holds(IMAGE(image), data, 64);
    close_transfers();
}

static void an_upload_after_a_flush_waits_for_that_submit(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    const uint8_t *data = noise(128, 1);
    const stow_image image = upload_texture(4, data, 0);
    const stow_flushed flushed = flush();
    assert_ok(stow_upload_image(context, IMAGE(image), UPLOAD(data + 64, 64), NULL));
    VkCommandBuffer work = queue_record(&graphics);
    stow_sim_cmd_use(work, &(stow_sim_use){.image = image_info(image).handle});
    hold(true);
    queue_submit_flushed(&graphics, &flushed, work);
    assert_image_holds(IMAGE(image), data + 64, 64);
    close_transfers();
}

static void a_submit_wraps_the_callers_work_and_signals_its_fence(void **state)
{
    (void)state;
    for (int fences = 0; fences < 2; fences++) {
        open_transfers((transfers_desc){.fences = fences, .queue_locks = true});
        stow_defer_desc remains;
        const VkBuffer buffer = create_foreign_buffer(8, &remains);
        const stow_buffer_region *all = BUFFER({0}, .handle = buffer, .size = 8);
        stow_readback readback;
        assert_ok(stow_upload_buffer(context, all, UPLOAD("uploaded", 8), NULL));
        assert_ok(stow_readback_buffer(context, all, &readback));
        assert_ok(stow_defer(context, &remains));
        stow_collect(context);

        VkCommandBuffer work = queue_record(&graphics);
        vk.CmdFillBuffer(work, buffer, 4, 4, 0x21212121);
        assert_vk(vk.EndCommandBuffer(work));
        VkFence fence;
        assert_vk(vk.CreateFence(device, INFO(VkFenceCreateInfo, FENCE_CREATE_INFO, .flags = 0),
                                 NULL, &fence));
        stow_point point;
        hold(true);
        assert_ok(stow_submit(
            context,
            INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &work),
            fence, &point));
        assert_false(stow_point_reached(context, point));
        assert_int_equal(vk.GetFenceStatus(device, fence), VK_NOT_READY);
        hold(false);
        assert_vk(vk.GetFenceStatus(device, fence));
        assert_true(stow_point_reached(context, readback.ticket));
        await_read_back(readback, "uplo!!!!", 8);
        vk.DestroyFence(device, fence, NULL);
        close_transfers();
    }
    open_transfers((transfers_desc){.no_queue = true});
    assert_result(stow_submit(context, NULL, VK_NULL_HANDLE, NULL), STOW_ERROR_INVALID_STATE);
    close_transfers();
}

static void a_readback_stays_behind_when_uploads_submit_themselves(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.device.tuning.staging_size = STOW_KIB(16)});
    const stow_buffer small = keep_buffer(make_buffer(4));
    const stow_buffer large = keep_buffer(make_buffer(STOW_KIB(512)));
    const uint8_t *data = noise(STOW_KIB(512), 1);
    stow_readback readback;
    assert_ok(stow_readback_buffer(context, BUFFER(small), &readback));
    assert_ok(stow_upload_buffer(context, BUFFER(large), UPLOAD(data, STOW_KIB(512)), NULL));
    assert_true(CALLS(QueueSubmit) > 0);
    assert_false(stow_point_reached(context, readback.ticket));
    assert_ok(stow_upload_buffer(context, BUFFER(small), UPLOAD("last", 4), NULL));
    await_read_back(readback, "last", 4);
    assert_range_holds(BUFFER(large), data, STOW_KIB(512));
    close_transfers();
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
