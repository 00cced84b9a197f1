/* Calls that ask, hint or tidy, and change no contents. */
#include "soak/chains.h"
#include "soak/layouts.h"
#include "soak/trace.h"
#include "soak/worker.h"

#include <stowage/range.h>

void touch(worker *self, item *subject)
{
    /* The others grow cold. */
    if ((subject - self->items) % 2)
        return;
    if (!is_resource(subject))
        ASK(touch_allocations, &subject->memory.allocation, 1);
    else if (is_image(subject))
        ASK(touch_images, &subject->image, 1);
    else
        ASK(touch_buffers, &subject->buffer, 1);
}

static void inspect_labels(item *subject)
{
    const stow_allocation allocation = subject->memory.allocation;
    const char *name;
    void *user_data;
    MUST(allocation_get_name, allocation, &name);
    MUST(allocation_get_user_data, allocation, &user_data);
    require(user_data == subject->user_data &&
                (name && subject->name ? strcmp(name, subject->name) == 0 : name == subject->name),
            "an allocation has the wrong name or user data");
    name = one_in(2) ? "renamed" : NULL;
    if (one_in(2) && TRY(allocation_set_name, allocation, name))
        subject->name = name;
    /* Any byte of the flag leads a planned move back to the item. */
    user_data = (char *)subject->moved + below(sizeof *subject->moved);
    if (one_in(2) && TRY(allocation_set_user_data, allocation, user_data))
        subject->user_data = user_data;
}

static void inspect_allocation(item *subject)
{
    const stow_allocation allocation = subject->memory.allocation;
    stow_allocation_info info;
    MUST(allocation_get_info, allocation, &info);
    require(info.memory == subject->memory.memory && info.offset == subject->memory.offset &&
                info.mapped == subject->memory.mapped &&
                (is_image(subject) || info.size >= subject->size),
            "an allocation has moved unasked");
    if (one_in(2))
        inspect_labels(subject);
    if (one_in(8))
        CALL(allocation_set_priority, allocation, (float)below(5) / 4);
    if (one_in(32))
        MUST(allocation_pin, allocation);
}

/* Getting the address pins the buffer, after which a peek gives the same. */
static void inspect_address(item *subject)
{
    stow_buffer_info info;
    MUST(buffer_get_info, subject->buffer, &info);
    if (!(info.usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT) || !vk.GetBufferDeviceAddress)
        return;
    VkDeviceAddress address;
    VkDeviceAddress peeked;
    MUST(buffer_peek_address, subject->buffer, &peeked);
    MUST(buffer_get_address, subject->buffer, &address);
    MUST(buffer_peek_address, subject->buffer, &peeked);
    look_up(subject);
    const VkDeviceAddress start = vk.GetBufferDeviceAddress(
        device.handle, INFO(VkBufferDeviceAddressInfo, BUFFER_DEVICE_ADDRESS_INFO,
                            .buffer = subject->place.buffer));
    require(address == start + subject->place.offset && peeked == address &&
                (!subject->address || address == subject->address),
            "a buffer's address is wrong, or has changed");
    subject->address = address;
}

static void inspect_sampler(void)
{
    const uint32_t number = below(SAMPLERS);
    const VkSamplerReductionModeCreateInfo average = {
        .sType = VK_STRUCTURE_TYPE_SAMPLER_REDUCTION_MODE_CREATE_INFO};
    stow_sampler_desc desc = {.filter = (stow_filter)(number % 3)};
    if (number / 3 == 1)
        desc.address_u = VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT;
    else if (number / 3 == 2 && device.desc.api_version >= VK_API_VERSION_1_2)
        desc.next = &average;
    else if (number / 3 == 2)
        desc.address_v = VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT;
    if (number == SAMPLERS - 1)
        desc.mip_filter = STOW_FILTER_MODE_NO_MIPS;
    VkSampler sampler;
    if (!TRY(sampler_get, &desc, &sampler))
        return;
    require_same(&episode.samplers[number], STOW_HANDLE(sampler), "sampler");
    for (uint32_t other = 0; other < SAMPLERS; other++)
        require(other == number || stw_load(&episode.samplers[other]) != STOW_HANDLE(sampler),
                "two descriptions have given one sampler");
}

void inspect_item(worker *self, item *subject)
{
    (void)self;
    if (!is_resource(subject)) {
        inspect_allocation(subject);
    } else if (is_image(subject) && one_in(4)) {
        const patch part = some_layer(subject);
        const stow_view_desc desc = {.first_mip = part.mip - subject->first_mip,
                                     .first_layer = subject->volume ? 0 : part.layer};
        VkImageView view;
        CALL(image_get_view, subject->image, &desc, &view);
        inspect_chained_views(subject->image);
    } else if (is_image(subject) && one_in(4)) {
        inspect_sampler();
    } else if (!is_image(subject) && subject->gpu_writes) {
        inspect_address(subject);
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

    stow_heap_stats heaps[VK_MAX_MEMORY_HEAPS];
    require(ASK(get_heap_stats, heaps) == stats.heap_count, "the heaps are miscounted");
    for (uint32_t heap = 0; heap < stats.heap_count; heap++) {
        const stow_usage *usage = &heaps[heap].usage;
        require(usage->slack <= usage->held &&
                    usage->held == usage->live + usage->rounding + usage->slack,
                "heap %u's statistics do not add up", heap);
    }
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

/* Packing needs no context, but runs here beside everything else, on many threads at once. */
static void pack_some_items(void)
{
    stow_pack_item items[12];
    for (size_t at = 0; at < STW_COUNT_OF(items); at++) {
        items[at] = (stow_pack_item){some_size(20), 1U << below(12), below(8), 0, 0};
        items[at].last_use = items[at].first_use + below(4);
    }
    uint64_t total;
    require(stow_pack(NULL, items, STW_COUNT_OF(items), &total) == STOW_OK, "packing failed");
    for (const stow_pack_item *a = items; a < items + STW_COUNT_OF(items); a++) {
        require(a->offset + a->size <= total, "a packed item ends above the total");
        for (const stow_pack_item *b = items; b < a; b++)
            require(a->last_use < b->first_use || b->last_use < a->first_use ||
                        a->offset + a->size <= b->offset || b->offset + b->size <= a->offset,
                    "two packed items are live in the same bytes");
    }
}

void inspect_context(worker *self, item *unused)
{
    (void)self;
    (void)unused;
    stow_activity activity;
    stow_readout readout;
    switch (below(11)) {
    case 0: inspect_blocks(); break;
    case 1:
        count(OP_pool_trim);
        stow_pool_trim(episode.context, episode.pool);
        count(OP_memory_trim);
        stow_memory_trim(episode.context);
        break;
    case 2:
    case 3:
        /* Without frames, a collection says that all recorded commands have been submitted. */
        if (episode.plan.frameless)
            break;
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
        if (one_in(3))
            take_snapshot();
        break;
    case 7:
        count(OP_memory_tick);
        stow_memory_tick(episode.context);
        break;
    case 8:
        mark_trace();
        count(OP_get_checks_fired);
        require(!stow_get_checks_fired(episode.context), "a check fired without a message");
        break;
    case 9: pack_some_items(); break;
    default: inspect_stats();
    }
}
