#include "transfer/flush.h"

#include "transfer/batch.h"
#include "transfer/record.h"
#include "transfer/staging.h"

bool stw_add_mapped(stow_context *context, stw_stream *stream, const stow_allocation_info *memory,
                    VkDeviceSize offset, VkDeviceSize size)
{
    if (!stw_needs_flush(memory) || !size)
        return true;
    const VkMappedMemoryRange range = {.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                       .memory = memory->memory,
                                       .offset = memory->offset + offset,
                                       .size = size};
    if (stream->mapped_ranges.count) {
        VkMappedMemoryRange *last = &stream->mapped_ranges.items[stream->mapped_ranges.count - 1];
        if (last->memory == range.memory && last->offset + last->size == range.offset) {
            last->size += size;
            return true;
        }
    }
    return stw_array_push(&context->host, &stream->mapped_ranges, range);
}

/* `batch` may be NULL. */
static stow_result flush_mapped(stow_context *context, stw_stream *stream, const stw_batch *batch,
                                stw_gather_mapped gather)
{
    stream->mapped_ranges.count = 0;
    bool gathered = !gather || gather(context, stream);
    for (size_t at = 0; batch && gathered && at < batch->ops.writes.count; at++) {
        const stw_staging_range *staged = &batch->ops.writes.items[at].staging;
        gathered = !staged->buffer || stw_add_mapped(context, stream, &staged->buffer->memory,
                                                     staged->offset, staged->size);
    }
    if (!gathered)
        return stw_fail_host_memory(&context->host, "a flush");
    if (!stream->mapped_ranges.count)
        return STOW_OK;
    return stw_check_gpu(context,
                         stw_vk(context)->FlushMappedMemoryRanges(
                             context->device.handle, (uint32_t)stream->mapped_ranges.count,
                             stream->mapped_ranges.items),
                         "vkFlushMappedMemoryRanges");
}

static stow_result prepare_commands(stow_context *context, const stw_stream *stream,
                                    stw_batch *batch)
{
    const stw_functions *vk = stw_vk(context);
    const stw_device *device = &context->device;
    stw_reuse_kernel_sets(&batch->sets);
    if (batch->pool)
        return stw_check_gpu(context, vk->ResetCommandPool(device->handle, batch->pool, 0),
                             "vkResetCommandPool");
    const VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                               .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                               .queueFamilyIndex = stream->family};
    VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandBufferCount = STW_COUNT_OF(batch->commands)};
    VkResult result =
        vk->CreateCommandPool(device->handle, &pool_info, device->allocator, &info.commandPool);
    if (result != VK_SUCCESS)
        return stw_check_gpu(context, result, "vkCreateCommandPool");
    result = vk->AllocateCommandBuffers(device->handle, &info, batch->commands);
    if (result == VK_SUCCESS)
        batch->pool = info.commandPool;
    else
        vk->DestroyCommandPool(device->handle, info.commandPool, device->allocator);
    return stw_check_gpu(context, result, "vkAllocateCommandBuffers");
}

/* The tickets of the jobs that a flush carries: those above `after`, up to `last`. */
typedef struct job_span {
    uint64_t after;
    uint64_t last;
} job_span;

static job_span jobs_of(stow_context *context, const stw_stream *stream, const stw_batch *batch)
{
    stw_transfers *transfers = context->transfers;
    if (stream != &transfers->main || !context->record_jobs)
        return (job_span){0};
    stw_mutex_lock(&transfers->lock);
    const job_span jobs = {stw_flushed_batch(stream),
                           stw_min(batch->number, stw_load(&transfers->latest_job))};
    stw_mutex_unlock(&transfers->lock);
    return jobs;
}

/* Leaves `*recorded` null if there are no ops or jobs, and sets `*in_use` if any touches what other
 * work may be using. */
static stow_result record_ops(stow_context *context, stw_stream *stream, const stw_op_list *ops,
                              job_span jobs, stw_kernel_sets *sets, VkCommandBuffer commands,
                              VkCommandBuffer *recorded, bool *in_use)
{
    const stw_functions *vk = stw_vk(context);
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                            .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    const bool has_jobs = jobs.last > jobs.after;
    if (!ops->count && !has_jobs)
        return STOW_OK;
    if (ops->count && !stw_plan_ops(&stream->plan, context, ops, stream->family, sets != NULL))
        return stw_fail_host_memory(&context->host, "a flush");
    const VkResult begun = vk->BeginCommandBuffer(commands, &begin);
    if (begun != VK_SUCCESS)
        return stw_check_gpu(context, begun, "vkBeginCommandBuffer");
    *recorded = commands;
    *in_use |= has_jobs || stream->plan.in_use;
    if (ops->count)
        stw_record_plan(context, commands, &stream->plan, ops, sets);
    const stow_result result =
        has_jobs ? context->record_jobs(context, commands, jobs.after, jobs.last) : STOW_OK;
    if (result != STOW_OK)
        return result;
    return stw_check_gpu(context, vk->EndCommandBuffer(commands), "vkEndCommandBuffer");
}

static void add_waits(stow_context *context, stow_point point, bool in_use, uint64_t background,
                      stow_flushed *flushed)
{
    uint32_t count = in_use ? stw_other_queues_work(context, point.timeline,
                                                    flushed->wait_semaphores, flushed->wait_values)
                            : 0;
    /* The host has seen this value already; the wait makes the order plain to the GPU and tools. */
    const stow_point handover = stw_point_on(STW_TIMELINE_TRANSFER_QUEUE, background);
    flushed->wait_semaphores[count] =
        background ? stow_timeline_get_semaphore(context, handover.timeline) : VK_NULL_HANDLE;
    flushed->wait_values[count] = background;
    flushed->wait_count = count + (flushed->wait_semaphores[count] != VK_NULL_HANDLE);
    for (uint32_t at = 0; at < flushed->wait_count; at++)
        flushed->wait_stages[at] = VK_PIPELINE_STAGE_TRANSFER_BIT;
}

static stow_result record_batch(stow_context *context, stw_stream *stream, stw_batch *batch,
                                stow_point point, stow_flushed *flushed)
{
    const stw_op_lists *ops = &batch->ops;
    stw_transfers *transfers = context->transfers;
    /* The kernel has one table, so only one queue can use it. */
    stw_kernel_sets *sets = NULL;
    if (stream == &transfers->main && stw_load(&transfers->kernel.state) == STW_KERNEL_READY)
        sets = &batch->sets;
    bool in_use = false;
    stow_result result = prepare_commands(context, stream, batch);
    if (result == STOW_OK)
        result = record_ops(context, stream, &ops->writes, jobs_of(context, stream, batch), sets,
                            batch->commands[0], &flushed->before, &in_use);
    if (result != STOW_OK || stream != &transfers->main)
        return result;
    result = record_ops(context, stream, &ops->later, (job_span){0}, sets, batch->commands[1],
                        &flushed->after, &in_use);
    add_waits(context, point, in_use, ops->awaits_background, flushed);
    return result;
}

stow_result stw_flush_stream(stow_context *context, stw_stream *stream, stow_point point,
                             stw_flush_kind kind, stw_gather_mapped gather, stow_flushed *flushed)
{
    if (!stw_array_reserve(&context->host, &stream->open_flushes, 1))
        return stw_fail_host_memory(&context->host, "a flush");
    stw_open_flush flush = {.point = point, .thread = stw_thread_identity()};
    stow_result result = stw_promise(context, point, &flush.earlier_promise);
    if (result != STOW_OK)
        return result;

    bool ops_left = false;
    result = stw_close_batch(context, stream, kind, &flush.batch, &ops_left);
    if (result == STOW_OK)
        result = flush_mapped(context, stream, flush.batch, gather);
    if (result == STOW_OK && flush.batch)
        result = record_batch(context, stream, flush.batch, point, flushed);
    /* Ops that stay have this batch's number for a ticket, so a later one completes it. */
    if (result == STOW_OK && flush.batch && !ops_left && stream == &context->transfers->main &&
        !stw_add_dependency(context, STW_TIMELINE_TRANSFERS, flush.batch->number, point))
        result = stw_fail_host_memory(&context->host, "a flush");
    if (result != STOW_OK) {
        if (flush.batch)
            stw_give_back_batch(context, stream, flush.batch);
        stw_withdraw_promise(context, point, flush.earlier_promise);
        *flushed = (stow_flushed){0};
        return result;
    }
    if (flush.batch)
        stw_send_batch(context, stream, flush.batch, point);
    stream->open_flushes.items[stream->open_flushes.count++] = flush;
    return STOW_OK;
}

const stw_open_flush *stw_latest_unsubmitted(stow_context *context, stw_stream *stream)
{
    const stw_open_flush *oldest;
    while ((oldest = stw_queue_front(&stream->open_flushes)) &&
           stw_is_submitted(context, oldest->point))
        stw_queue_pop(&stream->open_flushes);
    return stw_queue_back(&stream->open_flushes);
}

void stw_take_back_latest(stow_context *context, stw_stream *stream)
{
    const stw_open_flush flush = stream->open_flushes.items[--stream->open_flushes.count];
    stw_withdraw_promise(context, flush.point, flush.earlier_promise);
    if (!flush.batch)
        return;
    if (stream == &context->transfers->main)
        stw_remove_dependency(context, STW_TIMELINE_TRANSFERS, flush.batch->number);
    stw_give_back_batch(context, stream, flush.batch);
}

stow_result stw_flush(stow_context *context, stow_point point, stw_gather_mapped gather,
                      stow_flushed *flushed)
{
    stw_stream *stream = &context->transfers->main;
    stw_mutex_lock(&stream->flush_lock);
    stw_latest_unsubmitted(context, stream);
    const stow_result result =
        stw_flush_stream(context, stream, point, STW_FLUSH_FOR_CALLER, gather, flushed);
    stw_mutex_unlock(&stream->flush_lock);
    return result;
}

void stw_wait_out_flush(stow_context *context)
{
    stw_mutex_lock(&context->transfers->main.flush_lock);
    stw_mutex_unlock(&context->transfers->main.flush_lock);
}

static void drop_unflushed(stow_context *context, stw_stream *stream)
{
    const stow_point reached = {{0}, 0};
    stw_batch *batch = NULL;
    bool ops_left;
    stw_mutex_lock(&stream->flush_lock);
    if (!stw_latest_unsubmitted(context, stream))
        stw_close_batch(context, stream, STW_FLUSH_FOR_CALLER, &batch, &ops_left);
    if (batch && (stream != &context->transfers->main ||
                  stw_add_dependency(context, STW_TIMELINE_TRANSFERS, batch->number, reached)))
        stw_send_batch(context, stream, batch, reached);
    else if (batch)
        stw_give_back_batch(context, stream, batch);
    stw_mutex_unlock(&stream->flush_lock);
    stw_retire_batches(context);
}

void stw_drop_transfers_if_lost(stow_context *context)
{
    if (!stw_is_device_lost(context))
        return;
    drop_unflushed(context, &context->transfers->background);
    drop_unflushed(context, &context->transfers->main);
}

bool stw_cancel_flush(stow_context *context, bool own_only)
{
    stw_stream *stream = &context->transfers->main;
    stw_mutex_lock(&stream->flush_lock);
    const stw_open_flush *latest = stw_latest_unsubmitted(context, stream);
    const bool cancel = latest && !stw_is_submitted(context, latest->point) &&
                        (!own_only || latest->thread == stw_thread_identity());
    if (cancel)
        stw_take_back_latest(context, stream);
    stw_mutex_unlock(&stream->flush_lock);
    return cancel;
}
