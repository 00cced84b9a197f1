/* Writes a planned batch into a command buffer. */
#ifndef STW_TRANSFER_RECORD_H
#define STW_TRANSFER_RECORD_H

#include "transfer/dispatch.h"
#include "transfer/plan.h"
#include "transfer/reach.h"

/* The commands wait for whatever earlier work may use their targets, and all later work sees
 * what they wrote, as does the host where it can read that. `sets` is NULL where the kernel cannot
 * be used. */
void stw_record_plan(stow_context *context, VkCommandBuffer commands, stw_plan *plan,
                     const stw_op_list *ops, const stw_batch_scopes *scopes, stw_kernel_sets *sets);

#endif
