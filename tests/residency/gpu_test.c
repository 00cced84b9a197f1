/* A shader on the machine's device samples through the bindless table, with frames in flight, while
 * textures come, go, move and change their mips. */
#include "engine/on_gpu.h"
#include "sample.comp.h"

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

int main(int argc, char **argv)
{
    read_gpu_options(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shaders_see_their_textures_through_compaction),
        cmocka_unit_test(shaders_see_their_textures_through_eviction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
