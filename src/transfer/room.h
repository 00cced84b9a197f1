#ifndef STW_TRANSFER_ROOM_H
#define STW_TRANSFER_ROOM_H

#include "transfer/state.h"

stow_result stw_transfers_create(stow_context *context, const stow_desc *desc);
/* Drops what was never submitted. Nothing is deferred any more. */
void stw_transfers_destroy(stow_context *context);

/* A live resource, locked; or NULL after reporting the stale id. */
stw_target *stw_lock_buffer(stow_context *context, stow_buffer buffer);
stw_target *stw_lock_image(stow_context *context, stow_image image);

/* Names an object for debuggers, if there is a name and the means. */
void stw_name_object(stow_context *context, VkObjectType type, uint64_t handle, const char *name);

/* A buffer of its own in host-visible memory. On failure nothing is left. */
stow_result stw_create_mapped_buffer(stow_context *context, VkDeviceSize size,
                                     VkBufferUsageFlags usage, const stow_allocation_desc *desc,
                                     stw_intent intent, VkBuffer *buffer,
                                     stow_allocation_info *memory);
/* `buffer` may be null. */
void stw_destroy_mapped_buffer(stow_context *context, VkBuffer buffer, stow_allocation allocation);

/* The same for one that may have writes which no flush has taken, as after an abandoned frame. Left
 * in the host's cache, they could later land on what the GPU writes for the memory's next owner. */
void stw_destroy_written_buffer(stow_context *context, VkBuffer buffer,
                                const stow_allocation_info *memory);

#endif
