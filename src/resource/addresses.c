#include "resource/addresses.h"

#include <inttypes.h>

enum {
    /* A copy that no frame has asked for in this many is given up. */
    IDLE_FRAMES = 120
};

typedef struct address_entry {
    VkDeviceAddress address;
    /* Once its buffer is destroyed: the last frame that may read it, and the next such index. */
    uint64_t last_frame;
    uint32_t next_left;
} address_entry;

typedef struct address_copy {
    VkBuffer handle;
    stow_allocation_info memory;
    VkDeviceAddress address;
    /* The newest frame that has been given it. */
    uint64_t last_frame;
    /* The entries that have changed since it was written lie in this range, which may be empty. */
    uint32_t first_stale;
    uint32_t end_stale;
    /* By index, for buffers that were resized while a frame had it: the size that it shows. */
    stw_map shown_sizes;
    /* The main stream's latest batch that patches it. */
    uint64_t last_patch;
} address_copy;

typedef struct stw_addresses {
    /* As many as have ever been in use at once, and the unused first one. */
    STW_ARRAY(address_entry) entries;
    /* The indices of destroyed buffers, oldest first. Zero is none. */
    uint32_t first_left;
    uint32_t last_left;
    STW_ARRAY(address_copy) copies;
    /* Scratch for one buffer's change of backing. */
    STW_ARRAY(stw_buffer_range) patched_places;
} stw_addresses;

static VkDeviceAddress address_of_handle(stow_context *context, VkBuffer handle)
{
    const VkBufferDeviceAddressInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                            .buffer = handle};
    return stw_vk(context)->GetBufferDeviceAddress(context->device.handle, &info);
}

VkDeviceAddress stw_backing_address(stow_context *context, const stw_buffer_backing *backing)
{
    return address_of_handle(context, backing->range.handle) + backing->range.offset;
}

/* An aligned offset gives an aligned address only as far as the driver aligns its memory. */
bool stw_has_aligned_address(stow_context *context, const stw_buffer_backing *backing,
                             VkDeviceSize alignment)
{
    return !alignment || stw_backing_address(context, backing) % alignment == 0;
}

stow_result stw_check_address_alignment(stow_context *context, const stw_buffer_backing *backing,
                                        VkDeviceSize alignment)
{
    if (!stw_has_aligned_address(context, backing, alignment))
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "the driver's memory has no addresses that are aligned to %" PRIu64,
                        alignment);
    return STOW_OK;
}

stow_result stw_require_address(stow_context *context, stw_buffer *buffer)
{
    const stw_buffer_backing *backing = stw_buffer_backing_of(&buffer->base.head);
    const VkFlags64 usage = backing->owns_handle ? buffer->usage : context->device.slice_usage;
    if (!(usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "the buffer lacks VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT");
    stw_buffer_placement *placement = &buffer->placement;
    const stow_result result =
        stw_check_address_alignment(context, backing, placement->asked_alignment);
    if (result == STOW_OK)
        placement->address_alignment = placement->asked_alignment;
    return result;
}

static stow_result create_addresses(stow_context *context)
{
    const stow_result result = stw_require_functions(context);
    if (result != STOW_OK)
        return result;
    if (!(context->device.features & STOW_FEATURE_BUFFER_DEVICE_ADDRESS))
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "the address table needs STOW_FEATURE_BUFFER_DEVICE_ADDRESS");
    stw_addresses *table = stw_alloc(&context->host, sizeof *table);
    if (table && stw_array_push(&context->host, &table->entries, (address_entry){0})) {
        context->resources->addresses = table;
        return STOW_OK;
    }
    stw_release(&context->host, table, sizeof *table);
    return stw_fail_host_memory(&context->host, "the address table");
}

/* Locks the table, made if need be. On failure it is left unlocked. */
static stow_result lock_addresses(stow_context *context, stw_addresses **table)
{
    stw_resources *resources = context->resources;
    stw_mutex_lock(&resources->address_lock);
    const stow_result result = resources->addresses ? STOW_OK : create_addresses(context);
    *table = resources->addresses;
    if (result != STOW_OK)
        stw_mutex_unlock(&resources->address_lock);
    return result;
}

/* ---- Entries ---- */

/* Writes the entries from `first` up to `end` where the GPU will see them. */
static stow_result write_entries(stow_context *context, const stw_addresses *table,
                                 const address_copy *copy, uint32_t first, uint32_t end)
{
    VkDeviceAddress *addresses = copy->memory.mapped;
    for (uint32_t index = first; index < end; index++)
        addresses[index] = table->entries.items[index].address;
    const stow_mapped_range written = {copy->memory.allocation, first * sizeof *addresses,
                                       (end - first) * sizeof *addresses};
    return stow_flush_mapped(context, &written, 1);
}

static bool can_reuse_index(const stow_context *context, const stw_addresses *table)
{
    return table->first_left && table->entries.items[table->first_left].last_frame <=
                                    stw_completed(context, STW_TIMELINE_FRAMES);
}

/* Finds an index that no frame in flight can read, and leaves it for take_index. */
static stow_result find_index(stow_context *context, stw_addresses *table, uint32_t *index)
{
    const uint32_t capacity = context->tuning.address_capacity;
    const bool full = table->entries.count >= capacity;
    if (full && !can_reuse_index(context, table))
        stw_refresh(context);
    if (can_reuse_index(context, table)) {
        *index = table->first_left;
        return STOW_OK;
    }
    if (full)
        return stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                        "the address table's %u entries are taken; see address_capacity", capacity);
    if (!stw_array_reserve(&context->host, &table->entries, 1))
        return stw_fail_host_memory(&context->host, "the address table");
    *index = (uint32_t)table->entries.count;
    return STOW_OK;
}

static void take_index(stw_addresses *table, uint32_t index)
{
    if (index == table->first_left)
        table->first_left = table->entries.items[index].next_left;
    else
        table->entries.count++;
}

static stow_result add_entry(stow_context *context, stw_addresses *table, VkDeviceAddress address,
                             uint32_t *index)
{
    stow_result result = find_index(context, table, index);
    if (result != STOW_OK)
        return result;
    table->entries.items[*index].address = address;
    for (size_t at = 0; result == STOW_OK && at < table->copies.count; at++) {
        stw_map_remove(&table->copies.items[at].shown_sizes, *index);
        result = write_entries(context, table, &table->copies.items[at], *index, *index + 1);
    }
    if (result == STOW_OK)
        take_index(table, *index);
    return result;
}

stow_result stw_addresses_enter(stow_context *context, stw_buffer *buffer)
{
    if (stw_load(&buffer->base.table_index))
        return STOW_OK;
    stw_addresses *table;
    stow_result result = lock_addresses(context, &table);
    if (result != STOW_OK)
        return result;
    stw_buffer_backing *backing = stw_buffer_backing_of(&buffer->base.head);
    uint32_t index = 0;
    result = stw_require_address(context, buffer);
    if (result == STOW_OK)
        result = add_entry(context, table, stw_backing_address(context, backing), &index);
    stw_mutex_unlock(&context->resources->address_lock);
    if (result != STOW_OK)
        return result;
    backing->base.exposed = true;
    /* Last, since another thread may draw with the index as soon as it can read it. */
    stw_store(&buffer->base.table_index, index);
    return STOW_OK;
}

static bool is_stale(const address_copy *copy)
{
    return copy->first_stale < copy->end_stale;
}

static void mark_stale(address_copy *copy, uint32_t index)
{
    if (!is_stale(copy))
        copy->first_stale = copy->end_stale = index;
    copy->first_stale = (uint32_t)stw_min(copy->first_stale, index);
    copy->end_stale = (uint32_t)stw_max(copy->end_stale, index + 1);
}

/* Notes the size that each open frame's copy shows for an index, and lists the entries that are too
 * small for `new_size`. False when out of host memory. */
static bool find_outgrown(stow_context *context, stw_addresses *table, uint32_t index,
                          VkDeviceSize old_size, VkDeviceSize new_size)
{
    table->patched_places.count = 0;
    for (size_t at = 0; new_size != old_size && at < table->copies.count; at++) {
        address_copy *copy = &table->copies.items[at];
        if (stw_has_frame_ended(context, copy->last_frame))
            continue;
        const uint64_t *noted = stw_map_find(&copy->shown_sizes, index);
        const VkDeviceSize shown = noted ? *noted : old_size;
        if (!stw_map_put(&copy->shown_sizes, &context->host, index, shown))
            return false;
        const stw_buffer_range place = {copy->handle, index * sizeof(VkDeviceAddress),
                                        sizeof(VkDeviceAddress), 0};
        if (shown < new_size && !stw_array_push(&context->host, &table->patched_places, place))
            return false;
    }
    return true;
}

/* The table is locked throughout, so no frame gets a copy between the change and its patches. */
static bool replace_entry(stow_context *context, stw_addresses *table, stw_buffer *buffer,
                          stw_buffer_backing *successor)
{
    const uint32_t index = stw_load(&buffer->base.table_index);
    const VkDeviceSize size = successor->range.size;
    const VkDeviceSize old_size = stw_buffer_backing_of(&buffer->base.head)->range.size;
    if (!find_outgrown(context, table, index, old_size, size))
        return false;
    stw_address_patches patches = {.places = table->patched_places.items,
                                   .count = table->patched_places.count,
                                   .address = stw_backing_address(context, successor)};
    if (!stw_replace_and_patch(context, &buffer->base.head, &successor->base, &patches))
        return false;
    successor->base.exposed = true;
    table->entries.items[index].address = patches.address;

    /* The places are in the order of the copies. */
    size_t patched = 0;
    for (size_t at = 0; at < table->copies.count; at++) {
        address_copy *copy = &table->copies.items[at];
        mark_stale(copy, index);
        if (patched == patches.count || patches.places[patched].handle != copy->handle)
            continue;
        patched++;
        *stw_map_find(&copy->shown_sizes, index) = size;
        copy->last_patch = patches.batch;
    }
    return true;
}

bool stw_addresses_replace(stow_context *context, stw_buffer *buffer, stw_buffer_backing *successor)
{
    stw_store(&buffer->address, 0);
    if (!stw_load(&buffer->base.table_index))
        return stw_replace_backing(context, &buffer->base.head, &successor->base,
                                   STW_KEEP_CONTENTS);
    stw_mutex_lock(&context->resources->address_lock);
    const bool replaced = replace_entry(context, context->resources->addresses, buffer, successor);
    stw_mutex_unlock(&context->resources->address_lock);
    return replaced;
}

bool stw_is_in_open_table(stow_context *context, const stw_buffer *buffer)
{
    if (!stw_load(&buffer->base.table_index))
        return false;
    bool is_lent = false;
    stw_mutex_lock(&context->resources->address_lock);
    const stw_addresses *table = context->resources->addresses;
    for (size_t at = 0; at < table->copies.count; at++)
        is_lent |= !stw_has_frame_ended(context, table->copies.items[at].last_frame);
    stw_mutex_unlock(&context->resources->address_lock);
    return is_lent;
}

void stw_addresses_leave(stow_context *context, const stw_buffer *buffer)
{
    const uint32_t index = stw_load(&buffer->base.table_index);
    if (!index)
        return;
    stw_mutex_lock(&context->resources->address_lock);
    stw_addresses *table = context->resources->addresses;
    table->entries.items[index].last_frame = stw_current_frame(context);
    table->entries.items[index].next_left = 0;
    if (table->first_left)
        table->entries.items[table->last_left].next_left = index;
    else
        table->first_left = index;
    table->last_left = index;
    stw_mutex_unlock(&context->resources->address_lock);
}

static STW_NOINLINE stow_result enter_buffer_by_id(stow_context *context, stow_buffer buffer,
                                                   uint32_t *index)
{
    *index = 0;
    stw_buffer *found = (stw_buffer *)stw_lock_buffer(context, buffer);
    if (!found)
        return STOW_ERROR_STALE_ID;
    const stow_result result = stw_addresses_enter(context, found);
    *index = stw_load(&found->base.table_index);
    stw_resource_unlock(&found->base);
    return result;
}

stow_result stow_addresses_get_index(stow_context *context, stow_buffer buffer, uint32_t *index)
{
    *index = stw_peek_table_index(&context->resources->buffers, buffer.id);
    return *index ? STOW_OK : enter_buffer_by_id(context, buffer, index);
}

/* ---- Copies ---- */

static void destroy_copy(stow_context *context, address_copy *copy)
{
    stw_destroy_written_buffer(context, copy->handle, &copy->memory);
    stw_map_release(&copy->shown_sizes, &context->host);
}

/* True if the GPU may yet read or patch it. */
static bool is_in_use(const stow_context *context, const address_copy *copy)
{
    return copy->last_frame > stw_completed(context, STW_TIMELINE_FRAMES) ||
           copy->last_patch > stw_completed(context, STW_TIMELINE_TRANSFERS);
}

/* A flush of the host's cache for one entry could undo a patch of its neighbour, so copies lie in
 * coherent memory. Only a device that breaks the specification has none. */
static VkMemoryPropertyFlags coherence_of(const stw_device *device)
{
    VkMemoryPropertyFlags offered = 0;
    for (uint32_t type = 0; type < device->memory.memoryTypeCount; type++)
        offered |= stw_type_flags(device, type);
    return offered & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
}

/* Called with the table locked, which it unlocks meanwhile: an allocation may destroy buffers. */
static stow_result add_copy(stow_context *context, stw_addresses *table)
{
    const stow_allocation_desc desc = {.domain = STOW_DOMAIN_UNIFORM,
                                       .required_flags = coherence_of(&context->device),
                                       .name = "address table"};
    const VkDeviceSize size = context->tuning.address_capacity * sizeof(VkDeviceAddress);
    address_copy copy = {0};
    stw_mutex_unlock(&context->resources->address_lock);
    const stow_result result = stw_create_mapped_buffer(
        context, size,
        VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
            VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
        &desc, STW_INTENT_NORMAL, &copy.handle, &copy.memory);
    stw_mutex_lock(&context->resources->address_lock);
    if (result != STOW_OK)
        return result;
    copy.address = address_of_handle(context, copy.handle);
    copy.end_stale = (uint32_t)table->entries.count;
    if (stw_array_push(&context->host, &table->copies, copy))
        return STOW_OK;
    destroy_copy(context, &copy);
    return stw_fail_host_memory(&context->host, "the address table");
}

/* The copy that is up to date, or else the latest that is not in use, or NULL. */
static address_copy *find_copy(const stow_context *context, const stw_addresses *table)
{
    address_copy *best = NULL;
    for (size_t at = 0; at < table->copies.count; at++) {
        address_copy *copy = &table->copies.items[at];
        if (!is_stale(copy))
            return copy;
        if (!is_in_use(context, copy) && (!best || copy->last_frame > best->last_frame))
            best = copy;
    }
    return best;
}

/* Makes a copy usable again that only unflushed patches keep in use, as after an abandoned frame.
 * False if there is none. */
static bool reclaim_copy(stow_context *context, stw_addresses *table)
{
    for (size_t at = 0; at < table->copies.count; at++) {
        address_copy *copy = &table->copies.items[at];
        if (copy->last_frame <= stw_completed(context, STW_TIMELINE_FRAMES) &&
            stw_cancel_patches(context, copy->handle)) {
            copy->last_patch = 0;
            return true;
        }
    }
    return false;
}

static void drop_idle_copy(stow_context *context, stw_addresses *table)
{
    for (size_t at = 0; at < table->copies.count; at++) {
        address_copy *copy = &table->copies.items[at];
        if (is_in_use(context, copy) ||
            copy->last_frame + IDLE_FRAMES > stw_completed(context, STW_TIMELINE_FRAMES))
            continue;
        destroy_copy(context, copy);
        *copy = table->copies.items[--table->copies.count];
        return;
    }
}

static stow_result lend_copy(stow_context *context, stw_addresses *table, uint64_t frame,
                             VkDeviceAddress *address)
{
    const bool has_copy = find_copy(context, table) || reclaim_copy(context, table);
    stow_result result = has_copy ? STOW_OK : add_copy(context, table);
    if (result != STOW_OK)
        return result;
    address_copy *copy = find_copy(context, table);
    STW_ASSERT(copy);
    if (is_stale(copy)) {
        result = write_entries(context, table, copy, copy->first_stale, copy->end_stale);
        if (result != STOW_OK)
            return result;
        copy->first_stale = copy->end_stale = 0;
        stw_map_release(&copy->shown_sizes, &context->host);
    }
    copy->last_frame = stw_max(copy->last_frame, frame);
    *address = copy->address;
    drop_idle_copy(context, table);
    return STOW_OK;
}

stow_result stow_addresses_get_table(stow_context *context, stow_frame frame,
                                     VkDeviceAddress *address)
{
    *address = 0;
    if (!stw_frame_is_open(context, frame.done))
        return stw_fail(&context->host, STOW_ERROR_STALE_ID, "frame %" PRIu64 " is not open",
                        frame.done.value);
    stw_addresses *table;
    stow_result result = lock_addresses(context, &table);
    if (result != STOW_OK)
        return result;
    result = lend_copy(context, table, frame.done.value, address);
    stw_mutex_unlock(&context->resources->address_lock);
    return result;
}

void stw_addresses_destroy(stow_context *context)
{
    stw_addresses *table = context->resources->addresses;
    if (!table)
        return;
    for (size_t at = 0; at < table->copies.count; at++)
        destroy_copy(context, &table->copies.items[at]);
    stw_array_release(&context->host, &table->patched_places);
    stw_array_release(&context->host, &table->copies);
    stw_array_release(&context->host, &table->entries);
    stw_release(&context->host, table, sizeof *table);
}
