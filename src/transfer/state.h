/* The transfer module's data. The transfer lock is held across no allocation of device memory. */
#ifndef STW_TRANSFER_STATE_H
#define STW_TRANSFER_STATE_H

#include "base/table.h"
#include "transfer/dispatch.h"
#include "transfer/op.h"
#include "transfer/plan.h"
#include "transfer/queue_submit.h"
#include "transfer/run.h"
#include "transfer/transfer.h"

#include <stowage/range.h>

/* One range of a ring, which goes when no op uses it and all earlier ones have gone. */
typedef struct stw_ring_span {
    uint64_t mark;
    uint32_t users;
} stw_ring_span;

/* One of staging's buffers. Each is a ring. */
typedef struct stw_staging_buffer {
    stw_link link;
    VkBuffer handle;
    stow_allocation_info memory;
    VkDeviceSize size;
    stow_ring ring;
    STW_QUEUE(stw_ring_span) spans;
    /* The number of the queue's first span. */
    uint64_t first_span;
    /* It has earned its keep since staging last looked for idle buffers. */
    bool needed;
    uint64_t needed_at_ms;
    /* It is far too large for what it holds, and takes no more so that it can be destroyed. */
    bool draining;
} stw_staging_buffer;

/* The largest upload that keeps being told to try again. It is known by its size alone. */
typedef struct stw_starving_upload {
    /* Zero for none. It may be read unlocked. */
    stw_atomic_u64 size;
    /* How often it was refused although some staging had been freed since its last try. */
    uint32_t refusals;
    uint64_t releases_at_last_try;
    uint64_t last_try_ms;
    /* The most that other uploads may hold if it is to fit. */
    VkDeviceSize room_for_others;
} stw_starving_upload;

typedef struct stw_staging {
    /* The caller has set stow_tuning::staging_cap. The default one gives way rather than lose an
     * upload. */
    bool cap_is_callers;
    /* The size at which the lasting ring is made by the first upload. */
    VkDeviceSize first_size;
    /* The one buffer that lasts as long as the context. NULL until first used. */
    stw_staging_buffer *ring_buffer;
    bool ring_coming;
    /* The other buffers, oldest first, and the one that last gave a range, which may be NULL. */
    stw_link temporaries;
    stw_staging_buffer *current;
    /* When the last buffer within staging_size that aged away was last needed, or zero; and how
     * long such buffers are kept, as learned from having had to buy them back. */
    uint64_t aged_was_needed_at_ms;
    uint64_t learned_patience_ms;
    /* Includes buffers that are being made. */
    VkDeviceSize held;
    /* The part of that in buffers for which the default cap has no room beside a whole ring. */
    VkDeviceSize held_oversized;
    VkDeviceSize peak;
    /* Buffers that are being made or destroyed, and those of them that are being made. */
    uint32_t unsettled_buffers;
    uint32_t coming_buffers;
    /* Ranges in use, their bytes, and those of them that are not yet part of a committed op. */
    uint64_t ranges;
    VkDeviceSize taken_bytes;
    uint64_t uncommitted_ranges;
    /* Counts since creation: ranges released, and those together with buffers made or destroyed. */
    uint64_t releases;
    uint64_t changes;
    /* The main stream's progress as an upload at the cap last saw it change, and when that was. */
    uint64_t seen_progress;
    uint64_t seen_progress_ns;
    stw_starving_upload starving;
} stw_staging;

/* What has been committed and goes into one flush. */
typedef struct stw_op_lists {
    stw_op_list writes;
    /* On the main queue, readbacks, and the transitions that released ones leave. In the
     * background, what the main queue does on arrival. */
    stw_op_list later;
    /* The transfer queue's value that the writes must wait for, or zero. */
    uint64_t awaits_background;
    /* Some ticket has no op here to stand for it: its op was dropped, is a job, or ran on the
     * transfer queue. A flush for the stream's own queue then makes a batch even with no ops. */
    bool owes_tickets;
} stw_op_lists;

/* Command buffers for one queue family. Null until first used. */
typedef struct stw_batch_commands {
    VkCommandPool pool;
    VkCommandBuffer before;
    VkCommandBuffer after;
} stw_batch_commands;

typedef struct stw_batch {
    stw_link link;
    /* It stands for all the numbers from the first to its own. */
    uint64_t first_number;
    uint64_t number;
    stw_op_lists ops;
    /* What stw_flushed_batch gives once it is sent. */
    uint64_t flushed_through;
    /* The queue that runs it, and those that may use what it touches. */
    stow_queues queue;
    stow_queues users;
    /* In the order of stw_device::families. */
    stw_batch_commands commands[STOW_MAX_QUEUE_FAMILIES];
    stw_kernel_sets sets;
    /* Of the submit that carries it. */
    stow_point point;
    /* Of Stowage's next submit on that queue, which no counter of the caller's can hold back. */
    stow_point covered_by;
} stw_batch;

/* Who flushes, which decides what may go. */
typedef enum stw_flush_kind {
    /* For a submit of the caller's. Everything goes. */
    STW_FLUSH_FOR_CALLER,
    /* On Stowage's own account. What depends on the caller's commands stays; see backlog.h. */
    STW_FLUSH_ALONE,
    /* The same where it could be done without, so that what only may depend on them stays too. */
    STW_FLUSH_EARLY,
    /* For a submit of the caller's on another queue, which takes only its own resources' writes. */
    STW_FLUSH_BESIDE
} stw_flush_kind;

typedef struct stw_flush_target {
    stw_flush_kind kind;
    stw_queue_facts queue;
} stw_flush_target;

/* A flush that the caller has not yet reported as submitted. */
typedef struct stw_open_flush {
    stow_point point;
    stow_queues queue;
    uint64_t earlier_promise;
    /* NULL if it had no transfers. */
    stw_batch *batch;
    uintptr_t thread;
    uint64_t made_ns;
} stw_open_flush;

struct stw_stream {
    VkQueue queue;
    uint32_t family;
    VkQueueFamilyProperties properties;
    stw_timeline_index timeline;

    /* Under the transfer lock. The open batch has this number; the first is 1. */
    uint64_t number;
    /* The highest ticket that an op has been given; see stw_callers_batch. */
    uint64_t highest_ticket;
    /* The latest of those that were an stw_callers_batch, and an stw_doubtful_batch. */
    uint64_t callers_ticket;
    uint64_t doubtful_ticket;
    stw_op_lists open;
    /* Bytes staged since a submit was last tried. It may be read unlocked. */
    stw_atomic_u64 newly_staged;
    /* Batches whose flush failed or was cancelled, until their ops are open again. */
    stw_link returned;
    stw_link in_flight;
    /* The latest batch that has completed. For the background, its follow-ups are then open on the
     * main stream. */
    uint64_t retired;
    /* Its `flushed_through`. */
    uint64_t retired_through;
    /* No batch after this one has been sent to a queue other than the stream's own. */
    uint64_t latest_beside;
    VkDeviceSize retired_staging;
    stw_link spare_batches;

    /* Guards the rest, and is held from a flush to its submit where Stowage makes both. */
    stw_mutex flush_lock;
    STW_QUEUE(stw_open_flush) open_flushes;
    stw_plan plan;
    STW_ARRAY(VkMappedMemoryRange) mapped_ranges;
    /* For Stowage's own submits, and for each of the caller's timelines, made at first use. */
    stw_submit_room own_room;
    stw_submit_room *rooms[STW_QUEUE_TIMELINES];
};

/* How much the main stream's open ops hold on to; see backlog.h. */
typedef struct stw_backlog {
    VkDeviceSize weight;
    /* The part of it whose backings have been released. */
    VkDeviceSize dead_weight;
    VkDeviceSize weight_after_pruning;
    /* The first unflushed batch when the backlog was last tended, or zero if there were no ops. */
    uint64_t unflushed_at_last_look;
    /* The number of the latest batch to stay open for a whole frame or collection. */
    uint64_t overdue_batch;
} stw_backlog;

/* An op on its way to a stream. Its handles are filled in only when it is committed. */
typedef struct stw_transfer {
    stw_op op;
    /* At most one of these three is set. With none, the op has the caller's own handle. */
    stow_buffer buffer;
    stow_image image;
    stw_backing *new_backing;
    /* Gives an upload's bytes, where they are not in memory. Otherwise NULL. */
    const stw_reader *reader;
    bool background;
    /* When it was resolved, its buffer was mapped and had never been handed out. */
    bool may_write_directly;
} stw_transfer;

typedef struct stw_reservation_slot {
    stw_slot slot;
    stw_transfer transfer;
    uintptr_t thread;
} stw_reservation_slot;

typedef struct stw_readback_slot {
    stw_slot slot;
    /* A slice, unless it is too large for one. The readbacks of a run share it. */
    stw_buffer_backing *backing;
    const char *data;
    size_t size;
    stow_ticket ticket;
    bool invalidated;
} stw_readback_slot;

typedef struct stw_transfers {
    /* The resource module's tables. */
    stw_slots *buffers;
    stw_slots *images;
    void (*lock_queue)(void *user, VkQueue queue);
    void (*unlock_queue)(void *user, VkQueue queue);
    void *queue_user;
    /* In the order of stw_device::families. */
    VkQueueFlags family_flags[STOW_MAX_QUEUE_FAMILIES];
    /* How many queue families the physical device has. */
    uint32_t physical_family_count;
    stw_slots buffer_backings;
    stw_slots reservations;
    stw_slots readbacks;
    stw_atomic_u64 direct_bytes;
    /* The highest ticket of any job. Written under the transfer lock. */
    stw_atomic_u64 latest_job;
    /* How often the caller has flushed for a submit of its own. Written under the transfer lock. */
    stw_atomic_u32 callers_flushes;
    stw_kernel kernel;
    stw_runs runs;
    /* stow_destroy has destroyed what an unflushed transfer may need. */
    bool refuses_flushes;

    /* The transfer lock. */
    stw_mutex lock;
    stw_stream main;
    /* Its queue is null if there is none. */
    stw_stream background;
    /* The point of the caller's latest flush, or null once that is known to be reported. */
    stow_point unreported_flush;
    stw_backlog backlog;
    /* See holds.h. */
    stw_link holds;
    stw_table claims;
    /* Every stw_push_buffer. */
    stw_link push_buffers;
    /* From a handle that was given as the caller's own to the latest batch that uses it, in the
     * background and on the main stream. */
    stw_map foreign_in_background;
    stw_map foreign_in_main;
    stw_staging staging;
    uint64_t staged_bytes;
    uint64_t read_back_bytes;
} stw_transfers;

static inline void stw_set_ticket(stow_ticket *ticket, stw_transfer_point point)
{
    if (ticket)
        *ticket = stw_ticket_of(point);
}

/* What the buffer offset of an image copy is a multiple of. */
static inline VkDeviceSize stw_copy_alignment(const stow_context *context, const stw_op *op)
{
    return stw_common_multiple(op->block.size,
                               stw_max(context->device.limits.optimalBufferCopyOffsetAlignment, 4));
}

static inline bool stw_only_transfers(const stw_stream *stream)
{
    return !(stream->properties.queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT));
}

/* The steps, in blocks, at which the stream's queue can copy part of a mip. Zero is not at all. */
static inline VkExtent3D stw_copy_steps(const stw_stream *stream)
{
    if (stw_only_transfers(stream))
        return stream->properties.minImageTransferGranularity;
    return (VkExtent3D){1, 1, 1};
}

static inline bool stw_copies_any_box(const stw_stream *stream)
{
    const VkExtent3D steps = stw_copy_steps(stream);
    return steps.width == 1 && steps.height == 1 && steps.depth == 1;
}

/* With no handle given out and no transfer on the way, nothing can be using the buffer. Its id is
 * locked. */
static inline bool stw_may_write_directly(const stw_buffer_backing *buffer)
{
    return buffer->mapped && !buffer->base.exposed &&
           !stw_ticket_of(buffer->base.last_transfer).value;
}

/* The transfer lock is held for the rest. */

/* The point that completes its oldest batch in flight, or the null point. */
static inline stow_point stw_oldest_in_flight(const stw_stream *stream)
{
    if (stw_list_is_empty(&stream->in_flight))
        return (stow_point){{0}, 0};
    const stw_batch *oldest = STW_OWNER_OF(stream->in_flight.next, stw_batch, link);
    return oldest->covered_by.value ? oldest->covered_by : oldest->point;
}

/* NULL for a null reference, and once the backing has been released. */
static inline stw_backing *stw_live_backing(stw_backing_ref ref)
{
    return ref.backing && ref.backing->slot.generation == ref.generation ? ref.backing : NULL;
}

/* The backing among whose readers a copy counts until it is flushed or dropped, or NULL. A backing
 * may be the target of many copies, so unlike a move's, the count does not end with the target. */
static inline stw_backing *stw_source_kept_by(const stw_op *op)
{
    const bool keeps = stw_op_is_copy(op) && op->other.backing != op->backing.backing;
    return keeps ? stw_live_backing(op->other) : NULL;
}

static inline stow_image_state stw_coming_state_locked(const stw_image_backing *image)
{
    return image->queued_transition > image->flushed_transition ? image->queued_state
                                                                : image->state;
}

/* Follows every change to what the coming state is derived from. */
static inline void stw_derive_layout(stw_image_backing *image)
{
    stw_store(&image->coming_layout, stw_coming_state_locked(image).layout);
}

/* `given` until a batch has taken that number, and then one that leaves `room` numbers free. */
static inline uint64_t stw_ticket_ahead(const stw_stream *stream, uint64_t given, uint32_t room)
{
    return given >= stream->number ? given : stream->number + room;
}

/* The ticket of an op that needs the caller's flush, whose batch then takes this number. Those up
 * to it are left for Stowage's own submits, so the op delays no other's ticket. */
static inline uint64_t stw_callers_batch(const stw_stream *stream)
{
    return stw_ticket_ahead(stream, stream->callers_ticket, 1U << 26);
}

/* The same for an op that Stowage's own submits may or may not leave behind. It lies between the
 * others' tickets and stw_callers_batch, so the op neither delays those nor waits for that. */
static inline uint64_t stw_doubtful_batch(const stw_stream *stream)
{
    return stw_ticket_ahead(stream, stream->doubtful_ticket, 1U << 12);
}

/* Notes that an op has been given this ticket, which a batch must then reach. */
static inline void stw_note_ticket(stw_stream *stream, uint64_t ticket)
{
    stream->highest_ticket = stw_max(stream->highest_ticket, ticket);
    if (ticket == stw_callers_batch(stream))
        stream->callers_ticket = ticket;
    if (ticket == stw_doubtful_batch(stream))
        stream->doubtful_ticket = ticket;
}

/* The latest batch that has been flushed, and not taken back. One that another queue took counts
 * only if it left nothing for the main one. */
static inline uint64_t stw_flushed_batch(const stw_stream *stream)
{
    if (stw_list_is_empty(&stream->in_flight))
        return stream->retired_through;
    return STW_OWNER_OF(stream->in_flight.previous, stw_batch, link)->flushed_through;
}

/* What the family of a queue can do. */
static inline VkQueueFlags stw_family_flags(const stow_context *context, uint32_t family)
{
    return context->transfers->family_flags[stw_family_place(&context->device, family)];
}

#endif
