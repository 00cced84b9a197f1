/* The Vulkan functions that the device implements. */
#ifndef STW_SIM_FUNCTIONS_H
#define STW_SIM_FUNCTIONS_H

#include "vulkan/host_image_copy.h"

#include <stdbool.h>

#define SIM_NEVER_CORE 99

/* Name; whether it can fail; the minor version in which it became core; the feature
 * whose extension has it, and its suffix there. */
#define SIM_FUNCTIONS(X)                                                                           \
    X(GetInstanceProcAddr, false, 0, NONE, "")                                                     \
    X(GetDeviceProcAddr, false, 0, NONE, "")                                                       \
    X(EnumerateDeviceExtensionProperties, true, 0, NONE, "")                                       \
    X(GetPhysicalDeviceProperties, false, 0, NONE, "")                                             \
    X(GetPhysicalDeviceMemoryProperties, false, 0, NONE, "")                                       \
    X(GetPhysicalDeviceQueueFamilyProperties, false, 0, NONE, "")                                  \
    X(GetPhysicalDeviceFormatProperties, false, 0, NONE, "")                                       \
    X(GetPhysicalDeviceImageFormatProperties, true, 0, NONE, "")                                   \
    X(GetPhysicalDeviceProperties2, false, 1, PROPERTIES_2, "KHR")                                 \
    X(GetPhysicalDeviceMemoryProperties2, false, 1, PROPERTIES_2, "KHR")                           \
    X(GetPhysicalDeviceFormatProperties2, false, 1, PROPERTIES_2, "KHR")                           \
    X(GetPhysicalDeviceImageFormatProperties2, true, 1, PROPERTIES_2, "KHR")                       \
    X(AllocateMemory, true, 0, NONE, "")                                                           \
    X(FreeMemory, false, 0, NONE, "")                                                              \
    X(MapMemory, true, 0, NONE, "")                                                                \
    X(UnmapMemory, false, 0, NONE, "")                                                             \
    X(FlushMappedMemoryRanges, true, 0, NONE, "")                                                  \
    X(InvalidateMappedMemoryRanges, true, 0, NONE, "")                                             \
    X(SetDeviceMemoryPriorityEXT, false, SIM_NEVER_CORE, PAGEABLE_MEMORY, "")                      \
    X(GetMemoryFdKHR, true, SIM_NEVER_CORE, EXTERNAL_MEMORY_FD, "")                                \
    X(GetMemoryFdPropertiesKHR, true, SIM_NEVER_CORE, EXTERNAL_MEMORY_FD, "")                      \
    X(GetMemoryHostPointerPropertiesEXT, true, SIM_NEVER_CORE, EXTERNAL_MEMORY_HOST, "")           \
    X(CreateBuffer, true, 0, NONE, "")                                                             \
    X(DestroyBuffer, false, 0, NONE, "")                                                           \
    X(CreateImage, true, 0, NONE, "")                                                              \
    X(DestroyImage, false, 0, NONE, "")                                                            \
    X(GetImageSubresourceLayout, false, 0, NONE, "")                                               \
    X(TransitionImageLayoutEXT, true, SIM_NEVER_CORE, HOST_IMAGE_COPY, "")                         \
    X(CopyMemoryToImageEXT, true, SIM_NEVER_CORE, HOST_IMAGE_COPY, "")                             \
    X(GetBufferMemoryRequirements, false, 0, NONE, "")                                             \
    X(GetImageMemoryRequirements, false, 0, NONE, "")                                              \
    X(BindBufferMemory, true, 0, NONE, "")                                                         \
    X(BindImageMemory, true, 0, NONE, "")                                                          \
    X(GetBufferMemoryRequirements2, false, 1, DEDICATED_ALLOCATION, "KHR")                         \
    X(GetImageMemoryRequirements2, false, 1, DEDICATED_ALLOCATION, "KHR")                          \
    X(BindBufferMemory2, true, 1, DEDICATED_ALLOCATION, "KHR")                                     \
    X(BindImageMemory2, true, 1, DEDICATED_ALLOCATION, "KHR")                                      \
    X(GetDeviceBufferMemoryRequirements, false, 3, MAINTENANCE_4, "KHR")                           \
    X(GetDeviceImageMemoryRequirements, false, 3, MAINTENANCE_4, "KHR")                            \
    X(GetBufferDeviceAddress, false, 2, BUFFER_DEVICE_ADDRESS, "KHR")                              \
    X(SetDebugUtilsObjectNameEXT, true, SIM_NEVER_CORE, DEBUG_UTILS, "")                           \
    X(GetDeviceQueue, false, 0, NONE, "")                                                          \
    X(QueueSubmit, true, 0, NONE, "")                                                              \
    X(QueueSubmit2, true, 3, SYNCHRONIZATION_2, "KHR")                                             \
    X(QueueWaitIdle, true, 0, NONE, "")                                                            \
    X(DeviceWaitIdle, true, 0, NONE, "")                                                           \
    X(CreateFence, true, 0, NONE, "")                                                              \
    X(DestroyFence, false, 0, NONE, "")                                                            \
    X(ResetFences, true, 0, NONE, "")                                                              \
    X(GetFenceStatus, true, 0, NONE, "")                                                           \
    X(WaitForFences, true, 0, NONE, "")                                                            \
    X(CreateSemaphore, true, 0, NONE, "")                                                          \
    X(DestroySemaphore, false, 0, NONE, "")                                                        \
    X(GetSemaphoreCounterValue, true, 2, TIMELINE_SEMAPHORE, "KHR")                                \
    X(WaitSemaphores, true, 2, TIMELINE_SEMAPHORE, "KHR")                                          \
    X(SignalSemaphore, true, 2, TIMELINE_SEMAPHORE, "KHR")                                         \
    X(CreateCommandPool, true, 0, NONE, "")                                                        \
    X(DestroyCommandPool, false, 0, NONE, "")                                                      \
    X(ResetCommandPool, true, 0, NONE, "")                                                         \
    X(AllocateCommandBuffers, true, 0, NONE, "")                                                   \
    X(FreeCommandBuffers, false, 0, NONE, "")                                                      \
    X(BeginCommandBuffer, true, 0, NONE, "")                                                       \
    X(EndCommandBuffer, true, 0, NONE, "")                                                         \
    X(ResetCommandBuffer, true, 0, NONE, "")                                                       \
    X(CmdExecuteCommands, false, 0, NONE, "")                                                      \
    X(CmdPipelineBarrier, false, 0, NONE, "")                                                      \
    X(CmdPipelineBarrier2, false, 3, SYNCHRONIZATION_2, "KHR")                                     \
    X(CmdCopyBuffer, false, 0, NONE, "")                                                           \
    X(CmdFillBuffer, false, 0, NONE, "")                                                           \
    X(CmdUpdateBuffer, false, 0, NONE, "")                                                         \
    X(CmdCopyBufferToImage, false, 0, NONE, "")                                                    \
    X(CmdCopyImageToBuffer, false, 0, NONE, "")                                                    \
    X(CmdCopyImage, false, 0, NONE, "")                                                            \
    X(CmdBlitImage, false, 0, NONE, "")                                                            \
    X(CmdClearColorImage, false, 0, NONE, "")                                                      \
    X(CmdClearDepthStencilImage, false, 0, NONE, "")                                               \
    X(CreateImageView, true, 0, NONE, "")                                                          \
    X(DestroyImageView, false, 0, NONE, "")                                                        \
    X(CreateBufferView, true, 0, NONE, "")                                                         \
    X(DestroyBufferView, false, 0, NONE, "")                                                       \
    X(CreateSampler, true, 0, NONE, "")                                                            \
    X(DestroySampler, false, 0, NONE, "")                                                          \
    X(CreateFramebuffer, true, 0, NONE, "")                                                        \
    X(DestroyFramebuffer, false, 0, NONE, "")                                                      \
    X(CreateRenderPass, true, 0, NONE, "")                                                         \
    X(CreateRenderPass2, true, 2, NONE, "KHR")                                                     \
    X(DestroyRenderPass, false, 0, NONE, "")                                                       \
    X(CreateQueryPool, true, 0, NONE, "")                                                          \
    X(DestroyQueryPool, false, 0, NONE, "")                                                        \
    X(CreateAccelerationStructureKHR, true, SIM_NEVER_CORE, ACCELERATION_STRUCTURE, "")            \
    X(DestroyAccelerationStructureKHR, false, SIM_NEVER_CORE, ACCELERATION_STRUCTURE, "")          \
    X(GetAccelerationStructureDeviceAddressKHR, false, SIM_NEVER_CORE, ACCELERATION_STRUCTURE, "") \
    X(GetAccelerationStructureBuildSizesKHR, false, SIM_NEVER_CORE, ACCELERATION_STRUCTURE, "")    \
    X(CmdBuildAccelerationStructuresKHR, false, SIM_NEVER_CORE, ACCELERATION_STRUCTURE, "")        \
    X(CmdCopyAccelerationStructureKHR, false, SIM_NEVER_CORE, ACCELERATION_STRUCTURE, "")          \
    X(CmdWriteAccelerationStructuresPropertiesKHR, false, SIM_NEVER_CORE, ACCELERATION_STRUCTURE,  \
      "")                                                                                          \
    X(CmdResetQueryPool, false, 0, NONE, "")                                                       \
    X(GetQueryPoolResults, true, 0, NONE, "")                                                      \
    X(CreateEvent, true, 0, NONE, "")                                                              \
    X(DestroyEvent, false, 0, NONE, "")                                                            \
    X(CreateShaderModule, true, 0, NONE, "")                                                       \
    X(DestroyShaderModule, false, 0, NONE, "")                                                     \
    X(CreatePipelineLayout, true, 0, NONE, "")                                                     \
    X(DestroyPipelineLayout, false, 0, NONE, "")                                                   \
    X(CreatePipelineCache, true, 0, NONE, "")                                                      \
    X(DestroyPipelineCache, false, 0, NONE, "")                                                    \
    X(GetPipelineCacheData, true, 0, NONE, "")                                                     \
    X(MergePipelineCaches, true, 0, NONE, "")                                                      \
    X(CreateGraphicsPipelines, true, 0, NONE, "")                                                  \
    X(CreateComputePipelines, true, 0, NONE, "")                                                   \
    X(DestroyPipeline, false, 0, NONE, "")                                                         \
    X(CreateDescriptorSetLayout, true, 0, NONE, "")                                                \
    X(DestroyDescriptorSetLayout, false, 0, NONE, "")                                              \
    X(GetDescriptorSetLayoutSupport, false, 1, NONE, "")                                           \
    X(CreateDescriptorPool, true, 0, NONE, "")                                                     \
    X(DestroyDescriptorPool, false, 0, NONE, "")                                                   \
    X(ResetDescriptorPool, false, 0, NONE, "")                                                     \
    X(AllocateDescriptorSets, true, 0, NONE, "")                                                   \
    X(FreeDescriptorSets, false, 0, NONE, "")                                                      \
    X(UpdateDescriptorSets, false, 0, NONE, "")                                                    \
    X(CmdBindDescriptorSets, false, 0, NONE, "")                                                   \
    X(CmdBindPipeline, false, 0, NONE, "")                                                         \
    X(CmdPushConstants, false, 0, NONE, "")                                                        \
    X(CmdDispatch, false, 0, NONE, "")                                                             \
    X(CmdBindVertexBuffers, false, 0, NONE, "")                                                    \
    X(CmdBindIndexBuffer, false, 0, NONE, "")                                                      \
    X(CmdDrawIndirect, false, 0, NONE, "")                                                         \
    X(CmdDrawIndexedIndirect, false, 0, NONE, "")                                                  \
    X(CmdDispatchIndirect, false, 0, NONE, "")                                                     \
    X(CmdBeginRenderPass, false, 0, NONE, "")                                                      \
    X(CmdBeginRendering, false, 3, NONE, "KHR")

#define SIM_FUNCTION_ENUMERATOR(name, ...) SIM_vk##name,
typedef enum sim_function {
    SIM_FUNCTIONS(SIM_FUNCTION_ENUMERATOR) SIM_FUNCTION_COUNT
} sim_function;

#define SIM_FUNCTION_MEMBER(name, ...) PFN_vk##name vk##name;
typedef struct sim_functions {
    SIM_FUNCTIONS(SIM_FUNCTION_MEMBER)
} sim_functions;

/* Each file enters its own functions in the table. */
void stw_sim_add_properties(sim_functions *table);
void stw_sim_add_memory(sim_functions *table);
void stw_sim_add_mapping(sim_functions *table);
void stw_sim_add_external(sim_functions *table);
void stw_sim_add_resources(sim_functions *table);
void stw_sim_add_binding(sim_functions *table);
void stw_sim_add_naming(sim_functions *table);
void stw_sim_add_queues(sim_functions *table);
void stw_sim_add_submit(sim_functions *table);
void stw_sim_add_signals(sim_functions *table);
void stw_sim_add_command_buffers(sim_functions *table);
void stw_sim_add_barriers(sim_functions *table);
void stw_sim_add_buffer_commands(sim_functions *table);
void stw_sim_add_image_commands(sim_functions *table);
void stw_sim_add_host_copies(sim_functions *table);
void stw_sim_add_handles(sim_functions *table);
void stw_sim_add_descriptors(sim_functions *table);
void stw_sim_add_accels(sim_functions *table);
void stw_sim_add_kernel(sim_functions *table);
void stw_sim_add_draws(sim_functions *table, bool over_real);

#endif
