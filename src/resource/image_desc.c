#include "resource/image_desc.h"

#include "resource/chains.h"
#include "resource/mobility.h"
#include "resource/view.h"
#include "vulkan/chain.h"
#include "vulkan/names.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    TRANSFERS = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT,
    ATTACHMENTS = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT,
    UNSWIZZLED_USAGES =
        ATTACHMENTS | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT | VK_IMAGE_USAGE_STORAGE_BIT,
    TRANSIENT_USAGES =
        ATTACHMENTS | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT,
    /* Stowage binds an image whole, once, and copies it with unprotected commands. */
    FOREIGN_FLAGS = VK_IMAGE_CREATE_SPARSE_BINDING_BIT | VK_IMAGE_CREATE_SPARSE_RESIDENCY_BIT |
                    VK_IMAGE_CREATE_SPARSE_ALIASED_BIT | VK_IMAGE_CREATE_PROTECTED_BIT |
                    VK_IMAGE_CREATE_DISJOINT_BIT,
    /* No copy may name the first. The second loses its depth in a change of layout that is not told
     * the sample locations. */
    UNCOPYABLE_FLAGS = VK_IMAGE_CREATE_SUBSAMPLED_BIT_EXT |
                       VK_IMAGE_CREATE_SAMPLE_LOCATIONS_COMPATIBLE_DEPTH_BIT_EXT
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
    VkImageCreateFlags flags = desc->flags;
    if (stw_is_cube(desc->kind))
        flags |= VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT;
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

bool stw_can_copy_image(const stow_image_desc *desc)
{
    stow_format_info format;
    stow_format_get_info(desc->format, &format);
    return (desc->usage & TRANSFERS) == TRANSFERS && format.plane_count == 1 &&
           desc->samples == VK_SAMPLE_COUNT_1_BIT && !(desc->flags & UNCOPYABLE_FLAGS);
}

static void fill_defaults(stow_context *context, bool bindless, stw_image_recipe *recipe)
{
    stow_image_desc *desc = &recipe->desc;
    desc->height = stw_or_default32(desc->height, 1);
    desc->depth = stw_or_default32(desc->depth, 1);
    desc->layer_count =
        stw_or_default32(desc->layer_count, stw_is_cube(desc->kind) ? STW_CUBE_FACES : 1);
    desc->mip_count = desc->mip_count == STOW_ALL_MIPS ? stow_mip_count(extent_of(desc))
                                                       : stw_or_default32(desc->mip_count, 1);
    desc->samples = desc->samples ? desc->samples : VK_SAMPLE_COUNT_1_BIT;
    if (desc->kind == STOW_IMAGE_AUTO && desc->depth > 1)
        desc->kind = STOW_IMAGE_3D;
    const VkImageFormatListCreateInfo *list = stw_format_list_of(desc);
    if (desc->flags & (VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT |
                       VK_IMAGE_CREATE_BLOCK_TEXEL_VIEW_COMPATIBLE_BIT) ||
        (list && list->viewFormatCount > 1))
        desc->mutable_format = true;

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
    if (!stw_can_copy_image(desc) || desc->next != recipe->kept_next)
        desc->memory.flags |= STOW_ALLOCATION_PINNED;
    recipe->whole_extent = extent_of(desc);
    stw_decide_mobility(context, &desc->memory, bindless,
                        asked_usage & ~(VkImageUsageFlags)(VK_IMAGE_USAGE_SAMPLED_BIT |
                                                           VK_IMAGE_USAGE_TRANSFER_SRC_BIT),
                        &recipe->purpose);
    desc->layout = desc->layout ? desc->layout : usual_layout(desc->usage);
    desc->concurrent |= (desc->queues & ~(stow_queues)STOW_QUEUE_MAIN) != 0;
    desc->concurrent &= context->device.family_count > 1;
    if (!desc->memory.tiling)
        desc->memory.tiling = STOW_TILING_OPTIMAL;
}

/* Logs why the image cannot be made, and returns `result`. */
STW_PRINTF(4, 5)
static stow_result refuse(stow_context *context, const stow_image_desc *desc, stow_result result,
                          const char *format, ...)
{
    char cause[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return stw_fail(&context->host, result, "cannot make image \"%.200s\" (%u x %u x %u, %s): %s",
                    desc->memory.name ? desc->memory.name : "unnamed", desc->width,
                    stw_or_default32(desc->height, 1), stw_or_default32(desc->depth, 1),
                    stw_format_name(desc->format), cause);
}

static const char *find_shape_flaw(const stow_image_desc *desc)
{
    if (!desc->width)
        return "its width is zero";
    if ((uint32_t)desc->kind > STOW_IMAGE_2D)
        return "its kind is unknown";
    if (!stw_is_power_of_two(desc->samples) || desc->samples > VK_SAMPLE_COUNT_64_BIT)
        return "its sample count is not a power of two up to 64";
    if (desc->mip_count > stow_mip_count(extent_of(desc)))
        return "it has more mips than its size allows";
    if (stw_is_cube(desc->kind) && desc->width != desc->height)
        return "a cube is square";
    if (stw_is_cube(desc->kind) && desc->layer_count % STW_CUBE_FACES)
        return "a cube has layers in sixes";
    if (desc->kind == STOW_IMAGE_2D && desc->layer_count > 1)
        return "STOW_IMAGE_2D has one layer";
    if (desc->kind == STOW_IMAGE_3D && desc->layer_count > 1)
        return "a 3D image has no layers";
    if (desc->kind != STOW_IMAGE_3D && desc->depth > 1)
        return "only a 3D image has depth";
    if (desc->kind == STOW_IMAGE_1D && desc->height > 1)
        return "a 1D image has no height";
    const bool flat = stw_image_type_of(desc) == VK_IMAGE_TYPE_2D;
    if (desc->samples > 1 && (!flat || stw_is_cube(desc->kind)))
        return "a multisampled image is plain 2D";
    if (desc->samples > 1 && desc->mip_count > 1)
        return "a multisampled image has one mip";
    return stw_find_ycbcr_flaw(desc->format, extent_of(desc), desc->mip_count,
                               flat && desc->samples == 1);
}

static const char *find_use_flaw(const stow_image_desc *desc)
{
    if (desc->usage & VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT &&
        (desc->usage & ~(VkImageUsageFlags)TRANSIENT_USAGES ||
         desc->usage == VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT))
        return "a transient image is an attachment and nothing else";
    if (desc->memory.tiling != STOW_TILING_OPTIMAL)
        return "Stowage's images have optimal tiling, and memory.tiling asks for another";
    if (desc->memory.flags & STOW_ALLOCATION_NO_BIND)
        return "STOW_ALLOCATION_NO_BIND is for images of the caller's own";
    /* The default view serves every usage. */
    return stw_find_swizzle_flaw(desc->components, !(desc->usage & UNSWIZZLED_USAGES));
}

static const char *find_flag_flaw(const stow_image_desc *desc)
{
    stow_format_info format;
    stow_format_get_info(desc->format, &format);
    if (desc->flags & FOREIGN_FLAGS)
        return "its flags make it sparse, protected or disjoint, which is for images of the "
               "caller's own";
    if (desc->flags & STW_SLICE_FLAGS && desc->kind != STOW_IMAGE_3D)
        return "the flags 2D_ARRAY_COMPATIBLE and 2D_VIEW_COMPATIBLE are for 3D images";
    if (desc->flags & VK_IMAGE_CREATE_BLOCK_TEXEL_VIEW_COMPATIBLE_BIT && !format.compressed)
        return "the flag BLOCK_TEXEL_VIEW_COMPATIBLE is for compressed formats";
    if (desc->flags & VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT &&
        (desc->kind == STOW_IMAGE_1D || desc->width != desc->height ||
         desc->layer_count < STW_CUBE_FACES || desc->samples > 1))
        return "the flag CUBE_COMPATIBLE needs six square layers with one sample";
    return NULL;
}

static const char *find_chain_flaw(const stow_image_desc *desc)
{
    const VkImageStencilUsageCreateInfo *stencil =
        stw_find_in_chain(desc->next, VK_STRUCTURE_TYPE_IMAGE_STENCIL_USAGE_CREATE_INFO);
    if (stencil && desc->usage & TRANSFERS & ~stencil->stencilUsage)
        return "its stencilUsage lacks TRANSFER_SRC or TRANSFER_DST, which Stowage's copies need";
    const VkExternalMemoryImageCreateInfo *external =
        stw_find_in_chain(desc->next, VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO);
    if (external && stw_external_handle_types(&desc->memory) & ~external->handleTypes)
        return "its VkExternalMemoryImageCreateInfo lacks a handle type that its memory has";
    return stw_find_format_list_flaw(desc);
}

/* Refuses what no device could make. */
static stow_result check_valid(stow_context *context, const stow_image_desc *desc)
{
    const char *flaw = find_shape_flaw(desc);
    if (!flaw)
        flaw = find_use_flaw(desc);
    if (!flaw)
        flaw = find_flag_flaw(desc);
    if (!flaw)
        flaw = find_chain_flaw(desc);
    if (!flaw && desc->queues & ~(stow_queues)STOW_QUEUE_ALL)
        flaw = "its queues has bits outside STOW_QUEUE_ALL";
    if (flaw)
        return refuse(context, desc, STOW_ERROR_INVALID_ARGUMENT, "%s", flaw);
    const stow_result result = stw_check_layout(&context->device, &context->host, desc->layout);
    if (result != STOW_OK)
        return result;
    flaw = stw_find_state_flaw(context, (stow_image_state){.layout = desc->layout}, desc->usage,
                               stw_facts_of(desc).aspects, desc->concurrent);
    if (flaw)
        return refuse(context, desc, STOW_ERROR_INVALID_ARGUMENT,
                      "it cannot rest in layout %s with usage %s: %s",
                      stw_layout_name(desc->layout), stw_image_usage_names(desc->usage).text, flaw);
    return STOW_OK;
}

/* The options that the image or its default view needs. */
static uint32_t options_of(const stow_image_desc *desc)
{
    stow_format_info format;
    stow_format_get_info(desc->format, &format);
    uint32_t options = stw_view_options(desc, &(stow_view_desc){.layer_count = desc->layer_count,
                                                                .kind = desc->kind,
                                                                .format = desc->format,
                                                                .components = desc->components});
    if (desc->samples > 1 && desc->usage & VK_IMAGE_USAGE_STORAGE_BIT)
        options |= STW_OPTION_MULTISAMPLED_STORAGE;
    if (desc->samples > 1 && desc->layer_count > 1)
        options |= STW_OPTION_MULTISAMPLED_ARRAYS;
    if (format.ycbcr && desc->layer_count > 1)
        options |= STW_OPTION_YCBCR_ARRAYS;
    if (desc->flags & VK_IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT)
        options |= STW_OPTION_MAINTENANCE_1 | STW_OPTION_SLICE_VIEWS;
    if (desc->flags & VK_IMAGE_CREATE_2D_VIEW_COMPATIBLE_BIT_EXT)
        options |= STW_OPTION_2D_VIEW_VOLUMES;
    if (desc->flags & VK_IMAGE_CREATE_BLOCK_TEXEL_VIEW_COMPATIBLE_BIT)
        options |= STW_OPTION_BLOCK_TEXEL_VIEWS;
    if (stw_format_list_of(desc))
        options |= STW_OPTION_FORMAT_LISTS;
    return options;
}

static stow_result check_enabled(stow_context *context, const stow_image_desc *desc,
                                 const stw_needs *needs)
{
    const char *off = stw_find_disabled(context->device.capabilities, needs);
    return off ? refuse(context, desc, STOW_ERROR_UNSUPPORTED, "it needs %s", off) : STOW_OK;
}

bool stw_is_within(const stow_image_desc *desc, const VkImageFormatProperties *most)
{
    return desc->width <= most->maxExtent.width && desc->height <= most->maxExtent.height &&
           desc->depth <= most->maxExtent.depth && desc->layer_count <= most->maxArrayLayers &&
           desc->mip_count <= most->maxMipLevels;
}

/* Says why the driver has no such image, as far as the format's features tell. */
static stow_result refuse_unsupported(stow_context *context, const stow_image_desc *desc)
{
    const stow_result unsupported = STOW_ERROR_UNSUPPORTED;
    const VkFormatFeatureFlags features = stw_format_features(context, desc->format);
    const VkImageUsageFlags lacking = desc->usage & ~stw_usage_allowed_by(features);
    if (!features)
        return refuse(context, desc, unsupported, "the device lacks this format");
    if (lacking && desc->mutable_format && context->device.api_version < VK_API_VERSION_1_1)
        return refuse(context, desc, unsupported,
                      "usage %s through a view of another format needs an api_version of 1.1",
                      stw_image_usage_names(lacking).text);
    if (lacking)
        return refuse(context, desc, unsupported, "the device lacks usage %s for this format",
                      stw_image_usage_names(lacking).text);
    if (desc->flags)
        return refuse(
            context, desc, unsupported,
            "the device lacks this kind of image with this format, usage %s and flags 0x%x",
            stw_image_usage_names(desc->usage).text, desc->flags);
    return refuse(context, desc, unsupported,
                  "the device lacks this kind of image with this format and usage %s",
                  stw_image_usage_names(desc->usage).text);
}

/* Asks the driver whether it can make the image. */
static stow_result check_supported(stow_context *context, const stow_image_desc *desc)
{
    VkImageFormatProperties most;
    const VkResult answer = stw_vk(context)->GetPhysicalDeviceImageFormatProperties(
        context->device.physical, desc->format, stw_image_type_of(desc), VK_IMAGE_TILING_OPTIMAL,
        desc->usage, stw_image_flags_of(context, desc), &most);
    if (answer == VK_ERROR_FORMAT_NOT_SUPPORTED)
        return refuse_unsupported(context, desc);
    if (answer != VK_SUCCESS)
        return stw_check_vulkan(&context->host, answer, "vkGetPhysicalDeviceImageFormatProperties");
    if (!(most.sampleCounts & desc->samples))
        return refuse(context, desc, STOW_ERROR_UNSUPPORTED,
                      "the device lacks %u samples with this format and usage %s",
                      (unsigned)desc->samples, stw_image_usage_names(desc->usage).text);

    const VkPhysicalDeviceLimits *limits = &context->device.limits;
    if (desc->usage & TRANSIENT_USAGES) {
        most.maxExtent.width = (uint32_t)stw_min(most.maxExtent.width, limits->maxFramebufferWidth);
        most.maxExtent.height =
            (uint32_t)stw_min(most.maxExtent.height, limits->maxFramebufferHeight);
    }
    const stow_result over = STOW_ERROR_OVER_LIMIT;
    if (desc->layer_count > most.maxArrayLayers)
        return refuse(context, desc, over, "it has %u layers, and the device allows %u",
                      desc->layer_count, most.maxArrayLayers);
    if (desc->width > most.maxExtent.width || desc->height > most.maxExtent.height ||
        desc->depth > most.maxExtent.depth)
        return refuse(context, desc, over, "it is larger than the device allows, %u x %u x %u",
                      most.maxExtent.width, most.maxExtent.height, most.maxExtent.depth);
    if (desc->mip_count > most.maxMipLevels)
        return refuse(context, desc, over, "it has %u mips, and the device allows %u",
                      desc->mip_count, most.maxMipLevels);
    return STOW_OK;
}

/* Asks the driver whether it can share the image as each of its handle types. */
static stow_result check_shareable(stow_context *context, const stow_image_desc *desc)
{
    const stw_device *device = &context->device;
    const VkExternalMemoryHandleTypeFlags types = stw_external_handle_types(&desc->memory);
    const stow_result result =
        stw_check_export_types(device, &context->host, desc->memory.export_handle_types);
    if (result != STOW_OK || !types)
        return result;
    const PFN_vkGetPhysicalDeviceImageFormatProperties2 ask =
        (PFN_vkGetPhysicalDeviceImageFormatProperties2)stw_instance_function_of_1_1(
            device, "vkGetPhysicalDeviceImageFormatProperties2");
    for (VkFlags left = types; ask && left; left &= left - 1) {
        const VkPhysicalDeviceExternalImageFormatInfo external = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_IMAGE_FORMAT_INFO,
            .handleType = (VkExternalMemoryHandleTypeFlagBits)(1U << stw_lowest_bit(left))};
        const VkPhysicalDeviceImageFormatInfo2 image = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_IMAGE_FORMAT_INFO_2,
            .pNext = &external,
            .format = desc->format,
            .type = stw_image_type_of(desc),
            .tiling = VK_IMAGE_TILING_OPTIMAL,
            .usage = desc->usage,
            .flags = stw_image_flags_of(context, desc)};
        VkExternalImageFormatProperties sharing = {
            .sType = VK_STRUCTURE_TYPE_EXTERNAL_IMAGE_FORMAT_PROPERTIES};
        VkImageFormatProperties2 answer = {.sType = VK_STRUCTURE_TYPE_IMAGE_FORMAT_PROPERTIES_2,
                                           .pNext = &sharing};
        if (ask(device->physical, &image, &answer) != VK_SUCCESS ||
            types & ~sharing.externalMemoryProperties.compatibleHandleTypes)
            return refuse(context, desc, STOW_ERROR_UNSUPPORTED, "the device cannot share it as %s",
                          stw_handle_type_names(types).text);
    }
    return STOW_OK;
}

stow_result stw_check_image_desc(stow_context *context, const stow_image_desc *desc)
{
    stow_result result = check_valid(context, desc);
    if (result == STOW_OK)
        result = check_enabled(
            context, desc, &(stw_needs){.options = options_of(desc), .image_usage = desc->usage});
    if (result == STOW_OK)
        result = check_supported(context, desc);
    return result == STOW_OK ? check_shareable(context, desc) : result;
}

stow_result stw_resolve_image_desc(stow_context *context, const stow_image_desc *desc,
                                   bool bindless, stw_image_recipe *recipe)
{
    *recipe = (stw_image_recipe){.desc = *desc, .asked_mips = desc->mip_count};
    stow_result result = stw_require_live_device(context);
    if (result == STOW_OK)
        result = stw_check_allocation_flags(context, desc->memory.flags);
    if (result != STOW_OK)
        return result;
    if (!stow_format_get_info(desc->format, &(stow_format_info){0}))
        return refuse(context, desc, STOW_ERROR_INVALID_ARGUMENT,
                      "its format is unknown: VkFormat %d", (int)desc->format);
    /* The defaults depend on the format's features, and the driver may be asked only about formats
     * that it knows. */
    result = check_enabled(context, desc, &(stw_needs){.format = desc->format});
    if (result == STOW_OK)
        result = stw_keep_chain(context, STW_EXTENDS_IMAGE, &recipe->desc.next, &recipe->kept_next);
    if (result != STOW_OK)
        return result;
    fill_defaults(context, bindless, recipe);
    return stw_check_image_desc(context, &recipe->desc);
}

void stw_start_at_mip(stw_image_recipe *recipe, uint32_t first_mip)
{
    stow_image_desc *desc = &recipe->desc;
    const VkExtent3D extent = stow_mip_extent(recipe->whole_extent, first_mip);
    desc->width = extent.width;
    desc->height = extent.height;
    desc->depth = extent.depth;
    desc->mip_count = recipe->first_mip + desc->mip_count - first_mip;
    recipe->first_mip = first_mip;
}

stw_image_facts stw_facts_of(const stow_image_desc *desc)
{
    stow_format_info format;
    stow_format_get_info(desc->format, &format);
    return (stw_image_facts){.format = desc->format,
                             .aspects = format.aspects,
                             .extent = extent_of(desc),
                             .mip_count = desc->mip_count,
                             .layer_count = desc->layer_count,
                             .slices_are_layers =
                                 desc->flags & VK_IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT};
}

stow_result stw_create_vulkan_image(stow_context *context, const stow_image_desc *desc,
                                    bool for_host, VkImage *image)
{
    const stw_device *device = &context->device;
    const VkExternalMemoryImageCreateInfo external = {
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO,
        .pNext = desc->next,
        .handleTypes = stw_external_handle_types(&desc->memory)};
    const bool adds_external =
        external.handleTypes && !stw_find_in_chain(desc->next, external.sType);
    const VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .pNext = adds_external ? &external : desc->next,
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
