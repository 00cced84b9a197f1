/* The way from the VMA drop-in to the Stowage underneath. A program that only calls VMA's functions
 * does not need it. Include it after whatever vk_mem_alloc.h needs, such as volk.h. */
#ifndef STOWAGE_VMA_H
#define STOWAGE_VMA_H

#include <vk_mem_alloc.h>

#include <stowage/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

STOW_API VkResult stow_vma_create_allocator_versioned(uint32_t header_version,
                                                      const VmaAllocatorCreateInfo *info,
                                                      const stow_desc *extras,
                                                      VmaAllocator *allocator);

/* vmaCreateAllocator, with what VMA has no field for: a log, queues, tuning, further features and
 * callbacks. `extras` may be NULL. Its handles, version, vulkan_allocator and find_function are
 * ignored, and its host's memory is used only without pAllocationCallbacks. The allocator is
 * the caller's until vmaDestroyAllocator, and NULL on failure. Any thread. Errors: those of
 * vmaCreateAllocator, and VK_ERROR_INITIALIZATION_FAILED for headers of another version. */
static inline VkResult stow_vma_create_allocator(const VmaAllocatorCreateInfo *info,
                                                 const stow_desc *extras, VmaAllocator *allocator)
{
    return stow_vma_create_allocator_versioned(STOW_HEADER_VERSION, info, extras, allocator);
}

/* The allocator's context, which vmaDestroyAllocator destroys. Any thread. */
STOW_API stow_context *stow_vma_get_context(VmaAllocator allocator);

/* The allocation underneath, to look at, bind or pin; it is mapped, freed and moved only through
 * VMA's functions. In a pool that carves its own blocks, it is the whole block. Any thread. */
STOW_API stow_allocation stow_vma_get_allocation(VmaAllocation allocation);

#ifdef __cplusplus
}
#endif
#endif
