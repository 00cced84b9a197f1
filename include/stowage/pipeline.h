/* Shader modules, layouts and pipelines, each made once for each distinct state.
 *
 * Every call here may be made from any thread and keeps no pointer from its arguments. What a `get`
 * or `load` returns belongs to the stow_pipelines, which destroys it. On failure the output is all
 * zero. Besides the errors listed, each may give INVALID_ARGUMENT, OUT_OF_HOST_MEMORY,
 * OUT_OF_DEVICE_MEMORY and DRIVER.
 *
 * A descriptor's `next` is a pNext chain, which is part of the state. One with a struct that
 * Stowage cannot compare (see docs/resources.md) gives UNSUPPORTED. */
#ifndef STOWAGE_PIPELINE_H
#define STOWAGE_PIPELINE_H

#include <stowage/pipeline_cache.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A driver may give a destroyed object's handle to a new one, so descriptors name objects by an id
 * that is never reused. Use `handle` in Vulkan calls, and change neither field. Zero is none. */
typedef struct stow_shader {
    VkShaderModule handle;
    uint64_t id;
} stow_shader;

typedef struct stow_set_layout {
    VkDescriptorSetLayout handle;
    uint64_t id;
} stow_set_layout;

typedef struct stow_pipeline_layout {
    VkPipelineLayout handle;
    uint64_t id;
} stow_pipeline_layout;

typedef struct stow_render_pass {
    VkRenderPass handle;
    uint64_t id;
} stow_render_pass;

/* These give an id to an object that stays the caller's, and must exist whenever a descriptor names
 * it. Each call gives a new id: wrap an object once, when it is created. They never fail; a null
 * handle gives none. */
STOW_API stow_render_pass stow_render_pass_wrap(stow_pipelines *pipelines, VkRenderPass handle);
STOW_API stow_set_layout stow_set_layout_wrap(stow_pipelines *pipelines,
                                              VkDescriptorSetLayout handle);
STOW_API stow_pipeline_layout stow_pipeline_layout_wrap(stow_pipelines *pipelines,
                                                        VkPipelineLayout handle);

#define STOW_MAX_SHADER_SIZE STOW_MIB(256)
#define STOW_MAX_SET_BINDINGS 128
#define STOW_MAX_SETS 8
#define STOW_MAX_CONSTANTS 64
#define STOW_MAX_ENTRY_LENGTH 255
#define STOW_MAX_VERTEX_ATTRIBUTES 16
#define STOW_MAX_VERTEX_BUFFERS 16
#define STOW_MAX_COLOR_TARGETS 8
#define STOW_MAX_DYNAMIC_STATES 64

/* The module for this SPIR-V. `size` is in bytes, and `code` may have any alignment. Errors:
 * BAD_DATA (wrong magic number, or cut short), OVER_LIMIT. */
STOW_API stow_result stow_shader_get(stow_pipelines *pipelines, const void *code, size_t size,
                                     stow_shader *shader);

/* The module for what the file holds now: every call reads it. `path` is UTF-8. Errors: IO, and
 * those of stow_shader_get. */
STOW_API stow_result stow_shader_load(stow_pipelines *pipelines, const char *path,
                                      stow_shader *shader);

typedef struct stow_set_binding {
    /* If this is zero in all of a set's bindings, they are numbered in order. */
    uint32_t binding;
    VkDescriptorType type;
    /* 1. */
    uint32_t count;
    /* VK_SHADER_STAGE_ALL; the fragment stage for an input attachment. */
    VkShaderStageFlags stages;
    /* UPDATE_AFTER_BIND here also sets the layout's UPDATE_AFTER_BIND_POOL. */
    VkDescriptorBindingFlags flags;
} stow_set_binding;

/* For immutable samplers, create the layout yourself and wrap it. */
typedef struct stow_set_layout_desc {
    const stow_set_binding *bindings;
    uint32_t binding_count;
    VkDescriptorSetLayoutCreateFlags flags;
} stow_set_layout_desc;

/* `desc` may be NULL. Errors: OVER_LIMIT. */
STOW_API stow_result stow_set_layout_get(stow_pipelines *pipelines,
                                         const stow_set_layout_desc *desc, stow_set_layout *layout);

typedef struct stow_pipeline_layout_desc {
    /* By set number. A gap gets an empty set. */
    stow_set_layout sets[STOW_MAX_SETS];
    /* One range from offset 0. */
    uint32_t push_constant_size;
    /* VK_SHADER_STAGE_ALL. Give vkCmdPushConstants the same. */
    VkShaderStageFlags push_constant_stages;
} stow_pipeline_layout_desc;

/* `desc` may be NULL. Errors: STALE_ID (an object of another stow_pipelines), OVER_LIMIT. */
STOW_API stow_result stow_pipeline_layout_get(stow_pipelines *pipelines,
                                              const stow_pipeline_layout_desc *desc,
                                              stow_pipeline_layout *layout);

/* A specialization constant. A bool is a u32. */
typedef struct stow_constant {
    uint32_t id;
    /* Bytes in the shader's type: 1, 2, 4 or 8. Zero means 4. */
    uint32_t size;
    union {
        uint32_t u32;
        int32_t i32;
        float f32;
        uint8_t u8;
        uint16_t u16;
        uint64_t u64;
        double f64;
    };
} stow_constant;

typedef struct stow_shader_stage {
    stow_shader shader;
    /* "main". */
    const char *entry;
    /* In any order. */
    const stow_constant *constants;
    uint32_t constant_count;
    VkPipelineShaderStageCreateFlags flags;
    const void *next;
} stow_shader_stage;

typedef struct stow_compute_pipeline_desc {
    /* Required. */
    stow_shader_stage compute;
    /* No sets and no push constants. */
    stow_pipeline_layout layout;
    VkPipelineCreateFlags flags;
    const void *next;
} stow_compute_pipeline_desc;

/* The pipeline for this state. One that exists is found without a lock; of the threads that ask for
 * the same new one, one compiles it and the others wait. Errors: STALE_ID (an object of another
 * stow_pipelines), OVER_LIMIT. */
STOW_API stow_result stow_compute_pipeline_get(stow_pipelines *pipelines,
                                               const stow_compute_pipeline_desc *desc,
                                               VkPipeline *pipeline);

typedef struct stow_vertex_attribute {
    /* UNDEFINED leaves the location unused. */
    VkFormat format;
    /* The binding that it is read from. */
    uint32_t buffer;
    /* If this is zero in all of a buffer's attributes, they lie in order of location as the members
     * of a C struct do: each at the next multiple of its component's size. */
    uint32_t offset;
} stow_vertex_attribute;

typedef struct stow_vertex_buffer {
    /* That struct's size: the end of the last attribute, rounded up to the largest component. */
    uint32_t stride;
    bool per_instance;
} stow_vertex_buffer;

typedef enum stow_topology {
    STOW_TOPOLOGY_TRIANGLES,
    STOW_TOPOLOGY_TRIANGLE_STRIP,
    STOW_TOPOLOGY_TRIANGLE_FAN,
    STOW_TOPOLOGY_LINES,
    STOW_TOPOLOGY_LINE_STRIP,
    STOW_TOPOLOGY_POINTS
} stow_topology;

/* s is what the shader wrote and d is what the target held. */
typedef enum stow_blend {
    STOW_BLEND_OPAQUE,
    /* rgb = s.rgb * s.a + d.rgb * (1 - s.a); a = s.a + d.a * (1 - s.a) */
    STOW_BLEND_ALPHA,
    /* rgba = s + d * (1 - s.a) */
    STOW_BLEND_PREMULTIPLIED,
    /* rgba = s + d */
    STOW_BLEND_ADDITIVE,
    /* rgba = s * d */
    STOW_BLEND_MULTIPLY,
    /* The target's `color` and `alpha` equations. */
    STOW_BLEND_CUSTOM
} stow_blend;

typedef struct stow_blend_equation {
    VkBlendFactor source;
    VkBlendFactor destination;
    VkBlendOp op;
} stow_blend_equation;

typedef struct stow_color_target {
    /* For dynamic rendering. */
    VkFormat format;
    stow_blend blend;
    /* Channels that are not written. */
    VkColorComponentFlags masked_channels;
    stow_blend_equation color;
    stow_blend_equation alpha;
} stow_color_target;

/* Has no effect without a depth attachment. */
typedef enum stow_depth {
    STOW_DEPTH_TEST_AND_WRITE,
    STOW_DEPTH_TEST_ONLY,
    STOW_DEPTH_OFF
} stow_depth;

/* Viewport and scissor are always dynamic: set one of each in the command buffer. */
typedef struct stow_graphics_pipeline_desc {
    /* Required, unless there is a `mesh` stage. */
    stow_shader_stage vertex;
    /* Without it only depth and stencil are written. */
    stow_shader_stage fragment;
    stow_shader_stage geometry;
    /* Both or neither. With them, the primitives are patches of `patch_points` (3). */
    stow_shader_stage tessellation_control;
    stow_shader_stage tessellation_evaluation;
    uint32_t patch_points;
    /* No sets and no push constants. */
    stow_pipeline_layout layout;

    /* By location, and by binding. */
    stow_vertex_attribute attributes[STOW_MAX_VERTEX_ATTRIBUTES];
    stow_vertex_buffer buffers[STOW_MAX_VERTEX_BUFFERS];
    stow_topology topology;
    bool primitive_restart;

    /* Filled, with nothing culled and counter-clockwise as the front. */
    VkPolygonMode polygon_mode;
    VkCullModeFlags cull;
    VkFrontFace front_face;
    /* 1. */
    VkSampleCountFlagBits samples;
    bool alpha_to_coverage;

    stow_depth depth;
    /* Zero means LESS_OR_EQUAL. */
    VkCompareOp depth_compare;
    bool depth_clamp;
    float depth_bias;
    float depth_bias_slope;
    float depth_bias_clamp;
    bool stencil_test;
    VkStencilOpState stencil_front;
    /* All zero means the same as the front. */
    VkStencilOpState stencil_back;

    stow_color_target colors[STOW_MAX_COLOR_TARGETS];
    /* Up to the last target with a field set; with a render pass, at least 1, which also suits a
     * subpass that has none. */
    uint32_t color_count;

    /* None means dynamic rendering, into the formats in `colors` and the three fields below. */
    stow_render_pass render_pass;
    uint32_t subpass;
    VkFormat depth_format;
    VkFormat stencil_format;
    uint32_t view_mask;

    /* Further dynamic states, in any order. */
    const VkDynamicState *dynamic_states;
    uint32_t dynamic_state_count;
    VkPipelineCreateFlags flags;
    /* For the pipeline's create-info and for those of its states, such as rasterization: each
     * struct goes to the one that it extends. */
    const void *next;

    /* VK_EXT_mesh_shader's stages, in place of `attributes` and of all stages but `fragment`.
     * `task` is optional. */
    stow_shader_stage task;
    stow_shader_stage mesh;
} stow_graphics_pipeline_desc;

/* As stow_compute_pipeline_get. Also UNSUPPORTED: no render pass and no dynamic rendering, or a
 * stage or state whose feature is known to be off. */
STOW_API stow_result stow_graphics_pipeline_get(stow_pipelines *pipelines,
                                                const stow_graphics_pipeline_desc *desc,
                                                VkPipeline *pipeline);

/* Destroys the pipelines built from the shader, pipeline layout or render pass with this id, as
 * after a shader is reloaded, and returns how many. With a context they go once the GPU is done
 * with them, as with stow_defer; without one at once, as with vkDestroyPipeline. A later request
 * builds them again.
 *
 * Each get or load of a shader holds it, and a drop ends one hold; until the last has ended, it
 * destroys nothing and returns 0. So the old id may be dropped after every reload, changed or not.
 * Once every file that a shader was loaded from has given another, one drop is enough. */
STOW_API uint64_t stow_pipelines_drop(stow_pipelines *pipelines, uint64_t id);

#ifdef __cplusplus
}
#endif
#endif
