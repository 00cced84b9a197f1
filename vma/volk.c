/* vmaImportVulkanFunctionsFromVolk. It names volk's symbols, so it has a file to itself, which only
 * a program that calls it takes from the archive. volk hides those symbols from a shared library.
 */
#ifndef VK_NO_PROTOTYPES
#define VK_NO_PROTOTYPES
#endif
#include "functions.h"

#ifdef STW_VMA_HAS_VOLK_IMPORT
/* These are the same in every version of volk, so the drop-in is built without its header. */
extern PFN_vkGetInstanceProcAddr vkGetInstanceProcAddr;
extern PFN_vkGetDeviceProcAddr vkGetDeviceProcAddr;
extern PFN_vkGetPhysicalDeviceProperties vkGetPhysicalDeviceProperties;
extern PFN_vkGetPhysicalDeviceMemoryProperties vkGetPhysicalDeviceMemoryProperties;
/* Calling it also keeps a program without volk from linking, in which the names above could be the
 * loader's functions. */
VkInstance volkGetLoadedInstance(void);

/* vk_mem_alloc.h declares it only after volk.h. */
VMA_CALL_PRE VkResult VMA_CALL_POST
vmaImportVulkanFunctionsFromVolk(const VmaAllocatorCreateInfo *info, VmaVulkanFunctions *table);

VkResult VMA_CALL_POST vmaImportVulkanFunctionsFromVolk(const VmaAllocatorCreateInfo *info,
                                                        VmaVulkanFunctions *table)
{
    STW_VMA_CLEAR(table);
    if (!info || !table || !info->instance || !info->device || !volkGetLoadedInstance())
        return STW_VMA_MISUSE;
    table->vkGetInstanceProcAddr = vkGetInstanceProcAddr;
    table->vkGetDeviceProcAddr = vkGetDeviceProcAddr;
    table->vkGetPhysicalDeviceProperties = vkGetPhysicalDeviceProperties;
    table->vkGetPhysicalDeviceMemoryProperties = vkGetPhysicalDeviceMemoryProperties;
    return stw_vma_complete_table(table, info) ? VK_ERROR_INITIALIZATION_FAILED : VK_SUCCESS;
}
#endif
