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

/* The bytes that a mesh takes from the start of a hole, with its padding. */
static inline VkDeviceSize stw_size_in_hole(const stw_tlsf_node *hole, uint32_t count,
                                            uint32_t stride)
{
    const VkDeviceSize offset = stw_tlsf_offset_of(hole);
    return stw_round_up(offset, stride) - offset + (VkDeviceSize)count * stride;
}

static inline VkDeviceSize stw_mesh_offset(const stw_geometry_arena *arena, const stw_place *mesh)
{
    return stw_node_end(stw_node_in(arena, mesh->node)) - stw_mesh_size(mesh);
}

stow_mesh_info stw_describe_mesh(const stw_geometry_arena *arena, uint32_t index);

/* The last hole, and where it starts. */
uint32_t stw_find_tail(const stw_geometry_arena *arena);
VkDeviceSize stw_extent_of(const stw_geometry_arena *arena);
/* The hole that suits a mesh best, which is the tail if no other fits. */
uint32_t stw_find_hole(const stw_geometry_arena *arena, uint32_t count, uint32_t stride);

/* A place at the start of a hole that fits, which is not yet live; or zero when out of host memory.
 */
uint32_t stw_take_place(stow_context *context, stw_geometry_arena *arena, uint32_t hole,
                        uint32_t count, uint32_t stride);
/* Gives a live mesh the bytes of a place that was taken for it, and that place the mesh's. */
void stw_trade_places(stw_geometry_arena *arena, uint32_t mesh, uint32_t taken);
/* Queues a place that is not live, to be reused once the current frame is complete. */
void stw_vacate_place(stow_context *context, stw_geometry_arena *arena, uint32_t index);
/* Frees one that nothing can be using. */
void stw_free_place(stw_geometry_arena *arena, uint32_t index);
/* Frees up to so many of the vacated places that the GPU is done with. True if there were any. */
bool stw_reuse_places(stow_context *context, stw_geometry_arena *arena, uint64_t most);

#endif
