/* Late writes: those of the caller's commands that would follow the copy to a new backing.
 *
 * That copy comes before the next submit's commands. Whatever those write through the old handle is
 * left behind, and no order of the two would serve commands that use the new handle too. So a call
 * that keeps a resource's contents is refused while such commands may exist. */
#ifndef STW_RESOURCE_LATE_WRITES_H
#define STW_RESOURCE_LATE_WRITES_H

#include "resource/state.h"

void stw_note_writable_lookup(stow_context *context, stw_resource *resource, uint64_t id);

/* Comes before a handle or address is read for the caller. `resource` is the id's slot, which need
 * not be locked, and may be NULL or another's by now. */
static inline void stw_note_lookup(stow_context *context, stw_resource *resource, uint64_t id)
{
    if (resource && stw_load(&resource->looked_up_in) != STW_NEVER_WRITTEN)
        stw_note_writable_lookup(context, resource, id);
}

/* These give STOW_ERROR_INVALID_STATE if a locked resource may have late writes, were it to get
 * this size, or other mips. A geometry arena times its resizes itself. */
stow_result stw_refuse_late_buffer_writes(stow_context *context, stw_buffer *buffer,
                                          VkDeviceSize size);
stow_result stw_refuse_late_image_writes(stow_context *context, stw_image *image);

#endif
