#include "memory/tracked.h"

#include "memory/caps.h"
#include "memory/group.h"
#include "memory/guard.h"
#include "memory/pool.h"
#include "memory/shard.h"

/* A custom pool's terms replace the request's. A stale one is left for the request to refuse.
 * False if the pool has no room for margins. */
static bool apply_pool(stow_context *context, stow_pool handle, stw_observed *what)
{
    stw_shard *shard = stw_shard_acquire(context);
    const stw_pool *pool = stw_pool_find(context, handle);
    if (pool) {
        what->no_device_guards = stw_bars_device_guards(pool);
        what->domain = pool->ranking.domain;
        what->alignment = stw_max(what->alignment, pool->min_alignment);
    }
    const bool fixed_blocks = pool && pool->fixed_blocks;
    stw_shard_unlock(shard);
    return !fixed_blocks;
}

static stw_observed describe_for_observer(stow_context *context, const VkMemoryRequirements *asked,
                                          const stow_allocation_desc *desc,
                                          const stw_resource_info *resource)
{
    const stow_allocation_flags flags = desc->flags | resource->flags;
    const stow_tiling tiling = resource->tiling ? resource->tiling : desc->tiling;
    stw_observed what = {.desc = desc,
                         .domain = desc->domain,
                         .alignment = asked->alignment,
                         .linear =
                             tiling == STW_TILING_SLICE ||
                             (tiling == STOW_TILING_LINEAR && !(flags & STOW_ALLOCATION_ALIASED)),
                         .in_custom_pool = desc->pool.id,
                         .external = desc->memory_next || desc->export_handle_types ||
                                     resource->import || flags & STOW_ALLOCATION_REQUIRE_DEDICATED};
    if (desc->pool.id && !apply_pool(context, desc->pool, &what))
        return what;
    const VkDeviceSize largest =
        tiling == STW_TILING_SLICE ? STOW_MAX_SLICE_SIZE : context->device.max_allocation_size;
    /* A bad request goes on unchanged, to be refused in its own figures. */
    if (asked->size && asked->size <= largest && !(asked->alignment & (asked->alignment - 1)))
        what.margin = context->observer->margin_for(context, &what);
    if (stw_guarded_size(asked->size, what.margin) > largest)
        what.margin = 0;
    return what;
}

/* `*requirements` become those of the place, margins and all. */
static stow_result allocate_observed(stow_context *context, VkMemoryRequirements *requirements,
                                     const stow_allocation_desc *desc, stw_resource_info *resource,
                                     stow_allocation_info *info)
{
    const stw_observed what = describe_for_observer(context, requirements, desc, resource);
    const VkDeviceSize size = requirements->size;
    if (what.margin) {
        requirements->size = stw_guarded_size(size, what.margin);
        requirements->alignment = what.margin;
        /* Memory tied to a resource has it at offset zero. */
        resource->buffer = VK_NULL_HANDLE;
        resource->image = VK_NULL_HANDLE;
    }
    const stow_result result = stw_allocate_plainly(context, requirements, desc, resource, info);
    return result == STOW_OK ? stw_observe_new(context, &what, size, info) : result;
}

static stow_result allocate_admitted(stow_context *context, const VkMemoryRequirements *asked,
                                     const stow_allocation_desc *desc,
                                     const stw_resource_info *given, stw_category_charge charge,
                                     stow_allocation_info *info)
{
    stw_resource_info resource = *given;
    resource.admitted = charge.account != NULL;
    VkMemoryRequirements requirements = *asked;
    if (desc->group && !desc->pool.id && (uint32_t)desc->domain < STOW_DOMAIN_COUNT)
        resource.group_slot = stw_group_enter(context, desc->group, desc->domain, asked->size);
    stow_result result;
    if (context->observer)
        result = allocate_observed(context, &requirements, desc, &resource, info);
    else
        result = stw_allocate_plainly(context, &requirements, desc, &resource, info);
    /* The slow path knows the request by its size with any margins. */
    if (result == STOW_OK && requirements.size != asked->size)
        stw_end_wait(context, stw_waiter_of(desc, requirements.size));
    return result;
}

/* Lets later requests know that a shrink is making room in its heap. */
static void note_shrink(stow_context *context, stow_allocation replaced)
{
    for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++) {
        stw_account *account = stw_heap_account(context, heap);
        const VkDeviceSize bytes = stw_bytes_in_account(context, replaced, account);
        if (bytes)
            stw_store(&account->room_made_at, stw_account_queued(account) + bytes);
    }
}

/* A category admits a request before the allocator checks it. Where the category is short of room,
 * the check comes first, so that nothing is evicted or awaited for a request that is bad. */
static stow_result check_if_at_cap(stow_context *context, const VkMemoryRequirements *requirements,
                                   const stow_allocation_desc *desc,
                                   const stw_resource_info *resource)
{
    const stw_account *account =
        stw_category_account(context, desc->category % STOW_MAX_CATEGORIES);
    const VkDeviceSize cap = stw_account_limit(account);
    if (requirements->size <= stw_excess(cap - stw_headroom(cap), stw_account_used(account)))
        return STOW_OK;
    stw_request request;
    const stow_result result = stw_request_init(context, requirements, desc, resource, &request);
    stw_request_end(&request);
    return result;
}

stow_result stw_allocate_tracked(stow_context *context, const VkMemoryRequirements *requirements,
                                 const stow_allocation_desc *desc,
                                 const stw_resource_info *resource, stow_allocation_info *info)
{
    const stw_terms terms = {.intent = resource->purpose.intent,
                             .movable = stw_is_movable(desc->flags | resource->flags)};
    stw_category_charge charge;
    *info = (stow_allocation_info){0};
    stow_result result = check_if_at_cap(context, requirements, desc, resource);
    if (result == STOW_OK)
        result = stw_category_admit(context, desc, &terms, requirements->size, &charge);
    if (result != STOW_OK)
        return result;
    result = allocate_admitted(context, requirements, desc, resource, charge, info);
    stw_category_settle(context, charge, info->allocation);
    if (result != STOW_OK)
        return result;
    stw_end_wait(context, stw_waiter_of(desc, info->size));
    if (terms.intent == STW_INTENT_SHRINK)
        note_shrink(context, resource->purpose.replaces);
    return STOW_OK;
}
