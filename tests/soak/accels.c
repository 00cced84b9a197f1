/* Acceleration structures that come, go and are refitted, while frames trace their top level. */
#include "soak/uses.h"

enum {
    ACCEL_STEPS_AT_ONCE = 4,
    TRIANGLE_FLOATS = 9,
    /* Null instances follow the scene's own, up to so many, which makes the top level grow. */
    MOST_INSTANCES = 8 * MOST_ACCELS
};

#define NOT_SEEN UINT64_MAX

/* Gives the structure new vertices, in a buffer that is the caller's. False if there is none. */
static bool upload_triangles(worker *self, const soak_accel *accel, stow_accel_geometry *geometry,
                             uint64_t *sum)
{
    const uint8_t *bytes = some_bytes();
    const size_t count = (size_t)accel->triangles * TRIANGLE_FLOATS;
    *sum = 0;
    for (size_t at = 0; at < count; at++) {
        const float position = bytes[at];
        uint32_t word;
        memcpy(&word, &position, sizeof word);
        memcpy(self->scratch + at * sizeof word, &word, sizeof word);
        *sum += word;
    }
    const stow_buffer_desc desc = {
        .size = count * sizeof(float),
        .usage = STOW_ACCEL_INPUT_USAGE,
        .data = self->scratch,
        .upload_flags = some_upload_flags(),
        .memory = {.category = 1 + below(CATEGORIES), .user_data = &self->moved[ITEMS]}};
    *geometry = (stow_accel_geometry){.vertex_count = 3 * accel->triangles};
    note_upload_at_once((size_t)desc.size);
    return one_in(2) ? TRY(buffer_create, &desc, &geometry->vertices.buffer)
                     : TRY(slice_create, &desc, &geometry->vertices.buffer);
}

static void create_accel(worker *self, soak_accel *empty)
{
    *empty = (soak_accel){.triangles = some_size(options.gpu ? 5 : 9), .updatable = one_in(3)};
    stow_accel_geometry geometry;
    if (!upload_triangles(self, empty, &geometry, &empty->sum))
        return;
    stow_accel_desc desc = {
        .geometries = &geometry,
        .geometry_count = 1,
        .urgent = one_in(8),
        .memory = {.category = 1 + below(CATEGORIES), .user_data = &self->moved[ITEMS]}};
    if (empty->updatable)
        desc.flags = VK_BUILD_ACCELERATION_STRUCTURE_ALLOW_UPDATE_BIT_KHR;
    if (one_in(2))
        desc.flags |= VK_BUILD_ACCELERATION_STRUCTURE_ALLOW_COMPACTION_BIT_KHR;
    CALL(accel_create, &desc, &empty->id);
    MUST(buffer_destroy, geometry.vertices.buffer);
}

static void refit_accel(worker *self, soak_accel *accel)
{
    stow_accel_geometry geometry;
    uint64_t sum;
    if (!upload_triangles(self, accel, &geometry, &sum))
        return;
    if (TRY(accel_update, accel->id, &geometry, 1))
        accel->sum = sum;
    MUST(buffer_destroy, geometry.vertices.buffer);
}

static void destroy_accel(soak_accel *accel)
{
    MUST(accel_destroy, accel->id);
    if (accel->id.id && one_in(8))
        EXPECT(STOW_ERROR_STALE_ID, accel_destroy, accel->id);
    accel->id.id = 0;
}

/* A structure whose build has failed after waiting is destroyed. The cause came to another call. */
static bool is_ready(soak_accel *accel)
{
    stow_accel_info info;
    if (ASK(accel_get_info, accel->id, &info) != STOW_OK) {
        require(episode.plan.failing || episode.plan.squeezed || is_lost(),
                "a structure could not be built, without cause");
        destroy_accel(accel);
    }
    if (info.compacted)
        count(EVENT_compacted_accels);
    return info.ready;
}

static void change_scene(worker *self)
{
    soak_accel *accel = &self->scene.accels[below(MOST_ACCELS)];
    if (!accel->id.id)
        create_accel(self, accel);
    else if (one_in(3))
        destroy_accel(accel);
    else if (is_ready(accel) && accel->updatable)
        refit_accel(self, accel);
    else if (accel->id.id && is_ready(accel) && one_in(4))
        MUST(accel_get_handle, accel->id, NULL, NULL);
}

static void show_scene(soak_scene *scene)
{
    stow_accel_instance instances[MOST_INSTANCES] = {0};
    bool are_ready = true;
    for (uint32_t at = 0; at < MOST_ACCELS; at++) {
        soak_accel *accel = &scene->accels[at];
        are_ready &= !accel->id.id || is_ready(accel);
        instances[at] = (stow_accel_instance){.accel = accel->id, .custom_index = at};
    }
    const uint32_t nulls = one_in(4) ? below(MOST_INSTANCES - MOST_ACCELS) : 0;
    const bool is_set = TRY(accel_set_instances, scene->top, instances, MOST_ACCELS + nulls);
    scene->is_shown = is_set && are_ready;

    const VkAccelerationStructureKHR earlier = scene->handle;
    const bool has_grown = stw_exchange(&scene->has_grown, false);
    MUST(accel_get_handle, scene->top, &scene->handle, NULL);
    require(has_grown == (scene->handle != earlier),
            "the moved callback and a top level's handle disagree");
    require(is_set || !has_grown, "a top level grew in a call that failed");
}

/* Gives the scene a top level that is soon too small. False if there is none. */
static bool open_top_level(soak_scene *scene)
{
    const stow_accel_desc desc = {.max_instances = 1 + below(2 * MOST_ACCELS),
                                  .memory = {.category = 1, .user_data = &scene->has_grown}};
    if (!TRY(accel_create, &desc, &scene->top))
        return false;
    MUST(accel_get_handle, scene->top, &scene->handle, NULL);
    return true;
}

static void close_top_level(soak_scene *scene)
{
    MUST(accel_destroy, scene->top);
    scene->top.id = 0;
    scene->is_shown = false;
}

static void trace_scene(worker *self)
{
    soak_scene *scene = &self->scene;
    recorder *pen = device.sim ? take_recorder(self) : NULL;
    if (!pen)
        return;
    scene->trace = (soak_trace){.frame = pen->number, .seen = NOT_SEEN};
    for (uint32_t at = 0; at < MOST_ACCELS; at++)
        scene->trace.expected += scene->accels[at].id.id ? (at + 1) * scene->accels[at].sum : 0;
    use *trace =
        add_object(pen, VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR, STOW_HANDLE(scene->handle));
    trace->access.seen = &scene->trace.seen;
    put_recorder(pen);
}

/* False while the latest trace's frame has yet to complete. */
static bool judge_trace(soak_trace *trace)
{
    if (trace->frame > stw_load(&frames.retired))
        return false;
    if (trace->frame && trace->seen != NOT_SEEN) {
        require(trace->seen == trace->expected, "wrong byte: a trace met other geometry");
        count(EVENT_traces);
    }
    trace->frame = 0;
    return true;
}

void work_on_accels(worker *self, item *unused)
{
    (void)unused;
    soak_scene *scene = &self->scene;
    if (!(device.desc.features & STOW_FEATURE_ACCELERATION_STRUCTURE))
        return;
    /* A change would come before a trace that is not yet submitted. */
    if (scene->trace.frame > stw_load(&frames.submitted))
        return;
    if (one_in(16))
        close_top_level(scene);
    if (!scene->top.id && !open_top_level(scene))
        return;
    /* A scene that is left alone has only Stowage to follow its structures' addresses. */
    if (!scene->is_shown || one_in(2)) {
        for (uint32_t left = below(ACCEL_STEPS_AT_ONCE); left; left--)
            change_scene(self);
        show_scene(scene);
    }
    if (scene->is_shown && judge_trace(&scene->trace))
        trace_scene(self);
}

void close_scene(worker *self)
{
    soak_scene *scene = &self->scene;
    for (uint32_t at = 0; at < MOST_ACCELS; at++)
        destroy_accel(&scene->accels[at]);
    close_top_level(scene);
    scene->trace.frame = 0;
}
