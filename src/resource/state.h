/* The resource module's data. Each resource is under its own slot's lock. */
#ifndef STW_RESOURCE_STATE_H
#define STW_RESOURCE_STATE_H

#include "memory/memory.h"
#include "transfer/state.h"

#include <stowage/resource.h>

/* What buffers and images share. */
/* Kept in a resource's own copy of its memory flags, and never passed to the allocator. */
#define STW_ALLOCATION_OWNED (1U << 23)
#define STW_ALLOCATION_GPU_WRITES (1U << 22)

/* Takes those out of a descriptor's flags. */
static inline stw_purpose stw_take_purpose(stow_allocation_desc *memory, stow_allocation replaces)
{
    const stw_purpose purpose = {.intent = replaces.id ? STW_INTENT_SHRINK : STW_INTENT_NORMAL,
                                 .library_moves = memory->flags & STW_ALLOCATION_OWNED,
                                 .gpu_writes = memory->flags & STW_ALLOCATION_GPU_WRITES,
                                 .replaces = replaces};
    memory->flags &= ~(STW_ALLOCATION_OWNED | STW_ALLOCATION_GPU_WRITES);
    return purpose;
}

typedef struct stw_resource {
    stw_target target;
    void *user_data;
    bool movable;
    /* Known only of a movable one. */
    bool gpu_writes;
    /* Touches before this frame are not passed on. */
    uint32_t next_touch;
    stw_retiree retiree;
} stw_resource;

typedef struct stw_buffer {
    stw_resource base;
    VkBufferUsageFlags usage;
    /* Its VkBuffer is the allocator's. */
    bool is_slice;
    /* Until this, a write through its mapping would be overwritten by the copy. */
    stow_ticket last_move;
} stw_buffer;

typedef struct stw_view {
    /* With every default resolved, and no padding, so that equal ones have equal bytes. */
    stow_view_desc desc;
    VkImageView handle;
} stw_view;

/* The Vulkan objects of an image, which a resize replaces all together. */
typedef struct stw_image_body {
    VkImage handle;
    stow_allocation allocation;
    VkMemoryPropertyFlags memory_flags;
    /* Its memory is of the types in stw_host_copy, and it has the usage where the type allows. */
    bool suits_host_copy;
    bool host_writable;
    VkImageView view;
    /* Only where shaders cannot use `view`. */
    VkImageView depth_view;
    STW_ARRAY(stw_view) views;
} stw_image_body;

typedef struct stw_image {
    stw_resource base;
    /* With every default resolved, and no pointers. */
    stow_image_desc desc;
    stw_image_body body;
    VkSampler sampler;
    /* As the caller gave it, for a resize. */
    uint32_t asked_mips;
    /* `desc` is of the mips in memory: those from `first_mip` of a chain that starts so large. */
    VkExtent3D whole_extent;
    uint32_t first_mip;
    /* Zero for none. */
    uint32_t bindless_index;
    /* It is aliased or external, so what is written to it may be read after its end. */
    bool shares_memory;
} stw_image;

typedef struct stw_sampler {
    stow_sampler_desc desc;
    VkSampler handle;
} stw_sampler;

/* See host_copy.h. */
typedef struct stw_host_copy {
    /* Where such a texture may lie, and those of all types in which the host can write it. */
    uint32_t types;
    uint32_t writable_types;
    uint32_t layout_count;
    VkImageLayout layouts[64];
} stw_host_copy;

typedef struct stw_resources {
    stw_slots buffers;
    stw_slots images;
    /* The host can write the main device-local heap, at no cost to the GPU. */
    bool unified;
    stw_host_copy host_copy;

    void (*moved)(void *user, const struct stow_moved *moved);
    /* The main stream's batch that was open at the latest move, or zero. */
    stw_atomic_u64 last_moves_batch;
    /* Under the timelines' lock. Steps not yet paid for, of the last look for unseen transfers and
     * of the last on an idle device; and how many blocks had been taken by then. */
    uint64_t sweep_debt;
    uint64_t idle_sweep_debt;
    uint64_t blocks_at_sweep;

    stw_mutex bindless_lock;
    /* NULL until first used. */
    struct stw_bindless *bindless;

    stw_mutex sampler_lock;
    STW_ARRAY(stw_sampler) samplers;
} stw_resources;

/* For a new resource, whose id is not yet published. */
static inline void stw_resource_init(stw_resource *resource, const stow_allocation_desc *memory,
                                     void *user_data)
{
    resource->target.exposed = false;
    resource->target.shape = 0;
    resource->target.marks = resource->target.last_read = (stw_marks){0};
    resource->user_data = user_data;
    resource->movable = memory->flags & STOW_ALLOCATION_MOVABLE;
    resource->gpu_writes = memory->flags & STW_ALLOCATION_GPU_WRITES;
    resource->next_touch = 0;
}

/* Whether a description leaves it to the resource to say where it goes. */
static inline bool stw_is_unplaced(const stow_allocation_desc *desc)
{
    return !desc->domain && !desc->required_flags && !desc->preferred_flags && !desc->pool.id;
}

#endif
