/* The examples' error handling, and the Vulkan that is beside their point. */
#ifndef EXAMPLES_EXAMPLE_H
#define EXAMPLES_EXAMPLE_H

#include "device.h"

#include <stdio.h>
#include <stdlib.h>

static inline void expect(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "expected %s\n", what);
        exit(EXIT_FAILURE);
    }
}

/* Stowage's results and Vulkan's are both zero on success. Stowage has logged the cause. */
static inline void check(int result)
{
    expect(result == 0, "the call to succeed");
}

static inline stow_pipelines *create_pipelines(const example_device *gpu, const char *name)
{
    stow_pipelines *pipelines;
    check(stow_pipelines_create(
        &(stow_pipelines_desc){.instance = gpu->instance,
                               .physical_device = gpu->physical_device,
                               .device = gpu->device,
                               .get_instance_proc_addr = vkGetInstanceProcAddr,
                               .api_version = gpu->api_version,
                               .host = describe_context(gpu).host,
                               .application_name = name,
                               .device_info = &gpu->info},
        &pipelines));
    return pipelines;
}

/* A command buffer, open for recording, in a new pool. */
static inline VkCommandBuffer begin_commands(const example_device *gpu, VkCommandPool *pool)
{
    const VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                               .queueFamilyIndex = gpu->queue_family};
    check(vkCreateCommandPool(gpu->device, &pool_info, NULL, pool));
    const VkCommandBufferAllocateInfo info = {.sType =
                                                  VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                              .commandPool = *pool,
                                              .commandBufferCount = 1};
    VkCommandBuffer commands;
    check(vkAllocateCommandBuffers(gpu->device, &info, &commands));
    check(vkBeginCommandBuffer(
        commands,
        &(VkCommandBufferBeginInfo){.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO}));
    return commands;
}

/* A set of the one descriptor that `write` describes, in a new pool. */
static inline VkDescriptorSet create_set(const example_device *gpu, VkDescriptorSetLayout layout,
                                         VkWriteDescriptorSet write, VkDescriptorPool *pool)
{
    const VkDescriptorPoolCreateInfo pool_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .maxSets = 1,
        .poolSizeCount = 1,
        .pPoolSizes = &(VkDescriptorPoolSize){write.descriptorType, 1}};
    check(vkCreateDescriptorPool(gpu->device, &pool_info, NULL, pool));
    const VkDescriptorSetAllocateInfo info = {.sType =
                                                  VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                              .descriptorPool = *pool,
                                              .descriptorSetCount = 1,
                                              .pSetLayouts = &layout};
    check(vkAllocateDescriptorSets(gpu->device, &info, &write.dstSet));
    write.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET;
    write.descriptorCount = 1;
    vkUpdateDescriptorSets(gpu->device, 1, &write, 0, NULL);
    return write.dstSet;
}

#endif
