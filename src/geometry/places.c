#include "geometry/places.h"

enum {
    /* The neighbours of a place are fetched while so many earlier ones are freed. */
    FETCH_DISTANCE = 4
};

uint32_t stw_find_tail(const stw_geometry_arena *arena)
{
    const uint32_t tail = stw_tlsf_guess(&arena->ranges, STW_MESH_SPACE / 2, true);
    STW_ASSERT(tail && !stw_node_in(arena, tail)->after);
    return tail;
}

VkDeviceSize stw_extent_of(const stw_geometry_arena *arena)
{
    return stw_tlsf_offset_of(stw_node_in(arena, stw_find_tail(arena)));
}

static void bind_node(stw_geometry_arena *arena, uint32_t index, uint32_t node)
{
    stw_place_at(arena, index)->node = node;
    stw_node_in(arena, node)->next_hole = index;
}

uint32_t stw_take_place(stow_context *context, stw_geometry_arena *arena, const stw_fit *fit,
                        uint32_t count, uint32_t stride)
{
    STW_ASSERT_HELD(&arena->slot.lock);
    if (!stw_table_reserve(&arena->places, &context->host, 1, sizeof(stw_place)))
        return 0;
    const stw_tlsf_query query = {.size = (VkDeviceSize)count * stride + fit->padding,
                                  .alignment = 1};
    const uint32_t node = stw_tlsf_carve(&arena->ranges, &context->host, fit->hole, &query);
    if (!node)
        return 0;
    const uint32_t index = stw_table_take(&arena->places, sizeof(stw_place));
    stw_place *place = stw_place_at(arena, index);
    STW_ASSERT(place->generation % 2 == 0 && !place->users);
    place->count = count;
    place->stride = stride;
    place->padding = fit->padding;
    place->as.mesh.first = fit->first;
    bind_node(arena, index, node);
    return index;
}

void stw_trade_places(stw_geometry_arena *arena, uint32_t mesh, uint32_t taken)
{
    stw_place *moved = stw_place_at(arena, mesh);
    const stw_place there = *stw_place_at(arena, taken);
    bind_node(arena, taken, moved->node);
    bind_node(arena, mesh, there.node);
    arena->live = arena->live - moved->padding + there.padding;
    moved->padding = there.padding;
    moved->as.mesh.first = there.as.mesh.first;
}

void stw_vacate_place(stow_context *context, stw_geometry_arena *arena, uint32_t index)
{
    stw_place *place = stw_place_at(arena, index);
    STW_ASSERT(place->generation % 2 == 0);
    place->as.vacated.frame = stw_current_frame(context);
    place->as.vacated.submits = stw_count_callers_submits(context);
    place->next = 0;
    STW_PREFETCH(stw_node_in(arena, place->node));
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

/* Starts to fetch what freeing a vacated place will touch, and returns the next in the queue. */
static uint32_t fetch_neighbours(const stw_geometry_arena *arena, uint32_t index)
{
    if (!index)
        return 0;
    const stw_place *place = stw_place_at(arena, index);
    const stw_tlsf_node *node = stw_node_in(arena, place->node);
    STW_PREFETCH(stw_node_in(arena, node->before));
    STW_PREFETCH(stw_node_in(arena, node->after));
    return place->next;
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
    uint32_t ahead = arena->vacated.first;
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
        for (uint32_t left = freed ? 1 : FETCH_DISTANCE; left; left--)
            ahead = fetch_neighbours(arena, ahead);
        arena->vacated.first = place->next;
        stw_free_place(arena, index);
    }
    return freed;
}
