/* Getting one more block for a block list: an empty one, or one of the right size from the driver.
 */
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
    STW_OBSTACLE_HEAP_CAP,
    STW_OBSTACLE_DOMAIN_CAP,
    STW_OBSTACLE_POOL_CAP,
    STW_OBSTACLE_OBJECT_COUNT,
    STW_OBSTACLE_SIZE_LIMIT
} stw_obstacle;

typedef struct stw_refusal {
    stw_obstacle obstacle;
    uint32_t type;
    VkResult driver_result;
    bool spared_headroom;
} stw_refusal;

typedef struct stw_growth {
    stw_block_list *block_list;
    /* The least that will do. */
    VkDeviceSize need;
    /* NULL for a shared block. */
    const stw_request *dedicated_for;
    /* Only an empty block will do. */
    bool no_driver;
    /* The same, and only one that is not too large for the need. */
    bool only_if_empty;
    /* Of min_block_size, however much the block list holds. */
    bool smallest;
    /* No empty block will do. */
    bool always_new;
    bool ignore_budget;
    /* Leaves each cap's headroom to the destinations of moves. */
    bool spare_headroom;
    /* May use the ceiling of a domain's cap and, with `ignore_budget`, of a heap's. */
    bool shrinks;
    /* If not zero, no more than this will be asked of the block soon. */
    VkDeviceSize at_most;
    /* Of the heap's budget. */
    VkDeviceSize keep_free;
    /* Asks the driver even for sizes that it has just refused. */
    bool insist;
} stw_growth;

/* No lock is held for these. */

/* Returns an arriving block, or NULL and the reason. */
stw_block *stw_grow(stow_context *context, const stw_growth *growth, stw_refusal *refusal);

/* A number that changes when other threads add a block to the block list or free one in its heap.
 */
uint32_t stw_growth_epoch(stow_context *context, stw_block_list *block_list);

/* Waits for such a change if one is under way. True if one has happened since `epoch`, so that a
 * refused request is worth another try. */
bool stw_await_growth(stow_context *context, stw_block_list *block_list, uint32_t epoch);

/* Whether the count of objects leaves room for one that is merely preferred. */
bool stw_can_spare_object(stow_context *context);

/* Logs a refusal with its figures, and returns its error. */
stow_result stw_fail_refused(stow_context *context, const stw_refusal *refusal,
                             const stw_pool *pool, VkDeviceSize size, const char *name);

#endif
