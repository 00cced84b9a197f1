/* How much of each heap Stowage may use. */
#ifndef STW_MEMORY_BUDGET_H
#define STW_MEMORY_BUDGET_H

#include "memory/state.h"

/* Reads the driver's budgets, and forgets its past refusals. No lock is held. */
void stw_sample_budgets(stow_context *context);

/* What may still be charged to a heap within its cap and, unless told otherwise, its budget. The
 * registry is locked. */
VkDeviceSize stw_heap_room(const stw_heap *heap, bool ignore_budget);

/* Whether more is charged to the heap than its cap or budget allows. The registry is locked. */
bool stw_heap_is_overdrawn(const stw_heap *heap);

/* What Stowage may have charged to the heap, within its cap and budget. The registry is locked for
 * this and the next two. */
VkDeviceSize stw_heap_limit(const stw_heap *heap);
VkDeviceSize stw_empty_bytes_in_heap(stow_context *context, uint32_t heap);

static inline bool stw_domain_is_overdrawn(const stw_block_registry *registry, stow_domain domain)
{
    return registry->domain_caps[domain] &&
           registry->domain_reserved[domain] > registry->domain_caps[domain];
}

/* The step in which the driver charges, or zero if its figures do not show one. */
VkDeviceSize stw_probe_rounding_unit(stow_context *context);

#endif
