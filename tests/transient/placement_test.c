/* The memory that transients get, by the driver's requirements and their queues. */
#include "transient/set.h"

/* By width: 65 is large and oddly aligned, 66 must be dedicated, and 67 wants to be. */
static void be_particular(void *user, const VkBufferCreateInfo *buffer,
                          const VkImageCreateInfo *image, stow_sim_requirements *requirements)
{
    if (buffer) {
        requirements->memory.memoryTypeBits &= *(const uint32_t *)user;
        return;
    }
    if (image->extent.width == 65)
        requirements->memory =
            (VkMemoryRequirements){STOW_MIB(3), STOW_MIB(1), requirements->memory.memoryTypeBits};
    requirements->requires_dedicated = image->extent.width == 66;
    requirements->prefers_dedicated = image->extent.width >= 66;
}

static void the_drivers_requirements_decide(void **state)
{
    (void)state;
    open_with_set(NULL);
    graph subject = chain_of(1, 64);
    stow_sim_memory_info memory;
    assert_true(stow_sim_get_memory(rig.sim, run_graph(&subject).places[0].memory, &memory));
    uint32_t other_types = ~(1U << memory.type);
    stow_sim_set_hooks(rig.sim,
                       &(stow_sim_hooks){.requirements = be_particular, .user = &other_types});
    subject = (graph){.count = 7,
                      .transients = {TARGET(64, 0, 0, "plain"),
                                     TARGET(65, 0, 0, "odd"),
                                     TARGET(66, 1, 1, "dedicated"),
                                     TARGET(67, 2, 2, "prefers"),
                                     {.buffer.size = 4096, .first_pass = 3, .last_pass = 3},
                                     TARGET(64, 4, 4, "counted apart"),
                                     TARGET(64, 5, 5, "asked to be alone")}};
    subject.transients[5].image.memory.category = 3;
    subject.transients[6].image.memory.flags = STOW_ALLOCATION_PREFER_DEDICATED;
    const outcome got = run_graph(&subject);
    assert_int_equal(got.places[1].begin % STOW_MIB(1), 0);
    assert_false(meet(got.places[0], got.places[1]));
    assert_true(meet(got.places[3], got.places[0]) || meet(got.places[3], got.places[1]));
    for (uint32_t at = 2; at < 7; at += 4) {
        assert_true(stow_sim_get_memory(rig.sim, got.places[at].memory, &memory));
        assert_true(memory.dedicated_image == got.places[at].image);
    }
    assert_true(stow_sim_get_memory(rig.sim, got.places[4].memory, &memory));
    assert_true(other_types >> memory.type & 1);
    stow_stats stats;
    stow_get_stats(context, &stats);
    assert_int_equal(stats.categories[3].live, got.places[5].end - got.places[5].begin);
    close_with_set();
}

static void buffers_lie_at_the_alignment_that_they_ask_for(void **state)
{
    (void)state;
    open_with_set(NULL);
    graph subject = {.count = 4};
    for (uint32_t at = 0; at < subject.count; at++)
        subject.transients[at].buffer = (stow_buffer_desc){.size = 100, .alignment = 4096U << at};
    const outcome got = run_graph(&subject);
    for (uint32_t at = 0; at < subject.count; at++)
        assert_int_equal(got.places[at].begin % subject.transients[at].buffer.alignment, 0);
    close_with_set();
}

static void attachments_of_one_pass_are_lazily_allocated_or_shared(void **state)
{
    (void)state;
    for (int mobile = 0; mobile < 2; mobile++) {
        open_with_set(SIM(.profile_name = mobile ? "mobile" : "discrete"));
        graph subject = {.count = 2,
                         .transients = {TARGET(256, 0, 0, "brief"), TARGET(256, 1, 2, "stored")}};
        subject.transients[0].image.usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
        subject.transients[1].image.usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
        const outcome got = run_graph(&subject);
        const VkMemoryPropertyFlags lazy = VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT;
        assert_int_equal(image_info(got.ids[0].image).memory_flags & lazy, mobile ? lazy : 0);
        assert_false(image_info(got.ids[1].image).memory_flags & lazy);
        assert_int_equal(meet(got.places[0], got.places[1]), !mobile);
        close_with_set();
    }
}

static void a_frame_beyond_one_allocation_takes_several(void **state)
{
    (void)state;
    stow_sim_profile profile;
    assert_true(stow_sim_profile_builtin("discrete", &profile));
    profile.limits.max_memory_allocation_size = STOW_GIB(1);
    open_with_set(SIM(.profile = &profile, .skip_contents = true));
    graph subject = {.count = 6};
    for (uint32_t at = 0; at < 6; at++)
        subject.transients[at] = (stow_transient_desc){
            .buffer.size = STOW_MIB(400), .first_pass = at / 3, .last_pass = at / 3};
    const outcome got = run_graph(&subject);
    assert_int_equal(got.held, STOW_MIB(1200));
    for (uint32_t at = 0; at < 6; at++)
        assert_false(meet(got.places[at], got.places[at / 3 * 3 + (at + 1) % 3]));
    close_with_set();
}

static void the_most_transients_are_planned_and_handed_over(void **state)
{
    (void)state;
    enum {
        IN_A_PASS = 64
    };
    open_with_set(SIM(.skip_contents = true));
    static stow_transient_desc many[STOW_MAX_TRANSIENTS];
    for (uint32_t at = 0; at < STOW_MAX_TRANSIENTS; at++)
        many[at] = (stow_transient_desc)TARGET(16, at / IN_A_PASS, at / IN_A_PASS, NULL);
    const stow_frame frame = begin_frame();
    const stow_transient_plan *plan;
    assert_ok(stow_transients_plan(
        context, set, frame, &(stow_transient_plan_desc){many, STOW_MAX_TRANSIENTS, false}, &plan));
    assert_int_equal(plan->held, plan->unaliased / (STOW_MAX_TRANSIENTS / IN_A_PASS));
    const VkCommandBuffer commands = queue_record(&graphics);
    stow_transients_begin_pass(context, plan, 0, commands, NULL);
    queue_wait(&graphics, queue_submit(&graphics, commands));
    for (uint32_t at = 0; at <= IN_A_PASS; at++)
        assert_int_equal(layout_on_device(image_info(plan->transients[at].image).handle),
                         at < IN_A_PASS ? VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL
                                        : VK_IMAGE_LAYOUT_UNDEFINED);
    assert_ok(stow_frame_end(context, frame));
    close_with_set();
}

static void count_concurrent(void *user, const VkBufferCreateInfo *buffer,
                             const VkImageCreateInfo *image, stow_sim_requirements *requirements)
{
    (void)buffer;
    (void)requirements;
    *(uint32_t *)user += image && image->sharingMode == VK_SHARING_MODE_CONCURRENT;
}

static void a_pass_on_another_queue_is_handed_over_there(void **state)
{
    (void)state;
    prepare_sim(NULL, BY_SEMAPHORE);
    const uint32_t family = COMPUTE_FAMILY;
    rig.desc.other_queue_families = &family;
    rig.desc.other_queue_family_count = 1;
    rig.desc.checks = STOW_CHECK_TRANSIENTS;
    start_with_set();
    static engine_queue compute;
    queue_open(&compute, stow_sim_get_queue(rig.sim, family, 0), family, BY_SEMAPHORE);
    graph subject = chain_of(4, 64);
    for (uint32_t at = 1; at < 4; at += 2) {
        subject.transients[at].queues = STOW_QUEUE_COMPUTE;
        subject.transients[at].stages = VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT;
        subject.transients[at].image.usage = VK_IMAGE_USAGE_STORAGE_BIT;
    }
    subject.transients[2].queues = STOW_QUEUE_MAIN | STOW_QUEUE_COMPUTE;
    uint32_t concurrent = 0;
    stow_sim_set_hooks(rig.sim,
                       &(stow_sim_hooks){.requirements = count_concurrent, .user = &concurrent});
    const stow_frame frame = begin_frame();
    const stow_transient_plan *plan = plan_graph(set, frame, &subject);
    assert_int_equal(concurrent, 1);
    const outcome got = outcome_of(plan);
    assert_true(meet(got.places[1], got.places[3]) && !meet(got.places[0], got.places[3]));
    const VkCommandBuffer commands = queue_record(&compute);
    for (uint32_t pass = 1; pass < 4; pass += 2) {
        stow_transients_begin_pass(context, plan, pass, commands, NULL);
        stow_sim_cmd_use(commands,
                         &(stow_sim_use){.writes = true, .image = got.places[pass].image});
    }

    /* The memory outlasts the set until that queue is done too. */
    stow_sim_hold(rig.sim, true);
    queue_submit_beside(&compute, commands, NO_POINT);
    assert_ok(stow_transients_destroy(context, set));
    end_frame_with(frame, VK_NULL_HANDLE);
    advance(&graphics, 1);
    stow_collect(context);
    assert_true(IS_LIVE(IMAGE, got.places[3].image));
    stow_sim_hold(rig.sim, false);
    stow_collect(context);
    assert_false(IS_LIVE(IMAGE, got.places[3].image));
    queue_close(&compute);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_drivers_requirements_decide),
        cmocka_unit_test(buffers_lie_at_the_alignment_that_they_ask_for),
        cmocka_unit_test(attachments_of_one_pass_are_lazily_allocated_or_shared),
        cmocka_unit_test(a_frame_beyond_one_allocation_takes_several),
        cmocka_unit_test(the_most_transients_are_planned_and_handed_over),
        cmocka_unit_test(a_pass_on_another_queue_is_handed_over_there),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
