/* The buffers of frame heaps, which the caller names by handle or address as if they were its own.
 *
 * An op or a job that names one is given its backing, and from there on is like any other: it keeps
 * the bytes that it reads, and its write is dropped once nothing could see it. */
#include "transfer/pushes.h"

static stw_push_buffer *buffer_at(stw_link *link)
{
    return STW_OWNER_OF(link, stw_push_buffer, link);
}

static bool flush_part(stow_context *context, const stw_buffer_backing *buffer, VkDeviceSize offset,
                       VkDeviceSize size)
{
    const stow_mapped_range range = {buffer->base.deferred.allocation, offset,
                                     stw_min(size, stw_excess(buffer->range.size, offset))};
    return buffer->base.memory_flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT || !range.size ||
           stow_flush_mapped(context, &range, 1) == STOW_OK;
}

stow_result stw_push_buffer_create(stow_context *context, VkDeviceSize size, stw_intent intent,
                                   stw_push_buffer *buffer)
{
    stw_transfers *transfers = context->transfers;
    stw_buffer_backing *backing = stw_buffer_backing_take(context);
    if (!backing)
        return stw_fail_host_memory(&context->host, "a frame heap");
    backing->owns_handle = true;
    const stow_result result = stw_create_mapped_buffer(
        context, size, context->device.push_usage,
        &(stow_allocation_desc){.domain = STOW_DOMAIN_UNIFORM, .name = "frame heap"}, intent,
        &backing->range.handle, &buffer->memory);
    if (result != STOW_OK) {
        stw_backing_destroy(context, &backing->base);
        return result;
    }
    stw_buffer_backing_place(backing, &buffer->memory, size);
    backing->base.exposed = true;
    buffer->backing = backing;
    const VkBufferDeviceAddressInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                            .buffer = backing->range.handle};
    if (stw_vk(context)->GetBufferDeviceAddress)
        buffer->address = stw_vk(context)->GetBufferDeviceAddress(context->device.handle, &info);
    stw_mutex_lock(&transfers->lock);
    stw_list_push_back(&transfers->push_buffers, &buffer->link);
    stw_mutex_unlock(&transfers->lock);
    return STOW_OK;
}

bool stw_push_buffer_try_reuse(stow_context *context, stw_push_buffer *buffer)
{
    return stw_backing_try_release(context, &buffer->backing->base.deferred, false);
}

void stw_push_buffer_retire(stow_context *context, stw_push_buffer *buffer)
{
    stw_transfers *transfers = context->transfers;
    stw_backing *backing = &buffer->backing->base;
    /* See stw_destroy_written_buffer. */
    flush_part(context, buffer->backing, 0, VK_WHOLE_SIZE);
    stw_mutex_lock(&transfers->lock);
    stw_list_remove(&buffer->link);
    /* A copy of a few bytes keeps the whole buffer, which is reason to prune the backlog. */
    if (backing->readers)
        transfers->backlog.weight += buffer->backing->range.size;
    /* No command of the caller's uses it any more, so it waits for no frame. */
    backing->exposed = false;
    stw_mutex_unlock(&transfers->lock);
    stw_backing_retire(context, backing);
}

/* Gives one end of an op the backing of the push that it names, if any. */
static bool find_push(stow_context *context, const stw_buffer_range *range, stw_backing_ref *end)
{
    stw_link *head = &context->transfers->push_buffers;
    for (stw_link *link = head->next; link != head; link = link->next) {
        stw_buffer_backing *backing = buffer_at(link)->backing;
        if (backing->range.handle != range->handle)
            continue;
        end->backing = &backing->base;
        return flush_part(context, backing, range->offset, range->size);
    }
    return true;
}

bool stw_aim_at_pushes(stow_context *context, stw_op *op)
{
    STW_ASSERT_HELD(&context->transfers->lock);
    if (op->kind == STW_OP_COPY_BUFFER && !op->other.backing &&
        !find_push(context, &op->with.other_buffer, &op->other))
        return false;
    return op->backing.backing || !op->buffer.handle ||
           find_push(context, &op->buffer, &op->backing);
}

stow_result stw_hold_push(stow_context *context, VkDeviceAddress address, VkDeviceSize size,
                          stw_backing **held)
{
    stw_transfers *transfers = context->transfers;
    stw_link *head = &transfers->push_buffers;
    bool flushed = true;
    *held = NULL;
    stw_mutex_lock(&transfers->lock);
    for (stw_link *link = head->next; link != head && !*held; link = link->next) {
        stw_buffer_backing *backing = buffer_at(link)->backing;
        const VkDeviceSize offset = address - buffer_at(link)->address;
        if (offset >= backing->range.size)
            continue;
        *held = &backing->base;
        stw_fetch_add(&backing->base.holders, 1);
        flushed = flush_part(context, backing, offset, size);
    }
    stw_mutex_unlock(&transfers->lock);
    return flushed ? STOW_OK : stw_fail_host_memory(&context->host, "a build's input");
}
