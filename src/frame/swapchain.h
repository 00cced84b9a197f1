/* What frames tell the retired swapchains that have no fences. No lock is held. */
#ifndef STW_FRAME_SWAPCHAIN_H
#define STW_FRAME_SWAPCHAIN_H

#include "frame/state.h"

/* For a frame that has ended with a submit. */
void stw_count_presented_frame(stow_context *context, uint64_t frame);
/* For an idle queue or device, which is all that Vulkan offers without fences or further frames. */
void stw_assume_presents_done(stow_context *context);

#endif
