#include "memory/mailbox.h"

#include "memory/record.h"
#include "memory/upkeep.h"

/* Whether nobody could tell that a record's free is late. A pending or charged one is room that a
 * request may be counting on. */
static bool may_wait(const stw_record *record)
{
    return !record->bulky && !record->pending && !record->charged;
}

/* The mailbox is locked, which keeps freezes and moves from changing a claimed record. */
static stw_posting post_locked(stow_context *context, stw_mailbox *mailbox, stw_record *record,
                               stow_allocation allocation)
{
    if (stw_load(&mailbox->state) == STW_MAILBOX_SHUT)
        return STW_NOT_POSTED;
    if (mailbox->count == STW_MAILBOX_SIZE)
        return STW_MAILBOX_FULL;
    if (!stw_record_claim(record, allocation))
        return STW_NOT_POSTED;
    if (!may_wait(record)) {
        uint32_t claimed = stw_generation_of(allocation) | STW_CLAIMED;
        stw_compare_exchange(&record->generation, &claimed, stw_generation_of(allocation));
        return STW_NOT_POSTED;
    }
    mailbox->allocations[mailbox->count++] = allocation;
    if (mailbox->count == 1)
        stw_schedule_upkeep(context);
    if (mailbox->count == STW_MAILBOX_SIZE / 2)
        stw_store(&mailbox->state, STW_MAILBOX_DUE);
    return STW_POSTED;
}

stw_posting stw_mailbox_post(stow_context *context, stw_shard *shard, stow_allocation allocation)
{
    stw_mailbox *mailbox = &shard->mailbox;
    const uint32_t index = stw_record_index_of(allocation);
    if (!stw_is_well_formed(allocation) || index >= stw_load(&mailbox->record_end))
        return STW_NOT_POSTED;
    stw_record *record = stw_table_item_in(stw_load(&mailbox->record_pages), index, sizeof *record);
    STW_PREFETCH(record);
    stw_spinlock_lock(&mailbox->lock);
    const stw_posting posting = post_locked(context, mailbox, record, allocation);
    stw_spinlock_unlock(&mailbox->lock);
    return posting;
}

/* Lets posters reach the records that the shard has now. */
static void publish_records(stw_shard *shard)
{
    stw_mailbox *mailbox = &shard->mailbox;
    if (stw_load(&mailbox->record_end) == stw_table_end(&shard->records))
        return;
    stw_store(&mailbox->record_pages, shard->records.pages.items);
    stw_store(&mailbox->record_end, stw_table_end(&shard->records));
}

void stw_mailbox_open(stw_shard *shard)
{
    STW_ASSERT_HELD(&shard->lock);
    stw_mailbox *mailbox = &shard->mailbox;
    publish_records(shard);
    stw_spinlock_lock(&mailbox->lock);
    const bool due = mailbox->count >= STW_MAILBOX_SIZE / 2;
    stw_store(&mailbox->state, due ? STW_MAILBOX_DUE : STW_MAILBOX_OPEN);
    stw_spinlock_unlock(&mailbox->lock);
}

bool stw_mail_close(stow_context *context, stw_shard *shard, stow_allocation allocation,
                    stw_place *place)
{
    const uint32_t index = stw_record_index_of(allocation);
    stw_record *record = stw_record_at(shard, index);
    if (stw_load(&record->generation) != (stw_generation_of(allocation) | STW_CLAIMED))
        return false;
    if (record->pending) {
        /* The deletion queue has it now, so the claim is withdrawn. */
        stw_record_advance(record, 0);
        return false;
    }
    if (record->named)
        stw_label_clear(context, shard, index);
    *place = stw_record_place(shard, record);
    stw_record_close(shard, shard->bins_by_list.items[record->block_list], record, place->size);
    return true;
}

void stw_mailbox_settle(stow_context *context, stw_shard *shard)
{
    STW_ASSERT_HELD(&shard->lock);
    stw_mailbox *mailbox = &shard->mailbox;
    if (stw_mailbox_state_of(shard) == STW_MAILBOX_SHUT)
        return;
    stw_spinlock_lock(&mailbox->lock);
    stw_store(&mailbox->state, STW_MAILBOX_SHUT);
    for (uint32_t at = mailbox->closed; at < mailbox->count; at++) {
        stw_place place;
        if (stw_mail_close(context, shard, mailbox->allocations[at], &place))
            mailbox->allocations[mailbox->closed++] = mailbox->allocations[at];
    }
    mailbox->count = mailbox->closed;
    stw_spinlock_unlock(&mailbox->lock);
}

void stw_mailbox_take(stw_shard *shard, stw_mailbox_state then, stw_mail *mail)
{
    STW_ASSERT_HELD(&shard->lock);
    stw_mailbox *mailbox = &shard->mailbox;
    stw_spinlock_lock(&mailbox->lock);
    mail->count = mailbox->count;
    mail->closed = mailbox->closed;
    memcpy(mail->allocations, mailbox->allocations, mail->count * sizeof *mail->allocations);
    mailbox->count = 0;
    mailbox->closed = 0;
    if (stw_mailbox_state_of(shard) != STW_MAILBOX_SHUT)
        stw_store(&mailbox->state, then);
    stw_spinlock_unlock(&mailbox->lock);
    publish_records(shard);
    for (uint32_t at = 0; at < mail->count; at++)
        STW_PREFETCH(stw_record_at(shard, stw_record_index_of(mail->allocations[at])));
}
