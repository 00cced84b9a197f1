/* From names to functions, and from handles to their device. */
#include "device.h"

#define STOW_SIM_FEATURE_NONE 0
/* Nearly every extension requires VK_KHR_get_physical_device_properties2. */
#define STOW_SIM_FEATURE_PROPERTIES_2 (~(stow_sim_features)STOW_SIM_FEATURE_DEDICATED_ALLOCATION)

typedef struct function_facts {
    const char *name;
    const char *extension_name;
    bool can_fail;
    uint32_t minor_version;
    stow_sim_features features;
    size_t offset;
} function_facts;

#define FACTS(name, can_fail, minor, feature, suffix)                                              \
    {"vk" #name, "vk" #name suffix,          can_fail,                                             \
     minor,      STOW_SIM_FEATURE_##feature, offsetof(sim_functions, vk##name)},
static const function_facts facts[SIM_FUNCTION_COUNT] = {SIM_FUNCTIONS(FACTS)};

/* The first word of the device's own handles. A loader expects this value there, and overwrites it.
 */
static const uintptr_t own_mark = 0x01CDC0DE;

/* The only process-wide state, and empty unless a device lies over a real one. Real handles must
 * reach the real driver unchanged through the hundreds of functions that are not intercepted, so
 * they cannot carry a pointer to the simulated device. As in a Vulkan layer, it is looked up. */
static struct {
    stw_spinlock lock;
    stw_link devices;
} registry = {.devices = {&registry.devices, &registry.devices}};

/* The loader starts a device, its queues and its command buffers with one same pointer. */
static uintptr_t first_word(const void *handle)
{
    uintptr_t word;
    memcpy(&word, handle, sizeof word);
    return word;
}

static stow_sim *registered(const void *handle)
{
    for (stw_link *at = registry.devices.next; at != &registry.devices; at = at->next) {
        stow_sim *sim = STW_OWNER_OF(at, stow_sim, registry_link);
        if (handle == sim->handles.instance || handle == sim->handles.physical_device ||
            first_word(handle) == sim->device.mark)
            return sim;
    }
    return NULL;
}

stow_sim *stw_sim_of(const void *handle)
{
    stow_sim *sim = NULL;
    if (first_word(handle) != own_mark) {
        stw_spinlock_lock(&registry.lock);
        sim = registered(handle);
        stw_spinlock_unlock(&registry.lock);
    }
    return sim ? sim : ((const sim_dispatchable *)handle)->sim;
}

sim_dispatchable stw_sim_dispatchable(stow_sim *sim)
{
    return (sim_dispatchable){own_mark, sim};
}

sim_function stw_sim_function_named(const char *name)
{
    int at = 0;
    while (at < SIM_FUNCTION_COUNT && strcmp(name, facts[at].name) != 0 &&
           strcmp(name, facts[at].extension_name) != 0)
        at++;
    return (sim_function)at;
}

const char *stw_sim_function_name(sim_function function)
{
    return facts[function].name;
}

bool stw_sim_function_can_fail(sim_function function)
{
    return facts[function].can_fail;
}

static bool is_instance_function(const char *name)
{
    return strstr(name, "PhysicalDevice") || strstr(name, "Instance") ||
           strstr(name, "vkEnumerateDevice");
}

static bool is_core(const stow_sim *sim, const function_facts *function)
{
    return VK_API_VERSION_MINOR(sim->handles.api_version) >= function->minor_version;
}

static PFN_vkVoidFunction real_function(const stow_sim *sim, const char *name, bool of_instance)
{
    const stow_sim_handles *real = &sim->real_handles;
    return of_instance ? real->get_instance_proc_addr(real->instance, name)
                       : real->get_device_proc_addr(real->device, name);
}

/* These would hand the real driver memory, fences or semaphores that only exist here. */
static bool is_withheld(const char *name)
{
    static const char *const prefixes[] = {"vkMapMemory2", "vkUnmapMemory2", "vkQueueBindSparse",
                                           "vkCreateSwapchain", "vkGetDeviceMemoryCommitment"};
    for (size_t at = 0; at < STW_COUNT_OF(prefixes); at++)
        if (strncmp(name, prefixes[at], strlen(prefixes[at])) == 0)
            return true;
    return false;
}

static PFN_vkVoidFunction look_up(const stow_sim *sim, const char *name, bool of_instance)
{
    const sim_function index = stw_sim_function_named(name);
    if (index == SIM_FUNCTION_COUNT)
        return sim->over_real && !is_withheld(name) ? real_function(sim, name, of_instance) : NULL;

    const function_facts *function = &facts[index];
    bool offered = strcmp(name, function->name) == 0 && is_core(sim, function);
    if (!offered && strcmp(name, function->extension_name) == 0)
        offered = function->features ? sim->features & function->features
                                     : sim->over_real && real_function(sim, name, false);
    PFN_vkVoidFunction own = NULL;
    if (offered && (of_instance || !is_instance_function(name)))
        memcpy(&own, (const char *)&sim->own + function->offset, sizeof own);
    return own;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_instance_proc_addr(VkInstance instance,
                                                                       const char *name)
{
    return instance ? look_up(stw_sim_of(instance), name, true) : NULL;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_proc_addr(VkDevice device,
                                                                     const char *name)
{
    return look_up(stw_sim_of(device), name, false);
}

static void load_real_functions(stow_sim *sim)
{
    for (const function_facts *function = facts; function < facts + SIM_FUNCTION_COUNT;
         function++) {
        const char *name = is_core(sim, function) ? function->name : function->extension_name;
        const PFN_vkVoidFunction found = real_function(sim, name, is_instance_function(name));
        memcpy((char *)&sim->real + function->offset, &found, sizeof found);
    }
    /* Fences and semaphores are simulated wholly, so that completion can be held back. */
    sim->real.vkDestroyFence = NULL;
    sim->real.vkDestroySemaphore = NULL;
}

/* Every device has such a type, and buffers can use it. A cached one is faster to read back. */
static uint32_t real_host_type(const stow_sim *sim)
{
    const VkMemoryPropertyFlags coherent =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    VkPhysicalDeviceMemoryProperties memory;
    sim->real.vkGetPhysicalDeviceMemoryProperties(sim->handles.physical_device, &memory);
    uint32_t best = UINT32_MAX;
    for (uint32_t type = 0; type < memory.memoryTypeCount; type++) {
        const VkMemoryPropertyFlags flags = memory.memoryTypes[type].propertyFlags;
        if ((flags & coherent) != coherent)
            continue;
        if (flags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT)
            return type;
        best = (uint32_t)stw_min(best, type);
    }
    return best;
}

static stow_result lie_over(stow_sim *sim, const stow_sim_handles *real)
{
    if (!real->instance || !real->physical_device || !real->device || !real->get_instance_proc_addr)
        return stw_fail(&sim->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a real device needs its instance, physical device, device and "
                        "vkGetInstanceProcAddr");
    if (first_word(real->device) == own_mark)
        return stw_fail(&sim->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a simulated device cannot lie over another");
    if (sim->features & (STOW_SIM_FEATURE_EXTERNAL_MEMORY_FD |
                         STOW_SIM_FEATURE_EXTERNAL_MEMORY_HOST | STOW_SIM_FEATURE_PROTECTED_MEMORY))
        return stw_fail(&sim->host, STOW_ERROR_UNSUPPORTED,
                        "external and protected memory are not simulated over a real device");
    if (sim->features & STOW_SIM_FEATURE_HOST_IMAGE_COPY)
        return stw_fail(&sim->host, STOW_ERROR_UNSUPPORTED,
                        "host image copies are not simulated over a real device");
    if (sim->features & STOW_SIM_FEATURE_ACCELERATION_STRUCTURE)
        return stw_fail(&sim->host, STOW_ERROR_UNSUPPORTED,
                        "acceleration structures are not simulated over a real device");
    sim->real_handles = *real;
    sim->real_handles.get_device_proc_addr = (PFN_vkGetDeviceProcAddr)real->get_instance_proc_addr(
        real->instance, "vkGetDeviceProcAddr");
    sim->handles.instance = real->instance;
    sim->handles.physical_device = real->physical_device;
    sim->handles.device = real->device;
    sim->device.mark = first_word(real->device);
    load_real_functions(sim);
    sim->real_host_type = real_host_type(sim);

    stw_spinlock_lock(&registry.lock);
    sim->over_real = !registered(real->instance);
    if (sim->over_real)
        stw_list_push_back(&registry.devices, &sim->registry_link);
    stw_spinlock_unlock(&registry.lock);
    return sim->over_real ? STOW_OK
                          : stw_fail(&sim->host, STOW_ERROR_INVALID_STATE,
                                     "another simulated device lies over this instance");
}

stow_result stw_sim_dispatch_init(stow_sim *sim, const stow_sim_handles *real)
{
    sim_functions *table = &sim->own;
    table->vkGetInstanceProcAddr = sim->handles.get_instance_proc_addr = get_instance_proc_addr;
    table->vkGetDeviceProcAddr = sim->handles.get_device_proc_addr = get_device_proc_addr;
    stw_sim_add_properties(table);
    stw_sim_add_memory(table);
    stw_sim_add_mapping(table);
    stw_sim_add_external(table);
    stw_sim_add_resources(table);
    stw_sim_add_binding(table);
    stw_sim_add_naming(table);
    stw_sim_add_queues(table);
    stw_sim_add_submit(table);
    stw_sim_add_signals(table);
    stw_sim_add_command_buffers(table);
    stw_sim_add_barriers(table);
    stw_sim_add_buffer_commands(table);
    stw_sim_add_image_commands(table);
    stw_sim_add_host_copies(table);
    stw_sim_add_handles(table);
    stw_sim_add_descriptors(table);
    stw_sim_add_accels(table);
    stw_sim_add_kernel(table);
    stw_sim_add_draws(table, real != NULL);
    if (real)
        return lie_over(sim, real);

    sim->instance = sim->physical_device = sim->device = stw_sim_dispatchable(sim);
    sim->handles.instance = (VkInstance)&sim->instance;
    sim->handles.physical_device = (VkPhysicalDevice)&sim->physical_device;
    sim->handles.device = (VkDevice)&sim->device;
    return STOW_OK;
}

void stw_sim_dispatch_finish(stow_sim *sim)
{
    if (!sim->over_real)
        return;
    stw_spinlock_lock(&registry.lock);
    stw_list_remove(&sim->registry_link);
    stw_spinlock_unlock(&registry.lock);
}
