#include "transfer/staging.h"

#include "base/clock.h"
#include "memory/memory.h"
#include "transfer/room.h"

enum {
    TEMPORARIES_PER_RING = 4
};

static VkDeviceSize in_whole_atoms(const stow_context *context, VkDeviceSize size)
{
    return stw_align_up(size, context->device.atom_size);
}

VkDeviceSize stw_ring_size(const stow_context *context)
{
    return stw_align_down(context->tuning.staging_size, context->device.atom_size);
}

VkDeviceSize stw_staging_largest_claim(const stow_context *context)
{
    const VkDeviceSize beside_ring = stw_min(context->tuning.staging_cap - stw_ring_size(context),
                                             context->device.max_allocation_size);
    return stw_max(stw_ring_size(context), stw_align_down(beside_ring, context->device.atom_size));
}

/* Claims in non-coherent memory take whole atoms, so that each can be flushed alone. */
static void fit_to_buffer(const stow_context *context, const stw_staging_buffer *buffer,
                          VkDeviceSize *size, VkDeviceSize *alignment)
{
    if (!stw_needs_flush(&buffer->memory))
        return;
    *size = in_whole_atoms(context, *size);
    *alignment = stw_common_multiple(*alignment, context->device.atom_size);
}

static bool claim_in_ring(const stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                          stw_claim *claim)
{
    stw_staging *staging = &context->transfers->staging;
    if (!staging->ring_buffer)
        return false;
    fit_to_buffer(context, staging->ring_buffer, &size, &alignment);
    uint64_t offset;
    if (stow_ring_allocate(&staging->ring, size, alignment, &offset) != STOW_OK)
        return false;
    *claim = (stw_claim){staging->ring_buffer,
                         staging->first_span + stw_queue_length(&staging->spans), offset, size};
    staging->spans.items[staging->spans.count++] = (stw_ring_span){.mark = staging->ring.head};
    return true;
}

static bool claim_in_temporary(const stow_context *context, stw_staging_buffer *buffer,
                               VkDeviceSize size, VkDeviceSize alignment, stw_claim *claim)
{
    fit_to_buffer(context, buffer, &size, &alignment);
    uint64_t offset;
    if (stow_bump_allocate(&buffer->bump, size, alignment, &offset) != STOW_OK)
        return false;
    buffer->claims++;
    *claim = (stw_claim){.buffer = buffer, .offset = offset, .size = size};
    return true;
}

stow_result stw_staging_try_claim(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                                  stw_claim *claim)
{
    stw_transfers *room = context->transfers;
    stw_staging *staging = &room->staging;
    stow_result result = STOW_ERROR_OUT_OF_HOST_MEMORY;
    stw_mutex_lock(&room->lock);
    if (stw_array_reserve(&context->host, &staging->spans, 1)) {
        bool claimed = claim_in_ring(context, size, alignment, claim);
        for (stw_link *link = staging->temporaries.next; !claimed && link != &staging->temporaries;
             link = link->next)
            claimed = claim_in_temporary(context, STW_OWNER_OF(link, stw_staging_buffer, link),
                                         size, alignment, claim);
        staging->claims += claimed;
        staging->claimed_bytes += claimed ? claim->size : 0;
        staging->loose_claims += claimed;
        result = claimed ? STOW_OK : STOW_ERROR_NO_SPACE;
    }
    stw_mutex_unlock(&room->lock);
    return result;
}

void stw_staging_release_locked(stow_context *context, const stw_claim *claim)
{
    stw_staging *staging = &context->transfers->staging;
    stw_staging_buffer *buffer = claim->buffer;
    staging->claims--;
    staging->claimed_bytes -= claim->size;
    staging->releases++;
    staging->changes++;
    if (buffer != staging->ring_buffer) {
        if (--buffer->claims == 0) {
            buffer->bump.used = 0;
            buffer->idle_since_ms = stw_coarse_now_ms();
        }
        return;
    }
    staging->spans.items[staging->spans.first + (claim->span - staging->first_span)].released =
        true;
    const stw_ring_span *oldest;
    while ((oldest = stw_queue_front(&staging->spans)) && oldest->released) {
        stow_ring_release(&staging->ring, oldest->mark);
        stw_queue_pop(&staging->spans);
        staging->first_span++;
    }
}

void stw_staging_abandon(stow_context *context, const stw_claim *claim)
{
    if (!claim->buffer)
        return;
    stw_mutex_lock(&context->transfers->lock);
    context->transfers->staging.loose_claims--;
    stw_staging_release_locked(context, claim);
    stw_mutex_unlock(&context->transfers->lock);
}

/* Called with the module locked, which it unlocks meanwhile. The size counts as held from the
 * start, so that threads growing at once keep to the cap. */
static stow_result create_buffer(stow_context *context, VkDeviceSize size, const char *name,
                                 stw_intent intent, stw_staging_buffer **created)
{
    stw_transfers *room = context->transfers;
    room->staging.held += size;
    room->staging.unsettled_buffers++;
    stw_mutex_unlock(&room->lock);

    /* Dedicated, so that the driver has it back as soon as it is destroyed. */
    const stow_allocation_desc desc = {
        .domain = STOW_DOMAIN_STAGING, .flags = STOW_ALLOCATION_PREFER_DEDICATED, .name = name};
    stw_staging_buffer *buffer = stw_alloc(&context->host, sizeof *buffer);
    const stow_result result =
        buffer ? stw_create_mapped_buffer(context, size, VK_BUFFER_USAGE_TRANSFER_SRC_BIT, &desc,
                                          intent, &buffer->handle, &buffer->memory)
               : stw_fail_host_memory(&context->host, "a staging buffer");
    stw_mutex_lock(&room->lock);
    room->staging.unsettled_buffers--;
    if (result != STOW_OK) {
        room->staging.held -= size;
        stw_release(&context->host, buffer, sizeof *buffer);
        return result;
    }
    room->staging.changes++;
    buffer->size = buffer->bump.capacity = size;
    buffer->idle_since_ms = stw_coarse_now_ms();
    room->staging.peak = stw_max(room->staging.peak, room->staging.held);
    *created = buffer;
    return STOW_OK;
}

static void destroy_buffer(stow_context *context, stw_staging_buffer *buffer)
{
    stw_destroy_written_buffer(context, buffer->handle, &buffer->memory);
    stw_release(&context->host, buffer, sizeof *buffer);
}

stow_result stw_staging_ensure_ring(stow_context *context)
{
    stw_transfers *room = context->transfers;
    stw_staging *staging = &room->staging;
    stw_mutex_lock(&room->lock);
    stow_result result = staging->ring_coming ? STOW_TRY_AGAIN : STOW_OK;
    if (!staging->ring_buffer && !staging->ring_coming) {
        staging->ring_coming = true;
        result = create_buffer(context, stw_ring_size(context), "staging ring", STW_INTENT_NORMAL,
                               &staging->ring_buffer);
        staging->ring.capacity = result == STOW_OK ? stw_ring_size(context) : 0;
        staging->ring_coming = false;
    }
    stw_mutex_unlock(&room->lock);
    return result;
}

/* Called with the module locked, which it unlocks meanwhile. With a `account`, only a buffer that
 * adds to it will do. */
static bool destroy_one_idle(stow_context *context, uint64_t idle_ms, const stw_account *account)
{
    stw_transfers *room = context->transfers;
    stw_link *head = &room->staging.temporaries;
    for (stw_link *link = head->previous; link != head; link = link->previous) {
        stw_staging_buffer *buffer = STW_OWNER_OF(link, stw_staging_buffer, link);
        if (buffer->claims || stw_coarse_now_ms() - buffer->idle_since_ms < idle_ms ||
            (account && !stw_bytes_in_account(context, buffer->memory.allocation, account)))
            continue;
        const VkDeviceSize size = buffer->size;
        stw_list_remove(link);
        room->staging.unsettled_buffers++;
        stw_mutex_unlock(&room->lock);
        destroy_buffer(context, buffer);
        stw_mutex_lock(&room->lock);
        room->staging.held -= size;
        room->staging.unsettled_buffers--;
        room->staging.changes++;
        return true;
    }
    return false;
}

stow_result stw_staging_grow(stow_context *context, VkDeviceSize size, bool may_evict)
{
    stw_transfers *room = context->transfers;
    stw_staging *staging = &room->staging;
    const VkDeviceSize cap = context->tuning.staging_cap;
    const VkDeviceSize need = in_whole_atoms(context, size);
    stow_result result = STOW_ERROR_NO_SPACE;
    stw_mutex_lock(&room->lock);
    while (need > cap - staging->held && need <= cap - stw_ring_size(context) &&
           destroy_one_idle(context, 0, NULL)) {
    }
    if (need <= cap - staging->held) {
        const VkDeviceSize usual =
            stw_min(stw_ring_size(context) / TEMPORARIES_PER_RING, cap - staging->held);
        stw_staging_buffer *buffer = NULL;
        result = create_buffer(
            context, stw_max(need, stw_align_down(usual, context->device.atom_size)),
            "staging overflow", may_evict ? STW_INTENT_NORMAL : STW_INTENT_OPTIONAL, &buffer);
        if (result == STOW_ERROR_NO_SPACE)
            result = STOW_ERROR_OUT_OF_DEVICE_MEMORY;
        if (result == STOW_OK)
            stw_list_push_back(&staging->temporaries, &buffer->link);
    }
    stw_mutex_unlock(&room->lock);
    /* The memory that is promised may be staging's own, so this is a wait like that at the cap. */
    return result == STOW_TRY_AGAIN ? STOW_ERROR_NO_SPACE : result;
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
    stw_transfers *room = context->transfers;
    const stw_link *head = &room->staging.temporaries;
    VkDeviceSize bytes = 0;
    stw_mutex_lock(&room->lock);
    for (stw_link *link = head->next; link != head; link = link->next)
        bytes += stw_bytes_in_account(
            context, STW_OWNER_OF(link, stw_staging_buffer, link)->memory.allocation, account);
    stw_mutex_unlock(&room->lock);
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
