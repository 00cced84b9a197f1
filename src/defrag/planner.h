/* One step of planning, for one mover: a frame's worth of moves. No lock is held for these. */
#ifndef STW_DEFRAG_PLANNER_H
#define STW_DEFRAG_PLANNER_H

#include "defrag/state.h"
#include "memory/destination.h"

/* Starts a step. NULL if the mover has nothing to move, if a step of its is under way (`*busy`), or
 * when out of host memory. */
stw_planner *stw_planner_begin(stow_context *context, stw_mover mover,
                               const stow_moves_desc *options, bool *busy);
/* The step's next move, with its destination allocated. False if it has no more. */
bool stw_planner_next(stow_context *context, stw_planner *planner, stw_planned *planned);
/* Ends the step. True if later ones have more to do. */
bool stw_planner_end(stw_planner *planner);

#endif
