#include "transfer/flush.h"

#include "timeline/own_queue.h"
#include "timeline/progress.h"
#include "transfer/record.h"
#include "transfer/staging.h"

#define FOR_EACH_BATCH(batch, head)                                                                \
    for (stw_batch * (batch) = STW_OWNER_OF((head)->next, stw_batch, link);                        \
         &(batch)->link != (head); (batch) = STW_OWNER_OF((batch)->link.next, stw_batch, link))

static stw_batch *first_of(const stw_link *head)
{
    return stw_list_is_empty(head) ? NULL : STW_OWNER_OF(head->next, stw_batch, link);
}

static stw_batch *last_of(const stw_link *head)
{
    return stw_list_is_empty(head) ? NULL : STW_OWNER_OF(head->previous, stw_batch, link);
}

static void swap_lists(stw_op_list *a, stw_op_list *b)
{
    const stw_op_list held = *a;
    *a = *b;
    *b = held;
}

/* A resting state is true at every flush, so this is when ops learn it. */
static void resolve_states(stw_op_list *ops)
{
    for (stw_op *op = ops->items; op < ops->items + ops->count; op++) {
        if (op->rests_before)
            op->before = *op->resting;
        if (op->rests_after)
            op->after = *op->resting;
        if (op->sets_rest)
            *op->resting = op->after;
    }
}

/* Closes the open batch, if it has anything, onto the `returned` list. Gives whether readbacks were
 * left open. */
static stow_result close_batch(stow_context *context, stw_stream *stream, bool with_later,
                               bool *left_open)
{
    stw_transfers *room = context->transfers;
    stw_op_lists *open = &stream->open;
    stw_mutex_lock(&room->lock);
    *left_open = !with_later && open->later.count;
    const bool wanted = open->writes.count || (with_later && open->later.count);
    stw_batch *batch = wanted ? first_of(&stream->spare_batches) : NULL;
    if (batch)
        stw_list_remove(&batch->link);
    else if (wanted)
        batch = stw_alloc(&context->host, sizeof *batch);
    if (batch) {
        batch->number = stream->number++;
        batch->ops.awaits_background = open->awaits_background;
        open->awaits_background = stream->open_staged = 0;
        swap_lists(&batch->ops.writes, &open->writes);
        if (with_later)
            swap_lists(&batch->ops.later, &open->later);
        if (batch->ops.writes.count)
            resolve_states(&batch->ops.writes);
        if (batch->ops.later.count && stream == &room->main)
            resolve_states(&batch->ops.later);
        stw_list_push_back(&stream->returned, &batch->link);
    }
    stw_mutex_unlock(&room->lock);
    return wanted && !batch ? stw_fail_host_memory(&context->host, "a flush") : STOW_OK;
}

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

static stow_result flush_mapped(stow_context *context, stw_stream *stream, stw_gather_mapped gather)
{
    stream->mapped_ranges.count = 0;
    bool gathered = !gather || gather(context, stream);
    FOR_EACH_BATCH(batch, &stream->returned)
    {
        for (size_t at = 0; gathered && at < batch->ops.writes.count; at++) {
            const stw_claim *claim = &batch->ops.writes.items[at].staging;
            gathered = !claim->buffer || stw_add_mapped(context, stream, &claim->buffer->memory,
                                                        claim->offset, claim->size);
        }
    }
    if (!gathered)
        return stw_fail_host_memory(&context->host, "a flush");
    if (!stream->mapped_ranges.count)
        return STOW_OK;
    return stw_check_gpu(context,
                         context->device.FlushMappedMemoryRanges(
                             context->device.handle, (uint32_t)stream->mapped_ranges.count,
                             stream->mapped_ranges.items),
                         "vkFlushMappedMemoryRanges");
}

static stow_result prepare_commands(stow_context *context, const stw_stream *stream,
                                    stw_batch *batch)
{
    const stw_functions *vk = stw_vk(context);
    const stw_device *device = &context->device;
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

/* Records the closed batches' writes, or their readbacks. Leaves `*recorded` null if they have
 * none, and sets `*in_use` if any touches what other work may be using. */
static stow_result record_side(stow_context *context, stw_stream *stream, bool reads,
                               VkCommandBuffer *recorded, bool *in_use)
{
    const stw_functions *vk = stw_vk(context);
    const VkCommandBuffer commands = last_of(&stream->returned)->commands[reads];
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                            .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    FOR_EACH_BATCH(batch, &stream->returned)
    {
        const stw_op_list *ops = reads ? &batch->ops.later : &batch->ops.writes;
        if (!ops->count)
            continue;
        if (!stw_plan_ops(&stream->plan, &context->host, ops, stream->family))
            return stw_fail_host_memory(&context->host, "a flush");
        const VkResult begun = *recorded ? VK_SUCCESS : vk->BeginCommandBuffer(commands, &begin);
        if (begun != VK_SUCCESS)
            return stw_check_gpu(context, begun, "vkBeginCommandBuffer");
        *recorded = commands;
        *in_use |= stream->plan.in_use;
        stw_record_plan(vk, commands, &stream->plan, ops);
    }
    return *recorded ? stw_check_gpu(context, vk->EndCommandBuffer(commands), "vkEndCommandBuffer")
                     : STOW_OK;
}

static void add_waits(stow_context *context, stow_point point, bool in_use, stow_flushed *flushed)
{
    uint32_t count = in_use ? stw_other_queues_work(context, point.timeline,
                                                    flushed->wait_semaphores, flushed->wait_values)
                            : 0;
    uint64_t background = 0;
    FOR_EACH_BATCH(batch, &context->transfers->main.returned)
    {
        background = stw_max(background, batch->ops.awaits_background);
    }
    /* The host has seen this value already; the wait makes the order plain to the GPU and tools. */
    const stow_point handover = stw_point_on(STW_LINE_TRANSFER_QUEUE, background);
    flushed->wait_semaphores[count] =
        background ? stow_timeline_get_semaphore(context, handover.timeline) : VK_NULL_HANDLE;
    flushed->wait_values[count] = background;
    flushed->wait_count = count + (flushed->wait_semaphores[count] != VK_NULL_HANDLE);
    for (uint32_t at = 0; at < flushed->wait_count; at++)
        flushed->wait_stages[at] = VK_PIPELINE_STAGE_TRANSFER_BIT;
}

static stow_result record_batches(stow_context *context, stw_stream *stream, stow_point point,
                                  stow_flushed *flushed)
{
    const bool is_main = stream == &context->transfers->main;
    bool in_use = false;
    stow_result result = prepare_commands(context, stream, last_of(&stream->returned));
    if (result == STOW_OK)
        result = record_side(context, stream, false, &flushed->before, &in_use);
    if (result == STOW_OK && is_main)
        result = record_side(context, stream, true, &flushed->after, &in_use);
    if (result == STOW_OK && is_main)
        add_waits(context, point, in_use, flushed);
    return result;
}

static void send_batches(stow_context *context, stw_stream *stream, stow_point point)
{
    stw_mutex_lock(&context->transfers->lock);
    for (stw_batch *batch; (batch = first_of(&stream->returned));) {
        batch->point = point;
        stw_list_remove(&batch->link);
        stw_list_push_back(&stream->in_flight, &batch->link);
    }
    stw_mutex_unlock(&context->transfers->lock);
}

/* The flush lock is held from here to stw_flush. */
static stow_result flush_stream(stow_context *context, stw_stream *stream, stow_point point,
                                bool with_later, stw_gather_mapped gather, stow_flushed *flushed)
{
    if (!stw_array_reserve(&context->host, &stream->open_flushes, 1))
        return stw_fail_host_memory(&context->host, "a flush");
    stw_open_flush flush = {.point = point, .thread = stw_thread_identity()};
    stow_result result = stw_promise(context, point, &flush.earlier_promise);
    if (result != STOW_OK)
        return result;

    bool reads_left = false;
    result = close_batch(context, stream, with_later, &reads_left);
    if (result == STOW_OK)
        result = flush_mapped(context, stream, gather);
    if (result == STOW_OK && !stw_list_is_empty(&stream->returned)) {
        flush.first_batch = first_of(&stream->returned)->number;
        flush.last_batch = last_of(&stream->returned)->number;
        result = record_batches(context, stream, point, flushed);
    }
    /* Readbacks that stay have this batch's number for a ticket, so a later one must complete it.
     */
    if (result == STOW_OK && flush.last_batch && !reads_left &&
        stream == &context->transfers->main &&
        !stw_add_step(context, STW_LINE_TRANSFERS, flush.last_batch, point))
        result = stw_fail_host_memory(&context->host, "a flush");
    if (result != STOW_OK) {
        stw_withdraw_promise(context, point, flush.earlier_promise);
        *flushed = (stow_flushed){0};
        return result;
    }
    send_batches(context, stream, point);
    stream->open_flushes.items[stream->open_flushes.count++] = flush;
    return STOW_OK;
}

static const stw_open_flush *latest_unsubmitted(stow_context *context, stw_stream *stream)
{
    const stw_open_flush *oldest;
    while ((oldest = stw_queue_front(&stream->open_flushes)) &&
           stw_is_submitted(context, oldest->point))
        stw_queue_pop(&stream->open_flushes);
    return stw_queue_back(&stream->open_flushes);
}

static void take_back_latest(stow_context *context, stw_stream *stream)
{
    const stw_open_flush flush = stream->open_flushes.items[--stream->open_flushes.count];
    stw_withdraw_promise(context, flush.point, flush.earlier_promise);
    if (!flush.last_batch)
        return;
    if (stream == &context->transfers->main)
        stw_remove_step(context, STW_LINE_TRANSFERS, flush.last_batch);
    stw_mutex_lock(&context->transfers->lock);
    for (stw_batch *batch;
         (batch = last_of(&stream->in_flight)) && batch->number >= flush.first_batch;) {
        stw_list_remove(&batch->link);
        stw_list_push_front(&stream->returned, &batch->link);
    }
    stw_mutex_unlock(&context->transfers->lock);
}

/* A wait covers the later parts of a submit, and a signal the earlier ones, so the caller's part
 * goes in the middle as it is. */
static VkResult call_queue_submit(stow_context *context, const stw_stream *stream,
                                  const stow_flushed *flushed, const VkSubmitInfo *work,
                                  const stw_signal *signal, VkFence fence)
{
    const VkTimelineSemaphoreSubmitInfo waits = {
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .waitSemaphoreValueCount = flushed->wait_count,
        .pWaitSemaphoreValues = flushed->wait_values};
    const VkTimelineSemaphoreSubmitInfo signals = {
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .signalSemaphoreValueCount = 1,
        .pSignalSemaphoreValues = &signal->point.value};
    VkSubmitInfo parts[3];
    uint32_t count = 0;
    if (flushed->before || flushed->wait_count)
        parts[count++] = (VkSubmitInfo){.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                        .pNext = flushed->wait_count ? &waits : NULL,
                                        .waitSemaphoreCount = flushed->wait_count,
                                        .pWaitSemaphores = flushed->wait_semaphores,
                                        .pWaitDstStageMask = flushed->wait_stages,
                                        .commandBufferCount = flushed->before != NULL,
                                        .pCommandBuffers = &flushed->before};
    if (work)
        parts[count++] = *work;
    if (flushed->after || signal->semaphore)
        parts[count++] = (VkSubmitInfo){.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                        .pNext = signal->semaphore ? &signals : NULL,
                                        .commandBufferCount = flushed->after != NULL,
                                        .pCommandBuffers = &flushed->after,
                                        .signalSemaphoreCount = signal->semaphore != VK_NULL_HANDLE,
                                        .pSignalSemaphores = &signal->semaphore};
    return stw_vk(context)->QueueSubmit(stream->queue, count, parts, fence);
}

static stow_result flush_and_submit(stow_context *context, stw_stream *stream,
                                    const VkSubmitInfo *work, VkFence fence, bool with_later,
                                    stw_gather_mapped gather, stow_point *point)
{
    stw_signal signal;
    stow_flushed flushed = {0};
    stow_result result = stw_own_queue_next(context, stream->line, &signal);
    if (result == STOW_OK)
        result = flush_stream(context, stream, signal.point, with_later, gather, &flushed);
    if (result != STOW_OK)
        return result;

    VkResult submitted = call_queue_submit(context, stream, &flushed, work, &signal,
                                           signal.fence ? signal.fence : fence);
    if (submitted != VK_SUCCESS && submitted != VK_ERROR_DEVICE_LOST) {
        take_back_latest(context, stream);
        return stw_check_gpu(context, submitted, "vkQueueSubmit");
    }
    stow_timeline_submitted(context, signal.point);
    *point = signal.point;
    /* A submit has one fence, and Stowage's own has taken it. */
    if (submitted == VK_SUCCESS && signal.fence && fence)
        submitted = stw_vk(context)->QueueSubmit(stream->queue, 0, NULL, fence);
    return stw_check_gpu(context, submitted, "vkQueueSubmit");
}

stow_result stw_flush(stow_context *context, stow_point point, stw_gather_mapped gather,
                      stow_flushed *flushed)
{
    stw_stream *stream = &context->transfers->main;
    stw_mutex_lock(&stream->flush_lock);
    latest_unsubmitted(context, stream);
    const stow_result result = flush_stream(context, stream, point, true, gather, flushed);
    stw_mutex_unlock(&stream->flush_lock);
    return result;
}

bool stw_cancel_flush(stow_context *context, bool own_only)
{
    stw_stream *stream = &context->transfers->main;
    stw_mutex_lock(&stream->flush_lock);
    const stw_open_flush *latest = latest_unsubmitted(context, stream);
    const bool cancel = latest && !stw_is_submitted(context, latest->point) &&
                        (!own_only || latest->thread == stw_thread_identity());
    if (cancel)
        take_back_latest(context, stream);
    stw_mutex_unlock(&stream->flush_lock);
    return cancel;
}

static void lock_for_submit(const stw_transfers *room, stw_stream *stream)
{
    if (room->lock_queue)
        room->lock_queue(room->queue_user, stream->queue);
    stw_mutex_lock(&stream->flush_lock);
}

static void unlock_after_submit(const stw_transfers *room, stw_stream *stream)
{
    stw_mutex_unlock(&stream->flush_lock);
    if (room->unlock_queue)
        room->unlock_queue(room->queue_user, stream->queue);
}

stow_result stw_submit(stow_context *context, const VkSubmitInfo *work, VkFence fence,
                       stw_gather_mapped gather, stow_point *point)
{
    stw_stream *stream = &context->transfers->main;
    if (!stream->queue)
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "stow_submit needs stow_desc::queue");
    lock_for_submit(context->transfers, stream);
    const stow_result result =
        latest_unsubmitted(context, stream)
            ? stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                       "an earlier flush has not been reported as submitted, or cancelled")
            : flush_and_submit(context, stream, work, fence, true, gather, point);
    unlock_after_submit(context->transfers, stream);
    return result;
}

/* Whether there is something to submit that need not follow the caller's commands. */
static bool can_go_alone(stow_context *context, stw_stream *stream)
{
    stw_transfers *room = context->transfers;
    const bool is_main = stream == &room->main;
    FOR_EACH_BATCH(batch, &stream->returned)
    {
        if (is_main && batch->ops.later.count)
            return false;
    }
    stw_mutex_lock(&room->lock);
    const bool has_ops = stream->open.writes.count || (!is_main && stream->open.later.count);
    stw_mutex_unlock(&room->lock);
    return has_ops || !stw_list_is_empty(&stream->returned);
}

bool stw_submit_transfers(stow_context *context, stw_stream *stream)
{
    stw_transfers *room = context->transfers;
    if (!stream->queue)
        return false;
    stow_point point;
    lock_for_submit(room, stream);
    const bool submitted = !latest_unsubmitted(context, stream) && can_go_alone(context, stream) &&
                           flush_and_submit(context, stream, NULL, VK_NULL_HANDLE,
                                            stream != &room->main, NULL, &point) == STOW_OK;
    unlock_after_submit(room, stream);
    return submitted;
}

/* Hands a completed background batch's follow-ups to the main stream. False when out of host
 * memory, and it is then tried again later. */
static bool arrive(stow_context *context, stw_batch *batch)
{
    stw_transfers *room = context->transfers;
    stw_op_lists *open = &room->main.open;
    const stw_op_list *follow_ups = &batch->ops.later;
    if (!stw_array_reserve(&context->host, &open->writes, follow_ups->count + 1) ||
        !stw_array_reserve(&context->host, &open->later, follow_ups->count) ||
        !stw_add_step(context, STW_LINE_BACKGROUND, batch->number,
                      stw_point_on(STW_LINE_TRANSFERS, room->main.number)))
        return false;
    open->writes.items[open->writes.count++] = (stw_op){.kind = STW_OP_NOTHING, .fresh = true};
    for (size_t at = 0; at < follow_ups->count; at++) {
        stw_op_list *list = stw_op_is_read(&follow_ups->items[at]) ? &open->later : &open->writes;
        list->items[list->count++] = follow_ups->items[at];
    }
    open->awaits_background = batch->point.value;
    room->arrived = batch->number;
    return true;
}

static void retire_stream(stow_context *context, stw_stream *stream)
{
    stw_batch *batch;
    while ((batch = first_of(&stream->in_flight)) && stow_point_reached(context, batch->point) &&
           (stream == &context->transfers->main || arrive(context, batch))) {
        for (size_t at = 0; at < batch->ops.writes.count; at++)
            if (batch->ops.writes.items[at].staging.buffer)
                stw_staging_release_locked(context, &batch->ops.writes.items[at].staging);
        batch->ops.writes.count = batch->ops.later.count = 0;
        stw_list_remove(&batch->link);
        stw_list_push_front(&stream->spare_batches, &batch->link);
    }
}

void stw_retire_batches(stow_context *context)
{
    stw_transfers *room = context->transfers;
    stw_mutex_lock(&room->lock);
    retire_stream(context, &room->main);
    retire_stream(context, &room->background);
    stw_mutex_unlock(&room->lock);
}

bool stow_upload_ready(stow_context *context, stow_ticket ticket)
{
    stw_transfers *room = context->transfers;
    if (ticket.timeline.id != stw_point_on(STW_LINE_BACKGROUND, 1).timeline.id)
        return true;
    stw_mutex_lock(&room->lock);
    if (ticket.value > room->arrived)
        retire_stream(context, &room->background);
    const bool ready = ticket.value <= room->arrived;
    const bool idle = stw_list_is_empty(&room->background.in_flight);
    stw_mutex_unlock(&room->lock);
    if (!ready && idle)
        stw_submit_transfers(context, &room->background);
    return ready;
}

static void release_ops(const stow_host *host, stw_op_lists *ops)
{
    stw_array_release(host, &ops->writes);
    stw_array_release(host, &ops->later);
}

void stw_stream_destroy(stow_context *context, stw_stream *stream)
{
    const stow_host *host = &context->host;
    stw_link *lists[] = {&stream->in_flight, &stream->returned, &stream->spare_batches};
    for (size_t at = 0; at < STW_COUNT_OF(lists); at++) {
        for (stw_link *link = lists[at]->next; link != lists[at];) {
            stw_batch *batch = STW_OWNER_OF(link, stw_batch, link);
            link = link->next;
            if (batch->pool)
                stw_vk(context)->DestroyCommandPool(context->device.handle, batch->pool,
                                                    context->device.allocator);
            release_ops(host, &batch->ops);
            stw_release(host, batch, sizeof *batch);
        }
    }
    release_ops(host, &stream->open);
    stw_array_release(host, &stream->open_flushes);
    stw_array_release(host, &stream->mapped_ranges);
    stw_plan_release(&stream->plan, host);
    stw_mutex_destroy(&stream->flush_lock);
}
