/* The two reclaimers that move things. Moves take frames, so these free nothing themselves: each
 * promises what the coming steps will give back to an account, and tells the planners of the
 * demand. A try that fails ends the promise. Any thread; no lock of the allocator's is held. */
#ifndef STW_DEFRAG_RECLAIMERS_H
#define STW_DEFRAG_RECLAIMERS_H

#include "budget/budget.h"

/* Promises the slack in the account's block lists. */
stw_reclaimed stw_promise_compaction(stow_context *context, const stw_account *account,
                                     VkDeviceSize lacking);

/* Promises a heap's cold allocations. */
stw_reclaimed stw_promise_eviction(stow_context *context, const stw_account *account,
                                   VkDeviceSize lacking);

#endif
