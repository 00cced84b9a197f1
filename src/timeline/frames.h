/* Frames as steps on a line: what they wait for is known when they end. These lock the room
 * themselves, unless their name says `locked`. */
#ifndef STW_TIMELINE_FRAMES_H
#define STW_TIMELINE_FRAMES_H

#include "timeline/state.h"

stow_result stw_frame_open(stow_context *context, uint64_t *frame);
/* With `submitted`, it is an error if no queue has a timeline. */
stow_result stw_frame_close(stow_context *context, stow_point frame, bool submitted);
bool stw_frame_is_open(stow_context *context, stow_point frame);
bool stw_any_frame_is_open(stow_context *context);
/* Open ones included, as of the last refresh. */
uint32_t stw_frames_in_flight(stow_context *context);

/* These give the frame that something destroyed now has to wait for. */
uint64_t stw_current_frame_locked(stow_context *context);
uint64_t stw_ask_current_frame(stow_context *context);

static inline uint64_t stw_current_frame(stow_context *context)
{
    const uint64_t known = stw_load(&context->timelines->known_frame);
    return known ? known - 1 : stw_ask_current_frame(context);
}

#endif
