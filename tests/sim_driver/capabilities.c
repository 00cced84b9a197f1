#include "sim_driver/capabilities.h"

#include "base/bits.h"
#include "base/compiler.h"
#include "vulkan/host_image_copy.h"

#include <string.h>

static VKAPI_ATTR VkResult VKAPI_CALL get_instance_version(uint32_t *version)
{
    *version = VK_API_VERSION_1_3;
    return VK_SUCCESS;
}

static VkResult give_extensions(const VkExtensionProperties *all, uint32_t total, uint32_t *count,
                                VkExtensionProperties *out)
{
    *count = (uint32_t)stw_min(out ? *count : total, total);
    if (out)
        memcpy(out, all, *count * sizeof *out);
    return *count < total ? VK_INCOMPLETE : VK_SUCCESS;
}

static VKAPI_ATTR VkResult VKAPI_CALL list_instance_extensions(const char *layer, uint32_t *count,
                                                               VkExtensionProperties *out)
{
    (void)layer;
    static const VkExtensionProperties all[] = {{"VK_KHR_get_physical_device_properties2", 1}};
    return give_extensions(all, STW_COUNT_OF(all), count, out);
}

static VKAPI_ATTR VkResult VKAPI_CALL list_device_extensions(VkPhysicalDevice device,
                                                             const char *layer, uint32_t *count,
                                                             VkExtensionProperties *out)
{
    (void)device;
    (void)layer;
    static const VkExtensionProperties all[] = {{"VK_EXT_host_image_copy", 1},
                                                {"VK_EXT_memory_budget", 1},
                                                {"VK_EXT_memory_priority", 1},
                                                {"VK_EXT_pageable_device_local_memory", 1}};
    return give_extensions(all, STW_COUNT_OF(all), count, out);
}

static void set_all(void *first, const void *end)
{
    for (VkBool32 *at = first; (const void *)at != end; at++)
        *at = VK_TRUE;
}

static VKAPI_ATTR void VKAPI_CALL get_features(VkPhysicalDevice device,
                                               VkPhysicalDeviceFeatures *features)
{
    (void)device;
    set_all(features, features + 1);
}

static VKAPI_ATTR void VKAPI_CALL get_features_2(VkPhysicalDevice device,
                                                 VkPhysicalDeviceFeatures2 *features)
{
    get_features(device, &features->features);
#define OFFER(type, Struct)                                                                        \
    if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type)                                   \
    set_all(link + 1, (VkPhysicalDevice##Struct *)(void *)link + 1)
    for (VkBaseOutStructure *link = features->pNext; link; link = link->pNext) {
        OFFER(MEMORY_PRIORITY_FEATURES_EXT, MemoryPriorityFeaturesEXT);
        OFFER(PAGEABLE_DEVICE_LOCAL_MEMORY_FEATURES_EXT, PageableDeviceLocalMemoryFeaturesEXT);
        OFFER(BUFFER_DEVICE_ADDRESS_FEATURES, BufferDeviceAddressFeatures);
        OFFER(SYNCHRONIZATION_2_FEATURES, Synchronization2Features);
        OFFER(TIMELINE_SEMAPHORE_FEATURES, TimelineSemaphoreFeatures);
        OFFER(DESCRIPTOR_INDEXING_FEATURES, DescriptorIndexingFeatures);
        OFFER(HOST_IMAGE_COPY_FEATURES_EXT, HostImageCopyFeaturesEXT);
    }
}

static VKAPI_ATTR void VKAPI_CALL get_sparse_properties(VkPhysicalDevice device, VkFormat format,
                                                        VkImageType type,
                                                        VkSampleCountFlagBits samples,
                                                        VkImageUsageFlags usage,
                                                        VkImageTiling tiling, uint32_t *count,
                                                        VkSparseImageFormatProperties *out)
{
    (void)device, (void)format, (void)type, (void)samples, (void)usage, (void)tiling, (void)out;
    *count = 0;
}

const sim_driver_function sim_driver_capabilities[] = {
    SIM_DRIVER_FUNCTION("vkEnumerateInstanceVersion", get_instance_version),
    SIM_DRIVER_FUNCTION("vkEnumerateInstanceExtensionProperties", list_instance_extensions),
    SIM_DRIVER_FUNCTION("vkEnumerateDeviceExtensionProperties", list_device_extensions),
    SIM_DRIVER_FUNCTION("vkGetPhysicalDeviceFeatures", get_features),
    SIM_DRIVER_FUNCTION("vkGetPhysicalDeviceFeatures2", get_features_2),
    SIM_DRIVER_FUNCTION("vkGetPhysicalDeviceSparseImageFormatProperties", get_sparse_properties),
    {NULL, NULL}};
