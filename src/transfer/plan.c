#include "transfer/plan.h"

#include "base/bits.h"
#include "transfer/image_uploads.h"
#include "transfer/state.h"

#define READING VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL
/* Asks change_layouts for each subresource's final layout. */
#define FINAL VK_IMAGE_LAYOUT_MAX_ENUM

/* Once `failed` is set, nothing more is planned. */
typedef struct planner {
    stw_plan *plan;
    const stow_host *host;
    uint32_t family;
    uint32_t window_bits;
    /* The one being planned, and its place in the list. */
    const stw_op *op;
    uint32_t number;
    /* Of a run, the pieces being planned. The item stands for these or the op; see overlaps.h. */
    stw_piece_span pieces;
    uint32_t item;
    bool failed;
} planner;

/* A command's use of some mips and layers. */
typedef struct image_use {
    stw_image_track image;
    VkImageSubresourceRange range;
    VkImageLayout layout;
    bool is_patch;
} image_use;

static stw_subresource_state *subresource_at(const stw_plan *plan, const stw_image_track *image,
                                             uint32_t mip, uint32_t layer)
{
    return &plan->subresources
                .items[image->first_subresource + (size_t)mip * image->facts.layer_count + layer];
}

static size_t subresource_count(const VkImageSubresourceRange *range)
{
    return (size_t)range->levelCount * range->layerCount;
}

static stw_subresource_state *nth_subresource(const stw_plan *plan, const stw_image_track *image,
                                              const VkImageSubresourceRange *range, size_t nth)
{
    if (range->layerCount == 1)
        return subresource_at(plan, image, range->baseMipLevel + (uint32_t)nth,
                              range->baseArrayLayer);
    return subresource_at(plan, image, range->baseMipLevel + (uint32_t)(nth / range->layerCount),
                          range->baseArrayLayer + (uint32_t)(nth % range->layerCount));
}

static bool track_image(planner *p, const stw_image_facts *facts, stw_image_track *image)
{
    stw_plan *plan = p->plan;
    const uint64_t *number = stw_map_find(&plan->image_numbers, STW_HANDLE_BITS(facts->handle));
    /* The caller may describe one image of its own differently from call to call. */
    const stw_image_track known = number ? plan->images.items[*number] : (stw_image_track){0};
    if (number && known.facts.mip_count >= facts->mip_count &&
        known.facts.layer_count >= facts->layer_count) {
        *image = known;
        return true;
    }
    *image = (stw_image_track){*facts, plan->subresources.count};
    if (number) {
        image->facts.mip_count = (uint32_t)stw_max(facts->mip_count, known.facts.mip_count);
        image->facts.layer_count = (uint32_t)stw_max(facts->layer_count, known.facts.layer_count);
    }
    const size_t subresources = (size_t)image->facts.mip_count * image->facts.layer_count;
    p->failed |=
        !stw_array_reserve(p->host, &plan->subresources, subresources) ||
        (!number && (!stw_array_push(p->host, &plan->images, *image) ||
                     !stw_map_put(&plan->image_numbers, p->host, STW_HANDLE_BITS(facts->handle),
                                  plan->images.count - 1)));
    if (p->failed)
        return false;
    memset(&plan->subresources.items[plan->subresources.count], 0,
           subresources * sizeof(stw_subresource_state));
    plan->subresources.count += subresources;
    if (number) {
        for (uint32_t mip = 0; mip < known.facts.mip_count; mip++)
            memcpy(subresource_at(plan, image, mip, 0), subresource_at(plan, &known, mip, 0),
                   known.facts.layer_count * sizeof(stw_subresource_state));
        plan->images.items[*number] = *image;
    }
    return true;
}

static VkImageMemoryBarrier2 barrier_for(const stw_image_facts *image,
                                         VkImageSubresourceRange range, VkImageLayout from,
                                         VkImageLayout to)
{
    range.aspectMask = image->aspects;
    /* With maintenance9, a count of one would name only the first slice of a volume. */
    if (image->extent.depth > 1 || image->slices_are_layers)
        range.layerCount = VK_REMAINING_ARRAY_LAYERS;
    return (VkImageMemoryBarrier2){.oldLayout = from,
                                   .newLayout = to,
                                   .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                   .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                   .image = image->handle,
                                   .subresourceRange = range};
}

static void add_handover(planner *p, const stw_image_track *image, VkImageSubresourceRange range,
                         stow_image_state state, bool release)
{
    VkImageMemoryBarrier2 barrier = barrier_for(&image->facts, range, state.layout, state.layout);
    /* Validation layers pair the two halves by their literal counts, and the caller's half of a
     * volume has one layer, unless that could mean one slice. */
    if (!p->op->is_handover && !image->facts.slices_are_layers)
        barrier.subresourceRange.layerCount = range.layerCount;
    barrier.srcQueueFamilyIndex = release ? p->family : state.family;
    barrier.dstQueueFamilyIndex = release ? state.family : p->family;
    stw_barrier_list *list = release ? &p->plan->releases : &p->plan->acquires;
    p->failed |= !stw_array_push(p->host, list, barrier);
}

static bool is_spoken_for(const stw_subresource_state *subresource, bool release)
{
    return release ? subresource->settled : subresource->known;
}

/* Acquires those subresources that no earlier op has spoken for, or releases those that no later
 * one has.
 */
static void transfer_ownership(planner *p, const stw_image_track *image,
                               VkImageSubresourceRange range, stow_image_state state, bool release)
{
    if (!state.other_owner || state.family == p->family || !state.layout)
        return;
    bool whole = true;
    for (size_t nth = 0; nth < subresource_count(&range); nth++)
        whole &= !is_spoken_for(nth_subresource(p->plan, image, &range, nth), release);
    if (whole)
        add_handover(p, image, range, state, release);
    for (size_t nth = 0; !whole && nth < subresource_count(&range); nth++) {
        const VkImageSubresourceRange one = {
            0, range.baseMipLevel + (uint32_t)(nth / range.layerCount), 1,
            range.baseArrayLayer + (uint32_t)(nth % range.layerCount), 1};
        if (!is_spoken_for(nth_subresource(p->plan, image, &range, nth), release))
            add_handover(p, image, one, state, release);
    }
}

/* The mips and layers whose states an op speaks for. */
static VkImageSubresourceRange declared_range(const stw_op *op)
{
    const bool changes_owner = op->before.other_owner || op->after.other_owner;
    return op->own_image && changes_owner ? stw_whole_image(&op->image) : op->range;
}

/* A subresource's first op in the batch says how it starts, and its last how it ends. */
static void declare(planner *p, const stw_image_track *image, VkImageSubresourceRange range,
                    stow_image_state before, stow_image_state after)
{
    transfer_ownership(p, image, range, before, false);
    for (size_t nth = 0; nth < subresource_count(&range); nth++) {
        stw_subresource_state *subresource = nth_subresource(p->plan, image, &range, nth);
        if (!subresource->known)
            subresource->layout = before.layout;
        subresource->known = true;
        subresource->final_layout = after.layout;
    }
}

static bool joins_patches(const stw_subresource_state *subresource, const image_use *use)
{
    return use->is_patch && subresource->patched && subresource->layout == use->layout;
}

static uint32_t earliest_group(const planner *p, const image_use *use)
{
    uint32_t group = 0;
    for (size_t nth = 0; nth < subresource_count(&use->range); nth++) {
        stw_subresource_state *subresource =
            nth_subresource(p->plan, &use->image, &use->range, nth);
        if (joins_patches(subresource, use)) {
            group = (uint32_t)stw_max(group, subresource->first_patch_group);
        } else {
            const bool both_read =
                subresource->group_end && subresource->layout == READING && use->layout == READING;
            group = (uint32_t)stw_max(group, subresource->group_end - both_read);
        }
    }
    return use->is_patch ? stw_first_clear_group(&p->plan->overlaps, p->item, group) : group;
}

/* Runs of layers in successive mips become one barrier. */
static bool extend_change(stw_layout_change *last, const stw_layout_change *change)
{
    const VkImageSubresourceRange *added = &change->barrier.subresourceRange;
    VkImageSubresourceRange *range = &last->barrier.subresourceRange;
    const bool continues =
        last->group == change->group && last->barrier.image == change->barrier.image &&
        last->barrier.oldLayout == change->barrier.oldLayout &&
        last->barrier.newLayout == change->barrier.newLayout &&
        range->baseArrayLayer == added->baseArrayLayer && range->layerCount == added->layerCount &&
        range->baseMipLevel + range->levelCount == added->baseMipLevel;
    range->levelCount += continues;
    return continues;
}

static void add_change(planner *p, stw_layout_change change)
{
    stw_plan *plan = p->plan;
    if (!plan->changes.count ||
        !extend_change(&plan->changes.items[plan->changes.count - 1], &change))
        p->failed |= !stw_array_push(p->host, &plan->changes, change);
}

static void change_layouts(planner *p, const stw_image_track *image, VkImageSubresourceRange range,
                           VkImageLayout layout, uint32_t group)
{
    const uint32_t end = range.baseArrayLayer + range.layerCount;
    for (uint32_t mip = range.baseMipLevel; mip < range.baseMipLevel + range.levelCount; mip++) {
        stw_subresource_state *subresources = subresource_at(p->plan, image, mip, 0);
        for (uint32_t first = range.baseArrayLayer, next = first; first < end; first = next) {
            const VkImageLayout from = subresources[first].layout;
            const VkImageLayout to = layout == FINAL ? subresources[first].final_layout : layout;
            while (next < end && subresources[next].layout == from &&
                   (layout != FINAL || subresources[next].final_layout == to))
                subresources[next++].layout = to;
            const VkImageSubresourceRange run = {0, mip, 1, first, next - first};
            if (from != to)
                add_change(p,
                           (stw_layout_change){barrier_for(&image->facts, run, from, to), group});
        }
    }
}

static void occupy(planner *p, const image_use *use, uint32_t group)
{
    stw_plan *plan = p->plan;
    for (size_t nth = 0; nth < subresource_count(&use->range); nth++) {
        stw_subresource_state *subresource = nth_subresource(plan, &use->image, &use->range, nth);
        subresource->group_end = (uint32_t)stw_max(subresource->group_end, group + 1);
        if (!joins_patches(subresource, use))
            subresource->first_patch_group = group;
        subresource->patched = use->is_patch;
    }
    change_layouts(p, &use->image, use->range, use->layout, group);
    if (use->is_patch)
        stw_give_group(&plan->overlaps, p->item, group);
}

static void ensure_group(planner *p, uint32_t group)
{
    while (!p->failed && p->plan->groups.count <= group)
        p->failed |= !stw_array_push(p->host, &p->plan->groups, (stw_barrier_group){0});
}

static uint64_t window_key(const planner *p, VkBuffer buffer, VkDeviceSize offset)
{
    return STW_HANDLE_BITS(buffer) + (offset >> p->window_bits);
}

static uint64_t piece_key(const planner *p, uint32_t nth)
{
    const stw_run *run = p->op->run;
    const stw_run_piece *piece = &run->pieces.items[nth];
    VkBuffer buffer =
        run->targets.count ? run->targets.items[piece->target].handle : p->op->buffer.handle;
    return window_key(p, buffer, piece->at.offset);
}

static uint64_t target_key(const planner *p)
{
    const stw_op *op = p->op;
    if (op->by_kernel)
        return stw_op_handle(op) + op->range.baseMipLevel +
               (uint64_t)op->range.baseArrayLayer * STW_MOST_MIPS;
    if (op->run && !stw_op_has_image(op))
        return piece_key(p, p->pieces.first);
    return stw_op_handle(op) + (op->buffer.offset >> p->window_bits);
}

/* The end of the pieces from `first` on that overlap nothing and, in a buffer, share a window. */
static uint32_t end_of_clear_pieces(const planner *p, uint32_t first)
{
    const stw_overlaps *overlaps = &p->plan->overlaps;
    const stw_run *run = p->op->run;
    const stw_run_piece *pieces = run->pieces.items;
    const stw_run_target *targets = run->targets.items;
    const uint64_t window_mask = stw_op_has_image(p->op) ? 0 : UINT64_MAX << p->window_bits;
    const stw_run_piece head = pieces[first];
    uint32_t end = first;
    for (; end < run->pieces.count; end++) {
        const stw_run_piece piece = pieces[end];
        if (!stw_is_clear_of_all(overlaps, run->first_item + end) ||
            (piece.at.offset ^ head.at.offset) & window_mask ||
            (piece.target != head.target &&
             targets[piece.target].handle != targets[head.target].handle))
            break;
    }
    return end;
}

/* Moves on to the next pieces of the op's run that can be planned as one: a piece that may overlap
 * something, or many that do not. False after the last. */
static bool next_pieces(planner *p)
{
    const stw_run *run = p->op->run;
    const uint32_t first = p->pieces.end;
    if (first == run->pieces.count || p->failed)
        return false;
    p->item = run->first_item + first;
    p->pieces =
        (stw_piece_span){first, (uint32_t)stw_max(end_of_clear_pieces(p, first), first + 1)};
    return true;
}

static void add_command(planner *p, uint32_t mip, uint32_t group)
{
    const stw_op *op = p->op;
    stw_command command = {.op = p->number, .mip = mip, .pieces = p->pieces, .group = group};
    if (op->staging.buffer)
        command.source_key = window_key(p, op->staging.buffer->handle, op->staging.offset);
    else if (op->kind == STW_OP_MOVE_BUFFER || op->kind == STW_OP_COPY_BUFFER ||
             op->kind == STW_OP_READ_BUFFER)
        command.source_key =
            window_key(p, op->with.other_buffer.handle, op->with.other_buffer.offset);
    if (command.source_key)
        command.target_key = target_key(p);
    ensure_group(p, group);
    p->failed |= !stw_array_push(p->host, &p->plan->commands, command);
}

/* `source` may be NULL. */
static void schedule(planner *p, uint32_t mip, const image_use *source, const image_use *target)
{
    const uint32_t group =
        (uint32_t)stw_max(source ? earliest_group(p, source) : 0, earliest_group(p, target));
    if (source)
        occupy(p, source, group);
    occupy(p, target, group);
    add_command(p, mip, group);
}

static void plan_image_op(planner *p, const stw_op *op)
{
    image_use target = {.range = op->range,
                        .layout = stw_op_is_read(op) ? READING : stw_op_writing_layout(op)};
    if (!track_image(p, &op->image, &target.image))
        return;
    if (stw_op_lays_out_made_mips(op)) {
        VkImageSubresourceRange made = op->range;
        made.baseMipLevel++;
        made.levelCount--;
        declare(p, &target.image, made, (stow_image_state){0}, op->after);
    }
    declare(p, &target.image, declared_range(op), op->before, op->after);
    image_use source = {target.image, op->range, READING, false};

    if (op->kind == STW_OP_GENERATE_MIPS) {
        source.range.levelCount = target.range.levelCount = 1;
        for (uint32_t nth = 1; nth < op->range.levelCount; nth++) {
            source.range.baseMipLevel = target.range.baseMipLevel++;
            schedule(p, target.range.baseMipLevel, &source, &target);
        }
    } else if (stw_op_reads_other(op)) {
        if (!track_image(p, &op->with.other_image.facts, &source.image))
            return;
        /* That may have been the same image, described as a larger one. */
        track_image(p, &op->image, &target.image);
        source.range = stw_op_source_range(op);
        source.layout = stw_op_reading_layout(op);
        target.is_patch = stw_op_is_patch(op);
        declare(p, &source.image, source.range, op->with.other_image.state,
                op->with.other_image.state);
        schedule(p, 0, &source, &target);
    } else if (op->kind != STW_OP_TRANSITION) {
        target.is_patch = stw_op_is_patch(op);
        if (!op->run)
            schedule(p, 0, NULL, &target);
        while (op->run && next_pieces(p))
            schedule(p, 0, NULL, &target);
    }
}

/* A barrier for the host names its buffer, since for a global one MoltenVK visits every resource.
 */
static void show_to_host(planner *p, VkBuffer written)
{
    stw_plan *plan = p->plan;
    if (stw_map_find(&plan->host_read_buffers, STW_HANDLE_BITS(written)))
        return;
    const VkBufferMemoryBarrier2 barrier = {.srcStageMask = VK_PIPELINE_STAGE_2_TRANSFER_BIT,
                                            .srcAccessMask = VK_ACCESS_2_TRANSFER_WRITE_BIT,
                                            .dstStageMask = VK_PIPELINE_STAGE_2_HOST_BIT,
                                            .dstAccessMask = VK_ACCESS_2_HOST_READ_BIT,
                                            .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                            .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                            .buffer = written,
                                            .size = VK_WHOLE_SIZE};
    p->failed |= !stw_array_push(p->host, &plan->host_barriers, barrier) ||
                 !stw_map_put(&plan->host_read_buffers, p->host, STW_HANDLE_BITS(written), 0);
}

static void plan_host_reads(planner *p, const stw_op *op)
{
    stw_plan *plan = p->plan;
    if (stw_op_has_image(op) && !stw_op_is_read(op)) {
        /* Only the caller's own images can be linear, and the host reads them in this layout. */
        plan->host_reads_image |= op->host_reads && op->after.layout == VK_IMAGE_LAYOUT_GENERAL;
        return;
    }
    if (stw_op_is_read(op))
        show_to_host(p, op->with.other_buffer.handle);
    else if (op->host_reads)
        show_to_host(p, op->buffer.handle);
    for (size_t at = 0; op->run && at < op->run->targets.count; at++) {
        const stw_run_target *target = &op->run->targets.items[at];
        if (target->backing && target->host_reads)
            show_to_host(p, target->handle);
    }
}

static void plan_buffer_op(planner *p)
{
    const uint32_t group = stw_first_clear_group(&p->plan->overlaps, p->item, 0);
    stw_give_group(&p->plan->overlaps, p->item, group);
    add_command(p, 0, group);
}

/* Only a subresource's last op can give it away. */
static void plan_releases(planner *p, const stw_op_list *ops)
{
    for (size_t at = ops->count; at-- > 0;) {
        const stw_op *op = &ops->items[at];
        stw_image_track image;
        if (!stw_op_has_image(op) || !track_image(p, &op->image, &image))
            continue;
        p->op = op;
        const VkImageSubresourceRange range = declared_range(op);
        transfer_ownership(p, &image, range, op->after, true);
        for (size_t nth = 0; nth < subresource_count(&range); nth++)
            nth_subresource(p->plan, &image, &range, nth)->settled = true;
    }
}

/* A counting sort of the layout changes by group. */
static void gather_barriers(planner *p)
{
    stw_plan *plan = p->plan;
    p->failed |= !stw_array_reserve(p->host, &plan->barriers, plan->changes.count);
    if (p->failed)
        return;
    for (size_t at = 0; at < plan->changes.count; at++)
        plan->groups.items[plan->changes.items[at].group].barrier_count++;
    for (stw_barrier_group *group = plan->groups.items;
         group < plan->groups.items + plan->groups.count; group++) {
        group->first_barrier = (uint32_t)plan->barriers.count;
        plan->barriers.count += group->barrier_count;
        group->barrier_count = 0;
    }
    for (size_t at = 0; at < plan->changes.count; at++) {
        stw_barrier_group *group = &plan->groups.items[plan->changes.items[at].group];
        plan->barriers.items[group->first_barrier + group->barrier_count++] =
            plan->changes.items[at].barrier;
    }
}

/* Sorts by group, and within each by target and then source, keeping the order of the calls. */
static void order_commands(planner *p)
{
    stw_plan *plan = p->plan;
    const size_t count = plan->commands.count;
    p->failed |= !stw_array_reserve(p->host, &plan->order, 2 * count);
    if (p->failed || !count)
        return;
    const stw_command *commands = plan->commands.items;
    stw_keyed *order = plan->order.items;
    for (size_t at = 0; at < count; at++)
        order[at] = (stw_keyed){.key = commands[at].source_key, .index = (uint32_t)at};
    stw_sort_keyed(order, order + count, count);
    for (size_t at = 0; at < count; at++)
        order[at].key = commands[order[at].index].target_key;
    stw_sort_keyed(order, order + count, count);
    for (size_t at = 0; at < count; at++)
        order[at].key = commands[order[at].index].group;
    stw_sort_keyed(order, order + count, count);
    plan->order.count = count;
}

/* Each batch pays for its own keys, and clears them one by one, so that a small one never pays for
 * the keys or the capacity that a huge one left behind. */
static void forget_targets(stw_plan *plan)
{
    for (size_t at = 0; at < plan->images.count; at++)
        stw_map_remove(&plan->image_numbers, STW_HANDLE_BITS(plan->images.items[at].facts.handle));
    for (size_t at = 0; at < plan->host_barriers.count; at++)
        stw_map_remove(&plan->host_read_buffers,
                       STW_HANDLE_BITS(plan->host_barriers.items[at].buffer));
}

bool stw_plan_ops(stw_plan *plan, stow_context *context, const stw_op_list *ops, uint32_t family,
                  bool has_kernel)
{
    const stow_host *host = &context->host;
    planner p = {.plan = plan,
                 .host = host,
                 .family = family,
                 .window_bits = stw_lowest_bit(stw_kernel_window_size(&context->device))};
    plan->groups.count = plan->commands.count = plan->barriers.count = plan->changes.count = 0;
    plan->acquires.count = plan->releases.count = plan->images.count = 0;
    plan->subresources.count = plan->order.count = 0;
    plan->host_barriers.count = 0;
    plan->in_use = plan->host_reads_image = false;

    bool gives_away = false;
    p.failed = !stw_find_overlaps(&plan->overlaps, host, ops);
    plan->missed_patches =
        stw_choose_kernel_patches(context, ops->items, plan->overlaps.patches.items,
                                  plan->overlaps.patches.count, has_kernel);
    ensure_group(&p, 0);
    for (uint32_t number = 0; number < ops->count && !p.failed; number++) {
        const stw_op *op = &ops->items[number];
        p.op = op;
        p.pieces = (stw_piece_span){0};
        p.number = p.item = number;
        plan->in_use |= !op->fresh;
        gives_away |= op->after.other_owner;
        plan_host_reads(&p, op);
        if (stw_op_has_image(op))
            plan_image_op(&p, op);
        else if (op->run)
            while (next_pieces(&p))
                plan_buffer_op(&p);
        else
            plan_buffer_op(&p);
    }
    const uint32_t last = (uint32_t)plan->groups.count;
    ensure_group(&p, last);
    for (size_t at = 0; at < plan->images.count && !p.failed; at++)
        change_layouts(&p, &plan->images.items[at], stw_whole_image(&plan->images.items[at].facts),
                       FINAL, last);
    if (gives_away && !p.failed)
        plan_releases(&p, ops);
    gather_barriers(&p);
    order_commands(&p);
    forget_targets(plan);
    return !p.failed;
}

void stw_plan_release(stw_plan *plan, const stow_host *host)
{
    stw_array_release(host, &plan->groups);
    stw_array_release(host, &plan->commands);
    stw_array_release(host, &plan->barriers);
    stw_array_release(host, &plan->acquires);
    stw_array_release(host, &plan->releases);
    stw_array_release(host, &plan->host_barriers);
    stw_array_release(host, &plan->changes);
    stw_map_release(&plan->image_numbers, host);
    stw_map_release(&plan->host_read_buffers, host);
    stw_array_release(host, &plan->images);
    stw_array_release(host, &plan->order);
    stw_array_release(host, &plan->subresources);
    stw_overlaps_release(&plan->overlaps, host);
}
