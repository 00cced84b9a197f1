/* Each piece of work copies a new buffer to one that the host reads. The first is destroyed right
 * after the submit, and the device complains if it goes or changes too soon. */
#include "soak/beside.h"

#include "soak/side_queue.h"
#include "soak/worker.h"

enum {
    SIZE = 1024
};

typedef struct side_timeline {
    VkSemaphore semaphore;
    stow_point last;
} side_timeline;

static side_timeline compute;
static side_timeline jobs;
static command_slot slot;
/* Null unless work is under way. */
static stow_buffer result;
static const uint8_t *expected;
/* For the moved callback. */
static stw_atomic_u32 moved;

static void open_timeline(side_timeline *timeline, bool long_jobs)
{
    *timeline = (side_timeline){.semaphore = make_semaphore(true)};
    const stow_timeline_desc desc = {.semaphore = timeline->semaphore,
                                     .queue = STOW_QUEUE_COMPUTE,
                                     .family = device.side.family,
                                     .long_jobs = long_jobs};
    MUST(timeline_create, &desc, &timeline->last.timeline);
}

void open_beside(void)
{
    if (!side_is_waited_for())
        return;
    slot = open_command_slot(device.side.family);
    open_timeline(&compute, false);
    open_timeline(&jobs, true);
}

void close_beside(void)
{
    if (!side_is_waited_for())
        return;
    close_command_slot(&slot);
    vk.DestroySemaphore(device.handle, compute.semaphore, NULL);
    vk.DestroySemaphore(device.handle, jobs.semaphore, NULL);
}

static void record_copy(stow_buffer source)
{
    stow_buffer_info from;
    stow_buffer_info to;
    MUST(buffer_get_info, source, &from);
    MUST(buffer_get_info, result, &to);
    check_vk(vk.ResetCommandPool(device.handle, slot.pool, 0));
    check_vk(vk.BeginCommandBuffer(
        slot.commands, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO, .flags = 0)));
    vk.CmdCopyBuffer(slot.commands, from.descriptor.buffer, to.descriptor.buffer, 1,
                     &(VkBufferCopy){from.descriptor.offset, to.descriptor.offset, SIZE});
    vk.CmdPipelineBarrier(
        slot.commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
        INFO(VkMemoryBarrier, MEMORY_BARRIER, .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
             .dstAccessMask = VK_ACCESS_HOST_READ_BIT),
        0, NULL, 0, NULL);
    check_vk(vk.EndCommandBuffer(slot.commands));
}

/* These two say whether they submitted. */
static bool submit_with_flush(stow_buffer source)
{
    record_copy(source);
    if (!submit_around(device.side.queue, &slot,
                       (stow_point){compute.last.timeline, compute.last.value + 1}))
        return false;
    compute.last.value++;
    MUST(timeline_submitted, compute.last);
    count(EVENT_side_flushes);
    return true;
}

static bool submit_as_job(stow_buffer source)
{
    const stow_point point = {jobs.last.timeline, jobs.last.value + 1};
    const stow_buffer used[] = {source, result};
    stow_buffer_info info;
    stow_waits waits;
    MUST(buffer_get_info, source, &info);
    if (!TRY(get_waits, &info.ticket, 1, &waits) ||
        !TRY(hold, &(stow_hold_desc){.point = point, .buffers = used, .buffer_count = 2}))
        return false;
    record_copy(source);
    const void *values =
        INFO(VkTimelineSemaphoreSubmitInfo, TIMELINE_SEMAPHORE_SUBMIT_INFO,
             .waitSemaphoreValueCount = waits.count, .pWaitSemaphoreValues = waits.values,
             .signalSemaphoreValueCount = 1, .pSignalSemaphoreValues = &point.value);
    lock_queue(NULL, device.side.queue);
    const VkResult submitted =
        vk.QueueSubmit(device.side.queue, 1,
                       INFO(VkSubmitInfo, SUBMIT_INFO, values, waits.count, waits.semaphores,
                            waits.stages, 1, &slot.commands, 1, &jobs.semaphore),
                       slot.fence);
    unlock_queue(NULL, device.side.queue);
    if (!check_vk(submitted))
        return false;
    jobs.last = point;
    MUST(timeline_submitted, point);
    return true;
}

static void drop_result(void)
{
    MUST(buffer_destroy, result);
    result = (stow_buffer){0};
}

void finish_beside(void)
{
    if (!result.id)
        return;
    uint8_t found[SIZE];
    if (await_command_slot(&slot) && TRY(buffer_read, result, 0, found, SIZE))
        compare_bytes("a copy on the side queue", BUFFER, found, expected, SIZE);
    drop_result();
}

void work_beside(void)
{
    finish_beside();
    if (!side_is_waited_for())
        return;
    expected = some_bytes();
    const stow_buffer_desc of_source = {.size = SIZE,
                                        .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT,
                                        .data = expected,
                                        .upload_flags = STOW_UPLOAD_NO_WAIT,
                                        .memory.user_data = &moved,
                                        .queues = one_in(2) ? STOW_QUEUE_COMPUTE
                                                            : STOW_QUEUE_COMPUTE | STOW_QUEUE_MAIN};
    const stow_buffer_desc of_result = {
        .size = SIZE, .memory.domain = STOW_DOMAIN_READBACK, .queues = STOW_QUEUE_COMPUTE};
    stow_buffer source = {0};
    note_upload_at_once(SIZE);
    const bool submitted = TRY(buffer_create, &of_source, &source) &&
                           TRY(buffer_create, &of_result, &result) &&
                           (one_in(2) ? submit_with_flush(source) : submit_as_job(source));
    MUST(buffer_destroy, source);
    if (!submitted)
        drop_result();
}
