#include "vulkan/device.h"

#include "base/bits.h"
#include "vulkan/declarations.h"
#include "vulkan/names.h"
#include "vulkan/usage.h"

#include <stowage/range.h>

stow_result stw_result_of(VkResult result)
{
    switch (result) {
    case VK_SUCCESS: return STOW_OK;
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_MEMORY_MAP_FAILED: return STOW_ERROR_OUT_OF_HOST_MEMORY;
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return STOW_ERROR_OUT_OF_DEVICE_MEMORY;
    case VK_ERROR_TOO_MANY_OBJECTS: return STOW_ERROR_OVER_LIMIT;
    case VK_ERROR_DEVICE_LOST: return STOW_ERROR_DEVICE_LOST;
    default: return STOW_ERROR_DRIVER;
    }
}

stow_result stw_check_vulkan(const stow_host *host, VkResult result, const char *call)
{
    if (result == VK_SUCCESS)
        return STOW_OK;
    const stow_result error = stw_result_of(result);
    return stw_fail(host, error, "%s failed with %s (%d)", call, stw_result_name(result),
                    (int)result);
}

/* Some drivers report zero for an alignment. */
static VkDeviceSize usable_alignment(VkDeviceSize reported)
{
    return reported <= 1 ? 1 : UINT64_C(2) << stw_highest_bit(stw_min(reported, STOW_GIB(1)) - 1);
}

static void read_extended_limits(stw_device *device)
{
    VkPhysicalDeviceExternalMemoryHostPropertiesEXT host_pointers = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};
    VkPhysicalDeviceMaintenance3Properties maintenance3 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
        .pNext = device->features & STOW_FEATURE_EXTERNAL_MEMORY_HOST ? &host_pointers : NULL};
    VkPhysicalDeviceMaintenance4Properties maintenance4 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES,
        .pNext = &maintenance3};
    VkPhysicalDeviceProperties2 properties = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
        .pNext = device->api_version >= VK_API_VERSION_1_3 ? (void *)&maintenance4 : &maintenance3};
    if (device->vk.GetPhysicalDeviceProperties2)
        device->vk.GetPhysicalDeviceProperties2(device->physical, &properties);
    if (maintenance3.maxMemoryAllocationSize)
        device->max_allocation_size =
            stw_min(maintenance3.maxMemoryAllocationSize, STOW_MAX_REGION_SIZE);
    device->max_buffer_size = stw_min(stw_or_default(maintenance4.maxBufferSize, UINT64_MAX),
                                      device->max_allocation_size);
    device->host_pointer_alignment =
        usable_alignment(host_pointers.minImportedHostPointerAlignment);
}

static void read_memory_types(stw_device *device)
{
    device->vk.GetPhysicalDeviceMemoryProperties(device->physical, &device->memory);
    for (uint32_t type = 0; type < device->memory.memoryTypeCount; type++)
        if (stw_type_flags(device, type) & VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT)
            device->lazy_types |= 1U << type;
}

/* Returns the physical device's version of Vulkan. */
static uint32_t read_properties(stw_device *device)
{
    VkPhysicalDeviceProperties properties;
    device->vk.GetPhysicalDeviceProperties(device->physical, &properties);
    device->limits = properties.limits;
    device->granularity = usable_alignment(properties.limits.bufferImageGranularity);
    device->atom_size = usable_alignment(properties.limits.nonCoherentAtomSize);
    device->max_allocation_size = device->max_buffer_size = STOW_MAX_REGION_SIZE;
    device->is_cpu = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    device->discrete = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    device->host_pointer_alignment = 1;
    return properties.apiVersion;
}

void stw_name_object(const stw_device *device, VkObjectType type, uint64_t handle, const char *name)
{
    const VkDebugUtilsObjectNameInfoEXT info = {
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
        .objectType = type,
        .objectHandle = handle,
        .pObjectName = name};
    if (name && handle && device->vk.SetDebugUtilsObjectNameEXT)
        device->vk.SetDebugUtilsObjectNameEXT(device->handle, &info);
}

VkResult stw_create_extended_buffer(const stw_device *device, VkDeviceSize size, VkFlags64 usage,
                                    VkBufferCreateFlags flags, const void *next, VkBuffer *buffer)
{
    /* VkBufferUsageFlags2CreateInfo, which Vulkan 1.3's first headers lack. */
    const struct {
        VkStructureType sType;
        const void *pNext;
        VkFlags64 usage;
    } wide = {(VkStructureType)1000470006, next, usage};
    const bool shared = device->family_count > 1;
    const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                     .pNext = usage & STW_WIDE_USAGES ? &wide : next,
                                     .flags = flags,
                                     .size = size,
                                     .usage = (VkBufferUsageFlags)(usage & ~STW_WIDE_USAGES),
                                     .sharingMode = shared ? VK_SHARING_MODE_CONCURRENT
                                                           : VK_SHARING_MODE_EXCLUSIVE,
                                     .queueFamilyIndexCount = shared ? device->family_count : 0,
                                     .pQueueFamilyIndices = device->families};
    const VkResult result =
        device->vk.CreateBuffer(device->handle, &info, device->allocator, buffer);
    if (result != VK_SUCCESS)
        *buffer = VK_NULL_HANDLE;
    return result;
}

stow_result stw_check_layout(const stw_device *device, const stow_host *host, VkImageLayout layout)
{
    if (layout < STW_FIRST_EXTENSION_ENUMERANT)
        return STOW_OK;
    const char *off = stw_find_disabled(device->capabilities, &(stw_needs){.layout = layout});
    if (off)
        return stw_fail(host, STOW_ERROR_UNSUPPORTED, "%s needs %s", stw_layout_name(layout), off);
    return STOW_OK;
}

stow_result stw_check_export_types(const stw_device *device, const stow_host *host,
                                   VkExternalMemoryHandleTypeFlags types)
{
    if (!types)
        return STOW_OK;
    const char *lacking =
        stw_find_disabled(device->capabilities, &(stw_needs){.handle_types = types});
    if (device->api_version < VK_API_VERSION_1_1)
        lacking = "Vulkan 1.1 in api_version";
    if (lacking)
        return stw_fail(host, STOW_ERROR_UNSUPPORTED, "exporting as %s needs %s",
                        stw_handle_type_names(types).text, lacking);
    return STOW_OK;
}

const char *stw_find_null_field(VkInstance instance, VkPhysicalDevice physical_device,
                                VkDevice device, bool finds_functions)
{
    if (!instance)
        return "instance";
    if (!physical_device)
        return "physical_device";
    if (!device)
        return "device";
    if (!finds_functions)
        return "get_instance_proc_addr or find_function";
    return NULL;
}

stow_result stw_device_init(stw_device *device, stow_desc *desc)
{
    const char *null_field =
        stw_find_null_field(desc->instance, desc->physical_device, desc->device,
                            desc->get_instance_proc_addr || desc->find_function);
    if (null_field)
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT, "stow_desc::%s is required",
                        null_field);
    device->instance = desc->instance;
    device->physical = desc->physical_device;
    device->handle = desc->device;
    if (desc->vulkan_allocator) {
        device->allocator_copy = *desc->vulkan_allocator;
        device->allocator = &device->allocator_copy;
    }
    device->vk.find = desc->find_function;
    device->vk.find_user = desc->function_user;
    device->vk.GetInstanceProcAddr = desc->get_instance_proc_addr;

    const char *missing = stw_load_first_functions(device);
    if (missing)
        return stw_fail(&desc->host, STOW_ERROR_UNSUPPORTED, "Vulkan has no %s", missing);
    stow_result result = stw_read_features(device, desc, read_properties(device));
    if (result != STOW_OK)
        return result;
    missing = stw_load_functions(device);
    if (missing)
        return stw_fail(&desc->host, STOW_ERROR_UNSUPPORTED,
                        "Vulkan has no %s; check api_version and features", missing);
    read_memory_types(device);
    if (device->api_version >= VK_API_VERSION_1_1)
        read_extended_limits(device);
    result = stw_read_queue_families(device, desc);
    return result == STOW_OK ? stw_choose_shared_usages(device, desc) : result;
}
