#include "allocator.h"

#include "base/checks_variable.h"
#include "pool.h"

#include <stowage/budget.h>
#include <stowage/checks.h>

void stw_vma_report_null(VmaAllocator allocator, const char *function, const char *arguments)
{
    if (allocator)
        stw_vma_complain(allocator, "%s was given a null argument: it needs %s", function,
                         arguments);
}

VkDeviceSize stw_vma_usual_block_size(VmaAllocator allocator, uint32_t type)
{
    const VkPhysicalDeviceMemoryProperties *memory = &allocator->types.memory;
    const VkDeviceSize heap = memory->memoryHeaps[memory->memoryTypes[type].heapIndex].size;
    return heap > STOW_GIB(1) ? stw_or_default(allocator->large_block_size, STOW_MIB(256))
                              : stw_max(heap / 8, 1);
}

VkResult stw_vma_result_of(VmaAllocator allocator, stow_result result)
{
    switch (result) {
    case STOW_OK: return VK_SUCCESS;
    case STOW_TRY_AGAIN:
    case STOW_ERROR_OVER_CAP:
    case STOW_ERROR_OUT_OF_DEVICE_MEMORY: return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    case STOW_ERROR_OVER_LIMIT:
        return stw_load(&allocator->blocks.count) >=
                       allocator->properties.limits.maxMemoryAllocationCount
                   ? VK_ERROR_TOO_MANY_OBJECTS
                   : VK_ERROR_OUT_OF_DEVICE_MEMORY;
    case STOW_ERROR_OUT_OF_HOST_MEMORY: return VK_ERROR_OUT_OF_HOST_MEMORY;
    case STOW_ERROR_NO_MEMORY_TYPE:
    case STOW_ERROR_UNSUPPORTED: return VK_ERROR_FEATURE_NOT_PRESENT;
    case STOW_ERROR_INVALID_ARGUMENT: return VK_ERROR_INITIALIZATION_FAILED;
    case STOW_ERROR_DEVICE_LOST: return VK_ERROR_DEVICE_LOST;
    default: return VK_ERROR_UNKNOWN;
    }
}

static stow_features features_of(VmaAllocatorCreateFlags flags)
{
    static const uint32_t pairs[][2] = {
        {VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT, STOW_FEATURE_DEDICATED_ALLOCATION},
        {VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT, STOW_FEATURE_MEMORY_BUDGET},
        {VMA_ALLOCATOR_CREATE_AMD_DEVICE_COHERENT_MEMORY_BIT, STOW_FEATURE_DEVICE_COHERENT_MEMORY},
        {VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT, STOW_FEATURE_BUFFER_DEVICE_ADDRESS},
        {VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT, STOW_FEATURE_MEMORY_PRIORITY}};
    /* VMA has no flag for protected memory: a program that has not enabled it never asks. */
    stow_features features = STOW_FEATURE_PROTECTED_MEMORY;
    for (size_t at = 0; at < STW_COUNT_OF(pairs); at++)
        features |= flags & pairs[at][0] ? pairs[at][1] : 0;
    return features;
}

static stow_result create_context(VmaAllocator allocator, uint32_t header_version,
                                  const VmaAllocatorCreateInfo *info, stow_desc desc)
{
    stow_tuning tuning = desc.tuning ? *desc.tuning : (stow_tuning){0};
    /* Blocks grow with their pool, so the program's preference can only hold them back. */
    if (!tuning.max_block_size && info->preferredLargeHeapBlockSize < STOW_MIB(128) &&
        info->preferredLargeHeapBlockSize >= tuning.min_block_size)
        tuning.max_block_size = info->preferredLargeHeapBlockSize;
    allocator->block_taken = desc.block_taken;
    allocator->block_returned = desc.block_returned;
    allocator->block_user = desc.block_user;
    /* The host has no log, since stow_create gives any warning. */
    allocator->checks = stw_environment_adds_checks(&(stow_host){0}) ? STOW_CHECK_ALL : desc.checks;

    desc.instance = info->instance;
    desc.physical_device = info->physicalDevice;
    desc.device = info->device;
    desc.api_version = info->vulkanApiVersion;
    desc.features |= features_of(info->flags);
    desc.get_instance_proc_addr = allocator->vk.table.vkGetInstanceProcAddr;
    desc.find_function = stw_vma_find_function;
    desc.function_user = &allocator->vk.table;
    desc.host = *stw_vma_host_of(allocator);
    desc.vulkan_allocator = allocator->heap.callbacks;
    desc.tuning = &tuning;
    desc.block_taken = stw_vma_block_taken;
    desc.block_returned = stw_vma_block_returned;
    desc.block_user = allocator;
    return stow_create_versioned(header_version, &desc, &allocator->context);
}

static void limit_heaps(VmaAllocator allocator, const VkDeviceSize *limits)
{
    VkPhysicalDeviceMemoryProperties *memory = &allocator->types.memory;
    for (uint32_t heap = 0; limits && heap < memory->memoryHeapCount; heap++) {
        if (limits[heap] == VK_WHOLE_SIZE)
            continue;
        memory->memoryHeaps[heap].size = stw_min(memory->memoryHeaps[heap].size, limits[heap]);
        /* A cap of zero would be none. */
        stow_set_heap_cap(allocator->context, heap, stw_max(limits[heap], 1));
    }
}

#if VMA_EXTERNAL_MEMORY
static stow_result make_export_pools(VmaAllocator allocator,
                                     const VkExternalMemoryHandleTypeFlags *handle_types)
{
    stow_result result = STOW_OK;
    for (uint32_t left = allocator->types.usable; handle_types && left && result == STOW_OK;
         left &= left - 1) {
        const uint32_t type = stw_lowest_bit(left);
        const stow_pool_desc desc = {.memory_type_bits = 1U << type,
                                     .export_handle_types = handle_types[type],
                                     .unmapped = !allocator->checks};
        allocator->export_types[type] = handle_types[type];
        if (handle_types[type])
            result = stow_pool_create(allocator->context, &desc, &allocator->export_pools[type]);
    }
    return result;
}
#endif

/* The flags whose extensions the header's macros have left out. */
static VmaAllocatorCreateFlags flags_left_out(uint32_t version)
{
    VmaAllocatorCreateFlags flags = 0;
    if (!VMA_DEDICATED_ALLOCATION && version < VK_API_VERSION_1_1)
        flags |= VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT;
    if (!VMA_BIND_MEMORY2 && version < VK_API_VERSION_1_1)
        flags |= VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT;
    if (!VMA_MEMORY_BUDGET)
        flags |= VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
    if (!VMA_BUFFER_DEVICE_ADDRESS)
        flags |= VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT;
    if (!VMA_MEMORY_PRIORITY)
        flags |= VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT;
    return flags;
}

static VkResult check_create_info(VmaAllocator allocator, const VmaAllocatorCreateInfo *info)
{
    if (!info->instance || !info->physicalDevice || !info->device)
        return stw_vma_refuse(allocator, STW_VMA_MISUSE,
                              "instance, physicalDevice and device are required");
    /* Vulkan 1.4 adds nothing to VMA's structs, so a build for 1.3 serves it too. */
    uint32_t newest_minor = VMA_VULKAN_VERSION / 1000 % 1000;
    if (newest_minor == 3)
        newest_minor = 4;
    const uint32_t version = stw_or_default32(info->vulkanApiVersion, VK_API_VERSION_1_0);
    if (VK_API_VERSION_MAJOR(version) != 1 || VK_API_VERSION_MINOR(version) > newest_minor)
        return stw_vma_refuse(allocator, STW_VMA_MISUSE,
                              "vulkanApiVersion is %u.%u, but this build is for 1.0 to 1.%u",
                              VK_API_VERSION_MAJOR(version), VK_API_VERSION_MINOR(version),
                              newest_minor);
    if (info->flags & flags_left_out(version))
        return stw_vma_refuse(allocator, STW_VMA_MISUSE,
                              "the flags %#x need extensions that VMA's macros have disabled",
                              info->flags & flags_left_out(version));
    return VK_SUCCESS;
}

static VkResult initialise(VmaAllocator allocator, uint32_t header_version,
                           const VmaAllocatorCreateInfo *info, const stow_desc *extras)
{
    if (check_create_info(allocator, info) != VK_SUCCESS)
        return STW_VMA_MISUSE;
    const char *missing =
        stw_vma_functions_load(&allocator->vk, info, extras->get_instance_proc_addr);
    if (missing)
        return stw_vma_refuse(allocator, VK_ERROR_INITIALIZATION_FAILED,
                              "Vulkan has no %s; check pVulkanFunctions, the version and the flags",
                              missing);
    allocator->handles = (VmaAllocatorInfo){info->instance, info->physicalDevice, info->device};
    allocator->flags = info->flags;
    allocator->large_block_size = info->preferredLargeHeapBlockSize;
    if (info->pDeviceMemoryCallbacks)
        allocator->callbacks = *info->pDeviceMemoryCallbacks;
    allocator->vk.table.vkGetPhysicalDeviceProperties(info->physicalDevice, &allocator->properties);
    allocator->vk.table.vkGetPhysicalDeviceMemoryProperties(info->physicalDevice,
                                                            &allocator->types.memory);
    allocator->types.integrated =
        allocator->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;

    stow_result result = create_context(allocator, header_version, info, *extras);
    if (result == STOW_OK) {
        stw_vma_types_init(&allocator->types, allocator->context);
        limit_heaps(allocator, info->pHeapSizeLimit);
#if VMA_EXTERNAL_MEMORY
        result = make_export_pools(allocator, info->pTypeExternalMemoryHandleTypes);
#endif
    }
    return stw_vma_result_of(allocator, result);
}

VkResult stow_vma_create_allocator_versioned(uint32_t header_version,
                                             const VmaAllocatorCreateInfo *info,
                                             const stow_desc *extras, VmaAllocator *allocator)
{
    static const stow_desc no_extras = {0};
    extras = extras ? extras : &no_extras;
    if (allocator)
        *allocator = NULL;
    if (!info || !allocator) {
        stw_report(&extras->host, STOW_LOG_ERROR, STOW_ERROR_INVALID_ARGUMENT,
                   "an allocator needs its create info and a place for its handle");
        return STW_VMA_MISUSE;
    }
    if (stw_host_check(&extras->host, header_version) != STOW_OK)
        return VK_ERROR_INITIALIZATION_FAILED;
    VmaAllocator made =
        stw_vma_object_create(info->pAllocationCallbacks, &extras->host, sizeof *made);
    if (!made)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    stw_mutex_init(&made->catalogue);
    stw_mutex_init(&made->planning);
    stw_vma_blocks_init(&made->blocks);
    stw_list_init(&made->pools);
    stw_store(&made->shares_names, extras != &no_extras);
    const VkResult result = initialise(made, header_version, info, extras);
    if (result == VK_SUCCESS)
        *allocator = made;
    else
        vmaDestroyAllocator(made);
    return result;
}

VkResult VMA_CALL_POST vmaCreateAllocator(const VmaAllocatorCreateInfo *info,
                                          VmaAllocator *allocator)
{
    return stow_vma_create_allocator(info, NULL, allocator);
}

void VMA_CALL_POST vmaDestroyAllocator(VmaAllocator allocator)
{
    if (!allocator)
        return;
    const stow_host *host = stw_vma_host_of(allocator);
    while (!stw_list_is_empty(&allocator->pools))
        stw_vma_destroy_pool(allocator,
                             STW_OWNER_OF(allocator->pools.next, struct VmaPool_T, link));
    for (uint32_t type = 0; allocator->context && type < VK_MAX_MEMORY_TYPES; type++)
        stow_pool_destroy(allocator->context, allocator->export_pools[type]);
    stow_destroy(allocator->context);

    stw_vma_records_release(&allocator->records, host);
    stw_vma_blocks_release(&allocator->blocks, host);
    stw_mutex_destroy(&allocator->catalogue);
    stw_mutex_destroy(&allocator->planning);
    stw_vma_object_destroy(&allocator->heap, sizeof *allocator);
}

stow_context *stow_vma_get_context(VmaAllocator allocator)
{
    if (!allocator)
        return NULL;
    stw_vma_share_names(allocator);
    return allocator->context;
}

void VMA_CALL_POST vmaGetAllocatorInfo(VmaAllocator allocator, VmaAllocatorInfo *info)
{
    STW_VMA_CLEAR(info);
    if (STW_VMA_LACKS(allocator, info))
        return;
    *info = allocator->handles;
}

void VMA_CALL_POST vmaGetPhysicalDeviceProperties(VmaAllocator allocator,
                                                  const VkPhysicalDeviceProperties **properties)
{
    STW_VMA_CLEAR(properties);
    if (STW_VMA_LACKS(allocator, properties))
        return;
    *properties = &allocator->properties;
}

void VMA_CALL_POST vmaGetMemoryProperties(VmaAllocator allocator,
                                          const VkPhysicalDeviceMemoryProperties **properties)
{
    STW_VMA_CLEAR(properties);
    if (STW_VMA_LACKS(allocator, properties))
        return;
    *properties = &allocator->types.memory;
}

void VMA_CALL_POST vmaGetMemoryTypeProperties(VmaAllocator allocator, uint32_t type,
                                              VkMemoryPropertyFlags *flags)
{
    STW_VMA_CLEAR(flags);
    if (STW_VMA_LACKS(allocator, flags))
        return;
    if (type < allocator->types.memory.memoryTypeCount)
        *flags = stw_vma_type_flags(&allocator->types, type);
    else
        stw_vma_complain(allocator, "there is no memory type %u", type);
}

void VMA_CALL_POST vmaSetCurrentFrameIndex(VmaAllocator allocator, uint32_t frame)
{
    (void)frame;
    if (allocator)
        stow_memory_tick(allocator->context);
}

/* Stowage's guards stand in for VMA_DEBUG_DETECT_CORRUPTION, and are checked all together. */
VkResult VMA_CALL_POST vmaCheckCorruption(VmaAllocator allocator, uint32_t type_bits)
{
    if (!allocator)
        return STW_VMA_MISUSE;
    if (!(allocator->checks & STOW_CHECK_GUARDS) ||
        !(type_bits & allocator->types.having[STW_VMA_VISIBLE]))
        return VK_ERROR_FEATURE_NOT_PRESENT;
    return stow_check_guards(allocator->context) < 0 ? VK_ERROR_UNKNOWN : VK_SUCCESS;
}
