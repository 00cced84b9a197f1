/* The deletion queue: entries wait, and are destroyed in runs. */
#include "timeline/deletion.h"

#include "base/clock.h"
#include "base/list.h"
#include "memory/memory.h"
#include "timeline/pool_contents.h"
#include "timeline/state.h"

enum {
    /* Objects are taken this many at a time, between looks at the clock. */
    RUN_LENGTH = 32,
    /* Whatever the deadline, a run or this part of a backlog goes, so none grows without bound. */
    BACKLOG_DIVISOR = 64
};

static stw_deletions *queue_of(const stow_context *context)
{
    return context->timelines->deletions;
}

/* Moves all of `more` to the end of `list`. */
static void join(stw_deferred_list *list, stw_deferred_list *more)
{
    if (!more->count)
        return;
    if (list->count)
        list->last->next = more->first;
    else
        list->first = more->first;
    list->last = more->last;
    list->count += more->count;
    *more = (stw_deferred_list){0};
}

static size_t objects_in(const stw_deferred *entry)
{
    return 1 + (size_t)entry->companions;
}

static void push(stw_deferred_list *list, stw_deferred *entry)
{
    entry->next = NULL;
    join(list, &(stw_deferred_list){entry, entry, objects_in(entry)});
}

static stw_deferred *pop(stw_deferred_list *list)
{
    stw_deferred *entry = list->first;
    list->first = entry->next;
    list->count -= objects_in(entry);
    STW_PREFETCH(entry->next);
    return entry;
}

static stw_inbox *lock_own_inbox(stw_deletions *queue)
{
    stw_inbox *inbox = &queue->inboxes[stw_thread_seat() % STW_INBOXES];
    stw_spinlock_lock(&inbox->lock);
    return inbox;
}

static void post(stw_deletions *queue, stw_deferred *entry)
{
    stw_inbox *inbox = lock_own_inbox(queue);
    if (!inbox->with_frames.count && !inbox->without_frames.count)
        stw_fetch_or(&queue->filled_inboxes, 1U << (inbox - queue->inboxes));
    push(entry->frame ? &inbox->with_frames : &inbox->without_frames, entry);
    stw_spinlock_unlock(&inbox->lock);
}

void stw_defer(stow_context *context, stw_deferred *entry)
{
    stw_mark_pending(context, entry->allocation);
    post(queue_of(context), entry);
}

static stw_parcel *parcel_of(stw_deferred *entry)
{
    return STW_OWNER_OF(entry, stw_parcel, entry);
}

/* Until its frame ended, the caller could name a slice's VkBuffer in a transfer as one of its own.
 */
static bool try_release_parcel(stow_context *context, stw_deferred *entry, bool regardless)
{
    stw_parcel *parcel = parcel_of(entry);
    if (!parcel->foreign_batch)
        parcel->foreign_batch = stw_latest_foreign_batch(context);
    return regardless || parcel->foreign_batch <= stw_completed_transfers(context).main;
}

static void destroy_parcel(stow_context *context, stw_deferred *entry)
{
    stw_slots_put_back(&queue_of(context)->parcels, &parcel_of(entry)->slot);
}

static const stw_deferred_kind parcel_kind = {try_release_parcel, destroy_parcel, NULL};

/* Adds an allocation to the thread's latest entry, if that is a parcel of this frame with room. */
static bool add_to_open_parcel(stw_deletions *queue, stow_allocation allocation, uint64_t frame)
{
    stw_inbox *inbox = lock_own_inbox(queue);
    stw_deferred *last = inbox->with_frames.last;
    const bool fits = last && last->kind == &parcel_kind && last->frame == frame &&
                      objects_in(last) < STW_PARCEL_SIZE;
    if (fits) {
        parcel_of(last)->allocations[objects_in(last)] = allocation;
        last->companions++;
        inbox->with_frames.count++;
    }
    stw_spinlock_unlock(&inbox->lock);
    return fits;
}

bool stw_defer_allocation(stow_context *context, stow_allocation allocation, uint64_t frame)
{
    stw_deletions *queue = queue_of(context);
    stw_mark_pending(context, allocation);
    if (add_to_open_parcel(queue, allocation, frame))
        return true;
    stw_parcel *parcel = (stw_parcel *)stw_slots_take(&queue->parcels, &context->host);
    if (!parcel)
        return false;
    parcel->entry = (stw_deferred){.kind = &parcel_kind, .frame = frame};
    parcel->foreign_batch = 0;
    parcel->allocations[0] = allocation;
    post(queue, &parcel->entry);
    return true;
}

static void empty_inboxes(stw_deletions *queue)
{
    STW_ASSERT_HELD(&queue->lock);
    for (uint32_t left = stw_exchange(&queue->filled_inboxes, 0); left; left &= left - 1) {
        stw_inbox *inbox = &queue->inboxes[stw_lowest_bit(left)];
        stw_spinlock_lock(&inbox->lock);
        join(&queue->awaiting_frames, &inbox->with_frames);
        join(&queue->unasked, &inbox->without_frames);
        stw_spinlock_unlock(&inbox->lock);
    }
}

void stw_defer_in_order(stw_deletions *queue, stw_deferred *entry)
{
    empty_inboxes(queue);
    entry->round = queue->round;
    push(entry->frame ? &queue->awaiting_frames : &queue->awaiting_points, entry);
}

void stw_defer_until(stow_context *context, stw_deferred *first, uint64_t frame)
{
    stw_deferred_list added = {0};
    while (first) {
        stw_deferred *entry = first;
        first = entry->next;
        entry->frame = frame;
        stw_mark_pending(context, entry->allocation);
        push(&added, entry);
    }
    stw_deletions *queue = queue_of(context);
    stw_mutex_lock(&queue->lock);
    empty_inboxes(queue);
    for (stw_deferred *entry = added.first; entry; entry = entry->next)
        entry->round = queue->round;
    stw_deferred_list *waiting = &queue->awaiting_frames;
    stw_deferred_list sorted = {0};
    while (waiting->count && waiting->first->frame <= frame)
        push(&sorted, pop(waiting));
    join(&sorted, &added);
    join(&sorted, waiting);
    *waiting = sorted;
    stw_mutex_unlock(&queue->lock);
}

void stw_reconsider_deletions(stow_context *context)
{
    stw_store(&queue_of(context)->reconsider, 1);
}

void stw_note_foreign_transfer(stow_context *context, stw_transfer_point point)
{
    stw_deletions *queue = queue_of(context);
    if (point.main > stw_load(&queue->foreign_main))
        stw_store(&queue->foreign_main, point.main);
    if (point.background > stw_load(&queue->foreign_background))
        stw_store(&queue->foreign_background, point.background);
}

bool stw_do_deletions_await_transfers(stow_context *context)
{
    stw_deletions *queue = queue_of(context);
    stw_mutex_lock(&queue->lock);
    const bool any = queue->awaiting_transfers.count != 0;
    stw_mutex_unlock(&queue->lock);
    return any;
}

uint64_t stw_latest_foreign_batch(const stow_context *context)
{
    return stw_load(&queue_of(context)->foreign_main);
}

static uint64_t count_entries(stw_deletions *queue)
{
    empty_inboxes(queue);
    return queue->awaiting_frames.count + queue->unasked.count + queue->awaiting_transfers.count +
           queue->awaiting_points.count + queue->callbacks.count;
}

uint64_t stw_count_deferred(stow_context *context)
{
    stw_deletions *queue = queue_of(context);
    stw_mutex_lock(&queue->lock);
    const uint64_t count = count_entries(queue) + queue->due_in_pools;
    stw_mutex_unlock(&queue->lock);
    return count;
}

bool stw_are_deletions_coming(stow_context *context)
{
    stw_deletions *queue = queue_of(context);
    stw_mutex_lock(&queue->lock);
    const bool coming =
        count_entries(queue) > queue->awaiting_points.count + queue->callbacks.count;
    stw_mutex_unlock(&queue->lock);
    return coming;
}

/* Gives another turn to the parked entries that could have been released since their last. */
static void wake_parked(stow_context *context, stw_deletions *queue, bool regardless)
{
    const stw_transfer_point done = stw_completed_transfers(context);
    const bool asked_to = stw_exchange(&queue->reconsider, 0);
    if (regardless || asked_to || !stw_is_within_point(done, queue->transfers_done)) {
        /* They are older than those that have never been asked, and so go first. */
        join(&queue->awaiting_transfers, &queue->unasked);
        join(&queue->unasked, &queue->awaiting_transfers);
        queue->transfers_done = done;
    }
}

/* Gives a turn to every entry that has a frame, in their order. Those whose frame is complete, and
 * that wait for a fence or a present, are older than the rest. */
static void give_up_on_frames(stw_deletions *queue)
{
    stw_deferred_list without_frames = {0};
    while (queue->awaiting_points.count) {
        stw_deferred *entry = pop(&queue->awaiting_points);
        push(entry->frame ? &queue->unasked : &without_frames, entry);
    }
    queue->awaiting_points = without_frames;
    join(&queue->unasked, &queue->awaiting_frames);
}

typedef struct collection {
    stow_context *context;
    stw_deletions *queue;
    /* This collection is the one that may run callbacks. */
    bool calls;
    /* For the context's end: nothing waits. */
    bool regardless;
    uint64_t completed_frame;
} collection;

/* The next entry whose frame is complete, or NULL. */
static stw_deferred *take_next(const collection *c)
{
    stw_deletions *queue = c->queue;
    if (queue->unasked.count)
        return pop(&queue->unasked);
    if (queue->awaiting_frames.count && queue->awaiting_frames.first->frame <= c->completed_frame)
        return pop(&queue->awaiting_frames);
    return NULL;
}

static bool are_foreign_transfers_complete(const collection *c)
{
    const stw_transfer_point latest = {.main = stw_load(&c->queue->foreign_main),
                                       .background = stw_load(&c->queue->foreign_background)};
    return stw_is_within_point(latest, stw_completed_transfers(c->context));
}

/* For the context's end: releases an entry that still waits. If it may be waiting for a transfer,
 * that must not be flushed any more. */
static void force_release(const collection *c, stw_deferred *entry)
{
    if (c->context->end_flushes && (!entry->has_points || !are_foreign_transfers_complete(c)))
        c->context->end_flushes(c->context);
    entry->kind->try_release(c->context, entry, true);
}

/* Releases the entry, or else parks it. */
static bool try_release(const collection *c, stw_deferred *entry)
{
    if (entry->kind->try_release(c->context, entry, false))
        return true;
    if (c->regardless) {
        force_release(c, entry);
        return true;
    }
    push(entry->has_points ? &c->queue->awaiting_points : &c->queue->awaiting_transfers, entry);
    return false;
}

/* Released entries, and the allocations of all their objects. The last entry may be a parcel. */
typedef struct run {
    stw_deferred *entries[RUN_LENGTH];
    size_t entry_count;
    stow_allocation allocations[RUN_LENGTH + STW_PARCEL_SIZE];
    size_t object_count;
} run;

/* Where callbacks are run, each ends its run, so that it keeps its place in the order. */
static void take_run(const collection *c, run *taken)
{
    taken->entry_count = 0;
    taken->object_count = 0;
    stw_deferred *entry;
    while (taken->object_count < RUN_LENGTH && (entry = take_next(c))) {
        if (!try_release(c, entry))
            continue;
        taken->entries[taken->entry_count++] = entry;
        const stow_allocation *allocations =
            entry->kind == &parcel_kind ? parcel_of(entry)->allocations : &entry->allocation;
        for (size_t at = 0; at < objects_in(entry); at++)
            taken->allocations[taken->object_count++] = allocations[at];
        if (entry->has_callback && c->calls)
            break;
    }
}

/* Adds the entries with a callback to `*callbacks`. */
static void destroy_run(stow_context *context, const run *taken, stw_deferred_list *callbacks)
{
    for (size_t at = 0; context->observer && at < taken->object_count; at++)
        if (taken->allocations[at].id)
            context->observer->destroying(context, taken->allocations[at], VK_OBJECT_TYPE_UNKNOWN,
                                          0);
    for (size_t at = 0; at < taken->entry_count; at++) {
        stw_deferred *entry = taken->entries[at];
        if (entry->has_callback)
            push(callbacks, entry);
        entry->kind->destroy(context, entry);
    }
    stw_free_run(context, taken->allocations, taken->object_count);
}

void stw_destroy_now(stow_context *context, stw_deferred *entry)
{
    const stow_allocation allocation = entry->allocation;
    entry->kind->destroy(context, entry);
    stow_free(context, allocation);
}

/* These two are called with the queue locked, which they unlock meanwhile. Each returns how many
 * objects it dealt with. */
static size_t destroy_next_run(const collection *c)
{
    run taken;
    stw_deferred_list callbacks = {0};
    take_run(c, &taken);
    if (!taken.entry_count)
        return 0;
    stw_mutex_unlock(&c->queue->lock);
    destroy_run(c->context, &taken, &callbacks);
    stw_mutex_lock(&c->queue->lock);
    join(&c->queue->callbacks, &callbacks);
    return taken.object_count;
}

static size_t run_next_callback(const collection *c)
{
    stw_deletions *queue = c->queue;
    stw_deferred *entry = pop(&queue->callbacks);
    queue->destroying = false;
    stw_mutex_unlock(&queue->lock);
    entry->kind->call(c->context, entry);
    /* The callback may have submitted or held something, which nothing else would end now. */
    if (c->regardless)
        c->context->finish_gpu_work(c->context);
    stw_mutex_lock(&queue->lock);
    while (queue->destroying)
        stw_condition_wait(&queue->destroyer_left, &queue->lock);
    queue->destroying = true;
    return 1;
}

/* A callback that was deferred during this collection waits for the next, even if a collection
 * inside another callback, or on another thread, has found it due. */
static bool has_callback_to_run(const collection *c)
{
    const stw_deferred_list *due = &c->queue->callbacks;
    return c->calls && due->count && due->first->round != c->queue->round;
}

/* What is deferred meanwhile waits for a later frame or a later collection, so this ends. */
static uint64_t collect(stow_context *context, stw_collection how, bool regardless)
{
    stw_deletions *queue = queue_of(context);
    stw_refresh(context);
    stw_mutex_lock(&queue->lock);
    if (queue->destroying) {
        stw_mutex_unlock(&queue->lock);
        return 0;
    }
    const collection c = {.context = context,
                          .queue = queue,
                          .calls = how.callbacks && !queue->calling,
                          .regardless = regardless,
                          .completed_frame = stw_completed(context, STW_TIMELINE_FRAMES)};
    queue->destroying = true;
    queue->calling |= c.calls;
    queue->round += c.calls;
    const uint64_t least = stw_max(count_entries(queue) / BACKLOG_DIVISOR, RUN_LENGTH);
    wake_parked(context, queue, regardless);
    if (regardless)
        give_up_on_frames(queue);
    join(&queue->unasked, &queue->awaiting_points);

    /* An entry with a callback takes two steps to be gone. */
    uint64_t done = 0;
    uint64_t gone = 0;
    for (;;) {
        const bool calls_next = has_callback_to_run(&c);
        const uint64_t callbacks = queue->callbacks.count;
        const size_t count = calls_next ? run_next_callback(&c) : destroy_next_run(&c);
        done += count;
        gone += calls_next ? 1 : count - (queue->callbacks.count - callbacks);
        /* Releasing an object can release those that it was to be copied from. */
        if (!count && done && stw_load(&queue->reconsider))
            wake_parked(context, queue, regardless);
        else if (!count)
            break;
        const bool callback_is_due = has_callback_to_run(&c) && !calls_next;
        if (how.deadline_ns && !callback_is_due && gone >= least && stw_now_ns() > how.deadline_ns)
            break;
    }
    queue->destroying = false;
    queue->calling &= !c.calls;
    stw_condition_wake_all(&queue->destroyer_left);
    stw_mutex_unlock(&queue->lock);
    return done;
}

uint64_t stw_collect(stow_context *context, stw_collection how)
{
    return collect(context, how, false);
}

void stw_collect_repeatedly(stow_context *context)
{
    for (int round = 0; round < STW_MOST_COLLECTION_ROUNDS; round++) {
        stw_close_implicit_frame(context);
        if (!stw_collect(context, (stw_collection){.callbacks = true}))
            break;
    }
}

void stw_drain(stow_context *context)
{
    for (int round = 1; collect(context, (stw_collection){.callbacks = true}, true); round++)
        queue_of(context)->closed = round >= STW_MOST_COLLECTION_ROUNDS;
}

stw_deletions *stw_deletions_create(stow_context *context)
{
    stw_deletions *queue = stw_alloc_aligned(&context->host, sizeof *queue, STW_CACHE_LINE);
    if (!queue)
        return NULL;
    for (size_t at = 0; at < STW_INBOXES; at++)
        queue->inboxes[at].lock.rank = STW_LOCK_DELETION_INBOX;
    stw_mutex_init_ranked(&queue->lock, STW_LOCK_DELETIONS);
    stw_condition_init(&queue->destroyer_left);
    queue->deferrals.item_size = sizeof(stw_deferral);
    queue->parcels.item_size = sizeof(stw_parcel);
    return queue;
}

void stw_deletions_destroy(stow_context *context, stw_deletions *queue)
{
    stw_forget_all_pools(&context->host, queue);
    stw_slots_release(&queue->deferrals, &context->host);
    stw_slots_release(&queue->parcels, &context->host);
    stw_condition_destroy(&queue->destroyer_left);
    stw_mutex_destroy(&queue->lock);
    stw_release(&context->host, queue, sizeof *queue);
}
