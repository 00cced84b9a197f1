/* A texture that is on screen from the first frame, and sharpens as its mips arrive. */
#ifndef EXAMPLES_WINDOWED_STREAMING_H
#define EXAMPLES_WINDOWED_STREAMING_H

#include <stowage/stowage.h>

/* Takes memory only for the smallest mip. */
stow_image create_streamed_texture(stow_context *context);

/* Adds the next larger mip, if one is missing. The texture keeps its id, and gets a new view. */
void stream_one_mip(stow_context *context, stow_image texture);

#endif
