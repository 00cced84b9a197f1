/* What Stowage uses of VK_EXT_host_image_copy, where Vulkan's headers are older than it. */
#ifndef STW_VULKAN_HOST_IMAGE_COPY_H
#define STW_VULKAN_HOST_IMAGE_COPY_H

#include <vulkan/vulkan_core.h>

#ifndef VK_EXT_host_image_copy
#define VK_EXT_HOST_IMAGE_COPY_EXTENSION_NAME "VK_EXT_host_image_copy"
#define VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT 0x00400000U
#define VK_FORMAT_FEATURE_2_HOST_IMAGE_TRANSFER_BIT_EXT 0x400000000000ULL

#define STW_HOST_COPY_TYPE(nth) ((VkStructureType)(1000270000 + (nth)))
#define VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_IMAGE_COPY_FEATURES_EXT STW_HOST_COPY_TYPE(0)
#define VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_IMAGE_COPY_PROPERTIES_EXT STW_HOST_COPY_TYPE(1)
#define VK_STRUCTURE_TYPE_MEMORY_TO_IMAGE_COPY_EXT STW_HOST_COPY_TYPE(2)
#define VK_STRUCTURE_TYPE_COPY_MEMORY_TO_IMAGE_INFO_EXT STW_HOST_COPY_TYPE(5)
#define VK_STRUCTURE_TYPE_HOST_IMAGE_LAYOUT_TRANSITION_INFO_EXT STW_HOST_COPY_TYPE(6)
#define VK_STRUCTURE_TYPE_HOST_IMAGE_COPY_DEVICE_PERFORMANCE_QUERY_EXT STW_HOST_COPY_TYPE(9)

typedef struct VkPhysicalDeviceHostImageCopyFeaturesEXT {
    VkStructureType sType;
    void *pNext;
    VkBool32 hostImageCopy;
} VkPhysicalDeviceHostImageCopyFeaturesEXT;

typedef struct VkPhysicalDeviceHostImageCopyPropertiesEXT {
    VkStructureType sType;
    void *pNext;
    uint32_t copySrcLayoutCount;
    VkImageLayout *pCopySrcLayouts;
    uint32_t copyDstLayoutCount;
    VkImageLayout *pCopyDstLayouts;
    uint8_t optimalTilingLayoutUUID[VK_UUID_SIZE];
    VkBool32 identicalMemoryTypeRequirements;
} VkPhysicalDeviceHostImageCopyPropertiesEXT;

typedef struct VkHostImageCopyDevicePerformanceQueryEXT {
    VkStructureType sType;
    void *pNext;
    VkBool32 optimalDeviceAccess;
    VkBool32 identicalMemoryLayout;
} VkHostImageCopyDevicePerformanceQueryEXT;

typedef struct VkMemoryToImageCopyEXT {
    VkStructureType sType;
    const void *pNext;
    const void *pHostPointer;
    uint32_t memoryRowLength;
    uint32_t memoryImageHeight;
    VkImageSubresourceLayers imageSubresource;
    VkOffset3D imageOffset;
    VkExtent3D imageExtent;
} VkMemoryToImageCopyEXT;

typedef struct VkCopyMemoryToImageInfoEXT {
    VkStructureType sType;
    const void *pNext;
    VkFlags flags;
    VkImage dstImage;
    VkImageLayout dstImageLayout;
    uint32_t regionCount;
    const VkMemoryToImageCopyEXT *pRegions;
} VkCopyMemoryToImageInfoEXT;

typedef struct VkHostImageLayoutTransitionInfoEXT {
    VkStructureType sType;
    const void *pNext;
    VkImage image;
    VkImageLayout oldLayout;
    VkImageLayout newLayout;
    VkImageSubresourceRange subresourceRange;
} VkHostImageLayoutTransitionInfoEXT;

typedef VkResult(VKAPI_PTR *PFN_vkCopyMemoryToImageEXT)(VkDevice device,
                                                        const VkCopyMemoryToImageInfoEXT *info);
typedef VkResult(VKAPI_PTR *PFN_vkTransitionImageLayoutEXT)(
    VkDevice device, uint32_t count, const VkHostImageLayoutTransitionInfoEXT *transitions);
#endif

#endif
