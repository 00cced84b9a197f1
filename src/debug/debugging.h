/* The misuse checks, the trace and the readout, as the context opens and closes them.
 * (C++ libraries have a debug/debug.h of their own, which that name would hide.) */
#ifndef STW_DEBUG_DEBUGGING_H
#define STW_DEBUG_DEBUGGING_H

#include "context.h"

/* Sets the context's observer, if any check or a trace is asked for. */
stow_result stw_checks_create(stow_context *context, const stow_desc *desc);
/* Verifies what it can of all that is freed, while there are still transfers to do it with. */
void stw_checks_finish(stow_context *context);
/* After the modules below are gone, but for the timelines and the allocator. */
void stw_checks_destroy(stow_context *context);

stow_result stw_readouts_create(stow_context *context);
void stw_readouts_destroy(stow_context *context);

#endif
