/* Why repeating a call after STOW_TRY_AGAIN comes to an end.
 *
 * A promise can fail: other requests may take each byte as it is freed, or the program may never
 * run the frames that compaction needs. So a request that waits is remembered. Each time that the
 * frees it was promised are done, room is sought for it as if none were pending. And it gets
 * strikes for every retry that the promise should have served. With enough of those, moves no
 * longer count for it, and with some more it spills or fails. */
#include "base/clock.h"
#include "base/hash.h"
#include "budget/internal.h"

#include <string.h>

enum {
    /* A new frame, or the end of the frees that were pending, is a whole turn. */
    STRIKES_PER_TURN = 16,
    /* What the program has just given up may be for another request, and go to that one. */
    MOST_STRIKES_FOR_ROOM_MADE = 8 * STRIKES_PER_TURN,
    MOST_STRIKES_FOR_MOVES = 64 * STRIKES_PER_TURN,
    MOST_STRIKES = 80 * STRIKES_PER_TURN,
    /* A request that has not been repeated for this long has been given up. */
    FORGOTTEN_MS = 2000
};

static const stw_waiter nobody = {0};

static bool is_same(stw_waiter a, stw_waiter b)
{
    return a.size == b.size && a.pool.id == b.pool.id && a.domain == b.domain &&
           a.category == b.category;
}

static uint64_t label_of(stw_waiter waiter)
{
    const char *name = waiter.name ? waiter.name : "";
    return stw_hash(name, strlen(name)) ^ (uintptr_t)waiter.user_data;
}

/* Frees the waiter's record, and those that are forgotten. */
static void drop_records(stw_budget *budget, stw_waiter waiter)
{
    const uint64_t now_ms = stw_coarse_now_ms();
    uint32_t count = 0;
    for (stw_wait_record *wait = budget->waits; wait < budget->waits + STW_MOST_WAITS; wait++) {
        if (is_same(wait->waiter, waiter) || now_ms - wait->asked_ms > FORGOTTEN_MS)
            wait->waiter = nobody;
        count += wait->waiter.size != 0;
    }
    stw_store(&budget->wait_count, count);
    stw_update_watched_categories(budget);
}

static stw_wait_record *find_record(stw_budget *budget, stw_waiter waiter)
{
    for (stw_wait_record *wait = budget->waits; wait < budget->waits + STW_MOST_WAITS; wait++)
        if (is_same(wait->waiter, waiter))
            return wait;
    return NULL;
}

/* What has become of a request's earlier tries. */
typedef struct history {
    uint32_t strikes;
    /* The pending frees that it was promised are done, and have not served it. */
    bool frees_failed;
} history;

/* Counts one more try of a request. While every record is taken, further requests wait for their
 * turn to be counted. */
static history count_try(stow_context *context, const stw_shortfall *shortfall, stw_waiter waiter)
{
    stw_budget *budget = context->budget;
    const uint32_t frame = stw_load(&context->frame);
    history past = {0};
    stw_mutex_lock(&budget->lock);
    stw_wait_record *wait = find_record(budget, waiter);
    const uint64_t label = label_of(waiter);
    const bool is_first_try = !wait || (wait->overtaken && wait->label != label);
    if (!wait)
        wait = find_record(budget, nobody);
    if (wait && is_first_try) {
        *wait = (stw_wait_record){.waiter = waiter, .label = label, .frame = frame};
        wait->waiter.name = NULL;
    }
    if (wait) {
        wait->overtaken = false;
        past.frees_failed = wait->due && stw_account_freed(shortfall->account) >= wait->due;
        /* Waiting for the GPU is no strike, however often the request asks meanwhile. */
        if (frame != wait->frame || past.frees_failed)
            wait->strikes += STRIKES_PER_TURN;
        else
            wait->strikes += shortfall->needs_frames;
        if (past.frees_failed)
            wait->due = 0;
        wait->frame = frame;
        wait->asked_ms = stw_coarse_now_ms();
        past.strikes = wait->strikes;
    }
    drop_records(budget, nobody);
    stw_mutex_unlock(&budget->lock);
    return past;
}

/* Notes the frees that a request now waits for, unless earlier ones are still to come. */
static void await_frees(stow_context *context, const stw_account *account, stw_waiter waiter)
{
    stw_mutex_lock(&context->budget->lock);
    stw_wait_record *wait = find_record(context->budget, waiter);
    if (wait && !wait->due && stw_account_pending(account))
        wait->due = stw_account_queued(account);
    stw_mutex_unlock(&context->budget->lock);
}

/* Replaces the part of a shortfall's promise that the request's history speaks against. */
static stw_outlook renew_promise(stow_context *context, const stw_shortfall *shortfall,
                                 history past)
{
    if (past.strikes >= MOST_STRIKES)
        return STW_OUTLOOK_EXPIRED;
    if (past.strikes >= MOST_STRIKES_FOR_MOVES && shortfall->needs_frames) {
        if (stw_ask_caller(context, shortfall->account, shortfall->lacking).freed)
            return STW_OUTLOOK_GOOD;
        return STW_OUTLOOK_EXPIRED;
    }
    const bool room_is_being_made =
        stw_is_making_room(shortfall->account) && past.strikes < MOST_STRIKES_FOR_ROOM_MADE;
    if (!past.frees_failed || shortfall->needs_frames || room_is_being_made)
        return STW_OUTLOOK_GOOD;
    stw_shortfall without_frees = *shortfall;
    without_frees.promised = 0;
    if (stw_make_room(context, STW_RECLAIM_CALLBACK, &without_frees) || without_frees.promised)
        return STW_OUTLOOK_GOOD;
    return STW_OUTLOOK_POOR;
}

/* Ends the wait of every like request. */
static void give_up(stw_budget *budget, stw_waiter waiter)
{
    stw_mutex_lock(&budget->lock);
    drop_records(budget, waiter);
    stw_mutex_unlock(&budget->lock);
}

stw_outlook stw_assess_wait(stow_context *context, const stw_shortfall *shortfall,
                            stw_waiter waiter)
{
    if (!stw_is_covered(shortfall) || !waiter.size)
        return STW_OUTLOOK_NONE;
    const history past = count_try(context, shortfall, waiter);
    const stw_outlook outlook = renew_promise(context, shortfall, past);
    if (outlook == STW_OUTLOOK_EXPIRED)
        give_up(context->budget, waiter);
    else
        await_frees(context, shortfall->account, waiter);
    return outlook;
}

void stw_end_wait(stow_context *context, stw_waiter waiter)
{
    stw_budget *budget = context->budget;
    if (!stw_load(&budget->wait_count))
        return;
    stw_mutex_lock(&budget->lock);
    stw_wait_record *wait = find_record(budget, waiter);
    const bool may_still_wait = wait && wait->label != label_of(waiter);
    if (may_still_wait)
        wait->overtaken = true;
    drop_records(budget, may_still_wait ? nobody : waiter);
    stw_mutex_unlock(&budget->lock);
}
