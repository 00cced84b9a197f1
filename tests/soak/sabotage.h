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

/* Whether the driver's call that is about to be made should fail in its place. */
bool driver_fails(void);

/* Whether the host has copied to an image on this thread since it last asked. */
bool has_copied_on_host(void);

typedef struct wrapper {
    const char *name;
    PFN_vkVoidFunction function;
} wrapper;

/* NULL if none has the name. */
PFN_vkVoidFunction find_wrapper(const wrapper *wrappers, size_t wrapper_count, const char *name);

/* Waits, and lets a lagging simulated GPU get just that far. */
VkResult wait_for_fence(VkFence fence, uint64_t timeout);

#endif
