#include "memory/growth.h"

#include "base/clock.h"
#include "memory/block.h"
#include "memory/budget.h"
#include "memory/caps.h"
#include "memory/label.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    STALE_BUDGET_MS = 100
};

static VkDeviceSize heap_size_of(const stow_context *context, uint32_t type)
{
    return context->device.memory.memoryHeaps[stw_type_heap(&context->device, type)].size;
}

static VkDeviceSize bytes_in_holes(stw_block_list *block_list)
{
    VkDeviceSize bytes = 0;
    for (uint32_t number = 0; number < STW_MAX_SHARDS; number++) {
        stw_arena *arena = stw_load(&block_list->arenas[number]);
        bytes += arena ? stw_load(&arena->free) : 0;
    }
    return bytes;
}

/* The size that the block list's next block would have for small requests. */
static VkDeviceSize usual_size(const stow_context *context, const stw_growth *growth)
{
    stw_block_list *block_list = growth->block_list;
    const stow_tuning *tuning = &context->tuning;
    if (block_list->pool->block_size)
        return block_list->pool->block_size;
    /* Threads that run out together share one step of growth between them. A block list with many
     * holes is short only of large ones, and takes as little as half a step. */
    const VkDeviceSize step =
        block_list->shared_in_use / tuning->block_growth_divisor / (1 + block_list->arriving);
    const VkDeviceSize share =
        growth->smallest ? 0 : stw_max(stw_excess(step, bytes_in_holes(block_list)), step / 2);
    const VkDeviceSize largest =
        stw_min(tuning->max_block_size,
                heap_size_of(context, block_list->traits.type) / tuning->heap_block_divisor);
    return stw_min(stw_max(stw_min(share, stw_or_default(growth->at_most, UINT64_MAX)),
                           tuning->min_block_size),
                   largest);
}

/* Requests come in runs of one size, so a block holds a whole number of the one that caused it.
 * A request that is large for its pool thereby gets a block of its own size. */
static VkDeviceSize planned_size(const stow_context *context, const stw_growth *growth)
{
    const VkDeviceSize need = growth->need;
    const VkDeviceSize usual = usual_size(context, growth);
    if (growth->dedicated_for)
        return need;
    if (growth->block_list->pool->block_size && need <= usual)
        return usual;
    const VkDeviceSize most = stw_max(context->tuning.max_block_size, usual) / need;
    const VkDeviceSize count = stw_max(1, stw_min((usual + need / 2) / need, most));
    return stw_charge_for(context, count * need);
}

/* The next smaller size to try, or zero after the need itself. */
static VkDeviceSize halved(const stow_context *context, VkDeviceSize size, VkDeviceSize need)
{
    if (size == need)
        return 0;
    const VkDeviceSize half = stw_charge_for(context, stw_max(size / 2, need));
    return half < size ? half : need;
}

static bool same_traits(const stw_traits *a, const stw_traits *b)
{
    return a->type == b->type && a->priority == b->priority && a->content == b->content &&
           a->export_handle_types == b->export_handle_types;
}

/* Domains take each other's empty blocks; a custom pool keeps to its own. */
static bool can_adopt(const stw_block_list *block_list, const stw_block *block)
{
    return block->block_list == block_list ||
           (!stw_is_custom(block_list->pool) && !stw_is_custom(block->block_list->pool) &&
            same_traits(&block_list->traits, &block->traits) &&
            (block->mapped || !block_list->needs_pointer));
}

static bool is_over_cap(const stw_growth *growth, VkDeviceSize cap, VkDeviceSize ceiling,
                        VkDeviceSize held, VkDeviceSize size)
{
    if (growth->shrinks)
        cap = stw_shrink_limit(cap, ceiling, held, growth->need);
    return cap && size > stw_excess(cap - (growth->spare_headroom ? stw_headroom(cap) : 0), held);
}

static bool is_over_domain_cap(const stow_context *context, const stw_growth *growth,
                               VkDeviceSize size)
{
    const stow_domain domain = stw_domain_of(growth->block_list);
    return is_over_cap(growth, context->memory->registry.domain_caps[domain],
                       context->memory->registry.domain_ceilings[domain],
                       context->memory->registry.domain_reserved[domain], size);
}

static stw_block *best_empty_block(stow_context *context, const stw_growth *growth)
{
    /* One small request that stays would keep all of a large block. */
    const VkDeviceSize planned = planned_size(context, growth);
    const VkDeviceSize largest =
        growth->no_driver || growth->insist
            ? UINT64_MAX
            : stw_max(planned + planned / 4, 2 * usual_size(context, growth));
    stw_block *best = NULL;
    const stw_link *head = &context->memory->registry.empty_blocks;
    for (stw_link *link = head->next; link != head; link = link->next) {
        stw_block *block = STW_OWNER_OF(link, stw_block, link);
        if (block->size >= growth->need && (!best || block->size <= best->size) &&
            (block->size <= largest || stw_block_is_reserved(block)) &&
            can_adopt(growth->block_list, block) &&
            (stw_domain_of(block->block_list) == stw_domain_of(growth->block_list) ||
             !is_over_domain_cap(context, growth, block->size)))
            best = block;
    }
    return best;
}

static stw_obstacle obstacle_to(stow_context *context, const stw_growth *growth, VkDeviceSize size)
{
    const stw_block_registry *registry = &context->memory->registry;
    const stw_pool *pool = growth->block_list->pool;
    const uint32_t type = growth->block_list->traits.type;
    const stw_heap *heap = stw_heap_of(context, type);
    const VkDeviceSize charge = stw_charge_for(context, size);
    if (size > context->device.max_allocation_size)
        return STW_OBSTACLE_SIZE_LIMIT;
    if (size > heap_size_of(context, type))
        return STW_OBSTACLE_HEAP_SIZE;
    if (pool->max_size && size > stw_excess(pool->max_size, pool->reserved))
        return STW_OBSTACLE_POOL_CAP;
    if (registry->objects >= context->device.limits.maxMemoryAllocationCount)
        return STW_OBSTACLE_OBJECT_COUNT;
    if (is_over_domain_cap(context, growth, size))
        return STW_OBSTACLE_DOMAIN_CAP;
    if (is_over_cap(growth, heap->cap, growth->ignore_budget ? heap->ceiling : 0, heap->charged,
                    charge))
        return STW_OBSTACLE_HEAP_CAP;
    if (!growth->ignore_budget && charge + growth->keep_free > stw_heap_room(heap, false))
        return STW_OBSTACLE_BUDGET;
    if (!growth->insist && registry->refused[type] && size >= registry->refused[type])
        return STW_OBSTACLE_DRIVER;
    return STW_OBSTACLE_NONE;
}

/* A pool's minimum is given up only for a request that nothing else would let under its cap. */
static bool is_worth_the_minimum(const stow_context *context, const stw_growth *growth,
                                 VkDeviceSize size)
{
    const stw_pool *pool = growth->block_list->pool;
    if (!growth->insist || growth->always_new || size != growth->need)
        return false;
    VkDeviceSize in_use = pool->reserved;
    const stw_link *head = &context->memory->registry.empty_blocks;
    for (stw_link *link = head->next; link != head; link = link->next) {
        const stw_block *block = STW_OWNER_OF(link, stw_block, link);
        in_use -= block->block_list->pool == pool ? block->size : 0;
    }
    return size <= stw_excess(pool->max_size, in_use);
}

/* Whether returning an empty block would help to get past an obstacle. Without one, it goes if the
 * new block would otherwise raise the peak. */
static bool is_in_the_way(stow_context *context, const stw_growth *growth, const stw_block *block,
                          stw_obstacle obstacle, VkDeviceSize size)
{
    const stw_block_registry *registry = &context->memory->registry;
    const stw_block_list *block_list = growth->block_list;
    if (obstacle == STW_OBSTACLE_POOL_CAP)
        return block->block_list->pool == block_list->pool &&
               (!stw_block_is_reserved(block) || is_worth_the_minimum(context, growth, size));
    if (stw_block_is_reserved(block))
        return false;
    switch (obstacle) {
    case STW_OBSTACLE_NONE:
        return registry->held + size >
               stw_max(registry->peak_in_use, registry->held - registry->empty + size) +
                   context->tuning.empty_block_allowance;
    case STW_OBSTACLE_OBJECT_COUNT: return true;
    case STW_OBSTACLE_DOMAIN_CAP:
        return stw_domain_of(block->block_list) == stw_domain_of(block_list);
    case STW_OBSTACLE_HEAP_CAP:
    case STW_OBSTACLE_BUDGET:
    case STW_OBSTACLE_DRIVER:
        return stw_heap_of(context, block->traits.type) ==
               stw_heap_of(context, block_list->traits.type);
    default: return false;
    }
}

static bool make_way(stow_context *context, const stw_growth *growth, stw_obstacle obstacle,
                     VkDeviceSize size)
{
    const stw_link *head = &context->memory->registry.empty_blocks;
    for (stw_link *link = head->next; link != head; link = link->next) {
        stw_block *block = STW_OWNER_OF(link, stw_block, link);
        if (is_in_the_way(context, growth, block, obstacle, size)) {
            stw_block_return_empty(context, block);
            return true;
        }
    }
    return false;
}

static stw_block *take_from_driver(stow_context *context, const stw_growth *growth,
                                   stw_refusal *refusal)
{
    stw_block_list *block_list = growth->block_list;
    const bool one_shot = growth->dedicated_for && stw_is_one_shot(growth->dedicated_for);
    for (VkDeviceSize size = planned_size(context, growth); size;) {
        refusal->obstacle = obstacle_to(context, growth, size);
        if (make_way(context, growth, refusal->obstacle, size))
            continue;
        if (refusal->obstacle == STW_OBSTACLE_NONE) {
            stw_block *block = NULL;
            refusal->driver_result =
                stw_block_take(context, block_list, size, growth->dedicated_for, &block);
            if (refusal->driver_result == VK_SUCCESS)
                return block;
            refusal->obstacle = STW_OBSTACLE_DRIVER;
            const stow_result error = stw_result_of(refusal->driver_result);
            if (one_shot || (error != STOW_ERROR_OUT_OF_DEVICE_MEMORY &&
                             error != STOW_ERROR_OUT_OF_HOST_MEMORY))
                return NULL;
            /* Until something changes, later requests need not wait for the same answer. */
            if (error == STOW_ERROR_OUT_OF_DEVICE_MEMORY)
                context->memory->registry.refused[block_list->traits.type] = size;
            if (make_way(context, growth, STW_OBSTACLE_DRIVER, size))
                continue;
        }
        size = halved(context, size, growth->need);
    }
    return NULL;
}

stw_block *stw_grow(stow_context *context, const stw_growth *growth, stw_refusal *refusal)
{
    stw_block_registry *registry = &context->memory->registry;
    *refusal = (stw_refusal){.obstacle = STW_OBSTACLE_NO_GROWTH,
                             .spared_headroom = growth->spare_headroom,
                             .type = growth->block_list->traits.type,
                             .driver_result = VK_ERROR_OUT_OF_DEVICE_MEMORY};
    stw_mutex_lock(&registry->lock);
    stw_block *block =
        growth->dedicated_for || growth->always_new ? NULL : best_empty_block(context, growth);
    if (block) {
        stw_block_adopt(context, growth->block_list, block);
    } else if (!growth->no_driver && !growth->only_if_empty) {
        if (stw_coarse_now_ms() - registry->sampled_ms > STALE_BUDGET_MS) {
            stw_mutex_unlock(&registry->lock);
            stw_sample_budgets(context);
            stw_mutex_lock(&registry->lock);
        }
        block = take_from_driver(context, growth, refusal);
    }
    stw_mutex_unlock(&registry->lock);
    return block;
}

uint32_t stw_growth_epoch(stow_context *context, stw_block_list *block_list)
{
    return stw_load(&block_list->arrivals) +
           stw_load(&stw_heap_of(context, block_list->traits.type)->departures);
}

bool stw_await_growth(stow_context *context, stw_block_list *block_list, uint32_t epoch)
{
    stw_block_registry *registry = &context->memory->registry;
    bool waited = false;
    stw_mutex_lock(&registry->lock);
    while (stw_growth_epoch(context, block_list) == epoch &&
           (block_list->arriving || stw_heap_of(context, block_list->traits.type)->leaving)) {
        stw_condition_wait(&registry->changed, &registry->lock);
        waited = true;
    }
    stw_mutex_unlock(&registry->lock);
    return waited || stw_growth_epoch(context, block_list) != epoch;
}

bool stw_can_spare_object(stow_context *context)
{
    stw_mutex_lock(&context->memory->registry.lock);
    const uint64_t objects = context->memory->registry.objects;
    stw_mutex_unlock(&context->memory->registry.lock);
    const uint64_t limit = context->device.limits.maxMemoryAllocationCount;
    /* Whatever the tuning, the rest of the requests need some objects to share. */
    return objects * 100 < limit * stw_min(context->tuning.dedicated_count_percent, 90);
}

static stow_result explain(stow_context *context, const stw_refusal *refusal, const stw_pool *pool,
                           char *text, size_t size)
{
    const stw_device *device = &context->device;
    const uint32_t number = stw_type_heap(device, refusal->type);
    const stw_heap *heap = &context->memory->registry.heaps[number];
    switch (refusal->obstacle) {
    case STW_OBSTACLE_SIZE_LIMIT:
        snprintf(text, size, "the driver's maxMemoryAllocationSize is %" PRIu64,
                 device->max_allocation_size);
        return STOW_ERROR_OVER_LIMIT;
    case STW_OBSTACLE_OBJECT_COUNT:
        snprintf(text, size, "the driver's maxMemoryAllocationCount of %u is reached",
                 device->limits.maxMemoryAllocationCount);
        return STOW_ERROR_OVER_LIMIT;
    case STW_OBSTACLE_POOL_CAP:
        snprintf(text, size, "pool \"%.200s\" holds %" PRIu64 " of its cap of %" PRIu64,
                 stw_name_or_unnamed(pool->name), pool->reserved, pool->max_size);
        return STOW_ERROR_OVER_CAP;
    case STW_OBSTACLE_DOMAIN_CAP:
        snprintf(text, size, "the domain holds %s",
                 stw_describe_cap(context->memory->registry.domain_reserved[pool->ranking.domain],
                                  context->memory->registry.domain_caps[pool->ranking.domain],
                                  refusal->spared_headroom)
                     .text);
        return STOW_ERROR_OVER_CAP;
    case STW_OBSTACLE_HEAP_CAP:
        snprintf(text, size, "heap %u holds %s", number,
                 stw_describe_cap(heap->charged, heap->cap, refusal->spared_headroom).text);
        return STOW_ERROR_OVER_CAP;
    case STW_OBSTACLE_DRIVER:
        snprintf(text, size,
                 "memory type %u was refused (VkResult %d); heap %u holds %" PRIu64
                 " with a budget of %" PRIu64,
                 refusal->type, (int)refusal->driver_result, number, heap->charged, heap->budget);
        return stw_result_of(refusal->driver_result);
    case STW_OBSTACLE_BUDGET:
        snprintf(text, size, "heap %u has %" PRIu64 " in use of its budget of %" PRIu64, number,
                 heap->charged + heap->foreign, heap->budget);
        return STOW_ERROR_OUT_OF_DEVICE_MEMORY;
    case STW_OBSTACLE_HEAP_SIZE:
        snprintf(text, size, "heap %u has only %" PRIu64, number,
                 heap_size_of(context, refusal->type));
        return STOW_ERROR_OUT_OF_DEVICE_MEMORY;
    default:
        snprintf(text, size, "no block has room, and the request forbids growth");
        return STOW_ERROR_OUT_OF_DEVICE_MEMORY;
    }
}

stow_result stw_fail_refused(stow_context *context, const stw_refusal *refusal,
                             const stw_pool *pool, VkDeviceSize size, const char *name)
{
    char cause[512];
    stw_mutex_lock(&context->memory->registry.lock);
    const stow_result result = explain(context, refusal, pool, cause, sizeof cause);
    stw_mutex_unlock(&context->memory->registry.lock);
    return stw_fail(&context->host, result, "no %s memory for \"%.200s\" (%" PRIu64 " bytes): %s",
                    stow_domain_name(pool->ranking.domain), stw_name_or_unnamed(name), size, cause);
}
