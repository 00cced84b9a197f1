/* Graphics pipelines. A descriptor is resolved into a graphics_state, from which alone both the key
 * and the create-info are made, so nothing can reach the driver without being compared. */
#include "base/bits.h"
#include "pipeline/stage.h"
#include "pipeline/vertex.h"
#include "vulkan/names.h"

#include <stowage/format.h>

#define ALL_CHANNELS 0xFU

/* Four-byte fields and then eight of one byte, so that it has no padding. */
typedef struct fixed_state {
    VkPipelineCreateFlags flags;
    VkPrimitiveTopology topology;
    uint32_t patch_points;
    VkPolygonMode polygon_mode;
    VkCullModeFlags cull;
    VkFrontFace front_face;
    VkSampleCountFlagBits samples;
    VkCompareOp depth_compare;
    float depth_bias;
    float depth_bias_slope;
    float depth_bias_clamp;
    uint32_t subpass;
    VkFormat depth_format;
    VkFormat stencil_format;
    uint32_t view_mask;
    bool primitive_restart;
    bool alpha_to_coverage;
    bool depth_test;
    bool depth_write;
    bool depth_clamp;
    bool stencil_test;
    uint8_t color_count;
    uint8_t dynamic_count;
} fixed_state;

/* Arrays are set only as far as their counts. */
typedef struct graphics_state {
    fixed_state fixed;
    stow_pipeline_layout layout;
    stow_render_pass render_pass;
    VkStencilOpState stencil[2];
    VkFormat color_formats[STOW_MAX_COLOR_TARGETS];
    VkPipelineColorBlendAttachmentState blends[STOW_MAX_COLOR_TARGETS];
    /* In order, and without viewport and scissor. */
    VkDynamicState dynamic[STOW_MAX_DYNAMIC_STATES];
    stw_vertex_layout vertex;
    stw_flat_chain chain;
    uint32_t stage_count;
    stw_stage stages[STW_MAX_STAGES];
} graphics_state;

static stow_result fail_enum(const stow_pipelines *pipelines, const char *field, uint32_t value)
{
    return stw_fail(&pipelines->driver.host, STOW_ERROR_INVALID_ARGUMENT,
                    "%u is not a valid value for a pipeline's %s", value, field);
}

/* What is wrong with a descriptor's set of stages, or NULL. */
static const char *find_stage_flaw(const stow_graphics_pipeline_desc *desc)
{
    const bool patches = stw_stage_is_given(&desc->tessellation_control);
    if (patches != stw_stage_is_given(&desc->tessellation_evaluation))
        return "give both tessellation shaders, or neither";
    if (!stw_stage_is_given(&desc->mesh)) {
        if (stw_stage_is_given(&desc->task))
            return "a task shader needs a mesh shader";
        return stw_stage_is_given(&desc->vertex)
                   ? NULL
                   : "a graphics pipeline needs a vertex shader or a mesh shader";
    }
    if (patches || stw_stage_is_given(&desc->vertex) || stw_stage_is_given(&desc->geometry))
        return "a mesh shader takes the place of vertex, tessellation and geometry shaders";
    for (uint32_t i = 0; i < STOW_MAX_VERTEX_ATTRIBUTES; i++)
        if (desc->attributes[i].format)
            return "a mesh shader has no vertex attributes";
    return NULL;
}

static stow_result resolve_stages(const stow_pipelines *pipelines,
                                  const stow_graphics_pipeline_desc *desc, graphics_state *state)
{
    const char *flaw = find_stage_flaw(desc);
    if (flaw)
        return stw_fail(&pipelines->driver.host, STOW_ERROR_INVALID_ARGUMENT, "%s", flaw);
    const struct {
        const stow_shader_stage *desc;
        VkShaderStageFlagBits kind;
    } given[] = {{&desc->vertex, VK_SHADER_STAGE_VERTEX_BIT},
                 {&desc->tessellation_control, VK_SHADER_STAGE_TESSELLATION_CONTROL_BIT},
                 {&desc->tessellation_evaluation, VK_SHADER_STAGE_TESSELLATION_EVALUATION_BIT},
                 {&desc->geometry, VK_SHADER_STAGE_GEOMETRY_BIT},
                 {&desc->task, VK_SHADER_STAGE_TASK_BIT_EXT},
                 {&desc->mesh, VK_SHADER_STAGE_MESH_BIT_EXT},
                 {&desc->fragment, VK_SHADER_STAGE_FRAGMENT_BIT}};
    stow_result result = STOW_OK;
    state->stage_count = 0;
    for (size_t i = 0; result == STOW_OK && i < STW_COUNT_OF(given); i++)
        if (stw_stage_is_given(given[i].desc))
            result = stw_stage_resolve(pipelines, given[i].desc, given[i].kind,
                                       &state->stages[state->stage_count++]);
    return result;
}

static stow_result resolve_fixed(const stow_pipelines *pipelines,
                                 const stow_graphics_pipeline_desc *desc, graphics_state *state)
{
    static const VkPrimitiveTopology topologies[] = {
        [STOW_TOPOLOGY_TRIANGLES] = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST,
        [STOW_TOPOLOGY_TRIANGLE_STRIP] = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_STRIP,
        [STOW_TOPOLOGY_TRIANGLE_FAN] = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_FAN,
        [STOW_TOPOLOGY_LINES] = VK_PRIMITIVE_TOPOLOGY_LINE_LIST,
        [STOW_TOPOLOGY_LINE_STRIP] = VK_PRIMITIVE_TOPOLOGY_LINE_STRIP,
        [STOW_TOPOLOGY_POINTS] = VK_PRIMITIVE_TOPOLOGY_POINT_LIST};
    const uint32_t samples = (uint32_t)stw_or_default((uint32_t)desc->samples, 1);
    if ((uint32_t)desc->topology >= STW_COUNT_OF(topologies))
        return fail_enum(pipelines, "topology", desc->topology);
    if ((uint32_t)desc->depth > STOW_DEPTH_OFF)
        return fail_enum(pipelines, "depth", desc->depth);
    if (!stw_is_power_of_two(samples) || samples > VK_SAMPLE_COUNT_64_BIT)
        return fail_enum(pipelines, "samples", samples);

    const bool patches = stw_stage_is_given(&desc->tessellation_control);
    const bool has_pass = desc->render_pass.id != 0;
    const bool depth_test = desc->depth != STOW_DEPTH_OFF && (has_pass || desc->depth_format);
    state->fixed = (fixed_state){
        .flags = desc->flags,
        .topology = patches ? VK_PRIMITIVE_TOPOLOGY_PATCH_LIST : topologies[desc->topology],
        .patch_points = patches ? (uint32_t)stw_or_default(desc->patch_points, 3) : 0,
        .primitive_restart = desc->primitive_restart,
        .polygon_mode = desc->polygon_mode,
        .cull = desc->cull,
        .front_face = desc->front_face,
        .samples = (VkSampleCountFlagBits)samples,
        .alpha_to_coverage = desc->alpha_to_coverage,
        .depth_test = depth_test,
        .depth_write = depth_test && desc->depth == STOW_DEPTH_TEST_AND_WRITE,
        .depth_compare = desc->depth_compare ? desc->depth_compare : VK_COMPARE_OP_LESS_OR_EQUAL,
        .depth_clamp = desc->depth_clamp,
        /* Adding zero turns -0 into 0. */
        .depth_bias = desc->depth_bias + 0.0F,
        .depth_bias_slope = desc->depth_bias_slope + 0.0F,
        .depth_bias_clamp = desc->depth_bias_clamp + 0.0F,
        .stencil_test = desc->stencil_test,
        .subpass = has_pass ? desc->subpass : 0,
        .depth_format = has_pass ? VK_FORMAT_UNDEFINED : desc->depth_format,
        .stencil_format = has_pass ? VK_FORMAT_UNDEFINED : desc->stencil_format,
        .view_mask = has_pass ? 0 : desc->view_mask};
    return STOW_OK;
}

static VkPipelineColorBlendAttachmentState resolve_blend(const stow_color_target *target)
{
    /* Source and destination factors for colour; the source factor for alpha. */
    static const VkBlendFactor factors[][3] = {
        [STOW_BLEND_ALPHA] = {VK_BLEND_FACTOR_SRC_ALPHA, VK_BLEND_FACTOR_ONE_MINUS_SRC_ALPHA,
                              VK_BLEND_FACTOR_ONE},
        [STOW_BLEND_PREMULTIPLIED] = {VK_BLEND_FACTOR_ONE, VK_BLEND_FACTOR_ONE_MINUS_SRC_ALPHA,
                                      VK_BLEND_FACTOR_ONE},
        [STOW_BLEND_ADDITIVE] = {VK_BLEND_FACTOR_ONE, VK_BLEND_FACTOR_ONE, VK_BLEND_FACTOR_ONE},
        [STOW_BLEND_MULTIPLY] = {VK_BLEND_FACTOR_DST_COLOR, VK_BLEND_FACTOR_ZERO,
                                 VK_BLEND_FACTOR_DST_ALPHA}};
    stow_blend_equation color = target->color;
    stow_blend_equation alpha = target->alpha;
    if (target->blend != STOW_BLEND_CUSTOM) {
        const VkBlendFactor *preset = factors[target->blend];
        color = (stow_blend_equation){preset[0], preset[1], VK_BLEND_OP_ADD};
        alpha = (stow_blend_equation){preset[2], preset[1], VK_BLEND_OP_ADD};
    }
    return (VkPipelineColorBlendAttachmentState){.blendEnable = target->blend != STOW_BLEND_OPAQUE,
                                                 .srcColorBlendFactor = color.source,
                                                 .dstColorBlendFactor = color.destination,
                                                 .colorBlendOp = color.op,
                                                 .srcAlphaBlendFactor = alpha.source,
                                                 .dstAlphaBlendFactor = alpha.destination,
                                                 .alphaBlendOp = alpha.op,
                                                 .colorWriteMask =
                                                     ALL_CHANNELS & ~target->masked_channels};
}

static uint32_t count_colors(const stow_graphics_pipeline_desc *desc)
{
    if (desc->color_count)
        return desc->color_count;
    for (uint32_t count = STOW_MAX_COLOR_TARGETS; count; count--) {
        const stow_color_target *target = &desc->colors[count - 1];
        if (target->format || target->blend || target->masked_channels)
            return count;
    }
    return desc->render_pass.id ? 1 : 0;
}

static stow_result resolve_colors(const stow_pipelines *pipelines,
                                  const stow_graphics_pipeline_desc *desc, graphics_state *state)
{
    const uint32_t count = count_colors(desc);
    state->fixed.color_count = (uint8_t)count;
    const uint64_t limit =
        stw_min(STOW_MAX_COLOR_TARGETS, pipelines->driver.properties.limits.maxColorAttachments);
    if (count > limit)
        return stw_pipelines_check_limit(pipelines, count, limit, "colour targets");
    for (uint32_t i = 0; i < count; i++) {
        const stow_color_target *target = &desc->colors[i];
        if ((uint32_t)target->blend > STOW_BLEND_CUSTOM)
            return fail_enum(pipelines, "blend", target->blend);
        state->color_formats[i] = desc->render_pass.id ? VK_FORMAT_UNDEFINED : target->format;
        state->blends[i] = resolve_blend(target);
        /* With no shader to give them, the colours written would be undefined. */
        if (!stw_stage_is_given(&desc->fragment))
            state->blends[i].colorWriteMask = 0;
    }
    return STOW_OK;
}

static stow_result resolve_dynamic(const stow_pipelines *pipelines,
                                   const stow_graphics_pipeline_desc *desc, graphics_state *state)
{
    if (desc->dynamic_state_count > STOW_MAX_DYNAMIC_STATES)
        return stw_pipelines_check_limit(pipelines, desc->dynamic_state_count,
                                         STOW_MAX_DYNAMIC_STATES, "dynamic states");
    uint32_t count = 0;
    for (uint32_t i = 0; i < desc->dynamic_state_count; i++) {
        const VkDynamicState given = desc->dynamic_states[i];
        uint32_t at = count;
        while (at && state->dynamic[at - 1] > given)
            at--;
        if (given == VK_DYNAMIC_STATE_VIEWPORT || given == VK_DYNAMIC_STATE_SCISSOR ||
            (at && state->dynamic[at - 1] == given))
            continue;
        memmove(&state->dynamic[at + 1], &state->dynamic[at], (count++ - at) * sizeof given);
        state->dynamic[at] = given;
    }
    state->fixed.dynamic_count = (uint8_t)count;
    return STOW_OK;
}

static bool is_dynamic(const graphics_state *state, VkDynamicState which)
{
    for (uint32_t i = 0; i < state->fixed.dynamic_count; i++)
        if (state->dynamic[i] == which)
            return true;
    return false;
}

static bool may_test_stencil(const graphics_state *state)
{
    return state->fixed.stencil_test || is_dynamic(state, VK_DYNAMIC_STATE_STENCIL_TEST_ENABLE);
}

static void resolve_stencil(const stow_graphics_pipeline_desc *desc, graphics_state *state)
{
    static const VkStencilOpState unset = {0};
    state->stencil[0] = state->stencil[1] = desc->stencil_front;
    if (memcmp(&desc->stencil_back, &unset, sizeof unset) != 0)
        state->stencil[1] = desc->stencil_back;
}

/* The stw_option_bits that restarting primitives needs. Strips and fans need none. */
static uint32_t restart_options(const graphics_state *state)
{
    if (is_dynamic(state, VK_DYNAMIC_STATE_PRIMITIVE_TOPOLOGY) ||
        is_dynamic(state, VK_DYNAMIC_STATE_PRIMITIVE_RESTART_ENABLE))
        return 0;
    switch (state->fixed.topology) {
    case VK_PRIMITIVE_TOPOLOGY_POINT_LIST:
    case VK_PRIMITIVE_TOPOLOGY_LINE_LIST:
    case VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST: return STW_OPTION_LIST_RESTART;
    case VK_PRIMITIVE_TOPOLOGY_PATCH_LIST: return STW_OPTION_PATCH_RESTART;
    default: return 0;
    }
}

static bool reads_second_source(stow_blend_equation equation)
{
    return equation.source >= VK_BLEND_FACTOR_SRC1_COLOR ||
           equation.destination >= VK_BLEND_FACTOR_SRC1_COLOR;
}

/* The stw_option_bits that a pipeline needs. */
static uint32_t options_of(const stow_graphics_pipeline_desc *desc, const graphics_state *state)
{
    const fixed_state *fixed = &state->fixed;
    uint32_t options = 0;
    if (stw_stage_is_given(&desc->geometry))
        options |= STW_OPTION_GEOMETRY_SHADERS;
    if (stw_stage_is_given(&desc->mesh))
        options |= STW_OPTION_MESH_SHADERS;
    if (stw_stage_is_given(&desc->task))
        options |= STW_OPTION_TASK_SHADERS;
    if (fixed->topology == VK_PRIMITIVE_TOPOLOGY_PATCH_LIST)
        options |= STW_OPTION_TESSELLATION;
    if (fixed->topology == VK_PRIMITIVE_TOPOLOGY_TRIANGLE_FAN)
        options |= STW_OPTION_TRIANGLE_FANS;
    if (fixed->polygon_mode == VK_POLYGON_MODE_LINE || fixed->polygon_mode == VK_POLYGON_MODE_POINT)
        options |= STW_OPTION_NON_SOLID_FILL;
    if (fixed->depth_clamp)
        options |= STW_OPTION_DEPTH_CLAMP;
    if (fixed->depth_bias_clamp != 0)
        options |= STW_OPTION_DEPTH_BIAS_CLAMP;
    if (fixed->view_mask)
        options |= STW_OPTION_MULTIVIEW;
    if (fixed->primitive_restart && stw_stage_is_given(&desc->vertex))
        options |= restart_options(state);
    for (const stow_color_target *it = desc->colors; it < desc->colors + fixed->color_count; it++)
        if (it->blend == STOW_BLEND_CUSTOM &&
            (reads_second_source(it->color) || reads_second_source(it->alpha)))
            options |= STW_OPTION_DUAL_SOURCE_BLEND;
    for (uint32_t i = 1; i < fixed->color_count; i++)
        if (memcmp(&state->blends[i], &state->blends[0], sizeof state->blends[0]) != 0)
            options |= STW_OPTION_INDEPENDENT_BLEND;
    return options;
}

static stow_result check_enabled(const stw_pipeline_driver *driver, uint32_t options)
{
    if (!(options & driver->disabled_options))
        return STOW_OK;
    return stw_fail(
        &driver->host, STOW_ERROR_UNSUPPORTED, "the pipeline needs %s",
        stw_find_disabled(driver->device.capabilities, &(stw_needs){.options = options}));
}

static stow_result resolve(stow_pipelines *pipelines, const stow_graphics_pipeline_desc *desc,
                           graphics_state *state)
{
    const stow_render_pass pass = state->render_pass = desc->render_pass;
    stow_result result =
        stw_pipelines_check_id(pipelines, pass.id, pass.handle != VK_NULL_HANDLE, "render pass");
    if (result == STOW_OK && !pass.id && !pipelines->driver.dynamic_rendering)
        return stw_fail(&pipelines->driver.host, STOW_ERROR_UNSUPPORTED,
                        "the pipeline has no render pass, and neither stow_pipelines_desc's "
                        "device_info nor its dynamic_rendering enables dynamic rendering");
    if (result == STOW_OK)
        result = resolve_stages(pipelines, desc, state);
    if (result == STOW_OK)
        result = resolve_fixed(pipelines, desc, state);
    if (result == STOW_OK)
        result = resolve_colors(pipelines, desc, state);
    if (result == STOW_OK)
        result = resolve_dynamic(pipelines, desc, state);
    if (result == STOW_OK)
        result = check_enabled(&pipelines->driver, options_of(desc, state));
    if (result == STOW_OK && may_test_stencil(state))
        resolve_stencil(desc, state);
    if (result == STOW_OK)
        result = stw_vertex_layout_resolve(pipelines, desc, &state->vertex);
    if (result == STOW_OK)
        result = stw_flatten_chain(&pipelines->driver.host, desc->next,
                                   STW_EXTENDS_GRAPHICS_OR_STATE, &state->chain);
    if (result == STOW_OK)
        result = stw_pipeline_layout_resolve(pipelines, desc->layout, &state->layout);
    return result;
}

#define KEY_SIZE (STW_KEY_BEGINNING_SIZE(STW_MAX_STAGES) + offsetof(graphics_state, stages))

/* Each array follows its count, so no two states have the same bytes. */
static stw_state_key make_key(const graphics_state *state, uint8_t bytes[KEY_SIZE])
{
    const fixed_state *fixed = &state->fixed;
    const stw_vertex_layout *vertex = &state->vertex;
    uint8_t *end = stw_key_begin(bytes, state->stages, state->stage_count, state->layout.id,
                                 state->render_pass.id);
    end = stw_key_put(end, fixed, sizeof *fixed);
    for (uint32_t i = 0; i < fixed->color_count; i++) {
        end = stw_key_put(end, &state->color_formats[i], sizeof state->color_formats[i]);
        end = stw_key_put(end, &state->blends[i], sizeof state->blends[i]);
    }
    for (uint32_t i = 0; i < fixed->dynamic_count; i++)
        end = stw_key_put(end, &state->dynamic[i], sizeof state->dynamic[i]);
    if (may_test_stencil(state))
        end = stw_key_put(end, state->stencil, sizeof state->stencil);
    end = stw_key_put(end, &vertex->attribute_count, sizeof vertex->attribute_count);
    for (uint32_t i = 0; i < vertex->attribute_count; i++) {
        /* Vertex formats, like the other two, are all below 256. */
        const VkVertexInputAttributeDescription *it = &vertex->attributes[i];
        const uint64_t packed = (uint64_t)it->offset << 32 | (uint32_t)it->format << 16 |
                                it->binding << 8 | it->location;
        end = stw_key_put(end, &packed, sizeof packed);
    }
    for (uint32_t i = 0; i < vertex->buffer_count; i++)
        end = stw_key_put(end, &vertex->buffers[i], sizeof vertex->buffers[i]);
    end = stw_key_put_chain(end, &state->chain);
    return stw_state_key_of(bytes, (size_t)(end - bytes));
}

/* A create-info's parts, other than its stages. */
typedef struct part_infos {
    VkPipelineVertexInputStateCreateInfo vertex;
    VkPipelineInputAssemblyStateCreateInfo assembly;
    VkPipelineTessellationStateCreateInfo tessellation;
    VkPipelineViewportStateCreateInfo viewport;
    VkPipelineRasterizationStateCreateInfo rasterization;
    VkPipelineMultisampleStateCreateInfo multisample;
    VkPipelineDepthStencilStateCreateInfo depth_stencil;
    VkPipelineColorBlendStateCreateInfo blend;
    VkPipelineRenderingCreateInfo rendering;
} part_infos;

static part_infos describe_parts(const graphics_state *state)
{
    const fixed_state *fixed = &state->fixed;
    part_infos parts = {
        .vertex = {.sType = VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO,
                   .vertexBindingDescriptionCount = state->vertex.buffer_count,
                   .pVertexBindingDescriptions = state->vertex.buffers,
                   .vertexAttributeDescriptionCount = state->vertex.attribute_count,
                   .pVertexAttributeDescriptions = state->vertex.attributes},
        .assembly = {.sType = VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
                     .topology = fixed->topology,
                     .primitiveRestartEnable = fixed->primitive_restart},
        .tessellation = {.sType = VK_STRUCTURE_TYPE_PIPELINE_TESSELLATION_STATE_CREATE_INFO,
                         .patchControlPoints = fixed->patch_points},
        .viewport = {.sType = VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO,
                     .viewportCount = !is_dynamic(state, VK_DYNAMIC_STATE_VIEWPORT_WITH_COUNT),
                     .scissorCount = !is_dynamic(state, VK_DYNAMIC_STATE_SCISSOR_WITH_COUNT)},
        .rasterization = {.sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO,
                          .depthClampEnable = fixed->depth_clamp,
                          .polygonMode = fixed->polygon_mode,
                          .cullMode = fixed->cull,
                          .frontFace = fixed->front_face,
                          .depthBiasEnable = fixed->depth_bias != 0 ||
                                             fixed->depth_bias_slope != 0 ||
                                             is_dynamic(state, VK_DYNAMIC_STATE_DEPTH_BIAS),
                          .depthBiasConstantFactor = fixed->depth_bias,
                          .depthBiasClamp = fixed->depth_bias_clamp,
                          .depthBiasSlopeFactor = fixed->depth_bias_slope,
                          .lineWidth = 1},
        .multisample = {.sType = VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
                        .rasterizationSamples = fixed->samples,
                        .alphaToCoverageEnable = fixed->alpha_to_coverage},
        .depth_stencil = {.sType = VK_STRUCTURE_TYPE_PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO,
                          .depthTestEnable = fixed->depth_test,
                          .depthWriteEnable = fixed->depth_write,
                          .depthCompareOp = fixed->depth_compare,
                          .stencilTestEnable = fixed->stencil_test,
                          .maxDepthBounds = 1},
        .blend = {.sType = VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
                  .attachmentCount = fixed->color_count,
                  .pAttachments = state->blends},
        .rendering = {.sType = VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO,
                      .viewMask = fixed->view_mask,
                      .colorAttachmentCount = fixed->color_count,
                      .pColorAttachmentFormats = state->color_formats,
                      .depthAttachmentFormat = fixed->depth_format,
                      .stencilAttachmentFormat = fixed->stencil_format}};
    if (may_test_stencil(state)) {
        parts.depth_stencil.front = state->stencil[0];
        parts.depth_stencil.back = state->stencil[1];
    }
    return parts;
}

/* Accepts no format, and one that is newer than Stowage. */
static stow_result check_aspect(const stow_pipelines *pipelines, const char *field, VkFormat format,
                                VkImageAspectFlags aspect)
{
    stow_format_info info;
    if (!stow_format_get_info(format, &info) || info.aspects & aspect)
        return STOW_OK;
    return stw_fail(&pipelines->driver.host, STOW_ERROR_INVALID_ARGUMENT,
                    "a pipeline's %s is %s, which lacks that aspect", field,
                    stw_format_name(format));
}

static stow_result check_attachments(const stow_pipelines *pipelines, const graphics_state *state)
{
    const fixed_state *fixed = &state->fixed;
    stow_result result =
        check_aspect(pipelines, "depth_format", fixed->depth_format, VK_IMAGE_ASPECT_DEPTH_BIT);
    if (result == STOW_OK)
        result = check_aspect(pipelines, "stencil_format", fixed->stencil_format,
                              VK_IMAGE_ASPECT_STENCIL_BIT);
    for (uint32_t i = 0; result == STOW_OK && i < fixed->color_count; i++)
        result = check_aspect(pipelines, "colour target", state->color_formats[i],
                              VK_IMAGE_ASPECT_COLOR_BIT);
    return result;
}

static stow_result create(stow_pipelines *pipelines, const void *resolved, VkPipeline *pipeline)
{
    const graphics_state *state = resolved;
    VkPipelineShaderStageCreateInfo stages[STW_MAX_STAGES];
    stw_stage_parts stage_parts[STW_MAX_STAGES];
    stow_result result = check_attachments(pipelines, state);
    for (uint32_t i = 0; result == STOW_OK && i < state->stage_count; i++)
        result = stw_stage_describe(pipelines, &state->stages[i], &stage_parts[i], &stages[i]);
    if (result != STOW_OK)
        return result;

    part_infos parts = describe_parts(state);
    const void *next = state->render_pass.id ? NULL : &parts.rendering;
    const stw_chain_head heads[] = {{STW_EXTENDS_GRAPHICS, &next},
                                    {STW_EXTENDS_VERTEX_INPUT, &parts.vertex.pNext},
                                    {STW_EXTENDS_TESSELLATION, &parts.tessellation.pNext},
                                    {STW_EXTENDS_VIEWPORT, &parts.viewport.pNext},
                                    {STW_EXTENDS_RASTERIZATION, &parts.rasterization.pNext},
                                    {STW_EXTENDS_MULTISAMPLE, &parts.multisample.pNext},
                                    {STW_EXTENDS_BLEND, &parts.blend.pNext}};
    stw_flat_chain chain = state->chain;
    stw_link_chains(chain.bytes, chain.size, heads, STW_COUNT_OF(heads));
    const bool has_vertices = state->stages[0].kind == VK_SHADER_STAGE_VERTEX_BIT;

    VkDynamicState dynamic[STOW_MAX_DYNAMIC_STATES + 2];
    uint32_t dynamic_count = state->fixed.dynamic_count;
    memcpy(dynamic, state->dynamic, dynamic_count * sizeof *dynamic);
    if (parts.viewport.viewportCount)
        dynamic[dynamic_count++] = VK_DYNAMIC_STATE_VIEWPORT;
    if (parts.viewport.scissorCount)
        dynamic[dynamic_count++] = VK_DYNAMIC_STATE_SCISSOR;
    const VkPipelineDynamicStateCreateInfo dynamic_info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_DYNAMIC_STATE_CREATE_INFO,
        .dynamicStateCount = dynamic_count,
        .pDynamicStates = dynamic};

    const VkGraphicsPipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
        .pNext = next,
        .flags = state->fixed.flags,
        .stageCount = state->stage_count,
        .pStages = stages,
        .pVertexInputState = has_vertices ? &parts.vertex : NULL,
        .pInputAssemblyState = has_vertices ? &parts.assembly : NULL,
        .pTessellationState = state->fixed.patch_points ? &parts.tessellation : NULL,
        .pViewportState = &parts.viewport,
        .pRasterizationState = &parts.rasterization,
        .pMultisampleState = &parts.multisample,
        .pDepthStencilState = &parts.depth_stencil,
        .pColorBlendState = &parts.blend,
        .pDynamicState = &dynamic_info,
        .layout = state->layout.handle,
        .renderPass = state->render_pass.handle,
        .subpass = state->fixed.subpass,
        .basePipelineIndex = -1};
    return stw_pipeline_compile(pipelines, &info, NULL, pipeline);
}

stow_result stow_graphics_pipeline_get(stow_pipelines *pipelines,
                                       const stow_graphics_pipeline_desc *desc,
                                       VkPipeline *pipeline)
{
    if (pipeline)
        *pipeline = VK_NULL_HANDLE;
    if (!pipelines || !desc || !pipeline || (desc->dynamic_state_count && !desc->dynamic_states))
        return stw_pipelines_fail_null(pipelines, __func__);
    graphics_state state;
    const stow_result result = resolve(pipelines, desc, &state);
    if (result != STOW_OK)
        return result;
    uint8_t bytes[KEY_SIZE];
    const stw_state_key key = make_key(&state, bytes);
    return stw_pipeline_get(pipelines, &pipelines->graphics, &key, create, &state, pipeline);
}
