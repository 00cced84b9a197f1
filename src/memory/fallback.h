/* What happens to a request that the blocks of its best memory type cannot serve at once. */
#ifndef STW_MEMORY_FALLBACK_H
#define STW_MEMORY_FALLBACK_H

#include "memory/request.h"

/* Tries each allowed type in turn, within budgets and then beyond them. No lock is held. */
stow_result stw_allocate_anywhere(stow_context *context, const stw_request *request,
                                  stow_allocation_info *info);

/* Tries each allowed type once, for a move's destination. Nothing is evicted or logged. */
bool stw_allocate_twin(stow_context *context, const stw_request *request, bool beyond_budget,
                       stow_allocation_info *info);

#endif
