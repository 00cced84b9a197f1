#include "resource/view.h"

#include "base/hash.h"
#include "resource/chains.h"
#include "resource/sampler.h"
#include "vulkan/chain.h"
#include "vulkan/names.h"

#include <stowage/format.h>

#include <stdlib.h>

enum {
    VIEW_USAGES = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT |
                  VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT |
                  VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT |
                  VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT |
                  VK_IMAGE_USAGE_FRAGMENT_SHADING_RATE_ATTACHMENT_BIT_KHR |
                  VK_IMAGE_USAGE_FRAGMENT_DENSITY_MAP_BIT_EXT
};

_Static_assert(sizeof(stow_view_desc) == 12 * sizeof(uint32_t) + sizeof(void *),
               "views are compared as bytes");

static VkImageViewType view_type_of(const stow_view_desc *view)
{
    const bool several = view->layer_count > 1;
    switch (view->kind) {
    case STOW_IMAGE_ARRAY: return VK_IMAGE_VIEW_TYPE_2D_ARRAY;
    case STOW_IMAGE_CUBE:
        return view->layer_count > STW_CUBE_FACES ? VK_IMAGE_VIEW_TYPE_CUBE_ARRAY
                                                  : VK_IMAGE_VIEW_TYPE_CUBE;
    case STOW_IMAGE_CUBE_ARRAY: return VK_IMAGE_VIEW_TYPE_CUBE_ARRAY;
    case STOW_IMAGE_3D: return VK_IMAGE_VIEW_TYPE_3D;
    case STOW_IMAGE_1D: return several ? VK_IMAGE_VIEW_TYPE_1D_ARRAY : VK_IMAGE_VIEW_TYPE_1D;
    default: return several ? VK_IMAGE_VIEW_TYPE_2D_ARRAY : VK_IMAGE_VIEW_TYPE_2D;
    }
}

static bool is_flat(stow_image_kind kind)
{
    return kind != STOW_IMAGE_3D && kind != STOW_IMAGE_1D;
}

/* Compressed formats are compatible only within their sRGB or signed pair. Gives its first member.
 */
static VkFormat scheme_of(VkFormat format)
{
    if (format >= VK_FORMAT_BC1_RGB_UNORM_BLOCK && format <= VK_FORMAT_ASTC_12x12_SRGB_BLOCK)
        return format - (format - VK_FORMAT_BC1_RGB_UNORM_BLOCK) % 2;
    return stow_format_to_unorm(format) ? stow_format_to_unorm(format) : format;
}

/* True for a view that shows each block of a compressed image as one texel. */
static bool shows_blocks(const stow_image_desc *image, VkFormat format)
{
    stow_format_info info;
    return image->flags & VK_IMAGE_CREATE_BLOCK_TEXEL_VIEW_COMPATIBLE_BIT &&
           stow_format_get_info(format, &info) && !info.compressed;
}

/* Whether a mutable image can be viewed in a format. */
static bool is_compatible(const stow_image_desc *image, VkFormat format)
{
    stow_format_info own;
    stow_format_info other;
    stow_format_get_info(image->format, &own);
    if (format == image->format)
        return true;
    if (!stow_format_get_info(format, &other) || other.block_size != own.block_size ||
        (own.aspects | other.aspects) != VK_IMAGE_ASPECT_COLOR_BIT)
        return false;
    if (!own.compressed)
        return !other.compressed;
    return shows_blocks(image, format) || scheme_of(format) == scheme_of(image->format);
}

const VkImageFormatListCreateInfo *stw_format_list_of(const stow_image_desc *image)
{
    return stw_find_in_chain(image->next, VK_STRUCTURE_TYPE_IMAGE_FORMAT_LIST_CREATE_INFO);
}

/* An empty list allows every format, as none does. */
static bool is_listed(const stow_image_desc *image, VkFormat format)
{
    const VkImageFormatListCreateInfo *list = stw_format_list_of(image);
    const uint32_t count = list ? list->viewFormatCount : 0;
    for (uint32_t at = 0; at < count; at++)
        if (list->pViewFormats[at] == format)
            return true;
    return !count;
}

const char *stw_find_format_list_flaw(const stow_image_desc *image)
{
    const VkImageFormatListCreateInfo *list = stw_format_list_of(image);
    if (!list)
        return NULL;
    if (list->viewFormatCount && !list->pViewFormats)
        return "its format list's pViewFormats is NULL";
    stow_format_info own;
    stow_format_get_info(image->format, &own);
    /* A YCbCr image has no default view, and its list may name its planes' formats. */
    if (own.ycbcr)
        return NULL;
    for (uint32_t at = 0; at < list->viewFormatCount; at++)
        if (!is_compatible(image, list->pViewFormats[at]))
            return "its format list has a format that is not compatible with its own";
    return is_listed(image, image->format)
               ? NULL
               : "its format list lacks its own format, which its default view has";
}

static const char *check_format(const stow_image_desc *image, const stow_view_desc *view)
{
    stow_format_info own;
    stow_format_info other;
    stow_format_get_info(image->format, &own);
    stow_format_get_info(view->format, &other);
    if (other.ycbcr && !stw_has_conversion(view->next))
        return "a YCbCr format needs a VkSamplerYcbcrConversionInfo in `next`";
    if ((own.ycbcr || other.ycbcr) && view->format != image->format)
        return "a YCbCr image is viewed in its own format; make a plane's view with Vulkan's call";
    if (view->aspect & ~own.aspects)
        return "the format lacks that aspect";
    if (view->format == image->format)
        return NULL;
    if (!image->mutable_format)
        return "another format needs mutable_format";
    if (!is_compatible(image, view->format))
        return "that format is not compatible with the image's";
    return is_listed(image, view->format) ? NULL : "that format is not in the image's format list";
}

static bool is_identity(VkComponentMapping components)
{
    return (!components.r || components.r == VK_COMPONENT_SWIZZLE_R) &&
           (!components.g || components.g == VK_COMPONENT_SWIZZLE_G) &&
           (!components.b || components.b == VK_COMPONENT_SWIZZLE_B) &&
           (!components.a || components.a == VK_COMPONENT_SWIZZLE_A);
}

const char *stw_find_swizzle_flaw(VkComponentMapping components, bool allowed)
{
    const VkComponentSwizzle swizzles[] = {components.r, components.g, components.b, components.a};
    for (uint32_t at = 0; at < STW_COUNT_OF(swizzles); at++)
        if ((uint32_t)swizzles[at] > VK_COMPONENT_SWIZZLE_A)
            return "one of its components is unknown";
    if (!allowed && !is_identity(components))
        return "a view with a swizzle can be neither an attachment nor a storage image; give the "
               "swizzle to a further view of a sampled image";
    return NULL;
}

/* The bits of red, green, blue and alpha, a byte each. An uncompressed colour format spells them
 * out in its name, as in VK_FORMAT_A2B10G10R10_UNORM_PACK32. */
static uint32_t component_bits(VkFormat format)
{
    static const char components[] = "RGBA";
    uint32_t bits = 0;
    for (const char *at = stw_format_name(format) + strlen("VK_FORMAT_"); *at && *at != '_'; at++) {
        const char *component = strchr(components, *at);
        if (component)
            bits |= (uint32_t)strtoul(at + 1, NULL, 10) << 8 * (component - components);
    }
    return bits;
}

uint32_t stw_view_options(const stow_image_desc *image, const stow_view_desc *view)
{
    if (!(image->usage & VIEW_USAGES))
        return 0;
    uint32_t options = 0;
    if (view_type_of(view) == VK_IMAGE_VIEW_TYPE_CUBE_ARRAY)
        options |= STW_OPTION_CUBE_ARRAYS;
    if (!is_identity(view->components))
        options |= STW_OPTION_VIEW_SWIZZLE;
    if (view->format != image->format &&
        component_bits(view->format) != component_bits(image->format))
        options |= STW_OPTION_VIEW_REINTERPRETATION;
    return options;
}

static bool shows_slices(const stow_image_desc *image, const stow_view_desc *view)
{
    return image->kind == STOW_IMAGE_3D &&
           (view->kind == STOW_IMAGE_2D || view->kind == STOW_IMAGE_ARRAY);
}

/* Fills in the view's counts, and returns what is wrong with them, or NULL. */
static const char *resolve_range(const stow_image_desc *image, stow_view_desc *view)
{
    const uint32_t other_mips = (uint32_t)stw_excess(image->mip_count, view->first_mip);
    if (!other_mips || view->mip_count > other_mips)
        return "its mips lie outside the image";
    const bool slices = shows_slices(image, view);
    const bool blocks = shows_blocks(image, view->format);
    uint32_t layers = image->layer_count;
    if (slices)
        layers = stow_mip_extent((VkExtent3D){1, 1, image->depth}, view->first_mip).depth;
    const uint32_t other_layers = (uint32_t)stw_excess(layers, view->first_layer);
    if (!other_layers || view->layer_count > other_layers)
        return image->kind == STOW_IMAGE_3D && !slices
                   ? "its layers lie outside the image; a view of slices has the kind 2D or ARRAY"
                   : "its layers lie outside the image";

    const bool one_mip = slices || blocks;
    const bool one_layer = blocks || view->kind == STOW_IMAGE_2D;
    view->mip_count = stw_or_default32(view->mip_count, one_mip ? 1 : other_mips);
    view->layer_count = stw_or_default32(view->layer_count, one_layer ? 1 : other_layers);
    if (one_mip && view->mip_count > 1)
        return "a view of slices or of blocks has one mip";
    if (one_layer && view->layer_count > 1)
        return "a 2D view, or a view of blocks, has one layer";
    return NULL;
}

static const char *check_kind(const stow_image_desc *image, const stow_view_desc *view)
{
    if (shows_slices(image, view)) {
        const VkImageCreateFlags enough =
            view->kind == STOW_IMAGE_2D ? STW_SLICE_FLAGS : VK_IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT;
        return image->flags & enough
                   ? NULL
                   : "its kind does not suit a volume without the flag 2D_ARRAY_COMPATIBLE";
    }
    if ((uint32_t)view->kind > STOW_IMAGE_2D ||
        (view->kind != image->kind && !(is_flat(view->kind) && is_flat(image->kind))))
        return "its kind does not suit the image";
    if (stw_is_cube(view->kind) && !stw_is_cube(image->kind) &&
        !(image->flags & VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT))
        return "a cube view needs a cube image";
    if (stw_is_cube(view->kind) && view->layer_count % STW_CUBE_FACES)
        return "a cube view has layers in sixes";
    return NULL;
}

/* The usage that the caller has narrowed a view to, or NULL. */
static const VkImageViewUsageCreateInfo *given_usage(const stow_view_desc *view)
{
    return stw_find_in_chain(view->next, VK_STRUCTURE_TYPE_IMAGE_VIEW_USAGE_CREATE_INFO);
}

/* Fills in the view's defaults, and returns what is wrong with it, or NULL. */
static const char *resolve_view(const stow_image_desc *image, stow_view_desc *view)
{
    stow_format_info format;
    stow_format_get_info(image->format, &format);
    view->format = view->format ? view->format : image->format;
    view->aspect = stw_or_default32(view->aspect, format.aspects);
    /* The image's swizzle is for its own channels, which another format may not have. */
    const VkComponentMapping given = view->components;
    if (!(given.r | given.g | given.b | given.a) &&
        scheme_of(view->format) == scheme_of(image->format))
        view->components = image->components;
    if (!(image->usage & VIEW_USAGES))
        return "the image's usage allows no view";
    const VkImageViewUsageCreateInfo *narrowed = given_usage(view);
    if (narrowed && (!narrowed->usage || narrowed->usage & ~image->usage))
        return "its VkImageViewUsageCreateInfo must have some of the image's usages, and no other";

    const char *flaw = resolve_range(image, view);
    if (flaw)
        return flaw;
    if (!view->kind && (view->layer_count == image->layer_count || !is_flat(image->kind)))
        view->kind = image->kind;
    flaw = check_kind(image, view);
    if (!flaw && stw_has_conversion(view->next) && !is_identity(view->components))
        flaw = "a view with a YCbCr conversion has no swizzle; give that to the conversion";
    if (!flaw)
        flaw = stw_find_swizzle_flaw(view->components, image->usage & VK_IMAGE_USAGE_SAMPLED_BIT);
    return flaw ? flaw : check_format(image, view);
}

VkImageUsageFlags stw_usage_allowed_by(VkFormatFeatureFlags features)
{
    const VkFormatFeatureFlags attachments =
        VK_FORMAT_FEATURE_COLOR_ATTACHMENT_BIT | VK_FORMAT_FEATURE_DEPTH_STENCIL_ATTACHMENT_BIT;
    VkImageUsageFlags lacking = 0;
    if (!(features & VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT))
        lacking |= VK_IMAGE_USAGE_SAMPLED_BIT;
    if (!(features & VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT))
        lacking |= VK_IMAGE_USAGE_STORAGE_BIT;
    if (!(features & VK_FORMAT_FEATURE_COLOR_ATTACHMENT_BIT))
        lacking |= VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
    if (!(features & VK_FORMAT_FEATURE_DEPTH_STENCIL_ATTACHMENT_BIT))
        lacking |= VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT;
    if (!(features & attachments))
        lacking |= VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT;
    return ~lacking;
}

/* A view of a mutable image gets only the usages that its own format has. */
static VkImageUsageFlags usage_of_view(const stow_context *context, const stow_image_desc *image,
                                       VkFormat format)
{
    return image->usage & stw_usage_allowed_by(stw_format_features(context, format));
}

static stow_result refuse_view(stow_context *context, const stow_image_desc *image,
                               const stow_view_desc *view, stow_result result, const char *cause,
                               const char *detail)
{
    return stw_fail(&context->host, result, "cannot view an image of %s as %s: %s%s",
                    stw_format_name(image->format), stw_format_name(view->format), cause, detail);
}

/* Refuses a valid view that this device cannot make. */
static stow_result check_view_supported(stow_context *context, const stow_image_desc *image,
                                        const stow_view_desc *view)
{
    const stow_result unsupported = STOW_ERROR_UNSUPPORTED;
    const char *off = stw_find_disabled(
        context->device.capabilities,
        &(stw_needs){.options = stw_view_options(image, view), .format = view->format});
    if (off)
        return refuse_view(context, image, view, unsupported, "the view needs ", off);
    const VkImageUsageFlags usage = usage_of_view(context, image, view->format);
    if (!(usage & VIEW_USAGES))
        return refuse_view(context, image, view, unsupported,
                           "that format has none of the image's usages, ",
                           stw_image_usage_names(image->usage & VIEW_USAGES).text);
    if (given_usage(view) && given_usage(view)->usage & ~usage)
        return refuse_view(context, image, view, unsupported, "that format lacks usage ",
                           stw_image_usage_names(given_usage(view)->usage & ~usage).text);
    if (usage != image->usage && !given_usage(view) &&
        context->device.api_version < VK_API_VERSION_1_1)
        return refuse_view(
            context, image, view, unsupported,
            "it takes an api_version of 1.1 to leave out what that format lacks, usage ",
            stw_image_usage_names(image->usage & ~usage).text);
    return STOW_OK;
}

/* Leaves `*handle` null if the format has none of the image's usages. */
static stow_result create_view(stow_context *context, const stow_image_desc *image, VkImage of,
                               const stow_view_desc *view, VkImageView *handle)
{
    const bool narrowed =
        (image->mutable_format || image->flags & VK_IMAGE_CREATE_EXTENDED_USAGE_BIT) &&
        context->device.api_version >= VK_API_VERSION_1_1 && !given_usage(view);
    const VkImageViewUsageCreateInfo usage = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_USAGE_CREATE_INFO,
        .pNext = view->next,
        .usage = narrowed ? usage_of_view(context, image, view->format) : image->usage};
    const VkImageViewCreateInfo info = {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                        .pNext = narrowed ? &usage : view->next,
                                        .flags = view->flags,
                                        .image = of,
                                        .viewType = view_type_of(view),
                                        .format = view->format,
                                        .components = view->components,
                                        .subresourceRange = {view->aspect, view->first_mip,
                                                             view->mip_count, view->first_layer,
                                                             view->layer_count}};
    stw_spinlock_lock(&context->driver_turn);
    const VkResult result =
        usage.usage & VIEW_USAGES
            ? stw_vk(context)->CreateImageView(context->device.handle, &info,
                                               context->device.allocator, handle)
            : VK_SUCCESS;
    stw_spinlock_unlock(&context->driver_turn);
    if (result != VK_SUCCESS || !(usage.usage & VIEW_USAGES))
        *handle = VK_NULL_HANDLE;
    return stw_check_gpu(context, result, "vkCreateImageView");
}

stow_result stw_create_default_views(stow_context *context, const stow_image_desc *desc,
                                     stw_image_body *body)
{
    stow_view_desc view = {0};
    if (resolve_view(desc, &view))
        return STOW_OK;
    const stow_result result =
        create_view(context, desc, body->backing.facts.handle, &view, &body->view);
    if (result == STOW_OK && desc->usage & VK_IMAGE_USAGE_STORAGE_BIT && desc->samples == 1 &&
        view_type_of(&view) == VK_IMAGE_VIEW_TYPE_2D && view.mip_count == 1 &&
        is_identity(view.components))
        body->backing.storage_view = body->view;
    if (result != STOW_OK ||
        view.aspect != (VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT))
        return result;
    view.aspect = VK_IMAGE_ASPECT_DEPTH_BIT;
    return create_view(context, desc, body->backing.facts.handle, &view, &body->depth_view);
}

VkImageViewType stw_default_view_type(const stow_image_desc *image)
{
    return view_type_of(&(stow_view_desc){.layer_count = image->layer_count, .kind = image->kind});
}

VkImageUsageFlags stw_usage_of_view(const stow_context *context, const stow_image_desc *image,
                                    const stow_view_desc *view)
{
    const VkImageUsageFlags usage =
        usage_of_view(context, image, view->format ? view->format : image->format);
    return given_usage(view) ? usage & given_usage(view)->usage : usage;
}

stow_result stw_find_or_add_view(stow_context *context, const stw_image *image,
                                 stw_image_body *body, stow_view_desc desc, VkImageView *view)
{
    const stw_image_facts *facts = &body->backing.facts;
    stow_image_desc shape = image->recipe.desc;
    shape.width = facts->extent.width;
    shape.height = facts->extent.height;
    shape.depth = facts->extent.depth;
    shape.mip_count = facts->mip_count;
    stow_result result = stw_keep_chain(context, STW_EXTENDS_VIEW, &desc.next, NULL);
    if (result != STOW_OK)
        return result;
    const char *flaw = resolve_view(&shape, &desc);
    if (flaw)
        return refuse_view(context, &shape, &desc, STOW_ERROR_INVALID_ARGUMENT, flaw, "");
    stw_map_search search = {.key = stw_hash(&desc, sizeof desc)};
    while (stw_map_next_candidate(&body->view_places, &search)) {
        const stw_view *known = &body->views.items[search.value];
        if (memcmp(&known->desc, &desc, sizeof desc) == 0) {
            *view = known->handle;
            return STOW_OK;
        }
    }
    result = check_view_supported(context, &shape, &desc);
    if (result != STOW_OK)
        return result;
    if (!stw_array_reserve(&context->host, &body->views, 1) ||
        !stw_map_put(&body->view_places, &context->host, search.key, body->views.count))
        return stw_fail_host_memory(&context->host, "a view");
    result = create_view(context, &shape, body->backing.facts.handle, &desc, view);
    if (result != STOW_OK) {
        stw_map_remove(&body->view_places, search.key);
        return result;
    }
    body->views.items[body->views.count++] = (stw_view){desc, *view};
    const stw_lease *lease = body->backing.base.lease;
    const char *name = lease ? lease->name : NULL;
    if (!lease)
        stow_allocation_get_name(context, stw_allocation_of_resource(&image->base), &name);
    stw_name_object(&context->device, VK_OBJECT_TYPE_IMAGE_VIEW, STW_HANDLE_BITS(*view), name);
    return STOW_OK;
}

VkDescriptorImageInfo stw_image_descriptor(const stw_image *image)
{
    const stw_image_body *body = stw_body_of(image);
    VkImageLayout layout = (VkImageLayout)stw_load(&body->backing.coming_layout);
    if (layout != VK_IMAGE_LAYOUT_GENERAL &&
        layout != VK_IMAGE_LAYOUT_DEPTH_STENCIL_READ_ONLY_OPTIMAL &&
        layout != VK_IMAGE_LAYOUT_DEPTH_READ_ONLY_OPTIMAL &&
        layout != VK_IMAGE_LAYOUT_STENCIL_READ_ONLY_OPTIMAL &&
        layout != VK_IMAGE_LAYOUT_READ_ONLY_OPTIMAL)
        layout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;
    return (VkDescriptorImageInfo){image->sampler, body->depth_view ? body->depth_view : body->view,
                                   layout};
}
