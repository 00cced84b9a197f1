/* Frames, flushes and per-frame data. Every function may be called from any thread. Each Vulkan
 * handle and pointer that Stowage makes for them stays Stowage's. */
#ifndef STOWAGE_FRAME_H
#define STOWAGE_FRAME_H

#include <stowage/transfer.h>

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct stow_frame {
    /* Reached when the frame has ended and all of its work, and of earlier frames, is complete. */
    stow_point done;
} stow_frame;

/* Opens a frame: samples budgets, ages empty blocks, and within the frame budget destroys what is
 * due and moves resources. It never waits, so the caller decides how many frames are in flight.
 * Several may be open at once. Errors: OUT_OF_HOST_MEMORY. */
STOW_API stow_result stow_frame_begin(stow_context *context, stow_frame *frame);

/* Ends a frame, whose submits have all been reported. Errors: STALE_ID, INVALID_STATE (no queue has
 * a timeline, so nothing could tell when the frame completes; it stays open). */
STOW_API stow_result stow_frame_end(stow_context *context, stow_frame frame);

/* Ends a frame that will submit nothing more, as after a failed acquire, and cancels this thread's
 * unsubmitted flushes. Its transfers go with the next submit.
 * Errors: STALE_ID. */
STOW_API stow_result stow_frame_abandon(stow_context *context, stow_frame frame);

/* What to add to a submit. The command buffers stay Stowage's. */
typedef struct stow_flushed {
    /* Goes before the caller's command buffers, and `after` goes after. Either may be null. */
    VkCommandBuffer before;
    VkCommandBuffer after;
    /* Timeline semaphores to wait on, for other queues' work on what `before` touches. A queue that
     * is tracked by a counter cannot be waited on; ordering it is up to the caller. */
    uint32_t wait_count;
    VkSemaphore wait_semaphores[STOW_MAX_TIMELINES + 1];
    uint64_t wait_values[STOW_MAX_TIMELINES + 1];
    VkPipelineStageFlags wait_stages[STOW_MAX_TIMELINES + 1];
} stow_flushed;

/* Takes every transfer committed so far, and makes the frame heaps visible to the GPU. `point` is
 * what the submit that carries the result will reach; other queues wait on it to see the uploads.
 * Submit flushes in order, and follow each with stow_timeline_submitted or stow_flush_cancel.
 *
 * On the timeline of a named queue other than the main one, it takes only the writes of resources
 * that name that queue, as far as the queue can do them, and it waits for those that other queues
 * have taken. It also takes the moves of resources that name none, and other writes may go with
 * those. Until a flush is reported or cancelled, one for another queue waits for it.
 *
 * On failure the transfers wait for the next flush. Errors: STALE_ID, INVALID_ARGUMENT (the point
 * was reported already, or its timeline is for long jobs or is stow_submit's), INVALID_STATE
 * (another queue's flush is this thread's, or stays unreported for 10 s), UNSUPPORTED (another
 * queue cannot flush without compute or graphics, or while a queue has a counter),
 * OUT_OF_HOST_MEMORY, OUT_OF_DEVICE_MEMORY. */
STOW_API stow_result stow_flush(stow_context *context, stow_point point, stow_flushed *flushed);

/* stow_flush, as `count` batches that go to vkQueueSubmit or vkQueueSubmit2 as they are: `work`,
 * which may be NULL, with the flush's waits and commands and the signal of the point's semaphore.
 * The semaphores of `work` cover Stowage's commands too. The batches point into `work`'s arrays,
 * and last until the next flush on that timeline. Errors: those of stow_flush, and as for
 * stow_submit's `work`. */
STOW_API stow_result stow_flush_around(stow_context *context, stow_point point,
                                       const VkSubmitInfo *work, const VkSubmitInfo **batches,
                                       uint32_t *count);
STOW_API stow_result stow_flush_around2(stow_context *context, stow_point point,
                                        const VkSubmitInfo2 *work, const VkSubmitInfo2 **batches,
                                        uint32_t *count);

/* Takes back the latest flush, which will not be submitted; its transfers go into the next one.
 * Errors: INVALID_STATE (there is no unsubmitted flush). */
STOW_API stow_result stow_flush_cancel(stow_context *context);

/* One flush and one vkQueueSubmit on stow_desc::queue, around the caller's `work`, on a timeline
 * that Stowage keeps. The semaphores of `work` cover Stowage's commands too. `work`, `fence` and
 * `point` may each be null. STOW_OK means that `work` and `fence` were submitted, and any error but
 * DEVICE_LOST that neither was. Once `fence` has signalled, `point` is reached. Without timeline
 * semaphores a `fence` costs two more, empty submits, and a driver that refuses one of those 100
 * times over is reported as lost. It first waits for another thread's flush to be reported.
 * Errors: those of stow_flush, INVALID_STATE (no queue, or this thread's earlier flush is not yet
 * reported), INVALID_ARGUMENT (`work` lacks an array, or is of the other kind), DEVICE_LOST. */
STOW_API stow_result stow_submit(stow_context *context, const VkSubmitInfo *work, VkFence fence,
                                 stow_point *point);

/* stow_submit, then stow_frame_end. The frame ends even if the submit fails.
 * Errors: those of stow_submit, with the same meaning, and STALE_ID (nothing is submitted). */
STOW_API stow_result stow_frame_submit(stow_context *context, stow_frame frame,
                                       const VkSubmitInfo *work, VkFence fence);

/* The same two with vkQueueSubmit2. Errors: also UNSUPPORTED (no STOW_FEATURE_SYNCHRONIZATION_2).
 */
STOW_API stow_result stow_submit2(stow_context *context, const VkSubmitInfo2 *work, VkFence fence,
                                  stow_point *point);
STOW_API stow_result stow_frame_submit2(stow_context *context, stow_frame frame,
                                        const VkSubmitInfo2 *work, VkFence fence);

/* A swapchain that will present no more, with what was made for it. Any handle may be null. */
typedef struct stow_retired_swapchain {
    VkSwapchainKHR swapchain;
    const VkImageView *views;
    uint32_t view_count;
    /* Those that its presents wait on, and any others that submits have used. */
    const VkSemaphore *semaphores;
    uint32_t semaphore_count;
    /* With VK_EXT_swapchain_maintenance1: the fences of its presents, but for any that were seen
     * signalled. Each was given to a present, or is signalled. */
    const VkFence *fences;
    uint32_t fence_count;
    /* These two are needed without fences: the queue that it presented on, which no other thread
     * uses meanwhile unless stow_desc has its lock; and how many images the swapchain in its place
     * has, or zero if there is none. */
    VkQueue present_queue;
    uint32_t successor_image_count;
    /* Runs once all is destroyed, earlier swapchains too, as for stow_defer: the time to destroy a
     * closed window. With fences, still name the `present_queue` if an earlier one had none. */
    void (*callback)(void *user);
    void *user;
} stow_retired_swapchain;

/* Takes all of it over, and destroys it once stow_defer would and its presents are done. Without
 * fences, that is when `successor_image_count` + 1 later frames have ended with a submit and are
 * complete: an image has then been presented and acquired again. Where no such frames come (there
 * is no successor, or five swapchains in a row were replaced sooner), this call waits for
 * `present_queue` to be idle. On failure everything stays the caller's.
 * Errors: INVALID_ARGUMENT, STALE_ID (a fence is deferred already), UNSUPPORTED (no
 * VK_KHR_swapchain), OUT_OF_HOST_MEMORY, OUT_OF_DEVICE_MEMORY. */
STOW_API stow_result stow_swapchain_retire(stow_context *context,
                                           const stow_retired_swapchain *retired);

/* The semaphore behind a timeline, for other queues to wait on; null if it has none. That of
 * one of Stowage's own timelines lasts as long as the context; never signal or destroy it. */
STOW_API VkSemaphore stow_timeline_get_semaphore(stow_context *context, stow_timeline timeline);

/* Takes the staging ring and the heaps of `frames` frames from the driver now, since host-visible
 * memory is slow to get, and makes the copy kernel. Optional. Errors: as stow_allocate. */
STOW_API stow_result stow_prepare(stow_context *context, uint32_t frames);

/* A way for shaders to see per-frame data: a set with one dynamic buffer, at binding 0. */
typedef struct stow_binding {
    uint32_t id;
} stow_binding;

#define STOW_MAX_BINDINGS 16U

typedef struct stow_binding_desc {
    /* A dynamic storage buffer, and not a dynamic uniform one. */
    bool storage;
    /* How many bytes a shader may read from an offset. Zero is 16 KiB. */
    VkDeviceSize range;
    /* Zero is all. */
    VkShaderStageFlags stages;
} stow_binding_desc;

/* The binding and its layout last as long as the context, and equal descriptions give the same.
 * `desc` may be NULL. Errors: OVER_LIMIT (the count, or the device's range), OUT_OF_HOST_MEMORY. */
STOW_API stow_result stow_binding_get(stow_context *context, const stow_binding_desc *desc,
                                      stow_binding *binding, VkDescriptorSetLayout *layout);

/* Per-frame data, which the GPU may read as uniform, storage, vertex, index or indirect data, or
 * copy from, until the frame completes. Where stow_desc::device_info enables them, it may also be
 * the input of an acceleration structure or micromap, a shader binding table or a rendering
 * condition. stow_desc::push_usage adds any other usage. */
typedef struct stow_push {
    /* Write-only, and to be written before the flush of the submit that uses it. */
    void *data;
    /* Use these and not earlier ones: a full heap spills into another buffer. */
    VkBuffer buffer;
    VkDescriptorSet set;
    /* In `buffer`; the dynamic offset for `set`. */
    uint32_t offset;
    /* Zero without STOW_FEATURE_BUFFER_DEVICE_ADDRESS. */
    VkDeviceAddress address;
} stow_push;

#define STOW_MAX_PUSH_SIZE STOW_MIB(512)

/* A thread's pen for one frame's heap. It takes space in chunks, so that a push needs no lock or
 * call. Use it on one thread at a time, and do not copy it once used; it needs no clean-up. Once
 * the frame has ended, its pushes fail. Its fields are private. */
typedef struct stow_writer {
    stow_context *context;
    stow_frame frame;
    stow_binding binding;
    uint32_t alignment;
    uint32_t chunk_size;
    uint32_t cursor;
    uint32_t end;
    /* Which frame the chunk's heap is open for. */
    const uint64_t *open_for;
    /* Describes offset zero of the present buffer. */
    stow_push base;
} stow_writer;

/* With a null `binding`, pushes have no set. */
static inline stow_writer stow_frame_writer(stow_context *context, stow_frame frame,
                                            stow_binding binding)
{
    stow_writer writer;
    memset(&writer, 0, sizeof writer);
    writer.context = context;
    writer.frame = frame;
    writer.binding = binding;
    return writer;
}

/* The next two are stow_writer_reserve's halves, and not for direct use. */
STOW_API stow_result stow_writer_reserve_slowly(stow_writer *writer, size_t size,
                                                uint32_t alignment, stow_push *push);

static inline bool stow_writer_try(stow_writer *writer, size_t size, stow_push *push)
{
    /* A chunk's end is a multiple of the writer's alignment, so `offset` cannot pass it. */
    const uint32_t offset = (writer->cursor + writer->alignment - 1) & (0U - writer->alignment);
    if (size - 1 >= writer->end - offset || *writer->open_for != writer->frame.done.value)
        return false;
    writer->cursor = offset + (uint32_t)size;
    push->data = (char *)writer->base.data + offset;
    push->buffer = writer->base.buffer;
    push->set = writer->base.set;
    push->offset = offset;
    push->address = writer->base.address ? writer->base.address + offset : 0;
    return true;
}

/* The offset is a multiple of `alignment`, which is any number up to 64 KiB, such as a vertex's
 * size, and of what the binding needs. Zero suits the binding or, without one, every use. An empty
 * push is valid. Errors: STALE_ID (the frame or binding), INVALID_ARGUMENT, OVER_LIMIT, and as
 * stow_allocate where even a buffer for this push alone cannot be had. Before that it waits for the
 * GPU to finish earlier frames, and takes their heaps, unless a timeline is a counter. */
static inline stow_result stow_writer_reserve(stow_writer *writer, size_t size, uint32_t alignment,
                                              stow_push *push)
{
    return !alignment && stow_writer_try(writer, size, push)
               ? STOW_OK
               : stow_writer_reserve_slowly(writer, size, alignment, push);
}

/* Reserves with the default alignment, and copies. Errors: as stow_writer_reserve. */
static inline stow_result stow_writer_push(stow_writer *writer, const void *data, size_t size,
                                           stow_push *push)
{
    const stow_result result = stow_writer_reserve(writer, size, 0, push);
    if (result == STOW_OK && size)
        memcpy(push->data, data, size);
    return result;
}

/* The same two through a writer that Stowage keeps for the calling thread, at the cost of a call.
 * No other thread may be ending the frame. Errors: as stow_writer_reserve. */
STOW_API stow_result stow_frame_reserve(stow_context *context, stow_frame frame,
                                        stow_binding binding, size_t size, uint32_t alignment,
                                        stow_push *push);

static inline stow_result stow_frame_push(stow_context *context, stow_frame frame,
                                          stow_binding binding, const void *data, size_t size,
                                          stow_push *push)
{
    const stow_result result = stow_frame_reserve(context, frame, binding, size, 0, push);
    if (result == STOW_OK && size)
        memcpy(push->data, data, size);
    return result;
}

/* The state of everything that moves with GPU time. */
typedef struct stow_activity {
    /* Staging's lasting ring. Zero until first used. */
    VkDeviceSize ring_size;
    VkDeviceSize ring_used;
    /* The ring and the temporary buffers together, now and at most. */
    VkDeviceSize staging_held;
    VkDeviceSize staging_peak;
    uint32_t frames_in_flight;
    uint32_t frame_heap_buffers;
    VkDeviceSize frame_heap_held;
    /* The most that one frame has used. */
    VkDeviceSize frame_heap_peak;
    uint64_t pending_destructions;
    /* Counts since creation. */
    uint64_t frame_heap_spills;
    uint64_t staged_bytes;
    /* Uploaded with no staging: into mapped buffers, and by host image copies. */
    uint64_t direct_bytes;
    uint64_t read_back_bytes;
    /* Acceleration structures: how many are not ready yet, the bytes of the others, and what
     * compaction has taken off those. */
    uint64_t accels_waiting;
    VkDeviceSize accel_bytes;
    VkDeviceSize accel_bytes_saved;
    /* What counts against stow_tuning::accel_batch_size. Zero once all are compacted. */
    VkDeviceSize accel_batch_bytes;
    /* Now and at most. */
    VkDeviceSize accel_scratch_held;
    VkDeviceSize accel_scratch_peak;
} stow_activity;

/* Takes constant time, and does not allocate. */
STOW_API void stow_get_activity(stow_context *context, stow_activity *activity);

#ifdef __cplusplus
}
#endif
#endif
