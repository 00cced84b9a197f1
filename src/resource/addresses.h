/* The address table: each buffer's present address, by an index that outlasts its backings.
 *
 * Shaders read copies of it in mapped memory. Frames share a copy until some address changes. The
 * next one to ask then gets another copy, which no work in flight uses and which is first brought
 * up to date. A new entry is written into every copy at once, since nothing can be using it yet.
 *
 * A buffer's old backing serves the open frames as long as it is large enough. One that is outgrown
 * cannot, so their copies are patched. The GPU does that, since submitted work may be reading them.
 */
#ifndef STW_RESOURCE_ADDRESSES_H
#define STW_RESOURCE_ADDRESSES_H

#include "resource/state.h"

/* Of the backing's first byte. It has the device address usage. */
VkDeviceAddress stw_backing_address(stow_context *context, const stw_buffer_backing *backing);

/* Whether a bound backing's address has the alignment, if any. The second reports one that does
 * not. */
bool stw_has_aligned_address(stow_context *context, const stw_buffer_backing *backing,
                             VkDeviceSize alignment);
stow_result stw_check_address_alignment(stow_context *context, const stw_buffer_backing *backing,
                                        VkDeviceSize alignment);
/* Refuses a locked buffer that lacks the device address usage, or whose address is not as aligned
 * as was asked. Otherwise all its later addresses have to be. */
stow_result stw_require_address(stow_context *context, stw_buffer *buffer);

/* The buffer is locked for these four. The first is stw_replace_backing with its contents, for any
 * buffer. The old backing is retired afterwards, so it waits for every frame that has its address.
 */
bool stw_addresses_replace(stow_context *context, stw_buffer *buffer,
                           stw_buffer_backing *successor);
/* True if it has an index, and an open frame has a copy of the table. */
bool stw_is_in_open_table(stow_context *context, const stw_buffer *buffer);
/* Gives it an index if it has none. */
stow_result stw_addresses_enter(stow_context *context, stw_buffer *buffer);
/* Its id is about to end. Its entry, if it has one, lasts for the frames that may use it. */
void stw_addresses_leave(stow_context *context, const stw_buffer *buffer);

void stw_addresses_destroy(stow_context *context);

#endif
