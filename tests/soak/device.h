/* The device under an episode: a new simulated one, or the machine's. */
#ifndef TESTS_SOAK_DEVICE_H
#define TESTS_SOAK_DEVICE_H

#include "gpu/gpu.h"
#include "vulkan/host_image_copy.h"

#include <stowage/sim.h>
#include <stowage/stowage.h>

#define INFO(Struct, type, ...) (&(Struct){.sType = VK_STRUCTURE_TYPE_##type, __VA_ARGS__})

/* clang-format off */
#define DEVICE_FUNCTIONS(X)                                                                        \
    X(QueueSubmit) X(DeviceWaitIdle) X(CreateSemaphore) X(DestroySemaphore) X(WaitSemaphores)      \
    X(QueueSubmit2) X(QueueWaitIdle)                                                               \
    X(CreateFence) X(DestroyFence) X(ResetFences) X(WaitForFences) X(CreateCommandPool)            \
    X(DestroyCommandPool) X(ResetCommandPool) X(AllocateCommandBuffers) X(BeginCommandBuffer)      \
    X(EndCommandBuffer) X(CmdPipelineBarrier) X(CmdCopyBuffer) X(CmdCopyImageToBuffer)             \
    X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(AllocateMemory)              \
    X(FreeMemory) X(BindBufferMemory) X(MapMemory) X(FlushMappedMemoryRanges) X(CreateImage)       \
    X(BindImageMemory) X(CreateImageView) X(CreateSampler) X(CreateDescriptorPool)                 \
    X(AllocateDescriptorSets) X(InvalidateMappedMemoryRanges) X(DestroyImage)                      \
    X(GetImageMemoryRequirements) X(GetBufferDeviceAddress) X(CmdFillBuffer) X(CmdClearColorImage) \
    X(CmdBindPipeline) X(CreateRenderPass) X(DestroyRenderPass) X(CreateShaderModule)              \
    X(CreateDescriptorSetLayout) X(CreatePipelineLayout) X(DestroyPipelineLayout)                  \
    X(CreateComputePipelines) X(CreateGraphicsPipelines) X(DestroyPipeline) X(CreatePipelineCache) \
    X(DestroyPipelineCache) X(GetPipelineCacheData) X(MergePipelineCaches)                          \
    X(TransitionImageLayoutEXT) X(CopyMemoryToImageEXT)
/* clang-format on */

#define DEVICE_FUNCTION_MEMBER(name) PFN_vk##name name;
/* The driver's own functions, which no fault is injected into. */
typedef struct device_functions {
    PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
    PFN_vkGetDeviceProcAddr GetDeviceProcAddr;
    DEVICE_FUNCTIONS(DEVICE_FUNCTION_MEMBER)
} device_functions;

typedef struct soak_device {
    /* NULL on the machine's device. */
    stow_sim *sim;
    VkDevice handle;
    /* With the handles, the features and both queues. */
    stow_desc desc;
    VkPhysicalDeviceMemoryProperties memory;
    /* For async compute: of a family of its own, or else another queue, or else the main one. */
    gpu_queue side;
    /* The distinct families of all three queues. */
    uint32_t families[3];
    uint32_t family_count;
    /* Some heap is not device-local, so there is somewhere to evict to. */
    bool has_host_heap;
    /* The host can copy to images, and reach the heap that is best for them. */
    bool suits_host_copies;
    bool dynamic_rendering;
} soak_device;

extern soak_device device;
extern device_functions vk;

/* A `bare` device has Vulkan 1.0 and no features. Any violation of Vulkan's rules fails the run. */
void open_device(bool bare);
void close_device(void);

/* Fails the run on an error, except that a loss that the soak caused is reported to Stowage. */
bool check_vk(VkResult result);

/* Objects of the soak's own, straight from the driver. A `shared` buffer suits every queue. */
VkBuffer make_buffer(VkDeviceSize size, VkBufferUsageFlags usage, bool shared, const void *next);
VkSemaphore make_semaphore(bool timeline);
VkCommandPool make_command_pool(uint32_t family);
VkCommandBuffer make_command_buffer(VkCommandPool pool);

#endif
