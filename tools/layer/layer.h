/* The recording layer. It changes no call, and reports what succeeds (see channel.h). */
#ifndef TOOLS_LAYER_LAYER_H
#define TOOLS_LAYER_LAYER_H

#include "base/list.h"
#include "layer/channel.h"

#include <vulkan/vulkan_core.h>

/* X(Vulkan's name, our function). An alias has its own row: a device may offer only one of two. */
#define LAYER_HOOKS(X)                                                                             \
    X(AllocateMemory, allocate_memory)                                                             \
    X(FreeMemory, free_memory)                                                                     \
    X(CreateBuffer, create_buffer)                                                                 \
    X(DestroyBuffer, destroy_buffer)                                                               \
    X(CreateImage, create_image)                                                                   \
    X(DestroyImage, destroy_image)                                                                 \
    X(BindBufferMemory, bind_buffer)                                                               \
    X(BindBufferMemory2, bind_buffers)                                                             \
    X(BindBufferMemory2KHR, bind_buffers_khr)                                                      \
    X(BindImageMemory, bind_image)                                                                 \
    X(BindImageMemory2, bind_images)                                                               \
    X(BindImageMemory2KHR, bind_images_khr)                                                        \
    X(QueueBindSparse, bind_sparse)                                                                \
    X(QueueSubmit, submit)                                                                         \
    X(QueueSubmit2, submit2)                                                                       \
    X(QueueSubmit2KHR, submit2_khr)                                                                \
    X(CreateSwapchainKHR, create_swapchain)                                                        \
    X(QueuePresentKHR, present)

#define LAYER_USE_HOOKS(X)                                                                         \
    X(CreateImageView, create_view)                                                                \
    X(DestroyImageView, destroy_view)                                                              \
    X(CreateFramebuffer, create_framebuffer)                                                       \
    X(CreateDescriptorUpdateTemplate, create_template)                                             \
    X(CreateDescriptorUpdateTemplateKHR, create_template_khr)                                      \
    X(CmdBeginRenderPass, begin_pass)                                                              \
    X(CmdBeginRenderPass2, begin_pass2)                                                            \
    X(CmdBeginRenderPass2KHR, begin_pass2_alias)                                                   \
    X(CmdBeginRendering, begin_rendering)                                                          \
    X(CmdBeginRenderingKHR, begin_rendering_alias)                                                 \
    X(CmdBindVertexBuffers, bind_vertices)                                                         \
    X(CmdBindVertexBuffers2, bind_vertices2)                                                       \
    X(CmdBindVertexBuffers2EXT, bind_vertices2_alias)                                              \
    X(CmdBindIndexBuffer, bind_indices)                                                            \
    X(CmdCopyBuffer, copy)                                                                         \
    X(CmdCopyBuffer2, copy2)                                                                       \
    X(CmdCopyBuffer2KHR, copy2_alias)                                                              \
    X(CmdCopyBufferToImage, upload)                                                                \
    X(CmdCopyBufferToImage2, upload2)                                                              \
    X(CmdCopyBufferToImage2KHR, upload2_alias)                                                     \
    X(CmdCopyImageToBuffer, read_back)                                                             \
    X(CmdCopyImageToBuffer2, read_back2)                                                           \
    X(CmdCopyImageToBuffer2KHR, read_back2_alias)                                                  \
    X(UpdateDescriptorSets, update_sets)                                                           \
    X(CmdPushDescriptorSetKHR, push_set)                                                           \
    X(UpdateDescriptorSetWithTemplate, update_by_template)                                         \
    X(UpdateDescriptorSetWithTemplateKHR, update_by_template_alias)                                \
    X(CmdPushDescriptorSetWithTemplateKHR, push_by_template)                                       \
    X(DestroyDescriptorUpdateTemplate, destroy_template)                                           \
    X(DestroyDescriptorUpdateTemplateKHR, destroy_template_alias)

#define LAYER_DEVICE_FUNCTIONS(X)                                                                  \
    LAYER_HOOKS(X)                                                                                 \
    LAYER_USE_HOOKS(X)                                                                             \
    X(DestroyDevice, )                                                                             \
    X(GetBufferMemoryRequirements, )                                                               \
    X(GetImageMemoryRequirements, )                                                                \
    X(GetImageMemoryRequirements2, )                                                               \
    X(GetImageMemoryRequirements2KHR, )

typedef struct layer_entry {
    stw_link link;
    /* The loader's table, which an instance shares with its physical devices, and a device with its
     * queues and command buffers. */
    const void *key;
} layer_entry;

/* Constant between the device's creation and its destruction. */
typedef struct layer_device {
    layer_entry entry;
    VkDevice handle;
    uint32_t number;
    VkPhysicalDeviceMemoryProperties memory;
    /* The next layer's functions, or the driver's. */
    PFN_vkGetDeviceProcAddr GetDeviceProcAddr;
#define LAYER_MEMBER(name, hook) PFN_vk##name name;
    LAYER_DEVICE_FUNCTIONS(LAYER_MEMBER)
#undef LAYER_MEMBER
} layer_device;

/* From a VkDevice, a VkQueue or a VkCommandBuffer. */
const layer_device *layer_device_of(const void *handle);

void layer_report(const layer_device *device, channel_event event);
const void *layer_find_in_chain(const VkBaseInStructure *next, VkStructureType type);

typedef struct layer_hook {
    const char *name;
    PFN_vkVoidFunction function;
} layer_hook;

#define LAYER_HOOK_ROW(vulkan_name, hook) {"vk" #vulkan_name, (PFN_vkVoidFunction)(hook)},

/* LAYER_HOOKS and LAYER_USE_HOOKS. Each ends with a row of zeros. */
extern const layer_hook layer_lifetime_hooks[];
extern const layer_hook layer_use_hooks[];

#endif
