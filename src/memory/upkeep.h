/* Giving memory back: by frames, by the clock, under pressure and on request. */
#ifndef STW_MEMORY_UPKEEP_H
#define STW_MEMORY_UPKEEP_H

#include "memory/retention.h"
#include "memory/shard.h"

enum {
    /* Reading the clock would add a fifth to a small allocation, so busy bins seldom do. */
    STW_CALLS_PER_POLL = 64
};

/* A cached range is being kept and will have to age. Any locks may be held. */
static inline void stw_schedule_upkeep(stow_context *context)
{
    if (!stw_load(&context->memory->reports_frames))
        stw_schedule_ageing(context);
}

/* stw_run_upkeep_if_due, for a tail call. */
stow_result stw_succeed_with_upkeep(stow_context *context);

/* Ends a call that has succeeded in these bins: unlocks the shard, and runs upkeep if that is due.
 */
static STW_ALWAYS_INLINE stow_result stw_unlock_and_poll(stow_context *context, stw_shard *shard,
                                                         const stw_shard_bins *bins)
{
    const bool poll =
        STW_UNLIKELY(stw_load(&context->memory->upkeep_due_ms)) &&
        (!stw_bins_are_busy(bins) || ++shard->unpolled_calls % STW_CALLS_PER_POLL == 0);
    stw_shard_unlock(shard);
    return STW_UNLIKELY(poll) ? stw_succeed_with_upkeep(context) : STOW_OK;
}

/* Returns the empty blocks of accounts that are over a cap or budget. No lock is held. */
void stw_return_blocks_over_limits(stow_context *context);

#endif
