#include "sim/work_rig.h"

const test_masks between_transfers = {STAGE(TRANSFER), ACCESS(TRANSFER_WRITE), STAGE(TRANSFER),
                                      ACCESS(TRANSFER_READ) | ACCESS(TRANSFER_WRITE)};
const test_masks to_host = {STAGE(TRANSFER), ACCESS(TRANSFER_WRITE), STAGE(HOST),
                            ACCESS(HOST_READ)};
const test_masks to_shader = {STAGE(TRANSFER), ACCESS(TRANSFER_WRITE), STAGE(FRAGMENT_SHADER),
                              ACCESS(SHADER_READ)};

test_commands begin(uint32_t family)
{
    test_commands commands;
    vk.vkGetDeviceQueue(rig.device, family, 0, &commands.queue);
    assert_vk(vk.vkCreateCommandPool(
        rig.device,
        INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = family), NULL,
        &commands.pool));
    assert_vk(
        vk.vkAllocateCommandBuffers(rig.device,
                                    INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = commands.pool, .commandBufferCount = 1),
                                    &commands.buffer));
    assert_vk(vk.vkBeginCommandBuffer(
        commands.buffer, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO, .flags = 0)));
    return commands;
}

VkResult submit_with(test_commands commands, VkSemaphore wait, uint64_t wait_value,
                     VkSemaphore signal, uint64_t signal_value, VkFence fence)
{
    assert_vk(vk.vkEndCommandBuffer(commands.buffer));
    const VkPipelineStageFlags stage = STAGE(TRANSFER);
    const uint32_t waits = wait != VK_NULL_HANDLE;
    const uint32_t signals = signal != VK_NULL_HANDLE;
    const void *values = INFO(VkTimelineSemaphoreSubmitInfo, TIMELINE_SEMAPHORE_SUBMIT_INFO, NULL,
                              waits, &wait_value, signals, &signal_value);
    return vk.vkQueueSubmit(commands.queue, 1,
                            INFO(VkSubmitInfo, SUBMIT_INFO, values, waits, &wait, &stage, 1,
                                 &commands.buffer, signals, &signal),
                            fence);
}

void submit(test_commands commands)
{
    assert_vk(submit_with(commands, VK_NULL_HANDLE, 0, VK_NULL_HANDLE, 0, VK_NULL_HANDLE));
}

void finish(test_commands commands)
{
    submit(commands);
    assert_vk(vk.vkQueueWaitIdle(commands.queue));
}

test_buffer make_buffer(uint32_t type, VkDeviceSize size)
{
    test_buffer made = {.buffer = create_buffer(size, ANY_BUFFER, NULL)};
    VkMemoryRequirements needs;
    vk.vkGetBufferMemoryRequirements(rig.device, made.buffer, &needs);
    made.memory = allocate(type, needs.size, NULL);
    assert_vk(vk.vkBindBufferMemory(rig.device, made.buffer, made.memory, 0));
    if (stow_sim_get_profile(rig.sim)->memory.memoryTypes[type].propertyFlags &
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT)
        made.bytes = map(made.memory);
    return made;
}

VkImage make_image(VkImageCreateInfo info)
{
    VkImage image = create_image(info);
    VkMemoryRequirements needs;
    vk.vkGetImageMemoryRequirements(rig.device, image, &needs);
    assert_vk(vk.vkBindImageMemory(rig.device, image, allocate(LOCAL, needs.size, NULL), 0));
    return image;
}

VkImageView make_view(VkImage image, VkFormat format)
{
    VkImageView view;
    assert_vk(vk.vkCreateImageView(
        rig.device,
        INFO(VkImageViewCreateInfo, IMAGE_VIEW_CREATE_INFO, .image = image, VK_IMAGE_VIEW_TYPE_2D,
             format, .subresourceRange = {COLOUR, 0, VK_REMAINING_MIP_LEVELS, 0, 1}),
        NULL, &view));
    return view;
}

VkSemaphore make_semaphore(VkSemaphoreType type)
{
    VkSemaphore semaphore;
    const void *kind =
        INFO(VkSemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO, .semaphoreType = type);
    assert_vk(vk.vkCreateSemaphore(
        rig.device, INFO(VkSemaphoreCreateInfo, SEMAPHORE_CREATE_INFO, .pNext = kind), NULL,
        &semaphore));
    return semaphore;
}

VkFence make_fence(void)
{
    VkFence fence;
    assert_vk(vk.vkCreateFence(rig.device, INFO(VkFenceCreateInfo, FENCE_CREATE_INFO, .flags = 0),
                               NULL, &fence));
    return fence;
}

void copy(test_commands commands, test_buffer from, VkDeviceSize from_offset, test_buffer to,
          VkDeviceSize to_offset, VkDeviceSize size)
{
    vk.vkCmdCopyBuffer(commands.buffer, from.buffer, to.buffer, 1,
                       &(VkBufferCopy){from_offset, to_offset, size});
}

void barrier(test_commands commands, test_masks masks)
{
    vk.vkCmdPipelineBarrier(
        commands.buffer, masks.from, masks.to, 0, 1,
        INFO(VkMemoryBarrier, MEMORY_BARRIER, NULL, masks.from_access, masks.to_access), 0, NULL, 0,
        NULL);
}

VkImageMemoryBarrier layout_change(VkImage image, VkImageLayout from, VkImageLayout to)
{
    return *INFO(VkImageMemoryBarrier, IMAGE_MEMORY_BARRIER, .oldLayout = from, to,
                 VK_QUEUE_FAMILY_IGNORED, VK_QUEUE_FAMILY_IGNORED, image,
                 {COLOUR, 0, VK_REMAINING_MIP_LEVELS, 0, VK_REMAINING_ARRAY_LAYERS});
}

void image_barrier(test_commands commands, test_masks masks, VkImageMemoryBarrier change)
{
    change.srcAccessMask = masks.from_access;
    change.dstAccessMask = masks.to_access;
    vk.vkCmdPipelineBarrier(commands.buffer, masks.from, masks.to, 0, 0, NULL, 0, NULL, 1, &change);
}

void transition(test_commands commands, VkImage image, VkImageLayout from, VkImageLayout to)
{
    image_barrier(commands, between_transfers, layout_change(image, from, to));
}

VkBufferImageCopy square(uint32_t level, int32_t corner, uint32_t side)
{
    return (VkBufferImageCopy){.imageSubresource = {COLOUR, level, 0, 1},
                               .imageOffset = {corner, corner, 0},
                               .imageExtent = {side, side, 1}};
}

void upload(test_commands commands, test_buffer from, VkImage to, VkBufferImageCopy region)
{
    vk.vkCmdCopyBufferToImage(commands.buffer, from.buffer, to, LAYOUT(TRANSFER_DST_OPTIMAL), 1,
                              &region);
}
