/* The context's own trace, in the format of docs/tools.md. The module is locked for these, and they
 * do nothing if no trace is wanted. */
#ifndef STW_DEBUG_TRACE_H
#define STW_DEBUG_TRACE_H

#include "debug/state.h"

void stw_trace_start(const stw_checks *room);
/* Returns the allocation's id in the trace. */
uint64_t stw_trace_allocation(stw_checks *room, const stw_observed *what,
                              const stow_allocation_info *info);
/* Accepts zero. */
void stw_trace_free(const stw_checks *room, uint64_t id);
void stw_trace_frame(const stw_checks *room);

#endif
