#include "transfer/flush.h"

#include "base/clock.h"
#include "transfer/batch.h"
#include "transfer/holds.h"
#include "transfer/record.h"
#include "transfer/side_queues.h"
#include "transfer/staging.h"

enum {
    TURN_NAP_NS = 50000,
    /* A flush that takes longer than this to be reported has been forgotten. */
    TURN_PATIENCE_SECONDS = 10
};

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

static stow_result prepare_commands(stow_context *context, uint32_t family,
                                    stw_batch_commands *commands)
{
    const stw_functions *vk = stw_vk(context);
    const stw_device *device = &context->device;
    if (commands->pool)
        return stw_check_gpu(context, vk->ResetCommandPool(device->handle, commands->pool, 0),
                             "vkResetCommandPool");
    const VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                               .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                               .queueFamilyIndex = family};
    VkCommandBuffer made[2];
    VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandBufferCount = STW_COUNT_OF(made)};
    VkResult result =
        vk->CreateCommandPool(device->handle, &pool_info, device->allocator, &info.commandPool);
    if (result != VK_SUCCESS)
        return stw_check_gpu(context, result, "vkCreateCommandPool");
    result = vk->AllocateCommandBuffers(device->handle, &info, made);
    if (result == VK_SUCCESS)
        *commands = (stw_batch_commands){info.commandPool, made[0], made[1]};
    else
        vk->DestroyCommandPool(device->handle, info.commandPool, device->allocator);
    return stw_check_gpu(context, result, "vkAllocateCommandBuffers");
}

/* The tickets of the jobs that a flush carries: those above `after`, up to `last`. */
typedef struct job_span {
    uint64_t after;
    uint64_t last;
} job_span;

static bool takes_jobs(const stow_context *context, const stw_stream *stream, stow_queues queue)
{
    return stream == &context->transfers->main && queue == STOW_QUEUE_MAIN && context->record_jobs;
}

static job_span jobs_of(stow_context *context, const stw_stream *stream, const stw_batch *batch)
{
    stw_transfers *transfers = context->transfers;
    if (!takes_jobs(context, stream, batch->queue))
        return (job_span){0};
    stw_mutex_lock(&transfers->lock);
    const job_span jobs = {stw_flushed_batch(stream),
                           stw_min(batch->number, stw_load(&transfers->latest_job))};
    stw_mutex_unlock(&transfers->lock);
    return jobs;
}

/* One batch on its way into command buffers. */
typedef struct recording {
    stow_context *context;
    stw_stream *stream;
    stw_batch *batch;
    const stw_queue_facts *queue;
    /* NULL where the copy kernel cannot be used. */
    stw_kernel_sets *sets;
    /* Of all that has been recorded. */
    stw_reach reach;
} recording;

/* Notes whom the ops and jobs concern, and returns the scopes of the ops' barriers. */
static stw_batch_scopes survey(recording *r, const stw_op_list *ops, bool has_jobs)
{
    const stow_queues queue = r->stream == &r->context->transfers->main ? r->queue->name : 0;
    const stw_reach reach = stw_reach_of(ops, queue);
    const stow_queues of_jobs = has_jobs ? STOW_QUEUE_ALL : 0;
    r->reach.users |= reach.users | of_jobs;
    r->reach.earlier_users |= reach.earlier_users | of_jobs;
    r->reach.absent_users |= reach.absent_users;
    r->reach.is_held |= reach.is_held;
    return stw_scopes_for(&r->context->device, &reach, queue,
                          stw_family_flags(r->context, r->queue->family));
}

/* Leaves `*recorded` null if there are no ops or jobs. */
static stow_result record_ops(recording *r, const stw_op_list *ops, job_span jobs,
                              VkCommandBuffer commands, VkCommandBuffer *recorded)
{
    stow_context *context = r->context;
    stw_plan *plan = &r->stream->plan;
    const stw_functions *vk = stw_vk(context);
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                            .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    const bool has_jobs = jobs.last > jobs.after;
    if (!ops->count && !has_jobs)
        return STOW_OK;
    if (ops->count && !stw_plan_ops(plan, context, ops, r->queue->family, r->sets != NULL))
        return stw_fail_host_memory(&context->host, "a flush");
    const VkResult begun = vk->BeginCommandBuffer(commands, &begin);
    if (begun != VK_SUCCESS)
        return stw_check_gpu(context, begun, "vkBeginCommandBuffer");
    *recorded = commands;
    const stw_batch_scopes scopes = survey(r, ops, has_jobs);
    if (ops->count)
        stw_record_plan(context, commands, plan, ops, &scopes, r->sets);
    const stow_result result =
        has_jobs ? context->record_jobs(context, commands, jobs.after, jobs.last) : STOW_OK;
    if (result != STOW_OK)
        return result;
    return stw_check_gpu(context, vk->EndCommandBuffer(commands), "vkEndCommandBuffer");
}

static stow_result record_batch(recording *r, stw_flush_result *flushed)
{
    stow_context *context = r->context;
    stw_transfers *transfers = context->transfers;
    stw_batch *batch = r->batch;
    const bool on_main_stream = r->stream == &transfers->main;
    /* The kernel has one table, so only one queue can use it. */
    stw_reuse_kernel_sets(context, &batch->sets);
    if (on_main_stream && batch->queue == STOW_QUEUE_MAIN &&
        stw_load(&transfers->kernel.state) == STW_KERNEL_READY)
        r->sets = &batch->sets;
    stw_batch_commands *commands =
        &batch->commands[stw_family_place(&context->device, r->queue->family)];
    stow_result result = prepare_commands(context, r->queue->family, commands);
    if (result == STOW_OK)
        result = record_ops(r, &batch->ops.writes, jobs_of(context, r->stream, batch),
                            commands->before, &flushed->before);
    if (result == STOW_OK && on_main_stream)
        result = record_ops(r, &batch->ops.later, (job_span){0}, commands->after, &flushed->after);
    batch->users = r->reach.users;
    return result;
}

/* The transfers wait for whoever may be using what they touch, and all of the submit for the
 * transfers that other queues have taken. */
static void find_waits(const recording *r, stow_waits *waits)
{
    stow_context *context = r->context;
    stw_wait_set set = {0};
    stw_add_waits_for_batches(context, &set, r->queue->name, r->reach.absent_users);
    if (r->reach.earlier_users)
        stw_add_waits_for_queues(context, &set, r->queue, r->reach.earlier_users);
    if (r->reach.is_held)
        stw_add_waits_for_holds(context, &set, r->batch);
    /* The host has seen this value already; the wait makes the order plain to the GPU and tools. */
    if (r->batch)
        stw_add_wait(
            &set, stw_point_on(STW_TIMELINE_TRANSFER_QUEUE, r->batch->ops.awaits_background), true);
    /* Barriers order the flush after a hold on its own timeline. */
    set.points[r->queue->index] = (stow_point){{0}, 0};
    stw_list_waits(context, &set, waits);
}

static stow_result close_with_jobs(stow_context *context, stw_stream *stream,
                                   const stw_flush_target *target, stw_batch **closed,
                                   bool *ops_left)
{
    if (!takes_jobs(context, stream, target->queue.name))
        return stw_close_batch(context, stream, target, closed, ops_left);
    stow_result result = context->seal_jobs(context);
    if (result == STOW_OK)
        result = stw_close_batch(context, stream, target, closed, ops_left);
    context->unseal_jobs(context);
    return result;
}

stow_result stw_flush_stream(stow_context *context, stw_stream *stream, stow_point point,
                             const stw_flush_target *target, stw_gather_mapped gather,
                             stw_flush_result *flushed)
{
    const bool is_main = stream == &context->transfers->main;
    flushed->before = flushed->after = VK_NULL_HANDLE;
    flushed->waits.count = 0;
    if (context->transfers->refuses_flushes)
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "shutdown has destroyed what unflushed transfers need, so a callback "
                        "cannot flush any more: submit before stow_destroy");
    if (!stw_array_reserve(&context->host, &stream->open_flushes, 1))
        return stw_fail_host_memory(&context->host, "a flush");
    stw_open_flush flush = {.point = point,
                            .queue = target->queue.name,
                            .thread = stw_thread_identity(),
                            .made_ns = stw_now_ns()};
    stow_result result = stw_promise(context, point, &flush.earlier_promise);
    if (result != STOW_OK)
        return result;

    bool ops_left = false;
    result = close_with_jobs(context, stream, target, &flush.batch, &ops_left);
    recording r = {
        .context = context, .stream = stream, .batch = flush.batch, .queue = &target->queue};
    if (result == STOW_OK)
        result = flush_mapped(context, stream, flush.batch, gather);
    if (result == STOW_OK && flush.batch)
        result = record_batch(&r, flushed);
    /* Ops that stay have this batch's number for a ticket, so a later one completes it. */
    if (result == STOW_OK && flush.batch && is_main &&
        !stw_add_dependency(context, STW_TIMELINE_TRANSFERS, ops_left ? 0 : flush.batch->number,
                            point))
        result = stw_fail_host_memory(&context->host, "a flush");
    if (result != STOW_OK) {
        if (flush.batch)
            stw_give_back_batch(context, stream, flush.batch);
        stw_withdraw_promise(context, point, flush.earlier_promise);
        return result;
    }
    if (is_main)
        find_waits(&r, &flushed->waits);
    if (flush.batch)
        stw_send_batch(context, stream, flush.batch, point);
    stream->open_flushes.items[stream->open_flushes.count++] = flush;
    return STOW_OK;
}

static bool has_outlasted_patience(uint64_t since_ns)
{
    return stw_now_ns() - since_ns > TURN_PATIENCE_SECONDS * STW_NS_PER_SECOND;
}

/* Until another thread reports its submit, it may be about to declare the layouts that this left,
 * however soon the GPU is done. */
static bool is_closed(stow_context *context, const stw_open_flush *flush)
{
    if (flush->thread == stw_thread_identity() || has_outlasted_patience(flush->made_ns))
        return stw_is_submitted(context, flush->point);
    return stw_is_reported(context, flush->point);
}

const stw_open_flush *stw_latest_unsubmitted(stow_context *context, stw_stream *stream)
{
    const stw_open_flush *oldest;
    while ((oldest = stw_queue_front(&stream->open_flushes)) && is_closed(context, oldest))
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
        stw_remove_dependency(context, STW_TIMELINE_TRANSFERS, flush.point);
    stw_give_back_batch(context, stream, flush.batch);
}

stow_result stw_await_turn(stow_context *context, stow_queues queue)
{
    stw_stream *stream = &context->transfers->main;
    uint64_t start = 0;
    const stw_open_flush *latest;
    while ((latest = stw_latest_unsubmitted(context, stream)) && latest->queue != queue) {
        if (stw_is_device_lost(context))
            return stw_require_live_device(context);
        start = stw_or_default(start, stw_now_ns());
        /* Only the oldest is known to be unreported: later ones leave the list after it. */
        const stw_open_flush *oldest = stw_queue_front(&stream->open_flushes);
        if (oldest->thread == stw_thread_identity() || has_outlasted_patience(start))
            return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                            "an earlier flush has not been reported as submitted, or cancelled");
        stw_mutex_unlock(&stream->flush_lock);
        stw_sleep_ns(TURN_NAP_NS);
        stw_mutex_lock(&stream->flush_lock);
    }
    return STOW_OK;
}

/* stw_flush_stream for a submit that the caller has yet to make, and perhaps to record. */
static stow_result flush_for_caller(stow_context *context, stow_point point,
                                    const stw_flush_target *target, stw_gather_mapped gather,
                                    stw_flush_result *flushed)
{
    stw_transfers *transfers = context->transfers;
    stw_mutex_lock(&transfers->lock);
    stw_fetch_add(&transfers->callers_flushes, 1);
    transfers->unreported_flush = point;
    stw_mutex_unlock(&transfers->lock);
    return stw_flush_stream(context, &transfers->main, point, target, gather, flushed);
}

stow_result stw_flush(stow_context *context, stow_point point, stw_gather_mapped gather,
                      stow_flushed *flushed)
{
    stw_stream *stream = &context->transfers->main;
    stw_flush_target target;
    stw_flush_result made;
    stow_result result = stw_find_flush_target(context, point.timeline, &target);
    if (result != STOW_OK)
        return result;
    stw_mutex_lock(&stream->flush_lock);
    result = stw_await_turn(context, target.queue.name);
    if (result == STOW_OK)
        result = flush_for_caller(context, point, &target, gather, &made);
    stw_mutex_unlock(&stream->flush_lock);
    if (result != STOW_OK)
        return result;
    *flushed =
        (stow_flushed){.before = made.before, .after = made.after, .wait_count = made.waits.count};
    STW_ASSERT(made.waits.count <= STW_COUNT_OF(flushed->wait_values));
    for (uint32_t at = 0; at < made.waits.count; at++) {
        flushed->wait_semaphores[at] = made.waits.semaphores[at];
        flushed->wait_values[at] = made.waits.values[at];
        flushed->wait_stages[at] = made.waits.stages[at];
    }
    return STOW_OK;
}

static stow_result flush_into_room(stow_context *context, stow_point point,
                                   const stw_flush_target *target, stw_gather_mapped gather,
                                   stw_work work, stw_batches *batches)
{
    stw_stream *stream = &context->transfers->main;
    stw_submit_room **room = &stream->rooms[target->queue.index];
    if (!*room)
        *room = stw_alloc(&context->host, sizeof **room);
    if (!*room)
        return stw_fail_host_memory(&context->host, "a flush");
    stow_result result = stw_prepare_submit_room(context, *room, work);
    if (result == STOW_OK)
        result = flush_for_caller(context, point, target, gather, &(*room)->flush);
    if (result == STOW_OK)
        *batches = stw_arrange_batches(*room, work, target->queue.semaphore, point.value);
    return result;
}

stow_result stw_flush_around(stow_context *context, stow_point point, stw_gather_mapped gather,
                             stw_work work, stw_batches *batches)
{
    stw_stream *stream = &context->transfers->main;
    stw_flush_target target;
    stow_result result = stw_find_flush_target(context, point.timeline, &target);
    if (result != STOW_OK)
        return result;
    stw_mutex_lock(&stream->flush_lock);
    result = stw_await_turn(context, target.queue.name);
    if (result == STOW_OK)
        result = flush_into_room(context, point, &target, gather, work, batches);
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
    const stw_flush_target everything = {STW_FLUSH_FOR_CALLER, {.name = STOW_QUEUE_MAIN}};
    stw_batch *batch = NULL;
    bool ops_left;
    stw_mutex_lock(&stream->flush_lock);
    if (!stw_latest_unsubmitted(context, stream))
        stw_close_batch(context, stream, &everything, &batch, &ops_left);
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
