/* A VmaAllocator on a simulated or real device, which must end with nothing broken or left. */
#ifndef TESTS_VMA_RIG_H
#define TESTS_VMA_RIG_H

#include "gpu/gpu.h"
#include "support/descs.h"
#include "support/test.h"

#include "base/atomic.h"
#include "base/bits.h"

#include <stowage/sim.h>
#include <string.h>
#include <vk_mem_alloc.h>

#define assert_vk(call, expected) assert_int_equal((int64_t)(call), (int64_t)(expected))
#define assert_success(call) assert_vk(call, VK_SUCCESS)

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    SEQUENTIAL = VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT,
    RANDOM = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT,
    MAPPED = VMA_ALLOCATION_CREATE_MAPPED_BIT,
    DEDICATED = VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT
};

/* Stays in place while open. */
typedef struct rig {
    /* Exactly one of these two is set. */
    const stow_sim_profile *profile;
    gpu_device *gpu;
    stow_sim *sim;
    VkDevice device;
    /* The allocator is made from these, which a test may change before rig_restart. */
    VmaAllocatorCreateInfo info;
    VmaVulkanFunctions functions;
    VkAllocationCallbacks host_callbacks;
    VmaDeviceMemoryCallbacks memory_callbacks;

    VmaAllocator vma;
    const VkPhysicalDeviceMemoryProperties *memory;
    /* By the callbacks' count. */
    stw_atomic_u64 host_allocations;
    stw_atomic_u64 blocks;
    stw_atomic_u64 block_bytes;
    /* If not zero, the host allocation that brings it to zero fails. One thread only. */
    stw_atomic_u64 failure_countdown;
} rig;

/* `api_version` is for a simulated device; zero is 1.3. Neither of these makes the allocator. */
void rig_open(rig *r, const stow_sim_profile *profile, gpu_device *gpu, uint32_t api_version);
/* Destroys the allocator, if there is one, and checks that it left nothing. */
void rig_stop(rig *r);
void rig_restart(rig *r);
void rig_close(rig *r);

#define VK(r, name) ((PFN_##name)(r)->functions.vkGetDeviceProcAddr((r)->device, #name))

typedef struct resource {
    VkBuffer buffer;
    VkImage image;
    VmaAllocation allocation;
    VmaAllocationInfo info;
} resource;

VkBufferCreateInfo buffer_info(VkDeviceSize size);
VkResult try_buffer(rig *r, VkDeviceSize size, VmaAllocationCreateInfo info, resource *made);
resource make_buffer(rig *r, VkDeviceSize size, VmaAllocationCreateInfo info);
resource make_image(rig *r, uint32_t side, VmaAllocationCreateInfo info);
void destroy(rig *r, resource *doomed);

VmaAllocationInfo info_of(rig *r, VmaAllocation allocation);
VkMemoryPropertyFlags flags_of(rig *r, VmaAllocation allocation);
/* The type that a buffer of this usage gets. */
uint32_t type_for(rig *r, VmaMemoryUsage usage);
VmaStatistics total_of(rig *r);

/* A promise is checked on each device, with the allocator made. Lists end with an empty one. */
typedef struct promise {
    const char *name;
    void (*check)(rig *r);
} promise;

#define PROMISE(function)                                                                          \
    {                                                                                              \
#function, function                                                                        \
    }

extern const promise allocation_promises[];
extern const promise pool_promises[];
extern const promise report_promises[];
extern const promise defragmentation_promises[];
extern const promise driver_promises[];
/* What the drop-in promises beyond VMA. */
extern const promise drop_in_promises[];
extern const promise misuse_promises[];

#endif
