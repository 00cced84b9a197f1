/* What the renderer makes once: targets, render passes, descriptor sets and pipelines. */
#ifndef TOOLS_DEMO_STAGE_H
#define TOOLS_DEMO_STAGE_H

#include "demo/engine.h"

/* In the order of drawing. */
typedef enum pass_name {
    /* Two cascades, side by side. */
    PASS_SHADOW,
    PASS_REFLECTION,
    /* At twice the picture's size. */
    PASS_SCENE,
    PASS_PICTURE,
    PASS_COUNT
} pass_name;

typedef enum pipeline_name {
    PIPELINE_SOLID,
    PIPELINE_LEAVES,
    PIPELINE_SOLID_SHADOW,
    PIPELINE_LEAVES_SHADOW,
    PIPELINE_WATER,
    PIPELINE_SKY,
    PIPELINE_FINISH,
    PIPELINE_COUNT
} pipeline_name;

typedef enum set_number {
    SET_PASS,
    SET_DRAW,
    SET_TEXTURE,
    SET_MAPS
} set_number;

typedef struct stage_pass {
    VkRenderPass handle;
    VkFramebuffer framebuffer;
    VkExtent2D extent;
    stow_image target;
} stage_pass;

typedef struct demo_stage {
    stage_pass passes[PASS_COUNT];
    stow_image depth;
    stow_image noise;
    /* For the frame heap's data, in SET_PASS and SET_DRAW. */
    stow_binding binding;
    VkDescriptorSetLayout texture_layout;
    VkDescriptorSet maps;
    VkPipelineLayout layout;
    VkPipeline pipelines[PIPELINE_COUNT];
} demo_stage;

/* Close the stage even after a failure. */
bool stage_open(demo_stage *stage, demo_engine *engine, VkExtent2D picture);
void stage_close(demo_stage *stage, demo_engine *engine);

#endif
