/* What flags and chains are for, on the machine's device: judged by what shaders and readbacks see,
 * and by the validation layer. */
#include "resource/contents.h"
#include "support/gpu_fixture.h"

#include "cover.mesh.h"
#include "encode.comp.h"
#include "flat.frag.h"
#include "one.task.h"
#include "probe.comp.h"

#define GREEN 0xFF00FF00U

static engine_queue queue;
static stow_pipelines *pipelines;
static VkDescriptorPool pool;

/* Skips the test on a device that lacks Vulkan 1.3 or one of these features. */
static void start(gpu_features needed)
{
    const stow_desc desc = open_gpu((gpu_desc){0});
    engine_start(&desc);
    if (gpu->api_version < VK_API_VERSION_1_3 || needed & ~gpu->features) {
        close_gpu();
        skip();
    }
    queue_open(&queue, gpu->graphics.queue, gpu->graphics.family, BY_OWN_SEMAPHORE);
    assert_ok(stow_pipelines_create(&(stow_pipelines_desc){.context = context,
                                                           .application_name = "chains",
                                                           .cache_directory = "off"},
                                    &pipelines));
    const VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, 64},
                                          {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 64},
                                          {VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, 1}};
    assert_vk(vkCreateDescriptorPool(device,
                                     INFO(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO,
                                          .maxSets = 64, .poolSizeCount = STW_COUNT_OF(sizes),
                                          .pPoolSizes = sizes),
                                     NULL, &pool));
}

static void stop(stow_image image)
{
    assert_ok(stow_image_destroy(context, image));
    queue_close(&queue);
    vkDestroyDescriptorPool(device, pool, NULL);
    stow_pipelines_destroy(pipelines);
    close_gpu();
}

/* Runs a compute shader, whose bindings are those that `writes` fill, in order. */
static void dispatch(const uint32_t *code, size_t size, VkWriteDescriptorSet *writes,
                     uint32_t count, const float constants[3], uint32_t side)
{
    stow_set_binding bindings[2] = {0};
    for (uint32_t at = 0; at < count; at++)
        bindings[at].type = writes[at].descriptorType;
    stow_pipeline_layout_desc layout = {.push_constant_size = 3 * sizeof(float)};
    stow_compute_pipeline_desc state = {0};
    VkPipeline pipeline;
    VkDescriptorSet set;
    assert_ok(stow_set_layout_get(
        pipelines, &(stow_set_layout_desc){bindings, .binding_count = count}, &layout.sets[0]));
    assert_ok(stow_pipeline_layout_get(pipelines, &layout, &state.layout));
    assert_ok(stow_shader_get(pipelines, code, size, &state.compute.shader));
    assert_ok(stow_compute_pipeline_get(pipelines, &state, &pipeline));
    assert_vk(vkAllocateDescriptorSets(
        device,
        INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO, .descriptorPool = pool,
             .descriptorSetCount = 1, .pSetLayouts = &layout.sets[0].handle),
        &set));
    for (uint32_t at = 0; at < count; at++) {
        writes[at].sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET;
        writes[at].dstSet = set;
        writes[at].dstBinding = at;
        writes[at].descriptorCount = 1;
    }
    vkUpdateDescriptorSets(device, count, writes, 0, NULL);
    const VkCommandBuffer commands = queue_record(&queue);
    record_barrier(commands);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, state.layout.handle, 0, 1,
                            &set, 0, NULL);
    vkCmdPushConstants(commands, state.layout.handle, VK_SHADER_STAGE_ALL, 0,
                       layout.push_constant_size, constants);
    vkCmdDispatch(commands, side, side, 1);
    queue_submit(&queue, commands);
}

/* The red channel that a shader samples at (u, 0.5F). */
static float probe(VkDescriptorImageInfo picture, float u, float lod)
{
    stow_buffer answer;
    assert_ok(stow_buffer_create(context, BUFFER(.size = 4 * sizeof(float)), &answer));
    const VkDescriptorBufferInfo place = buffer_info(answer).descriptor;
    VkWriteDescriptorSet writes[] = {
        {.descriptorType = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, .pImageInfo = &picture},
        {.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, .pBufferInfo = &place}};
    dispatch(probe_comp, sizeof probe_comp, writes, 2, (float[]){u, 0.5F, lod}, 1);
    stow_readback readback;
    const void *seen;
    float red;
    assert_ok(stow_readback_buffer(context, &(stow_buffer_region){.buffer = answer}, &readback));
    finish_transfers();
    assert_ok(stow_readback_get_data(context, readback, &seen, &(size_t){0}));
    memcpy(&red, seen, sizeof red);
    assert_ok(stow_readback_release(context, readback));
    assert_ok(stow_buffer_destroy(context, answer));
    return red;
}

#define assert_near(value, expected) assert_float_equal(value, expected, 0.02F)

/* A command buffer that is drawing into a 4 x 4 view, which it has cleared to this grey. */
static VkCommandBuffer begin_drawing(VkImageView view, uint32_t layers, float grey)
{
    const VkRect2D area = {.extent = {4, 4}};
    const VkCommandBuffer commands = queue_record(&queue);
    record_barrier(commands);
    vkCmdBeginRendering(
        commands, INFO(VkRenderingInfo, RENDERING_INFO, .renderArea = area, .layerCount = layers,
                       .colorAttachmentCount = 1,
                       .pColorAttachments =
                           INFO(VkRenderingAttachmentInfo, RENDERING_ATTACHMENT_INFO,
                                .imageView = view, .imageLayout = LAYOUT(COLOR_ATTACHMENT_OPTIMAL),
                                .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
                                .clearValue.color.float32 = {grey, grey, grey, grey})));
    vkCmdSetViewport(commands, 0, 1, &(VkViewport){0, 0, 4, 4, 0, 1});
    vkCmdSetScissor(commands, 0, 1, &area);
    return commands;
}

static void end_drawing(VkCommandBuffer commands)
{
    vkCmdEndRendering(commands);
    queue_submit(&queue, commands);
}

/* Each 4 x 4 slice has one colour. */
static void assert_slices_are(stow_image image, const uint32_t *colors, size_t count)
{
    uint32_t expected[4 * 16];
    for (size_t at = 0; at < count * 16; at++)
        expected[at] = colors[at / 16];
    stow_readback readback;
    assert_ok(stow_readback_image(context, &(stow_image_region){.image = image}, &readback));
    finish_transfers();
    assert_read_back(readback, expected, count * 16 * sizeof *expected);
}

static void a_volumes_slices_are_rendered_to_after_a_resize(void **state)
{
    (void)state;
    start(0);
    stow_image volume;
    assert_ok(stow_target_create(
        context, IMAGE(RGBA, 2, 2, 4, .flags = VK_IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT), &volume));
    assert_ok(stow_image_resize(context, volume, 4, 4));
    end_drawing(begin_drawing(view_of(volume, VIEW(.kind = STOW_IMAGE_ARRAY)), 4, 0));
    end_drawing(
        begin_drawing(view_of(volume, VIEW(.first_layer = 2, .kind = STOW_IMAGE_ARRAY)), 2, 0.2F));
    end_drawing(
        begin_drawing(view_of(volume, VIEW(.first_layer = 1, .kind = STOW_IMAGE_2D)), 1, 1));
    assert_slices_are(volume, (uint32_t[]){0, 0xFFFFFFFF, 0x33333333, 0x33333333}, 4);
    stop(volume);
}

static void a_listed_format_is_sampled_after_a_mip_change(void **state)
{
    (void)state;
    start(0);
    const VkFormat formats[] = {RGBA, VK_FORMAT_R8G8B8A8_SRGB};
    const uint32_t texels[] = {0, 0, 0x80};
    stow_image texture;
    assert_ok(stow_texture_create(
        context,
        &(stow_texture_desc){
            .image = {RGBA, 2, .mip_count = 2,
                      .next = INFO(VkImageFormatListCreateInfo, IMAGE_FORMAT_LIST_CREATE_INFO,
                                   .viewFormatCount = 2, .pViewFormats = formats)},
            .data = texels,
            .size = sizeof texels},
        &texture));
    assert_ok(stow_texture_set_first_mip(context, texture, 1, NULL));
    VkDescriptorImageInfo picture = image_info(texture).descriptor;
    const float as_stored = probe(picture, 0.5F, 0);
    picture.imageView = view_of(texture, VIEW(.format = formats[1]));
    const float decoded = probe(picture, 0.5F, 0);
    assert_near(as_stored, 0.5F);
    assert_near(decoded, 0.22F);
    stop(texture);
}

static void a_shader_writes_blocks_that_are_then_sampled(void **state)
{
    (void)state;
    start(GPU_BC_FORMATS);
    const VkFormat formats[] = {VK_FORMAT_BC1_RGB_UNORM_BLOCK, VK_FORMAT_R32G32_UINT};
    stow_image texture;
    assert_ok(stow_texture_create(
        context,
        &(stow_texture_desc){
            .image = {formats[0], 16, 16, .mip_count = 2, .usage = VK_IMAGE_USAGE_STORAGE_BIT,
                      .flags = VK_IMAGE_CREATE_BLOCK_TEXEL_VIEW_COMPATIBLE_BIT,
                      .next = INFO(VkImageFormatListCreateInfo, IMAGE_FORMAT_LIST_CREATE_INFO,
                                   .viewFormatCount = 2, .pViewFormats = formats)},
            .sampler.filter = STOW_FILTER_NEAREST},
        &texture));
    const VkDescriptorImageInfo blocks = {.imageView = view_of(texture, VIEW(.format = formats[1])),
                                          .imageLayout = LAYOUT(GENERAL)};
    dispatch(encode_comp, sizeof encode_comp,
             &(VkWriteDescriptorSet){.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_IMAGE,
                                     .pImageInfo = &blocks},
             1, (float[3]){0}, 4);
    assert_true(probe(image_info(texture).descriptor, 0.1F, 0) == 1);
    assert_true(probe(image_info(texture).descriptor, 0.9F, 0) == 0);
    stop(texture);
}

/* Its first mip is 0.2 and 0.6, and its second 1. */
static stow_image make_ramp(stow_sampler_desc sampler)
{
    const float texels[] = {0.2F, 0.6F, 1};
    stow_image texture;
    assert_ok(
        stow_texture_create(context,
                            &(stow_texture_desc){.image = {VK_FORMAT_R32_SFLOAT, 2, .mip_count = 2},
                                                 .data = texels,
                                                 .size = sizeof texels,
                                                 .sampler = sampler},
                            &texture));
    return texture;
}

/* A quarter of the way from the ramp's first texel to its second. */
static float probe_ramp(stow_sampler_desc sampler, float lod)
{
    const stow_image ramp = make_ramp(sampler);
    const float red = probe(image_info(ramp).descriptor, 0.375F, lod);
    assert_ok(stow_image_destroy(context, ramp));
    return red;
}

static void each_filter_of_gltf_samples_as_it_should(void **state)
{
    (void)state;
    start(0);
    const stow_filter_mode nearest = STOW_FILTER_MODE_NEAREST;
    const stow_filter_mode linear = STOW_FILTER_MODE_LINEAR;
    const stow_filter_mode no_mips = STOW_FILTER_MODE_NO_MIPS;
    const struct {
        stow_sampler_desc sampler;
        float lod;
        float red;
    } cases[] = {{{.mag_filter = nearest, .min_filter = linear}, -1, 0.2F},
                 {{.mag_filter = linear, .min_filter = nearest}, -1, 0.3F},
                 {{.min_filter = nearest, .mip_filter = no_mips}, 1, 0.2F},
                 {{.mag_filter = nearest, .mip_filter = no_mips}, 1, 0.3F},
                 {{.min_filter = nearest, .mip_filter = nearest}, 0.25F, 0.2F},
                 {{.mip_filter = nearest}, 0.75F, 1},
                 {{.min_filter = nearest, .mip_filter = linear}, 0.5F, 0.6F},
                 {{.min_filter = linear, .mip_filter = linear}, 0.5F, 0.65F}};
    for (size_t at = 0; at < STW_COUNT_OF(cases); at++) {
        const float red = probe_ramp(cases[at].sampler, cases[at].lod);
        assert_near(red, cases[at].red);
    }
    stop((stow_image){0});
}

static void samplers_take_the_minimum_and_the_maximum(void **state)
{
    (void)state;
    start(GPU_MIN_MAX_FILTERS);
    VkSamplerReductionModeCreateInfo *reduction =
        INFO(VkSamplerReductionModeCreateInfo, SAMPLER_REDUCTION_MODE_CREATE_INFO,
             .reductionMode = VK_SAMPLER_REDUCTION_MODE_MIN);
    const stow_sampler_desc sampler = {.filter = STOW_FILTER_BILINEAR, .next = reduction};
    const float least = probe_ramp(sampler, 0);
    reduction->reductionMode = VK_SAMPLER_REDUCTION_MODE_MAX;
    const float most = probe_ramp(sampler, 0);
    assert_near(least, 0.2F);
    assert_near(most, 0.6F);
    stop((stow_image){0});
}

static void a_mesh_shader_draws_with_and_without_a_task_shader(void **state)
{
    (void)state;
    start(GPU_MESH_SHADERS);
    const PFN_vkCmdDrawMeshTasksEXT draw =
        (PFN_vkCmdDrawMeshTasksEXT)vkGetDeviceProcAddr(device, "vkCmdDrawMeshTasksEXT");
    stow_image target;
    assert_ok(stow_target_create(context, IMAGE(RGBA, .width = 4, .height = 4), &target));
    stow_graphics_pipeline_desc desc = {.colors[0].format = RGBA};
    assert_ok(stow_shader_get(pipelines, cover_mesh, sizeof cover_mesh, &desc.mesh.shader));
    assert_ok(stow_shader_get(pipelines, flat_frag, sizeof flat_frag, &desc.fragment.shader));
    VkPipeline made[2];
    assert_ok(stow_graphics_pipeline_get(pipelines, &desc, &made[0]));
    assert_ok(stow_shader_get(pipelines, one_task, sizeof one_task, &desc.task.shader));
    assert_ok(stow_graphics_pipeline_get(pipelines, &desc, &made[1]));
    for (size_t at = 0; at < 2; at++) {
        const VkCommandBuffer commands = begin_drawing(image_info(target).view, 1, 0);
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, made[at]);
        draw(commands, 1, 1, 1);
        end_drawing(commands);
        assert_slices_are(target, (uint32_t[]){GREEN}, 1);
    }
    assert_int_equal(stow_pipelines_drop(pipelines, desc.task.shader.id), 1);
    stop(target);
}

int main(int argc, char **argv)
{
    read_gpu_options(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_volumes_slices_are_rendered_to_after_a_resize),
        cmocka_unit_test(a_listed_format_is_sampled_after_a_mip_change),
        cmocka_unit_test(a_shader_writes_blocks_that_are_then_sampled),
        cmocka_unit_test(each_filter_of_gltf_samples_as_it_should),
        cmocka_unit_test(samplers_take_the_minimum_and_the_maximum),
        cmocka_unit_test(a_mesh_shader_draws_with_and_without_a_task_shader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
