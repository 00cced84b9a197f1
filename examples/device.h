/* Stands for the Vulkan instance and device that a real program has already. */
#ifndef EXAMPLES_DEVICE_H
#define EXAMPLES_DEVICE_H

#include <stowage/stowage.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The exit status where no device has what an example needs. CTest reports a skip. */
#define EXIT_NO_DEVICE 77

/* All that it points to must outlive the device. */
typedef struct device_needs {
    /* Runs under the Khronos validation layer, with its synchronisation checks. */
    bool validation;
    /* Zero is Vulkan 1.1. */
    uint32_t api_version;
    const char *const *instance_extensions;
    uint32_t instance_extension_count;
    const char *const *extensions;
    uint32_t extension_count;
    /* A chain of feature structs, for VkDeviceCreateInfo::pNext. */
    const void *features;
    /* Whether a queue family can present, as glfwGetPhysicalDevicePresentationSupport tells. */
    int (*can_present)(VkInstance instance, VkPhysicalDevice device, uint32_t family);
} device_needs;

typedef struct example_device {
    VkInstance instance;
    VkPhysicalDevice physical_device;
    VkDevice device;
    uint32_t api_version;
    /* For graphics and compute. */
    VkQueue queue;
    uint32_t queue_family;
    /* What vkCreateDevice was given. */
    VkDeviceCreateInfo info;
} example_device;

/* Opens a device that meets the needs, a discrete GPU by preference, or exits. One at a time. */
example_device open_device(const device_needs *needs);

/* Exits with a failure if the validation layer has found an error. */
void close_device(const example_device *gpu);

/* All that stow_create needs. Stowage reads the enabled features from `gpu->info`. */
stow_desc describe_context(const example_device *gpu);

#ifdef __cplusplus
}
#endif
#endif
