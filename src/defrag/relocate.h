/* Carrying out one planned move of a resource. */
#ifndef STW_DEFRAG_RELOCATE_H
#define STW_DEFRAG_RELOCATE_H

#include "defrag/planner.h"

#include <stowage/residency.h>

/* Makes the twin, commits the copy, gives the resource its new handles and defers the old ones; or
 * declines the move. True, with `*moved` filled in, if it moved. A frame is open, so that the old
 * place cannot be freed before the two allocations have traded places. */
bool stw_relocate(stow_context *context, const stw_planned *planned, stow_moved *moved);

#endif
