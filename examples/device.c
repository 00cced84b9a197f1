#include "example.h"

#include <stdatomic.h>
#include <string.h>

enum {
    MOST_NAMES = 32,
    MOST_DEVICES = 16,
    MOST_FAMILIES = 16
};

static VkDebugUtilsMessengerEXT messenger;
static atomic_uint validation_errors;

static VKAPI_ATTR VkBool32 VKAPI_CALL print_error(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                  VkDebugUtilsMessageTypeFlagsEXT types,
                                                  const VkDebugUtilsMessengerCallbackDataEXT *data,
                                                  void *user)
{
    (void)severity;
    (void)types;
    (void)user;
    /* No program can keep a window from being resized between asking its size and making a
     * swapchain, which is then merely out of date. The rule on its extent has had two names. */
    const char *rule = data->pMessageIdName ? data->pMessageIdName : "";
    if (strcmp(rule, "VUID-VkSwapchainCreateInfoKHR-pNext-07781") == 0 ||
        strcmp(rule, "VUID-VkSwapchainCreateInfoKHR-imageExtent-01274") == 0)
        return VK_FALSE;
    fprintf(stderr, "%s\n", data->pMessage);
    validation_errors++;
    return VK_FALSE;
}

static void print_message(void *user, stow_log_level level, stow_result result, const char *message)
{
    (void)user;
    (void)result;
    if (level != STOW_LOG_INFO)
        fprintf(stderr, "stowage: %s\n", message);
}

static _Noreturn void exit_for_want_of(const char *what)
{
    fprintf(stderr, "this example needs %s\n", what);
    exit(EXIT_NO_DEVICE);
}

/* Whether a device has an extension or, with no device, whether instances do. */
static bool offers(VkPhysicalDevice device, const char *name)
{
    static VkExtensionProperties offered[1024];
    uint32_t count = sizeof offered / sizeof *offered;
    check(device ? vkEnumerateDeviceExtensionProperties(device, NULL, &count, offered)
                 : vkEnumerateInstanceExtensionProperties(NULL, &count, offered));
    for (uint32_t at = 0; at < count; at++)
        if (strcmp(offered[at].extensionName, name) == 0)
            return true;
    return false;
}

/* Copies a list of extensions, and leaves room for the few that this file adds. */
static uint32_t copy_names(const char *to[MOST_NAMES], const char *const *from, uint32_t count)
{
    expect(count + 3 <= MOST_NAMES, "fewer extensions");
    for (uint32_t at = 0; at < count; at++)
        to[at] = from[at];
    return count;
}

static VkInstance create_instance(const device_needs *needs, uint32_t api_version)
{
    const char *names[MOST_NAMES];
    const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .apiVersion = api_version};
    VkInstanceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .pApplicationInfo = &application,
        .enabledExtensionCount =
            copy_names(names, needs->instance_extensions, needs->instance_extension_count),
        .ppEnabledExtensionNames = names};
    /* MoltenVK is listed only on request. */
    if (offers(VK_NULL_HANDLE, "VK_KHR_portability_enumeration")) {
        names[info.enabledExtensionCount++] = "VK_KHR_portability_enumeration";
        info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    }

    const char *const layer = "VK_LAYER_KHRONOS_validation";
    const VkDebugUtilsMessengerCreateInfoEXT listener = {
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
        .pfnUserCallback = print_error};
    const VkValidationFeatureEnableEXT hazards =
        VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
    const VkValidationFeaturesEXT checks = {.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                            .pNext = &listener,
                                            .enabledValidationFeatureCount = 1,
                                            .pEnabledValidationFeatures = &hazards};
    if (needs->validation) {
        names[info.enabledExtensionCount++] = "VK_EXT_debug_utils";
        names[info.enabledExtensionCount++] = "VK_EXT_validation_features";
        info.pNext = &checks;
        info.enabledLayerCount = 1;
        info.ppEnabledLayerNames = &layer;
    }

    VkInstance instance;
    const VkResult result = vkCreateInstance(&info, NULL, &instance);
    expect(result != VK_ERROR_LAYER_NOT_PRESENT, "the Khronos validation layer to be installed");
    expect(result == VK_SUCCESS, "a Vulkan driver");
    if (needs->validation)
        check(((PFN_vkCreateDebugUtilsMessengerEXT)vkGetInstanceProcAddr(
            instance, "vkCreateDebugUtilsMessengerEXT"))(instance, &listener, NULL, &messenger));
    return instance;
}

/* What a device lacks, or NULL. Gives the family whose queue to use. */
static const char *find_lack(const example_device *gpu, VkPhysicalDevice device,
                             const device_needs *needs, uint32_t *family)
{
    for (uint32_t at = 0; at < needs->extension_count; at++)
        if (!offers(device, needs->extensions[at]))
            return needs->extensions[at];
    const VkQueueFlags wanted = VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT;
    VkQueueFamilyProperties families[MOST_FAMILIES];
    uint32_t count = MOST_FAMILIES;
    vkGetPhysicalDeviceQueueFamilyProperties(device, &count, families);
    for (*family = 0; *family < count; ++*family)
        if ((families[*family].queueFlags & wanted) == wanted &&
            (!needs->can_present || needs->can_present(gpu->instance, device, *family)))
            return NULL;
    return "a queue that can draw, and present if there is a window";
}

static void choose_device(example_device *gpu, const device_needs *needs)
{
    VkPhysicalDevice devices[MOST_DEVICES];
    uint32_t count = MOST_DEVICES;
    expect(vkEnumeratePhysicalDevices(gpu->instance, &count, devices) >= 0, "a Vulkan device");
    const char *lack = "a device with a later version of Vulkan";
    for (uint32_t at = 0; at < count; at++) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(devices[at], &properties);
        if (properties.apiVersion < gpu->api_version)
            continue;
        uint32_t family = 0;
        lack = find_lack(gpu, devices[at], needs, &family);
        const bool discrete = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
        if (!lack && (discrete || !gpu->physical_device)) {
            gpu->physical_device = devices[at];
            gpu->queue_family = family;
        }
    }
    if (!gpu->physical_device)
        exit_for_want_of(lack);
}

example_device open_device(const device_needs *needs)
{
    example_device gpu = {.api_version =
                              needs->api_version ? needs->api_version : VK_API_VERSION_1_1};
    gpu.instance = create_instance(needs, gpu.api_version);
    choose_device(&gpu, needs);

    /* Static, since `gpu.info` points to them. */
    static const char *names[MOST_NAMES];
    static const float priority = 1;
    static VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                            .queueCount = 1,
                                            .pQueuePriorities = &priority};
    queue.queueFamilyIndex = gpu.queue_family;
    uint32_t count = copy_names(names, needs->extensions, needs->extension_count);
    /* Vulkan requires the first wherever it is offered. Stowage follows the second's budgets. */
    const char *const welcome[] = {"VK_KHR_portability_subset", "VK_EXT_memory_budget"};
    for (size_t at = 0; at < sizeof welcome / sizeof *welcome; at++)
        if (offers(gpu.physical_device, welcome[at]))
            names[count++] = welcome[at];
    gpu.info = (VkDeviceCreateInfo){.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                    .pNext = needs->features,
                                    .queueCreateInfoCount = 1,
                                    .pQueueCreateInfos = &queue,
                                    .enabledExtensionCount = count,
                                    .ppEnabledExtensionNames = names};
    const VkResult result = vkCreateDevice(gpu.physical_device, &gpu.info, NULL, &gpu.device);
    if (result == VK_ERROR_FEATURE_NOT_PRESENT)
        exit_for_want_of("a feature that the device lacks");
    check(result);
    vkGetDeviceQueue(gpu.device, gpu.queue_family, 0, &gpu.queue);
    return gpu;
}

void close_device(const example_device *gpu)
{
    check(vkDeviceWaitIdle(gpu->device));
    vkDestroyDevice(gpu->device, NULL);
    if (messenger)
        ((PFN_vkDestroyDebugUtilsMessengerEXT)vkGetInstanceProcAddr(
            gpu->instance, "vkDestroyDebugUtilsMessengerEXT"))(gpu->instance, messenger, NULL);
    vkDestroyInstance(gpu->instance, NULL);
    expect(validation_errors == 0, "no error from the validation layer");
}

stow_desc describe_context(const example_device *gpu)
{
    return (stow_desc){.instance = gpu->instance,
                       .physical_device = gpu->physical_device,
                       .device = gpu->device,
                       .get_instance_proc_addr = vkGetInstanceProcAddr,
                       .api_version = gpu->api_version,
                       .host.log = print_message,
                       .queue = gpu->queue,
                       .device_info = &gpu->info};
}
