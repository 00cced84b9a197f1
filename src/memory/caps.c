#include "memory/caps.h"

#include "base/clock.h"
#include "memory/label.h"
#include "memory/pressure.h"
#include "memory/request.h"
#include "memory/shard.h"
#include "memory/upkeep.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    /* Requests that have been let in are counted twice for an instant, so a refusal that they
     * could explain is looked at again. */
    SECOND_LOOKS = 20,
    NAP_NS = 50000
};

/* The ceiling stays while one unmet cap follows another, or each would raise it. */
static void set_cap(VkDeviceSize *field, VkDeviceSize *ceiling, VkDeviceSize held, VkDeviceSize cap)
{
    if (!*field || held <= *field || !*ceiling)
        *ceiling = held > cap ? held + STW_MOST_HEADROOM : 0;
    *field = cap;
}

static stow_result set_registry_cap(stow_context *context, VkDeviceSize *field,
                                    VkDeviceSize *ceiling, const VkDeviceSize *held,
                                    VkDeviceSize cap)
{
    stw_mutex_lock(&context->memory->registry.lock);
    set_cap(field, ceiling, *held, cap);
    context->memory->registry.ask_again_at = 0;
    stw_mutex_unlock(&context->memory->registry.lock);
    stw_drop_thread_caches(context);
    stw_return_surplus_blocks(context);
    return STOW_OK;
}

stow_result stow_set_heap_cap(stow_context *context, uint32_t heap, VkDeviceSize cap)
{
    if (heap >= context->device.memory.memoryHeapCount)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "there is no heap %u; the device has %u", heap,
                        context->device.memory.memoryHeapCount);
    stw_heap *books = &context->memory->registry.heaps[heap];
    return set_registry_cap(context, &books->cap, &books->ceiling, &books->charged, cap);
}

stow_result stow_set_domain_cap(stow_context *context, stow_domain domain, VkDeviceSize cap)
{
    if (!stow_domain_name(domain))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "there is no domain %d",
                        domain);
    stw_block_registry *registry = &context->memory->registry;
    return set_registry_cap(context, &registry->domain_caps[domain],
                            &registry->domain_ceilings[domain], &registry->domain_reserved[domain],
                            cap);
}

static VkDeviceSize live_bytes(stow_context *context, uint32_t category)
{
    VkDeviceSize live = 0;
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        stw_spinlock_lock(&shard->lock);
        live += shard->categories[category].live;
        stw_shard_unlock(shard);
    }
    return live;
}

stow_result stow_set_category_cap(stow_context *context, uint32_t category, VkDeviceSize cap)
{
    if (!category || category >= STOW_MAX_CATEGORIES)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "categories 1 to %u can be capped, not %u", STOW_MAX_CATEGORIES - 1,
                        category);
    const uint64_t bit = UINT64_C(1) << category;
    stw_mutex_lock(&context->memory->category_caps.lock);
    set_cap(&context->memory->category_caps.caps[category],
            &context->memory->category_caps.ceilings[category], live_bytes(context, category), cap);
    stw_store(&context->memory->capped_categories,
              (stw_load(&context->memory->capped_categories) & ~bit) | (cap ? bit : 0));
    stw_mutex_unlock(&context->memory->category_caps.lock);
    stw_mutex_lock(&context->memory->registry.lock);
    context->memory->registry.ask_again_at = 0;
    stw_mutex_unlock(&context->memory->registry.lock);
    return STOW_OK;
}

static bool spares_headroom(stow_allocation_flags flags)
{
    return stw_mover_for(flags) != STW_MOVER_NOBODY && !(flags & STW_ALLOCATION_SHRINKS);
}

VkDeviceSize stw_category_enter(stow_context *context, uint32_t category, VkDeviceSize size,
                                stow_allocation_flags flags)
{
    stw_category_caps *caps = &context->memory->category_caps;
    for (uint32_t looks = 0;; looks++) {
        stw_mutex_lock(&caps->lock);
        const VkDeviceSize cap = caps->caps[category];
        const VkDeviceSize entering = caps->entering[category];
        const VkDeviceSize live = live_bytes(context, category);
        const VkDeviceSize limit = flags & STW_ALLOCATION_SHRINKS
                                       ? stw_shrink_limit(cap, caps->ceilings[category], live, size)
                                       : cap - (spares_headroom(flags) ? stw_headroom(cap) : 0);
        const VkDeviceSize lacking = cap ? stw_excess(live + entering + size, limit) : 0;
        caps->entering[category] += lacking ? 0 : size;
        stw_mutex_unlock(&caps->lock);
        if (!lacking || lacking > entering || looks == SECOND_LOOKS)
            return lacking;
        stw_sleep_ns(NAP_NS);
    }
}

void stw_category_entered(stow_context *context, uint32_t category, VkDeviceSize size)
{
    stw_mutex_lock(&context->memory->category_caps.lock);
    context->memory->category_caps.entering[category] -= size;
    stw_mutex_unlock(&context->memory->category_caps.lock);
}

stw_cap_figures stw_describe_cap(VkDeviceSize used, VkDeviceSize cap, bool spared_headroom)
{
    char kept[64] = "";
    if (spared_headroom)
        snprintf(kept, sizeof kept, ", of which %" PRIu64 " are kept for moves", stw_headroom(cap));
    stw_cap_figures figures;
    snprintf(figures.text, sizeof figures.text, "%" PRIu64 " of its cap of %" PRIu64 "%s", used,
             cap, kept);
    return figures;
}

stow_result stw_category_enter_or_fail(stow_context *context, const stow_allocation_desc *desc,
                                       VkDeviceSize size)
{
    stow_shortage shortage = {.kind = STOW_SHORTAGE_CATEGORY_CAP, .category = desc->category};
    for (uint32_t round = 0;; round++) {
        shortage.bytes = stw_category_enter(context, desc->category, size, desc->flags);
        if (!shortage.bytes)
            return STOW_OK;
        if (!stw_relieve(context, &shortage, round))
            break;
    }
    if (stw_is_relief_pending(context, &shortage))
        return STOW_TRY_AGAIN;
    stw_mutex_lock(&context->memory->category_caps.lock);
    const VkDeviceSize cap = context->memory->category_caps.caps[desc->category];
    stw_mutex_unlock(&context->memory->category_caps.lock);
    return stw_fail(
        &context->host, STOW_ERROR_OVER_CAP,
        "no memory for \"%.200s\" (%" PRIu64 " bytes): category %u has %s",
        stw_name_or_unnamed(desc->name), size, desc->category,
        stw_describe_cap(live_bytes(context, desc->category), cap, spares_headroom(desc->flags))
            .text);
}

VkDeviceSize stw_category_excess(stow_context *context, uint32_t category)
{
    stw_mutex_lock(&context->memory->category_caps.lock);
    const VkDeviceSize cap = context->memory->category_caps.caps[category];
    stw_mutex_unlock(&context->memory->category_caps.lock);
    return cap ? stw_excess(live_bytes(context, category), cap) : 0;
}
