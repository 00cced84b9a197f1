/* Submitting: the caller's work with a flush around it, and transfers on Stowage's own account. */
#include "transfer/submit.h"

#include "base/clock.h"
#include "transfer/backlog.h"
#include "transfer/batch.h"
#include "transfer/flush.h"
#include "transfer/staging.h"

#include "vulkan/names.h"

enum {
    /* A wait for a background upload that nothing is carrying ends after two seconds. */
    ARRIVAL_NAP_NS = 500000,
    MOST_ARRIVAL_NAPS = 4000,
    FENCE_TRIES = 100,
    /* Outside frames, uploads are submitted when they fill this part of stw_working_size. */
    SUBMITS_PER_RING = 4,
    /* So many jobs count as much as the uploads of one such submit. */
    JOBS_PER_SUBMIT = 128
};

/* A backlog of this weight that has outlasted a frame is not left to grow. */
#define OVERDUE_WEIGHT STOW_MIB(4)

/* The work has gone by now, which no error but a lost device allows for. */
static stow_result submit_fence(stow_context *context, const stw_stream *stream, VkFence fence)
{
    VkResult result = VK_SUCCESS;
    for (int tries = 0; tries < FENCE_TRIES; tries++) {
        result = stw_vk(context)->QueueSubmit(stream->queue, 0, NULL, fence);
        if (result == VK_SUCCESS || result == VK_ERROR_DEVICE_LOST)
            return stw_check_gpu(context, result, "vkQueueSubmit");
        stw_sleep_ns(STW_NS_PER_MS);
    }
    return stw_fail(&context->host, STOW_ERROR_DEVICE_LOST,
                    "the driver took the work, but keeps refusing a fence with %s",
                    stw_result_name(result));
}

/* A submit has one fence, so the caller's goes between two of Stowage's. Whoever sees it signalled
 * finds the work's transfers done, and whoever finds the frame done can reset or destroy it. */
static stow_result submit_callers_fence(stow_context *context, const stw_stream *stream,
                                        VkFence fence, const stw_signal *closing)
{
    stow_result result = submit_fence(context, stream, fence);
    if (result == STOW_OK)
        result = submit_fence(context, stream, closing->fence);
    if (result == STOW_OK)
        stw_report_own_submit(context, closing->point);
    return result;
}

/* What goes into one submit. All but the kind are the caller's, and may be null. */
typedef struct submission {
    stw_flush_kind kind;
    stw_work work;
    VkFence fence;
    stw_gather_mapped gather;
} submission;

static VkResult submit_batches(stow_context *context, VkQueue queue, stw_batches batches,
                               VkFence fence)
{
    if (batches.infos2)
        return stw_vk(context)->QueueSubmit2(queue, batches.count, batches.infos2, fence);
    return stw_vk(context)->QueueSubmit(queue, batches.count, batches.infos, fence);
}

/* Gives STOW_TRY_AGAIN, and submits nothing, if a flush on Stowage's own account has no batch. */
static stow_result flush_and_submit(stow_context *context, stw_stream *stream, submission what,
                                    stow_point *point)
{
    stw_signal signal;
    stw_signal closing = {0};
    const stw_flush_target target = {
        what.kind, {.index = stream->timeline, .name = STOW_QUEUE_MAIN, .family = stream->family}};
    stw_submit_room *room = &stream->own_room;
    stow_result result = stw_prepare_submit_room(context, room, what.work);
    if (result == STOW_OK)
        result = stw_own_queue_next(context, stream->timeline, 0, &signal);
    if (result == STOW_OK && what.fence && signal.fence)
        result = stw_own_queue_next(context, stream->timeline, 1, &closing);
    if (result == STOW_OK)
        result =
            stw_flush_stream(context, stream, signal.point, &target, what.gather, &room->flush);
    if (result != STOW_OK)
        return result;
    if (what.kind != STW_FLUSH_FOR_CALLER &&
        !stream->open_flushes.items[stream->open_flushes.count - 1].batch) {
        stw_take_back_latest(context, stream);
        return STOW_TRY_AGAIN;
    }

    const stw_batches batches =
        stw_arrange_batches(room, what.work, signal.semaphore, signal.point.value);
    const VkResult submitted =
        submit_batches(context, stream->queue, batches, signal.fence ? signal.fence : what.fence);
    if (submitted != VK_SUCCESS && submitted != VK_ERROR_DEVICE_LOST) {
        stw_take_back_latest(context, stream);
        return stw_check_gpu(context, submitted, "vkQueueSubmit");
    }
    stw_report_own_submit(context, signal.point);
    stw_cover_batches(context, stream, signal.point);
    *point = signal.point;
    result = submitted == VK_SUCCESS && closing.fence
                 ? submit_callers_fence(context, stream, what.fence, &closing)
                 : stw_check_gpu(context, submitted, "vkQueueSubmit");
    if (what.kind == STW_FLUSH_FOR_CALLER)
        stow_timeline_submitted(context, signal.point);
    return result;
}

static void lock_for_submit(const stw_transfers *transfers, stw_stream *stream)
{
    STW_ASSERT_NO_LOCKS();
    if (transfers->lock_queue)
        transfers->lock_queue(transfers->queue_user, stream->queue);
    stw_mutex_lock(&stream->flush_lock);
}

static void unlock_after_submit(const stw_transfers *transfers, stw_stream *stream)
{
    stw_mutex_unlock(&stream->flush_lock);
    if (transfers->unlock_queue)
        transfers->unlock_queue(transfers->queue_user, stream->queue);
}

/* lock_for_submit, at a moment when no flush is unsubmitted. The wait for that is made without the
 * caller's lock, which may be the one that the other flush's submit needs. */
static stow_result lock_in_turn(stow_context *context, stw_stream *stream)
{
    for (;;) {
        lock_for_submit(context->transfers, stream);
        if (!stw_latest_unsubmitted(context, stream))
            return STOW_OK;
        unlock_after_submit(context->transfers, stream);
        stw_mutex_lock(&stream->flush_lock);
        const stow_result result = stw_await_turn(context, 0);
        stw_mutex_unlock(&stream->flush_lock);
        if (result != STOW_OK)
            return result;
    }
}

stow_result stw_submit(stow_context *context, stw_work work, VkFence fence,
                       stw_gather_mapped gather, stow_point *point)
{
    stw_stream *stream = &context->transfers->main;
    if (!stream->queue)
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "stow_submit needs stow_desc::queue");
    const submission what = {STW_FLUSH_FOR_CALLER, work, fence, gather};
    stow_result result = lock_in_turn(context, stream);
    if (result != STOW_OK)
        return result;
    result = flush_and_submit(context, stream, what, point);
    unlock_after_submit(context->transfers, stream);
    return result;
}

VkResult stw_wait_for_idle_queue(stow_context *context, VkQueue queue)
{
    stw_transfers *transfers = context->transfers;
    stw_stream *stream = queue == transfers->main.queue ? &transfers->main : &transfers->background;
    if (queue != stream->queue)
        return stw_vk(context)->QueueWaitIdle(queue);
    lock_for_submit(transfers, stream);
    const VkResult result = stw_vk(context)->QueueWaitIdle(queue);
    unlock_after_submit(transfers, stream);
    return result;
}

/* Submits what can go of a stream's writes, unless a flush of the caller's is still to be. True if
 * it submitted. */
static bool submit_alone(stow_context *context, stw_stream *stream, stw_flush_kind kind)
{
    if (!stream->queue || context->transfers->refuses_flushes)
        return false;
    stow_point point;
    lock_for_submit(context->transfers, stream);
    /* Another thread may have become the flusher, and be using the queue, since the last look. */
    const bool is_allowed = stream != &context->transfers->main || stw_may_use_main_queue(context);
    const bool submitted =
        is_allowed && !stw_latest_unsubmitted(context, stream) &&
        stw_has_unflushed(context, stream) &&
        flush_and_submit(context, stream, (submission){.kind = kind}, &point) == STOW_OK;
    unlock_after_submit(context->transfers, stream);
    return submitted;
}

bool stw_may_use_main_queue(const stow_context *context)
{
    const stw_transfers *transfers = context->transfers;
    return transfers->main.queue && (transfers->lock_queue || stw_is_flusher(context));
}

void stw_submit_background(stow_context *context)
{
    submit_alone(context, &context->transfers->background, STW_FLUSH_ALONE);
}

void stw_submit_what_is_allowed(stow_context *context, stw_flush_kind kind)
{
    stw_submit_background(context);
    if (stw_may_use_main_queue(context))
        submit_alone(context, &context->transfers->main, kind);
}

static bool is_background_idle(stw_transfers *transfers)
{
    stw_mutex_lock(&transfers->lock);
    const bool idle = stw_list_is_empty(&transfers->background.in_flight);
    stw_mutex_unlock(&transfers->lock);
    return idle;
}

/* The first test spares most uploads the transfer lock. */
static bool is_worth_a_submit(stow_context *context, VkDeviceSize staged)
{
    return staged >= stw_least_working_size(context) / SUBMITS_PER_RING &&
           staged >= stw_working_size(context, 0) / SUBMITS_PER_RING;
}

void stw_keep_streams_moving(stow_context *context)
{
    stw_transfers *transfers = context->transfers;
    const VkDeviceSize in_background = stw_load(&transfers->background.newly_staged);
    bool submitted = false;
    stw_tend_kernel(context);
    if (is_worth_a_submit(context, in_background) ||
        (in_background && is_background_idle(transfers)))
        submitted = submit_alone(context, &transfers->background, STW_FLUSH_ALONE);
    const bool main_is_due = is_worth_a_submit(context, stw_load(&transfers->main.newly_staged)) &&
                             stw_may_use_main_queue(context);
    /* Within a frame, a flush and a collection are coming anyway. */
    if ((!main_is_due && !submitted) || stw_count_open_frames(context))
        return;
    if (main_is_due)
        submit_alone(context, &transfers->main, STW_FLUSH_EARLY);
    /* A program that never flushes or collects still gets back what these submits kept. */
    stw_retire_batches(context);
    stw_collect(context, (stw_collection){.deadline_ns = stw_now_ns()});
}

void stw_keep_jobs_moving(stow_context *context)
{
    stw_transfers *transfers = context->transfers;
    const VkDeviceSize worth = stw_working_size(context, 0) / SUBMITS_PER_RING / JOBS_PER_SUBMIT;
    stw_mutex_lock(&transfers->lock);
    stw_store(&transfers->main.newly_staged, stw_load(&transfers->main.newly_staged) + worth);
    stw_mutex_unlock(&transfers->lock);
    stw_keep_streams_moving(context);
}

void stw_tend_transfers(stow_context *context, bool may_submit)
{
    stw_retire_batches(context);
    if (may_submit)
        stw_submit_background(context);
    stw_tend_kernel(context);
    stw_staging_age(context);
    stw_age_runs(context);
}

/* A backlog that has outlasted a whole frame or collection is pruned. It is then submitted if it is
 * heavy, or if destruction is waiting for it. */
void stw_tend_backlog(stow_context *context)
{
    stw_transfers *transfers = context->transfers;
    stw_backlog *backlog = &transfers->backlog;
    stw_mutex_lock(&transfers->lock);
    const bool waits = backlog->weight || transfers->main.open.owes_tickets;
    const uint64_t unflushed = waits ? stw_flushed_batch(&transfers->main) + 1 : 0;
    const bool stale = unflushed && unflushed == backlog->unflushed_at_last_look;
    backlog->unflushed_at_last_look = unflushed;
    if (stale) {
        backlog->overdue_batch = transfers->main.number;
        stw_prune_backlog(context, OVERDUE_WEIGHT / 4);
    }
    const bool heavy = backlog->weight >= OVERDUE_WEIGHT;
    stw_mutex_unlock(&transfers->lock);
    if (stale && stw_may_use_main_queue(context) &&
        (heavy || stw_do_deletions_await_transfers(context)))
        submit_alone(context, &transfers->main, STW_FLUSH_ALONE);
}

static bool has_arrived(stw_transfers *transfers, stow_ticket ticket)
{
    stw_mutex_lock(&transfers->lock);
    const bool arrived = ticket.value <= transfers->background.retired;
    stw_mutex_unlock(&transfers->lock);
    return arrived;
}

bool stow_upload_ready(stow_context *context, stow_ticket ticket)
{
    stw_transfers *transfers = context->transfers;
    if (!stw_is_background_ticket(ticket) || has_arrived(transfers, ticket))
        return true;
    stw_retire_batches(context);
    if (has_arrived(transfers, ticket))
        return true;
    if (is_background_idle(transfers))
        stw_submit_background(context);
    return false;
}

/* The null point if the transfer queue has nothing. */
static stow_point oldest_background_submit(stw_transfers *transfers)
{
    stw_mutex_lock(&transfers->lock);
    const stow_point point = stw_oldest_in_flight(&transfers->background);
    stw_mutex_unlock(&transfers->lock);
    return point;
}

stow_result stw_await_arrival(stow_context *context, stw_resource_slot *resource)
{
    if (!resource)
        return STOW_ERROR_STALE_ID;
    const stow_ticket ticket = stw_ticket_of(resource->backing->last_transfer);
    stw_slot_unlock(&resource->slot);

    /* With the queue idle, only another thread's submit or a shortage of memory is in the way. */
    for (uint32_t naps = 0; !stow_upload_ready(context, ticket);) {
        const stow_result result = stw_require_live_device(context);
        if (result != STOW_OK)
            return result;
        const stow_point oldest = oldest_background_submit(context->transfers);
        if (!stow_point_reached(context, oldest) && stw_wait(context, oldest, UINT64_MAX))
            continue;
        if (++naps > MOST_ARRIVAL_NAPS)
            return stw_fail_host_memory(&context->host, "a background upload that a call awaits");
        stw_sleep_ns(ARRIVAL_NAP_NS);
    }
    return STOW_OK;
}
