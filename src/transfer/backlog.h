/* The main stream's open ops, and which of them need never run. The transfer lock is held for
 * these.
 *
 * While nothing is flushed, ops pile up and keep their staging. Their weight is about the bytes
 * that they hold on to. Pruning takes time in proportion to the backlog, so it is done only when
 * that has doubled or is half dead, and so costs a constant for each op. */
#ifndef STW_TRANSFER_BACKLOG_H
#define STW_TRANSFER_BACKLOG_H

#include "transfer/state.h"

/* Counts an op that has joined the main stream's open ones. */
void stw_add_to_backlog(stw_transfers *transfers, const stw_op *op);
/* Counts the open ops anew, after some have left. */
void stw_weigh_backlog(stw_transfers *transfers);

/* Leaves an op that does nothing in the place of an open one. */
void stw_cancel_op(stow_context *context, stw_op *op);
/* Closes a stream's runs, and drops its open ops and pieces whose backings have been released. Of a
 * readback, any change of its image's state stays. */
void stw_drop_dead_ops(stow_context *context, stw_stream *stream);

/* If the backlog has doubled and grown by `slack` since it was last pruned, or is half dead: drops
 * the dead ops, those that orphans need not have, and the writes that later ones overwrite. True if
 * that freed any staging. */
bool stw_prune_backlog(stow_context *context, VkDeviceSize slack);

#endif
