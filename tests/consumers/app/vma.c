/* Calls VMA with no file that defines VMA_IMPLEMENTATION. */
#include "device.h"

#include <vk_mem_alloc.h>

int main(void)
{
    const stow_desc device = open_device();
    const VmaVulkanFunctions functions = {
        .vkGetInstanceProcAddr = device.get_instance_proc_addr,
        .vkGetDeviceProcAddr = (PFN_vkGetDeviceProcAddr)device.get_instance_proc_addr(
            device.instance, "vkGetDeviceProcAddr")};
    const VmaAllocatorCreateInfo info = {.instance = device.instance,
                                         .physicalDevice = device.physical_device,
                                         .device = device.device,
                                         .pVulkanFunctions = &functions};
    VmaAllocator allocator;
    CHECK(vmaCreateAllocator(&info, &allocator) == VK_SUCCESS);

    const VkMemoryRequirements requirements = {4096, 256, ~0U};
    const VmaAllocationCreateInfo request = {.usage = VMA_MEMORY_USAGE_GPU_ONLY};
    VmaAllocation allocation;
    VmaAllocationInfo place;
    CHECK(vmaAllocateMemory(allocator, &requirements, &request, &allocation, &place) == VK_SUCCESS);
    CHECK(place.deviceMemory && place.size == requirements.size);

    vmaFreeMemory(allocator, allocation);
    vmaDestroyAllocator(allocator);
    close_device(&device);
    return 0;
}
