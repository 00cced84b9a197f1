/* Packing: a pool with fixed blocks gets no larger block for a large request, and may be bound to
 * keep those that it has. So once a thorough run can empty no more of them, further rounds move
 * each allocation, last first, to the first hole that holds it. */
#ifndef STW_DEFRAG_PACKING_H
#define STW_DEFRAG_PACKING_H

#include "defrag/state.h"
#include "memory/destination.h"

/* Once a step, for a list that is idle or packing: ends its round if that is through, and starts
 * one if that is due. Frozen. */
void stw_tend_packing(stow_context *context, stw_planner *planner, stw_list_plan *plan);

/* Queues an allocation that a scan has found in a packing list. Its shard is locked. */
void stw_queue_for_packing(stow_context *context, const stw_planner *planner, stw_list_plan *plan,
                           stw_shard *shard, uint32_t index);

/* Plans the round's next move. False if it has none for this step. */
bool stw_packing_next(stow_context *context, stw_planner *planner, stw_list_plan *plan,
                      stw_planned *planned);

#endif
