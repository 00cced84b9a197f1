/* What happens to a request that the blocks of its best memory type cannot serve at once. No lock
 * is held for these. */
#ifndef STW_MEMORY_SLOW_PATH_H
#define STW_MEMORY_SLOW_PATH_H

#include "memory/request.h"

/* Takes the steps of docs/budgets.md, and logs a refusal where the intent says so. */
stow_result stw_allocate_anywhere(stow_context *context, const stw_request *request,
                                  stow_allocation_info *info);

/* Tries each allowed type once, for a move's destination. Nothing makes way but empty blocks, and
 * nothing is logged. */
bool stw_allocate_destination(stow_context *context, const stw_request *request,
                              stow_allocation_info *info);

#endif
