/* The Vulkan commands that each kind of use stands for. */
#include "soak/uses.h"

#define ANY_STAGE VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
#define ANY_ACCESS (VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT)

static VkImageMemoryBarrier barrier_for(const use *given, VkImageLayout from, VkImageLayout to)
{
    return *INFO(VkImageMemoryBarrier, IMAGE_MEMORY_BARRIER, .dstAccessMask = ANY_ACCESS,
                 .oldLayout = from, .newLayout = to, .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                 .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED, .image = given->access.image,
                 .subresourceRange = given->access.range);
}

static void record_barrier(VkCommandBuffer commands, VkImageMemoryBarrier barrier)
{
    vk.CmdPipelineBarrier(commands, ANY_STAGE, ANY_STAGE, 0, 0, NULL, 0, NULL, 1, &barrier);
}

/* Either half of a transfer of the whole image. */
static void change_owner(VkCommandBuffer commands, const use *given, uint32_t from, uint32_t to)
{
    VkImageMemoryBarrier barrier = barrier_for(given, given->access.layout, given->access.layout);
    barrier.srcQueueFamilyIndex = from;
    barrier.dstQueueFamilyIndex = to;
    barrier.subresourceRange = given->whole;
    record_barrier(commands, barrier);
}

void record_release(VkCommandBuffer commands, const use *given)
{
    if (given->giver == THE_FRAME)
        change_owner(commands, given, device.desc.queue_family, device.side.family);
}

static void read_image(VkCommandBuffer commands, const use *given, VkBuffer witness)
{
    const VkImageLayout source = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    VkBufferImageCopy copy = given->copy;
    copy.bufferOffset = given->seen_at;
    if (given->giver)
        change_owner(commands, given, device.desc.queue_family, device.side.family);
    record_barrier(commands, barrier_for(given, given->access.layout, source));
    vk.CmdCopyImageToBuffer(commands, given->access.image, source, witness, 1, &copy);
    record_barrier(commands, barrier_for(given, source, given->after.layout));
    if (given->giver)
        change_owner(commands, given, device.side.family, device.desc.queue_family);
}

static void clear_image(VkCommandBuffer commands, const use *given)
{
    const VkImageLayout target = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    record_barrier(commands, barrier_for(given, given->access.layout, target));
    vk.CmdClearColorImage(commands, given->access.image, target, &given->value.color, 1,
                          &given->access.range);
    VkImageMemoryBarrier barrier = barrier_for(given, target, given->after.layout);
    barrier.srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT;
    record_barrier(commands, barrier);
}

/* Its barriers name only its own bytes, so that they make up for none that Stowage lacks. */
static void fill_buffer(VkCommandBuffer commands, const use *given)
{
    const stow_sim_use *range = &given->access;
    VkBufferMemoryBarrier *barrier = INFO(
        VkBufferMemoryBarrier, BUFFER_MEMORY_BARRIER, .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED, .buffer = range->buffer,
        .offset = range->offset, .size = range->size);
    vk.CmdPipelineBarrier(commands, ANY_STAGE, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 1,
                          barrier, 0, NULL);
    vk.CmdFillBuffer(commands, range->buffer, range->offset, range->size,
                     given->value.color.uint32[0]);
    barrier->srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT;
    barrier->dstAccessMask = ANY_ACCESS | VK_ACCESS_HOST_READ_BIT;
    vk.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
                          ANY_STAGE | VK_PIPELINE_STAGE_HOST_BIT, 0, 0, NULL, 1, barrier, 0, NULL);
}

void record_use(VkCommandBuffer commands, const use *given, VkBuffer witness)
{
    if (device.sim && (given->kind == USE_IN_DRAW || given->kind == READ_BUFFER))
        stow_sim_cmd_use(commands, &given->access);
    switch (given->kind) {
    case USE_IN_DRAW: break;
    case READ_BUFFER:
        vk.CmdCopyBuffer(commands, given->access.buffer, witness, 1,
                         &(VkBufferCopy){given->access.offset, given->seen_at, given->size});
        break;
    case READ_IMAGE: read_image(commands, given, witness); break;
    case FILL_BUFFER: fill_buffer(commands, given); break;
    case CLEAR_IMAGE: clear_image(commands, given); break;
    case BEGIN_PASS: ASK(transients_begin_pass, given->plan, given->pass, commands, NULL); break;
    case BIND_PIPELINE:
        vk.CmdBindPipeline(commands, given->bind_point, (VkPipeline)given->access.object);
        break;
    }
}
