#include "vulkan/declarations.h"

#include "base/bits.h"

#define KNOWN_FEATURES (2U * STOW_FEATURE_ACCELERATION_STRUCTURE - 1)

#define INSTANCE_FUNCTION(device, name) ((PFN_##name)stw_instance_function(device, #name))

/* Sets the capabilities of a device without a device_info, from the physical device's features and
 * from its extensions, which `offered` lists. */
static void assume_capabilities(stw_device *device, VkDeviceCreateInfo offered,
                                uint32_t physical_version)
{
    VkPhysicalDeviceFeatures core;
    const PFN_vkGetPhysicalDeviceFeatures get_core =
        INSTANCE_FUNCTION(device, vkGetPhysicalDeviceFeatures);
    if (get_core) {
        get_core(device->physical, &core);
        offered.pEnabledFeatures = &core;
    }
    stw_portability_features portability = {.sType = STW_PORTABILITY_FEATURES_TYPE};
    VkPhysicalDeviceFeatures2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                     .pNext = &portability};
    const PFN_vkGetPhysicalDeviceFeatures2 get_all =
        (PFN_vkGetPhysicalDeviceFeatures2)stw_instance_function_of_1_1(
            device, "vkGetPhysicalDeviceFeatures2");
    if (get_all && stw_lists_extension(&offered, STW_PORTABILITY_EXTENSION)) {
        get_all(device->physical, &all);
        offered.pNext = &portability;
    }
    device->capabilities = stw_assume_capabilities(&offered, physical_version);
}

static stow_result read_offered(stw_device *device, const stow_host *host,
                                uint32_t physical_version)
{
    const char *const call = "vkEnumerateDeviceExtensionProperties";
    const PFN_vkEnumerateDeviceExtensionProperties enumerate =
        INSTANCE_FUNCTION(device, vkEnumerateDeviceExtensionProperties);
    /* A caller's own table of functions need not have it. Then nothing is ruled out. */
    if (!enumerate)
        return STOW_OK;
    uint32_t count = 0;
    stow_result result =
        stw_check_vulkan(host, enumerate(device->physical, NULL, &count, NULL), call);
    if (result != STOW_OK)
        return result;

    /* One allocation holds the pointers to the names, and then the extensions themselves. */
    const size_t size = (count + 1) * (sizeof(char *) + sizeof(VkExtensionProperties));
    const char **names = stw_alloc(host, size);
    if (!names)
        return stw_fail_host_memory(host, "the list of device extensions");
    VkExtensionProperties *extensions = (VkExtensionProperties *)(names + count);
    result = stw_check_vulkan(host, enumerate(device->physical, NULL, &count, extensions), call);
    for (uint32_t at = 0; at < count; at++)
        names[at] = extensions[at].extensionName;
    if (result == STOW_OK)
        assume_capabilities(
            device,
            (VkDeviceCreateInfo){.enabledExtensionCount = count, .ppEnabledExtensionNames = names},
            physical_version);
    stw_release(host, (void *)names, size);
    return result;
}

/* Every feature that the device has on and that Stowage can use. */
static stow_features usable_features(const stw_device *device)
{
    stow_features features = stw_enabled_features(device->capabilities);
    if (device->api_version < VK_API_VERSION_1_1)
        features &= ~(stow_features)STOW_FEATURE_HOST_IMAGE_COPY;
    /* Vulkan gives out an instance extension's functions only where it is enabled. */
    if (stw_instance_function(device, "vkCreateDebugUtilsMessengerEXT"))
        features |= STOW_FEATURE_DEBUG_UTILS;
    return features;
}

stow_result stw_read_features(stw_device *device, const stow_desc *desc, uint32_t physical_version)
{
    const stow_host *host = &desc->host;
    if (desc->features & ~KNOWN_FEATURES)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT, "there are no features %#x",
                        desc->features & ~KNOWN_FEATURES);
    const stow_result result =
        stw_check_version_and_info(host, desc->api_version, desc->device_info);
    if (result != STOW_OK)
        return result;
    device->api_version =
        stw_effective_version(desc->api_version, desc->device_info, physical_version);
    device->features = desc->features;
    if (!desc->device_info)
        return read_offered(device, host, physical_version);

    device->capabilities = stw_read_capabilities(desc->device_info, device->api_version);
    const char *off =
        stw_find_disabled(device->capabilities, &(stw_needs){.features = desc->features});
    if (off)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "features calls for %s, which device_info does not enable", off);
    if (!desc->features)
        device->features = usable_features(device);
    return STOW_OK;
}

static bool was_created(const VkDeviceCreateInfo *info, uint32_t family)
{
    for (uint32_t at = 0; at < info->queueCreateInfoCount; at++)
        if (info->pQueueCreateInfos[at].queueFamilyIndex == family)
            return true;
    return false;
}

/* The family of a queue, or VK_QUEUE_FAMILY_IGNORED. vkGetDeviceQueue cannot give out queues that
 * were created with flags, so those are not found. */
static uint32_t find_family(const stw_device *device, const VkDeviceCreateInfo *info, VkQueue queue)
{
    const PFN_vkGetDeviceQueue get_queue =
        (PFN_vkGetDeviceQueue)stw_device_function(device, "vkGetDeviceQueue");
    for (uint32_t at = 0; get_queue && queue && at < info->queueCreateInfoCount; at++) {
        const VkDeviceQueueCreateInfo *family = &info->pQueueCreateInfos[at];
        for (uint32_t index = 0; !family->flags && index < family->queueCount; index++) {
            VkQueue candidate = VK_NULL_HANDLE;
            get_queue(device->handle, family->queueFamilyIndex, index, &candidate);
            if (candidate == queue)
                return family->queueFamilyIndex;
        }
    }
    return VK_QUEUE_FAMILY_IGNORED;
}

/* Checks `*family` against its queue, or fills it in if it is zero. `field` is the queue's name. */
static stow_result settle_family(const stw_device *device, const stow_desc *desc, const char *field,
                                 VkQueue queue, uint32_t *family)
{
    const uint32_t found = find_family(device, desc->device_info, queue);
    if (found == VK_QUEUE_FAMILY_IGNORED)
        return STOW_OK;
    if (*family && *family != found)
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT,
                        "%s_family is %u, but %s is of family %u", field, *family, field, found);
    *family = found;
    return STOW_OK;
}

static stow_result add_family(stw_device *device, const stow_desc *desc, uint32_t family)
{
    if (desc->device_info && !was_created(desc->device_info, family))
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT,
                        "device_info has no queue of family %u", family);
    for (uint32_t at = 0; at < device->family_count; at++)
        if (device->families[at] == family)
            return STOW_OK;
    if (device->family_count == STOW_MAX_QUEUE_FAMILIES)
        return stw_fail(&desc->host, STOW_ERROR_OVER_LIMIT,
                        "a context has at most %u queue families", STOW_MAX_QUEUE_FAMILIES);
    device->families[device->family_count++] = family;
    return STOW_OK;
}

stow_result stw_read_queue_families(stw_device *device, stow_desc *desc)
{
    const VkDeviceCreateInfo *info = desc->device_info;
    if (desc->other_queue_family_count && !desc->other_queue_families)
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT,
                        "other_queue_family_count is %u, and other_queue_families is NULL",
                        desc->other_queue_family_count);
    stow_result result = STOW_OK;
    if (info) {
        result = settle_family(device, desc, "queue", desc->queue, &desc->queue_family);
        if (result == STOW_OK)
            result = settle_family(device, desc, "transfer_queue", desc->transfer_queue,
                                   &desc->transfer_queue_family);
        if (!desc->queue_family && info->queueCreateInfoCount && !was_created(info, 0))
            desc->queue_family = info->pQueueCreateInfos[0].queueFamilyIndex;
    }
    if (result == STOW_OK)
        result = add_family(device, desc, desc->queue_family);
    if (result == STOW_OK && desc->transfer_queue)
        result = add_family(device, desc, desc->transfer_queue_family);
    for (uint32_t at = 0; result == STOW_OK && at < desc->other_queue_family_count; at++)
        result = add_family(device, desc, desc->other_queue_families[at]);
    for (uint32_t at = 0; result == STOW_OK && info && at < info->queueCreateInfoCount; at++)
        result = add_family(device, desc, info->pQueueCreateInfos[at].queueFamilyIndex);
    return result;
}
