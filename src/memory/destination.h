/* One move: a second allocation is made for the source, and then the two trade places. No lock is
 * held for these. */
#ifndef STW_MEMORY_DESTINATION_H
#define STW_MEMORY_DESTINATION_H

#include "memory/request.h"

#include <stowage/moves.h>

/* An allocation that could be moved, as it is now. */
typedef struct stw_source {
    stow_allocation_info info;
    stw_movement movement;
    /* Its block is evacuating, and nothing is known to block it. */
    bool evacuating;
    /* The memory types that it could have, the best of them, and the heap that it is in. */
    uint32_t allowed_types;
    uint32_t home_type;
    uint32_t heap;
    /* The numbers of its block list and of the one for its best type, which may not exist yet. */
    uint16_t list;
    uint16_t home_list;
    /* See stw_kind_of. */
    uint32_t kind;
    /* The size of its place. */
    VkDeviceSize footprint;
} stw_source;

/* False if it is gone, or no longer the mover's to move. */
bool stw_read_source(stow_context *context, stw_mover mover, stow_allocation allocation,
                     stw_source *source);

/* Fills in all but `info` and `evacuating`. The allocation's shard is locked. */
void stw_describe_source(const stow_context *context, const stw_place *place,
                         const stw_movement *movement, stw_source *source);

typedef struct stw_destination_desc {
    stow_move_reason reason;
    /* A mask of memory types, tried best first. */
    uint32_t types;
    /* As in stw_request. */
    VkDeviceSize growth_hint;
    VkDeviceSize keep_free;
    /* Only a hole before the source will do. */
    bool packing;
} stw_destination_desc;

typedef struct stw_planned {
    stow_move move;
    /* The resource, where the mover is the library. */
    uint64_t owner;
    bool is_image;
} stw_planned;

/* Allocates the destination. False, and not logged, if there is no room or the source has changed.
 */
bool stw_open_move(stow_context *context, const stw_source *source,
                   const stw_destination_desc *wanted, stw_planned *planned);

/* Tells compaction that the allocation's block cannot be emptied. */
void stw_note_blocker(stow_context *context, stow_allocation allocation, stw_blocker blocker);

/* stow_move_decline for a source that is about to be freed, and so blocks nothing. */
void stw_move_withdraw(stow_context *context, const stow_move *move);

#endif
