/* A small colour and depth-stencil target on the machine's driver, drawn into and read back. */
#ifndef TESTS_PIPELINE_CANVAS_H
#define TESTS_PIPELINE_CANVAS_H

#include "gpu/gpu.h"

#define CANVAS_COLOR_FORMAT VK_FORMAT_R8G8B8A8_UNORM

typedef struct canvas_image {
    VkImage image;
    VkDeviceMemory memory;
    VkImageView view;
} canvas_image;

typedef struct canvas {
    const gpu_device *gpu;
    VkFormat depth_format;
    canvas_image color;
    canvas_image depth;
    VkRenderPass render_pass;
    VkFramebuffer framebuffer;
    /* Mapped at `bytes`; for vertices, storage and readback. */
    VkBuffer buffer;
    VkDeviceMemory memory;
    uint8_t *bytes;
    size_t vertex_bytes;
    VkCommandPool pool;
    VkCommandBuffer commands;
    bool dynamic;
} canvas;

void canvas_open(canvas *c, const gpu_device *gpu);
void canvas_close(canvas *c);

void canvas_record(canvas *c);
/* Waits until the host can read what was written to the buffer. */
void canvas_submit(canvas *c);

/* Records, and clears to (40, 80, 120, 160), depth 1 and stencil 0. */
void canvas_begin(canvas *c, bool dynamic);
/* Draws three vertices, with this data bound as buffers 0 and 1. */
void canvas_draw(canvas *c, VkPipeline pipeline, const void *data, size_t size);
/* Submits, and gives a pixel. */
const uint8_t *canvas_end(canvas *c);

#endif
