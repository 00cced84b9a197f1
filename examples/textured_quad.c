/* Draws a textured quad in the middle of a render target, and reads the picture back. */
#include "example.h"
#include "quad.frag.h"
#include "quad.vert.h"

#define FORMAT VK_FORMAT_R8G8B8A8_UNORM

enum {
    SIDE = 8
};

static const uint32_t texels[2][2] = {{0xFF0000FF, 0xFF00FF00}, {0xFFFF0000, 0xFFFFFFFF}};
static const float corners[4][2] = {{-0.5F, -0.5F}, {0.5F, -0.5F}, {-0.5F, 0.5F}, {0.5F, 0.5F}};

typedef struct material {
    VkPipeline pipeline;
    VkPipelineLayout layout;
    VkDescriptorPool pool;
    VkDescriptorSet set;
} material;

static material create_material(const example_device *gpu, stow_pipelines *pipelines,
                                const VkDescriptorImageInfo *texture)
{
    const stow_set_binding binding = {.type = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER};
    stow_pipeline_layout_desc layout = {0};
    stow_graphics_pipeline_desc state = {.attributes[0].format = VK_FORMAT_R32G32_SFLOAT,
                                         .topology = STOW_TOPOLOGY_TRIANGLE_STRIP,
                                         .colors[0].format = FORMAT};
    check(stow_set_layout_get(pipelines, &(stow_set_layout_desc){&binding, .binding_count = 1},
                              &layout.sets[0]));
    check(stow_pipeline_layout_get(pipelines, &layout, &state.layout));
    check(stow_shader_get(pipelines, quad_vert, sizeof quad_vert, &state.vertex.shader));
    check(stow_shader_get(pipelines, quad_frag, sizeof quad_frag, &state.fragment.shader));

    material made = {.layout = state.layout.handle};
    check(stow_graphics_pipeline_get(pipelines, &state, &made.pipeline));
    const VkWriteDescriptorSet write = {.descriptorType = binding.type, .pImageInfo = texture};
    made.set = create_set(gpu, layout.sets[0].handle, write, &made.pool);
    return made;
}

/* A target rests in its attachment layout, so no barrier is needed. */
static void record(VkCommandBuffer commands, VkImageView target, const material *look,
                   const stow_push *vertices)
{
    const VkRenderingAttachmentInfo color = {.sType = VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO,
                                             .imageView = target,
                                             .imageLayout =
                                                 VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL,
                                             .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR};
    const VkRenderingInfo rendering = {.sType = VK_STRUCTURE_TYPE_RENDERING_INFO,
                                       .renderArea.extent = {SIDE, SIDE},
                                       .layerCount = 1,
                                       .colorAttachmentCount = 1,
                                       .pColorAttachments = &color};
    vkCmdBeginRendering(commands, &rendering);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, look->pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, look->layout, 0, 1,
                            &look->set, 0, NULL);
    vkCmdBindVertexBuffers(commands, 0, 1, &vertices->buffer, &(VkDeviceSize){vertices->offset});
    vkCmdSetViewport(commands, 0, 1, &(VkViewport){0, 0, SIDE, SIDE, 0, 1});
    vkCmdSetScissor(commands, 0, 1, &rendering.renderArea);
    vkCmdDraw(commands, 4, 1, 0, 0);
    vkCmdEndRendering(commands);
    check(vkEndCommandBuffer(commands));
}

static void check_picture(const uint32_t *picture)
{
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) {
            const bool inside = x >= 2 && x < 6 && y >= 2 && y < 6;
            expect(picture[y * SIDE + x] == (inside ? texels[y / 4][x / 4] : 0),
                   "the texture in the middle");
            printf("%08x%c", picture[y * SIDE + x], x + 1 < SIDE ? ' ' : '\n');
        }
}

int main(int argument_count, char **arguments)
{
    (void)arguments;
    const VkPhysicalDeviceVulkan13Features features = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
        .dynamicRendering = VK_TRUE};
    const example_device gpu = open_device(&(device_needs){.validation = argument_count > 1,
                                                           .api_version = VK_API_VERSION_1_3,
                                                           .features = &features});
    const stow_desc desc = describe_context(&gpu);
    stow_context *context;
    check(stow_create(&desc, &context));

    stow_image texture;
    stow_image target;
    stow_image_info texture_info;
    stow_image_info target_info;
    check(stow_texture_create(
        context,
        &(stow_texture_desc){.image = {.format = FORMAT, .width = 2, .height = 2},
                             .data = texels,
                             .size = sizeof texels,
                             .sampler.filter = STOW_FILTER_NEAREST},
        &texture));
    check(stow_target_create(context, &(stow_image_desc){FORMAT, .width = SIDE, .height = SIDE},
                             &target));
    check(stow_image_get_info(context, texture, &texture_info));
    check(stow_image_get_info(context, target, &target_info));
    stow_pipelines *pipelines = create_pipelines(context, "textured quad example");
    const material look = create_material(&gpu, pipelines, &texture_info.descriptor);

    /* One frame, whose vertices come from the frame heap. */
    stow_frame frame;
    stow_push vertices;
    stow_readback readback;
    VkCommandPool command_pool;
    check(stow_frame_begin(context, &frame));
    check(stow_frame_push(context, frame, (stow_binding){0}, corners, sizeof corners, &vertices));
    VkCommandBuffer commands = begin_commands(&gpu, &command_pool);
    record(commands, target_info.view, &look, &vertices);
    check(stow_readback_image(context, &(stow_image_region){.image = target}, &readback));
    const VkSubmitInfo work = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .commandBufferCount = 1,
                               .pCommandBuffers = &commands};
    check(stow_frame_submit(context, frame, &work, VK_NULL_HANDLE));

    /* These are safe while the GPU is still drawing. */
    check(stow_image_destroy(context, texture));
    check(stow_image_destroy(context, target));
    check(stow_defer_destroy(context, VK_OBJECT_TYPE_COMMAND_POOL, STOW_HANDLE(command_pool)));
    check(stow_defer_destroy(context, VK_OBJECT_TYPE_DESCRIPTOR_POOL, STOW_HANDLE(look.pool)));

    const void *picture;
    size_t size;
    check(stow_point_wait(context, readback.ticket, UINT64_MAX));
    check(stow_readback_get_data(context, readback, &picture, &size));
    check_picture(picture);
    check(stow_readback_release(context, readback));

    stow_pipelines_destroy(pipelines);
    stow_destroy(context);
    close_device(&gpu);
    return EXIT_SUCCESS;
}
