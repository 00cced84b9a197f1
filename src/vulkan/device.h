/* The caller's Vulkan device: its functions, its memory layout and its limits. */
#ifndef STW_VULKAN_DEVICE_H
#define STW_VULKAN_DEVICE_H

#include "base/host.h"
#include "vulkan/capabilities.h"
#include "vulkan/functions.h"

#include <stowage/context.h>

typedef struct stw_device {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice handle;
    /* NULL, or the address of `allocator_copy`. */
    const VkAllocationCallbacks *allocator;
    VkAllocationCallbacks allocator_copy;
    /* The lower of the instance's and the device's. */
    uint32_t api_version;
    /* What Stowage may use of its own accord. */
    stow_features features;
    /* What the caller may ask for. */
    stw_capabilities capabilities;
    /* Distinct, with the main queue's first. Buffers are shared by them all. */
    uint32_t families[STOW_MAX_QUEUE_FAMILIES];
    uint32_t family_count;
    /* Of the buffers behind slices, and of frame heaps. See usage.h. */
    VkFlags64 slice_usage;
    VkFlags64 push_usage;

    stw_functions vk;

    VkPhysicalDeviceMemoryProperties memory;
    /* The mask of lazily allocated memory types. */
    uint32_t lazy_types;
    VkPhysicalDeviceLimits limits;
    /* Powers of two, whatever the driver reported. */
    VkDeviceSize granularity;
    VkDeviceSize atom_size;
    VkDeviceSize host_pointer_alignment;
    VkDeviceSize max_allocation_size;
    VkDeviceSize max_buffer_size;
    bool discrete;
    /* The processor stands in for a GPU. */
    bool is_cpu;
} stw_device;

/* The name of the first of a descriptor's required fields that is null, or NULL. */
const char *stw_find_null_field(VkInstance instance, VkPhysicalDevice physical_device,
                                VkDevice device, bool finds_functions);

/* `desc` is the context's own copy, in which this fills in the families of the two queues. */
stow_result stw_device_init(stw_device *device, stow_desc *desc);

/* Refuses a layout whose feature or extension is known to be off. */
stow_result stw_check_layout(const stw_device *device, const stow_host *host, VkImageLayout layout);

/* Where a family is in `families`, or `family_count` if it is not there. */
static inline uint32_t stw_family_place(const stw_device *device, uint32_t family)
{
    uint32_t place = 0;
    while (place < device->family_count && device->families[place] != family)
        place++;
    return place;
}

static inline VkMemoryPropertyFlags stw_type_flags(const stw_device *device, uint32_t type)
{
    return device->memory.memoryTypes[type].propertyFlags;
}

static inline uint32_t stw_type_heap(const stw_device *device, uint32_t type)
{
    return device->memory.memoryTypes[type].heapIndex;
}

static inline bool stw_is_local(const stw_device *device, uint32_t type)
{
    return stw_type_flags(device, type) & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
}

static inline VkDeviceSize stw_heap_size_of(const stw_device *device, uint32_t type)
{
    return device->memory.memoryHeaps[stw_type_heap(device, type)].size;
}

/* The mask of the memory types that share a heap with this one. */
static inline uint32_t stw_types_beside(const stw_device *device, uint32_t type)
{
    uint32_t types = 0;
    for (uint32_t other = 0; other < device->memory.memoryTypeCount; other++)
        if (stw_type_heap(device, other) == stw_type_heap(device, type))
            types |= 1U << other;
    return types;
}

/* Names an object for debuggers, if there is a name and the means. */
void stw_name_object(const stw_device *device, VkObjectType type, uint64_t handle,
                     const char *name);

/* Creates a buffer that every declared queue family may use. */
VkResult stw_create_extended_buffer(const stw_device *device, VkDeviceSize size, VkFlags64 usage,
                                    VkBufferCreateFlags flags, const void *next, VkBuffer *buffer);

static inline VkResult stw_create_shared_buffer(const stw_device *device, VkDeviceSize size,
                                                VkFlags64 usage, const void *next, VkBuffer *buffer)
{
    return stw_create_extended_buffer(device, size, usage, 0, next, buffer);
}

/* Refuses handle types that memory cannot be exported as. */
stow_result stw_check_export_types(const stw_device *device, const stow_host *host,
                                   VkExternalMemoryHandleTypeFlags types);

stow_result stw_result_of(VkResult result);
/* Translates the result of `call`, and logs it if it is a failure. */
stow_result stw_check_vulkan(const stow_host *host, VkResult result, const char *call);

/* A non-dispatchable handle as a number, on 32-bit and 64-bit targets alike. */
#define STW_HANDLE_BITS(handle) ((uint64_t)(handle))

#endif
