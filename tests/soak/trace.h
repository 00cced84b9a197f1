/* The context's own trace and events, each of which must account for every allocation. */
#ifndef TESTS_SOAK_TRACE_H
#define TESTS_SOAK_TRACE_H

#include <stowage/context.h>

/* Before the context is created, and after it is destroyed. */
void start_trace(stow_desc *desc);
void finish_trace(void);

/* For any thread. */
void mark_trace(void);

#endif
