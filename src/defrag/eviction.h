/* Eviction and promotion: which allocations should be in device-local memory.
 *
 * A round ranks all the mover's allocations, and then goes through the heaps. Under pressure it
 * evicts the least needed, as far as that frees memory. Where there is room it brings back the most
 * needed, which displace only what is of a lower rank, and only if that makes room for all of them.
 *
 * No lock is held for these. */
#ifndef STW_DEFRAG_EVICTION_H
#define STW_DEFRAG_EVICTION_H

#include "defrag/state.h"
#include "memory/destination.h"

/* Starts or advances the round, after the step's census. */
void stw_eviction_step(stow_context *context, stw_planner *planner);

/* The step's next move. False if it has no more. */
bool stw_eviction_next(stow_context *context, stw_planner *planner, stw_planned *planned);

/* Whether later steps with this one's scope may have more. */
bool stw_is_migrating(const stw_planner *planner);

#endif
