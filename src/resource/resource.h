/* Buffers and images behind ids, as the modules above see them. */
#ifndef STW_RESOURCE_RESOURCE_H
#define STW_RESOURCE_RESOURCE_H

#include "context.h"

#include <stowage/residency.h>

stow_result stw_resources_create(stow_context *context, const stow_desc *desc);
/* Names and destroys what the caller has leaked. The deletion queue is empty by now. */
void stw_resources_destroy(stow_context *context);

typedef enum stw_move_outcome {
    STW_MOVED,
    /* It stays where it is. */
    STW_MOVE_DECLINED,
    /* The resource has been destroyed or replaced since the move was planned. */
    STW_MOVE_IS_STALE
} stw_move_outcome;

/* Carries out a planned move of the buffer or image whose id is `owner`: commits the copy and the
 * move, and tells stow_desc::moved. With any other outcome the move is still open. */
stw_move_outcome stw_move_resource(stow_context *context, const stow_move *move, uint64_t owner,
                                   bool is_image);

/* True if copies of earlier moves are still waiting for a flush. */
bool stw_are_moves_unflushed(stow_context *context);

#endif
