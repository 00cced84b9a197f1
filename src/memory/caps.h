/* The caller's caps. Heaps, domains and pools are charged by the block; a category shares blocks
 * with others, so here it is charged by the allocation. */
#ifndef STW_MEMORY_CAPS_H
#define STW_MEMORY_CAPS_H

#include "memory/state.h"

/* Makes a live allocation count in its category's account, unless it does already. Its shard is
 * locked. */
void stw_category_charge_now(stow_context *context, const stw_shard *shard,
                             stow_allocation allocation);

/* Call for a new allocation before its shard is unlocked. Its category may have been given a cap
 * since the request began, and that cap found nothing to count. */
static inline void stw_category_catch_up(stow_context *context, const stw_shard *shard,
                                         uint32_t category, const stw_resource_info *resource,
                                         stow_allocation allocation)
{
    if (category && !resource->admitted && stw_account_cap(stw_category_account(context, category)))
        stw_category_charge_now(context, shard, allocation);
}

/* No lock is held for the rest. */

/* Its account is NULL where the category has no cap. */
typedef stw_charge stw_category_charge;

/* Admits a request to its category, with the reclaimers that its intent allows, and answers a
 * refusal as the slow path does. Follow a success with stw_category_settle. */
stow_result stw_category_admit(stow_context *context, const stow_allocation_desc *desc,
                               const stw_terms *terms, VkDeviceSize size,
                               stw_category_charge *charge);

/* Hands the charge to the request's allocation, whose free will release it. With a null id, for a
 * request that has failed, releases it now. */
void stw_category_settle(stow_context *context, stw_category_charge charge,
                         stow_allocation allocation);

#endif
