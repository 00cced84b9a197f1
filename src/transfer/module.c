/* Opening and closing the module, and what it tells of itself. */
#include "transfer/batch.h"

#include "transfer/flush.h"
#include "transfer/staging.h"
#include "transfer/submit.h"

#include <inttypes.h>

enum {
    MOST_FAMILIES = 32
};

static void init_stream(stw_stream *stream, VkQueue queue, uint32_t family,
                        stw_timeline_index timeline)
{
    stream->queue = queue;
    stream->family = family;
    stream->timeline = timeline;
    stream->number = 1;
    stw_mutex_init_ranked(&stream->flush_lock, STW_LOCK_FLUSH);
    stw_list_init(&stream->in_flight);
    stw_list_init(&stream->spare_batches);
    stw_list_init(&stream->returned);
}

static stow_result read_families(stow_context *context)
{
    const stw_device *device = &context->device;
    stw_transfers *transfers = context->transfers;
    VkQueueFamilyProperties families[MOST_FAMILIES];
    uint32_t count = MOST_FAMILIES;
    stw_vk(context)->GetPhysicalDeviceQueueFamilyProperties(device->physical, &count, families);
    for (uint32_t at = 0; at < device->family_count; at++)
        if (device->families[at] >= count)
            return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                            "there is no queue family %u; the device has %u", device->families[at],
                            count);
    for (uint32_t at = 0; at < device->family_count; at++)
        transfers->family_flags[at] = families[device->families[at]].queueFlags;
    transfers->physical_family_count = count;
    transfers->main.properties = families[transfers->main.family];
    if (transfers->background.queue)
        transfers->background.properties = families[transfers->background.family];
    return STOW_OK;
}

/* Staging's own requests come to these two as well, without the transfer lock. */
static stw_reclaimed reclaim_deletions(stow_context *context, const stw_account *account,
                                       VkDeviceSize lacking)
{
    (void)account;
    (void)lacking;
    stw_retire_batches(context);
    return (stw_reclaimed){.freed = stw_collect(context, (stw_collection){0}) > 0};
}

static stw_reclaimed reclaim_staging(stow_context *context, const stw_account *account,
                                     VkDeviceSize lacking)
{
    (void)lacking;
    stw_prune_transfers(context);
    return stw_staging_reclaim(context, account);
}

static bool collect_share(stow_context *context)
{
    /* With a deadline that has passed, only the least share of the backlog is done. */
    return stw_collect(context, (stw_collection){.deadline_ns = 1}) > 0;
}

static void push_transfers(stow_context *context)
{
    stw_retire_batches(context);
    stw_submit_what_is_allowed(context,
                               stw_count_open_frames(context) ? STW_FLUSH_EARLY : STW_FLUSH_ALONE);
}

/* An unsubmitted flush counts as unflushed, since a callback may cancel it. No other thread uses
 * the context any more, so the flush lock is not needed. */
static void end_flushes(stow_context *context)
{
    stw_transfers *transfers = context->transfers;
    if (!stw_has_unflushed(context, &transfers->main) &&
        !stw_latest_unsubmitted(context, &transfers->main) &&
        !stw_has_unflushed(context, &transfers->background) &&
        stw_list_is_empty(&transfers->background.in_flight))
        return;
    transfers->refuses_flushes = true;
    /* A wait for a ticket then returns at once, and expects no flush from another thread. */
    stw_become_flusher(context);
}

stow_result stw_transfers_create(stow_context *context, const stow_desc *desc)
{
    if (!desc->lock_queue != !desc->unlock_queue)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "set both of lock_queue and unlock_queue, or neither");
    stw_transfers *transfers = stw_alloc_aligned(&context->host, sizeof *transfers, STW_CACHE_LINE);
    if (!transfers)
        return stw_fail_host_memory(&context->host, "the context");
    context->transfers = transfers;
    context->reclaimers[STW_RECLAIM_DELETIONS] = reclaim_deletions;
    context->reclaimers[STW_RECLAIM_STAGING] = reclaim_staging;
    context->push_transfers = push_transfers;
    context->end_flushes = end_flushes;
    context->collect_share = collect_share;
    transfers->lock_queue = desc->lock_queue;
    transfers->unlock_queue = desc->unlock_queue;
    transfers->queue_user = desc->queue_user;
    transfers->buffer_backings.item_size = sizeof(stw_buffer_backing);
    transfers->reservations.item_size = sizeof(stw_reservation_slot);
    transfers->readbacks.item_size = sizeof(stw_readback_slot);
    transfers->reservations.rank = transfers->readbacks.rank = STW_LOCK_TRANSFER_SLOT;
    /* A processor copies a region in less time than it takes to start a workgroup. */
    if (context->device.is_cpu && !(desc->tuning && desc->tuning->kernel_pieces))
        context->tuning.kernel_pieces = UINT32_MAX;
    stw_mutex_init_ranked(&transfers->lock, STW_LOCK_TRANSFERS);
    stw_list_init(&transfers->holds);
    stw_list_init(&transfers->push_buffers);
    stw_staging_init(context, desc->tuning);
    stw_runs_init(&transfers->runs);
    init_stream(&transfers->main, desc->queue, desc->queue_family, STW_TIMELINE_MAIN_QUEUE);
    init_stream(&transfers->background,
                desc->transfer_queue != desc->queue ? desc->transfer_queue : VK_NULL_HANDLE,
                desc->transfer_queue_family, STW_TIMELINE_TRANSFER_QUEUE);
    return context->device.vk.missing ? STOW_OK : read_families(context);
}

void stw_transfers_destroy(stow_context *context)
{
    stw_transfers *transfers = context->transfers;
    if (!transfers)
        return;
    for (uint32_t index = 1; index < stw_load(&transfers->reservations.end); index++)
        if (stw_slot_is_live(stw_slots_at(&transfers->reservations, index)))
            stw_warn(&context->host, "leaked a reservation that was never committed or cancelled");
    for (uint32_t index = 1; index < stw_load(&transfers->readbacks.end); index++) {
        const stw_readback_slot *readback = (void *)stw_slots_at(&transfers->readbacks, index);
        if (!stw_slot_is_live(&readback->slot))
            continue;
        stw_warn(&context->host, "leaked a readback of %" PRIu64 " bytes",
                 (uint64_t)readback->size);
        if (stw_fetch_sub(&readback->backing->readbacks, 1) > 1)
            continue;
        /* What it was to copy has gone with its module. */
        readback->backing->base.source = (stw_backing_ref){0};
        stw_backing_destroy(context, &readback->backing->base);
    }
    context->reclaimers[STW_RECLAIM_DELETIONS] = context->reclaimers[STW_RECLAIM_STAGING] = NULL;
    context->collect_share = NULL;
    context->end_flushes = NULL;

    stw_stream_destroy(context, &transfers->main);
    stw_stream_destroy(context, &transfers->background);
    stw_map_release(&transfers->foreign_in_background, &context->host);
    stw_map_release(&transfers->foreign_in_main, &context->host);
    stw_runs_destroy(&transfers->runs, &context->host);
    stw_kernel_destroy(context);
    stw_staging_destroy(context);
    stw_slots_release(&transfers->buffer_backings, &context->host);
    stw_slots_release(&transfers->reservations, &context->host);
    stw_slots_release(&transfers->readbacks, &context->host);
    stw_mutex_destroy(&transfers->lock);
    stw_release(&context->host, transfers, sizeof *transfers);
}

void stw_set_resource_tables(stow_context *context, stw_slots *buffers, stw_slots *images)
{
    context->transfers->buffers = buffers;
    context->transfers->images = images;
}

bool stw_has_main_queue(const stow_context *context)
{
    return context->transfers->main.queue != VK_NULL_HANDLE;
}

void stw_count_direct_bytes(stow_context *context, VkDeviceSize size)
{
    stw_fetch_add(&context->transfers->direct_bytes, size);
}

void stw_get_transfer_activity(stow_context *context, stow_activity *activity)
{
    stw_transfers *transfers = context->transfers;
    stw_mutex_lock(&transfers->lock);
    const stw_staging *staging = &transfers->staging;
    if (staging->ring_buffer) {
        activity->ring_size = staging->ring_buffer->size;
        activity->ring_used = staging->ring_buffer->ring.head - staging->ring_buffer->ring.tail;
    }
    activity->staging_held = staging->held;
    activity->staging_peak = staging->peak;
    activity->staged_bytes = transfers->staged_bytes;
    activity->direct_bytes = stw_load(&transfers->direct_bytes);
    activity->read_back_bytes = transfers->read_back_bytes;
    stw_count_open_runs(context, &activity->staged_bytes, &activity->read_back_bytes);
    stw_mutex_unlock(&transfers->lock);
}
