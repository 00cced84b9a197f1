/* Compaction's rounds: seal the sparsest blocks, find what is in them, move it, and see what that
 * gained. No lock is held. */
#ifndef STW_DEFRAG_COMPACTION_H
#define STW_DEFRAG_COMPACTION_H

#include "defrag/planner.h"

/* Takes the step's census, and advances the round. */
void stw_compaction_step(stow_context *context, stw_planner *planner);
bool stw_compaction_next(stow_context *context, stw_planner *planner, stw_planned *planned);

#endif
