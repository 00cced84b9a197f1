/* What the budget's files share. */
#ifndef STW_BUDGET_INTERNAL_H
#define STW_BUDGET_INTERNAL_H

#include "budget/budget.h"

/* The last reclaimer: the caller's evict callback. No lock is held. */
stw_reclaimed stw_ask_caller(stow_context *context, const stw_account *account,
                             VkDeviceSize lacking);

/* Asks the reclaimers that move or evict, up to `last`, for what the shortfall lacks beyond its
 * promise. True if one freed something; otherwise their promises are added. No lock is held. */
bool stw_make_room(stow_context *context, stw_reclaim_step last, stw_shortfall *shortfall);

/* Call after the capped categories or the count of waits have changed. */
static inline void stw_update_watched_categories(stw_budget *budget)
{
    STW_ASSERT_HELD(&budget->lock);
    if (stw_load(&budget->wait_count))
        stw_store(&budget->watched_categories, UINT64_MAX);
    else
        stw_store(&budget->watched_categories, stw_load(&budget->capped_categories));
}

#endif
