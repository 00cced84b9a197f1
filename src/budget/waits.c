/* Why repeating a call after STOW_TRY_AGAIN comes to an end.
 *
 * A promise can fail: other requests may take each byte as it is freed, or the program may never
 * run the frames that compaction needs. So a request that waits is remembered, and gets strikes for
 * every retry that the promise should have served. With enough strikes, promises no longer count
 * for it: the evict callback is asked for all that it lacks, and if that gives nothing the request
 * spills or fails. */
#include "base/clock.h"
#include "budget/internal.h"

enum {
    /* A new frame, or the end of the frees that were pending, is a whole turn. */
    STRIKES_PER_TURN = 16,
    MOST_STRIKES = 64 * STRIKES_PER_TURN,
    /* A request that has not been repeated for this long has been given up. */
    FORGOTTEN_MS = 2000
};

/* Frees the records of this size, and those that are forgotten. */
static void drop_records(stw_budget *budget, VkDeviceSize size)
{
    const uint64_t now_ms = stw_coarse_now_ms();
    uint32_t count = 0;
    for (stw_wait_record *wait = budget->waits; wait < budget->waits + STW_MOST_WAITS; wait++) {
        if (wait->size == size || now_ms - wait->asked_ms > FORGOTTEN_MS)
            wait->size = 0;
        count += wait->size != 0;
    }
    stw_store(&budget->wait_count, count);
    stw_update_watched_categories(budget);
}

static stw_wait_record *find_record(stw_budget *budget, VkDeviceSize size)
{
    for (stw_wait_record *wait = budget->waits; wait < budget->waits + STW_MOST_WAITS; wait++)
        if (wait->size == size)
            return wait;
    return NULL;
}

static uint32_t strikes_for(const stow_context *context, const stw_wait_record *wait,
                            const stw_shortfall *shortfall)
{
    const stw_account *account = shortfall->account;
    const bool new_frame = stw_load(&context->frame) != wait->frame;
    const bool frees_are_done = wait->due && stw_load(&account->freed) >= wait->due;
    if (new_frame || frees_are_done)
        return STRIKES_PER_TURN;
    /* Waiting for the GPU is no strike, however often the request asks meanwhile. */
    return shortfall->needs_frames;
}

/* Counts one more try of a request, and says whether it has run out of patience. While every record
 * is taken, further requests wait for their turn to be counted. */
static bool count_try(stow_context *context, const stw_shortfall *shortfall, VkDeviceSize size)
{
    const stw_account *account = shortfall->account;
    stw_budget *budget = context->budget;
    bool exhausted = false;
    stw_mutex_lock(&budget->lock);
    stw_wait_record *wait = find_record(budget, size);
    if (!wait && (wait = find_record(budget, 0)))
        *wait = (stw_wait_record){.size = size, .frame = stw_load(&context->frame)};
    if (wait) {
        const uint32_t strikes = strikes_for(context, wait, shortfall);
        if (strikes == STRIKES_PER_TURN || !wait->due)
            wait->due = stw_account_pending(account) ? stw_load(&account->queued) : 0;
        wait->frame = stw_load(&context->frame);
        wait->asked_ms = stw_coarse_now_ms();
        wait->strikes += strikes;
        exhausted = wait->strikes >= MOST_STRIKES;
    }
    drop_records(budget, exhausted ? size : 0);
    stw_mutex_unlock(&budget->lock);
    return exhausted;
}

bool stw_should_wait(stow_context *context, const stw_shortfall *shortfall, VkDeviceSize size)
{
    if (!stw_is_covered(shortfall))
        return false;
    if (!count_try(context, shortfall, size))
        return true;
    return stw_ask_caller(context, shortfall->account, shortfall->lacking).freed;
}

void stw_end_wait(stow_context *context, VkDeviceSize size)
{
    stw_budget *budget = context->budget;
    if (!stw_load(&budget->wait_count))
        return;
    stw_mutex_lock(&budget->lock);
    drop_records(budget, size);
    stw_mutex_unlock(&budget->lock);
}
