#include "gpu/gpu.h"

#include "base/atomic.h"
#include "base/bits.h"
#include "base/host.h"
#include "gpu/selection.h"

#include <stdio.h>

#define VALIDATION_LAYER "VK_LAYER_KHRONOS_validation"
#define PROPERTIES_2 "VK_KHR_get_physical_device_properties2"

enum {
    MOST_DEVICES = 64,
    MOST_FAMILIES = 32,
    /* Graphics, compute and transfer. */
    QUEUE_ROLES = 3
};

/* VK_EXT_layer_settings' two structs, which Debian 12's Vulkan headers lack. */
typedef struct layer_setting {
    const char *layer;
    const char *name;
    uint32_t type;
    uint32_t value_count;
    const void *values;
} layer_setting;

typedef struct layer_settings {
    uint32_t structure_type;
    const void *next;
    uint32_t count;
    const layer_setting *settings;
} layer_settings;

enum {
    LAYER_SETTINGS_STRUCTURE_TYPE = 1000496000,
    LAYER_SETTING_BOOL32 = 0
};

typedef struct gpu_state {
    gpu_device gpu;
    stow_host host;
    gpu_features wanted;
    bool has_properties_2;
    VkDebugUtilsMessengerEXT messenger;
    stw_atomic_u32 messages;
    /* What `gpu.info` points to. */
    gpu_selection selection;
    VkDeviceQueueCreateInfo queues[QUEUE_ROLES];
} gpu_state;

static void log_to_stderr(void *user, stow_log_level level, stow_result result, const char *message)
{
    (void)user;
    (void)result;
    if (level != STOW_LOG_INFO)
        fprintf(stderr, "stowage: %s\n", message);
}

static VKAPI_ATTR VkBool32 VKAPI_CALL on_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                 VkDebugUtilsMessageTypeFlagsEXT types,
                                                 const VkDebugUtilsMessengerCallbackDataEXT *data,
                                                 void *user)
{
    (void)severity;
    (void)types;
    gpu_state *state = user;
    stw_fetch_add(&state->messages, 1);
    /* Passed on whole: the rule's text comes last, where stw_warn would cut it. */
    state->host.log(state->host.user, STOW_LOG_WARNING, STOW_OK, data->pMessage);
    return VK_FALSE;
}

static VkResult enumerate_extensions(VkPhysicalDevice device, const char *layer, uint32_t *count,
                                     VkExtensionProperties *items)
{
    return device ? vkEnumerateDeviceExtensionProperties(device, layer, count, items)
                  : vkEnumerateInstanceExtensionProperties(layer, count, items);
}

/* Of a device, or with none, of the instance or a layer. Empty if the layer is absent. */
static gpu_extension_list list_extensions(const stow_host *host, VkPhysicalDevice device,
                                          const char *layer)
{
    uint32_t count = 0;
    if (enumerate_extensions(device, layer, &count, NULL) != VK_SUCCESS || !count)
        return (gpu_extension_list){0};
    gpu_extension_list list = {stw_alloc(host, count * sizeof *list.items), count};
    if (!list.items)
        return (gpu_extension_list){0};
    enumerate_extensions(device, layer, &count, list.items);
    return list;
}

static void release_extensions(const stow_host *host, gpu_extension_list *list)
{
    stw_release(host, list->items, list->count * sizeof *list->items);
}

static bool instance_offers(const gpu_state *state, const char *layer, const char *name)
{
    gpu_extension_list list = list_extensions(&state->host, VK_NULL_HANDLE, layer);
    const bool listed = gpu_extension_listed(&list, name);
    release_extensions(&state->host, &list);
    return listed;
}

static uint32_t without_patch(uint32_t version)
{
    return VK_MAKE_API_VERSION(0, VK_API_VERSION_MAJOR(version), VK_API_VERSION_MINOR(version), 0);
}

static stow_result fail_instance(const gpu_state *state, VkResult result)
{
    if (result == VK_ERROR_LAYER_NOT_PRESENT)
        return stw_fail(&state->host, STOW_ERROR_UNSUPPORTED,
                        "the Khronos validation layer is not installed or cannot be loaded "
                        "(Debian and Ubuntu: vulkan-validationlayers)");
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER || result == VK_ERROR_INITIALIZATION_FAILED)
        return stw_fail(&state->host, STOW_ERROR_UNSUPPORTED,
                        "no Vulkan driver with a usable device was found; install your GPU's "
                        "driver, or lavapipe (Debian and Ubuntu: mesa-vulkan-drivers)");
    return stw_fail(&state->host, STOW_ERROR_DRIVER, "Vulkan did not start: VkResult %d", result);
}

static stow_result create_validated_instance(gpu_state *state, const gpu_desc *desc,
                                             VkInstanceCreateInfo info, const char **extensions)
{
    const char *const layer = VALIDATION_LAYER;
    const VkDebugUtilsMessengerCreateInfoEXT messenger = {
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                           VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType =
            VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
            (desc->ignore_performance ? 0 : VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT),
        .pfnUserCallback = on_message,
        .pUserData = state};
    /* Newer layers are told by settings, and check shaders' accesses only when asked. */
    const VkBool32 yes = VK_TRUE;
    const VkBool32 checks_shaders = !desc->trust_shaders;
    const layer_setting settings[] = {
        {layer, "validate_sync", LAYER_SETTING_BOOL32, 1, &yes},
        {layer, "syncval_shader_accesses_heuristic", LAYER_SETTING_BOOL32, 1, &checks_shaders}};
    const layer_settings by_settings = {LAYER_SETTINGS_STRUCTURE_TYPE, &messenger,
                                        STW_COUNT_OF(settings), settings};
    const VkValidationFeatureEnableEXT synchronisation =
        VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
    const VkValidationFeaturesEXT by_features = {.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                                 .pNext = &messenger,
                                                 .enabledValidationFeatureCount = 1,
                                                 .pEnabledValidationFeatures = &synchronisation};
    const bool has_settings = instance_offers(state, layer, "VK_EXT_layer_settings");
    /* The layer reads settings without their extension, whose name older loaders refuse. */
    if (!has_settings)
        extensions[info.enabledExtensionCount++] = "VK_EXT_validation_features";
    /* Host image copies came shortly before settings. A layer that does not know their calls would
     * pass its own handles on to the driver. It also takes min/max filters' extension for off. */
    if (!has_settings)
        state->wanted &= ~(gpu_features)(GPU_HOST_IMAGE_COPY | GPU_MIN_MAX_FILTERS);
    info.pNext = has_settings ? (const void *)&by_settings : (const void *)&by_features;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &layer;

    VkResult result = vkCreateInstance(&info, NULL, &state->gpu.instance);
    if (result != VK_SUCCESS)
        return fail_instance(state, result);
    const PFN_vkCreateDebugUtilsMessengerEXT create_messenger =
        (PFN_vkCreateDebugUtilsMessengerEXT)vkGetInstanceProcAddr(state->gpu.instance,
                                                                  "vkCreateDebugUtilsMessengerEXT");
    result = create_messenger(state->gpu.instance, &messenger, NULL, &state->messenger);
    return result == VK_SUCCESS ? STOW_OK : fail_instance(state, result);
}

static stow_result create_instance(gpu_state *state, const gpu_desc *desc)
{
    uint32_t loader_version = VK_API_VERSION_1_0;
    vkEnumerateInstanceVersion(&loader_version);
    const uint64_t cap =
        stw_min(stw_or_default(desc->max_api_version, VK_API_VERSION_1_3), VK_API_VERSION_1_3);
    state->gpu.api_version = without_patch((uint32_t)stw_min(loader_version, cap));

    const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .pApplicationName = "stowage",
                                           .apiVersion = state->gpu.api_version};
    const char *extensions[4];
    VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application,
                                 .ppEnabledExtensionNames = extensions};
    if (instance_offers(state, NULL, "VK_KHR_portability_enumeration")) {
        extensions[info.enabledExtensionCount++] = "VK_KHR_portability_enumeration";
        info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    }
    /* Also on later instances, since the device may turn out to have only Vulkan 1.0. */
    state->has_properties_2 = instance_offers(state, NULL, PROPERTIES_2);
    if (state->has_properties_2)
        extensions[info.enabledExtensionCount++] = PROPERTIES_2;
    if (!instance_offers(state, NULL, VK_EXT_DEBUG_UTILS_EXTENSION_NAME))
        state->wanted &= ~(gpu_features)GPU_DEBUG_UTILS;
    if (desc->validation || (state->wanted & GPU_DEBUG_UTILS))
        extensions[info.enabledExtensionCount++] = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;

    if (desc->validation)
        return create_validated_instance(state, desc, info, extensions);
    const VkResult result = vkCreateInstance(&info, NULL, &state->gpu.instance);
    return result == VK_SUCCESS ? STOW_OK : fail_instance(state, result);
}

typedef struct family_list {
    VkQueueFamilyProperties items[MOST_FAMILIES];
    uint32_t count;
    uint32_t queues_taken[MOST_FAMILIES];
} family_list;

static family_list list_families(VkPhysicalDevice device)
{
    family_list list = {.count = MOST_FAMILIES};
    vkGetPhysicalDeviceQueueFamilyProperties(device, &list.count, list.items);
    return list;
}

/* The first family with all of `with` and none of `without`, else `fallback`. */
static uint32_t find_family(const family_list *list, VkQueueFlags with, VkQueueFlags without,
                            uint32_t fallback)
{
    for (uint32_t at = 0; at < list->count; at++)
        if ((list->items[at].queueFlags & (with | without)) == with)
            return at;
    return fallback;
}

static uint32_t find_graphics_family(const family_list *list)
{
    return find_family(list, VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT, 0, UINT32_MAX);
}

static int rank_of(VkPhysicalDeviceType type)
{
    switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 5;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 4;
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: return 3;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return 2;
    default: return 1;
    }
}

static stow_result choose_device(gpu_state *state)
{
    gpu_device *gpu = &state->gpu;
    VkPhysicalDevice devices[MOST_DEVICES];
    uint32_t count = MOST_DEVICES;
    const VkResult result = vkEnumeratePhysicalDevices(gpu->instance, &count, devices);
    if (result < 0)
        return fail_instance(state, result);
    int best = 0;
    for (uint32_t at = 0; at < count; at++) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(devices[at], &properties);
        const family_list families = list_families(devices[at]);
        if (rank_of(properties.deviceType) <= best || find_graphics_family(&families) == UINT32_MAX)
            continue;
        best = rank_of(properties.deviceType);
        gpu->physical_device = devices[at];
        gpu->properties = properties;
    }
    if (!best)
        return fail_instance(state, VK_ERROR_INCOMPATIBLE_DRIVER);
    gpu->api_version =
        (uint32_t)stw_min(gpu->api_version, without_patch(gpu->properties.apiVersion));
    return STOW_OK;
}

/* The index of an unused queue of the family, else of its first. */
static uint32_t take_queue(family_list *list, uint32_t family)
{
    if (list->queues_taken[family] == list->items[family].queueCount)
        return 0;
    return list->queues_taken[family]++;
}

static void select_features(const gpu_state *state, gpu_selection *selection)
{
    const gpu_device *gpu = &state->gpu;
    PFN_vkGetPhysicalDeviceFeatures2 get_features = NULL;
    if (gpu->api_version >= VK_API_VERSION_1_1)
        get_features = vkGetPhysicalDeviceFeatures2;
    else if (state->has_properties_2)
        get_features = (PFN_vkGetPhysicalDeviceFeatures2)vkGetInstanceProcAddr(
            gpu->instance, "vkGetPhysicalDeviceFeatures2KHR");
    gpu_extension_list offered = list_extensions(&state->host, gpu->physical_device, NULL);
    gpu_select_features(gpu, &offered, get_features, state->wanted, selection);
    release_extensions(&state->host, &offered);
}

static stow_result create_device(gpu_state *state)
{
    gpu_device *gpu = &state->gpu;
    family_list families = list_families(gpu->physical_device);
    const uint32_t graphics = find_graphics_family(&families);
    gpu->graphics.family = graphics;
    gpu->compute.family =
        find_family(&families, VK_QUEUE_COMPUTE_BIT, VK_QUEUE_GRAPHICS_BIT, graphics);
    gpu->transfer.family = find_family(&families, VK_QUEUE_TRANSFER_BIT,
                                       VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT, graphics);
    gpu_queue *const roles[QUEUE_ROLES] = {&gpu->graphics, &gpu->compute, &gpu->transfer};
    uint32_t indices[STW_COUNT_OF(roles)];
    for (size_t role = 0; role < STW_COUNT_OF(roles); role++)
        indices[role] = take_queue(&families, roles[role]->family);

    static const float priorities[QUEUE_ROLES] = {1, 1, 1};
    VkDeviceQueueCreateInfo *queues = state->queues;
    uint32_t family_count = 0;
    for (uint32_t family = 0; family < families.count; family++)
        if (families.queues_taken[family])
            queues[family_count++] =
                (VkDeviceQueueCreateInfo){.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                          .queueFamilyIndex = family,
                                          .queueCount = families.queues_taken[family],
                                          .pQueuePriorities = priorities};

    gpu_selection *selection = &state->selection;
    select_features(state, selection);
    gpu->info = (VkDeviceCreateInfo){.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     .pNext = selection->chain,
                                     .queueCreateInfoCount = family_count,
                                     .pQueueCreateInfos = queues,
                                     .enabledExtensionCount = selection->extension_count,
                                     .ppEnabledExtensionNames = selection->extensions,
                                     .pEnabledFeatures = &selection->core};
    const VkResult result = vkCreateDevice(gpu->physical_device, &gpu->info, NULL, &gpu->device);
    if (result != VK_SUCCESS)
        return stw_fail(&state->host, STOW_ERROR_DRIVER, "%s could not be opened: VkResult %d",
                        gpu->properties.deviceName, result);
    gpu->features = selection->features;
    for (size_t role = 0; role < STW_COUNT_OF(roles); role++)
        vkGetDeviceQueue(gpu->device, roles[role]->family, indices[role], &roles[role]->queue);
    return STOW_OK;
}

stow_result gpu_open(const gpu_desc *desc, gpu_device **gpu)
{
    gpu_desc resolved = desc ? *desc : (gpu_desc){0};
    if (!resolved.host.log)
        resolved.host.log = log_to_stderr;
    *gpu = NULL;
    gpu_state *state = stw_alloc(&resolved.host, sizeof *state);
    if (!state)
        return stw_fail_host_memory(&resolved.host, "the Vulkan device");
    state->host = resolved.host;
    state->wanted = GPU_ALL_FEATURES & ~resolved.without;
    if (resolved.ray_tracing)
        state->wanted |= GPU_RAY_TRACING;

    stow_result result = create_instance(state, &resolved);
    if (result == STOW_OK)
        result = choose_device(state);
    if (result == STOW_OK)
        result = create_device(state);
    if (result == STOW_OK)
        *gpu = &state->gpu;
    else
        gpu_close(&state->gpu);
    return result;
}

uint32_t gpu_close(gpu_device *gpu)
{
    if (!gpu)
        return 0;
    gpu_state *state = (gpu_state *)gpu;
    if (gpu->device) {
        vkDeviceWaitIdle(gpu->device);
        vkDestroyDevice(gpu->device, NULL);
    }
    if (state->messenger) {
        const PFN_vkDestroyDebugUtilsMessengerEXT destroy_messenger =
            (PFN_vkDestroyDebugUtilsMessengerEXT)vkGetInstanceProcAddr(
                gpu->instance, "vkDestroyDebugUtilsMessengerEXT");
        destroy_messenger(gpu->instance, state->messenger, NULL);
    }
    vkDestroyInstance(gpu->instance, NULL);
    const uint32_t messages = gpu_validation_messages(gpu);
    const stow_host host = state->host;
    stw_release(&host, state, sizeof *state);
    return messages;
}

uint32_t gpu_validation_messages(const gpu_device *gpu)
{
    return stw_load(&((gpu_state *)gpu)->messages);
}

stow_desc gpu_stow_desc(const gpu_device *gpu)
{
    return (stow_desc){.instance = gpu->instance,
                       .physical_device = gpu->physical_device,
                       .device = gpu->device,
                       .get_instance_proc_addr = vkGetInstanceProcAddr,
                       .api_version = gpu->api_version,
                       .features = gpu_stow_features(gpu->features),
                       .host = ((const gpu_state *)gpu)->host,
                       .queue_family = gpu->graphics.family,
                       .queue = gpu->graphics.queue,
                       .device_info = &gpu->info};
}
