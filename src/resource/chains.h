/* The context's copies of callers' pNext chains. There is one for each distinct chain, so views and
 * samplers compare chains by their addresses, and a recipe holds one without owning it. */
#ifndef STW_RESOURCE_CHAINS_H
#define STW_RESOURCE_CHAINS_H

#include "resource/state.h"
#include "vulkan/create_chain.h"

/* Gives in `*kept` a copy of `*next` that lasts as long as the context, or NULL for an empty one,
 * and sets `*next` to the same. But if a buffer's or an image's chain has structs that cannot be
 * copied, the copy lacks them and `*next` stays: such a resource can be made only once. `kept` may
 * be NULL. */
stow_result stw_keep_chain(stow_context *context, stw_extends_bits extends, const void **next,
                           const void **kept);

void stw_release_chains(stow_context *context);

#endif
