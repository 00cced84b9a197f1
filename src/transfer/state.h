/* The transfer module's data.
 *
 * Locks are taken in the order: the caller's queue lock, a stream's flush lock, a target's slot,
 * the room, the timelines. The last three are held across no allocation of device memory. */
#ifndef STW_TRANSFER_STATE_H
#define STW_TRANSFER_STATE_H

#include "base/slots.h"
#include "timeline/state.h"
#include "transfer/op.h"
#include "transfer/plan.h"

#include <stowage/range.h>

/* What transfers need to know of one of Stowage's buffers or images. It heads the resource's slot,
 * and is under the slot's lock. */
typedef struct stw_target {
    stw_slot slot;
    /* The caller has been given a handle, so the GPU may be using it. */
    bool exposed;
    /* Changes when an image's extent or mips do. */
    uint32_t shape;
    stw_marks marks;
    stw_marks last_read;
    stow_allocation allocation;
    VkMemoryPropertyFlags memory_flags;
    union {
        struct {
            stw_buffer_range range;
            char *mapped;
        } buffer;
        struct {
            stw_image_facts facts;
            VkImageUsageFlags usage;
            VkSampleCountFlagBits samples;
            bool concurrent;
            /* These four are under the module's lock, for flushes to use. */
            stow_image_state resting;
            const stw_op *first_change;
            uint32_t replacements;
            uint32_t unflushed_transitions;
            /* What it will rest in once those are flushed. */
            stow_image_state coming;
        } image;
    } as;
} stw_target;

typedef struct stw_staging_buffer {
    stw_link link;
    VkBuffer handle;
    stow_allocation_info memory;
    VkDeviceSize size;
    /* A temporary buffer is filled from the front, and starts over when its last claim goes. */
    stow_bump bump;
    uint32_t claims;
    uint64_t idle_since_ms;
} stw_staging_buffer;

typedef struct stw_ring_span {
    uint64_t mark;
    bool released;
} stw_ring_span;

typedef struct stw_staging {
    /* NULL until first used. */
    stw_staging_buffer *ring_buffer;
    bool ring_coming;
    stow_ring ring;
    STW_QUEUE(stw_ring_span) spans;
    /* The number of the queue's first span. */
    uint64_t first_span;
    stw_link temporaries;
    /* Includes buffers that are being made. */
    VkDeviceSize held;
    VkDeviceSize peak;
    /* Buffers that are being made or destroyed. */
    uint32_t unsettled_buffers;
    /* The size of an upload that was cut short and has to start over, or zero. */
    stw_atomic_u64 restarting;
    VkDeviceSize claimed_bytes;
    uint64_t claims;
    /* Those that are not yet part of a committed op. */
    uint64_t loose_claims;
    uint64_t releases;
    /* Counts whatever gives a waiting upload a new prospect. */
    uint64_t changes;
} stw_staging;

/* What has been committed and goes into one flush. */
typedef struct stw_op_lists {
    stw_op_list writes;
    /* On the main queue, readbacks. In the background, what the main queue does on arrival. */
    stw_op_list later;
    /* The transfer queue's value that the writes must wait for, or zero. */
    uint64_t awaits_background;
    /* Some write is half of an ownership transfer, so only the caller knows when it may run. */
    bool awaits_caller;
} stw_op_lists;

typedef struct stw_batch {
    stw_link link;
    uint64_t number;
    stw_op_lists ops;
    VkCommandPool pool;
    VkCommandBuffer commands[2];
    /* Of the submit that carries it. */
    stow_point point;
    /* Of Stowage's next submit on that queue, which no counter of the caller's can hold back. */
    stow_point covered_by;
} stw_batch;

/* A flush that the caller has not yet reported as submitted. */
typedef struct stw_open_flush {
    stow_point point;
    uint64_t earlier_promise;
    /* NULL if it had no transfers. */
    stw_batch *batch;
    uintptr_t thread;
} stw_open_flush;

/* The transfers of one queue. */
typedef struct stw_stream {
    VkQueue queue;
    uint32_t family;
    VkQueueFamilyProperties properties;
    stw_line line;

    /* Under the module's lock. The open batch has this number; the first is 1. */
    uint64_t number;
    stw_op_lists open;
    /* May be read unlocked. */
    stw_atomic_u64 open_staged;
    stw_link in_flight;
    stw_link spare_batches;

    stw_mutex flush_lock;
    /* Batches that are closed, but whose flush failed or was cancelled. */
    stw_link returned;
    STW_QUEUE(stw_open_flush) open_flushes;
    stw_plan plan;
    STW_ARRAY(VkMappedMemoryRange) mapped_ranges;
} stw_stream;

/* An op on its way to a stream. Its handles are filled in only when it is committed. */
typedef struct stw_transfer {
    stw_op op;
    stow_buffer buffer;
    stow_image image;
    uint32_t shape;
    bool background;
} stw_transfer;

typedef struct stw_reservation_slot {
    stw_slot slot;
    stw_transfer transfer;
    uintptr_t thread;
} stw_reservation_slot;

typedef struct stw_readback_slot {
    stw_slot slot;
    stw_retiree retiree;
    /* A slice, unless it is too large for one. */
    stow_allocation_info memory;
    VkBuffer own_buffer;
    /* Of the bytes, within the allocation. */
    VkDeviceSize start;
    VkDeviceSize size;
    stw_marks marks;
    bool invalidated;
} stw_readback_slot;

typedef struct stw_transfers {
    /* The resource module's tables, whose items begin with a stw_target. */
    stw_slots *buffers;
    stw_slots *images;
    /* Tells that room of an image's new `coming` state. Only the image is locked. */
    void (*layout_changed)(stow_context *context, const stw_target *image);
    /* The same for a transfer that leaves it in another state than it rests in. */
    void (*leaves_rest)(stow_context *context, stw_target *image);
    void (*lock_queue)(void *user, VkQueue queue);
    void (*unlock_queue)(void *user, VkQueue queue);
    void *queue_user;
    stw_slots reservations;
    stw_slots readbacks;
    stw_atomic_u64 direct_bytes;

    stw_mutex lock;
    stw_stream main;
    /* Its queue is null if there is none. */
    stw_stream background;
    /* The last background batch whose `later` ops have joined the main stream. */
    uint64_t arrived;
    /* Foreign images with an op in a later background batch, and its number. */
    stw_map foreign_in_background;
    stw_staging staging;
    uint64_t staged_bytes;
    uint64_t read_back_bytes;
} stw_transfers;

static inline stow_ticket stw_ticket_of(stw_marks marks)
{
    return marks.background ? stw_point_on(STW_LINE_BACKGROUND, marks.background)
                            : stw_point_on(STW_LINE_TRANSFERS, marks.transfers);
}

static inline void stw_set_ticket(stow_ticket *ticket, stw_marks marks)
{
    if (ticket)
        *ticket = stw_ticket_of(marks);
}

static inline void stw_target_unlock(stw_target *target)
{
    stw_slot_unlock(&target->slot);
}

#endif
