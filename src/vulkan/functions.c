#include "vulkan/functions.h"

#include "vulkan/device.h"

#include <stdio.h>

static PFN_vkVoidFunction listed_function(const stw_device *device, const char *name)
{
    return device->vk.find ? device->vk.find(device->vk.find_user, name) : NULL;
}

PFN_vkVoidFunction stw_instance_function(const stw_device *device, const char *name)
{
    const PFN_vkVoidFunction listed = listed_function(device, name);
    if (listed || !device->vk.GetInstanceProcAddr)
        return listed;
    return device->vk.GetInstanceProcAddr(device->instance, name);
}

PFN_vkVoidFunction stw_device_function(const stw_device *device, const char *name)
{
    const PFN_vkVoidFunction listed = listed_function(device, name);
    if (listed || !device->vk.GetDeviceProcAddr)
        return listed;
    return device->vk.GetDeviceProcAddr(device->handle, name);
}

PFN_vkVoidFunction stw_instance_function_of_1_1(const stw_device *device, const char *name)
{
    char spelling[64];
    snprintf(spelling, sizeof spelling, "%.60sKHR", name);
    const PFN_vkVoidFunction function =
        device->api_version < VK_API_VERSION_1_1 ? stw_instance_function(device, spelling) : NULL;
    return function ? function : stw_instance_function(device, name);
}

typedef PFN_vkVoidFunction (*lookup)(const stw_device *device, const char *name);

/* Before Vulkan `version` took it in, the function has its extension's `suffix`. If it is not
 * found, `*missing` becomes its name. */
static PFN_vkVoidFunction load(const stw_device *device, lookup find, const char *name,
                               uint32_t version, const char *suffix, const char **missing)
{
    char spelling[64];
    snprintf(spelling, sizeof spelling, "%s%s", name, device->api_version >= version ? "" : suffix);
    const PFN_vkVoidFunction function = find(device, spelling);
    if (!function)
        *missing = name;
    return function;
}

#define LOAD(find, field, name, version, suffix)                                                   \
    device->vk.field = (PFN_vk##field)load(device, find, "vk" #name, version, suffix, &missing);
#define FROM_DEVICE(name) LOAD(stw_device_function, name, name, 0, "")
#define FROM_INSTANCE(name) LOAD(stw_instance_function, name, name, 0, "")
#define FROM_KHR(find, name, minor)                                                                \
    LOAD(find, name, name, VK_MAKE_API_VERSION(0, 1, minor, 0), "KHR")
#define FROM_EXT_OR_1_4(name)                                                                      \
    LOAD(stw_device_function, name##EXT, name, VK_MAKE_API_VERSION(0, 1, 4, 0), "EXT")

const char *stw_load_first_functions(stw_device *device)
{
    const char *missing = NULL;
    FROM_INSTANCE(GetDeviceProcAddr)
    /* A caller's own lookup may stand in for that one. */
    if (missing && !device->vk.find)
        return missing;
    missing = NULL;
    FROM_INSTANCE(GetPhysicalDeviceProperties)
    return missing;
}

static const char *load_allocator_functions(stw_device *device)
{
    const char *missing = NULL;
    FROM_INSTANCE(GetPhysicalDeviceMemoryProperties)
    STW_MEMORY_FUNCTIONS(FROM_DEVICE)
    if (device->api_version >= VK_API_VERSION_1_1 ||
        device->features & STOW_FEATURE_DEDICATED_ALLOCATION) {
        FROM_KHR(stw_device_function, GetBufferMemoryRequirements2, 1)
        FROM_KHR(stw_device_function, GetImageMemoryRequirements2, 1)
    }
    if (device->features & STOW_FEATURE_PAGEABLE_MEMORY) {
        FROM_DEVICE(SetDeviceMemoryPriorityEXT)
    }
    if (device->features & STOW_FEATURE_MEMORY_BUDGET) {
        LOAD(stw_instance_function_of_1_1, GetPhysicalDeviceMemoryProperties2,
             GetPhysicalDeviceMemoryProperties2, 0, "")
    }
    return missing;
}

static const char *load_gpu_functions(stw_device *device)
{
    const char *missing = NULL;
    /* Only the retiring of a swapchain needs this one. */
    FROM_DEVICE(QueueWaitIdle)
    missing = NULL;
    STW_GPU_FUNCTIONS(FROM_DEVICE)
    STW_INSTANCE_FUNCTIONS(FROM_INSTANCE)
    if (device->api_version >= VK_API_VERSION_1_1) {
        FROM_INSTANCE(GetPhysicalDeviceProperties2)
    }
    if (device->features & STOW_FEATURE_TIMELINE_SEMAPHORE) {
        FROM_KHR(stw_device_function, GetSemaphoreCounterValue, 2)
        FROM_KHR(stw_device_function, WaitSemaphores, 2)
    }
    if (device->features & STOW_FEATURE_BUFFER_DEVICE_ADDRESS) {
        FROM_KHR(stw_device_function, GetBufferDeviceAddress, 2)
    }
    if (device->features & STOW_FEATURE_SYNCHRONIZATION_2) {
        FROM_KHR(stw_device_function, QueueSubmit2, 3)
        FROM_KHR(stw_device_function, CmdPipelineBarrier2, 3)
    }
    if (device->features & STOW_FEATURE_HOST_IMAGE_COPY) {
        FROM_EXT_OR_1_4(CopyMemoryToImage)
        FROM_EXT_OR_1_4(TransitionImageLayout)
        FROM_INSTANCE(GetPhysicalDeviceFormatProperties2)
        FROM_INSTANCE(GetPhysicalDeviceImageFormatProperties2)
    }
    if (device->features & STOW_FEATURE_DEBUG_UTILS) {
        FROM_INSTANCE(SetDebugUtilsObjectNameEXT)
    }
    return missing;
}

static const char *load_kernel_functions(stw_device *device)
{
    const char *missing = NULL;
    STW_PIPELINE_FUNCTIONS(FROM_DEVICE)
    STW_KERNEL_FUNCTIONS(FROM_DEVICE)
    return missing;
}

static const char *load_accel_functions(stw_device *device)
{
    const char *missing = NULL;
    STW_ACCEL_FUNCTIONS(FROM_DEVICE)
    FROM_INSTANCE(GetPhysicalDeviceProperties2)
    return missing;
}

const char *stw_load_functions(stw_device *device)
{
    if (device->features & STOW_FEATURE_ACCELERATION_STRUCTURE)
        device->vk.missing_for_accels = load_accel_functions(device);
    device->vk.missing = load_gpu_functions(device);
    device->vk.lacks_kernel = load_kernel_functions(device) != NULL;
    return load_allocator_functions(device);
}

const char *stw_load_pipeline_functions(stw_device *device)
{
    const char *missing = NULL;
    /* Without this one, the driver goes unnamed. */
    FROM_KHR(stw_instance_function, GetPhysicalDeviceProperties2, 1)
    missing = NULL;
    if (device->api_version < VK_API_VERSION_1_2) {
        FROM_INSTANCE(EnumerateDeviceExtensionProperties)
    }
    FROM_DEVICE(CreateDescriptorSetLayout)
    FROM_DEVICE(DestroyDescriptorSetLayout)
    STW_PIPELINE_FUNCTIONS(FROM_DEVICE)
    return missing;
}

/* The object type, its handle's type and its destructor. */
#define DESTRUCTORS(X)                                                                             \
    X(SEMAPHORE, Semaphore, DestroySemaphore)                                                      \
    X(FENCE, Fence, DestroyFence)                                                                  \
    X(DEVICE_MEMORY, DeviceMemory, FreeMemory)                                                     \
    X(BUFFER, Buffer, DestroyBuffer)                                                               \
    X(IMAGE, Image, DestroyImage)                                                                  \
    X(EVENT, Event, DestroyEvent)                                                                  \
    X(QUERY_POOL, QueryPool, DestroyQueryPool)                                                     \
    X(BUFFER_VIEW, BufferView, DestroyBufferView)                                                  \
    X(IMAGE_VIEW, ImageView, DestroyImageView)                                                     \
    X(SHADER_MODULE, ShaderModule, DestroyShaderModule)                                            \
    X(PIPELINE_CACHE, PipelineCache, DestroyPipelineCache)                                         \
    X(PIPELINE_LAYOUT, PipelineLayout, DestroyPipelineLayout)                                      \
    X(RENDER_PASS, RenderPass, DestroyRenderPass)                                                  \
    X(PIPELINE, Pipeline, DestroyPipeline)                                                         \
    X(DESCRIPTOR_SET_LAYOUT, DescriptorSetLayout, DestroyDescriptorSetLayout)                      \
    X(SAMPLER, Sampler, DestroySampler)                                                            \
    X(DESCRIPTOR_POOL, DescriptorPool, DestroyDescriptorPool)                                      \
    X(FRAMEBUFFER, Framebuffer, DestroyFramebuffer)                                                \
    X(COMMAND_POOL, CommandPool, DestroyCommandPool)                                               \
    X(SAMPLER_YCBCR_CONVERSION, SamplerYcbcrConversion, DestroySamplerYcbcrConversion)             \
    X(DESCRIPTOR_UPDATE_TEMPLATE, DescriptorUpdateTemplate, DestroyDescriptorUpdateTemplate)       \
    X(PRIVATE_DATA_SLOT, PrivateDataSlot, DestroyPrivateDataSlot)                                  \
    X(SWAPCHAIN_KHR, SwapchainKHR, DestroySwapchainKHR)                                            \
    X(ACCELERATION_STRUCTURE_KHR, AccelerationStructureKHR, DestroyAccelerationStructureKHR)

PFN_vkVoidFunction stw_find_destructor(const stw_device *device, VkObjectType type)
{
#define FIND(object, handle_type, destructor)                                                      \
    case VK_OBJECT_TYPE_##object: return stw_device_function(device, "vk" #destructor);
    switch (type) {
        DESTRUCTORS(FIND)
    default: return NULL;
    }
}

void stw_call_destructor(const stw_device *device, PFN_vkVoidFunction destructor, VkObjectType type,
                         uint64_t handle)
{
#define CALL(object, handle_type, function)                                                        \
    case VK_OBJECT_TYPE_##object:                                                                  \
        ((PFN_vk##function)destructor)(device->handle, (Vk##handle_type)handle,                    \
                                       device->allocator);                                         \
        break;
    switch (type) {
        DESTRUCTORS(CALL)
    default: break;
    }
}
