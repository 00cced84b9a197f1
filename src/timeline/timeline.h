/* GPU time, as the modules above see it: what has completed, frames, and the deletion queue.
 *
 * Completion has one mechanism, a value on a timeline. A queue's timeline is read from the GPU. A
 * derived timeline is a list of dependencies, each of which needs values on earlier timelines.
 * Any thread may call these, and they take this module's locks themselves. */
#ifndef STW_TIMELINE_TIMELINE_H
#define STW_TIMELINE_TIMELINE_H

#include "base/bits.h"
#include "context.h"

#include <stowage/timeline.h>

stow_result stw_timelines_create(stow_context *context);
/* The deletion queue is empty by now. */
void stw_timelines_destroy(stow_context *context);

/* ---- The device ---- */

/* The first thing that every entry point beyond the allocator does. */
stow_result stw_require_functions(stow_context *context);
/* The same, for a call that would only pile up work on a lost device, and so refuses that too. */
stow_result stw_require_live_device(stow_context *context);
bool stw_is_device_lost(const stow_context *context);
/* stw_check_vulkan, which also notes a lost device. */
stow_result stw_check_gpu(stow_context *context, VkResult result, const char *call);

/* ---- Timelines ---- */

/* The caller's queues have the indices below these. */
typedef enum stw_timeline_index {
    /* The queues that Stowage submits to itself. */
    STW_TIMELINE_MAIN_QUEUE = STOW_MAX_TIMELINES,
    STW_TIMELINE_TRANSFER_QUEUE,
    STW_QUEUE_TIMELINES,
    /* Derived: the numbers of the batches of transfers on the main queue. */
    STW_TIMELINE_TRANSFERS = STW_QUEUE_TIMELINES,
    /* Derived: the numbers of background batches, complete once the writes that follow them are. */
    STW_TIMELINE_BACKGROUND,
    /* Derived: the same numbers, complete once all that follows them is. Readbacks and changes of
     * owner wait for the caller's flush, which other tickets must not. */
    STW_TIMELINE_BACKGROUND_ALL,
    /* Derived: frame numbers. */
    STW_TIMELINE_FRAMES,
    STW_TIMELINES
} stw_timeline_index;

/* Only for Stowage's own timelines, whose ids never change. Value zero gives the null point. */
static inline stow_point stw_point_on(stw_timeline_index index, uint64_t value)
{
    return value ? (stow_point){{(uint64_t)index + 1}, value} : (stow_point){{0}, 0};
}

static inline bool stw_is_background_ticket(stow_point point)
{
    return point.timeline.id == stw_point_on(STW_TIMELINE_BACKGROUND, 1).timeline.id ||
           point.timeline.id == stw_point_on(STW_TIMELINE_BACKGROUND_ALL, 1).timeline.id;
}

/* As of the last time that the driver was asked. */
uint64_t stw_completed(const stow_context *context, stw_timeline_index index);
bool stw_is_reached(stow_context *context, stow_point point);
/* Asks the driver, and advances the derived timelines. */
void stw_refresh(stow_context *context);

/* A batch number on each of the two timelines of transfers. Zero is none. */
typedef struct stw_transfer_point {
    uint64_t main;
    uint64_t background;
    /* Its transfer can go only with a flush of the caller's. */
    bool needs_caller;
} stw_transfer_point;

static inline stw_transfer_point stw_completed_transfers(const stow_context *context)
{
    return (stw_transfer_point){.main = stw_completed(context, STW_TIMELINE_TRANSFERS),
                                .background = stw_completed(context, STW_TIMELINE_BACKGROUND_ALL)};
}

static inline bool stw_is_within_point(stw_transfer_point point, stw_transfer_point limit)
{
    return point.main <= limit.main && point.background <= limit.background;
}

/* Makes `value` on a derived timeline stand for `point`, and for all earlier dependencies. Values
 * only rise, but for zero, which leaves `point` to the next value. False when out of host memory.
 */
bool stw_add_dependency(stow_context *context, stw_timeline_index index, uint64_t value,
                        stow_point point);
/* Takes back the newest dependency, if it is on this point and not yet complete. */
void stw_remove_dependency(stow_context *context, stw_timeline_index index, stow_point point);

/* Takes the caller's word that all it has submitted is complete. Stowage's own queues are read as
 * ever, since another thread's upload may just have submitted to them. */
void stw_assume_idle(stow_context *context);

/* For the misuse checks, which believe the driver over the caller's word. The first gives false,
 * with both figures, if some queue is behind the value that Stowage takes it to have reached. */
bool stw_is_progress_true(stow_context *context, uint64_t *reached, uint64_t *believed);
bool stw_is_truly_reached(stow_context *context, stow_point point);

/* True if some queue that frames wait for is tracked by a counter, which the GPU does not advance.
 */
bool stw_has_counters(stow_context *context);

/* ---- Submits ---- */

/* Notes that a flush is going into the submit with this point, which frames must then wait for even
 * if it is never reported. `*earlier` is what stw_withdraw_promise restores. */
stow_result stw_promise(stow_context *context, stow_point point, uint64_t *earlier);
void stw_withdraw_promise(stow_context *context, stow_point point, uint64_t earlier);
/* For a point on a queue. The GPU can reach it before the report, which shows it submitted too. */
bool stw_is_reported(stow_context *context, stow_point point);
bool stw_is_submitted(stow_context *context, stow_point point);

/* stow_timeline_submitted for a submit that Stowage made on its own account. Such a submit has none
 * of the caller's commands, so nothing that waits for the caller's next submit takes it for that.
 */
void stw_report_own_submit(stow_context *context, stow_point point);
/* How many submits the caller has made or reported, on any queue. */
uint64_t stw_count_callers_submits(const stow_context *context);

/* The flusher is the thread that last flushed, or at first the one that made the context. */
void stw_become_flusher(stow_context *context);
bool stw_is_flusher(const stow_context *context);

/* The queue behind a timeline. One that the caller has not named counts as the main queue. */
typedef struct stw_queue_facts {
    stw_timeline_index index;
    stow_queues name;
    uint32_t family;
    VkSemaphore semaphore;
    bool long_jobs;
} stw_queue_facts;

stow_result stw_describe_queue(stow_context *context, stow_timeline timeline,
                               stw_queue_facts *facts);

/* What a submit is to wait for on the GPU: a value on each queue's timeline. All zero is nothing.
 */
typedef struct stw_wait_set {
    stow_point points[STW_QUEUE_TIMELINES];
    /* A bit for each at which all of the submit waits, and not only its transfers. */
    uint32_t for_everything;
} stw_wait_set;

/* Adds a point on a queue's timeline. */
void stw_add_wait(stw_wait_set *set, stow_point point, bool for_everything);
/* Adds, for the transfers of a submit on queue `own`, the unfinished work of the other queues among
 * `users`. Long jobs are left out. */
void stw_add_waits_for_queues(stow_context *context, stw_wait_set *set, const stw_queue_facts *own,
                              stow_queues users);
/* Leaves out the timelines that have no semaphore, or are gone. */
void stw_list_waits(stow_context *context, const stw_wait_set *set, stow_waits *waits);

/* How a submit on one of Stowage's own timelines tells of its end. One of the handles is set. */
typedef struct stw_signal {
    stow_point point;
    VkSemaphore semaphore;
    VkFence fence;
} stw_signal;

/* For the submit after `skipped` others, which have been asked for. If it does not happen, the same
 * signal is given out again. Calls for one timeline come from one thread at a time. */
stow_result stw_own_queue_next(stow_context *context, stw_timeline_index index, uint32_t skipped,
                               stw_signal *signal);

/* ---- Waiting ---- */

typedef enum stw_wait_outcome {
    STW_REACHED,
    STW_TIMED_OUT,
    /* Only this thread could bring the point about, or the device is lost and it never will. */
    STW_FUTILE
} stw_wait_outcome;

/* stow_point_wait, for which a lost device is plain completion. */
stw_wait_outcome stw_wait_for(stow_context *context, stow_point point, uint64_t timeout_ns);

static inline bool stw_wait(stow_context *context, stow_point point, uint64_t timeout_ns)
{
    return stw_wait_for(context, point, timeout_ns) == STW_REACHED;
}

/* Waits for all that Stowage has submitted itself. */
void stw_wait_for_own_queues(stow_context *context);

/* ---- The caller's fences ---- */

/* Takes over all of these fences, or none. Here and below, null ones are passed over. */
stow_result stw_adopt_fences(stow_context *context, const VkFence *fences, uint32_t count);
/* Gives them back, for a call that fails after all. */
void stw_disown_fences(stow_context *context, const VkFence *fences, uint32_t count);
void stw_destroy_fences(stow_context *context, const VkFence *fences, uint32_t count);
/* True too on a lost device. `last_chance` is for the context's end, and waits a while first, since
 * not even an idle device vouches for a present. */
bool stw_are_fences_signalled(stow_context *context, const VkFence *fences, uint32_t count,
                              bool last_chance);

/* ---- Frames ----
 *
 * What is destroyed while no frame is open belongs to an implicit frame. That ends with the
 * caller's next submit, collection or frame, so commands that were recorded before the destruction
 * and are submitted after it are waited for. */

stow_result stw_frame_open(stow_context *context, uint64_t *frame);
/* With `submitted`, it is an error if no queue has a timeline. */
stow_result stw_frame_close(stow_context *context, stow_point frame, bool submitted);
/* Ends the implicit frame, if anything waits for it. */
void stw_close_implicit_frame(stow_context *context);

bool stw_frame_is_open(stow_context *context, stow_point frame);
uint32_t stw_count_open_frames(stow_context *context);
/* Open ones included, as of the last refresh. */
uint32_t stw_frames_in_flight(stow_context *context);
uint64_t stw_newest_frame(stow_context *context);

/* The frame that something destroyed now has to wait for. */
uint64_t stw_current_frame(stow_context *context);
/* True if this frame and all earlier ones have ended, so that no more commands come from them. */
bool stw_has_frame_ended(const stow_context *context, uint64_t frame);

/* ---- The deletion queue ---- */

typedef struct stw_deferred stw_deferred;

typedef struct stw_deferred_kind {
    /* Asked once the entry's frame is complete: true if nothing else keeps the object, which must
     * then be given up for good. `regardless` is for the context's end, and demands that. After a
     * false it is asked again when transfers have completed, or after stw_reconsider_deletions.
     * The queue is locked. */
    bool (*try_release)(stow_context *context, stw_deferred *entry, bool regardless);
    /* Destroys the object's handles, and gives up the entry unless that has a callback. The queue
     * frees the allocation afterwards. No lock is held, and none of the caller's code may run. */
    void (*destroy)(stow_context *context, stw_deferred *entry);
    /* For an entry with a callback: runs it, last of all, and gives up the entry. */
    void (*call)(stow_context *context, stw_deferred *entry);
} stw_deferred_kind;

/* Part of an object that waits to be destroyed, so that queueing it cannot fail. */
struct stw_deferred {
    stw_deferred *next;
    const stw_deferred_kind *kind;
    /* Zero if it waits for no frame. */
    uint64_t frame;
    /* Freed with the object. Null if it has no memory, or does not own it. */
    stow_allocation allocation;
    bool has_callback;
    /* It waits for the caller's own points or fences, so it is asked at every collection. */
    bool has_points;
    /* How many objects it stands for besides the first. */
    uint8_t companions;
    /* For an entry with a callback: the queue's round of callbacks when it was deferred. */
    uint32_t round;
};

/* Queues one of Stowage's own objects. It takes no lock that threads share. */
void stw_defer(stow_context *context, stw_deferred *entry);
/* The same for objects whose last use was in `frame`, which may be an earlier one than the latest.
 * They are linked by `next`, and go ahead of all that waits for a later frame. No lock is held. */
void stw_defer_until(stow_context *context, stw_deferred *first, uint64_t frame);
/* The same for an object of which only the allocation is left, and which waits for nothing but this
 * frame and the transfers on the caller's own handles. False when out of host memory. */
bool stw_defer_allocation(stow_context *context, stow_allocation allocation, uint64_t frame);
/* Destroys an object that has been released, and is in no queue. No lock is held. */
void stw_destroy_now(stow_context *context, stw_deferred *entry);
/* Says that some entry which was not released may be by now. Any lock may be held. */
void stw_reconsider_deletions(stow_context *context);

/* Tells of a transfer on one of the caller's handles, which its stow_defer must then wait for.
 * Calls come from one thread at a time. */
void stw_note_foreign_transfer(stow_context *context, stw_transfer_point point);
/* The latest batch on the main queue that has had such a transfer, or zero. */
uint64_t stw_latest_foreign_batch(const stow_context *context);
/* True if something whose frame is complete still waits for transfers. */
bool stw_do_deletions_await_transfers(stow_context *context);

typedef struct stw_collection {
    /* Work stops here, once a share of the backlog is done. Zero is never. */
    uint64_t deadline_ns;
    /* Runs the caller's callbacks. Otherwise those that are due wait apart. */
    bool callbacks;
} stw_collection;

/* Destroys what is due, and returns how many that was. No lock is held. */
uint64_t stw_collect(stow_context *context, stw_collection how);
/* The same with callbacks, and again for what those defer in turn, but not for ever. */
void stw_collect_repeatedly(stow_context *context);
/* Destroys everything, for the context's end. */
void stw_drain(stow_context *context);
/* True if anything waits for frames or transfers, as opposed to the caller's own points. */
bool stw_are_deletions_coming(stow_context *context);
/* How many objects wait, in the queue or for stow_collect_pool. */
uint64_t stw_count_deferred(stow_context *context);

#endif
