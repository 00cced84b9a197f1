/* Taking, vacating and reusing places in a geometry arena, which is locked. A place is a TLSF node
 * in use. */
#ifndef STW_GEOMETRY_PLACES_H
#define STW_GEOMETRY_PLACES_H

#include "geometry/state.h"

static inline stw_mesh *stw_mesh_at(const stw_geometry_arena *arena, uint32_t index)
{
    return stw_table_at(&arena->mesh_table, index, sizeof(stw_mesh));
}

static inline stw_tlsf_node *stw_node_in(const stw_geometry_arena *arena, uint32_t node)
{
    return stw_tlsf_node_at(&arena->ranges, node);
}

/* The node at offset zero. An arena's one TLSF region has the number 1. */
static inline uint32_t stw_first_node(const stw_geometry_arena *arena)
{
    return stw_tlsf_region_at(&arena->ranges, 1)->first_node;
}

static inline bool stw_node_is_hole(const stw_tlsf_node *node)
{
    return node->previous_hole != STW_TLSF_IN_USE;
}

/* The mesh in a node, or NULL. A place keeps its mesh's index in the link that only holes need.
 * Vacating it does not touch the node, so the index holds only while that mesh names the node. */
static inline stw_mesh *stw_mesh_in(const stw_geometry_arena *arena, uint32_t node)
{
    const stw_tlsf_node *range = stw_node_in(arena, node);
    if (stw_node_is_hole(range))
        return NULL;
    stw_mesh *mesh = stw_mesh_at(arena, range->next_hole);
    return mesh->generation % 2 && mesh->node == node ? mesh : NULL;
}

static inline VkDeviceSize stw_node_end(const stw_tlsf_node *node)
{
    return stw_tlsf_offset_of(node) + node->size;
}

static inline VkDeviceSize stw_mesh_size(const stw_mesh *mesh)
{
    return (VkDeviceSize)mesh->count * mesh->stride;
}

/* Where a mesh would lie at the start of a hole. */
typedef struct stw_fit {
    uint32_t hole;
    uint32_t padding;
    /* In its elements. */
    uint64_t first;
    VkDeviceSize end;
} stw_fit;

static inline stw_fit stw_fit_at(const stw_geometry_arena *arena, uint32_t hole, uint32_t count,
                                 uint32_t stride)
{
    const VkDeviceSize offset = stw_tlsf_offset_of(stw_node_in(arena, hole));
    const VkDeviceSize rounded = offset + stride - 1;
    /* Older processors divide 32 bits several times as fast as 64. */
    const uint64_t first =
        STW_UNLIKELY(rounded >> 32) ? rounded / stride : (uint32_t)rounded / stride;
    return (stw_fit){hole, (uint32_t)(first * stride - offset), first, (first + count) * stride};
}

static inline bool stw_is_within_hole(const stw_geometry_arena *arena, stw_fit fit)
{
    return fit.end <= stw_node_end(stw_node_in(arena, fit.hole));
}

static inline VkDeviceSize stw_mesh_offset(const stw_geometry_arena *arena, const stw_mesh *mesh)
{
    return stw_node_end(stw_node_in(arena, mesh->node)) - stw_mesh_size(mesh);
}

static inline uint64_t stw_mesh_id(const stw_mesh *mesh, uint32_t index)
{
    return (uint64_t)mesh->generation << 32 | index;
}

/* `first` is where it lies, in its elements. */
static inline stow_mesh_info stw_describe_mesh(const stw_geometry_arena *arena, uint32_t index,
                                               uint64_t first)
{
    const stw_mesh *mesh = stw_mesh_at(arena, index);
    return (stow_mesh_info){.mesh = {stw_mesh_id(mesh, index), {stw_slot_id(&arena->slot)}},
                            .first = first,
                            .count = mesh->count,
                            .stride = mesh->stride,
                            .user_data = mesh->user_data};
}

/* The smallest hole that is sure to fit whatever the padding. Before the tail, it tries one of
 * about the mesh's own size, such as an equal mesh has left. */
static STW_ALWAYS_INLINE stw_fit stw_find_fit(const stw_geometry_arena *arena, uint32_t count,
                                              uint32_t stride)
{
    const VkDeviceSize size = (VkDeviceSize)count * stride;
    const uint32_t roomy = stw_tlsf_guess(&arena->ranges, size + stride - 1, true);
    if (!stw_node_in(arena, roomy)->after) {
        const stw_fit tight =
            stw_fit_at(arena, stw_tlsf_guess(&arena->ranges, size, false), count, stride);
        if (stw_is_within_hole(arena, tight))
            return tight;
    }
    return stw_fit_at(arena, roomy, count, stride);
}

/* The last hole, and where it starts. */
uint32_t stw_find_tail(const stw_geometry_arena *arena);
VkDeviceSize stw_extent_of(const stw_geometry_arena *arena);

/* Returns the place's node, or zero when out of host memory. */
static STW_ALWAYS_INLINE uint32_t stw_take_place(stow_context *context, stw_geometry_arena *arena,
                                                 const stw_fit *fit, VkDeviceSize size)
{
    STW_ASSERT_HELD(&arena->slot.lock);
    const size_t records = stw_table_end(&arena->mesh_table) - arena->mesh_table.free_count;
    if (!stw_array_reserve(&context->host, &arena->vacated, records + 1))
        return 0;
    const stw_tlsf_query query = {.size = size + fit->padding, .alignment = 1};
    const uint32_t node = stw_tlsf_carve(&arena->ranges, &context->host, fit->hole, &query);
    if (node)
        arena->padding += fit->padding;
    return node;
}

/* Gives a mesh a place that was taken for it. */
static inline void stw_put_mesh(stw_geometry_arena *arena, uint32_t index, uint32_t node)
{
    stw_mesh_at(arena, index)->node = node;
    stw_node_in(arena, node)->next_hole = index;
}

/* Queues a mesh's place, to be reused once the current frame is complete. */
static inline void stw_vacate_place(stow_context *context, stw_geometry_arena *arena,
                                    const stw_mesh *mesh)
{
    STW_ASSERT(arena->vacated.count < arena->vacated.capacity);
    arena->vacated.items[arena->vacated.count++] =
        (stw_vacated){.node = mesh->node,
                      .size = (uint32_t)stw_mesh_size(mesh),
                      .frame = (uint32_t)stw_current_frame(context)};
}

static inline uint32_t stw_next_vacated_number(const stw_geometry_arena *arena)
{
    return arena->first_vacated + (uint32_t)stw_queue_length(&arena->vacated);
}

/* Makes so many places, from the one with the number `first`, count as vacated in this frame.
 * That is at most the next one to begin. */
void stw_redate_places(stw_geometry_arena *arena, uint32_t first, uint32_t count, uint64_t frame);
/* The node that a mesh has moved out of, while a frame that may draw it from there is open; and
 * otherwise zero. */
uint32_t stw_find_former_place(stow_context *context, const stw_geometry_arena *arena,
                               uint32_t index);
/* Frees a place that nothing can be using, and that was taken for this size. */
void stw_free_place(stw_geometry_arena *arena, uint32_t node, VkDeviceSize size);
/* Drops the oldest long jobs, as far as they are done. */
void stw_forget_finished_jobs(stow_context *context, stw_geometry_arena *arena);
/* Frees up to so many of the vacated places that the GPU is done with. True if there were any. */
bool stw_reuse_places(stow_context *context, stw_geometry_arena *arena, uint64_t most);

#endif
