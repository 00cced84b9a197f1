#include "tracer.h"

#include "example.h"
#include "trace.rchit.h"
#include "trace.rgen.h"
#include "trace.rint.h"
#include "trace.rmiss.h"

#define FUNCTION(name) ((PFN_##name)vkGetDeviceProcAddr(self->device, #name))

enum {
    RAYS,
    MISS,
    HIT,
    BALL,
    /* There are as many groups as shaders. The last two are the hit groups. */
    SHADERS,
    /* The most that Vulkan lets a device ask for as the alignment of a group. */
    GROUP_STRIDE = 64
};

static void create_set_and_layouts(tracer *self, VkAccelerationStructureKHR scene)
{
    const VkDescriptorSetLayoutBinding bindings[] = {
        {0, VK_DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR, 1, VK_SHADER_STAGE_RAYGEN_BIT_KHR, NULL},
        {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_RAYGEN_BIT_KHR, NULL}};
    const VkDescriptorSetLayoutCreateInfo set_layout = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = 2,
        .pBindings = bindings};
    check(vkCreateDescriptorSetLayout(self->device, &set_layout, NULL, &self->set_layout));
    const VkPipelineLayoutCreateInfo layout = {.sType =
                                                   VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                               .setLayoutCount = 1,
                                               .pSetLayouts = &self->set_layout};
    check(vkCreatePipelineLayout(self->device, &layout, NULL, &self->layout));

    const VkDescriptorPoolSize sizes[] = {{bindings[0].descriptorType, 1},
                                          {bindings[1].descriptorType, 1}};
    const VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             .maxSets = 1,
                                             .poolSizeCount = 2,
                                             .pPoolSizes = sizes};
    check(vkCreateDescriptorPool(self->device, &pool, NULL, &self->set_pool));
    const VkDescriptorSetAllocateInfo set = {.sType =
                                                 VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                             .descriptorPool = self->set_pool,
                                             .descriptorSetCount = 1,
                                             .pSetLayouts = &self->set_layout};
    check(vkAllocateDescriptorSets(self->device, &set, &self->set));

    stow_buffer_info picture;
    check(stow_buffer_get_info(self->context, self->picture, &picture));
    const VkWriteDescriptorSetAccelerationStructureKHR structure = {
        .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET_ACCELERATION_STRUCTURE_KHR,
        .accelerationStructureCount = 1,
        .pAccelerationStructures = &scene};
    VkWriteDescriptorSet writes[] = {{.pNext = &structure}, {.pBufferInfo = &picture.descriptor}};
    for (uint32_t at = 0; at < 2; at++) {
        writes[at].sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET;
        writes[at].dstSet = self->set;
        writes[at].dstBinding = at;
        writes[at].descriptorCount = 1;
        writes[at].descriptorType = bindings[at].descriptorType;
    }
    vkUpdateDescriptorSets(self->device, 2, writes, 0, NULL);
}

static VkPipelineShaderStageCreateInfo create_stage(const tracer *self, VkShaderStageFlagBits stage,
                                                    const uint32_t *code, size_t size)
{
    const VkShaderModuleCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = code};
    VkPipelineShaderStageCreateInfo made = {.sType =
                                                VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                            .stage = stage,
                                            .pName = "main"};
    check(vkCreateShaderModule(self->device, &info, NULL, &made.module));
    return made;
}

static void create_pipeline(tracer *self)
{
    const VkPipelineShaderStageCreateInfo stages[SHADERS] = {
        create_stage(self, VK_SHADER_STAGE_RAYGEN_BIT_KHR, trace_rgen, sizeof trace_rgen),
        create_stage(self, VK_SHADER_STAGE_MISS_BIT_KHR, trace_rmiss, sizeof trace_rmiss),
        create_stage(self, VK_SHADER_STAGE_CLOSEST_HIT_BIT_KHR, trace_rchit, sizeof trace_rchit),
        create_stage(self, VK_SHADER_STAGE_INTERSECTION_BIT_KHR, trace_rint, sizeof trace_rint)};
    VkRayTracingShaderGroupCreateInfoKHR groups[SHADERS];
    for (uint32_t at = 0; at < SHADERS; at++)
        groups[at] = (VkRayTracingShaderGroupCreateInfoKHR){
            .sType = VK_STRUCTURE_TYPE_RAY_TRACING_SHADER_GROUP_CREATE_INFO_KHR,
            .generalShader = at < HIT ? at : VK_SHADER_UNUSED_KHR,
            .closestHitShader = at < HIT ? VK_SHADER_UNUSED_KHR : HIT,
            .anyHitShader = VK_SHADER_UNUSED_KHR,
            .intersectionShader = at == BALL ? BALL : VK_SHADER_UNUSED_KHR};
    groups[HIT].type = VK_RAY_TRACING_SHADER_GROUP_TYPE_TRIANGLES_HIT_GROUP_KHR;
    groups[BALL].type = VK_RAY_TRACING_SHADER_GROUP_TYPE_PROCEDURAL_HIT_GROUP_KHR;
    const VkRayTracingPipelineCreateInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_RAY_TRACING_PIPELINE_CREATE_INFO_KHR,
        .stageCount = SHADERS,
        .pStages = stages,
        .groupCount = SHADERS,
        .pGroups = groups,
        .maxPipelineRayRecursionDepth = 1,
        .layout = self->layout};
    check(FUNCTION(vkCreateRayTracingPipelinesKHR)(self->device, VK_NULL_HANDLE, VK_NULL_HANDLE, 1,
                                                   &info, NULL, &self->pipeline));
    for (uint32_t at = 0; at < SHADERS; at++)
        vkDestroyShaderModule(self->device, stages[at].module, NULL);
}

/* Returns the table's address. */
static VkDeviceAddress create_shader_table(tracer *self)
{
    char table[SHADERS][GROUP_STRIDE] = {{0}};
    for (uint32_t at = 0; at < SHADERS; at++)
        check(FUNCTION(vkGetRayTracingShaderGroupHandlesKHR)(self->device, self->pipeline, at, 1,
                                                             GROUP_STRIDE, table[at]));
    const stow_buffer_desc desc = {.size = sizeof table,
                                   .usage = VK_BUFFER_USAGE_SHADER_BINDING_TABLE_BIT_KHR |
                                            VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
                                   .alignment = GROUP_STRIDE,
                                   .data = table};
    VkDeviceAddress address;
    check(stow_buffer_create(self->context, &desc, &self->shader_table));
    check(stow_buffer_get_address(self->context, self->shader_table, &address));
    return address;
}

static VkStridedDeviceAddressRegionKHR groups_at(VkDeviceAddress table, VkDeviceSize first,
                                                 VkDeviceSize count)
{
    return (VkStridedDeviceAddressRegionKHR){table + first * GROUP_STRIDE, GROUP_STRIDE,
                                             count * GROUP_STRIDE};
}

tracer open_tracer(stow_context *context, const stow_desc *desc, VkAccelerationStructureKHR scene)
{
    tracer made = {.context = context, .device = desc->device};
    tracer *self = &made;
    const stow_buffer_desc picture = {.size = PICTURE_PIXELS * sizeof(uint32_t),
                                      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    check(stow_buffer_create(context, &picture, &self->picture));
    create_set_and_layouts(self, scene);
    create_pipeline(self);
    const VkDeviceAddress table = create_shader_table(self);

    const example_device gpu = {.device = desc->device, .queue_family = desc->queue_family};
    const VkPipelineBindPoint point = VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR;
    const VkStridedDeviceAddressRegionKHR regions[] = {
        groups_at(table, RAYS, 1), groups_at(table, MISS, 1), groups_at(table, HIT, 2), {0}};
    self->commands = begin_commands(&gpu, &self->command_pool);
    vkCmdBindPipeline(self->commands, point, self->pipeline);
    vkCmdBindDescriptorSets(self->commands, point, self->layout, 0, 1, &self->set, 0, NULL);
    FUNCTION(vkCmdTraceRaysKHR)
    (self->commands, &regions[0], &regions[1], &regions[2], &regions[3], PICTURE_SIDE, PICTURE_SIDE,
     1);
    check(vkEndCommandBuffer(self->commands));
    return made;
}

void close_tracer(const tracer *self)
{
    check(stow_buffer_destroy(self->context, self->picture));
    check(stow_buffer_destroy(self->context, self->shader_table));
    vkDestroyCommandPool(self->device, self->command_pool, NULL);
    vkDestroyDescriptorPool(self->device, self->set_pool, NULL);
    vkDestroyPipeline(self->device, self->pipeline, NULL);
    vkDestroyPipelineLayout(self->device, self->layout, NULL);
    vkDestroyDescriptorSetLayout(self->device, self->set_layout, NULL);
}

void trace_picture(const tracer *self, stow_frame frame, uint32_t pixels[PICTURE_PIXELS])
{
    const VkSubmitInfo work = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .commandBufferCount = 1,
                               .pCommandBuffers = &self->commands};
    stow_readback readback;
    const void *bytes;
    size_t size;
    check(stow_readback_buffer(self->context, &(stow_buffer_region){.buffer = self->picture},
                               &readback));
    check(stow_frame_submit(self->context, frame, &work, VK_NULL_HANDLE));
    check(stow_point_wait(self->context, readback.ticket, UINT64_MAX));
    check(stow_readback_get_data(self->context, readback, &bytes, &size));
    memcpy(pixels, bytes, size);
    check(stow_readback_release(self->context, readback));
}
