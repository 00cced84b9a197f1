#include "cli/record_domain.h"

#define TARGET_USAGE                                                                               \
    (VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT |           \
     VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT | VK_IMAGE_USAGE_STORAGE_BIT)

/* Cached memory shows an intent to read only where it is not also the device's own. */
static bool is_for_reading(VkMemoryPropertyFlags memory)
{
    return memory & VK_MEMORY_PROPERTY_HOST_CACHED_BIT &&
           !(memory & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
}

static stow_domain transfer_domain(bool is_source, bool is_destination,
                                   VkMemoryPropertyFlags memory)
{
    return is_destination && (!is_source || is_for_reading(memory)) ? STOW_DOMAIN_READBACK
                                                                    : STOW_DOMAIN_STAGING;
}

stow_domain record_buffer_domain(uint64_t usage, VkMemoryPropertyFlags memory)
{
    const uint64_t source = VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    const uint64_t destination = VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    if (!(memory & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT))
        return STOW_DOMAIN_GEOMETRY;
    if (!(usage & ~(source | destination | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT)) &&
        usage & (source | destination))
        return transfer_domain(usage & source, usage & destination, memory);
    if (usage & VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT)
        return STOW_DOMAIN_UNIFORM;
    if (memory & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)
        return STOW_DOMAIN_GEOMETRY;
    return is_for_reading(memory) && usage & (destination | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)
               ? STOW_DOMAIN_READBACK
               : STOW_DOMAIN_UNIFORM;
}

stow_domain record_image_domain(uint64_t usage, bool is_optimal, VkMemoryPropertyFlags memory)
{
    const uint64_t source = VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
    const uint64_t destination = VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    if (usage & TARGET_USAGE)
        return STOW_DOMAIN_TARGET;
    if (!is_optimal && memory & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT &&
        !(usage & ~(source | destination)))
        return transfer_domain(usage & source, usage & destination, memory);
    return STOW_DOMAIN_TEXTURE;
}

bool record_usage_is_ambiguous(uint64_t usage, bool is_image, VkMemoryPropertyFlags memory)
{
    if (is_image)
        return usage & TARGET_USAGE && usage & VK_IMAGE_USAGE_SAMPLED_BIT &&
               usage & VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    return memory & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT &&
           usage & VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT &&
           usage & (VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_INDEX_BUFFER_BIT);
}
