/* Geometry arenas: many meshes in one VkBuffer, so that one multi-draw can draw them all.
 *
 * An arena's buffer grows when a new mesh does not fit. When meshes have left, stow_frame_begin
 * packs the rest and shrinks it, within stow_tuning::move_bytes_per_frame, and stow_compact does so
 * at once. Every function here may be called from any thread, and gives STOW_ERROR_STALE_ID for an
 * arena or mesh that has been destroyed. */
#ifndef STOWAGE_GEOMETRY_H
#define STOWAGE_GEOMETRY_H

#include <stowage/resource.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zero is null. */
typedef struct stow_geometry_arena {
    uint64_t id;
} stow_geometry_arena;

/* A run of equal elements in an arena: vertices, indices or anything else. A zero `id` is null. */
typedef struct stow_mesh {
    uint64_t id;
    stow_geometry_arena arena;
} stow_mesh;

typedef struct stow_mesh_info {
    stow_mesh mesh;
    /* In its own elements from the buffer's start, as a draw's firstIndex, firstVertex or
     * vertexOffset. In bytes it is `first * stride`. */
    uint64_t first;
    uint32_t count;
    uint32_t stride;
    void *user_data;
} stow_mesh_info;

typedef struct stow_geometry_arena_desc {
    /* As for stow_buffer_create, with no data. The buffer starts at this size and never shrinks
     * below it; zero is 1 MiB. */
    stow_buffer_desc buffer;
    /* The caller's commands write the buffer, which gets the storage usage. Otherwise only
     * Stowage's transfers may, whatever the usage. Record such writes within frames.
     *
     * So that none is left behind, the buffer then changes only while no frame or long job is being
     * recorded. A mesh that does not fit meanwhile is refused, and the next stow_frame_begin that
     * finds no other frame open grows the buffer for it. A burst of more than the buffer holds
     * takes several frames. Each change of size is one copy, whatever the allowance. */
    bool gpu_writes;
    /* Told a mesh's new place, inside stow_frame_begin or stow_compact and with no lock held.
     * Without it, meshes never move. The new place is ready for the next flush's submit, and the
     * old one lasts until the frames that are open have completed, and gets their calls of
     * stow_mesh_upload too. With `gpu_writes`, a frame that begins before this has returned tells
     * of the move again. */
    void (*moved)(void *user, const stow_mesh_info *mesh);
    void *user;
} stow_geometry_arena_desc;

/* `desc` may be NULL. Errors: those of stow_buffer_create; INVALID_ARGUMENT (data, or a buffer that
 * stow_buffer_resize would refuse). */
STOW_API stow_result stow_geometry_arena_create(stow_context *context,
                                                const stow_geometry_arena_desc *desc,
                                                stow_geometry_arena *arena);
/* As stow_buffer_destroy. Its meshes go with it. */
STOW_API stow_result stow_geometry_arena_destroy(stow_context *context, stow_geometry_arena arena);

typedef struct stow_geometry_arena_info {
    /* It has this id for the arena's life, and offset zero. It takes every lookup and transfer, but
     * only the arena may resize or destroy it, and the host has no direct access to it.
     *
     * Its handle and address change in stow_mesh_create, stow_frame_begin and stow_compact, so look
     * them up after the meshes that a frame draws have been created. The old ones last as after
     * stow_buffer_resize. stow_desc::moved hears of a change by the next stow_frame_begin. */
    stow_buffer buffer;
    VkDeviceSize size;
    /* The bytes of its meshes. */
    VkDeviceSize live;
    uint64_t meshes;
    /* What moves and changes of size have copied since its creation. */
    VkDeviceSize copied;
} stow_geometry_arena_info;

STOW_API stow_result stow_geometry_arena_get_info(stow_context *context, stow_geometry_arena arena,
                                                  stow_geometry_arena_info *info);

typedef struct stow_mesh_desc {
    uint32_t count;
    /* An element's size in bytes, which may be any. One arena's meshes may differ in it. */
    uint32_t stride;
    /* `count` elements, copied during the call. May be NULL. */
    const void *data;
    /* Only STOW_UPLOAD_NO_WAIT applies. */
    stow_upload_flags upload_flags;
    void *user_data;
} stow_mesh_desc;

/* The mesh is ready for the next flush's submit, so the call may wait for the transfer queue if a
 * stow_copy_buffer has put the arena behind a background upload. On failure the mesh is null.
 * Errors: INVALID_ARGUMENT, OVER_LIMIT, those of stow_buffer_resize where the buffer has to grow,
 * NO_SPACE (see stow_geometry_arena_desc::gpu_writes), and with data those of an upload. */
STOW_API stow_result stow_mesh_create(stow_context *context, stow_geometry_arena arena,
                                      const stow_mesh_desc *desc, stow_mesh_info *info);
/* The id ends at once, and its bytes are used again once the current frame has completed. A null id
 * does nothing. It cannot fail for want of memory. */
STOW_API stow_result stow_mesh_destroy(stow_context *context, stow_mesh mesh);
STOW_API stow_result stow_mesh_get_info(stow_context *context, stow_mesh mesh,
                                        stow_mesh_info *info);

/* As stow_upload_buffer, from the mesh's own element `first` on; `desc->size` is of whole elements.
 * Unlike a transfer that names the arena's buffer and an offset, it is safe while another thread's
 * stow_frame_begin moves the mesh. */
STOW_API stow_result stow_mesh_upload(stow_context *context, stow_mesh mesh, uint32_t first,
                                      const stow_upload_desc *desc, stow_ticket *ticket);

#ifdef __cplusplus
}
#endif
#endif
