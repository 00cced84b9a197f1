#ifndef STW_FRAME_FRAME_H
#define STW_FRAME_FRAME_H

#include "context.h"

stow_result stw_frames_create(stow_context *context, const stow_desc *desc);
void stw_frames_destroy(stow_context *context);

#endif
