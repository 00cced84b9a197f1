/* How an op finds the frame heap that one of its handles belongs to. */
#ifndef STW_TRANSFER_PUSHES_H
#define STW_TRANSFER_PUSHES_H

#include "transfer/state.h"

/* Gives each end of the op that lies in a frame heap that buffer's backing, and makes the bytes
 * visible to the GPU, since the flush that takes the op may be none of their frame's. The transfer
 * lock is held. False when out of memory. */
bool stw_aim_at_pushes(stow_context *context, stw_op *op);

#endif
