#ifdef VK_NO_PROTOTYPES
#include <volk.h>
#endif

#include "device.h"

stow_desc open_device(void)
{
    stow_desc desc = {0};
#ifdef VK_NO_PROTOTYPES
    CHECK(volkInitialize() == VK_SUCCESS);
#endif
    VkInstanceCreateInfo instance = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    VkDeviceCreateInfo device = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};
#ifdef __APPLE__
    /* The loader hides MoltenVK from a program that does not accept its subset of Vulkan. */
    instance.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    instance.enabledExtensionCount = 2;
    instance.ppEnabledExtensionNames = (const char *[]){"VK_KHR_portability_enumeration",
                                                        "VK_KHR_get_physical_device_properties2"};
    device.enabledExtensionCount = 1;
    device.ppEnabledExtensionNames = (const char *[]){"VK_KHR_portability_subset"};
#endif
    CHECK(vkCreateInstance(&instance, NULL, &desc.instance) == VK_SUCCESS);
#ifdef VK_NO_PROTOTYPES
    volkLoadInstance(desc.instance);
#endif
    uint32_t count = 1;
    CHECK(vkEnumeratePhysicalDevices(desc.instance, &count, &desc.physical_device) >= 0 && count);
    const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueCount = 1,
                                           .pQueuePriorities = &(float){1}};
    device.queueCreateInfoCount = 1;
    device.pQueueCreateInfos = &queue;
    CHECK(vkCreateDevice(desc.physical_device, &device, NULL, &desc.device) == VK_SUCCESS);
    vkGetDeviceQueue(desc.device, 0, 0, &desc.queue);
    desc.get_instance_proc_addr = vkGetInstanceProcAddr;
    return desc;
}

void close_device(const stow_desc *desc)
{
    vkDestroyDevice(desc->device, NULL);
    vkDestroyInstance(desc->instance, NULL);
}
