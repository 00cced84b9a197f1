/* Giving an op its place in the order. */
#ifndef STW_TRANSFER_COMMIT_H
#define STW_TRANSFER_COMMIT_H

#include "transfer/state.h"

/* Looks the target up again, since it may have moved or gone, and adds the op to its stream. The
 * op's staging is the module's from here on, even on failure. `marks` may be NULL. */
stow_result stw_commit(stow_context *context, const stw_transfer *transfer, stw_marks *marks);

/* The same behind a transition of its image, which may be NULL. On failure neither is added. */
stow_result stw_commit_after(stow_context *context, const stw_op *opening,
                             const stw_transfer *transfer, stw_marks *marks);

/* For a locked target that is getting a new VkBuffer or VkImage: commits an op whose handles are
 * set, and defers what is being replaced until that op and the caller's work are done. Either both
 * happen or, when out of host memory, neither. */
bool stw_commit_and_defer(stow_context *context, stw_target *target, stw_op *op,
                          stow_allocation allocation, stw_retire_function retire,
                          stw_retiree *remains);

/* stw_commit for the public calls. */
stow_result stw_commit_for_ticket(stow_context *context, const stw_transfer *transfer,
                                  stow_ticket *ticket);

/* Ends a background upload: the transfer queue releases the image, and on arrival the main queue
 * acquires it and takes it to the transfer's `after`. */
stow_result stw_commit_handover(stow_context *context, const stw_transfer *whole, bool concurrent,
                                stw_marks *marks);

#endif
