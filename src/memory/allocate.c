/* Allocating and freeing: the paths that take tens of nanoseconds. */
#include "memory/block.h"
#include "memory/fallback.h"
#include "memory/record.h"
#include "memory/upkeep.h"

static const stow_allocation_desc default_desc = {0};
static const stw_subject no_subject = {0};

static inline uint64_t pair(uint32_t low, uint32_t high)
{
    return low | (uint64_t)high << 32;
}

static STW_ALWAYS_INLINE stw_route_key route_key(const VkMemoryRequirements *asked,
                                                 const stow_allocation_desc *desc,
                                                 const stw_subject *subject)
{
    uint32_t priority;
    memcpy(&priority, &desc->priority, sizeof priority);
    return (stw_route_key){{pair(desc->domain, subject->tiling ? subject->tiling : desc->tiling),
                            pair(desc->flags | subject->flags, desc->required_flags),
                            pair(desc->preferred_flags, priority),
                            pair(desc->export_handle_types, asked->memoryTypeBits), desc->pool.id}};
}

/* A route lies here or in the entry beside it. */
static STW_ALWAYS_INLINE uint32_t route_home(const stw_route_key *key)
{
    const uint64_t *words = key->words;
    const uint64_t folded = words[0] + words[1] * 8 + (words[2] + words[3] + words[4]) * 64;
    return (uint32_t)(folded * UINT64_C(0x9E3779B97F4A7C15) >> (64 - STW_ROUTE_BITS));
}

static STW_ALWAYS_INLINE bool has_key(const stw_route *route, const stw_route_key *key)
{
    const uint64_t *a = route->key.words;
    const uint64_t *b = key->words;
    return !((a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]) | (a[4] ^ b[4]));
}

static STW_ALWAYS_INLINE const stw_route *find_route(const stw_lane *lane, const stw_route_key *key)
{
    const uint32_t home = route_home(key);
    if (has_key(&lane->routes[home], key))
        return &lane->routes[home];
    return has_key(&lane->routes[home ^ 1], key) ? &lane->routes[home ^ 1] : NULL;
}

static void remember_route(stow_context *context, const VkMemoryRequirements *asked,
                           const stw_request *request)
{
    const VkDeviceSize max_size = stw_request_shared_limit(context, request);
    if (!max_size)
        return;
    const stw_route_key key = route_key(asked, request->desc, request->subject);
    stw_lane *lane = stw_lane_acquire(context);
    stw_shelf *shelf =
        stw_lane_find_shelf(lane, request->pool->stores[request->best_type][request->variant]);
    const stw_route *known = find_route(lane, &key);
    if (shelf && !(known && known->shelf)) {
        const uint32_t home = route_home(&key);
        lane->routes[home ^ 1] =
            lane->routes[home].shelf ? lane->routes[home] : lane->routes[home ^ 1];
        lane->routes[home] =
            (stw_route){key, shelf, stw_max(shelf->min_alignment, request->page_size), max_size};
    }
    stw_lane_unlock(lane);
}

static STW_NOINLINE stow_result allocate_slowly(stow_context *context,
                                                const VkMemoryRequirements *asked,
                                                const stow_allocation_desc *desc,
                                                const stw_subject *subject,
                                                stow_allocation_info *info)
{
    *info = (stow_allocation_info){0};
    stw_request request;
    stow_result result = stw_request_init(context, asked, desc, subject, &request);
    if (result == STOW_OK)
        result = stw_allocate_anywhere(context, &request, info);
    if (result == STOW_OK)
        remember_route(context, asked, &request);
    stw_run_upkeep_if_due(context);
    return result;
}

static STW_NOINLINE bool allocate_in_store(stow_context *context, stw_lane *lane, stw_shelf *shelf,
                                           VkDeviceSize size, VkDeviceSize alignment,
                                           const stow_allocation_desc *desc,
                                           stow_allocation_info *info)
{
    if (!stw_record_prepare(context, lane, desc))
        return false;
    const stw_tlsf_query query = stw_query_for(shelf, size, alignment);
    stw_place place;
    if (stw_place_in_store(context, lane, shelf, &query, &place) != STOW_OK) {
        stw_record_abandon(context, lane);
        return false;
    }
    stw_record_commit(lane, shelf, &place, size, desc->category, info);
    return true;
}

/* Serves a request like an earlier one from the blocks that its store already has, and returns
 * the shelf; or returns NULL. */
static STW_ALWAYS_INLINE const stw_shelf *allocate_in_lane(stow_context *context, stw_lane *lane,
                                                           const VkMemoryRequirements *asked,
                                                           const stow_allocation_desc *desc,
                                                           const stw_subject *subject,
                                                           stow_allocation_info *info)
{
    const stw_route_key key = route_key(asked, desc, subject);
    const stw_route *route = find_route(lane, &key);
    const VkDeviceSize size = asked->size;
    if (STW_UNLIKELY(!route || size - 1 >= route->max_size ||
                     (asked->alignment & (asked->alignment - 1)) ||
                     asked->alignment > STW_LARGEST_SHARED_ALIGNMENT ||
                     desc->category >= STOW_MAX_CATEGORIES || desc->memory_next || subject->import))
        return NULL;

    stw_shelf *shelf = route->shelf;
    const VkDeviceSize alignment = stw_max(asked->alignment, route->min_alignment);
    stw_slab *slab = stw_ready_slab(context, shelf, stw_align_up(size, alignment), alignment);
    if (STW_UNLIKELY(!slab || !lane->records.free_count || desc->name || desc->user_data))
        return allocate_in_store(context, lane, shelf, size, alignment, desc, info) ? shelf : NULL;
    const stw_place place = stw_place_of_slot(slab, stw_slab_take_slot(slab));
    stw_record_commit(lane, shelf, &place, size, desc->category, info);
    return shelf;
}

static STW_ALWAYS_INLINE stow_result allocate(stow_context *context,
                                              const VkMemoryRequirements *asked,
                                              const stow_allocation_desc *desc,
                                              const stw_subject *subject,
                                              stow_allocation_info *info)
{
    if (!desc)
        desc = &default_desc;
    stw_lane *lane = stw_lane_acquire(context);
    const stw_shelf *shelf = allocate_in_lane(context, lane, asked, desc, subject, info);
    const bool poll = shelf && stw_should_poll(context, lane, shelf);
    stw_lane_unlock(lane);
    if (STW_UNLIKELY(!shelf))
        return allocate_slowly(context, asked, desc, subject, info);
    if (poll)
        stw_run_upkeep_if_due(context);
    return STOW_OK;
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
    const bool poll = stw_should_poll(context, lane, shelf);
    stw_lane_unlock(lane);

    if (STW_UNLIKELY(dedicated))
        stw_block_return(context, dedicated);
    else if (STW_UNLIKELY(emptied_block))
        stw_return_surplus_blocks(context);
    if (poll)
        stw_run_upkeep_if_due(context);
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
