/* Shared samplers. */
#include "base/hash.h"
#include "resource/state.h"

_Static_assert(sizeof(stow_sampler_desc) == 8 * sizeof(uint32_t), "samplers are hashed as bytes");

static bool are_equal(const stow_sampler_desc *a, const stow_sampler_desc *b)
{
    return a->filter == b->filter && a->address_u == b->address_u && a->address_v == b->address_v &&
           a->address_w == b->address_w && a->anisotropy == b->anisotropy &&
           a->lod_bias == b->lod_bias && a->compare == b->compare && a->border == b->border;
}

/* The name of a field that holds an unknown enumerator, or NULL. */
static const char *find_bad_field(const stow_sampler_desc *desc)
{
    const uint32_t last_mode = VK_SAMPLER_ADDRESS_MODE_MIRROR_CLAMP_TO_EDGE;
    if ((uint32_t)desc->filter > STOW_FILTER_NEAREST)
        return "filter";
    if ((uint32_t)desc->address_u > last_mode)
        return "address_u";
    if ((uint32_t)desc->address_v > last_mode)
        return "address_v";
    if ((uint32_t)desc->address_w > last_mode)
        return "address_w";
    if ((uint32_t)desc->compare > VK_COMPARE_OP_ALWAYS)
        return "compare";
    if ((uint32_t)desc->border > VK_BORDER_COLOR_INT_OPAQUE_WHITE)
        return "border";
    return NULL;
}

static stow_result check_desc(stow_context *context, const stow_sampler_desc *desc)
{
    const char *field = find_bad_field(desc);
    if (field)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "a sampler's %s is unknown",
                        field);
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
    const char *off =
        needs.options ? stw_find_disabled(context->device.capabilities, &needs) : NULL;
    if (off)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED, "the sampler needs %s", off);
    return STOW_OK;
}

static stow_result add_sampler(stow_context *context, const stow_sampler_desc *desc, uint64_t key,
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

    const VkFilter filter =
        desc->filter == STOW_FILTER_NEAREST ? VK_FILTER_NEAREST : VK_FILTER_LINEAR;
    const VkSamplerCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
                                      .magFilter = filter,
                                      .minFilter = filter,
                                      .mipmapMode = desc->filter == STOW_FILTER_TRILINEAR
                                                        ? VK_SAMPLER_MIPMAP_MODE_LINEAR
                                                        : VK_SAMPLER_MIPMAP_MODE_NEAREST,
                                      .addressModeU = desc->address_u,
                                      .addressModeV = desc->address_v,
                                      .addressModeW = desc->address_w,
                                      .mipLodBias = desc->lod_bias,
                                      .anisotropyEnable = desc->anisotropy > 1,
                                      .maxAnisotropy = desc->anisotropy,
                                      .compareEnable = desc->compare != VK_COMPARE_OP_NEVER,
                                      .compareOp = desc->compare,
                                      .maxLod = VK_LOD_CLAMP_NONE,
                                      .borderColor = desc->border};
    VkSampler made;
    const stow_result result = stw_check_gpu(
        context, stw_vk(context)->CreateSampler(device->handle, &info, device->allocator, &made),
        "vkCreateSampler");
    if (result == STOW_OK) {
        resources->samplers.items[resources->samplers.count++] = (stw_sampler){*desc, made};
        *sampler = made;
    } else {
        stw_map_remove(&resources->sampler_places, key);
    }
    return result;
}

/* The samplers are locked. A description whose hash is taken has the next key that is free. */
static stow_result find_or_add_sampler(stow_context *context, const stow_sampler_desc *desc,
                                       VkSampler *sampler)
{
    const stw_resources *resources = context->resources;
    uint64_t key = stw_hash(desc, sizeof *desc) | 1;
    for (const uint64_t *place; (place = stw_map_find(&resources->sampler_places, key)); key += 2) {
        const stw_sampler *known = &resources->samplers.items[*place];
        if (are_equal(&known->desc, desc)) {
            *sampler = known->handle;
            return STOW_OK;
        }
    }
    return add_sampler(context, desc, key, sampler);
}

stow_result stow_sampler_get(stow_context *context, const stow_sampler_desc *desc,
                             VkSampler *sampler)
{
    stw_resources *resources = context->resources;
    const VkPhysicalDeviceLimits *limits = &context->device.limits;
    stow_sampler_desc wanted = desc ? *desc : (stow_sampler_desc){0};
    *sampler = VK_NULL_HANDLE;
    stow_result result = stw_require_functions(context);
    if (result == STOW_OK)
        result = check_desc(context, &wanted);
    if (result != STOW_OK)
        return result;
    if (wanted.anisotropy > limits->maxSamplerAnisotropy)
        wanted.anisotropy = limits->maxSamplerAnisotropy;
    if (wanted.anisotropy < 1 || !(context->device.features & STOW_FEATURE_SAMPLER_ANISOTROPY))
        wanted.anisotropy = 1;
    /* Adding zero turns -0 into 0. */
    wanted.lod_bias += 0.0F;

    stw_mutex_lock(&resources->sampler_lock);
    result = find_or_add_sampler(context, &wanted, sampler);
    stw_mutex_unlock(&resources->sampler_lock);
    return result;
}
