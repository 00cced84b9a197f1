/* The choice of a memory type, by VMA's rules. */
#ifndef STW_VMA_CHOICE_H
#define STW_VMA_CHOICE_H

#include "base/bits.h"
#include "base/compiler.h"
#include "record.h"

enum {
    STW_VMA_LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    STW_VMA_VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    STW_VMA_COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    STW_VMA_CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    STW_VMA_EVERYDAY_FLAGS = STW_VMA_LOCAL | STW_VMA_VISIBLE | STW_VMA_COHERENT | STW_VMA_CACHED,
    STW_VMA_HOST_ACCESS = VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT |
                          VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT
};

typedef struct stw_vma_types {
    /* Heap sizes are lowered to the program's limits. */
    VkPhysicalDeviceMemoryProperties memory;
    bool integrated;
    /* Masks of types. The last two hold only usable types with no flags but the everyday ones, and
     * are by a set of those: the types that have them all, and the types that have none. */
    uint32_t usable;
    uint32_t having[STW_VMA_EVERYDAY_FLAGS + 1];
    uint32_t lacking[STW_VMA_EVERYDAY_FLAGS + 1];
} stw_vma_types;

/* What is known of the resource that memory is for. All zero is nothing. */
typedef struct stw_vma_subject {
    stw_vma_kind kind;
    /* Zero unless its create info was seen. */
    VkFlags64 usage;
    VkBuffer buffer;
    VkImage image;
    bool prefers_dedicated;
    bool requires_dedicated;
    const void *memory_next;
} stw_vma_subject;

typedef struct stw_vma_wish {
    VkMemoryPropertyFlags required;
    VkMemoryPropertyFlags preferred;
    VkMemoryPropertyFlags avoided;
    /* Its domain if it gets host-visible memory. General if it is not for the host. */
    stow_domain host_domain;
} stw_vma_wish;

/* `memory` and `integrated` are set already. */
void stw_vma_types_init(stw_vma_types *types, stow_context *context);

static inline VkMemoryPropertyFlags stw_vma_type_flags(const stw_vma_types *types, uint32_t type)
{
    return types->memory.memoryTypes[type].propertyFlags;
}

static inline bool stw_vma_is_automatic(const VmaAllocationCreateInfo *info)
{
    return info->usage >= VMA_MEMORY_USAGE_AUTO && info->usage <= VMA_MEMORY_USAGE_AUTO_PREFER_HOST;
}

stw_vma_wish stw_vma_automatic_wish(const stw_vma_types *types, const VmaAllocationCreateInfo *info,
                                    const stw_vma_subject *subject);

/* False if the usage is unknown, or is automatic and the resource's is unknown. */
static STW_ALWAYS_INLINE bool stw_vma_wish_of(const stw_vma_types *types,
                                              const VmaAllocationCreateInfo *info,
                                              const stw_vma_subject *subject, stw_vma_wish *wish)
{
    static const stw_vma_wish by_usage[] = {
        [VMA_MEMORY_USAGE_GPU_ONLY] = {.preferred = STW_VMA_LOCAL},
        [VMA_MEMORY_USAGE_CPU_ONLY] = {STW_VMA_VISIBLE | STW_VMA_COHERENT, 0, 0,
                                       STOW_DOMAIN_STAGING},
        [VMA_MEMORY_USAGE_CPU_TO_GPU] = {STW_VMA_VISIBLE, STW_VMA_LOCAL, 0, STOW_DOMAIN_UNIFORM},
        [VMA_MEMORY_USAGE_GPU_TO_CPU] = {STW_VMA_VISIBLE, STW_VMA_CACHED, 0, STOW_DOMAIN_READBACK},
        [VMA_MEMORY_USAGE_CPU_COPY] = {0, 0, STW_VMA_LOCAL, STOW_DOMAIN_STAGING},
        [VMA_MEMORY_USAGE_GPU_LAZILY_ALLOCATED] = {.required =
                                                       VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT}};
    if ((uint32_t)info->usage < STW_COUNT_OF(by_usage)) {
        *wish = by_usage[info->usage];
        /* On an integrated GPU, a wish for mapped memory outranks the usage's for local memory. */
        if (STW_UNLIKELY(info->preferredFlags & STW_VMA_VISIBLE) && types->integrated)
            wish->preferred &= ~(VkMemoryPropertyFlags)STW_VMA_LOCAL;
    } else if (stw_vma_is_automatic(info) && subject->usage) {
        *wish = stw_vma_automatic_wish(types, info, subject);
    } else {
        return false;
    }
    wish->required |= info->requiredFlags;
    wish->preferred |= info->preferredFlags;
    return true;
}

uint32_t stw_vma_nearest_type(const stw_vma_types *types, stw_vma_wish wish, uint32_t type_bits);

/* The first of the types that miss the fewest wishes, or UINT32_MAX if none is allowed. */
static STW_ALWAYS_INLINE uint32_t stw_vma_best_type(const stw_vma_types *types, stw_vma_wish wish,
                                                    uint32_t type_bits)
{
    const VkMemoryPropertyFlags wanted = wish.required | wish.preferred;
    const uint32_t ideal = wanted <= STW_VMA_EVERYDAY_FLAGS
                               ? type_bits & types->having[wanted] & types->lacking[wish.avoided]
                               : 0;
    return ideal ? stw_lowest_bit(ideal) : stw_vma_nearest_type(types, wish, type_bits);
}

/* The types that both the resource and the request allow. */
static inline uint32_t stw_vma_allowed_types(const VmaAllocationCreateInfo *info,
                                             uint32_t type_bits)
{
    return type_bits & stw_or_default32(info->memoryTypeBits, UINT32_MAX);
}

#endif
