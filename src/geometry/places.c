#include "geometry/places.h"

#include "accel/accel.h"

enum {
    /* How many places ahead of the one being freed these are fetched. */
    NODE_DISTANCE = 16,
    NEIGHBOUR_DISTANCE = 8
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

void stw_free_place(stw_geometry_arena *arena, uint32_t node, VkDeviceSize size)
{
    arena->padding -= (uint32_t)(stw_node_in(arena, node)->size - size);
    if (STW_UNLIKELY(arena->sweep.cursor == node)) {
        /* The cursor goes back to the last node in use, since holes merge. */
        uint32_t before = stw_node_in(arena, node)->before;
        if (before && stw_node_is_hole(stw_node_in(arena, before)))
            before = stw_node_in(arena, before)->before;
        arena->sweep.cursor = before;
    }
    stw_tlsf_free(&arena->ranges, node);
}

/* Starts to fetch what freeing later places will touch: a node, and then its neighbours. */
static STW_ALWAYS_INLINE void fetch_ahead(const stw_geometry_arena *arena)
{
    const stw_vacated *front = &arena->vacated.items[arena->vacated.first];
    if (stw_queue_length(&arena->vacated) <= NODE_DISTANCE)
        return;
    STW_PREFETCH(stw_node_in(arena, front[NODE_DISTANCE].node));
    const stw_tlsf_node *node = stw_node_in(arena, front[NEIGHBOUR_DISTANCE].node);
    STW_PREFETCH(stw_node_in(arena, node->before));
    STW_PREFETCH(stw_node_in(arena, node->after));
}

void stw_forget_finished_jobs(stow_context *context, stw_geometry_arena *arena)
{
    const stw_long_job *oldest;
    while ((oldest = stw_queue_front(&arena->long_jobs)) && stw_is_reached(context, oldest->point))
        stw_queue_pop(&arena->long_jobs);
}

/* Places that were vacated after this frame may be in use by a long job. */
static uint64_t last_frame_clear_of_long_jobs(const stw_geometry_arena *arena)
{
    const stw_long_job *oldest = stw_queue_front(&arena->long_jobs);
    return oldest ? oldest->frame - 1 : UINT64_MAX;
}

/* A place's frame can complete while a readback of it still awaits a flush, in which it would come
 * after the upload of the next mesh there. This lets go the places whose readbacks are done. They
 * wait in groups, each for the readbacks that it first met, so later ones cannot hold it up. */
static void advance_guard(stow_context *context, stw_geometry_arena *arena)
{
    stw_readback_guard *guard = &arena->guard;
    const stw_transfer_point latest = stw_point_after_buffers_readbacks(context, arena->buffer);
    const stw_transfer_point completed = stw_completed_transfers(context);
    const uint32_t end = stw_next_vacated_number(arena);
    if (stw_is_within_point(latest, completed))
        *guard = (stw_readback_guard){.first_needed = end, .end = end};
    else if (stw_is_within_point(guard->point, completed))
        *guard = (stw_readback_guard){.first_needed = guard->end, .end = end, .point = latest};
}

bool stw_reuse_places(stow_context *context, stw_geometry_arena *arena, uint64_t most)
{
    STW_ASSERT_HELD(&arena->slot.lock);
    stw_forget_finished_jobs(context, arena);
    const uint64_t clear =
        stw_min(stw_last_frame_clear_of_builds(context), last_frame_clear_of_long_jobs(arena));
    const uint32_t completed =
        (uint32_t)stw_min(stw_completed(context, STW_TIMELINE_FRAMES), clear);
    uint64_t freed = 0;
    for (; freed < most && stw_queue_length(&arena->vacated); freed++) {
        const stw_vacated place = arena->vacated.items[arena->vacated.first];
        const bool is_complete = completed - place.frame <= UINT32_MAX / 2;
        if (!is_complete)
            break;
        if (arena->first_vacated == arena->guard.first_needed)
            advance_guard(context, arena);
        if (arena->first_vacated == arena->guard.first_needed)
            break;
        fetch_ahead(arena);
        stw_free_place(arena, place.node, place.size);
        stw_queue_pop(&arena->vacated);
        arena->first_vacated++;
    }
    return freed;
}

uint32_t stw_find_former_place(stow_context *context, const stw_geometry_arena *arena,
                               uint32_t index)
{
    const uint32_t nth = stw_mesh_at(arena, index)->left_behind - arena->first_vacated;
    if (nth >= stw_queue_length(&arena->vacated))
        return 0;
    const stw_vacated *place = &arena->vacated.items[arena->vacated.first + nth];
    /* Once the numbers have wrapped, it may be another mesh's. */
    if (stw_node_in(arena, place->node)->next_hole != index)
        return 0;
    /* The frame that moved the mesh had recorded nothing yet. */
    const uint64_t newest = stw_newest_frame(context);
    const uint64_t moved_in = newest + 1 - (uint32_t)((uint32_t)newest + 1 - place->frame);
    return stw_has_frame_ended(context, moved_in - 1) ? 0 : place->node;
}

void stw_redate_places(stw_geometry_arena *arena, uint32_t first, uint32_t count, uint64_t frame)
{
    for (uint32_t at = 0; at < count; at++) {
        const uint32_t nth = first + at - arena->first_vacated;
        /* The loss of the device may have freed it. */
        if (nth < stw_queue_length(&arena->vacated))
            arena->vacated.items[arena->vacated.first + nth].frame = (uint32_t)frame;
    }
}
