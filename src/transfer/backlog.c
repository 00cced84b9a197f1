#include "transfer/backlog.h"

#include "base/hash.h"
#include "transfer/coverage.h"
#include "transfer/orphans.h"
#include "transfer/range_reads.h"
#include "transfer/repack.h"
#include "transfer/sieve.h"
#include "transfer/staging.h"

enum {
    /* The least that an op weighs, which stands for the time that it adds to a flush. */
    LEAST_WEIGHT = 4096,
    USUAL_TEXEL_SIZE = 4,
    /* The most walks in one pruning. Each finds what only the last one's dropped copies read. */
    MOST_WALKS = 4
};

static VkDeviceSize weight_of_image(const stw_image_facts *image)
{
    return (VkDeviceSize)image->extent.width * image->extent.height * image->extent.depth *
           image->layer_count * USUAL_TEXEL_SIZE;
}

/* An op keeps its staging, and a move or copy its source. A clear keeps the caller's own memory. */
static VkDeviceSize weight_of(const stw_op *op)
{
    VkDeviceSize bytes = stw_max(op->staging.size, op->buffer.size);
    if (op->run)
        bytes = stw_run_weight(op->run);
    if (op->kind == STW_OP_MOVE_BUFFER && stw_live_backing(op->other))
        bytes = ((const stw_buffer_backing *)op->other.backing)->range.size;
    if (op->kind == STW_OP_MOVE_IMAGE)
        bytes = weight_of_image(&op->with.other_image.facts);
    if (op->kind == STW_OP_CLEAR_IMAGE)
        bytes = (VkDeviceSize)op->image.extent.width * op->image.extent.height * USUAL_TEXEL_SIZE;
    if (op->kind == STW_OP_COPY_IMAGE)
        bytes = stw_op_size(op);
    return stw_max(bytes, LEAST_WEIGHT);
}

void stw_add_to_backlog(stw_transfers *transfers, const stw_op *op)
{
    STW_ASSERT_HELD(&transfers->lock);
    stw_backing *written = stw_live_backing(stw_op_written(op));
    transfers->backlog.weight += weight_of(op);
    if (written)
        written->queued_weight += weight_of(op);
}

void stw_weigh_backlog(stw_transfers *transfers)
{
    const stw_op_list *lists[] = {&transfers->main.open.writes, &transfers->main.open.later};
    stw_backlog *backlog = &transfers->backlog;
    backlog->weight = 0;
    for (size_t list = 0; list < STW_COUNT_OF(lists); list++)
        for (size_t at = 0; at < lists[list]->count; at++)
            backlog->weight += weight_of(&lists[list]->items[at]);
    backlog->weight_after_pruning = backlog->weight;
}

static bool is_released(stw_backing_ref ref)
{
    return ref.backing && !stw_live_backing(ref);
}

static bool is_dead(const stw_op *op)
{
    if (is_released(op->backing) || is_released(op->other))
        return true;
    if (op->run)
        return !op->run->pieces.count && !stw_op_is_read(op);
    return op->is_first_layout && ((stw_image_backing *)op->backing.backing)->declarations;
}

void stw_cancel_op(stow_context *context, stw_op *op)
{
    stw_backing *written = stw_live_backing(stw_op_written(op));
    if (written)
        written->queued_weight = stw_excess(written->queued_weight, weight_of(op));
    if (op->staging.buffer)
        stw_staging_release_locked(context, &op->staging);
    if (op->run) {
        stw_unweigh_targets(op->run, 0);
        stw_release_run(context, op->run);
    }
    stw_backing *source = stw_source_kept_by(op);
    if (written && stw_op_is_move(op)) {
        source = stw_live_backing(written->source);
        written->source = (stw_backing_ref){0};
    }
    if (source && --source->readers == 0)
        stw_reconsider_deletions(context);
    *op = (stw_op){.kind = STW_OP_NOTHING};
}

/* Closes up one of a stream's open lists. */
static void remove_cancelled(stw_stream *stream, stw_op_list *ops)
{
    size_t kept = 0;
    for (size_t at = 0; at < ops->count; at++) {
        if (ops->items[at].kind == STW_OP_NOTHING)
            continue;
        if (kept != at)
            ops->items[kept] = ops->items[at];
        kept++;
    }
    stream->open.owes_tickets |= kept < ops->count;
    ops->count = kept;
}

bool stw_cancel_patches(stow_context *context, VkBuffer patched)
{
    stw_transfers *transfers = context->transfers;
    stw_stream *stream = &transfers->main;
    stw_mutex_lock(&transfers->lock);
    const bool is_idle = stw_list_is_empty(&stream->returned) &&
                         stw_completed(context, STW_TIMELINE_TRANSFERS) + 1 >= stream->number;
    if (is_idle) {
        stw_op_list *ops = &stream->open.writes;
        stw_close_runs(context);
        for (size_t at = 0; at < ops->count; at++) {
            stw_op *op = &ops->items[at];
            if (op->kind == STW_OP_FILL_BUFFER && op->buffer.handle == patched)
                stw_cancel_op(context, op);
        }
        remove_cancelled(stream, ops);
    }
    stw_mutex_unlock(&transfers->lock);
    return is_idle;
}

/* Where a write to an image goes. It has no padding. */
typedef struct write_place {
    uint64_t handle;
    VkImageSubresourceRange range;
    VkOffset3D offset;
    VkExtent3D extent;
    stw_op_kind kind;
} write_place;

static write_place place_of(const stw_op *op)
{
    return (write_place){stw_op_handle(op), op->range, op->offset, op->extent, op->kind};
}

/* Numbers an op, or the `nth` piece of its run, in the order in which they take effect. */
static uint64_t index_of(size_t op, size_t nth)
{
    return (uint64_t)op * STW_MOST_RUN_PIECES + nth;
}

static stw_op write_at(const stw_op_list *ops, uint64_t index)
{
    const stw_op *op = &ops->items[index / STW_MOST_RUN_PIECES];
    return op->run ? stw_op_of_patch(op, index % STW_MOST_RUN_PIECES) : *op;
}

static size_t count_writes(const stw_op *op)
{
    return op->run ? op->run->pieces.count : 1;
}

/* What a write to a buffer writes. */
static STW_ALWAYS_INLINE stw_buffer_range range_at(const stw_op_list *ops, uint64_t index)
{
    const stw_op *op = &ops->items[index / STW_MOST_RUN_PIECES];
    if (!op->run)
        return op->buffer;
    const stw_run_piece *piece = &op->run->pieces.items[index % STW_MOST_RUN_PIECES];
    return (stw_buffer_range){.handle = op->run->targets.items[piece->target].handle,
                              .offset = piece->at.offset,
                              .size = piece->size};
}

/* A hash of where a range starts, which is never zero. */
static uint64_t start_key(stw_buffer_range range)
{
    return stw_sieve_origin(stw_sieve_origin(STW_HANDLE_BITS(range.handle)) + range.offset) + 1;
}

/* The first contents of new buffers overwrite nothing, and cannot pile up. */
static bool only_fills_new(const stw_op *op)
{
    return op->kind == STW_OP_UPLOAD_PIECES && !op->run->rewrites;
}

/* The first batch that can complete an open op's ticket. A later op that is due later may stay
 * behind when that batch goes, and so cannot stand in for this one. */
static uint64_t due_batch(const stow_context *context, const stw_op *op)
{
    return stw_max(op->ticket, context->transfers->main.number);
}

/* The writes that a backward walk has kept so far. Each map gives the index of the earliest. */
typedef struct later_ops {
    /* Writes to buffers. Most start where no other does, which the sieve of the whole backlog tells
     * far sooner than a map, and those are left out. */
    stw_map by_start;
    stw_sieve starts;
    stw_range_reads range_reads;
    /* Writes to images. */
    stw_map by_place;
    /* By key_of_part: all that use the part, and those that read it or change its owner. */
    stw_map users;
    stw_map observers;
    /* Its writes to buffers, and uploads and copies to one mip, if the backlog is overdue. */
    STW_ARRAY(stw_listed_write) ranges;
    STW_ARRAY(stw_listed_write) boxes;
} later_ops;

static void release_later_ops(const stow_host *host, later_ops *later)
{
    stw_array_release(host, &later->ranges);
    stw_array_release(host, &later->boxes);
    stw_array_release(host, &later->starts);
    stw_range_reads_release(&later->range_reads, host);
    stw_map_release(&later->by_start, host);
    stw_map_release(&later->by_place, host);
    stw_map_release(&later->users, host);
    stw_map_release(&later->observers, host);
}

/* False when out of host memory. */
static bool mark_starts(const stow_host *host, const stw_op_list *ops, stw_sieve *starts)
{
    size_t writes = 0;
    for (size_t at = 0; at < ops->count; at++)
        writes += count_writes(&ops->items[at]);
    if (!stw_sieve_reset(starts, host, writes))
        return false;
    for (size_t at = 0; at < ops->count; at++) {
        const stw_op *op = &ops->items[at];
        if (op->kind == STW_OP_NOTHING || stw_op_has_image(op) || only_fills_new(op))
            continue;
        for (size_t nth = count_writes(op); nth-- > 0;)
            stw_sieve_mark(starts, start_key(range_at(ops, index_of(at, nth))));
    }
    return true;
}

static uint64_t earliest_in(const stw_map *map, uint64_t key)
{
    const uint64_t *index = stw_map_find(map, key);
    return index ? *index : UINT64_MAX;
}

/* Some mips and layers of an image, or none. */
typedef struct image_parts {
    uint64_t handle;
    VkImageSubresourceRange range;
} image_parts;

/* Those whose contents or state the op decides. An image's owner, and the resting state of one of
 * Stowage's, are those of all its parts. */
static image_parts target_parts(const stw_op *op)
{
    const bool is_whole = stw_op_names_owner(op) || (op->own_image && !stw_op_keeps_state(op));
    return (image_parts){stw_op_handle(op), is_whole ? stw_whole_image(&op->image) : op->range};
}

/* A generation of mips reads the first of its range, and writes the others. */
static image_parts written_parts(const stw_op *op)
{
    image_parts parts = {stw_op_handle(op), op->range};
    if (op->kind == STW_OP_GENERATE_MIPS) {
        parts.range.baseMipLevel++;
        parts.range.levelCount--;
    }
    return parts;
}

static image_parts source_parts(const stw_op *op)
{
    if (stw_op_reads_other(op))
        return (image_parts){stw_op_source_handle(op), stw_op_source_range(op)};
    image_parts parts = {stw_op_handle(op), op->range};
    parts.range.levelCount = op->kind == STW_OP_GENERATE_MIPS ? 1 : 0;
    return parts;
}

/* Of an op whose texels nothing will see, leaves the change of state that later ops count on. A
 * generation that lays out the mips that it makes has two, and so stays if it changes its first
 * mip's too. */
static void reduce_to_transition(stow_context *context, stw_op *op)
{
    const bool lays_out = stw_op_lays_out_made_mips(op);
    if (op->kind == STW_OP_TRANSITION || lays_out != stw_op_keeps_state(op))
        return;
    const stw_op change = {.kind = STW_OP_TRANSITION,
                           .fresh = op->fresh,
                           .own_image = op->own_image,
                           .rests_before = op->rests_before,
                           .rests_after = op->rests_after,
                           .before = lays_out ? (stow_image_state){0} : op->before,
                           .after = op->after,
                           .ticket = op->ticket,
                           .backing = op->backing,
                           .image = op->image,
                           .range = lays_out ? written_parts(op).range : op->range};
    stw_cancel_op(context, op);
    *op = change;
}

/* An orphan's writes may be dropped, so a transition that comes after them must be too. */
static bool only_lays_out_orphan(const stow_context *context, const stw_op *op)
{
    return op->kind == STW_OP_TRANSITION && op->backing.backing &&
           stw_is_orphan(context, op->backing.backing);
}

void stw_drop_dead_ops(stow_context *context, stw_stream *stream)
{
    STW_ASSERT_HELD(&context->transfers->lock);
    if (stream == &context->transfers->main)
        stw_close_runs(context);
    stw_op_list *lists[] = {&stream->open.writes, &stream->open.later};
    for (size_t list = 0; list < STW_COUNT_OF(lists); list++) {
        bool any = false;
        for (size_t at = 0; at < lists[list]->count; at++) {
            stw_op *op = &lists[list]->items[at];
            if (op->run)
                stw_drop_dead_pieces(&context->transfers->runs, op->run, false);
            if (op->kind == STW_OP_READ_IMAGE && is_released(op->other))
                reduce_to_transition(context, op);
            const bool is_late = lists[list] == &context->transfers->main.open.later;
            if (!is_dead(op) && !(is_late && only_lays_out_orphan(context, op)))
                continue;
            stw_cancel_op(context, op);
            any = true;
        }
        if (any)
            remove_cancelled(stream, lists[list]);
    }
    if (stream == &context->transfers->main)
        context->transfers->backlog.dead_weight = 0;
}

static uint32_t count_parts(image_parts parts)
{
    return parts.range.levelCount * parts.range.layerCount;
}

static uint32_t mip_of_part(image_parts parts, uint32_t nth)
{
    return parts.range.baseMipLevel + nth / parts.range.layerCount;
}

static uint64_t key_of_part(image_parts parts, uint32_t nth)
{
    const uint64_t part[] = {parts.handle, mip_of_part(parts, nth),
                             parts.range.baseArrayLayer + nth % parts.range.layerCount};
    return stw_hash(part, sizeof part) | 1;
}

static uint64_t earliest_for(const stw_map *map, image_parts parts)
{
    uint64_t earliest = UINT64_MAX;
    for (uint32_t nth = 0; nth < count_parts(parts); nth++)
        earliest = stw_min(earliest, earliest_in(map, key_of_part(parts, nth)));
    return earliest;
}

/* False when out of host memory. */
static bool put_parts(const stow_host *host, stw_map *map, image_parts parts, uint64_t index)
{
    for (uint32_t nth = 0; nth < count_parts(parts); nth++)
        if (!stw_map_put(map, host, key_of_part(parts, nth), index))
            return false;
    return true;
}

static uint64_t key_of_place(const stw_op *op)
{
    const write_place place = place_of(op);
    return stw_hash(&place, sizeof place) | 1;
}

/* The index of the next op of the same kind and place, or UINT64_MAX. A move and a change of owner
 * have none, since nothing stands in for them. */
static uint64_t find_repeat(const stow_context *context, const stw_op_list *ops,
                            const later_ops *later, const stw_op *op)
{
    const uint64_t index = earliest_in(&later->by_place, key_of_place(op));
    if (index == UINT64_MAX || stw_op_is_move(op) || stw_op_names_owner(op))
        return UINT64_MAX;
    const stw_op again = write_at(ops, index);
    if (again.ticket > due_batch(context, op))
        return UINT64_MAX;
    const write_place places[] = {place_of(op), place_of(&again)};
    return memcmp(&places[0], &places[1], sizeof *places) == 0 ? index : UINT64_MAX;
}

/* True if a later op writes all that this one does, and nothing between them reads it. */
static bool is_overwritten(const stow_context *context, const stw_op_list *ops,
                           const later_ops *later, const stw_op *op)
{
    const uint64_t index = find_repeat(context, ops, later, op);
    return index != UINT64_MAX && earliest_for(&later->observers, written_parts(op)) >= index;
}

static bool is_plain_transition(const stw_op *op)
{
    return op->kind == STW_OP_TRANSITION && !op->sets_rest && !op->is_first_layout &&
           !op->is_handover && !stw_op_is_guarded_by_caller(op);
}

/* The first op of a flush says how its region starts, and the last how it ends. So a change of
 * state is needless if its repeat comes next, and starts as it does or can be made to. */
static bool merges_into_repeat(const stow_context *context, stw_op_list *ops,
                               const later_ops *later, const stw_op *op)
{
    const uint64_t index = find_repeat(context, ops, later, op);
    if (index == UINT64_MAX || earliest_for(&later->users, target_parts(op)) != index)
        return false;
    stw_op *again = &ops->items[index / STW_MOST_RUN_PIECES];
    if (op->sets_rest != again->sets_rest)
        return false;
    if (is_plain_transition(op) && is_plain_transition(again)) {
        again->before = op->before;
        again->rests_before = op->rests_before;
    }
    return stw_have_same_start(op, again);
}

/* True if, on each part of a foreign image that the op has, the next op starts from no layout. */
static bool is_discarded(const stow_context *context, const stw_op_list *ops,
                         const later_ops *later, const stw_op *op)
{
    if (op->backing.backing || op->is_handover || stw_op_is_guarded_by_caller(op))
        return false;
    const image_parts parts = target_parts(op);
    for (uint32_t nth = 0; nth < count_parts(parts); nth++) {
        const uint64_t index = earliest_in(&later->users, key_of_part(parts, nth));
        if (index == UINT64_MAX)
            return false;
        const stw_op *next = &ops->items[index / STW_MOST_RUN_PIECES];
        const bool is_made =
            stw_op_lays_out_made_mips(next) && mip_of_part(parts, nth) > next->range.baseMipLevel;
        if (next->backing.backing || stw_op_handle(next) != parts.handle ||
            next->ticket > due_batch(context, op) || stw_op_names_owner(next) ||
            (!is_made && !stw_op_starts_undefined(next)) ||
            earliest_in(&later->observers, key_of_part(parts, nth)) == index)
            return false;
    }
    return true;
}

static bool remember(const stow_host *host, later_ops *later, const stw_op *op, uint64_t index)
{
    const image_parts target = target_parts(op);
    const image_parts source = source_parts(op);
    return stw_map_put(&later->by_place, host, key_of_place(op), index) &&
           put_parts(host, &later->users, target, index) &&
           (!stw_op_names_owner(op) || put_parts(host, &later->observers, target, index)) &&
           put_parts(host, &later->observers, source, index) &&
           put_parts(host, &later->users, source, index);
}

static bool is_overdue(const stw_transfers *transfers)
{
    return transfers->backlog.overdue_batch == transfers->main.number;
}

typedef enum verdict {
    KEPT,
    OVERWRITTEN,
    OUT_OF_MEMORY
} verdict;

/* Sorting is worth its time only for a backlog that no flush is about to take, so only that one's
 * writes are listed. A move always stays. */
static verdict judge_buffer_write(stow_context *context, stw_op_list *ops, uint64_t index,
                                  later_ops *later)
{
    stw_op *op = &ops->items[index / STW_MOST_RUN_PIECES];
    if (stw_op_is_move(op))
        return KEPT;
    const stw_buffer_range range = range_at(ops, index);
    const uint64_t key = start_key(range);
    if (stw_sieve_is_shared(&later->starts, key)) {
        const uint64_t next = earliest_in(&later->by_start, key);
        const stw_buffer_range again =
            next != UINT64_MAX ? range_at(ops, next) : (stw_buffer_range){0};
        if (again.handle == range.handle && again.offset == range.offset &&
            again.size >= range.size && next <= stw_next_range_reader(&later->range_reads, range))
            return OVERWRITTEN;
        if (!stw_map_put(&later->by_start, &context->host, key, index))
            return OUT_OF_MEMORY;
    }
    if (!is_overdue(context->transfers))
        return KEPT;
    const stw_listed_write write = {.op = op,
                                    .handle = STW_HANDLE_BITS(range.handle),
                                    .reader = stw_next_range_reader(&later->range_reads, range),
                                    .of.bytes = {.start = range.offset, .size = range.size}};
    return stw_array_push(&context->host, &later->ranges, write) ? KEPT : OUT_OF_MEMORY;
}

/* Lists an upload or copy to one mip: the op, or one of its pieces. False when out of host memory.
 */
static bool list_box(const stow_context *context, later_ops *later, stw_op *op,
                     const stw_op *upload)
{
    const VkImageSubresourceRange *range = &upload->range;
    const VkExtent3D size = upload->extent;
    const uint32_t x = (uint32_t)upload->offset.x;
    const uint32_t y = (uint32_t)upload->offset.y;
    const uint32_t z = (uint32_t)upload->offset.z + range->baseArrayLayer;
    const stw_texel_box box = {
        {x, y, z}, {x + size.width, y + size.height, z + size.depth * range->layerCount}};
    const image_parts parts = target_parts(upload);
    const stw_listed_write write = {
        .op = op,
        .handle = parts.handle,
        .reader = earliest_for(&later->observers, parts),
        .of.texels = {box, range->aspectMask, range->baseMipLevel, due_batch(context, op)}};
    return stw_array_push(&context->host, &later->boxes, write);
}

static STW_NOINLINE verdict judge_image_write(stow_context *context, stw_op_list *ops,
                                              uint64_t index, later_ops *later)
{
    stw_op *op = &ops->items[index / STW_MOST_RUN_PIECES];
    if (!op->run && is_overwritten(context, ops, later, op))
        reduce_to_transition(context, op);
    const stw_op write = write_at(ops, index);
    const bool is_repeated = stw_op_keeps_state(&write)
                                 ? is_overwritten(context, ops, later, &write)
                                 : merges_into_repeat(context, ops, later, &write);
    if (is_repeated || is_discarded(context, ops, later, &write))
        return OVERWRITTEN;
    const bool is_box = (write.kind == STW_OP_UPLOAD_IMAGE || write.kind == STW_OP_COPY_IMAGE) &&
                        write.range.levelCount == 1 && stw_op_keeps_state(&write);
    if (is_box && is_overdue(context->transfers) && !list_box(context, later, op, &write))
        return OUT_OF_MEMORY;
    return remember(&context->host, later, &write, index) ? KEPT : OUT_OF_MEMORY;
}

/* Takes one op, and any pieces last to first, into a backward walk. Pieces that are overwritten get
 * a size of zero. False when out of host memory, and none of its writes is then listed. */
static bool walk_back_over(stow_context *context, stw_op_list *ops, size_t at, later_ops *later)
{
    stw_op *op = &ops->items[at];
    const size_t ranges = later->ranges.count;
    const size_t boxes = later->boxes.count;
    for (size_t nth = count_writes(op); nth-- > 0;) {
        const uint64_t index = index_of(at, nth);
        const verdict found = stw_op_has_image(op) ? judge_image_write(context, ops, index, later)
                                                   : judge_buffer_write(context, ops, index, later);
        if (found == OUT_OF_MEMORY) {
            later->ranges.count = ranges;
            later->boxes.count = boxes;
            return false;
        }
        if (found == OVERWRITTEN && op->run)
            op->run->pieces.items[nth].size = 0;
        else if (found == OVERWRITTEN)
            stw_cancel_op(context, op);
    }
    if (stw_op_reads_other(op) && !stw_op_has_image(op))
        stw_note_range_read(&later->range_reads, op->with.other_buffer, index_of(at, 0));
    return true;
}

/* An op's writes stand together in the list, and it goes if they are all covered. True if a copy
 * went. */
static bool cancel_covered_ops(stow_context *context, const stw_listed_write *writes, size_t count)
{
    bool any_copy = false;
    for (size_t at = 0; at < count;) {
        stw_op *op = writes[at].op;
        bool covered = true;
        for (; at < count && writes[at].op == op; at++)
            covered &= writes[at].is_covered;
        any_copy |= covered && stw_op_is_copy(op);
        if (covered)
            stw_cancel_op(context, op);
    }
    return any_copy;
}

/* Readbacks follow all the writes of a flush, so none of them can tell. Without host memory for the
 * maps, the earlier ops simply stay. True if some may have stayed for a copy that then went. */
static bool drop_overwritten_ops(stow_context *context)
{
    stw_op_list *ops = &context->transfers->main.open.writes;
    later_ops later = {0};
    bool has_memory = mark_starts(&context->host, ops, &later.starts) &&
                      stw_range_reads_init(&later.range_reads, &context->host, ops);
    for (size_t at = ops->count; has_memory && at-- > 0;) {
        const stw_op *op = &ops->items[at];
        if (op->kind != STW_OP_NOTHING && !only_fills_new(op))
            has_memory = walk_back_over(context, ops, at, &later);
    }
    stw_mark_covered_ranges(&context->host, later.ranges.items, later.ranges.count);
    stw_mark_covered_boxes(&context->host, later.boxes.items, later.boxes.count);
    bool any_copy = cancel_covered_ops(context, later.ranges.items, later.ranges.count);
    any_copy |= cancel_covered_ops(context, later.boxes.items, later.boxes.count);
    for (size_t at = 0; at < ops->count; at++) {
        stw_op *op = &ops->items[at];
        if (op->run && op->run->rewrites)
            stw_drop_dead_pieces(&context->transfers->runs, op->run, true);
        if (op->run && is_dead(op))
            stw_cancel_op(context, op);
    }
    remove_cancelled(&context->transfers->main, ops);
    release_later_ops(&context->host, &later);
    return any_copy;
}

/* Merges the transitions that released readbacks have left among the others. */
static void merge_late_transitions(stow_context *context)
{
    stw_op_list *ops = &context->transfers->main.open.later;
    later_ops later = {0};
    size_t first = 0;
    while (first < ops->count && ops->items[first].kind != STW_OP_TRANSITION)
        first++;
    for (size_t at = ops->count; at-- > first;) {
        stw_op *op = &ops->items[at];
        if (op->kind == STW_OP_TRANSITION && merges_into_repeat(context, ops, &later, op))
            stw_cancel_op(context, op);
        else if (stw_op_has_image(op) && !remember(&context->host, &later, op, index_of(at, 0)))
            break;
    }
    remove_cancelled(&context->transfers->main, ops);
    release_later_ops(&context->host, &later);
}

/* True if it freed any staging. */
static bool prune_now(stow_context *context)
{
    stw_transfers *transfers = context->transfers;
    const uint64_t releases = transfers->staging.releases;
    stw_drop_dead_ops(context, &transfers->main);
    merge_late_transitions(context);
    stw_relieve_orphans(context);
    for (int walks = 0; walks < MOST_WALKS && drop_overwritten_ops(context); walks++) {
    }
    if (is_overdue(transfers))
        stw_repack_staging(context);
    transfers->backlog.dead_weight = 0;
    stw_weigh_backlog(transfers);
    return transfers->staging.releases != releases;
}

static bool has_doubled(const stw_backlog *backlog, VkDeviceSize slack)
{
    return backlog->weight > 2 * backlog->weight_after_pruning + slack;
}

bool stw_prune_backlog(stow_context *context, VkDeviceSize slack)
{
    const stw_backlog *backlog = &context->transfers->backlog;
    const bool is_half_dead = backlog->dead_weight && backlog->dead_weight >= backlog->weight / 2;
    return (has_doubled(backlog, slack) || is_half_dead) && prune_now(context);
}

/* Its callers want memory back, so a few dead ops are reason enough if they hold so much that the
 * walk over the others is cheap beside that. */
void stw_prune_transfers(stow_context *context)
{
    stw_transfers *transfers = context->transfers;
    stw_mutex_lock(&transfers->lock);
    const VkDeviceSize ops = transfers->main.open.writes.count + transfers->main.open.later.count;
    const bool pays = ops && transfers->backlog.dead_weight >= ops * LEAST_WEIGHT / 2;
    if (pays || has_doubled(&transfers->backlog, 0))
        prune_now(context);
    stw_mutex_unlock(&transfers->lock);
}
