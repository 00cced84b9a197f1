#include "transfer/buffer_copies.h"

#include "transfer/staging.h"

/* Grows `last` by the next copy if that continues it in both buffers. */
static bool extend_copy(VkBufferCopy *last, VkBufferCopy next)
{
    if (last->srcOffset + last->size != next.srcOffset ||
        last->dstOffset + last->size != next.dstOffset)
        return false;
    last->size += next.size;
    return true;
}

static void finish_regions(stw_copier *c)
{
    if (c->region_count)
        stw_vk(c->dispatcher->context)
            ->CmdCopyBuffer(c->dispatcher->commands, c->source.buffer, c->target.buffer,
                            c->region_count, c->regions);
    c->region_count = 0;
}

/* True if it took a region of its own. */
static bool add_region(stw_copier *c, VkBufferCopy copy)
{
    if (c->region_count && extend_copy(&c->regions[c->region_count - 1], copy))
        return false;
    if (c->region_count == STW_MOST_REGIONS)
        finish_regions(c);
    c->regions[c->region_count++] = copy;
    return true;
}

/* A set for a dispatch of so many pieces, or null if copy commands are to take them. */
static VkDescriptorSet set_for(const stw_copier *c, size_t pieces)
{
    if (pieces < c->dispatcher->context->tuning.kernel_pieces)
        return VK_NULL_HANDLE;
    return stw_take_kernel_set(c->dispatcher, STW_KERNEL_FOR_BUFFERS);
}

static void dispatch_pieces(const stw_copier *c, VkDescriptorSet set)
{
    stw_kernel_scratch *scratch = c->dispatcher->context->transfers->kernel.scratch;
    stw_dispatch dispatch = {.variant = STW_KERNEL_FOR_BUFFERS,
                             .set = set,
                             .source = stw_empty_window(c->source.buffer, c->source.origin),
                             .target = stw_empty_window(c->target.buffer, c->target.origin)};
    stw_piece *end = scratch->entries;
    for (size_t at = 0; at < c->piece_count; at++) {
        const VkBufferCopy *piece = &scratch->pieces[at];
        stw_cover(&dispatch.source, piece->srcOffset, piece->size);
        stw_cover(&dispatch.target, piece->dstOffset, piece->size);
        end = stw_write_entries(end, (stw_piece){(uint32_t)(piece->srcOffset - c->source.origin),
                                                 (uint32_t)(piece->dstOffset - c->target.origin),
                                                 (uint32_t)piece->size});
    }
    dispatch.table = stw_record_table(c->dispatcher, (size_t)(end - scratch->entries));
    stw_record_dispatch(c->dispatcher, &dispatch);
}

static void finish_pieces(stw_copier *c)
{
    const VkDescriptorSet set = set_for(c, c->piece_count);
    if (set)
        dispatch_pieces(c, set);
    for (size_t at = 0; !set && at < c->piece_count; at++)
        add_region(c, c->dispatcher->context->transfers->kernel.scratch->pieces[at]);
    c->piece_count = c->entry_count = 0;
}

void stw_finish_copies(stw_copier *copier)
{
    finish_pieces(copier);
    finish_regions(copier);
}

static void add_piece(stw_copier *c, VkBufferCopy copy)
{
    const VkDeviceSize window = stw_kernel_window_size(&c->dispatcher->context->device);
    const VkDeviceSize source_origin = stw_align_down(copy.srcOffset, window);
    const VkDeviceSize target_origin = stw_align_down(copy.dstOffset, window);
    if (source_origin != c->source.origin || target_origin != c->target.origin ||
        c->entry_count + stw_count_entries(copy.size) > STW_TABLE_ENTRIES)
        finish_pieces(c);
    c->source.origin = source_origin;
    c->target.origin = target_origin;
    c->entry_count += stw_count_entries(copy.size);
    VkBufferCopy *pieces = c->dispatcher->context->transfers->kernel.scratch->pieces;
    if (!c->piece_count || !extend_copy(&pieces[c->piece_count - 1], copy))
        pieces[c->piece_count++] = copy;
}

static bool is_in_reach(const stw_buffer_range *range)
{
    return range->offset + range->size <= range->shader_reach;
}

/* The kernel rewrites the whole word around a ragged edge. Where the host may be writing the rest
 * of that word, only a copy command is safe. */
static bool suits_kernel(const stw_op *op, const stw_buffer_range *source,
                         const stw_buffer_range *target, bool ragged)
{
    return is_in_reach(source) && is_in_reach(target) &&
           !(ragged && op->host_reads && !stw_op_is_read(op));
}

static stw_kernel_window window_of(const stw_buffer_range *range)
{
    return (stw_kernel_window){range->handle, range->offset, range->offset,
                               range->offset + range->size};
}

/* A scatter's table is in staging already, so it is a dispatch of its own. */
static void scatter(stw_copier *c, const stw_op *op, const stw_buffer_range *source)
{
    const stw_buffer_range *target = &op->buffer;
    const uint32_t count = op->with.scatter.entries;
    const bool ragged = op->with.scatter.ragged || target->offset % 4;
    const bool suits = !op->with.scatter.clipped && suits_kernel(op, source, target, ragged);
    const VkDescriptorSet set = suits ? set_for(c, count) : VK_NULL_HANDLE;
    if (set) {
        const stw_dispatch dispatch = {
            .variant = STW_KERNEL_FOR_BUFFERS,
            .set = set,
            .table = {source->handle, source->offset, count * sizeof(stw_piece)},
            .source = window_of(source),
            .target = window_of(target)};
        stw_record_dispatch(c->dispatcher, &dispatch);
        return;
    }
    const stw_piece *entries = (const void *)stw_staging_data(&op->staging);
    for (uint32_t at = 0; at < count; at++) {
        const stw_piece entry = entries[at];
        const VkBufferCopy copy = {source->offset + entry.source, target->offset + entry.target,
                                   stw_op_piece_size(op, entry.target, entry.size)};
        if (copy.size && add_region(c, copy) && suits)
            c->dispatcher->missed_pieces++;
    }
}

void stw_copy_buffer(stw_copier *copier, const stw_op *op)
{
    const stw_buffer_range *target = stw_op_is_read(op) ? &op->with.other_buffer : &op->buffer;
    stw_buffer_range source = stw_op_is_read(op) ? op->buffer : op->with.other_buffer;
    const stw_staging_buffer *staging = op->staging.buffer;
    if (staging)
        source = (stw_buffer_range){staging->handle, op->staging.offset, op->staging.size,
                                    stw_align_down(staging->size, 4)};
    if (copier->source.buffer != source.handle || copier->target.buffer != target->handle)
        stw_finish_copies(copier);
    copier->source.buffer = source.handle;
    copier->target.buffer = target->handle;
    if (staging && op->kind == STW_OP_SCATTER_BUFFER) {
        scatter(copier, op, &source);
        return;
    }

    const VkBufferCopy copy = {source.offset, target->offset, op->buffer.size};
    const bool suits = copy.size <= STW_LONGEST_PIECE &&
                       suits_kernel(op, &source, target, (copy.dstOffset | copy.size) % 4);
    if (suits && copier->dispatcher->sets)
        add_piece(copier, copy);
    else if (add_region(copier, copy) && suits)
        copier->dispatcher->missed_pieces++;
}
