/* Buffers and images behind ids, as the modules above see them. */
#ifndef STW_RESOURCE_RESOURCE_H
#define STW_RESOURCE_RESOURCE_H

#include "transfer/transfer.h"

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

/* For a frame that has just opened. If another thread is moving something that commands may write,
 * this tells of it too, since what the frame wrote through the old handles would be lost. */
void stw_tell_of_untold_move(stow_context *context);

/* True if copies of earlier moves are still waiting for a flush. */
bool stw_are_moves_unflushed(stow_context *context);

/* A buffer's present backing, as a job reads it. */
typedef struct stw_held_buffer {
    stw_backing *backing;
    VkFlags64 usage;
    VkDeviceSize size;
    /* Zero if it lacks the usage for one. */
    VkDeviceAddress address;
    /* Its ranges are those of a geometry arena, which reuses them. */
    bool is_arena;
} stw_held_buffer;

/* Keeps the backing, whatever becomes of its id, until stw_backing_let_go. The result is STALE_ID,
 * or INVALID_ARGUMENT for a transient, and nothing is logged. */
stow_result stw_hold_buffer(stow_context *context, stow_buffer id, stw_held_buffer *held);

/* ---- Resizing a buffer in steps, and the buffers of geometry arenas ---- */

/* A backing like the buffer's, of another size. It is the caller's to install or abandon. No lock
 * is held. */
stow_result stw_create_successor(stow_context *context, stow_buffer id, VkDeviceSize size,
                                 stw_intent intent, stw_buffer_backing **successor);
/* stw_copy_ahead by id. */
stow_result stw_fill_successor(stow_context *context, stow_buffer id, stw_buffer_backing *successor,
                               VkDeviceSize size);
/* Copies the rest, and makes it the id's backing. The caller then retires `*old`, with no lock
 * held. STOW_TRY_AGAIN as for stow_buffer_resize. */
stow_result stw_install_successor(stow_context *context, stow_buffer id,
                                  stw_buffer_backing *successor, stw_backing **old);

/* A buffer that can be resized, and that the public calls which would upset an arena refuse. */
stow_result stw_create_arena_buffer(stow_context *context, const stow_buffer_desc *desc,
                                    stow_buffer *id);
stow_result stw_destroy_arena_buffer(stow_context *context, stow_buffer id);

typedef struct stw_buffer_waits {
    /* See stw_has_unflushed_readback and stw_is_in_background. */
    bool for_reader;
    bool in_background;
    stw_job_stage job;
} stw_buffer_waits;

stw_buffer_waits stw_get_buffer_waits(stow_context *context, stow_buffer id);
/* See stw_point_after_readbacks. */
stw_transfer_point stw_point_after_buffers_readbacks(stow_context *context, stow_buffer id);
/* Tells stow_desc::moved of the buffer, if that is still live. No lock is held. */
void stw_announce_new_handle(stow_context *context, stow_buffer id);

/* ---- Resources that do not own their memory ---- */

/* A buffer or image with an id, and what its owner needs to place it and to hand it over. Only the
 * calls below change or end it. All zero is none. */
typedef struct stw_draft {
    /* One is set. */
    stow_buffer buffer;
    stow_image image;
    /* The handle, and the driver's wishes. */
    stw_resource_info resource;
    VkMemoryRequirements requirements;
    /* Resolved, with none of the caller's pointers. */
    stow_allocation_desc memory;
    bool can_be_cleared;
    /* Of a buffer, or zero. */
    VkDeviceSize address_alignment;
    /* Of an image. */
    VkImageLayout layout;
    VkImageUsageFlags usage;
    VkImageSubresourceRange range;
} stw_draft;

/* These make one with no memory, whose id is not for use until it is bound. `*draft` starts as
 * zero, and `lease` outlives it. An image with no usage is a target. */
stow_result stw_draft_buffer(stow_context *context, const stow_buffer_desc *desc,
                             const stw_lease *lease, stw_draft *draft);
stow_result stw_draft_image(stow_context *context, const stow_image_desc *desc,
                            const stw_lease *lease, stw_draft *draft);
/* Gives equal addresses for descriptions' equal `next` chains. */
stow_result stw_identify_chain(stow_context *context, bool of_image, const void *next,
                               const void **identity);
/* `offset` is within the allocation. */
stow_result stw_bind_draft(stow_context *context, const stw_draft *draft,
                           const stow_allocation_info *place, VkDeviceSize offset);
/* Destroys it at once: the GPU is done with it. */
void stw_destroy_draft(stow_context *context, const stw_draft *draft);

#endif
