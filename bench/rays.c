/* Acceleration structures: the time to build 2,000, beside an engine's own code, and the memory
 * that is held while they stream in and after three quarters have left. */
#include "device.h"

#include "base/bits.h"
#include "base/clock.h"

#include <stdlib.h>
#include <stowage/stowage.h>

enum {
    STRUCTURES = 2000,
    FEWEST_TRIANGLES = 200,
    /* The triangles of all structures are runs of one terrain, which has so many cells a side. */
    TERRAIN_SIDE = 128,
    TERRAIN_TRIANGLES = 2 * TERRAIN_SIDE * TERRAIN_SIDE,
    TRIANGLE_BYTES = 9 * sizeof(float),
    BUILDS_PER_CALL = 100,
    /* Suits a structure's offset, and any device's scratch. */
    BY_HAND_ALIGNMENT = 256,
    ARRIVALS_PER_FRAME = 100,
    FRAMES_IN_FLIGHT = 2,
    SETTLING_FRAMES = 400,
    BUILD_RUNS = 3
};

/* The defaults of accel_scratch_cap and accel_batch_size. */
#define LOADING_ALLOWANCE STOW_MIB(32 + 64)

typedef struct ray_world {
    stow_context *context;
    /* In the texture domain, so that it is not counted with the structures. */
    stow_buffer terrain;
    stow_accel_geometry geometries[STRUCTURES];
    stow_accel_instance instances[STRUCTURES];
    stow_accel top;
    stow_frame frames[FRAMES_IN_FLIGHT];
    uint32_t frame_count;
    /* The time of each frame's stow_frame_begin. */
    STW_ARRAY(double) begin_ms;
} ray_world;

static void upload_terrain(ray_world *world)
{
    static const uint32_t corners[6][2] = {{0, 0}, {1, 0}, {0, 1}, {1, 0}, {1, 1}, {0, 1}};
    float(*positions)[3] = bench_calloc(TERRAIN_TRIANGLES, TRIANGLE_BYTES);
    for (uint32_t at = 0; at < 3 * TERRAIN_TRIANGLES; at++) {
        const uint32_t x = at / 6 % TERRAIN_SIDE + corners[at % 6][0];
        const uint32_t y = at / 6 / TERRAIN_SIDE + corners[at % 6][1];
        uint64_t seed = (uint64_t)x << 32 | y;
        positions[at][0] = (float)x;
        positions[at][1] = (float)y;
        positions[at][2] = (float)bench_random_below(&seed, 256) / 128;
    }
    const stow_buffer_desc desc = {.size = (VkDeviceSize)TERRAIN_TRIANGLES * TRIANGLE_BYTES,
                                   .usage = STOW_ACCEL_INPUT_USAGE,
                                   .data = positions,
                                   .memory.domain = STOW_DOMAIN_TEXTURE};
    bench_stow(stow_buffer_create(world->context, &desc, &world->terrain));
    bench_context_finish(world->context);
    free((void *)positions);
}

static ray_world *open_ray_world(const stow_desc *desc)
{
    ray_world *world = bench_calloc(1, sizeof *world);
    bench_stow(stow_create(desc, &world->context));
    upload_terrain(world);
    uint64_t seed = 1;
    for (uint32_t at = 0; at < STRUCTURES; at++) {
        /* Up to 16,384 more, with the small ones the most common. */
        const uint32_t most = 512U << bench_random_below(&seed, 6);
        const uint32_t triangles = FEWEST_TRIANGLES + bench_random_below(&seed, most);
        const VkDeviceSize first = bench_random_below(&seed, TERRAIN_TRIANGLES - triangles);
        world->geometries[at] = (stow_accel_geometry){
            .vertices = {.buffer = world->terrain, .offset = first * TRIANGLE_BYTES},
            .vertex_count = 3 * triangles,
            .flags = VK_GEOMETRY_OPAQUE_BIT_KHR};
    }
    return world;
}

static void close_ray_world(ray_world *world)
{
    for (uint32_t at = 0; at < STRUCTURES; at++)
        bench_stow(stow_accel_destroy(world->context, world->instances[at].accel));
    bench_stow(stow_accel_destroy(world->context, world->top));
    bench_stow(stow_buffer_destroy(world->context, world->terrain));
    stow_destroy(world->context);
    stw_array_release(&bench_host, &world->begin_ms);
    free(world);
}

static void create_structures(ray_world *world, uint32_t first, uint32_t end, bool urgent)
{
    for (uint32_t at = first; at < end; at++) {
        const stow_accel_desc desc = {&world->geometries[at], 1, .urgent = urgent};
        bench_stow(stow_accel_create(world->context, &desc, &world->instances[at].accel));
        world->instances[at].transform = (VkTransformMatrixKHR){
            {{1, 0, 0, (float)(at * TERRAIN_SIDE)}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
    }
}

static stow_activity activity_of(const ray_world *world)
{
    stow_activity activity;
    stow_get_activity(world->context, &activity);
    return activity;
}

/* ---- Building ---- */

#define FUNCTION(name) ((PFN_##name)vkGetDeviceProcAddr(device->gpu->device, #name))

/* What an engine keeps for one build. */
typedef struct own_build {
    VkAccelerationStructureGeometryKHR geometry;
    VkAccelerationStructureBuildRangeInfoKHR range;
    VkAccelerationStructureBuildSizesInfoKHR sizes;
} own_build;

/* All of an engine's structures, in one buffer, with one more for scratch. */
typedef struct own_builds {
    own_build builds[STRUCTURES];
    VkAccelerationStructureBuildGeometryInfoKHR infos[STRUCTURES];
    const VkAccelerationStructureBuildRangeInfoKHR *ranges[STRUCTURES];
    VkDeviceSize storage_size;
    VkDeviceSize scratch_size;
} own_builds;

static void describe_own_builds(const bench_device *device, const ray_world *world,
                                uint32_t per_call, own_builds *own)
{
    const PFN_vkGetAccelerationStructureBuildSizesKHR get_sizes =
        FUNCTION(vkGetAccelerationStructureBuildSizesKHR);
    VkDeviceAddress terrain;
    VkDeviceSize scratch_used = 0;
    bench_stow(stow_buffer_get_address(world->context, world->terrain, &terrain));
    for (uint32_t at = 0; at < STRUCTURES; at++) {
        const stow_accel_geometry *given = &world->geometries[at];
        own_build *build = &own->builds[at];
        *build = (own_build){
            .geometry = {VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_GEOMETRY_KHR,
                         .geometry.triangles =
                             {VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_GEOMETRY_TRIANGLES_DATA_KHR,
                              .vertexFormat = VK_FORMAT_R32G32B32_SFLOAT,
                              .vertexData.deviceAddress = terrain + given->vertices.offset,
                              .vertexStride = 3 * sizeof(float),
                              .maxVertex = given->vertex_count - 1,
                              .indexType = VK_INDEX_TYPE_NONE_KHR},
                         .flags = given->flags},
            .range.primitiveCount = given->vertex_count / 3,
            .sizes.sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_BUILD_SIZES_INFO_KHR};
        own->ranges[at] = &build->range;
        if (at % per_call == 0)
            scratch_used = 0;
        own->infos[at] = (VkAccelerationStructureBuildGeometryInfoKHR){
            .sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_BUILD_GEOMETRY_INFO_KHR,
            .type = VK_ACCELERATION_STRUCTURE_TYPE_BOTTOM_LEVEL_KHR,
            .flags = VK_BUILD_ACCELERATION_STRUCTURE_PREFER_FAST_TRACE_BIT_KHR |
                     VK_BUILD_ACCELERATION_STRUCTURE_ALLOW_COMPACTION_BIT_KHR,
            .geometryCount = 1,
            .pGeometries = &build->geometry,
            .scratchData.deviceAddress = scratch_used};
        get_sizes(device->gpu->device, VK_ACCELERATION_STRUCTURE_BUILD_TYPE_DEVICE_KHR,
                  &own->infos[at], &build->range.primitiveCount, &build->sizes);
        own->storage_size +=
            stw_align_up(build->sizes.accelerationStructureSize, BY_HAND_ALIGNMENT);
        scratch_used += stw_align_up(build->sizes.buildScratchSize, BY_HAND_ALIGNMENT);
        own->scratch_size = stw_max(own->scratch_size, scratch_used);
    }
}

static stow_buffer create_own_buffer(const ray_world *world, VkDeviceSize size,
                                     VkBufferUsageFlags usage)
{
    const stow_buffer_desc desc = {.size = size,
                                   .usage = usage | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
                                   .alignment = BY_HAND_ALIGNMENT};
    stow_buffer buffer;
    bench_stow(stow_buffer_create(world->context, &desc, &buffer));
    return buffer;
}

/* Builds so many to a call, with a barrier after each call, in one submit. Returns milliseconds. */
static double build_by_hand(bench_device *device, const ray_world *world, uint32_t per_call)
{
    const VkDevice handle = device->gpu->device;
    const PFN_vkCreateAccelerationStructureKHR create = FUNCTION(vkCreateAccelerationStructureKHR);
    const PFN_vkCmdBuildAccelerationStructuresKHR build =
        FUNCTION(vkCmdBuildAccelerationStructuresKHR);
    own_builds *own = bench_calloc(1, sizeof *own);
    const uint64_t start = stw_now_ns();
    describe_own_builds(device, world, per_call, own);
    const stow_buffer storage = create_own_buffer(
        world, own->storage_size, VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR);
    const stow_buffer scratch =
        create_own_buffer(world, own->scratch_size, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    stow_buffer_info place;
    VkDeviceAddress scratch_address;
    bench_stow(stow_buffer_get_info(world->context, storage, &place));
    bench_stow(stow_buffer_get_address(world->context, scratch, &scratch_address));

    VkAccelerationStructureCreateInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_CREATE_INFO_KHR,
        .buffer = place.descriptor.buffer,
        .type = VK_ACCELERATION_STRUCTURE_TYPE_BOTTOM_LEVEL_KHR};
    for (uint32_t at = 0; at < STRUCTURES; at++) {
        info.offset += stw_align_up(info.size, BY_HAND_ALIGNMENT);
        info.size = own->builds[at].sizes.accelerationStructureSize;
        bench_vk(create(handle, &info, NULL, &own->infos[at].dstAccelerationStructure));
        own->infos[at].scratchData.deviceAddress += scratch_address;
    }
    VkCommandBuffer commands = bench_commands_begin(device, &device->commands);
    for (uint32_t at = 0; at < STRUCTURES; at += per_call) {
        build(commands, (uint32_t)stw_min(per_call, STRUCTURES - at), &own->infos[at],
              &own->ranges[at]);
        bench_full_barrier(commands);
    }
    bench_commands_submit(device, &device->commands);
    bench_commands_wait(device, &device->commands);
    const double elapsed = bench_ms_since(start);

    for (uint32_t at = 0; at < STRUCTURES; at++)
        bench_stow(stow_defer_destroy(world->context, VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR,
                                      STOW_HANDLE(own->infos[at].dstAccelerationStructure)));
    bench_stow(stow_buffer_destroy(world->context, storage));
    bench_stow(stow_buffer_destroy(world->context, scratch));
    free(own);
    return elapsed;
}

typedef enum build_way {
    ONE_BY_ONE,
    BATCHED,
    URGENT,
    COMPACTED,
    BUILD_WAYS
} build_way;

static double time_builds(bench_device *device, build_way way)
{
    const stow_desc desc = bench_context_desc(device);
    ray_world *world = open_ray_world(&desc);
    double elapsed;
    if (way == ONE_BY_ONE || way == BATCHED) {
        elapsed = build_by_hand(device, world, way == BATCHED ? BUILDS_PER_CALL : 1);
    } else {
        const uint64_t start = stw_now_ns();
        create_structures(world, 0, STRUCTURES, way == URGENT);
        if (way == URGENT)
            bench_context_finish(world->context);
        else
            bench_stow(stow_compact(world->context));
        elapsed = bench_ms_since(start);
        if (activity_of(world).accels_waiting)
            bench_fail("some structures were not built");
    }
    close_ray_world(world);
    return elapsed;
}

static void compare_builds(bench_device *device)
{
    static const char *const names[BUILD_WAYS] = {
        "by hand, a call and a barrier each", "by hand, a hundred to a call", "Stowage, `urgent`",
        "Stowage, in batches, and compacted too"};
    printf("Milliseconds from the first call until the GPU has built %d structures, with their "
           "memory:\nthe median of %d runs, after one of warm-up.\n\n",
           STRUCTURES, BUILD_RUNS);
    for (build_way way = 0; way < BUILD_WAYS; way++) {
        double runs[1 + BUILD_RUNS];
        for (size_t run = 0; run < STW_COUNT_OF(runs); run++)
            runs[run] = time_builds(device, way);
        printf("  %-42s%8.1f\n", names[way], bench_median(runs + 1, BUILD_RUNS));
    }
}

/* ---- Streaming ---- */

/* Structures, scratch and instances, with every hole and empty block among them. */
static VkDeviceSize held_for_structures(const ray_world *world)
{
    stow_stats stats;
    stow_get_stats(world->context, &stats);
    return stats.total.held - stats.domains[STOW_DOMAIN_TEXTURE].held -
           stats.domains[STOW_DOMAIN_STAGING].held;
}

static VkDeviceSize compacted_bytes(const ray_world *world)
{
    VkDeviceSize bytes = 0;
    for (uint32_t at = 0; at < STRUCTURES; at++) {
        stow_accel_info info = {0};
        if (world->instances[at].accel.id)
            bench_stow(stow_accel_get_info(world->context, world->instances[at].accel, &info));
        bytes += info.compacted ? info.size : 0;
    }
    return bytes;
}

static VkDeviceSize tight_bound(const ray_world *world)
{
    const VkDeviceSize compacted = compacted_bytes(world);
    return compacted + compacted / 10 + STOW_MIB(8);
}

/* One frame, in which the structures from `first` to `end` arrive. The only wait is the engine's
 * own, for the frame before the last. */
static void run_ray_frame(ray_world *world, uint32_t first, uint32_t end)
{
    stow_frame *frame = &world->frames[world->frame_count++ % FRAMES_IN_FLIGHT];
    bench_stow(stow_point_wait(world->context, frame->done, UINT64_MAX));
    const uint64_t start = stw_now_ns();
    bench_stow(stow_frame_begin(world->context, frame));
    if (!stw_array_push(&bench_host, &world->begin_ms, bench_ms_since(start)))
        bench_fail("out of memory");
    create_structures(world, first, end, false);
    bench_stow(stow_accel_set_instances(world->context, world->top, world->instances, STRUCTURES));
    bench_stow(stow_frame_submit(world->context, *frame, NULL, VK_NULL_HANDLE));
}

static void stream_structures(const stow_desc *desc)
{
    ray_world *world = open_ray_world(desc);
    bench_stow(stow_accel_create(world->context, &(stow_accel_desc){.max_instances = STRUCTURES},
                                 &world->top));
    VkDeviceSize most_above = 0;
    for (uint32_t first = 0; first < STRUCTURES || activity_of(world).accels_waiting ||
                             activity_of(world).accel_batch_bytes;
         first += ARRIVALS_PER_FRAME) {
        run_ray_frame(world, first, (uint32_t)stw_min(first + ARRIVALS_PER_FRAME, STRUCTURES));
        most_above =
            stw_max(most_above, stw_excess(held_for_structures(world), tight_bound(world)));
    }
    const stow_activity loaded = activity_of(world);
    printf("\n%d arrive, %d a frame, and are compacted after %u frames: from %.1f to %.1f MiB, in "
           "%.1f MiB of scratch.\n",
           STRUCTURES, ARRIVALS_PER_FRAME, world->frame_count,
           bench_mib(loaded.accel_bytes + loaded.accel_bytes_saved), bench_mib(loaded.accel_bytes),
           bench_mib(loaded.accel_scratch_peak));

    uint64_t seed = 2;
    for (uint32_t at = 0; at < STRUCTURES; at++) {
        if (!bench_random_below(&seed, 4))
            continue;
        bench_stow(stow_accel_destroy(world->context, world->instances[at].accel));
        world->instances[at].accel.id = 0;
    }
    uint32_t frames_above = 0;
    for (uint32_t frame = 1; frame <= SETTLING_FRAMES; frame++) {
        run_ray_frame(world, 0, 0);
        if (held_for_structures(world) > tight_bound(world))
            frames_above = frame;
    }
    const double median = bench_median(world->begin_ms.items, world->begin_ms.count);
    printf("Three quarters leave, and %u frames later the rest is within its bound.\n"
           "stow_frame_begin takes %.2f ms at the median, and %.2f at most.\n\n",
           frames_above, median, world->begin_ms.items[world->begin_ms.count - 1]);
    bench_target(held_for_structures(world) <= tight_bound(world),
                 "held for %.1f MiB of compacted structures: %.1f MiB, at most %.1f",
                 bench_mib(compacted_bytes(world)), bench_mib(held_for_structures(world)),
                 bench_mib(tight_bound(world)));
    bench_target(
        most_above <= LOADING_ALLOWANCE,
        "above that bound while loading: %.1f MiB, at most the scratch cap and a batch, %.0f",
        bench_mib(most_above), bench_mib(LOADING_ALLOWANCE));
    bench_context_finish(world->context);
    close_ray_world(world);
}

static void stream_on_simulated_device(void)
{
    const stow_sim_desc sim_desc = {.features = STOW_SIM_FEATURE_ALL |
                                                STOW_SIM_FEATURE_ACCELERATION_STRUCTURE,
                                    .skip_contents = true,
                                    .host = bench_host};
    stow_sim *sim;
    bench_stow(stow_sim_create(&sim_desc, &sim));
    const stow_sim_handles *handles = stow_sim_get_handles(sim);
    const stow_desc desc = {.instance = handles->instance,
                            .physical_device = handles->physical_device,
                            .device = handles->device,
                            .get_instance_proc_addr = handles->get_instance_proc_addr,
                            .api_version = handles->api_version,
                            .features = STOW_FEATURE_ACCELERATION_STRUCTURE |
                                        STOW_FEATURE_BUFFER_DEVICE_ADDRESS |
                                        STOW_FEATURE_TIMELINE_SEMAPHORE,
                            .host = bench_host,
                            .queue = stow_sim_get_queue(sim, 0, 0)};
    stream_structures(&desc);
    if (stow_sim_destroy(sim))
        bench_fail("a rule of Vulkan's was broken");
}

void bench_rays(const bench_input *input)
{
    (void)input;
    bench_device *device = bench_device_open_with(GPU_RAY_TRACING | GPU_DEVICE_ADDRESS);
    if (device->gpu->features & GPU_RAY_TRACING && device->divisor == 1) {
        const stow_desc desc = bench_context_desc(device);
        compare_builds(device);
        stream_structures(&desc);
    } else {
        printf("With no GPU that traces rays, builds are not timed, and all %d structures stream "
               "on the simulated device.\n",
               STRUCTURES);
        stream_on_simulated_device();
    }
    bench_device_close(device);
}
