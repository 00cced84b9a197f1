// A C++ program that has dropped its VMA_IMPLEMENTATION line. .ci/steps/vma links it by hand, with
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

#ifdef WITH_VOLK
// volk is given a lookup of the program's own, as with an interposer, which the drop-in must use.
static PFN_vkGetDeviceProcAddr system_lookup;
static int allocations;

static VKAPI_ATTR VkResult VKAPI_CALL allocate_memory(VkDevice device,
                                                      const VkMemoryAllocateInfo *info,
                                                      const VkAllocationCallbacks *callbacks,
                                                      VkDeviceMemory *memory)
{
    allocations++;
    return reinterpret_cast<PFN_vkAllocateMemory>(system_lookup(device, "vkAllocateMemory"))(
        device, info, callbacks, memory);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL own_lookup(VkDevice device, const char *name)
{
    if (std::strcmp(name, "vkAllocateMemory") == 0)
        return reinterpret_cast<PFN_vkVoidFunction>(allocate_memory);
    return system_lookup(device, name);
}
#endif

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
    system_lookup = vkGetDeviceProcAddr;
    vkGetDeviceProcAddr = own_lookup;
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
    const VmaAllocatorCreateInfo nothing{};
    VmaVulkanFunctions unused{};
    VmaVulkanFunctions functions{};
    check(vmaImportVulkanFunctionsFromVolk(&info, &functions) == VK_SUCCESS, "volk's functions");
    check(functions.vkGetInstanceProcAddr == vkGetInstanceProcAddr &&
              functions.vkAllocateMemory == allocate_memory,
          "the functions of volk's loader");
    check(vmaImportVulkanFunctionsFromVolk(&nothing, &unused) < 0, "refusing null handles");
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
#ifdef WITH_VOLK
    check(allocations > 0, "allocating through volk");
#endif
    std::memset(place.pMappedData, 0, 256);
    vmaDestroyBuffer(allocator, buffer, allocation);
    vmaDestroyAllocator(allocator);
    vkDestroyDevice(info.device, nullptr);
    vkDestroyInstance(info.instance, nullptr);
}
