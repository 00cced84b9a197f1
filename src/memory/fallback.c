#include "memory/fallback.h"

#include "memory/block.h"
#include "memory/budget.h"
#include "memory/evacuation.h"
#include "memory/growth.h"
#include "memory/pool.h"
#include "memory/pressure.h"
#include "memory/record.h"
#include "memory/slice.h"
#include "memory/upkeep.h"

enum {
    /* Bounds the wait of a request that keeps losing new blocks to other threads. */
    MOST_RETRIES = 64
};

/* In this file STOW_ERROR_NO_SPACE means "refused; try something else", and nothing is logged
 * until the end. */
typedef struct attempt {
    stow_context *context;
    const stw_request *request;
    stow_allocation_info *info;
    bool last_resort;
    bool beyond_budget;
    /* The refusal that the caller will be told of. */
    stw_refusal refusal;
} attempt;

static stw_shard *lock_shard(const attempt *a)
{
    stw_shard *shard = a->request->shard;
    if (!shard)
        return stw_shard_acquire(a->context);
    stw_spinlock_lock(&shard->lock);
    return shard;
}

/* Places the request in `block`, or else in the block list's present blocks, and gives what it
 * needs there in `*need`. */
static stow_result place(attempt *a, stw_block_list *block_list, stw_block *block,
                         VkDeviceSize *need)
{
    stow_context *context = a->context;
    const stw_request *request = a->request;
    stw_shard *shard = lock_shard(a);
    stw_shard_bins *bins = stw_shard_get_bins(context, shard, block_list);
    stow_result result = STOW_ERROR_OUT_OF_HOST_MEMORY;
    if (bins && stw_record_prepare(context, shard, request->desc)) {
        stw_tlsf_query query = block && block->dedicated
                                   ? (stw_tlsf_query){.size = request->size, .alignment = 1}
                                   : stw_query_for(bins, request->size, request->alignment);
        query.thorough = a->last_resort;
        *need = query.size;
        stw_place found;
        result = block ? stw_place_in_new_block(context, shard, bins, &query, block, &found)
                       : stw_place_in_block_list(context, shard, bins, &query, &found);
        if (result == STOW_OK) {
            stw_record_commit(shard, bins, &found, request->size, request->desc->category, a->info);
            shard->fallbacks += !request->shard && block_list->traits.type != request->best_type;
        } else {
            stw_record_abandon(context, shard);
        }
    }
    if (block)
        stw_block_arrived(context, block);
    stw_shard_unlock(shard);
    return result;
}

typedef enum wanted_block {
    SHARED,
    DEDICATED,
    /* A shared one that the driver need not be asked for. */
    EMPTY,
    ANCHOR
} wanted_block;

static stow_result grow_and_place(attempt *a, stw_block_list *block_list, VkDeviceSize need,
                                  wanted_block wanted)
{
    const stw_request *request = a->request;
    const bool dedicated = wanted == DEDICATED;
    stw_growth growth = {
        .block_list = block_list,
        .need = need,
        .dedicated_for = dedicated ? request : NULL,
        .smallest = wanted == ANCHOR,
        .only_if_empty = wanted == EMPTY,
        .no_driver = request->flags & STOW_ALLOCATION_NO_GROWTH,
        .ignore_budget = a->beyond_budget && !(request->flags & STOW_ALLOCATION_WITHIN_BUDGET),
        .spare_headroom = request->flags & STW_ALLOCATION_MODEST ||
                          (!request->shard && stw_mover_for(request->flags) != STW_MOVER_NOBODY),
        .at_most = request->growth_hint,
        .keep_free = request->keep_free,
        .insist = a->last_resort,
    };
    stw_refusal refusal;
    stw_block *block = stw_grow(a->context, &growth, &refusal);
    if (!block && request->flags & STW_ALLOCATION_SHRINKS &&
        (refusal.obstacle == STW_OBSTACLE_DOMAIN_CAP ||
         refusal.obstacle == STW_OBSTACLE_HEAP_CAP)) {
        /* Other requests would fill the rest of a larger block, and keep the headroom. */
        growth.spare_headroom = false;
        growth.smallest = growth.shrinks = true;
        block = stw_grow(a->context, &growth, &refusal);
    }
    if (!block) {
        const stow_result error = stw_result_of(refusal.driver_result);
        const bool final = error == STOW_ERROR_DEVICE_LOST || error == STOW_ERROR_DRIVER;
        if (final || (wanted != ANCHOR && refusal.obstacle > a->refusal.obstacle))
            a->refusal = refusal;
        return final ? error : STOW_ERROR_NO_SPACE;
    }
    const stow_result result = place(a, block_list, block, &need);
    if (result != STOW_OK) {
        stw_block_emptied(a->context, block);
        if (dedicated)
            stw_block_return(a->context, block);
    }
    return result;
}

/* If the thread's shard should get an anchor in the block list, what the request needs there; else
 * zero. Says so once. */
static VkDeviceSize claim_anchor(const attempt *a, stw_block_list *block_list)
{
    stw_shard *shard = stw_shard_acquire(a->context);
    stw_shard_bins *bins = stw_shard_find_bins(shard, block_list->number);
    VkDeviceSize need = 0;
    if (bins && stw_bins_are_crowded(bins)) {
        bins->collisions = 0;
        if (!block_list->pool->block_size && !stw_arena_has_anchor(block_list, shard->number))
            need = stw_query_for(bins, a->request->size, a->request->alignment).size;
    }
    stw_shard_unlock(shard);
    return need <= a->context->tuning.min_block_size ? need : 0;
}

static stow_result try_shared(attempt *a, stw_block_list *block_list)
{
    stow_context *context = a->context;
    const stw_request *request = a->request;
    stow_result result = STOW_ERROR_NO_SPACE;
    VkDeviceSize need = request->shard ? 0 : claim_anchor(a, block_list);
    if (need)
        result = grow_and_place(a, block_list,
                                stw_block_size_for(context, &block_list->traits, need), ANCHOR);
    if (result == STOW_ERROR_NO_SPACE)
        result = place(a, block_list, NULL, &need);
    if (result != STOW_ERROR_NO_SPACE)
        return result;

    const VkDeviceSize size = stw_block_size_for(context, &block_list->traits, need);
    if (a->last_resort && !(request->flags & STW_ALLOCATION_TENTATIVE) &&
        stw_reopen_for(context, block_list, need))
        result = place(a, block_list, NULL, &need);
    if (result == STOW_ERROR_NO_SPACE)
        result = grow_and_place(a, block_list, size, EMPTY);
    if (result == STOW_ERROR_NO_SPACE && stw_drop_thread_caches(context))
        result = place(a, block_list, NULL, &need);
    if (result != STOW_ERROR_NO_SPACE)
        return result;
    /* Rounding must not push a request over a limit that it meets. */
    if (size > context->device.max_allocation_size)
        return grow_and_place(a, block_list, request->size, DEDICATED);
    return grow_and_place(a, block_list, size, SHARED);
}

static stow_result try_block_list(attempt *a, stw_block_list *block_list)
{
    const stw_request *request = a->request;
    const bool required = request->flags & STOW_ALLOCATION_REQUIRE_DEDICATED;
    /* Lazy memory is committed by the object, so sharing one would defeat it. */
    const bool preferred = request->flags & STOW_ALLOCATION_PREFER_DEDICATED ||
                           a->context->device.lazy_types >> block_list->traits.type & 1;
    stow_result result = STOW_ERROR_NO_SPACE;
    if (required || (preferred && stw_can_spare_object(a->context))) {
        stw_drop_thread_caches(a->context);
        result = grow_and_place(a, block_list, request->size, DEDICATED);
    }
    return required || result != STOW_ERROR_NO_SPACE ? result : try_shared(a, block_list);
}

static stow_result try_type(attempt *a, uint32_t type)
{
    stw_block_list *block_list =
        stw_pool_get_block_list(a->context, a->request->pool, type, a->request->variant);
    if (!block_list)
        return STOW_ERROR_OUT_OF_HOST_MEMORY;
    for (uint32_t retries = 0;; retries++) {
        const uint32_t epoch = stw_growth_epoch(a->context, block_list);
        const stow_result result = try_block_list(a, block_list);
        if (result != STOW_ERROR_NO_SPACE || retries == MOST_RETRIES ||
            stw_is_one_shot(a->request) || a->request->flags & STOW_ALLOCATION_NO_GROWTH ||
            !stw_await_growth(a->context, block_list, epoch))
            return result;
    }
}

static stow_result try_types(attempt *a, uint32_t types)
{
    stow_result result = STOW_ERROR_NO_SPACE;
    for (uint32_t left = types; left && result == STOW_ERROR_NO_SPACE;) {
        /* A move within one type may be of a type that the pool's own ranking leaves out. */
        const uint32_t type =
            left & (left - 1) ? stw_best_type(&a->request->ranking, left) : stw_lowest_bit(left);
        left &= ~(1U << type);
        result = try_type(a, type);
    }
    return result;
}

/* What a refusal was short of. False if freeing memory cannot help. */
static bool shortage_of(const attempt *a, stow_shortage *shortage)
{
    const stw_request *request = a->request;
    *shortage = (stow_shortage){.bytes = request->size};
    switch (a->refusal.obstacle) {
    case STW_OBSTACLE_BUDGET:
    case STW_OBSTACLE_HEAP_CAP:
    case STW_OBSTACLE_DRIVER:
        shortage->heap = stw_type_heap(&a->context->device, a->refusal.type);
        return a->refusal.driver_result == VK_ERROR_OUT_OF_DEVICE_MEMORY;
    case STW_OBSTACLE_DOMAIN_CAP:
        shortage->kind = STOW_SHORTAGE_DOMAIN_CAP;
        shortage->domain = request->pool->ranking.domain;
        return true;
    case STW_OBSTACLE_POOL_CAP:
        shortage->kind = STOW_SHORTAGE_POOL_CAP;
        shortage->pool = request->pool->handle;
        return true;
    default: return false;
    }
}

/* What has to go before the request fits: all of its size, unless a limit leaves it some room. */
static VkDeviceSize bytes_lacking(const attempt *a)
{
    stw_block_registry *registry = &a->context->memory->registry;
    const stw_request *request = a->request;
    const stow_domain domain = request->pool->ranking.domain;
    VkDeviceSize room = 0;
    stw_mutex_lock(&registry->lock);
    if (a->refusal.obstacle == STW_OBSTACLE_POOL_CAP)
        room = stw_excess(request->pool->max_size, request->pool->reserved);
    else if (a->refusal.obstacle == STW_OBSTACLE_DOMAIN_CAP)
        room = stw_excess(registry->domain_caps[domain], registry->domain_reserved[domain]);
    else if (a->refusal.obstacle != STW_OBSTACLE_DRIVER)
        room = stw_heap_room(stw_heap_of(a->context, a->refusal.type),
                             a->refusal.obstacle == STW_OBSTACLE_HEAP_CAP);
    stw_mutex_unlock(&registry->lock);
    return stw_max(stw_excess(request->size, room), 1);
}

static bool would_fit_later(const attempt *a)
{
    stow_shortage shortage;
    if (!shortage_of(a, &shortage))
        return false;
    shortage.bytes = bytes_lacking(a);
    return stw_is_relief_pending(a->context, &shortage);
}

static stow_result try_with_relief(attempt *a, uint32_t types)
{
    for (uint32_t round = 0;; round++) {
        a->refusal.obstacle = STW_OBSTACLE_NONE;
        const stow_result result = try_types(a, types);
        stow_shortage shortage;
        if (result != STOW_ERROR_NO_SPACE ||
            a->request->flags & (STW_ALLOCATION_MODEST | STW_ALLOCATION_NO_EVICTION) ||
            !shortage_of(a, &shortage) ||
            (a->refusal.obstacle == STW_OBSTACLE_DRIVER && stw_is_one_shot(a->request)) ||
            !stw_relieve(a->context, &shortage, round))
            return result;
    }
}

/* Whether a request that its budget has refused would be over it only until pending frees. */
static bool is_excess_passing(const attempt *a)
{
    stow_shortage shortage;
    if (a->refusal.obstacle != STW_OBSTACLE_BUDGET || !shortage_of(a, &shortage))
        return false;
    const stw_heap *heap = stw_heap_of(a->context, a->refusal.type);
    stw_mutex_lock(&a->context->memory->registry.lock);
    shortage.bytes = stw_max(stw_excess(heap->charged + a->request->size, stw_heap_limit(heap)), 1);
    stw_mutex_unlock(&a->context->memory->registry.lock);
    return !stw_lasting_shortage(a->context, &shortage);
}

static stow_result try_within_budgets(attempt *a)
{
    const stw_request *request = a->request;
    /* Mapped data is about as well off in the next heap, so nothing is evicted to keep it here. */
    if (request->pool->ranking.domain >= STOW_DOMAIN_UNIFORM)
        return try_with_relief(a, request->allowed_types);
    /* Where the system pages, it can bring back what Stowage could never move back. */
    const bool pinned = stw_mover_for(request->flags) == STW_MOVER_NOBODY;
    a->beyond_budget = pinned && a->context->device.vk.SetDeviceMemoryPriorityEXT;
    const uint32_t home =
        request->allowed_types & stw_types_beside(&a->context->device, request->best_type);
    stow_result result = try_with_relief(a, home);
    /* A few frames over the budget cost less than a life in host memory. Even what can move now may
     * be pinned there, as soon as its handle or address is taken. */
    const bool stays = request->flags & STW_ALLOCATION_STAYS_LOCAL;
    if (result == STOW_ERROR_NO_SPACE && (stays || is_excess_passing(a))) {
        a->beyond_budget = true;
        a->refusal.obstacle = STW_OBSTACLE_NONE;
        result = try_types(a, home);
    }
    a->beyond_budget = false;
    const uint32_t elsewhere = request->allowed_types & ~home;
    if (result != STOW_ERROR_NO_SPACE || !elsewhere)
        return result;
    /* What it replaces serves until earlier ones are freed. Other frees may never leave room. */
    if (stays && pinned && a->refusal.obstacle <= STW_OBSTACLE_HEAP_CAP &&
        stw_load(&a->context->memory->registry.shrunk_bytes) >= bytes_lacking(a) &&
        would_fit_later(a))
        return STOW_TRY_AGAIN;
    return try_types(a, elsewhere);
}

static stow_result try_last_resort(attempt *a)
{
    stw_drop_thread_caches(a->context);
    a->last_resort = a->beyond_budget = true;
    a->refusal.obstacle = STW_OBSTACLE_NONE;
    if (stw_is_one_shot(a->request))
        return try_with_relief(a, 1U << a->request->best_type);
    return try_types(a, a->request->allowed_types);
}

stow_result stw_allocate_anywhere(stow_context *context, const stw_request *request,
                                  stow_allocation_info *info)
{
    attempt a = {.context = context, .request = request, .info = info};
    stow_result result = stw_is_one_shot(request) ? STOW_ERROR_NO_SPACE : try_within_budgets(&a);
    if (result == STOW_ERROR_NO_SPACE)
        result = try_last_resort(&a);
    if (result >= STOW_OK ||
        (result == STOW_ERROR_NO_SPACE && request->flags & STW_ALLOCATION_TENTATIVE))
        return result;
    if (result == STOW_ERROR_OUT_OF_HOST_MEMORY)
        return stw_fail_host_memory(&context->host, "an allocation's records");
    if (would_fit_later(&a))
        return STOW_TRY_AGAIN;
    return stw_fail_refused(context, &a.refusal, request->pool, request->size, request->desc->name);
}

bool stw_allocate_twin(stow_context *context, const stw_request *request, bool beyond_budget,
                       stow_allocation_info *info)
{
    attempt a = {
        .context = context, .request = request, .info = info, .beyond_budget = beyond_budget};
    return try_types(&a, request->allowed_types) == STOW_OK;
}
