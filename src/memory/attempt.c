#include "memory/attempt.h"

#include "memory/caps.h"
#include "memory/evacuation.h"
#include "memory/group.h"
#include "memory/pool.h"
#include "memory/record.h"
#include "memory/registry.h"
#include "memory/retention.h"
#include "memory/slice.h"

enum {
    /* Bounds the wait of a request that keeps losing new blocks to other threads. */
    MOST_RETRIES = 64,
    /* Bounds the due deletions that a request carries out in order to save a new block. */
    MOST_SHARES = 4
};

static stw_shard *lock_shard(stow_context *context, const stw_request *request)
{
    if (!request->shard)
        return stw_shard_acquire(context);
    stw_spinlock_lock(&request->shard->lock);
    return request->shard;
}

/* Places the request in `block`, or else in the list's present blocks. Gives what it needs there in
 * `*need`. */
static stow_result place(stow_context *context, stw_attempt *attempt, stw_block_list *block_list,
                         stw_block *block, VkDeviceSize *need)
{
    const stw_request *request = attempt->request;
    stw_shard *shard = lock_shard(context, request);
    stw_shard_bins *bins = stw_shard_get_bins(context, shard, block_list);
    stow_result result = STOW_ERROR_OUT_OF_HOST_MEMORY;
    if (bins && stw_record_prepare(context, shard, request->desc)) {
        stw_tlsf_query query = {.size = request->size, .alignment = 1};
        if (!block || !block->dedicated)
            query = stw_query_for(bins, request->size, request->alignment);
        /* What ends a fixed block has no neighbour to be rounded for. */
        const stw_tlsf_query rounded = query;
        if (block_list->pool->fixed_blocks)
            query.size = stw_min(query.size, block_list->pool->block_size);
        query.thorough = attempt->insist;
        *need = query.size;
        stw_place found;
        if (block)
            result = stw_place_in_new_block(context, shard, bins, &query, block, &found);
        else if (request->before.address)
            result = stw_place_before(context, block_list, &query, request->before, &found);
        else
            result = stw_place_in_block_list(context, shard, bins, &query, &found);
        if (result == STOW_ERROR_NO_SPACE && block_list->pool->fixed_blocks &&
            !request->before.address)
            result = stw_place_at_block_end(context, block_list, rounded, request->size, &found);
        if (result == STOW_OK) {
            const uint32_t category = request->desc->category;
            stw_record_commit(shard, bins, &found, request->size, category, attempt->info);
            stw_category_catch_up(context, shard, category, request->resource,
                                  attempt->info->allocation);
        } else {
            stw_record_abandon(context, shard);
        }
    }
    if (block)
        stw_block_arrived(context, block);
    stw_shard_unlock(shard);
    return result;
}

static stw_growth growth_for(const stw_attempt *attempt, stw_block_list *block_list,
                             VkDeviceSize need)
{
    const stw_request *request = attempt->request;
    stw_growth growth = {.block_list = block_list,
                         .need = need,
                         .terms = request->terms,
                         .at_most = request->growth_hint,
                         .at_least = request->resource->purpose.least_growth,
                         .insist = attempt->insist};
    growth.terms.beyond_budget |= attempt->beyond_budget;
    if (request->flags & STOW_ALLOCATION_NO_GROWTH)
        growth.source = STW_FROM_ANY_EMPTY;
    return growth;
}

/* True if a request that is refused a fixed block can hope only for a hole, or has one coming. */
static bool awaits_hole_in_fixed_block(const stw_request *request, const stw_account *refusing)
{
    const stw_account *own = &request->pool->account;
    return request->pool->fixed_blocks &&
           (refusing == own || stw_account_pending(own) >= request->size);
}

static bool is_of_heap(const stw_shortfall *shortfall)
{
    return shortfall->account && shortfall->account->kind == STW_ACCOUNT_HEAP;
}

static bool frees_will_cover(const stw_shortfall *shortfall)
{
    return stw_account_pending(shortfall->account) >= shortfall->lacking;
}

/* Whether a refusal should replace the attempt's. A request that would otherwise fail can wait for
 * any of its heaps, so it is told of one in which room is coming. */
static bool outweighs(const stw_attempt *attempt, const stw_refusal *refusal)
{
    const stw_refusal *earlier = &attempt->refusal;
    if (attempt->insist && is_of_heap(&refusal->shortfall) && is_of_heap(&earlier->shortfall)) {
        const bool covered = frees_will_cover(&refusal->shortfall);
        if (covered != frees_will_cover(&earlier->shortfall))
            return covered;
    }
    return refusal->obstacle > earlier->obstacle;
}

static void note_refusal(const stow_context *context, stw_attempt *attempt, stw_refusal refusal,
                         VkDeviceSize need)
{
    /* A hole of the request's own size would do as well as a block, so what the block adds to that
     * size is not lacking. */
    const stw_request *request = attempt->request;
    stw_shortfall *shortfall = &refusal.shortfall;
    if (shortfall->account && awaits_hole_in_fixed_block(request, shortfall->account)) {
        shortfall->lacking = stw_min(shortfall->lacking, request->size);
    } else if (shortfall->account) {
        if (is_of_heap(shortfall))
            need = stw_charge_for(context, need);
        const VkDeviceSize added = stw_excess(need, request->size);
        shortfall->lacking = stw_max(stw_excess(shortfall->lacking, added), 1);
    }
    if (outweighs(attempt, &refusal))
        attempt->refusal = refusal;
}

static stow_result grow_and_place(stow_context *context, stw_attempt *attempt,
                                  const stw_growth *growth)
{
    stw_refusal refusal;
    stw_block *block = stw_grow(context, growth, &refusal);
    if (!block && refusal.driver_result == VK_ERROR_DEVICE_LOST) {
        attempt->refusal = refusal;
        return STOW_ERROR_DEVICE_LOST;
    }
    if (!block) {
        note_refusal(context, attempt, refusal, growth->need);
        return STOW_ERROR_NO_SPACE;
    }
    const stow_result result =
        place(context, attempt, growth->block_list, block, &(VkDeviceSize){0});
    if (result != STOW_OK) {
        stw_block_emptied(context, block);
        stw_return_dismissed_blocks(context);
    }
    return result;
}

/* Carries out some deletions that frames have had no time for, if the list's heap awaits any. Over
 * a limit, that is for the reclaimers to decide. True if there were any. */
static bool collect_share(stow_context *context, const stw_attempt *attempt,
                          const stw_block_list *block_list)
{
    const stw_account *heap = stw_account_of_type(context, block_list->traits.type);
    const stw_intent_rule *rule = &stw_intent_rules[attempt->request->terms.intent];
    return rule->last_reclaimer >= STW_RECLAIM_DELETIONS && stw_account_pending(heap) &&
           !stw_account_is_over(heap) && context->collect_share && context->collect_share(context);
}

static stow_result try_dedicated(stow_context *context, stw_attempt *attempt,
                                 stw_block_list *block_list)
{
    stw_growth growth = growth_for(attempt, block_list, attempt->request->size);
    growth.dedicated_for = attempt->request;
    /* Blocks that only a due deletion or a cache keeps alive can then go before the peak rises. */
    collect_share(context, attempt, block_list);
    stw_drop_thread_caches(context);
    return grow_and_place(context, attempt, &growth);
}

/* Gives the thread's shard an anchor in the list, if it should have one: see stw_bins_are_crowded.
 */
static stow_result try_anchor(stow_context *context, stw_attempt *attempt,
                              stw_block_list *block_list)
{
    const stw_request *request = attempt->request;
    stw_shard *shard = stw_shard_acquire(context);
    stw_shard_bins *bins = stw_shard_find_bins(shard, block_list->number);
    VkDeviceSize need = 0;
    if (bins && stw_bins_are_crowded(bins)) {
        bins->collisions = 0;
        if (!block_list->pool->block_size && !stw_arena_has_anchor(block_list, shard->number))
            need = stw_query_for(bins, request->size, request->alignment).size;
    }
    stw_shard_unlock(shard);
    if (!need || need > context->tuning.min_block_size)
        return STOW_ERROR_NO_SPACE;

    stw_growth growth =
        growth_for(attempt, block_list, stw_block_size_for(context, &block_list->traits, need));
    growth.at_most = need;
    return grow_and_place(context, attempt, &growth);
}

/* Compaction is there to lower what is held, so the blocks that it has closed are no reason for a
 * new peak. True if one has been reopened. */
static bool reopen_to_spare_peak(stow_context *context, const stw_request *request,
                                 stw_block_list *block_list, VkDeviceSize need)
{
    stw_block_registry *registry = &context->memory->registry;
    if (request->terms.intent == STW_INTENT_MOVE || !stw_load(&block_list->evacuating_bytes))
        return false;
    stw_mutex_lock(&registry->lock);
    const bool raises_peak = registry->held + need > registry->peak_held;
    stw_mutex_unlock(&registry->lock);
    return raises_peak &&
           stw_reopen_for(context, block_list, stw_align_up(request->size, request->alignment));
}

static stow_result try_shared(stow_context *context, stw_attempt *attempt,
                              stw_block_list *block_list)
{
    VkDeviceSize need = 0;
    stow_result result = STOW_ERROR_NO_SPACE;
    if (!attempt->request->shard)
        result = try_anchor(context, attempt, block_list);
    if (result == STOW_ERROR_NO_SPACE)
        result = place(context, attempt, block_list, NULL, &need);
    if (result != STOW_ERROR_NO_SPACE)
        return result;

    const stw_growth growth =
        growth_for(attempt, block_list, stw_block_size_for(context, &block_list->traits, need));
    stw_growth from_empty = growth;
    if (from_empty.source == STW_FROM_ANYWHERE)
        from_empty.source = STW_FROM_SUITABLE_EMPTY;
    result = grow_and_place(context, attempt, &from_empty);
    for (uint32_t shares = 0; result == STOW_ERROR_NO_SPACE && shares < MOST_SHARES &&
                              collect_share(context, attempt, block_list);
         shares++) {
        result = place(context, attempt, block_list, NULL, &need);
        if (result == STOW_ERROR_NO_SPACE)
            result = grow_and_place(context, attempt, &from_empty);
    }
    if (result == STOW_ERROR_NO_SPACE) {
        /* Even if this thread finds nothing to drop, another may have since the last look. */
        stw_drop_thread_caches(context);
        result = place(context, attempt, block_list, NULL, &need);
    }
    if (result == STOW_ERROR_NO_SPACE &&
        reopen_to_spare_peak(context, attempt->request, block_list, growth.need))
        result = place(context, attempt, block_list, NULL, &need);
    if (result != STOW_ERROR_NO_SPACE)
        return result;
    /* Rounding must not push a request over a limit that it meets. */
    if (growth.need > context->device.max_allocation_size)
        return try_dedicated(context, attempt, block_list);
    return grow_and_place(context, attempt, &growth);
}

/* Whether a request that could share a block should have memory of its own. */
static bool prefers_dedicated(stow_context *context, const stw_request *request,
                              stw_block_list *block_list)
{
    /* Lazy memory is committed by the object, so sharing one would defeat it. */
    const bool lazy = context->device.lazy_types >> block_list->traits.type & 1;
    if (lazy || request->desc->flags & STOW_ALLOCATION_PREFER_DEDICATED)
        return true;
    if (!(request->flags & STOW_ALLOCATION_PREFER_DEDICATED))
        return false;
    /* The driver's preference, or Stowage's own, is not worth a driver call in every frame. */
    stw_mutex_lock(&context->memory->registry.lock);
    const bool churns = stw_dedication_churns(context, block_list);
    stw_mutex_unlock(&context->memory->registry.lock);
    return !churns;
}

static stow_result try_block_list(stow_context *context, stw_attempt *attempt,
                                  stw_block_list *block_list)
{
    const stow_allocation_flags flags = attempt->request->flags;
    if (attempt->request->before.address)
        return place(context, attempt, block_list, NULL, &(VkDeviceSize){0});
    if (block_list->pool->fixed_blocks)
        return try_shared(context, attempt, block_list);
    if (flags & STOW_ALLOCATION_REQUIRE_DEDICATED)
        return try_dedicated(context, attempt, block_list);
    if (!prefers_dedicated(context, attempt->request, block_list) || !stw_can_spare_object(context))
        return try_shared(context, attempt, block_list);
    stow_result result = try_dedicated(context, attempt, block_list);
    if (result != STOW_ERROR_NO_SPACE)
        return result;
    /* A shared block is rounded up, and may meet a cap that the request's own size does not. */
    const stw_refusal of_own_size = attempt->refusal;
    result = try_shared(context, attempt, block_list);
    if (result == STOW_ERROR_NO_SPACE)
        attempt->refusal = of_own_size;
    return result;
}

/* Groups are only a hint, so a request that gets no new block may use the holes of any group in its
 * domain, or of the domain itself. */
static stow_result try_other_groups(stow_context *context, stw_attempt *attempt, uint32_t type)
{
    const stw_request *request = attempt->request;
    stow_result result = STOW_ERROR_NO_SPACE;
    uint32_t cursor = 0;
    while (result == STOW_ERROR_NO_SPACE) {
        stw_pool *pool = stw_next_pool_of_domain(context, request->pool->ranking.domain, &cursor);
        if (!pool)
            break;
        if (!stw_account_used(&pool->account))
            continue;
        stw_block_list *block_list =
            stw_pool_find_block_list(context, pool, type, request->variant);
        if (block_list)
            result = place(context, attempt, block_list, NULL, &(VkDeviceSize){0});
    }
    return result;
}

/* Tries the holes that a request does not usually get. */
static stow_result try_leftovers(stow_context *context, stw_attempt *attempt,
                                 stw_block_list *block_list)
{
    const stw_request *request = attempt->request;
    if (request->terms.intent == STW_INTENT_MOVE || request->terms.intent == STW_INTENT_WISH ||
        request->flags & STOW_ALLOCATION_REQUIRE_DEDICATED)
        return STOW_ERROR_NO_SPACE;
    stow_result result = STOW_ERROR_NO_SPACE;
    if (!stw_is_custom(request->pool))
        result = try_other_groups(context, attempt, block_list->traits.type);
    if (result == STOW_ERROR_NO_SPACE &&
        stw_reopen_for(context, block_list, stw_align_up(request->size, request->alignment)))
        result = place(context, attempt, block_list, NULL, &(VkDeviceSize){0});
    return result;
}

/* Gives a request a hole in a list that may get no new block. */
static stow_result try_holes(stow_context *context, stw_attempt *attempt,
                             stw_block_list *block_list)
{
    if (attempt->request->flags & STOW_ALLOCATION_REQUIRE_DEDICATED)
        return STOW_ERROR_NO_SPACE;
    return place(context, attempt, block_list, NULL, &(VkDeviceSize){0});
}

static stow_result try_type(stow_context *context, stw_attempt *attempt, uint32_t type)
{
    const stw_request *request = attempt->request;
    stw_block_list *const own_list =
        stw_pool_get_block_list(context, request->pool, type, request->variant);
    stw_block_list *block_list = own_list;
    /* A group's own holes have been tried on the fast path, and are again among the leftovers. */
    if (own_list && request->terms.intent != STW_INTENT_MOVE &&
        stw_group_must_share(context, own_list))
        block_list = stw_pool_get_block_list(
            context, &context->memory->domains[stw_domain_of(own_list)], type, request->variant);
    if (!block_list)
        return STOW_ERROR_OUT_OF_HOST_MEMORY;
    const stw_refusal earlier_types = attempt->refusal;
    /* If such a cap has room by now, that room is for the better type. */
    if (stw_refuses_all_types(&earlier_types)) {
        const stow_result result = try_holes(context, attempt, block_list);
        return result == STOW_ERROR_NO_SPACE ? try_leftovers(context, attempt, own_list) : result;
    }
    for (uint32_t retries = 0; retries < MOST_RETRIES; retries++) {
        attempt->refusal = earlier_types;
        const uint32_t epoch = stw_block_epoch(context, block_list);
        const stow_result result = try_block_list(context, attempt, block_list);
        if (result != STOW_ERROR_NO_SPACE)
            return result;
        if (stw_is_one_shot(request) || request->flags & STOW_ALLOCATION_NO_GROWTH ||
            !stw_await_blocks(context, block_list, epoch))
            break;
    }
    return try_leftovers(context, attempt, own_list);
}

stow_result stw_try_types(stow_context *context, stw_attempt *attempt)
{
    stow_result result = STOW_ERROR_NO_SPACE;
    attempt->refusal = (stw_refusal){0};
    for (uint32_t left = attempt->types; left && result == STOW_ERROR_NO_SPACE;) {
        /* A move within one type may be of a type that the pool's own ranking leaves out. */
        uint32_t type = stw_lowest_bit(left);
        if (!stw_is_power_of_two(left))
            type = stw_best_type(&attempt->request->ranking, left);
        left &= ~(1U << type);
        result = try_type(context, attempt, type);
    }
    return result;
}
