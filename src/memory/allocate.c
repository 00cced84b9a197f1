/* Allocating and freeing: the paths that take tens of nanoseconds. */
#include "memory/block.h"
#include "memory/fallback.h"
#include "memory/pool.h"
#include "memory/record.h"
#include "memory/upkeep.h"

#include <inttypes.h>

static const stow_allocation_desc default_desc = {0};
static const stw_subject no_subject = {0};

static stow_result check_desc(stow_context *context, const stow_allocation_desc *desc)
{
    if ((uint32_t)desc->domain >= STOW_DOMAIN_COUNT ||
        (uint32_t)desc->tiling > STOW_TILING_OPTIMAL || desc->category >= STOW_MAX_CATEGORIES)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "\"%.200s\" has domain %d, tiling %d and category %u; the last of each is "
                        "%d, %d and %u",
                        stw_name_or_unnamed(desc->name), desc->domain, desc->tiling, desc->category,
                        STOW_DOMAIN_COUNT - 1, STOW_TILING_OPTIMAL, STOW_MAX_CATEGORIES - 1);
    return stw_check_traits(context, desc->priority, desc->export_handle_types);
}

static stow_result check_requirements(stow_context *context, const VkMemoryRequirements *asked,
                                      const char *name)
{
    if (!asked->size || asked->alignment & (asked->alignment - 1))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "\"%.200s\" needs a size and a power-of-two alignment, not %" PRIu64
                        " and %" PRIu64,
                        stw_name_or_unnamed(name), asked->size, asked->alignment);
    if (asked->size > context->device.max_allocation_size)
        return stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                        "\"%.200s\" needs %" PRIu64
                        " bytes, and the driver's maxMemoryAllocationSize is %" PRIu64,
                        stw_name_or_unnamed(name), asked->size,
                        context->device.max_allocation_size);
    return STOW_OK;
}

static STW_NOINLINE const stw_ranking *rank_for_flags(stow_context *context, stw_lane *lane,
                                                      const stow_allocation_desc *desc)
{
    for (size_t at = 0; at < STW_COUNT_OF(lane->rankings); at++) {
        const stw_ranking *known = &lane->rankings[at];
        if (known->required == desc->required_flags && known->preferred == desc->preferred_flags &&
            known->domain == desc->domain)
            return known;
    }
    stw_ranking *ranking = &lane->rankings[lane->next_ranking++ % STW_COUNT_OF(lane->rankings)];
    *ranking =
        stw_rank_types(&context->device, desc->domain, desc->required_flags, desc->preferred_flags);
    return ranking;
}

/* The lane is locked for these three, and the ranking lasts only as long as that. */
static inline stw_pool *pool_for(stow_context *context, const stow_allocation_desc *desc)
{
    return desc->pool.id ? stw_pool_find(context, desc->pool) : &context->domains[desc->domain];
}

static inline const stw_ranking *ranking_for(stow_context *context, stw_lane *lane,
                                             const stow_allocation_desc *desc, const stw_pool *pool)
{
    if (!(desc->required_flags | desc->preferred_flags) || desc->pool.id)
        return &pool->ranking;
    return rank_for_flags(context, lane, desc);
}

/* Fills in how the request is aligned, which store it goes to and whether it is dedicated. */
static STW_ALWAYS_INLINE void classify(const stow_context *context, stw_request *request)
{
    const stow_allocation_desc *desc = request->desc;
    const stw_pool *pool = request->pool;
    const bool custom = desc->pool.id != 0;
    stow_tiling tiling = request->subject->tiling ? request->subject->tiling : desc->tiling;
    if (request->flags & STOW_ALLOCATION_ALIASED)
        tiling = STOW_TILING_UNKNOWN;

    /* A domain keeps optimal images in blocks of their own. Wherever else something that may be
     * one can meet a buffer, it takes whole pages. */
    if (tiling == STOW_TILING_UNKNOWN || (tiling == STOW_TILING_OPTIMAL && custom))
        request->alignment = stw_max(request->alignment, context->device.granularity);
    if (!custom) {
        float priority = 0.5F;
        if (context->device.features & STOW_FEATURE_MEMORY_PRIORITY)
            priority = desc->priority > 0 ? desc->priority : pool->priority;
        request->variant = stw_variant_of(priority, tiling == STOW_TILING_OPTIMAL);
        if (desc->domain == STOW_DOMAIN_TARGET &&
            request->size >= context->tuning.dedicated_target_size)
            request->flags |= STOW_ALLOCATION_PREFER_DEDICATED;
    }
    if (stw_is_one_shot(request) || (desc->export_handle_types && !custom) ||
        request->alignment > STW_LARGEST_SHARED_ALIGNMENT)
        request->flags |= STOW_ALLOCATION_REQUIRE_DEDICATED;
}

/* The request comes by value, so that the fast path can keep its own in registers. */
static STW_NOINLINE stow_result leave_lane(stow_context *context, stw_lane *lane,
                                           stw_request request, const stw_ranking *lane_ranking,
                                           uint32_t type_bits, stow_allocation_info *info)
{
    const stw_ranking ranking = *lane_ranking;
    stw_lane_unlock(lane);
    *info = (stow_allocation_info){0};
    if (request.allowed_types)
        return stw_allocate_anywhere(context, &request, &ranking, info);
    stw_report_no_type(context, &ranking, type_bits);
    return STOW_ERROR_NO_MEMORY_TYPE;
}

static STW_NOINLINE bool allocate_in_store(stow_context *context, stw_lane *lane, stw_shelf *shelf,
                                           VkDeviceSize size, VkDeviceSize alignment,
                                           uint32_t category, stow_allocation_info *info)
{
    const stw_tlsf_query query = stw_query_for(shelf, size, alignment);
    stw_place place;
    if (stw_place_in_store(context, lane, shelf, &query, &place) != STOW_OK) {
        stw_record_abandon(context, lane);
        return false;
    }
    stw_record_commit(lane, shelf, &place, size, category, info);
    return true;
}

/* Serves the request from the blocks that its best type already has, if it can. */
static STW_ALWAYS_INLINE bool allocate_in_lane(stow_context *context, stw_lane *lane,
                                               const stw_request *request,
                                               stow_allocation_info *info)
{
    if (request->flags & (STOW_ALLOCATION_PREFER_DEDICATED | STOW_ALLOCATION_REQUIRE_DEDICATED) ||
        context->device.lazy_types >> request->best_type & 1)
        return false;
    stw_shelf *shelf =
        stw_lane_find_shelf(lane, request->pool->stores[request->best_type][request->variant]);
    if (STW_UNLIKELY(!shelf || !stw_record_prepare(context, lane, request->desc)))
        return false;

    const uint32_t category = request->desc->category;
    const stw_tlsf_query query = stw_query_for(shelf, request->size, request->alignment);
    stw_slab *slab = stw_ready_slab(context, shelf, &query);
    if (STW_UNLIKELY(!slab))
        return allocate_in_store(context, lane, shelf, request->size, request->alignment, category,
                                 info);
    const stw_place place = stw_place_of_slot(slab, stw_slab_take_slot(slab));
    stw_record_commit(lane, shelf, &place, request->size, category, info);
    return true;
}

/* True for the usual request, in which nothing can be wrong. */
static inline bool is_plainly_valid(const stow_context *context, const VkMemoryRequirements *asked,
                                    const stow_allocation_desc *desc)
{
    return asked->size - 1 < context->device.max_allocation_size &&
           !(asked->alignment & (asked->alignment - 1)) &&
           (uint32_t)desc->domain < STOW_DOMAIN_COUNT &&
           (uint32_t)desc->tiling <= STOW_TILING_OPTIMAL && desc->category < STOW_MAX_CATEGORIES &&
           desc->priority >= 0 && desc->priority <= 1 && !desc->export_handle_types;
}

static STW_NOINLINE stow_result check_request(stow_context *context,
                                              const VkMemoryRequirements *asked,
                                              const stow_allocation_desc *desc,
                                              stow_allocation_info *info)
{
    *info = (stow_allocation_info){0};
    const stow_result result = check_desc(context, desc);
    return result == STOW_OK ? check_requirements(context, asked, desc->name) : result;
}

static STW_ALWAYS_INLINE stow_result allocate(stow_context *context,
                                              const VkMemoryRequirements *asked,
                                              const stow_allocation_desc *desc,
                                              const stw_subject *subject,
                                              stow_allocation_info *info)
{
    if (!desc)
        desc = &default_desc;
    if (STW_UNLIKELY(!is_plainly_valid(context, asked, desc))) {
        const stow_result result = check_request(context, asked, desc, info);
        if (result != STOW_OK)
            return result;
    }
    stw_poll_upkeep(context);

    stw_lane *lane = stw_lane_acquire(context);
    stw_request request = {.desc = desc,
                           .subject = subject,
                           .size = asked->size,
                           .alignment = asked->alignment,
                           .flags = desc->flags | subject->flags,
                           .pool = pool_for(context, desc)};
    if (STW_UNLIKELY(!request.pool)) {
        stw_lane_unlock(lane);
        *info = (stow_allocation_info){0};
        return stw_fail_stale_pool(context, desc->pool);
    }
    const stw_ranking *ranking = ranking_for(context, lane, desc, request.pool);
    const uint32_t type_bits = asked->memoryTypeBits & request.pool->type_bits;
    request.allowed_types = stw_allowed_types(ranking, type_bits);
    if (request.allowed_types) {
        request.best_type = stw_best_type(ranking, request.allowed_types);
        classify(context, &request);
        if (allocate_in_lane(context, lane, &request, info)) {
            stw_lane_unlock(lane);
            return STOW_OK;
        }
    }
    return leave_lane(context, lane, request, ranking, type_bits, info);
}

stow_result stow_allocate(stow_context *context, const VkMemoryRequirements *requirements,
                          const stow_allocation_desc *desc, stow_allocation_info *info)
{
    return allocate(context, requirements, desc, &no_subject, info);
}

stow_result stw_allocate(stow_context *context, const VkMemoryRequirements *requirements,
                         const stow_allocation_desc *desc, const stw_subject *subject,
                         stow_allocation_info *info)
{
    return allocate(context, requirements, desc, subject, info);
}

stow_result stow_free(stow_context *context, stow_allocation allocation)
{
    stw_lane *lane;
    stw_record *record = stw_record_lock(context, allocation, &lane);
    if (STW_UNLIKELY(!record))
        return allocation.id ? stw_fail_stale(context, allocation) : STOW_OK;
    const uint32_t index = stw_record_index_of(allocation);
    if (record->labelled)
        stw_label_clear(context, lane, index);

    stw_shelf *shelf = lane->shelves.items[record->store];
    VkDeviceSize size;
    bool emptied_block;
    stw_block *dedicated = NULL;
    if (record->in_slab) {
        stw_slab *slab = stw_slab_at(&lane->slabs, record->place);
        size = slab->slot_size;
        stw_slab_free_slot(slab, record->position);
        emptied_block = stw_slab_is_empty(slab) && stw_slab_emptied(context, lane, shelf, slab);
    } else {
        const stw_freed freed =
            stw_arena_free(context, shelf->store, record->position, record->place);
        size = freed.size;
        emptied_block = freed.emptied_block;
        dedicated = freed.dedicated;
    }
    stw_tally_remove(&shelf->tally, size - record->rounding, record->rounding);
    stw_tally_remove(&lane->categories[record->category], size - record->rounding,
                     record->rounding);
    record->generation++;
    stw_table_put_back(&lane->records, index, sizeof(stw_record));
    stw_lane_unlock(lane);

    if (STW_UNLIKELY(dedicated))
        stw_block_return(context, dedicated);
    else if (STW_UNLIKELY(emptied_block))
        stw_return_surplus_blocks(context);
    stw_poll_upkeep(context);
    return STOW_OK;
}

stow_result stw_locate(stow_context *context, stow_allocation allocation,
                       stow_allocation_info *info, const stw_block **block)
{
    stw_lane *lane;
    const stw_record *record = stw_record_lock(context, allocation, &lane);
    if (!record) {
        *info = (stow_allocation_info){0};
        return stw_fail_stale(context, allocation);
    }
    const stw_place place = stw_record_place(lane, record);
    stw_describe_place(&place, allocation, place.size - record->rounding, info);
    *block = place.block;
    stw_lane_unlock(lane);
    return STOW_OK;
}

stow_result stow_allocation_get_info(stow_context *context, stow_allocation allocation,
                                     stow_allocation_info *info)
{
    const stw_block *block;
    return stw_locate(context, allocation, info, &block);
}

stow_result stow_rank_memory_types(stow_context *context, uint32_t memory_type_bits,
                                   const stow_allocation_desc *desc,
                                   uint32_t types[VK_MAX_MEMORY_TYPES], uint32_t *count)
{
    *count = 0;
    if (!desc)
        desc = &default_desc;
    const stow_result result = check_desc(context, desc);
    if (result != STOW_OK)
        return result;
    stw_lane *lane = stw_lane_acquire(context);
    const stw_pool *pool = pool_for(context, desc);
    const stw_ranking ranking = pool ? *ranking_for(context, lane, desc, pool) : (stw_ranking){0};
    const uint32_t type_bits = pool ? memory_type_bits & pool->type_bits : 0;
    stw_lane_unlock(lane);
    if (!pool)
        return stw_fail_stale_pool(context, desc->pool);

    for (uint32_t left = stw_allowed_types(&ranking, type_bits); left; ++*count) {
        types[*count] = stw_best_type(&ranking, left);
        left &= ~(1U << types[*count]);
    }
    if (*count)
        return STOW_OK;
    stw_report_no_type(context, &ranking, type_bits);
    return STOW_ERROR_NO_MEMORY_TYPE;
}
