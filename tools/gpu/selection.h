/* Chooses the extensions and features with which a device is created. */
#ifndef TOOLS_GPU_SELECTION_H
#define TOOLS_GPU_SELECTION_H

#include "gpu/gpu.h"
#include "vulkan/host_image_copy.h"

enum {
    GPU_MOST_EXTENSIONS = 32
};

typedef struct gpu_extension_list {
    VkExtensionProperties *items;
    uint32_t count;
} gpu_extension_list;

bool gpu_extension_listed(const gpu_extension_list *list, const char *name);

/* Points into itself, so it must stay in place. */
typedef struct gpu_selection {
    gpu_features features;
    const char *extensions[GPU_MOST_EXTENSIONS];
    uint32_t extension_count;
    /* For VkDeviceCreateInfo's pEnabledFeatures and pNext. */
    VkPhysicalDeviceFeatures core;
    void *chain;
    VkPhysicalDeviceMemoryPriorityFeaturesEXT priority;
    VkPhysicalDevicePageableDeviceLocalMemoryFeaturesEXT pageable;
    VkPhysicalDeviceBufferDeviceAddressFeatures address;
    VkPhysicalDeviceTimelineSemaphoreFeatures timeline;
    VkPhysicalDeviceDescriptorIndexingFeatures indexing;
    VkPhysicalDeviceDynamicRenderingFeatures rendering;
    VkPhysicalDeviceMeshShaderFeaturesEXT mesh;
    VkPhysicalDeviceHostImageCopyFeaturesEXT host_copy;
    VkPhysicalDeviceSynchronization2Features synchronization;
    VkPhysicalDeviceAccelerationStructureFeaturesKHR structures;
    VkPhysicalDeviceRayTracingPipelineFeaturesKHR tracing;
} gpu_selection;

/* Selects what the device offers of `wanted`. `get_features` is NULL on a Vulkan 1.0 instance
 * without VK_KHR_get_physical_device_properties2. */
void gpu_select_features(const gpu_device *gpu, const gpu_extension_list *offered,
                         PFN_vkGetPhysicalDeviceFeatures2 get_features, gpu_features wanted,
                         gpu_selection *selection);

/* The same features in the library's terms. */
stow_features gpu_stow_features(gpu_features features);

#endif
