/* Taking, vacating and reusing the places in a geometry arena, which is locked. */
#ifndef STW_GEOMETRY_PLACES_H
#define STW_GEOMETRY_PLACES_H

#include "geometry/state.h"

static inline stw_place *stw_place_at(const stw_geometry_arena *arena, uint32_t index)
{
    return stw_table_at(&arena->places, index, sizeof(stw_place));
}

static inline stw_tlsf_node *stw_node_in(const stw_geometry_arena *arena, uint32_t node)
{
    return stw_tlsf_node_at(&arena->ranges, node);
}

static inline bool stw_node_is_hole(const stw_tlsf_node *node)
{
    return node->previous_hole != STW_TLSF_IN_USE;
}

/* Of a node in use, which keeps its place's index in the link that only holes need. */
static inline uint32_t stw_place_of_node(const stw_tlsf_node *node)
{
    return node->next_hole;
}

static inline VkDeviceSize stw_node_end(const stw_tlsf_node *node)
{
    return stw_tlsf_offset_of(node) + node->size;
}

static inline VkDeviceSize stw_mesh_size(const stw_place *mesh)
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

static inline VkDeviceSize stw_mesh_offset(const stw_geometry_arena *arena, const stw_place *mesh)
{
    return stw_node_end(stw_node_in(arena, mesh->node)) - stw_mesh_size(mesh);
}

/* `first` is where it lies, in its elements. */
static inline stow_mesh_info stw_describe_mesh(const stw_geometry_arena *arena, uint32_t index,
                                               uint64_t first)
{
    const stw_place *mesh = stw_place_at(arena, index);
    return (stow_mesh_info){
        .mesh = {(uint64_t)mesh->generation << 32 | index, {stw_slot_id(&arena->slot)}},
        .first = first,
        .count = mesh->count,
        .stride = mesh->stride,
        .user_data = mesh->as.user_data};
}

/* The smallest hole that is sure to fit whatever the padding. Before the tail, it tries one of
 * about the mesh's own size, such as an equal mesh has left. */
static inline stw_fit stw_find_fit(const stw_geometry_arena *arena, uint32_t count, uint32_t stride)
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

/* A place that is not yet live, or zero when out of host memory. */
uint32_t stw_take_place(stow_context *context, stw_geometry_arena *arena, const stw_fit *fit,
                        uint32_t count, uint32_t stride);
/* Gives a live mesh the bytes of a place that was taken for it, and that place the mesh's. */
void stw_trade_places(stw_geometry_arena *arena, uint32_t mesh, uint32_t taken);
/* Queues a place that is not live, to be reused once the current frame is complete. */
void stw_vacate_place(stow_context *context, stw_geometry_arena *arena, uint32_t index);
/* Frees one that nothing can be using. */
void stw_free_place(stw_geometry_arena *arena, uint32_t index);
/* Frees about so many of the vacated places that the GPU is done with. True if there were any. */
bool stw_reuse_places(stow_context *context, stw_geometry_arena *arena, uint64_t most);

#endif
