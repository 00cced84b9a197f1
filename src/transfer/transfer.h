/* Transfers, as the modules above see them: backings, what fills and replaces those, and flushes.
 * Any thread may call these, and holds no lock unless the comment says so. */
#ifndef STW_TRANSFER_TRANSFER_H
#define STW_TRANSFER_TRANSFER_H

#include "memory/memory.h"
#include "transfer/backing.h"

#include <stowage/frame.h>

/* Whatever a driver allows, a side has 32 bits. */
#define STW_MOST_MIPS 32

stow_result stw_transfers_create(stow_context *context, const stow_desc *desc);
/* Drops what was never submitted. The deletion queue is empty by now. */
void stw_transfers_destroy(stow_context *context);

/* ---- Ids ---- */

/* Tells of the tables of buffers and images, whose items begin with a stw_resource_slot. */
void stw_set_resource_tables(stow_context *context, stw_slots *buffers, stw_slots *images);

/* A live resource, locked; or NULL after reporting the stale id. */
stw_resource_slot *stw_lock_buffer(stow_context *context, stow_buffer buffer);
stw_resource_slot *stw_lock_image(stow_context *context, stow_image image);

/* For a call that would touch a locked resource, or end it. If that is a transient, this unlocks
 * it, reports STOW_ERROR_INVALID_ARGUMENT and returns true. `what` follows "cannot be". */
bool stw_refuses_as_transient(stow_context *context, stw_resource_slot *resource, const char *what);

static inline stow_ticket stw_ticket_of(stw_transfer_point point)
{
    if (!point.background)
        return stw_point_on(STW_TIMELINE_TRANSFERS, point.main);
    return stw_point_on(point.needs_caller ? STW_TIMELINE_BACKGROUND_ALL : STW_TIMELINE_BACKGROUND,
                        point.background);
}

/* ---- Backings ---- */

/* A backing from a table of them, all zero but for its kind; or NULL when out of host memory. The
 * kind's `destroy` puts it back, and its `try_release` is stw_backing_try_release. */
stw_backing *stw_backing_take(stow_context *context, stw_slots *table,
                              const stw_deferred_kind *kind);
bool stw_backing_try_release(stow_context *context, stw_deferred *entry, bool regardless);

/* As stw_backing_take. */
stw_buffer_backing *stw_buffer_backing_take(stow_context *context);
/* Gives it its place in memory, whose allocation it then owns. */
void stw_buffer_backing_place(stw_buffer_backing *buffer, const stow_allocation_info *memory,
                              VkDeviceSize size);

/* Comes before stw_backing_retire for a backing whose id is locked and about to end. One whose
 * transfers are all complete can then be released with no transfer lock. */
static inline void stw_backing_leave_id(const stow_context *context, stw_backing *backing)
{
    if (!stw_ticket_of(backing->last_transfer).value) {
        backing->settled = true;
        return;
    }
    const stw_transfer_point completed = stw_completed_transfers(context);
    backing->settled = !backing->inherited &&
                       stw_is_within_point(backing->last_transfer, completed) &&
                       stw_is_within_point(backing->earlier_transfers, completed);
}

/* Ends a backing that no id points to, even one that is partly made. It is destroyed once its
 * transfers, and the caller's commands if it was exposed, are done with it, which may be at once.
 * Its unflushed writes are then dropped. */
void stw_backing_retire(stow_context *context, stw_backing *backing);
/* Destroys it whatever uses it, for the context's end. */
void stw_backing_destroy(stow_context *context, stw_backing *backing);

/* True while a background upload into it has yet to reach the main queue. */
bool stw_is_in_background(stow_context *context, const stw_backing *backing);
/* True while a copy from or to it waits behind a background upload. */
bool stw_has_copy_in_background(stow_context *context, const stw_backing *backing);
/* Unlocks a resource, which is NULL for a stale id, and waits until its background transfers so far
 * have reached the main queue's open batch. That takes no flush.
 * Errors: STALE_ID, DEVICE_LOST, OUT_OF_HOST_MEMORY. */
stow_result stw_await_arrival(stow_context *context, stw_resource_slot *resource);
/* True until a flush takes the copy from the backing's predecessor. */
bool stw_awaits_move(stow_context *context, const stw_backing *backing);
/* For a backing that an id points to. An unflushed copy to another backing counts too. */
bool stw_has_unflushed_readback(stow_context *context, const stw_backing *backing);
/* A point that follows all unfinished readbacks of the backing and of its other versions. */
stw_transfer_point stw_point_after_readbacks(stow_context *context, const stw_backing *backing);

/* The buffer's first byte from this one on that an open reservation will write, or UINT64_MAX. */
VkDeviceSize stw_next_reserved_offset(stow_context *context, stow_buffer buffer, VkDeviceSize from);

typedef enum stw_succession {
    /* The successor gets a copy: of a buffer's bytes, or of the mips that two images share. While
     * commands may still use the old backing, it gets every later write too. */
    STW_KEEP_CONTENTS,
    /* For an image whose contents start undefined. */
    STW_DISCARD_CONTENTS
} stw_succession;

/* Points a locked id to another backing. The caller then retires the old one. False when out of
 * host memory, and nothing has changed. */
bool stw_replace_backing(stow_context *context, stw_resource_slot *resource, stw_backing *successor,
                         stw_succession how);

/* Places in buffers of no id that hold a buffer's device address. */
typedef struct stw_address_patches {
    const stw_buffer_range *places;
    size_t count;
    VkDeviceAddress address;
    /* The result: the main stream's batch that writes them. */
    uint64_t batch;
} stw_address_patches;

/* As stw_replace_backing with STW_KEEP_CONTENTS, and the flush that has the copy also writes the
 * successor's address to those places. Commands then find either backing there, never a mixture. */
bool stw_replace_and_patch(stow_context *context, stw_resource_slot *buffer, stw_backing *successor,
                           stw_address_patches *patches);
/* Takes back the unflushed patches of a buffer that no command will read. False, and nothing has
 * changed, while an earlier flush may still be writing it. */
bool stw_cancel_patches(stow_context *context, VkBuffer patched);

/* Copies the next `size` bytes of a locked buffer to the backing that is to succeed it, which from
 * then on gets every write too. Some must be left for stw_replace_backing. False when out of host
 * memory. */
bool stw_copy_ahead(stow_context *context, stw_resource_slot *buffer, stw_buffer_backing *successor,
                    VkDeviceSize size);
/* Retires a backing that is not to succeed another after all. */
void stw_abandon_successor(stow_context *context, stw_buffer_backing *successor);

/* ---- The states of images ---- */

/* With stw_check_layout, the one check of every state that a caller can name. Returns what is
 * wrong, or NULL. Where the usage is not known, pass all bits. */
const char *stw_find_state_flaw(const stow_context *context, stow_image_state state,
                                VkImageUsageFlags usage, VkImageAspectFlags aspects,
                                bool concurrent);

/* Sets the state in which a new image will rest. */
void stw_image_start_in(stw_image_backing *image, stow_image_state state);
/* The state in which it will rest once all that has been asked for is flushed. */
stow_image_state stw_coming_state(stow_context *context, const stw_image_backing *image);
/* Notes that the caller has been given its VkImage or a view. Its id is locked. */
void stw_image_hand_out(stow_context *context, stw_image_backing *image);

/* ---- Filling backings that no id points to yet ---- */

/* Refuses unknown flags. */
stow_result stw_check_upload_flags(stow_context *context, stow_upload_flags flags);

stow_result stw_fill_buffer(stow_context *context, stw_buffer_backing *buffer,
                            const stow_upload_desc *desc);

/* See stow_texture_desc::read. */
typedef struct stw_reader {
    stow_result (*read)(void *user, uint64_t offset, void *bytes, size_t size);
    void *user;
} stw_reader;

/* Takes the first `mip_count` mips from undefined to rest, with their data. With `mips_follow`,
 * stw_fill_later_mips comes next. A `reader`, which may be NULL, stands in for `desc->data`. */
stow_result stw_fill_image(stow_context *context, stw_image_backing *image, uint32_t mip_count,
                           const stow_upload_desc *desc, const stw_reader *reader,
                           bool mips_follow);
/* Takes all mips but the first from undefined to rest, and makes them from the first. */
stow_result stw_fill_later_mips(stow_context *context, stw_image_backing *image, VkFilter filter);
/* Takes an image that gets no data from undefined to rest. */
stow_result stw_give_first_layout(stow_context *context, stw_image_backing *image);

/* True if about this much could be staged with no wait, and with little or no staging bought. */
bool stw_ring_has_room(stow_context *context, VkDeviceSize size);
/* Counts bytes that reached a resource with no staging. */
void stw_count_direct_bytes(stow_context *context, VkDeviceSize size);

/* What the format supports with optimal tiling. */
VkFormatFeatureFlags stw_format_features(const stow_context *context, VkFormat format);
/* The filter with which this format's mips are made; or STOW_ERROR_UNSUPPORTED, with the reason. */
stow_result stw_choose_mip_filter(stow_context *context, VkFormat format, VkFilter *filter);
/* What Vulkan has against a YCbCr image of this shape; or NULL, as for any other format. */
const char *stw_find_ycbcr_flaw(VkFormat format, VkExtent3D extent, uint32_t mip_count,
                                bool plain_2d);

/* ---- Mapped buffers of Stowage's own ---- */

/* On failure nothing is left. */
stow_result stw_create_mapped_buffer(stow_context *context, VkDeviceSize size, VkFlags64 usage,
                                     const stow_allocation_desc *desc, stw_intent intent,
                                     VkBuffer *buffer, stow_allocation_info *memory);
/* It may have writes that no flush has taken, as after an abandoned frame. Left in the host's
 * cache, they could later land on what the GPU writes for the memory's next owner. */
void stw_destroy_written_buffer(stow_context *context, VkBuffer buffer,
                                const stow_allocation_info *memory);

/* ---- The buffers of frame heaps ---- */

/* Transfers and jobs find it by its handle or address, and keep it for as long as they need it. */
typedef struct stw_push_buffer {
    stw_link link;
    stw_buffer_backing *backing;
    stow_allocation_info memory;
    /* Zero without device addresses. */
    VkDeviceAddress address;
} stw_push_buffer;

/* `buffer` is all zero, and must then stay where it is. On failure nothing is left. */
stow_result stw_push_buffer_create(stow_context *context, VkDeviceSize size, stw_intent intent,
                                   stw_push_buffer *buffer);
/* These two are for a buffer whose frame is complete. The first is true if nothing needs its bytes
 * any more, and then drops the unflushed writes to them; the frame heaps may be locked. After the
 * second it is destroyed as soon as that is so. */
bool stw_push_buffer_try_reuse(stow_context *context, stw_push_buffer *buffer);
void stw_push_buffer_retire(stow_context *context, stw_push_buffer *buffer);
/* For bytes that a job is going to read: if they are pushes, makes them visible to the GPU and
 * counts the job among the holders of `*held`, even on failure. Otherwise that is NULL. */
stow_result stw_hold_push(stow_context *context, VkDeviceAddress address, VkDeviceSize size,
                          stw_backing **held);

/* ---- Flushes ---- */

/* The transfers of one queue. */
typedef struct stw_stream stw_stream;

/* Adds further non-coherent ranges to a flush's one driver call, with stw_add_mapped. False when
 * out of host memory. */
typedef bool (*stw_gather_mapped)(stow_context *context, stw_stream *stream);
/* `offset` and `size` are whole atoms, or `size` reaches the allocation's end. */
bool stw_add_mapped(stow_context *context, stw_stream *stream, const stow_allocation_info *memory,
                    VkDeviceSize offset, VkDeviceSize size);
/* Returns once a flush that another thread has begun is over, and done with what it gathered. */
void stw_wait_out_flush(stow_context *context);

/* The caller's part of a submit, of either kind. Both pointers may be NULL. */
typedef struct stw_work {
    bool is_2;
    const VkSubmitInfo *info;
    const VkSubmitInfo2 *info2;
} stw_work;

/* A whole submit, of the same kind as its work. */
typedef struct stw_batches {
    uint32_t count;
    const VkSubmitInfo *infos;
    const VkSubmitInfo2 *infos2;
} stw_batches;

/* stow_flush, stow_flush_around and stow_submit. */
stow_result stw_flush(stow_context *context, stow_point point, stw_gather_mapped gather,
                      stow_flushed *flushed);
stow_result stw_flush_around(stow_context *context, stow_point point, stw_gather_mapped gather,
                             stw_work work, stw_batches *batches);
stow_result stw_submit(stow_context *context, stw_work work, VkFence fence,
                       stw_gather_mapped gather, stow_point *point);
/* vkQueueWaitIdle, under the caller's lock if the queue is one of stow_desc's. */
VkResult stw_wait_for_idle_queue(stow_context *context, VkQueue queue);
/* True if the context has stow_desc::queue. */
bool stw_has_main_queue(const stow_context *context);

/* Takes back the latest unsubmitted flush, if there is one and, with `own_only`, it is this
 * thread's. */
bool stw_cancel_flush(stow_context *context, bool own_only);

/* These two are of the main queue. A batch whose flush was taken back is not flushed. */
uint64_t stw_open_batch_number(stow_context *context);
bool stw_is_batch_flushed(stow_context *context, uint64_t number);

/* ---- Jobs ----
 *
 * A job is a command of a higher module's that goes with a batch on the main queue, behind all of
 * that batch's writes. The module keeps its jobs, and context->record_jobs records them by their
 * tickets. A flush that is taken back needs no undoing: the next one asks for the same tickets. */

typedef struct stw_job_ticket {
    /* The batch that completes the job. It is never lower than an earlier job's. */
    uint64_t batch;
    /* Earlier jobs with tickets above this are in no flush, so the new one may replace them. */
    uint64_t last_closed;
} stw_job_ticket;

/* The caller holds the lock that context->record_jobs takes, until the job is in its list. With
 * `reads_foreign`, stow_defer waits for the job. */
stw_job_ticket stw_commit_job(stow_context *context, bool reads_foreign);
/* After a job's commit, with no lock held. Outside frames, and where Stowage may, it submits once
 * enough jobs have gathered to fill the GPU, which then works while the next are being made. */
void stw_keep_jobs_moving(stow_context *context);
/* As stw_job_ticket::last_closed, for dropping a job. */
uint64_t stw_last_closed_batch(stow_context *context);
/* The latest batch whose flush can no longer be taken back. */
uint64_t stw_last_submitted_batch(stow_context *context);
/* The latest background batch that has the backing so far, or zero. */
uint64_t stw_background_batch_of(stow_context *context, const stw_backing *backing);
/* A job that is committed now follows the background batches up to this one. */
uint64_t stw_last_arrived_batch(stow_context *context);
bool stw_can_main_queue_compute(const stow_context *context);
/* Ends one of a backing's `holders`. Any lock may be held. */
void stw_backing_let_go(stow_context *context, stw_backing *backing);

/* ---- The caller's long jobs ---- */

/* In rising order of what it forbids. */
typedef enum stw_job_stage {
    STW_JOB_NONE,
    /* It is submitted, and transfers that would disturb it wait for it. */
    STW_JOB_RUNNING,
    /* It is submitted, but no transfer can wait for it. */
    STW_JOB_ON_COUNTER,
    /* It may yet look up handles and places, and transfers come before it. */
    STW_JOB_UNSUBMITTED
} stw_job_stage;

/* The highest among the jobs that hold the backing, whose id is locked. */
stw_job_stage stw_get_job_stage(stow_context *context, const stw_backing *backing);

typedef struct stw_byte_span {
    VkDeviceSize start;
    VkDeviceSize end;
} stw_byte_span;

/* What a long job may use of a buffer that it holds. */
typedef struct stw_used_part {
    /* Otherwise it may read and write all of the buffer, and the rest is zero. */
    bool is_known;
    bool is_written;
    /* In the VkBuffer, in rising order. */
    STW_ARRAY(stw_byte_span) spans;
} stw_used_part;

/* ---- Upkeep ---- */

/* Frees the staging of completed batches, and brings background ones to the main queue. */
void stw_retire_batches(stow_context *context);
/* That, and it gives up staging that has long been idle. With `may_submit` it also starts
 * background uploads, which takes the caller's lock of the transfer queue. */
void stw_tend_transfers(stow_context *context, bool may_submit);
/* Keeps unflushed transfers from piling up, at the start of a frame or in a collection. */
void stw_tend_backlog(stow_context *context);
/* Drops unflushed transfers that nothing could see, if enough of them have gathered. */
void stw_prune_transfers(stow_context *context);
/* Destroys a temporary staging buffer, if one has long been idle. */
void stw_staging_age(stow_context *context);
/* Destroys idle temporary staging buffers until staging holds no more than `kept`. */
void stw_staging_shrink(stow_context *context, VkDeviceSize kept);
/* Makes a lasting ring of all of staging_size, unless there is one. */
stow_result stw_prepare_staging(stow_context *context);
/* Likewise the copy kernel. Where it cannot be had, copy commands do its work. */
void stw_prepare_kernel(stow_context *context);

/* On a lost device no submit will carry the unflushed transfers, so this counts them as complete,
 * and what they hold back can be destroyed. */
void stw_drop_transfers_if_lost(stow_context *context);
/* For a last flush at the context's end, when what the waiting ops name may be gone. Their staging
 * is not returned. */
void stw_forget_unflushed(stow_context *context);

/* For the context's end, before the backings that long jobs hold are destroyed. */
void stw_forget_holds(stow_context *context);

/* Fills in the fields that are about staging and transfers. */
void stw_get_transfer_activity(stow_context *context, stow_activity *activity);

#endif
