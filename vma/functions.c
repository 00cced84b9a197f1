#include "functions.h"

#include "base/compiler.h"
#include "loader.h"

#include <stdio.h>
#include <string.h>

typedef struct entry {
    /* Without a suffix. */
    const char *name;
    size_t offset;
    bool of_instance;
    /* The version that has it, and the flag that says that its KHR extension is enabled. */
    uint32_t version;
    VmaAllocatorCreateFlags extension;
    bool optional;
} entry;

#define FIELD(function, suffix)                                                                    \
    .name = #function, .offset = offsetof(VmaVulkanFunctions, function##suffix)
#define DEVICE_ENTRY(function) {FIELD(vk##function, )},

static const entry entries[] = {
    {FIELD(vkGetDeviceProcAddr, ), .of_instance = true, .optional = true},
    {FIELD(vkGetPhysicalDeviceProperties, ), .of_instance = true},
    {FIELD(vkGetPhysicalDeviceMemoryProperties, ), .of_instance = true},
    {FIELD(vkAllocateMemory, )},
    {FIELD(vkFreeMemory, )},
    {FIELD(vkUnmapMemory, ), .optional = true},
    {FIELD(vkCmdCopyBuffer, ), .optional = true},
#if VMA_DEDICATED_ALLOCATION || VMA_VULKAN_VERSION >= 1001000
    {FIELD(vkGetBufferMemoryRequirements2, KHR), .version = VK_API_VERSION_1_1,
     .extension = VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT},
    {FIELD(vkGetImageMemoryRequirements2, KHR), .version = VK_API_VERSION_1_1,
     .extension = VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT},
#endif
#if VMA_BIND_MEMORY2 || VMA_VULKAN_VERSION >= 1001000
    {FIELD(vkBindBufferMemory2, KHR), .version = VK_API_VERSION_1_1,
     .extension = VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT, .optional = true},
    {FIELD(vkBindImageMemory2, KHR), .version = VK_API_VERSION_1_1,
     .extension = VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT, .optional = true},
#endif
#if VMA_MEMORY_BUDGET || VMA_VULKAN_VERSION >= 1001000
    {FIELD(vkGetPhysicalDeviceMemoryProperties2, KHR), .of_instance = true,
     .version = VK_API_VERSION_1_1, .extension = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT,
     .optional = true},
#endif
#if VMA_GET_PHYSICAL_DEVICE_PROPERTIES2
    {FIELD(vkGetPhysicalDeviceProperties2, KHR), .of_instance = true, .version = VK_API_VERSION_1_1,
     .optional = true},
#endif
#if VMA_VULKAN_VERSION >= 1003000
    {FIELD(vkGetDeviceBufferMemoryRequirements, ), .version = VK_API_VERSION_1_3, .optional = true},
    {FIELD(vkGetDeviceImageMemoryRequirements, ), .version = VK_API_VERSION_1_3, .optional = true},
#endif
#if VMA_EXTERNAL_MEMORY_WIN32
    {FIELD(vkGetMemoryWin32HandleKHR, ), .optional = true},
#endif
    STW_VMA_DEVICE_FUNCTIONS(DEVICE_ENTRY)};

static PFN_vkVoidFunction read_entry(const VmaVulkanFunctions *table, const entry *which)
{
    PFN_vkVoidFunction function;
    memcpy(&function, (const char *)table + which->offset, sizeof function);
    return function;
}

PFN_vkVoidFunction stw_vma_find_function(void *table, const char *name)
{
    for (const entry *at = entries; at < entries + STW_COUNT_OF(entries); at++) {
        const size_t length = strlen(at->name);
        if (strncmp(name, at->name, length) == 0 &&
            (!name[length] || strcmp(name + length, "KHR") == 0))
            return read_entry(table, at);
    }
    return NULL;
}

static PFN_vkVoidFunction look_up(const VmaVulkanFunctions *table,
                                  const VmaAllocatorCreateInfo *info, const entry *which)
{
    char name[64];
    snprintf(name, sizeof name, "%s%s", which->name,
             info->vulkanApiVersion >= which->version ? "" : "KHR");
    if (!which->of_instance && table->vkGetDeviceProcAddr)
        return table->vkGetDeviceProcAddr(info->device, name);
    return table->vkGetInstanceProcAddr ? table->vkGetInstanceProcAddr(info->instance, name) : NULL;
}

const char *stw_vma_complete_table(VmaVulkanFunctions *table, const VmaAllocatorCreateInfo *info)
{
    const char *missing = NULL;
    for (const entry *at = entries; at < entries + STW_COUNT_OF(entries); at++) {
        const bool extended = info->flags & at->extension;
        const bool enabled = info->vulkanApiVersion >= at->version || extended;
        PFN_vkVoidFunction function = enabled ? read_entry(table, at) : NULL;
        if (enabled && !function)
            function = look_up(table, info, at);
        if (enabled && !function && (extended || !at->optional))
            missing = at->name;
        memcpy((char *)table + at->offset, &function, sizeof function);
    }
    return missing;
}

const char *stw_vma_functions_load(stw_vma_functions *functions, const VmaAllocatorCreateInfo *info,
                                   PFN_vkGetInstanceProcAddr lookup)
{
    VmaVulkanFunctions *table = &functions->table;
    if (info->pVulkanFunctions)
        *table = *info->pVulkanFunctions;
    if (!table->vkGetInstanceProcAddr)
        table->vkGetInstanceProcAddr = lookup;
    const char *missing = stw_vma_complete_table(table, info);
    /* Only now: the handles that come with a whole table need not be the loader's. */
    if (missing && !table->vkGetInstanceProcAddr) {
        table->vkGetInstanceProcAddr = (PFN_vkGetInstanceProcAddr)stw_find_vulkan_loader();
        missing = stw_vma_complete_table(table, info);
    }
    if (missing)
        return missing;

#define TAKE(name) functions->name = (PFN_vk##name)stw_vma_find_function(table, "vk" #name);
    STW_VMA_DEVICE_FUNCTIONS(TAKE)
    TAKE(GetBufferMemoryRequirements2)
    TAKE(GetImageMemoryRequirements2)
    TAKE(BindBufferMemory2)
    TAKE(BindImageMemory2)
    return NULL;
}
