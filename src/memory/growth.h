/* Getting one more block for a block list: an empty one, or one of the right size from the driver.
 * No lock is held for these. */
#ifndef STW_MEMORY_GROWTH_H
#define STW_MEMORY_GROWTH_H

#include "memory/request.h"

/* What stood in the way. Where several did, the message tells of the one that is last here. */
typedef enum stw_obstacle {
    STW_OBSTACLE_NONE,
    STW_OBSTACLE_NO_GROWTH,
    STW_OBSTACLE_HEAP_SIZE,
    STW_OBSTACLE_BUDGET,
    STW_OBSTACLE_DRIVER,
    STW_OBSTACLE_CAP,
    STW_OBSTACLE_SIZE_LIMIT
} stw_obstacle;

typedef struct stw_refusal {
    stw_obstacle obstacle;
    uint32_t type;
    /* With STW_OBSTACLE_DRIVER. */
    VkResult driver_result;
    /* Its account is NULL where freeing memory cannot help. */
    stw_shortfall shortfall;
} stw_refusal;

/* True if the cap of a domain or a pool was in the way, which counts every memory type alike. */
static inline bool stw_refuses_all_types(const stw_refusal *refusal)
{
    const stw_account *account = refusal->shortfall.account;
    return account && (account->kind == STW_ACCOUNT_DOMAIN || account->kind == STW_ACCOUNT_POOL);
}

typedef enum stw_block_source {
    /* An empty block that is not too large for the need, or else the driver. */
    STW_FROM_ANYWHERE,
    /* Only such an empty block. */
    STW_FROM_SUITABLE_EMPTY,
    /* Only an empty block, however large. */
    STW_FROM_ANY_EMPTY,
    STW_FROM_DRIVER
} stw_block_source;

typedef struct stw_growth {
    stw_block_list *block_list;
    /* The least that will do. */
    VkDeviceSize need;
    /* NULL for a shared block. */
    const stw_request *dedicated_for;
    stw_block_source source;
    stw_terms terms;
    /* If not zero, no more than this will be asked of the block soon. */
    VkDeviceSize at_most;
    /* See stw_purpose::least_growth. `at_most` and budgets come first. */
    VkDeviceSize at_least;
    /* For a request that would otherwise fail: any empty block will do, the driver is asked even
     * for sizes that it has just refused, and the pool's minimum may make way. */
    bool insist;
} stw_growth;

/* Returns an arriving block, or NULL and the reason. */
stw_block *stw_grow(stow_context *context, const stw_growth *growth, stw_refusal *refusal);

/* The first reclaimer: returns empty blocks that count in the account. */
stw_reclaimed stw_reclaim_empty_blocks(stow_context *context, const stw_account *account,
                                       VkDeviceSize lacking);

/* Whether the count of objects leaves room for one that is merely preferred. */
bool stw_can_spare_object(const stow_context *context);

typedef struct stw_cause {
    stow_result error;
    char text[512];
} stw_cause;

/* A refusal's error, and its figures as a clause for a message. */
stw_cause stw_explain_refusal(stow_context *context, const stw_refusal *refusal);

/* Logs a refusal, and returns its error. */
stow_result stw_fail_refused(stow_context *context, const stw_refusal *refusal, stow_domain domain,
                             VkDeviceSize size, const char *name);

#endif
