#include "transfer/orphans.h"

#include "transfer/backlog.h"

/* What the main stream's open writes do with an orphan, or with a backing that awaits its move. */
typedef struct backing_use {
    stw_backing *backing;
    /* How many of its `readers` are among those writes. */
    uint32_t listed_readers;
    /* Its move is one of them, and not in a flush that is being taken back. */
    bool has_move;
    /* A bit for each mip that one of them takes from the undefined layout, in all layers. */
    uint32_t started_mips;
    /* One is half of a change of owner, which is for this image only. */
    bool changes_owner;
    /* One is a fill or a copy within it, which cannot be cut off at just any byte. */
    bool needs_its_size;
    bool is_orphan;

    /* As of the backward walk: a later op reads it. */
    bool is_read;
    /* The later version that gets its writes, or NULL. */
    struct backing_use *heir;
    /* If it is an image and some orphan's heir: a ticket of the moves that were cancelled. */
    uint64_t inherited_ticket;
} backing_use;

typedef struct backing_uses {
    STW_ARRAY(backing_use) all;
    /* From a backing's address to its index. */
    stw_map indices;
} backing_uses;

/* NULL if it has none. `backing` may be NULL. */
static backing_use *use_of(const backing_uses *uses, const stw_backing *backing)
{
    const uint64_t *index = backing ? stw_map_find(&uses->indices, (uintptr_t)backing) : NULL;
    return index ? &uses->all.items[*index] : NULL;
}

/* Gives the backing a use, if it is of those that have one. False when out of host memory. */
static bool add_use(stow_context *context, backing_uses *uses, stw_backing *backing)
{
    if (!backing || (!backing->is_due && !backing->source.backing) || use_of(uses, backing))
        return true;
    const backing_use use = {.backing = backing, .is_orphan = stw_is_orphan(context, backing)};
    return stw_map_put(&uses->indices, &context->host, (uintptr_t)backing, uses->all.count) &&
           stw_array_push(&context->host, &uses->all, use);
}

static uint32_t bits_of_mips(uint32_t first, uint32_t count)
{
    return (uint32_t)(((UINT64_C(1) << count) - 1) << first);
}

static bool copies_within_backing(const stw_op *op)
{
    return op->other.backing == op->backing.backing;
}

/* False when out of host memory. */
static bool gather_uses(stow_context *context, const stw_op_list *ops, backing_uses *uses)
{
    for (const stw_op *op = ops->items; op < ops->items + ops->count; op++) {
        if (!add_use(context, uses, op->backing.backing) ||
            !add_use(context, uses, op->other.backing))
            return false;
        backing_use *source = use_of(uses, op->other.backing);
        if (source && !copies_within_backing(op))
            source->listed_readers++;
        backing_use *target = use_of(uses, op->backing.backing);
        if (!target)
            continue;
        target->has_move |= stw_op_is_move(op);
        target->changes_owner |= stw_op_names_owner(op);
        target->needs_its_size |= op->kind == STW_OP_FILL_BUFFER || copies_within_backing(op);
        if (stw_op_starts_undefined(op) && op->range.layerCount == op->image.layer_count)
            target->started_mips |= bits_of_mips(op->range.baseMipLevel, op->range.levelCount);
    }
    return true;
}

/* True if all that the backing is to hold comes from the open writes, its move among them. */
static bool is_still_blank(const backing_use *use)
{
    if (!use->has_move || use->changes_owner)
        return false;
    if (!use->backing->is_image)
        return !((const stw_buffer_backing *)use->backing)->copied_ahead;
    const stw_image_backing *image = (const stw_image_backing *)use->backing;
    return use->started_mips == bits_of_mips(0, image->facts.mip_count);
}

/* An image's heir has all its mips, since the smaller ones may be made from any of them. A series
 * of changes still keeps no more images than there are mips. */
static bool has_room_for(const backing_use *heir, const backing_use *orphan)
{
    if (orphan->backing->is_image)
        return ((const stw_image_backing *)heir->backing)->facts.mip_count >=
               ((const stw_image_backing *)orphan->backing)->facts.mip_count;
    return !orphan->needs_its_size || ((const stw_buffer_backing *)heir->backing)->range.size >=
                                          ((const stw_buffer_backing *)orphan->backing)->range.size;
}

/* Cancels a move if its target can take the writes of its source instead. Where those reach beyond
 * what was moved, they land in bytes that are undefined, or in mips whose data comes later. */
static void try_bypassing(stow_context *context, stw_op *move, backing_use *from, backing_use *to)
{
    if (!from->is_orphan || from->backing->readers != 1 || !is_still_blank(from) ||
        !is_still_blank(to) || !has_room_for(to, from))
        return;
    from->heir = to;
    from->backing->queued_weight = 0;
    if (to->backing->is_image) {
        to->inherited_ticket = move->ticket;
        ((stw_image_backing *)to->backing)->mips_as_moved = 0;
    }
    stw_cancel_op(context, move);
    to->backing->source = from->backing->source;
}

/* The heir is at rest from the start, so every image op finds and leaves it so. */
static bool aim_at_heir(stw_op *op, stw_backing *heir, VkExtent3D steps)
{
    const bool is_within = copies_within_backing(op);
    if (!heir->is_image) {
        const stw_buffer_range *from = &((const stw_buffer_backing *)op->backing.backing)->range;
        const stw_buffer_range *to = &((const stw_buffer_backing *)heir)->range;
        if (is_within)
            op->with.other_buffer = (stw_buffer_range){
                to->handle, op->with.other_buffer.offset - from->offset + to->offset,
                op->buffer.size, to->shader_reach};
        return stw_op_redirect(op, (stw_buffer_backing *)heir);
    }
    const stw_image_facts *facts = &((const stw_image_backing *)heir)->facts;
    if (is_within) {
        op->with.other_image.first_mip += op->image.first_mip - facts->first_mip;
        op->with.other_image.facts = *facts;
        op->with.other_image.rests = true;
    }
    op->rests_before = op->rests_after = true;
    op->before = op->after = (stow_image_state){0};
    return op->kind != STW_OP_TRANSITION && stw_op_aim_at(op, heir, steps) == STW_RETARGETED;
}

/* An orphan without its move is no version of anything: it gets no more writes or states. */
static void leave_versions(stw_backing *orphan)
{
    orphan->source = (stw_backing_ref){0};
    stw_list_remove(&orphan->versions);
    stw_list_init(&orphan->versions);
}

static void pass_to_heir(stow_context *context, stw_op *op, stw_backing *heir)
{
    stw_op passed = *op;
    if (!aim_at_heir(&passed, heir, stw_copy_steps(&context->transfers->main))) {
        STW_ASSERT(!stw_op_is_move(op));
        stw_cancel_op(context, op);
        return;
    }
    passed.backing.generation = heir->slot.generation;
    if (copies_within_backing(op))
        passed.other = passed.backing;
    passed.fresh = false;
    if (stw_op_is_move(op))
        leave_versions(op->backing.backing);
    *op = passed;
    stw_add_to_backlog(context->transfers, op);
}

static void walk_back_over_write(stow_context *context, const backing_uses *uses, stw_op *op)
{
    backing_use *target = use_of(uses, op->backing.backing);
    if (target && target->heir) {
        pass_to_heir(context, op, target->heir->backing);
        target = target->heir;
    } else if (target && target->is_orphan && !target->is_read && !target->changes_owner) {
        const bool is_move = stw_op_is_move(op);
        stw_cancel_op(context, op);
        if (is_move)
            leave_versions(target->backing);
    }
    backing_use *source = use_of(uses, op->other.backing);
    if (source && target && stw_op_is_move(op))
        try_bypassing(context, op, source, target);
    if (source)
        source->is_read = true;
}

/* Puts a transition to rest in front for each image that is an heir. The list has room for them. */
static void start_heirs(stw_op_list *ops, const backing_uses *uses)
{
    size_t count = 0;
    for (size_t at = 0; at < uses->all.count; at++)
        count += uses->all.items[at].inherited_ticket != 0;
    if (!count)
        return;
    memmove(ops->items + count, ops->items, ops->count * sizeof *ops->items);
    ops->count += count;
    for (size_t at = 0; at < uses->all.count; at++) {
        const backing_use *use = &uses->all.items[at];
        if (!use->inherited_ticket)
            continue;
        stw_op *start = &ops->items[--count];
        *start = stw_first_op(STW_OP_TRANSITION, &((stw_image_backing *)use->backing)->facts);
        start->backing = (stw_backing_ref){use->backing, use->backing->slot.generation};
        start->own_image = true;
        start->ticket = use->inherited_ticket;
    }
}

/* Walking backward, a chain of versions is met from its newest, so each op is passed on once. */
void stw_relieve_orphans(stow_context *context)
{
    stw_op_list *ops = &context->transfers->main.open.writes;
    backing_uses uses = {0};
    if (ops->count && gather_uses(context, ops, &uses) && uses.all.count &&
        stw_array_reserve(&context->host, ops, uses.all.count)) {
        for (size_t at = 0; at < uses.all.count; at++) {
            backing_use *use = &uses.all.items[at];
            use->is_read = use->listed_readers < use->backing->readers;
            /* Its readbacks are over or dropped, so later writes need not be repeated on it. */
            if (use->is_orphan && !use->is_read)
                use->backing->last_readback = (stw_transfer_point){0};
        }
        for (size_t at = ops->count; at-- > 0;)
            walk_back_over_write(context, &uses, &ops->items[at]);
        start_heirs(ops, &uses);
    }
    stw_array_release(&context->host, &uses.all);
    stw_map_release(&uses.indices, &context->host);
}
