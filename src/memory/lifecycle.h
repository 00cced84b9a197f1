#ifndef STW_MEMORY_LIFECYCLE_H
#define STW_MEMORY_LIFECYCLE_H

#include "context.h"

/* stw_memory_destroy follows, even after a failure. */
stow_result stw_memory_create(stow_context *context, const stow_desc *desc);
/* Names and frees what the caller has leaked. */
void stw_memory_destroy(stow_context *context);

#endif
