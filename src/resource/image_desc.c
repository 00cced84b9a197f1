#include "resource/image_desc.h"

#include "resource/mobility.h"
#include "resource/view.h"
#include "timeline/progress.h"
#include "transfer/commands.h"
#include "transfer/region.h"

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
