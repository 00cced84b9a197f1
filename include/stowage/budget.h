/* Caps, pressure, and what happens when memory runs short. Any thread.
 *
 * For a request that does not fit, Stowage frees what is idle or due, counts what will soon be
 * freed, and asks stow_desc::evict for the rest. Then:
 * - At a heap's budget, what cannot move exceeds it. What can move may wait in host memory.
 * - At a heap's cap or the driver's refusal, it spills to host memory (see stow_stats::spills), or
 *   with a callback is STOW_TRY_AGAIN while enough is being freed.
 * - Where nothing else serves it, it is STOW_TRY_AGAIN if enough will be freed, and otherwise an
 *   error with the figures.
 *
 * Try again after stow_frame_begin or stow_collect. Doing so ends in success or an error.
 * docs/budgets.md has the details. */
#ifndef STOWAGE_BUDGET_H
#define STOWAGE_BUDGET_H

#include <stowage/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A cap of zero is none, and caps can change at any time. Lowering one below what is held refuses
 * new memory until enough has gone, except to images that drop mips or are made smaller. Movable
 * requests stop short of a cap by 1/32 of it, at most 16 MiB, which is kept for compaction. Errors
 * of all three: INVALID_ARGUMENT.
 *
 * This one counts what the driver charges to the heap. */
STOW_API stow_result stow_set_heap_cap(stow_context *context, uint32_t heap, VkDeviceSize cap);
/* Counts the domain's blocks, in every memory type, with those of its custom pools. */
STOW_API stow_result stow_set_domain_cap(stow_context *context, stow_domain domain,
                                         VkDeviceSize cap);
/* Counts the sizes asked for, since categories share blocks. Category zero cannot be capped. A
 * capped category's requests share a lock. */
STOW_API stow_result stow_set_category_cap(stow_context *context, uint32_t category,
                                           VkDeviceSize cap);

typedef enum stow_shortage_kind {
    /* Its budget, its cap, or the driver's refusal. */
    STOW_SHORTAGE_HEAP,
    STOW_SHORTAGE_DOMAIN_CAP,
    STOW_SHORTAGE_CATEGORY_CAP,
    STOW_SHORTAGE_POOL_CAP
} stow_shortage_kind;

/* What stow_desc::evict is told. Of the four places, the one that `kind` names is set. */
typedef struct stow_shortage {
    stow_shortage_kind kind;
    uint32_t heap;
    stow_domain domain;
    uint32_t category;
    stow_pool pool;
    /* About how much should go. */
    VkDeviceSize bytes;
} stow_shortage;

/* What stow_desc::pressure is told. */
typedef struct stow_pressure {
    uint32_t heap;
    /* True on passing stow_tuning::pressure_percent, and false on falling 5 points below it. */
    bool high;
    VkDeviceSize usage;
    VkDeviceSize budget;
} stow_pressure;

#ifdef __cplusplus
}
#endif
#endif
