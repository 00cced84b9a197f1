/* Making a buffer's backing, for a new id or for one that is resized. */
#ifndef STW_RESOURCE_BUFFER_H
#define STW_RESOURCE_BUFFER_H

#include "resource/state.h"

/* A description with its defaults resolved. */
typedef struct stw_buffer_recipe {
    VkDeviceSize size;
    VkFlags64 usage;
    stow_allocation_desc memory;
    stw_purpose purpose;
    VkBufferCreateFlags flags;
    /* These differ if the caller's chain cannot be copied whole; see chains.h. */
    const void *next;
    const void *kept_next;
} stw_buffer_recipe;

/* Gives a backing its memory, and its handle if it owns one. Even after a failure it is the
 * caller's to retire. */
stow_result stw_give_buffer_memory(stow_context *context, const stw_buffer_recipe *recipe,
                                   stw_buffer_backing *backing);

/* Why the like of a locked buffer cannot be made again in other memory, or NULL. */
const char *stw_find_resize_flaw(const stw_buffer *buffer);

/* A buffer with a VkBuffer that has no memory, and will not own any. `*memory` and `*resource` are
 * what it would ask of the allocator. On failure nothing is left. */
stow_result stw_create_unbound_buffer(stow_context *context, const stow_buffer_desc *desc,
                                      const stw_lease *lease, stow_allocation_desc *memory,
                                      stw_resource_info *resource, stow_buffer *id);

/* A description's alignment if it asks for an address, or zero. */
VkDeviceSize stw_address_alignment(const stow_buffer_desc *desc);

/* Reports that the caller has tried this on the buffer of a geometry arena. */
stow_result stw_fail_for_arena(stow_context *context, const char *deed);

#endif
