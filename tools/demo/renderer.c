#include "demo/renderer.h"

#include "base/bits.h"
#include "base/clock.h"
#include "cli/output.h"
#include "demo/bloom.h"
#include "demo/scene.h"
#include "demo/targets.h"

#include <stdlib.h>

#define DRAFT_DIVISOR 8U
/* Beyond this many of the nearest props, a draft has only the ground. */
#define DRAFT_PROPS 560U
#define GRAPHICS VK_PIPELINE_BIND_POINT_GRAPHICS

static const stow_host heap = {0};

typedef enum view_name {
    VIEW_CAMERA,
    VIEW_MIRRORED,
    VIEW_NEAR_SHADOW,
    VIEW_FAR_SHADOW,
    VIEW_COUNT
} view_name;

/* One frame, while it is being recorded. */
typedef struct demo_recording {
    demo_renderer *renderer;
    demo_engine *engine;
    VkCommandBuffer commands;
    /* For shaders' data, and for indirect commands. */
    stow_writer writer;
    stow_writer command_writer;
    bool draft;
    const stow_transient_plan *targets;
    pass_data views[VIEW_COUNT];
    /* Of the views, those that this frame draws. */
    uint32_t view_count;
} demo_recording;

bool renderer_open(demo_renderer *renderer, demo_engine *engine, VkExtent2D picture)
{
    *renderer = (demo_renderer){.engine = engine};
    const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                          .queueFamilyIndex = engine->gpu->graphics.family};
    if (!engine_check_vulkan(
            engine,
            engine->vk.CreateCommandPool(engine->device, &pool, NULL, &renderer->command_pool),
            "vkCreateCommandPool"))
        return false;
    const VkCommandBufferAllocateInfo buffers = {.sType =
                                                     VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                 .commandPool = renderer->command_pool,
                                                 .commandBufferCount = FRAMES_IN_FLIGHT};
    if (!engine_check_vulkan(
            engine, engine->vk.AllocateCommandBuffers(engine->device, &buffers, renderer->commands),
            "vkAllocateCommandBuffers") ||
        !stage_open(&renderer->stage, engine, picture))
        return false;
    /* The targets get their memory before the world fills a budget. */
    stow_frame frame;
    if (!engine_check(engine, stow_frame_begin(engine->context, &frame)))
        return false;
    const bool has_targets = targets_take(&renderer->stage, engine, frame);
    stow_frame_abandon(engine->context, frame);
    return has_targets && engine_check(engine, stow_prepare(engine->context, FRAMES_IN_FLIGHT));
}

void renderer_close(demo_renderer *renderer)
{
    stage_close(&renderer->stage, renderer->engine);
    engine_retire(renderer->engine, COMMAND_POOL, renderer->command_pool);
    stw_array_release(&heap, &renderer->draws);
    stw_array_release(&heap, &renderer->batch);
    stw_array_release(&heap, &renderer->images_used);
    stw_array_release(&heap, &renderer->buffers_used);
}

static void add_draw(demo_recording *frame, const demo_prop *prop, const prop_assets *assets)
{
    demo_renderer *renderer = frame->renderer;
    demo_engine *engine = frame->engine;
    demo_texture *texture = assets->texture;
    const pass_data *camera = &frame->views[VIEW_CAMERA];
    demo_draw added = {prop, assets->mesh, .range = v3_length(v3_sub(prop->center, camera->eye))};

    draw_data data = {.ground = prop->kind == PROP_GROUND ? 1.0F : 0,
                      .window_glow =
                          !texture->path && prop->recipe.pattern == PATTERN_FACADE ? 2.2F : 0,
                      .skinned = prop->kind == PROP_FIGURE ? 1.0F : 0};
    const size_t size = offsetof(draw_data, transforms) +
                        scene_pose(prop, camera->seconds, data.transforms) * sizeof(transform);
    if (engine->bindless)
        engine_check(engine,
                     stow_bindless_get_index(engine->context, texture->image, &data.texture_index));
    else
        added.texture_set = texture_set(engine, texture, renderer->stage.texture_layout);
    stow_buffer_info info = {0};
    const stow_buffer slice = assets->mesh->slice;
    const stow_result found =
        engine->by_address ? stow_addresses_get_index(engine->context, slice, &data.mesh_index)
                           : stow_buffer_get_info(engine->context, slice, &info);
    if (!engine_check(engine, found) ||
        !engine_check(engine, stow_writer_push(&frame->writer, &data, size, &added.data)))
        return;
    added.geometry = info.descriptor;
    cli_need_memory(stw_array_push(&heap, &renderer->draws, added) &&
                    stw_array_push(&heap, &renderer->images_used, texture->image) &&
                    stw_array_push(&heap, &renderer->buffers_used, slice));
}

/* Nearest first, so that the depth test saves shading. Equals keep an order that no address sways.
 */
static int by_range(const void *left, const void *right)
{
    const demo_draw *a = left;
    const demo_draw *b = right;
    if (a->range != b->range)
        return a->range < b->range ? -1 : 1;
    return (a->prop->recipe.seed > b->prop->recipe.seed) -
           (a->prop->recipe.seed < b->prop->recipe.seed);
}

static void gather_draws(demo_recording *frame, const demo_world *world)
{
    demo_renderer *renderer = frame->renderer;
    renderer->draws.count = renderer->images_used.count = renderer->buffers_used.count = 0;
    for (size_t slot = 0; slot < STW_COUNT_OF(world->regions); slot++) {
        const demo_region *region = world->regions[slot];
        for (size_t at = 0; region && region->loaded && at < region->props.count; at++) {
            const demo_prop *prop = &region->props.items[at];
            bool seen = false;
            for (uint32_t view = 0; view < frame->view_count && !seen; view++)
                seen = scene_sees(&frame->views[view], prop->center, prop->radius);
            if (seen)
                add_draw(frame, prop, &region->assets[at]);
        }
    }
    if (renderer->draws.count)
        qsort(renderer->draws.items, renderer->draws.count, sizeof(demo_draw), by_range);
}

/* Tells every view's shaders where to find each draw's data, and through that its mesh. */
static void list_draws(demo_recording *frame, stow_frame open)
{
    demo_engine *engine = frame->engine;
    const size_t count = frame->renderer->draws.count;
    VkDeviceAddress table;
    stow_push list;
    if (!engine_check(engine, stow_addresses_get_table(engine->context, open, &table)) ||
        !engine_check(engine,
                      stow_writer_reserve(&frame->command_writer, count * sizeof table, 0, &list)))
        return;
    VkDeviceAddress *addresses = list.data;
    for (size_t at = 0; at < count; at++)
        addresses[at] = frame->renderer->draws.items[at].data.address;
    for (view_name view = 0; view < VIEW_COUNT; view++) {
        frame->views[view].address_table = table;
        frame->views[view].draw_list = list.address;
    }
}

static void bind_set(const demo_recording *frame, set_number number, VkDescriptorSet set,
                     const uint32_t *offset)
{
    frame->engine->vk.CmdBindDescriptorSets(frame->commands, GRAPHICS,
                                            frame->renderer->stage.layout, number, 1, &set,
                                            offset ? 1 : 0, offset);
}

static void bind_pipeline(const demo_recording *frame, pipeline_name name)
{
    frame->engine->vk.CmdBindPipeline(frame->commands, GRAPHICS,
                                      frame->renderer->stage.pipelines[name]);
}

/* Some of a mesh's indices. */
typedef struct index_range {
    uint32_t first;
    uint32_t count;
} index_range;

/* `pixels` is the height of the view. */
static index_range choose_level(const demo_draw *draw, uint32_t pixels)
{
    const demo_mesh *mesh = draw->mesh;
    const float coarseness = fmaxf(draw->range, REGION_SIZE) / (float)pixels;
    const uint32_t level = (uint32_t)stw_min(coarseness < 0.17F   ? 0
                                             : coarseness < 0.45F ? 1
                                                                  : 2,
                                             mesh->level_count - 1);
    const uint32_t first = level ? mesh->level_ends[level - 1] : 0;
    return (index_range){first, mesh->level_ends[level] - first};
}

/* The vertex shader fetches the indices too, so meshes in any buffers can share one call. */
static void draw_by_address(demo_recording *frame, const demo_draw *draw, index_range indices)
{
    demo_renderer *renderer = frame->renderer;
    const VkDrawIndirectCommand command = {
        .vertexCount = indices.count,
        .instanceCount = draw->prop->kind == PROP_GROVE ? draw->prop->place_count : 1,
        .firstVertex = (uint32_t)(draw->mesh->index_offset / sizeof(uint16_t)) + indices.first,
        .firstInstance = (uint32_t)(draw - renderer->draws.items) * INSTANCES_PER_DRAW};
    if (frame->engine->multi_draw) {
        cli_need_memory(stw_array_push(&heap, &renderer->batch, command));
        return;
    }
    frame->engine->vk.CmdDraw(frame->commands, command.vertexCount, command.instanceCount,
                              command.firstVertex, command.firstInstance);
}

static void draw_batch(demo_recording *frame)
{
    demo_renderer *renderer = frame->renderer;
    const uint32_t count = (uint32_t)renderer->batch.count;
    const uint32_t stride = sizeof(VkDrawIndirectCommand);
    stow_push indirect;
    if (count &&
        engine_check(frame->engine, stow_writer_push(&frame->command_writer, renderer->batch.items,
                                                     (size_t)count * stride, &indirect)))
        frame->engine->vk.CmdDrawIndirect(frame->commands, indirect.buffer, indirect.offset, count,
                                          stride);
    renderer->batch.count = 0;
}

static void draw_from_buffers(demo_recording *frame, const demo_draw *draw, index_range indices)
{
    demo_engine *engine = frame->engine;
    /* The slice's offset goes into the first index, since lavapipe 22 ignores a bound offset in
     * indirect draws. */
    const uint32_t base =
        (uint32_t)((draw->geometry.offset + draw->mesh->index_offset) / sizeof(uint16_t));
    const VkDrawIndexedIndirectCommand command = {indices.count, draw->prop->place_count,
                                                  base + indices.first, 0, 0};

    bind_set(frame, SET_DRAW, draw->data.set, &draw->data.offset);
    engine->vk.CmdBindVertexBuffers(frame->commands, 0, 1, &draw->geometry.buffer,
                                    &draw->geometry.offset);
    engine->vk.CmdBindIndexBuffer(frame->commands, draw->geometry.buffer, 0, VK_INDEX_TYPE_UINT16);
    stow_push indirect;
    if (draw->prop->kind != PROP_GROVE)
        engine->vk.CmdDrawIndexed(frame->commands, command.indexCount, 1, command.firstIndex, 0, 0);
    else if (engine_check(engine, stow_writer_push(&frame->command_writer, &command, sizeof command,
                                                   &indirect)))
        engine->vk.CmdDrawIndexedIndirect(frame->commands, indirect.buffer, indirect.offset, 1, 0);
}

static void draw_prop(demo_recording *frame, const demo_draw *draw, uint32_t pixels)
{
    if (draw->texture_set)
        bind_set(frame, SET_TEXTURE, draw->texture_set, NULL);
    if (frame->engine->by_address)
        draw_by_address(frame, draw, choose_level(draw, pixels));
    else
        draw_from_buffers(frame, draw, choose_level(draw, pixels));
    frame->renderer->draw_count++;
}

static void draw_props(demo_recording *frame, view_name view, pipeline_name pipeline,
                       uint32_t pixels)
{
    const bool leaves = pipeline == PIPELINE_LEAVES || pipeline == PIPELINE_LEAVES_SHADOW;
    bind_pipeline(frame, pipeline);
    for (size_t at = 0; at < frame->renderer->draws.count; at++) {
        const demo_draw *draw = &frame->renderer->draws.items[at];
        const bool wanted = !frame->draft || at < DRAFT_PROPS || draw->prop->kind == PROP_GROUND;
        if (wanted && (draw->prop->kind == PROP_GROVE) == leaves &&
            scene_sees(&frame->views[view], draw->prop->center, draw->prop->radius))
            draw_prop(frame, draw, pixels);
    }
    draw_batch(frame);
}

static void draw_triangle(const demo_recording *frame, pipeline_name pipeline)
{
    bind_pipeline(frame, pipeline);
    frame->engine->vk.CmdDraw(frame->commands, 3, 1, 0, 0);
    frame->renderer->draw_count++;
}

/* Returns the area to draw. */
static VkRect2D begin_pass(const demo_recording *frame, pass_name name)
{
    const stage_pass *pass = &frame->renderer->stage.passes[name];
    stow_transients_begin_pass(frame->engine->context, frame->targets, name, frame->commands, NULL);
    bind_set(frame, SET_MAPS, pass->maps, NULL);
    /* A draft only clears the targets before the scene, and may read any part of them. */
    const uint32_t divisor = frame->draft && name >= PASS_SCENE ? DRAFT_DIVISOR : 1;
    VkClearValue blank[] = {{.color.float32 = {0.4F, 0.4F, 0.5F, 1}}, {.depthStencil.depth = 1}};
    if (name == PASS_SHADOW)
        blank[0] = blank[1];
    const VkRenderPassBeginInfo info = {
        .sType = VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO,
        .renderPass = pass->handle,
        .framebuffer = pass->framebuffer,
        .renderArea.extent = {(pass->extent.width + divisor - 1) / divisor,
                              (pass->extent.height + divisor - 1) / divisor},
        .clearValueCount = STW_COUNT_OF(blank),
        .pClearValues = blank};
    frame->engine->vk.CmdBeginRenderPass(frame->commands, &info, VK_SUBPASS_CONTENTS_INLINE);
    return info.renderArea;
}

/* False after a failure. */
static bool set_view(demo_recording *frame, view_name view, VkRect2D area)
{
    const VkViewport viewport = {(float)area.offset.x,      0, (float)area.extent.width,
                                 (float)area.extent.height, 0, 1};
    frame->engine->vk.CmdSetViewport(frame->commands, 0, 1, &viewport);
    frame->engine->vk.CmdSetScissor(frame->commands, 0, 1, &area);
    stow_push data;
    if (!engine_check(frame->engine, stow_writer_push(&frame->writer, &frame->views[view],
                                                      sizeof(pass_data), &data)))
        return false;
    bind_set(frame, SET_PASS, data.set, &data.offset);
    return true;
}

static void record_shadows(demo_recording *frame)
{
    VkRect2D area = begin_pass(frame, PASS_SHADOW);
    area.extent.width /= 2;
    const uint32_t pixels = frame->renderer->stage.passes[PASS_SCENE].extent.height;
    for (view_name view = VIEW_NEAR_SHADOW; view <= VIEW_FAR_SHADOW && set_view(frame, view, area);
         view++) {
        draw_props(frame, view, PIPELINE_SOLID_SHADOW, pixels);
        draw_props(frame, view, PIPELINE_LEAVES_SHADOW,
                   view == VIEW_NEAR_SHADOW ? pixels : pixels / 3 + 1);
        area.offset.x += (int32_t)area.extent.width;
    }
    frame->engine->vk.CmdEndRenderPass(frame->commands);
}

static void record_world(demo_recording *frame, pass_name pass, view_name view)
{
    const VkRect2D area = begin_pass(frame, pass);
    if (set_view(frame, view, area)) {
        draw_props(frame, view, PIPELINE_SOLID, area.extent.height);
        draw_props(frame, view, PIPELINE_LEAVES, area.extent.height);
        if (pass == PASS_SCENE)
            draw_triangle(frame, PIPELINE_WATER);
        draw_triangle(frame, PIPELINE_SKY);
    }
    frame->engine->vk.CmdEndRenderPass(frame->commands);
}

static void record_blank(const demo_recording *frame, pass_name pass)
{
    begin_pass(frame, pass);
    frame->engine->vk.CmdEndRenderPass(frame->commands);
}

static void record_filter(demo_recording *frame, pass_name pass, pipeline_name pipeline)
{
    if (set_view(frame, VIEW_CAMERA, begin_pass(frame, pass)))
        draw_triangle(frame, pipeline);
    frame->engine->vk.CmdEndRenderPass(frame->commands);
}

static void record(demo_recording *frame, VkDescriptorSet table)
{
    demo_engine *engine = frame->engine;
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                            .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    if (!engine_check_vulkan(engine, engine->vk.BeginCommandBuffer(frame->commands, &begin),
                             "vkBeginCommandBuffer"))
        return;
    if (table)
        bind_set(frame, SET_TEXTURE, table, NULL);
    if (frame->draft) {
        record_blank(frame, PASS_SHADOW);
        record_blank(frame, PASS_REFLECTION);
    } else {
        record_shadows(frame);
        record_world(frame, PASS_REFLECTION, VIEW_MIRRORED);
    }
    record_world(frame, PASS_SCENE, VIEW_CAMERA);
    for (pass_name pass = PASS_BLOOM_DOWN; pass < PASS_PICTURE; pass++)
        record_filter(frame, pass, bloom_pipeline(pass));
    record_filter(frame, PASS_PICTURE, PIPELINE_FINISH);
    engine_check_vulkan(engine, engine->vk.EndCommandBuffer(frame->commands), "vkEndCommandBuffer");
}

static void set_up_views(demo_recording *frame, uint32_t number)
{
    const stage_pass *passes = frame->renderer->stage.passes;
    const VkExtent2D picture = passes[PASS_PICTURE].extent;
    pass_data view = scene_view(number, (float)picture.width / (float)picture.height,
                                passes[PASS_SHADOW].extent.height);
    if (frame->draft)
        view.drawn_share = 1.0F / DRAFT_DIVISOR;
    frame->views[VIEW_CAMERA] = view;
    frame->views[VIEW_MIRRORED] = scene_mirrored(view);
    frame->views[VIEW_NEAR_SHADOW] = scene_from_sun(view, 0);
    frame->views[VIEW_FAR_SHADOW] = scene_from_sun(view, 1);
    frame->view_count = frame->draft ? 1 : VIEW_COUNT;
}

void renderer_draw(demo_renderer *renderer, const demo_world *world, uint32_t number, bool draft)
{
    demo_engine *engine = renderer->engine;
    stow_context *context = engine->context;
    const uint32_t slot = number % FRAMES_IN_FLIGHT;
    if (!engine_check(engine, stow_point_wait(context, renderer->done[slot], UINT64_MAX)))
        return;

    uint64_t start = stw_now_ns();
    stow_frame frame;
    if (!engine_check(engine, stow_frame_begin(context, &frame)))
        return;
    stw_store(&engine->frame_wanted, 0);
    stow_collect_pool(context, VK_OBJECT_TYPE_DESCRIPTOR_POOL, STOW_HANDLE(engine->set_pool));
    VkDescriptorSet table = VK_NULL_HANDLE;
    if (engine->bindless)
        engine_check(engine, stow_bindless_get_set(context, frame, &table));
    const stow_transient_plan *targets = targets_take(&renderer->stage, engine, frame);
    engine->library_ns += stw_now_ns() - start;

    demo_recording recording = {renderer,
                                engine,
                                renderer->commands[slot],
                                stow_frame_writer(context, frame, renderer->stage.binding),
                                stow_frame_writer(context, frame, (stow_binding){0}),
                                .draft = draft,
                                .targets = targets};
    renderer->done[slot] = frame.done;
    renderer->draw_count = 0;
    set_up_views(&recording, number);
    gather_draws(&recording, world);
    if (engine->by_address)
        list_draws(&recording, frame);
    if (!engine_failed(engine))
        record(&recording, table);
    if (engine_failed(engine)) {
        stow_frame_abandon(context, frame);
        return;
    }

    start = stw_now_ns();
    stow_touch_images(context, renderer->images_used.items, (uint32_t)renderer->images_used.count);
    stow_touch_buffers(context, renderer->buffers_used.items,
                       (uint32_t)renderer->buffers_used.count);
    const VkSubmitInfo work = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .commandBufferCount = 1,
                               .pCommandBuffers = &recording.commands};
    engine_check(engine, stow_frame_submit(context, frame, &work, VK_NULL_HANDLE));
    engine->library_ns += stw_now_ns() - start;
}
