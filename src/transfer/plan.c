#include "transfer/plan.h"

#include "base/bits.h"
#include "memory/device.h"

enum {
    /* Patches of one mip are compared in pairs, so after this many they get a barrier instead. */
    MOST_BOXES = 256
};

#define READING VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL
#define WRITING VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL
/* Asks change_layouts for each cell's final layout. */
#define FINAL VK_IMAGE_LAYOUT_MAX_ENUM

/* Once `failed` is set, nothing more is planned. */
typedef struct planner {
    stw_plan *plan;
    const stow_host *host;
    uint32_t family;
    bool failed;
} planner;

/* A command's use of some mips and layers. */
typedef struct image_use {
    stw_image_track image;
    VkImageSubresourceRange range;
    VkImageLayout layout;
    /* The part that is written, or NULL for all. */
    const stw_box *box;
} image_use;

static stw_cell *cell_at(const stw_plan *plan, const stw_image_track *image, uint32_t mip,
                         uint32_t layer)
{
    return &plan->cells.items[image->first_cell + (size_t)mip * image->facts.layer_count + layer];
}

static size_t cell_count(const VkImageSubresourceRange *range)
{
    return (size_t)range->levelCount * range->layerCount;
}

static stw_cell *nth_cell(const stw_plan *plan, const stw_image_track *image,
                          const VkImageSubresourceRange *range, size_t nth)
{
    if (range->layerCount == 1)
        return cell_at(plan, image, range->baseMipLevel + (uint32_t)nth, range->baseArrayLayer);
    return cell_at(plan, image, range->baseMipLevel + (uint32_t)(nth / range->layerCount),
                   range->baseArrayLayer + (uint32_t)(nth % range->layerCount));
}

static bool track_image(planner *p, const stw_image_facts *facts, stw_image_track *image)
{
    stw_plan *plan = p->plan;
    const uint64_t *number = stw_map_find(&plan->image_numbers, STW_HANDLE_BITS(facts->handle));
    /* The caller may describe one image of its own differently from call to call. */
    const stw_image_track *known = number ? &plan->images.items[*number] : NULL;
    if (known && known->facts.mip_count >= facts->mip_count &&
        known->facts.layer_count >= facts->layer_count) {
        *image = *known;
        return true;
    }
    *image = (stw_image_track){*facts, plan->cells.count};
    if (known) {
        image->facts.mip_count = (uint32_t)stw_max(facts->mip_count, known->facts.mip_count);
        image->facts.layer_count = (uint32_t)stw_max(facts->layer_count, known->facts.layer_count);
    }
    const size_t cells = (size_t)image->facts.mip_count * image->facts.layer_count;
    p->failed |= !stw_array_reserve(p->host, &plan->cells, cells) ||
                 (!known && (!stw_map_put(&plan->image_numbers, p->host,
                                          STW_HANDLE_BITS(facts->handle), plan->images.count) ||
                             !stw_array_push(p->host, &plan->images, *image)));
    if (p->failed)
        return false;
    memset(&plan->cells.items[plan->cells.count], 0, cells * sizeof(stw_cell));
    plan->cells.count += cells;
    if (known) {
        for (uint32_t mip = 0; mip < known->facts.mip_count; mip++)
            memcpy(cell_at(plan, image, mip, 0), cell_at(plan, known, mip, 0),
                   known->facts.layer_count * sizeof(stw_cell));
        plan->images.items[*number] = *image;
    }
    return true;
}

static VkImageMemoryBarrier barrier_for(const stw_image_facts *image, VkImageSubresourceRange range,
                                        VkImageLayout from, VkImageLayout to)
{
    range.aspectMask = image->aspects;
    return (VkImageMemoryBarrier){.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                  .oldLayout = from,
                                  .newLayout = to,
                                  .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                  .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                  .image = image->handle,
                                  .subresourceRange = range};
}

static void transfer_ownership(planner *p, stw_barrier_list *list, const stw_image_facts *image,
                               VkImageSubresourceRange range, VkImageLayout layout, uint32_t from,
                               uint32_t to)
{
    if (from == to || layout == VK_IMAGE_LAYOUT_UNDEFINED)
        return;
    VkImageMemoryBarrier barrier = barrier_for(image, range, layout, layout);
    barrier.srcQueueFamilyIndex = from;
    barrier.dstQueueFamilyIndex = to;
    p->failed |= !stw_array_push(p->host, list, barrier);
}

/* The mips and layers whose states an op speaks for. */
static VkImageSubresourceRange declared_range(const stw_op *op)
{
    const bool changes_owner = op->before.other_owner || op->after.other_owner;
    return op->own_image && changes_owner ? stw_whole_image(&op->image) : op->range;
}

/* A cell's first op in the batch says how it starts, and its last how it ends. */
static void declare(planner *p, const stw_image_track *image, VkImageSubresourceRange range,
                    stow_image_state before, stow_image_state after)
{
    if (before.other_owner && !nth_cell(p->plan, image, &range, 0)->known)
        transfer_ownership(p, &p->plan->acquires, &image->facts, range, before.layout,
                           before.family, p->family);
    for (size_t nth = 0; nth < cell_count(&range); nth++) {
        stw_cell *cell = nth_cell(p->plan, image, &range, nth);
        if (!cell->known)
            cell->layout = before.layout;
        cell->known = true;
        cell->final_layout = after.layout;
    }
}

static bool spans_meet(int32_t a, uint32_t a_size, int32_t b, uint32_t b_size)
{
    return a < b + (int64_t)b_size && b < a + (int64_t)a_size;
}

static bool is_clear_of(const stw_plan *plan, uint32_t chain, const stw_box *box)
{
    if (!box || !chain || plan->boxes.items[chain - 1].chain_length >= MOST_BOXES)
        return false;
    for (; chain; chain = plan->boxes.items[chain - 1].next) {
        const stw_box *other = &plan->boxes.items[chain - 1];
        if (spans_meet(box->offset.x, box->extent.width, other->offset.x, other->extent.width) &&
            spans_meet(box->offset.y, box->extent.height, other->offset.y, other->extent.height) &&
            spans_meet(box->offset.z, box->extent.depth, other->offset.z, other->extent.depth))
            return false;
    }
    return true;
}

static uint32_t earliest_wave(const stw_plan *plan, const image_use *use)
{
    uint32_t wave = 0;
    for (size_t nth = 0; nth < cell_count(&use->range); nth++) {
        const stw_cell *cell = nth_cell(plan, &use->image, &use->range, nth);
        const bool can_share = cell->wave_end && cell->layout == use->layout &&
                               (use->layout == READING || is_clear_of(plan, cell->boxes, use->box));
        wave = (uint32_t)stw_max(wave, cell->wave_end - can_share);
    }
    return wave;
}

/* Runs of layers in successive mips become one barrier. */
static void add_change(planner *p, stw_layout_change change)
{
    stw_plan *plan = p->plan;
    stw_layout_change *last =
        plan->changes.count ? &plan->changes.items[plan->changes.count - 1] : NULL;
    const VkImageSubresourceRange *added = &change.barrier.subresourceRange;
    VkImageSubresourceRange *range = last ? &last->barrier.subresourceRange : NULL;
    if (last && last->wave == change.wave && last->barrier.image == change.barrier.image &&
        last->barrier.oldLayout == change.barrier.oldLayout &&
        last->barrier.newLayout == change.barrier.newLayout &&
        range->baseArrayLayer == added->baseArrayLayer && range->layerCount == added->layerCount &&
        range->baseMipLevel + range->levelCount == added->baseMipLevel)
        range->levelCount++;
    else
        p->failed |= !stw_array_push(p->host, &plan->changes, change);
}

static void change_layouts(planner *p, const stw_image_track *image, VkImageSubresourceRange range,
                           VkImageLayout layout, uint32_t wave)
{
    const uint32_t end = range.baseArrayLayer + range.layerCount;
    for (uint32_t mip = range.baseMipLevel; mip < range.baseMipLevel + range.levelCount; mip++) {
        stw_cell *cells = cell_at(p->plan, image, mip, 0);
        for (uint32_t first = range.baseArrayLayer, next = first; first < end; first = next) {
            const VkImageLayout from = cells[first].layout;
            const VkImageLayout to = layout == FINAL ? cells[first].final_layout : layout;
            while (next < end && cells[next].layout == from &&
                   (layout != FINAL || cells[next].final_layout == to))
                cells[next++].layout = to;
            const VkImageSubresourceRange run = {0, mip, 1, first, next - first};
            if (from != to)
                add_change(p, (stw_layout_change){barrier_for(&image->facts, run, from, to), wave});
        }
    }
}

static void occupy(planner *p, const image_use *use, uint32_t wave)
{
    stw_plan *plan = p->plan;
    change_layouts(p, &use->image, use->range, use->layout, wave);
    p->failed |= use->box && !stw_array_reserve(p->host, &plan->boxes, cell_count(&use->range));
    for (size_t nth = 0; nth < cell_count(&use->range) && !p->failed; nth++) {
        stw_cell *cell = nth_cell(plan, &use->image, &use->range, nth);
        const uint32_t chain = cell->wave_end == wave + 1 ? cell->boxes : 0;
        cell->wave_end = wave + 1;
        cell->boxes = 0;
        if (use->box) {
            const uint32_t length = chain ? plan->boxes.items[chain - 1].chain_length + 1 : 1;
            plan->boxes.items[plan->boxes.count++] =
                (stw_box){use->box->offset, use->box->extent, chain, length};
            cell->boxes = (uint32_t)plan->boxes.count;
        }
    }
}

static void ensure_wave(planner *p, uint32_t wave)
{
    while (!p->failed && p->plan->waves.count <= wave)
        p->failed |= !stw_array_push(p->host, &p->plan->waves, (stw_wave){0});
}

static void add_command(planner *p, uint32_t op, uint32_t mip, uint32_t number)
{
    stw_plan *plan = p->plan;
    ensure_wave(p, number);
    p->failed |= !stw_array_push(p->host, &plan->commands, (stw_command){op, mip, 0});
    if (p->failed)
        return;
    stw_wave *wave = &plan->waves.items[number];
    *(wave->last_command ? &plan->commands.items[wave->last_command - 1].next
                         : &wave->first_command) = (uint32_t)plan->commands.count;
    wave->last_command = (uint32_t)plan->commands.count;
}

/* `source` may be NULL. */
static void schedule(planner *p, uint32_t op, uint32_t mip, const image_use *source,
                     const image_use *target)
{
    const uint32_t wave = (uint32_t)stw_max(source ? earliest_wave(p->plan, source) : 0,
                                            earliest_wave(p->plan, target));
    if (source)
        occupy(p, source, wave);
    occupy(p, target, wave);
    add_command(p, op, mip, wave);
}

static void plan_image_op(planner *p, const stw_op *op, uint32_t number)
{
    image_use target = {.range = op->range, .layout = stw_op_is_read(op) ? READING : WRITING};
    if (!track_image(p, &op->image, &target.image))
        return;
    declare(p, &target.image, declared_range(op), op->before, op->after);
    image_use source = {target.image, op->range, READING, NULL};
    const stw_box box = {.offset = op->offset, .extent = op->extent};

    if (op->kind == STW_OP_GENERATE_MIPS) {
        source.range.levelCount = target.range.levelCount = 1;
        for (uint32_t nth = 1; nth < op->range.levelCount; nth++) {
            source.range.baseMipLevel = target.range.baseMipLevel++;
            schedule(p, number, target.range.baseMipLevel, &source, &target);
        }
    } else if (op->kind == STW_OP_MOVE_IMAGE) {
        if (!track_image(p, &op->with.other_image.facts, &source.image))
            return;
        source.range.baseMipLevel = op->with.other_image.first_mip;
        declare(p, &source.image, source.range, op->after, op->after);
        schedule(p, number, 0, &source, &target);
    } else if (op->kind != STW_OP_TRANSITION) {
        target.box = op->kind == STW_OP_UPLOAD_IMAGE && op->range.levelCount == 1 ? &box : NULL;
        schedule(p, number, 0, NULL, &target);
    }
}

static stw_buffer_track *track_buffer(planner *p, VkBuffer buffer)
{
    stw_plan *plan = p->plan;
    const uint64_t *number = stw_map_find(&plan->buffer_numbers, STW_HANDLE_BITS(buffer));
    if (number)
        return &plan->buffers.items[*number];
    if (!stw_map_put(&plan->buffer_numbers, p->host, STW_HANDLE_BITS(buffer), plan->buffers.count))
        return NULL;
    plan->buffers.items[plan->buffers.count] = (stw_buffer_track){0};
    return &plan->buffers.items[plan->buffers.count++];
}

/* A move's source counts as written, which only an overlap with another move could make costly. */
static void plan_buffer_op(planner *p, const stw_op *op, uint32_t number)
{
    stw_plan *plan = p->plan;
    const stw_buffer_range *ranges[] = {&op->buffer, &op->with.other_buffer};
    stw_buffer_track *tracks[STW_COUNT_OF(ranges)];
    size_t count = op->kind == STW_OP_MOVE_BUFFER ? 2 : 1;
    if (op->kind == STW_OP_READ_BUFFER)
        count = 0;
    uint32_t wave = 0;
    p->failed |= !stw_array_reserve(p->host, &plan->buffers, count);
    for (size_t at = 0; at < count; at++) {
        tracks[at] = p->failed ? NULL : track_buffer(p, ranges[at]->handle);
        if (!tracks[at]) {
            p->failed = true;
            return;
        }
        const bool overlaps =
            stw_intervals_overlap(&plan->intervals, tracks[at]->intervals, ranges[at]->offset,
                                  ranges[at]->offset + ranges[at]->size);
        wave = (uint32_t)stw_max(wave, tracks[at]->wave + overlaps);
    }
    for (size_t at = 0; at < count; at++) {
        if (tracks[at]->wave != wave)
            *tracks[at] = (stw_buffer_track){.wave = wave};
        p->failed |= !stw_intervals_add(&plan->intervals, p->host, &tracks[at]->intervals,
                                        ranges[at]->offset, ranges[at]->offset + ranges[at]->size);
    }
    add_command(p, number, 0, wave);
}

/* Only a cell's last op can give it away. */
static void plan_releases(planner *p, const stw_op_list *ops)
{
    for (size_t at = ops->count; at-- > 0;) {
        const stw_op *op = &ops->items[at];
        stw_image_track image;
        if (!stw_op_has_image(op) || !track_image(p, &op->image, &image))
            continue;
        const VkImageSubresourceRange range = declared_range(op);
        if (op->after.other_owner && !nth_cell(p->plan, &image, &range, 0)->settled)
            transfer_ownership(p, &p->plan->releases, &image.facts, range, op->after.layout,
                               p->family, op->after.family);
        for (size_t nth = 0; nth < cell_count(&range); nth++)
            nth_cell(p->plan, &image, &range, nth)->settled = true;
    }
}

/* A counting sort of the layout changes by wave. */
static void gather_barriers(planner *p)
{
    stw_plan *plan = p->plan;
    p->failed |= !stw_array_reserve(p->host, &plan->barriers, plan->changes.count);
    if (p->failed)
        return;
    for (size_t at = 0; at < plan->changes.count; at++)
        plan->waves.items[plan->changes.items[at].wave].barrier_count++;
    for (stw_wave *wave = plan->waves.items; wave < plan->waves.items + plan->waves.count; wave++) {
        wave->first_barrier = (uint32_t)plan->barriers.count;
        plan->barriers.count += wave->barrier_count;
        wave->barrier_count = 0;
    }
    for (size_t at = 0; at < plan->changes.count; at++) {
        stw_wave *wave = &plan->waves.items[plan->changes.items[at].wave];
        plan->barriers.items[wave->first_barrier + wave->barrier_count++] =
            plan->changes.items[at].barrier;
    }
}

/* Clearing costs a map's whole capacity, so one that a single huge batch left behind is let go. */
static void reset_map(stw_map *map, const stow_host *host)
{
    if (map->capacity > 4096 && map->count && map->count < map->capacity / 64)
        stw_map_release(map, host);
    stw_map_clear(map);
}

bool stw_plan_ops(stw_plan *plan, const stow_host *host, const stw_op_list *ops, uint32_t family)
{
    planner p = {plan, host, family, false};
    plan->waves.count = plan->commands.count = plan->barriers.count = plan->changes.count = 0;
    plan->acquires.count = plan->releases.count = plan->images.count = plan->buffers.count = 0;
    plan->cells.count = plan->boxes.count = plan->intervals.count = 0;
    plan->in_use = false;
    reset_map(&plan->image_numbers, host);
    reset_map(&plan->buffer_numbers, host);

    bool gives_away = false;
    ensure_wave(&p, 0);
    for (uint32_t number = 0; number < ops->count && !p.failed; number++) {
        const stw_op *op = &ops->items[number];
        plan->in_use |= !op->fresh;
        gives_away |= op->after.other_owner;
        if (stw_op_has_image(op))
            plan_image_op(&p, op, number);
        else if (op->kind != STW_OP_NOTHING)
            plan_buffer_op(&p, op, number);
    }
    const uint32_t last = (uint32_t)plan->waves.count;
    ensure_wave(&p, last);
    for (size_t at = 0; at < plan->images.count && !p.failed; at++)
        change_layouts(&p, &plan->images.items[at], stw_whole_image(&plan->images.items[at].facts),
                       FINAL, last);
    if (gives_away && !p.failed)
        plan_releases(&p, ops);
    gather_barriers(&p);
    return !p.failed;
}

void stw_plan_release(stw_plan *plan, const stow_host *host)
{
    stw_array_release(host, &plan->waves);
    stw_array_release(host, &plan->commands);
    stw_array_release(host, &plan->barriers);
    stw_array_release(host, &plan->acquires);
    stw_array_release(host, &plan->releases);
    stw_array_release(host, &plan->changes);
    stw_map_release(&plan->image_numbers, host);
    stw_map_release(&plan->buffer_numbers, host);
    stw_array_release(host, &plan->images);
    stw_array_release(host, &plan->buffers);
    stw_array_release(host, &plan->cells);
    stw_array_release(host, &plan->boxes);
    stw_array_release(host, &plan->intervals);
}
