#include "demo/stage.h"

#include "demo/bloom.h"
#include "demo/paint.h"
#include "demo/scene.h"
#include "demo/targets.h"

#include "bloom_down.frag.h"
#include "bloom_up.frag.h"
#include "finish.frag.h"
#include "leaf_shadow.frag.h"
#include "leaf_shadow_bindless.frag.h"
#include "screen.vert.h"
#include "sky.frag.h"
#include "surface.frag.h"
#include "surface.vert.h"
#include "surface_bindless.frag.h"
#include "surface_by_address.vert.h"
#include "water.frag.h"
#include "water.vert.h"

#include <stdlib.h>

#define SAMPLED VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL

enum {
    /* Several times the textures that can be in view, for those that wait to be freed. */
    MOST_SETS = 16384
};

static void describe_passes(stage_pass *passes, VkExtent2D picture)
{
    const uint32_t cascade = picture.width > 640 ? 2048 : 512;
    passes[PASS_SHADOW] = (stage_pass){"shadows", .extent = {2 * cascade, cascade}};
    passes[PASS_REFLECTION] =
        (stage_pass){"reflection", picture, .inputs[MAP_SHADOWS] = &passes[PASS_SHADOW]};
    passes[PASS_SCENE] = (stage_pass){
        "scene",
        {2 * picture.width, 2 * picture.height},
        .inputs = {
            [MAP_SHADOWS] = &passes[PASS_SHADOW], [MAP_REFLECTION] = &passes[PASS_REFLECTION]}};
    passes[PASS_PICTURE] =
        (stage_pass){"picture", picture, .inputs[MAP_SOURCE] = &passes[PASS_SCENE]};
    bloom_describe(passes);
}

static bool create_images(demo_stage *stage, demo_engine *engine)
{
    /* It is read back after its frame, and so is no transient. */
    const stage_pass *last = &stage->passes[PASS_PICTURE];
    const stow_image_desc picture = {.format = COLOR_FORMAT,
                                     .width = last->extent.width,
                                     .height = last->extent.height,
                                     .layout = SAMPLED,
                                     .memory = {.name = last->name, .category = CATEGORY_TARGETS}};
    if (!engine_check(engine, stow_target_create(engine->context, &picture, &stage->picture)) ||
        !engine_check(engine,
                      stow_transients_create(engine->context, "targets", &stage->transients)))
        return false;

    const demo_painting noise =
        paint(&(demo_recipe){PATTERN_NOISE, .width = 512, .height = 512}, 0, 10);
    const stow_texture_desc desc = {.image = {.format = VK_FORMAT_R8G8B8A8_UNORM,
                                              .width = 512,
                                              .height = 512,
                                              .mip_count = STOW_ALL_MIPS,
                                              /* Its descriptor is written once. */
                                              .memory = {.name = "noise",
                                                         .category = CATEGORY_LANDSCAPE,
                                                         .flags = STOW_ALLOCATION_PINNED}},
                                    .data = noise.texels,
                                    .size = noise.size};
    const stow_result made = stow_texture_create(engine->context, &desc, &stage->noise);
    free(noise.texels);
    return engine_check(engine, made);
}

static VkAttachmentDescription attachment(VkFormat format, bool kept)
{
    const bool color = format == COLOR_FORMAT;
    const VkImageLayout drawn = color ? VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL
                                      : VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL;
    return (VkAttachmentDescription){
        .format = format,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .loadOp = color ? VK_ATTACHMENT_LOAD_OP_DONT_CARE : VK_ATTACHMENT_LOAD_OP_CLEAR,
        .storeOp = kept ? VK_ATTACHMENT_STORE_OP_STORE : VK_ATTACHMENT_STORE_OP_DONT_CARE,
        .stencilLoadOp = VK_ATTACHMENT_LOAD_OP_DONT_CARE,
        .stencilStoreOp = VK_ATTACHMENT_STORE_OP_DONT_CARE,
        /* As stow_transients_begin_pass leaves it. */
        .initialLayout = drawn,
        .finalLayout = kept ? SAMPLED : drawn};
}

static bool create_pass(demo_stage *stage, demo_engine *engine, pass_name name)
{
    const bool has_color = name != PASS_SHADOW;
    const bool has_depth = name == PASS_SHADOW || stage_has_depth_buffer(name);
    const uint32_t count = has_color && has_depth ? 2 : 1;
    VkAttachmentDescription attachments[] = {attachment(stage_format_of(name), true),
                                             attachment(DEPTH_FORMAT, false)};
    /* A draft reads the reflection without drawing it. */
    if (name == PASS_REFLECTION)
        attachments[0].loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR;
    if (name == PASS_PICTURE)
        attachments[0].initialLayout = SAMPLED;
    const VkAttachmentReference color = {0, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL};
    const VkAttachmentReference depth = {count - 1,
                                         VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL};
    const VkSubpassDescription subpass = {.colorAttachmentCount = has_color,
                                          .pColorAttachments = &color,
                                          .pDepthStencilAttachment = has_depth ? &depth : NULL};

    /* Each pass follows those before it, whose targets it reads. */
    const VkPipelineStageFlags stages = STAGES_OF_TARGETS;
    const VkAccessFlags writes =
        VK_ACCESS_COLOR_ATTACHMENT_WRITE_BIT | VK_ACCESS_DEPTH_STENCIL_ATTACHMENT_WRITE_BIT;
    const VkAccessFlags uses =
        writes | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_DEPTH_STENCIL_ATTACHMENT_READ_BIT;
    const VkSubpassDependency order[] = {{VK_SUBPASS_EXTERNAL, 0, stages, stages, writes, uses, 0},
                                         {0, VK_SUBPASS_EXTERNAL, stages, stages, writes, uses, 0}};
    const VkRenderPassCreateInfo info = {.sType = VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO,
                                         .attachmentCount = count,
                                         .pAttachments = attachments,
                                         .subpassCount = 1,
                                         .pSubpasses = &subpass,
                                         .dependencyCount = STW_COUNT_OF(order),
                                         .pDependencies = order};
    return engine_check_vulkan(
        engine,
        engine->vk.CreateRenderPass(engine->device, &info, NULL, &stage->passes[name].handle),
        "vkCreateRenderPass");
}

static stow_set_layout sampler_layout(demo_engine *engine, uint32_t count)
{
    stow_set_binding bindings[MAP_COUNT];
    for (uint32_t at = 0; at < count; at++)
        bindings[at] = (stow_set_binding){.type = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
                                          .stages = VK_SHADER_STAGE_FRAGMENT_BIT};
    stow_set_layout layout;
    engine_check(engine, stow_set_layout_get(
                             engine->pipelines,
                             &(stow_set_layout_desc){bindings, .binding_count = count}, &layout));
    return layout;
}

static bool create_set_pool(demo_engine *engine)
{
    const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
                                       MOST_SETS + MAP_COUNT * PASS_COUNT};
    const VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             .flags =
                                                 VK_DESCRIPTOR_POOL_CREATE_FREE_DESCRIPTOR_SET_BIT,
                                             .maxSets = MOST_SETS,
                                             .poolSizeCount = 1,
                                             .pPoolSizes = &size};
    return engine_check_vulkan(
        engine, engine->vk.CreateDescriptorPool(engine->device, &pool, NULL, &engine->set_pool),
        "vkCreateDescriptorPool");
}

static bool create_layout(demo_stage *stage, demo_engine *engine, stow_pipeline_layout *layout)
{
    const stow_binding_desc binding = {.range = sizeof(draw_data),
                                       .stages = VK_SHADER_STAGE_VERTEX_BIT |
                                                 VK_SHADER_STAGE_FRAGMENT_BIT};
    VkDescriptorSetLayout heap_layout;
    if (!engine_check(engine,
                      stow_binding_get(engine->context, &binding, &stage->binding, &heap_layout)))
        return false;
    stow_pipeline_layout_desc desc = {0};
    desc.sets[SET_PASS] = desc.sets[SET_DRAW] =
        stow_set_layout_wrap(engine->pipelines, heap_layout);
    desc.sets[SET_MAPS] = sampler_layout(engine, MAP_COUNT);
    if (engine->bindless) {
        engine_check(engine, stow_bindless_get_layout(engine->context, &stage->texture_layout));
        desc.sets[SET_TEXTURE] = stow_set_layout_wrap(engine->pipelines, stage->texture_layout);
    } else {
        desc.sets[SET_TEXTURE] = sampler_layout(engine, 1);
        stage->texture_layout = desc.sets[SET_TEXTURE].handle;
    }
    stage->maps_layout = desc.sets[SET_MAPS].handle;
    const stow_sampler_desc comparing = {.filter = STOW_FILTER_BILINEAR,
                                         .compare = VK_COMPARE_OP_LESS_OR_EQUAL};
    return !engine_failed(engine) && create_set_pool(engine) &&
           engine_check(engine,
                        stow_sampler_get(engine->context, &comparing, &stage->shadow_sampler)) &&
           engine_check(engine, stow_pipeline_layout_get(engine->pipelines, &desc, layout));
}

static stow_shader shader_of(demo_engine *engine, const uint32_t *code, size_t size)
{
    stow_shader shader;
    engine_check(engine, stow_shader_get(engine->pipelines, code, size, &shader));
    return shader;
}

#define SHADER(code) shader_of(engine, code, sizeof(code))

static bool create_pipelines(demo_stage *stage, demo_engine *engine, stow_pipeline_layout layout)
{
    /* For leaves, and for the first level of bloom. */
    const stow_constant variant = {.id = 0, .u32 = VK_TRUE};
    const stow_shader leaf_shadow =
        engine->bindless ? SHADER(leaf_shadow_bindless_frag) : SHADER(leaf_shadow_frag);
    const stow_shader surface =
        engine->bindless ? SHADER(surface_bindless_frag) : SHADER(surface_frag);
    const stow_shader prop =
        engine->by_address ? SHADER(surface_by_address_vert) : SHADER(surface_vert);
    const struct {
        pass_name pass;
        stow_shader vertex;
        stow_shader_stage fragment;
    } rows[PIPELINE_COUNT] = {
        [PIPELINE_SOLID] = {PASS_SCENE, prop, {.shader = surface}},
        [PIPELINE_LEAVES] = {PASS_SCENE,
                             prop,
                             {surface, .constants = &variant, .constant_count = 1}},
        [PIPELINE_SOLID_SHADOW] = {PASS_SHADOW, .vertex = prop},
        [PIPELINE_LEAVES_SHADOW] = {PASS_SHADOW, prop, {.shader = leaf_shadow}},
        [PIPELINE_WATER] = {PASS_SCENE, SHADER(water_vert), {.shader = SHADER(water_frag)}},
        [PIPELINE_SKY] = {PASS_SCENE, SHADER(screen_vert), {.shader = SHADER(sky_frag)}},
        [PIPELINE_BLOOM_BRIGHT] = {PASS_BLOOM_DOWN,
                                   SHADER(screen_vert),
                                   {SHADER(bloom_down_frag), .constants = &variant,
                                    .constant_count = 1}},
        [PIPELINE_BLOOM_DOWN] = {PASS_BLOOM_DOWN,
                                 SHADER(screen_vert),
                                 {.shader = SHADER(bloom_down_frag)}},
        [PIPELINE_BLOOM_UP] = {PASS_BLOOM_UP,
                               SHADER(screen_vert),
                               {.shader = SHADER(bloom_up_frag)}},
        [PIPELINE_FINISH] = {PASS_PICTURE, SHADER(screen_vert), {.shader = SHADER(finish_frag)}}};
    const stow_vertex_attribute attributes[] = {{.format = VK_FORMAT_R32G32B32_SFLOAT},
                                                {.format = VK_FORMAT_R32G32_SFLOAT},
                                                {.format = VK_FORMAT_R8G8B8A8_SNORM},
                                                {.format = VK_FORMAT_R8G8B8A8_UNORM},
                                                {.format = VK_FORMAT_R8G8B8A8_UINT}};

    for (pipeline_name name = 0; name < PIPELINE_COUNT && !engine_failed(engine); name++) {
        stow_graphics_pipeline_desc desc = {
            .vertex.shader = rows[name].vertex,
            .fragment = rows[name].fragment,
            .layout = layout,
            .depth_bias_slope = rows[name].pass == PASS_SHADOW ? 1.5F : 0,
            .render_pass =
                stow_render_pass_wrap(engine->pipelines, stage->passes[rows[name].pass].handle)};
        if (name <= PIPELINE_LEAVES_SHADOW && !engine->by_address)
            memcpy(desc.attributes, attributes, sizeof attributes);
        engine_check(engine,
                     stow_graphics_pipeline_get(engine->pipelines, &desc, &stage->pipelines[name]));
    }
    return !engine_failed(engine);
}

bool stage_open(demo_stage *stage, demo_engine *engine, VkExtent2D picture)
{
    *stage = (demo_stage){0};
    describe_passes(stage->passes, picture);
    if (!create_images(stage, engine))
        return false;
    for (pass_name pass = 0; pass < PASS_COUNT; pass++)
        if (!create_pass(stage, engine, pass))
            return false;
    stow_pipeline_layout layout;
    if (!create_layout(stage, engine, &layout))
        return false;
    stage->layout = layout.handle;
    return create_pipelines(stage, engine, layout);
}

void stage_close(demo_stage *stage, demo_engine *engine)
{
    targets_forget(stage, engine);
    for (pass_name pass = 0; pass < PASS_COUNT; pass++)
        engine_retire(engine, RENDER_PASS, stage->passes[pass].handle);
    engine_check(engine, stow_transients_destroy(engine->context, stage->transients));
    engine_check(engine, stow_image_destroy(engine->context, stage->picture));
    engine_check(engine, stow_image_destroy(engine->context, stage->noise));
    engine_retire(engine, DESCRIPTOR_POOL, engine->set_pool);
}
