#include "soak/side_queue.h"

#include "soak/sabotage.h"
#include "soak/uses.h"

typedef struct side_slot {
    command_slot work;
    /* Stands in for the main queue's timeline semaphore, where there is none. */
    VkSemaphore start;
    /* Zero unless submitted. */
    stow_point point;
} side_slot;

static side_slot slots[FRAME_SLOTS];
static VkSemaphore semaphore;
static stow_point last_point;
static uint32_t in_flight;

bool side_is_waited_for(void)
{
    return episode.plan.tracking != BY_COUNTER &&
           device.desc.features & STOW_FEATURE_TIMELINE_SEMAPHORE;
}

static void start_timeline(void)
{
    semaphore = side_is_waited_for() ? make_semaphore(true) : VK_NULL_HANDLE;
    last_point = (stow_point){{0}, 0};
    MUST(timeline_create, &(stow_timeline_desc){.semaphore = semaphore}, &last_point.timeline);
    require(ASK(timeline_get_semaphore, last_point.timeline) == semaphore,
            "a timeline has the wrong semaphore");
}

/* The next timeline takes its place and starts from zero, while frames that needed it are in
 * flight. */
static void renew_timeline(void)
{
    MUST(timeline_destroy, last_point.timeline);
    require(ASK(point_reached, last_point), "a destroyed timeline's point is not reached");
    /* A flush that waits on it may still be pending. */
    destroy_when_done(VK_OBJECT_TYPE_SEMAPHORE, STOW_HANDLE(semaphore));
    start_timeline();
}

void open_side_queue(void)
{
    for (side_slot *slot = slots; slot < slots + FRAME_SLOTS; slot++)
        *slot = (side_slot){.work = open_command_slot(device.side.family),
                            .start = make_semaphore(false)};
    in_flight = 0;
    start_timeline();
}

void close_side_queue(void)
{
    for (side_slot *slot = slots; slot < slots + FRAME_SLOTS; slot++) {
        close_command_slot(&slot->work);
        vk.DestroySemaphore(device.handle, slot->start, NULL);
    }
    vk.DestroySemaphore(device.handle, semaphore, NULL);
}

static bool submit(VkQueue queue, const VkSubmitInfo *info, VkFence fence)
{
    lock_queue(NULL, queue);
    const VkResult result = vk.QueueSubmit(queue, 1, info, fence);
    unlock_queue(NULL, queue);
    return check_vk(result);
}

void submit_on_the_side(uint64_t frame, stow_point main_point)
{
    side_slot *slot = &slots[frame % FRAME_SLOTS];
    if (!record_command_slot(&slot->work, frame, true))
        return;
    if (!in_flight && one_in(4))
        renew_timeline();
    const VkSemaphore start =
        semaphore ? ASK(timeline_get_semaphore, main_point.timeline) : slot->start;
    require(start, "the main queue's timeline has no semaphore");
    if (!semaphore && !submit(device.desc.queue,
                              INFO(VkSubmitInfo, SUBMIT_INFO, .signalSemaphoreCount = 1,
                                   .pSignalSemaphores = &start),
                              VK_NULL_HANDLE))
        return;
    const stow_point point = {last_point.timeline, last_point.value + 1};
    const void *values =
        INFO(VkTimelineSemaphoreSubmitInfo, TIMELINE_SEMAPHORE_SUBMIT_INFO,
             .waitSemaphoreValueCount = 1, .pWaitSemaphoreValues = &main_point.value,
             .signalSemaphoreValueCount = 1, .pSignalSemaphoreValues = &point.value);
    const VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    if (!submit(device.side.queue,
                INFO(VkSubmitInfo, SUBMIT_INFO, .pNext = semaphore ? values : NULL,
                     .waitSemaphoreCount = 1, .pWaitSemaphores = &start,
                     .pWaitDstStageMask = &stages, .commandBufferCount = 1,
                     .pCommandBuffers = &slot->work.commands,
                     .signalSemaphoreCount = semaphore != VK_NULL_HANDLE,
                     .pSignalSemaphores = &semaphore),
                slot->work.fence))
        return;
    MUST(timeline_submitted, point);
    slot->point = last_point = point;
    in_flight++;
    if (!semaphore && one_in(8))
        EXPECT(STOW_ERROR_INVALID_STATE, timeline_destroy, point.timeline);
}

bool retire_on_the_side(uint64_t frame)
{
    side_slot *slot = &slots[frame % FRAME_SLOTS];
    const stow_point point = slot->point;
    if (!point.value)
        return true;
    slot->point.value = 0;
    in_flight--;
    if (!await_command_slot(&slot->work))
        return false;
    if (!semaphore)
        MUST(timeline_completed, point);
    return true;
}
