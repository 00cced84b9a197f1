#include "memory/types.h"

#include "base/bits.h"

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    EVERYDAY_FLAGS = LOCAL | VISIBLE | COHERENT | CACHED,
    AMD_FLAGS =
        VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD | VK_MEMORY_PROPERTY_DEVICE_UNCACHED_BIT_AMD,
    /* VK_MEMORY_HEAP_TILE_MEMORY_BIT_QCOM: its contents die between submissions. */
    TILE_HEAP = 0x8
};

/* What counts against a type, from least to most. */
enum {
    SLIGHT = 1,
    MILD = 1 << 3,
    SERIOUS = 1 << 6,
    GRAVE = 1 << 9,
    UNWANTED = 1 << 12
};

static const char *const domain_names[STOW_DOMAIN_COUNT] = {
    "general", "geometry", "texture", "target", "uniform", "staging", "readback"};

const char *stow_domain_name(stow_domain domain)
{
    return (uint32_t)domain < STOW_DOMAIN_COUNT ? domain_names[domain] : NULL;
}

bool stw_is_in_small_heap(const stw_device *device, uint32_t type)
{
    const VkDeviceSize size = device->memory.memoryHeaps[stw_type_heap(device, type)].size;
    if (!(stw_type_flags(device, type) & LOCAL) || size > STOW_MIB(512))
        return false;
    for (uint32_t other = 0; other < device->memory.memoryTypeCount; other++)
        if (stw_type_flags(device, other) & LOCAL &&
            device->memory.memoryHeaps[stw_type_heap(device, other)].size / 2 >= size)
            return true;
    return false;
}

static uint32_t penalty(bool applies, uint32_t weight)
{
    return applies ? weight : 0;
}

static uint32_t domain_cost(stow_domain domain, VkMemoryPropertyFlags flags, bool small_heap)
{
    switch (domain) {
    case STOW_DOMAIN_UNIFORM:
        /* Written a little at a time and read often by the GPU: this is what the BAR is for. */
        return penalty(!(flags & LOCAL), SERIOUS) + penalty(!(flags & COHERENT), 2 * SERIOUS) +
               penalty(small_heap, MILD) + penalty(flags & CACHED, SLIGHT);
    case STOW_DOMAIN_STAGING:
        return penalty(small_heap, GRAVE) + penalty(flags & LOCAL, SERIOUS) +
               penalty(!(flags & COHERENT), MILD) + penalty(flags & CACHED, SLIGHT);
    case STOW_DOMAIN_READBACK:
        return penalty(!(flags & CACHED), GRAVE) + penalty(small_heap, SERIOUS) +
               penalty(flags & LOCAL, MILD) + penalty(!(flags & COHERENT), SLIGHT);
    default:
        /* A small heap that the host cannot see is no BAR, and still beats host memory. */
        return penalty(small_heap, flags & VISIBLE ? GRAVE : 2 * MILD) +
               penalty(!(flags & LOCAL), SERIOUS) + penalty(flags & VISIBLE, MILD) +
               penalty(flags & CACHED, SLIGHT);
    }
}

static uint32_t cost_of(const stw_device *device, const stw_ranking *ranking, uint32_t type)
{
    const VkMemoryPropertyFlags flags = stw_type_flags(device, type);
    const VkMemoryPropertyFlags named = ranking->required | ranking->preferred;
    const bool small_heap = stw_is_in_small_heap(device, type);
    const uint32_t unmet = stw_count_bits(ranking->preferred & ~flags) * UNWANTED;
    /* Asking only for host access says nothing of device-local memory, so leave that to others. */
    const bool host_side = ranking->domain == STOW_DOMAIN_GENERAL && !(named & LOCAL) &&
                           named & (VISIBLE | COHERENT | CACHED);
    return unmet +
           domain_cost(host_side ? STOW_DOMAIN_STAGING : ranking->domain, flags, small_heap);
}

static bool is_usable(const stw_device *device, uint32_t type)
{
    const VkMemoryPropertyFlags flags = stw_type_flags(device, type);
    const VkMemoryHeap *heap = &device->memory.memoryHeaps[stw_type_heap(device, type)];
    return heap->size && !(heap->flags & TILE_HEAP) &&
           (!(flags & VK_MEMORY_PROPERTY_PROTECTED_BIT) ||
            device->features & STOW_FEATURE_PROTECTED_MEMORY) &&
           (!(flags & AMD_FLAGS) || device->features & STOW_FEATURE_DEVICE_COHERENT_MEMORY);
}

stw_ranking stw_rank_types(const stw_device *device, stow_domain domain,
                           VkMemoryPropertyFlags required, VkMemoryPropertyFlags preferred)
{
    stw_ranking ranking = {.domain = domain, .required = required, .preferred = preferred};
    const VkMemoryPropertyFlags needed = required | (domain >= STOW_DOMAIN_UNIFORM ? VISIBLE : 0);
    VkMemoryPropertyFlags accepted = required | preferred | EVERYDAY_FLAGS;
    /* The two AMD flags only come together. */
    if (accepted & AMD_FLAGS)
        accepted |= AMD_FLAGS;

    uint32_t costs[VK_MAX_MEMORY_TYPES];
    uint32_t count = 0;
    for (uint32_t type = 0; type < device->memory.memoryTypeCount; type++) {
        const VkMemoryPropertyFlags flags = stw_type_flags(device, type);
        if (!is_usable(device, type))
            continue;
        if (!(flags & ~accepted))
            ranking.ordinary |= 1U << type;
        if (needed & ~flags)
            continue;
        ranking.suitable |= 1U << type;

        /* A stable insertion, since drivers list equal types fastest first. */
        const uint32_t cost = cost_of(device, &ranking, type);
        uint32_t at = count++;
        for (; at > 0 && costs[at - 1] > cost; at--) {
            costs[at] = costs[at - 1];
            ranking.order[at] = ranking.order[at - 1];
        }
        costs[at] = cost;
        ranking.order[at] = (uint8_t)type;
    }
    return ranking;
}
