/* Held work, waits, and what must outlive pending work. */
#include "sim/work_rig.h"

#include "base/clock.h"

#define NONE VK_NULL_HANDLE

static uint64_t value_of(VkSemaphore timeline)
{
    uint64_t value;
    assert_vk(vk.vkGetSemaphoreCounterValue(rig.device, timeline, &value));
    return value;
}

static void held_work_runs_when_advanced(void **state)
{
    (void)state;
    rig_open("discrete", STOW_SIM_FEATURE_ALL);
    stow_sim_hold(rig.sim, true);
    VkSemaphore timeline = make_semaphore(VK_SEMAPHORE_TYPE_TIMELINE);
    VkFence fence = make_fence();
    const test_buffer from = make_buffer(HOST, 4);
    const test_buffer to = make_buffer(HOST, 4);
    const test_commands follower = begin(GRAPHICS_FAMILY);
    copy(follower, from, 0, to, 0, 4);
    assert_vk(submit_with(follower, timeline, 2, NONE, 0, fence));
    for (uint64_t value = 1; value <= 3; value++)
        assert_vk(submit_with(begin(TRANSFER_FAMILY), NONE, 0, timeline, value, NONE));
    assert_int_equal(stow_sim_get_pending(rig.sim, NULL), 4);
    assert_int_equal(stow_sim_advance(rig.sim, follower.queue, 9), 0);
    assert_int_equal(stow_sim_advance(rig.sim, NULL, 1), 1);
    assert_int_equal(value_of(timeline), 1);
    assert_int_equal(vk.vkGetFenceStatus(rig.device, fence), VK_NOT_READY);
    const uint64_t start = stw_now_ns();
    assert_int_equal(vk.vkWaitForFences(rig.device, 1, &fence, true, STW_NS_PER_MS), VK_TIMEOUT);
    assert_true(stw_now_ns() - start >= STW_NS_PER_MS);

    from.bytes[0] = 5;
    assert_int_equal(stow_sim_advance(rig.sim, NULL, 1), 2);
    assert_int_equal(to.bytes[0], 5);
    assert_vk(vk.vkGetFenceStatus(rig.device, fence));
    stow_sim_hold(rig.sim, false);
    assert_int_equal(value_of(timeline), 3);

    assert_vk(submit_with(begin(GRAPHICS_FAMILY), timeline, 4, NONE, 0, NONE));
    assert_int_equal(stow_sim_get_pending(rig.sim, follower.queue), 1);
    assert_vk(vk.vkSignalSemaphore(
        rig.device, INFO(VkSemaphoreSignalInfo, SEMAPHORE_SIGNAL_INFO, NULL, timeline, 4)));
    assert_int_equal(stow_sim_get_pending(rig.sim, NULL), 0);
    rig_close();
}

static void await_call(const char *function)
{
    while (!stow_sim_get_calls(rig.sim, function))
        stw_sleep_ns(STW_NS_PER_MS);
}

static void advance_later(void *lose)
{
    await_call("vkWaitForFences");
    if (*(bool *)lose)
        stow_sim_lose_device(rig.sim);
    else
        stow_sim_advance(rig.sim, NULL, 1);
}

static void waits_end_by_progress_or_loss(void **state)
{
    (void)state;
    for (int round = 0; round < 2; round++) {
        bool lose = round;
        const VkResult expected = lose ? VK_ERROR_DEVICE_LOST : VK_SUCCESS;
        rig_open("discrete", 0);
        stow_sim_hold(rig.sim, true);
        VkFence fence = make_fence();
        const test_buffer buffer = make_buffer(HOST, 4);
        const test_commands commands = begin(GRAPHICS_FAMILY);
        vk.vkCmdFillBuffer(commands.buffer, buffer.buffer, 0, 4, 1);
        assert_vk(submit_with(commands, NONE, 0, NONE, 0, fence));
        stw_thread thread;
        assert_true(stw_thread_start(&thread, advance_later, &lose));
        assert_int_equal(vk.vkWaitForFences(rig.device, 1, &fence, true, UINT64_MAX), expected);
        stw_thread_join(&thread);
        assert_int_equal(buffer.bytes[0], !lose);
        vk.vkDestroyBuffer(rig.device, buffer.buffer, NULL);
        assert_int_equal(submit_with(begin(GRAPHICS_FAMILY), NONE, 0, NONE, 0, NONE), expected);
        rig_close();
    }
}

static void signals_keep_their_order(void **state)
{
    (void)state;
    rig_open("discrete", STOW_SIM_FEATURE_ALL);
    VkSemaphore timeline = make_semaphore(VK_SEMAPHORE_TYPE_TIMELINE);
    VkSemaphore binary = make_semaphore(VK_SEMAPHORE_TYPE_BINARY);
    VkFence fence = make_fence();
    submit_with(begin(GRAPHICS_FAMILY), NONE, 0, timeline, 2, fence);
    submit_with(begin(TRANSFER_FAMILY), NONE, 0, timeline, 2, NONE);
    assert_broke(TIMELINE_ORDER);
    submit_with(begin(GRAPHICS_FAMILY), binary, 0, binary, 0, NONE);
    assert_broke(SEMAPHORE_STATE);
    submit_with(begin(GRAPHICS_FAMILY), binary, 0, binary, 0, NONE);
    assert_clean();
    submit_with(begin(GRAPHICS_FAMILY), NONE, 0, binary, 0, NONE);
    assert_broke(SEMAPHORE_STATE);
    submit_with(begin(GRAPHICS_FAMILY), NONE, 0, NONE, 0, fence);
    assert_broke(FENCE_STATE);

    stow_sim_hold(rig.sim, true);
    vk.vkResetFences(rig.device, 1, &fence);
    assert_int_equal(vk.vkGetFenceStatus(rig.device, fence), VK_NOT_READY);
    assert_vk(vk.vkQueueSubmit2(stow_sim_get_queue(rig.sim, 0, 0), 0, NULL, fence));
    assert_clean();
    vk.vkResetFences(rig.device, 1, &fence);
    assert_broke(FENCE_STATE);
    vk.vkDestroyFence(rig.device, fence, NULL);
    assert_broke(DESTROYED_IN_USE);
    rig_close();
}

static VkResult resubmit(test_commands commands)
{
    return vk.vkQueueSubmit(
        commands.queue, 1,
        INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, &commands.buffer), NONE);
}

static void command_buffers_keep_their_states(void **state)
{
    (void)state;
    rig_open("discrete", 0);
    stow_sim_hold(rig.sim, true);
    test_commands commands = begin(GRAPHICS_FAMILY);
    resubmit(commands);
    assert_broke(COMMAND_BUFFER_STATE);
    submit(commands);
    barrier(commands, to_host);
    assert_broke(COMMAND_BUFFER_STATE);
    resubmit(commands);
    assert_broke(COMMAND_BUFFER_STATE);
    vk.vkResetCommandPool(rig.device, commands.pool, 0);
    assert_broke(DESTROYED_IN_USE);
    stow_sim_hold(rig.sim, false);
    vk.vkResetCommandBuffer(commands.buffer, 0);
    assert_broke(COMMAND_BUFFER_STATE);

    commands = begin(GRAPHICS_FAMILY);
    finish(commands);
    assert_vk(resubmit(commands));
    assert_clean();
    commands.queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
    resubmit(commands);
    assert_broke(QUEUE_CAPABILITY);
    vk.vkDestroyCommandPool(rig.device, commands.pool, NULL);
    barrier(commands, to_host);
    assert_broke(UNKNOWN_HANDLE);
    rig_close();
}

static void secondary_commands_run_in_their_primary(void **state)
{
    (void)state;
    rig_open("discrete", 0);
    const test_buffer buffer = make_buffer(HOST, 4);
    const test_commands commands = begin(GRAPHICS_FAMILY);
    VkCommandBuffer inner;
    assert_vk(
        vk.vkAllocateCommandBuffers(rig.device,
                                    INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                         NULL, commands.pool, VK_COMMAND_BUFFER_LEVEL_SECONDARY, 1),
                                    &inner));
    vk.vkBeginCommandBuffer(inner,
                            INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO, .flags = 0));
    vk.vkCmdUpdateBuffer(inner, buffer.buffer, 0, 4, "abc");
    vk.vkEndCommandBuffer(inner);
    vk.vkCmdExecuteCommands(commands.buffer, 1, &inner);
    finish(commands);
    assert_string_equal((char *)buffer.bytes, "abc");
    assert_clean();
    vk.vkFreeCommandBuffers(rig.device, commands.pool, 1, &inner);
    resubmit(commands);
    assert_broke(USES_DESTROYED);
    rig_close();
}

static void pending_work_keeps_everything_under_it(void **state)
{
    (void)state;
    rig_open("discrete", STOW_SIM_FEATURE_ALL);
    stow_sim_hold(rig.sim, true);
    const test_buffer buffer = make_buffer(LOCAL, 64);
    VkImage image = make_image(image_info(VK_FORMAT_R8_UNORM, 4, 1));
    VkImageView view = make_view(image, VK_FORMAT_R8_UNORM);
    VkEvent event;
    assert_vk(vk.vkCreateEvent(rig.device, INFO(VkEventCreateInfo, EVENT_CREATE_INFO, .flags = 0),
                               NULL, &event));
    assert_vk(vk.vkSetDebugUtilsObjectNameEXT(
        rig.device, INFO(VkDebugUtilsObjectNameInfoEXT, DEBUG_UTILS_OBJECT_NAME_INFO_EXT, NULL,
                         VK_OBJECT_TYPE_IMAGE, (uint64_t)image, "grass")));
    assert_string_equal(stow_sim_get_object_name(rig.sim, VK_OBJECT_TYPE_IMAGE, (uint64_t)image),
                        "grass");
    const test_commands commands = begin(GRAPHICS_FAMILY);
    stow_sim_cmd_use(commands.buffer, &(stow_sim_use){.buffer = buffer.buffer});
    stow_sim_cmd_use(commands.buffer, &(stow_sim_use){.view = view});
    stow_sim_cmd_use(commands.buffer,
                     &(stow_sim_use){.object_type = VK_OBJECT_TYPE_EVENT, (uint64_t)event});
    submit(commands);
    vk.vkFreeMemory(rig.device, buffer.memory, NULL);
    assert_broke(DESTROYED_IN_USE);
    vk.vkDestroyImage(rig.device, image, NULL);
    assert_non_null(
        strstr(stow_sim_get_violation_message(rig.sim, STOW_SIM_RULE_ANY), "\"grass\""));
    assert_broke(DESTROYED_IN_USE);
    vk.vkDestroyEvent(rig.device, event, NULL);
    assert_broke(DESTROYED_IN_USE);
    stow_sim_hold(rig.sim, false);
    vk.vkDestroyImageView(rig.device, view, NULL);
    assert_false(stow_sim_is_live(rig.sim, VK_OBJECT_TYPE_IMAGE_VIEW, (uint64_t)view));
    assert_clean();
    resubmit(commands);
    assert_broke(USES_DESTROYED);
    rig_close();
}

/* Of one binding with four elements. */
static VkDescriptorSet make_set(VkDescriptorType type, VkDescriptorBindingFlags flags)
{
    VkDescriptorSetLayout layout;
    VkDescriptorPool pool;
    VkDescriptorSet set;
    const void *binding_flags =
        INFO(VkDescriptorSetLayoutBindingFlagsCreateInfo,
             DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO, NULL, 1, &flags);
    assert_vk(vk.vkCreateDescriptorSetLayout(
        rig.device,
        INFO(VkDescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO, binding_flags, 0,
             1, &(VkDescriptorSetLayoutBinding){2, type, 4, VK_SHADER_STAGE_ALL, NULL}),
        NULL, &layout));
    assert_vk(vk.vkCreateDescriptorPool(
        rig.device, INFO(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1),
        NULL, &pool));
    const VkDescriptorSetAllocateInfo *info =
        INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO, NULL, pool, 1, &layout);
    assert_vk(vk.vkAllocateDescriptorSets(rig.device, info, &set));
    assert_int_equal(vk.vkAllocateDescriptorSets(rig.device, info, &(VkDescriptorSet){NONE}),
                     VK_ERROR_OUT_OF_POOL_MEMORY);
    vk.vkDestroyDescriptorSetLayout(rig.device, layout, NULL);
    return set;
}

static void point_at(VkDescriptorSet set, VkDescriptorType type, uint32_t element,
                     test_buffer buffer, VkDeviceSize offset)
{
    vk.vkUpdateDescriptorSets(
        rig.device, 1,
        INFO(VkWriteDescriptorSet, WRITE_DESCRIPTOR_SET, NULL, set, 2, element, 1, type,
             .pBufferInfo = &(VkDescriptorBufferInfo){buffer.buffer, offset, 64}),
        0, NULL);
}

static void descriptors_in_use_stay_as_they_are(void **state)
{
    (void)state;
    const VkDescriptorType storage = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    rig_open("discrete", STOW_SIM_FEATURE_ALL);
    stow_sim_hold(rig.sim, true);
    const test_buffer buffer = make_buffer(LOCAL, 256);
    for (int bindless = 0; bindless < 2; bindless++) {
        VkDescriptorSet set =
            make_set(storage, bindless ? VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT |
                                             VK_DESCRIPTOR_BINDING_UPDATE_UNUSED_WHILE_PENDING_BIT
                                       : 0);
        point_at(set, storage, 1, buffer, 0);
        const test_commands commands = begin(GRAPHICS_FAMILY);
        stow_sim_cmd_use(
            commands.buffer,
            &(stow_sim_use){.set = set, .binding = 2, .first_element = 1, .element_count = 1});
        submit(commands);
        point_at(set, storage, 0, buffer, 0);
        assert_only_broken(bindless ? STOW_SIM_RULE_ANY : STOW_SIM_RULE_DESCRIPTOR_IN_USE, __FILE__,
                           __LINE__);
        point_at(set, storage, 1, buffer, 0);
        assert_broke(DESCRIPTOR_IN_USE);
        stow_sim_advance(rig.sim, NULL, UINT64_MAX);
        point_at(set, storage, 1, buffer, 0);
        assert_clean();
        resubmit(commands);
        assert_only_broken(bindless ? STOW_SIM_RULE_ANY : STOW_SIM_RULE_DESCRIPTOR_IN_USE, __FILE__,
                           __LINE__);
    }
    vk.vkDestroyBuffer(rig.device, buffer.buffer, NULL);
    assert_broke(DESTROYED_IN_USE);
    const test_commands commands = begin(GRAPHICS_FAMILY);
    stow_sim_cmd_use(commands.buffer, &(stow_sim_use){.set = make_set(storage, 0)});
    submit(commands);
    assert_broke(USES_DESTROYED);
    rig_close();
}

static void dynamic_offsets_stay_in_their_buffer(void **state)
{
    (void)state;
    const VkDescriptorType dynamic = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC;
    rig_open("discrete", 0);
    const test_buffer buffer = make_buffer(LOCAL, 256);
    VkDescriptorSet set = make_set(dynamic, 0);
    point_at(set, dynamic, 1, buffer, 16);
    assert_broke(DESCRIPTOR_RANGE);
    point_at(set, dynamic, 1, buffer, 64);
    const test_commands commands = begin(GRAPHICS_FAMILY);
    for (uint32_t offset = 0; offset <= 256; offset += 32) {
        vk.vkCmdBindDescriptorSets(commands.buffer, VK_PIPELINE_BIND_POINT_GRAPHICS, NONE, 0, 1,
                                   &set, 4, (uint32_t[]){0, offset, 0, 0});
        assert_only_broken(offset % 64 || offset > 128 ? STOW_SIM_RULE_DESCRIPTOR_RANGE
                                                       : STOW_SIM_RULE_ANY,
                           __FILE__, __LINE__);
    }
    rig_close();
}

static void intrude(void *argument)
{
    const test_commands *commands = argument;
    vk.vkQueueWaitIdle(commands->queue);
    vk.vkFreeCommandBuffers(rig.device, commands->pool, 1, &(VkCommandBuffer){NULL});
}

static void race(void *commands, const char *function)
{
    stw_thread thread;
    if ((!strcmp(function, "vkQueueSubmit") || !strcmp(function, "vkCmdPipelineBarrier")) &&
        stw_thread_start(&thread, intrude, commands))
        stw_thread_join(&thread);
}

static void threads_may_not_share_a_queue_or_pool(void **state)
{
    (void)state;
    rig_open("discrete", 0);
    test_commands commands = begin(GRAPHICS_FAMILY);
    const test_commands other = begin(TRANSFER_FAMILY);
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.before_call = race, .user = &commands});
    barrier(other, to_host);
    submit(other);
    assert_clean();
    barrier(commands, to_host);
    assert_broke(CONCURRENT_USE);
    submit(commands);
    assert_broke(CONCURRENT_USE);
    rig_close();
}

/* Gives up at the first failure. What it leaves is for the device to clean up. */
static bool try_some_work(void)
{
    VkDeviceMemory memory;
    VkBuffer buffer;
    VkFence fence;
    test_commands commands = {.queue = stow_sim_get_queue(rig.sim, 0, 0)};
    if (!commands.queue || try_allocate(LOCAL, 64, NULL, &memory) ||
        vk.vkCreateBuffer(rig.device,
                          INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = 64, COPY_BUFFER),
                          NULL, &buffer) ||
        vk.vkBindBufferMemory(rig.device, buffer, memory, 0) ||
        vk.vkCreateFence(rig.device, INFO(VkFenceCreateInfo, FENCE_CREATE_INFO, .flags = 0), NULL,
                         &fence) ||
        vk.vkCreateCommandPool(rig.device,
                               INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .flags = 0),
                               NULL, &commands.pool) ||
        vk.vkAllocateCommandBuffers(rig.device,
                                    INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = commands.pool, .commandBufferCount = 1),
                                    &commands.buffer) ||
        vk.vkBeginCommandBuffer(
            commands.buffer, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO, .flags = 0)))
        return false;
    vk.vkCmdFillBuffer(commands.buffer, buffer, 0, 64, 0);
    barrier(commands, between_transfers);
    vk.vkCmdUpdateBuffer(commands.buffer, buffer, 8, 4, "abc");
    return !vk.vkEndCommandBuffer(commands.buffer) && !resubmit(commands) &&
           !vk.vkQueueSubmit(commands.queue, 0, NULL, fence) &&
           !vk.vkWaitForFences(rig.device, 1, &fence, true, 0);
}

static void every_failure_is_clean(void **state)
{
    (void)state;
    for (int in_host = 0; in_host < 2; in_host++) {
        uint64_t nth = 0;
        for (bool worked = false; !worked;) {
            rig_open("discrete", 0);
            if (in_host)
                test_host_fail_after(&rig.host, ++nth);
            else
                stow_sim_fail(rig.sim, &(stow_sim_fault){.nth = ++nth});
            worked = try_some_work();
            rig_close();
        }
        assert_true(nth > 10);
    }
}

typedef struct streamer {
    stw_thread thread;
    test_commands commands;
    test_buffer from, to;
    VkFence fence;
    uint64_t seed;
    bool failed;
} streamer;

static void stream(void *argument)
{
    streamer *self = argument;
    const test_commands commands = self->commands;
    for (int round = 0; round < 1000; round++) {
        const uint64_t at = random_below(&self->seed, 32);
        self->from.bytes[at] = (uint8_t)round;
        vk.vkResetCommandPool(rig.device, commands.pool, 0);
        vk.vkBeginCommandBuffer(
            commands.buffer, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO, .flags = 0));
        copy(commands, self->from, at, self->to, at, 1 + random_below(&self->seed, 32));
        barrier(commands, to_host);
        self->failed |= vk.vkEndCommandBuffer(commands.buffer) || resubmit(commands) ||
                        vk.vkQueueSubmit(commands.queue, 0, NULL, self->fence) ||
                        vk.vkWaitForFences(rig.device, 1, &self->fence, true, UINT64_MAX) ||
                        vk.vkResetFences(rig.device, 1, &self->fence) ||
                        self->to.bytes[at] != (uint8_t)round;
        stow_sim_get_host_reads(rig.sim, self->to.bytes + at, 1);
    }
}

static void threads_stream_in_bounded_memory(void **state)
{
    (void)state;
    streamer streamers[3];
    rig_open("discrete", 0);
    for (uint32_t at = 0; at < 3; at++)
        streamers[at] = (streamer){.commands = begin(at),
                                   .from = make_buffer(HOST, 64),
                                   .to = make_buffer(HOST, 64),
                                   .fence = make_fence(),
                                   .seed = at};
    const uint64_t before = stw_load(&rig.host.bytes);
    for (int at = 0; at < 3; at++)
        assert_true(stw_thread_start(&streamers[at].thread, stream, &streamers[at]));
    for (int at = 0; at < 3; at++)
        stw_thread_join(&streamers[at].thread);
    assert_false(streamers[0].failed || streamers[1].failed || streamers[2].failed);
    /* At most a record for each of the six buffers' bytes, and three recordings. */
    assert_in_range(stw_load(&rig.host.bytes) - before, 0, STOW_KIB(64));
    rig_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(held_work_runs_when_advanced),
        cmocka_unit_test(waits_end_by_progress_or_loss),
        cmocka_unit_test(signals_keep_their_order),
        cmocka_unit_test(command_buffers_keep_their_states),
        cmocka_unit_test(secondary_commands_run_in_their_primary),
        cmocka_unit_test(pending_work_keeps_everything_under_it),
        cmocka_unit_test(descriptors_in_use_stay_as_they_are),
        cmocka_unit_test(dynamic_offsets_stay_in_their_buffer),
        cmocka_unit_test(threads_may_not_share_a_queue_or_pool),
        cmocka_unit_test(every_failure_is_clean),
        cmocka_unit_test(threads_stream_in_bounded_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
