/* The scan of a round of eviction: how much each allocation is needed in device-local memory, and
 * what its leaving would free. */
#ifndef STW_DEFRAG_RANKING_H
#define STW_DEFRAG_RANKING_H

#include "defrag/state.h"
#include "memory/destination.h"

/* Zero for what is cold. Above that, ranks go by priority. */
uint32_t stw_rank_of(stow_context *context, const stw_source *source);

/* The rank that a candidate in a heap plan's `local` had when it was scanned. */
uint32_t stw_rank_in(stw_candidate candidate);

/* The types of host memory to which it could be evicted. */
uint32_t stw_host_types_for(const stow_context *context, const stw_source *source);

/* Clears what the last round found. */
void stw_ranking_begin(stow_context *context, stw_planner *planner);

/* Goes on with the scan, which fills each heap plan's queues and each list plan's `residency`. True
 * once it is done. No lock is held. */
bool stw_ranking_continue(stow_context *context, stw_planner *planner);

#endif
