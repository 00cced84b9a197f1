/* Who else can touch what some ops touch, which is all that they need be ordered against. */
#ifndef STW_TRANSFER_REACH_H
#define STW_TRANSFER_REACH_H

#include "transfer/op.h"
#include "vulkan/barrier.h"

typedef struct stw_reach {
    /* The queues that may use what the ops touch, and those that may be using it already. */
    stow_queues users;
    stow_queues earlier_users;
    /* The users of those resources that the flushing queue does not use itself. */
    stow_queues absent_users;
    /* A long job may be using one of them. */
    bool is_held;
    /* The usages through which other commands reach them, unless there may be any. */
    VkBufferUsageFlags buffer_usage;
    VkImageUsageFlags image_usage;
    bool has_any_usage;
    /* The transfer stages of the ops' own commands. */
    VkPipelineStageFlags2 stages;
} stw_reach;

/* The ops are being flushed for `queue`, so their backings are live. */
stw_reach stw_reach_of(const stw_op_list *ops, stow_queues queue);

/* The sides of a batch's barriers: towards other commands, and towards its own. */
typedef struct stw_batch_scopes {
    stw_scope after_uses;
    stw_scope before_uses;
    stw_scope after_transfers;
    stw_scope before_transfers;
} stw_batch_scopes;

/* `queue` is zero for the transfer queue, which runs none of the caller's commands. */
stw_batch_scopes stw_scopes_for(const stw_device *device, const stw_reach *reach, stow_queues queue,
                                VkQueueFlags family_flags);

#endif
