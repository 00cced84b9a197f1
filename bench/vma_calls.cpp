// VMA's calls for each draw or resource, on buffers of 256 bytes that the host can write.
#include "calls.h"

#include <vk_mem_alloc.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace
{

constexpr VkDeviceSize buffer_size = 256;
constexpr uint32_t least_calls = 20000;

struct thing {
    VkBuffer buffer = VK_NULL_HANDLE;
    VmaAllocation allocation = nullptr;
    VkImage image = VK_NULL_HANDLE;
    VmaAllocation image_allocation = nullptr;
    VmaVirtualAllocation range = VK_NULL_HANDLE;
};

struct scene {
    VmaAllocator vma = nullptr;
    VmaVirtualBlock block = nullptr;
};

void check(VkResult result)
{
    if (result == VK_SUCCESS)
        return;
    std::fprintf(stderr, "stowage_bench: a call of VMA's gave VkResult %d\n", result);
    std::exit(1);
}

void replace_buffer(const scene &in, thing &it)
{
    VkBufferCreateInfo info{};
    info.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO;
    info.size = buffer_size;
    info.usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    VmaAllocationCreateInfo memory{};
    memory.flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT;
    memory.usage = VMA_MEMORY_USAGE_AUTO;
    vmaDestroyBuffer(in.vma, it.buffer, it.allocation);
    check(vmaCreateBuffer(in.vma, &info, &memory, &it.buffer, &it.allocation, nullptr));
}

void replace_image(const scene &in, thing &it)
{
    VkImageCreateInfo info{};
    info.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO;
    info.imageType = VK_IMAGE_TYPE_2D;
    info.format = VK_FORMAT_R8G8B8A8_UNORM;
    info.extent = {8, 8, 1};
    info.mipLevels = 1;
    info.arrayLayers = 1;
    info.samples = VK_SAMPLE_COUNT_1_BIT;
    info.usage = VK_IMAGE_USAGE_SAMPLED_BIT;
    VmaAllocationCreateInfo memory{};
    memory.usage = VMA_MEMORY_USAGE_AUTO;
    vmaDestroyImage(in.vma, it.image, it.image_allocation);
    check(vmaCreateImage(in.vma, &info, &memory, &it.image, &it.image_allocation, nullptr));
}

void replace_range(const scene &in, thing &it)
{
    VmaVirtualAllocationCreateInfo info{};
    info.size = buffer_size;
    vmaVirtualFree(in.block, it.range);
    check(vmaVirtualAllocate(in.block, &info, &it.range, nullptr));
}

void get_info(const scene &in, thing &it)
{
    VmaAllocationInfo info;
    vmaGetAllocationInfo(in.vma, it.allocation, &info);
}

void map_and_unmap(const scene &in, thing &it)
{
    void *data = nullptr;
    check(vmaMapMemory(in.vma, it.allocation, &data));
    vmaUnmapMemory(in.vma, it.allocation);
}

void copy_in(const scene &in, thing &it)
{
    static const std::array<char, buffer_size> bytes{};
    check(vmaCopyMemoryToAllocation(in.vma, bytes.data(), it.allocation, 0, bytes.size()));
}

void flush(const scene &in, thing &it)
{
    check(vmaFlushAllocation(in.vma, it.allocation, 0, VK_WHOLE_SIZE));
}

void get_budgets(const scene &in, thing & /*it*/)
{
    std::array<VmaBudget, VK_MAX_MEMORY_HEAPS> budgets;
    vmaGetHeapBudgets(in.vma, budgets.data());
}

void set_name(const scene &in, thing &it)
{
    vmaSetAllocationName(in.vma, it.allocation, "a mesh's vertices");
}

struct call {
    const char *name;
    void (*make)(const scene &, thing &);
};

constexpr std::array<call, BENCH_VMA_CALLS> calls{{{"vmaDestroyBuffer, Create", replace_buffer},
                                                   {"vmaDestroyImage, Create", replace_image},
                                                   {"vmaVirtualFree, Allocate", replace_range},
                                                   {"vmaGetAllocationInfo", get_info},
                                                   {"vmaMapMemory, Unmap", map_and_unmap},
                                                   {"vmaCopyMemoryToAllocation", copy_in},
                                                   {"vmaFlushAllocation", flush},
                                                   {"vmaGetHeapBudgets", get_budgets},
                                                   {"vmaSetAllocationName", set_name}}};

scene open_scene(const stow_desc *desc)
{
    VmaVulkanFunctions functions{};
    functions.vkGetInstanceProcAddr = desc->get_instance_proc_addr;
    functions.vkGetDeviceProcAddr = reinterpret_cast<PFN_vkGetDeviceProcAddr>(
        desc->get_instance_proc_addr(desc->instance, "vkGetDeviceProcAddr"));
    VmaAllocatorCreateInfo info{};
    info.instance = desc->instance;
    info.physicalDevice = desc->physical_device;
    info.device = desc->device;
    info.vulkanApiVersion = desc->api_version;
    info.pVulkanFunctions = &functions;
    VmaVirtualBlockCreateInfo block{};
    block.size = STOW_MIB(64);
    scene opened;
    check(vmaCreateAllocator(&info, &opened.vma));
    check(vmaCreateVirtualBlock(&block, &opened.block));
    return opened;
}

// The median of as many passes over the things as make enough calls, and of at least three.
double ns_per_call(const scene &in, std::vector<thing> &things, const call &timed)
{
    std::vector<double> samples(std::max<size_t>(least_calls / things.size(), 3));
    for (double &sample : samples) {
        const auto start = std::chrono::steady_clock::now();
        for (thing &it : things)
            timed.make(in, it);
        const std::chrono::duration<double, std::nano> spent =
            std::chrono::steady_clock::now() - start;
        sample = spent.count() / static_cast<double>(things.size());
    }
    std::sort(samples.begin(), samples.end());
    return samples[samples.size() / 2];
}

} // namespace

#ifdef BENCH_DROP_IN
void bench_time_drop_in(const stow_desc *desc, uint32_t live, bench_vma_timing *timings)
#else
void bench_time_vma(const stow_desc *desc, uint32_t live, bench_vma_timing *timings)
#endif
{
    const scene in = open_scene(desc);
    std::vector<thing> things(live);
    for (const call &timed : calls)
        *timings++ = {timed.name, ns_per_call(in, things, timed)};
    for (const thing &it : things) {
        vmaDestroyBuffer(in.vma, it.buffer, it.allocation);
        vmaDestroyImage(in.vma, it.image, it.image_allocation);
    }
    vmaClearVirtualBlock(in.block);
    vmaDestroyVirtualBlock(in.block);
    vmaDestroyAllocator(in.vma);
}
