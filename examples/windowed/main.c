/* A window that shows a texture while it streams in. F12 takes a screenshot, and Escape ends it. */
#include "example.h"
#include "quad.frag.h"
#include "screen.vert.h"
#include "screenshot.h"
#include "streaming.h"

#include <GLFW/glfw3.h>
#include <string.h>

enum {
    IN_FLIGHT = 2,
    /* Slow enough to be seen. */
    FRAMES_PER_MIP = 8
};

/* What each frame in flight has for itself. */
typedef struct frame_slot {
    stow_frame frame;
    VkSemaphore acquired;
    VkCommandPool command_pool;
    VkCommandBuffer commands;
    VkDescriptorPool set_pool;
    VkDescriptorSet set;
} frame_slot;

typedef struct app_state {
    GLFWwindow *window;
    example_device gpu;
    stow_context *context;
    stow_pipelines *pipelines;
    stow_graphics_pipeline_desc material;
    stow_image texture;
    swapchain chain;
    bool chain_is_stale;
    frame_slot slots[IN_FLIGHT];
    unsigned long frames_drawn;
    screenshot shot;
    bool wants_screenshot;
} app_state;

static void on_resize(GLFWwindow *window, int width, int height)
{
    (void)width;
    (void)height;
    app_state *app = glfwGetWindowUserPointer(window);
    app->chain_is_stale = true;
}

static void on_key(GLFWwindow *window, int key, int scancode, int action, int modifiers)
{
    (void)scancode;
    (void)modifiers;
    app_state *app = glfwGetWindowUserPointer(window);
    if (action == GLFW_PRESS && key == GLFW_KEY_F12)
        app->wants_screenshot = true;
    if (action == GLFW_PRESS && key == GLFW_KEY_ESCAPE)
        glfwSetWindowShouldClose(window, GLFW_TRUE);
}

static void open_window(app_state *app, bool validation)
{
    expect(glfwInit(), "a display");
    glfwWindowHint(GLFW_CLIENT_API, GLFW_NO_API);
    app->window = glfwCreateWindow(512, 512, "Stowage", NULL, NULL);
    expect(app->window, "a window");
    glfwSetWindowUserPointer(app->window, app);
    glfwSetFramebufferSizeCallback(app->window, on_resize);
    glfwSetKeyCallback(app->window, on_key);

    static const char *const extension = VK_KHR_SWAPCHAIN_EXTENSION_NAME;
    static const VkPhysicalDeviceVulkan13Features features = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
        .synchronization2 = VK_TRUE,
        .dynamicRendering = VK_TRUE};
    device_needs needs = {.validation = validation,
                          .api_version = VK_API_VERSION_1_3,
                          .extensions = &extension,
                          .extension_count = 1,
                          .features = &features,
                          .can_present = glfwGetPhysicalDevicePresentationSupport};
    needs.instance_extensions = glfwGetRequiredInstanceExtensions(&needs.instance_extension_count);
    expect(needs.instance_extensions, "a Vulkan driver that can draw to windows");
    app->gpu = open_device(&needs);
    check(glfwCreateWindowSurface(app->gpu.instance, app->window, NULL, &app->chain.surface));
    app->chain_is_stale = true;
}

static void create_scene(app_state *app)
{
    const stow_desc desc = describe_context(&app->gpu);
    check(stow_create(&desc, &app->context));
    app->texture = create_streamed_texture(app->context);

    stow_pipelines *pipelines = app->pipelines = create_pipelines(app->context, "windowed example");
    const stow_set_binding binding = {.type = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER};
    stow_pipeline_layout_desc layout = {0};
    check(stow_set_layout_get(pipelines, &(stow_set_layout_desc){&binding, .binding_count = 1},
                              &layout.sets[0]));
    check(stow_pipeline_layout_get(pipelines, &layout, &app->material.layout));
    check(
        stow_shader_get(pipelines, screen_vert, sizeof screen_vert, &app->material.vertex.shader));
    check(stow_shader_get(pipelines, quad_frag, sizeof quad_frag, &app->material.fragment.shader));

    for (frame_slot *slot = app->slots; slot < app->slots + IN_FLIGHT; slot++) {
        slot->acquired = create_semaphore(&app->gpu);
        slot->commands = create_commands(&app->gpu, &slot->command_pool);
        slot->set = allocate_set(&app->gpu, layout.sets[0].handle, binding.type, &slot->set_pool);
    }
}

/* Ordered against the acquire's semaphore before it, and the present's after it. */
static void change_layout(VkCommandBuffer commands, VkImage image, VkImageLayout from,
                          VkImageLayout to)
{
    const VkImageMemoryBarrier2 barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER_2,
        .srcStageMask = VK_PIPELINE_STAGE_2_COLOR_ATTACHMENT_OUTPUT_BIT,
        .srcAccessMask = VK_ACCESS_2_COLOR_ATTACHMENT_WRITE_BIT,
        .dstStageMask = VK_PIPELINE_STAGE_2_COLOR_ATTACHMENT_OUTPUT_BIT,
        .dstAccessMask = VK_ACCESS_2_COLOR_ATTACHMENT_WRITE_BIT,
        .oldLayout = from,
        .newLayout = to,
        .image = image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    vkCmdPipelineBarrier2(commands, &(VkDependencyInfo){.sType = VK_STRUCTURE_TYPE_DEPENDENCY_INFO,
                                                        .imageMemoryBarrierCount = 1,
                                                        .pImageMemoryBarriers = &barrier});
}

static void record(app_state *app, const frame_slot *slot, uint32_t image)
{
    /* Both look-ups are cheap enough for every frame. The view changes as mips arrive. */
    VkPipeline pipeline;
    stow_image_info texture;
    app->material.colors[0].format = app->chain.format;
    check(stow_graphics_pipeline_get(app->pipelines, &app->material, &pipeline));
    check(stow_image_get_info(app->context, app->texture, &texture));
    write_set(&app->gpu, slot->set,
              (VkWriteDescriptorSet){.descriptorType = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
                                     .pImageInfo = &texture.descriptor});

    const VkImageLayout drawing = VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL;
    const VkExtent2D size = app->chain.extent;
    const VkRenderingAttachmentInfo color = {.sType = VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO,
                                             .imageView = app->chain.views[image],
                                             .imageLayout = drawing,
                                             .loadOp = VK_ATTACHMENT_LOAD_OP_DONT_CARE};
    const VkRenderingInfo rendering = {.sType = VK_STRUCTURE_TYPE_RENDERING_INFO,
                                       .renderArea.extent = size,
                                       .layerCount = 1,
                                       .colorAttachmentCount = 1,
                                       .pColorAttachments = &color};
    const VkCommandBuffer commands = slot->commands;
    restart_commands(&app->gpu, slot->command_pool, commands);
    change_layout(commands, app->chain.images[image], VK_IMAGE_LAYOUT_UNDEFINED, drawing);
    vkCmdBeginRendering(commands, &rendering);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, app->material.layout.handle,
                            0, 1, &slot->set, 0, NULL);
    vkCmdSetViewport(commands, 0, 1,
                     &(VkViewport){0, 0, (float)size.width, (float)size.height, 0, 1});
    vkCmdSetScissor(commands, 0, 1, &rendering.renderArea);
    vkCmdDraw(commands, 3, 1, 0, 0);
    vkCmdEndRendering(commands);
    change_layout(commands, app->chain.images[image], drawing, VK_IMAGE_LAYOUT_PRESENT_SRC_KHR);
    check(vkEndCommandBuffer(commands));
}

/* Whether an acquire or a present has taken place. A suboptimal one has. */
static bool took_place(app_state *app, VkResult result)
{
    if (result == VK_SUBOPTIMAL_KHR || result == VK_ERROR_OUT_OF_DATE_KHR)
        app->chain_is_stale = true;
    else
        check(result);
    return result != VK_ERROR_OUT_OF_DATE_KHR;
}

static void draw_frame(app_state *app)
{
    frame_slot *slot = &app->slots[app->frames_drawn % IN_FLIGHT];
    check(stow_point_wait(app->context, slot->frame.done, UINT64_MAX));
    check(stow_frame_begin(app->context, &slot->frame));
    uint32_t image;
    if (!took_place(app, vkAcquireNextImageKHR(app->gpu.device, app->chain.handle, UINT64_MAX,
                                               slot->acquired, VK_NULL_HANDLE, &image))) {
        check(stow_frame_abandon(app->context, slot->frame));
        return;
    }

    if (++app->frames_drawn % FRAMES_PER_MIP == 0)
        stream_one_mip(app->context, app->texture);
    record(app, slot, image);
    if (app->wants_screenshot)
        request_screenshot(&app->shot, app->context, &app->chain, image);
    app->wants_screenshot = false;

    /* Stowage adds the uploads before these commands, and the screenshot's copy after them. */
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT;
    const VkSubmitInfo work = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .waitSemaphoreCount = 1,
                               .pWaitSemaphores = &slot->acquired,
                               .pWaitDstStageMask = &stage,
                               .commandBufferCount = 1,
                               .pCommandBuffers = &slot->commands,
                               .signalSemaphoreCount = 1,
                               .pSignalSemaphores = &app->chain.drawn[image]};
    check(stow_frame_submit(app->context, slot->frame, &work, VK_NULL_HANDLE));
    const VkPresentInfoKHR present = {.sType = VK_STRUCTURE_TYPE_PRESENT_INFO_KHR,
                                      .waitSemaphoreCount = 1,
                                      .pWaitSemaphores = &app->chain.drawn[image],
                                      .swapchainCount = 1,
                                      .pSwapchains = &app->chain.handle,
                                      .pImageIndices = &image};
    took_place(app, vkQueuePresentKHR(app->gpu.queue, &present));
}

/* False while there is nothing to draw to. */
static bool prepare_window(app_state *app)
{
    int width;
    int height;
    glfwGetFramebufferSize(app->window, &width, &height);
    if (!width || !height || glfwGetWindowAttrib(app->window, GLFW_ICONIFIED))
        return false;
    if (app->chain_is_stale)
        app->chain_is_stale = !renew_swapchain(&app->chain, &app->gpu, app->context,
                                               (VkExtent2D){(uint32_t)width, (uint32_t)height});
    return !app->chain_is_stale;
}

static void shut_down(app_state *app)
{
    check(vkDeviceWaitIdle(app->gpu.device));
    save_screenshot_if_ready(&app->shot, app->context);
    for (const frame_slot *slot = app->slots; slot < app->slots + IN_FLIGHT; slot++) {
        vkDestroySemaphore(app->gpu.device, slot->acquired, NULL);
        vkDestroyCommandPool(app->gpu.device, slot->command_pool, NULL);
        vkDestroyDescriptorPool(app->gpu.device, slot->set_pool, NULL);
    }
    retire_swapchain(&app->chain, &app->gpu, app->context, 0);
    check(stow_image_destroy(app->context, app->texture));
    stow_pipelines_destroy(app->pipelines);
    stow_destroy(app->context);
    vkDestroySurfaceKHR(app->gpu.instance, app->chain.surface, NULL);
    close_device(&app->gpu);
    glfwTerminate();
}

typedef struct options {
    bool validation;
    /* Zero runs until the window is closed. */
    unsigned long frames;
    /* With `frames`, the last frame is saved here. */
    const char *screenshot;
} options;

static options read_options(int count, char **arguments)
{
    options given = {0};
    for (int at = 1; at < count; at++) {
        if (strcmp(arguments[at], "--validate") == 0) {
            given.validation = true;
        } else if (strcmp(arguments[at], "--screenshot") == 0 && at + 1 < count) {
            given.screenshot = arguments[++at];
        } else if (strcmp(arguments[at], "--frames") == 0 && at + 1 < count) {
            const char *digits = arguments[++at];
            given.frames = strtoul(digits, NULL, 10);
            expect(given.frames && !digits[strspn(digits, "0123456789")],
                   "a number above zero after --frames");
        } else {
            fprintf(stderr, "cannot use \"%s\"\n", arguments[at]);
            expect(false, "windowed [--frames N] [--screenshot FILE.ppm] [--validate]");
        }
    }
    return given;
}

int main(int argument_count, char **arguments)
{
    const options given = read_options(argument_count, arguments);
    app_state app = {.shot.path = given.screenshot ? given.screenshot : "screenshot.ppm"};
    open_window(&app, given.validation);
    create_scene(&app);

    while (!glfwWindowShouldClose(app.window) &&
           (!given.frames || app.frames_drawn < given.frames)) {
        if (!prepare_window(&app)) {
            puts("minimised");
            glfwWaitEvents();
            continue;
        }
        if (given.screenshot && app.frames_drawn + 1 == given.frames)
            app.wants_screenshot = true;
        draw_frame(&app);
        save_screenshot_if_ready(&app.shot, app.context);
        glfwPollEvents();
    }
    shut_down(&app);
    printf("%lu frames\n", app.frames_drawn);
    return given.screenshot && !app.shot.saved ? EXIT_FAILURE : EXIT_SUCCESS;
}
