/* The semaphores of the caller's work cover the commands that Stowage puts around it. */
#include "support/program.h"

enum {
    SIZE = 256,
    WAIT_VALUE = 7,
    SIGNAL_VALUE = 9
};

/* What the driver was given in the latest submit, by batch. */
static struct {
    VkSemaphore wait;
    VkSemaphore signal;
    VkCommandBuffer commands;
    bool protects;
    bool has_group;
    /* Stowage's command buffers, by whether they come before the caller's or after. */
    uint32_t ours[2];
} watched;

static PFN_vkQueueSubmit drivers_submit;

static const void *find_struct(const VkSubmitInfo *batch, VkStructureType type)
{
    const VkBaseInStructure *link = batch->pNext;
    while (link && link->sType != type)
        link = link->pNext;
    return link;
}

/* Vulkan wants each array in the chain to be as long as the batch's own. */
static void check_chain(const VkSubmitInfo *batch, bool has_callers, bool has_ours)
{
    const VkDeviceGroupSubmitInfo *group =
        find_struct(batch, VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO);
    const VkProtectedSubmitInfo *protection =
        find_struct(batch, VK_STRUCTURE_TYPE_PROTECTED_SUBMIT_INFO);
    const bool protects = protection && protection->protectedSubmit;
    if (group) {
        assert_int_equal(group->waitSemaphoreCount, batch->waitSemaphoreCount);
        assert_int_equal(group->commandBufferCount, batch->commandBufferCount);
        assert_int_equal(group->signalSemaphoreCount, batch->signalSemaphoreCount);
    }
    assert_false(has_ours && protects);
    if (has_callers) {
        assert_int_equal(protects, watched.protects);
        assert_int_equal(group != NULL, watched.has_group);
    }
}

/* Every command buffer must lie between the caller's wait and its signal. */
static VKAPI_ATTR VkResult VKAPI_CALL watch_submit(VkQueue queue, uint32_t count,
                                                   const VkSubmitInfo *batches, VkFence fence)
{
    uint32_t waits = 0;
    uint32_t signals = 0;
    uint32_t callers = 0;
    for (const VkSubmitInfo *batch = batches; watched.wait && batch < batches + count; batch++) {
        bool has[2] = {false, false};
        for (uint32_t at = 0; at < batch->waitSemaphoreCount; at++)
            waits += batch->pWaitSemaphores[at] == watched.wait;
        for (uint32_t at = 0; at < batch->commandBufferCount; at++) {
            const bool is_callers = batch->pCommandBuffers[at] == watched.commands;
            assert_true(waits == 1 && signals == 0);
            watched.ours[callers] += !is_callers;
            callers += is_callers;
            has[is_callers] = true;
        }
        for (uint32_t at = 0; at < batch->signalSemaphoreCount; at++)
            signals += batch->pSignalSemaphores[at] == watched.signal;
        check_chain(batch, has[true], has[false]);
    }
    assert_int_equal(signals, waits);
    return drivers_submit(queue, count, batches, fence);
}

static PFN_vkVoidFunction find_watcher(void *user, const char *name)
{
    (void)user;
    return strcmp(name, "vkQueueSubmit") == 0 ? (PFN_vkVoidFunction)watch_submit : NULL;
}

static VkSemaphore make_semaphore(bool timeline)
{
    const void *type = INFO(VkSemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO,
                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE);
    VkSemaphore semaphore;
    assert_vk(vk.CreateSemaphore(
        device, INFO(VkSemaphoreCreateInfo, SEMAPHORE_CREATE_INFO, .pNext = timeline ? type : NULL),
        NULL, &semaphore));
    return semaphore;
}

/* How the caller's work is described. */
typedef enum chain_bits {
    WITH_VALUES = 1 << 0,
    WITH_PROTECTION = 1 << 1,
    WITH_GROUP = 1 << 2,
    CHAINS = 1 << 3
} chain_bits;

/* Submits `commands` between the watched semaphores. `first` ends the chain, and may be NULL. */
static stow_result submit_work(uint32_t chain, const void *first)
{
    const uint64_t values[] = {WAIT_VALUE, SIGNAL_VALUE};
    const uint32_t first_device = 0;
    const uint32_t device_mask = 1;
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT;
    const void *next = first;
    const void *group = INFO(VkDeviceGroupSubmitInfo, DEVICE_GROUP_SUBMIT_INFO, next, 1,
                             &first_device, 1, &device_mask, 1, &first_device);
    next = chain & WITH_GROUP ? group : next;
    const void *timeline = INFO(VkTimelineSemaphoreSubmitInfo, TIMELINE_SEMAPHORE_SUBMIT_INFO, next,
                                1, &values[0], 1, &values[1]);
    next = chain & WITH_VALUES ? timeline : next;
    const void *protection = INFO(VkProtectedSubmitInfo, PROTECTED_SUBMIT_INFO, next, VK_TRUE);
    next = chain & WITH_PROTECTION ? protection : next;
    return stow_submit(context,
                       INFO(VkSubmitInfo, SUBMIT_INFO, next, 1, &watched.wait, &stage, 1,
                            &watched.commands, 1, &watched.signal),
                       VK_NULL_HANDLE, NULL);
}

/* On another queue: signals the watched wait, or waits for the watched signal. */
static void submit_beside(bool signals, bool has_values)
{
    const uint64_t value = signals ? WAIT_VALUE : SIGNAL_VALUE;
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const void *values = INFO(VkTimelineSemaphoreSubmitInfo, TIMELINE_SEMAPHORE_SUBMIT_INFO, NULL,
                              !signals, &value, signals, &value);
    assert_vk(vk.QueueSubmit(stow_sim_get_queue(rig.sim, COMPUTE_FAMILY, 0), 1,
                             INFO(VkSubmitInfo, SUBMIT_INFO, has_values ? values : NULL, !signals,
                                  &watched.signal, &stage, 0, NULL, signals, &watched.wait),
                             VK_NULL_HANDLE));
}

static void open_watched(tracking how, uint32_t chain)
{
    prepare_sim(NULL, how);
    drivers_submit = vk.QueueSubmit;
    rig.desc.find_function = find_watcher;
    start_sim();
    memset(&watched, 0, sizeof watched);
    watched.protects = chain & WITH_PROTECTION;
    watched.has_group = chain & WITH_GROUP;
    watched.wait = make_semaphore(chain & WITH_VALUES);
    watched.signal = make_semaphore(chain & WITH_VALUES);
}

static void close_watched(void)
{
    vk.DestroySemaphore(device, watched.wait, NULL);
    vk.DestroySemaphore(device, watched.signal, NULL);
    close_sim();
}

static void submit_between_semaphores(tracking how, uint32_t chain, bool uploads, bool reads)
{
    uint8_t bytes[SIZE];
    uint8_t seen[SIZE];
    fill_randomly(bytes, SIZE, chain);
    open_watched(how, chain);
    const stow_buffer buffer = make_buffer(SIZE);
    stow_sim_use use = use_of_buffer(buffer);
    use.seen = seen;
    watched.commands = record_use(&graphics, use);
    assert_vk(vk.EndCommandBuffer(watched.commands));
    stow_readback readback = {0};
    if (uploads)
        upload_bytes(buffer, 0, bytes, SIZE);
    if (reads)
        assert_ok(
            stow_readback_buffer(context, &(stow_buffer_region){.buffer = buffer}, &readback));

    stow_sim_hold(rig.sim, true);
    submit_beside(true, chain & WITH_VALUES);
    assert_ok(submit_work(chain, NULL));
    submit_beside(false, chain & WITH_VALUES);
    assert_int_equal(watched.ours[0], uploads);
    assert_int_equal(watched.ours[1], reads);
    assert_int_equal(stow_sim_advance(rig.sim, rig.queue, 1), 0);
    assert_int_equal(books().copied_bytes, 0);
    stow_sim_hold(rig.sim, false);
    assert_int_equal(stow_sim_get_pending(rig.sim, NULL), 0);
    assert_vk(vk.DeviceWaitIdle(device));

    if (uploads)
        assert_memory_equal(seen, bytes, SIZE);
    if (reads)
        assert_read_back(readback, seen, SIZE);
    assert_ok(stow_buffer_destroy(context, buffer));
    close_watched();
}

static void transfers_lie_between_the_callers_wait_and_signal(void **state)
{
    (void)state;
    for (uint32_t chain = 0; chain < CHAINS; chain++)
        for (int transfers = 0; transfers < 4; transfers++) {
            submit_between_semaphores(BY_OWN_SEMAPHORE, chain, transfers & 1, transfers & 2);
            if (!(chain & WITH_VALUES))
                submit_between_semaphores(BY_OWN_FENCES, chain, transfers & 1, transfers & 2);
        }
}

/* Such work has to be cut in parts, and nothing tells which part an unknown struct is for. */
static void protected_work_with_an_unknown_struct_is_refused_whole(void **state)
{
    (void)state;
    open_watched(BY_OWN_SEMAPHORE, WITH_PROTECTION);
    const void *unknown = INFO(VkPerformanceQuerySubmitInfoKHR, PERFORMANCE_QUERY_SUBMIT_INFO_KHR,
                               .counterPassIndex = 0);
    const stow_buffer buffer = make_buffer(4);
    upload_bytes(buffer, 0, "kept", 4);
    assert_refused(submit_work(WITH_PROTECTION, unknown), UNSUPPORTED, "stow_flush");
    assert_int_equal(CALLS(QueueSubmit), 0);
    vk.DestroySemaphore(device, watched.wait, NULL);
    watched.wait = VK_NULL_HANDLE;
    assert_buffer_holds(buffer, "kept", 4);
    assert_ok(stow_buffer_destroy(context, buffer));
    close_watched();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transfers_lie_between_the_callers_wait_and_signal),
        cmocka_unit_test(protected_work_with_an_unknown_struct_is_refused_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
