/* Accounts, and the one place where a size is compared with a limit. */
#include "budget/internal.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    HEADROOM_DIVISOR = 32,
    MOST_HEADROOM = 16 << 20,
    /* Over a cap, shrinks wait while more than this part of what is used is about to be freed. */
    SHRINK_BACKLOG_DIVISOR = 4
};

/* clang-format off */
const stw_intent_rule stw_intent_rules[STW_INTENT_COUNT] = {
    /*                        headroom                last reclaimer          overflows  reports */
    [STW_INTENT_NORMAL]    = {STW_HEADROOM_IF_PINNED, STW_RECLAIM_CALLBACK,      true,   true},
    [STW_INTENT_SHRINK]    = {STW_HEADROOM_ALWAYS,    STW_RECLAIM_CALLBACK,      true,   true},
    [STW_INTENT_TENTATIVE] = {STW_HEADROOM_IF_PINNED, STW_RECLAIM_CALLBACK,      true,   false},
    [STW_INTENT_OPTIONAL]  = {STW_HEADROOM_IF_PINNED, STW_RECLAIM_QUARANTINE,    true,   false},
    [STW_INTENT_WISH]      = {STW_HEADROOM_NEVER,     STW_RECLAIM_THREAD_CACHES, false,  false},
    [STW_INTENT_MOVE]      = {STW_HEADROOM_ALWAYS,    STW_RECLAIM_EMPTY_BLOCKS,  false,  false},
};
/* clang-format on */

void stw_account_init(stw_account *account, stw_account_kind kind, uint64_t number,
                      VkDeviceSize cap)
{
    account->kind = kind;
    account->number = number;
    stw_store(&account->cap, stw_or_default(cap, STW_NO_LIMIT));
    stw_store(&account->budget, STW_NO_LIMIT);
}

static void init_in_ledgers(stw_budget *budget, stw_account *account, stw_account_kind kind,
                            uint32_t number, uint32_t first_row)
{
    stw_account_init(account, kind, number, 0);
    account->ledgers = &budget->ledgers;
    account->row = first_row + number;
}

void stw_add_ledger(stow_context *context, stw_ledger *ledger)
{
    stw_store(&ledger->next, stw_load(&context->budget->ledgers));
    stw_store(&context->budget->ledgers, ledger);
}

static const stw_ledger *first_ledger(const stw_account *account)
{
    return account->ledgers ? stw_load(account->ledgers) : NULL;
}

uint64_t stw_account_queued(const stw_account *account)
{
    uint64_t total = stw_load(&account->tally.queued);
    for (const stw_ledger *ledger = first_ledger(account); ledger; ledger = stw_load(&ledger->next))
        total += stw_load(&ledger->rows[account->row].queued);
    return total;
}

uint64_t stw_account_freed(const stw_account *account)
{
    uint64_t total = stw_load(&account->tally.freed);
    for (const stw_ledger *ledger = first_ledger(account); ledger; ledger = stw_load(&ledger->next))
        total += stw_load(&ledger->rows[account->row].freed);
    return total;
}

stow_result stw_budget_create(stow_context *context)
{
    stw_budget *budget = stw_alloc_aligned(&context->host, sizeof *budget, STW_CACHE_LINE);
    if (!budget)
        return stw_fail_host_memory(&context->host, "the context");
    stw_mutex_init_ranked(&budget->lock, STW_LOCK_BUDGET);
    for (uint32_t heap = 0; heap < VK_MAX_MEMORY_HEAPS; heap++)
        init_in_ledgers(budget, &budget->heaps[heap].account, STW_ACCOUNT_HEAP, heap,
                        STW_FIRST_HEAP_ROW);
    for (uint32_t domain = 0; domain < STOW_DOMAIN_COUNT; domain++)
        init_in_ledgers(budget, &budget->domains[domain], STW_ACCOUNT_DOMAIN, domain,
                        STW_FIRST_DOMAIN_ROW);
    for (uint32_t category = 0; category < STOW_MAX_CATEGORIES; category++)
        init_in_ledgers(budget, &budget->categories[category], STW_ACCOUNT_CATEGORY, category,
                        STW_FIRST_CATEGORY_ROW);
    stw_account_init(&budget->objects, STW_ACCOUNT_OBJECTS, 0,
                     context->device.limits.maxMemoryAllocationCount);
    context->budget = budget;
    context->reclaimers[STW_RECLAIM_CALLBACK] = stw_ask_caller;
    return STOW_OK;
}

void stw_budget_destroy(stow_context *context)
{
    if (!context->budget)
        return;
    stw_mutex_destroy(&context->budget->lock);
    stw_release(&context->host, context->budget, sizeof(stw_budget));
}

void stw_set_cap(stow_context *context, stw_account *account, VkDeviceSize cap)
{
    stw_budget *budget = context->budget;
    stw_mutex_lock(&budget->lock);
    stw_store(&account->cap, stw_or_default(cap, STW_NO_LIMIT));
    stw_store(&budget->ask_again_at, 0);
    if (account->kind == STW_ACCOUNT_CATEGORY) {
        const uint64_t bit = UINT64_C(1) << account->number;
        if (cap)
            stw_fetch_or(&budget->capped_categories, bit);
        else
            stw_fetch_and(&budget->capped_categories, ~bit);
        stw_update_watched_categories(budget);
    }
    stw_mutex_unlock(&budget->lock);
}

static stw_intent intent_toward(const stw_account *account, const stw_terms *terms)
{
    if (terms->intent == STW_INTENT_SHRINK && account->kind == STW_ACCOUNT_HEAP &&
        account != terms->shrinking_heap)
        return STW_INTENT_NORMAL;
    return terms->intent;
}

VkDeviceSize stw_headroom(VkDeviceSize limit)
{
    return stw_min(limit / HEADROOM_DIVISOR, MOST_HEADROOM);
}

/* The part of the account's cap that the request must leave free. */
static VkDeviceSize headroom_kept(const stw_account *account, const stw_terms *terms)
{
    /* A pool is sized for its contents, which must be able to fill it. */
    if (account->kind == STW_ACCOUNT_POOL || account->kind == STW_ACCOUNT_OBJECTS)
        return 0;
    const stw_headroom_use use = stw_intent_rules[intent_toward(account, terms)].headroom;
    if (use == STW_HEADROOM_ALWAYS || (use == STW_HEADROOM_IF_PINNED && !terms->movable))
        return 0;
    return stw_headroom(stw_load(&account->cap));
}

static stw_shortfall shortfall_at_cap(const stw_charge *charge, const stw_terms *terms)
{
    stw_account *account = charge->account;
    const VkDeviceSize cap = stw_load(&account->cap);
    const VkDeviceSize used = stw_account_used(account);
    stw_shortfall shortfall = {.account = account};
    if (used > cap && intent_toward(account, terms) == STW_INTENT_SHRINK) {
        /* The cap was lowered, and shrinking is a way back under it. Each shrink holds both images
         * for a while, so only so many may be under way. */
        shortfall.lacking = stw_excess(stw_account_pending(account), used / SHRINK_BACKLOG_DIVISOR);
        return shortfall;
    }
    shortfall.headroom = headroom_kept(account, terms);
    shortfall.lacking = stw_excess(used + charge->bytes, cap - shortfall.headroom);
    shortfall.hopeless = shortfall.lacking > used;
    return shortfall;
}

static stw_shortfall shortfall_at_budget(const stw_charge *charge, const stw_terms *terms)
{
    stw_account *account = charge->account;
    stw_shortfall shortfall = {.account = account, .of_budget = true};
    if (account->kind != STW_ACCOUNT_HEAP || terms->beyond_budget)
        return shortfall;
    const VkDeviceSize wanted = stw_account_used(account) + charge->bytes;
    if (terms->keep_free)
        shortfall.lacking = stw_excess(wanted + terms->keep_free, stw_account_limit(account));
    else
        shortfall.lacking = stw_excess(wanted, stw_load(&account->budget));
    return shortfall;
}

bool stw_admit(stow_context *context, const stw_charge *charges, size_t count,
               const stw_terms *terms, stw_shortfall *shortfall)
{
    stw_shortfall found = {0};
    stw_mutex_lock(&context->budget->lock);
    for (size_t at = 0; at < count && !found.lacking; at++)
        found = shortfall_at_cap(&charges[at], terms);
    for (size_t at = 0; at < count && !found.lacking; at++)
        found = shortfall_at_budget(&charges[at], terms);
    for (size_t at = 0; at < count && !found.lacking; at++)
        stw_fetch_add(&charges[at].account->used, charges[at].bytes);
    stw_mutex_unlock(&context->budget->lock);
    if (found.lacking)
        *shortfall = found;
    return !found.lacking;
}

stow_result stw_describe_shortfall(stow_context *context, const stw_shortfall *shortfall,
                                   char *text, size_t size)
{
    const stw_account *account = shortfall->account;
    const uint32_t number = (uint32_t)account->number;
    if (shortfall->of_budget) {
        const stow_heap_budget heap = stw_heap_budget(context, number);
        snprintf(text, size, "heap %u has %" PRIu64 " in use of its budget of %" PRIu64, number,
                 heap.usage, heap.budget);
        return STOW_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    char holder[256];
    switch (account->kind) {
    case STW_ACCOUNT_HEAP: snprintf(holder, sizeof holder, "heap %u holds", number); break;
    case STW_ACCOUNT_DOMAIN: snprintf(holder, sizeof holder, "the domain holds"); break;
    case STW_ACCOUNT_CATEGORY: snprintf(holder, sizeof holder, "category %u has", number); break;
    case STW_ACCOUNT_POOL:
        snprintf(holder, sizeof holder, "pool \"%.200s\" holds", account->name);
        break;
    default:
        snprintf(text, size, "the driver's maxMemoryAllocationCount of %" PRIu64 " is reached",
                 stw_account_cap(account));
        return STOW_ERROR_OVER_LIMIT;
    }
    char headroom[64] = "";
    if (shortfall->headroom)
        snprintf(headroom, sizeof headroom, ", of which %" PRIu64 " are kept for moves",
                 shortfall->headroom);
    char pending[96] = "";
    if (stw_account_pending(account))
        snprintf(pending, sizeof pending,
                 "; %" PRIu64 " wait for the GPU, a submit or stow_collect to be freed",
                 stw_account_pending(account));
    snprintf(text, size, "%s %" PRIu64 " of its cap of %" PRIu64 "%s%s", holder,
             stw_account_used(account), stw_account_cap(account), headroom, pending);
    return STOW_ERROR_OVER_CAP;
}
