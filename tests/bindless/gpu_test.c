/* A shader on the machine's device samples through the bindless table, with frames in flight, while
 * textures come, go, move and change their mips. */
#include "arrays.comp.h"
#include "sample.comp.h"
#include "support/gpu_fixture.h"

#include <stowage/pipeline.h>
#include <stowage/sim.h>

#define CALL(name) ((PFN_vk##name)find(device, "vk" #name))

enum {
    TEXTURES = 96,
    SIDE = 64,
    MIPS = 7,
    FRAMES = 130,
    IN_FLIGHT = 2
};

typedef struct texture {
    stow_image image;
    uint64_t seed;
    uint32_t index;
    uint32_t first_mip;
} texture;

static PFN_vkGetDeviceProcAddr find;

static struct {
    texture textures[TEXTURES];
    VkDescriptorSetLayout layouts[2];
    VkPipelineLayout layout;
    VkPipeline pipeline;
    VkDescriptorPool pool;
    VkDescriptorSet words_set;
    stow_buffer words;
    engine_queue queue;
} scene;

static void defer(VkObjectType type, uint64_t handle)
{
    assert_ok(stow_defer_destroy(context, type, handle));
}

static void make_pipeline(void)
{
    const VkDescriptorSetLayoutBinding words = {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    assert_ok(stow_bindless_get_layout(context, &scene.layouts[0]));
    assert_vk(CALL(CreateDescriptorSetLayout)(device,
                                              INFO(VkDescriptorSetLayoutCreateInfo,
                                                   DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                   .bindingCount = 1, .pBindings = &words),
                                              NULL, &scene.layouts[1]));
    assert_vk(
        CALL(CreatePipelineLayout)(device,
                                   INFO(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO,
                                        .setLayoutCount = 2, .pSetLayouts = scene.layouts),
                                   NULL, &scene.layout));
    VkPipelineShaderStageCreateInfo *stage =
        INFO(VkPipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO,
             .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main");
    assert_vk(CALL(CreateShaderModule)(device,
                                       INFO(VkShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO,
                                            .codeSize = sizeof sample_comp, .pCode = sample_comp),
                                       NULL, &stage->module));
    assert_vk(
        CALL(CreateComputePipelines)(device, VK_NULL_HANDLE, 1,
                                     INFO(VkComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO,
                                          .stage = *stage, .layout = scene.layout),
                                     NULL, &scene.pipeline));
    defer(VK_OBJECT_TYPE_SHADER_MODULE, STOW_HANDLE(stage->module));
}

static void make_words(void)
{
    const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
    assert_ok(stow_buffer_create(context, &(stow_buffer_desc){.size = TEXTURES * sizeof(uint32_t)},
                                 &scene.words));
    const VkDescriptorBufferInfo range = buffer_info(scene.words).descriptor;
    assert_vk(
        CALL(CreateDescriptorPool)(device,
                                   INFO(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO,
                                        .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &size),
                                   NULL, &scene.pool));
    assert_vk(
        CALL(AllocateDescriptorSets)(device,
                                     INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
                                          .descriptorPool = scene.pool, .descriptorSetCount = 1,
                                          .pSetLayouts = &scene.layouts[1]),
                                     &scene.words_set));
    CALL(UpdateDescriptorSets)
    (device, 1,
     INFO(VkWriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = scene.words_set,
          .descriptorCount = 1, .descriptorType = size.type, .pBufferInfo = &range),
     0, NULL);
}

static uint32_t colour_of(const texture *it, uint32_t mip)
{
    return (uint32_t)random_next(&(uint64_t){it->seed * MIPS + mip});
}

/* Each mip is of one colour. The bytes last until the next call. */
static stow_upload_desc paint(const texture *it, uint32_t first_mip, uint32_t end_mip)
{
    static uint32_t texels[2 * SIDE * SIDE];
    size_t count = 0;
    for (uint32_t mip = first_mip; mip < end_mip; mip++) {
        const uint32_t colour = colour_of(it, mip);
        for (int left = (SIDE >> mip) * (SIDE >> mip); left; left--)
            texels[count++] = colour;
    }
    return (stow_upload_desc){.data = texels, .size = count * sizeof *texels};
}

static void make_texture(texture *it, uint64_t seed)
{
    *it = (texture){.seed = seed};
    const stow_upload_desc all = paint(it, 0, MIPS);
    const stow_texture_desc desc = {.image = {RGBA, SIDE, SIDE, .mip_count = MIPS},
                                    .data = all.data,
                                    .size = all.size,
                                    .sampler.filter = STOW_FILTER_NEAREST,
                                    .bindless = true};
    assert_ok(stow_texture_create(context, &desc, &it->image));
    assert_ok(stow_bindless_get_index(context, it->image, &it->index));
}

static void destroy_texture(texture *it)
{
    assert_ok(stow_image_destroy(context, it->image));
    *it = (texture){0};
}

static void change_scene(uint32_t number, uint64_t *seed)
{
    for (uint32_t at = 0; at < TEXTURES; at++) {
        texture *it = &scene.textures[at];
        const uint64_t chance = random_below(seed, 100);
        if (!it->image.id && (number == 0 || number == 110)) {
            make_texture(it, *seed);
        } else if (it->image.id && number == 4 && chance < 70) {
            destroy_texture(it);
        } else if (it->image.id && chance < 2) {
            const uint32_t first_mip = (uint32_t)random_below(seed, 3);
            const stow_upload_desc top = paint(it, first_mip, it->first_mip);
            assert_ok(stow_texture_set_first_mip(context, it->image, first_mip, &top));
            it->first_mip = first_mip;
        }
    }
}

static stow_readback record_sampling(VkCommandBuffer commands, stow_frame frame, uint32_t *expected)
{
    uint32_t indices[TEXTURES];
    for (uint32_t at = 0; at < TEXTURES; at++) {
        const texture *it = &scene.textures[at];
        indices[at] = it->index;
        expected[at] = it->index ? colour_of(it, it->first_mip) ^ colour_of(it, MIPS - 1) : 0;
    }
    const stow_buffer_region words = {.buffer = scene.words};
    assert_ok(stow_upload_buffer(
        context, &words, &(stow_upload_desc){.data = indices, .size = sizeof indices}, NULL));
    VkDescriptorSet sets[] = {VK_NULL_HANDLE, scene.words_set};
    assert_ok(stow_bindless_get_set(context, frame, &sets[0]));
    const VkPipelineBindPoint compute = VK_PIPELINE_BIND_POINT_COMPUTE;
    CALL(CmdBindPipeline)(commands, compute, scene.pipeline);
    CALL(CmdBindDescriptorSets)(commands, compute, scene.layout, 0, 2, sets, 0, NULL);
    CALL(CmdDispatch)(commands, TEXTURES, 1, 1);
    stow_readback readback;
    assert_ok(stow_readback_buffer(context, &words, &readback));
    return readback;
}

static void destroy_scene(void)
{
    for (uint32_t at = 0; at < TEXTURES; at++)
        destroy_texture(&scene.textures[at]);
    defer(VK_OBJECT_TYPE_PIPELINE, STOW_HANDLE(scene.pipeline));
    defer(VK_OBJECT_TYPE_PIPELINE_LAYOUT, STOW_HANDLE(scene.layout));
    defer(VK_OBJECT_TYPE_DESCRIPTOR_POOL, STOW_HANDLE(scene.pool));
    defer(VK_OBJECT_TYPE_DESCRIPTOR_SET_LAYOUT, STOW_HANDLE(scene.layouts[1]));
    assert_ok(stow_buffer_destroy(context, scene.words));
    queue_close(&scene.queue);
}

/* With a simulated device, its first heap's budget is gone for a while. */
static stow_stats run(stow_desc desc, stow_sim *sim)
{
    desc.tuning = &(stow_tuning){.min_block_size = STOW_KIB(128),
                                 .frame_budget_microseconds = 1000000,
                                 .bindless_capacity = 256};
    engine_start(&desc);
    find =
        (PFN_vkGetDeviceProcAddr)desc.get_instance_proc_addr(desc.instance, "vkGetDeviceProcAddr");
    queue_open(&scene.queue, desc.queue, desc.queue_family, BY_OWN_SEMAPHORE);
    make_pipeline();
    make_words();
    struct {
        uint32_t expected[TEXTURES];
        stow_readback readback;
    } frames[IN_FLIGHT];
    uint64_t seed = 1;
    for (uint32_t number = 0; number < FRAMES + IN_FLIGHT; number++) {
        uint32_t *expected = frames[number % IN_FLIGHT].expected;
        stow_readback *readback = &frames[number % IN_FLIGHT].readback;
        if (number >= IN_FLIGHT) {
            assert_ok(stow_point_wait(context, readback->ticket, UINT64_MAX));
            assert_read_back(*readback, expected, sizeof frames->expected);
        }
        if (number >= FRAMES)
            continue;
        if (sim)
            assert_ok(stow_sim_set_heap(sim, 0, &(stow_sim_heap_state){.budget = number / 5 == 8}));
        const stow_frame frame = begin_frame();
        change_scene(number, &seed);
        const VkCommandBuffer commands = queue_record(&scene.queue);
        *readback = record_sampling(commands, frame, expected);
        queue_submit(&scene.queue, commands);
        assert_ok(stow_frame_end(context, frame));
    }
    destroy_scene();
    stow_stats stats;
    stow_get_stats(context, &stats);
    return stats;
}

/* False, with nothing open, on a device that cannot have the table. */
static bool open_with_indexing(stow_desc *desc)
{
    *desc = open_gpu((gpu_desc){0});
    if (gpu->features & GPU_DESCRIPTOR_INDEXING)
        return true;
    context = NULL;
    close_gpu();
    return false;
}

static void shaders_see_their_textures_through_compaction(void **state)
{
    (void)state;
    stow_desc desc;
    if (!open_with_indexing(&desc))
        skip();
    assert_true(run(desc, NULL).compacted_bytes > 0);
    close_gpu();
}

static void shaders_see_their_textures_through_eviction(void **state)
{
    (void)state;
    stow_desc desc;
    if (!open_with_indexing(&desc))
        skip();
    const stow_sim_handles real = {desc.instance, desc.physical_device, desc.device,
                                   .get_instance_proc_addr = desc.get_instance_proc_addr};
    stow_sim *sim;
    assert_ok(stow_sim_create(&(stow_sim_desc){.api_version = gpu->api_version,
                                               .features = STOW_SIM_FEATURE_MEMORY_BUDGET |
                                                           STOW_SIM_FEATURE_DESCRIPTOR_INDEXING,
                                               .host = desc.host,
                                               .real = &real},
                              &sim));
    const stow_sim_handles *over = stow_sim_get_handles(sim);
    desc.instance = over->instance;
    desc.physical_device = over->physical_device;
    desc.device = over->device;
    desc.get_instance_proc_addr = over->get_instance_proc_addr;
    desc.queue = stow_sim_get_queue(sim, desc.queue_family, 0);
    desc.features = STOW_FEATURE_MEMORY_BUDGET | STOW_FEATURE_DESCRIPTOR_INDEXING;
    const stow_stats stats = run(desc, sim);
    assert_true(stats.evicted_bytes && stats.promoted_bytes);
    stow_destroy(context);
    context = NULL;
    assert_int_equal(stow_sim_destroy(sim), 0);
    close_gpu();
}

/* As in arrays.comp. */
typedef struct array_indices {
    uint32_t source;
    uint32_t filtering;
    uint32_t destination;
    uint32_t mask;
} array_indices;

static stow_pipelines *make_arrays_pipeline(const stow_desc *desc)
{
    const stow_pipelines_desc pipelines_desc = {.instance = desc->instance,
                                                .physical_device = desc->physical_device,
                                                .device = desc->device,
                                                .get_instance_proc_addr =
                                                    desc->get_instance_proc_addr,
                                                .api_version = desc->api_version,
                                                .application_name = "test",
                                                .cache_directory = "off"};
    stow_pipelines *pipelines;
    assert_ok(stow_pipelines_create(&pipelines_desc, &pipelines));
    assert_ok(stow_bindless_get_layout(context, &scene.layouts[0]));
    const stow_pipeline_layout_desc layout = {.sets[0] =
                                                  stow_set_layout_wrap(pipelines, scene.layouts[0]),
                                              .push_constant_size = sizeof(array_indices)};
    stow_compute_pipeline_desc compute = {0};
    assert_ok(stow_shader_get(pipelines, arrays_comp, sizeof arrays_comp, &compute.compute.shader));
    assert_ok(stow_pipeline_layout_get(pipelines, &layout, &compute.layout));
    assert_ok(stow_compute_pipeline_get(pipelines, &compute, &scene.pipeline));
    scene.layout = compute.layout.handle;
    return pipelines;
}

/* A frame whose shader writes the target's last mip, which must then have this colour and the mask.
 */
static void assert_shader_sees(array_indices indices, stow_image target, uint32_t colour)
{
    const stow_frame frame = begin_frame();
    indices.mask = (uint32_t)frame.done.value;
    VkDescriptorSet set;
    assert_ok(stow_bindless_get_set(context, frame, &set));
    const VkCommandBuffer commands = queue_record(&scene.queue);
    const VkPipelineBindPoint compute = VK_PIPELINE_BIND_POINT_COMPUTE;
    vkCmdBindPipeline(commands, compute, scene.pipeline);
    vkCmdBindDescriptorSets(commands, compute, scene.layout, 0, 1, &set, 0, NULL);
    vkCmdPushConstants(commands, scene.layout, VK_SHADER_STAGE_ALL, 0, sizeof indices, &indices);
    vkCmdDispatch(commands, 1, 1, 1);
    const stow_image_region last = {.image = target, .first_mip = image_info(target).mip_count - 1};
    stow_readback readback;
    assert_ok(stow_readback_image(context, &last, &readback));
    queue_submit(&scene.queue, commands);
    assert_ok(stow_frame_end(context, frame));
    assert_ok(stow_point_wait(context, readback.ticket, UINT64_MAX));
    colour ^= indices.mask;
    assert_read_back(readback, &colour, sizeof colour);
}

static void shaders_use_separate_samplers_views_storage_and_placeholders(void **state)
{
    (void)state;
    stow_desc desc;
    if (!open_with_indexing(&desc))
        skip();
    desc.bindless_arrays = STOW_BINDLESS_SEPARATE | STOW_BINDLESS_STORAGE;
    engine_start(&desc);
    queue_open(&scene.queue, desc.queue, desc.queue_family, BY_OWN_SEMAPHORE);
    stow_pipelines *pipelines = make_arrays_pipeline(&desc);
    texture source;
    make_texture(&source, 7);
    stow_image target;
    assert_ok(stow_image_create(
        context,
        &(stow_image_desc){RGBA, 4, 4, .mip_count = 3, .usage = VK_IMAGE_USAGE_STORAGE_BIT},
        &target));
    array_indices indices;
    assert_ok(stow_bindless_get_sampler_index(
        context, &(stow_sampler_desc){.filter = STOW_FILTER_NEAREST}, &indices.filtering));
    assert_ok(stow_bindless_get_view_index(context, source.image,
                                           &(stow_view_desc){.first_mip = 2, .mip_count = 1},
                                           VK_IMAGE_USAGE_SAMPLED_BIT, &indices.source));
    assert_ok(stow_bindless_get_view_index(context, target, &(stow_view_desc){.first_mip = 2},
                                           VK_IMAGE_USAGE_STORAGE_BIT, &indices.destination));
    assert_shader_sees(indices, target, colour_of(&source, 2));
    assert_ok(stow_texture_set_first_mip(context, source.image, 1, NULL));
    assert_ok(stow_image_resize(context, target, 2, 2));
    assert_shader_sees(indices, target, colour_of(&source, 2));
    assert_ok(stow_texture_set_first_mip(context, source.image, 4, NULL));
    assert_shader_sees(indices, target, colour_of(&source, 4));

    stow_image loading;
    const uint32_t grey = colour_of(&source, 4);
    assert_ok(stow_texture_create(
        context, &(stow_texture_desc){.image = {RGBA, .width = 1}, .placeholder = source.image},
        &loading));
    assert_ok(stow_bindless_get_index(context, loading, &indices.source));
    destroy_texture(&source);
    for (int round = 0; round < 3; round++)
        assert_shader_sees(indices, target, grey);
    const uint32_t loaded = 0x11223344;
    assert_ok(stow_upload_image(context, &(stow_image_region){.image = loading},
                                &(stow_upload_desc){.data = &loaded, .size = sizeof loaded}, NULL));
    assert_ok(stow_bindless_end_placeholder(context, loading));
    assert_shader_sees(indices, target, loaded);

    assert_ok(stow_image_destroy(context, loading));
    assert_ok(stow_image_destroy(context, target));
    queue_close(&scene.queue);
    stow_pipelines_destroy(pipelines);
    close_gpu();
}

int main(int argc, char **argv)
{
    read_gpu_options(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shaders_see_their_textures_through_compaction),
        cmocka_unit_test(shaders_see_their_textures_through_eviction),
        cmocka_unit_test(shaders_use_separate_samplers_views_storage_and_placeholders),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
