/* What each frame does for the geometry arenas: it reuses vacated places, and decides when a buffer
 * is to be packed, shrunk or grown ahead of need.
 *
 * An arena is looked up anew for each step, since callbacks and allocations come between them. */
#include "base/clock.h"
#include "geometry/capacity.h"
#include "geometry/mesh.h"
#include "geometry/places.h"
#include "geometry/sweep.h"

enum {
    /* About a tenth of a millisecond's worth. A new mesh that finds no hole frees the rest. */
    REUSED_PER_FRAME = 8192,
    /* A buffer is too large once it exceeds its meshes by this part, and by the tuning's allowance
     * for empty memory. */
    OVERSIZE_DIVISOR = 10,
    /* A shrink copies the whole buffer, so it has to save this part of it. */
    LEAST_SAVING_DIVISOR = 32,
    /* The trend is measured over spells of so many frames. */
    SPELL_FRAMES = 8,
    /* Each regret doubles the wait before a shrink, up to this many times. */
    MOST_REGRETS = 6
};

/* How far the extent has risen in each of the last two spells. One burst is no trend. */
static VkDeviceSize steady_rise(const stw_trend *trend)
{
    return stw_min(trend->rises[0], trend->rises[1]);
}

static VkDeviceSize allowed_waste(const stow_context *context, const stw_geometry_arena *arena)
{
    return stw_packed_size(arena) / OVERSIZE_DIVISOR + context->tuning.empty_block_allowance;
}

static bool is_oversized(const stow_context *context, const stw_geometry_arena *arena)
{
    const VkDeviceSize allowed = stw_packed_size(arena) + allowed_waste(context, arena);
    return arena->size > stw_max(allowed, arena->least_size);
}

/* A buffer that is over half full may only have grown, and is likelier to fill up again. */
static bool is_half_full(const stw_geometry_arena *arena)
{
    return stw_packed_size(arena) > arena->size / 2;
}

static void follow_trend(const stow_context *context, stw_geometry_arena *arena)
{
    stw_trend *trend = &arena->trend;
    if (++trend->frames % SPELL_FRAMES == 0) {
        const VkDeviceSize extent = stw_extent_of(arena);
        trend->rises[1] = trend->rises[0];
        trend->rises[0] = stw_excess(extent, trend->extent);
        trend->extent = extent;
    }
    const bool is_filling = steady_rise(trend) && is_half_full(arena);
    if (is_oversized(context, arena) && !is_filling)
        trend->oversized_frames++;
    else
        trend->oversized_frames = 0;
}

static bool has_waited_to_shrink(const stow_context *context, const stw_geometry_arena *arena)
{
    uint64_t patience = context->tuning.empty_block_frames;
    if (is_half_full(arena))
        patience <<= stw_min(arena->trend.regrets, MOST_REGRETS);
    return arena->trend.oversized_frames >= patience;
}

/* True if at this rate the buffer will be full in twice the frames that copying it takes. One that
 * a single frame can copy, or has to, grows when it is full. */
static bool will_soon_be_full(const stow_context *context, const stw_geometry_arena *arena)
{
    const VkDeviceSize frames = arena->size / context->tuning.move_bytes_per_frame;
    if (!frames || arena->gpu_writes || !is_half_full(arena))
        return false;
    const VkDeviceSize rise = steady_rise(&arena->trend);
    const VkDeviceSize room = stw_excess(arena->size, stw_extent_of(arena));
    return rise && room / rise <= 2 * frames / SPELL_FRAMES + 1;
}

/* A job's places are kept even once the buffer has grown out of the backing that it holds. */
static bool is_held(stow_context *context, const stw_geometry_arena *arena)
{
    return stw_queue_length(&arena->long_jobs) ||
           stw_get_buffer_waits(context, arena->buffer).job != STW_JOB_NONE;
}

/* A job that only reads, and has been submitted, keeps the handle and the places that it has. So
 * copies can run beside it, which is the only way where jobs follow each other with no gap. */
static bool is_job_in_the_way(stow_context *context, const stw_geometry_arena *arena)
{
    if (arena->gpu_writes)
        return is_held(context, arena);
    return stw_get_buffer_waits(context, arena->buffer).job == STW_JOB_UNSUBMITTED;
}

/* The rules by which any buffer's move is put off, but for long jobs that a copy would wait for. */
static bool is_copy_safe(stow_context *context, const stw_geometry_arena *arena)
{
    const stw_buffer_waits waits = stw_get_buffer_waits(context, arena->buffer);
    if ((arena->gpu_writes && waits.for_reader) || stw_may_have_late_writes(context, arena, 1))
        return false;
    return !waits.in_background;
}

/* The copy makes the frame wait for any job that is running. That is put off only for the jobs that
 * the first refused mesh met, or else jobs with no gap would keep all meshes out for ever. */
static bool may_grow_for_refused(stow_context *context, const stw_geometry_arena *arena)
{
    const stw_long_job *oldest = stw_queue_front(&arena->long_jobs);
    return (!oldest || oldest->frame > arena->first_refused_in) && is_copy_safe(context, arena);
}

/* Makes room for the meshes that had to be refused, if that is possible now. Returns the arena,
 * locked anew, or NULL. */
static stw_geometry_arena *grow_for_refused(stow_context *context, stw_geometry_arena *arena)
{
    if (!arena->refused || !may_grow_for_refused(context, arena))
        return arena;
    const uint64_t id = stw_slot_id(&arena->slot);
    const VkDeviceSize extent = stw_extent_of(arena) + arena->refused;
    arena->refused = 0;
    stow_result result = STOW_OK;
    while (result == STOW_OK && arena && extent > arena->limit && is_copy_safe(context, arena)) {
        result = stw_grow_toward(context, arena, extent, 1);
        arena = stw_find_geometry_arena(context, id);
    }
    /* Packing would move meshes into that room, or end in a shrink that gives it back. */
    if (arena && extent <= arena->limit) {
        arena->sweep = (stw_sweep){0};
        arena->trend.oversized_frames = 0;
    }
    return arena;
}

/* True if the last place is one that a mesh has left, so that the extent is going to fall. */
static bool is_end_vacated(const stw_geometry_arena *arena)
{
    const uint32_t last = stw_node_in(arena, stw_find_tail(arena))->before;
    return last && !stw_mesh_in(arena, last);
}

/* These unlock the arena. */

static void shrink_to_extent(stow_context *context, stw_geometry_arena *arena)
{
    const VkDeviceSize size = stw_snug_size(context, arena, stw_extent_of(arena));
    arena->sweep = (stw_sweep){0};
    arena->trend.oversized_frames = 0;
    if (size < arena->size - arena->size / LEAST_SAVING_DIVISOR)
        stw_begin_resize(context, arena, size);
    else
        stw_unlock_geometry_arena(arena);
}

/* Where the gaps are no larger than a sweep would leave them, or nobody can hear of a move, only
 * the buffer's end is given back; a thorough sweep still serves to wait for that end. Nothing
 * begins while a job is in the way: a smaller buffer could not be filled, and would only add to its
 * memory. */
static void begin_compaction(stow_context *context, stw_geometry_arena *arena, bool thorough)
{
    if (is_job_in_the_way(context, arena)) {
        stw_unlock_geometry_arena(arena);
        return;
    }
    const VkDeviceSize packed = stw_packed_size(arena);
    const bool can_gain = arena->moved || (thorough && is_end_vacated(arena));
    if (!can_gain || stw_extent_of(arena) <= packed + packed / STW_GAP_DIVISOR) {
        shrink_to_extent(context, arena);
        return;
    }
    arena->sweep = (stw_sweep){.running = true, .thorough = thorough};
    stw_unlock_geometry_arena(arena);
}

/* Begins whatever is due, unless something is under way. */
static void plan_frame(stow_context *context, stw_geometry_arena *arena)
{
    follow_trend(context, arena);
    if (arena->sweep.running && !is_oversized(context, arena))
        arena->sweep = (stw_sweep){0};
    const bool is_idle = !arena->successor && !arena->sweep.running && !arena->grower;
    const VkDeviceSize grown = stw_grown_size(context, arena, stw_extent_of(arena));
    if (is_idle && grown > arena->size && will_soon_be_full(context, arena)) {
        /* Should there be no memory for it, the next try is two spells away. */
        arena->trend.rises[0] = 0;
        stw_begin_resize(context, arena, grown);
    } else if (is_idle && has_waited_to_shrink(context, arena)) {
        begin_compaction(context, arena, false);
    } else {
        stw_unlock_geometry_arena(arena);
    }
}

/* Notes that the caller knows of a stretch's moves. Frames that other threads have begun before
 * that, but after the turn's own `frame`, may draw from the places that those left. If there are
 * none, the places go back to `frame`. */
static void note_as_told(stow_context *context, uint64_t id, uint64_t frame, uint32_t first_place,
                         uint32_t count)
{
    const uint64_t newest = stw_newest_frame(context);
    stw_geometry_arena *arena = count ? stw_find_geometry_arena(context, id) : NULL;
    if (!arena)
        return;
    stw_redate_places(arena, first_place, count, newest > frame ? newest + 1 : frame);
    arena->untold = NULL;
    stw_unlock_geometry_arena(arena);
}

/* An earlier callback may have destroyed the mesh, and its user data with it. */
static void tell_of_move(stow_context *context, const stow_mesh_info *mesh,
                         void (*moved)(void *user, const stow_mesh_info *mesh), void *user)
{
    if (stw_is_mesh_live(context, mesh->mesh))
        moved(user, mesh);
}

/* True if the next stretch may follow at once. */
static bool sweep_and_tell(stow_context *context, stw_geometry_arena *arena, stw_turn *turn)
{
    void (*moved)(void *user, const stow_mesh_info *mesh) = arena->moved;
    void *user = arena->user;
    const uint64_t id = stw_slot_id(&arena->slot);
    const uint32_t first_place = stw_next_vacated_number(arena);
    stw_stretch stretch;
    stw_sweep_stretch(context, arena, turn, &stretch);
    if (arena->gpu_writes && stretch.count)
        arena->untold = &stretch;
    if (stretch.outcome == STW_SWEEP_IS_OVER) {
        shrink_to_extent(context, arena);
    } else if (stretch.outcome == STW_SWEEP_NEEDS_ROOM) {
        stw_begin_resize(context, arena, stw_snug_size(context, arena, stretch.needed_extent));
        arena = stw_find_geometry_arena(context, id);
        if (arena && !arena->successor)
            shrink_to_extent(context, arena);
        else if (arena)
            stw_unlock_geometry_arena(arena);
    } else {
        stw_unlock_geometry_arena(arena);
    }
    for (uint32_t at = 0; at < stretch.count; at++)
        tell_of_move(context, &stretch.moved[at], moved, user);
    note_as_told(context, id, turn->frame, first_place, stretch.count);
    return stretch.outcome != STW_SWEEP_WAITS;
}

/* Goes on with the arena's sweep or its change of size. The first stretch is made whatever the
 * time, so that a busy program's memory still comes back. */
static void copy_for_turn(stow_context *context, uint64_t id, stw_turn *turn)
{
    for (stw_geometry_arena *arena; (arena = stw_find_geometry_arena(context, id));) {
        if (!(arena->successor || arena->sweep.running) || !turn->bytes ||
            !is_copy_safe(context, arena) || is_job_in_the_way(context, arena)) {
            stw_unlock_geometry_arena(arena);
            return;
        }
        if (arena->successor) {
            stw_continue_resize(context, arena, turn);
            return;
        }
        if (!sweep_and_tell(context, arena, turn) ||
            (turn->deadline_ns && stw_now_ns() > turn->deadline_ns))
            return;
    }
}

/* Unlocks the arena. A change counts as heard only once the callback has returned, so a frame that
 * another thread begins meanwhile tells of it too, rather than use the retired handle. */
static void tell_of_new_handle(stow_context *context, stw_geometry_arena *arena)
{
    const uint64_t id = stw_slot_id(&arena->slot);
    const stow_buffer buffer = arena->buffer;
    const uint64_t changes = arena->handle_changes;
    const bool is_news = changes > arena->changes_heard;
    stw_unlock_geometry_arena(arena);
    if (!is_news)
        return;
    stw_announce_new_handle(context, buffer);
    arena = stw_find_geometry_arena(context, id);
    if (!arena)
        return;
    arena->changes_heard = stw_max(arena->changes_heard, changes);
    stw_unlock_geometry_arena(arena);
}

/* Tells of a new handle, and returns whether a sweep or a change of size is under way, and can go
 * on without waiting for a long job. */
static bool end_turn(stow_context *context, uint64_t id)
{
    stw_geometry_arena *arena = stw_find_geometry_arena(context, id);
    if (!arena)
        return false;
    const bool is_under_way =
        (arena->successor || arena->sweep.running) && !is_held(context, arena);
    tell_of_new_handle(context, arena);
    return is_under_way;
}

/* `plan` may be NULL, and unlocks the arena. True if some arena has more to do. */
static bool tend_each(stow_context *context, stw_turn *turn,
                      void (*plan)(stow_context *context, stw_geometry_arena *arena))
{
    stw_geometry *geometry = context->geometry;
    /* Read first: afterwards the open batch could be a later one, which may stay empty for good. */
    const uint64_t batch = stw_open_batch_number(context);
    bool more = false;
    for (uint32_t index = 1; index < stw_load(&geometry->arenas.end); index++) {
        stw_geometry_arena *arena = stw_find_nth_geometry_arena(context, index);
        if (arena)
            stw_reuse_places(context, arena, turn->thorough ? UINT64_MAX : REUSED_PER_FRAME);
        if (arena && !turn->thorough)
            arena = grow_for_refused(context, arena);
        if (!arena)
            continue;
        const uint64_t id = stw_slot_id(&arena->slot);
        if (plan)
            plan(context, arena);
        else
            stw_unlock_geometry_arena(arena);
        copy_for_turn(context, id, turn);
        more |= end_turn(context, id);
    }
    if (turn->spent)
        geometry->last_copys_batch = batch;
    return more;
}

/* False if there has never been an arena, the device is lost, or another call is tending them. */
static bool begin_tending(stow_context *context)
{
    stw_geometry *geometry = context->geometry;
    return stw_load(&geometry->arenas.end) && !stw_is_device_lost(context) &&
           !stw_exchange(&geometry->busy, 1);
}

/* How far a thread has come in repeating a context's untold changes. */
typedef struct retelling {
    const stow_context *context;
    /* The slot of the next arena, and the next of that arena's untold moves. */
    uint32_t arena;
    uint32_t move;
    /* The one that the thread was in when it began this one, or NULL. */
    struct retelling *outer;
} retelling;

/* Tells of an arena's next untold move, or else of its new handle. What a new frame wrote to a
 * mesh's old place would be lost. The moves stay the latest, since nothing that commands may write
 * moves while that frame is open. */
static void retell_next_change(stow_context *context, retelling *next)
{
    stw_geometry_arena *arena = stw_find_nth_geometry_arena(context, next->arena);
    if (!arena || !arena->untold || next->move >= arena->untold->count) {
        next->arena++;
        next->move = 0;
        if (arena)
            tell_of_new_handle(context, arena);
        return;
    }
    void (*moved)(void *user, const stow_mesh_info *mesh) = arena->moved;
    void *user = arena->user;
    const stow_mesh_info mesh = arena->untold->moved[next->move++];
    stw_unlock_geometry_arena(arena);
    tell_of_move(context, &mesh, moved, user);
}

/* For a frame that begins while another call is tending the arenas. A frame that one of these
 * callbacks begins goes on with the same retelling: it hears of the rest, and the nesting ends. */
static void tell_of_untold_changes(stow_context *context)
{
    static STW_THREAD_LOCAL retelling *innermost;
    retelling own = {.context = context, .arena = 1, .outer = innermost};
    retelling *next = innermost;
    while (next && next->context != context)
        next = next->outer;
    if (!next)
        next = innermost = &own;
    while (next->arena < stw_load(&context->geometry->arenas.end))
        retell_next_change(context, next);
    innermost = own.outer;
}

void stw_tend_geometry(stow_context *context, uint64_t frame, VkDeviceSize allowance,
                       uint64_t deadline_ns)
{
    stw_geometry *geometry = context->geometry;
    if (!begin_tending(context)) {
        tell_of_untold_changes(context);
        return;
    }
    /* Frames that are abandoned would otherwise leave all their copies to the first that is not. */
    if (!stw_is_batch_flushed(context, geometry->last_copys_batch))
        allowance = 0;
    stw_turn turn = {.frame = frame,
                     .bytes = stw_excess(allowance, geometry->debt),
                     .moves = context->tuning.moves_per_frame,
                     .deadline_ns = deadline_ns};
    tend_each(context, &turn, plan_frame);
    geometry->debt = stw_excess(geometry->debt + turn.spent, allowance);
    stw_store(&geometry->busy, 0);
}

/* Whatever was under way gives way to a whole sweep, unless that would have to wait for a job. */
static void plan_thoroughly(stow_context *context, stw_geometry_arena *arena)
{
    const uint64_t id = stw_slot_id(&arena->slot);
    if (arena->size == arena->least_size || is_held(context, arena)) {
        stw_unlock_geometry_arena(arena);
        return;
    }
    stw_cancel_resize(context, arena);
    arena = stw_find_geometry_arena(context, id);
    if (arena)
        begin_compaction(context, arena, true);
}

/* Calls that cannot wait go on with a thorough sweep that is still running, unless what has left
 * behind its cursor would by itself make the buffer too large. Otherwise they begin anew. */
static void join_or_plan_thoroughly(stow_context *context, stw_geometry_arena *arena)
{
    if (arena->sweep.thorough && stw_bytes_missed_by_sweep(arena) <= allowed_waste(context, arena))
        stw_unlock_geometry_arena(arena);
    else
        plan_thoroughly(context, arena);
}

bool stw_compact_geometry(stow_context *context, uint64_t frame, bool begins, bool can_wait)
{
    if (!begin_tending(context))
        return false;
    stw_turn turn = {.frame = frame, .bytes = UINT64_MAX, .moves = UINT64_MAX, .thorough = true};
    void (*plan)(stow_context * context, stw_geometry_arena * arena) = NULL;
    if (begins)
        plan = can_wait ? plan_thoroughly : join_or_plan_thoroughly;
    const bool more = tend_each(context, &turn, plan);
    stw_store(&context->geometry->busy, 0);
    return more || turn.spent;
}
