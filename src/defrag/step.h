/* The limits on one step's work: bytes to move, candidates to consider and records to scan. */
#ifndef STW_DEFRAG_STEP_H
#define STW_DEFRAG_STEP_H

#include "defrag/state.h"

/* Gives the planner its options and allowances for a new step. */
void stw_step_reset(const stow_context *context, stw_planner *planner,
                    const stow_moves_desc *options);

/* Whether the step may still move this much. An allocation that is larger than a whole step's
 * allowance goes alone, and later steps pay for the rest of it. */
static inline bool stw_step_affords(const stw_planner *planner, VkDeviceSize size)
{
    return size <= planner->allowance || planner->allowance == planner->options.max_bytes;
}

void stw_step_pay(stw_planner *planner, VkDeviceSize size);

/* Counts one candidate against the step's share. False once that is used up. */
bool stw_step_may_look(stw_planner *planner);

/* Visits a live record, whose shard is locked. */
typedef void (*stw_visitor)(stow_context *context, stw_planner *planner, stw_shard *shard,
                            uint32_t record);

/* Goes on with a scan for the step's share of the records. True once it has seen them all. No lock
 * is held. */
bool stw_step_scan(stow_context *context, stw_planner *planner, stw_scan *scan, stw_visitor visit);

#endif
