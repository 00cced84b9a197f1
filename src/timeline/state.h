/* The timeline module's data, all under one lock that is held for no wait and no callback.
 *
 * Completion has one mechanism, a value on a line. A queue's line is read from the GPU. A derived
 * line is a list of steps, each of which needs values on earlier lines. */
#ifndef STW_TIMELINE_STATE_H
#define STW_TIMELINE_STATE_H

#include "base/array.h"
#include "base/list.h"
#include "memory/memory.h"
#include "vulkan/functions.h"

#include <stowage/timeline.h>

/* The caller's queues come first. */
typedef enum stw_line {
    /* Queues that Stowage submits to itself. */
    STW_LINE_MAIN_QUEUE = STOW_MAX_TIMELINES,
    STW_LINE_TRANSFER_QUEUE,
    STW_QUEUE_LINES,
    /* Derived: batches of transfers on the main queue, */
    STW_LINE_TRANSFERS = STW_QUEUE_LINES,
    /* background batches, up to their arrival on the main queue, */
    STW_LINE_BACKGROUND,
    /* and frames, among which are unnamed ones for what is destroyed between them. */
    STW_LINE_FRAMES,
    STW_LINES
} stw_line;

typedef struct stw_step {
    uint64_t value;
    /* An open step does not know its needs yet. */
    bool open;
    /* A frame that the caller began. */
    bool named;
    uint64_t needs[STW_LINE_FRAMES];
} stw_step;

typedef struct stw_pending_fence {
    VkFence fence;
    uint64_t value;
} stw_pending_fence;

typedef struct stw_queue_line {
    /* Zero while unused. */
    uint64_t id;
    uint32_t generation;
    VkSemaphore semaphore;
    /* Promised by a flush, and reported as submitted. */
    uint64_t promised;
    uint64_t submitted;
    /* The threads that last did the one, and advanced a counter. */
    uintptr_t submitter;
    uintptr_t advancer;
    /* Threads inside a driver wait on the semaphore or a fence, which must last meanwhile. */
    uint32_t waiters;
    /* For Stowage's own queues without timeline semaphores: oldest first, done ones included. */
    STW_QUEUE(stw_pending_fence) fences;
} stw_queue_line;

/* The latest transfers that touch something, on their two lines. */
typedef struct stw_marks {
    uint64_t transfers;
    uint64_t background;
} stw_marks;

typedef enum stw_doom_kind {
    STW_DOOM_NOTHING,
    STW_DOOM_HANDLE,
    STW_DOOM_POOLED,
    STW_DOOM_ALLOCATION,
    STW_DOOM_CALLBACK
} stw_doom_kind;

/* Something of the caller's that waits to be destroyed. */
typedef struct stw_doom {
    stw_doom_kind kind;
    VkObjectType type;
    union {
        uint64_t handle;
        void *pointer;
    } what;
    union {
        PFN_vkVoidFunction destructor;
        uint64_t pool;
        void (*callback)(void *user);
    } how;
    /* What it will free, if anything. */
    stow_allocation allocation;
    uint64_t frame;
    stw_marks marks;
} stw_doom;

typedef struct stw_pointed_doom {
    stw_doom doom;
    stow_point points[STOW_MAX_DEFER_POINTS];
} stw_pointed_doom;

/* Each queue is consumed in order, so what waits for different things is kept apart. */
typedef enum stw_doom_queue {
    STW_DOOMED_BY_CALLER,
    /* Those whose explicit points have been reached. */
    STW_DOOMED_AND_DUE,
    STW_DOOM_QUEUES
} stw_doom_queue;

typedef struct stw_retiree stw_retiree;
typedef void (*stw_retire_function)(stow_context *context, stw_retiree *retiree);

/* Part of an object of Stowage's own, for when it waits to be destroyed. */
struct stw_retiree {
    stw_retiree *next;
    uint64_t frame;
    stw_marks marks;
    stow_allocation allocation;
    stw_retire_function retire;
};

/* Oldest first. */
typedef struct stw_retiree_list {
    stw_retiree *first;
    stw_retiree *last;
    uint64_t count;
} stw_retiree_list;

enum {
    /* The second is of those with a transfer on the way. */
    STW_RETIREE_LISTS = 2
};

typedef struct stw_timelines {
    stw_atomic_u64 completed[STW_LINES];
    stw_atomic_u32 lost;
    /* The thread that last flushed. */
    STW_ATOMIC(uintptr_t) flusher;

    /* One more than what stw_current_frame_locked would give, or zero if it must be asked. */
    stw_atomic_u64 known_frame;
    /* New retirees, apart so that destroying never waits for a poll of the driver. */
    stw_spinlock arrivals_lock;
    stw_retiree_list arrivals[STW_RETIREE_LISTS];
    /* The latest transfers that any has waited for; and the same as of the last one in a custom
     * pool, which goes only after those ahead of it. */
    stw_marks latest_marks;
    stw_marks pool_marks;

    stw_mutex lock;
    stw_queue_line queues[STW_QUEUE_LINES];
    STW_QUEUE(stw_step) steps[STW_LINES - STW_QUEUE_LINES];
    uint64_t newest_frame;
    uint32_t open_frames;
    /* Some queue has had work reported since the newest frame ended. */
    bool reported_since_frame;
    /* Something waits for the frame after the newest, which host memory did not allow. */
    bool frame_owed;
    /* Of transfers on the caller's own handles. */
    stw_marks foreign_marks;

    stw_retiree_list retirees[STW_RETIREE_LISTS];
    STW_QUEUE(stw_doom) doomed[STW_DOOM_QUEUES];
    STW_ARRAY(stw_pointed_doom) doomed_at_points;
    /* Due, and waiting for stow_collect_pool. */
    STW_ARRAY(stw_doom) due_in_pools;
    /* The thread that is destroying things, or zero. */
    uintptr_t collector;
    /* The context is ending, and takes no more callbacks. */
    bool closed;
} stw_timelines;

/* As of the last stw_refresh_locked. */
static inline uint64_t stw_completed(const stow_context *context, stw_line line)
{
    return stw_load(&context->timelines->completed[line]);
}

static inline stw_marks stw_completed_marks(const stow_context *context)
{
    return (stw_marks){stw_completed(context, STW_LINE_TRANSFERS),
                       stw_completed(context, STW_LINE_BACKGROUND)};
}

static inline bool stw_marks_within(stw_marks marks, stw_marks done)
{
    return marks.transfers <= done.transfers && marks.background <= done.background;
}

static inline stw_marks stw_later_marks(stw_marks a, stw_marks b)
{
    return (stw_marks){stw_max(a.transfers, b.transfers), stw_max(a.background, b.background)};
}

/* The module is locked. */
static inline void stw_note_report(stw_timelines *room)
{
    room->reported_since_frame = true;
    stw_store(&room->known_frame, 0);
}

/* Only for Stowage's own lines, whose ids never change. */
static inline stow_point stw_point_on(stw_line line, uint64_t value)
{
    return value ? (stow_point){{(uint64_t)line + 1}, value} : (stow_point){{0}, 0};
}

#endif
