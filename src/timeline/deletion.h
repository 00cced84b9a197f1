/* The deletion queue's data.
 *
 * An entry, which is one object or a parcel of allocations, goes from an inbox to the list that
 * waits for frames, or straight to `unasked`. When its turn comes its kind is asked to release it,
 * and it is destroyed or else parked. Lists are joined whole and taken from the front, so no entry
 * is looked at while it merely waits. */
#ifndef STW_TIMELINE_DELETION_H
#define STW_TIMELINE_DELETION_H

#include "base/map.h"
#include "base/slots.h"
#include "timeline/timeline.h"

enum {
    STW_INBOXES = 16,
    STW_PARCEL_SIZE = 32,
    /* Callbacks may defer further ones, so collecting until nothing is left needs an end. */
    STW_MOST_COLLECTION_ROUNDS = 64
};

/* Oldest first. All zero is empty. */
typedef struct stw_deferred_list {
    stw_deferred *first;
    stw_deferred *last;
    /* Of objects, which a parcel has several of. */
    uint64_t count;
} stw_deferred_list;

/* One entry for allocations that a thread has deferred in a row. Their objects are used again at
 * once, and a collection reads one array in place of an object for each. */
typedef struct stw_parcel {
    stw_slot slot;
    stw_deferred entry;
    /* The latest batch with a transfer on one of the caller's handles, as of the parcel's first
     * turn. Zero before that. */
    uint64_t foreign_batch;
    stow_allocation allocations[STW_PARCEL_SIZE];
} stw_parcel;

/* Where a thread leaves its entries, so that destroying never waits for a collection. */
typedef struct stw_inbox {
    _Alignas(STW_CACHE_LINE) stw_spinlock lock;
    stw_deferred_list with_frames;
    stw_deferred_list without_frames;
} stw_inbox;

/* What one call of stow_defer has handed over. */
typedef struct stw_deferral {
    stw_slot slot;
    stw_deferred entry;
    /* The transfers that could use the caller's handles. */
    stw_transfer_point transfers;
    VkObjectType type;
    uint64_t handle;
    /* With a handle, one of these two is set. */
    PFN_vkVoidFunction destructor;
    struct stw_pool_contents *pool;
    void (*callback)(void *user);
    void *user;
    stow_point points[STOW_MAX_DEFER_POINTS];
    VkFence fence;
} stw_deferral;

typedef struct stw_deletions {
    stw_inbox inboxes[STW_INBOXES];
    /* A bit for each inbox that may have entries. */
    _Alignas(STW_CACHE_LINE) stw_atomic_u32 filled_inboxes;
    /* Set by stw_reconsider_deletions. */
    stw_atomic_u32 reconsider;
    /* The latest transfers on the caller's own handles. */
    stw_atomic_u64 foreign_main;
    stw_atomic_u64 foreign_background;

    /* Guards all that follows, and is not held while anything is destroyed. */
    stw_mutex lock;
    stw_deferred_list awaiting_frames;
    /* Entries that wait for no frame, and whose kind has yet to be asked, or asked again. */
    stw_deferred_list unasked;
    /* Parked entries. */
    stw_deferred_list awaiting_transfers;
    stw_deferred_list awaiting_points;
    /* Entries of which only the callback is left. */
    stw_deferred_list callbacks;
    /* The completed transfers by which `awaiting_transfers` was parked. */
    stw_transfer_point transfers_done;
    /* Entries are destroyed by one thread at a time, which keeps their order; and so are callbacks
     * run. But one thread may destroy while another is inside a callback. */
    bool destroying;
    bool calling;
    stw_condition destroyer_left;
    /* Counts the collections that have run callbacks. */
    uint32_t round;
    /* The context is ending, and takes no more callbacks. */
    bool closed;

    stw_slots deferrals;
    stw_slots parcels;
    /* From a descriptor pool's or a command pool's handle to its stw_pool_contents. */
    stw_map descriptor_pools;
    stw_map command_pools;
    uint64_t due_in_pools;
} stw_deletions;

/* NULL when out of host memory. */
stw_deletions *stw_deletions_create(stow_context *context);
void stw_deletions_destroy(stow_context *context, stw_deletions *queue);

/* stw_defer behind all that any thread has deferred so far. The queue is locked. */
void stw_defer_in_order(stw_deletions *queue, stw_deferred *entry);

#endif
