/* Vulkan's functions, from whatever the program gave VMA. */
#ifndef STW_VMA_FUNCTIONS_H
#define STW_VMA_FUNCTIONS_H

#include "api.h"

/* Those that the drop-in calls itself. */
#define STW_VMA_DEVICE_FUNCTIONS(X)                                                                \
    X(MapMemory)                                                                                   \
    X(FlushMappedMemoryRanges)                                                                     \
    X(InvalidateMappedMemoryRanges)                                                                \
    X(BindBufferMemory)                                                                            \
    X(BindImageMemory)                                                                             \
    X(GetBufferMemoryRequirements)                                                                 \
    X(GetImageMemoryRequirements)                                                                  \
    X(CreateBuffer)                                                                                \
    X(DestroyBuffer)                                                                               \
    X(CreateImage)                                                                                 \
    X(DestroyImage)

#define STW_VMA_DECLARE(name) PFN_vk##name name;

typedef struct stw_vma_functions {
    STW_VMA_DEVICE_FUNCTIONS(STW_VMA_DECLARE)
    /* These are NULL without the version or extension. */
    PFN_vkGetBufferMemoryRequirements2 GetBufferMemoryRequirements2;
    PFN_vkGetImageMemoryRequirements2 GetImageMemoryRequirements2;
    PFN_vkBindBufferMemory2 BindBufferMemory2;
    PFN_vkBindImageMemory2 BindImageMemory2;
    /* The program's table, with whatever had to be looked up. */
    VmaVulkanFunctions table;
} stw_vma_functions;

/* `lookup` stands in for the table's vkGetInstanceProcAddr, and
 * may be NULL. Returns the name of a function that is missing, or NULL. */
const char *stw_vma_functions_load(stw_vma_functions *functions, const VmaAllocatorCreateInfo *info,
                                   PFN_vkGetInstanceProcAddr lookup);

/* Fills a table's gaps through its two lookups, and clears what is not enabled. Returns the name of
 * a function that is still missing, or NULL. */
const char *stw_vma_complete_table(VmaVulkanFunctions *table, const VmaAllocatorCreateInfo *info);

/* For stow_desc::find_function. `table` is a VmaVulkanFunctions. */
PFN_vkVoidFunction stw_vma_find_function(void *table, const char *name);

#endif
