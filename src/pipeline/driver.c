#include "pipeline/driver.h"

#include <string.h>

typedef struct device_extensions {
    bool driver_properties;
    bool portability_subset;
} device_extensions;

static stow_result find_extensions(const stw_pipeline_driver *driver, device_extensions *found)
{
    const char *function = "vkEnumerateDeviceExtensionProperties";
    const stw_device *device = &driver->device;
    const PFN_vkEnumerateDeviceExtensionProperties enumerate =
        stw_device_vk(device)->EnumerateDeviceExtensionProperties;
    uint32_t count = 0;
    VkResult result = enumerate(device->physical, NULL, &count, NULL);
    if (result != VK_SUCCESS || !count)
        return stw_check_vulkan(&driver->host, result, function);

    const size_t size = count * sizeof(VkExtensionProperties);
    VkExtensionProperties *extensions = stw_alloc(&driver->host, size);
    if (!extensions)
        return stw_fail_host_memory(&driver->host, "the list of device extensions");
    result = enumerate(device->physical, NULL, &count, extensions);
    for (uint32_t i = 0; result == VK_SUCCESS && i < count; i++) {
        const char *name = extensions[i].extensionName;
        found->driver_properties |= strcmp(name, "VK_KHR_driver_properties") == 0;
        found->portability_subset |= strcmp(name, "VK_KHR_portability_subset") == 0;
    }
    stw_release(&driver->host, extensions, size);
    return stw_check_vulkan(&driver->host, result, function);
}

static stow_result identify(stw_pipeline_driver *driver)
{
    const stw_device *device = &driver->device;
    device_extensions extensions = {.driver_properties = device->api_version >= VK_API_VERSION_1_2};
    if (!extensions.driver_properties) {
        const stow_result result = find_extensions(driver, &extensions);
        if (result != STOW_OK)
            return result;
    }
    if (device->vk.GetPhysicalDeviceProperties2 && extensions.driver_properties) {
        VkPhysicalDeviceDriverProperties about = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
        VkPhysicalDeviceProperties2 properties = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &about};
        stw_device_vk(device)->GetPhysicalDeviceProperties2(device->physical, &properties);
        driver->id = about.driverID;
    }
    driver->moltenvk =
        driver->id ? driver->id == VK_DRIVER_ID_MOLTENVK : extensions.portability_subset;
    return STOW_OK;
}

static void read_options(stw_pipeline_driver *driver, const stow_pipelines_desc *desc)
{
    const uint32_t version = driver->device.api_version;
    stw_capabilities *capabilities = &driver->device.capabilities;
    if (desc->device_info)
        *capabilities = stw_read_capabilities(desc->device_info, version);
    else if (desc->context)
        *capabilities = desc->context->device.capabilities;
    driver->disabled_options = stw_disabled_options(*capabilities);
    if (capabilities->certain) {
        driver->dynamic_rendering = !(driver->disabled_options & STW_OPTION_DYNAMIC_RENDERING);
        driver->creation_feedback = !(driver->disabled_options & STW_OPTION_CREATION_FEEDBACK);
    } else {
        driver->dynamic_rendering = desc->dynamic_rendering;
        driver->creation_feedback = desc->creation_feedback || version >= VK_API_VERSION_1_3;
    }
}

stow_result stw_pipeline_driver_open(stw_pipeline_driver *driver, const stow_pipelines_desc *desc)
{
    driver->host = desc->host;
    const stow_result result =
        stw_check_version_and_info(&desc->host, desc->api_version, desc->device_info);
    if (result != STOW_OK)
        return result;
    stw_device *device = &driver->device;
    *device = (stw_device){.instance = desc->instance,
                           .physical = desc->physical_device,
                           .handle = desc->device,
                           .vk = {.find = desc->find_function,
                                  .find_user = desc->function_user,
                                  .GetInstanceProcAddr = desc->get_instance_proc_addr}};
    if (desc->vulkan_allocator) {
        device->allocator_copy = *desc->vulkan_allocator;
        device->allocator = &device->allocator_copy;
    }

    const char *missing = stw_load_first_functions(device);
    if (!missing) {
        stw_device_vk(device)->GetPhysicalDeviceProperties(device->physical, &driver->properties);
        device->api_version = stw_effective_version(desc->api_version, desc->device_info,
                                                    driver->properties.apiVersion);
        missing = stw_load_pipeline_functions(device);
    }
    if (missing)
        return stw_fail(&driver->host, STOW_ERROR_UNSUPPORTED, "the Vulkan function %s is missing",
                        missing);
    read_options(driver, desc);
    return identify(driver);
}
