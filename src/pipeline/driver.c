#include "pipeline/driver.h"

#include "base/bits.h"

#include <string.h>

typedef struct device_extensions {
    bool driver_properties;
    bool portability_subset;
} device_extensions;

stow_result stw_pipeline_driver_check(const stw_pipeline_driver *driver, VkResult result,
                                      const char *function)
{
    if (result == VK_SUCCESS)
        return STOW_OK;
    const stow_result failure =
        result == VK_ERROR_OUT_OF_HOST_MEMORY     ? STOW_ERROR_OUT_OF_HOST_MEMORY
        : result == VK_ERROR_OUT_OF_DEVICE_MEMORY ? STOW_ERROR_OUT_OF_DEVICE_MEMORY
                                                  : STOW_ERROR_DRIVER;
    return stw_fail(&driver->host, failure, "%s failed with VkResult %d", function, (int)result);
}

static stow_result fail_missing(const stw_pipeline_driver *driver, const char *function)
{
    return stw_fail(&driver->host, STOW_ERROR_UNSUPPORTED, "the Vulkan function %s is missing",
                    function);
}

/* A device's function if `in_device` is given, and otherwise the instance's. */
static PFN_vkVoidFunction find_function(const stow_pipelines_desc *desc,
                                        PFN_vkGetDeviceProcAddr in_device, const char *name)
{
    const PFN_vkVoidFunction listed =
        desc->find_function ? desc->find_function(desc->function_user, name) : NULL;
    if (listed)
        return listed;
    if (in_device)
        return in_device(desc->device, name);
    return desc->get_instance_proc_addr ? desc->get_instance_proc_addr(desc->instance, name) : NULL;
}

#define INSTANCE_FUNCTION(desc, name) ((PFN_##name)find_function(desc, NULL, #name))

static stow_result find_extensions(const stw_pipeline_driver *driver,
                                   const stow_pipelines_desc *desc, device_extensions *found)
{
    const char *function = "vkEnumerateDeviceExtensionProperties";
    const PFN_vkEnumerateDeviceExtensionProperties enumerate =
        INSTANCE_FUNCTION(desc, vkEnumerateDeviceExtensionProperties);
    if (!enumerate)
        return fail_missing(driver, function);
    uint32_t count = 0;
    VkResult result = enumerate(desc->physical_device, NULL, &count, NULL);
    if (result != VK_SUCCESS || !count)
        return stw_pipeline_driver_check(driver, result, function);

    const size_t size = count * sizeof(VkExtensionProperties);
    VkExtensionProperties *extensions = stw_alloc(&driver->host, size);
    if (!extensions)
        return stw_fail_host_memory(&driver->host, "the list of device extensions");
    result = enumerate(desc->physical_device, NULL, &count, extensions);
    for (uint32_t i = 0; result == VK_SUCCESS && i < count; i++) {
        const char *name = extensions[i].extensionName;
        found->driver_properties |= strcmp(name, "VK_KHR_driver_properties") == 0;
        found->portability_subset |= strcmp(name, "VK_KHR_portability_subset") == 0;
    }
    stw_release(&driver->host, extensions, size);
    return stw_pipeline_driver_check(driver, result, function);
}

static stow_result identify(stw_pipeline_driver *driver, const stow_pipelines_desc *desc,
                            uint32_t version)
{
    device_extensions extensions = {.driver_properties = version >= VK_API_VERSION_1_2};
    if (!extensions.driver_properties) {
        const stow_result result = find_extensions(driver, desc, &extensions);
        if (result != STOW_OK)
            return result;
    }
    const PFN_vkGetPhysicalDeviceProperties2 get_properties =
        version >= VK_API_VERSION_1_1 ? INSTANCE_FUNCTION(desc, vkGetPhysicalDeviceProperties2)
                                      : INSTANCE_FUNCTION(desc, vkGetPhysicalDeviceProperties2KHR);
    if (get_properties && extensions.driver_properties) {
        VkPhysicalDeviceDriverProperties about = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
        VkPhysicalDeviceProperties2 properties = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &about};
        get_properties(desc->physical_device, &properties);
        driver->id = about.driverID;
    }
    driver->moltenvk =
        driver->id ? driver->id == VK_DRIVER_ID_MOLTENVK : extensions.portability_subset;
    return STOW_OK;
}

stow_result stw_pipeline_driver_open(stw_pipeline_driver *driver, const stow_pipelines_desc *desc)
{
    driver->host = desc->host;
    driver->device = desc->device;
    if (desc->vulkan_allocator) {
        driver->allocator_copy = *desc->vulkan_allocator;
        driver->allocator = &driver->allocator_copy;
    }

    const PFN_vkGetDeviceProcAddr get_function = INSTANCE_FUNCTION(desc, vkGetDeviceProcAddr);
    if (!get_function && !desc->find_function)
        return fail_missing(driver, "vkGetDeviceProcAddr");
#define LOAD(name)                                                                                 \
    driver->name = (PFN_vk##name)find_function(desc, get_function, "vk" #name);                    \
    if (!driver->name)                                                                             \
        return fail_missing(driver, "vk" #name);
    STW_PIPELINE_FUNCTIONS(LOAD)
#undef LOAD

    const PFN_vkGetPhysicalDeviceProperties get_properties =
        INSTANCE_FUNCTION(desc, vkGetPhysicalDeviceProperties);
    if (!get_properties)
        return fail_missing(driver, "vkGetPhysicalDeviceProperties");
    get_properties(desc->physical_device, &driver->properties);

    const uint32_t version = (uint32_t)stw_min(desc->api_version, driver->properties.apiVersion);
    driver->dynamic_rendering = desc->dynamic_rendering;
    driver->creation_feedback = desc->creation_feedback || version >= VK_API_VERSION_1_3;
    return identify(driver, desc, version);
}
