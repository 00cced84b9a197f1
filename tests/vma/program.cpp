// A C++ program that has dropped its VMA_IMPLEMENTATION file. .ci/steps/vma links it by hand, with
// the loader and with volk.
#ifdef WITH_VOLK
#define VOLK_IMPLEMENTATION
#include <volk.h>
#endif
#include <vk_mem_alloc.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

static void check(bool good, const char *what)
{
    if (!good) {
        std::fprintf(stderr, "failed: %s\n", what);
        std::exit(1);
    }
}

int main()
{
    VmaAllocatorCreateInfo info{};
#ifdef WITH_VOLK
    check(volkInitialize() == VK_SUCCESS, "volk");
#endif
    VkInstanceCreateInfo instance{};
    instance.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO;
    check(vkCreateInstance(&instance, nullptr, &info.instance) == VK_SUCCESS, "the instance");
#ifdef WITH_VOLK
    volkLoadInstance(info.instance);
#endif
    uint32_t count = 1;
    check(vkEnumeratePhysicalDevices(info.instance, &count, &info.physicalDevice) >= 0 && count,
          "a physical device");
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue{
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
    VkDeviceCreateInfo device{};
    device.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO;
    device.queueCreateInfoCount = 1;
    device.pQueueCreateInfos = &queue;
    check(vkCreateDevice(info.physicalDevice, &device, nullptr, &info.device) == VK_SUCCESS,
          "the device");
#ifdef WITH_VOLK
    VmaVulkanFunctions functions{};
    check(vmaImportVulkanFunctionsFromVolk(&info, &functions) == VK_SUCCESS, "volk's functions");
    info.pVulkanFunctions = &functions;
#endif

    VmaAllocator allocator = nullptr;
    check(vmaCreateAllocator(&info, &allocator) == VK_SUCCESS, "the allocator");
    VkBufferCreateInfo shape{};
    shape.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO;
    shape.size = 256;
    shape.usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    VmaAllocationCreateInfo use{};
    use.usage = VMA_MEMORY_USAGE_CPU_ONLY;
    use.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT;
    VkBuffer buffer = VK_NULL_HANDLE;
    VmaAllocation allocation = nullptr;
    VmaAllocationInfo place{};
    check(vmaCreateBuffer(allocator, &shape, &use, &buffer, &allocation, &place) == VK_SUCCESS,
          "a buffer");
    std::memset(place.pMappedData, 0, 256);
    vmaDestroyBuffer(allocator, buffer, allocation);
    vmaDestroyAllocator(allocator);
    vkDestroyDevice(info.device, nullptr);
    vkDestroyInstance(info.instance, nullptr);
}
