/* Meshes that come and go in a geometry arena, while frames read them. */
#include "base/bits.h"
#include "soak/uses.h"

enum {
    STEPS_AT_ONCE = 6,
    /* Between two looks at whether to fill the arena or thin it out. */
    STEPS_PER_SWING = 16
};

static void on_mesh_moved(void *user, const stow_mesh_info *mesh)
{
    (void)user;
    stw_store((stw_atomic_u32 *)mesh->user_data, true);
    count(EVENT_mesh_moves);
}

static void open_arena(worker *self)
{
    stow_geometry_arena_desc desc = {
        .buffer = {.size = some_size(16),
                   .memory = {.category = 1 + below(CATEGORIES), .user_data = &self->moved[ITEMS]}},
        .gpu_writes = one_in(4),
        .moved = one_in(8) ? NULL : on_mesh_moved};
    if (one_in(2))
        desc.buffer.usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
    stow_geometry_arena_info info;
    if (!TRY(geometry_arena_create, &desc, &self->arena.id))
        return;
    MUST(geometry_arena_get_info, self->arena.id, &info);
    self->arena.buffer = info.buffer;
    self->arena.gpu_writes = desc.gpu_writes;
}

void close_arena(worker *self)
{
    soak_arena *arena = &self->arena;
    MUST(geometry_arena_destroy, arena->id);
    for (soak_mesh *mesh = arena->meshes; mesh < arena->meshes + MOST_MESHES; mesh++) {
        if (mesh->info.mesh.id && one_in(8))
            EXPECT(STOW_ERROR_STALE_ID, mesh_destroy, mesh->info.mesh);
        mesh->info = (stow_mesh_info){0};
    }
    arena->id.id = 0;
    arena->live = 0;
}

static void create_mesh(soak_arena *arena, soak_mesh *mesh)
{
    static const uint32_t strides[] = {1, 2, 4, 12, 20, 44};
    stow_mesh_desc desc = {.stride = strides[below(STW_COUNT_OF(strides))],
                           .data = one_in(8) ? NULL : some_bytes(),
                           .user_data = &mesh->moved};
    desc.count = 1 + below(2 * LONGEST_READ / desc.stride);
    desc.upload_flags = one_in(2) ? STOW_UPLOAD_NO_WAIT : 0;
    if (arena->gpu_writes)
        note_allowed(STOW_ERROR_NO_SPACE);
    if (!TRY(mesh_create, arena->id, &desc, &mesh->info))
        return;
    mesh->bytes = desc.data;
    mesh->read_by_frame = 0;
    arena->live++;
}

static void rewrite_mesh(soak_mesh *mesh)
{
    if (mesh->read_by_frame > stw_load(&frames.submitted))
        return;
    const uint8_t *bytes = some_bytes();
    const size_t stride = mesh->info.stride;
    const uint32_t split = below(mesh->info.count);
    const stow_upload_desc front = {.data = bytes, .size = split * stride};
    const stow_upload_desc back = {.data = bytes + front.size,
                                   .size = (mesh->info.count - split) * stride};
    const bool written = TRY(mesh_upload, mesh->info.mesh, split, &back, NULL) &&
                         (!split || TRY(mesh_upload, mesh->info.mesh, 0, &front, NULL));
    mesh->bytes = written ? bytes : NULL;
}

static void draw_mesh(const worker *self, soak_mesh *mesh)
{
    recorder *pen = mesh->bytes ? take_recorder(self) : NULL;
    if (!pen)
        return;
    /* Its place is looked up only when Stowage has said that it changed. */
    if (stw_exchange(&mesh->moved, false))
        MUST(mesh_get_info, mesh->info.mesh, &mesh->info);
    stow_buffer_info buffer;
    MUST(buffer_get_info, self->arena.buffer, &buffer);
    const uint32_t size = mesh->info.count * mesh->info.stride;
    const uint32_t skipped = below(size);
    const stow_sim_use bytes = {.stage = VK_PIPELINE_STAGE_VERTEX_INPUT_BIT,
                                .buffer = buffer.descriptor.buffer,
                                .offset = mesh->info.first * mesh->info.stride + skipped,
                                .size = stw_min(size - skipped, LONGEST_READ / 8)};
    add_use(pen, (use){.kind = READ_BUFFER, .what = "mesh", .access = bytes}, mesh->bytes + skipped,
            (uint32_t)bytes.size);
    mesh->read_by_frame = pen->number;
    put_recorder(pen);
}

static void take_mesh_step(worker *self)
{
    soak_arena *arena = &self->arena;
    soak_mesh *mesh = &arena->meshes[below(MOST_MESHES)];
    if (!mesh->info.mesh.id) {
        if (!arena->thinning || one_in(16))
            create_mesh(arena, mesh);
    } else if (one_in(arena->thinning ? 3 : 16)) {
        MUST(mesh_destroy, mesh->info.mesh);
        mesh->info = (stow_mesh_info){0};
        arena->live--;
    } else if (one_in(4)) {
        rewrite_mesh(mesh);
    } else {
        draw_mesh(self, mesh);
    }
}

void work_on_meshes(worker *self, item *unused)
{
    (void)unused;
    soak_arena *arena = &self->arena;
    if (arena->id.id && one_in(512))
        close_arena(self);
    if (!arena->id.id)
        open_arena(self);
    if (!arena->id.id)
        return;
    if (arena->live > MOST_MESHES * 2 / 3)
        arena->thinning = true;
    else if (arena->live < MOST_MESHES / 5 && one_in(STEPS_PER_SWING))
        arena->thinning = false;
    for (uint32_t left = STEPS_AT_ONCE; left; left--)
        take_mesh_step(self);
    stow_geometry_arena_info info;
    MUST(geometry_arena_get_info, arena->id, &info);
    require(info.meshes == arena->live && info.live <= info.size, "an arena's counts are wrong");
}
