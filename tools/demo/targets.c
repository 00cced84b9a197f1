#include "demo/targets.h"

enum {
    /* Each pass before the picture has one, and two of them have a depth buffer besides. */
    MOST_TARGETS = PASS_PICTURE + 2
};

static pass_name last_reader_of(const demo_stage *stage, pass_name drawn)
{
    pass_name last = drawn;
    for (pass_name pass = drawn; pass < PASS_COUNT; pass++)
        for (map_name map = 0; map < MAP_COUNT; map++)
            if (stage->passes[pass].inputs[map] == &stage->passes[drawn])
                last = pass;
    return last;
}

static stow_transient_desc describe_target(const demo_stage *stage, pass_name name)
{
    const stage_pass *pass = &stage->passes[name];
    return (stow_transient_desc){
        .image = {.format = stage_format_of(name),
                  .width = pass->extent.width,
                  .height = pass->extent.height,
                  .memory = {.name = pass->name, .category = CATEGORY_TARGETS}},
        .first_pass = name,
        .last_pass = last_reader_of(stage, name),
        .stages = STAGES_OF_TARGETS};
}

/* It is only an attachment, for one pass, so a tiler gives it no memory at all. */
static stow_transient_desc describe_depth(const demo_stage *stage, pass_name name)
{
    stow_transient_desc depth = describe_target(stage, name);
    depth.image.format = DEPTH_FORMAT;
    depth.image.usage = VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT;
    depth.image.memory.name = name == PASS_SCENE ? "depth" : "reflection's depth";
    depth.last_pass = name;
    return depth;
}

static stow_image_info info_of(demo_engine *engine, stow_image image)
{
    stow_image_info info = {0};
    engine_check(engine, stow_image_get_info(engine->context, image, &info));
    return info;
}

/* `depth` may be null. */
static void create_framebuffer(demo_engine *engine, stage_pass *pass, stow_image depth)
{
    const VkImageView views[] = {info_of(engine, pass->target).view,
                                 depth.id ? info_of(engine, depth).view : VK_NULL_HANDLE};
    const VkFramebufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO,
                                          .renderPass = pass->handle,
                                          .attachmentCount = depth.id ? 2 : 1,
                                          .pAttachments = views,
                                          .width = pass->extent.width,
                                          .height = pass->extent.height,
                                          .layers = 1};
    if (!engine_failed(engine))
        engine_check_vulkan(
            engine, engine->vk.CreateFramebuffer(engine->device, &info, NULL, &pass->framebuffer),
            "vkCreateFramebuffer");
}

/* The passes before it have their targets. */
static void create_maps(const demo_stage *stage, demo_engine *engine, stage_pass *pass)
{
    const VkDescriptorSetAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = engine->set_pool,
        .descriptorSetCount = 1,
        .pSetLayouts = &stage->maps_layout};
    if (!engine_check_vulkan(
            engine, engine->vk.AllocateDescriptorSets(engine->device, &allocation, &pass->maps),
            "vkAllocateDescriptorSets"))
        return;
    for (map_name map = 0; map < MAP_COUNT; map++) {
        /* The noise also fills the bindings that the pass leaves unused, which lavapipe 22 reads.
         */
        const stage_pass *input = pass->inputs[map];
        VkDescriptorImageInfo image =
            info_of(engine, input ? input->target : stage->noise).descriptor;
        if (input && map == MAP_SHADOWS)
            image.sampler = stage->shadow_sampler;
        const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                            .dstSet = pass->maps,
                                            .dstBinding = map,
                                            .descriptorCount = 1,
                                            .descriptorType =
                                                VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
                                            .pImageInfo = &image};
        if (!engine_failed(engine))
            engine->vk.UpdateDescriptorSets(engine->device, 1, &write, 0, NULL);
    }
}

void targets_forget(demo_stage *stage, demo_engine *engine)
{
    for (stage_pass *pass = stage->passes; pass < stage->passes + PASS_COUNT; pass++) {
        engine_retire(engine, FRAMEBUFFER, pass->framebuffer);
        if (pass->maps)
            engine_check(engine,
                         stow_defer(engine->context,
                                    &(stow_defer_desc){.type = VK_OBJECT_TYPE_DESCRIPTOR_SET,
                                                       .handle = STOW_HANDLE(pass->maps),
                                                       .pool = STOW_HANDLE(engine->set_pool)}));
        pass->framebuffer = VK_NULL_HANDLE;
        pass->maps = VK_NULL_HANDLE;
    }
}

/* The transients are in the order in which targets_take describes them. */
static void adopt(demo_stage *stage, demo_engine *engine, const stow_transient *next)
{
    targets_forget(stage, engine);
    for (pass_name name = 0; name < PASS_COUNT; name++) {
        stage_pass *pass = &stage->passes[name];
        pass->target = name == PASS_PICTURE ? stage->picture : (next++)->image;
        const stow_image depth = stage_has_depth_buffer(name) ? (next++)->image : (stow_image){0};
        create_framebuffer(engine, pass, depth);
        create_maps(stage, engine, pass);
    }
}

const stow_transient_plan *targets_take(demo_stage *stage, demo_engine *engine, stow_frame frame)
{
    stow_transient_desc targets[MOST_TARGETS];
    stow_transient_plan_desc desc = {targets, .no_aliasing = !engine->aliases};
    for (pass_name name = 0; name < PASS_PICTURE; name++) {
        targets[desc.count++] = describe_target(stage, name);
        if (stage_has_depth_buffer(name))
            targets[desc.count++] = describe_depth(stage, name);
    }
    const stow_transient_plan *plan;
    stow_sim_bind_aliases(engine->sim, engine->aliases);
    const stow_result result =
        stow_transients_plan(engine->context, stage->transients, frame, &desc, &plan);
    stow_sim_bind_aliases(engine->sim, false);
    if (!engine_check(engine, result))
        return NULL;
    if (plan->serial != stage->serial)
        adopt(stage, engine, plan->transients);
    stage->serial = plan->serial;
    engine->result->targets_held = plan->held;
    engine->result->targets_unaliased = plan->unaliased;
    return engine_failed(engine) ? NULL : plan;
}
