#include "memory/block.h"

#include "base/clock.h"
#include "memory/slice.h"
#include "memory/upkeep.h"

static void chain(const void **next, void *extension)
{
    memcpy((char *)extension + offsetof(VkBaseInStructure, pNext), next, sizeof *next);
    *next = extension;
}

static VkResult allocate_memory(const stw_device *device, const stw_request *request,
                                stw_block *block)
{
    VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                 .pNext = request ? request->desc->memory_next : NULL,
                                 .allocationSize = block->size,
                                 .memoryTypeIndex = block->traits.type};
    VkMemoryAllocateFlagsInfo flags = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                       .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryPriorityAllocateInfoEXT priority = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_PRIORITY_ALLOCATE_INFO_EXT,
        .priority = block->traits.priority};
    VkExportMemoryAllocateInfo exported = {.sType = VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                           .handleTypes = block->traits.export_handle_types};
    VkMemoryDedicatedAllocateInfo dedicated = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO};

    if (device->features & STOW_FEATURE_BUFFER_DEVICE_ADDRESS &&
        block->traits.content != STW_CONTENT_IMAGES)
        chain(&info.pNext, &flags);
    if (device->features & STOW_FEATURE_MEMORY_PRIORITY)
        chain(&info.pNext, &priority);
    if (exported.handleTypes)
        chain(&info.pNext, &exported);
    if (request && request->resource->import)
        chain(&info.pNext, request->resource->import);
    if (request && block->dedicated_to) {
        dedicated.buffer = request->resource->buffer;
        dedicated.image = request->resource->image;
        chain(&info.pNext, &dedicated);
    }
    const VkResult result = stw_device_vk(device)->AllocateMemory(
        device->handle, &info, device->allocator, &block->memory);
    if (result == VK_SUCCESS && request && request->resource->imported_fd)
        *request->resource->imported_fd = -1;
    return result;
}

static void dedicate(const stw_device *device, stw_block *block, const stw_request *request)
{
    block->dedicated = true;
    block->has_callers_chain = request->desc->memory_next != NULL;
    block->category = (uint8_t)request->desc->category;
    if (!stw_is_custom(request->pool)) {
        block->traits.export_handle_types = request->desc->export_handle_types;
        if (request->desc->priority > 0)
            block->traits.priority = request->desc->priority;
    }
    /* An importer must know of a tie, so in a pool it cannot hang on a mere preference. */
    const bool untied = request->flags & STOW_ALLOCATION_ALIASED ||
                        (request->pool->export_handle_types &&
                         !(request->flags & STOW_ALLOCATION_REQUIRE_DEDICATED));
    if (stw_device_vk(device)->GetImageMemoryRequirements2 && !untied)
        block->dedicated_to =
            STW_HANDLE_BITS(request->resource->buffer) | STW_HANDLE_BITS(request->resource->image);
}

/* A mapping that nobody needs only saves copies, so its absence is no failure. */
static VkResult map(const stw_device *device, stw_block *block, bool spare_address_space)
{
    const bool needed = block->block_list->needs_pointer;
    VkResult result = VK_ERROR_MEMORY_MAP_FAILED;
    void *mapped = NULL;
    if (needed || spare_address_space)
        result = stw_device_vk(device)->MapMemory(device->handle, block->memory, 0, VK_WHOLE_SIZE,
                                                  0, &mapped);
    if (result == VK_SUCCESS)
        block->mapped = mapped;
    else
        block->flags &= ~STW_HOST_ACCESS_FLAGS;
    return needed ? result : VK_SUCCESS;
}

/* Gives new memory its mapping and its buffer, where its traits call for them. */
static VkResult furnish(stow_context *context, stw_block *block, bool spare_address_space)
{
    const stw_device *device = &context->device;
    VkResult result = VK_SUCCESS;
    if (stw_is_mapped(device, &block->traits))
        result = map(device, block, spare_address_space);
    if (result == VK_SUCCESS && block->traits.content == STW_CONTENT_SLICES)
        result = stw_slice_buffer_create(context, block);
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

static VkResult create_block(stow_context *context, stw_block_list *block_list, VkDeviceSize size,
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

/* `sign` is 1 or -1; unsigned arithmetic wraps to the right answer. */
static void count_block(stow_context *context, const stw_block *block, int sign)
{
    const uint64_t factor = (uint64_t)(int64_t)sign;
    block->block_list->pool->shared_held += block->dedicated ? 0 : factor * block->size;
    block->block_list->dedicated_held += block->dedicated ? factor * block->size : 0;
    stw_block_stats *holdings[] = {
        &block->block_list->block_stats,
        block->dedicated ? &context->memory->registry.dedicated_by_category[block->category]
                         : NULL};
    for (size_t at = 0; at < STW_COUNT_OF(holdings) && holdings[at]; at++) {
        holdings[at]->blocks += factor;
        holdings[at]->held += factor * block->size;
        holdings[at]->padding += factor * (stw_charge_for(context, block->size) - block->size);
    }
    context->memory->registry.held += factor * block->size;
}

static void reserve(stow_context *context, stw_block_list *block_list, VkDeviceSize size)
{
    block_list->pool->reserved += size;
    context->memory->registry.domain_reserved[stw_domain_of(block_list)] += size;
}

static void unreserve(stow_context *context, stw_block_list *block_list, VkDeviceSize size)
{
    block_list->pool->reserved -= size;
    context->memory->registry.domain_reserved[stw_domain_of(block_list)] -= size;
}

static void set_priority(const stw_device *device, stw_block *block, bool demoted)
{
    if (block->demoted != demoted && device->vk.SetDeviceMemoryPriorityEXT)
        device->vk.SetDeviceMemoryPriorityEXT(device->handle, block->memory,
                                              demoted ? 0 : block->traits.priority);
    block->demoted = demoted;
}

void stw_demote_empty_blocks(stow_context *context)
{
    const stw_link *head = &context->memory->registry.empty_blocks;
    /* One that was emptied in this very frame is likely to be wanted in the next. */
    for (stw_link *link = head->next; link != head; link = link->next)
        if (context->memory->registry.frame -
                STW_OWNER_OF(link, stw_block, link)->empty_since_frame >
            1)
            set_priority(&context->device, STW_OWNER_OF(link, stw_block, link), true);
}

static void start_using(stow_context *context, stw_block *block)
{
    stw_block_registry *registry = &context->memory->registry;
    count_block(context, block, 1);
    block->block_list->shared_in_use += block->dedicated ? 0 : block->size;
    stw_list_push_back(&registry->used_blocks, &block->link);
    registry->peak_held = stw_max(registry->peak_held, registry->held);
    registry->peak_in_use = stw_max(registry->peak_in_use, registry->held - registry->empty);
}

static void end_arrival(stow_context *context, stw_block_list *block_list)
{
    block_list->arriving--;
    stw_condition_wake_all(&context->memory->registry.changed);
}

VkResult stw_block_take(stow_context *context, stw_block_list *block_list, VkDeviceSize size,
                        const stw_request *dedicated_for, stw_block **taken)
{
    stw_block_registry *registry = &context->memory->registry;
    stw_heap *heap = stw_heap_of(context, block_list->traits.type);
    heap->charged += stw_charge_for(context, size);
    reserve(context, block_list, size);
    registry->objects++;
    block_list->arriving++;
    /* In a 32-bit process, geometry must not crowd out staging and the program itself. */
    const bool spare_address_space =
        registry->held + size <= context->tuning.optional_mapping_limit;

    stw_mutex_unlock(&registry->lock);
    const VkResult result =
        create_block(context, block_list, size, dedicated_for, spare_address_space, taken);
    stw_mutex_lock(&registry->lock);

    if (result == VK_SUCCESS) {
        (*taken)->serial = ++registry->blocks_taken;
        start_using(context, *taken);
        return result;
    }
    heap->charged -= stw_charge_for(context, size);
    unreserve(context, block_list, size);
    registry->objects--;
    end_arrival(context, block_list);
    return result;
}

/* The block's block list may be destroyed from here on. */
static void disown(stow_context *context, stw_block *block)
{
    stw_list_remove(&block->link);
    count_block(context, block, -1);
    unreserve(context, block->block_list, block->size);
    if (block->block_list->pool->spare_block == block)
        block->block_list->pool->spare_block = NULL;
    block->block_list = NULL;
}

void stw_block_adopt(stow_context *context, stw_block_list *block_list, stw_block *block)
{
    context->memory->registry.empty -= block->size;
    disown(context, block);
    block->block_list = block_list;
    reserve(context, block_list, block->size);
    set_priority(&context->device, block, false);
    block_list->arriving++;
    start_using(context, block);
}

void stw_block_arrived(stow_context *context, stw_block *block)
{
    stw_mutex_lock(&context->memory->registry.lock);
    stw_fetch_add(&block->block_list->arrivals, 1);
    end_arrival(context, block->block_list);
    stw_mutex_unlock(&context->memory->registry.lock);
}

void stw_block_emptied(stow_context *context, stw_block *block)
{
    stw_block_registry *registry = &context->memory->registry;
    stw_mutex_lock(&registry->lock);
    if (block->dedicated) {
        disown(context, block);
        stw_heap_of(context, block->traits.type)->leaving++;
    } else {
        block->block_list->shared_in_use -= block->size;
        block->empty_since_frame = registry->frame;
        block->empty_since_ms = stw_coarse_now_ms();
        stw_list_remove(&block->link);
        stw_list_push_back(&registry->empty_blocks, &block->link);
        registry->empty += block->size;
        if (block->size <= block->block_list->pool->block_size)
            block->block_list->pool->spare_block = block;
        stw_schedule_ageing(context);
    }
    stw_mutex_unlock(&registry->lock);
}

void stw_block_return(stow_context *context, stw_block *block)
{
    const stw_device *device = &context->device;
    stw_block_registry *registry = &context->memory->registry;
    const uint32_t type = block->traits.type;
    const VkDeviceSize size = block->size;
    if (context->memory->block_returned)
        context->memory->block_returned(context->memory->block_user, block->memory, type, size);
    const uint64_t start_ns = stw_now_ns();
    free_memory(device, block);
    count_driver_call(context, start_ns);
    stw_release(&context->host, block, sizeof *block);

    stw_mutex_lock(&registry->lock);
    stw_heap *heap = stw_heap_of(context, type);
    heap->charged -= stw_charge_for(context, size);
    heap->leaving--;
    stw_fetch_add(&heap->departures, 1);
    registry->objects--;
    registry->blocks_returned++;
    for (uint32_t other = 0; other < device->memory.memoryTypeCount; other++)
        if (stw_heap_of(context, other) == heap)
            registry->refused[other] = 0;
    stw_condition_wake_all(&registry->changed);
    stw_mutex_unlock(&registry->lock);
}

void stw_block_return_empty(stow_context *context, stw_block *block)
{
    context->memory->registry.empty -= block->size;
    disown(context, block);
    stw_heap_of(context, block->traits.type)->leaving++;
    stw_mutex_unlock(&context->memory->registry.lock);
    stw_block_return(context, block);
    stw_mutex_lock(&context->memory->registry.lock);
}

VkDeviceSize stw_blocks_return_while(stow_context *context,
                                     bool (*should_go)(stow_context *context,
                                                       const stw_block *block, void *user),
                                     void *user)
{
    stw_link *head = &context->memory->registry.empty_blocks;
    VkDeviceSize returned = 0;
    for (stw_link *link = head->next; link != head;) {
        stw_block *block = STW_OWNER_OF(link, stw_block, link);
        if (should_go(context, block, user)) {
            returned += block->size;
            stw_block_return_empty(context, block);
            /* The list may have changed while it was unlocked. */
            link = head;
        }
        link = link->next;
    }
    return returned;
}
