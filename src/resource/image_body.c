#include "resource/image_body.h"

#include "memory/bind.h"
#include "resource/host_copy.h"
#include "resource/mobility.h"
#include "resource/view.h"
#include "timeline/progress.h"
#include "transfer/commands.h"
#include "transfer/region.h"
#include "transfer/room.h"

enum {
    TRANSFERS = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT,
    ATTACHMENTS = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT,
    SHADER_READS = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT,
    UNSWIZZLED_USAGES =
        ATTACHMENTS | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT | VK_IMAGE_USAGE_STORAGE_BIT,
    TRANSIENT_USAGES =
        ATTACHMENTS | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT
};

static VkExtent3D extent_of(const stow_image_desc *desc)
{
    return (VkExtent3D){desc->width, desc->height, desc->depth};
}

VkImageType stw_image_type_of(const stow_image_desc *desc)
{
    if (desc->kind == STOW_IMAGE_1D)
        return VK_IMAGE_TYPE_1D;
    return desc->kind == STOW_IMAGE_3D ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D;
}

VkImageCreateFlags stw_image_flags_of(const stow_context *context, const stow_image_desc *desc)
{
    VkImageCreateFlags flags = stw_is_cube(desc->kind) ? VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT : 0;
    if (desc->mutable_format)
        flags |= VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT;
    /* So that an sRGB image can be written through a UNORM view. */
    if (desc->mutable_format && context->device.api_version >= VK_API_VERSION_1_1)
        flags |= VK_IMAGE_CREATE_EXTENDED_USAGE_BIT;
    return flags;
}

static VkImageLayout usual_layout(VkImageUsageFlags usage)
{
    if (usage & VK_IMAGE_USAGE_STORAGE_BIT)
        return VK_IMAGE_LAYOUT_GENERAL;
    if (usage & VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT)
        return VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL;
    if (usage & VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT)
        return VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL;
    return usage & VK_IMAGE_USAGE_SAMPLED_BIT ? VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL
                                              : VK_IMAGE_LAYOUT_GENERAL;
}

bool stw_can_rest_in(VkImageUsageFlags usage, VkImageLayout layout)
{
    switch (layout) {
    case VK_IMAGE_LAYOUT_UNDEFINED:
    case VK_IMAGE_LAYOUT_PREINITIALIZED: return false;
    case VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL:
        return usage & VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
    case VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL:
        return usage & VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT;
    case VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL: return usage & SHADER_READS;
    case VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL: return usage & VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
    case VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL: return usage & VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    default: return true;
    }
}

bool stw_can_copy_image(const stow_image_desc *desc)
{
    stow_format_info format;
    stow_format_get_info(desc->format, &format);
    return (desc->usage & TRANSFERS) == TRANSFERS && format.plane_count == 1 &&
           desc->samples == VK_SAMPLE_COUNT_1_BIT;
}

static void fill_defaults(stow_context *context, stow_image_desc *desc)
{
    desc->height = stw_or_default32(desc->height, 1);
    desc->depth = stw_or_default32(desc->depth, 1);
    desc->layer_count =
        stw_or_default32(desc->layer_count, stw_is_cube(desc->kind) ? STW_CUBE_FACES : 1);
    desc->mip_count = desc->mip_count == STOW_ALL_MIPS ? stow_mip_count(extent_of(desc))
                                                       : stw_or_default32(desc->mip_count, 1);
    desc->samples = desc->samples ? desc->samples : VK_SAMPLE_COUNT_1_BIT;
    if (desc->kind == STOW_IMAGE_AUTO && desc->depth > 1)
        desc->kind = STOW_IMAGE_3D;

    desc->usage = stw_or_default32(desc->usage, VK_IMAGE_USAGE_SAMPLED_BIT);
    if (stw_is_unplaced(&desc->memory))
        desc->memory.domain = desc->usage & ATTACHMENTS ? STOW_DOMAIN_TARGET : STOW_DOMAIN_TEXTURE;
    const VkImageUsageFlags asked_usage = desc->usage;
    if (desc->usage & VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT) {
        desc->memory.preferred_flags |= VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT;
    } else if (context->device.api_version < VK_API_VERSION_1_1) {
        desc->usage |= TRANSFERS;
    } else {
        const VkFormatFeatureFlags features = stw_format_features(context, desc->format);
        if (features & VK_FORMAT_FEATURE_TRANSFER_SRC_BIT)
            desc->usage |= VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
        if (features & VK_FORMAT_FEATURE_TRANSFER_DST_BIT)
            desc->usage |= VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    }
    if (!stw_can_copy_image(desc))
        desc->memory.flags |= STOW_ALLOCATION_PINNED;
    stw_decide_mobility(context, &desc->memory,
                        asked_usage & ~(VkImageUsageFlags)(VK_IMAGE_USAGE_SAMPLED_BIT |
                                                           VK_IMAGE_USAGE_TRANSFER_SRC_BIT));
    desc->layout = desc->layout ? desc->layout : usual_layout(desc->usage);
    desc->concurrent &= context->device.family_count > 1;
    desc->memory.tiling = STOW_TILING_OPTIMAL;
    desc->memory.flags &= ~(stow_allocation_flags)STOW_ALLOCATION_NO_BIND;
}

static const char *find_flaw(const stow_image_desc *desc)
{
    if (!desc->width || (uint32_t)desc->kind > STOW_IMAGE_1D || !stw_is_power_of_two(desc->samples))
        return "its width is zero, or its kind or sample count is unknown";
    if (desc->mip_count > stow_mip_count(extent_of(desc)))
        return "it has more mips than its size allows";
    if (stw_is_cube(desc->kind) &&
        (desc->width != desc->height || desc->layer_count % STW_CUBE_FACES))
        return "a cube is square, with layers in sixes";
    if (desc->kind == STOW_IMAGE_3D ? desc->layer_count > 1 : desc->depth > 1)
        return "only a 3D image has depth, and it has no layers";
    if (desc->kind == STOW_IMAGE_1D && desc->height > 1)
        return "a 1D image has no height";
    if (desc->samples > 1 && (desc->mip_count > 1 || stw_is_cube(desc->kind) ||
                              stw_image_type_of(desc) != VK_IMAGE_TYPE_2D))
        return "a multisampled image is plain 2D, with one mip";
    if (desc->usage & VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT &&
        (desc->usage & ~(VkImageUsageFlags)TRANSIENT_USAGES ||
         desc->usage == VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT))
        return "a transient image is an attachment and nothing else";
    if (!stw_can_rest_in(desc->usage, desc->layout))
        return "it cannot rest in that layout with this usage";
    /* The default view serves every usage. */
    const char *flaw = stw_find_swizzle_flaw(desc->components, !(desc->usage & UNSWIZZLED_USAGES));
    return flaw ? flaw
                : stw_find_ycbcr_flaw(desc->format, extent_of(desc), desc->mip_count,
                                      stw_image_type_of(desc) == VK_IMAGE_TYPE_2D &&
                                          desc->samples == 1);
}

bool stw_is_within(const stow_image_desc *desc, const VkImageFormatProperties *most)
{
    return desc->width <= most->maxExtent.width && desc->height <= most->maxExtent.height &&
           desc->depth <= most->maxExtent.depth && desc->layer_count <= most->maxArrayLayers &&
           desc->mip_count <= most->maxMipLevels;
}

static stow_result check_device_can(stow_context *context, const stow_image_desc *desc,
                                    const char **flaw)
{
    VkImageFormatProperties most;
    const VkResult answer = stw_vk(context)->GetPhysicalDeviceImageFormatProperties(
        context->device.physical, desc->format, stw_image_type_of(desc), VK_IMAGE_TILING_OPTIMAL,
        desc->usage, stw_image_flags_of(context, desc), &most);
    if (answer != VK_SUCCESS && answer != VK_ERROR_FORMAT_NOT_SUPPORTED) {
        *flaw = "the driver could not be asked about its format";
        return stw_result_of(answer);
    }
    *flaw = "the device lacks this format with this usage, kind and sample count";
    if (answer != VK_SUCCESS || !(most.sampleCounts & desc->samples))
        return STOW_ERROR_UNSUPPORTED;
    *flaw = "it is larger than the device allows for this format";
    return stw_is_within(desc, &most) ? STOW_OK : STOW_ERROR_OVER_LIMIT;
}

stow_result stw_resolve_image_desc(stow_context *context, stow_image_desc *desc)
{
    stow_result result = stw_require_functions(context);
    if (result != STOW_OK)
        return result;
    stow_format_info format;
    const char *flaw = "its format is unknown";
    if (stow_format_get_info(desc->format, &format)) {
        fill_defaults(context, desc);
        flaw = find_flaw(desc);
    }
    result = flaw ? STOW_ERROR_INVALID_ARGUMENT : check_device_can(context, desc, &flaw);
    if (result == STOW_OK)
        return result;
    return stw_fail(
        &context->host, result,
        "cannot make image \"%.200s\" of %u x %u x %u with %u mips, %u layers, VkFormat "
        "%d and usage %#x: %s",
        desc->memory.name ? desc->memory.name : "unnamed", desc->width, desc->height, desc->depth,
        desc->mip_count, desc->layer_count, (int)desc->format, desc->usage, flaw);
}

stw_image_facts stw_facts_of(const stow_image_desc *desc, VkImage handle)
{
    stow_format_info format;
    stow_format_get_info(desc->format, &format);
    return (stw_image_facts){handle,          desc->format,    format.aspects,
                             extent_of(desc), desc->mip_count, desc->layer_count};
}

stow_result stw_create_vulkan_image(stow_context *context, const stow_image_desc *desc,
                                    bool for_host, VkImage *image)
{
    const stw_device *device = &context->device;
    const VkExternalMemoryImageCreateInfo external = {
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO,
        .handleTypes = desc->memory.export_handle_types};
    const VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .pNext = external.handleTypes ? &external : NULL,
        .flags = stw_image_flags_of(context, desc),
        .imageType = stw_image_type_of(desc),
        .format = desc->format,
        .extent = extent_of(desc),
        .mipLevels = desc->mip_count,
        .arrayLayers = desc->layer_count,
        .samples = desc->samples,
        .tiling = VK_IMAGE_TILING_OPTIMAL,
        .usage = desc->usage | (for_host ? VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT : 0),
        .sharingMode = desc->concurrent ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
        .queueFamilyIndexCount = desc->concurrent ? device->family_count : 0,
        .pQueueFamilyIndices = device->families};
    const VkResult result =
        stw_vk(context)->CreateImage(device->handle, &info, device->allocator, image);
    if (result != VK_SUCCESS)
        *image = VK_NULL_HANDLE;
    return stw_check_gpu(context, result, "vkCreateImage");
}

stow_result stw_body_finish(stow_context *context, const stow_image_desc *desc, const char *name,
                            stw_image_body *body)
{
    const stow_result result = stw_create_default_views(context, desc, body);
    stw_name_object(context, VK_OBJECT_TYPE_IMAGE, STW_HANDLE_BITS(body->handle), name);
    stw_name_object(context, VK_OBJECT_TYPE_IMAGE_VIEW, STW_HANDLE_BITS(body->view), name);
    stw_name_object(context, VK_OBJECT_TYPE_IMAGE_VIEW, STW_HANDLE_BITS(body->depth_view), name);
    return result;
}

stow_result stw_body_create_at(stow_context *context, const stow_image_desc *desc,
                               const stow_allocation_info *place, stw_image_body *body)
{
    const stw_device *device = &context->device;
    body->memory_flags = place->memory_flags;
    body->host_writable = body->suits_host_copy &&
                          context->resources->host_copy.writable_types >> place->memory_type & 1;
    const stow_result result =
        stw_create_vulkan_image(context, desc, body->host_writable, &body->handle);
    if (result != STOW_OK)
        return result;
    VkMemoryRequirements needed;
    device->GetImageMemoryRequirements(device->handle, body->handle, &needed);
    return stw_suits_place(&needed, place)
               ? stw_bind_memory(context, &(stw_subject){.image = body->handle}, place->memory,
                                 place->offset)
               : STOW_ERROR_NO_SPACE;
}

/* Gives STOW_ERROR_NO_SPACE where the image has to do without the usage and its types. */
static stow_result create_for_host(stow_context *context, const stow_image_desc *desc,
                                   const stow_allocation_desc *memory, stw_image_body *body)
{
    const stw_host_copy *copy = &context->resources->host_copy;
    body->suits_host_copy = body->host_writable = true;
    stow_result result = stw_create_vulkan_image(context, desc, true, &body->handle);
    if (result != STOW_OK)
        return result;
    stw_subject subject = {.image = body->handle};
    VkMemoryRequirements needed = stw_requirements_of(&context->device, &subject);
    if (subject.flags || copy->writable_types & ~needed.memoryTypeBits)
        return STOW_ERROR_NO_SPACE;
    needed.memoryTypeBits = copy->types;
    stow_allocation_info place;
    result = stw_allocate(context, &needed, memory, &(stw_subject){0}, &place);
    body->allocation = place.allocation;
    body->memory_flags = place.memory_flags;
    if (result != STOW_OK)
        return result;
    if (copy->writable_types >> place.memory_type & 1)
        return stw_bind_memory(context, &subject, place.memory, place.offset);
    stw_vk(context)->DestroyImage(context->device.handle, body->handle, context->device.allocator);
    return stw_body_create_at(context, desc, &place, body);
}

static stow_result create_plain(stow_context *context, const stow_image_desc *desc,
                                const stow_allocation_desc *memory, stw_image_body *body)
{
    stow_allocation_info info = {0};
    stow_result result = stw_create_vulkan_image(context, desc, false, &body->handle);
    if (result == STOW_OK)
        result = stw_allocate_for_image(context, body->handle, memory, &info);
    body->allocation = info.allocation;
    body->memory_flags = info.memory_flags;
    return result;
}

stow_result stw_body_create(stow_context *context, const stow_image_desc *desc, const char *name,
                            stw_image_body *body)
{
    *body = (stw_image_body){0};
    stow_allocation_desc memory = desc->memory;
    memory.name = name;
    stow_result result = stw_suits_host_copy(context, desc)
                             ? create_for_host(context, desc, &memory, body)
                             : STOW_ERROR_NO_SPACE;
    if (result == STOW_ERROR_NO_SPACE) {
        stw_body_destroy(context, body);
        result = create_plain(context, desc, &memory, body);
    }
    if (result == STOW_OK)
        result = stw_body_finish(context, desc, name, body);
    if (result != STOW_OK)
        stw_body_destroy(context, body);
    return result;
}

static void destroy_view(stow_context *context, VkImageView view)
{
    if (view)
        stw_vk(context)->DestroyImageView(context->device.handle, view, context->device.allocator);
}

void stw_body_destroy(stow_context *context, stw_image_body *body)
{
    for (size_t at = 0; at < body->views.count; at++)
        destroy_view(context, body->views.items[at].handle);
    destroy_view(context, body->depth_view);
    destroy_view(context, body->view);
    if (body->handle)
        stw_vk(context)->DestroyImage(context->device.handle, body->handle,
                                      context->device.allocator);
    stow_free(context, body->allocation);
    if (body->shrunk_bytes)
        stw_fetch_sub(&context->ledger.shrunk_bytes, body->shrunk_bytes);
    stw_array_release(&context->host, &body->views);
    *body = (stw_image_body){0};
}
