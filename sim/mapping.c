/* The contents of memory, as the host and the device each see them. */
#include "memory.h"

#include "base/pages.h"

static uint8_t *reserve(const stow_sim *sim, sim_store *store, VkDeviceSize size)
{
    if (store->bytes)
        return store->bytes;
    const uint64_t alignment = sim->profile.limits.min_memory_map_alignment;
    store->page_bytes = size + 3 * alignment;
    store->pages = stw_pages_reserve(store->page_bytes);
    /* Aligned as promised and no better, to show up code that counts on more. */
    if (store->pages)
        store->bytes = (uint8_t *)(uintptr_t)(stw_align_up((uintptr_t)store->pages, 2 * alignment) +
                                              alignment);
    return store->bytes;
}

/* Whatever its simulated type, memory over a real device is really host-visible and coherent. */
static void back_with_real_memory(stow_sim *sim, sim_memory *memory)
{
    const VkMemoryAllocateFlagsInfo flags = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                             .flags = memory->info.allocate_flags};
    const VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                       .pNext = flags.flags ? &flags : NULL,
                                       .allocationSize = memory->info.size,
                                       .memoryTypeIndex = sim->real_host_type};
    VkDevice device = sim->handles.device;
    VkDeviceMemory real;
    void *bytes;
    if (sim->real.vkAllocateMemory(device, &info, NULL, &real) != VK_SUCCESS)
        return;
    if (sim->real.vkMapMemory(device, real, 0, VK_WHOLE_SIZE, 0, &bytes) != VK_SUCCESS) {
        sim->real.vkFreeMemory(device, real, NULL);
        return;
    }
    memory->real = real;
    memory->device.bytes = bytes;
}

uint8_t *stw_sim_device_bytes(stow_sim *sim, sim_memory *memory)
{
    if (!sim->over_real)
        return reserve(sim, &memory->device, memory->info.size);
    if (!memory->real)
        back_with_real_memory(sim, memory);
    return memory->device.bytes;
}

uint8_t *stw_sim_resource_bytes(stow_sim *sim, const sim_resource *resource)
{
    sim_memory *memory = stw_sim_memory_of(resource);
    const uint64_t offset = resource->occupant.span.begin;
    if (!memory || memory->object.dead ||
        !stw_range_fits(offset, resource->size, memory->info.size))
        return NULL;
    uint8_t *bytes = stw_sim_device_bytes(sim, memory);
    return bytes ? bytes + offset : NULL;
}

void stw_sim_release_stores(stow_sim *sim, sim_memory *memory)
{
    sim_store *stores[] = {&memory->device, &memory->host, &memory->synced};
    for (size_t at = 0; at < STW_COUNT_OF(stores); at++) {
        stw_pages_release(stores[at]->pages, stores[at]->page_bytes);
        *stores[at] = (sim_store){0};
    }
    if (memory->descriptor >= 0)
        stw_shared_pages_close(memory->descriptor);
    if (memory->real)
        sim->real.vkFreeMemory(sim->handles.device, memory->real, NULL);
}

void stw_sim_copy_sparsely(uint8_t *to, const uint8_t *from, uint64_t size)
{
    enum {
        PAGE = 4096
    };
    for (uint64_t done = 0; done < size; done += PAGE) {
        const size_t piece = (size_t)stw_min(PAGE, size - done);
        if (memcmp(to + done, from + done, piece) != 0)
            memmove(to + done, from + done, piece);
    }
}

bool stw_sim_check_flushed(stow_sim *sim, const sim_resource *buffer, uint64_t offset,
                           uint64_t size)
{
    const sim_memory *memory = stw_sim_memory_of(buffer);
    const uint64_t begin = buffer->occupant.span.begin + offset;
    if (!memory->host.bytes || !memory->synced.bytes ||
        !stw_range_fits(begin, size, memory->info.size))
        return true;
    return SIM_CHECK(
        sim, memcmp(memory->host.bytes + begin, memory->synced.bytes + begin, (size_t)size) == 0,
        UNFLUSHED_WRITE, "the host wrote within %" PRIu64 " bytes at %" PRIu64 " of %s", size,
        offset, SIM_LABEL(buffer));
}

static VkResult map(stow_sim *sim, VkDeviceMemory handle, VkDeviceSize offset, VkDeviceSize size,
                    void **pointer)
{
    sim_memory *memory = SIM_FIND(sim, DEVICE_MEMORY, handle);
    if (!memory)
        return SIM_REFUSED;
    const VkDeviceSize total = memory->info.size;
    if (size == VK_WHOLE_SIZE)
        size = stw_excess(total, offset);
    if (!SIM_CHECK(sim, memory->info.properties & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT, MAP_RANGE,
                   "%s is not host-visible", SIM_LABEL(memory)) ||
        !SIM_CHECK(sim, size && stw_range_fits(offset, size, total), MAP_RANGE,
                   "%" PRIu64 " bytes at %" PRIu64 " are not within the %" PRIu64 " of %s", size,
                   offset, total, SIM_LABEL(memory)) ||
        !SIM_CHECK(sim, !memory->info.mapped, MAP_TWICE, "%s is mapped already", SIM_LABEL(memory)))
        return VK_ERROR_MEMORY_MAP_FAILED;

    uint8_t *bytes = stw_sim_device_bytes(sim, memory);
    if (bytes && stw_sim_is_non_coherent(memory))
        bytes = reserve(sim, &memory->synced, total) ? reserve(sim, &memory->host, total) : NULL;
    if (!bytes)
        return VK_ERROR_MEMORY_MAP_FAILED;
    memory->info.mapped = true;
    memory->map_begin = offset;
    memory->map_end = offset + size;
    *pointer = bytes + offset;
    return VK_SUCCESS;
}

static VKAPI_ATTR VkResult VKAPI_CALL map_memory(VkDevice device, VkDeviceMemory memory,
                                                 VkDeviceSize offset, VkDeviceSize size,
                                                 VkMemoryMapFlags flags, void **pointer)
{
    (void)flags;
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER_ALONE(sim, vkMapMemory, DEVICE_MEMORY, SIM_ID(memory));
    return stw_sim_leave(sim, fault ? fault : map(sim, memory, offset, size, pointer));
}

static sim_memory *find_mapped(stow_sim *sim, VkDeviceMemory handle)
{
    sim_memory *memory = SIM_FIND(sim, DEVICE_MEMORY, handle);
    return memory && SIM_CHECK(sim, memory->info.mapped, NOT_MAPPED, "%s is not mapped",
                               SIM_LABEL(memory))
               ? memory
               : NULL;
}

static VKAPI_ATTR void VKAPI_CALL unmap_memory(VkDevice device, VkDeviceMemory handle)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER_ALONE(sim, vkUnmapMemory, DEVICE_MEMORY, SIM_ID(handle));
    sim_memory *memory = find_mapped(sim, handle);
    if (memory)
        memory->info.mapped = false;
    stw_sim_unlock(sim);
}

static VkResult synchronise(stow_sim *sim, const VkMappedMemoryRange *range, bool flush)
{
    sim_memory *memory = find_mapped(sim, range->memory);
    if (!memory)
        return SIM_REFUSED;
    uint64_t begin = range->offset;
    const uint64_t size =
        range->size == VK_WHOLE_SIZE ? stw_excess(memory->map_end, begin) : range->size;
    if (!SIM_CHECK(sim, begin >= memory->map_begin && stw_range_fits(begin, size, memory->map_end),
                   NOT_MAPPED, "%" PRIu64 " bytes at %" PRIu64 " are not in the mapped part of %s",
                   size, begin, SIM_LABEL(memory)))
        return SIM_REFUSED;
    const uint64_t atom = sim->profile.limits.non_coherent_atom_size;
    uint64_t end = begin + size;
    SIM_REQUIRE(sim, begin % atom == 0 && (end % atom == 0 || end == memory->info.size),
                ATOM_ALIGNMENT, "%" PRIu64 " bytes at %" PRIu64 " of %s; the atom is %" PRIu64,
                size, begin, SIM_LABEL(memory), atom);
    if (!stw_sim_is_non_coherent(memory))
        return VK_SUCCESS;
    if (!flush)
        stw_sim_check_host_read(sim, memory, begin, end, false);

    begin = stw_align_down(begin, atom);
    end = stw_min(stw_align_up(end, atom), memory->info.size);
    const uint8_t *from = (flush ? memory->host.bytes : memory->device.bytes) + begin;
    uint8_t *to = (flush ? memory->device.bytes : memory->host.bytes) + begin;
    stw_sim_copy_sparsely(memory->synced.bytes + begin, from, end - begin);
    stw_sim_copy_sparsely(to, memory->synced.bytes + begin, end - begin);
    return VK_SUCCESS;
}

static VKAPI_ATTR VkResult VKAPI_CALL flush_ranges(VkDevice device, uint32_t count,
                                                   const VkMappedMemoryRange *ranges)
{
    stow_sim *sim = stw_sim_of(device);
    VkResult result = SIM_ENTER(sim, vkFlushMappedMemoryRanges);
    SIM_REQUIRE(sim, count, INVALID_PARAMETER, "there are no ranges");
    for (uint32_t at = 0; at < count && result == VK_SUCCESS; at++)
        result = synchronise(sim, &ranges[at], true);
    return stw_sim_leave(sim, result);
}

static VKAPI_ATTR VkResult VKAPI_CALL invalidate_ranges(VkDevice device, uint32_t count,
                                                        const VkMappedMemoryRange *ranges)
{
    stow_sim *sim = stw_sim_of(device);
    VkResult result = SIM_ENTER(sim, vkInvalidateMappedMemoryRanges);
    SIM_REQUIRE(sim, count, INVALID_PARAMETER, "there are no ranges");
    for (uint32_t at = 0; at < count && result == VK_SUCCESS; at++)
        result = synchronise(sim, &ranges[at], false);
    return stw_sim_leave(sim, result);
}

/* The memory in whose mapping these bytes lie, or NULL. */
static const sim_memory *mapping_of(const stow_sim *sim, const void *bytes, size_t size,
                                    uint64_t *offset)
{
    const stw_map *all = &sim->objects[VK_OBJECT_TYPE_DEVICE_MEMORY];
    for (size_t at = 0; at < all->capacity; at++) {
        const sim_memory *memory = (sim_memory *)(uintptr_t)all->entries[at].value;
        if (!all->entries[at].key || !memory->info.mapped)
            continue;
        const uint8_t *start = memory->host.bytes ? memory->host.bytes : memory->device.bytes;
        *offset = (uint64_t)(uintptr_t)bytes - (uintptr_t)start;
        if (*offset >= memory->map_begin && stw_range_fits(*offset, size, memory->map_end))
            return memory;
    }
    return NULL;
}

void stow_sim_get_host_reads(stow_sim *sim, const void *mapped, size_t size)
{
    stw_sim_lock(sim, __func__);
    uint64_t offset = 0;
    const sim_memory *memory = mapping_of(sim, mapped, size, &offset);
    if (SIM_CHECK(sim, memory, NOT_MAPPED, "%zu bytes at %p are in no mapping", size, mapped)) {
        stw_sim_check_host_read(sim, memory, offset, offset + size, true);
        SIM_REQUIRE(sim,
                    !memory->synced.bytes || memcmp(memory->synced.bytes + offset,
                                                    memory->device.bytes + offset, size) == 0,
                    HOST_READ, "%zu bytes at %" PRIu64 " of %s were not invalidated", size, offset,
                    SIM_LABEL(memory));
    }
    stw_sim_unlock(sim);
}

static uint8_t *range_bytes(stow_sim *sim, VkDeviceMemory handle, VkDeviceSize offset, size_t size)
{
    sim_memory *memory = stw_sim_peek(sim, VK_OBJECT_TYPE_DEVICE_MEMORY, SIM_ID(handle));
    if (!memory || !stw_range_fits(offset, size, memory->info.size))
        return NULL;
    uint8_t *bytes = stw_sim_device_bytes(sim, memory);
    return bytes ? bytes + offset : NULL;
}

bool stow_sim_read_memory(stow_sim *sim, VkDeviceMemory memory, VkDeviceSize offset, void *bytes,
                          size_t size)
{
    stw_sim_lock(sim, __func__);
    const uint8_t *from = range_bytes(sim, memory, offset, size);
    if (from)
        memcpy(bytes, from, size);
    stw_sim_unlock(sim);
    return from != NULL;
}

bool stow_sim_read_address(stow_sim *sim, VkDeviceAddress address, void *bytes, size_t size)
{
    stw_sim_lock(sim, __func__);
    const stw_map *all = &sim->objects[VK_OBJECT_TYPE_DEVICE_MEMORY];
    const uint8_t *from = NULL;
    for (size_t at = 0; !from && !sim->over_real && at < all->capacity; at++) {
        const sim_memory *memory = (sim_memory *)(uintptr_t)all->entries[at].value;
        if (all->entries[at].key && address >= memory->address)
            from = range_bytes(sim, (VkDeviceMemory)memory->object.id, address - memory->address,
                               size);
    }
    if (from)
        memcpy(bytes, from, size);
    stw_sim_unlock(sim);
    return from != NULL;
}

bool stow_sim_write_memory(stow_sim *sim, VkDeviceMemory memory, VkDeviceSize offset,
                           const void *bytes, size_t size)
{
    stw_sim_lock(sim, __func__);
    uint8_t *to = range_bytes(sim, memory, offset, size);
    if (to)
        memcpy(to, bytes, size);
    stw_sim_unlock(sim);
    return to != NULL;
}

bool stow_sim_read_buffer(stow_sim *sim, VkBuffer buffer, VkDeviceSize offset, void *bytes,
                          size_t size)
{
    stw_sim_lock(sim, __func__);
    const sim_resource *found = stw_sim_peek(sim, VK_OBJECT_TYPE_BUFFER, SIM_ID(buffer));
    const uint8_t *from = found && stw_range_fits(offset, size, found->size)
                              ? stw_sim_resource_bytes(sim, found)
                              : NULL;
    if (from)
        memcpy(bytes, from + offset, size);
    stw_sim_unlock(sim);
    return from != NULL;
}

bool stow_sim_read_image(stow_sim *sim, VkImage image, VkImageSubresource subresource, void *bytes,
                         size_t size)
{
    stw_sim_lock(sim, __func__);
    const sim_resource *found = stw_sim_peek(sim, VK_OBJECT_TYPE_IMAGE, SIM_ID(image));
    const uint8_t *from = NULL;
    if (found && !sim->over_real && stw_sim_has_subresource(&found->shape, subresource)) {
        const VkSubresourceLayout layout = stw_sim_subresource_layout(&found->shape, subresource);
        from = layout.size == size ? stw_sim_resource_bytes(sim, found) : NULL;
        if (from)
            memcpy(bytes, from + layout.offset, size);
    }
    stw_sim_unlock(sim);
    return from != NULL;
}

void stw_sim_add_mapping(sim_functions *table)
{
    table->vkMapMemory = map_memory;
    table->vkUnmapMemory = unmap_memory;
    table->vkFlushMappedMemoryRanges = flush_ranges;
    table->vkInvalidateMappedMemoryRanges = invalidate_ranges;
}
