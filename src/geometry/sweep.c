/* A sweep pushes one gap from the buffer's start to its end.
 *
 * All before the gap is packed. The next mesh after it is copied to the gap's start, and what it
 * leaves joins the gap, as do the holes that the sweep passes. But vacated bytes can be written
 * only once their frame is complete, so a narrow gap lets little through in a frame, and no mesh
 * that is larger than itself. Such a gap is widened by moving the next meshes out of its way. */
#include "geometry/sweep.h"

#include "geometry/places.h"

enum {
    /* Packed meshes that the cursor passes under one taking of the lock. */
    LOOKS_PER_STRETCH = 4096,
    /* A gap is widened to this part of the meshes' bytes, or to one frame's allowance. */
    WIDTH_DIVISOR = 16
};

/* The holes and vacated places that follow the cursor. */
typedef struct gap {
    uint32_t first;
    /* The mesh that ends it, or zero if there is none. While it is sought, the last node seen. */
    uint32_t next_mesh;
    /* Some of it is vacated, and will become a hole. */
    bool will_open;
} gap;

typedef struct sweeper {
    stow_context *context;
    stw_geometry_arena *arena;
    stw_turn *turn;
    stw_stretch *stretch;
    gap gap;
    /* No reservation lies between the gap and this offset. */
    VkDeviceSize unreserved_until;
} sweeper;

static uint32_t node_after_cursor(const stw_geometry_arena *arena)
{
    if (arena->sweep.cursor)
        return stw_node_in(arena, arena->sweep.cursor)->after;
    return stw_first_node(arena);
}

/* Goes on from the mesh that moved last, so that a stretch looks at each node of the gap once. */
static void find_next_mesh(const stw_geometry_arena *arena, gap *open)
{
    uint32_t node = stw_or_default32(open->next_mesh, open->first);
    for (; node && !stw_mesh_in(arena, node); node = stw_node_in(arena, node)->after)
        open->will_open |= !stw_node_is_hole(stw_node_in(arena, node));
    open->next_mesh = node;
}

static VkDeviceSize size_of_gap(const stw_geometry_arena *arena, const gap *open)
{
    const VkDeviceSize end = open->next_mesh
                                 ? stw_tlsf_offset_of(stw_node_in(arena, open->next_mesh))
                                 : stw_extent_of(arena);
    return end - stw_tlsf_offset_of(stw_node_in(arena, open->first));
}

/* True if the gap can stay: it would cost far more to push than it wastes. */
static bool is_negligible(const stw_geometry_arena *arena, const gap *open, VkDeviceSize size)
{
    const VkDeviceSize skipped = arena->sweep.skipped;
    VkDeviceSize packed = stw_excess(stw_tlsf_offset_of(stw_node_in(arena, open->first)), skipped);
    if (open->next_mesh)
        packed += stw_node_in(arena, open->next_mesh)->size;
    return !size || skipped + size <= packed / STW_GAP_DIVISOR;
}

/* True if an open reservation will write the mesh that ends the gap, at its present offset. */
static bool is_next_mesh_reserved(sweeper *s)
{
    const stw_mesh *mesh = stw_mesh_in(s->arena, s->gap.next_mesh);
    const VkDeviceSize offset = stw_mesh_offset(s->arena, mesh);
    const VkDeviceSize end = offset + stw_mesh_size(mesh);
    if (end > s->unreserved_until)
        s->unreserved_until = stw_next_reserved_offset(s->context, s->arena->buffer, offset);
    return end > s->unreserved_until;
}

static bool is_usable(const stw_geometry_arena *arena, stw_fit fit)
{
    return stw_node_is_hole(stw_node_in(arena, fit.hole)) && stw_is_within_hole(arena, fit) &&
           fit.end <= arena->limit;
}

/* Moves the mesh that ends the gap. */
static stw_sweep_outcome move_next_mesh(sweeper *s, stw_fit fit)
{
    stow_context *context = s->context;
    stw_geometry_arena *arena = s->arena;
    const uint32_t index = stw_node_in(arena, s->gap.next_mesh)->next_hole;
    stw_mesh *mesh = stw_mesh_at(arena, index);
    const VkDeviceSize size = stw_mesh_size(mesh);
    /* Uploads follow a mesh to only one former place. */
    if (mesh->users || stw_find_former_place(context, arena, index))
        return STW_SWEEP_WAITS;
    if (!s->turn->moves || !stw_turn_affords(context, s->turn, size))
        return STW_SWEEP_WAITS;
    const uint32_t taken = stw_take_place(context, arena, &fit, size);
    if (!taken)
        return STW_SWEEP_IS_OVER;
    const stow_buffer_region from = {
        .buffer = arena->buffer, .offset = stw_mesh_offset(arena, mesh), .size = size};
    const stow_buffer_region to = {.buffer = arena->buffer, .offset = fit.end - size};
    stow_ticket ticket;
    const stow_result result = stow_copy_buffer(context, &from, &to, &ticket);
    /* Another thread's copy may just have put the buffer behind a background upload. */
    const bool is_late = stw_is_background_ticket(ticket);
    if (result != STOW_OK || is_late) {
        stw_free_place(arena, taken, size);
        return is_late ? STW_SWEEP_WAITS : STW_SWEEP_IS_OVER;
    }
    mesh->left_behind = stw_next_vacated_number(arena);
    stw_vacate_place(context, arena, mesh);
    /* Until the caller has heard of the move, uploads go to that place too, and the mesh stays. */
    stw_redate_places(arena, mesh->left_behind, 1, s->turn->frame + 1);
    stw_put_mesh(arena, index, taken);
    s->stretch->moved[s->stretch->count++] = stw_describe_mesh(arena, index, fit.first);
    s->turn->moves--;
    stw_turn_pay(s->turn, size);
    arena->copied += size;
    return STW_SWEEP_GOES_ON;
}

/* For a mesh that does not fit at the gap's start. The tail is tried first, since another hole
 * might be part of the gap. */
static stw_sweep_outcome widen_gap(sweeper *s, const stw_mesh *mesh, VkDeviceSize size)
{
    const stw_geometry_arena *arena = s->arena;
    const VkDeviceSize width =
        stw_min(arena->live / WIDTH_DIVISOR, s->context->tuning.move_bytes_per_frame);
    if (size >= stw_max(width, stw_mesh_size(mesh) + mesh->stride))
        return STW_SWEEP_WAITS;
    const stw_fit tail = stw_fit_at(arena, stw_find_tail(arena), mesh->count, mesh->stride);
    if (is_usable(arena, tail))
        return move_next_mesh(s, tail);
    if (s->gap.will_open)
        return STW_SWEEP_WAITS;
    const stw_fit elsewhere = stw_find_fit(arena, mesh->count, mesh->stride);
    if (is_usable(arena, elsewhere))
        return move_next_mesh(s, elsewhere);
    s->stretch->needed_extent = tail.end;
    return STW_SWEEP_NEEDS_ROOM;
}

/* True if the places at the end stay in use until the caller ends a frame, in an arena whose meshes
 * never move. A caller that repeats stow_compact within that frame would wait for ever. */
static bool is_end_held_by_open_frame(const sweeper *s)
{
    const stw_vacated *oldest = stw_queue_front(&s->arena->vacated);
    if (s->arena->moved || !oldest)
        return false;
    const uint64_t own = s->turn->frame;
    const uint32_t age = (uint32_t)own - oldest->frame;
    const bool is_earlier = age && age <= UINT32_MAX / 2;
    return !stw_has_frame_ended(s->context, own - (is_earlier ? age : 1));
}

static stw_sweep_outcome take_step(sweeper *s)
{
    stw_geometry_arena *arena = s->arena;
    s->gap.first = node_after_cursor(arena);
    if (stw_mesh_in(arena, s->gap.first)) {
        arena->sweep.cursor = s->gap.first;
        return STW_SWEEP_GOES_ON;
    }
    find_next_mesh(arena, &s->gap);
    const VkDeviceSize size = size_of_gap(arena, &s->gap);
    const bool can_stay = is_negligible(arena, &s->gap, size);
    if (!s->gap.next_mesh)
        return can_stay || is_end_held_by_open_frame(s) ? STW_SWEEP_IS_OVER : STW_SWEEP_WAITS;
    if (can_stay || !arena->moved || is_next_mesh_reserved(s)) {
        /* Where no gap can be closed, only the size of the last decides whether to wait for it. */
        if (arena->moved)
            arena->sweep.skipped += size;
        arena->sweep.cursor = s->gap.next_mesh;
        s->gap = (gap){0};
        return STW_SWEEP_GOES_ON;
    }
    const stw_mesh *mesh = stw_mesh_in(arena, s->gap.next_mesh);
    const stw_fit front = stw_fit_at(arena, s->gap.first, mesh->count, mesh->stride);
    if (is_usable(arena, front))
        return move_next_mesh(s, front);
    return widen_gap(s, mesh, size);
}

VkDeviceSize stw_bytes_missed_by_sweep(const stw_geometry_arena *arena)
{
    const uint32_t end = node_after_cursor(arena);
    VkDeviceSize unused = 0;
    for (uint32_t node = stw_first_node(arena); node != end; node = stw_node_in(arena, node)->after)
        if (!stw_mesh_in(arena, node))
            unused += stw_node_in(arena, node)->size;
    return stw_excess(unused, arena->sweep.skipped);
}

void stw_sweep_stretch(stow_context *context, stw_geometry_arena *arena, stw_turn *turn,
                       stw_stretch *stretch)
{
    STW_ASSERT_HELD(&arena->slot.lock);
    sweeper s = {.context = context, .arena = arena, .turn = turn, .stretch = stretch};
    stretch->count = 0;
    stretch->outcome = STW_SWEEP_GOES_ON;
    for (uint32_t looks = 0; looks < LOOKS_PER_STRETCH; looks++) {
        stretch->outcome = take_step(&s);
        if (stretch->outcome != STW_SWEEP_GOES_ON || stretch->count == STW_MOVES_PER_STRETCH)
            return;
    }
}
