/* The ordered list of reclaimers, which ends with the caller's callback. */
#include "budget/internal.h"

enum {
    /* Bounds a request whose room other threads keep taking. */
    MOST_ROUNDS = 64
};

static STW_THREAD_LOCAL bool is_evicting;

bool stw_is_evicting(void)
{
    return is_evicting;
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
    const bool freed = context->reclaim.evict(context->reclaim.user, &shortage);
    is_evicting = false;
    if (freed && account->kind == STW_ACCOUNT_HEAP)
        stw_store(&stw_heap_account(context, shortage.heap)->room_made_at,
                  stw_load(&account->queued));
    return (stw_reclaimed){.freed = freed};
}

/* A number that changes with every pending free that is carried out. */
static uint64_t frees_so_far(const stow_context *context)
{
    uint64_t freed = 0;
    for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++)
        freed += stw_load(&stw_heap_account(context, heap)->freed);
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

/* Goes down the reclaimers until one frees something, and says whether any did. If none does, the
 * shortfall has what they promise. */
static bool reclaim(stow_context *context, stw_reclaim_step last, uint64_t frees_before,
                    stw_shortfall *shortfall)
{
    /* What costs the program nothing is taken whether or not enough is pending. */
    const stw_account *account = shortfall->account;
    VkDeviceSize in_use_for_now = 0;
    stw_reclaim_step step = STW_RECLAIM_EMPTY_BLOCKS;
    for (; step <= last && step <= STW_RECLAIM_LAST_FREE_STEP; step++) {
        if (step == STW_RECLAIM_DELETIONS && is_left_to_frames(context, shortfall))
            continue;
        const stw_reclaimed answer = run_step(context, step, account, shortfall->lacking);
        if (answer.freed)
            return true;
        in_use_for_now += answer.promised;
    }

    /* A free on another thread is either still pending here, or has ended since the try began. */
    shortfall->promised = stw_account_pending(account);
    if (!stw_is_covered(shortfall) && frees_so_far(context) != frees_before)
        return true;

    for (; step <= last && !stw_is_covered(shortfall); step++) {
        const stw_reclaimed answer =
            run_step(context, step, account, shortfall->lacking - shortfall->promised);
        if (answer.freed)
            return true;
        shortfall->promised += answer.promised;
        shortfall->needs_frames |= answer.promised != 0;
    }
    /* Steady uploads keep staging busy for good, so it is worth a wait but spares no eviction. */
    shortfall->promised += in_use_for_now;
    return false;
}

stow_result stw_try_reclaiming(stow_context *context, stw_reclaim_step last, stw_try try_once,
                               void *user, stw_shortfall *shortfall)
{
    STW_ASSERT(stw_highest_rank_held() < STW_LOCK_ALLOCATOR);
    for (uint32_t round = 0;; round++) {
        const uint64_t frees_before = frees_so_far(context);
        *shortfall = (stw_shortfall){0};
        const stow_result result = try_once(context, user, shortfall);
        if (result != STOW_ERROR_NO_SPACE || !shortfall->account ||
            !reclaim(context, last, frees_before, shortfall) || round == MOST_ROUNDS)
            return result;
    }
}
