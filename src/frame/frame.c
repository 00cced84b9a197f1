/* The begin, flush and end that drive the modules below. */
#include "frame/frame.h"

#include "accel/accel.h"
#include "base/clock.h"
#include "defrag/defrag.h"
#include "frame/binding.h"
#include "frame/heap.h"
#include "frame/swapchain.h"
#include "geometry/geometry.h"

enum {
    /* While memory is short, deletions get this many times the frame's budget. */
    OVERDRAWN_FACTOR = 4,
    NS_PER_MICROSECOND = 1000
};

static stow_result end_frame(stow_context *context, stow_frame frame, bool submitted)
{
    const stow_result result = stw_frame_close(context, frame.done, submitted);
    if (result == STOW_OK)
        stw_heap_close(context, frame.done.value);
    return result;
}

stow_result stw_frames_create(stow_context *context, const stow_desc *desc)
{
    stw_frames *frames = stw_alloc(&context->host, sizeof *frames);
    if (!frames)
        return stw_fail_host_memory(&context->host, "the context");
    frames->born_ns = stw_now_ns();
    stw_mutex_init_ranked(&frames->lock, STW_LOCK_FRAME_HEAPS);
    stw_condition_init(&frames->grown);
    stw_list_init(&frames->busy);
    stw_list_init(&frames->idle);
    stw_mutex_init_ranked(&frames->swapchains_lock, STW_LOCK_SWAPCHAINS);
    stw_list_init(&frames->swapchains);
    context->frames = frames;
    stw_heaps_init(context, desc->tuning);
    context->reclaimers[STW_RECLAIM_FRAME_HEAPS] = stw_heaps_reclaim;
    return STOW_OK;
}

void stw_frames_destroy(stow_context *context)
{
    stw_frames *frames = context->frames;
    if (!frames)
        return;
    context->reclaimers[STW_RECLAIM_FRAME_HEAPS] = NULL;
    /* Even on a coarse clock, the next context must be younger. */
    while (stw_now_ns() == frames->born_ns)
        stw_sleep_ns(1);
    stw_heaps_destroy(context);
    /* Transfers that were never flushed may have kept some of their buffers. */
    stw_drain(context);
    stw_bindings_destroy(context);
    stw_condition_destroy(&frames->grown);
    stw_mutex_destroy(&frames->swapchains_lock);
    stw_mutex_destroy(&frames->lock);
    stw_release(&context->host, frames, sizeof *frames);
}

static void tend_transfers(stow_context *context, bool may_submit)
{
    if (context->observer)
        context->observer->poll(context);
    stw_tend_transfers(context, may_submit);
    stw_tend_accels(context);
}

/* Does for acceleration structures what stow_frame_begin would. No frame is open. */
static void load_accels(stow_context *context, bool may_evict, uint64_t deadline_ns)
{
    stw_compact_accels(context, STW_ACCELS_BETWEEN_FRAMES, deadline_ns);
    stw_start_waiting_builds(context, may_evict, deadline_ns);
    stw_tend_accels(context);
}

uint64_t stow_collect(stow_context *context)
{
    stw_close_implicit_frame(context);
    stw_drop_transfers_if_lost(context);
    tend_transfers(context, true);
    stw_collect(context, (stw_collection){.callbacks = true});
    if (context->accels && !stw_count_open_frames(context))
        load_accels(context, true, 0);
    stw_tend_backlog(context);
    stw_run_upkeep_if_due(context);
    return stw_count_deferred(context);
}

uint64_t stow_collect_idle(stow_context *context)
{
    stw_assume_idle(context);
    stw_assume_presents_done(context);
    stw_close_implicit_frame(context);
    stw_drop_transfers_if_lost(context);
    stw_retire_batches(context);
    stw_tend_accels(context);
    stw_collect_repeatedly(context);
    stw_release_idle_scratch(context);
    stw_prune_transfers(context);
    stw_staging_shrink(context, context->tuning.staging_size);
    stw_run_upkeep_if_due(context);
    return stw_count_deferred(context);
}

static uint64_t frame_budget_ns(const stow_context *context)
{
    return (uint64_t)context->tuning.frame_budget_microseconds * NS_PER_MICROSECOND;
}

stow_result stow_frame_begin(stow_context *context, stow_frame *frame)
{
    const uint64_t start = stw_now_ns();
    const uint64_t budget = frame_budget_ns(context);
    stw_store(&context->frames->in_use, 1);
    stw_close_implicit_frame(context);
    /* The jobs of a frame that is found complete here are retired before its heap is looked at. */
    stw_refresh(context);
    tend_transfers(context, true);
    stw_heaps_recycle(context);
    stw_memory_tick(context, start + budget / 2);
    const uint64_t for_deletions = stw_is_overdrawn(context) ? OVERDRAWN_FACTOR * budget : budget;
    stw_collect(context, (stw_collection){.deadline_ns = start + for_deletions, .callbacks = true});
    stw_tend_backlog(context);

    uint64_t number;
    const stow_result result = stw_frame_open(context, &number);
    frame->done = stw_point_on(STW_TIMELINE_FRAMES, number);
    if (result != STOW_OK)
        return result;
    const VkDeviceSize allowance_left = stw_move_resources(context, start + budget);
    stw_start_waiting_builds(context, true, start + budget);
    stw_tend_geometry(context, number, allowance_left, start + budget);
    return STOW_OK;
}

stow_result stow_frame_end(stow_context *context, stow_frame frame)
{
    const stow_result result = end_frame(context, frame, true);
    if (result == STOW_OK)
        stw_count_presented_frame(context, frame.done.value);
    return result;
}

stow_result stow_frame_abandon(stow_context *context, stow_frame frame)
{
    while (stw_frame_is_open(context, frame.done) && stw_cancel_flush(context, true)) {
    }
    return end_frame(context, frame, false);
}

/* Only a flush for the main queue makes its thread the one that may use that queue. */
static stow_result before_flush(stow_context *context, bool for_main_queue)
{
    const stow_result result = stw_require_functions(context);
    if (result != STOW_OK)
        return result;
    if (for_main_queue)
        stw_become_flusher(context);
    /* Another queue may be the transfer queue too, and the caller may be holding its lock. */
    tend_transfers(context, for_main_queue);
    if (stw_count_open_frames(context))
        return STOW_OK;
    /* This may be a loading screen, or a moment between two frames. The caller may be holding its
     * queue's lock, so callbacks wait. */
    const bool has_frames = stw_load(&context->frames->in_use);
    const uint64_t deadline_ns = has_frames ? stw_now_ns() + frame_budget_ns(context) : 0;
    stw_collect(context, (stw_collection){.deadline_ns = deadline_ns});
    load_accels(context, false, deadline_ns);
    stw_run_upkeep_if_due(context);
    return STOW_OK;
}

static stow_result before_flush_on(stow_context *context, stow_timeline timeline)
{
    stw_queue_facts queue;
    const stow_result result = stw_describe_queue(context, timeline, &queue);
    if (result != STOW_OK)
        return result;
    return before_flush(context, queue.name == STOW_QUEUE_MAIN && !queue.long_jobs);
}

stow_result stow_flush(stow_context *context, stow_point point, stow_flushed *flushed)
{
    *flushed = (stow_flushed){0};
    const stow_result result = before_flush_on(context, point.timeline);
    return result == STOW_OK ? stw_flush(context, point, stw_heaps_gather_mapped, flushed) : result;
}

static stow_result flush_around(stow_context *context, stow_point point, stw_work work,
                                stw_batches *batches)
{
    *batches = (stw_batches){0};
    const stow_result result = before_flush_on(context, point.timeline);
    if (result != STOW_OK)
        return result;
    return stw_flush_around(context, point, stw_heaps_gather_mapped, work, batches);
}

stow_result stow_flush_around(stow_context *context, stow_point point, const VkSubmitInfo *work,
                              const VkSubmitInfo **batches, uint32_t *count)
{
    stw_batches made;
    const stow_result result = flush_around(context, point, (stw_work){.info = work}, &made);
    *batches = made.infos;
    *count = made.count;
    return result;
}

stow_result stow_flush_around2(stow_context *context, stow_point point, const VkSubmitInfo2 *work,
                               const VkSubmitInfo2 **batches, uint32_t *count)
{
    stw_batches made;
    const stow_result result =
        flush_around(context, point, (stw_work){.is_2 = true, .info2 = work}, &made);
    *batches = made.infos2;
    *count = made.count;
    return result;
}

stow_result stow_flush_cancel(stow_context *context)
{
    if (!stw_cancel_flush(context, false))
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE, "there is no unsubmitted flush");
    return STOW_OK;
}

static stow_result submit(stow_context *context, stw_work work, VkFence fence, stow_point *point)
{
    stow_point reached = {{0}, 0};
    stow_result result = before_flush(context, true);
    if (result == STOW_OK)
        result = stw_submit(context, work, fence, stw_heaps_gather_mapped, &reached);
    if (point)
        *point = reached;
    return result;
}

stow_result stow_submit(stow_context *context, const VkSubmitInfo *work, VkFence fence,
                        stow_point *point)
{
    return submit(context, (stw_work){.info = work}, fence, point);
}

stow_result stow_submit2(stow_context *context, const VkSubmitInfo2 *work, VkFence fence,
                         stow_point *point)
{
    return submit(context, (stw_work){.is_2 = true, .info2 = work}, fence, point);
}

static stow_result submit_frame(stow_context *context, stow_frame frame, stw_work work,
                                VkFence fence)
{
    if (!stw_frame_is_open(context, frame.done))
        return end_frame(context, frame, false);
    const stow_result submitted = submit(context, work, fence, NULL);
    end_frame(context, frame, false);
    if (submitted == STOW_OK)
        stw_count_presented_frame(context, frame.done.value);
    return submitted;
}

stow_result stow_frame_submit(stow_context *context, stow_frame frame, const VkSubmitInfo *work,
                              VkFence fence)
{
    return submit_frame(context, frame, (stw_work){.info = work}, fence);
}

stow_result stow_frame_submit2(stow_context *context, stow_frame frame, const VkSubmitInfo2 *work,
                               VkFence fence)
{
    return submit_frame(context, frame, (stw_work){.is_2 = true, .info2 = work}, fence);
}

stow_result stow_prepare(stow_context *context, uint32_t frames)
{
    stow_result result = stw_require_functions(context);
    if (result == STOW_OK)
        result = stw_prepare_staging(context);
    if (result == STOW_OK)
        stw_prepare_kernel(context);
    return result == STOW_OK ? stw_heaps_prepare(context, frames) : result;
}

void stow_get_activity(stow_context *context, stow_activity *activity)
{
    *activity = (stow_activity){.pending_destructions = stw_count_deferred(context),
                                .frames_in_flight = stw_frames_in_flight(context)};
    stw_get_transfer_activity(context, activity);
    stw_get_accel_activity(context, activity);

    stw_frames *frames = context->frames;
    stw_mutex_lock(&frames->lock);
    activity->frame_heap_buffers = frames->buffers;
    activity->frame_heap_held = frames->held;
    activity->frame_heap_peak = frames->peak;
    activity->frame_heap_spills = frames->spills;
    stw_mutex_unlock(&frames->lock);
}
