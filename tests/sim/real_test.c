/* The simulated "mobile" lying over the machine's device, with a real draw and validation on. */
#include "sim/work_rig.h"

#include "colour.frag.h"
#include "colour.vert.h"
#include "gpu/gpu.h"

#include <vulkan/vulkan.h>

#define ORANGE "\xFF\x80\x00\xFF"

static gpu_device *gpu;

/* Draws one texel in the colour of `vertices`, and copies it to `result`. */
static struct {
    test_buffer vertices, result;
    VkImage image;
    VkImageView view;
    VkRenderPass pass;
    VkFramebuffer framebuffer;
    VkPipelineLayout layout;
    VkPipeline pipeline;
    VkFence fence;
    test_commands commands;
} scene;

static stow_sim_handles real_handles(void)
{
    return (stow_sim_handles){.instance = gpu->instance,
                              .physical_device = gpu->physical_device,
                              .device = gpu->device,
                              .get_instance_proc_addr = vkGetInstanceProcAddr};
}

static void make_pass(void)
{
    const VkAttachmentDescription target = {.format = RGBA,
                                            .samples = VK_SAMPLE_COUNT_1_BIT,
                                            .loadOp = VK_ATTACHMENT_LOAD_OP_DONT_CARE,
                                            .stencilLoadOp = VK_ATTACHMENT_LOAD_OP_DONT_CARE,
                                            .finalLayout = LAYOUT(TRANSFER_SRC_OPTIMAL)};
    const VkSubpassDescription subpass = {
        .colorAttachmentCount = 1,
        .pColorAttachments = &(VkAttachmentReference){0, LAYOUT(COLOR_ATTACHMENT_OPTIMAL)}};
    const VkSubpassDependency then_copy = {0,
                                           VK_SUBPASS_EXTERNAL,
                                           STAGE(COLOR_ATTACHMENT_OUTPUT),
                                           STAGE(TRANSFER),
                                           ACCESS(COLOR_ATTACHMENT_WRITE),
                                           ACCESS(TRANSFER_READ),
                                           0};
    assert_vk(vk.vkCreateRenderPass(rig.device,
                                    INFO(VkRenderPassCreateInfo, RENDER_PASS_CREATE_INFO, NULL, 0,
                                         1, &target, 1, &subpass, 1, &then_copy),
                                    NULL, &scene.pass));
    assert_vk(vk.vkCreateFramebuffer(rig.device,
                                     INFO(VkFramebufferCreateInfo, FRAMEBUFFER_CREATE_INFO, NULL, 0,
                                          scene.pass, 1, &scene.view, 1, 1, 1),
                                     NULL, &scene.framebuffer));
}

static VkPipelineShaderStageCreateInfo make_stage(VkShaderStageFlagBits stage, const uint32_t *code,
                                                  size_t size)
{
    VkShaderModule module;
    assert_vk(vk.vkCreateShaderModule(
        rig.device, INFO(VkShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, NULL, 0, size, code),
        NULL, &module));
    return *INFO(VkPipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = stage,
                 module, "main");
}

static void make_pipeline(void)
{
    assert_vk(vk.vkCreatePipelineLayout(
        rig.device, INFO(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .flags = 0), NULL,
        &scene.layout));
    const VkPipelineShaderStageCreateInfo stages[] = {
        make_stage(VK_SHADER_STAGE_VERTEX_BIT, colour_vert, sizeof colour_vert),
        make_stage(VK_SHADER_STAGE_FRAGMENT_BIT, colour_frag, sizeof colour_frag)};
    const VkGraphicsPipelineCreateInfo *info = INFO(
        VkGraphicsPipelineCreateInfo, GRAPHICS_PIPELINE_CREATE_INFO, .stageCount = 2,
        .pStages = stages,
        .pVertexInputState = INFO(
            VkPipelineVertexInputStateCreateInfo, PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO, NULL, 0,
            1, &(VkVertexInputBindingDescription){0, 4, VK_VERTEX_INPUT_RATE_INSTANCE}, 1,
            &(VkVertexInputAttributeDescription){0, 0, RGBA, 0}),
        .pInputAssemblyState =
            INFO(VkPipelineInputAssemblyStateCreateInfo, PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
                 .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST),
        .pViewportState =
            INFO(VkPipelineViewportStateCreateInfo, PIPELINE_VIEWPORT_STATE_CREATE_INFO, NULL, 0, 1,
                 &(VkViewport){0, 0, 1, 1, 0, 1}, 1, &(VkRect2D){.extent = {1, 1}}),
        .pRasterizationState = INFO(VkPipelineRasterizationStateCreateInfo,
                                    PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1),
        .pMultisampleState =
            INFO(VkPipelineMultisampleStateCreateInfo, PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
                 .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT),
        .pColorBlendState = INFO(VkPipelineColorBlendStateCreateInfo,
                                 PIPELINE_COLOR_BLEND_STATE_CREATE_INFO, .attachmentCount = 1,
                                 &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 0xF}),
        .layout = scene.layout, .renderPass = scene.pass);
    assert_vk(
        vk.vkCreateGraphicsPipelines(rig.device, VK_NULL_HANDLE, 1, info, NULL, &scene.pipeline));
    for (int at = 0; at < 2; at++)
        vk.vkDestroyShaderModule(rig.device, stages[at].module, NULL);
}

static int open_scene(void **state)
{
    (void)state;
    stow_sim_profile mobile;
    stow_sim_profile_builtin("mobile", &mobile);
    const stow_sim_handles real = real_handles();
    rig_open_desc((stow_sim_desc){.profile = &mobile,
                                  .api_version = gpu->api_version,
                                  .features = STOW_SIM_FEATURE_MEMORY_BUDGET,
                                  .real = &real});
    scene.vertices = make_buffer(NON_COHERENT, 256);
    scene.result = make_buffer(NON_COHERENT, 256);
    /* Real memory does not start as zeros. */
    flush(scene.vertices.memory, 0, VK_WHOLE_SIZE);
    flush(scene.result.memory, 0, VK_WHOLE_SIZE);
    VkImageCreateInfo info = image_info(RGBA, 1, 1);
    info.usage |= VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
    scene.image = make_image(info);
    scene.view = make_view(scene.image, RGBA);
    scene.fence = make_fence();
    make_pass();
    make_pipeline();
    memcpy(scene.vertices.bytes, ORANGE, 4);
    return 0;
}

static int close_scene(void **state)
{
    (void)state;
    VkDeviceMemory image_memory;
    stow_sim_get_binding(rig.sim, VK_OBJECT_TYPE_IMAGE, (uint64_t)scene.image, &image_memory,
                         &(VkDeviceSize){0});
    vk.vkDestroyCommandPool(rig.device, scene.commands.pool, NULL);
    vk.vkDestroyFence(rig.device, scene.fence, NULL);
    vk.vkDestroyPipeline(rig.device, scene.pipeline, NULL);
    vk.vkDestroyPipelineLayout(rig.device, scene.layout, NULL);
    vk.vkDestroyFramebuffer(rig.device, scene.framebuffer, NULL);
    vk.vkDestroyRenderPass(rig.device, scene.pass, NULL);
    vk.vkDestroyImageView(rig.device, scene.view, NULL);
    vk.vkDestroyImage(rig.device, scene.image, NULL);
    vk.vkFreeMemory(rig.device, image_memory, NULL);
    const test_buffer buffers[] = {scene.vertices, scene.result};
    for (int at = 0; at < 2; at++) {
        vk.vkDestroyBuffer(rig.device, buffers[at].buffer, NULL);
        vk.vkFreeMemory(rig.device, buffers[at].memory, NULL);
    }
    memset(&scene, 0, sizeof scene);
    assert_int_equal(stow_sim_get_live_objects(rig.sim, VK_OBJECT_TYPE_UNKNOWN), 0);
    rig_close();
    assert_int_equal(gpu_validation_messages(gpu), 0);
    return 0;
}

static void submit_draw(void)
{
    /* These two are not intercepted, so they are the real device's. */
    const PFN_vkGetDeviceProcAddr find = stow_sim_get_handles(rig.sim)->get_device_proc_addr;
    const PFN_vkCmdDraw draw = (PFN_vkCmdDraw)find(rig.device, "vkCmdDraw");
    const PFN_vkCmdEndRenderPass end_pass =
        (PFN_vkCmdEndRenderPass)find(rig.device, "vkCmdEndRenderPass");
    scene.commands = begin(gpu->graphics.family);
    VkCommandBuffer commands = scene.commands.buffer;
    vk.vkCmdBeginRenderPass(commands,
                            INFO(VkRenderPassBeginInfo, RENDER_PASS_BEGIN_INFO,
                                 .renderPass = scene.pass, scene.framebuffer, {.extent = {1, 1}}),
                            VK_SUBPASS_CONTENTS_INLINE);
    vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, scene.pipeline);
    vk.vkCmdBindVertexBuffers(commands, 0, 1, &scene.vertices.buffer, &(VkDeviceSize){0});
    draw(commands, 3, 1, 0, 0);
    end_pass(commands);
    const VkBufferImageCopy texel = square(0, 0, 1);
    vk.vkCmdCopyImageToBuffer(commands, scene.image, LAYOUT(TRANSFER_SRC_OPTIMAL),
                              scene.result.buffer, 1, &texel);
    barrier(scene.commands, to_host);
    assert_vk(submit_with(scene.commands, VK_NULL_HANDLE, 0, VK_NULL_HANDLE, 0, scene.fence));
}

static void assert_drawn(const char *texel)
{
    assert_vk(vk.vkWaitForFences(rig.device, 1, &scene.fence, true, UINT64_MAX));
    invalidate(scene.result.memory, 0, VK_WHOLE_SIZE);
    assert_memory_equal(scene.result.bytes, texel, 4);
}

static void a_right_program_draws(void **state)
{
    (void)state;
    flush(scene.vertices.memory, 0, 256);
    submit_draw();
    assert_memory_equal(scene.result.bytes, "\0\0\0", 4);
    assert_drawn(ORANGE);
}

static void a_missing_flush_gives_wrong_bytes(void **state)
{
    (void)state;
    submit_draw();
    assert_drawn("\0\0\0");
}

static void a_missing_flush_before_a_copy_is_a_violation(void **state)
{
    (void)state;
    scene.commands = begin(gpu->graphics.family);
    copy(scene.commands, scene.vertices, 0, scene.result, 0, 4);
    finish(scene.commands);
    assert_broke(UNFLUSHED_WRITE);
}

static void early_reuse_gives_wrong_bytes(void **state)
{
    (void)state;
    stow_sim_hold(rig.sim, true);
    flush(scene.vertices.memory, 0, 256);
    submit_draw();
    assert_int_equal(vk.vkGetFenceStatus(rig.device, scene.fence), VK_NOT_READY);
    memcpy(scene.vertices.bytes, "next", 4);
    flush(scene.vertices.memory, 0, 256);
    assert_int_equal(stow_sim_advance(rig.sim, NULL, 1), 1);
    assert_drawn("next");
}

static void an_early_free_is_a_violation(void **state)
{
    (void)state;
    stow_sim_hold(rig.sim, true);
    flush(scene.vertices.memory, 0, 256);
    submit_draw();
    vk.vkFreeMemory(rig.device, scene.vertices.memory, NULL);
    scene.vertices.memory = VK_NULL_HANDLE;
    assert_broke(DESTROYED_IN_USE);
    vk.vkDestroyBuffer(rig.device, scene.vertices.buffer, NULL);
    scene.vertices.buffer = VK_NULL_HANDLE;
    assert_broke(DESTROYED_IN_USE);
    vk.vkDestroyImageView(rig.device, scene.view, NULL);
    scene.view = VK_NULL_HANDLE;
    assert_broke(DESTROYED_IN_USE);
    vk.vkDestroyPipeline(rig.device, scene.pipeline, NULL);
    scene.pipeline = VK_NULL_HANDLE;
    assert_broke(DESTROYED_IN_USE);
    /* The real device is spared that work. */
    stow_sim_hold(rig.sim, false);
    assert_drawn("\0\0\0");
}

static void the_profile_and_controls_apply(void **state)
{
    (void)state;
    const stow_sim_handles *handles = stow_sim_get_handles(rig.sim);
    stow_sim_profile seen;
    stow_sim_profile_from_device(handles->get_instance_proc_addr, handles->instance,
                                 handles->physical_device, handles->api_version, &seen);
    assert_string_equal(seen.name, "mobile");
    assert_int_equal(seen.memory.memoryHeaps[0].size, STOW_GIB(6));
    assert_int_equal(seen.limits.non_coherent_atom_size, 256);
    assert_int_equal(stow_sim_get_books(rig.sim).total.held, 3 * STOW_KIB(64));
    stow_sim_fail(rig.sim, &(stow_sim_fault){.function = "vkAllocateMemory"});
    assert_int_equal(try_allocate(0, 1, NULL, &(VkDeviceMemory){VK_NULL_HANDLE}),
                     VK_ERROR_OUT_OF_DEVICE_MEMORY);

    stow_sim *second;
    const stow_sim_handles real = real_handles();
    assert_result(stow_sim_create(&(stow_sim_desc){.real = &real}, &second),
                  STOW_ERROR_INVALID_STATE);
    assert_result(
        stow_sim_create(&(stow_sim_desc){.features = STOW_SIM_FEATURE_ALL, .real = &real}, &second),
        STOW_ERROR_UNSUPPORTED);
    assert_result(
        stow_sim_create(
            &(stow_sim_desc){.features = STOW_SIM_FEATURE_HOST_IMAGE_COPY, .real = &real}, &second),
        STOW_ERROR_UNSUPPORTED);
}

int main(void)
{
    if (gpu_open(&(gpu_desc){.validation = true}, &gpu) != STOW_OK)
        return 1;
#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, open_scene, close_scene)
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_right_program_draws),
        SCENE_TEST(a_missing_flush_gives_wrong_bytes),
        SCENE_TEST(a_missing_flush_before_a_copy_is_a_violation),
        SCENE_TEST(early_reuse_gives_wrong_bytes),
        SCENE_TEST(an_early_free_is_a_violation),
        SCENE_TEST(the_profile_and_controls_apply),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return gpu_close(gpu) || failures;
}
