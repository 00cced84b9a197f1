/* Descriptor sets through which shaders see frame heaps. */
#ifndef STW_FRAME_BINDING_H
#define STW_FRAME_BINDING_H

#include "frame/state.h"

/* What offsets must be a multiple of, for a binding or, with NULL, for every use. */
uint32_t stw_binding_alignment(const stow_context *context, const stw_binding *binding);

/* Makes the buffer's set for a binding, if it has none yet. The module is locked. */
stow_result stw_binding_prepare_set(stow_context *context, stw_heap_buffer *buffer,
                                    uint32_t binding);

void stw_bindings_destroy(stow_context *context);

#endif
