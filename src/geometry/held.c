#include "geometry/held.h"

#include "geometry/places.h"

/* Neighbours share a span. False when out of host memory. */
static bool list_places(const stow_host *host, const stw_geometry_arena *arena, stw_used_part *part)
{
    for (uint32_t node = stw_first_node(arena); node; node = stw_node_in(arena, node)->after) {
        if (!stw_mesh_in(arena, node))
            continue;
        const stw_tlsf_node *place = stw_node_in(arena, node);
        const stw_byte_span span = {stw_tlsf_offset_of(place), stw_node_end(place)};
        const size_t count = part->spans.count;
        if (count && part->spans.items[count - 1].end == span.start)
            part->spans.items[count - 1].end = span.end;
        else if (!stw_array_push(host, &part->spans, span))
            return false;
    }
    return true;
}

/* The arena that has this buffer, locked; or NULL. */
static stw_geometry_arena *find_owner(stow_context *context, uint64_t buffer_id)
{
    for (uint32_t index = 1; index < stw_load(&context->geometry->arenas.end); index++) {
        stw_geometry_arena *arena = stw_find_nth_geometry_arena(context, index);
        if (arena && arena->buffer.id == buffer_id)
            return arena;
        if (arena)
            stw_unlock_geometry_arena(arena);
    }
    return NULL;
}

stw_used_part stw_hold_meshes(stow_context *context, uint64_t buffer_id, stow_point job)
{
    const stow_host *host = &context->host;
    stw_used_part part = {0};
    stw_geometry_arena *arena = find_owner(context, buffer_id);
    if (!arena)
        return part;
    stw_forget_finished_jobs(context, arena);
    const stw_long_job noted = {job, stw_current_frame(context)};
    part.is_known =
        list_places(host, arena, &part) && stw_array_push(host, &arena->long_jobs, noted);
    part.is_written = part.is_known && arena->gpu_writes;
    stw_unlock_geometry_arena(arena);
    if (!part.is_known)
        stw_array_release(host, &part.spans);
    return part;
}
