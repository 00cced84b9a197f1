#include "geometry/places.h"

#include "accel/accel.h"

enum {
    /* So many places are freed together, so that their cache misses overlap. */
    RUN_LENGTH = 32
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
    arena->padding += fit->padding;
    bind_node(arena, index, node);
    return index;
}

void stw_trade_places(stw_geometry_arena *arena, uint32_t mesh, uint32_t taken)
{
    const uint32_t old_node = stw_place_at(arena, mesh)->node;
    bind_node(arena, mesh, stw_place_at(arena, taken)->node);
    bind_node(arena, taken, old_node);
}

void stw_vacate_place(stow_context *context, stw_geometry_arena *arena, uint32_t index)
{
    stw_place *place = stw_place_at(arena, index);
    STW_ASSERT(place->generation % 2 == 0);
    place->as.vacated.frame = (uint32_t)stw_current_frame(context);
    place->as.vacated.submits = (uint32_t)stw_count_callers_submits(context);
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
    const stw_place *place = stw_place_at(arena, index);
    const uint32_t node = place->node;
    arena->padding -= stw_node_in(arena, node)->size - stw_mesh_size(place);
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

/* Takes a run of places that can be reused from the front of the queue, and returns its length.
 *
 * A frame that is abandoned completes with no flush. A readback of a place may then still be
 * waiting, and would come after the upload of the next mesh there. */
static uint32_t take_due_places(stow_context *context, stw_geometry_arena *arena, uint32_t *run)
{
    const uint32_t completed = (uint32_t)stw_min(stw_completed(context, STW_TIMELINE_FRAMES),
                                                 stw_last_frame_clear_of_builds(context));
    const uint32_t submits = (uint32_t)stw_count_callers_submits(context);
    bool may_await_readback = true;
    uint32_t length = 0;
    while (arena->vacated.first && length < RUN_LENGTH) {
        const stw_place *place = stw_place_at(arena, arena->vacated.first);
        const bool is_complete = completed - place->as.vacated.frame <= UINT32_MAX / 2;
        if (!is_complete || place->users)
            break;
        if (place->as.vacated.submits == submits && may_await_readback) {
            if (stw_get_buffer_waits(context, arena->buffer).for_reader)
                break;
            may_await_readback = false;
        }
        STW_PREFETCH(stw_node_in(arena, place->node));
        run[length++] = arena->vacated.first;
        arena->vacated.first = place->next;
    }
    return length;
}

bool stw_reuse_places(stow_context *context, stw_geometry_arena *arena, uint64_t most)
{
    STW_ASSERT_HELD(&arena->slot.lock);
    uint32_t run[RUN_LENGTH];
    uint64_t freed = 0;
    for (uint32_t length = RUN_LENGTH; length == RUN_LENGTH && freed < most; freed += length) {
        length = take_due_places(context, arena, run);
        for (uint32_t at = 0; at < length; at++) {
            const stw_tlsf_node *node = stw_node_in(arena, stw_place_at(arena, run[at])->node);
            STW_PREFETCH(stw_node_in(arena, node->before));
            STW_PREFETCH(stw_node_in(arena, node->after));
        }
        for (uint32_t at = 0; at < length; at++)
            stw_free_place(arena, run[at]);
    }
    return freed;
}
