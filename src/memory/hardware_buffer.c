#include "memory/hardware_buffer.h"

#include "vulkan/chain.h"

/* From vulkan_android.h, which only Android's builds have. */
typedef struct hardware_buffer_properties {
    VkStructureType sType;
    void *pNext;
    VkDeviceSize allocationSize;
    uint32_t memoryTypeBits;
} hardware_buffer_properties;

typedef VkResult(VKAPI_PTR *get_properties_function)(VkDevice device, const void *buffer,
                                                     hardware_buffer_properties *properties);

stow_result stw_hardware_buffer_requirements(stow_context *context, const void *hardware_buffer,
                                             VkMemoryRequirements *requirements)
{
    const char *const call = "vkGetAndroidHardwareBufferPropertiesANDROID";
    const get_properties_function get_properties =
        (get_properties_function)stw_device_function(&context->device, call);
    if (!get_properties)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "importing a hardware buffer needs "
                        "VK_ANDROID_external_memory_android_hardware_buffer");
    hardware_buffer_properties properties = {
        .sType = VK_STRUCTURE_TYPE_ANDROID_HARDWARE_BUFFER_PROPERTIES_ANDROID};
    const VkResult result = get_properties(context->device.handle, hardware_buffer, &properties);
    *requirements = (VkMemoryRequirements){properties.allocationSize, 1, properties.memoryTypeBits};
    return stw_check_vulkan(&context->host, result, call);
}

static const char *find_flaw(const stow_allocation_desc *desc)
{
    if (desc->pool.id)
        return "be in a custom pool";
    if (desc->flags & STOW_ALLOCATION_ALIASED)
        return "be aliased";
    if (desc->flags & STOW_ALLOCATION_NO_BIND)
        return "be left unbound, since only binding tells its size";
    return NULL;
}

/* The size is known only once the memory is allocated and bound. So that comes first, and the
 * allocator is then asked for the very same memory, which it counts against its caps or refuses. */
stow_result stw_export_hardware_buffer(stow_context *context, const stw_resource_info *resource,
                                       const stow_allocation_desc *desc, stow_allocation_info *info)
{
    const stw_device *device = &context->device;
    const char *flaw = find_flaw(desc);
    if (flaw)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "an image that is exported as an Android hardware buffer cannot %s", flaw);
    stw_resource_info adopting = *resource;
    adopting.flags |= STOW_ALLOCATION_REQUIRE_DEDICATED;
    stw_request request;
    stow_result result = stw_request_init(context, &(VkMemoryRequirements){1, 1, UINT32_MAX}, desc,
                                          &adopting, &request);
    stw_request_end(&request);
    if (result != STOW_OK)
        return result;

    stw_memory_terms terms = {.type = request.best_type,
                              .export_types = desc->export_handle_types,
                              .image = resource->image,
                              .memory_next = desc->memory_next};
    if (device->features & STOW_FEATURE_MEMORY_PRIORITY)
        terms.priority = desc->priority > 0 ? desc->priority : request.pool->priority;
    VkDeviceMemory memory;
    result = stw_check_vulkan(&context->host, stw_allocate_memory(device, &terms, &memory),
                              "vkAllocateMemory");
    if (result != STOW_OK)
        return result;

    result = stw_bind_memory(context, resource, memory, 0);
    if (result == STOW_OK) {
        const VkMemoryRequirements bound = {stw_requirements_of(device, &adopting).size, 1,
                                            1U << terms.type};
        adopting.adopted_memory = &memory;
        result = stw_allocate_for_resource(context, &bound, desc, &adopting, info);
    }
    if (memory)
        stw_device_vk(device)->FreeMemory(device->handle, memory, device->allocator);
    return result;
}
