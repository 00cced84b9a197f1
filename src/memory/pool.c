#include "memory/pool.h"

#include "base/clock.h"
#include "memory/arena.h"
#include "memory/cache.h"
#include "memory/growth.h"
#include "memory/registry.h"
#include "memory/shard.h"
#include "vulkan/chain.h"
#include "vulkan/names.h"

#include <inttypes.h>

enum {
    /* Leaves each pool, and the domains, several of the 65,535 block list numbers. */
    MAX_POOLS = 4000
};

static float default_priority(stow_domain domain)
{
    return domain == STOW_DOMAIN_TARGET ? 1.0F : 0.5F;
}

void stw_domains_init(stow_context *context)
{
    for (uint32_t number = 0; number < STOW_DOMAIN_COUNT; number++) {
        stw_pool *pool = &context->memory->domains[number];
        pool->ranking = stw_rank_types(&context->device, (stow_domain)number, 0, 0);
        pool->type_bits = UINT32_MAX;
        stw_account_init(&pool->account, STW_ACCOUNT_POOL, 0, 0);
        pool->priority = default_priority((stow_domain)number);
    }
}

uint32_t stw_domain_allowed_types(const stow_context *context, stow_domain domain,
                                  uint32_t type_bits)
{
    return stw_allowed_types(&context->memory->domains[domain].ranking, type_bits);
}

uint32_t stw_domain_best_type(const stow_context *context, stow_domain domain, uint32_t allowed)
{
    return stw_best_type(&context->memory->domains[domain].ranking, allowed);
}

static stw_traits traits_of(const stw_pool *pool, uint32_t type, uint32_t variant)
{
    static const float levels[STW_PRIORITY_LEVELS] = {0.25F, 0.5F, 1.0F};
    static const stw_content contents[STW_LIST_KINDS] = {[STW_LIST_IMAGES] = STW_CONTENT_IMAGES,
                                                         [STW_LIST_SLICES] = STW_CONTENT_SLICES,
                                                         [STW_LIST_SLICES_WITH_POINTER] =
                                                             STW_CONTENT_SLICES};
    const uint32_t kind = variant % STW_LIST_KINDS;
    return (stw_traits){
        .type = type,
        .priority = stw_is_custom(pool) ? pool->priority
                                        : levels[variant / STW_LIST_KINDS % STW_PRIORITY_LEVELS],
        .export_handle_types = pool->export_handle_types,
        .content = contents[kind],
        .unmapped = pool->unmapped || kind == STW_LIST_ANY_UNMAPPED,
    };
}

static stw_block_list *add_block_list(stow_context *context, stw_pool *pool, uint32_t type,
                                      uint32_t variant)
{
    STW_ASSERT(stw_is_frozen(context));
    size_t number = (size_t)stw_max(context->memory->first_free_block_list, 1);
    while (number < context->memory->block_lists.count &&
           context->memory->block_lists.items[number])
        number++;
    if (number > UINT16_MAX || !stw_array_reserve(&context->host, &context->memory->block_lists, 2))
        return NULL;
    stw_block_list *block_list =
        stw_alloc_aligned(&context->host, sizeof *block_list, STW_CACHE_LINE);
    if (!block_list)
        return NULL;
    context->memory->first_free_block_list = number + 1;
    block_list->number = (uint16_t)number;
    block_list->pool = pool;
    block_list->variant = (uint8_t)variant;
    block_list->traits = traits_of(pool, type, variant);
    const uint32_t kind = variant % STW_LIST_KINDS;
    block_list->needs_pointer =
        stw_is_mapped(&context->device, &block_list->traits) && !block_list->traits.unmapped &&
        (kind == STW_LIST_ANY_WITH_POINTER || kind == STW_LIST_SLICES_WITH_POINTER ||
         stw_needs_pointer(&pool->ranking));
    context->memory->block_lists.count =
        (size_t)stw_max(context->memory->block_lists.count, number + 1);
    context->memory->block_lists.items[number] = block_list;
    block_list->next_in_pool = pool->block_lists;
    pool->block_lists = block_list;
    return block_list;
}

static stw_block_list *find_block_list(const stow_context *context, const stw_pool *pool,
                                       uint32_t type, uint32_t variant)
{
    const uint16_t number = stw_block_list_number(pool, type, variant);
    return number ? context->memory->block_lists.items[number] : NULL;
}

stw_block_list *stw_pool_find_block_list(stow_context *context, const stw_pool *pool, uint32_t type,
                                         uint32_t variant)
{
    stw_shard *shard = stw_shard_acquire(context);
    stw_block_list *block_list = find_block_list(context, pool, type, variant);
    stw_shard_unlock(shard);
    return block_list;
}

stw_block_list *stw_pool_get_block_list(stow_context *context, stw_pool *pool, uint32_t type,
                                        uint32_t variant)
{
    stw_block_list *block_list = stw_pool_find_block_list(context, pool, type, variant);
    if (block_list)
        return block_list;
    stw_freeze(context);
    block_list = find_block_list(context, pool, type, variant);
    if (!block_list)
        block_list = add_block_list(context, pool, type, variant);
    stw_thaw(context);
    return block_list;
}

static void release_bins_and_arenas(stow_context *context, stw_block_list *block_list)
{
    for (uint32_t number = 0; number < STW_MAX_SHARDS; number++) {
        stw_shard *shard = stw_shard_at(context, number);
        stw_shard_bins *bins = shard ? stw_shard_find_bins(shard, block_list->number) : NULL;
        if (bins) {
            shard->bins_by_list.items[block_list->number] = NULL;
            stw_release(&context->host, bins, sizeof *bins);
        }
        stw_arena *arena = stw_load(&block_list->arenas[number]);
        if (arena) {
            stw_store(&block_list->arenas[number], NULL);
            stw_arena_destroy(context, arena);
        }
    }
}

void stw_shrink_idle_block_lists(stow_context *context)
{
    /* A context whose creation failed may have no shard to freeze. */
    if (!stw_shard_at(context, 0))
        return;
    stw_freeze(context);
    stw_mutex_lock(&context->memory->registry.lock);
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++)
        for (stw_request_entry *entry = shard->request_cache;
             entry < shard->request_cache + STW_REQUEST_CACHE_SIZE; entry++)
            if (entry->bins && !entry->bins->block_list->block_stats.blocks)
                *entry = (stw_request_entry){0};
    for (size_t number = 0; number < context->memory->block_lists.count; number++) {
        stw_block_list *block_list = context->memory->block_lists.items[number];
        if (block_list && !block_list->block_stats.blocks)
            release_bins_and_arenas(context, block_list);
    }
    stw_mutex_unlock(&context->memory->registry.lock);
    stw_thaw(context);
}

static void destroy_block_list(stow_context *context, stw_block_list *block_list)
{
    release_bins_and_arenas(context, block_list);
    context->memory->block_lists.items[block_list->number] = NULL;
    context->memory->first_free_block_list =
        (size_t)stw_min(context->memory->first_free_block_list, block_list->number);
    stw_release(&context->host, block_list, sizeof *block_list);
}

static void release_pool(stow_context *context, stw_pool *pool)
{
    stw_release_string(&context->host, pool->name);
    stw_release(&context->host, pool, sizeof *pool);
}

void stw_pools_release(stow_context *context)
{
    for (size_t number = 0; number < context->memory->block_lists.count; number++)
        if (context->memory->block_lists.items[number])
            destroy_block_list(context, context->memory->block_lists.items[number]);
    for (size_t index = 0; index < context->memory->pools.count; index++)
        if (context->memory->pools.items[index].pool)
            release_pool(context, context->memory->pools.items[index].pool);
    stw_array_release(&context->host, &context->memory->block_lists);
    stw_array_release(&context->host, &context->memory->pools);
}

void stw_report_stale_pool(stow_context *context, stow_pool pool)
{
    stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_STALE_ID,
               "pool %#" PRIx64 " is not live: it was destroyed, or is not of this context",
               pool.id);
}

void stw_report_no_type(stow_context *context, const stw_ranking *ranking, uint32_t type_bits)
{
    /* The flags are no cause if the bits leave no type that could have them. */
    const stw_device *device = &context->device;
    const stw_ranking any = stw_rank_types(device, STOW_DOMAIN_GENERAL, 0, 0);
    if (!(type_bits & any.suitable)) {
        stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_NO_MEMORY_TYPE,
                   "none of the memory types %#x exists and is enabled on the device", type_bits);
        return;
    }
    VkMemoryPropertyFlags needed = ranking->required;
    if (ranking->domain >= STOW_DOMAIN_UNIFORM)
        needed |= VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_NO_MEMORY_TYPE,
               "none of the memory types %#x is enabled and has %s, as the %s domain and "
               "required_flags call for",
               type_bits, stw_memory_property_names(needed).text,
               stow_domain_name(ranking->domain));
}

stow_result stw_check_traits(stow_context *context, float priority,
                             VkExternalMemoryHandleTypeFlags handle_types)
{
    if (!(priority >= 0 && priority <= 1))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a priority is from 0 to 1, not %g", (double)priority);
    return stw_check_export_types(&context->device, &context->host, handle_types);
}

static stow_result check_desc(stow_context *context, const stow_pool_desc *desc)
{
    const stow_host *host = &context->host;
    if (!stow_domain_name(desc->domain))
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT, "there is no domain %d", desc->domain);
    if (desc->min_alignment && (!stw_is_power_of_two(desc->min_alignment) ||
                                desc->min_alignment > STW_LARGEST_SHARED_ALIGNMENT))
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "min_alignment is a power of two up to 64 MiB, not %" PRIu64,
                        desc->min_alignment);
    const stw_ranking demands = {.domain = desc->domain, .required = desc->required_flags};
    if (desc->unmapped && stw_needs_pointer(&demands))
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "an unmapped pool can have no mapped domain or required host flag");
    if (desc->max_size && stw_max(desc->min_size, desc->block_size) > desc->max_size)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT, "a pool's %s cannot exceed its max_size",
                        desc->min_size > desc->max_size ? "min_size" : "block_size");
    if (desc->block_size > context->device.max_allocation_size)
        return stw_fail(host, STOW_ERROR_OVER_LIMIT,
                        "block_size is over the driver's maxMemoryAllocationSize of %" PRIu64,
                        context->device.max_allocation_size);
    if (desc->fixed_blocks && !desc->block_size)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT, "fixed_blocks needs a block_size");
    const stw_memory_terms terms = {.device_address = context->device.features &
                                                      STOW_FEATURE_BUFFER_DEVICE_ADDRESS,
                                    .export_types = desc->export_handle_types,
                                    .memory_next = desc->memory_next};
    const stow_result result = stw_check_memory_chain(host, &terms);
    if (result != STOW_OK)
        return result;
    return stw_check_traits(context, desc->priority, desc->export_handle_types);
}

static stow_result register_pool(stow_context *context, stw_pool *pool)
{
    stw_freeze(context);
    size_t index = context->memory->first_free_pool;
    while (index < context->memory->pools.count && context->memory->pools.items[index].pool)
        index++;
    if (index < context->memory->pools.count ||
        (index < MAX_POOLS &&
         stw_array_push(&context->host, &context->memory->pools, (stw_pool_slot){0}))) {
        stw_pool_slot *slot = &context->memory->pools.items[index];
        slot->pool = pool;
        slot->generation = slot->generation % UINT32_MAX + 1;
        pool->handle.id = (uint64_t)slot->generation << 32 | index;
        pool->account.number = pool->handle.id;
        context->memory->first_free_pool = index + 1;
    }
    stw_thaw(context);
    if (pool->handle.id)
        return STOW_OK;
    return index < MAX_POOLS ? stw_fail_host_memory(&context->host, "a pool")
                             : stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                                        "a context has at most %d pools", MAX_POOLS);
}

/* A pool's way to its min_size. */
typedef struct reservation {
    stw_block_list *block_list;
    VkDeviceSize missing;
    stw_refusal refusal;
} reservation;

static stow_result try_reserving(stow_context *context, void *user, stw_shortfall *shortfall)
{
    reservation *wanted = user;
    const VkDeviceSize block_size =
        stw_or_default(wanted->block_list->pool->block_size, context->device.max_allocation_size);
    while (wanted->missing) {
        const stw_growth growth = {.block_list = wanted->block_list,
                                   .need = stw_min(wanted->missing, block_size),
                                   .source = STW_FROM_DRIVER,
                                   .terms.beyond_budget = true,
                                   .insist = true};
        stw_block *block = stw_grow(context, &growth, &wanted->refusal);
        if (!block && wanted->refusal.driver_result == VK_ERROR_DEVICE_LOST)
            return STOW_ERROR_DEVICE_LOST;
        if (!block) {
            /* The blocks after this one have no room either. */
            *shortfall = wanted->refusal.shortfall;
            shortfall->lacking += wanted->missing - growth.need;
            return STOW_ERROR_NO_SPACE;
        }
        wanted->missing = stw_excess(wanted->missing, block->size);
        stw_block_arrived(context, block);
        stw_block_emptied(context, block);
    }
    return STOW_OK;
}

static stow_result take_minimum(stow_context *context, stw_pool *pool, uint32_t type)
{
    reservation wanted = {.block_list = stw_pool_get_block_list(context, pool, type, 0),
                          .missing = pool->min_size};
    if (!wanted.block_list)
        return stw_fail_host_memory(&context->host, "a pool");
    const stw_waiter waiter = {.size = pool->min_size, .domain = pool->ranking.domain};
    stw_shortfall shortfall;
    if (stw_try_reclaiming(context, STW_RECLAIM_LAST_FREE_STEP, try_reserving, &wanted,
                           &shortfall) == STOW_OK) {
        stw_end_wait(context, waiter);
        return STOW_OK;
    }
    if (stw_should_wait(context, &shortfall, waiter))
        return STOW_TRY_AGAIN;
    return stw_fail_refused(context, &wanted.refusal, pool->ranking.domain, pool->min_size,
                            pool->name);
}

stow_result stow_pool_create(stow_context *context, const stow_pool_desc *desc, stow_pool *pool)
{
    static const stow_pool_desc defaults = {0};
    desc = desc ? desc : &defaults;
    *pool = (stow_pool){0};
    stow_result result = check_desc(context, desc);
    if (result != STOW_OK)
        return result;
    const stw_ranking ranking =
        stw_rank_types(&context->device, desc->domain, desc->required_flags, desc->preferred_flags);
    const uint32_t type_bits = (uint32_t)stw_or_default(desc->memory_type_bits, UINT32_MAX);
    const uint32_t allowed = stw_allowed_types(&ranking, type_bits);
    if (!allowed) {
        stw_report_no_type(context, &ranking, type_bits);
        return STOW_ERROR_NO_MEMORY_TYPE;
    }

    stw_pool *made = stw_alloc(&context->host, sizeof *made);
    if (!made)
        return stw_fail_host_memory(&context->host, "a pool");
    *made = (stw_pool){
        .ranking = ranking,
        .type_bits = type_bits,
        .priority = desc->priority > 0 ? desc->priority : default_priority(desc->domain),
        .export_handle_types =
            desc->export_handle_types | stw_read_memory_chain(desc->memory_next).export_types,
        .block_size = desc->block_size,
        .max_size = desc->max_size,
        .min_size = desc->min_size,
        .min_alignment = desc->min_alignment,
        .unmapped = desc->unmapped,
        .fixed_blocks = desc->fixed_blocks,
        .pinned = desc->export_handle_types != 0,
        .memory_next = desc->memory_next,
        .name = desc->name ? stw_copy_string(&context->host, desc->name) : NULL,
    };
    stw_account_init(&made->account, STW_ACCOUNT_POOL, 0, desc->max_size);
    made->account.name = stw_name_or_unnamed(made->name);
    stw_list_init(&made->empty_blocks);
    result = desc->name && !made->name ? stw_fail_host_memory(&context->host, "a pool")
                                       : register_pool(context, made);
    if (result != STOW_OK) {
        release_pool(context, made);
        return result;
    }
    if (desc->min_size)
        result = take_minimum(context, made, stw_best_type(&ranking, allowed));
    if (result == STOW_OK)
        *pool = made->handle;
    else
        stow_pool_destroy(context, made->handle);
    return result;
}

/* Frozen. */
static uint64_t count_allocations(stow_context *context, const stw_pool *pool)
{
    STW_ASSERT(stw_is_frozen(context));
    uint64_t allocations = 0;
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        for (const stw_block_list *list = pool->block_lists; list; list = list->next_in_pool) {
            const stw_shard_bins *bins = stw_shard_find_bins(shard, list->number);
            allocations += bins ? bins->stats.allocations : 0;
        }
    }
    return allocations;
}

/* Frees every cached range, and forgets every cached request. Frozen. */
static void clear_caches(stow_context *context)
{
    STW_ASSERT(stw_is_frozen(context));
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        stw_cache_drop(context, shard);
        memset(shard->request_cache, 0, sizeof shard->request_cache);
    }
}

/* A shard is locked. */
static bool hold_if_main(stw_pool *pool, stow_tiling tiling)
{
    if (pool->main_tiling != tiling)
        return false;
    stw_fetch_add(&pool->unpadded_requests, 1);
    return true;
}

bool stw_pool_hold_tiling(stow_context *context, stw_pool *pool, stow_tiling tiling)
{
    stw_shard *shard = stw_shard_acquire(context);
    bool held = hold_if_main(pool, tiling);
    stw_shard_unlock(shard);
    if (held)
        return true;

    stw_freeze(context);
    if (!pool->main_tiling) {
        pool->main_tiling = tiling;
    } else if (!stw_load(&pool->unpadded_requests) && !stw_load(&pool->destinations_under_way) &&
               !count_allocations(context, pool)) {
        /* The caches would go on serving the former tiling without padding. */
        clear_caches(context);
        pool->main_tiling = tiling;
    }
    held = hold_if_main(pool, tiling);
    stw_thaw(context);
    stw_return_dismissed_blocks(context);
    return held;
}

static void dismantle(stow_context *context, stw_pool *ending)
{
    stw_mutex_lock(&context->memory->registry.lock);
    while (!stw_list_is_empty(&ending->empty_blocks))
        stw_block_dismiss(context,
                          STW_OWNER_OF(ending->empty_blocks.next, stw_block, adoption_link));
    stw_mutex_unlock(&context->memory->registry.lock);
    stw_return_dismissed_blocks(context);

    /* Another thread may still be giving one of its blocks back to the driver. */
    stw_block_registry *registry = &context->memory->registry;
    stw_mutex_lock(&registry->lock);
    while (stw_account_used(&ending->account)) {
        STW_ASSERT(registry->leaving);
        stw_condition_wait(&registry->changed, &registry->lock);
    }
    stw_mutex_unlock(&registry->lock);

    stw_freeze(context);
    while (ending->block_lists) {
        stw_block_list *block_list = ending->block_lists;
        ending->block_lists = block_list->next_in_pool;
        destroy_block_list(context, block_list);
    }
    stw_thaw(context);
    release_pool(context, ending);
}

void stw_pool_end_abandoned(stow_context *context, stw_pool *pool)
{
    stw_freeze(context);
    clear_caches(context);
    stw_thaw(context);
    dismantle(context, pool);
}

stw_pool_claim stw_claim_pool(stow_context *context, stow_pool pool)
{
    if (!pool.id)
        return (stw_pool_claim){0};
    stw_shard *shard = stw_shard_acquire(context);
    stw_pool *found = stw_pool_find(context, pool);
    if (found)
        stw_fetch_add(&found->claims, 1);
    stw_shard_unlock(shard);
    if (!found)
        return (stw_pool_claim){0};
    return (stw_pool_claim){found, stw_count_evicting_in(&found->evicting_claims)};
}

void stw_end_pool_claim(stw_pool_claim claim)
{
    if (!claim.pool)
        return;
    stw_count_evicting_in(claim.earlier_tally);
    stw_fetch_sub(&claim.pool->claims, 1);
}

/* True if Stowage is at work in the pool, and will soon be done. A claim that has called the
 * evict callback counts as an allocation instead, since that may be waiting for this thread. */
static bool is_briefly_in_use(stw_pool *pool)
{
    return stw_load(&pool->destinations_under_way) ||
           (stw_load(&pool->claims) && !stw_load(&pool->evicting_claims));
}

stow_result stow_pool_destroy(stow_context *context, stow_pool pool)
{
    if (!pool.id)
        return STOW_OK;
    stw_pool *ending;
    stw_freeze(context);
    while ((ending = stw_pool_find(context, pool)) && is_briefly_in_use(ending)) {
        stw_thaw(context);
        stw_sleep_ns(STW_NS_PER_MS);
        stw_freeze(context);
    }
    if (ending)
        clear_caches(context);
    const uint32_t claims = ending ? stw_load(&ending->claims) : 0;
    const uint32_t departing = ending ? stw_load(&ending->departing) : 0;
    const uint64_t allocations =
        ending ? count_allocations(context, ending) - departing + claims : 0;
    if (ending && !allocations) {
        context->memory->pools.items[(uint32_t)pool.id].pool = NULL;
        context->memory->first_free_pool =
            (size_t)stw_min(context->memory->first_free_pool, (uint32_t)pool.id);
        ending->abandoned = true;
    }
    stw_thaw(context);

    if (!ending)
        return stw_fail_stale_pool(context, pool);
    if (allocations)
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "pool \"%.200s\" still has %" PRIu64 " allocations",
                        stw_name_or_unnamed(ending->name), allocations);
    if (!departing)
        dismantle(context, ending);
    return STOW_OK;
}

VkExternalMemoryHandleTypeFlags stw_pool_export_types(stow_context *context, stow_pool pool)
{
    stw_shard *shard = stw_shard_acquire(context);
    const stw_pool *found = stw_pool_find(context, pool);
    const VkExternalMemoryHandleTypeFlags types = found ? found->export_handle_types : 0;
    stw_shard_unlock(shard);
    return types;
}
