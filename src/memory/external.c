#include "memory/request.h"
#include "vulkan/names.h"

#include <inttypes.h>
#include <stowage/external.h>

enum {
    FD_TYPES = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT |
               VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT
};

static bool is_fd_type(VkExternalMemoryHandleTypeFlagBits type)
{
    return stw_is_power_of_two((VkFlags)type) && (VkFlags)type & FD_TYPES;
}

/* Finds a function that works on handles of this type, if they are enabled. */
static stow_result find_function(stow_context *context, VkExternalMemoryHandleTypeFlagBits type,
                                 const char *name, PFN_vkVoidFunction *function)
{
    const stw_device *device = &context->device;
    const bool is_fd = is_fd_type(type);
    const stw_needs needs = {.features = is_fd ? STOW_FEATURE_EXTERNAL_MEMORY_FD
                                               : STOW_FEATURE_EXTERNAL_MEMORY_HOST,
                             .handle_types = (VkFlags)type};
    const char *lacking = stw_find_disabled(device->capabilities, &needs);
    if (!lacking && !(device->features & needs.features))
        lacking = is_fd ? "STOW_FEATURE_EXTERNAL_MEMORY_FD" : "STOW_FEATURE_EXTERNAL_MEMORY_HOST";
    if (device->api_version < VK_API_VERSION_1_1)
        lacking = "Vulkan 1.1 in api_version";
    *function = lacking ? NULL : stw_device_function(device, name);
    if (!*function)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED, "sharing memory as %s needs %s",
                        stw_handle_type_names((VkFlags)type).text, lacking ? lacking : name);
    return STOW_OK;
}

stow_result stow_export_fd(stow_context *context, stow_allocation allocation,
                           VkExternalMemoryHandleTypeFlagBits handle_type, int *fd,
                           VkDeviceSize *memory_size)
{
    *fd = -1;
    *memory_size = 0;
    if (!is_fd_type(handle_type))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a file descriptor's handle type is OPAQUE_FD or DMA_BUF, not %s",
                        stw_handle_type_names((VkFlags)handle_type).text);
    stow_allocation_info info;
    const stw_block *block = NULL;
    PFN_vkVoidFunction get_fd = NULL;
    stow_result result = stw_locate(context, allocation, &info, &block);
    if (result == STOW_OK)
        result = find_function(context, handle_type, "vkGetMemoryFdKHR", &get_fd);
    if (result != STOW_OK)
        return result;
    if (!(block->traits.export_handle_types & handle_type))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "the allocation can be exported as %s, and not as %s",
                        stw_handle_type_names(block->traits.export_handle_types).text,
                        stw_handle_type_names((VkFlags)handle_type).text);

    const VkMemoryGetFdInfoKHR request = {.sType = VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR,
                                          .memory = info.memory,
                                          .handleType = handle_type};
    *memory_size = block->size;
    return stw_check_vulkan(&context->host,
                            ((PFN_vkGetMemoryFdKHR)get_fd)(context->device.handle, &request, fd),
                            "vkGetMemoryFdKHR");
}

/* Each narrows `*type_bits` to what the driver can import the source into. */
static stow_result inspect_fd(stow_context *context, const stow_import_desc *source,
                              uint32_t *type_bits)
{
    if (!source->fd || *source->fd < 0)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "the import has no file descriptor");
    PFN_vkVoidFunction inspect = NULL;
    stow_result result =
        find_function(context, source->handle_type, "vkGetMemoryFdPropertiesKHR", &inspect);
    /* Vulkan does not let an opaque descriptor be inspected. */
    if (result != STOW_OK || source->handle_type == VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT)
        return result;
    VkMemoryFdPropertiesKHR properties = {.sType = VK_STRUCTURE_TYPE_MEMORY_FD_PROPERTIES_KHR};
    result =
        stw_check_vulkan(&context->host,
                         ((PFN_vkGetMemoryFdPropertiesKHR)inspect)(
                             context->device.handle, source->handle_type, *source->fd, &properties),
                         "vkGetMemoryFdPropertiesKHR");
    *type_bits &= properties.memoryTypeBits;
    return result;
}

static stow_result inspect_pointer(stow_context *context, const stow_import_desc *source,
                                   uint32_t *type_bits)
{
    PFN_vkVoidFunction inspect = NULL;
    stow_result result = find_function(context, source->handle_type,
                                       "vkGetMemoryHostPointerPropertiesEXT", &inspect);
    if (result != STOW_OK)
        return result;
    const VkDeviceSize alignment = context->device.host_pointer_alignment;
    if (!source->host_pointer)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "the import has no host pointer");
    if (((uintptr_t)source->host_pointer | source->size) % alignment)
        return stw_fail(
            &context->host, STOW_ERROR_INVALID_ARGUMENT,
            "the imported %s is not a multiple of minImportedHostPointerAlignment, %" PRIu64,
            source->size % alignment ? "size" : "pointer", alignment);
    if (source->dedicated_buffer || source->dedicated_image)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "an imported pointer cannot be dedicated to a resource");
    VkMemoryHostPointerPropertiesEXT properties = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    result = stw_check_vulkan(
        &context->host,
        ((PFN_vkGetMemoryHostPointerPropertiesEXT)inspect)(
            context->device.handle, source->handle_type, source->host_pointer, &properties),
        "vkGetMemoryHostPointerPropertiesEXT");
    *type_bits &= properties.memoryTypeBits;
    return result;
}

stow_result stow_import(stow_context *context, const stow_import_desc *source,
                        const stow_allocation_desc *desc, stow_allocation_info *info)
{
    if (STW_UNLIKELY(stw_has_unknown_flags(desc)))
        return stw_refuse_flags(context, desc, info);
    *info = (stow_allocation_info){0};
    if (source->dedicated_buffer && source->dedicated_image)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "an import is dedicated to a buffer or to an image, not both");
    VkMemoryRequirements requirements = {
        .size = source->size,
        .alignment = 1,
        .memoryTypeBits = (uint32_t)stw_or_default(source->memory_type_bits, UINT32_MAX)};
    stw_resource_info resource = {.buffer = source->dedicated_buffer,
                                  .image = source->dedicated_image};
    VkImportMemoryFdInfoKHR fd = {.sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR,
                                  .handleType = source->handle_type,
                                  .fd = source->fd ? *source->fd : -1};
    VkImportMemoryHostPointerInfoEXT pointer = {
        .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
        .handleType = source->handle_type,
        .pHostPointer = source->host_pointer};
    stow_result result;
    switch (source->handle_type) {
    case VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT:
    case VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT:
        result = inspect_fd(context, source, &requirements.memoryTypeBits);
        resource.import = &fd;
        resource.imported_fd = source->fd;
        break;
    case VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT:
    case VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_MAPPED_FOREIGN_MEMORY_BIT_EXT:
        result = inspect_pointer(context, source, &requirements.memoryTypeBits);
        resource.import = &pointer;
        break;
    default:
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "handle type %s is imported through memory_next",
                        stw_handle_type_names((VkFlags)source->handle_type).text);
    }
    if (result != STOW_OK)
        return result;
    if (resource.buffer || resource.image) {
        resource.flags |= STOW_ALLOCATION_REQUIRE_DEDICATED;
        const VkMemoryRequirements needed = stw_requirements_of(&context->device, &resource);
        if (needed.size > source->size)
            return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                            "the import has %" PRIu64 " bytes, and its resource needs %" PRIu64,
                            source->size, needed.size);
        requirements.memoryTypeBits &= needed.memoryTypeBits;
    }
    return stw_allocate_and_bind(context, &requirements, desc, &resource, info);
}
