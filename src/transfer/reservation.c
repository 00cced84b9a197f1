/* Uploads that the caller writes in place. */
#include "transfer/backpressure.h"
#include "transfer/commit.h"
#include "transfer/region.h"
#include "transfer/staging.h"
#include "transfer/submit.h"

#include <inttypes.h>

enum {
    /* Whatever the caller writes there is aligned. */
    DATA_ALIGNMENT = 16
};

static stow_result reserve(stow_context *context, stw_transfer *transfer, VkDeviceSize size,
                           VkDeviceSize alignment, stow_upload_flags flags,
                           stow_reservation *reservation)
{
    stow_result result = stw_check_upload_flags(context, flags);
    if (result == STOW_OK)
        result = stw_require_live_device(context);
    if (result == STOW_OK)
        result =
            stw_take_staging(context, &(stw_staging_demand){.flags = flags}, size,
                             stw_common_multiple(alignment, DATA_ALIGNMENT), &transfer->op.staging);
    if (result != STOW_OK)
        return result;
    stw_reservation_slot *slot =
        (void *)stw_slots_take(&context->transfers->reservations, &context->host);
    if (!slot) {
        stw_staging_abandon(context, &transfer->op.staging);
        return stw_fail_host_memory(&context->host, "a reservation");
    }
    slot->transfer = *transfer;
    slot->thread = stw_thread_identity();
    *reservation = (stow_reservation){stw_slot_publish(&slot->slot),
                                      stw_staging_data(&transfer->op.staging), (size_t)size};
    return STOW_OK;
}

stow_result stow_reserve_buffer(stow_context *context, const stow_buffer_region *region,
                                stow_upload_flags flags, stow_reservation *reservation)
{
    *reservation = (stow_reservation){0};
    stw_transfer transfer;
    const stow_result result =
        stw_resolve_buffer_region(context, region, STW_OP_UPLOAD_BUFFER, 0, &transfer);
    if (result != STOW_OK)
        return result;
    return reserve(context, &transfer, transfer.op.buffer.size, 1, flags, reservation);
}

/* Packed mips start at whole blocks, which is all that most copies ask. These ask for words too. */
static bool has_misaligned_mip(const stow_context *context, const stw_op *op)
{
    if (!(op->image.aspects & (VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT)) &&
        !stw_only_transfers(&context->transfers->main))
        return false;
    for (uint32_t nth = 0; nth + 1 < op->range.levelCount; nth++)
        if (stw_op_mip_size(op, nth) % 4)
            return true;
    return false;
}

stow_result stow_reserve_image(stow_context *context, const stow_image_region *region,
                               stow_upload_flags flags, stow_reservation *reservation)
{
    *reservation = (stow_reservation){0};
    stw_transfer transfer;
    const stow_result result = stw_resolve_image_region(context, region, STW_OP_UPLOAD_IMAGE,
                                                        region->mip_count <= 1, &transfer);
    if (result != STOW_OK)
        return result;
    if (has_misaligned_mip(context, &transfer.op))
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "for depth, stencil or a queue that only transfers, each mip must start at "
                        "a multiple of 4 bytes; reserve the smallest mips one by one");
    transfer.op.with.upload.mip_alignment = transfer.op.block.size;
    return reserve(context, &transfer, stw_op_size(&transfer.op),
                   stw_copy_alignment(context, &transfer.op), flags, reservation);
}

static stow_result end_reservation(stow_context *context, uint64_t id, stw_transfer *transfer)
{
    stw_slots *slots = &context->transfers->reservations;
    stw_reservation_slot *slot = (void *)stw_slots_lock(slots, id);
    if (!slot)
        return stw_fail(&context->host, STOW_ERROR_STALE_ID, "reservation %#" PRIx64 " is not open",
                        id);
    *transfer = slot->transfer;
    stw_slots_end(slots, &slot->slot);
    return STOW_OK;
}

stow_result stow_reservation_commit(stow_context *context, const stow_reservation *reservation,
                                    stow_ticket *ticket)
{
    stw_set_ticket(ticket, (stw_transfer_point){0});
    stw_transfer transfer;
    stow_result result = end_reservation(context, reservation->id, &transfer);
    if (result == STOW_OK)
        result = stw_commit_for_ticket(context, &transfer, ticket);
    stw_keep_streams_moving(context);
    return result;
}

stow_result stow_reservation_cancel(stow_context *context, const stow_reservation *reservation)
{
    if (!reservation->id)
        return STOW_OK;
    stw_transfer transfer;
    const stow_result result = end_reservation(context, reservation->id, &transfer);
    if (result == STOW_OK)
        stw_staging_abandon(context, &transfer.op.staging);
    return result;
}

VkDeviceSize stw_next_reserved_offset(stow_context *context, stow_buffer buffer, VkDeviceSize from)
{
    stw_slots *slots = &context->transfers->reservations;
    VkDeviceSize next = UINT64_MAX;
    for (uint32_t index = 1; index < stw_load(&slots->end); index++) {
        stw_slot *slot = stw_slots_at(slots, index);
        if (!stw_slot_is_live(slot) || !stw_slots_lock_to_read(slots, stw_slot_id(slot)))
            continue;
        const stw_transfer *transfer = &((stw_reservation_slot *)slot)->transfer;
        const stw_buffer_range *range = &transfer->op.buffer;
        if (transfer->buffer.id == buffer.id && range->offset + range->size > from)
            next = stw_min(next, stw_max(range->offset, from));
        stw_slot_unlock(slot);
    }
    return next;
}
