/* Barriers, semaphores and ownership between accesses. */
#include "sim/work_rig.h"

#define NONE VK_NULL_HANDLE

static const test_masks execution_only = {STAGE(TRANSFER), 0, STAGE(TRANSFER), 0};

static void write_to(test_commands commands, test_buffer buffer, VkDeviceSize offset,
                     VkDeviceSize size)
{
    vk.vkCmdFillBuffer(commands.buffer, buffer.buffer, offset, size, 0x01010101);
}

static void read_from(test_commands commands, test_buffer buffer, VkDeviceSize offset,
                      VkDeviceSize size)
{
    copy(commands, buffer, offset, make_buffer(LOCAL, size), 0, size);
}

static void buffer_barrier(test_commands commands, test_masks masks, test_buffer buffer,
                           VkDeviceSize offset, VkDeviceSize size, uint32_t from, uint32_t to)
{
    vk.vkCmdPipelineBarrier(commands.buffer, masks.from, masks.to, 0, 0, NULL, 1,
                            INFO(VkBufferMemoryBarrier, BUFFER_MEMORY_BARRIER, NULL,
                                 masks.from_access, masks.to_access, from, to, buffer.buffer,
                                 offset, size),
                            0, NULL);
}

static void each_hazard_needs_its_barrier(void **state)
{
    (void)state;
    const test_masks for_reads = {STAGE(TRANSFER), ACCESS(TRANSFER_WRITE), STAGE(TRANSFER),
                                  ACCESS(TRANSFER_READ)};
    const test_masks everything = {STAGE(ALL_COMMANDS), ACCESS(MEMORY_WRITE), STAGE(ALL_COMMANDS),
                                   ACCESS(MEMORY_READ) | ACCESS(MEMORY_WRITE)};
    const test_masks from_nothing = {STAGE(TOP_OF_PIPE), 0, STAGE(TRANSFER),
                                     ACCESS(TRANSFER_WRITE)};
    const struct {
        bool first_writes, second_writes;
        const test_masks *masks;
        stow_sim_rule rule;
    } cases[] = {
        {false, false, NULL, STOW_SIM_RULE_ANY},
        {true, false, NULL, STOW_SIM_RULE_READ_AFTER_WRITE},
        {true, false, &execution_only, STOW_SIM_RULE_READ_AFTER_WRITE},
        {true, false, &to_shader, STOW_SIM_RULE_READ_AFTER_WRITE},
        {true, false, &for_reads, STOW_SIM_RULE_ANY},
        {true, true, &for_reads, STOW_SIM_RULE_WRITE_AFTER_WRITE},
        {true, true, &everything, STOW_SIM_RULE_ANY},
        {false, true, NULL, STOW_SIM_RULE_WRITE_AFTER_READ},
        {false, true, &from_nothing, STOW_SIM_RULE_WRITE_AFTER_READ},
        {false, true, &execution_only, STOW_SIM_RULE_ANY},
    };
    rig_open("discrete", 0);
    for (size_t at = 0; at < 2 * STW_COUNT_OF(cases); at++) {
        const test_buffer buffer = make_buffer(LOCAL, 64);
        const test_commands commands = begin(GRAPHICS_FAMILY);
        (cases[at / 2].first_writes ? write_to : read_from)(commands, buffer, 0, 32);
        if (cases[at / 2].masks && at % 2)
            barrier(commands, *cases[at / 2].masks);
        else if (cases[at / 2].masks)
            buffer_barrier(commands, *cases[at / 2].masks, buffer, 0, VK_WHOLE_SIZE, 0, 0);
        (cases[at / 2].second_writes ? write_to : read_from)(commands, buffer, 28, 8);
        finish(commands);
        assert_only_broken(cases[at / 2].rule, __FILE__, __LINE__);
    }
    rig_close();
}

static void barriers_chain(void **state)
{
    (void)state;
    rig_open("discrete", STOW_SIM_FEATURE_SYNCHRONIZATION_2);
    for (int linked = 0; linked < 2; linked++) {
        const test_buffer buffer = make_buffer(LOCAL, 64);
        const test_commands commands = begin(GRAPHICS_FAMILY);
        write_to(commands, buffer, 0, 64);
        barrier(commands,
                (test_masks){STAGE(TRANSFER), ACCESS(TRANSFER_WRITE), STAGE(VERTEX_SHADER), 0});
        vk.vkCmdPipelineBarrier2(commands.buffer,
                                 INFO(VkDependencyInfo, DEPENDENCY_INFO, .memoryBarrierCount = 1,
                                      INFO(VkMemoryBarrier2, MEMORY_BARRIER_2, NULL,
                                           linked ? STAGE(FRAGMENT_SHADER) : STAGE(VERTEX_INPUT), 0,
                                           VK_PIPELINE_STAGE_2_COPY_BIT, ACCESS(TRANSFER_READ))));
        read_from(commands, buffer, 0, 64);
        finish(commands);
        assert_only_broken(linked ? STOW_SIM_RULE_ANY : STOW_SIM_RULE_READ_AFTER_WRITE, __FILE__,
                           __LINE__);
    }
    rig_close();
}

/* The model knows, for each word, whether a write awaits a barrier, and whether a read does. */
static void random_ranges_match_a_plain_model(void **state)
{
    (void)state;
    enum {
        WORDS = 256
    };
    bool written[WORDS] = {0};
    bool read[WORDS] = {0};
    uint64_t seed = 7;
    uint64_t hazards = 0;
    rig_open("discrete", 0);
    const test_buffer buffer = make_buffer(LOCAL, UINT64_C(4) * WORDS);
    for (int step = 0; step < 3000; step++) {
        const uint64_t first = random_below(&seed, WORDS);
        const uint64_t end = first + 1 + random_below(&seed, WORDS - first) % 24;
        const uint64_t action = random_below(&seed, 3);
        const test_commands commands = begin(GRAPHICS_FAMILY);
        if (action == 2)
            buffer_barrier(commands, between_transfers, buffer, 4 * first, 4 * (end - first), 0, 0);
        else
            (action ? write_to : read_from)(commands, buffer, 4 * first, 4 * (end - first));
        submit(commands);
        bool hazard = false;
        for (uint64_t word = first; word < end; word++) {
            hazard |= action < 2 && (written[word] || (action && read[word]));
            written[word] = action == 1 || (action == 0 && written[word]);
            read[word] = action == 0;
        }
        assert_int_equal(stow_sim_get_violations(rig.sim, STOW_SIM_RULE_ANY) > 0, hazard);
        stow_sim_clear_violations(rig.sim);
        hazards += hazard;
        if (hazard) {
            assert_vk(vk.vkDeviceWaitIdle(rig.device));
            memset(written, 0, sizeof written);
        }
        if (hazard || action == 2)
            memset(read, 0, sizeof read);
    }
    assert_in_range(hazards, 100, 1500);
    rig_close();
}

static void images_conflict_only_where_regions_meet(void **state)
{
    (void)state;
    rig_open("discrete", 0);
    const test_buffer host = make_buffer(HOST, 64);
    VkImage image = make_image(image_info(VK_FORMAT_R8_UNORM, 8, 2));
    test_commands commands = begin(GRAPHICS_FAMILY);
    transition(commands, image, LAYOUT(UNDEFINED), LAYOUT(TRANSFER_DST_OPTIMAL));
    upload(commands, host, image, square(0, 0, 4));
    upload(commands, host, image, square(0, 4, 4));
    upload(commands, host, image, square(1, 0, 4));
    submit(commands);
    assert_clean();
    commands = begin(GRAPHICS_FAMILY);
    upload(commands, host, image, square(0, 3, 1));
    submit(commands);
    assert_broke(WRITE_AFTER_WRITE);

    /* A transition is a write. */
    const VkImageLayout sampled = LAYOUT(SHADER_READ_ONLY_OPTIMAL);
    commands = begin(GRAPHICS_FAMILY);
    image_barrier(commands, to_shader, layout_change(image, LAYOUT(TRANSFER_DST_OPTIMAL), sampled));
    stow_sim_cmd_use(commands.buffer, &(stow_sim_use){.image = image});
    submit(commands);
    assert_clean();
    commands = begin(GRAPHICS_FAMILY);
    stow_sim_cmd_use(commands.buffer,
                     &(stow_sim_use){.stage = STAGE(VERTEX_SHADER),
                                     .view = make_view(image, VK_FORMAT_R8_UNORM)});
    submit(commands);
    assert_broke(READ_AFTER_WRITE);
    commands = begin(GRAPHICS_FAMILY);
    transition(commands, image, sampled, LAYOUT(TRANSFER_DST_OPTIMAL));
    upload(commands, host, image, square(0, 0, 8));
    submit(commands);
    assert_broke(WRITE_AFTER_READ);
    commands = begin(GRAPHICS_FAMILY);
    image_barrier(commands, execution_only,
                  layout_change(image, LAYOUT(TRANSFER_DST_OPTIMAL), sampled));
    submit(commands);
    assert_broke(WRITE_AFTER_WRITE);
    rig_close();
}

static void only_waits_order_submits(void **state)
{
    (void)state;
    enum {
        NOTHING,
        SEMAPHORE,
        EARLIER_VALUE,
        HOST_WAIT,
        HOST_WAIT_FOR_EARLIER,
        WAYS
    };
    rig_open("discrete", STOW_SIM_FEATURE_TIMELINE_SEMAPHORE);
    for (int way = 0; way < WAYS; way++) {
        const test_buffer buffer = make_buffer(LOCAL, 64);
        VkSemaphore timeline = make_semaphore(VK_SEMAPHORE_TYPE_TIMELINE);
        assert_vk(submit_with(begin(GRAPHICS_FAMILY), NONE, 0, timeline, 1, NONE));
        const test_commands writer = begin(GRAPHICS_FAMILY);
        write_to(writer, buffer, 0, 64);
        assert_vk(submit_with(writer, NONE, 0, timeline, 2, NONE));

        const uint64_t value = way == SEMAPHORE || way == HOST_WAIT ? 2 : 1;
        if (way >= HOST_WAIT)
            assert_vk(vk.vkWaitSemaphores(
                rig.device,
                INFO(VkSemaphoreWaitInfo, SEMAPHORE_WAIT_INFO, NULL, 0, 1, &timeline, &value), 0));
        test_commands reader = begin(GRAPHICS_FAMILY);
        reader.queue = stow_sim_get_queue(rig.sim, GRAPHICS_FAMILY, 1);
        barrier(reader, between_transfers);
        read_from(reader, buffer, 0, 64);
        assert_vk(submit_with(reader, way == SEMAPHORE || way == EARLIER_VALUE ? timeline : NONE,
                              value, NONE, 0, NONE));
        assert_only_broken(value == 2 ? STOW_SIM_RULE_ANY : STOW_SIM_RULE_READ_AFTER_WRITE,
                           __FILE__, __LINE__);
    }
    rig_close();
}

static void ownership_needs_a_matching_pair(void **state)
{
    (void)state;
    enum {
        RIGHT,
        NO_RELEASE,
        NO_ACQUIRE,
        NEITHER,
        NO_SEMAPHORE,
        DIFFERENT,
        WAYS
    };
    rig_open("discrete", 0);
    for (int way = 0; way < 2 * WAYS; way++) {
        const int flaw = way / 2;
        const test_buffer buffer = make_buffer(LOCAL, 64);
        VkImage image = make_image(image_info(VK_FORMAT_R8_UNORM, 4, 1));
        VkImageMemoryBarrier change =
            layout_change(image, LAYOUT(TRANSFER_DST_OPTIMAL), LAYOUT(TRANSFER_DST_OPTIMAL));
        change.srcQueueFamilyIndex = TRANSFER_FAMILY;
        change.dstQueueFamilyIndex = GRAPHICS_FAMILY;
        const test_masks release = {STAGE(TRANSFER), ACCESS(TRANSFER_WRITE), STAGE(BOTTOM_OF_PIPE),
                                    0};
        const test_masks acquire = {STAGE(TRANSFER), 0, STAGE(FRAGMENT_SHADER),
                                    ACCESS(SHADER_READ)};
        VkSemaphore done = make_semaphore(VK_SEMAPHORE_TYPE_BINARY);

        const test_commands giver = begin(TRANSFER_FAMILY);
        transition(giver, image, LAYOUT(UNDEFINED), LAYOUT(TRANSFER_DST_OPTIMAL));
        upload(giver, make_buffer(HOST, 16), image, square(0, 0, 4));
        write_to(giver, buffer, 0, 64);
        if (flaw != NO_RELEASE && flaw != NEITHER) {
            image_barrier(giver, release, change);
            buffer_barrier(giver, release, buffer, 0, 32, TRANSFER_FAMILY, GRAPHICS_FAMILY);
        }
        assert_vk(submit_with(giver, NONE, 0, done, 0, NONE));

        const test_commands taker = begin(GRAPHICS_FAMILY);
        change.oldLayout = flaw == DIFFERENT ? LAYOUT(GENERAL) : change.oldLayout;
        const bool acquires = flaw != NO_ACQUIRE && flaw != NEITHER;
        if (acquires && way % 2)
            image_barrier(taker, acquire, change);
        else if (acquires)
            buffer_barrier(taker, acquire, buffer, 0, flaw == DIFFERENT ? 16 : 32, TRANSFER_FAMILY,
                           GRAPHICS_FAMILY);
        stow_sim_cmd_use(taker.buffer,
                         way % 2 ? &(stow_sim_use){.image = image, .layout = change.newLayout}
                                 : &(stow_sim_use){.buffer = buffer.buffer, .size = 16});
        assert_vk(submit_with(taker, flaw == NO_SEMAPHORE ? NONE : done, 0, NONE, 0, NONE));
        assert_only_broken(flaw == RIGHT ? STOW_SIM_RULE_ANY : STOW_SIM_RULE_OWNERSHIP, __FILE__,
                           __LINE__);
    }
    rig_close();
}

static void readback_needs_barrier_wait_and_invalidation(void **state)
{
    (void)state;
    enum {
        RIGHT,
        NO_BARRIER,
        NO_WAIT,
        NO_INVALIDATION,
        WAYS
    };
    rig_open("mobile", 0);
    for (int flaw = 0; flaw < WAYS; flaw++) {
        const test_buffer buffer = make_buffer(NON_COHERENT, 256);
        const test_commands commands = begin(GRAPHICS_FAMILY);
        write_to(commands, buffer, 0, 256);
        if (flaw != NO_BARRIER)
            barrier(commands, to_host);
        (flaw == NO_WAIT ? submit : finish)(commands);
        if (flaw != NO_INVALIDATION)
            invalidate(buffer.memory, 0, 256);
        assert_only_broken(flaw == NO_BARRIER ? STOW_SIM_RULE_HOST_READ : STOW_SIM_RULE_ANY,
                           __FILE__, __LINE__);
        stow_sim_get_host_reads(rig.sim, buffer.bytes + 8, 8);
        assert_only_broken(flaw == RIGHT ? STOW_SIM_RULE_ANY : STOW_SIM_RULE_HOST_READ, __FILE__,
                           __LINE__);
        assert_int_equal(buffer.bytes[8], flaw != NO_INVALIDATION);
    }
    rig_close();
}

static void host_writes_need_a_flush(void **state)
{
    (void)state;
    rig_open("mobile", 0);
    const test_buffer buffer = make_buffer(NON_COHERENT, 256);
    buffer.bytes[3] = 9;
    for (int flushed = 0; flushed < 2; flushed++) {
        uint8_t seen[4] = {1, 1, 1, 1};
        const test_commands commands = begin(GRAPHICS_FAMILY);
        stow_sim_cmd_use(commands.buffer,
                         &(stow_sim_use){.buffer = buffer.buffer, .size = 4, .seen = seen});
        finish(commands);
        assert_int_equal(seen[3], flushed ? 9 : 0);
        assert_only_broken(flushed ? STOW_SIM_RULE_ANY : STOW_SIM_RULE_UNFLUSHED_WRITE, __FILE__,
                           __LINE__);
        flush(buffer.memory, 0, 256);
    }
    rig_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_hazard_needs_its_barrier),
        cmocka_unit_test(barriers_chain),
        cmocka_unit_test(random_ranges_match_a_plain_model),
        cmocka_unit_test(images_conflict_only_where_regions_meet),
        cmocka_unit_test(only_waits_order_submits),
        cmocka_unit_test(ownership_needs_a_matching_pair),
        cmocka_unit_test(readback_needs_barrier_wait_and_invalidation),
        cmocka_unit_test(host_writes_need_a_flush),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
