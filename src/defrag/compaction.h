/* Compaction. Each block list has rounds of its own: choose a batch of its sparsest blocks, scan
 * for what is in them, move that, wait for the blocks to go, and see what was gained. Batches are
 * short, so that the choice keeps up with a scene that changes. No lock is held for these. */
#ifndef STW_DEFRAG_COMPACTION_H
#define STW_DEFRAG_COMPACTION_H

#include "defrag/state.h"
#include "memory/destination.h"

/* Takes the step's census, advances the rounds in its scope, and starts those that are due. */
void stw_compaction_step(stow_context *context, stw_planner *planner);

/* The step's next move. False if it has no more. */
bool stw_compaction_next(stow_context *context, stw_planner *planner, stw_planned *planned);

/* Whether a round is under way in the step's scope. */
bool stw_is_compacting(const stw_planner *planner);

/* Reopens the evacuating blocks of lists that are no longer planned. Any thread. */
void stw_end_forgotten_rounds(stow_context *context, stw_planner *planner);

#endif
