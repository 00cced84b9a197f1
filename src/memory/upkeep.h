/* Giving memory back: by frames, by the clock, under pressure and on request. */
#ifndef STW_MEMORY_UPKEEP_H
#define STW_MEMORY_UPKEEP_H

#include "memory/state.h"

/* Something is being kept that will have to age. Any locks may be held. */
void stw_schedule_upkeep(stow_context *context);

/* No lock is held for the rest. */

void stw_run_upkeep_if_due(stow_context *context);

/* Every allocation and free ends with this; it is one load while nothing is ageing by the clock. */
static inline void stw_poll_upkeep(stow_context *context)
{
    if (STW_UNLIKELY(stw_load(&context->upkeep_due_ms)))
        stw_run_upkeep_if_due(context);
}

/* Returns the empty blocks that cannot wait for a frame: over a cap or budget, or too old. */
void stw_return_surplus_blocks(stow_context *context);

/* Frees the empty slabs of every lane. */
void stw_drop_thread_caches(stow_context *context);

#endif
