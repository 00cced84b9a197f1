#ifndef STW_DEBUG_READOUT_H
#define STW_DEBUG_READOUT_H

#include <stowage/inspect.h>

stow_result stw_readouts_create(stow_context *context);
/* Accepts a context that has none. */
void stw_readouts_destroy(stow_context *context);

#endif
