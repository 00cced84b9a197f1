/* Lines and their steps. These lock the module themselves, unless their name says `locked`. */
#ifndef STW_TIMELINE_PROGRESS_H
#define STW_TIMELINE_PROGRESS_H

#include "timeline/state.h"

stow_result stw_timelines_create(stow_context *context);
/* Everything deferred is gone by now. */
void stw_timelines_destroy(stow_context *context);

/* The first thing that every entry point beyond the allocator does. */
stow_result stw_require_functions(stow_context *context);

/* stw_check_vulkan, which also notes a lost device. */
stow_result stw_check_gpu(stow_context *context, VkResult result, const char *call);

/* Reads the queues' progress, and advances the derived lines. */
void stw_refresh_locked(stow_context *context);

/* Takes the caller's word that all it has submitted is complete. Stowage's own queues are read as
 * ever, since another thread's upload may just have submitted to them. */
void stw_assume_idle(stow_context *context);

/* A timeline's line, or STW_LINES if it is null or gone. */
stw_line stw_line_of_locked(const stw_timelines *room, stow_timeline timeline);
/* As of the last refresh. */
bool stw_is_reached_locked(const stow_context *context, stow_point point);

/* Makes `value` on a derived line stand for `point`. Values only rise. False when out of host
 * memory. */
bool stw_add_step(stow_context *context, stw_line line, uint64_t value, stow_point point);
/* Takes back the step with this value, if it is the newest and not yet complete. */
void stw_remove_step(stow_context *context, stw_line line, uint64_t value);

/* Notes that a flush is going into the submit with this point, which frames must then wait for even
 * if it is never reported. `*earlier` is what stw_withdraw_promise restores. */
stow_result stw_promise(stow_context *context, stow_point point, uint64_t *earlier);
void stw_withdraw_promise(stow_context *context, stow_point point, uint64_t earlier);
bool stw_is_submitted(stow_context *context, stow_point point);
/* Whether all the transfers with this mark on the main stream have been submitted. */
bool stw_are_transfers_submitted(stow_context *context, uint64_t mark);

/* The unfinished work of every queue with a semaphore, but for `own` and the transfer queue.
 * Returns how many. */
uint32_t stw_other_queues_work(stow_context *context, stow_timeline own, VkSemaphore *semaphores,
                               uint64_t *values);

#endif
