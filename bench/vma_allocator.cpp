#include "allocator.h"

#include <vk_mem_alloc.h>

#include <algorithm>
#include <cstring>
#include <memory>

namespace
{

struct peer {
    VmaAllocator vma;
    stow_host host;
    uint32_t frame;
};

// Vulkan's free callback is not told the size, so it is kept in front of the memory. Only what VMA
// asked for is reported to the host, by a second allocation of exactly that size.
struct receipt {
    void *charged;
    size_t size;
    size_t alignment;
};

size_t front_size(size_t alignment)
{
    return std::max<size_t>(alignment, 32);
}

VKAPI_ATTR void *VKAPI_CALL host_allocate(void *user, size_t size, size_t alignment,
                                          VkSystemAllocationScope /*scope*/)
{
    const stow_host &host = static_cast<peer *>(user)->host;
    const receipt paid{host.allocate(host.user, size, alignment), size, alignment};
    const size_t front = front_size(alignment);
    char *memory = static_cast<char *>(operator new(front + size, std::align_val_t(front))) + front;
    std::memcpy(memory - sizeof paid, &paid, sizeof paid);
    return memory;
}

VKAPI_ATTR void VKAPI_CALL host_free(void *user, void *memory)
{
    if (!memory)
        return;
    const stow_host &host = static_cast<peer *>(user)->host;
    receipt paid{};
    std::memcpy(&paid, static_cast<char *>(memory) - sizeof paid, sizeof paid);
    host.release(host.user, paid.charged, paid.size);
    const size_t front = front_size(paid.alignment);
    operator delete(static_cast<char *>(memory) - front, std::align_val_t(front));
}

template <VkDeviceSize block_size> void *create(const stow_desc *desc)
{
    auto made = std::make_unique<peer>();
    made->host = desc->host;
    VmaVulkanFunctions functions{};
    functions.vkGetInstanceProcAddr = desc->get_instance_proc_addr;
    functions.vkGetDeviceProcAddr = reinterpret_cast<PFN_vkGetDeviceProcAddr>(
        desc->get_instance_proc_addr(desc->instance, "vkGetDeviceProcAddr"));
    VkAllocationCallbacks callbacks{};
    callbacks.pUserData = made.get();
    callbacks.pfnAllocation = host_allocate;
    callbacks.pfnFree = host_free;

    VmaAllocatorCreateInfo info{};
    if (desc->features & STOW_FEATURE_MEMORY_BUDGET)
        info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
    info.instance = desc->instance;
    info.physicalDevice = desc->physical_device;
    info.device = desc->device;
    info.vulkanApiVersion = desc->api_version;
    info.preferredLargeHeapBlockSize = block_size;
    info.pVulkanFunctions = &functions;
    info.pAllocationCallbacks = desc->host.allocate ? &callbacks : nullptr;
    return vmaCreateAllocator(&info, &made->vma) == VK_SUCCESS ? made.release() : nullptr;
}

VmaAllocator vma_of(void *allocator)
{
    return static_cast<peer *>(allocator)->vma;
}

void destroy(void *allocator)
{
    vmaDestroyAllocator(vma_of(allocator));
    delete static_cast<peer *>(allocator);
}

VmaAllocationCreateInfo usage_of(stow_domain domain)
{
    VmaAllocationCreateInfo info{};
    switch (domain) {
    case STOW_DOMAIN_UNIFORM: info.usage = VMA_MEMORY_USAGE_CPU_TO_GPU; break;
    case STOW_DOMAIN_STAGING: info.usage = VMA_MEMORY_USAGE_CPU_ONLY; break;
    case STOW_DOMAIN_READBACK: info.usage = VMA_MEMORY_USAGE_GPU_TO_CPU; break;
    default: info.usage = VMA_MEMORY_USAGE_GPU_ONLY; return info;
    }
    info.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT;
    return info;
}

uint64_t allocate(void *allocator, const bench_request *request)
{
    const VkMemoryRequirements needs{request->size, request->alignment, BENCH_ALL_TYPES};
    const VmaAllocationCreateInfo usage = usage_of(request->domain);
    VmaAllocation allocation = nullptr;
    VmaAllocationInfo info;
    vmaAllocateMemory(vma_of(allocator), &needs, &usage, &allocation, &info);
    return reinterpret_cast<uintptr_t>(allocation);
}

void release(void *allocator, uint64_t allocation)
{
    vmaFreeMemory(vma_of(allocator), reinterpret_cast<VmaAllocation>(allocation));
}

uint64_t allocate_for_image(void *allocator, VkImage image)
{
    const VmaAllocationCreateInfo usage = usage_of(STOW_DOMAIN_TEXTURE);
    VmaAllocation allocation = nullptr;
    if (vmaAllocateMemoryForImage(vma_of(allocator), image, &usage, &allocation, nullptr) < 0)
        return 0;
    if (vmaBindImageMemory(vma_of(allocator), allocation, image) == VK_SUCCESS)
        return reinterpret_cast<uintptr_t>(allocation);
    vmaFreeMemory(vma_of(allocator), allocation);
    return 0;
}

uint64_t size_of(void *allocator, uint64_t allocation)
{
    VmaAllocationInfo info;
    vmaGetAllocationInfo(vma_of(allocator), reinterpret_cast<VmaAllocation>(allocation), &info);
    return info.size;
}

uint64_t held(void *allocator)
{
    VmaTotalStatistics statistics;
    vmaCalculateStatistics(vma_of(allocator), &statistics);
    return statistics.total.statistics.blockBytes;
}

void end_frame(void *allocator)
{
    vmaSetCurrentFrameIndex(vma_of(allocator), ++static_cast<peer *>(allocator)->frame);
}

uint64_t defragment(void *allocator, uint64_t most_bytes)
{
    VmaDefragmentationInfo info{};
    info.maxBytesPerPass = most_bytes;
    VmaDefragmentationContext run = nullptr;
    if (vmaBeginDefragmentation(vma_of(allocator), &info, &run) != VK_SUCCESS)
        return 0;
    VmaDefragmentationPassMoveInfo pass{};
    if (vmaBeginDefragmentationPass(vma_of(allocator), run, &pass) == VK_INCOMPLETE)
        vmaEndDefragmentationPass(vma_of(allocator), run, &pass);
    VmaDefragmentationStats stats{};
    vmaEndDefragmentation(vma_of(allocator), run, &stats);
    return stats.bytesMoved;
}

template <VkDeviceSize block_size> constexpr bench_allocator describe(const char *name) noexcept
{
    return {name, create<block_size>, destroy,   allocate, allocate_for_image, release, size_of,
            held, end_frame,          defragment};
}

} // namespace

#ifdef BENCH_DROP_IN
const bench_allocator bench_vma_drop_in = describe<0>("Drop-in");
#else
const bench_allocator bench_vma = describe<0>("VMA");
const bench_allocator bench_vma_16_mib = describe<STOW_MIB(16)>("VMA 16 MiB");
#endif
