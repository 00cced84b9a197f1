/* Copies for the host, each into a backing of its own in readback memory. */
#include "transfer/commit.h"
#include "transfer/region.h"

#include <inttypes.h>

static stow_result take_memory(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                               stw_buffer_backing *backing)
{
    const stow_allocation_desc desc = {.domain = STOW_DOMAIN_READBACK};
    /* A slice is aligned to a power of two, so the copy may have to start a little way in. */
    const VkDeviceSize padded = size + (stw_is_power_of_two(alignment) ? 0 : alignment);
    const VkDeviceSize slice_alignment = stw_max(UINT64_C(1) << stw_lowest_bit(alignment), 16);
    backing->owns_handle = padded > STOW_MAX_SLICE_SIZE;
    stow_allocation_info memory;
    const stow_result result =
        backing->owns_handle
            ? stw_create_mapped_buffer(context, size, VK_BUFFER_USAGE_TRANSFER_DST_BIT, &desc,
                                       STW_INTENT_NORMAL, &backing->range.handle, &memory)
            : stow_allocate_slice(context, padded, slice_alignment, &desc, &memory);
    if (result != STOW_OK)
        return result;
    stw_buffer_backing_place(backing, &memory, size);
    const VkDeviceSize start = stw_round_up(backing->range.offset, alignment);
    backing->mapped += start - backing->range.offset;
    backing->range.offset = start;
    return STOW_OK;
}

static stow_result copy_into(stow_context *context, stw_transfer *transfer, VkDeviceSize size,
                             VkDeviceSize alignment, stw_readback_slot *slot)
{
    const stow_result result = take_memory(context, size, alignment, slot->backing);
    if (result != STOW_OK)
        return result;
    /* A change of layout must happen even if the bytes are not wanted after all. */
    slot->backing->base.shares_memory = !stw_op_keeps_state(&transfer->op);
    transfer->op.other.backing = &slot->backing->base;
    transfer->op.with.other_buffer = slot->backing->range;
    slot->invalidated = false;
    return stw_commit_for_ticket(context, transfer, &slot->ticket);
}

static stow_result read_back(stow_context *context, stw_transfer *transfer, VkDeviceSize size,
                             VkDeviceSize alignment, stow_readback *readback)
{
    stw_slots *slots = &context->transfers->readbacks;
    stw_readback_slot *slot = (void *)stw_slots_take(slots, &context->host);
    if (!slot)
        return stw_fail_host_memory(&context->host, "a readback");
    slot->backing = stw_buffer_backing_take(context);
    const stow_result result = slot->backing ? copy_into(context, transfer, size, alignment, slot)
                                             : stw_fail_host_memory(&context->host, "a readback");
    if (result == STOW_OK) {
        readback->ticket = slot->ticket;
        readback->id = stw_slot_publish(&slot->slot);
        return STOW_OK;
    }
    if (slot->backing)
        stw_backing_retire(context, &slot->backing->base);
    stw_slots_put_back(slots, &slot->slot);
    return result;
}

stow_result stow_readback_buffer(stow_context *context, const stow_buffer_region *region,
                                 stow_readback *readback)
{
    *readback = (stow_readback){0};
    stw_transfer transfer;
    const stow_result result =
        stw_resolve_buffer_region(context, region, STW_OP_READ_BUFFER, 0, &transfer);
    if (result != STOW_OK)
        return result;
    return read_back(context, &transfer, transfer.op.buffer.size, 1, readback);
}

stow_result stow_readback_image(stow_context *context, const stow_image_region *region,
                                stow_readback *readback)
{
    *readback = (stow_readback){0};
    stw_transfer transfer;
    const stow_result result =
        stw_resolve_image_region(context, region, STW_OP_READ_IMAGE, true, &transfer);
    if (result != STOW_OK)
        return result;
    return read_back(context, &transfer, stw_op_mip_size(&transfer.op, 0),
                     stw_copy_alignment(context, &transfer.op), readback);
}

static stw_readback_slot *lock_readback(stow_context *context, uint64_t id)
{
    stw_readback_slot *slot = (void *)stw_slots_lock(&context->transfers->readbacks, id);
    if (!slot)
        stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_STALE_ID,
                   "readback %#" PRIx64 " is not live", id);
    return slot;
}

stow_result stow_readback_get_data(stow_context *context, stow_readback readback, const void **data,
                                   size_t *size)
{
    *data = NULL;
    *size = 0;
    stw_readback_slot *slot = lock_readback(context, readback.id);
    if (!slot)
        return STOW_ERROR_STALE_ID;
    const stow_mapped_range all = {slot->backing->base.deferred.allocation, 0, VK_WHOLE_SIZE};
    stow_result result = STOW_OK;
    if (!slot->invalidated)
        result = stow_point_wait(context, slot->ticket, 0);
    if (!slot->invalidated && result == STOW_OK)
        result = stow_invalidate_mapped(context, &all, 1);
    if (result == STOW_OK) {
        slot->invalidated = true;
        *data = slot->backing->mapped;
        *size = (size_t)slot->backing->range.size;
    }
    stw_slot_unlock(&slot->slot);
    return result;
}

stow_result stow_readback_release(stow_context *context, stow_readback readback)
{
    if (!readback.id)
        return STOW_OK;
    stw_readback_slot *slot = lock_readback(context, readback.id);
    if (!slot)
        return STOW_ERROR_STALE_ID;
    stw_backing *backing = &slot->backing->base;
    if (!slot->invalidated)
        stw_refresh(context);
    stw_slots_end(&context->transfers->readbacks, &slot->slot);
    stw_backing_retire(context, backing);
    return STOW_OK;
}
