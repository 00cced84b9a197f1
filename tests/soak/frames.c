#include "soak/frames.h"

#include "soak/beside.h"
#include "soak/presents.h"
#include "soak/sabotage.h"
#include "soak/side_queue.h"
#include "soak/uses.h"
#include "soak/weather.h"

enum {
    /* In an episode that forgets a frame, that one comes just before this. */
    FORGOTTEN_FRAME = 20
};

typedef struct frame_slot {
    stow_frame frame;
    command_slot work;
    /* It is submitted whatever fails, and may have work on the side queue. */
    bool firm;
    /* The window is minimised, so it is abandoned with no flush. */
    bool skipped;
    bool submitted;
    /* What its submit reaches, except after stow_frame_submit. */
    stow_point point;
} frame_slot;

frame_clock frames;
static frame_slot slots[FRAME_SLOTS];
static VkSemaphore semaphore;
static stow_point last_point;
/* The number of the frame that is open, or zero. */
static uint64_t open_frame;
/* Begun and skipped, and abandoned only once the frame after it is waited for. */
static stow_frame forgotten;

command_slot open_command_slot(uint32_t family)
{
    command_slot slot = {.pool = make_command_pool(family)};
    slot.commands = make_command_buffer(slot.pool);
    check_vk(vk.CreateFence(device.handle, INFO(VkFenceCreateInfo, FENCE_CREATE_INFO, .flags = 0),
                            NULL, &slot.fence));
    return slot;
}

void close_command_slot(const command_slot *slot)
{
    vk.DestroyCommandPool(device.handle, slot->pool, NULL);
    vk.DestroyFence(device.handle, slot->fence, NULL);
}

bool record_command_slot(const command_slot *slot, uint64_t frame, bool on_the_side)
{
    check_vk(vk.ResetCommandPool(device.handle, slot->pool, 0));
    check_vk(vk.BeginCommandBuffer(slot->commands,
                                   INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO,
                                        .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT)));
    const bool any = record_uses(frame, on_the_side, slot->commands);
    check_vk(vk.EndCommandBuffer(slot->commands));
    return any;
}

bool await_command_slot(const command_slot *slot)
{
    return check_vk(wait_for_fence(slot->fence, UINT64_MAX)) &&
           check_vk(vk.ResetFences(device.handle, 1, &slot->fence));
}

/* A slot's commands as either kind of work. */
#define WORK(slot)                                                                                 \
    INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &(slot)->commands)
#define WORK_2(slot)                                                                               \
    INFO(VkSubmitInfo2, SUBMIT_INFO_2, .commandBufferInfoCount = 1,                                \
         .pCommandBufferInfos = INFO(VkCommandBufferSubmitInfo, COMMAND_BUFFER_SUBMIT_INFO,        \
                                     .commandBuffer = (slot)->commands))

static bool chooses_second_kind(void)
{
    return device.desc.features & STOW_FEATURE_SYNCHRONIZATION_2 && one_in(2);
}

bool submit_around(VkQueue queue, const command_slot *slot, stow_point point)
{
    const VkSubmitInfo *work = WORK(slot);
    const VkSubmitInfo2 *work2 = WORK_2(slot);
    const VkSubmitInfo *batches;
    const VkSubmitInfo2 *batches2;
    uint32_t batch_count;
    lock_queue(NULL, queue);
    const bool second = chooses_second_kind();
    const bool flushed = second ? TRY(flush_around2, point, work2, &batches2, &batch_count)
                                : TRY(flush_around, point, work, &batches, &batch_count);
    const bool submitted =
        flushed && check_vk(second ? vk.QueueSubmit2(queue, batch_count, batches2, slot->fence)
                                   : vk.QueueSubmit(queue, batch_count, batches, slot->fence));
    if (flushed && !submitted)
        judge_exactly(OP_flush_cancel, stow_flush_cancel(episode.context), STOW_OK);
    unlock_queue(NULL, queue);
    return submitted;
}

void open_frames(void)
{
    forgotten = (stow_frame){0};
    stw_store(&frames.begun, 0);
    stw_store(&frames.submitted, 0);
    stw_store(&frames.retired, 0);
    for (frame_slot *slot = slots; slot < slots + FRAME_SLOTS; slot++)
        slot->work = open_command_slot(device.desc.queue_family);
    semaphore = VK_NULL_HANDLE;
    last_point = (stow_point){{0}, 0};
    if (episode.plan.tracking == BY_SEMAPHORE &&
        device.desc.features & STOW_FEATURE_TIMELINE_SEMAPHORE)
        semaphore = make_semaphore(true);
    if (episode.plan.tracking != BY_STOW_SUBMIT)
        MUST(timeline_create, &(stow_timeline_desc){.semaphore = semaphore}, &last_point.timeline);
    open_side_queue();
    open_beside();
    open_uses();
}

void close_frames(void)
{
    close_uses();
    close_side_queue();
    close_beside();
    for (frame_slot *slot = slots; slot < slots + FRAME_SLOTS; slot++)
        close_command_slot(&slot->work);
    vk.DestroySemaphore(device.handle, semaphore, NULL);
}

static VkResult submit_flushed(const frame_slot *slot, const stow_flushed *flushed)
{
    VkCommandBuffer commands[3];
    uint32_t command_count = 0;
    if (flushed->before)
        commands[command_count++] = flushed->before;
    commands[command_count++] = slot->work.commands;
    if (flushed->after)
        commands[command_count++] = flushed->after;
    const uint32_t signal_count = semaphore != VK_NULL_HANDLE;
    const void *values = INFO(VkTimelineSemaphoreSubmitInfo, TIMELINE_SEMAPHORE_SUBMIT_INFO,
                              .waitSemaphoreValueCount = flushed->wait_count,
                              .pWaitSemaphoreValues = flushed->wait_values,
                              .signalSemaphoreValueCount = signal_count,
                              .pSignalSemaphoreValues = &slot->point.value);
    return vk.QueueSubmit(
        device.desc.queue, 1,
        INFO(VkSubmitInfo, SUBMIT_INFO,
             .pNext = signal_count || flushed->wait_count ? values : NULL,
             .waitSemaphoreCount = flushed->wait_count, .pWaitSemaphores = flushed->wait_semaphores,
             .pWaitDstStageMask = flushed->wait_stages, .commandBufferCount = command_count,
             .pCommandBuffers = commands, .signalSemaphoreCount = signal_count,
             .pSignalSemaphores = &semaphore),
        slot->work.fence);
}

/* These three say whether the frame's commands were submitted. */
static bool flush_and_submit(const frame_slot *slot, bool gives_up)
{
    stow_flushed flushed;
    lock_queue(NULL, device.desc.queue);
    const bool submits = TRY(flush, slot->point, &flushed) && !gives_up;
    const VkResult result = submits ? submit_flushed(slot, &flushed) : VK_SUCCESS;
    unlock_queue(NULL, device.desc.queue);
    return check_vk(result) && submits;
}

static bool submit_through_stowage(frame_slot *slot, bool ends_frame)
{
    const command_slot *work = &slot->work;
    if (chooses_second_kind())
        return ends_frame ? TRY(frame_submit2, slot->frame, WORK_2(work), work->fence)
                          : TRY(submit2, WORK_2(work), work->fence, &slot->point);
    return ends_frame ? TRY(frame_submit, slot->frame, WORK(work), work->fence)
                      : TRY(submit, WORK(work), work->fence, &slot->point);
}

static bool submit_by_hand(frame_slot *slot, bool gives_up)
{
    slot->point = (stow_point){last_point.timeline, last_point.value + 1};
    stow_flushed flushed;
    if (one_in(16) && TRY(flush, slot->point, &flushed))
        judge_exactly(OP_flush_cancel, stow_flush_cancel(episode.context), STOW_OK);

    const bool submitted = !gives_up && one_in(2)
                               ? submit_around(device.desc.queue, &slot->work, slot->point)
                               : flush_and_submit(slot, gives_up);
    if (!submitted)
        return false;
    last_point = slot->point;
    MUST(timeline_submitted, slot->point);
    return true;
}

static void end_frame(const frame_slot *slot)
{
    if (episode.plan.frameless)
        count(EVENT_frameless_submits);
    else if (slot->submitted)
        MUST(frame_end, slot->frame);
    else
        MUST(frame_abandon, slot->frame);
}

static void submit_frame(uint64_t number, bool may_give_up)
{
    frame_slot *slot = &slots[number % FRAME_SLOTS];
    if (slot->skipped) {
        count(EVENT_minimised_frames);
        slot->submitted = false;
        end_frame(slot);
        return;
    }
    record_command_slot(&slot->work, number, false);
    const bool by_hand = episode.plan.tracking != BY_STOW_SUBMIT;
    /* Ended before its flush, a frame counts as complete when the frame before it is. */
    const bool ends_early = options.plant == PLANT_EARLY_FREE;
    const bool ends_with_submit = !by_hand && !slot->firm && !episode.plan.frameless && !one_in(4);
    const bool gives_up =
        may_give_up && !slot->firm && !ends_early && !episode.plan.frameless && one_in(8);
    if (ends_early)
        MUST(frame_end, slot->frame);
    do
        slot->submitted = by_hand ? submit_by_hand(slot, gives_up)
                                  : submit_through_stowage(slot, ends_with_submit);
    while (slot->firm && !slot->submitted && !is_lost());
    if (slot->firm && slot->submitted) {
        submit_on_the_side(number, slot->point);
        declare_states(number);
    }
    if (!ends_with_submit && !ends_early)
        end_frame(slot);
    if (slot->submitted)
        stw_store(&frames.submitted, number);
}

static void retire_frames(uint64_t last)
{
    for (uint64_t number = stw_load(&frames.retired) + 1; number <= last; number++) {
        const frame_slot *slot = &slots[number % FRAME_SLOTS];
        const bool is_complete = slot->submitted && await_command_slot(&slot->work);
        if (is_complete && last_point.timeline.id && !semaphore)
            MUST(timeline_completed, slot->point);
        if (retire_on_the_side(number) && is_complete)
            compare_uses(number);
        if (number == FORGOTTEN_FRAME && forgotten.done.value)
            MUST(frame_abandon, forgotten);
        require(CALL(point_wait, slot->frame.done, UINT64_MAX) != STOW_TRY_AGAIN,
                "a frame whose work is complete is not done");
        stw_store(&frames.retired, number);
    }
}

static void begin_frame(void)
{
    const uint64_t number = stw_load(&frames.begun) + 1;
    const uint64_t kept = episode.plan.frames_in_flight + (open_frame != 0);
    retire_frames(number > kept ? number - kept : 0);
    stow_frame *frame = &slots[number % FRAME_SLOTS].frame;
    *frame = (stow_frame){0};
    if (episode.plan.forgets_a_frame && number == FORGOTTEN_FRAME && TRY(frame_begin, &forgotten))
        count(EVENT_forgotten_frames);
    while (!episode.plan.frameless && !TRY(frame_begin, frame)) {
    }
    stw_store(&frames.begun, number);
    stw_fetch_add(&heartbeat, 1);
    open_frame = number;
}

static void let_workers_record(void)
{
    frame_slot *slot = &slots[open_frame % FRAME_SLOTS];
    slot->skipped = is_minimised();
    slot->firm = !slot->skipped && !one_in(3);
    start_recording(open_frame, slot->frame, slot->firm);
}

static void between_frames(void)
{
    if (episode.plan.frameless && one_in(4)) {
        count(OP_collect);
        stow_collect(episode.context);
    }
    if (is_minimised())
        return;
    if (one_in(16))
        present_and_retire();
    if (one_in(4))
        work_beside();
    if (one_in(32))
        judge(OP_compact, stow_compact(episode.context));
    if (episode.plan.lends_queue && one_in(16))
        CALL(submit, NULL, VK_NULL_HANDLE, NULL);
}

void turn_frame(void)
{
    const uint64_t ending = open_frame;
    const bool overlaps = ending && !episode.plan.frameless && one_in(4);
    if (overlaps)
        draw_ahead_of_uploads(main_worker());
    stop_recording();
    if (overlaps) {
        count(EVENT_overlapping_frames);
        begin_frame();
        upload_for_earlier_draws(main_worker());
    }
    if (ending)
        submit_frame(ending, true);
    between_frames();
    if (!overlaps) {
        open_frame = 0;
        begin_frame();
    }
    let_workers_record();
}

static void wait_for_device(void)
{
    retire_frames(stw_load(&frames.begun));
    check_vk(vk.DeviceWaitIdle(device.handle));
}

void finish_frames(void)
{
    finish_beside();
    /* A background upload, and then what waited for it, each take a frame. */
    for (uint32_t pass = 0; pass < 3; pass++) {
        stop_recording();
        if (!open_frame) {
            begin_frame();
            let_workers_record();
            stop_recording();
        }
        submit_frame(open_frame, false);
        open_frame = 0;
        wait_for_device();
    }
}
