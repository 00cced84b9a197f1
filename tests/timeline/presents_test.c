/* Destruction that waits for presents. The simulated device has no swapchains, so a number stands
 * in for one, and a submit on a queue that no timeline sees for a present. */
#include "support/program.h"

enum {
    IMAGES = 3
};

static uint32_t destroyed_swapchains;
static VkQueue presenter;

static VKAPI_ATTR void VKAPI_CALL destroy_swapchain(VkDevice owner, VkSwapchainKHR swapchain,
                                                    const VkAllocationCallbacks *allocator)
{
    (void)owner, (void)swapchain, (void)allocator;
    destroyed_swapchains++;
}

static PFN_vkVoidFunction find_function(void *user, const char *name)
{
    (void)user;
    return strcmp(name, "vkDestroySwapchainKHR") ? NULL : (PFN_vkVoidFunction)destroy_swapchain;
}

static void open_window(void)
{
    prepare_sim(NULL, BY_OWN_SEMAPHORE);
    rig.desc.find_function = find_function;
    start_sim();
    presenter = stow_sim_get_queue(rig.sim, COMPUTE_FAMILY, 0);
    destroyed_swapchains = 0;
}

static VkSemaphore make_semaphore(void)
{
    VkSemaphore semaphore;
    assert_vk(vk.CreateSemaphore(
        device, INFO(VkSemaphoreCreateInfo, SEMAPHORE_CREATE_INFO, .flags = 0), NULL, &semaphore));
    return semaphore;
}

/* Draws a frame that signals the semaphore, and returns the fence of its present. */
static VkFence present(VkSemaphore semaphore)
{
    VkFence fence;
    assert_vk(vk.CreateFence(device, INFO(VkFenceCreateInfo, FENCE_CREATE_INFO, .flags = 0), NULL,
                             &fence));
    assert_ok(stow_frame_submit(
        context, begin_frame(),
        INFO(VkSubmitInfo, SUBMIT_INFO, .signalSemaphoreCount = 1, .pSignalSemaphores = &semaphore),
        VK_NULL_HANDLE));
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    assert_vk(vk.QueueSubmit(presenter, 1,
                             INFO(VkSubmitInfo, SUBMIT_INFO, .waitSemaphoreCount = 1,
                                  .pWaitSemaphores = &semaphore, .pWaitDstStageMask = &stage),
                             fence));
    return fence;
}

static stow_retired_swapchain old_swapchain(void)
{
    return (stow_retired_swapchain){.swapchain = (VkSwapchainKHR)UINT64_C(1),
                                    .present_queue = presenter,
                                    .successor_image_count = IMAGES};
}

static void a_deferral_waits_for_its_fence_and_its_frame(void **state)
{
    (void)state;
    open_window();
    stow_sim_hold(rig.sim, true);
    const VkSemaphore semaphore = make_semaphore();
    const stow_defer_desc desc = {.type = VK_OBJECT_TYPE_SEMAPHORE,
                                  .handle = STOW_HANDLE(semaphore),
                                  .fence = present(semaphore)};
    assert_refused(stow_defer(context, &(stow_defer_desc){.type = VK_OBJECT_TYPE_FENCE,
                                                          .handle = STOW_HANDLE(desc.fence),
                                                          .fence = desc.fence}),
                   INVALID_ARGUMENT, "cannot be the handle too");
    assert_refused(stow_defer(context, &(stow_defer_desc){.allocation = {1}, .fence = desc.fence}),
                   STALE_ID, "allocation");
    assert_ok(stow_defer(context, &desc));
    assert_refused(stow_defer(context, &desc), STALE_ID, "deferred already");
    advance(&graphics, 1);
    assert_int_equal(stow_collect_idle(context), 1);
    stow_sim_hold(rig.sim, false);
    assert_int_equal(stow_collect(context), 0);
    assert_false(IS_LIVE(SEMAPHORE, semaphore) || IS_LIVE(FENCE, desc.fence));

    const VkSemaphore second = make_semaphore();
    const VkFence signalled = present(second);
    const stow_frame frame = begin_frame();
    assert_ok(stow_defer(context, &(stow_defer_desc){.type = VK_OBJECT_TYPE_SEMAPHORE,
                                                     .handle = STOW_HANDLE(second),
                                                     .fence = signalled}));
    assert_int_equal(stow_collect(context), 1);
    end_frame_with(frame, NULL);
    assert_int_equal(stow_collect(context), 0);
    close_sim();
}

static void note_swapchains(void *seen)
{
    *(uint32_t *)seen = destroyed_swapchains;
}

static void a_swapchain_with_fences_waits_for_each(void **state)
{
    (void)state;
    for (int lost = 0; lost < 2; lost++) {
        open_window();
        stow_sim_hold(rig.sim, true);
        const VkSemaphore semaphores[] = {make_semaphore(), make_semaphore()};
        const VkFence fences[] = {present(semaphores[0]), VK_NULL_HANDLE, present(semaphores[1])};
        uint32_t seen = 0;
        const stow_retired_swapchain old = {.swapchain = old_swapchain().swapchain,
                                            .semaphores = semaphores,
                                            .semaphore_count = 2,
                                            .fences = fences,
                                            .fence_count = 3,
                                            .callback = note_swapchains,
                                            .user = &seen};
        assert_ok(stow_swapchain_retire(context, &old));
        advance(&graphics, 2);
        stow_sim_advance(rig.sim, presenter, 1);
        assert_int_equal(stow_collect(context), 1);
        if (lost)
            stow_sim_lose_device(rig.sim);
        stow_sim_advance(rig.sim, presenter, 1);
        assert_int_equal(stow_collect(context), 0);
        assert_int_equal(seen, 1);
        assert_int_equal(LIVE(FENCE) + CALLS(QueueWaitIdle), 0);
        close_sim();
    }
}

static void without_fences_an_image_must_have_come_round_again(void **state)
{
    (void)state;
    open_window();
    const stow_retired_swapchain old = old_swapchain();
    const stow_frame drawn_to_the_old = begin_frame();
    assert_ok(stow_swapchain_retire(context, &old));
    end_frame_with(drawn_to_the_old, NULL);
    run_frames(IMAGES);
    for (int skipped = 0; skipped < 10; skipped++)
        assert_ok(stow_frame_abandon(context, begin_frame()));
    /* The successor goes before it has shown anything. */
    assert_ok(stow_swapchain_retire(context, &old));
    run_frames(IMAGES);
    stow_sim_hold(rig.sim, true);
    end_frame_with(begin_frame(), NULL);
    assert_int_equal(stow_collect(context), 2);
    advance(&graphics, 1);
    assert_int_equal(stow_collect(context), 0);
    assert_int_equal(destroyed_swapchains, 2);
    assert_int_equal(CALLS(QueueWaitIdle), 0);
    close_sim();
}

static void constant_resizing_piles_none_up(void **state)
{
    (void)state;
    open_window();
    stow_retired_swapchain old = old_swapchain();
    for (uint32_t retired = 1; retired <= 52; retired++) {
        assert_ok(stow_swapchain_retire(context, &old));
        run_frames(1);
        assert_in_range(retired - destroyed_swapchains, 0, 5);
    }
    assert_int_equal(CALLS(QueueWaitIdle), 10);
    old.successor_image_count = 0;
    assert_ok(stow_swapchain_retire(context, &old));
    assert_int_equal(stow_collect(context), 0);
    old.successor_image_count = IMAGES;
    assert_ok(stow_swapchain_retire(context, &old));
    close_sim();
    assert_int_equal(destroyed_swapchains, 54);
}

/* The callback destroys the surface, which must outlive all of its swapchains. */
static void a_window_that_closes_after_a_resize_loses_its_swapchains_first(void **state)
{
    (void)state;
    for (int collects = 0; collects < 2; collects++) {
        open_window();
        stow_retired_swapchain old = old_swapchain();
        assert_ok(stow_swapchain_retire(context, &old));
        run_frames(2);
        uint32_t seen = 0;
        old.successor_image_count = 0;
        old.callback = note_swapchains;
        old.user = &seen;
        assert_ok(stow_swapchain_retire(context, &old));
        if (collects)
            stow_collect(context);
        close_sim();
        assert_int_equal(seen, 2);
    }
}

/* The earlier swapchain's present is pending, or was seen to be done and so has no fence. */
static void with_fences_too_a_closing_window_loses_its_swapchains_first(void **state)
{
    (void)state;
    for (uint32_t pending = 0; pending < 2; pending++) {
        open_window();
        stow_sim_hold(rig.sim, true);
        const VkSemaphore semaphore = pending ? make_semaphore() : VK_NULL_HANDLE;
        VkFence fence = pending ? present(semaphore) : VK_NULL_HANDLE;
        stow_retired_swapchain old = old_swapchain();
        old.semaphores = &semaphore;
        old.fences = &fence;
        old.semaphore_count = old.fence_count = 1;
        assert_ok(stow_swapchain_retire(context, &old));

        assert_vk(vk.CreateFence(
            device,
            INFO(VkFenceCreateInfo, FENCE_CREATE_INFO, .flags = VK_FENCE_CREATE_SIGNALED_BIT), NULL,
            &fence));
        uint32_t seen = 0;
        old.semaphore_count = old.successor_image_count = 0;
        old.callback = note_swapchains;
        old.user = &seen;
        assert_ok(stow_swapchain_retire(context, &old));
        advance(&graphics, pending);
        stow_collect(context);
        stow_sim_advance(rig.sim, presenter, pending);
        assert_int_equal(stow_collect(context), 0);
        assert_int_equal(seen, 2);
        close_sim();
    }
}

static void a_refused_swapchain_stays_the_callers(void **state)
{
    (void)state;
    open_window();
    const VkSemaphore semaphore = make_semaphore();
    const VkFence fence = present(semaphore);
    stow_retired_swapchain old = {.swapchain = old_swapchain().swapchain, .semaphore_count = 1};
    assert_refused(stow_swapchain_retire(context, &old), INVALID_ARGUMENT, "semaphores is NULL");
    old.semaphores = &semaphore;
    assert_refused(stow_swapchain_retire(context, &old), INVALID_ARGUMENT, "present_queue");
    old.present_queue = presenter;
    assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.function = "vkQueueWaitIdle"}));
    assert_refused(stow_swapchain_retire(context, &old), OUT_OF_DEVICE_MEMORY, "vkQueueWaitIdle");
    old.fences = (VkFence[]){fence, fence};
    old.fence_count = 2;
    assert_refused(stow_swapchain_retire(context, &old), STALE_ID, "deferred already");
    old.fence_count = 1;
    test_host_fail_after(&rig.host, 1);
    assert_refused(stow_swapchain_retire(context, &old), OUT_OF_HOST_MEMORY, "swapchain");
    assert_int_equal(stow_collect_idle(context) + destroyed_swapchains, 0);
    assert_ok(stow_swapchain_retire(context, &old));
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deferral_waits_for_its_fence_and_its_frame),
        cmocka_unit_test(a_swapchain_with_fences_waits_for_each),
        cmocka_unit_test(without_fences_an_image_must_have_come_round_again),
        cmocka_unit_test(constant_resizing_piles_none_up),
        cmocka_unit_test(a_window_that_closes_after_a_resize_loses_its_swapchains_first),
        cmocka_unit_test(with_fences_too_a_closing_window_loses_its_swapchains_first),
        cmocka_unit_test(a_refused_swapchain_stays_the_callers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
