/* What a set of transients keeps from frame to frame. */
#include "transient/set.h"

static uint64_t creations(void)
{
    return CALLS(CreateImage) + CALLS(CreateBuffer) + CALLS(CreateImageView) +
           CALLS(AllocateMemory);
}

static void the_same_description_creates_nothing(void **state)
{
    (void)state;
    open_with_set(NULL);
    graph subject = chain_of(6, 256);
    const VkFormat formats[] = {VK_FORMAT_R8G8B8A8_UNORM, VK_FORMAT_R8G8B8A8_SRGB};
    const VkImageFormatListCreateInfo list = {VK_STRUCTURE_TYPE_IMAGE_FORMAT_LIST_CREATE_INFO, NULL,
                                              2, formats};
    subject.transients[1].image.next = &list;
    const outcome first = run_graph(&subject);
    assert_int_equal(first.held, 2 * (first.places[0].end - first.places[0].begin));
    assert_int_equal(live_targets(), first.held);
    /* Equal names and chains, wherever they lie. */
    char name[] = "a";
    subject.transients[0].image.memory.name = name;
    VkImageFormatListCreateInfo copy = list;
    subject.transients[1].image.next = &copy;
    for (uint32_t number = 0; number < 100; number++) {
        const stow_frame frame = begin_frame();
        const uint64_t calls = stow_sim_get_calls(rig.sim, NULL);
        const uint64_t allocations = stw_load(&rig.host.allocations_made);
        const stow_transient_plan *plan = plan_graph(set, frame, &subject);
        assert_int_equal(stow_sim_get_calls(rig.sim, NULL), calls);
        assert_int_equal(stw_load(&rig.host.allocations_made), allocations);
        assert_int_equal(plan->serial, first.serial);
        assert_memory_equal(plan->transients, first.ids, 6 * sizeof *first.ids);
        end_frame_with(frame, VK_NULL_HANDLE);
    }
    copy.viewFormatCount = 1;
    assert_int_not_equal(run_graph(&subject).ids[1].image.id, first.ids[1].image.id);
    close_with_set();
}

static void descriptions_that_take_turns_settle_in_one_heap(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 28; seed++) {
        open_with_set(SIM(.skip_contents = true));
        uint64_t dice = seed;
        graph graphs[8];
        const uint32_t count = 2 + (uint32_t)seed % 7;
        for (uint32_t at = 0; at < count; at++)
            graphs[at] = seed % 2 ? random_graph(&dice, false)
                                  : chain_of(5, 64 + (uint32_t)random_below(&dice, 900));
        uint64_t settled = 0;
        VkDeviceSize most = 0;
        for (uint32_t number = 0; number < 80; number++) {
            if (number == 3 * count)
                settled = creations();
            const VkDeviceSize held = run_graph(&graphs[number % count]).held;
            most = stw_max(most, held);
        }
        assert_int_equal(creations(), settled);
        assert_true(live_targets() <= most + most / 32);

        /* The one that is left ends up as tight as if it had always been alone. */
        for (uint32_t number = 0; number < 70; number++)
            run_graph(&graphs[0]);
        const VkDeviceSize left = live_targets();
        assert_ok(stow_transients_destroy(context, set));
        assert_ok(stow_transients_create(context, NULL, &set));
        const VkDeviceSize alone = run_graph(&graphs[0]).held;
        assert_true(left <= alone + alone / 32);
        close_with_set();
    }
}

static void a_change_keeps_the_rest(void **state)
{
    (void)state;
    open_with_set(NULL);
    graph subject = chain_of(6, 256);
    const outcome first = run_graph(&subject);

    /* A pass more at the start moves every lifetime, and a late target finds a gap. */
    for (uint32_t at = 0; at < subject.count; at++) {
        subject.transients[at].first_pass++;
        subject.transients[at].last_pass++;
    }
    subject.transients[subject.count++] = (stow_transient_desc)TARGET(100, 9, 9, "late");
    uint64_t images = CALLS(CreateImage);
    outcome got = run_graph(&subject);
    assert_memory_equal(got.ids, first.ids, 6 * sizeof *got.ids);
    assert_int_equal(CALLS(CreateImage), images + 1);
    assert_int_equal(got.held, first.held);
    assert_int_not_equal(got.serial, first.serial);

    /* One that lasts all frame needs more memory, but only for itself. */
    subject.transients[subject.count++] = (stow_transient_desc)TARGET(256, 0, 9, "long");
    got = run_graph(&subject);
    assert_memory_equal(got.ids, first.ids, 6 * sizeof *got.ids);
    assert_int_equal(got.held, first.held / 2 * 3);

    subject.count = 5;
    images = CALLS(CreateImage);
    got = run_graph(&subject);
    assert_memory_equal(got.ids, first.ids, 5 * sizeof *got.ids);
    assert_int_equal(CALLS(CreateImage), images);
    run_frames(2);
    assert_int_equal(live_targets(), first.held);
    close_with_set();
}

static void a_resize_waits_for_frames_in_flight_and_holds_no_more(void **state)
{
    (void)state;
    open_with_set(SIM(.skip_contents = true));
    stow_sim_hold(rig.sim, true);
    outcome had = {0};
    for (uint32_t step = 0; step < 40; step++) {
        const uint32_t side = step < 20 ? 600 + 20 * step : 1611 - 30 * step;
        const graph subject = chain_of(6, side);
        const outcome got = run_graph(&subject);
        const VkDeviceSize needed = 2 * (got.places[0].end - got.places[0].begin);
        assert_in_range(got.held, needed, needed + needed / 32);
        assert_true(!step || IS_LIVE(IMAGE, had.places[0].image));
        assert_true(live_targets() <= got.held + had.held);
        if (step)
            advance(&graphics, 1);
        had = got;
    }
    stow_sim_hold(rig.sim, false);
    run_frames(2);
    assert_int_equal(live_targets(), had.held);
    assert_int_equal(LIVE(IMAGE), 6);
    close_with_set();
}

static void let_the_gpu_finish(void *user, const char *function)
{
    (void)user;
    if (strcmp(function, "vkWaitSemaphores") == 0)
        stow_sim_hold(rig.sim, false);
}

static void a_resize_with_no_room_for_both_stays_in_video_memory(void **state)
{
    (void)state;
    open_with_set(SIM(.skip_contents = true));
    stow_sim_hold(rig.sim, true);
    graph subject = chain_of(4, 2048);
    const outcome first = run_graph(&subject);
    stow_sim_memory_info memory;
    assert_true(stow_sim_get_memory(rig.sim, first.places[0].memory, &memory));
    assert_ok(stow_set_heap_cap(context, memory.heap, first.held / 2 * 3));
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.before_call = let_the_gpu_finish});
    /* What else the resize destroys waits for this frame, and must not hold up the old targets. */
    const stow_frame frame = begin_frame();
    VkSemaphore semaphore;
    const VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    assert_int_equal(vk.CreateSemaphore(device, &info, NULL, &semaphore), VK_SUCCESS);
    assert_ok(stow_defer(context, &(stow_defer_desc){.type = VK_OBJECT_TYPE_SEMAPHORE,
                                                     .handle = STOW_HANDLE(semaphore)}));
    subject = chain_of(4, 2200);
    const stow_image image = plan_graph(set, frame, &subject)->transients[0].image;
    assert_true(image_info(image).memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    assert_int_equal(stw_load(&rig.host.warnings) + stw_load(&rig.host.errors), 0);
    end_frame_with(frame, VK_NULL_HANDLE);
    close_with_set();
}

static void a_plan_with_no_room_to_be_tightened_serves_on(void **state)
{
    (void)state;
    open_with_set(SIM(.skip_contents = true));
    const graph turns[] = {chain_of(4, 2048), chain_of(4, 1800)};
    outcome last;
    for (uint32_t number = 0; number < 8; number++)
        last = run_graph(&turns[number % 2]);
    run_frames(3);
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_TARGET, last.held / 2 * 3));
    stow_sim_hold(rig.sim, true);
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.before_call = let_the_gpu_finish});
    const uint64_t waits = CALLS(WaitSemaphores);
    for (uint32_t number = 0; number < 70; number++) {
        assert_int_equal(run_graph(&turns[1]).serial, last.serial);
        if (number)
            advance(&graphics, 1);
    }
    assert_int_equal(CALLS(WaitSemaphores), waits);
    assert_int_equal(stw_load(&rig.host.warnings) + stw_load(&rig.host.errors), 0);
    stow_sim_hold(rig.sim, false);
    close_with_set();
}

static void an_open_frame_keeps_its_plan(void **state)
{
    (void)state;
    open_with_set(NULL);
    const graph small = chain_of(3, 64);
    const graph large = chain_of(3, 512);
    const stow_frame first = begin_frame();
    const stow_transient_plan *plan = plan_graph(set, first, &small);
    const stow_image image = plan->transients[0].image;
    const stow_frame second = begin_frame();
    plan_graph(set, second, &large);
    assert_ok(stow_transients_destroy(context, set));
    assert_ok(stow_frame_abandon(context, second));
    stow_collect_idle(context);
    const VkCommandBuffer commands = queue_record(&graphics);
    stow_transients_begin_pass(context, plan, 0, commands, NULL);
    assert_int_equal(image_info(image).extent.width, 64);
    end_frame_with(first, commands);
    run_frames(1);
    assert_refused(stow_image_get_info(context, image, &(stow_image_info){0}), STALE_ID,
                   "not live");
    assert_int_equal(live_targets(), 0);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_description_creates_nothing),
        cmocka_unit_test(descriptions_that_take_turns_settle_in_one_heap),
        cmocka_unit_test(a_change_keeps_the_rest),
        cmocka_unit_test(a_resize_waits_for_frames_in_flight_and_holds_no_more),
        cmocka_unit_test(a_resize_with_no_room_for_both_stays_in_video_memory),
        cmocka_unit_test(a_plan_with_no_room_to_be_tightened_serves_on),
        cmocka_unit_test(an_open_frame_keeps_its_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
