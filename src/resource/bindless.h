/* The bindless table. Each frame in flight has a descriptor set of its own, which is brought up to
 * date from a log of changes while no work uses it. A new entry is written into the sets of open
 * frames at once, which is safe since nothing can be using it yet. */
#ifndef STW_RESOURCE_BINDLESS_H
#define STW_RESOURCE_BINDLESS_H

#include "resource/state.h"

/* The image is locked for these two. Gives it an index if it has none. */
stow_result stw_bindless_enter(stow_context *context, stw_image *image);
/* Follows a change of its descriptor, if it has an index. */
void stw_bindless_update(stow_context *context, const stw_image *image);

/* Frees an index that no frame in flight can use. Accepts zero. */
void stw_bindless_leave(stow_context *context, uint32_t index);

void stw_bindless_destroy(stow_context *context);

#endif
