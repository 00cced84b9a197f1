/* Resources that move by themselves: compaction, eviction, streaming mips, and the bindless and
 * address tables.
 *
 * A move changes Vulkan handles, so a resource can move only if the caller can hear of it: through
 * stow_desc::moved, or because it was created with `bindless`. Even then it is pinned if
 * its usage lets the GPU write it (a buffer's default usage does), if it is in a mapped domain or
 * asks for host access, or if it is exported or aliased; STOW_ALLOCATION_MOVABLE overrides the
 * first two, and STOW_ALLOCATION_PINNED always holds. Taking a buffer's pointer, or its address
 * with stow_buffer_get_address, pins it, and so does taking the handles or address of a bindless
 * resource without the callback, and a transfer whose `after` leaves an image out of its resting
 * state. What the GPU can write moves only when no earlier frame is open, so record such writes
 * inside a frame. A frame that another thread begins before the callback has returned tells of that
 * move again, so the two calls may overlap.
 *
 * Handles change only inside stow_frame_begin and stow_compact, and old ones last until the frames
 * that are open then have completed, and get those frames' uploads too. New ones are ready for the
 * next flush's submit, and until that flush stow_frame_begin moves nothing more.
 *
 * Every function here may be called from any thread. The bindless table's layout and sets stay
 * Stowage's. */
#ifndef STOWAGE_RESIDENCY_H
#define STOWAGE_RESIDENCY_H

#include <stowage/accel.h>
#include <stowage/budget.h>
#include <stowage/frame.h>
#include <stowage/moves.h>
#include <stowage/resource.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What stow_desc::moved is told: one id is set. Look its handles and views up again. */
typedef struct stow_moved {
    stow_buffer buffer;
    stow_image image;
    void *user_data;
    stow_move_reason reason;
    stow_accel accel;
} stow_moved;

/* Compacts as far as possible and returns every empty block and idle temporary staging, for a
 * loading screen. With stow_desc::queue it submits and waits. Otherwise, or while a frame is open,
 * it commits all the moves that it can and returns STOW_TRY_AGAIN: flush, end any open frame, let
 * that complete, and call again. That may not end while a geometry arena keeps getting new meshes.
 * Errors: those of stow_submit, INVALID_STATE (another call is moving resources). */
STOW_API stow_result stow_compact(stow_context *context);

/* As stow_touch_allocations. Touching a resource again within a few frames takes no lock. */
STOW_API void stow_touch_buffers(stow_context *context, const stow_buffer *buffers, uint32_t count);
STOW_API void stow_touch_images(stow_context *context, const stow_image *images, uint32_t count);

/* Changes which mips a texture has in memory: from `first_mip` of the chain that it was described
 * with, down to its last. The mips that stay are kept by a GPU copy, which precedes the next
 * submit's commands: what those write to the old image is lost. Mips that are added come from
 * `top`, which is as for stow_upload_image without `progress`, and may otherwise be NULL. If a
 * stow_copy_image from or to it awaits a background upload, the call waits for the transfer queue,
 * or with STOW_UPLOAD_NO_WAIT gives TRY_AGAIN.
 *
 * Both images exist until the GPU is done with the old one, and no cap that is met is exceeded for
 * that. Dropping mips may go beyond a budget, use the room that movable requests leave under a cap,
 * and go on under a lowered cap, as budget.h tells. TRY_AGAIN: earlier drops are using that room.
 *
 * The texture gets a new image and views at once, whose mip 0 is `first_mip`; the moved callback is
 * not called. On failure it is as it was. Errors: STALE_ID, INVALID_ARGUMENT, INVALID_STATE
 * (another family owns it; another thread changed its mips meanwhile; or commands may write it, and
 * a long job holds it that is unsubmitted or on a counter), and those of creating a texture. */
STOW_API stow_result stow_texture_set_first_mip(stow_context *context, stow_image texture,
                                                uint32_t first_mip, const stow_upload_desc *top);

/* The bindless table: one set, for all stages, with the arrays of stow_desc::bindless_arrays. By
 * default that is only the first of these:
 *     layout(set = N, binding = 0) uniform sampler2D textures[];
 *     layout(set = N, binding = 1) uniform texture2D images[];
 *     layout(set = N, binding = 2) uniform sampler samplers[];
 *     layout(set = N, binding = 3, rgba8) uniform image2D storage_images[];
 * Each of these makes the table at first use. Errors: UNSUPPORTED (it needs
 * STOW_FEATURE_DESCRIPTOR_INDEXING), OUT_OF_HOST_MEMORY, OUT_OF_DEVICE_MEMORY.
 *
 * The layout lasts as long as the context. */
STOW_API stow_result stow_bindless_get_layout(stow_context *context, VkDescriptorSetLayout *layout);

/* The set to bind in an open frame. It shows every texture as of the frame's first such call, and
 * those that get an index later. Descriptors that work in flight can use are never rewritten.
 * Further errors: STALE_ID, OVER_LIMIT (the device has no room for so many frames' sets). */
STOW_API stow_result stow_bindless_get_set(stow_context *context, stow_frame frame,
                                           VkDescriptorSet *set);

/* The index of a sampled image at bindings 0 and 1, which is never zero, and stays the same until
 * the image is destroyed. Takes a lock only the first time. Further errors: STALE_ID,
 * INVALID_ARGUMENT (it cannot be sampled or, with the combined array, has no sampler), OVER_LIMIT
 * (the array is full). */
STOW_API stow_result stow_bindless_get_index(stow_context *context, stow_image image,
                                             uint32_t *index);

/* The same for a view. `usage` is SAMPLED, or STORAGE for binding 3, where the layout is GENERAL.
 * Equal descriptions give the same index; ask once and keep it. `desc` may be NULL. Its mips count
 * from the start of the texture's whole chain, and while they are not in memory the nearest ones
 * stand in. A view of stencil, or in a format that cannot be filtered, is combined with a sampler
 * that neither filters nor compares. Further errors: those of stow_image_get_view and
 * stow_sampler_get, INVALID_STATE (the table lacks the array). */
STOW_API stow_result stow_bindless_get_view_index(stow_context *context, stow_image image,
                                                  const stow_view_desc *desc,
                                                  VkImageUsageFlagBits usage, uint32_t *index);

/* The index at binding 2 of stow_sampler_get's sampler, which lasts as long as the context.
 * Further errors: those of stow_sampler_get, INVALID_STATE (the table lacks the array). */
STOW_API stow_result stow_bindless_get_sampler_index(stow_context *context,
                                                     const stow_sampler_desc *desc,
                                                     uint32_t *index);

/* Says that a texture with a placeholder has been given all its data. Its index shows it from the
 * first frame after those uploads have arrived. Does nothing to any other image. Errors: STALE_ID.
 */
STOW_API stow_result stow_bindless_end_placeholder(stow_context *context, stow_image texture);

/* The address table: an array of 64-bit device addresses, for shaders that include
 * stowage/addresses.glsl. Both of these make it at first use. Errors: UNSUPPORTED (it needs
 * STOW_FEATURE_BUFFER_DEVICE_ADDRESS), STALE_ID, OUT_OF_HOST_MEMORY, OUT_OF_DEVICE_MEMORY.
 *
 * The address of a table that the open frame's commands may read, from the next flush's submit on.
 * It shows every buffer as of this call, and those that get an index later. A buffer that outgrows
 * its entry, by a resize or as an arena's, is patched in by the flush that copies it. One that
 * shrinks keeps its larger place there, which gets its uploads too; see stow_buffer_resize if
 * shaders may write it. Further errors: as stow_allocate. */
STOW_API stow_result stow_addresses_get_table(stow_context *context, stow_frame frame,
                                              VkDeviceAddress *address);

/* The index of a buffer or slice, which is never zero, and stays the same until it is destroyed.
 * Its entry lasts as long as its handle would. Takes a lock only the first time. Further errors:
 * INVALID_ARGUMENT (it lacks the device address usage), OVER_LIMIT (the table is full). */
STOW_API stow_result stow_addresses_get_index(stow_context *context, stow_buffer buffer,
                                              uint32_t *index);

#ifdef __cplusplus
}
#endif
#endif
