/* The context's own creation and end, which the rooms above this one build on. */
#ifndef STW_MEMORY_CONTEXT_H
#define STW_MEMORY_CONTEXT_H

#include <stowage/context.h>

stow_result stw_memory_create(uint32_t header_version, const stow_desc *desc,
                              stow_context **context);
void stw_memory_destroy(stow_context *context);

#endif
