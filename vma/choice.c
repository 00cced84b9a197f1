#include "choice.h"

void stw_vma_types_init(stw_vma_types *types, stow_context *context)
{
    uint32_t usable[VK_MAX_MEMORY_TYPES];
    uint32_t count;
    /* Naming every flag lets in every type that the device's features allow. */
    stow_rank_memory_types(context, UINT32_MAX,
                           &(stow_allocation_desc){.preferred_flags = UINT32_MAX}, usable, &count);
    for (uint32_t at = 0; at < count; at++) {
        const uint32_t bit = 1U << usable[at];
        const VkMemoryPropertyFlags flags = stw_vma_type_flags(types, usable[at]);
        types->usable |= bit;
        for (uint32_t set = 0; set <= STW_VMA_EVERYDAY_FLAGS && flags <= STW_VMA_EVERYDAY_FLAGS;
             set++) {
            types->having[set] |= set & ~flags ? 0 : bit;
            types->lacking[set] |= set & flags ? 0 : bit;
        }
    }
}

stw_vma_wish stw_vma_automatic_wish(const stw_vma_types *types, const VmaAllocationCreateInfo *info,
                                    const stw_vma_subject *subject)
{
    /* The two transfer bits are the same for buffers and images. */
    const bool gpu_uses_it = subject->usage & ~(VkFlags64)(VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                                           VK_BUFFER_USAGE_TRANSFER_DST_BIT);
    const bool on_host = info->usage == VMA_MEMORY_USAGE_AUTO_PREFER_HOST;
    const bool random = info->flags & VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT;
    const bool sequential = info->flags & VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT;
    /* Copies pay only for what the GPU then uses in memory of its own. */
    const bool copies_pay =
        info->flags & VMA_ALLOCATION_CREATE_HOST_ACCESS_ALLOW_TRANSFER_INSTEAD_BIT && gpu_uses_it &&
        !on_host && !types->integrated;

    if (random && copies_pay)
        return (stw_vma_wish){0, STW_VMA_LOCAL | STW_VMA_CACHED, 0, STOW_DOMAIN_READBACK};
    if (random)
        return (stw_vma_wish){STW_VMA_VISIBLE, STW_VMA_CACHED, 0, STOW_DOMAIN_READBACK};
    if (!sequential)
        return on_host ? (stw_vma_wish){.avoided = STW_VMA_LOCAL}
                       : (stw_vma_wish){.preferred = STW_VMA_LOCAL};
    if (copies_pay)
        return (stw_vma_wish){0, STW_VMA_LOCAL | STW_VMA_VISIBLE, STW_VMA_CACHED,
                              STOW_DOMAIN_UNIFORM};
    const stow_domain domain = gpu_uses_it ? STOW_DOMAIN_UNIFORM : STOW_DOMAIN_STAGING;
    if (gpu_uses_it ? !on_host : info->usage == VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE)
        return (stw_vma_wish){STW_VMA_VISIBLE, STW_VMA_LOCAL, STW_VMA_CACHED, domain};
    return (stw_vma_wish){STW_VMA_VISIBLE, 0, STW_VMA_LOCAL | STW_VMA_CACHED, domain};
}

uint32_t stw_vma_nearest_type(const stw_vma_types *types, stw_vma_wish wish, uint32_t type_bits)
{
    const VkMemoryPropertyFlags named = wish.required | wish.preferred | STW_VMA_EVERYDAY_FLAGS;
    uint32_t best = UINT32_MAX;
    uint32_t lowest_cost = UINT32_MAX;
    for (uint32_t left = type_bits & types->usable; left; left &= left - 1) {
        const uint32_t type = stw_lowest_bit(left);
        const VkMemoryPropertyFlags flags = stw_vma_type_flags(types, type);
        const uint32_t misses =
            stw_count_bits(wish.preferred & ~flags) + stw_count_bits(wish.avoided & flags);
        /* Of equals, a protected, lazy or vendor type that nobody named comes last. */
        const uint32_t cost = 2 * misses + ((flags & ~named) != 0);
        if (!(wish.required & ~flags) && cost < lowest_cost) {
            best = type;
            lowest_cost = cost;
        }
    }
    return best;
}
