#include "soak/device.h"

#include "soak/episode.h"

#include <stdio.h>
#include <string.h>

soak_device device;
device_functions vk;
static gpu_device *gpu;

static void fail_on_message(void *user, stow_log_level level, stow_result result,
                            const char *message)
{
    (void)user;
    (void)result;
    require(level == STOW_LOG_INFO, "violation: %s", message);
}

static void choose_queues(const stow_sim_profile *profile)
{
    for (uint32_t family = profile->queue_family_count; family--;) {
        const VkQueueFlags flags = profile->queue_families[family].queueFlags;
        if (flags & VK_QUEUE_GRAPHICS_BIT) {
            device.desc.queue_family = family;
        } else if (!(flags & VK_QUEUE_COMPUTE_BIT)) {
            device.desc.transfer_queue_family = family;
            device.desc.transfer_queue = stow_sim_get_queue(device.sim, family, 0);
        } else {
            device.side = (gpu_queue){stow_sim_get_queue(device.sim, family, 0), family};
        }
    }
    const uint32_t graphics = device.desc.queue_family;
    device.desc.queue = stow_sim_get_queue(device.sim, graphics, 0);
    if (!device.side.queue)
        device.side =
            (gpu_queue){stow_sim_get_queue(device.sim, graphics,
                                           profile->queue_families[graphics].queueCount > 1),
                        graphics};
}

/* No real device goes this far, but it puts every mapping's flushes to the test. */
static void make_incoherent(VkPhysicalDeviceMemoryProperties *memory)
{
    for (uint32_t type = 0; type < memory->memoryTypeCount; type++)
        memory->memoryTypes[type].propertyFlags &=
            ~(VkMemoryPropertyFlags)VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
}

static void open_sim(bool bare)
{
    stow_sim_profile profile;
    stow_sim_profile_builtin(options.profile, &profile);
    if (episode.plan.incoherent && strcmp(options.profile, "mobile") == 0)
        make_incoherent(&profile.memory);
    const bool host_copies = episode.plan.host_copies;
    const stow_sim_desc desc = {
        .profile = &profile,
        .api_version = bare ? VK_API_VERSION_1_0 : VK_API_VERSION_1_3,
        .features = bare ? 0
                         : STOW_SIM_FEATURE_ALL | STOW_SIM_FEATURE_ACCELERATION_STRUCTURE |
                               (host_copies ? STOW_SIM_FEATURE_HOST_IMAGE_COPY : 0),
        .host.log = fail_on_message};
    require(stow_sim_create(&desc, &device.sim) == STOW_OK, "no simulated device");
    const stow_sim_handles *handles = stow_sim_get_handles(device.sim);
    const stow_features features =
        STOW_FEATURE_MEMORY_BUDGET | STOW_FEATURE_MEMORY_PRIORITY | STOW_FEATURE_DEBUG_UTILS |
        STOW_FEATURE_BUFFER_DEVICE_ADDRESS | STOW_FEATURE_TIMELINE_SEMAPHORE |
        STOW_FEATURE_DESCRIPTOR_INDEXING | STOW_FEATURE_ACCELERATION_STRUCTURE |
        STOW_FEATURE_PAGEABLE_MEMORY | STOW_FEATURE_EXTERNAL_MEMORY_FD |
        STOW_FEATURE_EXTERNAL_MEMORY_HOST | STOW_FEATURE_SYNCHRONIZATION_2 |
        (host_copies ? STOW_FEATURE_HOST_IMAGE_COPY : 0);
    device.desc = (stow_desc){.instance = handles->instance,
                              .physical_device = handles->physical_device,
                              .device = handles->device,
                              .get_instance_proc_addr = handles->get_instance_proc_addr,
                              .api_version = handles->api_version,
                              .features = bare ? 0 : features};
    device.dynamic_rendering = !bare;
    choose_queues(&profile);
}

static void open_gpu(bool bare)
{
    static bool named;
    const gpu_desc desc = {.max_api_version = bare ? VK_API_VERSION_1_0 : 0,
                           .without = bare                       ? GPU_ALL_FEATURES
                                      : episode.plan.host_copies ? 0
                                                                 : GPU_HOST_IMAGE_COPY,
                           .validation = options.validation,
                           /* The copy kernel's descriptors span slices that other work is using.
                            * The simulated device checks the bytes that it really touches. */
                           .trust_shaders = true,
                           .ignore_performance = true,
                           .ray_tracing = !bare,
                           .host.log = fail_on_message};
    require(gpu_open(&desc, &gpu) == STOW_OK, "no device");
    device.desc = gpu_stow_desc(gpu);
    device.side = gpu->compute;
    device.dynamic_rendering = gpu->features & GPU_DYNAMIC_RENDERING;
    if (gpu->transfer.queue != gpu->graphics.queue) {
        device.desc.transfer_queue = gpu->transfer.queue;
        device.desc.transfer_queue_family = gpu->transfer.family;
    }
    if (!named)
        printf("%s, %s transfer queue\n", gpu->properties.deviceName,
               device.desc.transfer_queue ? "with a" : "without a");
    named = true;
}

static void add_family(uint32_t family)
{
    for (uint32_t at = 0; at < device.family_count; at++)
        if (device.families[at] == family)
            return;
    device.families[device.family_count++] = family;
}

static bool can_map_video_memory(void)
{
    const VkMemoryType *types = device.memory.memoryTypes;
    uint32_t best = 0;
    while (!(types[best].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT))
        best++;
    for (uint32_t type = 0; type < device.memory.memoryTypeCount; type++)
        if (types[type].heapIndex == types[best].heapIndex &&
            types[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT)
            return true;
    return false;
}

void open_device(bool bare)
{
    device = (soak_device){0};
    if (options.gpu)
        open_gpu(bare);
    else
        open_sim(bare);
    /* Before Vulkan 1.3 its functions have other names. */
    if (!episode.plan.second_sync || device.desc.api_version < VK_API_VERSION_1_3)
        device.desc.features &= ~(stow_features)STOW_FEATURE_SYNCHRONIZATION_2;
    add_family(device.desc.queue_family);
    if (device.desc.transfer_queue)
        add_family(device.desc.transfer_queue_family);
    add_family(device.side.family);
    device.desc.other_queue_families = &device.side.family;
    device.desc.other_queue_family_count = 1;
    const VkInstance instance = device.desc.instance;
    device.handle = device.desc.device;
    vk.GetInstanceProcAddr = device.desc.get_instance_proc_addr;
    vk.GetDeviceProcAddr =
        (PFN_vkGetDeviceProcAddr)vk.GetInstanceProcAddr(instance, "vkGetDeviceProcAddr");
#define LOAD(name) vk.name = (PFN_vk##name)vk.GetDeviceProcAddr(device.handle, "vk" #name);
    DEVICE_FUNCTIONS(LOAD)
    ((PFN_vkGetPhysicalDeviceMemoryProperties)vk.GetInstanceProcAddr(
        instance, "vkGetPhysicalDeviceMemoryProperties"))(device.desc.physical_device,
                                                          &device.memory);
    for (uint32_t heap = 0; heap < device.memory.memoryHeapCount; heap++)
        device.has_host_heap |=
            !(device.memory.memoryHeaps[heap].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT);
    device.suits_host_copies =
        device.desc.features & STOW_FEATURE_HOST_IMAGE_COPY && can_map_video_memory();
}

void close_device(void)
{
    require(options.gpu ? !gpu_close(gpu) : !stow_sim_destroy(device.sim),
            "violation: the device was closed with complaints");
}

bool check_vk(VkResult result)
{
    if (result == VK_ERROR_DEVICE_LOST && is_lost()) {
        count(OP_report_device_lost);
        stow_report_device_lost(episode.context);
    } else {
        require(result == VK_SUCCESS, "a Vulkan call of the soak's own gave %d", result);
    }
    return result == VK_SUCCESS;
}

VkBuffer make_buffer(VkDeviceSize size, VkBufferUsageFlags usage, bool shared, const void *next)
{
    VkBufferCreateInfo *info =
        INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .pNext = next, .size = size, .usage = usage);
    if (shared && device.family_count > 1) {
        info->sharingMode = VK_SHARING_MODE_CONCURRENT;
        info->queueFamilyIndexCount = device.family_count;
        info->pQueueFamilyIndices = device.families;
    }
    VkBuffer buffer;
    check_vk(vk.CreateBuffer(device.handle, info, NULL, &buffer));
    return buffer;
}

VkSemaphore make_semaphore(bool timeline)
{
    const void *type = INFO(VkSemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO,
                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE);
    VkSemaphore semaphore;
    check_vk(vk.CreateSemaphore(
        device.handle,
        INFO(VkSemaphoreCreateInfo, SEMAPHORE_CREATE_INFO, .pNext = timeline ? type : NULL), NULL,
        &semaphore));
    return semaphore;
}

VkCommandPool make_command_pool(uint32_t family)
{
    VkCommandPool pool;
    check_vk(vk.CreateCommandPool(
        device.handle,
        INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = family), NULL,
        &pool));
    return pool;
}

VkCommandBuffer make_command_buffer(VkCommandPool pool)
{
    VkCommandBuffer commands;
    check_vk(
        vk.AllocateCommandBuffers(device.handle,
                                  INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                       .commandPool = pool, .commandBufferCount = 1),
                                  &commands));
    return commands;
}
