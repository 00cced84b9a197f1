#include "timeline/functions.h"

#include <stdio.h>

#define LOAD_FROM_INSTANCE(name)                                                                   \
    table->name = (PFN_vk##name)stw_instance_function(device, "vk" #name);                         \
    missing = table->name ? missing : "vk" #name;

/* For what a version of Vulkan took in from an extension. */
static PFN_vkVoidFunction promoted_function(const stw_device *device, const char *name,
                                            uint32_t version, const char *suffix,
                                            const char **missing)
{
    char spelling[64];
    snprintf(spelling, sizeof spelling, "%s%s", name, device->api_version >= version ? "" : suffix);
    const PFN_vkVoidFunction function = stw_device_function(device, spelling);
    if (!function)
        *missing = name;
    return function;
}

#define LOAD_FROM_1_2(name)                                                                        \
    table->name =                                                                                  \
        (PFN_vk##name)promoted_function(device, "vk" #name, VK_API_VERSION_1_2, "KHR", &missing);
#define LOAD_FROM_1_4(name)                                                                        \
    table->name##EXT = (PFN_vk##name##EXT)promoted_function(                                       \
        device, "vk" #name, VK_MAKE_API_VERSION(0, 1, 4, 0), "EXT", &missing);

void stw_functions_load(const stw_device *device, stw_functions *table)
{
    const char *missing = NULL;
    STW_GPU_FUNCTIONS(STW_LOAD_VULKAN_FUNCTION)
    STW_PHYSICAL_DEVICE_FUNCTIONS(LOAD_FROM_INSTANCE)
    if (device->features & STOW_FEATURE_TIMELINE_SEMAPHORE) {
        LOAD_FROM_1_2(GetSemaphoreCounterValue)
        LOAD_FROM_1_2(WaitSemaphores)
    }
    if (device->features & STOW_FEATURE_BUFFER_DEVICE_ADDRESS) {
        LOAD_FROM_1_2(GetBufferDeviceAddress)
    }
    if (device->features & STOW_FEATURE_HOST_IMAGE_COPY) {
        LOAD_FROM_1_4(CopyMemoryToImage)
        LOAD_FROM_1_4(TransitionImageLayout)
        LOAD_FROM_INSTANCE(GetPhysicalDeviceProperties2)
        LOAD_FROM_INSTANCE(GetPhysicalDeviceFormatProperties2)
        LOAD_FROM_INSTANCE(GetPhysicalDeviceImageFormatProperties2)
    }
    if (device->features & STOW_FEATURE_DEBUG_UTILS) {
        LOAD_FROM_INSTANCE(SetDebugUtilsObjectNameEXT)
    }
    table->missing = missing;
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
