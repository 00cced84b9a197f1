/* The host's direct access to a buffer in mapped memory. */
#include "resource/buffer.h"
#include "resource/mobility.h"

#include <inttypes.h>

/* On success the buffer stays locked, so that no other thread can destroy it under the span. */
static stow_result lock_span(stow_context *context, stow_buffer buffer, VkDeviceSize offset,
                             VkDeviceSize size, stw_buffer **locked, stow_span *span)
{
    *span = (stow_span){0};
    stw_buffer *found = *locked = (stw_buffer *)stw_lock_buffer(context, buffer);
    if (!found)
        return STOW_ERROR_STALE_ID;
    if (found->base.in_arena) {
        stw_resource_unlock(&found->base);
        return stw_fail_for_arena(context, "reached by the host except through transfers");
    }
    if (stw_refuses_as_transient(context, &found->base.head, "reached by the host"))
        return STOW_ERROR_INVALID_ARGUMENT;
    const stw_buffer_backing *backing = stw_buffer_backing_of(&found->base.head);
    const VkDeviceSize total = backing->range.size;
    if (size == VK_WHOLE_SIZE)
        size = stw_excess(total, offset);
    const bool fits = stw_range_fits(offset, size, total);
    if (fits && backing->mapped) {
        stw_resource_pin(context, &found->base);
        if (found->last_move.value && !stow_point_reached(context, found->last_move)) {
            stw_resource_unlock(&found->base);
            return STOW_TRY_AGAIN;
        }
        *span = (stow_span){backing->mapped + offset,
                            (size_t)size,
                            {stw_allocation_of_resource(&found->base), offset, size}};
        return STOW_OK;
    }
    stw_resource_unlock(&found->base);
    if (!fits)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "%" PRIu64 " bytes at %" PRIu64 " lie outside a buffer of %" PRIu64, size,
                        offset, total);
    return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                    "the buffer is not host-visible; upload to it, or give it a mapped domain");
}

stow_result stow_buffer_map(stow_context *context, stow_buffer buffer, VkDeviceSize offset,
                            VkDeviceSize size, stow_span *span)
{
    stw_buffer *found;
    const stow_result result =
        lock_span(context, buffer, offset, stw_or_default(size, VK_WHOLE_SIZE), &found, span);
    if (result == STOW_OK)
        stw_resource_unlock(&found->base);
    return result;
}

/* A flush writes whole atoms, so those that a write covers only in part must first be brought up to
 * date with what the GPU has put there. */
static stow_result refresh_edges(stow_context *context, const stw_buffer_backing *backing,
                                 const stow_mapped_range *range)
{
    if (backing->base.memory_flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
        return STOW_OK;
    const VkDeviceSize atom = context->device.atom_size;
    const VkDeviceSize end = range->offset + range->size;
    stow_mapped_range edges[2];
    uint32_t count = 0;
    if (range->offset % atom)
        edges[count++] = (stow_mapped_range){range->allocation, range->offset, 1};
    if (end % atom && end < backing->range.size)
        edges[count++] = (stow_mapped_range){range->allocation, end, 1};
    return stow_invalidate_mapped(context, edges, count);
}

static stow_result fail_for_null(stow_context *context, const char *function)
{
    return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "%s's data is NULL", function);
}

stow_result stow_buffer_write(stow_context *context, stow_buffer buffer, VkDeviceSize offset,
                              const void *data, size_t size)
{
    if (size && !data)
        return fail_for_null(context, __func__);
    stw_buffer *found;
    stow_span span;
    stow_result result = lock_span(context, buffer, offset, size, &found, &span);
    if (result != STOW_OK)
        return result;
    if (span.size)
        result = refresh_edges(context, stw_buffer_backing_of(&found->base.head), &span.range);
    if (span.size && result == STOW_OK) {
        memcpy(span.data, data, span.size);
        result = stow_flush_mapped(context, &span.range, 1);
    }
    stw_resource_unlock(&found->base);
    return result;
}

stow_result stow_buffer_read(stow_context *context, stow_buffer buffer, VkDeviceSize offset,
                             void *data, size_t size)
{
    if (size && !data)
        return fail_for_null(context, __func__);
    stw_buffer *found;
    stow_span span;
    stow_result result = lock_span(context, buffer, offset, size, &found, &span);
    if (result != STOW_OK)
        return result;
    result = stow_invalidate_mapped(context, &span.range, 1);
    if (span.size && result == STOW_OK)
        memcpy(data, span.data, span.size);
    stw_resource_unlock(&found->base);
    return result;
}
