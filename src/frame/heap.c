#include "frame/heap.h"

#include "base/clock.h"
#include "frame/binding.h"

#include <inttypes.h>

enum {
    /* Demand is remembered for one to two stretches, and an idle heap is kept for one. */
    STRETCH_FRAMES = 300,
    /* No more than this part of a cap is held for a demand that has passed. */
    CAP_DIVISOR = 4,
    FIRST_CHUNK = 1 << 10,
    LARGEST_CHUNK = 64 << 10,
    LARGEST_ALIGNMENT = 64 << 10
};

/* Every device can make a buffer of this size, and offsets in it fit 32 bits. */
#define LARGEST_BUFFER STOW_GIB(1)

/* The driver grants this in a fraction of a millisecond. */
#define FIRST_SIZE STOW_KIB(256)

void stw_heaps_init(stow_context *context, const stow_tuning *asked)
{
    context->frames->least_size =
        asked && asked->frame_heap_size ? asked->frame_heap_size : FIRST_SIZE;
}

static stw_frame_heap *heap_at(stw_link *link)
{
    return STW_OWNER_OF(link, stw_frame_heap, link);
}

static VkDeviceSize recent_demand(const stw_frames *frames)
{
    return stw_min(stw_max(frames->demand[0], frames->demand[1]), LARGEST_BUFFER);
}

static VkDeviceSize usual_size(const stow_context *context)
{
    const VkDeviceSize demand = recent_demand(context->frames);
    return demand <= context->frames->least_size ? context->frames->least_size
                                                 : demand + demand / 4;
}

static stow_result create_buffer(stow_context *context, VkDeviceSize wanted, stw_intent intent,
                                 stw_heap_buffer **made)
{
    stw_heap_buffer *buffer = stw_alloc(&context->host, sizeof *buffer);
    if (!buffer)
        return stw_fail_host_memory(&context->host, "a frame heap");
    buffer->size = stw_min(stw_align_up(wanted, STOW_KIB(4)), LARGEST_BUFFER);
    const stow_result result = stw_push_buffer_create(context, buffer->size, intent, &buffer->base);
    if (result != STOW_OK) {
        stw_release(&context->host, buffer, sizeof *buffer);
        return result;
    }
    *made = buffer;
    return STOW_OK;
}

static void destroy_buffers(stow_context *context, stw_heap_buffer *buffer)
{
    while (buffer) {
        stw_heap_buffer *earlier = buffer->earlier;
        if (buffer->pool)
            stw_vk(context)->DestroyDescriptorPool(context->device.handle, buffer->pool,
                                                   context->device.allocator);
        stw_push_buffer_retire(context, &buffer->base);
        stw_release(&context->host, buffer, sizeof *buffer);
        buffer = earlier;
    }
}

/* Moves a heap's buffers to the front of `*unwanted`. */
static void strip(stw_frames *frames, stw_frame_heap *heap, stw_heap_buffer **unwanted)
{
    for (stw_heap_buffer *buffer; (buffer = heap->buffer);) {
        heap->buffer = buffer->earlier;
        buffer->earlier = *unwanted;
        *unwanted = buffer;
        frames->buffers--;
        frames->held -= buffer->size;
    }
}

/* Makes the heaps of completed frames idle. A transfer or job can outlast its frame, if that was
 * abandoned: the heap then leaves its buffer to that, and will get another. */
static void retire_heaps(stow_context *context, stw_heap_buffer **unwanted)
{
    stw_frames *frames = context->frames;
    for (stw_link *link = frames->busy.next; link != &frames->busy;) {
        stw_frame_heap *heap = heap_at(link);
        link = link->next;
        if (heap->open_for || heap->growing ||
            heap->frame > stw_completed(context, STW_TIMELINE_FRAMES))
            continue;
        if (heap->buffer &&
            (heap->buffer->earlier || !stw_push_buffer_try_reuse(context, &heap->buffer->base)))
            strip(frames, heap, unwanted);
        if (heap->buffer)
            heap->buffer->used = 0;
        heap->used = heap->reach = 0;
        heap->idle_since = frames->begun;
        stw_list_remove(&heap->link);
        stw_list_push_front(&frames->idle, &heap->link);
    }
}

/* The module is not locked. */
static void destroy_stripped(stow_context *context, stw_heap_buffer *unwanted)
{
    if (!unwanted)
        return;
    /* A flush on another thread may have gathered their ranges while their frame was open. */
    stw_wait_out_flush(context);
    destroy_buffers(context, unwanted);
}

/* A frame cannot give up a buffer that it has begun to use, so under a cap one that is sized for an
 * earlier spike would stand in the way of the next. */
static void forget_spikes(stow_context *context)
{
    stw_frames *frames = context->frames;
    const VkDeviceSize cap = stw_account_cap(stw_domain_account(context, STOW_DOMAIN_UNIFORM));
    if (cap && recent_demand(frames) > cap / CAP_DIVISOR)
        frames->demand[0] = frames->demand[1] =
            stw_min(frames->latest_demand[0], frames->latest_demand[1]);
    frames->latest_demand[1] = frames->latest_demand[0];
    frames->latest_demand[0] = 0;
}

/* Heaps that had to grow again after they had shrunk keep that size, up to frame_heap_size, so
 * that a spike which repeats stops calling the driver. */
static void learn_from_regrowth(stow_context *context)
{
    stw_frames *frames = context->frames;
    if (!frames->shrunk_to || recent_demand(frames) <= frames->shrunk_to)
        return;
    frames->least_size = stw_min(usual_size(context), context->tuning.frame_heap_size);
    frames->shrunk_to = 0;
}

void stw_heaps_recycle(stow_context *context)
{
    stw_frames *frames = context->frames;
    stw_heap_buffer *unwanted = NULL;
    stw_mutex_lock(&frames->lock);
    if (++frames->begun % STRETCH_FRAMES == 0) {
        frames->demand[1] = frames->demand[0];
        frames->demand[0] = 0;
    }
    forget_spikes(context);
    learn_from_regrowth(context);
    retire_heaps(context, &unwanted);
    uint32_t heaps = 0;
    for (stw_link *link = frames->busy.next; link != &frames->busy; link = link->next)
        heaps++;
    for (stw_link *link = frames->idle.next; link != &frames->idle; link = link->next) {
        stw_frame_heap *heap = heap_at(link);
        const bool surplus =
            ++heaps > frames->prepared && frames->begun - heap->idle_since > STRETCH_FRAMES;
        if (!heap->buffer)
            continue;
        const bool oversized = heap->buffer->size > 2 * usual_size(context) + STOW_KIB(4);
        if (oversized)
            frames->shrunk_to = usual_size(context);
        if (surplus || oversized || heap->buffer->size < recent_demand(frames))
            strip(frames, heap, &unwanted);
    }
    stw_mutex_unlock(&frames->lock);
    destroy_stripped(context, unwanted);
}

static bool counts_in(stow_context *context, const stw_frame_heap *heap, const stw_account *account)
{
    return heap->buffer &&
           stw_bytes_in_account(context, heap->buffer->base.memory.allocation, account);
}

/* Gives up the buffers that no frame is using. If a frame heap is not itself what is short, one
 * that the next frame will need stays, or that frame would only buy it back. */
stw_reclaimed stw_heaps_reclaim(stow_context *context, const stw_account *account,
                                VkDeviceSize lacking)
{
    (void)lacking;
    stw_frames *frames = context->frames;
    stw_heap_buffer *unwanted = NULL;
    stw_mutex_lock(&frames->lock);
    retire_heaps(context, &unwanted);
    bool growing = false;
    for (stw_link *link = frames->busy.next; link != &frames->busy; link = link->next) {
        stw_frame_heap *heap = heap_at(link);
        growing |= heap->growing != 0;
        /* Its buffer was too small for its frame's first push. */
        if (heap->growing && !heap->used && counts_in(context, heap, account))
            strip(frames, heap, &unwanted);
    }
    const VkDeviceSize needed = stw_max(stw_max(frames->latest_demand[0], frames->latest_demand[1]),
                                        context->frames->least_size);
    for (stw_link *link = frames->idle.next; link != &frames->idle; link = link->next) {
        stw_frame_heap *heap = heap_at(link);
        if (!counts_in(context, heap, account))
            continue;
        const bool in_rotation =
            frames->begun - heap->idle_since <= 1 && heap->buffer->size <= 2 * needed;
        if (growing || !in_rotation)
            strip(frames, heap, &unwanted);
    }
    /* When memory is short, a past frame's demand is no reason to hold any. */
    if (unwanted || growing) {
        frames->demand[0] = frames->latest_demand[0];
        frames->demand[1] = 0;
    }
    stw_mutex_unlock(&frames->lock);
    destroy_stripped(context, unwanted);
    return (stw_reclaimed){.freed = unwanted != NULL};
}

/* Sizes for a heap's next buffer. None is larger than the one before. */
typedef struct buffer_sizes {
    /* Recent demand, with room to spare and without. */
    VkDeviceSize roomy;
    VkDeviceSize snug;
    /* What this frame alone calls for. */
    VkDeviceSize plain;
    VkDeviceSize least;
} buffer_sizes;

/* Waits only for the GPU. Whoever ends a frame or advances a counter may be waiting for the push.
 */
static bool wait_for_frame(stow_context *context, uint64_t frame)
{
    const stow_point done = stw_point_on(STW_TIMELINE_FRAMES, frame);
    const bool patient = frame != stw_load(&context->frames->overdue) &&
                         !stw_frame_is_open(context, done) && !stw_has_counters(context);
    const uint64_t milliseconds = patient ? context->tuning.staging_wait_milliseconds : 0;
    const bool reached = stw_wait(context, done, milliseconds * STW_NS_PER_MS);
    if (patient && !reached)
        stw_store(&context->frames->overdue, frame);
    return reached;
}

static stow_result create_largest_buffer(stow_context *context, uint64_t frame, buffer_sizes sizes,
                                         stw_heap_buffer **made)
{
    stow_result result = STOW_ERROR_NO_SPACE;
    if (sizes.roomy > sizes.plain)
        result = create_buffer(context, sizes.roomy, STW_INTENT_WISH, made);
    /* What stow_prepare makes has no push to serve, so nothing smaller would do. */
    if (result == STOW_ERROR_NO_SPACE && !sizes.least)
        return create_buffer(context, sizes.plain, STW_INTENT_NORMAL, made);
    if (result == STOW_ERROR_NO_SPACE && sizes.snug > sizes.plain)
        result = create_buffer(context, sizes.snug, STW_INTENT_OPTIONAL, made);
    for (VkDeviceSize size = sizes.plain; result == STOW_ERROR_NO_SPACE && size > sizes.least;
         size /= 2)
        result = create_buffer(context, size, STW_INTENT_TENTATIVE, made);

    /* A push cannot be put off to a later frame, so it waits for the heaps of earlier ones. */
    for (uint64_t awaited = stw_completed(context, STW_TIMELINE_FRAMES) + 1;
         result == STOW_ERROR_NO_SPACE; awaited++) {
        result = create_buffer(context, sizes.least, STW_INTENT_TENTATIVE, made);
        if (result == STOW_ERROR_NO_SPACE &&
            (awaited >= frame || !wait_for_frame(context, awaited)))
            return create_buffer(context, sizes.least, STW_INTENT_NORMAL, made);
    }
    return result;
}

/* Called with the module locked, which it unlocks meanwhile. `least` is zero without a push. */
static stow_result add_buffer(stow_context *context, stw_frame_heap *heap, VkDeviceSize least)
{
    stw_frames *frames = context->frames;
    /* Each spill is as large as all before it, so a frame needs few. */
    const VkDeviceSize plain = stw_max(stw_max(least, heap->used), context->frames->least_size);
    const buffer_sizes sizes = {stw_max(plain, usual_size(context)),
                                stw_max(plain, recent_demand(frames)), plain, least};
    stw_heap_buffer *buffer = NULL;
    const uint64_t frame = heap->frame;
    heap->growing++;
    stw_mutex_unlock(&frames->lock);
    const stow_result result = create_largest_buffer(context, frame, sizes, &buffer);
    stw_mutex_lock(&frames->lock);
    heap->growing--;
    stw_condition_wake_all(&frames->grown);
    if (result != STOW_OK)
        return result;
    frames->spills += heap->buffer != NULL;
    frames->buffers++;
    frames->held += buffer->size;
    buffer->earlier = heap->buffer;
    heap->buffer = buffer;
    return STOW_OK;
}

static stw_frame_heap *find_heap(stw_frames *frames, uint64_t frame)
{
    for (stw_link *link = frames->busy.next; link != &frames->busy; link = link->next)
        if (heap_at(link)->frame == frame)
            return heap_at(link);
    return NULL;
}

void stw_heap_close(stow_context *context, uint64_t frame)
{
    stw_mutex_lock(&context->frames->lock);
    stw_frame_heap *heap = find_heap(context->frames, frame);
    if (heap)
        heap->open_for = 0;
    stw_mutex_unlock(&context->frames->lock);
}

/* An idle heap, preferably with a buffer, or a new one. It is then in no list. */
static stw_frame_heap *take_idle_heap(stow_context *context)
{
    stw_frames *frames = context->frames;
    if (stw_list_is_empty(&frames->idle))
        return stw_alloc(&context->host, sizeof(stw_frame_heap));
    stw_link *link = frames->idle.next;
    while (!heap_at(link)->buffer && link->next != &frames->idle)
        link = link->next;
    stw_list_remove(link);
    return heap_at(link);
}

static stow_result heap_for(stow_context *context, stow_frame frame, stw_frame_heap **found)
{
    stw_frame_heap *heap = find_heap(context->frames, frame.done.value);
    if (heap ? !heap->open_for : !stw_frame_is_open(context, frame.done))
        return stw_fail(&context->host, STOW_ERROR_STALE_ID, "frame %" PRIu64 " is not open",
                        frame.done.value);
    if (!heap) {
        heap = take_idle_heap(context);
        if (!heap)
            return stw_fail_host_memory(&context->host, "a frame heap");
        heap->frame = heap->open_for = frame.done.value;
        stw_list_push_front(&context->frames->busy, &heap->link);
    }
    *found = heap;
    return STOW_OK;
}

static uint64_t alignment_for(const stow_writer *writer, uint32_t asked)
{
    if (!asked)
        return writer->alignment;
    return writer->binding.id ? stw_common_multiple(asked, writer->alignment) : asked;
}

typedef struct chunk_request {
    VkDeviceSize size;
    VkDeviceSize alignment;
    /* How far past an offset the binding's descriptor extends, which must lie within the buffer. */
    VkDeviceSize reach;
} chunk_request;

/* Gives the writer a chunk that begins with room for the request, if the buffer has it. */
static bool take_chunk(stw_frames *frames, stw_frame_heap *heap, const chunk_request *request,
                       stow_writer *writer)
{
    stw_heap_buffer *buffer = heap->buffer;
    if (!buffer)
        return false;
    const VkDeviceSize start = stw_round_up(buffer->used, request->alignment);
    const VkDeviceSize limit =
        stw_align_down(stw_excess(buffer->size, request->reach), writer->alignment);
    if (!stw_range_fits(start, request->size, limit))
        return false;
    const VkDeviceSize wanted = stw_max(request->size, writer->chunk_size);
    const VkDeviceSize end = stw_min(stw_align_up(start + wanted, writer->alignment), limit);
    heap->used += end - buffer->used;
    heap->reach = stw_max(heap->reach, request->reach);
    buffer->used = end;
    frames->peak = stw_max(frames->peak, heap->used);
    frames->demand[0] = stw_max(frames->demand[0], heap->used + heap->reach);
    frames->latest_demand[0] = stw_max(frames->latest_demand[0], heap->used + heap->reach);

    writer->open_for = &heap->open_for;
    writer->cursor = (uint32_t)start;
    writer->end = (uint32_t)end;
    /* Chunks start small, since what is left of a writer's last one is lost. */
    writer->chunk_size =
        (uint32_t)stw_min(stw_max((uint64_t)2 * writer->chunk_size, FIRST_CHUNK), LARGEST_CHUNK);
    return true;
}

static stow_result refill_locked(stow_writer *writer, VkDeviceSize size, uint32_t alignment)
{
    stow_context *context = writer->context;
    stw_frames *frames = context->frames;
    const uint32_t number = writer->binding.id;
    if (number > frames->binding_count)
        return stw_fail(&context->host, STOW_ERROR_STALE_ID, "there is no binding %u", number);
    const stw_binding *binding = number ? &frames->bindings[number - 1] : NULL;
    writer->alignment = stw_binding_alignment(context, binding);
    const chunk_request request = {size, alignment_for(writer, alignment),
                                   binding ? binding->desc.range : 0};
    for (;;) {
        stw_frame_heap *heap = NULL;
        stow_result result = heap_for(context, writer->frame, &heap);
        if (result != STOW_OK)
            return result;
        if (take_chunk(frames, heap, &request, writer)) {
            stw_heap_buffer *buffer = heap->buffer;
            result = binding ? stw_binding_prepare_set(context, buffer, number - 1) : STOW_OK;
            writer->base = (stow_push){.data = buffer->base.memory.mapped,
                                       .buffer = buffer->base.backing->range.handle,
                                       .set = binding ? buffer->sets[number - 1] : VK_NULL_HANDLE,
                                       .address = buffer->base.address};
            return result;
        }
        if (heap->growing && !stw_is_evicting())
            stw_condition_wait(&frames->grown, &frames->lock);
        else
            result = add_buffer(context, heap, size + request.reach + writer->alignment);
        if (result != STOW_OK)
            return result;
    }
}

static stow_result refill(stow_writer *writer, size_t size, uint32_t alignment)
{
    stow_context *context = writer->context;
    stow_result result = stw_require_functions(context);
    if (result != STOW_OK)
        return result;
    stw_mutex_lock(&context->frames->lock);
    result = refill_locked(writer, size, alignment);
    stw_mutex_unlock(&context->frames->lock);
    if (result != STOW_OK)
        writer->cursor = writer->end = 0;
    return result;
}

stow_result stow_writer_reserve_slowly(stow_writer *writer, size_t size, uint32_t alignment,
                                       stow_push *push)
{
    const stow_host *host = &writer->context->host;
    *push = (stow_push){0};
    size += !size;
    if (alignment > LARGEST_ALIGNMENT)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "a push's alignment is at most 64 KiB, not %u", alignment);
    if (size > STOW_MAX_PUSH_SIZE)
        return stw_fail(host, STOW_ERROR_OVER_LIMIT,
                        "a push is at most 512 MiB, not %" PRIu64 " bytes", (uint64_t)size);
    uint64_t offset =
        writer->end ? stw_round_up(writer->cursor, alignment_for(writer, alignment)) : 0;
    if (!stw_range_fits(offset, size, writer->end) ||
        *writer->open_for != writer->frame.done.value) {
        const stow_result result = refill(writer, size, alignment);
        if (result != STOW_OK)
            return result;
        offset = writer->cursor;
    }
    writer->cursor = (uint32_t)(offset + size);
    *push = writer->base;
    push->data = (char *)push->data + offset;
    push->offset = (uint32_t)offset;
    push->address += push->address ? offset : 0;
    return STOW_OK;
}

bool stw_heaps_gather_mapped(stow_context *context, stw_stream *stream)
{
    stw_frames *frames = context->frames;
    bool gathered = true;
    stw_mutex_lock(&frames->lock);
    for (stw_link *link = frames->busy.next; link != &frames->busy; link = link->next)
        for (const stw_heap_buffer *buffer = heap_at(link)->buffer;
             buffer && heap_at(link)->open_for; buffer = buffer->earlier)
            gathered &= stw_add_mapped(context, stream, &buffer->base.memory, 0,
                                       stw_align_up(buffer->used, context->device.atom_size));
    stw_mutex_unlock(&frames->lock);
    return gathered;
}

/* An idle heap without a buffer, or a new one. It is then in no list. */
static stw_frame_heap *take_bare_heap(stow_context *context)
{
    stw_link *idle = &context->frames->idle;
    for (stw_link *link = idle->next; link != idle; link = link->next) {
        if (heap_at(link)->buffer)
            continue;
        stw_list_remove(link);
        return heap_at(link);
    }
    return stw_alloc(&context->host, sizeof(stw_frame_heap));
}

static uint32_t count_with_buffers(stw_link *heaps)
{
    uint32_t count = 0;
    for (stw_link *link = heaps->next; link != heaps; link = link->next)
        count += heap_at(link)->buffer != NULL;
    return count;
}

/* Makes as many heaps as are now missing from `count`. Called with the module locked, which it
 * unlocks meanwhile. */
static stow_result add_missing_heaps(stow_context *context, uint32_t count)
{
    stw_frames *frames = context->frames;
    const uint32_t present = count_with_buffers(&frames->busy) + count_with_buffers(&frames->idle);
    stow_result result = STOW_OK;
    for (uint64_t left = stw_excess(count, present); result == STOW_OK && left; left--) {
        stw_frame_heap *heap = take_bare_heap(context);
        if (!heap)
            return stw_fail_host_memory(&context->host, "a frame heap");
        result = add_buffer(context, heap, 0);
        heap->idle_since = frames->begun;
        stw_list_push_front(&frames->idle, &heap->link);
    }
    return result;
}

stow_result stw_heaps_prepare(stow_context *context, uint32_t count)
{
    stw_frames *frames = context->frames;
    stw_mutex_lock(&frames->lock);
    frames->prepared = (uint32_t)stw_max(frames->prepared, count);
    if (count)
        frames->least_size = context->tuning.frame_heap_size;
    /* Earlier pushes may have made smaller heaps. */
    stw_heap_buffer *unwanted = NULL;
    retire_heaps(context, &unwanted);
    for (stw_link *link = frames->idle.next; link != &frames->idle; link = link->next) {
        stw_frame_heap *heap = heap_at(link);
        heap->idle_since = frames->begun;
        if (heap->buffer && heap->buffer->size < frames->least_size)
            strip(frames, heap, &unwanted);
    }
    /* Under a cap, the new buffers may need the room of the old. */
    stw_mutex_unlock(&frames->lock);
    destroy_stripped(context, unwanted);
    stw_mutex_lock(&frames->lock);

    /* Making a buffer may reclaim those that are sized for a past spike. The spike is then
     * forgotten, so what a second round makes in their place stays. */
    stow_result result = add_missing_heaps(context, count);
    if (result == STOW_OK)
        result = add_missing_heaps(context, count);
    stw_mutex_unlock(&frames->lock);
    return result;
}

void stw_heaps_destroy(stow_context *context)
{
    stw_link *lists[] = {&context->frames->busy, &context->frames->idle};
    for (size_t at = 0; at < STW_COUNT_OF(lists); at++) {
        for (stw_link *link = lists[at]->next; link != lists[at];) {
            stw_frame_heap *heap = heap_at(link);
            link = link->next;
            destroy_buffers(context, heap->buffer);
            stw_release(&context->host, heap, sizeof *heap);
        }
    }
}
