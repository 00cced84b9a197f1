/* Allocations with margins, for the misuse checks. The margin is a power of two that is also the
 * place's alignment; one lies before the allocation, and at least one after it. */
#ifndef STW_MEMORY_GUARD_H
#define STW_MEMORY_GUARD_H

#include "memory/movement.h"

static inline VkDeviceSize stw_guarded_size(VkDeviceSize size, VkDeviceSize margin)
{
    return margin ? stw_align_up(size, margin) + 2 * margin : size;
}

/* Zero if there is none. `movement` may be NULL. */
static inline VkDeviceSize stw_margin_in(const stw_movement *movement)
{
    return movement && movement->flags & STW_MOVEMENT_GUARDED
               ? UINT64_C(1) << movement->alignment_bits
               : 0;
}

/* Makes the description of a place that of the allocation within it. */
static inline void stw_skip_margin(stow_allocation_info *info, VkDeviceSize margin)
{
    info->offset += margin;
    info->mapped = info->mapped ? (char *)info->mapped + margin : NULL;
}

/* No lock is held for the rest. */

/* Narrows a new allocation of the guarded size to `size`, if there is a margin, and shows it to the
 * observer, if there is one. On failure the allocation is freed. */
stow_result stw_observe_new(stow_context *context, const stw_observed *what, VkDeviceSize size,
                            stow_allocation_info *info);

/* Ends an allocation's id, and returns another for the same memory, which no planner will move
 * and which does not keep the caller from destroying its pool. */
stow_allocation stw_reissue(stow_context *context, stow_allocation allocation);
/* Those of custom pools are freed by one thread at a time. */
void stw_free_reissued(stow_context *context, stow_allocation allocation);

#endif
