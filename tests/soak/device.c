#include "soak/device.h"

#include "gpu/gpu.h"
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
            device.desc.transfer_queue = stow_sim_queue(device.sim, family, 0);
        }
    }
    device.desc.queue = stow_sim_queue(device.sim, device.desc.queue_family, 0);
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
    const stow_sim_desc desc = {.profile = &profile,
                                .api_version = bare ? VK_API_VERSION_1_0 : VK_API_VERSION_1_3,
                                .features = bare ? 0 : STOW_SIM_FEATURE_ALL,
                                .host.log = fail_on_message};
    require(stow_sim_create(&desc, &device.sim) == STOW_OK, "no simulated device");
    const stow_sim_handles *handles = stow_sim_get_handles(device.sim);
    const stow_features features = STOW_FEATURE_MEMORY_BUDGET | STOW_FEATURE_MEMORY_PRIORITY |
                                   STOW_FEATURE_DEBUG_UTILS | STOW_FEATURE_BUFFER_DEVICE_ADDRESS |
                                   STOW_FEATURE_TIMELINE_SEMAPHORE |
                                   STOW_FEATURE_DESCRIPTOR_INDEXING | STOW_FEATURE_PAGEABLE_MEMORY;
    device.desc = (stow_desc){.instance = handles->instance,
                              .physical_device = handles->physical_device,
                              .device = handles->device,
                              .get_instance_proc_addr = handles->get_instance_proc_addr,
                              .api_version = handles->api_version,
                              .features = bare ? 0 : features};
    choose_queues(&profile);
}

static void open_gpu(bool bare)
{
    static bool named;
    const gpu_desc desc = {.max_api_version = bare ? VK_API_VERSION_1_0 : 0,
                           .without = bare ? GPU_ALL_FEATURES : 0,
                           .validation = options.validation,
                           .host.log = fail_on_message};
    require(gpu_open(&desc, &gpu) == STOW_OK, "no device");
    device.desc = gpu_stow_desc(gpu);
    if (gpu->transfer.queue != gpu->graphics.queue) {
        device.desc.transfer_queue = gpu->transfer.queue;
        device.desc.transfer_queue_family = gpu->transfer.family;
    }
    if (!named)
        printf("%s, %s transfer queue\n", gpu->properties.deviceName,
               device.desc.transfer_queue ? "with a" : "without a");
    named = true;
}

void open_device(bool bare)
{
    device = (soak_device){0};
    if (options.gpu)
        open_gpu(bare);
    else
        open_sim(bare);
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
}

void close_device(void)
{
    require(options.gpu ? !gpu_close(gpu) : !stow_sim_destroy(device.sim),
            "violation: the device was closed with complaints");
}

bool check_vk(VkResult result)
{
    if (result == VK_ERROR_DEVICE_LOST && is_lost())
        stow_report_device_lost(episode.context);
    else
        require(result == VK_SUCCESS, "a Vulkan call of the soak's own gave %d", result);
    return result == VK_SUCCESS;
}
