#include "vulkan/usage.h"

#include "base/bits.h"
#include "vulkan/names.h"

#include <stowage/memory.h>

enum {
    /* The most that Vulkan lets shaderGroupBaseAlignment be. */
    BINDING_TABLE_ALIGNMENT = 64,
    /* Of acceleration structures and micromaps, and the most for descriptor buffers. */
    OPAQUE_ALIGNMENT = 256
};

/* Vulkan 1.3's first headers lack these. */
#define USAGE_MICROMAP_INPUT (UINT64_C(1) << 23)
#define USAGE_MICROMAP_STORAGE (UINT64_C(1) << 24)
#define USAGES_OF_DESCRIPTORS                                                                      \
    (UINT64_C(1) << 21 | UINT64_C(1) << 22 | UINT64_C(1) << 26 | UINT64_C(1) << 28)

/* The usages of extensions that cost a shared buffer nothing. The others draw on a small address
 * space, as descriptor buffers do, or need a video profile or memory of their own. */
#define SHAREABLE_INPUTS                                                                           \
    (VK_BUFFER_USAGE_CONDITIONAL_RENDERING_BIT_EXT |                                               \
     VK_BUFFER_USAGE_SHADER_BINDING_TABLE_BIT_KHR |                                                \
     VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_BIT_KHR | USAGE_MICROMAP_INPUT)
#define SHAREABLE_OUTPUTS                                                                          \
    (VK_BUFFER_USAGE_TRANSFORM_FEEDBACK_BUFFER_BIT_EXT |                                           \
     VK_BUFFER_USAGE_TRANSFORM_FEEDBACK_COUNTER_BUFFER_BIT_EXT |                                   \
     VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR | USAGE_MICROMAP_STORAGE)

VkFlags64 stw_plain_usage(const stw_device *device)
{
    if (device->features & STOW_FEATURE_BUFFER_DEVICE_ADDRESS)
        return STOW_SLICE_USAGE | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    return STOW_SLICE_USAGE;
}

stow_result stw_check_buffer_usage(const stw_device *device, const stow_host *host, VkFlags64 usage,
                                   const char *what)
{
    /* One bit at a time, so that the message names only what is at fault. */
    for (VkFlags64 left = usage & ~device->slice_usage; left; left &= left - 1) {
        const VkFlags64 bit = UINT64_C(1) << stw_lowest_bit(left);
        const char *lacking =
            stw_find_disabled(device->capabilities, &(stw_needs){.buffer_usage = bit});
        if (!lacking && bit == VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT)
            lacking = "STOW_FEATURE_BUFFER_DEVICE_ADDRESS";
        if (lacking)
            return stw_fail(host, STOW_ERROR_UNSUPPORTED, "%s with usage %s needs %s", what,
                            stw_buffer_usage_names(bit).text, lacking);
    }
    return STOW_OK;
}

static stow_result read_memory_type_bits(const stw_device *device, const stow_host *host,
                                         VkFlags64 usage, uint32_t *type_bits)
{
    VkBuffer sample;
    const VkResult result = stw_create_shared_buffer(device, STOW_KIB(4), usage, NULL, &sample);
    if (result != VK_SUCCESS)
        return stw_check_vulkan(host, result, "vkCreateBuffer");
    VkMemoryRequirements needed;
    device->vk.GetBufferMemoryRequirements(device->handle, sample, &needed);
    device->vk.DestroyBuffer(device->handle, sample, device->allocator);
    *type_bits = needed.memoryTypeBits;
    return STOW_OK;
}

/* Those of these usages that the device's create info shows to be enabled. */
static VkFlags64 known_enabled(const stw_device *device, VkFlags64 usages)
{
    VkFlags64 enabled = 0;
    for (VkFlags64 left = usages; device->capabilities.certain && left; left &= left - 1) {
        const VkFlags64 bit = UINT64_C(1) << stw_lowest_bit(left);
        if (!stw_find_disabled(device->capabilities, &(stw_needs){.buffer_usage = bit}))
            enabled |= bit;
    }
    return enabled;
}

/* Gives slices each of these usages, unless it would keep them out of some memory type. */
static stow_result widen_slice_usage(stw_device *device, const stow_host *host, VkFlags64 usages)
{
    uint32_t plain_types = 0;
    stow_result result = read_memory_type_bits(device, host, device->slice_usage, &plain_types);
    for (VkFlags64 left = usages; result == STOW_OK && left; left &= left - 1) {
        const VkFlags64 wider = device->slice_usage | UINT64_C(1) << stw_lowest_bit(left);
        uint32_t types = 0;
        result = read_memory_type_bits(device, host, wider, &types);
        if (types == plain_types)
            device->slice_usage = wider;
    }
    return result;
}

stow_result stw_choose_shared_usages(stw_device *device, const stow_desc *desc)
{
    const VkFlags64 shareable = known_enabled(device, SHAREABLE_INPUTS | SHAREABLE_OUTPUTS);
    device->slice_usage = stw_plain_usage(device);
    device->push_usage = device->slice_usage | (shareable & SHAREABLE_INPUTS) | desc->push_usage;
    const stow_result result =
        stw_check_buffer_usage(device, &desc->host, desc->push_usage, "a push");
    if (result != STOW_OK || !shareable)
        return result;
    return widen_slice_usage(device, &desc->host, shareable);
}

VkDeviceSize stw_usage_alignment(const stw_device *device, VkFlags64 usage)
{
    const VkPhysicalDeviceLimits *limits = &device->limits;
    VkDeviceSize alignment = 16;
    if (usage & VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT)
        alignment = stw_max(alignment, limits->minUniformBufferOffsetAlignment);
    if (usage & VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)
        alignment = stw_max(alignment, limits->minStorageBufferOffsetAlignment);
    if (usage &
        (VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT))
        alignment = stw_max(alignment, limits->minTexelBufferOffsetAlignment);
    if (usage & VK_BUFFER_USAGE_SHADER_BINDING_TABLE_BIT_KHR)
        alignment = stw_max(alignment, BINDING_TABLE_ALIGNMENT);
    if (usage & (VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR | USAGE_MICROMAP_INPUT |
                 USAGE_MICROMAP_STORAGE | USAGES_OF_DESCRIPTORS))
        alignment = stw_max(alignment, OPAQUE_ALIGNMENT);
    return alignment;
}

bool stw_usage_writes(VkFlags64 usage)
{
    const VkFlags64 read_only =
        VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
        VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_INDEX_BUFFER_BIT |
        VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
        VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT | SHAREABLE_INPUTS;
    return usage & ~read_only;
}
