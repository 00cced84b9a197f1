#include "support/gpu_fixture.h"

gpu_device *gpu;
static bool validation = true;

void read_gpu_options(int argc, char **argv)
{
    validation = argc < 2 || strcmp(argv[1], "--no-validation") != 0;
}

stow_desc open_gpu(gpu_desc desc)
{
    desc.validation = validation;
    assert_ok(gpu_open(&desc, &gpu));
    const stow_desc real = gpu_stow_desc(gpu);
    prepare_real(&real, UNTRACKED);
    return rig.desc;
}

void close_gpu(void)
{
    stow_destroy(context);
    context = NULL;
    assert_int_equal(gpu_close(gpu), 0);
    assert_string_equal(rig.host.message, "");
    assert_int_equal(stw_load(&rig.host.bytes), 0);
}

VkPipeline create_compute_pipeline(VkPipelineLayout layout, const uint32_t *code, size_t size)
{
    VkPipeline pipeline;
    VkPipelineShaderStageCreateInfo *stage =
        INFO(VkPipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO,
             .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main");
    assert_vk(vkCreateShaderModule(
        device,
        INFO(VkShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = code),
        NULL, &stage->module));
    assert_vk(
        vkCreateComputePipelines(device, VK_NULL_HANDLE, 1,
                                 INFO(VkComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO,
                                      .stage = *stage, .layout = layout),
                                 NULL, &pipeline));
    assert_ok(
        stow_defer_destroy(context, VK_OBJECT_TYPE_SHADER_MODULE, STOW_HANDLE(stage->module)));
    return pipeline;
}
