#include "cli/mirror.h"

#include "base/map.h"
#include "base/thread.h"
#include "cli/output.h"

#include <inttypes.h>
#include <string.h>

typedef struct mirror_state {
    const stow_sim_profile *real;
    stow_host host;
    VkDevice twin_device;
    PFN_vkAllocateMemory allocate_twin;
    PFN_vkFreeMemory free_twin;
    stw_spinlock twins_lock;
    stw_map twins;
    stw_atomic_u64 refused_calls;
    stw_atomic_u64 oversized_calls;
} mirror_state;

static mirror_state mirror;

stow_sim_profile mirror_profile(const stow_sim_profile *real)
{
    stow_sim_profile profile = *real;
    for (uint32_t heap = 0; heap < profile.memory.memoryHeapCount; heap++)
        profile.memory.memoryHeaps[heap].size = UINT64_C(1) << 50;
    return profile;
}

static void check_fits_heap(const VkMemoryAllocateInfo *info)
{
    const VkPhysicalDeviceMemoryProperties *layout = &mirror.real->memory;
    const uint32_t heap = layout->memoryTypes[info->memoryTypeIndex].heapIndex;
    if (info->allocationSize <= layout->memoryHeaps[heap].size)
        return;
    mirror.oversized_calls++;
    stw_report(&mirror.host, STOW_LOG_ERROR, STOW_ERROR_INVALID_ARGUMENT,
               "vkAllocateMemory: %" PRIu64 " bytes are more than the whole of heap %u",
               info->allocationSize, heap);
}

static VKAPI_ATTR VkResult VKAPI_CALL allocate_memory(VkDevice device,
                                                      const VkMemoryAllocateInfo *info,
                                                      const VkAllocationCallbacks *callbacks,
                                                      VkDeviceMemory *memory)
{
    check_fits_heap(info);
    const VkResult result = vkAllocateMemory(device, info, callbacks, memory);
    if (result != VK_SUCCESS) {
        mirror.refused_calls++;
        return result;
    }
    /* The chain may name real objects, which the simulated device does not know. */
    VkMemoryAllocateInfo twin_info = *info;
    twin_info.pNext = NULL;
    VkDeviceMemory twin = VK_NULL_HANDLE;
    mirror.allocate_twin(mirror.twin_device, &twin_info, NULL, &twin);
    stw_spinlock_lock(&mirror.twins_lock);
    cli_need_memory(stw_map_put(&mirror.twins, &mirror.host, (uint64_t)*memory, (uint64_t)twin));
    stw_spinlock_unlock(&mirror.twins_lock);
    return VK_SUCCESS;
}

static VKAPI_ATTR void VKAPI_CALL free_memory(VkDevice device, VkDeviceMemory memory,
                                              const VkAllocationCallbacks *callbacks)
{
    mirror.free_twin(mirror.twin_device, mirror_twin(memory), NULL);
    stw_spinlock_lock(&mirror.twins_lock);
    stw_map_remove(&mirror.twins, (uint64_t)memory);
    stw_spinlock_unlock(&mirror.twins_lock);
    vkFreeMemory(device, memory, callbacks);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_proc_addr(VkDevice device,
                                                                     const char *name);

static PFN_vkVoidFunction intercept(const char *name, PFN_vkVoidFunction real)
{
    if (strcmp(name, "vkAllocateMemory") == 0)
        return (PFN_vkVoidFunction)allocate_memory;
    if (strcmp(name, "vkFreeMemory") == 0)
        return (PFN_vkVoidFunction)free_memory;
    if (strcmp(name, "vkGetDeviceProcAddr") == 0)
        return (PFN_vkVoidFunction)get_device_proc_addr;
    return real;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_proc_addr(VkDevice device,
                                                                     const char *name)
{
    return intercept(name, vkGetDeviceProcAddr(device, name));
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_instance_proc_addr(VkInstance instance,
                                                                       const char *name)
{
    return intercept(name, vkGetInstanceProcAddr(instance, name));
}

PFN_vkGetInstanceProcAddr mirror_begin(stow_sim *sim, const stow_sim_profile *real,
                                       const stow_host *host)
{
    const stow_sim_handles *handles = stow_sim_get_handles(sim);
    const PFN_vkGetDeviceProcAddr find = handles->get_device_proc_addr;
    mirror = (mirror_state){.real = real,
                            .host = *host,
                            .twin_device = handles->device,
                            .allocate_twin =
                                (PFN_vkAllocateMemory)find(handles->device, "vkAllocateMemory"),
                            .free_twin = (PFN_vkFreeMemory)find(handles->device, "vkFreeMemory")};
    return get_instance_proc_addr;
}

void mirror_end(void)
{
    stw_map_release(&mirror.twins, &mirror.host);
}

VkDeviceMemory mirror_twin(VkDeviceMemory memory)
{
    stw_spinlock_lock(&mirror.twins_lock);
    const uint64_t *found = stw_map_find(&mirror.twins, (uint64_t)memory);
    const VkDeviceMemory twin = found ? (VkDeviceMemory)*found : VK_NULL_HANDLE;
    stw_spinlock_unlock(&mirror.twins_lock);
    return twin;
}

void mirror_complete_books(stow_sim_books *books)
{
    books->allocate_calls += mirror.refused_calls;
    books->violations += mirror.oversized_calls;
}
