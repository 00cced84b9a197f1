#include "memory/request.h"

#include "memory/group.h"
#include "memory/pool.h"
#include "memory/shard.h"
#include "vulkan/chain.h"

#include <inttypes.h>

stow_result stw_check_allocation_flags(stow_context *context, stow_allocation_flags flags)
{
    if (flags & ~STW_PUBLIC_ALLOCATION_FLAGS)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "there are no allocation flags %#x", flags & ~STW_PUBLIC_ALLOCATION_FLAGS);
    if (flags & STOW_ALLOCATION_UNMAPPED)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "STOW_ALLOCATION_UNMAPPED is not for Stowage's own resources");
    return STOW_OK;
}

stow_result stw_refuse_flags(stow_context *context, const stow_allocation_desc *desc,
                             stow_allocation_info *info)
{
    *info = (stow_allocation_info){0};
    return stw_check_allocation_flags(context, desc->flags);
}

static stow_result check_desc(stow_context *context, const stow_allocation_desc *desc)
{
    const char *name = stw_name_or_unnamed(desc->name);
    if ((uint32_t)desc->domain >= STOW_DOMAIN_COUNT)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "\"%.200s\" has the unknown domain %d", name, desc->domain);
    if ((uint32_t)desc->tiling > STOW_TILING_OPTIMAL)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "\"%.200s\" has the unknown tiling %d", name, desc->tiling);
    if (desc->category >= STOW_MAX_CATEGORIES)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "\"%.200s\" has category %u, and the last is %u", name, desc->category,
                        STOW_MAX_CATEGORIES - 1);
    return stw_check_traits(context, desc->priority, desc->export_handle_types);
}

static stow_result check_requirements(stow_context *context, const VkMemoryRequirements *asked,
                                      const char *name)
{
    if (!asked->size)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "\"%.200s\" has a size of zero", stw_name_or_unnamed(name));
    if (asked->alignment & (asked->alignment - 1))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "\"%.200s\" needs a power-of-two alignment, not %" PRIu64,
                        stw_name_or_unnamed(name), asked->alignment);
    if (asked->size > context->device.max_allocation_size)
        return stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                        "\"%.200s\" needs %" PRIu64
                        " bytes, and the driver's maxMemoryAllocationSize is %" PRIu64,
                        stw_name_or_unnamed(name), asked->size,
                        context->device.max_allocation_size);
    return STOW_OK;
}

/* Fills in the request's pool and types from its descriptor. */
static stow_result choose_types(stow_context *context, uint32_t type_bits, stw_request *request)
{
    const stow_allocation_desc *desc = request->desc;
    const stow_result result = check_desc(context, desc);
    if (result != STOW_OK)
        return result;
    request->pool = &context->memory->domains[desc->domain];
    if (request->resource->group_slot)
        request->pool = stw_group_pool(context, request->resource->group_slot - 1, desc->domain);
    if (desc->pool.id) {
        stw_shard *shard = stw_shard_acquire(context);
        request->pool = stw_pool_find(context, desc->pool);
        stw_shard_unlock(shard);
        if (!request->pool)
            return stw_fail_stale_pool(context, desc->pool);
    }
    request->ranking = desc->required_flags | desc->preferred_flags && !desc->pool.id
                           ? stw_rank_types(&context->device, desc->domain, desc->required_flags,
                                            desc->preferred_flags)
                           : request->pool->ranking;
    type_bits &= request->pool->type_bits;
    request->allowed_types = stw_allowed_types(&request->ranking, type_bits);
    if (!request->allowed_types) {
        stw_report_no_type(context, &request->ranking, type_bits);
        return STOW_ERROR_NO_MEMORY_TYPE;
    }
    request->best_type = stw_best_type(&request->ranking, request->allowed_types);
    return STOW_OK;
}

static VkDeviceSize largest_shared_size(const stow_context *context, const stw_pool *pool)
{
    return !stw_is_custom(pool) && pool->ranking.domain == STOW_DOMAIN_TARGET
               ? stw_min(context->tuning.dedicated_target_size - 1,
                         context->device.max_allocation_size)
               : context->device.max_allocation_size;
}

static stw_mover mover_of(const stw_request *request)
{
    if (!stw_is_movable(request->flags))
        return STW_MOVER_NOBODY;
    return request->resource->purpose.library_moves ? STW_MOVER_LIBRARY : STW_MOVER_CALLER;
}

/* The account of the heap in which an allocation lies, or NULL for a null or stale id. */
static const stw_account *heap_of(stow_context *context, stow_allocation allocation)
{
    stw_shard *shard;
    const stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return NULL;
    const uint32_t type = stw_record_block_list(shard, record)->traits.type;
    stw_shard_unlock(shard);
    return stw_heap_account(context, stw_type_heap(&context->device, type));
}

static stw_list_kind kind_of(const stw_request *request, stow_tiling tiling)
{
    const bool with_pointer =
        stw_needs_pointer(&request->ranking) && !stw_needs_pointer(&request->pool->ranking);
    if (request->resource->tiling == STW_TILING_SLICE)
        return with_pointer ? STW_LIST_SLICES_WITH_POINTER : STW_LIST_SLICES;
    if (tiling == STOW_TILING_OPTIMAL || tiling == STW_TILING_IMAGE)
        return STW_LIST_IMAGES;
    if (request->flags & STOW_ALLOCATION_UNMAPPED)
        return STW_LIST_ANY_UNMAPPED;
    return with_pointer ? STW_LIST_ANY_WITH_POINTER : STW_LIST_ANY;
}

/* Whether requests of this tiling, linear or optimal, lie side by side in the custom pool. */
static bool is_main_tiling(stow_context *context, stw_request *request, stow_tiling tiling)
{
    if (!request->pool->fixed_blocks)
        return tiling != STOW_TILING_OPTIMAL;
    request->holds_tiling = stw_pool_hold_tiling(context, request->pool, tiling);
    return request->holds_tiling;
}

/* Fills in how the request is aligned, which block list it goes to and whether it is dedicated. */
static void classify(stow_context *context, stw_request *request)
{
    const stow_allocation_desc *desc = request->desc;
    const bool custom = stw_is_custom(request->pool);
    stow_tiling tiling = request->resource->tiling ? request->resource->tiling : desc->tiling;
    const bool for_host = stw_needs_pointer(&request->ranking) ||
                          request->ranking.preferred & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    if (request->flags & STOW_ALLOCATION_ALIASED || (tiling == STW_TILING_IMAGE && for_host))
        tiling = STOW_TILING_UNKNOWN;

    /* A domain keeps optimal images in blocks of their own. Wherever else something that may be
     * one can meet a buffer, it takes whole pages. */
    const bool mixed = tiling == STOW_TILING_UNKNOWN || tiling == STW_TILING_IMAGE ||
                       (custom && !is_main_tiling(context, request, tiling));
    request->page_size = mixed ? context->device.granularity : 1;
    request->alignment = stw_max(request->alignment, request->page_size);
    if (!custom) {
        float priority = 0.5F;
        if (context->device.features & STOW_FEATURE_MEMORY_PRIORITY)
            priority = desc->priority > 0 ? desc->priority : request->pool->priority;
        request->variant = stw_variant_of(mover_of(request), priority, kind_of(request, tiling));
    }
    if (request->resource->tiling == STW_TILING_SLICE)
        return;
    if (request->size > largest_shared_size(context, request->pool))
        request->flags |= STOW_ALLOCATION_PREFER_DEDICATED;
    if (stw_is_one_shot(request) || (desc->export_handle_types && !custom) ||
        request->alignment > STW_LARGEST_SHARED_ALIGNMENT)
        request->flags |= STOW_ALLOCATION_REQUIRE_DEDICATED;
}

static stow_result check_chain(stow_context *context, const stw_request *request)
{
    const stw_resource_info *resource = request->resource;
    const stw_memory_terms terms = {
        .device_address = context->device.features & STOW_FEATURE_BUFFER_DEVICE_ADDRESS,
        .export_types = request->desc->export_handle_types | request->pool->export_handle_types,
        .buffer = resource->buffer,
        .image = resource->image,
        .import = resource->import,
        .memory_next = request->desc->memory_next};
    return stw_check_memory_chain(&context->host, &terms);
}

static stow_result check_fixed_blocks(stow_context *context, const stw_request *request)
{
    const char *name = stw_name_or_unnamed(request->desc->name);
    if (request->flags & STOW_ALLOCATION_REQUIRE_DEDICATED)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "\"%.200s\" needs dedicated memory, and its pool has fixed blocks", name);
    if (request->size <= request->pool->block_size)
        return STOW_OK;
    if (!stw_intent_rules[request->terms.intent].reports_refusal)
        return STOW_ERROR_NO_SPACE;
    return stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                    "\"%.200s\" needs %" PRIu64 " bytes, and its pool's blocks have %" PRIu64, name,
                    request->size, request->pool->block_size);
}

stow_result stw_request_init(stow_context *context, const VkMemoryRequirements *requirements,
                             const stow_allocation_desc *desc, const stw_resource_info *resource,
                             stw_request *request)
{
    *request = (stw_request){.desc = desc,
                             .resource = resource,
                             .size = requirements->size,
                             .alignment = requirements->alignment,
                             .flags = desc->flags | resource->flags};
    if (stw_is_one_shot(request) || desc->export_handle_types)
        request->flags |= STOW_ALLOCATION_PINNED;
    stow_result result = check_requirements(context, requirements, desc->name);
    if (result == STOW_OK)
        result = choose_types(context, requirements->memoryTypeBits, request);
    if (result == STOW_OK && desc->memory_next)
        result = check_chain(context, request);
    if (result != STOW_OK)
        return result;
    if (request->pool->pinned || (request->pool->memory_next && resource->purpose.library_moves))
        request->flags |= STOW_ALLOCATION_PINNED;
    classify(context, request);
    request->mover = mover_of(request);
    request->terms = (stw_terms){.intent = resource->purpose.intent,
                                 .movable = request->mover != STW_MOVER_NOBODY,
                                 .shrinking_heap = heap_of(context, resource->purpose.replaces)};
    return request->pool->fixed_blocks ? check_fixed_blocks(context, request) : STOW_OK;
}

VkDeviceSize stw_request_shared_limit(const stow_context *context, const stw_request *request)
{
    if (request->flags & (STOW_ALLOCATION_PREFER_DEDICATED | STOW_ALLOCATION_REQUIRE_DEDICATED) ||
        context->device.lazy_types >> request->best_type & 1)
        return 0;
    return largest_shared_size(context, request->pool);
}

stow_result stow_rank_memory_types(stow_context *context, uint32_t memory_type_bits,
                                   const stow_allocation_desc *desc,
                                   uint32_t types[VK_MAX_MEMORY_TYPES], uint32_t *count)
{
    const stow_allocation_desc defaults = {0};
    stw_request request = {.desc = desc ? desc : &defaults, .resource = &(stw_resource_info){0}};
    stow_result result = stw_check_allocation_flags(
        context, request.desc->flags & ~(uint32_t)STOW_ALLOCATION_UNMAPPED);
    if (result == STOW_OK)
        result = choose_types(context, memory_type_bits, &request);
    *count = 0;
    for (uint32_t left = request.allowed_types; left; ++*count) {
        types[*count] = stw_best_type(&request.ranking, left);
        left &= ~(1U << types[*count]);
    }
    return result;
}
