#include "memory/registry.h"

#include "memory/block.h"
#include "memory/retention.h"

enum {
    DEMOTIONS_PER_FRAME = 32
};

/* `sign` is 1 or -1; unsigned arithmetic wraps to the right answer. */
static uint64_t signed_bytes(int sign, uint64_t bytes)
{
    return (uint64_t)(int64_t)sign * bytes;
}

static void count_in(const stow_context *context, stw_block_stats *stats, VkDeviceSize size,
                     int sign)
{
    stats->blocks += signed_bytes(sign, 1);
    stats->held += signed_bytes(sign, size);
    stats->padding += signed_bytes(sign, stw_charge_for(context, size) - size);
}

static void count_in_heap(stow_context *context, const stw_block *block, int sign)
{
    const uint32_t heap = stw_type_heap(&context->device, block->traits.type);
    stw_heap_blocks *sum = &context->memory->registry.heaps[heap];
    stw_block_stats change = {0};
    count_in(context, &change, block->size, sign);
    stw_fetch_add(&sum->blocks, change.blocks);
    stw_fetch_add(&sum->held, change.held);
    stw_fetch_add(&sum->padding, change.padding);
}

static void count_block(stow_context *context, const stw_block *block, int sign)
{
    stw_block_registry *registry = &context->memory->registry;
    stw_block_list *block_list = block->block_list;
    const uint64_t bytes = signed_bytes(sign, block->size);
    registry->held += bytes;
    count_in(context, &block_list->block_stats, block->size, sign);
    count_in_heap(context, block, sign);
    if (block->dedicated) {
        block_list->dedicated_held += bytes;
        count_in(context, &registry->dedicated_by_category[block->category], block->size, sign);
    } else {
        block_list->pool->shared_held += bytes;
    }
}

static void count_as_empty(stow_context *context, const stw_block *block, int sign)
{
    const uint64_t bytes = signed_bytes(sign, block->size);
    const stw_list_accounts accounts = stw_accounts_of(context, block->block_list);
    for (size_t at = 0; at < STW_LIST_ACCOUNTS; at++)
        stw_fetch_add(&accounts.items[at]->empty, bytes);
    context->memory->registry.empty += bytes;
    block->block_list->empty += bytes;
    stw_recount_surplus(context, block->block_list);
}

static void start_using(stow_context *context, stw_block *block)
{
    stw_block_registry *registry = &context->memory->registry;
    count_block(context, block, 1);
    if (!block->dedicated)
        block->block_list->shared_in_use += block->size;
    stw_list_push_back(&registry->used_blocks, &block->link);
    registry->peak_held = stw_max(registry->peak_held, registry->held);
    registry->peak_in_use = stw_max(registry->peak_in_use, registry->held - registry->empty);
}

static void stop_using(stw_block *block)
{
    if (!block->dedicated)
        block->block_list->shared_in_use -= block->size;
    stw_list_remove(&block->link);
}

static void stop_being_empty(stow_context *context, stw_block *block)
{
    stw_list_remove(&block->link);
    stw_list_remove(&block->adoption_link);
    count_as_empty(context, block, -1);
}

static void end_arrival(stow_context *context, stw_block_list *block_list)
{
    STW_ASSERT(block_list->arriving);
    block_list->arriving--;
    stw_condition_wake_all(&context->memory->registry.changed);
}

bool stw_block_admit(stow_context *context, stw_block_list *block_list, VkDeviceSize size,
                     const stw_terms *terms, stw_shortfall *shortfall)
{
    STW_ASSERT_HELD(&context->memory->registry.lock);
    const stw_charge charges[] = {
        {&block_list->pool->account, size},
        {stw_objects_account(context), 1},
        {stw_domain_account(context, stw_domain_of(block_list)), size},
        {stw_account_of_type(context, block_list->traits.type), stw_charge_for(context, size)}};
    return stw_admit(context, charges, STW_COUNT_OF(charges), terms, shortfall);
}

static void release_charges(stow_context *context, stw_pool *pool, uint32_t type, VkDeviceSize size)
{
    stw_account_release(&pool->account, size);
    stw_account_release(stw_objects_account(context), 1);
    stw_account_release(stw_domain_account(context, pool->ranking.domain), size);
    stw_account_release(stw_account_of_type(context, type), stw_charge_for(context, size));
}

VkResult stw_block_take(stow_context *context, stw_block_list *block_list, VkDeviceSize size,
                        const stw_request *dedicated_for, stw_block **taken)
{
    stw_block_registry *registry = &context->memory->registry;
    STW_ASSERT_HELD(&registry->lock);
    block_list->arriving++;
    /* In a 32-bit process, geometry must not crowd out staging and the program itself. */
    const bool spare_address_space = registry->held + size <= (VkDeviceSize)SIZE_MAX / 8 + 1;

    stw_mutex_unlock(&registry->lock);
    const VkResult result =
        stw_block_create(context, block_list, size, dedicated_for, spare_address_space, taken);
    stw_mutex_lock(&registry->lock);

    if (result != VK_SUCCESS) {
        release_charges(context, block_list->pool, block_list->traits.type, size);
        end_arrival(context, block_list);
        return result;
    }
    (*taken)->serial = ++registry->blocks_taken;
    start_using(context, *taken);
    if (!dedicated_for)
        stw_note_purchase(context, block_list, size);
    return VK_SUCCESS;
}

static void await_priority_calls(stw_block_registry *registry, const stw_block *block)
{
    while (block->priority_calls)
        stw_condition_wait(&registry->changed, &registry->lock);
}

/* Moves an empty block's charges to another list's pool and domain, where those differ. */
static bool transfer_charges(stow_context *context, const stw_block *block,
                             const stw_block_list *block_list, const stw_terms *terms)
{
    const stw_list_accounts from = stw_accounts_of(context, block->block_list);
    const stw_list_accounts to = stw_accounts_of(context, block_list);
    stw_charge charges[STW_LIST_ACCOUNTS];
    size_t count = 0;
    for (size_t at = 0; at < STW_LIST_ACCOUNTS; at++)
        if (to.items[at] != from.items[at])
            charges[count++] = (stw_charge){to.items[at], block->size};
    if (count && !stw_admit(context, charges, count, terms, &(stw_shortfall){0}))
        return false;
    for (size_t at = 0; at < STW_LIST_ACCOUNTS; at++)
        if (to.items[at] != from.items[at])
            stw_account_release(from.items[at], block->size);
    return true;
}

bool stw_block_adopt(stow_context *context, stw_block_list *block_list, stw_block *block,
                     const stw_terms *terms)
{
    stw_block_registry *registry = &context->memory->registry;
    STW_ASSERT_HELD(&registry->lock);
    STW_ASSERT(block->traits.type == block_list->traits.type);
    if (!transfer_charges(context, block, block_list, terms))
        return false;
    stop_being_empty(context, block);
    count_block(context, block, -1);
    block->block_list = block_list;
    block_list->arriving++;
    start_using(context, block);
    stw_note_reuse(block_list, block->size);

    if (block->demoted) {
        block->demoted = false;
        await_priority_calls(registry, block);
        block->priority_calls++;
        stw_mutex_unlock(&registry->lock);
        stw_block_set_priority(context, block, block->traits.priority);
        stw_mutex_lock(&registry->lock);
    }
    return true;
}

void stw_block_arrived(stow_context *context, stw_block *block)
{
    stw_mutex_lock(&context->memory->registry.lock);
    stw_fetch_add(&block->block_list->arrivals, 1);
    end_arrival(context, block->block_list);
    stw_mutex_unlock(&context->memory->registry.lock);
}

/* The block is in no list. Its block list may be destroyed from here on, and its pool once nothing
 * is charged to that. */
static void dismiss(stow_context *context, stw_block *block)
{
    stw_block_registry *registry = &context->memory->registry;
    count_block(context, block, -1);
    block->last_pool = block->block_list->pool;
    block->block_list = NULL;
    stw_list_push_back(&registry->dismissed_blocks, &block->link);
    registry->leaving += block->size;
}

void stw_block_dismiss(stow_context *context, stw_block *block)
{
    STW_ASSERT_HELD(&context->memory->registry.lock);
    stop_being_empty(context, block);
    dismiss(context, block);
}

bool stw_block_is_over_limit(const stow_context *context, const stw_block *block)
{
    const stw_list_accounts accounts = stw_accounts_of(context, block->block_list);
    for (size_t at = 0; at < STW_LIST_ACCOUNTS; at++) {
        const stw_account *account = accounts.items[at];
        if (stw_excess(stw_account_used(account), context->memory->registry.leaving) >
            stw_account_limit(account))
            return true;
    }
    return false;
}

static void become_empty(stow_context *context, stw_block *block)
{
    stw_block_registry *registry = &context->memory->registry;
    block->empty_since = stw_moment_now(context);
    block->evacuated = stw_load(&block->access) == STW_TLSF_SEALED;
    stw_list_push_back(&registry->empty_blocks, &block->link);
    stw_list_push_back(stw_adoptable_blocks(context, block->block_list->pool),
                       &block->adoption_link);
    count_as_empty(context, block, 1);

    if (stw_block_is_reserved(block))
        return;
    const bool second_spare =
        block->block_list->pool->fixed_blocks && block->block_list->empty > block->size;
    if (second_spare || stw_block_is_over_limit(context, block)) {
        stw_block_dismiss(context, block);
    } else if (stw_block_is_over_idle_cap(context, block)) {
        stw_note_return(context, block);
        stw_block_dismiss(context, block);
    } else {
        stw_schedule_ageing(context);
    }
}

void stw_block_emptied(stow_context *context, stw_block *block)
{
    stw_mutex_lock(&context->memory->registry.lock);
    STW_ASSERT(!block->region);
    stop_using(block);
    if (block->dedicated) {
        stw_note_dedicated_return(context, block->block_list);
        dismiss(context, block);
    } else {
        become_empty(context, block);
    }
    stw_mutex_unlock(&context->memory->registry.lock);
}

stw_block *stw_next_empty_block(stow_context *context, const stw_block *block)
{
    const stw_link *head = &context->memory->registry.empty_blocks;
    STW_ASSERT_HELD(&context->memory->registry.lock);
    stw_link *next = block ? block->link.next : head->next;
    return next == head ? NULL : STW_OWNER_OF(next, stw_block, link);
}

VkDeviceSize stw_return_dismissed_blocks(stow_context *context)
{
    stw_block_registry *registry = &context->memory->registry;
    VkDeviceSize returned = 0;
    stw_mutex_lock(&registry->lock);
    while (!stw_list_is_empty(&registry->dismissed_blocks)) {
        stw_block *block = STW_OWNER_OF(registry->dismissed_blocks.next, stw_block, link);
        stw_pool *pool = block->last_pool;
        const uint32_t type = block->traits.type;
        const VkDeviceSize size = block->size;
        stw_list_remove(&block->link);
        await_priority_calls(registry, block);

        stw_mutex_unlock(&registry->lock);
        stw_block_destroy(context, block);
        stw_mutex_lock(&registry->lock);

        release_charges(context, pool, type, size);
        returned += size;
        registry->leaving -= size;
        registry->blocks_returned++;
        stw_fetch_add(&registry->departures, 1);
        for (uint32_t left = stw_types_beside(&context->device, type); left; left &= left - 1)
            registry->refused[stw_lowest_bit(left)] = 0;
        stw_condition_wake_all(&registry->changed);
    }
    stw_mutex_unlock(&registry->lock);
    return returned;
}

void stw_block_hold_for_priority(stow_context *context, stw_block *block)
{
    stw_mutex_lock(&context->memory->registry.lock);
    block->priority_calls++;
    stw_mutex_unlock(&context->memory->registry.lock);
}

void stw_block_set_priority(stow_context *context, stw_block *block, float priority)
{
    stw_block_registry *registry = &context->memory->registry;
    stw_vk(context)->SetDeviceMemoryPriorityEXT(context->device.handle, block->memory, priority);
    stw_mutex_lock(&registry->lock);
    block->priority_calls--;
    stw_condition_wake_all(&registry->changed);
    stw_mutex_unlock(&registry->lock);
}

void stw_demote_empty_blocks(stow_context *context)
{
    stw_block_registry *registry = &context->memory->registry;
    if (!(context->device.features & STOW_FEATURE_PAGEABLE_MEMORY))
        return;
    stw_block *chosen[DEMOTIONS_PER_FRAME];
    size_t count = 0;
    stw_mutex_lock(&registry->lock);
    STW_FOR_EACH_EMPTY_BLOCK(context, block)
    {
        /* One that was emptied in the latest frame is likely to be wanted in the next. */
        if (count == DEMOTIONS_PER_FRAME || registry->frame - block->empty_since.frame <= 1)
            break;
        if (block->demoted)
            continue;
        block->demoted = true;
        block->priority_calls++;
        chosen[count++] = block;
    }
    stw_mutex_unlock(&registry->lock);
    for (size_t at = 0; at < count; at++)
        stw_block_set_priority(context, chosen[at], 0);
}

uint32_t stw_block_epoch(stow_context *context, stw_block_list *block_list)
{
    return stw_load(&block_list->arrivals) + stw_load(&context->memory->registry.departures);
}

bool stw_await_blocks(stow_context *context, stw_block_list *block_list, uint32_t epoch)
{
    stw_block_registry *registry = &context->memory->registry;
    bool waited = false;
    stw_return_dismissed_blocks(context);
    stw_mutex_lock(&registry->lock);
    /* A block that has been dismissed just now has no thread returning it yet. */
    while (stw_block_epoch(context, block_list) == epoch &&
           stw_list_is_empty(&registry->dismissed_blocks) &&
           (block_list->arriving || registry->leaving)) {
        stw_condition_wait(&registry->changed, &registry->lock);
        waited = true;
    }
    const bool more_to_return = !stw_list_is_empty(&registry->dismissed_blocks);
    stw_mutex_unlock(&registry->lock);
    return waited || more_to_return || stw_block_epoch(context, block_list) != epoch;
}
