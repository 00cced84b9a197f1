#ifndef STW_RESOURCE_ROOM_H
#define STW_RESOURCE_ROOM_H

#include "resource/state.h"

stow_result stw_resources_create(stow_context *context, const stow_desc *desc);
/* Names and destroys what the caller has leaked. Nothing is deferred any more. */
void stw_resources_destroy(stow_context *context);

/* Ends a locked resource's id, unlocks it, and has `retire` called when the GPU is done. */
void stw_resource_doom(stow_context *context, stw_resource *resource, stw_retire_function retire);

/* stw_resource_doom for one whose creation has failed. Nobody has seen it, so unless it has a
 * transfer on the way it goes at once. */
void stw_resource_discard(stow_context *context, stw_resource *resource,
                          stw_retire_function retire);

/* Each destroys a resource whose id has ended, and frees its slot. */
void stw_buffer_retire(stow_context *context, stw_retiree *retiree);
void stw_image_retire(stow_context *context, stw_retiree *retiree);

#endif
