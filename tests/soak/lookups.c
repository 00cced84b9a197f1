/* Workers ask for shaders, layouts and pipelines, mostly the same ones, and bind what they get. */
#include "soak/compiler.h"
#include "soak/pipelines.h"
#include "soak/uses.h"

#include "flat.frag.h"
#include "flat.vert.h"
#include "sum.comp.h"

enum {
    /* Few, so that threads meet on a new state, and a real driver has little to compile. */
    CONSTANTS = 3,
    STATES = 2 * CONSTANTS,
    MOST_DROPS = 1000
};

#define COLOUR VK_FORMAT_R8G8B8A8_UNORM

typedef struct parts {
    stow_shader compute;
    stow_shader vertex;
    stow_shader fragment;
    stow_set_layout set;
    stow_pipeline_layout layout;
} parts;

stow_render_pass make_pass(void)
{
    const VkAttachmentDescription attachment = {.format = COLOUR,
                                                .samples = VK_SAMPLE_COUNT_1_BIT,
                                                .initialLayout = VK_IMAGE_LAYOUT_GENERAL,
                                                .finalLayout = VK_IMAGE_LAYOUT_GENERAL};
    const VkSubpassDescription subpass = {.colorAttachmentCount = 1,
                                          .pColorAttachments =
                                              &(VkAttachmentReference){0, VK_IMAGE_LAYOUT_GENERAL}};
    VkRenderPass pass;
    check_vk(vk.CreateRenderPass(device.handle,
                                 INFO(VkRenderPassCreateInfo, RENDER_PASS_CREATE_INFO,
                                      .attachmentCount = 1, .pAttachments = &attachment,
                                      .subpassCount = 1, .pSubpasses = &subpass),
                                 NULL, &pass));
    return ASK_PIPELINES(render_pass_wrap, pass);
}

static bool get_shaders(parts *got)
{
    if (!(one_in(8) ? TRY_PIPELINES(shader_load, pipelines.shader_path, &got->compute)
                    : TRY_PIPELINES(shader_get, sum_comp, sizeof sum_comp, &got->compute)) ||
        !TRY_PIPELINES(shader_get, flat_vert, sizeof flat_vert, &got->vertex) ||
        !TRY_PIPELINES(shader_get, flat_frag, sizeof flat_frag, &got->fragment))
        return false;
    require_same(&pipelines.shader_ids[0], got->compute.id, "shader");
    require_same(&pipelines.shader_ids[1], got->vertex.id, "shader");
    require_same(&pipelines.shader_ids[2], got->fragment.id, "shader");
    return true;
}

static bool get_parts(parts *got, bool has_gap)
{
    const stow_set_binding binding = {.binding = 1, .type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER};
    if (!get_shaders(got) ||
        !TRY_PIPELINES(set_layout_get,
                       &(stow_set_layout_desc){.bindings = &binding, .binding_count = 1},
                       &got->set))
        return false;
    require_same(&pipelines.set_id, got->set.id, "set layout");
    stow_pipeline_layout_desc desc = {.sets[1] = got->set, .push_constant_size = 4};
    if (!has_gap)
        desc.sets[0] = pipelines.first_set;
    if (!TRY_PIPELINES(pipeline_layout_get, &desc, &got->layout))
        return false;
    require_same(&pipelines.layout_ids[has_gap], got->layout.id, "pipeline layout");
    return true;
}

static stow_pipeline_layout own_layout(own_pipelines *own, const parts *got)
{
    if (own->layout.id)
        return own->layout;
    const VkDescriptorSetLayout sets[] = {episode.binding_layout, got->set.handle};
    VkPipelineLayout layout;
    check_vk(vk.CreatePipelineLayout(
        device.handle,
        INFO(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 2,
             .pSetLayouts = sets, .pushConstantRangeCount = 1,
             .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, 4}),
        NULL, &layout));
    return own->layout = ASK_PIPELINES(pipeline_layout_wrap, layout);
}

static uint32_t constant_at(uint32_t place)
{
    return (pipelines.first_constant + place) % CACHE_ENTRIES;
}

static VkPipeline get_compute(own_pipelines *own, const parts *got, uint32_t state, recipe *wanted)
{
    /* Their order must make no difference. */
    stow_constant constants[2];
    const bool swapped = one_in(2);
    constants[swapped] = (stow_constant){.id = 0, .u32 = constant_at(state % CONSTANTS)};
    constants[!swapped] = (stow_constant){.id = 7, .i32 = -1};
    const stow_compute_pipeline_desc desc = {
        .compute = {.shader = got->compute, .constants = constants, .constant_count = 2},
        .layout = own ? own_layout(own, got) : got->layout};
    *wanted = (recipe){got->compute.handle, desc.layout.handle, .constant = constants[swapped].u32};
    VkPipeline pipeline;
    if (TRY_PIPELINES(compute_pipeline_get, &desc, &pipeline) && own)
        own->with_layout |= 1U << state % CONSTANTS;
    return pipeline;
}

static VkPipeline get_graphics(own_pipelines *own, const parts *got, uint32_t state, recipe *wanted)
{
    if (own && !own->pass.id)
        own->pass = make_pass();
    /* The first constant's states differ in other ways. A real device has the chain's extension
     * off. */
    const bool chained = state == 5 && device.sim;
    const stow_constant constant = {.u32 = constant_at(state < 4 || chained ? CONSTANTS : state)};
    stow_graphics_pipeline_desc desc = {
        .vertex.shader = got->vertex,
        .fragment = {.shader = got->fragment, .constants = &constant, .constant_count = 1},
        .layout = got->layout,
        .attributes = {{.format = VK_FORMAT_R32G32B32_SFLOAT}, {.format = COLOUR}},
        .cull = state == 1 ? VK_CULL_MODE_BACK_BIT : VK_CULL_MODE_NONE,
        .topology = state == 2 ? STOW_TOPOLOGY_LINES : STOW_TOPOLOGY_TRIANGLES,
        .colors[0] = {.format = COLOUR,
                      .blend = state == 3 ? STOW_BLEND_ALPHA : STOW_BLEND_OPAQUE}};
    const VkPipelineRasterizationDepthClipStateCreateInfoEXT clipping = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_DEPTH_CLIP_STATE_CREATE_INFO_EXT};
    if (chained)
        desc.next = &clipping;
    if (own || !device.dynamic_rendering || state == 4)
        desc.render_pass = own ? own->pass : pipelines.pass;
    *wanted =
        (recipe){got->fragment.handle,
                 got->layout.handle,
                 desc.render_pass.handle,
                 constant.u32,
                 desc.cull,
                 state == 2 ? VK_PRIMITIVE_TOPOLOGY_LINE_LIST : VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST,
                 state == 3,
                 chained};
    VkPipeline pipeline;
    if (TRY_PIPELINES(graphics_pipeline_get, &desc, &pipeline) && own)
        own->with_pass |= 1U << state;
    return pipeline;
}

/* As for a kind of pipeline that the builder lacks. */
static void build_by_hand(own_pipelines *own, const parts *got)
{
    const uint32_t constant = constant_at(STATES + below(CACHE_ENTRIES - STATES));
    const VkSpecializationInfo constants = {1, &(VkSpecializationMapEntry){0, 0, sizeof constant},
                                            sizeof constant, &constant};
    const VkComputePipelineCreateInfo *info =
        INFO(VkComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO,
             .stage = *INFO(VkPipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO,
                            .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = got->compute.handle,
                            .pName = "main", .pSpecializationInfo = &constants),
             .layout = own_layout(own, got).handle);
    count(OP_pipelines_acquire_cache);
    const VkPipelineCache cache = stow_pipelines_acquire_cache(pipelines.object);
    VkPipeline pipeline;
    if (build_compute(device.handle, cache, 1, info, NULL, &pipeline) == VK_SUCCESS) {
        stw_fetch_add(&pipelines.own_builds, 1);
        destroy_pipeline(device.handle, pipeline, NULL);
    }
    judge(OP_pipelines_release_cache, stow_pipelines_release_cache(pipelines.object, cache));
}

static void drop(uint64_t id, uint32_t states)
{
    uint64_t expected = 0;
    for (; states; states &= states - 1, expected++)
        count(EVENT_dropped_pipelines);
    /* A pipeline that the context has no host memory to take over stays. */
    const bool may_stay = episode.plan.pipelines_have_context && episode.plan.failing;
    uint64_t dropped = ASK_PIPELINES(pipelines_drop, id);
    for (uint32_t tries = 0; may_stay && dropped < expected && tries < MOST_DROPS; tries++)
        dropped += ASK_PIPELINES(pipelines_drop, id);
    require(dropped == expected, "the wrong pipelines were dropped");
}

void release_own_pipelines(worker *self)
{
    const own_pipelines *own = &self->pipelines;
    drop(own->pass.id, own->with_pass);
    drop(own->layout.id, own->with_layout);
    /* A real driver may give these handles to the next ones, so they follow their pipelines. */
    if (episode.plan.pipelines_have_context) {
        destroy_when_done(VK_OBJECT_TYPE_RENDER_PASS, STOW_HANDLE(own->pass.handle));
        destroy_when_done(VK_OBJECT_TYPE_PIPELINE_LAYOUT, STOW_HANDLE(own->layout.handle));
    } else {
        vk.DestroyRenderPass(device.handle, own->pass.handle, NULL);
        vk.DestroyPipelineLayout(device.handle, own->layout.handle, NULL);
    }
    self->pipelines = (own_pipelines){0};
}

/* Of the holds of two loads, one outlasts the drop. */
static void reload_unchanged(void)
{
    stow_shader shader;
    for (int loads = 0; loads < 2; loads++)
        if (!TRY_PIPELINES(shader_load, pipelines.shader_path, &shader))
            return;
    require(!ASK_PIPELINES(pipelines_drop, shader.id), "an unchanged shader has lost pipelines");
}

void bind_pipeline(worker *self, item *unused)
{
    (void)unused;
    own_pipelines *own = one_in(8) ? &self->pipelines : NULL;
    if (own && one_in(2) && own->bound_by_frame <= stw_load(&frames.retired))
        release_own_pipelines(self);
    if (one_in(32))
        reload_unchanged();
    const uint32_t state = below(STATES);
    const bool computes = one_in(2);
    parts got;
    if (!get_parts(&got, computes && state >= CONSTANTS))
        return;
    if (own && one_in(4))
        build_by_hand(own, &got);

    recipe wanted;
    const VkPipeline pipeline =
        computes ? get_compute(own, &got, state, &wanted) : get_graphics(own, &got, state, &wanted);
    if (!pipeline)
        return;
    stw_fetch_add(&pipelines.lookups, 1);
    count(EVENT_comparisons);
    require(is_built_from(pipeline, &wanted), "wrong pipeline: it was built from another state");
    recorder *pen = take_recorder(self);
    if (!pen)
        return;
    use *bound = add_object(pen, VK_OBJECT_TYPE_PIPELINE, STOW_HANDLE(pipeline));
    bound->kind = BIND_PIPELINE;
    bound->bind_point = computes ? VK_PIPELINE_BIND_POINT_COMPUTE : VK_PIPELINE_BIND_POINT_GRAPHICS;
    if (own)
        own->bound_by_frame = pen->number;
    put_recorder(pen);
    /* As when a shader is reloaded in the middle of a frame. */
    if (own && episode.plan.pipelines_have_context && one_in(2)) {
        count(EVENT_deferred_pipelines);
        release_own_pipelines(self);
    }
}
