/* Copies for the host, each into a slice of readback memory. */
#include "timeline/retirees.h"
#include "transfer/commit.h"
#include "transfer/region.h"
#include "transfer/room.h"

#include <inttypes.h>

static void retire(stow_context *context, stw_retiree *retiree)
{
    stw_readback_slot *slot = STW_OWNER_OF(retiree, stw_readback_slot, retiree);
    stw_slot_await_unlock(&slot->slot);
    stw_destroy_mapped_buffer(context, slot->own_buffer, slot->memory.allocation);
    stw_slots_put_back(&context->transfers->readbacks, &slot->slot);
}

static stow_result take_memory(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                               stw_readback_slot *slot)
{
    const stow_allocation_desc desc = {.domain = STOW_DOMAIN_READBACK};
    /* A slice is aligned to a power of two, so the copy starts a little way in. */
    const VkDeviceSize padded = size + (stw_is_power_of_two(alignment) ? 0 : alignment);
    const VkDeviceSize slice_alignment = stw_max(UINT64_C(1) << stw_lowest_bit(alignment), 16);
    slot->own_buffer = VK_NULL_HANDLE;
    const stow_result result =
        padded <= STOW_MAX_SLICE_SIZE
            ? stow_allocate_slice(context, padded, slice_alignment, &desc, &slot->memory)
            : stw_create_mapped_buffer(context, size, VK_BUFFER_USAGE_TRANSFER_DST_BIT, &desc,
                                       STW_INTENT_NORMAL, &slot->own_buffer, &slot->memory);
    if (result != STOW_OK)
        return result;
    slot->size = size;
    slot->start =
        slot->own_buffer ? 0 : stw_round_up(slot->memory.offset, alignment) - slot->memory.offset;
    return STOW_OK;
}

static stow_result read_back(stow_context *context, stw_transfer *transfer, VkDeviceSize size,
                             VkDeviceSize alignment, stow_readback *readback)
{
    stw_slots *slots = &context->transfers->readbacks;
    stw_readback_slot *slot = (void *)stw_slots_take(slots, &context->host);
    if (!slot)
        return stw_fail_host_memory(&context->host, "a readback");
    stow_result result = take_memory(context, size, alignment, slot);
    if (result != STOW_OK) {
        stw_slots_put_back(slots, &slot->slot);
        return result;
    }
    transfer->op.with.other_buffer =
        slot->own_buffer
            ? (stw_buffer_range){slot->own_buffer, 0, size}
            : (stw_buffer_range){slot->memory.buffer, slot->memory.offset + slot->start, size};
    slot->invalidated = false;
    result = stw_commit(context, transfer, &slot->marks);
    if (result != STOW_OK) {
        retire(context, &slot->retiree);
        return result;
    }
    readback->ticket = stw_ticket_of(slot->marks);
    readback->id = stw_slot_publish(&slot->slot);
    return STOW_OK;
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
    stow_result result = STOW_OK;
    if (!slot->invalidated)
        result = stow_point_wait(context, stw_ticket_of(slot->marks), 0);
    if (!slot->invalidated && result == STOW_OK)
        result = stow_invalidate_mapped(
            context, &(stow_mapped_range){slot->memory.allocation, 0, VK_WHOLE_SIZE}, 1);
    if (result == STOW_OK) {
        slot->invalidated = true;
        *data = (const char *)slot->memory.mapped + slot->start;
        *size = (size_t)slot->size;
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
    /* None of the caller's commands can use the memory, so once the copy is done it is free. */
    const bool done = slot->invalidated || stow_point_reached(context, stw_ticket_of(slot->marks));
    slot->slot.generation++;
    stw_slot_unlock(&slot->slot);
    if (done)
        retire(context, &slot->retiree);
    else
        stw_retire_later(context, &slot->retiree, slot->marks, slot->memory.allocation, retire);
    return STOW_OK;
}
