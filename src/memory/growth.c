#include "memory/growth.h"

#include "memory/block_size.h"
#include "memory/registry.h"
#include "memory/retention.h"
#include "vulkan/names.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    /* In a small program, the allowance for empty blocks is at most this part of the peak. */
    ALLOWANCE_DIVISOR = 16
};

/* The registry is locked for the static functions. Those that return blocks unlock it meanwhile. */

static bool same_traits(const stw_traits *a, const stw_traits *b)
{
    return a->type == b->type && a->priority == b->priority && a->content == b->content &&
           a->export_handle_types == b->export_handle_types && a->unmapped == b->unmapped;
}

static VkDeviceSize largest_to_adopt(const stow_context *context, const stw_growth *growth)
{
    if (growth->source == STW_FROM_ANY_EMPTY || growth->insist)
        return UINT64_MAX;
    /* One small request that stays would keep all of a large block. */
    const VkDeviceSize planned = stw_planned_block_size(context, growth);
    const VkDeviceSize usual =
        stw_max(stw_usual_block_size(context, growth), context->tuning.min_block_size);
    const VkDeviceSize largest = stw_max(planned + planned / 4, 2 * usual);
    if (stw_block_list_churns(growth->block_list))
        return stw_max(largest, growth->block_list->demand.peak);
    return largest;
}

/* The smallest empty block that will do, and of those the latest. */
static stw_block *best_empty_block(stow_context *context, const stw_growth *growth,
                                   bool same_domain)
{
    const stw_block_list *block_list = growth->block_list;
    const VkDeviceSize largest = largest_to_adopt(context, growth);
    const stw_link *head = stw_adoptable_blocks(context, block_list->pool);
    stw_block *best = NULL;
    for (stw_link *link = head->next; link != head; link = link->next) {
        stw_block *block = STW_OWNER_OF(link, stw_block, adoption_link);
        const bool fits = block->size >= growth->need && (!best || block->size <= best->size) &&
                          (block->size <= largest || stw_block_is_reserved(block));
        if (fits && same_traits(&block_list->traits, &block->traits) &&
            (block->mapped || !block_list->needs_pointer) &&
            (!same_domain || stw_domain_of(block->block_list) == stw_domain_of(block_list)))
            best = block;
    }
    return best;
}

static stw_block *adopt_empty_block(stow_context *context, const stw_growth *growth)
{
    stw_block *block = best_empty_block(context, growth, false);
    if (!block || stw_block_adopt(context, growth->block_list, block, &growth->terms))
        return block;
    /* The domain's cap has no room for another domain's block. */
    block = best_empty_block(context, growth, true);
    if (block && stw_block_adopt(context, growth->block_list, block, &growth->terms))
        return block;
    return NULL;
}

/* True if there were any. */
static bool return_dismissed(stow_context *context)
{
    stw_block_registry *registry = &context->memory->registry;
    if (stw_list_is_empty(&registry->dismissed_blocks))
        return false;
    stw_mutex_unlock(&registry->lock);
    stw_return_dismissed_blocks(context);
    stw_mutex_lock(&registry->lock);
    return true;
}

/* Returns the account's oldest empty blocks until they cover what is lacking. True if any went. */
static bool return_empty_blocks(stow_context *context, const stw_account *account,
                                VkDeviceSize lacking, bool even_reserved)
{
    if (account->kind != STW_ACCOUNT_OBJECTS && !stw_load(&account->empty))
        return return_dismissed(context);
    STW_FOR_EACH_EMPTY_BLOCK(context, block)
    {
        if (!lacking)
            break;
        if (!stw_block_list_is_in(context, block->block_list, account) ||
            (stw_block_is_reserved(block) && !even_reserved))
            continue;
        lacking = stw_excess(lacking, block->size);
        stw_block_dismiss(context, block);
    }
    return return_dismissed(context);
}

static bool make_way(stow_context *context, const stw_growth *growth, VkDeviceSize size,
                     const stw_shortfall *shortfall)
{
    const stw_account *account = shortfall->account;
    if (!account)
        return false;
    /* A pool's minimum is given up only for a request that nothing else would let under its cap. */
    const bool even_reserved = account->kind == STW_ACCOUNT_POOL && growth->insist &&
                               growth->source != STW_FROM_DRIVER && size == growth->need &&
                               stw_load(&account->empty) >= shortfall->lacking;
    return return_empty_blocks(context, account, shortfall->lacking, even_reserved);
}

/* Returns the empty blocks with which a new one would raise the peak. Those that another list
 * awaits stay, or lists that take turns would buy each other's memory for ever. */
static void keep_peak_down(stow_context *context, const stw_block_list *growing, VkDeviceSize size)
{
    stw_block_registry *registry = &context->memory->registry;
    const VkDeviceSize peak =
        stw_max(registry->peak_in_use, registry->held - registry->empty + size);
    const VkDeviceSize allowance =
        stw_min(context->tuning.empty_block_allowance,
                stw_max(peak / ALLOWANCE_DIVISOR, context->memory->first_block_size));
    STW_FOR_EACH_EMPTY_BLOCK(context, block)
    {
        if (registry->held + size <= peak + allowance)
            break;
        if (stw_block_stays(block) || (block->block_list != growing && stw_block_is_awaited(block)))
            continue;
        stw_note_return(context, block);
        stw_block_dismiss(context, block);
    }
    return_dismissed(context);
}

static void refuse_by_driver(stow_context *context, VkResult result, VkDeviceSize size,
                             stw_refusal *refusal)
{
    refusal->obstacle = STW_OBSTACLE_DRIVER;
    refusal->driver_result = result;
    refusal->shortfall = (stw_shortfall){.account = stw_account_of_type(context, refusal->type),
                                         .lacking = stw_charge_for(context, size)};
}

/* Charges a block of this size to its accounts, or says what stands in the way. */
static bool admit(stow_context *context, const stw_growth *growth, VkDeviceSize size,
                  stw_refusal *refusal)
{
    const uint32_t type = growth->block_list->traits.type;
    *refusal = (stw_refusal){.type = type};
    if (size > context->device.max_allocation_size) {
        refusal->obstacle = STW_OBSTACLE_SIZE_LIMIT;
        return false;
    }
    if (size > stw_heap_size_of(&context->device, type)) {
        refusal->obstacle = STW_OBSTACLE_HEAP_SIZE;
        return false;
    }
    const VkDeviceSize refused = context->memory->registry.refused[type];
    if (refused && size >= refused && !growth->insist) {
        refuse_by_driver(context, VK_ERROR_OUT_OF_DEVICE_MEMORY, size, refusal);
        return false;
    }

    /* Other requests would fill the rest of a large block, and so keep what is meant for shrinks.
     */
    stw_terms terms = growth->terms;
    if (terms.intent == STW_INTENT_SHRINK &&
        size > stw_max(stw_charge_for(context, growth->need), context->tuning.min_block_size))
        terms.intent = STW_INTENT_NORMAL;
    if (stw_block_admit(context, growth->block_list, size, &terms, &refusal->shortfall))
        return true;
    refusal->obstacle = refusal->shortfall.of_budget ? STW_OBSTACLE_BUDGET : STW_OBSTACLE_CAP;
    return false;
}

/* Tries the planned size, and then smaller ones down to the need. Before a size is given up, the
 * empty blocks that stand in its way are returned. */
static stw_block *take_from_driver(stow_context *context, const stw_growth *growth,
                                   stw_refusal *refusal)
{
    stw_block_list *block_list = growth->block_list;
    const bool one_shot = growth->dedicated_for && stw_is_one_shot(growth->dedicated_for);
    VkDeviceSize size = stw_planned_block_size(context, growth);
    while (size) {
        if (admit(context, growth, size, refusal)) {
            keep_peak_down(context, block_list, size);
            stw_block *block = NULL;
            const VkResult result =
                stw_block_take(context, block_list, size, growth->dedicated_for, &block);
            if (result == VK_SUCCESS)
                return block;
            refuse_by_driver(context, result, size, refusal);
            if (one_shot || result == VK_ERROR_DEVICE_LOST)
                return NULL;
            /* Until something changes, later requests need not wait for the same answer. */
            if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
                context->memory->registry.refused[block_list->traits.type] = size;
        }
        if (make_way(context, growth, size, &refusal->shortfall))
            continue;
        if (block_list->pool->fixed_blocks)
            break;
        size = stw_halved_block_size(context, size, growth->need);
    }
    return NULL;
}

stw_block *stw_grow(stow_context *context, const stw_growth *growth, stw_refusal *refusal)
{
    stw_block_registry *registry = &context->memory->registry;
    const bool may_buy = growth->source == STW_FROM_ANYWHERE || growth->source == STW_FROM_DRIVER;
    const bool may_adopt = growth->source != STW_FROM_DRIVER && !growth->dedicated_for;
    const bool sampled = may_buy && stw_sample_budgets_if_stale(context);
    *refusal =
        (stw_refusal){.obstacle = STW_OBSTACLE_NO_GROWTH, .type = growth->block_list->traits.type};
    stw_block *block = NULL;
    stw_mutex_lock(&registry->lock);
    if (sampled)
        stw_forget_refusals(registry);
    if (may_adopt)
        block = adopt_empty_block(context, growth);
    if (!block && may_buy)
        block = take_from_driver(context, growth, refusal);
    stw_mutex_unlock(&registry->lock);
    return block;
}

stw_reclaimed stw_reclaim_empty_blocks(stow_context *context, const stw_account *account,
                                       VkDeviceSize lacking)
{
    stw_mutex_lock(&context->memory->registry.lock);
    const bool freed = return_empty_blocks(context, account, lacking, false);
    stw_mutex_unlock(&context->memory->registry.lock);
    return (stw_reclaimed){.freed = freed};
}

bool stw_can_spare_object(const stow_context *context)
{
    const stw_account *objects = stw_objects_account(context);
    /* Whatever the tuning, the rest of the requests need some objects to share. */
    const uint64_t percent = stw_min(context->tuning.dedicated_count_percent, 90);
    return stw_account_used(objects) * 100 <
           (uint64_t)context->device.limits.maxMemoryAllocationCount * percent;
}

stw_cause stw_explain_refusal(stow_context *context, const stw_refusal *refusal)
{
    const stw_device *device = &context->device;
    const uint32_t heap = stw_type_heap(device, refusal->type);
    stw_cause cause = {.error = STOW_ERROR_OUT_OF_DEVICE_MEMORY};
    switch (refusal->obstacle) {
    case STW_OBSTACLE_SIZE_LIMIT:
        snprintf(cause.text, sizeof cause.text, "the driver's maxMemoryAllocationSize is %" PRIu64,
                 device->max_allocation_size);
        cause.error = STOW_ERROR_OVER_LIMIT;
        break;
    case STW_OBSTACLE_CAP:
    case STW_OBSTACLE_BUDGET:
        cause.error =
            stw_describe_shortfall(context, &refusal->shortfall, cause.text, sizeof cause.text);
        break;
    case STW_OBSTACLE_DRIVER:
        snprintf(cause.text, sizeof cause.text,
                 "memory type %u was refused with %s; heap %u holds %" PRIu64
                 " with a budget of %" PRIu64,
                 refusal->type, stw_result_name(refusal->driver_result), heap,
                 stw_account_used(stw_heap_account(context, heap)),
                 stw_heap_budget(context, heap).budget);
        cause.error = stw_result_of(refusal->driver_result);
        break;
    case STW_OBSTACLE_HEAP_SIZE:
        snprintf(cause.text, sizeof cause.text, "heap %u has only %" PRIu64, heap,
                 stw_heap_size_of(device, refusal->type));
        break;
    default:
        snprintf(cause.text, sizeof cause.text,
                 "no block has room, and the request forbids growth");
    }
    return cause;
}

stow_result stw_fail_refused(stow_context *context, const stw_refusal *refusal, stow_domain domain,
                             VkDeviceSize size, const char *name)
{
    const stw_cause cause = stw_explain_refusal(context, refusal);
    return stw_fail(&context->host, cause.error,
                    "no %s memory for \"%.200s\" (%" PRIu64 " bytes): %s", stow_domain_name(domain),
                    stw_name_or_unnamed(name), size, cause.text);
}
