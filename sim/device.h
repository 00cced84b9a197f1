/* The device's state, and what every entry point shares.
 *
 * One mutex guards everything. An entry point takes it with SIM_ENTER and gives it up with
 * stw_sim_leave; all other internal functions expect it held. Over a real device, entry points keep
 * the same books and pass the call on with SIM_FORWARD. */
#ifndef STW_SIM_DEVICE_H
#define STW_SIM_DEVICE_H

#include "base/array.h"
#include "base/bits.h"
#include "base/list.h"
#include "base/map.h"
#include "base/table.h"
#include "base/thread.h"
#include "functions.h"

#include <inttypes.h>
#include <stowage/sim.h>

/* What a call returns when it breaks a rule so badly that it cannot go on. */
#define SIM_REFUSED VK_ERROR_VALIDATION_FAILED_EXT

/* Non-dispatchable handles are pointers or integers, by platform; dispatchable ones are pointers.
 */
#define SIM_ID(handle) ((uint64_t)(handle))
#define SIM_POINTER_ID(handle) ((uint64_t)(uintptr_t)(handle))

#define SIM_OBJECT_CLAIM ((VkObjectType)(VK_OBJECT_TYPE_COMMAND_POOL + 1))
#define SIM_OBJECT_ACCEL ((VkObjectType)(VK_OBJECT_TYPE_COMMAND_POOL + 2))
enum {
    SIM_OBJECT_TYPES = VK_OBJECT_TYPE_COMMAND_POOL + 3,
    SIM_MAX_QUEUES = 32,
    SIM_MESSAGE_SIZE = 512
};

/* Where the device keeps objects of a Vulkan type; or SIM_OBJECT_TYPES if it has none such. */
static inline VkObjectType stw_sim_own_type(VkObjectType type)
{
    if (type == VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR)
        return SIM_OBJECT_ACCEL;
    return (uint32_t)type < SIM_OBJECT_TYPES ? type : (VkObjectType)SIM_OBJECT_TYPES;
}

enum {
    /* In bytes; see stw_sim_alloc. */
    SIM_LARGEST_SPARE = 128
};

/* The head of every object. Its struct outlives its handle while others refer to it, so a stale
 * reference finds `dead` set, even where a real driver has reused the handle. */
typedef struct sim_object sim_object;
typedef void (*sim_object_step)(stow_sim *sim, sim_object *object);

typedef struct sim_class {
    VkObjectType type;
    size_t size;
    /* When the handle is destroyed, and when the last reference goes. Either may be NULL. */
    sim_object_step on_destroy;
    sim_object_step on_release;
} sim_class;

struct sim_object {
    const sim_class *class_of;
    uint64_t id;
    /* What it cannot be used without: a view's image, a resource's memory. A reference. */
    sim_object *base;
    char *name;
    uint32_t references;
    /* The recording or batch that last listed it, so that each lists it once. */
    uint64_t stamp;
    /* Uses by submitted work that has not executed. */
    uint32_t pending;
    /* Threads now in a call that needs it to themselves. */
    uint32_t callers;
    bool dead;
};

/* What the device's own dispatchable handles point to. */
typedef struct sim_dispatchable {
    uintptr_t mark;
    stow_sim *sim;
} sim_dispatchable;

typedef struct sim_fault {
    /* Calls until it fires; zero is off. */
    uint64_t countdown;
    VkResult result;
    bool persistent;
} sim_fault;

typedef struct sim_function_state {
    uint64_t calls;
    uint64_t delay;
    sim_fault fault;
} sim_function_state;

typedef struct sim_rule_state {
    uint64_t count;
    char message[SIM_MESSAGE_SIZE];
} sim_rule_state;

/* A point in the work of each queue; see hazards.h. */
typedef struct sim_clock {
    uint64_t times[SIM_MAX_QUEUES];
} sim_clock;

typedef struct sim_queue sim_queue;
typedef struct sim_access sim_access;

struct stow_sim {
    /* Fixed at creation. */
    stow_host host;
    stow_sim_profile profile;
    stow_sim_handles handles;
    stow_sim_features features;
    VkDeviceSize charge_step;
    bool skip_contents;
    /* With the defaults filled in. */
    stow_sim_descriptor_limits descriptor_limits;
    VkPhysicalDeviceProperties properties;
    sim_dispatchable instance, physical_device, device;
    sim_functions own;

    /* Fixed at creation, and all zero unless the device lies over a real one. */
    bool over_real;
    stow_sim_handles real_handles;
    sim_functions real;
    uint32_t real_host_type;
    stw_link registry_link;

    stw_mutex mutex;
    /* Woken when work executes or something is signalled. */
    stw_condition progress;
    /* What violations are blamed on. */
    const char *doing;

    /* Ids to sim_object pointers, by type. */
    stw_map objects[SIM_OBJECT_TYPES];
    /* By size in words: chains of small host blocks that are free; see stw_sim_alloc. */
    void *spare_blocks[SIM_LARGEST_SPARE / sizeof(void *) + 1];
    /* Entry zero is for all Vulkan types together. */
    uint64_t live[SIM_OBJECT_TYPES];
    uint64_t peak[SIM_OBJECT_TYPES];
    uint64_t last_id;
    VkDeviceAddress next_address;
    /* From an address to the id of the acceleration structure that last gave it out. */
    stw_map accels_by_address;
    stow_sim_books books;
    sim_rule_state rules[STOW_SIM_RULE_COUNT];
    bool aliasing_allowed;

    /* The last entry is for any function. */
    sim_function_state functions[SIM_FUNCTION_COUNT + 1];
    uint64_t faults_fired;
    stow_sim_heap_state heaps[VK_MAX_MEMORY_HEAPS];
    stow_sim_hooks hooks;
    bool lost;
    bool held;
    /* Execution ran out of host memory or the real device failed, so the device is to be lost. */
    bool broken;

    sim_queue *queues[SIM_MAX_QUEUES];
    sim_dispatchable queue_handles[SIM_MAX_QUEUES];
    uint32_t queue_count;
    stw_table command_handles;
    uint64_t last_stamp;
    /* Work that the host has seen complete, and work that a barrier on a later queue or in a later
     * submit has made visible to it. */
    sim_clock host_clock;
    sim_clock shown_to_host;
    /* Scratch space for hazards.c. */
    STW_ARRAY(sim_access *) gathered;
};

/* ---- dispatch.c ---- */

/* The device that a dispatchable handle belongs to. Needs no lock. */
stow_sim *stw_sim_of(const void *handle);
/* Fills in the handles and function tables, and takes them out of use again. */
stow_result stw_sim_dispatch_init(stow_sim *sim, const stow_sim_handles *real);
void stw_sim_dispatch_finish(stow_sim *sim);
sim_dispatchable stw_sim_dispatchable(stow_sim *sim);
/* SIM_FUNCTION_COUNT if the name is unknown. */
sim_function stw_sim_function_named(const char *name);
const char *stw_sim_function_name(sim_function function);
bool stw_sim_function_can_fail(sim_function function);

#define SIM_FORWARD(sim, function, ...)                                                            \
    ((sim)->over_real ? (void)(sim)->real.function(__VA_ARGS__) : (void)0)
#define SIM_FORWARD_RESULT(sim, function, ...)                                                     \
    ((sim)->over_real ? (sim)->real.function(__VA_ARGS__) : VK_SUCCESS)

/* ---- control.c ---- */

/* Takes the lock, counts the call, runs the hook and delay, and returns an injected failure or
 * VK_SUCCESS. The caller must have the object of this type and id, if any, to itself. */
VkResult stw_sim_enter(stow_sim *sim, sim_function function, VkObjectType type, uint64_t id);
#define SIM_ENTER(sim, function) stw_sim_enter(sim, SIM_##function, VK_OBJECT_TYPE_UNKNOWN, 0)
#define SIM_ENTER_ALONE(sim, function, type, id)                                                   \
    stw_sim_enter(sim, SIM_##function, VK_OBJECT_TYPE_##type, id)
/* Counts this thread among the object's callers, which must have been none. */
void stw_sim_monopolise(stow_sim *sim, sim_object *object);
/* Takes the lock for one of the device's own functions. */
void stw_sim_lock(stow_sim *sim, const char *doing);
void stw_sim_unlock(stow_sim *sim);
/* Gives up the lock and passes `result` through. */
VkResult stw_sim_leave(stow_sim *sim, VkResult result);

STW_PRINTF(3, 4) void stw_sim_report(stow_sim *sim, stow_sim_rule rule, const char *format, ...);
/* Yields `holds`, and reports a violation if it is false. */
#define SIM_CHECK(sim, holds, rule, ...)                                                           \
    ((holds) || (stw_sim_report(sim, STOW_SIM_RULE_##rule, __VA_ARGS__), false))
#define SIM_REQUIRE(sim, holds, rule, ...) ((void)SIM_CHECK(sim, holds, rule, __VA_ARGS__))
#define SIM_REQUIRE_FEATURE(sim, feature)                                                          \
    SIM_REQUIRE(sim, (sim)->features &STOW_SIM_FEATURE_##feature, FEATURE_NOT_ENABLED,             \
                "this needs STOW_SIM_FEATURE_" #feature)

/* The structure of this type in a pNext chain, or NULL. */
void *stw_sim_chained(const void *chain, VkStructureType type);
#define SIM_CHAINED(head, type) stw_sim_chained((head)->pNext, VK_STRUCTURE_TYPE_##type)

/* ---- objects.c ---- */

/* stw_alloc and stw_release for what each object has. Small blocks are kept for the next object, as
 * glibc would merge all that were freed in one later call, which stalls a frame after an unload. */
void *stw_sim_alloc(stow_sim *sim, size_t size);
void stw_sim_recycle(stow_sim *sim, void *block, size_t size);

/* A zeroed object under `id`, or under a new id for zero. NULL when out of host memory. */
void *stw_sim_create_object(stow_sim *sim, const sim_class *class_of, uint64_t id);
/* The live object, or NULL. */
void *stw_sim_peek(stow_sim *sim, VkObjectType type, uint64_t id);
/* The same, where NULL is a violation. */
void *stw_sim_find(stow_sim *sim, VkObjectType type, uint64_t id);
#define SIM_FIND(sim, type, handle) stw_sim_find(sim, VK_OBJECT_TYPE_##type, SIM_ID(handle))
void stw_sim_destroy_object(stow_sim *sim, sim_object *object);
/* As a vkDestroy function, which accepts a null handle. True if there was an object. */
bool stw_sim_destroy_id(stow_sim *sim, VkObjectType type, uint64_t id);
/* Reports and destroys whatever is left. */
void stw_sim_destroy_leaks(stow_sim *sim);
/* Both accept NULL. */
void *stw_sim_retain(void *object);
void stw_sim_drop(stow_sim *sim, void *object);

typedef struct sim_label {
    char text[112];
} sim_label;
/* Such as: buffer 0x12 "terrain". It lasts to the end of the expression. */
sim_label stw_sim_label(const void *object);
#define SIM_LABEL(object) (stw_sim_label(object).text)

/* Defines the entry point `name` for a vkDestroy function that needs nothing more. */
#define SIM_DEFINE_DESTROY(name, function, Handle, type)                                           \
    static VKAPI_ATTR void VKAPI_CALL name(VkDevice device, Handle handle,                         \
                                           const VkAllocationCallbacks *allocator)                 \
    {                                                                                              \
        stow_sim *sim = stw_sim_of(device);                                                        \
        SIM_ENTER_ALONE(sim, function, type, SIM_ID(handle));                                      \
        if (stw_sim_destroy_id(sim, VK_OBJECT_TYPE_##type, SIM_ID(handle)) && sim->real.function)  \
            sim->real.function(device, handle, allocator);                                         \
        stw_sim_unlock(sim);                                                                       \
    }

/* Defines the entry point `name` for vkCreate`Name`. `check(sim, info)` gives a VkResult, and
 * `fill(sim, object, info)` is false when out of host memory. */
#define SIM_DEFINE_CREATE(name, Name, class_of, check, fill)                                       \
    SIM_DEFINE_CREATE_AS(name, vkCreate##Name, Vk##Name##CreateInfo, Name, class_of, check, fill)
#define SIM_DEFINE_CREATE_AS(name, function, Info, Name, class_of, check, fill)                    \
    static VKAPI_ATTR VkResult VKAPI_CALL name(VkDevice device, const Info *info,                  \
                                               const VkAllocationCallbacks *allocator,             \
                                               Vk##Name *handle)                                   \
    {                                                                                              \
        stow_sim *sim = stw_sim_of(device);                                                        \
        Vk##Name real = VK_NULL_HANDLE;                                                            \
        VkResult result = SIM_ENTER(sim, function);                                                \
        if (result == VK_SUCCESS)                                                                  \
            result = check(sim, info);                                                             \
        if (result == VK_SUCCESS)                                                                  \
            result = SIM_FORWARD_RESULT(sim, function, device, info, allocator, &real);            \
        if (result != VK_SUCCESS)                                                                  \
            return stw_sim_leave(sim, result);                                                     \
        sim_object *object = stw_sim_create_object(sim, &(class_of), SIM_ID(real));                \
        if (object && fill(sim, (void *)object, info)) {                                           \
            *handle = (Vk##Name)object->id;                                                        \
            return stw_sim_leave(sim, VK_SUCCESS);                                                 \
        }                                                                                          \
        if (object)                                                                                \
            stw_sim_destroy_object(sim, object);                                                   \
        SIM_FORWARD(sim, vkDestroy##Name, device, real, allocator);                                \
        return stw_sim_leave(sim, VK_ERROR_OUT_OF_HOST_MEMORY);                                    \
    }

/* ---- queues.c ---- */

/* Loses the device, and drops all pending work. */
void stw_sim_lose(stow_sim *sim);

/* ---- host_copies.c ---- */

/* Whether the host can copy to images of a format that has these other features. */
bool stw_sim_host_can_copy(VkFormat format, VkFormatFeatureFlags features);
/* Narrows the memory types that an image would allow if the device had no host copies. */
uint32_t stw_sim_host_copy_types(const stow_sim *sim, const VkImageCreateInfo *info,
                                 uint32_t types);
void stw_sim_host_copy_properties(const stow_sim *sim,
                                  VkPhysicalDeviceHostImageCopyPropertiesEXT *out);

/* ---- accels.c ---- */

void stw_sim_accel_properties(VkPhysicalDeviceAccelerationStructurePropertiesKHR *out);

/* ---- properties.c ---- */

void stw_sim_properties_init(stow_sim *sim);
/* Gives up the lock while the hook runs. */
VkFormatFeatureFlags stw_sim_format_features(stow_sim *sim, VkFormat format, VkImageTiling tiling);
/* Whether a format with these features allows an image of this usage and these flags. */
bool stw_sim_allows_image(stow_sim *sim, VkFormat format, VkFormatFeatureFlags features,
                          VkImageUsageFlags usage, VkImageCreateFlags flags);

#endif
