#include "debug/margins.h"

#include "debug/quarantine.h"
#include "memory/request.h"

#include <inttypes.h>

enum {
    /* Whole atoms on every device. */
    SMALLEST_MARGIN = 256,
    LARGEST_MARGIN = 1 << 20,
    /* A wide margin is filled only this far from the allocation. */
    LONGEST_GUARD = 4096,
    GUARD_WORD_ONES = 0x01010101
};

VkDeviceSize stw_margin_for(stow_context *context, const stw_observed *what)
{
    const stw_device *device = &context->device;
    if (stw_is_checks_own_request() || what->external ||
        !(context->checks->chosen & (STOW_CHECK_GUARDS | STOW_CHECK_DEVICE_GUARDS)))
        return 0;
    /* A margin beside an image is linear data, so it has pages of its own. */
    const VkDeviceSize margin =
        stw_max(stw_max(what->alignment, what->linear ? 1 : device->granularity),
                stw_max(device->atom_size, SMALLEST_MARGIN));
    return margin <= LARGEST_MARGIN ? margin : 0;
}

static uint8_t *bytes_at(const stow_allocation_info *info, VkDeviceSize offset)
{
    return (uint8_t *)info->mapped - info->offset + offset;
}

/* Flushes or invalidates the atoms that lie within [start, end) of the memory. */
static void synchronise(const stow_context *context, const stow_allocation_info *info,
                        PFN_vkFlushMappedMemoryRanges call, VkDeviceSize start, VkDeviceSize end)
{
    VkMappedMemoryRange range = {.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                 .memory = info->memory,
                                 .offset = stw_align_up(start, context->device.atom_size)};
    range.size = stw_excess(stw_align_down(end, context->device.atom_size), range.offset);
    if (range.size && !(info->memory_flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        call(context->device.handle, 1, &range);
}

static VkDeviceSize atom_start(const stow_context *context, const stw_guard *guard)
{
    return stw_align_down(guard->offset, context->device.atom_size);
}

stow_buffer_region stw_guard_region(const stw_watch *watch, stw_side side)
{
    const stw_guard *guard = &watch->guards[side];
    return (stow_buffer_region){.handle = guard->buffer ? guard->buffer : watch->info.buffer,
                                .offset = guard->buffer ? 0 : guard->offset,
                                .size = guard->size};
}

static bool bind_guard_buffer(const stw_device *device, const stow_allocation_info *info,
                              stw_guard *guard)
{
    if (stw_create_shared_buffer(device, guard->size,
                                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                     VK_BUFFER_USAGE_TRANSFER_DST_BIT,
                                 NULL, &guard->buffer) != VK_SUCCESS)
        return false;
    VkMemoryRequirements needed;
    stw_device_vk(device)->GetBufferMemoryRequirements(device->handle, guard->buffer, &needed);
    return needed.size <= guard->size && guard->offset % needed.alignment == 0 &&
           needed.memoryTypeBits >> info->memory_type & 1 &&
           stw_device_vk(device)->BindBufferMemory(device->handle, guard->buffer, info->memory,
                                                   guard->offset) == VK_SUCCESS;
}

/* Where the driver allows no buffer there, or memory runs out, the side goes unguarded. */
static void fill_on_device(stow_context *context, stw_watch *filled, stw_side side)
{
    const stw_device *device = &context->device;
    stw_guard *guard = &filled->guards[side];
    bool done = filled->info.buffer || bind_guard_buffer(device, &filled->info, guard);
    const stow_buffer_region region = stw_guard_region(filled, side);
    done = done && stow_clear_buffer(context, &region, STOW_GUARD_BYTE * GUARD_WORD_ONES,
                                     &guard->filled) == STOW_OK;
    if (!done && guard->buffer)
        stw_vk(context)->DestroyBuffer(device->handle, guard->buffer, device->allocator);
    if (!done)
        *guard = (stw_guard){0};
}

/* How close behind the allocation its guard can begin. */
static VkDeviceSize step_behind(const stow_allocation_info *info, const stw_observed *what)
{
    if (!what->linear)
        return what->margin;
    if (info->mapped)
        return 1;
    return info->buffer ? sizeof(uint32_t) : SMALLEST_MARGIN;
}

void stw_guards_create(stow_context *context, stw_watch *watch, const stw_observed *what)
{
    stw_checks *checks = context->checks;
    stw_watch filled = {.info = watch->info};
    const stow_allocation_info *info = &filled.info;
    const bool wanted = info->mapped ? checks->chosen & STOW_CHECK_GUARDS
                                     : checks->chosen & STOW_CHECK_DEVICE_GUARDS &&
                                           !what->no_device_guards &&
                                           !(info->memory_flags & VK_MEMORY_PROPERTY_PROTECTED_BIT);
    if (!wanted)
        return;
    const VkDeviceSize length = stw_min(what->margin, LONGEST_GUARD);
    const VkDeviceSize behind = stw_align_up(info->offset + info->size, step_behind(info, what));
    filled.guards[STW_BEFORE] = (stw_guard){.offset = info->offset - length, .size = length};
    filled.guards[STW_AFTER] = (stw_guard){
        .offset = behind, .size = stw_align_up(behind, SMALLEST_MARGIN) + length - behind};
    for (stw_side side = 0; side < STW_SIDES; side++) {
        const stw_guard *guard = &filled.guards[side];
        if (!info->mapped) {
            fill_on_device(context, &filled, side);
            continue;
        }
        memset(bytes_at(info, guard->offset), STOW_GUARD_BYTE, (size_t)guard->size);
        synchronise(context, info, stw_vk(context)->FlushMappedMemoryRanges,
                    atom_start(context, guard), guard->offset + guard->size);
    }
    stw_mutex_lock(&checks->lock);
    memcpy(watch->guards, filled.guards, sizeof filled.guards);
    stw_mutex_unlock(&checks->lock);
}

void stw_guards_destroy(stow_context *context, stw_watch *watch)
{
    const stw_device *device = &context->device;
    for (stw_side side = 0; side < STW_SIDES; side++)
        if (watch->guards[side].buffer)
            stw_vk(context)->DestroyBuffer(device->handle, watch->guards[side].buffer,
                                           device->allocator);
}

static size_t first_other_than(const uint8_t *bytes, size_t size, uint8_t byte)
{
    if (size && bytes[0] == byte && memcmp(bytes, bytes + 1, size - 1) == 0)
        return size;
    size_t at = 0;
    while (at < size && bytes[at] == byte)
        at++;
    return at;
}

bool stw_verify_guard(stow_context *context, stw_watch *watch, stw_side side, const void *bytes)
{
    const stw_guard *guard = &watch->guards[side];
    const size_t at = first_other_than(bytes, (size_t)guard->size, STOW_GUARD_BYTE);
    if (at == guard->size || watch->damaged)
        return true;
    watch->damaged = true;
    stw_fire(context, &watch->info, "was written %s, at offset %" PRId64,
             side == STW_BEFORE ? "before its start" : "past its end",
             (int64_t)(guard->offset + at - watch->info.offset));
    return false;
}

bool stw_verify_mapped_guards(stow_context *context, stw_watch *watch, bool ending)
{
    const stow_allocation_info *info = &watch->info;
    bool sound = true;
    for (stw_side side = 0; info->mapped && side < STW_SIDES; side++) {
        const stw_guard *guard = &watch->guards[side];
        if (!guard->size)
            continue;
        /* First as the host has left it, and then as the GPU has. */
        sound &= stw_verify_guard(context, watch, side, bytes_at(info, guard->offset));
        synchronise(context, info, stw_vk(context)->InvalidateMappedMemoryRanges,
                    ending ? atom_start(context, guard) : guard->offset,
                    guard->offset + guard->size);
        sound &= stw_verify_guard(context, watch, side, bytes_at(info, guard->offset));
    }
    return sound;
}

void stw_fill_pattern(stow_context *context, const stow_allocation_info *info, uint8_t byte)
{
    if (!info->mapped)
        return;
    memset(info->mapped, byte, (size_t)info->size);
    stow_flush_mapped(context, &(stow_mapped_range){info->allocation, 0, VK_WHOLE_SIZE}, 1);
}

bool stw_verify_freed_pattern(stow_context *context, const stow_allocation_info *info)
{
    size_t at = first_other_than(info->mapped, (size_t)info->size, STOW_FREED_BYTE);
    if (at == info->size && !(info->memory_flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)) {
        stow_invalidate_mapped(context, &(stow_mapped_range){info->allocation, 0, VK_WHOLE_SIZE},
                               1);
        at = first_other_than(info->mapped, (size_t)info->size, STOW_FREED_BYTE);
    }
    if (at < info->size)
        stw_fire(context, info, "was written after it was freed, at offset %" PRIu64, (uint64_t)at);
    return at == info->size;
}
