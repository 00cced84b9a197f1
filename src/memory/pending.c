#include "memory/pending.h"

#include "memory/movement.h"
#include "memory/pool.h"
#include "memory/registry.h"

/* Makes a record pending or not, in its accounts too. */
static STW_ALWAYS_INLINE void set_pending(stw_shard *shard, stw_record *record, bool pending)
{
    if (record->pending == pending)
        return;
    const stw_dues dues = stw_dues_of(shard, record, stw_record_place(shard, record).size);
    stw_count_dues(shard, &dues, pending ? STW_QUEUED : STW_FREED);
    record->pending = pending;
}

/* True if that changed anything. */
static STW_ALWAYS_INLINE bool mark(stow_context *context, stow_allocation allocation, bool pending)
{
    stw_shard *shard;
    stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return false;
    const bool changed = record->pending != pending;
    set_pending(shard, record, pending);
    stw_pool *pool = stw_record_block_list(shard, record)->pool;
    if (changed && pending)
        stw_pool_add_departing(pool);
    else if (changed)
        stw_pool_remove_departing(pool);
    stw_movement *movement = stw_movement_of(shard, stw_record_index_of(allocation));
    if (movement && pending)
        movement->flags |= STW_MOVEMENT_DEFERRED;
    else if (movement)
        movement->flags &= (uint8_t)~STW_MOVEMENT_DEFERRED;
    stw_shard_unlock(shard);
    return changed;
}

bool stw_mark_pending(stow_context *context, stow_allocation allocation)
{
    return mark(context, allocation, true);
}

void stw_unmark_pending(stow_context *context, stow_allocation allocation)
{
    mark(context, allocation, false);
}

void stw_begin_lingering(stow_context *context, stow_allocation allocation)
{
    stw_shard *shard;
    const stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return;
    STW_ASSERT(!record->pending);
    stw_pool_add_departing(stw_record_block_list(shard, record)->pool);
    stw_shard_unlock(shard);
}

/* Its pool already counts it as departing. */
void stw_end_lingering(stow_context *context, stow_allocation allocation)
{
    stw_shard *shard;
    stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return;
    set_pending(shard, record, true);
    stw_shard_unlock(shard);
}

static void copy_place(stw_record *to, const stw_record *from)
{
    to->place = from->place;
    to->rounding = from->rounding;
    to->in_slab = from->in_slab;
    to->block_list = from->block_list;
    to->position = from->position;
    to->bulky = from->bulky;
}

void stw_record_trade_places(stw_shard *shard, stw_record *a, stw_record *b)
{
    /* Each place keeps an allocation of the same size, so only what is pending changes accounts. */
    STW_ASSERT(stw_record_size(shard, a) == stw_record_size(shard, b));
    /* A thread that posts a free reads the record with no other lock. */
    stw_spinlock_lock(&shard->mailbox.lock);
    const stw_record was_a = *a;
    const stw_record was_b = *b;
    set_pending(shard, a, false);
    set_pending(shard, b, false);
    copy_place(a, &was_b);
    copy_place(b, &was_a);
    set_pending(shard, a, was_a.pending);
    set_pending(shard, b, was_b.pending);
    stw_spinlock_unlock(&shard->mailbox.lock);
}

VkDeviceSize stw_bytes_in_account(stow_context *context, stow_allocation allocation,
                                  const stw_account *account)
{
    stw_shard *shard;
    const stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return 0;
    const stw_dues dues = stw_dues_of(shard, record, stw_record_place(shard, record).size);
    const stw_block_list *block_list = dues.bins->block_list;
    VkDeviceSize bytes = 0;
    if (account->kind == STW_ACCOUNT_OBJECTS)
        bytes = stw_record_place(shard, record).block->dedicated;
    else if (dues.category && account == stw_category_account(context, dues.category))
        bytes = dues.size;
    else if (stw_block_list_is_in(context, block_list, account))
        bytes = dues.place_size;
    stw_shard_unlock(shard);
    return bytes;
}
