#include "accel/scene.h"

uint32_t noise[MOST_TRIANGLES * TRIANGLE / 4 + 1024];
model models[MOST_MODELS];
stow_accel top;
uint64_t seed;

void start_scene(void)
{
    start_sim();
    if (!noise[0])
        fill_randomly(noise, sizeof noise, 1);
    memset(models, 0, sizeof models);
    seed = 1;
    assert_ok(stow_accel_create(
        context, &(stow_accel_desc){.max_instances = MOST_MODELS, NAMED("scene")}, &top));
}

void open_scene(stow_tuning tuning, tracking how)
{
    prepare_sim(SIM(.features = ACCELS, .tuning = tuning), how);
    start_scene();
}

void destroy_model(model *subject)
{
    assert_ok(stow_accel_destroy(context, subject->accel));
    *subject = (model){0};
}

void close_scene(void)
{
    for (model *subject = models; subject < models + MOST_MODELS; subject++)
        destroy_model(subject);
    assert_ok(stow_accel_destroy(context, top));
    close_sim();
}

uint64_t sum_of(const uint32_t *words, size_t size)
{
    uint64_t sum = 0;
    for (size_t at = 0; at < size / sizeof *words; at++)
        sum += words[at];
    return sum;
}

stow_accel_geometry upload_vertices(model *subject, stow_upload_flags flags)
{
    const uint32_t *words = noise + random_below(&seed, 1024);
    const stow_buffer_desc desc = {.size = (size_t)subject->triangles * TRIANGLE,
                                   .usage = STOW_ACCEL_INPUT_USAGE,
                                   .data = words,
                                   .upload_flags = flags};
    stow_accel_geometry geometry = {.vertex_count = 3 * subject->triangles};
    assert_ok(stow_buffer_create(context, &desc, &geometry.vertices.buffer));
    subject->sum = sum_of(words, (size_t)desc.size);
    return geometry;
}

void create_model(model *empty, uint32_t triangles, VkFlags flags)
{
    empty->triangles = triangles;
    const stow_accel_geometry geometry = upload_vertices(empty, 0);
    const stow_accel_desc desc = {&geometry, 1, .flags = flags, .memory.user_data = empty};
    assert_ok(stow_accel_create(context, &desc, &empty->accel));
    assert_ok(stow_buffer_destroy(context, geometry.vertices.buffer));
}

stow_result refit_model(model *subject)
{
    model refitted = *subject;
    const stow_accel_geometry geometry = upload_vertices(&refitted, 0);
    const stow_result result = stow_accel_update(context, subject->accel, &geometry, 1);
    assert_true(result == STOW_OK || result == STOW_TRY_AGAIN);
    if (result == STOW_OK)
        *subject = refitted;
    assert_ok(stow_buffer_destroy(context, geometry.vertices.buffer));
    return result;
}

stow_accel_info info_of(stow_accel accel)
{
    stow_accel_info info;
    assert_ok(stow_accel_get_info(context, accel, &info));
    return info;
}

void show(uint32_t count)
{
    static stow_accel_instance instances[MOST_MODELS];
    for (uint32_t at = 0; at < count; at++)
        instances[at] = (stow_accel_instance){.accel = models[at].accel, .custom_index = at};
    assert_ok(stow_accel_set_instances(context, top, instances, count));
}

uint64_t expected_sum(uint32_t count)
{
    uint64_t sum = 0;
    for (uint32_t at = 0; at < count; at++)
        if (models[at].accel.id && info_of(models[at].accel).ready)
            sum += (at + 1) * models[at].sum;
    return sum;
}

VkCommandBuffer record_trace(stow_accel accel, uint64_t *seen)
{
    VkAccelerationStructureKHR handle;
    assert_ok(stow_accel_get_handle(context, accel, &handle, NULL));
    *seen = UINT64_MAX;
    return record_use(&graphics,
                      (stow_sim_use){.object_type = VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR,
                                     .object = STOW_HANDLE(handle),
                                     .seen = seen});
}

stow_flushed flush_for_next_submit(void)
{
    const stow_point next = {graphics.last.timeline, graphics.last.value + 1};
    stow_flushed flushed;
    assert_ok(stow_flush(context, next, &flushed));
    return flushed;
}

void load_until_submitted(void)
{
    const uint64_t submits = CALLS(QueueSubmit) + CALLS(QueueSubmit2);
    for (uint32_t count = 0; CALLS(QueueSubmit) + CALLS(QueueSubmit2) == submits; count++) {
        assert_true(count < MOST_MODELS);
        model passing;
        create_model(&passing, 1, BUILD(PREFER_FAST_BUILD));
        destroy_model(&passing);
    }
}

uint64_t trace(stow_frame frame, stow_accel accel)
{
    uint64_t seen;
    end_frame_with(frame, record_trace(accel, &seen));
    queue_wait(&graphics, graphics.last);
    return seen;
}

void trace_frames(uint32_t frames, uint32_t shown)
{
    for (uint32_t at = 0; at < frames; at++) {
        const stow_frame frame = begin_frame();
        const uint64_t expected = expected_sum(shown);
        assert_int_equal(trace(frame, top), expected);
    }
}

void end_lagging_frame(stow_frame frame, VkCommandBuffer commands)
{
    end_frame_with(frame, commands);
    while (stow_sim_get_pending(rig.sim, rig.queue) > IN_FLIGHT)
        advance(&graphics, 1);
}
