/* Traces a field of hills into ray_tracing.ppm. Stowage builds each hill's acceleration structure
 * and later compacts it, and the picture stays the same. */
#include "example.h"
#include "tracer.h"

enum {
    HILLS_PER_SIDE = 8,
    HILLS = HILLS_PER_SIDE * HILLS_PER_SIDE,
    CELLS = 12,
    VERTICES = (CELLS + 1) * (CELLS + 1),
    INDICES = CELLS * CELLS * 6
};

typedef struct mesh {
    float positions[VERTICES][3];
    uint16_t indices[INDICES];
} mesh;

/* A grid over the square from (0, 0) to (2, 2), which rises to `peak` in its middle. */
static mesh shape_hill(float peak)
{
    static const uint32_t corners[] = {0, 1, CELLS + 1, 1, CELLS + 2, CELLS + 1};
    mesh hill;
    for (uint32_t at = 0; at < VERTICES; at++) {
        const uint32_t row = at / (CELLS + 1);
        const float x = 2.0F * (float)(at % (CELLS + 1)) / CELLS;
        const float y = 2.0F * (float)row / CELLS;
        hill.positions[at][0] = x;
        hill.positions[at][1] = y;
        hill.positions[at][2] = peak * x * (2 - x) * y * (2 - y);
    }
    for (uint32_t at = 0; at < INDICES; at++) {
        const uint32_t cell = at / 6;
        hill.indices[at] = (uint16_t)(cell + cell / CELLS + corners[at % 6]);
    }
    return hill;
}

/* Any thread could do this. The build follows the upload, and keeps the buffer until it is done. */
static stow_accel load_hill(stow_context *context, float peak)
{
    const mesh hill = shape_hill(peak);
    stow_buffer buffer;
    check(stow_slice_create(
        context,
        &(stow_buffer_desc){.size = sizeof hill, .usage = STOW_ACCEL_INPUT_USAGE, .data = &hill},
        &buffer));
    const stow_accel_geometry geometry = {
        .vertices = {.buffer = buffer},
        .vertex_count = VERTICES,
        .indices = {.buffer = buffer, .offset = offsetof(mesh, indices)},
        .index_count = INDICES,
        .index_size = sizeof *hill.indices};
    const stow_accel_desc desc = {
        .geometries = &geometry, .geometry_count = 1, .memory.name = "hill"};
    stow_accel accel;
    check(stow_accel_create(context, &desc, &accel));
    check(stow_buffer_destroy(context, buffer));
    return accel;
}

static example_device open_ray_tracing_device(bool validation)
{
    static const char *const extensions[] = {VK_KHR_ACCELERATION_STRUCTURE_EXTENSION_NAME,
                                             VK_KHR_RAY_TRACING_PIPELINE_EXTENSION_NAME,
                                             VK_KHR_DEFERRED_HOST_OPERATIONS_EXTENSION_NAME};
    static VkPhysicalDeviceRayTracingPipelineFeaturesKHR pipelines = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_RAY_TRACING_PIPELINE_FEATURES_KHR,
        .rayTracingPipeline = VK_TRUE};
    static VkPhysicalDeviceAccelerationStructureFeaturesKHR structures = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ACCELERATION_STRUCTURE_FEATURES_KHR, &pipelines,
        .accelerationStructure = VK_TRUE};
    static const VkPhysicalDeviceVulkan12Features core = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &structures,
        .bufferDeviceAddress = VK_TRUE};
    return open_device(&(device_needs){.validation = validation,
                                       .api_version = VK_API_VERSION_1_2,
                                       .extensions = extensions,
                                       .extension_count = 3,
                                       .features = &core});
}

static void write_picture(const char *path, const uint32_t *pixels)
{
    FILE *file = fopen(path, "wb");
    expect(file != NULL, "a file for the picture");
    fprintf(file, "P6 %d %d 255\n", PICTURE_SIDE, PICTURE_SIDE);
    for (uint32_t at = 0; at < PICTURE_PIXELS; at++)
        fwrite(&pixels[at], 3, 1, file);
    check(fclose(file));
}

int main(int argument_count, char **arguments)
{
    (void)arguments;
    const example_device gpu = open_ray_tracing_device(argument_count > 1);
    const stow_desc desc = describe_context(&gpu);
    stow_context *context;
    check(stow_create(&desc, &context));

    stow_accel scene;
    VkAccelerationStructureKHR handle;
    check(stow_accel_create(context, &(stow_accel_desc){.max_instances = HILLS}, &scene));
    check(stow_accel_get_handle(context, scene, &handle, NULL));
    const tracer rays = open_tracer(context, &desc, handle);

    stow_accel_instance instances[HILLS];
    for (uint32_t at = 0; at < HILLS; at++) {
        const uint32_t row = at / HILLS_PER_SIDE;
        const float x = 2.0F * (float)(at % HILLS_PER_SIDE);
        instances[at] = (stow_accel_instance){
            .accel = load_hill(context, 0.3F + (float)(at * 5 % 8) / 10),
            .transform = {{{1, 0, 0, x}, {0, 1, 0, 2.0F * (float)row}, {0, 0, 1, 0}}},
            .custom_index = 64 + 2 * at};
    }

    static uint32_t first[PICTURE_PIXELS];
    static uint32_t picture[PICTURE_PIXELS];
    stow_activity activity;
    uint32_t frames = 0;
    do {
        stow_frame frame;
        check(stow_frame_begin(context, &frame));
        /* A scene that stands still could do this once. */
        check(stow_accel_set_instances(context, scene, instances, HILLS));
        trace_picture(&rays, frame, picture);
        if (frames++ == 0)
            memcpy(first, picture, sizeof first);
        expect(memcmp(first, picture, sizeof first) == 0, "the same picture in every frame");
        stow_get_activity(context, &activity);
    } while (activity.accel_batch_bytes);

    for (uint32_t at = 0; at < PICTURE_PIXELS; at++)
        expect(picture[at] != 0, "every ray to hit a hill");
    write_picture("ray_tracing.ppm", picture);
    printf("After %u frames the structures take %u KiB, and compaction has saved %u KiB\n", frames,
           (unsigned)(activity.accel_bytes / 1024), (unsigned)(activity.accel_bytes_saved / 1024));

    for (uint32_t at = 0; at < HILLS; at++)
        check(stow_accel_destroy(context, instances[at].accel));
    check(stow_accel_destroy(context, scene));
    close_tracer(&rays);
    stow_destroy(context);
    close_device(&gpu);
    return EXIT_SUCCESS;
}
