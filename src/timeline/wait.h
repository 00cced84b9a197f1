#ifndef STW_TIMELINE_WAIT_H
#define STW_TIMELINE_WAIT_H

#include "timeline/state.h"

/* stow_point_wait, for which a lost device is plain completion. True once the point is reached. */
bool stw_wait(stow_context *context, stow_point point, uint64_t timeout_ns);

/* Whether waiting is futile, since only the calling thread could bring the point about, or the
 * device is lost and it was never submitted. */
bool stw_is_up_to_this_thread(stow_context *context, stow_point point);

/* Waits for all that Stowage has submitted itself. */
void stw_wait_for_own_queues(stow_context *context);

#endif
