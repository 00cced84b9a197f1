/* Stopping the whole allocator. */
#include "memory/mailbox.h"

void stw_freeze(stow_context *context)
{
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        stw_spinlock_lock(&shard->lock);
        stw_mailbox_settle(context, shard);
    }
}

void stw_thaw(stow_context *context)
{
    stw_shard *shard;
    for (uint32_t number = 1; (shard = stw_shard_at(context, number)); number++)
        stw_shard_unlock(shard);
    stw_shard_unlock(stw_shard_at(context, 0));
}
