#include "memory/pending.h"

#include "memory/movement.h"
#include "memory/pool.h"
#include "memory/record.h"

stw_dues stw_dues_of(const stow_context *context, const stw_shard *shard, const stw_record *record)
{
    STW_ASSERT_HELD(&shard->lock);
    const stw_block_list *block_list = stw_record_block_list(shard, record);
    const stw_list_accounts accounts = stw_accounts_of(context, block_list);
    const VkDeviceSize size = stw_record_place(shard, record).size;
    stw_dues dues = {0};
    /* A domain's own pools have no cap, so their counts would only cost time. */
    for (size_t at = 0; at < STW_LIST_ACCOUNTS; at++)
        if (accounts.items[at]->kind != STW_ACCOUNT_POOL || stw_is_custom(block_list->pool))
            dues.items[dues.count++] = (stw_charge){accounts.items[at], size};
    if (record->category)
        dues.items[dues.count++] =
            (stw_charge){stw_category_account(context, record->category), size - record->rounding};
    return dues;
}

void stw_dues_paid(const stw_dues *dues)
{
    for (size_t at = 0; at < dues->count; at++)
        stw_fetch_add(&dues->items[at].account->freed, dues->items[at].bytes);
}

/* Makes a record pending or not, in its accounts too. */
static void set_pending(stow_context *context, const stw_shard *shard, stw_record *record,
                        bool pending)
{
    if (record->pending == pending)
        return;
    record->pending = pending;
    const stw_dues dues = stw_dues_of(context, shard, record);
    if (!pending) {
        stw_dues_paid(&dues);
        return;
    }
    for (size_t at = 0; at < dues.count; at++)
        stw_fetch_add(&dues.items[at].account->queued, dues.items[at].bytes);
}

/* True if that changed anything. */
static bool mark(stow_context *context, stow_allocation allocation, bool pending)
{
    stw_shard *shard;
    stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return false;
    const bool changed = record->pending != pending;
    set_pending(context, shard, record, pending);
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

static void copy_place(stw_record *to, const stw_record *from)
{
    to->place = from->place;
    to->rounding = from->rounding;
    to->in_slab = from->in_slab;
    to->block_list = from->block_list;
    to->position = from->position;
}

void stw_record_trade_places(stow_context *context, stw_shard *shard, stw_record *a, stw_record *b)
{
    /* Each place keeps an allocation of the same size, so only what is pending changes accounts. */
    STW_ASSERT(stw_record_size(shard, a) == stw_record_size(shard, b));
    const stw_record was_a = *a;
    const stw_record was_b = *b;
    set_pending(context, shard, a, false);
    set_pending(context, shard, b, false);
    copy_place(a, &was_b);
    copy_place(b, &was_a);
    set_pending(context, shard, a, was_a.pending);
    set_pending(context, shard, b, was_b.pending);
}

VkDeviceSize stw_bytes_in_account(stow_context *context, stow_allocation allocation,
                                  const stw_account *account)
{
    stw_shard *shard;
    const stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return 0;
    const stw_dues dues = stw_dues_of(context, shard, record);
    const bool dedicated = stw_record_place(shard, record).block->dedicated;
    stw_shard_unlock(shard);
    if (account->kind == STW_ACCOUNT_OBJECTS)
        return dedicated;
    for (size_t at = 0; at < dues.count; at++)
        if (dues.items[at].account == account)
            return dues.items[at].bytes;
    return 0;
}
