/* A simulated Vulkan device for tests. It shows a program the memory layout of any GPU, keeps books
 * on the driver's side, fails on demand and checks Vulkan's rules. It needs no GPU, little memory,
 * and nothing from the rest of Stowage. See docs/simulated-device.md.
 *
 * Unless stated otherwise, every function may be called from any thread at any time, hooks
 * included, and keeps no pointer that it is given. */
#ifndef STOWAGE_SIM_H
#define STOWAGE_SIM_H

#include <stowage/base.h>
#include <stowage/sim_profile.h>
#include <stowage/sim_rules.h>
#include <vulkan/vulkan_core.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct stow_sim stow_sim;

/* What the device has enabled. Each brings its extension's functions under their suffixed names. */
typedef enum stow_sim_feature_bits {
    STOW_SIM_FEATURE_MEMORY_BUDGET = 1 << 0,
    STOW_SIM_FEATURE_MEMORY_PRIORITY = 1 << 1,
    STOW_SIM_FEATURE_BUFFER_DEVICE_ADDRESS = 1 << 2,
    STOW_SIM_FEATURE_PROTECTED_MEMORY = 1 << 3,
    STOW_SIM_FEATURE_DEVICE_COHERENT_MEMORY = 1 << 4,
    STOW_SIM_FEATURE_EXTERNAL_MEMORY_FD = 1 << 5,
    STOW_SIM_FEATURE_EXTERNAL_MEMORY_HOST = 1 << 6,
    /* VK_KHR_dedicated_allocation, VK_KHR_get_memory_requirements2 and VK_KHR_bind_memory2. */
    STOW_SIM_FEATURE_DEDICATED_ALLOCATION = 1 << 7,
    STOW_SIM_FEATURE_PAGEABLE_MEMORY = 1 << 8,
    STOW_SIM_FEATURE_TIMELINE_SEMAPHORE = 1 << 9,
    STOW_SIM_FEATURE_SYNCHRONIZATION_2 = 1 << 10,
    STOW_SIM_FEATURE_MAINTENANCE_4 = 1 << 11,
    STOW_SIM_FEATURE_DESCRIPTOR_INDEXING = 1 << 12,
    STOW_SIM_FEATURE_DEBUG_UTILS = 1 << 13,
    /* All of the above. */
    STOW_SIM_FEATURE_ALL = (1 << 14) - 1,
    /* VK_EXT_host_image_copy. It stands apart because on a discrete profile it changes the memory
     * types that every optimal image allows. */
    STOW_SIM_FEATURE_HOST_IMAGE_COPY = 1 << 14,
    /* VK_KHR_acceleration_structure, for positions of three floats. It stands apart because it
     * cannot lie over a real device. */
    STOW_SIM_FEATURE_ACCELERATION_STRUCTURE = 1 << 15
} stow_sim_feature_bits;
typedef uint32_t stow_sim_features;

/* What a program needs to reach a device. */
typedef struct stow_sim_handles {
    VkInstance instance;
    VkPhysicalDevice physical_device;
    VkDevice device;
    PFN_vkGetInstanceProcAddr get_instance_proc_addr;
    PFN_vkGetDeviceProcAddr get_device_proc_addr;
    uint32_t api_version;
} stow_sim_handles;

/* For layouts and pools that are updated after binding. Zero in a field is 2^20. */
typedef struct stow_sim_descriptor_limits {
    /* These three hold for a stage and for a pipeline layout alike. */
    uint32_t samplers;
    uint32_t sampled_images;
    uint32_t storage_images;
    uint32_t per_stage_resources;
    uint32_t in_all_pools;
    /* Only vkGetDescriptorSetLayoutSupport tells of this one. */
    uint32_t per_set;
} stow_sim_descriptor_limits;

typedef struct stow_sim_desc {
    /* Copied. NULL is the built-in "discrete". */
    const stow_sim_profile *profile;
    /* VK_API_VERSION_1_0 to 1_3, the default. Functions beyond it are NULL. */
    uint32_t api_version;
    stow_sim_features features;
    /* The step in which heaps are charged, a power of two. 64 KiB. */
    VkDeviceSize charge_step;
    /* Commands are checked but move no bytes, for tests that shift gigabytes. */
    bool skip_contents;
    /* The log callback gets each violation as an error. */
    stow_host host;
    /* A real device to lie over: instance, physical_device, device and get_instance_proc_addr are
     * read, and must outlive the simulated device. `api_version` and `features` above then say what
     * the real one has enabled. One simulated device at a time may lie over an instance. */
    const stow_sim_handles *real;
    stow_sim_descriptor_limits descriptor_limits;
} stow_sim_desc;

STOW_API stow_result stow_sim_create_versioned(uint32_t header_version, const stow_sim_desc *desc,
                                               stow_sim **sim);

/* The device is the caller's until stow_sim_destroy. `desc` may be NULL. On failure `*sim` is NULL.
 * Errors: INVALID_ARGUMENT, BAD_DATA (the profile), OUT_OF_HOST_MEMORY, and over a real device
 * INVALID_STATE and UNSUPPORTED. */
static inline stow_result stow_sim_create(const stow_sim_desc *desc, stow_sim **sim)
{
    return stow_sim_create_versioned(STOW_HEADER_VERSION, desc, sim);
}

/* Reports what is still alive as leaks, frees everything, and returns the number of violations in
 * the device's life, leaks included. No other thread may be using it. Accepts NULL. */
STOW_API uint64_t stow_sim_destroy(stow_sim *sim);

/* Valid until the device is destroyed. */
STOW_API const stow_sim_handles *stow_sim_get_handles(const stow_sim *sim);
STOW_API const stow_sim_profile *stow_sim_get_profile(const stow_sim *sim);
/* As vkGetDeviceQueue. NULL if the device has no such queue. */
STOW_API VkQueue stow_sim_get_queue(stow_sim *sim, uint32_t family, uint32_t index);

/* ---- Books ---- */

typedef struct stow_sim_usage {
    /* Bytes in whole charge steps. */
    VkDeviceSize held;
    VkDeviceSize peak_held;
    /* Bytes as passed to vkAllocateMemory. */
    VkDeviceSize requested;
    VkDeviceSize peak_requested;
    /* Of VkDeviceMemory. */
    uint64_t objects;
    uint64_t peak_objects;
} stow_sim_usage;

typedef struct stow_sim_books {
    stow_sim_usage total;
    stow_sim_usage heaps[VK_MAX_MEMORY_HEAPS];
    /* Calls of vkAllocateMemory, refused ones too, and of vkFreeMemory. */
    uint64_t allocate_calls;
    uint64_t free_calls;
    uint64_t claims;
    /* Bytes that commands have copied out of buffers and images. */
    uint64_t copied_bytes;
    uint64_t violations;
} stow_sim_books;

STOW_API stow_sim_books stow_sim_get_books(stow_sim *sim);
/* Lowers every peak to its present value. */
STOW_API void stow_sim_reset_peaks(stow_sim *sim);

/* Calls so far of a function such as "vkAllocateMemory", aliases included, or of all for NULL.
 * UINT64_MAX if the device does not know the name. */
STOW_API uint64_t stow_sim_get_calls(stow_sim *sim, const char *function);

/* Objects of one type, now and at most. VK_OBJECT_TYPE_UNKNOWN counts all types together. */
STOW_API uint64_t stow_sim_get_live_objects(stow_sim *sim, VkObjectType type);
STOW_API uint64_t stow_sim_get_peak_objects(stow_sim *sim, VkObjectType type);
/* Whether the handle names an object now. Without a real device, handles are never reused. */
STOW_API bool stow_sim_is_live(stow_sim *sim, VkObjectType type, uint64_t handle);
/* The debug-utils name, valid until the object is renamed or destroyed, or NULL. */
STOW_API const char *stow_sim_get_object_name(stow_sim *sim, VkObjectType type, uint64_t handle);

typedef struct stow_sim_memory_info {
    uint32_t type;
    uint32_t heap;
    VkDeviceSize size;
    float priority;
    VkMemoryPropertyFlags properties;
    VkMemoryAllocateFlags allocate_flags;
    VkExternalMemoryHandleTypeFlags export_types;
    VkExternalMemoryHandleTypeFlags import_type;
    VkBuffer dedicated_buffer;
    VkImage dedicated_image;
    bool mapped;
    /* Live resources and claims in it. */
    uint64_t occupants;
} stow_sim_memory_info;

/* False if `memory` is not live. */
STOW_API bool stow_sim_get_memory(stow_sim *sim, VkDeviceMemory memory, stow_sim_memory_info *info);

/* Where a buffer or image lies. False if it is not live and bound to live memory. */
STOW_API bool stow_sim_get_binding(stow_sim *sim, VkObjectType type, uint64_t handle,
                                   VkDeviceMemory *memory, VkDeviceSize *offset);

/* ---- Violations ---- */

/* How often one rule was broken, or any for STOW_SIM_RULE_ANY. */
STOW_API uint64_t stow_sim_get_violations(stow_sim *sim, stow_sim_rule rule);
/* The message of that rule's first violation, or "". Valid until cleared. */
STOW_API const char *stow_sim_get_violation_message(stow_sim *sim, stow_sim_rule rule);
/* Forgets all violations, for tests that cause some on purpose. */
STOW_API void stow_sim_clear_violations(stow_sim *sim);
/* The enumerator without its prefix. The text is static. */
STOW_API const char *stow_sim_rule_name(stow_sim_rule rule);
/* Lets resources and claims overlap in `memory`, or in all memory for VK_NULL_HANDLE. */
STOW_API void stow_sim_allow_aliasing(stow_sim *sim, VkDeviceMemory memory);
/* While it is on, the resources that this thread binds are aliases, which may overlap each other
 * and still nothing else. A thread has it on for one device at a time. */
STOW_API void stow_sim_bind_aliases(stow_sim *sim, bool on);

/* ---- Claims: placements judged without creating a resource ---- */

typedef struct stow_sim_range {
    VkDeviceMemory memory;
    VkDeviceSize offset;
    VkDeviceSize size;
    /* Zero is 1. */
    VkDeviceSize alignment;
    /* An image with optimal tiling, as opposed to a buffer or linear image. */
    bool optimal;
} stow_sim_range;

/* Occupies a range under the rules for binding, and SHARED_ATOM and FREED_UNDER_CLAIM. Returns the
 * claim's id, even if it broke a rule; zero for unknown memory or when out of host memory. */
STOW_API uint64_t stow_sim_claim(stow_sim *sim, const stow_sim_range *range);
/* Accepts zero. */
STOW_API void stow_sim_release(stow_sim *sim, uint64_t claim);

/* ---- The device's side of memory ---- */

/* These see what the GPU would, in memory of any type. False if the handle is not live and bound,
 * the range does not fit, or address space has run out. */
STOW_API bool stow_sim_read_memory(stow_sim *sim, VkDeviceMemory memory, VkDeviceSize offset,
                                   void *bytes, size_t size);
STOW_API bool stow_sim_write_memory(stow_sim *sim, VkDeviceMemory memory, VkDeviceSize offset,
                                    const void *bytes, size_t size);
STOW_API bool stow_sim_read_buffer(stow_sim *sim, VkBuffer buffer, VkDeviceSize offset, void *bytes,
                                   size_t size);
/* As a shader reads through a device address. False over a real device. */
STOW_API bool stow_sim_read_address(stow_sim *sim, VkDeviceAddress address, void *bytes,
                                    size_t size);
/* One whole subresource, packed as a copy to a buffer would. `size` must be exact. False over a
 * real device. */
STOW_API bool stow_sim_read_image(stow_sim *sim, VkImage image, VkImageSubresource subresource,
                                  void *bytes, size_t size);
/* The layout after the work executed so far. VK_IMAGE_LAYOUT_MAX_ENUM if there is no such
 * subresource, and over a real device. */
STOW_API VkImageLayout stow_sim_get_image_layout(stow_sim *sim, VkImage image,
                                                 VkImageSubresource subresource);

/* ---- Control ---- */

/* All zero is a heap's state at creation. */
typedef struct stow_sim_heap_state {
    /* As reported; allocations beyond it succeed. Zero is the heap's size less `other_usage`. */
    VkDeviceSize budget;
    /* Bytes that other processes hold, and that this one cannot allocate. */
    VkDeviceSize other_usage;
    bool refuse_all;
    /* Larger allocations are refused. Zero is no limit. */
    VkDeviceSize refuse_above;
} stow_sim_heap_state;

/* Errors: INVALID_ARGUMENT (no such heap). */
STOW_API stow_result stow_sim_set_heap(stow_sim *sim, uint32_t heap,
                                       const stow_sim_heap_state *state);

typedef struct stow_sim_fault {
    /* Such as "vkAllocateMemory". NULL is any function that can fail. */
    const char *function;
    /* Which call from now fails. Zero and 1 are the next. */
    uint64_t nth;
    /* Zero is VK_ERROR_OUT_OF_DEVICE_MEMORY. VK_ERROR_DEVICE_LOST also loses the device. */
    VkResult result;
    /* Later calls fail too. */
    bool persistent;
} stow_sim_fault;

/* Sets the fault of one function, or the one for any; each has its own. NULL removes them all. A
 * failed call has no effect. Errors: INVALID_ARGUMENT (no such function, or it cannot fail). */
STOW_API stow_result stow_sim_fail(stow_sim *sim, const stow_sim_fault *fault);
/* How many calls have been made to fail. */
STOW_API uint64_t stow_sim_get_faults_fired(stow_sim *sim);

/* From now on submits, waits and status queries give VK_ERROR_DEVICE_LOST. Pending work is dropped
 * and counts as complete. Mappings stay addressable. */
STOW_API void stow_sim_lose_device(stow_sim *sim);

/* Makes each call of a function, or of every function for NULL, take this much longer, with no lock
 * held. Errors: INVALID_ARGUMENT. */
STOW_API stow_result stow_sim_delay(stow_sim *sim, const char *function, uint64_t nanoseconds);

typedef struct stow_sim_requirements {
    VkMemoryRequirements memory;
    bool prefers_dedicated;
    bool requires_dedicated;
} stow_sim_requirements;

/* Hooks run on the calling thread with no lock held, so they may block. Any may be NULL. */
typedef struct stow_sim_hooks {
    /* Runs inside each Vulkan call, before it takes effect. `function` has no KHR suffix. */
    void (*before_call)(void *user, const char *function);
    /* May change what a new resource requires. One of `buffer` and `image` is set. */
    void (*requirements)(void *user, const VkBufferCreateInfo *buffer,
                         const VkImageCreateInfo *image, stow_sim_requirements *requirements);
    /* May change what a format supports. */
    void (*format_properties)(void *user, VkFormat format, VkFormatProperties *properties);
    void *user;
} stow_sim_hooks;

/* Replaces all hooks. NULL removes them. Calls already under way may still run the old ones. */
STOW_API void stow_sim_set_hooks(stow_sim *sim, const stow_sim_hooks *hooks);

/* ---- GPU time ---- */

/* While held, submitted work waits for stow_sim_advance, and so does whoever waits for that work.
 * Otherwise it executes as soon as its semaphores allow. Letting go executes the backlog. */
STOW_API void stow_sim_hold(stow_sim *sim, bool held);
/* Executes up to `submits` calls of vkQueueSubmit on `queue`, or on each queue for NULL, stopping
 * at one whose semaphores are not signalled. Returns how many were executed in all. */
STOW_API uint64_t stow_sim_advance(stow_sim *sim, VkQueue queue, uint64_t submits);
/* Calls of vkQueueSubmit not yet executed on `queue`, or on all queues for NULL. */
STOW_API uint64_t stow_sim_get_pending(stow_sim *sim, VkQueue queue);

/* What a draw or dispatch touches. Set one of buffer, image, view, set and object. */
typedef struct stow_sim_use {
    /* Zero is the compute shader on a queue without graphics, and otherwise the fragment shader. */
    VkPipelineStageFlags stage;
    bool writes;

    VkBuffer buffer;
    VkDeviceSize offset;
    /* Zero is the rest of the buffer. */
    VkDeviceSize size;
    /* Receives the range's bytes when the command executes, so it must last until then. May be
     * NULL. */
    void *seen;

    VkImage image;
    /* With no aspect, the whole image. */
    VkImageSubresourceRange range;
    VkImageView view;
    /* What `image` or `view` must be in. Zero is GENERAL to write, and otherwise
     * SHADER_READ_ONLY_OPTIMAL. */
    VkImageLayout layout;

    VkDescriptorSet set;
    /* With no `element_count`, every descriptor outside partially bound bindings. */
    uint32_t binding;
    uint32_t first_element;
    uint32_t element_count;

    /* Anything else that must stay alive, such as a pipeline. An acceleration structure is traced,
     * and `seen` then gets a uint64_t: the sum of the 32-bit words of a bottom level's inputs, or
     * for a top level, of its instances' sums, each times one more than its custom index. */
    VkObjectType object_type;
    uint64_t object;
} stow_sim_use;

/* Records a stand-in for a draw or dispatch, under the rules for any vkCmd function. */
STOW_API void stow_sim_cmd_use(VkCommandBuffer commands, const stow_sim_use *use);

/* Says that the host now reads these bytes through a mapping, which no driver can see. Checks that
 * the GPU's writes there had a barrier to the host, were waited for, and were invalidated. */
STOW_API void stow_sim_get_host_reads(stow_sim *sim, const void *mapped, size_t size);

#ifdef __cplusplus
}
#endif
#endif
