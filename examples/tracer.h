/* A ray-tracing pipeline that draws one top level from above: the plain Vulkan that is beside the
 * point of ray_tracing.c. Hit group 0 is for triangles, and 1 draws a ball in a box. */
#ifndef EXAMPLES_TRACER_H
#define EXAMPLES_TRACER_H

#include <stowage/stowage.h>

enum {
    /* The picture shows the square from (0, 0) to (16, 16). */
    PICTURE_SIDE = 128,
    PICTURE_PIXELS = PICTURE_SIDE * PICTURE_SIDE
};

typedef struct tracer {
    stow_context *context;
    VkDevice device;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline pipeline;
    VkDescriptorPool set_pool;
    VkDescriptorSet set;
    VkCommandPool command_pool;
    /* Recorded once, since a top level's handle never changes. */
    VkCommandBuffer commands;
    stow_buffer shader_table;
    stow_buffer picture;
} tracer;

/* `desc` is what the context was created with. */
tracer open_tracer(stow_context *context, const stow_desc *desc, VkAccelerationStructureKHR scene);
void close_tracer(const tracer *self);

/* Ends the frame with a trace, waits, and gives the picture as RGBA. */
void trace_picture(const tracer *self, stow_frame frame, uint32_t pixels[PICTURE_PIXELS]);

#endif
