/* Frame heaps: one mapped buffer for each frame in flight. These lock the module themselves. */
#ifndef STW_FRAME_HEAP_H
#define STW_FRAME_HEAP_H

#include "frame/state.h"

/* `asked` is the caller's tuning, and may be NULL. */
void stw_heaps_init(stow_context *context, const stow_tuning *asked);
/* Frees the heaps of completed frames for reuse, and lets go of those of the wrong size. */
void stw_heaps_recycle(stow_context *context);
/* The frame takes no more pushes. */
void stw_heap_close(stow_context *context, uint64_t frame);
/* A stw_gather_mapped for the heaps of open frames. */
bool stw_heaps_gather_mapped(stow_context *context, stw_stream *stream);
/* Ensures that there are this many heaps, with their buffers. */
stow_result stw_heaps_prepare(stow_context *context, uint32_t count);
stw_reclaimed stw_heaps_reclaim(stow_context *context, const stw_account *account,
                                VkDeviceSize lacking);
void stw_heaps_destroy(stow_context *context);

#endif
