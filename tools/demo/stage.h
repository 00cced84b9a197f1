/* What the renderer makes once: the picture, render passes, layouts and pipelines. */
#ifndef TOOLS_DEMO_STAGE_H
#define TOOLS_DEMO_STAGE_H

#include "demo/engine.h"

#define COLOR_FORMAT VK_FORMAT_R8G8B8A8_SRGB
#define DEPTH_FORMAT VK_FORMAT_D32_SFLOAT
#define SHADOW_FORMAT VK_FORMAT_D16_UNORM
/* Where targets are drawn or read. */
#define STAGES_OF_TARGETS                                                                          \
    (VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT | VK_PIPELINE_STAGE_EARLY_FRAGMENT_TESTS_BIT |          \
     VK_PIPELINE_STAGE_LATE_FRAGMENT_TESTS_BIT | VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT)
#define BLOOM_LEVELS 5

/* In the order of drawing. */
typedef enum pass_name {
    /* Two cascades, side by side. */
    PASS_SHADOW,
    PASS_REFLECTION,
    /* At twice the picture's size. */
    PASS_SCENE,
    PASS_BLOOM_DOWN,
    PASS_BLOOM_UP = PASS_BLOOM_DOWN + BLOOM_LEVELS,
    PASS_PICTURE = PASS_BLOOM_UP + BLOOM_LEVELS - 1,
    PASS_COUNT
} pass_name;

typedef enum pipeline_name {
    PIPELINE_SOLID,
    PIPELINE_LEAVES,
    PIPELINE_SOLID_SHADOW,
    PIPELINE_LEAVES_SHADOW,
    PIPELINE_WATER,
    PIPELINE_SKY,
    PIPELINE_BLOOM_BRIGHT,
    PIPELINE_BLOOM_DOWN,
    PIPELINE_BLOOM_UP,
    PIPELINE_FINISH,
    PIPELINE_COUNT
} pipeline_name;

typedef enum set_number {
    SET_PASS,
    SET_DRAW,
    SET_TEXTURE,
    SET_MAPS
} set_number;

/* The bindings of SET_MAPS. */
typedef enum map_name {
    MAP_NOISE,
    MAP_SHADOWS,
    MAP_REFLECTION,
    /* The scene, or a level of bloom. */
    MAP_SOURCE,
    MAP_GLOW,
    MAP_COUNT
} map_name;

typedef struct stage_pass {
    /* Of its target. */
    const char *name;
    VkExtent2D extent;
    /* The passes whose targets it reads. Any may be NULL. */
    const struct stage_pass *inputs[MAP_COUNT];
    VkRenderPass handle;
    /* These three follow the plan of targets. */
    stow_image target;
    VkFramebuffer framebuffer;
    VkDescriptorSet maps;
} stage_pass;

/* Must stay in place while open. */
typedef struct demo_stage {
    stage_pass passes[PASS_COUNT];
    stow_transients transients;
    /* Of the plan that the passes follow. */
    uint64_t serial;
    stow_image picture;
    stow_image noise;
    /* For the frame heap's data, in SET_PASS and SET_DRAW. */
    stow_binding binding;
    VkDescriptorSetLayout texture_layout;
    VkDescriptorSetLayout maps_layout;
    VkSampler shadow_sampler;
    VkPipelineLayout layout;
    VkPipeline pipelines[PIPELINE_COUNT];
} demo_stage;

static inline VkFormat stage_format_of(pass_name pass)
{
    return pass == PASS_SHADOW ? SHADOW_FORMAT : COLOR_FORMAT;
}

/* Besides its target. */
static inline bool stage_has_depth_buffer(pass_name pass)
{
    return pass == PASS_REFLECTION || pass == PASS_SCENE;
}

/* Close the stage even after a failure. */
bool stage_open(demo_stage *stage, demo_engine *engine, VkExtent2D picture);
void stage_close(demo_stage *stage, demo_engine *engine);

#endif
