/* The context: what every module shares, the hooks through which a lower module reaches a higher
 * one, and the order of all locks. */
#ifndef STW_CONTEXT_H
#define STW_CONTEXT_H

#include "base/assert.h"
#include "base/thread.h"
#include "vulkan/device.h"

#include <stowage/budget.h>
#include <stowage/timeline.h>

/* A thread takes locks in this order, after the caller's queue lock. Builds with assertions check
 * it. Two locks of one rank may be held together only where their owner says in which order. */
typedef enum stw_lock_rank {
    STW_LOCK_FLUSH = 1,
    STW_LOCK_GEOMETRY_ARENA,
    /* One buffer or image; or the two ends of a copy, in the order of their slots. */
    STW_LOCK_SLOT,
    STW_LOCK_ACCELS,
    STW_LOCK_BINDLESS,
    STW_LOCK_SAMPLERS,
    STW_LOCK_FRAME_HEAPS,
    STW_LOCK_CHECKS,
    STW_LOCK_READOUT,
    STW_LOCK_TRANSIENTS,
    /* One readback or reservation. */
    STW_LOCK_TRANSFER_SLOT,
    STW_LOCK_DELETIONS,
    STW_LOCK_SWAPCHAINS,
    STW_LOCK_TRANSFERS,
    /* One run of small transfers. */
    STW_LOCK_RUN,
    STW_LOCK_TIMELINES,
    STW_LOCK_DELETION_INBOX,
    STW_LOCK_DRIVER_TURN,
    /* A stow_pipelines' two for its cache, which are held across the driver's reading and merging.
     */
    STW_LOCK_PIPELINE_SAVE,
    STW_LOCK_PIPELINE_CACHE,
    /* No thread holds one of the rest while it calls the driver. The allocator's come first. */
    STW_LOCK_ALLOCATOR,
    STW_LOCK_GROUPS = STW_LOCK_ALLOCATOR,
    STW_LOCK_SHARD,
    STW_LOCK_ARENA,
    /* After an arena's, but a thread that holds every shard may take the two in either order. */
    STW_LOCK_REGISTRY = STW_LOCK_ARENA,
    STW_LOCK_BUDGET,
    STW_LOCK_HEAP_HISTORY,
    STW_LOCK_PIPELINE_TABLE,
    STW_LOCK_DEPENDENTS
} stw_lock_rank;

/* Who is asked to make room for a request that does not fit, in this order. */
typedef enum stw_reclaim_step {
    /* These give memory up at once, and cost the program nothing. */
    STW_RECLAIM_EMPTY_BLOCKS,
    STW_RECLAIM_THREAD_CACHES,
    /* Deferred destruction that is due. */
    STW_RECLAIM_DELETIONS,
    STW_RECLAIM_STAGING,
    STW_RECLAIM_FRAME_HEAPS,
    /* What acceleration structures are built in, and have been built from. */
    STW_RECLAIM_SCRATCH,
    /* Freed memory that the misuse checks are holding back. */
    STW_RECLAIM_QUARANTINE,
    STW_RECLAIM_LAST_FREE_STEP = STW_RECLAIM_QUARANTINE,
    /* These two take frames, so they only promise. */
    STW_RECLAIM_COMPACTION,
    STW_RECLAIM_EVICTION,
    STW_RECLAIM_CALLBACK,
    STW_RECLAIM_STEPS
} stw_reclaim_step;

typedef struct stw_reclaimed {
    /* Something has gone, so the request is worth repeating now. */
    bool freed;
    /* Bytes that will go as the GPU or the frames advance. What has been given to stw_mark_pending
     * is counted already, and is not promised again. */
    VkDeviceSize promised;
} stw_reclaimed;

struct stw_account;

/* Makes room in one account, which lacks so many bytes. It runs inside an allocation, on any thread
 * and with none of the allocator's locks held. */
typedef stw_reclaimed (*stw_reclaimer)(stow_context *context, const struct stw_account *account,
                                       VkDeviceSize lacking);

/* The caller's own callbacks for shortage. */
typedef struct stw_reclaim_hooks {
    bool (*evict)(void *user, const stow_shortage *shortage);
    void (*pressure)(void *user, const stow_pressure *pressure);
    void *user;
} stw_reclaim_hooks;

/* A request as an observer sees it. */
typedef struct stw_observed {
    /* NULL for a move's destination. */
    const stow_allocation_desc *desc;
    /* These two take account of a custom pool. */
    stow_domain domain;
    VkDeviceSize alignment;
    VkDeviceSize margin;
    /* Certainly no optimal image. */
    bool linear;
    bool in_custom_pool;
    /* See stw_bars_device_guards. */
    bool no_device_guards;
    /* Its bytes are not Stowage's to touch, or it must fill its memory. */
    bool external;
} stw_observed;

/* How the misuse checks and the trace follow the modules below them. None of the allocator's locks
 * is held for these. */
typedef struct stw_observer {
    VkDeviceSize (*margin_for)(stow_context *context, const stw_observed *what);
    stow_result (*allocated)(stow_context *context, const stw_observed *what,
                             const stow_allocation_info *info);
    /* In place of stow_free. */
    stow_result (*free)(stow_context *context, stow_allocation allocation);
    void (*traded)(stow_context *context, stow_allocation source, stow_allocation destination);
    /* Something deferred is about to go. */
    void (*destroying)(stow_context *context, stow_allocation allocation, VkObjectType type,
                       uint64_t handle);
    void (*frame)(stow_context *context);
    /* Before each flush and collection. */
    void (*poll)(stow_context *context);
} stw_observer;

/* An object of the caller's that uses the context, and may be destroyed before it or after. */
typedef struct stw_dependent {
    /* stow_destroy sets it to NULL. */
    stow_context *context;
    struct stw_dependent *next;
    /* Set if the caller has destroyed it and parts had to stay. stow_destroy calls it then. */
    void (*finish)(struct stw_dependent *dependent);
} stw_dependent;

struct stw_resource_slot;

struct stow_context {
    /* Each module's own data, which no other module looks into. */
    struct stw_budget *budget;
    struct stw_memory *memory;
    struct stw_timelines *timelines;
    struct stw_transfers *transfers;
    struct stw_resources *resources;
    /* NULL unless the device can build acceleration structures. */
    struct stw_accels *accels;
    struct stw_defrag *defrag;
    struct stw_geometry *geometry;
    struct stw_frames *frames;
    struct stw_checks *checks;
    struct stw_readouts *readouts;

    /* The transient module has no data but its sets, and the first of them sets the hook. */
    struct stw_transient_set *transient_sets;
    uint64_t transient_sets_made;
    void (*destroy_leaked_transients)(stow_context *context);
    stw_spinlock transients_lock;
    /* STOW_CHECK_TRANSIENTS. */
    bool poisons_transients;

    stw_dependent *dependents;
    stw_spinlock dependents_lock;

    /* NULL unless checks, a trace or allocation events are on. */
    const stw_observer *observer;
    stw_reclaim_hooks reclaim;
    /* Each module sets its own when it is created. NULL ones are passed over. */
    stw_reclaimer reclaimers[STW_RECLAIM_STEPS];
    /* How transfers reach the resource module, with the image's id locked: its descriptor's layout
     * may have changed; and a transfer leaves it in another state than it rests in. */
    void (*image_layout_changed)(stow_context *context, struct stw_resource_slot *image);
    void (*image_leaves_rest)(stow_context *context, struct stw_resource_slot *image);
    /* For a wait on a ticket that nobody flushes: submits what this thread may. No lock is held. */
    void (*push_transfers)(stow_context *context);
    /* For the context's end, which is destroying something that a transfer may need: if any is
     * unflushed, later flushes are refused. The deletion queue is locked. */
    void (*end_flushes)(stow_context *context);
    /* For the context's end, after each callback: treats all that has been submitted as over. No
     * lock is held. */
    void (*finish_gpu_work)(stow_context *context);
    /* Records the jobs (see transfer.h) whose tickets are above `after` and at most `last`, with
     * barriers around them. A flush is locked. NULL unless there can be jobs. */
    stow_result (*record_jobs)(stow_context *context, VkCommandBuffer commands, uint64_t after,
                               uint64_t last);
    /* Around the closing of a batch that takes jobs, and set with record_jobs. The first commits
     * those that must go with the ones so far, and keeps out others until the second, even if it
     * fails. */
    stow_result (*seal_jobs)(stow_context *context);
    void (*unseal_jobs)(stow_context *context);
    /* For a buffer that a long job has just taken hold of: if it is a geometry arena's, keeps the
     * places of its meshes until `job` is reached, and lists them. No lock is held. */
    struct stw_used_part (*hold_meshes)(stow_context *context, uint64_t buffer_id, stow_point job);
    /* Destroys a small share of what is due, and says whether there was any. No lock is held. */
    bool (*collect_share)(stow_context *context);
    /* Told that a frame has ended, with no lock held. May be NULL. */
    void (*frame_ended)(stow_context *context);
    /* Called once a frame, after the budgets have been sampled, with no lock held. */
    void (*defrag_tick)(stow_context *context);

    /* With every default filled in. */
    stow_tuning tuning;
    stow_host host;
    stw_device device;
    /* How many frames have been reported to the allocator. */
    stw_atomic_u32 frame;
    stw_atomic_u64 checks_fired;

    /* Held around binding an image and creating a view, and nothing else. NVIDIA's driver has one
     * lock for both, and threads that meet there sleep: eight take three times as long as one. */
    _Alignas(STW_CACHE_LINE) stw_spinlock driver_turn;
};

/* These two are the way to every driver call: `stw_vk(context)->CreateBuffer(...)`. */
static inline const stw_functions *stw_device_vk(const stw_device *device)
{
    STW_ASSERT(stw_highest_rank_held() < STW_LOCK_ALLOCATOR);
    return &device->vk;
}

static inline const stw_functions *stw_vk(const stow_context *context)
{
    return stw_device_vk(&context->device);
}

#endif
