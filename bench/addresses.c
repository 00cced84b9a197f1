/* Four fifths of the meshes that a shader reaches by address leave: the memory that comes back. */
#include "device.h"

#include "base/clock.h"

#include "meshes.comp.h"
#include "shaders/meshes.h"

#include <stowage/pipeline.h>
#include <stowage/stowage.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    MESHES = 10000,
    KEPT_ONE_IN = 5,
    LEAST_WORDS = 256,
    MOST_WORDS = 25 * 1024,
    WORD_STEP = 31,
    FRAMES = 200,
    IN_FLIGHT = 2
};

typedef enum addressing {
    BY_PINNED_ADDRESS,
    BY_PEEKED_ADDRESS,
    BY_TABLE,
    ADDRESSINGS
} addressing;

static const char *const addressing_names[] = {"Pinned address", "Peeked address", "Address table"};

typedef struct mesh_scene {
    const gpu_device *gpu;
    stow_context *context;
    addressing way;
    uint32_t count;
    stow_buffer *buffers;
    /* Those that stay come first, and `listed` of them are read. */
    listed_mesh *list;
    uint32_t listed;
    stow_buffer right_counts;
    stow_pipeline_layout layout;
    VkPipeline pipeline;
    VkCommandBuffer commands[IN_FLIGHT];
    stow_readback readbacks[IN_FLIGHT];
} mesh_scene;

static void refresh_address(void *user, const stow_moved *moved)
{
    const mesh_scene *scene = user;
    listed_mesh *it = moved->user_data;
    bench_stow(stow_buffer_peek_address(scene->context, moved->buffer, &it->address));
}

static void create_mesh(mesh_scene *scene, uint32_t place, uint64_t *seed)
{
    static uint32_t words[MOST_WORDS];
    listed_mesh *it = &scene->list[place];
    *it = (listed_mesh){.word_count =
                            LEAST_WORDS + bench_random_below(seed, MOST_WORDS - LEAST_WORDS)};
    it->seed = bench_random_below(seed, UINT32_MAX);
    for (uint32_t at = 0; at < it->word_count; at++)
        words[at] = at * 2654435761U + it->seed;
    const stow_buffer_desc desc = {.size = it->word_count * sizeof *words,
                                   .usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
                                   .data = words,
                                   .memory.user_data = it,
                                   .bindless = scene->way == BY_TABLE};
    stow_buffer *buffer = &scene->buffers[place];
    bench_stow(stow_slice_create(scene->context, &desc, buffer));
    if (scene->way == BY_TABLE)
        bench_stow(stow_addresses_get_index(scene->context, *buffer, &it->index));
    else if (scene->way == BY_PEEKED_ADDRESS)
        bench_stow(stow_buffer_peek_address(scene->context, *buffer, &it->address));
    else
        bench_stow(stow_buffer_get_address(scene->context, *buffer, &it->address));
}

/* In a random order, so that those which stay are scattered. */
static void create_meshes(mesh_scene *scene)
{
    uint64_t seed = 1;
    uint32_t staying = 0;
    uint32_t leaving = scene->listed;
    for (uint32_t left = scene->count; left; left--) {
        const bool stays = bench_random_below(&seed, left) < scene->listed - staying;
        create_mesh(scene, stays ? staying++ : leaving++, &seed);
    }
    bench_context_finish(scene->context);
}

static void verify_frame(const mesh_scene *scene, uint32_t number)
{
    const stow_readback readback = scene->readbacks[number % IN_FLIGHT];
    bench_stow(stow_point_wait(scene->context, readback.ticket, UINT64_MAX));
    const void *data;
    size_t size;
    bench_stow(stow_readback_get_data(scene->context, readback, &data, &size));
    const uint32_t *right_counts = data;
    for (uint32_t at = 0; at < scene->listed; at++)
        if (right_counts[at] !=
            (scene->list[at].word_count + WORD_STEP - 1 - number % WORD_STEP) / WORD_STEP)
            bench_fail("in frame %u the shader read wrong bytes from mesh %u", number, at);
    bench_stow(stow_readback_release(scene->context, readback));
}

/* Returns the milliseconds that stow_frame_begin and getting the table took. */
static double run_frame(mesh_scene *scene, uint32_t number)
{
    stow_context *context = scene->context;
    check_constants constants = {.first_word = number % WORD_STEP, .word_step = WORD_STEP};
    const uint64_t start = stw_now_ns();
    stow_frame frame;
    bench_stow(stow_frame_begin(context, &frame));
    if (scene->way == BY_TABLE)
        bench_stow(stow_addresses_get_table(context, frame, &constants.table));
    const double ms = bench_ms_since(start);

    stow_push list;
    bench_stow(stow_frame_push(context, frame, (stow_binding){0}, scene->list,
                               scene->listed * sizeof *scene->list, &list));
    constants.list = list.address;
    bench_stow(stow_buffer_get_address(context, scene->right_counts, &constants.right_counts));
    const stow_buffer_region counts = {.buffer = scene->right_counts};
    bench_stow(stow_clear_buffer(context, &counts, 0, NULL));
    bench_stow(stow_readback_buffer(context, &counts, &scene->readbacks[number % IN_FLIGHT]));

    const VkCommandBuffer commands = scene->commands[number % IN_FLIGHT];
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    bench_vk(vkBeginCommandBuffer(commands, &begin));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, scene->pipeline);
    vkCmdPushConstants(commands, scene->layout.handle, VK_SHADER_STAGE_ALL, 0, sizeof constants,
                       &constants);
    vkCmdDispatch(commands, scene->listed, 1, 1);
    bench_vk(vkEndCommandBuffer(commands));
    const VkSubmitInfo work = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .commandBufferCount = 1,
                               .pCommandBuffers = &commands};
    bench_stow(stow_frame_submit(context, frame, &work, VK_NULL_HANDLE));
    return ms;
}

/* The meshes' memory, and that of the table and the frames' lists. */
static uint64_t held_for_meshes(const stow_stats *stats)
{
    return stats->domains[STOW_DOMAIN_GEOMETRY].held + stats->domains[STOW_DOMAIN_UNIFORM].held;
}

static void destroy_meshes(const mesh_scene *scene, uint32_t first, uint32_t end)
{
    for (uint32_t at = first; at < end; at++)
        bench_stow(stow_buffer_destroy(scene->context, scene->buffers[at]));
}

/* Prints a row, and returns what is held as a share of what the target allows. */
static double thin_out(mesh_scene *scene)
{
    stow_desc desc = gpu_stow_desc(scene->gpu);
    desc.moved = scene->way == BY_PEEKED_ADDRESS ? refresh_address : NULL;
    desc.residency_user = scene;
    bench_stow(stow_create(&desc, &scene->context));
    bench_stow(stow_buffer_create(scene->context,
                                  &(stow_buffer_desc){.size = scene->listed * sizeof(uint32_t)},
                                  &scene->right_counts));
    create_meshes(scene);
    stow_stats stats;
    stow_get_stats(scene->context, &stats);
    const uint64_t loaded = held_for_meshes(&stats);

    destroy_meshes(scene, scene->listed, scene->count);
    double ms[FRAMES];
    for (uint32_t number = 0; number < FRAMES + IN_FLIGHT; number++) {
        if (number >= IN_FLIGHT)
            verify_frame(scene, number - IN_FLIGHT);
        if (number < FRAMES)
            ms[number] = run_frame(scene, number);
    }
    stow_get_stats(scene->context, &stats);
    const uint64_t live = stats.domains[STOW_DOMAIN_GEOMETRY].live;
    const double median = bench_median(ms, FRAMES);
    printf("%-16s %8.1f %8.1f %8.1f %8.1f %10.3f %10.3f\n", addressing_names[scene->way],
           bench_mib(loaded), bench_mib(held_for_meshes(&stats)), bench_mib(live),
           bench_mib(stats.compacted_bytes), median, ms[FRAMES - 1]);

    destroy_meshes(scene, 0, scene->listed);
    bench_stow(stow_buffer_destroy(scene->context, scene->right_counts));
    stow_destroy(scene->context);
    return (double)held_for_meshes(&stats) / (1.1 * (double)live + (double)STOW_MIB(8));
}

static stow_pipelines *create_pipeline(mesh_scene *scene)
{
    const stow_desc device = gpu_stow_desc(scene->gpu);
    const stow_pipelines_desc desc = {.instance = device.instance,
                                      .physical_device = device.physical_device,
                                      .device = device.device,
                                      .get_instance_proc_addr = device.get_instance_proc_addr,
                                      .api_version = device.api_version,
                                      .application_name = "stowage-bench",
                                      .cache_directory = "off"};
    stow_pipelines *pipelines;
    bench_stow(stow_pipelines_create(&desc, &pipelines));
    stow_compute_pipeline_desc compute = {0};
    bench_stow(
        stow_shader_get(pipelines, meshes_comp, sizeof meshes_comp, &compute.compute.shader));
    bench_stow(stow_pipeline_layout_get(
        pipelines, &(stow_pipeline_layout_desc){.push_constant_size = sizeof(check_constants)},
        &scene->layout));
    compute.layout = scene->layout;
    bench_stow(stow_compute_pipeline_get(pipelines, &compute, &scene->pipeline));
    return pipelines;
}

static VkCommandPool create_commands(mesh_scene *scene)
{
    const VkCommandPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                          .queueFamilyIndex = scene->gpu->graphics.family};
    VkCommandPool pool;
    bench_vk(vkCreateCommandPool(scene->gpu->device, &info, NULL, &pool));
    const VkCommandBufferAllocateInfo buffers = {.sType =
                                                     VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                 .commandPool = pool,
                                                 .commandBufferCount = IN_FLIGHT};
    bench_vk(vkAllocateCommandBuffers(scene->gpu->device, &buffers, scene->commands));
    return pool;
}

void bench_addresses(const bench_input *input)
{
    (void)input;
    gpu_device *gpu = bench_open_gpu(GPU_TIMELINE_SEMAPHORE | GPU_DEVICE_ADDRESS);
    if (!(gpu->features & GPU_DEVICE_ADDRESS)) {
        printf("%s has no device addresses.\n", gpu->properties.deviceName);
        gpu_close(gpu);
        return;
    }
    mesh_scene scene = {.gpu = gpu, .count = MESHES, .listed = MESHES / KEPT_ONE_IN};
    scene.buffers = bench_calloc(scene.count, sizeof *scene.buffers);
    scene.list = bench_calloc(scene.count, sizeof *scene.list);
    stow_pipelines *pipelines = create_pipeline(&scene);
    const VkCommandPool pool = create_commands(&scene);
    printf("%s.\nOf %u slices of 1 to 100 KiB a random %u stay, and %d frames follow, %d in "
           "flight. In each, a\n"
           "shader checks every %dst word of every mesh. Held is for the meshes, the table and the "
           "frames'\n"
           "lists, in MiB. Times are of stow_frame_begin and getting the table, in ms.\n\n",
           gpu->properties.deviceName, scene.count, scene.listed, FRAMES, IN_FLIGHT, WORD_STEP);
    printf("%-16s %8s %8s %8s %8s %10s %10s\n", "", "loaded", "held", "live", "moved", "median",
           "slowest");
    double shares[ADDRESSINGS];
    for (scene.way = 0; scene.way < ADDRESSINGS; scene.way++)
        shares[scene.way] = thin_out(&scene);
    putchar('\n');
    for (addressing way = BY_PEEKED_ADDRESS; way < ADDRESSINGS; way++)
        bench_target(shares[way] <= 1, "%s: %.0f%% of 1.10 x live + 8 MiB is held, at most 100",
                     addressing_names[way], 100 * shares[way]);
    vkDestroyCommandPool(gpu->device, pool, NULL);
    stow_pipelines_destroy(pipelines);
    free(scene.buffers);
    free(scene.list);
    gpu_close(gpu);
}
