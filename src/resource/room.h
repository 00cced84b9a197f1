#ifndef STW_RESOURCE_ROOM_H
#define STW_RESOURCE_ROOM_H

#include "resource/state.h"

stow_result stw_resources_create(stow_context *context, const stow_desc *desc);
/* Names and destroys what the caller has leaked. Nothing is deferred any more. */
void stw_resources_destroy(stow_context *context);

/* The slot for a new buffer or image. NULL when out of host memory. */
void *stw_resource_take(stow_context *context, stw_slots *slots);

/* Ends a locked resource's id, unlocks it, and has `retire` called when the GPU is done. */
void stw_resource_doom(stow_context *context, stw_resource *resource,
                       void (*retire)(stow_context *context, void *resource));

/* Tries again to queue those that met a lack of host memory there. */
void stw_resources_queue_stranded(stow_context *context);

/* stw_resource_doom for one whose creation has failed. Nobody has seen it, so unless it has a
 * transfer on the way it goes at once. */
void stw_resource_discard(stow_context *context, stw_resource *resource,
                          void (*retire)(stow_context *context, void *resource));

/* Each destroys a resource whose id has ended, and frees its slot. */
void stw_buffer_retire(stow_context *context, void *resource);
void stw_image_retire(stow_context *context, void *resource);

#endif
