/* Eviction and promotion: which allocations should be in device-local memory. No lock is held. */
#ifndef STW_DEFRAG_EVICTION_H
#define STW_DEFRAG_EVICTION_H

#include "defrag/planner.h"

/* Advances the round, after the step's census. */
void stw_eviction_step(stow_context *context, stw_planner *planner);
bool stw_eviction_next(stow_context *context, stw_planner *planner, stw_planned *planned);

#endif
