/* How full eviction and promotion leave a heap, so that everything comes back after a dip in its
 * budget and yet nothing bounces.
 *
 * Eviction starts only above the heap's limit, and goes a little below it. Promotion believes only
 * a limit that has lasted for a second. In a heap that has known pressure it then fills most of it,
 * and the rest after several seconds. Whenever promotions are soon undone, those waits double.
 *
 * Any thread may call these. */
#ifndef STW_DEFRAG_LEVELS_H
#define STW_DEFRAG_LEVELS_H

#include "defrag/state.h"

void stw_levels_init(stw_defrag *defrag);

/* Once a frame: notes each heap's limit. */
void stw_levels_tick(stow_context *context);

stw_levels stw_levels_of(stow_context *context, uint32_t heap);

void stw_note_eviction_under_pressure(stow_context *context, uint32_t heap);
void stw_note_promotion(stow_context *context, uint32_t heap);

#endif
