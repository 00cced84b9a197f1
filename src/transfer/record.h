/* Writes a planned batch into a command buffer. */
#ifndef STW_TRANSFER_RECORD_H
#define STW_TRANSFER_RECORD_H

#include "transfer/plan.h"
#include "vulkan/functions.h"

/* The commands wait for whatever earlier work may use their targets, and all later work sees
 * what they wrote, as does the host where it can read that. */
void stw_record_plan(const stw_functions *vk, VkCommandBuffer commands, stw_plan *plan,
                     const stw_op_list *ops);

#endif
