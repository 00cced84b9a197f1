/* Frees of other threads' allocations, in batches.
 *
 * Freeing into a shard that another thread allocates in takes its lock and its cache lines from
 * that thread. So once a free has met an allocation there, the shard's mailbox opens. Other threads
 * then only claim the record, which makes the id stale at once, and post the id. The shard's own
 * thread takes the mail when half the mailbox is full, and frees it into its cache.
 *
 * Mail is a cached range in all else: it is small, counts in no account, keeps its block alive, and
 * goes whenever the cache is dropped. That shuts the mailbox, and so does a freeze, or a thread
 * that finds it full. */
#ifndef STW_MEMORY_MAILBOX_H
#define STW_MEMORY_MAILBOX_H

#include "memory/request.h"
#include "memory/shard.h"

static inline stw_mailbox_state stw_mailbox_state_of(const stw_shard *shard)
{
    return (stw_mailbox_state)stw_load(&shard->mailbox.state);
}

/* Ends an id. Of threads that try at once, one succeeds. */
static inline bool stw_record_claim(stw_record *record, stow_allocation allocation)
{
    uint32_t generation = stw_generation_of(allocation);
    return stw_compare_exchange(&record->generation, &generation, generation | STW_CLAIMED);
}

typedef enum stw_posting {
    STW_POSTED,
    /* The free needs the shard's lock, as does the report of a stale id. */
    STW_NOT_POSTED,
    /* Likewise, and the shard's thread has stopped taking its mail. */
    STW_MAILBOX_FULL
} stw_posting;

/* Frees by mail if it can. The shard is not locked. */
stw_posting stw_mailbox_post(stow_context *context, stw_shard *shard, stow_allocation allocation);

/* The shard is locked for the rest. */

static inline bool stw_may_have_mail(const stw_shard *shard)
{
    /* Nobody posts to a mailbox that is shut. */
    return stw_mailbox_state_of(shard) != STW_MAILBOX_SHUT || shard->mailbox.count;
}

void stw_mailbox_open(stw_shard *shard);

/* Shuts the mailbox and closes its records, so that the shard's counts are true. Their places stay
 * taken, since freeing one might dismiss a block, which a freeze could not return. */
void stw_mailbox_settle(stow_context *context, stw_shard *shard);

/* What has been taken out of a mailbox. */
typedef struct stw_mail {
    uint32_t count;
    uint32_t closed;
    stow_allocation allocations[STW_MAILBOX_SIZE];
} stw_mail;

/* Empties the mailbox. `then` is STW_MAILBOX_SHUT, or STW_MAILBOX_OPEN if it is to stay open. */
void stw_mailbox_take(stw_shard *shard, stw_mailbox_state then, stw_mail *mail);

/* Closes a posted allocation's record, and gives its place. False if another thread has freed or
 * deferred it at the same moment, which then stands. */
bool stw_mail_close(stow_context *context, stw_shard *shard, stow_allocation allocation,
                    stw_place *place);

#endif
