#include "sampling.h"

#include "base/hash.h"

#include "sample.comp.h"

#include <stdlib.h>

enum {
    /* As in the shader. */
    SUMS = 1024,
    WORKGROUPS = 16384,
    WARM_UP_FRAMES = 32,
    FRAMES = 128
};

typedef struct pass {
    VkDevice device;
    stow_buffer buffer;
    VkDescriptorBufferInfo range;
    VkDescriptorSetLayout set_layout;
    VkDescriptorPool pool;
    VkDescriptorSet set;
    VkPipelineLayout layout;
    VkPipeline pipeline;
    VkQueryPool stamps;
} pass;

bool bench_can_sample(const bench_device *device)
{
    return device->gpu->features & GPU_DESCRIPTOR_INDEXING &&
           device->gpu->properties.limits.timestampComputeAndGraphics;
}

static void create_buffer(pass *self, const bench_scene *scene, uint32_t stride)
{
    uint32_t *words = bench_calloc(SUMS + 1 + (size_t)scene->world->count, sizeof *words);
    uint32_t *count = &words[SUMS];
    for (uint32_t at = 0; at < scene->world->count; at += stride)
        bench_stow(stow_bindless_get_index(scene->context, scene->images[at], &count[++*count]));
    const stow_buffer_desc desc = {.size = (SUMS + 1 + *count) * sizeof *words, .data = words};
    bench_stow(stow_buffer_create(scene->context, &desc, &self->buffer));
    free(words);
    stow_buffer_info info;
    bench_stow(stow_buffer_get_info(scene->context, self->buffer, &info));
    self->range = info.descriptor;
}

static void create_set(pass *self)
{
    const VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    const VkDescriptorSetLayoutCreateInfo layout = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = 1,
        .pBindings =
            &(VkDescriptorSetLayoutBinding){0, type, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL}};
    bench_vk(vkCreateDescriptorSetLayout(self->device, &layout, NULL, &self->set_layout));
    const VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             .maxSets = 1,
                                             .poolSizeCount = 1,
                                             .pPoolSizes = &(VkDescriptorPoolSize){type, 1}};
    bench_vk(vkCreateDescriptorPool(self->device, &pool, NULL, &self->pool));
    const VkDescriptorSetAllocateInfo set = {.sType =
                                                 VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                             .descriptorPool = self->pool,
                                             .descriptorSetCount = 1,
                                             .pSetLayouts = &self->set_layout};
    bench_vk(vkAllocateDescriptorSets(self->device, &set, &self->set));
    const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                        .dstSet = self->set,
                                        .descriptorCount = 1,
                                        .descriptorType = type,
                                        .pBufferInfo = &self->range};
    vkUpdateDescriptorSets(self->device, 1, &write, 0, NULL);
}

static void create_pipeline(pass *self, stow_context *context)
{
    VkDescriptorSetLayout sets[] = {VK_NULL_HANDLE, self->set_layout};
    bench_stow(stow_bindless_get_layout(context, &sets[0]));
    const VkPipelineLayoutCreateInfo layout = {.sType =
                                                   VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                               .setLayoutCount = STW_COUNT_OF(sets),
                                               .pSetLayouts = sets};
    bench_vk(vkCreatePipelineLayout(self->device, &layout, NULL, &self->layout));
    VkComputePipelineCreateInfo pipeline = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = "main"},
        .layout = self->layout};
    const VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = sizeof sample_comp,
                                           .pCode = sample_comp};
    bench_vk(vkCreateShaderModule(self->device, &code, NULL, &pipeline.stage.module));
    bench_vk(vkCreateComputePipelines(self->device, VK_NULL_HANDLE, 1, &pipeline, NULL,
                                      &self->pipeline));
    vkDestroyShaderModule(self->device, pipeline.stage.module, NULL);
}

static double run_frame(const pass *self, const bench_scene *scene)
{
    bench_device *device = scene->world->device;
    stow_frame frame;
    bench_stow(stow_frame_begin(scene->context, &frame));
    VkDescriptorSet sets[] = {VK_NULL_HANDLE, self->set};
    bench_stow(stow_bindless_get_set(scene->context, frame, &sets[0]));

    VkCommandBuffer commands = bench_commands_begin(device, &device->commands);
    vkCmdResetQueryPool(commands, self->stamps, 0, 2);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, self->pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, self->layout, 0,
                            STW_COUNT_OF(sets), sets, 0, NULL);
    bench_full_barrier(commands);
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, self->stamps, 0);
    vkCmdDispatch(commands, WORKGROUPS / device->divisor / device->divisor, 1, 1);
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, self->stamps, 1);
    bench_vk(vkEndCommandBuffer(commands));
    const VkSubmitInfo work = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .commandBufferCount = 1,
                               .pCommandBuffers = &commands};
    bench_stow(stow_frame_submit(scene->context, frame, &work, VK_NULL_HANDLE));
    bench_stow(stow_point_wait(scene->context, frame.done, UINT64_MAX));
    return bench_ms_between_stamps(device, self->stamps, 0);
}

bench_sampling bench_sample(bench_scene *scene, uint32_t stride)
{
    bench_device *device = scene->world->device;
    pass self = {.device = device->gpu->device};
    create_buffer(&self, scene, stride);
    create_set(&self);
    create_pipeline(&self, scene->context);
    const VkQueryPoolCreateInfo stamps = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                          .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                          .queryCount = 2};
    bench_vk(vkCreateQueryPool(self.device, &stamps, NULL, &self.stamps));

    for (uint32_t frame = 0; frame < WARM_UP_FRAMES / device->divisor; frame++)
        run_frame(&self, scene);
    double times[FRAMES];
    for (uint32_t frame = 0; frame < FRAMES / device->divisor; frame++)
        times[frame] = run_frame(&self, scene);
    const size_t size = SUMS * sizeof(uint32_t);
    const char *sums = bench_read_buffer(device, self.range.buffer, self.range.offset, size);
    if (memcmp(sums, sums + sizeof(uint32_t), size - sizeof(uint32_t)) == 0)
        bench_fail("the compute pass read the same everywhere");
    const bench_sampling result = {bench_median(times, FRAMES / device->divisor),
                                   stw_hash(sums, size)};

    vkDestroyQueryPool(self.device, self.stamps, NULL);
    vkDestroyPipeline(self.device, self.pipeline, NULL);
    vkDestroyPipelineLayout(self.device, self.layout, NULL);
    vkDestroyDescriptorPool(self.device, self.pool, NULL);
    vkDestroyDescriptorSetLayout(self.device, self.set_layout, NULL);
    bench_stow(stow_buffer_destroy(scene->context, self.buffer));
    return result;
}
