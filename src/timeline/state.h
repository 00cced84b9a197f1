/* The timelines' data. Their one lock is held for no wait and no callback. */
#ifndef STW_TIMELINE_STATE_H
#define STW_TIMELINE_STATE_H

#include "base/array.h"
#include "base/map.h"
#include "timeline/timeline.h"

enum {
    STW_TIMELINE_INDEX_BITS = 8
};

/* One value on a derived timeline, and the values on earlier timelines that it stands for. */
typedef struct stw_dependency {
    uint64_t value;
    uint64_t needs[STW_TIMELINE_FRAMES];
    /* The rest is for frames. An open one does not know its needs yet. */
    bool open;
    bool implicit;
    /* A message has named it as forgotten. */
    bool reported;
} stw_dependency;

typedef STW_QUEUE(stw_dependency) stw_dependency_queue;

typedef struct stw_pending_fence {
    VkFence fence;
    uint64_t value;
    /* Threads inside a driver wait on it. It must not be reset meanwhile. */
    uint32_t waiters;
} stw_pending_fence;

typedef struct stw_queue_timeline {
    /* Zero while unused. */
    uint64_t id;
    uint32_t generation;
    VkSemaphore semaphore;
    /* As in stow_timeline_desc. */
    stow_queues name;
    uint32_t family;
    bool long_jobs;
    /* The highest values that a flush has been told of, and that have been reported. */
    uint64_t promised;
    uint64_t submitted;
    /* The threads that last promised or reported a value, and that last advanced a counter. */
    uintptr_t submitter;
    uintptr_t advancer;
    /* Threads inside a driver wait on the semaphore, which must last meanwhile. */
    uint32_t waiters;
    /* For Stowage's own queues without timeline semaphores: oldest first, done ones included. */
    STW_QUEUE(stw_pending_fence) fences;
} stw_queue_timeline;

typedef struct stw_timelines {
    stw_atomic_u64 completed[STW_TIMELINES];
    stw_atomic_u32 lost;
    STW_ATOMIC(uintptr_t) flusher;
    stw_atomic_u64 callers_submits;
    /* The newest frame while any is open, and otherwise the number after it. */
    stw_atomic_u64 current_frame;
    /* The latest frame that a destruction has been told to wait for. */
    stw_atomic_u64 awaited_frame;
    /* No frame up to this one is open. */
    stw_atomic_u64 ended_frame;

    stw_mutex lock;
    stw_queue_timeline queues[STW_QUEUE_TIMELINES];
    /* Of each derived timeline, oldest first. They leave as they complete. */
    stw_dependency_queue dependencies[STW_TIMELINES - STW_QUEUE_TIMELINES];
    uint64_t newest_frame;
    uint32_t open_frames;
    /* The caller's fences that wait in the deletion queue, as keys. */
    stw_map adopted_fences;

    struct stw_deletions *deletions;
} stw_timelines;

static inline stw_dependency_queue *stw_dependencies_of(stw_timelines *timelines,
                                                        stw_timeline_index index)
{
    STW_ASSERT_HELD(&timelines->lock);
    return &timelines->dependencies[index - STW_QUEUE_TIMELINES];
}

static inline bool stw_is_ticket(stow_point point)
{
    return point.timeline.id == stw_point_on(STW_TIMELINE_TRANSFERS, 1).timeline.id ||
           stw_is_background_ticket(point);
}

/* True for a live queue whose work belongs to frames. Streaming and long jobs run beside them. */
static inline bool stw_is_of_frames(const stw_timelines *timelines, size_t index)
{
    return index != STW_TIMELINE_TRANSFER_QUEUE && timelines->queues[index].id &&
           !timelines->queues[index].long_jobs;
}

/* The timelines are locked for the rest. */

/* progress.c */
void stw_refresh_locked(stow_context *context);
/* STW_TIMELINES if the id is null or gone. */
stw_timeline_index stw_index_of(const stw_timelines *timelines, stow_timeline timeline);
/* As of the last refresh. */
bool stw_is_reached_locked(const stow_context *context, stow_point point);
void stw_raise_completed(stw_timelines *timelines, size_t index, uint64_t value);

/* frames.c */
void stw_close_implicit_frame_locked(stow_context *context);
/* Warns, once, that an open frame seems to have been forgotten. */
void stw_name_forgotten_frame(stow_context *context, stw_dependency *frame, const char *evidence);

/* own_queue.c. No other thread uses the context any more. */
void stw_own_queue_destroy(stow_context *context, stw_timeline_index index);

#endif
