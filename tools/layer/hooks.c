/* The device functions that start and end memory, resources and frames. The layer keeps no books:
 * the recorder does. */
#include "layer/layer.h"

/* VkBufferUsageFlags2CreateInfo, which is newer than the oldest headers that we build with. */
#define BUFFER_USAGE_2_TYPE ((VkStructureType)1000470006)
typedef struct buffer_usage_2 {
    VkBaseInStructure base;
    uint64_t usage;
} buffer_usage_2;

static VKAPI_ATTR VkResult VKAPI_CALL allocate_memory(VkDevice handle,
                                                      const VkMemoryAllocateInfo *info,
                                                      const VkAllocationCallbacks *allocator,
                                                      VkDeviceMemory *memory)
{
    const layer_device *device = layer_device_of(handle);
    const VkResult result = device->AllocateMemory(handle, info, allocator, memory);
    const uint32_t type = info->memoryTypeIndex;
    if (result == VK_SUCCESS)
        layer_report(device,
                     (channel_event){.type = CHANNEL_MEMORY_ALLOCATED,
                                     .handle = (uint64_t)*memory,
                                     .memory = {info->allocationSize, type,
                                                device->memory.memoryTypes[type].propertyFlags}});
    return result;
}

static VKAPI_ATTR void VKAPI_CALL free_memory(VkDevice handle, VkDeviceMemory memory,
                                              const VkAllocationCallbacks *allocator)
{
    const layer_device *device = layer_device_of(handle);
    layer_report(device, (channel_event){.type = CHANNEL_MEMORY_FREED, .handle = (uint64_t)memory});
    device->FreeMemory(handle, memory, allocator);
}

static VKAPI_ATTR VkResult VKAPI_CALL create_buffer(VkDevice handle, const VkBufferCreateInfo *info,
                                                    const VkAllocationCallbacks *allocator,
                                                    VkBuffer *buffer)
{
    const layer_device *device = layer_device_of(handle);
    const VkResult result = device->CreateBuffer(handle, info, allocator, buffer);
    const buffer_usage_2 *wide = layer_find_in_chain(info->pNext, BUFFER_USAGE_2_TYPE);
    if (result == VK_SUCCESS)
        layer_report(device,
                     (channel_event){.type = CHANNEL_RESOURCE_CREATED,
                                     .handle = (uint64_t)*buffer,
                                     .resource = {.usage = wide ? wide->usage : info->usage}});
    return result;
}

static VKAPI_ATTR void VKAPI_CALL destroy_buffer(VkDevice handle, VkBuffer buffer,
                                                 const VkAllocationCallbacks *allocator)
{
    const layer_device *device = layer_device_of(handle);
    layer_report(device,
                 (channel_event){.type = CHANNEL_RESOURCE_DESTROYED, .handle = (uint64_t)buffer});
    device->DestroyBuffer(handle, buffer, allocator);
}

static VKAPI_ATTR VkResult VKAPI_CALL create_image(VkDevice handle, const VkImageCreateInfo *info,
                                                   const VkAllocationCallbacks *allocator,
                                                   VkImage *image)
{
    const layer_device *device = layer_device_of(handle);
    const VkResult result = device->CreateImage(handle, info, allocator, image);
    if (result == VK_SUCCESS)
        layer_report(device, (channel_event){.type = CHANNEL_RESOURCE_CREATED,
                                             .is_image = true,
                                             .handle = (uint64_t)*image,
                                             .resource = {info->usage,
                                                          info->tiling != VK_IMAGE_TILING_LINEAR}});
    return result;
}

static VKAPI_ATTR void VKAPI_CALL destroy_image(VkDevice handle, VkImage image,
                                                const VkAllocationCallbacks *allocator)
{
    const layer_device *device = layer_device_of(handle);
    layer_report(device, (channel_event){.type = CHANNEL_RESOURCE_DESTROYED,
                                         .is_image = true,
                                         .handle = (uint64_t)image});
    device->DestroyImage(handle, image, allocator);
}

static channel_event buffer_binding(const layer_device *device, VkBuffer buffer,
                                    VkDeviceMemory memory, VkDeviceSize offset)
{
    VkMemoryRequirements needs;
    device->GetBufferMemoryRequirements(device->handle, buffer, &needs);
    return (channel_event){.type = CHANNEL_RESOURCE_BOUND,
                           .handle = (uint64_t)buffer,
                           .binding = {(uint64_t)memory, offset, needs.size, needs.alignment, 0}};
}

static uint32_t plane_number(VkImageAspectFlags aspect)
{
    if (aspect & (VK_IMAGE_ASPECT_PLANE_1_BIT | VK_IMAGE_ASPECT_MEMORY_PLANE_1_BIT_EXT))
        return 1;
    if (aspect & (VK_IMAGE_ASPECT_PLANE_2_BIT | VK_IMAGE_ASPECT_MEMORY_PLANE_2_BIT_EXT))
        return 2;
    return aspect & VK_IMAGE_ASPECT_MEMORY_PLANE_3_BIT_EXT ? 3 : 0;
}

/* `plane` is zero unless the image is disjoint. */
static channel_event image_binding(const layer_device *device, VkImage image,
                                   VkImageAspectFlagBits plane, VkDeviceMemory memory,
                                   VkDeviceSize offset)
{
    VkMemoryRequirements2 answer = {.sType = VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2};
    VkMemoryRequirements *needs = &answer.memoryRequirements;
    if (plane) {
        const VkImagePlaneMemoryRequirementsInfo of_plane = {
            VK_STRUCTURE_TYPE_IMAGE_PLANE_MEMORY_REQUIREMENTS_INFO, NULL, plane};
        const VkImageMemoryRequirementsInfo2 info = {
            VK_STRUCTURE_TYPE_IMAGE_MEMORY_REQUIREMENTS_INFO_2, &of_plane, image};
        (device->GetImageMemoryRequirements2KHR
             ? device->GetImageMemoryRequirements2KHR
             : device->GetImageMemoryRequirements2)(device->handle, &info, &answer);
    } else {
        device->GetImageMemoryRequirements(device->handle, image, needs);
    }
    return (channel_event){
        .type = CHANNEL_RESOURCE_BOUND,
        .is_image = true,
        .handle = (uint64_t)image,
        .binding = {(uint64_t)memory, offset, needs->size, needs->alignment, plane_number(plane)}};
}

static VKAPI_ATTR VkResult VKAPI_CALL bind_buffer(VkDevice handle, VkBuffer buffer,
                                                  VkDeviceMemory memory, VkDeviceSize offset)
{
    const layer_device *device = layer_device_of(handle);
    const VkResult result = device->BindBufferMemory(handle, buffer, memory, offset);
    if (result == VK_SUCCESS)
        layer_report(device, buffer_binding(device, buffer, memory, offset));
    return result;
}

static VkResult report_buffers(const layer_device *device, VkResult result, uint32_t count,
                               const VkBindBufferMemoryInfo *infos)
{
    for (uint32_t at = 0; at < count && result == VK_SUCCESS; at++)
        layer_report(device, buffer_binding(device, infos[at].buffer, infos[at].memory,
                                            infos[at].memoryOffset));
    return result;
}

static VKAPI_ATTR VkResult VKAPI_CALL bind_buffers(VkDevice handle, uint32_t count,
                                                   const VkBindBufferMemoryInfo *infos)
{
    const layer_device *device = layer_device_of(handle);
    return report_buffers(device, device->BindBufferMemory2(handle, count, infos), count, infos);
}

static VKAPI_ATTR VkResult VKAPI_CALL bind_buffers_khr(VkDevice handle, uint32_t count,
                                                       const VkBindBufferMemoryInfo *infos)
{
    const layer_device *device = layer_device_of(handle);
    return report_buffers(device, device->BindBufferMemory2KHR(handle, count, infos), count, infos);
}

static VKAPI_ATTR VkResult VKAPI_CALL bind_image(VkDevice handle, VkImage image,
                                                 VkDeviceMemory memory, VkDeviceSize offset)
{
    const layer_device *device = layer_device_of(handle);
    const VkResult result = device->BindImageMemory(handle, image, memory, offset);
    if (result == VK_SUCCESS)
        layer_report(device, image_binding(device, image, 0, memory, offset));
    return result;
}

static VkResult report_images(const layer_device *device, VkResult result, uint32_t count,
                              const VkBindImageMemoryInfo *infos)
{
    for (uint32_t at = 0; at < count && result == VK_SUCCESS; at++) {
        const VkBindImageMemoryInfo *info = &infos[at];
        const VkBindImagePlaneMemoryInfo *plane =
            layer_find_in_chain(info->pNext, VK_STRUCTURE_TYPE_BIND_IMAGE_PLANE_MEMORY_INFO);
        /* Without memory, it was bound to a swapchain's. */
        if (info->memory)
            layer_report(device, image_binding(device, info->image, plane ? plane->planeAspect : 0,
                                               info->memory, info->memoryOffset));
    }
    return result;
}

static VKAPI_ATTR VkResult VKAPI_CALL bind_images(VkDevice handle, uint32_t count,
                                                  const VkBindImageMemoryInfo *infos)
{
    const layer_device *device = layer_device_of(handle);
    return report_images(device, device->BindImageMemory2(handle, count, infos), count, infos);
}

static VKAPI_ATTR VkResult VKAPI_CALL bind_images_khr(VkDevice handle, uint32_t count,
                                                      const VkBindImageMemoryInfo *infos)
{
    const layer_device *device = layer_device_of(handle);
    return report_images(device, device->BindImageMemory2KHR(handle, count, infos), count, infos);
}

/* A run of pages from one memory object is reported once. The resource's requirements are not asked
 * for, since a disjoint image has none as a whole. */
static void report_page(const layer_device *device, channel_event *last, bool is_image,
                        uint64_t resource, VkDeviceMemory memory)
{
    if (!memory || last->binding.memory == (uint64_t)memory)
        return;
    *last = (channel_event){.type = CHANNEL_RESOURCE_BOUND_SPARSELY,
                            .is_image = is_image,
                            .handle = resource,
                            .binding = {.memory = (uint64_t)memory}};
    layer_report(device, *last);
}

static void report_pages(const layer_device *device, const VkBindSparseInfo *info)
{
    channel_event last = {.binding = {0}};
    for (uint32_t at = 0; at < info->bufferBindCount; at++) {
        const VkSparseBufferMemoryBindInfo *pages = &info->pBufferBinds[at];
        for (uint32_t page = 0; page < pages->bindCount; page++)
            report_page(device, &last, false, (uint64_t)pages->buffer, pages->pBinds[page].memory);
    }
    for (uint32_t at = 0; at < info->imageOpaqueBindCount; at++) {
        const VkSparseImageOpaqueMemoryBindInfo *pages = &info->pImageOpaqueBinds[at];
        for (uint32_t page = 0; page < pages->bindCount; page++)
            report_page(device, &last, true, (uint64_t)pages->image, pages->pBinds[page].memory);
    }
    for (uint32_t at = 0; at < info->imageBindCount; at++) {
        const VkSparseImageMemoryBindInfo *pages = &info->pImageBinds[at];
        for (uint32_t page = 0; page < pages->bindCount; page++)
            report_page(device, &last, true, (uint64_t)pages->image, pages->pBinds[page].memory);
    }
}

static VKAPI_ATTR VkResult VKAPI_CALL bind_sparse(VkQueue queue, uint32_t count,
                                                  const VkBindSparseInfo *infos, VkFence fence)
{
    const layer_device *device = layer_device_of(queue);
    const VkResult result = device->QueueBindSparse(queue, count, infos, fence);
    for (uint32_t at = 0; at < count && result == VK_SUCCESS; at++)
        report_pages(device, &infos[at]);
    return result;
}

/* VK_SUBOPTIMAL_KHR is a success too. */
static VkResult report_success(const layer_device *device, channel_event_type type, VkResult result)
{
    if (result >= VK_SUCCESS)
        layer_report(device, (channel_event){.type = (uint8_t)type});
    return result;
}

static VKAPI_ATTR VkResult VKAPI_CALL submit(VkQueue queue, uint32_t count,
                                             const VkSubmitInfo *infos, VkFence fence)
{
    const layer_device *device = layer_device_of(queue);
    return report_success(device, CHANNEL_SUBMITTED,
                          device->QueueSubmit(queue, count, infos, fence));
}

static VKAPI_ATTR VkResult VKAPI_CALL submit2(VkQueue queue, uint32_t count,
                                              const VkSubmitInfo2 *infos, VkFence fence)
{
    const layer_device *device = layer_device_of(queue);
    return report_success(device, CHANNEL_SUBMITTED,
                          device->QueueSubmit2(queue, count, infos, fence));
}

static VKAPI_ATTR VkResult VKAPI_CALL submit2_khr(VkQueue queue, uint32_t count,
                                                  const VkSubmitInfo2 *infos, VkFence fence)
{
    const layer_device *device = layer_device_of(queue);
    return report_success(device, CHANNEL_SUBMITTED,
                          device->QueueSubmit2KHR(queue, count, infos, fence));
}

static VKAPI_ATTR VkResult VKAPI_CALL create_swapchain(VkDevice handle,
                                                       const VkSwapchainCreateInfoKHR *info,
                                                       const VkAllocationCallbacks *allocator,
                                                       VkSwapchainKHR *swapchain)
{
    const layer_device *device = layer_device_of(handle);
    return report_success(device, CHANNEL_SWAPCHAIN_CREATED,
                          device->CreateSwapchainKHR(handle, info, allocator, swapchain));
}

static VKAPI_ATTR VkResult VKAPI_CALL present(VkQueue queue, const VkPresentInfoKHR *info)
{
    const layer_device *device = layer_device_of(queue);
    return report_success(device, CHANNEL_PRESENTED, device->QueuePresentKHR(queue, info));
}

const layer_hook layer_lifetime_hooks[] = {LAYER_HOOKS(LAYER_HOOK_ROW){0}};
