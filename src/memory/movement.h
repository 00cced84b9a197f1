/* What is known of an allocation for the sake of moving it. */
#ifndef STW_MEMORY_MOVEMENT_H
#define STW_MEMORY_MOVEMENT_H

#include "base/bits.h"
#include "memory/request.h"
#include "memory/shard.h"

/* The shard is locked for these. Where a record's movement goes, or NULL if its page is not made.
 */
static inline stw_movement *stw_movement_slot(const stw_shard *shard, uint32_t record)
{
    const size_t page = record / STW_TABLE_PAGE_ITEMS;
    if (page >= shard->movement_pages.count || !shard->movement_pages.items[page])
        return NULL;
    return &shard->movement_pages.items[page][record % STW_TABLE_PAGE_ITEMS];
}

/* A live record's movement, or NULL if it has none. */
static inline stw_movement *stw_movement_of(const stw_shard *shard, uint32_t record)
{
    stw_movement *movement = stw_movement_slot(shard, record);
    const uint32_t generation = stw_record_generation(stw_record_at(shard, record));
    return movement && movement->generation == generation ? movement : NULL;
}

/* Makes a new allocation movable; with an observer, once stw_observe_new is done with it. */
static inline void stw_movement_open(stow_context *context, stw_movement *movement,
                                     stow_allocation allocation, stw_mobility mobility,
                                     VkDeviceSize alignment)
{
    *movement = (stw_movement){.generation = stw_generation_of(allocation),
                               .type_bits = mobility.type_bits,
                               .last_used = stw_load(&context->frame),
                               .mover = mobility.mover,
                               .flags = mobility.flags,
                               .alignment_bits = (uint8_t)stw_highest_bit(alignment | 1),
                               .priority = mobility.priority};
}

/* How the request's allocations in `block list` may move. Tells the planners of that block list. */
stw_mobility stw_mobility_in(stow_context *context, stw_block_list *block_list,
                             const stw_request *request, uint32_t type_bits);

/* Finds or makes it; a new one is of an allocation that nobody moves. NULL when out of memory. */
stw_movement *stw_movement_get(stow_context *context, stw_shard *shard, uint32_t record);

/* Whether a planner may choose it. */
static inline bool stw_can_move(const stw_movement *movement, stw_mover mover)
{
    return movement && movement->mover == mover &&
           !(movement->flags & (STW_MOVEMENT_DEFERRED | STW_MOVEMENT_MOVING)) &&
           (mover == STW_MOVER_CALLER || movement->owner);
}

/* Whether the mover will never be able to move it. `movement` may be NULL. */
static inline bool stw_is_pinned(const stw_movement *movement, stw_mover mover)
{
    return !movement || movement->mover != mover;
}

/* A bit for the allocation's kind: its mover, its domain, and whether it is an image. A program may
 * report its use of some kinds and not of others. */
static inline uint32_t stw_kind_of(const stw_block_list *list, const stw_movement *movement)
{
    _Static_assert(STOW_DOMAIN_COUNT <= 8, "every kind has a bit");
    const uint32_t is_image = (movement->flags & STW_MOVEMENT_IMAGE) != 0;
    const uint32_t is_ours = movement->mover == STW_MOVER_LIBRARY;
    return 1U << (4 * (uint32_t)stw_domain_of(list) + 2 * is_ours + is_image);
}

/* Whether it will be gone from its place soon. */
static inline bool stw_is_leaving(const stw_movement *movement)
{
    return movement &&
           movement->flags & (STW_MOVEMENT_TRANSIENT | STW_MOVEMENT_DEFERRED | STW_MOVEMENT_MOVING);
}

/* No lock is held for the rest. */

/* Makes a request's new allocation movable, if it should be. False when out of host memory. */
bool stw_make_movable(stow_context *context, const stow_allocation_info *info,
                      const VkMemoryRequirements *requirements, const stw_request *request);

/* Only what has no wish but to be near the GPU may change its memory type. */
bool stw_may_change_type(const stw_request *request);

#endif
