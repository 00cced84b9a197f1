#include "transfer/two_queues.h"

engine_queue compute;
uint8_t bytes[SIZE];
uint8_t seen[SIZE];

void prepare_two(tracking how, stow_features features)
{
    static const uint32_t families[] = {COMPUTE_FAMILY, TRANSFER_FAMILY};
    prepare_sim(SIM(.features = features, .tuning = {SMALL_BLOCKS}), how);
    rig.desc.other_queue_families = families;
    rig.desc.other_queue_family_count = STW_COUNT_OF(families);
    fill_randomly(bytes, SIZE, 1);
}

void start_two(stow_timeline_desc desc)
{
    start_sim();
    queue_open(&compute, stow_sim_get_queue(rig.sim, COMPUTE_FAMILY, 0), COMPUTE_FAMILY,
               BY_SEMAPHORE);
    assert_ok(stow_timeline_destroy(context, compute.last.timeline));
    desc.semaphore = compute.semaphore;
    assert_ok(stow_timeline_create(context, &desc, &compute.last.timeline));
    stow_sim_hold(rig.sim, true);
}

void open_two(stow_timeline_desc desc)
{
    prepare_two(BY_OWN_SEMAPHORE, STOW_FEATURE_SYNCHRONIZATION_2);
    start_two(desc);
}

void close_two(void)
{
    stow_sim_hold(rig.sim, false);
    queue_close(&compute);
    close_sim();
}

stow_buffer buffer_for(stow_queues queues, const void *data)
{
    stow_buffer buffer;
    assert_ok(stow_slice_create(
        context, &(stow_buffer_desc){.size = SIZE, .data = data, .queues = queues}, &buffer));
    return buffer;
}

VkCommandBuffer read_into(engine_queue *queue, stow_buffer buffer, void *into)
{
    stow_sim_use use = use_of_buffer(buffer);
    use.seen = into;
    return record_use(queue, use);
}

bool runs_alone(engine_queue *queue)
{
    advance(queue, UINT64_MAX);
    return !stow_sim_get_pending(rig.sim, queue->handle);
}

void submit_after(const stow_waits *waits, VkCommandBuffer commands)
{
    assert_vk(vk.EndCommandBuffer(commands));
    compute.last.value++;
    assert_vk(vk.QueueSubmit2(
        compute.handle, 1,
        INFO(VkSubmitInfo2, SUBMIT_INFO_2, NULL, 0, waits->count, waits->infos, 1,
             INFO(VkCommandBufferSubmitInfo, COMMAND_BUFFER_SUBMIT_INFO, .commandBuffer = commands),
             1,
             INFO(VkSemaphoreSubmitInfo, SEMAPHORE_SUBMIT_INFO, .semaphore = compute.semaphore,
                  .value = compute.last.value)),
        VK_NULL_HANDLE));
    assert_ok(stow_timeline_submitted(context, compute.last));
}
