/* Creating and destroying geometry arenas, and the module. */
#include "geometry/held.h"

#include <inttypes.h>

#define USUAL_LEAST_SIZE STOW_MIB(1)

stow_result stw_geometry_create(stow_context *context)
{
    context->geometry = stw_alloc(&context->host, sizeof *context->geometry);
    if (!context->geometry)
        return stw_fail_host_memory(&context->host, "the context");
    context->geometry->arenas.item_size = sizeof(stw_geometry_arena);
    context->geometry->arenas.rank = STW_LOCK_GEOMETRY_ARENA;
    context->hold_meshes = stw_hold_meshes;
    return STOW_OK;
}

static void release_tables(stow_context *context, stw_geometry_arena *arena)
{
    stw_tlsf_release(&arena->ranges, &context->host);
    stw_array_release(&context->host, &arena->vacated);
    stw_array_release(&context->host, &arena->long_jobs);
    stw_table_release(&arena->mesh_table, &context->host, sizeof(stw_mesh));
}

void stw_geometry_destroy(stow_context *context)
{
    stw_geometry *geometry = context->geometry;
    if (!geometry)
        return;
    for (uint32_t index = 1; index < stw_load(&geometry->arenas.end); index++) {
        stw_geometry_arena *arena = (stw_geometry_arena *)stw_slots_at(&geometry->arenas, index);
        if (!stw_slot_is_live(&arena->slot))
            continue;
        stw_warn(&context->host, "leaked a geometry arena with %" PRIu64 " meshes", arena->meshes);
        if (arena->successor)
            stw_backing_destroy(context, &arena->successor->base);
        release_tables(context, arena);
    }
    stw_slots_release(&geometry->arenas, &context->host);
    stw_release(&context->host, geometry, sizeof *geometry);
}

static stow_result create_buffer(stow_context *context, stow_buffer_desc desc,
                                 stw_geometry_arena *arena)
{
    if (desc.data)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a geometry arena's buffer takes no data; its meshes do");
    desc.size = stw_or_default(desc.size, USUAL_LEAST_SIZE);
    /* The default usage has it already. */
    if (arena->gpu_writes && (desc.usage || desc.usage2 || desc.bindless))
        desc.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    /* In a shared block, what a shrink gives up would stay held. */
    if (!desc.memory.pool.id)
        desc.memory.flags |= STOW_ALLOCATION_PREFER_DEDICATED;
    arena->pool = desc.memory.pool;
    arena->size = arena->limit = arena->least_size = desc.size;
    return stw_create_arena_buffer(context, &desc, &arena->buffer);
}

stow_result stow_geometry_arena_create(stow_context *context, const stow_geometry_arena_desc *desc,
                                       stow_geometry_arena *arena)
{
    *arena = (stow_geometry_arena){0};
    const stow_geometry_arena_desc asked = desc ? *desc : (stow_geometry_arena_desc){0};
    stw_slots *arenas = &context->geometry->arenas;
    stw_geometry_arena *made = (stw_geometry_arena *)stw_slots_take(arenas, &context->host);
    if (!made)
        return stw_fail_host_memory(&context->host, "a geometry arena");
    memset(&made->ranges, 0, sizeof *made - offsetof(stw_geometry_arena, ranges));
    made->gpu_writes = asked.gpu_writes;
    made->moved = asked.moved;
    made->user = asked.user;

    const stow_result result =
        stw_tlsf_add_region(&made->ranges, &context->host, STW_MESH_SPACE, STW_TLSF_OPEN, NULL)
            ? create_buffer(context, asked.buffer, made)
            : stw_fail_host_memory(&context->host, "a geometry arena");
    if (result == STOW_OK) {
        arena->id = stw_slot_publish(&made->slot);
        return STOW_OK;
    }
    release_tables(context, made);
    stw_slots_put_back(arenas, &made->slot);
    return result;
}

stow_result stow_geometry_arena_destroy(stow_context *context, stow_geometry_arena arena)
{
    if (!arena.id)
        return STOW_OK;
    stw_geometry_arena *found = stw_find_geometry_arena(context, arena.id);
    if (!found)
        return stw_fail_stale_arena(context, arena.id);
    const stow_buffer buffer = found->buffer;
    stw_buffer_backing *successor = found->successor;
    release_tables(context, found);
    stw_slots_end(&context->geometry->arenas, &found->slot);
    if (successor)
        stw_abandon_successor(context, successor);
    return stw_destroy_arena_buffer(context, buffer);
}

stow_result stow_geometry_arena_get_info(stow_context *context, stow_geometry_arena arena,
                                         stow_geometry_arena_info *info)
{
    *info = (stow_geometry_arena_info){0};
    stw_geometry_arena *found = stw_find_geometry_arena(context, arena.id);
    if (!found)
        return stw_fail_stale_arena(context, arena.id);
    *info = (stow_geometry_arena_info){.buffer = found->buffer,
                                       .size = found->size,
                                       .live = found->live,
                                       .meshes = found->meshes,
                                       .copied = found->copied};
    stw_unlock_geometry_arena(found);
    return STOW_OK;
}
