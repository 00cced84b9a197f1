/* The resource module's data. Each resource is under its own slot's lock, and its atomics may
 * also be read without that, by the calls that are made for every draw. */
#ifndef STW_RESOURCE_STATE_H
#define STW_RESOURCE_STATE_H

#include "base/array.h"
#include "base/map.h"
#include "resource/resource.h"
#include "transfer/transfer.h"

/* What is behind the id of a buffer or image. */
typedef struct stw_resource {
    stw_resource_slot head;
    void *user_data;
    bool movable;
    /* The caller's commands may write it, by the usage that was asked for. */
    bool gpu_writes;
    /* It is a geometry arena's buffer. */
    bool in_arena;
    /* Touches before this frame are not passed on. */
    stw_atomic_u32 next_touch;
    /* A buffer's in the address table, or an image's in the bindless table. Zero for none. It does
     * not change once it is set. */
    stw_atomic_u32 table_index;
} stw_resource;

/* What a resize or a move needs of a buffer's description, with its defaults resolved. */
typedef struct stw_buffer_placement {
    stow_domain domain;
    stow_allocation_flags flags;
    VkMemoryPropertyFlags required_flags;
    VkMemoryPropertyFlags preferred_flags;
    float priority;
    uint32_t category;
    stow_pool pool;
    uint64_t group;
    VkDeviceSize alignment;
    /* The description's, or zero. The second is what each of its addresses has to be a multiple of:
     * the same from when an address is first asked for, and until then zero. */
    VkDeviceSize asked_alignment;
    VkDeviceSize address_alignment;
} stw_buffer_placement;

typedef struct stw_buffer {
    stw_resource base;
    VkFlags64 usage;
    /* For each VkBuffer that it gets. `next` is the context's copy; see chains.h. */
    VkBufferCreateFlags flags;
    const void *next;
    /* Its chain had structs that could not be kept, so no other VkBuffer can take its place. */
    bool had_unknown_next;
    /* Until this, a write through its mapping would be overwritten by the copy. */
    stow_ticket last_move;
    /* Of its present backing, and the same once it has been pinned. Zero until asked for. */
    stw_atomic_u64 address;
    stw_atomic_u64 pinned_address;
    /* The slot's summary, once the backing is exposed. */
    stw_summary_word info[STW_SUMMARY_WORDS(stow_buffer_info)];
    stw_buffer_placement placement;
} stw_buffer;

typedef struct stw_view {
    /* With every default resolved, the context's copy of the chain, and no padding, so that equal
     * ones have equal bytes. */
    stow_view_desc desc;
    VkImageView handle;
} stw_view;

/* An image's backing, with the views that go with it. */
typedef struct stw_image_body {
    stw_image_backing backing;
    /* Its memory is of the types in stw_host_copy, and it has the usage where the type allows. */
    bool suits_host_copy;
    bool host_writable;
    /* Once its id is destroyed: the id's bindless index, which is free when this has gone. */
    uint32_t bindless_index;
    /* Its views that have bindless indices, or NULL. Only an id's latest body has them. */
    struct stw_indexed_views *indexed;
    VkImageView view;
    /* Only where shaders cannot use `view`. */
    VkImageView depth_view;
    STW_ARRAY(stw_view) views;
    /* From the hash of a view's description to its place in `views`. */
    stw_map view_places;
} stw_image_body;

/* What it takes to make an image, or to make it again. */
typedef struct stw_image_recipe {
    /* With every default resolved. It is of the mips in memory: those from `first_mip` of a chain
     * that starts at `whole_extent`. */
    stow_image_desc desc;
    VkExtent3D whole_extent;
    uint32_t first_mip;
    uint32_t resizes;
    /* As the caller gave it, for a resize. */
    uint32_t asked_mips;
    stw_purpose purpose;
    /* The context's copy of `desc.next`, and the same unless that could not be copied whole. */
    const void *kept_next;
} stw_image_recipe;

typedef struct stw_image {
    stw_resource base;
    /* The slot's summary, once the body's handles have been handed out. */
    stw_summary_word info[STW_SUMMARY_WORDS(stow_image_info)];
    /* Its description holds none of the caller's pointers. */
    stw_image_recipe recipe;
    /* Names what it was made with that could not be kept, or is NULL. */
    const char *unrepeatable;
    VkSampler sampler;
} stw_image;

typedef struct stw_sampler {
    /* Its pNext is the context's copy. */
    VkSamplerCreateInfo info;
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
    stw_slots image_bodies;
    /* The host can write the main device-local heap, at no cost to the GPU. */
    bool unified;
    stw_host_copy host_copy;

    void (*moved)(void *user, const struct stow_moved *moved);
    /* The main stream's batch that was open at the latest move, or zero. */
    stw_atomic_u64 last_moves_batch;
    /* The id of a buffer, and that of an image, that commands may write and whose move is under
     * way or not yet told; or zero. One thread at a time moves resources. */
    stw_atomic_u64 untold[2];
    /* Of that move, once it is made. It is under that resource's lock. */
    stow_move_reason untold_reason;

    /* With one of the two arrays of textures at least. */
    stow_bindless_arrays bindless_arrays;
    stw_mutex bindless_lock;
    /* NULL until first used. */
    struct stw_bindless *bindless;

    stw_mutex address_lock;
    /* NULL until first used. */
    struct stw_addresses *addresses;

    stw_mutex sampler_lock;
    STW_ARRAY(stw_sampler) samplers;
    /* From the hash of a sampler's create-info to its place in `samplers`. */
    stw_map sampler_places;

    stw_mutex chain_lock;
    /* From the hash of a chain to the address of its copy; see chains.h. */
    stw_map chains;
} stw_resources;

/* For a new resource, whose id is not yet published. */
static inline void stw_resource_init(stw_resource *resource, stw_backing *backing,
                                     stw_purpose purpose, void *user_data)
{
    resource->head.backing = backing;
    resource->user_data = user_data;
    resource->movable = purpose.library_moves;
    resource->gpu_writes = purpose.gpu_writes;
    resource->in_arena = false;
    stw_store(&resource->next_touch, purpose.library_moves ? 0 : UINT32_MAX);
    stw_store(&resource->table_index, 0);
}

/* A live id's table_index, read with no lock. Zero if it has none, or is stale. */
static inline uint32_t stw_peek_table_index(const stw_slots *table, uint64_t id)
{
    const stw_resource *found = (const stw_resource *)stw_slots_peek(table, id);
    const uint32_t index = found ? stw_load(&found->table_index) : 0;
    return index && stw_slot_has_id(&found->head.slot, id) ? index : 0;
}

static inline void stw_resource_unlock(stw_resource *resource)
{
    stw_slot_unlock(&resource->head.slot);
}

static inline stow_allocation stw_allocation_of_resource(const stw_resource *resource)
{
    const stw_backing *backing = resource->head.backing;
    return backing->lease ? backing->lease->allocation : backing->deferred.allocation;
}

static inline stw_image_body *stw_body_of(const stw_image *image)
{
    return (stw_image_body *)image->base.head.backing;
}

/* Ends a locked resource's id. Its backing is then the caller's to retire. */
static inline void stw_resource_end_id(stow_context *context, stw_slots *table,
                                       stw_resource *resource)
{
    stw_backing_leave_id(context, resource->head.backing);
    stw_slots_end(table, &resource->head.slot);
}

/* The same, and retires its backing. */
static inline void stw_resource_end(stow_context *context, stw_slots *table, stw_resource *resource)
{
    stw_backing *backing = resource->head.backing;
    stw_resource_end_id(context, table, resource);
    stw_backing_retire(context, backing);
}

/* True if a description leaves it to the resource to say where it goes. */
static inline bool stw_is_unplaced(const stow_allocation_desc *desc)
{
    return !desc->domain && !desc->required_flags && !desc->preferred_flags && !desc->pool.id;
}

/* True if something besides the resource may reach its memory. */
static inline bool stw_shares_memory(const stow_allocation_desc *desc)
{
    return desc->flags & STOW_ALLOCATION_ALIASED || desc->export_handle_types || desc->memory_next;
}

#endif
