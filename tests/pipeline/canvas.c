#include "canvas.h"

#include "base/bits.h"
#include "support/shorthand.h"

#include <string.h>

#define DEPTH_STENCIL (VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT)

enum {
    SIDE = 4,
    BUFFER_SIZE = 4096,
    READBACK_AT = 2048
};

static VkDeviceMemory allocate(const canvas *c, VkMemoryRequirements needs,
                               VkMemoryPropertyFlags flags)
{
    VkPhysicalDeviceMemoryProperties properties;
    vkGetPhysicalDeviceMemoryProperties(c->gpu->physical_device, &properties);
    uint32_t types = needs.memoryTypeBits;
    while ((properties.memoryTypes[stw_lowest_bit(types)].propertyFlags & flags) != flags)
        types &= types - 1;
    const VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                       .allocationSize = needs.size,
                                       .memoryTypeIndex = stw_lowest_bit(types)};
    VkDeviceMemory memory;
    assert_vk(vkAllocateMemory(c->gpu->device, &info, NULL, &memory));
    return memory;
}

static canvas_image create_image(const canvas *c, VkFormat format, VkImageUsageFlags usage,
                                 VkImageAspectFlags aspects)
{
    const VkDevice device = c->gpu->device;
    canvas_image made;
    const VkImageCreateInfo info = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                    .imageType = VK_IMAGE_TYPE_2D,
                                    .format = format,
                                    .extent = {SIDE, SIDE, 1},
                                    .mipLevels = 1,
                                    .arrayLayers = 1,
                                    .samples = VK_SAMPLE_COUNT_1_BIT,
                                    .usage = usage};
    assert_vk(vkCreateImage(device, &info, NULL, &made.image));
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, made.image, &needs);
    made.memory = allocate(c, needs, 0);
    assert_vk(vkBindImageMemory(device, made.image, made.memory, 0));
    const VkImageViewCreateInfo view = {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                        .image = made.image,
                                        .viewType = VK_IMAGE_VIEW_TYPE_2D,
                                        .format = format,
                                        .subresourceRange = {aspects, 0, 1, 0, 1}};
    assert_vk(vkCreateImageView(device, &view, NULL, &made.view));
    return made;
}

/* Images are drawn in the general layout, so that a pass needs no transitions. */
static void create_render_pass(canvas *c)
{
    VkAttachmentDescription attachments[2];
    for (size_t i = 0; i < 2; i++)
        attachments[i] =
            (VkAttachmentDescription){.format = i ? c->depth_format : CANVAS_COLOR_FORMAT,
                                      .samples = VK_SAMPLE_COUNT_1_BIT,
                                      .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
                                      .stencilLoadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
                                      .initialLayout = VK_IMAGE_LAYOUT_GENERAL,
                                      .finalLayout = VK_IMAGE_LAYOUT_GENERAL};
    const VkSubpassDescription subpass = {
        .colorAttachmentCount = 1,
        .pColorAttachments = &(VkAttachmentReference){0, VK_IMAGE_LAYOUT_GENERAL},
        .pDepthStencilAttachment = &(VkAttachmentReference){1, VK_IMAGE_LAYOUT_GENERAL}};
    const VkRenderPassCreateInfo pass = {.sType = VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO,
                                         .attachmentCount = 2,
                                         .pAttachments = attachments,
                                         .subpassCount = 1,
                                         .pSubpasses = &subpass};
    assert_vk(vkCreateRenderPass(c->gpu->device, &pass, NULL, &c->render_pass));
    const VkFramebufferCreateInfo framebuffer = {.sType = VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO,
                                                 .renderPass = c->render_pass,
                                                 .attachmentCount = 2,
                                                 .pAttachments =
                                                     (VkImageView[]){c->color.view, c->depth.view},
                                                 .width = SIDE,
                                                 .height = SIDE,
                                                 .layers = 1};
    assert_vk(vkCreateFramebuffer(c->gpu->device, &framebuffer, NULL, &c->framebuffer));
}

void canvas_open(canvas *c, const gpu_device *gpu)
{
    const VkDevice device = gpu->device;
    VkFormatProperties support;
    vkGetPhysicalDeviceFormatProperties(gpu->physical_device, VK_FORMAT_D24_UNORM_S8_UINT,
                                        &support);
    *c = (canvas){.gpu = gpu,
                  .depth_format = support.optimalTilingFeatures ? VK_FORMAT_D24_UNORM_S8_UINT
                                                                : VK_FORMAT_D32_SFLOAT_S8_UINT};
    c->color = create_image(c, CANVAS_COLOR_FORMAT,
                            VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT,
                            VK_IMAGE_ASPECT_COLOR_BIT);
    c->depth = create_image(c, c->depth_format, VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT,
                            DEPTH_STENCIL);
    create_render_pass(c);

    const VkBufferCreateInfo buffer = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                       .size = BUFFER_SIZE,
                                       .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT |
                                                VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                                VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    assert_vk(vkCreateBuffer(device, &buffer, NULL, &c->buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, c->buffer, &needs);
    c->memory = allocate(
        c, needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    assert_vk(vkBindBufferMemory(device, c->buffer, c->memory, 0));
    void *mapped;
    assert_vk(vkMapMemory(device, c->memory, 0, VK_WHOLE_SIZE, 0, &mapped));
    c->bytes = mapped;

    const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                          .queueFamilyIndex = gpu->graphics.family};
    assert_vk(vkCreateCommandPool(device, &pool, NULL, &c->pool));
    const VkCommandBufferAllocateInfo commands = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = c->pool,
        .commandBufferCount = 1};
    assert_vk(vkAllocateCommandBuffers(device, &commands, &c->commands));
}

void canvas_close(canvas *c)
{
    const VkDevice device = c->gpu->device;
    vkDestroyCommandPool(device, c->pool, NULL);
    vkDestroyBuffer(device, c->buffer, NULL);
    vkFreeMemory(device, c->memory, NULL);
    vkDestroyFramebuffer(device, c->framebuffer, NULL);
    vkDestroyRenderPass(device, c->render_pass, NULL);
    const canvas_image images[] = {c->color, c->depth};
    for (size_t i = 0; i < STW_COUNT_OF(images); i++) {
        vkDestroyImageView(device, images[i].view, NULL);
        vkDestroyImage(device, images[i].image, NULL);
        vkFreeMemory(device, images[i].memory, NULL);
    }
}

static void transition(const canvas *c, const canvas_image *target, VkImageLayout from,
                       VkImageLayout to)
{
    const VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
        .oldLayout = from,
        .newLayout = to,
        .image = target->image,
        .subresourceRange = {target == &c->depth ? DEPTH_STENCIL : VK_IMAGE_ASPECT_COLOR_BIT, 0, 1,
                             0, 1}};
    vkCmdPipelineBarrier(c->commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1, &barrier);
}

void canvas_record(canvas *c)
{
    const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    assert_vk(vkBeginCommandBuffer(c->commands, &info));
}

void canvas_submit(canvas *c)
{
    const VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                     .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                     .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(c->commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, NULL, 0, NULL);
    assert_vk(vkEndCommandBuffer(c->commands));
    const VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                 .commandBufferCount = 1,
                                 .pCommandBuffers = &c->commands};
    assert_vk(vkQueueSubmit(c->gpu->graphics.queue, 1, &submit, VK_NULL_HANDLE));
    assert_vk(vkQueueWaitIdle(c->gpu->graphics.queue));
}

void canvas_begin(canvas *c, bool dynamic)
{
    const VkRect2D area = {{0, 0}, {SIDE, SIDE}};
    const VkClearValue clears[] = {
        {.color.float32 = {40 / 255.0F, 80 / 255.0F, 120 / 255.0F, 160 / 255.0F}},
        {.depthStencil = {1, 0}}};
    c->dynamic = dynamic;
    c->vertex_bytes = 0;
    canvas_record(c);
    VkRenderingAttachmentInfo attachments[2];
    for (size_t i = 0; i < 2; i++) {
        const canvas_image *target = i ? &c->depth : &c->color;
        transition(c, target, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
        attachments[i] =
            (VkRenderingAttachmentInfo){.sType = VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO,
                                        .imageView = target->view,
                                        .imageLayout = VK_IMAGE_LAYOUT_GENERAL,
                                        .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
                                        .clearValue = clears[i]};
    }
    if (dynamic)
        vkCmdBeginRendering(c->commands,
                            &(VkRenderingInfo){.sType = VK_STRUCTURE_TYPE_RENDERING_INFO,
                                               .renderArea = area,
                                               .layerCount = 1,
                                               .colorAttachmentCount = 1,
                                               .pColorAttachments = &attachments[0],
                                               .pDepthAttachment = &attachments[1],
                                               .pStencilAttachment = &attachments[1]});
    else
        vkCmdBeginRenderPass(
            c->commands,
            &(VkRenderPassBeginInfo){.sType = VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO,
                                     .renderPass = c->render_pass,
                                     .framebuffer = c->framebuffer,
                                     .renderArea = area,
                                     .clearValueCount = 2,
                                     .pClearValues = clears},
            VK_SUBPASS_CONTENTS_INLINE);
    vkCmdSetViewport(c->commands, 0, 1, &(VkViewport){0, 0, SIDE, SIDE, 0, 1});
    vkCmdSetScissor(c->commands, 0, 1, &area);
}

void canvas_draw(canvas *c, VkPipeline pipeline, const void *data, size_t size)
{
    memcpy(c->bytes + c->vertex_bytes, data, size);
    vkCmdBindPipeline(c->commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdBindVertexBuffers(c->commands, 0, 2, (VkBuffer[]){c->buffer, c->buffer},
                           (VkDeviceSize[]){c->vertex_bytes, c->vertex_bytes});
    vkCmdDraw(c->commands, 3, 1, 0, 0);
    c->vertex_bytes += size;
}

const uint8_t *canvas_end(canvas *c)
{
    if (c->dynamic)
        vkCmdEndRendering(c->commands);
    else
        vkCmdEndRenderPass(c->commands);
    transition(c, &c->color, VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL);
    const VkBufferImageCopy region = {.bufferOffset = READBACK_AT,
                                      .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                      .imageOffset = {SIDE - 1, SIDE - 1, 0},
                                      .imageExtent = {1, 1, 1}};
    vkCmdCopyImageToBuffer(c->commands, c->color.image, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL,
                           c->buffer, 1, &region);
    canvas_submit(c);
    return c->bytes + READBACK_AT;
}
