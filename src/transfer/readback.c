/* Copies for the host, into backings in readback memory. Many small ones from one buffer are a run
 * (see run.h) and share a backing, which goes with the last of them. */
#include "transfer/commit.h"
#include "transfer/region.h"

#include <inttypes.h>

enum {
    DATA_ALIGNMENT = 16,
    /* One readback that is kept holds on to all of its run's memory, so that is small. */
    LARGEST_CHUNK = 16384,
    LONGEST_PIECE = 1024
};

static stow_result take_memory(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                               stw_buffer_backing *backing)
{
    const stow_allocation_desc desc = {.domain = STOW_DOMAIN_READBACK};
    /* A slice is aligned to a power of two, so the copy may have to start a little way in. */
    const VkDeviceSize padded = size + (stw_is_power_of_two(alignment) ? 0 : alignment);
    const VkDeviceSize slice_alignment =
        stw_max(UINT64_C(1) << stw_lowest_bit(alignment), DATA_ALIGNMENT);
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
    transfer->op.other.backing = &slot->backing->base;
    transfer->op.with.other_buffer = slot->backing->range;
    slot->data = slot->backing->mapped;
    return stw_commit_for_ticket(context, transfer, &slot->ticket);
}

/* Adds the readback to the lane's run, if that reads `source`, whose id is locked. */
static bool add_to_run(stow_context *context, const stw_lane *lane, stw_buffer_backing *source,
                       VkDeviceSize offset, stw_readback_slot *slot)
{
    stw_run *run = stw_lock_run_of(stw_load(&lane->run), source);
    if (!run)
        return false;
    stw_run_piece *piece = stw_add_piece(&context->host, run, slot->size,
                                         (size_t)stw_align_up(slot->size, DATA_ALIGNMENT));
    stw_buffer_backing *memory = run->readback_memory;
    uint32_t users = 0;
    if (piece) {
        piece->at.offset = source->range.offset + offset;
        /* With no users left, the memory is being released, and the op will be dropped. */
        users = stw_load(&memory->readbacks);
        while (users && !stw_compare_exchange(&memory->readbacks, &users, users + 1)) {
        }
    }
    if (users) {
        slot->backing = memory;
        slot->data = memory->mapped + piece->in_chunk;
        stw_set_last_transfer(&source->base, (stw_transfer_point){.main = run->ticket});
        slot->ticket = stw_ticket_of(source->base.last_transfer);
    }
    stw_spinlock_unlock(&run->lock);
    return users != 0;
}

/* Commits an empty run that reads `source`, whose id is locked, into `memory`. */
static void open_run(stow_context *context, stw_lane *lane, stw_buffer_backing *source,
                     stw_buffer_backing *memory)
{
    stw_op op = {.kind = STW_OP_READ_BUFFER,
                 .backing.backing = &source->base,
                 .other.backing = &memory->base,
                 .buffer = source->range,
                 .run = stw_take_run(context, source, stw_load(&lane->run)),
                 .with.other_buffer = memory->range};
    if (!op.run)
        return;
    op.run->readback_memory = memory;
    op.run->capacity = (uint32_t)memory->range.size;
    if (stw_commit_run(context, &op))
        stw_store(&lane->run, op.run);
    else
        stw_abandon_run(context, op.run);
}

/* With `memory`, which may be NULL, it opens a run first. */
static bool try_joining(stow_context *context, stw_lane *lane, const stow_buffer_region *region,
                        stw_buffer_backing *memory, stw_readback_slot *slot)
{
    stw_slot *id = stw_slots_lock(context->transfers->buffers, region->buffer.id);
    if (!id)
        return false;
    stw_buffer_backing *source = stw_buffer_backing_of((stw_resource_slot *)id);
    const VkDeviceSize offset = region->offset;
    const bool suits =
        stw_may_join_runs(&source->base) && stw_range_fits(offset, slot->size, source->range.size);
    if (suits && memory)
        open_run(context, lane, source, memory);
    const bool joined = suits && add_to_run(context, lane, source, offset, slot);
    stw_slot_unlock(id);
    return joined;
}

/* A backing with one user, or NULL. */
static stw_buffer_backing *take_backing(stow_context *context)
{
    stw_buffer_backing *backing = stw_buffer_backing_take(context);
    if (backing)
        stw_store(&backing->readbacks, 1);
    return backing;
}

static void leave_backing(stow_context *context, stw_buffer_backing *backing)
{
    if (stw_fetch_sub(&backing->readbacks, 1) == 1)
        stw_backing_retire(context, &backing->base);
}

/* Memory for a run, if the lane's tally is worth one and it can be had at no cost; or NULL. */
static stw_buffer_backing *take_chunk(stow_context *context, stw_lane *lane)
{
    const VkDeviceSize size = stw_chunk_size_for(context, &lane->tally, LARGEST_CHUNK);
    stw_buffer_backing *backing = size ? take_backing(context) : NULL;
    if (!backing)
        return NULL;
    stw_clear_tally(&lane->tally);
    stow_allocation_info memory;
    if (stw_allocate_slice(context, size, DATA_ALIGNMENT,
                           &(stow_allocation_desc){.domain = STOW_DOMAIN_READBACK},
                           &(stw_purpose){.intent = STW_INTENT_OPTIONAL}, &memory) != STOW_OK) {
        leave_backing(context, backing);
        return NULL;
    }
    stw_buffer_backing_place(backing, &memory, size);
    return backing;
}

/* Fills in the slot if a run takes the readback. */
static bool join_run(stow_context *context, const stow_buffer_region *region,
                     stw_readback_slot *slot)
{
    slot->size = (size_t)region->size;
    stw_thread_lanes *lanes = stw_own_lanes(&context->transfers->runs);
    stw_lane *lane = &lanes->readbacks;
    if (stw_load(&lanes->read_buffer) != region->buffer.id)
        stw_clear_tally(&lane->tally);
    stw_store(&lanes->read_buffer, region->buffer.id);
    stw_add_to_tally(&lane->tally, 1, (size_t)stw_align_up(slot->size, DATA_ALIGNMENT));
    if (try_joining(context, lane, region, NULL, slot))
        return true;
    stw_buffer_backing *memory = take_chunk(context, lane);
    if (!memory)
        return false;
    const bool joined = try_joining(context, lane, region, memory, slot);
    leave_backing(context, memory);
    return joined;
}

static void publish(stw_readback_slot *slot, stow_readback *readback)
{
    slot->invalidated = false;
    readback->ticket = slot->ticket;
    readback->id = stw_slot_publish(&slot->slot);
}

/* Whatever a run does not take, bad arguments included, is left to an op of its own. */
static bool read_back_in_run(stow_context *context, const stow_buffer_region *region,
                             stow_readback *readback)
{
    if (region->handle || !region->size || region->size > LONGEST_PIECE ||
        stw_is_device_lost(context))
        return false;
    stw_slots *slots = &context->transfers->readbacks;
    stw_readback_slot *slot = (void *)stw_slots_take(slots, &context->host);
    if (!slot)
        return false;
    if (!join_run(context, region, slot)) {
        stw_slots_put_back(slots, &slot->slot);
        return false;
    }
    publish(slot, readback);
    return true;
}

static stow_result read_back(stow_context *context, stw_transfer *transfer, VkDeviceSize size,
                             VkDeviceSize alignment, stow_readback *readback)
{
    stw_slots *slots = &context->transfers->readbacks;
    stw_readback_slot *slot = (void *)stw_slots_take(slots, &context->host);
    if (!slot)
        return stw_fail_host_memory(&context->host, "a readback");
    slot->size = (size_t)size;
    slot->backing = take_backing(context);
    const stow_result result = slot->backing ? copy_into(context, transfer, size, alignment, slot)
                                             : stw_fail_host_memory(&context->host, "a readback");
    if (result == STOW_OK) {
        publish(slot, readback);
        return STOW_OK;
    }
    if (slot->backing)
        leave_backing(context, slot->backing);
    stw_slots_put_back(slots, &slot->slot);
    return result;
}

stow_result stow_readback_buffer(stow_context *context, const stow_buffer_region *region,
                                 stow_readback *readback)
{
    if (read_back_in_run(context, region, readback))
        return STOW_OK;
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

/* Makes the bytes readable, if they have arrived. */
static stow_result receive(stow_context *context, const stw_readback_slot *slot)
{
    const stw_backing *backing = &slot->backing->base;
    const bool known_complete =
        stw_is_within_point(backing->last_transfer, stw_completed_transfers(context)) &&
        !stw_is_device_lost(context);
    const stow_result result = known_complete ? STOW_OK : stow_point_wait(context, slot->ticket, 0);
    if (result != STOW_OK || backing->memory_flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
        return result;
    return stow_invalidate_mapped(
        context, &(stow_mapped_range){backing->deferred.allocation, 0, VK_WHOLE_SIZE}, 1);
}

stow_result stow_readback_get_data(stow_context *context, stow_readback readback, const void **data,
                                   size_t *size)
{
    *data = NULL;
    *size = 0;
    stw_readback_slot *slot = lock_readback(context, readback.id);
    if (!slot)
        return STOW_ERROR_STALE_ID;
    const stow_result result = slot->invalidated ? STOW_OK : receive(context, slot);
    if (result == STOW_OK) {
        slot->invalidated = true;
        *data = slot->data;
        *size = slot->size;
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
    stw_buffer_backing *backing = slot->backing;
    if (!slot->invalidated)
        stw_refresh(context);
    stw_slots_end(&context->transfers->readbacks, &slot->slot);
    leave_backing(context, backing);
    return STOW_OK;
}
