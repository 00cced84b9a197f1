/* Whether the GPU is really done with what is being destroyed. Unless said otherwise, no lock is
 * held. */
#ifndef STW_DEBUG_COMPLETION_H
#define STW_DEBUG_COMPLETION_H

#include "debug/state.h"

/* Against what stow_check_use was told. Fires and returns false if not. */
bool stw_are_uses_complete(stow_context *context, const stw_watch *watch);

/* Adds to those uses. The checks are locked. */
void stw_note_use(stow_context *context, stw_watch *watch, stow_point point);

/* For something deferred, as stw_observer::destroying. */
void stw_check_destruction(stow_context *context, stow_allocation allocation, VkObjectType type,
                           uint64_t handle);

#endif
