/* A planner's plans, one for each of its mover's block lists, and how much slack those lists have.
 */
#ifndef STW_DEFRAG_CENSUS_H
#define STW_DEFRAG_CENSUS_H

#include "defrag/state.h"

enum {
    /* In percent of what is live: slack that is not counted on, since some holes never close. */
    STW_LASTING_SLACK_PERCENT = 3,
    /* A list that has not been planned for so many frames is taken to be given up. */
    STW_FORGOTTEN_FRAMES = 120
};

/* Sets the step's scope, with the usage of each list in it, and returns their sums. Brings the
 * planner's own census up to date if that is from an earlier frame. The allocator is frozen. */
stw_census stw_take_census(stow_context *context, stw_planner *planner);

/* The allocator is frozen and the registry locked. */
stw_list_usage stw_measure_list(stow_context *context, const stw_block_list *list);

/* The plan of the list with this number, or NULL. It may be left from a destroyed pool. */
static inline stw_list_plan *stw_plan_at(const stw_planner *planner, size_t number)
{
    return number < planner->plans.count ? planner->plans.items[number] : NULL;
}

/* The plan's list, or NULL if its pool has been destroyed. Some shard is locked. */
stw_block_list *stw_list_of(const stow_context *context, const stw_list_plan *plan);

bool stw_is_in_scope(const stw_planner *planner, const stw_list_plan *plan);

/* Whether the list can be expected to have more ordinary steps. */
bool stw_is_being_planned(stow_context *context, const stw_list_plan *plan);

/* A change of this many bytes makes a list worth another try. */
VkDeviceSize stw_notable_change(const stow_context *context, stw_list_usage usage);

/* Whether compaction with this effort has failed in the list, and would again with this usage. */
bool stw_is_resting(const stow_context *context, const stw_list_plan *plan, stw_effort effort,
                    stw_list_usage usage);

/* What urgent compaction can be expected to give back of the list, as of its latest census. */
VkDeviceSize stw_compactable_in(const stow_context *context, const stw_list_plan *plan);

void stw_release_plans(stow_context *context, stw_planner *planner);

#endif
