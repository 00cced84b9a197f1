/* What stands between Stowage and the machine: it fails calls, shrinks budgets and plants faults.
 */
#ifndef TESTS_SOAK_SABOTAGE_H
#define TESTS_SOAK_SABOTAGE_H

#include "base/atomic.h"

#include <stowage/context.h>

typedef struct sabotage_state {
    /* One call in this many fails. Zero is none. */
    stw_atomic_u32 host_odds;
    stw_atomic_u32 driver_odds;
    /* Reported in place of the driver's, where not zero. */
    stw_atomic_u64 budgets[VK_MAX_MEMORY_HEAPS];
    /* What the context holds. */
    stw_atomic_u64 host_bytes;
    stw_atomic_u64 memory_objects;
} sabotage_state;

extern sabotage_state sabotage;

/* Routes the descriptor's host memory and Vulkan functions through here. */
void interpose(stow_desc *desc);

/* Waits, and lets a lagging simulated GPU get just that far. */
VkResult wait_for_fence(VkFence fence, uint64_t timeout);

#endif
