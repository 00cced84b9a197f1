/* The order in which a request tries memory types. */
#ifndef STW_MEMORY_TYPES_H
#define STW_MEMORY_TYPES_H

#include "vulkan/device.h"

#include <stowage/memory.h>

typedef struct stw_ranking {
    /* What was asked. */
    stow_domain domain;
    VkMemoryPropertyFlags required;
    VkMemoryPropertyFlags preferred;
    /* Masks of types: those that have the required flags, and those that need no opting in. */
    uint32_t suitable;
    uint32_t ordinary;
    /* The suitable types, best first. */
    uint8_t order[VK_MAX_MEMORY_TYPES];
} stw_ranking;

#define STW_HOST_ACCESS_FLAGS                                                                      \
    ((VkMemoryPropertyFlags)(VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |                                 \
                             VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |                                \
                             VK_MEMORY_PROPERTY_HOST_CACHED_BIT))

static inline bool stw_needs_pointer(const stw_ranking *ranking)
{
    return ranking->domain >= STOW_DOMAIN_UNIFORM || ranking->required & STW_HOST_ACCESS_FLAGS;
}

/* True for a type in a small device-local heap beside one of twice its size or more: nearly always
 * the BAR window. */
bool stw_is_in_small_heap(const stw_device *device, uint32_t type);

stw_ranking stw_rank_types(const stw_device *device, stow_domain domain,
                           VkMemoryPropertyFlags required, VkMemoryPropertyFlags preferred);

/* The mask of types that a resource may be given. */
static inline uint32_t stw_allowed_types(const stw_ranking *ranking, uint32_t type_bits)
{
    const uint32_t ordinary = type_bits & ranking->ordinary;
    return (ordinary ? ordinary : type_bits) & ranking->suitable;
}

/* `allowed` is not empty, and comes from stw_allowed_types. */
static inline uint32_t stw_best_type(const stw_ranking *ranking, uint32_t allowed)
{
    const uint8_t *type = ranking->order;
    while (!(allowed >> *type & 1))
        type++;
    return *type;
}

#endif
