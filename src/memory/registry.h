/* The registry: where each block is in its life, and what it counts in its accounts.
 *
 *     arriving -> in use -> empty -> dismissed -> returned to the driver
 *                   ^---------'
 *
 * A block is dismissed under the registry's lock, and returned later by a thread that holds none.
 */
#ifndef STW_MEMORY_REGISTRY_H
#define STW_MEMORY_REGISTRY_H

#include "memory/request.h"

/* What the driver charges for a block of this size. */
static inline VkDeviceSize stw_charge_for(const stow_context *context, VkDeviceSize size)
{
    return stw_align_up(size, context->tuning.rounding_unit);
}

static inline stw_account *stw_account_of_type(const stow_context *context, uint32_t type)
{
    return stw_heap_account(context, stw_type_heap(&context->device, type));
}

enum {
    STW_LIST_ACCOUNTS = 3
};

/* The accounts in which a block list's bytes count: its pool's, its domain's and its heap's. */
typedef struct stw_list_accounts {
    stw_account *items[STW_LIST_ACCOUNTS];
} stw_list_accounts;

static inline stw_list_accounts stw_accounts_of(const stow_context *context,
                                                const stw_block_list *block_list)
{
    return (stw_list_accounts){{&block_list->pool->account,
                                stw_domain_account(context, stw_domain_of(block_list)),
                                stw_account_of_type(context, block_list->traits.type)}};
}

static inline bool stw_block_list_is_in(const stow_context *context,
                                        const stw_block_list *block_list,
                                        const stw_account *account)
{
    const stw_list_accounts accounts = stw_accounts_of(context, block_list);
    for (size_t at = 0; at < STW_LIST_ACCOUNTS; at++)
        if (accounts.items[at] == account)
            return true;
    return account->kind == STW_ACCOUNT_OBJECTS;
}

/* The registry is locked for the functions from here to stw_next_empty_block. */

/* Charges a new block to its accounts, or says which of them has no room. Follow a success with
 * stw_block_take. */
bool stw_block_admit(stow_context *context, stw_block_list *block_list, VkDeviceSize size,
                     const stw_terms *terms, stw_shortfall *shortfall);

/* Asks the driver for a block that has been admitted, with the registry unlocked meanwhile. The
 * block is then arriving. On failure its charges are released. */
VkResult stw_block_take(stow_context *context, stw_block_list *block_list, VkDeviceSize size,
                        const stw_request *dedicated_for, stw_block **taken);

/* Gives an empty block to a list, in which it is then arriving. False if the list's domain has no
 * room for it. The registry may be unlocked meanwhile. */
bool stw_block_adopt(stow_context *context, stw_block_list *block_list, stw_block *block,
                     const stw_terms *terms);

/* Takes an empty block off the books. Follow it with stw_return_dismissed_blocks. */
void stw_block_dismiss(stow_context *context, stw_block *block);

/* True if one of the block's accounts is over its limit, even without the dismissed blocks. */
bool stw_block_is_over_limit(const stow_context *context, const stw_block *block);

/* The oldest empty block if `block` is NULL, and otherwise the next after it; NULL after the last.
 */
stw_block *stw_next_empty_block(stow_context *context, const stw_block *block);

/* Visits the empty blocks, oldest first. The body may dismiss `block`. */
#define STW_FOR_EACH_EMPTY_BLOCK(context, block)                                                   \
    for (stw_block * (block) = stw_next_empty_block(context, NULL), *next_block;                   \
         (block) && (next_block = stw_next_empty_block(context, block), true);                     \
         (block) = next_block)

/* The next three lock the registry themselves. */

/* Ends a block's arrival, in an arena or not. */
void stw_block_arrived(stow_context *context, stw_block *block);
/* The block has left its arena, and becomes empty or is dismissed at once. Follow it with
 * stw_return_dismissed_blocks. */
void stw_block_emptied(stow_context *context, stw_block *block);
/* Keeps a block in use from being returned until stw_block_set_priority, which must follow. */
void stw_block_hold_for_priority(stow_context *context, stw_block *block);

/* No lock is held for the rest. */

void stw_block_set_priority(stow_context *context, stw_block *block, float priority);
/* Tells a driver that pages that some of the empty blocks do not matter. */
void stw_demote_empty_blocks(stow_context *context);

/* Gives the dismissed blocks back to the driver, and returns their bytes. */
VkDeviceSize stw_return_dismissed_blocks(stow_context *context);

/* A number that changes when other threads add a block to the list, or return any block. */
uint32_t stw_block_epoch(stow_context *context, stw_block_list *block_list);
/* Waits for such a change if one is under way. True if one has happened since `epoch`, so that a
 * refused request is worth another try. */
bool stw_await_blocks(stow_context *context, stw_block_list *block_list, uint32_t epoch);

#endif
