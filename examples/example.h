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

static inline void check_at(int result, const char *file, int line)
{
    if (result != 0) {
        fprintf(stderr, "%s:%d: expected success, and got %d\n", file, line, result);
        exit(EXIT_FAILURE);
    }
}

/* Stowage's results and Vulkan's are both zero on success. Stowage logs the causes of its own. */
#define check(...) check_at(__VA_ARGS__, __FILE__, __LINE__)

/* With the context, whatever it drops or destroys lasts until the GPU is done with it. */
static inline stow_pipelines *create_pipelines(stow_context *context, const char *name)
{
    stow_pipelines *pipelines;
    check(stow_pipelines_create(
        &(stow_pipelines_desc){.application_name = name, .context = context}, &pipelines));
    return pipelines;
}

/* A command buffer in a new pool. */
static inline VkCommandBuffer create_commands(const example_device *gpu, VkCommandPool *pool)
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
    return commands;
}

/* Empties the pool, and opens its command buffer for recording. */
static inline void restart_commands(const example_device *gpu, VkCommandPool pool,
                                    VkCommandBuffer commands)
{
    const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vkResetCommandPool(gpu->device, pool, 0));
    check(vkBeginCommandBuffer(commands, &info));
}

/* Both of the above. */
static inline VkCommandBuffer begin_commands(const example_device *gpu, VkCommandPool *pool)
{
    VkCommandBuffer commands = create_commands(gpu, pool);
    restart_commands(gpu, *pool, commands);
    return commands;
}

/* A set of one descriptor, in a new pool. */
static inline VkDescriptorSet allocate_set(const example_device *gpu, VkDescriptorSetLayout layout,
                                           VkDescriptorType type, VkDescriptorPool *pool)
{
    const VkDescriptorPoolCreateInfo pool_info = {.sType =
                                                      VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                                  .maxSets = 1,
                                                  .poolSizeCount = 1,
                                                  .pPoolSizes = &(VkDescriptorPoolSize){type, 1}};
    check(vkCreateDescriptorPool(gpu->device, &pool_info, NULL, pool));
    const VkDescriptorSetAllocateInfo info = {.sType =
                                                  VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                              .descriptorPool = *pool,
                                              .descriptorSetCount = 1,
                                              .pSetLayouts = &layout};
    VkDescriptorSet set;
    check(vkAllocateDescriptorSets(gpu->device, &info, &set));
    return set;
}

/* `write` needs only its type, and what the descriptor refers to. */
static inline void write_set(const example_device *gpu, VkDescriptorSet set,
                             VkWriteDescriptorSet write)
{
    write.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET;
    write.dstSet = set;
    write.descriptorCount = 1;
    vkUpdateDescriptorSets(gpu->device, 1, &write, 0, NULL);
}

/* Both of the above. */
static inline VkDescriptorSet create_set(const example_device *gpu, VkDescriptorSetLayout layout,
                                         VkWriteDescriptorSet write, VkDescriptorPool *pool)
{
    VkDescriptorSet set = allocate_set(gpu, layout, write.descriptorType, pool);
    write_set(gpu, set, write);
    return set;
}

#endif
