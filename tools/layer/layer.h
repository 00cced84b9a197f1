/* The recording layer. It changes no call, and reports what succeeds (see channel.h). */
#ifndef TOOLS_LAYER_LAYER_H
#define TOOLS_LAYER_LAYER_H

#include "base/list.h"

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

#define LAYER_DEVICE_FUNCTIONS(X)                                                                  \
    LAYER_HOOKS(X)                                                                                 \
    X(DestroyDevice, )                                                                             \
    X(GetBufferMemoryRequirements, )                                                               \
    X(GetImageMemoryRequirements, )                                                                \
    X(GetImageMemoryRequirements2, )                                                               \
    X(GetImageMemoryRequirements2KHR, )

typedef struct layer_entry {
    stw_link link;
    /* The loader's table, which an instance shares with its physical devices, and a device with its
     * queues. */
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

/* From a VkDevice or a VkQueue. */
const layer_device *layer_device_of(const void *handle);

/* Ours for one of LAYER_HOOKS, or NULL. */
PFN_vkVoidFunction layer_find_hook(const char *name);

#endif
