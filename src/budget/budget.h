/* Budgets and caps: whether there is room for some bytes, and whether there will be.
 *
 * Every limit is an account. A request is admitted to all of its accounts or to none. Where one
 * refuses, the reclaimers are asked in order, as far down their list as the request's intent
 * allows. This module knows nothing of blocks. Any thread may call it. */
#ifndef STW_BUDGET_BUDGET_H
#define STW_BUDGET_BUDGET_H

#include "base/bits.h"
#include "context.h"

#include <stowage/stats.h>

/* ---- Accounts ---- */

typedef enum stw_account_kind {
    /* Counts what the driver charges for blocks. */
    STW_ACCOUNT_HEAP = STOW_SHORTAGE_HEAP,
    /* Counts the sizes of blocks. */
    STW_ACCOUNT_DOMAIN = STOW_SHORTAGE_DOMAIN_CAP,
    /* Counts the sizes asked for, and only while it has a cap. */
    STW_ACCOUNT_CATEGORY = STOW_SHORTAGE_CATEGORY_CAP,
    /* Counts the sizes of blocks. */
    STW_ACCOUNT_POOL = STOW_SHORTAGE_POOL_CAP,
    /* Counts VkDeviceMemory objects, against maxMemoryAllocationCount. */
    STW_ACCOUNT_OBJECTS
} stw_account_kind;

#define STW_NO_LIMIT UINT64_MAX

/* Running totals of the bytes that have joined the deletion queue, and of those that have been
 * freed since. The difference is pending. */
typedef struct stw_tally {
    stw_atomic_u64 queued;
    stw_atomic_u64 freed;
} stw_tally;

/* The rows of a ledger. */
enum {
    STW_FIRST_HEAP_ROW = 0,
    STW_FIRST_DOMAIN_ROW = STW_FIRST_HEAP_ROW + VK_MAX_MEMORY_HEAPS,
    STW_FIRST_CATEGORY_ROW = STW_FIRST_DOMAIN_ROW + STOW_DOMAIN_COUNT,
    STW_LEDGER_ROWS = STW_FIRST_CATEGORY_ROW + STOW_MAX_CATEGORIES
};

/* One thread's part of the tallies of all heaps, domains and categories, so that destroying writes
 * to nothing shared. One thread at a time writes it, and any may read it. */
typedef struct stw_ledger {
    stw_tally rows[STW_LEDGER_ROWS];
    STW_ATOMIC(struct stw_ledger *) next;
} stw_ledger;

/* One limit, and what counts against it. Its figures may be read with no lock. */
typedef struct stw_account {
    stw_account_kind kind;
    /* See `ledgers`. */
    uint32_t row;
    /* The heap, domain or category, or the pool's id. */
    uint64_t number;
    /* A pool's, for messages. */
    const char *name;
    /* The hard limit, or STW_NO_LIMIT. */
    stw_atomic_u64 cap;
    /* The soft limit, or STW_NO_LIMIT: what the driver's budget leaves for Stowage in a heap. */
    stw_atomic_u64 budget;
    /* Counts from admission, before the driver is asked, until after the driver has it back. */
    stw_atomic_u64 used;
    /* The part of `used` that is in empty blocks. */
    stw_atomic_u64 empty;
    /* Its tally is the sum of one row in a chain of ledgers. A pool has no row, and `ledgers` is
     * NULL: all threads add to `tally`. */
    STW_ATOMIC(stw_ledger *) * ledgers;
    stw_tally tally;
    /* The value of stw_account_freed at which all will have gone that the program has given up in
     * order to make room: from its evict callback, or by shrinking. */
    stw_atomic_u64 room_made_at;
    /* For a heap: how many frames in a row it has been over its limit, and the latest such frame.
     */
    stw_atomic_u32 frames_over;
    stw_atomic_u32 last_frame_over;
    /* For a heap: the part of its excess that comes from a fall of the budget, until that has
     * lasted for STW_LASTING_FRAMES. */
    stw_atomic_u64 dip;
} stw_account;

/* `cap` is zero for none. */
void stw_account_init(stw_account *account, stw_account_kind kind, uint64_t number,
                      VkDeviceSize cap);

static inline VkDeviceSize stw_account_used(const stw_account *account)
{
    return stw_load(&account->used);
}

/* The lower of the cap and the budget. */
static inline VkDeviceSize stw_account_limit(const stw_account *account)
{
    return stw_min(stw_load(&account->cap), stw_load(&account->budget));
}

/* The cap as the caller gave it, where zero is none. */
static inline VkDeviceSize stw_account_cap(const stw_account *account)
{
    const VkDeviceSize cap = stw_load(&account->cap);
    return cap == STW_NO_LIMIT ? 0 : cap;
}

static inline bool stw_account_is_over(const stw_account *account)
{
    return stw_account_used(account) > stw_account_limit(account);
}

/* The two totals of its tally. */
uint64_t stw_account_queued(const stw_account *account);
uint64_t stw_account_freed(const stw_account *account);

static inline VkDeviceSize stw_account_pending(const stw_account *account)
{
    /* Read in this order, a free on another thread cannot make the difference negative. */
    const uint64_t freed = stw_account_freed(account);
    return stw_account_queued(account) - freed;
}

static inline bool stw_is_making_room(const stw_account *account)
{
    return stw_account_freed(account) < stw_load(&account->room_made_at);
}

static inline void stw_account_release(stw_account *account, VkDeviceSize bytes)
{
    const VkDeviceSize before = stw_fetch_sub(&account->used, bytes);
    STW_ASSERT(before >= bytes);
}

/* ---- Intents ---- */

/* Why memory is asked for. Each intent has a row in stw_intent_rules. */
typedef enum stw_intent {
    /* The caller needs it. */
    STW_INTENT_NORMAL,
    /* The size is a mere wish, for which nothing makes way. */
    STW_INTENT_WISH,
    /* The caller can manage without, so nothing of the program's is given up for it. */
    STW_INTENT_OPTIONAL,
    /* The destination of a move. */
    STW_INTENT_MOVE,
    /* It replaces something larger. */
    STW_INTENT_SHRINK,
    /* As needed as a normal request, but the caller has a smaller size to try next. */
    STW_INTENT_TENTATIVE,
    STW_INTENT_COUNT
} stw_intent;

/* A cap's headroom is its last 1/32, and at most 16 MiB. Without it a full cap could never be
 * compacted or shrunk, since both need new memory before they give up the old. */
typedef enum stw_headroom_use {
    STW_HEADROOM_NEVER,
    STW_HEADROOM_IF_PINNED,
    STW_HEADROOM_ALWAYS
} stw_headroom_use;

VkDeviceSize stw_headroom(VkDeviceSize limit);

typedef struct stw_intent_rule {
    stw_headroom_use headroom;
    stw_reclaim_step last_reclaimer;
    /* It may exceed a budget, or go to slower memory. */
    bool may_overflow;
    /* Otherwise a refusal is STOW_ERROR_NO_SPACE, and is not logged. */
    bool reports_refusal;
} stw_intent_rule;

extern const stw_intent_rule stw_intent_rules[STW_INTENT_COUNT];

/* ---- Admission ---- */

typedef struct stw_charge {
    stw_account *account;
    VkDeviceSize bytes;
} stw_charge;

/* What a request may do at a limit. All zero is a normal request that cannot move. */
typedef struct stw_terms {
    stw_intent intent;
    bool movable;
    bool beyond_budget;
    /* Bytes of a budget that must stay free. */
    VkDeviceSize keep_free;
    /* For a shrink, the heap of what it replaces. To any other heap it is a normal request. */
    const stw_account *shrinking_heap;
} stw_terms;

typedef struct stw_shortfall {
    /* The account that refused. */
    stw_account *account;
    /* The bytes that would have to go first. */
    VkDeviceSize lacking;
    /* True if the account's cap has room, and only its budget has none. */
    bool of_budget;
    /* True if the cap would refuse the request even with nothing else under it. */
    bool hopeless;
    /* The part of the cap that the request was not allowed to use. */
    VkDeviceSize headroom;
    /* What pending frees and the reclaimers will give back later; see stw_try_reclaiming. */
    VkDeviceSize promised;
    /* True if some of that comes from moves, which only frames make. */
    bool needs_frames;
} stw_shortfall;

static inline bool stw_is_covered(const stw_shortfall *shortfall)
{
    return shortfall->account && shortfall->promised >= shortfall->lacking;
}

/* Adds every charge to its account, or else none and says why. Where several accounts refuse, the
 * first in `charges` is named. Undo a charge with stw_account_release. */
bool stw_admit(stow_context *context, const stw_charge *charges, size_t count,
               const stw_terms *terms, stw_shortfall *shortfall);

/* Writes the figures of a shortfall as a clause for a message, and returns the error that it is. */
stow_result stw_describe_shortfall(stow_context *context, const stw_shortfall *shortfall,
                                   char *text, size_t size);

/* Changes a cap, where zero is none. The allocator's locks may be held. */
void stw_set_cap(stow_context *context, stw_account *account, VkDeviceSize cap);

/* ---- Reclaiming. No lock is held for these. ---- */

/* One try at a request. With STOW_ERROR_NO_SPACE it fills in `*shortfall`, which starts as zero, if
 * freeing memory could help. */
typedef stow_result (*stw_try)(stow_context *context, void *user, stw_shortfall *shortfall);

/* Tries a request until it ends in anything but STOW_ERROR_NO_SPACE, or no reclaimer up to `last`
 * frees anything for it. Pending frees count as promised, and once enough is promised nothing more
 * is moved or evicted. Gives the last try's result and shortfall. */
stow_result stw_try_reclaiming(stow_context *context, stw_reclaim_step last, stw_try try_once,
                               void *user, stw_shortfall *shortfall);

/* True if this thread is inside the evict callback. It must then not wait for memory that is being
 * fetched, since the request that the callback interrupts may be the one fetching. */
bool stw_is_evicting(void);
/* From now on this thread counts in `tally`, which may be NULL, while it is inside the evict
 * callback. Returns the earlier tally. */
stw_atomic_u32 *stw_count_evicting_in(stw_atomic_u32 *tally);

/* What a request is known by when it is repeated. */
typedef struct stw_waiter {
    VkDeviceSize size;
    stow_pool pool;
    stow_domain domain;
    uint32_t category;
    /* These tell like requests apart. A program may change them from try to try. */
    const char *name;
    const void *user_data;
} stw_waiter;

static inline stw_waiter stw_waiter_of(const stow_allocation_desc *desc, VkDeviceSize size)
{
    return (stw_waiter){size,           desc->pool, desc->domain,
                        desc->category, desc->name, desc->user_data};
}

/* What a refused request can expect of trying again. */
typedef enum stw_outlook {
    /* Too little is promised. */
    STW_OUTLOOK_NONE,
    /* Enough is promised, but the request has waited for too long, and must now end. */
    STW_OUTLOOK_EXPIRED,
    /* Enough frees are pending, but earlier ones left it no room, and nothing else will help. */
    STW_OUTLOOK_POOR,
    STW_OUTLOOK_GOOD
} stw_outlook;

/* Counts a try of a request. Where what it was promised before has not served it,
 * the reclaimers are asked for more. */
stw_outlook stw_assess_wait(stow_context *context, const stw_shortfall *shortfall,
                            stw_waiter waiter);

/* Whether a request that would otherwise fail should be told STOW_TRY_AGAIN. */
static inline bool stw_should_wait(stow_context *context, const stw_shortfall *shortfall,
                                   stw_waiter waiter)
{
    return stw_assess_wait(context, shortfall, waiter) >= STW_OUTLOOK_POOR;
}

/* Says that a request has been served. Call it for each request in a watched category;
 * see stw_is_watched. */
void stw_end_wait(stow_context *context, stw_waiter waiter);
/* Says that a request has settled for other memory than it waited for. */
void stw_abandon_wait(stow_context *context, stw_waiter waiter);

/* ---- The driver's budget, and pressure. No lock is held for these. ---- */

void stw_sample_budgets(stow_context *context);
/* Samples unless that was done lately, and says whether it did. */
bool stw_sample_budgets_if_stale(stow_context *context);
/* The heap's usage as the driver reports it now, or zero. */
VkDeviceSize stw_query_heap_usage(const stow_context *context, uint32_t heap);
stow_heap_budget stw_heap_budget(stow_context *context, uint32_t heap);
/* What the rest of the process used of the heap at the last sample. */
VkDeviceSize stw_foreign_usage(stow_context *context, uint32_t heap);

/* True if any heap or domain is over its budget or cap. */
bool stw_is_overdrawn(stow_context *context);

/* Once a frame: reports changes of pressure, and asks the caller to undo a lasting excess.
 * `read_stats` is called only if there is one. */
void stw_review_pressure(stow_context *context, void (*read_stats)(stow_context *, stow_stats *));

/* ---- The module's data ---- */

enum {
    /* A heap that is over its limit for this many frames in a row is under lasting pressure. */
    STW_LASTING_FRAMES = 3,
    STW_MOST_WAITS = 256
};

/* A heap's account, and the driver's figures at the last sample. Those are written under the
 * budget's lock, and read with none. */
typedef struct stw_heap {
    stw_account account;
    /* The driver's budget, or else a share of the heap's size. */
    stw_atomic_u64 reported_budget;
    stw_atomic_u64 foreign_usage;
    stw_atomic_u8 high_pressure;
} stw_heap;

/* A request that was told to try again, or all such requests of one kind; see waits.c. */
typedef struct stw_wait_record {
    uint64_t key;
    /* At its last try: a sum that grows with each frame, and each free that is queued or done. */
    uint64_t progress;
    /* When it last asked. */
    uint64_t asked_ms;
    uint32_t frame;
    /* The account whose pending frees it was promised, and the value of stw_account_freed at which
     * those will be done, or zero. Only requests in a pool can await that pool's account. */
    const stw_account *awaited;
    uint64_t due;
    /* Rises with each retry that a promise should have served. */
    uint32_t strikes;
    /* Those for waiting for moves while no frame came. The next frame takes them back, since they
     * may be of many requests that each asked once. */
    uint32_t strikes_in_frame;
} stw_wait_record;

typedef struct stw_budget {
    /* A bit for each category whose requests cannot take the allocator's fast path: the capped
     * ones, or all of them while a request is waiting. */
    stw_atomic_u64 watched_categories;
    STW_ATOMIC(stw_ledger *) ledgers;
    /* Guards admission, and every field here that is not atomic. */
    _Alignas(STW_CACHE_LINE) stw_mutex lock;
    stw_atomic_u64 capped_categories;
    stw_heap heaps[VK_MAX_MEMORY_HEAPS];
    stw_account domains[STOW_DOMAIN_COUNT];
    stw_account categories[STOW_MAX_CATEGORIES];
    stw_account objects;
    /* Oldest first. */
    stw_wait_record waits[STW_MOST_WAITS];
    stw_atomic_u32 wait_count;
    stw_atomic_u64 sampled_ms;
    /* The evict callback, having had nothing to give, is not asked by a frame before this one. */
    stw_atomic_u32 ask_again_at;
} stw_budget;

stow_result stw_budget_create(stow_context *context);
void stw_budget_destroy(stow_context *context);
/* The ledger must last while accounts are read. Calls come from one thread at a time. */
void stw_add_ledger(stow_context *context, stw_ledger *ledger);

static inline stw_account *stw_heap_account(const stow_context *context, uint32_t heap)
{
    return &context->budget->heaps[heap].account;
}

static inline stw_account *stw_domain_account(const stow_context *context, stow_domain domain)
{
    return &context->budget->domains[domain];
}

static inline stw_account *stw_category_account(const stow_context *context, uint32_t category)
{
    return &context->budget->categories[category];
}

static inline stw_account *stw_objects_account(const stow_context *context)
{
    return &context->budget->objects;
}

/* Whether a request in this category, which may be out of range, must leave the fast path. */
static inline bool stw_is_watched(const stow_context *context, uint32_t category)
{
    return stw_load(&context->budget->watched_categories) >> category % STOW_MAX_CATEGORIES & 1;
}

#endif
