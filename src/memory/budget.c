#include "memory/budget.h"

#include "base/clock.h"

static VkPhysicalDeviceMemoryBudgetPropertiesEXT ask_driver(const stw_device *device)
{
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budgets = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    VkPhysicalDeviceMemoryProperties2 properties = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, .pNext = &budgets};
    if (stw_device_vk(device)->GetPhysicalDeviceMemoryProperties2)
        stw_device_vk(device)->GetPhysicalDeviceMemoryProperties2(device->physical, &properties);
    return budgets;
}

void stw_sample_budgets(stow_context *context)
{
    const stw_device *device = &context->device;
    stw_block_registry *registry = &context->memory->registry;
    VkDeviceSize charged_before[VK_MAX_MEMORY_HEAPS];
    stw_mutex_lock(&registry->lock);
    for (uint32_t at = 0; at < VK_MAX_MEMORY_HEAPS; at++)
        charged_before[at] = registry->heaps[at].charged;
    stw_mutex_unlock(&registry->lock);

    const VkPhysicalDeviceMemoryBudgetPropertiesEXT reported = ask_driver(device);

    stw_mutex_lock(&registry->lock);
    for (uint32_t at = 0; at < device->memory.memoryHeapCount; at++) {
        stw_heap *heap = &registry->heaps[at];
        const VkDeviceSize size = device->memory.memoryHeaps[at].size;
        /* Drivers have reported zero, and more than the heap, for both figures. */
        heap->budget = reported.heapBudget[at] ? stw_min(reported.heapBudget[at], size)
                                               : size / 100 * context->tuning.budget_percent;
        /* A block that came or went during the query is still ours. */
        const VkDeviceSize foreign =
            stw_excess(reported.heapUsage[at], stw_max(heap->charged, charged_before[at]));
        heap->foreign = foreign <= size ? foreign : 0;
    }
    memset(registry->refused, 0, sizeof registry->refused);
    registry->sampled_ms = stw_coarse_now_ms();
    stw_mutex_unlock(&registry->lock);
}

static VkDeviceSize limit_of(const stw_heap *heap, bool ignore_budget)
{
    const VkDeviceSize cap = stw_or_default(heap->cap, UINT64_MAX);
    return ignore_budget ? cap : stw_min(cap, stw_excess(heap->budget, heap->foreign));
}

VkDeviceSize stw_heap_room(const stw_heap *heap, bool ignore_budget)
{
    return stw_excess(limit_of(heap, ignore_budget), heap->charged);
}

VkDeviceSize stw_heap_limit(const stw_heap *heap)
{
    return limit_of(heap, false);
}

VkDeviceSize stw_empty_bytes_in_heap(stow_context *context, uint32_t heap)
{
    VkDeviceSize bytes = 0;
    const stw_link *head = &context->memory->registry.empty_blocks;
    for (stw_link *link = head->next; link != head; link = link->next) {
        const stw_block *block = STW_OWNER_OF(link, stw_block, link);
        bytes += stw_type_heap(&context->device, block->traits.type) == heap ? block->size : 0;
    }
    return bytes;
}

bool stw_heap_is_overdrawn(const stw_heap *heap)
{
    return heap->charged > limit_of(heap, false);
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
    if (!stw_vk(context)->GetPhysicalDeviceMemoryProperties2 || !allowed)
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
        usage[made++] = ask_driver(device).heapUsage[stw_type_heap(device, info.memoryTypeIndex)];
    for (uint32_t at = 0; at < made; at++)
        stw_vk(context)->FreeMemory(device->handle, probes[at], device->allocator);

    const VkDeviceSize step = usage[1] - usage[0];
    const bool clear = made == PROBES && step == usage[2] - usage[1] && stw_is_power_of_two(step) &&
                       step >= PROBE_SIZE && step <= STOW_MIB(2);
    return clear ? step : 0;
}
