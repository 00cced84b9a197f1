/* Bursts of allocating and freeing, long enough to bring a thread's cache into use. */
#include "soak/worker.h"

enum {
    HELD = 32,
    LONGEST_BURST = 1024
};

typedef struct scrap {
    stow_allocation_info info;
    /* What was written to it. NULL for memory that is not mapped. */
    const uint8_t *bytes;
} scrap;

static void free_scrap(scrap *held)
{
    if (held->bytes)
        compare_bytes("a burst", RAW, held->info.mapped, held->bytes, (size_t)held->info.size);
    if (held->info.allocation.id)
        MUST(free, held->info.allocation);
    *held = (scrap){0};
}

void churn(worker *self, item *unused)
{
    (void)self;
    (void)unused;
    /* The checks bypass the cache. */
    if (episode.plan.checked)
        return;
    stow_allocation_desc desc = {.tiling = STOW_TILING_LINEAR, .category = 1 + below(CATEGORIES)};
    desc.domain = one_in(4) ? STOW_DOMAIN_GEOMETRY : STOW_DOMAIN_STAGING;
    scrap scraps[HELD] = {0};
    for (uint32_t left = below(LONGEST_BURST); left; left--) {
        scrap *held = &scraps[below(HELD)];
        free_scrap(held);
        const VkMemoryRequirements needed = {some_size(11), 16, UINT32_MAX};
        if (!TRY(allocate, &needed, &desc, &held->info))
            break;
        if (held->info.mapped) {
            held->bytes = some_bytes();
            memcpy(held->info.mapped, held->bytes, (size_t)needed.size);
            /* Left in the cache, these bytes could land on the next owner's. */
            const stow_mapped_range range = {held->info.allocation, 0, VK_WHOLE_SIZE};
            while (!(held->info.memory_flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) &&
                   !TRY(flush_mapped, &range, 1)) {
            }
        }
    }
    for (uint32_t at = 0; at < HELD; at++)
        free_scrap(&scraps[at]);
}
