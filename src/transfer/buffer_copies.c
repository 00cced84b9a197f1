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
            ->CmdCopyBuffer(c->dispatcher->commands, c->source, c->target, c->region_count,
                            c->regions);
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

static void dispatch_pieces(const stw_copier *c, stw_kernel_scratch *scratch, VkDescriptorSet set)
{
    const stw_piece *table = scratch->pieces;
    size_t count = c->gathered.piece_count;
    if (c->gathered.has_long_piece) {
        stw_piece *end = scratch->entries;
        for (size_t at = 0; at < count; at++)
            end = stw_write_entries(end, scratch->pieces[at]);
        table = scratch->entries;
        count = (size_t)(end - table);
    }
    const stw_dispatch dispatch = {.variant = STW_KERNEL_FOR_BUFFERS,
                                   .set = set,
                                   .table = stw_record_table(c->dispatcher, table, count),
                                   .source = c->gathered.source,
                                   .target = c->gathered.target};
    stw_record_dispatch(c->dispatcher, &dispatch);
}

static void finish_pieces(stw_copier *c)
{
    const stw_gathered_pieces *gathered = &c->gathered;
    if (!gathered->piece_count)
        return;
    stw_kernel_scratch *scratch = c->dispatcher->context->transfers->kernel.scratch;
    const VkDescriptorSet set = set_for(c, gathered->piece_count);
    if (set)
        dispatch_pieces(c, scratch, set);
    for (size_t at = 0; !set && at < gathered->piece_count; at++) {
        const stw_piece piece = scratch->pieces[at];
        add_region(c, (VkBufferCopy){gathered->source.origin + piece.source,
                                     gathered->target.origin + piece.target, piece.size});
    }
    c->gathered = (stw_gathered_pieces){0};
}

void stw_finish_copies(stw_copier *copier)
{
    finish_pieces(copier);
    finish_regions(copier);
}

/* Records what has been gathered, and starts over between the windows that hold this copy. */
static STW_NOINLINE void start_pieces(stw_copier *c, VkBufferCopy copy)
{
    const VkDeviceSize window = stw_kernel_window_size(&c->dispatcher->context->device);
    finish_pieces(c);
    c->gathered = (stw_gathered_pieces){
        .source = stw_empty_window(c->source, stw_align_down(copy.srcOffset, window)),
        .target = stw_empty_window(c->target, stw_align_down(copy.dstOffset, window)),
        .window_size = window,
        .spare_entries = STW_TABLE_ENTRIES};
}

/* `gathered` is the copier's, or a working copy of that, which can stay in registers. */
static STW_ALWAYS_INLINE void add_piece(stw_copier *c, stw_gathered_pieces *gathered,
                                        stw_piece *pieces, VkBufferCopy copy)
{
    const size_t entries = stw_count_entries(copy.size);
    const VkDeviceSize differing =
        (copy.srcOffset ^ gathered->source.origin) | (copy.dstOffset ^ gathered->target.origin);
    if (STW_UNLIKELY(differing >= gathered->window_size || entries > gathered->spare_entries)) {
        c->gathered = *gathered;
        start_pieces(c, copy);
        *gathered = c->gathered;
    }
    gathered->spare_entries -= entries;
    stw_cover(&gathered->source, copy.srcOffset, copy.size);
    stw_cover(&gathered->target, copy.dstOffset, copy.size);
    stw_piece piece = {(uint32_t)(copy.srcOffset - gathered->source.origin),
                       (uint32_t)(copy.dstOffset - gathered->target.origin), (uint32_t)copy.size};
    if (gathered->piece_count) {
        const stw_piece last = pieces[gathered->piece_count - 1];
        if (last.target + last.size == piece.target && last.source + last.size == piece.source) {
            piece = (stw_piece){last.source, last.target, last.size + piece.size};
            gathered->piece_count--;
        }
    }
    gathered->has_long_piece |= piece.size > STW_LONGEST_ENTRY;
    pieces[gathered->piece_count++] = piece;
}

/* What decides whether the kernel can take a copy. */
typedef struct copy_limits {
    VkDeviceSize source_reach;
    VkDeviceSize target_reach;
    /* The kernel rewrites the whole word around a ragged edge. Where the host may be writing the
     * rest of that word, only a copy command is safe. */
    bool whole_words_only;
} copy_limits;

static STW_ALWAYS_INLINE void add_copy(stw_copier *c, stw_gathered_pieces *gathered,
                                       stw_kernel_scratch *scratch, VkBufferCopy copy,
                                       copy_limits limits)
{
    const bool suits = copy.size <= STW_LONGEST_PIECE &&
                       copy.srcOffset + copy.size <= limits.source_reach &&
                       copy.dstOffset + copy.size <= limits.target_reach &&
                       !(limits.whole_words_only && (copy.dstOffset | copy.size) % 4);
    if (suits && scratch)
        add_piece(c, gathered, scratch->pieces, copy);
    else if (add_region(c, copy) && suits)
        c->dispatcher->missed_pieces++;
}

void stw_copy_buffer(stw_copier *copier, const stw_op *op, stw_piece_span pieces)
{
    stow_context *context = copier->dispatcher->context;
    const stw_run *run = op->run;
    const bool is_read = stw_op_is_read(op);
    stw_buffer_range target = is_read ? op->with.other_buffer : op->buffer;
    stw_buffer_range source = is_read ? op->buffer : op->with.other_buffer;
    const stw_staging_buffer *staging = op->staging.buffer;
    if (staging)
        source = (stw_buffer_range){staging->handle, op->staging.offset, op->staging.size,
                                    stw_align_down(staging->size, 4)};
    if (run && !is_read)
        target.handle = run->targets.items[run->pieces.items[pieces.first].target].handle;
    if (copier->source != source.handle || copier->target != target.handle)
        stw_finish_copies(copier);
    copier->source = source.handle;
    copier->target = target.handle;

    stw_kernel_scratch *scratch =
        copier->dispatcher->sets ? context->transfers->kernel.scratch : NULL;
    copy_limits limits = {source.shader_reach, target.shader_reach, op->host_reads && !is_read};
    if (!run) {
        add_copy(copier, &copier->gathered, scratch,
                 (VkBufferCopy){source.offset, target.offset, op->buffer.size}, limits);
        return;
    }
    stw_gathered_pieces gathered = copier->gathered;
    for (uint32_t nth = pieces.first; nth < pieces.end; nth++) {
        const stw_run_piece piece = run->pieces.items[nth];
        VkBufferCopy copy = {piece.at.offset, target.offset + piece.in_chunk, piece.size};
        if (!is_read) {
            copy = (VkBufferCopy){source.offset + piece.in_chunk, piece.at.offset, piece.size};
            limits.target_reach = run->targets.items[piece.target].shader_reach;
            limits.whole_words_only = run->targets.items[piece.target].host_reads;
        }
        add_copy(copier, &gathered, scratch, copy, limits);
    }
    copier->gathered = gathered;
}
