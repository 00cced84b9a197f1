/* GPU time: what has finished, and destruction that waits for it.
 *
 * Every function here may be called from any thread at any time, deferred callbacks included. */
#ifndef STOWAGE_TIMELINE_H
#define STOWAGE_TIMELINE_H

#include <stowage/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The progress of one queue: a timeline semaphore, or a counter that the caller advances. */
typedef struct stow_timeline {
    uint64_t id;
} stow_timeline;

/* Reached once the timeline's value is at least `value`. A zero point is always reached, and so is
 * one whose timeline was destroyed. After device loss, whatever was submitted is. */
typedef struct stow_point {
    stow_timeline timeline;
    uint64_t value;
} stow_point;

#define STOW_MAX_TIMELINES 12U

/* Names for the caller's queues. The other bits of STOW_QUEUE_ALL are free for further ones. */
typedef enum stow_queue_bits {
    /* The queue of stow_desc::queue_family. */
    STOW_QUEUE_MAIN = 1 << 0,
    STOW_QUEUE_COMPUTE = 1 << 1,
    STOW_QUEUE_ALL = 0xFF
} stow_queue_bits;
typedef uint32_t stow_queues;

typedef struct stow_timeline_desc {
    /* The caller's timeline semaphore, which must outlive the timeline. Null makes a counter, for
     * stow_timeline_completed to advance. */
    VkSemaphore semaphore;
    /* The one bit that names its VkQueue, and no other. Zero may be any queue, and flushes as the
     * main one. */
    stow_queues queue;
    /* Of a named queue other than the main one: one of the families that stow_desc names. */
    uint32_t family;
    /* Its work may take many frames, so no frame, flush or destruction waits for it, but for the
     * resources given to stow_hold. It uses nothing of a frame's, such as pushes, bindless sets
     * and Stowage's acceleration structures, and does not flush. */
    bool long_jobs;
} stow_timeline_desc;

/* Registers a queue. Until stow_timeline_destroy or the context's end, deferred destruction waits
 * for the work reported on it. `desc` may be NULL.
 * Errors: INVALID_ARGUMENT, OVER_LIMIT, UNSUPPORTED (a semaphore needs
 * STOW_FEATURE_TIMELINE_SEMAPHORE). */
STOW_API stow_result stow_timeline_create(stow_context *context, const stow_timeline_desc *desc,
                                          stow_timeline *timeline);
/* A null id does nothing. Errors: STALE_ID, INVALID_STATE (it has work that is not complete). */
STOW_API stow_result stow_timeline_destroy(stow_context *context, stow_timeline timeline);

/* Reports, after a vkQueueSubmit, the point that it will reach. Report a frame's submits before the
 * frame ends. Errors: STALE_ID, INVALID_ARGUMENT (a coming point on stow_submit's timeline). */
STOW_API stow_result stow_timeline_submitted(stow_context *context, stow_point point);
/* Advances a counter, once the fence of that work has been seen signalled.
 * Errors: STALE_ID, INVALID_ARGUMENT (not a counter). */
STOW_API stow_result stow_timeline_completed(stow_context *context, stow_point point);

/* Tells Stowage of a VK_ERROR_DEVICE_LOST that it has not seen itself. */
STOW_API void stow_report_device_lost(stow_context *context);

/* Asks the driver if need be, and never waits. */
STOW_API bool stow_point_reached(stow_context *context, stow_point point);

/* Waits until a point is reached. Returns STOW_TRY_AGAIN after `timeout_ns`, and at once if only
 * this thread could bring the point about: work that it has yet to flush or submit, or a counter
 * that it advances. Another thread's wait for a ticket submits the transfers itself after 100 ms,
 * if stow_desc has the queue and its locks. An open frame is waited for, since any thread may end
 * it; after 2 s a warning names it.
 *
 * Such a submit leaves some transfers for the caller's next flush: readbacks, changes of owner,
 * and those of an image that is presented, or whose layout the flusher may yet declare (see
 * stow_image_set_state). During a frame, a foreign image that could be a swapchain's counts as
 * presented. Other tickets may then wait for that flush too, so a flusher that waits for a loader
 * should keep flushing.
 * Errors: DEVICE_LOST. */
STOW_API stow_result stow_point_wait(stow_context *context, stow_point point, uint64_t timeout_ns);

/* Timeline semaphores for a submit to wait on, ready for either kind of submit. */
typedef struct stow_waits {
    uint32_t count;
    VkSemaphore semaphores[STOW_MAX_TIMELINES + 2];
    uint64_t values[STOW_MAX_TIMELINES + 2];
    VkPipelineStageFlags stages[STOW_MAX_TIMELINES + 2];
    VkSemaphoreSubmitInfo infos[STOW_MAX_TIMELINES + 2];
} stow_waits;

/* What any queue must wait on to come after these points, such as a frame's `done` and tickets. A
 * point that is reached needs nothing. Returns STOW_TRY_AGAIN, with no waits, while one stands for
 * work that has yet to be submitted: an open frame, or a transfer that is in the background or has
 * not been flushed. If this thread may use the queue, it first submits as stow_point_wait does.
 * Errors: INVALID_ARGUMENT, UNSUPPORTED (the work is tracked by a counter or by fences),
 * DEVICE_LOST. */
STOW_API stow_result stow_get_waits(stow_context *context, const stow_point *points,
                                    uint32_t point_count, stow_waits *waits);

#define STOW_MAX_DEFER_POINTS 4U

/* What to do later: any of these three, in this order. */
typedef struct stow_defer_desc {
    /* An object of the device, destroyed with stow_desc::vulkan_allocator: any core type that has a
     * vkDestroy function, VkDeviceMemory, a swapchain or an acceleration structure. A descriptor
     * set or command buffer needs its `pool`, and see stow_collect_pool. */
    VkObjectType type;
    uint64_t handle;
    uint64_t pool;
    stow_allocation allocation;
    /* Runs inside stow_collect or stow_frame_begin, with no lock held. Nothing else waits for it to
     * have run. */
    void (*callback)(void *user);
    void *user;

    /* With points, these are waited for in place of frames and queues. */
    const stow_point *points;
    uint32_t point_count;
    /* Waited for as well, such as a present's, which no timeline sees. It has been submitted, or
     * is signalled. Stowage takes it over too, and destroys it with the rest. */
    VkFence fence;
} stow_defer_desc;

/* A Vulkan handle as stow_defer_desc takes it; for a command buffer, cast through uintptr_t. */
#define STOW_HANDLE(handle) ((uint64_t)(handle))

/* Takes over the objects, and destroys them once every frame that is open now has ended, all the
 * work reported by then has completed, and so have the transfers already asked of Stowage that
 * could use them. With no frame open, the caller's next submit, stow_collect, stow_compact or
 * stow_frame_begin stands for the frame's end. On failure they stay the caller's. Errors:
 * INVALID_ARGUMENT, STALE_ID (also for an allocation or fence that is deferred already),
 * UNSUPPORTED (the type), OUT_OF_HOST_MEMORY, INVALID_STATE (callbacks that keep deferring further
 * ones inside stow_destroy). */
STOW_API stow_result stow_defer(stow_context *context, const stow_defer_desc *desc);

/* stow_defer for one handle or one allocation. Null does nothing. Errors: as stow_defer. */
STOW_API stow_result stow_defer_destroy(stow_context *context, VkObjectType type, uint64_t handle);
STOW_API stow_result stow_defer_free(stow_context *context, stow_allocation allocation);

/* Destroys all that is due, for times without stow_frame_begin. Flushes outside frames do so too,
 * but run no callback. Returns how much is still waiting. If another call is collecting, this
 * one leaves the work to it. */
STOW_API uint64_t stow_collect(stow_context *context);

/* The same for a device that the caller knows to be idle: everything submitted counts as complete.
 * What an open frame may use, or an unflushed transfer must read, still waits. On a lost device,
 * this and stow_collect drop the unflushed transfers. */
STOW_API uint64_t stow_collect_idle(stow_context *context);

/* Frees the descriptor sets or command buffers of one pool that the last stow_collect or
 * stow_frame_begin found due. Pools are the caller's to lock, so Stowage frees into them nowhere
 * else. Those still waiting are forgotten when stow_defer destroys the pool, and at shutdown; so
 * until they are freed, neither destroy the pool directly nor reset a descriptor pool. `type` is
 * the pool's. Returns how many were freed. */
STOW_API uint32_t stow_collect_pool(stow_context *context, VkObjectType type, uint64_t pool);

#ifdef __cplusplus
}
#endif
#endif
