/* Giving an op its place in the order. */
#ifndef STW_TRANSFER_COMMIT_H
#define STW_TRANSFER_COMMIT_H

#include "transfer/state.h"

/* True for a buffer that may have contents which no flush gave it: from the host, or from the
 * transfer queue. Its id is locked. */
static inline bool stw_is_filled_without_flush(const stw_backing *backing)
{
    return !backing->is_image &&
           (((const stw_buffer_backing *)backing)->mapped || backing->last_transfer.background ||
            backing->earlier_transfers.background);
}

/* True if the commands that go with the caller's latest flush may use the backing. */
static inline bool stw_predates_latest_flush(const stw_transfers *transfers,
                                             const stw_backing *backing)
{
    return backing->flushes_at_birth != stw_load(&transfers->callers_flushes);
}

/* Looks the id up again, since it may have another backing by now or be gone, and adds the op to
 * its stream. The op's staging is the stream's from here on, even on failure. `point` may be NULL.
 */
stow_result stw_commit(stow_context *context, const stw_transfer *transfer,
                       stw_transfer_point *point);

/* The same behind a transition of its image, which may be NULL. On failure neither is added. */
stow_result stw_commit_after(stow_context *context, const stw_op *opening,
                             const stw_transfer *transfer, stw_transfer_point *point);

/* stw_commit for the public calls. */
stow_result stw_commit_for_ticket(stow_context *context, const stw_transfer *transfer,
                                  stow_ticket *ticket);

/* Adds an op without staging to the main stream, for an image whose id is locked. */
stow_result stw_commit_locked(stow_context *context, stw_resource_slot *image, stw_op *op);

/* Adds the op of an empty run, which is then open. If it has a backing, that one's id is locked.
 * False when out of host memory, which is not logged, and nothing has changed. */
bool stw_commit_run(stow_context *context, stw_op *op);

/* Adds a copy whose ends are aimed at their backings. Each id is locked, or NULL for a foreign
 * handle. Between images it follows `transition`, of its source, which is otherwise NULL. */
stow_result stw_commit_copy_locked(stow_context *context, stw_resource_slot *source,
                                   stw_op *transition, stw_resource_slot *target, stw_op *copy,
                                   stw_transfer_point *point);

/* Reports that an op could not be aimed at its id's present backing. */
stow_result stw_fail_region_is_gone(stow_context *context, const stw_op *op);

/* Ends a background upload: the transfer queue releases the image, and on arrival the main queue
 * acquires it and takes it to the transfer's `after`. */
stow_result stw_commit_handover(stow_context *context, const stw_transfer *whole, bool concurrent,
                                stw_transfer_point *point);

#endif
