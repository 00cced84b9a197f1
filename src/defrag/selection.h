/* Choosing the blocks of a list to evacuate, and giving up on those that are stuck. The allocator
 * is frozen for these. */
#ifndef STW_DEFRAG_SELECTION_H
#define STW_DEFRAG_SELECTION_H

#include "defrag/state.h"

typedef struct stw_selection {
    /* The bytes in the chosen blocks. Zero if none was chosen. */
    VkDeviceSize bytes;
    /* More blocks were worth choosing than the batch had room for. */
    bool cut_short;
    /* The plan's step at which a stuck block may be tried again, or UINT64_MAX. */
    uint64_t next_retry;
} stw_selection;

/* Begins to evacuate the list's sparsest blocks: as many as the others have room for, until their
 * contents come to `batch` bytes. */
stw_selection stw_select_blocks(stow_context *context, stw_planner *planner, stw_list_plan *plan,
                                stw_effort effort, VkDeviceSize batch);

/* Reopens the list's evacuating blocks in which something cannot move or, with `all`, every one.
 * They count as stuck, so later rounds pass them over for a while. True if there was any. */
bool stw_reopen_stuck_blocks(stow_context *context, const stw_list_plan *plan, bool all);

/* Reopens the list's evacuating blocks, and holds nothing against them. */
void stw_reopen_blocks(stow_context *context, stw_block_list *list);

/* Lets the next round try every block of the list. */
void stw_forget_stuck_blocks(stw_block_list *list);

#endif
