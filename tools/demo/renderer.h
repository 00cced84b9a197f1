/* Records and submits a frame. */
#ifndef TOOLS_DEMO_RENDERER_H
#define TOOLS_DEMO_RENDERER_H

#include "demo/stage.h"
#include "demo/world.h"

#define FRAMES_IN_FLIGHT 2U

/* A prop that one of the frame's views sees. */
typedef struct demo_draw {
    const demo_prop *prop;
    const demo_mesh *mesh;
    /* Unset where meshes are drawn by address. */
    VkDescriptorBufferInfo geometry;
    /* Null with a bindless table. */
    VkDescriptorSet texture_set;
    stow_push data;
    /* From the camera. */
    float range;
} demo_draw;

typedef struct demo_renderer {
    demo_engine *engine;
    demo_stage stage;
    VkCommandPool command_pool;
    VkCommandBuffer commands[FRAMES_IN_FLIGHT];
    stow_point done[FRAMES_IN_FLIGHT];
    /* Of the latest frame. */
    STW_ARRAY(demo_draw) draws;
    STW_ARRAY(stow_image) images_used;
    STW_ARRAY(stow_buffer) buffers_used;
    /* What one multi-draw is about to draw. */
    STW_ARRAY(VkDrawIndirectCommand) batch;
    uint32_t draw_count;
} demo_renderer;

/* Close the renderer even after a failure. */
bool renderer_open(demo_renderer *renderer, demo_engine *engine, VkExtent2D picture);
void renderer_close(demo_renderer *renderer);

/* A draft is an eighth of the size, and has no shadows, no reflections, and only bare ground in
 * the distance. */
void renderer_draw(demo_renderer *renderer, const demo_world *world, uint32_t number, bool draft);

#endif
