/* A shader on the machine's device reads meshes by address in every frame, with frames in flight,
 * while four fifths of them leave and the rest are compacted. */
#include "meshes.comp.h"
#include "meshes.h"
#include "support/gpu_fixture.h"

#include <stowage/pipeline.h>

enum {
    MESHES = 600,
    KEPT_ONE_IN = 5,
    MOST_WORDS = 32 * 1024,
    WORD_STEP = 61,
    FRAMES = 50,
    IN_FLIGHT = 3
};

typedef struct frame_check {
    uint32_t expected[MESHES];
    stow_readback readback;
} frame_check;

static struct {
    stow_buffer buffers[MESHES];
    /* What has left has no words. */
    listed_mesh list[MESHES];
    stow_buffer right_counts;
    stow_pipelines *pipelines;
    stow_pipeline_layout layout;
    VkPipeline pipeline;
    engine_queue queue;
} scene;

static void refresh_address(void *user, const stow_moved *moved)
{
    (void)user;
    listed_mesh *it = moved->user_data;
    assert_ok(stow_buffer_peek_address(context, moved->buffer, &it->address));
}

static void make_pipeline(const stow_desc *desc)
{
    assert_ok(stow_pipelines_create(
        &(stow_pipelines_desc){.instance = desc->instance,
                               .physical_device = desc->physical_device,
                               .device = desc->device,
                               .get_instance_proc_addr = desc->get_instance_proc_addr,
                               .api_version = desc->api_version,
                               .application_name = "test",
                               .cache_directory = "off"},
        &scene.pipelines));
    stow_compute_pipeline_desc compute = {0};
    assert_ok(
        stow_shader_get(scene.pipelines, meshes_comp, sizeof meshes_comp, &compute.compute.shader));
    assert_ok(stow_pipeline_layout_get(
        scene.pipelines,
        &(stow_pipeline_layout_desc){.push_constant_size = sizeof(check_constants)},
        &scene.layout));
    compute.layout = scene.layout;
    assert_ok(stow_compute_pipeline_get(scene.pipelines, &compute, &scene.pipeline));
}

/* Every third is a whole buffer. */
static void make_mesh(uint32_t number, bool by_table, uint64_t *seed)
{
    static uint32_t words[MOST_WORDS];
    listed_mesh *it = &scene.list[number];
    *it = (listed_mesh){.word_count = 256 + (uint32_t)random_below(seed, MOST_WORDS - 256)};
    it->seed = (uint32_t)random_next(seed);
    for (uint32_t at = 0; at < it->word_count; at++)
        words[at] = at * 2654435761U + it->seed;
    const stow_buffer_desc desc = {.size = it->word_count * sizeof *words,
                                   .usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
                                   .data = words,
                                   .memory.user_data = it,
                                   .bindless = by_table};
    stow_buffer *buffer = &scene.buffers[number];
    assert_ok((number % 3 ? stow_slice_create : stow_buffer_create)(context, &desc, buffer));
    if (by_table)
        assert_ok(stow_addresses_get_index(context, *buffer, &it->index));
    else
        assert_ok(stow_buffer_peek_address(context, *buffer, &it->address));
}

static void destroy_meshes(bool all)
{
    for (uint32_t at = 0; at < MESHES; at++) {
        if (!all && at % KEPT_ONE_IN == 0)
            continue;
        assert_ok(stow_buffer_destroy(context, scene.buffers[at]));
        scene.buffers[at] = (stow_buffer){0};
        scene.list[at] = (listed_mesh){0};
    }
}

/* Doubles a mesh that is reached through the table. */
static void grow_mesh(uint32_t number)
{
    static uint32_t words[MOST_WORDS];
    listed_mesh *it = &scene.list[number];
    const VkDeviceSize size = it->word_count * sizeof *words;
    for (uint32_t at = 0; at < it->word_count; at++)
        words[at] = (it->word_count + at) * 2654435761U + it->seed;
    assert_ok(stow_buffer_resize(context, scene.buffers[number], 2 * size));
    const stow_buffer_region added = {.buffer = scene.buffers[number], .offset = size};
    assert_ok(stow_upload_buffer(context, &added, &(stow_upload_desc){.data = words, .size = size},
                                 NULL));
    it->word_count *= 2;
}

static void submit_check(stow_frame frame, uint32_t number, bool by_table, frame_check *check)
{
    check_constants constants = {.first_word = number % WORD_STEP, .word_step = WORD_STEP};
    if (by_table)
        assert_ok(stow_addresses_get_table(context, frame, &constants.table));
    if (by_table && number % 4 == 0)
        grow_mesh(number * KEPT_ONE_IN);
    for (uint32_t at = 0; at < MESHES; at++)
        check->expected[at] =
            (scene.list[at].word_count + WORD_STEP - 1 - constants.first_word) / WORD_STEP;
    stow_push list;
    assert_ok(stow_frame_push(context, frame, NO_BINDING, scene.list, sizeof scene.list, &list));
    constants.list = list.address;
    assert_ok(stow_buffer_get_address(context, scene.right_counts, &constants.right_counts));

    const stow_buffer_region counts = {.buffer = scene.right_counts};
    assert_ok(stow_clear_buffer(context, &counts, 0, NULL));
    const VkCommandBuffer commands = queue_record(&scene.queue);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, scene.pipeline);
    vkCmdPushConstants(commands, scene.layout.handle, VK_SHADER_STAGE_ALL, 0, sizeof constants,
                       &constants);
    vkCmdDispatch(commands, MESHES, 1, 1);
    assert_ok(stow_readback_buffer(context, &counts, &check->readback));
    queue_submit(&scene.queue, commands);
}

static void run_frames(bool by_table)
{
    static frame_check checks[IN_FLIGHT];
    for (uint32_t number = 0; number < FRAMES + IN_FLIGHT; number++) {
        frame_check *check = &checks[number % IN_FLIGHT];
        if (number >= IN_FLIGHT) {
            assert_ok(stow_point_wait(context, check->readback.ticket, UINT64_MAX));
            assert_read_back(check->readback, check->expected, sizeof check->expected);
        }
        if (number >= FRAMES)
            continue;
        const stow_frame frame = begin_frame();
        submit_check(frame, number, by_table, check);
        if (number == 1)
            destroy_meshes(false);
        assert_ok(stow_frame_end(context, frame));
    }
}

static void thin_out(bool by_table)
{
    stow_desc desc = open_gpu((gpu_desc){0});
    if (!(gpu->features & GPU_DEVICE_ADDRESS)) {
        context = NULL;
        close_gpu();
        skip();
    }
    desc.moved = by_table ? NULL : refresh_address;
    /* So that a loaded machine needs no more frames. */
    desc.tuning = &(stow_tuning){.frame_budget_microseconds = 1000000};
    engine_start(&desc);
    queue_open(&scene.queue, desc.queue, desc.queue_family, BY_OWN_SEMAPHORE);
    make_pipeline(&desc);
    assert_ok(stow_buffer_create(context, &(stow_buffer_desc){.size = MESHES * sizeof(uint32_t)},
                                 &scene.right_counts));
    uint64_t seed = 1;
    for (uint32_t at = 0; at < MESHES; at++)
        make_mesh(at, by_table, &seed);
    run_frames(by_table);

    /* The table's copies are in the uniform domain. */
    stow_stats stats;
    stow_get_stats(context, &stats);
    const stow_usage *geometry = &stats.domains[STOW_DOMAIN_GEOMETRY];
    assert_in_range(geometry->held + stats.domains[STOW_DOMAIN_UNIFORM].held, geometry->live,
                    geometry->live + geometry->live / 10 + STOW_MIB(8));
    assert_true(stats.compacted_bytes > geometry->live / 2);

    destroy_meshes(true);
    assert_ok(stow_buffer_destroy(context, scene.right_counts));
    queue_close(&scene.queue);
    stow_pipelines_destroy(scene.pipelines);
    close_gpu();
}

static void shaders_follow_peeked_addresses(void **state)
{
    (void)state;
    thin_out(false);
}

static void shaders_follow_the_table_with_no_callback(void **state)
{
    (void)state;
    thin_out(true);
}

int main(int argc, char **argv)
{
    read_gpu_options(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shaders_follow_peeked_addresses),
        cmocka_unit_test(shaders_follow_the_table_with_no_callback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
