/* Whether a resource may move. */
#ifndef STW_RESOURCE_MOBILITY_H
#define STW_RESOURCE_MOBILITY_H

#include "resource/state.h"

/* Sets STOW_ALLOCATION_MOVABLE or STOW_ALLOCATION_PINNED for good, and gives the purpose to
 * allocate with. A `bindless` resource can move without the callback. Also takes over the handle
 * types of a pool that exports, which the buffer or image must be created with. */
void stw_decide_mobility(stow_context *context, stow_allocation_desc *memory, bool bindless,
                         bool gpu_writes, stw_purpose *purpose);

/* The resource is locked for these two. It is whole, so planners may now choose it. */
void stw_resource_let_move(stow_context *context, stw_resource *resource);
void stw_resource_pin(stow_context *context, stw_resource *resource);
/* Gives a locked resource's new allocation the priority of the old one, and lets it move or pins
 * it.
 */
void stw_resource_pass_on(stow_context *context, stw_resource *resource, const stw_backing *old);

#endif
