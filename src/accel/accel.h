/* Acceleration structures, as the modules above see them. No lock is held for these, and each does
 * nothing in a context that has never had a structure. */
#ifndef STW_ACCEL_ACCEL_H
#define STW_ACCEL_ACCEL_H

#include "resource/resource.h"

stow_result stw_accels_create(stow_context *context, const stow_desc *desc);
/* Names and destroys what the caller has leaked. The GPU is idle. */
void stw_accels_destroy(stow_context *context);

/* Before each flush, collection and frame: takes note of completed builds, rebuilds the top levels
 * that are out of date, and gives up scratch that has long been idle. */
void stw_tend_accels(stow_context *context);

/* What the caller is doing while Stowage goes on with its structures. */
typedef enum stw_accel_occasion {
    /* Beginning a frame, so handles may change. */
    STW_ACCELS_IN_FRAME,
    /* A flush or collection outside frames, where none that the caller has may change. */
    STW_ACCELS_BETWEEN_FRAMES,
    /* stow_compact, which is like a frame with no allowance to keep to. */
    STW_ACCELS_THOROUGHLY
} stw_accel_occasion;

/* A share of the tuning's move_bytes_per_frame and moves_per_frame. */
typedef struct stw_moves_spent {
    VkDeviceSize bytes;
    uint32_t count;
} stw_moves_spent;

/* These two do a few even after the deadline. Zero is no deadline.
 *
 * Compacts the structures whose compacted sizes are known, within one frame's allowance. */
stw_moves_spent stw_compact_accels(stow_context *context, stw_accel_occasion occasion,
                                   uint64_t deadline_ns);
/* Starts the waiting builds that there is room for. Inside a flush the evict callback may not run.
 */
void stw_start_waiting_builds(stow_context *context, bool may_evict, uint64_t deadline_ns);
/* True while structures are on their way to being built and compacted. */
bool stw_are_accels_loading(stow_context *context);

/* Marks a structure's id as the owner of an allocation. No slot's index has this bit. */
#define STW_ACCEL_OWNER (UINT64_C(1) << 31)

/* As stw_move_resource, for an owner with STW_ACCEL_OWNER. */
stw_move_outcome stw_move_accel(stow_context *context, const stow_move *move, uint64_t owner);
/* True if copies of structures are still waiting for a flush. */
bool stw_are_accel_copies_unflushed(stow_context *context);

/* What a geometry arena has vacated after this frame may yet be read by a build. Any lock may be
 * held. */
uint64_t stw_last_frame_clear_of_builds(const stow_context *context);

/* Destroys the scratch that no build is using. True if there was any. */
bool stw_release_idle_scratch(stow_context *context);

/* Fills in the fields that are about acceleration structures. */
void stw_get_accel_activity(stow_context *context, stow_activity *activity);

#endif
