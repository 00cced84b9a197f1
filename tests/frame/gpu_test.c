/* A shader on the machine's device reads pushed uniform, storage and indirect data. */
#include "gather.comp.h"
#include "support/gpu_fixture.h"

enum {
    FRAMES = 8,
    IN_FLIGHT = 2,
    DISPATCHES = 200,
    WORDS = 4,
    SUMS = DISPATCHES * WORDS
};

static struct {
    stow_binding uniforms, words;
    VkDescriptorSetLayout layouts[3];
    VkPipelineLayout layout;
    VkPipeline pipeline;
    VkDescriptorPool pool;
    VkDescriptorSet sums_set;
    stow_buffer sums;
    engine_queue queue;
} scene;

static void make_pipeline(void)
{
    VkDescriptorSetLayout *layouts = scene.layouts;
    assert_ok(stow_binding_get(context, &(stow_binding_desc){0}, &scene.uniforms, &layouts[0]));
    assert_ok(stow_binding_get(context, &(stow_binding_desc){.storage = true, .range = 1024},
                               &scene.words, &layouts[1]));
    const VkDescriptorSetLayoutBinding sums = {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                               VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    assert_vk(vkCreateDescriptorSetLayout(device,
                                          INFO(VkDescriptorSetLayoutCreateInfo,
                                               DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = 1,
                                               .pBindings = &sums),
                                          NULL, &layouts[2]));
    assert_vk(vkCreatePipelineLayout(device,
                                     INFO(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO,
                                          .setLayoutCount = 3, .pSetLayouts = layouts),
                                     NULL, &scene.layout));
    scene.pipeline = create_compute_pipeline(scene.layout, gather_comp, sizeof gather_comp);
}

static void make_sums(void)
{
    const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
    assert_ok(stow_slice_create(context, &(stow_buffer_desc){.size = SUMS * sizeof(uint32_t)},
                                &scene.sums));
    const VkDescriptorBufferInfo range = buffer_info(scene.sums).descriptor;
    assert_vk(vkCreateDescriptorPool(device,
                                     INFO(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO,
                                          .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &size),
                                     NULL, &scene.pool));
    assert_vk(
        vkAllocateDescriptorSets(device,
                                 INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
                                      .descriptorPool = scene.pool, .descriptorSetCount = 1,
                                      .pSetLayouts = &scene.layouts[2]),
                                 &scene.sums_set));
    vkUpdateDescriptorSets(device, 1,
                           INFO(VkWriteDescriptorSet, WRITE_DESCRIPTOR_SET,
                                .dstSet = scene.sums_set, .descriptorCount = 1,
                                .descriptorType = size.type, .pBufferInfo = &range),
                           0, NULL);
}

static void destroy_scene(void)
{
    assert_ok(stow_defer_destroy(context, VK_OBJECT_TYPE_PIPELINE, STOW_HANDLE(scene.pipeline)));
    assert_ok(
        stow_defer_destroy(context, VK_OBJECT_TYPE_PIPELINE_LAYOUT, STOW_HANDLE(scene.layout)));
    assert_ok(stow_defer_destroy(context, VK_OBJECT_TYPE_DESCRIPTOR_POOL, STOW_HANDLE(scene.pool)));
    assert_ok(stow_defer_destroy(context, VK_OBJECT_TYPE_DESCRIPTOR_SET_LAYOUT,
                                 STOW_HANDLE(scene.layouts[2])));
    assert_ok(stow_buffer_destroy(context, scene.sums));
}

static void record_dispatches(VkCommandBuffer commands, stow_frame frame, uint32_t *expected)
{
    stow_writer uniforms = stow_frame_writer(context, frame, scene.uniforms);
    stow_writer storage = stow_frame_writer(context, frame, scene.words);
    stow_writer plain = stow_frame_writer(context, frame, NO_BINDING);
    uint64_t random = frame.done.value;
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, scene.pipeline);
    for (uint32_t first = 0; first < SUMS; first += WORDS) {
        const uint32_t draw[] = {first, (uint32_t)random_next(&random)};
        uint32_t words[WORDS];
        fill_randomly(words, sizeof words, random);
        for (uint32_t at = 0; at < WORDS; at++)
            expected[first + at] = words[at] + draw[1];
        stow_push pushes[3];
        assert_ok(stow_writer_push(&uniforms, draw, sizeof draw, &pushes[0]));
        assert_ok(stow_writer_push(&storage, words, sizeof words, &pushes[1]));
        assert_ok(stow_writer_reserve(&plain, sizeof(VkDispatchIndirectCommand), 12, &pushes[2]));
        *(VkDispatchIndirectCommand *)pushes[2].data = (VkDispatchIndirectCommand){WORDS, 1, 1};
        const VkDescriptorSet sets[] = {pushes[0].set, pushes[1].set, scene.sums_set};
        const uint32_t offsets[] = {pushes[0].offset, pushes[1].offset};
        record_barrier(commands);
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, scene.layout, 0, 3, sets,
                                2, offsets);
        vkCmdDispatchIndirect(commands, pushes[2].buffer, pushes[2].offset);
    }
}

static void run(gpu_desc desc, tracking how)
{
    stow_desc stow = open_gpu(desc);
    /* Too small at first, so that the first frames spill. */
    stow.tuning = &(stow_tuning){.frame_heap_size = STOW_KIB(4)};
    engine_start(&stow);
    queue_open(&scene.queue, stow.queue, stow.queue_family, how);
    make_pipeline();
    make_sums();
    struct {
        uint32_t expected[SUMS];
        stow_readback readback;
        stow_point point;
    } frames[FRAMES];
    for (size_t number = 0; number < FRAMES + IN_FLIGHT; number++) {
        if (number >= IN_FLIGHT) {
            const size_t old = number - IN_FLIGHT;
            queue_wait(&scene.queue, frames[old].point);
            assert_read_back(frames[old].readback, frames[old].expected, sizeof frames->expected);
        }
        const stow_frame frame = begin_frame();
        if (number < FRAMES) {
            const VkCommandBuffer commands = queue_record(&scene.queue);
            record_dispatches(commands, frame, frames[number].expected);
            assert_ok(stow_readback_buffer(context, &(stow_buffer_region){.buffer = scene.sums},
                                           &frames[number].readback));
            if (number == FRAMES - 1)
                destroy_scene();
            frames[number].point = queue_submit(&scene.queue, commands);
        }
        assert_ok(stow_frame_end(context, frame));
    }
    const stow_activity after = activity();
    assert_true(after.frame_heap_spills > 0);
    assert_int_equal(stow_collect(context), 0);
    assert_in_range(after.frame_heap_buffers, 1, IN_FLIGHT);
    queue_close(&scene.queue);
    close_gpu();
}

static void shaders_see_pushes_with_every_feature(void **state)
{
    (void)state;
    run((gpu_desc){0}, BY_OWN_SEMAPHORE);
}

static void shaders_see_pushes_with_fences_on_bare_vulkan_1_1(void **state)
{
    (void)state;
    const gpu_desc bare = {.max_api_version = VK_API_VERSION_1_1, .without = GPU_ALL_FEATURES};
    run(bare, BY_COUNTER);
    run(bare, BY_OWN_FENCES);
}

int main(int argc, char **argv)
{
    read_gpu_options(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shaders_see_pushes_with_every_feature),
        cmocka_unit_test(shaders_see_pushes_with_fences_on_bare_vulkan_1_1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
