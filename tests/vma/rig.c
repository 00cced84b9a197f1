#include "rig.h"

#include "base/host.h"

#include <stdio.h>

static const stow_host heap = {0};

/* Drivers reallocate, so the size is kept in front. */
typedef struct prefix {
    size_t size;
    size_t front;
} prefix;

static VKAPI_ATTR void *VKAPI_CALL host_allocate(void *user, size_t size, size_t alignment,
                                                 VkSystemAllocationScope scope)
{
    (void)scope;
    rig *r = user;
    if (stw_load(&r->failure_countdown) && stw_fetch_sub(&r->failure_countdown, 1) == 1)
        return NULL;
    const prefix kept = {size, (size_t)stw_max(alignment, sizeof kept)};
    char *memory = stw_alloc_aligned(&heap, kept.front + size, kept.front);
    if (!memory)
        return NULL;
    memcpy(memory + kept.front - sizeof kept, &kept, sizeof kept);
    stw_fetch_add(&r->host_allocations, 1);
    return memory + kept.front;
}

static prefix prefix_of(const void *memory)
{
    prefix kept;
    memcpy(&kept, (const char *)memory - sizeof kept, sizeof kept);
    return kept;
}

static VKAPI_ATTR void VKAPI_CALL host_free(void *user, void *memory)
{
    if (!memory)
        return;
    const prefix kept = prefix_of(memory);
    stw_fetch_sub(&((rig *)user)->host_allocations, 1);
    /* What is read after its free is then no valid text or pointer. */
    memset(memory, 0xFF, kept.size);
    stw_release(&heap, (char *)memory - kept.front, kept.front + kept.size);
}

static VKAPI_ATTR void *VKAPI_CALL host_reallocate(void *user, void *old, size_t size,
                                                   size_t alignment, VkSystemAllocationScope scope)
{
    void *memory = size ? host_allocate(user, size, alignment, scope) : NULL;
    if (memory && old)
        memcpy(memory, old, (size_t)stw_min(size, prefix_of(old).size));
    if (memory || !size)
        host_free(user, old);
    return memory;
}

static VKAPI_ATTR void VKAPI_CALL block_taken(VmaAllocator vma, uint32_t type,
                                              VkDeviceMemory memory, VkDeviceSize size, void *user)
{
    (void)vma, (void)type, (void)memory;
    stw_fetch_add(&((rig *)user)->blocks, 1);
    stw_fetch_add(&((rig *)user)->block_bytes, size);
}

static VKAPI_ATTR void VKAPI_CALL block_returned(VmaAllocator vma, uint32_t type,
                                                 VkDeviceMemory memory, VkDeviceSize size,
                                                 void *user)
{
    (void)vma, (void)type, (void)memory;
    stw_fetch_sub(&((rig *)user)->blocks, 1);
    stw_fetch_sub(&((rig *)user)->block_bytes, size);
}

static void print_violation(void *user, stow_log_level level, stow_result result,
                            const char *message)
{
    (void)user, (void)level, (void)result;
    fprintf(stderr, "%s\n", message);
}

void rig_open(rig *r, const stow_sim_profile *profile, gpu_device *gpu, uint32_t api_version)
{
    memset(r, 0, sizeof *r);
    r->profile = profile;
    r->gpu = gpu;
    stow_sim_handles handles;
    if (gpu) {
        handles = (stow_sim_handles){gpu->instance,         gpu->physical_device, gpu->device,
                                     vkGetInstanceProcAddr, vkGetDeviceProcAddr,  gpu->api_version};
    } else {
        const stow_sim_features modern =
            STOW_SIM_FEATURE_MEMORY_BUDGET | STOW_SIM_FEATURE_MEMORY_PRIORITY |
            STOW_SIM_FEATURE_BUFFER_DEVICE_ADDRESS | STOW_SIM_FEATURE_EXTERNAL_MEMORY_FD;
        assert_ok(stow_sim_create(&(stow_sim_desc){.profile = profile,
                                                   .api_version = api_version,
                                                   .features = api_version ? 0 : modern,
                                                   .host.log = print_violation},
                                  &r->sim));
        handles = *stow_sim_get_handles(r->sim);
    }
    r->device = handles.device;
    r->functions.vkGetInstanceProcAddr = handles.get_instance_proc_addr;
    r->functions.vkGetDeviceProcAddr = handles.get_device_proc_addr;
    r->host_callbacks =
        (VkAllocationCallbacks){r, host_allocate, host_reallocate, host_free, NULL, NULL};
    r->memory_callbacks = (VmaDeviceMemoryCallbacks){block_taken, block_returned, r};
    r->info = (VmaAllocatorCreateInfo){.instance = handles.instance,
                                       .physicalDevice = handles.physical_device,
                                       .device = handles.device,
                                       .vulkanApiVersion = handles.api_version,
                                       .pVulkanFunctions = &r->functions,
                                       .pAllocationCallbacks = &r->host_callbacks,
                                       .pDeviceMemoryCallbacks = &r->memory_callbacks};
}

void rig_stop(rig *r)
{
    vmaDestroyAllocator(r->vma);
    r->vma = NULL;
    assert_int_equal(stw_load(&r->host_allocations), 0);
    assert_int_equal(stw_load(&r->blocks), 0);
    assert_int_equal(stw_load(&r->block_bytes), 0);
}

void rig_restart(rig *r)
{
    rig_stop(r);
    assert_success(vmaCreateAllocator(&r->info, &r->vma));
    vmaGetMemoryProperties(r->vma, &r->memory);
}

void rig_close(rig *r)
{
    rig_stop(r);
    if (r->gpu) {
        assert_int_equal(gpu_validation_messages(r->gpu), 0);
        return;
    }
    uint64_t excused = 0;
#ifndef DROP_IN
    /* VMA 3.3 itself lets a buffer and an image share a page of 128 KiB. */
    if (r->profile->limits.buffer_image_granularity > STOW_KIB(64))
        excused = stow_sim_get_violations(r->sim, STOW_SIM_RULE_GRANULARITY);
#endif
    assert_int_equal(stow_sim_destroy(r->sim), excused);
}

VkBufferCreateInfo buffer_info(VkDeviceSize size)
{
    return (VkBufferCreateInfo){.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = size,
                                .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_DST_BIT};
}

VkResult try_buffer(rig *r, VkDeviceSize size, VmaAllocationCreateInfo info, resource *made)
{
    const VkBufferCreateInfo shape = buffer_info(size);
    *made = (resource){0};
    const VkResult result =
        vmaCreateBuffer(r->vma, &shape, &info, &made->buffer, &made->allocation, &made->info);
    assert_int_equal(made->buffer != VK_NULL_HANDLE, result == VK_SUCCESS);
    assert_int_equal(made->allocation != NULL, result == VK_SUCCESS);
    return result;
}

resource make_buffer(rig *r, VkDeviceSize size, VmaAllocationCreateInfo info)
{
    resource made;
    assert_success(try_buffer(r, size, info, &made));
    return made;
}

resource make_image(rig *r, uint32_t side, VmaAllocationCreateInfo info)
{
    const VkImageCreateInfo shape = square_image(side, VK_IMAGE_USAGE_SAMPLED_BIT);
    resource made = {0};
    assert_success(
        vmaCreateImage(r->vma, &shape, &info, &made.image, &made.allocation, &made.info));
    return made;
}

void destroy(rig *r, resource *doomed)
{
    if (doomed->image)
        vmaDestroyImage(r->vma, doomed->image, doomed->allocation);
    else
        vmaDestroyBuffer(r->vma, doomed->buffer, doomed->allocation);
    *doomed = (resource){0};
}

VmaAllocationInfo info_of(rig *r, VmaAllocation allocation)
{
    VmaAllocationInfo info;
    vmaGetAllocationInfo(r->vma, allocation, &info);
    return info;
}

VkMemoryPropertyFlags flags_of(rig *r, VmaAllocation allocation)
{
    VkMemoryPropertyFlags flags;
    vmaGetAllocationMemoryProperties(r->vma, allocation, &flags);
    return flags;
}

uint32_t type_for(rig *r, VmaMemoryUsage usage)
{
    const VkBufferCreateInfo shape = buffer_info(256);
    uint32_t type;
    assert_success(vmaFindMemoryTypeIndexForBufferInfo(
        r->vma, &shape, &(VmaAllocationCreateInfo){.usage = usage}, &type));
    return type;
}

VmaStatistics total_of(rig *r)
{
    VmaTotalStatistics statistics;
    vmaCalculateStatistics(r->vma, &statistics);
    return statistics.total.statistics;
}
