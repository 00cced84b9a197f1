#include "transfer/repack.h"

#include "transfer/staging.h"

#include <stdlib.h>

enum {
    BUFFER_DATA_ALIGNMENT = 16
};

typedef struct staged_op {
    stw_op *op;
    /* Its range before the repacking. Several ops may have the same. */
    stw_staging_range old;
    /* It is a run with a chunk of its own, whose pieces can close up. */
    bool closes_up;
} staged_op;

static int compare_staged_ops(const void *first, const void *second)
{
    const stw_staging_range *a = &((const staged_op *)first)->old;
    const stw_staging_range *b = &((const staged_op *)second)->old;
    if (a->buffer != b->buffer)
        return (uintptr_t)a->buffer < (uintptr_t)b->buffer ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static bool shares_with_previous(const staged_op *ops, size_t at)
{
    return at && ops[at].old.span == ops[at - 1].old.span;
}

/* A patch starts at a multiple of its block's size, and of 4. */
static uint32_t room_of_piece(const stw_op *op, const stw_run_piece *piece)
{
    if (!stw_op_has_image(op))
        return piece->size;
    return (uint32_t)stw_round_up(piece->size, stw_common_multiple(op->block.size, 4));
}

static VkDeviceSize repacked_size(const staged_op *staged)
{
    if (!staged->closes_up)
        return staged->old.size;
    const stw_run *run = staged->op->run;
    VkDeviceSize size = 0;
    for (size_t at = 0; at < run->pieces.count; at++)
        size += room_of_piece(staged->op, &run->pieces.items[at]);
    return stw_align_up(size, BUFFER_DATA_ALIGNMENT);
}

/* Moves a run's pieces from its old chunk to the start of its op's new range. */
static void close_up_run(stow_context *context, const staged_op *staged, VkDeviceSize size)
{
    stw_run *run = staged->op->run;
    stw_unweigh_targets(run, 0);
    run->chunk = stw_staging_data(&staged->op->staging);
    run->capacity = (uint32_t)size;
    run->used = 0;
    for (size_t at = 0; at < run->pieces.count; at++) {
        stw_run_piece *piece = &run->pieces.items[at];
        memmove(run->chunk + run->used, stw_staging_data(&staged->old) + piece->in_chunk,
                piece->size);
        piece->in_chunk = run->used;
        run->used += room_of_piece(staged->op, piece);
    }
    stw_shrink_run_lists(&context->host, run);
    stw_weigh_targets(context, run);
}

/* The ops are those of one staging buffer, by offset. An emptied ring starts over, and no range
 * grows or gets a stricter alignment. So each fits, and lands no later than it was. */
static void repack_buffer(stow_context *context, staged_op *ops, size_t count)
{
    stw_staging_buffer *buffer = ops->old.buffer;
    VkDeviceSize kept = 0;
    for (size_t at = 0; at < count; at++) {
        const bool is_first = !shares_with_previous(ops, at);
        const bool is_last = at + 1 == count || !shares_with_previous(ops, at + 1);
        ops[at].closes_up = ops[at].op->run && is_first && is_last;
        kept += is_first ? repacked_size(&ops[at]) : 0;
    }
    if (kept > (buffer->ring.head - buffer->ring.tail) / 2 || stw_count_users(buffer) != count)
        return;

    for (size_t at = 0; at < count; at++)
        stw_staging_release_locked(context, &ops[at].old);
    for (size_t at = 0; at < count; at++) {
        stw_op *op = ops[at].op;
        if (shares_with_previous(ops, at)) {
            op->staging = ops[at - 1].op->staging;
            stw_staging_share_locked(context, &op->staging);
            continue;
        }
        const VkDeviceSize size = repacked_size(&ops[at]);
        const VkDeviceSize alignment =
            stw_op_has_image(op) ? stw_copy_alignment(context, op) : BUFFER_DATA_ALIGNMENT;
        op->staging = stw_staging_retake_locked(context, buffer, size, alignment);
        STW_ASSERT(op->staging.offset <= ops[at].old.offset);
        if (ops[at].closes_up)
            close_up_run(context, &ops[at], size);
        else if (op->staging.offset != ops[at].old.offset)
            memmove(stw_staging_data(&op->staging), stw_staging_data(&ops[at].old), (size_t)size);
    }
}

void stw_repack_staging(stow_context *context)
{
    const stw_op_list *open = &context->transfers->main.open.writes;
    STW_ARRAY(staged_op) staged = {0};
    if (!open->count || !stw_array_reserve(&context->host, &staged, open->count))
        return;
    staged_op *ops = staged.items;
    for (stw_op *op = open->items; op < open->items + open->count; op++)
        if (op->staging.buffer)
            ops[staged.count++] = (staged_op){.op = op, .old = op->staging};
    qsort(ops, staged.count, sizeof *ops, compare_staged_ops);
    for (size_t first = 0, end = 0; first < staged.count; first = end) {
        while (end < staged.count && ops[end].old.buffer == ops[first].old.buffer)
            end++;
        repack_buffer(context, &ops[first], end - first);
    }
    stw_array_release(&context->host, &staged);
}
