/* The builder's pipelines on the machine's driver, judged by pixels and by the validation layer. */
#include "canvas.h"
#include "support/scratch.h"
#include "support/test.h"

#include "flat.frag.h"
#include "flat.vert.h"

#include <stdio.h>
#include <stowage/pipeline.h>
#include <string.h>

typedef struct vertex {
    float position[3];
    uint8_t color[4];
} vertex;

static const uint8_t background[] = {40, 80, 120, 160};
static const uint8_t red[] = {255, 0, 0, 255};
static const uint8_t green[] = {0, 255, 0, 255};

static gpu_device *gpu;
static canvas target;
static stow_pipelines *pipelines;
/* Has what a pipeline must be told, and no more. */
static stow_graphics_pipeline_desc plain;
static bool dynamic;

static void print_problem(void *user, stow_log_level level, stow_result result, const char *message)
{
    (void)user, (void)result;
    if (level != STOW_LOG_INFO)
        print_error("%s\n", message);
}

static void start(void)
{
    const stow_pipelines_desc desc = {.instance = gpu->instance,
                                      .physical_device = gpu->physical_device,
                                      .device = gpu->device,
                                      .get_instance_proc_addr = vkGetInstanceProcAddr,
                                      .api_version = gpu->api_version,
                                      .dynamic_rendering = dynamic,
                                      .host.log = print_problem,
                                      .application_name = "draw test"};
    assert_ok(stow_pipelines_create(&desc, &pipelines));
    plain = (stow_graphics_pipeline_desc){.attributes = {{.format = VK_FORMAT_R32G32B32_SFLOAT},
                                                         {.format = VK_FORMAT_R8G8B8A8_UNORM}}};
    assert_ok(stow_shader_get(pipelines, flat_vert, sizeof flat_vert, &plain.vertex.shader));
    assert_ok(stow_shader_get(pipelines, flat_frag, sizeof flat_frag, &plain.fragment.shader));
    if (dynamic) {
        plain.colors[0].format = CANVAS_COLOR_FORMAT;
        plain.depth_format = plain.stencil_format = target.depth_format;
    } else {
        plain.render_pass = stow_render_pass_wrap(pipelines, target.render_pass);
    }
}

static int open_device(void **state)
{
    (void)state;
    const gpu_desc bare = {
        .max_api_version = VK_API_VERSION_1_0, .without = GPU_ALL_FEATURES, .validation = true};
    assert_ok(gpu_open(dynamic ? &(gpu_desc){.validation = true} : &bare, &gpu));
    canvas_open(&target, gpu);
    start();
    return 0;
}

/* A test and not a teardown, whose failure cmocka would not count. */
static void validation_is_silent(void **state)
{
    (void)state;
    stow_pipelines_destroy(pipelines);
    canvas_close(&target);
    assert_int_equal(gpu_close(gpu), 0);
}

/* Covers the canvas, counter-clockwise. */
static void draw(const stow_graphics_pipeline_desc *desc, float depth, const uint8_t color[4])
{
    vertex vertices[] = {
        {.position = {-1, -1, depth}}, {.position = {-1, 4, depth}}, {.position = {4, -1, depth}}};
    /* Only the first vertex's colour may be read per instance. */
    for (size_t i = 0; i < (desc->buffers[1].per_instance ? 1 : 3); i++)
        memcpy(vertices[i].color, color, 4);
    VkPipeline pipeline;
    assert_ok(stow_graphics_pipeline_get(pipelines, desc, &pipeline));
    canvas_draw(&target, pipeline, vertices, sizeof vertices);
}

static void assert_ends_as(const uint8_t expected[4])
{
    const uint8_t *pixel = canvas_end(&target);
    for (size_t i = 0; i < 4; i++)
        if (abs(pixel[i] - expected[i]) > 1)
            fail_msg("channel %zu is %d, not %d", i, pixel[i], expected[i]);
}

static void assert_draws(const stow_graphics_pipeline_desc *desc, const uint8_t color[4],
                         const uint8_t expected[4])
{
    canvas_begin(&target, dynamic);
    draw(desc, 0.5F, color);
    assert_ends_as(expected);
}

static void blend_modes_give_their_formulas(void **state)
{
    (void)state;
    const uint8_t source[] = {100, 50, 200, 51};
    const uint8_t expected[][4] = {[STOW_BLEND_OPAQUE] = {100, 50, 200, 51},
                                   [STOW_BLEND_ALPHA] = {52, 74, 136, 179},
                                   [STOW_BLEND_PREMULTIPLIED] = {132, 114, 255, 179},
                                   [STOW_BLEND_ADDITIVE] = {140, 130, 255, 211},
                                   [STOW_BLEND_MULTIPLY] = {16, 16, 94, 32},
                                   [STOW_BLEND_CUSTOM] = {60, 0, 80, 160}};
    stow_graphics_pipeline_desc desc = plain;
    desc.colors[0].color =
        (stow_blend_equation){VK_BLEND_FACTOR_ONE, VK_BLEND_FACTOR_ONE, VK_BLEND_OP_SUBTRACT};
    desc.colors[0].alpha.destination = VK_BLEND_FACTOR_ONE;
    for (stow_blend blend = STOW_BLEND_OPAQUE; blend <= STOW_BLEND_CUSTOM; blend++) {
        desc.colors[0].blend = blend;
        assert_draws(&desc, source, expected[blend]);
    }
    desc = plain;
    desc.colors[0].masked_channels = VK_COLOR_COMPONENT_G_BIT;
    assert_draws(&desc, source, (uint8_t[]){100, 80, 200, 51});
}

static void assert_red_then_green(const stow_graphics_pipeline_desc *first,
                                  const stow_graphics_pipeline_desc *second, float second_depth,
                                  const uint8_t expected[4])
{
    canvas_begin(&target, dynamic);
    draw(first, 0.5F, red);
    draw(second, second_depth, green);
    assert_ends_as(expected);
}

static void depth_is_tested_and_written_by_default(void **state)
{
    (void)state;
    assert_red_then_green(&plain, &plain, 0.75F, red);
    assert_red_then_green(&plain, &plain, 0.5F, green);
    stow_graphics_pipeline_desc desc = plain;
    desc.depth = STOW_DEPTH_TEST_ONLY;
    assert_red_then_green(&plain, &desc, 0.75F, red);
    assert_red_then_green(&desc, &plain, 0.75F, green);
    desc.depth = STOW_DEPTH_OFF;
    assert_red_then_green(&plain, &desc, 0.75F, green);
    desc = plain;
    desc.depth_compare = VK_COMPARE_OP_GREATER;
    assert_red_then_green(&plain, &desc, 0.75F, green);
    desc = plain;
    desc.depth_bias = 1000;
    assert_red_then_green(&plain, &desc, 0.5F, red);
    desc = plain;
    desc.fragment = (stow_shader_stage){0};
    assert_red_then_green(&desc, &plain, 0.75F, background);
}

static void stencil_applies_to_both_faces(void **state)
{
    (void)state;
    stow_graphics_pipeline_desc mark = plain;
    mark.stencil_test = true;
    mark.front_face = VK_FRONT_FACE_CLOCKWISE;
    mark.stencil_front = (VkStencilOpState){.passOp = VK_STENCIL_OP_INCREMENT_AND_CLAMP,
                                            .compareOp = VK_COMPARE_OP_EQUAL,
                                            .compareMask = 0xFF,
                                            .writeMask = 0xFF};
    assert_red_then_green(&mark, &mark, 0.25F, red);
}

static void culling_follows_the_winding(void **state)
{
    (void)state;
    stow_graphics_pipeline_desc desc = plain;
    desc.cull = VK_CULL_MODE_FRONT_BIT;
    assert_draws(&desc, red, background);
    desc.cull = VK_CULL_MODE_BACK_BIT;
    assert_draws(&desc, red, red);
    desc.front_face = VK_FRONT_FACE_CLOCKWISE;
    assert_draws(&desc, red, background);
    desc.cull = plain.cull;
    assert_draws(&desc, red, red);
}

static void attributes_can_be_per_instance(void **state)
{
    (void)state;
    stow_graphics_pipeline_desc desc = plain;
    desc.attributes[1].buffer = 1;
    desc.attributes[1].offset = offsetof(vertex, color);
    desc.buffers[0].stride = sizeof(vertex);
    desc.buffers[1].per_instance = true;
    assert_draws(&desc, green, green);
}

static void constants_specialize_a_stage(void **state)
{
    (void)state;
    stow_graphics_pipeline_desc desc = plain;
    desc.fragment.constants = &(stow_constant){.f32 = 0.2F};
    desc.fragment.constant_count = 1;
    assert_draws(&desc, red, (uint8_t[]){51, 0, 0, 51});
}

static void compute_gets_its_sets_and_constants(void **state)
{
    (void)state;
    const stow_set_binding bindings[] = {{.type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER},
                                         {.type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER}};
    stow_pipeline_layout_desc layout = {.push_constant_size = 4};
    assert_ok(stow_set_layout_get(pipelines,
                                  &(stow_set_layout_desc){.bindings = bindings, .binding_count = 2},
                                  &layout.sets[1]));
    stow_compute_pipeline_desc desc = {0};
    assert_ok(stow_pipeline_layout_get(pipelines, &layout, &desc.layout));
    assert_ok(stow_shader_load(pipelines, SHADER_DIR "/sum.comp.spv", &desc.compute.shader));

    const VkDescriptorPoolCreateInfo pool_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .maxSets = 1,
        .poolSizeCount = 2,
        .pPoolSizes = (VkDescriptorPoolSize[]){{bindings[0].type, 1}, {bindings[1].type, 1}}};
    VkDescriptorSetAllocateInfo set_info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                            .descriptorSetCount = 1,
                                            .pSetLayouts = &layout.sets[1].handle};
    VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  .descriptorCount = 1,
                                  .descriptorType = bindings[1].type,
                                  .pBufferInfo = &(VkDescriptorBufferInfo){target.buffer, 0, 4}};
    assert_int_equal(
        vkCreateDescriptorPool(gpu->device, &pool_info, NULL, &set_info.descriptorPool), 0);
    assert_int_equal(vkAllocateDescriptorSets(gpu->device, &set_info, &write.dstSet), 0);
    for (; write.dstBinding < 2; write.dstBinding++)
        vkUpdateDescriptorSets(gpu->device, 1, &write, 0, NULL);

    const uint32_t sums[] = {321, 296, 305, 610};
    desc.compute.constants =
        (stow_constant[]){{.id = 7, .i32 = -5}, {.id = 0, .u32 = 10}, {.id = 3, .u32 = VK_TRUE}};
    for (uint32_t count = 0; count < STW_COUNT_OF(sums); count++) {
        desc.compute.constant_count = count;
        VkPipeline pipeline;
        assert_ok(stow_compute_pipeline_get(pipelines, &desc, &pipeline));
        canvas_record(&target);
        vkCmdBindPipeline(target.commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
        vkCmdBindDescriptorSets(target.commands, VK_PIPELINE_BIND_POINT_COMPUTE, desc.layout.handle,
                                1, 1, &write.dstSet, 0, NULL);
        vkCmdPushConstants(target.commands, desc.layout.handle, VK_SHADER_STAGE_ALL, 0, 4,
                           &(uint32_t){300});
        vkCmdDispatch(target.commands, 1, 1, 1);
        canvas_submit(&target);
        assert_memory_equal(target.bytes, &sums[count], 4);
    }
    vkDestroyDescriptorPool(gpu->device, set_info.descriptorPool, NULL);
}

static void a_second_run_loads_the_file_and_leaves_it(void **state)
{
    (void)state;
    char path[STW_PATH_SIZE];
    snprintf(path, sizeof path, "%s", stow_pipelines_get_cache_path(pipelines));
    assert_draws(&plain, red, red);
    stow_pipelines_destroy(pipelines);
    const uint64_t identity = file_identity(path);

    start();
    assert_draws(&plain, red, red);
    assert_ok(stow_pipelines_save(pipelines));
    stow_pipelines_stats stats;
    stow_pipelines_get_stats(pipelines, &stats);
    assert_true(stats.bytes_loaded >= sizeof(VkPipelineCacheHeaderVersionOne));
    assert_int_equal(stats.saves, 0);
    assert_int_equal(file_identity(path), identity);
    assert_int_equal(remove(path), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blend_modes_give_their_formulas),
        cmocka_unit_test(depth_is_tested_and_written_by_default),
        cmocka_unit_test(stencil_applies_to_both_faces),
        cmocka_unit_test(culling_follows_the_winding),
        cmocka_unit_test(attributes_can_be_per_instance),
        cmocka_unit_test(constants_specialize_a_stage),
        cmocka_unit_test(compute_gets_its_sets_and_constants),
        cmocka_unit_test(a_second_run_loads_the_file_and_leaves_it),
        cmocka_unit_test(validation_is_silent),
    };
    scratch_enter();
    /* For the driver's own cache too, which does not go by HOME. */
    setenv("XDG_CACHE_HOME", scratch, 1);
    int failures = cmocka_run_group_tests_name("Vulkan 1.0, render pass", tests, open_device, NULL);
    dynamic = true;
    failures += cmocka_run_group_tests_name("dynamic rendering", tests, open_device, NULL);
    scratch_remove();
    return failures;
}
