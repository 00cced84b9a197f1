#include "geometry/places.h"

stow_mesh_info stw_describe_mesh(const stw_geometry_arena *arena, uint32_t index)
{
    const stw_place *mesh = stw_place_at(arena, index);
    return (stow_mesh_info){
        .mesh = {(uint64_t)mesh->generation << 32 | index, {stw_slot_id(&arena->slot)}},
        .first = stw_mesh_offset(arena, mesh) / mesh->stride,
        .count = mesh->count,
        .stride = mesh->stride,
        .user_data = mesh->as.user_data};
}

static uint32_t best_hole(const stw_geometry_arena *arena, VkDeviceSize size)
{
    const uint32_t hole =
        stw_tlsf_find(&arena->ranges, &(stw_tlsf_query){.size = size, .alignment = 1});
    STW_ASSERT(hole);
    return hole;
}

uint32_t stw_find_tail(const stw_geometry_arena *arena)
{
    return best_hole(arena, STW_MESH_SPACE / 2);
}

VkDeviceSize stw_extent_of(const stw_geometry_arena *arena)
{
    return stw_tlsf_offset_of(stw_node_in(arena, stw_find_tail(arena)));
}

/* Where all meshes have one stride, none needs padding, so a hole of the exact size comes first. */
uint32_t stw_find_hole(const stw_geometry_arena *arena, uint32_t count, uint32_t stride)
{
    const VkDeviceSize size = (VkDeviceSize)count * stride;
    const uint32_t hole = best_hole(arena, size);
    const stw_tlsf_node *node = stw_node_in(arena, hole);
    if (node->size >= size + stride || stw_size_in_hole(node, count, stride) <= node->size)
        return hole;
    return best_hole(arena, size + stride - 1);
}

static void bind_node(stw_geometry_arena *arena, uint32_t index, uint32_t node)
{
    stw_place_at(arena, index)->node = node;
    stw_node_in(arena, node)->next_hole = index;
}

uint32_t stw_take_place(stow_context *context, stw_geometry_arena *arena, uint32_t hole,
                        uint32_t count, uint32_t stride)
{
    STW_ASSERT_HELD(&arena->slot.lock);
    if (!stw_table_reserve(&arena->places, &context->host, 1, sizeof(stw_place)))
        return 0;
    const stw_tlsf_query query = {.size = stw_size_in_hole(stw_node_in(arena, hole), count, stride),
                                  .alignment = 1};
    const uint32_t node = stw_tlsf_carve(&arena->ranges, &context->host, hole, &query);
    if (!node)
        return 0;
    const uint32_t index = stw_table_take(&arena->places, sizeof(stw_place));
    stw_place *place = stw_place_at(arena, index);
    STW_ASSERT(place->generation % 2 == 0 && !place->users);
    place->count = count;
    place->stride = stride;
    bind_node(arena, index, node);
    return index;
}

void stw_trade_places(stw_geometry_arena *arena, uint32_t mesh, uint32_t taken)
{
    const uint32_t old_node = stw_place_at(arena, mesh)->node;
    const uint32_t new_node = stw_place_at(arena, taken)->node;
    bind_node(arena, mesh, new_node);
    bind_node(arena, taken, old_node);
    arena->live -= stw_node_in(arena, old_node)->size;
    arena->live += stw_node_in(arena, new_node)->size;
}

void stw_vacate_place(stow_context *context, stw_geometry_arena *arena, uint32_t index)
{
    stw_place *place = stw_place_at(arena, index);
    STW_ASSERT(place->generation % 2 == 0);
    place->as.vacated.frame = stw_current_frame(context);
    place->as.vacated.submits = stw_count_callers_submits(context);
    place->next = 0;
    if (arena->vacated.first)
        stw_place_at(arena, arena->vacated.last)->next = index;
    else
        arena->vacated.first = index;
    arena->vacated.last = index;
}

void stw_free_place(stw_geometry_arena *arena, uint32_t index)
{
    const uint32_t node = stw_place_at(arena, index)->node;
    if (STW_UNLIKELY(arena->sweep.cursor == node)) {
        /* The cursor goes back to the last node in use, since holes merge. */
        uint32_t before = stw_node_in(arena, node)->before;
        if (before && stw_node_is_hole(stw_node_in(arena, before)))
            before = stw_node_in(arena, before)->before;
        arena->sweep.cursor = before;
    }
    stw_tlsf_free(&arena->ranges, node);
    stw_table_put_back(&arena->places, index, sizeof(stw_place));
}

/* A frame that is abandoned completes with no flush. A readback of the place may then still be
 * waiting, and would come after the upload of the next mesh there. */
bool stw_reuse_places(stow_context *context, stw_geometry_arena *arena, uint64_t most)
{
    STW_ASSERT_HELD(&arena->slot.lock);
    const uint64_t completed = stw_completed(context, STW_TIMELINE_FRAMES);
    const uint64_t submits = stw_count_callers_submits(context);
    bool may_await_readback = true;
    uint64_t freed = 0;
    for (; arena->vacated.first && freed < most; freed++) {
        const uint32_t index = arena->vacated.first;
        const stw_place *place = stw_place_at(arena, index);
        if (place->as.vacated.frame > completed || place->users)
            break;
        if (place->as.vacated.submits == submits && may_await_readback) {
            if (stw_get_buffer_waits(context, arena->buffer).for_reader)
                break;
            may_await_readback = false;
        }
        arena->vacated.first = place->next;
        stw_free_place(arena, index);
    }
    return freed;
}
