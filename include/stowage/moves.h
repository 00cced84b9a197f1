/* Compaction, eviction and promotion for programs that own their buffers and images: Stowage plans
 * the moves of allocations made with STOW_ALLOCATION_MOVABLE, and the caller carries them out.
 * Stowage's own resources move by themselves; see residency.h. Any thread. */
#ifndef STOWAGE_MOVES_H
#define STOWAGE_MOVES_H

#include <stowage/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum stow_move_reason {
    /* Out of a sparse block, so that the block can go. */
    STOW_MOVE_COMPACTION,
    /* To host memory, under lasting pressure or to make room for something in use. */
    STOW_MOVE_EVICTION,
    /* Back to device-local memory. */
    STOW_MOVE_PROMOTION,
    /* Only for stow_desc::moved: a top-level acceleration structure has outgrown its memory. */
    STOW_MOVE_GROWTH
} stow_move_reason;

typedef struct stow_move {
    stow_move_reason reason;
    void *user_data;
    stow_allocation_info source;
    /* A second allocation, the caller's from now on, which meets the same requirements. */
    stow_allocation_info destination;
} stow_move;

/* All zero, or NULL, suits one call a frame. */
typedef struct stow_moves_desc {
    /* Zero is stow_tuning::move_bytes_per_frame, or with `thorough` no limit. A larger
     * allocation comes alone, and later plans have that much less. A thorough plan leaves it where
     * it is. */
    VkDeviceSize max_bytes;
    /* Plans at once, and down to the last block that can be saved. In a scene that keeps
     * changing, it ends once its rounds have stopped lowering what is held. In a pool with
     * `fixed_blocks`, it then moves allocations toward the pool's start, to join the holes. */
    bool thorough;
    /* Moves only what is in this custom pool, or only what is in the domains' own blocks. */
    stow_pool only_pool;
    bool only_domains;
    /* Plans nothing, and ends the compaction that such plans have begun, so that its blocks take
     * new requests again and no request waits for it. Open moves stay open. */
    bool stop;
} stow_moves_desc;

/* Plans up to `capacity` moves, each of which must then be committed or declined, in any order and
 * at any later time. STOW_OK says that nothing more is to be gained for now. STOW_TRY_AGAIN, with
 * or without moves, says to call again once these are done and the old places freed. Running out of
 * memory only makes the plan shorter. Eviction and promotion go by frames, so they need those to be
 * reported, by stow_memory_tick or Stowage's own frames; a thorough plan has neither.
 *
 * While ordinary plans keep coming, a request at a cap may be told STOW_TRY_AGAIN for the room that
 * they will make. This call gives no error. */
STOW_API stow_result stow_plan_moves(stow_context *context, const stow_moves_desc *desc,
                                     stow_move *moves, uint32_t capacity, uint32_t *count);

/* The caller has bound a new buffer or image at the destination, and recorded the copy. The two
 * allocations now trade places: the source's id, name and user data go with the new place, and the
 * destination's id names the old one. Free that when the GPU is done with the copy and the
 * original. If the source was freed or deferred meanwhile, the destination stays as it is, and is
 * to be freed all the same. Errors: STALE_ID, INVALID_ARGUMENT (not an open move). */
STOW_API stow_result stow_move_commit(stow_context *context, const stow_move *move);

/* Frees the destination. The source's block is left alone for a while.
 * Errors: as stow_move_commit. */
STOW_API stow_result stow_move_decline(stow_context *context, const stow_move *move);

/* No further move of the allocation is planned, so its block stays for as long as it does. A move
 * that is open already stays so: declining it keeps the allocation where it is, and committing it
 * moves it a last time. Errors: STALE_ID. */
STOW_API stow_result stow_allocation_pin(stow_context *context, stow_allocation allocation);

/* Says that these are in use in this frame, so that others are evicted first. Ids that are stale or
 * not movable are passed over. Each domain's images are a kind, and its buffers another: nothing
 * counts as cold until one of its kind has been touched. Priority and then age decide otherwise. */
STOW_API void stow_touch_allocations(stow_context *context, const stow_allocation *allocations,
                                     uint32_t count);

/* Changes the priority by which it is evicted, from 0 to 1. Here 0 is the lowest, and not the
 * default as in a descriptor. With STOW_FEATURE_PAGEABLE_MEMORY the driver is told too, where the
 * memory is dedicated. Also takes the `allocation` of one of Stowage's resources.
 * Errors: STALE_ID, INVALID_ARGUMENT. */
STOW_API stow_result stow_allocation_set_priority(stow_context *context, stow_allocation allocation,
                                                  float priority);

#ifdef __cplusplus
}
#endif
#endif
