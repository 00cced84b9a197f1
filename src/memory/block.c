#include "memory/block.h"

#include "base/clock.h"
#include "memory/slice.h"
#include "vulkan/chain.h"

static VkResult allocate_memory(const stw_device *device, const stw_request *request,
                                stw_block *block)
{
    STW_ASSERT(stw_highest_rank_held() < STW_LOCK_ALLOCATOR);
    stw_memory_terms terms = {.size = block->size,
                              .type = block->traits.type,
                              .device_address =
                                  device->features & STOW_FEATURE_BUFFER_DEVICE_ADDRESS &&
                                  block->traits.content != STW_CONTENT_IMAGES,
                              .export_types = block->traits.export_handle_types,
                              .memory_next = block->block_list->pool->memory_next};
    if (device->features & STOW_FEATURE_MEMORY_PRIORITY)
        terms.priority = block->traits.priority;
    if (!request)
        return stw_allocate_memory(device, &terms, &block->memory);

    const stw_resource_info *resource = request->resource;
    if (resource->adopted_memory) {
        STW_ASSERT(*resource->adopted_memory);
        block->memory = *resource->adopted_memory;
        *resource->adopted_memory = VK_NULL_HANDLE;
        return VK_SUCCESS;
    }
    terms.import = resource->import;
    terms.memory_next = stw_memory_next_of(request);
    if (block->dedicated_to) {
        terms.buffer = resource->buffer;
        terms.image = resource->image;
    }
    const VkResult result = stw_allocate_memory(device, &terms, &block->memory);
    if (result == VK_SUCCESS && resource->imported_fd)
        *resource->imported_fd = -1;
    return result;
}

static void dedicate(const stw_device *device, stw_block *block, const stw_request *request)
{
    block->dedicated = true;
    block->category = (uint8_t)request->desc->category;
    if (!stw_is_custom(request->pool)) {
        block->traits.export_handle_types = request->desc->export_handle_types;
        if (request->desc->priority > 0)
            block->traits.priority = request->desc->priority;
    }
    const stw_chain_facts chain = stw_read_memory_chain(stw_memory_next_of(request));
    block->traits.export_handle_types |= chain.export_types;
    block->imports_hardware_buffer = chain.hardware_buffer != NULL;
    block->dedicated_to =
        STW_HANDLE_BITS(chain.dedicated_buffer) | STW_HANDLE_BITS(chain.dedicated_image);

    /* An importer must know of a tie, so in a pool it cannot hang on a mere preference. Vulkan
     * allows none for the host's own memory. */
    const VkExternalMemoryHandleTypeFlags host_pointers =
        VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT |
        VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_MAPPED_FOREIGN_MEMORY_BIT_EXT;
    const bool untied = request->flags & STOW_ALLOCATION_ALIASED ||
                        chain.import_type & host_pointers ||
                        (request->pool->export_handle_types &&
                         !(request->flags & STOW_ALLOCATION_REQUIRE_DEDICATED));
    if (stw_device_vk(device)->GetImageMemoryRequirements2 && !untied && !block->dedicated_to)
        block->dedicated_to =
            STW_HANDLE_BITS(request->resource->buffer) | STW_HANDLE_BITS(request->resource->image);
}

/* A mapping that nobody needs only saves copies, so its absence is no failure. */
static VkResult map(const stw_device *device, stw_block *block, bool spare_address_space)
{
    const bool needed = block->block_list->needs_pointer;
    VkResult result = VK_ERROR_MEMORY_MAP_FAILED;
    void *mapped = NULL;
    if (needed || (spare_address_space && !block->traits.unmapped))
        result = stw_device_vk(device)->MapMemory(device->handle, block->memory, 0, VK_WHOLE_SIZE,
                                                  0, &mapped);
    if (result == VK_SUCCESS)
        block->mapped = mapped;
    else
        block->flags &= ~STW_HOST_ACCESS_FLAGS;
    return needed ? result : VK_SUCCESS;
}

/* Creates and binds the buffer that covers a block of slices. */
static VkResult create_slice_buffer(stow_context *context, stw_block *block)
{
    const stw_device *device = &context->device;
    const VkResult result = stw_create_shared_buffer(device, stw_block_capacity(context, block),
                                                     device->slice_usage, NULL, &block->buffer);
    if (result != VK_SUCCESS)
        return result;
    VkMemoryRequirements needed;
    stw_vk(context)->GetBufferMemoryRequirements(device->handle, block->buffer, &needed);
    if (needed.size > block->size)
        return VK_ERROR_UNKNOWN;
    return stw_vk(context)->BindBufferMemory(device->handle, block->buffer, block->memory, 0);
}

/* Gives new memory its mapping and its buffer, where its traits call for them. */
static VkResult furnish(stow_context *context, stw_block *block, bool spare_address_space)
{
    const stw_device *device = &context->device;
    VkResult result = VK_SUCCESS;
    if (stw_is_mapped(device, &block->traits))
        result = map(device, block, spare_address_space);
    if (result == VK_SUCCESS && block->traits.content == STW_CONTENT_SLICES)
        result = create_slice_buffer(context, block);
    return result;
}

static void free_memory(const stw_device *device, const stw_block *block)
{
    if (block->buffer)
        stw_device_vk(device)->DestroyBuffer(device->handle, block->buffer, device->allocator);
    stw_device_vk(device)->FreeMemory(device->handle, block->memory, device->allocator);
}

static void count_driver_call(stow_context *context, uint64_t start_ns)
{
    const uint64_t duration = stw_now_ns() - start_ns;
    uint64_t slowest = stw_load(&context->memory->slowest_call_ns);
    while (duration > slowest &&
           !stw_compare_exchange(&context->memory->slowest_call_ns, &slowest, duration)) {
    }
    stw_fetch_add(&context->memory->driver_calls, 1);
}

VkResult stw_block_create(stow_context *context, stw_block_list *block_list, VkDeviceSize size,
                          const stw_request *dedicated_for, bool spare_address_space,
                          stw_block **created)
{
    const stw_device *device = &context->device;
    stw_block *block = stw_alloc_aligned(&context->host, sizeof *block, STW_CACHE_LINE);
    if (!block)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    block->size = size;
    block->block_list = block_list;
    block->traits = block_list->traits;
    block->flags = stw_type_flags(device, block_list->traits.type);
    if (dedicated_for)
        dedicate(device, block, dedicated_for);

    const uint64_t start_ns = stw_now_ns();
    VkResult result = allocate_memory(device, dedicated_for, block);
    if (result == VK_SUCCESS) {
        result = furnish(context, block, spare_address_space);
        if (result != VK_SUCCESS)
            free_memory(device, block);
    }
    count_driver_call(context, start_ns);
    if (result != VK_SUCCESS) {
        stw_release(&context->host, block, sizeof *block);
        return result;
    }
    if (context->memory->block_taken)
        context->memory->block_taken(context->memory->block_user, block->memory, block->traits.type,
                                     size);
    *created = block;
    return VK_SUCCESS;
}

void stw_block_destroy(stow_context *context, stw_block *block)
{
    const stw_memory *memory = context->memory;
    if (memory->block_returned)
        memory->block_returned(memory->block_user, block->memory, block->traits.type, block->size);
    const uint64_t start_ns = stw_now_ns();
    free_memory(&context->device, block);
    count_driver_call(context, start_ns);
    stw_release(&context->host, block, sizeof *block);
}

VkDeviceSize stw_probe_rounding_unit(stow_context *context)
{
    /* The first allocation may carry the driver's own set-up, so the last two must agree. */
    enum {
        PROBES = 3,
        PROBE_SIZE = 256
    };
    const stw_device *device = &context->device;
    const stw_ranking *ranking = &context->memory->domains[STOW_DOMAIN_TEXTURE].ranking;
    const uint32_t allowed = stw_allowed_types(ranking, UINT32_MAX);
    if (!(device->features & STOW_FEATURE_MEMORY_BUDGET) || !allowed)
        return 0;
    const VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                       .allocationSize = PROBE_SIZE,
                                       .memoryTypeIndex = stw_best_type(ranking, allowed)};
    VkDeviceMemory probes[PROBES];
    VkDeviceSize usage[PROBES] = {0};
    uint32_t made = 0;
    while (made < PROBES &&
           stw_vk(context)->AllocateMemory(device->handle, &info, device->allocator,
                                           &probes[made]) == VK_SUCCESS)
        usage[made++] = stw_query_heap_usage(context, stw_type_heap(device, info.memoryTypeIndex));
    for (uint32_t at = 0; at < made; at++)
        stw_vk(context)->FreeMemory(device->handle, probes[at], device->allocator);

    const VkDeviceSize step = usage[1] - usage[0];
    const bool clear = made == PROBES && step == usage[2] - usage[1] && stw_is_power_of_two(step) &&
                       step >= PROBE_SIZE && step <= STOW_MIB(2);
    return clear ? step : 0;
}
