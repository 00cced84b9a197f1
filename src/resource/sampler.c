/* Shared samplers. */
#include "resource/sampler.h"

#include "base/hash.h"
#include "resource/chains.h"
#include "vulkan/chain.h"
#include "vulkan/names.h"

#include <string.h>

/* A create-info's members from `flags` on, which have no padding between them. */
#define MEMBERS_SIZE (16 * sizeof(uint32_t))
_Static_assert(sizeof(VkSamplerCreateInfo) == offsetof(VkSamplerCreateInfo, flags) + MEMBERS_SIZE,
               "samplers are compared as bytes");

static const void *members_of(const VkSamplerCreateInfo *info)
{
    return (const char *)info + offsetof(VkSamplerCreateInfo, flags);
}

static const VkSamplerReductionModeCreateInfo *reduction_of(const stow_sampler_desc *desc)
{
    return stw_find_in_chain(desc->next, VK_STRUCTURE_TYPE_SAMPLER_REDUCTION_MODE_CREATE_INFO);
}

static bool takes_min_or_max(const stow_sampler_desc *desc)
{
    const VkSamplerReductionModeCreateInfo *reduction = reduction_of(desc);
    return reduction && (reduction->reductionMode == VK_SAMPLER_REDUCTION_MODE_MIN ||
                         reduction->reductionMode == VK_SAMPLER_REDUCTION_MODE_MAX);
}

static bool has_custom_border(const stow_sampler_desc *desc)
{
    return desc->border == VK_BORDER_COLOR_FLOAT_CUSTOM_EXT ||
           desc->border == VK_BORDER_COLOR_INT_CUSTOM_EXT;
}

bool stw_has_conversion(const void *next)
{
    return stw_find_in_chain(next, VK_STRUCTURE_TYPE_SAMPLER_YCBCR_CONVERSION_INFO) != NULL;
}

/* Vulkan allows these samplers only in set layouts, clamping, and without anisotropy. */
static bool must_be_immutable(const stow_sampler_desc *desc)
{
    return desc->flags & VK_SAMPLER_CREATE_SUBSAMPLED_BIT_EXT || stw_has_conversion(desc->next);
}

static bool is_linear(stow_filter_mode mode, bool by_default)
{
    return mode ? mode == STOW_FILTER_MODE_LINEAR : by_default;
}

/* What Vulkan has against a converting or subsampled sampler, or NULL. */
static const char *find_immutable_flaw(const stow_sampler_desc *desc)
{
    const VkSamplerAddressMode modes[] = {desc->address_u, desc->address_v, desc->address_w};
    const bool converts = stw_has_conversion(desc->next);
    for (size_t at = 0; at < STW_COUNT_OF(modes); at++) {
        const bool to_border = modes[at] == VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER && !converts;
        if (modes[at] && modes[at] != VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE && !to_border)
            return "clamps, and cannot have that address mode";
    }
    if (converts && takes_min_or_max(desc))
        return "cannot take a minimum or a maximum";
    if (!(desc->flags & VK_SAMPLER_CREATE_SUBSAMPLED_BIT_EXT))
        return NULL;
    const bool linear = desc->filter != STOW_FILTER_NEAREST;
    if (is_linear(desc->mag_filter, linear) != is_linear(desc->min_filter, linear))
        return "with the flag SUBSAMPLED needs its mag_filter and min_filter to be the same";
    return desc->compare ? "with the flag SUBSAMPLED cannot have `compare`" : NULL;
}

/* The name of a field that holds an unknown enumerator, or NULL. */
static const char *find_bad_field(const stow_sampler_desc *desc)
{
    const uint32_t last_mode = VK_SAMPLER_ADDRESS_MODE_MIRROR_CLAMP_TO_EDGE;
    if ((uint32_t)desc->filter > STOW_FILTER_NEAREST)
        return "filter";
    if ((uint32_t)desc->mag_filter > STOW_FILTER_MODE_LINEAR)
        return "mag_filter";
    if ((uint32_t)desc->min_filter > STOW_FILTER_MODE_LINEAR)
        return "min_filter";
    if ((uint32_t)desc->mip_filter > STOW_FILTER_MODE_NO_MIPS)
        return "mip_filter";
    if ((uint32_t)desc->address_u > last_mode)
        return "address_u";
    if ((uint32_t)desc->address_v > last_mode)
        return "address_v";
    if ((uint32_t)desc->address_w > last_mode)
        return "address_w";
    if ((uint32_t)desc->compare > VK_COMPARE_OP_ALWAYS)
        return "compare";
    if ((uint32_t)desc->border > VK_BORDER_COLOR_INT_OPAQUE_WHITE && !has_custom_border(desc))
        return "border";
    return NULL;
}

static stow_result check_desc(stow_context *context, const stow_sampler_desc *desc)
{
    const char *field = find_bad_field(desc);
    if (field)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "a sampler's %s is unknown",
                        field);
    if (has_custom_border(desc) &&
        !stw_find_in_chain(desc->next,
                           VK_STRUCTURE_TYPE_SAMPLER_CUSTOM_BORDER_COLOR_CREATE_INFO_EXT))
        return stw_fail(
            &context->host, STOW_ERROR_INVALID_ARGUMENT,
            "a sampler's custom border needs a VkSamplerCustomBorderColorCreateInfoEXT in `next`");
    if (desc->compare && takes_min_or_max(desc))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a sampler with `compare` cannot take a minimum or a maximum");
    const char *flaw = must_be_immutable(desc) ? find_immutable_flaw(desc) : NULL;
    if (flaw)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a YCbCr or subsampled sampler %s", flaw);
    if (!(desc->anisotropy >= 0))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a sampler's anisotropy cannot be %g", (double)desc->anisotropy);
    const float most_bias = context->device.limits.maxSamplerLodBias;
    if (!(desc->lod_bias >= -most_bias && desc->lod_bias <= most_bias))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a sampler's lod_bias is %g, and the device's maxSamplerLodBias is %g",
                        (double)desc->lod_bias, (double)most_bias);

    const VkSamplerAddressMode mirror = VK_SAMPLER_ADDRESS_MODE_MIRROR_CLAMP_TO_EDGE;
    stw_needs needs = {0};
    if (desc->address_u == mirror || desc->address_v == mirror || desc->address_w == mirror)
        needs.options |= STW_OPTION_MIRROR_CLAMP;
    if (desc->lod_bias != 0)
        needs.options |= STW_OPTION_LOD_BIAS;
    if (takes_min_or_max(desc))
        needs.options |= STW_OPTION_MIN_MAX_FILTERS;
    const char *off =
        needs.options ? stw_find_disabled(context->device.capabilities, &needs) : NULL;
    if (off)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED, "the sampler needs %s", off);
    return STOW_OK;
}

static VkSamplerAddressMode address_mode(const stow_sampler_desc *desc, VkSamplerAddressMode given)
{
    return !given && must_be_immutable(desc) ? VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE : given;
}

/* Equal for all descriptions that mean the same. */
static VkSamplerCreateInfo describe_sampler(const stw_device *device, const stow_sampler_desc *desc)
{
    float anisotropy = desc->anisotropy;
    if (anisotropy > device->limits.maxSamplerAnisotropy)
        anisotropy = device->limits.maxSamplerAnisotropy;
    if (anisotropy < 1 || !(device->features & STOW_FEATURE_SAMPLER_ANISOTROPY) ||
        must_be_immutable(desc))
        anisotropy = 1;
    VkSamplerCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
                                .pNext = desc->next,
                                .flags = desc->flags,
                                .addressModeU = address_mode(desc, desc->address_u),
                                .addressModeV = address_mode(desc, desc->address_v),
                                .addressModeW = address_mode(desc, desc->address_w),
                                /* Adding zero turns -0 into 0. */
                                .mipLodBias = desc->lod_bias + 0.0F,
                                .anisotropyEnable = anisotropy > 1,
                                .maxAnisotropy = anisotropy,
                                .compareEnable = desc->compare != VK_COMPARE_OP_NEVER,
                                .compareOp = desc->compare,
                                .maxLod = VK_LOD_CLAMP_NONE,
                                .borderColor = desc->border};
    if (is_linear(desc->mag_filter, desc->filter != STOW_FILTER_NEAREST))
        info.magFilter = VK_FILTER_LINEAR;
    if (is_linear(desc->min_filter, desc->filter != STOW_FILTER_NEAREST))
        info.minFilter = VK_FILTER_LINEAR;
    if (is_linear(desc->mip_filter, desc->filter == STOW_FILTER_TRILINEAR))
        info.mipmapMode = VK_SAMPLER_MIPMAP_MODE_LINEAR;
    /* A level of detail up to this rounds to the first mip, and still tells minification from
     * magnification. */
    if (desc->mip_filter == STOW_FILTER_MODE_NO_MIPS)
        info.maxLod = 0.25F;
    /* Vulkan allows a subsampled sampler no other. */
    if (desc->flags & VK_SAMPLER_CREATE_SUBSAMPLED_BIT_EXT) {
        info.mipmapMode = VK_SAMPLER_MIPMAP_MODE_NEAREST;
        info.maxLod = 0;
    }
    return info;
}

static stow_result add_sampler(stow_context *context, const VkSamplerCreateInfo *info, uint64_t key,
                               VkSampler *sampler)
{
    stw_resources *resources = context->resources;
    const stw_device *device = &context->device;
    if (resources->samplers.count >= device->limits.maxSamplerAllocationCount)
        return stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                        "the driver's maxSamplerAllocationCount of %u is reached",
                        device->limits.maxSamplerAllocationCount);
    if (!stw_array_reserve(&context->host, &resources->samplers, 1) ||
        !stw_map_put(&resources->sampler_places, &context->host, key, resources->samplers.count))
        return stw_fail_host_memory(&context->host, "a sampler");

    VkSampler made;
    const stow_result result = stw_check_gpu(
        context, stw_vk(context)->CreateSampler(device->handle, info, device->allocator, &made),
        "vkCreateSampler");
    if (result == STOW_OK) {
        resources->samplers.items[resources->samplers.count++] = (stw_sampler){*info, made};
        *sampler = made;
    } else {
        stw_map_remove(&resources->sampler_places, key);
    }
    return result;
}

/* The samplers are locked. */
static stow_result find_or_add_sampler(stow_context *context, const VkSamplerCreateInfo *info,
                                       VkSampler *sampler)
{
    const stw_resources *resources = context->resources;
    stw_map_search search = {.key =
                                 stw_hash(members_of(info), MEMBERS_SIZE) + (uintptr_t)info->pNext};
    while (stw_map_next_candidate(&resources->sampler_places, &search)) {
        const stw_sampler *known = &resources->samplers.items[search.value];
        if (known->info.pNext == info->pNext &&
            memcmp(members_of(&known->info), members_of(info), MEMBERS_SIZE) == 0) {
            *sampler = known->handle;
            return STOW_OK;
        }
    }
    return add_sampler(context, info, search.key, sampler);
}

stow_result stow_sampler_get(stow_context *context, const stow_sampler_desc *desc,
                             VkSampler *sampler)
{
    stw_resources *resources = context->resources;
    stow_sampler_desc wanted = desc ? *desc : (stow_sampler_desc){0};
    *sampler = VK_NULL_HANDLE;
    stow_result result = stw_require_functions(context);
    if (result == STOW_OK)
        result = stw_keep_chain(context, STW_EXTENDS_SAMPLER, &wanted.next, NULL);
    if (result == STOW_OK)
        result = check_desc(context, &wanted);
    if (result != STOW_OK)
        return result;

    const VkSamplerCreateInfo info = describe_sampler(&context->device, &wanted);
    stw_mutex_lock(&resources->sampler_lock);
    result = find_or_add_sampler(context, &info, sampler);
    stw_mutex_unlock(&resources->sampler_lock);
    return result;
}

stow_result stw_get_mutable_sampler(stow_context *context, stow_sampler_desc desc, const char *what,
                                    VkSampler *sampler)
{
    const stow_result result = stw_keep_chain(context, STW_EXTENDS_SAMPLER, &desc.next, NULL);
    if (result != STOW_OK)
        return result;
    if (must_be_immutable(&desc))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "%s cannot have a YCbCr or subsampled sampler, which must be immutable: "
                        "put it from stow_sampler_get into a set layout",
                        what);
    const stw_needs comparing = {.options = STW_OPTION_MUTABLE_COMPARISON_SAMPLERS};
    const char *off =
        desc.compare ? stw_find_disabled(context->device.capabilities, &comparing) : NULL;
    if (off)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "%s with a comparing sampler needs %s", what, off);
    return stow_sampler_get(context, &desc, sampler);
}

/* Makes each filter of a description the nearest. Unknown values stay, to be refused. */
static void stop_filtering(stow_sampler_desc *desc)
{
    stow_filter_mode *const modes[] = {&desc->mag_filter, &desc->min_filter, &desc->mip_filter};
    for (size_t at = 0; at < STW_COUNT_OF(modes); at++)
        if (*modes[at] == STOW_FILTER_MODE_LINEAR)
            *modes[at] = STOW_FILTER_MODE_NEAREST;
    if ((uint32_t)desc->filter < STOW_FILTER_NEAREST)
        desc->filter = STOW_FILTER_NEAREST;
}

stow_result stw_sampler_for(stow_context *context, VkFormat format, stow_sampler_desc desc,
                            VkSampler *sampler)
{
    const stow_result result = stw_keep_chain(context, STW_EXTENDS_SAMPLER, &desc.next, NULL);
    if (result != STOW_OK)
        return result;
    const VkFormatFeatureFlags features = stw_format_features(context, format);
    const bool reduces = takes_min_or_max(&desc);
    if (reduces && !(features & VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_MINMAX_BIT))
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "the device cannot sample the minimum or maximum of %s",
                        stw_format_name(format));
    /* Only averaging needs the feature, and comparing samplers may filter depth without it. */
    if (!desc.compare && !reduces &&
        !(features & VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT))
        stop_filtering(&desc);
    return stw_get_mutable_sampler(context, desc, "a texture", sampler);
}

stow_result stw_unfiltered_sampler(stow_context *context, VkSampler like, VkSampler *sampler)
{
    stw_resources *resources = context->resources;
    stw_mutex_lock(&resources->sampler_lock);
    const stw_sampler *known = resources->samplers.items;
    while (known->handle != like)
        known++;
    VkSamplerCreateInfo info = known->info;
    info.magFilter = info.minFilter = VK_FILTER_NEAREST;
    info.mipmapMode = VK_SAMPLER_MIPMAP_MODE_NEAREST;
    info.compareEnable = VK_FALSE;
    info.compareOp = VK_COMPARE_OP_NEVER;
    const stow_result result = find_or_add_sampler(context, &info, sampler);
    stw_mutex_unlock(&resources->sampler_lock);
    return result;
}
