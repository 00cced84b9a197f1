/* Exporting Windows handles. The header declares these only with VK_KHR_external_memory_win32. */
#include "allocator.h"

#if VMA_EXTERNAL_MEMORY_WIN32
void stw_vma_close_win32_handles(stw_vma_stripe *stripe, VkDeviceMemory memory)
{
    for (size_t at = 0; at < STW_VMA_HANDLE_TYPES; at++) {
        stw_map *handles = &stripe->win32_handles[at];
        const uint64_t *handle = stw_map_find(handles, STW_VMA_KEY(memory));
        if (handle && *handle)
            CloseHandle((HANDLE)(uintptr_t)*handle);
        stw_map_remove(handles, STW_VMA_KEY(memory));
    }
}

/* Vulkan gives out an NT handle once for each block, so that one is kept and callers get copies. */
static VkResult get_kept_handle(VmaAllocator allocator, stw_vma_stripe *stripe,
                                const VkMemoryGetWin32HandleInfoKHR *info, HANDLE *handle)
{
    stw_map *handles = &stripe->win32_handles[stw_lowest_bit(info->handleType)];
    const uint64_t key = STW_VMA_KEY(info->memory);
    if (!stw_map_find(handles, key) && !stw_map_put(handles, stw_vma_host_of(allocator), key, 0))
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    uint64_t *kept = stw_map_find(handles, key);
    *handle = (HANDLE)(uintptr_t)*kept;
    if (*handle)
        return VK_SUCCESS;
    const VkResult result =
        allocator->vk.table.vkGetMemoryWin32HandleKHR(allocator->handles.device, info, handle);
    *kept = result == VK_SUCCESS ? (uintptr_t)*handle : 0;
    return result;
}

static VkResult export_handle(VmaAllocator allocator, VmaAllocation allocation,
                              VkExternalMemoryHandleTypeFlagBits type, HANDLE process,
                              HANDLE *handle)
{
    STW_VMA_CLEAR(handle);
    if (STW_VMA_LACKS(allocator, allocation && handle))
        return STW_VMA_MISUSE;
    const VkMemoryGetWin32HandleInfoKHR info = {
        VK_STRUCTURE_TYPE_MEMORY_GET_WIN32_HANDLE_INFO_KHR, NULL,
        stw_load(&stw_vma_record_of(allocator, allocation)->memory), type};
    if (!allocator->vk.table.vkGetMemoryWin32HandleKHR || !stw_is_power_of_two(type) ||
        type >> STW_VMA_HANDLE_TYPES)
        return stw_vma_refuse(allocator, VK_ERROR_FEATURE_NOT_PRESENT,
                              "there is no vkGetMemoryWin32HandleKHR for handle type %#x",
                              (unsigned)type);
    if (type & (VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT_BIT |
                VK_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_TEXTURE_KMT_BIT))
        return allocator->vk.table.vkGetMemoryWin32HandleKHR(allocator->handles.device, &info,
                                                             handle);
    HANDLE kept = NULL;
    stw_vma_stripe *stripe = stw_vma_lock_block(allocator, info.memory);
    const VkResult result = get_kept_handle(allocator, stripe, &info, &kept);
    stw_mutex_unlock(&stripe->lock);
    if (result != VK_SUCCESS)
        return result;
    return DuplicateHandle(GetCurrentProcess(), kept, process ? process : GetCurrentProcess(),
                           handle, 0, FALSE, DUPLICATE_SAME_ACCESS)
               ? VK_SUCCESS
               : VK_ERROR_UNKNOWN;
}

VkResult VMA_CALL_POST vmaGetMemoryWin32Handle(VmaAllocator allocator, VmaAllocation allocation,
                                               HANDLE process, HANDLE *handle)
{
    return export_handle(allocator, allocation, VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT,
                         process, handle);
}

#ifdef STW_VMA_HAS_WIN32_HANDLE_2
VkResult VMA_CALL_POST vmaGetMemoryWin32Handle2(VmaAllocator allocator, VmaAllocation allocation,
                                                VkExternalMemoryHandleTypeFlagBits type,
                                                HANDLE process, HANDLE *handle)
{
    return export_handle(allocator, allocation, type, process, handle);
}
#endif
#endif
