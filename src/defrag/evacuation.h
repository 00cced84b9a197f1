/* Choosing the blocks to evacuate. A sealed block takes nothing new. The context is frozen and the
 * registry locked for these, except where said. */
#ifndef STW_DEFRAG_EVACUATION_H
#define STW_DEFRAG_EVACUATION_H

#include "defrag/planner.h"

/* Seals a block list's sparsest blocks, as many as the rest have room for while keeping `spare`
 * free. Returns the bytes in them, or zero if there are none to seal. */
VkDeviceSize stw_seal_sparsest(stow_context *context, stw_planner *planner,
                               stw_block_list *block_list, VkDeviceSize slack, VkDeviceSize spare,
                               bool eager);

/* Opens the mover's sealed blocks that are blocked or, with `all`, every one, and keeps the next
 * rounds off them for a while. Returns how many stay sealed. */
uint32_t stw_unseal(stow_context *context, stw_mover mover, uint64_t step, bool all);

/* Opens all sealed blocks, for a request that needs their room or a mover that has stopped
 * planning. No lock is held. */
void stw_abandon_evacuation(stow_context *context, stw_mover mover);

#endif
