/* Why repeating a call after STOW_TRY_AGAIN comes to an end.
 *
 * A promise can fail: other requests may take each byte as it is freed, or the program may never
 * run the frames that compaction needs. So a request that waits is remembered. Each time that the
 * frees it was promised are done, room is sought for it as if none were pending. And it gets
 * strikes for every retry that the promise should have served. With enough of those, moves no
 * longer count for it, and with some more it spills or fails.
 *
 * A request has no id, so it counts in two records, and the one with more strikes decides. Its own
 * record lasts while rivals of its kind are served. Its kind's lasts while it changes its name. The
 * records stand in line, and serving a request forgives those that came after it. */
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
    FORGOTTEN_MS = 2000,
    /* When every record is taken, this many frames are long enough. */
    FORGOTTEN_FRAMES = 3
};

/* The keys of a request's two records. */
enum {
    OWN_KEY,
    KINDS_KEY,
    KEYS
};

typedef struct wait_keys {
    uint64_t items[KEYS];
} wait_keys;

static wait_keys keys_of(stw_waiter waiter)
{
    /* Its address tells this thread's requests from others', where nothing else does. */
    static STW_THREAD_LOCAL char thread_mark;
    const uint64_t kind[] = {waiter.size, waiter.pool.id, waiter.domain, waiter.category};
    uint64_t own[] = {stw_hash(kind, sizeof kind), (uintptr_t)waiter.user_data, 0};
    if (waiter.name)
        own[2] = stw_hash(waiter.name, strlen(waiter.name));
    else if (!waiter.user_data)
        own[2] = (uintptr_t)&thread_mark;
    return (wait_keys){{[OWN_KEY] = stw_hash(own, sizeof own), [KINDS_KEY] = own[0]}};
}

/* The budget is locked for the functions from here to count_in_record. */

static stw_wait_record *end_of_line(stw_budget *budget)
{
    return budget->waits + stw_load(&budget->wait_count);
}

static stw_wait_record *find_record(stw_budget *budget, uint64_t key)
{
    const stw_wait_record *end = end_of_line(budget);
    for (stw_wait_record *wait = budget->waits; wait < end; wait++)
        if (wait->key == key)
            return wait;
    return NULL;
}

static void drop_forgotten(stw_budget *budget)
{
    const uint64_t now_ms = stw_coarse_now_ms();
    const stw_wait_record *end = end_of_line(budget);
    uint32_t count = 0;
    for (const stw_wait_record *wait = budget->waits; wait < end; wait++)
        if (now_ms - wait->asked_ms <= FORGOTTEN_MS)
            budget->waits[count++] = *wait;
    stw_store(&budget->wait_count, count);
    stw_update_watched_categories(budget);
}

static void drop_record(stw_budget *budget, stw_wait_record *wait)
{
    memmove(wait, wait + 1, (size_t)(end_of_line(budget) - wait - 1) * sizeof *wait);
    stw_fetch_sub(&budget->wait_count, 1);
}

/* NULL while every record is in use: the request then waits for its turn to be counted. */
static stw_wait_record *add_record(stw_budget *budget, uint64_t key, uint32_t frame)
{
    for (size_t at = STW_MOST_WAITS; at && stw_load(&budget->wait_count) == STW_MOST_WAITS; at--)
        if (frame - budget->waits[at - 1].frame >= FORGOTTEN_FRAMES)
            drop_record(budget, &budget->waits[at - 1]);
    if (stw_load(&budget->wait_count) == STW_MOST_WAITS)
        return NULL;
    stw_wait_record *wait = end_of_line(budget);
    *wait = (stw_wait_record){.key = key, .frame = frame};
    stw_fetch_add(&budget->wait_count, 1);
    return wait;
}

/* What has become of a request's earlier tries. */
typedef struct history {
    uint32_t strikes;
    /* The pending frees that it was promised are done, and have not served it. */
    bool frees_failed;
} history;

/* Counts a try in one of a request's records, and adds what that record knows to `past`. */
static void count_in_record(stow_context *context, const stw_shortfall *shortfall, uint64_t key,
                            history *past)
{
    stw_budget *budget = context->budget;
    const uint32_t frame = stw_load(&context->frame);
    const uint64_t progress =
        frame + stw_account_freed(shortfall->account) + stw_account_queued(shortfall->account);
    stw_wait_record *wait = find_record(budget, key);
    /* Identical requests share a record, so its expiry ends them all, until something changes. */
    if (wait && wait->strikes >= MOST_STRIKES && wait->progress != progress) {
        drop_record(budget, wait);
        wait = NULL;
    }
    if (!wait)
        wait = add_record(budget, key, frame);
    if (!wait)
        return;

    const bool frees_failed = wait->due && stw_account_freed(wait->awaited) >= wait->due;
    if (frame != wait->frame) {
        wait->strikes -= wait->strikes_in_frame;
        wait->strikes_in_frame = 0;
    }
    /* Waiting for the GPU is no strike, however often the request asks meanwhile. */
    if (frame != wait->frame || frees_failed) {
        wait->strikes += STRIKES_PER_TURN;
    } else if (shortfall->needs_frames && wait->strikes < MOST_STRIKES) {
        wait->strikes++;
        wait->strikes_in_frame++;
    }
    if (frees_failed)
        wait->due = 0;
    wait->frame = frame;
    wait->progress = progress;
    wait->asked_ms = stw_coarse_now_ms();
    past->strikes = (uint32_t)stw_max(past->strikes, wait->strikes);
    past->frees_failed |= frees_failed;
}

static history count_try(stow_context *context, const stw_shortfall *shortfall, wait_keys keys)
{
    history past = {0};
    stw_mutex_lock(&context->budget->lock);
    for (size_t at = 0; at < KEYS; at++)
        count_in_record(context, shortfall, keys.items[at], &past);
    drop_forgotten(context->budget);
    stw_mutex_unlock(&context->budget->lock);
    return past;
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

/* Notes that a request has expired, or else which frees it waits for unless earlier ones are still
 * to come. */
static void note_outlook(stw_budget *budget, const stw_account *account, wait_keys keys,
                         stw_outlook outlook)
{
    stw_mutex_lock(&budget->lock);
    for (size_t at = 0; at < KEYS; at++) {
        stw_wait_record *wait = find_record(budget, keys.items[at]);
        if (!wait)
            continue;
        if (outlook == STW_OUTLOOK_EXPIRED && wait->strikes >= MOST_STRIKES_FOR_MOVES) {
            wait->strikes = MOST_STRIKES;
        } else if (!wait->due && stw_account_pending(account)) {
            wait->awaited = account;
            wait->due = stw_account_queued(account);
        }
    }
    stw_mutex_unlock(&budget->lock);
}

stw_outlook stw_assess_wait(stow_context *context, const stw_shortfall *shortfall,
                            stw_waiter waiter)
{
    if (!stw_is_covered(shortfall) || !waiter.size)
        return STW_OUTLOOK_NONE;
    const wait_keys keys = keys_of(waiter);
    const stw_outlook outlook =
        renew_promise(context, shortfall, count_try(context, shortfall, keys));
    note_outlook(context->budget, shortfall->account, keys, outlook);
    return outlook;
}

/* Frees a request's records. If it got the room that it waited for, the line has moved. */
static void leave_line(stw_budget *budget, stw_waiter waiter, bool served)
{
    if (!stw_load(&budget->wait_count))
        return;
    const wait_keys keys = keys_of(waiter);
    stw_mutex_lock(&budget->lock);
    stw_wait_record *later = served ? find_record(budget, keys.items[OWN_KEY]) : NULL;
    for (; later && later < end_of_line(budget); later++) {
        later->strikes = 0;
        later->strikes_in_frame = 0;
        later->due = 0;
    }
    for (size_t at = 0; at < KEYS; at++) {
        stw_wait_record *wait = find_record(budget, keys.items[at]);
        if (wait)
            drop_record(budget, wait);
    }
    drop_forgotten(budget);
    stw_mutex_unlock(&budget->lock);
}

void stw_end_wait(stow_context *context, stw_waiter waiter)
{
    leave_line(context->budget, waiter, true);
}

void stw_abandon_wait(stow_context *context, stw_waiter waiter)
{
    leave_line(context->budget, waiter, false);
}
