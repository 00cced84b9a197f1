/* Giving memory back: by frames, by the clock, under pressure and on request. */
#ifndef STW_MEMORY_UPKEEP_H
#define STW_MEMORY_UPKEEP_H

#include "memory/state.h"

/* An empty block, or for the second a cached range, is being kept and will have to age. Any locks
 * may be held. */
void stw_schedule_ageing(stow_context *context);
void stw_schedule_upkeep(stow_context *context);

/* Whether the call that holds this shard should end with stw_run_upkeep_if_due. Reading the clock
 * would add a fifth to a small allocation, so a busy bins does it only now and then. */
static inline bool stw_should_poll(stow_context *context, stw_shard *shard,
                                   const stw_shard_bins *bins)
{
    return STW_UNLIKELY(stw_load(&context->memory->upkeep_due_ms)) &&
           (!stw_bins_are_busy(bins) || ++shard->unpolled_calls % 64 == 0);
}

/* No lock is held for the rest. */

void stw_run_upkeep_if_due(stow_context *context);

/* stow_memory_tick, which after the deadline returns no second block. Zero is no deadline. */
void stw_memory_tick(stow_context *context, uint64_t deadline_ns);

/* Returns the empty blocks that cannot wait for a frame: over a cap or budget, or too old. */
void stw_return_surplus_blocks(stow_context *context);

/* Frees the cached ranges of every shard. True if there were any. */
bool stw_drop_thread_caches(stow_context *context);

#endif
