/* Pools, built-in and custom, and their block lists. */
#ifndef STW_MEMORY_POOL_H
#define STW_MEMORY_POOL_H

#include "memory/state.h"

void stw_domains_init(stow_context *context);
/* For the context's end: frees the pools and block lists, whose blocks are gone. */
void stw_pools_release(stow_context *context);

/* Returns the host memory that block lists without a block keep for each shard. Groups, types and
 * shards multiply to thousands of those over a long run. No lock may be held. */
void stw_shrink_idle_block_lists(stow_context *context);

/* These count an allocation of the pool as departing, and no longer so. The second returns true if
 * the pool is abandoned and that was its last. The allocation's shard is locked. */
static inline void stw_pool_add_departing(stw_pool *pool)
{
    if (stw_is_custom(pool))
        stw_fetch_add(&pool->departing, 1);
}

static inline bool stw_pool_remove_departing(stw_pool *pool)
{
    return stw_is_custom(pool) && stw_fetch_sub(&pool->departing, 1) == 1 && pool->abandoned;
}

/* Destroys an abandoned pool, whose last allocation has been freed. No lock is held. */
void stw_pool_end_abandoned(stow_context *context, stw_pool *pool);

/* A custom pool, or NULL for a stale id. Some shard is locked. */
static inline stw_pool *stw_pool_find(const stow_context *context, stow_pool pool)
{
    const uint32_t index = (uint32_t)pool.id;
    stw_pool *found =
        index < context->memory->pools.count ? context->memory->pools.items[index].pool : NULL;
    return found && found->handle.id == pool.id ? found : NULL;
}

void stw_report_stale_pool(stow_context *context, stow_pool pool);

static inline stow_result stw_fail_stale_pool(stow_context *context, stow_pool pool)
{
    stw_report_stale_pool(context, pool);
    return STOW_ERROR_STALE_ID;
}

/* What a block list holds, and how its blocks are mapped. Those with a pointer are for requests
 * that need one which their domain does not promise. */
typedef enum stw_list_kind {
    STW_LIST_ANY,
    STW_LIST_ANY_WITH_POINTER,
    STW_LIST_ANY_UNMAPPED,
    STW_LIST_IMAGES,
    STW_LIST_SLICES,
    STW_LIST_SLICES_WITH_POINTER
} stw_list_kind;

/* Which of a domain's block lists holds a request. A custom pool has only variant 0, since
 * splitting it would waste a block of a size that the caller chose. */
static inline uint32_t stw_variant_of(stw_mover mover, float priority, stw_list_kind kind)
{
    const uint32_t level = (uint32_t)(priority >= 0.375F) + (uint32_t)(priority >= 0.75F);
    return (mover * STW_PRIORITY_LEVELS + level) * STW_LIST_KINDS + kind;
}

/* Finds or makes a block list. NULL when out of host memory. No lock is held. */
stw_block_list *stw_pool_get_block_list(stow_context *context, stw_pool *pool, uint32_t type,
                                        uint32_t variant);

/* The same, but NULL where there is none yet. */
stw_block_list *stw_pool_find_block_list(stow_context *context, const stw_pool *pool, uint32_t type,
                                         uint32_t variant);

/* Checks a priority and handle types, for a pool or for one request. */
stow_result stw_check_traits(stow_context *context, float priority,
                             VkExternalMemoryHandleTypeFlags handle_types);

void stw_report_no_type(stow_context *context, const stw_ranking *ranking, uint32_t type_bits);

/* True if the tiling is the main one of a pool with fixed blocks, as it becomes if the pool is
 * idle. The caller then counts in `unpadded_requests`. No lock is held. */
bool stw_pool_hold_tiling(stow_context *context, stw_pool *pool, stow_tiling tiling);

#endif
