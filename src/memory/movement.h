/* What is known of an allocation for the sake of moving it. */
#ifndef STW_MEMORY_MOVEMENT_H
#define STW_MEMORY_MOVEMENT_H

#include "memory/lane.h"

/* The lane is locked for these three. A live record's movement, or NULL if it has none. */
static inline stw_movement *stw_movement_of(const stw_lane *lane, uint32_t record)
{
    const size_t page = record / STW_TABLE_PAGE_ITEMS;
    if (page >= lane->movement_pages.count || !lane->movement_pages.items[page])
        return NULL;
    stw_movement *movement = &lane->movement_pages.items[page][record % STW_TABLE_PAGE_ITEMS];
    return movement->generation == stw_record_at(lane, record)->generation ? movement : NULL;
}

/* Finds or makes it; a new one is of an allocation that nobody moves. NULL when out of memory. */
stw_movement *stw_movement_get(stow_context *context, stw_lane *lane, uint32_t record);
void stw_movements_release(stow_context *context, stw_lane *lane);

/* Whether a planner may choose it. */
static inline bool stw_can_move(const stw_movement *movement, stw_mover mover)
{
    return movement && movement->mover == mover &&
           !(movement->flags & (STW_MOVEMENT_DEFERRED | STW_MOVEMENT_MOVING)) &&
           (mover == STW_MOVER_CALLER || movement->owner);
}

/* Whether it will be gone from its place soon. */
static inline bool stw_is_leaving(const stw_movement *movement)
{
    return movement &&
           movement->flags & (STW_MOVEMENT_TRANSIENT | STW_MOVEMENT_DEFERRED | STW_MOVEMENT_MOVING);
}

/* No lock is held for the rest. */

/* Makes a new allocation movable. False when out of host memory. */
bool stw_make_movable(stow_context *context, const stow_allocation_info *info,
                      const VkMemoryRequirements *requirements, const stow_allocation_desc *desc,
                      stw_mover mover);

/* Says whose allocation it is, now that the resource is whole and may be moved. */
void stw_set_owner(stow_context *context, stow_allocation allocation, uint64_t owner,
                   bool is_image);

/* Its resource has been destroyed, so no planner need move it. A `successor`, if not null, takes
 * over its priority. */
void stw_mark_leaving(stow_context *context, stow_allocation allocation, stow_allocation successor);

/* Notes that it is given to stow_defer, or takes that back. Errors: STALE_ID (also if it was noted
 * already), OUT_OF_HOST_MEMORY. */
stow_result stw_mark_deferred(stow_context *context, stow_allocation allocation);
void stw_unmark_deferred(stow_context *context, stow_allocation allocation);

#endif
