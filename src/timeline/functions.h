/* The Vulkan functions that the rooms from here on need, beyond the allocator's. */
#ifndef STW_TIMELINE_FUNCTIONS_H
#define STW_TIMELINE_FUNCTIONS_H

#include "base/host_image_copy.h"
#include "memory/device.h"

/* clang-format off */
#define STW_GPU_FUNCTIONS(X)                                                                       \
    X(QueueSubmit) X(CreateSemaphore) X(DestroySemaphore) X(CreateFence) X(DestroyFence)           \
    X(ResetFences) X(GetFenceStatus) X(WaitForFences) X(CreateCommandPool) X(DestroyCommandPool)   \
    X(ResetCommandPool) X(AllocateCommandBuffers) X(FreeCommandBuffers) X(BeginCommandBuffer)      \
    X(EndCommandBuffer) X(CmdPipelineBarrier) X(CmdCopyBuffer) X(CmdCopyImage) X(CmdBlitImage)     \
    X(CmdCopyBufferToImage) X(CmdCopyImageToBuffer) X(CmdFillBuffer) X(CmdClearColorImage)         \
    X(CmdClearDepthStencilImage) X(CreateImage) X(DestroyImage) X(CreateImageView)                 \
    X(DestroyImageView) X(CreateSampler) X(DestroySampler) X(CreateDescriptorSetLayout)            \
    X(DestroyDescriptorSetLayout) X(CreateDescriptorPool) X(DestroyDescriptorPool)                 \
    X(AllocateDescriptorSets) X(FreeDescriptorSets) X(UpdateDescriptorSets)

#define STW_PHYSICAL_DEVICE_FUNCTIONS(X)                                                           \
    X(GetPhysicalDeviceFormatProperties) X(GetPhysicalDeviceImageFormatProperties)                 \
    X(GetPhysicalDeviceQueueFamilyProperties)
/* clang-format on */

typedef struct stw_functions {
    /* A program that only allocates need not supply the rest, so a gap is an error at first use. */
    const char *missing;
    STW_GPU_FUNCTIONS(STW_DECLARE_VULKAN_FUNCTION)
    STW_PHYSICAL_DEVICE_FUNCTIONS(STW_DECLARE_VULKAN_FUNCTION)
    /* These are NULL without their feature. */
    PFN_vkGetSemaphoreCounterValue GetSemaphoreCounterValue;
    PFN_vkWaitSemaphores WaitSemaphores;
    PFN_vkGetBufferDeviceAddress GetBufferDeviceAddress;
    PFN_vkSetDebugUtilsObjectNameEXT SetDebugUtilsObjectNameEXT;
    PFN_vkCopyMemoryToImageEXT CopyMemoryToImageEXT;
    PFN_vkTransitionImageLayoutEXT TransitionImageLayoutEXT;
    PFN_vkGetPhysicalDeviceProperties2 GetPhysicalDeviceProperties2;
    PFN_vkGetPhysicalDeviceFormatProperties2 GetPhysicalDeviceFormatProperties2;
    PFN_vkGetPhysicalDeviceImageFormatProperties2 GetPhysicalDeviceImageFormatProperties2;
} stw_functions;

void stw_functions_load(const stw_device *device, stw_functions *table);

/* The function that destroys this type of object, or NULL. */
PFN_vkVoidFunction stw_find_destructor(const stw_device *device, VkObjectType type);
void stw_call_destructor(const stw_device *device, PFN_vkVoidFunction destructor, VkObjectType type,
                         uint64_t handle);

#endif
