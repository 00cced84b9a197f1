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
    const VkInstanceCreateInfo instance = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    CHECK(vkCreateInstance(&instance, NULL, &desc.instance) == VK_SUCCESS);
#ifdef VK_NO_PROTOTYPES
    volkLoadInstance(desc.instance);
#endif
    uint32_t count = 1;
    CHECK(vkEnumeratePhysicalDevices(desc.instance, &count, &desc.physical_device) >= 0 && count);
    const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueCount = 1,
                                           .pQueuePriorities = &(float){1}};
    const VkDeviceCreateInfo device = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                       .queueCreateInfoCount = 1,
                                       .pQueueCreateInfos = &queue};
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
