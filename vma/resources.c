/* Buffers and images: creating them, asking what they need, and binding them. */
#include "allocate.h"

#include <inttypes.h>

static VkFlags64 usage_of_buffer(const VkBufferCreateInfo *info)
{
#ifdef VK_KHR_maintenance5
    for (const VkBaseInStructure *next = info->pNext; next; next = next->pNext)
        if (next->sType == VK_STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO_KHR)
            return ((const VkBufferUsageFlags2CreateInfoKHR *)next)->usage;
#endif
    return info->usage;
}

static VkResult create_buffer(VmaAllocator allocator, const VkBufferCreateInfo *info,
                              stw_vma_subject *subject)
{
    *subject = (stw_vma_subject){.kind = STW_VMA_BUFFER, .usage = usage_of_buffer(info)};
    if (!info->size)
        return stw_vma_refuse(allocator, VK_ERROR_INITIALIZATION_FAILED, "the buffer is empty");
    VkBuffer buffer;
    const VkResult result = allocator->vk.CreateBuffer(allocator->handles.device, info,
                                                       allocator->heap.callbacks, &buffer);
    if (result == VK_SUCCESS)
        subject->buffer = buffer;
    return result;
}

/* For a buffer that will get memory. */
static VkResult create_bindable_buffer(VmaAllocator allocator, const VkBufferCreateInfo *info,
                                       stw_vma_subject *subject)
{
    *subject = (stw_vma_subject){0};
    if (usage_of_buffer(info) & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT &&
        !(allocator->flags & VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT))
        return stw_vma_refuse(
            allocator, VK_ERROR_INITIALIZATION_FAILED,
            "a device address needs VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT");
    return create_buffer(allocator, info, subject);
}

static VkResult create_image(VmaAllocator allocator, const VkImageCreateInfo *info,
                             stw_vma_subject *subject)
{
    *subject = (stw_vma_subject){.kind = STW_VMA_IMAGE_UNKNOWN, .usage = info->usage};
    if (info->tiling == VK_IMAGE_TILING_OPTIMAL)
        subject->kind = STW_VMA_IMAGE_OPTIMAL;
    else if (info->tiling == VK_IMAGE_TILING_LINEAR)
        subject->kind = STW_VMA_IMAGE_LINEAR;
    if (!info->extent.width || !info->extent.height || !info->extent.depth || !info->mipLevels ||
        !info->arrayLayers)
        return stw_vma_refuse(allocator, VK_ERROR_INITIALIZATION_FAILED, "the image is empty");
    if (info->flags & VK_IMAGE_CREATE_DISJOINT_BIT)
        return stw_vma_refuse(allocator, STW_VMA_MISUSE,
                              "a disjoint image needs vmaAllocateMemory for each of its planes");
    VkImage image;
    const VkResult result = allocator->vk.CreateImage(allocator->handles.device, info,
                                                      allocator->heap.callbacks, &image);
    if (result == VK_SUCCESS)
        subject->image = image;
    return result;
}

static void destroy(VmaAllocator allocator, stw_vma_subject *subject)
{
    vmaDestroyBuffer(allocator, subject->buffer, NULL);
    vmaDestroyImage(allocator, subject->image, NULL);
    *subject = (stw_vma_subject){0};
}

/* Also notes the driver's wish for dedicated memory. */
static VkMemoryRequirements needs_of(VmaAllocator allocator, stw_vma_subject *subject)
{
    const stw_vma_functions *vk = &allocator->vk;
    VkDevice device = allocator->handles.device;
    VkMemoryDedicatedRequirements dedicated = {.sType =
                                                   VK_STRUCTURE_TYPE_MEMORY_DEDICATED_REQUIREMENTS};
    VkMemoryRequirements2 answer = {VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2, &dedicated, {0}};
    const VkBufferMemoryRequirementsInfo2 buffer = {
        VK_STRUCTURE_TYPE_BUFFER_MEMORY_REQUIREMENTS_INFO_2, NULL, subject->buffer};
    const VkImageMemoryRequirementsInfo2 image = {
        VK_STRUCTURE_TYPE_IMAGE_MEMORY_REQUIREMENTS_INFO_2, NULL, subject->image};
    if (subject->buffer && vk->GetBufferMemoryRequirements2)
        vk->GetBufferMemoryRequirements2(device, &buffer, &answer);
    else if (subject->buffer)
        vk->GetBufferMemoryRequirements(device, subject->buffer, &answer.memoryRequirements);
    else if (vk->GetImageMemoryRequirements2)
        vk->GetImageMemoryRequirements2(device, &image, &answer);
    else
        vk->GetImageMemoryRequirements(device, subject->image, &answer.memoryRequirements);
    subject->prefers_dedicated = dedicated.prefersDedicatedAllocation;
    subject->requires_dedicated |= dedicated.requiresDedicatedAllocation != 0;
    return answer.memoryRequirements;
}

static VkResult call_bind(VmaAllocator allocator, const stw_vma_subject *subject,
                          VkDeviceMemory memory, VkDeviceSize offset, const void *next)
{
    const stw_vma_functions *vk = &allocator->vk;
    VkDevice device = allocator->handles.device;
    if (!next)
        return subject->buffer ? vk->BindBufferMemory(device, subject->buffer, memory, offset)
                               : vk->BindImageMemory(device, subject->image, memory, offset);
    const VkBindBufferMemoryInfo buffer = {VK_STRUCTURE_TYPE_BIND_BUFFER_MEMORY_INFO, next,
                                           subject->buffer, memory, offset};
    const VkBindImageMemoryInfo image = {VK_STRUCTURE_TYPE_BIND_IMAGE_MEMORY_INFO, next,
                                         subject->image, memory, offset};
    return subject->buffer ? vk->BindBufferMemory2(device, 1, &buffer)
                           : vk->BindImageMemory2(device, 1, &image);
}

static VkResult bind_subject(VmaAllocator allocator, VmaAllocation allocation,
                             VkDeviceSize local_offset, const stw_vma_subject *subject,
                             const void *next)
{
    stw_vma_record *record = stw_vma_record_of(allocator, allocation);
    if (local_offset >= stw_load(&record->size))
        return stw_vma_refuse(allocator, STW_VMA_MISUSE,
                              "offset %" PRIu64 " lies outside an allocation of %" PRIu64,
                              local_offset, stw_load(&record->size));
    if (next && (!allocator->vk.BindBufferMemory2 || !allocator->vk.BindImageMemory2))
        return stw_vma_refuse(allocator, VK_ERROR_EXTENSION_NOT_PRESENT,
                              "binding with a chain needs Vulkan 1.1 or VK_KHR_bind_memory2");
    const VkDeviceMemory memory = stw_load(&record->memory);
    stw_vma_stripe *stripe = stw_vma_lock_block(allocator, memory);
    const VkResult result =
        call_bind(allocator, subject, memory, stw_load(&record->offset) + local_offset, next);
    stw_mutex_unlock(&stripe->lock);
    return result;
}

/* What the variants of vmaCreateBuffer and vmaCreateImage add. */
typedef struct variant {
    VkDeviceSize min_alignment;
    bool dedicated;
    const void *memory_next;
} variant;

/* Gives a new resource its memory, or destroys it. */
static VkResult furnish(VmaAllocator allocator, stw_vma_subject *subject,
                        const VmaAllocationCreateInfo *info, variant extra,
                        VmaAllocation *allocation, VmaAllocationInfo *described)
{
    subject->requires_dedicated = extra.dedicated;
    subject->memory_next = extra.memory_next;
    VkMemoryRequirements needs = needs_of(allocator, subject);
    needs.alignment = stw_vma_both_alignments(needs.alignment, extra.min_alignment);
    VkResult result = stw_vma_allocate(allocator, &needs, info, subject, allocation, described);
    if (result == VK_SUCCESS && !(info->flags & VMA_ALLOCATION_CREATE_DONT_BIND_BIT))
        result = bind_subject(allocator, *allocation, 0, subject, NULL);
    if (result != VK_SUCCESS) {
        destroy(allocator, subject);
        vmaFreeMemory(allocator, *allocation);
        *allocation = NULL;
    }
    return result;
}

static VkResult create_buffer_with_memory(VmaAllocator allocator,
                                          const VkBufferCreateInfo *buffer_info,
                                          const VmaAllocationCreateInfo *info, variant extra,
                                          VkBuffer *buffer, VmaAllocation *allocation,
                                          VmaAllocationInfo *described)
{
    STW_VMA_CLEAR(buffer);
    STW_VMA_CLEAR(allocation);
    if (STW_VMA_LACKS(allocator, buffer_info && info && buffer && allocation))
        return STW_VMA_MISUSE;
    stw_vma_subject subject;
    VkResult result = create_bindable_buffer(allocator, buffer_info, &subject);
    if (result == VK_SUCCESS)
        result = furnish(allocator, &subject, info, extra, allocation, described);
    *buffer = subject.buffer;
    return result;
}

static VkResult create_image_with_memory(VmaAllocator allocator,
                                         const VkImageCreateInfo *image_info,
                                         const VmaAllocationCreateInfo *info, variant extra,
                                         VkImage *image, VmaAllocation *allocation,
                                         VmaAllocationInfo *described)
{
    STW_VMA_CLEAR(image);
    STW_VMA_CLEAR(allocation);
    if (STW_VMA_LACKS(allocator, image_info && info && image && allocation))
        return STW_VMA_MISUSE;
    stw_vma_subject subject;
    VkResult result = create_image(allocator, image_info, &subject);
    if (result == VK_SUCCESS)
        result = furnish(allocator, &subject, info, extra, allocation, described);
    *image = subject.image;
    return result;
}

VkResult VMA_CALL_POST vmaCreateBuffer(VmaAllocator allocator,
                                       const VkBufferCreateInfo *buffer_info,
                                       const VmaAllocationCreateInfo *info, VkBuffer *buffer,
                                       VmaAllocation *allocation, VmaAllocationInfo *result)
{
    return create_buffer_with_memory(allocator, buffer_info, info, (variant){0}, buffer, allocation,
                                     result);
}

VkResult VMA_CALL_POST vmaCreateBufferWithAlignment(VmaAllocator allocator,
                                                    const VkBufferCreateInfo *buffer_info,
                                                    const VmaAllocationCreateInfo *info,
                                                    VkDeviceSize min_alignment, VkBuffer *buffer,
                                                    VmaAllocation *allocation,
                                                    VmaAllocationInfo *result)
{
    return create_buffer_with_memory(allocator, buffer_info, info,
                                     (variant){.min_alignment = min_alignment}, buffer, allocation,
                                     result);
}

VkResult VMA_CALL_POST vmaCreateImage(VmaAllocator allocator, const VkImageCreateInfo *image_info,
                                      const VmaAllocationCreateInfo *info, VkImage *image,
                                      VmaAllocation *allocation, VmaAllocationInfo *result)
{
    return create_image_with_memory(allocator, image_info, info, (variant){0}, image, allocation,
                                    result);
}

#ifdef STW_VMA_HAS_DEDICATED_CALLS
VkResult VMA_CALL_POST vmaCreateDedicatedBuffer(VmaAllocator allocator,
                                                const VkBufferCreateInfo *buffer_info,
                                                const VmaAllocationCreateInfo *info,
                                                void *memory_next, VkBuffer *buffer,
                                                VmaAllocation *allocation,
                                                VmaAllocationInfo *result)
{
    return create_buffer_with_memory(allocator, buffer_info, info, (variant){0, true, memory_next},
                                     buffer, allocation, result);
}

VkResult VMA_CALL_POST vmaCreateDedicatedImage(VmaAllocator allocator,
                                               const VkImageCreateInfo *image_info,
                                               const VmaAllocationCreateInfo *info,
                                               void *memory_next, VkImage *image,
                                               VmaAllocation *allocation, VmaAllocationInfo *result)
{
    return create_image_with_memory(allocator, image_info, info, (variant){0, true, memory_next},
                                    image, allocation, result);
}
#endif

void VMA_CALL_POST vmaDestroyBuffer(VmaAllocator allocator, VkBuffer buffer,
                                    VmaAllocation allocation)
{
    if (allocator && buffer)
        allocator->vk.DestroyBuffer(allocator->handles.device, buffer, allocator->heap.callbacks);
    vmaFreeMemory(allocator, allocation);
}

void VMA_CALL_POST vmaDestroyImage(VmaAllocator allocator, VkImage image, VmaAllocation allocation)
{
    if (allocator && image)
        allocator->vk.DestroyImage(allocator->handles.device, image, allocator->heap.callbacks);
    vmaFreeMemory(allocator, allocation);
}

VkResult VMA_CALL_POST vmaAllocateMemoryForBuffer(VmaAllocator allocator, VkBuffer buffer,
                                                  const VmaAllocationCreateInfo *info,
                                                  VmaAllocation *allocation,
                                                  VmaAllocationInfo *result)
{
    STW_VMA_CLEAR(allocation);
    if (STW_VMA_LACKS(allocator, buffer && info && allocation))
        return STW_VMA_MISUSE;
    stw_vma_subject subject = {.kind = STW_VMA_BUFFER, .buffer = buffer};
    const VkMemoryRequirements needs = needs_of(allocator, &subject);
    return stw_vma_allocate(allocator, &needs, info, &subject, allocation, result);
}

VkResult VMA_CALL_POST vmaAllocateMemoryForImage(VmaAllocator allocator, VkImage image,
                                                 const VmaAllocationCreateInfo *info,
                                                 VmaAllocation *allocation,
                                                 VmaAllocationInfo *result)
{
    STW_VMA_CLEAR(allocation);
    if (STW_VMA_LACKS(allocator, image && info && allocation))
        return STW_VMA_MISUSE;
    stw_vma_subject subject = {.kind = STW_VMA_IMAGE_UNKNOWN, .image = image};
    const VkMemoryRequirements needs = needs_of(allocator, &subject);
    return stw_vma_allocate(allocator, &needs, info, &subject, allocation, result);
}

VkResult VMA_CALL_POST vmaBindBufferMemory2(VmaAllocator allocator, VmaAllocation allocation,
                                            VkDeviceSize offset, VkBuffer buffer, const void *next)
{
    if (STW_VMA_LACKS(allocator, allocation && buffer))
        return STW_VMA_MISUSE;
    return bind_subject(allocator, allocation, offset, &(stw_vma_subject){.buffer = buffer}, next);
}

VkResult VMA_CALL_POST vmaBindImageMemory2(VmaAllocator allocator, VmaAllocation allocation,
                                           VkDeviceSize offset, VkImage image, const void *next)
{
    if (STW_VMA_LACKS(allocator, allocation && image))
        return STW_VMA_MISUSE;
    return bind_subject(allocator, allocation, offset, &(stw_vma_subject){.image = image}, next);
}

VkResult VMA_CALL_POST vmaBindBufferMemory(VmaAllocator allocator, VmaAllocation allocation,
                                           VkBuffer buffer)
{
    return vmaBindBufferMemory2(allocator, allocation, 0, buffer, NULL);
}

VkResult VMA_CALL_POST vmaBindImageMemory(VmaAllocator allocator, VmaAllocation allocation,
                                          VkImage image)
{
    return vmaBindImageMemory2(allocator, allocation, 0, image, NULL);
}

static VkResult create_aliasing_buffer(VmaAllocator allocator, VmaAllocation allocation,
                                       VkDeviceSize offset, const VkBufferCreateInfo *info,
                                       VkBuffer *buffer)
{
    STW_VMA_CLEAR(buffer);
    if (STW_VMA_LACKS(allocator, allocation && info && buffer))
        return STW_VMA_MISUSE;
    stw_vma_subject subject;
    const VkDeviceSize room = stw_load(&stw_vma_record_of(allocator, allocation)->size);
    if (!stw_range_fits(offset, info->size, room))
        return stw_vma_refuse(allocator, STW_VMA_MISUSE,
                              "a buffer of %" PRIu64 " at %" PRIu64
                              " lies outside an allocation of %" PRIu64,
                              info->size, offset, room);
    VkResult result = create_bindable_buffer(allocator, info, &subject);
    if (result == VK_SUCCESS)
        result = bind_subject(allocator, allocation, offset, &subject, NULL);
    if (result != VK_SUCCESS)
        destroy(allocator, &subject);
    *buffer = subject.buffer;
    return result;
}

static VkResult create_aliasing_image(VmaAllocator allocator, VmaAllocation allocation,
                                      VkDeviceSize offset, const VkImageCreateInfo *info,
                                      VkImage *image)
{
    STW_VMA_CLEAR(image);
    if (STW_VMA_LACKS(allocator, allocation && info && image))
        return STW_VMA_MISUSE;
    stw_vma_subject subject;
    VkResult result = create_image(allocator, info, &subject);
    if (result == VK_SUCCESS)
        result = bind_subject(allocator, allocation, offset, &subject, NULL);
    if (result != VK_SUCCESS)
        destroy(allocator, &subject);
    *image = subject.image;
    return result;
}

VkResult VMA_CALL_POST vmaCreateAliasingBuffer(VmaAllocator allocator, VmaAllocation allocation,
                                               const VkBufferCreateInfo *info, VkBuffer *buffer)
{
    return create_aliasing_buffer(allocator, allocation, 0, info, buffer);
}

VkResult VMA_CALL_POST vmaCreateAliasingImage(VmaAllocator allocator, VmaAllocation allocation,
                                              const VkImageCreateInfo *info, VkImage *image)
{
    return create_aliasing_image(allocator, allocation, 0, info, image);
}

#ifdef STW_VMA_HAS_ALIASING_2
VkResult VMA_CALL_POST vmaCreateAliasingBuffer2(VmaAllocator allocator, VmaAllocation allocation,
                                                VkDeviceSize offset, const VkBufferCreateInfo *info,
                                                VkBuffer *buffer)
{
    return create_aliasing_buffer(allocator, allocation, offset, info, buffer);
}

VkResult VMA_CALL_POST vmaCreateAliasingImage2(VmaAllocator allocator, VmaAllocation allocation,
                                               VkDeviceSize offset, const VkImageCreateInfo *info,
                                               VkImage *image)
{
    return create_aliasing_image(allocator, allocation, offset, info, image);
}
#endif

static VkResult find_type(VmaAllocator allocator, uint32_t type_bits,
                          const VmaAllocationCreateInfo *info, const stw_vma_subject *subject,
                          uint32_t *type)
{
    stw_vma_wish wish;
    *type = stw_vma_wish_of(&allocator->types, info, subject, &wish)
                ? stw_vma_best_type(&allocator->types, wish, stw_vma_allowed_types(info, type_bits))
                : UINT32_MAX;
    return *type == UINT32_MAX ? VK_ERROR_FEATURE_NOT_PRESENT : VK_SUCCESS;
}

VkResult VMA_CALL_POST vmaFindMemoryTypeIndex(VmaAllocator allocator, uint32_t type_bits,
                                              const VmaAllocationCreateInfo *info, uint32_t *type)
{
    if (STW_VMA_LACKS(allocator, info && type))
        return STW_VMA_MISUSE;
    return find_type(allocator, type_bits, info, &(stw_vma_subject){0}, type);
}

/* Destroys the resource, which was made only to be asked. */
static VkResult find_type_by_trial(VmaAllocator allocator, stw_vma_subject *subject,
                                   const VmaAllocationCreateInfo *info, uint32_t *type)
{
    const VkResult result =
        find_type(allocator, needs_of(allocator, subject).memoryTypeBits, info, subject, type);
    destroy(allocator, subject);
    return result;
}

VkResult VMA_CALL_POST vmaFindMemoryTypeIndexForBufferInfo(VmaAllocator allocator,
                                                           const VkBufferCreateInfo *buffer_info,
                                                           const VmaAllocationCreateInfo *info,
                                                           uint32_t *type)
{
    if (STW_VMA_LACKS(allocator, buffer_info && info && type))
        return STW_VMA_MISUSE;
    stw_vma_subject subject;
    const VkResult result = create_buffer(allocator, buffer_info, &subject);
    return result == VK_SUCCESS ? find_type_by_trial(allocator, &subject, info, type) : result;
}

VkResult VMA_CALL_POST vmaFindMemoryTypeIndexForImageInfo(VmaAllocator allocator,
                                                          const VkImageCreateInfo *image_info,
                                                          const VmaAllocationCreateInfo *info,
                                                          uint32_t *type)
{
    if (STW_VMA_LACKS(allocator, image_info && info && type))
        return STW_VMA_MISUSE;
    stw_vma_subject subject;
    const VkResult result = create_image(allocator, image_info, &subject);
    return result == VK_SUCCESS ? find_type_by_trial(allocator, &subject, info, type) : result;
}
