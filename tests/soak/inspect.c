/* Calls that ask, hint or tidy, and change no contents. */
#include "soak/worker.h"

void touch(worker *self, item *subject)
{
    /* The others grow cold. */
    if ((subject - self->items) % 2)
        return;
    if (is_image(subject))
        ASK(touch_images, &subject->image, 1);
    else if (is_resource(subject))
        ASK(touch_buffers, &subject->buffer, 1);
    else
        ASK(touch_allocations, &subject->memory.allocation, 1);
}

static void inspect_allocation(const item *subject)
{
    const stow_allocation allocation = subject->memory.allocation;
    stow_allocation_info info;
    MUST(allocation_get_info, allocation, &info);
    require(info.memory == subject->memory.memory && info.offset == subject->memory.offset &&
                info.mapped == subject->memory.mapped && info.size >= subject->size,
            "an allocation has moved unasked");
    if (one_in(4))
        CALL(allocation_set_name, allocation, one_in(2) ? "renamed" : NULL);
    if (one_in(8))
        CALL(allocation_set_priority, allocation, (float)below(5) / 4);
    if (one_in(32))
        MUST(allocation_pin, allocation);
}

void inspect_item(worker *self, item *subject)
{
    (void)self;
    if (!is_resource(subject)) {
        inspect_allocation(subject);
    } else if (is_image(subject) && one_in(4)) {
        const patch part = some_layer(subject);
        const stow_view_desc desc = {.first_mip = part.mip - subject->first_mip,
                                     .first_layer = part.layer};
        VkImageView view;
        CALL(image_get_view, subject->image, &desc, &view);
    } else {
        look_up(subject);
    }
}

static void inspect_stats(void)
{
    stow_stats stats;
    ASK(get_stats, &stats);
    const stow_usage *total = &stats.total;
    VkDeviceSize live = 0;
    for (uint32_t category = 0; category <= CATEGORIES; category++)
        live += stats.categories[category].live;
    require(live == total->live && total->live <= total->held && total->slack <= total->held &&
                total->held == total->live + total->rounding + total->slack,
            "the statistics do not add up");
}

static void inspect_blocks(void)
{
    stow_block_info blocks[64];
    const uint32_t block_count = ASK(get_blocks, blocks, STW_COUNT_OF(blocks));
    for (uint32_t at = 0; at < block_count && at < STW_COUNT_OF(blocks); at++)
        require(blocks[at].used <= blocks[at].size, "a block holds more than its size");
}

/* Follows the nesting. No name that the soak gives has a bracket in it. */
static bool count_brackets(void *depth, const void *bytes, size_t size)
{
    for (const char *letter = bytes; size--; letter++)
        *(int64_t *)depth +=
            (*letter == '{' || *letter == '[') - (*letter == '}' || *letter == ']');
    return true;
}

static void take_snapshot(void)
{
    int64_t depth = 0;
    if (TRY(write_snapshot, &(stow_snapshot_desc){.write = count_brackets, .user = &depth}))
        require(depth == 0, "a snapshot's brackets do not match");
}

void inspect_context(worker *self, item *unused)
{
    (void)self;
    (void)unused;
    stow_activity activity;
    stow_readout readout;
    switch (below(8)) {
    case 0: inspect_blocks(); break;
    case 1:
        count(OP_memory_trim);
        stow_memory_trim(episode.context);
        break;
    case 2:
    case 3:
        count(OP_collect);
        stow_collect(episode.context);
        break;
    case 4:
        ASK(get_activity, &activity);
        require(activity.ring_used <= activity.ring_size, "the ring holds more than its size");
        break;
    case 5:
        if (one_in(4))
            judge(OP_check_structures, stow_check_structures(episode.context));
        else if (!episode.plan.checked || one_in(8))
            judge(OP_check_guards, stow_check_guards(episode.context));
        break;
    case 6:
        ASK(get_readout, &readout);
        require(readout.since_creation.evicted <= readout.since_creation.moved,
                "more was evicted than moved");
        if (one_in(8))
            take_snapshot();
        break;
    default: inspect_stats();
    }
}
