#include "transfer/staging.h"

#include "base/clock.h"

/* A driver takes about 0.25 ms and 0.6 ms a MiB to grant host-visible memory, so the first ring is
 * small and staging grows in steps that take under a millisecond. A frame, in which one call may
 * buy a block of video memory as well, takes smaller ones. */
#define FIRST_RING_SIZE STOW_KIB(256)
#define STEP_SIZE STOW_MIB(1)
#define STEP_SIZE_IN_FRAME STOW_KIB(512)

enum {
    /* A step is at most this part of staging_size. */
    LEAST_STEPS = 4,
    /* Steps are at least this part of what is held, which bounds the number of memory objects. */
    GROWTH_DIVISOR = 128,
    /* A buffer that is larger than a step is needed only while this part of it is in use. */
    NEEDED_DIVISOR = 8,
    /* Demand that comes back within this many times empty_block_milliseconds is a repeat. */
    MOST_PATIENCE = 64,
    NAP_NS = 100000
};

/* The size of the staging buffer that this thread is asking for, or zero. */
static STW_THREAD_LOCAL VkDeviceSize own_request;

void stw_staging_init(stow_context *context, const stow_tuning *asked)
{
    stw_staging *staging = &context->transfers->staging;
    const stow_tuning *tuning = &context->tuning;
    staging->cap_is_callers = asked && asked->staging_cap;
    /* A tight cap has no room for the largest range beside a small ring. */
    const bool whole =
        (asked && asked->staging_size) || tuning->staging_cap / 2 < tuning->staging_size;
    staging->first_size = whole ? stw_ring_size(context) : FIRST_RING_SIZE;
    stw_list_init(&staging->temporaries);
}

static stw_staging_buffer *buffer_at(stw_link *link)
{
    return STW_OWNER_OF(link, stw_staging_buffer, link);
}

static VkDeviceSize used_bytes(const stw_staging_buffer *buffer)
{
    return buffer->ring.head - buffer->ring.tail;
}

static bool is_idle(const stw_staging_buffer *buffer)
{
    return !stw_queue_length(&buffer->spans);
}

static VkDeviceSize in_whole_atoms(const stow_context *context, VkDeviceSize size)
{
    return stw_align_up(size, context->device.atom_size);
}

VkDeviceSize stw_ring_size(const stow_context *context)
{
    return stw_align_down(context->tuning.staging_size, context->device.atom_size);
}

static VkDeviceSize room_beside_ring(const stow_context *context)
{
    return context->tuning.staging_cap - stw_ring_size(context);
}

VkDeviceSize stw_staging_largest_range(const stow_context *context)
{
    if (!context->transfers->staging.cap_is_callers)
        return stw_align_down(context->device.max_buffer_size, context->device.atom_size);
    const VkDeviceSize beside_ring =
        stw_min(room_beside_ring(context), context->device.max_buffer_size);
    return stw_max(stw_ring_size(context), stw_align_down(beside_ring, context->device.atom_size));
}

/* Ranges in non-coherent memory take whole atoms, so that each can be flushed alone. */
static void fit_to_buffer(const stow_context *context, const stw_staging_buffer *buffer,
                          VkDeviceSize *size, VkDeviceSize *alignment)
{
    if (!stw_needs_flush(&buffer->memory))
        return;
    *size = in_whole_atoms(context, *size);
    *alignment = stw_common_multiple(*alignment, context->device.atom_size);
}

/* `buffer` may be NULL. Its errors are as stw_staging_try_take's, and not logged. */
static stow_result take_from(const stow_context *context, stw_staging_buffer *buffer,
                             VkDeviceSize size, VkDeviceSize alignment, stw_staging_range *range)
{
    if (!buffer || buffer->draining || size > buffer->size - used_bytes(buffer))
        return STOW_ERROR_NO_SPACE;
    if (!stw_array_reserve(&context->host, &buffer->spans, 1))
        return STOW_ERROR_OUT_OF_HOST_MEMORY;
    fit_to_buffer(context, buffer, &size, &alignment);
    uint64_t offset;
    if (stow_ring_allocate(&buffer->ring, size, alignment, &offset) != STOW_OK)
        return STOW_ERROR_NO_SPACE;
    *range = (stw_staging_range){buffer, buffer->first_span + stw_queue_length(&buffer->spans),
                                 offset, size};
    buffer->spans.items[buffer->spans.count++] =
        (stw_ring_span){.mark = buffer->ring.head, .users = 1};
    buffer->needed |=
        buffer->size <= STEP_SIZE || used_bytes(buffer) >= buffer->size / NEEDED_DIVISOR;
    return STOW_OK;
}

/* Older buffers are preferred, so that the newer ones fall idle when demand drops. */
static stow_result take_from_any(const stow_context *context, VkDeviceSize size,
                                 VkDeviceSize alignment, stw_staging_range *range)
{
    stw_staging *staging = &context->transfers->staging;
    stow_result result = take_from(context, staging->ring_buffer, size, alignment, range);
    if (result == STOW_ERROR_NO_SPACE)
        result = take_from(context, staging->current, size, alignment, range);
    for (stw_link *link = staging->temporaries.next;
         result == STOW_ERROR_NO_SPACE && link != &staging->temporaries; link = link->next) {
        staging->current = buffer_at(link);
        result = take_from(context, staging->current, size, alignment, range);
    }
    return result;
}

stow_result stw_staging_take_if_free(stow_context *context, VkDeviceSize size,
                                     VkDeviceSize alignment, stw_staging_range *range)
{
    stw_transfers *transfers = context->transfers;
    stw_staging *staging = &transfers->staging;
    stw_mutex_lock(&transfers->lock);
    const stow_result result = take_from_any(context, size, alignment, range);
    if (result == STOW_OK) {
        staging->ranges++;
        staging->taken_bytes += range->size;
        staging->uncommitted_ranges++;
    }
    stw_mutex_unlock(&transfers->lock);
    return result;
}

stow_result stw_staging_try_take(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                                 stw_staging_range *range)
{
    const stow_result result = stw_staging_take_if_free(context, size, alignment, range);
    return result == STOW_ERROR_OUT_OF_HOST_MEMORY
               ? stw_fail_host_memory(&context->host, "an upload")
               : result;
}

static stw_ring_span *span_of(const stw_staging_range *range)
{
    const stw_staging_buffer *buffer = range->buffer;
    return &buffer->spans.items[buffer->spans.first + (range->span - buffer->first_span)];
}

void stw_staging_share_locked(stow_context *context, const stw_staging_range *range)
{
    stw_staging *staging = &context->transfers->staging;
    STW_ASSERT_HELD(&context->transfers->lock);
    staging->ranges++;
    staging->taken_bytes += range->size;
    span_of(range)->users++;
}

void stw_staging_release_locked(stow_context *context, const stw_staging_range *range)
{
    stw_staging *staging = &context->transfers->staging;
    stw_staging_buffer *buffer = range->buffer;
    STW_ASSERT_HELD(&context->transfers->lock);
    STW_ASSERT(staging->ranges && staging->taken_bytes >= range->size);
    staging->ranges--;
    staging->taken_bytes -= range->size;
    staging->releases++;
    staging->changes++;
    span_of(range)->users--;
    const stw_ring_span *oldest;
    while ((oldest = stw_queue_front(&buffer->spans)) && !oldest->users) {
        stow_ring_release(&buffer->ring, oldest->mark);
        stw_queue_pop(&buffer->spans);
        buffer->first_span++;
    }
}

size_t stw_count_users(const stw_staging_buffer *buffer)
{
    size_t users = 0;
    for (size_t at = buffer->spans.first; at < buffer->spans.count; at++)
        users += buffer->spans.items[at].users;
    return users;
}

stw_staging_range stw_staging_retake_locked(stow_context *context, stw_staging_buffer *buffer,
                                            VkDeviceSize size, VkDeviceSize alignment)
{
    stw_staging *staging = &context->transfers->staging;
    stw_staging_range range = {0};
    buffer->draining = false;
    take_from(context, buffer, size, alignment, &range);
    STW_ASSERT(range.buffer);
    staging->ranges++;
    staging->taken_bytes += range.size;
    return range;
}

void stw_staging_abandon(stow_context *context, const stw_staging_range *range)
{
    if (!range->buffer)
        return;
    stw_mutex_lock(&context->transfers->lock);
    context->transfers->staging.uncommitted_ranges--;
    stw_staging_release_locked(context, range);
    stw_mutex_unlock(&context->transfers->lock);
}

/* True if the cap is the default one, and has no room for `size` beside a whole ring. */
static bool is_oversized(const stow_context *context, VkDeviceSize size)
{
    return !context->transfers->staging.cap_is_callers && size > room_beside_ring(context);
}

/* These two are called with the transfer lock held. */
static void add_to_held(stow_context *context, VkDeviceSize size)
{
    context->transfers->staging.held += size;
    if (is_oversized(context, size))
        context->transfers->staging.held_oversized += size;
}

static void subtract_from_held(stow_context *context, VkDeviceSize size)
{
    context->transfers->staging.held -= size;
    if (is_oversized(context, size))
        context->transfers->staging.held_oversized -= size;
}

/* Called with the transfer lock held, which it releases meanwhile. The size counts as held from the
 * start, so that threads growing at once keep to the cap. */
static stow_result create_buffer(stow_context *context, VkDeviceSize size, const char *name,
                                 stw_intent intent, stw_staging_buffer **created)
{
    stw_transfers *transfers = context->transfers;
    add_to_held(context, size);
    transfers->staging.unsettled_buffers++;
    transfers->staging.coming_buffers++;
    stw_mutex_unlock(&transfers->lock);

    /* Dedicated, so that the driver has it back as soon as it is destroyed. */
    const stow_allocation_desc desc = {
        .domain = STOW_DOMAIN_STAGING, .flags = STOW_ALLOCATION_PREFER_DEDICATED, .name = name};
    stw_staging_buffer *buffer = stw_alloc(&context->host, sizeof *buffer);
    const VkDeviceSize outer_request = own_request;
    own_request = size;
    const stow_result result =
        buffer ? stw_create_mapped_buffer(context, size,
                                          VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                              VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,
                                          &desc, intent, &buffer->handle, &buffer->memory)
               : stw_fail_host_memory(&context->host, "a staging buffer");
    own_request = outer_request;
    stw_mutex_lock(&transfers->lock);
    transfers->staging.unsettled_buffers--;
    transfers->staging.coming_buffers--;
    if (result != STOW_OK) {
        subtract_from_held(context, size);
        stw_release(&context->host, buffer, sizeof *buffer);
        return result;
    }
    transfers->staging.changes++;
    buffer->size = buffer->ring.capacity = size;
    buffer->needed = true;
    transfers->staging.peak = stw_max(transfers->staging.peak, transfers->staging.held);
    *created = buffer;
    return STOW_OK;
}

static void destroy_buffer(stow_context *context, stw_staging_buffer *buffer)
{
    stw_destroy_written_buffer(context, buffer->handle, &buffer->memory);
    stw_array_release(&context->host, &buffer->spans);
    stw_release(&context->host, buffer, sizeof *buffer);
}

/* Makes a lasting ring of `size` unless there is one as large. A smaller one becomes a temporary
 * buffer. Gives STOW_TRY_AGAIN with `*coming` set while another thread is making the ring. */
static stow_result try_making_ring(stow_context *context, VkDeviceSize size, bool *coming)
{
    stw_transfers *transfers = context->transfers;
    stw_staging *staging = &transfers->staging;
    stw_mutex_lock(&transfers->lock);
    stw_staging_buffer *smaller = staging->ring_buffer;
    const bool over_cap =
        staging->cap_is_callers && size > stw_excess(context->tuning.staging_cap, staging->held);
    const bool wanted = !smaller || (smaller->size < size && !over_cap);
    *coming = wanted && staging->ring_coming;
    stow_result result = *coming ? STOW_TRY_AGAIN : STOW_OK;
    if (wanted && !*coming) {
        staging->ring_coming = true;
        result =
            create_buffer(context, size, "staging ring", STW_INTENT_NORMAL, &staging->ring_buffer);
        if (result == STOW_OK && smaller)
            stw_list_push_back(&staging->temporaries, &smaller->link);
        staging->ring_coming = false;
    }
    stw_mutex_unlock(&transfers->lock);
    return result;
}

stow_result stw_staging_ensure_ring(stow_context *context)
{
    for (;;) {
        bool coming;
        const stow_result result =
            try_making_ring(context, context->transfers->staging.first_size, &coming);
        /* The evict callback may have interrupted the very request for the ring. */
        if (!coming || stw_is_evicting())
            return result;
        stw_sleep_ns(NAP_NS);
    }
}

stow_result stw_prepare_staging(stow_context *context)
{
    for (;;) {
        bool coming;
        const stow_result result = try_making_ring(context, stw_ring_size(context), &coming);
        if (!coming)
            return result;
        if (stw_is_evicting())
            return STOW_OK;
        stw_sleep_ns(NAP_NS);
    }
}

/* These two are called with the transfer lock held, which they release meanwhile. */
static void remove_temporary(stow_context *context, stw_staging_buffer *buffer)
{
    stw_transfers *transfers = context->transfers;
    const VkDeviceSize size = buffer->size;
    STW_ASSERT(is_idle(buffer));
    stw_list_remove(&buffer->link);
    transfers->staging.current = NULL;
    transfers->staging.unsettled_buffers++;
    stw_mutex_unlock(&transfers->lock);
    destroy_buffer(context, buffer);
    stw_mutex_lock(&transfers->lock);
    subtract_from_held(context, size);
    transfers->staging.unsettled_buffers--;
    transfers->staging.changes++;
}

/* Destroys the newest idle temporary buffer whose size lies between `above` and `below`. With an
 * `account`, only one that adds to it will do. */
static bool destroy_one_idle(stow_context *context, VkDeviceSize above, VkDeviceSize below,
                             const stw_account *account)
{
    stw_link *head = &context->transfers->staging.temporaries;
    for (stw_link *link = head->previous; link != head; link = link->previous) {
        stw_staging_buffer *buffer = buffer_at(link);
        if (is_idle(buffer) && buffer->size > above && buffer->size < below &&
            (!account || stw_bytes_in_account(context, buffer->memory.allocation, account))) {
            remove_temporary(context, buffer);
            return true;
        }
    }
    return false;
}

/* Lets the draining buffers take ranges again. True if there were any. */
static bool stop_draining(stw_staging *staging)
{
    bool any = false;
    for (stw_link *link = staging->temporaries.next; link != &staging->temporaries;
         link = link->next) {
        stw_staging_buffer *buffer = buffer_at(link);
        any |= buffer->draining;
        buffer->needed |= buffer->draining;
        buffer->draining = false;
    }
    return any;
}

static uint64_t longest_patience_ms(const stow_context *context)
{
    return (uint64_t)MOST_PATIENCE * context->tuning.empty_block_milliseconds;
}

/* Staging that is bought back was given up too soon, so the next is kept for twice that pause. */
static void learn_from_growth(stow_context *context)
{
    stw_staging *staging = &context->transfers->staging;
    const uint64_t pause_ms = stw_coarse_now_ms() - staging->aged_was_needed_at_ms;
    if (staging->aged_was_needed_at_ms && pause_ms < longest_patience_ms(context))
        staging->learned_patience_ms = stw_max(staging->learned_patience_ms, 2 * pause_ms);
    staging->aged_was_needed_at_ms = 0;
}

static VkDeviceSize next_step(const stow_context *context, VkDeviceSize usual, VkDeviceSize cap)
{
    const VkDeviceSize held = context->transfers->staging.held;
    const VkDeviceSize step =
        stw_min(stw_max(usual, held / GROWTH_DIVISOR), stw_ring_size(context) / LEAST_STEPS);
    return stw_align_down(stw_min(step, cap - held), context->device.atom_size);
}

/* What `cap` becomes for a new buffer of `size`. Oversized buffers leave the others a whole ring's
 * worth. A wait gains an oversized one nothing, so it has no cap unless another is in use or may be
 * coming. The transfer lock is held. */
static VkDeviceSize cap_for(const stow_context *context, VkDeviceSize size, VkDeviceSize cap)
{
    const stw_staging *staging = &context->transfers->staging;
    if (!is_oversized(context, size))
        return stw_max(cap, staging->held_oversized + stw_ring_size(context));
    if (staging->taken_bytes > room_beside_ring(context) || staging->unsettled_buffers)
        return cap;
    return UINT64_MAX;
}

/* Adds a temporary buffer unless staging would then hold more than `cap`, which `*at_cap` tells.
 * Only smaller idle buffers make way for it, so repeated calls cannot trade two for ever. */
static stow_result add_temporary(stow_context *context, VkDeviceSize size, VkDeviceSize cap,
                                 stw_intent intent, bool *at_cap)
{
    stw_transfers *transfers = context->transfers;
    stw_staging *staging = &transfers->staging;
    const VkDeviceSize need = in_whole_atoms(context, size);
    const VkDeviceSize step = stw_count_open_frames(context) ? STEP_SIZE_IN_FRAME : STEP_SIZE;
    stow_result result = STOW_ERROR_NO_SPACE;
    stw_mutex_lock(&transfers->lock);
    while (is_oversized(context, need) &&
           destroy_one_idle(context, room_beside_ring(context), need, NULL)) {
    }
    while (need > stw_excess(cap_for(context, need, cap), staging->held) &&
           need <= cap - staging->ring_buffer->size && destroy_one_idle(context, 0, need, NULL)) {
    }
    cap = cap_for(context, need, cap);
    *at_cap = need > stw_excess(cap, staging->held);
    if (!*at_cap) {
        learn_from_growth(context);
        stw_staging_buffer *buffer = NULL;
        result = create_buffer(context, stw_max(need, next_step(context, step, cap)),
                               "staging overflow", intent, &buffer);
        if (result == STOW_OK)
            stw_list_push_back(&staging->temporaries, &buffer->link);
    }
    if (result == STOW_ERROR_NO_SPACE && stop_draining(staging))
        result = STOW_OK;
    stw_mutex_unlock(&transfers->lock);
    return result;
}

stow_result stw_staging_grow(stow_context *context, VkDeviceSize size, stw_intent intent,
                             stw_growth *growth)
{
    bool at_cap;
    const stow_result result =
        add_temporary(context, size, context->tuning.staging_cap, intent, &at_cap);
    *growth = STW_GROWN;
    if (result != STOW_ERROR_NO_SPACE && result != STOW_ERROR_OUT_OF_DEVICE_MEMORY &&
        result != STOW_TRY_AGAIN)
        return result;
    *growth = at_cap ? STW_AT_STAGING_CAP : STW_OUT_OF_MEMORY;
    return STOW_OK;
}

stow_result stw_staging_insist(stow_context *context, VkDeviceSize size)
{
    const VkDeviceSize cap =
        context->transfers->staging.cap_is_callers ? context->tuning.staging_cap : UINT64_MAX;
    bool at_cap;
    return add_temporary(context, size, cap, STW_INTENT_NORMAL, &at_cap);
}

VkDeviceSize stw_staging_held(stow_context *context)
{
    stw_mutex_lock(&context->transfers->lock);
    const VkDeviceSize held = context->transfers->staging.held;
    stw_mutex_unlock(&context->transfers->lock);
    return held;
}

VkDeviceSize stw_least_working_size(const stow_context *context)
{
    return stw_max(context->transfers->staging.first_size, stw_ring_size(context) / 4);
}

VkDeviceSize stw_working_size(stow_context *context, VkDeviceSize wanted)
{
    const VkDeviceSize least = stw_max(stw_least_working_size(context), wanted);
    return stw_min(stw_max(stw_staging_held(context), least), stw_ring_size(context));
}

/* A piece may be lost at the end of each buffer. */
static VkDeviceSize room_in(const stw_staging_buffer *buffer, VkDeviceSize piece)
{
    return buffer && !buffer->draining ? stw_excess(buffer->size - used_bytes(buffer), piece) : 0;
}

VkDeviceSize stw_staging_room(stow_context *context, VkDeviceSize piece)
{
    const stw_staging *staging = &context->transfers->staging;
    stw_mutex_lock(&context->transfers->lock);
    VkDeviceSize room = room_in(staging->ring_buffer, piece);
    for (stw_link *link = staging->temporaries.next; link != &staging->temporaries;
         link = link->next)
        room += room_in(buffer_at(link), piece);
    stw_mutex_unlock(&context->transfers->lock);
    return room;
}

/* The newest temporary buffer that is idle and has not been needed for `patience_ms`, or NULL. One
 * that is as old and still holds a little begins to drain. */
static stw_staging_buffer *find_aged(stw_staging *staging, uint64_t patience_ms)
{
    const uint64_t now_ms = stw_coarse_now_ms();
    stw_staging_buffer *aged = NULL;
    for (stw_link *link = staging->temporaries.next; link != &staging->temporaries;
         link = link->next) {
        stw_staging_buffer *buffer = buffer_at(link);
        /* An upload that is buying a buffer counts on the others too, however long that takes. */
        if (buffer->needed || staging->coming_buffers)
            buffer->needed_at_ms = now_ms;
        buffer->needed = false;
        if (now_ms - buffer->needed_at_ms < patience_ms)
            continue;
        if (is_idle(buffer))
            aged = buffer;
        else
            buffer->draining = buffer->size > STEP_SIZE;
    }
    return aged;
}

void stw_staging_age(stow_context *context)
{
    stw_staging *staging = &context->transfers->staging;
    stw_mutex_lock(&context->transfers->lock);
    const bool within_size = staging->held <= stw_ring_size(context);
    const uint64_t patience_ms = stw_max(context->tuning.empty_block_milliseconds,
                                         within_size ? staging->learned_patience_ms : 0);
    stw_staging_buffer *aged = find_aged(staging, patience_ms);
    if (aged && within_size)
        staging->aged_was_needed_at_ms = aged->needed_at_ms;
    /* Host-visible memory is slow to free too, so one buffer goes in each call. */
    if (aged)
        remove_temporary(context, aged);
    stw_mutex_unlock(&context->transfers->lock);
}

void stw_staging_shrink(stow_context *context, VkDeviceSize kept)
{
    stw_mutex_lock(&context->transfers->lock);
    while (context->transfers->staging.held > kept &&
           destroy_one_idle(context, 0, UINT64_MAX, NULL)) {
    }
    stw_mutex_unlock(&context->transfers->lock);
}

/* Staging gains nothing by giving up its own buffers, except for a larger one. So to a request of
 * its own it promises nothing, which would be a STOW_TRY_AGAIN without end. */
stw_reclaimed stw_staging_reclaim(stow_context *context, const stw_account *account)
{
    stw_transfers *transfers = context->transfers;
    const stw_link *head = &transfers->staging.temporaries;
    stw_reclaimed reclaimed = {0};
    stw_mutex_lock(&transfers->lock);
    while (destroy_one_idle(context, 0, stw_or_default(own_request, UINT64_MAX), account))
        reclaimed.freed = true;
    for (stw_link *link = head->next; !own_request && !reclaimed.freed && link != head;
         link = link->next)
        reclaimed.promised +=
            stw_bytes_in_account(context, buffer_at(link)->memory.allocation, account);
    stw_mutex_unlock(&transfers->lock);
    return reclaimed;
}

void stw_staging_destroy(stow_context *context)
{
    stw_staging *staging = &context->transfers->staging;
    for (stw_link *link = staging->temporaries.next; link != &staging->temporaries;) {
        stw_staging_buffer *buffer = buffer_at(link);
        link = link->next;
        destroy_buffer(context, buffer);
    }
    if (staging->ring_buffer)
        destroy_buffer(context, staging->ring_buffer);
}
