/* One vkQueueSubmit of a flush and the caller's work. The stream's flush lock is held. */
#ifndef STW_TRANSFER_QUEUE_SUBMIT_H
#define STW_TRANSFER_QUEUE_SUBMIT_H

#include "transfer/state.h"

/* Takes the host memory that stw_queue_submit will need for this work, which may be NULL. */
stow_result stw_prepare_queue_submit(stow_context *context, stw_stream *stream,
                                     const VkSubmitInfo *work);

/* The work's wait semaphores come before the flush's commands, and its signals after them. */
VkResult stw_queue_submit(stow_context *context, stw_stream *stream, const stow_flushed *flushed,
                          const VkSubmitInfo *work, const stw_signal *signal, VkFence fence);

#endif
