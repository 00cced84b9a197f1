/* Tells the program of its allocations: as the lines of a trace, in the format of docs/tools.md,
 * and as stow_allocation_events. The module is locked for these, and each sends only what is
 * wanted. */
#ifndef STW_DEBUG_TRACE_H
#define STW_DEBUG_TRACE_H

#include "debug/state.h"

void stw_trace_start(const stw_checks *checks);
/* Sets the watch's origin. The next three pass over a watch that has none. */
void stw_trace_allocation(stw_checks *checks, stw_watch *watch, const stw_observed *what);
void stw_trace_move(const stw_checks *checks, const stw_watch *watch, const stw_watch *left);
void stw_trace_free(const stw_checks *checks, const stw_watch *watch);
/* The event says that it is freed, while the trace keeps the leak. */
void stw_trace_leak(const stw_checks *checks, const stw_watch *watch);
void stw_trace_frame(const stw_checks *checks);

#endif
