/* Filling and verifying margins and patterns. */
#ifndef STW_DEBUG_MARGINS_H
#define STW_DEBUG_MARGINS_H

#include "debug/state.h"

/* The margin that a request gets, or zero. */
VkDeviceSize stw_margin_for(stow_context *context, const stw_observed *what);

/* Fills a new allocation's margins, as far as its memory and the chosen checks allow. No lock is
 * held. */
void stw_guards_create(stow_context *context, stw_watch *watch, const stw_observed *what);
/* No transfer on them is pending. */
void stw_guards_destroy(stow_context *context, stw_watch *watch);

/* These fire and return false for damage. Only with `ending` may the allocation's own unflushed
 * bytes be lost, so only then is the atom that it shares with a margin read from the device. */
bool stw_verify_mapped_guards(stow_context *context, stw_watch *watch, bool ending);
bool stw_verify_guard(stow_context *context, stw_watch *watch, stw_side side, const void *bytes);

/* Does nothing to memory that is not mapped. */
void stw_fill_pattern(stow_context *context, const stow_allocation_info *info, uint8_t byte);
bool stw_verify_freed_pattern(stow_context *context, const stow_allocation_info *info);

/* The transfer region of a guard in memory that is not mapped. */
stow_buffer_region stw_guard_region(const stw_watch *watch, stw_side side);

#endif
