/* The one table of Vulkan's functions, and the only code that looks them up by name. */
#ifndef STW_VULKAN_FUNCTIONS_H
#define STW_VULKAN_FUNCTIONS_H

#include "vulkan/host_image_copy.h"

#include <stowage/context.h>

/* clang-format off */
/* What every context needs. */
#define STW_MEMORY_FUNCTIONS(X)                                                                    \
    X(AllocateMemory) X(FreeMemory) X(MapMemory) X(FlushMappedMemoryRanges)                        \
    X(InvalidateMappedMemoryRanges) X(CreateBuffer) X(DestroyBuffer) X(BindBufferMemory)           \
    X(BindImageMemory) X(GetBufferMemoryRequirements) X(GetImageMemoryRequirements)

/* What a context needs once it does more than allocate. */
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

/* What a stow_pipelines needs, besides the two for set layouts above. */
#define STW_PIPELINE_FUNCTIONS(X)                                                                  \
    X(CreatePipelineCache) X(DestroyPipelineCache) X(GetPipelineCacheData) X(MergePipelineCaches)  \
    X(CreateShaderModule) X(DestroyShaderModule) X(CreatePipelineLayout) X(DestroyPipelineLayout)  \
    X(CreateGraphicsPipelines) X(CreateComputePipelines) X(DestroyPipeline)

/* What the copy kernel needs besides those. A context manages without. */
#define STW_KERNEL_FUNCTIONS(X)                                                                    \
    X(CmdBindPipeline) X(CmdBindDescriptorSets) X(CmdPushConstants) X(CmdDispatch)                 \
    X(CmdUpdateBuffer)

/* What acceleration structures need. */
#define STW_ACCEL_FUNCTIONS(X)                                                                     \
    X(CreateAccelerationStructureKHR) X(DestroyAccelerationStructureKHR)                           \
    X(GetAccelerationStructureBuildSizesKHR) X(GetAccelerationStructureDeviceAddressKHR)           \
    X(CmdBuildAccelerationStructuresKHR) X(CmdCopyAccelerationStructureKHR)                        \
    X(CmdWriteAccelerationStructuresPropertiesKHR) X(CreateQueryPool) X(DestroyQueryPool)          \
    X(CmdResetQueryPool) X(GetQueryPoolResults)

/* Found through the instance. */
#define STW_INSTANCE_FUNCTIONS(X)                                                                  \
    X(GetPhysicalDeviceFormatProperties) X(GetPhysicalDeviceImageFormatProperties)                 \
    X(GetPhysicalDeviceQueueFamilyProperties)

/* Loaded one by one. Those of a version or feature that is missing are NULL. */
#define STW_OTHER_FUNCTIONS(X)                                                                     \
    X(QueueSubmit2) X(CmdPipelineBarrier2) X(QueueWaitIdle)                                        \
    X(GetInstanceProcAddr) X(GetDeviceProcAddr) X(GetPhysicalDeviceProperties)                     \
    X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceProperties2)                           \
    X(GetPhysicalDeviceMemoryProperties2) X(GetPhysicalDeviceFormatProperties2)                    \
    X(GetPhysicalDeviceImageFormatProperties2) X(GetBufferMemoryRequirements2)                     \
    X(GetImageMemoryRequirements2) X(SetDeviceMemoryPriorityEXT) X(GetSemaphoreCounterValue)       \
    X(WaitSemaphores) X(GetBufferDeviceAddress) X(SetDebugUtilsObjectNameEXT)                      \
    X(CopyMemoryToImageEXT) X(TransitionImageLayoutEXT) X(EnumerateDeviceExtensionProperties)
/* clang-format on */

#define STW_DECLARE_FUNCTION(name) PFN_vk##name name;

typedef struct stw_functions {
    /* The caller's own lookup, which is asked first. May be NULL. */
    PFN_vkVoidFunction (*find)(void *user, const char *name);
    void *find_user;
    /* A program that only allocates need not supply the rest of the functions. This names one of
     * those that is missing, which is an error at first use. */
    const char *missing;
    bool lacks_kernel;
    /* Like `missing`, for STOW_FEATURE_ACCELERATION_STRUCTURE. */
    const char *missing_for_accels;
    STW_MEMORY_FUNCTIONS(STW_DECLARE_FUNCTION)
    STW_GPU_FUNCTIONS(STW_DECLARE_FUNCTION)
    STW_PIPELINE_FUNCTIONS(STW_DECLARE_FUNCTION)
    STW_KERNEL_FUNCTIONS(STW_DECLARE_FUNCTION)
    STW_ACCEL_FUNCTIONS(STW_DECLARE_FUNCTION)
    STW_INSTANCE_FUNCTIONS(STW_DECLARE_FUNCTION)
    STW_OTHER_FUNCTIONS(STW_DECLARE_FUNCTION)
} stw_functions;

struct stw_device;

/* NULL if there is no such function. */
PFN_vkVoidFunction stw_instance_function(const struct stw_device *device, const char *name);
PFN_vkVoidFunction stw_device_function(const struct stw_device *device, const char *name);

/* A function of an instance extension that Vulkan 1.1 took in, by its core name, for use with a
 * device extension that depends on that one. An instance without that extension then has
 * Vulkan 1.1, whatever api_version says. */
PFN_vkVoidFunction stw_instance_function_of_1_1(const struct stw_device *device, const char *name);

/* These two fill in `device->vk`, and return the name of a function that the allocator needs and
 * cannot have, or NULL. The first loads what it takes to read the device's version, and the second,
 * once that and the features are known, all the rest. */
const char *stw_load_first_functions(struct stw_device *device);
const char *stw_load_functions(struct stw_device *device);
/* In place of the second, for a stow_pipelines. */
const char *stw_load_pipeline_functions(struct stw_device *device);

/* The function that destroys this type of object, or NULL. */
PFN_vkVoidFunction stw_find_destructor(const struct stw_device *device, VkObjectType type);
void stw_call_destructor(const struct stw_device *device, PFN_vkVoidFunction destructor,
                         VkObjectType type, uint64_t handle);

#endif
