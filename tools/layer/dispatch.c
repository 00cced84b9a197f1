/* The layer's place in the loader's chains of instances and devices. */
#include "layer/layer.h"
#include "layer/sender.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Exports vkNegotiateLoaderLayerInterfaceVersion, the one symbol that the loader looks for. */
#pragma GCC visibility push(default)
#include <vulkan/vk_layer.h>
#pragma GCC visibility pop

enum {
    LOADER_INTERFACE_VERSION = 2
};

typedef struct layer_instance {
    layer_entry entry;
    VkInstance handle;
    PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
    PFN_vkDestroyInstance DestroyInstance;
    PFN_vkGetPhysicalDeviceProperties GetProperties;
    PFN_vkGetPhysicalDeviceMemoryProperties GetMemoryProperties;
} layer_instance;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static stw_link instances = {&instances, &instances};
static stw_link devices = {&devices, &devices};
static stw_atomic_u32 devices_created;

static const void *key_of(const void *handle)
{
    return *(const void *const *)handle;
}

static void add_entry(stw_link *list, layer_entry *entry, const void *handle)
{
    entry->key = key_of(handle);
    pthread_mutex_lock(&mutex);
    stw_list_push_front(list, &entry->link);
    pthread_mutex_unlock(&mutex);
}

static void remove_entry(layer_entry *entry)
{
    pthread_mutex_lock(&mutex);
    stw_list_remove(&entry->link);
    pthread_mutex_unlock(&mutex);
}

/* The loader passes only handles that were created through this layer, so there is one. */
static void *find_entry(stw_link *list, const void *handle)
{
    pthread_mutex_lock(&mutex);
    stw_link *link = list->next;
    while (link != list && STW_OWNER_OF(link, layer_entry, link)->key != key_of(handle))
        link = link->next;
    pthread_mutex_unlock(&mutex);
    if (link == list)
        abort();
    return link;
}

const layer_device *layer_device_of(const void *handle)
{
    return find_entry(&devices, handle);
}

void layer_report(const layer_device *device, channel_event event)
{
    event.device = device->number;
    sender_send(&event);
}

const void *layer_find_in_chain(const VkBaseInStructure *next, VkStructureType type)
{
    while (next && next->sType != type)
        next = next->pNext;
    return next;
}

static PFN_vkVoidFunction find_hook(const char *name)
{
    const layer_hook *const tables[] = {layer_lifetime_hooks, layer_use_hooks};
    for (size_t at = 0; at < STW_COUNT_OF(tables); at++)
        for (const layer_hook *hook = tables[at]; hook->name; hook++)
            if (strcmp(name, hook->name) == 0)
                return hook->function;
    return NULL;
}

/* The loader's structures for instances and for devices start alike. */
static void *find_link_info(const VkBaseInStructure *next, VkStructureType type)
{
    while (next && (next->sType != type ||
                    ((const VkLayerInstanceCreateInfo *)next)->function != VK_LAYER_LINK_INFO))
        next = next->pNext;
    return (void *)next;
}

static VKAPI_ATTR VkResult VKAPI_CALL create_instance(const VkInstanceCreateInfo *info,
                                                      const VkAllocationCallbacks *allocator,
                                                      VkInstance *handle)
{
    VkLayerInstanceCreateInfo *chain =
        find_link_info(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    if (!chain)
        return VK_ERROR_INITIALIZATION_FAILED;
    layer_instance *instance = malloc(sizeof *instance);
    if (!instance)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    const PFN_vkGetInstanceProcAddr next = chain->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    chain->u.pLayerInfo = chain->u.pLayerInfo->pNext;
    const VkResult result =
        ((PFN_vkCreateInstance)next(NULL, "vkCreateInstance"))(info, allocator, handle);
    if (result != VK_SUCCESS) {
        free(instance);
        return result;
    }
    *instance = (layer_instance){
        .handle = *handle,
        .GetInstanceProcAddr = next,
        .DestroyInstance = (PFN_vkDestroyInstance)next(*handle, "vkDestroyInstance"),
        .GetProperties =
            (PFN_vkGetPhysicalDeviceProperties)next(*handle, "vkGetPhysicalDeviceProperties"),
        .GetMemoryProperties = (PFN_vkGetPhysicalDeviceMemoryProperties)next(
            *handle, "vkGetPhysicalDeviceMemoryProperties")};
    add_entry(&instances, &instance->entry, *handle);
    sender_acquire();
    return VK_SUCCESS;
}

static VKAPI_ATTR void VKAPI_CALL destroy_instance(VkInstance handle,
                                                   const VkAllocationCallbacks *allocator)
{
    if (!handle)
        return;
    layer_instance *instance = find_entry(&instances, handle);
    remove_entry(&instance->entry);
    instance->DestroyInstance(handle, allocator);
    free(instance);
    sender_release();
}

static void report_device(const layer_instance *instance, VkPhysicalDevice physical_device,
                          const layer_device *device)
{
    VkPhysicalDeviceProperties properties;
    instance->GetProperties(physical_device, &properties);
    channel_event event = {.type = CHANNEL_DEVICE_CREATED, .device = device->number};
    memcpy(event.device_name, properties.deviceName, sizeof event.device_name);
    sender_send(&event);
}

static VKAPI_ATTR VkResult VKAPI_CALL create_device(VkPhysicalDevice physical_device,
                                                    const VkDeviceCreateInfo *info,
                                                    const VkAllocationCallbacks *allocator,
                                                    VkDevice *handle)
{
    VkLayerDeviceCreateInfo *chain =
        find_link_info(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    if (!chain)
        return VK_ERROR_INITIALIZATION_FAILED;
    layer_device *device = malloc(sizeof *device);
    if (!device)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    const layer_instance *instance = find_entry(&instances, physical_device);
    const VkLayerDeviceLink next = *chain->u.pLayerInfo;
    chain->u.pLayerInfo = next.pNext;
    const VkResult result = ((PFN_vkCreateDevice)next.pfnNextGetInstanceProcAddr(
        instance->handle, "vkCreateDevice"))(physical_device, info, allocator, handle);
    if (result != VK_SUCCESS) {
        free(device);
        return result;
    }
    device->handle = *handle;
    device->number = stw_fetch_add(&devices_created, 1) + 1;
    device->GetDeviceProcAddr = next.pfnNextGetDeviceProcAddr;
#define LOAD(name, hook)                                                                           \
    device->name = (PFN_vk##name)device->GetDeviceProcAddr(*handle, "vk" #name);
    LAYER_DEVICE_FUNCTIONS(LOAD)
#undef LOAD
    instance->GetMemoryProperties(physical_device, &device->memory);
    add_entry(&devices, &device->entry, *handle);
    report_device(instance, physical_device, device);
    return VK_SUCCESS;
}

static VKAPI_ATTR void VKAPI_CALL destroy_device(VkDevice handle,
                                                 const VkAllocationCallbacks *allocator)
{
    if (!handle)
        return;
    layer_device *device = find_entry(&devices, handle);
    remove_entry(&device->entry);
    sender_send(&(channel_event){.type = CHANNEL_DEVICE_DESTROYED, .device = device->number});
    device->DestroyDevice(handle, allocator);
    free(device);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_function(VkDevice handle,
                                                                    const char *name)
{
    if (strcmp(name, "vkGetDeviceProcAddr") == 0)
        return (PFN_vkVoidFunction)get_device_function;
    if (strcmp(name, "vkDestroyDevice") == 0)
        return (PFN_vkVoidFunction)destroy_device;
    /* What the device lacks must stay NULL: programs test for functions that way. */
    const PFN_vkVoidFunction next = layer_device_of(handle)->GetDeviceProcAddr(handle, name);
    const PFN_vkVoidFunction hook = next ? find_hook(name) : NULL;
    return hook ? hook : next;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_instance_function(VkInstance handle,
                                                                      const char *name)
{
    static const struct {
        const char *name;
        PFN_vkVoidFunction function;
    } ours[] = {
        {"vkGetInstanceProcAddr", (PFN_vkVoidFunction)get_instance_function},
        {"vkCreateInstance", (PFN_vkVoidFunction)create_instance},
        {"vkDestroyInstance", (PFN_vkVoidFunction)destroy_instance},
        {"vkGetDeviceProcAddr", (PFN_vkVoidFunction)get_device_function},
        {"vkCreateDevice", (PFN_vkVoidFunction)create_device},
    };
    for (size_t at = 0; at < STW_COUNT_OF(ours); at++)
        if (strcmp(name, ours[at].name) == 0)
            return ours[at].function;
    if (!handle)
        return NULL;
    const layer_instance *instance = find_entry(&instances, handle);
    return instance->GetInstanceProcAddr(handle, name);
}

VKAPI_ATTR VkResult VKAPI_CALL
vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *pVersionStruct)
{
    if (pVersionStruct->loaderLayerInterfaceVersion < LOADER_INTERFACE_VERSION)
        return VK_ERROR_INITIALIZATION_FAILED;
    pVersionStruct->loaderLayerInterfaceVersion = LOADER_INTERFACE_VERSION;
    pVersionStruct->pfnGetInstanceProcAddr = get_instance_function;
    pVersionStruct->pfnGetDeviceProcAddr = get_device_function;
    pVersionStruct->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
