/* Creating, writing and destroying meshes. */
#include "geometry/mesh.h"

#include "geometry/capacity.h"
#include "geometry/places.h"

#include <inttypes.h>

stow_result stw_fail_stale_arena(stow_context *context, uint64_t id)
{
    return stw_fail(&context->host, STOW_ERROR_STALE_ID,
                    "geometry arena %#" PRIx64 " is not live: it was destroyed, or is not of this "
                    "context",
                    id);
}

static bool has_mesh(const stw_geometry_arena *arena, uint64_t id)
{
    const uint32_t index = (uint32_t)id;
    return index < stw_table_end(&arena->mesh_table) && id >> 32 & 1 &&
           stw_mesh_at(arena, index)->generation == id >> 32;
}

bool stw_is_mesh_live(stow_context *context, stow_mesh mesh)
{
    stw_geometry_arena *arena = stw_find_geometry_arena(context, mesh.arena.id);
    const bool is_live = arena && has_mesh(arena, mesh.id);
    if (arena)
        stw_unlock_geometry_arena(arena);
    return is_live;
}

/* A live mesh's arena, locked; or NULL after reporting the stale id. */
static STW_ALWAYS_INLINE stw_geometry_arena *lock_mesh(stow_context *context, stow_mesh mesh)
{
    stw_geometry_arena *arena = stw_find_geometry_arena(context, mesh.arena.id);
    if (STW_UNLIKELY(!arena)) {
        stw_fail_stale_arena(context, mesh.arena.id);
        return NULL;
    }
    if (has_mesh(arena, mesh.id))
        return arena;
    stw_unlock_geometry_arena(arena);
    stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_STALE_ID,
               "mesh %#" PRIx64 " is not live: it was destroyed, or is not of this arena", mesh.id);
    return NULL;
}

static void end_id(stw_geometry_arena *arena, stw_mesh *mesh)
{
    mesh->generation++;
    arena->live -= stw_mesh_size(mesh);
    arena->meshes--;
}

/* For a mesh whose id has ended, and that no call is using. */
static STW_ALWAYS_INLINE void remove_mesh(stow_context *context, stw_geometry_arena *arena,
                                          uint32_t index)
{
    stw_vacate_place(context, arena, stw_mesh_at(arena, index));
    stw_table_put_back(&arena->mesh_table, index, sizeof(stw_mesh));
}

/* Repeats a write of a mesh's bytes, from `offset` on, for open frames that draw it from the place
 * that it has left. */
static stow_result repeat_in_former_place(stow_context *context, const stw_geometry_arena *arena,
                                          uint32_t index, VkDeviceSize offset, VkDeviceSize size,
                                          stow_ticket *ticket)
{
    const uint32_t former = stw_find_former_place(context, arena, index);
    if (!former)
        return STOW_OK;
    const stw_mesh *mesh = stw_mesh_at(arena, index);
    const VkDeviceSize start = stw_node_end(stw_node_in(arena, former)) - stw_mesh_size(mesh);
    const stow_buffer_region from = {
        .buffer = arena->buffer, .offset = stw_mesh_offset(arena, mesh) + offset, .size = size};
    const stow_buffer_region to = {.buffer = arena->buffer, .offset = start + offset};
    return stow_copy_buffer(context, &from, &to, ticket);
}

/* Uploads to a mesh, which stays in its place meanwhile. It unlocks the arena. */
static stow_result upload_at(stow_context *context, stw_geometry_arena *arena, uint32_t index,
                             VkDeviceSize offset, const stow_upload_desc *desc, stow_ticket *ticket)
{
    const uint64_t id = stw_slot_id(&arena->slot);
    stw_mesh *mesh = stw_mesh_at(arena, index);
    const stow_buffer_region region = {.buffer = arena->buffer,
                                       .offset = stw_mesh_offset(arena, mesh) + offset};
    mesh->users++;
    stw_unlock_geometry_arena(arena);
    stow_result result = stow_upload_buffer(context, &region, desc, ticket);
    if (stw_find_geometry_arena(context, id)) {
        if (result == STOW_OK)
            result = repeat_in_former_place(context, arena, index, offset, desc->size, ticket);
        if (--mesh->users == 0 && mesh->generation % 2 == 0)
            remove_mesh(context, arena, index);
        stw_unlock_geometry_arena(arena);
    }
    return result;
}

/* Where a new mesh goes. The tail comes last, so that the buffer grows only if it has to. */
static stw_fit choose_fit(stow_context *context, stw_geometry_arena *arena,
                          const stow_mesh_desc *desc)
{
    const stw_fit fit = stw_find_fit(arena, desc->count, desc->stride);
    if (stw_node_in(arena, fit.hole)->after || !stw_queue_length(&arena->vacated))
        return fit;
    if (fit.end > arena->limit)
        stw_refresh(context);
    if (!stw_reuse_places(context, arena, UINT64_MAX))
        return fit;
    return stw_find_fit(arena, desc->count, desc->stride);
}

/* Returns the new mesh's index, or zero when out of host memory. */
static uint32_t add_mesh(stow_context *context, stw_geometry_arena *arena, const stw_fit *fit,
                         const stow_mesh_desc *desc)
{
    const VkDeviceSize size = (VkDeviceSize)desc->count * desc->stride;
    if (!stw_table_reserve(&arena->mesh_table, &context->host, 1, sizeof(stw_mesh)))
        return 0;
    const uint32_t node = stw_take_place(context, arena, fit, size);
    if (!node)
        return 0;
    const uint32_t index = stw_table_take(&arena->mesh_table, sizeof(stw_mesh));
    stw_mesh *mesh = stw_mesh_at(arena, index);
    STW_ASSERT(mesh->generation % 2 == 0 && !mesh->users);
    mesh->left_behind = arena->first_vacated - 1;
    mesh->generation++;
    mesh->count = desc->count;
    mesh->stride = desc->stride;
    mesh->user_data = desc->user_data;
    stw_put_mesh(arena, index, node);
    arena->live += size;
    arena->meshes++;
    return index;
}

/* Waits until the arena's buffer is no longer behind a background upload. No lock is held. */
static stow_result await_background(stow_context *context, stow_buffer buffer,
                                    const stow_mesh_desc *desc)
{
    if (desc->upload_flags & STOW_UPLOAD_NO_WAIT)
        return STOW_TRY_AGAIN;
    return stw_await_arrival(context, stw_lock_buffer(context, buffer));
}

/* One step of make_room, which unlocks the arena. */
static stow_result approach(stow_context *context, stw_geometry_arena *arena, VkDeviceSize end,
                            const stow_mesh_desc *desc)
{
    const stow_buffer buffer = arena->buffer;
    if (end > arena->size && stw_may_have_late_writes(context, arena, 0)) {
        /* A caller that keeps trying in one frame must not make the buffer ever larger. */
        const VkDeviceSize size = ((VkDeviceSize)desc->count + 1) * desc->stride;
        const VkDeviceSize most = stw_max(arena->size, stw_max(arena->refused, size));
        if (!arena->refused)
            arena->first_refused_in = stw_current_frame(context);
        arena->refused = stw_min(arena->refused + size, most);
        stw_unlock_geometry_arena(arena);
        return stw_fail(&context->host, STOW_ERROR_NO_SPACE,
                        "a geometry arena with gpu_writes cannot grow while a frame is open, or a "
                        "long job is unsubmitted or on a counter; "
                        "it makes room in the next stow_frame_begin that finds neither");
    }
    if (!stw_get_buffer_waits(context, buffer).in_background)
        return stw_grow_toward(context, arena, end, 0);
    stw_unlock_geometry_arena(arena);
    return await_background(context, buffer, desc);
}

/* Grows the buffer until a new mesh lies within it. On failure the mesh is gone, and the arena is
 * unlocked. */
static STW_NOINLINE stow_result make_room(stow_context *context, stw_geometry_arena *arena,
                                          uint32_t index, const stow_mesh_desc *desc)
{
    const uint64_t id = stw_slot_id(&arena->slot);
    stw_mesh *mesh = stw_mesh_at(arena, index);
    const VkDeviceSize end = stw_node_end(stw_node_in(arena, mesh->node));
    stow_result result = STOW_OK;
    mesh->users++;
    while (result == STOW_OK && end > arena->limit) {
        result = approach(context, arena, end, desc);
        if (!stw_find_geometry_arena(context, id))
            return stw_fail_stale_arena(context, id);
    }
    mesh->users--;
    if (result != STOW_OK) {
        end_id(arena, mesh);
        stw_free_place(arena, mesh->node, stw_mesh_size(mesh));
        stw_table_put_back(&arena->mesh_table, index, sizeof(stw_mesh));
        stw_unlock_geometry_arena(arena);
    }
    return result;
}

static stow_result check_mesh_desc(stow_context *context, const stow_mesh_desc *desc)
{
    const VkDeviceSize size = (VkDeviceSize)desc->count * desc->stride;
    const VkDeviceSize most = stw_min(context->device.max_buffer_size, STW_LARGEST_MESH);
    if (STW_UNLIKELY(!size))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "a mesh's %s is zero",
                        desc->count ? "stride" : "count");
    if (STW_UNLIKELY(size > most || (desc->data && size > SIZE_MAX / 2)))
        return stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                        "a mesh of %u elements of %u bytes is larger than a buffer can be",
                        desc->count, desc->stride);
    return desc->upload_flags ? stw_check_upload_flags(context, desc->upload_flags) : STOW_OK;
}

stow_result stow_mesh_create(stow_context *context, stow_geometry_arena arena,
                             const stow_mesh_desc *desc, stow_mesh_info *info)
{
    *info = (stow_mesh_info){0};
    stow_result result = check_mesh_desc(context, desc);
    if (result != STOW_OK)
        return result;
    stw_geometry_arena *home = stw_find_geometry_arena(context, arena.id);
    if (STW_UNLIKELY(!home))
        return stw_fail_stale_arena(context, arena.id);
    const stw_fit fit = choose_fit(context, home, desc);
    const uint32_t index = add_mesh(context, home, &fit, desc);
    if (STW_UNLIKELY(!index)) {
        stw_unlock_geometry_arena(home);
        return stw_fail_host_memory(&context->host, "a mesh");
    }
    const stw_mesh *mesh = stw_mesh_at(home, index);
    if (STW_UNLIKELY(fit.end > home->limit))
        result = make_room(context, home, index, desc);
    if (result != STOW_OK)
        return result;

    /* Written under the lock, so that the caller's moved callback cannot come before it. */
    *info = (stow_mesh_info){
        {stw_mesh_id(mesh, index), arena}, fit.first, desc->count, desc->stride, desc->user_data};
    if (!desc->data) {
        stw_unlock_geometry_arena(home);
        return STOW_OK;
    }
    const stow_upload_desc data = {
        .data = desc->data, .size = (size_t)stw_mesh_size(mesh), .flags = desc->upload_flags};
    const stow_buffer buffer = home->buffer;
    stow_ticket ticket;
    result = upload_at(context, home, index, 0, &data, &ticket);
    if (result == STOW_OK && !stow_upload_ready(context, ticket))
        result = await_background(context, buffer, desc);
    if (result != STOW_OK) {
        stow_mesh_destroy(context, info->mesh);
        *info = (stow_mesh_info){0};
    }
    return result;
}

stow_result stow_mesh_destroy(stow_context *context, stow_mesh mesh)
{
    if (!mesh.id)
        return STOW_OK;
    stw_geometry_arena *arena = lock_mesh(context, mesh);
    if (!arena)
        return STOW_ERROR_STALE_ID;
    stw_mesh *found = stw_mesh_at(arena, (uint32_t)mesh.id);
    end_id(arena, found);
    if (!found->users)
        remove_mesh(context, arena, (uint32_t)mesh.id);
    stw_unlock_geometry_arena(arena);
    return STOW_OK;
}

stow_result stow_mesh_get_info(stow_context *context, stow_mesh mesh, stow_mesh_info *info)
{
    stw_geometry_arena *arena = lock_mesh(context, mesh);
    if (!arena) {
        *info = (stow_mesh_info){0};
        return STOW_ERROR_STALE_ID;
    }
    const stw_mesh *found = stw_mesh_at(arena, (uint32_t)mesh.id);
    *info =
        stw_describe_mesh(arena, (uint32_t)mesh.id, stw_mesh_offset(arena, found) / found->stride);
    stw_unlock_geometry_arena(arena);
    return STOW_OK;
}

stow_result stow_mesh_upload(stow_context *context, stow_mesh mesh, uint32_t first,
                             const stow_upload_desc *desc, stow_ticket *ticket)
{
    if (ticket)
        *ticket = (stow_ticket){{0}, 0};
    stw_geometry_arena *arena = lock_mesh(context, mesh);
    if (!arena)
        return STOW_ERROR_STALE_ID;
    const stw_mesh *found = stw_mesh_at(arena, (uint32_t)mesh.id);
    const uint32_t count = found->count;
    const uint32_t stride = found->stride;
    if (desc->size && desc->size % stride == 0 && stw_range_fits(first, desc->size / stride, count))
        return upload_at(context, arena, (uint32_t)mesh.id, (VkDeviceSize)first * stride, desc,
                         ticket);
    stw_unlock_geometry_arena(arena);
    return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                    "%zu bytes from element %u on are not whole elements within a mesh of %u "
                    "elements of %u bytes",
                    desc->size, first, count, stride);
}
