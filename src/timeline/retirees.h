/* Stowage's own objects on their way out. Each carries its link, so queueing one cannot fail. */
#ifndef STW_TIMELINE_RETIREES_H
#define STW_TIMELINE_RETIREES_H

#include "timeline/state.h"

/* Calls `retire`, which will free `allocation`, once open frames, reported work and the marked
 * transfers are complete. It runs with no lock held, and must not run the caller's code. `retiree`
 * is the module's until then. */
void stw_retire_later(stow_context *context, stw_retiree *retiree, stw_marks marks,
                      stow_allocation allocation, stw_retire_function retire);

/* The transfers after which those so far that lie in custom pools wait for no other. */
stw_marks stw_pool_marks(stw_timelines *room);

/* The module is locked for these two. */

/* Brings `room->retirees` up to date, and returns how many there are. */
uint64_t stw_admit_retirees(stw_timelines *room);

/* Takes out up to `most` that wait for nothing after `frame` and `done`. Returns how many. */
size_t stw_take_retirees(stw_timelines *room, uint64_t frame, stw_marks done, stw_retiree **taken,
                         size_t most);

#endif
