#include "geometry/capacity.h"

#include "base/clock.h"
#include "geometry/places.h"

enum {
    /* A snug buffer has this part of its extent to spare. */
    SPARE_DIVISOR = 32,
    /* A buffer grows by this part of its size, so each byte is copied three times at most. */
    GROWTH_DIVISOR = 2,
    /* Between two looks at whether another thread has grown the buffer. */
    GROWER_NAP_NS = 20000
};

/* Rounds a size up to what the driver charges anyway. It stays within what one descriptor and one
 * buffer can hold, as long as the extent does. */
static VkDeviceSize usable_size(const stow_context *context, VkDeviceSize size, VkDeviceSize extent)
{
    const VkDeviceSize bounds[] = {context->device.limits.maxStorageBufferRange,
                                   context->device.max_buffer_size};
    size = stw_align_up(size, stw_max(context->tuning.rounding_unit, 4));
    for (size_t at = 0; at < STW_COUNT_OF(bounds); at++)
        if (extent <= stw_align_down(bounds[at], 4))
            size = stw_min(size, stw_align_down(bounds[at], 4));
    return size;
}

VkDeviceSize stw_snug_size(const stow_context *context, const stw_geometry_arena *arena,
                           VkDeviceSize extent)
{
    return stw_max(usable_size(context, extent + extent / SPARE_DIVISOR, extent),
                   arena->least_size);
}

VkDeviceSize stw_grown_size(const stow_context *context, const stw_geometry_arena *arena,
                            VkDeviceSize extent)
{
    return stw_max(usable_size(context, arena->size + arena->size / GROWTH_DIVISOR, extent),
                   stw_snug_size(context, arena, extent));
}

bool stw_may_have_late_writes(stow_context *context, const stw_geometry_arena *arena,
                              uint32_t own_frames)
{
    return arena->gpu_writes &&
           (stw_count_open_frames(context) > own_frames ||
            stw_get_buffer_waits(context, arena->buffer).job >= STW_JOB_ON_COUNTER);
}

/* Unlocks an arena in order to make or retire a backing. Another thread may destroy the arena
 * meanwhile, and then its pool, which has to wait for the claim. */
static stw_pool_claim unlock_with_claim(stow_context *context, stw_geometry_arena *arena)
{
    const stw_pool_claim claim = stw_claim_pool(context, arena->pool);
    stw_unlock_geometry_arena(arena);
    return claim;
}

/* What the successor has yet to be given. */
static VkDeviceSize bytes_to_copy(const stw_geometry_arena *arena,
                                  const stw_buffer_backing *successor)
{
    return stw_min(arena->size, successor->range.size) - successor->copied_ahead;
}

/* Makes a successor, which is no longer the arena's own, the buffer; or else gives it up. That is
 * no failure where another thread has just put the buffer behind a background upload. */
static stow_result install(stow_context *context, stw_geometry_arena *arena,
                           stw_buffer_backing *successor)
{
    STW_ASSERT(!arena->successor);
    const VkDeviceSize size = successor->range.size;
    const VkDeviceSize rest = bytes_to_copy(arena, successor);
    stw_backing *old;
    const stow_result result = stw_install_successor(context, arena->buffer, successor, &old);
    if (result == STOW_OK) {
        arena->trend.regrets += size > arena->size && arena->trend.has_shrunk;
        arena->trend.has_shrunk = size < arena->size;
        arena->trend.oversized_frames = 0;
        arena->size = size;
        arena->copied += rest;
        arena->handle_changes++;
    }
    arena->limit = arena->size;
    const stw_pool_claim claim = unlock_with_claim(context, arena);
    if (result == STOW_OK)
        stw_backing_retire(context, old);
    else
        stw_abandon_successor(context, successor);
    stw_end_pool_claim(claim);
    return result == STOW_TRY_AGAIN ? STOW_OK : result;
}

static stow_result finish_resize(stow_context *context, stw_geometry_arena *arena)
{
    stw_buffer_backing *successor = arena->successor;
    arena->successor = NULL;
    return install(context, arena, successor);
}

void stw_cancel_resize(stow_context *context, stw_geometry_arena *arena)
{
    stw_buffer_backing *successor = arena->successor;
    arena->successor = NULL;
    arena->limit = arena->size;
    arena->trend.oversized_frames = 0;
    const stw_pool_claim claim = unlock_with_claim(context, arena);
    if (successor)
        stw_abandon_successor(context, successor);
    stw_end_pool_claim(claim);
}

/* Where the usual step does not fit in memory, a snug one may. */
static stow_result grow_at_once(stow_context *context, stw_geometry_arena *arena,
                                VkDeviceSize extent, uint32_t own_frames)
{
    const uint64_t id = stw_slot_id(&arena->slot);
    const stow_buffer buffer = arena->buffer;
    const VkDeviceSize usual = stw_grown_size(context, arena, extent);
    const VkDeviceSize snug = stw_snug_size(context, arena, extent);
    const uintptr_t outer_grower = arena->grower;
    arena->grower = stw_thread_identity();
    const stw_pool_claim claim = unlock_with_claim(context, arena);

    stw_buffer_backing *successor = NULL;
    stow_result result = STOW_ERROR_NO_SPACE;
    if (usual > snug)
        result = stw_create_successor(context, buffer, usual, STW_INTENT_OPTIONAL, &successor);
    if (result == STOW_ERROR_NO_SPACE || result == STOW_TRY_AGAIN)
        result = stw_create_successor(context, buffer, snug, STW_INTENT_NORMAL, &successor);

    arena = stw_find_geometry_arena(context, id);
    if (arena) {
        arena->grower = outer_grower;
        if (successor && !arena->successor && successor->range.size > arena->size &&
            !stw_may_have_late_writes(context, arena, own_frames)) {
            stw_end_pool_claim(claim);
            return install(context, arena, successor);
        }
        stw_unlock_geometry_arena(arena);
    }
    if (successor)
        stw_abandon_successor(context, successor);
    stw_end_pool_claim(claim);
    return result;
}

stow_result stw_grow_toward(stow_context *context, stw_geometry_arena *arena, VkDeviceSize extent,
                            uint32_t own_frames)
{
    STW_ASSERT(extent > arena->limit);
    if (arena->successor && arena->successor->range.size >= extent)
        return finish_resize(context, arena);
    if (arena->successor) {
        arena->trend.regrets += arena->successor->range.size < arena->size;
        stw_cancel_resize(context, arena);
        return STOW_OK;
    }
    /* Threads that run out together would each allocate a large buffer. The grower's own evict
     * callback may come here too, and cannot wait. */
    if (!arena->grower || arena->grower == stw_thread_identity())
        return grow_at_once(context, arena, extent, own_frames);
    stw_unlock_geometry_arena(arena);
    stw_sleep_ns(GROWER_NAP_NS);
    return STOW_OK;
}

void stw_begin_resize(stow_context *context, stw_geometry_arena *arena, VkDeviceSize size)
{
    const uint64_t id = stw_slot_id(&arena->slot);
    const stow_buffer buffer = arena->buffer;
    const VkDeviceSize old_size = arena->size;
    arena->trend.oversized_frames = 0;
    const stw_pool_claim claim = unlock_with_claim(context, arena);

    /* Nothing of the program's is given up for it, and a refusal is no error. A smaller buffer may
     * use a cap's headroom, as a move's destination does. */
    const stw_intent intent = size < old_size ? STW_INTENT_MOVE : STW_INTENT_WISH;
    stw_buffer_backing *successor;
    if (stw_create_successor(context, buffer, size, intent, &successor) != STOW_OK) {
        stw_end_pool_claim(claim);
        return;
    }
    arena = stw_find_geometry_arena(context, id);
    const bool still_suits = arena && arena->size == old_size && !arena->successor &&
                             !arena->grower && stw_extent_of(arena) <= size;
    if (still_suits) {
        arena->successor = successor;
        arena->limit = stw_min(size, old_size);
    }
    if (arena)
        stw_unlock_geometry_arena(arena);
    if (!still_suits)
        stw_abandon_successor(context, successor);
    stw_end_pool_claim(claim);
}

/* The caller's commands write only the present buffer, so one that they may write is copied in one
 * go, and only when no earlier frame can have recorded such a write. */
void stw_continue_resize(stow_context *context, stw_geometry_arena *arena, stw_turn *turn)
{
    const VkDeviceSize rest = bytes_to_copy(arena, arena->successor);
    const VkDeviceSize piece = stw_align_down(turn->bytes, 4);
    if (rest <= turn->bytes || (arena->gpu_writes && stw_turn_affords(context, turn, rest))) {
        if (finish_resize(context, arena) == STOW_OK)
            stw_turn_pay(turn, rest);
        return;
    }
    if (!arena->gpu_writes && piece &&
        stw_fill_successor(context, arena->buffer, arena->successor, piece) == STOW_OK) {
        arena->copied += piece;
        stw_turn_pay(turn, piece);
    }
    stw_unlock_geometry_arena(arena);
}
