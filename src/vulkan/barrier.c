#include "vulkan/barrier.h"

#include <string.h>

/* Vulkan 1.0's bits are the low half of synchronization2's. */
#define LOW_HALF UINT64_C(0xFFFFFFFF)

VkPipelineStageFlags stw_old_stages(VkPipelineStageFlags2 stages)
{
    const VkPipelineStageFlags2 transfer =
        VK_PIPELINE_STAGE_2_COPY_BIT | VK_PIPELINE_STAGE_2_RESOLVE_BIT |
        VK_PIPELINE_STAGE_2_BLIT_BIT | VK_PIPELINE_STAGE_2_CLEAR_BIT;
    const VkPipelineStageFlags2 input =
        VK_PIPELINE_STAGE_2_INDEX_INPUT_BIT | VK_PIPELINE_STAGE_2_VERTEX_ATTRIBUTE_INPUT_BIT;
    VkPipelineStageFlags old = (VkPipelineStageFlags)(stages & LOW_HALF);
    if (stages & transfer)
        old |= VK_PIPELINE_STAGE_TRANSFER_BIT;
    if (stages & input)
        old |= VK_PIPELINE_STAGE_VERTEX_INPUT_BIT;
    if (stages & ~(LOW_HALF | transfer | input))
        old |= VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    return old;
}

static VkAccessFlags old_access(VkAccessFlags2 access)
{
    const VkAccessFlags2 reads =
        VK_ACCESS_2_SHADER_SAMPLED_READ_BIT | VK_ACCESS_2_SHADER_STORAGE_READ_BIT;
    const VkAccessFlags2 writes = VK_ACCESS_2_SHADER_STORAGE_WRITE_BIT;
    VkAccessFlags old = (VkAccessFlags)(access & LOW_HALF);
    if (access & reads)
        old |= VK_ACCESS_SHADER_READ_BIT;
    if (access & writes)
        old |= VK_ACCESS_SHADER_WRITE_BIT;
    if (access & ~(LOW_HALF | reads | writes))
        old |= VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
    return old;
}

/* For a VkBufferMemoryBarrier2 or a VkImageMemoryBarrier2. */
#define INHERIT_SCOPES(one, barrier)                                                               \
    if (!(one)->srcStageMask && !(one)->dstStageMask) {                                            \
        (one)->srcStageMask = (barrier)->from.stages;                                              \
        (one)->srcAccessMask = (barrier)->from.access;                                             \
        (one)->dstStageMask = (barrier)->to.stages;                                                \
        (one)->dstAccessMask = (barrier)->to.access;                                               \
    }

static void complete(const stw_barrier *barrier)
{
    for (size_t at = 0; at < barrier->buffer_count; at++) {
        barrier->buffers[at].sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER_2;
        INHERIT_SCOPES(&barrier->buffers[at], barrier)
    }
    for (size_t at = 0; at < barrier->image_count; at++) {
        barrier->images[at].sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER_2;
        INHERIT_SCOPES(&barrier->images[at], barrier)
    }
}

_Static_assert(sizeof(VkBufferMemoryBarrier) <= sizeof(VkBufferMemoryBarrier2) &&
                   sizeof(VkImageMemoryBarrier) <= sizeof(VkImageMemoryBarrier2),
               "the arrays are translated in place");

/* The older command has one pair of stage masks, which is the union of all. */
static void record_old_form(const stw_device *device, VkCommandBuffer commands,
                            const stw_barrier *barrier, uint32_t global_count)
{
    VkPipelineStageFlags2 from = barrier->from.stages;
    VkPipelineStageFlags2 to = barrier->to.stages;
    for (size_t at = 0; at < barrier->buffer_count; at++) {
        const VkBufferMemoryBarrier2 *one = &barrier->buffers[at];
        const VkBufferMemoryBarrier old = {.sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                           .srcAccessMask = old_access(one->srcAccessMask),
                                           .dstAccessMask = old_access(one->dstAccessMask),
                                           .srcQueueFamilyIndex = one->srcQueueFamilyIndex,
                                           .dstQueueFamilyIndex = one->dstQueueFamilyIndex,
                                           .buffer = one->buffer,
                                           .offset = one->offset,
                                           .size = one->size};
        from |= one->srcStageMask;
        to |= one->dstStageMask;
        memcpy((char *)barrier->buffers + at * sizeof old, &old, sizeof old);
    }
    for (size_t at = 0; at < barrier->image_count; at++) {
        const VkImageMemoryBarrier2 *one = &barrier->images[at];
        const VkImageMemoryBarrier old = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                          .srcAccessMask = old_access(one->srcAccessMask),
                                          .dstAccessMask = old_access(one->dstAccessMask),
                                          .oldLayout = one->oldLayout,
                                          .newLayout = one->newLayout,
                                          .srcQueueFamilyIndex = one->srcQueueFamilyIndex,
                                          .dstQueueFamilyIndex = one->dstQueueFamilyIndex,
                                          .image = one->image,
                                          .subresourceRange = one->subresourceRange};
        from |= one->srcStageMask;
        to |= one->dstStageMask;
        memcpy((char *)barrier->images + at * sizeof old, &old, sizeof old);
    }
    const VkMemoryBarrier global = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                    .srcAccessMask = old_access(barrier->from.access),
                                    .dstAccessMask = old_access(barrier->to.access)};
    device->vk.CmdPipelineBarrier(
        commands, from ? stw_old_stages(from) : VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT,
        to ? stw_old_stages(to) : VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, 0, global_count, &global,
        (uint32_t)barrier->buffer_count, (const void *)barrier->buffers,
        (uint32_t)barrier->image_count, (const void *)barrier->images);
}

void stw_record_barrier(const stw_device *device, VkCommandBuffer commands,
                        const stw_barrier *barrier)
{
    const uint32_t global_count = barrier->from.stages || barrier->to.stages;
    complete(barrier);
    if (!device->vk.CmdPipelineBarrier2) {
        record_old_form(device, commands, barrier, global_count);
        return;
    }
    const VkMemoryBarrier2 global = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER_2,
                                     .srcStageMask = barrier->from.stages,
                                     .srcAccessMask = barrier->from.access,
                                     .dstStageMask = barrier->to.stages,
                                     .dstAccessMask = barrier->to.access};
    const VkDependencyInfo info = {.sType = VK_STRUCTURE_TYPE_DEPENDENCY_INFO,
                                   .memoryBarrierCount = global_count,
                                   .pMemoryBarriers = &global,
                                   .bufferMemoryBarrierCount = (uint32_t)barrier->buffer_count,
                                   .pBufferMemoryBarriers = barrier->buffers,
                                   .imageMemoryBarrierCount = (uint32_t)barrier->image_count,
                                   .pImageMemoryBarriers = barrier->images};
    device->vk.CmdPipelineBarrier2(commands, &info);
}
