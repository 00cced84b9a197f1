#include "transfer/staging.h"

#include "base/clock.h"

enum {
    TEMPORARIES_PER_RING = 4,
    NAP_NS = 100000
};

static VkDeviceSize in_whole_atoms(const stow_context *context, VkDeviceSize size)
{
    return stw_align_up(size, context->device.atom_size);
}

VkDeviceSize stw_ring_size(const stow_context *context)
{
    return stw_align_down(context->tuning.staging_size, context->device.atom_size);
}

VkDeviceSize stw_staging_largest_range(const stow_context *context)
{
    if (!context->transfers->staging.cap_is_callers)
        return stw_align_down(context->device.max_buffer_size, context->device.atom_size);
    const VkDeviceSize beside_ring = stw_min(context->tuning.staging_cap - stw_ring_size(context),
                                             context->device.max_allocation_size);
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

static bool take_from_ring(const stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                           stw_staging_range *range)
{
    stw_staging *staging = &context->transfers->staging;
    if (!staging->ring_buffer)
        return false;
    fit_to_buffer(context, staging->ring_buffer, &size, &alignment);
    uint64_t offset;
    if (stow_ring_allocate(&staging->ring, size, alignment, &offset) != STOW_OK)
        return false;
    *range =
        (stw_staging_range){staging->ring_buffer,
                            staging->first_span + stw_queue_length(&staging->spans), offset, size};
    staging->spans.items[staging->spans.count++] =
        (stw_ring_span){.mark = staging->ring.head, .users = 1};
    return true;
}

static bool take_from_temporary(const stow_context *context, stw_staging_buffer *buffer,
                                VkDeviceSize size, VkDeviceSize alignment, stw_staging_range *range)
{
    fit_to_buffer(context, buffer, &size, &alignment);
    uint64_t offset;
    if (stow_bump_allocate(&buffer->bump, size, alignment, &offset) != STOW_OK)
        return false;
    buffer->ranges++;
    *range = (stw_staging_range){.buffer = buffer, .offset = offset, .size = size};
    return true;
}

stow_result stw_staging_try_take(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                                 stw_staging_range *range)
{
    stw_transfers *transfers = context->transfers;
    stw_staging *staging = &transfers->staging;
    stow_result result = STOW_ERROR_OUT_OF_HOST_MEMORY;
    stw_mutex_lock(&transfers->lock);
    if (stw_array_reserve(&context->host, &staging->spans, 1)) {
        bool taken = take_from_ring(context, size, alignment, range);
        for (stw_link *link = staging->temporaries.next; !taken && link != &staging->temporaries;
             link = link->next)
            taken = take_from_temporary(context, STW_OWNER_OF(link, stw_staging_buffer, link), size,
                                        alignment, range);
        staging->ranges += taken;
        staging->taken_bytes += taken ? range->size : 0;
        staging->uncommitted_ranges += taken;
        result = taken ? STOW_OK : STOW_ERROR_NO_SPACE;
    }
    stw_mutex_unlock(&transfers->lock);
    return result == STOW_ERROR_OUT_OF_HOST_MEMORY
               ? stw_fail_host_memory(&context->host, "an upload")
               : result;
}

static stw_ring_span *span_of(const stw_staging *staging, const stw_staging_range *range)
{
    return &staging->spans.items[staging->spans.first + (range->span - staging->first_span)];
}

void stw_staging_share_locked(stow_context *context, const stw_staging_range *range)
{
    stw_staging *staging = &context->transfers->staging;
    STW_ASSERT_HELD(&context->transfers->lock);
    staging->ranges++;
    staging->taken_bytes += range->size;
    if (range->buffer == staging->ring_buffer)
        span_of(staging, range)->users++;
    else
        range->buffer->ranges++;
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
    if (buffer != staging->ring_buffer) {
        if (--buffer->ranges == 0) {
            buffer->bump.used = 0;
            buffer->idle_since_ms = stw_coarse_now_ms();
        }
        return;
    }
    span_of(staging, range)->users--;
    const stw_ring_span *oldest;
    while ((oldest = stw_queue_front(&staging->spans)) && !oldest->users) {
        stow_ring_release(&staging->ring, oldest->mark);
        stw_queue_pop(&staging->spans);
        staging->first_span++;
    }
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

/* Called with the transfer lock held, which it releases meanwhile. The size counts as held from the
 * start, so that threads growing at once keep to the cap. */
static stow_result create_buffer(stow_context *context, VkDeviceSize size, const char *name,
                                 stw_intent intent, stw_staging_buffer **created)
{
    stw_transfers *transfers = context->transfers;
    transfers->staging.held += size;
    transfers->staging.unsettled_buffers++;
    stw_mutex_unlock(&transfers->lock);

    /* Dedicated, so that the driver has it back as soon as it is destroyed. */
    const stow_allocation_desc desc = {
        .domain = STOW_DOMAIN_STAGING, .flags = STOW_ALLOCATION_PREFER_DEDICATED, .name = name};
    stw_staging_buffer *buffer = stw_alloc(&context->host, sizeof *buffer);
    const stow_result result =
        buffer ? stw_create_mapped_buffer(context, size, VK_BUFFER_USAGE_TRANSFER_SRC_BIT, &desc,
                                          intent, &buffer->handle, &buffer->memory)
               : stw_fail_host_memory(&context->host, "a staging buffer");
    stw_mutex_lock(&transfers->lock);
    transfers->staging.unsettled_buffers--;
    if (result != STOW_OK) {
        transfers->staging.held -= size;
        stw_release(&context->host, buffer, sizeof *buffer);
        return result;
    }
    transfers->staging.changes++;
    buffer->size = buffer->bump.capacity = size;
    buffer->idle_since_ms = stw_coarse_now_ms();
    transfers->staging.peak = stw_max(transfers->staging.peak, transfers->staging.held);
    *created = buffer;
    return STOW_OK;
}

static void destroy_buffer(stow_context *context, stw_staging_buffer *buffer)
{
    stw_destroy_written_buffer(context, buffer->handle, &buffer->memory);
    stw_release(&context->host, buffer, sizeof *buffer);
}

/* Gives STOW_TRY_AGAIN with `*coming` set while another thread is making the ring. */
static stow_result try_making_ring(stow_context *context, bool *coming)
{
    stw_transfers *transfers = context->transfers;
    stw_staging *staging = &transfers->staging;
    stw_mutex_lock(&transfers->lock);
    *coming = staging->ring_coming;
    stow_result result = *coming ? STOW_TRY_AGAIN : STOW_OK;
    if (!staging->ring_buffer && !*coming) {
        staging->ring_coming = true;
        result = create_buffer(context, stw_ring_size(context), "staging ring", STW_INTENT_NORMAL,
                               &staging->ring_buffer);
        staging->ring.capacity = result == STOW_OK ? stw_ring_size(context) : 0;
        staging->ring_coming = false;
    }
    stw_mutex_unlock(&transfers->lock);
    return result;
}

stow_result stw_staging_ensure_ring(stow_context *context)
{
    for (;;) {
        bool coming;
        const stow_result result = try_making_ring(context, &coming);
        /* The evict callback may have interrupted the very request for the ring. */
        if (!coming || stw_is_evicting())
            return result;
        stw_sleep_ns(NAP_NS);
    }
}

stow_result stw_prepare_staging(stow_context *context)
{
    bool coming;
    const stow_result result = try_making_ring(context, &coming);
    return coming ? STOW_OK : result;
}

/* Called with the transfer lock held, which it releases meanwhile. With a `account`, only a buffer
 * that adds to it will do. */
static bool destroy_one_idle(stow_context *context, uint64_t idle_ms, const stw_account *account)
{
    stw_transfers *transfers = context->transfers;
    stw_link *head = &transfers->staging.temporaries;
    for (stw_link *link = head->previous; link != head; link = link->previous) {
        stw_staging_buffer *buffer = STW_OWNER_OF(link, stw_staging_buffer, link);
        if (buffer->ranges || stw_coarse_now_ms() - buffer->idle_since_ms < idle_ms ||
            (account && !stw_bytes_in_account(context, buffer->memory.allocation, account)))
            continue;
        const VkDeviceSize size = buffer->size;
        stw_list_remove(link);
        transfers->staging.unsettled_buffers++;
        stw_mutex_unlock(&transfers->lock);
        destroy_buffer(context, buffer);
        stw_mutex_lock(&transfers->lock);
        transfers->staging.held -= size;
        transfers->staging.unsettled_buffers--;
        transfers->staging.changes++;
        return true;
    }
    return false;
}

/* Adds a temporary buffer unless staging would then hold more than `cap`, which `*at_cap` tells. */
static stow_result add_temporary(stow_context *context, VkDeviceSize size, VkDeviceSize cap,
                                 stw_intent intent, bool *at_cap)
{
    stw_transfers *transfers = context->transfers;
    stw_staging *staging = &transfers->staging;
    const VkDeviceSize need = in_whole_atoms(context, size);
    stow_result result = STOW_ERROR_NO_SPACE;
    stw_mutex_lock(&transfers->lock);
    while (need > stw_excess(cap, staging->held) && need <= cap - stw_ring_size(context) &&
           destroy_one_idle(context, 0, NULL)) {
    }
    *at_cap = need > stw_excess(cap, staging->held);
    if (!*at_cap) {
        const VkDeviceSize usual =
            stw_min(stw_ring_size(context) / TEMPORARIES_PER_RING, cap - staging->held);
        stw_staging_buffer *buffer = NULL;
        result =
            create_buffer(context, stw_max(need, stw_align_down(usual, context->device.atom_size)),
                          "staging overflow", intent, &buffer);
        if (result == STOW_OK)
            stw_list_push_back(&staging->temporaries, &buffer->link);
    }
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

/* A piece may be lost at the end of each buffer. */
VkDeviceSize stw_staging_room(stow_context *context, VkDeviceSize piece)
{
    const stw_staging *staging = &context->transfers->staging;
    stw_mutex_lock(&context->transfers->lock);
    VkDeviceSize room =
        stw_excess(staging->ring.capacity - (staging->ring.head - staging->ring.tail), piece);
    for (stw_link *link = staging->temporaries.next; link != &staging->temporaries;
         link = link->next) {
        const stw_staging_buffer *buffer = STW_OWNER_OF(link, stw_staging_buffer, link);
        room += stw_excess(buffer->size - buffer->bump.used, piece);
    }
    stw_mutex_unlock(&context->transfers->lock);
    return room;
}

void stw_staging_shrink(stow_context *context, uint64_t idle_ms)
{
    stw_mutex_lock(&context->transfers->lock);
    /* Host-visible memory is slow to free too, so ageing takes one buffer a call. */
    while (destroy_one_idle(context, idle_ms, NULL) && !idle_ms) {
    }
    stw_mutex_unlock(&context->transfers->lock);
}

bool stw_staging_relieve(stow_context *context, const stw_account *account)
{
    bool any = false;
    stw_mutex_lock(&context->transfers->lock);
    while (destroy_one_idle(context, 0, account))
        any = true;
    stw_mutex_unlock(&context->transfers->lock);
    return any;
}

VkDeviceSize stw_staging_temporary_bytes(stow_context *context, const stw_account *account)
{
    stw_transfers *transfers = context->transfers;
    const stw_link *head = &transfers->staging.temporaries;
    VkDeviceSize bytes = 0;
    stw_mutex_lock(&transfers->lock);
    for (stw_link *link = head->next; link != head; link = link->next)
        bytes += stw_bytes_in_account(
            context, STW_OWNER_OF(link, stw_staging_buffer, link)->memory.allocation, account);
    stw_mutex_unlock(&transfers->lock);
    return bytes;
}

void stw_staging_destroy(stow_context *context)
{
    stw_staging *staging = &context->transfers->staging;
    for (stw_link *link = staging->temporaries.next; link != &staging->temporaries;) {
        stw_staging_buffer *buffer = STW_OWNER_OF(link, stw_staging_buffer, link);
        link = link->next;
        destroy_buffer(context, buffer);
    }
    if (staging->ring_buffer)
        destroy_buffer(context, staging->ring_buffer);
    stw_array_release(&context->host, &staging->spans);
}
