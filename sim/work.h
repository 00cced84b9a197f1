/* Queues, command buffers and what is recorded in them.
 *
 * Arguments are checked as a command is recorded. Layouts, hazards and bytes depend on the order of
 * execution, so each command also leaves a sim_command, which runs when its submit does. */
#ifndef STW_SIM_WORK_H
#define STW_SIM_WORK_H

#include "hazards.h"

struct sim_queue {
    sim_object object;
    uint32_t family;
    uint32_t index;
    /* Of sim_batch, oldest first. */
    stw_link batches;
    uint64_t pending_submits;
    sim_order order;
};

/* Part of one level of an image. */
typedef struct sim_region {
    sim_resource *image;
    VkImageLayout layout;
    VkImageSubresourceLayers layers;
    VkOffset3D offset;
    VkExtent3D extent;
} sim_region;

typedef struct sim_buffer_range {
    sim_resource *buffer;
    VkDeviceSize offset;
    VkDeviceSize size;
} sim_buffer_range;

/* Subresources, with no VK_REMAINING counts. */
typedef struct sim_image_range {
    sim_resource *image;
    VkImageSubresourceRange range;
} sim_image_range;

/* One region or barrier of a Vulkan command. */
typedef struct sim_command sim_command;
struct sim_command {
    void (*run)(stow_sim *sim, sim_order *order, const sim_command *command);
    const char *name;
    /* The first of its Vulkan command. */
    bool first;
    union {
        struct {
            sim_buffer_range from, to;
            const void *data;
            uint32_t word;
        } bytes;
        struct {
            sim_region region;
            sim_buffer_range packed;
            VkDeviceSize row_pitch, slice_pitch;
            bool to_image;
        } texels;
        struct {
            sim_region from, to;
            bool linear;
            bool mirrored[3];
        } images;
        struct {
            sim_region region;
            VkClearValue value;
        } clear;
        struct {
            sim_buffer_range bytes;
            sim_image_range subresources;
            VkImageLayout old_layout, new_layout;
            sim_barrier barrier;
        } barrier;
        struct {
            sim_buffer_range bytes;
            sim_image_range subresources;
            VkImageLayout layout;
            struct sim_set *set;
            uint32_t first, count;
            sim_stages stages;
            bool writes;
            void *seen;
        } use;
        struct {
            /* Its table, source and target. */
            sim_buffer_range bound[3];
            /* In place of the third. */
            sim_resource *image;
            uint32_t mip, layer;
            uint32_t biases[2];
            uint32_t count;
        } kernel;
        struct {
            struct sim_accel *source, *target;
            /* A build's scratch, or one of its inputs. */
            sim_buffer_range bytes;
            /* Of primitives, or of queries. */
            uint64_t count;
            VkBuildAccelerationStructureFlagsKHR flags;
            bool compacts;
            struct sim_query *queries;
            void *seen;
        } accel;
    };
};

/* Something that a recording needs alive. */
typedef struct sim_use {
    sim_object *object;
    /* For a descriptor set: its version then, and which descriptors. No count is all those outside
     * partially bound bindings. */
    uint64_t version;
    uint32_t first, count;
    bool must_be_written;
} sim_use;

typedef struct sim_blob {
    void *bytes;
    size_t size;
} sim_blob;

/* Which of Stowage's own shaders a pipeline has. */
typedef enum sim_kernel {
    SIM_OTHER_SHADER,
    SIM_COPY_KERNEL,
    SIM_PATCH_KERNEL
} sim_kernel;

typedef struct sim_pipeline {
    sim_object object;
    sim_kernel kernel;
} sim_pipeline;

/* As much of what is bound for dispatches as the copy kernel uses. */
typedef struct sim_compute_state {
    sim_kernel kernel;
    const struct sim_set *set;
    uint8_t constants[8];
} sim_compute_state;

/* What lies between a begin and the next reset, which kills it. It has its command buffer's id. */
typedef struct sim_recording {
    sim_object object;
    uint64_t stamp;
    VkCommandBufferUsageFlags flags;
    bool ended;
    bool submitted;
    bool failed;
    STW_ARRAY(sim_command) commands;
    STW_ARRAY(sim_use) uses;
    /* Copies of what vkCmdUpdateBuffer was given. */
    STW_ARRAY(sim_blob) blobs;
    sim_compute_state compute;
} sim_recording;

/* A command pool or descriptor pool. */
typedef struct sim_pool {
    sim_object object;
    VkFlags flags;
    uint32_t family;
    uint32_t sets_left;
    stw_link members;
} sim_pool;

/* The head of a command buffer or descriptor set. Its object's base is its pool. */
typedef struct sim_member {
    sim_object object;
    stw_link link;
} sim_member;

typedef struct sim_command_buffer {
    sim_member member;
    bool secondary;
    /* In the device's table of handles; zero over a real device. */
    uint32_t handle_index;
    sim_recording *recording;
} sim_command_buffer;

/* Its object's base is its image. */
typedef struct sim_view {
    sim_object object;
    VkImageSubresourceRange range;
} sim_view;

typedef struct sim_framebuffer {
    sim_object object;
    STW_ARRAY(sim_object *) views;
} sim_framebuffer;

/* ---- command_buffers.c ---- */

/* One vkCmd call under way. */
typedef struct sim_recorder {
    stow_sim *sim;
    /* NULL if the command buffer is not recording, or once an argument has proved unusable. */
    sim_recording *recording;
    uint32_t family;
    bool emitted;
} sim_recorder;

#define SIM_ANY_QUEUE (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT)
#define SIM_SHADER_QUEUE (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT)

/* With the lock held. The queue family must have one of `capabilities`. */
sim_recorder stw_sim_recorder(stow_sim *sim, VkCommandBuffer handle, VkQueueFlags capabilities);
/* Enters the call first. */
sim_recorder stw_sim_record(VkCommandBuffer handle, sim_function function,
                            VkQueueFlags capabilities);
#define SIM_RECORD(handle, function, capabilities)                                                 \
    stw_sim_record(handle, SIM_##function, capabilities)
/* Passes the call on and leaves it. */
#define SIM_FINISH(recorder, function, ...)                                                        \
    ((recorder)->recording ? SIM_FORWARD((recorder)->sim, function, __VA_ARGS__) : (void)0,        \
     stw_sim_unlock((recorder)->sim))

static inline const VkQueueFamilyProperties *stw_sim_family(const sim_recorder *recorder)
{
    return &recorder->sim->profile.queue_families[recorder->family];
}

void stw_sim_add_use(sim_recorder *recorder, sim_use use);
/* Finds an object and notes its use. NULL if it or the recording is unusable. */
void *stw_sim_use(sim_recorder *recorder, VkObjectType type, uint64_t id);
/* The same for a buffer or image, which must be bound and have all of `usage`. */
sim_resource *stw_sim_use_resource(sim_recorder *recorder, VkObjectType type, uint64_t id,
                                   VkFlags usage);
#define SIM_USE(recorder, type, handle) stw_sim_use(recorder, VK_OBJECT_TYPE_##type, SIM_ID(handle))
#define SIM_USE_RESOURCE(recorder, type, handle, usage)                                            \
    stw_sim_use_resource(recorder, VK_OBJECT_TYPE_##type, SIM_ID(handle), usage)
void stw_sim_emit(sim_recorder *recorder, sim_command *command);

/* The recording that a command buffer would execute on this family, or NULL after a violation. */
sim_recording *stw_sim_executable(stow_sim *sim, VkCommandBuffer handle, uint32_t family,
                                  bool secondary);

void stw_sim_join_pool(sim_pool *pool, sim_member *member);
void stw_sim_empty_pool(stow_sim *sim, sim_object *pool);
void stw_sim_release_command_handles(stow_sim *sim);

/* ---- regions.c ---- */

/* Each resolves VK_WHOLE_SIZE or VK_REMAINING counts, and reports and yields false where the part
 * does not lie within its resource. All are silently false for a resource that is NULL or whose
 * format is unknown. */
bool stw_sim_check_bytes(stow_sim *sim, sim_buffer_range *range);
bool stw_sim_check_subresources(stow_sim *sim, sim_image_range *range);
/* Checks blocks too. */
bool stw_sim_check_texels(stow_sim *sim, sim_region *region);
/* And the layout and the queue's granularity. */
bool stw_sim_check_region(sim_recorder *recorder, sim_region *region, bool written);

/* Whether commands move bytes themselves. */
static inline bool stw_sim_moves_bytes(const stow_sim *sim)
{
    return !sim->over_real && !sim->skip_contents;
}

/* A region's rows in one aspect and one slice: a layer, or a depth of a volume. */
typedef struct sim_rows {
    /* NULL if there are no bytes to move. */
    uint8_t *bytes;
    VkDeviceSize pitch;
    VkDeviceSize size;
    uint32_t count;
} sim_rows;

sim_image_range stw_sim_range_of(const sim_region *region);
uint32_t stw_sim_slice_count(const sim_region *region);
sim_rows stw_sim_region_rows(stow_sim *sim, const sim_region *region, VkImageAspectFlags aspect,
                             uint32_t slice);

/* Execute one access: check its layout, hazards and flushing, and remember it. */
void stw_sim_touch_bytes(stow_sim *sim, sim_order *order, const sim_buffer_range *range,
                         sim_stages stages, bool writes);
void stw_sim_touch_region(stow_sim *sim, sim_order *order, const sim_region *region, bool writes);
void stw_sim_touch_subresources(stow_sim *sim, sim_order *order, const sim_image_range *range,
                                VkImageLayout layout, const sim_touch *touch);

/* Goes through a range as runs of subresource indices. Start with all zero. */
typedef struct sim_run {
    uint32_t step;
    VkImageSubresource first;
    uint32_t begin, end;
} sim_run;
bool stw_sim_next_run(const sim_image_range *range, sim_run *run);
void stw_sim_check_layout(stow_sim *sim, const sim_resource *image, const sim_run *run,
                          VkImageLayout layout);

/* ---- buffer_commands.c ---- */

/* Executes a copy between ranges of one size. */
void stw_sim_copy_bytes(stow_sim *sim, sim_order *order, const sim_buffer_range *source,
                        const sim_buffer_range *target, sim_stages stage);

/* ---- accels.c ---- */

void stw_sim_record_trace(sim_recorder *recorder, const stow_sim_use *use);

/* ---- kernel.c ---- */

sim_kernel stw_sim_kernel_named(const char *entry_point);

/* ---- barriers.c ---- */

void stw_sim_check_layout_usage(stow_sim *sim, const sim_resource *image, VkImageLayout from,
                                VkImageLayout to);
/* False when out of host memory. After it, setting a layout needs none. */
bool stw_sim_reserve_layouts(stow_sim *sim, sim_resource *image);
void stw_sim_set_layout(stow_sim *sim, sim_resource *image, const sim_run *run,
                        VkImageLayout layout);
void stw_sim_discard(stow_sim *sim, const sim_resource *image, const sim_run *run);

/* ---- image_commands.c ---- */

/* How a region's texels lie in a buffer or in host memory. */
typedef struct sim_pitches {
    VkDeviceSize row, slice;
    /* From the first byte to the last. */
    VkDeviceSize size;
} sim_pitches;

/* From a row length and image height in texels. Reports and yields false if they do not suit. */
bool stw_sim_check_pitches(stow_sim *sim, const sim_region *region, uint32_t length,
                           uint32_t height, sim_pitches *pitches);

/* ---- descriptors.c ---- */

typedef struct sim_descriptor {
    /* References: a buffer, image view or buffer view, and a sampler. */
    sim_object *resource;
    sim_object *sampler;
    VkDeviceSize offset, range;
    VkImageLayout layout;
    VkDescriptorType type;
    uint32_t pending;
} sim_descriptor;

typedef struct sim_binding {
    uint32_t number;
    VkDescriptorType type;
    VkDescriptorBindingFlags flags;
    bool immutable_samplers;
    /* Within a set's descriptors. */
    uint32_t first, count;
} sim_binding;

typedef struct sim_set {
    sim_member member;
    /* Rises with each update that invalidates recordings. */
    uint64_t version;
    /* In order of number. */
    STW_ARRAY(sim_binding) bindings;
    sim_descriptor *descriptors;
    uint32_t descriptor_count;
} sim_set;

static inline bool stw_sim_is_dynamic(VkDescriptorType type)
{
    return type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC ||
           type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC;
}

void stw_sim_check_descriptor_range(stow_sim *sim, const sim_descriptor *descriptor,
                                    VkDeviceSize dynamic_offset);
/* The binding in which `count` elements start. Reports and yields NULL if there are none such. */
const sim_binding *stw_sim_find_elements(stow_sim *sim, const sim_set *set, uint32_t number,
                                         uint32_t element, uint32_t count);
/* The next descriptor that a use means, or NULL. `*cursor` starts at zero. */
sim_descriptor *stw_sim_next_descriptor(const sim_set *set, uint32_t first, uint32_t count,
                                        uint32_t *cursor);

/* ---- signals.c ---- */

typedef struct sim_signal {
    uint64_t value;
    sim_clock clock;
} sim_signal;

/* A semaphore or fence. All count like a timeline: the nth signal of a binary one has value n. */
typedef struct sim_semaphore {
    sim_object object;
    bool timeline;
    uint64_t value;
    /* Binary ones: signals submitted, and waits submitted or resets made. */
    uint64_t promised, consumed;
    /* The latest signals, with the work that each vouches for. */
    STW_ARRAY(sim_signal) history;
} sim_semaphore;

void stw_sim_signal(stow_sim *sim, sim_semaphore *semaphore, uint64_t value,
                    const sim_clock *clock);
/* The work known to be done once the semaphore has reached a value. */
const sim_clock *stw_sim_vouched(const sim_semaphore *semaphore, uint64_t value);
/* Gives up the lock until there may be progress. False once `deadline` has passed. */
bool stw_sim_await(stow_sim *sim, uint64_t deadline);

/* ---- queues.c ---- */

/* Executes all that can be, unless the device is held. */
void stw_sim_run_queues(stow_sim *sim);

/* ---- texels.c ---- */

#define SIM_LARGEST_TEXEL 32

/* One texel of one aspect. */
void stw_sim_encode_clear(const sim_image_shape *shape, VkImageAspectFlags aspect,
                          const VkClearValue *value, uint8_t texel[SIM_LARGEST_TEXEL]);
void stw_sim_blit(stow_sim *sim, const sim_command *command, VkImageAspectFlags aspect);
/* `size` is a multiple of the pattern's. */
void stw_sim_repeat(uint8_t *to, uint64_t size, const void *pattern, size_t pattern_size);

#endif
