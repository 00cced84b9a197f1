/* The ordered list of reclaimers, which ends with the caller's callback. */
#include "budget/internal.h"

enum {
    /* Bounds a request whose room other threads keep taking. */
    MOST_ROUNDS = 64,
    /* A callback may give up one small thing a call, so it has one more round for each so many
     * bytes that are lacking. */
    BYTES_PER_CALL = 16 << 10
};

static STW_THREAD_LOCAL bool is_evicting;
static STW_THREAD_LOCAL stw_atomic_u32 *evicting_tally;

bool stw_is_evicting(void)
{
    return is_evicting;
}

stw_atomic_u32 *stw_count_evicting_in(stw_atomic_u32 *tally)
{
    stw_atomic_u32 *earlier = evicting_tally;
    evicting_tally = tally;
    return earlier;
}

stw_reclaimed stw_ask_caller(stow_context *context, const stw_account *account,
                             VkDeviceSize lacking)
{
    if (!context->reclaim.evict || is_evicting)
        return (stw_reclaimed){0};
    stow_shortage shortage = {.kind = (stow_shortage_kind)account->kind, .bytes = lacking};
    switch (account->kind) {
    case STW_ACCOUNT_HEAP: shortage.heap = (uint32_t)account->number; break;
    case STW_ACCOUNT_DOMAIN: shortage.domain = (stow_domain)account->number; break;
    case STW_ACCOUNT_CATEGORY: shortage.category = (uint32_t)account->number; break;
    case STW_ACCOUNT_POOL: shortage.pool.id = account->number; break;
    case STW_ACCOUNT_OBJECTS: return (stw_reclaimed){0};
    }
    is_evicting = true;
    if (evicting_tally)
        stw_fetch_add(evicting_tally, 1);
    const bool freed = context->reclaim.evict(context->reclaim.user, &shortage);
    if (evicting_tally)
        stw_fetch_sub(evicting_tally, 1);
    is_evicting = false;
    /* Reclaimers may only read accounts, but this one is of the module that owns them. */
    if (freed)
        stw_store(&((stw_account *)account)->room_made_at, stw_account_queued(account));
    return (stw_reclaimed){.freed = freed};
}

/* A number that changes with every pending free that is carried out. */
static uint64_t frees_so_far(const stow_context *context)
{
    uint64_t freed = 0;
    for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++)
        freed += stw_account_freed(stw_heap_account(context, heap));
    return freed;
}

static stw_reclaimed run_step(stow_context *context, stw_reclaim_step step,
                              const stw_account *account, VkDeviceSize lacking)
{
    if (!context->reclaimers[step])
        return (stw_reclaimed){0};
    return context->reclaimers[step](context, account, lacking);
}

/* True if the heap was over its budget before this request. Freeing the whole excess could take one
 * call a long time, and no hard limit calls for it, so frames free it and it counts as pending. */
static bool is_left_to_frames(stow_context *context, const stw_shortfall *shortfall)
{
    return shortfall->of_budget && stw_account_is_over(shortfall->account) &&
           stw_load(&context->frame);
}

/* Goes down the reclaimers that cost the program nothing, until one frees something. */
static stw_reclaimed take_what_is_idle(stow_context *context, stw_reclaim_step last,
                                       const stw_shortfall *shortfall)
{
    stw_reclaimed total = {0};
    for (stw_reclaim_step step = STW_RECLAIM_EMPTY_BLOCKS;
         step <= last && step <= STW_RECLAIM_LAST_FREE_STEP && !total.freed; step++) {
        if (step == STW_RECLAIM_DELETIONS && is_left_to_frames(context, shortfall))
            continue;
        const stw_reclaimed answer =
            run_step(context, step, shortfall->account, shortfall->lacking);
        total.freed = answer.freed;
        total.promised += answer.promised;
    }
    return total;
}

/* A dip in the budget counts as room to come: it passes, or else frames ask the callback for it. */
static stw_reclaimed ask_step(stow_context *context, stw_reclaim_step step,
                              const stw_shortfall *shortfall)
{
    const VkDeviceSize lacking = shortfall->lacking - shortfall->promised;
    VkDeviceSize dip = 0;
    if (step == STW_RECLAIM_CALLBACK && shortfall->of_budget && context->reclaim.evict)
        dip = stw_load(&shortfall->account->dip);
    stw_reclaimed answer = {0};
    if (lacking > dip)
        answer = run_step(context, step, shortfall->account, lacking - dip);
    answer.promised += dip;
    return answer;
}

bool stw_make_room(stow_context *context, stw_reclaim_step last, stw_shortfall *shortfall)
{
    if (shortfall->hopeless)
        return false;
    for (stw_reclaim_step step = STW_RECLAIM_COMPACTION; step <= last && !stw_is_covered(shortfall);
         step++) {
        const stw_reclaimed answer = ask_step(context, step, shortfall);
        if (answer.freed)
            return true;
        shortfall->promised += answer.promised;
        shortfall->needs_frames |= answer.promised != 0;
    }
    return false;
}

/* Idle memory and the callback have their rounds counted apart, so that other threads, whose frees
 * may never stop, cannot keep a request from its pending frees or from the callback. */
stow_result stw_try_reclaiming(stow_context *context, stw_reclaim_step last, stw_try try_once,
                               void *user, stw_shortfall *shortfall)
{
    STW_ASSERT(stw_highest_rank_held() < STW_LOCK_ALLOCATOR);
    uint64_t idle_rounds = 0;
    uint64_t callback_rounds = 0;
    VkDeviceSize most_lacking = 0;
    for (;;) {
        const uint64_t frees_before = frees_so_far(context);
        *shortfall = (stw_shortfall){0};
        const stow_result result = try_once(context, user, shortfall);
        if (result != STOW_ERROR_NO_SPACE || !shortfall->account)
            return result;

        /* A free on another thread is either still pending here, or has ended since the try. */
        const stw_reclaimed idle = take_what_is_idle(context, last, shortfall);
        shortfall->promised = stw_account_pending(shortfall->account);
        const bool outdated =
            idle.freed || (!stw_is_covered(shortfall) && frees_so_far(context) != frees_before);
        if (outdated && idle_rounds++ < MOST_ROUNDS)
            continue;

        most_lacking = stw_max(most_lacking, shortfall->lacking);
        if (stw_make_room(context, last, shortfall) &&
            callback_rounds++ < MOST_ROUNDS + most_lacking / BYTES_PER_CALL)
            continue;
        /* Steady uploads keep staging busy for good, so it is worth a wait but spares no eviction.
         */
        shortfall->promised += idle.promised;
        return result;
    }
}
