#ifndef STW_DEBUG_OBSERVER_H
#define STW_DEBUG_OBSERVER_H

#include <stowage/context.h>

/* Does nothing unless checks or a trace are asked for. */
stow_result stw_checks_create(stow_context *context, const stow_desc *desc);
/* Verifies what it can of all that is freed, while there are still transfers to do it with. */
void stw_checks_finish(stow_context *context);
/* After the modules below are gone, but for the timelines and the allocator. */
void stw_checks_destroy(stow_context *context);

#endif
