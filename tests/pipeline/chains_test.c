/* Pipelines' chains, mesh stages and reloads, judged by what the simulated driver is given. */
#include "base/file.h"
#include "support/fixture.h"
#include "support/shorthand.h"
#include "vulkan/chain.h"

#include "flat.vert.h"
#include "sum.comp.h"

#define FOUND(Struct, type, chain)                                                                 \
    ((const Struct *)stw_find_in_chain(chain, VK_STRUCTURE_TYPE_##type))

static stow_pipelines *pipelines;

/* What the driver was last given. */
static struct {
    uint16_t stipple;
    uint32_t divisor;
    int32_t discarded_x;
    uint32_t subgroup_size;
    VkPipelineShaderStageCreateFlags stage_flags;
    bool robust;
} seen;

static VKAPI_ATTR VkResult VKAPI_CALL note_graphics(VkDevice on, VkPipelineCache cache,
                                                    uint32_t count,
                                                    const VkGraphicsPipelineCreateInfo *info,
                                                    const VkAllocationCallbacks *allocator,
                                                    VkPipeline *pipeline)
{
    assert_non_null(FOUND(void, PIPELINE_RENDERING_CREATE_INFO, info->pNext));
    assert_null(FOUND(void, PIPELINE_RASTERIZATION_LINE_STATE_CREATE_INFO_EXT, info->pNext));
    seen.stipple =
        FOUND(VkPipelineRasterizationLineStateCreateInfoEXT,
              PIPELINE_RASTERIZATION_LINE_STATE_CREATE_INFO_EXT, info->pRasterizationState->pNext)
            ->lineStipplePattern;
    seen.divisor =
        FOUND(VkPipelineVertexInputDivisorStateCreateInfoEXT,
              PIPELINE_VERTEX_INPUT_DIVISOR_STATE_CREATE_INFO_EXT, info->pVertexInputState->pNext)
            ->pVertexBindingDivisors->divisor;
    seen.discarded_x = FOUND(VkPipelineDiscardRectangleStateCreateInfoEXT,
                             PIPELINE_DISCARD_RECTANGLE_STATE_CREATE_INFO_EXT, info->pNext)
                           ->pDiscardRectangles[1]
                           .offset.x;
    return vk.CreateGraphicsPipelines(on, cache, count, info, allocator, pipeline);
}

static VKAPI_ATTR VkResult VKAPI_CALL note_compute(VkDevice on, VkPipelineCache cache,
                                                   uint32_t count,
                                                   const VkComputePipelineCreateInfo *info,
                                                   const VkAllocationCallbacks *allocator,
                                                   VkPipeline *pipeline)
{
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo *size = stw_find_in_chain(
        info->stage.pNext,
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO);
    seen.subgroup_size = size ? size->requiredSubgroupSize : 0;
    seen.stage_flags = info->stage.flags;
    seen.robust = FOUND(void, PIPELINE_ROBUSTNESS_CREATE_INFO_EXT, info->pNext);
    return vk.CreateComputePipelines(on, cache, count, info, allocator, pipeline);
}

static PFN_vkVoidFunction find_spy(void *user, const char *name)
{
    (void)user;
    if (strcmp(name, "vkCreateGraphicsPipelines") == 0)
        return (PFN_vkVoidFunction)note_graphics;
    return strcmp(name, "vkCreateComputePipelines") == 0 ? (PFN_vkVoidFunction)note_compute : NULL;
}

/* On a device with dynamic rendering, and no mesh shaders. */
static void start(void)
{
    open_sim(NULL, UNTRACKED);
    const VkDeviceCreateInfo *info =
        INFO(VkDeviceCreateInfo, DEVICE_CREATE_INFO,
             .pNext = INFO(VkPhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
                           .dynamicRendering = VK_TRUE));
    assert_ok(stow_pipelines_create(&(stow_pipelines_desc){.context = context,
                                                           .application_name = "chains",
                                                           .cache_directory = "off",
                                                           .find_function = find_spy,
                                                           .device_info = info},
                                    &pipelines));
}

static void stop(void)
{
    stow_pipelines_destroy(pipelines);
    close_sim();
}

static VkPipeline graphics_pipeline(const stow_graphics_pipeline_desc *desc)
{
    VkPipeline pipeline;
    assert_ok(stow_graphics_pipeline_get(pipelines, desc, &pipeline));
    return pipeline;
}

static VkPipeline compute(const stow_compute_pipeline_desc *desc)
{
    VkPipeline pipeline;
    assert_ok(stow_compute_pipeline_get(pipelines, desc, &pipeline));
    return pipeline;
}

static void each_struct_reaches_its_state_and_is_compared_in_depth(void **state)
{
    (void)state;
    start();
    VkRect2D rectangles[2] = {[1].offset.x = 7};
    VkVertexInputBindingDivisorDescriptionEXT divisor = {0, 3};
    VkPipelineRasterizationLineStateCreateInfoEXT *lines =
        INFO(VkPipelineRasterizationLineStateCreateInfoEXT,
             PIPELINE_RASTERIZATION_LINE_STATE_CREATE_INFO_EXT, .lineStipplePattern = 0xF0F0);
    VkPipelineVertexInputDivisorStateCreateInfoEXT *divisors =
        INFO(VkPipelineVertexInputDivisorStateCreateInfoEXT,
             PIPELINE_VERTEX_INPUT_DIVISOR_STATE_CREATE_INFO_EXT, .pNext = lines,
             .vertexBindingDivisorCount = 1, .pVertexBindingDivisors = &divisor);
    VkPipelineDiscardRectangleStateCreateInfoEXT *discards =
        INFO(VkPipelineDiscardRectangleStateCreateInfoEXT,
             PIPELINE_DISCARD_RECTANGLE_STATE_CREATE_INFO_EXT, .pNext = divisors,
             .discardRectangleCount = 2, .pDiscardRectangles = rectangles);
    stow_graphics_pipeline_desc desc = {.next = discards};
    assert_ok(stow_shader_get(pipelines, flat_vert, sizeof flat_vert, &desc.vertex.shader));
    const VkPipeline first = graphics_pipeline(&desc);
    assert_true(seen.stipple == 0xF0F0 && seen.divisor == 3 && seen.discarded_x == 7);

    rectangles[1].offset.x = 8;
    assert_true(graphics_pipeline(&desc) != first && seen.discarded_x == 8);
    /* The same in another order, and from other memory. */
    discards->pDiscardRectangles = (VkRect2D[2]){[1].offset.x = 7};
    desc.next = lines;
    lines->pNext = discards;
    divisors->pNext = NULL;
    assert_true(graphics_pipeline(&desc) == first);
    lines->lineStipplePattern = 0x70F0;
    assert_true(graphics_pipeline(&desc) != first && seen.stipple == 0x70F0);
    stop();
}

static void a_stage_has_flags_and_a_chain_of_its_own(void **state)
{
    (void)state;
    start();
    stow_compute_pipeline_desc desc = {0};
    assert_ok(stow_shader_get(pipelines, sum_comp, sizeof sum_comp, &desc.compute.shader));
    compute(&desc);
    desc.compute.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    compute(&desc);
    assert_int_equal(seen.stage_flags, desc.compute.flags);
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo *size =
        INFO(VkPipelineShaderStageRequiredSubgroupSizeCreateInfo,
             PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, .requiredSubgroupSize = 32);
    desc.compute.next = size;
    const VkPipeline narrow = compute(&desc);
    size->requiredSubgroupSize = 64;
    assert_true(compute(&desc) != narrow && seen.subgroup_size == 64);

    const void *robustness =
        INFO(VkPipelineRobustnessCreateInfoEXT, PIPELINE_ROBUSTNESS_CREATE_INFO_EXT,
             .images = VK_PIPELINE_ROBUSTNESS_IMAGE_BEHAVIOR_DISABLED_EXT);
    desc.compute.next = robustness;
    const VkPipeline in_stage = compute(&desc);
    assert_false(seen.robust);
    desc.compute.next = NULL;
    desc.next = robustness;
    assert_true(compute(&desc) != in_stage && seen.robust);
    stop();
}

static void bad_chains_and_stages_are_named(void **state)
{
    (void)state;
    start();
    stow_shader_stage stage = {0};
    assert_ok(stow_shader_get(pipelines, flat_vert, sizeof flat_vert, &stage.shader));
#define GET(...)                                                                                   \
    stow_graphics_pipeline_get(pipelines, &(stow_graphics_pipeline_desc){__VA_ARGS__},             \
                               &(VkPipeline){0})
    assert_refused(
        GET(.vertex = stage, .next = INFO(VkPipelineLibraryCreateInfoKHR,
                                          PIPELINE_LIBRARY_CREATE_INFO_KHR, .libraryCount = 0)),
        UNSUPPORTED, "cannot compare");
    assert_refused(
        GET(.vertex = stage, .next = INFO(VkPipelineRenderingCreateInfo,
                                          PIPELINE_RENDERING_CREATE_INFO, .viewMask = 1)),
        INVALID_ARGUMENT, "view_mask");
    assert_refused(GET(.vertex = stage, .task = stage), INVALID_ARGUMENT, "needs a mesh shader");
    assert_refused(GET(.vertex = stage, .mesh = stage), INVALID_ARGUMENT, "takes the place");
    assert_refused(GET(.attributes[3].format = RGBA, .mesh = stage), INVALID_ARGUMENT,
                   "no vertex attributes");
    assert_refused(GET(.mesh = stage), UNSUPPORTED, "meshShader");
    assert_int_equal(stow_sim_get_calls(rig.sim, "vkCreateGraphicsPipelines"), 0);
    stop();
}

static stow_shader load_from(const char *path, const uint32_t *code, size_t size)
{
    stw_file_error error;
    stow_shader shader;
    assert_true(stw_file_write(path, code, size, &error));
    assert_ok(stow_shader_load(pipelines, path, &shader));
    assert_true(stw_file_remove(path, &error));
    return shader;
}

static stow_shader load(const uint32_t *code, size_t size)
{
    return load_from(SCRATCH_DIR "/reloaded.spv", code, size);
}

static stow_shader take_from_memory(const uint32_t *code, size_t size)
{
    stow_shader shader;
    assert_ok(stow_shader_get(pipelines, code, size, &shader));
    return shader;
}

static void check_reloads(stow_shader (*reload)(const uint32_t *code, size_t size))
{
    start();
    const stow_compute_pipeline_desc desc = {.compute.shader = reload(sum_comp, sizeof sum_comp)};
    const uint64_t id = desc.compute.shader.id;
    const VkPipeline pipeline = compute(&desc);
    /* As several materials that share the shader would. */
    for (int materials = 1; materials < 4; materials++) {
        for (int at = 0; at < materials; at++)
            reload(sum_comp, sizeof sum_comp);
        for (int at = 0; at < materials; at++)
            assert_int_equal(stow_pipelines_drop(pipelines, id), 0);
    }
    stow_collect_idle(context);
    assert_true(stow_sim_is_live(rig.sim, VK_OBJECT_TYPE_PIPELINE, STOW_HANDLE(pipeline)));

    /* A program that drops before it reloads is never spared. */
    for (int round = 0; round < 3; round++) {
        assert_int_equal(stow_pipelines_drop(pipelines, id), 1);
        reload(sum_comp, sizeof sum_comp);
        compute(&desc);
    }
    reload(flat_vert, sizeof flat_vert);
    assert_int_equal(stow_pipelines_drop(pipelines, id), 1);
    /* An old shader stays usable, and can be dropped again. */
    compute(&desc);
    assert_int_equal(stow_pipelines_drop(pipelines, id), 1);
    stop();
}

static void a_drop_after_a_reload_spares_a_shader_that_is_the_same(void **state)
{
    (void)state;
    check_reloads(load);
    check_reloads(take_from_memory);
}

static void a_polled_file_needs_one_drop_once_it_has_changed(void **state)
{
    (void)state;
    start();
    const stow_compute_pipeline_desc desc = {.compute.shader = load(sum_comp, sizeof sum_comp)};
    compute(&desc);
    for (int polls = 0; polls < 3; polls++)
        load(sum_comp, sizeof sum_comp);
    load(flat_vert, sizeof flat_vert);
    assert_int_equal(stow_pipelines_drop(pipelines, desc.compute.shader.id), 1);
    stop();
}

static void a_file_keeps_its_pipelines_when_its_twin_changes(void **state)
{
    (void)state;
    start();
    const char *twin = SCRATCH_DIR "/twin.spv";
    const stow_compute_pipeline_desc desc = {.compute.shader = load(sum_comp, sizeof sum_comp)};
    const uint64_t id = desc.compute.shader.id;
    load_from(twin, sum_comp, sizeof sum_comp);
    compute(&desc);
    /* Both are reloaded, and both old ids dropped. */
    load(sum_comp, sizeof sum_comp);
    load_from(twin, flat_vert, sizeof flat_vert);
    assert_int_equal(stow_pipelines_drop(pipelines, id), 0);
    assert_int_equal(stow_pipelines_drop(pipelines, id), 0);
    load(flat_vert, sizeof flat_vert);
    assert_int_equal(stow_pipelines_drop(pipelines, id), 1);
    stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_struct_reaches_its_state_and_is_compared_in_depth),
        cmocka_unit_test(a_stage_has_flags_and_a_chain_of_its_own),
        cmocka_unit_test(bad_chains_and_stages_are_named),
        cmocka_unit_test(a_drop_after_a_reload_spares_a_shader_that_is_the_same),
        cmocka_unit_test(a_polled_file_needs_one_drop_once_it_has_changed),
        cmocka_unit_test(a_file_keeps_its_pipelines_when_its_twin_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
