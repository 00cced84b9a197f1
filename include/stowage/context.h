/* The context: one per VkDevice, holding everything that Stowage keeps for it. */
#ifndef STOWAGE_CONTEXT_H
#define STOWAGE_CONTEXT_H

#include <stowage/base.h>
#include <vulkan/vulkan_core.h>

#ifndef VK_VERSION_1_3
#error "Stowage needs the Vulkan headers of 1.3 or later, even for a program that runs on 1.0."
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct stow_context stow_context;

/* The optional parts of Vulkan that Stowage uses of its own accord. */
typedef enum stow_feature_bits {
    /* VK_EXT_memory_budget. Without it a heap's budget is a fixed share of its size. */
    STOW_FEATURE_MEMORY_BUDGET = 1 << 0,
    /* VK_EXT_memory_priority, with its memoryPriority feature. */
    STOW_FEATURE_MEMORY_PRIORITY = 1 << 1,
    STOW_FEATURE_BUFFER_DEVICE_ADDRESS = 1 << 2,
    STOW_FEATURE_PROTECTED_MEMORY = 1 << 3,
    /* VK_AMD_device_coherent_memory, with its deviceCoherentMemory feature. */
    STOW_FEATURE_DEVICE_COHERENT_MEMORY = 1 << 4,
    /* VK_KHR_external_memory_fd. */
    STOW_FEATURE_EXTERNAL_MEMORY_FD = 1 << 5,
    /* VK_EXT_external_memory_host. */
    STOW_FEATURE_EXTERNAL_MEMORY_HOST = 1 << 6,
    /* On Vulkan 1.0: VK_KHR_dedicated_allocation and VK_KHR_get_memory_requirements2. Later
     * versions always have it. */
    STOW_FEATURE_DEDICATED_ALLOCATION = 1 << 7,
    /* Without it, stow_submit tracks its work with fences. */
    STOW_FEATURE_TIMELINE_SEMAPHORE = 1 << 8,
    /* The instance's VK_EXT_debug_utils, through which resources get their names. */
    STOW_FEATURE_DEBUG_UTILS = 1 << 9,
    STOW_FEATURE_SAMPLER_ANISOTROPY = 1 << 10,
    /* VK_EXT_pageable_device_local_memory, with its feature. Empty blocks then get priority 0. */
    STOW_FEATURE_PAGEABLE_MEMORY = 1 << 11,
    /* For the bindless table: runtimeDescriptorArray, descriptorBindingPartiallyBound,
     * descriptorBindingSampledImageUpdateAfterBind and descriptorBindingUpdateUnusedWhilePending.
     */
    STOW_FEATURE_DESCRIPTOR_INDEXING = 1 << 12,
    /* VK_EXT_host_image_copy or Vulkan 1.4, with the hostImageCopy feature, on 1.1 or later. New
     * textures may then be written with no staging and no GPU work; see docs/uploads.md. */
    STOW_FEATURE_HOST_IMAGE_COPY = 1 << 13,
    /* VK_KHR_synchronization2 or Vulkan 1.3, with its feature. Stowage's barriers are then of that
     * kind and name narrower stages and accesses, and a submit may be a VkSubmitInfo2. */
    STOW_FEATURE_SYNCHRONIZATION_2 = 1 << 14,
    /* VK_KHR_acceleration_structure, with its accelerationStructure feature. Using it also takes
     * STOW_FEATURE_BUFFER_DEVICE_ADDRESS. */
    STOW_FEATURE_ACCELERATION_STRUCTURE = 1 << 15
} stow_feature_bits;
typedef uint32_t stow_features;

/* Sizes and thresholds. Zero in a field is its default; src/tuning.c has the reasons. */
typedef struct stow_tuning {
    /* The step in which the driver charges for memory, a power of two. 64 KiB. */
    VkDeviceSize rounding_unit;
    /* Measures the rounding unit at creation with a few driver allocations. Needs
     * STOW_FEATURE_MEMORY_BUDGET; where the driver's figures are unclear, the above stands. */
    bool probe_rounding_unit;
    /* Requests up to this size come from slabs: at most 256 KiB, and 1 for none. The rounding
     * unit, kept within 64 to 256 KiB. */
    VkDeviceSize slab_limit;
    /* The largest slab. 256 KiB. */
    VkDeviceSize slab_size;
    /* Bytes of freed ranges that a thread may keep for its next requests; 1 for none. 4 MiB. */
    VkDeviceSize thread_cache_size;
    /* A new block is 1/block_growth_divisor (32) of what its pool holds, or down to half that if
     * the pool has holes; at least min_block_size (2 MiB), and at most max_block_size (128 MiB) and
     * 1/heap_block_divisor (16) of its heap. With min_block_size left at zero, a small program's
     * blocks start at 256 KiB. */
    VkDeviceSize min_block_size;
    VkDeviceSize max_block_size;
    uint32_t block_growth_divisor;
    uint32_t heap_block_divisor;
    /* Render targets of this size and up get dedicated memory, unless they keep being destroyed and
     * made again. 4 MiB. */
    VkDeviceSize dedicated_target_size;
    /* Optional dedicated allocations stop at this share of maxMemoryAllocationCount, and at 90 at
     * the latest. 50. */
    uint32_t dedicated_count_percent;
    /* Blocks less full than this take new requests only where no other block can, so that they
     * drain. 25. */
    uint32_t sparse_block_percent;
    /* An empty block goes back to the driver after this many frames (30) or, while no frames are
     * reported, after this long (1000). Blocks that keep being needed again stay up to 16 times as
     * long. */
    uint32_t empty_block_frames;
    uint32_t empty_block_milliseconds;
    /* Bytes of empty blocks kept by a program that has never reported a frame, beyond those that
     * keep being needed again, each pool's `min_size` and one block of its `block_size`. 64 MiB. */
    VkDeviceSize empty_block_cap;
    /* Bytes of empty blocks that need not go when another pool grows. 4 MiB. */
    VkDeviceSize empty_block_allowance;
    /* Aged blocks go back at this many bytes a frame, or faster under a backlog. 16 MiB. */
    VkDeviceSize release_per_frame;
    /* Without STOW_FEATURE_MEMORY_BUDGET, a heap's budget as a share of its size. It serves only to
     * report pressure. 80. */
    uint32_t budget_percent;

    /* The staging ring that stow_prepare takes, as does the first upload if this is set. Otherwise
     * staging starts at 256 KiB, and grows to this in small steps before an upload waits.
     * 32 MiB. */
    VkDeviceSize staging_size;
    /* All of staging's buffers together. Eight times staging_size; that default gives way where
     * nothing can be submitted, so that no upload is refused. One that is set holds. */
    VkDeviceSize staging_cap;
    /* An upload that is waiting for staging, or a push for the heaps of earlier frames, gives up
     * after this long without progress. 5000. */
    uint32_t staging_wait_milliseconds;
    /* With STOW_FEATURE_HOST_IMAGE_COPY, the host writes new textures of up to this size, and
     * larger ones rather than wait for staging or buy much more of it. 32 KiB. */
    VkDeviceSize host_copy_size;
    /* If this is set, or after stow_prepare, the size at which a frame heap starts and below which
     * it never shrinks. Otherwise heaps start at 256 KiB. 4 MiB. */
    VkDeviceSize frame_heap_size;
    /* The time that stow_frame_begin gives to destroying and moving things. 500. */
    uint32_t frame_budget_microseconds;

    /* The most that moves in one frame: 16 MiB, and 1024 allocations. A larger allocation moves
     * alone, and later frames move that much less. */
    VkDeviceSize move_bytes_per_frame;
    uint32_t moves_per_frame;
    /* Compaction starts when the slack among movable allocations is this share of them, plus two
     * of the smallest blocks. 5. */
    uint32_t compaction_percent;
    /* The share of a heap's budget at which pressure is reported. 90. */
    uint32_t pressure_percent;
    /* What has not been touched for this many frames may be evicted for what has. 60. */
    uint32_t cold_frames;
    /* A group gets blocks of its own once it has asked for this much. 1 MiB. */
    VkDeviceSize group_size;
    /* Entries of each of the bindless table's arrays, lowered to the device's limits; the first is
     * unused. 32768. */
    uint32_t bindless_capacity;
    /* So many small copies between two buffers in one flush go to a compute kernel in place of copy
     * commands; see docs/uploads.md. UINT32_MAX for no kernel, and no thread to make it. 12, and
     * no kernel on a CPU driver. */
    uint32_t kernel_pieces;
    /* Entries of the address table, at most 2^24; the first is unused. 65536. */
    uint32_t address_capacity;
    /* The scratch that bottom-level acceleration structures are built in. One build that needs more
     * is refused if this is set, and otherwise gets it. 32 MiB. */
    VkDeviceSize accel_scratch_cap;
    /* The bytes of structures that may be between their build and their compaction. Further ones
     * wait, and a larger one goes alone. 64 MiB. */
    VkDeviceSize accel_batch_size;
} stow_tuning;

/* Told of one VkDeviceMemory. Runs on any thread with no lock of the allocator's held; it may read
 * statistics, but not allocate or free. */
typedef void (*stow_block_callback)(void *user, VkDeviceMemory memory, uint32_t memory_type,
                                    VkDeviceSize size);

/* The arrays of the bindless table; see residency.h. */
typedef enum stow_bindless_array_bits {
    /* Binding 0: textures combined with their samplers. Each counts against the limit on samplers.
     */
    STOW_BINDLESS_COMBINED = 1 << 0,
    /* Binding 1: sampled images, at the same indices. Binding 2: samplers. */
    STOW_BINDLESS_SEPARATE = 1 << 1,
    /* Binding 3: storage images. It needs descriptorBindingStorageImageUpdateAfterBind. */
    STOW_BINDLESS_STORAGE = 1 << 2
} stow_bindless_array_bits;
typedef uint32_t stow_bindless_arrays;

#define STOW_MAX_QUEUE_FAMILIES 8U

struct stow_shortage;
struct stow_pressure;
struct stow_moved;
struct stow_allocation_event;

typedef struct stow_desc {
    /* These four are required, and the handles must outlive the context. */
    VkInstance instance;
    VkPhysicalDevice physical_device;
    VkDevice device;
    PFN_vkGetInstanceProcAddr get_instance_proc_addr;
    /* The instance's VkApplicationInfo::apiVersion. Zero is the lowest that the features in
     * `device_info` call for, and otherwise Vulkan 1.0. */
    uint32_t api_version;
    /* Zero is all that `device_info` enables. Otherwise Stowage uses only these, which are enabled.
     */
    stow_features features;
    stow_host host;
    /* Passed to every Vulkan call that takes them. Copied. May be NULL. */
    const VkAllocationCallbacks *vulkan_allocator;
    /* Copied. May be NULL. */
    const stow_tuning *tuning;
    /* Called after each vkAllocateMemory and before each vkFreeMemory. */
    stow_block_callback block_taken;
    stow_block_callback block_returned;
    void *block_user;

    /* The rest matters only beyond the allocator.
     *
     * The main queue can run any flush. Only its family is needed. With the queue itself, there is
     * stow_submit, and uploads that have filled the staging memory can submit themselves. With
     * `device_info`, a family left zero is that of its queue. */
    uint32_t queue_family;
    VkQueue queue;
    /* An optional second queue, on which Stowage submits background uploads from any thread. */
    uint32_t transfer_queue_family;
    VkQueue transfer_queue;
    /* Further families that will use Stowage's buffers and concurrent images, such as that of an
     * async compute queue. Those of `device_info` are added. At most STOW_MAX_QUEUE_FAMILIES in
     * all. Copied. */
    const uint32_t *other_queue_families;
    uint32_t other_queue_family_count;
    /* Called around each use of either queue; set both or neither. Without them, the transfer queue
     * must be Stowage's alone, and the main queue is used only on the thread that last flushed (at
     * first, the one that created the context). Hold no such lock across a call into Stowage, but
     * for a queue's own from its flush to its submit. */
    void (*lock_queue)(void *user, VkQueue queue);
    void (*unlock_queue)(void *user, VkQueue queue);
    void *queue_user;

    /* These three run with no lock held, and may call any function but stow_destroy.
     *
     * Asked to free memory, by a request that does not fit or by a frame that finds a budget or cap
     * exceeded; perhaps on several threads at once. Returns whether it freed or destroyed anything.
     * Requests made inside it do not ask again, nor wait for staging. See budget.h. */
    bool (*evict)(void *user, const struct stow_shortage *shortage);
    /* Told once a frame of each heap whose pressure has become high, or has ceased to be. */
    void (*pressure)(void *user, const struct stow_pressure *pressure);
    /* Told that a resource has new handles. Setting it lets resources move; see residency.h. */
    void (*moved)(void *user, const struct stow_moved *moved);
    void *residency_user;

    /* stow_check_bits; see checks.h. STOWAGE_CHECKS=all in the environment adds them all, though
     * the device's guards only where `queue` is set. */
    uint32_t checks;
    /* Receives a trace of the context's allocations for `stowage replay`, one whole line a call and
     * one call at a time. It must not call back into Stowage. */
    void (*trace)(void *user, const char *text, size_t size);
    void *trace_user;

    /* For a program that has a table of Vulkan's functions. It is asked first for each, by name,
     * and where it gives NULL, get_instance_proc_addr is asked, which may then be NULL itself. */
    PFN_vkVoidFunction (*find_function)(void *user, const char *name);
    void *function_user;

    /* What vkCreateDevice was given, with all that it points to. Stowage reads the features,
     * extensions and queue families from it, and refuses with UNSUPPORTED whatever needs something
     * that is off. May be NULL: a format, usage, layout, cube array or sampler mode that is asked
     * for then counts as enabled, unless the physical device is known to lack it. */
    const VkDeviceCreateInfo *device_info;

    /* Told of each allocation, free and move, for a profiler; see inspect.h. One call at a time, on
     * any thread. It must not call back into Stowage. Left NULL, it costs nothing. */
    void (*allocation_event)(void *user, const struct stow_allocation_event *event);
    void *allocation_event_user;

    /* VkBufferUsageFlags2 that a frame's pushes have beyond those of stow_push, such as a
     * descriptor buffer's. */
    VkFlags64 push_usage;
    /* The bindless table has these arrays, and without STOW_BINDLESS_SEPARATE the combined one. */
    stow_bindless_arrays bindless_arrays;
} stow_desc;

/* The part of stow_create that is not inline. */
STOW_API stow_result stow_create_versioned(uint32_t header_version, const stow_desc *desc,
                                           stow_context **context);

/* Creates a context, the caller's until stow_destroy, which holds no device memory until asked.
 * `desc` is copied. Any thread. On failure `*context` is NULL.
 * Errors: INVALID_ARGUMENT, UNSUPPORTED (a Vulkan function is missing), OVER_LIMIT (queue
 * families), OUT_OF_HOST_MEMORY. */
static inline stow_result stow_create(const stow_desc *desc, stow_context **context)
{
    return stow_create_versioned(STOW_HEADER_VERSION, desc, context);
}

/* Frees everything. Whatever the caller still holds is named in a warning as a leak. The GPU must
 * be done with the caller's own submits (Stowage waits for those that it made itself), and no other
 * thread may be using the context. Deferred callbacks run. If a deferred object was still waiting
 * for an unflushed transfer, a flush or submit inside them gives INVALID_STATE. Accepts NULL. */
STOW_API void stow_destroy(stow_context *context);

#ifdef __cplusplus
}
#endif
#endif
